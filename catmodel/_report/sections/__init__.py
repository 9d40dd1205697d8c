"""What the report shows.

Every module here is found by itself. A function that is marked `@section(place)` takes the `Report`
and yields its sections, if it has any. They appear in the order of their places.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from catmodel._compare.completeness import Completeness, completeness_of
from catmodel._compare.summary import ChoiceSummary
from catmodel._compare.verdict import Verdict, comparable, verdict_of, with_joint_names
from catmodel._data.rows import CLASSIFICATION
from catmodel._engine.definition import ModelName
from catmodel._report import style
from catmodel._report.citing import Citations
from catmodel._report.conclusion import Comparison, comparison_of
from catmodel._report.exhibits import Section
from catmodel._results.results import Results, Study


@dataclass(frozen=True, eq=False)
class Report:
    """What the sections draw on. Each part is computed once, when it is first needed."""

    results: Results
    studies: Sequence[Study] = ()
    # Those of the user's that may be run.
    own_models: Sequence[ModelName] = ()
    cite: Citations = field(default_factory=Citations)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.results)

    @cached_property
    def jointly_named(self) -> Results:
        return with_joint_names(self.results, self.verdict)

    @cached_property
    def completeness(self) -> Completeness | None:
        return completeness_of(self.results, self.verdict)

    @cached_property
    def comparison(self) -> Comparison:
        return comparison_of(self.results, self.verdict, self.completeness)

    @cached_property
    def fitted(self) -> dict[str, str]:
        """The verdict's `names`, but for any model that has evidence and no successful fit."""
        labels = set(comparable(self.results.scores)["model"])
        return {label: name for label, name in self.verdict.names.items() if label in labels}

    @property
    def has_fits(self) -> bool:
        """Whether there is a run that every model could fit."""
        return bool(self.fitted)

    @property
    def has_choices(self) -> bool:
        """Whether there are fits to classifications, which `choices` needs."""
        plan = self.results.manifest.plan
        return self.has_fits and CLASSIFICATION in plan.scored_kinds and not plan.is_of_means

    @cached_property
    def choices(self) -> ChoiceSummary:
        return ChoiceSummary(self.results, self.fitted)

    @cached_property
    def is_all_simulated(self) -> bool:
        return bool((self.results.trials.frame["simulated"] != "").all())

    @property
    def who(self) -> str:
        return "simulated learners" if self.is_all_simulated else "people"

    @cached_property
    def colours(self) -> dict[str, str]:
        """By the name that each model stands under in a verdict."""
        return {
            name: style.colour(list(self.fitted | self.verdict.names).index(label))
            for scope in [self.verdict, *self.verdict.scopes.values()]
            for label, name in scope.names.items()
        }

    def sections(self, figure: str = "") -> Iterator[Section]:
        """In the order of their places, except that the one with this `figure` comes first."""
        for module in pkgutil.iter_modules(__path__):
            importlib.import_module(f"{__name__}.{module.name}")
        for it in sorted(_SECTIONS, key=lambda it: (not figure.startswith(it.figures), it.place)):
            if (self.has_fits or not it.needs_fits) and (self.has_choices or not it.needs_choices):
                yield from it.make(self)


_Maker = Callable[[Report], Iterator[Section]]


class _Entry(NamedTuple):
    make: _Maker
    place: int
    figures: tuple[str, ...]
    needs_fits: bool
    needs_choices: bool


_SECTIONS: list[_Entry] = []


def section(
    place: int, *figures: str, needs_fits: bool = True, needs_choices: bool = False
) -> Callable[[_Maker], _Maker]:
    """`figures` are how its figures' names begin, which spares `figure` the other sections."""

    def register(make: _Maker) -> _Maker:
        _SECTIONS.append(_Entry(make, place, figures, needs_fits, needs_choices))
        return make

    return register
