"""The one account of a parameter: its kinds, bounds, prior, and the scale of its search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, Literal

import numpy as np

from catmodel._arguments import checked, checked_except
from catmodel._data.rows import INFERENCE, RATING, RECOGNITION
from catmodel._errors import InputError
from catmodel._words import listing

Settings = Mapping[str, int | str]
Per = Literal["attribute", "option", "later option", "later option and attribute", "inner region"]
LARGEST = 1e9
_MOST_ALTERNATIVES = 100
TURN = 2 * math.pi
# A linear range is stretched to this width, so that steps on it are about as telling as in logs.
_LINEAR_WIDTH = 6.0
_SCANNED = np.array([0.15, 0.4, 0.65, 0.9])


@checked_except("prior", "plausible", "starts", "allowed")
@dataclass(frozen=True)
class Parameter:
    """A number between `low` and `high`, or one such number for each attribute or option.

    Args:
        default: Its value where it is neither set nor fitted.
        low: The lower bound of a fit.
        high: The upper bound of a fit.
        fitted: Whether it is fitted by default. If not, it can be freed.
        per: "attribute" gives the model an array, as `self.salience[attribute]`, and "option" a
            table, as `self.threshold[question, option]`. A model of one question can also have an
            array with a number for each "later option" (all but the first), for each "later option
            and attribute" (option by option), or for each "inner region" (two fewer than options).
        scale: What it is searched on. "log" is log(value + offset), and "linear" the value itself.
            "periodic" is for an angle or the like, where `high` is the same place as `low`.
        offset: What is added before the log. By default it is 0 if `low` is above 0, and otherwise
            enough for the search to reach `low`.
        prior: The median of a normal prior, in natural units, and its standard deviation on the
            scale. By default it is centred on the plausible range, which is one deviation wide.
        plausible: The range of typical learners, from which `recover` and `power` draw. By
            default it is the middle half of the bounds.
        starts: The values that a search tries first. By default, five across the bounds.
        allowed: Where the equations hold, and so where it may be set or its bounds be moved:
            "positive", "non-negative", or a pair. By default it is set within its bounds.
    """

    default: float
    low: float
    high: float
    fitted: bool = True
    _: KW_ONLY
    per: Per | None = field(default=None, repr=False)
    scale: Literal["log", "linear", "periodic"] = field(default="log", repr=False)
    offset: float | None = field(default=None, repr=False)
    prior: tuple[float, float] | None = field(default=None, repr=False)
    plausible: tuple[float, float] | None = field(default=None, repr=False)
    starts: tuple[float, ...] | None = field(default=None, repr=False)
    allowed: Literal["positive", "non-negative"] | tuple[float, float] | None = field(
        default=None, repr=False
    )

    def __post_init__(self) -> None:
        for name, size in [("prior", 2), ("plausible", 2), ("starts", None)]:
            _check_numbers(self, name, size)
        if not (isinstance(self.allowed, str) and self.allowed in ("positive", "non-negative")):
            _check_numbers(self, "allowed", 2)
        if not (
            -LARGEST <= self.low < self.high <= LARGEST
            and all(is_allowed(self, value) for value in (self.default, self.low, self.high))
        ):
            raise InputError(
                f"{self}: Give finite bounds, low below high, with the default inside."
            )
        if self.offset is not None and not self.low + self.offset > 0:
            raise InputError(f"{self}: The offset must be a number that lifts low above 0.")
        if self.plausible and not self.low <= self.plausible[0] <= self.plausible[1] <= self.high:
            raise InputError(f"{self}: The plausible range goes from low to high, within bounds.")
        if self.prior and not (self.low <= self.prior[0] <= self.high and self.prior[1] > 0):
            raise InputError(f"{self}: A prior is a median within bounds, and a deviation above 0.")


@checked
@dataclass(frozen=True)
class Shares:
    """Numbers that sum to 1, and are equal by default.

    Args:
        per: "attribute" gives the model a share for each attribute, and "option" one for each
            option of each question. It reads them as `self.weights[question, attribute]` or
            `self.weights[question, option]`.
        fitted: Whether they are fitted by default. If not, they can be freed.
        per_question_if: The settings under which each question has attribute shares of its own.
            Otherwise the questions' rows are the same.
        largest_log_ratio: The bound of a fit, either way, on log(share / first share).
        prior_deviation: The standard deviation of each share's log under the prior.
    """

    per: Literal["attribute", "option"]
    fitted: bool = True
    _: KW_ONLY
    per_question_if: Settings | None = field(default=None, hash=False)
    largest_log_ratio: float = 10.0
    prior_deviation: float = 1.0

    def __post_init__(self) -> None:
        sizes = self.largest_log_ratio, self.prior_deviation
        if not all(0 < size <= 100 for size in sizes):
            raise InputError(f"{self}: The log ratio and the deviation are above 0, up to 100.")


@checked
class Bias(Shares):
    """A leaning towards some options, which catmodel applies to what `predict` gives.

    Each option's probability is multiplied by its share, and the products are scaled to sum to 1.

    Args:
        fitted: Whether it is fitted by default. If not, it can be freed.
    """

    def __init__(self, fitted: bool = False) -> None:
        super().__init__("option", fitted, largest_log_ratio=5.0, prior_deviation=0.3)


@checked_except("starts")
class Lapse(Parameter):
    """The probability of a blind guess, which catmodel mixes in after any `Bias`.

    Args:
        default: Its value where it is neither set nor fitted.
        low: The lower bound of a fit.
        high: The upper bound of a fit.
        fitted: Whether it is fitted by default. If not, it can be freed.
        starts: The values that a search tries first.
    """

    def __init__(
        self,
        default: float = 0.0,
        low: float = 0.0,
        high: float = 0.5,
        fitted: bool = False,
        *,
        starts: tuple[float, ...] = (0.001, 0.15),
    ) -> None:
        super().__init__(default, low, high, fitted, starts=starts, allowed=(0, 1))
        for name, pair in [("plausible", (0.02, 0.2)), ("prior", (0.03, 1.0))]:
            object.__setattr__(self, name, pair)


def _check_numbers(declared: object, name: str, size: int | None) -> None:
    """A list becomes a tuple, so that the declaration can be a key."""
    if (given := getattr(declared, name)) is None:
        return
    numbers = tuple(given) if isinstance(given, tuple | list | np.ndarray) else ()
    is_numeric = all(isinstance(number, Real) and not math.isnan(number) for number in numbers)
    if not (numbers and is_numeric and size in (None, len(numbers))):
        words = "'positive', 'non-negative' or " if name == "allowed" else ""
        raise InputError(
            f"{declared}: `{name}` must be {words}a tuple of {size or 'some'} numbers, but got "
            f"{given!r}."
        )
    object.__setattr__(declared, name, numbers)


def allowed_range(parameter: Parameter) -> tuple[float, float]:
    if isinstance(parameter.allowed, str):
        return math.ulp(0) if parameter.allowed == "positive" else 0.0, LARGEST
    return parameter.allowed or (parameter.low, parameter.high)


def is_allowed(parameter: Parameter, value: float) -> bool:
    smallest, largest = allowed_range(parameter)
    return smallest <= value <= largest


def holds(condition: bool | Settings | None, settings: Settings) -> bool:
    """A declaration is true, false, or the settings under which it is true."""
    return (
        condition.items() <= settings.items() if isinstance(condition, Mapping) else bool(condition)
    )


@dataclass(frozen=True)
class OfJudgement(Parameter):
    """It shapes the responses on one kind of trial, and the model never sees it."""

    kind: str = field(kw_only=True, repr=False)


def _of_rating(default: float, width: float, plausible: tuple[float, float]) -> OfJudgement:
    prior = default, plausible[1] - plausible[0]
    return OfJudgement(
        default,
        -width,
        width,
        kind=RATING,
        scale="linear",
        prior=prior,
        plausible=plausible,
        starts=(default,),
        allowed=(-LARGEST, LARGEST),
    )


# judgements.py has their equations. Each scale of ratings has values of its own.
JUDGEMENT_PARAMETERS = {
    "inference_gamma": OfJudgement(
        1,
        0.01,
        50,
        kind=INFERENCE,
        prior=(1.5, 0.8),
        plausible=(1, 3),
        starts=(0.5, 2),
        allowed="positive",
    ),
    "old_criterion": OfJudgement(
        5,
        1e-6,
        1e4,
        kind=RECOGNITION,
        prior=(2, 2),
        plausible=(1, 20),
        starts=(0.03, 0.4, 5, 60),
        allowed="positive",
    ),
    "rating_slope": _of_rating(4, 50, (2, 7)),
    "rating_shift": _of_rating(0, 20, (-1, 1)),
    "rating_spread": OfJudgement(
        3,
        0.05,
        100,
        kind=RATING,
        prior=(3, 0.7),
        plausible=(2, 5),
        starts=(3,),
        allowed="positive",
    ),
}


@checked
class OneOf(Parameter):
    """Which of a few alternatives holds, counted from 1. A fit tries each, and keeps the best.

    It is not counted in AIC or BIC, and intervals and group distributions take it as given.

    Args:
        among: How many alternatives there are, "attribute" for one of the attributes, or "order"
            for one of the orders of a question's options, as `itertools.permutations` lists them.
        default: Its value where it is neither set nor fitted, and that of typical learners.
        fitted: Whether it is fitted by default. If not, it can be freed.
    """

    among: int | Literal["attribute", "order"]

    def __init__(
        self, among: int | Literal["attribute", "order"], default: int = 1, fitted: bool = True
    ) -> None:
        if isinstance(among, int) and not 2 <= among <= _MOST_ALTERNATIVES:
            raise InputError(f"OneOf takes 2 to {_MOST_ALTERNATIVES} alternatives, not {among}.")
        last = among if isinstance(among, int) else LARGEST
        super().__init__(default, 1, last, fitted, scale="linear", starts=(1, 2), allowed=(1, last))
        object.__setattr__(self, "among", among)


def _n_alternatives(parameter: OneOf, n_attributes: int, n_options: int) -> int:
    if parameter.among == "order":
        return math.factorial(n_options)
    return n_attributes if parameter.among == "attribute" else parameter.among


def alternatives_of(parameter: OneOf, n_attributes: int, n_options: int) -> range:
    """Give the alternatives that a fit tries."""
    last = min(parameter.high, _n_alternatives(parameter, n_attributes, n_options))
    return range(math.ceil(parameter.low), math.floor(last) + 1)


def check_alternative(
    name: str, parameter: OneOf, value: float, attributes: Sequence[str], n_options: int
) -> None:
    is_attribute = parameter.among == "attribute"
    last = _n_alternatives(parameter, len(attributes), n_options)
    if value not in range(1, last + 1):
        named = (f"{at} for {attribute}" for at, attribute in enumerate(attributes, start=1))
        allowed = listing(named, last="or") if is_attribute else f"a whole number from 1 to {last}"
        raise InputError(f"{name} must be {allowed}, not {value:g}.")


def describe_alternatives(parameter: OneOf) -> str:
    """Give a phrase for the methods paragraph."""
    tried = f"{parameter.low:g} to {parameter.high:g}"
    if parameter.high == LARGEST:
        tried = "the attributes" if parameter.among == "attribute" else "the options' orders"
    return f"the best of {tried}, not counted"


class Axis:
    """A parameter's values as the search's coordinate."""

    def __init__(self, parameter: Parameter) -> None:
        self.parameter, self.low, self.high = parameter, parameter.low, parameter.high
        self.is_periodic, width = parameter.scale == "periodic", self.high - self.low
        # How much of the value one step of a linear or periodic coordinate is.
        self.unit = width / (TURN if self.is_periodic else _LINEAR_WIDTH)
        if parameter.offset is not None and self.low + parameter.offset > 0:
            self.offset = parameter.offset
        else:  # a range from 0 is searched nearly in logs, and one through 0 nearly evenly
            self.offset = 0.0 if self.low > 0 else width * (0.02 if self.low == 0 else 1) - self.low

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The coordinate's bounds. A periodic one has a spare turn either way, to search across."""
        low, high = self.coordinate(np.array([self.low, self.high])).tolist()
        return (low - TURN, high + TURN) if self.is_periodic else (low, high)

    def coordinate(self, value: Any) -> Any:
        if self.parameter.scale == "log":
            return np.log(value + self.offset)
        return (value - self.low) / self.unit

    def value(self, coordinate: Any) -> Any:
        """A periodic one is not wrapped."""
        if self.parameter.scale == "log":
            return np.exp(coordinate) - self.offset
        return self.low + coordinate * self.unit

    def _across(self, shares: Any) -> Any:
        low, high = self.coordinate(np.array([self.low, self.high]))
        return self.value(low + shares * (high - low))

    @cached_property
    def starts(self) -> Any:
        """The coordinates that a search tries first."""
        values = self.parameter.starts or (self.parameter.default, *self._across(_SCANNED))
        return self.coordinate(np.unique(np.clip(values, self.low, self.high)))

    @property
    def plausible(self) -> tuple[float, float]:
        values = self.parameter.plausible or self._across(np.array([0.25, 0.75]))
        low, high = np.clip(values, self.low, self.high).tolist()
        return low, high

    @cached_property
    def prior(self) -> tuple[float, float]:
        """The mean and the standard deviation of the coordinate."""
        if self.parameter.prior is None:
            low, high = self.coordinate(np.array(self.plausible)).tolist()
            return (low + high) / 2, high - low or 1.0
        median, deviation = self.parameter.prior
        on_scale = deviation if self.parameter.scale == "log" else deviation / self.unit
        return float(self.coordinate(min(max(median, self.low), self.high))), on_scale


axis_of = lru_cache(maxsize=1024)(Axis)
