"""Every kind of trial and of form item, by real keys and by real clicks."""

import time
from pathlib import Path

import numpy as np
from PIL import Image

import catmodel
from catmodel._experiment.designs import pages
from tests.desk import BACK_BUTTON, ONWARD_BUTTON, Participant
from tests.lab_designs import EVERY_STEP, design, logged, output_of, record
from tests.small_designs import SIDE_QUESTION, small

ANSWERS = ["age", "hand", "effort", "strategy"]


def do_phase(person, given):
    """Each option in turn, so that no key or button can pass for another."""
    phase = person.trial.phase
    while person.course.current and person.trial.phase is phase:
        number, questions = person.trial.number, person.design.questions
        responses = {
            name: options[number % len(options)]
            for name in person.trial.questions
            for options in [questions[name].options]
        }
        given += responses.values()
        person.do_trial(responses)


def assert_all_is_logged(given):
    rows = logged()
    answered = rows[rows["response"] != ""]
    assert list(answered["response"]) == given
    assert set(answered["trial_kind"]) == {"inference", "classification", "recognition", "rating"}
    assert list(rows.query("phase == 'watching'")["trial_kind"]) == ["observation"] * 2
    assert (answered["rt"].astype(float) > 0).all()
    return answered


def test_by_keys_on_a_german_keyboard(desk):
    watching = "timing = { exposure = 0.3 }", "self_paced = true"
    path = design('responses = { device = "mouse" }', "", *watching, text=EVERY_STEP)
    person, given = Participant(desk, path, 1), []
    with desk.layout("de"):
        process = desk.run_forked(path, "--participant", "1")
        person.consent()
        person.read("First, two questions about you.")
        # Each refusal says why.
        person.see_item("age")
        person.enter_anew()
        person.see_item("age", "", "no_answer")
        desk.type("20,000\n")
        person.see_item("age", "20,000", "not_a_number")
        desk.type("\b" * 6 + "7\n")
        person.see_item("age", "7", "out_of_range")
        person.press_escape()
        desk.type("5 ")
        person.see_item("age", "7", "out_of_range")
        # Neither a double Enter nor one that is held passes over the next item.
        desk.type("\b26\n")
        person.see_item("hand")
        desk.key("Return", up=False)
        time.sleep(0.8)
        desk.key("Return", down=False)
        desk.key("1")
        person.see_item("hand", "left")
        desk.key("BackSpace")
        person.see_item("hand")
        # Back to the item before, and to the page before that.
        desk.key("Left")
        person.see_item("age", "26")
        desk.key("Left")
        person.read("First, two questions about you.")
        person.see_item("age", "26")
        assert record()["answers"] == {"age": "26"}
        desk.type("\b\b027\n")
        person.pick("hand", "right")
        person.read(*person.instructions, "Two families live on an island.")

        person.see(person.step("stimulus"))
        desk.key("f")
        time.sleep(0.5)
        do_phase(person, given)
        person.check_keys()
        do_phase(person, given)
        person.check_keys()
        do_phase(person, given)
        person.see_page("A surprise: which ones have you seen?")
        assert set(record()["sittings"][0]["key_check"]) == {"f", "j"}
        desk.key("space")
        person.check_keys()
        do_phase(person, given)
        do_phase(person, given)

        person.pick("effort", "4")
        # On this keyboard: =1+1, then ö, ß, and an accent that waits for its e.
        person.fill_in("strategy", "")
        desk.key("Shift_L", up=False)
        desk.key("0")
        desk.key("Shift_L", down=False)
        for key in "1 bracketright 1 comma space semicolon minus x BackSpace equal e".split():
            desk.key(key)
        # Enter begins a new line, and only a later one hands the answer in.
        desk.key("Return")
        person.see_item("strategy", "=1+1, ößé\n")
        desk.type("a\n")
        person.see_item("strategy", "=1+1, ößé\na\n")
        person.enter_anew()
        person.read("We wanted to know how you would learn.")
        person.see_closing()
        output_of(process)

    answered = assert_all_is_logged(given)
    judged = answered[answered["question"] == "recognition"]
    assert set(zip(judged["response"], judged["key"], strict=True)) == {("old", "o"), ("new", "n")}
    ratings = answered.query("trial_kind == 'rating'")
    assert list(ratings["key"]) == list(ratings["response"])
    assert set(record()["sittings"][0]["key_check"]) == set("fjon")
    rows = logged()
    assert float(rows["onset_blank"][1]) - float(rows["onset_stimulus"][0]) > 0.5
    assert logged("participants")[ANSWERS].values.tolist() == [
        ["027", "right", "4", "'=1+1, ößé\na"]
    ]
    listed = catmodel.list_sessions("data")
    assert listed.participants[ANSWERS].values.tolist() == [["027", "right", "4", "=1+1, ößé\na"]]
    assert (listed.problems, len(catmodel.read_trials("data").frame)) == ((), len(rows))
    study_times = logged().query("study_time != ''").astype({"study_time": float})
    assert list(study_times["phase"]) == ["watching"] * 2 and study_times["study_time"].max() > 0.5


def test_by_clicks(desk):
    changes = [
        *["[responses]\n", '[responses]\ndevice = "mouse"\n'],
        *['responses = { keys = ["o", "n"] }', "", "[18, 99]", "[1, 99]"],
        *["exposure = 0.3", "exposure = 0.6"],
        *[
            '    { name = "strategy"',
            '    { name = "mood", prompt = "?", scale = [1, 3] },\n    { name = "strategy"',
        ],
    ]
    path = design(*changes, text=EVERY_STEP)
    person, given, process = (
        Participant(desk, path, 1),
        [],
        desk.run_forked(path, "--participant", 1),
    )
    person.consent(by_mouse=True)
    person.read("First, two questions about you.")
    person.fill_in("age", "007\n")
    person.see_item("hand")
    person.click(*BACK_BUTTON)
    person.see_item("age", "007")
    person.click(*ONWARD_BUTTON)
    person.pick("hand", "either", by_mouse=True)
    person.read(*person.instructions, "Two families live on an island.")
    for _ in range(3):
        do_phase(person, given)
    person.read("A surprise: which ones have you seen?")
    for _ in range(2):
        do_phase(person, given)
    person.pick("effort", "3", by_mouse=True)
    # The second of a double click would pass over this. A busy computer may be too late for one.
    first_click = time.monotonic()
    time.sleep(0.2)
    if time.monotonic() < first_click + 0.25:
        desk.click(*ONWARD_BUTTON)
    person.pick("mood", "2", by_mouse=True)
    person.see_item("strategy")
    person.enter_anew()
    person.read("We wanted to know how you would learn.")
    person.see_closing()
    output_of(process)

    assert assert_all_is_logged(given)["key"].str.fullmatch(r"button \d").all()
    answers = logged("participants")[[*ANSWERS, "mood"]]
    assert answers.values.tolist() == [["007", "either", "3", "", "2"]]
    assert record()["consented"] == logged("participants")["consented"].item() != ""


def test_a_double_click_does_not_answer_the_next_question(desk):
    path = design('keys = ["f", "j"]', 'device = "mouse"', "blocks = 2", "trials = 1")
    person, process = Participant(desk, path, 1), desk.run_forked(path, "--participant", "1")
    person.settle_in()
    person.see_question("first")
    left, right = person.buttons(person.asking("first"))
    first_click = time.monotonic()
    desk.click(left.x, left.y)
    time.sleep(0.15)
    if time.monotonic() < first_click + 0.2:  # a busy computer may be too late for a double click
        desk.click(left.x, left.y)
    person.see_question("second")
    time.sleep(0.1)
    desk.click(right.x, right.y)
    person.see_closing()
    output_of(process)
    assert list(logged()["key"]) == ["button 1", "button 2"]


def test_declining_leaves_nothing_on_the_disk(desk):
    path = design(text=EVERY_STEP)
    person = Participant(desk, path, 1)
    process = desk.run_forked(path, "--participant", "1", "--data-dir", "study/data")
    first, asking = pages.consent_steps(person.design.consent, person.design.text)
    person.see_one_of([first])
    desk.key("space")
    person.see_one_of([pages.with_turning(asking, person.design.text, can_go_back=True)])
    desk.key("Left")
    person.consent("decline")
    person.see_notice(person.design.consent.declined)
    desk.key("space")
    assert "did not consent. Nothing was stored." in output_of(process)
    assert list(Path().iterdir()) == [path]


def test_responses_during_and_after_a_fixed_exposure(desk):
    path = design(
        *["[timing]", "[timing]\nexposure = 0.6\nmask = 0.6", "feedback = 0.05", "feedback = 0.4"],
        *["[responses]", "[responses]\ndeadline = 2.2"],
        *["blocks = 2", 'blocks = 2\nquestions = "first"'],
    )
    person, process = Participant(desk, path, 1), desk.run_forked(path, "--participant", "1")
    person.settle_in()
    # A second press changes nothing.
    for name, keys in [("stimulus", "fj"), ("mask", "jf"), ("question", "f"), ("question", "")]:
        person.see(person.step(name))
        desk.type(keys)
        person.course.advance({})
        if name == "question" and keys:
            person.see(person.step("stimulus"))

    # After Escape the exposure starts again, and so does the response time.
    person.see(person.step("stimulus"))
    person.press_escape()
    desk.key("space")
    person.do_trial({"first": "yes"})
    # A response that came before Escape stands.
    person.see(person.step("stimulus"))
    desk.key("f")
    person.see(person.step("mask"))
    person.press_escape()
    desk.key("space")
    person.course.advance({})
    person.see(person.step("stimulus"))
    person.press_escape()
    desk.key("Return")
    output_of(process)

    rows = logged()
    assert list(rows["key"]) == ["f", "j", "f", "", "j", "f"]
    assert list(rows["paused"]) == ["false"] * 4 + ["true"] * 2
    assert list(rows["onset_question"] != "") == [False, False, True, True, True, False]
    times = rows.filter(regex="^(onset_|rt$)").replace("", np.nan).astype(float)
    after = times.filter(like="onset_").sub(times["onset_stimulus"], axis=0)
    assert (after["onset_mask"] > 0.58).all()
    assert (after["onset_feedback"] > 1.16).all()
    assert 0 < times["rt"][0] < after["onset_mask"][0]
    assert after["onset_mask"][1] < times["rt"][1] < after["onset_feedback"][1]
    for row in (2, 4):
        assert after["onset_question"][row] < times["rt"][row] < after["onset_feedback"][row]
    assert after["onset_feedback"][3] > 2.16
    assert record()["ending"] == "escape"


def test_a_side_question_by_keys_goes_on_after_a_kill(desk):
    Image.new("RGB", (60, 40), "teal").save("pair.png")
    brief = "timing = { blank = 0.02, fixation = 0.02, between_questions = 0.02, feedback = 0.6 }"
    then = f"blocks = 2\n{brief}\n{SIDE_QUESTION}"
    path = small('"9  4"', '"pair.png"', "0.1\n", "0.6\n", then=then)
    person = Participant(desk, path, 1)

    def do_trials(*answers):
        for answer in answers:
            person.see(person.step("item"))
            told = person.step("side_feedback")
            person.do_trial({"digits": answer})
            person.see(told, {"digits": answer})

    process = desk.run_forked(path, "--participant", "1")
    person.settle_in()
    do_trials("yes", "no")
    desk.wait_until(lambda: len(logged()) == 4)
    process.kill()
    process = desk.run_forked(path, "--participant", "1", "--resume")
    person.settle_in(resumed=True)
    do_trials("no", "no")
    person.see_closing()
    output_of(process)
    side = logged().query("trial_kind == 'side'")
    assert list(side["response"]) == ["yes", "no", "no", "no"]
    assert sorted(side["other_stimulus"]) == ["3  7", "3  7", "pair.png", "pair.png"]
