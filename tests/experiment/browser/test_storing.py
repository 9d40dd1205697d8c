"""No acknowledged trial is lost or changed, whatever happens to the server or its disk."""

import shutil
import sys
from os import fsync
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import catmodel
from catmodel._experiment.browser.materials import differences_online
from catmodel._experiment.browser.messages import Opening, RefusedError, Upload
from catmodel._experiment.browser.server import open_server
from catmodel._experiment.browser.study import OnlineStudy
from catmodel._experiment.browser.visit import TaskQueue
from catmodel._experiment.designs.loading import BUILT_IN, load_design
from catmodel._experiment.designs.online import Online, OnlineWording
from tests.check import program_path
from tests.failing_disk import failing
from tests.helpers import command_in_process, write
from tests.lab_designs import (
    QUICK,
    TWO_CRITERIA,
    claim,
    design,
    logged,
    planned,
    record,
    sit,
)
from tests.manual import DOCS, examples
from tests.online.crowd import Crowd
from tests.online.proxy import guide_file, proxy
from tests.online.scripted import Scripted, result_of

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture(scope="module")
def two_criteria(tmp_path_factory):
    folder = tmp_path_factory.mktemp("criteria")
    return write(folder / "d.toml", QUICK.replace("blocks = 2", TWO_CRITERIA))


@given(st.lists(st.booleans(), min_size=80, max_size=80), st.sets(st.integers(0, 80)))
def test_every_trial_that_is_sent_ahead_is_the_one_that_comes(two_criteria, slips, also_right):
    is_right = iter([not slip or at in also_right for at, slip in enumerate(slips)])
    with claim(two_criteria, folder=two_criteria.parent / "data") as store:
        tasks = TaskQueue(store, {}, is_resumed=False)
        while trial := store.current:
            assert tasks.pending[0].subject.rows() == trial.rows()
            assert None not in [task.subject for task in tasks.pending]
            truth = trial.stimulus.categories
            store.course.advance({name: truth[name] * next(is_right) for name in trial.questions})
            tasks.finish_first()
        assert [task.subject for task in tasks.pending] == [None]


def test_an_open_page_goes_on_after_a_kill_that_tore_a_line(serve):
    (someone := Scripted((served := serve()).port, "1")).work(3)
    served.kill()
    with Path("data/1.csv").open("a") as table:
        table.write("1,,training,1,4,")
    served.start()
    someone.send(*map(result_of, someone.tasks[:3]))
    assert "ending" in someone.work()
    [sitting] = record()["sittings"]
    assert (sitting["removed_from_log"], sitting["ending"]) == ("1,,training,1,4,", "complete")
    assert planned("data/1.csv").equals(planned(sit("quick.toml", "1", "lab")))


@on_linux
def test_a_full_disk_pauses_the_study_and_loses_nothing(serve):
    (someone := Scripted((served := serve()).port, "1")).work(3)
    process, before = psutil.Process(served.process.pid), Path("data/1.csv").read_bytes()
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (len(before) + 20, usual[1]))
    newcomer = Scripted(served.port, "2")
    for _ in range(2):
        assert someone.send(result_of(someone.tasks[0])) == {"refused": "paused"}
        assert newcomer.open() == {"refused": "paused"}
    assert Path("data/1.csv").read_bytes() == before
    assert served.log.read_text().count("Free some space") == 1
    process.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert "ending" in someone.work() and "ending" in newcomer.work()
    assert [len(logged(name)) for name in "12"] == [16, 16]
    assert [len(record(name)["sittings"]) for name in "12"] == [1, 1]


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("fault", ["kill", "error"])
def test_a_fault_at_any_write_leaves_a_session_that_can_be_finished(in_tmp, fault):
    forms = '[consent]\npages = "Agree?"\n[[forms]]\nitems = [{ name = "why", prompt = "Why?" }]\n'
    path = design("blocks = 2", "trials = 1", text=QUICK + forms)
    with open_server(path, Path("data"), host="127.0.0.1", port=0) as server:
        loaded = server.design

    def take_part():
        """Like the player, it sends the same again after a pause."""
        study = OnlineStudy(loaded, Path("data"), seed=0, cap=1, materials=server.study.materials)
        study.folder = server.study.folder  # it keeps only what it has worked out from the design
        someone = Scripted(0, sona_id="7")
        someone.token, opening = "1" * 64, Opening.model_validate(someone.opening())
        for _ in range(8):
            try:
                if not someone.tasks:
                    someone.take(study.open(opening, someone.token, ""))
                if "ending" in someone.tasks[0]:
                    return
                report = someone.report(result_of(someone.tasks[0]))
                report["results"] = list(report["results"])
                someone.take(study.receive(Upload.model_validate(report), someone.token))
            except RefusedError as error:
                assert error.content["refused"] in ("paused", "out_of_order")
                if error.content["refused"] == "out_of_order":
                    someone.tasks = []
        raise AssertionError("It never ended.")

    shutil.copytree("data", "empty")
    for step in range(1000):
        is_reached, message = failing(take_part, step, fault)
        assert not message, (step, message)
        take_part()
        [table] = Path("data").glob("*.csv")
        stored = record(table.stem)
        assert len(logged(table.stem)) == 2 and stored["consented"], step
        assert (stored["ending"], stored["answers"]) == ("complete", {"why": "by eye"}), step
        assert logged("platform-ids", "data/online")["participant"].iloc[-1] == table.stem
        shutil.rmtree("data")
        shutil.copytree("empty", "data")
        if not is_reached:
            break
    assert step > 20


def test_it_waits_while_a_lab_session_has_the_files(serve):
    (someone := Scripted(serve().port, "1")).work(3)
    with claim("quick.toml", resume=True):
        assert someone.send(result_of(someone.tasks[0])) == {"refused": "paused"}
    assert "ending" in someone.work() and len(logged()) == 16


def test_a_changed_design_is_named_and_its_sessions_wait(serve):
    (someone := Scripted((served := serve()).port, "1")).work(3)
    written = Path("quick.toml").read_text()
    Path("quick.toml").write_text(written.replace("blocks = 2", "blocks = 3"))
    served.restart()
    assert someone.send(result_of(someone.tasks[0])) == {"refused": "paused"}
    assert "has changed in phases" in served.log.read_text()
    Path("quick.toml").write_text(written + 'completion_code = "NEW"')
    served.restart()
    assert someone.work()["ending"]["code"] == "NEW"


def test_a_folder_or_a_port_has_one_server(serve):
    def second(data, port):
        return command_in_process("serve", "quick.toml", "--data-dir", data, "--port", port).stderr

    served = serve()
    assert "Another server is using data" in second("data", 0)
    assert "Choose another --port" in second("other", served.port)


@pytest.mark.skipif(not program_path("nginx"), reason="nginx is not installed")
def test_200_at_once_through_the_guides_proxy_lose_nothing(serve, in_tmp, monkeypatch):
    monkeypatch.setattr("os.fsync", fsync)  # its waits are when the threads overlap
    served = serve("blocks = 2", "trials = 1")
    with proxy(in_tmp / "nginx", served.port) as (port, trust):
        crowd = Crowd(port, trust, n_trials=1, seconds_per_trial=0, seconds_to_arrive=1)
        crowd.run(200)
    served.kill()
    assert crowd.check(Path("data")) == 200 * 2
    records = [record(path.stem) for path in Path("data").glob("*.csv")]
    assert sorted(each["assignment"]["slot"] for each in records) == list(range(1, 201))
    assert {each["ending"] for each in records} == {"complete"}
    assert "127.0.0.1" not in served.log.read_text() + Path("nginx/error.log").read_text()


def test_the_guides_service_gives_options_that_the_command_has(in_tmp):
    [line] = [it for it in guide_file("study.service").splitlines() if it.startswith("ExecStart=")]
    assert command_in_process(*line.split()[1:]).stderr.startswith("Error: study.toml")


def test_the_manual_names_every_key_and_its_examples_load(in_tmp):
    page = (DOCS / "reference/online.md").read_text(encoding="utf-8")
    keys = [*Online.model_fields, *OnlineWording.model_fields]
    assert [key for key in keys if f"`{key}`" not in page] == []
    copy = catmodel.new_design("five-four", "study.toml").read_text(encoding="utf-8")
    assert all(f"\n{key} = " in copy for key in OnlineWording.model_fields)
    for example in examples("guides/online.md", "toml") + examples("reference/online.md", "toml"):
        assert load_design(write("study.toml", copy + example)).online.completion_url


def test_only_one_built_in_design_differs_online():
    served = BUILT_IN.keys() - {"weather-fmri"}  # which waits for a scanner, and is refused
    differing = [name for name in served if list(differences_online(load_design(name)))]
    assert differing == ["gabor-delay"]
