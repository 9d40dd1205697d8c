"""Predictive checks: where people's choices and times differ from simulations of the fits."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from catmodel._compare.choices import times_over_learning
from catmodel._compare.verdict import Verdict
from catmodel._data.rows import PANEL, while_enough_remain
from catmodel._estimate.checks import (
    CHECK,
    CORRECT,
    CURVE,
    FEWEST_FOR_QUANTILES,
    N_SIMULATIONS,
    OVER_LEARNING,
    QUANTILE,
    QUANTILES,
    REPEATS,
    STAGE,
    STIMULUS,
    TEST,
    TIME_PANEL,
    TOO_SLOW,
    WRONG,
    is_early,
)
from catmodel._report import style
from catmodel._report.exhibits import Chart, Section, Table, pages, texts
from catmodel._report.sections import Report, section
from catmodel._report.sections.learning import middles, who_remains
from catmodel._results.results import Results
from catmodel._words import listing, sorted_names

_TIME = "Response time (s)"
_MISS: style.Look = {"color": "#b00020", "marker": "o", "ms": 8, "mfc": "none", "ls": ""}
_ORDER = [CURVE, STIMULUS, REPEATS, OVER_LEARNING, QUANTILE, TOO_SLOW]
_MOST_PLACES = 6
_NUMBERS = ["human", "predicted", "low", "high"]


@section(14)
def where_models_go_wrong(report: Report) -> Iterator[Section]:
    title, results, verdict = "Where each model goes wrong", report.results, report.verdict
    if results.manifest.plan.is_of_means:  # whose own figure shows that
        return
    if results.predictive_checks.empty:
        yield Section(title, [], "These results hold no simulations. Fit again to get them.")
        return
    text = (
        f"The study was simulated {N_SIMULATIONS} times from each fitted model, on each "
        f"participant's own trials. These are the ways in which a model differs from the "
        f"{report.who} by more than chance would explain."
    )
    misses = _misses_of(results, verdict)
    models = [name for name in verdict.evidence.ranked_models if name in report.fitted.values()]
    if misses["model"].nunique() < len(models):
        text += " A model that misses nothing need not be true: small studies show few misses."
    tables = []
    if len(misses):
        columns = texts("model", "measure") | {"human": (report.who.capitalize(), ".2f")}
        columns |= {"low": ("Model, from", ".2f"), "high": ("to", ".2f")}
        files = "predictive_checks.csv"
        files += " or time_checks.csv" if len(results.time_checks) else ""
        caption = f"A model's range holds 95% of its simulated studies. Every point is in {files}."
        tables.append(
            Table("largest-misses", "The largest miss of each kind", caption, misses, columns)
        )
    points = [_shortcomings(misses, name) for name in models]
    yield Section(title, tables, text=[text], points=points)


@section(120, "response-times", "time-quantiles", needs_choices=True)
def response_times(report: Report) -> Iterator[Section]:
    """Races are checked. Otherwise any times that were logged are only drawn."""
    title, checks, leader = "Response times", report.results.time_checks, report.verdict.leader
    if len(checks):
        checks = checks[checks["model"].map(report.verdict.names) == leader]
    if checks.empty:
        if len(times := times_over_learning(report.results)):
            yield Section(title, _observed_charts(times))
        return
    text = [
        "Each model's strengths drove a race between the options, which was fitted to the choices "
        "and their times together. A miss is a point further out than 95% of the simulated studies "
        "get at any point of that kind.",
        *_errors_in_words(checks, report.who),
    ]
    charts = _race_charts(checks, leader, report.colours[leader], report.who)
    yield Section(title, charts, text=text)


def _errors_in_words(checks: pd.DataFrame, who: str) -> Iterator[str]:
    """Say whether errors are slow or fast, which is the first thing asked of a model of times."""
    medians = checks[(checks[CHECK] == QUANTILE) & (checks["quantile"] == 0.5)]
    has_both = medians.groupby(TIME_PANEL)["answers"].transform("nunique") == 2
    if len(medians := medians[has_both].dropna(subset="predicted")):
        human, race = (medians.groupby("answers")[name].mean() for name in ("human", "predicted"))
        yield (
            f"{who.capitalize()} typically took {human[CORRECT]:.2f} s for a correct answer and "
            f"{human[WRONG]:.2f} s for a wrong one. The race takes {race[CORRECT]:.2f} s and "
            f"{race[WRONG]:.2f} s."
        )


def _observed_charts(times: pd.DataFrame) -> Iterator[Chart]:
    for page in pages(times, TIME_PANEL):
        for panel, rows in page.grid(2.1, most_columns=page.even_columns):
            x, ends = middles(rows), (0, 1.05 * times["upper_quartile"].max() or 1)
            style.over_trials(panel, x, rows["n_participants"], times["last_trial"].max(), ends)
            style.draw_band(panel, x, rows["lower_quartile"], rows["upper_quartile"], style.FAINT)
            panel.plot(x, rows["median_rt"], **style.PEOPLES_CURVE)
        style.label_outer(page.figure)
        style.finish(page.figure, "Trial", _TIME)
        yield page.chart(
            "response-times",
            "Response times over learning",
            "Each participant's median time was taken in bins of trials. The line is the median "
            "of those, and the band holds the middle half of the participants. The models were "
            "fitted to the choices alone. To fit the times too, add --set response=race. "
            + who_remains(times, TIME_PANEL),
        )


def _race_charts(of_leader: pd.DataFrame, leader: str, colour: str, who: str) -> Iterator[Chart]:
    band = Patch(color=colour, alpha=0.3), f"95% of studies of {style.label(leader, 18)}"
    legend = [style.key(who, **style.PEOPLES_CURVE), band, style.key("miss", **_MISS)]
    curves = of_leader[of_leader[CHECK] == OVER_LEARNING]
    curves = while_enough_remain(curves, TIME_PANEL, "first_trial")
    for page in pages(curves, TIME_PANEL):
        for panel, rows in page.grid(2.1, most_columns=page.even_columns):
            x, last = middles(rows), curves["last_trial"].max()
            style.over_trials(panel, x, rows["n_participants"], last, (0, _top(curves)))
            _draw_race(panel, x, rows, colour)
        style.label_outer(page.figure)
        style.finish(page.figure, "Trial", _TIME, legend)
        yield page.chart(
            "response-times",
            f"Response times over learning, against the race of {leader}",
            "Each participant's median time was taken in bins of trials, and the points are the "
            f"medians of those. The coloured line is the race's. {who_remains(curves, TIME_PANEL)}",
        )
    quantiles = of_leader[of_leader[CHECK] == QUANTILE]
    for page in pages(quantiles, [*TIME_PANEL, "answers"], lone="answers"):
        for panel, rows in page.grid(2.1, most_columns=page.even_columns):
            panel.set_xticks(QUANTILES, [f"{share:.0%}" for share in QUANTILES])
            panel.set_ylim(0, _top(quantiles))
            _draw_race(panel, rows["quantile"], rows, colour)
        style.label_outer(page.figure)
        style.finish(page.figure, "Share of the answers given within that time", _TIME, legend)
        yield page.chart(
            "time-quantiles",
            f"Times of correct and wrong answers, against the race of {leader}",
            f"The quantiles were found for each participant with at least {FEWEST_FOR_QUANTILES} "
            "such answers, and the points are the medians of those. The coloured line is the "
            "race's. Above the band, people are slower.",
        )


def _top(points: pd.DataFrame) -> float:
    """One very wide band must not flatten the rest."""
    return float(1.08 * min(points[["human", "high"]].max().max(), 2 * points["human"].max()) or 1)


def _draw_race(panel: Axes, x: "pd.Series[float]", rows: pd.DataFrame, colour: str) -> None:
    style.draw_band(panel, x, rows["low"], rows["high"], colour)
    panel.plot(x, rows["predicted"], color=colour, lw=1.2)
    panel.plot(x, rows["human"], **style.PEOPLES_CURVE)
    panel.plot(x[rows["misfit"]], rows["human"][rows["misfit"]], **_MISS)


def _misses_of(results: Results, verdict: Verdict) -> pd.DataFrame:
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


def _shortcomings(misses: pd.DataFrame, name: str) -> str:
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
        n_apart = len(panels.drop_duplicates(keys)) if keys else 1
        if len(panels.drop_duplicates([*keys, key])) > n_apart:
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
