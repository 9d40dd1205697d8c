"""A design keeps its sequences and its look, so that a study can go on after an upgrade."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import catmodel
from tests.helpers import ROOT
from tests.released_screens import hash_as_released, released_screens
from tests.small_designs import timelines

V1, V2 = (Path(__file__).parent / name for name in ("v1", "v2"))
STORED = json.loads((V2 / "sequences.json").read_text())
SLOTS = (1, 2, 3, 8)


def sequence_hash(source):
    """Of the rows, and of what is drawn within each trial."""
    trials = [
        [
            timeline.trial.rows(),
            timeline.picture().places,
            [[each.name, each.key] for it in timeline.choices.values() for each in it.options],
            [[step.name, f"{step.seconds:.6f}"] for step in timeline.steps()],
        ]
        for slot in SLOTS
        for timeline in timelines(source, slot)
    ]
    return hashlib.sha256(json.dumps(trials, sort_keys=True).encode()).hexdigest()


@pytest.mark.parametrize("name", STORED)
def test_a_version_2_design_keeps_its_identity_and_its_sequences(name):
    source = V2 / name if name.endswith(".toml") else name
    assert hash_as_released(source) == STORED[name]["design_sha256"]
    assert sequence_hash(source) == STORED[name]["sequence_sha256"]


def test_the_version_2_sample_can_be_shown(tmp_path):
    summary = catmodel.preview(V2 / "design.toml", tmp_path / "page.html").summary
    assert [line.partition(",")[0] for line in summary[:2]] == [
        "Day 1 has 12 trials",
        "Day 2 has 30 trials",
    ]


@pytest.mark.parametrize(
    "source", ["overlap", "gabor", ROOT / "experiments/transfer.toml", V1 / "screens/wide.toml"]
)
def test_a_version_1_design_keeps_its_look(source):
    """Version 0.1.0 drew the sample. It is blurred, since font engines differ by a pixel."""
    screens = released_screens(source, 2, 400)
    with Image.open(V1 / "screens" / f"{Path(source).stem}-screens.png") as sample:
        names, stored = json.loads(sample.text["screens"]), np.asarray(sample.convert("RGB"), int)
    assert sorted(screens) == names
    for name, old in zip(names, np.vsplit(stored, len(names)), strict=True):
        assert np.abs(np.asarray(screens[name].reduce(10), int) - old).max() <= 24, name
