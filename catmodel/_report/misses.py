"""Where each model goes wrong: the misfits of its predictive checks, in a psychologist's words."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from catmodel._compare.verdict import Verdict
from catmodel._data.rows import PANEL, while_enough_remain
from catmodel._estimate.checks import (
    CHECK,
    CURVE,
    OVER_LEARNING,
    QUANTILE,
    REPEATS,
    STAGE,
    STIMULUS,
    TEST,
    TOO_SLOW,
    is_early,
)
from catmodel._results.results import Results
from catmodel._words import listing, sorted_names

_ORDER = [CURVE, STIMULUS, REPEATS, OVER_LEARNING, QUANTILE, TOO_SLOW]
_MOST_PLACES = 6
_NUMBERS = ["human", "predicted", "low", "high"]


def misses_of(results: Results, verdict: Verdict) -> pd.DataFrame:
    """Give a row per model and `fault`, such as "learns too slowly in type I", best model first.

    The other columns are of that fault's largest miss.
    """
    misses = []
    for name, checks in _checks_by_model(results, verdict):
        keys = _telling(checks)
        curves = checks.loc[checks[CHECK] == CURVE, keys].drop_duplicates()
        for fault, rows in _faults(checks).groupby("fault", sort=False):
            worst = rows.loc[[rows["gap"].idxmax()]]
            [point] = worst.to_dict("records")
            where = _where(rows, curves) if point[CHECK] in (CURVE, STAGE) else ""
            words = [name, f"{fault}{where}", _measure(point) + _in(worst[keys])]
            misses.append(words + [point[column] for column in _NUMBERS])
    return pd.DataFrame(misses, columns=["model", "fault", "measure", *_NUMBERS])


def shortcomings(misses: pd.DataFrame, name: str) -> str:
    """Say in one sentence where the model goes wrong."""
    faults = "; ".join(misses.loc[misses["model"] == name, "fault"])
    return f"{name} {faults or 'misses nothing that was checked'}."


def _checks_by_model(results: Results, verdict: Verdict) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each distinct model's checks, of choices and of times, best model first."""
    checks = pd.concat([results.predictive_checks, results.time_checks], ignore_index=True)
    checks = checks.assign(model=checks["model"].map(verdict.names)).fillna({"question": ""})
    # Results that were saved earlier have curves that go on until the last person stops.
    is_curve = checks[CHECK].isin([CURVE, OVER_LEARNING])
    curves = while_enough_remain(checks[is_curve], [CHECK, *PANEL], "first_trial")
    checks = pd.concat([curves, checks[~is_curve]])
    longest = checks.groupby([CHECK, *PANEL])["last_trial"].transform("max")
    checks["is_early"] = is_early(checks["first_trial"], longest)
    for name in verdict.evidence.ranked_models:
        if len(rows := checks[checks["model"] == name]):
            yield name, rows


def _faults(checks: pd.DataFrame) -> pd.DataFrame:
    """Give one model's misfits, each with its `fault` and its `gap`, in the order of telling."""
    missed = checks[checks["misfit"]]
    missed = missed.assign(gap=(missed["predicted"] - missed["human"]).abs())
    # A stage of learning is told of once: by its mean if that misses, or else by its worst point.
    missed["kind"] = missed[CHECK].replace(STAGE, CURVE).map(_ORDER.index)
    missed = missed.sort_values([CHECK, "gap"], ascending=False)
    is_told = missed.duplicated(["kind", *PANEL, "is_early"]) & missed["first_trial"].notna()
    missed = missed[~is_told].sort_values(["kind", "is_early"], ascending=[True, False])
    stimuli = checks[checks[CHECK] == STIMULUS].groupby("trials")
    tallies = {
        str(trials): f"{rows.loc[rows['misfit'], 'stimulus'].nunique():,} of the "
        f"{rows['stimulus'].nunique():,}"
        for trials, rows in stimuli
    }
    return missed.assign(fault=[_fault(point, tallies) for point in missed.to_dict("records")])


def _fault(point: Mapping[Any, Any], tallies: Mapping[str, str]) -> str:
    check, is_above = point[CHECK], point["predicted"] > point["human"]
    if check in (STAGE, CURVE) and point["is_early"]:
        return "learns too fast" if is_above else "learns too slowly"
    if check in (STAGE, CURVE):
        return f"makes too {'few' if is_above else 'many'} errors later on"
    if check == STIMULUS:
        kind = "test" if point["trials"] == TEST else "training"
        return f"misjudges {tallies[point['trials']]} {kind} stimuli"
    if check == REPEATS:
        return f"repeats its last response too {'often' if is_above else 'seldom'}"
    if check == TOO_SLOW:
        return f"misses the deadline too {'often' if is_above else 'seldom'}"
    speed = "too slowly" if is_above else "too fast"
    if check == OVER_LEARNING:
        return f"responds {speed} {'at first' if point['is_early'] else 'later on'}"
    which = {0.1: "quickest ", 0.3: "quickest ", 0.7: "slowest ", 0.9: "slowest "}
    return f"gives its {which.get(point['quantile'], '')}{point['answers']} answers {speed}"


def _measure(point: Mapping[Any, Any]) -> str:
    check = point[CHECK]
    if check == STIMULUS:
        return f"Share of answers “{point['option']}” to stimulus {point['stimulus']}"
    if check == REPEATS:
        return "Share of responses that repeat the last"
    if check == TOO_SLOW:
        return "Share of deadlines missed"
    if check == QUANTILE:
        return f"Seconds within which {point['quantile']:.0%} of {point['answers']} answers came"
    what = "Median seconds" if check == OVER_LEARNING else "Accuracy"
    return f"{what} on trials {point['first_trial']:.0f} to {point['last_trial']:.0f}"


def _telling(checks: pd.DataFrame) -> list[str]:
    """List the fewest of condition, problem and question that tell the panels apart."""
    panels, keys = checks.loc[checks["question"] != "", PANEL].drop_duplicates(), list[str]()
    for key in PANEL:
        if len(panels.drop_duplicates([*keys, key])) > (
            panels.groupby(keys).ngroups if keys else 1
        ):
            keys.append(key)
    return keys


def _where(missed: pd.DataFrame, curves: pd.DataFrame) -> str:
    """Say on which of the `curves` a fault shows, as briefly as is true."""
    keys = list(curves.columns)
    if not keys or len(curves) < 2:
        return ""
    if len(missed) == len(curves):
        return f" in every {listing(keys)}"
    for size in range(1, len(keys) + 1):
        for chosen in itertools.combinations(keys, size):
            places = missed[list(chosen)].drop_duplicates()
            is_short = len(places) <= (_MOST_PLACES if size == 1 else 1)
            if is_short and len(curves.merge(places)) == len(missed):
                return _in(places)
    return f" in {len(missed):,} of the {len(curves):,} curves"


def _in(places: pd.DataFrame) -> str:
    """Give words such as " in type I and III", or " in dyads (problem 2)"."""
    names: list[str] = []
    for place in places.to_dict("records"):
        # A condition's name speaks for itself, unless it is a number or a letter.
        parts = [
            name if key == "condition" and len(name) > 2 else f"{key} {name}"
            for key, name in place.items()
            if name
        ]
        names += [f"{parts[0]} ({', '.join(parts[1:])})"] if parts[1:] else parts
    if not names:
        return ""
    first, *others = sorted_names(names)
    if all(name.startswith(word := f"{first.split()[0]} ") for name in names):
        others = [name.removeprefix(word) for name in others]
    return f" in {listing([first, *others])}"
