"""A sheet of a design's stimuli, screens, keys and length, made without a display."""

import base64
import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice, product
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from catmodel._arguments import checked
from catmodel._data.rows import CLASSIFICATION, RATING
from catmodel._errors import InputError
from catmodel._experiment.designs.assignment import (
    assign,
    block_size,
    counterbalancing_warnings,
    factors,
    rotates,
)
from catmodel._experiment.designs.display import View
from catmodel._experiment.designs.drawings import rgb
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.online import Online
from catmodel._experiment.designs.pages import notice, waiting, with_turning
from catmodel._experiment.designs.presentation import Assignment, fill, viewing_of
from catmodel._experiment.designs.questions import Value
from catmodel._experiment.designs.sequences import ScheduledTrial, phase_trials, telling_in
from catmodel._experiment.designs.sounds import for_browsers
from catmodel._experiment.designs.spec import Design, DesignSpec, Phase, display_of
from catmodel._experiment.designs.steps import (
    Picture,
    Responses,
    Step,
    Words,
    for_event,
    steps_taken,
)
from catmodel._experiment.designs.stimuli import Stimulus
from catmodel._experiment.designs.timeline import KeyCheck, Timeline, sample_trials, seconds_of
from catmodel._experiment.screens.scenes import Scenes
from catmodel._experiment.screens.showable import check_screens
from catmodel._experiment.sessions.agenda import (
    Agenda,
    FormItem,
    Rest,
    instructions_on,
)
from catmodel._experiment.sessions.folder import DataFolder, SessionRequest
from catmodel._experiment.sessions.record import slot_of
from catmodel._experiment.sessions.store import SessionStore
from catmodel._io.grids import as_text
from catmodel._io.saving import write_files
from catmodel._words import count, grouped, listing

_MARK = b'<meta name="generator" content="catmodel preview">'
_THUMBNAIL_PIXELS, _SCREEN_PIXELS = 240, 600
_MOST_SLOTS = 48
_MOST_IN_A_CATEGORY, _MOST_DRAWN_IN_A_CATEGORY, _N_DRAWN = 48, 8, 400
_MOST_VALUES_IN_A_CAPTION = 12
_THUMBNAIL_SIZE = 0.5
# Assumed, since they depend on the participant.
_SECONDS_PER_RESPONSE, _SECONDS_PER_PAGE, _SECONDS_PER_BREAK = 1.5, 15, 20

# A caption, a step, and the responses given before it.
Screen = tuple[str, Step, Responses]


@dataclass(frozen=True, kw_only=True)
class Preview:
    """What `preview` wrote.

    Attributes:
        path: The page.
        summary: Sentences on the session's length and its counterbalancing.
    """

    path: Path
    summary: tuple[str, ...]


@checked
def preview(
    design: str | PathLike[str],
    path: str | PathLike[str] | None = None,
    *,
    slot: int = 1,
    overwrite: bool = False,
) -> Preview:
    """Write an HTML sheet of a design's stimuli by category, its screens and its length.

    Args:
        design: A built-in design's name, or a design file.
        path: The page to write. By default DESIGN-preview.html.
        slot: The place in the counterbalancing whose features and keys are shown, in every
            condition.
        overwrite: Whether to replace a file that is not an earlier preview. Those are always
            replaced.

    Returns:
        The page's path, and a summary of the design.
    """
    loaded, slot = load_design(design), slot_of("", slot)
    fonts = check_screens(loaded)
    path = Path(path or f"{loaded.path.stem}-preview.html")
    if path.suffix.lower() != ".html":
        raise InputError(f"{path}: A preview is a web page. End the file's name in .html.")
    summary, n_slots = _summary(loaded), min(block_size(loaded), _MOST_SLOTS)
    assignments = (assign(loaded, number) for number in range(1, n_slots + 1))
    loader = PackageLoader("catmodel._experiment.screens")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("preview.html").render(
        name=loaded.path.stem,
        description=next(iter(loaded.conditions.values())).description,
        summary=summary,
        assumed=(_SECONDS_PER_RESPONSE, _SECONDS_PER_PAGE, _SECONDS_PER_BREAK),
        slot=slot,
        slots=[(each, dict.fromkeys(_keys(loaded, each))) for each in assignments],
        conditions=[
            _condition(loaded, assign(loaded, slot, condition), fonts[condition])
            for condition in fonts
        ],
    )
    is_a_preview = path.is_file() and _MARK in path.read_bytes()[:500]
    write_files({path: page.encode()}, overwrite=overwrite or is_a_preview)
    return Preview(path=path, summary=summary)


def _keys(design: Design, assignment: Assignment) -> Iterator[tuple[str, str]]:
    """Give each question's options from left to right, with their keys."""
    spec = design.conditions[assignment.condition]
    for phase in spec.phases:
        for trial in islice(phase_trials(spec, phase, 0, assignment, 1, {}), 1):
            for name, choice in Timeline(spec, assignment, trial).choices.items():
                options = (
                    f"{each.key_name} = {each.label}"
                    if each.key_name not in ("", each.label)
                    else each.label
                    for each in choice.options
                )
                if choice.arranged == "slider":
                    yield name, "a slider"
                elif choice.is_shuffled:
                    keys = ", ".join(each.key_name for each in choice.options if each.key)
                    yield phase.name, f"{keys or 'buttons'}, shuffled on every trial"
                else:
                    yield name, ", ".join(options)


def _condition(design: Design, assignment: Assignment, font: Path) -> dict[str, Any]:
    spec = design.conditions[assignment.condition]
    small, large = (
        Scenes(spec, assignment, font, unit)
        for unit in (round(_THUMBNAIL_PIXELS / _THUMBNAIL_SIZE), _SCREEN_PIXELS)
    )
    return {
        "name": assignment.condition,
        "background": rgb(display_of(spec).colours.background),
        "features": assignment.features if display_of(spec).has_features else {},
        "phases": [
            (phase, _phase_length(spec, assignment, phase) if phase.stimuli else "no trials")
            for phase in spec.phases
        ],
        "categories": list(_stimulus_sheets(spec, assignment, small)),
        "days": [
            (heading, [_figure(large, *screen) for screen in _tour(design, assignment, day)])
            for heading, day in _days_that_differ(spec)
        ],
    }


def _figure(scenes: Scenes, caption: str, step: Step, given: Responses) -> tuple[str, str, str]:
    """Give a screen's caption, its words and its picture."""
    shown = (each for each in step.shows if isinstance(each, Words) and each.when.holds(given))
    text = " ".join(word for words in shown for word in words.text.split())
    return caption, text, image_url(scenes.as_image(scenes.of(step, given)))


def image_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "WEBP", quality=88, method=2)  # twice as quick as 4, and hardly larger
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _sample_url(
    design: DesignSpec, assignment: Assignment, scenes: Scenes, stimulus: Stimulus
) -> str:
    """Give the stimulus's sound or, if it has none, its picture."""
    sound = display_of(design).sound(View(design, assignment, Picture(stimulus)))
    if sound is None:
        return image_url(scenes.picture(Picture(stimulus), _THUMBNAIL_SIZE))
    content = for_browsers(design.path_of(sound) if isinstance(sound, str) else sound, "MP3")
    return f"data:audio/mpeg;base64,{base64.b64encode(content).decode()}"


def _stimulus_sheets(
    design: DesignSpec, assignment: Assignment, scenes: Scenes
) -> Iterator[dict[str, Any]]:
    for name in design.questions_of(CLASSIFICATION) or list(design.questions)[:1]:
        question, sets = design.questions[name], _sets_for(design, name)
        are_drawn = any(design.is_drawn(set_name) for set_name in sets)
        for (heading, stimuli), option in product(
            _sheets(name, sets).items(), [*question.options, ""]
        ):
            members = [stimulus for stimulus in stimuli if stimulus.categories[name] == option]
            shown = members[: _MOST_DRAWN_IN_A_CATEGORY if are_drawn else _MOST_IN_A_CATEGORY]
            extent = "examples of fresh draws" if are_drawn else _extent(len(shown), len(members))
            if members:
                yield {
                    "question": question.prompt or design.text.question,
                    "name": heading,
                    "option": option,
                    "extent": extent,
                    "stimuli": [
                        (_stimulus_caption(it, name), _sample_url(design, assignment, scenes, it))
                        for it in shown
                    ],
                }


def _sets_for(design: DesignSpec, question: str) -> dict[str, list[Stimulus]]:
    categories = design.questions_of(CLASSIFICATION)
    # The stimuli of a phase that has no categories, such as of ratings, go with the first.
    first = categories[:1] or [question]
    phases = [
        it for it in design.phases if question in ({*it.posed(design)} & {*categories} or first)
    ]
    # A few practice draws must not crowd out the stimuli that count.
    phases = [phase for phase in phases if not phase.practice] or phases
    names = dict.fromkeys(name for phase in phases for name in phase.sets)
    return {name: design.examples(name, _N_DRAWN) for name in names}


def _sheets(question: str, sets: dict[str, list[Stimulus]]) -> dict[str, list[Stimulus]]:
    """Sets share a sheet, unless they give a stimulus different answers, as in a reversal."""
    earlier: dict[object, set[str]] = {}
    pooled, disagree = [], False
    for stimuli in sets.values():
        in_set: dict[object, set[str]] = {}
        for stimulus in stimuli:
            look = stimulus.name, stimulus.content
            in_set.setdefault(look, set()).add(stimulus.categories[question])
            if look not in earlier:
                pooled.append(stimulus)
        disagree |= any(earlier.get(look, answers) != answers for look, answers in in_set.items())
        earlier |= in_set
    if disagree:
        return {f"{question}, in the set {name}": stimuli for name, stimuli in sets.items()}
    return {question: pooled}


def _extent(n_shown: int, n_members: int) -> str:
    if n_shown < n_members:
        return f"the first {n_shown} of {n_members:,} stimuli"
    return f"{n_members} stimul{'us' if n_members == 1 else 'i'}"


def _stimulus_caption(stimulus: Stimulus, question: str) -> str:
    values = list(map(_in_brief, stimulus.values.values()))
    code = ("" if max(map(len, values), default=0) == 1 else ", ").join(values)
    if stimulus.name:
        is_shown = 0 < len(values) <= _MOST_VALUES_IN_A_CAPTION
        code = f"{stimulus.name}: {code}" if is_shown else stimulus.name
    facts = [f"{option} {p:.0%}" for option, p in stimulus.chances.get(question, {}).items()]
    if stimulus.weight != 1:
        facts.append(f"×{stimulus.weight}")
    return f"{code} ({', '.join(facts)})" if facts else code


def _in_brief(value: Value) -> str:
    return f"{value:.3g}" if isinstance(value, bool | float) else as_text(value)


def _days_that_differ(design: DesignSpec) -> Iterator[tuple[str, int]]:
    """Give a heading for each run of days that have the same screens, with the first of them."""

    def content(day: int) -> tuple[object, ...]:
        around = design.consent_on(day), instructions_on(design, day), design.forms_on(day)
        return design.phases_on(day), around, day == design.n_days

    for _, (first, *later) in groupby(range(1, design.n_days + 1), content):
        days = f"days {first} to {later[-1]}" if later else f"day {first}"
        yield f"Screens of {days}" if design.n_days > 1 else "Screens", first


def _tour(design: Design, assignment: Assignment, day: int) -> Iterator[Screen]:
    """Go through a session's agenda, with one trial and one break of each phase."""
    request = SessionRequest("preview", day, slot=assignment.slot, condition=assignment.condition)
    with TemporaryDirectory() as empty:
        store = DataFolder(design, Path(empty)).new(request)
    agenda, course, online = Agenda(store), store.course, design.online
    can_go_back = False

    def leaf(caption: str, step: Step, *, is_last: bool = False) -> Screen:
        nonlocal can_go_back
        step = with_turning(step, store.design.text, can_go_back=can_go_back)
        can_go_back = not is_last
        return caption, step, {}

    yield from (leaf("Consent", step, is_last=bool(step.choice)) for step in agenda.consent())
    for entry in agenda.entries(course, is_resumed=False):
        match entry:
            case Step():
                yield leaf("Instructions", entry)
            case KeyCheck():
                yield "Key check", entry.request, {}
            case FormItem():
                yield leaf("Form", entry.step, is_last=entry.item == entry.form.items[-1])
            case ScheduledTrial():
                yield from _tour_of_phase(store, entry)
                course.move_on(ends_phase=True)
                can_go_back = False
    can_go_back = False
    yield from (leaf("Debriefing", step) for step in agenda.debriefing())
    # A copy of a built-in design has the online wording, wherever it is to run.
    if online.model_copy(update={"days": None}).model_dump() == Online().model_dump():
        yield "Closing", agenda.closing(), {}
    else:
        yield "Closing in the lab", agenda.closing(), {}
        yield "Closing online", _closing_online(store, online), {}


def _closing_online(store: SessionStore, online: Online) -> Step:
    words, text = Agenda(store).closing_online(online), online.text
    if store.record.day < store.design.n_days:
        hours = math.ceil(online.hours_between_days)
        words.append(fill(text.next_day, {"hours": hours, "time": "…"}))
    if online.completion_code:  # a preview is passed around, so it does not give the code away
        words.append(f"{text.code}\n…")
    return notice("\n\n".join(words))


def _tour_of_phase(store: SessionStore, trial: ScheduledTrial) -> Iterator[Screen]:
    design, phase, here = store.design, trial.phase, store.design.in_phase(trial.phase)
    if design.scanner and phase.scanned:
        first_run = _runs(design, store.assignment, phase, trial.day)[0]
        yield f"{phase.name}: until the first pulse", waiting(design.scanner, first_run), {}
    if phase.feedback:  # whether this trial has it, and it is true, is not left to chance
        trial = replace(trial, has_feedback=True, false_labels={})
    for step, responses in _answered(Timeline(design, store.assignment, trial, jitter=0.5)):
        if step.shows:
            yield f"{phase.name}: {_step_caption(here, step)}", step, responses
    if 0 < (phase.break_every or 0) < phase.most_trials(design):
        yield f"{phase.name}: break", Rest(here.text, 0).step(store), {}


def _step_caption(design: DesignSpec, step: Step) -> str:
    time = f"{step.seconds:g} s"
    if step.ends_on_response:
        time = "until the response" + (f", or {time}" if step.seconds < math.inf else "")
    sound = ", with a sound" if step.sound or for_event(design.sounds, step.event) else ""
    return f"{step.name.replace('_', ' ')}, {time}{sound}"


@dataclass(frozen=True)
class Length:
    """Each pair is the shortest and the longest, which differ where a criterion ends a phase."""

    trials: tuple[int, int]
    seconds: tuple[float, float]

    def __str__(self) -> str:
        minutes = [max(1, round(seconds / 60)) for seconds in self.seconds]
        return f"{_span(*self.trials, 'trial')}, about {_span(minutes[0], minutes[1], 'minute')}"


def _span(least: int, most: int, unit: str) -> str:
    return count(most, unit) if least == most else f"{least:,} to {count(most, unit)}"


def _phase_length(design: DesignSpec, assignment: Assignment, phase: Phase) -> Length:
    """The time is that of someone who answers before any deadline."""
    most, criterion = phase.most_trials(design), phase.criterion
    fewest = criterion.fewest_trials(most // phase.blocks) if criterion else most
    per_trial = sum(
        min(step.seconds, _SECONDS_PER_RESPONSE) if step.ends_on_response else step.seconds
        for trial in sample_trials(design, assignment, phase)[:1]
        for step, _ in _answered(Timeline(design, assignment, trial, jitter=0.5))
    )

    def seconds(n_trials: int) -> float:
        n_breaks = (n_trials - 1) // phase.break_every if phase.break_every else 0
        around: float = len(phase.instructions) * _SECONDS_PER_PAGE
        if phase.scanned and (scanner := design.scanner):
            around += (n_breaks + 1) * (scanner.seconds(0) + scanner.dummy_volumes * scanner.tr)
        return n_trials * per_trial + n_breaks * _SECONDS_PER_BREAK + around

    return Length((fewest, most), (seconds(fewest), seconds(most)))


def _session_length(design: DesignSpec, assignment: Assignment, day: int) -> Length:
    """Practice takes time, but is not counted among the trials."""
    lengths = [(phase, _phase_length(design, assignment, phase)) for phase in design.phases_on(day)]
    n_pages = 1 + len(design.text.instructions) + len(design.debriefing_on(day))
    n_pages += len(consent.pages) if (consent := design.consent_on(day)) else 0
    n_pages += sum(len(form.instructions) + len(form.items) for form in design.forms_on(day))
    fewest, most = (
        sum(length.trials[end] for phase, length in lengths if not phase.practice) for end in (0, 1)
    )
    shortest, longest = (
        n_pages * _SECONDS_PER_PAGE + sum(length.seconds[end] for _, length in lengths)
        for end in (0, 1)
    )
    return Length((fewest, most), (shortest, longest))


def _answered(timeline: Timeline) -> Iterator[tuple[Step, Responses]]:
    """Give the steps of someone who takes each first option, with the responses before each."""
    responses: dict[str, str] = {}
    for step in steps_taken(timeline.steps(), responses):
        yield step, dict(responses)
        if step.choice and step.closes_choice:
            responses[step.choice.question] = step.choice.options[0].name


def _summary(design: Design) -> tuple[str, ...]:
    sentences = [*_lengths(design), *_in_conditions(design, _run_lengths), _balance(design)]
    sentences += _in_conditions(design, _unusual_feedback)
    for spec in design.conditions.values():
        sentences += [*_on_practice(spec), *counterbalancing_warnings(spec), *_on_sizes(spec)]
    for condition, spec in design.conditions.items():
        for phase in spec.phases:
            sentences += phase.warnings(spec, assign(design, 1, condition))
        sentences += _on_instructions(spec)
    sentences += _on_unasked_scales(list(design.conditions.values()))
    return tuple(dict.fromkeys([*sentences, *design.notes]))


def _lengths(design: Design) -> Iterator[str]:
    n_days = max(spec.n_days for spec in design.conditions.values())
    for day in range(1, n_days + 1):
        session = f"day {day}" if n_days > 1 else "a session"
        lengths = {
            name: str(_session_length(spec, assign(design, 1, name), day))
            for name, spec in design.conditions.items()
        }
        if len(set(lengths.values())) == 1:
            yield f"{session.capitalize()} has {lengths.popitem()[1]}."
        else:
            yield from (
                f"In condition {name}, {session} has {length}." for name, length in lengths.items()
            )


def _runs(
    design: DesignSpec, assignment: Assignment, phase: Phase, day: int = 1, seed: int = 0
) -> list[float]:
    """Give the seconds that the trials of each of a scanned phase's runs take."""
    trials = phase_trials(design, phase, seed, assignment, day, {})
    runs = grouped(trials, lambda trial: trial.run)
    return [
        round(sum(seconds_of(design, assignment, trial) for trial in run), 6)
        for run in runs.values()
    ]


def _run_lengths(spec: DesignSpec, assignment: Assignment) -> Iterator[str]:
    if (scanner := spec.scanner) is None:
        return
    dummies = f", of which {scanner.dummy_volumes} come before its clock starts"
    for phase in (each for each in spec.phases if each.scanned):
        runs, another = (_runs(spec, assignment, phase, seed=seed) for seed in (0, 1))
        for seconds, alike in grouped(enumerate(runs, start=1), lambda run: run[1]).items():
            numbers = listing(number for number, _ in alike)
            which = f"runs {numbers} each take" if len(alike) > 1 else f"run {numbers} takes"
            yield (
                f"the phase {phase.name}, {which} {scanner.seconds(seconds):g} s and "
                f"{count(scanner.volumes(seconds), 'volume')}"
                f"{dummies if scanner.dummy_volumes else ''}"
            )
        if runs != another:
            yield (
                f"the phase {phase.name}, runs differ in length from person to person. Give each "
                "jitter as three or more values, such as [2, 4, 6]"
            )


def _balance(design: Design) -> str:
    balanced = ["conditions"] if len(design.conditions) > 1 else []
    for spec in design.conditions.values():
        has_keys = any(rotates(spec, name) for name in spec.questions)
        balanced += [
            name
            for name, n_ways in factors(spec).items()
            if n_ways > 1 and (has_keys or name != "response keys")
        ]
    if not balanced:
        return "Nothing is counterbalanced."
    names = listing(dict.fromkeys(balanced))
    return f"Every {block_size(design):,} slots fully counterbalance {names}."


def _in_conditions(
    design: Design, remarks_on: Callable[[DesignSpec, Assignment], Iterator[str]]
) -> Iterator[str]:
    """Each remark goes on from "In", and names its condition unless all of them have it."""
    by_condition = {
        name: list(remarks_on(spec, assign(design, 1, name)))
        for name, spec in design.conditions.items()
    }
    for condition, remarks in by_condition.items():
        for remark in remarks:
            is_shared = all(remark in others for others in by_condition.values())
            yield f"In {remark}." if is_shared else f"In condition {condition}, in {remark}."


def _unusual_feedback(spec: DesignSpec, _: Assignment) -> Iterator[str]:
    for phase in spec.phases:
        telling, facts = telling_in(spec, phase), []
        if telling.is_right_wrong:
            facts.append("says only right or wrong")
        elif telling.after_response == "nothing":
            facts.append("has neither words nor sounds")
        if phase.feedback_share < 1:
            facts.append(f"comes on {100 * phase.feedback_share:.3g}% of trials")
        if phase.feedback_valid < 1:
            facts.append(f"is true {100 * phase.feedback_valid:.3g}% of the time")
        if facts and phase.feedback and phase.asked(spec):
            yield f"the phase {phase.name}, feedback {listing(facts)}"


def _on_practice(spec: DesignSpec) -> Iterator[str]:
    in_practice = {name for it in spec.phases if it.practice for name in it.taught(spec)}
    in_earnest = {name for it in spec.phases if not it.practice for name in it.taught(spec)}
    if both := sorted(in_practice & in_earnest):
        yield (
            f"Practice gives feedback on {listing(both)}, which people learn from and models never "
            "see. Consider feedback = false there, or a question of its own."
        )


def _on_sizes(spec: DesignSpec) -> Iterator[str]:
    display, monitor = display_of(spec), spec.monitor
    if monitor and any((phase.display or display).units == "degrees" for phase in spec.phases):
        yield (
            f"Sizes in degrees assume a screen {monitor.width_cm:g} cm wide, seen from "
            f"{monitor.distance_cm:g} cm. Measure yours, and correct [monitor] or pass --monitor."
        )
    yield from display.warnings(spec, viewing_of(monitor).size_of(display))


def _on_instructions(spec: DesignSpec) -> Iterator[str]:
    """A copy of a built-in design has instructions of its own, which do not follow its phases."""
    for day in range(1, spec.n_days + 1):
        has_feedback = any(phase.feedback for phase in spec.phases_on(day))
        if "will be told" in " ".join(instructions_on(spec, day)) and not has_feedback:
            yield (
                f"The instructions under [text] promise feedback, and open day {day}, which has "
                "none. Move the promise to the instructions of a phase."
            )


def _on_unasked_scales(specs: list[DesignSpec]) -> Iterator[str]:
    asked = {name for spec in specs for phase in spec.phases for name in phase.asked(spec)}
    scales = [name for spec in specs for name in spec.questions_of(RATING)]
    for name in scales:
        if name not in asked:
            yield (
                f"No phase asks the scale {name}. List it under a phase's questions, or add a "
                'phase with kind = "rating".'
            )
