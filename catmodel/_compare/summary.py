"""All that the report shows of people's choices beside the models' predictions.

The predictions can be too many for the memory, so each summary takes `choices_in` piece by piece.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import bdtrc, expit

from catmodel._arrays import Floats
from catmodel._compare.choices import (
    MeansOverPeople,
    Totals,
    choices_in,
    compared_trials,
    kind_of_choice,
    n_in_rows,
    stimulus_attributes,
)
from catmodel._compare.maps import Generalisation, space_of
from catmodel._data.columns import DAY, RUN, TRIAL
from catmodel._data.rows import (
    PANEL,
    distinct_rows,
    in_slices,
    is_pooled,
    while_enough_remain,
    with_bins,
)
from catmodel._data.table import standard_rows
from catmodel._engine.prepared import WEIGHT_PREFIX
from catmodel._results.results import Results, in_whole_runs, table_or_pieces
from catmodel._statistics import ALPHA, t_margin, t_p_value, wilson_interval
from catmodel._words import in_name_order, sorted_names

ALL_CONCEPTS = "all concepts"
_EQUAL = 1e-9
_SQUARE = "square_"
_CALIBRATION_BINS = 10
# With fewer responses each, stimuli's proportions are little but 0 and 1.
_FEWEST_RESPONSES = 3
_FEWEST_IN_A_BIN, _MOST_BINS = 10, 12
BINNED_APART = ["trials", "condition", "model"]
TRIAL_TERM = "Trial (per doubling)"
_FEW_CLUSTERS = 10
# A log odds ratio beyond this means that some group made no errors, or only errors.
_SEPARATED = 15
_MOST_STEPS, _LAST_STEP = 100, 1e-9


class WeightCurves:
    """The models' mean weights before each trial, with t intervals over participants."""

    def __init__(self) -> None:
        self._keys = ["model", *PANEL, "option", "position"]
        self._totals = Totals(self._keys)

    def add(self, choices: pd.DataFrame) -> None:
        names = [name for name in choices.columns if name.startswith(WEIGHT_PREFIX)]
        weights = choices[names].to_numpy()

        def first_row(keys: list[str]) -> NDArray[np.intp]:
            group = choices.groupby(["model", *keys], sort=False, observed=True).ngroup().to_numpy()
            return np.unique(group, return_index=True)[1][group]

        def differs_from(rows: NDArray[np.intp]) -> NDArray[np.bool_]:
            return np.asarray((np.abs(weights - weights[rows]) > _EQUAL).any(axis=1))

        row, opening = np.arange(len(choices)), first_row(TRIAL)
        counts = {
            "n_rows": 1,
            "n_trials": row == opening,
            "n_questions": choices["option_number"] == 0,
            "n_equal": len(names) > 1
            and np.fmax.reduce(weights, 1) - np.fmin.reduce(weights, 1) < _EQUAL,
            "n_changed": differs_from(first_row([*RUN, "question", "option"])),
            "n_apart_by_option": differs_from(row - choices["option_number"].to_numpy()),
            "n_apart_in_trial": differs_from(opening),
        }
        squares = (choices[names] ** 2).add_prefix(_SQUARE)
        parts = [choices[self._keys].assign(**counts), choices[names], squares]
        self._totals.add(pd.concat(parts, axis=1))

    @cached_property
    def _sums(self) -> pd.DataFrame:
        return self._totals.table()

    def equal_shares(self) -> dict[str, float]:
        """By model, the share of its predictions that were made with equal weights."""
        sums = self._sums.groupby("model")[["n_equal", "n_rows"]].sum()
        return dict(zip(sums.index, sums["n_equal"] / sums["n_rows"], strict=True))

    def table(self, model: str) -> pd.DataFrame:
        """It is empty if the weights of the model with that label never change."""
        sums = self._sums[self._sums["model"] == model]
        if not sums["n_changed"].any():
            return pd.DataFrame()
        # Concepts that always have the same weights are drawn once.
        by_option = sums.groupby(PANEL)["n_apart_by_option"].transform("any")
        concept = sums["question"].where(~by_option, sums["question"] + ": " + sums["option"])
        n_people = sums["n_questions"].where(~by_option, sums["n_rows"])
        asked_together = sums["n_questions"].sum() > sums["n_trials"].sum()
        if asked_together and not sums["n_apart_in_trial"].any():
            concept, n_people = pd.Series(ALL_CONCEPTS, index=sums.index), sums["n_trials"]
        keys = [sums["condition"], sums["problem"], concept.rename("concept"), sums["position"]]
        means = sums.filter(regex=f"^({_SQUARE})?{WEIGHT_PREFIX}").groupby(keys).sum()
        means = means.loc[:, means.any()]  # without the attributes of other representations
        means = means.div(sums["n_rows"].groupby(keys).sum(), axis=0)
        curves = _with_intervals(means, n_people.groupby(keys).sum())
        table = curves.reset_index().rename(columns={"position": "trial"})
        panel = ["condition", "problem", "concept"]
        return in_name_order(while_enough_remain(table, panel, "trial"), panel)


def _with_intervals(means: pd.DataFrame, n_people: "pd.Series[int]") -> pd.DataFrame:
    """Each weight_NAME gets low_NAME and high_NAME, which are empty for one participant."""
    weights = means.filter(regex=f"^{WEIGHT_PREFIX}")
    spread = (means.filter(regex=f"^{_SQUARE}").to_numpy() - weights**2).clip(lower=0)
    freedom = (n_people - 1).where(n_people > 1)
    margin = t_margin(spread.div(freedom, axis=0).pow(0.5), freedom.to_numpy()[:, None])
    names = [name.removeprefix(WEIGHT_PREFIX) for name in weights.columns]
    ends = [
        (weights + sign * margin).clip(0, 1).set_axis([end + name for name in names], axis=1)
        for end, sign in [("low_", -1), ("high_", 1)]
    ]
    table: pd.DataFrame = pd.concat([n_people.rename("n_participants"), weights, *ends], axis=1)
    return table


def bins_where_rare(points: pd.DataFrame, keys: list[str], by: str) -> "pd.Series[float]":
    """Number equally full bins from 1, or give NaN in a group whose stimuli repeat or are few.

    Points with the same value of `by` share a bin.
    """
    groups = points.groupby(keys, sort=False)
    n_points = groups[by].transform("size")
    n_bins = (n_points // _FEWEST_IN_A_BIN).clip(upper=_MOST_BINS)
    is_rare = groups["n_responses"].transform("median") < _FEWEST_RESPONSES
    bins = (groups[by].rank() - 0.5) * n_bins // n_points + 1
    return bins.where(is_rare & (n_bins > 1))


def with_bins_where_rare(probabilities: pd.DataFrame) -> pd.DataFrame:
    """Where stimuli seldom repeat, add each one's `bin` and the numbers of that bin."""
    if (bins := bins_where_rare(probabilities, BINNED_APART, "predicted")).isna().all():
        return probabilities
    n = probabilities["n_responses"]
    counts = probabilities[["human", "predicted"]].mul(n, axis=0).assign(n=n)
    sums = counts.groupby([*(probabilities[key] for key in BINNED_APART), bins]).transform("sum")
    human = sums["human"] / sums["n"]
    low, high = wilson_interval(human, sums["n"])
    return probabilities.assign(
        bin=bins,
        bin_n_responses=sums["n"],
        bin_human=human,
        bin_low=low,
        bin_high=high,
        bin_predicted=sums["predicted"] / sums["n"],
    )


def agreement(probabilities: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the RMSD, and the share of variance in people's proportions that is explained."""
    squared_error = (probabilities["human"] - probabilities["predicted"]) ** 2
    groups = probabilities.assign(error=squared_error).groupby(
        [*keys, "model"], sort=False, observed=True
    )
    mean_error, variance = groups["error"].mean(), groups["human"].var(ddof=0)
    summary = {
        "n_points": groups.size(),
        "median_responses": groups["n_responses"].median(),
        "rmsd": np.sqrt(mean_error),
        "variance_explained": 1 - mean_error / variance.where(variance > 0),
    }
    return pd.DataFrame(summary).reset_index()


@dataclass(frozen=True, eq=False)
class Regression:
    """`terms` is empty where the model cannot be estimated, and `note` then says why."""

    note: str
    terms: pd.DataFrame = field(default_factory=pd.DataFrame)


def _accuracy_regression(rows: pd.DataFrame) -> Regression:
    """`rows` has the scored responses on trials with feedback."""
    # Responses that are alike are fitted as one row with a count: millions would fill the memory.
    cells = distinct_rows(rows[["condition", "position", "correct"]])
    if cells["position"].nunique() < 3 or cells["correct"].nunique() < 2:
        return Regression(
            "Not estimated: it needs right and wrong responses on three or more trials with "
            "feedback."
        )
    members = distinct_rows(rows[["condition", "participant"]])
    counts = _counts(rows, cells, pd.Index(members["participant"].unique()))
    log_trial = np.log2(cells["position"].to_numpy())
    centre = np.average(log_trial, weights=counts.sum(axis=0))
    centred = log_trial - centre
    predictors = {"Intercept": np.ones(len(cells)), TRIAL_TERM: centred}
    notes = [
        "Logistic regression of correct responses on trials with feedback. Trial enters as its "
        f"base-2 logarithm, centred on trial {2**centre:.0f}."
    ]
    n_people = counts.shape[0]
    reference, *others = sorted_names(cells["condition"])
    if others and n_people > 1 and members.groupby("condition", observed=True).size().min() < 2:
        notes.append("Conditions are not compared, since one has a single participant.")
    elif others:
        notes.append(f"The intercept and the trial effect are those of condition {reference}.")
        for name in others:
            member = (cells["condition"] == name).to_numpy(dtype=float)
            predictors[f"Condition {name} vs {reference}"] = member
            predictors[f"Trial × condition {name}"] = member * centred
    if n_people == 1:
        notes.append(
            "With one participant nothing can be clustered: the errors hold for them alone."
        )
    else:
        caution = ", too few to trust them" if n_people < _FEW_CLUSTERS else ""
        notes.append(f"Standard errors are clustered by participant ({n_people:,}{caution}).")
    terms = _estimate(cells["correct"].to_numpy(dtype=float), pd.DataFrame(predictors), counts)
    if terms is None:
        return Regression("Not estimated: trial and condition separate right from wrong responses.")
    return Regression(" ".join(notes), terms)


def _counts(rows: pd.DataFrame, cells: pd.DataFrame, people: "pd.Index[str]") -> csr_array:
    """Count the rows by participant and cell."""
    counts, numbered = csr_array((len(people), len(cells))), cells.reset_index(names="cell")
    for part in in_slices(rows):
        responses = part.merge(numbered)
        indices = people.get_indexer(pd.Index(responses["participant"])), responses["cell"]
        counts += csr_array((np.ones(len(responses)), indices), shape=counts.shape)
    return counts


def _estimate(
    correct: np.ndarray, predictors: pd.DataFrame, counts: csr_array
) -> pd.DataFrame | None:
    """`counts` says how many responses of each participant each row stands for."""
    x, n_responses, n_people = predictors.to_numpy(), counts.sum(axis=0), counts.shape[0]
    if (fit := _logistic_fit(correct, x, n_responses)) is None:
        return None
    log_odds, covariance = fit
    error, freedom = np.sqrt(np.diag(covariance)), np.inf
    if n_people > 1:
        # The sandwich estimator, with the usual correction for few clusters.
        scores, n = counts @ (x * (correct - expit(x @ log_odds))[:, None]), n_responses.sum()
        variance = ((scores @ covariance) ** 2).sum(axis=0)
        variance *= n_people / (n_people - 1) * (n - 1) / (n - len(log_odds))
        error, freedom = np.sqrt(variance), n_people - 1
    margin = t_margin(error, freedom)
    with np.errstate(all="ignore"):  # people who all answer alike leave no error to divide by
        columns = {
            "term": predictors.columns,
            "log_odds": log_odds,
            "standard_error": error,
            "odds_ratio": np.exp(log_odds),
            "low": np.exp(log_odds - margin),
            "high": np.exp(log_odds + margin),
            "p": t_p_value(log_odds / error, freedom),
        }
    return pd.DataFrame(columns)


def _logistic_fit(correct: Floats, x: Floats, weights: Floats) -> tuple[Floats, Floats] | None:
    """Return the coefficients and their covariance, by Newton's method, unless none are best."""
    log_odds = np.zeros(x.shape[1])
    for _ in range(_MOST_STEPS):
        p = expit(x @ log_odds)
        information = x.T @ (x * (weights * p * (1 - p))[:, None])
        if np.linalg.matrix_rank(information) < len(log_odds):
            return None
        covariance = np.linalg.inv(information)
        step = covariance @ x.T @ (weights * (correct - p))
        log_odds += step
        if np.abs(step).max() < _LAST_STEP:
            return (log_odds, covariance) if np.abs(log_odds).max() <= _SEPARATED else None
    return None


def _people_at_chance(trials: pd.DataFrame) -> list[str]:
    """Name those whose accuracy a one-sided binomial test cannot tell from guessing."""
    totals = Totals(["participant"])
    for part in in_slices(trials):
        marked = part[part["is_marked"]]
        n = n_in_rows(marked)
        sums = {"n": n, "correct": marked["correct"] * n, "lucky": n / marked["n_options"]}
        totals.add(marked[["participant"]].assign(**sums))
    people = totals.table()
    p = bdtrc(people["correct"] - 1, people["n"].astype(int), people["lucky"] / people["n"])
    return list(people["participant"][p >= ALPHA])


class ChoiceSummary:
    """It covers the runs that every model could fit, of which there must be one."""

    def __init__(self, results: Results, names: Mapping[str, str]) -> None:
        """`names` has the labels of the models to show, with the name that each stands under."""
        self.models = list(names.values())
        trials = compared_trials(results)
        columns = ["participant", "condition", "problem", "position", "correct"]
        taught = trials.loc[trials["is_marked"] & trials["feedback"], columns]
        binned = ["condition", "problem", "position", "first_trial", "last_trial"]
        self._bins = distinct_rows(with_bins(taught)[binned])
        self._learning = MeansOverPeople([*PANEL, "first_trial", "last_trial", "model"])
        self._tests = MeansOverPeople([*PANEL, DAY, "phase", "trials", "model"])
        self._stimuli = MeansOverPeople(["trials", *PANEL, "option", "stimulus", "model"])
        self._calibration = Totals(["model", "bin_start"])
        self.weights = WeightCurves()
        # By stimulus, its attributes.
        self.stimuli, maps = stimulus_attributes(results, trials), None
        if space := space_of(self.stimuli, results.trials.metadata.attributes):
            maps = Generalisation(trials, self.stimuli, space)
            trials = trials.assign(cell=maps.cell)
        for predictions in in_whole_runs(table_or_pieces(results, "predictions")):
            if len(choices := choices_in(predictions, trials, list(names))):
                self.weights.add(choices)
                choices["model"] = choices["model"].cat.rename_categories(self.models)
                self._add_accuracy(choices)
                self._add_options(choices)
                if maps:
                    maps.add(choices)
        # None unless the stimuli span two attributes.
        self.maps = maps.maps() if maps else None
        # The probability of a correct guess, by condition, problem and question.
        self.chance = 1 / distinct_rows(trials[[*PANEL, "n_options"]]).set_index(PANEL)["n_options"]
        self.regression = _accuracy_regression(taught)
        pooled = is_pooled(standard_rows(results.trials))
        self.people_at_chance = [] if pooled else _people_at_chance(trials)

    def _add_accuracy(self, choices: pd.DataFrame) -> None:
        is_true, is_marked = choices["option"] == choices["category"], choices["is_marked"]
        self._learning.add(choices[is_true & is_marked & choices["feedback"]].merge(self._bins))
        tests = choices[is_true & (is_marked | choices["is_predicted"]) & ~choices["feedback"]]
        self._tests.add(tests.assign(trials=kind_of_choice(tests)))

    def _add_options(self, choices: pd.DataFrame) -> None:
        # Of two options, one says it all. Counting its mirror image would inflate the agreement.
        is_informative = (choices["n_options"] > 2) | (choices["option_number"] == 1)
        is_predicted = choices["is_predicted"] & ~choices["feedback"]
        shown = choices[is_informative & (choices["scored"] | is_predicted)]
        self._stimuli.add(shown.assign(trials=kind_of_choice(shown)))
        scored = choices[is_informative & choices["scored"]]
        tenth = (scored["probability"] * _CALIBRATION_BINS).astype(int)
        start = tenth.clip(upper=_CALIBRATION_BINS - 1) / _CALIBRATION_BINS
        n = n_in_rows(scored)
        sums = {"n": n, "predicted": scored["probability"] * n, "human": scored["chosen"] * n}
        self._calibration.add(scored[["model"]].assign(bin_start=start, **sums))

    @cached_property
    def learning_curves(self) -> pd.DataFrame:
        """Proportion correct on trials with feedback, in bins of trial position."""
        table = self._learning.table().sort_values("first_trial", kind="stable")
        return in_name_order(table, PANEL)

    @cached_property
    def test_accuracy(self) -> pd.DataFrame:
        """Proportion correct on classifications without feedback, by day and phase."""
        table = in_name_order(self._tests.table(), [*PANEL, DAY])
        return table.assign(trials=table.pop("trials"))

    @cached_property
    def stimulus_probabilities(self) -> pd.DataFrame:
        """People's proportion and each model's probability, per stimulus and option."""
        table = in_name_order(self._stimuli.table(), [*PANEL, "option", "stimulus"])
        return table.sort_values("trials", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """How often people chose the options to which a model gave about a certain probability."""
        table = self._calibration.table().sort_values(["model", "bin_start"], ignore_index=True)
        table[["predicted", "human"]] = table[["predicted", "human"]].div(table["n"], axis=0)
        table["low"], table["high"] = wilson_interval(table["human"], table["n"])
        return table
