import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy.stats import chi2

import catmodel
from tests import strategies
from tests.helpers import LEARNER, ROOT, SMALL, as_people, frame_of, refusal


def estimates(results, parameter):
    return results.parameters[results.parameters["parameter"] == parameter]


def test_the_tables_have_the_documented_columns(results):
    assert " ".join(results.fits.columns) == (
        "fit participant problem condition model n_responses n_parameters log_likelihood aic bic "
        "status"
    )
    assert " ".join(results.parameters.columns) == (
        "fit participant problem model parameter question option attribute estimate low high note "
        "condition"
    )
    fit = results.fits.iloc[0]
    assert (fit["n_responses"], fit["n_parameters"], fit["status"]) == (288, 5, "ok")
    assert fit["aic"] == pytest.approx(10 - 2 * fit["log_likelihood"])
    assert fit["bic"] == pytest.approx(5 * np.log(288) - 2 * fit["log_likelihood"])


def test_the_reported_parameters_give_the_reported_predictions_and_likelihood(study, results):
    fit = results.fits.iloc[-1]
    own = results.parameters[results.parameters["fit"] == fit["fit"]]
    fixed = dict(own.loc[own["question"] == "", ["parameter", "estimate"]].to_numpy())
    fixed["bias"] = own[own["question"] != ""].groupby("question")["estimate"].agg(list).to_dict()
    again = catmodel.predict(study, fit["model"], fixed=fixed).query(
        "participant == @fit.participant"
    )
    reported = results.predictions.query("participant == @fit.participant and model == @fit.model")
    np.testing.assert_allclose(again["probability"], reported["probability"])
    chosen = again.query("option == response")["probability"]
    assert np.log(chosen).sum() == pytest.approx(fit["log_likelihood"])


@pytest.mark.usefixtures("without_checks")
def test_the_true_parameters_lie_in_the_fits_confidence_region():
    truth = {"scale": 6, "background": 0.3, "gamma": 2, "bias": "equal", "bias.q1": [0.7, 0.3]}
    trials = catmodel.simulate("overlap", "gcm-mw", participants=25, fixed=truth)
    best = catmodel.fit(trials, "gcm-mw", free=["gamma"], by="all", evidence="bic").fits.iloc[0]

    def likelihood_ratio(fixed):
        held = catmodel.fit(trials, "gcm-mw", fixed=fixed, by="all", evidence="bic").fits.iloc[0]
        return 2 * (best["log_likelihood"] - held["log_likelihood"])

    limit = chi2.ppf(0.999, best["n_parameters"])
    assert 0 <= likelihood_ratio(truth) < limit
    for wrong in [{"scale": 9}, {"gamma": 1.5}, {"bias.q1": [0.5, 0.5]}]:
        assert likelihood_ratio(truth | wrong) > limit


def test_results_are_identical_for_any_number_of_processes(study, results):
    parallel = catmodel.fit(study, jobs=2)
    for name in ["fits", "parameters", "predictions", "evidence"]:
        pd.testing.assert_frame_equal(
            getattr(parallel, name), getattr(results, name), check_exact=True
        )


@settings(max_examples=8)
@given(table=strategies.tables(), model=strategies.models)
def test_with_a_sidecar_a_fit_is_the_same_alone_or_pooled(tmp_path_factory, table, model):
    folder = tmp_path_factory.mktemp("pooled")
    person = table.frame.head(9).assign(response=lambda it: it["response"].replace("", "A"))
    others = table.frame.assign(participant="other", trial=lambda it: 99 - it["trial"])
    catmodel.write_trials(table.with_frame(person), folder / "b.csv")
    catmodel.write_trials(table.with_frame(others), folder / "a.csv")
    alone, pooled = (
        catmodel.fit(source, model, evidence="bic") for source in (folder / "b.csv", folder)
    )
    for name in ["fits", "parameters", "predictions"]:
        own = [getattr(it, name).query("participant == 'p'") for it in (alone, pooled)]
        own = [it.drop(columns="fit", errors="ignore").reset_index(drop=True) for it in own]
        pd.testing.assert_frame_equal(*own, check_exact=True)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("run", [["a", "1", "x"], ["a", "2", "x"], ["b", "1", "x"], ["b", "2", "y"]]),
        ("participant", [["a", "", "x"], ["b", "", ""]]),
        ("condition", [["", "", "x"], ["", "", "y"]]),
        ("all", [["", "", ""]]),
    ],
)
def test_by_decides_which_runs_share_a_fit(study, by, expected):
    number = study.frame["participant"].str[-1].astype(int) - 1
    frame = study.frame.assign(
        participant=number.map(dict(enumerate("aabb"))),
        problem=number % 2 + 1,
        condition=number.map(dict(enumerate("xxxy"))),
    )
    results = catmodel.fit(frame, "gcm-sw", by=by, evidence="bic")
    assert results.fits[["participant", "problem", "condition"]].values.tolist() == expected
    assert set(results.fits["n_parameters"]) == {5}
    totals = ["n_responses", "n_parameters", "log_likelihood", "aic", "bic"]
    np.testing.assert_allclose(results.scores[totals].sum(), results.fits[totals].sum())


def test_runs_with_different_options_share_scale_but_not_bias():
    two = frame_of(SMALL).assign(condition="two")
    three = two.assign(participant="008", condition="three", category=["A", "B", "C", ""])
    results = catmodel.fit([two, three], "gcm-nw", by="all")
    assert results.fits["n_parameters"].item() == 2 + 1 + 2
    sums = estimates(results, "bias").groupby("question")["estimate"].sum()
    assert sums.to_dict() == pytest.approx({"category (A, B)": 1, "category (A, B, C)": 1})


@pytest.mark.usefixtures("without_checks")
def test_any_parameter_can_be_fixed_or_freed(study):
    one = study.frame.query("participant == 'sim-001'")
    held = catmodel.fit(one, "gcm-mw", fixed=LEARNER | {"bias": "equal"})
    partly = catmodel.fit(one, "gcm-mw", fixed={"scale": 10, "bias.q2": "equal"})
    freed = catmodel.fit(one, "gcm-mw", free=["gamma", "lapse", "decay"], evidence="bic")
    fits = pd.concat([it.fits for it in (held, partly, freed)])
    assert list(fits["n_parameters"]) == [0, 3, 8]
    assert fits["log_likelihood"].is_monotonic_increasing
    assert set(held.parameters["note"]) == {"fixed"}
    assert estimates(partly, "scale")[["estimate", "note"]].values.tolist() == [[10, "fixed"]]
    assert "fixed" not in set(freed.parameters["note"])


@pytest.mark.usefixtures("without_checks")
def test_estimates_on_a_bound_or_without_effect_are_noted(study):
    frame = study.frame.query("participant == 'sim-001'")
    frame = frame.assign(
        response=frame["category"].mask(frame["question"] == "q2", "yes"),
        scored=frame["question"] == "q2",
    )
    bias = estimates(catmodel.fit(frame, "gcm-mw"), "bias").query("option == 'yes'")
    assert list(bias["note"]) == ["not identified", "on a bound", "not identified"]
    assert bias["estimate"].iloc[1] == pytest.approx(1 / (1 + np.exp(-5)))


def test_a_run_that_cannot_be_fitted_does_not_stop_the_others(study):
    frame = study.frame.copy()
    frame.loc[frame["participant"] == "sim-002", "response"] = ""
    results = catmodel.fit(frame, "gcm-sw")
    assert list(results.fits["status"]) == ["ok", "failed: no scored responses", "ok", "ok"]
    assert list(results.fits["bic"].isna()) == [False, True, False, False]


def test_an_impossible_response_fails_its_fit_unless_lapses_explain_it():
    table = frame_of(SMALL)
    status = catmodel.fit(table, "gcm-nw", fixed={"background": 0}).fits["status"].item()
    assert status.startswith("failed: a response has probability 0")
    rescued = catmodel.fit(table, "gcm-nw", fixed={"background": 0}, free=["lapse"])
    assert rescued.fits["status"].item() == "ok"


def test_a_run_past_the_limit_on_distances_is_refused_before_fitting():
    shown = pd.DataFrame({"participant": "p", "trial": range(15_900), "attr_x": range(15_900)})
    rows = pd.concat(
        shown.assign(question=name, category=shown["trial"] % 2, response=0) for name in "ab"
    )
    steps = []
    message = refusal(catmodel.fit, rows, "guess,gcm-sw", progress=lambda *step: steps.append(step))
    assert "needs 252,794,100 distances" in message and "the limit is 250,000,000" in message
    assert not steps


def test_fitting_a_weight_for_each_of_many_attributes_gets_advice(caplog):
    shown = np.random.default_rng(0).random((6, 512))
    rows = pd.DataFrame(shown).add_prefix("attr_unit")
    rows = rows.assign(participant="p", trial=range(6), category=[0, 1] * 3, response=[0, 0, 1] * 2)
    advice, verdict = catmodel.fit(rows, "gcm,gcm-sw").manifest["advice"]
    assert "So the models are compared by BIC" in verdict
    assert advice.startswith("gcm fits weights for each of 512 attributes")
    assert f"Warning: {advice}" in caplog.messages
    assert not catmodel.fit(rows, "gcm", fixed={"weights": "equal"}).manifest["advice"]


def test_people_and_simulated_learners_are_mixed_only_on_request(study):
    person = as_people(study).frame.query("participant == 'sim-001'").assign(participant="ann")
    assert "mixes people with 4 simulated participants" in refusal(catmodel.fit, [study, person])
    assert len(catmodel.fit([study, person], "gcm-nw", mix_simulated=True).fits) == 5


def test_a_table_without_responses_cannot_be_fitted():
    message = refusal(catmodel.fit, frame_of(SMALL).drop(columns="response"))
    assert "Fitting needs the column 'response'" in message


def test_progress_counts_the_fits(study):
    calls = []
    catmodel.fit(study, "gcm-nw", evidence="bic", progress=lambda *counts: calls.append(counts))
    assert calls == [(done, 4) for done in range(5)]


@pytest.mark.parametrize("plan", [{}, {"exclude": [{"reason": "first", "trials": 1}]}])
def test_progress_rises_steadily_through_the_evidence_and_is_full_only_at_the_end(study, plan):
    calls = []
    short = study.frame.query("trial <= 12 and question == 'q1'")
    catmodel.fit(short, "gcm-nw,gcm", plan=plan, progress=lambda *counts: calls.append(counts))
    done, totals = np.transpose(calls)
    assert set(totals) == {done[-1]}
    assert set(np.diff(done[:-1])) <= {0, 1}
    assert done[0] == 0 and 0.6 * done[-1] < done[-2] < done[-1]


def test_parameters_name_their_condition():
    results = catmodel.fit(ROOT / "tests/cases/by-condition/t.csv", "gcm-sw", by="condition")
    scales = results.parameters.query("parameter == 'scale'")
    assert list(zip(scales["fit"], scales["condition"], strict=True)) == [
        (1, "saline"),
        (2, "drug"),
    ]
