"""How often do the 95% intervals hold the truth? Nobody is dropped."""

import pandas as pd

import catmodel
from analysis.studies.inference.population import PAIR, learners, rate

N_LEARNERS = 500


def with_truth(model: str, n_learners: int, seed: int) -> pd.DataFrame:
    trials, truth = learners(model, n_learners, seed)
    results = catmodel.fit(trials, model, intervals=True, evidence="bic")
    rows = truth.merge(results.parameters, how="left")
    return rows.assign(
        covered=(rows["low"] <= rows["true"]) & (rows["true"] <= rows["high"]),
        width=rows["high"] / rows["low"],
    )


def main() -> None:
    both = pd.concat(with_truth(model, N_LEARNERS, seed) for seed, model in enumerate(PAIR))
    for (parameter, model), rows in both.groupby(["parameter", "model"], sort=False):
        is_unknown = rows["note"] == "not identified"
        print(
            f"{parameter} of {model}: covered, no interval being a miss, {rate(rows['covered'])}; "
            f"not identified {rate(is_unknown)}; reaching a bound "
            f"{rate(~is_unknown & (rows['note'] != ''))}; quartiles of high / low "
            f"{rows['width'].quantile([0.25, 0.5, 0.75]).round(2).tolist()}"
        )


if __name__ == "__main__":
    main()
