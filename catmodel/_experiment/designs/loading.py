"""Finding a design by name or path, reading it, and copying a built-in one to edit."""

import json
import shutil
import tomllib
from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, PlainValidator, field_validator

from catmodel import _limits
from catmodel._arguments import checked
from catmodel._data.rows import RECOGNITION
from catmodel._data.session_logs import ANSWER, RIGHT_WRONG, SECTIONS
from catmodel._data.values import plain_name
from catmodel._errors import InputError, unknown
from catmodel._experiment.designs import Fault
from catmodel._experiment.designs.checking import checked_design
from catmodel._experiment.designs.kinds import phase_of_its_kind
from catmodel._experiment.designs.online import Online, OnlineWording
from catmodel._experiment.designs.presentation import DEFAULTS, FormWording, usual_wording
from catmodel._experiment.designs.spec import FORMAT_VERSION, Design, DesignSpec, Phase
from catmodel._experiment.designs.stimulus_sources import with_copies_as_one, with_stimuli_listed
from catmodel._io.documents import (
    Document,
    check_version,
    read_toml,
    read_toml_with_notes,
    validate,
)
from catmodel._io.files import read_bytes
from catmodel._io.saving import write_files

_T = TypeVar("_T")
BUILT_IN = dict(
    sorted((path.stem, path) for path in (Path(__file__).parent / "builtin").glob("*.toml"))
)
# With feedback = "right-wrong", these replace the defaults that name the answer.
RIGHT_WRONG_TEXT = {"correct": "Right.", "wrong": "Wrong.", "too_slow": "Too slow."}
# Those of a question, a phase or a form's item.
_WORDING_KEYS = ("instructions", "prompt", "label", "labels", "anchors", "press_key", "text")


class _DesignFile(DesignSpec):
    phases: list[Annotated[Phase, PlainValidator(phase_of_its_kind)]] = Field(min_length=1)


class _Conditions(Document):
    """Each condition is a set of changes to the rest of the file."""

    conditions: dict[str, dict[str, Any]] = Field(max_length=_limits.CONDITIONS)

    @field_validator("conditions")
    @classmethod
    def _check_changes(cls, conditions: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        if len({plain_name(name).casefold() for name in conditions} - {""}) < len(conditions):
            raise ValueError("Every condition needs a name of its own.")
        for name, changes in conditions.items():
            if {"attributes", "dots"} & set(changes):
                raise ValueError(
                    f"{name!r} changes the attributes, and people could not be pooled. Give it a "
                    "design of its own."
                )
        return {plain_name(name): changes for name, changes in conditions.items()}


class _WithOnline(Document):
    online: Online


def names_a_design(source: str | PathLike[str]) -> bool:
    """Anything else is a trial table or a folder of them."""
    path = Path(source)
    is_bare_name = not path.suffix and not path.exists()
    return source in BUILT_IN or path.suffix.lower() == ".toml" or is_bare_name


def load_design(source: str | PathLike[str]) -> Design:
    path = BUILT_IN.get(str(source), Path(source))
    if not path.suffix:
        raise InputError(f"{unknown('design', str(source), BUILT_IN)} Or give a .toml file.")
    written, notes = read_toml_with_notes(path)
    copy = Path(f"{source}.toml")
    if source in BUILT_IN and copy.is_file() and _is_edited(copy, path):
        raise InputError(
            f"{source} is the built-in design, and {copy} in this folder differs from it. Give "
            f"{copy} to use the file, or rename the file to use the built-in one."
        )
    return design_from(written, str(source), path, notes)


def design_from(
    written: Mapping[str, Any], source: str, path: Path, notes: Sequence[str] = ()
) -> Design:
    """`path` is the file that it was written in, and `source` names it in messages."""
    check_version(written, FORMAT_VERSION, source)
    content, online = _with_defaults(written), _online(written, source)
    shared = {key: value for key, value in content.items() if key != "conditions"}
    given = {"conditions": content.get("conditions", {})}
    changes = validate(_Conditions, given, source).conditions or {"": {}}
    conditions = in_each_condition(
        source,
        changes,
        lambda name: _condition(_in_condition(shared, changes[name]), path.parent, online.days),
    )
    tables = (table for spec in conditions.values() for table in spec.stimuli.values())
    notes = [*notes, *(note for table in tables for note in table.notes)]
    return Design(source, path, content, conditions, tuple(dict.fromkeys(notes)), online)


def in_each_condition(
    source: object, names: Collection[str], check: Callable[[str], _T]
) -> dict[str, _T]:
    """Run a check on each condition. A fault names its condition, unless all of them have it."""
    checked, faults = {}, {}
    for name in names:
        try:
            checked[name] = check(name)
        except InputError as fault:
            faults[name] = str(fault)
    if faults:
        name, first = next(iter(faults.items()))
        is_shared = list(faults.values()).count(first) == len(names)
        raise InputError(f"{source}{'' if is_shared else f', condition {name!r}'}{first}")
    return checked


def _condition(content: Mapping[str, Any], folder: Path, n_days: int | None) -> DesignSpec:
    design = validate(_DesignFile, _with_whole_sections(content), "").in_folder(folder)
    listed = with_stimuli_listed(_with_right_wrong_wording(design.lasting(n_days)))
    # In these, a picture's path says which stimulus it is.
    if not listed.attributes or any(phase.kind == RECOGNITION for phase in listed.phases):
        listed = with_copies_as_one(listed)
    return checked_design(listed)


def _is_edited(copy: Path, built_in: Path) -> bool:
    """The edit may be in its text, or in the pictures that came with it."""

    def content(design: Path) -> tuple[object, ...]:
        folder = design.with_suffix("")
        files = folder.rglob("[!.]*") if built_in.with_suffix("").is_dir() else []
        pictures = {file.relative_to(folder): read_bytes(file) for file in files if file.is_file()}
        written = read_toml(design)
        return _with_defaults(written), _online(written, design).model_dump(), pictures

    return content(copy) != content(built_in)


def _with_defaults(written: Mapping[str, Any]) -> dict[str, Any]:
    shown = {name: section for name, section in written.items() if name != "online"}
    content = _merged(read_toml(DEFAULTS), shown)
    # Writing out these defaults, as a copy does, leaves the design and its hash as they were.
    if isinstance(text := content["text"], dict):
        usual = list(FormWording())
        content["text"] = {key: words for key, words in text.items() if (key, words) not in usual}
    return content


def _online(written: Mapping[str, Any], source: object) -> Online:
    return validate(_WithOnline, {"online": written.get("online", {})}, source).online


def _in_condition(shared: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A condition can change single phases, by name."""
    by_name, phases = changes.get("phases"), shared.get("phases")
    if not isinstance(by_name, dict) or not _are_tables(phases):
        return _merged(shared, changes)
    names = [str(phase.get("name")) for phase in shared["phases"]]
    for name, change in by_name.items():
        if name not in names or not isinstance(change, dict):
            problem = unknown("phase", name, names)
            raise Fault("phases", f"{problem} Write it like phases.{names[0]}.blocks = 2.")
    changed = [
        _merged(phase, by_name.get(name, {}))
        for name, phase in zip(names, shared["phases"], strict=True)
    ]
    return _merged(shared, {**changes, "phases": changed})


def _with_whole_sections(content: Mapping[str, Any]) -> Mapping[str, Any]:
    """A phase gives only what differs in a section."""
    if not _are_tables(content.get("phases")):
        return content
    phases = [
        _merged(
            {name: content[name] for name in SECTIONS if name in phase and name in content}, phase
        )
        for phase in content["phases"]
    ]
    return {**content, "phases": phases}


def _with_right_wrong_wording(design: DesignSpec) -> DesignSpec:
    usual, phases = usual_wording(), list(design.phases)
    for at, phase in enumerate(phases):
        if phase.feedback == RIGHT_WRONG:
            text = phase.text or design.text
            unset = {k: new for k, new in RIGHT_WRONG_TEXT.items() if getattr(text, k) == usual[k]}
            phases[at] = phase.model_copy(update={"text": text.model_copy(update=unset)})
    return design.model_copy(update={"phases": phases})


def without_wording(part: Any, place: tuple[str, ...] = ()) -> Any:
    """Leave out of a design's content all that is only read, and so can change in mid-session."""
    if _are_tables(part):
        return [without_wording(table, (*place, "")) for table in part]
    if not isinstance(part, dict):
        return part
    kept: dict[str, Any] = {}
    for key, value in part.items():
        if key == "prompt" and ANSWER in str(value):  # it shows the category, which gets a row
            kept[key] = ANSWER
        elif not _is_wording((*place, key)):
            kept[key] = without_wording(value, (*place, key))
    return {key: value for key, value in kept.items() if value != {} or place == ("conditions",)}


def _is_wording(place: tuple[str, ...]) -> bool:
    """A form's options are not, since they are stored as its answers."""
    match place:
        case ["conditions", _, *within]:
            return _is_wording(tuple(within))
        case ["questions" | "phases", _, key] | ["forms", _, "items", _, key]:
            return key in _WORDING_KEYS
        case ["scanner", key]:
            return key in ("waiting", "still_running")
        case ["forms", _, key]:
            return key not in ("when", "days", "items")
    return place in [("description",), ("text",), ("consent",)]


def _are_tables(items: object) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, dict) for item in items)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge key by key. Anything else, lists included, is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged


@checked
def new_design(
    name: str, path: str | PathLike[str] | None = None, *, overwrite: bool = False
) -> Path:
    """Copy a built-in design to a file, with all of its wording, to edit or translate.

    A design that has pictures brings them along, in a folder of its name.

    Args:
        name: The design's name, such as "shj".
        path: The file to write. By default NAME.toml.
        overwrite: Whether to replace a file of that name.

    Returns:
        The copy's path.
    """
    if name not in BUILT_IN:
        raise InputError(unknown("design", name, BUILT_IN))
    path = Path(path or f"{name}.toml")
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: A design is a TOML file. End its name in .toml.")
    text = BUILT_IN[name].read_text(encoding="utf-8")
    written = tomllib.loads(text)
    # Every default is written out, so that a translator finds each word in the one file.
    for section in DEFAULTS.read_text(encoding="utf-8").split("\n\n"):
        heading, *lines = section.splitlines()
        if heading == "[text]":
            lines += _as_lines(FormWording())
        given = written.get(heading.strip("[]"), {})
        missing = "".join(f"{line}\n" for line in lines if line.split()[0] not in given)
        before, _, after = text.partition(f"\n{heading}\n")
        body, gap, rest = after.partition("\n\n[")
        body = body.rstrip("\n") + "\n" if body else ""
        text = f"{before}\n{heading}\n{body}{missing}{gap[1:]}{rest}"
    text += "\n# Only catmodel serve shows these.\n[online.text]\n"
    text += "".join(f"{line}\n" for line in _as_lines(OnlineWording()))
    write_files({path: text.encode()}, overwrite=overwrite)
    pictures, copies = BUILT_IN[name].with_suffix(""), path.parent / name
    # A folder that is already there may hold the lab's own pictures.
    if pictures.is_dir() and not copies.exists():
        shutil.copytree(pictures, copies, copy_function=shutil.copyfile)
    return path


def _as_lines(wording: Document) -> list[str]:
    return [f"{key} = {json.dumps(words, ensure_ascii=False)}" for key, words in wording]


def built_in_descriptions() -> dict[str, str]:
    return {name: read_toml(path)["description"] for name, path in BUILT_IN.items()}
