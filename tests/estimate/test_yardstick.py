"""The black box that models are measured against. All the learners here are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import catmodel
from catmodel._data.runs import split_runs
from catmodel._estimate import yardstick
from catmodel._jobs.workers import Computing
from tests.reports import Reported

SECTION = "Is the best model any good?"
COLOURS = np.array(["red", "green", "blue"])


def learners(n_people=20, n_trials=90, *, skill=0.9, seed=0):
    """They learn to name a colour, and to judge a size, ever more surely. Some trials are odd."""
    generator, n = np.random.default_rng(seed), n_people * n_trials
    colour, size = generator.integers(3, size=n), generator.integers(6, size=n)
    trial = np.tile(np.arange(1, n_trials + 1), n_people)
    shown = pd.DataFrame(
        {
            "participant": np.repeat([f"p{at:02}" for at in range(n_people)], n_trials),
            "condition": np.repeat(np.resize(["one", "two"], n_people), n_trials),
            "trial": trial,
            "stimulus": colour * 6 + size,
            "attr_colour": COLOURS[colour],
            "attr_size": size,
            "feedback": trial <= n_trials - 10,
        }
    )
    asked = []
    for question, truth, options in ("bulk", size // 3, "xy"), ("hue", colour, "abc"):
        knows = generator.random(n) < skill * np.minimum(trial / 20, 1)
        response = np.where(knows, truth, generator.integers(len(options), size=n))
        names = np.array(list(options))
        asked.append(
            shown.assign(question=question, category=names[truth], response=names[response])
        )
    frame = pd.concat(asked).sort_values(["participant", "trial"], kind="stable", ignore_index=True)
    frame.loc[generator.random(len(frame)) < 0.02, "response"] = ""
    return frame


def forecasts(frame, seed=0, jobs=1):
    """Give the log probability of each response, or NaN where it is not scored."""
    runs = list(split_runs(catmodel.read_trials(frame)))
    with Computing(jobs).start() as workers:
        by_run = yardstick.yardstick_forecasts(runs, seed, workers)
    logs = np.full(len(frame), np.nan)
    for run, values in by_run.items():
        logs[run.table_row[run.scored]] = values
    return logs


def gain(frame, logs):
    return np.nanmean(logs + np.log(frame["question"].map({"hue": 3, "bulk": 2})))


@pytest.fixture(scope="module")
def frame():
    return learners()


@pytest.fixture(scope="module")
def usual(frame):
    return forecasts(frame)


def test_it_nearly_matches_the_process_that_made_the_responses(frame, usual):
    chance = 1 / frame["question"].map({"hue": 3, "bulk": 2})
    knows = 0.9 * np.minimum(frame["trial"] / 20, 1)
    truth = np.log(knows * (frame["response"] == frame["category"]) + (1 - knows) * chance)
    assert (np.isnan(usual) == (frame["response"] == "")).all()
    assert 0.85 < gain(frame, usual) / gain(frame, truth.where(frame["response"] != "")) < 1


def test_on_coin_flips_it_guesses():
    flips = learners(skill=0)
    assert -0.002 < gain(flips, forecasts(flips)) < 0.0005


@pytest.mark.parametrize("column", ["response", "category"])
def test_the_future_changes_no_forecast(frame, usual, column):
    is_theirs = frame["participant"] == "p03"
    is_changed = is_theirs & (frame["trial"] >= 40)
    others = frame[column].map({"a": "b", "b": "c", "c": "a", "x": "y", "y": "x", "": ""})
    if column == "response":
        others[frame["trial"] % 7 == 0] = ""
    changed = forecasts(frame.assign(**{column: frame[column].mask(is_changed, others)}))
    # The right answers of a trial, too, come only after all its responses.
    is_earlier = is_theirs & (frame["trial"] < (40 if column == "response" else 41))
    np.testing.assert_array_equal(changed[is_earlier], usual[is_earlier])
    assert np.nanmax(abs(changed - usual)[is_theirs & ~is_earlier]) > 0.1


def test_the_options_probabilities_sum_to_one(frame):
    row = frame.index[(frame["participant"] == "p03") & (frame["question"] == "hue")][1]
    logs = [
        forecasts(frame.assign(response=frame["response"].mask(frame.index == row, option)))[row]
        for option in "abc"
    ]
    assert np.exp(logs).sum() == pytest.approx(1)


def test_it_sees_no_names_and_no_untold_answers(frame, usual):
    names = {"a": "z", "b": "b", "c": "a", "x": "2", "y": "1", "": ""}
    untold = frame["category"].where(frame["feedback"], frame["response"])
    renamed = frame.assign(
        category=untold.map(names), response=frame["response"].map(names), condition="same"
    )
    np.testing.assert_array_equal(forecasts(renamed), usual)


def test_it_goes_by_the_label_that_was_told(frame, usual):
    told = frame["category"].where(frame["feedback"], "")
    untrue = frame.assign(
        told_category=told, category=frame.groupby("question")["category"].shift()
    )
    untrue["category"] = untrue["category"].fillna(frame["category"])
    np.testing.assert_array_equal(forecasts(untrue), usual)


def test_a_bare_verdict_does_not_reveal_the_label(frame):
    is_right = frame["response"] == frame["category"]
    verdicts = frame.assign(told_correct=is_right.astype(str).where(frame["feedback"], ""))
    is_open = ~is_right & (frame["question"] == "hue") & (frame["response"] != "")
    third = [
        min({*"abc"} - {*pair}) for pair in zip(frame["response"], frame["category"], strict=True)
    ]
    logs = forecasts(verdicts)
    np.testing.assert_array_equal(
        forecasts(verdicts.assign(category=frame["category"].mask(is_open, third))), logs
    )
    assert gain(frame, logs) > 0.3


def test_an_unscored_response_is_not_learned_from(frame):
    is_left_out = (frame["participant"] == "p03") & (frame["trial"] > 50)
    kept = frame.assign(scored=~is_left_out)
    perverse = frame["question"].map({"hue": "a", "bulk": "x"})
    logs = forecasts(kept)
    assert np.isnan(logs[is_left_out]).all()
    np.testing.assert_array_equal(
        forecasts(kept.assign(response=frame["response"].mask(is_left_out, perverse))), logs
    )


def test_by_their_names_alone_it_learns_the_stimuli_that_recur(frame, usual):
    bare = frame.drop(columns=["attr_colour", "attr_size"])
    bare["attr_name"] = "no. " + bare["stimulus"].astype(str)
    assert 0.25 < gain(bare, forecasts(bare)) < gain(frame, usual)


def test_cohorts_and_long_runs_are_forecast_alike_by_any_number_of_jobs(monkeypatch):
    monkeypatch.setattr(yardstick, "_MOST_COHORT_ROWS", 1000)
    long_run = learners(1, 700).assign(participant="tireless")
    frame = pd.concat([learners(40, 30), long_run], ignore_index=True)
    logs = forecasts(frame)
    np.testing.assert_array_equal(forecasts(frame, jobs=2), logs)
    assert not np.allclose(forecasts(frame, seed=1), logs, equal_nan=True)
    assert gain(frame.tail(600), logs[-600:]) > 0.4


def fitted(frame, models, **options):
    plan = {"exclude": [{"reason": "a noise", "participants": ["p03"], "trials": [5, 6]}]}
    return catmodel.fit(frame, models, plan=plan, jobs=1, **options)


@pytest.fixture(scope="module")
def small():
    return learners(n_trials=50).query("question == 'hue'").reset_index(drop=True)


@pytest.fixture(scope="module")
def results(small):
    parts = [fitted(small, "gcm-nw"), fitted(small, "guess")]
    pd.testing.assert_frame_equal(parts[0].yardstick, parts[1].yardstick, check_exact=True)
    return catmodel.merge_results(parts)


def test_the_forecasts_add_up_to_the_evidence(small, results, tmp_path):
    catmodel.save_results(results, tmp_path / "results", report=False)
    results = catmodel.load_results(tmp_path / "results")
    assert [
        *results.yardstick
    ] == "participant problem condition n_responses log_likelihood".split()
    is_excluded = (small["participant"] == "p03") & small["trial"].isin([5, 6])
    assert results.yardstick["n_responses"].sum() == (small["response"][~is_excluded] != "").sum()
    evidence = results.evidence.set_index(["model", "participant"]).sort_index()
    for kinds in ["all"], yardstick.STAGES, yardstick.FAMILIARITY:
        rows = results.forecasts[results.forecasts["trials"].isin(kinds)]
        sums = rows.groupby(["model", "participant"]).sum(numeric_only=True)
        np.testing.assert_allclose(sums["log_likelihood"], evidence["log_evidence"])
        np.testing.assert_allclose(sums["chance_log_likelihood"], evidence["chance_log_likelihood"])
        np.testing.assert_allclose(
            sums.loc["guess", "yardstick_log_likelihood"], results.yardstick["log_likelihood"]
        )


def test_the_kinds_of_trial_are_what_they_say(small, results):
    rows = small[small["participant"] == "p00"]
    is_told, is_right = (
        rows["feedback"] & (rows["response"] != ""),
        rows.eval("response == category"),
    )
    expected = {
        "without feedback": ~rows["feedback"],
        "on a new stimulus": ~rows["stimulus"].duplicated(),
        "on a stimulus just seen": rows["stimulus"].diff() == 0,
        "after an error": (is_told & ~is_right).shift(fill_value=False),
        "after a correct answer": (is_told & is_right).shift(fill_value=False),
    }
    stored = results.forecasts.query("participant == 'p00' and model == 'guess'").set_index(
        "trials"
    )
    for kind, flags in expected.items():
        assert stored["n_responses"].get(kind, 0) == (flags & (rows["response"] != "")).sum()


def test_there_is_none_for_few_people_or_with_bic(small):
    assert fitted(small, "guess", evidence="bic").yardstick.empty
    few = fitted(small[small["participant"] != "p00"], "guess")
    assert few.yardstick.empty and few.forecasts.empty


def with_gains(results, model, black_box):
    """Give gcm-nw and the yardstick these gains per response, with a little noise."""
    rows = results.forecasts
    noise = np.random.default_rng(0).normal(0, 0.01, (2, len(rows)))
    scores = rows["chance_log_likelihood"].to_numpy() + rows["n_responses"].to_numpy() * (
        np.array([np.broadcast_to(gain, len(rows)) for gain in (model, black_box)]) + noise
    )
    forecasts = rows.assign(log_likelihood=scores[0], yardstick_log_likelihood=scores[1])
    return replace(results, forecasts=forecasts)


def test_the_report_says_how_far_the_best_model_gets_and_where_it_loses_ground(results):
    rows = results.forecasts
    gains = 0.35 - 0.1 * (rows["condition"] == "two") - 0.25 * (rows["trials"] == "after an error")
    report = Reported(with_gains(results, gains, 0.4))
    row = report.tables["completeness"].set_index("model").loc["gcm-nw"]
    assert 0.65 < row["low"] < 0.75 < row["high"] < 0.85
    assert row["share"] == pytest.approx(0.75, abs=0.02)
    weak = report.tables["yardstick"].query("is_weak")
    assert [*weak["part"]] == ["after an error", "two"]
    assert f"gcm-nw gets {row['share']:.0%} of the way" in report.text(SECTION)
    assert "clearly further behind after an error (0.3" in report.text(SECTION)


@pytest.mark.parametrize(
    ("model", "black_box", "words"),
    [
        (0.5, 0.4, "gcm-nw predicts better even than the yardstick"),
        (-0.1, 0.4, "gcm-nw predicts no better than guessing"),
        (-0.01, 0, "hardly beats guessing, so there is little to explain"),
        (0.1, 0, "gcm-nw predicts better than the yardstick"),
    ],
)
def test_no_share_is_stated_where_it_would_mislead(results, model, black_box, words):
    conclusion = str(catmodel.compare(with_gains(results, model, black_box)))
    assert words in " ".join(conclusion.split()) and "of the way" not in conclusion
