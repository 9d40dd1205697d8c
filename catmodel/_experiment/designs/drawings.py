"""Drawings: what a display makes of a stimulus, and both the lab and the browser can show.

Pillow is imported only where pixels are made, since every design that is loaded needs this file.
"""

import itertools
import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from PIL.Image import Image

Json = dict[str, Any]
Point = tuple[float, float]
Outline = Sequence[Point]
Direction = Literal["ltr", "rtl"]
# Given a file's name in the design, this gives the address at which a browser can fetch it.
AddressOf = Callable[[str], str]

INK = "#1E1E1E"
PATTERNS = ("spots", "stripes", "checks", "none")
# Pillow does not smooth edges, so draw larger and reduce.
_OVERSAMPLING = 3
_EDGE = 0.018
# A pattern's marks lie on a grid of this size, and repeat after so many of its cells.
_PATTERN_CELL, _PATTERN_REPEAT = 0.085, 4
# A browser's paths have whole numbers, with this many from the centre to the top.
_HALF = 2000
_TEXT_WIDTH = 1.15
# As a share of the stimulus's size.
_LETTER_SIZE = 0.12
_BY_CLASS: dict[str, Direction] = {"L": "ltr", "R": "rtl", "AL": "rtl"}
_MARKS: dict[str, Direction] = {"\u200e": "ltr", "\u200f": "rtl", "\u061c": "rtl"}
# A hyphen after a letter or digit joins them, and is no sign.
_SIGNED = re.compile(r"(?<!\w)[-+\N{MINUS SIGN}]\d+([.,]\d+)*")
# Like single letters, these are written in Latin in any language.
_KEY_NAMES = ("space", "enter", "return", "tab", "backspace", "escape", "esc")


@dataclass(frozen=True)
class Pen(ABC):
    """What the lab and the preview draw with. Sizes are in screen heights, each `unit` pixels."""

    unit: int
    background: str
    gamma: float
    # For checking a design. In a session, a line that rounds a pixel too wide must stop nothing.
    must_fit: bool

    def pixels(self, size: float) -> int:
        return max(round(size * self.unit), 1)

    @abstractmethod
    def text(self, text: str, size: float, room: tuple[float, float]) -> "Image": ...


class Drawing(ABC):
    @abstractmethod
    def image(self, size: float, pen: Pen) -> "Image":
        """Draw it `size` screen heights high."""

    @abstractmethod
    def for_browser(self, gamma: float, address_of: AddressOf) -> Json:
        """Describe it to player/drawings.js, which draws it at the browser's own resolution."""


class _Stroke(NamedTuple):
    points: Outline
    width: float = _EDGE
    ink: str = INK
    # A line has none.
    fill: str = ""
    pattern: str = "none"

    @property
    def pattern_ink(self) -> str:
        return "#FFFFFF" if self.fill == "#2B2B2B" else INK

    def for_browser(self) -> Json:
        path = _path(tuple(self.points))
        stroke: Json = {"path": path, "width": self.width * _HALF, "ink": self.ink}
        if self.fill:
            stroke |= {"path": f"{path}Z", "fill": css_colour(self.fill)}
        elif len(set(self.points)) == 1:  # browsers leave out a line of no length
            stroke["path"] += "h.01"
        if self.pattern != "none":
            stroke["pattern"] = _tile(self.pattern) | {"ink": self.pattern_ink}
        return stroke


class Paths(Drawing):
    """Shapes and lines around the origin, with y upwards from -1 to 1."""

    def __init__(self, aspect: float = 1, largest: float | None = None) -> None:
        """It is `aspect` times as wide as high, and never drawn higher than `largest`."""
        self._aspect, self._largest = aspect, largest
        self._strokes: list[_Stroke] = []

    def shape(self, outline: Outline, fill: str, *, pattern: str = "none") -> None:
        self._strokes.append(_Stroke(outline, fill=fill, pattern=pattern))

    def line(self, points: Outline, width: float = _EDGE, colour: str = INK) -> None:
        self._strokes.append(_Stroke(points, width, css_colour(colour)))

    def limb(self, points: Outline, width: float, fill: str) -> None:
        self.line(points, width + 2 * _EDGE)
        self.line(points, width, fill)

    def image(self, size: float, pen: Pen) -> "Image":
        from PIL import Image, ImageChops, ImageDraw

        size = min(size, self._largest or size)
        width, height = pen.pixels(size * self._aspect), pen.pixels(size)
        if pen.must_fit:  # a check needs only the room that it takes
            return Image.new("RGB", (width, height))
        image = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), pen.background)
        draw, half = ImageDraw.Draw(image), image.height / 2

        def in_pixels(points: Outline) -> list[Point]:
            return [((width / height + x) * half, (1 - y) * half) for x, y in points]

        def mask(outlines: Iterable[Outline]) -> Image.Image:
            covered = Image.new("1", image.size)
            for outline in outlines:
                ImageDraw.Draw(covered).polygon(in_pixels(outline), 1)
            return covered

        for stroke in self._strokes:
            corners, radius = in_pixels(stroke.points), stroke.width * half / 2
            if stroke.fill:
                draw.polygon(corners, stroke.fill)
                corners.append(corners[0])
            if stroke.pattern != "none":
                marks = mask(_pattern_marks(stroke.pattern, range(-12, 13)))
                inside = ImageChops.logical_and(marks, mask([stroke.points]))
                image.paste(stroke.pattern_ink, mask=inside)
            draw.line(corners, stroke.ink, max(1, round(2 * radius)))
            for corner in corners:
                draw.circle(corner, radius, stroke.ink)
        return image.reduce(_OVERSAMPLING)

    def for_browser(self, gamma: float, address_of: AddressOf) -> Json:
        size = {"half": _HALF, "aspect": self._aspect, "largest": self._largest}
        return {"kind": "paths", "strokes": self._sent, **size}

    @cached_property
    def _sent(self) -> list[Json]:
        return [stroke.for_browser() for stroke in self._strokes]


@lru_cache(maxsize=1024)
def _path(points: Outline) -> str:
    return "M" + " ".join(f"{round(x * _HALF)} {round(-y * _HALF)}" for x, y in points)


@cache
def _tile(pattern: str) -> Json:
    marks = _pattern_marks(pattern, range(_PATTERN_REPEAT))
    period = _PATTERN_CELL * _PATTERN_REPEAT * _HALF
    return {"path": "".join(_path(tuple(mark)) + "Z" for mark in marks), "period": period}


def _pattern_marks(pattern: str, cells: range) -> Iterator[Outline]:
    step = _PATTERN_CELL
    for column, row in itertools.product(cells, repeat=2):
        x, y = column * step, row * step
        if pattern == "stripes" and row % 2 == 0:
            yield box(x - step, y - 0.028, x + step, y + 0.028)
        elif pattern == "checks" and (column + row) % 2 == 0:
            yield box(x - step / 2, y - step / 2, x + step / 2, y + step / 2)
        elif pattern == "spots" and row % 2 == 0 and (column + row // 2) % 2 == 0:
            yield oval(x, y, 0.047)


def oval(x: float, y: float, rx: float, ry: float | None = None) -> Outline:
    return arc(x, y, rx, ry or rx, 0, 360)[:-1]


@lru_cache(maxsize=512)  # a server paints the same parts for many people
def arc(x: float, y: float, rx: float, ry: float, start: float, end: float) -> Outline:
    """It runs from `start` to `end`, in degrees anticlockwise from the right."""
    angles = (math.radians(start + (end - start) * step / 64) for step in range(65))
    return [(x + rx * math.cos(angle), y + ry * math.sin(angle)) for angle in angles]


def box(left: float, bottom: float, right: float, top: float) -> list[Point]:
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def star(x: float, y: float, outer: float, inner: float, n_points: int) -> list[Point]:
    corners = [(inner if at % 2 else outer, math.pi * at / n_points) for at in range(2 * n_points)]
    return [(x + r * math.sin(angle), y + r * math.cos(angle)) for r, angle in corners]


def both_sides(points: Outline) -> list[list[Point]]:
    return [list(points), [(-x, y) for x, y in points]]


def rgb(colour: str) -> tuple[int, ...]:
    from PIL import ImageColor

    return ImageColor.getrgb(colour)[:3]


@lru_cache(maxsize=256)
def css_colour(colour: str) -> str:
    return "#{:02x}{:02x}{:02x}".format(*rgb(colour))


@dataclass(frozen=True)
class Writing(Drawing):
    """A stimulus that is read."""

    text: str
    width: float = _TEXT_WIDTH

    def image(self, size: float, pen: Pen) -> "Image":
        return pen.text(self.text, _LETTER_SIZE * size, (self.width, size))

    def for_browser(self, gamma: float, address_of: AddressOf) -> Json:
        size = {"letter_size": _LETTER_SIZE, "width": self.width}
        return {"kind": "words", "paragraphs": paragraphs(self.text), **size}


@lru_cache(maxsize=4096)
def paragraphs(text: str) -> Sequence[tuple[str, str]]:
    """Split the text into paragraphs, each with its direction."""
    return [(with_signs_kept(part), direction_of(part) or "ltr") for part in text.split("\n")]


def with_signs_kept(paragraph: str) -> str:
    """Among words that run right to left, -5 would show as 5- unless it is set apart."""
    if direction_of(paragraph) is None:
        return paragraph
    return _SIGNED.sub("\N{LEFT-TO-RIGHT ISOLATE}\\g<0>\N{POP DIRECTIONAL ISOLATE}", paragraph)


def direction_of(paragraph: str) -> Direction | None:
    """A paragraph runs as its first word does, keys' names aside, however its lines wrap.

    This is None if nothing in it runs right to left.
    """
    if "rtl" not in map(_of_letter, paragraph):
        return None
    if marked := _MARKS.get(paragraph.lstrip()[0]):
        return marked
    words = "".join(each if _is_in_word(each) else " " for each in paragraph).split()
    ways = [way for word in words if not _is_key_name(word) and (way := _of_letter(word[0]))]
    # A foreign name may open a sentence.
    is_mostly_rtl = ways.count("rtl") > 2 * ways.count("ltr")
    return "rtl" if is_mostly_rtl or ways[:1] == ["rtl"] else "ltr"


def is_right_to_left(*texts: str) -> bool:
    return "rtl" in map(direction_of, texts)


def _of_letter(character: str) -> Direction | None:
    return _BY_CLASS.get(unicodedata.bidirectional(character))


def _is_in_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"


def _is_key_name(word: str) -> bool:
    return word.isascii() and (len(word) == 1 or word.lower() in _KEY_NAMES)
