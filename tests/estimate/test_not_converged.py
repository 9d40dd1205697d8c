"""A fit that did not converge gives no numbers, and says so."""

from dataclasses import replace

import numpy as np
import pytest

import catmodel
from catmodel._estimate import problem as one_fit
from catmodel._estimate.population import Population
from tests.groups import choosers, logistic_normal
from tests.helpers import command_in_process
from tests.reports import undrawn

ROWS = choosers(logistic_normal(0, 6, seed=0)).assign(
    condition=lambda rows: np.where(rows["participant"] < "p3", "x", "y")
)
TABLES = ["group_parameters", "condition_differences", "shrunken_parameters"]
FAILURE = "of guess did not converge"


def has_numbers(results):
    tables = (
        getattr(results, name).drop(columns=["fit", "n_fits"], errors="ignore") for name in TABLES
    )
    return any(table.select_dtypes("number").notna().any(axis=None) for table in tables)


def never_converge(monkeypatch, fails=lambda _: True):
    """The search for such a population never reaches a maximum."""
    step = Population.step

    def restless(population, shape_of):
        gain = step(population, shape_of)
        population.converged &= not fails(population)
        return gain

    monkeypatch.setattr(Population, "step", restless)


@pytest.fixture
def stuck(monkeypatch):
    never_converge(monkeypatch)


@pytest.mark.parametrize("asked", ["--hierarchical", ""])
def test_a_group_that_did_not_converge_writes_no_numbers_and_says_so(stuck, in_tmp, asked):
    ROWS.to_csv("t.csv", index=False)
    done = command_in_process(*f"fit t.csv --models guess {asked} --jobs 1 --no-report".split())
    assert FAILURE in done.stderr and "--set" in done.stderr
    assert ("hierarchical" in done.stderr) == bool(asked)
    results = catmodel.load_results("results")
    assert any(FAILURE in warning for warning in catmodel.compare(results).warnings)
    assert not has_numbers(results)


def test_without_a_converged_group_people_are_predicted_from_their_condition(stuck):
    results = catmodel.fit(ROWS, "guess", hierarchical=True, leave_out="participant", jobs=1)
    rows = results.held_out_predictions.query("response == 'B'")
    n_b = (ROWS["response"] == "B").groupby(ROWS["participant"]).sum().to_numpy()
    pooled = (n_b.reshape(2, 3).sum(axis=1).repeat(3) - n_b) / 60
    np.testing.assert_allclose(rows.groupby("participant")["probability"].mean(), pooled, atol=1e-4)


def test_such_numbers_in_older_results_open_but_are_neither_shown_nor_merged(in_tmp):
    sound = catmodel.fit(ROWS, "guess", hierarchical=True, jobs=1)
    older = replace(
        sound,
        group_parameters=sound.group_parameters.assign(
            note="not converged", low=np.nan, high=np.nan
        ),
        condition_differences=sound.condition_differences.assign(low=np.nan, high=np.nan),
    )
    with undrawn():
        catmodel.save_results(older, "older")
    assert has_numbers(catmodel.load_results("older"))
    page = (in_tmp / "older/report.html").read_text(encoding="utf-8")
    assert FAILURE in page and "It did not converge for guess" in page
    for name in ("group-parameters", "condition-differences", "shrinkage"):
        assert f'id="{name}"' not in page
    plan = {"models": [{"model": "guess", "label": "sound"}]}
    merged = catmodel.merge_results(
        ["older", catmodel.fit(ROWS, plan=plan, hierarchical=True, jobs=1)]
    )
    for name, column in zip(TABLES, ["people_low", "difference", "estimate"], strict=True):
        table = getattr(merged, name)
        assert table[column].isna().equals(table["model"] == "guess")


def test_people_are_not_predicted_from_a_refit_that_did_not_converge(monkeypatch):
    never_converge(monkeypatch, lambda it: all(each.participant != "p0" for each in it.samples))
    results = catmodel.fit(ROWS, "guess", hierarchical=True, leave_out="participant", jobs=1)
    assert list(results.held_out["log_likelihood"].isna()) == [True] + [False] * 5
    assert "guess has no held-out score for 1 run" in str(catmodel.compare(results))


def test_a_search_that_did_not_converge_gives_no_interval_or_test(monkeypatch):
    maximise = one_fit.maximise
    monkeypatch.setattr(one_fit, "maximise", lambda it: replace(maximise(it), converged=False))
    results = catmodel.fit(
        ROWS, "guess", by="all", per={"bias": "condition"}, intervals=True, jobs=1
    )
    assert results.parameters[["low", "high"]].isna().all(axis=None)
    assert "not converged" in set(results.parameters["note"])
    assert results.level_differences.empty
