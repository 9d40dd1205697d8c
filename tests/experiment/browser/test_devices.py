"""Phones, tablets, WebKit, other keyboards and languages that run right to left."""

import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

import catmodel
from catmodel._experiment.designs.assignment import assign
from catmodel._experiment.designs.loading import load_design
from catmodel._experiment.designs.pages import item_step
from catmodel._experiment.designs.steps import Step, Words
from catmodel._experiment.designs.timeline import sample_steps
from catmodel._experiment.screens.layout import buttons_of
from catmodel._experiment.screens.scenes import Scenes
from catmodel._experiment.screens.showable import check_screens
from tests.helpers import ROOT, command_in_process, refusal, write
from tests.lab_designs import CLICKED, QUICK, design, logged, record
from tests.online.browsing import PATIENCE_MS, awaits, serious_faults, tap, with_robot
from tests.online.scripted import Scripted, request, result_of
from tests.online.server import Served
from tests.online.webkit import DRIVER, webkit

UPRIGHT = [(360, 560), (390, 664), (820, 1106)]
ONE_TRIAL = ("blocks = 2", "trials = 1")
HEBREW = (ROOT / "tests" / "cases" / "hebrew.toml").read_text(encoding="utf-8")
SELF_PACED = '[[phases]]\nname = "looking"\nkind = "observation"\nself_paced = true\ntrials = 1\n'
IN_DEGREES = (
    QUICK.replace('kind = "creature"', 'kind = "creature"\nunits = "degrees"\nsize = 8')
    + "[monitor]\nwidth_cm = 53\ndistance_cm = 57\n"
)
# What no browser here does by itself. It follows WebKit's source.
AS_ON_IOS = """
delete AbortSignal.timeout;
const listening = new WeakSet(), listen = EventTarget.prototype.addEventListener;
Element.prototype.addEventListener = function (name, ...rest) {
  if (name === "click" && !this.matches("html, body")) listening.add(this);
  listen.call(this, name, ...rest);
};
const makesClick = (node) => listening.has(node) || node.matches?.("button, label, a");
addEventListener("click", (event) => {
  if (!event.composedPath().some(makesClick)) event.stopImmediatePropagation();
}, true);
let state = "interrupted";
Object.defineProperty(AudioContext.prototype, "state", { get: () => state });
AudioContext.prototype.resume = () => (window.speakerState = state = "running");
"""
IS_ALL_IN_VIEW = """() => [...document.querySelectorAll("canvas.shown, .shown button")]
  .map((node) => node.getBoundingClientRect())
  .every((box) => box.left >= 0 && box.top >= 0
    && box.right <= innerWidth && box.bottom <= innerHeight)"""
N_COLOURS = """() => {
  const canvas = document.querySelector("canvas.shown");
  return new Set(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data).size;
}"""


@pytest.fixture
def device(browser):
    """Opens a link on a touch screen, which cannot fill its screen, as an iPhone cannot."""
    contexts = []

    def opened(url, width=390, height=664, script=""):
        size = {"width": width, "height": height}
        context = browser.new_context(viewport=size, has_touch=True, is_mobile=True)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(
            "delete Element.prototype.requestFullscreen;"
            f"delete Document.prototype.fullscreenEnabled; {script}"
        )
        (page := context.new_page()).goto(url)
        return page

    yield opened
    for context in contexts:
        context.close()


def touch(page, selector):
    page.evaluate("delete document.body.dataset.waits")
    tap(page, selector)


def press(page, key):
    page.evaluate("delete document.body.dataset.waits")
    page.keyboard.press(key)


def past_the_pages(page):
    while (state := awaits(page, "page", "choice", "key", "card")) == "page":
        press(page, "Space")
    return state


def boxes(page, selector):
    return [each.bounding_box() for each in page.locator(selector).all()]


def link_after(served, n_tasks):
    (someone := Scripted(served.port, "1")).work(n_tasks)
    return f"{served.url}?participant=1#{someone.token}"


def test_a_design_with_keys_is_done_by_touch_as_on_an_iphone(device, serve):
    served = serve(*ONE_TRIAL, text=f"{QUICK}{SELF_PACED}[sounds]\nfeedback = 440\n")
    page = device(f"{served.url}?participant=1", script=AS_ON_IOS)
    while (state := awaits(page, "page", "choice", "key", "end", "reconnecting")) != "end":
        assert state in ("page", "choice") and not page.locator("kbd:visible").count()
        assert "space bar" not in page.inner_text("body")
        touch(page, ".shown button:last-of-type" if state == "choice" else "#stage")
    rows = logged()
    assert list(rows["key"]) == ["button 2"] * 2 + [""] * 2
    assert list(rows["device"]) == ["touch"] * 2 + [""] * 2
    assert [0 < float(it or 0) < 60 for it in rows["study_time"]] == [False] * 2 + [True] * 2
    assert page.evaluate("speakerState") == "running"


def test_a_tap_is_no_answer_from_someone_who_has_keys(serve):
    result = result_of((someone := Scripted(serve().port, "1")).work(0))
    result["responses"][0]["by"] = "touch"
    assert someone.send(result) == {"refused": "invalid"}


def test_a_phone_is_flagged_only_once_it_is_turned(serve):
    someone = Scripted(serve().port, "1")
    for width, height, flags in [(360, 560, ""), (750, 330, "small window, resized")]:
        result = result_of(someone.work(0))
        window = {"window_width": width, "window_height": height}
        someone.send(result | {"circumstances": result["circumstances"] | window})
        assert catmodel.list_sessions("data").table["flags"][0] == flags


def test_a_design_can_ask_for_a_keyboard(device, serve):
    served = serve(online="needs_keyboard = true")
    page = device(f"{served.url}?participant=1", 820, 1106)
    assert awaits(page, "needs_keyboard", "page") == "needs_keyboard"
    press(page, "Space")
    assert past_the_pages(page) == "key"


@pytest.mark.parametrize(
    ("name", "n_before", "share"), [("five-four", 0, 0.75), ("interleaving", 36, 0.9)]
)
def test_stimuli_take_the_width_and_buttons_suit_a_finger(device, in_tmp, name, n_before, share):
    with Served(name, in_tmp / "data") as served:
        page = device(link_after(served, n_before))
        assert past_the_pages(page) == "choice"
        # The phone is turned while the question is showing.
        for width, height in [UPRIGHT[1], (750, 330), *UPRIGHT]:
            before = page.viewport_size, page.get_attribute("canvas.shown", "style")
            page.set_viewport_size(size := {"width": width, "height": height})
            while size != before[0] and page.get_attribute("canvas.shown", "style") == before[1]:
                page.wait_for_timeout(20)
            assert page.evaluate(N_COLOURS) > 2
            [stimulus], buttons = boxes(page, "canvas.shown"), boxes(page, ".shown button")
            [prompt] = boxes(page, ".placed.shown p")
            assert width > height or stimulus["width"] >= 0.85 * share * width
            assert stimulus["y"] + stimulus["height"] <= prompt["y"]
            assert all(prompt["y"] + prompt["height"] <= each["y"] for each in buttons)
            assert all(min(each["width"], each["height"]) >= 44 for each in buttons)
            for box in (stimulus, *buttons):
                assert 0 <= box["x"] <= width - box["width"] + 0.5
                assert 0 <= box["y"] <= height - box["height"]


def test_too_small_comes_first_and_takes_no_slot(device, serve):
    served = serve(text=IN_DEGREES)
    link = f"{served.url}?PROLIFIC_PID=someone"
    # The third is large enough for the pages, but not for a stimulus of 8°.
    sizes = {(360, 560): "too_small", (390, 664): "too_small", (640, 420): "too_small"}
    for size, expected in (sizes | {(820, 1106): "page", (520, 900): "turn_device"}).items():
        page = device(link, *size)
        assert awaits(page, "too_small", "turn_device", "page") == expected
    assert "turn your device" in page.inner_text("body")
    assert "small" in command_in_process("sessions", "data").stdout
    Scripted(served.port, PROLIFIC_PID="another").work(1)
    [taken] = Path("data").glob("*.json")
    assert record(taken.stem)["assignment"]["slot"] == 1
    page.set_viewport_size({"width": 900, "height": 520})
    awaits(page, "page")


def test_every_notice_suits_a_phone_and_a_screen_reader(device, serve, in_tmp):
    def check(page, state, words):
        assert awaits(page, state) and words in page.inner_text("body")
        assert page.evaluate("document.querySelector('.page.shown').scrollWidth <= innerWidth")
        assert serious_faults(page) == [], words

    def to_consent(name):
        past_the_pages(page := device(f"{served.url}?participant={name}", 360, 560))
        return page

    consent = '[consent]\npages = "Do you agree?"\n'
    online = "smallest_window = [340, 400]"
    served = serve(text=QUICK + consent, online=online, cap=1)
    page = device(f"{served.url}?participant=1", 300, 300)
    check(page, "too_small", "too small")
    page.set_viewport_size({"width": 560, "height": 360})
    check(page, "turn_device", "turn your device")
    press(page := to_consent("1"), "2")
    check(page, "end", "Nothing has been stored")

    page = to_consent("1")
    page.route("**/api/results", lambda it: it.fulfill(status=503, json={"refused": "paused"}))
    press(page, "1")
    check(page, "paused", "on our side")
    page.route("**/api/results", lambda it: it.abort())
    check(page, "reconnecting", "Waiting for the connection")
    Scripted(served.port, "1").work(1)
    page.unroute("**/api/results")
    check(page, "taken", "already in use")
    check(device(f"{served.url}?participant=2", 360, 560), "closed", "not taking any more")
    with Served("gabor-delay", in_tmp / "gabor") as other:
        check(device(f"{other.url}?participant=1"), "needs_keyboard", "needs a keyboard")


def test_someone_too_far_for_the_stimuli_is_measured_again(device, serve):
    page = device(f"{serve(text=IN_DEGREES).url}?participant=1", 900, 520)
    page.evaluate(
        """new MutationObserver(() => document.body.dataset.waits === "blind spot" &&
          setTimeout((time) => dispatchEvent(Object.defineProperty(
            new KeyboardEvent("keydown", { key: " " }), "timeStamp", { value: time + sweep })),
          0, performance.now())).observe(document.body, { attributeFilter: ["data-waits"] })"""
    )
    # The dot takes 60 ms for each centimetre of distance.
    for centimetres in (80, 40):
        assert past_the_pages(page) == "card"
        page.evaluate(f"window.sweep = {60 * centimetres}")
        page.locator(".shown input").fill("342")
        press(page, "Space")
        awaits(page, "page")
        press(page, "Space")
        assert awaits(page, "page", "too_small") == "page"
        assert ("move closer" in page.inner_text("body")) == (centimetres == 80)
    assert past_the_pages(page) == "choice"


def test_hebrew_runs_from_the_right_and_keeps_its_minus(device, in_tmp):
    text = HEBREW.replace('"תראו יצור', '"בין -5 ל-7 תראו יצור').replace("2.5", "100")
    text = re.sub(r"\[consent\].*?(?=\[text\])", "", text, flags=re.S)
    write("he.toml", re.sub("(language|completion_code) = .*", "", text))
    left_of = """(letter) => {
      const node = document.querySelector(".shown .words p").firstChild, range = new Range();
      range.setStart(node, node.data.indexOf(letter));
      range.setEnd(node, node.data.indexOf(letter) + 1);
      return range.getBoundingClientRect().x;
    }"""
    with Served(in_tmp / "he.toml", in_tmp / "data") as served:
        page = device(f"{served.url}?participant=1")
        awaits(page, "page")
        assert page.get_attribute("html", "dir") == "rtl"
        press(page, "Space")
        awaits(page, "page")
        seven, minus, five = (page.evaluate(left_of, letter) for letter in "7-5")
        assert seven < minus < five
        for _ in range(2):
            past_the_pages(page)
            first, second = boxes(page, ".shown button")
            assert first["x"] < second["x"]  # as the session's record has them
            touch(page, ".shown button")
        page.wait_for_selector(".shown.right, .shown.wrong")
        for width, height in UPRIGHT:
            page.set_viewport_size({"width": width, "height": height})
            prompts = boxes(page, ".placed.shown:not(.right, .wrong) p")
            verdicts = boxes(page, ".shown:is(.right, .wrong) p")
            assert len(prompts) == 2
            for prompt, verdict in zip(prompts, verdicts, strict=True):
                assert 0 <= verdict["x"] < verdict["x"] + verdict["width"] < prompt["x"]
                assert prompt["x"] + prompt["width"] <= width


def test_hebrew_in_the_lab(in_tmp):
    write("he.toml", HEBREW)
    [spec] = (loaded := load_design("he.toml")).conditions.values()
    scenes = Scenes(spec, assignment := assign(loaded, 1), check_screens(loaded)[""], 600)
    *_, feedback = sample_steps(spec, assignment, spec.phases[0])
    _, prompt, verdict, *_ = scenes.of(feedback)
    assert verdict.x < 0 < prompt.x
    rating = next(it for it in sample_steps(spec, assignment, spec.phases[-1]) if it.choice)
    for step in (rating, item_step(spec.forms[0], spec.forms[0].items[3])):
        lowest, *_, highest = buttons_of(step.choice)
        assert highest.x < 0 < lowest.x and scenes.of(step)

    def ink_by_column(text):
        [layer] = scenes.of(Step("page", (Words(text, "page"),)))
        ink = (np.asarray(layer.image.convert("L")) < 128).sum(axis=0)
        return np.trim_zeros(ink)

    # The line ends at the left, with a thin minus and not with the digit.
    assert ink_by_column("בין -8")[:4].max() <= 3 < ink_by_column("בין 8")[:4].max()


def test_serve_names_every_text_that_is_still_in_english(in_tmp, monkeypatch):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def named(text):
        write("he.toml", text)
        warnings = " ".join(command_in_process("serve", "he.toml", "--port=0").stderr.split())
        listed = warnings.partition("still in English")[2]
        return {
            section: re.split(", | and ", keys)
            for section, keys in re.findall(r"\[+([\w.]+)\]+ has ([\w, ]+)", listed)
        }

    english = named(HEBREW)
    five = {"declined", "closing", "typing_hint", "number_hint", "skip_hint"}
    assert five | {"turn_device"} <= set(english["online.text"])
    assert "back" in english["text"] and not {"too_slow", "key_check"} & set(english["text"])
    fewer = re.sub(r"^(agree|wrong|label|labels) = .*", "", HEBREW, flags=re.M)
    more = named(fewer.replace('device = "mouse"', "deadline = 5"))
    assert more["consent"] == ["agree"] and {"label", "labels", "press_key"} == set(more["phases"])
    assert {"wrong", "too_slow", "key_check"} <= set(more["text"])

    translated = HEBREW
    for section, keys in english.items():
        lines = "".join(f'{key} = "עברית"\n' for key in keys)
        translated = translated.replace(f"[{section}]\n", f"[{section}]\n{lines}")
    assert named(translated) == {}
    write("he.toml", translated)
    with Served(in_tmp / "he.toml", in_tmp / "other") as served:
        page = request(served.port, "/")[1].decode()
        texts = json.loads(re.search(r'id="study">(.*?)</script>', page)[1])["text"]
    assert not re.search("[A-Za-z]", "".join(it for each in texts.values() for it, _ in each))


@pytest.mark.skipif(not shutil.which(DRIVER), reason="needs Debian's webkit2gtk-driver")
def test_webkit_completes_a_session_on_a_german_keyboard(desk, serve):
    wavfile.write("beep.wav", 22050, np.sin(np.arange(2205) / 5))
    form = '[[forms]]\nitems = [{ name = "name", prompt = "Name?" }]\n'
    text = f'{QUICK}{SELF_PACED}{form}[sounds]\nfeedback = "beep.wav"\n'
    served = serve(*ONE_TRIAL, '["f", "j"]', '["f", "slash"]', text=text)
    # Safari's Enter, when it confirms an input method's text.
    confirming = """document.activeElement.dispatchEvent(new KeyboardEvent("keydown",
      { key: "Enter", code: "Enter", keyCode: 229, bubbles: true, cancelable: true }))"""
    with desk.layout("de"), webkit(desk) as browser:
        browser.goto(f"{served.url}?participant=1")
        while (state := browser.awaits("page", "form", "key", "choice", "end")) != "end":
            if state == "page":
                browser.press("space")
            elif state == "form":
                assert browser.evaluate(confirming)  # it is left to the input method
                desk.key("a")
                browser.click(".shown .next_item")
            elif browser.evaluate("document.body.dataset.keys") == "f":
                browser.press("f")
            else:
                desk.key("Shift_L", up=False)
                browser.press("7")
                desk.key("Shift_L", down=False)
    assert logged()[["key", "device"]].values.tolist()[:2] == [["slash", "keyboard"]] * 2
    assert record()["answers"] == {"name": "a"}
    assert record()["sittings"][0]["versions"]["browser"].startswith("Safari")


def test_any_sound_is_sent_in_one_form(browser, serve):
    wave = 3000 * np.sin(2 * np.pi * 500 * np.arange(2205) / 22050)
    wavfile.write("beep.wav", 22050, wave)
    served = serve(*ONE_TRIAL, text=f'{QUICK}[sounds]\nfeedback = "beep.wav"\n')
    [address] = Scripted(served.port, "2").open()["sounds"]
    rate, sent = wavfile.read(io.BytesIO(request(served.port, f"/{address}")[1]))
    assert (rate, sent.dtype, len(sent)) == (48_000, np.int16, 4800)
    expected = np.sin(2 * np.pi * 500 * np.arange(4800) / rate)
    assert (sent / 2**15)[100:-100] == pytest.approx(expected[100:-100], abs=0.01)
    with with_robot(browser) as context:
        (page := context.new_page()).goto(f"{served.url}?participant=1")
        assert awaits(page, "end", "unsupported") == "end"


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.ones(9, np.int64), "cannot be read as a sound. Save it as a 16-bit WAV"),
        (np.ones((9, 3)), "more than two channels"),
        (np.full(9, np.nan), "not numbers"),
        (np.ones(0), "is empty"),
    ],
)
def test_a_sound_that_cannot_be_played_is_refused_with_the_design(in_tmp, samples, message):
    wavfile.write("beep.wav", 8000, samples)
    said = refusal(catmodel.preview, design(text=f'{QUICK}[sounds]\nfeedback = "beep.wav"\n'))
    assert "sounds.feedback: " in said and message in said


def test_a_slider_a_picture_and_one_of_forty_buttons_are_tapped(serve, device):
    page = device(f"{serve(text=CLICKED).url}?participant=1")
    targets = 'button[data-option="73"]', 'canvas[data-option="1"]', 'button[data-option="39"]'
    for target in targets:
        while awaits(page, "page", "choice") == "page":
            button = page.wait_for_selector(onward := ".page.shown button.next_item")
            tap(page, onward)
            button.wait_for_element_state("hidden")  # or the same page would count again
        assert page.evaluate(IS_ALL_IN_VIEW)
        tap(page, f".shown {target}, {target}.shown")
        page.wait_for_selector(f".shown {target}, {target}.shown", state="detached")
    awaits(page, "end")
    assert list(logged()["response"]) == ["73", "2", "Kind 39"]
