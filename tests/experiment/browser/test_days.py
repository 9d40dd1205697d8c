"""Studies of several days: coming back, what each day says, and the preview of each."""

import base64
import io
import json
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import catmodel
from tests.helpers import ROOT, command_in_process, write
from tests.lab_designs import EVERY_STEP, QUICK, design, logged, output_of, record, sit
from tests.online.browsing import PATIENCE_MS, PHONE, SMALL, awaits, robot_source, serious_faults
from tests.online.scripted import Scripted
from tests.online.server import Served
from tests.small_designs import BUILT_IN

PROLIFIC_ID = "5f3a0c1d2e4b6a7980c1d2e3"
SHORT = "blocks = 2", "trials = 1"
TWO_DAYS = 'days = 2\ncompletion_code = ["FIRST", "SECOND"]\n'
# It notes the first words of each page that is read, and of each check of a key.
READER = """window.read = [];
new MutationObserver(() => ["page", "key"].includes(document.body.dataset.waits) && read.push(
  [...document.querySelector(".shown .words").children].map((it) => it.textContent).join(" ")
)).observe(document, { subtree: true, attributeFilter: ["data-waits"] });"""


def case(name):
    return (ROOT / "tests" / "cases" / name / "design.toml").read_text(encoding="utf-8")


@pytest.fixture
def new_browser(browser):
    """Gives a page in a browser of its own, where a robot takes part."""
    with ExitStack() as stack:

        def start(device=SMALL):
            context = stack.enter_context(browser.new_context(**device, timezone_id="UTC"))
            context.set_default_timeout(PATIENCE_MS)
            context.add_init_script(READER + robot_source())
            return context.new_page()

        yield start


def outcome(page, url):
    """Follow a link to its last page, and give that page's words."""
    page.goto("about:blank")
    page.goto(url)
    awaits(page, "end", "taken", "bad_link")
    return " ".join(page.inner_text(".page.shown").split())


def a_day_passes(participant):
    path = Path("data", f"{participant}.json")
    sidecar = json.loads(path.read_text())
    sidecar["session"]["sittings"][-1]["ended"] = str(datetime.now(UTC) - timedelta(days=1))
    path.write_text(json.dumps(sidecar))


def previewed(source, pixels=120):
    """For each day of the first condition, the caption, words and picture of each screen."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("catmodel._experiment.screens.previewing._SCREEN_PIXELS", pixels)
        section = catmodel.preview(source).path.read_text("utf-8").split("<section")[1]
    figure = r'base64,(\S+)" alt="([^"]*)"><figcaption>([^<]*)'
    return [
        [
            (unescape(caption), unescape(words), image)
            for image, words, caption in re.findall(figure, day)
        ]
        for day in section.split("<summary>")[1:]
    ]


def assert_read_as_previewed(page, screens):
    untimed = ("Instructions", "Key check", "Debriefing", "break")
    expected = [words for caption, words, _ in screens if caption.endswith(untimed)]
    _, *read = (" ".join(words.split()) for words in page.evaluate("read"))
    assert [words[: len(it)] for words, it in zip(expected, read, strict=True)] == read


def test_a_prolific_id_starts_a_day_that_is_due_in_any_browser(serve, new_browser):
    text, online = case("two-days-online").split("\n[online]\n")
    served = serve(text=text, online=online.replace("0.02", "12"))
    first_day, second_day = previewed("quick.toml")
    part_1, part_2 = (f"{served.url}?PROLIFIC_PID={PROLIFIC_ID}&STUDY_ID={it}" for it in "ab")
    laptop, other = new_browser(), new_browser()

    ending = outcome(laptop, part_1)
    assert "That is all for today" in ending and "DAYONE11" in ending and "#" not in ending
    assert_read_as_previewed(laptop, first_day)
    assert first_day[-1][0] == "Closing online" and ending.startswith(first_day[-1][1][:70])
    assert first_day[-1][1].endswith("code is: …") and "come back" not in second_day[-1][1]
    assert "We study" not in str(first_day) and "strategy" not in record("web-0001")["answers"]

    ended = datetime.fromisoformat(record("web-0001")["sittings"][-1]["ended"])
    for page, url in [(laptop, part_2), (other, part_2), (other, part_1)]:
        early = outcome(page, url)
        assert "not open yet" in early and "DAY" not in early
        told = datetime.strptime(
            re.search(r"on (.*M),", early)[1] + "Z", "%A, %B %d, %Y at %I:%M %p%z"
        )
        assert timedelta(hours=12) <= told - ended < timedelta(hours=12, minutes=2)
    assert "DAYONE11" in outcome(laptop, part_1)

    a_day_passes("web-0001")
    ending = outcome(other, part_2)
    assert "That was the last one" in ending and "DAYTWO22" in ending
    assert_read_as_previewed(other, second_day)
    assert other.evaluate("read")[-1].startswith("We study")
    assert record("web-0001+day2")["answers"] == {"strategy": "by eye"}
    assert "already in use" in outcome(laptop, part_2)


def test_someone_from_mturk_comes_back_by_a_link_of_their_own(serve, new_browser):
    served = serve(*SHORT, online=f'{TWO_DAYS}completion_url = "https://mturk.com/{{id}}"')
    url = f"{served.url}?workerId=A2X9&hitId=3H1&assignmentId=3A7&turkSubmitTo=x"
    first, second = new_browser(), new_browser()
    assert "not complete" in outcome(first, url.replace("3A7", "ASSIGNMENT_ID_NOT_AVAILABLE"))
    assert "FIRST" in outcome(first, url)
    link = first.inner_text(".link")
    assert re.fullmatch(rf"{served.url}\?workerId=A2X9#[0-9a-f]{{64}}", link)
    assert list(logged("platform-ids", "data/online").iloc[0])[2:6] == [
        "mturk",
        "A2X9",
        "3H1",
        "3A7",
    ]
    early = outcome(second, link)
    assert "not open yet" in early and "FIRST" not in early and not second.locator("a").count()

    a_day_passes("web-0001")
    assert "already in use" in outcome(new_browser(), url)
    assert "SECOND" in outcome(second, link) and not second.locator(".link").count()


def test_one_link_for_all_days_gives_a_days_code_only_to_who_awaits_it(serve, new_browser):
    url, page = f"{serve(*SHORT, online=TWO_DAYS).url}?sona_id=7", new_browser()
    page.route("**/api/results", lambda route: route.abort())
    page.goto(url)
    awaits(page, "reconnecting")
    page.goto("about:blank")
    page.unroute("**/api/results")
    assert "FIRST" in outcome(page, url)
    page.reload()
    assert awaits(page, "end") and "FIRST" in page.inner_text("body")
    assert "FIRST" not in outcome(page, url)
    page.reload()
    assert awaits(page, "end") and "not open yet" in page.inner_text("body")


def test_the_cookie_outlasts_what_the_page_stored_on_a_shared_computer(serve, new_browser):
    served, page = serve(*SHORT, online="days = 2"), new_browser()
    for participant in "12":
        outcome(page, f"{served.url}?participant={participant}")
    [cookie] = page.context.cookies()
    assert cookie["httpOnly"] and cookie["expires"] > datetime.now(UTC).timestamp() + 3e7
    page.evaluate("localStorage.clear()")
    a_day_passes("1")
    assert "That was the last one" in outcome(page, f"{served.url}?participant=1")
    page.evaluate("localStorage.clear()")
    command_in_process("link", "2")
    assert "already in use" in outcome(page, f"{served.url}?participant=2")


@pytest.mark.parametrize("language", ["en-GB-x", "he"])
def test_the_pages_between_days_fit_any_width(serve, browser, language):
    url = 'completion_url = "https://x.sona-systems.com/?survey_code={id}"'
    served = serve(*SHORT, online=f'{TWO_DAYS}{url}\nlanguage = "{language}"\n')
    (someone := Scripted(served.port, sona_id="4711", STUDY_ID="a")).work()
    with browser.new_context(**PHONE) as context:
        page = context.new_page()
        for study in "ab":
            link = f"{served.url}?sona_id=4711&STUDY_ID={study}#{someone.token}"
            assert ("FIRST" in outcome(page, link)) == (study == "a")
            for width in (360, 390, 820):
                page.set_viewport_size({"width": width, "height": 640})
                box = page.locator(".link").bounding_box()
                assert box["x"] >= 0 and box["x"] + box["width"] <= width and box["height"] < 100
            assert page.get_attribute(".link", "dir") == "ltr" and serious_faults(page) == []


def test_before_consent_the_newer_browser_takes_over(serve, new_browser):
    served = serve(*SHORT, text=f'{QUICK}[consent]\npages = "Do you agree?"')
    (earlier := Scripted(served.port, "1")).open()
    later = Scripted(served.port, "1")
    later.open()
    assert earlier.send() == {"refused": "elsewhere"}
    assert "have been saved" in outcome(new_browser(), f"{served.url}?participant=1")
    assert later.open() == {"refused": "taken"}


def test_an_id_that_could_be_guessed_opens_nothing(serve):
    served = serve(*SHORT, online="days = 2")
    links = [{"participant": "7"}, {"sona_id": "8"}, {"PROLIFIC_PID": "test"}, {"workerId": "A2X9"}]
    for link in links:
        assert Scripted(served.port, **link).work()["ending"]["next_day"]["needs_link"]
    for participant in ("7", "web-0001", "web-0002", "web-0003"):
        a_day_passes(participant)
    padded = [{key: "7".zfill(24)} for key in ("PROLIFIC_PID", "participant")]
    for link in links + padded:
        assert Scripted(served.port, **link).open() == {"refused": "taken"}, link
    assert not list(Path("data").glob("*day2*"))


def test_a_prolific_id_takes_over_no_day_that_is_under_way(serve):
    served = serve()
    phone, laptop, third = (Scripted(served.port, PROLIFIC_PID=PROLIFIC_ID) for _ in range(3))
    phone.open()
    laptop.work(1)
    assert third.open() == phone.open() == {"refused": "taken"}


def test_new_wording_strands_nobody(serve, new_browser):
    served = serve("blocks = 2", "blocks = 6\nbreak_every = 22")
    (page := new_browser()).route("**/api/results", lambda route: route.abort())
    page.goto(f"{served.url}?participant=1")
    awaits(page, "reconnecting")
    longer = 'blocks = 6\nbreak_every = 22\ninstructions = "Ready?"'
    design("blocks = 2", longer, "First?", "One?", text=f'{QUICK}[text]\nrest = "Stretch."')
    served.restart()
    page.unroute("**/api/results")
    awaits(page, "end")
    assert page.evaluate("read")[-1] == "Stretch."
    assert len(logged()) == 48 and set(logged()["sitting"]) == {"1"}
    assert record()["design"]["questions"]["first"]["prompt"] == "First?"
    assert record()["reworded"]["questions"]["first"]["prompt"] == "One?"
    assert "different design" not in served.log.read_text()


def test_an_answer_that_no_longer_fits_costs_none_of_the_trials_before_it(serve, new_browser):
    text = QUICK + '[[forms]]\nwhen = "after"\nitems = [{ name = "how", prompt = "How?" }]\n'
    served = serve(text=text)
    (page := new_browser()).route("**/api/results", lambda route: route.abort())
    page.goto(url := f"{served.url}?participant=1")
    awaits(page, "reconnecting")
    page.goto("about:blank")
    page.unroute("**/api/results")
    design(text=f"{text}[online]\ndays = 2")  # which moves the form to the second day
    served.restart()
    assert "all for today" in outcome(page, url)
    assert len(logged()) == 16 and set(logged()["sitting"]) == {"1"}


def test_every_kind_of_wording_can_change_in_the_lab_too(in_tmp):
    conditions = "\n[conditions.one]\n{}\n[conditions.two]\n"
    sit(design(text=EVERY_STEP + conditions.format("")), n_trials=2)
    sentence = r'((?:prompt|pages|instructions|anchors|debriefing|description) = \[?\s*")'
    reworded, n_changes = re.subn(sentence, r"\1So: ", EVERY_STEP)
    assert n_changes >= 10
    path = design(text=reworded + conditions.format('text.too_slow_in_test = "Late."'))
    sit(path, resume=True)
    sit(path, "2")
    assert record()["ending"] == "complete"
    assert catmodel.list_sessions("data").problems[0].endswith("in wording.")


def test_a_built_in_design_resumes_from_the_words_that_it_had(in_tmp):
    path = catmodel.new_design("shj", "old.toml")
    write(path, path.read_text("utf-8").replace("for practice", "to get used to the keys"))
    sit(path, n_trials=2)
    sit("shj", resume=True)
    assert list(record()["reworded"]) == ["phases"] and record()["ending"] == "complete"


def test_someone_who_taps_reads_nothing_of_keys(new_browser, in_tmp):
    with Served("shj", in_tmp / "data") as served:
        (page := new_browser(PHONE)).route("**/api/results", lambda route: route.abort())
        page.goto(f"{served.url}?participant=1")
        awaits(page, "reconnecting")
    read = " ".join(page.evaluate("read"))
    assert "for practice" in read and "key" not in read
    for name in BUILT_IN:
        written = catmodel.new_design(name).read_text("utf-8")
        pages = re.findall(r'instructions = (?:".*"|\[[^]]*\])', written)
        assert pages and not re.search(r"(?i)\b(keys?|fingers?|click)\b", str(pages)), name


def test_a_design_without_feedback_promises_none(serve, new_browser):
    served, page = serve("blocks = 2", "trials = 1", text=case("false-instructions")), new_browser()
    outcome(page, f"{served.url}?participant=1")
    assert page.evaluate("read")[1].endswith("Choose the one that seems right.")


@pytest.mark.parametrize(
    ("phase", "words"),
    [
        ("", "You will be told the right answer"),
        ('feedback = "right-wrong"', "You will be told whether you were right"),
        ('text.wrong = "No."', "You will be told whether you were right"),
        ("feedback_share = 0.5", "You will get feedback"),
        ('kind = "observation"', "with its category"),
        ('kind = "recognition"', "be asked about it"),
    ],
)
def test_the_default_instructions_fit_the_first_phase(in_tmp, phase, words):
    first, second = previewed(design("blocks = 2", phase, text=f"{QUICK}[online]\ndays = 2"))
    assert words in first[0][1] and words in second[0][1] and "guess" not in second[0][1]


def test_days_that_are_alike_are_previewed_once_and_all_are_simulated(in_tmp):
    path = design(text=f"{QUICK}[online]\ndays = 5")
    page = catmodel.preview(path).path.read_text("utf-8")
    assert re.findall("Screens of ([^<]*)", page) == ["day 1", "days 2 to 4", "day 5"]
    assert catmodel.simulate(path, "guess", participants=1).frame["trial"].max() == 5 * 8


def test_each_day_of_the_preview_is_that_day_in_the_lab(desk):
    changes = (
        "blocks = 6",
        "trials = 1",
        "repeats = 2",
        "trials = 1",
        '"rating"',
        '"rating"\ntrials = 1',
    )
    text = case("two-days-preview") + '[text]\ndebriefing = "Why."\n[timing]\nfeedback = 0.1'
    days = previewed(path := design(*changes, text=text), desk.height)
    assert ["told the right" in str(day) for day in days] == [True, False]
    assert ["Why." in str(day) for day in days] == [False, True]
    assert [day[-1][1][:12] for day in days] == ["That is all ", "That was the"]

    def shows(image):
        """The preview's pictures are compressed."""
        screen = Image.fromarray(np.ascontiguousarray(desk.screen)).reduce(4)
        return np.abs(np.asarray(screen, int) - np.asarray(image.reduce(4), int)).max() < 20

    for day, screens in enumerate(days, start=1):
        process = desk.run_forked(path, "--participant=1", f"--day={day}")
        for caption, words, content in screens:
            if caption.endswith(" s"):
                continue
            image = Image.open(io.BytesIO(base64.b64decode(content))).convert("RGB")
            desk.wait_until(lambda image=image: shows(image), pause=0.05)
            desk.wait_until_listening()
            if caption == "Key check":
                desk.key(re.search(r"the (\w) key", words)[1].lower())
            elif caption.endswith("until the response"):
                desk.key("1" if caption.startswith("ratings") else "f")
            else:
                desk.key("space")
        assert "is complete" in output_of(process)
