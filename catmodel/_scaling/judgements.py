"""Reading judgements from sessions, lists of pairs and matrices, and ratings of features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr

from catmodel import _limits
from catmodel._data import values
from catmodel._data.columns import CHOSEN, KIND, OTHER_STIMULUS, is_other_stimulus, spelling_key
from catmodel._data.importing.drafting import USUAL_NAMES
from catmodel._data.importing.raw_files import Export, RawFile, is_named_in, open_export
from catmodel._data.reading import read_trials
from catmodel._data.rows import MOST_SIMILAR, ODD_ONE_OUT, RATING, SIMILARITY
from catmodel._data.sources import Tables, is_own_table
from catmodel._data.table import TrialTable
from catmodel._data.values import Cells, frame_cells
from catmodel._errors import InputError, unknown
from catmodel._io.csv_format import TEXT
from catmodel._io.files import encoding_warnings
from catmodel._scaling.solving import FOLDS, Choices, Judgements, Ratings, pair_numbers, sketched
from catmodel._words import count, listing, sorted_names, split_names

_COLUMNS = [
    *"participant phase stimulus question response scored simulated".split(),
    *(OTHER_STIMULUS, CHOSEN, KIND),
]
# A bare id may be a pair's.
_PEOPLE = [name for name in (*USUAL_NAMES["participant"], "rater") if name not in ("id", "pid")]
_FEWEST_STIMULI, _FEWEST_FOR_OWN_SCALE = 4, 10
# People who only attend to different features disagree less than this, and chance seldom does.
_OPPOSED, _BY_CHANCE = -0.3, 0.01
_REMEDY = "Give the rating, or leave the cell empty."


@dataclass(frozen=True, eq=False)
class Gathered:
    """The rows of all the inputs, as text."""

    cells: Cells
    notes: list[str]
    warnings: list[str]


def gather(tables: Tables, encoding: str | None) -> Gathered:
    given = [tables] if isinstance(tables, str | PathLike | pd.DataFrame | TrialTable) else tables
    if not given:
        raise InputError("No judgements were given. Give a folder of sessions, or a file.")
    parts, of_trials, notes, warnings = [], [], list[str](), list[str]()
    for number, item in enumerate(given, start=1):
        if isinstance(item, pd.DataFrame):
            has_names = OTHER_STIMULUS not in item and not isinstance(item.index, pd.RangeIndex)
            frame = item.reset_index(allow_duplicates=True) if has_names else item
            name = f"table {number}" if len(given) > 1 else "the table"
            parts.append(_as_pairs(frame_cells(frame, name)))
        elif isinstance(item, TrialTable) or Path(item).is_dir() or is_own_table(Path(item)):
            of_trials.append(item)
        else:
            parts.append(_as_pairs(_file_cells(Path(item), encoding, notes, warnings)))
    if of_trials:
        table = read_trials(of_trials, encoding=encoding)
        wanted = [it for it in table.frame if it in _COLUMNS or is_other_stimulus(str(it))]
        text = frame_cells(table.frame[wanted], "the table").text
        parts.append(replace(table.metadata.read_from, text=text))
        warnings += table.warnings
    cells = Cells.join(parts)
    text = cells.text.assign(**{name: "" for name in _COLUMNS if name not in cells.text})
    cells = replace(cells, text=text.astype(TEXT))
    return Gathered(cells.take(values.booleans(cells, "scored", blank=True)), notes, warnings)


def _file_cells(path: Path, encoding: str | None, notes: list[str], warnings: list[str]) -> Cells:
    file = open_export(
        RawFile(path),
        is_named_in(_COLUMNS),
        encoding=encoding,
        only_if_wanted=False,
        may_be_joined=False,
        may_have_row_names=lambda header: not is_named_in(header)("stimulus"),
    )
    notes += file.notes
    warnings += [*file.warnings, *encoding_warnings([file.guessed_encoding])]
    if not len(file.exports[0]):
        raise InputError(f"{path} has no rows. Give a table with a header and rows.")
    return file.exports[0].cells


def _as_pairs(cells: Cells) -> Cells:
    """Give a list of pairs its standard headers, and turn a matrix into such a list."""
    source = str(cells.source[0]) if len(cells.text) else "the table"
    table, keys = Export(Path(source), cells, source), map(spelling_key, cells.text.columns)
    if table.find(OTHER_STIMULUS) is None:
        return _from_matrix(cells, source)
    names = ["stimulus", "response" if table.find(CHOSEN) is None else CHOSEN]
    if lacking := [name for name in names if table.find(name) is None]:
        raise InputError(
            f"{source} has no column {lacking[0]!r}. List the pairs under stimulus, "
            f"{OTHER_STIMULUS} and response."
        )
    names += [key for key in keys if key in _COLUMNS or is_other_stimulus(key)]
    text = pd.DataFrame({name: table.column(name) for name in names})
    headers = {spelling_key(header).replace("_", ""): header for header in cells.text.columns}
    people = next((table.column(headers[key]) for key in _PEOPLE if key in headers), source)
    return replace(cells, text=text.assign(participant=people))


def _from_matrix(cells: Cells, source: str) -> Cells:
    """Columns that are only there for spacing, or to number the rows, are passed over."""
    text = cells.text.loc[:, (cells.text.columns != "") | cells.text.ne("").any()]
    if text.shape[1] == len(text) + 2 and text.iloc[:, 0].str.isdecimal().all():
        text = text.iloc[:, 1:]
    if text.shape[1] == len(text):  # only the header names the stimuli
        text = pd.concat([pd.Series(text.columns, text.index, TEXT), text], axis=1)
    rows, header = text.iloc[:, 0], pd.Series(text.columns[1:], dtype=TEXT)
    by_key = {spelling_key(name): name for name in rows}
    header = values.respelled(header, rows)
    header = header.where(
        header.isin(rows), header.map(lambda it: by_key.get(spelling_key(it), it))
    )
    strays = [*header[~header.isin(rows)], *rows[~rows.isin(header) | rows.duplicated()]]
    if strays := strays or [*header[header.duplicated()]]:
        raise InputError(
            f"{source} has no column {OTHER_STIMULUS!r}, so it is read as a matrix, but "
            f"{strays[0]!r} does not name exactly one row and one column. Name the same stimuli in "
            "the header and the first column, or list the pairs under stimulus, "
            f"{OTHER_STIMULUS} and response."
        )
    _check_size(len(rows))
    place = pd.Index(rows).get_indexer(pd.Index(header))
    body = text.iloc[:, 1:].to_numpy(dtype=object, copy=True)
    for half in (np.less, np.greater):  # programs fill the unused half with zeros
        is_in_half = half.outer(np.arange(len(rows)), place)
        if all(values.read_number(cell) == 0 for cell in body[is_in_half]):
            body[is_in_half] = ""
    body[np.isin(body, ["-", "–", "—", "."])] = ""
    for name, ratings in zip(header, body.T, strict=True):
        # So that a word is refused with its column. Commas are judged later, in the whole matrix.
        plain = pd.Series(ratings, dtype=TEXT).str.replace(",", ".")
        values.numbers(cells.with_column(name, plain), name, _REMEDY, values.MISSING_MARKERS)
    row, column = np.indices(body.shape).reshape(2, -1)
    pairs = {"stimulus": rows.to_numpy()[row], OTHER_STIMULUS: header.to_numpy()[column]}
    text = pd.DataFrame({"participant": source, **pairs, "response": body.ravel()}, dtype=TEXT)
    return replace(cells.take(row), text=text)


def _check_size(n_stimuli: int) -> None:
    if not _FEWEST_STIMULI <= n_stimuli <= _limits.SCALED_STIMULI:
        raise InputError(
            f"Scaling takes from {_FEWEST_STIMULI} to {_limits.SCALED_STIMULI:,} stimuli, and "
            f"these judgements are of {n_stimuli:,}."
        )


@dataclass(frozen=True, eq=False)
class Judged:
    stimuli: list[str]
    judgements: Judgements
    # The rows that were answered.
    rows: pd.DataFrame
    # Whether a stimulus was rated lower with itself than with others.
    has_low_diagonal: bool = False


def judgements_in(gathered: Gathered, only: str | None) -> Judged:
    cells = _of_one_task(gathered.cells, only)
    others = sorted_names(filter(is_other_stimulus, cells.text.columns))
    shown = ["stimulus", *(name for name in others if cells.text[name].ne("").any())]
    for name in shown:
        cells.refuse(cells.text[name] == "", name, "The cell is empty. Name the stimulus.")
    every = values.names(pd.concat([cells.text[name] for name in shown], ignore_index=True))
    together = cells.take(np.tile(np.arange(len(cells.text)), len(shown)))
    values.refuse_case_twins(together.with_column("stimulus", every), "stimulus", every)
    names = sorted_names(every)
    _check_size(len(names))
    index = pd.Index(names).get_indexer(pd.Index(every)).reshape(len(shown), -1).T
    if len(shown) == 2:
        judged = _ratings(cells, names, index, gathered.warnings)
    else:
        judged = _choices(cells, names, index)
    n_groups, group = csgraph.connected_components(squareform(judged.judgements.times_judged))
    if n_groups > 1:
        apart = np.array(names)[group != np.bincount(group).argmax()]
        raise InputError(
            f"No judgement links {listing(apart)} to the other stimuli, so they have no place "
            "among them. Check their spelling, collect more pairs, or remove their rows."
        )
    return judged


def _of_one_task(cells: Cells, only: str | None) -> Cells:
    """Judgements from before and after learning, say, are pooled only if that is asked for."""
    text = cells.text
    is_pair = text[OTHER_STIMULUS].ne("") & text[KIND].str.lower().isin(["", SIMILARITY])
    is_choice = text["question"].isin([ODD_ONE_OUT, MOST_SIMILAR])
    cells = cells.take(is_choice | (is_pair & text[CHOSEN].eq("")))
    phases, questions = cells.text["phase"], cells.text["question"]
    tasks = phases if phases.nunique() >= questions.nunique() else questions
    if not (known := sorted_names(tasks)):
        raise InputError(
            'There are no judgements of similarity. They come from a phase with kind = "similarity"'
            f", or are choices whose question is {ODD_ONE_OUT} or {MOST_SIMILAR}."
        )
    for name in (wanted := split_names(only) if only else known[:1]):
        if name not in known:
            raise InputError(f"--only: {unknown('phase or question', name, known)}")
    cells = cells.take(tasks.isin(wanted))
    if (len(known) > 1 and not only) or cells.text["question"].nunique() > 1:
        raise InputError(
            f"The stimuli were judged in {listing(map(repr, known))}. Name one with --only, or "
            "several that ask the same question."
        )
    return cells


def _numbers(cells: Cells, column: str) -> "pd.Series[float]":
    read = values.numbers(cells, column, _REMEDY, values.MISSING_MARKERS)
    is_code = values.far_out_codes(cells.text[column], read)
    cells.refuse(is_code, column, f"{{value}} looks like a code for a missing value. {_REMEDY}")
    return read


def _ratings(cells: Cells, names: list[str], index: np.ndarray, warnings: list[str]) -> Judged:
    read, is_same = _numbers(cells, "response"), index[:, 0] == index[:, 1]
    if read.isna().all():
        raise InputError("No pair has a rating. Check the column 'response'.")
    ratings, people = read.mask(is_same), cells.text["participant"]
    is_flat = (ratings.groupby(people).transform("std") == 0) & (
        ratings.groupby(people).transform("count") >= _FEWEST_FOR_OWN_SCALE
    )
    if not (ratings := ratings.mask(is_flat)).std() > 0:
        raise InputError("No two pairs have different ratings, so there is nothing to scale.")
    if is_flat.any():
        flat = listing(sorted_names(people[is_flat]))
        warnings.append(f"Left out, for giving every pair the same rating: {flat}.")
    # People use a scale differently, which would pass for differences between their pairs.
    own = ratings.groupby(people)
    standard = ((ratings - own.transform("mean")) / own.transform("std")).where(
        own.transform("count") >= _FEWEST_FOR_OWN_SCALE, (ratings - ratings.mean()) / ratings.std()
    )
    is_rated = standard.notna().to_numpy()
    pairs = pair_numbers(index[:, :1], index[:, 1:], len(names))[is_rated, 0]
    rated = pd.DataFrame({"rater": people[is_rated], "pair": pairs, "rating": standard[is_rated]})
    if backwards := _backward_raters(rated, len(names)):
        warnings.append(
            f"Turned round, since they seem to have used the scale backwards: {listing(backwards)}."
            " Their ratings run against those of the others."
        )
    judgements = _pooled_ratings(_turned(rated, backwards), len(names))
    is_usual = ~people.isin(backwards)
    has_low_diagonal = read[is_same & is_usual].mean() < ratings[is_usual].mean()
    return Judged(names, judgements, cells.text[is_rated], has_low_diagonal)


def _turned(rated: pd.DataFrame, raters: list[str]) -> pd.DataFrame:
    return rated.assign(rating=rated["rating"].mask(rated["rater"].isin(raters), -rated["rating"]))


def _pooled_ratings(rated: pd.DataFrame, n_stimuli: int) -> Judgements:
    return _pooled(Ratings, n_stimuli, rated[["pair"]].to_numpy(), rated[["rating"]].to_numpy())


def _backward_raters(rated: pd.DataFrame, n_stimuli: int) -> list[str]:
    """Turn them one at a time, since each spoils the ratings that the others are held against."""
    raters, backwards = sorted_names(rated["rater"]), list[str]()
    while len(raters) > 1:
        opposed = _opposed(_turned(rated, backwards), n_stimuli).drop(backwards, errors="ignore")
        if opposed.empty:
            break
        backwards.append(str(opposed.idxmin()))
    if 2 * len(backwards) >= len(raters):
        raise InputError(
            f"The ratings of {listing(sorted_names(backwards))} run against those of "
            f"{listing(name for name in raters if name not in backwards)}, so one side has used "
            "the scale backwards. Reverse that side's ratings, or remove them."
        )
    return sorted_names(backwards)


def _opposed(rated: pd.DataFrame, n_stimuli: int) -> "pd.Series[float]":
    """Correlate each rater with a scaling of others, and give those that are clearly negative.

    The others' ratings alone would not do, as they need not be of the same pairs.
    """
    folds, opposed = rated.groupby("rater").ngroup() % FOLDS, {}
    for fold, unseen in rated.groupby(folds):
        distances = pdist(sketched(_pooled_ratings(rated[folds != fold], n_stimuli)))
        for rater, rows in unseen.groupby("rater"):
            means = rows.groupby("pair")["rating"].mean()
            if len(means) >= _FEWEST_FOR_OWN_SCALE and means.nunique() > 1:
                r, p = pearsonr(means, -distances[means.index])
                if r < _OPPOSED and p < _BY_CHANCE:
                    opposed[rater] = r
    return pd.Series(opposed, dtype=float)


def _choices(cells: Cells, names: list[str], index: np.ndarray) -> Judged:
    is_answered = (cells.text[CHOSEN] != "").to_numpy()
    cells, index = cells.take(is_answered), index[is_answered]
    is_odd = cells.text["question"].eq(ODD_ONE_OUT).any()
    if not is_answered.any() or index.shape[1] < 3 or (is_odd and index.shape[1] > 3):
        raise InputError(
            f"Choices are scaled if {CHOSEN} names the odd one out of three, or the one that is "
            "most like the stimulus."
        )
    ordered = np.sort(index, axis=1)
    is_twice = (np.diff(ordered, axis=1) == 0).any(axis=1)
    cells.refuse(is_twice, "stimulus", "The trial shows a stimulus twice. Remove the row.")
    offered = ordered if is_odd else np.sort(index[:, 1:], axis=1)
    chosen = pd.Index(names).get_indexer(pd.Index(values.respelled(cells.text[CHOSEN], names)))
    is_chosen = offered == chosen[:, None]
    cells.refuse(~is_chosen.any(axis=1), CHOSEN, "{value} was not on offer. Correct the name.")
    # To call one stimulus odd is to call the other two the most alike.
    ends = (offered[:, [1, 0, 0]], offered[:, [2, 2, 1]]) if is_odd else (index[:, :1], offered)
    pairs = pair_numbers(*ends, len(names))
    return Judged(names, _pooled(Choices, len(names), pairs, is_chosen.astype(float)), cells.text)


def _pooled(kind: type[Judgements], n: int, pairs: np.ndarray, outcomes: np.ndarray) -> Judgements:
    distinct, row, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    means = pd.DataFrame(outcomes).groupby(row.ravel()).mean().to_numpy()
    return kind(n, distinct, counts.astype(float), means)


def features_of(
    stimuli: list[str],
    features: str | PathLike[str] | Sequence[str] | pd.DataFrame,
    gathered: Gathered,
    encoding: str | None,
) -> pd.DataFrame:
    """Give each stimulus's mean on features that a table has, or that the sessions had rated."""
    if isinstance(features, pd.DataFrame):
        table = features if "stimulus" in features else features.reset_index(names="stimulus")
        means = _means(frame_cells(table, "the features"), stimuli)
    elif isinstance(features, str | PathLike) and Path(features).suffix:
        cells = _file_cells(Path(features), encoding, gathered.notes, gathered.warnings)
        means = _means(cells, stimuli)
    else:
        rated = gathered.cells.take(gathered.cells.text[KIND] == RATING)
        asked, columns = rated.text["question"], {}
        given = features if isinstance(features, list | tuple) else str(features).split(",")
        for name in map(str.strip, given):
            if name not in set(asked):
                problem = unknown("rated question", name, sorted_names(asked))
                raise InputError(f"--features: {problem} Or give a file of ratings.")
            rows = rated.take(asked == name)
            columns[name] = _numbers(rows, "response").groupby(rows.text["stimulus"]).mean()
        means = pd.DataFrame(columns).reindex(stimuli)
    for name in means.columns:
        if lacking := list(means.index[means[name].isna()]):
            raise InputError(
                f"--features: {name} has no rating of {listing(lacking)}. Rate every stimulus, "
                "under the name that it has in the judgements."
            )
        if means[name].nunique() == 1:
            raise InputError(f"--features: Every stimulus has the same {name}. Leave it out.")
    return means


def _means(cells: Cells, stimuli: list[str]) -> pd.DataFrame:
    keys = list(map(spelling_key, cells.text.columns))
    at = keys.index("stimulus") if "stimulus" in keys else 0
    names, columns = values.respelled(cells.text.iloc[:, at], stimuli), {}
    for place, (name, key) in enumerate(zip(cells.text.columns, keys, strict=True)):
        column = cells.with_column(name, cells.text.iloc[:, place]).take(names.isin(stimuli))
        has_numbers = column.text[name].map(values.read_number).notna().any()
        if has_numbers and place != at and key not in ("", "id", "trial", "category", *_COLUMNS):
            if name in columns:
                raise InputError(f"--features: Two columns are named {name!r}. Rename one.")
            columns[name] = (
                _numbers(column, name).groupby(names[names.isin(stimuli)].tolist()).mean()
            )
    if not columns:
        raise InputError(
            f"--features: The table rates none of the {count(len(stimuli), 'item')} that were "
            f"judged, such as {stimuli[0]!r}. Name them in a column 'stimulus', with a column of "
            "numbers for each feature."
        )
    return pd.DataFrame(columns).reindex(stimuli)
