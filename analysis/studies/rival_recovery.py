"""Which parameters of the rational model, DIVA and EXIT are recovered, and what a fit costs."""

import time

import catmodel

N_LEARNERS = 30
DESIGNS = {"rational": "overlap", "diva": "overlap", "exit": "inverse-base-rate"}

POOLED = {"learning_rate": 0.08, "focus": 4, "decision": 2, "weight_range": 1.5}


def pooled_diva() -> None:
    """Whether what one learner cannot show is found from 20 who are alike."""
    trials = catmodel.simulate("overlap", "diva", participants=20, fixed=POOLED)
    found = catmodel.fit(trials, "diva", by="all", evidence="bic", jobs=1).parameters
    found = found.set_index("parameter")
    print(POOLED, found.loc[list(POOLED), "estimate"].round(3).to_dict())


def main() -> None:
    for model, design in DESIGNS.items():
        n_responses = len(catmodel.simulate(design, model, participants=1).frame)  # it compiles too
        began = time.process_time()
        found = catmodel.recover(design, model, learners=N_LEARNERS, evidence="bic", jobs=1)
        seconds = (time.process_time() - began) / N_LEARNERS
        print(f"{model} on {design}, {n_responses} responses: {seconds:.2f} CPU seconds a learner")
        print(found.parameter_recovery.round(2).to_string(index=False), flush=True)
    pooled_diva()


if __name__ == "__main__":
    main()
