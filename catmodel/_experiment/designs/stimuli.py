"""A design's stimuli and their true categories."""

import itertools
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, PrivateAttr, field_validator, model_validator

from catmodel import _limits
from catmodel._data.rows import CLASSIFICATION
from catmodel._data.values import plain_name
from catmodel._errors import unknown
from catmodel._experiment.designs import Fault, check_distinct, check_known, within
from catmodel._experiment.designs.questions import (
    NAME_COLUMN,
    AddedQuestion,
    AttributeSpec,
    Chances,
    QuestionSpec,
    Value,
    is_numeric,
)
from catmodel._io.documents import Document
from catmodel._io.grids import as_text
from catmodel._words import listing

EVERY_COMBINATION, RANDOM = "all", "random"
IMAGE_COLUMN, TEXT_COLUMN, SOUND_COLUMN = "image", "text", "sound"
# As when three options have 0.33 each.
_ROUNDING = 0.02


@dataclass(frozen=True, eq=False)
class Stimulus:
    name: str
    values: Mapping[str, Value]
    # By question; empty where there is no true option. Until one is drawn, the likeliest.
    categories: Mapping[str, str]
    # Either is shown in place of a drawing.
    image: str = ""
    text: str = ""
    # How often a block shows it.
    weight: int = 1
    # For the questions whose answer is a matter of chance.
    chances: Mapping[str, Chances] = field(default_factory=dict)
    sound: str = ""
    # The others that its trial shows.
    beside: tuple["Stimulus", ...] = ()

    @property
    def in_view(self) -> tuple["Stimulus", ...]:
        return self, *self.beside

    def with_categories(self, changes: Mapping[str, str]) -> Self:
        return replace(self, categories={**self.categories, **changes}) if changes else self

    def likeliest(self, question: str) -> str:
        chances = self.chances.get(question)
        return _likeliest(chances) if chances else self.categories[question]

    @property
    def content(self) -> Hashable:
        """This is equal for stimuli that look the same, whatever they are called."""
        return self.image, self.text, self.sound, *self.values.values()

    @property
    def description(self) -> str:
        values = (f"{name} = {as_text(value)}" for name, value in self.values.items())
        return ", ".join(values) or self.name


def _likeliest(chances: Chances) -> str:
    """A tie has none."""
    most = max(chances.values())
    best = [option for option, chance in chances.items() if math.isclose(chance, most)]
    return best[0] if len(best) == 1 else ""


class Normal(Document):
    """One category's distribution over numeric attributes."""

    category: str
    question: str | None = None
    mean: dict[str, float] = Field(min_length=1)
    sd: dict[str, Annotated[float, Field(ge=0)]]
    correlation: float = Field(default=0, ge=-1, le=1)
    weight: int = Field(default=1, ge=1, le=100)

    _plain_category = field_validator("category")(plain_name)

    @model_validator(mode="after")
    def _check_attributes(self) -> Self:
        if set(self.mean) != set(self.sd):
            raise ValueError("Give mean and sd for the same attributes.")
        if self.correlation and len(self.mean) != 2:
            raise ValueError("A correlation needs exactly two attributes under mean.")
        return self

    def draw(self, design: "CategoryStructure", generator: np.random.Generator) -> dict[str, Value]:
        ranges = {name: design.attributes[name].ends for name in self.mean}
        while True:  # a draw outside the attributes' ranges is drawn again
            z = [NormalDist().inv_cdf(draw) for draw in generator.random(len(ranges))]
            if self.correlation:
                z[1] = self.correlation * z[0] + math.sqrt(1 - self.correlation**2) * z[1]
            values = {
                name: self.mean[name] + self.sd[name] * z[at] for at, name in enumerate(ranges)
            }
            if all(low <= values[name] <= high for name, (low, high) in ranges.items()):
                return {name: _rounded(value, *ranges[name]) for name, value in values.items()}

    def check(self, design: "CategoryStructure", question: str) -> None:
        check_known("question", "question", question, design.questions)
        check_known("category", "option", self.category, design.questions[question].options)
        ranges = {
            name: attribute.range
            for name, attribute in design.attributes.items()
            if attribute.range and not attribute.values
        }
        share_inside = 1.0
        for name, mean in self.mean.items():
            check_known("mean", "continuous attribute", name, ranges)
            design.attributes[name].check_value(f"mean.{name}", mean)
            if self.sd[name]:
                low, high = map(NormalDist(mean, self.sd[name]).cdf, ranges[name])
                share_inside *= high - low
        if share_inside <= 0.5:
            raise Fault(
                "sd", "Most draws would be outside the ranges. Widen those, or lower the sd."
            )


def _uniform_value(attribute: AttributeSpec, generator: np.random.Generator) -> Value:
    if levels := attribute.levels:
        return levels[int(generator.random() * len(levels))]
    low, high = attribute.ends
    return _rounded(low + generator.random() * (high - low), low, high)


def _rounded(value: float, low: float, high: float) -> float:
    """To about a millionth of the range, so that it survives a spreadsheet and any platform."""
    digits = 6 - math.ceil(math.log10(high - low or 1))
    return min(max(round(value, digits), low), high)


class Dots(Document):
    """One random prototype for each category, the same for every participant."""

    count: int = Field(default=9, ge=2, le=50)
    seed: int = Field(default=0, ge=0)


class StimulusSet(Document):
    columns: list[str] = Field(default_factory=list)
    rows: list[list[Any]] = Field(default_factory=list)
    file: str = ""
    encoding: str | None = None
    folder: str = ""
    normal: list[Normal] = Field(default_factory=list)
    distortion: float | Literal["random"] | None = None
    per_category: int = Field(default=1, ge=1, le=1000)
    # Named, since a file's other columns are ignored.
    weights: str = ""
    # By option, the column that holds its probability.
    probabilities: dict[str, str] = Field(default_factory=dict)
    # The one that probabilities, a folder or distortions are about. By default the first.
    question: str | None = None
    _places: list[str] = PrivateAttr(default_factory=list)
    _notes: tuple[str, ...] = PrivateAttr(default=())

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        sources = [self.rows, self.file, self.normal, self.folder, self.distortion is not None]
        if sum(map(bool, sources)) != 1:
            raise ValueError(
                "Give one of: columns and rows, a file, a folder, normal distributions, or a "
                "distortion."
            )
        if self.number_columns and not (self.rows or self.file):
            raise ValueError("weights and probabilities name columns, so they need a table.")
        if self.per_category > 1 and not self.distortion:
            raise ValueError("per_category goes with a distortion above 0. Use repeats instead.")
        return self

    @property
    def number_columns(self) -> list[str]:
        return [name for name in [self.weights, *self.probabilities.values()] if name]

    def with_rows(
        self,
        columns: list[str],
        rows: list[list[Any]],
        places: list[str],
        notes: tuple[str, ...] = (),
    ) -> Self:
        """Make a copy with rows that were read or made, where each came from, and any notes."""
        read = self.model_copy(update={"columns": columns, "rows": rows})
        read._places, read._notes = places, notes
        return read

    @property
    def notes(self) -> tuple[str, ...]:
        return self._notes

    def place_of_row(self, index: int) -> str:
        return self._places[index] if self._places else f"rows #{index + 1}"

    def check(self, design: "CategoryStructure") -> None:
        for number, normal in enumerate(self.normal, start=1):
            with within(f"normal #{number}"):
                normal.check(design, normal.question or design.question_of(self))
        if not self.rows:
            return
        self._check_columns(design)
        for at, row in enumerate(self.rows):
            if len(row) != len(self.columns):
                problem = f"The row has {len(row)} values for {len(self.columns)} columns."
                raise Fault(self.place_of_row(at), f"{problem} Give one for each.")
        for at, cells in enumerate(table_rows(self)):
            self._check_row(design, self.place_of_row(at), cells)

    def _check_columns(self, design: "CategoryStructure") -> None:
        check_distinct("columns", self.columns)
        known = [*design.own_columns, *design.attributes, *design.questions_of(CLASSIFICATION)]
        known += self.number_columns
        check_distinct("weights and probabilities", known)
        for column in self.number_columns:
            check_known("", "column", column, self.columns)
        if self.probabilities and design.question_of(self) in self.columns:
            raise Fault("columns", "The probabilities give the category. Remove its column.")
        for column in self.columns:
            check_known("columns", "column", column, known)
        if missing := [name for name in design.attributes if name not in self.columns]:
            raise Fault("columns", f"Every attribute needs a column. Add {listing(missing)}.")

    def _check_row(self, design: "CategoryStructure", row: str, cells: Mapping[str, Any]) -> None:
        for column, value in cells.items():
            cell = f"{row}, column {column}"
            if column in design.attributes:
                design.attributes[column].check_value(cell, value)
            elif column in design.questions:
                options = design.questions[column].options
                if plain_name(as_text(value)) not in ["", *options]:
                    raise Fault(cell, unknown("option", as_text(value), options))
            elif column == self.weights:
                if not (is_numeric(value) and value >= 0 and float(value).is_integer()):
                    raise Fault(
                        cell, f"A weight is how often a block shows it, such as 3, not {value!r}."
                    )
            elif column in self.number_columns and not (is_numeric(value) and 0 <= value <= 1):
                raise Fault(cell, f"A probability is from 0 to 1, not {value!r}.")
        if self.probabilities:
            total = sum(cells[column] for column in self.probabilities.values())
            options = design.questions[design.question_of(self)].options
            is_whole = len(self.probabilities) == len(options)
            if total - 1 > _ROUNDING or (is_whole and 1 - total > _ROUNDING):
                raise Fault(row, f"The probabilities add up to {total:g}. Make them add up to 1.")


def table_rows(table: StimulusSet) -> list[dict[str, Any]]:
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


class CategoryStructure(Document):
    """The part of a design that says which stimuli there are, and what their categories are."""

    model_config = ConfigDict(defer_build=True)

    # Version 1 sizes an image by its longer side. Version 3 only adds keys, which any may use.
    format_version: int = 1
    description: str = ""
    attributes: dict[str, AttributeSpec] = Field(
        default_factory=dict, max_length=_limits.ATTRIBUTES
    )
    dots: Dots | None = None
    questions: dict[str, QuestionSpec] = Field(default_factory=dict)
    stimuli: dict[str, StimulusSet] = Field(default_factory=dict)
    _folder: Path = PrivateAttr(default=Path())

    def in_folder(self, folder: Path) -> Self:
        """Make a copy whose paths start at this folder."""
        placed = self.model_copy()
        placed._folder = folder
        return placed

    def path_of(self, name: str) -> Path:
        """The name may have been typed on Windows."""
        return self._folder / name.replace("\\", "/")

    @property
    def file_column(self) -> str:
        """Name the column of a table of stimuli that has their files."""
        return IMAGE_COLUMN

    @property
    def own_columns(self) -> tuple[str, ...]:
        return NAME_COLUMN, self.file_column, TEXT_COLUMN

    def questions_of(self, trial_kind: str) -> list[str]:
        return [name for name, spec in self.questions.items() if spec.trial_kind == trial_kind]

    def question_of(self, table: StimulusSet) -> str:
        return table.question or next(iter(self.questions_of(CLASSIFICATION)), "")

    @property
    def has_probabilities(self) -> bool:
        rules = (rule for question in self.questions.values() for rule in question.rules)
        return any(rule.probability < 1 for rule in rules) or any(
            table.probabilities for table in self.stimuli.values()
        )

    def listed_stimuli(self) -> list[Stimulus]:
        return [stimulus for name in self.stimuli for stimulus in self.stimulus_set(name)]

    def check_categories(self) -> None:
        """The stimuli must have been read."""
        for name, question in self.questions.items():
            with within(f"questions.{name}"):
                question.check(self.attributes)
        for name, table in self.stimuli.items():
            with within(f"stimuli.{name}"):
                if name in (EVERY_COMBINATION, RANDOM):
                    raise Fault(
                        "", f"{name!r} has a meaning of its own in phases. Rename the table."
                    )
                table.check(self)
        known = dict.fromkeys(stimulus.name for stimulus in self.listed_stimuli())
        for name, question in self.questions.items():
            for number, rule in enumerate(question.rules, start=1):
                if missing := [member for member in rule.members if member not in known]:
                    place = f"questions.{name}.rules #{number}.when.{NAME_COLUMN}"
                    raise Fault(place, unknown("stimulus", missing[0], filter(None, known)))

    def stimulus_set(self, name: str) -> list[Stimulus]:
        if name == EVERY_COMBINATION:
            levels = [attribute.levels or [] for attribute in self.attributes.values()]
            rows = (zip(self.attributes, row, strict=True) for row in itertools.product(*levels))
            return [self._stimulus(dict(row)) for row in rows]
        table = self.stimuli[name]
        return [self._stimulus(row, table) for row in table_rows(table)]

    def is_drawn(self, name: str) -> bool:
        """Whether this set's stimuli are fresh random draws, as opposed to a list."""
        return name == RANDOM or (name in self.stimuli and bool(self.stimuli[name].normal))

    def distributions_of(self, name: str, *, weighted: bool) -> list[Normal]:
        """A drawn set's stimuli take these in turn. Without any, they are uniform."""
        normals = [] if name == RANDOM else self.stimuli[name].normal
        return [normal for normal in normals for _ in range(normal.weight if weighted else 1)]

    def drawn_stimuli(
        self, name: str, n_stimuli: int, generator: np.random.Generator, *, weighted: bool = False
    ) -> list[Stimulus]:
        distributions, stimuli = self.distributions_of(name, weighted=weighted), []
        for at in range(n_stimuli):
            row = {key: _uniform_value(it, generator) for key, it in self.attributes.items()}
            if distributions:
                normal = distributions[at % len(distributions)]
                row |= normal.draw(self, generator)
                row[normal.question or self.question_of(self.stimuli[name])] = normal.category
            stimuli.append(self._stimulus(row))
        return stimuli

    def examples(self, name: str, n_drawn: int) -> list[Stimulus]:
        """Give a listed set whole, or a fixed sample of a drawn one."""
        if self.is_drawn(name):
            return self.drawn_stimuli(name, n_drawn, np.random.default_rng(0))
        return self.stimulus_set(name)

    def _stimulus(self, row: Mapping[str, Any], table: StimulusSet | None = None) -> Stimulus:
        values = {name: row[name] for name in self.attributes}
        name, file, text = (as_text(row.get(column, "")) for column in self.own_columns)
        name = name or file or " ".join(text.split())
        image, sound = (file, "") if self.file_column == IMAGE_COLUMN else ("", file)
        chances: dict[str, Chances] = {}
        for question, spec in self.questions.items():
            if isinstance(spec, AddedQuestion) or spec.items:
                chances[question] = {"": 1}
            elif table and table.probabilities and question == self.question_of(table):
                given = {option: row[column] for option, column in table.probabilities.items()}
                chances[question] = spec.with_the_rest(given)
            elif question in row:
                chances[question] = {plain_name(as_text(row[question])): 1}
            else:
                chances[question] = spec.chances_by_rule({**values, NAME_COLUMN: name})
        return Stimulus(
            name,
            values,
            {question: _likeliest(by_option) for question, by_option in chances.items()},
            image,
            text,
            int(row[table.weights]) if table and table.weights else 1,
            {question: odds for question, odds in chances.items() if max(odds.values()) < 1},
            sound,
        )
