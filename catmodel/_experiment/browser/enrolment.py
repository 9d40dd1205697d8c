"""Who is in a study: their links, the tokens that let their browsers in, and their slots."""

import itertools
import json
import os
import re
import secrets
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import urlencode

from catmodel._errors import InputError
from catmodel._experiment.browser.messages import RefusedError
from catmodel._experiment.browser.visit import Visit
from catmodel._experiment.sessions.attendance import FORMAT_VERSION, private_folder, rejected_in
from catmodel._experiment.sessions.folder import PARTICIPANTS_FILE
from catmodel._experiment.sessions.record import (
    Record,
    checked_id,
    id_key,
    prolific_id_in,
    read_record,
    records_in,
    sha256,
    slot_of,
    table_name,
    time_stamp,
)
from catmodel._experiment.sessions.store import TrialLog
from catmodel._io.documents import check_version, json_bytes
from catmodel._io.files import read_bytes, remedy
from catmodel._io.saving import make_private, replace_durably

_TOKEN_BYTES = 32
_MOST_AT_ONCE = 5_000
OWN = "participant"
# By platform, the parameter that holds the ID. The first that a link has counts.
ID_PARAMETERS = {
    "prolific": "PROLIFIC_PID",
    "sona": "sona_id",
    "mturk": "workerId",
    OWN: "participant",
}
PILOT = "pilot"
# As Prolific and MTurk name them.
_STUDY_PARAMETERS, _SESSION_PARAMETERS = ("STUDY_ID", "hitId"), ("SESSION_ID", "assignmentId")
FURTHER_PARAMETERS = (*_STUDY_PARAMETERS, *_SESSION_PARAMETERS, PILOT)
# MTurk's link has this for someone who is only looking at the task.
_NOT_ACCEPTED = "ASSIGNMENT_ID_NOT_AVAILABLE"
_PLATFORM_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
# Those that are given to platforms' people.
_GIVEN_ID = re.compile(r"web-(\d+)")
_ID_COLUMNS = "participant day platform platform_id study_id session_id time".split()


def make_private_folder(data: Path) -> None:
    data.mkdir(parents=True, exist_ok=True)
    private_folder(data).mkdir(mode=0o700, exist_ok=True)
    with suppress(OSError):  # a copy of the folder may be open to all
        private_folder(data).chmod(0o700)
    (private_folder(data) / "tokens").mkdir(exist_ok=True)


def pilot_folder(data: Path) -> Path:
    """Pilots have a data folder of their own, so that they take no slot and reach no fit."""
    return private_folder(data) / "pilots"


def pilot_secret(data: Path) -> str:
    """It is made once, so that the pilots' link outlives a restart."""
    path = private_folder(data) / "pilot-secret.json"
    if not path.exists():
        _store_secret(path, "secret", secrets.token_hex(16))
    return _read_secret(path, "secret")


def hash_of(token: str) -> str:
    if not re.fullmatch(f"[0-9a-f]{{{2 * _TOKEN_BYTES}}}", token):
        raise RefusedError("taken")
    return sha256(token.encode())


def stored_hash(data: Path, participant: str) -> str:
    """Someone who has only been to the lab has none. A new link changes it, so it is read anew."""
    path = _token_path(data, participant)
    return _read_secret(path, "sha256") if path.exists() else ""


def store_hash(data: Path, participant: str, token_hash: str) -> None:
    _store_secret(_token_path(data, participant), "sha256", token_hash)


def _store_secret(path: Path, key: str, secret: str) -> None:
    replace_durably(path, json_bytes({"format_version": FORMAT_VERSION, key: secret}), private=True)


def _read_secret(path: Path, key: str) -> str:
    """One is read on every trial, so no time goes on guessing an encoding that is known."""
    content: dict[str, object] = {}
    with suppress(TypeError, json.JSONDecodeError, UnicodeError):
        content = {**json.loads(read_bytes(path))}
    check_version(content, FORMAT_VERSION, path)
    if not content.get(key):
        raise InputError(f"{path} is damaged. Delete it, and give out a new link.")
    return str(content[key])


@lru_cache(maxsize=_MOST_AT_ONCE)
def _token_path(data: Path, participant: str) -> Path:
    return private_folder(data) / "tokens" / f"{id_key(participant)}.json"


@dataclass(frozen=True)
class Arrival:
    platform: str
    name: str
    study_id: str = ""
    session_id: str = ""

    def as_recruited(self) -> "Arrival":
        """An ID from Prolific is the same person's, in whichever parameter it comes."""
        name = prolific_id_in(self.name)
        return replace(self, platform="prolific", name=name) if name else self

    def proves_to_be(self, participant: str) -> bool:
        """Only an ID of Prolific's own form is too long to guess. MTurk's are public."""
        name = prolific_id_in(self.name)
        # With enough zeros before it, 7 has that form too, and it finds participant 007.
        is_theirs = _number_in_given_id(participant) or prolific_id_in(participant) == name
        return bool(name and is_theirs)


def arrival_in(link: Mapping[str, str]) -> Arrival:
    platform = next((name for name, key in ID_PARAMETERS.items() if key in link), None)
    if platform is None or _NOT_ACCEPTED in link.values():
        raise RefusedError("bad_link")
    name = link[ID_PARAMETERS[platform]]
    if platform == OWN:
        name = _own_id(name)
    elif not _PLATFORM_ID.fullmatch(name):
        raise RefusedError("bad_link")
    study_id, session_id = (
        next((link[key] for key in keys if _PLATFORM_ID.fullmatch(link.get(key, ""))), "")
        for keys in (_STUDY_PARAMETERS, _SESSION_PARAMETERS)
    )
    return Arrival(platform, name, study_id, session_id)


def _own_id(typed: str) -> str:
    try:
        name = checked_id(typed)
    except InputError:
        raise RefusedError("bad_link") from None
    if _GIVEN_ID.fullmatch(id_key(name)) or re.fullmatch(PARTICIPANTS_FILE, f"{id_key(name)}.csv"):
        raise RefusedError("bad_link")
    return name


def _number_in_given_id(participant: str) -> int:
    """Any other ID gives 0."""
    match = _GIVEN_ID.fullmatch(id_key(participant))
    return int(match[1]) if match else 0


class PlatformIds:
    """This one file ties platforms' IDs to ours, with a row for each person and day."""

    def __init__(self, data: Path) -> None:
        self._log = TrialLog(private_folder(data) / "platform-ids.csv", _ID_COLUMNS, is_ascii=True)
        self._lock, self._is_open = threading.Lock(), False
        # By platform and its ID.
        self.participants: dict[tuple[str, str], str] = {}
        # By participant and day, the platform's study whose link began it.
        self.studies: dict[tuple[str, str], str] = {}
        for row, _ in self._log.read():
            self.participants[row["platform"], row["platform_id"]] = row["participant"]
            self.studies[row["participant"], row["day"]] = row["study_id"]

    def add(self, participant: str, day: int, arrival: Arrival) -> None:
        with self._lock:
            if not _number_in_given_id(participant) or (participant, str(day)) in self.studies:
                return
            if not self._log.path.exists():  # it may have been deleted, to make the data anonymous
                self._is_open = False
            if not self._is_open:
                make_private(self._log.path)
                self._log.open_after_whole_rows()
                self._is_open = True
            arrival = arrival.as_recruited()
            ids = arrival.platform, arrival.name, arrival.study_id, arrival.session_id
            cells = participant, day, *ids, time_stamp()
            self._log.append([dict(zip(_ID_COLUMNS, cells, strict=True))])
            self.studies[participant, str(day)] = arrival.study_id


@dataclass(eq=False)
class Enrollee:
    participant: str
    slot: int
    last_seen: float
    # The latest that is on the disk. Before consent there is none, and the token is only here.
    day: int = 0
    token_hash: str = ""
    # Whether they have finished a day, so that their slot is theirs for good.
    has_finished: bool = False
    # It is true a moment before the session is on the disk, so that no two get the last place.
    has_consented: bool = False
    # Whether the researcher has offered their slot to others.
    is_freed: bool = False
    is_simulated: bool = False
    visit: Visit | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def key(self) -> str:
        return id_key(self.participant)

    @property
    def sidecar(self) -> str:
        return table_name(self.participant, self.day).removesuffix("csv") + "json"

    def note(self, record: Record) -> None:
        self.day = max(self.day, record.day)
        self.has_finished |= record.ending == "complete" or record.day > 1
        self.is_simulated, self.has_consented = bool(record.autopilot), True


class Enrolment:
    """Hold `lock` to use it. A session's files are all that it needs after a restart."""

    def __init__(self, data: Path, abandoned_after: float) -> None:
        self.lock, self.platform_ids = threading.RLock(), PlatformIds(data)
        self._data, self._abandoned_after = data, abandoned_after
        self.people: dict[str, Enrollee] = {}
        # By name, the files in the folder. A table or sidecar has the key of its stem.
        self._files: dict[str, str] = {}
        given = [*self.platform_ids.participants.values(), *rejected_in(data)]
        self._last_given = max(map(_number_in_given_id, given), default=0)
        self.refresh()

    def refresh(self) -> None:
        """Take in files that someone else has added or removed, such as a pilot's."""
        names = set(os.listdir(self._data))  # noqa: PTH208 (thousands of Paths are slow)
        for name in self._files.keys() - names:
            del self._files[name]
        stored = {each.sidecar: each for each in self.people.values() if each.day}
        for name in stored.keys() - names:
            if not (self._data / name).exists():
                self._forget_stored(stored[name])
        for name in names - self._files.keys():
            is_data = name.lower().endswith((".csv", ".json")) and not name.startswith(".")
            self._files[name] = id_key(name.rpartition(".")[0]) if is_data else ""
            if is_data and name.endswith(".json") and name not in stored:
                self._take_in(self._data / name)

    def everyone(self) -> list[Enrollee]:
        with self.lock:
            return list(self.people.values())

    def find(self, arrival: Arrival) -> Enrollee | None:
        return next(filter(None, map(self.people.get, self._keys_of(arrival))), None)

    def is_rejected(self, arrival: Arrival) -> bool:
        return not rejected_in(self._data).isdisjoint(self._keys_of(arrival))

    def _keys_of(self, arrival: Arrival) -> list[str]:
        """A stored session that has a platform's ID for its name is still found by it."""
        given, recruited = self.platform_ids.participants, arrival.as_recruited()
        names = [
            arrival.name if arrival.platform == OWN else "",
            given.get((arrival.platform, arrival.name), ""),
            given.get((recruited.platform, recruited.name), ""),
            prolific_id_in(arrival.name),
        ]
        return [id_key(name) for name in names if name]

    def check_room(self, arrival: Arrival, cap: int | None) -> None:
        if arrival.platform == OWN:
            on_platforms = (id_key(name) for _, name in self.platform_ids.participants)
            if id_key(arrival.name) in itertools.chain(self._files.values(), on_platforms):
                raise RefusedError("taken")
        if self._is_full(cap) or self.is_rejected(arrival):
            raise RefusedError("closed")
        if sum(person.visit is not None for person in self.people.values()) >= _MOST_AT_ONCE:
            raise RefusedError("busy")

    def admit(self, arrival: Arrival, token_hash: str, cap: int | None) -> Enrollee:
        arrival = arrival.as_recruited()
        participant, slot = arrival.name, self._next_slot(cap)
        if arrival.platform != OWN:
            self._last_given += 1
            participant = f"web-{self._last_given:04}"
            self.platform_ids.participants[arrival.platform, arrival.name] = participant
        elif re.search(r"\d", participant):
            try:
                slot = slot_of(participant, None)
            except InputError:
                raise RefusedError("bad_link") from None
        person = Enrollee(participant, slot, time.time(), token_hash=token_hash)
        self.people[person.key] = person
        return person

    def give_place(self, person: Enrollee, cap: int | None) -> None:
        """A place under the cap, and a slot that was shared, go to whoever consents first."""
        if person.has_consented:
            return
        if self._is_full(cap):
            raise RefusedError("closed")
        is_numbered = re.search(r"\d", person.key) and not _number_in_given_id(person.key)
        taken = {each.slot for each in self._holders() if each.has_consented}
        if person.slot in taken and not is_numbered:
            raise RefusedError("unknown")  # the page starts again, and gets another slot
        person.has_consented = True

    def forget(self, person: Enrollee) -> None:
        """Forget someone of whom nothing was stored."""
        self.people.pop(person.key, None)
        ids = self.platform_ids.participants
        for theirs in [theirs for theirs, ours in ids.items() if ours == person.participant]:
            del ids[theirs]

    def has_left(self, person: Enrollee) -> bool:
        return person.is_freed or time.time() - person.last_seen > self._abandoned_after

    def _forget_stored(self, person: Enrollee) -> None:
        """Any earlier days of theirs are then taken in anew."""
        del self.people[person.key]
        self._files = {
            name: key for name, key in self._files.items() if key.partition("+")[0] != person.key
        }

    def _is_full(self, cap: int | None) -> bool:
        return cap is not None and sum(each.has_consented for each in self._holders()) >= cap

    def _next_slot(self, cap: int | None) -> int:
        """A slot beyond the cap would unbalance the study, so one without consent is shared."""
        holders = sorted(self._holders(), key=lambda person: person.last_seen)
        # By slot, its latest holder's last sign of life.
        seen = {person.slot: person.last_seen for person in holders}
        lowest = next(slot for slot in itertools.count(1) if slot not in seen)
        if cap is None or lowest <= cap:
            return lowest
        taken = {person.slot for person in holders if person.has_consented}
        return min(seen.keys() - taken, key=seen.__getitem__, default=lowest)

    def _holders(self) -> list[Enrollee]:
        return [
            person
            for person in self.people.values()
            if not person.is_simulated and (person.has_finished or not self.has_left(person))
        ]

    def _take_in(self, path: Path) -> None:
        table = path.with_suffix(".csv")
        with suppress(InputError, OSError):  # someone else's file keeps only its name taken
            record = read_record(table)
            if record and table.name == table_name(record.participant, record.day):
                changed = max(each.stat().st_mtime for each in (path, table) if each.exists())
                new = Enrollee(record.participant, record.assignment.slot, changed)
                self.people.setdefault(new.key, new).note(record)
                self._last_given = max(self._last_given, _number_in_given_id(record.participant))


def issue_link(data: Path, name: str) -> str:
    """Return what follows the study's address in a new link. `name` is our ID or a platform's."""
    known = {id_key(record.participant): record.participant for record in records_in(data)}
    routes = {id_key(ours): theirs for theirs, ours in PlatformIds(data).participants.items()}
    meant = [key for key in known if key == id_key(name) or name == routes.get(key, ("", ""))[1]]
    if not meant:
        raise InputError(f"{data} has no session of {name}. Check the ID and --data-dir.")
    if len(meant) > 1:
        raise InputError(
            f"{name} is the ID of several people. Give {known[meant[-1]]} or the like."
        )
    platform, own_name = routes.get(meant[0], (OWN, known[meant[0]]))
    token = secrets.token_hex(_TOKEN_BYTES)
    try:
        make_private_folder(data)
        store_hash(data, known[meant[0]], hash_of(token))
    except OSError as error:
        raise InputError(f"{data} cannot be written: {error.strerror}. {remedy(error)}.") from error
    # A browser sends no server what follows the #, so the token reaches no log.
    return f"?{urlencode({ID_PARAMETERS[platform]: own_name})}#{token}"
