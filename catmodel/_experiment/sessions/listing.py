"""Who has been tested, and what needs a second look."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from scipy.stats import binom

from catmodel._arguments import checked
from catmodel._data.columns import KIND
from catmodel._data.reading import read_trials
from catmodel._data.rows import CLASSIFICATION, SIDE
from catmodel._data.session_logs import STATUS, equipment_failures
from catmodel._data.sources import has_trials
from catmodel._data.table import sidecar_path
from catmodel._errors import InputError
from catmodel._experiment.designs.presentation import WIDTH
from catmodel._experiment.sessions.attendance import (
    REASONS,
    REJECTED_FOLDER,
    Attendance,
    read_attendance,
)
from catmodel._experiment.sessions.folder import PARTICIPANTS_FILE, participants_table
from catmodel._experiment.sessions.record import (
    BROWSER_COLUMNS,
    POINTS,
    TOTAL_POINTS,
    Record,
    id_key,
    read_record,
)
from catmodel._words import count, grouped, in_name_order, listing, sorted_names

_COLUMNS = (
    "participant condition slot status trials missed accuracy median_rt flags "
    "simulated design file day most_trials last_seen points"
)
# The statuses that only an online study has.
AT_WORK, LEFT, REJECTED = "at work", "left", "rejected"
_STRANGERS = {
    "prolific": "someone from Prolific",
    "sona": "someone from SONA",
    "mturk": "someone from MTurk",
}
_UNITS = {"day": 24 * 3600, "hour": 3600, "minute": 60, "second": 1}
_ALPHA = 0.05
_SECONDS_TO_BEGIN = 10
_VERY_FAST_SECONDS, _SHARE_VERY_FAST, _SHARE_ON_ONE_KEY = 0.2, 0.2, 0.9
_FEWEST_RESPONSES_TO_FLAG, _LEAST_ANSWERED = 10, 0.8
_LOW_FRAME_RATE, _SMALL_WINDOW_PIXELS, _LONG_WAIT_SECONDS = 45, 480, 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class SessionList:
    """What `list_sessions` found.

    Attributes:
        table: A row per session.
        participants: A row per person, with their answers to any forms, as text.
        waiting: A row per person who holds a slot in an online study, and has not consented.
        turned_away: A row per person whom an online study did not let in, with the reason.
        summary: Sentences that count the sessions.
        problems: What stands in the way of a fit, such as a repeated ID.
    """

    table: pd.DataFrame = field(repr=False)
    participants: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    waiting: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    turned_away: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    summary: tuple[str, ...]
    problems: tuple[str, ...]


class ListedSession(NamedTuple):
    # The times and sizes of its files, when they were read.
    state: list[tuple[int, int]]
    record: Record
    row: dict[str, Any]


@checked
def list_sessions(folders: str | PathLike[str] | Sequence[str | PathLike[str]]) -> SessionList:
    """List the sessions in one or more data folders, and check that they belong together.

    Args:
        folders: A data folder, or a list of them, such as one from each lab computer.

    Returns:
        The sessions, and any problems with them.
    """
    given = list(map(Path, [folders] if isinstance(folders, str | PathLike) else folders))
    attendances = {}
    for folder in {folder.resolve(): folder for folder in given}.values():
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folders that hold the sessions.")
        attendances[folder] = read_attendance(folder)
    listed = account_of(attendances, {})
    if listed.table.empty and not (listed.problems or any(attendances.values())):
        raise InputError(f"There are no sessions in {listing(given)}. Check the folder's name.")
    return listed


def account_of(
    folders: Mapping[Path, Attendance | None], known: dict[Path, ListedSession]
) -> SessionList:
    """The researcher's page asks again and again, so sessions are kept in `known`."""
    records: dict[Path, Record] = {}
    rows, problems = [], []
    for folder, attendance in folders.items():
        rejected = _tables_in(folder / REJECTED_FOLDER)
        for path in [*_tables_in(folder), *rejected]:
            try:
                session = _session(path, known)
            except FileNotFoundError:  # it was rejected just now
                continue
            except InputError as error:
                problems.append(str(error))
                continue
            if session is None:
                if path.exists() and not re.fullmatch(PARTICIPANTS_FILE, path.name):
                    problems.append(f"{path} is not a session, or its .json file is missing.")
            elif path in rejected:
                rows.append(session.row | {"status": REJECTED})
            else:
                rows.append(session.row | _presence(session, attendance))
                records[path] = session.record
    table = _dated(rows, _COLUMNS)
    online = [attendance for attendance in folders.values() if attendance]
    return SessionList(
        table=in_name_order(table, ["condition", "participant", "day"]),
        participants=participants_table(records.values()),
        waiting=_waiting(online, set(table["participant"])),
        turned_away=_turned_away(online),
        summary=(*_summary(list(records.values())), *_online_summary(online, table)),
        problems=(*problems, *_clashes(records)),
    )


def in_words(frame: pd.DataFrame) -> pd.DataFrame:
    """Word one of a list's tables, for the terminal and the researcher's page alike."""
    frame = frame.assign(last_seen=[_ago(moment) for moment in frame["last_seen"]])
    if "points" in frame and frame["points"].isna().all():
        frame = frame.drop(columns="points")
    if "most_trials" in frame:
        pairs = zip(frame["trials"], frame.pop("most_trials"), strict=True)
        frame["trials"] = [n if pd.isna(most) else f"{n} of {most:.0f}" for n, most in pairs]
    return frame


def _ago(moment: pd.Timestamp) -> str:
    if pd.isna(moment):
        return ""
    seconds = max(time.time() - moment.timestamp(), 1)
    unit = next(unit for unit, length in _UNITS.items() if seconds >= length)
    return f"{count(int(seconds / _UNITS[unit]), unit)} ago"


def _dated(rows: list[dict[str, Any]], columns: str) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=columns.split())
    seconds = frame["last_seen"].astype(float)
    return frame.assign(last_seen=pd.to_datetime(seconds, unit="s", utc=True))


def _tables_in(folder: Path) -> list[Path]:
    files = (path for path in folder.glob("[!.~]*") if path.suffix in (".csv", ".json"))
    return sorted({path.with_suffix(".csv") for path in files})


def _session(path: Path, known: dict[Path, ListedSession]) -> ListedSession | None:
    files = [each.stat() for each in (path, sidecar_path(path)) if each.exists()]
    state = [(file.st_mtime_ns, file.st_size) for file in files]
    if path not in known or known[path].state != state:
        if (record := read_record(path)) is None:
            return None
        known[path] = ListedSession(state, record, _row(path, record))
    return known[path]


def _presence(session: ListedSession, attendance: Attendance | None) -> dict[str, Any]:
    """Give the cells of an unfinished online session that depend on the server and the clock."""
    record = session.record
    if attendance is None or record.ending or not record.is_online:
        return {}
    seen = max(session.row["last_seen"], attendance.last_seen.get(record.participant, 0))
    is_silent = time.time() - seen > attendance.abandoned_after_seconds
    by_day = attendance.most_trials.get(record.assignment.condition, [])
    return {
        "status": LEFT if is_silent or record.participant in attendance.freed else AT_WORK,
        "most_trials": dict(enumerate(by_day, start=1)).get(record.day),
        "last_seen": seen,
    }


def _last_seen(record: Record, trial_times: Iterable[str] = ()) -> float | None:
    """The files' own dates would not do, since copying changes them."""
    if not record.is_online:
        return None
    sitting = record.sittings[-1]
    stamps = [sitting.started, sitting.ended, *trial_times]
    moments = pd.to_datetime(pd.Series(stamps), utc=True, errors="coerce", format="ISO8601")
    return float(moments.max().timestamp())


def _waiting(online: list[Attendance], begun: set[str]) -> pd.DataFrame:
    rows = [
        person.model_dump()
        for attendance in online
        for person in attendance.waiting
        if person.participant not in begun
        and time.time() - person.last_seen <= attendance.abandoned_after_seconds
    ]
    return _dated(rows, "participant slot last_seen")


def _turned_away(online: list[Attendance]) -> pd.DataFrame:
    rows = [
        person.model_dump()
        | {
            "participant": person.participant or _STRANGERS.get(person.platform, "someone"),
            "reason": REASONS.get(person.reason, person.reason),
        }
        for attendance in online
        for person in attendance.turned_away
    ]
    return _dated(rows, "participant reason last_seen")


def _online_summary(online: list[Attendance], table: pd.DataFrame) -> Iterator[str]:
    if n_rejected := table["participant"][table["status"] == REJECTED].nunique():
        yield f"Not counted: {count(n_rejected, 'rejected participant')}."
    for attendance in online:
        if attendance.n_days > 1:
            yield f"The study has {attendance.n_days} days."
        if attendance.is_closed or attendance.cap == 0:
            yield "The study is closed to new participants."
        elif attendance.cap:
            yield f"The study takes up to {count(attendance.cap, 'participant')}."


def _row(path: Path, record: Record) -> dict[str, Any]:
    row = {
        "participant": record.participant,
        "condition": record.assignment.condition,
        "slot": record.assignment.slot,
        "status": STATUS[record.ending],
        "trials": 0,
        "missed": 0,
        "simulated": record.simulated,
        "design": record.design_name,
        "file": str(path),
        "day": record.day,
        "last_seen": _last_seen(record),
    }
    if _is_just_beginning(path, record) or not has_trials(path):
        return row | {"flags": ", ".join(_failure_flags(pd.DataFrame(), record))}
    frame = read_trials(path).frame
    if strangers := set(frame["participant"]) - {record.participant}:
        raise InputError(
            f"{path} has the ID {listing(sorted(strangers))}, and its .json file has "
            f"{record.participant}. Make them agree."
        )
    circumstances = [*_browser_flags(frame, record), *_failure_flags(frame, record)]
    row["last_seen"] = _last_seen(record, frame.get("time", []))
    if TOTAL_POINTS in record.columns and POINTS in frame:
        row["points"] = round(pd.to_numeric(frame[POINTS], errors="coerce").sum(), 6)
    n_trials, frame = frame["trial"].nunique(), frame[~is_label(frame, record)]
    frame = frame[frame[KIND] != SIDE] if KIND in frame else frame
    answered = frame[frame["response"] != ""]
    # Where outcomes are a matter of chance, the best that anyone can do is the likeliest.
    best = answered.get("likeliest", answered["category"])
    marked = answered[best != ""]
    is_correct = marked["response"] == best[best != ""]
    n_options = {name: len(order) for name, order in record.assignment.option_order.items()}
    chance = (1 / marked["question"].map(n_options).astype(float)).mean()
    keys = answered.get("key", answered["response"])
    keys = keys.mask(keys == "", answered["response"])  # a script's own loop logs none
    flags = {
        "chance": len(marked) > 0 and binom.sf(is_correct.sum() - 1, len(marked), chance) >= _ALPHA,
        "very fast": (answered["rt"] < _VERY_FAST_SECONDS).mean() > _SHARE_VERY_FAST,
        "one key": keys.value_counts(normalize=True).max() >= _SHARE_ON_ONE_KEY,
    }
    can_tell = len(answered) >= _FEWEST_RESPONSES_TO_FLAG
    raised = [name for name, is_raised in flags.items() if is_raised and can_tell]
    if len(answered) < _LEAST_ANSWERED * len(frame):
        raised.append("many missed")
    return row | {
        "trials": n_trials,
        "missed": len(frame) - len(answered),
        "accuracy": is_correct.mean(),
        "median_rt": frame["rt"].dropna().median(),
        "flags": ", ".join([*raised, *circumstances]),
    }


def _failure_flags(frame: pd.DataFrame, record: Record) -> list[str]:
    failures = equipment_failures(record.model_dump(include={"sittings"}), frame)
    return [f"{what} failed {often}" for what, often in failures.items()]


def _is_just_beginning(path: Path, record: Record) -> bool:
    """A table is made a moment after its sidecar, and a running study may be caught in between."""
    if path.exists() or record.ending or len(record.sittings) > 1 or not record.is_online:
        return False
    return time.time() - sidecar_path(path).stat().st_mtime < _SECONDS_TO_BEGIN


def is_label(frame: pd.DataFrame, record: Record) -> "pd.Series[bool]":
    """Mark the rows of a category that was shown unasked."""
    parts = [record.design, *record.design.get("conditions", {}).values()]
    written = [name for part in parts for name in part.get("questions", {})]
    is_other_kind = frame.get("trial_kind", CLASSIFICATION) != CLASSIFICATION
    return (frame["category"] != "") & frame["question"].isin(written) & is_other_kind


def _summary(records: list[Record]) -> Iterator[str]:
    people = [record for record in records if not record.autopilot]
    if people and len(people) < len(records):
        yield f"Not counted: {count(len(records) - len(people), 'autopilot session')}."
    elif records and not people:
        yield "These sessions are simulated: a model answered, on autopilot."
    counted = people or records
    days = sorted({record.day for record in counted}) or [1]
    for day in days:
        lines = _counts([record for record in counted if record.day == day])
        yield from (f"Day {day}: {line}" if days != [1] else line for line in lines)


def _counts(counted: list[Record]) -> Iterator[str]:
    complete = [record.assignment for record in counted if record.ending == "complete"]
    yield f"{len(complete):,} of {count(len(counted), 'session')} complete."
    conditions = [name for record in counted for name in record.design.get("conditions", {})]
    if conditions:
        done = Counter(assignment.condition for assignment in complete)
        tally = (f"{name} {done[name]}" for name in dict.fromkeys(conditions))
        yield f"Complete by condition: {listing(tally, most=100)}."
    rotations = {
        "order of keys": Counter(json.dumps(each.option_order) for each in complete),
        "assignment of features": Counter(json.dumps(each.features) for each in complete),
    }
    for what, cells in rotations.items():
        if len(cells) > 1:
            yield f"Complete by {what}: {listing(sorted(cells.values(), reverse=True), most=100)}."
    times_completed = Counter(assignment.slot for assignment in complete)
    if shared := [slot for slot, n in times_completed.items() if n > 1]:
        yield f"Slots completed more than once: {listing(sorted(shared), most=40)}."
    if open_slots := {record.assignment.slot for record in counted} - times_completed.keys():
        yield f"Slots begun but not complete: {listing(sorted(open_slots), most=40)}."


def _clashes(records: dict[Path, Record]) -> Iterator[str]:
    by_id = grouped(records, lambda path: (id_key(records[path].participant), records[path].day))
    for paths in by_id.values():
        if len(paths) == 1:
            continue
        first = records[paths[0]]
        is_copy = len({records[path].sittings[0].started for path in paths}) == 1
        cause = (
            "They are copies of one session: keep the latest."
            if is_copy
            else "They are different sessions: give one a new ID, in its files' names and, with a "
            "text editor, inside both files."
        )
        yield f"The ID {first.participant} is repeated, in {listing(paths)}. {cause}"
    # As in a fit, only sessions of the same day must share a design.
    for day in sorted({record.day for record in records.values()}):
        yield from _differing_designs(each for each in records.values() if each.day == day)


def _differing_designs(records: Iterable[Record]) -> Iterator[str]:
    by_design = grouped(records, lambda record: record.design_sha256)
    usual, *others = sorted(by_design.values(), key=len, reverse=True)
    for group in others:
        names = sorted_names(record.participant for record in group)
        day = f" on day {group[0].day}" if group[0].day > 1 else ""
        yield (
            f"The design of {listing(names)}{day} differs from "
            f"that of {count(len(usual), 'other session')}, in "
            f"{listing(group[0].design_differences(usual[0]))}."
        )


def _browser_flags(frame: pd.DataFrame, record: Record) -> list[str]:
    sittings = [each for each in record.sittings if each.is_online]
    if not sittings:
        return []
    cells = frame.reindex(columns=BROWSER_COLUMNS)
    lost_focus = cells.pop("lost_focus").astype(str).str.lower() == "true"
    numbers = cells.apply(pd.to_numeric, errors="coerce")
    # The height by which stimuli are sized. An upright screen has some to spare: see study.js.
    heights = numbers["window_height"].clip(upper=2 * numbers["window_width"] / WIDTH).dropna()
    rates = numbers["frame_rate"].dropna()
    flags = {
        "lost focus": lost_focus.any(),
        "low frame rate": len(rates) > 0 and rates.median() < _LOW_FRAME_RATE,
        "small window": (heights < _SMALL_WINDOW_PIXELS).any(),
        "resized": heights.max() > 1.1 * heights.min(),
        "waited": (numbers["waited"] > _LONG_WAIT_SECONDS).any(),
        "not calibrated": any(each.screen.get("calibrated") is False for each in sittings),
    }
    return [name for name, is_raised in flags.items() if is_raised]
