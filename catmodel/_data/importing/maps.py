"""An import map: its shape, and what is wrong with it before any file is seen.

docs/reference/importing.md is its reference.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import AfterValidator, BeforeValidator, StringConstraints, model_validator

from catmodel import _limits
from catmodel._data import columns
from catmodel._data.table import Attribute, OptionList, Range
from catmodel._errors import InputError, unknown
from catmodel._io.documents import Document, OneOrMany, check_version, validate
from catmodel._io.grids import SPACE, as_text
from catmodel._words import listing

FORMAT_VERSION = 1
_SOURCES = ("column", "file_name", "value", "join", "lookup", "when")


def _undotted(table: object) -> object:
    """TOML reads the bare key key_resp.keys, or 0.5, as a table within a table."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, object] = {}
    for key, value in table.items():
        inner = _undotted(value)
        if isinstance(inner, Mapping):
            flat |= {f"{key}.{rest}": entry for rest, entry in inner.items()}
        else:
            flat[key if isinstance(key, str) else as_text(key)] = value
    return flat


def _stripped(value: str) -> str:
    """The space bar stays, alone or as a part of a join."""
    return value if SPACE in value.split("-") else value.strip()


def _one_part_marked(pattern: str) -> str:
    if not re.fullmatch(r"[^{}]*\{[^{}]*\}[^{}]*", pattern):
        raise ValueError('Mark the one part to take with braces, as in "{}_*" or "subj{#}_*".')
    return pattern


_NUMBER_AS_TEXT = BeforeValidator(lambda it: as_text(it) if isinstance(it, int | float) else it)
Text = Annotated[str, _NUMBER_AS_TEXT]
# What a cell of the files is compared with.
CellText = Annotated[
    str, StringConstraints(strip_whitespace=False), _NUMBER_AS_TEXT, AfterValidator(_stripped)
]
Tests = Annotated[dict[str, OneOrMany[CellText]], BeforeValidator(_undotted)]
Recoding = Annotated[dict[CellText, Text], BeforeValidator(_undotted)]
Pattern = Annotated[str, AfterValidator(_one_part_marked)]


class Field(Document):
    """Where a value comes from, then the steps that it goes through, in this order."""

    column: OneOrMany[str] | None = pydantic.Field(default=None, min_length=1)
    file_name: Pattern | None = None
    value: Text | None = None
    join: list["Field"] | None = pydantic.Field(default=None, min_length=2)
    lookup: str | None = None
    when: Tests | None = pydantic.Field(default=None, min_length=1)

    missing: OneOrMany[CellText] = pydantic.Field(default_factory=list)
    pattern: Pattern | None = None
    width: int | None = pydantic.Field(default=None, ge=1, le=_limits.ATTRIBUTES)
    character: int | None = pydantic.Field(default=None, ge=1)
    recode: Recoding | None = None
    otherwise: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, given: object) -> object:
        if isinstance(given, bool):
            return {"value": given}
        return {"column": given} if isinstance(given, str | list) else given

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if sum(getattr(self, name) is not None for name in _SOURCES) != 1:
            raise ValueError(f"Give just one of {listing(_SOURCES, last='or')}.")
        if self.otherwise is not None and self.recode is None:
            raise ValueError("otherwise goes with recode.")
        return self

    def parts(self) -> Iterator["Field"]:
        yield self
        for part in self.join or []:
            yield from part.parts()

    @property
    def label(self) -> str:
        """Say what its cells are called in a message."""
        names = [name for part in self.parts() for name in part.column or []] or self.columns_read()
        return " / ".join(names) or self.lookup or ("file name" if self.file_name else "value")

    def columns_read(self) -> list[str]:
        return [
            name for part in self.parts() for name in [*(part.column or []), *(part.when or {})]
        ]


class Response(Field):
    take: Literal["first", "last"] | None = None


class Time(Response):
    unit: Literal["s", "ms"] | None = None


class AttributeField(Field):
    type: Literal["boolean", "nominal", "numeric"] | None = None
    range: Range | None = None
    coordinates: bool = False

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if (self.range or self.coordinates) and self.type not in (None, "numeric"):
            raise ValueError("Only a numeric attribute has a range or coordinates.")
        return self

    @property
    def declared(self) -> Attribute | None:
        if self.range or self.coordinates:
            return Attribute(type="numeric", range=self.range, coordinates=self.coordinates)
        return Attribute(type=self.type) if self.type else None


class Answer(Document):
    """The columns that can differ between the questions of one trial."""

    category: Field | None = None
    response: Response | None = None
    correct: Field | None = None
    rt: Time | None = None
    feedback: Field | None = None
    told_category: Field | None = None
    told_correct: Field | None = None
    scored: Field | None = None
    options: OptionList[Text] | None = None
    trial_kind: Field | None = None


class ColumnsSpec(Answer):
    participant: Field
    condition: Field | None = None
    problem: Field | None = None
    day: Field | None = None
    phase: Field | None = None
    block: Field | None = None
    trial: Field | None = None
    order: list[Field] | None = pydantic.Field(default=None, min_length=1)
    stimulus: Field | None = None
    question: Field | None = None
    simulated: Field | None = None


class RowsSpec(Document):
    filled: OneOrMany[str] = pydantic.Field(default_factory=list)
    keep: Tests = pydantic.Field(default_factory=dict)
    drop: Tests = pydantic.Field(default_factory=dict)


class Stimuli(Document):
    file: str = ""
    sheet: str = ""
    encoding: str | None = None
    match: dict[str, Field] = pydantic.Field(min_length=1)
    attributes: OneOrMany[str] = pydantic.Field(default_factory=list)
    coordinates: bool = False


class ImportMap(Document):
    format_version: int = FORMAT_VERSION
    description: str = ""
    files: str = pydantic.Field(default="*", min_length=1)
    sheet: str = ""
    header: list[str] = pydantic.Field(default_factory=list)
    rows: RowsSpec = RowsSpec()
    columns: ColumnsSpec
    questions: dict[str, Answer] = pydantic.Field(default_factory=dict)
    attributes: dict[str, AttributeField] = pydantic.Field(default_factory=dict)
    stimuli: Stimuli | None = None
    extra: dict[str, Field] = pydantic.Field(default_factory=dict)

    @cached_property
    def answers(self) -> dict[str | None, Answer]:
        """Give them by question, where the map names them. Each falls back on [columns]."""
        shared = {name: getattr(self.columns, name) for name in Answer.model_fields}
        given: dict[str | None, dict[str, Field]] = {
            name: {key: value for key, value in answer if value is not None}
            for name, answer in self.questions.items()
        }
        changes = given or {None: {}}
        return {
            name: Answer().model_copy(update=shared | change) for name, change in changes.items()
        }

    @property
    def table_version(self) -> int:
        """Give the version of the trial table that the map makes."""
        if any(answer.told_category or answer.told_correct for answer in self.answers.values()):
            return 3
        has_kinds = any(answer.trial_kind for answer in self.answers.values())
        return 2 if has_kinds or self.columns.day else 1

    @cached_property
    def all_attributes(self) -> dict[str, AttributeField]:
        fields = {}
        if self.stimuli:
            for name in self.stimuli.attributes:
                fields[name] = AttributeField(lookup=name, coordinates=self.stimuli.coordinates)
        return {
            columns.standard_name(name).removeprefix(columns.ATTRIBUTE_PREFIX): field
            for name, field in (fields | self.attributes).items()
        }

    def fields(self) -> Iterator[Field]:
        for part in (self.columns, *self.questions.values()):
            yield from (value for _, value in part if isinstance(value, Field))
        yield from self.columns.order or []
        yield from self.all_attributes.values()
        yield from self.extra.values()
        yield from self.stimuli.match.values() if self.stimuli else []

    def columns_read(self) -> set[str]:
        tested = [*self.rows.filled, *self.rows.keep, *self.rows.drop]
        return {*tested, *(name for field in self.fields() for name in field.columns_read())}

    def columns_of_keys(self) -> set[str]:
        """A lone space is the space bar in responses, and wherever the map names it."""
        answers = self.answers.values()
        parts = [part for field in self.fields() for part in field.parts()]
        keyed = [
            *(answer.response for answer in answers if answer.response),
            *(
                label
                for answer in answers
                for label in (answer.category, answer.told_category)
                if label and "" not in (label.recode or [""])
            ),
            *(part for part in parts if SPACE in [*(part.recode or {}), *part.missing]),
        ]
        tests = [self.rows.keep, self.rows.drop, *(part.when or {} for part in parts)]
        return {
            *(name for field in keyed for part in field.parts() for name in part.column or []),
            *(name for test in tests for name, values in test.items() if SPACE in values),
        }


def read_map(content: Mapping[str, Any], name: str) -> ImportMap:
    check_version(content, FORMAT_VERSION, name)
    body = {key: value for key, value in content.items() if key != "recodes"}
    spec = validate(ImportMap, _with_recodes(body, content.get("recodes", {}), name), name)
    if fault := next(_faults(spec), None):
        raise InputError(f"{name}, {fault[0]}: {fault[1]}")
    return spec


def _with_recodes(part: Any, recodes: object, source: str) -> Any:
    """Put each table of [recodes] in the place of its name."""
    if isinstance(part, list):
        return [_with_recodes(entry, recodes, source) for entry in part]
    if not isinstance(part, Mapping):
        return part
    filled = {key: _with_recodes(value, recodes, source) for key, value in part.items()}
    if isinstance(name := part.get("recode"), str):
        named = recodes if isinstance(recodes, Mapping) else {}
        if name not in named:
            raise InputError(f"{source}, recodes: {unknown('recoding', name, named)}")
        filled["recode"] = named[name]
    return filled


def _faults(spec: ImportMap) -> Iterator[tuple[str, str]]:
    """Yield the key at fault, and what to do."""
    for question, answer in spec.answers.items():
        place = "columns" if question is None else f"questions.{question}"
        n_given = sum(field is not None for field in (answer.category, answer.response))
        can_derive = answer.correct and len(answer.options or []) == 2
        # A rating has no category, and an observation no response.
        has_own_kind = question is not None and spec.questions[question].trial_kind
        if n_given < (1 if can_derive or (has_own_kind and not answer.correct) else 2):
            yield (
                place,
                "Give category, the true option, and response. With two options, one of them can "
                "be worked out from correct and options.",
            )
        if not (answer.feedback or answer.told_category or answer.told_correct):
            yield (
                f"{place}.feedback",
                "Say on which trials the true option was shown, since models learn only from "
                'those: true for all, a column, or a test such as { when = { phase = "train" } }. '
                'If people were told only "right" or "wrong", give told_correct.',
            )
    if spec.questions and spec.columns.question:
        yield "columns.question", "Name questions by a column or under [questions], not both."
    if spec.columns.trial and spec.columns.order:
        yield "columns.order", "Give trial or order, not both."
    if not 0 < len(spec.all_attributes) <= _limits.ATTRIBUTES:
        yield (
            "attributes",
            f"Describe the stimulus in 1 to {_limits.ATTRIBUTES:,} attributes, under [attributes] "
            "or from a table under [stimuli].",
        )
    if not spec.stimuli and any(part.lookup for field in spec.fields() for part in field.parts()):
        yield "stimuli", "lookup needs a table of stimuli. Add [stimuli]."
    if spec.stimuli and any(p.lookup for it in spec.stimuli.match.values() for p in it.parts()):
        yield "stimuli.match", "A row is matched by the data's own columns, not by lookup."
    reserved = [
        name for name, since in columns.SINCE_VERSION.items() if since <= spec.table_version
    ]
    for name in spec.extra:
        if columns.is_standard(name) or columns.spelling_key(name) in reserved:
            yield f"extra.{name}", "The trial table has its own use for this name. Choose another."
