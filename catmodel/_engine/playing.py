"""Playing a model through a run for its outputs, in Python or compiled in the quickest way."""

import itertools
import linecache
import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numba
import numpy as np

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.runs import NONE, Run
from catmodel._engine.compiling import builds
from catmodel._engine.definition import AFTER_FEEDBACK, Definition, blamed_on
from catmodel._engine.model import Model
from catmodel._engine.parameters import Bias, Lapse
from catmodel._engine.switching import mixed_starts
from catmodel._engine.trial_loop import (
    WEIGHTS,
    Output,
    copied_task,
    play,
    read_only,
    rows_of,
    task_of,
)
from catmodel._engine.variant import Variant
from catmodel._errors import InputError

LEAKS = (
    "The same run gives other probabilities the second time. Set up all memory in start, keep "
    "none on the class or in a global, and draw random numbers only from self.random."
)
_NO_DRAWS, _NO_RULE = np.empty(0), np.empty((0, 0))
_NUMERIC = (bool, int, float, np.number, np.ndarray)
_DIFFERS = "Compiled, it gives other probabilities than in Python. Leave out compiled = True."
_CANNOT_COMPILE = (
    "It cannot be compiled. Keep numbers and NumPy arrays on self, move other work to before_run, "
    "and use only what numba supports; or leave out compiled = True."
)
_PREAMBLE = re.compile("Failed in|Resolution failure")
_PLACE = re.compile(r" at (.+) \((\d+)\)$", re.MULTILINE)
_NOT_A_MODELS = Path(__file__).parent, Path(numba.__file__).parent
# Python is slow, so it is compared with the compiled model on the start of a run.
_MOST_ROWS_CHECKED, _MOST_GAPS_CHECKED = 24, 10_000
# Points are played in batches whose probabilities fit in the processor's cache.
_MOST_PASSES, _MOST_NUMBERS = 128, 2**16
_log = logging.getLogger(__name__)


class _Compiled(NamedTuple):
    loop: Callable[..., None]
    n_lanes: int
    hindrance: str  # what kept it from the next quicker build, if there is one


# None stands for Python, and text says why there is no loop.
_Loop = _Compiled | str | None
_CHOSEN: WeakKeyDictionary[Definition, dict[object, _Loop]] = WeakKeyDictionary()


class _CannotCompileError(InputError):
    """The model works in Python."""


class Outputs(NamedTuple):
    """Each array has a first axis of points, unless they are those of just one."""

    probabilities: Floats  # by row and option
    further: dict[Output, Floats]  # by row, option and attribute

    def arrays(self) -> list[Floats]:
        return [self.probabilities, *self.further.values()]

    def mapped(self, function: Callable[[Floats], Floats]) -> "Outputs":
        further = {output: function(array) for output, array in self.further.items()}
        return Outputs(function(self.probabilities), further)


class ChoiceRule:
    """A model's bias and lapse on one run. Its methods' arrays may have a first axis of points."""

    def __init__(self, variant: Variant, run: Run) -> None:
        # Where the values have the lapse, or NONE; and any biases, by question and option.
        self._run, self.lapse = run, NONE
        self.biases: Integers | None = None
        for name, index in variant.indices(run).items():
            if isinstance(variant.parameters[name], Lapse):
                self.lapse = int(index)
            elif isinstance(variant.parameters[name], Bias):
                self.biases = np.asarray(index)

    def at(self, values: Floats) -> Floats:
        """Give a row for each question: each option's bias, and in a last column the lapse."""
        counts = self._run.option_counts
        rule = np.empty((*values.shape[:-1], len(counts), counts.max() + 1))
        rule[..., :-1] = 1.0 if self.biases is None else values[..., self.biases]
        rule[..., -1:] = self.lapse_at(values)
        return rule

    def lapse_at(self, values: Floats) -> Floats | float:
        return 0.0 if self.lapse == NONE else values[..., self.lapse, None, None]

    def biased(self, probabilities: Floats, values: Floats) -> Floats:
        width = probabilities.shape[-1]
        with np.errstate(all="ignore"):
            if self.biases is not None:
                by_question = values[..., self.biases[:, :width]]
                probabilities = probabilities * by_question.take(self._run.question, axis=-2)
            # The product is quicker than a sum over so short an axis.
            return np.asarray(probabilities / (probabilities @ np.ones((width, 1))))

    def applied(self, probabilities: Floats, values: Floats) -> Floats:
        n_options, lapse = self._run.option_counts[self._run.question, None], self.lapse_at(values)
        guessed = (np.arange(probabilities.shape[-1]) < n_options) / n_options
        return np.asarray((1 - lapse) * self.biased(probabilities, values) + lapse * guessed)


class _Pass:
    """Calling it plays the model at each row of `values`, in Python. Seeds are the last axis."""

    hindrance = ""

    def __init__(self, variant: Variant, run: Run, outputs: tuple[Output, ...]) -> None:
        self.variant, self.run, self.outputs = variant, run, outputs
        self.model_class = variant.model.model_class
        self.task, self.rows = task_of(run), rows_of(run, tuple(self.model_class.table_columns))
        indices = variant.indices(run)
        self.indices = {name: indices[name] for name in self.model_class.parameters}
        model = self.model_class()
        self.initial = dict(vars(model))
        vars(model).update(variant.settings)
        try:
            model.before_run(self.task)
        except AttributeError as error:
            if error.name not in self.indices:
                raise
            raise InputError(
                f"before_run cannot read {error.name}. Move that work to start."
            ) from error
        self.constants = {
            name: read_only(value) if isinstance(value, np.ndarray) else value
            for name, value in vars(model).items()
            if name not in self.initial or value is not self.initial[name]
        }
        self.last_model = model
        self._shape = len(run.trial), int(self.rows.n_options.max())

    def __call__(
        self,
        values: Floats,
        responses: Integers,
        with_further: bool,
        seeds: Sequence[int] = (0,),
        draws: Floats = _NO_DRAWS,
        rule: Floats = _NO_RULE,
    ) -> Outputs:
        played = self.blank(with_further, (len(values), len(seeds)))
        for at in np.ndindex(len(values), len(seeds)):
            self.last_model = self.started(values[at[0]], seeds[at[1]])
            into = played.mapped(itemgetter(at))
            play(self.last_model, self.task, self.rows, responses, draws, rule, *into)
        return played.mapped(lambda array: np.moveaxis(array, 1, -1).copy())

    def started(self, values: Floats, seed: int = 0) -> Model:
        model = self.model_class()
        vars(model).update(self.constants, **self.random(seed))
        vars(model).update({name: values[index] for name, index in self.indices.items()})
        model.start(copied_task(self.task))
        return model

    def random(self, seed: int) -> dict[str, Any]:
        """Give the attributes by which a model's seeded runs differ."""
        if self.variant.n_starts:
            return {"random": np.random.default_rng(seed), "start_index": seed}
        return {"random": np.random.default_rng(seed)} if self.model_class.stochastic_runs else {}

    def blank(self, with_further: bool, leading: tuple[int, int], *lanes: int) -> Outputs:
        further = {}
        for output in self.outputs if with_further else ():
            width = len(self.run.attributes) if output.per == "attribute" else 1
            further[output] = np.zeros((*leading, *self._shape, width, *lanes))
        return Outputs(np.zeros((*leading, *self._shape, *lanes)), further)

    def given_probabilities(self) -> Floats:
        """Play it at the variant's own values, with every output."""
        values = self.variant.given_values(self.run)[None]
        return self(values, self.run.response.copy(), True).probabilities


class _CompiledPass(_Pass):
    loop: Callable[..., None]
    n_lanes: int

    def __init__(self, variant: Variant, run: Run, outputs: tuple[Output, ...]) -> None:
        super().__init__(variant, run, outputs)
        classes = reversed(self.model_class.__mro__)
        members = {name: value for each in classes for name, value in vars(each).items()}
        inherited = {name: it for name, it in sorted(members.items()) if isinstance(it, _NUMERIC)}
        initial = {
            name: read_only(value) if isinstance(value, np.ndarray) else value
            for name, value in (inherited | self.initial).items()
            if name not in self.constants and name not in self.indices
        }
        # What the compiled methods do not mention need not suit numba.
        names = builds.mentioned_by(self.model_class)
        groups = self.indices, self.constants | self.random(0), initial
        self.given = builds.Given(
            *({name: group[name] for name in group if name in names} for group in groups)
        )
        self._attributes = {name: value for group in self.given for name, value in group.items()}
        self._no_further = (np.empty([0] * 5),) * len(outputs)

    def signature(self) -> tuple[Any, ...]:
        attributes, whole = tuple(self._attributes.values()), np.empty(0, dtype=np.int64)
        given = np.empty([0] * 3), attributes, self.task, self.rows, whole, _NO_DRAWS, _NO_RULE
        return builds.signature_of(*given, np.empty([0] * 4), self._no_further, whole)

    def __call__(
        self,
        values: Floats,
        responses: Integers,
        with_further: bool,
        seeds: Sequence[int] = (0,),
        draws: Floats = _NO_DRAWS,
        rule: Floats = _NO_RULE,
    ) -> Outputs:
        n, by_row = len(values), (responses, draws, rule)
        n_passes = -(-n // self.n_lanes)
        points = np.arange(n_passes * self.n_lanes).reshape(n_passes, self.n_lanes)
        in_lanes = values.take(points, axis=0, mode="clip").transpose(0, 2, 1).copy()
        into = self.blank(with_further, (len(seeds), n_passes), self.n_lanes)
        diverged = np.zeros((len(seeds), n_passes), dtype=np.int64)
        # Every pass must draw the same random numbers, so it then needs a call of its own.
        at_once = 1 if "random" in self._attributes else _MOST_PASSES
        batches = [slice(first, first + at_once) for first in range(0, n_passes, at_once)]
        for (at, seed), some in itertools.product(enumerate(seeds), batches):
            further = tuple([array[at, some] for array in into.further.values()])
            filled = into.probabilities[at, some], further or self._no_further, diverged[at, some]
            self._fill(in_lanes[some], by_row, seed, filled)
        played = into.mapped(lambda array: _by_point(array)[:n])
        if diverged.any():
            is_inexact = (diverged[..., None] >> points[0] & 1).any(axis=0)
            again = points[is_inexact & (points < n)]
            retried = self(values[again], responses, with_further, seeds)
            for array, exact in zip(played.arrays(), retried.arrays(), strict=True):
                array[again] = exact
        return played

    def _fill(
        self, values: Floats, by_row: tuple[Any, ...], seed: int, filled: tuple[Any, ...]
    ) -> None:
        while True:
            if "random" in self._attributes:
                self._attributes["random"] = np.random.default_rng(seed)
            if "start_index" in self._attributes and self.variant.n_starts:
                self._attributes["start_index"] = seed
            given = tuple(self._attributes.values()), self.task, self.rows, *by_row
            try:
                return self.loop(values, *given, *filled, builds.Workspace.buffer)
            except builds.WorkspaceFullError:
                builds.Workspace.grow()


def _by_point(array: Floats) -> Floats:
    """Join the second axis, of passes, with the last, of lanes, and put the seeds last."""
    moved = array.transpose(1, -1, *range(2, array.ndim - 1), 0)
    return np.ascontiguousarray(moved).reshape(-1, *moved.shape[2:])


def _quickest_pass(variant: Variant, run: Run, outputs: tuple[Output, ...]) -> _Pass:
    chosen = _CHOSEN.setdefault(variant.model, {})
    key: object = tuple(variant.settings.items()), outputs
    if not variant.model.model_class.compiled:
        if key not in chosen:
            _check_for_leaks(_Pass(variant, _opening(run), outputs))
            chosen[key] = None
        return _Pass(variant, run, outputs)
    compiled = _CompiledPass(variant, run, outputs)
    try:
        key = key, compiled.signature()
    except ValueError as error:
        raise _CannotCompileError(f"{_CANNOT_COMPILE} numba says: {error}") from error
    if key not in chosen:
        chosen[key] = _quickest_loop(compiled)
    if isinstance(loop := chosen[key], str):
        raise _CannotCompileError(loop)
    if loop is None:
        return _Pass(variant, run, outputs)
    compiled.loop, compiled.n_lanes, compiled.hindrance = loop
    return compiled


def _check_for_leaks(python: _Pass) -> Floats:
    if not _agree(python.given_probabilities(), expected := python.given_probabilities()):
        raise InputError(LEAKS)
    return expected


def _quickest_loop(whole: _CompiledPass) -> _Loop:
    """Give the first build that compiles and agrees with Python on the opening of the run."""
    python = _Pass(whole.variant, _opening(whole.run), whole.outputs)
    expected, examples = _check_for_leaks(python), vars(python.last_model)
    opening, reason = _CompiledPass(whole.variant, python.run, whole.outputs), ""
    hindrance = ""
    for build in builds.builds_for(whole.model_class):
        try:
            loop, opening.loop = (
                builds.Compilation(
                    each.model_class, build, each.given, examples, each.outputs
                ).loop(each.signature())
                for each in (whole, opening)
            )
        except builds.NoSourceError as error:
            _log.warning(f"Warning: {error} calls super() and has no file, so it runs uncompiled.")
            return None
        except OSError:  # a full disk is no fault of the model
            raise
        except Exception as error:  # numba refuses in many ways
            lines = re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()  # without its colours
            cause = [line.strip() for line in lines if line.strip() and not _PREAMBLE.search(line)]
            reason = f"{_CANNOT_COMPILE} numba says: {' '.join(cause[:4])}"
            hindrance = _line_at_fault(lines) or reason
            _log.debug("%s cannot be compiled as %s.", whole.variant.label, build, exc_info=True)
            continue
        opening.n_lanes, reason = build.n_lanes, _DIFFERS
        if _agree(opening.given_probabilities(), expected):
            return _Compiled(loop, build.n_lanes, hindrance)
        hindrance = "A quicker build gives other probabilities than Python does."
    return reason


def _line_at_fault(message: list[str]) -> str:
    """numba names the places in its message from the innermost outwards."""
    for file, number in _PLACE.findall("\n".join(message)):
        code = linecache.getline(file, int(number)).strip()
        if code and not any(Path(file).is_relative_to(folder) for folder in _NOT_A_MODELS):
            return f"Line {number} of {Path(file).name} is the cause: {code}"
    return ""


def _opening(run: Run) -> Run:
    """Give its first trials and, if it has very many stimuli, only theirs."""
    n_rows = min(_MOST_ROWS_CHECKED, math.isqrt(_MOST_GAPS_CHECKED // len(run.attributes)))
    run = run.only(run.position <= run.position[: n_rows + 1][-1])
    return run if n_rows * run.stimuli.size <= _MOST_GAPS_CHECKED else run.with_own_stimuli()


def _agree(first: Floats, second: Floats) -> bool:
    return np.allclose(first, second, rtol=0, atol=1e-6, equal_nan=True)


class Player:
    """A model on one run, which gives its probabilities and these further outputs at any values.

    Its methods are to be called within `blamed_on`.
    """

    def __init__(
        self, variant: Variant, run: Run, outputs: tuple[Output, ...] = (WEIGHTS,)
    ) -> None:
        self._variant, self._run, self._outputs = variant, run, outputs
        self._n_seeds = variant.n_starts or variant.model.model_class.stochastic_runs or 1
        self._has_hidden_start = variant.has_hidden_start(run)
        self._responses = run.response.copy()
        per_pass = len(run.trial) * int(run.option_counts.max()) * self._n_seeds * builds.N_LANES
        self._batch = builds.N_LANES * max(_MOST_NUMBERS // per_pass, 1)

    @cached_property
    def _pass(self) -> _Pass:
        return _quickest_pass(self._variant, self._run, self._outputs)

    @cached_property
    def _any_pass(self) -> _Pass:
        """A single pass can do without compiling."""
        try:
            return self._pass
        except _CannotCompileError:
            return _Pass(self._variant, self._run, self._outputs)

    @cached_property
    def rule(self) -> ChoiceRule:
        return ChoiceRule(self._variant, self._run)

    @property
    def hindrance(self) -> str:
        """What keeps a compiled model from the quickest build, if anything does."""
        with blamed_on(self._variant.model.source):
            return self._pass.hindrance

    @cached_property
    def is_read(self) -> Flags:
        """Which values the outputs depend on. The others only shape the choice that follows."""
        variant, indices = self._variant, self._variant.indices(self._run)
        is_read = np.ones(len(variant.given_values(self._run)), dtype=bool)
        mentioned = builds.mentioned_by(variant.model.model_class)
        for name, parameter in variant.parameters.items():
            if isinstance(parameter, Bias | Lapse) and name not in mentioned:
                is_read[indices[name]] = self._has_hidden_start
        return is_read

    def at_each(self, values: Floats, *, with_further: bool = False) -> Iterator[Outputs]:
        """Give the outputs at the rows of `values`, a batch of them at a time."""
        for first in range(0, len(values), self._batch):
            some = values[first : first + self._batch]
            yield self._play(self._pass, some, self._responses, with_further)

    def at(self, values: Floats, responses: Integers | None = None) -> Outputs:
        """Give every output at one point, after these responses or else the run's own."""
        responses = self._responses if responses is None else responses
        return self._play(self._any_pass, values[None], responses, True).mapped(itemgetter(0))

    def respond(self, values: Floats, draws: Floats) -> tuple[Integers, Floats]:
        """Give a learner's responses and probabilities. A stochastic one has a seed of its own."""
        responses = np.full_like(self._responses, NONE)
        seed = int(abs(draws[np.argmax(draws >= 0)]) * 2**53)
        if self._variant.n_starts:
            seed %= self._variant.n_starts
        played = self._any_pass(values[None], responses, False, [seed], draws, self.rule.at(values))
        return responses, played.probabilities[0, ..., 0]

    def _play(
        self, one_pass: _Pass, values: Floats, responses: Integers, with_further: bool
    ) -> Outputs:
        """Average the outputs over the model's seeds, each by its probability on that row."""
        played = one_pass(values, responses, with_further, range(self._n_seeds))
        if self._n_seeds == 1:
            return played.mapped(lambda array: array[..., 0])
        if not self._has_hidden_start:
            return played.mapped(lambda array: array.mean(axis=-1))
        rules = self.rule.at(values)
        probabilities, chances = mixed_starts(played.probabilities, rules, self._run, responses)
        further = {
            output: np.einsum("prs,proas->proa", chances, array)
            for output, array in played.further.items()
        }
        return Outputs(probabilities, further)


def declared_signals(model_class: type[Model]) -> tuple[Output, ...]:
    return tuple(
        Output(name, kind.removesuffix(AFTER_FEEDBACK), kind.endswith(AFTER_FEEDBACK))
        for name, kind in model_class.signals.items()
    )


def played_signals(
    variant: Variant, run: Run, values: Floats, outputs: tuple[Output, ...]
) -> dict[Output, Floats]:
    """Give each by row, option and attribute. Without feedback, one from after it is NaN."""
    with blamed_on(variant.model.source):
        signals = Player(variant, run, outputs).at(values).further
    for output, array in signals.items():
        if output.is_after_feedback:
            array[~run.feedback] = np.nan
    return signals


def signal_headers(output: Output, run: Run) -> list[str]:
    """There is one for each entry along the signal's last axis."""
    if output.per == "attribute" and run.has_attributes:
        return [f"{output.name}_{attribute}" for attribute in run.attributes]
    return [output.name]
