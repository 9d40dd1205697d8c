"""The researcher's page, the cap, and the pause for someone who walks away, in Chromium."""

import re
import shutil
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

import pytest

import catmodel
from tests.check import program_path
from tests.helpers import ROOT, command_in_process, write
from tests.lab_designs import PRACTICE, QUICK, logged, record
from tests.online.browsing import LAPTOP, PATIENCE_MS, SMALL, awaits, serious_faults, with_robot
from tests.online.proxy import proxy
from tests.online.scripted import Scripted, request, result_of

WITH_CONSENT = QUICK + '\n[consent]\npages = ["Do you agree?"]\n'
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(browser):
    """The researcher's, who confirms whatever is asked."""
    with browser.new_context(**LAPTOP, ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, errors = context.new_page(), []
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


def arrival(served, name, n_tasks):
    (someone := Scripted(served.port, PROLIFIC_PID=name)).work(n_tasks)
    return someone


def rows(page, section):
    """The time since someone was seen, which keeps changing, is given as "lately"."""
    cells = "(rows) => rows.map((row) => [...row.cells].slice(0, -1).map((it) => it.textContent))"
    texts = map(" ".join, page.locator(f"#{section} tbody tr").evaluate_all(cells))
    return [lately(text) for text in texts]


def lately(text):
    return re.sub(r"\d+ (second|minute)s? ago", "lately", " ".join(text.split()))


def press(page, button):
    """Gives what the page then says."""
    account = page.query_selector("#account")
    page.get_by_role("button", name=button).first.click()
    account.wait_for_element_state("hidden")
    return page.inner_text("#said")


def slots():
    table = catmodel.list_sessions("data").table.query("status != 'rejected'")
    return dict(zip(table["participant"], table["slot"], strict=True))


def test_the_page_and_the_command_tell_who_is_where(browser, page, serve):
    conditions = f'[conditions]\n"{MARKUP}" = {{}}\n\n[[phases]]'
    served = serve("[[phases]]", conditions, text=WITH_CONSENT, cap=3)
    assert "0 of 0 sessions complete." in command_in_process("sessions").stdout
    arrival(served, "finisher", 99), arrival(served, "worker", 3), arrival(served, "reader", 0)
    Scripted(served.port, MARKUP).open()
    with browser.new_context(viewport={"width": 300, "height": 200}) as context:
        small = context.new_page()
        with small.expect_response(lambda reply: "too_small" in (reply.request.post_data or "")):
            small.goto(f"{served.url}?PROLIFIC_PID=cramped")
    write("data/<b onclick=x>.csv", "x")
    page.clock.install()
    page.goto(served.url + served.secret)

    assert rows(page, "at-work") == [f"web-0002 worker 2 {MARKUP} 2 of 8 50% lately"]
    assert rows(page, "waiting") == ["web-0003 reader 3 lately"]
    assert rows(page, "turned-away") == [
        "someone from Prolific cramped the window was too small lately",
        "someone the link had no usable ID lately",
    ]
    assert rows(page, "others") == [
        f"web-0001 finisher complete 1 {MARKUP} 8 50% lately chance, one key"
    ]
    assert "<b onclick=x>.csv is not a session" in page.inner_text(".summary")
    assert page.locator("img, b").count() == 0
    printed = list(map(lately, command_in_process("sessions").stdout.splitlines()))
    for line in [
        f"web-0002 {MARKUP} 2 at work 2 of 8 0 50% 0.40 s lately",
        "web-0003 3 lately",
        "someone from Prolific the window was too small lately",
        *page.locator(".summary li:not(.problem)").all_inner_texts(),
    ]:
        assert line in printed
    stored = b"".join(path.read_bytes() for path in Path("data").rglob("*") if path.is_file())
    assert b"reader" not in stored and b"cramped" not in stored

    arrival(served, "cramped", 1)
    assert Scripted(served.port, "a-very-long-name-" * 2 + "9").open() == {"refused": "closed"}
    page.clock.fast_forward(10_000)
    page.wait_for_selector("text=the study was full")
    assert len(rows(page, "at-work")) == 2 and "cramped" not in page.inner_text("#turned-away")
    press(page, "Make a link")
    for width in (360, 390, 820, 1366):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert serious_faults(page) == []
    served.kill()
    page.clock.fast_forward(10_000)
    page.wait_for_selector("text=The server does not answer")


def test_freeing_a_slot_and_closing_the_study_outlast_a_restart(page, serve):
    served = serve(text=WITH_CONSENT, cap=2)
    leaver, _ = arrival(served, "leaver", 3), arrival(served, "reader", 0)
    page.goto(served.url + served.secret)
    assert press(page, "Free the slot: web-0002") == "web-0002 no longer holds slot 2."
    press(page, "Free the slot: web-0001")
    assert (rows(page, "waiting"), len(rows(page, "left"))) == ([], 1)
    press(page, "Close the study")
    served.restart()
    assert "is closed to new participants" in served.printed
    assert Scripted(served.port, PROLIFIC_PID="late").open() == {"refused": "closed"}
    page.reload()
    assert rows(page, "turned-away") == ["someone from Prolific late the study was closed lately"]
    press(page, "Open the study again")
    arrival(served, "late", 1)
    assert list(slots().values()) == [1, 1]
    leaver.work(1)
    assert list(catmodel.list_sessions("data").table["status"]) == ["at work"] * 2


def test_someone_rejected_is_out_of_the_data_and_is_replaced(page, serve):
    served = serve("[[phases]]", PRACTICE + "[[phases]]", text=WITH_CONSENT, cap=2)
    careless, worker = arrival(served, "careless", 99), arrival(served, "worker", 5)
    table = Path("data/web-0001.csv").read_bytes()
    shutil.copytree("data/practice", "data/pulses")  # as after a visit to the scanner
    page.goto(served.url + served.secret)
    assert "no longer holds slot 1" in press(page, "Reject and replace: web-0001")
    press(page, "Reject and replace: web-0002")
    assert worker.send(result_of(worker.tasks[0])) == {"refused": "unknown"}
    served.restart()
    assert careless.open() == {"refused": "closed"}
    arrival(served, "replacement", 99)
    served.stop()

    assert slots() == {"web-0003": 1}
    assert set(catmodel.read_trials("data").frame["participant"]) == {"web-0003"}
    assert list(logged("participants")["participant"]) == ["web-0003"]
    assert Path("data/rejected/web-0001.csv").read_bytes() == table
    assert len(logged("web-0001", "data/rejected/practice")) == 2
    assert Path("data/rejected/pulses/web-0001.csv").exists()
    printed = command_in_process("sessions").stdout
    assert "Not counted: 2 rejected participants." in printed and "had been rejected" in printed
    shutil.copytree("data/rejected", "data", dirs_exist_ok=True)
    shutil.rmtree("data/rejected")
    served.start()
    assert "ending" in worker.work()


def test_each_day_has_a_row_and_all_are_rejected_together(page, serve):
    served = serve(online="days = 2\nhours_between_days = 0")
    (someone := Scripted(served.port, "007")).work()
    someone.open()
    someone.work(3)
    page.goto(served.url + served.secret)
    assert [row[:15] for row in rows(page, "at-work")] == ["007 7 2 3 of 8 "]
    buttons = page.get_by_role("button", name=": 007").all_inner_texts()
    assert buttons == ["Make a link", "Reject and replace"]
    press(page, "Reject and replace")
    assert len(list(Path("data/rejected").iterdir())) == 4
    page.goto(f"{served.url}?participant=7")
    assert awaits(page, "closed", "page") == "closed"
    Scripted(served.port, "007b").work(1)
    assert slots() == {"007b": 7}


def answers(connection, paths):
    """Each holds the status, the headers but for the date, and the body."""
    with closing(connection):
        for path in paths:
            replies = []
            for method in ("GET", "HEAD", "POST", "PUT", "OPTIONS"):
                connection.request(method, path)
                reply = connection.getresponse()
                headers = [pair for pair in reply.getheaders() if pair[0].lower() != "date"]
                replies.append((reply.status, headers, reply.read()))
            yield replies


@pytest.mark.skipif(not program_path("nginx"), reason="nginx is not installed")
def test_the_page_needs_its_secret_and_keeps_it_also_behind_a_proxy(browser, page, serve, in_tmp):
    served = serve()
    secret, old = served.secret, arrival(served, "mover", 6)
    assert len(secret) == 32
    near = [secret[:-1], secret + "0", f"{secret}/", f"api/{secret}", "%ff"]
    paths = [f"/{path}" for path in ["no/such/page", *near, "player/researcher.js", "researcher"]]
    requests = []
    page.on("request", lambda sent: requests.append(sent))
    with proxy(in_tmp / "nginx", served.port) as (port, trust):
        direct = HTTPConnection("127.0.0.1", served.port)
        for connection in (direct, HTTPSConnection("127.0.0.1", port, context=trust)):
            unknown, *others = answers(connection, paths)
            assert {status for status, *_ in unknown} == {404}
            assert others == [unknown] * len(others)
        address = f"https://127.0.0.1:{port}/"
        assert page.goto(address + secret).headers["cache-control"] == "no-store"
        press(page, "Make a link: web-0001")
        link = page.input_value("#link")
        assert link.startswith(f"{address}?PROLIFIC_PID=mover#") and secret not in link
        assert {sent.url for sent in requests} == {address + secret}
        with page.expect_navigation(url=f"{address}?*"):
            page.evaluate("(link) => location.assign(link)", link)
        awaits(page, "page")
        kept = page.evaluate("JSON.stringify([document.referrer, localStorage, sessionStorage])")
        assert secret not in kept + page.content() + str(page.context.cookies())
        assert not any(secret in sent.headers.get("referer", "") for sent in requests)
    assert old.send(result_of(old.tasks[0])) == {"refused": "taken"}
    with with_robot(browser) as context:
        (theirs := context.new_page()).goto(link.replace(address, served.url))
        awaits(theirs, "end")
    assert record("web-0001")["ending"] == "complete"

    served.restart()
    assert [request(served.port, f"/{each}")[0] for each in {secret, served.secret}] == [200, 200]
    stored = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert secret.encode() not in stored and served.secret.encode() not in stored
    Path("data/online/researcher.json").unlink()
    served.restart()
    assert request(served.port, f"/{secret}")[0] == 404


def test_those_who_have_not_consented_do_not_fill_the_cap(browser, serve):
    served, held = serve(text=WITH_CONSENT, cap=2), []
    with with_robot(browser) as context:
        (slow := context.new_page()).route("**/api/results", lambda it: held.append(it), times=1)
        with slow.expect_request("**/api/results"):
            slow.goto(f"{served.url}?PROLIFIC_PID=slow")
        reader = arrival(served, "reader", 0)
        arrival(served, "quick", 1)
        assert slots() == {"web-0003": 1}
        while not held:
            slow.wait_for_timeout(10)
        held[0].continue_()  # their consent, for the slot that has just gone
        awaits(slow, "end")
    assert slots() == {"web-0003": 1, "web-0004": 2}
    assert reader.send(result_of(reader.tasks[0])) == {"refused": "closed"}
    assert list(catmodel.list_sessions("data").turned_away["reason"]) == ["the study was full"]


def test_an_attendance_and_a_link_that_were_stored_earlier_still_hold(serve):
    shutil.copytree(ROOT / "tests/formats/v3/watched", "data")
    served = serve()
    status, content = request(served.port, "/" + "1" * 32)
    assert status == 200 and b"the window was too small" in content
    assert Scripted(served.port, "1").open() == {"refused": "closed"}


def test_the_study_waits_for_someone_who_has_walked_away(browser, serve):
    changes = "[responses]", "[responses]\ndeadline = 0.05", "blocks = 2", "blocks = 2\ntrials = 3"
    served = serve(*changes, online='completion_code = "C1"')
    with browser.new_context(**SMALL) as context:
        (page := context.new_page()).goto(f"{served.url}?PROLIFIC_PID=walker")
        for key in ("Space", "Space", "f", "j"):  # two pages, and the check of the keys
            awaits(page, "page", "key")
            page.evaluate("delete document.body.dataset.waits")
            page.keyboard.press(key)
        for n_trials in (3, 5):  # the second time, before the last trial
            assert awaits(page, "page", "end") == "page"
            assert "no answer came in time" in page.inner_text("body")
            assert serious_faults(page) == []
            page.wait_for_timeout(500)  # longer than a trial
            assert page.get_attribute("body", "data-task") == str(n_trials)
            assert record("web-0001")["ending"] is None
            page.evaluate("delete document.body.dataset.waits")
            page.keyboard.press("Space")
        awaits(page, "end")
    assert list(logged("web-0001").query("paused == 'true'")["trial"]) == ["4", "6"]
