"""A scheduled trial's steps, and the parts from which each kind of trial makes them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from catmodel._experiment.designs import Fault, check_known, within
from catmodel._experiment.designs.assignment import keys_of
from catmodel._experiment.designs.display import View
from catmodel._experiment.designs.displays.ready_made import Photo
from catmodel._experiment.designs.drawings import Drawing, Writing, is_right_to_left
from catmodel._experiment.designs.draws import shuffled
from catmodel._experiment.designs.pages import key_check
from catmodel._experiment.designs.presentation import Assignment, Duration, fill, in_figures
from catmodel._experiment.designs.questions import AddedQuestion, names_an_image
from catmodel._experiment.designs.sequences import ScheduledTrial, phase_trials
from catmodel._experiment.designs.spec import DesignSpec, Phase, display_of
from catmodel._experiment.designs.steps import (
    ALWAYS,
    MISSED,
    RIGHT,
    TOO_SLOW,
    WRONG,
    Buttons,
    Choice,
    Element,
    Fixation,
    Mask,
    Option,
    Picture,
    Seat,
    Step,
    When,
    Words,
    event_name,
    steps_taken,
)
from catmodel._words import count

_MOST_OPTIONS = {"keyboard": 10, "mouse": 40}
# Sums of seconds are rounded to this, since 0.1 + 0.2 is more than 0.3.
_DIGITS = 9
_SAME_LABEL = "Two options have the same label. Change one."


class Timeline:
    """Makes one trial's steps. Its random draws are its own, so they are the same on resuming."""

    def __init__(
        self,
        design: DesignSpec,
        assignment: Assignment,
        trial: ScheduledTrial,
        jitter: float | None = None,
    ) -> None:
        """`jitter` fixes every interval at that share of its range, in place of a draw."""
        assert isinstance(trial.phase, TrialPhase)
        self.design, self.assignment = design.in_phase(trial.phase), assignment
        self.trial, self.phase, self._keys_for = trial, trial.phase, design.keys_for
        self._jitter, self._generator = jitter, trial.generator()
        self._display, self._timing = display_of(self.design), self.design.timing
        self._is_fixed = self.phase.has_fixed_length(design)
        self._places = tuple(self.design.attributes)
        if self._display.places == "shuffled":
            self._places = tuple(shuffled(self._places, self._generator))
        # Whether a draw has shaped its steps, so that they are no other trial's.
        self.has_chance = self._display.has_places and self._display.places == "shuffled"
        self.choices = {name: self.phase.choice(self, name) for name in self.phase.asked(design)}

    def steps(self) -> list[Step]:
        steps = [
            step._replace(display=self._display)
            for step in self.phase.steps(self)
            if step.seconds > 0
        ]
        last_chances = {step.choice.question: at for at, step in enumerate(steps) if step.choice}
        for at in last_chances.values():
            if self._is_fixed or not steps[at].ends_on_response:
                steps[at] = steps[at]._replace(
                    ends_on_response=False, has_deadline=True, when=ALWAYS
                )
        return steps

    def seconds(self, duration: Duration) -> float:
        self.has_chance |= duration.low != duration.high
        if self._jitter is not None:
            return duration.at(self._jitter)
        if duration.values:
            return self.trial.dealt_seconds(duration)
        return duration.at(self._generator.random())

    def shuffled(self, names: Sequence[str]) -> list[str]:
        self.has_chance = True
        return shuffled(names, self._generator)

    def translated(self, word: str) -> str:
        return self.phase.labels.get(word, word)

    def with_answer(self, template: str) -> str:
        """Fill in {answer} with the categories that the trial shows unasked."""
        truth = self.trial.stimulus.categories
        labels = (
            self.phase.label_of(self.design, name, truth[name]) for name in self.trial.labelled
        )
        return fill(template, {"answer": ", ".join(labels)})

    def picture(self, withheld: str = "") -> Picture:
        return Picture(self.trial.stimulus, withheld, self._places)

    def pictures(self, withheld: str = "") -> list[Picture]:
        """Give each of the trial's stimuli its seat, if there are several."""
        first = self.picture(withheld)
        seated = zip(self.trial.stimulus.in_view, self.phase.seats(), strict=False)
        return [first._replace(stimulus=it, seat=seat) for it, seat in seated] or [first]

    def choice(self, question: str) -> Choice:
        spec, order = self.design.questions[question], self.assignment.option_order[question]
        keys, options = keys_of(self.design, question, order), []
        for name in order:
            key = keys.get(name, "")
            shown = self.design.text.key_names.get(key, key.removeprefix("num_").capitalize())
            options.append(
                Option(name, self.phase.label_of(self.design, question, name), key, shown)
            )
        # Where a phase swaps the keys, each button stays on the side of the hand that presses it.
        usual = self._keys_for(question)
        if not spec.scale and set(keys.values()) == set(usual[: len(keys)]) and keys:
            options.sort(key=lambda option: usual.index(option.key))
        arranged = "slider" if spec.slider else "scale" if spec.scale else "row"
        # Keys other than its own numbers lie from left to right, whatever the language.
        is_free = bool(spec.scale) and all(each.key_name in ("", each.label) for each in options)
        is_mirrored = is_free and is_right_to_left(spec.prompt, self.phase.prompt, *spec.anchors)
        return Choice(
            question,
            tuple(options),
            not keys,
            arranged,
            tuple(spec.anchors),
            is_mirrored=is_mirrored,
        )

    def opening(self) -> Iterator[Step]:
        yield Step("blank", (), self.seconds(self._timing.blank))
        yield Step("fixation", (Fixation(),), self.seconds(self._timing.fixation))

    def stimulus(self, *shows: Element, **how: Any) -> Step:
        """Make the step on which the stimulus first appears."""
        first = [*self.trial.labelled, *self.trial.questions][0]
        category = self.trial.stimulus.categories[first]
        sound = self._display.sound(View(self.design, self.assignment, self.picture()))
        return Step("stimulus", shows, detail=category, sound=sound, **how)

    def mask(self, *shows: Element, choice: Choice | None = None) -> Iterator[Step]:
        self.has_chance |= bool(self._timing.mask.high)
        seed = int(self._generator.random() * 2**32)
        noise = (Mask(picture, seed) for picture in self.pictures())
        yield Step("mask", (*noise, *shows), self.seconds(self._timing.mask), choice)

    def asking(self, *beside: Element, withheld: str = "", prompt: str = "") -> Iterator[Step]:
        """Show the stimulus and anything `beside` it, and ask in turn. `prompt` is the first's."""
        first, *later = (self.choices[name] for name in self.trial.main_questions)
        shows, asks = (*self.pictures(withheld), *beside), self._asks(first, prompt)
        deadline = self.design.responses.deadline or math.inf
        with_stimulus = () if self._display.layout == "alone" else asks
        if self._timing.exposure is None:
            yield self.stimulus(*shows, *with_stimulus, **_awaiting(first, deadline))
        else:
            # Some choices cannot be made before their buttons are there.
            early = first if with_stimulus or not (first.by_mouse or first.is_shuffled) else None
            exposure = self.seconds(self._timing.exposure)
            brief = [
                self.stimulus(*shows, *with_stimulus, seconds=exposure, choice=early),
                *self.mask(*beside, *with_stimulus, choice=early),
            ]
            yield from brief
            left = round(deadline - sum(step.seconds for step in brief if early), _DIGITS)
            yield Step(
                "question",
                (*beside, *asks),
                when=_given(first, *(option.name for option in first.options), none=True),
                row=first.question,
                **_awaiting(first, left),
            )
        if self._timing.exposure or not with_stimulus:
            shows = beside
        for choice in later:
            pause = self.seconds(self._timing.between_questions)
            yield Step("between_questions", shows, pause, row=choice.question)
            asks = self._asks(choice)
            yield Step(
                "question", (*shows, *asks), row=choice.question, **_awaiting(choice, deadline)
            )
        if self._timing.exposure is None:
            yield from self.mask()

    def feedback(
        self, *beside: Element, withheld: str = "", with_prompts: bool = False
    ) -> Iterator[Step]:
        """Say how the responses were. Without feedback, only a miss is remarked on."""
        trial, seconds = self.trial, self.seconds(self._timing.feedback)
        missed = When(frozenset((question, MISSED) for question in trial.main_questions))
        marked = [self.choices[name] for name in trial.with_feedback]
        if not marked:
            has_answers = any(trial.stimulus.categories[name] for name in trial.main_questions)
            is_withheld = trial.phase.feedback and has_answers
            if is_withheld or self._is_fixed:  # the trial keeps its length
                delay = self.seconds(self._timing.feedback_delay)
                yield Step("delay", (), seconds + delay, when=missed._replace(none=True))
                if self._is_fixed:
                    yield Step("delay", (), delay, when=missed)
            if self.design.responses.deadline:
                notice = Words(self.design.text.too_slow_in_test, "caption")
                yield Step("feedback", (notice,), seconds, when=missed, detail=TOO_SLOW)
            return
        yield Step("delay", (), self.seconds(self._timing.feedback_delay))
        shows = self.pictures(withheld) if trial.stimulus_stays else []
        lines = [
            words
            for at, choice in enumerate(marked)
            for words in self._verdicts(choice, (at, len(marked)) if with_prompts else None)
        ]
        errors = frozenset(
            (choice.question, option.name)
            for choice in marked
            for option in choice.options
            if not trial.calls_right(choice.question, option.name)
        )
        misses = frozenset((choice.question, MISSED) for choice in marked)
        # Of steps in a row with one name, only the first that holds is shown.
        outcomes = {WRONG: When(errors), TOO_SLOW: When(misses), RIGHT: When(none=True)}
        for detail, when in outcomes.items():
            points = self._points(marked[0], detail, "heading" if with_prompts else "points")
            told = *shows, *beside, *lines, *points
            yield Step("feedback", told, seconds, when=when, detail=detail)

    def side_items(self, when: str) -> Iterator[Step]:
        """Show the items that are to be held in mind, "before" or "after" the classification."""
        for name, item in self.trial.items.items():
            spec = self.design.questions[name]
            if spec.exposure and spec.shown == when:
                yield Step("item", self._written(item.stimulus), spec.exposure, row=name)
                yield Step("after_item", (), self.seconds(self._timing.between_questions), row=name)

    def side_questions(self) -> Iterator[Step]:
        deadline = self.design.responses.deadline or math.inf
        for name, item in self.trial.items.items():
            spec, choice = self.design.questions[name], self.choices[name]
            shows = self._written(item.probe if spec.exposure else item.stimulus)
            asks = self._asks(choice)
            yield Step("question", (*shows, *asks), row=name, **_awaiting(choice, deadline))
            if spec.feedback:
                told = tuple(self._verdicts(choice, None))
                yield Step("side_feedback", told, self.seconds(self._timing.feedback), row=name)

    def _written(self, text: str) -> tuple[Element, ...]:
        drawing: Drawing = Writing(text)
        if names_an_image(text):
            drawing = Photo(text, self.design.path_of(text), 1, False, None)
        return (self.picture()._replace(instead=drawing),) if text else ()

    def _points(self, first: Choice, outcome: str, place: str) -> Iterator[Words]:
        trial, by_points = self.trial, dict[float, list[str]]()
        if not (trial.payoffs and self.design.text.points):
            return
        for response in [MISSED, *(option.name for option in first.options)]:
            by_points.setdefault(trial.payoff(outcome, response), []).append(response)
        for points, responses in by_points.items():
            amounts = {
                "points": in_figures(points, "+"),
                "total": in_figures(trial.total_points + points),
            }
            yield Words(
                fill(self.design.text.points, amounts), place, when=_given(first, *responses)
            )

    def _verdicts(self, choice: Choice, line: tuple[int, int] | None) -> Iterator[Words]:
        question, labels = choice.question, {option.name: option.label for option in choice.options}
        is_mirrored = is_right_to_left(*map(self._prompt, self.choices))
        if line:
            yield Words(self._prompt(question), "line prompt", line=line, is_mirrored=is_mirrored)
        right = [name for name in labels if self.trial.calls_right(question, name)]
        wrong = next(name for name in labels if name not in right)
        for response, when in [
            *((name, _given(choice, name)) for name in right),
            (wrong, _given(choice, *right, MISSED, none=True)),
            (MISSED, _given(choice, MISSED)),
        ]:
            yield Words(
                self.trial.feedback_words(self.design.text, question, response, labels),
                "line verdict" if line else "caption",
                "right" if response in right else "wrong",
                line or (0, 1),
                when,
                is_mirrored,
            )

    def _asks(self, choice: Choice, prompt: str = "") -> tuple[Element, ...]:
        return Words(prompt or self._prompt(choice.question), "prompt"), Buttons(choice)

    def _prompt(self, question: str) -> str:
        if self.phase.prompt and question == next(iter(self.choices)):
            return self.phase.prompt
        return self.design.questions[question].prompt or self.design.text.question


def _awaiting(choice: Choice, seconds: float) -> dict[str, Any]:
    return {"seconds": seconds, "choice": choice, "ends_on_response": True}


def _given(choice: Choice, *responses: str, none: bool = False) -> When:
    return When(frozenset((choice.question, response) for response in responses), none)


class TrialPhase(Phase):
    """A phase that has trials. Each kind of trial is a subclass, with its own keys and steps."""

    def steps(self, timeline: Timeline) -> Iterator[Step]:
        """Give one trial's steps, in order."""
        yield from timeline.opening()
        yield from timeline.asking()
        yield from timeline.feedback()

    def choice(self, timeline: Timeline, question: str) -> Choice:
        return timeline.choice(question)

    def seats(self) -> list[Seat]:
        """A kind that shows several stimuli says where each lies."""
        return []

    def has_fixed_length(self, design: DesignSpec) -> bool:
        return self.scanned or (self.timing or design.timing).fixed_length

    def key_check(self, design: DesignSpec) -> str:
        return design.text.key_check

    def translatable(self, design: DesignSpec, assignment: Assignment) -> list[str]:
        """List the words that its `labels` can replace."""
        return [option for name in self.posed(design) for option in design.questions[name].options]

    def check_responses(self, design: DesignSpec, assignment: Assignment) -> None:
        """Refuse questions that participants could not read, tell apart or answer."""
        place, here, asked = design.place_of(self), design.in_phase(self), self.asked(design)
        has_own_keys = here.responses.keys != design.responses.keys
        keys_place = f"{place}.responses.keys" if has_own_keys else "responses.keys"
        for name in asked:
            _check_options(here, name, keys_place)
        if has_own_keys and here.responses.keys not in [here.keys_for(name) for name in asked]:
            raise Fault(keys_place, "No question of this phase has that many options.")
        prompts = [
            self.prompt if self.prompt and name == asked[0] else design.questions[name].prompt
            for name in asked
            if not isinstance(design.questions[name], AddedQuestion)
        ]
        if len(set(prompts)) < len(prompts):
            raise Fault(
                "questions", "Participants could not tell these apart. Give each its own prompt."
            )
        with within(place):
            for word in self.labels:
                check_known(
                    "labels", "word", word, dict.fromkeys(self.translatable(here, assignment))
                )
            self._check_deadline(here)
            self._check_points(here)
            for step in sample_steps(design, assignment, self):
                self._check_step(design, step)

    def _check_deadline(self, design: DesignSpec) -> None:
        deadline, timing = design.responses.deadline, design.timing
        if deadline and timing.exposure and self.asked(design):
            longest = round(timing.exposure.high + timing.mask.high, _DIGITS)
            if longest > deadline:
                raise Fault(
                    ", responses.deadline",
                    "It runs from the stimulus's onset, and the exposure and mask take "
                    f"{longest:g} s. Make it at least as long.",
                )

    def _check_points(self, design: DesignSpec) -> None:
        options = [option for question in design.questions.values() for option in question.options]
        narrowed = [event_name(outcome, option) for outcome in (RIGHT, WRONG) for option in options]
        for outcome in design.points:
            check_known("points", "outcome", outcome, [RIGHT, WRONG, TOO_SLOW, *narrowed])

    def _check_step(self, design: DesignSpec, step: Step) -> None:
        if self.has_fixed_length(design) and step.seconds == math.inf:
            remedy = "Give a deadline under [responses]" if step.choice else "Remove self_paced"
            raise Fault("", f"Its trials have a fixed length, so none can wait. {remedy}.")
        if not (choice := step.choice):
            return
        if len({option.label for option in choice.options}) < len(choice.options):
            raise Fault("labels", _SAME_LABEL)
        is_unseen = step.closes_choice and Buttons(choice) not in step.shows
        if is_unseen and (choice.by_mouse or choice.is_shuffled or self.ask == "one"):
            raise Fault(
                ", display.layout",
                'This question must be read or clicked, and "alone" shows none. Give an exposure '
                'under [timing], after which it appears, or use "standard".',
            )


def _check_options(design: DesignSpec, name: str, keys_place: str) -> None:
    question, keys, device = design.questions[name], design.keys_for(name), design.responses.device
    place, n_options = f"questions.{name}", len(question.options)
    if question.slider and device != "mouse":
        raise Fault(place, 'A slider is clicked. Write responses.device = "mouse" in its phase.')
    if n_options > _MOST_OPTIONS[device] and not question.slider:
        raise Fault(
            f"{place}.{'scale' if question.scale else 'options'}",
            f"The screen has room for {_MOST_OPTIONS['keyboard']} options with the keyboard, "
            f"and {_MOST_OPTIONS['mouse']} with the mouse.",
        )
    are_given = keys in (question.keys, design.responses.keys)
    if device == "keyboard" and are_given and len(keys) != n_options:
        raise Fault(
            f"{place}.keys" if question.keys else keys_place,
            f"The question {name!r} has {n_options} options and {count(len(keys), 'key')}. Give "
            "one key for each.",
        )
    low, high = question.scale or (0, 0)
    if device == "keyboard" and not are_given and (low < 0 or high > 10):
        raise Fault(f"{place}.keys", "These points have no keys of their own. Give some.")
    if len(set(map(question.label_of, question.options))) < n_options:
        raise Fault(f"{place}.labels", _SAME_LABEL)


def sample_trials(design: DesignSpec, assignment: Assignment, phase: Phase) -> list[ScheduledTrial]:
    """Give a trial for each way in which the phase's questions and right answers go together."""
    distinct: dict[object, ScheduledTrial] = {}
    for trial in phase_trials(design, phase.for_sampling(design), 0, assignment, 1, {}):
        distinct.setdefault((*trial.questions, *trial.stimulus.categories.values()), trial)
    if not (trials := list(distinct.values())):
        return []
    for name in trials[0].items:  # every item must fit on the screen
        for item in design.questions[name].items:
            trials.append(replace(trials[0], items={**trials[0].items, name: item}))
    return trials


def sample_steps(design: DesignSpec, assignment: Assignment, phase: Phase) -> Iterator[Step]:
    """Give the steps of those trials, with every jitter at its longest."""
    for trial in sample_trials(design, assignment, phase):
        yield from Timeline(design, assignment, trial, jitter=1).steps()
        if phase.feedback_share < 1:
            without = replace(trial, phase=phase, has_feedback=False)
            yield from Timeline(design, assignment, without, jitter=1).steps()


def seconds_of(design: DesignSpec, assignment: Assignment, trial: ScheduledTrial) -> float:
    """Give the length of a trial for which that is fixed."""
    steps = steps_taken(Timeline(design, assignment, trial).steps(), {})
    return sum(step.seconds for step in steps)


class KeyCheck(NamedTuple):
    key: str
    request: Step
    after_a_wrong_key: Step


class KeyChecks:
    """In each sitting, a key is checked when the first phase that needs it starts."""

    def __init__(self) -> None:
        # By key, the meanings that it has been checked with.
        self._meanings: dict[str, set[str]] = {}

    def due(self, timeline: Timeline) -> list[KeyCheck]:
        """From now on these count as done."""
        design, due = timeline.design, dict[str, KeyCheck]()
        templates = timeline.phase.key_check(design), design.text.wrong_key
        # Where no buttons are shown, only the check says what a key means.
        is_unlabelled = display_of(design).layout == "alone"
        for choice in timeline.choices.values():
            for option in choice.options:
                key, meaning = option.key, "" if choice.is_shuffled else option.label
                known = self._meanings.get(key, set())
                is_new = meaning not in known if is_unlabelled else not known
                # A digit that stands for itself has the same place on any keyboard.
                is_plain = choice.arranged == "scale" and key == option.label[-1:]
                if key and is_new and not is_plain and key not in due:
                    steps = (key_check(each, choice, option, design.display) for each in templates)
                    due[key] = KeyCheck(key, *steps)
                    self._meanings[key] = known | {meaning}
        return list(due.values())
