"""A model as a user has set it up: its settings, its free parameters, and its observation."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.columns import COUNT, OF_REPRESENTATION
from catmodel._data.rows import RATING, RECOGNITION
from catmodel._data.runs import IDENTITY, Question, Run
from catmodel._data.table import TrialTable
from catmodel._data.values import Slip
from catmodel._engine.definition import RESPONSE_SETTING, Definition
from catmodel._engine.gcm_kernels.accelerator import Accelerator, accelerator_of
from catmodel._engine.joining import SWITCH_RATE, members_of, of_member
from catmodel._engine.model import Model
from catmodel._engine.parameters import (
    JUDGEMENT_PARAMETERS,
    Lapse,
    OfJudgement,
    OneOf,
    Parameter,
    Settings,
    Shares,
    check_alternative,
    holds,
)
from catmodel._engine.prepared import Prediction, PreparedRun
from catmodel._errors import InputError, unknown
from catmodel._words import count, listing

EQUAL = "equal"
# A prediction gives every option at least this share of what a blind guess would, so that no single
# response can decide a comparison.
LEAST_CHANCE = 0.001

FixedValue = float | str | tuple[float, ...]


class Slot(NamedTuple):
    """A part of a run's vector of values: a parameter, or its values for one question."""

    name: str
    parameter: Parameter | Shares
    question: Question | None = None
    # What it has a value for: options, attributes, or just the one.
    members: tuple[str, ...] = ("",)
    # Where a model's one question has more than two options, and they shape this slot: those,
    # and the option and the attribute of each member.
    options: tuple[str, ...] = ()
    cells: tuple[tuple[str, str], ...] = ()

    @property
    def n_options(self) -> int:
        return len(self.options) or 2

    @property
    def options_and_attributes(self) -> Sequence[tuple[str, str]]:
        """Name each member as tables do."""
        is_option = self.parameter.per == "option"
        return self.cells or [(name, "") if is_option else ("", name) for name in self.members]

    @property
    def key(self) -> str:
        return self.name + (f".{self.question.name}" if self.question else "")


def _slot_by_options(
    name: str, parameter: Parameter | Shares, options: tuple[str, ...], attributes: tuple[str, ...]
) -> Slot:
    """With two options there is one bound, whose values need no option's name."""
    if parameter.per != "later option and attribute":
        attributes = ("",)
    if parameter.per == "inner region":
        owners = tuple(f"region {at}" for at in range(2, len(options)))
    elif len(options) > 2:
        owners = options[1:] if parameter.per else ("",)
    else:
        return Slot(name, parameter, None, attributes)
    cells = tuple(itertools.product(owners, attributes))
    members = tuple(": ".join(filter(None, cell)) for cell in cells)
    return Slot(name, parameter, None, members, options, cells)


def _goes_by_options(parameter: Parameter | Shares) -> bool:
    if isinstance(parameter, OneOf):
        return parameter.among == "order"
    return parameter.per not in (None, "attribute", "option")


def is_per_question(parameter: Parameter | Shares, settings: Settings) -> bool:
    if isinstance(parameter, OfJudgement):
        return parameter.kind == RATING
    return parameter.per == "option" or (
        isinstance(parameter, Shares) and holds(parameter.per_question_if, settings)
    )


@dataclass(frozen=True)
class Observation(ABC):
    """What is recorded of an answer, and how a model's outputs give that a likelihood.

    The defaults suit one that has no parameters and reads only the column `response`.
    """

    # Its value of RESPONSE_SETTING. The default observation leaves no trace among the settings.
    name: ClassVar[str]
    is_default: ClassVar[bool] = False
    # They follow the model's own among a run's values, and the model never sees them.
    parameters: ClassVar[Mapping[str, Parameter]] = {}
    # Those that would act without a model, so that chance is charged for them too.
    chance_parameters: ClassVar[frozenset[str]] = frozenset()
    # What it needs in a run beyond the usual columns.
    columns: ClassVar[tuple[str, ...]] = ()
    has_times: ClassVar[bool] = False
    # Whether the GCM's tuned kernels give its whole likelihood, with exact gradients.
    has_tuned_kernels: ClassVar[bool] = False
    # Why its likelihood cannot be set beside that of the default observation.
    incomparable: ClassVar[str] = ""

    @property
    def has_steps(self) -> bool:
        """Whether its likelihood has steps even where the model's probabilities have none."""
        return False

    @abstractmethod
    def prepare(self, variant: "Variant", run: Run) -> PreparedRun: ...

    @abstractmethod
    def draws(self, run: Run, generator: np.random.Generator) -> Floats:
        """Give the random numbers, by row, from which `PreparedRun.answer` makes a learner."""

    def chance(self, run: Run, log_likelihood: float, probabilities: Floats) -> float:
        """Give the log-likelihood of guessing, beside a fit with this score and these choices."""
        return float(-np.log(run.option_counts[run.question[run.scored]]).sum())

    def with_columns(self, table: TrialTable) -> TrialTable:
        """Give the table with a column for all that is read of it, to be saved with results."""
        return table

    def kept_columns(self, frame: pd.DataFrame) -> list[str]:
        """Name the columns that a learner who is simulated on this table's sequences needs."""
        return []

    def slips(self, table: TrialTable, runs: Sequence[Run]) -> list[Slip]:
        """Find the cells that are probably mistaken, and that only this observation reads."""
        return []

    def warnings(self, runs: Sequence[Run]) -> list[str]:
        """Refuse responses that cannot be fitted, and say what becomes of those that are odd."""
        return []

    def check_model(self, model: Definition) -> None:  # noqa: B027
        """Refuse a model that cannot be observed in this way."""

    def check_parts(  # noqa: B027
        self, label: str, run: Run, parts: Sequence[Flags], *, is_simulated: bool
    ) -> None:
        """Refuse parts of a run, given as its rows, that cannot have values of their own."""


@dataclass(frozen=True)
class Variant:
    label: str
    model: Definition
    settings: Settings
    # The model's and then the observation's, with any bounds that the user has moved.
    parameters: Mapping[str, Parameter | Shares]
    # By parameter name, or "name.question" for one question's values.
    fixed: Mapping[str, FixedValue]
    free: frozenset[str]
    observation: Observation
    # Whether it is fitted at the posterior mode, under the parameters' declared priors.
    priors: bool = False
    # The parameters and settings that a fit holds fixed, and the predictive evidence does not.
    weighed: frozenset[str] = frozenset()
    least_chance: float = 0.0
    # What a fit of joined models takes off each response's score, for each free value in use.
    penalty: float = 0.0
    # Whether joined models stand only for people who move at least once, as in their evidence.
    must_move: bool = False
    # Where the table has several representations, the name of the one that it sees.
    stimuli: str | None = None

    @property
    def members(self) -> dict[str, "Variant"]:
        """Give any models that it joins, each as it is set up here. They are only to be played."""
        return {
            name: Variant(
                name,
                member,
                of_member(self.model, name, self.settings),
                member.model_class.parameters,
                of_member(self.model, name, self.fixed),
                frozenset(),
                self.observation,
                stimuli=self.stimuli,
            )
            for name, member in members_of(self.model).items()
        }

    @property
    def forms(self) -> list[Settings]:
        """Give each combination of the weighed settings."""
        declared = self.model.model_class.settings
        choices = {name: declared[name] for name in declared if name in self.weighed}
        return [
            dict(zip(choices, form, strict=True)) for form in itertools.product(*choices.values())
        ]

    def predictive(self, form: Settings) -> "Variant":
        """Give the variant whose evidence is taken, in one of its forms."""
        free = self.free | (self.weighed & set(self.parameters))
        has_lapse = any(isinstance(self.parameters[name], Lapse) for name in free)
        return replace(
            self,
            settings={**self.settings, **form},
            fixed={key: value for key, value in self.fixed.items() if key not in self.weighed},
            free=free,
            least_chance=0.0 if has_lapse else LEAST_CHANCE,
            must_move=SWITCH_RATE in free and bool(self.members),
        )

    @property
    def accelerator(self) -> Accelerator | None:
        return accelerator_of(self.model)

    @property
    def is_stepped(self) -> bool:
        return self.model.model_class.stepped or self.observation.has_steps

    @property
    def n_starts(self) -> int:
        declared = self.model.model_class.random_starts
        return int(self.settings[declared]) if isinstance(declared, str) else declared

    def has_hidden_start(self, run: Run) -> bool:
        """Whether the responses tell which start the learner had. A crowd has had them all."""
        return self.n_starts > 1 and not run.is_pooled

    def reads_responses(self, run: Run) -> bool | None:
        """Whether earlier responses change its predictions, or None if the model does not say."""
        if self.has_hidden_start(run):
            return True
        declared = self.model.learns_from_responses
        return None if declared is None else holds(declared, self.settings)

    def judging(self, kinds: Collection[str], *, is_fitted: bool = False) -> "Variant":
        """Give it the parameters of these kinds of trial, after its own and in their order."""
        rest = {key: it for key, it in self.parameters.items() if not isinstance(it, OfJudgement)}
        wanted = {
            name: self.parameters.get(name, parameter)
            for name, parameter in JUDGEMENT_PARAMETERS.items()
            if parameter.kind in kinds or name in self.parameters.keys() - rest.keys()
        }
        if taken := wanted.keys() & rest.keys():
            raise InputError(f"{self.label} has a {min(taken)} of its own. Rename that one.")
        added = wanted.keys() - self.parameters.keys() if is_fitted else set()
        return replace(self, parameters=rest | wanted, free=self.free | added)

    @property
    def judged_kinds(self) -> list[str]:
        kinds = (each.kind for each in self.parameters.values() if isinstance(each, OfJudgement))
        return list(dict.fromkeys(kinds))

    def observed_as(self, observation: Observation) -> "Variant":
        """Give the same model under another observation, whose parameters have their defaults."""
        dropped = set(self.observation.parameters)
        kept = {name: value for name, value in self.parameters.items() if name not in dropped}
        return replace(
            self,
            observation=observation,
            parameters={**kept, **observation.parameters},
            fixed={key: value for key, value in self.fixed.items() if key not in dropped},
            free=self.free - dropped,
            least_chance=0.0,
        )

    @property
    def every_setting(self) -> Settings:
        """These are the model's settings and, unless it is the default, the observation."""
        if self.observation.is_default:
            return self.settings
        return {**self.settings, RESPONSE_SETTING: self.observation.name}

    def prepare(self, run: Run) -> PreparedRun:
        return self.observation.prepare(self, self.view(run))

    def attributes(self, run: Run) -> tuple[str, ...]:
        if self.stimuli is None:
            return run.attributes
        prefix = self.stimuli + OF_REPRESENTATION
        if not (names := tuple(name for name in run.attributes if name.startswith(prefix))):
            raise InputError(
                f"{self.label} needs the representation {self.stimuli!r}, which these trials lack. "
                "Give a trial table, and --stimuli with each of the files that are compared."
            )
        return names

    def view(self, run: Run) -> Run:
        """Give the run as the model sees it."""
        return run.with_attributes(self.attributes(run))

    def for_table(self, run: Run, prediction: Prediction) -> Prediction:
        """Give it a weight for each of the run's attributes. Those that it does not see are NaN."""
        if self.stimuli is None:
            return prediction
        weights = np.full((*prediction.probabilities.shape, len(run.attributes)), np.nan)
        weights[..., np.isin(run.attributes, self.attributes(run))] = prediction.weights
        return replace(prediction, weights=weights)

    def slots(self, run: Run) -> Iterator[Slot]:
        attributes = self.attributes(run)
        for name, parameter in self.parameters.items():
            if isinstance(parameter, OfJudgement):
                of_kind = [asked for asked in run.questions if asked.kind == parameter.kind]
                if is_per_question(parameter, self.settings):
                    yield from (Slot(name, parameter, asked) for asked in of_kind)
                elif of_kind:
                    yield Slot(name, parameter)
            elif _goes_by_options(parameter):
                slot = _slot_by_options(name, parameter, run.classified[0].options, attributes)
                if slot.members:
                    yield slot
            elif parameter.per is None:
                yield Slot(name, parameter)
            elif parameter.per == "option":
                yield from (Slot(name, parameter, asked, asked.options) for asked in run.classified)
            elif is_per_question(parameter, self.settings):
                yield from (Slot(name, parameter, asked, attributes) for asked in run.classified)
            else:
                yield Slot(name, parameter, None, attributes)

    def numbered_slots(self, run: Run) -> Iterator[tuple[int, Slot]]:
        """Give each with the index of its first value."""
        first = 0
        for slot in self.slots(run):
            yield first, slot
            first += len(slot.members)

    def indices(self, run: Run) -> dict[str, int | Integers]:
        """Say where each parameter lies among the values, in the shape that the model reads."""
        rows: dict[str, list[Integers]] = {}
        for first, slot in self.numbered_slots(run):
            numbers = np.arange(first, first + len(slot.members))
            width = run.option_counts.max() if slot.parameter.per == "option" else len(numbers)
            rows.setdefault(slot.name, []).append(np.resize(numbers, width))
        indices: dict[str, int | Integers] = {
            name: np.empty(0, np.int64)
            for name, parameter in self.parameters.items()
            if parameter.per == "inner region"  # of which two options have none
        }
        for name in rows:
            parameter = self.parameters[name]
            if isinstance(parameter, Shares) or parameter.per == "option":
                indices[name] = np.resize(rows[name], (len(run.questions), len(rows[name][0])))
            else:
                indices[name] = rows[name][0] if parameter.per else int(rows[name][0][0])
        return indices

    def is_free(self, slot: Slot) -> bool:
        """Whether the search moves it. A `OneOf` is settled before that."""
        is_searched = not isinstance(slot.parameter, OneOf)
        return is_searched and slot.name in self.free and slot.key not in self.fixed

    def given(self, slot: Slot) -> Floats:
        """Give the fixed value or, failing that, the default."""
        name, parameter, question, members, *_ = slot
        given = self.fixed.get(slot.key, self.fixed.get(name, _default(parameter)))
        if not isinstance(given, tuple):
            return np.full(len(members), 1 / len(members) if given == EQUAL else float(given))
        if len(given) != len(members):
            if members == (IDENTITY,) and parameter.per == "attribute":
                raise InputError(
                    f"{name} has {len(given)} values, but the stimuli have no attributes. Leave "
                    "it out."
                )
            owner = (
                f"the question {question.name!r} has the options"
                if question and parameter.per == "option"
                else "the attributes are"
            )
            if slot.cells:
                owner = f"{len(slot.options)} options need"
            raise InputError(
                f"{name} has {len(given)} values, but {owner} {listing(members)}. Give one value "
                f"for each, as in --set {slot.key}=..."
            )
        values: Floats = np.array(given, dtype=float)
        return values / sum(given) if isinstance(parameter, Shares) else values

    def given_values(self, run: Run) -> Floats:
        return np.concatenate([np.empty(0), *map(self.given, self.slots(run))])

    def check_runs(self, runs: Sequence[Run]) -> None:
        """Refuse runs that do not suit the model or the fixed values, before any work is done."""
        if not runs:
            raise InputError(
                f"No trial asks for a response, so {self.label} has nothing to predict. Add a "
                "phase in which people answer, or check the column trial_kind."
            )
        if runs[0].counts is not None:
            self.check_counts(is_responsive=bool(self.reads_responses(runs[0])))
        asked = sorted({question.name for run in runs for question in run.questions})
        for key in self.fixed:
            question = key.partition(".")[2]
            if question and question not in asked:
                raise InputError(f"{key}: {unknown('question', question, asked)}")
        if self.members and any(it.is_judgement for run in runs for it in run.questions):
            raise InputError(f"{self.label} only classifies, as all joined models do.")
        for member in self.members.values():
            member.check_runs(runs)
        accepted = self.model.model_class.attribute_kinds
        for run in map(self.view, {run.questions: run for run in runs}.values()):
            self._check_judgements(run)
            if not run.has_attributes and "nominal" not in accepted:
                raise InputError(
                    f"{self.label} needs {listing(accepted, last='or')} attributes, and these "
                    "stimuli have none. Describe them in columns named like attr_size, or choose "
                    "another model."
                )
            kinds = zip(run.attributes, run.kinds, strict=True)
            if refused := [f"{name} is {kind}" for name, kind in kinds if kind not in accepted]:
                raise InputError(
                    f"{self.label} takes only {listing(accepted)} attributes, but "
                    f"{listing(refused)}. Recode those, or choose another model."
                )
            _check_task(self.label, self.model.model_class, replace(run, questions=run.classified))
            for slot in self.slots(run):
                value = self.given(slot)[0]
                if isinstance(slot.parameter, OneOf):
                    check_alternative(
                        slot.name, slot.parameter, value, run.attributes, slot.n_options
                    )

    def check_options_differ(self, runs: Sequence[Run], given: Collection[str], flag: str) -> None:
        """Refuse learners whose later options all have the default values, and so are alike."""
        for run in {run.questions: run for run in runs}.values():
            slots = [it for it in self.slots(run) if "later option" in (it.parameter.per or "")]
            if slots and slots[0].n_options > 2 and not any(it.name in given for it in slots):
                raise InputError(
                    f"The default values of {self.label} cannot tell {slots[0].n_options} options "
                    f"apart. Give {flag} {slots[0].name}=... a value for each of "
                    f"{listing(slots[0].members)}, or take the values from a fit."
                )

    def _check_judgements(self, run: Run) -> None:
        for question in run.questions:
            if not question.is_judgement:
                continue
            if not self.observation.is_default:
                raise InputError(
                    f"{RESPONSE_SETTING}={self.observation.name} is for classification alone, and "
                    f"not for {question.kind}."
                )
            is_familiarity = question.kind == RECOGNITION and self.model.has_familiarity
            if not (question.is_confidence or is_familiarity or self.model.sums_similarities):
                raise InputError(
                    f"{self.label} cannot answer {question.kind} trials, since it has no "
                    "summed_similarities. Choose a model that has, such as gcm or prototype."
                )

    def check_counts(self, *, is_responsive: bool) -> None:
        """Refuse a table of counts where single responses are needed."""
        if not self.observation.is_default:
            raise InputError(
                f"{RESPONSE_SETTING}={self.observation.name} needs single responses, and the table "
                f"has counts in {COUNT!r}. Leave that setting out."
            )
        if is_responsive:
            raise InputError(
                f"{self.label} learns from the responses in their order, which the counts in "
                f"{COUNT!r} do not give. Choose another model, or give each response a row."
            )

    def unfitted(self) -> dict[str, Any]:
        """Give every setting, and the value of every parameter that is not free."""
        parameters = self.parameters.items()
        defaults = {name: _default(each) for name, each in parameters if name not in self.free}
        return {**defaults, **self.fixed, **self.every_setting}

    def moved_bounds(self) -> dict[str, list[float]]:
        declared = {
            **JUDGEMENT_PARAMETERS,
            **self.observation.parameters,
            **self.model.model_class.parameters,
        }
        return {
            name: [moved.low, moved.high]
            if isinstance(moved, Parameter)
            else [-moved.largest_log_ratio, moved.largest_log_ratio]
            for name, moved in self.parameters.items()
            if moved != declared[name]
        }


def _default(parameter: Parameter | Shares) -> FixedValue:
    return parameter.default if isinstance(parameter, Parameter) else EQUAL


def columns_read_by(variants: Sequence[Variant]) -> list[str]:
    names = [name for variant in variants for name in variant.model.model_class.table_columns]
    names += [name for variant in variants for name in variant.observation.columns]
    return list(dict.fromkeys(names))


def shared_observation(variants: Sequence[Variant]) -> Observation:
    """Refuse models whose likelihoods are of different things, and so cannot be compared."""
    for observation in (variant.observation for variant in variants):
        others = [variant.label for variant in variants if variant.observation != observation]
        if others and not observation.is_default:
            labels = [variant.label for variant in variants if variant.observation == observation]
            raise InputError(
                f"{RESPONSE_SETTING}={observation.name} is set for {listing(labels)}, but not for "
                f"{listing(others)}. {observation.incomparable} Set it for every model, or fit the "
                "two kinds in separate commands."
            )
    return variants[0].observation


def _check_task(label: str, declared: type[Model], run: Run) -> None:
    if (needed := declared.required_attribute_count) and needed != len(run.attributes):
        raise InputError(
            f"{label} needs exactly {count(needed, 'attribute')}, and these "
            f"stimuli have {len(run.attributes):,} ({listing(run.attributes)}). Choose another "
            "model, or change which columns have names that start with attr_."
        )
    if not (most := 2 if declared.one_binary_question else declared.one_question_of_at_most):
        return
    if len(run.questions) > 1:
        raise InputError(
            f"{label} answers one question, and participant {run.participant} was asked "
            f"{listing(question.name for question in run.questions)}. To fit each question apart, "
            "copy the column 'question' into the column 'problem'. Or choose another model."
        )
    if not 2 <= len(options := run.questions[0].options) <= most:
        accepted = "between two" if most == 2 else f"among 2 to {most}"
        raise InputError(
            f"{label} chooses {accepted} options, and participant {run.participant} had "
            f"{listing(options)}. Choose another model."
        )
