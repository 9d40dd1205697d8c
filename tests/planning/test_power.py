from dataclasses import replace

import numpy as np
import pytest

import catmodel
from tests.helpers import refusal
from tests.reports import Reported

PAIR = ["gcm-sw", "gcm-mw"]


@pytest.fixture(scope="module")
def planned():
    sizes = {"participants": [3, 10, 30], "trials": [16, 100]}
    return catmodel.power("overlap", PAIR, learners=60, jobs=1, **sizes)


def test_power_grows_with_people_and_trials(planned):
    power = planned.power.pivot_table("power", "participants", "trials")
    assert power[100].is_monotonic_increasing
    assert (power[16] < power[100]).all()
    assert planned.power["power"].between(planned.power["low"], planned.power["high"]).all()
    assert set(planned.scores["n_responses"]) == {48, 300}
    assert planned.conclusion[0].startswith("Plan for ")


def test_the_plan_is_the_first_size_that_the_table_calls_enough(planned):
    shown = planned.power.assign(
        power=[0.5, 0.9, 0.7996, *[0.9] * 4, 0.7, *[0.9] * 4], low=0, high=1
    )
    table = Reported(replace(planned, power=shown)).tables["power-table"]
    assert list(table.drop_duplicates(["trials", "participants"])["enough"] == "yes") == [
        *[False, True, True],
        *[False, False, True],
    ]
    report = Reported(planned)
    table = report.tables["power-table"].query("enough == 'yes' and trials == 100")
    assert f"Plan for {table['participants'].min()} participants if each has 100" in str(planned)
    assert "judged by predictive evidence" in str(planned)
    assert "judged by predictive evidence" in report.text("Power")


def test_predicted_power_is_that_of_fresh_studies(planned):
    from analysis.studies.inference.power import fresh_study

    predicted = planned.power.query("true_model == 'gcm-mw' and trials == 100").iloc[0]
    rate = np.mean([fresh_study("gcm-mw", 3, number) for number in range(15)])
    error = np.hypot(predicted["standard_error"], np.sqrt(0.25 / 15))
    assert rate == pytest.approx(predicted["power"], abs=2.5 * error)


def test_shorter_training_keeps_the_transfer_test():
    planned = catmodel.power("five-four", "gcm-nw,guess", participants=1, trials=5, learners=10)
    assert set(planned.scores["n_responses"]) == {5 + 48}
    assert "gave 53 responses with up to 5 trials" in str(planned)


def test_models_that_are_the_same_count_once_and_are_all_recorded():
    sizes = {"participants": 2, "trials": 16, "learners": 10}
    planned = catmodel.power("five-four", [*PAIR, "guess"], jobs=1, **sizes)
    assert list(planned.power["true_model"]) == ["gcm-sw = gcm-mw", "guess"]
    assert list(planned.manifest["models"]) == planned.manifest["simulated"] == [*PAIR, "guess"]
    assert "for gcm-sw, scale" in planned.conclusion[-1]
    assert planned.power["power"][1] > 0.5  # no model beats guessing, which is the right answer
    assert "Where guess is true, a study also counts as right" in str(planned)


def test_a_design_that_cannot_separate_the_models_is_refused_before_any_long_work():
    steps = []
    message = refusal(catmodel.power, "shj", PAIR, progress=lambda *it: steps.append(it))
    assert message.startswith("shj cannot separate gcm-sw and gcm-mw")
    assert "three or more options" in message
    assert steps == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": "gcm-sw"}, "Name two"),
        ({"share": 80}, "at most 1"),
        ({"design": "shj", "models": [*PAIR, "guess"], "share": 0.4}, "above 0.5"),
        ({"trials": 2}, "with 2 training trials"),
        ({"participants": [0, 10]}, "from 1 to 1,000"),
        ({"participants": 2.5}, "must be a whole number"),
        ({"trials": 10**6}, "from 1 to 20,000"),
        ({"design": "study.csv"}, "is no design"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    assert message in refusal(catmodel.power, **{"design": "overlap", "models": PAIR} | arguments)
