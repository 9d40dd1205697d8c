"""Whether a design can be shown to people, which is settled before any window opens."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from catmodel._errors import InputError
from catmodel._experiment.designs import Fault, check_known, pages, within
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.displays import DISPLAYS
from catmodel._experiment.designs.displays.ready_made import size_of_photo
from catmodel._experiment.designs.drawings import Writing, rgb
from catmodel._experiment.designs.loading import in_each_condition
from catmodel._experiment.designs.pages import PAGE
from catmodel._experiment.designs.presentation import PLACEHOLDER, Assignment, Placement, Viewing
from catmodel._experiment.designs.sounds import read_sound
from catmodel._experiment.designs.spec import Design, DesignSpec, display_of
from catmodel._experiment.designs.steps import RESPONSE, Buttons, Picture, Step, Words, event_name
from catmodel._experiment.designs.stimuli import Stimulus
from catmodel._experiment.designs.timeline import (
    KeyChecks,
    Timeline,
    TrialPhase,
    sample_steps,
    sample_trials,
)
from catmodel._experiment.screens.lettering import choose_font
from catmodel._experiment.screens.scenes import Scene, Scenes
from catmodel._words import listing

_CHECKED_AT_PIXELS = 1000
# The edge of a line of text is empty.
_OVERLAP_ALLOWED = 0.01
# The events that a design may name though one of its conditions does without them.
_USUAL_EVENTS = ("blank", "fixation", "mask", "delay", "feedback/missed")
# A place in the design, and a step that comes from there.
PlacedStep = tuple[str, Step]


def check_screens(
    design: Design, viewing: Viewing | None = None, *, in_browser: bool = False
) -> dict[str, Path]:
    """Refuse a design that cannot be shown, and give each condition's font."""

    def font_of(condition: str) -> Path:
        spec, assignment = design.conditions[condition], assign(design, 1, condition)
        stimuli = _shown_stimuli(spec)
        _check_display(spec, stimuli)
        for phase in spec.phases:
            if isinstance(phase, TrialPhase):
                phase.check_responses(spec, assignment)
        steps = [*steps_around_trials(spec), *_steps_of_phases(spec, assignment)]
        _check_events(spec, steps)
        font = _font(spec, _all_wording(spec, stimuli, steps), in_browser)
        if display_of(spec).is_read:
            pictures = (Step("stimulus", (Picture(it),), display=spec.display) for it in stimuli)
            steps = [*(("display", step) for step in pictures), *steps]
        scenes = Scenes(spec, assignment, font, _CHECKED_AT_PIXELS, viewing, must_fit=True)
        for place, step in steps:
            for each in [step, *_at_its_widest(spec, step, stimuli)]:
                _check_fit(scenes, place, each)
        return font

    return in_each_condition(design.source, design.conditions, font_of)


def _shown_stimuli(design: DesignSpec) -> list[Stimulus]:
    """Give every listed stimulus that a phase uses, and a few of the drawn ones."""
    names = dict.fromkeys(name for phase in design.phases for name in phase.sets)
    return [stimulus for name in names for stimulus in design.examples(name, 10)]


def _check_display(design: DesignSpec, stimuli: Sequence[Stimulus]) -> None:
    if (display := design.display) is None:
        kinds = listing((f'"{kind}"' for kind in DISPLAYS), last="or")
        raise Fault("display", f"Say how stimuli look. Add [display] with kind = {kinds}.")
    check_known("display.kind", "kind", display.kind, DISPLAYS)
    try:
        rgb(display.background or display.usual_background)
    except ValueError:
        remedy = 'Give a colour\'s name or code, such as "white" or "#808080".'
        raise Fault("display.background", remedy) from None
    for phase in design.phases:
        here, changeable = phase.display or display, list(Placement.model_fields)
        for key, value in display:
            if key not in changeable and getattr(here, key) != value:
                place = f"{design.place_of(phase)}.display.{key}"
                raise Fault(place, f"A phase can change {listing(changeable)}.")
        if here.units == "degrees" and not design.monitor:
            raise Fault(
                "monitor", "Sizes in degrees need [monitor], with width_cm and distance_cm."
            )
    for name, table in design.stimuli.items():
        for at, stimulus in enumerate(design.stimulus_set(name)):
            place = f"stimuli.{name}.{table.place_of_row(at)}, column {design.file_column}"
            if stimulus.image:
                _check_image(place, design.path_of(stimulus.image))
            elif stimulus.sound:
                _check_sound(place, design.path_of(stimulus.sound))
    for name, question in design.questions.items():
        for file in question.image_files:
            _check_image(f"questions.{name}.items", design.path_of(file))
    display.check(design, stimuli)
    for phase in design.phases:
        with within(design.place_of(phase)):
            for attribute in phase.withheld(design):
                display.check_withholding(design, attribute)


def _check_file(place: str, path: Path) -> None:
    if not path.is_file():
        raise Fault(place, f"There is no file {path}. Paths start at the design's folder.")


def _check_sound(place: str, path: Path) -> None:
    _check_file(place, path)
    with within(place):
        read_sound(path)


def _check_image(place: str, path: Path) -> None:
    _check_file(place, path)
    try:
        with Image.open(path) as image:
            image.load()
    except (OSError, Image.DecompressionBombError) as error:
        raise Fault(place, f"{path} cannot be shown: {error}. Save it as PNG or JPEG.") from None


def steps_around_trials(design: DesignSpec) -> Iterator[PlacedStep]:
    """They come in the order of a session."""

    def forms(when: str) -> Iterator[PlacedStep]:
        for number, form in enumerate(design.forms, start=1):
            if form.when == when:
                for text in form.instructions:
                    yield f"forms #{number}.instructions", pages.page(text, design.text)
                for at, item in enumerate(form.items, start=1):
                    yield f"forms #{number}.items #{at}", pages.item_step(form, item)
                for key in (*pages.REFUSALS, "confirm_choice", "confirm_text"):
                    remark = Words(item.with_limits(getattr(design.text, key)), "hint")
                    yield f"text.{key}", Step(PAGE, (remark,))

    yield "text", pages.with_turning(Step(PAGE), design.text, can_go_back=True)
    if design.consent:
        yield from (("consent", step) for step in pages.consent_steps(design.consent, design.text))
        yield "consent.declined", pages.notice(design.consent.declined)
    yield from forms("before")
    for text in design.text.instructions:
        yield "text.instructions", pages.page(text, design.text)
    for key in ("rest", "resumed", "still_there", "confirm_end", "cannot_save"):
        yield f"text.{key}", pages.page(getattr(design.text, key), design.text)
    if design.scanner:
        yield "scanner.waiting", pages.waiting(design.scanner, 0)
        yield "scanner.still_running", pages.notice(design.scanner.still_running)
    yield from forms("after")
    for text in design.text.debriefing:
        yield "text.debriefing", pages.page(text, design.text)
    yield "text.closing", pages.notice(design.text.closing)


def _steps_of_phases(design: DesignSpec, assignment: Assignment) -> Iterator[PlacedStep]:
    for phase in design.phases:
        place, text = design.place_of(phase), design.in_phase(phase).text
        for page in phase.instructions:
            yield f"{place}.instructions", pages.page(page, text)
        yield f"{place}.text.rest", pages.page(text.rest, text)
        for trial in sample_trials(design, assignment, phase)[:1]:
            for _, *steps in KeyChecks().due(Timeline(design, assignment, trial)):
                yield from (("text", step) for step in steps)
        for step in sample_steps(design, assignment, phase):
            yield f"{place}, {step.name}", step


def _check_events(design: DesignSpec, steps: Sequence[PlacedStep]) -> None:
    """Sounds and markers are tied to events."""
    options = [option for question in design.questions.values() for option in question.options]
    events = [*(step.event for _, step in steps if step.name != PAGE), *_USUAL_EVENTS]
    events += [event_name(name, option) for name in ("stimulus", RESPONSE) for option in options]
    known = dict.fromkeys([*(event.partition("/")[0] for event in events), *events])
    of_phases = {f"{design.place_of(phase)}.sounds": phase.sounds or {} for phase in design.phases}
    for place, sounds in {"sounds": design.sounds, **of_phases}.items():
        for event, sound in sounds.items():
            check_known(place, "event", event, known)
            if sound and isinstance(sound, str):
                _check_sound(f"{place}.{event}", design.path_of(sound))
    for event in design.markers:
        check_known("markers", "event", event, known)


def _all_wording(
    design: DesignSpec, stimuli: Sequence[Stimulus], steps: Sequence[PlacedStep]
) -> str:
    parts = ["0123456789+-.", *display_of(design).words(design), *(each.text for each in stimuli)]
    for element in (element for _, step in steps for element in step.shows):
        if isinstance(element, Words):
            parts.append(element.text)
        elif isinstance(element, Picture) and isinstance(element.instead, Writing):
            parts.append(element.instead.text)
        elif isinstance(element, Buttons):
            parts += [option.label + option.key_name for option in element.choice.options]
            parts += element.choice.anchors
    return PLACEHOLDER.sub("", " ".join(parts))


def _font(design: DesignSpec, wording: str, in_browser: bool) -> Path:
    wanted = display_of(design).font
    file = design.path_of(wanted)
    if in_browser:  # which has fonts of its own, so that any will do to measure with
        wanted, wording = wanted if file.is_file() else "", ""
    with within("display.font"):
        return choose_font(wanted, file, wording)


def _at_its_widest(design: DesignSpec, step: Step, stimuli: Sequence[Stimulus]) -> Iterator[Step]:
    """Fill all the seats of a step with each stimulus that may be too wide for them."""
    seated = [it for it in step.shows if isinstance(it, Picture) and it.seat]
    if not seated or step.name != "stimulus":
        return
    widest = list(stimuli) if display_of(design).is_read else []
    if sizes := {it: size_of_photo(design.path_of(it.image)) for it in stimuli if it.image}:
        widest += [max(sizes, key=lambda it: sizes[it][0] / sizes[it][1] ** n) for n in (0, 1)]
    for stimulus in widest:
        yield step._replace(shows=tuple(it._replace(stimulus=stimulus) for it in seated))


def _check_fit(scenes: Scenes, place: str, step: Step) -> None:
    try:
        scene = scenes.of(step)
    except InputError as error:
        raise Fault(place, f"{error} Shorten it, or split it into pages.") from None
    seats = [it.seat for it in step.shows if isinstance(it, Picture) and it.seat]
    images = (layer.image for layer in scene if layer.is_stimulus)
    for seat, image in zip(seats, images, strict=False):
        share = scenes.unit * min(seat.width / image.width, seat.height / image.height)
        if share < 1 - _OVERLAP_ALLOWED and step.display:
            raise Fault(
                place,
                f"{len(seats)} stimuli of this size do not fit on the screen. In this phase, write "
                f"display.size = {math.floor(95 * share * step.display.size) / 100:g}.",
            )
    if _is_crowded(scene, scenes.unit):
        raise Fault(
            place,
            f"The stimulus takes {scenes.place_of_stimulus(step)[1]:.0%} of the screen's height, "
            "and does not fit with what is around it. Lower size under [display].",
        )


def _is_crowded(scene: Scene, unit: int) -> bool:
    if not any(layer.is_stimulus for layer in scene):
        return False
    spans = [(layer, layer.image.height / unit / 2) for layer in scene]
    return any(abs(layer.y) + half > 0.5 + _OVERLAP_ALLOWED for layer, half in spans) or any(
        abs(stimulus.y - other.y) < half + other_half - _OVERLAP_ALLOWED
        for stimulus, half in spans
        for other, other_half in spans
        if stimulus.is_stimulus and not other.is_stimulus
    )
