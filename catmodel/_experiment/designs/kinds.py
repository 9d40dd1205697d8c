"""The kinds of phase. docs/development.md shows how to add one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import Field

from catmodel._data.rows import CLASSIFICATION, OBSERVATION, RATING, SIDE
from catmodel._data.session_logs import ANSWER, RIGHT_WRONG
from catmodel._errors import unknown
from catmodel._experiment.designs import Fault, check_known
from catmodel._experiment.designs.comparisons import ChoicePhase, SimilarityPhase
from catmodel._experiment.designs.draws import Cue
from catmodel._experiment.designs.presentation import (
    Assignment,
    Duration,
    Plain,
    WithAnswer,
    fill,
    offering,
)
from catmodel._experiment.designs.questions import AddedQuestion
from catmodel._experiment.designs.sequences import longest_course
from catmodel._experiment.designs.spec import DesignSpec, Feedback, Phase, Shown, display_of
from catmodel._experiment.designs.steps import Choice, Step, Words
from catmodel._experiment.designs.stimuli import Stimulus
from catmodel._experiment.designs.timeline import Timeline, TrialPhase
from catmodel._io.documents import OneOrMany
from catmodel._io.grids import as_text
from catmodel._words import listing

USUAL_EXPOSURE = Duration(3, 3)
_OLD_OR_NEW = "recognition"


class ClassificationPhase(TrialPhase):
    """A stimulus is shown, and its category is asked for."""

    # A rating, such as of confidence, may follow the choice.
    takes = (CLASSIFICATION, RATING, SIDE)

    def asked(self, design: DesignSpec) -> list[str]:
        return self.questions or [*design.questions_of(CLASSIFICATION), *design.questions_of(SIDE)]

    def steps(self, timeline: Timeline) -> Iterator[Step]:
        yield from timeline.opening()
        yield from timeline.side_items("before")
        yield from timeline.asking()
        has_several = len(timeline.design.questions_of(CLASSIFICATION)) > 1
        yield from timeline.feedback(with_prompts=has_several)
        yield from timeline.side_items("after")
        yield from timeline.side_questions()

    def check_kind(self, design: DesignSpec) -> None:
        asked = self.asked(design)
        side = [name for name in design.questions_of(SIDE) if name in asked]
        if side and (self.ask == "one" or side == asked or set(asked[-len(side) :]) != set(side)):
            raise Fault(
                "questions",
                f"The side question {side[0]!r} follows a choice of category. List it last, "
                'after one, and without ask = "one".',
            )


class ObservationPhase(TrialPhase):
    """A stimulus is shown with its category, and nothing is asked."""

    label: WithAnswer = "This is: {answer}"
    self_paced: bool = False

    def asked(self, design: DesignSpec) -> list[str]:
        return []

    def labelled(self, design: DesignSpec) -> list[str]:
        return self.questions or design.questions_of(CLASSIFICATION)

    def steps(self, timeline: Timeline) -> Iterator[Step]:
        yield from timeline.opening()
        shows = timeline.picture(), Words(timeline.with_answer(self.label), "caption")
        if self.self_paced:
            hint = Words(timeline.design.text.next_page, "hint")
            yield timeline.stimulus(*shows, hint, ends_on_response=True)
        else:
            exposure = timeline.design.timing.exposure or USUAL_EXPOSURE
            yield timeline.stimulus(*shows, seconds=timeline.seconds(exposure))
        yield from timeline.mask()

    def check_kind(self, design: DesignSpec) -> None:
        if self.feedback is not True:
            raise Fault("feedback", "An observation always shows the category. Remove this.")
        for key in ("feedback_share", "feedback_valid"):
            if getattr(self, key) < 1:
                raise Fault(key, "An observation always shows the true category. Remove this.")
        if self.prompt:
            raise Fault("prompt", "An observation asks nothing. Give its wording as label.")
        if self.ask == "one":
            raise Fault(
                "ask", "An observation shows every label. For just one, name it under questions."
            )
        if self.self_paced and design.in_phase(self).timing.exposure != design.timing.exposure:
            raise Fault(
                "timing.exposure", "With self_paced, the participant sets this. Remove one."
            )
        if not self.labelled(design):
            raise Fault("kind", "There are no categories to show. Add a question that has some.")


class InferencePhase(TrialPhase):
    """A stimulus is shown with its category, and a missing feature is asked for."""

    # By default each of them.
    attributes: OneOrMany[str] | None = Field(default=None, min_length=1)
    # Whether to ask also where the value is not the commonest in the stimulus's category.
    exceptions: bool = True
    label: WithAnswer = "This is: {answer}"
    prompt: Annotated[str, offering("feature")] = "Guess its {feature}."
    press_key: Annotated[str, offering("key")] = (
        "One of your answer keys is {key}.\n\nPlease press it now."
    )

    def asked(self, design: DesignSpec) -> list[str]:
        return self.attributes or list(design.attributes)

    def withheld(self, design: DesignSpec) -> list[str]:
        return self.asked(design)

    def labelled(self, design: DesignSpec) -> list[str]:
        return self.questions or design.questions_of(CLASSIFICATION)

    def added_questions(self, design: DesignSpec) -> dict[str, AddedQuestion]:
        return {
            name: AddedQuestion(
                added_by=self.kind, options=list(map(as_text, levels)), counterbalance=False
            )
            for name in self.asked(design)
            if (levels := design.attributes[name].levels)
        }

    def cues(self, design: DesignSpec) -> list[list[str]]:
        return [[name] for name in self.asked(design)]

    def trials_from(self, design: DesignSpec, stimuli: Sequence[Stimulus]) -> list[Cue]:
        labelled = self.labelled(design)

        def cell(stimulus: Stimulus, attribute: str, value: object) -> tuple[object, ...]:
            return *(stimulus.categories[name] for name in labelled), attribute, value

        counts = Counter(cell(each, *pair) for each in stimuli for pair in each.values.items())

        def is_usual(stimulus: Stimulus, attribute: str) -> bool:
            levels = design.attributes[attribute].levels or []
            most = max(counts[cell(stimulus, attribute, level)] for level in levels)
            return counts[cell(stimulus, attribute, stimulus.values[attribute])] == most

        trials = super().trials_from(design, stimuli)
        return [trial for trial in trials if self.exceptions or is_usual(trial[0], *trial[1])]

    def right_answers(self, design: DesignSpec, stimulus: Stimulus, shown: Shown) -> dict[str, str]:
        # By the attribute's own spelling, since a table may have 1 for true.
        return {
            name: as_text(level)
            for name in self.asked(design)
            for level in design.attributes[name].levels or []
            if level == stimulus.values[name]
        }

    def choice(self, timeline: Timeline, question: str) -> Choice:
        """The values change places, or the category alone would tell which key to press."""
        choice, design = timeline.choice(question), timeline.design
        levels = display_of(design).level_names(design, timeline.assignment, question)
        names = timeline.shuffled([option.name for option in choice.options])
        options = (
            option._replace(name=name, label=timeline.translated(levels[name]))
            for option, name in zip(choice.options, names, strict=True)
        )
        return choice._replace(options=tuple(options), is_shuffled=True)

    def key_check(self, design: DesignSpec) -> str:
        return self.press_key

    def translatable(self, design: DesignSpec, assignment: Assignment) -> list[str]:
        words = super().translatable(design, assignment)
        for name, feature in assignment.features.items():  # other slots ask about other features
            if levels := display_of(design).level_names(design, assignment, name):
                words += [feature, *levels.values()]
        return words

    def steps(self, timeline: Timeline) -> Iterator[Step]:
        [attribute] = timeline.trial.questions
        label = Words(timeline.with_answer(self.label), "heading")
        feature = timeline.translated(timeline.assignment.features[attribute])
        yield from timeline.opening()
        yield from timeline.asking(
            label, withheld=attribute, prompt=fill(self.prompt, {"feature": feature})
        )
        # The whole picture would give the answer away.
        withheld = attribute if self.feedback == RIGHT_WRONG else ""
        yield from timeline.feedback(label, withheld=withheld)

    def check_kind(self, design: DesignSpec) -> None:
        if not (self.labelled(design) and design.attributes):
            raise Fault("kind", "Inference needs attributes, and a question that has categories.")
        listed = [name for name, spec in design.attributes.items() if len(spec.levels or []) > 1]
        for name in self.asked(design):
            check_known("attributes", "attribute with listed values", name, listed)
            if self.asked(design).count(name) > 1:
                raise Fault("attributes", f"{name!r} is listed twice. Remove one.")
        if self.feedback_valid < 1:
            raise Fault(
                "feedback_valid", "False feedback here would make another stimulus. Remove this."
            )
        if not self.exceptions and any(design.is_drawn(name) for name in self.stimuli):
            raise Fault("exceptions", "They can be left out only of listed stimuli. Name a table.")


class RecognitionPhase(TrialPhase):
    """A stimulus is judged to be old or new."""

    feedback: Feedback = False
    prompt: Plain = "Have you seen this one before?"
    # The phases whose stimuli count as old. By default all but those of this kind.
    old_in: OneOrMany[str] | None = Field(default=None, min_length=1)

    takes = (RATING,)

    def added_questions(self, design: DesignSpec) -> dict[str, AddedQuestion]:
        rotates = (self.responses or design.responses).counterbalance
        question = AddedQuestion(
            added_by=self.kind,
            options=["old", "new"],
            counterbalance=None if rotates == design.responses.counterbalance else rotates,
        )
        return {_OLD_OR_NEW: question}

    def asked(self, design: DesignSpec) -> list[str]:
        return [_OLD_OR_NEW, *(self.questions or [])]

    def right_answers(self, design: DesignSpec, stimulus: Stimulus, shown: Shown) -> dict[str, str]:
        phases = self.old_in or [phase.name for phase in design.phases if phase.kind != self.kind]
        is_old = any(stimulus.content in shown.get(name, ()) for name in phases)
        return {_OLD_OR_NEW: "old" if is_old else "new"}

    def check_kind(self, design: DesignSpec) -> None:
        if set(self.questions or []) & set(design.questions_of(CLASSIFICATION)):
            raise Fault(
                "questions",
                "Old or new is asked without being listed, and prompt and labels reword it. List "
                "only scales here.",
            )
        others = [phase.name for phase in design.phases if phase is not self]
        for name in self.old_in or []:
            check_known("old_in", "phase", name, others)

    def warnings(self, design: DesignSpec, assignment: Assignment) -> Iterator[str]:
        answers = {
            trial.stimulus.categories[_OLD_OR_NEW]
            for trial in longest_course(design, 0, assignment)
            if trial.phase is self and _OLD_OR_NEW in trial.questions
        }
        if len(answers) == 1:
            yield (
                f"Every stimulus in the phase {self.name} is {answers.pop()}, so it gives no d'. "
                "Old ones are those that an earlier phase has shown. Check its stimuli and old_in."
            )
        yield from super().warnings(design, assignment)


class RatingPhase(TrialPhase):
    """A stimulus is judged on a scale, such as of typicality."""

    feedback: Feedback = False
    prompt: WithAnswer = ""

    takes = (RATING,)

    def labelled(self, design: DesignSpec) -> list[str]:
        return design.questions_of(CLASSIFICATION)[:1] if ANSWER in self.prompt else []

    def kind_of_row(self, design: DesignSpec, question: str) -> str:
        return OBSERVATION if question in self.labelled(design) else RATING

    def taught(self, design: DesignSpec) -> list[str]:
        return self.labelled(design)

    def steps(self, timeline: Timeline) -> Iterator[Step]:
        yield from timeline.opening()
        prompt = timeline.with_answer(self.prompt) if timeline.trial.labelled else ""
        yield from timeline.asking(prompt=prompt)
        yield from timeline.feedback()

    def check_kind(self, design: DesignSpec) -> None:
        if not self.asked(design):
            raise Fault("kind", "There is nothing to rate. Add a question with scale = [1, 7].")
        if self.feedback:
            raise Fault("feedback", "A rating has no right answer. Remove this.")
        if ANSWER in self.prompt and not self.labelled(design):
            raise Fault("prompt", "No question has categories for {answer} to name.")
        if self.labelled(design) and len(self.cues(design)) > 1:
            raise Fault(
                "ask", "Only the first scale's trials would name the category. Remove this."
            )


class InstructionsPhase(Phase):
    """Pages are read, and there are no trials."""

    stimuli: OneOrMany[str] = Field(default_factory=list)
    feedback: Feedback = False

    def check_kind(self, design: DesignSpec) -> None:
        if not self.instructions:
            raise Fault("instructions", "Give the pages to show.")
        if idle := self.model_fields_set - {"name", "kind", "days", "instructions"}:
            raise Fault(min(idle), "This phase has no trials. Remove the key, or change the kind.")


KINDS: dict[str, type[Phase]] = {
    "classification": ClassificationPhase,
    "observation": ObservationPhase,
    "inference": InferencePhase,
    "recognition": RecognitionPhase,
    "rating": RatingPhase,
    "similarity": SimilarityPhase,
    "choice": ChoicePhase,
    "instructions": InstructionsPhase,
}


def phase_of_its_kind(written: Any) -> Phase:
    keys = written if isinstance(written, dict) else {}
    kind = str(keys.get("kind", CLASSIFICATION))
    if kind not in KINDS:
        raise ValueError(unknown("kind", kind, KINDS))
    for key in keys:
        owners = [f'"{name}"' for name, other in KINDS.items() if key in other.model_fields]
        if owners and key not in KINDS[kind].model_fields:
            kinds = listing(owners, last="or")
            raise ValueError(f"{key} is no key of {kind}. Remove it, or write kind = {kinds}.")
    return KINDS[kind].model_validate(written)
