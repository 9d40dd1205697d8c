"""Every built-in model, on what holds for all, and each rival on values worked out apart."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import catmodel
from tests.helpers import ROOT, command_in_process, declared, frame_of, refusal, sidecar_of
from tests.models.in_python import BUILT_IN
from tests.strategies import seeds, tables

CASES = ROOT / "tests" / "cases"
# The decision bounds take only some tasks, and have tests of their own.
FOR_ANY_TASK = [name for name in BUILT_IN if not name.startswith("bound-")]
RIVALS = [name for name in FOR_ANY_TASK if not name.startswith("gcm-")]
SET_UPS = [
    *((name, {}) for name in FOR_ANY_TASK),
    *(
        (name, {"attention": "per-question"})
        for name, it in BUILT_IN.items()
        if "attention" in it.settings
    ),
    ("alcove", {"form": "background-noise", "decision": 0.05}),
    ("alcove", {"nodes": "seen"}),
    *(("knn", {"k": 3, "similarity": it}) for it in ("cosine", "matching")),
]


def chances(table, model, **fixed):
    return catmodel.predict(table, model, fixed=fixed).set_index(["trial", "question", "option"])[
        "probability"
    ]


@pytest.mark.parametrize(("model", "fixed"), SET_UPS)
def test_every_built_in_model_passes_check_model(model, fixed):
    assert catmodel.check_model(model, fixed=fixed) is None


@pytest.mark.parametrize(("model", "fixed"), SET_UPS)
@settings(max_examples=6)
@given(tables(), seeds)
def test_appending_rows_without_feedback_changes_no_earlier_prediction(model, fixed, table, seed):
    frame, draw = table.frame, np.random.default_rng(seed)
    cut = draw.integers(1, frame["trial"].max() + 1)
    longer = frame.assign(feedback=frame["feedback"] & (frame["trial"] <= cut))
    before = chances(table.with_frame(longer[longer["trial"] <= cut]), model, **fixed)
    after = chances(table.with_frame(longer), model, **fixed)
    np.testing.assert_allclose(after[before.index], before, rtol=0, atol=1e-12)


def test_alcove_has_no_nodes_on_stimuli_that_it_is_never_taught():
    def third_trial(name, **fixed):
        return chances(CASES / "look-ahead" / name, "alcove", **fixed)[3, "category", "A"]

    assert [third_trial("short.csv"), third_trial("long.csv")] == pytest.approx(
        [0.609] * 2, abs=1e-3
    )
    assert third_trial("long.csv", nodes="all") == pytest.approx(0.719, abs=1e-3)


def test_alcove_can_add_each_node_at_its_first_feedback():
    # Trial 1 gives the first node a link of 0.1 to A. Trial 2 pulls both nodes' links towards B.
    far = np.exp(-2)
    error = -1 - 0.1 * far
    output = 0.1 + 0.1 * error * far + 0.1 * error * far
    found = chances(CASES / "look-ahead/short.csv", "alcove", nodes="seen", attention_rate=0)
    assert found[2, "category", "A"] == pytest.approx(1 / (1 + np.exp(-3 * 2 * 0.1 * far)))
    assert found[3, "category", "A"] == pytest.approx(1 / (1 + np.exp(-3 * 2 * output)))


@pytest.mark.parametrize(
    ("model", "fixed"), [("alcove", {"nodes": "all"}), ("rule", {"tests": "all"})]
)
def test_check_model_warns_of_building_on_test_stimuli(model, fixed):
    with pytest.warns(UserWarning, match="adding test trials at the end of a run changes"):
        catmodel.check_model(model, fixed=fixed)


def test_the_help_names_every_model():
    printed = command_in_process("fit", "--help").stdout
    assert set(BUILT_IN) <= set(re.findall(r"[\w-]+", printed))
    assert len(BUILT_IN) >= 10


@settings(max_examples=60)
@given(tables(), st.sampled_from(SET_UPS), seeds)
def test_probabilities_sum_to_one_whatever_the_order_of_attributes_and_options(table, set_up, seed):
    model, fixed = set_up
    found = chances(table, model, **fixed)
    np.testing.assert_allclose(found.groupby(["trial", "question"]).sum(), 1)
    sidecar = sidecar_of(table)
    sidecar["attributes"] = dict(reversed(sidecar["attributes"].items()))
    for question in sidecar["questions"]:
        question["options"].reverse()
    reordered = declared(table.frame.sample(frac=1, axis=1, random_state=seed), **sidecar)
    np.testing.assert_allclose(chances(reordered, model, **fixed)[found.index], found, atol=1e-9)


@pytest.mark.parametrize("model", ["alcove", "sustain"])
def test_attention_per_question_keeps_the_questions_apart(study, model):
    one = study.with_frame(study.frame.query("participant == 'sim-001'"))
    alone = chances(one.with_frame(one.frame.query("question == 'q2'")), model)
    np.testing.assert_allclose(chances(one, model, attention="per-question")[alone.index], alone)
    assert not np.allclose(chances(one, model)[alone.index], alone)


def test_the_prototype_is_each_categorys_mean():
    rows = frame_of(
        "participant,trial,attr_x,attr_hue,category\n"
        "p,1,0,red,A\np,2,4,blue,A\np,3,8,blue,B\np,4,4,red,\n"
    )
    # A's mean is 1/4 away in x and half red; B's is 1/2 away and not red.
    a, b = np.exp(-2 * (0.75 * np.array([1 / 4, 1 / 2]) + 0.25 * np.array([1 / 2, 1]))) + 0.1
    found = chances(rows, "prototype", scale=2, background=0.1, r=1, p=1, weights=[0.75, 0.25])
    assert found[4, "category", "A"] == pytest.approx(a / (a + b))
    assert found[1, "category", "A"] == 0.5


@pytest.mark.parametrize("n_options", [2, 3])
def test_the_rule_learners_likelihood_is_the_sum_over_every_history_of_rules(n_options):
    shown, truth = [(0, 1), (1, 1), (1, 0), (0, 0)], [0, 1, n_options - 1, 0]
    said, switch, lapse = [1, 1, 0, 0], 0.7, 0.2
    rules = list(itertools.product(range(2), range(2), range(n_options)))

    def says(rule, stimulus, option):
        attribute, value, named = rule
        chance = (
            option == named if stimulus[attribute] == value else (option != named) / (n_options - 1)
        )
        return (1 - lapse) * chance + lapse / n_options

    def moves(old, new, stimulus, category):
        agreeing = [it for it in rules if (stimulus[it[0]] == it[1]) == (category == it[2])]
        if old in agreeing:
            return old == new
        return (1 - switch) * (old == new) + switch * (new in agreeing) / len(agreeing)

    expected = sum(
        np.prod([*map(says, history, shown, said), *map(moves, history, history[1:], shown, truth)])
        for history in itertools.product(rules, repeat=4)
    ) / len(rules)
    rows = pd.DataFrame(shown, columns=["attr_a", "attr_b"])
    rows = rows.assign(participant="p", trial=range(4), category=truth, response=said)
    results = catmodel.fit(rows, "rule", fixed={"switch": switch, "lapse": lapse})
    assert results.fits["log_likelihood"].item() == pytest.approx(np.log(expected))


def test_knn_takes_the_k_that_has_predicted_best_so_far():
    draw = np.random.default_rng(0)
    x = draw.random(300)
    rows = pd.DataFrame({"participant": "p", "trial": range(300), "attr_x": x})
    rows["category"] = (x > 0.5) ^ (draw.random(300) < 0.25)
    ks = [1, 3, 5, 7, 9, 11, 15, 21, 31, 51]
    each = pd.DataFrame({k: chances(rows, "knn", k=k, lapse=0).to_numpy()[1::2] for k in ks})
    n_right = each.where(rows["category"], 1 - each, axis=0).cumsum().shift(fill_value=0)
    expected = [each.at[at, k] for at, k in n_right.idxmax(axis=1).items()]
    np.testing.assert_allclose(chances(rows, "knn", lapse=0).to_numpy()[1::2], expected)
    assert n_right.iloc[-1].idxmax() > 1


def test_guess_fits_the_share_of_each_response(study):
    estimates = catmodel.fit(study, "guess", by="all").parameters
    shares = study.frame.groupby("question")["response"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(estimates["estimate"], shares, atol=1e-5)


@pytest.mark.parametrize("model", ["gcm", "gcm-sw"])
def test_coordinates_are_not_rescaled_and_teach_the_same_weights(model):
    rows = catmodel.simulate("five-concepts", "guess", participants=1).frame.query("trial < 30")
    names = [name.removeprefix("attr_") for name in rows.filter(like="attr_")]

    def predictions(scale, **more):
        attributes = {key: dict(type="numeric", range=(0, 100), **more) for key in names}
        table = declared(rows, attributes=attributes)
        fixed = {"scale": scale} | ({"guess": "response"} if model == "gcm-sw" else {})
        return catmodel.predict(table, model, fixed=fixed)

    pd.testing.assert_frame_equal(predictions(5 / 100**2, coordinates=True), predictions(5))


def test_fitted_weights_per_question_find_each_questions_attribute():
    truth = {"attention": "per-question", "scale": 3, "background": 0.1}
    weights = {"q1": [0.8, 0.2, 0, 0, 0], "q2": [0, 1, 0, 0, 0], "q3": [0.1, 0, 0.9, 0, 0]}
    trials = catmodel.simulate("overlap", "gcm", participants=3, fixed=truth | {"weights": weights})
    # Weight on an irrelevant attribute trades off against scale, so scale is given.
    results = catmodel.fit(trials, "gcm", fixed=truth, by="all")
    found = results.parameters.query("parameter == 'weights'").set_index("attribute")
    largest = found.groupby("question")["estimate"]
    assert list(largest.idxmax()) == ["a", "b", "c"]
    assert list(largest.max()) == pytest.approx([0.8, 1, 0.9], abs=0.2)
    assert results.fits["n_parameters"].item() == 3 + 3 * 4


@pytest.mark.parametrize(
    ("model", "fixed", "message"),
    [
        ("gcm", {"weights": [0.5, 0.5]}, "but the attributes are a, b, c, d and e"),
        ("gcm", {"weights.q1": "1,0,0,0,0"}, "unless attention is per-question"),
        ("knn", {"k": 0}, "k must be cv, 1, 2"),
        (
            "alcove",
            {"learning_rate": 1e9, "attention_rate": 0, "scale": 0.01},
            "its arithmetic overflows",
        ),
        ("absent.py:Model", {}, "There is no file absent.py"),
    ],
)
def test_a_bad_set_up_is_refused(study, model, fixed, message):
    assert message in refusal(catmodel.predict, study, model, fixed=fixed)


def test_a_value_goes_to_the_models_that_have_it(study):
    one = study.with_frame(study.frame.query("participant == 'sim-001'"))
    plan = catmodel.fit(one, "gcm-sw,rule", fixed={"scale": 4}, free=["gamma"]).manifest["plan"]
    assert [(it["set"].get("scale"), "gamma" in it["free"]) for it in plan["models"]] == [
        (4, True),
        (None, False),
    ]
    assert "Unknown parameter" in refusal(catmodel.fit, one, "gcm-sw,rule", fixed={"focus": 4})


def test_every_rival_has_evidence():
    short = catmodel.simulate("five-four", "gcm-nw", participants=1).frame.head(5)
    evidence = catmodel.fit(short, RIVALS, jobs=1).evidence
    assert list(evidence["model"]) == list(RIVALS)
    assert evidence["log_evidence"].between(-10, 0).all() and evidence["error"].max() < 0.2


def test_every_rival_is_simulated_fitted_and_reported(tmp_path):
    learners = [
        catmodel.simulate("five-four", it, participants=1).frame.assign(participant=it)
        for it in RIVALS
    ]
    for name, own in zip(RIVALS[2:], learners[2:], strict=True):
        assert catmodel.fit(own, name, evidence="bic").fits["log_likelihood"].notna().all()
    results = catmodel.fit(learners[:2], RIVALS, evidence="bic")
    catmodel.save_results(results, tmp_path / "results")
    assert results.fits["log_likelihood"].notna().all()
    page = (tmp_path / "results/report.html").read_text("utf-8")
    assert all(f"{name} is " in page for name in RIVALS)
    assert ("Attribute weights of alcove" in page, "Attribute weights of guess" in page) == (
        True,
        False,
    )
    assert "Nelder-Mead simplex with restarts (knn, rational and sustain)" in page


@given(tables(), st.sampled_from([1, 2]), st.sampled_from([1, 2]))
def test_gcm_is_gcm_nw_at_equal_weights(table, r, p):
    fixed = {"r": r, "p": p, "scale": 3, "decay": 0.1}
    np.testing.assert_allclose(chances(table, "gcm", **fixed), chances(table, "gcm-nw", **fixed))
