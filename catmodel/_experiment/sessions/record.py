"""Whose a session is, its table's columns, and the record in its sidecar.

docs/reference/sessions.md is the reference for all three.
"""

import hashlib
import json
import platform
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from catmodel._data.columns import ATTRIBUTE_PREFIX, SESSION, TOLD, is_standard, spelling_key
from catmodel._data.session_logs import session_phases, telling_of
from catmodel._data.table import read_sidecar, sidecar_path
from catmodel._errors import InputError
from catmodel._experiment.designs.loading import without_wording
from catmodel._experiment.designs.presentation import Assignment
from catmodel._experiment.designs.sequences import other_stimulus_columns, told_columns
from catmodel._experiment.designs.spec import Design, DesignSpec
from catmodel._experiment.designs.stimuli import table_rows
from catmodel._io.documents import Document, check_version, validate
from catmodel._io.files import read_bytes

_LONGEST_ID, _LARGEST_SLOT = 40, 10**18
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_DAY_IN_ID = re.compile(
    r"(.*\d)[_.-]?(?:day|d|session|sess|ses|s|visit|v|time|t)[_.-]?(\d{1,2})", re.IGNORECASE
)
_PROLIFIC_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{24}(?![0-9a-f])")
# From version 3 on, the table says what the person was told.
FORMAT_VERSION = 3
Ending = Literal["complete", "escape", "signal", "error"]
ONSET_PREFIX, PLACES, HOOK_ERROR, STUDY_TIME = "onset_", "places", "hook_error", "study_time"
POINTS, TOTAL_POINTS = "points", "total_points"
SCANNER_RUN = "scanner_run"
# What a session in a browser adds.
BROWSER_COLUMNS = ["device", "lost_focus", "frame_rate", "window_width", "window_height", "waited"]
# As its keyboard_backend, this marks a sitting as one in a browser.
IN_A_BROWSER = "browser"
# The one difference between designs that lets a session go on.
WORDING = "wording"
_RESERVED = ["day", "trial_kind", "likeliest", PLACES, HOOK_ERROR, *SESSION]


def checked_id(typed: str) -> str:
    participant = unicodedata.normalize("NFC", typed.strip())
    is_plain = re.fullmatch(r"[^\W_]([\w.-]*[^\W_])?", participant) and ".." not in participant
    if not is_plain or len(participant) > _LONGEST_ID or _WINDOWS_DEVICE.fullmatch(participant):
        raise InputError(
            f"The participant ID {typed!r} cannot name a file. Use up to {_LONGEST_ID} letters and "
            "digits, with only - _ or . between them, as in 007 or P-12."
        )
    return participant


def prolific_id_in(name: str) -> str:
    """Prolific's IDs are 24 hexadecimal digits. A name without one gives empty text."""
    match = _PROLIFIC_ID.search(name.lower())
    return match[0] if match else ""


def id_key(participant: str) -> str:
    """IDs that a spreadsheet or a file system would confuse share a key: 007 and 7, P1 and p1."""
    return re.sub(r"\d+", lambda digits: str(int(digits[0])), participant.casefold())


def table_name(participant: str, day: int) -> str:
    """No ID has a +, so a later day takes nobody's name."""
    return f"{participant}+day{day}.csv" if day > 1 else f"{participant}.csv"


def day_in_id_warning(participant: str) -> str:
    """It is empty unless the ID seems to end in the number of a visit."""
    match = _DAY_IN_ID.fullmatch(participant)
    if match is None:
        return ""
    return (
        f"{participant} looks like an ID with a day in it. It counts as a person of its own, whose "
        f"last number decides the condition and keys. For one person on several days, use "
        f"--participant {match[1]} --day {max(int(match[2]), 1)}."
    )


def slot_of(participant: str, given: int | None) -> int:
    numbers = re.findall(r"\d+", participant)
    if given is None and not numbers:
        raise InputError(
            f"The ID {participant!r} has no number to counterbalance by. Put one in it, or pass "
            "--slot."
        )
    slot = int(numbers[-1]) if given is None else given
    if not 0 <= slot < _LARGEST_SLOT:
        raise InputError(f"The slot is a number from 0 up, with at most 18 digits, not {slot}.")
    return slot


class _Part(Document):
    # A resumed session writes its record back, and must change none of it.
    model_config = ConfigDict(str_strip_whitespace=False)


class RecordedAssignment(_Part):
    slot: int
    condition: str
    condition_overruled: bool
    features: dict[str, str]
    option_order: dict[str, list[str]]
    keys: dict[str, dict[str, str]]
    level_turn: int = 0
    category_turn: int = 0

    def as_assignment(self) -> Assignment:
        return Assignment(**self.model_dump(exclude={"condition_overruled"}))


class Sitting(_Part):
    """A sitting is the start of a session, or a resumption."""

    started: str
    trials_before: int
    versions: dict[str, str]
    screen: dict[str, Any] = Field(default_factory=dict)
    refresh_rate: float | None = None
    keyboard_backend: str | None = None
    monitor: dict[str, float] | None = None
    # Where markers were sent, and the code of each event.
    markers: dict[str, Any] | None = None
    # What went wrong in hooks, markers and sounds, none of which stops a session.
    equipment_errors: list[str] = Field(default_factory=list)
    # By response key, PsychoPy's name for the key that was pressed for it.
    key_check: dict[str, str] = Field(default_factory=dict)
    # The torn line or half trial that was cut from the end of the log on resuming.
    removed_from_log: str = ""
    # None while it runs, or if the process was killed.
    ended: str | None = None
    ending: Ending | None = None
    detail: str = ""
    unfinished_trial: dict[str, str] = Field(default_factory=dict)

    @property
    def is_online(self) -> bool:
        return self.keyboard_backend == IN_A_BROWSER


class Record(_Part):
    format_version: int = FORMAT_VERSION
    participant: str
    day: int = 1
    ending: Ending | None = None
    design_name: str
    design_sha256: str
    seed: int
    assignment: RecordedAssignment
    # By attribute and value, the level of its feature that this person saw.
    looks: dict[str, dict[str, str]] = Field(default_factory=dict)
    autopilot: dict[str, Any] | None
    # When consent was given, and the answers to forms, by item.
    consented: str = ""
    answers: dict[str, str] = Field(default_factory=dict)
    # The table's. Version 1 does not list them.
    columns: list[str] = Field(default_factory=list)
    sittings: list[Sitting] = Field(default_factory=list)
    design: dict[str, Any]
    # The rows of each table of stimuli, and the hash of each image.
    design_files: dict[str, Any]
    # The sections of the design as they were at the end, if they were reworded in mid-session.
    reworded: dict[str, Any] = Field(default_factory=dict)

    @property
    def simulated(self) -> str:
        """This names the model that answered, and is empty for a person."""
        return str(self.autopilot["model"]) if self.autopilot else ""

    @property
    def is_online(self) -> bool:
        """The latest sitting decides."""
        return bool(self.sittings) and self.sittings[-1].is_online

    def design_differences(self, other: "Record") -> list[str]:
        """Name the sections and files in which two designs differ, or else give WORDING."""
        if self.design_sha256 == other.design_sha256:
            return []
        ours, theirs = (without_wording(it.design) | it.design_files for it in (self, other))
        sections = [
            key for key in ours | theirs if json.dumps(ours.get(key)) != json.dumps(theirs.get(key))
        ]
        if sections:
            return sections
        # Feedback that no longer names the answer, say, changes what the table's rows mean.
        assignment = {"condition": self.assignment.condition}
        phases = (
            session_phases({"design": it.design, "assignment": assignment}) for it in (self, other)
        )
        told_here, told_there = (list(map(telling_of, each.values())) for each in phases)
        return [WORDING] if told_here == told_there else ["what its feedback tells"]


def read_record(table_path: Path) -> Record | None:
    """Return None if the table is not a session's."""
    content = read_sidecar(table_path).session
    if content is None:
        return None
    check_version(content, FORMAT_VERSION, sidecar_path(table_path))
    return validate(Record, content, sidecar_path(table_path))


def records_in(folder: Path) -> Iterator[Record]:
    for sidecar in sorted(folder.glob("*.json")):
        with suppress(InputError):  # someone else's file is no reason to stop a session
            if record := read_record(sidecar.with_suffix(".csv")):
                yield record


def design_entries(design: Design) -> dict[str, Any]:
    """Record the design, with a hash that comments, spacing and the file's name do not change."""
    files: dict[str, Any] = {}
    for spec in design.conditions.values():
        files |= {table.file: table_rows(table) for table in spec.stimuli.values() if table.file}
        for name in [*spec.image_files, *spec.sound_files]:
            files[name] = sha256(read_bytes(spec.path_of(name)))
    content, files = json.loads(json.dumps([design.content, files], default=str))
    # Order counts within a section: that of attributes and questions shapes the sequence.
    sections = sorted((content | files).items())
    return {
        "design_name": design.path.stem,
        "design_sha256": sha256(json.dumps(sections).encode()),
        "design": content,
        "design_files": files,
    }


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def software_versions(packages: Iterable[str]) -> dict[str, str]:
    versions = {"python": platform.python_version(), "system": platform.platform()}
    return versions | {name: version(name) for name in packages}


def time_stamp(seconds_ago: float = 0) -> str:
    # Counted in UTC, since the local clock may have been put forward or back meanwhile.
    moment = datetime.fromtimestamp(time.time() - seconds_ago, UTC)
    return moment.astimezone().isoformat(timespec="milliseconds")


def first_columns(design: DesignSpec) -> list[str]:
    """A session of format version 1 has these alone, and does not list them."""
    return [
        *"participant condition phase block trial stimulus".split(),
        *(ATTRIBUTE_PREFIX + name for name in design.attributes),
        *"question category feedback response rt simulated".split(),
        *SESSION,
    ]


def session_columns(design: DesignSpec, further: Sequence[str]) -> list[str]:
    if design.has_points:
        further = [POINTS, TOTAL_POINTS, *further]
    further = [*other_stimulus_columns(design), *further]
    # Not among the reserved names, so that an older session with such a column still resumes.
    keys = [*TOLD, *map(spelling_key, further)]
    if taken := [name for name in further if keys.count(spelling_key(name)) > 1]:
        raise InputError(
            f"The column name {taken[-1]!r} is taken: catmodel fills it in. Choose another."
        )
    *usual, last = first_columns(design)
    likeliest = ["likeliest"] if design.has_probabilities else []
    return [*usual, "day", "trial_kind", *likeliest, *told_columns(design), *further, last]


def checked_own_columns(names: Sequence[str]) -> list[str]:
    """Check the names of the columns that a lab's script adds."""
    names, taken = [names] if isinstance(names, str) else list(names), set(_RESERVED)
    for name in names:
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(
                f"A column's name is letters, digits and _, as in pupil, not {name!r}."
            )
        if is_standard(name) or spelling_key(name) in taken or name.startswith(ONSET_PREFIX):
            raise InputError(f"The column name {name!r} is taken. Choose another.")
        taken.add(spelling_key(name))
    return names
