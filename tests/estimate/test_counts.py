"""Tables whose rows stand for several responses.

The case has the counts and coordinates of Nosofsky (1989), Perception & Psychophysics 45, 279-290.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.helpers import declared, frame_of, refusal
from tests.reports import undrawn

TESTS = Path(__file__).parents[1]
COUNTS = frame_of((TESTS / "cases/nosofsky1989.csv").read_text())
DIAGONAL = COUNTS[COUNTS["condition"] == "diag"]
COORDINATES = {name: {"type": "numeric", "coordinates": True} for name in ("angle", "size")}
CLASSIC = {"background": 0}


def table_of(frame):
    return declared(frame, format_version=3, attributes=COORDINATES)


def fit(frame, models="gcm", **options):
    options = {"evidence": "bic", "fixed": CLASSIC, "jobs": 1} | options
    return catmodel.fit(table_of(frame), models, **options)


def expanded(frame):
    rows = frame.loc[frame.index.repeat(frame["n_responses"].replace("", "1").astype(int))]
    return rows.drop(columns="n_responses").assign(trial=range(len(rows)))


@pytest.fixture(scope="module")
def results():
    return fit(COUNTS, "gcm,prototype", cross_validate=True, leave_out=["condition"])


def test_nosofskys_counts_give_the_published_fit(results):
    rows = results.parameters.query("model == 'gcm'")
    rows = rows.query("parameter == 'scale' or attribute == 'angle' or option == '0'")
    estimates = rows.pivot_table("estimate", "condition", "parameter")[["scale", "weights", "bias"]]
    refit = [[3.20, 0.982, 0.428], [1.66, 0.813, 0.448], [2.43, 0.802, 0.489], [1.60, 0.103, 0.5]]
    np.testing.assert_allclose(estimates, refit, rtol=0.003)


def test_a_count_is_so_many_single_responses():
    options = {"evidence": "predictive", "intervals": True, "fixed": CLASSIC | {"p": 2}}
    counted, single = fit(DIAGONAL, **options), fit(expanded(DIAGONAL), **options)
    pd.testing.assert_frame_equal(counted.scores, single.scores)
    pd.testing.assert_frame_equal(counted.parameters, single.parameters, rtol=0.002)
    assert counted.evidence["log_evidence"][0] == pytest.approx(
        single.evidence["log_evidence"][0], abs=0.3
    )
    checks = [each.predictive_checks.query("check == 'stimulus'") for each in (counted, single)]
    columns = ["n_responses", "human", "predicted", "low", "high"]
    np.testing.assert_allclose(checks[0][columns], checks[1][columns], atol=0.04)


def test_millions_of_responses_and_empty_cells():
    counts = DIAGONAL["n_responses"].map(lambda n: n and f"{n}000")
    many = DIAGONAL.assign(n_responses=counts)
    none = many.tail(1).assign(trial="41", n_responses="0")
    fits, usual = fit(pd.concat([many, none])).fits, fit(DIAGONAL).fits
    assert fits["n_responses"][0] == 2_785_000
    assert fits["log_likelihood"][0] == pytest.approx(1000 * usual["log_likelihood"][0])


def test_pooled_counts_get_no_statistics_about_people(results, tmp_path):
    comparison = catmodel.compare(results)
    assert comparison.conclusion[0] == "gcm fits the pooled responses best."
    assert comparison.differences["p"].isna().all() and comparison.frequencies.empty
    assert set(results.predictive_checks["check"]) == {"stimulus"}
    assert "pooled" in refusal(fit, COUNTS, hierarchical=True)
    assert "pooled" in refusal(fit, COUNTS, leave_out=["participant"])
    with undrawn():
        catmodel.save_results(results, tmp_path / "results")
    assert catmodel.compare(catmodel.load_results(tmp_path / "results")).conclusion == (
        comparison.conclusion
    )
    page = (tmp_path / "results/report.html").read_text(encoding="utf-8")
    assert "10,260 pooled responses" in page and "t test" not in page
    drawn = pd.read_csv(tmp_path / "results/figures/stimuli-test.csv")
    first = drawn.query("condition == 'diag' and stimulus == 1").iloc[0]
    assert (first["n_responses"], first["human"]) == (86, pytest.approx(46 / 86, abs=1e-4))


def test_counts_beside_responses_from_training_are_of_people():
    answered = COUNTS.assign(response=COUNTS["response"].replace("", "0"))
    comparison = catmodel.compare(fit(answered, "gcm,prototype", fixed={}))
    assert comparison.ranking["n_participants"][0] == 4


def test_every_response_is_held_out_once(results):
    folds = results.held_out.query("scheme == 'folds'").reset_index()
    assert list(folds["n_responses"]) == list(results.scores["n_responses"])
    assert (results.scores["log_likelihood"] - folds["log_likelihood"]).between(0, 10).all()


def test_simulation_draws_new_counts(results):
    table = catmodel.simulate(table_of(COUNTS), "gcm", fitted=results, seed=1)
    frame, counts = table.frame, table_of(COUNTS).frame
    assert len(frame) <= len(counts) and (frame["response"][frame["feedback"]] == "").all()
    totals = [it.groupby(["condition", "stimulus"])["n_responses"].sum() for it in (frame, counts)]
    pd.testing.assert_series_equal(*totals)
    again = catmodel.fit(table, "gcm", fixed=CLASSIC, evidence="bic", jobs=1).parameters
    scales = again.query("parameter == 'scale' and condition == 'diag'")["estimate"]
    assert scales.item() == pytest.approx(2.43, abs=0.4)


def test_recovery_has_as_many_responses_as_the_data():
    recovery = catmodel.recover(fit(DIAGONAL), learners=10, jobs=1)
    assert set(recovery.scores["n_responses"]) == {2785}
    scales = recovery.estimates.query("parameter == 'scale'")["estimate"]
    assert scales.nunique() == 10 and scales.between(2, 2.9).all()


def test_merging(results):
    options = {"cross_validate": True, "leave_out": ["condition"]}
    merged = catmodel.merge_results([results, fit(COUNTS, "guess", fixed={}, **options)])
    assert set(merged.predictive_checks["model"]) == {"gcm", "prototype", "guess"}


@pytest.mark.parametrize("name", ["count", "N", "Freq", "times"])
@pytest.mark.parametrize("dropped", [[], ["feedback"]])
def test_counts_under_another_name_are_not_fitted_as_trials(name, dropped):
    frame = DIAGONAL.rename(columns={"n_responses": name}).drop(columns=dropped)
    assert "looks like a count" in refusal(catmodel.fit, frame)


def test_a_sidecar_of_an_older_version_does_not_hide_counts():
    assert '"format_version": 3' in refusal(catmodel.fit, declared(DIAGONAL))


def test_a_column_of_ones_own_is_carried_along():
    trials = catmodel.simulate("five-four", "gcm", participants=1).frame
    trials = trials.assign(n_responses=np.arange(len(trials)) % 3 + 1)
    for table in (declared(trials, format_version=2), catmodel.read_trials(trials)):
        fits = catmodel.fit(table, "gcm-nw", evidence="bic", jobs=1).fits
        assert fits["n_responses"][0] == len(trials)
        assert list(table.frame["n_responses"][:3]) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("row", "cell", "message"),
    [
        (9, "0.4", "no count"),
        (9, "-1", "no count"),
        (9, "2.000", "thousands"),
        (9, "x", "no number"),
        (0, "5", "feedback"),
    ],
)
def test_what_is_no_count_is_refused(row, cell, message):
    frame = DIAGONAL.copy()
    frame.iloc[row, -1] = cell
    assert message in refusal(catmodel.read_trials, frame)


def test_what_needs_single_responses_is_refused():
    assert "order" in refusal(fit, DIAGONAL, "rule", fixed={})
    assert "needs single responses" in refusal(fit, DIAGONAL, fixed={"response": "race"})


def test_a_stored_table_of_counts():
    table = catmodel.read_trials(TESTS / "formats/v3/tables/counts.csv")
    assert catmodel.fit(table, "guess", evidence="bic", jobs=1).fits["n_responses"][0] == 40
