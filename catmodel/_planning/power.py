"""Power: studies drawn from a pool of fitted learners, each judged by the headline's rule."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from catmodel import _limits
from catmodel._arrays import Integers
from catmodel._compare.verdict import TWINS
from catmodel._errors import InputError
from catmodel._estimate.selection import NO_WINNER, Evidence, winner_of
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.sequences import ScheduledTrial, longest_course
from catmodel._experiment.designs.spec import Design
from catmodel._jobs.workers import Computing
from catmodel._planning.learners import (
    Pool,
    Truth,
    first_runs,
    fit_slots,
    is_training,
    pool_on_design,
)
from catmodel._results.plan import Plan
from catmodel._statistics import wilson_interval
from catmodel._words import count, listing

N_STUDIES = 4000
_PARTICIPANTS, _MOST_PARTICIPANTS, _MOST_SIZES = (5, 10, 15, 20, 30, 40, 60), 1000, 20
_PILOT_LEARNERS = 3
# How far a failed fit's log evidence is put behind the worst.
_FAILED = 50
_MOST_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class PowerAnalysis:
    table: pd.DataFrame
    # Of each set of models that are the same, only the first has learners.
    pool: Pool
    equivalent_models: list[list[str]]
    n_learners: int
    # The design's number of training trials, and whether a criterion can end them early.
    designed_trials: int
    has_criterion: bool
    # The labels of any true models that only guess.
    guessers: list[str]


def analyse_power(
    design: Design,
    truths: Sequence[Truth],
    participants: int | Sequence[int] | None,
    trials: int | Sequence[int] | None,
    share: float,
    n_learners: int,
    plan: Plan,
    computing: Computing,
) -> PowerAnalysis:
    if len(truths) < 2:
        raise InputError("Power is about telling models apart. Name two, as in gcm-sw,gcm-mw.")
    _check_share(share, len(truths))
    if not (designed := max(len(_training(design, name)) for name in design.conditions)):
        raise InputError(
            f"{design.source} has no trials with feedback, so no model learns anything."
        )
    sizes = _sizes("participants", participants, _PARTICIPANTS, _MOST_PARTICIPANTS)
    usual = [math.ceil(designed / 2), designed, min(2 * designed, _limits.TRIALS_PER_RUN)]
    lengths = _sizes("trials", trials, usual, _limits.TRIALS_PER_RUN)
    design, n_conditions = _lengthened(design, lengths[-1]), len(design.conditions)
    groups = _separable(design, truths, lengths[-1], plan)
    _check_share(share, len(groups))
    labels = [group[0] for group in groups]
    distinct = [truth for truth in truths if truth.variant.label in labels]
    n_learners = math.ceil(n_learners / n_conditions) * n_conditions
    pool, rows = pool_on_design(design, distinct, n_learners, lengths, plan, computing), []
    guessers = [it.variant.label for it in distinct if it.variant.model.source == "guess"]
    for length in lengths:
        evidence = _with_failures_last(pool.evidence(groups, length))
        for (true, name), size in itertools.product(enumerate(evidence.models), sizes):
            generator = np.random.default_rng([plan.seed, true, size])
            studies = draw_studies(evidence, n_conditions, true, share, size, generator)
            which = {"true_model": name, "trials": length, "participants": size}
            is_guess = labels[true] in guessers
            rows.append(which | chance_of_naming(true, studies, evidence, is_guess=is_guess))
    phases = [phase for spec in design.conditions.values() for phase in spec.phases]
    has_criterion = any(phase.criterion for phase in phases)
    table = pd.DataFrame(rows)
    return PowerAnalysis(table, pool, groups, n_learners, designed, has_criterion, guessers)


def _check_share(share: float, n_models: int) -> None:
    if not 1 / n_models < share <= 1:
        raise InputError(
            f"share must be above {1 / n_models:.2g}, for the true model to be the most common of "
            f"{n_models} distinct ones, and at most 1, not {share:g}."
        )


def _sizes(
    name: str, given: int | Sequence[int] | None, usual: Sequence[int], most: int
) -> list[int]:
    sizes = np.unique(usual if given is None else given)
    are_whole = sizes.dtype.kind == "i" and 0 < len(sizes) <= _MOST_SIZES
    if not are_whole or sizes[0] < 1 or sizes[-1] > most:
        raise InputError(
            f"{name} takes up to {_MOST_SIZES} whole numbers from 1 to {most:,}, not {given}."
        )
    return [int(size) for size in sizes]


def _training(design: Design, condition: str) -> list[ScheduledTrial]:
    course = longest_course(design.conditions[condition], 0, assign(design, 1, condition))
    return [trial for trial in course if is_training(trial)]


def _lengthened(design: Design, length: int) -> Design:
    """Add enough blocks to the last training phase for that many trials with feedback."""
    conditions = {}
    for name, spec in design.conditions.items():
        conditions[name] = spec
        if (training := _training(design, name)) and len(training) < length:
            last = training[-1].phase
            per_block = training[-1].position / last.blocks
            blocks = last.blocks + math.ceil((length - len(training)) / per_block)
            longer = last.model_copy(update={"blocks": blocks})
            phases = [longer if phase is last else phase for phase in spec.phases]
            conditions[name] = spec.model_copy(update={"phases": phases})
    return replace(design, conditions=conditions)


def _separable(design: Design, truths: Sequence[Truth], length: int, plan: Plan) -> list[list[str]]:
    """A few learners show which models are the same, before any long work."""
    slots = range(1, max(_PILOT_LEARNERS, len(design.conditions)) + 1)
    runs = first_runs(design, truths)
    pilot = fit_slots(design, slots, truths[:1], truths, [length], plan)
    groups = Pool.of(truths, [pilot]).equivalent_models
    if len(groups) > 1:
        return groups
    is_one_choice = all(list(run.option_counts) == [2] for run in runs)
    twins = set(TWINS) <= {truth.variant.model.source for truth in truths}
    remedy = (
        f"With one two-option question, {listing(TWINS)} learn the same weights. Ask several "
        "questions, or offer three or more options, as the design overlap does."
        if is_one_choice and twins
        else f"That is with {count(length, 'training trial')}. Try more, or change the design or "
        "the models' settings."
    )
    raise InputError(
        f"{design.source} cannot separate {listing(groups[0])}: on it they are the same model, "
        f"however many people you test. {remedy}"
    )


def _with_failures_last(pool: Evidence) -> Evidence:
    # Chance is that of each learner's best model, since a failed race has no account of the times.
    chance = np.take_along_axis(pool.chance, pool.is_best.argmax(axis=-1, keepdims=True), axis=-1)
    worst = np.fmin(np.fmin.reduce(pool.log_evidence, axis=-1, keepdims=True), chance)
    log_evidence = np.where(np.isnan(pool.log_evidence), worst - _FAILED, pool.log_evidence)
    return replace(
        pool, log_evidence=log_evidence, chance=np.broadcast_to(chance, log_evidence.shape)
    )


def draw_studies(
    pool: Evidence,
    n_conditions: int,
    true: int,
    share: float,
    n_people: int,
    generator: np.random.Generator,
) -> Integers:
    """Return indices into all the pool's learners, by study and participant.

    The participants take the conditions in turn, as the learners did.
    """
    n_models, n_learners, size = len(pool.models), pool.n_participants, (N_STUDIES, n_people)
    rivals = (true + generator.integers(1, n_models, size)) % n_models
    model = np.where(generator.random(size) < share, true, rivals)
    turn = generator.integers(n_learners // n_conditions, size=size)
    learner = turn * n_conditions + np.arange(n_people) % n_conditions
    return np.asarray(model * n_learners + learner)


def chance_of_naming(
    true: int, studies: Integers, pool: Evidence, *, is_guess: bool = False
) -> dict[str, float]:
    """Return the power with its error, and the chance of naming a `wrong` model.

    Where the true model `is_guess`, the headline that no model beats guessing names it too.
    """
    n_models, n_learners = len(pool.models), pool.n_participants
    log_evidence, chance = (each.reshape(-1, n_models) for each in (pool.log_evidence, pool.chance))
    parts = np.array_split(studies, 1 + studies.size * n_models // _MOST_VALUES_AT_ONCE)
    stacks = (
        replace(pool, log_evidence=log_evidence.take(part, 0), chance=chance.take(part, 0))
        for part in parts
    )
    otherwise = true if is_guess else NO_WINNER
    winners = [np.where(it.beats_chance, winner_of(it, it), otherwise) for it in stacks]
    named = np.concatenate(winners)
    is_right = named == true
    power = float(is_right.mean())
    spread = power * (1 - power)
    # The infinitesimal jackknife gives the error that comes from the pool's being only a sample
    # (Efron, 2014), less the share that comes from drawing finitely many studies (Wager, Hastie &
    # Efron, 2014).
    centred = np.repeat(is_right - power, studies.shape[1])
    influence = np.bincount(studies.ravel(), centred) / len(studies)
    of_pool = influence @ influence - studies.shape[1] * spread / len(studies)
    variance = max(of_pool, spread / n_learners) + spread / len(studies)
    low, high = wilson_interval(power, spread / variance if spread else n_learners)
    wrong = float((~is_right & (named != NO_WINNER)).mean())
    error = np.sqrt(variance)
    return {"power": power, "standard_error": error, "low": low, "high": high, "wrong": wrong}
