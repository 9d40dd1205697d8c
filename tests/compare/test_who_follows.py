"""People are assigned to models only by fits of their own, and only for the trials fitted."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import catmodel
from tests.groups import choosers
from tests.helpers import refusal
from tests.reports import Reported

BOUNDS = ["bound-1d", "bound-linear"]


@pytest.fixture(scope="module")
def unlike_learners():
    """Twenty simulated learners of gcm, at two sensitivities, in two conditions."""
    frames = [
        catmodel.simulate("overlap", "gcm", participants=10, fixed={"scale": scale}, seed=scale)
        .frame.query("trial <= 32")
        .assign(participant=lambda rows, scale=scale: rows["participant"] + f"-{scale}")
        for scale in (1, 15)
    ]
    rows = pd.concat(frames)
    return rows.assign(condition=np.where(rows["participant"] < "sim-006", "x", "y"))


@pytest.mark.parametrize(
    ("rival", "sharing"),
    [
        ("prototype", {"by": "all"}),
        ("guess", {"by": "condition", "evidence": "bic"}),
        ("guess", {"by": "all", "per": {"bias": "condition"}, "evidence": "bic"}),
    ],
)
def test_people_who_share_parameters_are_not_assigned_to_models(unlike_learners, rival, sharing):
    results = catmodel.fit(unlike_learners, ["gcm", rival], jobs=1, **sharing)
    comparison = catmodel.compare(results)
    verb = "fits" if "evidence" in sharing else "predicts"
    assert f"gcm {verb} the pooled responses best" in str(comparison)
    assert "does not say which model any of them follows" in str(comparison)
    for words in ["% follow", "most common", "better for", "of 20 part", "of the 20"]:
        assert words not in str(comparison)
    assert comparison.frequencies.empty and comparison.attributions.empty
    assert comparison.ranking[["n_best", "n_tied", "n_above_chance"]].isna().all(axis=None)
    assert comparison.differences[["n_better", "n_worse"]].isna().all(axis=None)


def test_nor_does_their_report_or_a_recovery_count_them():
    results = catmodel.fit(choosers([[25, 5], [4, 26]]), "gcm-nw,guess", by="all", jobs=1)
    offered = refusal(catmodel.figure, results, "none")
    assert "learning-curves" in offered
    assert "attributions" not in offered and "participant-differences" not in offered
    conclusion = catmodel.recover(results, learners=10, jobs=1).conclusion
    assert conclusion[0].startswith("If people are all alike, one study's data")
    assert "of guess studies" in conclusion[2]


def test_one_fit_in_which_nobody_shares_a_value_counts_people():
    rows = choosers([[25, 5], [4, 26], [27, 3]])
    plan = {"models": [{"model": "guess", "per": {"bias": "participant"}}]}
    results = catmodel.fit(rows, plan=plan, by="all", jobs=1)
    assert list(catmodel.compare(results).ranking["n_above_chance"]) == [3]


def switchers(n_people, n_trials=50):
    """Simulated people who guess in block 1, use a rule in block 2, and then a linear bound."""
    draw, shape = np.random.default_rng(0), (n_people, 4, n_trials)
    (person, block, trial), (size, tilt) = np.indices(shape), draw.uniform(0, 1, (2, *shape))
    evidence = np.select([block == 0, block == 1], [0, size - 0.5], size - tilt)
    columns = {
        "participant": np.char.add("p", person.astype(str)),
        "block": block + 1,
        "trial": block * n_trials + trial + 1,
        "attr_size": size,
        "attr_tilt": tilt,
        "category": np.where(size > tilt, "B", "A"),
        "response": np.where(draw.random(shape) < expit(12 * evidence), "B", "A"),
    }
    rows = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return rows.assign(simulated="a bound")


@pytest.fixture(scope="module")
def by_block():
    return catmodel.fit(switchers(12), BOUNDS, by="block", evidence="bic", jobs=1)


def test_a_fit_by_block_is_judged_block_by_block(by_block):
    comparison = catmodel.compare(by_block)
    assert comparison.conclusion[0] == (
        "bound-1d is the most common model in block 2. bound-linear is the most common model in "
        "blocks 3 and 4. No model fits better than guessing in block 1."
    )
    shares = comparison.frequencies.pivot(index="block", columns="model", values="frequency")
    assert shares.loc[2, "bound-1d"] > 0.8 and shares.loc[3:, "bound-linear"].min() > 0.8
    assert len(comparison.attributions) == 12 * 4 * 2
    ranking = comparison.ranking.set_index(["block", "model"]).sort_index()
    np.testing.assert_allclose(
        ranking["bic"], by_block.fits.groupby(["block", "model"])["bic"].sum()
    )
    np.testing.assert_allclose(ranking["chance_log_likelihood"], 12 * 50 * np.log(0.5))


def test_so_is_each_condition_and_one_person_and_merged_results():
    rows = switchers(2).query("block in (2, 3)").assign(condition=lambda it: it["participant"])
    parts = [catmodel.fit(rows, model, by="block", evidence="bic", jobs=1) for model in BOUNDS]
    assert (
        "In condition p1 (1 participant): bound-1d fits best in block 1. bound-linear fits "
        "best in block 2."
    ) in Reported(catmodel.merge_results(parts)).text("Evidence for each model")


def test_the_report_draws_the_shares_by_block(by_block):
    [panel] = catmodel.figure(by_block, "models-by-block").axes
    assert [list(line.get_xdata()) for line in panel.lines] == [[1, 2, 3, 4]] * 2
