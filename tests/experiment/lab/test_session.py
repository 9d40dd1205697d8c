"""Whole sessions in a real window, answered from this process through the X server."""

import re
import time
from datetime import datetime

import pandas as pd
from PIL import Image

import catmodel
from tests.desk import Participant
from tests.helpers import LEARNER, ROOT, command_in_process, write
from tests.lab_designs import PRACTICE, design, logged, output_of, planned, record


def test_from_the_first_instruction_to_the_report(desk, in_tmp):
    phases = (
        'feedback = "right-wrong"\ntiming = { fixation = 0.3, feedback = 0.5 }\n'
        'blocks = 9\ncriterion = { accuracy = 1.0 }\nbreak_every = 4\ninstructions = "Learn."\n\n'
        '[[phases]]\nname = "test"\nask = "one"\nfeedback = false\ninstructions = ["A", "B"]\n\n'
        '[text]\nrest = "You had {accuracy} right."\n'
    )
    path = design("[[phases]]", PRACTICE + "[[phases]]", "blocks = 2\n", phases)
    person, process = Participant(desk, path, 2), desk.run(path, "--participant", "002")
    person.settle_in()
    person.do_trial()
    person.read("Learn.")
    person.see(person.step("fixation"))
    first = person.trial.stimulus
    wrong = first.categories | {"first": {"no": "yes", "yes": "no"}[first.categories["first"]]}
    feedback = person.step("feedback", wrong)
    person.do_trial(wrong)
    person.see(feedback, wrong)
    for _ in range(3):
        person.do_trial()
    person.see_page("You had 88% right.")
    assert len(logged("002")) == 8
    desk.key("space")
    for _ in range(4):
        person.do_trial()
    person.read("A", "B")
    while person.course.current:
        person.do_trial()
    person.see_closing()
    assert "Participant 002 (slot 2) is complete" in output_of(process)

    rows = logged("002")
    assert rows.groupby(["phase", "feedback"]).size().to_dict() == {
        ("test", "false"): 8,
        ("training", "true"): 16,
    }
    assert list(rows.index[rows["response"] != rows["category"]]) == [0]
    assert list(rows["told_correct"]) == ["false"] + ["true"] * 15 + [""] * 8
    assert dict(zip(rows["response"], rows["key"], strict=True)) == {"yes": "f", "no": "j"}
    assert (rows["rt"].astype(float) > 0).all()
    times = list(map(datetime.fromisoformat, rows["time"]))
    assert times == sorted(set(times))
    assert list(logged("002", "data/practice")["phase"]) == ["practice"] * 2
    session = record("002")
    [sitting] = session["sittings"]
    assert (session["ending"], session["seed"], sitting["keyboard_backend"]) == (
        "complete",
        0,
        "ptb",
    )
    assert session["design"]["text"]["rest"] == "You had {accuracy} right."
    assert (sitting["screen"]["height"], sitting["key_check"]) == (480, {"f": "f", "j": "j"})
    assert sitting["versions"]["psychopy"]

    done = command_in_process("fit", "data/", "--jobs", 1)
    assert (done.returncode, "Warning" in done.stderr) == (0, False)
    assert set(catmodel.load_results("results").fits["n_responses"]) == {24}
    assert "Simulated data" not in (in_tmp / "results/report.html").read_text(encoding="utf-8")


TRANSLATED = """\
[attributes]
"größe" = { type = "numeric", range = [0, 9] }

[questions.category]
prompt = "请选择类别。"
options = ["甲", "=B1", "-"]
labels = { "-" = "Ничто" }

[stimuli.photos]
file = "bilder/liste.csv"

[[phases]]
name = "训练"
stimuli = "photos"
order = "fixed"

[display]
kind = "image"

[responses]
device = "mouse"
deadline = 2
pause_after_misses = 0

[timing]
feedback = 0.5

[text]
instructions = ["请用鼠标回答。", "第二页"]
"""


def test_the_session_waits_for_someone_who_has_walked_away(desk, in_tmp):
    path = design(
        "[responses]", "[responses]\ndeadline = 0.05", "blocks = 2", "blocks = 2\ntrials = 3"
    )
    person, process = Participant(desk, path, 1), desk.run_forked(path, "--participant", "1")
    person.settle_in()
    for n_trials in (3, 5):  # the second time, before the last trial
        desk.wait_until(lambda n=n_trials: len(logged("1")) == 2 * n, pause=0.05)
        person.see_page(person.design.text.still_there)
        time.sleep(0.5)  # longer than a trial
        assert list(logged("1")["response"]) == [""] * 2 * n_trials
        assert record("1")["ending"] is None
        desk.key("space")
    person.see_closing()
    assert "is complete" in output_of(process)
    assert list(logged("1").query("paused == 'true'")["trial"]) == ["4", "6"]


def test_a_key_that_is_struck_twice_answers_one_question(desk, in_tmp):
    path = design("between_questions = 0.02", "between_questions = 0.1", "blocks = 2", "trials = 4")
    person, process = Participant(desk, path, 1), desk.run_forked(path, "--participant", "1")
    person.settle_in()
    n_doubles = 0
    for _ in range(4):
        person.see_question("first")
        start = time.monotonic()
        desk.key("f")
        time.sleep(0.2)
        # A busy computer may have slept for so long that this would be a real answer.
        if time.monotonic() < start + 0.3:
            desk.key("f", twice=True)
            n_doubles += 1
        person.see_question("second")
        desk.key("j")
        person.course.advance({"first": "", "second": ""})
    person.see_closing()
    output_of(process)
    assert n_doubles and "".join(logged("1")["key"]) == "fj" * 4


def test_images_by_mouse_with_a_deadline_in_another_script(desk, in_tmp):
    (in_tmp / "bilder").mkdir()
    for colour in ("red", "green", "blue"):
        Image.new("RGBA", (90, 61), colour).save(f"bilder/{colour}.png")
    write(
        "bilder/liste.csv",
        "Image;Größe;Category\nbilder\\red.png;1,5;甲\nbilder/green.png;5;=B1\nbilder/blue.png;9;-\n",
        "utf-8-sig",
    )
    path = write("t.toml", TRANSLATED)
    person, process = Participant(desk, path, 3), desk.run_forked(path, "--participant", "李3")
    person.see_page("请用鼠标回答。")
    time.sleep(0.5)
    desk.click()
    time.sleep(0.05)
    desk.click()  # a double click turns one page
    time.sleep(0.5)
    person.read("第二页")
    person.see_question("category")
    desk.click(0, 0.2)
    desk.key("1")
    person.do_trial({"category": "=B1"})
    too_slow = person.step("feedback", {"category": ""})
    person.do_trial({"category": ""})
    person.see(too_slow, {"category": ""})
    person.choose("category", "甲")
    person.do_trial()
    person.see_closing()
    output_of(process)

    frame = catmodel.read_trials("data").frame
    assert frame[["participant", "attr_größe", "category", "response", "key"]].values.tolist() == [
        ["李3", 1.5, "甲", "=B1", "button 2"],
        ["李3", 5, "=B1", "", ""],
        ["李3", 9, "-", "-", "button 3"],
    ]
    assert list(frame["rt"].isna()) == [False, True, False]
    assert frame["feedback"].all()
    assert (in_tmp / "data/李3.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert "'=B1" in set(logged("李3")["category"])


def test_autopilot_is_simulate_through_the_window_and_is_kept_from_people(desk):
    given = ["--set", "scale=10", "--set", "background=0.2", "--seed", "5"]
    output = output_of(
        desk.run_forked("five-four", "--participant", "3", "--autopilot", "gcm-mw", *given)
    )
    assert "marked as simulated" in output

    simulated = catmodel.simulate("five-four", "gcm-mw", participants=3, seed=5, fixed=LEARNER)
    expected = simulated.with_frame(simulated.frame.query("participant == 'sim-003'"))
    pilot = catmodel.read_trials("data").frame
    pd.testing.assert_frame_equal(planned("data"), planned(expected))
    assert list(pilot["response"]) == list(expected.frame["response"])
    assert (pilot["phase"] == "training").sum() < 9 * 16
    assert set(pilot["simulated"]) == {"gcm-mw"}
    assert pilot["rt"].isna().all()
    catmodel.write_trials(
        expected.with_frame(expected.frame.assign(simulated="")), "data/person.csv"
    )
    assert "--mix-simulated" in command_in_process("fit", "data").stderr


def test_with_no_arguments_it_asks_and_offers_to_resume(desk):
    path = design("blocks = 2", "blocks = 1")
    person, process = Participant(desk, path, 4), desk.run_forked(stdin="1\nP4\n")
    person.settle_in()
    person.do_trial()
    person.see_question("first")
    person.press_escape()
    desk.key("KP_Enter")
    assert re.search(r"1  quick.toml.*overlap.*Participant ID", output_of(process), re.DOTALL)

    process = desk.run_forked(stdin="quick.toml\np4\ny\n")
    person.settle_in(resumed=True)
    while person.course.current:
        person.do_trial()
    person.see_closing()
    assert "P4 has not finished. Resume?" in output_of(process)
    assert list(logged("P4")["sitting"]) == ["1"] * 2 + ["2"] * 6


def test_an_experiment_script_asks_in_a_dialog(desk):
    person = Participant(desk, "shj", 5)
    process = desk.fork(ROOT / "experiments" / "shj.py")
    # The ID x has no number, so the dialog comes back.
    seen = {0}
    for typed in (["x", "Return"], ["End", "BackSpace", "5", "Return"]):
        desk.wait_until(lambda: desk.focus_dialog() not in seen)
        time.sleep(1)
        seen.add(desk.focus_dialog())
        for key in typed:
            desk.key(key)
    person.settle_in()
    person.read(*person.trial.phase.instructions)
    person.see_question("category")
    person.press_escape()
    desk.key("Return")
    assert "Participant 5 (slot 5, condition V) stopped early" in output_of(process)


def test_a_window_that_cannot_open_gives_the_remedy_and_takes_no_id(desk, in_tmp, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    done = command_in_process("run", "overlap", "--participant", "1")
    assert (done.returncode, "There is no display" in done.stderr) == (2, True), done.stderr
    output = output_of(desk.run_forked("overlap", "--participant", "1", "--screen", "2"), status=2)
    assert "There is no screen 2. This computer has 1." in output
    assert not list(in_tmp.glob("data/[!.]*"))


def test_a_keyboard_without_ptb_is_refused(desk, in_tmp):
    write("psychtoolbox.py", "raise ImportError('libjack.so.0: cannot open shared object file')")
    output = output_of(desk.run("overlap", "--participant", "1"), status=2)
    assert "libjack-jackd2-0" in output
    assert not list(in_tmp.glob("data/[!.]*"))


def test_on_a_german_keyboard_z_and_slash_are_the_keys_with_those_labels(desk):
    path = design('["f", "j"]', '["z", "slash"]')
    person = Participant(desk, path, 1)
    with desk.layout("de"):
        process = desk.run_forked(path, "--participant", "1")
        person.read(*person.design.text.instructions)
        # The desk names keys by their US places, where y and z are the other way round.
        z, slash = person.due_key_checks()
        for step, key in [(z.request, "z"), (z.after_a_wrong_key, "y")]:
            person.see(step)
            desk.key(key)
        person.see(slash.request)
        desk.key("Shift_L", up=False)
        desk.key("7")
        desk.key("Shift_L", down=False)
        for question, keys in [("first", "y"), ("second", "z7")]:
            person.see_question(question)
            for key in keys:
                desk.key(key)
        desk.wait_until(lambda: len(logged()))
        process.terminate()
        output_of(process, status=130)
    assert logged()[["response", "key"]].values.tolist() == [["no", "z"], ["yes", "slash"]]
    assert record()["sittings"][0]["key_check"] == {"z": "y", "slash": "7"}
