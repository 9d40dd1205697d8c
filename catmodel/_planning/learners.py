"""Simulated learners: their true values, their responses on a design, and every model's fit."""

import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catmodel._arrays import Floats
from catmodel._compare.verdict import (
    equivalent_models,
    joint_name,
    margin_of,
    source_of,
    with_evidence,
)
from catmodel._data.runs import NONE, Run, split_runs
from catmodel._engine.joining import in_full
from catmodel._engine.parameters import OneOf, Parameter, Shares, axis_of
from catmodel._engine.simulation import Stream, answerer, generator_for
from catmodel._engine.through_design import longest_table, rows_reached, with_one_sound
from catmodel._engine.variant import EQUAL, FixedValue, Slot, Variant, columns_read_by
from catmodel._engine.variant_options import make_variant, range_ends
from catmodel._errors import InputError, unknown
from catmodel._estimate.evidence import evidence_of
from catmodel._estimate.manifest import describe_methods, versions
from catmodel._estimate.preparing import feasible, warn_without_attributes
from catmodel._estimate.problem import NOT_ESTIMATED, WHICH, Done, Problem, effort, warm_up
from catmodel._estimate.selection import Evidence
from catmodel._estimate.space import SearchSpace
from catmodel._estimate.tables import run_scores
from catmodel._experiment.designs.sequences import ScheduledTrial
from catmodel._experiment.designs.spec import Design
from catmodel._jobs.workers import Computing
from catmodel._results.manifest import FORMAT_VERSION, StudyManifest
from catmodel._results.plan import PREDICTIVE, Plan
from catmodel._results.results import FORMATS, Study
from catmodel._words import listing, settings_text

RANDOM = "random"
# Of the Dirichlet distribution: any weights are as likely as any others, but a bias is mild.
_CONCENTRATION: dict[str | None, int] = {"attribute": 1, "option": 10}
FEWEST_LEARNERS, MOST_LEARNERS = 10, 100_000
AS_DESIGNED = 0
_CRITERIA: tuple[str, ...] = "log_likelihood", "bic", "chance_log_likelihood", "chance_bic"
_CRITERIA += "log_evidence", "chance_evidence"
_USED_OF_A_PLAN = "format_version", "by", "evidence", "models", "priors"
# About so many learners of one model are scored together, as the people of a study would be.
_COHORT = 30
# Making a trial table costs about as much for one learner as for ten, so quick ones go together.
_MOST_PER_CALL, _SECONDS_PER_CALL, _FEWEST_CALLS = 10, 8, 16
_log = logging.getLogger(__name__)


class Range(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


Stated = Range | FixedValue


@dataclass(frozen=True)
class Truth:
    """A model, and the parameter values that its simulated learners really have."""

    variant: Variant
    # By parameter name, or "name.question" for one question's shares.
    stated: Mapping[str, Stated]

    def check_runs(self, runs: Sequence[Run]) -> None:
        """Refuse shares that do not suit these runs, before any work is done."""
        self.variant.check_runs(runs)
        given = {key: value for key, value in self.stated.items() if not isinstance(value, Range)}
        fixed = {key: EQUAL if value == RANDOM else value for key, value in given.items()}
        try:
            replace(self.variant, fixed=fixed).check_runs(runs)
        except InputError as error:
            raise InputError(str(error).replace("--set", "--true")) from None

    def draw(self, space: SearchSpace, start: Floats, generator: np.random.Generator) -> Floats:
        """Return the values of `start`, with the stated ones in their place."""
        values = start.copy()
        for block in space.blocks:
            stated = self.stated.get(block.slot.key, self.stated.get(block.slot.name))
            if stated is not None:
                values[block.values] = self._value(block.slot, stated, generator)
        return values

    def _value(self, slot: Slot, stated: Stated, generator: np.random.Generator) -> Floats:
        n = len(slot.members)
        if isinstance(stated, Range):
            if isinstance(slot.parameter, OneOf):
                return generator.integers(int(stated.low), int(stated.high) + 1, n).astype(float)
            if stated.low <= 0 or getattr(slot.parameter, "scale", None) != "log":
                return generator.uniform(*stated, n)
            return np.exp(generator.uniform(np.log(stated.low), np.log(stated.high), n))
        if stated == RANDOM:
            return generator.dirichlet([_CONCENTRATION[slot.parameter.per]] * n)
        return replace(self.variant, fixed={slot.name: stated}).given(slot)

    def __str__(self) -> str:
        ranges = {key: str(value) for key, value in self.stated.items() if isinstance(value, Range)}
        return settings_text({**self.stated, **ranges})


def make_truths(
    variants: Sequence[Variant], true: Mapping[str, Any], *, typical: bool
) -> list[Truth]:
    """A key is a parameter, or LABEL:parameter. With `typical`, free ones need not be stated."""
    by_label = {variant.label: variant for variant in variants}
    stated = {variant.label: _typical(variant) if typical else {} for variant in variants}
    # What is said of one model overrules what is said of all.
    for key in sorted(true, key=lambda key: ":" in key):
        label, _, name = (part.strip() for part in key.rpartition(":"))
        if label and label not in by_label:
            raise InputError(f"--true {key}: {unknown('model', label, by_label)}")
        meant = [by_label[label]] if label else variants
        bare = name.partition(".")[0]
        named = [(each, full) for each in meant for full in in_full(each.model, {name: None})]
        having = [(each, full) for each, full in named if full.partition(".")[0] in each.parameters]
        if any(full in each.every_setting for each, full in named):
            raise InputError(f"--true {key}: {bare} is a setting. Choose it with --set.")
        if not having:
            known = dict.fromkeys(known for variant in meant for known in variant.parameters)
            raise InputError(f"--true {key}: {unknown('parameter', bare, known)}")
        for variant, full in having:
            try:
                stated[variant.label][full] = _read(variant, full, true[key])
            except InputError as error:
                raise InputError(f"--true {key}: {error}") from None
    return [Truth(variant, stated[variant.label]) for variant in variants]


def _read(variant: Variant, key: str, given: Any) -> Stated:
    def checked(value: Any) -> Any:
        return make_variant(
            variant.model, {**variant.every_setting, key: value}, bounds=variant.moved_bounds()
        ).fixed[key]

    parameter = variant.parameters[key.partition(".")[0]]
    if isinstance(parameter, Shares):
        if isinstance(given, str) and given.strip().lower() == RANDOM:
            checked(EQUAL)
            return RANDOM
        return checked(given)  # type: ignore[no-any-return]
    parts = range_ends(given)
    if parameter.per and len(parts) == 1:  # which may be a value for each
        return checked(parts[0])  # type: ignore[no-any-return]
    try:
        ends = [float(checked(part)) for part in parts]
    except InputError as error:
        raise InputError(f"{error} Write a range like 3..20.") from None
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise InputError(f"Give one value, or a range from low to high, not {listing(parts)}.")
    return ends[0] if ends[0] == ends[-1] else Range(*ends)


def _typical(variant: Variant) -> dict[str, Stated]:
    stated: dict[str, Stated] = {}
    for name, parameter in variant.parameters.items():
        if name not in variant.free:
            continue
        if isinstance(parameter, OneOf):
            stated[name] = parameter.default
        elif isinstance(parameter, Parameter):
            stated[name] = Range(*axis_of(parameter).plausible)
        else:
            stated[name] = RANDOM if parameter.per == "attribute" else EQUAL
        stated |= {key: value for key, value in variant.fixed.items() if key.startswith(f"{name}.")}
    return stated


@dataclass(frozen=True, eq=False)
class Learner:
    name: str
    true_model: str
    # For each fit: the runs that share it, with their responses, and the values that made those.
    fits: Sequence[tuple[tuple[Run, ...], Floats]]
    # How many training trials it was given, where a study varies that.
    trials: int = AS_DESIGNED


class FittedLearners(NamedTuple):
    """Rows of two tables. Only a learner's true model has estimates."""

    scores: list[dict[str, Any]]
    estimates: list[tuple[Any, ...]]


def cohorts(n_learners: int, plan: Plan, by_bic: int = 1) -> list[range]:
    """BIC takes each learner alone, so its groups can be smaller, and keep more cores busy."""
    n_cohorts = max(round(n_learners / (_COHORT if plan.evidence == PREDICTIVE else by_bic)), 1)
    ends = np.arange(n_cohorts + 1) * n_learners // n_cohorts
    return list(itertools.starmap(range, itertools.pairwise(ends.tolist())))


def fit_learners(
    learners: Sequence[Learner], variants: Sequence[Variant], plan: Plan
) -> FittedLearners:
    """The learners are one cohort."""
    fitted = FittedLearners([], [])
    for variant in variants:
        problems = [Problem(variant, runs) for each in learners for runs, _ in each.fits]
        done = [(problem, problem.fit()) for problem in problems]
        scores = [run_scores(*pair) for pair in done]
        if plan.evidence == PREDICTIVE:
            _add_evidence(scores, done, plan.seed)
        each_fit = iter(zip(done, scores, strict=True))
        for learner in learners:
            by_run, n_parameters = list[dict[str, Any]](), 0
            for number, (_, values) in enumerate(learner.fits, start=1):
                (_, fit), rows = next(each_fit)
                by_run, n_parameters = by_run + rows, n_parameters + fit.n_parameters
                if variant.label == learner.true_model:
                    fitted.estimates.extend(
                        (variant.label, learner.name, number, *which, true, estimate, note)
                        for (*which, estimate, note, _), true in zip(
                            fit.estimates, values, strict=False
                        )
                        if note not in NOT_ESTIMATED
                    )
            row = {
                "true_model": learner.true_model,
                "learner": learner.name,
                "trials": learner.trials,
                "model": variant.label,
                "n_responses": sum(run["n_responses"] for run in by_run),
                "n_parameters": n_parameters,
            } | {name: sum(run[name] for run in by_run) for name in _CRITERIA if name in by_run[0]}
            if plan.evidence == PREDICTIVE:
                row["error"] = np.linalg.norm([run["error"] for run in by_run])
            fitted.scores.append(row)
    return fitted


def _add_evidence(scores: Sequence[Sequence[dict[str, Any]]], done: Done, seed: int) -> None:
    with Computing(jobs=1).start() as workers:
        evidence = evidence_of(done, None, seed, workers).rows
    for row, added in zip(itertools.chain(*scores), itertools.chain(*evidence), strict=True):
        row |= {name: added[name] for name in ("log_evidence", "error")}
        if "chance_bic" in row:
            row["chance_evidence"] = added["chance_log_likelihood"]


@dataclass(frozen=True, eq=False)
class Pool:
    """Learners of each model, each fitted by every model."""

    truths: Sequence[Truth]
    # The rows go by learner, true model, number of trials and fitted model.
    scores: pd.DataFrame
    estimates: pd.DataFrame
    # They stand for those that were fitted, in the record of the search.
    runs: Sequence[Run]

    @classmethod
    def of(
        cls, truths: Sequence[Truth], fitted: Iterable[FittedLearners], runs: Sequence[Run] = ()
    ) -> "Pool":
        parts = list(fitted)
        estimates = pd.DataFrame(
            [row for part in parts for row in part.estimates],
            columns=["model", "learner", "fit", *WHICH, "true", "estimate", "note"],
        )
        scores = pd.DataFrame([row for part in parts for row in part.scores])
        return cls(truths, _by_learner(scores), _by_learner(estimates), runs)

    @cached_property
    def equivalent_models(self) -> list[list[str]]:
        return equivalent_models(self.scores, ["learner", "true_model", "trials"])

    def evidence(self, groups: Sequence[Sequence[str]], trials: int = AS_DESIGNED) -> Evidence:
        """It goes by true model, learner and model. Each group of labels counts as one model."""
        scores, labels = self.scores, [group[0] for group in groups]
        is_distinct = scores[["true_model", "model"]].isin(labels).all(axis=1)
        source = source_of(scores)
        rows = with_evidence(scores[is_distinct & (scores["trials"] == trials)], source)
        log_evidence, chance = (
            rows[name].to_numpy().reshape(-1, len(labels), len(labels)).swapaxes(0, 1)
            for name in ("log_evidence", "chance")
        )
        names = [joint_name(group) for group in groups]
        return Evidence(log_evidence, chance, names, margin=margin_of(source))


def _by_learner(rows: pd.DataFrame) -> pd.DataFrame:
    order = rows["learner"].factorize()[0].argsort(kind="stable")
    return rows.iloc[order].reset_index(drop=True)


def check_learners(number: int | None) -> None:
    if number is not None and not FEWEST_LEARNERS <= number <= MOST_LEARNERS:
        raise InputError(
            f"learners is from {FEWEST_LEARNERS} to {MOST_LEARNERS:,}, not {number:,}."
        )


def check_plan(plan: Plan) -> None:
    """On a design, only the models of a plan apply."""
    if plan.by not in ("run", "participant"):
        raise InputError(f"Each learner is fitted alone here. Take by = {plan.by} out of the plan.")
    for entry in plan.models:
        if entry.per or entry.vary:
            raise InputError(
                "Each learner has one value of each parameter here. Take "
                f"{'per' if entry.per else 'vary'} out of the plan's entry for {entry.label}."
            )
    if unused := plan.model_dump(exclude_defaults=True, exclude=set(_USED_OF_A_PLAN)):
        _log.warning(f"Warning: Only the plan's models are used here, not its {listing(unused)}.")


def plan_on_design(plan: Plan, design: Design, truths: Sequence[Truth], seed: int) -> Plan:
    runs = first_runs(design, truths)
    problems = [Problem(truth.variant, (run,)) for truth in truths for run in runs]
    return feasible(plan, problems)[0].model_copy(update={"seed": seed})


def study_manifest(
    kind: type[Study], plan: Plan, truths: Sequence[Truth], runs: Sequence[Run], **settings: object
) -> StudyManifest:
    problems = [Problem(truth.variant, (run,)) for truth in truths for run in runs]
    methods = describe_methods(problems, plan)
    used = {key for key in _USED_OF_A_PLAN if key != "priors" or plan.priors}
    content = {
        "format": FORMATS[kind],
        "format_version": FORMAT_VERSION,
        "versions": versions(),
        "simulated": [truth.variant.label for truth in truths],
        "plan": plan.model_dump(mode="json", include=used, exclude_none=True),
        "true": {
            f"{truth.variant.label}:{key}": stated
            for truth in truths
            for key, stated in truth.stated.items()
        },
        "search": methods["search"],
        "models": methods["models"],
        **settings,
    }
    return StudyManifest(content)


def first_runs(design: Design, truths: Sequence[Truth]) -> list[Run]:
    """Return one run for each condition, after refusing settings that do not suit the design."""
    slots = range(1, len(design.conditions) + 1)
    runs = _runs_of(design, slots, truths, 0)[0]
    for truth in truths:
        truth.check_runs(runs)
        stated = dict(truth.stated.items() - _typical(truth.variant).items())
        truth.variant.check_options_differ(runs, [*stated, *truth.variant.fixed], "--true")
    return runs


def _runs_of(
    design: Design, slots: range, truths: Sequence[Truth], seed: int
) -> tuple[list[Run], dict[str, list[ScheduledTrial]]]:
    variants = [truth.variant for truth in truths]
    table, courses = longest_table(
        design, slots, None, seed, with_deadlines=variants[0].observation.has_times
    )
    return list(split_runs(table, columns_read_by(variants))), courses


def pool_on_design(
    design: Design,
    truths: Sequence[Truth],
    n_learners: int,
    lengths: Sequence[int],
    plan: Plan,
    computing: Computing,
) -> Pool:
    """Each learner goes through the design with each number of training trials in `lengths`."""
    job = "on a design", design.conditions, truths, n_learners, lengths, plan.seed, plan.evidence
    runs, slots = first_runs(design, truths), range(1, n_learners + 1)
    warn_without_attributes(runs[0])
    problems = [Problem(truth.variant, (runs[0],)) for truth in truths]
    each = effort(problems) * len(truths) * len(lengths)
    groups = cohorts(n_learners, plan, min(1 + int(_SECONDS_PER_CALL / each), _MOST_PER_CALL))
    # Each call makes its cohort's sequences, so a cohort is split only to keep the cores busy.
    batches = [[truth] for truth in truths] if len(groups) < _FEWEST_CALLS else [list(truths)]
    calls = [
        (design, slots[cohort.start : cohort.stop], batch, truths, lengths, plan)
        for cohort in groups
        for batch in batches
    ]
    with computing.start(identity=lambda: job) as workers:
        fitted = workers.map(
            fit_slots, calls, effort=each * n_learners, warm_up=lambda: warm_up(problems)
        )
        return Pool.of(truths, fitted, runs)


def fit_slots(
    design: Design,
    slots: range,
    truths: Sequence[Truth],
    fitted: Sequence[Truth],
    lengths: Sequence[int],
    plan: Plan,
) -> FittedLearners:
    runs, courses = _runs_of(design, slots, fitted, plan.seed)
    rows = FittedLearners([], [])
    for truth, length in itertools.product(truths, lengths):
        learners = [_play(run, courses[run.participant], truth, length, plan.seed) for run in runs]
        scores, estimates = fit_learners(learners, [each.variant for each in fitted], plan)
        rows.scores.extend(scores)
        rows.estimates.extend(estimates)
    return rows


def _play(run: Run, course: list[ScheduledTrial], truth: Truth, length: int, seed: int) -> Learner:
    if length != AS_DESIGNED:
        dropped = set([trial.number for trial in course if is_training(trial)][length:])
        course = [trial for trial in course if trial.number not in dropped]
        run = run.only(~np.isin(run.trial, list(dropped))).with_own_stimuli()
    variant = truth.variant
    generator = generator_for(run, seed, Stream.LEARNERS, *variant.label.encode(), 0)
    values = truth.draw(Problem(variant, (run,)).space, variant.given_values(run), generator)
    answer = answerer(run, variant, values, generator, with_one_sound(course))
    answered = answer(rows_reached(run, course, answer)).with_own_stimuli()
    answered = replace(answered, scored=answered.response != NONE)
    return Learner(run.participant, variant.label, [((answered,), values)], length)


def is_training(trial: ScheduledTrial) -> bool:
    return bool(trial.taught and trial.phase.feedback) and not trial.phase.practice
