"""One run given twice under two names, or rows pasted twice, which count a person double."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catmodel._arrays import Floats, Integers
from catmodel._data.codes import EMPTY, CodedRows, combined, n_distinct
from catmodel._data.columns import DAY, RUN
from catmodel._data.rows import is_classification
from catmodel._data.values import Finding, Slip, meaning_of
from catmodel._errors import InputError
from catmodel._words import grouped, listing

# Only the opening is compared, so that a copy made in mid-session is caught too.
_TIMES_COMPARED, _FEWEST_DISTINCT_TIMES = 30, 8
_FEWEST_SHARED_ERRORS = 8
_MOST_NAMED = 10
_ALIKE = "alike participants"
_STRETCH, _SHARE_REPEATED = 4, 0.25


def repeated_runs(rows: CodedRows) -> Iterator[Finding]:
    """Refuse a certain copy in another file. One in the same file is a slip, or else a warning.

    Each day counts as a run here, since each has a file that can be copied.
    """
    rows = rows.take(is_classification(rows.frame) | (rows.response != EMPTY))
    if (frame := rows.frame).empty:
        return
    whose = [*RUN, DAY] if DAY in frame else RUN
    run = frame.groupby(whose).ngroup().to_numpy()
    question, trial = pd.factorize(frame["question"], sort=True)[0], frame["trial"].to_numpy()
    order = np.lexsort([question, trial, run])
    is_wrong = (rows.response != rows.category) & (rows.response != EMPTY)
    n_errors = np.bincount(run, is_wrong & is_classification(frame))
    # Only these are put in order, since a sorted copy of the table would double the memory.
    run, trial, times = run[order], trial[order], frame["rt"].to_numpy().round(3)[order]
    first_rows = order[starts := np.flatnonzero(np.diff(run, prepend=-1))]
    of_runs = {name: frame[name].array[first_rows].tolist() for name in [*whose, "simulated"]}
    people, files = of_runs["participant"], rows.cells.source[first_rows]
    ids = [repr(meaning_of(name)) for name in people]

    place = np.arange(len(run)) - starts[run]
    opening = np.flatnonzero(place < _TIMES_COMPARED)
    timed = opening[~np.isnan(times[opening])]
    is_timed = n_distinct(run[timed], times[timed], len(starts)) >= _FEWEST_DISTINCT_TIMES
    by_times = _hashed(place[opening], rows.response[order[opening]], times[opening])
    by_times = np.add.reduceat(by_times, opening.searchsorted(starts))
    content = _hashed(place, combined(rows.stimulus, rows.category, rows.response)[order])
    content = np.add.reduceat(content, starts)
    # People with few errors on a fixed order, and seeded learners, can agree without being copies.
    is_telling = (np.array(of_runs["simulated"]) == "") & (n_errors >= _FEWEST_SHARED_ERRORS)
    with_ids = list(zip(content, ids, *(of_runs[name] for name in whose[1:]), strict=True))
    told_apart_by = [name for name in whose[1:] if len(set(of_runs[name])) > 1]

    def slip(name: str, participant: str, problem: str) -> Slip:
        return rows.cells.slip(name, frame["participant"] == participant, "participant", problem)

    findings: dict[tuple[str, ...], Finding] = {}
    for groups, is_certain, evidence in [
        (_sharing(np.flatnonzero(is_timed), by_times), True, "reaction times"),
        (_sharing(range(len(starts)), with_ids), True, "trials and responses"),
        (_sharing(np.flatnonzero(is_telling), content), False, "trials and responses"),
    ]:
        for twins in groups:
            names = tuple(
                repr(people[at]) + "".join(f" ({it} {of_runs[it][at]})" for it in told_apart_by)
                for at in twins
            )
            if is_certain and len(set(files[twins])) > 1:
                copies = listing(map("{} in {}".format, names, files[twins]))
                raise InputError(
                    f"The same run is given twice: {copies} have the same {evidence}. Leave out "
                    "the copy."
                )
            problem = f"Participants {listing(names)} have the same {evidence}. Is one a copy?"
            if names not in findings and len(findings) < _MOST_NAMED:
                copy = people[twins[-1]]
                findings[names] = (
                    slip(_ALIKE, copy, f"{problem} Remove it.") if is_certain else problem
                )
    for twins in _sharing({name: at for at, name in enumerate(people)}.values(), ids):
        names = tuple(repr(people[at]) for at in twins)
        problem = (
            f"{listing(names)} are read as different participants. If they are one, "
            "spell the ID alike: spreadsheets drop leading zeros."
        )
        findings.setdefault(names, slip(_ALIKE, people[twins[-1]], problem))
    yield from findings.values()
    opens_trial = (place == 0) | (np.diff(trial, prepend=0) != 0)
    timed = np.flatnonzero(is_timed[run] & opens_trial & ~np.isnan(times))
    if pasted := _pasted_twice(run[timed], times[timed], people):
        problem = f"Stretches of reaction times recur for {listing(pasted)}."
        yield slip(
            "recurring times", pasted[0], f"{problem} Were rows pasted twice? Remove the copies."
        )


def _pasted_twice(run: Integers, times: Floats, people: list[str]) -> list[str]:
    """The arrays are in order of run and trial. `people` has each run's."""
    n_stretches = max(len(run) - _STRETCH + 1, 0)
    stretches = _hashed(run[:n_stretches], *(times[at:][:n_stretches] for at in range(_STRETCH)))
    whole = np.flatnonzero(run[:n_stretches] == run[_STRETCH - 1 :])
    recurring = whole[pd.Index(stretches[whole]).duplicated()]
    person, names = pd.factorize(np.array(people, dtype=object))
    n_recurring, n_all = (np.bincount(person[at], None, len(names)) for at in (run[recurring], run))
    return list(names[n_recurring > _SHARE_REPEATED * n_all])


def _hashed(*columns: NDArray[Any]) -> NDArray[np.uint64]:
    """Give one number that stands for each row, and is quicker to compare."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(column))
    return hashes


def _sharing(runs: Iterable[Any], keys: Sequence[Hashable] | NDArray[Any]) -> list[list[int]]:
    return [twins for twins in grouped(runs, keys.__getitem__).values() if len(twins) > 1]
