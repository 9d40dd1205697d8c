"""Forms, pages and rating scales in a real browser."""

from pathlib import Path

import pytest

from tests.lab_designs import QUICK, logged, record
from tests.online.browsing import PATIENCE_MS, PHONE, SMALL, awaits, serious_faults, tap
from tests.online.scripted import Scripted, result_of

LONG = "We would like to know how people learn to sort things into groups. " * 22
AGREEMENT = ["Strongly disagree", "Disagree", "Somewhat disagree", "Neutral", "Somewhat agree"]
AGREEMENT += ["Agree", "Strongly agree"]
IN_HEBREW = ["כלל לא מסכים", "לא מסכים", "נוטה להתנגד", "ניטרלי", "נוטה להסכים", "מסכים", "בהחלט"]
TAPS = QUICK.replace('keys = ["f", "j"]', 'device = "mouse"').replace("blocks = 2", "trials = 1")
CONSENT = f'[consent]\npages = ["{LONG}", "Do you agree?"]\n'
FORM = """
[[forms]]
instructions = "A few questions first."
items = [
    { name = "income", prompt = "Your income?", range = [0, 1000000], required = true },
    { name = "hand", prompt = "Which hand?", options = ["left", "right", "either"] },
    { name = "story", prompt = "Tell us about your day." },
    { name = "mood", prompt = "Your mood?", scale = [1, 5], required = true },
]
"""
# Each point of a scale: its number, its anchor, and the boxes that their letters take.
POINTS = """() => [...document.querySelectorAll(".shown .scale > *")].map((point) => {
  const letters = (node) => {
    const range = document.createRange();
    range.selectNodeContents(node.querySelector("p"));
    return range.getBoundingClientRect().toJSON();
  };
  const anchor = point.querySelector(".anchor");
  return {
    number: point.querySelector(".words").innerText,
    button: point.getBoundingClientRect().toJSON(),
    anchor: anchor?.innerText,
    letters: anchor && letters(anchor),
    size: anchor && parseFloat(getComputedStyle(anchor).fontSize),
  };
})"""


@pytest.fixture
def arrive(browser):
    """Opens a study on a phone, or with other settings, and turns the first page."""
    contexts = []

    def start(served, device=PHONE):
        contexts.append(context := browser.new_context(**device))
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script("delete Document.prototype.fullscreenEnabled")  # as on an iPhone
        (page := context.new_page()).goto(f"{served.url}?participant=1")
        awaits(page, "page")
        return page

    yield start
    for context in contexts:
        context.close()


def shown(page):
    return " ".join(" ".join(page.locator("#stage > .shown").all_inner_texts()).split())


def sees(page, words):
    page.locator("#stage > .shown", has_text=words).wait_for()


def turn(page, button="next_item"):
    """By the keyboard, which makes no double taps. Gives what the next screen waits for."""
    page.evaluate("delete document.body.dataset.waits")
    page.press(f".shown .{button}", "Enter")
    return awaits(page, "page", "form", "choice", "end")


def to_the_form(page):
    while turn(page) != "form":
        pass
    return page


def test_answers_can_be_changed_until_the_form_is_confirmed(arrive, serve):
    page = to_the_form(arrive(serve(text=TAPS + FORM)))
    page.get_by_label("Your income?").fill("100")
    page.keyboard.press("Enter")
    sees(page, "Which hand?")
    page.keyboard.press("Enter")  # the second of a double press
    page.get_by_role("radio", name="left").tap()
    page.get_by_role("button", name="Clear my answer").tap()
    assert page.get_by_role("radio", checked=True).count() == 0
    page.keyboard.press("2")
    assert page.get_by_role("radiogroup", name="Which hand?").get_by_label("right").is_checked()
    # A double tap on Continue does not pass over the story.
    button = page.get_by_role("button", name="Continue").bounding_box()
    tap(page, ".shown .next_item")
    sees(page, "Tell us")
    page.touchscreen.tap(button["x"] + button["width"] / 2, button["y"] + button["height"] / 2)
    assert "Tell us" in shown(page)

    turn(page, "back")
    page.get_by_label("either").check()
    turn(page, "back")
    assert page.get_by_label("Your income?").input_value() == "100"
    turn(page, "back")
    assert "A few questions" in shown(page)
    turn(page)
    page.keyboard.press("End")
    page.keyboard.type("0,5")
    for _ in range(3):
        turn(page)
    page.get_by_label("4").check()
    with page.expect_response(lambda it: "results" in it.url and '"4"' in it.request.post_data):
        turn(page)
    assert record()["answers"] == {"income": "1000.5", "hand": "either", "story": "", "mood": "4"}
    assert page.locator(".shown .back").count() == 0
    assert "Which hand?" not in page.evaluate("Object.values(localStorage).join()")


NUMBERS = {
    "": "Please answer",
    "10,000": "only a number",
    "10.000": "only a number",
    "1,000,000": "only a number",
    "10 000": "only a number",
    "1e3": "only a number",
    "ten": "only a number",
    "-5": "not between 0 and 1000000.",
    "1000001": "not between 0 and 1000000.",
}


def test_a_refusal_says_why_and_the_server_agrees(arrive, serve):
    page = to_the_form(arrive(served := serve(text=TAPS + FORM)))
    assert "from 0 to 1000000." in shown(page) and "Enter" not in shown(page)
    income = result_of((other := Scripted(served.port, "2")).work(0))
    for typed, reason in NUMBERS.items():
        page.get_by_label("Your income?").fill(typed)
        page.press(".shown .next_item", "Enter")
        assert reason in page.get_by_role("alert").inner_text(), typed
        assert other.send(income | {"typed": typed}) == {"refused": "invalid"}
    assert other.send(income | {"revised": [[1, "left"]]}) == {"refused": "invalid"}
    page.get_by_label("Your income?").fill("\u0661\u0662\u066b\u0665")  # in Arabic digits
    with page.expect_response("**/api/results"):
        turn(page)
    assert record()["answers"] == {"income": "12.5"}


def test_typed_text_is_kept_whole_through_enter_and_a_reload(arrive, serve):
    page = to_the_form(arrive(serve(text=TAPS + FORM)))
    page.keyboard.type("7")
    turn(page)
    turn(page)
    for keys in ("a", "Enter", "b", "Shift+Enter", "Space", "c"):
        page.keyboard.press(keys)
    page.keyboard.insert_text(rest := "\t👩‍🔬🫨\u200f\u00a0<b>" + "é" * 900)
    page.reload()
    awaits(page, "page")
    box, story = to_the_form(page).get_by_label("Tell us"), f"a\nb\n c{rest}"
    assert box.input_value() == story
    box.fill("x" * 5001)
    assert "only 5000 characters" in page.get_by_role("alert").inner_text()
    page.press(".shown .next_item", "Enter")
    assert len(box.input_value()) == 5001
    box.fill(story)
    turn(page, "back")
    page.get_by_label("left").check()
    turn(page)
    with page.expect_response("**/api/results"):
        turn(page)
    assert record()["answers"] == {"income": "7", "hand": "left", "story": story}


def test_a_draft_is_not_shown_as_the_answer_that_another_browser_gave(arrive, serve):
    page = to_the_form(arrive(served := serve(text=TAPS + FORM)))
    page.keyboard.type("7")
    elsewhere = Scripted(served.port, "1")
    elsewhere.token = page.context.cookies()[0]["value"]
    elsewhere.work(1)
    page.reload()
    awaits(page, "page")
    assert "Which hand?" in shown(to_the_form(page))
    turn(page, "back")
    assert "A few questions" in shown(page) and record()["answers"] == {"income": "0"}


def test_the_space_bar_scrolls_a_long_page_and_pages_can_be_read_again(arrive, serve):
    page = arrive(serve(text=QUICK + CONSENT), SMALL)
    turn(page)
    assert "space bar" not in shown(page)
    for _ in range(6):
        page.keyboard.press("Space")
    page.wait_for_function("() => document.querySelector('.page.shown').scrollTop > 100")
    page.mouse.click(300, 100)
    assert "sort things" in shown(page)
    assert turn(page) == "choice"
    turn(page, "back")
    assert "sort things" in shown(page) and not Path("data/1.json").exists()
    turn(page)
    page.get_by_role("button", name="I agree").click()
    sees(page, "space bar")
    assert record()["consented"] and page.locator(".shown .back").count() == 0
    page.keyboard.press("Space")
    awaits(page, "key")


def test_a_double_tap_does_not_answer_the_next_question(arrive, serve):
    page = arrive(serve(text=TAPS))
    while turn(page) != "choice":
        pass
    box = page.locator(".shown button").first.bounding_box()
    # Both are sent at once, with their times, so that a slow computer cannot part them.
    session, now = page.context.new_cdp_session(page), page.evaluate("Date.now() / 1000")
    for moment in (now, now + 0.3):
        for kind, points in [("Start", [{"x": box["x"] + 9, "y": box["y"] + 9}]), ("End", [])]:
            touch = {"type": f"touch{kind}", "touchPoints": points, "timestamp": moment}
            session.send("Input.dispatchTouchEvent", touch)
        sees(page, "Second?")
    tap(page, ".shown button:last-child")
    awaits(page, "end")
    assert list(logged()["key"]) == ["button 1", "button 2"]


def test_a_key_that_is_struck_twice_answers_one_question(arrive, serve):
    page = arrive(serve("blocks = 2", "trials = 2"), SMALL)
    for key in ("Space", "Space", "f", "j"):
        awaits(page, "page", "key")
        page.evaluate("delete document.body.dataset.waits")
        page.keyboard.press(key)
    # The times count from the question's onset, so that a slow computer cannot change them.
    strike = """async (strikes) => {
      const { stage } = await import("./player/stage.js");
      for (const [key, ms] of strikes) dispatchEvent(Object.defineProperty(
        new KeyboardEvent("keydown", { key }), "timeStamp", { value: stage.onset + ms }));
    }"""
    for strikes in [
        [("f", -250), ("f", 26), ("j", 90)],
        [("f", -100), ("f", 350)],
        [("f", -250), ("j", 26)],
        [("f", -600), ("f", 26)],
    ]:
        awaits(page, "choice")
        page.evaluate("delete document.body.dataset.waits")
        page.evaluate(strike, [("Shift", -1000), *strikes])
    awaits(page, "end")
    assert "".join(logged()["key"]) == "jfjf"


def check_scale(page, anchors, *, is_rtl, in_trial):
    points, window = page.evaluate(POINTS), page.viewport_size
    labelled = [point for point in points if point["anchor"]]
    gap = (len(points) - 1) // (len(anchors) - 1)
    assert [it["anchor"] for it in points[::gap]] == [it["anchor"] for it in labelled] == anchors
    first, last = points[0]["button"], points[-1]["button"]
    assert first["y"] < last["y"] or (first["x"] > last["x"]) == is_rtl
    for point in points:
        least_width = 28 if in_trial and len(points) > 7 else 44
        assert point["button"]["width"] >= least_width and point["button"]["height"] >= 44
    for at, point in enumerate(labelled):
        letters, button = point["letters"], point["button"]
        assert point["size"] >= 14 and 0 <= letters["left"] < letters["right"] <= window["width"]
        if in_trial:
            assert letters["left"] < button["x"] + button["width"] / 2 < letters["right"]
            assert button["bottom"] < letters["top"] < letters["bottom"] <= window["height"]
        else:
            assert button["left"] <= letters["left"] < letters["right"] <= button["right"]
            assert button["top"] <= letters["top"] < letters["bottom"] <= button["bottom"]
        for other in (each["letters"] for each in labelled[:at]):
            assert any(
                letters[low] >= other[high] or other[low] >= letters[high]
                for low, high in [("left", "right"), ("top", "bottom")]
            )


@pytest.mark.parametrize(("language", "words"), [("en", AGREEMENT), ("he", IN_HEBREW)])
def test_every_screen_suits_each_width_and_a_screen_reader(arrive, serve, language, words):
    scales = {"all": ([1, 7], words), "three": ([0, 10], words[::3]), "ends": ([-3, 3], words[::6])}
    text = TAPS + CONSENT + FORM.replace(", required = true", "") + "[[forms]]\n"
    for name, (ends, anchors) in scales.items():
        scale = f'prompt = "{anchors[1]}?"\nscale = {ends}\nanchors = {anchors}\n'
        text += f'[[forms.items]]\nname = "{name}"\n{scale}[questions.{name}]\n{scale}'
    text += f'[[phases]]\nname = "rating"\nkind = "rating"\ntrials = 1\nquestions = {[*scales]}\n'
    text = text.replace("trials = 1", 'trials = 1\nquestions = "first"', 1)
    page = arrive(serve(text=text, online=f'language = "{language}"'))
    state, to_come = "page", [anchors for _, anchors in scales.values()] * 2
    while True:
        anchors = to_come.pop(0) if page.locator(".shown .anchor").count() else None
        for width, height in [(820, 1100), (390, 664), (360, 600)]:
            page.set_viewport_size({"width": width, "height": height})
            page.evaluate("new Promise(requestAnimationFrame)")
            for each in page.locator(".page.shown").all():
                assert each.evaluate("it => it.scrollWidth") <= width
            for button in page.locator(".page.shown :is(button, .list label, .box)").all():
                assert button.bounding_box()["height"] >= 44
            if anchors:
                check_scale(page, anchors, is_rtl=language == "he", in_trial=state == "choice")
        if language == "en":
            assert serious_faults(page) == [], shown(page)
        if state == "end":
            break
        if state == "choice":
            page.evaluate("delete document.body.dataset.waits")
            tap(page, '.shown [data-option="0"]')
            state = awaits(page, "page", "form", "choice", "end")
        else:
            state = turn(page)
    assert to_come == [] and list(logged()["response"][1:]) == ["1", "0", "-3"]


def test_the_other_pages_suit_a_screen_reader_on_a_grey_background(arrive, serve):
    grey = 'kind = "creature"\nbackground = "#808080"\nunits = "degrees"\nsize = 2'
    further = '[monitor]\nwidth_cm = 50\ndistance_cm = 57\n[text]\ndebriefing = "Why we asked."\n'
    changes = [
        'kind = "creature"',
        grey,
        "blocks = 2",
        "trials = 1",
        "feedback = 0.05",
        "feedback = 2",
    ]
    served = serve(*changes, text=QUICK + further)
    page, seen = arrive(served, SMALL), set()
    while (state := awaits(page, "page", "card", "blind spot", "key", "choice", "end")) != "end":
        if state not in seen:
            assert serious_faults(page) == [], shown(page)
        seen.add(state)
        is_last = "Second?" in shown(page)
        key = page.get_attribute("body", "data-keys").split(",")[0]
        page.evaluate("delete document.body.dataset.waits")
        if page.locator(".shown .next_item").count():
            page.press(".shown .next_item", "Enter")
        else:
            page.keyboard.press("Shift")  # or one key twice running would be a double strike
            page.keyboard.press(key or "Space")
        if state == "choice" and is_last:
            page.locator(".shown.right, .shown.wrong").first.wait_for()
            assert serious_faults(page) == [], shown(page)
    assert len(seen) == 5 and serious_faults(page) == []
    # The debriefing can be read again.
    turn(page, "back")
    assert "Why we asked." in shown(page) and turn(page) == "end"
    page.goto(served.url)
    assert awaits(page, "bad_link") and serious_faults(page) == []


def test_a_minus_sign_stays_before_its_number_in_hebrew(arrive, serve):
    form = '[[forms]]\nitems = [{ name = "t", prompt = "כמה?", range = [-5, 9] }]\n'
    online = 'language = "he"\ntext.number_hint = "מספר בין {low} לבין {high}."'
    page = to_the_form(arrive(serve(text=TAPS + form, online=online)))
    minus, five = page.evaluate(
        """() => [..."-5"].map((character) => {
          const [text, range] = [document.querySelector(".shown .hint p").firstChild, new Range()];
          range.setStart(text, text.data.indexOf(character));
          range.setEnd(text, text.data.indexOf(character) + 1);
          return range.getBoundingClientRect().x;
        })"""
    )
    assert minus < five
    assert page.locator("input").evaluate("it => getComputedStyle(it).direction") == "ltr"
