"""A checked trial table, and the JSON sidecar that declares its attributes and options."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self, TypeVar

import pandas as pd
from pandas.api.extensions import ExtensionArray
from pydantic import AfterValidator, Field, model_validator

from catmodel import _limits
from catmodel._arguments import checked
from catmodel._data.columns import ROW, TOLD_CORRECT, users_own
from catmodel._data.rows import (
    CLASSIFYING,
    DEADLINE,
    SessionDeadlines,
    deadline_cells,
    deadline_headers,
    is_modelled,
    read_deadlines,
    with_choices_only,
    with_responses,
    without_unheard_verdicts,
)
from catmodel._data.values import Cells, Slip, frame_cells, plain_name
from catmodel._errors import InputError
from catmodel._io.documents import Document, OneOrMany, check_version, read_json, validate
from catmodel._io.files import newest_version
from catmodel._io.grids import SPACE

# The newest. A table gets the oldest version that can hold it.
FORMAT_VERSION = 3
TRIALS_FORMAT: Final = "catmodel-trials"
PREDICTIONS_FORMAT = "catmodel-predictions"
SIGNALS_FORMAT = "catmodel-signals"
RESULTS_FORMAT = "catmodel-results"

# Under a sidecar's origin: the slips that the table had when it was written, the ends of ranges
# that those set, and the slips that a design or the user had declared.
UNCONFIRMED, OUTLYING_ENDS, DECLARED = "unconfirmed", "outlying_ends", "declared"

# Condition, problem and question.
Scope = tuple[str, str, str]
Options = dict[Scope, tuple[str, ...]]

# The name of the slip that a lone space is as a response.
SPACES = "spaces as misses"


def _checked_range(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("A range goes from low to high.")
    if max(map(abs, ends)) > _limits.MAGNITUDE:
        raise ValueError(
            f"This is too wide to calculate with: the limit is ±{_limits.MAGNITUDE:g}. Give the "
            "smallest and largest values that a stimulus can have."
        )
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_checked_range)]


class Attribute(Document):
    type: Literal["boolean", "nominal", "numeric"]
    range: Range | None = None
    # Psychological coordinates, as from scaling, are used in their own units.
    coordinates: Annotated[bool | None, AfterValidator(lambda text: text or None)] = None

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if (self.range is not None or self.coordinates) and self.type != "numeric":
            raise ValueError("Only a numeric attribute has a range or coordinates.")
        return self

    def __str__(self) -> str:
        kind = "coordinates" if self.coordinates else self.type
        return kind + (f" from {self.range[0]:g} to {self.range[1]:g}" if self.range else "")


def _checked_options(options: list[str]) -> list[str]:
    options = [plain_name(option) for option in options]
    if "" in options or len(set(options)) < len(options):
        raise ValueError("Every option needs a name of its own.")
    return options


_Name = TypeVar("_Name")
OptionList = Annotated[
    list[_Name], Field(min_length=2, max_length=_limits.OPTIONS), AfterValidator(_checked_options)
]


class WithOptions(Document):
    options: OptionList[str]


class QuestionEntry(Document):
    """The options of a question, everywhere or in one condition or problem."""

    name: str = "category"
    condition: str | None = None
    problem: str | None = None
    options: OptionList[str]


class Sidecar(Document):
    format: Literal["catmodel-trials"] = TRIALS_FORMAT
    format_version: int = 1
    attributes: dict[str, Attribute] = Field(default_factory=dict)
    questions: list[QuestionEntry] = Field(default_factory=list)
    # The names of the slips that are meant.
    confirmed: OneOrMany[str] | None = None
    origin: dict[str, Any] = Field(default_factory=dict)
    # The record of the lab session that wrote the table, if one did.
    session: dict[str, Any] | None = None

    @property
    def needs_attributes(self) -> bool:
        """Say whether its table must have some."""
        return self.format_version == 1 or bool(self.attributes)

    def recorded(self, key: str) -> list[Any]:
        """Give a list in its origin, where anything may have been typed."""
        entries = self.origin.get(key)
        return entries if isinstance(entries, list) else []

    def options_for(self, scope: Scope) -> tuple[str, ...] | None:
        """The most specific entry wins."""
        condition, problem, question = scope
        entries = [
            entry
            for entry in self.questions
            if entry.name == question
            and entry.condition in (None, condition)
            and entry.problem in (None, problem)
        ]
        entries.sort(key=lambda entry: (entry.condition is None, entry.problem is None))
        return tuple(entries[0].options) if entries else None


def sidecar_path(table_path: Path) -> Path:
    return table_path.with_suffix(".json")


def read_sidecar(table_path: Path) -> Sidecar:
    """Give an empty sidecar where the table is bare."""
    path = sidecar_path(table_path)
    if not path.exists():
        return Sidecar()
    content = read_json(newest_version(path))
    if content.get("format") in (PREDICTIONS_FORMAT, SIGNALS_FORMAT):
        held = content["format"].removeprefix("catmodel-")
        raise InputError(f"{table_path} holds {held}, not trials. Give the trial table.")
    check_version(content, FORMAT_VERSION, path)
    return validate(Sidecar, content, path)


def is_sidecar(path: Path) -> bool:
    try:
        content = read_json(path)
    except InputError:
        return False
    if "format" in content:
        return content["format"] in (TRIALS_FORMAT, PREDICTIONS_FORMAT, SIGNALS_FORMAT)
    return content.keys() <= Sidecar.model_fields.keys()  # as one that was written by hand


def question_entries(options: Mapping[Scope, tuple[str, ...]]) -> list[QuestionEntry]:
    """Give one entry per question, split by condition or problem only where the options differ."""
    entries = []
    for question in dict.fromkeys(scope[2] for scope in options):
        asked = {scope: names for scope, names in options.items() if scope[2] == question}
        for by_condition, by_problem in [(0, 0), (1, 0), (0, 1), (1, 1)]:
            variants = dict.fromkeys(
                (condition if by_condition else None, problem if by_problem else None, names)
                for (condition, problem, _), names in asked.items()
            )
            if len({variant[:2] for variant in variants}) == len(variants):
                break
        entries += [
            QuestionEntry(name=question, condition=condition, problem=problem, options=list(names))
            for condition, problem, names in variants
        ]
    return entries


@dataclass(frozen=True, eq=False)
class Metadata:
    """All that is known of a table besides its rows."""

    attributes: Mapping[str, Attribute]
    options: Mapping[Scope, tuple[str, ...]]
    # Each input's name, hashes and origin (a citation, or how it was simulated).
    inputs: tuple[Mapping[str, Any], ...]
    # It says whose the columns in `SINCE_VERSION` are. None where nothing depends on that.
    version: int | None
    # Those in the designs of its lab sessions.
    deadlines: SessionDeadlines
    # The file and row that each row was read from, without its text.
    read_from: Cells
    # The rows, by `ROW`, whose response was a lone space and is held as a miss.
    spaces: pd.DataFrame | None
    # The slips that stop a fit, and the names of those that are confirmed, or declared.
    slips: tuple[Slip, ...] = ()
    confirmed: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()
    # By representation, the name and hash of the table of stimuli that gave its attributes.
    stimuli: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TrialTable:
    """Trials, with the attribute ranges and the options that give them meaning.

    Make one with `read_trials`, `simulate` or `load_dataset`.

    Attributes:
        frame: One row per question asked, in run and trial order, with every standard column. Empty
            text is "".
        metadata: The ranges, options and origin, for catmodel's own use. Its form may change.
        notes: What was inferred, because it was not declared.
        warnings: What deserves a second look, including any slip that would stop a fit.
    """

    frame: pd.DataFrame = field(repr=False)
    metadata: Metadata = field(repr=False)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    # The frame as it was checked, which shares its memory until one of them is changed.
    _checked: pd.DataFrame | None = field(default=None, init=False, repr=False)

    @property
    def citations(self) -> tuple[str, ...]:
        """Whom to cite for the public data in this table."""
        cited = (source["origin"].get("citation") for source in self.metadata.inputs)
        return tuple(dict.fromkeys(filter(None, cited)))

    @checked
    def with_frame(self, frame: pd.DataFrame) -> "TrialTable":
        """Other rows, such as a subset, under this table's ranges and options.

        Args:
            frame: The rows, with the columns of this table's `frame`.

        Returns:
            A new table. This one is not changed.
        """
        return replace(self, frame=frame)

    def __repr__(self) -> str:
        people = self.frame["participant"].nunique()
        return f"<TrialTable: {len(self.frame)} rows, {people} participants>"


def with_metadata(table: TrialTable, **changes: Any) -> TrialTable:
    return replace(table, metadata=replace(table.metadata, **changes))


def with_spaces(table: TrialTable) -> pd.DataFrame:
    """Give the frame with its lone spaces back, so that whoever reads it next is stopped too."""
    frame, spaces = table.frame, table.metadata.spaces
    if spaces is None or SPACES in table.metadata.confirmed or not {*ROW, "response"} <= {*frame}:
        return frame
    is_space = pd.MultiIndex.from_frame(frame[ROW]).isin(pd.MultiIndex.from_frame(spaces))
    return frame.assign(response=frame["response"].mask(is_space & frame["response"].eq(""), SPACE))


def as_checked(table: TrialTable) -> TrialTable:
    """Until its frame is changed, reading this table again keeps it and its warnings."""
    object.__setattr__(table, "_checked", table.frame.assign())  # a copy, lazy from pandas 3
    return table


def is_as_checked(table: TrialTable) -> bool:
    return table._checked is not None and table._checked.equals(table.frame)


def column_cells(table: TrialTable, column: str) -> Cells:
    """Give one column with each cell's file and row. The rows must be as they were read."""
    cells = frame_cells(table.frame[[column]], "the table")
    return replace(table.metadata.read_from, text=cells.text)


def with_deadline_column(table: TrialTable) -> TrialTable:
    """Put its sessions' deadlines in a column, so that they are saved with it."""
    if not table.metadata.deadlines:
        return table
    cells = deadline_cells(read_deadlines(table.frame, table.metadata.deadlines))
    frame = table.frame.drop(columns=deadline_headers(table.frame))
    return replace(table, frame=frame.assign(**{DEADLINE: cells}))


def standard_rows(table: TrialTable) -> pd.DataFrame:
    """Give the frame, in which any column in `SINCE_VERSION` is catmodel's. Rows count from 0."""
    of_user = users_own(table.frame.columns, table.metadata.version)
    frame = table.frame.drop(columns=of_user) if of_user else table.frame
    return frame if frame.index.equals(pd.RangeIndex(len(frame))) else frame.reset_index(drop=True)


def choice_rows(table: TrialTable, kinds: Collection[str] = CLASSIFYING) -> pd.DataFrame:
    """Give every row, but only classifications and these kinds of trial have a response."""
    return without_unheard_verdicts(with_choices_only(standard_rows(table), kinds))


def modelled_rows(table: TrialTable, kinds: Collection[str] = CLASSIFYING) -> pd.DataFrame:
    """Give those of `choice_rows` that are rows of a run, with their index in the table."""
    frame = choice_rows(table, kinds)
    reaches = is_modelled(frame, kinds)
    return frame if reaches.all() else frame[reaches]


def answered_table(table: TrialTable, responses: ExtensionArray | str) -> TrialTable:
    """Give the same trials other responses, or "" for none, and the verdicts on those."""
    if TOLD_CORRECT not in standard_rows(table):
        return replace(table, frame=table.frame.assign(response=responses))
    frame = with_responses(without_unheard_verdicts(table.frame), responses)
    return replace(table, frame=without_unheard_verdicts(frame))


def sidecar_of(table: TrialTable) -> Sidecar:
    metadata = table.metadata
    origins = [source["origin"] for source in metadata.inputs]
    # What holds for every input also holds for the pooled table.
    shared = {
        key: value
        for key, value in origins[0].items()
        if all(origin.get(key) == value for origin in origins)
    }
    recorded = {
        UNCONFIRMED: list(dict.fromkeys(slip.name for slip in metadata.slips if not slip.ends)),
        OUTLYING_ENDS: [list(end) for slip in metadata.slips for end in slip.ends],
        DECLARED: list(metadata.declared),
    }
    return Sidecar(
        format_version=metadata.version or 1,
        attributes=dict(metadata.attributes),
        questions=question_entries(metadata.options),
        confirmed=list(metadata.confirmed) or None,
        origin={key: it for key, it in (shared | recorded).items() if it or key not in recorded},
    )


def simulating_models(frame: pd.DataFrame) -> list[str]:
    return sorted(set(frame["simulated"].unique()) - {""})
