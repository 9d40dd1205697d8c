"""Stimuli that are heard: the lab's own recordings, or tones. A loudspeaker marks them."""

from collections.abc import Sequence
from functools import cache

from catmodel._experiment.designs.display import COLOURS, Display, Scale, View
from catmodel._experiment.designs.displays.ready_made import lacking
from catmodel._experiment.designs.drawings import Drawing, Paths, arc
from catmodel._experiment.designs.sounds import Sound, Tone
from catmodel._experiment.designs.stimuli import SOUND_COLUMN, CategoryStructure, Stimulus

# In hertz, seconds, and decibels from the loudest that can be played.
_FEATURES = {
    "pitch": Scale((300, 1200), (20, 20_000), 600, in_ratios=True),
    "length": Scale((0.15, 0.75), (0.02, 10), 0.4),
    "loudness": Scale((-30, -6), (-80, 0), -6),
}


@cache
def _loudspeaker() -> Paths:
    canvas = Paths()
    upper = [(-0.5, 0.16), (-0.3, 0.16), (0, 0.4)]
    canvas.shape([*upper, *((x, -y) for x, y in reversed(upper))], COLOURS["grey"])
    for radius in (0.22, 0.36, 0.5):
        canvas.line(arc(0, 0, radius, radius, -40, 40), 0.04)
    return canvas


class Recordings(Display):
    kind: str = "sound"

    is_heard = True
    file_column = SOUND_COLUMN

    def drawing(self, view: View) -> Drawing:
        return _loudspeaker()

    def sound(self, view: View) -> Sound:
        return view.picture.stimulus.sound

    def check(self, design: CategoryStructure, stimuli: Sequence[Stimulus]) -> None:
        if not all(stimulus.sound for stimulus in stimuli):
            raise lacking(SOUND_COLUMN, ', or write kind = "tone"')
        super().check(design, stimuli)


class Tones(Display):
    kind: str = "tone"

    offers = _FEATURES
    is_heard = True

    def drawing(self, view: View) -> Drawing:
        return _loudspeaker()

    def sound(self, view: View) -> Sound:
        look = self.look_of(view)
        return Tone(look["pitch"], look["length"], 10 ** (look["loudness"] / 20))
