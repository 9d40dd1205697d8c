"""The evidence for each model from each participant, and the rule that names a winner from it.

Nothing here depends on what the evidence rests on. Arrays go by participant and model, and may have
first axes of many studies, so that `power` judges thousands of them as the report judges one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import digamma, expit, gammainc, gammaincinv, gammaln, xlogy

from catmodel._arrays import Flags, Floats, Integers
from catmodel._statistics import ALPHA, holm, t_margin, t_p_value

NO_WINNER = -1
# From this many participants, a winner needs a protected exceedance probability above DECISIVE.
FEWEST_FOR_HEADLINE, DECISIVE = 10, 0.95
# Below this, a difference in BIC is by convention "not worth more than a bare mention".
BARE_MENTION = 2
# Predictions of coin flips are 20 times as probable as guessing at most once in 20 studies.
BEYOND_LUCK = float(np.log(20))
# A participant's log evidences that agree this closely are a tie: the optimiser is no more exact.
TIE = 5e-4

_TOLERANCE, _MOST_STEPS = 1e-7, 20_000
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(64)
_TAIL = 1e-11
_VALUES_SHAKEN, _FEWEST_SHAKES = 4000, 20
# A log evidence of -inf has to stay a number, and no difference beyond this matters.
_LOWEST = -600.0


@dataclass(frozen=True, eq=False)
class Leads:
    """Paired t tests over participants. The last axis has each pair of models, in order of rank.

    So the first pairs set the best model against its rivals. A lead that never varies has no test.
    """

    by_participant: Floats
    mean: Floats
    margin: Floats
    t: Floats
    p: Floats
    p_holm: Floats


@dataclass(frozen=True, eq=False)
class Evidence:
    log_evidence: Floats
    # That of guessing. It differs by model only where guessing borrows a race's response times.
    chance: Floats
    models: Sequence[str] = ()
    participants: Sequence[str] = ()
    # How far a model's total must be above that of guessing, to beat it.
    margin: float = 0.0

    @classmethod
    def summed(cls, runs: pd.DataFrame, models: Sequence[str], margin: float = 0.0) -> "Evidence":
        """Sum the columns `log_evidence` and `chance` over each participant's runs."""
        people = runs.groupby(["model", "participant"], sort=False)[["log_evidence", "chance"]]
        sums = people.sum(min_count=1).unstack("model")
        log_evidence, chance = (
            sums[name][list(models)].to_numpy(float) for name in ("log_evidence", "chance")
        )
        return cls(log_evidence, chance, models, list(sums.index), margin)

    @property
    def n_participants(self) -> int:
        return int(self.log_evidence.shape[-2])

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(self.log_evidence.sum(axis=-2))

    @cached_property
    def order(self) -> Integers:
        """The models' indices, best first."""
        return np.argsort(-self.totals, axis=-1, kind="stable")

    @property
    def ranked_models(self) -> list[str]:
        return [self.models[index] for index in self.order]

    @property
    def is_best(self) -> Flags:
        """Whether a model is a participant's best, or tied for it. A failed fit (NaN) is not."""
        highest = np.fmax.reduce(self.log_evidence, axis=-1, keepdims=True)
        return np.asarray(self.log_evidence >= highest - TIE)

    @property
    def beats_chance(self) -> Flags:
        """Whether the best model does, in total."""
        is_above = self.totals > self.chance.sum(axis=-2) + self.margin
        return np.take_along_axis(is_above, self.order, axis=-1)[..., 0]

    @cached_property
    def leads(self) -> Leads:
        ranked = np.take_along_axis(self.log_evidence, self.order[..., None, :], axis=-1)
        (better, worse), n = np.triu_indices(ranked.shape[-1], 1), self.n_participants
        with np.errstate(invalid="ignore", divide="ignore"):  # one participant, or a score of -inf
            each = ranked[..., better] - ranked[..., worse]
            mean, error = each.mean(axis=-2), np.sqrt(each.var(axis=-2) / (n - 1))
            t = np.where(error > 0, mean / error, np.nan)
        p = t_p_value(t, n - 1)
        return Leads(each, mean, t_margin(error, n - 1), t, p, holm(p))

    @property
    def is_ahead(self) -> Flags:
        """Whether the best model clearly leads each of its rivals, in order of rank."""
        n_rivals = self.log_evidence.shape[-1] - 1
        if self.n_participants == 1:
            return self.leads.mean[..., :n_rivals] >= BARE_MENTION / 2
        return self.leads.p_holm[..., :n_rivals] < ALPHA

    @cached_property
    def selection(self) -> "ModelSelection":
        return select(self.log_evidence)


def winner_of(summed: Evidence, individual: Evidence | None) -> Integers:
    """Return the index of the model that the headline names, or NO_WINNER.

    In a large enough group that is the most common model, by the `individual` evidence if there is
    any. Otherwise it is the best by the `summed` evidence. Either must be clear, and beat guessing.
    """
    if individual is not None and individual.n_participants >= FEWEST_FOR_HEADLINE:
        protected = individual.selection.protected_exceedance
        first, is_clear = protected.argmax(axis=-1), protected.max(axis=-1) > DECISIVE
    else:
        first, is_clear = summed.order[..., 0], summed.is_ahead.all(axis=-1)
    return np.where(is_clear & summed.beats_chance, first, NO_WINNER)


def is_in_doubt(runs: pd.DataFrame, *, is_shared: bool) -> bool:
    """Say whether the sampling error in a table of predictive evidence could change the winner."""
    rows = runs.assign(error=runs["error"] ** 2).groupby(["participant", "model"])
    sums = rows[["log_evidence", "error", "chance_log_likelihood"]].sum(min_count=1).dropna()
    sums = pd.DataFrame(sums.unstack()).dropna()
    if sums.empty:
        return False
    # Models that are the same have the same draws, and count once.
    is_distinct = ~sums["log_evidence"].round(4).T.duplicated().to_numpy()
    log_evidence, variances, chance = (
        sums[name].to_numpy()[:, is_distinct]
        for name in ("log_evidence", "error", "chance_log_likelihood")
    )
    shape = max(_VALUES_SHAKEN // len(sums), _FEWEST_SHAKES), *log_evidence.shape
    noise = np.random.default_rng(0).standard_normal(shape) * np.sqrt(variances)
    shaken = Evidence(log_evidence + noise, np.broadcast_to(chance, shape), margin=BEYOND_LUCK)
    winners = winner_of(shaken, None if is_shared or is_distinct.sum() < 2 else shaken)
    return bool((winners != np.median(winners)).mean() > ALPHA / 2)


@dataclass(frozen=True, eq=False)
class ModelSelection:
    """Random-effects model selection (Stephan et al., 2009; Rigoux et al., 2014).

    Each participant follows one of the models, drawn with frequencies that are to be estimated.
    """

    # The Dirichlet posterior over the models' frequencies.
    counts: Floats
    # Each participant's probability of following each model.
    attribution: Floats
    exceedance: Floats
    # The probability that the models are all equally frequent.
    omnibus_risk: Floats

    @property
    def frequencies(self) -> Floats:
        return np.asarray(self.counts / self.counts.sum(axis=-1, keepdims=True))

    @property
    def protected_exceedance(self) -> Floats:
        risk = self.omnibus_risk[..., None]
        return np.asarray((1 - risk) * self.exceedance + risk / self.counts.shape[-1])


def select(log_evidence: Floats, prior: float = 1.0) -> ModelSelection:
    """`prior` is each model's count before the data. The papers have 1, which is flat."""
    floored = np.nan_to_num(log_evidence, neginf=-1e300)
    evidence = np.exp(np.maximum(floored - floored.max(axis=-1, keepdims=True), _LOWEST))
    n_models = evidence.shape[-1]
    counts = _counts(evidence.reshape(-1, *evidence.shape[-2:]), prior)
    counts = counts.reshape(*evidence.shape[:-2], n_models)
    log_frequency = digamma(counts) - digamma(counts.sum(axis=-1, keepdims=True))
    joint = evidence * np.exp(log_frequency)[..., None, :]
    # The free energies: with frequencies to estimate, and with all of them equal.
    unequal = (
        np.log(joint.sum(axis=-1)).sum(axis=-1)
        + ((prior - counts) * log_frequency + gammaln(counts) - gammaln(prior)).sum(axis=-1)
        + gammaln(n_models * prior)
        - gammaln(counts.sum(axis=-1))
    )
    equal = np.log(evidence.mean(axis=-1)).sum(axis=-1)
    attribution = joint / joint.sum(axis=-1, keepdims=True)
    return ModelSelection(
        counts, attribution, _exceedance(counts), np.asarray(expit(equal - unequal))
    )


def _counts(evidence: Floats, prior: float) -> Floats:
    counts = np.full((len(evidence), evidence.shape[2]), prior, dtype=float)
    moving = np.arange(len(evidence))
    for _ in range(_MOST_STEPS):
        weights = np.exp(digamma(counts[moving]))
        totals = np.einsum("snk,sk->sn", evidence, weights)
        updated = prior + weights * np.einsum("snk,sn->sk", evidence, 1 / totals)
        goes_on = np.abs(updated - counts[moving]).max(axis=1) > _TOLERANCE
        counts[moving] = updated
        if not goes_on.any():
            break
        if not goes_on.all():
            moving, evidence = moving[goes_on], evidence[goes_on]
    return counts


def _exceedance(counts: Floats) -> Floats:
    """The chance that each frequency is the largest, as an integral over gamma variates."""
    largest = counts.max(axis=-1)[..., None, None]
    low, high = (np.log(gammaincinv(largest, tail)) for tail in (_TAIL, 1 - _TAIL))
    x, shape = np.exp(low + (high - low) * (_NODES + 1) / 2), counts[..., None]
    below = gammainc(shape, x)
    density = np.exp(xlogy(shape, x) - x - gammaln(shape))
    chances = (density * below.prod(axis=-2, keepdims=True) / below) @ _NODE_WEIGHTS
    return np.asarray(chances / chances.sum(axis=-1, keepdims=True))
