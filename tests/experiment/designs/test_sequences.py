"""Outcomes, weights, orders, overrides and days."""

import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import catmodel
from tests.helpers import refusal, sequence, write
from tests.small_designs import small, step_of, timelines

pytestmark = pytest.mark.usefixtures("in_tmp")
TABLE = """columns = ["stimulus", "a", "b", "family"]
rows = [["A1", true, true, "A"], ["B1", false, false, "B"]]"""
IN_A_FILE = 'file = "old.csv"\nweights = "times"\nprobabilities = { A = "p" }'
CLEAN = "stimulus,a,b,times,p\nx,1,1,4,0.75\ny,0,0,10,0.1\nz,0,1,0,0.5\n"


def by_chance(times, p, phase):
    table = f"""weights = "times"\nprobabilities = {{ A = "p" }}
columns = ["stimulus", "a", "b", "times", "p"]
rows = [["x", 1, 1, {times}, {p}], ["y", 0, 0, 2, 0.5]]"""
    return small(TABLE, table, then=phase)


def counts(rows):
    return Counter(rows["stimulus"] + rows["category"])


@given(st.integers(0, 9), st.integers(1, 9), st.integers(0, 99))
def test_exact_outcomes_hold_in_every_block(n_a, n_b, seed):
    path = by_chance(n_a + n_b, round(n_a / (n_a + n_b), 2), 'blocks = 3\noutcomes = "exact"')
    for _, block in sequence(path, seed).groupby("block"):
        assert counts(block) == Counter(xA=n_a, xB=n_b, yA=1, yB=1)


def test_exact_outcomes_spread_over_as_few_blocks_as_they_need():
    rows = sequence(by_chance(1, 0.75, 'blocks = 40\noutcomes = "exact"')).query("stimulus == 'x'")
    fours = rows["category"].to_numpy().reshape(10, 4).tolist()
    assert all(sorted(four) == list("AAAB") for four in fours)
    assert len({four.index("B") for four in fours}) > 1


def test_sampled_outcomes_vary_around_their_probability_and_the_likeliest_is_logged():
    rows = sequence(by_chance(20, 0.8, "blocks = 100"))
    is_a = (rows["category"] == "A")[rows["stimulus"] == "x"]
    assert is_a.mean() == pytest.approx(0.8, abs=0.03)
    assert is_a.groupby(rows["block"]).sum().var() == pytest.approx(20 * 0.8 * 0.2, rel=0.4)
    assert set(rows["stimulus"] + rows["likeliest"]) == {"xA", "y"}


def test_without_feedback_the_right_answer_is_the_likeliest():
    test = (
        '[[phases]]\nname = "test"\nstimuli = "old"\nfeedback = false\nweighted = false\nblocks = 9'
    )
    assert counts(sequence(by_chance(5, 0.6, test)).query("phase == 'test'")) == {"xA": 9, "y": 9}


def test_a_rules_probability_leaves_the_rest_to_the_other_options():
    rules = '["A", "B", "C"]\nrules = [{ category = "A", when.a = true, probability = 0.5 }]'
    path = small(
        *('["A", "B"]', f'{rules}\notherwise = "C"', 'stimuli = "old"', 'stimuli = "all"'),
        then='repeats = 4\noutcomes = "exact"',
    )
    outcomes = sequence(path).groupby("attr_a")["category"].agg(lambda it: "".join(sorted(it)))
    assert outcomes.to_dict() == {True: "AAAABBCC", False: "C" * 8}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + ";;;;\r\n", "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("times", " Times ").replace("\t4", "\t4.0"), "utf-16"),
        (f"My stimuli,,,,\n\n{CLEAN.replace('x,1,1', 'x,TRUE,yes')}", "utf-8"),
    ],
)
def test_weights_and_probabilities_in_a_file_as_users_save_it(text, encoding):
    write("old.csv", text, encoding)
    rows = sequence(small(TABLE, IN_A_FILE, then='outcomes = "exact"'))
    assert counts(rows) == {"xA": 3, "xB": 1, "yA": 1, "yB": 9}


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("0.75", "75", ["row 2, column p", "from 0 to 1, not 75"]),
        ("0.75", "most", ["row 2", "'most'"]),
        ("0.75", "", ["row 2", "'p'", "empty"]),
        (",10,", ",,", ["row 3", "'times'", "empty"]),
        (",10,", ",2.5,", ["row 3, column times", "how often a block shows it"]),
        ("times", "weight", ["old.csv has no column 'times'"]),
    ],
)
def test_a_bad_weight_or_probability_in_a_file_is_placed(old, new, parts):
    write("old.csv", CLEAN.replace(old, new))
    message = refusal(catmodel.preview, small(TABLE, IN_A_FILE))
    assert all(part in message for part in parts), message


@pytest.mark.parametrize("version", [1, 2])
def test_a_column_called_weight_is_ignored_until_it_is_named(version):
    write("old.csv", "stimulus,a,b,family,weight\nx,1,1,A,3\ny,0,0,B,1.5 kg\n")
    path = small(TABLE, 'file = "old.csv"', "version = 2", f"version = {version}")
    assert counts(sequence(path)) == {"xA": 1, "yB": 1}


def test_only_a_stimulus_that_is_shown_needs_a_category():
    write("old.csv", "stimulus,a,b,family,n\nx,1,1,A,1\ny,0,0,B,1\nfor the test,1,0,,0\n")
    changes = TABLE, 'file = "old.csv"\nweights = "n"'
    assert counts(sequence(small(*changes))) == {"xA": 1, "yB": 1}
    assert "has no category" in refusal(sequence, small(*changes, then="weighted = false"))


@pytest.mark.parametrize("value", ["inf", "nan", "1e200"])
def test_a_value_that_cannot_be_calculated_with_is_refused(value):
    numeric = f'[attributes]\nc = {{ type = "numeric", values = [{value}] }}'
    assert "attributes.c" in refusal(sequence, small("[attributes]", numeric))


def with_sizes(sizes, order, blocks=1):
    options = list("ABCDE"[: len(sizes)])
    rows = [[name, 1, 1, name, size] for name, size in zip(options, sizes, strict=True)]
    table = f'weights = "n"\ncolumns = ["stimulus", "a", "b", "family", "n"]\nrows = {rows}'
    return small(
        '["A", "B"]', str(options), TABLE, table, then=f'order = "{order}"\nblocks = {blocks}'
    )


@given(st.lists(st.integers(1, 8), min_size=2, max_size=5), st.integers(0, 99))
def test_an_interleaved_category_follows_itself_only_where_it_must(sizes, seed):
    order = list(sequence(with_sizes(sizes, "interleaved"), seed)["category"])
    assert [order.count(name) for name in sorted(set(order))] == sizes
    n_repeats = sum(one == other for one, other in itertools.pairwise(order))
    assert n_repeats == max(0, 2 * max(sizes) - sum(sizes) - 1)


@pytest.mark.parametrize("sizes", [[1, 1], [2, 2, 2]])
def test_interleaving_goes_on_from_block_to_block(sizes):
    order = sequence(with_sizes(sizes, "interleaved", blocks=30))["category"]
    assert all(one != other for one, other in itertools.pairwise(order))


def test_each_blocked_category_takes_each_place_over_slots():
    path = with_sizes([1, 2, 3], "blocked")
    orders = ["".join(sequence(path, slot=slot)["category"]) for slot in range(1, 5)]
    assert orders == ["ABBCCC", "BBCCCA", "CCCABB", "ABBCCC"]


def test_a_phase_overrules_a_condition_which_overrules_the_design():
    path = small(
        then="""timing.fixation = 0.1
[[phases]]
name = "other"
stimuli = "old"
prompt = "And now?"
responses.keys = ["left", "right"]
display.size = 0.3
[timing]
feedback = 2
[conditions]
plain = {}
slow = { timing = { fixation = 0.9, feedback = 3 }, phases.other.timing.feedback = 4 }"""
    )

    def facts(timeline):
        shown = step_of(timeline, "stimulus")
        seconds = [step_of(timeline, name).seconds for name in ("fixation", "feedback")]
        return *seconds, shown.choice.options[0].key, shown.shows[1].text, shown.display.size

    assert [facts(it) for slot in (1, 2) for it in timelines(path, slot)[::2]] == [
        (0.1, 2, "f", "Which category?", 0.5),
        (0.5, 2, "left", "And now?", 0.3),
        (0.1, 3, "f", "Which category?", 0.5),
        (0.9, 4, "left", "And now?", 0.3),
    ]


def test_a_jitter_fills_its_range_and_is_the_same_after_resuming():
    path = small(then="blocks = 100\ntiming.fixation = [0.4, 0.8]")
    first, again = ([step_of(it, "fixation").seconds for it in timelines(path)] for _ in "12")
    assert first == again and 0.4 <= min(first) < 0.42 and 0.78 < max(first) <= 0.8


def test_each_day_has_its_phases_with_fresh_draws():
    later = '[[phases]]\nname = "test"\nstimuli = "old"\nfeedback = false\ndays = 2'
    one_day = list(sequence(small(then="blocks = 20"))["stimulus"])
    rows = sequence(small(then=f"blocks = 20\n{later}"))
    shown = rows.groupby(["day", "phase"], sort=False)["stimulus"].agg(list)
    assert list(shown.index) == [(1, "training"), (2, "training"), (2, "test")]
    assert shown[1, "training"] == one_day != shown[2, "training"]
    assert sorted(shown[2, "training"]) == sorted(one_day)
