"""Pairs and larger sets are dealt evenly over slots and sides, and logged by name."""

from collections import Counter

import pytest

import catmodel
from tests.helpers import refusal, sequence, write
from tests.lab_designs import SEVERAL, design, logged, sit, timed

pytestmark = pytest.mark.usefixtures("in_tmp")


def shown(phase, n_slots):
    """For each slot, the stimuli of its trials in the order of their seats."""
    path = design(text=f'{SEVERAL}[[phases]]\nname = "it"\nstimuli = "old"\n{phase}')
    for slot in range(1, n_slots + 1):
        with catmodel.open_session(path, slot, seed=slot) as session:
            seen = []
            for trial in session:
                seen.append((trial.stimulus, *trial.others))
                session.record("1")
            yield seen


@pytest.mark.parametrize(
    ("phase", "n_slots", "n_orders"),
    [
        ('kind = "similarity"\ntrials = 4', 5, 5 * 4),
        ('kind = "similarity"\nrepeats = 2', 1, 5 * 4),
        ('kind = "choice"\npick = "odd"\ntrials = 5\nblocks = 2', 3, 10 * 3),
        ('kind = "choice"\npick = "similar"\ntrials = 20', 3, 5 * 4 * 3),
        ('kind = "choice"\npick = "old"\nfoils = "new"', 2, 5 * 2),
    ],
)
def test_each_set_comes_once_in_each_rotation(phase, n_slots, n_orders):
    orders = Counter(trial for slot in shown(phase, n_slots) for trial in slot)
    assert len(orders) == n_orders and set(orders.values()) == {1}
    assert all(len(set(order)) == len(order) for order in orders)


def test_the_old_one_is_the_right_answer_and_a_session_resumes():
    phase = 'kind = "choice"\npick = "old"\namong = 3\nfoils = "new"\nstimuli = "old"'
    path = design(text=f'{SEVERAL}[[phases]]\nname = "it"\n{phase}')
    sit(path, n_trials=2)
    sit(path, resume=True)
    assert sorted(logged()["chosen_stimulus"]) == list("abcde")
    assert set(logged()["category"]) == set("123")
    assert "no judgements of similarity" in refusal(catmodel.scale, "data")


def test_weights_can_take_the_old_ones_and_the_foils_from_one_table():
    write("all.csv", "stimulus,hue,old,new\na,1,1,0\nb,2,1,0\ny,3,0,1\nz,4,0,1\n")
    sets = "".join(
        f'[stimuli.{it}s]\nfile = "all.csv"\nweights = "{it}"\n' for it in ("old", "new")
    )
    phase = 'kind = "choice"\npick = "old"\nstimuli = "olds"\nfoils = "news"\nblocks = 2'
    rows = sequence(design(text=f'{SEVERAL}{sets}[[phases]]\nname = "it"\n{phase}'))
    right = rows["stimulus"].where(rows["category"] == "1", rows["other_stimulus"])
    assert sorted(right) == list("aabb")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (("size = 0.28", "size = 0.5", '"similarity"', '"choice"\npick = "odd"'), "size = 0.38"),
        (('"shape"', '"tone"\nfeatures = { hue = "pitch" }'), "cannot be done with sounds"),
        (('stimuli = "old"', ""), "by name"),
        (('["b", 2]', '["a", 2]'), "a name of its own"),
        (('"similarity"', '"similarity"\ntrials = 11'), "only 10 trials"),
        (('"similarity"', '"similarity"\nslider = true'), "A slider is clicked"),
        (('"similarity"', '"similarity"\nscale = [0, 100]'), "slider = true"),
        (('"similarity"', '"choice"\npick = "old"\nfoils = "old"'), "among the old"),
    ],
)
def test_faults(changes, words):
    text = f'{SEVERAL}[[phases]]\nname = "it"\nkind = "similarity"\nstimuli = "old"'
    assert words in refusal(catmodel.preview, design(*changes, text=text))


def test_part_of_the_pairs_has_every_stimulus_about_equally_often_on_each_side():
    pairs = sequence("rated-pairs", slot=2).query("phase == 'pairs'")
    for side in ("stimulus", "other_stimulus"):
        counts = pairs[side].value_counts()
        assert len(counts) == 30 and set(counts) <= {2, 3, 4}


def test_an_autopilot_guesses_in_a_study_without_categories():
    text = f'{SEVERAL}[[phases]]\nname = "it"\nkind = "similarity"\nstimuli = "old"'
    timed(design(text=text), model="gcm-nw")
    assert list(logged()["simulated"]) == ["gcm-nw"] * 10
