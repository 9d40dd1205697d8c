"""Picture a real session's screens, some stimuli, and each design for the gallery.

guide_pictures.py makes the guides' own figures.
"""

import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageOps

from catmodel._experiment.designs import pages
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.loading import BUILT_IN, load_design
from catmodel._experiment.designs.presentation import Assignment
from catmodel._experiment.designs.sequences import longest_course
from catmodel._experiment.designs.spec import DesignSpec
from catmodel._experiment.designs.steps import Picture, steps_taken
from catmodel._experiment.designs.timeline import Timeline, seconds_of
from catmodel._experiment.screens.scenes import Scenes
from catmodel._experiment.screens.showable import check_screens
from tests.desk import Desk, Participant

IMAGES = Path(__file__).parents[1] / "docs" / "images"
STIMULI_IN_A_ROW = 6
SCREEN_PIXELS, SHRINKING, N_COLOURS = 960, 3, 128
# Each screen's slot, phase, trial in that phase, and step.
USUAL = [
    (1, "training", 1, "stimulus"),
    (1, "training", 1, "feedback"),
    (1, "training", 2, "stimulus"),
]
GALLERY = dict.fromkeys(BUILT_IN, USUAL) | {
    "five-four": [*USUAL[:2], (1, "transfer", 1, "stimulus")],
    "five-four-memory": [
        (1, name, 1, "stimulus") for name in ("training", "recognition", "typicality")
    ],
    "learning-modes": [(slot, "learning", 1, "stimulus") for slot in (1, 2, 3)],
    "inverse-base-rate": [*USUAL[:2], (1, "test", 1, "stimulus")],
    "gabor-delay": [(4, "training", 1, step) for step in ("stimulus", "mask", "feedback")],
    "interleaving": [
        (2, "study", 1, "stimulus"),
        (2, "study", 2, "stimulus"),
        (2, "test", 1, "stimulus"),
    ],
    "rated-pairs": [(1, name, 1, "stimulus") for name in ("pairs", "training", "features")],
    "weather-fmri": [(1, "training", 13, step) for step in ("waiting", "stimulus", "feedback")],
    "weather": [
        (1, "training", 13, "stimulus"),
        (1, "training", 13, "feedback"),
        (1, "training", 4, "stimulus"),
    ],
}


def session_screens(desk: Desk, folder: str) -> list[Image.Image]:
    person = Participant(desk, "overlap", 7)
    desk.run("overlap", "--participant", "007", "--data-dir", folder)
    person.see(pages.page(person.design.text.instructions[0], person.design.text))
    screens = [Image.fromarray(desk.screen.copy())]
    person.settle_in()
    person.read(*person.trial.phase.instructions)
    while person.trial.phase.practice:
        person.do_trial()
    person.read(*person.trial.phase.instructions)
    responses = {**person.trial.stimulus.categories, "q2": "yes"}
    feedback = person.step("feedback", responses)
    person.see_question("q1")
    screens.append(Image.fromarray(desk.screen.copy()))
    person.do_trial(responses)
    person.see(feedback, responses)
    return [*screens, Image.fromarray(desk.screen.copy())]


def as_shown(name: str, slot: int) -> tuple[DesignSpec, Assignment, Scenes]:
    design = load_design(name)
    assignment = assign(design, slot)
    spec, font = (
        design.conditions[assignment.condition],
        check_screens(design)[assignment.condition],
    )
    return spec, assignment, Scenes(spec, assignment, font, SCREEN_PIXELS)


def first_stimuli(name: str) -> list[Image.Image]:
    spec, assignment, scenes = as_shown(name, 1)
    trials = list(longest_course(spec, 0, assignment))[:STIMULI_IN_A_ROW]
    return [scenes.picture(Picture(trial.stimulus), 200 / SCREEN_PIXELS) for trial in trials]


def screen(name: str, slot: int, phase: str, position: int, step_name: str) -> Image.Image:
    """What a session puts in its window, for someone who always gives the first option."""
    spec, assignment, scenes = as_shown(name, slot)
    course = longest_course(spec, 0, assignment)
    trial = next(each for each in course if (each.phase.name, each.position) == (phase, position))
    responses = {question: spec.questions[question].options[0] for question in trial.questions}
    steps = steps_taken(Timeline(spec, assignment, trial).steps(), responses)
    if spec.scanner and step_name == "waiting":
        run = (it for it in longest_course(spec, 0, assignment) if it.position in trial.run)
        step = pages.waiting(spec.scanner, sum(seconds_of(spec, assignment, it) for it in run))
    else:
        step = next(each for each in steps if each.name == step_name)
    image = scenes.as_image(scenes.of(step, responses))
    # Of a small patch, show the middle of the screen, or its stripes would blur.
    if step.display and step.display.units == "degrees" and step_name != "feedback":
        width, height = (side // SHRINKING for side in image.size)
        return image.crop((width, height, 2 * width, 2 * height))
    return image.reduce(SHRINKING)


def save_grid(rows: list[list[Image.Image]], name: str, n_colours: int = 256) -> None:
    tiles = [[ImageOps.expand(image, 4, "white") for image in row] for row in rows]
    width, height = tiles[0][0].size
    sheet = Image.new("RGB", (width * len(tiles[0]), height * len(tiles)))
    for down, row in enumerate(tiles):
        for across, tile in enumerate(row):
            sheet.paste(tile, (across * width, down * height))
    (IMAGES / name).parent.mkdir(exist_ok=True)
    sheet.quantize(n_colours).save(IMAGES / name, optimize=True)
    print(f"Wrote {IMAGES / name}")


def main() -> None:
    for name, screens in GALLERY.items():
        save_grid([[screen(name, *each) for each in screens]], f"gallery/{name}.png", N_COLOURS)
    designs = ["one-relevant", "five-concepts", "gabor"]
    save_grid([first_stimuli(name) for name in designs], "stimuli.png")
    with tempfile.TemporaryDirectory() as folder, closing(Desk(Path(folder))) as desk:
        save_grid([session_screens(desk, folder)], "session.png")


if __name__ == "__main__":
    main()
