import runpy
from unittest.mock import patch

import pandas as pd
import pytest

import catmodel
from tests.helpers import EXPECTED, MODELS, ROOT
from tests.reports import undrawn


def best_known(file):
    return pd.read_csv(EXPECTED / "fits" / file, dtype={"problem": str})


def assert_reached(expected, fits, record_property):
    both = expected.merge(fits, on=["participant", "problem", "model", "n_responses"])
    gain = both["log_likelihood_y"] - both["log_likelihood_x"]
    record_property("reached", f"{(gain >= -0.01).sum()} of {len(gain)}")
    assert len(both) == len(expected) == len(fits)
    assert set(fits["status"]) == {"ok"}
    assert (gain >= -0.01).mean() >= 0.99
    assert gain.max() <= 0.05


@pytest.fixture(scope="module")
def aliens_folder(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aliens") / "out"
    line = ["aliens", "--source", str(shared_data / "aliens"), "--out", str(folder)]
    with patch("sys.argv", line), undrawn():
        runpy.run_module("analysis.studies.aliens", run_name="__main__")
    return folder


def test_the_aliens_script_reaches_the_best_known_fits(aliens_folder, record_property):
    fits = catmodel.load_results(aliens_folder).fits
    assert_reached(best_known("aliens.csv"), fits, record_property)


def test_the_aliens_script_gives_the_findings_row(aliens_folder):
    fits = catmodel.load_results(aliens_folder).fits
    totals = fits.groupby("model", sort=False)["log_likelihood"].sum()
    page = (
        (ROOT / "analysis/findings.md")
        .read_text(encoding="utf-8")
        .replace("*", "")
        .replace("−", "-")
    )
    assert " | ".join(f"{total:,.1f}" for total in totals) in page
    assert "<h2>gcm-mw is the most common" in (aliens_folder / "report.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("dataset", "folder", "file"),
    [
        ("region-attention", "region_attention", "region_attention.csv"),
        ("seitz-1", "seitz", "seitz_study1.csv"),
    ],
)
def test_the_best_known_fits_are_reached(shared_data, dataset, folder, file, record_property):
    expected = best_known(file)
    table = catmodel.load_dataset(dataset, source=shared_data / folder)
    listed = table.frame[table.frame["participant"].isin(expected["participant"])]
    assert_reached(
        expected,
        catmodel.fit(table.with_frame(listed), MODELS, jobs=1, evidence="bic").fits,
        record_property,
    )


def test_a_peak_that_is_reached_slowly_is_not_given_up(shared_data):
    table = catmodel.load_dataset("region-attention", source=shared_data / "region_attention")
    group = table.with_frame(table.frame.query("condition == '4vl'"))
    fits = catmodel.fit(group, "gcm-sw", fixed={"guess": "response"}, jobs=1, evidence="bic").fits
    assert fits["log_likelihood"].sum() == pytest.approx(-5096.215, abs=0.01)
