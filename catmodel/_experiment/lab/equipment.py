"""What a session drives besides the screen: a lab's hooks, markers and sounds."""

import runpy
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from catmodel._engine.definition import describe_fault
from catmodel._errors import InputError
from catmodel._experiment.designs.displays.ready_made import SCRIPT
from catmodel._experiment.designs.sounds import Sound, Tone, samples_of
from catmodel._experiment.designs.spec import Design, DesignSpec, display_of
from catmodel._experiment.designs.steps import RESPONSE, for_event, sound_for
from catmodel._experiment.lab.window import psychopy
from catmodel._experiment.sessions.record import HOOK_ERROR
from catmodel._experiment.sessions.scripting import SessionTrial, own_cells, refuse_undeclared
from catmodel._words import count, listing

_STEPS = "blank fixation stimulus mask question between_questions delay feedback".split()
USUAL_CODES = {name: code for code, name in enumerate([*_STEPS, RESPONSE], start=1)}
_CODE_OF_ANY_OTHER = 10
_PULSE_SECONDS, _SECONDS_BETWEEN_PULSES = 0.01, 0.004
_WRITE_SECONDS, _SECONDS_TO_DELIVER = 0.05, 0.2
_USUAL_BAUD_RATE = 115_200
_EXAMPLES = "lsl, serial:COM3, serial:/dev/ttyUSB0@9600, serial-pulse:COM3 or parallel:0x378"
# In Psychtoolbox's numbers: playback that mixes several tracks, at low latency, sharing the device.
_MIXER = {"mode": 9, "latency_class": 1}
_ERRORS_ONLY = 1
_MOST_ERRORS_KEPT = 20


class Hooks:
    """Subclass this to run your own code during a session, such as for an eye tracker.

    Override only the methods that you need. An error in `before_session` or `draw_stimulus` stops
    the session, which can be resumed. Any other is logged, and the session goes on.

    Attributes:
        columns: The names of your own columns, which you fill in under `trial.columns`.
    """

    columns: Sequence[str] = ()

    def before_session(self, window: Any, path: Path) -> None:
        """Set up, after any consent and before the instructions. You may flip the window.

        Args:
            window: PsychoPy's window, whose units are "height".
            path: The session's trial table, after which you can name your own files.
        """

    def before_trial(self, window: Any, trial: SessionTrial) -> None:
        """Take as long as you need, as for a drift check. You may flip the window.

        Args:
            window: PsychoPy's window.
            trial: The trial that is about to begin.
        """

    def draw_stimulus(self, window: Any, trial: SessionTrial) -> None:
        """Draw the stimulus, in a design whose display has `kind = "script"`. Do not flip.

        Args:
            window: PsychoPy's window.
            trial: The trial, whose `attributes` say what to draw.
        """

    def draw(self, window: Any, event: str, trial: SessionTrial) -> None:
        """Draw over a step's screen before it appears, as for a photodiode. Do not flip.

        Args:
            window: PsychoPy's window.
            event: The step, such as "fixation", "stimulus/A" or "feedback/wrong".
            trial: Its trial.
        """

    def on_event(self, window: Any, event: str, trial: SessionTrial) -> None:
        """Act just after a step has appeared, or a response was made. Be quick.

        Args:
            window: PsychoPy's window.
            event: The step or the response, such as "stimulus/A" or "response/B".
            trial: Its trial.
        """

    def after_trial(self, window: Any, trial: SessionTrial) -> None:
        """Fill in `trial.columns`, once the last step has appeared and before it is logged.

        Args:
            window: PsychoPy's window.
            trial: The trial, with its `responses`.
        """

    def after_session(self, window: Any) -> None:
        """Tidy up, however the session ended.

        Args:
            window: PsychoPy's window.
        """


def overrides(hooks: Hooks, method: str) -> bool:
    return getattr(getattr(hooks, method), "__func__", None) is not getattr(Hooks, method)


def checked_hooks(given: Hooks | str | PathLike[str] | None, design: Design) -> Hooks:
    if given and not isinstance(given, Hooks):
        given = _hooks_in(given)
    hooks = given if isinstance(given, Hooks) else Hooks()
    by_script = any(display_of(spec).kind == SCRIPT for spec in design.conditions.values())
    if by_script and not overrides(hooks, "draw_stimulus"):
        raise InputError(
            f"{design.source} leaves the stimulus to a script. Give hooks that have draw_stimulus."
        )
    if overrides(hooks, "draw_stimulus") and not by_script:
        raise InputError(f'For draw_stimulus to be used, write kind = "{SCRIPT}" under [display].')
    return hooks


def _hooks_in(file: str | PathLike[str]) -> Hooks:
    """Make the one subclass that a Python file defines."""
    if not Path(file).is_file():
        raise InputError(f"There is no file {file}. Check the path to your hooks.")
    try:
        names = runpy.run_path(str(file), run_name="lab_hooks")
        classes = [each for each in names.values() if isinstance(each, type)]
        defined = [it for it in classes if issubclass(it, Hooks) and it.__module__ == "lab_hooks"]
        if len(defined) == 1:
            return defined[0]()
    except Exception as error:  # the lab's code can raise anything
        raise InputError(f"{file}{describe_fault(error)}") from error
    listed = listing(each.__name__ for each in defined) or "none"
    raise InputError(f"{file} must define one subclass of catmodel.Hooks, and has {listed}.")


class Outlet(Protocol):
    def send(self, event: str, code: int) -> None: ...

    def wait(self) -> None:
        """Wait until the next marker can go out at once."""
        return

    def close(self) -> None: ...


def open_outlet(target: str) -> Outlet:
    kind, _, address = target.strip().partition(":")
    if kind.lower() not in _OUTLETS or not (address or kind.lower() == "lsl"):
        raise InputError(f"Markers cannot go to {target!r}. Write it like {_EXAMPLES}.")
    try:
        return _OUTLETS[kind.lower()](address)
    except InputError:
        raise
    except Exception as error:  # each driver raises its own kinds
        raise InputError(
            f"Markers cannot go to {target}: {error}. Check the name, the cable and your "
            "permission to use the port, and close any program that has it open."
        ) from error


class _Stream(Outlet):
    """It sends the events' names on an LSL stream."""

    def __init__(self, name: str) -> None:
        lsl, name = import_module("pylsl"), name or "catmodel"
        # With a lasting source ID, a recorder finds the stream again after a session is resumed.
        info = lsl.StreamInfo(name, "Markers", 1, lsl.IRREGULAR_RATE, "string", f"{name} markers")
        self._outlet = lsl.StreamOutlet(info)

    def send(self, event: str, code: int) -> None:
        self._outlet.push_sample([event])

    def close(self) -> None:
        time.sleep(_SECONDS_TO_DELIVER)
        del self._outlet


class _Serial(Outlet):
    """It sends one byte for each marker."""

    def __init__(self, address: str) -> None:
        port, _, rate = address.partition("@")
        self._port = import_module("serial").Serial(
            port, int(rate or _USUAL_BAUD_RATE), write_timeout=_WRITE_SECONDS
        )

    def send(self, event: str, code: int) -> None:
        self._port.write(bytes([code]))

    def close(self) -> None:
        with suppress(OSError):  # it was unplugged, which its markers have reported
            self._port.close()


class _Parallel(Outlet):
    def __init__(self, address: str) -> None:
        port_class = psychopy("parallel").ParallelPort
        if sys.platform == "darwin" or port_class is None:
            raise InputError(
                "PsychoPy has no driver for a parallel port here. On Windows, install inpoutx64. "
                "macOS has none: use LSL or a serial port."
            )
        self._port = port_class(address if address.startswith("/") else int(address, 16))

    def send(self, event: str, code: int) -> None:
        self._port.setData(code)

    def close(self) -> None:
        del self._port


class _Pulses(Outlet):
    """On lines that hold their level, each code is followed by 0, so that a repeat shows."""

    def __init__(self, port: Outlet) -> None:
        self._port = port
        self._ending: threading.Thread | None = None
        port.send("", 0)

    def send(self, event: str, code: int) -> None:
        self.wait()  # an amplifier would miss a pulse that was cut short
        self._port.send(event, code)
        self._ending = threading.Thread(target=self._end_pulse)
        self._ending.start()

    def wait(self) -> None:
        if self._ending:
            self._ending.join()

    def close(self) -> None:
        self.wait()
        self._port.close()

    def _end_pulse(self) -> None:
        time.sleep(_PULSE_SECONDS)
        with suppress(OSError):  # the next marker meets the fault, and reports it
            self._port.send("", 0)
        time.sleep(_SECONDS_BETWEEN_PULSES)


_OUTLETS: dict[str, Callable[[str], Outlet]] = {
    "lsl": _Stream,
    "serial": _Serial,
    "serial-pulse": lambda address: _Pulses(_Serial(address)),
    "parallel": lambda address: _Pulses(_Parallel(address)),
}


@contextmanager
def _stopping_without_sound() -> Iterator[None]:
    """A trial whose stimulus was not heard must not be logged."""
    try:
        yield
    except Exception as error:  # Psychtoolbox raises no narrower kind
        raise InputError(
            f"A stimulus cannot be played: {str(error).strip()} No trial is lost. Check the "
            "speakers, then continue with --resume."
        ) from error


class Speaker:
    """Sounds play through Psychtoolbox, as PsychoPy's do.

    PsychoPy's own Sound takes the first device in the list, not the system's default, and fails on
    any device with more than two channels.
    """

    def __init__(self, mixer: Any, design: DesignSpec) -> None:
        self._mixer, self._design = mixer, design
        self._of_events: dict[Sound, Any] = {}
        # The tracks of the last stimulus and the next.
        self._of_stimuli: list[Any] = []
        for sound in design.every_sound:
            played = sound if isinstance(sound, str) else Tone(sound)
            self._of_events[played] = self._track(played)

    def play(self, sound: Sound) -> None:
        """Play an event's sound from its start."""
        self._of_events[sound].stop()
        self._of_events[sound].start()

    @_stopping_without_sound()
    def load_stimulus(self, sound: Sound) -> None:
        if len(self._of_stimuli) > 1:
            self._of_stimuli.pop(0).close()
        self._of_stimuli.append(self._track(sound))

    @_stopping_without_sound()
    def play_stimulus(self) -> None:
        for track in self._of_stimuli:
            track.stop()
        self._of_stimuli[-1].start()

    def close(self) -> None:
        for track in [*self._of_events.values(), *self._of_stimuli]:
            track.close()

    def _track(self, sound: Sound) -> Any:
        source = self._design.path_of(sound) if isinstance(sound, str) else sound
        samples = samples_of(source, int(self._mixer.status["SampleRate"]))
        stereo = np.broadcast_to(samples, (len(samples), 2)).astype(np.float32, order="C")
        return import_module("psychtoolbox.audio").Slave(self._mixer.handle, data=stereo)


@contextmanager
def open_speaker(design: DesignSpec) -> Iterator[Speaker | None]:
    """Load the events' sounds before the session starts. A silent design needs no device."""
    if not design.needs_speaker:
        yield None
        return
    psychopy("sound")  # for its advice, where PsychoPy is missing
    with ExitStack() as stack:
        try:
            audio = import_module("psychtoolbox.audio")
            audio.verbosity(_ERRORS_ONLY)
            mixer = stack.enter_context(closing(audio.Stream(freq=[], channels=2, **_MIXER)))
            mixer.start(repetitions=0, wait_for_start=1)
        except Exception as error:  # Psychtoolbox raises no narrower kind
            raise InputError(
                f"The design has sounds, and no speaker can be opened: {str(error).strip()} "
                "Connect speakers or headphones, and close any program that is using them."
            ) from error
        yield stack.enter_context(closing(Speaker(mixer, design)))


@dataclass(eq=False)
class Equipment:
    """A fault here is noted, and costs no trial."""

    window: Any
    hooks: Hooks
    columns: list[str]
    outlets: Mapping[str, Outlet]
    # Autopilot has none.
    speaker: Speaker | None
    _errors: Counter[str] = field(default_factory=Counter)
    _errors_in_trial: list[str] = field(default_factory=list)

    def event(self, name: str, design: DesignSpec, trial: SessionTrial) -> None:
        """Markers go first, since their time matters most."""
        codes = for_event(design.markers, name), for_event(USUAL_CODES, name), _CODE_OF_ANY_OTHER
        if code := next(code for code in codes if code is not None):  # 0 sends none
            for target, outlet in self.outlets.items():
                with self._noting(f"The marker to {target}"):
                    outlet.send(name, code)
        if self.speaker and (sound := sound_for(design.sounds, name)):
            with self._noting("A sound"):
                self.speaker.play(sound)
        self.call(self.hooks.on_event, name, trial)

    def wait_for_markers(self) -> None:
        for outlet in self.outlets.values():
            outlet.wait()

    def call(self, hook: Callable[..., None], *arguments: object) -> None:
        with self._noting(f"The hook {hook.__name__}"):
            hook(self.window, *arguments)

    def call_or_stop(self, hook: Callable[..., None], *arguments: object) -> None:
        """Call a hook without which the session would waste the participant's time."""
        try:
            hook(self.window, *arguments)
        except BaseException as error:  # core.quit() and PsychoPy's device errors too
            raise InputError(
                f"The hook {hook.__name__}{describe_fault(error)}. No trial is lost. Mend it, then "
                "continue with --resume."
            ) from error

    def cells(self, trial: SessionTrial) -> dict[str, str]:
        """Return the lab's own columns, and what went wrong since the last trial."""
        self.call(self.hooks.after_trial, trial)
        cells = {}
        with self._noting("trial.columns"):
            cells = own_cells(trial, self.columns)
            refuse_undeclared(trial, self.columns)
        errors, self._errors_in_trial = dict.fromkeys(self._errors_in_trial), []
        return cells | {HOOK_ERROR: "; ".join(errors)}

    def close(self) -> None:
        self.call(self.hooks.after_session)

    @property
    def errors(self) -> list[str]:
        often = self._errors.most_common(_MOST_ERRORS_KEPT)
        return [f"{error} ({count(n, 'time')})" for error, n in often]

    def markers_record(self, design: DesignSpec) -> dict[str, Any] | None:
        if not self.outlets:
            return None
        return {"to": list(self.outlets), "codes": USUAL_CODES | design.markers}

    @contextmanager
    def _noting(self, source: str) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # core.quit() and PsychoPy's device errors too
            fault = describe_fault(error) if source.startswith("The hook") else f": {error}"
            self._errors[text := " ".join(f"{source}{fault}".split())] += 1
            self._errors_in_trial.append(text)
