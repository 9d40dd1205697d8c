"""A lab computer without a monitor, and a participant who knows only what its screen shows.

The screen is Xvfb's. Keys and clicks go in through XTEST, as from a real keyboard and mouse.
"""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from Xlib import XK, X
from Xlib.display import Display
from Xlib.error import BadWindow
from Xlib.ext.xtest import fake_input

import catmodel
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.presentation import WIDTH, viewing_of
from catmodel._experiment.designs.sequences import Course, ScheduledTrial
from catmodel._experiment.designs.steps import Step, steps_taken
from catmodel._experiment.designs.timeline import KeyCheck, KeyChecks, Timeline
from catmodel._experiment.lab.player import Sheet
from catmodel._experiment.screens.layout import Button, buttons_of
from catmodel._experiment.screens.scenes import Scenes
from catmodel._experiment.screens.showable import check_screens
from catmodel._experiment.sessions.agenda import instructions_on
from tests.warm_start import Forked, start_parent

PATIENCE_SECONDS = 90
BACK_BUTTON, ONWARD_BUTTON = (-0.515, -0.425), (0.515, -0.425)
_KEYSYMS = {
    " ": "space",
    "=": "equal",
    "+": "plus",
    ",": "comma",
    "\n": "Return",
    "\b": "BackSpace",
}
_LSL_ON_LOOPBACK = """\
[ports]
IPv6 = disable
MulticastPort = {port}
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
MachineAddresses = {{127.0.0.1}}
AddressesOverride = {{127.0.0.1}}
Interfaces = {{127.0.0.1}}
[lab]
SessionID = desk-{port}
[log]
level = -2
"""


def lsl_settings(folder: Path) -> Path:
    """They keep LSL to this machine, and to a port that nothing else uses."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (path := folder / "lsl.cfg").write_text(_LSL_ON_LOOPBACK.format(port=port))
    return path


def quick_copy(name: str, folder: Path, *, blocks: int, device: str = "keyboard") -> Path:
    """A built-in design's training phase alone, with no breaks and hardly any waits."""
    path = catmodel.new_design(name, folder / f"{name}.toml")
    sections = re.split(r"\n(?=\[)", path.read_text(encoding="utf-8"))
    text = "\n".join(it for it in sections if "[[phases]]" not in it or '"training"' in it)
    text = re.sub(
        r"^blocks = .*\nbreak_every.*\ninstructions.*", f"blocks = {blocks}", text, flags=re.M
    )
    text = re.sub(
        r"^(blank|fixation|between_questions|feedback) = [\d.]+", r"\1 = 0.03", text, flags=re.M
    )
    path.write_text(
        text.replace("[responses]", f'[responses]\ndevice = "{device}"'), encoding="utf-8"
    )
    return path


class Desk:
    def __init__(self, folder: Path, height: int = 480) -> None:
        self.height, self.width = height, round(WIDTH * height)
        screen = ["-screen", "0", f"{self.width}x{height}x24", "-fbdir", str(folder)]
        self._server = subprocess.Popen(
            ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-nocursor", *screen],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._server.stdout
        name = f":{int(self._server.stdout.readline())}"
        self.environment = {"DISPLAY": name, "HOME": str(folder), "LIBGL_ALWAYS_SOFTWARE": "1"}
        self.environment["LSLAPICFG"] = str(lsl_settings(folder))
        self._display, self._parent = Display(name), None
        pixels = np.memmap(folder / "Xvfb_screen0", mode="r")[-4 * self.width * height :]
        self.screen: NDArray[np.uint8] = pixels.reshape(height, self.width, 4)[..., 2::-1]
        self._processes: list[subprocess.Popen[str]] = []
        self._struck = "", 0.0

    def python(self, *arguments: object) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env=os.environ | self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self._processes.append(process)
        return process

    def run(self, *arguments: object) -> "subprocess.Popen[str]":
        return self.python("-m", "catmodel", "run", *arguments)

    def fork(self, *arguments: object, stdin: str = "") -> Forked:
        """Like `python`, but quicker. It ends any earlier fork."""
        for earlier in (each for each in self._processes if isinstance(each, Forked)):
            earlier.kill()
            earlier.wait()
        self._parent = self._parent or start_parent(self.environment)
        self._processes.append(process := Forked(self._parent, arguments, self.environment, stdin))
        return process

    def run_forked(self, *arguments: object, stdin: str = "") -> Forked:
        return self.fork("-m", "catmodel", "run", *arguments, stdin=stdin)

    def wait_until(self, is_so: Callable[[], object], pause: float = 0.003) -> None:
        """Fails as soon as the newest process has ended."""
        process, deadline = self._processes[-1], time.monotonic() + PATIENCE_SECONDS
        while not is_so():
            if process.poll() is not None or time.monotonic() > deadline:
                process.kill()
                raise TimeoutError(f"The awaited screen never came. {process.communicate()[0]}")
            time.sleep(pause)

    def wait_until_listening(self) -> None:
        """Pixels arrive before the flip returns. After it, a session sleeps between its polls."""
        waits_in = Path(f"/proc/{self._processes[-1].pid}/wchan")
        give_up = time.monotonic() + 0.25  # some kernels do not say
        with suppress(FileNotFoundError, ProcessLookupError):  # it has been killed
            while time.monotonic() < give_up and "nanosleep" not in waits_in.read_text():
                time.sleep(0.001)
        time.sleep(0.002)  # more than the error in the time of a press

    def key(self, name: str, *, down: bool = True, up: bool = True, twice: bool = False) -> None:
        """`name` is X's name for the key on a US layout, such as f, space or Escape."""
        last, then = self._struck
        if down and len(name) == 1 and name == last and time.monotonic() < then + 1 and not twice:
            shift = self._display.keysym_to_keycode(XK.string_to_keysym("Shift_R"))
            for event in (X.KeyPress, X.KeyRelease):  # or the two strikes would count as one
                fake_input(self._display, event, shift)
        if down:
            self._struck = name, time.monotonic()
        code = self._display.keysym_to_keycode(XK.string_to_keysym(name))
        for event in [X.KeyPress] * down + [X.KeyRelease] * up:
            fake_input(self._display, event, code)
        self._display.sync()

    def type(self, text: str) -> None:
        """By the keys' places on a US layout."""
        for character in text:
            is_shifted = character.isupper() or character == "+"
            self.key("Shift_L", down=is_shifted, up=False)
            self.key(_KEYSYMS.get(character, character))
            self.key("Shift_L", down=False, up=is_shifted)

    @contextmanager
    def layout(self, name: str) -> Iterator[None]:
        def choose(name: str) -> None:
            self.key("Shift_L")  # XTEST's keyboard takes a layout only once it has been used
            subprocess.run(["setxkbmap", "-display", self.environment["DISPLAY"], name], check=True)

        choose(name)
        try:
            yield
        finally:
            choose("us")

    def click(self, x: float = 0, y: float = 0) -> None:
        """In screen heights from the centre."""
        place = {"x": round(self.width / 2 + x * self.height), "y": round((0.5 - y) * self.height)}
        fake_input(self._display, X.MotionNotify, **place)
        for event in (X.ButtonPress, X.ButtonRelease):
            fake_input(self._display, event, 1)
        self._display.sync()

    def focus_dialog(self) -> int:
        """What a window manager would do for the window on top. Gives its id, or 0 for none."""
        windows = self._display.screen().root.query_tree().children
        try:
            shown = [it for it in windows if it.get_attributes().map_state == X.IsViewable]
        except BadWindow:  # it closed meanwhile
            return 0
        for window in shown[-1:]:
            window.set_input_focus(X.RevertToPointerRoot, X.CurrentTime)
        self._display.sync()
        return int(shown[-1].id) if shown else 0

    def stop_programs(self) -> None:
        while self._processes:
            with self._processes.pop() as process:
                process.kill()

    def close(self) -> None:
        self.stop_programs()
        if self._parent:
            self._parent.communicate()
        self._display.close()
        with self._server:
            self._server.terminate()


class Participant:
    """Expects each screen of a design in turn, pixel for pixel, and only then acts."""

    def __init__(self, desk: Desk, design: str | Path, slot: int, day: int = 1) -> None:
        loaded = load_design(design)
        self.desk, self.assignment, self.day = desk, assign(loaded, slot), day
        self.design = loaded.conditions[self.assignment.condition]
        font = check_screens(loaded)[self.assignment.condition]
        viewing = viewing_of(self.design.monitor, desk.width / desk.height)
        self.scenes = Scenes(self.design, self.assignment, font, desk.height, viewing)
        self.course = Course(self.design, 0, self.assignment, day)
        self._key_checks, self._clicked = KeyChecks(), dict[tuple[float, float], float]()

    def see(self, step: Step, responses: Mapping[str, str] | None = None) -> None:
        """A page may have the button that goes back."""
        steps = [step]
        if step.name == pages.PAGE and step.ends_on_response:
            steps.append(pages.with_turning(step, self.design.text, can_go_back=True))
        self.see_one_of(steps, responses)

    def see_one_of(self, steps: list[Step], responses: Mapping[str, str] | None = None) -> None:
        scenes = (self.scenes.of(step, responses or {}) for step in steps)
        images = [np.asarray(self.scenes.as_image(scene)).astype(int) for scene in scenes]

        def shows(expected: NDArray[np.int_]) -> bool:
            return all(
                np.abs(self.desk.screen[::every, ::every] - expected[::every, ::every]).max() <= 1
                for every in (7, 1)
            )

        self.desk.wait_until(lambda: any(map(shows, images)), pause=0.006)
        self.desk.wait_until_listening()

    def see_page(self, text: str) -> None:
        self.see(pages.page(text, self.design.text))

    def see_notice(self, text: str) -> None:
        self.see(pages.notice(text))

    def read(self, *texts: str) -> None:
        for text in texts:
            self.see_page(text)
            self.desk.key("space")

    @property
    def instructions(self) -> list[str]:
        return instructions_on(self.design, self.day)

    def settle_in(self, *, resumed: bool = False) -> None:
        """The instructions and the key check."""
        self.read(*[self.design.text.resumed] * resumed, *self.instructions)
        self._key_checks = KeyChecks()
        self.check_keys()

    def consent(self, option: str = pages.AGREE, *, by_mouse: bool = False) -> None:
        assert self.design.consent
        *earlier, asking = pages.consent_steps(self.design.consent, self.design.text)
        for step in earlier:
            self.see(step)
            self.desk.key("space")
        self.see(asking)
        self.choose_in(asking, option, by_mouse=by_mouse)

    def see_item(self, name: str, answer: str = "", fault: str | None = None) -> Step:
        """A form's, with this answer so far."""
        [(form, item)] = [(f, it) for f in self.design.forms for it in f.items if it.name == name]
        sheets = (Sheet(form, item, self.design.text, it, answer, fault) for it in (False, True))
        self.see_one_of(steps := [sheet.step() for sheet in sheets])
        time.sleep(0.09)  # at first, keys count as the last screen's
        self.desk.wait_until_listening()
        return steps[0]

    def pick(self, name: str, option: str, *, by_mouse: bool = False) -> None:
        """Choose in a form, and confirm."""
        self.choose_in(self.see_item(name), option, by_mouse=by_mouse)
        self.see_item(name, option)
        if by_mouse:
            self.click(*ONWARD_BUTTON)
        else:
            self.desk.key("Return")

    def fill_in(self, name: str, keys: str) -> None:
        self.see_item(name)
        self.desk.type(keys)

    def enter_anew(self) -> None:
        """Press Enter, too late to make a double press."""
        time.sleep(0.75)
        self.desk.key("Return")

    def click(self, x: float, y: float) -> None:
        """Too late to make a double click."""
        time.sleep(max(self._clicked.get((x, y), 0) + 0.55 - time.monotonic(), 0))
        self.desk.click(x, y)
        self._clicked = {(x, y): time.monotonic()}

    def due_key_checks(self) -> list[KeyCheck]:
        """List those of the current phase that are new."""
        return self._key_checks.due(self.timeline)

    def check_keys(self) -> None:
        for check in self.due_key_checks():
            self.see(check.request)
            self.desk.key(check.key)

    @property
    def trial(self) -> ScheduledTrial:
        assert self.course.current
        return self.course.current

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.design, self.assignment, self.trial)

    def step(self, name: str, responses: Mapping[str, str] | None = None) -> Step:
        """The current trial's first of that name."""
        taken = steps_taken(self.timeline.steps(), responses or {})
        return next(step for step in taken if step.name == name)

    def asking(self, question: str) -> Step:
        """The step that waits for this question's response."""
        waiting = (step for step in self.timeline.steps() if step.closes_choice)
        return next(step for step in waiting if step.choice and step.choice.question == question)

    def see_question(self, question: str) -> None:
        self.see(self.asking(question))

    def choose(self, question: str, option: str) -> None:
        self.choose_in(self.asking(question), option)

    def buttons(self, step: Step) -> list[Button]:
        assert step.choice
        return list(buttons_of(step.choice))

    def choose_in(self, step: Step, option: str, *, by_mouse: bool = False) -> None:
        [button] = [each for each in self.buttons(step) if each.option.name == option]
        if button.option.key and not by_mouse:
            self.desk.key(button.option.key)
        else:
            self.click(button.x, button.y)

    def do_trial(self, responses: Mapping[str, str] | None = None) -> None:
        """By default, answer correctly. "" lets the deadline pass."""
        truth = self.trial.stimulus.categories
        given = {
            name: truth[name] or self.design.questions[name].options[0]
            for name in self.trial.questions
        } | dict(responses or {})
        for question, option in given.items():
            self.see_question(question)
            if option:
                self.choose(question, option)
        if not given:
            self.see(shown := self.step("stimulus"))
            if shown.ends_on_response:
                self.desk.key("space")
        self.course.advance(given)

    def see_closing(self) -> None:
        self.see_notice(self.design.text.closing)
        self.desk.key("space")

    def press_escape(self) -> None:
        self.desk.key("Escape")
        self.see_notice(self.design.text.confirm_end)
