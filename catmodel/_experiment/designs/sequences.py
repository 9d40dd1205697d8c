"""The trials that a design schedules for one participant, be it a person or a model."""

import copy
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from catmodel._data.columns import (
    ATTRIBUTE_PREFIX,
    OTHER_STIMULUS,
    PROBE,
    TOLD_CATEGORY,
    TOLD_CORRECT,
)
from catmodel._data.rows import CLASSIFICATION
from catmodel._data.session_logs import Answered, Telling, has_stimulus_with_feedback, telling_of
from catmodel._data.table import QuestionEntry, Sidecar
from catmodel._experiment.designs.draws import (
    Cue,
    EvenShare,
    dealt,
    exact_outcomes,
    interleaved,
    one_of,
    rotated,
    shuffled,
    times_shown,
)
from catmodel._experiment.designs.presentation import Assignment, Duration, Wording, fill
from catmodel._experiment.designs.questions import SideItem
from catmodel._experiment.designs.spec import Criterion, DesignSpec, Phase, Shown
from catmodel._experiment.designs.steps import RIGHT, TOO_SLOW, WRONG, event_name, for_event
from catmodel._experiment.designs.stimuli import Stimulus

# Keeps the draws for feedback apart from those of any day or trial.
_FEEDBACK_STREAM = 2**30
_JITTER_STREAM, _SIDE_STREAM = _FEEDBACK_STREAM + 1, _FEEDBACK_STREAM + 2


@dataclass(frozen=True, eq=False)
class ScheduledTrial:
    """A trial before it is played. `Timeline` makes its steps, and `rows` its rows."""

    phase: Phase
    day: int
    block: int
    # Counted from 1 within the phase.
    position: int
    # The positions of the trials that no break parts from this one.
    run: range
    ends_block: bool
    # Its categories are this trial's right answers.
    stimulus: Stimulus
    # Those that are answered, and those whose answer is shown unasked.
    questions: list[str]
    labelled: list[str]
    # Of both, those whose category can be learned, and the trial kind of each.
    taught: list[str]
    kinds: Mapping[str, str]
    stream: tuple[int, ...]
    telling: Telling
    # Whether the stimulus is on the screen with any feedback.
    stimulus_stays: bool
    has_feedback: bool
    # Where the feedback is false, by question, the option that stands in the category's place.
    false_labels: Mapping[str, str]
    # Its number in the trial table. Practice is counted apart.
    number: int = 0
    # The points for each outcome, as in right or right/A, and the total before this trial.
    payoffs: Mapping[str, float] = field(default_factory=dict)
    total_points: float = 0
    # By side question, its item, and those whose answer is told. No criterion or points count them.
    items: Mapping[str, SideItem] = field(default_factory=dict)
    side_feedback: Sequence[str] = ()

    def generator(self) -> np.random.Generator:
        """It is for what is drawn within the trial, such as a jitter."""
        return np.random.default_rng([*self.stream, self.day, self.position])

    def dealt_seconds(self, duration: Duration) -> float:
        """Runs of as many trials hold the same values, each run in an order of its own."""
        deck = list(itertools.islice(itertools.cycle(duration.values), len(self.run)))
        stream = [*self.stream, _JITTER_STREAM, self.day, self.run.start, *duration.key.encode()]
        return shuffled(deck, np.random.default_rng(stream))[self.run.index(self.position)]

    @property
    def ends_run(self) -> bool:
        """Tell whether a break, or the end of its phase, comes next."""
        return self.position == self.run[-1]

    @property
    def content(self) -> Hashable:
        """This is equal for a person's trials that have the same steps, but for any draws."""
        stimuli = tuple((it.content, *it.categories.values()) for it in self.stimulus.in_view)
        told = self.has_feedback, self.total_points, *self.false_labels.items()
        return self.phase.name, stimuli, tuple(self.questions), tuple(self.items.values()), told

    @property
    def main_questions(self) -> list[str]:
        return [name for name in self.questions if name not in self.items]

    @property
    def with_feedback(self) -> list[str]:
        """These are the questions on whose answers this trial gives feedback."""
        truth = self.stimulus.categories
        return [name for name in self.main_questions if self.has_feedback and truth[name]]

    @property
    def has_one_sound(self) -> bool:
        """One sound for several questions tells something only if it calls them all right."""
        return self.telling.after_response == "sound" and len(self.with_feedback) > 1

    def rows(self, responses: Mapping[str, str] | None = None) -> list[dict[str, Any]]:
        """Make its rows of a trial table, without participant or response.

        They say what is told after these responses, or by default after the right ones.
        """
        stimulus, of_kind = self.stimulus, self.phase.cells(self.stimulus, responses or {})
        responses = stimulus.categories if responses is None else responses
        answered = [self._answered(name, responses.get(name, "")) for name in self.with_feedback]
        told = dict(zip(self.with_feedback, self.telling.cells(answered), strict=True))
        for name, item in self.items.items():
            told[name] = {"feedback": name in self.side_feedback, OTHER_STIMULUS: item.stimulus}
            if item.probe:
                told[name][PROBE] = item.probe
        # An inference whose feedback is withheld is a test, like those of a phase without any.
        is_example = self.telling.labels_unasked and (self.has_feedback or not self.phase.feedback)
        shown = {
            "day": self.day,
            "phase": self.phase.name,
            "block": self.block,
            "trial": self.number,
            "stimulus": stimulus.name,
            **{ATTRIBUTE_PREFIX + name: value for name, value in stimulus.values.items()},
            **of_kind,
        }
        return [
            shown
            | {
                "trial_kind": self.kinds[name],
                "question": name,
                "category": stimulus.categories[name],
                "likeliest": stimulus.likeliest(name),
                **told.get(name, {"feedback": is_example and name in self.taught}),
            }
            for name in [*self.labelled, *self.questions]
        ]

    def marks(self, responses: Mapping[str, str]) -> list[bool]:
        """Mark each question that has a true option as right or wrong."""
        truth = self.stimulus.categories
        return [responses.get(name) == truth[name] for name in self.main_questions if truth[name]]

    def verdicts(self, responses: Mapping[str, str]) -> list[bool]:
        """Mark the responses as the feedback does, which is all that a participant may be shown."""
        return [self.calls_right(name, responses.get(name, "")) for name in self.with_feedback]

    def points(self, responses: Mapping[str, str]) -> float:
        """Give what these responses earn, which follows the feedback."""
        given = {name: responses.get(name, "") for name in self.with_feedback}
        if not (given and self.payoffs):
            return 0
        outcome = RIGHT if all(given.values()) else TOO_SLOW
        if any(option and not self.calls_right(name, option) for name, option in given.items()):
            outcome = WRONG
        return self.payoff(outcome, given[self.with_feedback[0]])

    def payoff(self, outcome: str, response: str) -> float:
        """By default a miss costs what an error does, or it would pay not to answer."""
        payoffs = {TOO_SLOW: self.payoffs.get(WRONG, 0), **self.payoffs}
        return for_event(payoffs, event_name(outcome, response)) or 0

    def calls_right(self, question: str, response: str) -> bool:
        return self.telling.calls_right(self._answered(question, response))

    def feedback_words(
        self, text: Wording, question: str, response: str, labels: Mapping[str, str]
    ) -> str:
        """`labels` has what each option is called on the screen."""
        if self.calls_right(question, response):
            return fill(text.correct, {"answer": labels[response]})
        answer = self.false_labels.get(question, self.stimulus.categories[question])
        return fill(text.wrong if response else text.too_slow, {"answer": labels[answer]})

    def _answered(self, question: str, response: str) -> Answered:
        category = self.stimulus.categories[question]
        return Answered(category, response, self.false_labels.get(question, ""))


class CriterionProgress:
    """One learner's progress through one phase."""

    def __init__(self, criterion: Criterion | None) -> None:
        self._criterion = criterion
        self._trials_in_a_row = self._blocks_in_a_row = 0
        # Of the answers in this block.
        self._n_correct = self._n_answers = 0

    def meets_criterion_after(self, correct: Sequence[bool], *, ends_block: bool) -> bool:
        """Take in a trial, with one entry per question. A missed response is not correct."""
        criterion = self._criterion
        if criterion is None:
            return False
        if criterion.accuracy is None:
            self._trials_in_a_row = self._trials_in_a_row + 1 if all(correct) else 0
            return self._trials_in_a_row == criterion.in_a_row
        self._n_correct += sum(correct)
        self._n_answers += len(correct)
        if ends_block:
            is_good = self._n_correct / self._n_answers >= criterion.accuracy
            self._blocks_in_a_row = self._blocks_in_a_row + 1 if is_good else 0
            self._n_correct = self._n_answers = 0
        return self._blocks_in_a_row == criterion.blocks


class Course:
    """One learner's way through a day: the same for the same seed, slot and responses."""

    def __init__(self, design: DesignSpec, seed: int, assignment: Assignment, day: int = 1) -> None:
        self._design, self._seed, self._assignment, self._day = design, seed, assignment, day
        self._shown: dict[str, set[Hashable]] = {}
        # An earlier day's files may be on another computer, so all that it could show counts.
        for earlier in range(1, day):
            for phase in design.phases_on(earlier):
                for trial in self._trials_of(phase, earlier):
                    self._note_shown(trial)
        self._phases = design.phases_on(day)
        self._trials: Iterator[ScheduledTrial] = iter(())
        # Both are by whether the trials are practice.
        self._n_done = {False: 0, True: 0}
        self.total_points = {False: 0.0, True: 0.0}
        self.current = self._next()

    @property
    def n_done(self) -> int:
        """This includes practice."""
        return sum(self._n_done.values())

    def advance(self, responses: Mapping[str, str]) -> None:
        """Move on from the current trial, given its responses by question."""
        trial = self.current
        assert trial is not None
        marks = trial.marks(responses)
        is_met = self._training.meets_criterion_after(marks, ends_block=trial.ends_block)
        total = round(trial.total_points + trial.points(responses), 9)
        self.total_points = self.total_points | {trial.phase.practice: total}
        self.move_on(ends_phase=is_met)

    def move_on(self, *, ends_phase: bool) -> None:
        trial = self.current
        assert trial is not None
        self._n_done[trial.phase.practice] += 1
        self._note_shown(trial)
        if ends_phase:
            self._trials = iter(())
        self.current = self._next()

    def fork(self) -> "Course":
        """Make a copy that can move on ahead of this one."""
        other = copy.copy(self)
        self._trials, other._trials = itertools.tee(self._trials)
        other._shown = {name: set(contents) for name, contents in self._shown.items()}
        other._n_done, other._training = dict(self._n_done), copy.copy(self._training)
        return other

    def coming(self) -> Iterator[ScheduledTrial]:
        """Give the current trial and the rest of the day's, if no criterion were met."""
        ahead = self.fork()
        while trial := ahead.current:
            yield trial
            ahead.move_on(ends_phase=False)

    def may_meet_criterion(self, coming: Sequence[ScheduledTrial]) -> bool:
        """Say whether some responses to these trials would end the phase of the last of them."""
        if not (coming and self.current and (phase := coming[-1].phase).criterion):
            return False
        is_begun = self.current.phase is phase
        training = copy.copy(self._training) if is_begun else CriterionProgress(phase.criterion)
        # No responses end a phase sooner than the right ones.
        return any(
            training.meets_criterion_after(
                trial.marks(trial.stimulus.categories), ends_block=trial.ends_block
            )
            for trial in coming
            if trial.phase is phase
        )

    def _note_shown(self, trial: ScheduledTrial) -> None:
        contents = (stimulus.content for stimulus in trial.stimulus.in_view)
        self._shown.setdefault(trial.phase.name, set()).update(contents)

    def _next(self) -> ScheduledTrial | None:
        trial = next(self._trials, None)
        if trial is not None:
            practice = trial.phase.practice
            number, total = self._n_done[practice] + 1, self.total_points[practice]
            return replace(trial, number=number, total_points=total)
        if self._phases:
            phase, *self._phases = self._phases
            self._trials = self._trials_of(phase, self._day)
            self._training = CriterionProgress(phase.criterion)
            return self._next()
        return None

    def _trials_of(self, phase: Phase, day: int) -> Iterator[ScheduledTrial]:
        shown = {name: frozenset(contents) for name, contents in self._shown.items()}
        return phase_trials(self._design, phase, self._seed, self._assignment, day, shown)


def longest_course(
    design: DesignSpec, seed: int, assignment: Assignment, n_days: int | None = None
) -> Iterator[ScheduledTrial]:
    """Give every day's trials for someone who never meets a criterion, practice included."""
    numbers = {practice: itertools.count(1) for practice in (False, True)}
    for day in range(1, (n_days or design.n_days) + 1):
        course = Course(design, seed, assignment, day)
        while trial := course.current:
            yield replace(trial, number=next(numbers[trial.phase.practice]))
            course.advance({})


def phase_trials(
    design: DesignSpec, phase: Phase, seed: int, assignment: Assignment, day: int, shown: Shown
) -> Iterator[ScheduledTrial]:
    # A stream per phase: changing one phase's length leaves the others as they were.
    stream = seed, assignment.slot, [other.name for other in design.phases].index(phase.name)
    generator = np.random.default_rng([*stream, day] if day > 1 else list(stream))
    listed, labelled = phase.listed_trials(design), phase.labelled(design)
    kinds = {name: phase.kind_of_row(design, name) for name in design.questions}
    teachable, recorded = phase.taught(design), _as_recorded(design, phase)
    telling, stimulus_stays = telling_of(recorded), has_stimulus_with_feedback(recorded)
    per_block = times_shown(listed, labelled) if phase.outcomes == "exact" else {}
    decks = {
        (stimulus, name): dealt(exact_outcomes(stimulus.chances[name], n, phase.blocks), generator)
        for (stimulus, name), n in per_block.items()
    }
    # Feedback has its own generator, so that it leaves the order of trials as it is.
    for_feedback = np.random.default_rng([*stream, _FEEDBACK_STREAM, day])
    given = EvenShare(phase.feedback_share if phase.feedback else 0, for_feedback)
    false = EvenShare(1 - phase.feedback_valid, for_feedback)

    def outcome(stimulus: Stimulus, question: str) -> str:
        deck = decks.get((stimulus, question))
        return next(deck) if deck else one_of(stimulus.chances[question], generator)

    @cache
    def other_options(question: str, category: str) -> Iterator[str]:
        others = [name for name in design.questions[question].options if name != category]
        return dealt(others, for_feedback)

    payoffs = design.in_phase(phase).points if phase.feedback and phase.asked(design) else {}
    for_items = np.random.default_rng([*stream, _SIDE_STREAM, day])
    side = {name: design.questions[name] for name in phase.asked(design)}
    item_decks = {name: dealt(it.items, for_items) for name, it in side.items() if it.items}
    side_feedback = [name for name in item_decks if side[name].feedback]
    runs = phase.runs(phase.blocks * (phase.trials or len(listed)))
    positions = ((position, run) for run in runs for position in run)
    trials: list[Cue] = []
    for block in range(1, phase.blocks + 1):
        unordered = phase.dealt_trials(design, assignment.slot, day, block)
        unordered = unordered or listed or _drawn_trials(design, phase, generator)
        trials = _in_order(design, phase, unordered, trials, assignment.category_turn, generator)
        with_feedback = given.pick(dict(enumerate(trials)))
        with_false_feedback = false.pick({at: trials[at] for at in sorted(with_feedback)})
        for at, (stimulus, questions) in enumerate(trials):
            taught = [name for name in [*labelled, *questions] if name in teachable]
            drawn = {name: outcome(stimulus, name) for name in taught if name in stimulus.chances}
            stimulus = stimulus.with_categories(drawn)
            stimulus = stimulus.with_categories(phase.right_answers(design, stimulus, shown))
            items = {name: next(deck) for name, deck in item_decks.items()}
            false_labels = {
                name: next(other_options(name, stimulus.categories[name]))
                for name in questions
                if at in with_false_feedback and stimulus.categories[name]
            }
            stimulus = stimulus.with_categories({name: it.answer for name, it in items.items()})
            position, run = next(positions)
            yield ScheduledTrial(
                phase=phase,
                day=day,
                block=block,
                position=position,
                run=run,
                ends_block=at + 1 == len(trials),
                stimulus=stimulus,
                questions=questions,
                labelled=labelled,
                taught=taught,
                kinds=kinds,
                stream=stream,
                telling=telling,
                stimulus_stays=stimulus_stays,
                has_feedback=at in with_feedback,
                false_labels=false_labels,
                payoffs=payoffs,
                items=items,
                side_feedback=side_feedback,
            )


def _drawn_trials(design: DesignSpec, phase: Phase, generator: np.random.Generator) -> list[Cue]:
    if not phase.trials:
        return []
    name, weighted = phase.stimuli[0], phase.weighted
    stimuli = design.drawn_stimuli(name, phase.trials, generator, weighted=weighted)
    # Stimuli take the distributions in turn, and a cue must not give theirs away.
    turn = len(design.distributions_of(name, weighted=weighted)) or 1
    cues = phase.cues(design)
    return [(stimulus, cues[at // turn % len(cues)]) for at, stimulus in enumerate(stimuli)]


def _in_order(
    design: DesignSpec,
    phase: Phase,
    trials: list[Cue],
    block_before: list[Cue],
    turn: int,
    generator: np.random.Generator,
) -> list[Cue]:
    trials = (trials if phase.order == "fixed" else shuffled(trials, generator))[: phase.trials]
    if phase.order in ("fixed", "shuffled"):
        return trials
    question = phase.ordered_by(design)

    def category(trial: Cue) -> str:
        return trial[0].categories[question]

    if phase.order == "blocked":
        order = [*rotated(design.questions[question].options, turn), ""]
        return sorted(trials, key=lambda trial: order.index(category(trial)))
    last = category(block_before[-1]) if block_before else None
    return interleaved(trials, category, last, generator)


def _as_recorded(design: DesignSpec, phase: Phase) -> dict[str, object]:
    """Give the phase in the form in which a session's record has it."""
    in_phase = design.in_phase(phase)
    sections = ("timing", "text", "display", "sounds", "points")
    whole = {name: dict(getattr(in_phase, name) or {}) for name in sections}
    whole["timing"] = {key: it[:2] for key, it in in_phase.timing if isinstance(it, Duration)}
    return dict(phase) | whole


def telling_in(design: DesignSpec, phase: Phase) -> Telling:
    return telling_of(_as_recorded(design, phase))


def design_sidecar(conditions: Mapping[str, DesignSpec], *, practice: bool = False) -> Sidecar:
    entries = [
        QuestionEntry(name=name, condition=condition or None, options=question.options)
        for condition, design in conditions.items()
        for name, question in design.questions.items()
        if any(name in phase.posed(design) for phase in design.phases if phase.practice == practice)
    ]
    attributes = next(iter(conditions.values())).attributes
    return Sidecar(
        attributes={name: attribute.declared for name, attribute in attributes.items()},
        questions=entries,
    )


def told_columns(design: DesignSpec) -> list[str]:
    """List the columns on what was told that some trial may fill."""
    phases = [phase for phase in design.phases if phase.feedback and phase.asked(design)]
    tellings = [(phase, telling_in(design, phase)) for phase in phases]
    needed = {
        TOLD_CATEGORY: any(
            phase.feedback_valid < 1 and (telling.labels_a_miss or not telling.is_right_wrong)
            for phase, telling in tellings
        ),
        TOLD_CORRECT: any(telling.is_right_wrong for _, telling in tellings),
    }
    return [name for name, is_needed in needed.items() if is_needed]


def other_stimulus_columns(design: DesignSpec) -> list[str]:
    """List the columns that name a side question's item, or the others of several stimuli."""
    items = [item for question in design.questions.values() for item in question.items]
    needed = {OTHER_STIMULUS: bool(items), PROBE: any(item.probe for item in items)}
    needed |= {name: True for phase in design.phases for name in phase.columns()}
    return [name for name, is_needed in needed.items() if is_needed]


def idle_columns(designs: Iterable[DesignSpec], n_days: int) -> set[str]:
    """Name the columns of `ScheduledTrial.rows` that would say nothing."""
    designs = list(designs)
    phases = [(design, phase) for design in designs for phase in design.trial_phases]
    needed = {
        "day": n_days > 1,
        "likeliest": any(design.has_probabilities for design in designs),
        "trial_kind": any(
            phase.kind_of_row(design, name) != CLASSIFICATION
            for design, phase in phases
            for name in phase.posed(design)
        ),
    }
    return {name for name, is_needed in needed.items() if not is_needed}
