"""Plain descriptions of the trials that are no classifications: recognition, ratings and the rest.

Each participant counts once in a mean, and a table is empty where no response allows it. Where a
kind was fitted, each model's means stand beside the people's.
"""

from collections.abc import Mapping

import pandas as pd
from scipy.special import ndtri

from catmodel._compare.choices import N_IN_ROW, MeansOverPeople
from catmodel._compare.summary import agreement, bins_where_rare
from catmodel._data.columns import DAY, KIND, ROW, attribute_columns
from catmodel._data.rows import (
    INFERENCE,
    NEW,
    OLD,
    RATING,
    RECOGNITION,
    counts_of,
    has_classified_question,
    is_classification,
    named_conditions,
    stimulus_names,
)
from catmodel._data.table import standard_rows
from catmodel._data.values import read_number
from catmodel._results.plan import PARTICIPANT
from catmodel._results.results import Results, in_whole_runs, table_or_pieces
from catmodel._statistics import t_margin
from catmodel._words import in_name_order

# What is described apart.
GROUP = ["condition", "problem", DAY, "phase"]
ASKED = [*GROUP, "question"]
# It begins the name of a column that has what one model expects.
EXPECTED = "predicted by "
_SUM, _RELATIVE = "summed_similarity", "relative_similarity"
_MOST_RESPONSES_NAMED, _LEAST_SUM = 3, 1e-12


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
    rows = rows.assign(condition=conditions, day=rows.get(DAY, 1), **{N_IN_ROW: counts_of(rows)})
    return rows[rows[N_IN_ROW] > 0]


def with_expected(rows: pd.DataFrame, results: Results, names: Mapping[str, str]) -> pd.DataFrame:
    """Add what each model expects on these rows of one kind: P(old), the rating, or P(correct).

    `names` has the labels of the models, with the name that each stands under.
    """
    kind, parts = rows[KIND].iloc[0], []
    asked = rows[[*ROW, "category"]].reset_index(names="row")
    for predictions in in_whole_runs(table_or_pieces(results, "predictions")):
        options = predictions[[*ROW, "model", "option", "probability"]].merge(asked)
        if kind == RATING:
            worth = options["option"].map(read_number).astype(float)
        elif kind == RECOGNITION:
            worth = options["option"].str.lower().eq(OLD).astype(float)
        else:
            worth = options["option"].eq(options["category"]).astype(float)
        parts.append(
            (options["probability"] * worth).groupby([options["row"], options["model"]]).sum()
        )
    expected = pd.concat(parts).unstack().reindex(columns=list(names)).rename(columns=names)
    return rows.join(expected.add_prefix(EXPECTED))


def models_in(table: pd.DataFrame) -> list[str]:
    return [name.removeprefix(EXPECTED) for name in table.columns if name.startswith(EXPECTED)]


def agreement_by_question(table: pd.DataFrame) -> pd.DataFrame:
    """Return the `agreement` of each model with a table of means by stimulus."""
    points = pd.concat(
        table.assign(model=model, human=table["mean"], predicted=table[EXPECTED + model])
        for model in models_in(table)
    )
    return agreement(points, ["question"])


def _answered(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["response"] != ""]


def _in_group_order(table: pd.DataFrame) -> pd.DataFrame:
    """Phases stay in the order in which they come."""
    return in_name_order(table, GROUP[:-1])


def _peoples_means(rows: pd.DataFrame, keys: list[str], columns: list[str]) -> pd.DataFrame:
    """Return each person's means, and their number of responses."""
    whose, n = [rows[key] for key in [*keys, "participant"]], rows[N_IN_ROW]
    sums = rows[columns].mul(n, axis=0).groupby(whose, sort=False).sum()
    counted = rows[columns].notna().mul(n, axis=0).groupby(whose, sort=False).sum()
    return (sums / counted).assign(n_responses=n.groupby(whose, sort=False).sum())


def _with_models(table: pd.DataFrame, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Add the means of what any models expect, or of their sums of similarity."""
    columns = [it for it in rows.columns if it.startswith(EXPECTED) or it in (_SUM, _RELATIVE)]
    if not columns:
        return table
    return table.join(_peoples_means(rows, keys, columns).groupby(keys)[columns].mean(), on=keys)


def _means(rows: pd.DataFrame, keys: list[str], column: str) -> pd.DataFrame:
    """Return the mean of people's means, with its t interval where there are two or more."""
    groups = _peoples_means(rows, keys, [column]).groupby(keys, sort=False)
    n_people, mean = groups[column].count(), groups[column].mean()
    margin = t_margin(groups[column].sem(), n_people - 1)
    columns = {"n_participants": n_people, "n_responses": groups["n_responses"].sum(), "mean": mean}
    table = pd.DataFrame(columns | {"low": mean - margin, "high": mean + margin}).reset_index()
    return _with_models(table, rows, keys)


def _proportions(rows: pd.DataFrame, keys: list[str], is_so: "pd.Series[bool]") -> pd.DataFrame:
    """The table has the columns of `_means`, and the intervals of the learning curves."""
    totals = MeansOverPeople(keys)
    totals.add(rows.assign(chosen=is_so.astype(float), probability=0.0))
    table = totals.table().drop(columns="predicted").rename(columns={"human": "mean"})
    return _with_models(table, rows, keys)


def _by_stimulus(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the mean rating or P(old), with each attribute that a group's stimuli agree in."""
    if (rows[KIND] == RATING).any():
        table = _means(rows, keys, "rating")
    else:
        table = _proportions(rows, keys, rows["response"] == OLD)
    if names := attribute_columns(rows.columns):
        groups = rows.groupby(keys)[names]
        shared = groups.first().astype(dict.fromkeys(rows[names].select_dtypes(bool), "boolean"))
        table = table.join(shared.where(groups.nunique() == 1), on=keys)
    return _within_groups(table, "stimulus")


def counts(rows: pd.DataFrame) -> pd.DataFrame:
    """Return what can be said of any kind of trial."""
    is_answered = rows["response"] != ""
    rows = rows.assign(
        n_answered=is_answered * rows[N_IN_ROW],
        correct=(rows["response"] == rows["category"])
        .astype(float)
        .where(is_answered & (rows["category"] != "")),
        rt=rows["rt"].where(is_answered),
    )
    keys = [KIND, *ASKED]
    groups = rows.groupby(keys, sort=False)
    people = _peoples_means(rows, keys, ["correct"]).groupby(keys, sort=False)
    n_trials = people["n_responses"]
    table = {
        "n_participants": n_trials.size(),
        "mean_trials": n_trials.mean(),
        "fewest_trials": n_trials.min(),
        "most_trials": n_trials.max(),
        "n_stimuli": groups["stimulus"].nunique(),
        "n_responses": groups["n_answered"].sum(),
        "accuracy": people["correct"].mean(),
        "median_rt": groups["rt"].median(),
        "commonest": groups[["response", N_IN_ROW]].apply(_commonest),
    }
    return in_name_order(_within_groups(pd.DataFrame(table).reset_index(), "question"), [KIND])


def _commonest(rows: pd.DataFrame) -> str:
    n = _answered(rows).groupby("response", sort=False)[N_IN_ROW].sum()
    shares = n.sort_values(ascending=False, kind="stable") / n.sum()
    named = shares.head(_MOST_RESPONSES_NAMED).items()
    return ", ".join(f"{name}\N{NO-BREAK SPACE}({share:.0%})" for name, share in named)


def _old_or_new(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(**{name: rows[name].str.lower() for name in ("category", "response")})
    return rows[rows["response"].isin([OLD, NEW])]


def detection(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the means of people's rates and d', which the log-linear correction keeps finite."""
    rows, keys = _old_or_new(rows), [*ASKED, "participant"]
    if (rows := rows[rows["category"].isin([OLD, NEW])]).empty:
        return rows
    n_old, n_new = ((rows["category"] == name) * rows[N_IN_ROW] for name in (OLD, NEW))
    says_old = rows["response"] == OLD
    marks = rows[keys].assign(
        n_old=n_old, n_new=n_new, n_hits=n_old * says_old, n_false_alarms=n_new * says_old
    )
    people = marks.groupby(keys, sort=False).sum()
    z_hits = ndtri((people["n_hits"] + 0.5) / (people["n_old"] + 1))
    z_false_alarms = ndtri((people["n_false_alarms"] + 0.5) / (people["n_new"] + 1))
    has_both = (people["n_old"] > 0) & (people["n_new"] > 0)
    groups = people.assign(
        hit_rate=people["n_hits"] / people["n_old"],
        false_alarm_rate=people["n_false_alarms"] / people["n_new"],
        d_prime=pd.Series(z_hits - z_false_alarms, people.index).where(has_both),
    ).groupby(ASKED, sort=False)
    table = groups[["hit_rate", "false_alarm_rate", "d_prime"]].mean()
    table.insert(0, "n_participants", groups.size())
    margin = t_margin(groups["d_prime"].sem(), groups["d_prime"].count() - 1)
    table = table.assign(low=table["d_prime"] - margin, high=table["d_prime"] + margin)
    return _in_group_order(table.reset_index())


def called_old(rows: pd.DataFrame) -> pd.DataFrame:
    """A stimulus that is old for some people and new for others has a row for each."""
    return _by_stimulus(_old_or_new(rows), [*ASKED, "category", "stimulus"])


def numeric_ratings(rows: pd.DataFrame) -> pd.DataFrame:
    """Add the column `rating`, and keep the questions whose responses are all numbers."""
    rows = _answered(rows)
    rating = rows["response"].map({text: read_number(text) for text in rows["response"].unique()})
    rows = rows.assign(rating=rating.astype(float))
    return rows[rating.notna().groupby(rows["question"]).transform("all").astype(bool)]


def mean_ratings(ratings: pd.DataFrame) -> pd.DataFrame:
    return _in_group_order(_means(ratings, ASKED, "rating"))


def ratings_by_stimulus(ratings: pd.DataFrame) -> pd.DataFrame:
    return _by_stimulus(ratings, [*ASKED, "stimulus"])


def by_similarity(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each stimulus's P(old) or mean rating, beside a `model`'s `summed_similarity`.

    A sum grows with the length of training, so each person's is also divided by their mean.
    """
    panel, is_rating = [*ASKED, "model"], (rows[KIND] == RATING).all()
    keys = [*panel, "category", "stimulus"]
    rows = numeric_ratings(rows).assign(category="") if is_rating else _old_or_new(rows)
    usual = rows.groupby([*panel, "participant"])[_SUM].transform("mean")
    if (rows := rows.assign(**{_RELATIVE: rows[_SUM] / usual})[usual > _LEAST_SUM]).empty:
        return rows
    points = rows.assign(n_responses=rows.groupby(keys)[N_IN_ROW].transform("sum"))
    bins = bins_where_rare(points.drop_duplicates(keys), keys[:-1], _RELATIVE).reindex(rows.index)
    bins = bins.groupby([rows[key] for key in keys]).transform("first")
    rows["stimulus"] = rows["stimulus"].mask(bins.notna(), bins.map("bin {:.0f}".format))
    return _by_stimulus(rows, keys)


def accuracy_by(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    marked = _answered(rows[rows["category"] != ""])
    is_correct = marked["response"] == marked["category"]
    return _within_groups(_proportions(marked, [*GROUP, column], is_correct), column)


def _within_groups(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Sort by group, and then by that column."""
    phases = table.groupby(GROUP, sort=False).ngroup()
    table = in_name_order(table.assign(order=phases), ["order", column])
    return _in_group_order(table.drop(columns="order"))
