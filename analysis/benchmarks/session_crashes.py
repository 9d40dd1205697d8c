"""Stop sessions with every kind of step at random moments, resume them, and count what was lost.

A trial or an answer counts as finished once any later screen has appeared.
"""

import json
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import count, repeat
from operator import length_hint
from pathlib import Path
from typing import Any

import pandas as pd

import catmodel
from catmodel._experiment.designs import pages
from catmodel._experiment.designs.sequences import Course
from catmodel._experiment.designs.timeline import KeyChecks
from tests.desk import Desk, Participant
from tests.warm_start import Forked

DESIGN = Path(__file__).parents[2] / "tests" / "every_step.toml"
N_STOPS = {"SIGKILL": 200}
N_DESKS = 3
# Each stop comes within this long of a sitting's first screen.
LONGEST_SITTING = 3.0
# The session adds a line to the list of screens for each step of a trial.
HOOKS = """\
import catmodel

class Witness(catmodel.Hooks):
    def before_session(self, window, path):
        self.screens = path.with_name("screens.txt")

    def on_event(self, window, event, trial):
        name = event.partition("/")[0]
        if name != "response":
            kind = f" ({trial.kind})" * (name == "stimulus")
            with self.screens.open("a") as file:
                file.write(f"{trial.number - 1} {name}{kind}\\n")
"""


@dataclass
class Tally:
    # By way of stopping, and then by the step that was on the screen.
    stops: dict[str, Counter[str]] = field(default_factory=dict)
    n_sessions: int = 0
    n_trials: int = 0
    n_answers: int = 0
    n_lost: int = 0
    n_doubled: int = 0
    n_changed: int = 0
    n_other_sequences: int = 0

    @property
    def n_stops(self) -> int:
        return sum(steps.total() for steps in self.stops.values())


class Volunteer(Participant):
    """Answers at random, from wherever the files say that the session stands."""

    def __init__(self, desk: Desk, slot: int, folder: Path, chance: random.Random) -> None:
        super().__init__(desk, DESIGN, slot)
        self.log, self._chance = folder / f"{slot}.csv", chance
        self._screens = folder / "screens.txt"
        self.responses: dict[tuple[int, str], str] = {}
        self.answers: dict[str, str] = {}
        self.finished_items: set[str] = set()

    def stored(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        if not self.log.exists():
            return pd.DataFrame(columns=["trial"]), {}
        record = json.loads(self.log.with_suffix(".json").read_bytes())["session"]
        return pd.read_csv(self.log, dtype=str, keep_default_na=False), record

    def last_screen(self) -> tuple[int, str]:
        """How many trials were finished, and the kind of step."""
        lines = [line.split(" ", 1) for line in self._screens.read_text().splitlines()]
        return max(int(n_trials) for n_trials, _ in lines), lines[-1][1]

    def sit(self, on_first_screen: Callable[[], None]) -> None:
        rows, record = self.stored()
        self.course, self._key_checks = Course(self.design, 0, self.assignment), KeyChecks()
        self._n_done, self._stored_items = rows["trial"].nunique(), record.get("answers", {})
        self._answered, self._on_first_screen = set[str](), on_first_screen
        for _ in range(self._n_done):
            self.course.advance({})
        if record:
            self._read("page", self.design.text.resumed)
        else:
            assert self.design.consent
            self._read("consent", self.design.consent.pages[0])
            self.see(asking := pages.consent_steps(self.design.consent, self.design.text)[-1])
            self._dwell("consent", 0.1)
            self.choose_in(asking, pages.AGREE)
        self._forms("before")
        self._trials()
        self._forms("after")
        self._read("debriefing", *self.design.text.debriefing)
        self.see_closing()

    def _dwell(self, kind: str, seconds: float) -> None:
        with self._screens.open("a") as file:
            file.write(f"{self._n_done} {kind}\n")
        self.finished_items |= self._answered
        start, self._on_first_screen = self._on_first_screen, lambda: None
        start()
        time.sleep(seconds)

    def _read(self, kind: str, *texts: str) -> None:
        for text in texts:
            self.see_page(text)
            self._dwell(kind, 0.2 * (kind != "page"))
            self.desk.key("space")

    def _forms(self, when: str) -> None:
        for form in (form for form in self.design.forms if form.when == when):
            items = [item for item in form.items if item.name not in self._stored_items]
            self._read("page", *form.instructions * bool(items))
            for item in items:
                self.see_item(item.name)
                kinds = {"scale": item.scale, "options": item.options, "number": item.range}
                self._dwell(f"form ({next(filter(kinds.get, kinds), 'text')})", 0.3)
                answer = self._chance.choice(item.options or ["18", "41", "77"])
                self.answers[item.name] = answer
                if item.options:
                    self.pick(item.name, answer)
                else:
                    self.desk.type(f"{answer}\n")
                if not (item.options or item.range):
                    self.enter_anew()
                self._answered.add(item.name)

    def _trials(self) -> None:
        story, is_first = self.design.phases[0].instructions, True
        while self.course.current:
            phase = self.trial.phase
            if is_first:
                self._read("page", *self.instructions, *story * (not self._n_done))
                self._check_keys()
            self._read("page", *phase.instructions)
            self._check_keys()
            is_first = False
            while self.course.current and self.trial.phase is phase:
                for question in self.trial.questions:
                    self.see_question(question)
                    time.sleep(0.1)
                    option = self._chance.choice(self.design.questions[question].options)
                    self.responses[self.trial.number, question] = option
                    self.choose(question, option)
                self.course.advance({})
                self._n_done += 1

    def _check_keys(self) -> None:
        for check in self._key_checks.due(self.timeline):
            self.see(check.request)
            self._dwell("key check", 0)
            self.desk.key(check.key)


def one_session(
    desk: Desk, slot: int, ways: Iterator[str], chance: random.Random, folder: Path, tally: Tally
) -> None:
    """From consent to the end, stopped in the next of `ways` for as long as there are any."""
    folder.mkdir()
    (hooks := folder / "hooks.py").write_text(HOOKS)
    person = Volunteer(desk, slot, folder, chance)
    rows, record = person.stored()
    while record.get("ending") != "complete":
        before, answers = person.log.read_bytes() if record else b"", record.get("answers", {})
        options = ["--participant", slot, "--data-dir", folder, *["--resume"] * bool(record)]
        process = desk.run_forked(DESIGN, *options, "--hooks", hooks)
        delay = chance.uniform(0, LONGEST_SITTING)
        timer = threading.Timer(delay, _stop, [process, ways, person, tally])
        n_earlier = tally.n_stops
        with suppress(TimeoutError):
            person.sit(timer.start)
        timer.cancel()
        if timer.is_alive():
            timer.join()
        status, output = process.wait(), process.communicate()[0]
        assert (status == 0 or tally.n_stops > n_earlier) and "Traceback" not in output, output
        desk.stop_programs()
        rows, record = person.stored()
        tally.n_lost += max(person.last_screen()[0] - rows["trial"].nunique(), 0)
        tally.n_lost += len(person.finished_items - set(record.get("answers", {})))
        tally.n_changed += bool(before) and not person.log.read_bytes().startswith(before)
        tally.n_changed += not answers.items() <= record.get("answers", {}).items()
    _check_whole(person, slot, tally)


def _check_whole(person: Volunteer, slot: int, tally: Tally) -> None:
    rows, record = person.stored()
    tally.n_sessions += 1
    tally.n_trials += rows["trial"].nunique()
    tally.n_answers += len(record["answers"])
    tally.n_doubled += int(rows.duplicated(["trial", "question"]).sum())
    answered = rows[rows["response"] != ""]
    places = zip(answered["trial"].astype(int), answered["question"], strict=True)
    logged = dict(zip(places, answered["response"], strict=True))
    tally.n_changed += (logged != person.responses) + (record["answers"] != person.answers)
    whole = catmodel.simulate(DESIGN, "guess", participants=slot).frame
    whole = whole[whole["participant"] == whole["participant"].iloc[-1]].reset_index()
    shown = ["phase", "trial", "stimulus", "question", "category", *whole.filter(like="attr_")]
    tally.n_other_sequences += (
        not catmodel.read_trials(person.log).frame[shown].equals(whole[shown])
    )


def _stop(process: Forked, ways: Iterator[str], person: Volunteer, tally: Tally) -> None:
    if not (way := next(ways, "")):
        return
    os.kill(process.pid, signal.Signals[way])
    tally.stops.setdefault(way, Counter())[person.last_screen()[1]] += 1


def at_one_desk(number: int, ways: Iterator[str]) -> Tally:
    tally, chance = Tally(), random.Random(number)
    with tempfile.TemporaryDirectory() as name, closing(Desk(Path(name))) as desk:
        for slot in count(number + 1, N_DESKS):
            n_earlier = tally.n_stops
            one_session(desk, slot, ways, chance, Path(name, str(slot)), tally)
            print(f"Slot {slot} was stopped {tally.n_stops - n_earlier} times", flush=True)
            if not length_hint(ways):
                break
    return tally


def main() -> None:
    ways = iter([way for way, n in N_STOPS.items() for _ in range(n)])
    with ThreadPoolExecutor(N_DESKS) as pool:
        tallies = list(pool.map(at_one_desk, range(N_DESKS), repeat(ways)))
    for way in N_STOPS:
        steps = sum((tally.stops.get(way, Counter()) for tally in tallies), Counter())
        print(f"{way}, {steps.total()} times: {dict(steps.most_common())}")
    for name in (name for name in vars(Tally()) if name != "stops"):
        print(name, sum(getattr(tally, name) for tally in tallies))


if __name__ == "__main__":
    main()
