"""The checks of a design as a whole. Each phase, question and set of stimuli has its own too."""

from catmodel import _limits
from catmodel._experiment.designs import Fault, check_distinct, within
from catmodel._experiment.designs.pages import PARTICIPANT_COLUMNS
from catmodel._experiment.designs.questions import QuestionSpec
from catmodel._experiment.designs.spec import DesignSpec
from catmodel._experiment.designs.stimuli import RANDOM


def checked_design(design: DesignSpec) -> DesignSpec:
    """Refuse a design that gives no sequence, and add the questions that its phases bring."""
    check_distinct(
        "attributes and questions", [*design.own_columns, *design.attributes, *design.questions]
    )
    check_distinct("phases", [phase.name for phase in design.phases])
    items = [item.name for form in design.forms for item in form.items]
    check_distinct("forms", [*PARTICIPANT_COLUMNS, *items])
    for phase in design.phases:
        with within(design.place_of(phase)):
            check_distinct("questions", phase.questions or [])
            phase.check_kind(design)
    design.check_categories()
    whole = design.model_copy(update={"questions": _every_question(design)})
    _check_phases(whole)
    _check_scanner(whole)
    return whole


def _every_question(design: DesignSpec) -> dict[str, QuestionSpec]:
    questions = dict(design.questions)
    for phase in design.phases:
        for name, added in phase.added_questions(design).items():
            if questions.setdefault(name, added).trial_kind != added.trial_kind:
                raise Fault(
                    f"questions.{name}",
                    f"The phase {phase.name!r} needs this name for the question that it "
                    "brings with it. Remove yours, or rename it.",
                )
            shown = {"options", "anchors", "slider"}
            if questions[name].model_dump(include=shown) != added.model_dump(include=shown):
                raise Fault(
                    design.place_of(phase),
                    f"An earlier phase asks {name} with other options. Make them the same.",
                )
    return questions


def _check_phases(design: DesignSpec) -> None:
    taught = set()
    for phase in design.trial_phases:
        if not phase.posed(design):
            problem = f"The phase {phase.name!r} has nothing to ask."
            raise Fault("questions", f"{problem} Add a question with options.")
        with within(design.place_of(phase)):
            phase.check_keys(design)
    _check_length(design)
    for phase in design.trial_phases:
        with within(design.place_of(phase)):
            phase.check_trials(design)
            taught |= phase.categories_taught(design)
    for name, question in design.questions.items():
        untaught = [option for option in question.options if (name, option) not in taught]
        if 0 < len(untaught) < len(question.options):
            raise Fault(
                f"questions.{name}",
                f"No stimulus shown with feedback is in the category {untaught[0]!r}. Check "
                "the rules and tables.",
            )


def _check_scanner(design: DesignSpec) -> None:
    scanned = [phase for phase in design.phases if phase.scanned]
    if design.scanner is None:
        if scanned:
            remedy = "Add [scanner], with the seconds between its pulses, as in tr = 2."
            raise Fault(f"{design.place_of(scanned[0])}.scanned", remedy)
        return
    if not scanned:
        raise Fault("scanner", "No phase waits for it. Write scanned = true in those that do.")
    for phase in scanned:
        if phase.practice or phase.criterion:
            raise Fault(
                f"{design.place_of(phase)}.scanned",
                "A run is logged whole, and its length is set beforehand. Give practice and "
                "any criterion a phase of their own, which is not scanned.",
            )
    keys = ["space", "return", "left", "backspace"]
    for phase in design.trial_phases:
        here = design.in_phase(phase)
        if here.responses.device == "keyboard":
            for name in phase.asked(design):
                keys += here.keys_for(name)[: len(design.questions[name].options)]
    if any(map(design.scanner.is_trigger, keys)):
        raise Fault(
            "scanner.trigger",
            f"The key {design.scanner.trigger!r} also answers a question or turns a page, so a "
            "pulse could not be told from a press. Change the trigger, or the keys.",
        )


def _check_length(design: DesignSpec) -> None:
    days = range(1, design.n_days + 1)
    for day in days:
        if not design.phases_on(day):
            raise Fault(
                "phases",
                f"No phase is run on day {day}. Number the visits 1, 2 and so on, however far "
                "apart they are.",
            )
        if not design.counted_on(day):
            when = f" on day {day}" if design.n_days > 1 else ""
            raise Fault(
                "phases", f"Every phase{when} is practice, or has no trials. Add one that counts."
            )
    listed = {phase.name: phase.most_listed(design) for phase in design.phases}
    phases = [phase for day in days for phase in design.phases_on(day)]
    trials = sum(phase.blocks * (phase.trials or listed[phase.name]) for phase in phases)
    if (trials := max(trials, *listed.values())) > _limits.TRIALS_PER_RUN:
        problem = f"The run has {trials:,} trials, and the limit is {_limits.TRIALS_PER_RUN:,}."
        remedy = f'Use fewer blocks, or stimuli = "{RANDOM}" with a number of trials.'
        raise Fault("phases", f"{problem} {remedy}")
