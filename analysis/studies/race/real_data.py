"""Races fitted to region-attention: which model wins, and where do its times miss?"""

import argparse
from pathlib import Path

import catmodel
from analysis.studies.public_data import OUTPUT

RACE = {"response": "race"}
PLAN = {
    "models": [
        {"model": "gcm-sw", "set": RACE},
        {"model": "gcm-mw", "set": RACE},
        {"model": "gcm-mw", "label": "gcm-mw-speedup", "set": RACE, "free": ["race_speedup"]},
    ]
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", help="a folder with the original files, to skip the download")
    parser.add_argument("--out", type=Path, default=OUTPUT / "race", help="replaced if it exists")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    trials = catmodel.load_dataset("region-attention", source=arguments.source)
    results = catmodel.fit(trials, plan=PLAN, evidence="bic", jobs=arguments.jobs)
    catmodel.save_results(results, arguments.out, overwrite=True)
    comparison = catmodel.compare(results)
    print(comparison, end="\n\n")
    print(comparison.differences.drop(columns=["t", "p"]).round(3).to_string(index=False))
    checks = results.time_checks.fillna({"quantile": 0, "first_trial": 0})
    points = ["model", "check", "answers", "quantile", "first_trial"]
    means = checks.groupby(points).agg({"human": "mean", "predicted": "mean", "misfit": "sum"})
    print("Means over the conditions, and how many of them miss:", means.round(2).to_string())
    estimates = results.parameters[results.parameters["note"] != "fixed"]
    estimates = estimates.assign(on_a_bound=estimates["note"] == "on a bound")
    by_name = estimates.groupby(["model", "parameter"])
    print(by_name.agg({"estimate": "median", "on_a_bound": "mean"}).round(3).to_string())
    print(f"Please cite: {trials.citations[0]}")


if __name__ == "__main__":
    main()
