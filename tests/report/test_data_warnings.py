"""A warning of suspicious data goes wherever the conclusion goes."""

import hashlib
import html
import json
import shutil

import pandas as pd
import pytest

import catmodel
from tests.helpers import ROOT, command_in_process, refusal, write
from tests.reports import undrawn


@pytest.fixture(autouse=True)
def _among_the_cases(in_tmp):
    shutil.copytree(ROOT / "tests" / "cases" / "one-bad-cell", in_tmp, dirs_exist_ok=True)


@undrawn()
def run(line):
    """What the command says on standard error, and then its findings."""
    done = command_in_process(*line.split())
    return (done.stderr + done.stdout).splitlines()


def above_the_conclusion(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return html.unescape(page[page.index("<body") : page.index('<section id="conclusion">')])


def test_whoever_missed_many_responses_is_named_with_the_conclusion_until_excluded(in_tmp):
    frame = pd.read_csv("clean.csv")
    frame.loc[(frame["participant"] == "p2") & (frame["trial"] % 5 < 3), "response"] = ""
    frame.to_csv("t.csv", index=False)
    said = "1 participant missed many responses: p2 (60%)."
    lines = run("fit t.csv --models gcm-nw --out r --no-report --jobs 1")
    headline = catmodel.compare(catmodel.load_results("r")).conclusion[0]
    assert lines[lines.index(headline) - 1].startswith(f"Warning: {said}")
    assert lines[lines.index(headline) - 1].endswith("answered_below = 0.8.")
    run("report r")
    assert f"<strong>Warning:</strong> {said}" in above_the_conclusion(in_tmp / "r")

    plan = {"exclude": [{"reason": "Missed many", "answered_below": 0.8}]}
    results = catmodel.fit("t.csv", "gcm-nw", plan=plan, evidence="bic")
    assert catmodel.compare(results).warnings == ()


def as_fitted_despite_a_slip(model, folder):
    """Results as they were saved while a slip only warned, and before any warning was kept."""
    table = catmodel.read_trials("sentinel.csv", confirmed=["range of size"])
    catmodel.save_results(catmodel.fit(table, model), folder, report=False)
    sidecar = json.loads((folder / "trials.json").read_text())
    del sidecar["confirmed"]
    sidecar["origin"]["outlying_ends"] = [["size", -999.0]]
    saved = write(folder / "trials.json", json.dumps(sidecar)).read_bytes()
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["warnings"]
    manifest["files"]["trials.json"] = hashlib.sha256(saved).hexdigest()
    write(folder / "manifest.json", json.dumps(manifest))
    return folder


@undrawn()
def test_stored_results_with_a_slip_open_and_merge_but_are_not_recovered(in_tmp):
    folders = [as_fitted_despite_a_slip(model, in_tmp / model) for model in ("gcm-nw", "guess")]
    catmodel.save_results(catmodel.merge_results(folders), "merged")
    assert "trials.csv, row 19" in catmodel.compare(catmodel.load_results(folders[0])).warnings[0]
    assert "row 19" in refusal(catmodel.recover, "merged", learners=10, jobs=1)


def test_an_import_names_the_raw_files_row_and_column_and_so_does_its_fit():
    raw = pd.read_csv("sentinel.csv").rename(columns={"attr_size": "Width"})
    write("raw.csv", "A title\n" + raw.to_csv(index=False))
    columns = [f'{name} = "{name}"' for name in ("participant", "trial", "category", "response")]
    write(
        "map.toml",
        "\n".join(["[columns]", "feedback = true", *columns, "[attributes]", 'size = "Width"']),
    )
    start = "Warning: raw.csv, row 20, column 'Width': '-999.0'"
    assert any(line.startswith(start) for line in run("import raw.csv --map map.toml --out t.csv"))
    table = catmodel.import_trials("raw.csv", "map.toml").trials
    assert refusal(catmodel.fit, table, "gcm-nw").startswith(start.removeprefix("Warning: "))


def test_excluding_whoever_gave_one_response_settles_the_warning():
    frame = pd.read_csv("clean.csv")
    frame.loc[frame["participant"] == "p2", "response"] = "A"
    for excluded, n_warnings in [("p1", 1), ("p2", 0)]:
        plan = {"exclude": [{"reason": "one key", "participants": excluded}]}
        results = catmodel.fit(frame, "gcm-nw", plan=plan, evidence="bic")
        assert len(catmodel.compare(results).warnings) == n_warnings
