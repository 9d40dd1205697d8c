"""A session's agenda, played through the window to a person or an autopilot."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from catmodel._data.rows import CHOICE, CLASSIFICATION, SIMILARITY
from catmodel._engine.through_design import play_design
from catmodel._engine.variant import Variant
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.displays.ready_made import SCRIPT
from catmodel._experiment.designs.pages import BACK, LONGEST_ANSWER, ONWARD, Form, Item, is_typable
from catmodel._experiment.designs.presentation import PUNCTUATION, Wording
from catmodel._experiment.designs.sequences import ScheduledTrial
from catmodel._experiment.designs.spec import Design, display_of
from catmodel._experiment.designs.steps import (
    RESPONSE,
    Buttons,
    Choice,
    Option,
    Picture,
    Step,
    Words,
    event_name,
    steps_taken,
)
from catmodel._experiment.designs.timeline import KeyCheck
from catmodel._experiment.lab.equipment import Equipment, overrides
from catmodel._experiment.lab.presenter import (
    BACKSPACE,
    ENTER,
    WINDOW_KEY_DELAY,
    Click,
    Event,
    Presenter,
    Press,
    RunCutShort,
    Stopped,
)
from catmodel._experiment.lab.scanner import ScannerRuns
from catmodel._experiment.screens.layout import option_at
from catmodel._experiment.sessions.agenda import Agenda, FormItem, Rest
from catmodel._experiment.sessions.record import SCANNER_RUN, Ending, Record
from catmodel._experiment.sessions.scripting import note_logged, note_response, session_trial
from catmodel._experiment.sessions.store import SessionStore, TrialCells, button_name

# So that a double Enter neither passes over the next item nor ends an answer.
_DOUBLE_ENTER_SECONDS = 0.7
# Later than this, the second of two quick presses may well be a real answer.
_TOO_SOON_SECONDS = 0.3
# Screens are drawn this long before they are due.
_FRAMES_TO_DRAW = 2
# Some keyboards need one of these held down for punctuation.
_HELD = ("shift", "alt", "option", "ctrl")
# By phase, position in the phase, and question.
ModelResponses = Mapping[tuple[str, int, str], str]
_SECONDS_TO_READ_BAD_NEWS = 5
DECLINED = "declined"


@dataclass(frozen=True)
class Selection:
    option: Option
    # The key, or the button counted from the left.
    key: str
    rt: float | None


@dataclass
class Sheet:
    """A form's item, with its answer so far."""

    form: Form
    item: Item
    wording: Wording
    can_go_back: bool
    answer: str = ""
    # The key of the wording that says why the answer was refused.
    fault: str | None = None

    @property
    def options(self) -> Sequence[Option]:
        return self.item.choice.options if self.item.choice else ()

    def step(self) -> Step:
        remark = None
        if self.fault:
            reason = self.item.with_limits(getattr(self.wording, self.fault))
            remark = Words(reason, "hint", "wrong")
        elif self.answer and self.options:
            remark = Words(self.wording.confirm_choice, "hint")
        elif self.answer.endswith("\n"):
            remark = Words(self.wording.confirm_text, "hint")
        step = pages.item_step(self.form, self.item, self.answer, remark)
        return pages.with_turning(step, self.wording, can_go_back=self.can_go_back)

    def choose(self, answer: str) -> None:
        self.answer, self.fault = answer, None

    def type(self, characters: str) -> None:
        for character in characters:
            if character == BACKSPACE:
                self.choose("" if self.options else self.answer[:-1])
            elif len(self.answer) >= LONGEST_ANSWER:
                self.fault = "too_long"
            elif is_typable(character) and character != "\n" and not self.options:
                self.choose((self.answer + character).lstrip())

    def enter(self, *, is_double: bool) -> bool:
        """Tell whether Enter confirms the answer. In free text, it first begins a new line."""
        is_text = not (self.options or self.item.range)
        if is_text and self.answer and (is_double or not self.answer.endswith("\n")):
            self.choose(f"{self.answer}\n")
            return False
        return bool(self.answer or not is_double) and self.confirm()

    def confirm(self) -> bool:
        self.fault = self.item.fault(self.answer if self.options else self.answer.strip())
        return self.fault is None

    def stored(self) -> str:
        return self.answer if self.options else self.item.stored(self.answer.strip())


class Person:
    """Each method follows the flip of the step that it is given."""

    def __init__(self, presenter: Presenter) -> None:
        self.presenter, self._inputs = presenter, presenter.inputs
        # By response key, what the key check found it to be.
        self._codes: dict[str, int] = {}
        self._selection: Selection | None = None
        # For how many seconds they looked at the page that they last turned.
        self.reading_time: float | None = None

    def turn_page(self, step: Step) -> str | None:
        """Wait for the space bar, or for a click if the mouse is in use.

        Return the option that was taken, if the page has any. A page that asks must be answered.
        """

        def meaning(event: Event | None) -> str | None:
            if event is None or self._is_double_click(event):
                return None
            self.reading_time = event.time - self.presenter.onset
            if option := self._on_page(step, event):
                return option.name
            is_turned = isinstance(event, Click) or event.name == "space"
            return ONWARD if is_turned and not step.choice else None

        return self.presenter.listen(meaning, step.seconds)

    def press(self, wanted: str) -> str | None:
        """Return PsychoPy's name for the next key, if it has this label on this keyboard."""
        typed, characters = self._inputs.typed, self._inputs.characters
        typed.clear()
        characters.clear()

        def unless_held(event: Event | None) -> Press | None:
            return event if isinstance(event, Press) and not event.name.endswith(_HELD) else None

        press = self.presenter.listen(unless_held)
        assert press is not None
        self._let_window_hear()
        letters = [name for name in typed if len(name) == 1 and name.isalpha()]
        is_moved = wanted in typed and (wanted.isalpha() or len(wanted) > 1)
        # A German keyboard has its slash on the 7. From here on, that key needs no Shift.
        is_moved |= PUNCTUATION.get(wanted) in characters
        is_taken = any(code == press.code and key != wanted for key, code in self._codes.items())
        if (is_moved or (press.name == wanted and not letters)) and not is_taken:
            self._codes[wanted] = press.code
            return press.name
        return None

    def begin_choice(
        self, step: Step, trial: ScheduledTrial, on_selection: Callable[[Selection], None]
    ) -> None:
        """From this step's onset, the first response counts, whichever step it falls in."""
        presenter, choice = self.presenter, step.choice
        assert choice is not None
        self._selection, self._step = None, step
        first_onset = presenter.onset

        def overhear(event: Event) -> None:
            onset = max(first_onset, presenter.resumed_at)
            is_late = self._step.closes_choice and event.time - presenter.onset > self._step.seconds
            is_stale = event.began < onset and event.time < onset + _TOO_SOON_SECONDS
            is_open = not (is_stale or is_late) and self._selection is None
            if is_open and (option := self._chosen(choice, self._step, event)):
                key = option.key if isinstance(event, Press) else button_name(choice, option)
                self._selection = Selection(option, key, event.time - onset)
                on_selection(self._selection)

        presenter.overhear = overhear

    def await_choice(self, step: Step) -> Selection | None:
        """Wait for a response for as long as this step lasts."""
        self._step = step
        if step.closes_choice:
            self.presenter.listen(lambda _: self._selection, step.seconds)
        else:
            self.presenter.run_out(_FRAMES_TO_DRAW)
        if self._selection or step.closes_choice:
            self.presenter.overhear = None
        return self._selection

    def fill_in(self, sheet: Sheet) -> bool:
        """Return True once its answer is confirmed, and False to go back."""
        presenter, characters = self.presenter, self._inputs.characters
        if not sheet.item.options:
            presenter.window.allow_dead_keys()
            self._let_window_hear()  # the key that ended the last screen
        characters.clear()
        step, last_enter = sheet.step(), presenter.onset

        def meaning(event: Event | None) -> str | None:
            nonlocal step, last_enter
            option = None
            if event and not self._is_double_click(event):
                option = self._on_page(step, event)
            if option is None and not characters:
                return None
            is_turning = option is not None and option not in sheet.options
            if is_turning:
                self._let_window_hear()
            sheet.type("".join(characters))
            characters.clear()
            if option and not is_turning:
                sheet.choose(option.name)
            elif option and option.name == BACK:
                return BACK
            elif option and isinstance(event, Press):
                is_double, last_enter = event.time - last_enter < _DOUBLE_ENTER_SECONDS, event.time
                if sheet.enter(is_double=is_double):
                    return ONWARD
            elif option and sheet.confirm():
                return ONWARD
            presenter.change(presenter.screen_of(step := sheet.step()))
            return None

        return presenter.listen(meaning) == ONWARD

    def _is_double_click(self, event: Event) -> bool:
        return isinstance(event, Click) and event.began < self.presenter.onset

    def _let_window_hear(self) -> None:
        elapsed = self.presenter.window.now() - self.presenter.onset
        self.presenter.listen(lambda _: None, elapsed + WINDOW_KEY_DELAY)

    def _on_page(self, step: Step, event: Event) -> Option | None:
        choices = (each.choice for each in step.shows if isinstance(each, Buttons))
        return next(filter(None, (self._chosen(each, step, event) for each in choices)), None)

    def _chosen(self, choice: Choice, step: Step, event: Event) -> Option | None:
        if isinstance(event, Click):
            return option_at(choice, step, event.x, event.y) if choice.by_mouse else None
        return next((option for option in choice.options if self._is_key(option.key, event)), None)

    def _is_key(self, key: str, press: Press) -> bool:
        if key in self._codes:
            return press.code == self._codes[key]
        if key == "return":
            return press.name in ENTER
        return bool(key) and press.name.removeprefix("num_") == key


def model_responses(design: Design, record: Record, variant: Variant) -> ModelResponses:
    """They are those of `catmodel simulate`, for the same slot and seed."""
    slot, condition = record.assignment.slot, record.assignment.condition
    kinds = {phase.kind for phase in design.conditions[condition].phases if not phase.practice}
    if kinds & {SIMILARITY, CHOICE} and CLASSIFICATION not in kinds:
        return {}
    frame = play_design(design, [slot], condition, variant, record.seed, n_days=record.day).frame
    if record.day > 1:
        frame = frame[frame["day"].astype(int) == record.day]
    positions = frame.groupby("phase")["trial"].rank(method="dense").astype(int)
    keys = zip(frame["phase"], positions, frame["question"], strict=True)
    return dict(zip(keys, frame["response"], strict=True))


class Autopilot(Person):
    """It never waits. It consents, leaves forms empty, and guesses where models cannot answer."""

    def __init__(self, presenter: Presenter, responses: ModelResponses) -> None:
        super().__init__(presenter)
        self._responses = responses

    def turn_page(self, step: Step) -> str:
        self.presenter.listen(lambda _: None, 0)  # Escape and signals still stop it
        return step.choice.options[0].name if step.choice else ONWARD

    def press(self, wanted: str) -> str:
        return ""

    def begin_choice(
        self, step: Step, trial: ScheduledTrial, on_selection: Callable[[Selection], None]
    ) -> None:
        choice = step.choice
        assert choice is not None
        name = self._responses.get((trial.phase.name, trial.position, choice.question))
        guess = choice.options[trial.generator().integers(len(choice.options))]
        option = next((each for each in choice.options if each.name == name), guess)
        self._selection = Selection(option, option.key or button_name(choice, option), None)
        on_selection(self._selection)

    def await_choice(self, step: Step) -> Selection | None:
        self.turn_page(step)
        return self._selection

    def fill_in(self, sheet: Sheet) -> bool:
        self.turn_page(sheet.step())
        return True


class SessionPlayer:
    def __init__(
        self, person: Person, equipment: Equipment, store: SessionStore, runs: ScannerRuns | None
    ) -> None:
        self._runs = runs
        self._person, self._presenter, self._equipment = person, person.presenter, equipment
        self._store, self._design, self._agenda = store, store.design, Agenda(store)
        # The responses to a trial that has not been logged yet, by question.
        self._unfinished: Mapping[str, str] = {}
        # The pages and items to which the participant can go back.
        self._leaves: list[Step | Sheet] = []
        # The trials that were missed since the person last did anything.
        self._n_missed = 0

    def play(self, set_up: Mapping[str, Any]) -> str:
        """Go from consent to the closing screen, and return the ending."""
        try:
            if not self._has_consent():
                return DECLINED
        except Stopped:
            return DECLINED
        try:
            self._store.begin(set_up)
            with closing(self._equipment):
                self._play_entries()
        except Stopped as stop:
            self._end(stop.ending, stop.detail)
            return stop.ending
        except Exception as error:
            self._end("error", repr(error))
            if not isinstance(error, OSError):
                raise
            with suppress(Stopped):
                self._read(pages.notice(self._design.text.cannot_save, _SECONDS_TO_READ_BAD_NEWS))
            raise self._store.cannot_write(error) from error
        self._end("complete")
        with suppress(Stopped):
            self._leaves.clear()
            for step in self._agenda.debriefing():
                self._leaf_to(step)
            self._read(self._agenda.closing())
        return "complete"

    def _has_consent(self) -> bool:
        steps, consent = self._agenda.consent(), self._design.consent
        if not (steps and consent):
            return True
        answers = [self._leaf_to(step) for step in steps]
        self._leaves.clear()
        if answers[-1] == pages.AGREE:
            self._store.consent()
            return True
        self._read(pages.notice(consent.declined, self._design.timing.closing))
        return False

    def _play_entries(self) -> None:
        store, hooks = self._store, self._equipment.hooks
        if overrides(hooks, "before_session"):
            self._presenter.hand_over()
            self._equipment.call_or_stop(hooks.before_session, store.path)
        for entry in self._agenda.entries(store.course, is_resumed=len(store.record.sittings) > 1):
            match entry:
                case Step():
                    self._leaf_to(entry)
                case KeyCheck():
                    self._check_key(entry)
                case Rest():
                    self._leaf_to(entry.step(store))
                case FormItem():
                    self._ask(entry)
                case ScheduledTrial():
                    self._leaves.clear()
                    if self._runs and entry.phase.scanned:
                        self._scanned_trial(entry, self._runs)
                    else:
                        self._trial(entry)
        if overrides(hooks, "after_session"):
            with suppress(Stopped):  # all is stored, so the session is complete
                self._presenter.hand_over()

    def _end(self, ending: Ending, detail: str = "") -> None:
        facts = {"unfinished_trial": self._unfinished, "equipment_errors": self._equipment.errors}
        self._store.end(ending, detail=detail, **facts)

    def _check_key(self, check: KeyCheck) -> None:
        self._show(check.request)
        while (name := self._person.press(check.key)) is None:
            self._show(check.after_a_wrong_key)
        self._presenter.take_lapses()
        if name:  # autopilot presses none
            checked = self._store.record.sittings[-1].key_check
            self._store.note(key_check=checked | {check.key: name})

    def _scanned_trial(self, trial: ScheduledTrial, runs: ScannerRuns) -> None:
        """After Escape, the trials that are left of a run make a new one."""
        is_cut_short = False
        while self._store.current is trial:
            try:
                if not self._presenter.is_in_run:
                    runs.start()
                self._trial(trial, runs, has_paused=is_cut_short)
                if trial.ends_run:
                    runs.finish(trial)
            except RunCutShort:
                is_cut_short = True

    def _trial(
        self, trial: ScheduledTrial, runs: ScannerRuns | None = None, *, has_paused: bool = False
    ) -> None:
        self._presenter.inputs.use_mouse(self._agenda.uses_mouse)
        player = _TrialPlayer(self._store, trial, self._person, self._equipment, runs)
        if (pause := self._agenda.pause_before(trial)) and self._n_missed >= pause.n_missed:
            self._read(pause.step)
            has_paused = True
        if has_paused:
            player.cells.note_lapses([*trial.questions, None][0], paused=True, dropped_frames=0)
        self._unfinished = responses = player.cells.responses
        player.play()
        if responses:
            self._n_missed = 0 if any(responses.values()) else self._n_missed + 1
        # After the flip, so that a row which says feedback had it; and before the next stimulus.
        self._store.add(player.cells)
        self._unfinished = {}
        if runs:
            runs.sync()

    def _ask(self, entry: FormItem) -> None:
        self._leaf_to(Sheet(entry.form, entry.item, self._design.text, bool(self._leaves)))
        if entry.item == entry.form.items[-1]:
            self._leaves.clear()

    def _leaf_to(self, leaf: Step | Sheet) -> str | None:
        """Show it, and any earlier ones that are turned back to. Return how it was left."""
        self._leaves.append(leaf)
        at, way = len(self._leaves) - 1, None
        while at < len(self._leaves):
            if isinstance(here := self._leaves[at], Sheet):
                way = self._fill_in(here)
            else:
                way = self._read(pages.with_turning(here, self._design.text, can_go_back=at > 0))
            at += -1 if way == BACK else 1
        return way

    def _fill_in(self, sheet: Sheet) -> str:
        self._show(sheet.step(), with_mouse=True)
        with self._presenter.inputs.without_trigger():  # a form may need that very key
            if not self._person.fill_in(sheet):
                return BACK
        self._presenter.take_lapses()
        self._store.answer(sheet.item.name, sheet.stored())
        return ONWARD

    def _read(self, step: Step) -> str | None:
        self._show(step, with_mouse=step.choice is not None)
        way = self._person.turn_page(step)
        self._presenter.take_lapses()
        return way

    def _show(self, step: Step, *, with_mouse: bool = False) -> None:
        self._n_missed = 0
        self._presenter.inputs.use_mouse(self._agenda.uses_mouse or with_mouse)
        self._presenter.show(self._presenter.screen_of(step))


class _TrialPlayer:
    def __init__(
        self,
        store: SessionStore,
        trial: ScheduledTrial,
        person: Person,
        equipment: Equipment,
        runs: ScannerRuns | None,
    ) -> None:
        timeline = store.timeline(trial)
        self._timeline, self._design, self._trial = timeline, timeline.design, trial
        self._person, self._presenter, self._equipment = person, person.presenter, equipment
        self._runs, self._speaker = runs, equipment.speaker
        # Options may change places from trial to trial.
        shown = {name: timeline.choices[name].options for name in trial.questions}
        self._for_hooks = replace(
            session_trial(store, trial),
            options={name: [it.name for it in shown[name]] for name in shown},
            keys={name: {it.key: it.name for it in shown[name] if it.key} for name in shown},
        )
        self.cells = TrialCells.on_screen(timeline)
        if runs:
            self.cells.note({SCANNER_RUN: runs.number})

    def play(self) -> None:
        """It returns as the last step appears, if that waits for nothing."""
        presenter, hooks, steps = self._presenter, self._equipment.hooks, self._timeline.steps()
        if overrides(hooks, "before_trial"):
            presenter.hand_over()
            self._equipment.call(hooks.before_trial, self._for_hooks)
        # The images are made during the blank or the fixation, if there is one.
        is_prepared = _has_stimulus(steps[0])
        if is_prepared:
            self._prepare(steps)
        for step in steps_taken(steps, self.cells.responses):
            self._show(step)
            if not is_prepared:
                self._prepare(steps)
                is_prepared = True
            if step.choice:
                self._take_response(step, step.choice.question)
            elif step.ends_on_response:
                self._person.turn_page(step)
                self.cells.note_study_time(self._person.reading_time)
        self.cells.note_lapses(None, **presenter.take_lapses())
        self.cells.note(self._equipment.cells(self._for_hooks))
        # After a pause the last screen is shown again, and its hooks may write in this copy.
        logged = self._for_hooks
        self._for_hooks = replace(logged, columns=logged.columns)
        note_logged(logged)

    def _prepare(self, steps: Sequence[Step]) -> None:
        self._presenter.prepare(steps)
        for step in steps:
            if step.sound and self._speaker:
                self._speaker.load_stimulus(step.sound)

    def _show(self, step: Step) -> None:
        screen, equipment = self._presenter.screen_of(step, self.cells.responses), self._equipment
        by_script = display_of(self._design).kind == SCRIPT and _has_stimulus(step)
        scene = [layer for layer in screen.scene if not (by_script and layer.is_stimulus)]

        def draw_more() -> None:
            if by_script:
                # Stopping would throw away the responses that have been given.
                call = equipment.call if self._for_hooks.responses else equipment.call_or_stop
                call(equipment.hooks.draw_stimulus, self._for_hooks)
            equipment.call(equipment.hooks.draw, step.event, self._for_hooks)

        if self._runs:
            screen = self._runs.planned(screen, step.seconds)
        on_flip = partial(self._flipped, step)
        self._presenter.show(replace(screen, scene=scene, draw_more=draw_more, on_flip=on_flip))

    def _flipped(self, step: Step, onset: float) -> None:
        if step.sound and self._speaker:
            self._speaker.play_stimulus()
        self._equipment.event(step.event, self._design, self._for_hooks)
        logged = self._runs.on_its_clock(onset) if self._runs else onset
        self.cells.note_step(step, logged, self._presenter.window.now() - onset)

    def _take_response(self, step: Step, question: str) -> None:
        if question in self.cells.responses:  # during an exposure, which runs on
            return
        if self.cells.opens_choice(step):
            self._person.begin_choice(step, self._trial, partial(self._answered, question))
        if self._person.await_choice(step) or step.closes_choice:
            self.cells.end_question(question)
            note_response(self._for_hooks, question, self.cells.responses[question])
            self.cells.note_lapses(question, **self._presenter.take_lapses())
        if step.ends_on_response:
            # So that the next step's marker can go out on its flip.
            self._equipment.wait_for_markers()

    def _answered(self, question: str, answer: Selection) -> None:
        response = answer.option.name
        self.cells.note_response(question, response, answer.key, answer.rt)
        note_response(self._for_hooks, question, response)
        self._equipment.event(event_name(RESPONSE, response), self._design, self._for_hooks)


def _has_stimulus(step: Step) -> bool:
    return any(isinstance(element, Picture) and not element.instead for element in step.shows)
