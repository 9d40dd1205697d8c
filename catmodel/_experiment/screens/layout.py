"""Where words, buttons and stimuli lie on a screen, in the lab and in a browser."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from catmodel._experiment.designs.pages import BACK, ONWARD
from catmodel._experiment.designs.steps import ROW_WIDTH, Choice, Option, Picture, Step, Words


class Place(NamedTuple):
    y: float
    letter_size: float
    room: tuple[float, float]
    x: float = 0
    # Which part of the words is at x and y.
    held_by: Literal["centre", "left", "right", "top"] = "centre"


_PLACES = {
    "page": Place(0.04, 0.04, (1.1, 0.78)),
    "hint": Place(-0.42, 0.028, (0.8, 0.12)),
    "key check": Place(0.08, 0.04, (1.1, 0.5)),
    "consent": Place(0.1, 0.036, (1.1, 0.72)),
    "item": Place(0.36, 0.042, (1.1, 0.2)),
    "heading": Place(0.455, 0.045, (1.15, 0.065)),
    "prompt": Place(-0.21, 0.045, (1.15, 0.1)),
    "caption": Place(-0.25, 0.05, (1.15, 0.16)),
    "points": Place(-0.38, 0.042, (1.15, 0.08)),
    # These two stand side by side, on a line for each question.
    "line prompt": Place(-0.32, 0.038, (0.52, 0.3), -0.07, "right"),
    "line verdict": Place(-0.32, 0.038, (0.62, 0.3), -0.04, "left"),
}
STIMULUS_Y = {"standard": 0.15, "alone": 0.0}
# From the lower edge of a stimulus that is shown alone to the middle of its caption.
_CAPTION_GAP = 0.07
_IN_A_ROW, _MOST_ROWS, _ROW_Y = 5, 5, -0.37
# A click this far past the end of a slider still counts as that end.
_SLIDER_WIDTH, _PAST_THE_END = 0.96, 0.06
_SCALE_Y, _FORM_SCALE_Y = -0.335, 0.02
_LIST_TOP, _LIST_HEIGHT = 0.24, 0.6
_FOOT_X = {BACK: -0.515, ONWARD: 0.515}
# A mask is this many black and white squares high.
SQUARES_HIGH = 40


def place_of(words: Words, step: Step) -> tuple[Place, float | None]:
    """Also give how far below the stimulus they lie, if their height depends on its size."""
    if words.place == "caption" and step.display and step.display.layout == "alone":
        has_stimulus = any(isinstance(element, Picture) for element in step.shows)
        return _PLACES["caption"]._replace(y=0), _CAPTION_GAP if has_stimulus else None
    return _usual_place(words), None


def _usual_place(words: Words) -> Place:
    place = _PLACES[words.place]
    if not words.place.startswith("line"):
        return place
    if words.is_mirrored:
        place = place._replace(x=-place.x, held_by="left" if place.held_by == "right" else "right")
    at, n_lines = words.line
    down = min(place.room[1] / n_lines, 0.07)
    return place._replace(y=place.y + down * ((n_lines - 1) / 2 - at), room=(place.room[0], down))


@dataclass(frozen=True)
class Button:
    option: Option
    x: float
    y: float
    size: tuple[float, float]

    def contains(self, x: float, y: float) -> bool:
        return abs(x - self.x) <= self.size[0] / 2 and abs(y - self.y) <= self.size[1] / 2


def buttons_of(choice: Choice) -> list[Button]:
    options, n_options = choice.options, len(choice.options)
    if choice.arranged == "foot":
        return [Button(option, _FOOT_X[option.name], -0.425, (0.19, 0.1)) for option in options]
    if choice.arranged == "list":
        down = min(_LIST_HEIGHT / n_options, 0.1)
        return [
            Button(option, 0, _LIST_TOP - down * (at + 0.5), (0.9, down - 0.01))
            for at, option in enumerate(options)
        ]
    if choice.arranged in ("scale", "slider"):
        across, y = min(1.06 / n_options, 0.14), _FORM_SCALE_Y if choice.is_in_form else _SCALE_Y
        width = across - 0.012
        if choice.arranged == "slider":
            width = across = _SLIDER_WIDTH / (n_options - 1)
        apart = -across if choice.is_mirrored else across
        return [
            Button(option, apart * (at - (n_options - 1) / 2), y, (width, 0.11))
            for at, option in enumerate(options)
        ]
    is_under = choice.arranged == "under"
    n_rows = 1 if is_under else min(math.ceil(n_options / _IN_A_ROW), _MOST_ROWS)
    in_a_row = math.ceil(n_options / n_rows)
    across, down = min(ROW_WIDTH / in_a_row, 1 if is_under else 0.42), min(0.22 / n_rows, 0.14)
    size = min(across - 0.02, 0.3), down - 0.012
    if n_rows == _MOST_ROWS:
        across, down = 1.24 / in_a_row, 0.047
        size = across - 0.005, down - 0.005
    places = (divmod(at, in_a_row) for at in range(n_options))
    return [
        Button(
            option,
            across * (column - (in_a_row - 1) / 2),
            _ROW_Y - down * (row - (n_rows - 1) / 2),
            size,
        )
        for option, (row, column) in zip(options, places, strict=True)
    ]


def key_cap(choice: Choice, option: Option) -> str:
    """A point of a scale whose key is its own number needs none."""
    return "" if choice.arranged == "scale" and option.key_name == option.label else option.key_name


def option_at(choice: Choice, step: Step, x: float, y: float) -> Option | None:
    """Find what a click chooses, by a button or by the stimulus above it."""
    buttons = buttons_of(choice)
    if choice.arranged == "slider" and abs(x) <= _SLIDER_WIDTH / 2 + _PAST_THE_END:
        x = min((button.x for button in buttons), key=lambda point: abs(point - x))
    if choice.arranged == "under" and step.display:
        above = y - STIMULUS_Y[step.display.layout]
        for seat in (each.seat for each in step.shows if isinstance(each, Picture)):
            if seat is None or seat.option is None:
                continue
            if abs(x - seat.x) < seat.width / 2 and abs(above - seat.y) < seat.height / 2:
                return choice.options[seat.option]
    return next((button.option for button in buttons if button.contains(x, y)), None)


def anchor_places(anchors: Sequence[str], buttons: Sequence[Button]) -> Iterator[tuple[str, Place]]:
    if anchors:
        marked = buttons[:: (len(buttons) - 1) // (len(anchors) - 1)]
        room = min(abs(marked[1].x - marked[0].x) - 0.01, 0.26), 0.085
        for anchor, button in zip(anchors, marked, strict=True):
            yield anchor, Place(button.y - 0.067, 0.029, room, button.x, "top")
