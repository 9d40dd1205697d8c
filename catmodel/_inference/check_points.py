"""What the predictive checks measure: the points, and each row's part in them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from catmodel._trials.columns import RUN
from catmodel._trials.grouping import PANEL, named_conditions, stimulus_names, with_bins
from catmodel._trials.runs import NONE, Floats, Integers, Run

CHECK = "check"
CURVE, STIMULUS, REPEATS = "learning curve", "stimulus", "repeats"
WITH_FEEDBACK, TEST = "trials with feedback", "test trials"
# With more, as when no stimulus is shown twice, a stimulus has too few responses to check.
MOST_STIMULI = 60
_COLUMNS = "trials first_trial last_trial stimulus option n_participants n_responses".split()


@dataclass(frozen=True, eq=False)
class Points:
    table: pd.DataFrame
    # By row of the trial table, for each of the three checks: the point, or NONE, and the weight
    # that makes each participant count once. A stimulus has a point per option, in a row.
    places: Integers
    weights: Floats


def points_of(frame: pd.DataFrame, runs: Collection[Run]) -> Points:
    is_scored = np.zeros(len(frame), dtype=bool)
    for run in runs:
        is_scored[run.table_row] = run.scored
    rows = frame[[*RUN, "question", "feedback"]].assign(
        condition=named_conditions(frame["condition"]),
        position=frame.groupby(RUN)["trial"].rank(method="dense").astype(int),
        stimulus=stimulus_names(frame),
        follows_a_response=(frame["response"] != "")
        .groupby([frame[name] for name in [*RUN, "question"]])
        .shift(fill_value=False),
    )
    rows = rows.reset_index(drop=True)[is_scored]
    rows["trials"] = rows["feedback"].map({True: WITH_FEEDBACK, False: TEST})
    n_stimuli = rows.groupby([*PANEL, "trials"])["stimulus"].transform("nunique")
    checks = {
        CURVE: (with_bins(rows[rows["feedback"]]), ["first_trial", "last_trial"]),
        STIMULUS: (rows[n_stimuli <= MOST_STIMULI], ["trials", "stimulus"]),
        REPEATS: (rows[rows["follows_a_response"]], []),
    }
    options = _options(rows, runs)
    places, weights = np.full((len(frame), len(checks)), NONE), np.zeros((len(frame), len(checks)))
    tables: list[pd.DataFrame] = []
    for at, (check, (own, keys)) in enumerate(checks.items()):
        groups = own.groupby([*PANEL, *keys])
        point = groups.ngroup().to_numpy()
        table = (
            groups["participant"].agg(n_participants="nunique", n_responses="size").reset_index()
        )
        n_own = own.groupby([point, own["participant"]])["position"].transform("size")
        weights[own.index, at] = 1 / (n_own * table["n_participants"].to_numpy()[point])
        if check == STIMULUS:
            panels = table[PANEL].itertuples(index=False, name=None)
            table["option"] = pd.Series([options[it] for it in panels], dtype=object)
            table = table.explode("option")
            point = np.searchsorted(table.index, point)
        places[own.index, at] = point + sum(map(len, tables))
        tables.append(table.assign(check=check))
    table = pd.concat(tables, ignore_index=True)[[CHECK, *PANEL, *_COLUMNS]]
    texts = dict.fromkeys([*PANEL, "trials", "stimulus", "option"], str)
    return Points(table.fillna(dict.fromkeys(texts, "")).astype(texts), places, weights)


def _options(rows: pd.DataFrame, runs: Collection[Run]) -> dict[tuple[str, ...], tuple[str, ...]]:
    """By panel. Of two options, the second says it all."""
    conditions = rows.groupby(RUN)["condition"].first().to_dict()
    return {
        (condition, run.problem, it.name): it.options[len(it.options) == 2 :]
        for run in runs
        if (condition := conditions.get((run.participant, run.problem))) is not None
        for it in run.questions
    }
