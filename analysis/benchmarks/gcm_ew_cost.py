"""The CPU time of the search for gcm-ew, against that for ALCOVE, on the same real runs."""

import time

import catmodel
from analysis.studies.halves import DEVELOPMENT, half
from analysis.studies.public_data import load_all

N_PEOPLE = 4
CONTENDERS = [("alcove", False), ("gcm-ew", False), ("gcm-ew", True)]


def seconds(trials: catmodel.TrialTable, model: str, priors: bool) -> float:
    start = time.process_time()
    fits = catmodel.fit(trials, model, priors=priors, evidence="bic", jobs=1).fits
    return (time.process_time() - start) / len(fits)


def main() -> None:
    for contender in CONTENDERS:  # so that compiling is not timed
        seconds(catmodel.simulate("overlap", "gcm-ew", participants=1), *contender)
    print("Data | ALCOVE, s a run | gcm-ew ÷ ALCOVE | with priors")
    for name, table in half(load_all(__doc__), DEVELOPMENT).items():
        people = table.frame["participant"]
        trials = table.with_frame(table.frame[people.isin(people.unique()[:N_PEOPLE])])
        alcove, plain, with_priors = (seconds(trials, *contender) for contender in CONTENDERS)
        print(f"{name} | {alcove:.2f} | {plain / alcove:.2f} | {with_priors / alcove:.2f}")


if __name__ == "__main__":
    main()
