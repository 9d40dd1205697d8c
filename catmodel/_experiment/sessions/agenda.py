"""The order of a session's screens, in the lab and online alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from catmodel._data.rows import CLASSIFICATION
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.online import Online
from catmodel._experiment.designs.pages import Form, Item
from catmodel._experiment.designs.presentation import Wording, fill, usual_wording
from catmodel._experiment.designs.sequences import Course, ScheduledTrial, telling_in
from catmodel._experiment.designs.spec import DesignSpec, Phase
from catmodel._experiment.designs.steps import Step
from catmodel._experiment.designs.timeline import KeyCheck, KeyChecks, TrialPhase
from catmodel._experiment.sessions.store import SessionStore


@dataclass(frozen=True)
class Rest:
    wording: Wording
    # How many of the latest trials its accuracy is about.
    n_trials: int
    is_practice: bool = False

    @property
    def needs_responses(self) -> bool:
        words = self.wording.rest
        return "{total}" in words or (bool(self.n_trials) and "{accuracy}" in words)

    def step(self, store: SessionStore) -> Step:
        latest = store.verdicts[-self.n_trials :] if self.n_trials else []
        verdicts = [verdict for trial in latest for verdict in trial]
        accuracy = f"{sum(verdicts) / len(verdicts):.0%}" if verdicts else "–"
        words = store.with_total(self.wording.rest, practice=self.is_practice)
        return pages.page(fill(words, {"accuracy": accuracy}), self.wording)


@dataclass(frozen=True)
class Pause:
    """It waits for someone who has missed so many trials in a row."""

    n_missed: int
    step: Step


@dataclass(frozen=True)
class FormItem:
    form: Form
    item: Item

    @property
    def step(self) -> Step:
        return pages.item_step(self.form, self.item)


# A step on its own is a page to read.
Entry = Step | KeyCheck | Rest | FormItem | ScheduledTrial


class Agenda:
    """A sitting has the screens of `consent`, the `entries`, the `debriefing` and `closing`."""

    def __init__(self, store: SessionStore) -> None:
        self._store, self._design, self._day = store, store.design, store.record.day
        # Whether a click turns a page, as of the latest entry.
        self.uses_mouse = store.design.responses.device == "mouse"

    def consent(self) -> list[Step]:
        """The last step asks for it. There are none once anything is stored."""
        consent = self._design.consent_on(self._day)
        if consent is None or self._store.record.sittings:
            return []
        return list(pages.consent_steps(consent, self._design.text))

    def pause_before(self, trial: ScheduledTrial) -> Pause | None:
        """Before the day's last trial one miss is enough, or it could end with nobody there."""
        phase, here = trial.phase, self._design.in_phase(trial.phase)
        if phase.scanned or not (here.responses.deadline and here.responses.pause_after_misses):
            return None
        *_, last = (each for each in self._design.phases_on(self._day) if each.stimuli)
        is_last = phase is last and trial.block == phase.blocks and trial.ends_block
        n_missed = 1 if is_last else here.responses.pause_after_misses
        return Pause(n_missed, pages.page(here.text.still_there, here.text))

    def entries(self, course: Course, *, is_resumed: bool) -> Iterator[Entry]:
        """After each trial, the caller moves the course on."""
        design, key_checks, is_first = self._design, KeyChecks(), True
        if is_resumed:
            yield pages.page(design.text.resumed, design.text)
        yield from self._forms("before")
        waiting: list[str] = []  # the pages of phases that have no trials
        for phase in design.phases_on(self._day):
            trial = course.current
            if not phase.stimuli:
                waiting += phase.instructions
                continue
            if trial and trial.phase is phase:
                if is_first:
                    yield from _pages(instructions_on(design, self._day), design.text)
                if trial.position == 1:
                    yield from _pages(waiting, design.text)
                yield from self._opening(trial, key_checks, is_first=is_first)
                yield from self._trials(phase, course)
                is_first = False
            waiting = []
        yield from _pages(waiting, design.text)
        yield from self._forms("after")

    def debriefing(self) -> list[Step]:
        texts = map(self._store.with_total, self._design.debriefing_on(self._day))
        return _pages(texts, self._design.text)

    def closing(self) -> Step:
        words = self._design.closing_on(self._day, self._design.text.closing)
        return pages.notice(words, self._design.timing.closing)

    def closing_online(self, online: Online) -> list[str]:
        closing = online.words("closing", self._design.text.closing)
        return [self._design.closing_on(self._day, closing), online.text.saved]

    def _opening(
        self, first: ScheduledTrial, key_checks: KeyChecks, *, is_first: bool
    ) -> list[Entry]:
        timeline = self._store.timeline(first)
        self.uses_mouse = timeline.design.responses.device == "mouse"
        keys = key_checks.due(timeline)
        instructions = _pages(first.phase.instructions, timeline.design.text)
        # A later phase's keys could give it away, and mean nothing before its instructions.
        return [*keys, *instructions] if is_first else [*instructions, *keys]

    def _trials(self, phase: Phase, course: Course) -> Iterator[Entry]:
        wording, n_since_break = self._design.in_phase(phase).text, 0
        while (trial := course.current) and trial.phase is phase:
            is_break_due = phase.break_every and (trial.position - 1) % phase.break_every == 0
            if is_break_due and n_since_break:
                yield Rest(wording, n_since_break if phase.feedback else 0, phase.practice)
                n_since_break = 0
            yield trial
            n_since_break += 1

    def _forms(self, when: str) -> Iterator[Entry]:
        for form in self._design.forms_on(self._day):
            items = [item for item in form.items if item.name not in self._store.record.answers]
            if form.when == when and items:
                yield from _pages(form.instructions, self._design.text)
                yield from (FormItem(form, item) for item in items)


def instructions_on(design: DesignSpec, day: int) -> list[str]:
    """The default ones are made to fit the day's first phase that counts."""
    if design.text.instructions != usual_wording()["instructions"]:
        return design.text.instructions
    first = design.counted_on(day)[0]
    opening = "You will see one item at a time"
    if design.display and design.display.is_heard:
        opening = "Please turn your sound on.\n\nYou will hear one sound at a time"
    if isinstance(first, TrialPhase) and first.seats():
        return ["You will see items side by side, and be asked to compare them."]
    if not first.asked(design):
        return [f"{opening}, with its category.\n\nTry to learn them."]
    if first.kind != CLASSIFICATION:
        return [f"{opening}, and be asked about it."]
    task = f"{opening} and say which category it belongs to."
    told = telling_in(design, first).after_response if first.feedback else "nothing"
    if told == "nothing":
        return [f"{task}\n\nChoose the one that seems right."]
    if told == "sound" or min(first.feedback_share, first.feedback_valid) < 1:
        promise = "You will get feedback"
    elif told == "verdict":
        promise = "You will be told whether you were right"
    else:
        promise = "You will be told the right answer"
    guessing = "At first you will have to guess. " if day == 1 else ""
    return [f"{task}\n\n{guessing}{promise}, so you can learn."]


def _pages(texts: Iterable[str], wording: Wording) -> list[Step]:
    return [pages.page(text, wording) for text in texts]
