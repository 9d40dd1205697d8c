import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.helpers import LEARNER, refusal, write

pytestmark = pytest.mark.usefixtures("without_checks")
NOTHING_FREE = LEARNER | {"bias": "equal"}


@pytest.fixture(scope="module")
def lab(study):
    """sim-001 is always wrong, sim-002 left early, sim-003 rushed and sim-004 missed a third."""
    frame = study.frame.assign(rt=1.0, phase=np.where(study.frame["block"] == "3", "late", "early"))
    who = frame["participant"]
    frame.loc[who == "sim-001", "response"] = frame["category"].map({"no": "yes", "yes": "no"})
    frame.loc[who == "sim-003", "rt"] = np.where(frame["trial"] <= 60, 0.1, 9.0)[who == "sim-003"]
    frame.loc[(who == "sim-004") & (frame["question"] == "q1"), "response"] = ""
    return frame[(who != "sim-002") | (frame["trial"] <= 40)]


def excluding(frame, *rules):
    plan = {"exclude": [{"reason": "why"} | rule for rule in rules]}
    return catmodel.fit(frame, "gcm-sw", fixed=NOTHING_FREE, plan=plan, evidence="bic")


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"participants": ["sim-004"]}, [["participant", "sim-004", 192]]),
        ({"accuracy_below": 0.5}, [["participant", "sim-001", 288]]),
        ({"accuracy_below": 0.5, "participants": "sim-002"}, []),
        ({"trials_below": 96}, [["participant", "sim-002", 120]]),
        ({"trials_below": 1, "phases": "late"}, [["participant", "sim-002", 120]]),
        ({"answered_below": 0.9}, [["participant", "sim-004", 192]]),
        ({"median_rt_below": 0.2}, [["participant", "sim-003", 288]]),
        ({"rt_below": 0.2}, [["responses", "sim-003", 180]]),
        ({"rt_above": 5}, [["responses", "sim-003", 108]]),
        ({"participants": "sim-004", "trials": [1, 2]}, [["responses", "sim-004", 4]]),
        ({"participants": "sim-001", "phases": "late"}, [["responses", "sim-001", 96]]),
    ],
)
def test_a_rule_excludes_what_it_says_and_counts_it(lab, rule, expected):
    results = excluding(lab, rule)
    assert (
        results.exclusions[["excluded", "participant", "n_responses"]].values.tolist() == expected
    )
    given = (lab["response"] != "").sum()
    assert results.fits["n_responses"].sum() == given - sum(row[2] for row in expected)
    assert results.scores_without_exclusions["n_responses"].sum() == given


def test_an_excluded_response_still_teaches_the_model(lab):
    full, reduced = excluding(lab), excluding(lab, {"rt_below": 0.2})
    assert reduced.predictions["probability"].equals(full.predictions["probability"])
    unscored = catmodel.fit(
        lab.assign(scored=lab["rt"] >= 0.2), "gcm-sw", fixed=NOTHING_FREE, evidence="bic"
    )
    pd.testing.assert_frame_equal(reduced.fits, unscored.fits)


def test_overlapping_rules_count_once_in_any_order(lab):
    rules = [{"rt_below": 0.2}, {"median_rt_below": 0.2}, {"participants": "sim-003"}]
    for order in (rules, rules[::-1]):
        assert excluding(lab, *order).exclusions["n_responses"].tolist() == [288]


def test_a_run_emptied_by_exclusion_is_no_failure(lab):
    results = excluding(lab, {"rt_below": 0.2, "rt_above": 5})
    assert list(results.fits["participant"]) == ["sim-001", "sim-002", "sim-004"]


def test_ranges_are_those_from_before_any_exclusion(lab):
    frame = lab.assign(attr_a=lab["attr_a"] * np.where(lab["participant"] == "sim-001", 3, 1))
    reduced = excluding(frame, {"participants": "sim-001"}).fits["log_likelihood"]
    assert list(reduced) == list(excluding(frame).fits["log_likelihood"][1:])


def test_variants_of_one_model_are_fitted_under_their_labels(study, tmp_path):
    plan = write(
        tmp_path / "plan.toml",
        'by = "all"\n[[models]]\nmodel = "gcm-mw"\n'
        '[[models]]\nmodel = "gcm-mw"\nlabel = "with gamma"\nfree = ["gamma"]\nset = { r = 1 }\n',
    )
    results = catmodel.fit(study, "gcm-nw", plan=plan, fixed={"gamma": 2}, evidence="bic")
    assert results.fits[["model", "n_parameters"]].values.tolist() == [
        ["gcm-mw", 5],
        ["with gamma", 6],
        ["gcm-nw", 5],
    ]
    written = results.manifest["plan"]["models"]
    assert [(it["set"]["r"], it["set"].get("gamma")) for it in written] == [
        (2, 2),
        (1, None),
        (2, 2),
    ]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"modles": []}, "modles: Unknown key"),
        ({"by": "person"}, "by: Give 'run', 'participant'"),
        ({"models": [{"model": "gmc"}]}, "models #1: Unknown model 'gmc'"),
        ({"models": [{"model": "gcm-sw"}] * 2}, "models #2: Two models are labelled 'gcm-sw'"),
        ({"exclude": [{"rt_below": 1}]}, "exclude #1.reason: This key is required"),
        ({"exclude": [{"reason": "r"}]}, "Say what to exclude"),
        ({"exclude": [{"reason": "r", "accuracy_below": 60}]}, "a number up to 1, not 60"),
        ({"exclude": [{"reason": "r", "accuracy_below": 0.6, "rt_below": 1}]}, "entry each"),
        ({"exclude": [{"reason": "r", "participants": "sim-01"}]}, "Unknown participant 'sim-01'"),
        ({"exclude": [{"reason": "r", "rt_below": 1}]}, "The table has no reaction times"),
        ({"exclude": [{"reason": "r", "accuracy_below": 1}]}, "leave no response to fit"),
    ],
)
def test_a_faulty_plan_is_refused(study, plan, message):
    assert message in refusal(catmodel.fit, study, plan=plan)
