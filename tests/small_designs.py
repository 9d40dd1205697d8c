"""A small design to vary, and ways to look at its trials without a window."""

from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.display import View
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.sequences import longest_course
from catmodel._experiment.designs.steps import Picture
from catmodel._experiment.designs.stimuli import Stimulus
from catmodel._experiment.designs.timeline import Timeline
from catmodel._experiment.screens.scenes import Scenes
from catmodel._experiment.screens.showable import check_screens
from tests.helpers import ROOT
from tests.lab_designs import design

BUILT_IN = {path.stem: path for path in sorted(ROOT.glob("catmodel/**/builtin/*.toml"))}
SMALL = """\
format_version = 2

[attributes]
a = { type = "boolean" }
b = { type = "boolean" }

[questions.family]
options = ["A", "B"]

[stimuli.old]
columns = ["stimulus", "a", "b", "family"]
rows = [["A1", true, true, "A"], ["B1", false, false, "B"]]

[display]
kind = "creature"
features = { a = "colour", b = "legs" }

[[phases]]
name = "training"
stimuli = "old"
"""
SIDE_QUESTION = """\
[questions.digits]
prompt = "Was this digit among them?"
options = ["yes", "no"]
keys = ["y", "n"]
exposure = 0.1
shown = "before"
feedback = true
items = [
    { stimulus = "3  7", probe = "7", answer = "yes" },
    { stimulus = "9  4", probe = "2", answer = "no" },
]
"""
CREATURE = 'kind = "creature"\nfeatures = { a = "colour", b = "legs" }'


def small(*changes, then=""):
    """`then` goes on from the last phase's keys."""
    return design(*changes, text=f"{SMALL}{then}\n", name="small.toml")


def timelines(source, slot=1, seed=0):
    loaded = load_design(source)
    assignment = assign(loaded, slot)
    spec = loaded.conditions[assignment.condition]
    return [Timeline(spec, assignment, it) for it in longest_course(spec, seed, assignment)]


def step_of(timeline, name):
    return next(step for step in timeline.steps() if step.name == name)


def scenes_of(source, slot=1, unit=400, viewing=None):
    loaded = load_design(source)
    assignment = assign(loaded, slot)
    spec, font = (each[assignment.condition] for each in (loaded.conditions, check_screens(loaded)))
    return Scenes(spec, assignment, font, unit, viewing)


def look_of(source, values, slot=1):
    loaded = load_design(source)
    spec = loaded.conditions[(assignment := assign(loaded, slot)).condition]
    return spec.display.look_of(View(spec, assignment, Picture(Stimulus("", values, {}))))


def picture_of(scenes, timeline, name="stimulus"):
    [layer] = [it for it in scenes.of(step_of(timeline, name)) if it.is_stimulus]
    return layer.image
