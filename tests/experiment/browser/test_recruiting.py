import json
import os
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

import catmodel
from tests.helpers import ROOT, command_in_process, refusal
from tests.lab_designs import EVERY_STEP, QUICK, design, logged, record, sit
from tests.online.scripted import Scripted, result_of

CONDITIONS = ("[[phases]]", "[conditions]\nleft = {}\nright = {}\n\n[[phases]]")
COMPLETION = """
completion_code = ["FIRST", "SECOND"]
completion_url = "http://127.0.0.1:9/credit?survey_code={id}"
"""
PROLIFIC_ID = "5f3a0c1d2e4b6a7980c1d2e3"


def arrival(served, name, n_tasks=0):
    (someone := Scripted(served.port, PROLIFIC_PID=name, STUDY_ID="study9")).work(n_tasks)
    return someone


def slots():
    table = catmodel.list_sessions("data").table
    return dict(zip(table["participant"], table["slot"], strict=True))


def link_to_try(served):
    return dict(parse_qsl(re.search(r"Try it: \S+\?(\S+)", served.printed)[1]))


def an_hour_passes_for(participant, served):
    served.kill()
    for path in Path("data").glob(f"{participant}.*"):
        os.utime(path, (path.stat().st_mtime - 3600,) * 2)
    served.start()


def test_a_number_is_its_own_slot_and_others_get_the_lowest_free_one(serve):
    served = serve(*CONDITIONS)
    for link in [{"participant": "002"}, {"sona_id": "7"}, {"participant": "ada"}]:
        Scripted(served.port, **link).work(1)
    arrival(served, "5f3a", 1)
    assert slots() == {"002": 2, "web-0001": 1, "ada": 3, "web-0002": 4}
    sit("quick.toml", "002", "lab")
    assert record("002")["assignment"] == record("002", "lab")["assignment"]
    assert record("002")["design_sha256"] == record("002", "lab")["design_sha256"]


def test_an_abandoned_slot_is_offered_again_and_its_data_are_kept(serve):
    served = serve(*CONDITIONS, cap=2)
    leaver, _ = arrival(served, "leaver", 3), arrival(served, "finisher", 99)
    assert Scripted(served.port, PROLIFIC_PID="third").open() == {"refused": "closed"}
    for participant in ("web-0001", "web-0002"):
        an_hour_passes_for(participant, served)
    before = Path("data/web-0001.csv").read_bytes()
    arrival(served, "third", 99)
    assert slots() == {"web-0001": 1, "web-0002": 2, "web-0003": 1}
    assert "Complete by condition: left 1 and right 1." in catmodel.list_sessions("data").summary
    assert Scripted(served.port, PROLIFIC_PID="fourth").open() == {"refused": "closed"}
    assert "ending" in leaver.work()
    assert Path("data/web-0001.csv").read_bytes().startswith(before)


def test_a_closed_study_lets_only_its_own_people_in(serve):
    someone = arrival(served := serve(), "5f3a", 2)
    served.cap = 0
    served.restart()
    newcomer = Scripted(served.port, "5")
    assert newcomer.post("greeting", {"link": newcomer.link}) == {"refused": "closed"}
    assert someone.open()["stored"] == 2


@pytest.mark.parametrize(
    ("online", "admitted"),
    [
        ('arrivals = "sona"', ["sona_id"]),
        ('completion_code = "C1"', ["PROLIFIC_PID", "sona_id", "workerId"]),
        (
            'completion_url = "https://app.prolific.com/submissions/complete?cc=C1"',
            ["PROLIFIC_PID"],
        ),
        ('completion_url = "https://x.sona-systems.com/?survey_code={id}"', ["sona_id"]),
        ('completion_code = "C1"\narrivals = "participant"', ["participant"]),
    ],
)
def test_which_links_start_a_session(serve, online, admitted):
    served = serve(online=online)
    for number, parameter in enumerate(["participant", "PROLIFIC_PID", "sona_id", "workerId"]):
        reply = Scripted(served.port, **{parameter: str(number)}).open()
        is_admitted = parameter in admitted
        assert reply.get("refused") == (None if is_admitted else "bad_link")
        assert (f"?{parameter}= was turned away" in served.log.read_text()) != is_admitted


def test_whoever_has_begun_goes_on_once_there_is_a_completion_code(serve):
    (someone := Scripted((served := serve()).port, "7")).work(2)
    design(text=f"{QUICK}\n[online]{COMPLETION}")
    served.restart()
    assert someone.open()["stored"] == 2 and someone.work()["ending"]["code"] == "FIRST"


def test_pilots_need_the_secret_and_are_no_participants(serve):
    served = serve(online=COMPLETION, cap=1)
    link = link_to_try(served)
    assert len(link["pilot"]) == 32
    served.restart()
    for wrong in [{"pilot": ""}, {"pilot": "é" * 32}, {"PROLIFIC_PID": "5f3a"}]:
        assert Scripted(served.port, **link | wrong).open() == {"refused": "bad_link"}
    assert Scripted(served.port, **link).work()["ending"]["code"] == "FIRST"
    arrival(served, "5f3a", 99)
    assert slots() == {"web-0001": 1}
    assert set(catmodel.read_trials("data").frame["participant"]) == {"web-0001"}
    assert list(catmodel.list_sessions("data/online/pilots").table["participant"]) == ["pilot-1"]
    shutil.rmtree("data/online/pilots")
    assert Scripted(served.port, **link).work(1)["number"] == 1


def test_a_platforms_id_names_nobody_and_gives_no_second_session(serve):
    served = serve()
    assert "ending" in Scripted(served.port, PROLIFIC_ID).work()
    Scripted(served.port, sona_id="4711").work(1)
    links = [{"participant": name} for name in (PROLIFIC_ID.upper(), f"{PROLIFIC_ID}-2", "04711")]
    for link in [*links, {"PROLIFIC_PID": PROLIFIC_ID}, {"sona_id": PROLIFIC_ID}]:
        assert Scripted(served.port, **link).open() == {"refused": "taken"}, link
    assert slots() == {"web-0001": 1, "web-0002": 2}
    assert list(logged("platform-ids", "data/online")["platform_id"]) == [PROLIFIC_ID, "4711"]
    assert "ID from Prolific" in refusal(catmodel.open_session, "quick.toml", PROLIFIC_ID)
    assert not list(Path().rglob("*5f3a*"))


def test_platform_ids_that_are_edited_beside_a_running_server_are_not_cut(serve):
    served, path = serve(), Path("data/online/platform-ids.csv")
    for name in ("4711", "4712"):
        Scripted(served.port, sona_id=name).work(1)
    served.restart()
    path.write_text(path.read_text().replace("4711,,", "4711,a study,"))
    Scripted(served.port, sona_id="4713").work(1)
    rows = logged("platform-ids", "data/online")
    assert list(rows["platform_id"]) == ["4711", "4712", "4713"]


def test_a_stored_session_that_is_named_by_a_prolific_id_goes_on(serve):
    served = serve(online=COMPLETION)
    sit("quick.toml", "p77x", n_trials=2)
    for path in Path("data").glob("p77x.*"):
        path.write_text(path.read_text().replace("p77x", PROLIFIC_ID))
        path.rename(path.with_stem(PROLIFIC_ID))
    assert Scripted(served.port, PROLIFIC_PID=PROLIFIC_ID).open() == {"refused": "taken"}
    someone = Scripted(served.port, PROLIFIC_ID)
    someone.token = command_in_process("link", PROLIFIC_ID).stdout.strip()[-64:]
    assert someone.open()["stored"] == 2 and "ending" in someone.work()


def test_platform_ids_are_in_one_file_which_a_fit_passes_over(serve):
    served = serve()
    arrival(served, "5f3aSecret", 99), arrival(served, "5f3bSecret", 4)
    holders = [it for it in Path().rglob("*") if it.is_file() and b"Secret" in it.read_bytes()]
    assert holders == [Path("data/online/platform-ids.csv")]
    private = [*holders, *Path("data/online").rglob("*.json"), Path("data/online")]
    assert len(private) == 8 and not any(path.stat().st_mode & 0o077 for path in private)
    first = logged("platform-ids", "data/online").iloc[0]
    assert list(first)[:5] == ["web-0001", "1", "prolific", "5f3aSecret", "study9"]
    table = catmodel.read_trials("data")  # while the server runs
    assert table.frame["participant"].value_counts().to_dict() == {"web-0001": 16, "web-0002": 8}
    assert not [note for note in table.notes if "carried" in note]
    assert command_in_process("sessions").returncode == 0


def test_the_code_comes_only_with_the_last_answer_and_again_on_return(serve):
    served = serve(text=EVERY_STEP, online=COMPLETION)
    someone = Scripted(served.port, sona_id="4711")
    replies = [someone.open()]
    while "ending" not in someone.tasks[0]:
        replies.append(someone.send(result_of(someone.tasks[0])))
    assert len(replies) == 1 + 1 + 12 + 4
    assert not any(word in json.dumps(replies[:-1]) for word in ("FIRST", "credit"))
    assert record("web-0001")["ending"] == "complete"
    assert "FIRST" not in Path("data/web-0001.json").read_text()
    served.restart()
    for reply in (replies[-1], someone.open()):
        ending = reply["tasks"][0]["ending"]
        assert ending["code"] == "FIRST" and ending["url"].endswith("?survey_code=4711")
    assert len(record("web-0001")["sittings"]) == 1


def test_declining_stores_nothing_and_frees_the_slot(serve):
    served = serve(text=EVERY_STEP, online=COMPLETION, cap=1)
    before = set(Path("data").rglob("*"))
    someone = arrival(served, "5f3a")
    ending = someone.work(1, choose=lambda *_: 1)["ending"]
    assert (ending["code"], ending["url"]) == ("", "")
    assert set(Path("data").rglob("*")) == before
    arrival(served, "5f3b", 1)
    assert list(slots().values()) == [1]


def test_a_later_day_opens_after_the_interval_with_the_same_keys(serve):
    served = serve(*CONDITIONS, online=f"days = 2\nhours_between_days = 20{COMPLETION}")
    someone = arrival(served, "5f3a", 99)
    someone.open()
    assert someone.tasks[0]["ending"]["next_day"]["in_seconds"] == pytest.approx(72_000, abs=60)
    design = Path("quick.toml")
    design.write_text(design.read_text().replace("days = 20", "days = 0"))
    served.restart()
    someone.open()
    someone.work(3)
    served.restart()
    assert someone.work()["ending"]["code"] == "SECOND"
    assert record("web-0001+day2")["assignment"] == record("web-0001")["assignment"]
    assert catmodel.read_trials("data").frame["trial"].max() == 16
    assert someone.open()["tasks"][0]["ending"]["code"] == "SECOND"


def test_lab_sessions_in_the_folder_keep_their_ids_and_slots(serve):
    served = serve()
    sit("quick.toml", "001", n_trials=2)
    someone = Scripted(served.port, "1")
    assert someone.open() == {"refused": "taken"}
    arrival(served, "5f3a")
    assert slots() == {"001": 1, "web-0001": 2}
    someone.token = command_in_process("link", "1").stdout.strip()[-64:]
    assert someone.work(1)["number"] == 3
    sit("quick.toml", "001", n_trials=5, resume=True)
    assert someone.send(result_of(someone.tasks[0])) == {"refused": "elsewhere"}
    assert someone.open()["stored"] == 5


def test_deleting_a_pilot_frees_its_id_and_slot(serve):
    served = serve(cap=1)
    (pilot := Scripted(served.port, "1")).work(2)
    for path in Path("data").glob("1.*"):
        path.unlink()
    assert pilot.send(result_of(pilot.tasks[0])) == {"refused": "unknown"}
    assert Scripted(served.port, "1").work(0)["number"] == 0


def test_a_study_stored_earlier_goes_on(serve):
    shutil.copytree(ROOT / "tests/formats/v2/online", "data")
    served = serve()
    someone = Scripted(served.port, PROLIFIC_PID="simulated")
    someone.token = "1" * 64
    assert someone.work(0)["number"] == 3
    assert "ending" in someone.work()


def test_a_pilots_secret_that_was_stored_earlier_still_lets_them_in(serve):
    shutil.copytree(ROOT / "tests/formats/v3/pilots", "data")
    stored = json.loads(Path("data/online/pilot-secret.json").read_text())["secret"]
    served = serve(online=COMPLETION)
    assert link_to_try(served)["pilot"] == stored
    assert "ending" in Scripted(served.port, "pilot-1", pilot=stored).work()
