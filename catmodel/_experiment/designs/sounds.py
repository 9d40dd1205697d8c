"""A design's tones and sound files as samples, the same for the lab's speaker and a browser."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from catmodel._errors import InputError
from catmodel._io.files import read_bytes

_TONE_SECONDS, _VOLUME, _RAMP_SECONDS = 0.2, 0.5, 0.005
_BROWSER_RATE = 48_000
_REMEDY = "Save it as a 16-bit WAV, in mono or stereo."


def read_sound(path: Path) -> tuple[Any, int]:
    """Give its samples, from -1 to 1 with a column for each channel, and their rate."""
    import soundfile

    try:
        samples, rate = soundfile.read(io.BytesIO(read_bytes(path)), always_2d=True)
    except soundfile.SoundFileError:
        raise InputError(f"{path} cannot be read as a sound. {_REMEDY}") from None
    if not len(samples) or not np.isfinite(samples).all():
        raise InputError(f"{path} is empty, or has samples that are not numbers. {_REMEDY}")
    if samples.shape[1] > 2:
        raise InputError(f"{path} has more than two channels. {_REMEDY}")
    # Fractions can be stored at any scale, and cutting them off would distort the sound.
    return samples / max(np.abs(samples).max(), 1), rate


def samples_of(sound: float | Path, rate: int) -> Any:
    """A number is a tone's frequency. It fades in and out, or it would click."""
    if isinstance(sound, Path):
        from scipy.signal import resample_poly

        samples, stored_rate = read_sound(sound)
        return resample_poly(samples, rate, stored_rate).clip(-1, 1)
    times = np.arange(round(_TONE_SECONDS * rate))[:, np.newaxis] / rate
    ramp = np.minimum(np.minimum(times, _TONE_SECONDS - times) / _RAMP_SECONDS, 1)
    return _VOLUME * ramp * np.sin(2 * np.pi * sound * times)


def as_wav(sound: float | Path) -> bytes:
    """Make the one form that every browser plays, without the tags that a file may hold."""
    import soundfile

    file = io.BytesIO()
    soundfile.write(file, samples_of(sound, _BROWSER_RATE), _BROWSER_RATE, "PCM_16", format="WAV")
    return file.getvalue()
