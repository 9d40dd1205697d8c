"""A design's [online] section. docs/reference/online.md describes it.

It is no part of the design's hash, so it can be changed while a study runs.
"""

import re
from functools import cache
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from catmodel._experiment.designs.pages import Consent, Form
from catmodel._experiment.designs.presentation import (
    MOST_DAYS,
    FormWording,
    Plain,
    offering,
    usual_wording,
)
from catmodel._io.documents import Document, OneOrMany

Source = Literal["participant", "prolific", "sona", "mturk"]
# By platform, what marks its completion URL.
_COMPLETION_SITES: dict[Source, str] = {
    "prolific": "prolific.co",
    "sona": "sona-systems.",
    "mturk": "mturk.com",
}
HINTS = ("typing_hint", "number_hint", "skip_hint")
_NEXT_DAY = "Please come back for the next part on {time}, or later."
# Earlier releases copied this default into design files.
_FORMER_NEXT_DAY = (
    "Please open your link again in this browser for the next part, in {hours} hours or later."
)


class OnlineWording(Document):
    title: Plain = "Study"
    loading: Plain = "Loading…"
    start: Plain = (
        "The study will fill your screen.\n\nPlease put away anything that may distract you."
    )
    tap: Plain = "Tap the screen to continue."
    next_item: Plain = "Continue"
    clear: Plain = "Clear my answer"
    progress: Plain = "Progress"
    # In place of a form's own, which speak of the Enter key.
    typing_hint: Plain = "Type your answer."
    number_hint: Annotated[str, offering("low", "high")] = "Type a number from {low} to {high}."
    skip_hint: Plain = "You may leave this out."
    too_small: Plain = (
        "This window is too small for the study.\n\nPlease make it larger, or use a larger screen."
    )
    turn_device: Plain = (
        "The study does not fit on your screen this way.\n\nPlease turn your device."
    )
    too_far: Plain = (
        "From where you sit, the pictures would not fit on your screen.\n\nPlease move closer, and "
        "we will measure again."
    )
    needs_keyboard: Plain = (
        "This study needs a keyboard.\n\nPlease open the link on a computer. If you have a "
        "keyboard here, press the space bar."
    )
    unsupported: Plain = (
        "The study cannot run in this browser.\n\nPlease use a current one, and allow this site to "
        "run scripts and to store data."
    )
    full_screen: Plain = "The study has paused, because it no longer fills your screen."
    card: Plain = (
        "Hold a bank card against the screen.\n\nUse the arrow keys or the slider to make the "
        "picture exactly as wide as the card."
    )
    blind_spot: Plain = (
        "Next we measure how far you sit from the screen. Please stay at this distance "
        "afterwards.\n\nCover your right eye, and keep looking at the square. A dot will move to "
        "the left, five times. Each time, press the space bar, click or tap as soon as it "
        "disappears."
    )
    blind_spot_again: Plain = "That did not work. Please try once more."
    reconnecting: Plain = (
        "Waiting for the connection…\n\nYour answers are kept, and the study will continue by "
        "itself."
    )
    paused: Plain = (
        "The study has paused, because of a problem on our side.\n\nYour answers are kept, and it "
        "will continue by itself. You can also open your link again later."
    )
    elsewhere: Plain = (
        "The study was opened in another tab or window.\n\nPlease continue there, or reload this "
        "page."
    )
    bad_link: Plain = "This link is not complete.\n\nPlease use the link that you were given."
    taken: Plain = (
        "This ID is already in use.\n\nPlease continue in the browser in which you began, or ask "
        "the researcher for a new link."
    )
    closed: Plain = (
        "This study is not taking any more participants.\n\nThank you for your interest."
    )
    busy: Plain = "Very many people are arriving at once.\n\nThe study will continue by itself."
    declined: Plain = "Nothing has been stored.\n\nYou can close this page."
    closing: Plain = "That was the last one. Thank you!"
    saved: Plain = "All of your answers have been saved."
    code: Plain = "Your completion code is:"
    leave: Plain = "Return to the site that sent you"
    next_day: Annotated[str, offering("time", "hours")] = _NEXT_DAY
    return_link: Plain = "Please keep this link. It is yours alone, and works in any browser:"
    too_early: Plain = "The next part is not open yet."

    @field_validator("next_day")
    @classmethod
    def _in_todays_words(cls, words: str) -> str:
        return _NEXT_DAY if words == _FORMER_NEXT_DAY else words


@cache
def lab_wording() -> dict[str, str]:
    fields = Consent.model_fields | Form.model_fields
    in_forms = {key: fields[key].default for key in ("declined", *HINTS)}
    return {**usual_wording(), **dict(FormWording()), **in_forms}


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+\S*", url):
        raise ValueError(f"Give the whole address, from https:// on, not {url!r}.")
    if re.search(r"=XXX+(&|$)", url):
        raise ValueError("Write {id} in place of the XXXX, and each person's code is filled in.")
    return url


_Address = Annotated[str, offering("id"), AfterValidator(_web_address)]
_Pixels = Annotated[int, Field(ge=100, le=10_000)]


class Online(Document):
    arrivals: OneOrMany[Source] = Field(default_factory=list, min_length=1)
    # Both by day. The last stands for any later day too.
    completion_code: OneOrMany[str] = Field(default_factory=list)
    completion_url: OneOrMany[_Address] = Field(default_factory=list)
    declined_url: _Address | None = None
    abandoned_after_minutes: float = Field(default=30, gt=0)
    # Read it as DesignSpec.n_days, which is by default the last day that a phase names.
    days: int | None = Field(default=None, ge=1, le=MOST_DAYS)
    hours_between_days: float = Field(default=12, ge=0)
    people_per_address: int = Field(default=300, ge=1)
    smallest_window: tuple[_Pixels, _Pixels] | None = None
    needs_keyboard: bool = False
    progress_bar: bool = True
    language: str = Field(default="en", pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]+)*$")
    text: OnlineWording = OnlineWording()

    def words(self, key: str, in_the_lab: str) -> str:
        """The lab's defaults do not suit a browser, but a design's own words beat our defaults."""
        words: str = getattr(self.text, key)
        is_default = words == OnlineWording.model_fields[key].default
        return in_the_lab if is_default and in_the_lab != lab_wording()[key] else words

    def completion_on(self, day: int) -> tuple[str, str]:
        """Give the day's code and URL, which may be empty."""
        return (self.completion_code[:day] or [""])[-1], (self.completion_url[:day] or [""])[-1]

    @property
    def admitted(self) -> list[Source]:
        """The links that start a session. What a platform pays for is for its own people."""
        if self.arrivals:
            return self.arrivals
        if not (self.completion_code or self.completion_url):
            return ["participant", *_COMPLETION_SITES]
        sites = " ".join(url.split("/")[2].lower() for url in self.completion_url)
        named = [platform for platform, site in _COMPLETION_SITES.items() if site in sites]
        return named or list(_COMPLETION_SITES)
