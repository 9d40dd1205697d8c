"""What a row of a trial table means: its kind, its feedback, its deadline and its group.

In the frames here, the columns in `SINCE_VERSION`, such as `day`, are catmodel's. Without
`trial_kind`, every row is a classification.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from catmodel._arrays import Flags, Floats
from catmodel._data import values
from catmodel._data.columns import (
    ATTRIBUTE_PREFIX,
    COUNT,
    KIND,
    RUN,
    TOLD_CATEGORY,
    TOLD_CORRECT,
    TRIAL,
    stimulus_columns,
)
from catmodel._errors import InputError
from catmodel._io.csv_format import TEXT
from catmodel._io.grids import as_text

CLASSIFICATION, OBSERVATION, INFERENCE = "classification", "observation", "inference"
RECOGNITION, RATING = "recognition", "rating"
# A question about something other than the stimulus, as in a concurrent task. No model meets it.
SIDE = "side"
# Trials that show several stimuli, and the questions of a choice. No model meets these either.
SIMILARITY, CHOICE = "similarity", "choice"
ODD_ONE_OUT, MOST_SIMILAR, OLD_ONE = "odd_one_out", "most_similar", "old_one"
KINDS = (CLASSIFICATION, OBSERVATION, INFERENCE, RECOGNITION, RATING)
# Those whose responses can be scored. All but the first are judgements.
SCORABLE = (CLASSIFICATION, INFERENCE, RECOGNITION, RATING)
CLASSIFYING = (CLASSIFICATION,)
OLD, NEW = "old", "new"
_IS_RIGHT = values.TRUTH | {"right": True, "correct": True, "wrong": False, "incorrect": False}
# By word, how `told_correct` spells it.
VERDICTS = {word: as_text(is_right) for word, is_right in _IS_RIGHT.items()}
_LAST_DAY = 100_000

DEADLINE = "deadline"
# Asks for the deadlines among a run's further columns. No header has such a name, once stripped.
DEADLINES = " deadlines"
# Seconds, by participant and phase.
SessionDeadlines = Mapping[tuple[str, str], float]

NO_CONDITION = "(none)"
PANEL = ["condition", "problem", "question"]
_MOST_POINTS, _FEWEST_ON_A_CURVE = 12, 5
_BIN_WIDTHS = (4, 5, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 100, 125, 160, 200, 250, 500, 1000)
_ROWS_AT_A_TIME = 200_000


def is_day(numbers: "pd.Series[float]") -> "pd.Series[bool]":
    return (numbers % 1 == 0) & numbers.between(1, _LAST_DAY)


def read_kinds(text: "pd.Series[str]") -> "pd.Series[str]":
    """Known kinds may be in any case. Other names stay as they are, for kinds yet to come."""
    known = {"": CLASSIFICATION} | {kind: kind for kind in KINDS}
    return values.rewritten(text, lambda name: known.get(name.lower(), name))


def is_classification(frame: pd.DataFrame) -> Flags:
    if KIND not in frame:
        return np.ones(len(frame), dtype=bool)
    return np.asarray(frame[KIND] == CLASSIFICATION)


def has_classified_question(frame: pd.DataFrame) -> Flags:
    """Say whether each row's question is one of categories.

    Those are the ones classified somewhere in the table or, if none is, the labels that are shown.
    """
    if (is_choice := is_classification(frame)).any():
        return np.asarray(frame["question"].isin(frame["question"][is_choice].unique()))
    shown = frame["question"][frame[KIND].isin([OBSERVATION, INFERENCE]) & frame["feedback"]]
    labels = set(shown.unique()) - set(frame["question"][frame["response"] != ""].unique())
    features = {name.removeprefix(ATTRIBUTE_PREFIX) for name in stimulus_columns(frame.columns)}
    return np.asarray(frame["question"].isin(labels - features))


def is_asked(frame: pd.DataFrame, kinds: Collection[str]) -> Flags:
    """Mark the questions that are asked on these kinds of trial. A label that is shown is none."""
    is_choice = is_classification(frame)
    if is_choice.all() or set(kinds) == {CLASSIFICATION}:
        return is_choice & (CLASSIFICATION in kinds)
    return np.asarray(frame[KIND].isin(kinds) & (is_choice | ~has_classified_question(frame)))


def kinds_asked(frame: pd.DataFrame) -> tuple[str, ...]:
    return tuple(kind for kind in SCORABLE if is_asked(frame, [kind]).any())


def kinds_answered(frame: pd.DataFrame) -> tuple[str, ...]:
    is_answered = (frame["response"] != "").to_numpy()
    return tuple(kind for kind in SCORABLE if (is_asked(frame, [kind]) & is_answered).any())


def default_kinds(frame: pd.DataFrame) -> tuple[str, ...]:
    """Classification is scored or, where there is none, whatever has responses."""
    if is_classification(frame).any():
        return CLASSIFYING
    return kinds_answered(frame) or kinds_asked(frame) or CLASSIFYING


def _in_runs_with(frame: pd.DataFrame, rows: Flags) -> Flags:
    run = frame.groupby(RUN, sort=False).ngroup().to_numpy()
    return np.isin(run, run[rows])


def is_modelled(frame: pd.DataFrame, kinds: Collection[str] = CLASSIFYING) -> Flags:
    """Mark the questions of these kinds, and their runs' classifications and labelled examples."""
    if (is_scorable := is_asked(frame, kinds)).all():
        return is_scorable
    is_example = frame["feedback"].to_numpy() & has_classified_question(frame)
    teaches = is_classification(frame) | is_example
    return np.asarray(is_scorable | (teaches & _in_runs_with(frame, is_scorable)))


def is_exposure(frame: pd.DataFrame, modelled: Flags) -> Flags:
    """In modelled runs without categories, mark a row of each trial that is no test of memory."""
    if KIND not in frame:
        return np.zeros(len(frame), dtype=bool)
    has_labels = _in_runs_with(frame, modelled & has_classified_question(frame))
    if not (is_unlabelled := _in_runs_with(frame, modelled) & ~has_labels).any():
        return is_unlabelled
    is_test = (frame[KIND] == RECOGNITION).groupby([frame[name] for name in TRIAL]).transform("any")
    return np.asarray(is_unlabelled & ~is_test & ~frame.duplicated(TRIAL))


def confidence_questions(frame: pd.DataFrame) -> dict[str, str]:
    """Give each with the kind of choice that it follows. Any other rating is of typicality."""
    if KIND not in frame:
        return {}
    choices = frame.loc[frame[KIND].isin([CLASSIFICATION, RECOGNITION]), [*TRIAL, KIND]]
    pairs = frame.loc[frame[KIND] == RATING, [*TRIAL, "question"]].merge(choices)
    follows = pairs.groupby("question")[KIND].max()  # which is recognition, if it follows both
    return {str(name): kind for name, kind in follows.items() if "typical" not in str(name).lower()}


def with_choices_only(frame: pd.DataFrame, kinds: Collection[str] = CLASSIFYING) -> pd.DataFrame:
    """Keep every row, but responses, scores and times only for classifications and these kinds."""
    is_choice = is_asked(frame, {CLASSIFICATION, *kinds})
    if is_choice.all():
        return frame
    return frame.assign(
        response=frame["response"].where(is_choice, ""),
        scored=frame["scored"] & is_choice,
        rt=frame["rt"].where(is_choice),
    )


def counts_of(frame: pd.DataFrame) -> "pd.Series[int]":
    """Give the number of responses that each row stands for."""
    return frame[COUNT] if COUNT in frame else pd.Series(1, frame.index)


def has_counts(frame: pd.DataFrame) -> bool:
    return COUNT in frame and bool((frame[COUNT] != 1).any())


def is_pooled(frame: pd.DataFrame) -> bool:
    """Counts may be sums over people, unless they come with single responses from training."""
    if not has_counts(frame):
        return False
    return not (frame["feedback"] & frame["scored"] & (frame["response"] != "")).any()


def has_verdict_only(frame: pd.DataFrame) -> Flags:
    """Mark the rows on which the person heard only that they were right or wrong."""
    if TOLD_CORRECT not in frame:
        return np.zeros(len(frame), dtype=bool)
    has_no_label = frame[TOLD_CATEGORY] == "" if TOLD_CATEGORY in frame else True
    return np.asarray((frame[TOLD_CORRECT] != "") & has_no_label)


def _is_right(frame: pd.DataFrame) -> Flags:
    """A sequence that nobody has answered yet counts as answered rightly."""
    agrees = (frame["response"] == frame["category"]) | (frame["response"] == "")
    return np.asarray(agrees & (frame["category"] != ""))


def is_honest(frame: pd.DataFrame) -> Flags:
    """Say whether each row's verdict is true of its response."""
    return np.asarray((frame[TOLD_CORRECT] == "true") == _is_right(frame))


def with_responses(frame: pd.DataFrame, responses: ExtensionArray | str) -> pd.DataFrame:
    """Give the trials other responses. An honest verdict stays honest, and a lie a lie."""
    answered = frame.assign(response=responses)
    if TOLD_CORRECT not in frame:
        return answered
    verdicts = np.where(is_honest(frame) == _is_right(answered), "true", "false")
    verdicts[~has_verdict_only(frame)] = ""
    return answered.assign(**{TOLD_CORRECT: pd.array(verdicts, dtype=TEXT)})


def without_unheard_verdicts(frame: pd.DataFrame) -> pd.DataFrame:
    """A verdict on a missed response tells nothing."""
    if TOLD_CORRECT not in frame:
        return frame
    is_missed = frame["response"] == ""
    run_has_responses = (~is_missed).groupby([frame[name] for name in RUN]).transform("any")
    is_unheard = has_verdict_only(frame) & is_missed & run_has_responses
    return frame.assign(
        feedback=frame["feedback"] & ~is_unheard,
        **{TOLD_CORRECT: frame[TOLD_CORRECT].mask(is_unheard, "")},
    )


def deadline_headers(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.columns if name.lower() == DEADLINE]


def read_deadlines(frame: pd.DataFrame, of_sessions: SessionDeadlines) -> Floats:
    """Give infinity for none. Only a race asks, so other tables' columns stay their own."""
    seconds = np.full(len(frame), np.inf)
    if of_sessions:
        whose = pd.MultiIndex.from_frame(frame[["participant", "phase"]])
        seconds = pd.Series(of_sessions).reindex(whose, fill_value=np.inf).to_numpy(float)
    for header in deadline_headers(frame):
        text = frame[header].astype(TEXT).fillna("")
        is_given = ~values.spelt_as(text, ["", "inf", *values.MISSING_MARKERS])
        given = values.read_numbers(text)
        if (is_bad := is_given & ~(given > 0)).any():
            row = frame.iloc[int(is_bad.argmax())]
            raise InputError(
                f"The {header} of trial {row['trial']} of participant {row['participant']!r} is "
                f"{str(row[header])!r}. A race needs seconds above 0 there, or an empty cell for "
                "no deadline. If the column means something else, rename it."
            )
        seconds = np.where(is_given, given, seconds)
    return seconds


def deadline_cells(seconds: Floats) -> ExtensionArray:
    """Spell them as a table's carried column holds them."""
    codes, distinct = pd.factorize(seconds)
    texts = [f"{one:.10g}" if np.isfinite(one) else "" for one in distinct]
    return pd.array(texts, dtype=TEXT).take(codes)


def named_conditions(condition: "pd.Series[str]") -> "pd.Series[str]":
    """Beside named conditions, the lack of one needs a name too."""
    return condition.replace("", NO_CONDITION) if condition.nunique() > 1 else condition


def _fewest_for_a_curve(n_people: "pd.Series[int]") -> "pd.Series[float]":
    """A curve goes on while a quarter of its people remain, and five. A small group needs half."""
    return (n_people / 2).clip(upper=_FEWEST_ON_A_CURVE).clip(lower=n_people / 4)


def while_enough_remain(points: pd.DataFrame, keys: list[str], trial: str) -> pd.DataFrame:
    """Cut each curve, which `keys` tell apart, after its last point with enough participants."""
    curve, n_people = [points[key] for key in keys], points["n_participants"]
    has_enough = n_people >= _fewest_for_a_curve(n_people.groupby(curve).transform("max"))
    return points[points[trial] <= points[trial].where(has_enough).groupby(curve).transform("max")]


def with_bins(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `first_trial` and `last_trial`: the bin that each row's `position` is in.

    All conditions and problems have the same bins. Those that too few people reach are left out.
    """
    if rows.empty:
        return rows.assign(first_trial=rows["position"], last_trial=rows["position"])
    curve = rows.groupby(["condition", "problem"], observed=True).ngroup().to_numpy()
    lengths = rows["position"].groupby([curve, rows["participant"]], observed=True).max()
    by_curve = lengths.groupby(level=0)
    n_remaining = by_curve.rank(method="max", ascending=False)
    has_enough = n_remaining >= _fewest_for_a_curve(by_curve.transform("size"))
    ends = lengths[has_enough].groupby(level=0).max().to_numpy()
    typical = max(np.median(ends), ends.max() / 2)
    width = next((width for width in _BIN_WIDTHS if typical <= width * _MOST_POINTS), 2000)
    edges = np.arange(0, lengths.max() + width, width, dtype=np.int32)
    if ends.min() < typical / 2:  # a curve that ends so soon has its rise within the first bin
        edges = np.insert(edges, 1, width // 2)
    at = np.searchsorted(edges, rows["position"])
    last = np.minimum(edges[at], by_curve.max().to_numpy(np.int32)[curve])
    return rows.assign(first_trial=edges[at - 1] + 1, last_trial=last)[edges[at - 1] < ends[curve]]


def stimulus_names(frame: pd.DataFrame) -> "pd.Series[str]":
    """To a model, a stimulus is its attributes. The table's names serve where they agree."""
    attributes = frame[stimulus_columns(frame.columns)]
    number = attributes.groupby(list(attributes.columns), sort=False).ngroup()
    first = ~number.duplicated()
    names = frame["stimulus"][first]
    if (names == "").any() or names.duplicated().any():
        distinct = attributes[first].astype(dict.fromkeys(attributes.select_dtypes(bool), int))
        cells = distinct.map(as_text)
        separator = "" if cells.map(len).max(axis=None) == 1 else ", "
        names = cells.agg(separator.join, axis=1)
    return number.map(dict(zip(number[first], names, strict=True)))


def trial_facts(frame: pd.DataFrame) -> pd.DataFrame:
    """Give the columns on which people and models are set side by side, in little memory.

    `frame` is a table's `modelled_rows`, which are in run and trial order. `position` counts a
    run's trials from 1.
    """
    facts = frame[[*RUN, "question", "condition"]].astype("category")
    conditions = facts["condition"].cat.categories.to_series()
    opens_run = np.logical_or.reduce([_changes(facts[name].cat.codes) for name in RUN])
    n_trials = (opens_run | _changes(frame["trial"])).cumsum(dtype=np.int32)
    return facts.assign(
        condition=_renamed(facts["condition"].cat.codes.to_numpy(), named_conditions(conditions)),
        feedback=frame["feedback"],
        position=n_trials - np.maximum.accumulate(n_trials * opens_run) + 1,
        stimulus=_stimuli(frame),
    )


def _changes(column: "pd.Series[int]") -> np.ndarray:
    values = column.to_numpy()
    return np.concatenate([[True], values[1:] != values[:-1]])


def _renamed(codes: np.ndarray, names: "pd.Series[str]") -> ExtensionArray:
    return names.astype("category").array.take(codes)


def _stimuli(frame: pd.DataFrame) -> ExtensionArray:
    parts = in_slices(frame[stimulus_columns(frame.columns)])
    hashes = pd.concat(pd.util.hash_pandas_object(part, index=False) for part in parts)
    firsts = np.flatnonzero(~hashes.duplicated())
    return _renamed(pd.factorize(hashes)[0], stimulus_names(frame.iloc[firsts]))


def in_slices(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Grouping millions of rows at once takes several times their memory."""
    for start in range(0, max(len(table), 1), _ROWS_AT_A_TIME):
        yield table.iloc[start : start + _ROWS_AT_A_TIME]


def distinct_rows(table: pd.DataFrame) -> pd.DataFrame:
    parts = [part.drop_duplicates() for part in in_slices(table)]
    return pd.concat(parts).drop_duplicates(ignore_index=True)
