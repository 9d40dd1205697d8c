"""How far logged reaction times are from presses and clicks injected at known times.

The true onset is when this process sees the stimulus's pixels in the X server's frame buffer.
"""

import random
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import catmodel
from analysis.benchmarks.session_summaries import load, summary
from catmodel._experiment.screens.layout import buttons_of
from tests.desk import Desk, Participant, quick_copy

N_RESPONSES = 200


def errors_in_seconds(desk: Desk, folder: Path, device: str) -> np.ndarray:
    design = quick_copy("one-relevant", folder / device, blocks=N_RESPONSES // 40, device=device)
    person, chance, true_times = Participant(desk, design, 1), random.Random(0), []
    process = desk.run(design, "--participant", "1", "--data-dir", folder / device)
    person.settle_in()
    # A pixel of a response button's edge, which only the question's screen has.
    step = person.asking("category")
    assert step.choice
    across = round(desk.width / 2 + buttons_of(step.choice)[0].x * desk.height)
    question = np.asarray(person.scenes.as_image(person.scenes.of(step)))
    column, edge = desk.screen[:, across, 0], np.flatnonzero(question[:, across, 0] < 100)[-1]
    for _ in range(N_RESPONSES):
        while column[edge] < 100:
            time.sleep(0.001)
        while column[edge] >= 100:
            pass
        onset = time.perf_counter()
        time.sleep(chance.uniform(0.1, 0.3))
        true_times.append(time.perf_counter() - onset)
        person.choose_in(step, "no")
    person.see_closing()
    process.wait()
    logged = catmodel.read_trials(folder / device).frame["rt"].to_numpy()
    return np.asarray(logged - true_times)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, closing(Desk(Path(name))) as desk:
        for device in ("keyboard", "mouse"):
            print(f"{device}: {summary(errors_in_seconds(desk, Path(name), device))}. {load()}")


if __name__ == "__main__":
    main()
