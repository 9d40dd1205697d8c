from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import catmodel
from tests.helpers import LEARNER, ROOT, with_scores
from tests.reports import Reported

TRANSFER = ROOT / "experiments" / "transfer.toml"


def conclusion(results, **scores):
    return catmodel.compare(with_scores(results, **scores)).conclusion


def test_a_clear_winner_is_named_with_its_margin_and_against_chance(results):
    scores = {"sw": [-60, -61, -62, -63], "mw": [-50, -52, -51, -53]}
    assert conclusion(results, **scores) == (
        "gcm-mw predicts best.",
        "gcm-mw leads gcm-sw by 40.0 in log evidence, and predicts better for 4 of 4 participants.",
        "gcm-mw beats guessing for 4 of 4 participants.",
    )
    assert conclusion(results, **scores, penalty=(0, 0))[:2] == (
        "gcm-mw fits best.",
        "gcm-mw leads gcm-sw by 80.0 in BIC, and fits better for 4 of 4 participants.",
    )


def test_a_lead_that_rests_on_one_person_is_not_called_reliable(results):
    headline, lead, _ = conclusion(results, sw=[-90, -50, -50, -50], mw=[-50, -51, -52, -50])
    assert headline == (
        "gcm-mw predicts best in total, but its lead over gcm-sw is not reliable across "
        "participants."
    )
    assert "better for 1 of 4 participants" in lead


def test_no_winner_is_named_when_none_beats_guessing(results):
    scores = {"sw": [-99, -98], "mw": [-98, -96], "penalty": (3, 3)}
    assert conclusion(results, **scores) == ("No model fits better than guessing.",)
    lucky = conclusion(results, sw=[-101, -99], mw=[-99, -99])
    assert lucky == ("No model predicts better than guessing.",)


def test_one_participant_and_one_model_are_called_so(results):
    assert conclusion(results, sw=[-50.5], mw=[-50])[0] == (
        "gcm-mw predicts this one participant best, but hardly better than gcm-sw."
    )
    assert conclusion(results, sw=[-50, -60])[0].startswith("gcm-sw is the only model fitted")


def test_bic_charges_for_extra_parameters(results):
    text = conclusion(results, sw=[-52, -52.1, -51.9], mw=[-50, -50, -50], penalty=(3, 4))
    assert text[0] == "gcm-sw fits best."
    assert f"by {3 * np.log(200) - 12:.1f} in BIC" in text[1]


def test_conditions_with_different_winners_follow_the_headline(results):
    text = conclusion(
        results, condition=list("aaabbb"), sw=[-50, -51, -50, -70, -71, -70], mw=[-60] * 6
    )
    assert text[1] == "The winner differs between conditions: gcm-sw in a; gcm-mw in b."


def test_a_run_that_one_model_failed_counts_for_none(results):
    scored = with_scores(results, sw=[-50, -50, -90], mw=[-60, -61, np.nan], nw=[np.nan] * 3)
    comparison = catmodel.compare(scored)
    assert list(comparison.ranking["log_evidence"]) == [-100, -121]
    assert "rests on the 2 of 3 runs" in comparison.conclusion[-2]
    assert comparison.conclusion[-1] == "gcm-nw could not be fitted to any run."


@pytest.mark.parametrize("n_people", [1, 6, 60])
def test_however_much_there_is_to_say_it_takes_120_words_and_keeps_its_limits(study, n_people):
    plan = {"exclude": [{"reason": "start", "trials": 1}]}
    results = catmodel.fit(study, "guess", plan=plan, cross_validate=True, jobs=1)
    labels = {f"gcm-m{at}": {} for at in range(12)}
    many = replace(results, manifest={**results.manifest, "models": labels})
    logs = np.random.default_rng(0).normal(-60, 0.3, (12, n_people + 1))
    logs[np.arange(n_people + 1) % 6, np.arange(n_people + 1)] += 20
    logs[0, -1], logs[9:], logs[8] = np.nan, np.nan, logs[7]
    conditions = [f"c{at % 6}" for at in range(n_people + 1)]
    scored = with_scores(many, conditions, **{f"m{at}": row for at, row in enumerate(logs)})
    effects = {"model": "gcm-m1", "parameter": list("abcdefgh"), "estimate": 1.0, "low": np.nan}
    text = catmodel.compare(replace(scored, effects=pd.DataFrame(effects))).conclusion
    assert len(" ".join(text).split()) <= 120
    assert text[0] == "In gcm-m1, the data are too few to say what a depends on."
    for words in ["more effects", "that every model could fit", "could not be fitted"]:
        assert words in " ".join(text)


def test_the_opening_figure_has_each_models_evidence_with_its_interval(results):
    logs = {"sw": [-60, -61, -72, -63], "mw": [-50, -52, -51, -58]}
    [panel] = catmodel.figure(with_scores(results, **logs), "evidence").axes
    assert [label.get_text() for label in panel.get_yticklabels()] == ["gcm-mw", "gcm-sw"]
    for bar, name in zip(panel.collections[0].get_segments(), ["mw", "sw"], strict=True):
        gains = (np.array(logs[name]) + 100) / 200
        assert list(bar[:, 0]) == pytest.approx(stats.ttest_1samp(gains, 0).confidence_interval())


@pytest.mark.parametrize(
    ("totals", "shares", "said"),
    [
        ([-90, -50], [0.2, 0.8], ["For gcm-mw, the data favour exponential similarity (p = 1)."]),
        ([-51, -50], [0.2, 0.8], []),
        ([-90, -50], [0.8, 0.2], []),
    ],
)
def test_a_form_of_similarity_is_named_only_where_the_data_are_clear(results, totals, shares, said):
    forms = {"model": "gcm-mw", "form": ["p = 2", "p = 1"], "share": shares, "log_evidence": totals}
    text = catmodel.compare(replace(results, forms=pd.DataFrame(forms))).conclusion
    assert [it for it in text if "similarity" in it] == said


def test_paired_tests_match_scipy_with_the_participant_as_the_unit(results):
    two_runs_each = results.scores.assign(
        problem="2", bic=results.scores["bic"][::-1].to_numpy() / 9
    )
    scores = pd.concat([results.scores, two_runs_each], ignore_index=True)
    pairs = catmodel.compare(replace(results, scores=scores, evidence=pd.DataFrame())).differences
    bic = scores.pivot_table("bic", "participant", "model", aggfunc="sum")
    for pair in pairs.itertuples():
        test = stats.ttest_rel(bic[pair.rival], bic[pair.model])
        expected = [4, test.statistic, test.pvalue, *test.confidence_interval()]
        assert [pair.n_participants, pair.t, pair.p, pair.low, pair.high] == pytest.approx(expected)
    assert pairs["p_holm"].min() == pytest.approx(min(3 * pairs["p"].min(), 1))


@pytest.fixture(scope="module")
def two_categories():
    return catmodel.simulate(TRANSFER, "gcm-mw", participants=3, fixed=LEARNER)


def test_where_sw_is_mw_that_is_said_instead_of_a_winner(two_categories):
    text = catmodel.compare(catmodel.fit(two_categories, "gcm-sw,gcm-mw")).conclusion
    assert text[0] == "gcm-sw and gcm-mw are the same model on these data."
    assert "one question with two options" in text[-1]
    assert " best" not in " ".join(text)


def test_against_a_third_model_the_two_count_as_one(two_categories):
    comparison = catmodel.compare(catmodel.fit(two_categories))
    assert "gcm-sw and gcm-mw are the same model on these data, and count" in str(comparison)
    assert set(comparison.ranking["model"]) == {"gcm-nw", "gcm-sw = gcm-mw"}


def test_shared_parameters_do_not_pass_for_a_difference_between_sw_and_mw(two_categories):
    two = two_categories.frame.assign(condition="two")
    three = two.assign(
        condition="three", problem="2", category=two["category"].mask(two["stimulus"] == "A3", "C")
    )
    results = catmodel.fit([two, three], "gcm-sw,gcm-mw", by="all", evidence="bic")
    text = Reported(results).text("Evidence for each model")
    [paragraph] = [it for it in text.splitlines() if "condition two" in it]
    assert "Here gcm-sw and gcm-mw are the same model" in paragraph


def without_exclusions(results, other):
    return replace(
        results, scores_without_exclusions=other.scores, evidence_without_exclusions=other.evidence
    )


def test_the_effect_of_exclusions_on_the_conclusion_is_told(study):
    plan = {
        "exclude": [{"reason": "ill", "participants": "sim-001"}, {"reason": "start", "trials": 1}]
    }
    results = catmodel.fit(study, "gcm-nw,gcm-mw", plan=plan, evidence="bic")
    clear = with_scores(results, nw=[-60, -61, -62], mw=[-50, -52, -51])
    reversed_ = with_scores(results, nw=[-50, -52, -51], mw=[-60, -61, -62])

    def last_words(unexcluded):
        return catmodel.compare(without_exclusions(clear, unexcluded)).conclusion[-1]

    opening = "Excluding 1 participant and 9 further responses"
    assert last_words(clear).startswith(f"{opening} does not change the conclusion")
    assert last_words(reversed_) == (
        f"{opening} changes the conclusion. With nothing excluded: gcm-nw predicts best."
    )


def test_rivals_that_swap_places_behind_the_winner_change_no_conclusion(study):
    results = catmodel.fit(
        study, plan={"exclude": [{"reason": "start", "trials": 1}]}, evidence="bic"
    )
    near, far, best = [-49, -55, -51], [-49, -56, -52], [-50, -52, -51]
    one, other = (with_scores(results, nw=a, sw=b, mw=best) for a, b in [(near, far), (far, near)])
    words = catmodel.compare(without_exclusions(one, other)).conclusion
    assert "over gcm-nw and gcm-sw is not reliable" in words[0]
    assert "does not change the conclusion" in words[-1]
