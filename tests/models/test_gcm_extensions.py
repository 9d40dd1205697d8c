"""similarity=contrast and retrieve=K. The tuned kernels are tested in engine/test_accelerator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import catmodel
from catmodel import models
from catmodel.models.extensions.contrast import features
from tests.helpers import declared, frame_of, refusal, sidecar_of
from tests.models.in_python import IN_PYTHON
from tests.strategies import parameters, seeds, tables

CONTRAST = {"similarity": "contrast"}
TWO_TRIALS = "participant,trial,attr_x,category,response\np,1,0,A,B\np,2,1,B,A\n"
NW, SW, MW, GCM, KNN = (IN_PYTHON[name] for name in ("gcm-nw", "gcm-sw", "gcm-mw", "gcm", "knn"))


def planned(models, **options):
    return catmodel.fit(frame_of(TWO_TRIALS), models, jobs=1, **options).manifest


def last_of_a(rows, model=NW, **fixed):
    """P(A) on the last trial. A row is the attributes, and then the category."""
    frame = pd.DataFrame([row[:-1] for row in rows]).add_prefix("attr_")
    frame = frame.assign(participant="p", trial=frame.index + 1, category=[it[-1] for it in rows])
    return (
        catmodel.predict(frame, model, fixed=fixed).query("option == 'A'")["probability"].iloc[-1]
    )


def probabilities(table, model, fixed):
    return catmodel.predict(table, model, fixed=fixed)["probability"]


def test_a_contrast_worked_by_hand():
    rows = [(True, "red", 10, "A"), (False, "blue", 0, "B"), (True, "blue", 4, "A")]
    # In both, only in the stimulus, and only in the exemplar.
    with_a, with_b = np.array([1 + 0.4, 0.5, 0.5 + 0.6]), np.array([0.5, 1 + 0.4, 0])
    a, b = (np.exp(2 * it @ [0.2, -0.8 * 1.5, -0.8 * 0.5] / 3) + 0.1 for it in (with_a, with_b))
    found = last_of_a(rows, **CONTRAST, scale=2, background=0.1, common=0.2, asymmetry=0.5)
    assert found == pytest.approx(a / (a + b))


def test_a_shared_feature_counts_for_more_than_a_shared_absence():
    rows = [(1, 1, "A"), (0, 0, "B"), (1, 0, "A")]
    assert last_of_a(rows) == pytest.approx(0.5)
    assert last_of_a(rows, **CONTRAST) == pytest.approx(1 / (1 + np.exp(-0.25)))


@given(st.floats(-5, 5), st.floats(-5, 5))
def test_distinctive_features_add_up_to_the_gap(x, y):
    both, own, other = features(x, y, False)
    assert min(both, own, other) >= 0 and own + other == pytest.approx(abs(x - y), abs=1e-12)
    assert features(y, x, False) == (both, other, own)


@settings(max_examples=12)
@given(tables(), parameters, st.sampled_from([NW, GCM]))
def test_without_common_features_it_is_the_city_block_gcm(table, fixed, model):
    np.testing.assert_allclose(
        probabilities(table, model, fixed | CONTRAST | {"common": 0}),
        probabilities(table, model, fixed | {"r": 1, "p": 1}),
        atol=1e-10,
    )


def test_the_contrast_decides_what_is_learned_and_its_parameters_do_not(study):
    one = study.with_frame(study.frame.query("participant == 'sim-001' and trial <= 20"))
    city_block, neutral, other = (
        catmodel.predict(one, MW, fixed=fixed).filter(like="weight_").to_numpy()
        for fixed in ({"r": 1, "p": 1}, CONTRAST, CONTRAST | {"common": 0.9, "asymmetry": -1})
    )
    np.testing.assert_array_equal(neutral, other)
    assert abs(neutral - city_block).max() > 0.05


@pytest.mark.parametrize(
    ("k", "n_tied_of_a", "n_tied_of_b", "n_far"),
    [(1, 0, 0, 0), (2, 2 / 3, 1 / 3, 0), (4, 2, 1, 0), (5, 2, 1, 1), (10**12, 2, 1, 1)],
)
def test_trials_tied_for_the_last_places_share_them(k, n_tied_of_a, n_tied_of_b, n_far):
    stored = [(0.3, "B"), (0.1, "A"), (0.1, "A"), (0.5, "B"), (1.1, "A")]
    a = n_tied_of_a * np.exp(-0.04) + n_far * np.exp(-0.64)
    b = 1 + n_tied_of_b * np.exp(-0.04)
    for order in (stored, stored[::-1]):
        assert last_of_a([*order, (0.3, "A")], retrieve=k) == pytest.approx(a / (a + b))


@settings(max_examples=12)
@given(tables(), st.integers(1, 6), st.sampled_from([{}, CONTRAST]), seeds)
def test_the_order_of_attributes_changes_nothing(table, k, similarity, seed):
    sidecar = sidecar_of(table)
    order = np.random.default_rng(seed).permutation(list(sidecar["attributes"])).tolist()
    sidecar["attributes"] = {name: sidecar["attributes"][name] for name in order}
    frame = table.frame.drop(columns=[f"attr_{name}" for name in order])
    shuffled = declared(frame.join(table.frame[[f"attr_{name}" for name in order]]), **sidecar)
    before, after = (
        probabilities(it, MW, similarity | {"retrieve": k}) for it in (table, shuffled)
    )
    np.testing.assert_allclose(after, before, atol=1e-9)


@settings(max_examples=12)
@given(tables(), parameters)
def test_retrieving_enough_is_retrieving_all(table, fixed):
    np.testing.assert_allclose(
        probabilities(table, "gcm-mw", fixed | {"retrieve": 25}),
        probabilities(table, "gcm-mw", fixed),
        atol=1e-10,
    )


def test_a_fit_with_both_is_recorded_and_played_again(study, tmp_path):
    one = study.with_frame(study.frame.query("participant == 'sim-001' and trial <= 30"))
    results = catmodel.fit(one, "gcm-nw", fixed=CONTRAST | {"retrieve": "7"}, jobs=1)
    catmodel.save_results(results, tmp_path / "out", report=False)
    [entry] = results.manifest["plan"]["models"]
    assert entry["free"] == ["scale", "background", "bias", "common"]
    assert entry["set"].items() >= {**CONTRAST, "retrieve": 7}.items() and "r" not in entry["set"]
    assert "Tversky" in results.manifest["models"]["gcm-nw"]["description"]
    again = catmodel.predict(one, "gcm-nw", fitted=tmp_path / "out")
    np.testing.assert_allclose(again["probability"], results.predictions["probability"])


def test_the_defaults_leave_a_model_as_it_is():
    stated = planned("gcm-sw", fixed={"similarity": "distance", "retrieve": "ALL"})
    assert stated["plan"] == planned("gcm-sw")["plan"]


def test_only_fitted_weights_make_the_likelihood_jump():
    fixed = {"retrieve": 3, "scale": 2, "background": 1, "bias": "equal"}
    records = planned([GCM, SW], fixed=fixed)["models"].values()
    assert [record["stepped"] for record in records] == [True, False]


def test_a_choice_goes_to_the_models_that_have_it():
    def similarities(fixed, free=()):
        entries = planned([SW, KNN], fixed=fixed, free=free)["plan"]["models"]
        return [entry["set"].get("similarity") for entry in entries]

    assert similarities({"similarity": "cosine"}) == [None, "cosine"]
    assert similarities(CONTRAST | {"common": 0.2}, ["asymmetry"]) == ["contrast", "gaussian"]
    assert "not 'overlap'" in refusal(similarities, {"similarity": "overlap"})


def test_a_subclass_keeps_its_own_use_of_the_names():
    class Mine(models.GCMNW):
        def similarity(self): ...

    assert "Unknown parameter or setting" in refusal(planned, Mine, fixed={"retrieve": 3})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(
            ({"fixed": {"retrieve": k}}, "retrieve must be all or a whole number from 1, not")
            for k in (0, -1, 2.5, True, "", "9" * 5000)
        ),
        ({"fixed": {"retreive": 3}}, "Did you mean 'retrieve'?"),
        ({"fixed": {"similarity": "tversky"}}, "similarity must be distance or contrast"),
        ({"fixed": {"common": 0.2}}, "gcm-sw has common only with --set similarity=contrast"),
        ({"free": ["asymmetry"]}, "has asymmetry only with"),
        ({"free": ["retrieve"]}, "retrieve is a setting and cannot be fitted"),
        ({"fixed": CONTRAST | {"r": 1}}, "r plays no part in gcm-sw with similarity=contrast"),
        ({"fixed": CONTRAST | {"common": 2}}, "common = 2 is out of range"),
    ],
)
def test_what_makes_no_sense_is_refused(arguments, message):
    assert message in refusal(planned, "gcm-sw", **arguments)
