"""How often do bootstrapped intervals hold the truth, where the likelihood has steps?"""

import catmodel
from analysis.inference.population import rate

TRUE = {"decision": 6, "learning_rate": 0.1}
N_LEARNERS = 100


def main() -> None:
    trials = catmodel.simulate("five-four", "sustain", participants=N_LEARNERS, fixed=TRUE)
    fixed = {"focus": 3, "competition": 2}
    found = catmodel.fit(trials, "sustain", fixed=fixed, intervals=True).parameters
    for name, true in TRUE.items():
        rows = found[found["parameter"] == name]
        print(
            f"{name}: covered, with no interval as a miss, "
            f"{rate((rows['low'] <= true) & (true <= rows['high']))}; not identified "
            f"{rate(rows['note'] == 'not identified')}; median high / low "
            f"{(rows['high'] / rows['low']).median():.1f}"
        )


if __name__ == "__main__":
    main()
