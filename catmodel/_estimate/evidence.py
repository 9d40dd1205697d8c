"""Predictive evidence: each run's likelihood, averaged over what other people say of a newcomer.

Its log is the sum of the log probabilities that were given to the responses before each was made.
A newcomer is drawn from the others' population or, with the chance of one more person, from the
declared priors. The model's forms and the alternatives of a `OneOf` are summed over in the same
way, as common as they are among the others.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from catmodel._arrays import Floats
from catmodel._data.runs import Run
from catmodel._estimate.hierarchy import Gaussian, Hierarchy, Member
from catmodel._estimate.population import (
    FOR_EVIDENCE,
    Newcomer,
    Population,
    population_of,
    samples_of,
)
from catmodel._estimate.problem import Done, Problem, by_model, effort, is_pooled
from catmodel._estimate.sampling import (
    Accuracy,
    Weighed,
    WeightedSample,
    draw,
    find_peaks,
    new_samples,
    resampled,
    start_from,
)
from catmodel._estimate.selection import is_in_doubt
from catmodel._estimate.sharing import Sharing
from catmodel._estimate.tables import guessing, whose
from catmodel._jobs.workers import Workers
from catmodel._words import grouped, settings_text

# Importance sampling fails with many more.
MOST_VALUES = 100
# Of one fit's log evidence: where fits are few or their values are, and at most.
_FINE_ERROR, _ROUGH_ERROR, _FEW_VALUES, _FEW_FITS = 0.03, 0.1, 3, 10
_MOST_REDRAWS, _STEPS_OF_FREQUENCIES = 3, 30
_DRAWS_OF_A_FORECAST = 48
# A forecast needs draws that suit the start of a run, its middle and its end.
_POWERS_OF_THE_LIKELIHOOD = np.array([0, 0.25, 1])
# By run, the log probability that was given to each scored choice before it was made.
Forecasts = dict[Run, Floats]


class _Integral(NamedTuple):
    """One fit's evidence under one form and one choice of alternatives."""

    sample: WeightedSample
    of_others: Newcomer
    n_others: int

    def log_prior(self) -> Floats:
        latents = self.sample.latents
        declared = self.sample.member.declared.log_density(latents)
        if not self.n_others:
            return declared
        learned = self.of_others.normal.log_density(latents) + np.log(self.n_others)
        return np.asarray(np.logaddexp(learned, declared) - np.log(self.n_others + 1))

    def weighed(self) -> Weighed:
        return self.sample.weigh(self.log_prior())

    def aim(self) -> Gaussian:
        """It takes in the declared priors as far as they explain someone unlike the others."""
        sample, parts = self.sample, (self.of_others.normal, self.sample.member.declared)
        if not (self.n_others and len(sample.latents)):
            return parts[0]
        logs = np.array([sample.under(part).log_evidence for part in parts])
        near, far = softmax(logs + np.log([self.n_others, 1]))
        apart = parts[1].mean - parts[0].mean
        covariance = near * parts[0].covariance + far * parts[1].covariance
        return Gaussian(
            parts[0].mean + far * apart, covariance + near * far * np.outer(apart, apart)
        )


class _Scored(NamedTuple):
    """One fit. It has each of its integrals, with their probabilities before the responses."""

    log_evidence: float
    error: float
    integrals: Sequence[tuple[_Integral, float]] = ()


class ModelEvidence(NamedTuple):
    # It has a row for each run of each fit, in the order of the fits.
    rows: list[list[dict[str, Any]]]
    forecasts: Forecasts
    forms: list[dict[str, Any]]
    # That of the form that the data favour, unless there is none or each block has its own.
    population: Population | None


def predictive_evidence(
    done: Done,
    sharings: Mapping[str, Sharing],
    seed: int,
    workers: Workers,
    *,
    with_forecasts: bool = False,
) -> tuple[pd.DataFrame, dict[str, ModelEvidence]]:
    """Each model is scored on its own. All are drawn again if error could change the winner."""
    for care in (1, 2):
        each = {
            label: evidence_of(
                fits, sharings[label], seed, workers, with_forecasts=with_forecasts, care=care
            )
            for label, fits in by_model(done).items()
        }
        by_fit = zip(*(model.rows for model in each.values()), strict=True)
        table = pd.DataFrame([row for of_fit in by_fit for rows in of_fit for row in rows])
        if not is_in_doubt(table, is_shared=is_pooled(done)):
            break
    return table, each


def evidence_of(
    done: Done,
    sharing: Sharing | None,
    seed: int,
    workers: Workers,
    *,
    with_forecasts: bool = False,
    care: int = 1,
) -> ModelEvidence:
    """`done` has one model's problems, as yet unsettled. `care` divides the sampling error."""
    variant, scored = done[0][0].variant, dict[int, _Scored]()
    usable = [at for at, (problem, _) in enumerate(done) if problem.n_responses]
    cohorts = grouped(usable, lambda at: _cohort_of(done[at][0]))
    names = [settings_text(form) for form in variant.forms]
    totals, shares, populations = np.zeros(len(names)), np.zeros(len(names)), []
    for numbers in cohorts.values():
        cohort = _Cohort([done[at] for at in numbers], sharing, seed, care, workers)
        scored |= zip(numbers, cohort.scored(), strict=True)
        by_form, probabilities = cohort.by_form()
        totals, shares, populations = totals + by_form, shares + probabilities, cohort.populations
    forms = [
        {"model": variant.label, "form": name, "share": share / shares.sum(), "log_evidence": total}
        for name, share, total in zip(names, shares, totals, strict=True)
        if len(names) > 1 and shares.any()
    ]
    fits = [
        (problem, scored.get(at, _Scored(np.nan, np.nan))) for at, (problem, _) in enumerate(done)
    ]
    rows, forecasts = _by_run(fits, workers, with_forecasts=with_forecasts)
    population = populations[totals.argmax()] if len(cohorts) == 1 else None
    return ModelEvidence(rows, forecasts, forms, population)


def _cohort_of(problem: Problem) -> tuple[int | None, int]:
    """Early and late blocks do not come from one population, nor do tasks of other alternatives."""
    return problem.block if problem.part_of else None, len(problem.space.alternatives())


class _Cohort:
    """Fits of one model, whose people come from one population."""

    def __init__(
        self, done: Done, sharing: Sharing | None, seed: int, care: int, workers: Workers
    ) -> None:
        self._done, self._seed, self._workers = done, seed, workers
        first, is_shared = done[0][0], is_pooled(done)
        people = ["" if is_shared else problem.runs[0].participant for problem, _ in done]
        self._person = pd.factorize(np.array(people, dtype=object))[0]
        forms, alternatives = first.variant.forms, first.space.alternatives()
        size = len(first.predictive({}).space.bounds)
        error = _FINE_ERROR * (1 if size <= _FEW_VALUES else np.sqrt(len(done)))
        self._accuracy = FOR_EVIDENCE._replace(
            effective_size=FOR_EVIDENCE.effective_size * care**2,
            error=min(error, _ROUGH_ERROR) / care,
            most_draws=FOR_EVIDENCE.most_draws * care**2 * (4 if len(done) < _FEW_FITS else 1),
        )
        self.populations: list[Population | None] = []
        # By fit, form and choice of alternatives.
        self._shape = len(done), len(forms), len(alternatives)
        self._integrals: dict[tuple[int, int, int], _Integral] = {}
        self._logs, self._errors = np.full(self._shape, -np.inf), np.zeros(self._shape)
        for number, form in enumerate(forms):
            self._add_form(number, form, alternatives, sharing)
        self._refine()

    def _add_form(
        self,
        number: int,
        form: Mapping[str, Any],
        alternatives: Sequence[Mapping[str, float]],
        sharing: Sharing | None,
    ) -> None:
        """The population is of the alternatives that the fits chose, and serves the others too."""
        done, workers, n_others = self._done, self._workers, int(self._person.max())
        problems = [problem.predictive(form).settled(fit) for problem, fit in done]
        try:
            hierarchy = Hierarchy(problems, sharing, by_condition=False)
        except ValueError:  # those who were excluded may lack what a formula needs
            hierarchy = Hierarchy(problems, None, by_condition=False)
        samples = samples_of(hierarchy.members, done, self._seed, workers)
        population, newcomers = None, dict[Member, Newcomer]()
        if n_others and samples and hierarchy.regressions:
            accuracy = self._accuracy._replace(error=np.inf)  # which is for the last draws
            population = population_of(hierarchy, samples, accuracy, workers)
            newcomers = population.from_others()
        self.populations.append(population)
        placed, further = {}, {}
        for at, member in enumerate(hierarchy.members):
            for choice, values in enumerate(alternatives if member in samples else ()):
                if values.items() <= member.problem.variant.fixed.items():
                    placed[at, number, choice] = samples[member]
                else:
                    start = start_from(*done[at], member)
                    further[at, number, choice] = member, member.problem.fixing(values), start
        others = new_samples(list(further.values()), self._seed, workers)
        placed |= {key: sample for key, sample in zip(further, others, strict=True) if sample}
        for key, sample in placed.items():
            newcomer = newcomers.get(sample.member) or Newcomer(sample.member.declared)
            # The population's own tables still need its samples as they are.
            self._integrals[key] = _Integral(copy(sample), newcomer, n_others)

    def _refine(self) -> None:
        """Draws more for the integrals that bear a fit's evidence, until it is accurate enough."""
        integrals, accuracy = self._integrals, self._accuracy
        stale = list(integrals)
        sizes = {key: 0 for key in stale if not len(integrals[key].sample.latents)}
        for _ in range(1 + _MOST_REDRAWS):
            aims = {integrals[key].sample: (integrals[key].aim(), n) for key, n in sizes.items()}
            # A peak that was measured for the population says little of where an outlier is.
            afresh = {each: aim for each, (aim, _) in aims.items() if each.is_astray_under(aim)}
            find_peaks(afresh, self._workers)
            draw(aims, self._workers)
            weighed = {key: integrals[key].weighed() for key in stale}
            for key, each in weighed.items():
                self._logs[key] = each.log_evidence
                self._errors[key] = np.hypot(each.error, integrals[key].of_others.error)
            shares, sizes = self._probabilities()[1], {}
            for key, each in weighed.items():
                error = accuracy.error / np.sqrt(shares[key] + 1e-9)
                needed = Accuracy(0, error, accuracy.most_draws)
                if n_draws := integrals[key].sample.draws_needed(each, needed):
                    sizes[key] = n_draws
            if not (stale := list(sizes)):
                break

    def _probabilities(self) -> tuple[Floats, Floats]:
        """Gives those of each fit's forms and alternatives: from other people, and then with its
        own responses. Each form starts with a count of 1, which its alternatives share. A count for
        each would hand a steady lead to a rival that reaches the same ones by its free parameters.
        """
        logs = np.maximum(self._logs.reshape(len(self._logs), -1), np.finfo(float).min / 2)
        likelihoods = softmax(logs, axis=1)
        before, after = np.ones(logs.shape), likelihoods
        for _ in range(_STEPS_OF_FREQUENCIES if logs.shape[1] > 1 else 0):
            by_person = np.zeros((self._person.max() + 1, logs.shape[1]))
            np.add.at(by_person, self._person, after)
            counts = 1 / self._shape[2] + (by_person.sum(axis=0) - by_person)[self._person]
            before = counts / counts.sum(axis=1, keepdims=True)
            after = before * likelihoods / (before * likelihoods).sum(axis=1, keepdims=True)
        return before.reshape(self._shape), after.reshape(self._shape)

    def scored(self) -> Iterator[_Scored]:
        before, after = self._probabilities()
        with np.errstate(divide="ignore"):
            totals = logsumexp(self._logs + np.log(before), axis=(1, 2))
        errors = np.sqrt(((after * self._errors) ** 2).sum(axis=(1, 2)))
        by_fit = grouped(self._integrals, lambda key: key[0])
        for at, total in enumerate(totals):
            parts = [(self._integrals[key], before[key]) for key in by_fit.get(at, ())]
            yield _Scored(total, errors[at], parts) if parts else _Scored(np.nan, np.nan)

    def by_form(self) -> tuple[Floats, Floats]:
        """Gives the summed log evidence if all had that form, and how many fits probably have."""
        before, after = self._probabilities()
        with np.errstate(divide="ignore"):
            logs = logsumexp(
                self._logs + np.log(before / before.sum(axis=2, keepdims=True)), axis=2
            )
        is_scored = np.isfinite(logs).all(axis=1)
        return logs[is_scored].sum(axis=0), after[is_scored].sum(axis=(0, 2))


class _Draws(NamedTuple):
    """A few of an integral's draws, with their weights before the fit's responses and after."""

    problem: Problem
    points: Floats
    before: Floats
    after: Floats


def _by_run(
    fits: Sequence[tuple[Problem, _Scored]], workers: Workers, *, with_forecasts: bool
) -> tuple[list[list[dict[str, Any]]], Forecasts]:
    """A fit's runs bear the cost of its parameters in proportion to their responses, as in BIC."""
    has_times = fits[0][0].variant.observation.has_times
    played = [
        at
        for at, (problem, scored) in enumerate(fits)
        if scored.integrals and (with_forecasts or has_times or len(problem.runs) > 1)
    ]
    calls = [(_few_draws(fits[at][1]),) for at in played]
    work = effort(fits[at][0] for at in played)
    replays = dict(zip(played, workers.map(_replay, calls, effort=work), strict=True))
    rows, forecasts = [], Forecasts()
    for at, (problem, scored) in enumerate(fits):
        counts = np.array([run.n_responses.sum() for run in problem.runs])
        shares = counts / max(counts.sum(), 1)
        typical, by_run = replays.get(at) or (np.zeros(len(counts)), [])
        evidences = typical + shares * (scored.log_evidence - typical.sum())
        chances = np.array([guessing(run, run.scored) for run in problem.runs])
        for number, logs in enumerate(by_run):
            # Beside a race, guessing is timed as the race is. Otherwise this mends the few draws.
            rest, run = evidences[number] - logs.sum(), problem.runs[number]
            chances[number] += rest if has_times else 0
            whole = problem.whole_runs[number]
            into = forecasts.setdefault(whole, np.full(whole.scored.sum(), np.nan))
            into[run.scored[whole.scored]] = logs if has_times else logs + rest / max(len(logs), 1)
        each = zip(problem.runs, counts, evidences, np.sqrt(shares), chances, strict=True)
        rows.append(
            [
                whose(run, problem.label)
                | {"n_responses": int(n), "log_evidence": evidence}
                | {"error": scored.error * part, "chance_log_likelihood": chance}
                | ({"block": problem.block} if problem.part_of else {})
                for run, n, evidence, part, chance in each
            ]
        )
    return rows, forecasts


def _few_draws(scored: _Scored) -> list[_Draws]:
    samples = [integral.sample for integral, _ in scored.integrals]
    priors = np.concatenate(
        [
            integral.log_prior() - sample.log_proposal + np.log(share / len(sample.latents))
            for (integral, share), sample in zip(scored.integrals, samples, strict=True)
        ]
    )
    likelihoods = np.concatenate([sample.log_likelihoods for sample in samples])
    by_power = softmax(priors + np.outer(_POWERS_OF_THE_LIKELIHOOD, likelihoods), axis=1)
    mixed = by_power.mean(axis=0)
    picked, repeats = np.unique(resampled(mixed, _DRAWS_OF_A_FORECAST), return_counts=True)
    before = softmax(priors[picked] + np.log(repeats / mixed[picked]))
    after = repeats * by_power[-1, picked] / mixed[picked]
    draws, ends = [], np.cumsum([0, *(len(sample.latents) for sample in samples)])
    for sample, (first, last) in zip(samples, itertools.pairwise(ends), strict=True):
        if (is_its := (first <= picked) & (picked < last)).any():
            points = sample.member.points(sample.latents[picked[is_its] - first])
            draws.append(
                _Draws(sample.problem, points, before[is_its], after[is_its] / after.sum())
            )
    return draws


def _replay(draws: Sequence[_Draws]) -> tuple[Floats, list[Floats]]:
    """Gives each run's mean log-likelihood under the posterior, and its forecasts."""
    runs = draws[0].problem.runs
    by_draw, typical = [], np.zeros(len(runs))
    for problem, points, _, after in draws:
        scores, chosen = problem.replayed(points)
        typical += after[after > 0] @ np.fmax(scores[after > 0], -1e6)
        by_draw.append(np.log(np.fmax(chosen, np.finfo(float).tiny)))
    before = np.concatenate([each.before for each in draws])
    so_far = np.log(before + np.finfo(float).tiny)[:, None] + np.vstack(by_draw).cumsum(axis=1)
    largest = so_far.max(axis=0)
    forecasts = np.diff(largest + np.log(np.exp(so_far - largest).sum(axis=0)), prepend=0)
    return typical, np.split(forecasts, np.cumsum([run.scored.sum() for run in runs])[:-1])
