"""The simulations that `replicate` runs, and the claims that it tests on them.

They are those of Aha and McNulty (1989) at neutral parameters, and the lessons of the lecture
Instance-Based Learning (CS472/CS473, 2005) on tasks of our own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catmodel._arrays import Flags, Floats
from catmodel._data.runs import NONE
from catmodel._engine.estimators import GCMSWClassifier, KNNClassifier
from catmodel._engine.gcm_kernels import learning
from catmodel._engine.gcm_kernels.learning import continuing_pass
from catmodel._engine.gcm_kernels.sequence import as_run, lay_out
from catmodel._engine.variant_options import make_variant

NW, SW, MW = "gcm-nw", "gcm-sw", "gcm-mw"
_WEIGHTING = {NW: learning.NO_WEIGHTS, SW: learning.SINGLE_WEIGHTS, MW: learning.MULTIPLE_WEIGHTS}
SOURCE = "Aha & McNulty (1989)"
AFTER, LONG_AFTER = (5, 10, 20, 40, 70, 100, 150, 200), (200, 500, 1000, 2000, 4000)
N_TESTS = 100
RELEVANT, IRRELEVANT = "relevant attribute", "irrelevant attributes (mean)"
# Too small to change a guess, but it keeps the odds finite before a category has been seen.
_BACKGROUND = 1e-9
# The humps belong to the two categories in turn.
HUMPS, SPREAD = np.array([0.2, 0.4, 0.6, 0.8]), 0.05
# With all weight on one attribute, similarity then falls to 1/e halfway to the next hump.
STEEP_SCALE = 100
PUBLISHED, STEEP, NORMAL = SW, f"{SW}, scale {STEEP_SCALE}", "assuming normal categories"
_NAME, _CHANCE = "non-normal", 0.5
# It keeps a covariance invertible while there are few instances.
_LEAST_VARIANCE = 1e-4
N_EXAMPLES = 200
KS, N_IRRELEVANT = (1, 3, 5, 9, 15, 25, 51, 101), (0, 1, 2, 5, 10, 20, 40)
NOISY, FINE = "simple, noisy labels", "fine structure, no noise"
EQUAL, LEARNED = "equal weights", "weights learned by gcm-sw"
_NOISE, _K = 0.2, 5


class Point(NamedTuple):
    """One run's measurement."""

    study: str
    line: str
    x: int
    value: float


@dataclass(frozen=True)
class Claim:
    statement: str
    measure: str
    # From a row per run and a column per line and x, to each run's effect. Above 0 supports it.
    effect: Callable[[pd.DataFrame], "pd.Series[float]"]


@dataclass(frozen=True)
class Replica:
    """One figure, and the claims that are tested on its runs."""

    name: str
    title: str
    caption: str
    claims: Sequence[Claim]
    x_label: str = "Training instances"
    y_label: str = "Accuracy"
    is_logarithmic: bool = False


def accuracy(probabilities: Floats, truth: NDArray[Any]) -> float:
    """Of guessing the likelier of two options, where a tie is half right."""
    lead = np.where(truth, 1, -1) * (probabilities[:, 1] - probabilities[:, 0])
    return float(np.mean(np.sign(lead.round(9)) + 1) / 2)


class Training:
    """Attributes run from 0 to 1, and `is_member` has a column for each concept.

    It is laid out once for all the models. Through the estimators, most of the time would go on
    checking each batch.
    """

    def __init__(
        self,
        examples: NDArray[Any],
        is_member: NDArray[Any],
        tests: NDArray[Any],
        after: Sequence[int],
    ) -> None:
        self._after, self._n_tests, self._n_concepts = after, len(tests), is_member.shape[1]
        positions = np.repeat(after, len(tests))
        shown = np.insert(
            examples.astype(float), positions, np.tile(tests, (len(after), 1)), axis=0
        )
        targets = np.insert(is_member.astype(np.int64), positions, NONE, axis=0)
        is_nominal = np.zeros(shown.shape[1], dtype=bool)
        self._run = as_run(shown, targets, [2] * self._n_concepts, is_nominal)
        self._sequence = lay_out(self._run)

    def of(self, model: str, **fixed: float) -> Iterator[tuple[int, Floats, Floats]]:
        """Yield the number trained, P(no) and P(yes) by test instance and concept, and weights."""
        variant, first_new = make_variant(model, fixed), 0
        procedure = learning.procedure_of(_WEIGHTING[model], variant.settings)
        known = learning.blank_knowledge(self._sequence, procedure)
        given = variant.given_values(self._run), known.earned, known.possible
        for n_done, n in enumerate(self._after):
            first_test = (n + n_done * self._n_tests) * self._n_concepts
            tests = range(first_test, first_test + self._n_tests * self._n_concepts)
            yield n, *continuing_pass(self._sequence, procedure, *given, first_new, tests)
            first_new = tests.stop


def one_relevant(draw: np.random.Generator) -> Iterator[Point]:
    """Twelve Boolean attributes, of which the first decides."""
    examples, tests = draw.integers(2, size=(AFTER[-1], 12)), draw.integers(2, size=(N_TESTS, 12))
    training, is_member = Training(examples, examples[:, :1], tests, AFTER), tests[:, 0] == 1
    for name in (NW, SW):
        for n, probabilities, [weights] in training.of(name, background=_BACKGROUND):
            yield Point("figure-1", name, n, accuracy(probabilities, is_member))
            log_odds = np.log(probabilities[:, 1] / probabilities[:, 0])
            separation = (log_odds[is_member].mean() - log_odds[~is_member].mean()) / 2
            yield Point("footnote-2", name, n, separation)
            if name == SW:
                yield Point("figure-2", RELEVANT, n, float(weights[0]))
                yield Point("figure-2", IRRELEVANT, n, float(np.mean(weights[1:])))


def five_concepts(
    draw: np.random.Generator, study: str = "figure-3", after: Sequence[int] = AFTER
) -> Iterator[Point]:
    """Five numeric attributes; concept n holds where the nth is above 50."""
    examples, tests = (draw.uniform(0, 100, (n, 5)) for n in (after[-1], N_TESTS))
    training = Training(examples / 100, examples > 50, tests / 100, after)
    for name in (SW, MW):
        for n, probabilities, _ in training.of(name):
            yield Point(study, name, n, accuracy(probabilities, (tests > 50).ravel()))


def five_concepts_at_length(draw: np.random.Generator) -> Iterator[Point]:
    return five_concepts(draw, "footnote-5", LONG_AFTER)


def two_humps_each(draw: np.random.Generator) -> Iterator[Point]:
    """Categories that are not normally distributed, which the paper's section 5 plans to study."""
    (examples, is_member), (tests, truth) = (_instances(draw, n) for n in (AFTER[-1], N_TESTS))
    training = Training(examples, is_member[:, None], tests, AFTER)
    for name, scale in [(PUBLISHED, 1), (STEEP, STEEP_SCALE)]:
        for n, probabilities, _ in training.of(SW, scale=scale):
            yield Point(_NAME, name, n, accuracy(probabilities, truth))
    for n in AFTER:
        probabilities = assuming_normality(examples[:n], is_member[:n], tests)
        yield Point(_NAME, NORMAL, n, accuracy(probabilities, truth))


def _instances(draw: np.random.Generator, n: int) -> tuple[Floats, Flags]:
    hump = draw.integers(len(HUMPS), size=n)
    return np.column_stack([draw.normal(HUMPS[hump], SPREAD), draw.random(n)]), hump % 2 == 1


def assuming_normality(examples: Floats, is_member: Flags, tests: Floats) -> Floats:
    """The probabilities of no and yes, from each category's size, mean and covariance alone."""
    logs = np.full((len(tests), 2), -np.inf)
    for option in np.unique(is_member):
        members = examples[is_member == option]
        centred, offsets = members - members.mean(axis=0), tests - members.mean(axis=0)
        covariance = centred.T @ centred / len(members) + _LEAST_VARIANCE * np.eye(members.shape[1])
        squares = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1)
        logs[:, int(option)] = (
            np.log(len(members)) - (squares + np.log(np.linalg.det(covariance))) / 2
        )
    densities = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(densities / densities.sum(axis=1, keepdims=True))


def _diagonal(points: Floats) -> Flags:
    return np.asarray(points[:, 0] > points[:, 1])


def _chessboard(points: Floats) -> Flags:
    return np.asarray(np.floor(4 * points).sum(axis=1) % 2 == 1)


def effect_of_k(draw: np.random.Generator) -> Iterator[Point]:
    examples, tests = draw.random((N_EXAMPLES, 2)), draw.random((N_TESTS, 2))
    for name, truth, noise in [(NOISY, _diagonal, _NOISE), (FINE, _chessboard, 0.0)]:
        labels = truth(examples) ^ (draw.random(N_EXAMPLES) < noise)
        for k in KS:
            votes = KNNClassifier(k=k).fit(examples, labels).predict_proba(tests)
            yield Point("effect-of-k", name, k, accuracy(np.asarray(votes), truth(tests)))


def irrelevant_attributes(draw: np.random.Generator) -> Iterator[Point]:
    """The first domain of the paper, with more or fewer attributes."""
    for n in N_IRRELEVANT:
        examples, tests = (draw.integers(2, size=(rows, 1 + n)) for rows in (N_EXAMPLES, N_TESTS))
        labels = examples[:, 0]
        learned = GCMSWClassifier().fit(examples, labels).weights_
        for name, weights in [(EQUAL, None), (LEARNED, np.asarray(learned))]:
            votes = KNNClassifier(k=_K, weights=weights).fit(examples, labels).predict_proba(tests)
            yield Point("irrelevant-attributes", name, n, accuracy(np.asarray(votes), tests[:, 0]))


def _lead(runs: pd.DataFrame, better: str, worse: str) -> pd.DataFrame:
    return pd.DataFrame(runs[better] - runs[worse])


STUDIES = [
    Replica(
        "figure-1",
        f"Figure 1 of {SOURCE}",
        "Twelve Boolean attributes, of which one decides the concept. Accuracy of the model's "
        f"guess on {N_TESTS} fresh instances.",
        [
            Claim(
                "GCM-SW learns faster than the same model with equal weights",
                "accuracy of gcm-sw minus gcm-nw, averaged along the curve",
                lambda runs: _lead(runs, SW, NW).mean(axis=1),
            )
        ],
    ),
    Replica(
        "figure-2",
        f"Figure 2 of {SOURCE}",
        "The weights of gcm-sw in the same runs. All start at 1/12.",
        [
            Claim(
                "The relevant attribute's weight is soon set apart",
                "its lead over the others' mean after 10 instances",
                lambda runs: _lead(runs, RELEVANT, IRRELEVANT)[10],
            ),
            Claim(
                "That weight goes on rising with training",
                "its change from 20 to 200 instances",
                lambda runs: runs[RELEVANT, 200] - runs[RELEVANT, 20],
            ),
        ],
        y_label="Weight",
    ),
    Replica(
        "figure-3",
        f"Figure 3 of {SOURCE}",
        "Five numeric attributes and five overlapping concepts, each decided by one of them.",
        [
            Claim(
                "GCM-MW learns overlapping concepts faster than GCM-SW",
                "accuracy of gcm-mw minus gcm-sw, averaged along the curve",
                lambda runs: _lead(runs, MW, SW).mean(axis=1),
            )
        ],
    ),
    Replica(
        "footnote-2",
        f"Footnote 2 of {SOURCE}",
        "The paper says that the effect of the scale parameter, discriminability that grows with "
        "knowledge, emerges from learning, and gives no measure. This one is catmodel's: half the "
        "difference between members and non-members in the log-odds of yes, in the runs of Figure "
        "1. With equal weights it is scale/12, so 12 times a value is the scale it stands for.",
        [
            Claim(
                "Learning weights acts like a larger scale",
                "discriminability of gcm-sw minus gcm-nw after 200 instances",
                lambda runs: _lead(runs, SW, NW)[200],
            ),
            Claim(
                "That discriminability grows with knowledge",
                "its change in gcm-sw from 20 to 200 instances",
                lambda runs: runs[SW, 200] - runs[SW, 20],
            ),
        ],
        y_label="Discriminability",
    ),
    Replica(
        "footnote-5",
        f"Footnote 5 of {SOURCE}",
        "The domain of Figure 3, with much longer training.",
        [
            Claim(
                "GCM-SW approaches GCM-MW after thousands of instances",
                "gcm-mw's lead after 200 instances minus its lead after 4,000",
                lambda runs: _lead(runs, MW, SW)[200] - _lead(runs, MW, SW)[4000],
            )
        ],
    ),
    Replica(
        _NAME,
        f"Categories that are not normally distributed, as planned in {SOURCE}",
        "The paper gives no task, so this one is catmodel's. On one attribute, which runs from 0 "
        "to 1, a category has humps at 0.2 and 0.6, and the other at 0.4 and 0.8, each with a "
        f"standard deviation of {SPREAD}. A second attribute is irrelevant. The learner that "
        "assumes normal categories keeps only their sizes, means and covariances.",
        [
            Claim(
                "GCM-SW as published beats chance on categories with two humps",
                "its accuracy after 200 instances minus one half",
                lambda runs: runs[PUBLISHED, 200] - _CHANCE,
            ),
            Claim(
                "It does so with a steeper similarity",
                f"the same at scale {STEEP_SCALE}",
                lambda runs: runs[STEEP, 200] - _CHANCE,
            ),
            Claim(
                "Instances describe such categories better than normal distributions do",
                f"accuracy at scale {STEEP_SCALE} minus that of assuming normal categories, after "
                "200 instances",
                lambda runs: runs[STEEP, 200] - runs[NORMAL, 200],
            ),
        ],
    ),
    Replica(
        "effect-of-k",
        "The lecture: the effect of k",
        f"k-NN on {N_EXAMPLES} points in a square, divided along its diagonal with {_NOISE:.0%} of "
        "training labels flipped, or as a 4 by 4 chessboard. Test labels have no noise.",
        [
            Claim(
                "A larger k is less sensitive to noise",
                "accuracy with k = 15 minus k = 1, on noisy labels",
                lambda runs: runs[NOISY, 15] - runs[NOISY, 1],
            ),
            Claim(
                "A smaller k captures finer structure",
                "accuracy with k = 1 minus k = 15, on the chessboard",
                lambda runs: runs[FINE, 1] - runs[FINE, 15],
            ),
        ],
        x_label="k",
        is_logarithmic=True,
    ),
    Replica(
        "irrelevant-attributes",
        "The lecture: irrelevant attributes",
        f"k-NN with k = {_K} on {N_EXAMPLES} instances, where one Boolean attribute decides.",
        [
            Claim(
                "Accuracy falls as irrelevant attributes are added",
                "accuracy with none minus with 20, at equal weights",
                lambda runs: runs[EQUAL, 0] - runs[EQUAL, 20],
            ),
            Claim(
                "Weighting the attributes is a remedy",
                "accuracy with learned minus equal weights, with 20 irrelevant attributes",
                lambda runs: runs[LEARNED, 20] - runs[EQUAL, 20],
            ),
        ],
        x_label="Irrelevant attributes",
    ),
]
