"""What a lab session's log says: what its screens told, its deadlines, and how it ended.

A phase is here a mapping of its keys, in which every section is whole.
"""

import codecs
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, NamedTuple

import numpy as np
import pandas as pd

from catmodel._data import values
from catmodel._data.columns import KIND, TOLD_CATEGORY, TOLD_CORRECT
from catmodel._data.rows import DEADLINE, INFERENCE, SessionDeadlines
from catmodel._words import count, listing

RIGHT_WRONG: Final = "right-wrong"
ANSWER = "{answer}"
# From this version of its record on, a session's table says what was told.
LOGS_WHAT_WAS_TOLD = 3
# Those that a phase can change. The rest of each is the design's.
SECTIONS = ("timing", "responses", "text", "display", "sounds", "points")

# By how the session ended.
STATUS = {
    "complete": "complete",
    "escape": "ended early",
    "signal": "interrupted",
    "error": "failed",
    None: "running or cut off",
}
# By what failed, how a session's notes of its errors begin.
_EQUIPMENT = {
    "hook": r"(?:The hook |trial\.columns: )",
    "marker": "The marker to ",
    "sound": "A sound: ",
}
# A session's rows end in their time stamp.
_END_OF_ROW = re.compile(rb"T[\d:.]+[+-]\d\d:\d\d\s*$")


class Answered(NamedTuple):
    """A question on which a trial gives feedback."""

    category: str
    # Empty for a miss.
    response: str
    # Where the feedback is false, the option that any wording names in the category's place.
    false_label: str = ""


@dataclass(frozen=True)
class Telling:
    """How much one phase's screens and sounds tell."""

    # A verdict is right or wrong for each question, and a sound, or points, one for a whole trial.
    after_response: Literal["label", "verdict", "sound", "nothing"]
    labels_a_miss: bool
    # Whether the wording of an observation or an inference names the category.
    labels_unasked: bool

    @property
    def is_right_wrong(self) -> bool:
        return self.after_response in ("verdict", "sound")

    def calls_right(self, answered: Answered) -> bool:
        category, response, false_label = answered
        if false_label and self.is_right_wrong:
            return response not in ("", category)
        return response == (false_label or category)

    def in_session(self, columns: Collection[str]) -> "Telling":
        """Where the wording is blank and a lab's code draws, that code gives the feedback."""
        has_own_loop = KIND in columns and "onset_stimulus" not in columns
        if self.after_response == "nothing" and (has_own_loop or "hook_error" in columns):
            return Telling("label", labels_a_miss=True, labels_unasked=self.labels_unasked)
        return self

    def cells(self, trial: Sequence[Answered]) -> list[dict[str, Any]]:
        """Give for each question `feedback` and any column that says what was told."""
        # One sound for several questions does not say which of them was wrong.
        is_unclear = len(trial) > 1 and not all(map(self.calls_right, trial))
        has_verdict = self.is_right_wrong and not (self.after_response == "sound" and is_unclear)
        cells = []
        for answered in trial:
            told: dict[str, Any] = {}
            has_label = self.after_response == "label" if answered.response else self.labels_a_miss
            if has_label and answered.false_label:
                told[TOLD_CATEGORY] = answered.false_label
            elif has_verdict and answered.response:
                told[TOLD_CORRECT] = self.calls_right(answered)
            cells.append({"feedback": has_label or bool(told), **told})
        return cells


def telling_of(phase: Mapping[str, Any]) -> Telling:
    """The wording after an error decides, since "right" names the answer in any words."""
    text, sounds = {key: str(words) for key, words in phase["text"].items()}, phase["sounds"]
    labels_unasked = ANSWER in str(phase.get("label", ANSWER))
    if phase.get("feedback") == RIGHT_WRONG:
        return Telling("verdict", labels_a_miss=False, labels_unasked=labels_unasked)
    if phase.get("kind") == INFERENCE and has_stimulus_with_feedback(phase):
        # The picture then has the feature that was asked for.
        return Telling("label", labels_a_miss=True, labels_unasked=labels_unasked)
    usual = sounds.get("feedback", "")
    rest = ANSWER in text["too_slow"], labels_unasked
    if ANSWER in text["wrong"]:
        return Telling("label", *rest)
    # Even the same words differ in colour.
    if text["correct"].strip() or text["wrong"].strip():
        return Telling("verdict", *rest)
    shows_points = phase["points"] and text.get("points") != ""
    if shows_points or sounds.get("feedback/right", usual) != sounds.get("feedback/wrong", usual):
        return Telling("sound", *rest)
    return Telling("nothing", *rest)


def has_stimulus_with_feedback(phase: Mapping[str, Any]) -> bool:
    """By default the stimulus stays, unless something has already taken it off the screen."""
    timing, display = phase["timing"], phase["display"]
    if display.get("with_feedback") is not None:
        return bool(display["with_feedback"])
    is_gone = any(np.any(timing.get(step)) for step in ("exposure", "mask", "feedback_delay"))
    return not is_gone and display.get("layout") != "alone"


def session_phases(session: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Give them by name. A phase's keys overrule its condition's, and those the design's."""
    design = session.get("design", {})
    conditions = {values.plain_name(name): it for name, it in design.get("conditions", {}).items()}
    condition = conditions.get(session.get("assignment", {}).get("condition"), {})
    written, changed = design.get("phases", []), condition.get("phases", {})
    if isinstance(changed, list):
        written, changed = changed, {}
    phases = {}
    for phase in written:
        change = changed.get(str(phase["name"]), {})
        whole = {**phase, **change}
        for section in SECTIONS:
            parts = (part.get(section, {}) for part in (design, condition, phase, change))
            whole[section] = {key: value for part in parts for key, value in part.items()}
        phases[str(phase["name"]).strip()] = whole
    return phases


def session_deadlines(session: Mapping[str, Any] | None) -> SessionDeadlines:
    if not session:
        return {}
    return {
        (str(session["participant"]), name): float(phase["responses"][DEADLINE])
        for name, phase in session_phases(session).items()
        if DEADLINE in phase["responses"]
    }


def without_torn_line(data: bytes) -> bytes:
    """A crash in mid-write leaves part of a line, or zeros. A re-saved file is left as it is."""
    whole, line_break, last = data.rpartition(b"\n")
    is_as_written = data.removeprefix(codecs.BOM_UTF8).startswith(b"participant,")
    if not is_as_written or _END_OF_ROW.search(last):
        return data
    return whole + line_break


def session_facts(session: Mapping[str, Any], rows: pd.DataFrame, is_torn: bool) -> dict[str, Any]:
    """Give what results keep of a session's record, for `session_warnings`."""
    facts = {key: session.get(key) for key in ("ending", "design_sha256")}
    if (day := session.get("day", 1)) != 1:
        facts["day"] = day
    if failures := equipment_failures(session, rows):
        facts["failures"] = failures
    return facts | {"torn": is_torn}


def equipment_failures(session: Mapping[str, Any], rows: pd.DataFrame) -> dict[str, str]:
    """Say how often each thing failed, such as a hook: "on 3 of 8 trials", or else "2 times".

    The rows outlive a crash. The record also knows of practice, and of the session's two ends.
    """
    rows = rows.loc[:, ~rows.columns.duplicated()]  # a spreadsheet may add nameless ones
    cells = rows.reindex(columns=["trial", "hook_error"], fill_value="")
    noted = [
        str(note)
        for sitting in session.get("sittings", [])
        for note in [*sitting.get("equipment_errors", []), sitting.get("detail")]
    ]
    failures = {}
    for name, opening in _EQUIPMENT.items():
        has_failed = cells["hook_error"].astype(str).str.contains(f"(?:^|; ){opening}")
        # An error that stopped the session is noted as InputError('...'), and has no count.
        pattern = rf"(?:InputError\(.)?{opening}.*?(?:\(([\d,]+) times?\))?"
        matches = filter(None, (re.fullmatch(pattern, note) for note in noted))
        if n_failed := cells["trial"][has_failed].nunique():
            failures[name] = f"on {n_failed:,} of {count(cells['trial'].nunique(), 'trial')}"
        elif n_times := sum(int((match[1] or "1").replace(",", "")) for match in matches):
            failures[name] = count(n_times, "time")
    return failures


def session_warnings(inputs: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    sessions = [(source["name"], source["session"]) for source in inputs if "session" in source]
    if unfinished := [name for name, session in sessions if session["ending"] != "complete"]:
        yield (
            f"{count(len(unfinished), 'session')} did not finish: {listing(unfinished)}. Any "
            "trials in them are used; a plan can exclude them."
        )
    if torn := [name for name, session in sessions if session["torn"]]:
        yield f"The last line of {listing(torn)} was cut off as it was written, and is left out."
    failures = [(name, session.get("failures", {})) for name, session in sessions]
    for what in _EQUIPMENT:
        if failed := [f"{name} ({often[what]})" for name, often in failures if what in often]:
            yield (
                f"A {what} failed in {count(len(failed), 'session')}: {listing(failed)}. Their "
                "trials are used. The errors are in their column hook_error, or their .json file."
            )
    # A design may give each day other phases, so only sessions of the same day are compared.
    designs = {(str(session.get("day", 1)), session["design_sha256"]) for _, session in sessions}
    if len(designs) > len({day for day, _ in designs}):
        yield "The sessions come from differing designs. `catmodel sessions` says how they differ."
