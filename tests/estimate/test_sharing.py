import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit
from scipy.stats import ttest_rel

import catmodel
from tests.groups import choosers, logistic_normal
from tests.helpers import refusal

MODEL = "gcm-mw"


@pytest.fixture(scope="module")
def table(study):
    """Two groups, and two halves within each run."""
    frame = study.frame[study.frame["trial"] <= 48]
    return study.with_frame(
        frame.assign(
            group=np.where(frame["participant"] < "sim-003", "a", "b"),
            half=np.where(frame["trial"] > 24, "late", "early"),
        )
    )


def test_splitting_everything_by_run_gives_the_separate_fits_and_their_bic(table):
    apart = catmodel.fit(table, MODEL, evidence="bic")
    split = catmodel.fit(
        table, MODEL, by="all", per={"scale,background,bias": "run"}, evidence="bic"
    )
    assert list(split.fits["n_parameters"]) == [20]
    pd.testing.assert_frame_equal(split.scores, apart.scores, atol=1e-3)
    assert split.fits["bic"].item() == pytest.approx(apart.fits["bic"].sum())
    ours, theirs = (own.parameters.query("parameter == 'bias'") for own in (split, apart))
    assert list(ours["participant"]) == list(theirs["participant"])
    np.testing.assert_allclose(ours["estimate"], theirs["estimate"], atol=0.01)


def test_a_column_within_runs_scores_each_level_at_its_own_values(table):
    results = catmodel.fit(table, MODEL, by="all", per={"scale": "half"}, fixed={"bias": "equal"})
    values = results.parameters.set_index(["parameter", "level"])["estimate"]

    def total(early, late, background):
        return sum(
            catmodel.likelihood(
                table.with_frame(table.frame.assign(scored=table.frame["half"] == half)), MODEL
            )(scale=scale, background=background)
            for half, scale in [("early", early), ("late", late)]
        )

    best = np.array([*values["scale"][["half = early", "half = late"]], values["background", ""]])
    reached = results.fits["log_likelihood"].item()
    assert reached == pytest.approx(total(*best))
    assert total(*best * [1.05, 1, 1]) < reached > total(*best * [1, 0.95, 1])
    assert np.log(results.predictions.query("option == response")["probability"]).sum() == (
        pytest.approx(reached)
    )
    assert "half" not in str(results.manifest["notes"])
    penalty = 2 * np.log(4 * 72) + np.log(4 * 144)
    assert results.fits["bic"].item() == pytest.approx(penalty - 2 * reached)


@settings(max_examples=6)
@given(
    per=st.dictionaries(
        st.sampled_from(["scale", "background", "bias"]),
        st.sampled_from(["group", "half", "participant", "group,half"]),
        min_size=1,
    )
)
def test_a_split_never_fits_worse_and_its_runs_add_up(table, per):
    entries = [{"model": MODEL}, {"model": MODEL, "label": "split", "per": per}]
    results = catmodel.fit(table, plan={"by": "all", "models": entries}, evidence="bic")
    shared, split = results.fits["log_likelihood"]
    assert split >= shared - 1e-6
    sums = ["n_parameters", "log_likelihood", "aic", "bic"]
    np.testing.assert_allclose(results.scores.groupby("model")[sums].sum(), results.fits[sums])


def test_with_a_fit_per_person_levels_are_compared_by_the_paired_t_test():
    first, second = (logistic_normal(mean, 8, seed) for seed, mean in enumerate([0, 0.5]))
    table = [choosers(own, problem=at) for at, own in enumerate([first, second])]
    results = catmodel.fit(table, "guess", by="participant", per={"bias": "problem"})
    [found] = results.level_differences.to_dict("records")
    test = ttest_rel(logit(second[:, 1] / 30), logit(first[:, 1] / 30))
    assert (found["level"], found["other"]) == ("problem = 1", "problem = 0")
    assert [found["p"], found["low"]] == pytest.approx(
        [test.pvalue, test.confidence_interval().low], abs=1e-4
    )


def test_people_who_share_a_fit_are_not_taken_to_be_alike():
    """One person makes all the difference, which pooled responses would call certain."""
    table = choosers([[50, 50], [45, 55], [55, 45]] * 2 + [[50, 50], [1, 299]])
    table["group"] = np.where(table["participant"] < "p4", "a", "b")
    entries = [{"model": "guess"}, {"model": "guess", "label": "split", "per": {"bias": "group"}}]
    results = catmodel.fit(table, plan={"by": "all", "models": entries}, evidence="bic")
    assert np.diff(results.fits["log_likelihood"]).item() > 20
    assert results.level_differences["difference"].item() == pytest.approx(np.log(449 / 151), 1e-4)
    assert results.level_differences["p"].item() > 0.2
    said = catmodel.compare(results).conclusion[0]
    assert "an odds ratio of 2.97" in said and "not reliable across participants" in said


def test_the_other_checks_work_on_a_split_fit_of_a_model_without_gradients():
    table = choosers([[10, 20], [18, 12]]).assign(half=lambda rows: rows["trial"] % 2)
    results = catmodel.fit(
        table, "guess", per={"bias": "half"}, intervals=True, cross_validate=True
    )
    for (who, half), rows in table.groupby(["participant", "half"]):
        chosen = f"participant == '{who}' and level == 'half = {half}' and option == 'B'"
        low, estimate, high = results.parameters.query(chosen).iloc[0][["low", "estimate", "high"]]
        assert low < estimate == pytest.approx((rows["response"] == "B").mean(), abs=1e-4)
        assert estimate < high
    assert list(results.held_out["n_responses"]) == [30, 30]


def test_fits_split_between_runs_can_be_played_again(table):
    results = catmodel.fit(table, MODEL, by="all", per={"scale": "participant"}, evidence="bic")
    again = catmodel.predict(table, results)
    np.testing.assert_allclose(again["probability"], results.predictions["probability"])
    within = catmodel.fit(table, MODEL, per={"scale": "half"})
    assert "--set scale=" in refusal(catmodel.predict, table, within)
    assert "several values of scale" in refusal(catmodel.recover, within)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"per": {"scale": "group"}}, "changes nothing"),
        ({"per": {"scale": "all"}}, "use --by all"),
        ({"per": {"scale": "halve"}}, "Did you mean 'half'"),
        ({"per": {"scail": "half"}}, "Did you mean 'scale'"),
        ({"per": {"scale": 3}}, "Name a column"),
        ({"per": {"scale": "response"}}, "what the model predicts"),
        ({"per": {"scale": "half"}, "fixed": {"scale": 3}}, "cannot vary"),
        ({"per": {"scale": "half"}, "by": "block"}, "cannot be combined"),
        ({"per": {"scale": "trial"}, "intervals": True}, "limit is 40"),
    ],
)
def test_what_cannot_be_split_is_refused(table, options, said):
    assert said in refusal(catmodel.fit, table, MODEL, **options)
