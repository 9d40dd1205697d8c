"""Screens and inputs in time: each screen comes when it is due, and each press counts once."""

import math
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

from catmodel._errors import InputError
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.pages import LONGEST_ANSWER
from catmodel._experiment.designs.presentation import KEYS
from catmodel._experiment.designs.steps import Responses, Step
from catmodel._experiment.lab.window import Window, driver_advice, psychopy
from catmodel._experiment.screens.scenes import Scene, Scenes
from catmodel._experiment.sessions.record import Ending

BACKSPACE = "\b"
_KEYBOARD_REMEDY = (
    "On a Mac, open System Settings > Privacy & Security > Input Monitoring, allow the program "
    "that you started catmodel from, such as Terminal, then quit and reopen that program. On any "
    "system, use a keyboard that is plugged in before the start, and not a remote desktop."
)
# The queue hears a key before the window does, so this is ample.
_SECONDS_TO_HEAR = 1.0
_T = TypeVar("_T")
ENTER = ("return", "enter", "num_enter")
_POLL_SECONDS = 0.0005
# A press this soon after another, of the same key or this near it in screen heights, is a double.
_DOUBLE_SECONDS, _DOUBLE_CLICK_DISTANCE = 0.5, 0.03
# The window hears of a key a moment after the keyboard's own queue does.
WINDOW_KEY_DELAY = 0.08


class Stopped(Exception):
    def __init__(self, ending: Ending, detail: str = "") -> None:
        self.ending, self.detail = ending, detail


class RunCutShort(Exception):
    """The session is to go on after Escape, but the scanner's clock has not waited."""


@contextmanager
def deferred_signals() -> Iterator[Callable[[], None]]:
    """Give a check that raises `Stopped` after a signal, so that none lands in mid-write."""
    received: list[int] = []

    def check() -> None:
        if received:
            raise Stopped("signal", signal.Signals(received[0]).name)

    is_main = threading.current_thread() is threading.main_thread()
    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    earlier = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (getattr(signal, name) for name in names if is_main)
    }
    try:
        yield check
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@dataclass(frozen=True)
class Press:
    time: float
    # The key's place on the keyboard, and PsychoPy's name for that place on a US layout.
    code: int
    name: str
    # Earlier than its time, if the key was struck twice.
    began: float


@dataclass(frozen=True)
class Click:
    time: float
    x: float
    y: float
    # Earlier than its time, if it is the second half of a double click.
    began: float


Event = Press | Click


class Inputs:
    def __init__(self, window: Window, *, needs_keyboard: bool) -> None:
        self._window, self._events = window, psychopy("event")
        self._keyboard = _open_keyboard(is_needed=needs_keyboard)
        self._events.getKeys()  # from before the queue began
        # Until the queue has heard a key, it is in doubt. It must hear one soon after the window.
        self._is_queue_in_doubt, self._queue_due = needs_keyboard, math.inf
        self.backend = self._keyboard and self._keyboard.getBackend()
        self._mouse = self._events.Mouse(visible=False, win=window.native)
        self._listens_to_mouse = False
        self._pending: deque[Event] = deque()
        self._last_press = Press(window.now(), -1, "", -math.inf)
        self._last_click = Click(-math.inf, 0, 0, -math.inf)
        # Tells the scanner's key from the others, and gets the time of each of its pulses.
        self.is_trigger: Callable[[str], bool] = lambda _: False
        self.on_pulse: Callable[[float], None] = _nothing
        self._last_pulse = window.now()
        # The latest keys as the window names them, which is by the keyboard's real layout.
        self.typed: deque[str] = deque(maxlen=8)
        # What they would put in a text box.
        self.characters: deque[str] = deque(maxlen=LONGEST_ANSWER)
        window.native.winHandle.push_handlers(
            on_text=self.characters.extend, on_text_motion=self._note_backspace
        )

    def _note_backspace(self, motion: int) -> None:
        if motion == import_module("pyglet.window.key").MOTION_BACKSPACE:
            self.characters.append(BACKSPACE)

    def use_mouse(self, is_used: bool) -> None:
        if is_used != self._listens_to_mouse:
            self._mouse.setVisible(is_used)
            self._listens_to_mouse = is_used

    def next(self) -> Event | None:
        names = [name for name in self._events.getKeys() if not self.is_trigger(name)]
        self.typed += names
        if not self._pending:
            self._pending += self._presses()
            if self._pending:
                self._is_queue_in_doubt = False
            elif self._is_queue_in_doubt:
                self._check_queue(names)
            self._pending += self._clicks()
        return self._pending.popleft() if self._pending else None

    def _check_queue(self, window_keys: Sequence[str]) -> None:
        now = self._window.now()
        if any(name in KEYS or name == "escape" for name in window_keys):  # not Fn or Volume
            self._queue_due = min(self._queue_due, now + _SECONDS_TO_HEAR)
        if now > self._queue_due:
            raise InputError(
                f"A key was pressed, but PsychoPy's keyboard did not get it. {_KEYBOARD_REMEDY} "
                "Then start the session again, with --resume if that is asked for."
            )

    @contextmanager
    def without_trigger(self) -> Iterator[None]:
        is_trigger, self.is_trigger = self.is_trigger, lambda _: False
        try:
            yield
        finally:
            self.is_trigger, self._last_pulse = is_trigger, self._window.now()

    def forget_clicks(self) -> None:
        """A click is timed when it is fetched, so fetch those from before an onset at the onset."""
        self._clicks()

    def _presses(self) -> list[Press]:
        if self._keyboard is None:
            return []
        # One mode misses a tap that is over by the next poll, and the other a key still held.
        keys = self._keyboard.getKeys(waitRelease=False) + self._keyboard.getKeys(waitRelease=True)
        # A release hands back its press again, perhaps trials later. Its time gives it away.
        for moment in sorted({key.tDown for key in keys if self.is_trigger(key.name)}):
            if moment > self._last_pulse:
                self._last_pulse = moment
                self.on_pulse(moment)
        keys = [key for key in keys if not self.is_trigger(key.name)]
        fresh = {key.tDown: key for key in keys if key.tDown > self._last_press.time}
        presses = []
        for moment, key in sorted(fresh.items()):
            last, code = self._last_press, int(key.code)
            is_double = code == last.code and moment - last.time < _DOUBLE_SECONDS
            self._last_press = Press(moment, code, key.name, last.time if is_double else moment)
            presses.append(self._last_press)
        return presses

    def _clicks(self) -> list[Click]:
        if not self._listens_to_mouse:
            return []
        # The time stays set after the release, so even a click between two polls is seen.
        _, (left, *_) = self._mouse.getPressed(getTime=True)
        if not left:
            return []
        self._mouse.clickReset()
        now, last = self._window.now(), self._last_click
        x, y = self._window.in_scene_units(*self._mouse.getPos())
        is_near = math.dist((x, y), (last.x, last.y)) < _DOUBLE_CLICK_DISTANCE
        is_double = is_near and now - last.time < _DOUBLE_SECONDS
        self._last_click = Click(now, x, y, last.time if is_double else now)
        return [self._last_click]

    def close(self) -> None:
        if self._keyboard:
            self._keyboard.stop()


def _open_keyboard(*, is_needed: bool) -> Any:
    """Return None if it cannot be opened and is not needed."""
    module, errors = psychopy("hardware.keyboard"), psychopy("hardware.exceptions")
    # An undocumented name, and the reason for the upper limit on PsychoPy's version.
    if not module.havePTB:
        if not is_needed:
            return None
        raise InputError(
            "PsychoPy's ptb keyboard did not load, and its fallback loses and repeats presses. "
            f"Check that `import psychtoolbox` works. {driver_advice()}"
        )
    try:
        keyboard = module.Keyboard(backend="ptb")
        keyboard.start()  # PsychoPy hands back the one that an earlier session stopped
    # PsychoPy's two are no kind of Exception.
    except (Exception, errors.ManagedDeviceError, errors.DeviceNotConnectedError) as error:
        if not is_needed:
            return None
        cause = str(error).rstrip(".")
        raise InputError(
            f"The keyboard cannot be read. {_KEYBOARD_REMEDY} PsychoPy says: {cause}."
        ) from error
    # Except on Linux, presses would be dropped whenever another window has the focus.
    keyboard.device.muteOutsidePsychopy = False
    return keyboard


def _nothing(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Screen:
    scene: Scene = ()
    seconds: float = math.inf
    # Draws over the scene.
    draw_more: Callable[[], None] = _nothing
    # Gets the time of the flip. After Escape there is a second.
    on_flip: Callable[[float], None] = _nothing
    # In a scanner's run, when its time is up, however late it came.
    ends: float | None = None


@dataclass(eq=False)
class Presenter:
    """Screens are still, so each is flipped once, and inputs are polled far faster than frames."""

    window: Window
    inputs: Inputs
    scenes: Scenes
    confirm_end: str
    check_signals: Callable[[], None]
    # Whether timed screens stay for their time. On autopilot they do not.
    keeps_time: bool = True

    def __post_init__(self) -> None:
        self._screen, self.onset = Screen(), self.window.now()
        # Hears every event, also while a timed screen runs out.
        self.overhear: Callable[[Event], None] | None = None
        # When a screen last started afresh, after Escape.
        self.resumed_at = -math.inf
        self._dropped_frames, self._has_paused = 0, False
        # Whether a scanner is running, so that no screen can start afresh.
        self.is_in_run = False

    @property
    def _due(self) -> float:
        """This is when the screen's time is up."""
        ends = self._screen.ends
        return self.onset + self._screen.seconds if ends is None else ends

    def prepare(self, steps: Iterable[Step]) -> None:
        """Make their images now, so that a brief screen is not held up by the next."""
        for step in steps:
            for layer in self.scenes.of(step):
                self.window.texture(layer)

    def screen_of(self, step: Step, responses: Responses | None = None) -> Screen:
        is_timed = self.keeps_time and not step.ends_on_response
        return Screen(self.scenes.of(step, responses), step.seconds if is_timed else math.inf)

    def show(self, screen: Screen) -> None:
        """Replace the screen once its time is up, and return at the flip."""
        self._draw(screen)
        # Half a frame early, so that the flip lands on the frame that is due.
        self.run_out(frames_early=0.5, upcoming=screen)
        due = self._due
        self._flip(screen)
        if due < math.inf:
            self._dropped_frames += max(0, round((self.onset - due) / self.window.frame))

    def change(self, screen: Screen) -> None:
        """Redraw it, as when a letter is typed. It still counts as the same screen."""
        self._draw(screen)
        self.window.flip()
        self._screen = screen

    def run_out(self, frames_early: float = 0, upcoming: Screen | None = None) -> None:
        """Wait until a timed screen's time is up. `upcoming` is already drawn, out of sight."""
        if self._due < math.inf:
            seconds = self._due - self.onset - frames_early * self.window.frame
            self.listen(_nothing, seconds, upcoming)

    def hand_over(self) -> None:
        """Let a lab's own code have the window for as long as it likes."""
        # Or the last screen would stay for that long, too.
        self.show(Screen())

    def take_lapses(self) -> dict[str, Any]:
        """Return the log's cells for what has gone wrong since this was last called."""
        cells = {"paused": self._has_paused, "dropped_frames": self._dropped_frames}
        self._dropped_frames, self._has_paused = 0, False
        return cells

    def listen(
        self,
        meaning: Callable[[Event | None], _T | None],
        seconds: float = math.inf,
        upcoming: Screen | None = None,
    ) -> _T | None:
        """Return the first meaning within `seconds` of the onset. It gets None between events."""
        while True:
            # Taken before polling: a press just inside the deadline is then never missed.
            is_over = self.window.now() >= self.onset + seconds
            self.check_signals()
            event = self.inputs.next()
            is_escape = isinstance(event, Press) and event.name == "escape"
            if is_escape or "escape" in self.inputs.typed:
                self._confirm_end()
                if self.is_in_run:
                    self._screen, self.overhear, self.is_in_run = Screen(), None, False
                    raise RunCutShort
                self._draw(self._screen)
                self._flip(self._screen)
                self.resumed_at, self._has_paused = self.onset, True
                self._draw(upcoming or Screen())
                continue
            if event and self.overhear:
                self.overhear(event)
            is_in_time = event is None or 0 <= event.time - self.onset <= seconds
            if is_in_time and (meant := meaning(event)):
                return meant
            if event is None:
                if is_over:
                    return None
                time.sleep(_POLL_SECONDS)

    def _draw(self, screen: Screen) -> None:
        self.window.draw(screen.scene)
        screen.draw_more()

    def _flip(self, screen: Screen) -> None:
        self.onset, self._screen = self.window.flip(), screen
        if not self.overhear:
            self.inputs.forget_clicks()
        screen.on_flip(self.onset)

    def _confirm_end(self) -> None:
        """The window's keys count too, so that a dead keyboard queue traps nobody."""
        self.window.draw(self.scenes.of(pages.notice(self.confirm_end)))
        self.window.flip()
        self.inputs.typed.clear()
        while True:
            self.check_signals()
            event = self.inputs.next()
            keys = {*self.inputs.typed, event.name if isinstance(event, Press) else ""}
            if keys & {*ENTER}:
                raise Stopped("escape")
            if "space" in keys:
                break
            time.sleep(_POLL_SECONDS)
        time.sleep(WINDOW_KEY_DELAY)  # or that space would be typed into a form
        while self.inputs.next():
            pass
        self.inputs.typed.clear()
        self.inputs.characters.clear()
