import numpy as np
import pandas as pd
import pytest

import catmodel
from catmodel._engine.definition import built_in
from catmodel._engine.variant_options import make_variant
from catmodel._planning.learners import make_truths
from tests.helpers import ROOT, refusal

PAIR = ["gcm-sw", "gcm-mw"]


@pytest.fixture(scope="module")
def recovery():
    true = {"scale": "3..20", "background": (0.05, 1)}
    return catmodel.recover("overlap", PAIR, true=true, learners=50, jobs=1)


def test_the_true_model_and_its_scale_come_back(recovery):
    assert recovery.confusion.query("true_model == chosen_model")["confusion"].mean() >= 0.9
    scale = recovery.parameter_recovery.query("parameter == 'scale'")
    assert scale["rank_correlation"].mean() >= 0.85
    true = np.log(recovery.estimates.query("parameter == 'scale'")["true"] / 3) / np.log(20 / 3)
    assert list(true.quantile([0, 0.5, 1])) == pytest.approx([0, 0.5, 1], abs=0.15)


def test_the_matrices_are_the_scores_counted(recovery):
    scores = recovery.scores
    chosen = scores.loc[scores.groupby(["true_model", "learner"])["log_evidence"].idxmax()]
    for name, over in [("confusion", "index"), ("inversion", "columns")]:
        expected = pd.crosstab(chosen["true_model"], chosen["model"], normalize=over)
        matrix = recovery.confusion.pivot(index="true_model", columns="chosen_model", values=name)
        np.testing.assert_allclose(matrix, expected)


def test_a_learner_is_the_same_among_fewer_learners_and_models(recovery):
    fewer = catmodel.recover("overlap", "gcm-mw", learners=10, evidence="bic").estimates
    same = recovery.estimates.query("model == 'gcm-mw' and learner <= 'sim-010'")
    pd.testing.assert_frame_equal(fewer, same.reset_index(drop=True))


def test_parameters_that_stand_in_for_each_other_are_named():
    true = {"scale": 2, "gamma": 2, "background": 0.1}
    fixed = {"bias": "equal", "background": 0.1}
    recovery = catmodel.recover(
        "overlap", "gcm-mw", true=true, fixed=fixed, free=["gamma"], learners=20, evidence="bic"
    )
    assert recovery.trade_offs["correlation"].item() < -0.8
    assert "did not vary" in str(recovery)
    assert "trade off, so their errors go together: scale and gamma" in str(recovery)


def test_results_are_simulated_at_their_fitted_values_unless_stated(study):
    plan = {"exclude": [{"reason": "ill", "participants": "sim-002"}, {"reason": "a", "trials": 1}]}
    results = catmodel.fit(study, PAIR, plan=plan)
    recovery = catmodel.recover(results, "gcm-mw", learners=10, true={"background": 0.5})
    assert list(recovery.scores["learner"][:4]) == ["sim-001", "sim-003", "sim-004", "sim-001#2"]
    assert set(recovery.scores["n_responses"]) == {285}
    true = recovery.estimates.groupby("parameter")["true"].agg(list)
    fitted = results.parameters.query("model == 'gcm-mw' and parameter == 'scale'")["estimate"]
    assert true["scale"][:6] == [*fitted, *fitted]
    assert set(true["background"]) == {0.5}
    assert recovery.estimates.query("parameter == 'scale'")["estimate"].is_unique
    assert recovery.parameter_recovery["rank_correlation"].isna().all()  # of three true values
    assert "as they were fitted" in refusal(catmodel.recover, results, free=["gamma"])
    assert "Choose from gcm-sw or gcm-mw" in refusal(catmodel.recover, results, "alcove")


def test_learners_stop_at_a_criterion_and_identical_models_count_once():
    true = {"scale": 40, "background": 0.01}
    recovery = catmodel.recover("five-four", [*PAIR, "guess"], true=true, learners=10)
    lengths = recovery.scores.groupby("true_model")["n_responses"].median()
    assert lengths["gcm-sw"] < 100 < lengths["guess"] == 192
    assert list(recovery.confusion["true_model"].unique()) == ["gcm-sw = gcm-mw", "guess"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"true": {"scale": "3-20"}}, "Write a range like 3..20"),
        ({"true": {"scale": "3,5"}}, "such as 0.5"),
        ({"true": {"scale": "20..3"}}, "from low to high"),
        ({"true": {"lapse": "0..2"}}, "at most 1"),
        ({"true": {"scael": 3}}, "Did you mean 'scale'"),
        ({"true": {"alcove:scale": 3}}, "Unknown model 'alcove'"),
        ({"true": {"r": 1}}, "Choose it with --set"),
        ({"true": {"bias": "0.2,0.3,0.5"}}, "--true bias.q1="),
        ({"true": {"bias.q9": "random"}}, "Unknown question 'q9'"),
        ({"learners": 10**6}, "from 10 to 100,000"),
        ({"seed": -1}, "0 or more"),
        ({"plan": {"by": "all"}}, "Each learner is fitted alone"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(arguments, message):
    assert message in refusal(catmodel.recover, "overlap", PAIR, **arguments)


def test_a_source_that_is_neither_or_both_is_refused(results, in_tmp):
    assert "fit it first" in refusal(catmodel.recover, ROOT / "tests/formats/v1/trials.csv")
    catmodel.save_results(results, "overlap", report=False)
    assert "write ./overlap" in refusal(catmodel.recover, "overlap")


def test_a_trade_off_is_named_only_beyond_chance():
    few = catmodel.recover("overlap", "gcm-mw", learners=10, jobs=1, evidence="bic")
    assert 0.5 < few.trade_offs["correlation"].abs().max() < 0.8
    assert "trade off" not in str(few)


def test_shares_of_two_options_are_not_pooled_with_shares_of_four():
    people = [
        pd.DataFrame({"trial": range(12), "category": np.resize(list(options), 12)})
        .assign(participant=options, condition=options, attr_x=0)
        .assign(response=lambda rows: rows["category"])
        for options in ("AB", "ABCD")
    ]
    recovery = catmodel.recover(catmodel.fit(people, "guess"), learners=10).parameter_recovery
    assert list(recovery["question"]) == ["category, 2 options"] * 2 + ["category, 4 options"] * 4
    assert recovery["rank_correlation"].isna().all()


def test_a_model_with_nothing_to_fit_is_still_told_from_another():
    fixed = {"bias": "equal", "scale": 9, "background": 0.1}
    recovery = catmodel.recover("overlap", "gcm-mw,guess", fixed=fixed, learners=10)
    assert recovery.estimates.empty
    assert list(recovery.confusion["confusion"]) == [1, 0, 0, 1]


def test_every_built_in_model_has_typical_values_within_its_bounds():
    for name, model in built_in().items():
        parameters = model.model_class.parameters
        [truth] = make_truths([make_variant(name, {}, list(parameters))], {}, typical=True)
        for key, parameter in parameters.items():
            if isinstance(parameter, catmodel.OneOf):
                assert truth.stated[key] == parameter.default
            elif isinstance(parameter, catmodel.Parameter):
                assert (
                    parameter.low < truth.stated[key].low < truth.stated[key].high < parameter.high
                )
