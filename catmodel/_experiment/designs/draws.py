"""Orders and random draws. They use only uniform numbers, which no version of NumPy changes.

The sequence that a design, seed and slot give is a stored format, since sessions resume from it.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from catmodel._experiment.designs.stimuli import Stimulus
from catmodel._words import grouped

_T = TypeVar("_T")
# What a block is made of, before it is scheduled: a stimulus, and the questions to ask of it.
Cue = tuple[Stimulus, list[str]]

# Probabilities are often given to two places, as 0.33 is.
_ROUNDING, _MOST_OFF = 0.005, 0.25


def shuffled(items: Sequence[_T], generator: np.random.Generator) -> list[_T]:
    return [items[at] for at in np.argsort(generator.random(len(items)))]


def dealt(items: Sequence[_T], generator: np.random.Generator) -> Iterator[_T]:
    """Deal the items as a deck of cards, which is shuffled afresh when it has run out."""
    while items:
        yield from reversed(shuffled(items, generator))


def rotated(items: Sequence[_T], turn: int) -> list[_T]:
    return [items[(at + turn) % len(items)] for at in range(len(items))]


def one_of(chances: Mapping[_T, float], generator: np.random.Generator) -> _T:
    possible = {item: chance for item, chance in chances.items() if chance}
    limits = list(itertools.accumulate(possible.values()))
    draw = generator.random() * limits[-1]
    return next(item for item, limit in zip(possible, limits, strict=True) if draw <= limit)


def interleaved(
    trials: Sequence[Cue],
    category: Callable[[Cue], str],
    last: str | None,
    generator: np.random.Generator,
) -> list[Cue]:
    """The categories take turns, and none follows itself unless it has most of the trials."""
    left = grouped(trials, category)
    sizes, ordered = {name: len(members) for name, members in left.items()}, list[Cue]()
    for n_left in range(len(trials), 0, -1):
        names = [name for name in shuffled(sorted(left), generator) if left[name]]
        # One that holds over half of what is left cannot wait. Otherwise, the furthest behind.
        last = max(
            [name for name in names if name != last] or names,
            key=lambda name: (2 * len(left[name]) > n_left, len(left[name]) / sizes[name]),
        )
        ordered.append(left[last].pop())
    return ordered


def exact_outcomes(chances: Mapping[str, float], per_block: int, n_blocks: int) -> list[str]:
    """List the outcomes of the fewest blocks that share out evenly, if any number does."""
    for n_trials in (per_block * n for n in range(1, n_blocks + 1) if n_blocks % n == 0):
        counts = {option: chance * n_trials for option, chance in chances.items()}
        allowed = min(_ROUNDING * n_trials, _MOST_OFF) + 1e-9
        outcomes = [option for option, n in counts.items() for _ in range(round(n))]
        if len(outcomes) == n_trials and all(abs(n - round(n)) <= allowed for n in counts.values()):
            return outcomes
    return []


def times_shown(trials: Iterable[Cue], labelled: Sequence[str]) -> Counter[tuple[Stimulus, str]]:
    """Count the trials of each stimulus and question whose outcome is a matter of chance."""
    return Counter(
        (stimulus, name)
        for stimulus, asked in trials
        for name in [*labelled, *asked]
        if name in stimulus.chances
    )


class EvenShare:
    """Picks a share of each block, evenly from its categories and then from their stimuli.

    What does not divide evenly is carried over to the next block.
    """

    def __init__(self, share: float, generator: np.random.Generator) -> None:
        self._share, self._generator = share, generator
        self._seen, self._picked = Counter[Hashable](), Counter[Hashable]()
        self._n_seen = self._n_picked = 0

    def pick(self, trials: Mapping[int, Cue]) -> set[int]:
        if self._share in (0, 1):
            return set(trials) if self._share else set()
        categories: dict[int, Hashable] = {}
        stimuli: dict[Hashable, dict[int, Hashable]] = defaultdict(dict)
        for at in shuffled(list(trials), self._generator):
            stimulus, questions = trials[at]
            categories[at] = tuple((name, stimulus.categories[name]) for name in questions)
            stimuli[categories[at]][at] = categories[at], stimulus.content
        self._n_seen += len(trials)
        n_due = math.floor(round(self._share * self._n_seen, 6) + 0.5) - self._n_picked
        self._n_picked += n_due
        due = Counter(categories[at] for at in self._furthest_behind(categories, n_due))
        return {at for name in stimuli for at in self._furthest_behind(stimuli[name], due[name])}

    def _furthest_behind(self, groups: Mapping[int, Hashable], n_due: int) -> list[int]:
        self._seen.update(groups.values())
        owed, n_before = {}, Counter[Hashable]()
        for at, group in groups.items():
            n_picked = self._picked[group] + n_before[group]
            owed[at] = round(self._share * self._seen[group] - n_picked, 6)
            n_before[group] += 1
        picked = sorted(groups, key=lambda at: -owed[at])[:n_due]
        self._picked.update(groups[at] for at in picked)
        return picked
