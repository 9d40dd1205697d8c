"""What an online study knows beyond its sessions' files, and the sessions that were rejected.

The server keeps the attendance in a file, so that `catmodel sessions` can tell what its page does.
"""

import os
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import Field

from catmodel._errors import InputError
from catmodel._experiment.sessions.record import id_key
from catmodel._experiment.sessions.store import SESSION_FOLDERS
from catmodel._io.documents import Document, check_version, json_bytes, read_json, validate
from catmodel._io.files import sync_folder, when_free
from catmodel._io.saving import replace_durably

# Of every JSON file in the private folder.
FORMAT_VERSION = 1
# No fit looks in it.
REJECTED_FOLDER = "rejected"
_FILE = "attendance.json"
# Why someone was turned away.
REASONS = {
    "full": "the study was full",
    "closed": "the study was closed",
    "rejected": "they had been rejected",
    "taken": "the ID is in use in another browser",
    "too_early": "their next day was not due yet",
    "bad_link": "the link had no usable ID",
    "not_admitted": "the design does not admit such links",
    "busy": "too many came at once",
    "too_small": "the window was too small",
    "needs_keyboard": "the device had no keyboard",
}


def private_folder(data: Path) -> Path:
    """It holds what is not data, where no fit looks."""
    return data / "online"


class PrivateFile(Document):
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, path: Path) -> Self:
        content = read_json(path)
        check_version(content, FORMAT_VERSION, path)
        return validate(cls, content, path)

    def write(self, path: Path) -> None:
        replace_durably(path, json_bytes(self.model_dump()), private=True)


class Waiting(Document):
    """Someone who holds a slot, and has not consented yet."""

    participant: str
    slot: int
    # In seconds since 1970.
    last_seen: float


class TurnedAway(Document):
    # Empty for a platform's newcomer, who has no ID here.
    participant: str
    platform: str
    reason: str
    last_seen: float
    # Without consent, it never reaches the disk.
    platform_id: str = Field(default="", exclude=True)

    def is_of_same_person(self, other: "TurnedAway") -> bool:
        if self.participant and other.participant:
            return id_key(self.participant) == id_key(other.participant)
        ours, theirs = ((it.platform, it.platform_id) for it in (self, other))
        return ours == theirs


class Attendance(PrivateFile):
    # By the researcher's page, which outlasts a restart. With --closed, the cap is 0.
    is_closed: bool = False
    cap: int | None = None
    abandoned_after_seconds: float = 0
    # By condition, for each day. A criterion may end a session sooner.
    most_trials: dict[str, list[int]] = Field(default_factory=dict)
    # By participant, for those at work.
    last_seen: dict[str, float] = Field(default_factory=dict)
    # Those whose slots the researcher has freed, until they come back.
    freed: list[str] = Field(default_factory=list)
    waiting: list[Waiting] = Field(default_factory=list)
    turned_away: list[TurnedAway] = Field(default_factory=list)

    @property
    def n_days(self) -> int:
        return max(map(len, self.most_trials.values()), default=1)

    def save(self, data: Path) -> None:
        self.write(private_folder(data) / _FILE)


def read_attendance(data: Path) -> Attendance | None:
    """A lab's folder has none, and nor has a copy without the private folder."""
    path = private_folder(data) / _FILE
    return Attendance.read(path) if os.access(path, os.R_OK) else None


def rejected_in(data: Path) -> set[str]:
    """Give the keys of their IDs."""
    return {_owner(path) for path in (data / REJECTED_FOLDER).glob("*.json")}


def move_to_rejected(data: Path, participant: str) -> None:
    """Every day of theirs goes, with its practice and pulses. Moving the files back undoes it."""
    rejected, key = data / REJECTED_FOLDER, id_key(participant)
    if key in rejected_in(data):
        raise InputError(f"{rejected} already holds a session of {participant}. Move it away.")
    for name in reversed(SESSION_FOLDERS):  # the record goes last
        for path in sorted((data / name).glob("[!.]*")):
            if path.suffix in (".csv", ".json") and _owner(path) == key:
                (rejected / name).mkdir(parents=True, exist_ok=True)
                when_free(partial(path.rename, rejected / name / path.name))
    sync_folder(rejected)
    sync_folder(data)


def _owner(path: Path) -> str:
    return id_key(path.stem.partition("+")[0])
