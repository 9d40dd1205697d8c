"""The yardstick's loss per response on public data, and on the same trials answered by coin flips.

Every second person is scored, with everything learned from the others.
"""

import time
from dataclasses import replace

import numpy as np

from analysis.studies.public_data import load_all
from catmodel._data.runs import NONE, Run, split_runs
from catmodel._estimate.yardstick import cross_fit
from catmodel._words import grouped


def losses(runs: list[Run]) -> tuple[float, float]:
    """Give the yardstick's loss, and that of guessing."""
    people = list(grouped(runs, lambda run: run.participant).values())
    in_order = [run for person in people for run in person]
    forecasts = dict(zip(in_order, cross_fit(people, seed=0, n_folds=2), strict=True))
    scored = [run for person in people[1::2] for run in person]
    n_options = np.concatenate([run.option_counts[run.question[run.scored]] for run in scored])
    return -np.concatenate([forecasts[run] for run in scored]).mean(), np.log(n_options).mean()


def flipped(run: Run, generator: np.random.Generator) -> Run:
    flips = generator.integers(run.option_counts[run.question])
    return replace(run, response=np.where(run.response == NONE, NONE, flips))


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    print(f"{'':18}guessing  yardstick  coin flips  CPU seconds")
    for name, table in load_all(__doc__).items():
        runs, start = list(split_runs(table)), time.process_time()
        (loss, guessing), seconds = losses(runs), time.process_time() - start
        on_flips = losses([flipped(run, generator) for run in runs])[0]
        print(f"{name:18}{guessing:8.4f}{loss:11.4f}{on_flips:12.4f}{seconds:13.1f}")
