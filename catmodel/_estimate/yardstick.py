"""A black box that is trained on other people, and predicts each person from their own past.

The past is summed up as votes for each option. A conditional logistic regression weighs the votes,
and boosted trees correct it. Both treat every option alike, so they suit any number of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import FALSE_VERDICT, LABEL, NONE, Run
from catmodel._estimate.evidence import Forecasts, ModelEvidence
from catmodel._jobs.workers import Workers
from catmodel._words import grouped

FEWEST_PEOPLE, N_FOLDS = 20, 4
# The kinds of trial. Each tuple's are exclusive.
ALL = "all"
STAGES = "early in learning", "midway through learning", "late in learning", "without feedback"
FAMILIARITY = "on a new stimulus", "on a stimulus just seen", "on a stimulus seen earlier"
OUTCOMES = "after an error", "after a correct answer"
KINDS = ALL, *STAGES, *FAMILIARITY, *OUTCOMES

_Singles = NDArray[np.float32]

# A past trial votes with its similarity, exp(-sharpness * distance), times fading ** its age.
_SHARPNESS = np.array([0, 5, 12, 40], np.float32)
_FADING = np.array([0.7, 0.93, 0.995])
# A voter's record, and the person's accuracy, are kept over a short and a long memory.
_RECORD_FADING, _RECORD_WEIGHT = np.array([0.8, 0.97]), np.array([1, 0.5], np.float32)
# Time and memory stay linear by these limits. The last two count a row for each option.
_TRIALS_AT_A_TIME, _LOOK_BACK, _MOST_ATTRIBUTE_GROUPS = 64, 256, 8
_MOST_TRAINING_ROWS, _MOST_COHORT_ROWS = 40_000, 400_000
_LAPSE, _SECONDS_PER_ROW = 0.001, 2e-5
_TREES = {"max_iter": 20, "learning_rate": 0.3, "max_leaf_nodes": 8, "min_samples_leaf": 100}


def yardstick_forecasts(runs: Sequence[Run], seed: int, workers: Workers) -> Forecasts:
    """Forecast every scored choice, or none if people are too few or rows are counts.

    Nor is there any where judgements are scored: it sees only earlier trials of the same question,
    and so not what was studied.

    A large study is dealt into cohorts, each of which learns from its own members.
    """
    scored = [run for run in runs if run.scored.any()]
    scored.sort(key=lambda run: (run.participant, run.problem))
    people = list(grouped(scored, lambda run: run.participant).values())
    if len(people) < FEWEST_PEOPLE or scored[0].counts is not None:
        return {}
    if any(run.is_judgement.any() for run in scored):
        return {}
    people = [people[at] for at in np.random.default_rng(seed).permutation(len(people))]
    n_rows = sum(len(run.response) * int(run.option_counts.max()) for run in scored)
    n_cohorts = min(n_rows // _MOST_COHORT_ROWS + 1, len(people) // FEWEST_PEOPLE)
    cohorts = [people[first::n_cohorts] for first in range(n_cohorts)]
    calls = [(cohort, seed) for cohort in cohorts]
    results = workers.map(cross_fit, calls, effort=n_rows * _SECONDS_PER_ROW)
    dealt = [run for cohort in cohorts for person in cohort for run in person]
    return dict(zip(dealt, [each for result in results for each in result], strict=True))


def yardstick_tables(
    runs: Sequence[Run], yardstick: Forecasts, models: Mapping[str, ModelEvidence]
) -> dict[str, pd.DataFrame]:
    """Sum the yardstick's forecasts by run, and everyone's by run and kind of trial."""
    if not (runs := [run for run in runs if run in yardstick]):
        return {}
    # Thirds of each run would go by its end, which in training to criterion gives answers away.
    learning = np.concatenate([run.position[run.scored & run.feedback] for run in runs])
    ends_of_stages = np.quantile(learning if len(learning) else [0], [1 / 3, 2 / 3]).astype(float)
    kinds = [_kinds_of_trial(run, ends_of_stages)[:, run.scored] for run in runs]

    def summed(forecasts: Forecasts) -> Floats:
        absent = np.full(len(KINDS), np.nan)
        return np.concatenate(
            [
                flags @ forecasts[run] if run in forecasts else absent
                for run, flags in zip(runs, kinds, strict=True)
            ]
        )

    guesses = {run: -np.log(run.option_counts[run.question[run.scored]]) for run in runs}
    rows = pd.DataFrame(
        [(run.participant, run.problem, run.condition, kind) for run in runs for kind in KINDS],
        columns=["participant", "problem", "condition", "trials"],
    ).assign(
        n_responses=np.concatenate([flags.sum(axis=1) for flags in kinds]),
        log_likelihood=summed(yardstick),
    )
    totals = rows[rows["trials"] == ALL].drop(columns="trials").reset_index(drop=True)
    rows["chance_log_likelihood"] = summed(guesses)
    rows["yardstick_log_likelihood"] = rows["log_likelihood"]
    table = pd.concat(
        rows.assign(log_likelihood=summed(model.forecasts), model=label)
        for label, model in models.items()
    )
    table.insert(3, "model", table.pop("model"))
    return {
        "yardstick": totals,
        "forecasts": table[table["n_responses"] > 0].reset_index(drop=True),
    }


def _kinds_of_trial(run: Run, ends_of_stages: Floats) -> Flags:
    """Mark the rows of each of `KINDS`."""
    stage = np.where(run.feedback, ends_of_stages.searchsorted(run.position), len(STAGES) - 1)
    _, first_shown, stimulus = np.unique(run.stimulus, return_index=True, return_inverse=True)
    is_new = run.position == run.position[first_shown][stimulus]
    before = run.position.searchsorted(run.position) - 1
    is_repeat = ~is_new & (run.stimulus == run.stimulus[before])
    outcome, last_outcome = _outcomes(run), np.zeros(len(stage))
    for question in range(len(run.questions)):
        rows = np.flatnonzero(run.question == question)
        last_outcome[rows[1:]] = outcome[rows[:-1]]
    stages = [stage == number for number in range(len(STAGES))]
    familiarity = [is_new, is_repeat, ~is_new & ~is_repeat]
    return np.array([run.is_choice, *stages, *familiarity, last_outcome < 0, last_outcome > 0])


def _outcomes(run: Run) -> Integers:
    """Give 1 where the person was led to think themselves right, -1 wrong, and otherwise 0."""
    taught, verdicts = run.taught, run.open_verdicts
    is_right, is_told = run.response == taught, taught != NONE
    if verdicts is not None:
        is_open = run.feedback & (verdicts != LABEL)
        is_right[is_open] = ((run.response == run.category) != (verdicts == FALSE_VERDICT))[is_open]
        is_told |= is_open
    return np.where(is_told & (run.response != NONE), 2 * is_right - 1, 0)


class _Rows(NamedTuple):
    """Questions asked, each with what came before it. Absent options are padding."""

    votes: _Singles  # by row, option and kind of vote
    context: _Singles  # by row and feature
    is_option: Flags
    response: Integers

    def at(self, rows: Integers | Flags) -> "_Rows":
        return _Rows._make(part[rows] for part in self)


def cross_fit(people: Sequence[Sequence[Run]], seed: int, n_folds: int = N_FOLDS) -> list[Floats]:
    """Forecast the runs of each fold of people, having learned from the other folds."""
    from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import

    runs = [(run, at % n_folds) for at, person in enumerate(people) for run in person]
    n_options = max(int(run.option_counts.max()) for run, _ in runs)
    described = [_describe(run, n_options) for run, _ in runs]
    rows = _Rows._make(map(np.concatenate, zip(*described, strict=True)))
    del described
    folds = np.concatenate([np.full(len(run.scored), fold) for run, fold in runs])
    scored = np.concatenate([run.scored for run, _ in runs])
    forecasts = np.empty(len(scored))
    with threadpool_limits(1):  # the import may have brought a pool of threads
        for fold in range(n_folds):
            others = np.random.default_rng(seed).permutation(
                np.flatnonzero(scored & (folds != fold))
            )
            trees = HistGradientBoostingRegressor(
                loss="poisson", l2_regularization=50, early_stopping=False, random_state=0, **_TREES
            )
            training = rows.at(others[: _MOST_TRAINING_ROWS // n_options])
            forecasts[folds == fold] = _forecast(training, rows.at(folds == fold), trees)
    ends = np.cumsum([run.scored.sum() for run, _ in runs])
    return np.split(forecasts[scored], ends[:-1])


def _forecast(training: _Rows, new: _Rows, trees: Any) -> Floats:
    """Give the log probability of each new response."""
    weights = _regression(training)
    fitted, predicted = _log_probabilities(training, weights), _log_probabilities(new, weights)
    gain = _of_response(fitted, training) + np.log(training.is_option.sum(axis=1))
    # Where the regression found no more than it would in noise, the trees could only overfit.
    if gain.sum() > len(weights):
        features = _tree_features(training, fitted)
        mean, unit = features.mean(axis=0), features.std(axis=0) / 5 + 1e-6

        def binned(features: _Singles) -> _Singles:
            """scikit-learn's own bins, by weighted quantiles, would cost more than the trees."""
            return np.asarray(np.round((features - mean) / unit).clip(-15, 15))

        # With this target and weight, Poisson trees learn a factor for the regression's guess.
        expected = np.exp(fitted[training.is_option]) + 1e-4
        is_chosen = np.arange(fitted.shape[1]) == training.response[:, None]
        trees.fit(binned(features), is_chosen[training.is_option] / expected, expected)
        predicted[new.is_option] += np.log(trees.predict(binned(_tree_features(new, predicted))))
    chosen = _of_response(softmax(predicted.astype(float), axis=1), new)
    return np.asarray(np.log((1 - _LAPSE) * chosen + _LAPSE / new.is_option.sum(axis=1)))


def _of_response(by_option: NDArray[Any], rows: _Rows) -> NDArray[Any]:
    return np.asarray(by_option[np.arange(len(by_option)), rows.response])


def _log_probabilities(rows: _Rows, weights: Floats) -> _Singles:
    support = rows.votes.reshape(-1, len(weights)) @ weights.astype(np.float32)
    support = np.where(rows.is_option, support.reshape(rows.is_option.shape), -np.inf)
    return np.asarray(log_softmax(support, axis=1))


def _tree_features(rows: _Rows, log_probabilities: _Singles) -> _Singles:
    """Give a row for each option of each question."""
    guess = log_probabilities[rows.is_option]
    context = rows.context.repeat(rows.is_option.sum(axis=1), axis=0)
    log_odds = guess - np.log(1.001 - np.exp(guess))
    return np.column_stack([rows.votes[rows.is_option], context, log_odds])


def _regression(rows: _Rows) -> Floats:
    """Fit by Newton's method, with a ridge that follows the data (MacKay, 1992).

    Where the votes say nothing, the ridge grows without end, and the regression guesses.
    """
    n_votes = rows.votes.shape[2]
    weights, ridge, chosen = np.zeros(n_votes), 100.0, _of_response(rows.votes, rows).sum(axis=0)
    current = _log_probabilities(rows, weights)
    for _ in range(8):
        probabilities = np.exp(current)
        expected = (probabilities[:, None] @ rows.votes)[:, 0]
        spread = (rows.votes - expected[:, None]) * np.sqrt(probabilities)[:, :, None]
        spread = spread.reshape(-1, n_votes)
        covariance = np.linalg.inv(spread.T @ spread + ridge * np.eye(n_votes))
        step = covariance @ (chosen - expected.sum(axis=0) - ridge * weights)
        to_beat = _of_response(current, rows).sum() - ridge * weights @ weights / 2
        for halvings in range(10):
            tried = weights + step / 2**halvings
            current = _log_probabilities(rows, tried)
            if _of_response(current, rows).sum() - ridge * tried @ tried / 2 > to_beat - 0.1:
                break
        weights, n_determined = tried, n_votes - ridge * np.trace(covariance)
        ridge = float(np.clip(n_determined / (weights @ weights + 1e-12), 1, 1e8))
    return weights


def _describe(run: Run, most_options: int) -> _Rows:
    """Describe each row by the earlier trials that asked its question."""
    outcomes, taught, parts = _outcomes(run), run.taught, []
    for question, n_options in enumerate(run.option_counts):
        rows = np.flatnonzero(run.question == question)
        # Numbered as they first occur, the options' order cannot even change the rounding.
        met = np.append(np.column_stack([run.response, taught])[rows], range(n_options))
        numbers = np.append(pd.unique(met[met != NONE]).argsort(), NONE)
        response, outcome = numbers[run.response[rows]], outcomes[rows]
        one_hot = np.eye(n_options + 1, n_options, dtype=np.float32)
        chosen, told = one_hot[response], one_hot[numbers[taught[rows]]]
        # A bare "right" names the response, and a bare "wrong" all the other options.
        told[outcome > 0] = chosen[outcome > 0]
        is_ruled_out = (outcome < 0) & (taught[rows] == NONE)
        told[is_ruled_out] = (1 - chosen[is_ruled_out]) / max(n_options - 1, 1)
        pieces = _from_the_past(run, rows, np.stack([told, chosen], axis=1), outcome)
        votes, context = map(np.concatenate, zip(*pieces, strict=True))
        padded = np.zeros((len(rows), most_options, votes.shape[2]), np.float32)
        padded[:, :n_options] = votes
        is_option = np.tile(np.arange(most_options) < n_options, (len(rows), 1))
        parts.append((padded, context, is_option, response))
    described = _Rows._make(map(np.concatenate, zip(*parts, strict=True)))
    return described.at(run.question.argsort(kind="stable").argsort())


def _from_the_past(
    run: Run, rows: Integers, events: _Singles, outcome: Integers
) -> Iterator[tuple[_Singles, _Singles]]:
    """Yield the votes and the context of one question's rows, a stretch at a time.

    `events` has, by row, the option told and the option chosen. A voter goes by one of those, with
    one kind of similarity and one rate of fading.
    """
    stimuli, n_options = run.stimuli[run.stimulus[rows]].T.astype(np.float32), events.shape[2]
    is_told = events[:, 0].sum(axis=1) > 0
    tallies = np.column_stack([outcome > 0, outcome != 0, is_told]).astype(np.float32)
    scores = np.empty(0, np.float32)
    for start in range(0, len(rows), _TRIALS_AT_A_TIME):
        now = np.arange(start, min(start + _TRIALS_AT_A_TIME, len(rows)))
        seen = np.arange(max(start - _LOOK_BACK, 0), now[-1] + 1)
        is_past, n_now = now[:, None] > seen, len(now)
        distance, similarities = _similarities(run, stimuli[:, now], stimuli[:, seen], is_past)
        support = _faded_sums(similarities, events[seen], _FADING)
        total = support @ np.ones((n_options, 1), np.float32)
        doubt = 0.03 * total + 0.05
        # By row, similarity, fading, event and option: a probability, as a multiple of chance.
        lifts = (n_options * support + doubt) / (total + doubt)

        # How well each voter has foretold the labels and the responses.
        score = np.log(0.8 * lifts + 0.2).reshape(n_now, -1, n_options) @ events[now].swapaxes(1, 2)
        scores = np.append(scores, score)[-len(seen) * score[0].size :]
        plain = is_past[None].astype(np.float32)
        records = _faded_sums(plain, scores.reshape(len(seen), -1), _RECORD_FADING)
        records = records.reshape(n_now, 2, -1, 2, 2) * _RECORD_WEIGHT[:, None, None, None]
        voters, mixtures, best_records = lifts.reshape(n_now, -1, 2, n_options), [], []
        for event, foretold in (0, 0), (0, 1), (1, 1):
            record = records[..., event, foretold]
            mixtures.append(softmax(record, axis=2) @ voters[:, :, event])
            best_records.append(record.max(axis=2))

        overall = lifts[:, : len(_SHARPNESS)].reshape(n_now, -1, n_options)
        last = events[now - 1] * (now > 0)[:, None, None]
        last = np.concatenate([last, last[:, :1] * last[:, 1:]], axis=1)
        moved = distance[now - start, now - 1 - seen[0]] * (now > 0)
        votes = [np.log(np.concatenate([overall, *mixtures], axis=1)), last]
        votes.append(last * np.exp(-2 * moved)[:, None, None])

        recent = _faded_sums(plain, tallies[seen], _FADING)[:, 0]
        context = [
            *best_records,
            (recent[..., 0] + 1 / n_options) / (recent[..., 1] + 1),  # accuracy
            recent[:, 0, 2],  # how much feedback there has lately been
            outcome[now - 1] * (now > 0),
            moved,
            np.where(is_past & is_told[seen], distance, 3).min(axis=1),  # to the nearest example
            np.log1p(total[:, len(_SHARPNESS) - 1, 1:].reshape(n_now, -1)),  # familiarity
            np.log1p(now),
            np.full(n_now, n_options),
        ]
        yield (
            np.concatenate(votes, axis=1).swapaxes(1, 2),
            np.column_stack(context).astype(np.float32),
        )


def _similarities(
    run: Run, now: _Singles, seen: _Singles, is_past: Flags
) -> tuple[_Singles, _Singles]:
    """Give the distances, in units of their mean so far, and the similarities to past stimuli.

    Those go by all the attributes, at each sharpness; by each alone; and by all but each.
    """
    widest = np.where(run.nominal, 1, np.inf).astype(np.float32)[:, None, None]
    groups = np.array_split(np.arange(len(now)), min(len(now), _MOST_ATTRIBUTE_GROUPS))
    gaps = np.array(
        [np.minimum(abs(now[at, :, None] - seen[at, None]), widest[at]).sum(0) for at in groups]
    )
    usual = ((gaps.sum(axis=0) * is_past).sum(axis=1) + run.spans.sum() / 2) / (is_past.sum(1) + 1)
    gaps /= usual.astype(np.float32)[:, None]
    distance = gaps.sum(axis=0)
    exponents = np.concatenate(
        [-_SHARPNESS[:, None, None] * distance, -2.5 * len(gaps) * gaps, 6 * (gaps - distance)]
    )
    # Numbers that are nearly zero make the processor crawl.
    similarities = np.exp(np.maximum(exponents, -30, out=exponents), out=exponents)
    similarities *= is_past.astype(np.float32)
    return distance, similarities


def _faded_sums(weights: _Singles, values: _Singles, rates: Floats) -> _Singles:
    """Sum the values of the rows seen, by row now, kind of weight and rate of fading.

    `weights` is by kind, row now and row seen, and the rows now are the last of those seen. Ages
    are counted to the first of them and onward from it, so that one product serves every row.
    """
    n_kinds, n_now, n_seen = weights.shape
    ages = n_seen - n_now - np.arange(n_seen)
    back = np.maximum(rates ** ages[:, None], 1e-15).astype(np.float32)
    onward = (rates ** np.arange(n_now)[:, None]).astype(np.float32)
    faded = back[:, :, None] * values.reshape(n_seen, 1, -1)
    sums = (weights @ faded.reshape(n_seen, -1)).reshape(n_kinds, n_now, len(rates), -1)
    sums = (sums * onward[:, :, None]).swapaxes(0, 1)
    return np.asarray(sums.reshape(n_now, n_kinds, len(rates), *values.shape[1:]))
