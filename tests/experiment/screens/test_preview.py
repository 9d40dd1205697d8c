from functools import cache

import pytest

import catmodel
from tests.helpers import ROOT, command, refusal, write
from tests.lab_designs import design
from tests.small_designs import BUILT_IN, small

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.fixture(scope="module")
def page(browser):
    page = browser.new_page()
    yield page
    page.close()


@pytest.fixture(scope="module")
def preview_of(tmp_path_factory):
    return cache(lambda name: catmodel.preview(name, tmp_path_factory.mktemp("sheet") / "it.html"))


@pytest.mark.parametrize("name", [*BUILT_IN, ROOT / "experiments" / "transfer.toml"])
def test_every_design_on_offer_can_be_shown(name, page, preview_of):
    page.goto(preview_of(name).path.resolve().as_uri())
    assert page.locator(".stimuli img, .stimuli audio").count() >= 9
    assert page.evaluate("[...document.images].every(it => it.naturalWidth > 100)")


def test_the_sheet_has_the_stimuli_by_category_and_the_length_without_a_display(page, in_tmp):
    done = command("preview", "five-four", env={"DISPLAY": "", "PYTHONPROFILEIMPORTTIME": "1"})
    assert "A session has 57 to 192 trials, about 4 to 13 minutes." in done.stdout
    assert "psychopy" not in done.stderr
    page.goto((in_tmp / "five-four-preview.html").as_uri())
    assert [it.locator("img").count() for it in page.locator(".stimuli").all()] == [5, 4, 7]
    assert "A1: 1110" in page.locator(".stimuli").first.inner_text()


def test_random_practice_does_not_hide_the_listed_stimuli(page, preview_of):
    page.goto(preview_of("overlap").path.resolve().as_uri())
    assert [it.locator("img").count() for it in page.locator(".stimuli").all()] == [16] * 6


def test_sets_are_shown_apart_only_where_their_answers_differ(page, preview_of):
    page.goto(preview_of("reversal").path.resolve().as_uri())
    counts = [it.locator("img").count() for it in page.locator(".stimuli").all()]
    assert counts == [5, 5, 6, 5, 5, 12, 4]
    assert "in the set after" in page.locator("h3").nth(3).inner_text()


def test_users_words_stay_text_and_leaky_practice_is_pointed_out(page):
    practice = '[[phases]]\nname = "<b>try</b>"\npractice = true\n\n[[phases]]'
    sheet = catmodel.preview(design('"First?"', '"<script>x()</script>"', "[[phases]]", practice))
    page.goto(sheet.path.resolve().as_uri())
    assert page.locator("script, li b").count() == 0
    assert "<script>x()</script> → yes" in page.inner_text("body")
    assert "Practice gives feedback on first and second" in sheet.summary[-1]


def test_only_an_earlier_preview_is_replaced_unasked():
    first = catmodel.preview(small()).path.read_bytes()
    assert catmodel.preview(small(), slot=2).path.read_bytes() != first
    assert "already exists" in refusal(catmodel.preview, small(), write("mine.html", "<p>Mine"))


def test_a_negative_slot_is_refused():
    assert "from 0 up" in refusal(catmodel.preview, small(), slot=-1)


def test_each_slots_keys_are_listed(page):
    page.goto(catmodel.preview(ROOT / "tests" / "every_step.toml").path.resolve().as_uri())
    rows = [" ".join(text.split()) for text in page.locator("tr").all_text_contents()]
    assert len(rows) == 8
    for slot, row in enumerate(rows, start=1):
        assert ("F = A, J = B" if slot % 2 else "F = B, J = A") in row
        assert all(keys in row for keys in ["O = old, N = new", "1, 2, 3, 4, 5, 6, 7", "shuffled"])


MEMORY = '[[phases]]\nname = "memory"\nkind = "recognition"\n'
LATER = '[[phases]]\nname = "later"\nstimuli = "old"\n'
SCALE = "\n[questions.sure]\nscale = [1, 3]\n"
ASKING = 'questions = ["family", "sure"]'
DOUBTFUL = {
    MEMORY + 'stimuli = "old"': "Every stimulus in the phase memory is old",
    MEMORY + f'old_in = "later"\n{LATER}': "Every stimulus in the phase memory is new",
    'order = "interleaved"': "In the phase training, two categories take turns",
    f'days = 1\n{MEMORY}days = 2\n[text]\ninstructions = "You will be told."': "open day 2, which",
    SCALE: "No phase asks the scale sure",
    f'prompt = "Family?"\n{ASKING}{SCALE}': "The scale sure would be shown under 'Which category?'",
}


def warnings_in(preview):
    """They follow the lengths and the balance."""
    summary = preview.summary
    return summary[["counterbalance" in sentence for sentence in summary].index(True) + 1 :]


@pytest.mark.parametrize("added", DOUBTFUL, ids=DOUBTFUL.values())
def test_a_doubtful_phase_gets_one_warning(added):
    [remark] = warnings_in(catmodel.preview(small(then=added)))
    assert DOUBTFUL[added] in remark


@pytest.mark.parametrize(
    "added",
    [
        MEMORY,
        'kind = "observation"\norder = "interleaved"',
        f'{SCALE}prompt = "Sure?"\n[conditions.x]\n[conditions.y]\nphases.training.{ASKING}',
    ],
)
def test_a_sound_phase_gets_none(added):
    assert not warnings_in(catmodel.preview(small(then=added)))


@pytest.mark.parametrize("name", ["five-four-memory", "learning-modes", "interleaving"])
def test_a_built_in_design_gets_none(name, preview_of):
    assert not warnings_in(preview_of(name))
