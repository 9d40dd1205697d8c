"""Reports, opened in a real browser."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.helpers import LEARNER, SMALL, as_people, frame_of
from tests.reports import undrawn


@pytest.fixture
def opened(browser, tmp_path):
    """Saves results and opens the report, which must load cleanly and fetch nothing."""
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    events = []
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: events.append(request.url))

    def open_report(results):
        catmodel.save_results(results, tmp_path / "out", overwrite=True)
        url = (tmp_path / "out" / "report.html").as_uri()
        page.goto(url)
        assert [event for event in events if not event.startswith("data:")] == [url]
        assert page.evaluate("[...document.images].every(it => it.naturalWidth > 300)")
        assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
        assert not re.search(r"\b(nan|inf|None)\b(?!:)", page.inner_text("body"))
        return page

    yield open_report
    page.close()


def figure_text(page):
    """By figure, the pieces of text drawn in it."""
    pairs = page.evaluate("[...document.images].map(it => [it.parentNode.id, it.src])")
    return {
        name: [
            it.text
            for it in ElementTree.fromstring(base64.b64decode(src.split(",")[1])).iter()
            if it.tag.endswith("}text")
        ]
        for name, src in pairs
    }


def test_a_full_report_opens_with_the_conclusion_and_has_every_part(opened, study, tmp_path):
    frame = study.frame.assign(
        feedback=study.frame["trial"] <= 88,
        condition=np.where(study.frame["participant"] < "sim-003", "first", "second"),
    )
    plan = {"exclude": [{"reason": "settling in", "trials": [1]}]}
    results = catmodel.fit(study.with_frame(frame), plan=plan, fixed={"r": 1})
    page = opened(results)

    assert page.locator("h2").all_inner_texts() == [
        catmodel.compare(results).conclusion[0],
        *["Choice probabilities", "Learning curves", "Where each model goes wrong"],
        *["Which model people follow", "Evidence for each model", "Attribute weights"],
        *["Participants", "Parameters", "Statistics", "Exclusions", "Warnings", "Methods"],
        *["How to cite", "References"],
    ]
    conclusion = page.inner_text("#conclusion").split()
    assert conclusion == " ".join(catmodel.compare(results).conclusion).split()
    for part in ["nav a:last-child", "#evidence img"]:
        box = page.locator(part).bounding_box()
        assert box["x"] >= 0 and box["y"] + box["height"] < 800
    assert "In condition second (2 participants)" in page.inner_text("body")
    assert "Excluding 12 responses" in page.inner_text("#conclusion")
    assert "Trial × condition second" in page.inner_text("#accuracy-regression")
    for setting in ["r = 1", "scale (0.01 to 1000)", "settling in (trial 1)", "That left 1,140"]:
        assert setting in page.inner_text("#methods")

    cited = [text.split(",")[0] for text in page.locator("#references p").all_inner_texts()]
    assert cited == ["Aha", "Akaike", "Holm", "Nosofsky", "Rigoux", "Schwarz", "Stephan"]
    assert page.locator("#references em").last.inner_text() == "NeuroImage, 46"

    figures = figure_text(page)
    assert list(figures) == [
        *["evidence", "stimuli-feedback", "stimuli-test", "test-stimuli", "calibration"],
        *["learning-curves", "attributions"],
        *["weights-model2", "weights-model3", "participant-differences", "parameters"],
    ]
    assert "Simulated data" in page.inner_text(".simulated")
    for name, text in figures.items():
        assert "SIMULATED DATA" in text
        assert (tmp_path / "out/figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert set(pd.read_csv(tmp_path / "out/figures" / f"{name}.csv")["simulated"]) == {"gcm-mw"}


def test_users_names_stay_text_in_the_page_and_the_figures(opened, study):
    script = "<script>alert(1)</script>"
    frame = as_people(study).frame.rename(columns={"attr_a": "attr__$\\frac$"})
    frame = frame.assign(
        participant=frame["participant"].replace({"sim-001": "<script>", "sim-002": "$x$"}),
        condition=np.where(frame["participant"] < "sim-003", script, "参加者"),
        response=frame["response"].mask(frame["participant"] == "sim-001", "no"),
    ).replace({"yes": "<script>", "q1": "$x$"})
    plan = {"models": [{"model": "gcm-mw", "label": "../<b>$y$"}, {"model": "gcm-nw"}]}
    page = opened(catmodel.fit(frame, plan=plan))

    assert page.locator("script, b, .simulated").count() == 0
    assert f"In condition {script}" in page.inner_text("body")
    assert "<script>" in page.inner_text("#warnings")
    figures = figure_text(page)
    assert {"<script>", "$x$", "参加者"} <= set(figures["participant-differences"])
    assert "_$\\frac$" in figures["weights-model1"]
    assert "bias to no ($x$)" in figures["parameters"]
    assert script in figures["stimuli-feedback"]
    assert "../<b>$y$" in figures["learning-curves"]


@undrawn("pdf")
def test_one_participant_with_four_trials(opened):
    page = opened(catmodel.fit(frame_of(SMALL)))
    assert "Not estimated" in page.inner_text("#accuracy-regression")


@undrawn("pdf")
def test_counts_of_test_responses_alone(opened, study):
    frame = study.frame.assign(feedback=study.frame["block"] == "1")
    frame.loc[frame["feedback"], "response"] = ""
    page = opened(catmodel.fit(frame, "gcm-nw", fixed=LEARNER | {"bias": "equal"}))
    assert "No scored response was followed by feedback." in page.inner_text("body")
    assert "No parameter was fitted." in page.inner_text("body")
    assert list(figure_text(page)) == ["evidence", "stimuli-test", "test-stimuli", "calibration"]


def test_when_every_fit_fails_the_report_says_why(opened):
    page = opened(catmodel.fit(frame_of(SMALL), fixed={"background": 0}, evidence="bic"))
    assert "nothing to compare" in page.inner_text("#conclusion")
    assert "a response has probability 0" in page.inner_text("#warnings")


@undrawn("pdf")
def test_many_panels_are_split_over_figures(opened, study, tmp_path):
    frame = study.frame.assign(problem=(study.frame["trial"] - 1) // 20 + 1)
    page = opened(catmodel.fit(frame, "gcm-nw", by="all"))
    assert [name for name in figure_text(page) if "curves" in name] == [
        "learning-curves-1",
        "learning-curves-2",
    ]
    tables = pd.concat(map(pd.read_csv, (tmp_path / "out/figures").glob("learning-curves-*.csv")))
    assert len(tables.groupby(["problem", "question"])) == 15


@undrawn("pdf")
def test_the_report_is_rewritten_identically_from_saved_results(study, tmp_path):
    catmodel.save_results(catmodel.fit(study, "gcm-sw", by="all"), tmp_path / "out")
    path = tmp_path / "out" / "report.html"
    first = path.read_bytes()
    path.unlink()
    assert catmodel.write_report(tmp_path / "out") == path
    assert path.read_bytes() == first


@undrawn("pdf")
def test_every_inference_has_its_section_and_simulated_ones_say_so(opened, tmp_path):
    name = "<b>$y$"
    trials = catmodel.simulate("overlap", "gcm-mw", participants=6, fixed=LEARNER)
    frame = as_people(trials).frame.query("trial <= 24 and question == 'q1'")
    frame = frame.assign(condition=np.where(frame["participant"] < "sim-004", name, "007"))
    plan = {"models": [{"model": "gcm-mw", "label": name}, {"model": "guess"}]}
    results = catmodel.fit(frame, plan=plan, intervals=True, cross_validate=True, hierarchical=True)
    catmodel.save_results(results, tmp_path / "out", report=False)
    catmodel.save_results(catmodel.recover(results), tmp_path / "out/recovery", report=False)
    page = opened(results)

    sections = {"Held-out prediction", "Parameters", "Recovery"}
    assert sections <= set(page.locator("h2").all_inner_texts())
    assert page.locator("b").count() == 0
    assert f"007\t{name}" in page.inner_text("#condition-differences")
    for words in [
        "5-fold",
        "profile likelihood",
        "importance sampling",
        "held-out log-likelihood as",
    ]:
        assert words in page.inner_text("#methods")
    assert "This section's responses came from" in page.inner_text(".simulated")
    figures = figure_text(page)
    marked = [figure for figure, text in figures.items() if "SIMULATED DATA" in text]
    assert marked == ["model-recovery", "true-and-recovered"]
    assert f"{name}: scale" in figures["intervals"]
