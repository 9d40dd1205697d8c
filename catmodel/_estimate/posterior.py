"""Drawing from a posterior by the No-U-Turn sampler, judging the chains, and summarising them.

The density of one fit is here, and that of a whole group in `group_posterior`.
"""

import ctypes
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from catmodel._arrays import Flags, Floats
from catmodel._engine.compiling.kernels import lean
from catmodel._engine.parameters import TURN, Parameter, Shares, axis_of
from catmodel._engine.simulation import Stream, generator_for
from catmodel._errors import InputError
from catmodel._estimate.population import LIMITS, Summary
from catmodel._estimate.problem import NOT_CONVERGED, OK, Done, Problem, effort
from catmodel._estimate.search import best_climb
from catmodel._estimate.space import level_name, value_names
from catmodel._jobs.workers import Workers
from catmodel._results.posteriors import Variable, bayes_library, netcdf_bytes

N_CHAINS = 4
LARGEST_R_HAT, FEWEST_EFFECTIVE, MOST_DIVERGING = 1.01, 400, 0.001
_N_TUNING, _TARGET_ACCEPT = 400, 0.85
# What one fit's posterior costs, in fits.
_POSTERIOR_EFFORT = 200
_MOST_PAIRS_PER_FIT = 100


class Density(Protocol):
    size: int

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        """Gives the log density, but for a constant, and its gradient."""

    def start(self, generator: np.random.Generator) -> Floats: ...


class Sampling(NamedTuple):
    n_tuning: int
    n_draws: int
    target_accept: float

    def harder(self) -> "Sampling":
        """A second try is twice as long, and takes smaller steps."""
        return Sampling(2 * self.n_tuning, 2 * self.n_draws, 0.97)


class Chains(NamedTuple):
    draws: Floats  # chain, draw, quantity
    diverging: Flags  # chain, draw

    @property
    def pooled(self) -> Floats:
        return self.draws.reshape(-1, self.draws.shape[2])


class Diagnosis(NamedTuple):
    """Each is the worst over all quantities."""

    n_draws: int
    r_hat: float
    effective_draws: float
    divergences: int

    @property
    def passed(self) -> bool:
        return (
            self.r_hat < LARGEST_R_HAT
            and self.effective_draws >= FEWEST_EFFECTIVE
            and self.divergences <= MOST_DIVERGING * self.n_draws
        )


def sample(run: Callable[[Sampling], Chains], sampling: Sampling) -> tuple[Chains, Diagnosis]:
    """Chains that fail their checks are run once more, harder."""
    for attempt in (sampling, sampling.harder()):
        chains = run(attempt)
        if (diagnosis := diagnose(chains)).passed:
            break
    return chains, diagnosis


def run_chains(density: Density, n_chains: int, sampling: Sampling, seed: int) -> Chains:
    """Runs them one after another. The draws are NaN if no start could be found."""
    nutpie, size = bayes_library("nutpie"), density.size

    @np.errstate(all="ignore")
    def guarded(position: Floats) -> tuple[float, Floats]:
        try:
            return density(position)
        except (InputError, ArithmeticError, np.linalg.LinAlgError):  # far out, and so rejected
            return -np.inf, np.zeros(size)

    def in_own_thread() -> Callable[[Floats], tuple[float, Floats]]:
        """Python would set nutpie's thread up anew for each call, which costs more than a GCM."""
        ctypes.pythonapi.PyGILState_Ensure()
        return guarded

    def expanding(*_: int) -> Callable[[Floats], dict[str, Floats]]:
        return lambda position: {"position": position.copy()}

    generator = np.random.default_rng(seed)
    if not any(np.isfinite(guarded(density.start(generator))[0]) for _ in range(20)):
        shape = n_chains, sampling.n_draws
        return Chains(np.full((*shape, size), np.nan), np.zeros(shape, dtype=bool))
    model = nutpie.compiled_pyfunc.from_pyfunc(
        size,
        in_own_thread,
        expanding,
        [np.dtype(float)],
        [(size,)],
        ["position"],
        make_initial_point_fn=lambda seed: density.start(np.random.default_rng(seed)),
    )
    # Left to itself, nutpie would answer Ctrl-C with the draws so far, as if it had finished.
    sampler = nutpie.sample(
        model,
        draws=sampling.n_draws,
        tune=sampling.n_tuning,
        chains=n_chains,
        cores=1,
        seed=seed,
        target_accept=sampling.target_accept,
        progress_bar=False,
        save_warmup=False,
        blocking=False,
    )
    try:
        trace = sampler.wait()
    except BaseException:
        sampler.cancel()
        raise
    return Chains(trace.posterior["position"].values, trace.sample_stats["diverging"].values)


def diagnose(chains: Chains) -> Diagnosis:
    """R-hat is rank-normalised and split, and sizes are bulk and tail (Vehtari et al., 2021)."""
    arviz, by_quantity = bayes_library("arviz"), np.moveaxis(chains.draws, 2, 0)
    n_draws, divergences = chains.diverging.size, int(chains.diverging.sum())
    if not (np.ptp(by_quantity, axis=2) > 0).all():  # a chain never began, or never moved
        return Diagnosis(n_draws, np.inf, 0.0, divergences)
    # ArviZ would spend seconds in each process on compiling a variance.
    used_numba, arviz.Numba.numba_flag = arviz.Numba.numba_flag, False
    try:
        r_hat = max(map(arviz.rhat, by_quantity))
    finally:
        arviz.Numba.numba_flag = used_numba
    sizes = [arviz.ess(draws, method=part) for draws in by_quantity for part in ("bulk", "tail")]
    return Diagnosis(n_draws, float(r_hat), float(min(sizes)), divergences)


class FitDensity:
    """One problem's likelihood times the declared priors, within the bounds.

    A position is the logit of how far each coordinate is between its bounds. A periodic one
    reaches half a turn either way from the mode.
    """

    def __init__(self, problem: Problem, peak: Floats) -> None:
        self._posterior, self.size = problem.likelihood(with_prior=True), len(peak)
        space = problem.space
        # The likelihood's peak is often on a bound, far from where the posterior is.
        self._mode = space.wrapped(best_climb(self._posterior, [peak]).point)
        self._low = np.where(space.is_periodic, self._mode - TURN / 2, space.limits[:, 0])
        self._width = np.where(space.is_periodic, TURN, np.ptp(space.limits, axis=1))

    def points(self, positions: Floats) -> Floats:
        return np.asarray(self._low + self._width * expit(positions))

    def start(self, generator: np.random.Generator) -> Floats:
        """Starts are scattered, so that chains which agree mean something."""
        shares = (self._mode + generator.uniform(-1, 1, self.size) - self._low) / self._width
        return np.asarray(logit(shares.clip(0.01, 0.99)))

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        shares = expit(position)
        log_density, gradient = self._posterior(self._low + self._width * shares)
        return log_density + _to_logits(shares, self._width, gradient), gradient


@lean
def _to_logits(shares: Floats, widths: Floats, gradient: Floats) -> float:
    """Turns a gradient over coordinates into one over logits, and gives the log Jacobian."""
    log_jacobian = 0.0
    for at in range(len(shares)):
        stretch = shares[at] * (1 - shares[at])
        gradient[at] = gradient[at] * widths[at] * stretch + 1 - 2 * shares[at]
        log_jacobian += np.log(stretch)
    return log_jacobian


class FitDraws(NamedTuple):
    """One fit's draws, from chains of its own or from those of its group."""

    problem: Problem
    points: Floats  # chain, draw, coordinate
    diverging: Flags
    diagnosis: Diagnosis

    def values(self) -> Floats:
        """They are by chain, draw and value. A periodic one is unwrapped, to stay in one piece."""
        points = self.points.reshape(-1, self.points.shape[2])
        values = self.problem.space.values(points)
        for block in self.problem.space.free_blocks:
            parameter = block.slot.parameter
            if isinstance(parameter, Parameter) and (axis := axis_of(parameter)).is_periodic:
                values[:, block.values] = axis.value(points[:, block.coordinates])
        values[np.isnan(points).any(axis=1)] = np.nan
        return values.reshape(*self.points.shape[:2], -1)

    def summary(self) -> Summary:
        """Gives the median and the central 95%, or nothing from chains that failed."""
        quantiles = np.quantile(self.values(), [0.5, *LIMITS], axis=(0, 1))
        estimate, low, high = quantiles if self.diagnosis.passed else quantiles * np.nan
        return Summary(self.problem, estimate, low, high)


def sample_fits(done: Done, n_draws: int, seed: int, workers: Workers) -> list[FitDraws]:
    calls = []
    for problem, fit in done:
        generator = generator_for(problem.runs[0], seed, Stream.HIERARCHY, problem.block or 0)
        calls.append((problem, fit.point, n_draws, int(generator.integers(2**32))))
    work = _POSTERIOR_EFFORT * effort(problem for problem, _ in done)
    sampled = workers.map(_sample_fit, calls, effort=work)
    return [FitDraws(problem, *rest) for (problem, _), rest in zip(done, sampled, strict=True)]


def _sample_fit(
    problem: Problem, peak: Floats, n_draws: int, seed: int
) -> tuple[Floats, Flags, Diagnosis]:
    density = FitDensity(problem, peak)

    def thinned(sampling: Sampling) -> Chains:
        """All fits get as many draws, however long their chains were."""
        draws, diverging = run_chains(density, N_CHAINS, sampling, seed)
        step = sampling.n_draws // n_draws
        diverged = np.asarray(diverging.reshape(N_CHAINS, -1, step).any(axis=2))
        return Chains(draws[:, step - 1 :: step], diverged)

    chains, diagnosis = sample(thinned, Sampling(_N_TUNING, n_draws, _TARGET_ACCEPT))
    return density.points(chains.draws), chains.diverging, diagnosis


def checks_of(diagnoses: Iterable[tuple[str, Diagnosis]]) -> pd.DataFrame:
    return pd.DataFrame(
        {"whose": whose, **each._asdict(), "status": OK if each.passed else NOT_CONVERGED}
        for whose, each in diagnoses
    )


def _free_values(fits: Sequence[FitDraws]) -> Iterator[list[tuple[str, int, int | None]]]:
    """Gives by fit each free value's name, index and coordinate, which a first share lacks."""
    names = value_names(block.slot for fit in fits for block in fit.problem.space.blocks)
    for fit in fits:
        free: list[tuple[str, int, int | None]] = []
        for block in fit.problem.space.free_blocks:
            level = f" ({level_name(block.level)})" if block.level else ""
            coordinates = [None, *block.coordinates][-len(block.values) :]
            named = [name + level for name in names[block.slot]]
            free += zip(named, block.values, coordinates, strict=True)
        yield free


def trade_offs(fits: Sequence[FitDraws]) -> pd.DataFrame:
    """Says how two values are correlated within a fit's draws, on their fitting scales."""
    rows = []
    for fit, free in zip(fits, _free_values(fits), strict=True):
        if not fit.diagnosis.passed or fit.points.shape[2] < 2:
            continue
        correlations = np.corrcoef(fit.points.reshape(-1, fit.points.shape[2]), rowvar=False)
        # Log ratios to the same first share are correlated whatever the data.
        block_of = {at: block for block in fit.problem.space.blocks for at in block.coordinates}
        named = [(name, at) for name, _, at in free if at is not None]
        pairs = [
            (name, other, correlations[at, other_at])
            for (name, at), (other, other_at) in itertools.combinations(named, 2)
            if block_of[at] is not block_of[other_at]
            or not isinstance(block_of[at].slot.parameter, Shares)
        ]
        rows += sorted(pairs, key=lambda pair: -abs(pair[2]))[:_MOST_PAIRS_PER_FIT]
    if not rows:
        return pd.DataFrame()
    groups = pd.DataFrame(rows, columns=["parameter", "other", "r"]).groupby(["parameter", "other"])
    table = pd.DataFrame(
        groups["r"].agg(n_fits="size", correlation="median", lowest="min", highest="max")
    )
    return table.sort_values("correlation", key=lambda r: -r.abs(), kind="stable").reset_index()


def draws_file(
    fits: Sequence[FitDraws], names: Sequence[str], of_group: Mapping[str, Variable]
) -> bytes:
    """It has a variable for each free value, in natural units, which is NaN in fits without it."""
    people = [fit.problem.runs[0].participant for fit in fits]
    dimension, variables = "participant" if list(names) == people else "fit", dict(of_group)
    diverging = np.any([fit.diverging for fit in fits], axis=0)
    for number, (fit, free) in enumerate(zip(fits, _free_values(fits), strict=True)):
        values = fit.values()
        for name, index, _ in free:
            if name not in variables:
                blank = np.full((*diverging.shape, len(fits)), np.nan)
                variables[name] = Variable(blank, dimension, names)
            variables[name].draws[..., number] = values[..., index]
    return netcdf_bytes(variables, diverging)
