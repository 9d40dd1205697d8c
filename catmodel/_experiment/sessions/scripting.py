"""A trial as a lab's own code sees it, and the log for a script with its own trial loop."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, Self

from catmodel._arguments import checked
from catmodel._errors import InputError, unknown
from catmodel._experiment.designs.assignment import keys_of
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.sequences import ScheduledTrial
from catmodel._experiment.designs.spec import DesignSpec
from catmodel._experiment.designs.steps import MISSED
from catmodel._experiment.designs.stimuli import Stimulus
from catmodel._experiment.sessions.folder import DataFolder, SessionRequest
from catmodel._experiment.sessions.record import (
    Ending,
    checked_own_columns,
    software_versions,
    time_stamp,
)
from catmodel._experiment.sessions.store import SessionStore, TrialCells
from catmodel._io.grids import as_text
from catmodel._words import listing

# PsychoPy's core.quit() raises SystemExit.
_ENDINGS: dict[object, Ending] = {None: "escape", SystemExit: "escape", KeyboardInterrupt: "signal"}


def _refuse_change(*_: object, **__: object) -> NoReturn:
    raise InputError(
        "A trial cannot be changed, since the log would not show it. Set its stimuli and options "
        "in the design, put values of your own in trial.columns before it is logged, or work on a "
        "copy, such as dict(trial.attributes)."
    )


# Unlike tuples and views, these still compare, print and go into JSON as lists and dictionaries.
class _FixedList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class _FixedDict(dict[str, Any]):
    __setitem__ = __delitem__ = __ior__ = _refuse_change
    clear = pop = popitem = setdefault = update = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _fixed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return _FixedDict((key, _fixed(each)) for key, each in value.items())
    return _FixedList(value) if isinstance(value, list) else value


@dataclass(eq=False, kw_only=True)
class SessionTrial:
    """One trial of a session, as `Hooks` and `open_session` hand it to your code.

    Only its `columns` can be changed, until it is logged.

    Attributes:
        number: Its number in the day's table. Practice is counted apart.
        phase: The name of its phase.
        block: Its block, counted from 1 within the phase.
        kind: Its kind, such as "classification".
        practice: Whether it is practice.
        stimulus: The stimulus's name, if it has one.
        image: The stimulus's image file, if it has one.
        sound: The stimulus's sound file, if it has one.
        others: By name, the other stimuli that the trial shows, in order, each with its `image`,
            `sound` and `attributes`.
        attributes: The stimulus's values, by attribute.
        questions: The questions to ask, in order.
        categories: By question, the right answer. It is empty where there is none.
        feedback: Whether this trial gives feedback.
        feedback_text: By question and then by response, the design's wording for that feedback.
            A miss is the response "". Show these words, or the same facts, for the log to be true.
        called_right: By question, the options that the feedback calls right. Unless the feedback
            is false, that is just the right answer.
        options: By question, this participant's options from left to right.
        keys: By question, the option that each key stands for.
        items: By side question, its item's "stimulus" and "probe".
        responses: By question, those given so far. A miss is empty.
        columns: Your own cells for this trial, to fill in by column name.
    """

    number: int
    phase: str
    block: int
    kind: str
    practice: bool
    stimulus: str
    image: Path | None
    sound: Path | None = None
    others: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    attributes: Mapping[str, Any]
    questions: Sequence[str]
    categories: Mapping[str, str]
    feedback: bool
    feedback_text: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    called_right: Mapping[str, Sequence[str]] = field(default_factory=dict)
    options: Mapping[str, Sequence[str]]
    keys: Mapping[str, Mapping[str, str]]
    items: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    responses: Mapping[str, str] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)

    def __setattr__(self, name: str, value: Any) -> None:
        is_first = name in self.__dataclass_fields__ and name not in vars(self)
        if not is_first and (name != "columns" or isinstance(self.columns, _FixedDict)):
            _refuse_change()
        vars(self)[name] = value if name == "columns" else _fixed(value)

    __delattr__ = _refuse_change


def note_response(trial: SessionTrial, question: str, response: str) -> None:
    vars(trial)["responses"] = _fixed({**trial.responses, question: response})


def note_logged(trial: SessionTrial) -> None:
    """Whatever was put in its columns after this would be lost."""
    vars(trial)["columns"] = _fixed(trial.columns)


def session_trial(store: SessionStore, trial: ScheduledTrial) -> SessionTrial:
    design, assignment = store.design, store.assignment
    stimulus, in_phase = trial.stimulus, design.in_phase(trial.phase)
    options = {name: list(assignment.option_order[name]) for name in trial.questions}
    return SessionTrial(
        number=trial.number,
        phase=trial.phase.name,
        block=trial.block,
        kind=trial.phase.kind,
        practice=trial.phase.practice,
        stimulus=stimulus.name,
        **_to_show(design, stimulus),
        others={other.name: _to_show(design, other) for other in stimulus.beside},
        questions=list(trial.questions),
        categories={name: stimulus.categories[name] for name in [*trial.labelled, *options]},
        feedback=trial.has_feedback,
        feedback_text={name: _feedback_text(trial, design, name) for name in trial.with_feedback},
        called_right={
            name: [option for option in options[name] if trial.calls_right(name, option)]
            for name in trial.with_feedback
        },
        options=options,
        items={name: item.model_dump(exclude={"answer"}) for name, item in trial.items.items()},
        keys={
            name: {key: option for option, key in keys_of(in_phase, name, order).items()}
            for name, order in options.items()
        },
    )


def _to_show(design: DesignSpec, stimulus: Stimulus) -> dict[str, Any]:
    return {
        "image": design.path_of(stimulus.image) if stimulus.image else None,
        "sound": design.path_of(stimulus.sound) if stimulus.sound else None,
        "attributes": stimulus.values,
    }


def _feedback_text(trial: ScheduledTrial, design: DesignSpec, question: str) -> dict[str, str]:
    text, options = trial.phase.text or design.text, design.questions[question].options
    labels = {option: trial.phase.label_of(design, question, option) for option in options}
    return {it: trial.feedback_words(text, question, it, labels) for it in [*options, MISSED]}


def own_cells(trial: SessionTrial, declared: Sequence[str]) -> dict[str, str]:
    """Each is put on one line, so that a row which a crash has torn can be told."""
    values = {name: trial.columns.get(name) for name in declared}
    return {
        name: " ".join(as_text(each).split()) for name, each in values.items() if each is not None
    }


def refuse_undeclared(trial: SessionTrial, declared: Sequence[str]) -> None:
    for name in trial.columns:
        if name not in declared:
            raise InputError(f"{unknown('column', str(name), declared)} List it under columns.")


@dataclass(eq=False, kw_only=True)
class SessionLog:
    """One participant's trials and their log. Make it with `open_session`.

    Use it in a `with` block, loop over it, and call `record` once for each trial.

    Attributes:
        path: The trial table.
        slot: The participant's place in the counterbalancing.
        condition: Their condition, which is empty if the design has none.
        warnings: What the experimenter should know of.
    """

    path: Path
    slot: int
    condition: str
    warnings: tuple[str, ...]
    _store: SessionStore = field(repr=False)
    _release: ExitStack = field(repr=False)
    _own_columns: Sequence[str] = field(repr=False)
    _trial: SessionTrial | None = field(default=None, repr=False)
    _time: str = field(default="", repr=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._release:
            ending = _ENDINGS.get(kind, "error") if self._store.current else "complete"
            self._store.end(ending, detail=repr(error) if error else "")

    def __iter__(self) -> Iterator[SessionTrial]:
        while scheduled := self._store.current:
            self._trial = session_trial(self._store, scheduled)
            self._time = time_stamp()
            yield self._trial
            if self._store.current is scheduled:
                raise InputError("A trial was not logged. Call record once for each trial.")

    @checked
    def record(
        self,
        response: str | Mapping[str, str | None] | None = None,
        *,
        rt: float | Mapping[str, float | None] | None = None,
    ) -> None:
        """Write the current trial to the disk, with its `columns`.

        Call it once the feedback is on the screen.

        Args:
            response: The option that was chosen, or one for each question. None is a miss.
            rt: The response time in seconds, or one for each question.
        """
        trial, scheduled = self._trial, self._store.current
        if trial is None or scheduled is None:
            raise InputError(
                "There is no trial to record. Call this once in each turn of the loop."
            )
        responses, times = _by_question(response, trial), _by_question(rt, trial)
        refuse_undeclared(trial, self._own_columns)
        cells = TrialCells(scheduled)
        cells.note({"time": self._time, **own_cells(trial, self._own_columns)})
        for name in scheduled.questions:
            option, seconds = responses.get(name) or "", times.get(name)
            if option not in ["", *trial.options[name]]:
                raise InputError(unknown("option", str(option), trial.options[name]))
            if option and seconds is not None and seconds < 0:
                raise InputError(f"rt counts seconds from the onset, and cannot be {seconds}.")
            is_timed = option and seconds is not None and math.isfinite(seconds)
            cells.note_response(name, option, "", seconds if is_timed else None)
        try:
            self._store.add(cells)
        except OSError as error:
            raise self._store.cannot_write(error) from error
        note_logged(trial)
        self._trial = None


def _by_question(given: object, trial: SessionTrial) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        for name in given:
            if name not in trial.questions:
                raise InputError(unknown("question", name, trial.questions))
        return given
    if given is not None and len(trial.questions) != 1:
        asked = listing(trial.questions) or "nothing"
        raise InputError(f"This trial asks {asked}. Give a dictionary, by question.")
    return dict.fromkeys(trial.questions, given)


@checked
def open_session(
    design: str | PathLike[str],
    participant: str | int,
    *,
    data_dir: str | PathLike[str] = "data",
    day: int = 1,
    slot: int | None = None,
    condition: str | None = None,
    seed: int | None = None,
    resume: bool = False,
    columns: Sequence[str] = (),
) -> SessionLog:
    """Take a participant's sequence and a crash-proof log, and show the trials yourself.

    It needs no PsychoPy, and the design needs no `[display]`.

    Args:
        design: A built-in design's name, or a design file.
        participant: The participant's ID, such as "007".
        data_dir: The folder for the session's files.
        day: Which visit this is, from 1.
        slot: The place in the counterbalancing. By default the last number in the ID.
        condition: A condition to use in place of the slot's.
        seed: With the slot, decides the sequence. By default 0.
        resume: Whether to continue this participant's unfinished session.
        columns: The names of your own columns, which you fill in under `trial.columns`.

    Returns:
        The session, to use in a `with` block.
    """
    loaded = load_design(design)
    folder = DataFolder(loaded, Path(data_dir), checked_own_columns(columns))
    if folder.has_forms:
        raise InputError(
            f"{loaded.source} has consent or forms, which only run_session shows. Remove them, and "
            "ask in your script."
        )
    request = SessionRequest(str(participant), day, resume, slot, condition, seed)
    with ExitStack() as stack:
        store = stack.enter_context(folder.claim(request))
        try:
            store.begin({"versions": software_versions(["catmodel", "numpy"])})
        except OSError as error:
            raise store.cannot_write(error) from error
        return SessionLog(
            path=store.path,
            slot=store.assignment.slot,
            condition=store.assignment.condition,
            warnings=tuple(folder.warnings(store.record)),
            _store=store,
            _release=stack.pop_all(),
            _own_columns=folder.own_columns,
        )
