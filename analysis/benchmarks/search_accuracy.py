"""How often does another, longer search find a higher peak than catmodel's own?

The environment variable MODELS picks some, as in MODELS="alcove;sustain".
"""

import os

import joblib
import numpy as np
from scipy.optimize import differential_evolution, minimize

from analysis.studies.public_data import load_all
from catmodel._arrays import Floats
from catmodel._data.runs import Run, split_runs
from catmodel._engine.variant import Variant
from catmodel._engine.variant_options import make_variant
from catmodel._estimate.problem import Problem
from catmodel._estimate.search import maximise

OTHERS = "gcm prototype rule rational alcove sustain gcm-ew rule-exemplar".split()
VARIANTS = [
    make_variant("gcm-mw", {}, []),
    make_variant("gcm-mw", {}, ["gamma"], "gcm-mw, gamma free"),
    make_variant("gcm-mw", {}, ["gamma", "lapse", "decay"], "gcm-mw, gamma, lapse and decay free"),
    make_variant("gcm-mw", {"background": 0}, ["lapse"], "gcm-mw, lapse free, no background"),
    *(make_variant(name, {}, []) for name in OTHERS),
]
RESTARTS = 20
SAMPLE = slice(3, None, 12)


def shortfall(variant: Variant, run: Run) -> float:
    likelihood = Problem(variant, (run,)).likelihood()
    space = likelihood.space

    def cost(point: Floats) -> tuple[float, Floats]:
        log_likelihood, slopes = likelihood(point)
        return min(-log_likelihood, 1e9), -slopes

    if variant.accelerator:
        low, high = np.transpose(space.bounds)
        starts = np.random.default_rng(0).uniform(low, high, (RESTARTS, len(low)))
        best = max(-minimize(cost, start, jac=True, bounds=space.bounds).fun for start in starts)
    else:
        best = -differential_evolution(
            lambda points: np.minimum(-likelihood.at_each(points.T), 1e9),
            space.bounds,
            **{"rng": 0, "popsize": 20, "maxiter": 120, "tol": 1e-5, "polish": False},
            vectorized=True,
            updating="deferred",
        ).fun
    return float(best - maximise(likelihood).log_likelihood)


def main() -> None:
    runs = [run for table in load_all(__doc__).values() for run in split_runs(table)][SAMPLE]
    for variant in (
        one for one in VARIANTS if one.label in os.environ.get("MODELS", one.label).split(";")
    ):
        gaps = np.array(joblib.Parallel(-1)(joblib.delayed(shortfall)(variant, it) for it in runs))
        missed = f"{(gaps > 0.1).sum()} of {len(gaps)} runs"
        print(f"{variant.label}: beaten by over 0.1 in {missed}, at most by {gaps.max():.2f}")


if __name__ == "__main__":
    main()
