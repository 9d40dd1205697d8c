"""Which estimates the report shows, and how it draws them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import catmodel
from tests.helpers import LEARNER, ROOT
from tests.reports import Reported, undrawn


@pytest.fixture(scope="module")
def twins():
    """With one question, gcm-sw and gcm-mw are the same. Each has a first scale on its bound."""
    frame = catmodel.simulate("overlap", "gcm-mw", participants=6, fixed=LEARNER).frame
    fixed = {"bias": "equal", "lapse": 0.01}
    results = catmodel.fit(frame.query("question == 'q1'"), "gcm-sw,gcm-mw", fixed=fixed, jobs=1)
    estimates = results.parameters.copy()
    is_first = (estimates["parameter"] == "scale") & (estimates["participant"] == "sim-001")
    estimates.loc[is_first, ["estimate", "note"]] = 1000, "on a bound"
    return replace(results, parameters=estimates)


def test_by_default_they_are_given_the_population_and_no_bound_is_warned_of(twins):
    report = Reported(twins)
    assert report.exhibits("Parameters") == ["parameters", "group-parameters"]
    assert "given the population" in report.text("Parameters")
    assert "on a bound" not in report.text("Parameters") + report.text("Warnings")
    drawn, stored = report.tables["parameters"], twins.shrunken_parameters
    expected = stored.query("model == 'gcm-sw' and parameter == 'scale'")["estimate"]
    np.testing.assert_allclose(drawn.query("parameter == 'scale'")["estimate"], expected)
    for name in ["parameters", "group-parameters"]:
        assert set(report.tables[name]["model"]) == {"gcm-sw = gcm-mw"}
    assert report.exhibits("Attribute weights") == ["weights-model1"]


def test_without_one_they_are_the_separate_fits_and_a_bound_does_not_stretch_the_axis(twins):
    separate = replace(twins, group_parameters=twins.group_parameters.head(0))
    text = Reported(separate).text("Parameters")
    assert "maximum-likelihood" in text and "given the population" not in text
    scales = twins.parameters.query("model == 'gcm-sw' and parameter == 'scale'")
    is_sound = scales["note"] == ""
    assert f"scale in {sum(~is_sound)} of 6 fits of gcm-sw = gcm-mw" in text
    panel = catmodel.figure(separate, "parameters").axes[0]
    assert panel.get_xlim()[1] < 2 * scales["estimate"][is_sound].max() < 1000
    [arrows] = [line for line in panel.lines if line.get_marker() == ">"]
    assert list(arrows.get_xdata()) == [panel.get_xlim()[1]] * sum(~is_sound)


@undrawn()
def test_a_posterior_and_a_recovery_each_keep_their_table_of_trade_offs(tmp_path):
    samples, out = ROOT / "tests" / "formats" / "v1", tmp_path / "out"
    shutil.copytree(samples / "levels", out)
    manifest = shutil.copytree(samples / "inference/recovery", out / "recovery") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text("utf-8")) | {"fits": None}))
    catmodel.write_report(out)
    assert len(list(out.glob("figures/*trade-offs.csv"))) == 2
