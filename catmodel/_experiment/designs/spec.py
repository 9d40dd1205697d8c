"""A design as one of its conditions has it, and its phases.

docs/reference/designs.md is their reference.
"""

import itertools
import math
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainValidator,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from catmodel import _limits
from catmodel._data.rows import CLASSIFICATION, RATING, SIDE
from catmodel._data.session_logs import ANSWER, RIGHT_WRONG, SECTIONS
from catmodel._experiment.designs import Fault, check_known
from catmodel._experiment.designs.display import Display
from catmodel._experiment.designs.displays import display_of_its_kind
from catmodel._experiment.designs.draws import Cue, exact_outcomes, times_shown
from catmodel._experiment.designs.online import Online
from catmodel._experiment.designs.pages import Consent, Form
from catmodel._experiment.designs.presentation import (
    Assignment,
    Days,
    Duration,
    MarkerCodes,
    Monitor,
    Payoffs,
    Plain,
    ResponseSettings,
    Scanner,
    Sounds,
    Timing,
    Wording,
    usual_wording,
)
from catmodel._experiment.designs.questions import AddedQuestion
from catmodel._experiment.designs.stimuli import (
    EVERY_COMBINATION,
    IMAGE_COLUMN,
    RANDOM,
    CategoryStructure,
    Stimulus,
)
from catmodel._io.documents import Document, OneOrMany
from catmodel._words import count, listing

FORMAT_VERSION = 3
# By phase, the content of the stimuli that it has shown.
Shown = Mapping[str, Container[Hashable]]
_DRAWS_TRIED, _N_SAMPLED = 2000, 40
# The keys that belong to the whole session, each with its section.
_TEXTS_OF_THE_SESSION = "instructions resumed confirm_end cannot_save debriefing closing".split()
_OF_THE_SESSION = [*(("text", key) for key in _TEXTS_OF_THE_SESSION), ("timing", "closing")]


def _feedback(given: object) -> bool | str:
    try:
        return RIGHT_WRONG if given == RIGHT_WRONG else TypeAdapter(bool).validate_python(given)
    except ValidationError:
        raise ValueError(f'Write true, false or "{RIGHT_WRONG}", not {given!r}.') from None


def _share(given: float) -> float:
    if not 0 <= given <= 1:
        raise ValueError(f"Give a share from 0 to 1, such as 0.8 for 80%, not {given:g}.")
    return given


Feedback = Annotated[bool | Literal["right-wrong"], PlainValidator(_feedback)]
_Share = Annotated[float, AfterValidator(_share)]
_AnyDisplay = Annotated[Display, PlainValidator(display_of_its_kind)]


class Criterion(Document):
    accuracy: float | None = Field(default=None, gt=0, le=1)
    blocks: int = Field(default=1, ge=1)
    in_a_row: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        if (self.accuracy is None) == (self.in_a_row is None) or (
            self.in_a_row and self.blocks > 1
        ):
            raise ValueError("Write it like { accuracy = 0.9, blocks = 2 } or { in_a_row = 16 }.")
        return self

    def fewest_trials(self, per_block: int) -> int:
        return self.in_a_row or self.blocks * per_block


class Phase(Document):
    """What all phases have in common. Each kind is a subclass, in kinds.py."""

    model_config = ConfigDict(defer_build=True)

    name: str = Field(min_length=1)
    kind: str = CLASSIFICATION
    days: Days | None = None
    stimuli: OneOrMany[str] = Field(default=[EVERY_COMBINATION], min_length=1)
    blocks: int = Field(default=1, ge=1, le=_limits.TRIALS_PER_RUN)
    repeats: int = Field(default=1, ge=1, le=_limits.TRIALS_PER_RUN)
    trials: int | None = Field(default=None, ge=1, le=_limits.TRIALS_PER_RUN)
    weighted: bool = True
    order: Literal["shuffled", "fixed", "blocked", "interleaved"] = "shuffled"
    outcomes: Literal["sampled", "exact"] = "sampled"
    feedback: Feedback = True
    # Of the trials, and of those with feedback.
    feedback_share: _Share = 1
    feedback_valid: _Share = 1
    questions: OneOrMany[str] | None = Field(default=None, min_length=1)
    ask: Literal["all", "one"] = "all"
    criterion: Criterion | None = None
    practice: bool = False
    instructions: OneOrMany[Plain] = Field(default_factory=list)
    break_every: int | None = Field(default=None, ge=1)
    scanned: bool = False
    prompt: Plain = ""
    labels: dict[str, str] = Field(default_factory=dict)
    timing: Timing | None = None
    responses: ResponseSettings | None = None
    text: Wording | None = None
    display: _AnyDisplay | None = None
    sounds: Sounds | None = None
    points: Payoffs | None = None

    # The trial kinds of the questions that `questions` may name.
    takes: ClassVar[tuple[str, ...]] = (CLASSIFICATION,)

    @property
    def sets(self) -> list[str]:
        """Name every set of stimuli that it shows."""
        return self.stimuli

    def for_sampling(self, design: "DesignSpec") -> Self:
        """Make a copy with one plain block, whose feedback is not left to chance."""
        are_drawn = any(design.is_drawn(name) for name in self.stimuli)
        plain = {"blocks": 1, "repeats": 1, "outcomes": "sampled", "order": "shuffled"}
        throughout = {"feedback_share": 1, "feedback_valid": 1}
        n_trials = {"trials": _N_SAMPLED if are_drawn else None}
        return self.model_copy(update=plain | throughout | n_trials)

    def added_questions(self, design: "DesignSpec") -> dict[str, AddedQuestion]:
        return {}

    def asked(self, design: "DesignSpec") -> list[str]:
        return self.questions or design.questions_of(self.kind)

    def labelled(self, design: "DesignSpec") -> list[str]:
        """List the questions whose answer is shown unasked."""
        return []

    def posed(self, design: "DesignSpec") -> list[str]:
        """List the questions that get a row: those labelled, and those asked."""
        return [*self.labelled(design), *self.asked(design)]

    def taught(self, design: "DesignSpec") -> list[str]:
        """List the questions whose categories can be learned here."""
        categories = design.questions_of(CLASSIFICATION)
        return [name for name in self.posed(design) if self.feedback and name in categories]

    def withheld(self, design: "DesignSpec") -> list[str]:
        """List the attributes that some trial leaves out of its picture."""
        return []

    def label_of(self, design: "DesignSpec", question: str, option: str) -> str:
        return self.labels.get(option, design.questions[question].label_of(option))

    def kind_of_row(self, design: "DesignSpec", question: str) -> str:
        kind = design.questions[question].trial_kind
        return kind if kind in (RATING, SIDE) else self.kind

    def ordered_by(self, design: "DesignSpec") -> str:
        """Name the question whose categories are blocked or interleaved."""
        categories = design.questions_of(CLASSIFICATION)
        return next((name for name in [*self.posed(design), *categories] if name in categories), "")

    def cues(self, design: "DesignSpec") -> list[list[str]]:
        """List the questions of each trial that one stimulus makes."""
        asked = self.asked(design)
        return [[name] for name in asked] if self.ask == "one" and asked else [asked]

    def trials_from(self, design: "DesignSpec", stimuli: Sequence[Stimulus]) -> list[Cue]:
        cues = self.cues(design)
        return [(stimulus, cue) for stimulus in stimuli for cue in cues]

    def listed_trials(self, design: "DesignSpec") -> list[Cue]:
        """List a block's trials before they are ordered or sampled, unless stimuli are drawn."""
        stimuli = [
            stimulus
            for name in self.stimuli
            if not design.is_drawn(name)
            for stimulus in design.stimulus_set(name)
            for _ in range(self._weight_of(stimulus))
        ]
        return self.trials_from(design, stimuli) * self.repeats

    def _weight_of(self, stimulus: Stimulus) -> int:
        return stimulus.weight if self.weighted else 1

    def dealt_trials(self, design: "DesignSpec", slot: int, day: int, block: int) -> list[Cue]:
        """List this block's trials in their place, if they differ between slots and blocks."""
        return []

    def columns(self) -> list[str]:
        """Name the columns that this kind adds to the table."""
        return []

    def cells(self, stimulus: Stimulus, responses: Mapping[str, str]) -> dict[str, str]:
        """Fill in those columns."""
        return {}

    def trials_per_block(self, design: "DesignSpec") -> int:
        return self.trials or len(self.listed_trials(design))

    def most_trials(self, design: "DesignSpec") -> int:
        """A criterion may end it sooner."""
        return self.blocks * self.trials_per_block(design)

    def runs(self, n_trials: int) -> list[range]:
        """Part the positions of so many trials at the breaks."""
        positions, length = range(1, n_trials + 1), self.break_every or n_trials or 1
        return [positions[at : at + length] for at in range(0, n_trials, length)]

    def most_listed(self, design: "DesignSpec") -> int:
        """Count those trials without making them, since there may be billions."""
        n_stimuli = 0
        for name in self.stimuli:
            if name == EVERY_COMBINATION:
                n_stimuli += math.prod(len(it.levels or []) for it in design.attributes.values())
            elif name != RANDOM:
                n_stimuli += sum(map(self._weight_of, design.stimulus_set(name)))
        return self.repeats * n_stimuli * len(self.cues(design))

    def right_answers(
        self, design: "DesignSpec", stimulus: Stimulus, shown: Shown
    ) -> dict[str, str]:
        """Answer the questions that this kind adds. `shown` is what came before this phase."""
        return {}

    def warnings(self, design: "DesignSpec", assignment: Assignment) -> Iterator[str]:
        question = self.ordered_by(design)
        is_asked = self.order == "interleaved" and question in self.asked(design)
        if is_asked and len(design.questions[question].options) == 2:
            yield (
                f"In the phase {self.name}, two categories take turns, so people can be right "
                'without looking. Consider order = "shuffled", or kind = "observation".'
            )
        for n_trials in sorted(set(map(len, self.runs(self.most_trials(design))))):
            for key, duration in self.timing or design.timing:
                if isinstance(duration, Duration) and n_trials % (len(duration.values) or 1):
                    yield (
                        f"In the phase {self.name}, {count(n_trials, 'trial')} in a row cannot use "
                        f"the {len(duration.values)} values of timing.{key} equally often, so the "
                        "first in the list are used more. Change the list, or break_every."
                    )
        usual = usual_wording()["question"]
        for at, name in enumerate(self.asked(design)):
            has_own_prompt = self.prompt and at == 0
            prompt = design.questions[name].prompt or (self.text or design.text).question
            if design.questions[name].scale and not has_own_prompt and prompt == usual:
                yield f"The scale {name} would be shown under {usual!r}. Give it a prompt."

    def check_kind(self, design: "DesignSpec") -> None:
        """Refuse what this kind of trial cannot do. Its questions have not been added yet."""

    def check_keys(self, design: "DesignSpec") -> None:
        sets = [EVERY_COMBINATION, RANDOM] if design.attributes else []
        for name in self.stimuli:
            check_known("stimuli", "set of stimuli", name, [*sets, *design.stimuli])
        offered = [name for kind in self.takes for name in design.questions_of(kind)]
        for name in self.questions or []:
            what = f"question for {self.kind}" if name in design.questions else "question"
            check_known("questions", what, name, offered)
        if self.order in ("blocked", "interleaved") and not self.ordered_by(design):
            raise Fault("order", "Only categories can be blocked or interleaved. Add a question.")
        continuous = [name for name, attribute in design.attributes.items() if not attribute.levels]
        if EVERY_COMBINATION in self.stimuli and continuous:
            raise Fault(
                "stimuli",
                f"Every combination cannot be shown, since no values are listed for "
                f'{listing(continuous)}. List them, name a table, or use stimuli = "{RANDOM}".',
            )
        self._check_sections(design)
        self._check_feedback(design)

    def _check_sections(self, design: "DesignSpec") -> None:
        here = design.in_phase(self)
        for section, key in _OF_THE_SESSION:
            if getattr(getattr(here, section), key) != getattr(getattr(design, section), key):
                other = ", or as the phase's own instructions" if key == "instructions" else ""
                problem = f"This is for the whole session. Give it under [{section}]{other}."
                raise Fault(f"{section}.{key}", problem)
        differs = here.responses.counterbalance != design.responses.counterbalance
        for name in self.asked(design):
            question = design.questions[name]
            if differs and question.counterbalance is None and not question.has_own_order:
                raise Fault(
                    "responses.counterbalance",
                    f"The options of {name!r} keep their order from phase to phase. Give this "
                    "under [responses], or with the question.",
                )

    def _check_feedback(self, design: "DesignSpec") -> None:
        has_answers = any(not design.questions[name].has_own_order for name in self.asked(design))
        for key in ("feedback_share", "feedback_valid"):
            if getattr(self, key) < 1 and not (self.feedback and has_answers):
                raise Fault(key, "This phase gives no feedback on an answer. Remove this.")
        if self.feedback_share == 0:
            raise Fault("feedback_share", "For no feedback at all, write feedback = false instead.")
        if self.feedback_share < 1 and self.outcomes == "exact":
            problem = "They can be exact only where every outcome is shown."
            raise Fault("outcomes", f"{problem} Remove this, or feedback_share.")
        for key in ("wrong", "too_slow"):
            if self.feedback == RIGHT_WRONG and ANSWER in getattr(self.text or design.text, key):
                raise Fault(
                    "feedback",
                    f'"{RIGHT_WRONG}" names no answer, but text.{key} has {ANSWER}. Take that out, '
                    f'or give this phase its own wording, as in text.{key} = "…".',
                )

    def check_trials(self, design: "DesignSpec") -> None:
        """This makes a block's trials, so the design's length must have been checked."""
        listed = self.listed_trials(design)
        if drawn := [name for name in self.stimuli if design.is_drawn(name)]:
            if len(self.stimuli) > 1 or self.trials is None or self.repeats > 1:
                raise Fault(
                    "",
                    f'stimuli = "{drawn[0]}" needs a number of trials per block, and takes no '
                    "repeats and no other stimuli.",
                )
        elif not listed:
            raise Fault("stimuli", "Every stimulus has the weight 0. Raise some.")
        elif (self.trials or 0) > len(listed):
            raise Fault(
                "trials", f"The stimuli make only {len(listed):,} trials. For more, use repeats."
            )
        if self.criterion:
            self._check_criterion(design, self.criterion, self.trials or len(listed))
        if self.outcomes == "exact":
            self._check_exact_outcomes(times_shown(listed, self.labelled(design)))

    def _check_criterion(self, design: "DesignSpec", criterion: Criterion, per_block: int) -> None:
        scales = [design.questions[name].has_own_order for name in self.asked(design)]
        if not self.feedback or all(scales):
            raise Fault(
                "criterion", "Only a phase with feedback on its answers can run to a criterion."
            )
        if self.ask == "one" and any(scales):
            raise Fault("criterion", 'A rating is never right. Remove ask = "one", or the scale.')
        if criterion.fewest_trials(per_block) >= self.blocks * per_block:
            raise Fault(
                "criterion",
                "The phase ends before this could shorten it. Set the phase's blocks to the most "
                "that anyone should get.",
            )

    def _check_exact_outcomes(self, shown: Mapping[tuple[Stimulus, str], int]) -> None:
        if self.trials:
            raise Fault("outcomes", "They can be exact only where each block shows every stimulus.")
        for (stimulus, question), per_block in shown.items():
            chances = stimulus.chances[question]
            if not exact_outcomes(chances, per_block, self.blocks):
                shares = listing(f"{chance:g}" for chance in chances.values())
                raise Fault(
                    "outcomes",
                    f"The stimulus ({stimulus.description}) has "
                    f"{count(per_block * self.blocks, 'trial')}, which cannot be split into "
                    f"exactly {shares}. Change its weight or the blocks, or write outcomes = "
                    '"sampled".',
                )

    def categories_taught(self, design: "DesignSpec") -> set[tuple[str, str]]:
        """Pair each question with its categories here, refusing a stimulus that lacks one."""
        taught, labelled, pairs = self.taught(design), self.labelled(design), set[tuple[str, str]]()
        questions = dict.fromkeys([*taught, *labelled])
        if not questions:
            return pairs
        stimuli = [each for name in self.stimuli for each in design.examples(name, _DRAWS_TRIED)]
        for stimulus, name in itertools.product(stimuli, questions):
            has_one = stimulus.categories[name] or (name in stimulus.chances and name in taught)
            if not has_one and self._weight_of(stimulus):
                does, remedy = "gives feedback", "set feedback = false"
                if name in labelled:
                    does, remedy = "shows categories", "leave the stimulus out"
                raise Fault(
                    "",
                    f"This phase {does}, but the stimulus ({stimulus.description}) has no category "
                    f"for {name!r}. Add a rule or 'otherwise', or {remedy}.",
                )
            if name in taught and not self.practice:
                chances = stimulus.chances.get(name, {stimulus.categories[name]: 1})
                pairs.update((name, option) for option, chance in chances.items() if chance)
        return pairs


class DesignSpec(CategoryStructure):
    """A design as one of its conditions has it."""

    display: _AnyDisplay | None = None
    monitor: Monitor | None = None
    scanner: Scanner | None = None
    responses: ResponseSettings = ResponseSettings()
    timing: Timing
    text: Wording
    sounds: Sounds = Field(default_factory=dict)
    points: Payoffs = Field(default_factory=dict)
    markers: MarkerCodes = Field(default_factory=dict)
    consent: Consent | None = None
    forms: list[Form] = Field(default_factory=list)
    # Last, so that a fault in a section is not blamed on a phase that builds on it.
    phases: list[Phase]

    _stated_days: int | None = PrivateAttr(default=None)

    @property
    def n_days(self) -> int:
        """How many days the study has: in the lab, online, in the preview and in simulations."""
        return self._stated_days or max(day for phase in self.phases for day in phase.days or [1])

    def lasting(self, n_days: int | None) -> Self:
        """Make a copy with the number of days that [online] states, if it does."""
        for phase in self.phases:
            if n_days and (last := max(phase.days or [1])) > n_days:
                problem = f"The phase {phase.name} is on day {last}."
                raise Fault("online.days", f"{problem} Write days = {last}, or remove this.")
        longer = self.model_copy()
        longer._stated_days = n_days
        return longer

    def phases_on(self, day: int) -> list[Phase]:
        return [phase for phase in self.phases if day in (phase.days or [day])]

    @property
    def trial_phases(self) -> list[Phase]:
        return [phase for phase in self.phases if phase.stimuli]

    def counted_on(self, day: int) -> list[Phase]:
        """List the day's phases that have trials, and are not practice."""
        return [phase for phase in self.phases_on(day) if phase.stimuli and not phase.practice]

    @property
    def has_forms(self) -> bool:
        return bool(self.consent or self.forms)

    def consent_on(self, day: int) -> Consent | None:
        return self.consent if self.consent and day in self.consent.days else None

    def forms_on(self, day: int) -> list[Form]:
        usual = {"before": [1], "after": [self.n_days]}
        return [form for form in self.forms if day in (form.days or usual[form.when])]

    def debriefing_on(self, day: int) -> list[str]:
        return self.text.debriefing if day >= self.n_days else []

    def closing_on(self, day: int, closing: str) -> str:
        """The default words, in the lab and online, are those of the last day."""
        if day >= self.n_days:
            return closing
        return closing.replace("That was the last one.", "That is all for today.")

    def in_phase(self, phase: Phase) -> Self:
        """Give it with the phase's own timing, keys, wording, layout, sounds and points."""
        changes = {name: it for name in SECTIONS if (it := getattr(phase, name)) is not None}
        if phase.responses and phase.responses.keys != self.responses.keys:
            changes["questions"] = {
                name: spec if spec.has_own_order else spec.model_copy(update={"keys": None})
                for name, spec in self.questions.items()
            }
        return self.model_copy(update=changes) if changes else self

    def keys_for(self, question: str) -> list[str]:
        """They go from left to right."""
        spec, shared = self.questions[question], self.responses.keys or []
        if spec.trial_kind != CLASSIFICATION and len(shared) != len(spec.options):
            shared = []  # they are meant for the categories
        if spec.scale:
            return spec.keys or shared or [point[-1] for point in spec.options]
        return spec.keys or shared or list("fj" if len(spec.options) == 2 else "1234567890")

    @property
    def every_sound(self) -> list[float | str]:
        tables = (self.in_phase(phase).sounds for phase in self.phases)
        return list(dict.fromkeys(sound for table in tables for sound in table.values() if sound))

    @property
    def side_images(self) -> list[str]:
        return [name for question in self.questions.values() for name in question.image_files]

    @property
    def image_files(self) -> list[str]:
        images = (stimulus.image for stimulus in self.listed_stimuli())
        return list(dict.fromkeys([*filter(None, images), *self.side_images]))

    @property
    def sound_files(self) -> list[str]:
        """These are the events' and the stimuli's."""
        sounds = [*self.every_sound, *(stimulus.sound for stimulus in self.listed_stimuli())]
        return list(dict.fromkeys(sound for sound in sounds if sound and isinstance(sound, str)))

    @property
    def needs_speaker(self) -> bool:
        return bool(self.every_sound) or bool(self.display and self.display.is_heard)

    @property
    def has_points(self) -> bool:
        return any(self.in_phase(phase).points for phase in self.phases if phase.feedback)

    @property
    def file_column(self) -> str:
        return self.display.file_column if self.display else IMAGE_COLUMN

    def is_taught(self, question: str) -> bool:
        return any(question in phase.taught(self) for phase in self.phases)

    def place_of(self, phase: Phase) -> str:
        return f"phases #{[each.name for each in self.phases].index(phase.name) + 1}"


@dataclass(frozen=True, eq=False)
class Design:
    """A design file that has been read and checked."""

    # As the user gave it, for messages.
    source: str
    path: Path
    # The file's content with the defaults filled in.
    content: Mapping[str, Any]
    # A design without conditions has one, named "".
    conditions: Mapping[str, DesignSpec]
    # What had to be guessed in reading its files.
    notes: tuple[str, ...]
    # It is not in `content`.
    online: Online = field(default_factory=Online)


def display_of(design: DesignSpec) -> Display:
    assert design.display is not None, "check_screens refuses a design without one"
    return design.display
