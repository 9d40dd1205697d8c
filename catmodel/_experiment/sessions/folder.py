"""A data folder: opening a session in it, new or resumed, and its table of participants."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from catmodel._errors import InputError
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.pages import PARTICIPANT_COLUMNS
from catmodel._experiment.designs.presentation import MOST_DAYS
from catmodel._experiment.designs.spec import Design, display_of
from catmodel._experiment.designs.timeline import sample_steps
from catmodel._experiment.sessions.record import (
    ONSET_PREFIX,
    PLACES,
    SCANNER_RUN,
    STUDY_TIME,
    WORDING,
    Record,
    RecordedAssignment,
    checked_id,
    day_in_id_warning,
    design_entries,
    id_key,
    prolific_id_in,
    read_record,
    records_in,
    session_columns,
    sha256,
    slot_of,
    table_name,
)
from catmodel._experiment.sessions.store import PRACTICE_FOLDER, SESSION_FOLDERS, SessionStore
from catmodel._io.csv_format import TEXT, csv_bytes
from catmodel._io.files import when_free
from catmodel._io.saving import replace_durably
from catmodel._words import in_name_order, listing, sorted_names

PARTICIPANTS_FILE = r"participants(-\d+)?\.csv"
_SECONDS_TO_WAIT = 10
# The hash of each table that was ever written here.
_WRITTEN = ".participants+table.sha256"


@dataclass(frozen=True)
class SessionRequest:
    """None stands for the default or, on resuming, for what the session had."""

    participant: str
    day: int = 1
    resume: bool = False
    slot: int | None = None
    condition: str | None = None
    seed: int | None = None
    autopilot: dict[str, Any] | None = None


@dataclass(eq=False)
class DataFolder:
    """The lab, the server and `open_session` all open a design's sessions through this."""

    design: Design
    path: Path
    # Those that a lab's own code fills in.
    own_columns: Sequence[str] = ()
    # Those that catmodel's player adds to the steps' onsets. None if a script shows the trials.
    player_columns: Sequence[str] | None = None
    _onset_columns: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def entries(self) -> dict[str, Any]:
        return design_entries(self.design)

    @property
    def has_forms(self) -> bool:
        return any(spec.has_forms for spec in self.design.conditions.values())

    @contextmanager
    def claim(self, request: SessionRequest) -> Iterator[SessionStore]:
        """Take a participant's files for one session, and keep other processes from them."""
        participant, day = checked_id(request.participant), request.day
        request = replace(request, participant=participant)
        _check_day(self.design, day)
        if request.resume and not self.path.is_dir():
            raise InputError(f"There is no folder {self.path} to resume from. Check --data-dir.")
        with self._locked(participant):
            table = existing_session(self.path, participant, day)
            if table and not request.resume:
                raise InputError(_already_there(table))
            records = list(records_in(self.path))
            earlier = _latest_other_day(records, participant, day)
            if request.resume:
                store = self._resumed(table, request)
            else:
                store = self.new(request, earlier)
                if request.slot is None and not earlier:
                    _refuse_taken_slot(records, store.record)
            yield store

    def new(self, request: SessionRequest, earlier: Record | None = None) -> SessionStore:
        """A later day takes up the person, condition and keys of the `earlier` one."""
        design = self.design
        if (request.seed or 0) < 0:
            raise InputError(f"seed must be 0 or more, not {request.seed}.")
        if request.day == 1 and prolific_id_in(request.participant):
            raise InputError(
                f"{request.participant} looks like an ID from Prolific, which would identify them "
                "in every file and report. Give them a number, such as 007."
            )
        if earlier:
            session = f"Day {earlier.day} of {earlier.participant}"
            _refuse_other_settings(design, request, earlier, session)
            request = replace(request, participant=earlier.participant, seed=earlier.seed)
            recorded = _continued_assignment(design, earlier)
        elif request.day > 1 and request.slot is None:
            raise InputError(
                f"No earlier day of participant {request.participant} is in the data folder. Check "
                "the ID and --data-dir. If it is on another computer, copy its files here, or give "
                "the slot that it had, with --slot."
            )
        else:
            slot = slot_of(request.participant, request.slot)
            assignment = assign(design, slot, request.condition)
            overruled = assignment.condition != assign(design, slot).condition
            recorded = RecordedAssignment(**asdict(assignment), condition_overruled=overruled)
        record = Record(
            participant=request.participant,
            day=request.day,
            seed=request.seed or 0,
            assignment=recorded,
            looks=self._looks(recorded),
            autopilot=request.autopilot,
            columns=self._columns(recorded.condition),
            **self.entries,
        )
        return self.stored(self.path / table_name(record.participant, record.day), record)

    def stored(self, table: Path, record: Record) -> SessionStore:
        """An unfinished session can go on only with the design that it began with, in any words."""
        if changes := self.changes_that_strand(record):
            raise InputError(
                f"{self.design.source} is not the design that {table} began with "
                f"({record.design_name}): it has changed in {listing(changes)}. Restore it to "
                "resume. The session's .json file holds it as it was."
            )
        if record.assignment.condition not in self.design.conditions:
            raise InputError(f"{table} is of another design. Move it out of the folder.")
        if record.ending != "complete":
            now = self.entries["design"]
            reworded = {key: part for key, part in now.items() if part != record.design.get(key)}
            record = record.model_copy(update={"reworded": reworded})
        return SessionStore(table, self.design.conditions[record.assignment.condition], record)

    def changes_that_strand(self, record: Record) -> list[str]:
        """Name what has changed in the design that keeps this session from going on."""
        if record.ending == "complete":
            return []
        changes = record.model_copy(update=self.entries).design_differences(record)
        return [] if changes == [WORDING] else changes

    def lock_path(self, participant: str) -> Path:
        """The system frees its lock when the process dies, however it dies."""
        return self.path / f".{id_key(participant)}.lock"

    def warnings(self, record: Record) -> Iterator[str]:
        """Say what in the design, or in the rest of the folder, does not go with this session."""
        name, records = record.participant, list(records_in(self.path))
        yield from self.design.notes
        if warning := day_in_id_warning(name):
            yield warning
        others = [other for other in records if other.participant != name]
        peers = [other for other in others if other.day == record.day]
        yield from mixture_warnings(
            [other.participant for other in peers if other.design_sha256 != record.design_sha256],
            [other.participant for other in others if other.autopilot and not record.autopilot],
        )
        days = {each.day: each for each in records if each.participant == name}
        for day in range(1, record.day):
            if day not in days:
                yield f"Day {day} of {name} is not in this folder. Give it to fit as well."
            elif days[day].ending != "complete":
                yield f"Day {day} of {name} was not finished."
            elif differences := record.design_differences(days[day]):
                yield f"The design has changed since day {day}, in {listing(differences)}."

    def _looks(self, recorded: RecordedAssignment) -> dict[str, dict[str, str]]:
        spec = self.design.conditions[recorded.condition]
        if self.player_columns is None:  # a script shows the stimuli in its own way
            return {}
        return display_of(spec).looks(spec, recorded.as_assignment())

    def _columns(self, condition: str) -> list[str]:
        spec = self.design.conditions[condition]
        if self.player_columns is None:
            return session_columns(spec, self.own_columns)
        if condition not in self._onset_columns:  # it takes longer than storing a trial
            assignment = assign(self.design, 1, condition)
            steps = [
                step for phase in spec.phases for step in sample_steps(spec, assignment, phase)
            ]
            names = [ONSET_PREFIX + step.name for step in steps]
            names += [STUDY_TIME for step in steps if step.ends_on_response and not step.choice]
            self._onset_columns[condition] = list(dict.fromkeys(names))
        places = [PLACES] if display_of(spec).has_places else []
        runs = [SCANNER_RUN] if spec.scanner else []
        further = [*places, *runs, *self._onset_columns[condition], *self.player_columns]
        return session_columns(spec, [*further, *self.own_columns])

    def _resumed(self, table: Path | None, request: SessionRequest) -> SessionStore:
        record = read_record(table) if table else None
        if table is None or record is None:
            raise InputError(
                f"There is no session of participant {request.participant} to resume. Check the ID "
                "and --data-dir, and any --day, or leave out --resume."
            )
        if record.ending == "complete":
            raise InputError(f"The session in {table} is complete. There is nothing to resume.")
        if not table.exists():
            raise InputError(
                f"{table} is missing. Put it back, or delete its .json file to start anew."
            )
        store = self.stored(table, record)
        if lacking := [name for name in self.own_columns if name not in record.columns]:
            raise InputError(
                f"The session in {table} began without {listing(lacking)} among its columns. "
                "Resume it with the script or hooks that it began with."
            )
        _refuse_other_settings(self.design, request, record, f"The session in {table}")
        return store

    @contextmanager
    def _locked(self, participant: str) -> Iterator[None]:
        lock = FileLock(self.lock_path(participant), timeout=0)
        made = [folder for folder in [self.path, *self.path.parents] if not folder.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"A session of participant {participant} is running in {self.path}. End it first, "
                "or check the ID."
            ) from None
        except OSError as error:
            raise cannot_use(self.path, error) from error
        try:
            yield
        finally:
            lock.release()
            # Someone who declined leaves no trace, not even an ID in a file's name.
            with suppress(OSError):
                if not existing_session(self.path, participant):
                    Path(lock.lock_file).unlink(missing_ok=True)
                    for folder in made:
                        folder.rmdir()


def _latest_other_day(records: Iterable[Record], participant: str, day: int) -> Record | None:
    """Days are fitted in their order, so none is run or resumed once a later one has begun."""
    own = (record for record in records if id_key(record.participant) == id_key(participant))
    latest = max((it for it in own if it.day != day), key=lambda it: it.day, default=None)
    if latest and latest.day > day:
        raise InputError(
            f"Participant {latest.participant} has already begun day {latest.day}, so day "
            f"{day} cannot be run now. Check the ID and --day."
        )
    return latest


def _refuse_taken_slot(records: Iterable[Record], new: Record) -> None:
    """IDs such as P01_s1 and P02_s1 would otherwise put a whole study in one condition."""
    for other in records:
        is_same_study = other.design_name == new.design_name
        is_same_slot = other.assignment.slot == new.assignment.slot
        if is_same_study and is_same_slot and bool(other.autopilot) == bool(new.autopilot):
            raise InputError(
                f"The last number in {new.participant} gives slot {new.assignment.slot}, which "
                f"{other.participant} already has. Say which slot is meant, with --slot. "
                f"{day_in_id_warning(new.participant)}".strip()
            )


def cannot_use(folder: Path, error: OSError) -> InputError:
    return InputError(f"{folder} cannot be written: {error.strerror}. Choose another --data-dir.")


def mixture_warnings(
    of_another_design: Sequence[str], simulated: Sequence[str], consequence: str = ""
) -> Iterator[str]:
    if of_another_design:
        names = listing(sorted_names(of_another_design))
        yield f"This folder also holds sessions of a different design: {names}.{consequence}"
    if simulated:
        names = listing(sorted_names(simulated))
        yield f"Autopilot sessions are here too: {names}. Move them out before fitting."


def _check_day(design: Design, day: int) -> None:
    if not 1 <= day <= MOST_DAYS:
        raise InputError(f"day counts visits, from 1 to {MOST_DAYS}, and cannot be {day}.")
    for spec in design.conditions.values():
        if not spec.counted_on(day):
            raise InputError(
                f"{design.source} has no trials on day {day}. Check --day, or add that day to a "
                "phase's days."
            )


def existing_session(folder: Path, participant: str, day: int = 1) -> Path | None:
    """Find the table that this ID has taken, under any spelling that could be confused with it."""
    wanted = id_key(table_name(participant, day).removesuffix(".csv"))
    for file in (file for name in SESSION_FOLDERS for file in sorted((folder / name).glob("*"))):
        if file.suffix.lower() in (".csv", ".json") and id_key(file.stem) == wanted:
            return file.with_suffix(".csv")
    return None


def _already_there(path: Path) -> str:
    record = read_record(path)
    if record is None:
        return f"{path} or its .json file already exists, and is never overwritten. Use another ID."
    opening = f"{path} already holds participant {record.participant}"
    if record.autopilot:
        return (
            f"{opening}, run on autopilot. Use another ID or --data-dir, or delete its .csv and "
            f".json files, in {PRACTICE_FOLDER}/ too."
        )
    if record.ending == "complete":
        next_visit = f"For their next visit, pass --day {record.day + 1}."
        return f"{opening}, who is complete. Use another ID. {next_visit}"
    return f"{opening}, who has not finished. Pass --resume to continue, or use another ID."


def _continued_assignment(design: Design, earlier: Record) -> RecordedAssignment:
    """The design may have gained questions since, but must show the person the same task."""
    had = earlier.assignment
    now = assign(design, had.slot, had.condition or None)
    questions = design.conditions[now.condition].questions
    shared = [name for name in had.option_order if name in questions]
    is_alike = (
        now.condition == had.condition
        and set(now.features) == set(had.features)
        and set(now.features.values()) == set(had.features.values())
        and all(
            set(had.option_order[name]) == set(questions[name].options)
            and list(had.keys.get(name, {}).values()) == list(now.keys.get(name, {}).values())
            for name in shared
        )
    )
    if not is_alike:
        raise InputError(
            f"{design.source} has other conditions, features, options or keys than "
            f"{earlier.participant} had on day {earlier.day}, with {earlier.design_name}. Use that "
            "design, or another ID."
        )
    kept = [name for name in shared if not questions[name].has_own_order]
    order = {**now.option_order, **{name: had.option_order[name] for name in kept}}
    keys = {**now.keys, **{name: had.keys[name] for name in kept if name in had.keys}}
    return had.model_copy(update={"option_order": order, "keys": keys})


def _refuse_other_settings(
    design: Design, request: SessionRequest, record: Record, session: str
) -> None:
    condition = request.condition and assign(design, 1, request.condition).condition
    for name, asked, had in [
        ("slot", request.slot, record.assignment.slot),
        ("condition", condition or None, record.assignment.condition),
        ("seed", request.seed, record.seed),
    ]:
        if asked not in (None, had):
            raise InputError(f"{session} has the {name} {had}. Leave out --{name}.")
    if not _is_same_autopilot(request.autopilot, record.autopilot):
        began = f"--autopilot {record.autopilot['model']}" if record.autopilot else "a person"
        raise InputError(f"{session} began with {began}. Continue as it began.")


def _is_same_autopilot(asked: dict[str, Any] | None, had: dict[str, Any] | None) -> bool:
    """The model may have gained settings since."""
    if not (asked and had):
        return asked == had
    # Through JSON, where a tuple of shares becomes a list.
    settings = json.loads(json.dumps(asked["set"]))
    return bool(asked["model"] == had["model"] and had["set"].items() <= settings.items())


def participants_table(records: Iterable[Record]) -> pd.DataFrame:
    """An item that is asked again on a later day gets a column such as mood_day2."""
    rows: dict[str, dict[str, str]] = {}
    first_days: dict[str, int] = {}
    for record in sorted(records, key=lambda record: record.day):
        row = rows.setdefault(record.participant, {"participant": record.participant})
        row.setdefault("condition", record.assignment.condition)
        row.setdefault("simulated", record.simulated)
        row["consented"] = row.get("consented") or record.consented
        for name, answer in record.answers.items():
            is_first = first_days.setdefault(name, record.day) == record.day
            row[name if is_first else f"{name}_day{record.day}"] = answer
    columns = list(dict.fromkeys(itertools.chain(PARTICIPANT_COLUMNS, *rows.values())))
    table = pd.DataFrame(list(rows.values()), columns=columns).fillna("").astype(TEXT)
    return in_name_order(table, ["participant"])


def write_participants(folder: Path) -> Path:
    """A file that is not as this function left it is kept, and the next name is used."""
    with FileLock(folder / ".participants+table.lock", timeout=_SECONDS_TO_WAIT):
        content, list_path = csv_bytes(participants_table(records_in(folder))), folder / _WRITTEN
        written = when_free(list_path.read_bytes) if list_path.exists() else b""
        ours = dict.fromkeys([*written.decode(errors="replace").split(), sha256(content)])
        for number in itertools.count(1):
            path = folder / ("participants.csv" if number == 1 else f"participants-{number}.csv")
            if not path.exists() or (path.is_file() and sha256(when_free(path.read_bytes)) in ours):
                break
        replace_durably(list_path, "\n".join(ours).encode(), private=True)
        replace_durably(path, content, private=True)
    return path
