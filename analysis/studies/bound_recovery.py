"""How often are the decision bounds mistaken for each other, on simulated `gabor` learners?"""

import argparse
from typing import Any

import pandas as pd

import catmodel

MODELS = ["bound-1d", "bound-conjunction", "bound-linear", "bound-quadratic", "guess"]


def confusion(scores: pd.DataFrame) -> pd.DataFrame:
    """The percentage of each model's learners that each model fits best by BIC."""
    best = scores.loc[scores.groupby(["true_model", "learner"])["bic"].idxmin()]
    shares = pd.crosstab(best["true_model"], best["model"], normalize="index")
    return (100 * shares.reindex(index=MODELS, columns=MODELS, fill_value=0)).round(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, default=100, help="of each model")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    options: dict[str, Any] = {"evidence": "bic", "jobs": given.jobs}

    found = catmodel.recover("gabor", MODELS, learners=given.learners, **options)
    print("Typical values, all 400 trials", confusion(found.scores).to_string(), sep="\n")
    print(found, found.parameter_recovery.round(2).to_string(), sep="\n", flush=True)

    last_blocks = []
    for model in MODELS:
        trials = catmodel.simulate("gabor", model, participants=given.learners)
        rows = trials.frame
        accuracy = (rows["response"] == rows["category"]).groupby(rows["condition"]).mean()
        print(f"Accuracy of {model} at its defaults", accuracy.round(2).to_dict(), flush=True)
        scores = catmodel.fit(trials, MODELS, by="last-block", **options).scores
        last_blocks.append(scores.assign(true_model=model, learner=scores["participant"]))
    matrix = confusion(pd.concat(last_blocks, ignore_index=True))
    print("Default values, the last block of 80 trials", matrix.to_string(), sep="\n")


if __name__ == "__main__":
    main()
