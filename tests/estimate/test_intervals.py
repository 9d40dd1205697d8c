import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy.optimize import brentq
from scipy.stats import binom, chi2

import catmodel
from analysis.studies.inference.intervals import with_truth
from tests import strategies
from tests.helpers import refusal

pytestmark = pytest.mark.usefixtures("without_checks")
DROP = chi2.ppf(0.95, 1) / 2


def chooser(counts):
    """One participant who chooses each option so many times."""
    responses = np.repeat(list(counts), list(counts.values()))
    trial = np.arange(len(responses))
    categories = np.resize(list(counts), len(trial))
    rows = {"trial": trial, "attr_x": trial % 7, "category": categories, "response": responses}
    return pd.DataFrame(rows).assign(participant="p")


@pytest.fixture(scope="module")
def one(study):
    return study.with_frame(study.frame.query("participant == 'sim-001'"))


@pytest.mark.parametrize("counts", [{"A": 30, "B": 12}, {"A": 9, "B": 25, "C": 4, "D": 14}])
def test_a_share_has_the_binomial_likelihood_interval(counts):
    found = catmodel.fit(
        chooser(counts), "guess", intervals=True, evidence="bic"
    ).parameters.set_index("option")
    n = sum(counts.values())
    for option, k in counts.items():

        def excess(p, k=k):
            return binom.logpmf(k, n, k / n) - binom.logpmf(k, n, p) - DROP

        expected = brentq(excess, 1e-6, k / n), brentq(excess, k / n, 1 - 1e-6)
        assert list(found.loc[option, ["low", "high"]]) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(("model", "name"), [("gcm-mw", "scale"), ("prototype", "background")])
def test_fixing_a_parameter_at_a_limit_costs_what_the_test_allows(one, model, name):
    fixed = {"bias": "equal", "weights": "equal"} if model == "prototype" else {}
    results = catmodel.fit(one, model, fixed=fixed, intervals=True, evidence="bic")
    row = results.parameters.set_index("parameter").loc[name]
    assert row["note"] == ""
    for end in row[["low", "high"]]:
        held = catmodel.fit(one, model, fixed=fixed | {name: end}, evidence="bic")
        loss = results.fits["log_likelihood"].item() - held.fits["log_likelihood"].item()
        assert loss == pytest.approx(DROP, abs=0.03)


def test_intervals_for_scale_cover_the_truth():
    scale = with_truth("gcm-mw", 25, seed=0).query("parameter == 'scale'")
    assert scale["covered"].sum() >= binom.ppf(0.001, 25, 0.95)
    assert 1.2 < scale["width"].median() < 5


def test_parameters_that_only_trade_off_are_not_identified(one):
    class Product(catmodel.Model):
        parameters = dict.fromkeys("ab", catmodel.Parameter(1, 0.1, 10))

        def predict(self, trial):
            return np.array([1, self.a * self.b]) / (1 + self.a * self.b)

    table = chooser({"A": 7, "B": 6})
    assert set(catmodel.fit(table, Product, evidence="bic").parameters["note"]) <= {
        "",
        "on a bound",
    }
    found = catmodel.fit(table, Product, intervals=True, evidence="bic").parameters
    assert list(found["note"]) == ["not identified"] * 2
    assert found[["low", "high"]].isna().all(axis=None)


def test_a_one_sided_interval_ends_on_the_bound_and_says_so():
    found = catmodel.fit(
        chooser({"A": 60, "B": 1}), "guess", intervals=True, evidence="bic"
    ).parameters
    assert list(found["note"]) == ["interval reaches a bound"] * 2
    assert found["high"][0] == pytest.approx(1 / (1 + np.exp(-5)))


def test_a_stepped_model_is_bootstrapped(one):
    """knn's lapse rate is twice its rate of departures from the vote, which is binomial."""
    trials = catmodel.simulate(one, "knn", fixed={"lapse": 0.4, "k": 1})
    runs = [
        catmodel.fit(
            trials,
            "knn",
            fixed={"k": 1},
            intervals=True,
            bootstraps=60,
            seed=seed,
            jobs=1,
            evidence="bic",
        )
        for seed in (0, 1)
    ]
    first, second = (it.parameters.set_index("parameter").loc["lapse"] for it in runs)
    assert first["low"] != second["low"]
    rate = first["estimate"] / 2
    expected = 2 * 2 * 1.96 * np.sqrt(rate * (1 - rate) / 288)
    assert first["high"] - first["low"] == pytest.approx(expected, rel=0.4)


@settings(max_examples=6)
@given(table=strategies.tables(), model=strategies.models)
def test_an_interval_holds_its_estimate_and_changes_no_fit(table, model):
    table = table.with_frame(table.frame.assign(response=table.frame["response"].replace("", "A")))
    plain, found = (
        catmodel.fit(table, model, intervals=it, evidence="bic") for it in (False, True)
    )
    pd.testing.assert_frame_equal(plain.fits, found.fits)
    rows = found.parameters
    has_none = rows["note"].isin(["fixed", "not identified"])
    assert (rows["low"].isna() == has_none).all()
    assert rows["estimate"].between(rows["low"] - 1e-9, rows["high"] + 1e-9)[~has_none].all()


def test_too_few_bootstraps_are_refused(one):
    assert "bootstraps" in refusal(catmodel.fit, one, intervals=True, bootstraps=5)


def test_a_shares_interval_takes_in_a_second_peak(shared_data):
    aliens = catmodel.load_dataset("aliens", source=shared_data / "aliens")
    one = aliens.with_frame(aliens.frame.query("participant == 'dyad-2' and problem == '3'"))
    options = {"free": ["gamma", "lapse"], "evidence": "bic"}
    results = catmodel.fit(one, "gcm", intervals=True, **options)
    bias = results.parameters.query("question == 'nutritious' and option == 'no'")
    held = catmodel.fit(one, "gcm", fixed={"bias.nutritious": [0.95, 0.05]}, **options)
    assert results.fits["log_likelihood"].item() - held.fits["log_likelihood"].item() < DROP
    assert bias["low"].item() < bias["estimate"].item() < 0.95 < bias["high"].item()
