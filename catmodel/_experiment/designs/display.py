"""What all kinds of display have in common: how an attribute becomes a feature of a picture."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from pydantic import ConfigDict, Field

from catmodel._errors import unknown
from catmodel._experiment.designs import Fault, check_known
from catmodel._experiment.designs.drawings import INK, Drawing, Paths, Writing
from catmodel._experiment.designs.presentation import Assignment, Placement
from catmodel._experiment.designs.questions import AttributeSpec, Value, is_numeric
from catmodel._experiment.designs.sounds import Sound
from catmodel._experiment.designs.steps import Picture
from catmodel._experiment.designs.stimuli import IMAGE_COLUMN, CategoryStructure, Stimulus
from catmodel._io.documents import OneOrMany
from catmodel._io.grids import as_text
from catmodel._words import count, listing

# By feature, a level's name or a number.
Look = Mapping[str, Any]
# On a light background, and on a dark one.
_VERDICT_COLOURS = {
    True: {"right": "#00603F", "wrong": "#A82A00"},
    False: {"right": "#B6FFD9", "wrong": "#FFD9B0"},
}

# The first two stay apart for people with colour blindness.
COLOURS = {
    "blue": "#4A9BE8",
    "orange": "#F5A02E",
    "green": "#2FAE7C",
    "purple": "#A878D8",
    "yellow": "#F4E25A",
    "red": "#E0483E",
    "pink": "#F6B3CB",
    "grey": "#A9ADB3",
    "black": "#2B2B2B",
    "white": "#FFFFFF",
}


@dataclass(frozen=True)
class Levels:
    # An attribute's values take these in order, so the first two differ most.
    names: tuple[str, ...]
    # What is drawn where no attribute uses the feature.
    unused: str = "none"

    def named_by(self, values: Sequence[Value]) -> list[str]:
        """List the levels that the values name, in any case, if each names its own."""
        by_name = {name.casefold(): name for name in self.names}
        levels = [
            text if text in self.names else by_name.get(text.casefold(), "")
            for text in map(as_text, values)
        ]
        return levels if len(set(levels) - {""}) == len(values) else []


@dataclass(frozen=True)
class Scale:
    usual: tuple[float, float]
    limits: tuple[float, float]
    unused: float | None
    # Whether an attribute's equal steps are equal ratios, as they must be for pitch.
    in_ratios: bool = False

    def between(self, first: float, last: float, share: float) -> float:
        if self.in_ratios:
            return float(first * (last / first) ** share)
        return first + share * (last - first)


Feature = Levels | Scale


class Colours(NamedTuple):
    background: str
    ink: str
    verdicts: Mapping[str, str]


class View(NamedTuple):
    """A picture, as one participant is to get it."""

    design: CategoryStructure
    assignment: Assignment
    picture: Picture


class Display(Placement):
    """A design's [display]. Each kind is a subclass, in any file in displays/.

    A subclass gives its name as the default of `kind`, and any settings of its own as fields. Most
    then need only list their features in `offers`, and `paint` them.
    """

    model_config = ConfigDict(defer_build=True)

    kind: str
    # By attribute. One that is not listed is shown as the feature of its own name.
    features: dict[str, str] = Field(default_factory=dict)
    # By feature: its levels, or the ends of its range.
    values: dict[str, OneOrMany[Any]] = Field(default_factory=dict)
    counterbalance: bool = False
    counterbalance_levels: bool = False
    background: str = ""
    font: str = ""

    offers: ClassVar[Mapping[str, Feature]] = {}
    usual_background: ClassVar[str] = "#E4E4E4"
    # Whether stimuli are words, each of which must be checked to fit.
    is_read: ClassVar[bool] = False
    # Whether a stimulus's parts stand side by side, in an order that is logged.
    has_places: ClassVar[bool] = False
    # Whether it shows the stimuli's own images, which a browser then fetches ahead.
    shows_images: ClassVar[bool] = False
    # Whether its stimuli have a `sound`.
    is_heard: ClassVar[bool] = False
    # The column in which a table of stimuli names their files.
    file_column: ClassVar[str] = IMAGE_COLUMN

    @staticmethod
    def paint(canvas: Paths, look: Look) -> None:
        raise NotImplementedError

    def drawing_of(
        self, design: CategoryStructure, assignment: Assignment, picture: Picture
    ) -> Drawing:
        drawing = picture.instead or self.drawing(View(design, assignment, picture))
        if picture.seat and isinstance(drawing, Writing):
            return replace(drawing, width=min(drawing.width, 0.9 * picture.seat.width))
        return drawing

    def drawing(self, view: View) -> Drawing:
        """A kind that is not painted from its features alone overrides this."""
        return _painted(self.paint, tuple(self.look_of(view).items()))

    def sound(self, view: View) -> Sound | None:
        """Give what is played as the stimulus appears."""
        return None

    @property
    def has_features(self) -> bool:
        """Without features, the stimuli are ready-made."""
        return bool(self.offers)

    @property
    def feature_noun(self) -> str:
        return f"feature of a {self.kind.removesuffix('s')}"

    def offered(self, design: CategoryStructure) -> Mapping[str, Feature]:
        return self.offers

    def withheld_level(self, feature: Feature) -> str | None:
        """This is None where the feature cannot be left out."""
        names = feature.names if isinstance(feature, Levels) else ()
        return next((level for level in ("none", "grey") if level in names), None)

    def words(self, design: CategoryStructure) -> list[str]:
        """List what its stimuli are written with, for which the font must have letters."""
        return []

    def warnings(self, design: CategoryStructure, size: float) -> Iterator[str]:
        yield from ()

    @property
    def colours(self) -> Colours:
        from PIL import ImageColor

        background = self.background or self.usual_background
        grey = ImageColor.getcolor(background, "L")
        is_light = isinstance(grey, int) and grey > 140
        return Colours(background, INK if is_light else "#FFFFFF", _VERDICT_COLOURS[is_light])

    def feature_of(self, attribute: str) -> str:
        """This is the feature that shows it before any counterbalancing."""
        return self.features.get(attribute, attribute)

    def attributes_by_feature(self, design: CategoryStructure) -> dict[str, AttributeSpec]:
        return {self.feature_of(name): attribute for name, attribute in design.attributes.items()}

    def values_of(self, design: CategoryStructure, name: str, feature: Feature) -> list[Any]:
        """List a feature's levels in the order of the attribute's values, or its range's ends."""
        given, attribute = self.values.get(name), self.attributes_by_feature(design).get(name)
        if isinstance(feature, Scale):
            return given or list(feature.usual)
        # An attribute whose values are "red" and "green" must not be drawn blue and orange.
        named = feature.named_by(attribute.values or []) if attribute else []
        return [as_text(level) for level in given or named or feature.names]

    def look_of(self, view: View) -> Look:
        offered, picture = self.offered(view.design), view.picture
        look = {
            name: self.values[name][0] if name in self.values else feature.unused
            for name, feature in offered.items()
        }
        for attribute, name in view.assignment.features.items():
            if attribute == picture.withheld:
                look[name] = self.withheld_level(offered[name])
            else:
                value = picture.stimulus.values[attribute]
                look[name] = self._shown_as(view.design, view.assignment, attribute, value)
        return look

    def level_names(
        self, design: CategoryStructure, assignment: Assignment, attribute: str
    ) -> dict[str, str]:
        """Say how each of an attribute's values, or its range's ends, look to this participant."""
        spec = design.attributes[attribute]
        return {
            as_text(value): as_text(self._shown_as(design, assignment, attribute, value))
            for value in spec.levels or spec.range or []
        }

    def looks(self, design: CategoryStructure, assignment: Assignment) -> dict[str, dict[str, str]]:
        """Give those of every attribute that a feature shows."""
        offered = self.offered(design)
        shown = (name for name, feature in assignment.features.items() if feature in offered)
        return {name: self.level_names(design, assignment, name) for name in shown}

    def _shown_as(
        self, design: CategoryStructure, assignment: Assignment, name: str, value: Value
    ) -> Any:
        attribute, turn = design.attributes[name], assignment.level_turn
        levels, feature = attribute.levels or [], self.offered(design)[assignment.features[name]]
        shown = self.values_of(design, assignment.features[name], feature)
        # Values that have an order are reversed, which keeps it.
        is_reversed = attribute.type != "nominal" and turn % 2
        if attribute.type == "nominal":
            value = levels[(levels.index(value) + turn) % len(levels)]
        if isinstance(feature, Scale):
            share = attribute.share_of_range(value)
            return feature.between(shown[0], shown[1], 1 - share if is_reversed else share)
        return shown[(levels[::-1] if is_reversed else levels).index(value)]

    def check(self, design: CategoryStructure, stimuli: Sequence[Stimulus]) -> None:
        """Refuse settings with which these stimuli cannot be drawn."""
        if not self.has_features:
            if self.counterbalance or self.counterbalance_levels or self.features or self.values:
                raise Fault(
                    "display", "Ready-made stimuli have no features, values or counterbalance."
                )
            return
        if not design.attributes:
            raise Fault(
                "display.kind", 'Without attributes there is nothing to draw. Write "image".'
            )
        self.check_features(design)
        for name in design.attributes:
            self._check_enough_levels(design, name, stimuli)
        self._check_named_values(design)

    def check_features(self, design: CategoryStructure) -> None:
        offered, in_use = self.offered(design), self.attributes_by_feature(design)
        for name in self.features:
            check_known("display.features", "attribute", name, design.attributes)
        for name in design.attributes:
            if self.feature_of(name) not in offered:
                problem = unknown(self.feature_noun, self.feature_of(name), offered)
                raise Fault(
                    f"display.features.{name}", f"Every attribute needs a feature. {problem}"
                )
        if len(in_use) < len(design.attributes):
            raise Fault("display.features", "Two attributes share a feature. Give each its own.")
        for name in self.values:
            check_known("display.values", self.feature_noun, name, offered)
            self._check_values(design, name, offered[name], n_ends=2 if name in in_use else 1)

    def _check_values(
        self, design: CategoryStructure, name: str, feature: Feature, n_ends: int
    ) -> None:
        place, given = f"display.values.{name}", self.values[name]
        if n_ends == 1 and len(given) != 1:
            raise Fault(
                place, "No attribute uses this feature. Give one value, or add it to features."
            )
        if len(set(map(str, given))) < len(given):
            raise Fault(place, "A value is listed twice, so different stimuli would look the same.")
        if isinstance(feature, Scale):
            low, high = feature.limits
            are_within = all(is_numeric(value) and low <= value <= high for value in given)
            if len(given) != n_ends or not are_within:
                raise Fault(place, f"Give {count(n_ends, 'number')} from {low:g} to {high:g}.")
        else:
            for level in self.values_of(design, name, feature):
                check_known(place, name, level, feature.names)

    def _features_over_slots(self, design: CategoryStructure, attribute: str) -> dict[str, Feature]:
        attributes = design.attributes if self.counterbalance else [attribute]
        return {name: self.offered(design)[name] for name in map(self.feature_of, attributes)}

    def _check_enough_levels(
        self, design: CategoryStructure, attribute: str, stimuli: Sequence[Stimulus]
    ) -> None:
        levels = design.attributes[attribute].levels or []
        are_listed = levels and all(stimulus.values[attribute] in levels for stimulus in stimuli)
        for name, feature in self._features_over_slots(design, attribute).items():
            n_levels = len(self.values_of(design, name, feature))
            if isinstance(feature, Levels) and (len(levels) > n_levels or not are_listed):
                is_usual = name == self.feature_of(attribute)
                raise Fault(
                    f"display.features.{attribute}" if is_usual else "display.counterbalance",
                    f"{name!r} has {count(n_levels, 'level')}, which cannot show every value of "
                    f"the attribute {attribute!r}. Choose another feature, or list fewer values.",
                )

    def _check_named_values(self, design: CategoryStructure) -> None:
        """In the default order, a "large" and "rot" stimulus would be drawn small and blue."""
        for name, attribute in self.attributes_by_feature(design).items():
            if attribute.type != "nominal" or name in self.values:
                continue
            feature, values = self.offered(design)[name], attribute.values or []
            if isinstance(feature, Scale):
                example = f"the first and the last as numbers, such as {list(feature.usual)}"
            elif not feature.named_by(values):
                example = f"a level for each, out of {listing(feature.names)}"
            else:
                continue
            raise Fault(
                f"display.values.{name}", f"Say how {listing(values)} look: give {example}."
            )

    def check_withholding(self, design: CategoryStructure, attribute: str) -> None:
        if not self.has_features:
            raise Fault("", "Nothing can be left out of ready-made stimuli. Let them be drawn.")
        n_levels = len(design.attributes[attribute].levels or [])
        for name, feature in self._features_over_slots(design, attribute).items():
            used = self.values_of(design, name, feature)[:n_levels]
            if self.withheld_level(feature) in [None, *used]:
                raise Fault(
                    "",
                    f"{name!r} cannot be left out of the picture. Use a feature that has "
                    '"none" or "grey" among its levels, and no attribute on that level.',
                )


@lru_cache(maxsize=1024)  # a server paints the same stimuli for many people
def _painted(paint: Callable[[Paths, Look], None], look: tuple[tuple[str, Any], ...]) -> Paths:
    paint(canvas := Paths(), dict(look))
    return canvas
