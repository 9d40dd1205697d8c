"""Messages and progress, and how a long command stops and goes on.

Findings go to standard output, and all else to standard error.
"""

import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Exit

import catmodel
from catmodel._errors import InputError
from catmodel._words import count

if TYPE_CHECKING:
    import pandas as pd

    from catmodel import Power, Recovery, Results, TrialTable

_SECONDS_BETWEEN_LOG_LINES, _SECONDS_BETWEEN_COUNTS = 10, 0.5
_INTERRUPTED = 130


class _EveryFitFailed(InputError):
    pass


def say(text: object) -> None:
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()


def people(frame: "pd.DataFrame") -> None:
    """A table with accuracy and median_rt, without its empty columns."""
    frame = frame.assign(
        accuracy=frame["accuracy"].map("{:.0%}".format, na_action="ignore"),
        median_rt=frame["median_rt"].map("{:.2f} s".format, na_action="ignore"),
    )
    table(frame)


def table(frame: "pd.DataFrame") -> None:
    frame = frame.astype(object).mask(frame.isna(), "")
    frame = frame.loc[:, frame.ne("").any() | frame.empty]
    rows = [[name.replace("_", " ") for name in frame.columns], *frame.astype(str).to_numpy()]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(set_cell_size, row, widths)).rstrip())


def size(table: "TrialTable") -> str:
    from catmodel._data.rows import is_pooled
    from catmodel._data.table import standard_rows

    if is_pooled(standard_rows(table)):
        return f"{count(len(table.frame), 'row')} of pooled data"
    n_people = count(table.frame["participant"].nunique(), "participant")
    return f"{count(len(table.frame), 'row')} from {n_people}"


def describe(table: "TrialTable") -> None:
    for text in table.notes:
        note(text)
    warn(table.warnings)
    if table.metadata.slips:
        note("A fit will stop until this is corrected or confirmed, and will say how.")


def note(text: object) -> None:
    sys.stderr.write(f"{text}\n")


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"Warning: {warning}")


@contextmanager
def progress(activity: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal; in a log file, a line now and then."""
    from catmodel._jobs.watching import counting_tried

    console, ended = Console(stderr=True), threading.Event()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(
        *columns,
        "{task.fields[tried]}",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task, last_line = bar.add_task(activity, total=None, tried=""), -float("inf")

    def log_now_and_then() -> None:
        nonlocal last_line
        [state] = bar.tasks
        is_due = time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES
        if bar.disable and is_due and state.total is not None:
            last_line = time.monotonic()
            note(f"{activity}: {state.completed} of {state.total} {state.fields['tried']}".rstrip())

    def update(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        log_now_and_then()

    def watch(n_tried: Callable[[], int]) -> None:
        while not ended.wait(_SECONDS_BETWEEN_COUNTS):
            if number := n_tried():
                bar.update(task, tried=f"({count(number, 'parameter set')} tried)")
                log_now_and_then()

    with bar, counting_tried() as n_tried:
        watcher = threading.Thread(target=watch, args=[n_tried], daemon=True)
        watcher.start()
        try:
            yield update
        finally:
            ended.set()
            watcher.join()


@contextmanager
def checkpoint_for(out: Path) -> Iterator[Path]:
    """The file for the finished work, which is removed once the results are saved."""
    from catmodel._jobs.checkpoint import discard
    from catmodel._jobs.watching import stop_on_request
    from catmodel._results.folder import MANIFEST

    path = _checkpoint_path(out.resolve())
    before, earlier_results = _version(path), _version(out / MANIFEST)
    kept = f"What is finished is kept in {path}, and the same command goes on from there."

    def is_saved() -> bool:
        return _version(out / MANIFEST) not in (None, earlier_results)

    try:
        with stop_on_request(), _notes_shown():
            yield path
    except KeyboardInterrupt:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # another would break into Python's own exit
        if is_saved():
            note(f"Stopped, after the results were saved in {out}.")
            discard(path)
        else:
            note(f"Stopped. {kept if path.exists() else 'Nothing was finished yet.'}")
        raise Exit(_INTERRUPTED) from None
    except Exception as error:
        # Failures are not worth resuming: the next try may have more memory.
        if is_saved() or isinstance(error, _EveryFitFailed):
            discard(path)
        elif _version(path) not in (None, before):
            note(kept)
        raise
    discard(path)


def save(
    results: "Results | Recovery | Power", out: Path, *, report: bool, overwrite: bool
) -> None:
    """Where every fit failed, the command fails, and saves nothing."""
    from catmodel._report.findings import failures
    from catmodel._report.saving import every_fit_failed
    from catmodel._results.folder import unchanged

    if every_fit_failed(results):
        reasons = list(failures(results)) if isinstance(results, catmodel.Results) else []
        raise _EveryFitFailed(" ".join(["Every fit failed.", *reasons, unchanged(out)]))
    note("Writing the report." if report else "Saving.")
    catmodel.save_results(results, out, report=report, overwrite=overwrite)


def _checkpoint_path(out: Path) -> Path:
    """Beside the folder, or inside where only the folder itself can be written."""
    from catmodel._io.saving import check_writable

    beside, inside = out.with_name(f"{out.name}.checkpoint"), out / ".checkpoint"
    try:
        check_writable(beside, beside)
    except InputError:
        return inside
    return inside if inside.exists() else beside


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _notes_shown() -> Iterator[None]:
    log, handler = logging.getLogger("catmodel"), _Notes()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
