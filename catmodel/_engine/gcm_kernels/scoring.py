"""From summed similarities to choice probabilities (equations 3 and 7), and the likelihood."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import NONE
from catmodel._engine.compiling.kernels import exp, heed_signals, inlined, lean, summing
from catmodel._engine.gcm_kernels.retrieval import Nearest, sum_nearest, sum_nearest_plainly
from catmodel._engine.gcm_kernels.sequence import (
    BACKGROUND,
    BIAS,
    BY_AGE,
    BY_DISTANCE,
    DECAY,
    FAINT,
    GAMMA,
    LAPSE,
    PEAK,
    SCALE,
    SUMMED,
    Traces,
    TrialSequence,
    forget,
    in_whole_lanes,
    store,
    sum_row,
)

# Keeps a gradient finite where a probability is all but 0.
_LARGEST_EXPONENT = 300.0
# Indices in a row's workings, each by option: S_k + background over exp(PEAK), its true log, E_k.
_TOTAL, _LOG_TOTAL, _EVIDENCE = range(3)
# In a run with more, the matrix of `scorer_of_many` takes too much memory to make.
MOST_DISTANCES = 1_000_000


def blank_workings(sequence: TrialSequence) -> Floats:
    return np.zeros((sequence.n_exemplars.shape[1], _EVIDENCE + 1))


@inlined
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low == -np.inf else high + np.log1p(np.exp(low - high))


@inlined
def _weigh_options(
    sequence: TrialSequence, row: int, sums: Floats, values: Floats, in_logs: bool, workings: Floats
) -> tuple[float, float]:
    """E_k = bias_k (S_k + background)^gamma. Gives their sum, and the log of the unit they are in.

    Logs keep the powers in range. Without them, gamma must be 1 and the background not faint.
    """
    n_options, bias = sequence.n_options[row], BIAS + sequence.first_concept[row]
    background, gamma = values[BACKGROUND], values[GAMMA]
    largest = -np.inf if in_logs else 0.0
    for k in range(n_options):
        peak, total = sums[row, k, PEAK], sums[row, k, SUMMED]
        if background > 0:
            total += background if peak == 0 else np.exp(np.log(background) - peak)
        elif sequence.n_distances[row] == 0:  # nothing stored and no background: E_k = bias_k
            peak, total = 0.0, 1.0
        workings[k, _TOTAL] = total
        if in_logs:
            workings[k, _LOG_TOTAL] = peak + np.log(total)
            largest = max(largest, workings[k, _LOG_TOTAL])
    summed = 0.0
    for k in range(n_options):
        if in_logs:
            powered = np.exp(gamma * (workings[k, _LOG_TOTAL] - largest))
        else:
            powered = workings[k, _TOTAL]
        workings[k, _EVIDENCE] = values[bias + k] * powered
        summed += workings[k, _EVIDENCE]
    return summed, gamma * largest


@inlined
def _needs_logs(values: Floats) -> bool:
    return bool(values[GAMMA] != 1 or values[BACKGROUND] < FAINT)


@lean
def fill_probabilities(
    sequence: TrialSequence,
    first_row: int,
    sums: Floats,
    values: Floats,
    workings: Floats,
    into: Floats,
) -> None:
    """P(k) = (1 - lapse) E_k / sum of E + lapse / K, for as many rows as `into` has."""
    for row in range(first_row, first_row + len(into)):
        summed = _weigh_options(sequence, row, sums, values, _needs_logs(values), workings)[0]
        n_options, lapse = sequence.n_options[row], values[LAPSE]
        for k in range(n_options):
            share = workings[k, _EVIDENCE] / summed
            into[row - first_row, k] = (1 - lapse) * share + lapse / n_options


def choice_probabilities(sequence: TrialSequence, sums: Floats, values: Floats) -> Floats:
    result = np.zeros(sequence.n_exemplars.shape)
    fill_probabilities(sequence, 0, sums, values, blank_workings(sequence), result)
    return result


@lean
def choice_pass(
    sequence: TrialSequence,
    sums: Floats,
    values: Floats,
    responses: Integers,
    wanted: Flags,
    workings: Floats,
    gradient: Floats,
    by_sum: Floats,
) -> float:
    """The log-likelihood of the responses that are not NONE.

    Unless it is empty, `gradient` goes from zeros to the derivatives, of which at least the
    `wanted` are right. Unless it is empty, `by_sum` gets those over each row's and option's SUMMED.
    """
    gamma, lapse = values[GAMMA], values[LAPSE]
    in_logs = _needs_logs(values) or wanted[GAMMA]
    # Probabilities are multiplied until they near underflow, which saves most logarithms.
    log_likelihood, product = 0.0, 1.0
    by_scale = by_background = by_gamma = by_lapse = by_decay = 0.0
    for row in range(len(responses)):
        response, n_options = responses[row], sequence.n_options[row]
        if response < 0:
            continue
        bias = BIAS + sequence.first_concept[row]
        summed, log_unit = _weigh_options(sequence, row, sums, values, in_logs, workings)
        per_summed = 1 / summed
        share = workings[response, _EVIDENCE] * per_summed
        p = (1 - lapse) * share + lapse / n_options
        if p > FAINT:
            product *= p
            if product < FAINT:
                log_likelihood, product = log_likelihood + np.log(product), 1.0
            per_p = 1 / p
            not_a_lapse = (1 - lapse) * share * per_p
        else:
            log_total = sums[row, response, PEAK] + np.log(workings[response, _TOTAL])
            log_share = np.log(values[bias + response]) + gamma * log_total
            log_share -= log_unit + np.log(summed)
            log_p = _log_add(log_share, np.log(lapse / n_options))
            if log_p == -np.inf:
                return -np.inf
            log_likelihood += log_p
            per_p, not_a_lapse = np.exp(min(-log_p, _LARGEST_EXPONENT)), np.exp(log_share - log_p)
        if len(gradient) == 0:
            continue
        by_lapse += (1 / n_options - share) * per_p
        for k in range(n_options):
            if workings[k, _TOTAL] == 0:
                continue
            # The derivatives of log P over log E_k, and over S_k.
            surprise = not_a_lapse * ((k == response) - workings[k, _EVIDENCE] * per_summed)
            pull, peak = surprise * gamma / workings[k, _TOTAL], sums[row, k, PEAK]
            by_scale -= pull * sums[row, k, BY_DISTANCE]
            by_decay -= pull * sums[row, k, BY_AGE]
            by_background += pull if peak == 0 else pull * np.exp(min(-peak, _LARGEST_EXPONENT))
            by_gamma += surprise * workings[k, _LOG_TOTAL]
            gradient[bias + k] += surprise
            if len(by_sum):
                by_sum[row, k] = pull
    if len(gradient):
        gradient[SCALE], gradient[BACKGROUND], gradient[GAMMA] = by_scale, by_background, by_gamma
        gradient[LAPSE], gradient[DECAY] = by_lapse, by_decay
        for bias in range(BIAS, BIAS + len(sequence.first_exemplar)):
            gradient[bias] /= values[bias]
    return float(log_likelihood + np.log(product))


@lean
def score(
    sequence: TrialSequence,
    distances: Floats,
    nearest: Nearest | None,
    responses: Integers,
    traces: Traces,
    sums: Floats,
    workings: Floats,
    values: Floats,
    wanted: Flags,
    log_likelihoods: Floats,
    gradients: Floats,
    probabilities: Floats,
) -> None:
    """Score each row of `values`, given every row's distances or its nearest exemplars.

    Unless it is empty, it fills in `probabilities` instead, by point, row and option.
    """
    for at in range(len(values)):
        heed_signals()
        point = values[at]
        # The sums hold most of the work, and a scan keeps to one scale for many points.
        if at == 0 or not _have_equal_sums(point, values[at - 1]):
            forget(traces)
            start = 0
            for row in range(len(sums)):
                if nearest is None:
                    sum_row(sequence, traces, row, distances[start:], point, sums)
                    start += sequence.n_distances[row]
                else:
                    sum_nearest(sequence, traces, row, nearest, point, sums)
                store(sequence, traces, row, point[DECAY])
        if len(probabilities):
            fill_probabilities(sequence, 0, sums, point, workings, probabilities[at])
            continue
        log_likelihoods[at] = choice_pass(
            sequence, sums, point, responses, wanted, workings, gradients[at], workings[:0]
        )


@inlined
def _have_equal_sums(values: Floats, others: Floats) -> bool:
    return bool(
        values[SCALE] == others[SCALE]
        and values[DECAY] == others[DECAY]
        and min(values[BACKGROUND], FAINT) == min(others[BACKGROUND], FAINT)
    )


# Without gamma and decay, as in the default fit, the likelihood is twice as quick:
#
#     S_k  = sum of repeats * exp(-scale * d^p)
#     P(k) = (1 - lapse) bias_k (S_k + background) / sum of the same + lapse / K
#
# Indices here are unsigned, which spares the test for counting from the end.


@lean
def score_plainly(
    sequence: TrialSequence,
    distances: Floats,
    nearest: Nearest | None,
    responses: Integers,
    traces: Traces,
    sums: Floats,
    values: Floats,
    wanted: Flags,
    log_likelihoods: Floats,
    gradients: Floats,
    probabilities: Floats,
) -> bool:
    """It does what `score` does; or nothing, and gives False, if that takes the whole model."""
    if not _are_plain(values, wanted):
        return False
    for at in range(len(values)):
        heed_signals()
        scale = values[at, SCALE]
        if at == 0 or scale != values[at - 1, SCALE]:
            if nearest is None:
                forget(traces)
                _sum_plain_rows(sequence, traces.strength, distances, scale, sums)
            else:
                sum_nearest_plainly(sequence.n_options, nearest, scale, sums)
        if len(probabilities):
            _fill_plainly(sequence, sums, values[at], probabilities[at])
            continue
        log_likelihoods[at] = _plain_choice_pass(
            sequence.first_concept, sequence.n_options, sums, values[at], responses, gradients[at]
        )
    return True


@inlined
def _fill_plainly(sequence: TrialSequence, sums: Floats, values: Floats, into: Floats) -> None:
    background, lapse = values[BACKGROUND], values[LAPSE]
    for row in range(len(into)):
        first, n_options = BIAS + sequence.first_concept[row], sequence.n_options[row]
        evidence = 0.0
        for k in range(n_options):
            into[row, k] = values[np.uint64(first + k)] * (sums[row, k, SUMMED] + background)
            evidence += into[row, k]
        for k in range(n_options):
            into[row, k] = (1 - lapse) / evidence * into[row, k] + lapse / n_options


@inlined
def is_plain(values: Floats) -> bool:
    holds = values[GAMMA] == 1 and values[DECAY] == 0 and values[BACKGROUND] >= FAINT
    for bias in range(BIAS, len(values)):
        holds &= values[bias] >= FAINT
    return bool(holds)


@inlined
def _are_plain(values: Floats, wanted: Flags) -> bool:
    holds = not (wanted[GAMMA] or wanted[DECAY])
    for at in range(len(values)):
        holds &= is_plain(values[at])
    return holds


@summing
def summed_similarity(
    repeats: Floats, first: int, distances: Floats, start: int, n: int, scale: float
) -> tuple[float, float]:
    """Equations 2 and 6 over n exemplars, and the same with each term times its distance."""
    summed, by_distance = 0.0, 0.0
    for i in range(in_whole_lanes(n)):
        distance = distances[np.uint64(start + i)]
        similarity = repeats[np.uint64(first + i)] * exp(-scale * distance)
        similarity = similarity if i < n else 0.0
        summed += similarity
        by_distance += similarity * distance
    return summed, by_distance


@inlined
def _sum_plain_rows(
    sequence: TrialSequence, repeats: Floats, distances: Floats, scale: float, sums: Floats
) -> None:
    """`repeats` comes as zeros."""
    start = 0
    for row in range(len(sums)):
        for k in range(sequence.n_options[row]):
            first = sequence.first_exemplar[np.uint64(sequence.first_concept[row] + k)]
            n = sequence.n_exemplars[row, k]
            sums[row, k, SUMMED], sums[row, k, BY_DISTANCE] = summed_similarity(
                repeats, first, distances, start, n, scale
            )
            start += n
        if sequence.stored_as[row] != NONE:
            repeats[np.uint64(sequence.stored_as[row])] += 1


@inlined
def _plain_choice_pass(
    first_concept: Integers,
    n_options: Integers,
    sums: Floats,
    values: Floats,
    responses: Integers,
    gradient: Floats,
) -> float:
    """It does what `choice_pass` does."""
    background, lapse, log_likelihood, product = values[BACKGROUND], values[LAPSE], 0.0, 1.0
    by_scale = by_background = by_lapse = 0.0
    for row in range(len(responses)):
        response, first = responses[row], BIAS + first_concept[row]
        if response < 0:
            continue
        evidence = by_distance = biases = 0.0
        for k in range(n_options[row]):
            bias = values[np.uint64(first + k)]
            evidence += bias * (sums[row, k, SUMMED] + background)
            by_distance += bias * sums[row, k, BY_DISTANCE]
            biases += bias
        total, per_evidence = sums[row, response, SUMMED] + background, 1 / evidence
        chosen = values[np.uint64(first + response)] * total * per_evidence
        chance = 1 / n_options[row]
        p = (1 - lapse) * chosen + lapse * chance
        product *= p
        if product < FAINT**0.5:
            log_likelihood, product = log_likelihood + np.log(product), 1.0
        if len(gradient) == 0:
            continue
        per_p = 1 / p
        not_a_lapse = (1 - lapse) * chosen * per_p
        pull, push = not_a_lapse / total, not_a_lapse * per_evidence
        by_scale += by_distance * push - sums[row, response, BY_DISTANCE] * pull
        by_background += pull - biases * push
        by_lapse += (chance - chosen) * per_p
        for k in range(n_options[row]):  # over the logs of the biases, for now
            concept = np.uint64(first + k)
            of_option = values[concept] * (sums[row, k, SUMMED] + background)
            gradient[concept] += (k == response) * not_a_lapse - of_option * push
    if len(gradient):
        gradient[SCALE], gradient[BACKGROUND], gradient[LAPSE] = by_scale, by_background, by_lapse
        for at in range(BIAS, len(values)):
            gradient[at] /= values[at]
    return float(log_likelihood + np.log(product))


class _Repeats(NamedTuple):
    """By scored row and option, how many exemplars lie at each of its run's distinct distances."""

    cells: NDArray[np.uint32]  # the row and the option
    starts: Integers
    terms: Integers  # where that distance's similarity is; times the distance, it is in the next
    counts: Floats


def scorer_of_many(runs: Sequence[tuple[TrialSequence, Floats, Integers]]) -> Callable[..., bool]:
    """Give a `score_plainly` with a row of values for each run, for a sampler's 50,000 calls.

    They repay more preparation than a fit does. A run's distances recur, so each distinct one gets
    one exponential, and a sparse matrix of repeats then gives every row's sums. The runs have the
    same questions, and each comes as its sequence, distances and responses.
    """
    distinct, matrices = zip(*(_distinct_distances(*run) for run in runs), strict=True)
    widest, width = max(map(len, distinct)), runs[0][0].n_exemplars.shape[1]
    for matrix in matrices:
        matrix.resize(matrix.shape[0], widest)
    # Loops of one length follow each other, so the processor foresees where each will end.
    orders = [np.argsort(np.diff(matrix.indptr), kind="stable") for matrix in matrices]
    whole = vstack([each[order] for each, order in zip(matrices, orders, strict=True)], "csr")
    cells = np.array(np.divmod(np.concatenate(orders), width), dtype=np.uint32).T.copy()
    by_row = [
        np.array([each.first_concept, each.n_options, responses])[:, responses != NONE]
        for each, _, responses in runs
    ]
    n_rows = [each.shape[1] for each in by_row]
    return partial(
        _score_many,
        np.concatenate(by_row, axis=1).copy(),
        np.cumsum([0, *n_rows]),
        np.concatenate(distinct),
        np.cumsum([0, *map(len, distinct)]),
        _Repeats(
            cells,
            whole.indptr.astype(np.uint64),
            (2 * whole.indices).astype(np.uint32),
            whole.data.astype(np.float32),
        ),
        np.empty(2 * widest),
        np.empty((max(n_rows), width, BY_AGE + 1)),
    )


def _distinct_distances(
    sequence: TrialSequence, distances: Floats, responses: Integers
) -> tuple[Floats, csr_array]:
    """Give them with the repeats at each, for every option of every scored row."""
    (n_rows, width), sizes = sequence.n_exemplars.shape, sequence.n_exemplars.ravel()
    cell = np.repeat(np.arange(len(sizes)), sizes)
    row, option = np.divmod(cell, width)
    exemplar = sequence.first_exemplar[sequence.first_concept[row] + option]
    exemplar += np.arange(len(cell)) - (sizes.cumsum() - sizes)[cell]
    stores = np.sort(sequence.stored_as * n_rows + np.arange(n_rows))
    repeats = np.diff(np.searchsorted(stores, [exemplar * n_rows, exemplar * n_rows + row]), axis=0)
    is_scored = responses != NONE
    is_used = is_scored[row]
    distinct, which = np.unique(distances[: len(cell)][is_used], return_inverse=True)
    scored_cell = ((is_scored.cumsum() - 1)[row] * width + option)[is_used]
    shape = is_scored.sum() * width, len(distinct)
    return distinct, csr_array((repeats[0, is_used], (scored_cell, which)), shape=shape)


@inlined
def _sum_cells(repeats: _Repeats, cells: range, terms: Floats, sums: Floats) -> None:
    for cell in cells:
        summed = by_distance = 0.0
        for at in range(repeats.starts[cell], repeats.starts[cell + 1]):
            count, term = repeats.counts[at], repeats.terms[at]
            summed += count * terms[term]
            by_distance += count * terms[np.uint64(term + 1)]
        row, k = repeats.cells[cell, 0], repeats.cells[cell, 1]
        sums[row, k, SUMMED], sums[row, k, BY_DISTANCE] = summed, by_distance


@lean
def _score_many(
    by_row: Integers,
    first_rows: Integers,
    distinct: Floats,
    first_distinct: Integers,
    repeats: _Repeats,
    terms: Floats,
    sums: Floats,
    values: Floats,
    wanted: Flags,
    log_likelihoods: Floats,
    gradients: Floats,
) -> bool:
    if not _are_plain(values, wanted):
        return False
    for at in range(len(values)):
        distances, scale = distinct[first_distinct[at] : first_distinct[at + 1]], values[at, SCALE]
        for i in range(len(distances)):
            similarity = exp(-scale * distances[i])
            terms[2 * i], terms[2 * i + 1] = similarity, similarity * distances[i]
        first, end = first_rows[at], first_rows[at + 1]
        _sum_cells(repeats, range(first * sums.shape[1], end * sums.shape[1]), terms, sums)
        concepts, n_options = by_row[0][first:end], by_row[1][first:end]
        log_likelihoods[at] = _plain_choice_pass(
            concepts, n_options, sums, values[at], by_row[2][first:end], gradients[at]
        )
    return True
