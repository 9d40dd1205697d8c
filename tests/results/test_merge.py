"""Merged results are those of fitting all the models at once."""

import json
import shutil
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

import catmodel
from catmodel._estimate import checks, evidence
from catmodel._results import results as predictions
from tests.helpers import LEARNER, ROOT, SMALL, command_in_process, refusal, write
from tests.reports import undrawn

pytestmark = pytest.mark.usefixtures("in_tmp")
OWN = """\
import catmodel


class Repeat(catmodel.Model):
    parameters = {"stay": catmodel.Parameter(0.5, 0.01, 0.99)}
    many_peaks = False

    def start(self, task):
        self.last = 0

    def predict(self, trial):
        return [self.stay, 1 - self.stay] if self.last == 0 else [1 - self.stay, self.stay]

    def learn(self, trial, category, response):
        self.last = response


class Cued(Repeat):
    table_columns = ("block",)

    def learn(self, trial, category, response):
        self.last = response if trial.columns["block"] else 0


class Sure(catmodel.Model):
    def predict(self, trial):
        return [1, 0] if trial.position == 0 else [0.4, 0.6]


class Never(catmodel.Model):
    def predict(self, trial):
        return [1, 0]
"""


@pytest.fixture
def people(in_tmp):
    """In two conditions that alternate, with two problems each. Only p1 starts with B."""
    write("own.py", OWN)
    rows = [
        (f"p{n}", "xy"[n % 2], problem, t, (t * n) % 5, t % 3, "AB"[t % 2], "AB"[response])
        for n in range(5)
        for problem in "12"
        for t in range(12)
        for response in [n == 1 if t == 0 else (t * t + n * t + int(problem)) % 3 == 0]
    ]
    header = "participant condition problem trial attr_size attr_tilt category response"
    frame = pd.DataFrame(rows, columns=header.split())
    frame.assign(block=1 + frame["trial"] // 6).to_csv("people.csv", index=False)
    return "people.csv"


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


EXCLUDE = {"exclude": [{"reason": "ill", "participants": "p0"}]}
CASES = {
    "plain": ([["gcm"], ["guess", "gcm-nw"], ["rule"]], {}),
    "by condition": ([["guess", "gcm-nw"], ["gcm-sw"]], {"by": "condition", "plan": EXCLUDE}),
    "by all": ([["gcm-nw"], ["own.py:Repeat"]], {"by": "all"}),
    "inference": (
        [["gcm-nw"], ["guess"]],
        {"by": "participant", "intervals": True, "cross_validate": True, "hierarchical": True},
    ),
    "held out": ([["guess"], ["own.py:Sure"]], {"cross_validate": True, "plan": EXCLUDE}),
    "some fits fail": ([["gcm-nw", "own.py:Repeat"], ["own.py:Sure"]], {"seed": 3}),
    "by block": ([["gcm-nw"], ["guess"]], {"by": "block"}),
    "a model always fails": ([["own.py:Never"], ["guess"]], {}),
}


@pytest.mark.parametrize("case", CASES)
def test_they_equal_one_fit_of_all(people, case, monkeypatch):
    monkeypatch.setattr(predictions, "_CELLS_AT_A_TIME", 1000)
    monkeypatch.setattr(checks, "N_SIMULATIONS", 20)  # which must be the same, however few
    monkeypatch.setattr(evidence, "is_in_doubt", lambda *_, **__: False)  # see the next test
    groups, options = CASES[case]
    whole = catmodel.fit(people, [model for group in groups for model in group], **options)
    parts = [catmodel.fit(people, group, **options) for group in groups]

    merged = catmodel.merge_results(parts)
    assert merged.manifest == whole.manifest
    for name in {field.name for field in fields(whole)} - {"manifest", "trials", "posteriors"}:
        pd.testing.assert_frame_equal(getattr(merged, name), getattr(whole, name), check_exact=True)

    catmodel.save_results(parts[0], "first", report=False)
    catmodel.save_results(catmodel.merge_results(["first", *parts[1:]]), "merged", report=False)
    catmodel.save_results(whole, "whole", report=False)
    assert files("merged") == files("whole")


def test_checks_are_made_again_for_a_model_that_reads_a_column(people):
    rows = pd.read_csv(people).query("participant < 'p2' and problem == 1")
    models = ["own.py:Cued", "own.py:Sure"]
    merged = catmodel.merge_results([catmodel.fit(rows, it, evidence="bic") for it in models])
    whole = catmodel.fit(rows, models, evidence="bic")
    pd.testing.assert_frame_equal(merged.predictive_checks, whole.predictive_checks)


def test_where_one_fit_would_draw_again_they_differ_by_sampling_error(people, monkeypatch):
    monkeypatch.setattr(evidence, "is_in_doubt", lambda runs, **_: runs["model"].nunique() > 1)
    whole = catmodel.fit(people, "gcm-nw,guess", by="participant").evidence
    parts = [catmodel.fit(people, model, by="participant") for model in ("gcm-nw", "guess")]
    merged = catmodel.merge_results(parts).evidence
    by_fit = [merged["participant"], merged["model"]]
    apart = (merged["log_evidence"] - whole["log_evidence"]).groupby(by_fit).sum().abs()
    variances = (merged["error"] ** 2 + whole["error"] ** 2).groupby(by_fit).sum()
    assert apart.any() and (apart < 4 * variances**0.5).all()


@pytest.mark.parametrize("has_priors", [(True, False), (False, True), (True, True)])
def test_each_model_keeps_its_priors(people, has_priors):
    models = dict(zip(["gcm-nw", "gcm-sw"], has_priors, strict=True))
    merged = catmodel.merge_results(
        [
            catmodel.fit(people, name, priors=own, cross_validate=True, evidence="bic")
            for name, own in models.items()
        ]
    )
    assert {name: "priors" in own for name, own in merged.manifest["models"].items()} == models
    repeated = catmodel.fit(people, plan=merged.manifest["plan"])
    assert repeated.manifest == merged.manifest
    for name in ("parameters", "scores", "held_out"):
        pd.testing.assert_frame_equal(getattr(merged, name), getattr(repeated, name))


def test_the_command_adds_a_model_to_a_folder_with_the_same_report():
    def run(line):
        with undrawn("pdf"):  # the page has the same pictures
            done = command_in_process(*line.split())
        assert done.returncode == 0, done.stderr
        return done.stdout

    trials = catmodel.simulate("five-four", "gcm-mw", participants=2, fixed=LEARNER)
    catmodel.write_trials(trials, "study.csv")
    at_once = run("fit study.csv --models gcm-sw,guess --out whole")
    run("fit study.csv --models gcm-sw --no-report")
    run("fit results/trials.csv --models guess --out added --no-report")
    merged = run("merge results added --out results --overwrite")
    assert files("results") == files("whole")
    assert merged.replace("results/", "whole/") == at_once
    assert len(catmodel.merge_results(["added", catmodel.fit(trials, "gcm-nw")]).fits) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "all"}, "One has --by run, and the other all"),
        ({"seed": 1}, "One has --seed 0, and the other 1"),
        ({"evidence": "predictive"}, "One has --evidence bic, and the other predictive"),
        ({"intervals": True}, "Only one was fitted with --intervals"),
        ({"plan": EXCLUDE}, "Their exclusions differ"),
        ({"models": ["gcm-nw", "guess"]}, "Both have guess"),
        ({"models": "own.py:Repeat"}, "Their held-out schemes differ: with Repeat"),
    ],
)
def test_other_options_are_refused(people, options, message):
    usual = {"cross_validate": True, "evidence": "bic"}
    rows = pd.read_csv(people).query("participant < 'p2' and problem == 1")
    first = catmodel.fit(rows, "guess", **usual)
    other = catmodel.fit(rows, **{"models": "own.py:Sure"} | usual | options)
    said = refusal(catmodel.merge_results, [first, other])
    assert said.startswith(f"Cannot merge results 1 and results 2. {message}")


def test_other_data_are_refused():
    first = catmodel.fit(write("t.csv", SMALL), "guess", evidence="bic")
    for text, message in [
        (SMALL.replace("blue,B,B", "blue,B,A"), "response differs in trial 2 of participant 007"),
        (SMALL.rsplit("007", 1)[0], "one has 4 rows, and the other 3"),
        (SMALL.replace("attr_size", "attr_tilt"), "only one has the column attr_size and"),
    ]:
        other = catmodel.fit(write("t.csv", text), "gcm-nw", evidence="bic")
        assert message in refusal(catmodel.merge_results, [first, other])
    write("t.json", json.dumps({"attributes": {"size": {"type": "numeric", "range": [0, 9]}}}))
    other = catmodel.fit(write("t.csv", SMALL), "gcm-nw", evidence="bic")
    assert "ranges differ" in refusal(catmodel.merge_results, [first, other])
    assert "two or more" in refusal(catmodel.merge_results, [first])


def test_a_model_is_added_to_results_of_the_first_release():
    shutil.copytree(ROOT / "tests/formats/v1/results", "old")
    old = catmodel.load_results("old")
    plan = {**old.manifest["plan"], "models": []}
    added = catmodel.fit(old.trials, "guess", plan=plan, evidence="bic")
    catmodel.save_results(catmodel.merge_results(["old", added]), "merged", report=False)
    merged = catmodel.load_results("merged")
    assert list(merged.manifest["models"]) == [*old.manifest["models"], "guess"]
    assert set(catmodel.compare(merged).ranking["model"]) == set(merged.manifest["models"])
    assert (merged.manifest["format_version"], merged.manifest["plan"]["evidence"]) == (2, "bic")
    kept = merged.scores[merged.scores["model"] != "guess"].reset_index(drop=True)
    pd.testing.assert_frame_equal(kept, old.scores)
