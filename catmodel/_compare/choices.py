"""People's choices beside the models' probabilities, and means over people in pieces."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from catmodel._arrays import Flags
from catmodel._compare.verdict import comparable
from catmodel._data.columns import COUNT, DAY, OPTION_SCOPE, ROW, RUN, attribute_columns
from catmodel._data.rows import (
    PANEL,
    distinct_rows,
    has_counts,
    in_slices,
    is_asked,
    is_pooled,
    trial_facts,
    with_bins,
)
from catmodel._data.table import choice_rows, modelled_rows, standard_rows
from catmodel._estimate.checks import TEST, TIME_PANEL, WITH_FEEDBACK
from catmodel._estimate.exclusions import apply_exclusions
from catmodel._io.csv_format import TEXT
from catmodel._results.plan import LAST_BLOCK
from catmodel._results.results import Results
from catmodel._statistics import t_margin, wilson_interval
from catmodel._words import in_name_order

PREDICTED = "predicted test trials"
# Only the trials of a table of counts have these: how many responses, and as whose they count.
N_IN_ROW, _COUNTS_AS = "n_in_row", "counts_as"


def kept_rows(results: Results) -> pd.DataFrame:
    """Return the trial table after the plan's exclusions. `scored` marks the responses fitted."""
    plan = results.manifest.plan
    frame = choice_rows(results.trials, plan.scored_kinds)
    if results.exclusions.empty:
        is_usable = is_asked(frame, plan.scored_kinds) & (frame["response"] != "")
        return frame.assign(scored=frame["scored"] & is_usable)
    return apply_exclusions(frame, plan.exclude, plan.scored_kinds)[0]


def compared_trials(results: Results) -> pd.DataFrame:
    """Return a row per question asked in the runs that every model could fit.

    `is_marked` says that the response is scored and has a true option to be `correct` against.
    `is_predicted` says that it is a response at test which is shown although it was not fitted.
    """
    frame, options = modelled_rows(results.trials), results.trials.metadata.options
    scored = kept_rows(results)["scored"].reindex(frame.index, fill_value=False)
    by = results.manifest.plan.by
    names = pd.CategoricalDtype(
        sorted({"", *(name for offered in options.values() for name in offered)})
    )
    trials = trial_facts(frame).assign(
        trial=frame["trial"],
        day=frame.get(DAY, np.int8(1)),
        phase=frame["phase"].astype("category"),
        is_fitted=_in_last_block(frame, scored) if by == LAST_BLOCK else scored,
        is_marked=scored & (frame["category"] != ""),
        correct=frame["response"] == frame["category"],
    )
    if has_counts(frame):
        trials[N_IN_ROW] = frame[COUNT]
        trials[_COUNTS_AS] = "" if is_pooled(frame) else trials["participant"]
    trials["in_test"] = _is_in_test(trials, frame["block"])
    trials["is_predicted"] = _is_predicted(results, trials, frame["response"])
    compared = pd.MultiIndex.from_frame(comparable(results.scores)[RUN])
    n_options = pd.Series(
        {scope: len(offered) for scope, offered in options.items()}, dtype=np.int16
    )
    parts = [
        part[["category"]]
        .astype(names)
        .assign(
            n_options=n_options.reindex(pd.MultiIndex.from_frame(part[OPTION_SCOPE])).to_numpy(),
            is_compared=pd.MultiIndex.from_frame(part[RUN]).isin(compared),
        )
        for part in in_slices(frame)
    ]
    trials = pd.concat([trials, pd.concat(parts)], axis=1)
    is_compared = trials.pop("is_compared")
    return trials if is_compared.all() else trials[is_compared]


def n_in_rows(trials: pd.DataFrame) -> "pd.Series[int] | int":
    """Return the number of responses on each row of `compared_trials`."""
    return trials.get(N_IN_ROW, 1)


def _in_last_block(frame: pd.DataFrame, scored: "pd.Series[bool]") -> "pd.Series[bool]":
    names = frame.groupby([name for name in (DAY, "phase", "block") if name in frame]).ngroup()
    block = names.diff().ne(0).cumsum()
    last = block.where(scored).groupby([frame[name] for name in RUN]).transform("max")
    return scored & (block == last)


def stimulus_attributes(results: Results, trials: pd.DataFrame) -> pd.DataFrame:
    """The index has the names that the `compared_trials` give the stimuli."""
    frame, firsts = standard_rows(results.trials), trials["stimulus"].drop_duplicates()
    attributes = frame.loc[firsts.index, attribute_columns(frame.columns)]
    return attributes.set_axis(pd.Index(firsts.astype(str)))


def first_people(rows: pd.DataFrame) -> list[str]:
    """List everyone, with the conditions taking turns, for what cannot show them all."""
    people = distinct_rows(rows[["condition", "participant"]]).astype(str)
    people = in_name_order(people, ["condition", "participant"]).drop_duplicates("participant")
    turns = people.groupby("condition").cumcount()
    return list(people["participant"].iloc[np.argsort(turns.to_numpy(), kind="stable")])


def choices_in(predictions: pd.DataFrame, trials: pd.DataFrame, models: list[str]) -> pd.DataFrame:
    """Join some whole runs' predictions to the facts of `compared_trials`, where it has them."""
    predictions = predictions[predictions["model"].isin(models)]
    kinds = {name: trials[name].dtype for name in ROW}
    kinds |= {"model": pd.CategoricalDtype(models), "option": trials["category"].dtype}
    rows = predictions.drop(columns="response").astype(kinds)
    rows["chosen"] = (predictions["option"] == predictions["response"]).astype(float)
    rows = rows.merge(
        trials[trials["participant"].isin(predictions["participant"].unique())], on=ROW
    )
    return rows.assign(
        option_number=rows.groupby([*ROW, "model"], sort=False, observed=True).cumcount()
    )


def _is_in_test(trials: pd.DataFrame, block: "pd.Series[str]") -> Flags:
    """Mark trials without feedback once training has begun, and those with it that are among them.

    `trials` has the columns of `trial_facts`, the day and the phase.
    """
    if trials["feedback"].all():
        return np.zeros(len(trials), dtype=bool)
    has_begun = trials["feedback"].groupby([trials[name] for name in RUN], observed=True).cummax()
    keys = [*(trials[name] for name in [*RUN, "question", DAY, "phase"]), block]
    blocks = trials.groupby(keys, sort=False, observed=True).ngroup()
    is_among_tests = (has_begun & ~trials["feedback"]).groupby(blocks).cummax()
    # A block that mixes the two may open with feedback, but a run's first opens with training.
    is_mixed = (is_among_tests & trials["feedback"]).groupby(blocks).transform("any")
    is_later = (trials["position"] > 1).groupby(blocks).transform("first")
    return np.asarray(is_among_tests | (is_mixed & is_later))


def _is_predicted(results: Results, trials: pd.DataFrame, response: "pd.Series[str]") -> Flags:
    """Mark the test responses to stimuli for which none of that phase was fitted.

    Where others were fitted, a response was left out for a fault of its own, and stays out. So
    does one that was too fast or too slow.
    """
    is_left_out = trials["in_test"] & ~trials["is_fitted"] & (response != "")
    if is_left_out.any():
        tests = trials[trials["in_test"]]
        alike = tests.groupby([*PANEL, DAY, "phase", "stimulus"], observed=True)["is_fitted"]
        is_left_out &= ~alike.transform("any").reindex(trials.index, fill_value=True)
        rules = results.manifest.plan.exclude
        if on_time := [rule for rule in rules if rule.given("rt_below", "rt_above")]:
            kept = apply_exclusions(choice_rows(results.trials).assign(scored=True), on_time)[0]
            is_left_out &= kept["scored"].reindex(trials.index, fill_value=False)
    return np.asarray(is_left_out)


def kind_of_choice(choices: pd.DataFrame) -> "pd.Categorical[str]":
    codes = np.where(choices["feedback"], 2, ~choices["is_predicted"])
    return pd.Categorical.from_codes(codes, pd.Index([PREDICTED, TEST, WITH_FEEDBACK]))


class Totals:
    """Each column's sum by `keys`, in order of appearance. `largest` columns keep their maximum."""

    def __init__(self, keys: Sequence[str], largest: Sequence[str] = ()) -> None:
        self._keys, self._largest = list(keys), list(largest)
        self._parts: list[pd.DataFrame] = []

    def add(self, rows: pd.DataFrame) -> None:
        self._parts.append(self._summed(rows))
        # Only once the new parts outweigh the old, or many groups would be summed over and over.
        if sum(map(len, self._parts)) > 4 * len(self._parts[0]):
            self._parts = [self._summed(pd.concat(self._parts))]

    def table(self) -> pd.DataFrame:
        table = self._summed(pd.concat(self._parts)) if self._parts[1:] else self._parts[0]
        return table.astype(dict.fromkeys(table.select_dtypes("category"), TEXT))

    def _summed(self, rows: pd.DataFrame) -> pd.DataFrame:
        groups = rows.groupby(self._keys, sort=False, observed=True)
        sums = groups[list(rows.columns.drop([*self._keys, *self._largest]))].sum()
        return pd.concat([sums, groups[self._largest].max()], axis=1).reset_index()


class MeansOverPeople:
    """By `keys`, the proportion `chosen` with its 95% interval, and the mean `probability`.

    Each person counts once, so all their rows in a group must come in one piece. A lone person's
    interval is Wilson's, over their responses.
    """

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = list(keys)
        self._totals = Totals(self._keys, largest=["highest", "minus_lowest"])

    def add(self, rows: pd.DataFrame) -> None:
        n, who = n_in_rows(rows), rows.get(_COUNTS_AS, rows["participant"])
        sums = rows[self._keys].assign(
            participant=who,
            n_responses=n,
            human=rows["chosen"] * n,
            predicted=rows["probability"] * n,
        )
        people = sums.groupby([*self._keys, "participant"], sort=False, observed=True).sum()
        people = people[people["n_responses"] > 0]
        means = ["human", "predicted"]
        people[means] = people[means].div(people["n_responses"], axis=0)
        people, human = people.reset_index().drop(columns="participant"), people["human"].to_numpy()
        self._totals.add(
            people.assign(n_participants=1, square=human**2, highest=human, minus_lowest=-human)
        )

    def table(self) -> pd.DataFrame:
        sums = self._totals.table()
        n_people = sums["n_participants"]
        human, freedom = sums["human"] / n_people, np.maximum(n_people - 1, 1)
        variance = (sums["square"] - n_people * human**2).clip(lower=0) / freedom
        margin = t_margin(np.sqrt(variance / n_people), freedom)
        low, high = wilson_interval(human, sums["n_responses"])
        # People who all agree show no spread, which is no proof that there is none.
        has_spread = sums["highest"] + sums["minus_lowest"] > 1e-12
        return sums[[*self._keys, "n_participants", "n_responses"]].assign(
            human=human,
            low=(human - margin).clip(lower=0).where(has_spread, low),
            high=(human + margin).clip(upper=1).where(has_spread, high),
            predicted=sums["predicted"] / n_people,
        )


def times_over_learning(results: Results) -> pd.DataFrame:
    """Return the quartiles of people's median times by bin of trials, if there are any times."""
    frame = modelled_rows(results.trials)
    if not (is_timed := frame["rt"] >= 0).any():
        return pd.DataFrame()
    is_timed &= kept_rows(results)["scored"].reindex(frame.index, fill_value=False)
    rows = trial_facts(frame)[["participant", *TIME_PANEL, "position"]].assign(rt=frame["rt"])
    if not is_timed.any():
        return pd.DataFrame()
    keys = [*TIME_PANEL, "first_trial", "last_trial"]
    people = with_bins(rows[is_timed]).groupby([*keys, "participant"], observed=True)["rt"].median()
    bins = people.groupby(keys, observed=True)
    table = {
        "n_participants": bins.size(),
        "median_rt": bins.median(),
        "lower_quartile": bins.quantile(0.25),
        "upper_quartile": bins.quantile(0.75),
    }
    return in_name_order(pd.DataFrame(table).reset_index(), TIME_PANEL)
