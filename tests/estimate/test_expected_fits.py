import re

import pandas as pd
import pytest

import catmodel
from analysis.studies import people
from tests.helpers import EXPECTED, MODELS, ROOT

pytestmark = pytest.mark.usefixtures("without_checks")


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


def test_aliens_gives_the_best_known_fits_and_the_findings(shared_data, record_property):
    trials = catmodel.load_dataset("aliens", source=shared_data / "aliens")
    results = catmodel.fit(trials, MODELS, jobs=1, evidence="bic")
    assert_reached(best_known("aliens.csv"), results.fits, record_property)
    set_aside = catmodel.fit(people.of_people("aliens", trials, "set-aside"), MODELS, jobs=1)
    assert catmodel.compare(set_aside).conclusion[0].startswith("gcm-mw is the most common")
    page = (ROOT / "analysis/findings.md").read_text(encoding="utf-8")
    shown = {model: float(re.search(rf"\| `{model}` \| (\.\d+) ", page)[1]) for model in MODELS}
    sums = set_aside.evidence.groupby("model")[["log_evidence", "n_responses"]].sum()
    losses = -sums["log_evidence"] / sums["n_responses"]
    assert losses.to_dict() == pytest.approx(shown, abs=0.001)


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
