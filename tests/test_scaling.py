"""Judgements of similarity become the coordinates that they came from, in any layout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform

import catmodel
from tests.helpers import refusal, write

pytestmark = pytest.mark.usefixtures("in_tmp")
NAMES = np.array([f"s{n}" for n in range(1, 11)])
TRUE = np.random.default_rng(0).random((len(NAMES), 2))
MATRIX = pd.DataFrame(np.exp(-squareform(pdist(TRUE))), NAMES, NAMES).round(3)
PAIRS = MATRIX.stack().rename_axis(["stimulus", "other_stimulus"]).reset_index(name="response")


def disparity(scaling):
    return procrustes(TRUE, scaling.coordinates.set_index("stimulus").loc[NAMES])[2]


def test_every_layout_of_a_matrix_gives_the_true_places():
    below = np.tril(np.ones(MATRIX.shape, bool), -1)
    MATRIX.where(below).to_csv("half.csv", sep=";", decimal=",")
    MATRIX.where(below | np.eye(len(NAMES), dtype=bool), 0).to_csv("zeros.csv", index=False)
    MATRIX[NAMES[::-1]].to_csv("from-r.txt", sep=" ", index_label=False)
    MATRIX.rename(columns=str.upper).reset_index().to_csv("numbered.csv")
    for given in (MATRIX, PAIRS, "half.csv", "zeros.csv", "from-r.txt", "numbered.csv"):
        assert disparity(catmodel.scale(given, dimensions=2)) < 0.002


def test_people_who_use_the_scale_differently_are_kept_apart():
    is_first = np.random.default_rng(0).random(len(PAIRS)) < 0.5
    rated = PAIRS.assign(response=PAIRS["response"] + 5 * is_first)
    expected = catmodel.scale(rated.assign(participant=is_first), dimensions=2)
    assert disparity(expected) < 0.05
    for given in (rated.assign(**{"Subject ID": is_first}), [rated[is_first], rated[~is_first]]):
        assert disparity(catmodel.scale(given, dimensions=2)) == pytest.approx(
            disparity(expected), abs=1e-4
        )


def raters(signs):
    generator = np.random.default_rng(3)
    noisy = (PAIRS["response"] + generator.normal(0, 0.1, len(PAIRS)) for _ in signs)
    return pd.concat(
        PAIRS.assign(participant=f"p{at}", response=4 + sign * ratings)
        for at, (sign, ratings) in enumerate(zip(signs, noisy, strict=True))
    )


@pytest.mark.parametrize(
    ("signs", "named"), [([1, -1, 1], "p1."), ([-1, 1, 1, -1, 1], "p0 and p3.")]
)
def test_those_who_use_the_scale_backwards_are_named_and_turned_round(signs, named):
    turned, right = (catmodel.scale(raters(it), dimensions=2) for it in (signs, np.abs(signs)))
    assert f"backwards: {named}" in turned.warnings[0] and not right.warnings
    pd.testing.assert_frame_equal(turned.coordinates, right.coordinates, atol=1e-4)


def test_without_a_majority_nobody_is_turned_round():
    message = refusal(catmodel.scale, raters([1, -1, -1, 1]))
    assert "p1 and p2" in message and "p0 and p3" in message and "backwards" in message


def test_distances_are_not_taken_for_similarities():
    distances = (1 - MATRIX).mask(np.eye(len(NAMES), dtype=bool))
    assert "--high different" in refusal(catmodel.scale, distances)
    assert disparity(catmodel.scale(distances, high="different", dimensions=2)) < 0.002


@pytest.mark.parametrize("question", ["odd_one_out", "most_similar"])
def test_choices_are_scaled(question):
    generator = np.random.default_rng(1)
    shown = generator.random((1500, len(NAMES))).argsort(axis=1)[:, :3]
    ends = ([1, 0, 0], [2, 2, 1]) if question == "odd_one_out" else ([0, 0], [1, 2])
    gaps = np.linalg.norm(TRUE[shown[:, ends[0]]] - TRUE[shown[:, ends[1]]], axis=2)
    picked = (generator.gumbel(size=gaps.shape) - 6 * gaps).argmax(axis=1) - gaps.shape[1]
    table = pd.DataFrame(NAMES[shown], columns=["stimulus", "other_stimulus", "other_stimulus_2"])
    table = table.assign(question=question, chosen_stimulus=NAMES[shown[range(1500), picked]])
    assert disparity(catmodel.scale(table)) < 0.05


def test_axes_turn_to_features_without_changing_any_distance():
    features = pd.DataFrame({"size": TRUE @ [0.6, -0.8]}, NAMES)
    turned = catmodel.scale(MATRIX, dimensions=2, features=features)
    assert list(turned.coordinates) == ["stimulus", "attr_size", "attr_x2"]
    assert turned.correlations["size"] > 0.97 and disparity(turned) < 0.002
    assert "no rating of s10" in refusal(catmodel.scale, MATRIX, features=features[:-1])


def test_the_page_has_the_pictures_and_names_stay_text():
    Path("pictures").mkdir()
    Image.new("RGB", (9, 9), "red").save("pictures/s2.png")
    named = MATRIX.rename(index={"s1": "<b>"}, columns={"s1": "<b>"})
    catmodel.scale(named, "mds.csv", dimensions=2, pictures="pictures")
    page = Path("mds.html").read_text(encoding="utf-8")
    assert page.count("<use ") == 1 and "&lt;b&gt;" in page and "<b>" not in page


def test_noise_is_called_noise():
    noise = PAIRS.assign(response=np.random.default_rng(2).random(len(PAIRS)))
    assert "hardly predicts" in catmodel.scale(noise, high="similar").warnings[0]


def test_what_cannot_be_scaled_is_refused():
    is_apart = PAIRS["stimulus"].isin(NAMES[:2]) == PAIRS["other_stimulus"].isin(NAMES[:2])
    phases = pd.concat([PAIRS.assign(phase="before"), PAIRS.assign(phase="after")])
    for table, words in [
        (PAIRS[is_apart], "No judgement links s1 and s2"),
        (PAIRS.assign(response=PAIRS["response"].mask(PAIRS.index == 3, -99)), "missing value"),
        (PAIRS.assign(response=5), "nothing to scale"),
        (PAIRS.assign(response=""), "No pair has a rating"),
        (PAIRS.rename(columns={"response": "rating"}), "has no column 'response'"),
        (phases, "Name one with --only"),
        (MATRIX.rename(index={"s3": "s33"}), "'s3' does not name"),
        (MATRIX.assign(s4="high"), "column 's4': 'high' is no number"),
    ]:
        assert words in refusal(catmodel.scale, table)
    path = write("pairs.csv", PAIRS.to_csv(index=False))
    assert "holds the judgements" in refusal(catmodel.scale, path, path, overwrite=True)
