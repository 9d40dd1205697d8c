"""Races through the analyses, from the manual's example to the report."""

import re
import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.helpers import LEARNER, ROOT, command_in_process, refusal
from tests.manual import follow
from tests.races import RACE
from tests.reports import Reported, undrawn
from tests.small_designs import small

SAMPLE = ROOT / "tests/formats/v1/race"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The folder in which the manual's page was followed."""
    with chdir(folder := tmp_path_factory.mktemp("race")):
        list(follow("reference/response-times.md", {}))
    return folder


@pytest.fixture(scope="module")
def raced(example):
    return catmodel.load_results(example / "results")


def fit(trials, models="gcm-mw", **options):
    return catmodel.fit(trials, models, fixed=RACE, jobs=1, **options)


def assert_curve_is_of_median_times(results):
    frame = results.trials.frame
    curve = results.time_checks.query("check == 'time over learning'")
    assert curve["first_trial"].min() == 1 and curve["last_trial"].max() == frame["trial"].max()
    for first, last, human in curve[["first_trial", "last_trial", "human"]].to_numpy():
        by_person = frame[frame["trial"].between(first, last)].groupby("participant")["rt"]
        assert human == pytest.approx(by_person.median().median())


def test_the_true_race_wins_and_reproduces_its_times(raced):
    comparison = catmodel.compare(raced)
    assert str(comparison).startswith("gcm-mw predicts best") and "are races" in str(comparison)
    assert comparison.ranking["n_above_chance"].iloc[0] == 6
    assert "cannot be compared" in Reported(raced).html
    assert not raced.time_checks.query("model == 'gcm-mw'")["misfit"].any()
    checks = raced.time_checks[raced.time_checks["model"] == "gcm-mw"]
    assert checks["human"].between(checks["low"], checks["high"]).mean() > 0.8
    frame = raced.trials.frame
    errors = frame[(frame["response"] != frame["category"]) & (frame["category"] != "")]
    slow = checks.query("answers == 'wrong' and quantile == 0.9")["human"].item()
    assert slow == pytest.approx(errors.groupby("participant")["rt"].quantile(0.9).median())


def test_a_race_beats_chance_by_its_choices_alone(raced):
    chosen = raced.predictions.query("scored and option == response and model == 'gcm-mw'")
    best = catmodel.compare(raced).ranking.set_index("model").loc["gcm-mw"]
    gain = best["log_likelihood"] - best["chance_log_likelihood"]
    assert gain == pytest.approx(np.log(2 * chosen["probability"]).sum())
    assert np.isnan(best["pseudo_r2"])


def test_the_report_is_written_from_a_saved_folder(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "results")
    with undrawn():
        page = catmodel.write_report(folder).read_text(encoding="utf-8")
    assert "(Tillman, Van Zandt &amp; Logan, 2020)" in page
    assert re.search(r"took [\d.]+ s for a correct answer and [\d.]+ s for a wrong one", page)
    quantiles = pd.read_csv(folder / "figures/time-quantiles.csv")
    assert quantiles["answers"].tolist() == ["correct"] * 5 + ["wrong"] * 5
    assert (folder / "figures/response-times.pdf").exists()


def test_times_that_fall_with_practice_are_missed_until_the_speedup_is_freed():
    quickening = LEARNER | RACE | {"race_speedup": 0.35}
    trials = catmodel.simulate("overlap", "gcm-mw", participants=4, fixed=quickening)
    plain, freed = (fit(trials, free=free, evidence="bic") for free in ([], ["race_speedup"]))
    line = Reported(plain).text("Where each model goes wrong")
    assert "responds too slowly later on" in line
    assert not freed.time_checks["misfit"].any()
    found = freed.parameters.query("parameter == 'race_speedup'")["estimate"]
    assert found.mean() == pytest.approx(0.35, abs=0.05)
    assert_curve_is_of_median_times(plain)


def test_the_races_parameters_recover():
    """The model's are given, since the GCM's scale and background trade off with the drift."""
    given = LEARNER | RACE | {"bias": "equal"}
    found = catmodel.recover("overlap", "gcm-mw", fixed=given, learners=12, evidence="bic", jobs=1)
    agreement = found.parameter_recovery.set_index("parameter")["rank_correlation"]
    assert agreement[["race_threshold", "race_baseline", "race_drift"]].min() > 0.8
    assert agreement["race_nondecision"] > 0.5


def test_a_fit_is_played_again_as_a_race(raced):
    estimates = raced.parameters.query("model == 'gcm-mw' and participant == 'sim-001'")
    values = estimates.query("parameter != 'bias'").set_index("parameter")["estimate"].to_dict()
    biases = estimates.query("parameter == 'bias'").groupby("question")["estimate"].agg(list)
    first = raced.trials.with_frame(raced.trials.frame.query("participant == 'sim-001'"))
    found = catmodel.likelihood(first, "gcm-mw", fixed=RACE)(**values, bias=biases.to_dict())
    assert found == pytest.approx(raced.fits.query("model == 'gcm-mw'")["log_likelihood"].iloc[0])
    again = catmodel.simulate(first, "gcm-mw", fitted=raced, seed=5).frame["rt"]
    assert again.median() == pytest.approx(first.frame["rt"].median(), rel=0.15)
    assert not again.equals(first.frame["rt"])


def test_intervals_and_held_out_scores_need_not_know_of_it(raced):
    rows = raced.trials.frame.query("participant == 'sim-001' and question == question.iloc[0]")
    fixed = LEARNER | RACE | {"bias": "equal", "race_stray": 0.02}
    found = catmodel.fit(rows, "gcm-mw", fixed=fixed, intervals=True, cross_validate=True, jobs=1)
    threshold = found.parameters.query("parameter == 'race_threshold'").iloc[0]
    assert 0.1 < threshold["low"] < threshold["estimate"] < threshold["high"] < 20
    folds = found.held_out.query("scheme == 'folds'").iloc[0]
    assert 0 < found.fits["log_likelihood"][0] - folds["log_likelihood"] < 40
    assert catmodel.compare(found).held_out["mean_probability"].isna().all()
    assert "has a log-likelihood of" in str(catmodel.compare(found))


def test_fits_block_by_block_are_joined_in_the_checks_and_the_chance(raced):
    rows = raced.trials.frame.query("participant == 'sim-001' and feedback")
    found = fit(rows.assign(block=(rows["trial"] > 32).astype(str)), by="block", priors=True)
    assert_curve_is_of_median_times(found)
    chosen, scores = found.predictions.query("option == response"), found.scores.iloc[0]
    gain = scores["log_likelihood"] - scores["chance_log_likelihood"]
    assert len(found.fits) == 2 and gain == pytest.approx(np.log(2 * chosen["probability"]).sum())


def test_a_race_can_be_split_within_runs_and_predict_new_people(raced):
    rows = raced.trials.frame.query("participant <= 'sim-002' and trial <= 24")
    rows = rows.assign(half=np.where(rows["trial"] > 12, "late", "early"))
    fixed = LEARNER | RACE | {"bias": "equal", "race_stray": 0.02, "race_drift": 2.5}
    options = {"fixed": fixed, "by": "all", "per": {"race_threshold": "half"}, "jobs": 1}
    found = catmodel.fit(rows, "gcm-mw", leave_out="participant", **options)
    values = found.parameters.query("note != 'fixed'").set_index(["level", "parameter"])["estimate"]
    total = sum(
        catmodel.likelihood(rows.assign(scored=rows["half"] == half), "gcm-mw", fixed=fixed)(
            **values[""], **values[f"half = {half}"]
        )
        for half in ("early", "late")
    )
    assert found.fits["log_likelihood"].item() == pytest.approx(total)
    charged = found.scores["chance_bic"] + 2 * found.scores["chance_log_likelihood"]
    assert charged.sum() == pytest.approx(2 * np.log(144) + 2 * np.log(72))
    assert_curve_is_of_median_times(found)
    assert list(found.held_out["chance_log_likelihood"]) == pytest.approx([72 * np.log(0.5)] * 2)
    joint = rows.assign(rt=rows.groupby(["participant", "trial"])["rt"].transform("first"))
    options["per"] = {"race_threshold": "question"}
    assert "stays the same within a trial" in refusal(catmodel.fit, joint, "gcm-mw", **options)


def test_it_is_never_compared_with_choices_alone(example, raced):
    plan = {"models": [{"model": "gcm-sw"}, {"model": "gcm-mw", "set": RACE}]}
    for analysis, source in [
        (catmodel.fit, raced.trials),
        (catmodel.recover, "overlap"),
        (catmodel.power, "overlap"),
    ]:
        assert "set for gcm-mw, but not for gcm-sw" in refusal(analysis, source, plan=plan)
    choices = catmodel.fit(raced.trials, "gcm-nw", evidence="bic", jobs=1)
    assert choices.time_checks.empty and "race" not in str(choices.manifest["models"])
    catmodel.save_results(choices, example / "choices", report=False)
    done = command_in_process("merge", example / "results", example / "choices")
    assert done.returncode == 2 and "Only one has response=race" in done.stderr
    merged = catmodel.merge_results([raced, fit(raced.trials, "gcm-nw")])
    assert set(merged.time_checks["model"]) == {"gcm-sw", "gcm-mw", "gcm-nw"}


def test_without_a_race_times_are_drawn_if_there_are_any(raced, results):
    plan = {"exclude": [{"reason": "warming up", "trials": [1, 2]}]}
    report = Reported(catmodel.fit(raced.trials, "gcm-nw", plan=plan, evidence="bic", jobs=1))
    assert report.exhibits("Response times") == ["response-times"]
    first, frame = report.tables["response-times"].iloc[0], raced.trials.frame
    early = frame[frame["trial"].between(3, first["last_trial"])]
    assert first["median_rt"] == pytest.approx(early.groupby("participant")["rt"].median().median())
    assert "Response times" not in Reported(results)


def test_the_stored_sample_opens_and_its_fit_still_scores_the_same():
    stored = catmodel.load_results(SAMPLE)
    assert set(stored.time_checks["check"]) == {"quantile", "time over learning", "too slow"}
    values = stored.parameters.query("parameter != 'bias'").set_index("parameter")["estimate"]
    found = catmodel.likelihood(stored.trials, "gcm-nw", fixed=RACE)(**values.to_dict())
    assert found == pytest.approx(stored.fits["log_likelihood"].item())


def test_a_designs_deadlines_reach_simulations_sessions_and_saved_results(in_tmp):
    path = small(
        then='blocks = 15\n[[phases]]\nname = "test"\nstimuli = "old"\nblocks = 5\n'
        "responses.deadline = 0.9\n[responses]\ndeadline = 3\n"
        "[conditions.hurried]\nresponses.deadline = 1.5\n"
        "[conditions.late]\nphases.test.responses.deadline = 2"
    )
    learners = catmodel.simulate(path, "gcm-nw", participants=2, fixed=RACE)
    expected = [1.5] * 30 + [0.9] * 10 + [3] * 30 + [2] * 10
    assert learners.frame["deadline"].astype(float).tolist() == expected
    frame = learners.frame
    assert (frame["response"] == "").equals(~(frame["rt"] <= expected)) and frame["rt"].hasnans
    assert "deadline" not in catmodel.simulate(path, "gcm-nw", participants=1).frame

    for slot, (_, rows) in enumerate(frame.groupby("participant"), start=1):
        with catmodel.open_session(path, str(slot), slot=slot) as session:
            for _, row in zip(session, rows.itertuples(), strict=True):
                session.record(row.response or None, rt=row.rt if row.response else None)
    people = catmodel.read_trials("data")
    assert "deadline" not in people.frame
    catmodel.write_trials(people, "pooled.csv")
    assert pd.read_csv("pooled.csv")["deadline"].tolist() == expected
    catmodel.save_results(fit(people, "gcm-nw"), "results", report=False)
    saved = catmodel.load_results("results")
    assert saved.trials.frame["deadline"].astype(float).tolist() == expected
    assert not saved.manifest["advice"]
    missed = saved.time_checks.query("check == 'too slow'")["human"]
    assert missed.tolist() == pytest.approx(frame["rt"].isna().groupby(frame["condition"]).mean())
