"""One person's session of one day, as the server holds it.

Its agenda is cut into tasks, as far ahead as it is certain. A task ends in something that is
stored: consent, an answer or a trial. Tasks are numbered by how many such came before, so a number
means the same after a reload or a restart.
"""

import copy
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property, partial
from typing import Any

from catmodel._data.table import sidecar_path
from catmodel._experiment.browser.messages import (
    TASKS_AHEAD,
    CardCalibration,
    Opening,
    RefusedError,
    TaskResult,
    Upload,
    answers_in,
    cells_in,
    chosen_in,
)
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.drawings import Json
from catmodel._experiment.designs.sequences import ScheduledTrial
from catmodel._experiment.designs.steps import Step
from catmodel._experiment.designs.timeline import KeyCheck, Timeline
from catmodel._experiment.sessions.agenda import Agenda, FormItem, Rest
from catmodel._experiment.sessions.record import IN_A_BROWSER, software_versions, time_stamp
from catmodel._experiment.sessions.store import SessionStore, TrialCells

_MOST_SITTINGS, _MOST_LAYOUTS = 500, 2048
_versions = cache(partial(software_versions, ["catmodel", "numpy", "starlette", "uvicorn"]))


@dataclass(frozen=True)
class TaskPage:
    shows: Step | KeyCheck
    uses_mouse: bool


@dataclass(frozen=True)
class Layout:
    """A trial's steps. Making them takes as long as storing it, so trials that are alike share."""

    timeline: Timeline
    steps: list[Step]
    # What a browser is sent of them, by whether clicks and taps are taken.
    sent: dict[tuple[bool, bool], Json] = field(default_factory=dict)


# By the counterbalancing and the trial's content.
Layouts = dict[Hashable, Layout]


@dataclass(frozen=True)
class BrowserTask:
    number: int
    pages: Sequence[TaskPage]
    # A step is the one that asks for consent, and None is the ending.
    subject: Step | FormItem | ScheduledTrial | None
    uses_mouse: bool
    layout: Layout | None


def n_stored(store: SessionStore) -> int:
    return bool(store.record.consented) + len(store.record.answers) + store.course.n_done


def is_all_stored(store: SessionStore) -> bool:
    items = (item for form in store.design.forms_on(store.record.day) for item in form.items)
    return store.current is None and all(item.name in store.record.answers for item in items)


class TaskQueue:
    def __init__(self, store: SessionStore, layouts: Layouts, *, is_resumed: bool) -> None:
        self._store, self._agenda, self._number = store, Agenda(store), n_stored(store)
        self._pages: list[TaskPage] = []
        # Those that may be sent, and are not stored yet.
        self.pending = deque[BrowserTask]()
        self._layouts, self._counterbalancing = layouts, repr(replace(store.assignment, slot=0))
        self._coming = self._tasks(is_resumed and not is_all_stored(store))
        self._extend()

    def finish_first(self) -> None:
        """Call this once the task is in the store."""
        self.pending.popleft()
        self._extend()

    def _extend(self) -> None:
        while len(self.pending) < TASKS_AHEAD and (task := next(self._coming, None)):
            self.pending.append(task)

    def _tasks(self, is_resumed: bool) -> Iterator[BrowserTask | None]:
        """Yield None for as long as the next task depends on responses that are still to come."""
        if consent := self._agenda.consent():
            self._add(*consent[:-1])
            yield self._task(consent[-1])
            return  # a session that begins has a new queue
        store, ahead = self._store, self._store.course.fork()
        for entry in self._agenda.entries(ahead, is_resumed=is_resumed):
            match entry:
                case Step() | KeyCheck():
                    self._add(entry)
                case Rest():
                    while entry.needs_responses and self.pending:
                        yield None
                    self._add(entry.step(store))
                case FormItem():
                    yield self._task(entry)
                case ScheduledTrial():
                    while self._awaits_total(entry):
                        yield None
                    total = store.course.total_points[entry.phase.practice]
                    yield self._task(replace(entry, total_points=total))
                    while store.course.may_meet_criterion(self._pending_trials()):
                        yield None
                    goes_on = self.pending or (store.current and store.current.phase is entry.phase)
                    ahead.move_on(ends_phase=not goes_on)
        while self.pending:  # the ending holds the completion code
            yield None
        self._add(*self._agenda.debriefing())
        yield self._task(None)

    def _awaits_total(self, trial: ScheduledTrial) -> bool:
        """Tell whether its feedback shows a total that a pending trial may still change."""
        return (
            bool(trial.payoffs and trial.with_feedback)
            and "{total}" in self._store.design.in_phase(trial.phase).text.points
            and any(it.payoffs and it.with_feedback for it in self._pending_trials())
        )

    def _pending_trials(self) -> list[ScheduledTrial]:
        return [task.subject for task in self.pending if isinstance(task.subject, ScheduledTrial)]

    def _add(self, *shown: Step | KeyCheck) -> None:
        self._pages += [TaskPage(each, self._agenda.uses_mouse) for each in shown]

    def _task(self, subject: Step | FormItem | ScheduledTrial | None) -> BrowserTask:
        layout = self._layout(subject) if isinstance(subject, ScheduledTrial) else None
        task = BrowserTask(self._number, self._pages, subject, self._agenda.uses_mouse, layout)
        self._number, self._pages = self._number + 1, []
        return task

    def _layout(self, trial: ScheduledTrial) -> Layout:
        key = self._counterbalancing, trial.content
        if layout := self._layouts.get(key):
            return layout
        timeline = self._store.timeline(trial)
        layout = Layout(timeline, timeline.steps())
        if len(self._layouts) >= _MOST_LAYOUTS:  # stimuli that are drawn afresh never recur
            self._layouts.clear()
        if not timeline.has_chance:
            self._layouts[key] = layout
        return layout


class Visit:
    """A sitting is one load of the page, and only the latest page is listened to.

    If a method raises OSError once the session is on the disk, make a new Visit from the files.
    """

    def __init__(self, store: SessionStore, layouts: Layouts) -> None:
        self.store, self.has_declined = store, False
        self._layouts, self._sidecar = layouts, sidecar_path(store.path)
        # The sitting's, as its record has them.
        sittings = store.record.sittings
        self._facts: dict[str, Any] = {"screen": sittings[-1].screen if sittings else {}}
        self._as_left = self._sidecar_state()

    @cached_property
    def tasks(self) -> TaskQueue:
        return TaskQueue(self.store, self._layouts, is_resumed=bool(self.store.record.sittings))

    @property
    def is_stored(self) -> bool:
        return self._sidecar.exists()

    @property
    def is_complete(self) -> bool:
        return self.store.record.ending == "complete"

    @property
    def awaits_next_day(self) -> bool:
        return self.is_complete and self.store.record.day < self.store.design.n_days

    @property
    def is_touch(self) -> bool:
        return bool(self._facts["screen"].get("is_touch"))

    @property
    def is_outdated(self) -> bool:
        """Tell whether something else, such as a lab session, has changed or removed its files."""
        return self._sidecar_state() != self._as_left

    def hours_since_end(self) -> float:
        ended = self.store.record.sittings[-1].ended
        return (time.time() - datetime.fromisoformat(ended).timestamp()) / 3600 if ended else 0

    def open(self, opening: Opening, enrol: Callable[[], None]) -> None:
        """`enrol` is called before a session's first file is made."""
        page, browser = opening.page, opening.browser
        if self.is_complete or page == self._facts["screen"].get("page"):
            self._settle()
            return
        if len(self.store.record.sittings) >= _MOST_SITTINGS:
            raise RefusedError("closed")
        self._facts = {
            "versions": _versions() | {"browser": browser.name},
            "screen": browser.model_dump(exclude={"name", "refresh_rate"}) | {"page": page},
            "refresh_rate": browser.refresh_rate,
            "keyboard_backend": IN_A_BROWSER,
        }
        if not Agenda(self.store).consent():
            self._begin(enrol)

    def receive(self, upload: Upload, enrol: Callable[[], None]) -> None:
        """Nothing is stored unless all of the results are in order."""
        if upload.page != self._facts["screen"].get("page"):
            raise RefusedError("elsewhere")
        first, numbers = n_stored(self.store), [result.number for result in upload.results]
        if numbers != list(range(first, first + len(numbers))):
            raise RefusedError("out_of_order", stored=first)
        if len(numbers) > len(self.tasks.pending):
            raise RefusedError("invalid")
        pairs = zip(list(self.tasks.pending), upload.results, strict=False)
        for action in [self._checked(task, result, upload.now, enrol) for task, result in pairs]:
            action()
        self._settle()

    def _checked(
        self, task: BrowserTask, result: TaskResult, now: float, enrol: Callable[[], None]
    ) -> Callable[[], None]:
        """Return the call that will store the result."""
        match task.subject:
            case Step() as asking:
                return partial(self._consent, chosen_in(asking, result) == pages.AGREE, enrol)
            case FormItem(form=form, item=item):
                return partial(self._answer, answers_in(form, item, result))
            case ScheduledTrial() if layout := task.layout:
                cells = cells_in(layout.timeline, layout.steps, result, now, is_touch=self.is_touch)
                return partial(self._add, cells, result.calibration)
        raise RefusedError("invalid")

    def _consent(self, agrees: bool, enrol: Callable[[], None]) -> None:
        self.has_declined = not agrees
        if agrees:
            self._begin(enrol, consents=True)

    def _answer(self, answers: dict[str, str]) -> None:
        self.store.take_up()
        for item, answer in answers.items():
            self.store.answer(item, answer)
        self.tasks.finish_first()

    def _add(self, cells: TrialCells, measured: CardCalibration | None) -> None:
        self.store.take_up()
        sitting = self.store.record.sittings[-1]
        if measured and sitting.monitor is None:
            self.store.note(
                monitor=measured.model_dump(exclude={"is_measured"}),
                screen=sitting.screen | {"calibrated": measured.is_measured},
            )
        self.store.add(cells)
        self.tasks.finish_first()

    def _begin(self, enrol: Callable[[], None], *, consents: bool = False) -> None:
        # A store begins once, and this one is left as it is if the disk refuses.
        store, is_resumed = copy.copy(self.store), bool(self.store.record.sittings)
        if is_resumed:  # it starts from what the files hold
            store = SessionStore(store.path, store.design, store.record)
        facts, self._facts = self._facts, self._facts if consents else {"screen": {}}
        if consents:
            store.consent()
        if not is_resumed:
            enrol()
        store.begin(facts)
        self.store, self._facts = store, facts
        self.tasks = TaskQueue(store, self._layouts, is_resumed=is_resumed)
        self._settle()

    def _settle(self) -> None:
        if is_all_stored(self.store) and not self.is_complete:
            self.store.take_up()
            self.store.note(ended=time_stamp(), ending="complete")
        self._as_left = self._sidecar_state()

    def _sidecar_state(self) -> tuple[int, int] | None:
        try:
            state = self._sidecar.stat()
        except FileNotFoundError:
            return None
        return state.st_mtime_ns, state.st_size
