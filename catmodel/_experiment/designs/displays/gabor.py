"""A Gabor patch: a sine grating under a Gaussian window."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catmodel._experiment.designs.display import Display, Scale, View
from catmodel._experiment.designs.drawings import AddressOf, Drawing, Json, Pen, rgb

if TYPE_CHECKING:
    from PIL.Image import Image

_FEATURES = {
    "frequency": Scale((4, 20), (0.5, 60), 10),
    "orientation": Scale((0, 90), (-360, 360), 0),
    "contrast": Scale((0.15, 1), (0, 1), 1),
    "phase": Scale((0, 0.5), (0, 1), 0),
    "size": Scale((0.45, 1), (0.05, 1), 1),
}
# As a share of the picture's width, so that the patch has faded away by the edge.
_WINDOW_SD = 1 / 7


class Gabor(Display):
    kind: str = "gabor"

    offers = _FEATURES
    usual_background = "#808080"

    def drawing(self, view: View) -> Drawing:
        look = dict(self.look_of(view))
        sd = _WINDOW_SD * look.pop("size")
        return Grating(**look, sd=sd, mean=rgb(self.colours.background))


@dataclass(frozen=True)
class Grating(Drawing):
    frequency: float
    orientation: float
    phase: float
    contrast: float
    sd: float
    mean: tuple[int, ...]

    def image(self, size: float, pen: Pen) -> "Image":
        from PIL import Image

        x = ((np.arange(pen.pixels(size)) + 0.5) / pen.pixels(size) - 0.5)[None, :]
        down, tilt = x.T, np.radians(self.orientation)
        across = x * np.cos(tilt) + down * np.sin(tilt)
        grating = np.sin(2 * np.pi * (self.frequency * across + self.phase))
        window = np.exp(-(x**2 + down**2) / (2 * self.sd**2))
        # The wave is a sine in the light that the screen gives off, and not in its grey levels.
        mean, white = np.array(self.mean) ** pen.gamma, 255**pen.gamma
        light = (
            mean + np.minimum(mean, white - mean) * (self.contrast * grating * window)[..., None]
        )
        return Image.fromarray((light ** (1 / pen.gamma)).round().astype(np.uint8))

    def for_browser(self, gamma: float, address_of: AddressOf) -> Json:
        return {"kind": "grating", **vars(self), "gamma": gamma}
