"""Each kind of screen that version 0.1.0 had, drawn by today's code, and the wording it had."""

import json
from dataclasses import replace

from catmodel._experiment.designs import pages
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.sequences import longest_course
from catmodel._experiment.designs.steps import steps_taken
from catmodel._experiment.designs.timeline import KeyChecks, Timeline
from catmodel._experiment.screens.scenes import Scenes
from catmodel._experiment.screens.showable import check_screens
from catmodel._experiment.sessions.record import design_entries

# The words of built-in designs, and what they were when the samples were stored.
REWORDED = {
    " for practice.": " to get used to the keys.",
    ", as you did at first.": ", with the keys that you used at first.",
    "The scale goes from 1": "Use the number keys, from 1",
    "Choose the name of each": "Click on the name of each",
    " It will not be shown again, so rest a finger on it.": "",
    "at them, and you will be told the right answer.": r"at them, and you will be told the right "
    r"answer.\n\nThe next screens show your two keys. Remember them, because they will not be "
    "shown again. Rest a finger on each.",
}


def hash_as_released(source):
    design = load_design(source)
    content = json.dumps(design.content)
    for now, then in REWORDED.items():
        content = content.replace(now, then)
    return design_entries(replace(design, content=json.loads(content)))["design_sha256"]


def released_screens(source, slot, unit):
    """By name. Each phase's first trial is answered with the first option, the last, and none."""
    design = load_design(source)
    assignment = assign(design, slot)
    spec, font = design.conditions[assignment.condition], check_screens(design)
    scenes = Scenes(spec, assignment, font[assignment.condition], unit)
    found = {
        "instructions": (pages.page(spec.text.instructions[0], spec.text), {}),
        "closing": (pages.notice(spec.text.closing), {}),
    }
    checks = KeyChecks()
    for trial in (each for each in longest_course(spec, 0, assignment) if each.position == 1):
        timeline = Timeline(spec, assignment, trial)
        for key, request, again in checks.due(timeline):
            found |= {f"key {key}": (request, {}), f"key {key} again": (again, {})}
        for at in [0, -1, *[None] * bool(spec.responses.deadline)]:
            responses = {
                name: "" if at is None else spec.questions[name].options[at]
                for name in trial.questions
            }
            for step in steps_taken(timeline.steps(), responses):
                detail = at if step.name == "feedback" else step.row
                found[f"{trial.phase.name} {step.name} {detail}".strip()] = step, responses
    return {name: scenes.as_image(scenes.of(*shown)) for name, shown in found.items()}
