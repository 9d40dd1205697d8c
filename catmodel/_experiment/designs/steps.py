"""A step: what is on the screen, for how long, and what it waits for.

Steps are plain data, and cover every response that could be given. Whatever shows, checks or
times a session reads them, and knows no kind of trial. They are tuples, which are quick to make and
to look up, since a server lays out hundreds of trials a second.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

from catmodel._experiment.designs.drawings import Drawing
from catmodel._experiment.designs.presentation import Placement, Sounds
from catmodel._experiment.designs.sounds import Sound, Tone
from catmodel._experiment.designs.stimuli import Stimulus

_T = TypeVar("_T")
MISSED = ""
# A trial's outcomes, as its feedback has them.
RIGHT, WRONG, TOO_SLOW = "right", "wrong", "missed"
# The one event that is no step.
RESPONSE = "response"
# The screen heights that a row of stimuli or buttons spans.
ROW_WIDTH = 1.2
# By question.
Responses = Mapping[str, str]


class When(NamedTuple):
    """Holds if any of these responses was given or, with `none`, if none of them was."""

    # Each is a question and its response.
    responses: frozenset[tuple[str, str]] = frozenset()
    none: bool = False

    def holds(self, responses: Responses) -> bool:
        return self.responses.isdisjoint(responses.items()) == self.none


ALWAYS = When(none=True)


class Option(NamedTuple):
    name: str
    label: str
    # PsychoPy's name for its key, and the name that is shown. Empty with the mouse alone.
    key: str = ""
    key_name: str = ""


class Choice(NamedTuple):
    question: str
    # From left to right, or from the top.
    options: tuple[Option, ...]
    by_mouse: bool
    # "row", "under" its stimuli, "scale", "slider" or "list", or "foot" for those that turn a page.
    arranged: str = "row"
    anchors: tuple[str, ...] = ()
    # Whether the options change places from trial to trial.
    is_shuffled: bool = False
    # Whether a scale begins at the right.
    is_mirrored: bool = False
    # Whether it has the screen to itself, and not the room below a stimulus.
    is_in_form: bool = False


class Seat(NamedTuple):
    """Where one of several stimuli lies, from the place of a single one, and the room it has."""

    x: float
    y: float
    width: float
    height: float
    # The index of the option that a click on it chooses.
    option: int | None = None


class Picture(NamedTuple):
    stimulus: Stimulus
    # The attribute that is left out.
    withheld: str = ""
    # All the attributes, in the order of the places on the screen that cues take.
    places: tuple[str, ...] = ()
    # What is drawn in the stimulus's place, such as a side question's item.
    instead: Drawing | None = None
    seat: Seat | None = None


@dataclass(frozen=True)
class Fixation:
    pass


class Mask(NamedTuple):
    """Noise over the place where this picture was."""

    over: Picture
    seed: int


class Words(NamedTuple):
    text: str
    # One of the places in layout.py.
    place: str
    verdict: Literal["right", "wrong"] | None = None
    # Which line of how many, where each question has its own.
    line: tuple[int, int] = (0, 1)
    when: When = ALWAYS
    # Whether such a line is read from the right.
    is_mirrored: bool = False


class Buttons(NamedTuple):
    choice: Choice
    only: str | None = None
    # The option that is marked, until it is confirmed.
    chosen: str | None = None


class TextBox(NamedTuple):
    typed: str = ""
    n_lines: int = 1


Element = Picture | Fixation | Mask | Words | Buttons | TextBox


class Step(NamedTuple):
    # Names its onset's column, as in onset_feedback.
    name: str
    shows: tuple[Element, ...] = ()
    seconds: float = math.inf
    # The same choice may be open over several steps. It is missed if the last of them runs out.
    choice: Choice | None = None
    # Whether a response ends it early. With no choice, that is the space bar or a click.
    ends_on_response: bool = False
    when: When = ALWAYS
    # With the name, makes the event, as in feedback/wrong.
    detail: str = ""
    # The question whose row has its onset. By default all of the trial's rows have it.
    row: str = ""
    # How a trial's stimulus is laid out.
    display: Placement | None = None
    # A stimulus that is heard. It plays to its end, or until the next one.
    sound: Sound | None = None
    # Whether its choice is missed when it runs out, although a response does not end it.
    has_deadline: bool = False

    @property
    def closes_choice(self) -> bool:
        return self.ends_on_response or self.has_deadline

    @property
    def event(self) -> str:
        return event_name(self.name, self.detail)


def event_name(name: str, detail: str) -> str:
    return f"{name}/{detail}" if detail else name


def for_event(table: Mapping[str, _T], event: str) -> _T | None:
    """Find the entry for feedback/wrong, or else that for all feedback."""
    return table.get(event, table.get(event.partition("/")[0]))


def sound_for(sounds: Sounds, event: str) -> Sound | None:
    sound = for_event(sounds, event) or None
    return Tone(sound) if isinstance(sound, int | float) else sound


def steps_taken(steps: Iterable[Step], responses: Responses) -> Iterator[Step]:
    """Of steps in a row with one name, take the first that holds. `responses` may grow."""
    previous = None
    for step in steps:
        if (step.name, step.row) != previous and step.when.holds(responses):
            previous = step.name, step.row
            yield step
