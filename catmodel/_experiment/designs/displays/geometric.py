"""A geometric shape with continuous and discrete features, and a pattern of dots."""

import math
from collections.abc import Sequence

import numpy as np

from catmodel._experiment.designs import Fault
from catmodel._experiment.designs.display import COLOURS, Display, Levels, Look, Scale, View
from catmodel._experiment.designs.drawings import PATTERNS, Drawing, Outline, Paths, box, oval, star
from catmodel._experiment.designs.stimuli import CategoryStructure, Stimulus
from catmodel._experiment.designs.stimulus_sources import EDGE

_FORMS: dict[str, Outline] = {
    "circle": oval(0, 0, 1),
    "triangle": [(-0.866, -0.5), (0.866, -0.5), (0, 1)],
    "square": box(-0.7, -0.7, 0.7, 0.7),
    "star": star(0, 0, 1, 0.45, 5),
    "diamond": [(0, -1), (0.65, 0), (0, 1), (-0.65, 0)],
}
_FEATURES: dict[str, Levels | Scale] = {
    "form": Levels(tuple(_FORMS), "circle"),
    "colour": Levels(tuple(COLOURS), "blue"),
    "pattern": Levels(PATTERNS),
    "size": Scale((0.45, 1), (0.05, 1), 0.8),
    "width": Scale((0.4, 1), (0.05, 1), 1),
    "hue": Scale((40, 260), (0, 720), None),
    "lightness": Scale((0.5, 0.9), (0.3, 0.95), None),
    "orientation": Scale((-60, 60), (-360, 360), None),
    "spikiness": Scale((0.03, 0.45), (0, 0.9), None),
    "dot": Scale((0.04, 0.19), (0.01, 0.9), None),
}
# Pairs that would each decide the same thing.
_CONFLICTS = [("colour", "hue"), ("colour", "lightness"), ("form", "spikiness")]

# Ottosson's Oklab, in which equal steps of hue look about equal and keep their lightness.
_OKLAB_TO_CONES = [[1, 0.39634, 0.21580], [1, -0.10556, -0.06385], [1, -0.08948, -1.29149]]
_CONES_TO_RGB = [
    [4.07674, -3.30771, 0.23097],
    [-1.26844, 2.60976, -0.34132],
    [-0.00420, -0.70342, 1.70761],
]
_CHROMA = 0.12
# In cells. Dots in neighbouring cells just touch.
_DOT_DIAMETER = 1


class Shape(Display):
    kind: str = "shape"

    offers = _FEATURES

    @staticmethod
    def paint(canvas: Paths, look: Look) -> None:
        tilt = look["orientation"]
        spiky = look["spikiness"] is not None
        outline = star(0, 0, 1, 1 - look["spikiness"], 12) if spiky else _FORMS[look["form"]]
        radius = 0.97 * look["size"]
        outline = [(x * radius * look["width"], y * radius) for x, y in outline]
        canvas.shape(_turned(outline, tilt or 0), _fill(look), pattern=look["pattern"])
        if tilt is not None:  # a circle shows no tilt of its own
            canvas.line(_turned([(0, -0.95), (0, 0.95)], tilt), 0.035)
        if look["dot"] is not None:
            canvas.shape(oval(0, 0, look["dot"]), "#FFFFFF")

    def check_features(self, design: CategoryStructure) -> None:
        super().check_features(design)
        for one, other in _CONFLICTS:
            if {one, other} <= {*self.attributes_by_feature(design), *self.values}:
                raise Fault("display", f"A shape cannot have both {one} and {other}. Choose one.")


def _turned(points: Outline, degrees: float) -> Outline:
    sin, cos = math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
    return [(x * cos + y * sin, y * cos - x * sin) for x, y in points]


def _fill(look: Look) -> str:
    if look["hue"] is None and look["lightness"] is None:
        return COLOURS[look["colour"]]
    hue, chroma = math.radians(look["hue"] or 0), 0 if look["hue"] is None else _CHROMA
    oklab = [look["lightness"] or 0.74, chroma * math.cos(hue), chroma * math.sin(hue)]
    linear = np.dot(_CONES_TO_RGB, np.dot(_OKLAB_TO_CONES, oklab) ** 3).clip(0, 1)
    srgb = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return "#" + "".join(f"{round(255 * channel):02X}" for channel in srgb)


class DotPattern(Display):
    kind: str = "dots"

    def drawing(self, view: View) -> Drawing:
        canvas, cell, ink = Paths(), 1 / (EDGE + _DOT_DIAMETER), self.colours.ink
        coordinates = [float(value) * cell for value in view.picture.stimulus.values.values()]
        for dot in zip(coordinates[::2], coordinates[1::2], strict=True):
            canvas.line([dot, dot], _DOT_DIAMETER * cell, ink)
        return canvas

    def check(self, design: CategoryStructure, stimuli: Sequence[Stimulus]) -> None:
        if not design.dots:
            raise Fault("display.kind", "There are no dots to draw. Add [dots].")
        super().check(design, stimuli)
