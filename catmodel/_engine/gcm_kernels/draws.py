"""The likelihood of a plain GCM at the many draws of a sample, which go side by side.

S_k is smooth in the log of the scale. So most draws get theirs from a Chebyshev series, which is
quicker than the exponentials.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import NONE
from catmodel._engine.compiling.kernels import exp, heed_signals, lean
from catmodel._engine.gcm_kernels.scoring import is_plain
from catmodel._engine.gcm_kernels.sequence import (
    BACKGROUND,
    BIAS,
    FAINT,
    LAPSE,
    SCALE,
    TrialSequence,
    exemplars_of,
    per_exemplar,
)

# Within 1 either way, so many terms give each similarity to 1e-13.
_N_TERMS, _AT_ONCE = 24, 64
_NODES = chebpts1(_N_TERMS)
_FROM_NODES = np.linalg.inv(chebvander(_NODES, _N_TERMS - 1))
FEWEST_DRAWS = 2 * _N_TERMS
# Beside a smaller background, even that error could matter.
_LEAST_BACKGROUND = 1e-4
# A product of probabilities is raised by this whenever it nears underflow.
_RAISED_BY = 1e150


def score_draws(
    sequence: TrialSequence, distances: Floats, responses: Integers, values: Floats
) -> Floats:
    """Gives NaN for each row of `values` that the series does not serve, or would not repay."""
    logs, scores = np.log(values[:, SCALE] + FAINT), np.full(len(values), np.nan)
    centre = np.sort(logs)[len(logs) // 2]
    is_near = (abs(logs - centre) < 1) & (values[:, BACKGROUND] > _LEAST_BACKGROUND)
    _keep_plain(values, is_near)
    near = np.flatnonzero(is_near)
    if np.count_nonzero(np.diff(logs[near])) < FEWEST_DRAWS:
        return scores
    at_nodes = np.zeros((*sequence.n_exemplars.shape, _N_TERMS))
    _sum_at_scales(sequence, distances, per_exemplar(sequence), np.exp(centre + _NODES), at_nodes)
    coefficients = at_nodes.reshape(-1, _N_TERMS) @ _FROM_NODES.T
    polynomials = chebvander(logs[near] - centre, _N_TERMS - 1)
    for first in range(0, len(near), _AT_ONCE):
        some = near[part := slice(first, first + _AT_ONCE)]
        summed, room = coefficients @ polynomials[part].T, np.zeros((3, len(some)))
        _multiply_choices(sequence, responses, summed, values[some].T.copy(), *room)
        scores[some] = np.log(room[0]) - room[1] * np.log(_RAISED_BY)
    return scores


@lean
def _keep_plain(values: Floats, is_kept: Flags) -> None:
    for at in range(len(values)):
        is_kept[at] &= is_plain(values[at])


@lean
def _sum_at_scales(
    sequence: TrialSequence, distances: Floats, repeats: Floats, scales: Floats, summed: Floats
) -> None:
    """`summed` is by row, option and scale. It and `repeats` come as zeros."""
    start = 0
    for row in range(len(summed)):
        heed_signals()
        for k in range(sequence.n_options[row]):
            (first, n), into = exemplars_of(sequence, row, k), summed[row, k]
            for i in range(n):
                distance, times = distances[start + i], repeats[first + i]
                for at in range(len(scales)):
                    into[at] += times * exp(-scales[at] * distance)
            start += n
        if sequence.stored_as[row] != NONE:
            repeats[sequence.stored_as[row]] += 1


@lean
def _multiply_choices(
    sequence: TrialSequence,
    responses: Integers,
    summed: Floats,
    values: Floats,
    product: Floats,
    n_raised: Floats,
    evidence: Floats,
) -> None:
    """All arrays of floats have the draws last. Those after `values` come as zeros."""
    background, lapse, width = values[BACKGROUND], values[LAPSE], sequence.n_exemplars.shape[1]
    for at in range(len(product)):
        product[at] = 1.0
    for row in range(len(responses)):
        response, first = responses[row], BIAS + sequence.first_concept[row]
        if response < 0:
            continue
        for k in range(sequence.n_options[row]):
            bias, sums = values[first + k], summed[row * width + k]
            for at in range(len(product)):
                evidence[at] += bias[at] * (sums[at] + background[at])
        bias, sums = values[first + response], summed[row * width + response]
        chance = 1 / sequence.n_options[row]
        for at in range(len(product)):
            chosen = bias[at] * (sums[at] + background[at]) / evidence[at]
            so_far = product[at] * ((1 - lapse[at]) * chosen + lapse[at] * chance)
            is_faint = so_far < 1 / _RAISED_BY
            product[at], evidence[at] = so_far * (_RAISED_BY if is_faint else 1.0), 0.0
            n_raised[at] += 1.0 if is_faint else 0.0
