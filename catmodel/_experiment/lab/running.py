"""One lab session, from the checks to the closing screen."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from catmodel._arguments import checked_except
from catmodel._engine.definition import ModelName
from catmodel._engine.variant_options import make_variant
from catmodel._errors import InputError
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.presentation import viewing_of
from catmodel._experiment.designs.spec import display_of
from catmodel._experiment.lab.equipment import (
    Equipment,
    Hooks,
    checked_hooks,
    open_outlet,
    open_speaker,
)
from catmodel._experiment.lab.player import (
    DECLINED,
    Autopilot,
    Person,
    SessionPlayer,
    model_responses,
)
from catmodel._experiment.lab.presenter import Inputs, Presenter, deferred_signals
from catmodel._experiment.lab.scanner import ScannerRuns
from catmodel._experiment.lab.window import (
    Window,
    ask_for_participant,
    find_monitor,
    use_real_pixels,
)
from catmodel._experiment.screens.scenes import Scenes
from catmodel._experiment.screens.showable import check_screens
from catmodel._experiment.sessions.folder import DataFolder, SessionRequest, write_participants
from catmodel._experiment.sessions.record import HOOK_ERROR, checked_own_columns
from catmodel._experiment.sessions.store import SessionStore
from catmodel._words import count


@dataclass(frozen=True, kw_only=True)
class Session:
    """How a session went.

    Attributes:
        path: Its trial table.
        participant: The participant's ID.
        slot: Their place in the counterbalancing.
        condition: Their condition, which is empty if the design has none.
        ending: "complete", "escape", "signal" or, if they did not consent, "declined".
        n_trials: How many trials the table holds.
        warnings: What the experimenter should know of.
        day: Which visit it was.
    """

    path: Path
    participant: str
    slot: int
    condition: str
    ending: str
    n_trials: int
    warnings: tuple[str, ...]
    day: int = 1

    def __str__(self) -> str:
        if self.ending == DECLINED:
            return f"Participant {self.participant} did not consent. Nothing was stored."
        condition = f", condition {self.condition}" if self.condition else ""
        condition += f", day {self.day}" if self.day > 1 else ""
        outcome = "is complete" if self.ending == "complete" else "stopped early, and can resume"
        return (
            f"Participant {self.participant} (slot {self.slot}{condition}) {outcome}. "
            f"{self.path} holds {count(self.n_trials, 'trial')}."
        )


@checked_except("participant")  # any ID that prints well
def run_session(
    design: str | PathLike[str],
    participant: str | None = None,
    *,
    data_dir: str | PathLike[str] = "data",
    slot: int | None = None,
    condition: str | None = None,
    seed: int | None = None,
    resume: bool = False,
    autopilot: ModelName | None = None,
    fixed: Mapping[str, Any] | None = None,
    screen: int = 1,
    windowed: bool = False,
    day: int = 1,
    monitor: str | PathLike[str] | None = None,
    markers: Sequence[str] = (),
    hooks: Hooks | str | PathLike[str] | None = None,
) -> Session:
    """Run one participant through a design in a PsychoPy window, and log every trial.

    Args:
        design: A built-in design's name, or a design file.
        participant: The participant's ID, such as "007". Without it, a dialog asks.
        data_dir: The folder for the session's files.
        slot: The place in the counterbalancing. By default the last number in the ID.
        condition: A condition to use in place of the slot's.
        seed: With the slot, decides the sequence. By default 0.
        resume: Whether to continue this participant's unfinished session.
        autopilot: A model that answers in place of a person, without waiting.
        fixed: That model's parameters and settings, as in `{"scale": 5}`.
        screen: Which screen to use, counting from 1.
        windowed: Whether to use a window, and not the whole screen.
        day: Which visit this is, from 1. A later one keeps the person's condition and keys.
        monitor: In place of the design's: a TOML file, or a profile in PsychoPy's Monitor Center.
        markers: Where to send them, such as "lsl", "serial:COM3" or "parallel:0x378".
        hooks: Your own code for each step, or a Python file that defines it.

    Returns:
        How the session went.
    """
    use_real_pixels()  # first of all, since a file of hooks may open a window as it is read
    loaded = load_design(design)
    fonts = check_screens(loaded)
    if fixed and not autopilot:
        raise InputError("--set gives a model's parameters, and goes with --autopilot.")
    variant = make_variant(autopilot, fixed) if autopilot else None
    pilot = {"model": variant.label, "set": variant.unfitted()} if variant else None
    own_hooks = checked_hooks(hooks, loaded)
    columns = checked_own_columns(own_hooks.columns)
    targets = dict.fromkeys([markers] if isinstance(markers, str) else markers)
    own_monitor = find_monitor(monitor) if monitor else None
    data = DataFolder(loaded, Path(data_dir), columns, [HOOK_ERROR] if hooks or targets else [])
    with ExitStack() as stack:

        def claim(typed: str, resume: bool, day: int) -> SessionStore:
            request = SessionRequest(typed, day, resume, slot, condition, seed, pilot)
            return stack.enter_context(data.claim(request))

        if participant is None:
            store = ask_for_participant(loaded.path.stem, claim, resume=resume, day=day)
        else:
            store = claim(str(participant), resume, day)
        spec, assignment = store.design, store.assignment
        responses = model_responses(loaded, store.record, variant) if variant else {}
        outlets = {each: stack.enter_context(closing(open_outlet(each))) for each in targets}
        speaker = None if variant else stack.enter_context(open_speaker(spec))
        background = display_of(spec).colours.background
        window = stack.enter_context(closing(Window(background, screen, windowed)))
        inputs = stack.enter_context(closing(Inputs(window, needs_keyboard=not variant)))
        # Only now, so that Ctrl-C stops a window that is slow to open.
        check_signals = stack.enter_context(deferred_signals())
        in_use = own_monitor or spec.monitor
        viewing = viewing_of(in_use, window.monitor_width)
        if in_use:  # a size in degrees may be too large for this screen
            check_screens(loaded, viewing)
        scenes = Scenes(spec, assignment, fonts[assignment.condition], window.unit, viewing)
        presenter = Presenter(
            window, inputs, scenes, spec.text.confirm_end, check_signals, keeps_time=not variant
        )
        person = Autopilot(presenter, responses) if variant else Person(presenter)
        equipment = Equipment(window.native, own_hooks, columns, outlets, speaker)
        set_up = window.equipment() | {
            "keyboard_backend": inputs.backend,
            "monitor": in_use and in_use.model_dump(),
            "markers": equipment.markers_record(spec),
        }
        runs = ScannerRuns(spec.scanner, presenter, store) if spec.scanner else None
        ending = SessionPlayer(person, equipment, store, runs).play(set_up)
    warnings = [*data.warnings(store.record), *equipment.errors, *(runs.warnings() if runs else ())]
    if window.refresh_rate is None and not variant:
        warnings.append("The screen gave no steady refresh rate, so times may be a frame off.")
    if ending != DECLINED and spec.has_forms:
        warnings += _participants_warnings(data.path)
    return Session(
        path=store.path,
        participant=store.record.participant,
        slot=assignment.slot,
        condition=assignment.condition,
        ending=ending,
        n_trials=store.n_trials,
        warnings=tuple(warnings),
        day=store.record.day,
    )


def _participants_warnings(folder: Path) -> Iterator[str]:
    try:
        path = write_participants(folder)
    except OSError as error:
        yield (
            f"The participants' table was not updated: {error}. The answers are safe in the "
            "session's .json file, and catmodel sessions --participants FILE writes them out."
        )
    else:
        if path.stem != "participants":
            yield f"participants.csv is your own, or was edited. The answers are in {path}."
