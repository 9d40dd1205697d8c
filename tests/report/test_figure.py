"""Figures for a paper."""

import io
import itertools
import re
from unittest.mock import patch

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

import catmodel
from tests.helpers import LEARNER, refusal, write
from tests.spaces import ONLY_TRAINING, table

pytestmark = pytest.mark.usefixtures("in_tmp")
LONG = "the model with a long name"


@pytest.fixture(scope="module")
def mapped():
    plan = ONLY_TRAINING | {"models": [{"model": "gcm-nw", "label": LONG}, {"model": "guess"}]}
    return catmodel.fit(table(), plan=plan, fixed=LEARNER, jobs=1)


def drawn_texts(figure, monkeypatch):
    texts, draw = [], Text.draw
    with monkeypatch.context() as patched:
        patched.setattr(Text, "draw", lambda text, to: (texts.append(text), draw(text, to)))
        figure.savefig(io.BytesIO(), format="raw", dpi=figure.dpi)  # in the figure's own style
    return [text for text in dict.fromkeys(texts) if text.get_visible() and text.get_text().strip()]


def test_a_saved_figure_has_its_width_font_mark_and_numbers(mapped, in_tmp):
    before = dict(matplotlib.rcParams)
    figure = catmodel.figure(mapped, "generalisation", "f.pdf", width=85, font="dejavu serif")
    figure.savefig("later.pdf")
    figure.savefig("later.svg")
    assert dict(matplotlib.rcParams) == before
    for pdf in ((in_tmp / name).read_bytes() for name in ("f.pdf", "later.pdf")):
        points = float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1])
        assert points / 72 * 25.4 == pytest.approx(85)
        assert b"/CIDFontType2" in pdf and b"/Type3" not in pdf
        assert b"DejaVuSerif" in pdf and b"DejaVuSans" not in pdf
    svg = (in_tmp / "later.svg").read_text(encoding="utf-8")
    assert ">SIMULATED DATA<" in svg and ">Predicted test trials<" in svg

    cells = pd.read_csv("f.csv").query("model == @LONG and option == 'B'")
    assert set(cells["simulated"]) == {"made up"}
    drawn = figure.axes[2].collections[0]
    centres = [tuple(path.vertices[:4].mean(axis=0)) for path in drawn.get_paths()]
    p = cells.set_index(["attr_size", "attr_shade"])["predicted"][centres].to_numpy()[:, None]
    hues = np.where(p > 0.5, to_rgb("#D55E00"), to_rgb("#0072B2"))
    np.testing.assert_allclose(drawn.get_facecolor()[:, :3], 1 - abs(2 * p - 1) * (1 - hues))


def test_at_85_mm_all_text_is_on_the_page_large_enough_and_apart(mapped, monkeypatch):
    names = catmodel.figure(mapped)
    for name in names:
        figure = catmodel.figure(mapped, name, width=85)
        texts, page = drawn_texts(figure, monkeypatch), figure.bbox.padded(1)
        boxes = [(text.get_window_extent().padded(-1), text.get_text()) for text in texts]
        assert min(text.get_size() for text in texts) >= 6.5
        assert "SIMULATED DATA" in map(Text.get_text, texts)
        for box, words in boxes:
            assert page.contains(*box.min) and page.contains(*box.max), (name, words)
        for (box, words), (other, more) in itertools.combinations(boxes, 2):
            # The label of the x axis ends in an empty line, for the mark.
            assert more == "SIMULATED DATA" or not box.overlaps(other), (name, words, more)
    assert {"generalisation-people", "stimuli-test", "test-stimuli", "parameters"} <= set(names)


def test_the_figures_of_other_sections_are_not_built(mapped):
    with patch.object(Figure, "__init__", autospec=True, side_effect=Figure.__init__) as built:
        catmodel.figure(mapped, "parameters")
    assert built.call_count == 1


def test_mistakes_are_refused_and_nothing_is_replaced(mapped, in_tmp):
    write("study.csv", "mine")
    assert "already exists" in refusal(catmodel.figure, mapped, "attributions", "study.svg")
    assert [path.read_text() for path in in_tmp.iterdir()] == ["mine"]
    assert "Did you mean 'generalisation'?" in refusal(catmodel.figure, mapped, "generalization")
    for mistake, words in [
        ({"width": 3.35}, "`width` is in millimetres"),
        ({"width": float("nan")}, "`width` is in millimetres"),
        ({"width": 60, "font_size": 20}, "at most 10"),
        ({"font": "DejaVu Snas"}, "such as DejaVu Sans"),
        ({"path": "f.csv"}, "ends in .pdf"),
    ]:
        assert words in refusal(catmodel.figure, mapped, "calibration", **mistake)
