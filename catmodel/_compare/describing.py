"""Plain descriptions of the trials that are not fitted: recognition, ratings and the rest.

Each participant counts once in a mean, and a table is empty where no response allows it.
Recognition and ratings are also set beside each fitted exemplar model's summed similarity.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import norm

from catmodel._arrays import Floats, Integers
from catmodel._compare.choices import MeansOverPeople, first_people
from catmodel._compare.summary import bins_where_rare
from catmodel._compare.verdict import comparable
from catmodel._data.columns import DAY, KIND, RUN, attribute_columns
from catmodel._data.rows import (
    CLASSIFICATION,
    INFERENCE,
    RATING,
    RECOGNITION,
    has_classified_question,
    is_classification,
    named_conditions,
    stimulus_names,
)
from catmodel._data.runs import NONE, Run, split_runs
from catmodel._data.table import standard_rows
from catmodel._data.values import read_number
from catmodel._engine.definition import ModelName, built_in, find_model
from catmodel._engine.playing import summed_similarities, sums_similarities
from catmodel._engine.variant import columns_read_by
from catmodel._errors import InputError, unknown
from catmodel._estimate.simulating import model_to_play
from catmodel._results.plan import PARTICIPANT
from catmodel._results.results import Results, changed
from catmodel._statistics import t_margin
from catmodel._words import in_name_order

# What is described apart.
GROUP = ["condition", "problem", DAY, "phase"]
ASKED = [*GROUP, "question"]
OLD = "old"
NEW = "new"
_MOST_RESPONSES_NAMED = 3
SIMILARITY_PANEL = [*ASKED, "model"]
_POINT = [*SIMILARITY_PANEL, "category", "stimulus"]
# Below this, a sum is rounding error.
_LEAST_SUM = 1e-12
MOST_PEOPLE = 200
# Models are probed in Python, which compares about a million values of attributes in a second.
_MOST_COMPARISONS = 20_000_000


def other_rows(results: Results) -> pd.DataFrame:
    """Return all but classifications, excluded people and inference trials' labels."""
    frame, exclusions = standard_rows(results.trials), results.exclusions
    if is_classification(frame).all():
        return frame.iloc[:0]
    is_label = (frame[KIND] == INFERENCE) & has_classified_question(frame)
    excluded = exclusions.loc[exclusions["excluded"] == PARTICIPANT, "participant"]
    is_described = ~is_classification(frame) & ~frame["participant"].isin(excluded)
    rows = frame[is_described & ~(is_label & (frame["response"] == ""))]
    if (is_unnamed := rows["stimulus"] == "").any():
        rows = rows.assign(stimulus=rows["stimulus"].mask(is_unnamed, stimulus_names(rows)))
    conditions = named_conditions(frame["condition"])[rows.index]
    return rows.assign(condition=conditions, day=rows.get(DAY, 1))


def _answered(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["response"] != ""]


def _in_group_order(table: pd.DataFrame) -> pd.DataFrame:
    """Phases stay in the order in which they come."""
    return in_name_order(table, GROUP[:-1])


def _means(rows: pd.DataFrame, keys: list[str], column: str) -> pd.DataFrame:
    """Return the mean of people's means, with its t interval where there are two or more."""
    people = rows.groupby([*keys, "participant"], sort=False)[column].agg(["mean", "count"])
    groups = people.groupby(keys, sort=False)
    n_people, mean = groups["mean"].count(), groups["mean"].mean()
    margin = t_margin(groups["mean"].sem(), n_people - 1)
    columns = {"n_participants": n_people, "n_responses": groups["count"].sum(), "mean": mean}
    return pd.DataFrame(columns | {"low": mean - margin, "high": mean + margin}).reset_index()


def _with_attributes(table: pd.DataFrame, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Add each group's attributes. One is empty where the group's stimuli differ in it."""
    if not (names := attribute_columns(rows.columns)):
        return table
    groups = rows.groupby(keys)[names]
    shared = groups.first().astype(dict.fromkeys(rows[names].select_dtypes(bool), "boolean"))
    return table.join(shared.where(groups.nunique() == 1), on=keys)


def _proportions(rows: pd.DataFrame, keys: list[str], is_so: "pd.Series[bool]") -> pd.DataFrame:
    """The table has the columns of `_means`, and the intervals of the learning curves."""
    totals = MeansOverPeople(keys)
    totals.add(rows.assign(chosen=is_so.astype(float), probability=0.0))
    return totals.table().drop(columns="predicted").rename(columns={"human": "mean"})


def counts(rows: pd.DataFrame) -> pd.DataFrame:
    """Return what can be said of any kind of trial."""
    is_answered = rows["response"] != ""
    rows = rows.assign(
        is_answered=is_answered,
        correct=(rows["response"] == rows["category"])
        .astype(float)
        .where(is_answered & (rows["category"] != "")),
        rt=rows["rt"].where(is_answered),
    )
    keys = [KIND, *ASKED]
    groups = rows.groupby(keys, sort=False)
    people = rows.groupby([*keys, "participant"], sort=False)
    n_trials = people.size().groupby(keys, sort=False)
    table = {
        "n_participants": n_trials.size(),
        "mean_trials": n_trials.mean(),
        "fewest_trials": n_trials.min(),
        "most_trials": n_trials.max(),
        "n_stimuli": groups["stimulus"].nunique(),
        "n_responses": groups["is_answered"].sum(),
        "accuracy": people["correct"].mean().groupby(keys, sort=False).mean(),
        "median_rt": groups["rt"].median(),
        "commonest": groups["response"].agg(_commonest),
    }
    return in_name_order(_within_groups(pd.DataFrame(table).reset_index(), "question"), [KIND])


def _commonest(responses: "pd.Series[str]") -> str:
    shares = responses[responses != ""].value_counts(normalize=True)
    named = shares.head(_MOST_RESPONSES_NAMED).items()
    return ", ".join(f"{name}\N{NO-BREAK SPACE}({share:.0%})" for name, share in named)


def _old_or_new(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(**{name: rows[name].str.lower() for name in ("category", "response")})
    return rows[rows["response"].isin([OLD, NEW])]


def detection_by_participant(rows: pd.DataFrame) -> pd.DataFrame:
    """d' takes the log-linear correction, so that a rate of 0 or 1 leaves it finite."""
    rows = _old_or_new(rows)
    is_old, is_new = rows["category"] == OLD, rows["category"] == NEW
    says_old = rows["response"] == OLD
    keys = [*ASKED, "participant"]
    marks = rows[keys].assign(
        n_old=is_old, n_new=is_new, n_hits=is_old & says_old, n_false_alarms=is_new & says_old
    )
    people = marks[is_old | is_new].groupby(keys, sort=False).sum().reset_index()
    z_hits = norm.ppf((people["n_hits"] + 0.5) / (people["n_old"] + 1))
    z_false_alarms = norm.ppf((people["n_false_alarms"] + 0.5) / (people["n_new"] + 1))
    has_both = (people["n_old"] > 0) & (people["n_new"] > 0)
    return people.assign(
        hit_rate=people["n_hits"] / people["n_old"],
        false_alarm_rate=people["n_false_alarms"] / people["n_new"],
        d_prime=pd.Series(z_hits - z_false_alarms, people.index).where(has_both),
    )


def detection(people: pd.DataFrame) -> pd.DataFrame:
    """Return the means of `detection_by_participant`."""
    rates = people.groupby(ASKED, sort=False).agg(
        n_participants=("participant", "size"),
        hit_rate=("hit_rate", "mean"),
        false_alarm_rate=("false_alarm_rate", "mean"),
    )
    d_prime = _means(people, ASKED, "d_prime").rename(columns={"mean": "d_prime"})
    return _in_group_order(rates.reset_index().merge(d_prime[[*ASKED, "d_prime", "low", "high"]]))


def called_old(rows: pd.DataFrame) -> pd.DataFrame:
    """A stimulus that is old for some people and new for others has a row for each."""
    rows = _old_or_new(rows)
    keys = [*ASKED, "category", "stimulus"]
    table = _proportions(rows, keys, rows["response"] == OLD)
    return _within_groups(_with_attributes(table, rows, keys), "stimulus")


def numeric_ratings(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the column `rating`, and keep the questions whose responses are all numbers."""
    rows = _answered(rows)
    rating = rows["response"].map({text: read_number(text) for text in rows["response"].unique()})
    rows = rows.assign(rating=rating.astype(float))
    return rows[rating.notna().groupby(rows["question"]).transform("all").astype(bool)]


def mean_ratings(ratings: pd.DataFrame) -> pd.DataFrame:
    return _in_group_order(_means(ratings, ASKED, "rating"))


def ratings_by_stimulus(ratings: pd.DataFrame) -> pd.DataFrame:
    keys = [*ASKED, "stimulus"]
    table = _means(ratings, keys, "rating")
    return _within_groups(_with_attributes(table, ratings, keys), "stimulus")


def accuracy_by(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    marked = _answered(rows[rows["category"] != ""])
    is_correct = marked["response"] == marked["category"]
    return _within_groups(_proportions(marked, [*GROUP, column], is_correct), column)


def _within_groups(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Sort by group, and then by that column."""
    phases = table.groupby(GROUP, sort=False).ngroup()
    table = in_name_order(table.assign(order=phases), ["order", column])
    return _in_group_order(table.drop(columns="order"))


def judgements(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `other_rows` that were called old or new, or rated with a number."""
    parts = (
        _old_or_new(rows[rows[KIND] == RECOGNITION]),
        numeric_ratings(rows[rows[KIND] == RATING]),
    )
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def recognition_by_similarity(rows: pd.DataFrame) -> pd.DataFrame:
    """Return how often each stimulus was called old, and its similarity to all stored exemplars."""
    if (rows := _with_similarity(rows[rows[KIND] == RECOGNITION], "to_all")).empty:
        return rows
    return _beside_similarity(_proportions(rows, _POINT, rows["response"] == OLD), rows)


def ratings_by_similarity(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each stimulus's mean rating, and its similarity to the exemplars of its category."""
    rows = _with_similarity(rows[rows[KIND] == RATING].assign(category=""), "to_category")
    return rows if rows.empty else _beside_similarity(_means(rows, _POINT, "rating"), rows)


def _with_similarity(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """A sum grows with the length of training, so each person's is divided by their mean."""
    persons_mean = rows.groupby([*SIMILARITY_PANEL, "participant"])[column].transform("mean")
    rows = rows.assign(
        summed_similarity=rows[column], relative_similarity=rows[column] / persons_mean
    )
    if (rows := rows[persons_mean > _LEAST_SUM]).empty:
        return rows
    n_responses = rows.groupby(_POINT)["stimulus"].transform("size")
    points = rows.assign(n_responses=n_responses).drop_duplicates(_POINT)
    bins = bins_where_rare(points, [*SIMILARITY_PANEL, "category"], "relative_similarity")
    bins = bins.reindex(rows.index).groupby([rows[key] for key in _POINT]).transform("first")
    names = "bin " + bins.fillna(0).astype(int).astype(str)
    return rows.assign(stimulus=rows["stimulus"].mask(bins.notna(), names), binned=bins.notna())


def _beside_similarity(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    columns = ["summed_similarity", "relative_similarity", "binned"]
    people = rows.groupby([*_POINT, "participant"], sort=False)[columns].mean()
    table = table.merge(people.groupby(_POINT).mean().astype({"binned": bool}).reset_index())
    table = in_name_order(_with_attributes(table, rows, _POINT), ["stimulus"])
    order = rows[SIMILARITY_PANEL].drop_duplicates()
    return in_name_order(order.merge(table), ["condition", "problem", "day"])


def correlation(points: pd.DataFrame) -> float:
    """Return Pearson's r over stimuli, or NaN unless there are three and both measures vary."""
    pairs = points[["relative_similarity", "mean"]].to_numpy()
    if len(pairs) < 3 or np.ptp(pairs, axis=0).min() < 1e-9:
        return np.nan
    return float(np.corrcoef(pairs.T)[0, 1])


@dataclass(frozen=True, eq=False)
class Similarities:
    # The probed rows for each model, with the sums `to_all` exemplars and `to_category`.
    rows: pd.DataFrame
    n_people: int
    # The labels of users' models that were not run, and what kept others from running.
    not_run: list[str]
    faults: list[str]


def similarities(
    results: Results, rows: pd.DataFrame, allowed: Sequence[ModelName]
) -> Similarities:
    """`rows` are among the `other_rows`. Of users' models, only those in `allowed` are run."""
    scores = comparable(results.scores)
    rows = rows[pd.MultiIndex.from_frame(rows[RUN]).isin(pd.MultiIndex.from_frame(scores[RUN]))]
    models, fitted = _models_to_run(results, allowed), set(scores["model"])
    parts, faults = list[pd.DataFrame](), []
    for label, model in models.items():
        if label in fitted and model and len(rows):
            try:
                if probed := list(_probed(results, label, model, rows)):
                    parts += probed
                else:
                    faults.append(f"{label} is not drawn, since the runs are too long.")
            except InputError as error:
                if model in allowed:
                    raise
                faults.append(f"{label} is not drawn. {error}")
    return Similarities(
        pd.concat(parts).join(rows).reset_index(drop=True) if parts else pd.DataFrame(),
        rows["participant"].nunique(),
        [label for label, model in models.items() if not model],
        faults,
    )


def _models_to_run(
    results: Results, allowed: Sequence[ModelName]
) -> Mapping[str, ModelName | None]:
    """A results folder can name any file, so nothing that it names is ever loaded."""
    given = {find_model(model).name: model for model in allowed}
    sources = {label: entry.model for label, entry in results.manifest.entries.items()}
    classes = {label: source.rpartition(":")[2] for label, source in sources.items()}
    for name, model in given.items():
        if name not in classes.values():
            raise InputError(f"These results: {unknown('model', name, set(classes.values()))}")
        if not sums_similarities(find_model(model).model_class):
            raise InputError(f"{name} has no method summed_similarities. Add one, or leave it out.")
    models: dict[str, ModelName | None] = {}
    for label, name in sources.items():
        if name not in built_in() or results.manifest.models[label].sha256:
            models[label] = given.get(classes[label])
        elif sums_similarities(built_in()[name].model_class):
            models[label] = name
    return models


def _probed(
    results: Results, label: str, model: ModelName, rows: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    plan = results.manifest["plan"]
    entries = [entry | {"model": model} for entry in plan["models"] if entry["label"] == label]
    manifest = {**results.manifest, "plan": {**plan, "models": entries}}
    variant, fits = model_to_play(changed(results, manifest=manifest), None, None)
    assert fits
    for run, table_row, stimuli, after in _probes(results, rows, columns_read_by([variant])):
        seen = variant.view(replace(run, stimulus=stimuli)).stimulus
        sums = summed_similarities(fits.of(run), variant.view(run), seen, after)
        columns = {"to_all": sums.sum(axis=2), "to_category": _to_category(run, stimuli, sums)}
        by_probe = {name: by_question.mean(axis=1) for name, by_question in columns.items()}
        yield pd.DataFrame({"model": label, **by_probe}, index=table_row)


def _to_category(run: Run, stimuli: Integers, sums: Floats) -> Floats:
    """Take the stimulus's commonest category in this run or, if it has none, the most similar."""
    counts, known = np.zeros((len(run.stimuli), *sums.shape[1:])), run.category != NONE
    np.add.at(counts, (run.stimulus[known], run.question[known], run.category[known]), 1)
    is_commonest = counts[stimuli] == counts[stimuli].max(axis=2, keepdims=True)
    return np.asarray(np.where(is_commonest, sums, 0).max(axis=2))


def _probes(
    results: Results, rows: pd.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[Run, Integers, Integers, Integers]]:
    """Yield each run as it was fitted, and its probes' rows, stimuli and places in it."""
    people, frame = first_people(rows)[:MOST_PEOPLE], standard_rows(results.trials)
    frame = frame[frame["participant"].isin(people)]
    is_probe, table_rows = frame.index.isin(rows.index), frame.index.to_numpy()
    asked = frame["question"].where(is_classification(frame))
    question = asked.groupby([frame[name] for name in RUN]).transform("first")
    as_test = {KIND: CLASSIFICATION, "question": question, "category": "", "response": ""}
    frame = frame.assign(
        **{name: frame[name].mask(is_probe, cells) for name, cells in as_test.items()},
        feedback=frame["feedback"] & ~is_probe,
    )
    runs, n_comparisons = split_runs(results.trials.with_frame(frame), columns), 0
    for whole in sorted(runs, key=lambda run: people.index(run.participant)):
        n_in_run = len(whole.trial) * len(whole.trained) * len(whole.attributes)
        if not (probed := is_probe[whole.table_row]).any():
            continue
        if (n_comparisons := n_comparisons + n_in_run) > _MOST_COMPARISONS:
            return
        run = whole.only(~probed)
        run = replace(run, block=np.unique(run.block, return_inverse=True)[1].astype(np.int16))
        after = np.searchsorted(np.unique(run.trial), whole.trial[probed])
        yield run, table_rows[whole.table_row[probed]], whole.stimulus[probed], after
