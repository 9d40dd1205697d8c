"""Summing over a hidden state: which start a person had, or which model is in charge.

The states are equally likely at first. Each question has a course of its own, so that no answer is
predicted from another on the same trial.
"""

import itertools
from dataclasses import replace

import numpy as np

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import NONE, Run
from catmodel._engine.compiling.kernels import lean, summing
from catmodel._engine.parameters import Shares
from catmodel._engine.prepared import Prediction, PreparedRun, drawn
from catmodel._engine.variant import Variant

# A draw's first binary digits choose the response, and those after these choose the moves.
_DIGITS_FOR_A_RESPONSE = 24
# A member that is in charge of about so many responses, or more, counts as being in use.
RESPONSES_IN_USE = 15
_ROUNDING, _TINY = 1e-12, np.finfo(float).tiny


def mixed_starts(
    by_start: Floats, rules: Floats, run: Run, responses: Integers
) -> tuple[Floats, Floats]:
    """Give the options' probabilities, summed over starts, and each start's own on each row.

    `by_start` goes by set of values, row, option and start. `rules` has each question's biases
    and lapse. They are left to be applied to the sum, which is such that they act within a start.
    """
    n_points, n_rows, _, n_starts = by_start.shape
    mixed, chances = np.empty(by_start.shape[:3]), np.empty((n_points, n_rows, n_starts))
    now = np.full((n_points, len(run.questions), n_starts), 1 / n_starts)
    rows = np.column_stack([run.question, run.option_counts[run.question], responses])
    _mix(by_start, rules, rows, now, np.empty(n_starts), mixed, chances)
    return mixed, chances


@lean
def _mix(
    by_start: Floats,
    rules: Floats,
    rows: Integers,
    now: Floats,
    shares: Floats,
    mixed: Floats,
    chances: Floats,
) -> None:
    n_points, n_rows, width, n_starts = by_start.shape
    for point in range(n_points):
        for row in range(n_rows):
            question, n_options, response = rows[row, 0], rows[row, 1], rows[row, 2]
            given, rule, chance = by_start[point, row], rules[point, question], now[point, question]
            for start in range(n_starts):
                total = 0.0
                for option in range(width):
                    total += rule[option] * given[option, start]
                chances[point, row, start], shares[start] = chance[start], chance[start] / total
            whole = 0.0
            for start in range(n_starts):
                whole += shares[start]
            for option in range(width):
                mixed[point, row, option] = _dot(shares, given[option]) / whole
            if response == NONE:
                continue
            meant, guessed = (1 - rule[-1]) * rule[response], rule[-1] / n_options
            said = meant * mixed[point, row, response] * whole + guessed
            if said > 0:  # a response that no start can give tells nothing
                for start in range(n_starts):
                    joint = meant * shares[start] * given[response, start] + guessed * chance[start]
                    chance[start] = joint / said


@summing
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@lean
def _forward(
    of_response: Floats, questions: Integers, switch_rates: Floats, now: Floats, chances: Floats
) -> None:
    n_points, n_states, n_rows = of_response.shape
    for point in range(n_points):
        arrives = switch_rates[point] / (n_states - 1)
        stays = 1 - switch_rates[point]
        for question in range(len(now)):
            for state in range(n_states):
                now[question, state] = 1 / n_states
        for row in range(n_rows):
            question, total = questions[row], 0.0
            for state in range(n_states):
                chances[point, state, row] = now[question, state]
                total += now[question, state] * of_response[point, state, row]
            for state in range(n_states):
                after = now[question, state]
                if total > 0:  # a response that no state can give tells nothing
                    after *= of_response[point, state, row] / total
                now[question, state] = stays * after + arrives * (1 - after)


def _scored_stretches(run: Run) -> list[Integers]:
    """Give each question's rows, from the first that the fit scores to the last."""
    scored = run.scored if run.scored_at_any_level is None else run.scored_at_any_level
    stretches = []
    for question in np.unique(run.question[scored]):
        rows = np.flatnonzero(run.question == question)
        first, last = np.flatnonzero(scored[rows])[[0, -1]]
        stretches.append(rows[first : last + 1])
    return stretches


class SwitchingRun(PreparedRun):
    """A person who moves among several models, all of which meet every trial and response.

    Its values are each member's in turn, and then the switch rate. A member that a person never
    uses could imitate a simpler one, as a very noisy bound imitates guessing, and take its trials.
    So in a fit, a member that is in use pays a penalty for each free value beyond the simplest's.
    """

    def __init__(self, variant: Variant, run: Run) -> None:
        self._run, self._members = run, list(variant.members.values())
        self._prepared = [member.prepare(run) for member in self._members]
        ends = np.cumsum([0, *(len(member.given_values(run)) for member in self._members)])
        self._reads = list(itertools.starmap(slice, itertools.pairwise(ends)))
        self._rate_at = int(ends[-1])
        self._stretches = _scored_stretches(run) if variant.must_move else []
        self._least = variant.least_chance / run.option_counts[run.question[run.scored]]
        n_free = np.zeros(len(self._members))
        for first, slot in variant.numbered_slots(run):
            if variant.is_free(slot) and first < self._rate_at:
                member = np.searchsorted(ends[1:], first, "right")
                n_free[member] += len(slot.members) - isinstance(slot.parameter, Shares)
        self._penalties = variant.penalty * run.scored.sum() * (n_free - n_free.min())
        # Each member's probabilities of the responses in the last call, by the bytes of its values.
        self._known: list[dict[bytes, Floats]] = [{} for _ in self._members]
        self._last_simulated: tuple[bytes, Floats] | None = None

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        if not len(values):
            return np.empty(0)
        with np.errstate(all="ignore"):
            of_response = self._of_response(values)
            chances = self._chances(of_response, values)
            joint = (chances * of_response).compress(self._run.scored, axis=2)
            mixed = np.maximum(joint.sum(axis=1), self._least)
            scores = np.log(mixed).sum(axis=1)
            if self._penalties.any():
                use = (np.einsum("pmr,pr->pm", joint, 1 / mixed) / RESPONSES_IN_USE) ** 4
                scores -= use / (1 + use) @ self._penalties
            if any(len(rows) > 1 for rows in self._stretches):
                scores += self._for_having_moved(chances, of_response, values[:, self._rate_at])
        return np.where(np.isnan(scores), -np.inf, scores)

    def _for_having_moved(self, chances: Floats, of_response: Floats, rates: Floats) -> Floats:
        """Give what the scored responses add to log P(a move within the stretch that is scored).

        That leaves out the steady courses, with which it would win on any group whose people each
        keep to a different member. Unscored responses are given, and so earn and cost nothing.
        """
        is_counted = self._run.scored | (self._run.response == NONE)
        edges = np.flatnonzero(np.diff(is_counted, prepend=False, append=False))
        mixed = np.einsum("pmr,pmr->pr", chances, of_response)[:, None]
        gains = np.log(np.maximum(of_response, _TINY) / np.maximum(mixed, _TINY))
        # The log probability of no move, given the responses before each edge.
        steady = np.log1p(-rates)[:, None] * sum(len(rows) - 1 for rows in self._stretches)
        for rows in self._stretches:
            terms = np.concatenate([np.log(chances[..., rows[:1]]), gains.take(rows, axis=2)], 2)
            so_far = terms.cumsum(axis=2)[..., np.searchsorted(rows, edges)]
            steady = steady + np.logaddexp.reduce(so_far, axis=1)
        moved = np.log(np.maximum(-np.expm1(steady), _ROUNDING))
        return np.asarray((moved[:, 1::2] - moved[:, ::2]).sum(axis=1))

    def _of_response(self, values: Floats) -> Floats:
        """A step of a search often changes one member's values, and only that one is played."""
        of_response = np.empty((len(values), len(self._members), len(self._run.trial)))
        for at, (prepared, read) in enumerate(zip(self._prepared, self._reads, strict=True)):
            keys, known = [row.tobytes() for row in values[:, read]], self._known[at]
            if new := {key: row for row, key in enumerate(keys) if key not in known}:
                probabilities = prepared.probabilities_at(values[list(new.values()), read])
                known |= zip(new, self._chosen(probabilities), strict=True)
            self._known[at] = {key: known[key] for key in keys}
            np.stack([known[key] for key in keys], out=of_response[:, at])
        return of_response

    def _chosen(self, probabilities: Floats) -> Floats:
        *leading, n_rows, n_options = probabilities.shape
        cells = np.arange(n_rows) * n_options + self._run.response
        chosen = probabilities.reshape(*leading, -1).take(cells, axis=-1)
        return np.where(self._run.response == NONE, 1, chosen)

    def _chances(self, of_response: Floats, values: Floats) -> Floats:
        """Give each member's probability on each row, from the responses before it.

        This is the forward algorithm. `of_response` has the probability of the response, or 1 where
        there is none. Like the result, it goes by row of `values`, member and row of the run.
        """
        chances, rates = np.empty(of_response.shape), values[:, self._rate_at].copy()
        room = np.empty((len(self._run.questions), len(self._members)))
        _forward(np.ascontiguousarray(of_response), self._run.question, rates, room, chances)
        return chances

    def _by_member(self, values: Floats) -> Floats:
        """Give the probabilities by row of `values`, member, row of the run and option."""
        each = zip(self._prepared, self._reads, strict=True)
        return np.stack([run.probabilities_at(values[:, read].copy()) for run, read in each], 1)

    def probabilities_at(self, values: Floats) -> Floats:
        by_member = self._by_member(values)
        chances = self._chances(self._chosen(by_member), values)
        return np.asarray(np.einsum("pmr,pmro->pro", chances, by_member))

    def predict(self, values: Floats) -> Prediction:
        """The attribute weights are a mean over those members that have any."""
        pairs = zip(self._prepared, self._reads, strict=True)
        each = [prepared.predict(values[read]) for prepared, read in pairs]
        by_member = np.array([prediction.probabilities for prediction in each])
        [chances] = self._chances(self._chosen(by_member)[None], values[None])
        weights = np.nan_to_num([prediction.weights for prediction in each])
        weights = np.einsum("mr,mroa->roa", chances, weights)
        with np.errstate(invalid="ignore"):
            weights /= weights.sum(axis=2, keepdims=True)
        return Prediction(np.einsum("mr,mro->ro", chances, by_member), weights)

    def moves(self, values: Floats) -> Floats:
        """Give the probability, from all the run's responses, of each move that leads to each row.

        It goes by row, the member in charge before, and the member in charge now.
        """
        n_members, rate = len(self._members), values[self._rate_at]
        transitions = np.where(np.eye(n_members), 1 - rate, rate / (n_members - 1))
        of_response = self._of_response(values[None])
        before = self._chances(of_response, values[None])[0].T
        after = before * of_response[0].T
        after = np.where(after.any(axis=1, keepdims=True), after, before)
        after /= after.sum(axis=1, keepdims=True)
        moves = np.empty((len(after), n_members, n_members))
        for question in np.unique(self._run.question):
            rows = np.flatnonzero(self._run.question == question)
            in_charge = after[rows[-1]]
            for row, earlier in itertools.pairwise(rows[::-1]):
                ratio = in_charge / np.maximum(before[row], _TINY)
                moves[row] = after[earlier, :, None] * transitions * ratio
                in_charge = moves[row].sum(axis=1)
            moves[rows[0]] = np.diag(in_charge)
        return moves

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        """One member is in charge of each row. The others take its response as their own."""
        run, course = self._run, self._drawn_course(values[self._rate_at], draws)
        if not self._last_simulated or self._last_simulated[0] != values.tobytes():
            self._last_simulated = values.tobytes(), self._by_member(values[None])[0]
        probabilities = self._last_simulated[1][course, range(len(course))]
        responsive = [
            at
            for at in np.unique(course)
            if self._members[at].reads_responses(run) is not False or run.open_verdicts is not None
        ]
        responses = drawn(probabilities, run, draws)
        # Each pass settles at least one more trial, since the draws stay the same.
        while responsive:
            for at in responsive:
                prepared = self._members[at].prepare(replace(run, response=responses))
                [of_member] = prepared.probabilities_at(values[None, self._reads[at]])
                probabilities[course == at] = of_member[course == at]
            earlier, responses = responses, drawn(probabilities, run, draws)
            if np.array_equal(earlier, responses):
                break
        return responses

    def _drawn_course(self, rate: float, draws: Floats) -> Integers:
        """Give the member in charge of each row. A learner moves only where it is to answer."""
        n_members, course = len(self._members), np.zeros(len(draws), dtype=np.int64)
        for question in np.unique(self._run.question[draws >= 0]):
            rows = np.flatnonzero((self._run.question == question) & (draws >= 0))
            luck = np.ldexp(draws[rows], _DIGITS_FOR_A_RESPONSE) % 1
            steps = np.zeros(len(rows), dtype=np.int64)
            steps[luck < rate] = 1 + luck[luck < rate] / rate * (n_members - 1)
            steps[0] = luck[0] * n_members
            course[rows] = steps.cumsum() % n_members
        return course
