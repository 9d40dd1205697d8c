"""Any model on one run, with a race between its options."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.rows import DEADLINES
from catmodel._data.runs import NONE, Run
from catmodel._engine.choice import ChoiceAlone, ChoiceRun
from catmodel._engine.parameters import Parameter
from catmodel._engine.playing import ChoiceRule
from catmodel._engine.prepared import Prediction, PreparedRun
from catmodel._engine.race import scoring
from catmodel._engine.race.scoring import Races, in_time, n_draws, run_races
from catmodel._engine.variant import Variant
from catmodel._errors import InputError

# The diffusion's noise is 1, which gives the threshold and the drifts their unit. The kernels know
# these by their order.
RACE_PARAMETERS = {
    "race_threshold": Parameter(
        1.5, 0.1, 20, prior=(1.5, 0.6), plausible=(1, 2.5), starts=(1.5,), allowed="positive"
    ),
    "race_drift": Parameter(
        2.5, 0.01, 50, prior=(2.5, 0.8), plausible=(1.5, 4), starts=(2,), allowed="positive"
    ),
    "race_baseline": Parameter(
        1, 0.01, 20, prior=(0.8, 0.9), plausible=(0.4, 1.5), starts=(0.7,), allowed="positive"
    ),
    "race_nondecision": Parameter(
        0.3,
        0,
        5,
        offset=0.2,
        prior=(0.3, 0.5),
        plausible=(0.2, 0.5),
        starts=(0.1, 0.45),
        allowed="non-negative",
    ),
    "race_stray": Parameter(
        0.02, 1e-4, 0.5, prior=(0.02, 1), plausible=(0.005, 0.05), starts=(0.02,), allowed=(0, 1)
    ),
    "race_speedup": Parameter(
        0,
        0,
        1,
        fitted=False,
        offset=0.1,
        prior=(0.1, 0.7),
        plausible=(0.02, 0.2),
        starts=(0.05,),
        allowed=(0, 2),
    ),
}
MOST_ACCUMULATORS = 256
_N_OF_RACE = len(RACE_PARAMETERS)
_STEP, _SMALLEST_SIZE = 1e-7, 1e-4
# So many strengths are held at a time, unless that is fewer points than a pass takes at once.
_MOST_STRENGTHS, _FEWEST_POINTS = 250_000, 8
_ATTEMPTS_TO_BE_IN_TIME, _DECIMALS = 12, 4
_Outcomes = tuple[Integers, Floats]


class Layout:
    """A row is a race, unless its trial's questions share one time. They are then one race, with
    an accumulator for each combination of answers.
    """

    def __init__(self, run: Run) -> None:
        self.run, self._n_options = run, run.option_counts[run.question]
        opens = ~_joins_the_row_before(run)
        self.race_of_row, self.first_row = opens.cumsum() - 1, np.flatnonzero(opens)
        self.has_joint_races = not opens.all()
        size = np.multiply.reduceat(self._n_options.astype(float), self.first_row)
        if self.has_joint_races and size.max() > MOST_ACCUMULATORS:
            raise InputError(
                f"Trial {run.trial[self.first_row[size.argmax()]]} of participant "
                f"{run.participant!r} has one time for {size.max():,.0f} combinations of answers, "
                f"and a race takes up to {MOST_ACCUMULATORS}. Give each question its own time, or "
                "fit the choices alone."
            )
        self.size = size.astype(np.int64)
        self.is_accumulator = np.arange(self.size.max()) < self.size[:, None]

    @cached_property
    def options(self) -> Integers:
        """The option that each accumulator of a row's race stands for, by row."""
        stride = np.ones(len(self._n_options), dtype=np.int64)
        for row in np.flatnonzero(np.diff(self.race_of_row) == 0) + 1:
            stride[row] = stride[row - 1] * self._n_options[row - 1]
        return np.asarray(np.arange(self.size.max()) // stride[:, None] % self._n_options[:, None])

    @cached_property
    def races(self) -> Races:
        run, known = self.run, self.run.scored & (self.run.response != NONE)
        agrees = (self.options == run.response[:, None]) | ~known[:, None]
        rt = np.fmax.reduceat(usable_times(run), self.first_row)
        kind = np.where(np.isnan(rt), scoring.UNTIMED, scoring.TIMED)
        kind[~self._any(known)] = scoring.UNSCORED
        kind[self._is_miss & self._any(self.counted)] = scoring.MISSED
        return Races(
            size=self.size,
            practice=np.log((run.position[self.first_row] + 1) / scoring.TYPICAL_TRIAL),
            deadline=self._deadline,
            kind=kind,
            rt=rt,
            winners=np.logical_and.reduceat(agrees, self.first_row) & self.is_accumulator,
        )

    @cached_property
    def counted(self) -> Flags:
        """The scored rows, and the misses that count as slower than their deadline.

        Exclusions and folds choose among responses. A miss goes with the response before it in its
        block, or failing that with the one after, or with the nearest in another block.
        """
        run = self.run
        is_miss = self._is_miss[self.race_of_row]
        answered = np.flatnonzero(run.response != NONE)
        if not (len(answered) and is_miss.any()) or run.columns is None:
            return run.scored
        following = np.searchsorted(answered, np.arange(len(run.trial)))
        before, after = answered.take([following - 1, following], mode="clip")
        looks_ahead = (run.block[before] != run.block) & (run.block[after] == run.block)
        goes_with = np.where(looks_ahead, after, before)
        is_wanted = run.columns[DEADLINES]["scored"] & run.scored[goes_with]
        return np.asarray(run.scored | (is_miss & is_wanted))

    @cached_property
    def _deadline(self) -> Floats:
        return np.minimum.reduceat(deadlines_in(self.run), self.first_row)

    @cached_property
    def _is_miss(self) -> Flags:
        """It has an entry for each race. Without a deadline, a miss says nothing."""
        is_asked, is_answered = self._any(self.run.is_choice), self._any(self.run.response != NONE)
        return np.asarray(is_asked & ~is_answered & np.isfinite(self._deadline))

    def _any(self, by_row: Flags) -> Flags:
        return np.logical_or.reduceat(by_row, self.first_row)

    def by_accumulator(self, strengths: Floats) -> Floats:
        """A combination's strength is the product of its answers', which are by row and option."""
        if not self.has_joint_races:
            return strengths
        parts = strengths[..., np.arange(len(self.options))[:, None], self.options]
        products = np.multiply.reduceat(parts, self.first_row, axis=-2)
        return np.ascontiguousarray(products * self.is_accumulator)

    def by_option(self, wins: Floats) -> Floats:
        """Turn (race, accumulator) into (row, option)."""
        by_row = wins[self.race_of_row]
        options = range(self._n_options.max())
        return np.column_stack([(by_row * (self.options == k)).sum(axis=1) for k in options])

    def responses(self, winners: Integers) -> Integers:
        """`winners` has each race's winning accumulator, or NONE."""
        winner = winners[self.race_of_row]
        chosen = self.options[np.arange(len(winner)), winner]
        return np.where((winner == NONE) | ~self.run.is_choice, NONE, chosen)


def usable_times(run: Run) -> Floats:
    """They are NaN for a miss, and for a negative time, with which programs mark a lost one."""
    return np.where((run.response != NONE) & (run.rt >= 0), run.rt, np.nan)


def deadlines_in(run: Run) -> Floats:
    if run.columns is None or DEADLINES not in (run.columns.dtype.names or ()):
        return np.full(len(run.trial), np.inf)
    return np.ascontiguousarray(run.columns[DEADLINES]["seconds"])


def _joins_the_row_before(run: Run) -> Flags:
    """Two times can agree by chance, so questions share one only in a run where most do."""
    follows = (np.diff(run.position) == 0) & run.is_choice[1:] & run.is_choice[:-1]
    is_timed = follows & (run.rt[1:] > 0) & (run.rt[:-1] > 0)
    differs = is_timed & (run.rt[1:] != run.rt[:-1])
    shares_times = 2 * differs.sum() < is_timed.sum()
    return np.append(False, follows & ~differs & shares_times)


class _Strengths:
    """What a model gives a race: its probabilities with any bias, but without any lapse.

    `variant` has no race, and the values here are its own.
    """

    def __init__(self, variant: Variant, run: Run) -> None:
        self._variant, self._run, self._prepared = variant, run, variant.prepare(run)
        self.has_gradients = self._prepared.has_gradients
        self._rule = ChoiceRule(variant, run)
        self.lapse = self._rule.lapse
        # By the bytes of the values that the model reads, from the last call.
        self._known: dict[bytes, Floats] = {}

    def at_each(self, values: Floats) -> Floats:
        """Give them by row of `values`, row of the run and option, or NaN where the model breaks.

        Many points of a search differ only in the race's values or the bias, and share one pass.
        """
        prepared = self._prepared
        if not isinstance(prepared, ChoiceRun):
            return prepared.probabilities_at(self._without_lapse(values))
        keys = [row.tobytes() for row in values[:, prepared.player.is_read]]
        if new := {key: at for at, key in enumerate(keys) if key not in self._known}:
            unbiased = prepared.unbiased_probabilities(values[list(new.values())])
            self._known |= zip(new, unbiased, strict=True)
        self._known = {key: self._known[key] for key in keys}
        return self._rule.biased(np.array([self._known[key] for key in keys]), values)

    def predict(self, values: Floats, responses: Integers | None = None) -> Prediction:
        """Predict after these responses, or else the run's own."""
        prepared = self._prepared
        # A response that comes too late gets no verdict, which changes what is taught.
        is_replayable = isinstance(prepared, ChoiceRun) and self._run.verdict is None
        if responses is not None and not is_replayable:
            prepared = self._variant.prepare(replace(self._run, response=responses))
        if not isinstance(prepared, ChoiceRun):
            return prepared.predict(self._without_lapse(values))
        unbiased = prepared.predict_unbiased(values, responses)
        return replace(unbiased, probabilities=self._rule.biased(unbiased.probabilities, values))

    def _without_lapse(self, values: Floats) -> Floats:
        """Tuned kernels apply the bias and the lapse themselves."""
        return np.where(np.arange(values.shape[-1]) == self.lapse, 0.0, values)


class RacedRun(PreparedRun):
    """Its values are the model's, and then the race's. Its likelihood is a density per second."""

    def __init__(self, variant: Variant, run: Run) -> None:
        self.layout = Layout(run)
        self._strengths = _Strengths(variant.observed_as(ChoiceAlone()), run)
        # Where the model's kernels are smooth enough to have gradients, so are its strengths.
        self.has_gradients = self._strengths.has_gradients
        self._may_learn_from_responses = (
            variant.reads_responses(run) is not False or run.verdict is not None
        )

    def _of_race(self, values: Floats) -> Floats:
        """Give those that the kernels take, of one point or of each."""
        of_race = np.zeros((*values.shape[:-1], _N_OF_RACE + 1))
        of_race[..., :_N_OF_RACE] = values[..., -_N_OF_RACE:]
        if self._strengths.lapse != NONE:
            of_race[..., scoring.LAPSE] = values[..., self._strengths.lapse]
        return of_race

    def log_likelihoods(self, values: Floats, is_free: Flags, gradients: Floats) -> Floats:
        scores = np.empty(len(values))
        n_points = max(_MOST_STRENGTHS // self.layout.is_accumulator.size, _FEWEST_POINTS)
        for first in range(0, len(values), n_points):
            some = slice(first, first + n_points)
            self._score(values[some], is_free, scores[some], gradients[some])
        return scores

    def _score(self, values: Floats, is_free: Flags, scores: Floats, gradients: Floats) -> None:
        """Gradients are exact through the race, and by differences from the strengths on."""
        races, lapse, wants_gradients = self.layout.races, self._strengths.lapse, gradients.size > 0
        # The GCM's scale is first, and comes last so that the other steps share the point's sums.
        free = np.flatnonzero(is_free[:-_N_OF_RACE] & wants_gradients)[::-1]
        moved = free[free != lapse]
        steps = _STEP * np.maximum(np.abs(values[:, moved]), _SMALLEST_SIZE)
        nearby = np.repeat(values[:, None, :-_N_OF_RACE], 1 + len(moved), axis=1)
        nearby[:, 1 + np.arange(len(moved)), moved] += steps
        by_row = self._strengths.at_each(nearby.reshape(-1, nearby.shape[2]))
        strengths = self.layout.by_accumulator(by_row).reshape(*nearby.shape[:2], -1)
        here = strengths[:, 0].reshape(len(values), *races.winners.shape).copy()
        of_race = self._of_race(values)
        room = scoring.blank_room(races, with_gradients=wants_gradients)
        by_value = np.zeros(of_race.shape)
        by_strength = np.zeros(here.shape if wants_gradients else (0, 0, 0))
        wants_lapse = bool(wants_gradients and lapse != NONE and is_free[lapse])
        scoring.score(races, here, of_race, wants_lapse, room, scores, by_value, by_strength)
        if wants_gradients:
            rises = (strengths[:, 1:] - strengths[:, :1]) @ by_strength.reshape(len(values), -1, 1)
            gradients[:, moved] = rises[..., 0] / steps
            gradients[:, -_N_OF_RACE:] = by_value[:, :_N_OF_RACE]
            if wants_lapse:
                gradients[:, lapse] = by_value[:, scoring.LAPSE]

    def predict(self, values: Floats) -> Prediction:
        """Give each option's probability of winning, given that a response comes in time."""
        layout, prediction = self.layout, self._strengths.predict(values[:-_N_OF_RACE])
        strengths = layout.by_accumulator(prediction.probabilities)
        # Where no response can come in time, the options are alike.
        wins = layout.is_accumulator * np.finfo(float).tiny
        of_race, room = self._of_race(values), scoring.blank_room(layout.races)
        scoring.add_wins(layout.races, np.ascontiguousarray(strengths), of_race, room, wins)
        shares = wins / wins.sum(axis=1, keepdims=True)
        return replace(prediction, probabilities=layout.by_option(shares))

    def simulate(self, values: Floats, draws: Floats) -> Integers:
        """Give choices that came in time, as `predict` does. The draws only seed the races."""
        races, of_race = self.layout.races, self._of_race(values)
        n_attempts = _ATTEMPTS_TO_BE_IN_TIME if np.isfinite(races.deadline).any() else 1
        generator = np.random.default_rng(np.abs(draws).view(np.uint64)[draws >= 0][:4])
        noise = generator.random((n_attempts, len(races.size), self.n_draws))

        def first_in_time(strengths: Floats) -> _Outcomes:
            winners, times = run_races(races, strengths, of_race, noise)
            attempt = (times <= races.deadline).argmax(axis=0), np.arange(len(races.size))
            is_asked = draws[self.layout.first_row] >= 0
            return np.where(is_asked, winners[attempt], NONE), times[attempt]

        return self._play(values, first_in_time)[0]

    @property
    def n_draws(self) -> int:
        return n_draws(self.layout.size.max())

    def answer(self, run: Run, values: Floats, draws: Floats) -> Run:
        return self._answer(values, draws, run.is_choice)

    def imitation(self, run: Run, values: Floats, generator: np.random.Generator) -> Run:
        """The learner has times of its own, and misses only what it is too late for."""
        layout, draws = self.layout, generator.random((len(run.trial), self.n_draws))
        learner = self._answer(values, draws, layout.counted | (run.response != NONE))
        is_lost = run.scored & np.isnan(layout.races.rt[layout.race_of_row])
        scored = layout.counted & (learner.response != NONE)
        return replace(learner, rt=np.where(is_lost, np.nan, learner.rt), scored=scored)

    def _answer(self, values: Floats, draws: Floats, is_asked: Flags) -> Run:
        layout, of_race = self.layout, self._of_race(values)
        noise = draws[layout.first_row]
        is_run = np.logical_or.reduceat(is_asked, layout.first_row)

        def outcomes(strengths: Floats) -> _Outcomes:
            winners, times = run_races(layout.races, strengths, of_race, noise)
            return in_time(layout.races, np.where(is_run, winners, NONE), times)

        responses, times = self._play(values, outcomes)
        rt = np.where(responses == NONE, np.nan, times[layout.race_of_row].round(_DECIMALS))
        return replace(layout.run, response=responses, rt=rt)

    def replay(self, values: Floats, draws: Floats) -> _Outcomes:
        """Run races after the run's own responses, with draws as for `run_races`."""
        by_row = self._strengths.predict(values[:-_N_OF_RACE]).probabilities
        races, strengths = self.layout.races, self.layout.by_accumulator(by_row)
        return in_time(races, *run_races(races, strengths, self._of_race(values), draws))

    def _play(self, values: Floats, outcomes: Callable[[Floats], _Outcomes]) -> _Outcomes:
        """Give responses by row, and times by race.

        A model that learns from its responses is played again with those that it last gave, until
        they stay the same. A trial depends only on earlier ones, so each pass settles at least one
        more, and the end is exactly what racing trial by trial would give.
        """
        responses = self.layout.run.response
        given = None
        for _ in range(len(responses) + 1):
            by_row = self._strengths.predict(values[:-_N_OF_RACE], given).probabilities
            winners, times = outcomes(self.layout.by_accumulator(by_row))
            given = self.layout.responses(winners)
            if not self._may_learn_from_responses or np.array_equal(given, responses):
                break
            responses = given
        return self.layout.responses(winners), times
