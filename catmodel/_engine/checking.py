"""Testing any model for the usual mistakes, on small made-up runs."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from catmodel._arguments import checked
from catmodel._arrays import Floats
from catmodel._data.reading import read_trials
from catmodel._data.runs import NONE, Run, split_runs
from catmodel._engine.choice import ChoiceAlone, ChoiceRun
from catmodel._engine.compiling.builds import mentioned_by
from catmodel._engine.definition import ModelName
from catmodel._engine.parameters import Parameter, axis_of
from catmodel._engine.playing import LEAKS
from catmodel._engine.prepared import drawn
from catmodel._engine.variant import Variant
from catmodel._engine.variant_options import make_variant
from catmodel._errors import InputError

_N_TRIALS, _N_APPENDED, _TOLERANCE = 36, 6, 1e-9
_log = logging.getLogger(__name__)


@checked
def check_model(model: ModelName, *, fixed: Mapping[str, Any] | None = None) -> None:
    """Raise InputError, with each fault found, unless the model behaves as a model must.

    It looks for probabilities that do not sum to 1, looking ahead, learning without feedback,
    state that leaks between runs, parameters that do nothing, and simulations that disagree with
    the predictions. It warns if test stimuli change the predictions that come before them,
    and names any line that keeps a compiled model from running at full speed.

    Args:
        model: A subclass of `Model`, FILE.py:CLASS or a built-in model's name.
        fixed: The parameters and settings to check it at. The rest have their defaults.
    """
    variant = make_variant(model, fixed).observed_as(ChoiceAlone())  # no other adds to the model
    if variant.members:
        raise InputError(f"{variant.label} joins several models. Check each of them by itself.")
    longer = _made_up_runs(variant)
    runs = [run.only(run.position < _N_TRIALS).with_own_stimuli() for run in longer]
    faults: list[str] = []
    try:
        _refuse_leaks(variant, runs)
        checks = _probabilities, _looking_ahead, _responsiveness, _simulation, _idle_parameters
        for check in checks:
            faults += check(variant, runs)
        _warn_of_test_stimuli(variant, runs, longer)
        _warn_of_a_slow_build(variant, runs)
    except InputError as error:
        faults.append(str(error))
    if faults:
        lines = "".join(f"\n- {fault}" for fault in dict.fromkeys(faults))
        raise InputError(f"{variant.label} fails its check:{lines}")


def _made_up_runs(variant: Variant) -> list[Run]:
    """Make a plain run, and one with two questions, three options, test trials and misses.

    Both end in new stimuli without feedback.
    """
    draw, declared = np.random.default_rng(0), variant.model.model_class
    trial = np.arange(_N_TRIALS + _N_APPENDED)
    is_new = trial >= _N_TRIALS
    size, hue = draw.integers(5, size=len(trial)), draw.choice(["red", "green", "blue"], len(trial))
    attributes = {
        "numeric": ("attr_size", np.where(is_new, size % 4 + 0.5, size)),
        "boolean": ("attr_striped", draw.random(len(trial)) < 0.5),
        "nominal": ("attr_colour", np.where(is_new & (trial % 2 == 0), "yellow", hue)),
    }
    accepted = [column for kind, column in attributes.items() if kind in declared.attribute_kinds]
    if n := declared.required_attribute_count:
        accepted += [(f"attr_{at}", draw.permutation(accepted[0][1])) for at in range(n)]
    shown = pd.DataFrame(
        {name: draw.integers(2, size=len(trial)) for name in declared.table_columns}
        | {"trial": trial, "block": trial // 12, "rt": draw.uniform(0.3, 2, len(trial))}
        | dict(accepted[:n])
    )
    big = shown.assign(question="big", category=size > 2)
    colour = shown.assign(question="colour", category=hue)
    second = pd.concat([big, colour])
    if most := 2 if declared.one_binary_question else declared.one_question_of_at_most:
        second = big if most == 2 else colour
    rows = pd.concat([big.assign(participant=1), second.assign(participant=2)])
    is_taught = (rows["participant"] == 1) | (rows["trial"] % 5 != 3)
    rows["feedback"] = is_taught & (rows["trial"] < _N_TRIALS)
    runs = split_runs(read_trials(rows.assign(simulated="made up")), declared.table_columns)
    return [_with_random_responses(run, draw) for run in runs]


def _with_random_responses(run: Run, draw: np.random.Generator) -> Run:
    responses = draw.integers(run.option_counts[run.question])
    responses[6::11] = NONE
    return replace(run, response=responses, scored=responses != NONE)


def _predict(variant: Variant, run: Run) -> Floats:
    return variant.prepare(run).predict(variant.given_values(run)).probabilities


def _differ(first: Floats, second: Floats) -> bool:
    return not np.allclose(first, second, rtol=0, atol=_TOLERANCE)


def _refuse_leaks(variant: Variant, runs: list[Run]) -> None:
    """The other checks compare passes, and would all fail for this one cause."""
    before = [_predict(variant, run) for run in runs]
    for run, first in zip(runs, before, strict=True):
        prepared, values = variant.prepare(run), variant.given_values(run)
        if any(_differ(first, prepared.predict(values).probabilities) for _ in range(2)):
            raise InputError(LEAKS)


def _warn_of_test_stimuli(variant: Variant, runs: list[Run], longer: list[Run]) -> None:
    """Some published models do this, so it is no fault."""
    pairs = zip(runs, longer, strict=True)
    if any(
        _differ(_predict(variant, run), _predict(variant, whole)[: len(run.trial)])
        for run, whole in pairs
    ):
        warnings.warn(
            f"{variant.label} looks ahead: adding test trials at the end of a run changes its "
            "earlier predictions. task.stimuli holds the test stimuli too, so build on "
            "task.stimuli[task.trained], as the built-in models do with their default settings.",
            stacklevel=4,
        )


def _warn_of_a_slow_build(variant: Variant, runs: list[Run]) -> None:
    prepared = map(variant.prepare, runs)
    hindrances = [run.player.hindrance for run in prepared if isinstance(run, ChoiceRun)]
    if hindrance := next(filter(None, hindrances), ""):
        _log.warning(
            f"Warning: {variant.label} could be fitted faster. {hindrance}\nMove work that no "
            "parameter affects to before_run, make arrays in start with np.zeros or np.full, and "
            "write the rest as loops over single numbers."
        )


def _responsiveness(variant: Variant, runs: list[Run]) -> Iterator[str]:
    if variant.reads_responses(runs[0]) is not False:
        return
    for run in runs:
        other = replace(run, response=(run.response + 1) % run.option_counts[run.question])
        if _differ(_predict(variant, other), _predict(variant, run)):
            yield "It learns from the responses, but learns_from_responses says that it does not."


def _probabilities(variant: Variant, runs: list[Run]) -> Iterator[str]:
    for run in runs:
        probabilities = _predict(variant, run)
        is_option = np.arange(probabilities.shape[1]) < run.option_counts[run.question, None]
        if (probabilities < 0).any() or _differ(
            (probabilities * is_option).sum(axis=1), np.ones(len(probabilities))
        ):
            yield "Its probabilities are not all at least 0, summing to 1 over the options."
        with np.errstate(divide="ignore", invalid="ignore"):
            expected = np.log(probabilities[run.scored, run.response[run.scored]]).sum()
        prepared = variant.prepare(run)
        if not np.isclose(prepared.log_likelihood(variant.given_values(run)), expected):
            yield "Its likelihood is not that of its probabilities."


def _looking_ahead(variant: Variant, runs: list[Run]) -> Iterator[str]:
    for run in runs:
        expected, counts = _predict(variant, run), run.option_counts[run.question]
        other = replace(
            run, category=(run.category + 1) % counts, response=(run.response + 1) % counts
        )
        for position in (0, 1, _N_TRIALS // 3, _N_TRIALS - 2):
            onwards, so_far = run.position >= position, run.position <= position
            changed = replace(
                run,
                category=np.where(onwards, other.category, run.category),
                response=np.where(onwards, other.response, run.response),
                stimulus=np.where(so_far, run.stimulus, run.stimulus[::-1]),
            )
            if _differ(_predict(variant, changed)[so_far], expected[so_far]):
                yield "It looks ahead: a prediction changes with its own or a later answer."
        untold = replace(run, category=np.where(run.feedback, run.category, other.category))
        if _differ(_predict(variant, untold), expected):
            yield "It learns the category on trials that had no feedback."


def _simulation(variant: Variant, runs: list[Run]) -> Iterator[str]:
    if variant.model.model_class.stochastic_runs or variant.n_starts > 1:
        return
    for run in runs:
        draws = np.random.default_rng(1).random(len(run.question))
        responses = variant.prepare(run).simulate(variant.given_values(run), draws)
        if (
            responses != drawn(_predict(variant, replace(run, response=responses)), run, draws)
        ).any():
            yield "Its simulated responses do not follow its probabilities."


def _idle_parameters(variant: Variant, runs: list[Run]) -> Iterator[str]:
    """One that is never used is still charged for in AIC and BIC."""
    declared = variant.model.model_class
    if declared.table_columns or "condition" in mentioned_by(declared):
        return  # it may act only on values that the made-up runs lack
    for name, parameter in variant.parameters.items():
        if isinstance(parameter, Parameter) and not _has_an_effect(variant, name, parameter, runs):
            yield f"The parameter {name} changes no probability."


def _has_an_effect(variant: Variant, name: str, parameter: Parameter, runs: list[Run]) -> bool:
    """Only its first number moves, since moving them all alike may rightly change nothing."""
    axis, runs = axis_of(parameter), runs[:1] if parameter.per == "option" else runs
    slots = [(run, slot) for run in runs for slot in variant.slots(run) if slot.name == name]
    for value in (*axis.value(axis.starts), axis.low, axis.high):
        for run, slot in slots:
            fixed = {**variant.fixed, name: (value, *variant.given(slot)[1:])}
            try:
                if _differ(_predict(replace(variant, fixed=fixed), run), _predict(variant, run)):
                    return True
            except InputError:  # an overflow is an effect too
                return True
    return False
