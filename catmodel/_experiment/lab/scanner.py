"""A scanner's runs: the wait for the first pulse, the run's own clock, and the log of pulses.

Every screen of a run ends at a time that is planned from that first pulse. So one that comes late
is shorter, and delays none of the others.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from catmodel._experiment.designs import pages
from catmodel._experiment.designs.presentation import Scanner
from catmodel._experiment.designs.sequences import ScheduledTrial
from catmodel._experiment.designs.spec import display_of
from catmodel._experiment.designs.steps import Fixation, Step
from catmodel._experiment.designs.timeline import seconds_of
from catmodel._experiment.lab.presenter import Presenter, Screen
from catmodel._experiment.sessions.record import SCANNER_RUN
from catmodel._experiment.sessions.store import PULSES_FOLDER, SessionStore, TrialLog
from catmodel._words import count

# A pulse that follows another within so many TRs is not the first of its scan.
_TRS_OF_SILENCE = 1.5
_ERROR_IN_TR = 0.02


@dataclass
class _Run:
    number: int
    volumes: int
    # When its first volume that is kept begins, on the window's clock.
    zero: float
    # On its own clock.
    pulses: list[float] = field(default_factory=list)


class ScannerRuns:
    """On autopilot it waits for no pulse, and each onset is logged as it was planned."""

    def __init__(self, scanner: Scanner, presenter: Presenter, store: SessionStore) -> None:
        self._scanner, self._presenter, self._store = scanner, presenter, store
        self.number = store.scanner_run
        self._runs: list[_Run] = []
        self._log: TrialLog | None = None
        # The volumes of the run that is waited for, if one is.
        self._awaited = 0
        self._last_pulse = -math.inf
        # When the latest screen is to begin and to end, on the run's clock.
        self._begins = self._ends = 0.0
        presenter.inputs.is_trigger, presenter.inputs.on_pulse = scanner.is_trigger, self._hear

    def start(self) -> None:
        """Wait for the scanner, and show the cross that comes before the current trial."""
        scanner, presenter, trial = self._scanner, self._presenter, self._store.current
        assert trial is not None
        seconds = sum(self._lengths())
        presenter.inputs.use_mouse(False)
        cross = self._cross(trial)
        presenter.show(presenter.screen_of(pages.waiting(scanner, seconds)))
        if presenter.keeps_time:
            self._wait(scanner.volumes(seconds))
        else:
            self.number += 1
        presenter.take_lapses()
        presenter.is_in_run, self._ends = True, 0.0
        if scanner.dummy_volumes or scanner.first_rest:
            presenter.show(self.planned(cross, scanner.first_rest))

    def finish(self, last: ScheduledTrial) -> None:
        """Rest, so that the response to the last trial is recorded too."""
        if self._scanner.last_rest:
            self._presenter.show(self.planned(self._cross(last), self._scanner.last_rest))
        self._presenter.run_out()
        self._presenter.is_in_run = False
        self.sync()

    def planned(self, screen: Screen, seconds: float) -> Screen:
        """Give the next screen its place in the run."""
        self._begins, self._ends = self._ends, self._ends + seconds
        if not self._presenter.keeps_time:
            return screen
        return replace(screen, ends=self._runs[-1].zero + self._ends)

    def on_its_clock(self, onset: float) -> float:
        """Give the onset of the screen that was last planned."""
        return onset - self._runs[-1].zero if self._presenter.keeps_time else self._begins

    def sync(self) -> None:
        """Wait for the disk, which could hold up a screen if it were done at each pulse."""
        if self._log:
            self._log.append([])

    def warnings(self) -> Iterator[str]:
        tr = self._scanner.tr
        for run in self._runs:
            usual = float(np.median(np.diff(run.pulses))) if len(run.pulses) > 2 else tr
            if abs(usual / tr - 1) > _ERROR_IN_TR:
                yield (
                    f"The pulses of run {run.number} came every {usual:.3f} s, and the design has "
                    f"tr = {tr:g}. Its volumes, and any dummies, were counted with the design's."
                )
            elif len(run.pulses) < run.volumes:
                yield (
                    f"Run {run.number} had {count(len(run.pulses), 'pulse')}, and was to have "
                    f"{run.volumes}. Unless it was a rehearsal or was cut short, check the scan's "
                    "length and the trigger's cable."
                )

    def _lengths(self) -> Iterator[float]:
        """Give the seconds of each trial from the current one to the next break."""
        for trial in self._store.course.coming():
            yield seconds_of(self._store.design, self._store.assignment, trial)
            if trial.ends_run:
                return

    def _cross(self, trial: ScheduledTrial) -> Screen:
        display = display_of(self._store.design.in_phase(trial.phase))
        return self._presenter.screen_of(Step("rest", (Fixation(),), display=display))

    def _wait(self, volumes: int) -> None:
        presenter, heard_before = self._presenter, self._last_pulse
        if self._log is None:
            path = self._store.path.parent / PULSES_FOLDER / self._store.path.name
            path.parent.mkdir(exist_ok=True)
            log = TrialLog(path, [SCANNER_RUN, "onset"], is_ascii=True)
            if pulses := log.open_after_whole_rows():
                self.number = max(self.number, int(pulses[-1][SCANNER_RUN]))
            self._log = log
        self._awaited = volumes
        presenter.listen(lambda _: self._last_pulse > heard_before)
        if self._awaited:
            presenter.show(presenter.screen_of(pages.notice(self._scanner.still_running)))
            presenter.listen(lambda _: not self._awaited)

    def _hear(self, time: float) -> None:
        scanner = self._scanner
        is_first = time - self._last_pulse > _TRS_OF_SILENCE * scanner.tr
        self._last_pulse = time
        if self._awaited and is_first:
            self.number += 1
            zero = time + scanner.dummy_volumes * scanner.tr
            self._runs.append(_Run(self.number, self._awaited, zero))
            self._awaited = 0
        if self._log and self._runs:
            run = self._runs[-1]
            run.pulses.append(time - run.zero)
            row = {SCANNER_RUN: run.number, "onset": f"{run.pulses[-1]:.4f}"}
            self._log.append([row], waits=False)
