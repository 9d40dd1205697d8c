"""What a browser is sent ahead, and what a design must do without."""

import io
import json

import pytest
from PIL import Image

import catmodel
from catmodel._experiment.browser.materials import Materials
from catmodel._experiment.browser.visit import Visit
from catmodel._experiment.designs.loading import load_design
from tests.helpers import ROOT, command_in_process, refusal, write
from tests.lab_designs import EVERY_STEP, QUICK, TWO_CRITERIA, claim, design, logged
from tests.online.scripted import TASKS_AHEAD, Scripted, request, result_of
from tests.online.server import Served


def test_it_looks_as_far_ahead_as_no_response_can_matter(serve):
    served = serve("blocks = 2", TWO_CRITERIA)
    assert len(Scripted(served.port, "1").open()["tasks"]) == 3
    design("blocks = 2", "blocks = 6")
    served.restart()
    assert len(Scripted(served.port, "2").open()["tasks"]) == TASKS_AHEAD


@pytest.mark.parametrize(
    ("words", "n_ahead"), [("{points}, of {total}", 1), ("You get {points}.", TASKS_AHEAD)]
)
def test_points_hold_trials_back_only_for_a_total_that_is_shown(serve, words, n_ahead):
    earning = f'blocks = 6\npoints.right = 2\ntext.points = "{words}"'
    someone = Scripted(serve("blocks = 2", earning).port, "1")
    assert len(someone.open()["tasks"]) == n_ahead
    someone.work()
    rows = logged()
    due = 2 * (rows["response"] == rows["category"]).groupby(rows["trial"], sort=False).all()
    assert [int(it) for it in rows["total_points"] if it] == list(due.cumsum())


def test_a_break_gives_the_accuracy_since_the_last(serve):
    rest = 'blocks = 3\nbreak_every = 4\ntext = { rest = "You got {accuracy}." }'
    someone = Scripted(serve("blocks = 2", rest).port, "1")
    shown = [json.dumps(someone.work(4, lambda number, _: number % 2)["pages"]) for _ in range(2)]
    rows = logged()
    shares = (rows["response"] == rows["category"]).groupby(rows["block"]).mean()
    assert [f"You got {share:.0%}." in it for share, it in zip(shares, shown, strict=True)] == [
        1,
        1,
    ]


def test_a_deadline_allows_a_miss_but_no_late_response(serve):
    someone = Scripted(serve("[responses]", "[responses]\ndeadline = 0.2").port, "1")
    assert someone.send() == {"refused": "unknown"}
    assert someone.send(result_of(someone.work(0))) == {"refused": "invalid"}
    someone.work(1, choose=lambda *_: None)
    assert logged()[["response", "key", "rt"]].values.tolist() == [["", "", ""]] * 2


def test_a_test_trial_gives_away_neither_its_answer_nor_its_file(in_tmp):
    with Served("interleaving", in_tmp / "data") as served:
        someone = Scripted(served.port, "1")
        images = someone.open()["images"]
        someone.work(36)
        sent = [{**task, "number": 0, "progress": 0, "pages": []} for task in someone.tasks]
        addresses = {task.pop("drawings")[0]["address"] for task in sent}
        assert len({json.dumps(task) for task in sent}) == 1 and len(addresses) == TASKS_AHEAD
        assert addresses <= set(images) and len(images) == 60
        assert all(len(bytes.fromhex(each.removeprefix("media/"))) == 16 for each in images)
        served.restart()
        image = Image.open(io.BytesIO(request(served.port, f"/{images[0]}")[1]))
        assert image.info == {} and min(image.size) > 100


def test_what_a_browser_cannot_do_is_named(in_tmp, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def named(source):
        return " ".join(command_in_process("serve", source, "--port=0").stderr.split())

    assert "[markers] is not used" in named(design(text=f"{QUICK}[markers]\nstimulus = 1"))
    assert "gamma is taken to be 2.2" in named("gabor-delay")
    german = '[text]\nnext_page = "Weiter."\ncorrect = "Richtig."\n[online.text]\ntitle = "Studie"'
    assert "[online.text] has loading, start," in named(design(text=QUICK + german))
    assert "cannot run in a browser" in named(ROOT / "experiments" / "own_stimulus.toml")
    write("beep.aiff", "")
    assert "beep.aiff cannot be read as a sound" in named(
        design(text=f'{QUICK}[sounds]\nfeedback = "beep.aiff"')
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('completion_url = "javascript:x"', "online.completion_url #1: Give the whole address"),
        ('completion_url = "https://s.example/?survey_code=XXXX"', "Write {id} in place"),
        ('completion_url = "https://s.example/?c={code}"', "Unknown placeholder 'code'"),
        ('arrivals = "gorilla"', "'sona' or 'mturk'"),
        (
            'days = 1\n[[phases]]\nname = "later"\ndays = 2',
            "online.days: The phase later is on day 2",
        ),
        ("cap = 3", "online.cap: Unknown key"),
    ],
)
def test_a_mistake_under_online(in_tmp, line, message):
    assert message in refusal(catmodel.preview, design(text=f"{QUICK}[online]\n{line}"))


def test_a_form_on_a_touch_screen_does_not_speak_of_the_enter_key(serve):
    served = serve('when = "after"', 'when = "after"\nskip_hint = "Freiwillig."', text=EVERY_STEP)
    opening = (someone := Scripted(served.port, "1")).opening()
    someone.post("opening", opening | {"browser": opening["browser"] | {"is_touch": True}})
    someone.work(1)
    sent = json.dumps(someone.tasks)
    assert "Type a number from 18 to 99." in sent and "You may leave this out." in sent
    assert "Freiwillig." in sent and "Enter" not in sent


def test_the_ending_is_in_the_designs_own_words_if_it_has_any(serve):
    def ending(number, wording):
        design("blocks = 2", "trials = 1", text=QUICK + wording)
        served.restart()
        return Scripted(served.port, number).work()["ending"]["paragraphs"][0][0]

    served, in_the_lab = serve(), '[text]\nclosing = "Danke!"\n'
    assert "experimenter" not in json.dumps(Scripted(served.port, "1").work()["ending"])
    assert ending("2", in_the_lab) == "Danke!"
    assert ending("3", in_the_lab + '[online.text]\nclosing = "Tschüss!"') == "Tschüss!"


@pytest.mark.parametrize(
    "changes",
    [
        ["blocks = 2", "blocks = 4\nfeedback_valid = 0.5\nfeedback_share = 0.5\npoints.right = 2"],
        ["blocks = 2", 'blocks = 2\nask = "one"\n[[phases]]\nname = "more"\nkind = "inference"'],
        ["blank = 0.02", "blank = [0.1, 0.2]"],
        ['"creature"\nfeatures = { a = "colour", b = "legs" }', '"cues"'],
    ],
    ids=["feedback", "questions", "jitter", "places"],
)
def test_trials_that_share_their_steps_are_sent_as_each_would_be_alone(in_tmp, changes):
    class Forgetful(dict):
        def __setitem__(self, *_):
            pass

    def sent(number, layouts):
        with claim("quick.toml", str(number), player_columns=[]) as store:
            visit, tasks = Visit(store, layouts), []
            while store.current:
                tasks.append(materials.of_task(visit, visit.tasks.pending[0], ""))
                store.course.advance({"first": "no", "second": "no"})
                visit.tasks.finish_first()
            return tasks

    materials, shared = Materials(load_design(design(*changes)), {}), {}
    for number in range(1, 9):
        assert sent(number, shared) == sent(number, Forgetful())
