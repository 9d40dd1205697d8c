"""In plain words: effects, held-out prediction, where a model misses, and grounds for caution."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from catmodel._compare.choices import kept_rows
from catmodel._compare.verdict import TWINS
from catmodel._data.checks import is_settled_by_exclusions
from catmodel._data.columns import RUN
from catmodel._estimate.checks import (
    CHECK,
    CURVE,
    OVER_LEARNING,
    QUANTILE,
    REPEATS,
    STIMULUS,
    TOO_SLOW,
)
from catmodel._estimate.fit import unconverged
from catmodel._estimate.group_tables import POORLY_SAMPLED, unconverged_models
from catmodel._estimate.held_out import FOLDS, FORWARD, NEW_CONDITION, NEW_PARTICIPANTS, TEST_TRIALS
from catmodel._estimate.problem import OK
from catmodel._results.results import Results
from catmodel._statistics import ALPHA
from catmodel._words import count, listing, p_value

# Beyond this correlation, half of one value's uncertainty is really the other's.
_STRONG_TRADE_OFF = 0.7
ENOUGH_POWER = 0.8
_MOST_SENTENCES, _MOST_MISFITS = 8, 3
_MOSTLY = 0.9
_SCHEMES = {
    FOLDS: "On trials left out of the fit",
    FORWARD: "Predicting later trials from earlier ones",
    TEST_TRIALS: "Predicting the test trials from the training trials",
    NEW_PARTICIPANTS: "Predicting participants who were left out of the fit",
    NEW_CONDITION: "Predicting each condition from the others",
}
# By the option `by`: what is simulated and judged as one, where that is not a participant.
_UNITS = {
    "all": ("study", "studies"),
    "condition": ("condition", "conditions"),
    "block": ("block", "blocks"),
}
_CHECKED_POINTS = {
    CURVE: "points of the learning curves",
    STIMULUS: "choice proportions for single stimuli",
    REPEATS: "rates of repeating the last response",
}


def effect_conclusions(results: Results) -> list[str]:
    """Return a paragraph for each kind of finding that there is."""
    paragraphs = [
        list(unconverged(results)),
        at_most(effect_findings(results)),
        at_most(level_findings(results)),
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def at_most(sentences: Iterator[str], most: int = _MOST_SENTENCES) -> list[str]:
    every = list(sentences)
    if (n_more := len(every) - most) <= 0:
        return every
    return [*every[:most], f"The report's tables have {n_more:,} more."]


def number(value: float) -> str:
    """Write it to three digits, without an exponent for thousands."""
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".replace("0.00e+00", "0")
    return text.removesuffix(".").replace("-", "−")


def _interval(low: float, high: float) -> str:
    return f"95% interval {number(low)} to {number(high)}"


def effect_findings(results: Results) -> Iterator[str]:
    if results.effects.empty:
        return
    values = results.effect_values
    for (model, parameter), effects in results.effects.groupby(["model", "parameter"], sort=False):
        if effects["estimate"].isna().all():
            yield f"The fit of {model} did not converge, so nothing follows about {parameter}."
        elif effects["low"].isna().all():
            yield f"In {model}, the data are too few to say what {parameter} depends on."
        elif len(values):
            implied = values[(values["model"] == model) & (values["parameter"] == parameter)]
            for row in effects[effects["term"].str.contains(":", regex=False)].to_dict("records"):
                yield from _interaction(row, implied)
            for _, rows in implied.groupby(["covariate", "where"], sort=False):
                first, *others = rows.to_dict("records")
                for row in others[-1:] if first["is_numeric"] else others:
                    yield _change(first, row)


def _interaction(row: dict[Any, Any], values: pd.DataFrame) -> Iterator[str]:
    if (values["where"] != "").any():  # or the colon is in a level's name
        is_reliable = row["low"] > 0 or row["high"] < 0
        yield (
            f"In {row['model']}, the interaction {row['term']} on {row['parameter']} is "
            f"{'' if is_reliable else 'not '}reliable: {number(row['estimate'])} on the fitting "
            f"scale ({_interval(row['low'], row['high'])})."
        )


def _change(first: dict[Any, Any], row: dict[Any, Any]) -> str:
    low, high, covariate = row["difference_low"], row["difference_high"], row["covariate"]
    where = f"where {row['where']}, " if row["where"] else ""
    start = f"In {row['model']}, {where}{row['parameter']}"
    size = f"a difference of {number(row['difference'])} ({_interval(low, high)})"
    now, before = number(row["estimate"]), number(first["estimate"])
    if row["is_numeric"]:
        verb = "rises" if low > 0 else "falls" if high < 0 else "does not change reliably"
        return (
            f"{start} {verb} with {covariate}: it is typically {before} at {first['level']} and "
            f"{now} at {row['level']}, {size}."
        )
    one, other = f"{covariate} {row['level']}", first["level"]
    claim = (
        f"is {'higher' if low > 0 else 'lower'} for {one} than for {other}"
        if low > 0 or high < 0
        else f"does not differ reliably between {one} and {other}"
    )
    return f"{start} {claim}: typically {now} against {before}, {size}."


def level_findings(results: Results) -> Iterator[str]:
    for row in results.level_differences.to_dict("records"):
        start = f"In {row['model']}, {row['parameter']} is {number(row['estimate'])} where "
        start += f"{row['level']}, and {number(row['other_estimate'])} where {row['other']}."
        if pd.isna(row["p"]):
            yield f"{start} These data give no test of that difference."
        else:
            yield (
                f"{start} That difference is {'' if row['p'] < ALPHA else 'not '}reliable across "
                f"participants (p {p_value(row['p'], relation=True)})."
            )


def trade_off_findings(results: Results) -> Iterator[str]:
    pairs = results.trade_offs
    for model, rows in pairs.groupby("model", sort=False) if len(pairs) else ():
        strong = rows[rows["correlation"].abs() > _STRONG_TRADE_OFF]
        if strong.empty:
            yield f"In {model}, no two parameters trade off strongly in a typical fit."
        for row in strong.to_dict("records"):
            yield (
                f"In {model}, {row['parameter']} and {row['other']} trade off (r = "
                f"{row['correlation']:.2f}): a higher {row['parameter']} fits about as well with a "
                f"{'higher' if row['correlation'] > 0 else 'lower'} {row['other']}. Interpret "
                "neither on its own."
            ).replace("= -", "= −")


def held_out_findings(ranking: pd.DataFrame) -> Iterator[str]:
    for scheme, rows in ranking.groupby("scheme", sort=False) if len(ranking) else ():
        best, rivals = rows.iloc[0], rows.iloc[1:]
        if best["log_likelihood"] <= best["chance_log_likelihood"]:
            yield f"{_SCHEMES[str(scheme)]}, no model does better than guessing."
            continue
        text = f"{_SCHEMES[str(scheme)]}, {best['model']} "
        if rivals.empty and np.isnan(best["chance_log_likelihood"]):
            yield f"{text}has a log-likelihood of {best['log_likelihood']:,.1f}."
            continue
        if rivals.empty:
            gain = best["log_likelihood"] - best["chance_log_likelihood"]
            yield f"{text}beats guessing by {gain:,.1f} in log-likelihood."
            continue
        lead = best["log_likelihood"] - rivals["log_likelihood"].iloc[0]
        text += "does best" + (f", by {lead:,.1f} in log-likelihood" if np.isfinite(lead) else "")
        close = rivals.loc[rivals["low"] <= 0, "model"]
        doubt = f", but its lead over {listing(close)} is not reliable across participants"
        yield f"{text}{doubt if len(close) else ''}."


def checks_of(checks: pd.DataFrame, name: str, labels: dict[str, str]) -> pd.DataFrame:
    """Return one model's checks. `labels` has the name of each distinct model's first label."""
    return checks if checks.empty else checks[checks["model"].map(labels) == name]


def _missed(checks: pd.DataFrame, points: Mapping[str, str]) -> str:
    counts = [
        f"{misfit.sum():,} of {len(misfit):,} {words}"
        for check, words in points.items()
        if (misfit := checks.loc[checks[CHECK] == check, "misfit"]).any()
    ]
    return listing(counts)


def misfit_summary(checks: pd.DataFrame, name: str) -> str:
    """The text is empty if there is nothing to say against the model."""
    if checks.empty or not (missed := _missed(checks, _CHECKED_POINTS)):
        return ""
    return f"Simulated on the participants' own trials, even {name} misses {missed}."


def time_summary(checks: pd.DataFrame, name: str) -> str:
    if checks.empty:
        return ""
    points = {
        QUANTILE: "quantiles of the times",
        OVER_LEARNING: "median times over learning",
        TOO_SLOW: "rates of missing the deadline",
    }
    if missed := _missed(checks, points):
        return f"The race of {name} misses {missed}."
    return f"The race of {name} reproduces the response times at every point checked."


def data_warnings(results: Results) -> list[str]:
    """Say what is suspicious in the trial table, unless the plan's exclusions deal with it."""
    if results.exclusions.empty or not results.trials.warnings:
        return list(results.trials.warnings)
    kept = kept_rows(results)
    return [text for text in results.trials.warnings if not is_settled_by_exclusions(text, kept)]


def failures(results: Results) -> Iterator[str]:
    fits = results.fits[results.fits["status"] != OK]
    several_problems = results.fits["problem"].nunique() > 1
    for status, rows in fits.groupby("status", sort=False):
        names = rows["participant"].where(rows["participant"] != "", rows["condition"])
        if several_problems:
            names = names + " in problem " + rows["problem"]
        whose = listing(names.replace("", "all participants").unique())
        yield f"{count(len(rows), 'fit')} of {listing(rows['model'].unique())} ({whose}): {status}."


def _idle_weights(results: Results, equal_weights: Mapping[str, float]) -> Iterator[str]:
    """A model can tie with equal weights because it learned none, not because people did not."""
    for label, entry in results.manifest.entries.items():
        if entry.model in TWINS and (share := equal_weights.get(label, 0)) > _MOSTLY:
            yield (
                f"{label} kept its weights equal on {share:.0%} of trials, so here it is close to "
                "gcm-nw. Its rule gives weight only to an attribute that has earned over half of "
                "what it could."
            )


def _doubtful_inference(results: Results) -> Iterator[str]:
    yield from unconverged(results)
    if len(held_out := results.held_out):
        impossible = held_out[held_out["log_likelihood"] == -np.inf]
        for model, rows in impossible.drop_duplicates([*RUN, "model"]).groupby("model"):
            yield f"{model} gave a held-out response probability 0 in {count(len(rows), 'run')}."
    if len(shrunken := results.shrunken_parameters):
        converged = shrunken[~shrunken["model"].isin(unconverged_models(results.group_parameters))]
        poor = converged[converged["note"] == POORLY_SAMPLED]
        for model, rows in poor.groupby("model", sort=False):
            yield (
                f"The shrunken estimates of {count(rows['fit'].nunique(), 'fit')} of {model} are "
                "rough: the likelihood was too narrow or ragged to sample well."
            )


def cautions(
    results: Results, at_chance: Sequence[str], equal_weights: Mapping[str, float]
) -> list[str]:
    texts = list(failures(results))
    texts += [*_idle_weights(results, equal_weights), *_doubtful_inference(results)]
    texts += results.manifest.advice
    rules = results.manifest.plan.exclude
    if results.manifest.has_races and any(rule.given("rt_below", "rt_above") for rule in rules):
        texts.append(
            "The plan excludes responses by their times, and the race does not know that its tails "
            "were cut. It allows for stray times itself, so it is better fitted without that rule."
        )
    if at_chance:
        texts.append(
            f"Accuracy is not reliably above chance for {count(len(at_chance), 'participant')} "
            f"(one-sided binomial test at .05): {listing(at_chance, most=40)}. They are included, "
            "though their fits say little about any model."
        )
    return texts


def simulated_unit(by: str) -> tuple[str, str]:
    """Return its name for one, and for several."""
    return _UNITS.get(by, ("participant", "learners"))
