"""How well could any evidence tell the models apart? The best knows the learners' true ranges."""

import itertools

import joblib
import numpy as np
from scipy.special import logsumexp

from analysis.studies.inference.population import PAIR, TRUE, learners, rate
from catmodel._arrays import Floats
from catmodel._data.runs import split_runs
from catmodel._engine.variant_options import make_variant
from catmodel._estimate.problem import Problem
from catmodel._estimate.selection import DECISIVE, select

N_LEARNERS, N_GROUPS, GROUP_SIZE = 4000, 2000, 40
_STEPS = 16


def log_evidence(true_model: str, seed: int) -> Floats:
    """By learner and model: the likelihood, averaged over the true values."""
    middles = (np.arange(_STEPS) + 0.5) / _STEPS
    axes = [np.log(low) + middles * np.log(high / low) for low, high in TRUE.values()]
    grid = np.array(list(itertools.product(*axes)))
    variants = [make_variant(model, {"bias": "equal"}, []) for model in PAIR]
    runs = split_runs(learners(true_model, N_LEARNERS, seed)[0])
    log_likelihoods = [
        [Problem(it, (run,)).likelihood().at_each(grid) for it in variants] for run in runs
    ]
    return np.asarray(logsumexp(log_likelihoods, axis=2, b=1 / len(grid)))


def main() -> None:
    calls = (joblib.delayed(log_evidence)(model, seed) for seed, model in enumerate(PAIR))
    evidence, draw = np.array(joblib.Parallel(-1)(calls)), np.random.default_rng(0)
    for at, model in enumerate(PAIR):
        whose = np.where(draw.random((N_GROUPS, GROUP_SIZE)) < 0.8, at, 1 - at)
        groups = evidence[whose, draw.integers(N_LEARNERS, size=whose.shape)]
        named = [select(group).protected_exceedance[at] > DECISIVE for group in groups]
        print(f"{model}: one learner {rate(evidence[at].argmax(axis=1) == at)}")
        print(f"  named in groups where it has 80%: {rate(named)}")


if __name__ == "__main__":
    main()
