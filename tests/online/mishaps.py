"""Participants in Chromium who suffer reloads, closed tabs, lost connections and killed servers."""

import json
import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Browser, Error, Route

from tests.online.browsing import Script, in_the_lab, learner, script_for, untimed, with_robot
from tests.online.server import Served

EVERY_STEP = Path(__file__).parents[1] / "every_step.toml"
TO_A_CRITERION = """
[[phases]]
name = "learning"
blocks = 6
break_every = 8
criterion = { in_a_row = 3 }
"""
KINDS = ["reload", "closed tab", "network drop", "closed while offline", "lost reply", "kill"]
ANSWERS = {"age": "30", "hand": "left", "effort": "1", "strategy": "by eye"}
# A task is finished once its verdict or the next task has been shown. The page notes this for
# itself, and counts each finished task that it is then asked again. A screen is shown only after
# the script that makes it has ended, and closing a tab can cut that script short.
WITNESS = """
addEventListener("DOMContentLoaded", () => new MutationObserver(() => {
  const { task, waits } = document.body.dataset;
  if (task === undefined) return;
  const finished = Number(localStorage.finished ?? 0);
  if (Number(task) < finished && ["choice", "form"].includes(waits)) localStorage.again = task;
  const hasVerdict = document.querySelector(".shown.right, .shown.wrong") !== null;
  const done = Number(task) + (hasVerdict && window.asked === task);
  if (waits === "choice") window.asked = task;
  setTimeout(() => (localStorage.finished = Math.max(localStorage.finished ?? 0, done)));
  window.nScreens = (window.nScreens ?? 0) + 1;
}).observe(document.body, { attributeFilter: ["data-waits"] }));
"""


def design_in(folder: Path) -> Path:
    path = folder / "study.toml"
    path.write_text(EVERY_STEP.read_text(encoding="utf-8") + TO_A_CRITERION, encoding="utf-8")
    return path


class Unlucky:
    def __init__(self, browser: Browser, served: Served, slot: int) -> None:
        self.served, self.slot = served, slot
        self.script: Script = script_for(served.design, slot, learner(slot, served.design, slot))
        self.context = with_robot(browser, self.script, thinking=40)
        self.context.add_init_script(WITNESS)
        self.offline_until, self.reopens, self.screens_to_go = 0.0, False, 1
        self.page = self.context.new_page()
        self.page.goto(self.url)

    @property
    def url(self) -> str:
        return f"{self.served.url}?participant={self.slot}"

    def state(self) -> tuple[int, str]:
        """How many screens it has shown since the last mishap, and what it waits for."""
        if self.offline_until and time.monotonic() > self.offline_until:
            self.offline_until = 0
            if self.reopens:
                self.page.close()
            self.context.set_offline(False)
            if self.reopens:
                self._reopen()
        with suppress(Error):  # it may be reloading of its own accord
            found = self.page.evaluate("[window.nScreens ?? 0, document.body?.dataset.waits]")
            return int(found[0]), str(found[1])
        return 0, ""

    def suffer(self, kind: str, chance: random.Random) -> None:
        self.page.evaluate("window.nScreens = 0")
        self.screens_to_go = chance.randint(1, 12)
        if kind == "reload":
            self.page.reload()
        elif kind == "closed tab":
            self.page.close()
            self._reopen()
        elif kind == "kill":
            self.served.restart()
        elif kind == "lost reply":
            self.page.route("**/api/results", _deliver_but_lose_the_reply, times=1)
        else:
            self.context.set_offline(True)
            self.offline_until = time.monotonic() + chance.uniform(0.3, 2)
            self.reopens = kind == "closed while offline"

    def check(self, lab: Path) -> int:
        """Gives the number of trials."""
        assert self.page.evaluate("localStorage.again") is None, "A finished task was asked again."
        self.context.close()
        expected = in_the_lab(self.served.design, self.slot, self.script, lab)
        table = self.served.data / expected.name
        assert untimed(table) == untimed(expected)
        record = json.loads(table.with_suffix(".json").read_text())["session"]
        assert (record["ending"], record["answers"]) == ("complete", ANSWERS)
        return len(self.script)

    def _reopen(self) -> None:
        self.page = self.context.new_page()
        self.page.goto(self.url)


def _deliver_but_lose_the_reply(route: Route) -> None:
    with suppress(Error):  # the server may be killed, or the tab closed, meanwhile
        route.fetch()
    with suppress(Error):
        route.abort()


def endure(
    browser: Browser,
    folder: Path,
    n_mishaps: int,
    n_at_once: int,
    on_whole_session: Callable[[int, int], None] = lambda *_: None,
) -> tuple[Counter[str], int, int]:
    """Gives the mishaps, and how many sessions and trials came through them whole."""
    chance, mishaps, give_up = random.Random(0), Counter[str](), time.monotonic() + 1800
    kinds = [KINDS[at % len(KINDS)] for at in range(n_mishaps)]
    chance.shuffle(kinds)
    n_sessions = n_trials = 0
    people: list[Unlucky] = []
    with Served(design_in(folder), folder / "data") as served:
        while kinds or people:
            if kinds and len(people) < n_at_once:
                people.append(Unlucky(browser, served, n_sessions := n_sessions + 1))
            person = chance.choice(people)
            person.page.wait_for_timeout(chance.uniform(0, 60))
            n_screens, waits = person.state()
            assert waits not in ("taken", "elsewhere", "unsupported", "bad_link"), waits
            assert time.monotonic() < give_up, f"Participant {person.slot} is stuck at {waits!r}."
            if waits == "end":
                people.remove(person)
                n_trials += person.check(folder / "lab")
                on_whole_session(person.slot, mishaps.total())
            elif kinds and not person.offline_until and n_screens >= person.screens_to_go:
                mishaps[kind := kinds.pop()] += 1
                person.suffer(kind, chance)
    return mishaps, n_sessions, n_trials
