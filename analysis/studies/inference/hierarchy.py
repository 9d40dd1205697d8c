"""With 32 trials each, are hierarchical estimates nearer the truth than separate fits?

Each group has two conditions that do not differ, and is fitted by its true model. So it also shows
how often a difference, or a miss in the predictive checks, is a false alarm.
"""

import numpy as np
import pandas as pd

import catmodel
from analysis.studies.inference.population import PAIR, learners, rate

N_GROUPS, GROUP_SIZE, N_TRIALS = 60, 30, 32


def one_group(seed: int, size: int = GROUP_SIZE) -> tuple[pd.DataFrame, catmodel.Results]:
    """Each learner's errors in the log of each parameter, and the results."""
    model = PAIR[seed % 2]
    trials, truth = learners(model, size, seed, n_trials=N_TRIALS, conditions=["a", "b"])
    results = catmodel.fit(trials, model, hierarchical=True, evidence="bic", jobs=1)
    separate, shrunken = truth.merge(results.parameters), truth.merge(results.shrunken_parameters)
    errors = truth.assign(
        separate=np.log(separate["estimate"] / truth["true"]),
        shrunken=np.log(shrunken["estimate"] / truth["true"]),
        covered=(shrunken["low"] <= truth["true"]) & (truth["true"] <= shrunken["high"]),
    )
    return errors.assign(group=seed), results


def main() -> None:
    errors, differences, misses = [], [], []
    for seed in range(N_GROUPS):
        own, results = one_group(seed)
        errors.append(own)
        differences.append(results.condition_differences.query("option != 'no'"))
        misses.append(results.predictive_checks.groupby("check")["misfit"].any())
    for parameter, rows in pd.concat(errors).groupby("parameter"):
        both = rows[["separate", "shrunken"]]
        by_group = (both**2).groupby(rows["group"]).mean()
        print(
            f"log {parameter}: RMSE {((both**2).mean() ** 0.5).round(2).to_dict()}, median size of "
            f"error {both.abs().median().round(2).to_dict()}; groups with lower error "
            f"{rate(by_group['shrunken'] < by_group['separate'])}; own intervals cover "
            f"{rate(rows['covered'])}"
        )
    for parameter, rows in pd.concat(differences).groupby("parameter"):
        print(f"{parameter}: differences cover 0 {rate((rows['low'] <= 0) & (rows['high'] >= 0))}")
    for check, found in pd.DataFrame(misses).items():
        print(f"Studies with a false miss in the {check} check: {rate(found)}")


if __name__ == "__main__":
    main()
