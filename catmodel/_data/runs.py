"""One participant learning one problem, as the arrays that models read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from catmodel._arrays import Flags, Floats, Integers
from catmodel._data.columns import ATTRIBUTE_PREFIX, COUNT, DAY, RUN, TOLD_CATEGORY
from catmodel._data.rows import (
    DEADLINES,
    has_counts,
    has_verdict_only,
    is_classification,
    is_honest,
    is_pooled,
    read_deadlines,
)
from catmodel._data.table import Attribute, TrialTable, modelled_rows
from catmodel._data.values import release_freed_text
from catmodel._errors import InputError, unknown
from catmodel._io.csv_format import TEXT

# The code of a missed response or an absent category.
NONE = -1
# In a table without attributes, models get one that is nominal and only tells stimuli apart.
IDENTITY = ""
# What a row's feedback is: a label, or only a verdict on the response, which may be untrue.
LABEL, HONEST_VERDICT, FALSE_VERDICT = 0, 1, 2


@dataclass(frozen=True)
class Question:
    name: str
    options: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Run:
    """A row is one question asked on one trial. Options are coded by their place in `options`.

    It has the table's classifications and labelled examples, and no other rows.
    """

    participant: str
    problem: str
    condition: str
    attributes: tuple[str, ...]
    questions: tuple[Question, ...]
    # The distinct stimuli, known in advance and sorted, so their order gives nothing away.
    # Numbers are rescaled to [0, 1], unless coordinates; nominal values are codes, equal or not.
    stimuli: Floats
    # Those that get feedback, in the order in which they first do.
    trained: Integers
    # By attribute: "numeric", "boolean" or "nominal".
    kinds: tuple[str, ...]
    # Each attribute's largest possible gap, which is 1 except for coordinates.
    spans: Floats
    # One entry per row, from here on.
    table_row: Integers
    trial: Integers
    position: Integers
    stimulus: Integers
    question: Integers
    category: Integers
    feedback: Flags
    response: Integers
    scored: Flags
    is_choice: Flags  # a labelled example is not, and has no response
    block: NDArray[np.int16]  # counted from 0
    rt: Floats
    # A record of the table's other columns, if any were asked for.
    columns: NDArray[Any] | None = None
    # These two are None where all feedback gives the true category. A verdict is kept as honest or
    # false, and not as right or wrong, so that it fits a simulated response too.
    told_category: Integers | None = None
    verdict: Integers | None = None
    # In a table of counts: by row and option, how many responses the row stands for. Those of a
    # person are all of the row's `response`, but a simulated learner's can be of any option.
    counts: Integers | None = None
    # Whether the counts may be sums over people.
    is_pooled: bool = False

    @property
    def n_responses(self) -> Integers:
        """Give the number of scored responses on each row."""
        return self.scored * (1 if self.counts is None else self.counts.sum(axis=1))

    @property
    def open_verdicts(self) -> Integers | None:
        """Give the verdicts whose meaning depends on the response, with LABEL on the other rows.

        Between two options, a verdict on either response implies the same label.
        """
        if self.verdict is None:
            return None
        is_open = (self.option_counts[self.question] > 2) | (self.category == NONE)
        return np.where(is_open, self.verdict, LABEL) if is_open.any() else None

    @property
    def taught(self) -> Integers:
        """Give the label that each row's feedback gives, whatever the response; or else NONE."""
        label = self.category
        if self.told_category is not None:
            label = np.where(self.told_category == NONE, label, self.told_category)
        if self.verdict is not None:
            label = np.where(self.verdict == FALSE_VERDICT, 1 - label, label)
            if (self.response != NONE).any():  # or else it is a sequence yet to be answered
                label[(self.verdict != LABEL) & (self.response == NONE)] = NONE
        if (open_verdicts := self.open_verdicts) is not None:
            label[open_verdicts != LABEL] = NONE
        return np.where(self.feedback, label, NONE)

    @property
    def has_attributes(self) -> bool:
        return self.attributes != (IDENTITY,)

    @property
    def nominal(self) -> Flags:
        return np.array([kind == "nominal" for kind in self.kinds])

    @property
    def option_counts(self) -> Integers:
        return np.array([len(question.options) for question in self.questions])

    def only(self, kept: Flags) -> "Run":
        """Give the run as it would be had the other rows never been shown."""
        per_row = "table_row trial stimulus question category feedback response scored".split()
        per_row += ["is_choice", "block", "rt", "columns", "told_category", "verdict", "counts"]
        per_row = [name for name in per_row if getattr(self, name) is not None]
        position = np.unique(self.trial[kept], return_inverse=True)[1]
        return replace(
            self, position=position, **{name: getattr(self, name)[kept] for name in per_row}
        )

    def with_attributes(self, names: tuple[str, ...]) -> "Run":
        """Give the run as a table with just these attributes would."""
        if names == self.attributes:
            return self
        kept = [self.attributes.index(name) for name in names]
        stimuli, code = np.unique(self.stimuli[:, kept], axis=0, return_inverse=True)
        return replace(
            self,
            attributes=names,
            kinds=tuple(self.kinds[at] for at in kept),
            spans=self.spans[kept],
            stimuli=np.ascontiguousarray(stimuli),
            stimulus=code.ravel()[self.stimulus],
            trained=pd.unique(code.ravel()[self.trained]),
        )

    def with_own_stimuli(self) -> "Run":
        """Give the run as a table of just its rows would, knowing no other stimuli."""
        shown, stimulus = np.unique(self.stimulus, return_inverse=True)
        trained = pd.unique(stimulus[self.feedback])
        return replace(self, stimuli=self.stimuli[shown], stimulus=stimulus, trained=trained)


def split_runs(table: TrialTable, columns: Sequence[str] = ()) -> Iterator[Run]:
    """`columns` are those that a model reads beyond the usual ones.

    A participant who never classifies in a problem has no run there.
    """
    frame, attributes = modelled_rows(table), table.metadata.attributes
    if frame.empty:
        return
    table_rows = frame.index.to_numpy(np.int64)
    records = _records(table, columns, table_rows) if columns else None
    stimuli, stimulus_codes = _distinct_stimuli(frame, attributes)
    attributes = attributes or {IDENTITY: Attribute(type="nominal")}
    attribute_names = tuple(attributes)
    kinds = tuple(attribute.type for attribute in attributes.values())
    spans = np.array(
        [_span(attribute) if attribute.coordinates else 1.0 for attribute in attributes.values()]
    )
    cells = {name: frame[name].to_numpy() for name in ["trial", "feedback", "scored", "rt"]}
    is_choice = is_classification(frame)
    block_columns = [name for name in (DAY, "phase", "block") if name in frame]
    blocks = frame.groupby(block_columns, sort=False, dropna=False).ngroup().to_numpy()
    # Text is handled as codes, in the order of the names.
    codes, names = {}, {}
    with_options = [name for name in ("category", "response", TOLD_CATEGORY) if name in frame]
    for name in [*RUN, "condition", "question", *with_options]:
        coded, distinct = pd.factorize(frame[name], sort=True)
        codes[name], names[name] = coded.astype(np.int32), distinct.tolist()
    rows_of_runs = sorted(frame.groupby(RUN).indices.values(), key=lambda rows: rows[0])
    verdicts, pooled = _verdicts(frame), is_pooled(frame)
    n_responses = frame[COUNT].to_numpy() if has_counts(frame) else None
    release_freed_text()

    @cache
    def asked(
        condition: str, problem: str, *which: int
    ) -> tuple[tuple[Question, ...], dict[str, Integers]]:
        """Give the questions, and by question and code the option that a name stands for."""
        questions = tuple(
            Question(name, table.metadata.options[condition, problem, name])
            for name in (names["question"][at] for at in which)
        )
        return questions, {name: _option_codes(questions, names[name]) for name in with_options}

    for rows in rows_of_runs:
        participant, problem, condition = (
            names[column][codes[column][rows[0]]] for column in [*RUN, "condition"]
        )
        which, question = np.unique(codes["question"][rows], return_inverse=True)
        questions, options = asked(condition, problem, *which.tolist())
        shown, stimulus = np.unique(stimulus_codes[rows], return_inverse=True)
        coded_options = {name: options[name][question, codes[name][rows]] for name in with_options}
        response = coded_options["response"]
        counts = None
        if n_responses is not None:
            counts = np.zeros((len(rows), max(len(each.options) for each in questions)), np.int64)
            counts[np.arange(len(rows)), response.clip(min=0)] = n_responses[rows]
        yield Run(
            participant,
            problem,
            condition,
            attribute_names,
            questions,
            stimuli[shown],
            pd.unique(stimulus[cells["feedback"][rows]]),
            kinds,
            spans,
            table_row=table_rows[rows],
            trial=cells["trial"][rows],
            position=np.unique(cells["trial"][rows], return_inverse=True)[1],
            stimulus=stimulus,
            question=question,
            category=coded_options["category"],
            feedback=cells["feedback"][rows],
            response=response,
            scored=cells["scored"][rows] & (response != NONE),
            is_choice=is_choice[rows],
            block=np.cumsum(np.diff(blocks[rows], prepend=blocks[rows[0]]) != 0, dtype=np.int16),
            rt=cells["rt"][rows],
            columns=None if records is None else records[rows],
            told_category=coded_options.get(TOLD_CATEGORY),
            verdict=verdicts[rows] if verdicts[rows].any() else None,
            counts=counts,
            is_pooled=pooled,
        )


def _verdicts(frame: pd.DataFrame) -> Integers:
    verdicts = np.full(len(frame), LABEL)
    if (is_verdict := has_verdict_only(frame) & frame["feedback"].to_numpy()).any():
        verdicts[is_verdict] = np.where(is_honest(frame[is_verdict]), HONEST_VERDICT, FALSE_VERDICT)
    return verdicts


def _distinct_stimuli(
    frame: pd.DataFrame, attributes: Mapping[str, Attribute]
) -> tuple[Floats, Integers]:
    """Give them in sorted order, and which of them each row shows."""
    if not attributes:
        shown = np.asarray(frame.groupby("stimulus").ngroup(), dtype=np.int64)
        return np.arange(shown.max() + 1, dtype=float)[:, None], shown
    features = np.empty((len(frame), len(attributes)), order="F")
    for at, (name, attribute) in enumerate(attributes.items()):
        features[:, at] = _coded(frame[ATTRIBUTE_PREFIX + name], attribute)
    groups = pd.DataFrame(features, copy=False).groupby([*range(len(attributes))])
    codes = np.asarray(groups.ngroup(), dtype=np.int64)
    return np.ascontiguousarray(features[np.unique(codes, return_index=True)[1]]), codes


def _records(table: TrialTable, columns: Sequence[str], rows: Integers) -> NDArray[Any]:
    arrays = {name: _further_column(table, name, rows) for name in columns}
    records = np.empty(len(rows), [(name, array.dtype) for name, array in arrays.items()])
    for name, array in arrays.items():
        records[name] = array
    return records


def _further_column(table: TrialTable, name: str, rows: Integers) -> NDArray[Any]:
    """A column whose cells are all numbers or empty holds floats, and any other holds text."""
    frame = table.frame
    if name == DEADLINES:  # with whether a miss may be scored, which `Run.scored` does not say
        deadlines = np.empty(len(frame), [("seconds", float), ("scored", bool)])
        deadlines["seconds"] = read_deadlines(frame, table.metadata.deadlines)
        deadlines["scored"] = frame["scored"]
        return deadlines[rows]
    if name not in frame:
        raise InputError(
            f"A model reads a further column. {unknown('column', name, frame.columns)}"
        )
    cells = frame[name].iloc[rows]
    text = cells.astype(TEXT).fillna("")
    numbers = pd.to_numeric(cells.mask(text == ""), errors="coerce")
    is_numeric = (numbers.notna() | (text == "")).all() and numbers.notna().any()
    return numbers.to_numpy(float) if is_numeric else text.to_numpy(str)


def _coded(column: "pd.Series[float]", attribute: Attribute) -> Floats:
    if attribute.type == "nominal":
        return pd.factorize(column, sort=True)[0].astype(float)
    values = np.asarray(column, dtype=np.float64)
    if attribute.coordinates or not attribute.range:
        return values
    return (values - attribute.range[0]) / _span(attribute)


def _span(attribute: Attribute) -> float:
    low, high = attribute.range or (0.0, 1.0)
    return high - low or 1.0


def _option_codes(questions: Sequence[Question], names: Sequence[str]) -> Integers:
    codes = [
        {option: code for code, option in enumerate(question.options)} for question in questions
    ]
    return np.array([[by_name.get(name, NONE) for name in names] for by_name in codes])
