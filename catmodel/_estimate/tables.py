"""The tables that users get from the fits."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.columns import RUN
from catmodel._data.runs import Run
from catmodel._data.table import TrialTable
from catmodel._engine.means import MeansRun
from catmodel._engine.prepared import KeptPrediction, Prediction
from catmodel._engine.switching import SwitchingRun
from catmodel._engine.variant import Slot
from catmodel._estimate.problem import Done, Estimate, Fit, Problem
from catmodel._estimate.space import Level, level_name
from catmodel._results.plan import BY_BLOCK, SHARED_BY


def whose(run: Run, label: str) -> dict[str, Any]:
    """Gives the first cells of a row about one model on one run."""
    return {name: getattr(run, name) for name in [*RUN, "condition"]} | {"model": label}


def _identity(problem: Problem, by: str) -> dict[str, str]:
    """What a fit pools over stays empty."""
    first, conditions = problem.runs[0], {run.condition for run in problem.runs}
    return {
        "participant": first.participant if "participant" in SHARED_BY[by] else "",
        "problem": first.problem if "problem" in SHARED_BY[by] else "",
        "condition": first.condition if by != "all" and len(conditions) == 1 else "",
        "model": problem.label,
    }


def _block_of(problem: Problem) -> dict[str, int]:
    """It gives the trials too, since the table may have another name for it."""
    if problem.block is None:
        return {}
    [run] = problem.runs
    trials = run.trial[run.block == problem.block - 1]
    return {"block": problem.block, "first_trial": trials[0], "last_trial": trials[-1]}


def _criteria(log_likelihood: float, n_parameters: float, penalty: float) -> dict[str, float]:
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": penalty - 2 * log_likelihood,
    }


def _penalty(problem: Problem, fit: Fit) -> float:
    if problem.parts:
        return float(costs(problem, fit.n_parameters, problem.variant.free)[1].sum())
    return float(fit.n_parameters * np.log(max(problem.n_responses, 1)))


def costs(problem: Problem, n_values: int, names: Collection[str]) -> tuple[Floats, Floats]:
    """Gives each run's part of these parameters' `n_values` free values, and of BIC's penalty.

    A value costs the log of the number of responses that it applies to, and they bear it alike.
    """
    variant, counts = problem.variant, np.array([run.n_responses.sum() for run in problem.runs])
    # Pairs of a number of values, and of the responses by run that they apply to.
    borne = []
    if problem.parts:
        by_level: dict[tuple[Slot, Level], Floats] = defaultdict(lambda: np.zeros(len(counts)))
        for at, run in enumerate(problem.runs):
            for levels, rows in problem.parts_of(run):
                n_scored = (run.n_responses * rows).sum()
                for slot in variant.slots(run):
                    by_level[slot, levels.get(slot.name, ())][at] += n_scored
        borne = [
            (len(block.coordinates), by_level[block.slot, block.level])
            for block in problem.space.blocks
            if block.level and block.slot.name in names
        ]
    borne.append((n_values - sum(size for size, _ in borne), counts))
    totals = [max(responses.sum(), 1) for _, responses in borne]
    shares = np.array([size * responses for size, responses in borne]).T / totals
    return shares.sum(axis=1), (shares * np.log(totals)).sum(axis=1)


def fits_table(done: Done, by: str) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "fit": number,
            **_identity(problem, by),
            "n_responses": problem.n_responses,
            "n_parameters": fit.n_parameters,
            **_criteria(
                sum(fit.log_likelihoods or [np.nan]), fit.n_parameters, _penalty(problem, fit)
            ),
            "status": fit.status,
            **_block_of(problem),
        }
        for number, (problem, fit) in enumerate(done, start=1)
    )


def parameters_table(done: Done, by: str) -> pd.DataFrame:
    rows = []
    for number, (problem, fit) in enumerate(done, start=1):
        of_fit = number, *_identity(problem, by).values(), problem.block
        rows += [(*of_fit, *estimate) for estimate in fit.estimates]
    columns = ["fit", "participant", "problem", "condition", "model", "block", *Estimate._fields]
    # The condition comes last, so that programs which count columns find the others in place.
    header = "fit participant problem model parameter question option attribute estimate low high "
    header += "note condition block" if by in BY_BLOCK else "note condition"
    table = pd.DataFrame(rows, columns=columns)
    if any(problem.parts for problem, _ in done):
        header, levels = header + " level", table["level"].tolist()
        for name in [*RUN, "condition"]:
            pairs = zip(levels, table[name], strict=True)
            table[name] = [dict(level).get(name, cell) for level, cell in pairs]
        table["level"] = list(map(level_name, levels))
    return table.reindex(columns=header.split())


def successful(done: Done) -> Done:
    """Leaves out the failed fits, and those of the other blocks of their runs."""
    failed = {(problem.whole_runs, problem.label) for problem, fit in done if not fit.predictions}
    return [(it, fit) for it, fit in done if (it.whole_runs, it.label) not in failed]


def run_predictions(done: Done) -> list[tuple[Run, str, KeptPrediction]]:
    """There is one for each run and model."""
    parts: dict[tuple[Run, str], list[KeptPrediction]] = {}
    for problem, fit in successful(done):
        for run, prediction in zip(problem.whole_runs, fit.predictions, strict=True):
            parts.setdefault((run, problem.label), []).append(prediction)
    return [(run, label, _joined(run, kept)) for (run, label), kept in parts.items()]


def _joined(run: Run, by_block: Sequence[KeptPrediction]) -> KeptPrediction:
    if len(by_block) == 1:
        return by_block[0]
    fields = zip(*(vars(kept.whole()).values() for kept in by_block), strict=True)
    return KeptPrediction.of(Prediction(*(spliced(run, arrays) for arrays in fields)))


def spliced(run: Run, by_block: Sequence[np.ndarray]) -> np.ndarray:
    """Takes each row from its block's fit or, failing that, the fit before it or the first."""
    source = np.searchsorted(np.unique(run.block[run.scored]), run.block, side="right") - 1
    whole = by_block[0].copy()
    for at, array in enumerate(by_block):
        whole[source == at] = array[source == at]
    return whole


def summed_over_blocks(rows: pd.DataFrame, *also_by: str) -> pd.DataFrame:
    """Leaves a row per run and model. A sum is missing if a block's part of it is."""
    keys = [*RUN, "condition", "model"]
    if not rows.duplicated([*keys, *also_by]).any():
        return rows
    rows = rows.iloc[np.argsort(rows.groupby(keys, sort=False).ngroup(), kind="stable")]
    groups = rows.groupby([*keys, *also_by], sort=False)
    return groups.sum().where(groups.count().eq(groups.size(), axis=0)).reset_index()


def scores_table(done: Done) -> pd.DataFrame:
    """A run that was fitted block by block has the sum of its blocks' criteria."""
    rows = [row for problem, fit in done for row in run_scores(problem, fit)]
    return summed_over_blocks(pd.DataFrame(rows))


def run_scores(problem: Problem, fit: Fit) -> list[dict[str, Any]]:
    """Splits a fit over its runs, which bear its parameters in proportion to their responses."""
    log_likelihoods = fit.log_likelihoods or [np.nan] * len(problem.runs)
    borne = costs(problem, fit.n_parameters, problem.variant.free)
    each = zip(problem.runs, log_likelihoods, *borne, _chance(problem, fit), strict=True)
    return [
        {
            **whose(run, problem.label),
            "n_responses": int(run.n_responses.sum()),
            "n_parameters": n_parameters,
            **_criteria(log_likelihood, n_parameters, penalty),
            **chance,
        }
        for run, log_likelihood, n_parameters, penalty, chance in each
    ]


def guessing(run: Run, rows: Flags | Integers) -> float:
    """Gives the log-likelihood of guessing on these rows."""
    if isinstance(run, MeansRun):
        return float(run.chance[run.trial[rows]].sum())
    return -float((np.log(run.option_counts[run.question]) * run.n_responses)[rows].sum())


def _chance(problem: Problem, fit: Fit) -> list[dict[str, float]]:
    """Gives each run's scores for chance, which has a BIC of its own if it has parameters."""
    observation = problem.variant.observation
    scores = [guessing(run, run.scored) for run in problem.runs]
    if not (names := observation.chance_parameters):
        return [{"chance_log_likelihood": score} for score in scores]
    if fit.predictions:
        each = zip(problem.runs, fit.log_likelihoods, fit.predictions, strict=True)
        scores = [observation.chance(run, score, kept.probabilities) for run, score, kept in each]
    blocks = [block for block in problem.space.blocks if block.slot.name in names]
    _, penalties = costs(problem, sum(len(block.coordinates) for block in blocks), names)
    return [
        {"chance_log_likelihood": score, "chance_bic": penalty - 2 * score}
        for score, penalty in zip(scores, penalties, strict=True)
    ]


def course_tables(done: Done, table: TrialTable) -> dict[str, pd.DataFrame]:
    """For joined models, gives the member in charge of each trial, and the moves between them."""
    by_block: dict[tuple[Run, str], list[Floats]] = {}
    members = {}
    for problem, fit in successful(done):
        if names := list(problem.variant.members):
            members[problem.label] = names
            estimates = np.array([row.estimate for row in fit.estimates])
            for run, (_, values) in zip(problem.whole_runs, problem.by_run(estimates), strict=True):
                moves = _moves(problem, run, values)
                by_block.setdefault((run, problem.label), []).append(moves)
    courses, switches = [], []
    for (run, label), of_blocks in by_block.items():
        moves, names = spliced(run, of_blocks), members[label]
        phases = table.frame["phase"].iloc[run.table_row].to_numpy()
        rows = {"phase": phases, "trial": run.trial, "question": run.question_names}
        course = {name: cells.repeat(len(names)) for name, cells in rows.items()}
        course |= {"member": np.tile(names, len(moves)), "probability": moves.sum(axis=1).ravel()}
        courses.append(pd.DataFrame(whose(run, label) | course))
        for phase in dict.fromkeys(phases):
            summed = moves[phases == phase].sum(axis=0)
            switches += [
                whose(run, label)
                | {"phase": phase, "from": names[i], "to": names[j], "n_switches": summed[i, j]}
                for i, j in itertools.permutations(range(len(names)), 2)
            ]
    if not courses:
        return {}
    return {"courses": pd.concat(courses, ignore_index=True), "switches": pd.DataFrame(switches)}


def _moves(problem: Problem, run: Run, values: Floats) -> Floats:
    """Where parameters are split by level, each row has those of its own."""
    variant = problem.variant
    played, n_members = SwitchingRun(variant, variant.view(run)), len(variant.members)
    moves = np.empty((len(run.trial), n_members, n_members))
    for rows, of_level in problem.by_level(run, values):
        moves[rows] = played.moves(of_level)[rows]
    return moves
