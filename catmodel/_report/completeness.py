"""The answer to "is the best model any good?", in words."""

from collections.abc import Callable, Iterator

import pandas as pd

from catmodel._compare.completeness import CONDITION, TRIALS, Completeness
from catmodel._estimate.yardstick import ALL, N_FOLDS
from catmodel._words import listing

_YARDSTICK = "the yardstick, a black box trained on the other participants"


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


def where_it_loses(completeness: Completeness, parts: pd.DataFrame) -> Iterator[str]:
    """Say what the `parts` of a model's completeness mean for it."""
    whole = parts[(parts["by"] == TRIALS) & (parts["part"] == ALL)].iloc[0]
    weak, places = parts[parts["is_weak"]].sort_values("shortfall", ascending=False), []
    for row in weak.groupby("by").head(2).head(3).to_dict("records"):
        place = f"in the condition {row['part']}" if row["by"] == CONDITION else row["part"]
        places.append(f"{place} ({row['shortfall']:.3f})")
    if not completeness.is_informative:
        yield "The responses may be close to random, or too few for the yardstick to learn from."
    elif whole["low"] > 0:
        behind = f"It is {whole['shortfall']:.3f} behind in log-likelihood per response"
        if places:
            yield f"{behind}, and clearly further behind {listing(places)}."
        else:
            yield f"{behind}, and no kind of trial or condition is clearly worse than the rest."
    else:
        if places:
            yield f"It does fall behind, in log-likelihood per response, {listing(places)}."
        yield (
            "The yardstick is not a ceiling: a good model can match or beat it, most easily where "
            "people are few, and a better model may still exist."
        )


def yardstick_methods(cite: Callable[[str], str]) -> str:
    return (
        "As a yardstick, a conditional logistic regression, corrected by gradient-boosted trees, "
        "predicted each response from that participant's earlier stimuli, responses and feedback, "
        f"and was trained only on other participants ({N_FOLDS} folds). A model's completeness is "
        "its gain in predictive log-likelihood over guessing, as a share of the yardstick's "
        f"({cite('Fudenberg et al., 2022')}), with a delta-method interval over participants."
    )
