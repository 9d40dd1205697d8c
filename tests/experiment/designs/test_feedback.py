"""What a design's feedback shows, and that the table says just that."""

from pathlib import Path

import pytest

import catmodel
from catmodel._experiment.designs.steps import Picture, Words, steps_taken
from tests.helpers import ROOT, refusal
from tests.lab_designs import EQUIPMENT, claim, design, log_trial, logged, sit
from tests.online.scripted import Scripted
from tests.online.server import Served
from tests.small_designs import small, timelines

FOUR = (
    (ROOT / "tests/formats/v3/design.toml").read_text(encoding="utf-8").partition("[[phases]]")[0]
)
RIGHT_WRONG = 'feedback = "right-wrong"\n'
NO_ANSWER = 'text = { correct = "Correct", wrong = "Wrong" }\n'
BLANK = 'text = { correct = "", wrong = "", too_slow = "" }\n'
TONES = 'sounds = { "feedback/right" = 880, "feedback/wrong" = 220 }\n'
MEMORISER = {"scale": 30, "background": 0.001}
SHAPE = '[display]\nkind = "shape"\n'


def four(keys, blocks=1):
    phase = f'[[phases]]\nname = "training"\nblocks = {blocks}\n{keys}'
    return design(text=f"{FOUR}{SHAPE}[responses]\ndeadline = 9\n{phase}", name="four.toml")


def feedback_of(timeline, responses):
    """The last step's event, and its words."""
    step = list(steps_taken(timeline.steps(), responses))[-1]
    words = [each for each in step.shows if isinstance(each, Words) and each.when.holds(responses)]
    return step.event, " ".join(each.text for each in words)


def told(frame):
    columns = frame.reindex(columns=["feedback", "told_correct"], fill_value="")
    names = {(True, ""): "label", (False, ""): "nothing"}
    return [names.get(tuple(row), row[1]) for row in columns.to_numpy()]


def as_an_older_session():
    rows = logged().drop(columns="told_correct", errors="ignore").assign(feedback="true")
    rows.to_csv("data/1.csv", index=False)
    sidecar = Path("data/1.json")
    sidecar.write_text(sidecar.read_text().replace('"format_version": 3', '"format_version": 2'))


@pytest.mark.parametrize(
    ("keys", "after_right_wrong_and_miss"),
    [
        ("", ["label", "label", "label"]),
        (RIGHT_WRONG, ["true", "false", "nothing"]),
        (NO_ANSWER, ["true", "false", "label"]),
        ('text.correct = "Yes"', ["label", "label", "label"]),
        ('text.wrong = "No"', ["true", "false", "label"]),
        ('text.too_slow = "Faster"', ["label", "label", "nothing"]),
        ("text = { correct = 1, wrong = 0, too_slow = 0 }", ["true", "false", "nothing"]),
        (BLANK + TONES, ["true", "false", "nothing"]),
        (BLANK + "sounds.feedback = 440", ["nothing"] * 3),
    ],
)
def test_new_and_older_sessions_say_what_the_wording_told(in_tmp, keys, after_right_wrong_and_miss):
    path, cells = four(keys), []
    for timeline, is_right in zip(timelines(path), [True, False, None], strict=False):
        truth = timeline.trial.stimulus.categories["category"]
        cells.append({True: truth, False: "AB"[truth == "A"], None: ""}[is_right])
    with claim(path, player_columns=[]) as store:
        store.begin(EQUIPMENT)
        for response in cells:
            log_trial(store, response=response)
        store.end("escape")
    assert told(catmodel.read_trials("data").frame) == after_right_wrong_and_miss
    as_an_older_session()
    assert told(catmodel.read_trials("data").frame) == after_right_wrong_and_miss


def test_blank_wording_leaves_the_feedback_to_a_script(in_tmp):
    with catmodel.open_session(four(BLANK), 1) as session:
        for _ in session:
            session.record("A")
    assert told(catmodel.read_trials("data").frame) == ["label"] * 4


def test_one_sound_does_not_say_which_of_two_answers_was_wrong(in_tmp):
    frame = catmodel.read_trials(sit(design("blocks = 2", BLANK + TONES), answer="yes")).frame
    both_right = frame["attr_a"] & frame["attr_b"]
    assert told(frame) == ["true" if each else "nothing" for each in both_right]


@pytest.mark.parametrize("keys", ["", "feedback_valid = 0.5\nfeedback_share = 0.75"])
def test_one_sound_tells_a_simulated_learner_what_it_tells_a_person(in_tmp, keys):
    path = design("blocks = 2", f"blocks = 6\n{BLANK}{TONES}{keys}")
    frame = catmodel.simulate(path, "gcm-nw", participants=1, fixed=MEMORISER).frame
    with catmodel.open_session(path, 1) as session:
        for trial in session:
            rows = frame[frame["trial"] == trial.number]
            session.record(dict(zip(rows["question"], rows["response"], strict=True)))
    assert told(frame) == told(catmodel.read_trials("data").frame)
    assert set(told(frame)) == {"true", "nothing"}


def test_a_simulated_learner_gains_nothing_from_one_sound_for_an_error(in_tmp):
    path = design("blocks = 2", f"blocks = 2\n{BLANK}{TONES}")
    frame = catmodel.simulate(path, "gcm-nw", participants=40, fixed=MEMORISER).frame
    first, second = (
        rows.set_index(["participant", "attr_a", "attr_b", "question"]).sort_index()
        for _, rows in frame.groupby("block")
    )
    accuracy = (second["response"] == second["category"]).groupby(first["feedback"]).mean()
    assert accuracy[True] > 0.95 and accuracy[False] == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(
    ("keys", "rows"),
    [
        ('kind = "observation"\nlabel = "Look."', ["nothing"]),
        ('kind = "inference"\nlabel = "Look."', ["nothing", "label"]),
        ('kind = "inference"\n' + NO_ANSWER, ["label", "label"]),
        ('kind = "inference"\ntiming.mask = 0.1\n' + NO_ANSWER, ["label", "true"]),
        ('kind = "inference"\n' + RIGHT_WRONG, ["label", "true"]),
    ],
)
def test_other_kinds_of_trial_log_what_they_show(in_tmp, keys, rows):
    path = small(then=keys)
    sit(path)
    for _ in ("new", "older"):
        first = catmodel.read_trials("data").frame.query("trial == 1")
        assert told(first.sort_values("question", ascending=False)) == rows
        as_an_older_session()
    last = timelines(path)[0].steps()[-1]
    is_whole = any(isinstance(each, Picture) and not each.withheld for each in last.shows)
    assert is_whole == (rows[-1] != "true")


@pytest.mark.parametrize("keys", ["", RIGHT_WRONG, 'text.wrong = "Wrong."\n'])
def test_screens_a_script_and_the_log_agree_on_false_and_withheld_feedback(in_tmp, keys):
    path, shown = four(keys + "feedback_share = 0.75\nfeedback_valid = 0.5", blocks=20), []
    with catmodel.open_session(path, 1) as session:
        for trial, timeline in zip(session, timelines(path), strict=True):
            response = ["A", "B", "C", "D", ""][trial.number % 5]
            event, words = feedback_of(timeline, {"category": response})
            if trial.feedback:
                assert words == trial.feedback_text["category"][response]
                assert (event == "feedback/right") == (response in trial.called_right["category"])
            shown.append((event, words))
            session.record(response or None)
    frame = catmodel.read_trials("data").frame
    rows = frame.reindex(columns=["category", "response", "told_category"], fill_value="")
    for (truth, response, label), what, screen in zip(
        rows.to_numpy(), told(frame), shown, strict=True
    ):
        verdict = {label or truth: "Right.", "": "Too slow."}.get(response, "Wrong.")
        expected = {
            "nothing": "" if response else "Too slow.",
            "label": f"{verdict} The answer is: {label or truth}",
            "true": "Right." if keys == RIGHT_WRONG else f"Right. The answer is: {response}",
            "false": "Wrong.",
        }
        assert screen[1] == expected[what]
    called_right = frame[[event == "feedback/right" for event, _ in shown]]
    assert (called_right["response"] != called_right["category"]).any()


def test_shares_are_even_over_blocks_stimuli_and_false_labels(in_tmp):
    def simulated(keys):
        return catmodel.simulate(four(keys, blocks=24), "guess", participants=2).frame

    usual, frame = simulated(""), simulated("feedback_share = 0.75\nfeedback_valid = 0.6667")
    assert frame["category"].equals(usual["category"])
    first, second = (rows for _, rows in frame.groupby("participant"))
    assert list(first["feedback"]) != list(second["feedback"])
    for rows in (first, second):
        assert set(rows.groupby("block")["feedback"].sum()) == {3}
        assert set(rows.groupby("category")["feedback"].sum()) == {18}
        false = rows[rows["told_category"] != ""]
        assert list(false["block"].value_counts()) == [1] * 24
        assert list(false.value_counts(["category", "told_category"])) == [2] * 12


def test_a_withheld_feedback_takes_as_long_as_a_given_one(in_tmp):
    trials = timelines(four("feedback_share = 0.5\ntiming.feedback_delay = 0.5"))
    steps = [list(steps_taken(each.steps(), {"category": "A"})) for each in trials]
    assert {each[-1].name for each in steps} == {"delay", "feedback"}
    assert len({round(sum(step.seconds for step in each), 6) for each in steps}) == 1


def test_a_simulated_learner_gets_only_verdicts(in_tmp):
    frame = catmodel.simulate(four(NO_ANSWER, 2), "gcm-nw", participants=40, fixed=MEMORISER).frame
    is_right = frame["response"] == frame["category"]
    assert list(frame["told_correct"] == "true") == list(is_right)
    by_block = frame.assign(is_right=is_right).pivot_table(
        "is_right", ["participant", "category"], "block"
    )
    assert by_block.loc[by_block["1"] == 0, "2"].mean() < 0.5


def test_a_criterion_goes_by_the_truth_and_a_break_by_what_was_told(in_tmp):
    keys = 'feedback_valid = 0\nbreak_every = 4\ntext.rest = "You had {accuracy}."\n'
    path = four(keys + "criterion = { in_a_row = 6 }", blocks=9)
    truths = ["ABCD".index(it.trial.stimulus.categories["category"]) for it in timelines(path)]
    with Served(path.absolute(), in_tmp / "data") as served:
        person = Scripted(served.port, "1")
        assert "You had 0%." in str(person.work(4, lambda number, _: truths[number]))
        assert "ending" in person.work(2, lambda number, _: truths[number])
    rows = logged()
    assert rows["response"].equals(rows["category"])
    assert not (rows["told_category"] == rows["category"]).any()


def test_the_preview_says_what_feedback_there_is(in_tmp):
    preview = catmodel.preview(four(RIGHT_WRONG + "feedback_share = 0.5\nfeedback_valid = 0.8"))
    assert preview.summary[2:] == (
        "In the phase training, feedback says only right or wrong, comes on 50% of trials and is "
        "true 80% of the time.",
    )


def test_a_script_cannot_take_the_names_of_the_columns(in_tmp):
    problem = refusal(lambda: catmodel.open_session("shj", 1, columns=["told_correct"]))
    assert "'told_correct' is taken" in problem
