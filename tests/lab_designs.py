"""Short designs for sessions, and ways to look at what a session wrote."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import catmodel
from catmodel._engine.variant_options import make_variant
from catmodel._experiment.designs.loading import BUILT_IN, load_design
from catmodel._experiment.designs.steps import steps_taken
from catmodel._experiment.lab.player import model_responses
from catmodel._experiment.sessions.folder import DataFolder, SessionRequest
from catmodel._experiment.sessions.store import TrialCells
from tests.helpers import ROOT, frame_of, write

QUICK = """\
[attributes]
a = { type = "boolean" }
b = { type = "boolean" }

[questions.first]
prompt = "First?"
options = ["no", "yes"]
rules = [{ category = "yes", when = { a = true } }]
otherwise = "no"

[questions.second]
prompt = "Second?"
options = ["no", "yes"]
rules = [{ category = "yes", when = { b = true } }]
otherwise = "no"

[display]
kind = "creature"
features = { a = "colour", b = "legs" }
counterbalance = true

[responses]
keys = ["f", "j"]
counterbalance = true

[timing]
blank = 0.02
fixation = 0.02
between_questions = 0.02
feedback = 0.05

[[phases]]
name = "training"
blocks = 2
"""
PRACTICE = '[[phases]]\nname = "practice"\npractice = true\ntrials = 1\nfeedback = false\n\n'
# In place of "blocks = 2".
TWO_CRITERIA = """blocks = 4
questions = "first"
criterion = { in_a_row = 3 }

[[phases]]
name = "more"
blocks = 5
criterion = { accuracy = 0.75, blocks = 2 }

[[phases]]
name = "remembering"
kind = "recognition"
"""
# It lacks phases.
SEVERAL = """\
attributes.hue = { type = "numeric", range = [1, 7] }
stimuli.old.columns = ["stimulus", "hue"]
stimuli.old.rows = [["a", 1], ["b", 2], ["c", 3], ["d", 4], ["e", 5]]
stimuli.new = { columns = ["stimulus", "hue"], rows = [["y", 6], ["z", 7]] }
timing = { blank = 0.02, fixation = 0.02 }

[display]
kind = "shape"
size = 0.28

"""
# A slider, a choice and forty categories, of one trial each.
CLICKED = f"""{SEVERAL}
[responses]
device = "mouse"

[questions.category]
options = {[f"Kind {n}" for n in range(40)]}

[[phases]]
name = "pairs"
kind = "similarity"
stimuli = "old"
trials = 1
scale = [0, 100]
slider = true

[[phases]]
name = "triads"
kind = "choice"
pick = "similar"
stimuli = "old"
trials = 1

[[phases]]
name = "naming"
stimuli = "old"
trials = 1
feedback = false
"""
EVERY_STEP = (ROOT / "tests" / "every_step.toml").read_text(encoding="utf-8")
EQUIPMENT = {"versions": {}, "screen": {}, "refresh_rate": None, "keyboard_backend": None}
_built_in = cache(load_design)


def design(*changes: str, text: str = QUICK, name: str = "quick.toml") -> Path:
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return write(name, text)


def logged(name: str = "1", folder: str | Path = "data") -> pd.DataFrame:
    return frame_of(Path(folder, f"{name}.csv").read_text(encoding="utf-8-sig"))


def record(name="1", folder="data"):
    return json.loads(Path(folder, f"{name}.json").read_text())["session"]


def stored_design(source):
    """What a session's record keeps of a design, its hash included."""
    with TemporaryDirectory() as folder:
        sit(source, folder=folder, n_trials=0)
        return {key: value for key, value in record(1, folder).items() if key.startswith("design")}


def output_of(process, status=0):
    output = process.communicate(timeout=90)[0]
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output


def claim(source, participant="1", folder="data", *, own_columns=(), player_columns=None, **asked):
    loaded = _built_in(source) if source in BUILT_IN else load_design(source)
    data = DataFolder(loaded, Path(folder), own_columns, player_columns)
    return data.claim(SessionRequest(participant, **asked))


def log_trial(store, **on_every_row):
    (cells := TrialCells(store.current)).note(on_every_row)
    store.add(cells)


def sit(
    source,
    participant="1",
    folder="data",
    *,
    n_trials=10**6,
    answer=None,
    rt=0.8,
    forms=(),
    **asked,
):
    """A session's files, written by the real log but with no window. Answers are correct."""
    with claim(source, participant, folder, **asked) as store:
        store.begin(EQUIPMENT)
        for item, text in dict(forms).items():
            store.answer(item, text)
        while (trial := store.current) and store.n_trials < n_trials:
            cells = TrialCells(trial)
            cells.note({"time": "2026-01-01T09:00:00.000+01:00"})
            for name in trial.questions:
                first = store.assignment.option_order[name][0]
                option = answer or trial.stimulus.categories[name] or first
                key = store.assignment.keys.get(name, {}).get(option, "")
                cells.note_response(name, option, key, rt)
            store.add(cells)
        if not store.current:
            store.end("complete")
    return store.path


def timed(source, participant="1", folder="data", *, n_trials=10**6, forms=(), model=None, **asked):
    """A sitting with its onsets, but no window. Answers take 0.5 s, and are right or a model's."""
    if model:
        variant = make_variant(model, None)
        asked["autopilot"] = {"model": variant.label, "set": variant.unfitted()}
    with claim(source, participant, folder, player_columns=[], **asked) as store:
        answers = model_responses(load_design(source), store.record, variant) if model else {}
        store.begin(EQUIPMENT)
        for item, text in dict(forms).items():
            store.answer(item, text)
        clock, run = 100, None
        while (trial := store.current) and store.n_trials < n_trials:
            cells, here = (
                TrialCells(trial),
                (trial.phase, trial.run),
            )
            if trial.phase.scanned and here != run:
                clock, run, number = store.design.scanner.first_rest, here, store.scanner_run + 1
            cells.note({"scanner_run": number} if trial.phase.scanned else {})
            for step in steps_taken(store.timeline(trial).steps(), cells.responses):
                cells.note_step(step, clock, 0)
                clock += 0.5 if step.ends_on_response else step.seconds
                if step.ends_on_response and not step.choice:
                    cells.note_study_time(0.5)
                if step.choice and step.closes_choice:
                    name = step.choice.question
                    option = trial.stimulus.categories[name] or step.choice.options[0].name
                    option = answers.get((trial.phase.name, trial.position, name), option)
                    cells.note_response(name, option, "", 0.5)
                    cells.end_question(name)
            store.add(cells)
        if not store.current:
            store.end("complete")
    return store.path


def planned(table):
    """The columns that say what was shown."""
    frame = catmodel.read_trials(table).frame
    shown = ["phase", "block", "trial", "stimulus", "question", "category", "feedback"]
    return frame[[*shown, *frame.filter(like="attr_")]]
