import numpy as np
import pytest
from scipy.integrate import quad

import catmodel
from tests.helpers import LEARNER, refusal


@pytest.mark.parametrize(
    ("model", "values"), [("gcm-mw", LEARNER), ("alcove", {"scale": 4}), ("rule", {})]
)
def test_it_is_the_sum_of_the_predicted_logs(study, model, values):
    predicted = catmodel.predict(study, model, fixed=values).query("option == response")
    f = catmodel.likelihood(study, model)
    assert f(**values) == pytest.approx(np.log(predicted["probability"]).sum())


def test_it_gives_a_fits_value_at_its_estimates(study):
    results = catmodel.fit(study, "gcm-sw", by="all", fixed={"r": 1}, evidence="bic")
    rows = results.parameters
    values = dict(rows.query("parameter != 'bias'")[["parameter", "estimate"]].to_numpy())
    bias = rows.query("parameter == 'bias'").groupby("question")["estimate"].agg(list).to_dict()
    f = catmodel.likelihood(study, "gcm-sw", fixed={"r": 1})
    assert f(**values, bias=bias) == pytest.approx(results.fits["log_likelihood"].item())
    slopes = f.gradient(**values, bias=bias)
    np.testing.assert_allclose(
        [slopes["scale"], slopes["background"], *slopes["bias"]["q1"]], 0, atol=0.01
    )


def test_the_gradient_is_the_slope_also_at_the_edge_of_what_is_allowed(study):
    f = catmodel.likelihood(study, "alcove")
    slopes = f.gradient(scale=3, lapse=0)
    assert slopes["scale"] == pytest.approx((f(scale=3.001) - f(scale=2.999)) / 0.002, rel=1e-4)
    assert slopes["lapse"] == pytest.approx((f(scale=3, lapse=1e-7) - f(scale=3)) / 1e-7, rel=0.01)


def test_each_prior_is_a_density(study):
    f = catmodel.likelihood(study, "gcm-sw")
    assert quad(lambda x: np.exp(f.log_prior(scale=x)), 0, np.inf)[0] == pytest.approx(1, abs=1e-4)
    assert quad(lambda x: np.exp(f.log_prior(scale=x)), 0, 6)[0] == pytest.approx(0.5, abs=1e-4)
    alone = catmodel.likelihood(study.frame.query("question == 'q1'"), "gcm-sw")
    assert quad(lambda x: np.exp(alone.log_prior(bias=[x, 1 - x])), 0, 1)[0] == pytest.approx(1)


def test_values_outside_the_model_are_impossible_and_slips_are_refused(study):
    f = catmodel.likelihood(study, "gcm-sw")
    assert f(scale=-1) == f(lapse=2) == f(bias=[-1, 2]) == f(scale=np.nan) == -np.inf
    assert "Did you mean 'scale'?" in refusal(f, sclae=2)
    assert "r is a setting" in refusal(f, r=1)
    assert "takes a number" in refusal(f, scale="big")
    assert "2 numbers, one for each option" in refusal(f, bias=[0.2, 0.3, 0.5])
    assert "Unknown question 'q9'" in refusal(f, bias={"q9": [0.5, 0.5]})
    assert "no scored responses" in refusal(
        catmodel.likelihood, study.frame.assign(response=""), "gcm"
    )
