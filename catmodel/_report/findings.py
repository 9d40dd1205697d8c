"""In plain words: completeness, effects, forms, held-out prediction, and grounds for caution."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from catmodel._compare.choices import kept_rows
from catmodel._compare.completeness import Completeness
from catmodel._compare.verdict import BY_BIC, BY_PREDICTION, TWINS
from catmodel._data.checks import is_settled_by_exclusions
from catmodel._data.columns import RUN
from catmodel._estimate.group_tables import (
    DIFFERENCE,
    ODDS_RATIO,
    POORLY_SAMPLED,
    RATIO,
    unconverged_models,
)
from catmodel._estimate.held_out import (
    FOLDS,
    FORWARD,
    N_FOLDS,
    NEW_CONDITION,
    NEW_PARTICIPANTS,
    TEST_TRIALS,
)
from catmodel._estimate.leaving_out import MOST_FOLDS
from catmodel._estimate.problem import OK
from catmodel._estimate.selection import BEYOND_LUCK
from catmodel._results.plan import BIC, PREDICTIVE
from catmodel._results.results import Results
from catmodel._statistics import ALPHA
from catmodel._words import count, grouped, listing, p_value, probability

# Beyond this correlation, half of one value's uncertainty is really the other's.
_STRONG_TRADE_OFF = 0.7
ENOUGH_POWER = 0.8
_MOST_SENTENCES = 8
_MOSTLY = 0.9
EVIDENCE_NAMES = {PREDICTIVE: BY_PREDICTION, BIC: BY_BIC}
_YARDSTICK = "the yardstick, a black box trained on the other participants"
_FORMS = {"p = 1": "exponential similarity (p = 1)", "p = 2": "Gaussian similarity (p = 2)"}
# By the option `by`: what is simulated and judged as one, where that is not a participant.
_UNITS = {
    "all": ("study", "studies"),
    "condition": ("condition", "conditions"),
    "block": ("block", "blocks"),
}


class _SchemeWords(NamedTuple):
    # How a finding opens, what its section says, and what Methods says.
    opening: str
    explanation: str
    method: str


SCHEMES = {
    FOLDS: _SchemeWords(
        "On trials left out of the fit",
        f"Folds: each run's trials were dealt into {N_FOLDS} sets, and each set was predicted from "
        "a fit to the others.",
        f"by {N_FOLDS}-fold cross-validation over whole trials",
    ),
    FORWARD: _SchemeWords(
        "Predicting later trials from earlier ones",
        f"Forward: the second half of each run was predicted in {N_FOLDS} steps, each from a fit "
        "to all trials before it.",
        f"by predicting the second half of each run forward, in {N_FOLDS} steps",
    ),
    TEST_TRIALS: _SchemeWords(
        "Predicting the test trials from the training trials",
        "Test trials: those without feedback were predicted from a fit to those with it.",
        "by fitting trials with feedback and predicting those without",
    ),
    NEW_PARTICIPANTS: _SchemeWords(
        "Predicting participants who were left out of the fit",
        f"New participants: people were dealt into up to {MOST_FOLDS} groups, and each group's "
        "choices were predicted from a fit to the other people.",
        f"by leaving out participants, in up to {MOST_FOLDS} groups",
    ),
    NEW_CONDITION: _SchemeWords(
        "Predicting each condition from the others",
        "New condition: each condition's choices were predicted from a fit to the other "
        "conditions.",
        "by leaving out each condition",
    ),
}


def at_most(sentences: Iterator[str], most: int = _MOST_SENTENCES) -> list[str]:
    every = list(sentences)
    if (n_more := len(every) - most) <= 0:
        return every
    return [*every[:most], f"The report's tables have {n_more:,} more."]


def number(value: float) -> str:
    """Write it to three digits, without an exponent for thousands."""
    text = f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".replace("0.00e+00", "0")
    return text.removesuffix(".").replace("-", "−")


def interval_name(results: Results) -> str:
    return "credible interval" if results.manifest.plan.posterior else "interval"


def _interval(low: float, high: float, name: str) -> str:
    return f"95% {name} {number(low)} to {number(high)}"


def with_sizes(values: pd.DataFrame) -> pd.DataFrame:
    """Add each effect's `size` and its limits: the ratio if there is one, or the difference."""
    ratios = values.reindex(columns=["measure", "ratio", "ratio_low", "ratio_high"])
    is_ratio = ratios["measure"].isin([RATIO, ODDS_RATIO])  # older results have no measure
    sizes = {
        f"size{end}": ratios[f"ratio{end}"].where(is_ratio, values[f"difference{end}"])
        for end in ("", "_low", "_high")
    }
    measure = ratios["measure"].astype(object).where(is_ratio, DIFFERENCE)
    return values.assign(measure=measure, **sizes)


def _size(row: dict[Any, Any], name: str) -> str:
    return (
        f"{'an' if row['measure'] == ODDS_RATIO else 'a'} {row['measure']} of "
        f"{number(row['size'])} ({_interval(row['size_low'], row['size_high'], name)})"
    )


def percent(share: float) -> str:
    return f"{round(share * 100):,}%".replace("-", "−")


def how_good(completeness: Completeness, model: str) -> str:
    """Give one sentence for the conclusion. `model` is a name in the verdict."""
    if model not in completeness.table.index:
        return ""
    row = completeness.table.loc[model].to_dict()
    if not completeness.is_informative:
        if row["gain_low"] > max(completeness.yardstick, 0):
            return f"{model} predicts better than {_YARDSTICK}, which hardly beats guessing."
        return f"Even {_YARDSTICK}, hardly beats guessing, so there is little to explain."
    if row["share"] <= 0:
        return f"{model} predicts no better than guessing, unlike {_YARDSTICK}."
    if row["low"] > 1:
        return f"{model} predicts better even than {_YARDSTICK}."
    if row["share"] >= 0.995:
        return f"{model} predicts as well as {_YARDSTICK}."
    return (
        f"{model} gets {percent(row['share'])} of the way (95% interval {percent(row['low'])} to "
        f"{percent(row['high'])}) from guessing to {_YARDSTICK}."
    )


def effect_findings(results: Results) -> Iterator[tuple[str, str]]:
    """Yield each with the label of its model."""
    if results.effects.empty:
        return
    for (model, parameter), effects in results.effects.groupby(["model", "parameter"], sort=False):
        if effects["estimate"].isna().all():
            texts = [f"The fit of {model} did not converge, so nothing follows about {parameter}."]
        elif effects["low"].isna().all():
            texts = [f"In {model}, the data are too few to say what {parameter} depends on."]
        else:
            texts = list(_effects_on(results, effects))
        yield from ((str(model), text) for text in texts)


def _effects_on(results: Results, effects: pd.DataFrame) -> Iterator[str]:
    """`effects` has the coefficients of one model's parameter."""
    if results.effect_values.empty:
        return
    values = with_sizes(results.effect_values.merge(effects[["model", "parameter"]].head(1)))
    name = interval_name(results)
    if (values["where"] != "").any():  # or any colon is in a level's name
        for row in effects[effects["term"].str.contains(":", regex=False)].to_dict("records"):
            yield (
                f"In {row['model']}, the interaction {row['term']} on {row['parameter']} is "
                f"{'' if row['low'] > 0 or row['high'] < 0 else 'not '}reliable: its coefficient "
                f"is {number(row['estimate'])} ({_interval(row['low'], row['high'], name)})."
            )
    for _, rows in values.groupby(["covariate", "where"], sort=False):
        first, *others = rows.to_dict("records")
        for row in others[-1:] if first["is_numeric"] else others:
            text = _change(first, row, name)
            yield f"{text} {_direction(row)}".strip() if results.manifest.plan.posterior else text


def _change(first: dict[Any, Any], row: dict[Any, Any], interval: str) -> str:
    none, covariate = 0 if row["measure"] == DIFFERENCE else 1, row["covariate"]
    is_higher, is_lower = row["size_low"] > none, row["size_high"] < none
    where = f"where {row['where']}, " if row["where"] else ""
    start, size = f"In {row['model']}, {where}{row['parameter']}", _size(row, interval)
    now, before = number(row["estimate"]), number(first["estimate"])
    if row["is_numeric"]:
        verb = "rises" if is_higher else "falls" if is_lower else "does not change reliably"
        return (
            f"{start} {verb} with {covariate}: it is typically {before} at {first['level']} and "
            f"{now} at {row['level']}, {size}."
        )
    one, other = f"{covariate} {row['level']}", first["level"]
    claim = (
        f"is {'higher' if is_higher else 'lower'} for {one} than for {other}"
        if is_higher or is_lower
        else f"does not differ reliably between {one} and {other}"
    )
    return f"{start} {claim}: typically {now} against {before}, {size}."


def _direction(row: dict[Any, Any]) -> str:
    if pd.isna(higher := row.get("probability_higher", np.nan)):
        return ""
    ways = ("rises", "falls") if row["is_numeric"] else ("is higher", "is lower")
    way, chance = (ways[0], higher) if higher >= 0.5 else (ways[1], 1 - higher)
    return f"The probability that it {way} is {probability(chance)}."


def level_findings(results: Results) -> Iterator[tuple[str, str]]:
    """Yield each with the label of its model."""
    if (table := results.level_differences).empty:
        return
    table = with_sizes(table.assign(difference_low=table["low"], difference_high=table["high"]))
    for row in table.to_dict("records"):
        text = (
            f"In {row['model']}, {row['parameter']} is {number(row['estimate'])} where "
            f"{row['level']}, and {number(row['other_estimate'])} where {row['other']}"
        )
        if pd.isna(row["p"]):
            yield row["model"], f"{text}. These data give no test of that difference."
            continue
        if row["measure"] != DIFFERENCE:  # which is on the fitting scale, and so means little
            text += f", {_size(row, 'interval')}"
        verb, p = "is" if row["p"] < ALPHA else "is not", p_value(row["p"], relation=True)
        yield row["model"], f"{text}. That difference {verb} reliable across participants (p {p})."


def form_findings(results: Results, *, with_unclear: bool = False) -> Iterator[str]:
    """A form is favoured if it is clearly ahead in total, and also the most common."""
    if results.forms.empty:
        return
    labels: dict[str, list[str]] = {}
    for model, rows in results.forms.groupby("model", sort=False):
        best, second = rows.nlargest(2, "log_evidence").to_dict("records")
        is_ahead = best["log_evidence"] - second["log_evidence"] > BEYOND_LUCK
        is_clear = is_ahead and best["share"] == rows["share"].max()
        labels.setdefault(best["form"] if is_clear else "", []).append(str(model))
    for form, models in labels.items():
        if form:
            yield f"For {listing(models)}, the data favour {_FORMS.get(form, form)}."
        elif with_unclear:
            yield f"For {listing(models)}, the data do not clearly favour one form."


def trade_off_findings(results: Results) -> Iterator[str]:
    if results.trade_offs.empty:
        return
    for model, rows in results.trade_offs.groupby("model", sort=False):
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
    if ranking.empty:
        return
    for scheme, rows in ranking.groupby("scheme", sort=False):
        best, rivals, opening = rows.iloc[0], rows.iloc[1:], SCHEMES[str(scheme)].opening
        score, chance = best["log_likelihood"], best["chance_log_likelihood"]
        start = f"{opening}, {best['model']}"
        if score <= chance:
            yield f"{opening}, no model does better than guessing."
        elif len(rivals):
            lead = score - rivals["log_likelihood"].iloc[0]
            margin = f", by {lead:,.1f} in log-likelihood" if np.isfinite(lead) else ""
            close = listing(rivals.loc[rivals["low"] <= 0, "model"], most=3)
            doubt = f", but its lead over {close} is not reliable across participants"
            yield f"{start} does best{margin}{doubt if close else ''}."
        elif np.isnan(chance):
            yield f"{start} has a log-likelihood of {score:,.1f}."
        else:
            yield f"{start} beats guessing by {score - chance:,.1f} in log-likelihood."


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
    if len(held_out := results.held_out):
        impossible = held_out[held_out["log_likelihood"] == -np.inf]
        for model, rows in impossible.drop_duplicates([*RUN, "model"]).groupby("model"):
            yield f"{model} gave a held-out response probability 0 in {count(len(rows), 'run')}."
    if len(shrunken := results.shrunken_parameters):
        converged = shrunken[~shrunken["model"].isin(unconverged_models(results.group_parameters))]
        poor = converged[converged["note"] == POORLY_SAMPLED]
        n_poor = poor.groupby("model", sort=False)["fit"].nunique().to_dict()
        for n_fits, labels in grouped(n_poor, n_poor.__getitem__).items():
            yield (
                f"The shrunken estimates of {count(n_fits, 'fit')} of {listing(labels)} are rough: "
                "the likelihood was too narrow or ragged to sample well."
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


def has_power(power: pd.DataFrame) -> "pd.Series[bool]":
    """It goes by the percentages as they are shown, so that the words agree with the table."""
    return (100 * power["power"]).round() >= 100 * ENOUGH_POWER


def is_enough(power: pd.DataFrame) -> "pd.Series[bool]":
    """Say of each row whether its size, and each larger one, has the power for every true model.

    The rule for a winner changes with the size, so a small study can do better than a larger one.
    """
    short = power["participants"].mask(has_power(power), 0)
    largest_short = short.groupby(power["trials"]).transform("max")
    return power["participants"] > largest_short


def simulated_unit(by: str) -> tuple[str, str]:
    """Return its name for one, and for several."""
    return _UNITS.get(by, ("participant", "learners"))
