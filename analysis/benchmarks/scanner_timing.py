"""How far a scanner run's onsets are from their plan, with pulses injected as key presses.

The logged onsets are compared with the plan. So are those at which this process, on its own clock,
sees each stimulus in the X server's frame buffer. The default of 75 trials makes a run of 620 s.
"""

import argparse
import itertools
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import catmodel
from analysis.benchmarks.session_summaries import load, summary
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.steps import steps_taken
from catmodel._experiment.screens.layout import buttons_of
from tests.desk import Desk, Participant

FRAME = 1 / 60
# Every so many trials one is missed, which is when a screen can come latest.
MISS_EVERY = 5


def planned_onsets(person: Participant, n_trials: int) -> tuple[pd.DataFrame, float]:
    """Give each step's, by trial, and the seconds that the trials take."""
    assert person.design.scanner
    first, seconds, rows = person.design.scanner.first_rest, 0.0, []
    for _ in range(n_trials):
        rows.append(row := dict[str, float]())
        for step in steps_taken(person.timeline.steps(), {}):
            row[f"onset_{step.name}"], seconds = first + seconds, seconds + step.seconds
        person.course.advance({})
    return pd.DataFrame(rows), seconds


def one_run(desk: Desk, folder: Path, n_trials: int) -> None:
    design = catmodel.new_design("weather-fmri", folder / "run.toml")
    text = design.read_text(encoding="utf-8")
    design.write_text(text.replace("break_every = 50", f"break_every = {n_trials}"), "utf-8")
    person = Participant(desk, design, 1)
    process = desk.run(design, "--participant", "1", "--data-dir", folder / "data")
    person.settle_in()
    scanner, step = person.design.scanner, person.asking("weather")
    assert scanner and step.choice
    # A pixel of a response button's edge, which only the stimulus's screen has.
    across = round(desk.width / 2 + buttons_of(step.choice)[0].x * desk.height)
    question = np.asarray(person.scenes.as_image(person.scenes.of(step)))
    edge = np.flatnonzero(question[:, across, 0] < 100)[-1]
    plan, seconds = planned_onsets(person, n_trials)
    person.see(pages.waiting(scanner, seconds))
    sent, seen, was_shown, answer_at = list[float](), list[float](), False, np.inf
    keys, zero = itertools.cycle("12"), time.perf_counter()
    while (now := time.perf_counter() - zero) < scanner.seconds(seconds):
        if now >= len(sent) * scanner.tr:
            sent.append(now)
            desk.key(scanner.trigger, twice=True)
        is_shown = desk.screen[edge, across, 0] < 100
        if is_shown and not was_shown:
            seen.append(now)
            answer_at = now + 0.7 if len(seen) % MISS_EVERY else np.inf
        if now >= answer_at:
            desk.key(next(keys))
            answer_at = np.inf
        was_shown = is_shown
        time.sleep(0.001)
    person.see_page(person.design.text.rest)
    process.terminate()
    process.wait()

    logged, pulses = (pd.read_csv(folder / name) for name in ("data/1.csv", "data/pulses/1.csv"))
    errors = {
        "Logged onsets": (logged[plan.columns] - plan).to_numpy().ravel(),
        "Stimuli, as seen": np.array(seen) - plan["onset_stimulus"].to_numpy(),
        "Pulses": pulses["onset"].to_numpy() - np.array(sent),
    }
    print(f"A run of {scanner.seconds(seconds):g} s. {load()}")
    for name, each in errors.items():
        print(f"{name}: {summary(each)}. Beyond two frames: {np.sum(np.abs(each) > 2 * FRAME)}.")
        fifths = np.array_split(1000 * each, 5)
        print("  By fifth, the median:", *(f"{np.median(part):+.1f}" for part in fifths))
        print("  By fifth, the worst:", *(f"{np.abs(part).max():.1f}" for part in fifths))
        print(f"  The first is {1000 * each[0]:+.1f}, and the last {1000 * each[-1]:+.1f}.")
    print(f"Missed: {logged['response'].isna().sum()}, of {n_trials // MISS_EVERY} meant.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=75)
    with tempfile.TemporaryDirectory() as name, closing(Desk(Path(name))) as desk:
        one_run(desk, Path(name), parser.parse_args().trials)


if __name__ == "__main__":
    main()
