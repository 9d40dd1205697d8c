"""The report's strategies and drawn bounds."""

import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.reports import Reported

TITLE = "Decision bounds"
MODELS = ["bound-1d", "bound-linear", "guess"]


@pytest.fixture(scope="module")
def people():
    """In block 1 both split size at 30. In block 2 one guesses, and one compares the attributes."""
    draw = np.random.default_rng(0)
    size, tilt = draw.uniform(10, 50, (2, 2, 80)), draw.uniform(100, 200, (2, 2, 80))
    evidence = size - 30
    evidence[0, 1], evidence[1, 1] = 0, size[1, 1] - 0.3 * tilt[1, 1] + 15
    person, block, _ = np.indices(size.shape).reshape(3, -1)
    return pd.DataFrame(
        {
            "participant": np.array(["<b>p", "$q$"])[person],
            "condition": np.array(["easy", "hard"])[person],
            "block": block + 1,
            "trial": np.arange(size.size),
            "attr_size": size.ravel(),
            "attr_tilt": tilt.ravel(),
            "category": np.resize([*"AB"], size.size),
            "response": np.where(evidence > draw.normal(0, 2, size.shape), "B", "A").ravel(),
        }
    )


def exhibits(trials, evidence="bic", **options):
    report = Reported(catmodel.fit(trials, MODELS, evidence=evidence, jobs=1, **options))
    return {name: report.tables[name] for name in report.exhibits(TITLE)}


def test_the_report_counts_strategies_and_draws_each_blocks_bound(people):
    tables, rule = exhibits(people, "predictive", by="block"), "bound-1d on size"
    assert list(tables["strategies"]["strategy"]) == [rule, "guess", rule, "bound-linear"]
    assert tables["strategy-counts"].drop(columns="problem").to_dict("list") == {
        "condition": ["easy", "easy", "hard", "hard"],
        "block": [1, 2, 1, 2],
        f"n_{rule}": [1, 0, 1, 0],
        "n_bound-linear": [0, 0, 0, 1],
        "n_guess": [0, 1, 0, 0],
    }
    drawn, shown = tables["bounds-2"], people.query("condition == 'hard'")
    points = drawn.query("line == 0")
    assert list(points["response"]) == list(shown["response"])
    np.testing.assert_allclose(points.filter(like="attr_"), shown.filter(like="attr_"))
    first, second = (drawn.query(f"line == 1 and block == {block}") for block in (1, 2))
    np.testing.assert_allclose(first["attr_size"], 30, atol=1.5)
    np.testing.assert_allclose(second["attr_size"], 0.3 * second["attr_tilt"] - 15, atol=3)


def test_three_options_have_a_line_between_each_two_neighbours(people):
    size = people["attr_size"]
    seen = np.random.default_rng(0).normal(size, 1)
    category, response = np.array([*"BAC"])[np.searchsorted([20, 35], [size, seen])]
    three = people.assign(category=category, response=response)
    lines = exhibits(three)["bounds-1"].query("line > 0").groupby("line")
    assert list(lines["attr_size"].mean()) == pytest.approx([20, 35], abs=1)


def test_with_one_attribute_the_bound_is_the_criterion(people):
    table = exhibits(people.query("block == 1").drop(columns="attr_tilt"))["bounds-1"]
    assert table.query("line > 0")["attr_size"].mean() == pytest.approx(30, abs=1.5)


@pytest.mark.parametrize(("by", "column"), [("run", "block"), ("all", "participant")])
def test_a_bound_that_is_split_within_its_fit_is_not_drawn(people, by, column):
    options = {"by": by, "per": {"intercept": column}, "evidence": "bic"}
    report = Reported(catmodel.fit(people, "bound-linear", jobs=1, **options))
    assert not report.exhibits(TITLE)
    assert "bound-linear are not drawn" in report.text(TITLE)


def test_only_what_has_a_meaning_is_shown(people):
    assert list(exhibits(people, by="all")) == ["bounds"]
    assert list(exhibits(people.assign(attr_third=people["trial"] % 2), by="last-block")) == [
        "strategies",
        "strategy-counts",
    ]
    assert TITLE not in Reported(catmodel.fit(people, "guess", evidence="bic", jobs=1))
