"""A step's screen, as images and their places."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from catmodel._experiment.designs.presentation import WIDTH, Assignment, Viewing, viewing_of
from catmodel._experiment.designs.spec import DesignSpec, display_of
from catmodel._experiment.designs.steps import (
    Buttons,
    Element,
    Fixation,
    Mask,
    Picture,
    Responses,
    Step,
    TextBox,
    Words,
)
from catmodel._experiment.screens.layout import (
    SQUARES_HIGH,
    STIMULUS_Y,
    Button,
    Place,
    anchor_places,
    buttons_of,
    key_cap,
    place_of,
)
from catmodel._experiment.screens.lettering import Lettering

_TEXT_BOX_TOP = 0.2
# A design's conditions have much the same words.
_text = lru_cache(maxsize=64)(Lettering.text)


@dataclass(frozen=True, eq=False)
class Layer:
    image: Image.Image
    x: float
    y: float
    is_stimulus: bool = False


Scene = Sequence[Layer]


class Scenes:
    """One participant's screens, at `unit` pixels to the screen's height."""

    def __init__(
        self,
        design: DesignSpec,
        assignment: Assignment,
        font: Path,
        unit: int,
        viewing: Viewing | None = None,
        *,
        must_fit: bool = False,
    ) -> None:
        self._design, self._assignment = design, assignment
        self._background, ink, self._verdict_colours = display_of(design).colours
        self.unit, self.viewing = unit, viewing or viewing_of(design.monitor)
        self._lettering = Lettering(unit, self._background, self.viewing.gamma, must_fit, font, ink)
        # An image recurs from step to step, and the window reuses the texture of a known one.
        self.picture = lru_cache(maxsize=8)(self._picture)
        self._noise = lru_cache(maxsize=8)(_noise)
        self._slider = lru_cache(maxsize=4)(self._lettering.slider)
        self._button = lru_cache(maxsize=64)(self._lettering.button)
        self._list_button = lru_cache(maxsize=16)(self._lettering.list_button)
        self._cross = self._drawn_cross(ink)

    def of(self, step: Step, responses: Responses | None = None) -> Scene:
        """Without `responses`, it has everything that any response could bring."""
        return [
            layer
            for element in step.shows
            if responses is None or not isinstance(element, Words) or element.when.holds(responses)
            for layer in self._layers(element, step)
        ]

    def as_image(self, scene: Scene) -> Image.Image:
        image = Image.new("RGB", (round(WIDTH * self.unit), self.unit), self._background)
        for layer in scene:
            left = (WIDTH / 2 + layer.x) * self.unit - layer.image.width / 2
            top = (0.5 - layer.y) * self.unit - layer.image.height / 2
            image.paste(layer.image, (round(left), round(top)))
        return image

    def place_of_stimulus(self, step: Step) -> tuple[float, float]:
        """Give its centre's height, and its size."""
        assert step.display is not None
        return STIMULUS_Y[step.display.layout], self.viewing.size_of(step.display)

    def _layers(self, element: Element, step: Step) -> Iterator[Layer]:
        match element:
            case Fixation():
                yield Layer(self._cross, 0, self.place_of_stimulus(step)[0])
            case Picture():
                yield self._stimulus(element, step)
            case Mask(over, seed):
                hidden = self._stimulus(over, step)
                yield Layer(self._noise(hidden.image.size, seed), hidden.x, hidden.y)
            case Words():
                yield self._words(element, step)
            case Buttons():
                yield from self._buttons(element)
            case TextBox(typed, n_lines):
                box = self._lettering.text_box(typed, n_lines)
                yield Layer(box, 0, _TEXT_BOX_TOP - box.height / self.unit / 2)

    def _stimulus(self, picture: Picture, step: Step) -> Layer:
        (y, size), (x, above, *_) = self.place_of_stimulus(step), picture.seat or (0, 0)
        return Layer(self.picture(picture, size), x, y + above, is_stimulus=True)

    def _picture(self, picture: Picture, size: float) -> Image.Image:
        drawing = display_of(self._design).drawing_of(self._design, self._assignment, picture)
        return drawing.image(size, self._lettering)

    def _words(self, words: Words, step: Step) -> Layer:
        place, gap = place_of(words, step)
        if gap:
            place = place._replace(y=-self.place_of_stimulus(step)[1] / 2 - gap)
        return self._placed(
            words.text, place, words.verdict and self._verdict_colours[words.verdict]
        )

    def _placed(self, text: str, place: Place, colour: str | None) -> Layer:
        image = _text(self._lettering, text, place.letter_size, place.room, colour)
        across = {"left": 1, "right": -1}.get(place.held_by, 0) * image.width / self.unit / 2
        down = image.height / self.unit / 2 if place.held_by == "top" else 0
        return Layer(image, place.x + across, place.y - down)

    def _buttons(self, element: Buttons) -> Iterator[Layer]:
        choice = element.choice
        buttons = buttons_of(choice)
        if choice.arranged == "slider":
            length = abs(buttons[-1].x - buttons[0].x)
            yield Layer(self._slider(length, max(len(choice.anchors), 2)), 0, buttons[0].y)
        else:
            shown = [button for button in buttons if element.only in (None, button.option.name)]
            yield from (self._labelled(button, element) for button in shown)
        if element.only is None:
            for anchor, place in anchor_places(choice.anchors, buttons):
                yield self._placed(anchor, place, None)

    def _labelled(self, button: Button, element: Buttons) -> Layer:
        option, choice = button.option, element.choice
        draw = self._list_button if choice.arranged == "list" else self._button
        image = draw(
            option.label, key_cap(choice, option), button.size, option.name == element.chosen
        )
        return Layer(image, button.x, button.y)

    def _drawn_cross(self, ink: str) -> Image.Image:
        size, thickness = 2 * round(0.02 * self.unit), max(1, round(0.002 * self.unit))
        image = Image.new("RGB", (size, size), self._background)
        low, high = size // 2 - thickness, size // 2 + thickness - 1
        for bar in [(0, low, size, high), (low, 0, high, size)]:
            ImageDraw.Draw(image).rectangle(bar, ink)
        return image


def _noise(size: tuple[int, int], seed: int) -> Image.Image:
    across = max(round(SQUARES_HIGH * size[0] / size[1]), 1)
    squares = np.random.default_rng(seed).random((SQUARES_HIGH, across)) < 0.5
    return Image.fromarray(squares).convert("RGB").resize(size, Image.Resampling.NEAREST)
