"""Estimates at the posterior mode."""

import json

import numpy as np
import pytest
from scipy.optimize import minimize

import catmodel
from tests.helpers import command_in_process, refusal
from tests.reports import Reported


@pytest.fixture(scope="module")
def one(study):
    return study.with_frame(study.frame.query("participant == 'sim-001'"))


def log_posterior(f, log_scale, log_background):
    """Of gcm-nw, written out from the manual."""
    prior = ((log_scale - np.log(6)) / 1.2) ** 2 + ((log_background - np.log(0.3)) / 2) ** 2
    return f(scale=np.exp(log_scale), background=np.exp(log_background)) - prior / 2


def test_the_estimate_is_the_mode_and_its_interval_profiles_the_posterior(one):
    results = catmodel.fit(one, "gcm-nw", fixed={"bias": "equal"}, priors=True, intervals=True)
    found, f = results.parameters.set_index("parameter"), catmodel.likelihood(one, "gcm-nw")
    mode = minimize(lambda at: -log_posterior(f, *at), [1, 0], method="Nelder-Mead", tol=1e-9)
    estimates = found.loc[["scale", "background"], "estimate"]
    np.testing.assert_allclose(np.log(estimates), mode.x, atol=1e-4)
    assert results.fits["log_likelihood"].item() == pytest.approx(f(**estimates))
    for end in np.log(found.loc["scale", ["low", "high"]].astype(float)):
        held = minimize(lambda at, end=end: -log_posterior(f, end, at[0]), [0])
        assert held.fun - mode.fun == pytest.approx(1.92, abs=0.02)


def test_priors_keep_alcove_off_its_bounds(study):
    plan = {"models": [{"model": "alcove"}, {"model": "alcove", "label": "mode", "priors": True}]}
    short = study.with_frame(study.frame.query("trial <= 12 and participant <= 'sim-002'"))
    results = catmodel.fit(short, plan=plan, evidence="bic")
    on_a_bound = results.parameters.query("note == 'on a bound'")
    assert set(on_a_bound["model"]) == {"alcove"}
    fitted = results.fits.groupby("model")["log_likelihood"].sum()
    assert fitted["alcove"] > fitted["mode"]
    text = Reported(results).text("Methods")
    assert "fitting scales (mode) or else by maximum likelihood" in text
    assert "The priors were scale (median 4, SD 1 for its log)" in text


def test_each_fold_is_fitted_under_the_priors(one):
    class Sure(catmodel.models.GCMNW):
        parameters = catmodel.models.GCMNW.parameters | {
            "scale": catmodel.Parameter(1, 0.01, 1000, prior=(40, 1e-4))
        }

    fixed = {"background": 0.5, "bias": "equal"}
    results = catmodel.fit(one, Sure, fixed=fixed, evidence="bic", priors=True, cross_validate=True)
    held_out = results.held_out.set_index("scheme")["log_likelihood"]
    expected = catmodel.likelihood(one, "gcm-nw", fixed=fixed)(scale=40)
    assert held_out["folds"] == pytest.approx(expected, abs=1e-3)
    assert "With priors, BIC is only a rough guide" in str(catmodel.compare(results))


def test_planning_takes_priors_and_records_them(one, in_tmp):
    common = "--learners", "10", "--priors", "--jobs", "1", "--no-report"
    command_in_process("recover", "five-four", "--models", "guess", *common)
    sizes = "--trials", "9", "--participants", "5"
    command_in_process("power", "five-four", "--models", "gcm-nw,guess", *sizes, *common)
    for folder in ("recovery", "power"):
        manifest = json.loads((in_tmp / folder / "manifest.json").read_text())
        assert manifest["plan"]["priors"]
        assert "bias" in manifest["models"]["guess"]["priors"]
    assert "as they were fitted" in refusal(
        catmodel.recover, catmodel.fit(one, "gcm-nw"), priors=True
    )


def test_the_command_says_what_evidence_holds_and_its_plan_repeats_the_fit(one, in_tmp):
    catmodel.write_trials(one, "one.csv")
    done = command_in_process("fit", "one.csv", "--priors", "--evidence=bic", "--no-report")
    assert "With priors, BIC is only a rough guide" in " ".join(done.stdout.split())
    saved = catmodel.load_results("results")
    again = catmodel.fit(one, plan=saved.manifest["plan"])
    np.testing.assert_allclose(again.parameters["estimate"], saved.parameters["estimate"])
    assert again.manifest["models"]["gcm-sw"]["priors"]["bias"].startswith("equal, SD 0.3")
