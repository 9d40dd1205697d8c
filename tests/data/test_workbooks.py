"""Workbooks, and catmodel's own files after a trip through a real spreadsheet."""

import shutil
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import catmodel
from tests.helpers import SMALL, frame_of, refusal, write
from tests.lab_designs import design, sit
from tests.reports import undrawn

pytestmark = pytest.mark.usefixtures("in_tmp")
ROWS = [
    ["Participant", "Trial", "Attr Size", "attr_colour", "Category", "Response", "RT"],
    ["007", 1, 2.5, "red", "A", "B", 0.81],
    ["007", 2.0, 7, "blue", "B", "B", "1.25"],
    [],
    ["007", 3, 3.25, "blue ", "A"],
    ["007", 4, 5, "red", None, "A", 0.6],
]


def workbook(change=lambda book: None):
    book = openpyxl.Workbook()
    for row in [["Study 1, all participants"], [], *ROWS]:
        book.active.append(row)
    change(book)
    book.save("t.xlsx")
    return "t.xlsx"


def is_the_small_table(table):
    return table.frame.rename(columns=str.lower).equals(catmodel.read_trials(frame_of(SMALL)).frame)


def test_a_sheet_with_a_title_gaps_merges_and_padded_numbers_is_the_clean_table():
    def pad(book):
        for cell in ("A4", "A5"):
            book.active[cell].value, book.active[cell].number_format = 7, "000"
        book.active.merge_cells("A4:A5")
        book.active.merge_cells("A7:A8")
        book.active["Z900"].number_format = "0.00"

    assert is_the_small_table(catmodel.read_trials(workbook(pad)))


def test_the_sheet_with_the_table_is_found_and_named():
    def add_others(book):
        book.create_sheet("Notes", 0).append(["participant", "remark"])
        book.create_sheet("Empty")
        book.copy_worksheet(book["Sheet"]).sheet_state = "hidden"

    table = catmodel.read_trials(workbook(add_others))
    assert is_the_small_table(table)
    assert table.notes[0] == "Of t.xlsx, the sheet 'Sheet' was read."
    twice = workbook(lambda book: book.copy_worksheet(book.active))
    assert "several sheets that could be the table" in refusal(catmodel.read_trials, twice)


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("F5", "#N/A", "t.xlsx, row 5, column 'response': '#N/A' is not an option"),
        ("E5", "#REF!", "row 5, column 'category': '#REF!' is a spreadsheet's error"),
        ("F5", "=E5", "t.xlsx, cell F5: The formula has no saved value"),
        ("C5", pd.Timestamp("2026-05-01"), "'2026-05-01 00:00:00' is no number"),
        ("J5", "check this", "row 5: This row has 10 cells and the header names 7"),
        ("A5", None, "row 5, column 'participant': The cell is empty"),
    ],
)
def test_a_cell_that_would_read_as_blank_or_as_a_name_is_refused(cell, value, message):
    path = workbook(lambda book: book.active.__setitem__(cell, value))
    assert message in refusal(catmodel.read_trials, path)


def test_what_is_no_usable_workbook_gets_the_remedy():
    assert "no readable workbook" in refusal(catmodel.read_trials, write("t.xlsx", SMALL))
    assert "t.xlsx is empty" in refusal(catmodel.read_trials, write("t.xlsx", ""))
    assert "end its name in .txt" in refusal(catmodel.read_trials, write("t.xls", SMALL))
    assert "Save it as .xlsx or CSV" in refusal(catmodel.read_trials, write("t.xlsb", SMALL))
    pd.DataFrame(SMALL.splitlines()).to_excel("t.xlsx", index=False, header=False)
    assert "each row in a single cell" in refusal(catmodel.read_trials, "t.xlsx")


def test_a_workbook_that_unpacks_past_the_limit_is_refused_unread(monkeypatch):
    monkeypatch.setattr("catmodel._limits.FILE_BYTES", 10**6)
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("sheet", bytes(10**6 + 1))
    assert "unpacks to more than the limit" in refusal(catmodel.read_trials, "t.xlsx")


def test_an_xls_file_in_a_folder_is_read_and_a_damaged_one_is_named(in_case):
    in_case("xls-in-folder")
    write("data/p3.xls", "no workbook")
    table = catmodel.read_trials("data")
    assert (len(table.frame), table.frame["participant"].nunique()) == (12, 3)
    assert "A file was left out: data/p3.xls is no readable workbook" in table.warnings[0]


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_each_kind_keeps_errors_merges_padding_formulas_and_hidden_sheets(spreadsheet, kind):
    def awkward(book):
        sheet = book.active
        book.copy_worksheet(sheet).sheet_state = "hidden"
        for cell in ("A4", "A7"):
            sheet[cell].value, sheet[cell].number_format = 7, "000"
        sheet.merge_cells("A4:A5")
        sheet.merge_cells("A7:A8")
        sheet["F5"], sheet["F7"] = "=E5", '=""'
        sheet["D4"].comment = openpyxl.comments.Comment("checked", "")

    def with_margin_and_error(book):
        book.active["F5"] = "=1/0"
        book.active.insert_cols(1, 2)

    changes = {"awkward": awkward, "error": with_margin_and_error}
    files = [shutil.move(workbook(change), f"{name}.xlsx") for name, change in changes.items()]
    spreadsheet(kind, files, "saved", opening=())
    assert is_the_small_table(catmodel.read_trials(f"saved/awkward.{kind}"))
    message = refusal(catmodel.read_trials, f"saved/error.{kind}")
    assert "row 5, column 'response': '#DIV/0!' is a spreadsheet's error" in message


def test_a_long_id_keeps_its_digits():
    with zipfile.ZipFile(workbook(lambda book: book.active.__setitem__("A4", 99))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile("t.xlsx", "w") as book:
        for name, part in parts.items():
            book.writestr(name, part.replace(b"<v>99</v>", b"<v>9007199254740993</v>"))
    assert "9007199254740993" in set(catmodel.read_trials("t.xlsx").frame["participant"])


@pytest.mark.parametrize("stray", ["XFD1048576", "CL1000000"])
def test_a_tiny_workbook_with_a_huge_sheet_is_refused_unread(stray):
    path = workbook(lambda book: book.active.__setitem__(stray, 1))
    assert f"sheet 'Sheet', reaches to {stray}" in refusal(catmodel.read_trials, path)


def ods_of(rows):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    sheet = f'<table:table table:name="S">{rows}</table:table>'
    body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
    with zipfile.ZipFile("t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml", f"<office:document-content {spaces}>{body}</office:document-content>"
        )
    return "t.ods"


def test_an_ods_file_that_repeats_one_cell_past_the_limit_is_refused_unread():
    cell = 'table:number-columns-repeated="90" office:value-type="float" office:value="1"'
    row = f'<table:table-row table:number-rows-repeated="1000000"><table:table-cell {cell}/>'
    assert "reaches to CL1000000" in refusal(
        catmodel.read_trials, ods_of(row + "</table:table-row>")
    )


def test_own_files_give_the_same_fit_after_a_spreadsheet_saved_them(spreadsheet):
    names = {"q1": ["+", "-"], "q2": ["01", "0.50"], "q3": ["true", "=é"]}
    rows = catmodel.simulate("overlap", "gcm-mw", participants=1, fixed={"scale": 9}).frame
    for column in ("category", "response"):
        rows[column] = [
            names[q][it == "yes"] for q, it in zip(rows["question"], rows[column], strict=True)
        ]
    catmodel.write_trials(rows, "study.csv")
    sit(design(), "007", ".")
    write("sums.csv", SMALL.replace("B,B", "B,=E3").replace("A,,", 'A,"=""""",'))
    spreadsheet("xlsx", ["study.csv", "007.csv", "sums.csv"], "saved")
    spreadsheet("csv:Text - txt - csv (StarCalc):59,34,1", ["study.csv", "007.csv"], "saved")
    for name in ("study", "007"):
        shutil.copy(f"{name}.json", "saved")
        expected = catmodel.fit(f"{name}.csv", evidence="bic").fits
        for suffix in ("xlsx", "csv"):
            saved = catmodel.fit(f"saved/{name}.{suffix}", evidence="bic").fits
            pd.testing.assert_frame_equal(saved, expected)
    # Formulas are read by their values. This shares the seconds that a spreadsheet takes to start.
    assert openpyxl.load_workbook("saved/sums.xlsx").active["F3"].data_type == "f"
    assert list(catmodel.read_trials("saved/sums.xlsx").frame["response"]) == ["B", "B", "", "A"]


def test_no_name_in_any_result_runs_as_a_formula(spreadsheet):
    names = {"participant": "=1+1", "condition": "@SUM(1)", "stimulus": "-A1", "=note": "+1+1"}
    rows = frame_of(SMALL.replace("A", "+").replace("B", "-")).assign(question="=2+2", **names)
    plan = {"models": [{"model": "gcm-sw", "label": "=3+3"}, {"model": "gcm-nw"}]}
    results = catmodel.fit(rows, plan=plan)
    with undrawn():
        catmodel.save_results(results, "results")
    tables = [write("bare.csv", "a\n=1+1\n"), *Path("results").rglob("*.csv")]

    spreadsheet("xlsx", tables, "opened")

    kinds = {
        path.stem: {
            cell.value: cell.data_type
            for row in openpyxl.load_workbook(path).active
            for cell in row
        }
        for path in Path("opened").iterdir()
    }
    assert len(kinds) > 10
    assert [name for name, cells in kinds.items() if {"f", "e"} & set(cells.values())] == ["bare"]
    assert [kinds["predictions"][it] for it in ("'=1+1", "+", "-")] == ["s"] * 3
    again = catmodel.load_results("results")
    pd.testing.assert_frame_equal(again.predictions, results.predictions, check_dtype=False)
    pd.testing.assert_frame_equal(again.trials.frame, results.trials.frame)
