"""A design's attributes, what it asks, and the rules that give the right answer."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeGuard

from pydantic import Field, field_validator, model_validator

from catmodel._data.rows import CLASSIFICATION, RATING, SIDE
from catmodel._data.table import Attribute, WithOptions
from catmodel._data.values import plain_name
from catmodel._experiment.designs import Fault, check_known, within
from catmodel._experiment.designs.presentation import Keys, Plain
from catmodel._io.documents import Document
from catmodel._io.grids import as_text
from catmodel._words import is_number, listing

Value = bool | float | str
# By option.
Chances = Mapping[str, float]
# A rule can test a stimulus's name, as it does an attribute.
NAME_COLUMN = "stimulus"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_MOST_POINTS, _MOST_ON_A_SLIDER = 11, 101


def is_numeric(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


class AttributeSpec(Attribute):
    values: list[Any] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.type == "boolean" and self.values:
            raise ValueError("A boolean attribute is true or false. Remove its values.")
        if self.type != "boolean" and not (self.values or self.range):
            raise ValueError("List its values or, if it is numeric, give its range.")
        for value in self.values or []:
            if not (is_numeric(value) if self.type == "numeric" else isinstance(value, str)):
                kind = "numbers" if self.type == "numeric" else "text in quotes"
                raise ValueError(f"A {self.type} attribute's values are {kind}, not {value!r}.")
        _ = self.declared  # which refuses values that are too large to calculate with
        if outside := [value for value in self.values or [] if not self.allows(value)]:
            raise ValueError(f"The value {outside[0]!r} is outside its range.")
        if self.values and len(set(self.values)) < len(self.values):
            raise ValueError("A value is listed twice. Remove one.")
        return self

    @property
    def levels(self) -> list[Value] | None:
        """None where the attribute is continuous."""
        return [False, True] if self.type == "boolean" else self.values

    @property
    def ends(self) -> tuple[float, float]:
        """Only a numeric attribute has them."""
        return self.range or (min(self.values or []), max(self.values or []))

    @property
    def declared(self) -> Attribute:
        if self.type != "numeric":
            return Attribute(type=self.type)
        return Attribute(type=self.type, range=self.ends, coordinates=self.coordinates)

    def allows(self, value: object) -> bool:
        if self.type == "numeric":
            return is_numeric(value) and self.ends[0] <= value <= self.ends[1]
        return value in (self.levels or [])

    def share_of_range(self, value: Value) -> float:
        if self.type == "numeric":
            low, high = self.ends
            return (float(value) - low) / (high - low or 1)
        levels = self.levels or []
        return levels.index(value) / max(len(levels) - 1, 1)

    def check_value(self, place: str, value: object) -> None:
        if not self.allows(value):
            levels = listing(map(as_text, self.levels or []), last="or")
            allowed = self.declared if self.type == "numeric" else levels
            raise Fault(place, f"{value!r} is not a value of this attribute, which is {allowed}.")


class WithScale(Document):
    """Whole numbers as options, with words spread evenly under them."""

    scale: tuple[int, int] | None = None
    anchors: list[Plain] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _points_as_options(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "scale" not in given:
            return given
        most = _MOST_ON_A_SLIDER if given.get("slider") else _MOST_POINTS
        match given["scale"]:
            case [int(low), int(high)] if 0 < high - low < most and "options" not in given:
                return given | {"options": list(range(low, high + 1))}
        raise ValueError(
            f"Give a scale's two ends, as in scale = [1, 7], and no options. It has up to "
            f"{_MOST_POINTS} points or, in a trial with slider = true, {_MOST_ON_A_SLIDER}."
        )

    @model_validator(mode="after")
    def _check_anchors(self) -> Self:
        n_gaps = len(self.anchors) - 1
        if self.anchors and not self.scale:
            raise ValueError("Anchors go with a scale, such as scale = [1, 7].")
        if self.scale and self.anchors and (not n_gaps or (self.scale[1] - self.scale[0]) % n_gaps):
            raise ValueError("Give an anchor for each end, and any others at evenly spaced points.")
        return self


class CategoryRule(Document):
    category: str
    when: dict[str, Any] = Field(min_length=1)
    probability: float = Field(default=1, ge=0, le=1)

    _plain_category = field_validator("category")(plain_name)

    @property
    def members(self) -> list[str]:
        """The stimuli that it names."""
        return list(map(as_text, _as_list(self.when.get(NAME_COLUMN, []))))

    def is_met(self, values: Mapping[str, Value]) -> bool:
        return all(self._passes(name, values[name]) for name in self.when)

    def _passes(self, name: str, value: Value) -> bool:
        wanted = self.when[name]
        if isinstance(wanted, dict):
            low, high = wanted.get("above", -math.inf), wanted.get("below", math.inf)
            return float(low) < float(value) < float(high)
        return value in (self.members if name == NAME_COLUMN else _as_list(wanted))

    def check(self, attributes: Mapping[str, AttributeSpec]) -> None:
        for name, wanted in self.when.items():
            if name == NAME_COLUMN and not isinstance(wanted, dict):
                continue
            check_known("when", "attribute", name, attributes)
            place = f"when.{name}"
            if not isinstance(wanted, dict):
                for value in _as_list(wanted):
                    attributes[name].check_value(place, value)
                continue
            if attributes[name].type != "numeric":
                raise Fault(
                    place, "Only a numeric attribute can be above or below. Give a value or a list."
                )
            are_limits = wanted and set(wanted) <= {"above", "below"}
            if not (are_limits and all(map(is_numeric, wanted.values()))):
                raise Fault(place, "Give a number for above, below or both, as in { above = 50 }.")


def _as_list(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


def names_an_image(text: str) -> bool:
    return text.lower().endswith(IMAGE_SUFFIXES)


class SideItem(Document):
    """One trial of a side question. Its stimulus and probe are each words, or an image's file."""

    stimulus: str = Field(min_length=1)
    probe: str = ""
    answer: str

    _plain_answer = field_validator("answer")(plain_name)


class QuestionSpec(WithOptions, WithScale):
    rules: list[CategoryRule] = Field(default_factory=list)
    otherwise: str = ""
    prompt: Plain = ""
    # By option, what participants read in place of its name.
    labels: dict[str, str] = Field(default_factory=dict)
    keys: Keys | None = None
    # Whether a scale is one line to click on, without numbers.
    slider: bool = False
    # By default as under [responses].
    counterbalance: bool | None = None
    # These make a side question. Without an exposure, an item's stimulus comes with the question.
    items: list[SideItem] = Field(default_factory=list)
    exposure: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    shown: Literal["before", "after"] = "after"
    feedback: bool = False

    _plain_otherwise = field_validator("otherwise")(plain_name)

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.scale and (self.rules or self.otherwise or self.counterbalance):
            raise ValueError("A scale has no right answer, and is never counterbalanced.")
        if self.slider and not self.scale:
            raise ValueError("A slider needs its ends, such as scale = [0, 100].")
        return self

    @model_validator(mode="after")
    def _check_side_question(self) -> Self:
        idle = self.model_fields_set & {"exposure", "shown", "feedback"}
        if idle and not self.items:
            raise ValueError(
                f"{min(idle)} is for a side question, which has items. Otherwise it goes with the "
                "phase."
            )
        if self.items and (self.rules or self.otherwise or self.scale):
            raise ValueError("Each item gives its own answer. Remove rules, otherwise and scale.")
        if not self.exposure and (self.shown == "before" or any(it.probe for it in self.items)):
            raise ValueError("Say for how many seconds an item is shown, as in exposure = 0.5.")
        return self

    @property
    def trial_kind(self) -> str:
        if self.items:
            return SIDE
        return RATING if self.scale else CLASSIFICATION

    @property
    def has_own_order(self) -> bool:
        """Its options and keys do not move with those of the categories."""
        return bool(self.scale or self.items)

    @property
    def image_files(self) -> list[str]:
        texts = (text for item in self.items for text in (item.stimulus, item.probe))
        return list(dict.fromkeys(filter(names_an_image, texts)))

    @property
    def looks_like_a_scale(self) -> bool:
        points = [float(option) for option in self.options if is_number(option)]
        is_ordered = points in (sorted(points), sorted(points, reverse=True))
        return len(points) == len(self.options) > 2 and is_ordered

    def label_of(self, option: str) -> str:
        return self.labels.get(option, option)

    def chances_by_rule(self, values: Mapping[str, Value]) -> Chances:
        for rule in self.rules:
            if rule.is_met(values):
                return self.with_the_rest({rule.category: rule.probability})
        return {self.otherwise: 1}

    def with_the_rest(self, given: Chances) -> Chances:
        """The options that were given no probability share what is left."""
        others = [option for option in self.options if option not in given]
        rest = max(round(1 - sum(given.values()), 9), 0)
        return {**given, **{option: rest / len(others) for option in others if rest}}

    def check(self, attributes: Mapping[str, AttributeSpec]) -> None:
        if self.otherwise:
            check_known("otherwise", "option", self.otherwise, self.options)
        for option in self.labels:
            check_known("labels", "option", option, self.options)
        for number, rule in enumerate(self.rules, start=1):
            with within(f"rules #{number}"):
                check_known("category", "option", rule.category, self.options)
                rule.check(attributes)
        for number, item in enumerate(self.items, start=1):
            check_known(f"items #{number}.answer", "option", item.answer, self.options)


class AddedQuestion(QuestionSpec):
    """One that a kind of trial brings with it, as recognition brings old or new."""

    added_by: str

    @property
    def trial_kind(self) -> str:
        return self.added_by
