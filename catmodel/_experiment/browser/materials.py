"""All that a browser is sent of a design. player/types.d.ts gives the shapes.

It is only what a participant could see or hear. Options and questions go by their indices, and the
names of stimuli, categories, phases and conditions stay here.
"""

import io
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from catmodel._errors import InputError
from catmodel._experiment.browser.enrolment import FURTHER_PARAMETERS, ID_PARAMETERS
from catmodel._experiment.browser.visit import BrowserTask, Layout, TaskPage, Visit
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.comparisons import ChoicePhase
from catmodel._experiment.designs.displays.ready_made import SCRIPT, scaled_photo, size_of_photo
from catmodel._experiment.designs.drawings import Json, css_colour, direction_of, paragraphs, rgb
from catmodel._experiment.designs.kinds import InferencePhase, RecognitionPhase
from catmodel._experiment.designs.loading import RIGHT_WRONG_TEXT
from catmodel._experiment.designs.online import HINTS, Online, OnlineWording, lab_wording
from catmodel._experiment.designs.pages import LONGEST_ANSWER, Form, Item
from catmodel._experiment.designs.presentation import (
    Assignment,
    Placement,
    Sounds,
    Wording,
    fill,
    usual_wording,
    viewing_of,
)
from catmodel._experiment.designs.sequences import ScheduledTrial
from catmodel._experiment.designs.sounds import Sound, Tone, for_browsers
from catmodel._experiment.designs.spec import Design, DesignSpec, display_of
from catmodel._experiment.designs.steps import (
    MISSED,
    RESPONSE,
    Buttons,
    Choice,
    Element,
    Fixation,
    Mask,
    Picture,
    Step,
    When,
    Words,
    event_name,
    sound_for,
)
from catmodel._experiment.screens.layout import (
    SQUARES_HIGH,
    STIMULUS_Y,
    Place,
    buttons_of,
    key_cap,
    place_of,
)
from catmodel._experiment.screens.showable import check_screens
from catmodel._experiment.sessions.agenda import Agenda, FormItem
from catmodel._experiment.sessions.record import prolific_id_in, sha256
from catmodel._io.documents import Document
from catmodel._io.files import read_bytes
from catmodel._words import grouped, listing

_LARGEST_IMAGE, _IMAGES_IN_MEMORY, _JPEG_QUALITY = (1500, 1200), 1024, 95
# The same words and buttons go to everyone, trial after trial.
_PARTS_IN_MEMORY = 1024
_RIGHT_TO_LEFT = "ar ckb dv fa he iw ps sd ug ur yi".split()
_LAB_ALONE = ("confirm_end", "cannot_save", "confirm_choice", "confirm_text", "key_names")
# Width and height in a browser's pixels: where keys or degrees are needed, and otherwise.
_SMALLEST_WINDOW = {True: (600, 400), False: (340, 300)}


class Media:
    """Only what has been given an address here can be fetched."""

    def __init__(self, file_hashes: Mapping[str, Any]) -> None:
        self._hashes = file_hashes
        self._makers: dict[str, Callable[[], bytes]] = {}
        self._made = lru_cache(maxsize=_IMAGES_IN_MEMORY)(lambda name: self._makers[name]())

    def content(self, name: str) -> bytes | None:
        return self._made(name) if name in self._makers else None

    def image(self, design: DesignSpec, name: str) -> str:
        background = display_of(design).colours.background
        make = partial(_image, design.path_of(name), background)
        return self._address(f"{self._hashes[name]} on {background}", make)

    def drawing(self, design: DesignSpec, assignment: Assignment, picture: Picture) -> Json:
        drawing = display_of(design).drawing_of(design, assignment, picture)
        return drawing.for_browser(viewing_of(design.monitor).gamma, partial(self.image, design))

    def sound(self, design: DesignSpec, sound: Sound) -> Json | str:
        """Give a file's address. The player makes tones itself."""
        return sound._asdict() if isinstance(sound, Tone) else self.recording(design, sound)

    def recording(self, design: DesignSpec, name: str) -> str:
        make = partial(for_browsers, design.path_of(name))
        return self._address(f"{self._hashes[name]} as WAV", make)

    def font(self, design: DesignSpec) -> str | None:
        path = design.path_of(display_of(design).font)
        if not path.is_file():
            return None
        content = read_bytes(path)
        return self._address(sha256(content), lambda: content)

    def _address(self, identity: str, make: Callable[[], bytes]) -> str:
        name = sha256(identity.encode())[:32]
        self._makers.setdefault(name, make)
        return f"media/{name}"


def _image(path: Path, background: str) -> bytes:
    """Save it anew, without the title, place or date that a file may hold."""
    width, height = map(min, size_of_photo(path), _LARGEST_IMAGE)
    image, file = scaled_photo(path, (width, height), background), io.BytesIO()
    if path.suffix.lower() in (".jpg", ".jpeg"):
        image.save(file, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
    else:
        image.save(file, "PNG")
    return file.getvalue()


def _displays_in_degrees(spec: DesignSpec) -> list[Placement]:
    displays = (display_of(spec.in_phase(phase)) for phase in spec.trial_phases)
    return [display for display in displays if display.units == "degrees"]


def _is_right_to_left(design: Design) -> bool:
    language = design.online.language.lower().partition("-")[0]
    next_page = next(iter(design.conditions.values())).text.next_page
    return language in _RIGHT_TO_LEFT or direction_of(next_page) == "rtl"


def _needs_keyboard(spec: DesignSpec) -> bool:
    """Buttons can stand in for keys, except beside a stimulus that must be seen alone."""
    asking = (spec.in_phase(phase) for phase in spec.trial_phases if phase.asked(spec))
    return any(
        each.responses.device == "keyboard" and display_of(each).layout == "alone"
        for each in asking
    )


def check_for_browsers(design: Design) -> None:
    specs = design.conditions.values()
    if any(spec.display and spec.display.kind == SCRIPT for spec in specs):
        raise InputError(
            f"{design.source} leaves the stimulus to a Python script, which cannot run in a "
            'browser. Save the stimuli as images, and write kind = "image" under [display].'
        )
    if any(spec.scanner for spec in specs):
        raise InputError(
            f"{design.source} waits for a scanner, which a browser cannot hear. Use catmodel run. "
            "For the same trials online, remove [scanner] and scanned, and write fixed_length = "
            "true under [timing]."
        )
    displays = ((it, it.display or spec.display) for spec in specs for it in spec.phases)
    for phase, display in displays:
        if isinstance(phase, ChoicePhase) and display and display.units == "degrees":
            raise InputError(
                f"{design.source}: Sized in degrees, the stimuli of the phase {phase.name} may not "
                'fit side by side in a browser. Give it display.units = "height" and a size.'
            )
    check_screens(design, in_browser=True)


def differences_online(design: Design) -> Iterator[str]:
    specs = list(design.conditions.values())
    if any(spec.markers for spec in specs):
        yield "Markers cannot be sent from a browser, so [markers] is not used."
    if any(map(_displays_in_degrees, specs)):
        yield (
            "Sizes in degrees come from each person's calibration with a card and their blind "
            "spot, in place of [monitor]."
        )
    for gamma in {spec.monitor.gamma for spec in specs if spec.monitor} - {1}:
        yield f"A participant's monitor cannot be measured, so its gamma is taken to be {gamma:g}."
    for font in {display_of(spec).font for spec in specs} - {""}:
        if not specs[0].path_of(font).is_file():
            yield f"Only those who have the font {font} will see it. Name its file to send it."
    if english := _still_in_english(design):
        sections = (f"{name} has {listing(keys, most=99)}" for name, keys in english.items())
        yield f"These texts are still in English: {'; '.join(sections)}."
    if any("experimenter" in design.online.words("closing", s.text.closing) for s in specs):
        yield "The closing words mention the experimenter. Give closing under [online.text]."


def _still_in_english(design: Design) -> dict[str, list[str]]:
    """List their keys by section, if the design seems to be in another language."""
    online, specs = design.online, list(design.conditions.values())
    is_reworded = all(
        getattr(specs[0].text, key) not in _defaults(Wording, key)
        for key in ("next_page", "correct")
    )
    is_told = "language" in online.model_fields_set
    if not (is_reworded and not is_told) and online.language.lower().startswith("en"):
        return {}
    english = dict.fromkeys(place for spec in specs for place in _english_keys(spec, online))
    by_section = grouped(english, lambda place: place[0])
    return {section: [key for _, key in places] for section, places in by_section.items()}


def _english_keys(spec: DesignSpec, online: Online) -> Iterator[tuple[str, str]]:
    """Any field whose default is wording counts, unless a browser is known not to show it."""
    phases = spec.trial_phases
    parts: list[tuple[str, Document | None]] = [
        *(("[text]", spec.in_phase(phase).text) for phase in phases),
        *(("[[phases]]", phase) for phase in phases),
        ("[consent]", spec.consent),
        *(("[[forms]]", form) for form in spec.forms),
    ]
    unshown, twins = _unshown(spec), set[str]()
    for section, part in parts:
        for key, words in part or []:
            if key in unshown or words not in _defaults(type(part), key):
                continue
            if key in OnlineWording.model_fields:
                twins.add(key)
            else:
                yield section, key
    for phase in phases:
        if isinstance(phase, RecognitionPhase | InferencePhase) and not phase.labels:
            yield "[[phases]]", "labels"
    for key, words in online.text:
        # One that the lab has too is needed only while the lab's is in English.
        if words in _defaults(OnlineWording, key) and (key in twins or key not in lab_wording()):
            yield "[online.text]", key


def _defaults(part: type[Any], key: str) -> list[object]:
    if part is Wording and key in usual_wording():
        return [usual_wording()[key], RIGHT_WRONG_TEXT.get(key)]
    default = part.model_fields[key].default
    # A setting's default, such as "shuffled", has no capital.
    return [default] if isinstance(default, str) and default[:1].isupper() else []


def _unshown(spec: DesignSpec) -> set[str]:
    phases = spec.trial_phases
    responses = [spec.in_phase(phase).responses for phase in phases]
    keys = set(_LAB_ALONE)
    if not any(each.deadline for each in responses):
        keys |= {"too_slow", "too_slow_in_test", "still_there"}
    if not spec.has_points:
        keys.add("points")
    if all(each.device == "mouse" for each in responses):
        keys |= {"key_check", "wrong_key", "press_key"}
    unprompted = (name for phase in phases for name in phase.asked(spec)[bool(phase.prompt) :])
    if all(spec.questions[name].prompt for name in unprompted):
        keys.add("question")
    return keys


@dataclass
class _Encoder:
    """It numbers the pictures and questions in the steps of one task."""

    media: Media
    visit: Visit
    # For someone who taps, it replaces the hint at how to turn a page.
    tap_hint: str
    uses_mouse: bool
    choices: tuple[Choice, ...] = ()
    sounds: Sounds = field(default_factory=dict)
    _pictures: dict[Picture, int] = field(default_factory=dict)
    _groups: dict[tuple[str, str], int] = field(default_factory=dict)

    def drawings(self) -> list[Json]:
        """Describe the pictures of the steps so far."""
        store = self.visit.store
        return [self.media.drawing(store.design, store.assignment, it) for it in self._pictures]

    def step(self, step: Step) -> Json:
        return {
            "shows": [self._element(element, step) for element in step.shows],
            "seconds": step.seconds if step.seconds < math.inf else None,
            "choice": step.choice and self._choice(step.choice),
            "ends_on_response": step.ends_on_response,
            "closes_choice": step.closes_choice,
            "uses_mouse": self.uses_mouse or self.visit.is_touch,
            "when": _when(step.when, self.choices),
            "group": self._groups.setdefault((step.name, step.row), len(self._groups)),
            "sound": self._sound_at(step.event),
            "heard": self._voiced(step.sound),
            "stimulus": step.display and _stimulus_place(step.display),
        }

    def _sound_at(self, event: str) -> Json | str | None:
        return self._voiced(sound_for(self.sounds, event))

    def _voiced(self, sound: Sound | None) -> Json | str | None:
        return self.media.sound(self.visit.store.design, sound) if sound else None

    def _choice(self, choice: Choice) -> Json:
        return {
            "question": self.choices.index(choice) if self.choices else 0,
            "keys": [option.key for option in choice.options],
            "sounds": [self._sound_at(event_name(RESPONSE, it.name)) for it in choice.options],
            "by_mouse": choice.by_mouse or self.visit.is_touch,
        }

    def _element(self, element: Element, step: Step) -> Json:
        match element:
            case Words():
                is_page = step.ends_on_response and not step.choice
                if element.place == "hint" and is_page and self.visit.is_touch:
                    element = element._replace(text=self.tap_hint or element.text)
                return _words(element, *place_of(element, step), self.choices)
            case Picture():
                return {"kind": "picture", **self._picture(element)}
            case Mask():
                return {"kind": "mask", **self._picture(element.over), "rows": SQUARES_HIGH}
            case Buttons():
                return _buttons(element, self.visit.is_touch)
        assert isinstance(element, Fixation), "a browser lays out a form by itself"
        return {"kind": "fixation"}

    def _picture(self, picture: Picture) -> Json:
        seat = {"seat": picture.seat._asdict()} if picture.seat else {}
        return {"drawing": self._pictures.setdefault(picture, len(self._pictures)), **seat}


@lru_cache(maxsize=_PARTS_IN_MEMORY)
def _when(when: When, choices: tuple[Choice, ...]) -> Json:
    """A miss is the option -1."""
    given = [
        (question, option)
        for question, choice in enumerate(choices)
        for option, name in enumerate([MISSED, *(it.name for it in choice.options)], start=-1)
        if (choice.question, name) in when.responses
    ]
    return {"any": given, "none": when.none}


@lru_cache(maxsize=_PARTS_IN_MEMORY)
def _words(words: Words, place: Place, gap: float | None, choices: tuple[Choice, ...]) -> Json:
    return {
        "kind": "words",
        "paragraphs": paragraphs(words.text),
        "place": place._asdict(),
        "is_hint": words.place == "hint",
        "below_stimulus": gap,
        "verdict": words.verdict,
        "when": _when(words.when, choices),
    }


@lru_cache(maxsize=_PARTS_IN_MEMORY)
def _buttons(element: Buttons, is_touch: bool) -> Json:
    choice = element.choice
    return {
        "kind": "buttons",
        "arranged": choice.arranged,
        "is_mirrored": choice.is_mirrored,
        "by_mouse": choice.by_mouse or is_touch,
        "anchors": list(map(paragraphs, choice.anchors)),
        "buttons": [
            {
                "option": at,
                "label": paragraphs(button.option.label),
                "key": key_cap(choice, button.option),
                "place": Place(button.y, 0.04, button.size, button.x)._asdict(),
            }
            for at, button in enumerate(buttons_of(choice))
            if element.only in (None, button.option.name)
        ],
    }


def _stimulus_place(display: Placement) -> Json:
    return {
        "y": STIMULUS_Y[display.layout],
        "size": display.size,
        "in_degrees": display.units == "degrees",
        "is_alone": display.layout == "alone",
    }


def _task(number: int, **parts: object) -> Json:
    return {"number": number, "pages": [], "steps": [], "drawings": [], **parts}


class Materials:
    def __init__(self, design: Design, file_hashes: Mapping[str, Any]) -> None:
        self._design, self._online = design, design.online
        self.media, specs = Media(file_hashes), design.conditions
        self._sounds = {
            name: sorted({self.media.recording(spec, file) for file in spec.sound_files})
            for name, spec in specs.items()
        }
        self._fonts = {name: self.media.font(spec) for name, spec in specs.items()}
        # By condition and phase, the most trials that it can have.
        self._lengths = {
            name: {phase.name: phase.most_trials(spec) for phase in spec.trial_phases}
            for name, spec in specs.items()
        }
        for spec in specs.values():  # so that a page can fetch them from a restarted server
            for name in spec.image_files:
                self.media.image(spec, name)

    def of_study(self) -> Json:
        """Gather what the page needs before it knows who has come."""
        specs = list(self._design.conditions.values())
        needs_keyboard = self._online.needs_keyboard or any(map(_needs_keyboard, specs))
        in_degrees = [display for spec in specs for display in _displays_in_degrees(spec)]
        needs_room = needs_keyboard or bool(in_degrees)
        text = dict(self._online.text) | {"next_page": specs[0].text.next_page}
        text["back"] = specs[0].text.back
        text["next_item"] = self._online.words("next_item", specs[0].text.next_item)
        return {
            "text": {key: paragraphs(words) for key, words in text.items()},
            "colours": _colours(specs[0]),
            "direction": "rtl" if _is_right_to_left(self._design) else "ltr",
            "needs_keyboard": needs_keyboard,
            "smallest_window": self._online.smallest_window or _SMALLEST_WINDOW[needs_room],
            "stimuli": list(map(_stimulus_place, in_degrees)),
            "id_parameters": list(ID_PARAMETERS.values()),
            "further_parameters": FURTHER_PARAMETERS,
        }

    def of_sitting(self, visit: Visit) -> Json:
        store, spec, condition = visit.store, visit.store.design, visit.store.assignment.condition
        images = {self.media.image(spec, name) for name in spec.side_images}
        if display_of(spec).shows_images:
            stimuli = (it for trial in store.course.coming() for it in trial.stimulus.in_view)
            images.update(self.media.image(spec, it.image) for it in stimuli)
        return {
            "colours": _colours(spec),
            "images": sorted(images),
            "sounds": self._sounds[condition],
            "needs_speaker": spec.needs_speaker,
            "font": self._fonts[condition],
            "font_name": "" if self._fonts[condition] else display_of(spec).font,
            "usual_distance_cm": spec.monitor and spec.monitor.distance_cm,
        }

    def of_task(self, visit: Visit, task: BrowserTask, their_id: str) -> Json:
        # Someone who taps has no keys to check.
        shown = [page for page in task.pages if isinstance(page.shows, Step) or not visit.is_touch]
        sent = _task(task.number, pages=[self._page(visit, page) for page in shown])
        match task.subject:
            case ScheduledTrial() as trial if task.layout:
                sent |= self._trial(visit, task.layout, task.uses_mouse)
                sent["progress"] = self._progress(visit, trial)
                if pause := Agenda(visit.store).pause_before(trial):
                    page = self._page(visit, TaskPage(pause.step, task.uses_mouse))
                    sent["pause"] = {"after": pause.n_missed, "page": page}
            case FormItem(form=form, item=item):
                sent["item"] = self._item(form, item, visit.store.design.text)
            case Step() as asking:
                sent["steps"] = [self._encoder(visit, task.uses_mouse).step(asking)]
            case None:
                sent["ending"] = self._ending(visit, their_id)
        return sent

    def after_declining(self, visit: Visit, their_id: str) -> Json:
        consent, url = visit.store.design.consent, self._online.declined_url
        assert consent is not None
        words = self._online.words("declined", consent.declined)
        ending = self._last_screen(visit, [words], url and fill(url, {"id": their_id}))
        return {"stored": 1, "tasks": [_task(1, ending=ending)]}

    def too_early(self, visit: Visit, their_id: str) -> Json:
        ending = self._before_next_day(visit, [self._online.text.too_early], their_id)
        number = visit.tasks.pending[0].number
        return {"stored": number, "tasks": [_task(number, ending=ending)]}

    def _trial(self, visit: Visit, layout: Layout, uses_mouse: bool) -> Json:
        if (pointing := (uses_mouse, visit.is_touch)) not in layout.sent:
            encoder, timeline = self._encoder(visit, uses_mouse), layout.timeline
            encoder.choices = tuple(timeline.choices.values())
            encoder.sounds = timeline.design.sounds
            steps = list(map(encoder.step, layout.steps))
            layout.sent[pointing] = {"steps": steps, "drawings": encoder.drawings()}
        return layout.sent[pointing]

    def _item(self, form: Form, item: Item, wording: Wording) -> Json:
        hints = {key: self._online.words(key, getattr(form, key)) for key in HINTS}
        return {
            "at": form.items.index(item),
            "is_last": item == form.items[-1],
            "prompt": paragraphs(item.prompt),
            "hint": paragraphs(form.model_copy(update=hints).hint(item)),
            "options": [
                {"name": option.name, "label": paragraphs(option.label), "key": option.key}
                for option in (item.choice.options if item.choice else ())
            ],
            "is_scale": bool(item.scale),
            "is_mirrored": bool(item.choice and item.choice.is_mirrored),
            "anchors": list(map(paragraphs, item.anchors)),
            "range": item.range,
            "required": item.required,
            "longest": LONGEST_ANSWER,
            "refusals": {
                key: paragraphs(item.with_limits(getattr(wording, key))) for key in pages.REFUSALS
            },
        }

    def _ending(self, visit: Visit, their_id: str) -> Json:
        assert visit.is_complete
        words = Agenda(visit.store).closing_online(self._online)
        code, url = self._online.completion_on(visit.store.record.day)
        if visit.awaits_next_day:
            screen = self._before_next_day(visit, words, their_id)
        else:
            screen = self._last_screen(visit, words)
        return screen | {"code": code, "url": fill(url, {"id": their_id})}

    def _before_next_day(self, visit: Visit, words: list[str], their_id: str) -> Json:
        """The page fills in {time}, by the participant's own clock."""
        hours = max(self._online.hours_between_days - visit.hours_since_end(), 0)
        when = fill(self._online.text.next_day, {"hours": math.ceil(hours)})
        next_day = {"in_seconds": 3600 * hours, "needs_link": not prolific_id_in(their_id)}
        return self._last_screen(visit, [*words, when]) | {"next_day": next_day}

    def _last_screen(self, visit: Visit, words: list[str], url: str | None = None) -> Json:
        return {
            "paragraphs": paragraphs("\n\n".join(words)),
            "code": "",
            "url": url or "",
            "seconds": visit.store.design.timing.closing,
        }

    def _page(self, visit: Visit, page: TaskPage) -> Json:
        encoder = self._encoder(visit, page.uses_mouse)
        if isinstance(page.shows, Step):
            return {"step": encoder.step(page.shows)}
        key, request, again = page.shows
        return {"step": encoder.step(request), "key": key, "again": encoder.step(again)}

    def _encoder(self, visit: Visit, uses_mouse: bool) -> _Encoder:
        return _Encoder(self.media, visit, self._online.text.tap, uses_mouse)

    def _progress(self, visit: Visit, trial: ScheduledTrial) -> float | None:
        if not self._online.progress_bar:
            return None
        lengths = self._lengths[visit.store.assignment.condition]
        names = [phase.name for phase in visit.store.design.phases_on(trial.day) if phase.stimuli]
        before = sum(lengths[name] for name in names[: names.index(trial.phase.name)])
        return round((before + trial.position - 1) / sum(lengths[name] for name in names), 4)


def _colours(design: DesignSpec) -> Json:
    background, ink, verdicts = display_of(design).colours
    lettering = {name: _legible(it, background) for name, it in {"ink": ink, **verdicts}.items()}
    return {"background": css_colour(background), "cross": ink, **lettering}


def _legible(colour: str, background: str) -> str:
    """Give black or white in its place if it lacks the contrast that WCAG 2 asks of text."""

    def brightness(name: str) -> float:
        shares = (value / 255 for value in rgb(name))
        linear = (it / 12.92 if it <= 0.04045 else ((it + 0.055) / 1.055) ** 2.4 for it in shares)
        return 0.05 + sum(w * it for w, it in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    def contrast(name: str) -> float:
        darker, lighter = sorted(map(brightness, (name, background)))
        return lighter / darker

    return colour if contrast(colour) >= 4.5 else max("#000000", "#FFFFFF", key=contrast)
