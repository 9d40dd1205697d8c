"""The stimuli that a design does not list itself: those in files and folders, and dot patterns.

Dot patterns are random prototypes, and distortions after Posner, Goldsmith and Welton (1967).
"""

import hashlib
import itertools
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from catmodel._data import values
from catmodel._data.columns import ATTRIBUTE_PREFIX, spelling_key, standard_name
from catmodel._data.declarations import read_attribute
from catmodel._data.rows import CLASSIFICATION
from catmodel._data.values import grid_cells
from catmodel._errors import InputError
from catmodel._experiment.designs import Fault, check_known, within
from catmodel._experiment.designs.draws import one_of
from catmodel._experiment.designs.questions import IMAGE_SUFFIXES, NAME_COLUMN, AttributeSpec
from catmodel._experiment.designs.sounds import SOUND_SUFFIXES
from catmodel._experiment.designs.stimuli import (
    IMAGE_COLUMN,
    RANDOM,
    SOUND_COLUMN,
    CategoryStructure,
    Dots,
    StimulusSet,
)
from catmodel._io.files import encoding_warnings, entries_in, names_of, read_bytes
from catmodel._io.grids import as_text, tidy
from catmodel._io.table_files import open_table
from catmodel._words import count, listing, sorted_names

_Structure = TypeVar("_Structure", bound=CategoryStructure)
_SUFFIXES = {IMAGE_COLUMN: IMAGE_SUFFIXES, SOUND_COLUMN: SOUND_SUFFIXES}
Cell = tuple[int, int]

# A dot stays put, or moves into one of four square rings of cells. These are their outer edges.
# The outer two have 96 and 320 cells, where the original's off-centre ones have 75 and 300.
_RINGS = (0, 1, 2, 5, 10)
# By level, in bits per dot: the probability of each of those five.
LEVELS = {
    0: (1, 0, 0, 0, 0),
    1: (0.88, 0.1, 0.015, 0.004, 0.001),
    2: (0.75, 0.15, 0.05, 0.03, 0.02),
    3: (0.59, 0.2, 0.16, 0.03, 0.02),
    4: (0.36, 0.48, 0.06, 0.05, 0.05),
    5: (0.2, 0.3, 0.4, 0.05, 0.05),
    6: (0, 0.4, 0.32, 0.15, 0.13),
    7.7: (0, 0.24, 0.16, 0.3, 0.3),
}
_PROTOTYPE_EDGE = 15
EDGE = _PROTOTYPE_EDGE + _RINGS[-1]


def with_stimuli_listed(design: _Structure) -> _Structure:
    """Give every set its rows, unless it is drawn afresh."""
    _check_sources(design)
    if design.dots:
        design = design.model_copy(update={"attributes": _dot_attributes(design.dots)})
    stimuli = dict(design.stimuli)
    for name, table in design.stimuli.items():
        with within(f"stimuli.{name}.{'file' if table.file else 'folder'}"):
            if table.file:
                stimuli[name] = _read_table(design, table)
            elif table.folder:
                stimuli[name] = _read_folder(design, table)
            elif table.distortion is not None:
                stimuli[name] = _dot_patterns(design, table, name)
    return design.model_copy(update={"stimuli": stimuli})


def _check_sources(design: CategoryStructure) -> None:
    if design.dots and design.attributes:
        raise Fault("attributes", "The dots' coordinates are the attributes. Remove these.")
    if not (design.attributes or design.dots or design.stimuli):
        raise Fault("attributes", "Add some, or give a folder of images under [stimuli.NAME].")
    categories = design.questions_of(CLASSIFICATION)
    for name, table in design.stimuli.items():
        question, is_distorted = design.question_of(table), table.distortion is not None
        with within(f"stimuli.{name}"):
            if table.question or table.probabilities or table.normal or is_distorted:
                check_known("question", "question with categories", question, categories)
            for option in table.probabilities:
                check_known("probabilities", "option", option, design.questions[question].options)
            if is_distorted and not design.dots:
                raise Fault("distortion", "Only dot patterns can be distorted. Add [dots].")
            if is_distorted and table.distortion not in [*LEVELS, RANDOM]:
                levels = listing([*LEVELS, f'"{RANDOM}"'], last="or")
                raise Fault("distortion", f"The levels are {levels}.")


def _read_table(design: CategoryStructure, table: StimulusSet) -> StimulusSet:
    path = design.path_of(table.file)
    names = [*design.attributes, *design.questions, *design.own_columns, *table.number_columns]
    known = {spelling_key(name): name for name in names}

    def name_of(header: str) -> str | None:
        return known.get(spelling_key(standard_name(header).removeprefix(ATTRIBUTE_PREFIX)))

    file = open_table(
        path, read_bytes(path), lambda header: bool(name_of(header)), encoding=table.encoding
    )
    cells = grid_cells(next(file.grids()), file.name)
    columns: dict[str, list[Any]] = {}
    for header, column in cells.text.items():
        name = name_of(str(header))
        if name in columns:
            raise InputError(f"{path} has two columns for {name!r}. Remove one.")
        if name in design.attributes:
            as_typed = {ATTRIBUTE_PREFIX + name: str(header)}
            alone = replace(cells, declared_in="the design", own_names=as_typed)
            alone = alone.with_column(ATTRIBUTE_PREFIX + name, column)
            declared = design.attributes[name].declared.model_copy(update={"range": None})
            columns[name] = read_attribute(alone, name, declared)[1].tolist() if len(column) else []
        elif name in table.number_columns:
            alone = replace(cells, own_names={name: str(header)}).with_column(name, column)
            numbers = values.numbers(alone, name, "Give a number.")
            alone.refuse(numbers.isna(), name, "The cell is empty. Give a number.")
            columns[name] = numbers.tolist()
        elif name:
            columns[name] = (values.names(column) if name in design.questions else column).tolist()
    if missing := [name for name in design.attributes if not columns.get(name)]:
        raise InputError(f"{path} has no values for {listing(missing)}. Give each a column.")
    if missing := [name for name in table.number_columns if name not in columns]:
        raise InputError(f"{path} has no column {missing[0]!r}. Add it, or name the right one.")
    if not any(columns.values()):
        raise InputError(f"{path} lists no stimuli. Give each a row, under a header.")
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    guessed = encoding_warnings(
        [file.guessed_encoding], "name the right one under encoding, beside file"
    )
    places = [f"file: {table.file}, row {number}" for number in cells.row]
    return table.with_rows(list(columns), rows, places, (*file.notes, *guessed))


def _read_folder(design: CategoryStructure, table: StimulusSet) -> StimulusSet:
    """Each folder inside it is a category. Files that lie loose have none."""
    path, column = design.path_of(table.folder), design.file_column
    if design.attributes:
        raise InputError(
            f"A folder gives its {column}s no attributes. Remove [attributes], or list the "
            f"{column}s and their values in a file."
        )
    files, others = entries_in(path, _SUFFIXES[column])
    for inner in [entry for entry in others if entry.is_dir()]:
        inside, unused = entries_in(inner, _SUFFIXES[column])
        files, others = files + inside, [*(entry for entry in others if entry != inner), *unused]
    if not files:
        raise InputError(f"{path} holds no {column}s. Put them in a folder for each category.")
    names = sorted_names(file.relative_to(path).as_posix() for file in files)
    start = Path(table.folder.replace("\\", "/"))
    question = [design.question_of(table)] if design.question_of(table) else []
    rows = [
        [(start / name).as_posix(), *(tidy(name.rpartition("/")[0]) for _ in question)]
        for name in names
    ]
    notes = [f"Not used in {table.folder}: {names_of(others, (), path)}."] if others else []
    places = [f"folder: {file}" for file, *_ in rows]
    return table.with_rows([column, *question], rows, places, tuple(notes))


def with_copies_as_one(design: _Structure) -> _Structure:
    """Give each copy of a file the first one's path, as where a test repeats studied ones."""
    column, tables = design.file_column, design.stimuli
    paths = {
        file: design.path_of(file) for each in tables.values() for file in _files(each, column)
    }
    sizes = {file: path.stat().st_size for file, path in paths.items() if path.is_file()}
    n_of_size, firsts, originals = Counter(sizes.values()), dict[bytes, str](), {}
    for file in (file for file, size in sizes.items() if n_of_size[size] > 1):
        first = firsts.setdefault(hashlib.sha256(read_bytes(paths[file])).digest(), file)
        if first != file:
            originals[file] = first
    stimuli = {name: _renamed(table, column, originals) for name, table in tables.items()}
    return design.model_copy(update={"stimuli": stimuli})


def _files(table: StimulusSet, column: str) -> list[str]:
    """The rows' lengths have not been checked yet."""
    rows = (dict(zip(table.columns, row, strict=False)) for row in table.rows)
    return [as_text(row[column]) for row in rows if column in row]


def _renamed(table: StimulusSet, column: str, originals: dict[str, str]) -> StimulusSet:
    copies = list(dict.fromkeys(file for file in _files(table, column) if file in originals))
    if not copies:
        return table
    index = table.columns.index(column)
    rows = [
        [originals.get(as_text(cell), cell) if at == index else cell for at, cell in enumerate(row)]
        for row in table.rows
    ]
    note = f"{copies[0]} is a copy of {originals[copies[0]]}, and is logged as that."
    if len(copies) > 1:
        note += f" The same goes for {count(len(copies) - 1, 'other file')}."
    places = [table.place_of_row(at) for at in range(len(rows))]
    return table.with_rows(table.columns, rows, places, (*table.notes, note))


def _dot_attributes(dots: Dots) -> dict[str, AttributeSpec]:
    names = (f"{axis}{number}" for number in range(1, dots.count + 1) for axis in "xy")
    return dict.fromkeys(names, AttributeSpec(type="numeric", range=(-EDGE, EDGE)))


def _dot_patterns(design: CategoryStructure, table: StimulusSet, name: str) -> StimulusSet:
    dots, question, rows = design.dots, design.question_of(table), []
    assert dots and table.distortion is not None
    for at, option in enumerate(design.questions[question].options):
        prototype = _random_pattern(dots.count, np.random.default_rng([dots.seed, 0, at]))
        # By the set's name, so that a second set at the same level holds new distortions.
        generator = np.random.default_rng([dots.seed, 1, at, *name.encode()])
        for number in range(1, table.per_category + 1):
            if table.distortion == RANDOM:
                label, category = f"{name} {at * table.per_category + number}", ""
                cells = _random_pattern(dots.count, generator)
            else:
                label = f"{option} {name}" + (f" {number}" if table.per_category > 1 else "")
                category, cells = option, _distorted(prototype, float(table.distortion), generator)
            rows.append([label, category, *itertools.chain(*cells)])
    columns = [NAME_COLUMN, question, *design.attributes]
    return table.with_rows(columns, rows, ["distortion"] * len(rows))


def _random_pattern(count: int, generator: np.random.Generator) -> list[Cell]:
    cells: list[Cell] = []
    while len(cells) < count:
        x, y = (generator.random(2) * (2 * _PROTOTYPE_EDGE + 1)).astype(int) - _PROTOTYPE_EDGE
        if (x, y) not in cells:
            cells.append((int(x), int(y)))
    return cells


def _distorted(prototype: list[Cell], level: float, generator: np.random.Generator) -> list[Cell]:
    moves, cells = moves_at(level), list[Cell]()
    for x, y in prototype:
        # No dot may hide another.
        taken = {(other_x - x, other_y - y): 0 for other_x, other_y in cells}
        dx, dy = one_of(moves | taken, generator)
        cells.append((x + dx, y + dy))
    return cells


@cache
def moves_at(level: float) -> dict[Cell, float]:
    """Give the probability of each displacement of a dot."""
    moves: dict[Cell, float] = {}
    for inner, outer, chance in zip((-1, *_RINGS), _RINGS, LEVELS[level], strict=False):
        square = itertools.product(range(-outer, outer + 1), repeat=2)
        ring = [(x, y) for x, y in square if max(abs(x), abs(y)) > inner]
        moves |= dict.fromkeys(ring, chance / len(ring))
    return moves
