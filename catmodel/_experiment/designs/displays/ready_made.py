"""Stimuli that the lab brings: its own texts, its own images, or a script that draws them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import PrivateAttr

from catmodel._experiment.designs import Fault, check_known
from catmodel._experiment.designs.display import Display, Feature, Levels, Scale, View
from catmodel._experiment.designs.drawings import AddressOf, Drawing, Json, Pen, Writing
from catmodel._experiment.designs.presentation import PLACEHOLDER, WIDTH, fill
from catmodel._experiment.designs.stimuli import (
    IMAGE_COLUMN,
    TEXT_COLUMN,
    CategoryStructure,
    Stimulus,
)
from catmodel._io.grids import as_text
from catmodel._words import listing

if TYPE_CHECKING:
    from PIL.Image import Image

SCRIPT = "script"
_GAP_IN_TEXT = "_____"

# The values of a photo's orientation tag that turn it on its side.
_ON_ITS_SIDE = (5, 6, 7, 8)


class Texts(Display):
    """A stimulus is its own text, or else the template, whose placeholders are the features."""

    kind: str = "text"
    template: str = ""

    is_read = True

    @property
    def has_features(self) -> bool:
        return bool(self.template)

    @property
    def feature_noun(self) -> str:
        return "placeholder"

    def offered(self, design: CategoryStructure) -> Mapping[str, Feature]:
        attributes, offered = self.attributes_by_feature(design), dict[str, Feature]()
        for name in PLACEHOLDER.findall(self.template):
            attribute = attributes.get(name)
            if attribute and attribute.range and not attribute.levels:
                offered[name] = Scale(attribute.range, (-np.inf, np.inf), None)
            else:
                words = self.values.get(name) or (attribute.levels if attribute else None) or []
                offered[name] = Levels(tuple(map(as_text, words)))
        return offered

    def withheld_level(self, feature: Feature) -> str:
        return _GAP_IN_TEXT

    def words(self, design: CategoryStructure) -> list[str]:
        levels = (self.values_of(design, *feature) for feature in self.offered(design).items())
        return [self.template, *map(str, itertools.chain(*levels))]

    def drawing(self, view: View) -> Drawing:
        if view.picture.stimulus.text and not view.picture.withheld:
            return Writing(view.picture.stimulus.text)
        look = self.look_of(view).items()
        words = {name: f"{each:g}" if isinstance(each, float) else each for name, each in look}
        return Writing(fill(self.template, words))

    def check(self, design: CategoryStructure, stimuli: Sequence[Stimulus]) -> None:
        from_template = [stimulus for stimulus in stimuli if not stimulus.text]
        if from_template and not self.template:
            raise lacking(TEXT_COLUMN, ", or give a template")
        super().check(design, from_template)

    def check_features(self, design: CategoryStructure) -> None:
        super().check_features(design)
        for name in self.offered(design):
            if name not in self.values:
                check_known(
                    "display.template", "attribute", name, self.attributes_by_feature(design)
                )


def lacking(column: str, other_remedy: str = "") -> Fault:
    remedy = f"Let every phase use a table with that column filled in{other_remedy}."
    return Fault("display.kind", f"Some stimuli have no {column}. {remedy}")


class Images(Display):
    kind: str = "image"
    # Needed where the images differ in size, which may or may not be meant.
    image_sizes: Literal["equal", "relative"] | None = None
    _sizes: dict[str, tuple[int, int]] = PrivateAttr(default_factory=dict)

    shows_images = True

    def drawing(self, view: View) -> Drawing:
        design, name, share = view.design, view.picture.stimulus.image, 1.0
        if self.image_sizes == "relative":
            sides = self._sides(design)
            share = sides[name] / max(sides.values())
        by_longer_side, largest = self._is_by_longer_side(design), None
        if self.units == "height" and not by_longer_side:
            largest = WIDTH / max(
                width / height for width, height in self._measured(design).values()
            )
        return Photo(name, design.path_of(name), share, by_longer_side, largest)

    def check(self, design: CategoryStructure, stimuli: Sequence[Stimulus]) -> None:
        sides = self._sides(design)
        if len(set(sides.values())) > 1 and not self.image_sizes:
            small, large = min(sides, key=sides.__getitem__), max(sides, key=sides.__getitem__)
            way = "across" if self._is_by_longer_side(design) else "high"
            raise Fault(
                "display.image_sizes",
                f"{small} is {sides[small]} pixels {way}, and {large} is {sides[large]}. Write "
                '"relative" to keep that difference, or "equal" to show all at one size.',
            )
        if not all(stimulus.image for stimulus in stimuli):
            raise lacking(IMAGE_COLUMN)
        super().check(design, stimuli)

    def warnings(self, design: CategoryStructure, size: float) -> Iterator[str]:
        sizes = self._measured(design).items()
        wide = {name: width / height for name, (width, height) in sizes if width > height}
        if wide and self._is_by_longer_side(design):
            yield (
                "In format_version 1, size sets an image's longer side. For it to set the height, "
                "put format_version = 2 at the top of the design."
            )
        elif too_wide := [name for name, shape in wide.items() if shape * size > WIDTH]:
            yield f"Too wide for the screen at this size, and so shown lower: {listing(too_wide)}."

    def _is_by_longer_side(self, design: CategoryStructure) -> bool:
        return design.format_version == 1 and self.units == "height"

    def _sides(self, design: CategoryStructure) -> dict[str, int]:
        """Give each image's length, in pixels, along the side that `size` sets."""
        is_longer, sizes = self._is_by_longer_side(design), self._measured(design)
        return {name: max(size) if is_longer else size[1] for name, size in sizes.items()}

    def _measured(self, design: CategoryStructure) -> dict[str, tuple[int, int]]:
        if not self._sizes:
            names = dict.fromkeys(stimulus.image for stimulus in design.listed_stimuli())
            self._sizes = {name: size_of_photo(design.path_of(name)) for name in names if name}
        return self._sizes


@dataclass(frozen=True)
class Photo(Drawing):
    name: str
    path: Path
    # Of the stimulus's size.
    share: float
    by_longer_side: bool
    # The size at which the design's widest image fills the width. On a phone, none grows past it.
    largest: float | None

    def image(self, size: float, pen: Pen) -> "Image":
        height = max(round(self.share * pen.pixels(size)), 1)
        width = height if self.by_longer_side else pen.pixels(WIDTH)
        return scaled_photo(self.path, (width, height), pen.background)

    def for_browser(self, gamma: float, address_of: AddressOf) -> Json:
        size = {"share": self.share, "by_longer_side": self.by_longer_side, "largest": self.largest}
        return {"kind": "image", "address": address_of(self.name), **size}


def size_of_photo(path: Path) -> tuple[int, int]:
    """Give its width and height, the right way up."""
    from PIL import ExifTags, Image

    with Image.open(path) as file:
        is_turned = file.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE
        return (file.height, file.width) if is_turned else (file.width, file.height)


def scaled_photo(path: Path, room: tuple[int, int], background: str) -> "Image":
    """Scale it to fit, keeping its proportions."""
    from PIL import Image, ImageOps

    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I;16"):  # converting would clip 16-bit greys, not scale them
        image = Image.fromarray((np.asarray(image) // 257).astype(np.uint8))
    elif image.mode == "F" and np.asarray(image).max() <= 1:  # fractions of white
        image = Image.fromarray(np.asarray(image) * 255 + 0.5)
    # As ImageOps.contain, which fails on a line too thin for one pixel.
    width = min(room[0], round(image.width / image.height * room[1]))
    height = min(room[1], round(image.height / image.width * room[0]))
    image = image.convert("RGBA").resize((width or 1, height or 1), Image.Resampling.LANCZOS)
    picture = Image.new("RGB", image.size, background)
    picture.paste(image, mask=image)
    return picture


class Script(Display):
    kind: str = SCRIPT

    def drawing(self, view: View) -> Drawing:
        return StandIn("drawn by\nyour script")


class StandIn(Writing):
    """It takes the stimulus's room in a preview."""

    def image(self, size: float, pen: Pen) -> "Image":
        from PIL import Image

        words = pen.text(self.text, 0.1 * size, (size, size))
        image = Image.new("RGB", (pen.pixels(size),) * 2, pen.background)
        image.paste(words, ((image.width - words.width) // 2, (image.height - words.height) // 2))
        return image
