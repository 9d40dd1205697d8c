"""Participants in Chromium, and the table that the lab would have for the same responses."""

import json
import random
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
from playwright.sync_api import Browser, BrowserContext, Error, Page, sync_playwright

from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.sequences import Course, ScheduledTrial
from catmodel._experiment.designs.timeline import Timeline
from catmodel._experiment.sessions.record import BROWSER_COLUMNS
from catmodel._experiment.sessions.store import (
    PRACTICE_FOLDER,
    TrialCells,
    button_name,
)
from tests.check import BROWSERS
from tests.lab_designs import claim

ROBOT = (Path(__file__).parent / "robot.js").read_text(encoding="utf-8")
AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# A spare renderer and the address bar's own pages would triple the cost of each new context. This
# list takes the place of Playwright's, so its later lines repeat those that matter here.
_FEATURES_OFF = """SpareRendererForSitePerProcess WebUIOmniboxPopup WebUIOmniboxAimPopup
MediaRouter OptimizationHints NetworkTimeServiceQuerying AimEnabled LensOverlay HttpsUpgrades
PaintHolding SuppressFullscreenFromUnfocusedView DestroyProfileOnBrowserClose""".split()
QUIET.append(f"--disable-features={','.join(_FEATURES_OFF)}")
SMALL: Any = {"viewport": {"width": 640, "height": 420}}
LAPTOP: Any = {"viewport": {"width": 1366, "height": 768}}
PHONE: Any = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}
PATIENCE_MS = 120_000
_WATCHING = """(selector) => new Promise((resolve) => {
  const finish = (found) => (observer.disconnect(), resolve(found?.dataset.waits));
  const look = () => document.querySelector(selector) && finish(document.body);
  const observer = new MutationObserver(look);
  observer.observe(document, { subtree: true, attributeFilter: ["data-waits"] });
  setTimeout(finish, 5000);
  look();
})"""
# By task, the places of the options to choose.
Script = dict[int, list[int]]
Responder = Callable[[ScheduledTrial, str], str]


def chromium_path() -> str:
    return next(filter(None, map(shutil.which, BROWSERS)))


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium_path(), args=[*QUIET, "--disable-gpu"]
        )
        yield browser
        browser.close()


def robot_source(
    script: Script | None = None, *, is_hurried: bool = True, thinking: int = 0
) -> str:
    settings = {"script": script or {}, "isHurried": is_hurried, "thinking": thinking}
    return f"{ROBOT}\nstartRobot({json.dumps(settings)});"


def with_robot(browser: Browser, script: Script | None = None, **how: Any) -> BrowserContext:
    context = browser.new_context(**SMALL)
    context.set_default_timeout(PATIENCE_MS)
    context.add_init_script(robot_source(script, **how))
    return context


def awaits(page: Page, *states: str) -> str:
    """Until the player waits for one of these. Gives which."""
    selector = ", ".join(f'body[data-waits="{state}"]' for state in states)
    # Playwright's own waiting counts on frames, which a hurried page does not wait for.
    give_up = time.monotonic() + PATIENCE_MS / 1000
    while time.monotonic() < give_up and not page.is_closed():
        with suppress(Error):  # it may be reloading of its own accord
            if found := page.evaluate(_WATCHING, selector):
                return str(found)
    raise TimeoutError(f"It never waited for {states}, and shows: {page.inner_text('body')}")


def tap(page: Page, selector: str) -> None:
    """Tap or click, too late after the last time to make a double tap."""
    page.wait_for_timeout(510)
    has_touch = page.evaluate("navigator.maxTouchPoints > 0")
    (page.tap if has_touch else page.click)(selector)


def serious_faults(page: Page) -> list[str]:
    """What axe-core finds that would keep someone with a disability from using the page."""
    if not AXE.exists():
        pytest.skip("axe-core is not installed. Run npm ci.")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    report = page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")
    return [
        f"{fault['id']}: {node['html']} {node['failureSummary']}"
        for fault in report["violations"]
        for node in fault["nodes"]
        if fault["impact"] in ("serious", "critical")
    ]


def learner(seed: int, design: str | Path, slot: int) -> Responder:
    """It guesses at first and then gets most right, so that some criteria are met and some not."""
    chance, loaded = random.Random(seed), load_design(design)
    questions = loaded.conditions[assign(loaded, slot).condition].questions

    def respond(trial: ScheduledTrial, question: str) -> str:
        truth, knows = trial.stimulus.categories[question], chance.random() < trial.position / 50
        return truth if truth and knows else chance.choice(questions[question].options)

    return respond


def script_for(design: str | Path, slot: int, respond: Responder) -> Script:
    loaded = load_design(design)
    assignment = assign(loaded, slot)
    spec = loaded.conditions[assignment.condition]
    forms = (form for form in spec.forms_on(1) if form.when == "before")
    first, script = bool(spec.consent) + sum(len(form.items) for form in forms), Script()
    course = Course(spec, 0, assignment)
    while trial := course.current:
        given = {name: respond(trial, name) for name in trial.questions}
        choices = Timeline(spec, assignment, trial).choices
        script[first + course.n_done] = [
            [option.name for option in choices[name].options].index(response)
            for name, response in given.items()
        ]
        course.advance(given)
    return script


def in_the_lab(design: str | Path, slot: int, script: Script, folder: Path) -> Path:
    """The same keys and buttons, through the lab's own claim and log but with no window."""
    with claim(design, str(slot), folder, player_columns=[]) as store:
        store.begin({"versions": {}})
        for places in script.values():
            trial = store.current
            assert trial is not None
            cells = TrialCells.on_screen(timeline := store.timeline(trial))
            for name, place in zip(trial.questions, places, strict=True):
                option = (choice := timeline.choices[name]).options[place]
                cells.note_response(name, option.name, option.key or button_name(choice, option), 1)
            store.add(cells)
        assert store.current is None
    return store.path


def untimed(table: Path) -> Mapping[str, list[dict[Any, Any]]]:
    """Its cells and those of any practice, but for the ones that tell how it went in time."""
    timed = ["rt", "time", "sitting", "paused", "dropped_frames", *BROWSER_COLUMNS]
    cells = {}
    for name, path in {"": table, "practice": table.parent / PRACTICE_FOLDER / table.name}.items():
        if path.exists():
            frame = pd.read_csv(path, dtype=str, keep_default_na=False)
            kept = [
                each for each in frame if each not in timed and not str(each).startswith("onset")
            ]
            cells[name] = frame[kept].to_dict("records")
    return cells
