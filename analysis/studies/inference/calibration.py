"""Are the posteriors right? Against a grid, by simulation-based calibration, and by coverage.

Calibration (Talts et al., 2018) draws true values from the prior, simulates responses, and finds
the rank of the truth among the posterior's draws. If the posterior is right, every rank is equally
likely. The priors are written out here a second time, from the manual.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from scipy.stats import chisquare, norm, truncnorm

import catmodel
from analysis.studies.inference.hierarchy import GROUP_SIZE, N_TRIALS
from analysis.studies.inference.population import PAIR, learners, rate
from catmodel._arrays import Floats
from catmodel._data.runs import Run, split_runs
from catmodel._engine.variant_options import make_variant
from catmodel._estimate.covariates import Covariates
from catmodel._estimate.formulas import read_formula
from catmodel._estimate.group_posterior import Approximation, approximation_of, run_chain
from catmodel._estimate.hierarchy import Hierarchy
from catmodel._estimate.population import fitted_population
from catmodel._estimate.posterior import FitDensity, Sampling, run_chains
from catmodel._estimate.problem import Problem
from catmodel._estimate.sharing import Sharing
from catmodel._jobs.workers import Computing

MODEL = "gcm-mw"
# Of the logarithm: the prior's mean and standard deviation, and the bounds.
PRIORS = {
    "scale": (np.log(6), 1.2, np.log(0.01), np.log(1000)),
    "background": (np.log(0.3), 2.0, np.log(1e-6), np.log(1000)),
}
BIAS_DEVIATION = 0.3 * np.sqrt(2)
# Every fourth draw is nearly independent, and 49 of them give 50 ranks.
SAMPLING, THINNING, N_BINS = Sampling(150, 196, 0.85), 4, 10
QUANTILES = [0.025, 0.25, 0.5, 0.75, 0.975]


def against_a_grid(seed: int = 0, n_points: int = 150) -> pd.DataFrame:
    """By parameter and quantile of the draws: the share of the grid's posterior below it."""
    trials = learners(MODEL, 1, seed, n_trials=32)[0]
    results = catmodel.fit(trials, MODEL, fixed={"bias": "equal"}, posterior=True, jobs=1)
    draws, log_likelihood = results.posteriors[MODEL].posterior, catmodel.likelihood(trials, MODEL)
    edges = {name: np.linspace(*prior[2:], n_points + 1) for name, prior in PRIORS.items()}
    scales, backgrounds = ((own[1:] + own[:-1]) / 2 for own in edges.values())
    logs = [
        [log_likelihood(scale=np.exp(s), background=np.exp(b)) for b in backgrounds] for s in scales
    ]
    priors = np.add.outer(
        norm.logpdf(scales, *PRIORS["scale"][:2]),
        norm.logpdf(backgrounds, *PRIORS["background"][:2]),
    )
    posterior = softmax(logs + priors)
    below = {
        name: np.interp(
            np.quantile(np.log(draws[name].values), QUANTILES),
            edges[name],
            np.append(0, posterior.sum(axis=1 - axis).cumsum()),
        )
        for axis, name in enumerate(PRIORS)
    }
    return pd.DataFrame(below, index=QUANTILES)


@cache
def _table(n_people: int) -> catmodel.TrialTable:
    table = learners(MODEL, n_people, 0, n_trials=32)[0]
    return table.with_frame(table.frame.assign(half=np.where(table.frame["trial"] > 16, "b", "a")))


def _ranks(names: Sequence[str], truth: Sequence[float], draws: Floats) -> dict[str, int]:
    return dict(zip(names, (draws[THINNING - 1 :: THINNING] < truth).sum(axis=0), strict=True))


def one_person(seed: int) -> dict[str, int]:
    """With scale, background and three biases free."""
    draw, [run], variant = (
        np.random.default_rng(seed),
        split_runs(_table(1)),
        make_variant(MODEL, {}, []),
    )
    logs = [
        truncnorm.rvs((low - mean) / sd, (high - mean) / sd, mean, sd, random_state=draw)
        for mean, sd, low, high in PRIORS.values()
    ]
    odds = draw.normal(0, BIAS_DEVIATION, 3)
    true = dict(zip(PRIORS, np.exp(logs), strict=True))
    true |= {f"bias.q{at}": (expit(-own), expit(own)) for at, own in enumerate(odds, start=1)}
    player = make_variant(MODEL, true)
    responses = player.prepare(run).simulate(player.given_values(run), draw.random(len(run.trial)))
    problem = Problem(variant, (replace(run, response=responses),))
    density = FitDensity(problem, problem.fit().point)
    points = density.points(run_chains(density, 1, SAMPLING, seed).pooled)
    return _ranks(list(true), [*logs, *odds], points)


def group_guess(problems: Sequence[Problem], sharing: Sharing, seed: int = 0) -> Approximation:
    hierarchy = Hierarchy(problems, sharing)
    done = [(problem, problem.fit()) for problem in problems]
    with Computing(jobs=1).start() as workers:
        return approximation_of(fitted_population(hierarchy, done, seed, workers))


def own_intervals(seed: int, n_people: int = GROUP_SIZE) -> pd.DataFrame:
    """By person and parameter, whether their 95% interval covers the truth.

    The learners are those of `hierarchy`, whose values come neither from the prior nor a normal.
    """
    model = PAIR[seed % 2]
    table, truth = learners(model, n_people, seed, n_trials=N_TRIALS)
    runs, variant = list(split_runs(table)), make_variant(model, {}, [])
    sharing = Sharing({}, {}, Covariates(table, [], runs, []))
    guess = group_guess([Problem(variant, (run,)) for run in runs], sharing, seed)
    latents = run_chain(guess, SAMPLING._replace(n_draws=400), seed).pooled[:, len(guess.vector) :]
    logs = latents.reshape(len(latents), n_people, -1)[..., : len(PRIORS)]
    low, high = np.quantile(logs, [0.025, 0.975], axis=0)
    true = np.log(truth["true"].to_numpy()).reshape(low.shape)
    return pd.DataFrame((low <= true) & (true <= high), columns=list(PRIORS))


def one_group(seed: int, n_people: int = 6) -> dict[str, int]:
    """With scale ~ half, which changes within each run, and background free."""
    draw, table = np.random.default_rng(seed), _table(n_people)
    runs, variant = list(split_runs(table)), make_variant(MODEL, {"bias": "equal"}, [])
    (mean, sd, *ends), (other_mean, other_sd, *other_ends) = PRIORS.values()
    # In a balanced design, the prior makes the two halves' means independent.
    halves, background = draw.normal(mean, sd, 2), draw.normal(other_mean, other_sd)
    spreads = abs(draw.normal(0, [sd, sd, other_sd]))
    scales = halves + draw.normal(0, spreads[0], (n_people, 1))
    scales += draw.normal(0, spreads[1], (n_people, 2))
    backgrounds = draw.normal(background, spreads[2], n_people)
    played = [
        _played(run, np.clip(own, *ends), np.clip(other, *other_ends), draw)
        for run, own, other in zip(runs, scales, backgrounds, strict=True)
    ]
    formulas, covariates = (
        {"scale": read_formula("scale ~ half")},
        Covariates(table, ["half"], runs, []),
    )
    sharing = Sharing({"scale": ["half"]}, formulas, covariates)
    problems = [sharing.problem(variant, (run,)) for run in played]
    guess = group_guess(problems, sharing, seed)
    draws = run_chain(guess, SAMPLING, seed).pooled
    of_scale, of_background = guess.hierarchy.regressions.values()
    columns = [
        *of_scale.coefficients(draws)[:, 0].T,
        of_background.coefficients(draws)[:, 0, 0],
        *np.exp(draws[:, [*of_scale.spreads[:, 0], of_background.spreads[0, 0]]]).T,
        *draws[:, len(guess.vector) :][:, :3].T,
    ]
    names = (
        "intercept, effect of half, mean background, spread of people, spread of halves, spread of "
        "background, own first scale, own second scale, own background"
    )
    truth = [halves[0], halves[1] - halves[0], background, *spreads, *scales[0], backgrounds[0]]
    return _ranks(names.split(", "), truth, np.column_stack(columns))


def _played(run: Run, scales: Floats, background: float, draw: np.random.Generator) -> Run:
    draws, halves = draw.random(len(run.trial)), []
    for scale in scales:
        player = make_variant(MODEL, {"scale": np.exp(scale), "background": np.exp(background)})
        halves.append(player.prepare(run).simulate(player.given_values(run), draws))
    return replace(run, response=np.where(run.trial > 16, halves[1], halves[0]))


def uniformity(ranks: pd.DataFrame, n_bins: int = N_BINS) -> "pd.Series[float]":
    """By quantity, the p of a chi-squared test."""
    bins = ranks * n_bins // (SAMPLING.n_draws // THINNING + 1)
    return pd.Series(
        {name: chisquare(np.bincount(bins[name], minlength=n_bins)).pvalue for name in bins}
    )


def _reports(replicate: Callable[[int], dict[str, int]], n: int) -> Iterator[str]:
    ranks = []
    for seed in range(n):
        ranks.append(replicate(seed))
        if len(ranks) % 50 == 0 or len(ranks) == n:
            found = uniformity(pd.DataFrame(ranks)).round(3).to_dict()
            yield f"{replicate.__name__} × {len(ranks)} ({time.process_time():.0f} s): p = {found}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=300)
    parser.add_argument("--groups", type=int, default=100)
    parser.add_argument("--interval-groups", type=int, default=30)
    arguments = parser.parse_args()
    print(
        "The grid's share below each quantile of the draws:", against_a_grid(n_points=400), sep="\n"
    )
    covered = pd.concat(map(own_intervals, range(arguments.interval_groups)))
    for name in covered:
        print(f"A person's interval covers {name}: {rate(covered[name])}", flush=True)
    for replicate, n in [(one_group, arguments.groups), (one_person, arguments.people)]:
        for line in _reports(replicate, n):
            print(line, flush=True)


if __name__ == "__main__":
    main()
