"""Saving results with their report, and writing the report again."""

import shlex
import shutil
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from catmodel._arguments import checked
from catmodel._errors import InputError
from catmodel._results.folder import (
    FIGURES,
    POWER,
    RECOVERY,
    REPORT,
    files_of,
    format_of,
    load_study,
    new_folder,
    new_report,
    open_results,
    unchanged,
)
from catmodel._results.results import Power, Recovery, Results, Study, fingerprint


@checked
def save_results(
    results: Results | Recovery | Power,
    folder: str | PathLike[str],
    *,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Write a results folder, by default with its report.

    Whatever fails, the folder holds its earlier results or the new ones, and the error says which.
    Results in which every fit failed replace no others.

    Args:
        results: What `fit`, `merge_results`, `recover` or `power` gave.
        folder: The folder to write.
        report: Whether to write report.html and the figures, as well as the tables.
        overwrite: Whether to replace earlier results in that folder. Your own files there are kept.
    """
    failure, folder = None, Path(folder)
    replaces = format_of(folder) is not None
    if replaces and overwrite and every_fit_failed(results):
        raise InputError(f"Every fit failed. {unchanged(folder)}")
    with new_folder(folder, results.manifest, files_of(results), overwrite=overwrite) as new:
        try:
            if report:
                _render(results, new, folder)
        except Exception as error:  # a fault in a figure must not cost hours of fitting
            failure = error
            (new / REPORT).unlink(missing_ok=True)
            if (new / FIGURES).exists():
                shutil.rmtree(new / FIGURES)
    if failure:
        outcome = (
            f"The report failed, but the fits are saved in {folder}"
            f"{', in place of the earlier results' if replaces else ''}. To try the report again, "
            f"run: catmodel report {shlex.quote(str(folder))}"
        )
        if isinstance(failure, OSError):
            raise InputError(f"{failure.strerror or failure}. {outcome}") from failure
        failure.add_note(outcome)
        raise failure


def every_fit_failed(results: Results | Study) -> bool:
    return bool(results.scores["log_likelihood"].isna().all())


@checked
def write_report(folder: str | PathLike[str]) -> Path:
    """Write the report of a results folder afresh.

    Args:
        folder: The results folder. Results saved in its folders `recovery` and `power` become
            sections of the report.

    Returns:
        The report's path.
    """
    folder = Path(folder)
    results = load_study(folder) or open_results(folder)
    with new_report(folder) as new:
        _render(results, new, folder)
    return folder / REPORT


def _render(results: Results | Study, new: Path, home: Path) -> None:
    # Not at the top, so that saving tables alone does not wait for matplotlib.
    from catmodel._report.rendering import render_report, render_study

    if isinstance(results, Results):
        render_report(results, list(studies_of(results, home)), new)
    else:
        render_study(results, new)


def studies_of(results: Results, home: Path) -> Iterator[Study]:
    """But not a recovery from fits that have since been replaced."""
    for study in filter(None, (load_study(home / name) for name in (RECOVERY, POWER))):
        if study.manifest.get("fits") in (None, fingerprint(results)):
            yield study
