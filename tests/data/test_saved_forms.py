"""A table as people really save it reads like the clean one."""

import csv
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import catmodel
from tests.helpers import SMALL, frame_of, refusal, write
from tests.strategies import tables

CLEAN = """\
participant,trial,attr_size,attr_striped,category,feedback,response,rt
Müller,1,2.5,true,1,true,2,0.81
Müller,2,-7,false,2,true,2,1.25
Müller,3,3.25,true,1,false,,
"""
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Participant data, study 1\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "header case": HEADER.title().replace("Attr_S", "ATTR s") + "\n" + BODY,
    "row names": "," + HEADER + "\n" + BODY.replace("Müller", "9,Müller"),
    "excel booleans": CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
    "yes and no": CLEAN.replace("true", "Yes").replace("false", "no"),
    "decimal options": CLEAN.replace("true,2,", "true,2.0,"),
    "german excel": CLEAN.replace("true", "WAHR").replace("false", "FALSCH"),
    "ones and zeros": CLEAN.replace("true,1,false", "true,1,0").replace("1,true", "1,1"),
    "separated by spaces": CLEAN.replace(",,\n", ',"",NA\n').replace(",", " "),
    "files joined end to end": CLEAN.replace("Müller,3", f"\ufeff{HEADER}\nMüller,3"),
    "padded with nuls": CLEAN.replace("Müller", "Müller\0\0"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "true minus and wide digits": CLEAN.replace("-7", "−\uff17"),
    "garbled byte-order mark": "ï»¿" + CLEAN,
    "missing rt": CLEAN.replace(",,\n", ",,NA\n"),
}


def read_saved(folder, text, encoding="utf-8"):
    return catmodel.read_trials(write(folder / "t.csv", text, encoding))


@pytest.fixture(scope="module")
def clean():
    return catmodel.read_trials(frame_of(CLEAN)).frame


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_same_table(tmp_path, clean, form):
    pd.testing.assert_frame_equal(read_saved(tmp_path, FORMS[form]).frame, clean)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_an_encoding_gives_the_same_table_and_a_guess_is_named(tmp_path, clean, encoding):
    table = read_saved(tmp_path, CLEAN, encoding)
    pd.testing.assert_frame_equal(table.frame, clean)
    is_named = any("guessed to be cp1252, which gives 'Müller'" in text for text in table.warnings)
    assert is_named == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", {"wąż", "żółw"}),
        ("cp1251", {"\u0410", "Б"}),
        ("shift_jis", {"犬", "猫"}),
        ("gbk", {"狗", "猫"}),
        ("mac_roman", {"Käfer", "Möwe"}),
    ],
)
def test_a_guess_shows_the_names_as_read_and_the_flag_mends_them(in_case, encoding, names):
    in_case("encodings")
    guessed = catmodel.read_trials(f"{encoding}.csv")
    warning = catmodel.read_trials(guessed).warnings[0]
    assert all(repr(name) in warning for name in set(guessed.frame["category"]))
    assert "If that looks wrong, pass --encoding" in warning
    told = catmodel.read_trials(f"{encoding}.csv", encoding=encoding)
    assert (set(told.frame["category"]), told.warnings) == (names, ())


def test_a_named_encoding_overrules_the_guess(tmp_path):
    text = CLEAN.replace("Müller", "Łukasz")
    assert read_saved(tmp_path, text, "cp1250").frame["participant"][0] != "Łukasz"
    table = catmodel.read_trials(tmp_path / "t.csv", encoding="windows-1250")
    assert table.frame["participant"][0] == "Łukasz"
    assert "is not utf-8 text" in refusal(
        catmodel.read_trials, tmp_path / "t.csv", encoding="utf-8"
    )
    assert "Unknown encoding" in refusal(catmodel.read_trials, tmp_path / "t.csv", encoding="ansi!")


@pytest.mark.parametrize(
    "name", ["Müller", "José", "Иван", "参加者", "λ≥β", "№①", "😀", "é", "éééé" * 9]
)
def test_utf8_without_a_mark_is_never_mistaken(tmp_path, name):
    assert read_saved(tmp_path, CLEAN.replace("Müller", name)).frame["participant"][0] == name


def test_utf8_is_not_overruled_by_a_cell_that_names_another_encoding(tmp_path):
    rows = frame_of(CLEAN).assign(page="<meta charset=windows-1252>")
    table = read_saved(tmp_path, rows.to_csv(index=False))
    assert (table.frame["participant"][0], table.warnings) == ("Müller", ())


def test_lists_mixed_types_and_carriage_returns_in_a_frame_read_back(tmp_path):
    rows = frame_of(SMALL).assign(own=[[1, 2], True, 1, None], said="one\rtwo")
    catmodel.write_trials(rows, tmp_path / "t.csv")
    again = catmodel.read_trials(tmp_path / "t.csv").frame
    assert (list(again["own"]), again["said"][0]) == (["[1, 2]", "true", "1", ""], "one\rtwo")


@given(table=tables())
def test_a_written_table_reads_back_unchanged(tmp_path_factory, table):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    catmodel.write_trials(table, path)
    again = catmodel.read_trials(path)
    pd.testing.assert_frame_equal(again.frame, table.frame, check_exact=True)
    assert (again.metadata.attributes, again.metadata.options, again.notes) == (
        table.metadata.attributes,
        table.metadata.options,
        table.notes,
    )
    assert not [note for note in again.notes if "inferred" in note]


@given(
    name=st.text("=+-@'\",;\n1a<é参", min_size=1, max_size=6).filter(lambda it: it == it.strip())
)
def test_any_name_reads_back_and_none_is_a_formula(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("name") / "t.csv"
    catmodel.write_trials(frame_of(SMALL).assign(participant=name), path)
    assert set(catmodel.read_trials(path).frame["participant"]) == {name}
    with path.open(encoding="utf-8-sig", newline="") as file:
        cell = list(csv.reader(file))[1][0]
    assert cell[0] not in "=+-@" or len(cell) == 1 or re.fullmatch(r"[+-]\d+", cell)


def test_a_file_is_not_overwritten_unasked(tmp_path):
    path = write(tmp_path / "t.csv", "precious")
    assert "already exists" in refusal(catmodel.write_trials, frame_of(SMALL), path)
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [("t.csv", "precious")]
    catmodel.write_trials(frame_of(SMALL), path, overwrite=True)
    catmodel.write_trials(frame_of(SMALL), path)  # the same again loses nothing
    assert len(catmodel.read_trials(path).frame) == 4
