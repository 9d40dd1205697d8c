"""The kinds of trial that show several stimuli, and how those are dealt over slots and sides."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from catmodel._data.columns import CHOSEN, OTHER_STIMULUS
from catmodel._data.rows import MOST_SIMILAR, ODD_ONE_OUT, OLD_ONE, RATING, SIMILARITY
from catmodel._experiment.designs import Fault, check_known
from catmodel._experiment.designs.displays.ready_made import SCRIPT
from catmodel._experiment.designs.draws import Cue, rotated, shuffled
from catmodel._experiment.designs.presentation import Assignment, Plain
from catmodel._experiment.designs.questions import AddedQuestion
from catmodel._experiment.designs.spec import DesignSpec, Feedback, Shown
from catmodel._experiment.designs.steps import ROW_WIDTH, Choice, Seat
from catmodel._experiment.designs.stimuli import EVERY_COMBINATION, Stimulus
from catmodel._experiment.designs.timeline import Timeline, TrialPhase

_QUESTIONS = {"odd": ODD_ONE_OUT, "similar": MOST_SIMILAR, "old": OLD_ONE}
_PROMPTS = {
    "odd": "Which is the odd one out?",
    "similar": "Which is most like the one above?",
    "old": "Which have you seen before?",
}
# In screen heights: the room of one row of stimuli, and the places and room of two.
_ROW_HEIGHT, _UPPER_Y, _LOWER_Y, _HALF_HEIGHT = 0.6, 0.185, -0.14, 0.32


def _combination(number: int, n_items: int, size: int) -> list[int]:
    """Give the combination of this number without listing them, since there may be billions."""
    chosen = []
    for left in range(size, 0, -1):
        chosen.append(bisect_right(range(n_items), number, key=partial(_ways, left)) - 1)
        number -= math.comb(chosen[-1], left)
    return chosen


def _ways(size: int, n_items: int) -> int:
    return math.comb(n_items, size)


def _scattered(number: int, n_sets: int) -> int:
    """Steps of the golden ratio visit every set once, and any stretch of them spreads widely."""
    stride = n_sets * 618_034 // 10**6
    while math.gcd(stride, n_sets) != 1:
        stride += 1
    return number * stride % n_sets


def _row(n_seats: int, y: float = 0, height: float = _ROW_HEIGHT) -> list[Seat]:
    across = ROW_WIDTH / n_seats
    return [Seat(across * (at - (n_seats - 1) / 2), y, across, height) for at in range(n_seats)]


class _SeveralStimuli(TrialPhase):
    """Every possible set has its place in one endless list, of which each slot takes a stretch.

    So the sets are shown equally often over slots, and each time round they move one seat along.
    """

    feedback: Feedback = False

    takes = (RATING,)

    @property
    def question(self) -> str:
        return SIMILARITY

    def n_sets(self, design: DesignSpec) -> int:
        return self.n_sets_of(len(self.pool(design)))

    def n_sets_of(self, n_stimuli: int) -> int:
        return math.comb(n_stimuli, len(self.seats()))

    @abstractmethod
    def set_at(self, pools: Sequence[Sequence[Stimulus]], number: int, turn: int) -> list[Stimulus]:
        """Seat the set of this number, on its `turn`. The pools are the stimuli and any foils."""

    def pool(self, design: DesignSpec, names: Sequence[str] | None = None) -> list[Stimulus]:
        """A stimulus that two sets share is taken once."""
        sets = (design.stimulus_set(name) for name in (self.stimuli if names is None else names))
        return list({it.name: it for each in sets for it in each if it.weight}.values())

    def asked(self, design: DesignSpec) -> list[str]:
        return [self.question, *(self.questions or [])]

    def trials_per_block(self, design: DesignSpec) -> int:
        return self.trials or self.repeats * self.n_sets(design)

    def most_listed(self, design: DesignSpec) -> int:
        return self.trials_per_block(design)

    def listed_trials(self, design: DesignSpec) -> list[Cue]:
        return self._stretch(design, 0)

    def for_sampling(self, design: DesignSpec) -> Self:
        n_trials = min(self.trials_per_block(design), 2 * len(self.seats()))
        return super().for_sampling(design).model_copy(update={"trials": n_trials})

    def dealt_trials(self, design: DesignSpec, slot: int, day: int, block: int) -> list[Cue]:
        days = sorted(set(self.days or range(1, design.n_days + 1)))
        n_days_before = (slot - 1) * len(days) + sum(earlier < day for earlier in days)
        return self._stretch(design, n_days_before * self.blocks + block - 1)

    def _stretch(self, design: DesignSpec, n_blocks_before: int) -> list[Cue]:
        pools = self.pool(design), self.pool(design, self.sets[len(self.stimuli) :])
        n_sets, n_trials, trials = self.n_sets(design), self.trials_per_block(design), []
        for at in range(n_blocks_before * n_trials, (n_blocks_before + 1) * n_trials):
            first, *others = self.set_at(pools, at % n_sets, at // n_sets)
            trials.append((replace(first, beside=tuple(others)), self.asked(design)))
        return trials

    def columns(self) -> list[str]:
        return [OTHER_STIMULUS, *(f"{OTHER_STIMULUS}_{n}" for n in range(2, len(self.seats())))]

    def cells(self, stimulus: Stimulus, responses: Mapping[str, str]) -> dict[str, str]:
        return {name: it.name for name, it in zip(self.columns(), stimulus.beside, strict=False)}

    def check_kind(self, design: DesignSpec) -> None:
        if self.feedback and self.question != OLD_ONE:
            raise Fault("feedback", "A judgement of similarity has no right answer. Remove this.")
        if idle := self.model_fields_set & {"ask", "outcomes", "weighted"}:
            raise Fault(min(idle), "This does not apply to several stimuli. Remove it.")

    def check_keys(self, design: DesignSpec) -> None:
        for name in self.sets:
            if name == EVERY_COMBINATION or design.is_drawn(name):
                raise Fault("stimuli", "These trials log their stimuli by name. Give a table.")
            check_known("stimuli", "set of stimuli", name, design.stimuli)
        looks = {(it.name, it.content) for name in self.sets for it in design.stimulus_set(name)}
        if len({name for name, _ in looks} - {""}) < len(looks):
            raise Fault("stimuli", "Give each stimulus a name of its own, in a column 'stimulus'.")
        if not self.n_sets(design):
            raise Fault("stimuli", f"A trial shows {len(self.seats())} stimuli. List more.")
        if (self.trials or 0) > (most := self.repeats * self.n_sets(design)):
            raise Fault("trials", f"The stimuli make only {most:,} trials. For more, use repeats.")
        super().check_keys(design)

    def check_responses(self, design: DesignSpec, assignment: Assignment) -> None:
        if design.display and (design.display.is_heard or design.display.kind == SCRIPT):
            raise Fault(
                f"{design.place_of(self)}.kind",
                "This shows stimuli side by side, which cannot be done with sounds or with stimuli "
                "that a script draws. To present those in turn, use your own loop (open_session).",
            )
        super().check_responses(design, assignment)

    def warnings(self, design: DesignSpec, assignment: Assignment) -> Iterator[str]:
        n_sets, n_trials = self.n_sets(design), self.most_trials(design)
        n_trials *= len(self.days or range(design.n_days))
        if n_trials < n_sets and self.question != OLD_ONE and not self.practice:
            yield (
                f"In the phase {self.name}, each person judges {n_trials:,} of the {n_sets:,} "
                f"{'pairs' if len(self.seats()) == 2 else 'sets'}, so it takes "
                f"{math.ceil(n_sets / n_trials):,} slots in a row to cover them all."
            )
        display = design.display
        varies = display and (display.counterbalance or display.counterbalance_levels)
        if varies and self.question != OLD_ONE:
            yield (
                f"In the phase {self.name}, a stimulus looks different from slot to slot, which "
                "catmodel scale would average away. Remove the counterbalance under [display]."
            )
        yield from super().warnings(design, assignment)


class SimilarityPhase(_SeveralStimuli):
    """A pair is rated."""

    prompt: Plain = "How similar are these two?"
    scale: tuple[int, int] = (1, 9)
    anchors: list[Plain] = Field(default=["very different", "very similar"])
    slider: bool = False

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        self._rating()
        return self

    def _rating(self) -> AddedQuestion:
        keys = {"scale": list(self.scale), "anchors": self.anchors, "slider": self.slider}
        return AddedQuestion.model_validate({"added_by": self.kind, **keys})

    def added_questions(self, design: DesignSpec) -> dict[str, AddedQuestion]:
        return {self.question: self._rating()}

    def seats(self) -> list[Seat]:
        return _row(2)

    def pool(self, design: DesignSpec, names: Sequence[str] | None = None) -> list[Stimulus]:
        """Its order is the same for everyone, but owes nothing to that of the table."""
        return shuffled(super().pool(design, names), np.random.default_rng(0))

    def set_at(self, pools: Sequence[Sequence[Stimulus]], number: int, turn: int) -> list[Stimulus]:
        """Round a circle, each meets its next, then its next but one, and so on.

        So any stretch of pairs has every stimulus about equally often, and on each side.
        """
        circle = pools[0]
        gap, at = divmod(number, len(circle))
        return rotated([circle[at], circle[(at + gap + 1) % len(circle)]], turn)


class ChoicePhase(_SeveralStimuli):
    """One of several is picked: the odd one, the one most like a standard, or the old one."""

    pick: Literal["odd", "similar", "old"]
    # How many there are to choose from. By default the fewest that can be.
    among: int | None = Field(default=None, ge=2, le=6)
    # The set from which the new ones come, in its own order.
    foils: str = ""

    @property
    def question(self) -> str:
        return _QUESTIONS[self.pick]

    @property
    def _n_options(self) -> int:
        return self.among or (3 if self.pick == "odd" else 2)

    @property
    def sets(self) -> list[str]:
        return [*self.stimuli, *filter(None, [self.foils])]

    def added_questions(self, design: DesignSpec) -> dict[str, AddedQuestion]:
        places = [str(at + 1) for at in range(self._n_options)]
        question = AddedQuestion(
            added_by=self.kind, options=places, prompt=_PROMPTS[self.pick], counterbalance=False
        )
        return {self.question: question}

    def seats(self) -> list[Seat]:
        standard, row = [], _row(self._n_options)
        if self.pick == "similar":
            standard = _row(1, _UPPER_Y, _HALF_HEIGHT)
            row = _row(self._n_options, _LOWER_Y, _HALF_HEIGHT)
        return [*standard, *(seat._replace(option=at) for at, seat in enumerate(row))]

    def n_sets_of(self, n_stimuli: int) -> int:
        if self.pick == "similar":
            return n_stimuli * math.comb(max(n_stimuli - 1, 0), self._n_options)
        return n_stimuli if self.pick == "old" else super().n_sets_of(n_stimuli)

    def set_at(self, pools: Sequence[Sequence[Stimulus]], number: int, turn: int) -> list[Stimulus]:
        (stimuli, foils), n_foils = pools, self._n_options - 1
        number = _scattered(number, self.n_sets_of(len(stimuli)))
        if self.pick == "old":
            new = rotated(foils, number * n_foils)[:n_foils]
            return rotated([stimuli[number], *new], number + turn)
        if self.pick == "similar":
            number, standard = divmod(number, len(stimuli))
            chosen = _combination(number, len(stimuli) - 1, self._n_options)
            others = rotated(chosen, sum(chosen) + standard + turn)
            return [stimuli[standard], *(stimuli[at + (at >= standard)] for at in others)]
        chosen = _combination(number, len(stimuli), self._n_options)
        return [stimuli[at] for at in rotated(chosen, sum(chosen) + turn)]

    def right_answers(self, design: DesignSpec, stimulus: Stimulus, shown: Shown) -> dict[str, str]:
        if self.pick != "old":
            return {}
        new = {it.name for it in self.pool(design, [self.foils])}
        return {self.question: str(1 + [it.name in new for it in stimulus.in_view].index(False))}

    def choice(self, timeline: Timeline, question: str) -> Choice:
        choice = timeline.choice(question)
        return choice._replace(arranged="under") if question == self.question else choice

    def columns(self) -> list[str]:
        return [*super().columns(), CHOSEN]

    def cells(self, stimulus: Stimulus, responses: Mapping[str, str]) -> dict[str, str]:
        cells, offered = super().cells(stimulus, responses), stimulus.in_view[-self._n_options :]
        if place := responses.get(self.question):
            cells[CHOSEN] = offered[int(place) - 1].name
        return cells

    def check_kind(self, design: DesignSpec) -> None:
        if self.pick == "odd" and self._n_options < 3:
            raise Fault("among", "Of two, neither is the odd one. Write 3 or more.")
        if (self.pick == "old") != bool(self.foils):
            raise Fault("foils", 'They name the set of new stimuli, and go with pick = "old".')
        super().check_kind(design)

    def check_keys(self, design: DesignSpec) -> None:
        super().check_keys(design)
        if self.foils:
            old, new = self.pool(design), self.pool(design, [self.foils])
            if {it.content for it in old} & {it.content for it in new}:
                raise Fault("foils", "Some of them are among the old stimuli too. Remove those.")
            if len(new) < self._n_options - 1:
                raise Fault("foils", f"A trial shows {self._n_options - 1} of them. List more.")
