"""The built-in designs have their published structures, and can be copied."""

import ast
import itertools
import re
import tomllib
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import catmodel
from catmodel._experiment.designs.presentation import FormWording
from tests.helpers import ROOT, command_in_process, refusal, sequence
from tests.lab_designs import stored_design
from tests.small_designs import BUILT_IN, step_of, timelines


def codes(rows):
    return rows.filter(like="attr_").astype(int).astype(str).agg("".join, axis=1)


def test_the_papers_domains():
    one = sequence("one-relevant")
    assert one.filter(like="attr_").shape == (200, 12)
    assert ((one["category"] == "yes") == one["attr_a1"]).all()
    five = sequence("five-concepts")
    for n in range(1, 6):
        asked = five[five["question"] == f"q{n}"]
        assert ((asked["category"] == "yes") == (asked[f"attr_a{n}"] > 50)).all()


@pytest.mark.parametrize(
    ("slot", "neighbours"),
    # Each type has its own pattern of members that are one attribute apart.
    list(enumerate(["2222", "1111", "1122", "1113", "0112", "0000"], start=1)),
)
def test_the_six_types_have_their_shapes(slot, neighbours):
    rows = sequence("shj", slot=slot).drop_duplicates("stimulus")
    members = rows[rows["category"] == "A"].filter(like="attr_").to_numpy()
    counts = [sum((one != other).sum() == 1 for other in members) for one in members]
    assert "".join(map(str, sorted(counts))) == neighbours


def test_five_four():
    rows = sequence("five-four")
    by_category = codes(rows).groupby(rows["category"]).agg(lambda it: " ".join(sorted(set(it))))
    assert by_category.to_dict() == {
        "A": "0111 1010 1011 1101 1110",
        "B": "0000 0001 0110 1100",
        "": "0010 0011 0100 0101 1000 1001 1111",
    }
    assert not rows.loc[rows["phase"] == "transfer", "feedback"].any()


def test_reversal_turns_one_concept_round_and_keeps_six_stimuli_for_the_tests():
    rows = sequence("reversal")
    taught = rows[rows["feedback"]]
    turned, kept = (taught[taught["question"] == it] for it in ("reversed", "conjunction"))
    is_reversed = (turned["category"] == "yes") != turned["attr_a"]
    assert (is_reversed == (turned["phase"] == "reversal")).all()
    assert ((kept["category"] == "yes") == (kept["attr_b"] & kept["attr_c"])).all()
    assert (codes(taught).nunique(), codes(rows).nunique()) == (10, 16)


def test_only_the_rule_based_gabors_yield_to_one_attribute():
    for slot, on_frequency, on_difference in [(1, 0.994, 0.728), (2, 0.728, 0.994)]:
        rows = sequence("gabor", slot=slot)
        is_b = rows["category"] == "B"
        assert set(is_b.groupby(rows["block"]).sum()) == {40}
        frequency, orientation = rows["attr_frequency"], rows["attr_orientation"]
        assert np.mean(is_b == (frequency > 50)) == pytest.approx(on_frequency, abs=0.06)
        assert np.mean(is_b == (frequency > orientation)) == pytest.approx(on_difference, abs=0.06)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_copy_is_the_same_design_with_every_word_written_out(name, in_tmp):
    path = catmodel.new_design(name)
    assert (stored := stored_design(path)) == stored_design(name)
    written = tomllib.loads(path.read_text(encoding="utf-8"))
    assert written["timing"] == stored["design"]["timing"]
    # The forms' default words are not stored, so that the hashes of released designs hold.
    assert written["text"] == dict(FormWording()) | stored["design"]["text"]
    path.write_text("edited")
    assert "already exists" in refusal(catmodel.new_design, name)


def test_each_is_named_in_the_help_and_each_short_script_starts_one():
    *others, last = sorted(BUILT_IN)
    words = re.findall(r"[\w,-]+", command_in_process("new", "--help").stdout)
    assert f"One of {', '.join(others)} or {last}" in " ".join(words)
    scripts = [it for it in ROOT.glob("experiments/*.py") if not it.stem.startswith("own_")]
    for script in scripts:
        nodes = ast.walk(ast.parse(script.read_text(encoding="utf-8")))
        [call] = [
            it for it in nodes if "run_session" in ast.unparse(getattr(it, "func", ast.Pass()))
        ]
        assert call.args[0].value == script.stem.replace("_", "-")
        assert call.args[0].value in BUILT_IN
    assert len(scripts) == 7


def test_each_has_its_place_in_the_gallery():
    gallery = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    for name in BUILT_IN:
        assert f"`{name}`" in gallery and f"(images/gallery/{name}.png)" in gallery
        assert (ROOT / "docs" / "images" / "gallery" / f"{name}.png").is_file()


def test_pictures_come_along_and_replacing_one_counts_as_an_edit(in_tmp):
    catmodel.new_design("interleaving")
    pictures = sorted(in_tmp.glob("interleaving/*/*/*.png"))
    assert len(pictures) == 60 and stored_design("interleaving")["design_name"] == "interleaving"
    pictures[0].write_bytes(pictures[1].read_bytes())
    assert "Give interleaving.toml to use the file" in refusal(catmodel.preview, "interleaving")
    catmodel.new_design("interleaving", overwrite=True)
    assert pictures[0].read_bytes() == pictures[1].read_bytes()


def test_a_name_is_refused_beside_an_edited_copy_of_that_name(in_tmp):
    path = catmodel.new_design("shj")
    assert stored_design("shj") == stored_design(path)
    path.write_text(path.read_text("utf-8").replace("blocks = 25", "blocks = 2"), "utf-8")
    assert "Give shj.toml to use the file" in refusal(catmodel.run_session, "shj", "1")


def test_weather_cards_go_with_sun_as_published_in_every_block():
    for _, block in sequence("weather").groupby("block"):
        cards, is_sun = block.filter(like="attr_").astype(bool), block["category"] == "sun"
        assert (len(block), is_sun.sum(), codes(block).nunique()) == (100, 50, 14)
        assert set(cards.sum(axis=1)) == {1, 2, 3}
        shares = [is_sun[cards[name]].mean() for name in cards]
        assert shares == pytest.approx([0.75, 0.57, 0.43, 0.25], abs=0.01)


def test_inverse_base_rate_has_three_common_patients_to_each_rare_one():
    rows = sequence("inverse-base-rate")
    for name, (_, values) in zip(
        rows["stimulus"], rows.filter(like="attr_").iterrows(), strict=True
    ):
        assert set(name.split("+")) == {
            it.removeprefix("attr_") for it in values.index[values == 1]
        }
    training, test = (rows[rows["phase"] == name] for name in ("training", "test"))
    blocks = [Counter(it["stimulus"] + " " + it["category"]) for _, it in training.groupby("block")]
    assert blocks == [{"I1+PC1 C1": 3, "I1+PR1 R1": 1, "I2+PC2 C2": 3, "I2+PR2 R2": 1}] * 15

    def kind(name):
        """As in the paper, where o marks a symptom of the other pair of diseases."""
        return "+".join(
            it[:-1] + "o" * (it[-1] != name.split("+")[0][-1]) for it in name.split("+")
        )

    kinds = "I PC PR PC+PR I+PC+PR I+PCo I+PRo PC+PRo I+PC+PRo".split()
    assert Counter(map(kind, test["stimulus"])) == dict.fromkeys(kinds, 4)
    assert not test["feedback"].any()


def test_five_four_memory_springs_recognition_before_any_new_item_is_seen():
    rows, plain = sequence("five-four-memory"), sequence("five-four")
    transfer = rows[rows["phase"] == "transfer"]
    assert set(codes(transfer) + transfer["category"]) == set(codes(plain) + plain["category"])
    memory = rows[rows["phase"] == "recognition"]
    assert Counter(memory["stimulus"].str[0] + memory["category"]) == {
        "Aold": 5,
        "Bold": 4,
        "Tnew": 7,
    }
    assert set(codes(rows.loc[: memory.index[0] - 1])) == set(
        codes(memory)[memory["category"] == "old"]
    )
    assert sum(rows["trial_kind"] == "rating") == 9


def test_learning_modes_equate_exposure_and_share_their_tests():
    tests = []
    for slot, kind in enumerate(["classification", "inference", "observation"], start=1):
        rows = sequence("learning-modes", slot=slot)
        learning = rows[rows["phase"] == "learning"]
        labelled = learning[learning["question"] == "family"]
        members = "1110A 1101A 1011A 0111A 0001B 0010B 0100B 1000B".split()
        assert Counter(codes(labelled) + labelled["category"]) == dict.fromkeys(members, 15)
        assert set(learning["trial_kind"]) == {kind} and learning["feedback"].all()
        inferred = learning[learning["question"] != "family"]
        assert set(inferred["stimulus"].str[0] + inferred["category"].str.lower()) == (
            {"Atrue", "Bfalse"} if kind == "inference" else set()
        )
        test = rows[rows["phase"] != "learning"]
        tests.append(Counter(test["phase"] + test["stimulus"] + test["question"]))
    assert tests[0] == tests[1] == tests[2]


def test_dot_patterns_keep_the_prototypes_for_the_test():
    rows = sequence("dot-patterns").drop_duplicates(["phase", "stimulus"])
    sets = rows["stimulus"].str.extract("([a-z]+)")[0]
    assert Counter(sets[rows["phase"] == "training"]) == {"old": 12}
    in_test = {"old": 12, "prototype": 3, "low": 6, "high": 6, "unrelated": 3}
    assert Counter(sets[rows["phase"] == "transfer"]) == in_test
    dots = rows.filter(like="attr_").to_numpy(dtype=float).reshape(-1, 9, 2)
    distances = np.linalg.norm(dots[:, None] - dots[sets == "prototype"], axis=-1).mean(axis=-1)
    nearest = distances.min(axis=1)
    assert nearest[sets == "low"].max() < nearest[sets == "high"].mean()
    assert nearest[sets == "high"].max() < nearest[sets == "unrelated"].min()


@pytest.mark.parametrize(
    ("slot", "is_rule", "delay"), [(1, 1, 0.5), (2, 1, 5), (3, 0, 0.5), (4, 0, 5)]
)
def test_gabor_delay_crosses_structure_with_delay_in_trials_of_one_length(slot, is_rule, delay):
    timeline, *later = timelines("gabor-delay", slot)
    rows = pd.DataFrame(row for it in [timeline, *later] for row in it.trial.rows())
    is_b, x, y = rows["category"] == "B", rows["attr_frequency"], rows["attr_orientation"]
    accuracies = np.mean(is_b == (x > 300)), np.mean(is_b == (x - y > 175))
    assert accuracies == pytest.approx((1, 0.66) if is_rule else (0.66, 1), abs=0.08)
    assert list(is_b.groupby(rows["block"]).sum()) == [40] * 4
    seconds = {step.name: step.seconds for step in timeline.steps() if step.name != "stimulus"}
    assert (seconds["mask"], sum(seconds.values())) == (delay, 6.25)
    assert len(step_of(timeline, "stimulus").shows) == 1 and not timeline.design.sounds


@pytest.mark.parametrize(("slot", "n_runs"), [(1, 6), (2, 36)])
def test_interleaving_changes_only_the_order_and_tests_new_pictures(slot, n_runs):
    rows = sequence("interleaving", slot=slot)
    study, test = (rows[rows["phase"] == name] for name in ("study", "test"))
    assert len(list(itertools.groupby(study["category"]))) == n_runs
    assert [set(Counter(it["category"]).values()) for it in (study, test)] == [{6}, {4}]
    assert rows["stimulus"].is_unique and rows.filter(like="attr_").empty
    assert set(study["trial_kind"]) == {"observation"}
