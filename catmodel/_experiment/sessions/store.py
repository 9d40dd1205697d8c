"""One session's files, which grow by whole trials, and its place in the sequence."""

import codecs
import csv
import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from catmodel._data.columns import KIND, SINCE_VERSION, TOLD
from catmodel._data.session_logs import LOGS_WHAT_WAS_TOLD
from catmodel._data.table import sidecar_path
from catmodel._errors import InputError
from catmodel._experiment.designs.presentation import fill, in_figures
from catmodel._experiment.designs.sequences import Course, ScheduledTrial, design_sidecar
from catmodel._experiment.designs.spec import DesignSpec, display_of
from catmodel._experiment.designs.steps import MISSED, Choice, Option, Step
from catmodel._experiment.designs.timeline import Timeline
from catmodel._experiment.sessions.record import (
    ONSET_PREFIX,
    PLACES,
    POINTS,
    SCANNER_RUN,
    STUDY_TIME,
    TOTAL_POINTS,
    Ending,
    Record,
    Sitting,
    first_columns,
    time_stamp,
)
from catmodel._io.csv_format import text_cell, unescape
from catmodel._io.documents import json_bytes
from catmodel._io.files import (
    postpone,
    postponed_path,
    read_bytes,
    remedy,
    sync,
    sync_folder,
    when_free,
)
from catmodel._io.grids import as_text
from catmodel._io.saving import make_private, replace_durably
from catmodel._words import count

Row = Mapping[str, str]
# As in `Step.row`.
_EVERY_ROW = ""
# A folder of its own keeps practice out of every fit.
PRACTICE_FOLDER = "practice"
PULSES_FOLDER = "pulses"
# Where in a data folder a session has files.
SESSION_FOLDERS = ("", PRACTICE_FOLDER, PULSES_FOLDER)
_log = logging.getLogger(__name__)


class TrialLog:
    """Each batch of rows is whole, and on the disk, before `append` returns."""

    def __init__(self, path: Path, columns: Sequence[str], *, is_ascii: bool) -> None:
        self.path, self._columns = path, columns
        # Excel garbles UTF-8 that has no byte-order mark; ASCII needs none.
        self._header = (b"" if is_ascii else codecs.BOM_UTF8) + _line(columns)
        # Where a write began that is not known to be whole and on the disk.
        self._unfinished_at: int | None = None

    def read(self) -> Iterator[tuple[Row, int]]:
        """Yield each whole row, with the size of the file up to its end."""
        data = self._content()
        if self._header.startswith(data.rstrip(b"\0")):
            return
        if not data.startswith(self._header):
            raise self.changed("its header differs")
        size = len(self._header)
        # Only the last piece can be torn, and it is the one that no line break follows.
        *lines, _ = data[size:].split(b"\n")
        pending = b""
        for line in lines:
            size, pending = size + len(line) + 1, pending + line + b"\n"
            if pending.count(b'"') % 2 == 0:  # otherwise the break is inside a quoted name
                cells = next(csv.reader([pending.decode(errors="replace")]))
                if len(cells) != len(self._columns):
                    raise self.changed("a row has too few or too many cells")
                yield dict(zip(self._columns, map(unescape, cells), strict=True)), size
                pending = b""

    def changed(self, how: str) -> InputError:
        return InputError(
            f"{self.path} was changed after it was written ({how}), so the session cannot be "
            "resumed. Restore the file as the session left it."
        )

    def tail(self, size: int) -> str:
        """Return what lies past the first `size` bytes and the header."""
        return self._content()[max(size, len(self._header)) :].decode(errors="replace")

    def open_after_whole_rows(self) -> list[Row]:
        """Keep every whole row that the file has by now, and return them."""
        logged = list(self.read())
        self.open_at(logged[-1][1] if logged else 0)
        return [row for row, _ in logged]

    def open_at(self, size: int) -> None:
        """Keep `size` bytes. With 0, the file has only its header, and may be new."""
        mode = "r+b" if self.path.exists() else "xb"
        with when_free(lambda: self.path.open(mode, buffering=0)) as file:
            when_free(lambda: file.truncate(size))
        if not size:
            when_free(lambda: self._write(self._header))
        sync_folder(self.path.parent)

    def append(self, rows: Iterable[Mapping[str, object]], *, waits: bool = True) -> None:
        """Unless it `waits` for the disk, the rows outlive a crash, but not yet a power cut."""
        data = b"".join(_line(row.get(name, "") for name in self._columns) for row in rows)
        when_free(lambda: self._write(data, waits=waits))

    def _content(self) -> bytes:
        return read_bytes(self.path) if self.path.exists() else b""

    def _write(self, data: bytes, *, waits: bool = True) -> None:
        # Opened for each trial: a file that was moved or deleted is then an error, not a silence.
        with self.path.open("r+b", buffering=0) as file:
            if self._unfinished_at is not None:  # so that a second try doubles no row
                file.truncate(min(self._unfinished_at, file.seek(0, os.SEEK_END)))
            self._unfinished_at = size = file.seek(0, os.SEEK_END)
            try:
                while data:
                    data = data[file.write(data) :]
                if waits:
                    sync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(size)
                raise
        self._unfinished_at = None


def _line(cells: Iterable[object]) -> bytes:
    return (",".join(text_cell(as_text(cell)) for cell in cells) + "\n").encode()


def button_name(choice: Choice, option: Option) -> str:
    return f"button {choice.options.index(option) + 1}" if option in choice.options else ""


class TrialCells:
    """Whoever shows a trial notes here what happened, and gives it to `SessionStore.add`."""

    def __init__(self, trial: ScheduledTrial) -> None:
        self._questions = trial.questions
        # Those of the questions that are over. A miss is empty.
        self.responses: dict[str, str] = {}
        # Both are by question.
        self._cells: dict[str, dict[str, Any]] = defaultdict(dict)
        self._first_steps: dict[str, Step] = {}

    @classmethod
    def on_screen(cls, timeline: Timeline) -> Self:
        cells = cls(timeline.trial)
        if display_of(timeline.design).has_places:
            picture = timeline.picture()
            cells.note({PLACES: " ".join(filter(picture.stimulus.values.get, picture.places))})
        return cells

    def note(self, cells: Mapping[str, Any], question: str = _EVERY_ROW) -> None:
        self._cells[question] |= cells

    def note_step(self, step: Step, onset: float, seconds_ago: float) -> None:
        """A step is noted again if it starts afresh after a pause."""
        if step.choice:
            self._first_steps.setdefault(step.choice.question, step)
        self._cells[step.row][ONSET_PREFIX + step.name] = f"{onset:.4f}"
        if step.name == "stimulus" or self.opens_choice(step):
            self._cells[step.row]["time"] = time_stamp(seconds_ago)

    def opens_choice(self, step: Step) -> bool:
        """Tell whether the response time counts from this step, which has been noted."""
        return step.choice is not None and self._first_steps[step.choice.question] is step

    def note_response(self, question: str, response: str, key: str, rt: float | None) -> None:
        seconds = "" if rt is None else f"{rt:.4f}"
        self._cells[question] |= {"response": response, "key": key, "rt": seconds}

    def note_study_time(self, seconds: float | None) -> None:
        """It runs from the onset of a step that waits only for the person to go on."""
        self.note({STUDY_TIME: "" if seconds is None else f"{seconds:.4f}"})

    def end_question(self, question: str) -> None:
        self.responses[question] = self.of(question)["response"]

    def note_lapses(self, question: str | None, *, paused: bool, dropped_frames: int) -> None:
        """Without a question, they count on the last row."""
        cells = self._cells[question or [_EVERY_ROW, *self._questions][-1]]
        cells["paused"] = cells.get("paused") or paused
        cells["dropped_frames"] = cells.get("dropped_frames", 0) + dropped_frames

    def of(self, question: str) -> dict[str, Any]:
        return {"response": MISSED, **self._cells[_EVERY_ROW], **self._cells[question]}


class SessionStore:
    """Nothing is written before `begin`, which is called at most once, or `take_up`."""

    def __init__(self, path: Path, design: DesignSpec, record: Record) -> None:
        self.path, self.design = path, design
        self.assignment = record.assignment.as_assignment()
        self._constants = {
            "participant": record.participant,
            "condition": self.assignment.condition,
            "simulated": record.simulated,
        }
        columns = record.columns or first_columns(design)
        # An older table cannot gain columns, so its version goes on saying that it lacks them.
        version = max(record.format_version, 2)
        self.record = record.model_copy(update={"columns": columns, "format_version": version})
        self._told = [name for name in TOLD if name in columns and version >= LOGS_WHAT_WAS_TOLD]
        sections = ("attributes", "questions", "stimuli", "phases", "conditions")
        names = [record.participant, self.assignment.condition, record.design_files, columns]
        is_ascii = json.dumps(
            [names, *map(record.design.get, sections)], ensure_ascii=False
        ).isascii()
        # By whether they hold practice.
        self._logs = {
            practice: TrialLog(path.parent / folder / path.name, columns, is_ascii=is_ascii)
            for practice, folder in [(False, ""), (True, PRACTICE_FOLDER)]
            if any(phase.practice == practice for phase in design.phases_on(record.day))
        }
        self.course = Course(design, record.seed, self.assignment, record.day)
        self.n_trials, self._has_begun, self._is_open = 0, False, False
        # For each trial that was added here, whether the feedback called each response right.
        self.verdicts: list[list[bool]] = []
        self._sizes = dict.fromkeys(self._logs, 0)
        # The scanner's run in which the latest scanned trial was logged.
        self.scanner_run = 0
        self._replay()

    @property
    def current(self) -> ScheduledTrial | None:
        return self.course.current

    @property
    def _is_private(self) -> bool:
        """A record is private if it holds answers to forms, or is going to."""
        return self.design.has_forms or bool(self.record.answers)

    def with_total(self, words: str, *, practice: bool = False) -> str:
        """Fill in the points that have been earned on this day."""
        return fill(words, {"total": in_figures(self.course.total_points[practice])})

    def timeline(self, trial: ScheduledTrial) -> Timeline:
        return Timeline(self.design, self.assignment, trial)

    def begin(self, equipment: Mapping[str, Any]) -> None:
        if not self.record.sittings and (self.path.exists() or sidecar_path(self.path).exists()):
            raise InputError(f"{self.path} appeared while the session was starting. Check the ID.")
        sitting = Sitting(
            started=time_stamp(),
            trials_before=self.n_trials,
            removed_from_log=self._torn(),
            **equipment,
        )
        # The sidecar comes first, so that no table is ever without one.
        self._save([*self.record.sittings, sitting])
        self._open_logs()

    def take_up(self) -> None:
        """Go on with the latest sitting, which has outlived the process that began it."""
        if self._is_open:
            return
        if torn := self._torn():
            self.note(removed_from_log=self.record.sittings[-1].removed_from_log + torn)
        self._open_logs()

    def _torn(self) -> str:
        return "".join(log.tail(self._sizes[name]) for name, log in self._logs.items())

    def _open_logs(self) -> None:
        self._has_begun = True
        for practice, log in self._logs.items():
            if practice:
                log.path.parent.mkdir(exist_ok=True)
                replace_durably(sidecar_path(log.path), json_bytes(self._declarations(practice)))
            log.open_at(self._sizes[practice])
        self._is_open = True

    def add(self, cells: TrialCells) -> None:
        """Log the current trial, and move on."""
        trial = self.current
        assert trial is not None
        responses = {question: cells.of(question)["response"] for question in trial.questions}
        constants = self._constants | {"sitting": len(self.record.sittings)}
        if trial.payoffs and trial.with_feedback:
            points = trial.points(responses)
            earned, total = in_figures(points), in_figures(trial.total_points + points)
            cells.note({POINTS: earned, TOTAL_POINTS: total}, trial.with_feedback[0])
        as_logged = replace(trial, telling=trial.telling.in_session(self.record.columns))
        untold = {name: "" for name in TOLD if name not in self._told}
        rows = [
            constants | row | untold | cells.of(row["question"])
            for row in as_logged.rows(responses)
        ]
        self._logs[trial.phase.practice].append(rows)
        self.verdicts.append(trial.verdicts(responses))
        self._advance(trial, rows)

    def consent(self) -> None:
        """It is stored when the session begins."""
        self.record = self.record.model_copy(update={"consented": time_stamp()})

    def answer(self, item: str, text: str) -> None:
        self.record = self.record.model_copy(update={"answers": self.record.answers | {item: text}})
        self._save(self.record.sittings)

    def cannot_write(self, error: OSError) -> InputError:
        return InputError(
            f"The session stopped, since {error.filename2 or error.filename or self.path} cannot "
            f"be used: {error.strerror}. {self.path} holds {count(self.n_trials, 'trial')}. "
            f"{remedy(error)}, then continue with --resume."
        )

    def note(self, **facts: Any) -> None:
        """Add to the record of this sitting."""
        *earlier, sitting = self.record.sittings
        self._save([*earlier, sitting.model_copy(update=facts)])

    def end(self, ending: Ending, **facts: Any) -> None:
        if not self._has_begun:
            return
        try:
            self.note(ended=time_stamp(), ending=ending, **facts)
        except OSError as error:
            self._postpone_ending(ending, error)

    def _postpone_ending(self, ending: Ending, error: OSError) -> None:
        """Keep it beside a sidecar that is held. On a full disk the earlier sidecar stands."""
        sidecar = sidecar_path(self.path)
        problem = f"Warning: {sidecar} cannot be written: {error.strerror}. {remedy(error)}"
        if isinstance(error, PermissionError):
            with suppress(OSError):
                if self._is_private:
                    make_private(postponed_path(sidecar))
                postpone(sidecar, self._sidecar())
                _log.warning(
                    f"{problem}. Nothing is lost: run catmodel sessions on its folder before you "
                    "copy the files, and it is brought up to date."
                )
                return
        if ending == "complete":
            _log.warning(
                f"{problem}, then give the same command with --resume. Every trial is saved, but "
                "until then the session is listed as cut off."
            )

    def _save(self, sittings: list[Sitting]) -> None:
        self.record = self.record.model_copy(
            update={"sittings": sittings, "ending": sittings[-1].ending}
        )
        replace_durably(sidecar_path(self.path), self._sidecar(), private=self._is_private)

    def _sidecar(self) -> bytes:
        content = self._declarations(practice=False) | {"session": self.record.model_dump()}
        return json_bytes(content)

    def _declarations(self, practice: bool) -> dict[str, Any]:
        sidecar = design_sidecar({"": self.design}, practice=practice)
        origin = {}
        if self.record.autopilot:
            source = {"seed": self.record.seed, "from": [self.record.design_name]}
            origin = {"simulation": self.record.autopilot | source}
        meant = [name for name in (KIND, *self._told) if name in self.record.columns]
        version = max((SINCE_VERSION[name] for name in meant), default=1)
        return sidecar.model_dump(exclude_none=True) | {"format_version": version, "origin": origin}

    def _advance(self, trial: ScheduledTrial, rows: Sequence[Mapping[str, Any]]) -> None:
        self.n_trials += not trial.phase.practice
        if trial.phase.scanned:
            self.scanner_run = int(rows[0].get(SCANNER_RUN) or 0)
        self.course.advance({row["question"]: row["response"] for row in rows})

    def _replay(self) -> None:
        """Follow the logged trials, to stop before the first that is not whole."""
        logged: dict[bool, dict[str, list[tuple[Row, int]]]] = {name: {} for name in self._logs}
        for practice, log in self._logs.items():
            for row, size in log.read():
                logged[practice].setdefault(row["trial"], []).append((row, size))
        while trial := self.current:
            practice = trial.phase.practice
            entries = logged[practice].pop(str(trial.number), [])
            if not _agree(trial, [row for row, _ in entries]) or (
                entries and entries[0][1] < self._sizes[practice]
            ):
                raise self._logs[practice].changed(f"trial {trial.number} is not the design's")
            if len(entries) == len(trial.rows()):
                self._sizes[practice] = entries[-1][1]
                self._advance(trial, [row for row, _ in entries])
            elif practice and logged[False]:  # the session was moved without its practice file
                self.course.advance({})
            else:
                break
        for practice, left_over in logged.items():
            if left_over:
                raise self._logs[practice].changed("a trial is missing or out of place")


def _agree(trial: ScheduledTrial, rows: Sequence[Row]) -> bool:
    """What was told is left out, since it depends on the responses."""
    planned = trial.rows()
    return len(rows) <= len(planned) and all(
        row[name] == as_text(value)
        for row, cells in zip(rows, planned, strict=False)
        for name, value in cells.items()
        if name in row and name not in ("feedback", *TOLD)
    )
