"""How far each model gets from guessing to the yardstick, and where it loses ground.

A gain is a log-likelihood per response, above that of guessing. Intervals are over people.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from catmodel._arrays import Floats
from catmodel._compare.verdict import Verdict, under_names
from catmodel._data.columns import RUN
from catmodel._data.rows import named_conditions
from catmodel._estimate.yardstick import ALL, KINDS
from catmodel._results.results import Results
from catmodel._statistics import ALPHA, holm, t_margin, t_p_value
from catmodel._words import sorted_names

TRIALS, CONDITION = "trials", "condition"
# With less, each response is not even 1% more probable than a guess, and a share of it is noise.
_LEAST_GAIN = 0.01
_FEWEST_IN_A_PART = 5
# A part that is most of the trials can be clearly, and yet trivially, further behind than all.
_LEAST_RATIO = 1.1
_SUMS = ["n_responses", "gain", "yardstick", "shortfall"]


@dataclass(frozen=True)
class _Ratio:
    """A ratio of two sums over people. `errors` is each person's part in its sampling error."""

    value: float
    errors: "pd.Series[float]"

    @classmethod
    def of(cls, people: pd.DataFrame, name: str, per: str = "n_responses") -> "_Ratio":
        value = people[name].sum() / people[per].sum()
        return cls(value, (people[name] - value * people[per]) / people[per].sum())

    @property
    def standard_error(self) -> float:
        return float(self.errors.std() * np.sqrt(len(self.errors)))

    @property
    def interval(self) -> Floats:
        """The value, and then its 95% limits."""
        margin = t_margin(self.standard_error, len(self.errors) - 1)
        return np.array([self.value, self.value - margin, self.value + margin])

    def p_above(self, other: "_Ratio") -> float:
        """Test whether they differ, and give 1 unless this is the greater."""
        excess = _Ratio(self.value - other.value, self.errors.sub(other.errors, fill_value=0))
        if excess.value <= 0 or not excess.standard_error > 0:
            return 1.0
        return float(t_p_value(excess.value / excess.standard_error, len(self.errors) - 1))


@dataclass(frozen=True, eq=False)
class Completeness:
    """`rows` has `_SUMS` by run, model and kind of trial."""

    rows: pd.DataFrame

    @cached_property
    def _totals(self) -> dict[str, pd.DataFrame]:
        by_model = self.rows[self.rows[TRIALS] == ALL].groupby("model", sort=False)
        return {str(model): _by_person(rows) for model, rows in by_model}

    @cached_property
    def _yardstick(self) -> _Ratio:
        return _Ratio.of(next(iter(self._totals.values())), "yardstick")

    @property
    def yardstick(self) -> float:
        """The yardstick's own gain."""
        return float(self._yardstick.value)

    @property
    def is_informative(self) -> bool:
        """Whether the yardstick is far enough from guessing to measure by."""
        return bool(self._yardstick.interval[1] > 0) and self.yardstick >= _LEAST_GAIN

    @cached_property
    def table(self) -> pd.DataFrame:
        """By model, best first: its gain, and that as a `share` of the yardstick's."""
        rows = {}
        for model, people in self._totals.items():
            shares = np.full(3, np.nan)
            if self.is_informative:
                shares = _Ratio.of(people, "gain", per="yardstick").interval
            rows[model] = [*_Ratio.of(people, "gain").interval, *shares]
        columns = ["gain", "gain_low", "gain_high", "share", "low", "high"]
        table = pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("model")
        return table.sort_values("gain", ascending=False, kind="stable")

    def parts(self, model: str) -> pd.DataFrame:
        """Give a row for all trials, each kind of trial and each condition that enough people had.

        A part `is_weak` if the model is clearly behind the yardstick there, and clearly further
        behind than it is overall.
        """
        rows = self.rows[self.rows["model"] == model]
        totals, whole = rows[rows[TRIALS] == ALL], self._totals[model]
        conditions = named_conditions(totals[CONDITION])
        subsets = {(TRIALS, kind): rows[rows[TRIALS] == kind] for kind in KINDS}
        subsets |= {
            (CONDITION, name): totals[conditions == name] for name in sorted_names(conditions)
        }
        overall, records = _Ratio.of(whole, "shortfall"), []
        for key, subset in subsets.items():
            people = _by_person(subset)
            sums = people.sum()
            is_part = len(people) >= _FEWEST_IN_A_PART and sums.iloc[0] < whole["n_responses"].sum()
            if is_part or key == (TRIALS, ALL):
                shortfall = _Ratio.of(people, "shortfall")
                n, gains = int(sums["n_responses"]), sums[["gain", "yardstick"]]
                p = shortfall.p_above(overall)
                records.append((*key, len(people), n, *gains / n, *shortfall.interval, p))
        columns = ["by", "part", "n_participants", *_SUMS, "low", "high", "p"]
        table = pd.DataFrame(records, columns=columns)
        is_further = holm(table.pop("p").to_numpy()) < ALPHA
        is_further &= table["shortfall"].to_numpy() > _LEAST_RATIO * overall.value
        return table.assign(is_weak=is_further & (table["low"] > 0))


def _by_person(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("participant")[_SUMS].sum()


def completeness_of(results: Results, verdict: Verdict) -> Completeness | None:
    """Measure on the verdict's runs and under its names, if the results have a yardstick."""
    if results.forecasts.empty or verdict.scores.empty:
        return None
    rows = results.forecasts.merge(verdict.scores[[*RUN, "model"]].drop_duplicates())
    rows = under_names(rows, verdict.names)
    rows = rows[
        rows["log_likelihood"].notna().groupby([rows[name] for name in RUN]).transform("all")
    ]
    if rows["participant"].nunique() < _FEWEST_IN_A_PART:
        return None
    model, yardstick, chance = (
        rows[f"{whose}log_likelihood"] for whose in ("", "yardstick_", "chance_")
    )
    gains = {"gain": model - chance, "yardstick": yardstick - chance}
    return Completeness(rows.assign(**gains, shortfall=yardstick - model))
