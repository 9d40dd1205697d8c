"""What the player sends, how that is checked against the steps, and how it can be refused."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from catmodel._experiment.designs.pages import Form, Item, is_typable
from catmodel._experiment.designs.steps import Choice, Option, Step, steps_taken
from catmodel._experiment.designs.timeline import Timeline
from catmodel._experiment.sessions.store import TrialCells, button_name

# How many tasks a browser holds that have not been stored.
TASKS_AHEAD = 20
# The player has wording for those that a participant can meet.
_HTTP_STATUS = {
    "bad_link": 400,
    "taken": 403,
    "closed": 403,
    "unknown": 404,
    "too_slow": 408,
    "elsewhere": 409,
    "out_of_order": 409,
    "too_large": 413,
    "invalid": 422,
    "busy": 429,
    "paused": 503,
}
_Count = Annotated[int, Field(ge=0, le=10**9)]
_Seconds = Annotated[float, Field(ge=0, le=10**8)]
_Pixels = Annotated[int, Field(ge=0, le=10**5)]
_Rate = Annotated[float, Field(ge=0, le=10**4)]
# Seconds since 1970 by the participant's clock, which may be wrong. Only differences are used.
_Date = Annotated[float, Field(ge=0, le=10**11)]
_Short = Annotated[str, Field(max_length=200)]
_DEVICES = {"key": "keyboard", "pointer": "mouse", "touch": "touch"}
# A step ends on a frame, and a browser's clock is coarse.
_LEEWAY_SECONDS = 0.1
_LONGEST_KEPT_SECONDS = 366 * 24 * 3600


class RefusedError(Exception):
    def __init__(self, reason: str, **facts: Any) -> None:
        super().__init__(reason)
        self.status, self.content = _HTTP_STATUS[reason], {"refused": reason, **facts}


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Greeting(_Message):
    # The parameters in the participant's link.
    link: dict[_Short, _Short] = Field(max_length=12)
    # Why the page itself is turning them away.
    obstacle: Literal["too_small", "needs_keyboard"] | None = None


class Browser(_Message):
    name: str = Field(pattern=r"^[A-Za-z0-9 .]{0,40}$")
    width: _Pixels
    height: _Pixels
    pixel_ratio: _Rate
    refresh_rate: _Rate
    is_full_screen: bool
    is_touch: bool


class Opening(Greeting):
    # Drawn anew each time that the page is loaded.
    page: str = Field(pattern=r"^[0-9a-f]{16}$")
    browser: Browser
    # Whether the page was closed before the day's ending, or is that ending reloaded.
    awaits_ending: bool = False


class ShownStep(_Message):
    # Its index among the task's steps.
    step: _Count
    onset: _Seconds
    dropped_frames: _Count
    study_time: _Seconds | None = None


class GivenResponse(_Message):
    step: _Count
    # Its index among the options.
    option: _Count
    rt: _Seconds
    by: Literal["key", "pointer", "touch"]


class Circumstances(_Message):
    lost_focus: bool
    paused: bool
    frame_rate: _Rate | None
    window_width: _Pixels
    window_height: _Pixels
    waited: _Seconds


class CardCalibration(_Message):
    pixels_per_cm: float = Field(ge=5, le=500)
    distance_cm: float = Field(ge=5, le=1000)
    is_measured: bool


class TaskResult(_Message):
    number: _Count
    shown: list[ShownStep]
    responses: list[GivenResponse]
    # The answer to a form's item, and new answers to its earlier items, by their indices.
    typed: str
    revised: list[tuple[_Count, str]] = Field(default_factory=list)
    # The date from which onsets count.
    origin: _Date
    circumstances: Circumstances
    calibration: CardCalibration | None


class Upload(Greeting):
    page: str = Field(pattern=r"^[0-9a-f]{16}$")
    results: list[TaskResult] = Field(max_length=TASKS_AHEAD)
    # The first task that the browser does not hold.
    wanted: _Count
    now: _Date


def cells_in(
    timeline: Timeline, steps: list[Step], result: TaskResult, now: float, *, is_touch: bool
) -> TrialCells:
    """Go through the server's own steps with a trial's result. `now` is by the browser's clock."""
    cells = TrialCells.on_screen(timeline)
    shown, given = list(result.shown), {each.step: each for each in result.responses}
    _require(len(given) == len(result.responses))
    _require([each.onset for each in shown] == sorted(each.onset for each in shown))
    asked_at, dropped_frames, paused = dict[str, float](), 0, result.circumstances.paused
    for step in steps_taken(steps, cells.responses):
        _require(bool(shown) and shown[0].step < len(steps) and steps[shown[0].step] is step)
        seen = shown.pop(0)
        dropped_frames += seen.dropped_frames
        seconds_ago = min(max(now - result.origin - seen.onset, 0), _LONGEST_KEPT_SECONDS)
        cells.note_step(step, seen.onset, seconds_ago)
        if step.ends_on_response and step.choice is None:
            cells.note_study_time(seen.study_time)
        if step.choice is None or (question := step.choice.question) in cells.responses:
            continue
        asked_at.setdefault(question, seen.onset)
        if response := given.pop(seen.step, None):
            option, key = _chosen(step.choice, response, is_touch=is_touch)
            latest = seen.onset + step.seconds + _LEEWAY_SECONDS
            _require(not step.closes_choice or asked_at[question] + response.rt <= latest)
            cells.note_response(question, option.name, key, response.rt)
            cells.note({"device": _DEVICES[response.by]}, question)
        elif step.closes_choice:
            _require(step.seconds < float("inf"))
        else:
            continue
        cells.end_question(question)
        cells.note_lapses(question, paused=paused, dropped_frames=dropped_frames)
        dropped_frames, paused = 0, False
    _require(not (shown or given or result.typed or result.revised))
    cells.note_lapses(None, paused=paused, dropped_frames=dropped_frames)
    cells.note(result.circumstances.model_dump(exclude={"paused"}, exclude_none=True))
    return cells


def chosen_in(step: Step, result: TaskResult) -> str:
    """Return the answer to consent."""
    assert step.choice is not None
    _require(len(result.responses) == 1 and not result.typed)
    return _chosen(step.choice, result.responses[0])[0].name


def answers_in(form: Form, item: Item, result: TaskResult) -> dict[str, str]:
    """Return the answer to this item, and to the earlier ones that have changed."""
    here, answers = form.items.index(item), {}
    _require(not result.responses and all(at < here for at, _ in result.revised))
    for at, typed in [*result.revised, (here, result.typed)]:
        asked = form.items[at]
        answer = typed if asked.options else "".join(filter(is_typable, typed)).strip()
        _require(asked.fault(answer) is None)
        answers[asked.name] = asked.stored(answer)
    return answers


def _chosen(
    choice: Choice, response: GivenResponse, *, is_touch: bool = False
) -> tuple[Option, str]:
    """Return the option, and the name of its key or button."""
    _require(response.option < len(choice.options))
    option = choice.options[response.option]
    _require(bool(option.key) if response.by == "key" else choice.by_mouse or is_touch)
    return option, option.key if response.by == "key" else button_name(choice, option)


def _require(is_so: bool) -> None:
    if not is_so:
        raise RefusedError("invalid")
