"""Cues, each of which is there or is not: as lines of text, or as cards in a row."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from catmodel._experiment.designs import Fault
from catmodel._experiment.designs.display import Display, Feature, Levels, View
from catmodel._experiment.designs.drawings import (
    INK,
    Drawing,
    Outline,
    Paths,
    Writing,
    box,
    oval,
    star,
)
from catmodel._experiment.designs.presentation import WIDTH
from catmodel._experiment.designs.stimuli import CategoryStructure

_CUE = Levels(("absent", "present"), "absent")
# As shares of a card's height: its width, that with the gap to the next, and its edge.
_CARD_WIDTH, _PITCH, _CARD_EDGE = 0.62, 0.7, 0.01
_CROSS = [(0.3, 0.3), (0.3, 0.9), (-0.3, 0.9)]
_SYMBOLS: dict[str, Outline] = {
    "squares": box(-0.75, -0.75, 0.75, 0.75),
    "diamonds": [(0, -1), (0.62, 0), (0, 1), (-0.62, 0)],
    "circles": oval(0, 0, 0.8),
    "triangles": [(-0.9, -0.75), (0.9, -0.75), (0, 0.85)],
    "stars": star(0, 0, 1, 0.42, 5),
    "crosses": [
        (x * math.cos(turn) - y * math.sin(turn), x * math.sin(turn) + y * math.cos(turn))
        for turn in (quarter * math.pi / 2 for quarter in range(4))
        for x, y in _CROSS
    ],
}
_PLACES = [(x, y) for x in (-0.3, 0.3) for y in (-0.64, 0, 0.64)] + [(0, -0.32), (0, 0.32)]
_SYMBOL_SIZE = 0.17


class Cues(Display):
    kind: str = "cues"

    is_read = True
    has_places = True

    @property
    def has_features(self) -> bool:
        return True

    def offered(self, design: CategoryStructure) -> Mapping[str, Feature]:
        return dict.fromkeys(self.attributes_by_feature(design), _CUE)

    def words(self, design: CategoryStructure) -> list[str]:
        return list(self.offered(design)) if self.is_read else []

    def drawing(self, view: View) -> Drawing:
        return Writing("\n".join(self._present(view)))

    def _present(self, view: View) -> tuple[str, ...]:
        """A cue that is absent leaves no gap."""
        look, features = self.look_of(view), view.assignment.features
        in_order = (features[name] for name in view.picture.places or features)
        return tuple(name for name in in_order if look[name] == "present")

    def check_features(self, design: CategoryStructure) -> None:
        for name, attribute in design.attributes.items():
            if attribute.type != "boolean":
                raise Fault(
                    f"attributes.{name}", 'A cue is there or is not. Write type = "boolean".'
                )
        if self.values or self.counterbalance_levels:
            raise Fault("display", "Cues have no levels. Remove values and counterbalance_levels.")
        super().check_features(design)


class Cards(Cues):
    kind: str = "cards"

    is_read = False

    def offered(self, design: CategoryStructure) -> Mapping[str, Feature]:
        return dict.fromkeys(_SYMBOLS, _CUE)

    def drawing(self, view: View) -> Drawing:
        largest = WIDTH / _PITCH / len(view.design.attributes) - 0.005
        return _row_of_cards(self._present(view), largest)


@lru_cache(maxsize=256)
def _row_of_cards(names: Sequence[str], largest: float) -> Paths:
    """It is only as wide as its cards need, but equally high however many it has."""
    canvas = Paths(aspect=_PITCH * len(names), largest=largest)
    half_width, half_height = _CARD_WIDTH - _CARD_EDGE, 1 - _CARD_EDGE
    for at, name in enumerate(names):
        centre = (2 * at + 1 - len(names)) * _PITCH
        card = box(centre - half_width, -half_height, centre + half_width, half_height)
        canvas.shape(card, "white")
        for x, y in _PLACES:
            outline = [(x + _SYMBOL_SIZE * dx, y + _SYMBOL_SIZE * dy) for dx, dy in _SYMBOLS[name]]
            canvas.shape([(centre + across, up) for across, up in outline], INK)
    return canvas
