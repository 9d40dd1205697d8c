"""The report's description of recognition, ratings, inference and the rest."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, t

import catmodel
from tests.reports import undrawn
from tests.trial_kinds import person, pictures, saved, study

HOSTILE = "<script>alert(1)</script>$\\frac{$ =1"


def report(tables, folder, **options):
    """The page, and a function that reads an exhibit's table."""
    results = catmodel.fit(tables, "guess", evidence="bic", jobs=1, **options)
    catmodel.save_results(results, folder / "out")
    page = (folder / "out" / "report.html").read_text(encoding="utf-8")
    page = re.sub(r'src="data:[^"]*"', "", page)
    assert not re.search(r"\b(nan|inf|NaN)\b", page)

    def table(name):
        return pd.read_csv(folder / "out" / "figures" / f"{name}.csv", dtype={"stimulus": str})

    return page, table


@pytest.fixture(scope="module")
@undrawn("pdf")
def described(tmp_path_factory):
    plan = {"exclude": [{"reason": "fire alarm", "participants": ["p9"]}]}
    page, table = report(study(3), tmp_path_factory.mktemp("report"), plan=plan)
    return page, table, study(3).query("participant != 'p9'")


def test_sensitivity_is_the_mean_of_each_persons_corrected_d_prime(described):
    page, table, frame = described
    rows = frame.query("trial_kind == 'recognition' and condition == 'observation'")
    said_old = (rows["response"] == "old").groupby([rows["category"], rows["participant"]]).sum()
    d_primes = norm.ppf((said_old["old"] + 0.5) / 7) - norm.ppf((said_old["new"] + 0.5) / 3)
    found = table("recognition").set_index("condition")
    margin = t.ppf(0.975, 2) * d_primes.std(ddof=1) / np.sqrt(3)
    assert list(found.loc["observation", ["hit_rate", "false_alarm_rate", "d_prime", "high"]]) == (
        pytest.approx(
            [
                said_old["old"].mean() / 6,
                said_old["new"].mean() / 2,
                d_primes.mean(),
                d_primes.mean() + margin,
            ]
        )
    )
    assert list(found["n_participants"]) == [3, 2, 3]
    assert page.count("log-linear correction") == 2


@pytest.mark.parametrize(
    ("name", "chosen", "by", "value"),
    [
        ("recognition-stimuli", "trial_kind == 'recognition'", "stimulus", "response == 'old'"),
        ("ratings-stimuli", "trial_kind == 'rating'", "stimulus", "response"),
        ("inference-blocks", "question in ['a', 'b', 'c']", "block", "response == category"),
        ("inference-features", "question in ['a', 'b', 'c']", "question", "response == category"),
    ],
)
def test_each_mean_counts_each_person_once(described, name, chosen, by, value):
    _, table, frame = described
    rows = frame.query(chosen)
    rows = rows.assign(value=rows.eval(value, engine="python").astype(float))
    people = rows.groupby(["condition", by, "participant"])["value"].mean()
    expected = people.groupby(["condition", by]).mean().to_dict()
    assert table(name).set_index(["condition", by])["mean"].to_dict() == pytest.approx(expected)


def test_those_who_only_observed_have_their_test_accuracy(described):
    page, table, frame = described
    rows = frame.query("phase == 'test' and category != ''")
    expected = (rows["response"] == rows["category"]).groupby(rows["condition"]).mean()
    assert list(table("test-accuracy")["human"]) == pytest.approx(list(expected))
    assert list(table("observation-trials").loc[0, ["n_participants", "mean_trials"]]) == [3, 18]
    assert "The data were 126 responses from 9 participants in 9 runs. Those are" in page
    assert "Summed similarity" not in page  # guessing sums nothing
    named = table("ratings-stimuli")
    assert list(named["attr_b"]) == [int(name[1]) for name in named["stimulus"]]
    assert "learned from 108 labelled examples" in page


def test_many_unnamed_stimuli_hostile_names_days_and_an_unknown_kind(tmp_path):
    frames = []
    for day in (1, 2):
        own = person("p", "observation", day)
        many = pd.concat([own.query("phase != 'training' and question != 'category'")] * 15)
        many = many.assign(trial=100 + np.arange(240), stimulus="", rt=np.nan)
        many = many.assign(attr_a=np.linspace(0, 1, 240), phase=HOSTILE)
        other = own.tail(1).assign(trial=400, trial_kind=HOSTILE, question="say", response=HOSTILE)
        frames += [own.assign(stimulus=own["stimulus"] + HOSTILE), many, other]
    page, table = report(saved(pd.concat(frames), tmp_path / "p.csv"), tmp_path)
    assert "<script>" not in page and html.escape(HOSTILE) in page
    assert table("ratings-stimuli").groupby(["day", "phase"]).size().tolist() == [120, 8] * 2
    assert list(table("other-trials")["n_responses"]) == [1, 1]
    assert list(table("test-accuracy")["day"]) == [1, 2]
    assert "only the CSV file names them" in page and "one continuing run" in page


@undrawn("pdf")
def test_simulated_learners_on_pictures(tmp_path):
    path = saved(pictures(study()), tmp_path / "p.csv", attributes={})
    page, table = report(catmodel.simulate(path, "gcm-nw"), tmp_path)
    assert page.count("None has a response.") == 1  # without attributes, nothing can be inferred
    assert "To fit them too, add recognition to --kinds." in page
    assert list(table("recognition-trials")["mean_trials"]) == [8] * 3
    assert "know only which stimulus is which" in page and "Attribute weights" not in page
