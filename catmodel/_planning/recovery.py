"""Recovery: learners in the place of a study's people, and how well their truths came back."""

import itertools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

from catmodel._arrays import Floats
from catmodel._compare.estimates import with_sizes_apart, with_value_names, without_mirrors
from catmodel._data.runs import Run
from catmodel._engine.simulation import Stream, generator_for
from catmodel._engine.variant import Variant, columns_read_by
from catmodel._errors import InputError
from catmodel._estimate.exclusions import fitted_runs
from catmodel._estimate.problem import NOT_IDENTIFIED, ON_A_BOUND, WHICH, Problem, effort, warm_up
from catmodel._estimate.selection import Evidence
from catmodel._estimate.sharing import fitted_problems
from catmodel._experiment.designs.loading import names_a_design
from catmodel._jobs.workers import Computing
from catmodel._planning.learners import FittedLearners, Learner, Pool, Truth, cohorts, fit_learners
from catmodel._results.folder import MANIFEST
from catmodel._results.plan import EACH_BLOCK, Plan
from catmodel._results.results import Results
from catmodel._statistics import ALPHA

_FEWEST_LEARNERS = 20
_FEWEST_TRUE_VALUES = 5
_STRONG_TRADE_OFF = 0.5
_SUMMARY = "n rank_correlation median_error median_absolute_error on_a_bound not_identified"
# A participant's fits: the runs of each, and its estimates by label.
Person = list[tuple[tuple[Run, ...], dict[str, Floats]]]


def is_design(source: str | PathLike[str]) -> bool:
    """Tell a design from a results folder, and refuse what could be either, or neither."""
    path = Path(source)
    if not names_a_design(source):
        if path.is_file():
            raise InputError(
                f"{source} is neither a design nor a results folder. If it is a trial table, fit "
                "it first, and give the folder of results."
            )
        return False
    if (path / MANIFEST).is_file():
        raise InputError(
            f"{source} names both a design and a results folder. For the results, write "
            f"./{source}. For the design, run this in another folder."
        )
    return True


def pool_on_results(
    results: Results,
    plan: Plan,
    truths: Sequence[Truth],
    n_learners: int | None,
    computing: Computing,
) -> Pool:
    """The people are taken in turn, and again if need be. Fewer are drawn from among them all."""
    people = _fitted_people(results, plan, [truth.variant for truth in truths])
    every_run = [run for person in people for runs, _ in person for run in runs]
    for truth in truths:
        truth.check_runs(every_run)
    n_learners = n_learners or max(len(people), _FEWEST_LEARNERS)
    if n_learners < len(people):
        drawn = np.random.default_rng(plan.seed).choice(len(people), n_learners, replace=False)
        people = [people[at] for at in sorted(drawn)]
    calls = [
        ([(people[at % len(people)], at // len(people)) for at in cohort], truth, truths, plan)
        for cohort in cohorts(n_learners, plan)
        for truth in truths
    ]
    problems = [Problem(truth.variant, runs) for truth in truths for runs, _ in people[0]]
    work = effort(problems) * len(truths) * n_learners
    with computing.start(
        identity=lambda: (people, truths, n_learners, plan.model_dump())
    ) as workers:
        fitted = workers.map(_fit_people, calls, effort=work, warm_up=lambda: warm_up(problems))
        return Pool.of(truths, fitted, every_run)


def _fitted_people(results: Results, plan: Plan, variants: Sequence[Variant]) -> list[Person]:
    """Those who share a fit count as one, and so does each block that has fits of its own."""
    if slips := results.trials.metadata.slips:
        raise InputError(
            f"These results were fitted to a table with a slip. {slips[0]} Fit the table again, "
            "which says how to confirm it if it is meant."
        )
    runs = fitted_runs(results, columns_read_by(variants))
    by_model = [fitted_problems(results, plan, variant, runs) for variant in variants]
    people: dict[str, Person] = {}
    for fits in zip(*by_model, strict=True):
        by_label = {problem.variant.label: values for problem, values in fits if values is not None}
        if len(by_label) == len(variants):
            shared = fits[0][0].runs
            people.setdefault(_name(shared, plan.by), []).append((shared, by_label))
    if not people:
        raise InputError("No run was fitted by every model. Choose among them with --models.")
    return list(people.values())


def _name(runs: Sequence[Run], by: str) -> str:
    if by == EACH_BLOCK:
        return f"{runs[0].participant}, block {runs[0].block[runs[0].scored][0] + 1}"
    return {"condition": runs[0].condition or "all", "all": "all"}.get(by, runs[0].participant)


def _fit_people(
    turns: Sequence[tuple[Person, int]], truth: Truth, fitted: Sequence[Truth], plan: Plan
) -> FittedLearners:
    learners = []
    for person, turn in turns:
        name = _name(person[0][0], plan.by) + (f"#{turn + 1}" if turn else "")
        fits = [_play(*each, truth, turn, plan.seed) for each in person]
        learners.append(Learner(name, truth.variant.label, fits))
    return fit_learners(learners, [each.variant for each in fitted], plan)


def _play(
    runs: tuple[Run, ...], estimates: dict[str, Floats], truth: Truth, turn: int, seed: int
) -> tuple[tuple[Run, ...], Floats]:
    problem, label = Problem(truth.variant, runs), truth.variant.label
    generator = generator_for(runs[0], seed, Stream.LEARNERS, *label.encode(), turn)
    values = truth.draw(problem.space, estimates[label], generator)
    return problem.simulated(values, lambda _: generator).runs, values


def recovery_tables(pool: Pool) -> dict[str, pd.DataFrame]:
    estimates = with_sizes_apart(pool.estimates, ["model", "learner", "fit"])
    return {
        "estimates": estimates,
        "parameter_recovery": parameter_recovery(estimates),
        "trade_offs": _trade_offs(estimates),
        "scores": pool.scores.drop(columns="trials"),
        "confusion": _confusion(pool.evidence(pool.equivalent_models)),
    }


def _rank_correlation(first: "pd.Series[float]", second: "pd.Series[float]") -> float:
    if min(first.nunique(), second.nunique()) < 2:
        return np.nan
    return first.rank().corr(second.rank())


def parameter_recovery(estimates: pd.DataFrame) -> pd.DataFrame:
    rows = []
    by_model = estimates.iloc[estimates["model"].factorize()[0].argsort(kind="stable")]
    for which, values in by_model.groupby(["model", *WHICH], sort=False):
        error = values["estimate"] - values["true"]
        true = values["true"].round(12)
        varies = true.nunique() >= _FEWEST_TRUE_VALUES
        agreement = _rank_correlation(true, values["estimate"]) if varies else np.nan
        doubtful = [(values["note"] == note).mean() for note in (ON_A_BOUND, NOT_IDENTIFIED)]
        rows.append(
            (*which, len(values), agreement, error.median(), error.abs().median(), *doubtful)
        )
    return pd.DataFrame(rows, columns=["model", *WHICH, *_SUMMARY.split()])


def _trade_offs(estimates: pd.DataFrame) -> pd.DataFrame:
    """Correlate the ranks of two estimates' errors: as ratios, or for shares as differences."""
    rows = []
    for model, values in with_value_names(without_mirrors(estimates)).groupby("model", sort=False):
        is_positive = (values["true"] > 0).groupby(values["name"]).transform("all")
        is_ratio = is_positive & (values["option"] + values["attribute"] == "")
        error = (values["estimate"] - values["true"]) / values["true"].where(is_ratio, 1)
        errors = values.assign(error=error).pivot_table(
            "error", ["learner", "fit"], "name", sort=False
        )
        # Shares of one whole trade off by definition.
        whole = {row.name: (row.parameter, row.question) for row in values.itertuples()}
        for first, second in itertools.combinations(errors.columns, 2):
            both = errors[[first, second]].dropna()
            if whole[first] != whole[second] and len(both) > 2:
                correlation = _rank_correlation(both[first], both[second])
                rows.append((model, first, second, len(both), correlation))
    return pd.DataFrame(rows, columns=["model", "parameter", "other", "n", "correlation"])


def strong_trade_offs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Keep those that are large, and beyond chance by Fisher's z with Bonferroni's correction."""
    z = -ndtri(ALPHA / 2 / max(len(pairs), 1))
    by_chance = np.tanh(z * np.sqrt(1.06 / (pairs["n"].astype(float) - 3).clip(lower=1e-9)))
    return pairs[pairs["correlation"].abs().gt(np.maximum(by_chance, _STRONG_TRADE_OFF))]


def _confusion(evidence: Evidence) -> pd.DataFrame:
    """Each learner is given to the model with the most evidence, or shared among those tied."""
    is_best = evidence.is_best
    shares = is_best / np.maximum(is_best.sum(axis=-1, keepdims=True), 1)
    pairs = itertools.product(evidence.models, repeat=2)
    table = pd.DataFrame(pairs, columns=["true_model", "chosen_model"])
    table["n"] = shares.sum(axis=1).ravel()
    return table.assign(
        confusion=table["n"] / evidence.n_participants,
        inversion=table["n"] / table.groupby("chosen_model")["n"].transform("sum"),
    )
