"""A session's files: who may write them, and what survives a crash."""

import json
import shutil
import time
from datetime import datetime
from functools import cache
from pathlib import Path

import pytest

import catmodel
from catmodel._experiment.sessions.record import time_stamp
from tests import lab_designs
from tests.helpers import refusal
from tests.lab_designs import PRACTICE, design, logged, record, sit

pytestmark = pytest.mark.usefixtures("in_tmp")


def files():
    return {path: path.read_bytes() for path in Path().rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(
    "typed",
    ["../x", "..", "a/1", "a\\1", "/1", "C:1", ".1", "1.", "", "=1", "a b", "NUL", "1" * 41],
)
def test_an_id_that_cannot_name_a_file_is_refused_before_anything_is_made(typed, in_tmp):
    assert "cannot name a file" in refusal(catmodel.run_session, "overlap", typed)
    assert not list(in_tmp.iterdir())


@pytest.mark.parametrize(
    ("typed", "slot"), [(" 007 ", 7), ("P-12b", 12), ("lab2_031", 31), ("Zoë5", 5), ("000", 0)]
)
def test_the_slot_is_the_last_number(typed, slot):
    for given, expected in [(None, slot), (3, 3)]:
        with catmodel.open_session(design(), typed, data_dir=str(given), slot=given) as session:
            assert session.slot == expected


def test_an_id_without_a_number_needs_a_slot():
    assert "--slot" in refusal(catmodel.run_session, "overlap", "pilot")


@pytest.mark.parametrize("again", ["P007", "p007", "P7"])
def test_a_repeated_id_never_overwrites(again):
    path = design()
    sit(path, "P007", n_trials=2)
    before = files()
    assert "P007, who has not finished. Pass --resume" in refusal(sit, path, again)
    assert files() == before


def test_someone_elses_file_of_that_name_is_left_alone(in_tmp):
    (in_tmp / "data").mkdir()
    (in_tmp / "data/1.csv").write_text("notes")
    assert "never overwritten" in refusal(sit, design())
    assert "no session of participant 1" in refusal(sit, design(), resume=True)
    assert (in_tmp / "data/1.csv").read_text() == "notes"


@pytest.mark.parametrize("padding", [b"", b"\0" * 40], ids=["torn", "zeros"])
def test_a_log_cut_at_any_byte_fits_and_resumes_to_the_same_table(padding, monkeypatch):
    monkeypatch.setattr(lab_designs, "load_design", cache(lab_designs.load_design))
    path = design(
        "[[phases]]", PRACTICE + "[[phases]]", '"training"', '"训练"', "blocks = 2", "trials = 3"
    )
    whole = logged(folder=sit(path, folder="whole").parent).drop(columns="sitting")
    log = sit(path, n_trials=2)
    data, sidecar = log.read_bytes(), log.with_suffix(".json").read_bytes()
    header, *ends = (at + 1 for at, byte in enumerate(data) if byte == ord("\n"))
    cuts = {*range(5), *range(header - 2, header + 3), *range(ends[1], ends[2] + 2), ends[3] - 1}
    for cut in sorted(cuts)[:: 3 if padding else 1]:
        log.write_bytes(data[:cut] + padding)
        log.with_suffix(".json").write_bytes(sidecar)
        n_rows = sum(end - (not padding) <= cut for end in ends)
        if n_rows:
            table = catmodel.read_trials("data")
            assert len(table.frame) == n_rows
            assert set(table.frame["phase"]) == {"训练"}
        else:
            assert "before its first trial" in refusal(catmodel.read_trials, "data")

        sit(path, resume=True)

        assert logged().drop(columns="sitting").equals(whole)
        kept = [header, *ends][record()["sittings"][1]["trials_before"] * 2]
        removed = (data[:cut] + padding)[kept:].decode(errors="replace")
        assert record()["sittings"][1]["removed_from_log"] == removed


def test_resuming_keeps_the_criterion_the_slot_and_the_condition():
    sit("shj", "9", n_trials=20, slot=4, condition="I", seed=3)
    rows = logged("9", sit("shj", "9", resume=True).parent)
    assert (len(rows), set(rows["condition"])) == (32, {"I"})
    assignment = record("9")["assignment"]
    assert (assignment["slot"], assignment["condition_overruled"]) == (4, True)
    assert len(logged("9", "data/practice")) == 2


def test_a_session_moved_without_its_practice_resumes():
    sit("shj", n_trials=20)
    shutil.rmtree("data/practice")
    sit("shj", resume=True)
    assert len(logged()) == 32


def test_a_design_with_other_comments_or_line_ends_is_the_same_design():
    sit(design(), n_trials=1)
    sit(design("[timing]\n", "# slower?\r\n[timing]\r\n", name="renamed.toml"), resume=True)
    assert record()["ending"] == "complete"


@pytest.mark.parametrize(
    ("changes", "asked", "message"),
    [
        (["blocks = 2", "blocks = 3"], {}, "has changed in phases"),
        (['"First?"', '"Erste?"', "= 0.05", "= 1"], {}, "has changed in timing. Restore"),
        (["[timing]", '[text]\nwrong = "No."\n[timing]'], {}, "changed in what its feedback tells"),
        ([], {"slot": 2}, "has the slot 1. Leave out --slot"),
        ([], {"seed": 2}, "has the seed 0"),
        ([], {"autopilot": {"model": "gcm-sw", "set": {}}}, "began with a person"),
    ],
)
def test_resuming_anything_else_is_refused(changes, asked, message):
    sit(design(), n_trials=3)
    path = design(*changes)
    before = files()
    assert message in refusal(sit, path, resume=True, **asked)
    assert files() == before


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [line.replace(",", ";") for line in lines],
        lambda lines: [*lines[:3], *lines[5:]],
        lambda lines: [*lines, *lines[-2:]],
        lambda lines: [lines[0], *lines[3:], *lines[1:3]],
        lambda lines: [line.replace("true", "TRUE") for line in lines],
    ],
)
def test_an_edited_log_is_not_resumed_or_touched(edit):
    log = sit(design(), n_trials=3)
    log.write_text("".join(edit(log.read_text().splitlines(keepends=True))))
    before = files()
    assert "was changed after it was written" in refusal(sit, design(), resume=True)
    assert files() == before


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="cannot change the time zone")
def test_times_are_right_across_a_change_of_the_clocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        stamps = {ago: time_stamp(ago) for ago in range(0, 365 * 86_400, 30 * 86_400)}
    time.tzset()
    assert {stamp[-6:] for stamp in stamps.values()} == {"+01:00", "+02:00"}
    for ago, stamp in stamps.items():
        assert datetime.fromisoformat(stamp).timestamp() == pytest.approx(time.time() - ago, abs=60)


def test_a_complete_session_is_not_resumed():
    sit(design())
    assert "is complete" in refusal(sit, design(), resume=True)


def test_a_newer_session_format_is_refused():
    sidecar = sit(design(), n_trials=1).with_suffix(".json")
    content = json.loads(sidecar.read_text())
    content["session"]["format_version"] = 99
    sidecar.write_text(json.dumps(content))
    assert "Upgrade catmodel" in refusal(sit, design(), resume=True)


@pytest.mark.parametrize(
    ("separator", "encoding"), [(";", "cp1252"), ("\t", "utf-16"), (",", "utf-8")]
)
def test_an_unfinished_session_saved_again_without_a_last_line_break_is_whole(separator, encoding):
    log = sit(design(), n_trials=3)
    log.write_bytes(log.read_text().strip().replace(",", separator).encode(encoding))
    assert len(catmodel.read_trials(log).frame) == 6


def test_a_fit_takes_every_kind_of_session_and_its_report_keeps_the_warnings():
    path = design()
    sit(path, "1")
    sit(path, "2", n_trials=0)
    with sit(path, "3", n_trials=4).open("a") as log:
        log.write("3,,trai")
    sit(design("blocks = 2", "blocks = 3"), "4")
    catmodel.save_results(catmodel.fit("data", "gcm-nw"), "results", report=False)
    results = catmodel.load_results("results")
    assert results.fits[["participant", "n_responses"]].values.tolist() == [
        ["1", 16],
        ["3", 8],
        ["4", 24],
    ]
    unfinished, torn, differing = results.trials.warnings
    assert "2 sessions did not finish: 2.csv and 3.csv" in unfinished
    assert "last line of 3.csv" in torn
    assert "differing designs" in differing
    assert results.trials.notes == ()
