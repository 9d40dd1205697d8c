"""What the server must refuse changes no file, and leaves the session able to go on."""

import copy
import json
import secrets
from pathlib import Path

import pytest

from tests.failing_disk import snapshot
from tests.helpers import command_in_process, write
from tests.lab_designs import EVERY_STEP, QUICK, logged, record
from tests.online.scripted import BODY_BYTES, Scripted, request, result_of
from tests.online.server import Served


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refusals")
    write(folder / "secret.txt", "not for the web")
    with Served(write(folder / "quick.toml", QUICK), folder / "data") as running:
        yield running


def files_of(served):
    """The attendance is left out, since it lists those who were turned away."""
    return snapshot(served.data.parent) | {"data/online/attendance.json": None}


@pytest.fixture
def person(served):
    """Two trials in. Nothing may change during the test, and afterwards they finish."""
    someone = Scripted(served.port, f"p{secrets.randbelow(10**9)}")
    someone.first = result_of(someone.work(0))
    someone.work(2)
    before = files_of(served)
    yield someone
    assert files_of(served) == before
    assert "ending" in someone.work()
    trials = logged(someone.link["participant"], served.data)["trial"]
    assert list(trials) == [str(1 + row // 2) for row in range(16)]


@pytest.fixture(scope="module")
def other(served):
    (someone := Scripted(served.port, "other-2")).work(2)
    return someone


@pytest.mark.parametrize("token", ["0" * 64, "", "short", "é" * 64])
def test_a_wrong_token(person, token):
    stranger = copy.copy(person)
    stranger.token = token
    replies = [
        stranger.send(result_of(person.tasks[0])),
        stranger.post("greeting", {"link": person.link}),
        stranger.open(),
    ]
    assert replies == [{"refused": "taken"}] * 3


def test_another_persons_id_under_any_spelling(other, person):
    for name in ("other-2", "OTHER-002"):
        stranger = copy.copy(person)
        stranger.link, stranger.page = {"participant": name}, other.page
        assert stranger.send(result_of(other.tasks[0])) == stranger.open() == {"refused": "taken"}


def test_a_replayed_or_out_of_order_trial(person):
    this, following, later = map(result_of, person.tasks[:3])
    for results in [[person.first], [following], [following, this], [this, this], [this, later]]:
        assert person.send(*results) == {"refused": "out_of_order", "stored": 2}


def test_a_page_that_is_not_the_latest(person):
    earlier = copy.copy(person)
    earlier.page = "0" * 16
    assert earlier.send(result_of(person.tasks[0])) == {"refused": "elsewhere"}


def test_a_trial_that_its_steps_do_not_allow(person):
    def in_response(**changes):
        return lambda result: result["responses"][0].update(changes)

    slips = [
        in_response(option=2),
        in_response(option=None),
        in_response(option="yes"),
        in_response(by="pointer"),
        in_response(rt=-1),
        in_response(rt=float("nan")),
        in_response(step=0),
        lambda result: result["responses"].pop(),  # a miss, where there is no deadline
        lambda result: result["responses"].append(result["responses"][0]),
        lambda result: result["shown"].pop(),
        lambda result: result["shown"].reverse(),
        lambda result: result["shown"][-1].update(step=result["shown"][-1]["step"] - 1),
        lambda result: result["shown"][0].update(step=99),
        lambda result: result.update(typed="text"),
        lambda result: result.update(category="yes"),
    ]
    for slip in slips:
        good, bad = map(result_of, person.tasks[:2])
        slip(bad)
        assert person.send(good, bad) == {"refused": "invalid"}


def test_an_oversized_or_broken_body(person):
    headers = {"Authorization": f"Bearer {person.token}"}
    good = json.dumps(person.report(result_of(person.tasks[0]))).encode()
    padded = good + b" " * BODY_BYTES
    for body, status in [
        (padded, 413),
        (iter([padded]), 413),
        (good[:-1], 422),
        (b"[" * 9999, 422),
    ]:
        assert request(person.port, "/api/results", body, headers)[0] == status
    # At once, without waiting for what is announced.
    assert request(person.port, "/api/results", b"", {"Content-Length": str(10**9)})[0] == 413


def test_a_path_outside_the_design(person, served):
    files = ["secret.txt", "quick.toml", f"data/{person.link['participant']}.csv", "study.py"]
    starts = ["/", "/../", "/player/", "/player/../", "/player/..%2f", "/media/", "/media/..%2f"]
    paths = [start + file for start in starts for file in files]
    paths += ["/data", "/player/", f"/media/{served.data.parent}/secret.txt", "/player/types.d.ts"]
    assert {request(served.port, path)[0] for path in paths} == {404}
    assert request(served.port, "/player/main.js")[0] == 200


def test_an_id_that_could_name_another_file(person, served):
    names = ["../7", "a/7", "..", "7.csv\0", "participants", "web-0001", "con", "x" * 41, "9" * 30]
    links = [{"participant": name} for name in names] + [{}, {"PROLIFIC_PID": "{{%PROLIFIC_PID%}}"}]
    for link in links:
        assert Scripted(served.port, **link).open() == {"refused": "bad_link"}, link


def test_a_new_link_shuts_out_the_old_browser(serve):
    served = serve()
    (old := Scripted(served.port, PROLIFIC_PID="5f3a")).work(3)
    printed = command_in_process("link", "5f3a", "--url", "https://study.example.org").stdout
    address, token = printed.strip().split("#")
    assert address == "https://study.example.org/?PROLIFIC_PID=5f3a"
    assert old.send(result_of(old.tasks[0])) == {"refused": "taken"}
    new = Scripted(served.port, PROLIFIC_PID="5f3a")
    new.token = token
    assert new.work(0)["number"] == 3
    stored = b"".join(path.read_bytes() for path in Path("data").rglob("*") if path.is_file())
    assert token.encode() not in stored and old.token.encode() not in stored
    assert "has no session of 8" in command_in_process("link", "8").stderr


def test_limits_count_by_the_address_that_the_proxy_gives(serve):
    served = serve(online="people_per_address = 2")

    def arrive(number, address):
        someone = Scripted(served.port, str(number))
        someone.headers = {"X-Forwarded-For": address}
        return someone, someone.open().get("refused")

    near, far = "2001:db8::", "192.0.2.7"  # only ever named in a header
    (first, _), *others = (arrive(n, near + str(n)) for n in (1, 2, 3))
    assert [refused for _, refused in others] == [None, "busy"]
    assert arrive(4, far)[1] is None and not Path("data/3.json").exists()
    replies = [first.send().get("refused") for _ in range(200)]
    assert replies[0] is None and "busy" in replies
    served.stop()
    stored = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert not any(address.encode() in stored for address in (near, far, "127.0.0.1"))


def test_typed_text_stays_text(serve):
    served = serve(text=EVERY_STEP)
    age = result_of((someone := Scripted(served.port, "1")).work(1))
    for typed in ("17", "", "=1+1", "1" * 5001):
        assert someone.send(age | {"typed": typed}) == {"refused": "invalid"}
    while someone.work(1).get("item", {}).get("prompt") != [["How did you decide?", "ltr"]]:
        pass
    someone.send(result_of(someone.tasks[0]) | {"typed": '=A1,"<b>\r\n\0日本語'})
    served.stop()
    assert record()["answers"]["strategy"] == '=A1,"<b>\n日本語'
    assert list(logged("participants")["strategy"]) == ["'=A1,\"<b>\n日本語"]
