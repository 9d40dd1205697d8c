import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import catmodel
from analysis.studies.inference.population import learners
from catmodel._data.runs import split_runs
from catmodel._engine.definition import built_in
from catmodel._engine.variant_options import make_variant
from catmodel._estimate.held_out import learns_from_responses, splits
from tests import strategies

pytestmark = pytest.mark.usefixtures("without_checks")


@pytest.fixture(scope="module")
def one(study):
    frame = study.frame.query("participant == 'sim-001'")
    return study.with_frame(frame.assign(feedback=frame["trial"] <= 80))


class Sticky(catmodel.Model):
    parameters = {"stick": catmodel.Parameter(0, 0, 0.9)}

    def start(self, task):
        self.last = 0

    def predict(self, trial):
        return (1 - self.stick) / 2 + self.stick * (np.arange(2) == self.last)

    def learn(self, trial, category, response):
        self.last = max(response, 0)


@given(table=strategies.tables(), seed=st.integers(0, 9))
def test_splits_keep_trials_whole_and_never_fit_what_they_predict(table, seed):
    for run in split_runs(table):
        for scheme, forward in [
            ("folds", False),
            ("forward", True),
            *(("test trials", it) for it in (False, True)),
        ]:
            each = splits(run, scheme, only_forward=forward, seed=seed)
            times_predicted = sum(it.predicted.astype(int) for it in each)
            assert (times_predicted <= run.scored).all()
            assert scheme != "folds" or (times_predicted == run.scored).all()
            for fitted, predicted in each:
                assert not (fitted & (predicted | ~run.scored)).any()
                assert scheme == "test trials" or not {*run.trial[fitted]} & {*run.trial[predicted]}
                if forward and fitted.any() and predicted.any():
                    assert run.trial[fitted].max() < run.trial[predicted].min()


@pytest.mark.parametrize("guess", ["model", "response"])
def test_scores_are_those_of_fits_with_the_held_out_responses_unscored(one, guess):
    fixed, [run] = {"guess": guess}, split_runs(one)
    found = catmodel.fit(one, "gcm-mw", fixed=fixed, cross_validate=True, evidence="bic").held_out
    assert list(found["scheme"]) == ["folds" if guess == "model" else "forward", "test trials"]
    assert list(found["n_responses"]) == [288 if guess == "model" else 144, 48]
    for scheme, reported in zip(found["scheme"], found["log_likelihood"], strict=True):
        total = 0
        for fitted, predicted in splits(run, scheme, only_forward=guess == "response", seed=0):
            table = one.with_frame(one.frame.assign(scored=fitted))
            rows = catmodel.fit(table, "gcm-mw", fixed=fixed, evidence="bic").predictions
            total += np.log(rows.query("option == response")["probability"][predicted]).sum()
        assert reported == pytest.approx(total)


def test_learning_from_responses_is_found_in_any_model(one):
    variants = [make_variant(name, {}, []) for name in (*built_in(), Sticky)]
    variants.append(make_variant("gcm-sw", {"guess": "response"}, [], "by response"))
    found = [it.label for it in variants if learns_from_responses(it, list(split_runs(one)))]
    assert found == ["covis", "diva", "rule", "rule-exemplar", "Sticky", "by response"]


def test_one_such_model_makes_all_predict_forward(one):
    rows = catmodel.fit(one, ["gcm-nw", "rule"], cross_validate=True, evidence="bic").held_out
    assert list(rows["scheme"]) == ["forward", "test trials"] * 2


def test_needless_parameters_fit_better_and_predict_worse():
    freed = {"model": "gcm-mw", "label": "freed", "free": ["gamma", "lapse", "decay"]}
    plan = {"models": [{"model": "gcm-mw"}, freed], "evidence": "bic"}
    results = catmodel.fit(learners("gcm-mw", 15, 0)[0], plan=plan, cross_validate=True)
    fitted, held_out = (
        table.groupby("model")["log_likelihood"].sum()
        for table in (results.scores, results.held_out)
    )
    assert held_out["freed"] - held_out["gcm-mw"] < 0 < fitted["freed"] - fitted["gcm-mw"]


def test_excluded_responses_are_not_held_out_and_pooled_fits_are_split_by_run(study):
    plan = {"by": "all", "exclude": [{"reason": "start", "trials": [1, 2]}]}
    results = catmodel.fit(study, "gcm-mw", plan=plan, cross_validate=True, evidence="bic")
    assert list(results.held_out["n_responses"]) == [282] * 4
    assert list(results.held_out_without_exclusions["n_responses"]) == [288] * 4
    assert results.held_out["log_likelihood"].sum() < results.fits["log_likelihood"].item()


def test_the_manifests_plan_repeats_the_analysis(one):
    first = catmodel.fit(one, "gcm-nw", cross_validate=True, seed=3, evidence="bic")
    pd.testing.assert_frame_equal(
        catmodel.fit(one, plan=first.manifest["plan"], evidence="bic").held_out, first.held_out
    )
    assert not catmodel.fit(one, "gcm-nw", cross_validate=True, evidence="bic").held_out.equals(
        first.held_out
    )
