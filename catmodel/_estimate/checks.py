"""Predictive checks: the study is simulated again from the fits, on each person's own trials.

People and every simulated study are measured at the same points: of choices, and with a race also
of times. The simulations give each point a band, and people who are well outside it are a misfit.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from catmodel._arrays import Floats, Integers
from catmodel._data.codes import combined, value_by_group
from catmodel._data.columns import COUNT, RUN
from catmodel._data.rows import (
    PANEL,
    counts_of,
    has_counts,
    is_pooled,
    named_conditions,
    trial_facts,
    with_bins,
)
from catmodel._data.runs import NONE, Run
from catmodel._data.table import TrialTable, modelled_rows
from catmodel._engine.compiling.kernels import lean
from catmodel._engine.prepared import drawn_counts
from catmodel._engine.race.runs import Layout, RacedRun
from catmodel._engine.race.scoring import MISSED, TIMED
from catmodel._engine.simulation import Stream, generator_for
from catmodel._engine.variant import Variant
from catmodel._estimate.problem import Done, Problem, by_model, effort
from catmodel._estimate.space import pieces_of
from catmodel._estimate.tables import run_predictions, spliced, successful
from catmodel._jobs.workers import Workers
from catmodel._statistics import ALPHA
from catmodel._words import in_name_order

N_SIMULATIONS = 200
CHECK = "check"
CURVE = "learning curve"
STAGE = "stage of learning"
STIMULUS = "stimulus"
REPEATS = "repeats"
QUANTILE, OVER_LEARNING, TOO_SLOW = "quantile", "time over learning", "too slow"
WITH_FEEDBACK, TEST = "trials with feedback", "test trials"
CORRECT, WRONG, ALL = "correct", "wrong", "all"
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
TIME_PANEL = ["condition", "problem"]
FEWEST_FOR_QUANTILES = 5
# With more, as when no stimulus is shown twice, a stimulus has too few responses to check.
MOST_STIMULI = 60
# With thousands of people, the estimates' noise alone leaves smaller gaps that are reliable.
_SMALLEST_GAP_IN_PROPORTION, _SMALLEST_RELATIVE_GAP_IN_TIME = 0.01, 0.05
_MOST_DRAWS_AT_ONCE = 500_000
_BLANK_POINT: dict[str, Any] = dict.fromkeys([CHECK, *PANEL, "trials"], "")
_BLANK_POINT |= {"first_trial": np.nan, "last_trial": np.nan, "stimulus": "", "option": ""}
_BLANK_POINT |= {"n_participants": 0, "n_responses": 0}
_TIME_POINT = [CHECK, "answers", "quantile", "first_trial", "last_trial"]
# They are by row and simulation. A run of counts has those instead, by simulation, row and option.
Responses = NDArray[np.signedinteger[Any]]
_Play = tuple[Run, Variant, Floats]


def _with_bands(label: str, points: pd.DataFrame, measures: Floats) -> pd.DataFrame:
    """`measures` has for each point the people's, and then that of each simulated study.

    A misfit is further out than 95% of simulated studies get at any point of that check.
    """
    studies = pd.DataFrame(measures)
    human, simulated = studies[0], studies.iloc[:, 1:]
    low, median, high = (simulated.quantile(q, axis=1) for q in (ALPHA / 2, 0.5, 1 - ALPHA / 2))
    smallest = np.full(len(points), _SMALLEST_GAP_IN_PROPORTION)
    if (is_time := points[CHECK].isin([QUANTILE, OVER_LEARNING])).any():
        # A stray response can be very slow indeed, so distances are in widths of the band.
        predicted, gaps = median, measures - median.to_numpy()[:, None]
        above, below = (np.c_[end - median] for end in (high + 1e-9, low - 1e-9))
        distances = np.maximum(gaps / above, gaps / below)
        smallest = np.where(is_time, _SMALLEST_RELATIVE_GAP_IN_TIME * median, smallest)
    else:
        predicted, gaps = simulated.mean(axis=1), measures - measures.mean(axis=1, keepdims=True)
        distances = np.abs(gaps) / (measures.std(axis=1, keepdims=True) + 1e-9)
    furthest = pd.DataFrame(distances[:, 1:]).groupby(points[CHECK].to_numpy()).max()
    is_misfit = (
        (distances[:, 0] > points[CHECK].map(furthest.quantile(1 - ALPHA, axis=1)))
        & ~human.between(low - 1e-9, high + 1e-9)
        & ((human - predicted).abs() >= smallest)
    )
    table = points.assign(human=human, predicted=predicted, low=low, high=high, misfit=is_misfit)
    table.insert(0, "model", label)
    return table[human.notna()]


def _fitted_runs(done: Done) -> Iterator[tuple[Run, Problem, Floats]]:
    """Yields each whole run, its own problem and values. By block, it comes once for each."""
    for problem, fit in done:
        by_run = problem.by_run(problem.space.values(fit.point))
        for whole, (run, values) in zip(problem.whole_runs, by_run, strict=True):
            yield whole, problem.only(run), values


@dataclass(frozen=True, eq=False)
class Points:
    """Where choices are measured."""

    table: pd.DataFrame
    # By row of the trial table, for each of the three checks: the point, or NONE, and the weight
    # that makes each participant count once. A stimulus has a point per option, in a row.
    indices: NDArray[np.int32]
    weights: Floats


def predictive_checks(
    points_for: Callable[[frozenset[Run]], Points],
    done: Done,
    responsive: Sequence[str],
    seed: int,
    workers: Workers,
) -> pd.DataFrame:
    """Gives a row per model and point. `responsive` labels the models that learn from responses."""
    by_label = by_model(successful(done))
    fitted = [
        {run for problem, _ in fits for run in problem.whole_runs} for fits in by_label.values()
    ]
    if not fitted or not (compared := set.intersection(*fitted)):
        return pd.DataFrame()
    simulations = {
        label: _played(fits, seed, workers) if label in responsive else _drawn(fits, seed)
        for label, fits in by_label.items()
    }
    return checks_table(points_for(frozenset(compared)), compared, simulations)


def checks_table(
    points: Points, compared: Set[Run], simulations: Mapping[str, Iterable[tuple[Run, Responses]]]
) -> pd.DataFrame:
    tables, (stages, shares) = [], _stages(points.table)
    table = pd.concat([points.table, stages], ignore_index=True)
    for label, by_run in simulations.items():
        sums = np.zeros((len(points.table), 1 + N_SIMULATIONS))
        for run, simulated in by_run:
            if run in compared and run.counts is not None:
                _tally_counts(sums, np.concatenate([run.counts[None], simulated]), points, run)
            elif run in compared:
                responses = np.column_stack([run.response.astype(np.int8), simulated])
                at, weights = points.indices[run.table_row], points.weights[run.table_row]
                asked = run.question, run.category, run.option_counts
                _tally(sums, responses, at, weights, *asked, np.full(len(run.questions), NONE))
        tables.append(_with_bands(label, table, np.vstack([sums, shares @ sums]).round(12)))
    return pd.concat(tables, ignore_index=True)


def is_early(first_trial: "pd.Series[float]", longest: "pd.Series[float]") -> "pd.Series[bool]":
    """Mark the bins that start in the first third of their curve."""
    return first_trial - 1 < longest / 3


def _stages(points: pd.DataFrame) -> tuple[pd.DataFrame, csr_array]:
    """Gives each curve's early and late stage, and by stage and point, the point's share in it.

    A stage shows a steady gap that is too small to be a misfit in any one bin.
    """
    bins = points[points[CHECK] == CURVE]
    longest = bins.groupby(PANEL)["last_trial"].transform("max")
    groups = bins.assign(is_late=~is_early(bins["first_trial"], longest)).groupby(
        [*PANEL, "is_late"]
    )
    totals = {"last_trial": "max", "n_participants": "max", "n_responses": "sum"}
    stages = groups.agg(dict.fromkeys(points.columns, "first") | totals).assign(check=STAGE)
    share = bins["n_responses"] / groups["n_responses"].transform("sum")
    return stages, csr_array((share, (groups.ngroup(), bins.index)), (len(stages), len(points)))


def _drawn(done: Done, seed: int) -> Iterator[tuple[Run, Responses]]:
    """Where responses teach nothing, playing the model is drawing from its probabilities."""
    for run, _, prediction in run_predictions(done):
        yield run, draw_responses(run, prediction.probabilities, seed)


def draw_responses(run: Run, probabilities: Floats, seed: int) -> Responses:
    generator = generator_for(run, seed, Stream.CHECKS)
    if run.counts is not None:
        return drawn_counts(run.counts, probabilities, generator, N_SIMULATIONS)
    draws = generator.random((len(run.trial), N_SIMULATIONS))
    responses = np.zeros(draws.shape, dtype=np.int8)
    for passed in probabilities.cumsum(axis=1).T[:-1]:
        responses += passed[:, None] <= draws
    last = run.option_counts[run.question, None].astype(np.int8) - 1
    return np.minimum(responses, last)


def _played(done: Done, seed: int, workers: Workers) -> Iterator[tuple[Run, Responses]]:
    calls = [(whole, problem, values, seed) for whole, problem, values in _fitted_runs(done)]
    responses = workers.map(play_responses, calls, effort=effort(problem for problem, _ in done))
    yield from joined_blocks(zip((call[0] for call in calls), responses, strict=True))


def play_responses(run: Run, problem: Problem, values: Floats, seed: int) -> Responses:
    prepared, generator = problem.prepare(run), generator_for(run, seed, Stream.CHECKS)
    played = [prepared.imitated_responses(run, values, generator) for _ in range(N_SIMULATIONS)]
    return np.column_stack(played).astype(np.int8)


def joined_blocks(played: Iterable[tuple[Run, Responses]]) -> Iterator[tuple[Run, Responses]]:
    """A run that was fitted block by block comes once for each, played whole at its values."""
    for run, pairs in itertools.groupby(played, lambda pair: pair[0]):
        by_block = [responses for _, responses in pairs]
        yield run, spliced(run, by_block) if by_block[1:] else by_block[0]


@lean
def _tally(
    sums: Floats,
    responses: Responses,
    indices: NDArray[np.int32],
    weights: Floats,
    question: Integers,
    category: Integers,
    n_options: Integers,
    last_row: Integers,
) -> None:
    for row in range(len(responses)):
        curve, stimulus, repeats = indices[row, 0], indices[row, 1], indices[row, 2]
        before, skipped = last_row[question[row]], n_options[question[row]] == 2
        for study in range(responses.shape[1]):
            response = responses[row, study]
            if curve != NONE:
                sums[curve, study] += weights[row, 0] * (response == category[row])
            if stimulus != NONE:
                option = max(response - skipped, 0)
                sums[stimulus + option, study] += weights[row, 1] * (response >= skipped)
            if repeats != NONE:
                sums[repeats, study] += weights[row, 2] * (response == responses[before, study])
        last_row[question[row]] = row


def _tally_counts(sums: Floats, counts: Responses, points: Points, run: Run) -> None:
    (curve, stimulus, _), weights = points.indices[run.table_row].T, points.weights[run.table_row]
    rows = np.flatnonzero((curve != NONE) & (run.category != NONE))
    np.add.at(sums, curve[rows], (counts[:, rows, run.category[rows]] * weights[rows, 0]).T)
    n_options = run.option_counts[run.question]
    for option in range(counts.shape[2]):
        offset = option - (n_options == 2)
        rows = np.flatnonzero((stimulus != NONE) & (offset >= 0) & (option < n_options))
        np.add.at(sums, (stimulus + offset)[rows], (counts[:, rows, option] * weights[rows, 1]).T)


def points_of(trials: TrialTable, runs: Collection[Run]) -> Points:
    asked_for = {question.kind for run in runs for question in run.questions}
    frame, n_rows = modelled_rows(trials, asked_for), len(trials.frame)
    is_scored = np.zeros(n_rows, dtype=bool)
    for run in runs:
        is_scored[run.table_row] = run.scored
    rows = trial_facts(frame)
    asked = [rows[name] for name in [*RUN, "question"]]
    rows["follows_a_response"] = (
        (frame["response"] != "").groupby(asked, observed=True).shift(fill_value=False)
    )
    rows["follows_a_response"] &= not has_counts(frame)  # counts have no order
    rows[COUNT] = counts_of(frame)
    kinds = pd.Index([TEST, WITH_FEEDBACK])
    rows["trials"] = pd.Categorical.from_codes(np.asarray(frame["feedback"], np.int8), kinds)
    rows = rows[is_scored[rows.index]]
    options = _options(rows, runs)
    if is_pooled(frame):
        rows = rows.assign(participant="")
    indices, weights = np.full((n_rows, 3), NONE, np.int32), np.zeros((n_rows, 3))
    table: list[dict[str, Any]] = []
    for at, (check, counted, keys) in enumerate(_choice_checks(rows)):
        point = counted.groupby([*PANEL, *keys], observed=True).ngroup().to_numpy()
        person, counts = combined(point, pd.factorize(counted["participant"])[0]), counted[COUNT]
        n_people = np.bincount(value_by_group(person, point))
        weights[counted.index, at] = 1 / (np.bincount(person, counts)[person] * n_people[point])
        examples, starts = value_by_group(point, np.arange(len(point))), []
        columns = {name: counted[name].array[examples].tolist() for name in [*PANEL, *keys]}
        columns["n_participants"] = n_people.tolist()
        columns["n_responses"] = np.bincount(point, counts).astype(int).tolist()
        for cells in zip(*columns.values(), strict=True):
            starts.append(len(table))
            row = _BLANK_POINT | dict(zip(columns, cells, strict=True)) | {CHECK: check}
            offered = options[cells[: len(PANEL)]] if check == STIMULUS else [""]
            table += [row | {"option": option} for option in offered]
        indices[counted.index, at] = np.array(starts, np.int32)[point]
    return Points(pd.DataFrame(table, columns=list(_BLANK_POINT)), indices, weights)


def _choice_checks(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
    """Each comes with its rows, and what tells a panel's points apart."""
    yield CURVE, with_bins(rows[rows["feedback"]]), ["first_trial", "last_trial"]
    n_stimuli = rows.groupby([*PANEL, "trials"], observed=True)["stimulus"].transform("nunique")
    yield STIMULUS, rows[n_stimuli <= MOST_STIMULI], ["trials", "stimulus"]
    yield REPEATS, rows[rows["follows_a_response"]], []


def _options(rows: pd.DataFrame, runs: Collection[Run]) -> dict[tuple[str, ...], tuple[str, ...]]:
    """Gives each panel's. Of two options, the second says it all."""
    conditions = rows.groupby(RUN, observed=True)["condition"].first().to_dict()
    return {
        (condition, run.problem, question.name): (
            question.options[1:] if len(question.options) == 2 else question.options
        )
        for run in runs
        if (condition := conditions.get((run.participant, run.problem))) is not None
        for question in run.questions
    }


def time_checks(done: Done, seed: int, workers: Workers) -> pd.DataFrame:
    """Gives a row per race and point, over the runs that it could fit."""
    by_label = by_model(successful(done))
    tables = [_time_table(label, fits, seed, workers) for label, fits in by_label.items()]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _time_table(label: str, done: Done, seed: int, workers: Workers) -> pd.DataFrame:
    """A study's measure is the median over people or, of the share that is too slow, the mean."""
    plays: dict[Run, list[_Play]] = {}
    for whole, problem, values in _fitted_runs(done):
        pieces = pieces_of(problem.variant, problem.runs[0], problem.parts_of(whole))
        plays.setdefault(whole, []).extend((run, problem.variant, values[at]) for run, at in pieces)
    runs = pd.DataFrame(
        [(run.condition, run.problem, run.position[-1] + 1) for run in plays],
        columns=[*TIME_PANEL, "n_trials"],
    )
    runs["condition"] = named_conditions(runs["condition"])
    bins, panels = _bins(runs), zip(runs["condition"], runs["problem"], strict=True)
    calls = [(play, bins[panel], seed) for play, panel in zip(plays.values(), panels, strict=True)]
    by_run = list(workers.map(_time_measures, calls, effort=effort(problem for problem, _ in done)))
    points, measures = [], []
    ordered = in_name_order(runs.reset_index(names="at"), TIME_PANEL)
    for (condition, name), panel in ordered.groupby(TIME_PANEL, sort=False):
        each = np.stack([by_run[at] for at in panel["at"]], axis=-1)
        measures.append(_quantiles(each.reshape(-1, len(panel)), [0.5]).reshape(each.shape[:2]))
        measures[-1][-1] = pd.DataFrame(each[-1]).mean(axis=1)
        of_panel = _time_points(bins[condition, name])
        named = [(condition, name, *point) for point in of_panel]
        table = pd.DataFrame(named, columns=[*TIME_PANEL, *_TIME_POINT])
        points.append(table.assign(n_participants=(~np.isnan(each[:, 0])).sum(axis=1)))
    return _with_bands(label, pd.concat(points, ignore_index=True), np.vstack(measures))


def _bins(runs: pd.DataFrame) -> dict[object, Integers]:
    """Gives by condition and problem each bin's first and last trial."""
    rows = runs.loc[runs.index.repeat(runs["n_trials"])].reset_index(names="participant")
    rows["position"] = rows.groupby("participant").cumcount() + 1
    ends = with_bins(rows).groupby(TIME_PANEL)[["first_trial", "last_trial"]]
    return {panel: np.unique(bins, axis=0) for panel, bins in ends}


def _time_points(bins: Integers) -> list[tuple[object, ...]]:
    """They are in the order of `_time_measures`."""
    return [
        *((QUANTILE, kind, q, np.nan, np.nan) for kind in (CORRECT, WRONG) for q in QUANTILES),
        *((OVER_LEARNING, ALL, 0.5, first, last) for first, last in bins),
        (TOO_SLOW, ALL, np.nan, np.nan, np.nan),
    ]


def _time_measures(plays: Sequence[_Play], bins: Integers, seed: int) -> Floats:
    """Gives by point the person's value and then each simulation's, or NaN where there is none.

    The plays are of one run. Where there are several, each has scored other trials.
    """
    layout = Layout(run := plays[0][0])
    generator, n_races = generator_for(run, seed, Stream.CHECKS, 1), len(layout.size)
    has_truth = run.category != NONE
    agrees = (layout.options == run.category[:, None]) | ~has_truth[:, None]
    is_right = np.logical_and.reduceat(agrees, layout.first_row)
    times = np.full((1 + N_SIMULATIONS, n_races), np.nan)
    correct, has_deadline = np.zeros(times.shape, dtype=bool), np.zeros(n_races, dtype=bool)
    for piece, variant, values in plays:
        raced = RacedRun(variant, variant.view(piece))
        races, (winners, simulated) = raced.layout.races, _replayed(raced, values, generator)
        counts = np.isin(races.kind, [TIMED, MISSED])
        marks = (is_right & races.winners).any(axis=1), is_right[np.arange(n_races), winners]
        correct[:, counts] = np.vstack(marks)[:, counts]
        times[:, counts] = np.vstack([races.rt, simulated])[:, counts]
        has_deadline |= counts & np.isfinite(races.deadline)
    marked = np.where(np.logical_or.reduceat(has_truth, layout.first_row), times, np.nan)
    trial = run.position[layout.first_row] + 1
    return np.vstack(
        [
            _quantiles(np.where(correct, marked, np.nan), QUANTILES, FEWEST_FOR_QUANTILES),
            _quantiles(np.where(correct, np.nan, marked), QUANTILES, FEWEST_FOR_QUANTILES),
            *(_quantiles(times[:, (low <= trial) & (trial <= high)], [0.5]) for low, high in bins),
            np.isnan(times[:, has_deadline]).sum(axis=1) / (has_deadline.sum() or np.nan),
        ]
    )


def _replayed(raced: RacedRun, values: Floats, generator: np.random.Generator) -> list[np.ndarray]:
    """Gives the winners and the times, by simulation and race."""
    shape = len(raced.layout.size), raced.n_draws
    at_once = max(_MOST_DRAWS_AT_ONCE // (shape[0] * shape[1]), 1)
    parts = [
        raced.replay(values, generator.random((min(at_once, N_SIMULATIONS - first), *shape)))
        for first in range(0, N_SIMULATIONS, at_once)
    ]
    return [np.vstack(part) for part in zip(*parts, strict=True)]


def _quantiles(times: Floats, shares: Sequence[float], fewest: int = 1) -> Floats:
    """They are by share and row, without NaN. NumPy's nanquantile takes the rows one by one."""
    if not times.size:
        return np.full((len(shares), len(times)), np.nan)
    n = (~np.isnan(times)).sum(axis=1)
    ordered, row = np.sort(times, axis=1), np.arange(len(times))
    rank = np.outer(shares, np.maximum(n - 1, 0))
    below, above = (ordered[row, end(rank).astype(int)] for end in (np.floor, np.ceil))
    return np.where(n >= fewest, below + rank % 1 * (above - below), np.nan)
