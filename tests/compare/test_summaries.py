"""The numbers behind the figures, against the same numbers worked out directly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import catmodel
from catmodel._compare import maps as generalisation
from catmodel._compare.maps import Space, cells_of
from catmodel._compare.summary import ChoiceSummary, agreement, with_bins_where_rare
from catmodel._compare.verdict import verdict_of
from catmodel._data import rows as trial_facts
from catmodel._report.findings import cautions
from catmodel._results import results as predictions
from catmodel._results.folder import open_results
from catmodel._results.results import table_or_pieces
from tests.helpers import LEARNER
from tests.reports import Reported
from tests.spaces import GRID, ONLY_TRAINING, TRAINED, table

FIXED, PLACE = LEARNER | {"bias": "equal"}, ["attr_size", "attr_shade"]


def summary_of(results):
    return ChoiceSummary(results, verdict_of(results).names)


def choices_of(frame, model="gcm-mw", **options):
    return summary_of(catmodel.fit(frame, model, fixed=FIXED, evidence="bic", jobs=1, **options))


@pytest.fixture(scope="module")
def summary(results):
    return summary_of(results)


def test_a_learning_curve_point_is_the_mean_of_people_with_a_t_interval(study, results, summary):
    curves = summary.learning_curves
    point = curves.query("model == 'gcm-sw' and question == 'q2' and first_trial == 1").iloc[0]
    rows = study.frame.query("question == 'q2' and trial <= 8")
    people = (rows["response"] == rows["category"]).groupby(rows["participant"]).mean()
    low, high = stats.ttest_1samp(people, 0).confidence_interval()
    truth = rows[["participant", "trial", "question", "category"]].rename(
        columns={"category": "option"}
    )
    predicted = results.predictions.query("model == 'gcm-sw'").merge(truth)["probability"].mean()
    assert list(point[["last_trial", "n_participants", "human", "low", "high", "predicted"]]) == (
        pytest.approx([8, 4, people.mean(), max(low, 0), min(high, 1), predicted])
    )


def test_a_small_groups_curve_goes_on_while_half_remain(study):
    last_trial = study.frame["participant"].str[-1].astype(int) * 24
    curves = choices_of(study.frame[study.frame["trial"] <= last_trial]).learning_curves
    assert list(curves.query("question == 'q1'")["n_participants"]) == [4, 4, 4, 3, 3, 3, 2, 2, 2]
    assert (curves["low"] < curves["high"]).all()


def test_agreement_is_over_stimuli_with_test_trials_apart(study):
    frame = study.frame.assign(feedback=study.frame["block"] != "3")
    choices = choices_of(frame)
    summary = agreement(choices.stimulus_probabilities, ["trials"]).set_index("trials")
    yes = catmodel.predict(frame, "gcm-mw", fixed=LEARNER).query("option == 'yes' and trial > 64")
    rows = frame.merge(yes[["participant", "trial", "question", "probability"]])
    cells = rows.assign(human=rows["response"] == "yes").groupby(
        ["question", *frame.filter(like="attr_")]
    )
    human, model = cells["human"].mean(), cells["probability"].mean()
    explained = 1 - ((human - model) ** 2).sum() / ((human - human.mean()) ** 2).sum()
    assert list(summary.loc["test trials", ["n_points", "rmsd", "variance_explained"]]) == (
        pytest.approx([96, np.sqrt(((human - model) ** 2).mean()), explained])
    )


def test_the_true_model_is_calibrated():
    table = choices_of(catmodel.simulate("overlap", "gcm-mw", fixed=LEARNER)).calibration
    assert table["n"].sum() == 20 * 288
    error = np.sqrt(table["predicted"] * (1 - table["predicted"]) / table["n"])
    assert ((table["human"] - table["predicted"]).abs() < 4 * error).all()


def test_weights_are_drawn_per_concept_once_and_only_if_they_change(summary):
    assert summary.weights.table("gcm-nw").empty
    assert set(summary.weights.table("gcm-sw")["concept"]) == {"all concepts"}
    last = summary.weights.table("gcm-mw").query("trial == 96").set_index("concept")
    heaviest = last.filter(like="weight_").idxmax(axis=1).to_dict()
    assert heaviest == {"q1": "weight_a", "q2": "weight_b", "q3": "weight_c"}


def test_a_weights_band_is_the_t_interval_over_people(results, summary):
    curves = summary.weights
    for model, concept in [("gcm-mw", "q1"), ("gcm-sw", "all concepts")]:
        point = curves.table(model).set_index(["concept", "trial"]).loc[concept, 20]
        rows = results.predictions.query("model == @model and trial == 20 and question == 'q1'")
        people = rows.groupby("participant")["weight_a"].mean()
        low, high = stats.ttest_1samp(people, 0).confidence_interval()
        assert high > low
        assert [point["low_a"], point["high_a"]] == pytest.approx([max(low, 0), min(high, 1)])


def test_the_regression_solves_the_logistic_equations_with_clustered_errors(study):
    frame = study.frame.assign(condition=np.where(study.frame["participant"] < "sim-003", "a", "b"))
    terms = choices_of(frame).regression.terms
    trial, in_b = (
        np.log2(frame["trial"]) - np.log2(frame["trial"]).mean(),
        frame["condition"] == "b",
    )
    design = np.column_stack([np.ones(len(frame)), trial, in_b, trial * in_b])
    fitted = expit(design @ terms["log_odds"])
    scores = design * ((frame["response"] == frame["category"]) - fitted).to_numpy()[:, None]
    np.testing.assert_allclose(scores.sum(axis=0), 0, atol=1e-6)

    clusters = pd.DataFrame(scores).groupby(frame["participant"]).sum().to_numpy()
    bread = np.linalg.inv(design.T * (fitted * (1 - fitted)) @ design)
    correction = 4 / 3 * (len(frame) - 1) / (len(frame) - 4)
    errors = np.sqrt(correction * np.diag(bread @ clusters.T @ clusters @ bread))
    np.testing.assert_allclose(terms["standard_error"], errors, rtol=1e-5)
    np.testing.assert_allclose(
        terms["p"], 2 * stats.t.sf(abs(terms["log_odds"] / errors), 3), rtol=1e-4
    )


@pytest.mark.parametrize("first_right", [1, 10])
def test_a_regression_that_cannot_be_estimated_says_so(study, first_right):
    frame = study.frame
    wrong = frame["category"].map({"no": "yes", "yes": "no"})
    frame = frame.assign(response=frame["category"].where(frame["trial"] >= first_right, wrong))
    regression = choices_of(frame).regression
    assert regression.terms.empty
    assert regression.note.startswith("Not estimated")


def test_guessers_and_failures_are_warned_of(study):
    frame = study.frame.copy()
    frame.loc[frame["participant"] == "sim-001", "response"] = "yes"
    frame.loc[frame["participant"] == "sim-002", "response"] = ""
    results = catmodel.fit(frame, "gcm-sw")
    at_chance = summary_of(results).people_at_chance
    assert at_chance == ["sim-001"]
    text = "\n".join(cautions(results, at_chance, {}))
    assert "1 fit of gcm-sw (sim-002): failed: no scored responses." in text
    assert "bias in 1 of 3 fits of gcm-sw" in Reported(results).text("Parameters")


def test_the_summary_is_the_same_from_small_pieces_a_saved_file_or_a_sorted_table(
    study, tmp_path, monkeypatch
):
    frame = study.frame[study.frame["trial"] <= study.frame["participant"].str[-1].astype(int) * 24]
    results = catmodel.fit(frame.assign(feedback=frame["block"] != "3"), by="all", evidence="bic")
    catmodel.save_results(results, tmp_path / "out", report=False)
    whole, saved = summary_of(results), open_results(tmp_path / "out")
    monkeypatch.setattr(predictions, "_CELLS_AT_A_TIME", 6000)
    monkeypatch.setattr(trial_facts, "_ROWS_AT_A_TIME", 100)
    by_trial = replace(results, predictions=results.predictions.sort_values("trial", kind="stable"))
    for other in map(summary_of, [saved, by_trial]):
        for name in ["learning_curves", "stimulus_probabilities", "calibration"]:
            pd.testing.assert_frame_equal(getattr(other, name), getattr(whole, name), rtol=1e-10)
        pd.testing.assert_frame_equal(other.weights.table("gcm-mw"), whole.weights.table("gcm-mw"))
        pd.testing.assert_frame_equal(other.regression.terms, whole.regression.terms)
        assert other.people_at_chance == whole.people_at_chance
    sizes = list(map(len, predictions.in_whole_runs(table_or_pieces(saved, "predictions"))))
    assert len(sizes) > 5
    assert sum(sizes) == len(results.predictions)


def test_a_model_that_keeps_equal_weights_is_pointed_out(results, summary):
    weights = results.predictions.filter(like="weight_")
    is_equal = np.isclose(weights.max(axis=1), weights.min(axis=1), rtol=0, atol=1e-9)
    shares = pd.Series(is_equal).groupby(results.predictions["model"]).mean()
    assert summary.weights.equal_shares() == pytest.approx(shares.to_dict())
    assert "gcm-sw kept its weights equal on 95%" in str(cautions(results, [], {"gcm-sw": 0.95}))


def test_a_cell_has_peoples_mean_and_the_models_in_small_pieces_too(monkeypatch):
    frame = table([place for place in GRID if place != (4, 4)], TRAINED | {(1, 7): "C"})
    frame["condition"] = np.where(frame["participant"] == "p3", "late", "early")
    monkeypatch.setattr(predictions, "_CELLS_AT_A_TIME", 3000)
    monkeypatch.setattr(generalisation, "MOST_PEOPLE", 2)
    maps = choices_of(frame, "gcm-nw").maps
    rows = catmodel.predict(frame, "gcm-nw", fixed=FIXED).merge(
        frame.query("phase == 'test'")[["participant", "condition", "trial", *PLACE]]
    )
    rows = rows.assign(human=rows["option"] == rows["response"], predicted=rows["probability"])
    for cells, who in [(maps.group, "condition"), (maps.people, "participant")]:
        keys, numbers = [who, *PLACE, "option"], ["human", "predicted"]
        expected = rows[rows[who].isin(cells[who])].groupby(keys)[numbers].mean()
        np.testing.assert_allclose(cells.set_index(keys)[numbers].sort_index(), expected)
        assert len(cells) == 2 * 48 * 3
    assert (set(maps.people["participant"]), maps.n_people) == ({"p1", "p3"}, 3)
    assert set(maps.group["trials"]) == {"test trials"}


@pytest.mark.parametrize("how", ["excluded", "unscored"])
def test_a_test_that_was_not_fitted_is_shown_as_a_prediction(how):
    frame = table()
    frame.loc[16, "rt"] = 0.01  # the first test trial
    plan = {"exclude": [{"reason": "too fast", "rt_below": 0.1}]}
    if how == "excluded":
        plan["exclude"] += ONLY_TRAINING["exclude"]
    else:
        frame["scored"] = frame["feedback"]
    choices = choices_of(frame, "gcm-nw", plan=plan)
    shown = choices.stimulus_probabilities.query("trials != 'trials with feedback'")
    assert {*shown["trials"], *choices.maps.group["trials"]} == {"predicted test trials"}
    assert list(shown["n_responses"]) == [5] + [6] * 48
    assert choices.calibration["n"].sum() == 3 * 16


def test_one_persons_spoilt_test_and_a_pretest_are_no_predictions():
    frame = table().assign(scored=lambda rows: rows["feedback"] | (rows["participant"] != "p1"))
    frame.loc[frame["trial"] == 1, ["feedback", "scored", "phase"]] = False, False, "practice"
    shown = choices_of(frame, "gcm-nw").stimulus_probabilities
    assert set(shown["trials"]) == {"trials with feedback", "test trials"}
    assert set(shown.query("trials == 'test trials'")["n_participants"]) == {2}


def test_old_stimuli_among_the_test_count_and_a_third_attribute_makes_slices():
    frame = table()
    is_old = pd.MultiIndex.from_frame(frame[PLACE]).isin(TRAINED) | (frame["trial"] == 17)
    frame.loc[is_old & ~frame["feedback"], ["category", "feedback"]] = "A", True
    frame["attr_striped"] = frame["trial"] > 65
    cells = choices_of(frame, "gcm-nw").maps.group.query("option == 'A'")
    assert cells.groupby("slice").size().to_dict() == {"striped false": 49, "striped true": 49}
    assert set(cells["n_responses"]) == {3}


def test_stimuli_that_never_repeat_are_binned():
    frame = table(tested=[], n_people=20)
    frame[PLACE] += np.random.default_rng(1).normal(size=(len(frame), 2))
    choices = choices_of(frame, "gcm-nw")
    cells = choices.maps.group.query("option == 'B'")
    assert set(cells["trials"]) == {"second half of training"}
    late = frame.query("trial > 8")
    counts = np.histogram2d(late["attr_size"], late["attr_shade"], 10)[0]
    assert sorted(cells["n_responses"]) == sorted(counts[counts > 0])

    points = with_bins_where_rare(choices.stimulus_probabilities)
    bins = points.groupby("bin")
    assert len(bins) == 12 and bins["predicted"].mean().is_monotonic_increasing
    np.testing.assert_allclose(bins["bin_human"].first(), bins["human"].mean())
    assert points["bin_human"].between(points["bin_low"], points["bin_high"]).all()


def test_repeated_stimuli_get_no_bins_and_five_attributes_no_map(summary):
    assert summary.maps is None
    assert "bin" not in with_bins_where_rare(summary.stimulus_probabilities)


@given(st.sets(st.tuples(st.integers(-40, 40), st.integers(0, 3)), min_size=8, max_size=150))
def test_every_stimulus_lies_in_its_cell_and_cells_do_not_overlap(places):
    places = pd.DataFrame(sorted(places), columns=["x", "y"], dtype=float)
    cells = cells_of(places, Space("attr_x", "attr_y", (), {}))
    for axis in "xy":
        assert places[axis].between(cells[f"{axis}_from"], cells[f"{axis}_to"]).all()
        edges = np.unique(cells[[f"{axis}_from", f"{axis}_to"]], axis=0)
        assert (np.diff(edges.ravel()) >= 0).all()
