"""Do a race's parameters recover, and do times help to recover the model's own?"""

import argparse

import catmodel

# The second has a deadline.
DESIGNS = ["overlap", "gabor"]
SETTINGS: list[dict[str, str | float]] = [
    {"response": "race"},
    {"response": "race", "race_drift": 2.5},
    {"response": "choice"},
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", type=int, default=60)
    parser.add_argument("--jobs", type=int)
    given = vars(parser.parse_args())
    shown = ["parameter", "rank_correlation", "median_error", "median_absolute_error", "on_a_bound"]
    for design in DESIGNS:
        for fixed in SETTINGS:
            found = catmodel.recover(design, "gcm-mw", fixed=fixed, evidence="bic", **given)
            table = found.parameter_recovery.dropna(subset="rank_correlation")[shown]
            print(design, fixed, found, table.round(3).to_string(index=False), sep="\n", flush=True)


if __name__ == "__main__":
    main()
