"""Published means: reading them against a design, and a model's own means beside them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data import values
from catmodel._data.columns import ATTRIBUTE_PREFIX, DAY, spelling_key
from catmodel._data.rows import CLASSIFYING
from catmodel._data.runs import NONE, Run, split_runs
from catmodel._data.sources import Tables, read_side_table
from catmodel._data.table import TrialTable, with_metadata
from catmodel._data.values import Cells
from catmodel._engine.choice import ChoiceAlone
from catmodel._engine.means import LEAST_ERROR_SD, AveragedSequence, Means, MeansRun
from catmodel._engine.prepared import choice_draws
from catmodel._engine.simulation import Stream, generator_for
from catmodel._engine.through_design import longest_table
from catmodel._engine.variant import Variant, columns_read_by
from catmodel._errors import InputError, unknown
from catmodel._estimate.covariates import column_named
from catmodel._estimate.held_out import learns_from_responses
from catmodel._estimate.problem import Done
from catmodel._estimate.tables import run_predictions
from catmodel._experiment.designs.loading import load_design, names_a_design
from catmodel._experiment.designs.spec import Design
from catmodel._io.files import read_bytes
from catmodel._io.grids import as_text
from catmodel._results.plan import N_SEQUENCES, Plan
from catmodel._words import listing, sorted_names

MeansSource = str | PathLike[str] | pd.DataFrame
ACCURACY, ERROR, SHARE = MEASURES = "accuracy", "error", "share"
OPTION, EVERY = "option", "all"
# The columns that say which trials a mean is of. So do the attributes.
NAMING = ("condition", DAY, "phase", "block", "trial", "stimulus", "category", "question")
# A mean over several of these is more often a column forgotten than what a paper gives.
_NEVER_POOLED_UNASKED = ("condition", "phase", "question")
_OTHER_HEADERS = {"type": "condition", "errors": ERROR, "error_rate": ERROR, "sem": "se"}
_ROMAN = dict(enumerate("i ii iii iv v vi vii viii ix x".split(), start=1))
_RANGE = re.compile(r"(\d+)\s*(?:-|\N{EN DASH}|\.\.|to)\s*(\d+)")
_COUNTED, _OF_SEVERAL = (DAY, "block", "trial"), rf"{EVERY}|\d+-\d+"
_IN_PERCENT = re.compile(r"\s*\(?%\)?$")


@dataclass(frozen=True, eq=False)
class PublishedMeans:
    # A row per mean: the columns that name it, `measure`, `observed`, and any `se`.
    table: pd.DataFrame
    # The design's sequences, which nobody has answered.
    trials: TrialTable
    # One for each condition, or one for all. Their means are in the order of `table`.
    runs: Sequence[MeansRun]

    advice: Sequence[str]

    @property
    def observed(self) -> Floats:
        return self.table["observed"].to_numpy()

    @property
    def sequences(self) -> list[Run]:
        return [each.run for run in self.runs for each in run.sequences]

    def observing(self, variant: Variant) -> Variant:
        """Settle whether a variant that observes means must give responses of its own."""
        choosing = variant.observed_as(ChoiceAlone())
        choosing.check_runs(self.sequences)
        return replace(variant, observation=Means(learns_from_responses(choosing, self.sequences)))

    def check_splits(self, columns: Sequence[str]) -> None:
        """Refuse to split a parameter by a column of which a mean may have several levels."""
        for name in columns:
            column = column_named(name, self.table.columns.intersection([*NAMING]))
            if not column or self.table[column].astype(str).str.fullmatch(_OF_SEVERAL).any():
                raise InputError(
                    f"With --means, --per takes a column in which each mean has one value, and "
                    f"{name} is not one. Add it to the means, or leave it out."
                )

    def beside(self, done: Done) -> pd.DataFrame:
        """Give the table once for each model, with its own means as `predicted`."""
        fitted = {
            (run, label): kept.probabilities[:, 0] for run, label, kept in run_predictions(done)
        }
        tables = []
        for label in dict.fromkeys(problem.label for problem, _ in done):
            by_run = [fitted.get((run, label), np.nan * run.observed) for run in self.runs]
            tables.append(self.table.assign(predicted=np.concatenate(by_run)))
            tables[-1].insert(0, "model", label)
        return pd.concat(tables, ignore_index=True)


def published(means: pd.DataFrame) -> pd.DataFrame:
    """Give the means in a results' table once, without any model's."""
    if means.empty:
        return pd.DataFrame()
    rows: pd.DataFrame = means[means["model"] == means["model"].iloc[0]].drop(
        columns=["model", "predicted"]
    )
    return rows.astype(str).reset_index(drop=True)


def errors_of(means: pd.DataFrame) -> pd.DataFrame:
    """Give each model's summed squared error and its root mean square, with the least first."""
    squares = ((means["predicted"] - means["observed"]) ** 2).groupby(means["model"], sort=False)
    table = pd.DataFrame({"n_means": squares.size(), "sse": squares.sum()})
    table = table[squares.count() == squares.size()].sort_values("sse", kind="stable")
    return table.assign(rmsd=np.sqrt(table["sse"] / table["n_means"])).reset_index()


def means_to_fit(
    tables: Tables,
    source: MeansSource | None,
    plan: Plan,
    variants: Sequence[Variant],
    given: Mapping[str, bool],
) -> PublishedMeans:
    """Refuse all that cannot apply to means, and read them. `given` has further such options."""
    if source is None:
        raise InputError("sequences is for a fit to published means. Add --means FILE, or drop it.")
    unsuited = {
        f"--by {plan.by}": plan.by not in ("all", "condition") and not plan.hierarchical,
        plan.group_option: plan.hierarchical,
        "--cross-validate": plan.cross_validate,
        "--leave-out": bool(plan.leave_out),
        "--kinds": plan.scored_kinds != CLASSIFYING,
        "an [[exclude]] entry": bool(plan.exclude),
        "response=race": not isinstance(variants[0].observation, Means),
        **given,
    }
    if options := [option for option, is_given in unsuited.items() if is_given]:
        raise InputError(
            f"--means cannot be combined with {listing(options, last='or')}. Means are of a "
            "design's classifications, and hold no single people or responses. Leave that out."
        )
    first, *others = tables if isinstance(tables, list | tuple) else [tables]
    if others or not (isinstance(first, str | PathLike) and names_a_design(first)):
        raise InputError(
            "--means needs one design in place of trial tables, to say what people were shown. "
            "Give a .toml file or a built-in design, as in: catmodel fit shj --means curves.csv"
        )
    assert plan.sequences
    return read_means(
        source, load_design(first), plan.sequences, plan.seed, columns_read_by(variants)
    )


def read_means(
    source: MeansSource,
    design: Design,
    n_sequences: int = N_SEQUENCES,
    seed: int = 0,
    columns: Sequence[str] = (),
) -> PublishedMeans:
    """Each condition gets `n_sequences`. `columns` are those that a model reads of the trials."""
    cells, record, warnings = _read_cells(source, design)
    numbers = _numbers(cells)
    names = list(design.conditions)
    conditions = _conditions(cells, names)
    slots = [
        slot
        for slot in range(1, n_sequences * len(names) + 1)
        if conditions.isin([EVERY, names[(slot - 1) % len(names)]]).any()
    ]
    trials = longest_table(design, slots, None, seed)[0]
    checksum = hashlib.sha256(read_bytes(design.path)).hexdigest()
    of_design = {"name": Path(design.source).name, "sha256": checksum}
    trials = with_metadata(trials, inputs=tuple(it | {"origin": {}} for it in (record, of_design)))
    trials = replace(trials, notes=design.notes, warnings=tuple(warnings))
    sequences = [replace(run, is_pooled=True) for run in split_runs(trials, columns)]
    if not sequences:
        raise InputError(f"{design.source} has no classification trials to take means of.")
    runs, tables = [], []
    for condition in conditions.unique():
        is_its = (conditions == condition).to_numpy()
        its_sequences = [run for run in sequences if condition in (EVERY, run.condition)]
        matcher = _Matcher(cells.take(is_its), trials, its_sequences)
        runs.append(matcher.run(condition, numbers[is_its], seed))
        tables.append(matcher.names.join(numbers[is_its].reset_index(drop=True)))
        tables[-1].insert(0, "condition", condition)
    table = pd.concat(tables, ignore_index=True)
    counted = [name for name in _COUNTED if name in table and table[name].str.isdecimal().all()]
    advice = list(_after_criterion(design, trials, runs))
    return PublishedMeans(
        table.astype(dict.fromkeys(counted, int)), trials, _with_chance(runs), advice
    )


def _with_chance(runs: Sequence[MeansRun]) -> list[MeansRun]:
    """Guessing has an error_sd of its own, which all the runs share."""
    guesses = [np.abs(run.counts_errors - 1 / run.option_counts[run.question]) for run in runs]
    excess = np.concatenate(
        [
            (guess - run.observed) ** 2 - run.standard_errors**2
            for guess, run in zip(guesses, runs, strict=True)
        ]
    )
    error_sd = np.sqrt([max(excess.mean(), LEAST_ERROR_SD**2)])
    return [
        replace(run, chance=run.densities(guess, error_sd)[0])
        for guess, run in zip(guesses, runs, strict=True)
    ]


def _after_criterion(design: Design, trials: TrialTable, runs: Sequence[MeansRun]) -> Iterator[str]:
    """Say where the models have had more training than people who met a criterion."""
    phases, names = trials.frame["phase"].to_numpy(), set[str]()
    for sequence in (each.run for run in runs for each in run.sequences):
        earlier = pd.unique(phases[sequence.table_row])[:-1]
        spec = design.conditions[sequence.condition]
        names |= {phase.name for phase in spec.phases if phase.criterion and phase.name in earlier}
    if names:
        yield (
            f"People could end {listing(sorted(names))} early by meeting its criterion, and the "
            "models go through all of it before the later means. To train them as long as people "
            "typically were, give the design that many blocks and no criterion."
        )


def _read_cells(source: MeansSource, design: Design) -> tuple[Cells, dict[str, str], list[str]]:
    """Give the cells under their standard headers, the manifest's record, and any warnings."""
    attributes = next(iter(design.conditions.values())).attributes
    known = [*NAMING, OPTION, *MEASURES, "se", "n", *(ATTRIBUTE_PREFIX + it for it in attributes)]
    meanings = {name: ATTRIBUTE_PREFIX + name for name in attributes}
    meanings = _OTHER_HEADERS | meanings | {name: name for name in known}
    by_key = {spelling_key(name): meaning for name, meaning in meanings.items()}

    def standard(header: str) -> str:
        return by_key.get(spelling_key(_IN_PERCENT.sub("", header)), "")

    name, cells, record, warnings = read_side_table(
        source,
        lambda header: bool(standard(header)),
        frame_name="the table of means",
        rows="a row for each mean",
    )
    # A column without a header holds the row numbers of R or pandas, or nothing.
    text = cells.text.loc[:, ~cells.text.columns.str.fullmatch(r"|Unnamed: \d+")]
    headers = {}
    for header in text.columns:
        if not (column := standard(header)):
            raise InputError(
                f"{name}: {unknown('column', header, known)} Give each mean a row of its own."
            )
        if column in headers:
            raise InputError(f"{name} has two columns for {column}. Remove one.")
        headers[column] = header
    cells = replace(cells, text=text.set_axis(list(headers), axis=1), own_names=headers)
    cells = cells.take((cells.text != "").any(axis=1))
    if cells.text.empty:
        raise InputError(f"{name} has no means. Give each a row under the header.")
    return cells, record, warnings


def _numbers(cells: Cells) -> pd.DataFrame:
    """Give each row's `measure`, its `observed` value and, if the file has them, its `se`."""
    name, header = cells.source[0], cells.text.columns
    measures = [measure for measure in MEASURES if measure in header]
    if len(measures) != 1:
        raise InputError(
            f"{name} needs exactly one column of means: accuracy, error, or share beside a column "
            "'option' that says which response it is the share of."
        )
    [measure] = measures
    if (measure == SHARE) != (OPTION in header):
        raise InputError(
            f"{name}: The columns 'share' and 'option' go together, for the share of responses "
            "that chose that option. Give both, or only accuracy or error."
        )
    if "n" in header and "se" in header:
        raise InputError(f"{name} has both n and se. Keep se, which says more.")
    in_percent = bool(_IN_PERCENT.search(cells.own_names[measure]))
    observed = _proportions(cells, measure, in_percent=in_percent)
    numbers = pd.DataFrame({"measure": measure, "observed": observed})
    if "se" in header:  # which is in the same unit as the means
        in_percent |= bool(cells.text[measure].str.endswith("%").any())
        numbers["se"] = _proportions(cells, "se", in_percent=in_percent)
    if "n" in header:
        n = values.numbers(cells, "n", "Give the number of responses behind the mean.")
        cells.refuse(~(n >= 1), "n", "Give the number of responses behind the mean, not {value}.")
        numbers["se"] = np.sqrt(observed * (1 - observed) / n)
    return numbers


def _proportions(cells: Cells, column: str, *, in_percent: bool) -> "pd.Series[float]":
    text, header = cells.text[column], cells.own_names[column]
    cells.refuse(text == "", column, "It is empty. Fill it in, or remove the row.")
    bare = cells.with_column(column, text.str.removesuffix("%").str.strip())
    numbers = values.numbers(bare, column, "Write it like 0.75 or 75%.")
    is_percent = text.str.endswith("%") | in_percent | bool(_IN_PERCENT.search(header))
    numbers = numbers.where(~is_percent, numbers / 100)
    cells.refuse(
        ~numbers.between(0, 1),
        column,
        "{value} is out of range. Give proportions from 0 to 1 or, for percentages from 0 to 100, "
        f"name the column '{column} (%)'.",
    )
    return numbers


def _conditions(cells: Cells, names: Sequence[str]) -> "pd.Series[str]":
    if "condition" not in cells.text:
        if len(names) > 1:
            raise _pooled_unasked(cells, 0, "condition", names)
        return pd.Series(names[0], cells.text.index)
    conditions = _spelt_as_known(cells, "condition", names)
    if (conditions != EVERY).any():
        problem = "Means over all conditions cannot be fitted beside those of single ones."
        cells.refuse(conditions == EVERY, "condition", problem)
    return conditions


def _pooled_unasked(cells: Cells, row: int, column: str, names: Sequence[str]) -> InputError:
    return InputError(
        f"{cells.place(row)}: This mean could be of the {column} {listing(names, last='or')}. Add "
        f"a column {column!r} that says which, or that says {EVERY} for a mean over them."
    )


def _spelt_as_known(cells: Cells, column: str, known: Sequence[str]) -> "pd.Series[str]":
    """Case does not matter, and 2 is also 02 or the condition II. A range is written like 1-4."""
    text = cells.text[column]
    problem = f"It is empty. Fill it in, or write {EVERY} for a mean over every {column}."
    cells.refuse(text == "", column, problem)

    def key(name: str) -> object:
        return values.meaning_of(values.as_if_retyped(name))

    spellings = {}
    for given in values.distinct_texts(text):
        alike = [name for name in known if key(name) == key(given)]
        if not alike and column == "condition" and given.isdecimal():
            alike = [name for name in known if name.lower() == _ROMAN.get(int(given))]
        ends = _RANGE.fullmatch(given) if column in _COUNTED else None
        if given in known or len(alike) == 1:
            spellings[given] = given if given in known else alike[0]
        elif given.lower() == EVERY and column != OPTION:
            spellings[given] = EVERY
        elif ends and set(ends.groups()) <= set(known) and int(ends[1]) <= int(ends[2]):
            spellings[given] = f"{ends[1]}-{ends[2]}"
        else:
            choices = sorted_names(filter(None, known))
            raise cells.error(text == given, column, unknown(column, given, choices))
    return text.map(spellings)


class _Matcher:
    """It finds the trials of each mean, among some sequences' classifications laid end to end."""

    def __init__(self, cells: Cells, trials: TrialTable, sequences: Sequence[Run]) -> None:
        self._cells, self._sequences, first = cells, sequences, sequences[0]
        if any(run.questions != first.questions for run in sequences):
            raise InputError(
                f"{cells.place(0)}: The design's sequences differ in their questions or options, "
                "so they have no mean. Give each condition means of its own."
            )
        rows = [np.flatnonzero(run.is_choice) for run in sequences]
        self._sequence = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        self._row = np.concatenate(rows)
        self._table_row, self._question, self._category = (
            np.concatenate([getattr(run, name)[run.is_choice] for run in sequences])
            for name in ("table_row", "question", "category")
        )
        frame = trials.frame.iloc[self._table_row]
        if DAY not in frame:
            frame = frame.assign(**{DAY: 1})
        self._coded: dict[str, tuple[Integers, list[str]]] = {}
        named = [it for it in cells.text.columns if it in NAMING or it.startswith(ATTRIBUTE_PREFIX)]
        for column in {*named, *_NEVER_POOLED_UNASKED} - {"condition"}:
            codes, distinct = pd.factorize(frame[column])
            self._coded[column] = codes, list(map(as_text, distinct))
        known = {name: self._coded[name][1] for name in named if name != "condition"}
        if OPTION in cells.text:
            known[OPTION] = list({option for it in first.questions for option in it.options})
        self.names = pd.DataFrame(
            {column: _spelt_as_known(cells, column, known[column]) for column in known},
            cells.text.index,
        )

    def _has(self, column: str, name: str) -> Flags:
        codes, texts = self._coded[column]
        if name in texts:
            return np.asarray(codes == texts.index(name))
        if name == EVERY:
            return np.ones(len(codes), dtype=bool)
        low, high = map(int, name.split("-"))
        return np.array([low <= int(text) <= high for text in texts])[codes]

    def _members(self) -> Iterator[tuple[Integers, Integers]]:
        """Yield each mean's trials, and on each the option that it counts."""
        cells, questions, seen = self._cells, self._sequences[0].questions, dict[bytes, int]()
        for row in range(len(self.names)):
            names, options = dict(self.names.iloc[row]), self._category
            if OPTION in names:
                codes = [{name: at for at, name in enumerate(it.options)} for it in questions]
                options = np.array([it.get(names[OPTION], NONE) for it in codes])[self._question]
            is_member = options != NONE
            for column in names.keys() - {OPTION}:
                is_member &= self._has(column, names[column])
            if not is_member.any():
                what = listing(f"{column} {name}" for column, name in names.items())
                lack = "" if OPTION in names else ", and a right answer"
                raise InputError(
                    f"{cells.place(row)}: No trial of the design has {what}{lack}. Correct the "
                    "row, or remove it."
                )
            for column in set(_NEVER_POOLED_UNASKED) & self._coded.keys() - names.keys():
                coded, texts = self._coded[column]
                if len(covered := np.unique(coded[is_member])) > 1:
                    raise _pooled_unasked(cells, row, column, [texts[at] for at in covered])
            members = np.flatnonzero(is_member)
            if (twin := seen.setdefault(members.tobytes() + options[members].tobytes(), row)) < row:
                raise InputError(
                    f"{cells.place(row)}: This mean is of the same trials as that in row "
                    f"{cells.row[twin]}. Remove one, or add the column that tells them apart."
                )
            yield members, options[members]

    def run(self, condition: str, numbers: pd.DataFrame, seed: int) -> MeansRun:
        members, options = zip(*self._members(), strict=True)
        sizes, first = np.array(list(map(len, members))), self._sequences[0]
        every = np.concatenate(members)
        order = np.argsort(every, kind="stable")
        picked, picked_options = every[order], np.concatenate(options)[order]
        mean = np.repeat(np.arange(len(sizes)), sizes)[order]
        sequences = []
        for number in np.unique(self._sequence[picked]):
            is_its, run = self._sequence[picked] == number, self._sequences[number]
            rows = self._row[picked[is_its]]
            run = run.only(run.position <= run.position[rows[-1]])  # later trials change nothing
            draws = choice_draws(run, generator_for(run, seed, Stream.RESPONSES))
            sequences.append(AveragedSequence(run, rows, picked_options[is_its], draws))
        # Any row of the design will do for what the means lack, such as a stimulus.
        blank = first.only(np.full(len(sizes), self._row[0]))
        examples = np.array([each[0] for each in members])
        n_with = Counter(each.tobytes() for each in members)
        n_alike = np.array([n_with[each.tobytes()] for each in members])
        is_complete = n_alike == first.option_counts[self._question[examples]]
        rows_of_means = {
            "participant": condition or EVERY,
            "condition": "" if condition == EVERY else condition,
            "table_row": self._table_row[examples],
            "trial": np.arange(len(sizes)),
            "position": np.arange(len(sizes)),
            "question": self._question[examples],
            "response": np.zeros(len(sizes), dtype=np.int64),
            "scored": np.ones(len(sizes), dtype=bool),
        }
        return MeansRun(
            **vars(blank) | rows_of_means,
            sequences=sequences,
            averaging=csr_array((1 / sizes[mean], (mean, np.arange(len(mean))))),
            observed=numbers["observed"].to_numpy(),
            counts_errors=numbers["measure"].iloc[0] == ERROR,
            standard_errors=np.asarray(numbers.get("se", np.zeros(len(sizes)))),
            independence=np.where(is_complete, 1 - 1 / n_alike, 1.0),
            chance=np.empty(0),
        )
