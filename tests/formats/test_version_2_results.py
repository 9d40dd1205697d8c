"""Results, recovery and power of version 2 open whole. Those of version 1 keep their verdict."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import catmodel
from catmodel._results.folder import load_study
from tests.reports import undrawn

V1, V2 = Path(__file__).parent / "v1", Path(__file__).parent / "v2" / "analysis"
# As the release that made them gave them: the headline, and each model's BIC above the lowest.
VERDICTS = {
    "results": ("mw, no bias fits best in total, but its lead over gcm-sw is not", [0, 6.591]),
    "inference": ("No model fits better than guessing.", [0, 0.979]),
    "rivals": ("alcove fits this one participant best, but hardly better than rule.", [0, 1.091]),
}


@pytest.fixture(scope="module")
def stored():
    return catmodel.load_results(V2 / "results")


@pytest.mark.parametrize("name", ["", "recovery", "power"])
def test_every_table_opens_whole(stored, name):
    folder = V2 / "results" / name
    opened = load_study(folder) if name else stored
    assert opened.manifest["format_version"] == opened.manifest["plan"]["format_version"] == 2
    for path in (path for path in folder.glob("*.csv") if path.stem != "trials"):
        table, cells = getattr(opened, path.stem), pd.read_csv(path)
        assert table.shape == cells.shape
        floats = table.select_dtypes(float)
        pd.testing.assert_frame_equal(floats, cells[floats.columns], check_dtype=False)


def test_they_give_a_report_on_their_evidence(stored, tmp_path):
    with undrawn():
        report = catmodel.write_report(shutil.copytree(V2 / "results", tmp_path / "results"))
    page = report.read_text(encoding="utf-8")
    assert all(it in page for it in ["<h2>Recovery</h2>", "<h2>Power</h2>", "yardstick", "p = 1"])
    ranking = catmodel.compare(stored).ranking.query("condition == ''").set_index("model")
    summed = stored.evidence.groupby("model")["log_evidence"].sum()
    assert dict(ranking["log_evidence"]) == pytest.approx(dict(summed))


def test_the_plan_gives_the_stored_evidence_within_its_error(stored):
    again = catmodel.fit(stored.trials, plan=V2 / "plan.toml", jobs=1)
    assert again.manifest["plan"]["models"] == stored.manifest["plan"]["models"]
    apart = again.evidence["log_evidence"] - stored.evidence["log_evidence"]
    assert (apart.abs() < 5 * stored.evidence["error"]).all()
    for name in ("forms", "group_parameters", "shrunken_parameters", "yardstick"):
        assert getattr(again, name).shape == getattr(stored, name).shape


@pytest.mark.parametrize("name", VERDICTS)
def test_version_1_opens_with_its_verdict_by_bic_and_its_plan_repeats_that(name):
    old, (headline, margins) = catmodel.load_results(V1 / name), VERDICTS[name]
    for results in (old, catmodel.fit(old.trials, plan=old.manifest["plan"], jobs=1)):
        comparison = catmodel.compare(results)
        assert results.evidence.empty and comparison.conclusion[0].startswith(headline)
        ranking = comparison.ranking.query("condition == ''")
        assert list(ranking["delta_bic"]) == pytest.approx(margins, abs=0.01)


def test_version_1_is_recovered_by_bic_too():
    recovery = catmodel.recover(V1 / "inference", learners=10, jobs=1)
    assert "log_evidence" not in recovery.scores and "By BIC" in str(recovery)
