"""A user's model that says which process fits whom, and can be held up in the middle of a job."""

import time
from pathlib import Path

import pandas as pd

from tests.helpers import write

N_PEOPLE = 8
WITNESS = '''\
import os
import time
from pathlib import Path

import catmodel

FOLDER = Path(__file__).resolve().parent


class Witness(catmodel.Model):
    """Leans towards the first option."""

    parameters = {"lean": catmodel.Parameter(0.5, 0.01, 0.99)}

    def start(self, task):
        if self.lean > 0.01:  # every fit tries this bound, and no prediction does
            return
        person = len(task.stimuli) - 3
        (FOLDER / f"seen-{person}-{os.getpid()}").touch()
        while (FOLDER / f"hold-{person}").exists():
            time.sleep(0.02)

    def predict(self, trial):
        return [self.lean, 1 - self.lean]
'''


def set_up(folder):
    """Person n sees n + 3 stimuli, by which the model knows them. Returns the table and model."""
    rows = [
        (f"p{person}", trial, trial, "AB"[trial % 2], "AB"[trial < 2])
        for person in range(N_PEOPLE)
        for trial in range(person + 3)
    ]
    frame = pd.DataFrame(rows, columns="participant trial attr_size category response".split())
    frame.to_csv(folder / "people.csv", index=False)
    return folder / "people.csv", f"{write(folder / 'witness.py', WITNESS)}:Witness"


def seen(folder):
    """Pairs of a person and the process that fitted them."""
    return {tuple(map(int, it.name.split("-")[1:])) for it in Path(folder).glob("seen-*")}


def people_seen(folder):
    return {person for person, _ in seen(folder)}


def forget(folder):
    for path in [*Path(folder).glob("seen-*"), *Path(folder).glob("hold-*")]:
        path.unlink()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def assert_same(results, expected):
    for name in ["fits", "parameters", "predictions", "scores", "evidence", "group_parameters"]:
        pd.testing.assert_frame_equal(
            getattr(results, name), getattr(expected, name), check_exact=True
        )
