import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.groups import choosers, logistic_normal
from tests.helpers import refusal

COUNTS = np.array([[20, 10], [25, 5], [22, 8], [8, 22], [5, 25], [12, 18]])


@pytest.fixture(scope="module")
def table():
    rows = choosers(COUNTS)
    return catmodel.read_trials(
        rows.assign(condition=np.where(rows["participant"] < "p3", "x", "y"))
    )


def chance_of_b(results, scheme):
    rows = results.held_out_predictions.query("scheme == @scheme and response == 'B'")
    return rows.groupby("participant")["probability"].mean().to_numpy()


def test_new_people_are_predicted_from_their_condition_and_a_new_condition_from_the_rest(table):
    results = catmodel.fit(table, "guess", leave_out=["condition", "participant"], evidence="bic")
    of_condition = np.repeat([23, 65], 3)
    expected = (of_condition - COUNTS[:, 1]) / 60
    np.testing.assert_allclose(chance_of_b(results, "new participants"), expected, atol=1e-4)
    np.testing.assert_allclose(
        chance_of_b(results, "new condition"), of_condition[::-1] / 90, atol=1e-4
    )
    comparison = catmodel.compare(results)
    assert "Predicting each condition from the others, no model does better" in str(comparison)


def test_someone_in_both_conditions_is_predicted_from_their_own_other_run():
    halves = {"x": COUNTS[:3], "y": COUNTS[3:]}
    table = [choosers(own, condition=name, problem=name) for name, own in halves.items()]
    rows = catmodel.fit(table, "guess", leave_out="condition", evidence="bic").held_out_predictions
    found = rows.query("problem == 'x' and response == 'B'").groupby("participant")["probability"]
    np.testing.assert_allclose(found.mean(), COUNTS[3:, 1] / 30, atol=1e-4)


def test_a_formula_predicts_new_people_from_their_covariates_and_never_from_their_responses():
    doses = np.arange(10)
    counts = logistic_normal(0.5 * (doses - 4.5), 10, seed=0)
    people = pd.DataFrame({"participant": [f"p{at}" for at in doses], "dose": doses})
    options = {"vary": "bias ~ dose", "participants": people, "leave_out": "participant"}
    found = [
        chance_of_b(
            catmodel.fit(choosers(own), "guess", evidence="bic", **options), "new participants"
        )
        for own in (counts, np.vstack([counts[:-1], [[20, 10]]]))
    ]
    assert found[0][0] < 0.3 and found[0][-1] > 0.7
    assert found[1][-1] == pytest.approx(found[0][-1], abs=0.02)
    assert found[1][-2] < found[0][-2] - 0.05


def test_a_level_that_was_left_out_gets_the_value_of_the_rest(table):
    split = catmodel.fit(
        table, "guess", by="all", per={"bias": "condition"}, leave_out="condition", evidence="bic"
    )
    np.testing.assert_allclose(
        chance_of_b(split, "new condition"), np.repeat([65, 23], 3) / 90, 1e-3
    )


def test_an_alternative_is_chosen_by_those_who_are_left_in():
    """Only the first person goes by x."""
    rows = pd.DataFrame({"trial": range(8), "attr_x": [0, 1] * 4, "attr_y": [0, 0, 1, 1] * 2})
    table = pd.concat(
        rows.assign(participant=f"p{at}", category=rows["attr_y"], response=rows[f"attr_{name}"])
        for at, name in enumerate("xyyy")
    )
    options = {"fixed": {"criterion": 0.5, "noise": 0.4}, "evidence": "bic"}
    scores = catmodel.fit(table, "bound-1d", leave_out="participant", **options).held_out
    assert list(scores["log_likelihood"] > scores["chance_log_likelihood"]) == [False] + [True] * 3


def test_every_schemes_probabilities_are_saved_and_add_up_to_its_scores(study, tmp_path):
    frame = study.frame[study.frame["trial"] <= 24]
    table = study.with_frame(frame.assign(feedback=frame["trial"] <= 20))
    options = {"cross_validate": True, "leave_out": "participant"}
    together = catmodel.fit(table, ["gcm-nw", "guess"], **options)
    parts = [catmodel.fit(table, model, **options) for model in ("gcm-nw", "guess")]
    catmodel.save_results(catmodel.merge_results(parts), tmp_path / "out", report=False)
    saved, keys = catmodel.load_results(tmp_path / "out"), ["participant", "model", "scheme"]
    for name in ("held_out", "held_out_predictions"):
        pd.testing.assert_frame_equal(
            getattr(saved, name), getattr(together, name), check_dtype=False
        )
    rows = saved.held_out_predictions
    sums = np.log(rows["probability"]).groupby([rows[key] for key in keys]).sum()
    np.testing.assert_allclose(sums, saved.held_out.set_index(keys)["log_likelihood"].sort_index())
    assert set(rows["scheme"]) == {"folds", "test trials", "new participants"}


def test_there_must_be_others_to_predict_from(study):
    assert "only one" in refusal(catmodel.fit, study, leave_out="condition")
    assert "'participant' or 'condition'" in refusal(catmodel.fit, study, leave_out="people")
