"""Is predicted power the rate at which fresh studies, simulated and fitted, name the true model?"""

import joblib
import numpy as np
import pandas as pd

import catmodel
from analysis.studies.inference.population import PAIR, TRUE, draw_values, rate

N_STUDIES, TARGET = 200, 0.7


def fresh_study(model: str, n_people: int, number: int) -> bool:
    """Through the public functions alone. Each person has a sequence of their own."""
    draw, people = np.random.default_rng([number, *model.encode()]), []
    for person in range(n_people):
        seed, values = int(draw.integers(1, 2**31)), draw_values(draw)
        one = catmodel.simulate("overlap", model, participants=1, seed=seed, fixed=values)
        people.append(one.frame.assign(participant=f"p{person}"))
    trials = one.with_frame(pd.concat(people, ignore_index=True))
    results = catmodel.fit(trials, PAIR, evidence="bic", jobs=1)
    winning = (f"{model} fits best.", f"{model} is the most common model")
    return catmodel.compare(results).conclusion[0].startswith(winning)


def main() -> None:
    sizes = range(5, 13)
    table = catmodel.power(
        "overlap", PAIR, participants=sizes, trials=96, true=TRUE, learners=5000, evidence="bic"
    ).power
    for model in PAIR:
        own = table[table["true_model"] == model]
        predicted = own.iloc[int((own["power"] - TARGET).abs().argmin())]
        n_people = int(predicted["participants"])
        calls = (joblib.delayed(fresh_study)(model, n_people, at) for at in range(N_STUDIES))
        print(
            f"{model}, {n_people} participants: predicted {predicted['power']:.1%} (SE "
            f"{predicted['standard_error']:.1%}), found {rate(joblib.Parallel(-1)(calls))}",
            flush=True,
        )


if __name__ == "__main__":
    main()
