"""A session's agenda, played through the window to a person or an autopilot."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from catmodel._engine.through_design import play_design
from catmodel._engine.variant import Variant
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.displays.ready_made import SCRIPT
from catmodel._experiment.designs.pages import LONGEST_ANSWER, is_typable
from catmodel._experiment.designs.presentation import PUNCTUATION
from catmodel._experiment.designs.sequences import ScheduledTrial
from catmodel._experiment.designs.spec import Design, display_of
from catmodel._experiment.designs.steps import (
    RESPONSE,
    Choice,
    Option,
    Picture,
    Step,
    TextBox,
    event_name,
    steps_taken,
)
from catmodel._experiment.designs.timeline import KeyCheck, Timeline
from catmodel._experiment.lab.equipment import Equipment, overrides
from catmodel._experiment.lab.presenter import (
    BACKSPACE,
    ENTER,
    WINDOW_KEY_DELAY,
    Click,
    Event,
    Presenter,
    Press,
    Stopped,
)
from catmodel._experiment.screens.layout import buttons_of
from catmodel._experiment.sessions.agenda import Agenda, FormItem, KeysToCheck, Rest
from catmodel._experiment.sessions.record import Ending, Record
from catmodel._experiment.sessions.scripting import (
    SessionTrial,
    note_logged,
    note_response,
    session_trial,
)
from catmodel._experiment.sessions.store import SessionStore, TrialCells, button_name

_DOUBLE_CLICK_SECONDS = 0.5
# Screens are drawn this long before they are due.
_FRAMES_TO_DRAW = 2
# Some keyboards need one of these held down for punctuation.
_HELD = ("shift", "alt", "option", "ctrl")
_SKIPPED = Option("", "")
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


class Person:
    """Each method follows the flip of the step that it is given."""

    def __init__(self, presenter: Presenter) -> None:
        self.presenter, self._inputs = presenter, presenter.inputs
        # By response key, what the key check found it to be.
        self._codes: dict[str, int] = {}
        self._selection: Selection | None = None

    def turn_page(self, step: Step) -> None:
        """Wait for the space bar, or for a click if the mouse is in use."""

        def turns_page(event: Event | None) -> bool:
            if isinstance(event, Click):
                return event.time - self.presenter.onset > _DOUBLE_CLICK_SECONDS
            return event is not None and event.name == "space"

        self.presenter.listen(turns_page, step.seconds)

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
        self, step: Step, trial: ScheduledTrial | None, on_selection: Callable[[Selection], None]
    ) -> None:
        """From this step's onset, the first response counts, whichever step it falls in."""
        presenter, choice = self.presenter, step.choice
        assert choice is not None
        self._selection, self._step = None, step
        first_onset = presenter.onset

        def overhear(event: Event) -> None:
            onset = max(first_onset, presenter.resumed_at)
            # A double click must not answer a form's next item.
            earliest = _DOUBLE_CLICK_SECONDS if trial is None and isinstance(event, Click) else 0
            is_late = (
                self._step.ends_on_response and event.time - presenter.onset > self._step.seconds
            )
            is_open = event.time - onset >= earliest and not is_late and self._selection is None
            if is_open and (option := self._chosen(choice, event)):
                key = option.key if isinstance(event, Press) else button_name(choice, option)
                self._selection = Selection(option, key, event.time - onset)
                on_selection(self._selection)

        presenter.overhear = overhear

    def await_choice(self, step: Step) -> Selection | None:
        """Wait for a response for as long as this step lasts."""
        self._step = step
        if step.ends_on_response:
            self.presenter.listen(lambda _: self._selection, step.seconds)
        else:
            self.presenter.run_out(_FRAMES_TO_DRAW)
        if self._selection or step.ends_on_response:
            self.presenter.overhear = None
        return self._selection

    def type_in(self, step: Step, accepts: Callable[[str], bool]) -> str:
        presenter, characters, typed = self.presenter, self._inputs.characters, ""
        presenter.window.allow_dead_keys()
        self._let_window_hear()  # the key that ended the last screen
        characters.clear()

        def is_finished(event: Event | None) -> bool:
            nonlocal typed
            is_enter = isinstance(event, Press) and event.name in ENTER
            if is_enter:
                self._let_window_hear()
            if characters:
                typed = _edited(typed, "".join(characters))
                characters.clear()
                shows = (
                    replace(each, typed=typed) if isinstance(each, TextBox) else each
                    for each in step.shows
                )
                presenter.change(presenter.screen_of(replace(step, shows=tuple(shows))))
            return is_enter and accepts(typed.strip())

        presenter.listen(is_finished)
        return typed.strip()

    def _let_window_hear(self) -> None:
        elapsed = self.presenter.window.now() - self.presenter.onset
        self.presenter.listen(lambda _: None, elapsed + WINDOW_KEY_DELAY)

    def _chosen(self, choice: Choice, event: Event) -> Option | None:
        if isinstance(event, Click):
            buttons = buttons_of(choice, self._step) if choice.by_mouse else []
            return next((each.option for each in buttons if each.contains(event.x, event.y)), None)
        if choice.optional and event.name in ENTER:
            return _SKIPPED
        return next((option for option in choice.options if self._is_key(option.key, event)), None)

    def _is_key(self, key: str, press: Press) -> bool:
        if key in self._codes:
            return press.code == self._codes[key]
        return bool(key) and press.name.removeprefix("num_") == key


def _edited(text: str, characters: str) -> str:
    for character in characters:
        if character == BACKSPACE:
            text = text[:-1]
        elif is_typable(character) and len(text) < LONGEST_ANSWER:
            text += character
    return text.lstrip()


def model_responses(design: Design, record: Record, variant: Variant) -> ModelResponses:
    """They are those of `catmodel simulate`, for the same slot and seed."""
    slot, condition = record.assignment.slot, record.assignment.condition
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

    def turn_page(self, step: Step) -> None:
        self.presenter.listen(lambda _: None, 0)  # Escape and signals still stop it

    def press(self, wanted: str) -> str:
        return ""

    def begin_choice(
        self, step: Step, trial: ScheduledTrial | None, on_selection: Callable[[Selection], None]
    ) -> None:
        choice = step.choice
        assert choice is not None
        option = choice.options[0] if choice.arranged == "row" else _SKIPPED
        if trial:
            name = self._responses.get((trial.phase.name, trial.position, choice.question))
            guess = choice.options[trial.generator().integers(len(choice.options))]
            option = next((each for each in choice.options if each.name == name), guess)
        self._selection = Selection(option, option.key or button_name(choice, option), None)
        on_selection(self._selection)

    def await_choice(self, step: Step) -> Selection | None:
        self.turn_page(step)
        return self._selection

    def type_in(self, step: Step, accepts: Callable[[str], bool]) -> str:
        return ""


class SessionPlayer:
    def __init__(self, person: Person, equipment: Equipment, store: SessionStore) -> None:
        self._person, self._presenter, self._equipment = person, person.presenter, equipment
        self._store, self._design, self._agenda = store, store.design, Agenda(store)
        # The responses to a trial that has not been logged yet, by question.
        self._unfinished: Mapping[str, str] = {}
        # By response key, PsychoPy's name for the key that was pressed for it.
        self._checked_keys: dict[str, str] = {}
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
            for step in self._agenda.debriefing():
                self._read(step)
            self._read(self._agenda.closing())
        return "complete"

    def _has_consent(self) -> bool:
        steps, consent = self._agenda.consent(), self._design.consent
        if not (steps and consent):
            return True
        for step in steps[:-1]:
            self._read(step)
        if self._choose(steps[-1]) == pages.AGREE:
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
                    self._read(entry)
                case KeysToCheck():
                    self._check_keys(entry.checks)
                case Rest():
                    self._read(entry.step(store))
                case FormItem():
                    self._ask(entry)
                case ScheduledTrial():
                    self._trial(entry)
        if overrides(hooks, "after_session"):
            with suppress(Stopped):  # all is stored, so the session is complete
                self._presenter.hand_over()

    def _end(self, ending: Ending, detail: str = "") -> None:
        facts = {"unfinished_trial": self._unfinished, "equipment_errors": self._equipment.errors}
        self._store.end(ending, detail=detail, **facts)

    def _check_keys(self, due: Sequence[KeyCheck]) -> None:
        for key, request, after_a_wrong_key in due:
            self._show(request)
            while (name := self._person.press(key)) is None:
                self._show(after_a_wrong_key)
            self._checked_keys[key] = name
        self._presenter.take_lapses()
        self._store.note(key_check={key: name for key, name in self._checked_keys.items() if name})

    def _trial(self, trial: ScheduledTrial) -> None:
        store = self._store
        self._presenter.inputs.use_mouse(self._agenda.uses_mouse)
        for_hooks = session_trial(trial, store.design, store.assignment)
        player = _TrialPlayer(store.timeline(trial), for_hooks, self._person, self._equipment)
        if 0 < store.design.in_phase(trial.phase).responses.pause_after_misses <= self._n_missed:
            self._read(self._agenda.resumption())
            player.cells.note_lapses([*trial.questions, None][0], paused=True, dropped_frames=0)
        self._unfinished = responses = player.cells.responses
        player.play()
        if responses:
            self._n_missed = 0 if any(responses.values()) else self._n_missed + 1
        # After the flip, so that a row which says feedback had it; and before the next stimulus.
        store.add(player.cells)
        self._unfinished = {}

    def _ask(self, entry: FormItem) -> None:
        step = entry.step
        if step.choice:
            answer = self._choose(step)
        else:
            self._show(step)
            answer = self._person.type_in(step, entry.item.accepts)
        self._store.answer(entry.item.name, answer)

    def _read(self, step: Step) -> None:
        self._show(step)
        self._person.turn_page(step)
        self._presenter.take_lapses()

    def _choose(self, step: Step) -> str:
        self._show(step)
        self._person.begin_choice(step, None, lambda _: None)
        answer = self._person.await_choice(step)
        assert answer is not None, "a form has no deadline"
        return answer.option.name

    def _show(self, step: Step) -> None:
        self._n_missed = 0
        self._presenter.inputs.use_mouse(self._agenda.uses_mouse or step.choice is not None)
        self._presenter.show(self._presenter.screen_of(step))


class _TrialPlayer:
    def __init__(
        self, timeline: Timeline, for_hooks: SessionTrial, person: Person, equipment: Equipment
    ) -> None:
        self._timeline, self._design, self._trial = timeline, timeline.design, timeline.trial
        self._person, self._presenter, self._equipment = person, person.presenter, equipment
        # Options may change places from trial to trial.
        keys = {
            name: {each.key: each.name for each in timeline.choices[name].options if each.key}
            for name in self._trial.questions
        }
        self._for_hooks = replace(for_hooks, keys=keys)
        self.cells = TrialCells.on_screen(timeline)

    def play(self) -> None:
        """It returns as the last step appears, if that waits for nothing."""
        presenter, hooks, steps = self._presenter, self._equipment.hooks, self._timeline.steps()
        if overrides(hooks, "before_trial"):
            presenter.hand_over()
            self._equipment.call(hooks.before_trial, self._for_hooks)
        # The images are made during the blank or the fixation, if there is one.
        is_prepared = _has_picture(steps[0])
        if is_prepared:
            presenter.prepare(steps)
        for step in steps_taken(steps, self.cells.responses):
            self._show(step)
            if not is_prepared:
                presenter.prepare(steps)
                is_prepared = True
            if step.choice:
                self._take_response(step, step.choice.question)
            elif step.ends_on_response:
                self._person.turn_page(step)
        self.cells.note_lapses(None, **presenter.take_lapses())
        self.cells.note(self._equipment.cells(self._for_hooks))
        # After a pause the last screen is shown again, and its hooks may write in this copy.
        logged = self._for_hooks
        self._for_hooks = replace(logged, columns=logged.columns)
        note_logged(logged)

    def _show(self, step: Step) -> None:
        screen, equipment = self._presenter.screen_of(step, self.cells.responses), self._equipment
        by_script = display_of(self._design).kind == SCRIPT
        scene = [layer for layer in screen.scene if not (by_script and layer.is_stimulus)]

        def draw_more() -> None:
            if by_script and _has_picture(step):
                # Stopping would throw away the responses that have been given.
                call = equipment.call if self._for_hooks.responses else equipment.call_or_stop
                call(equipment.hooks.draw_stimulus, self._for_hooks)
            equipment.call(equipment.hooks.draw, step.event, self._for_hooks)

        on_flip = partial(self._flipped, step)
        self._presenter.show(replace(screen, scene=scene, draw_more=draw_more, on_flip=on_flip))

    def _flipped(self, step: Step, onset: float) -> None:
        self._equipment.event(step.event, self._design, self._for_hooks)
        self.cells.note_step(step, onset, self._presenter.window.now() - onset)

    def _take_response(self, step: Step, question: str) -> None:
        if question in self.cells.responses:  # during an exposure, which runs on
            return
        if self.cells.opens_choice(step):
            self._person.begin_choice(step, self._trial, partial(self._answered, question))
        if self._person.await_choice(step) or step.ends_on_response:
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


def _has_picture(step: Step) -> bool:
    return any(isinstance(element, Picture) for element in step.shows)
