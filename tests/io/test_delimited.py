"""The parser and the writer of delimited text, on many odd cells."""

import csv
import io
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import catmodel
from catmodel import InputError
from catmodel._data.values import _plain_numbers
from catmodel._io import csv_format, grids, table_files
from catmodel._io.grids import tidy
from catmodel._io.table_files import open_table
from catmodel._words import is_number
from tests.helpers import SMALL, refusal, write


def rows_read(text):
    [grid] = open_table(Path("t.csv"), text.encode(), lambda name: name == "thisN").grids()
    return grid.text.values.tolist()


def as_kept(cell):
    return cell if cell == " " else tidy(cell)


@given(st.lists(st.lists(st.text("1a ,\"'=é\t", max_size=4), min_size=2, max_size=2), max_size=5))
def test_each_cell_is_as_if_tidied_alone(rows):
    file = io.StringIO()
    csv.writer(file).writerows([["thisN", "x", "y"], *([at, *row] for at, row in enumerate(rows))])
    assert [row[1:] for row in rows_read(file.getvalue())] == [[*map(as_kept, row)] for row in rows]


def outcome(text):
    try:
        [grid] = open_table(Path("t.csv"), text.encode(), lambda name: name == "n").grids()
    except InputError as error:
        return str(error)
    return grid.text.to_dict("split"), list(grid.rows), grid.columns_with_space


CELLS = st.sampled_from(
    ["1", "2.5", "a", "", "é ", '"b"', '" "', "'=x", "NA"] * 4
    + ['"', '"a,b"', '"\n"', "n", "x", ",", "\n", "\r", ' "c"d', "\t", " ", "  ", " 4"]
)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.sampled_from([*"1234567", "", "n"]), CELLS, CELLS), min_size=1, max_size=5
    ),
    st.sampled_from(["n,x,y", 'Title\n"n","x","y"', "n,x,y,", "n, x, y"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_pyarrows_parser_gives_the_same_cells_rows_and_errors(rows, header, line_end):
    text = line_end.join([header, *map(",".join, rows), ""])
    quickly = outcome(text)
    with patch.object(table_files, "_faultless_grid", return_value=None):
        assert outcome(text) == quickly


@settings(max_examples=300)
@given(st.lists(st.text('a ,"', max_size=6), min_size=1, max_size=4))
def test_whatever_is_typed_into_builder_leaves_the_other_cells_in_place(typed):
    written = [f'"{cell}"' if "," in cell else cell for cell in typed]
    text = "thisN,typed,key,\n" + "".join(f"{at},{cell},f,\n" for at, cell in enumerate(written))
    assert rows_read(text) == [[str(at), as_kept(cell), "f"] for at, cell in enumerate(typed)]


def test_a_builder_cell_of_several_lines_and_one_quote():
    assert rows_read('thisN,typed,key,\n0,"5" tall,\nthin",f,\n1,,j,\n') == [
        ["0", '5" tall,\nthin', "f"],
        ["1", "", "j"],
    ]


def test_builder_quotes_that_can_be_read_two_ways_are_refused():
    assert "row 2: The quotes and commas in this row's cells can be read in two ways" in refusal(
        rows_read, 'thisN,one,two,\n0,"a","b","c",\n'
    )


@settings(max_examples=300)
@given(st.lists(st.text("019.eE+-_ n", max_size=5), max_size=3))
def test_numbers_read_all_at_once_are_those_read_one_by_one(texts):
    read = _plain_numbers(texts)
    assert (read is not None) == all(is_number(text) or not text for text in texts)
    if read is not None:
        np.testing.assert_array_equal(read, [float(text or "nan") for text in texts])


NAMES = st.text('ab ,"\n\ré', max_size=4)


@given(st.lists(st.tuples(NAMES, st.floats(), st.floats(width=32), st.integers(-9, 2**62))))
def test_csv_is_spelt_as_pandas_spells_it(rows):
    frame = pd.DataFrame(rows, columns=["name", "double", "single", "a, whole"])
    frame = frame.astype({"single": "float32"}).assign(gap=pd.array([None] * len(rows), "Int64"))
    for table in (frame, frame[["name"]], frame[["double"]]):
        # Before Python 3.13, only the characters that end a line get quotes.
        text = table.to_csv(index=False, lineterminator="\r\n!").replace("\r\n!", "\n")
        assert csv_format.csv_bytes(table) == text.encode(
            "ascii" if text.isascii() else "utf-8-sig"
        )


def test_a_table_written_in_pieces_gets_its_mark_however_late_the_need(tmp_path, monkeypatch):
    frame = pd.DataFrame({"name": [*"abcdefgh", "=1+1", "é"], "zero": [0.0, -0.0] * 5})
    whole = csv_format.csv_bytes(frame)
    monkeypatch.setattr(csv_format, "_CELLS_AT_A_TIME", 4)
    monkeypatch.setattr(csv_format, "_BYTES_AT_A_TIME", 7)
    csv_format.write_csv(tmp_path / "t.csv", [frame[:3], frame[3:3], frame[3:]])
    assert (tmp_path / "t.csv").read_bytes() == whole
    assert whole.startswith(b"\xef\xbb\xbfname,zero\na,0.0\nb,-0.0\n")


@pytest.mark.parametrize("n_cells", [1, 14, 20])
def test_a_table_read_in_blocks_is_the_same(tmp_path, monkeypatch, n_cells):
    path = write(tmp_path / "t.csv", SMALL.replace("\n", "\n\n", 1))
    whole = catmodel.read_trials(path).frame
    monkeypatch.setattr(grids, "_CELLS_AT_A_TIME", n_cells)
    monkeypatch.setattr(grids, "_FEWEST_ROWS_AT_A_TIME", 0)
    pd.testing.assert_frame_equal(catmodel.read_trials(path).frame, whole)
    assert "row 6" in refusal(
        catmodel.read_trials, write(path, path.read_text().replace("0.6", "slow"))
    )


def test_a_written_table_is_read_back_exactly_in_pieces(tmp_path, monkeypatch):
    numbers = np.random.default_rng(0).random(40) ** 20
    frame = pd.DataFrame({"name": ["007", "=1+1", "", "é\n,"] * 10, "x": numbers, "n": range(40)})
    frame = frame.assign(whole=1.0, gaps=[np.nan] * 39 + [0.5], flag=numbers > 0.1)
    csv_format.write_csv(path := tmp_path / "t.csv", [frame])
    monkeypatch.setattr(csv_format, "_BYTES_AT_A_TIME", 200)
    assert len(list(csv_format.read_own_csv_in_pieces(path, ["name"]))) > 5
    again = csv_format.read_own_csv(path, ["name"])
    pd.testing.assert_frame_equal(
        again, frame.astype({"name": again["name"].dtype}), check_exact=True
    )
    csv_format.write_csv(path, [frame[:0]])
    assert list(csv_format.read_own_csv(path, ["name"])) == list(frame)
