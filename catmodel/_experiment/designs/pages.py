"""What comes around the trials: pages to read, consent and questionnaires, and their steps.

docs/reference/forms.md describes them.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from catmodel._data.table import Range
from catmodel._experiment.designs.drawings import direction_of, is_right_to_left
from catmodel._experiment.designs.presentation import (
    Days,
    Placement,
    Plain,
    Scanner,
    Wording,
    fill,
    offering,
)
from catmodel._experiment.designs.questions import WithScale
from catmodel._experiment.designs.steps import Buttons, Choice, Option, Step, TextBox, Words
from catmodel._io.documents import Document, OneOrMany

AGREE = "agree"
PAGE = "page"
# The options that turn a page.
BACK, ONWARD = "back", "onward"

# The participants' table has these before the items.
PARTICIPANT_COLUMNS = ["participant", "condition", "simulated", "consented"]
LONGEST_ANSWER = 5000
# Why an answer can be refused. Each is also the key of its wording.
REFUSALS = ("no_answer", "not_a_number", "out_of_range", "too_long")


def is_typable(character: str) -> bool:
    return character in "\n\t" or unicodedata.category(character) not in ("Cc", "Cs")


class Consent(Document):
    pages: OneOrMany[Plain] = Field(min_length=1)
    agree: Plain = "I agree"
    decline: Plain = "I do not agree"
    declined: Plain = "Nothing has been stored.\n\nPlease tell the experimenter."
    days: Days = Field(default=[1])


class Item(WithScale):
    name: str = Field(min_length=1)
    prompt: Plain = Field(min_length=1)
    # With none of options, scale and range, any text can be typed.
    options: list[Plain] = Field(default_factory=list, max_length=11)
    range: Range | None = None
    required: bool = False

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.options and self.range:
            raise ValueError("Give one of options, scale and range.")
        if "" in self.options or len(set(self.options)) < len(self.options):
            raise ValueError("Every option needs words of its own.")
        return self

    def fault(self, answer: str) -> str | None:
        """Name the refusal that this answer gets. player/forms.js has the same rules."""
        if not answer:
            return "no_answer" if self.required else None
        if self.options:
            return None if answer in self.options else "no_answer"
        if len(answer) > LONGEST_ANSWER:
            return "too_long"
        if self.range is None:
            return None
        if not re.fullmatch(r"[-+]?([0-9]+|[0-9]*[.,][0-9]+)", answer):
            return "not_a_number"
        low, high = self.range
        # 10,000 and 10.000 are each ten in some countries, and ten thousand in others.
        may_be_thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", answer)
        if may_be_thousands and ("," in answer or low <= float(answer.replace(".", "")) <= high):
            return "not_a_number"
        return None if low <= float(self.stored(answer)) <= high else "out_of_range"

    def stored(self, answer: str) -> str:
        """Write a number so that any program reads it as one."""
        return answer.replace(",", ".").removeprefix("+") if self.range else answer

    def with_limits(self, template: str) -> str:
        low, high = (np.format_float_positional(end, trim="-") for end in self.range or (0, 0))
        if direction_of(template):  # or a minus sign would follow its number
            low, high = (f"\N{LEFT-TO-RIGHT MARK}{end}" for end in (low, high))
        return fill(template, {"low": low, "high": high, "most": LONGEST_ANSWER})

    @property
    def choice(self) -> Choice | None:
        if not self.options:
            return None
        options = _numbered(self.options, self.options)
        if self.scale:
            # A key that is not the point's own number would mislead.
            points = self.options
            has_keys = all(len(point) == 1 for point in points)
            options = tuple(Option(it, it, it, it) if has_keys else Option(it, it) for it in points)
        arranged = "scale" if self.scale else "list"
        is_mirrored = bool(self.scale) and is_right_to_left(self.prompt, *self.anchors)
        anchors = tuple(self.anchors)
        return Choice(
            self.name, options, True, arranged, anchors, is_mirrored=is_mirrored, is_in_form=True
        )


class Form(Document):
    when: Literal["before", "after"] = "before"
    # By default before the first day's trials, or after the last day's.
    days: Days | None = None
    instructions: OneOrMany[Plain] = Field(default_factory=list)
    items: list[Item] = Field(min_length=1)
    typing_hint: Plain = "Type your answer, then press Enter."
    skip_hint: Plain = "To leave this out, just press Enter."
    number_hint: Annotated[str, offering("low", "high")] = (
        "Type a number from {low} to {high}, then press Enter."
    )

    def hint(self, item: Item) -> str:
        how = item.with_limits(self.number_hint) if item.range else self.typing_hint
        lines = [] if item.options else [how]
        return "\n".join(lines if item.required else [*lines, self.skip_hint])


def page(text: str, wording: Wording) -> Step:
    shows = Words(text, "page"), Words(wording.next_page, "hint")
    return Step(PAGE, shows, ends_on_response=True)


def notice(text: str, seconds: float = math.inf) -> Step:
    """Make a page that does not say how to go on."""
    return Step(PAGE, (Words(text, "page"),), seconds, ends_on_response=True)


def waiting(scanner: Scanner, seconds_of_trials: float) -> Step:
    return notice(fill(scanner.waiting, {"volumes": scanner.volumes(seconds_of_trials)}))


def key_check(template: str, choice: Choice, option: Option, display: Placement | None) -> Step:
    words = Words(fill(template, {"key": option.key_name, "answer": option.label}), "key check")
    buttons = () if choice.is_shuffled else (Buttons(choice, option.name),)
    return Step(PAGE, (words, *buttons), display=display)


def consent_steps(consent: Consent, wording: Wording) -> list[Step]:
    """The last page holds the choice."""
    *earlier, last = consent.pages
    options = _numbered([AGREE, "decline"], [consent.agree, consent.decline])
    choice = Choice("consent", options, by_mouse=True)
    shows = Words(last, "consent"), Buttons(choice)
    asking = Step(PAGE, shows, choice=choice, ends_on_response=True)
    return [*(page(text, wording) for text in earlier), asking]


def item_step(form: Form, item: Item, answer: str = "", remark: Words | None = None) -> Step:
    """A `remark` takes the place of the hint."""
    choice = item.choice
    control = Buttons(choice, chosen=answer) if choice else TextBox(answer, 1 if item.range else 8)
    shows = Words(item.prompt, "item"), control, remark or Words(form.hint(item), "hint")
    return Step(PAGE, shows, choice=choice)


def with_turning(step: Step, wording: Wording, *, can_go_back: bool) -> Step:
    """Add the buttons at the foot of a page or an item, in the lab."""
    names, options = {"left": "←", "return": "Enter"} | wording.key_names, []
    if can_go_back:
        options.append(Option(BACK, wording.back, "left", names["left"]))
    if not step.ends_on_response:
        options.append(Option(ONWARD, wording.next_item, "return", names["return"]))
    turning = Choice("turning", tuple(options), by_mouse=True, arranged="foot")
    return step._replace(shows=(*step.shows, Buttons(turning)))


def _numbered(names: Sequence[str], labels: Sequence[str]) -> tuple[Option, ...]:
    keys = [*"1234567890", *[""] * len(names)]
    return tuple(
        Option(name, label, key, key) for name, label, key in zip(names, labels, keys, strict=False)
    )
