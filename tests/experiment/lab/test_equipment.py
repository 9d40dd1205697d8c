"""Markers, sounds and a lab's hooks, each received by something real."""

import wave
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import catmodel
from tests.desk import Participant
from tests.helpers import refusal, write
from tests.lab_designs import design, logged, output_of, record
from tests.recorders import LslRecorder, SerialRecorder, SoundRecorder

ONE_QUESTION = "blocks = 2", 'questions = "first"'
# In place of pyparallel, under PsychoPy's own class.
PARALLEL_DRIVER = """\
import time

class Parallel:
    def __init__(self, address):
        self.file = open("lines.txt", "w", buffering=1)
        assert address == "/dev/parport0"

    def setData(self, code):
        print(time.monotonic(), code, file=self.file)
"""


def test_every_marker_reaches_every_receiver_in_order(desk):
    codes = '[markers]\nblank = 0\n"stimulus/yes" = 255\n"response/no" = 10\nfeedback = 13\n\n'
    path = design(*ONE_QUESTION, "[timing]", codes + "[timing]")
    write("parallel.py", PARALLEL_DRIVER)
    inlet, person = LslRecorder(desk), Participant(desk, path, 1)
    with (
        closing(SerialRecorder()) as plain,
        closing(SerialRecorder()) as pulsed,
        closing(SerialRecorder()) as unplugged,
    ):
        targets = ["lsl", f"serial:{plain.port}@9600", f"serial-pulse:{unplugged.port}"]
        targets += [f"serial-pulse:{pulsed.port}", "parallel:/dev/parport0"]
        process = desk.run_forked(path, "--participant", 1, *(f"--markers={it}" for it in targets))
        inlet.wait_until_connected()
        person.settle_in()
        names, codes = [], []
        while person.course.current:
            truth = person.trial.stimulus.categories["first"]
            verdict = "right" if truth == "no" else "wrong"
            names += ["fixation", f"stimulus/{truth}", "response/no", f"feedback/{verdict}"]
            codes += [2, 3 if truth == "no" else 255, 10, 13]
            if person.trial.number == 3:
                person.see_question("first")
                unplugged.close()
            person.do_trial({"first": "no"})
        person.see_closing()
        output = output_of(process)

    pulses = [0, *(level for code in codes for level in (code, 0))]
    assert [name for name, *_ in inlet.markers()] == names
    assert (plain.codes, pulsed.codes) == (codes, pulses)
    times, levels = np.loadtxt("lines.txt").T
    assert list(levels) == pulses
    # Even a response's, which feedback follows at once.
    assert min(times[2::2] - times[1::2]) >= 0.01
    assert unplugged.codes == pulses[:21]
    assert [unplugged.port in cell for cell in logged()["hook_error"]] == [False, False, True, True]
    assert f"The marker to serial-pulse:{unplugged.port}" in " ".join(output.split())
    assert record()["ending"] == "complete"
    assert record()["sittings"][0]["markers"]["codes"]["stimulus/yes"] == 255


@pytest.mark.parametrize(
    ("target", "message"),
    [("usb", "Write it like lsl"), ("serial", "Write it like"), ("serial:absent", "the cable")],
)
def test_a_port_that_cannot_be_opened_takes_no_id(desk, target, message):
    assert message in refusal(catmodel.run_session, design(), "1", markers=[target])
    assert not Path("data").exists()


def test_tones_and_files_are_played(desk, in_tmp, monkeypatch):
    with wave.open("buzz.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes((9000 * np.sin(np.arange(800) * 2 * np.pi * 300 / 8000)).astype("<i2"))
    sounds = '[sounds]\n"feedback/right" = 880\n"feedback/wrong" = "buzz.wav"\n\n[timing]'
    path = design(*ONE_QUESTION, "[timing]", sounds, "feedback = 0.05", "feedback = 0.5")
    monkeypatch.setitem(desk.environment, "ALSA_CONFIG_PATH", str(write(in_tmp / "none.conf", "")))
    refused = output_of(desk.run_forked(path, "--participant", "1"), status=2)
    assert "no speaker can be opened" in " ".join(refused.split())
    assert not Path("data").exists()

    speaker, person, expected = SoundRecorder(in_tmp), Participant(desk, path, 1), []
    monkeypatch.setitem(desk.environment, "ALSA_CONFIG_PATH", str(speaker.settings))
    process = desk.run_forked(path, "--participant", "1")
    person.settle_in()
    while person.course.current:
        is_right = person.trial.stimulus.categories["first"] == "no"
        expected += [(0.2, 880) if is_right else (0.1, 300)]
        person.do_trial({"first": "no"})
    person.see_closing()
    assert "Error" not in output_of(process)
    assert np.array(speaker.sounds()) == pytest.approx(np.array(expected), rel=0.02)


def test_tones_are_learned_for_points_which_are_right_after_a_kill(desk, in_tmp, monkeypatch):
    text = catmodel.new_design("tones").read_text(encoding="utf-8")
    shorter = "trials = 4", "trials = 1", "trials = 60\nblocks = 4", "trials = 4\nblocks = 1"
    quicker = "blank = 0.4", "blank = 0.02", "fixation = 0.5", "fixation = 0.02", "= 1.2", "= 0.6"
    path = design(*shorter, *quicker, "0.15, 0.75", "0.1, 0.2", text=text)
    speaker, person = SoundRecorder(in_tmp), Participant(desk, path, 3)
    monkeypatch.setitem(desk.environment, "ALSA_CONFIG_PATH", str(speaker.settings))

    def answer(option):
        feedback = person.step("feedback", {"category": option})
        person.do_trial({"category": option})
        person.see(feedback, {"category": option})

    process = desk.run_forked(path, "--participant", "3")
    person.settle_in()
    person.read(*person.trial.phase.instructions)
    person.do_trial()
    person.read(*person.trial.phase.instructions)
    answer("A")
    answer(person.trial.stimulus.categories["category"])
    desk.wait_until(lambda: len(logged("3")) == 2)
    process.kill()
    process = desk.run_forked(path, "--participant", "3", "--resume")
    person.settle_in(resumed=True)
    person.read(*person.trial.phase.instructions)
    answer("B")
    answer("A")
    rows = logged("3")
    due = (rows["response"] == rows["category"]) * rows["response"].map({"A": 3, "B": 1})
    person.read(f"You earned {due.sum()} points.")
    person.see_closing()
    output_of(process)

    rows = logged("3").astype({"attr_pitch": float, "attr_length": float})
    assert list(rows["points"].astype(int)) == list(due)
    assert list(rows["total_points"].astype(int)) == list(due.cumsum())
    assert list(catmodel.list_sessions("data").table["points"]) == [due.sum()]
    tones = np.column_stack(
        [0.1 + rows["attr_length"] / 1000, 300 * 4 ** (rows["attr_pitch"] / 100)]
    )
    assert np.array(speaker.sounds())[-2:] == pytest.approx(tones[-2:], rel=0.02)


HOOKS = """\
from pathlib import Path

import catmodel
from psychopy import core, visual
from psychopy.hardware.exceptions import DeviceNotConnectedError

class Tracker(catmodel.Hooks):
    columns = ["pupil", "note"]

    def before_session(self, window, path):
        self.sitting = len(list(Path().glob("sitting*"))) + 1
        Path(f"sitting{self.sitting}").touch()
        if self.sitting == 1:
            raise ValueError("not calibrated")

    def before_trial(self, window, trial):
        assert trial.number != 2, "drift"

    def draw_stimulus(self, window, trial):
        if (self.sitting, trial.number) == (2, 3) or (trial.number == 4 and trial.responses):
            raise ValueError("no picture")
        visual.Rect(window, size=0.1, fillColor="red").draw()

    def draw(self, window, event, trial):
        if (trial.number, event) == (5, "fixation"):
            core.quit()

    def on_event(self, window, event, trial):
        if trial.number == 6 and event.startswith("response"):
            raise DeviceNotConnectedError("tracker lost")

    def after_trial(self, window, trial):
        trial.columns["pupil"] = trial.number / 2
        assert trial.number != 7, "blink"
        name = "puple" if trial.number == 8 else "note"
        trial.columns[name] = f'=1,\\n"{trial.responses["first"]}"'

    def after_session(self, window):
        raise OSError("file not fetched")
"""


def test_hooks_add_columns_and_lose_no_trial_whichever_raises(desk):
    by_script = 'kind = "creature"\nfeatures = { a = "colour", b = "legs" }\ncounterbalance = true'
    path = design("blocks = 2", 'blocks = 2\nquestions = "first"', by_script, 'kind = "script"')
    arguments = path, "--participant", "1", "--hooks", write("tracker.py", HOOKS)
    person = Participant(desk, path, 1)

    def is_asking():
        """The hook's red square, and the edge of a button."""
        [button, _] = person.buttons(person.asking("first"))
        top = round((0.5 - button.y - button.size[1] / 2) * desk.height)
        edge = desk.screen[top - 2 : top + 3, round(desk.width / 2 + button.x * desk.height)]
        return tuple(desk.screen[desk.height // 2, desk.width // 2]) == (255, 0, 0) and (
            edge.max(axis=1).min() < 200
        )

    def answer(numbers):
        for number in numbers:
            desk.wait_until(lambda n=number: len(logged()) == n - 1)
            desk.wait_until(is_asking)
            desk.wait_until_listening()
            desk.key("f")

    output = " ".join(output_of(desk.run_forked(*arguments), status=2).split())
    assert "before_session, line 14: ValueError: not calibrated" in output
    process = desk.run_forked(*arguments, "--resume")
    person.settle_in(resumed=True)
    answer([1, 2])
    assert "draw_stimulus, line 21" in " ".join(output_of(process, status=2).split())
    process = desk.run_forked(*arguments, "--resume")
    person.settle_in(resumed=True)
    answer(range(3, 9))
    person.see_closing()
    assert "file not fetched" in " ".join(output_of(process).split())

    rows = catmodel.read_trials("data").frame
    assert list(rows["response"]) == ["no"] * 8
    assert list(rows["pupil"].astype(float)) == [number / 2 for number in range(1, 9)]
    assert list(rows["note"]) == ['=1, "no"'] * 6 + [""] * 2
    causes = ["", "drift", "", "no picture", "SystemExit", "tracker lost", "blink", "puple"]
    for cause, cell in zip(causes, rows["hook_error"], strict=True):
        assert cause in cell if cause else cell == ""
    assert [it["ending"] for it in record()["sittings"]] == ["error", "error", "complete"]
    assert "hook failed on 6 of 8 trials" in catmodel.list_sessions("data").table["flags"].item()


NOTING_PLACES = """
import catmodel

class Places(catmodel.Hooks):
    columns = ["left", "on_f"]

    def after_trial(self, window, trial):
        if trial.practice:
            trial.columns.update(left=trial.options["a"][0], on_f=trial.keys["a"]["f"])
"""


def test_hooks_are_told_the_options_as_they_lie_on_this_trial(desk):
    inferring = 'practice = true\nblocks = 2\nkind = "inference"\nattributes = "a"\n'
    path = design("blocks = 2", f'{inferring}[[phases]]\nname = "test"\ntrials = 1')
    hooks = write("places.py", NOTING_PLACES)
    output_of(desk.run_forked(path, "--participant=1", "--autopilot=guess", "--hooks", hooks))
    rows = logged("1", "data/practice").query("question == 'a'")
    assert set(rows["left"]) == {"true", "false"} and list(rows["left"]) == list(rows["on_f"])
    assert list(rows["response"] == rows["left"]) == list(rows["key"] == "f")
