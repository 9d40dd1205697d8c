"""A slip that makes the result wrong stops every model, until it is corrected or confirmed."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import catmodel
from tests.helpers import ROOT, command_in_process, refusal, write
from tests.reports import undrawn

pytestmark = pytest.mark.usefixtures("without_checks")
CASES = ROOT / "tests" / "cases"
CLEAN = pd.read_csv(CASES / "one-bad-cell" / "clean.csv")
FIRST, SECOND = CLEAN["participant"].unique()[:2]
IS_FIRST, IS_LATE = CLEAN["participant"] == FIRST, CLEAN["trial"] > CLEAN["trial"].median()
TIMED = CLEAN.assign(rt=0.5 + CLEAN.index / 1000)
BY_AGE = {"per": {"scale": "age"}, "by": "all"}


def fit(table, **options):
    return catmodel.fit(table, "gcm-nw", jobs=1, evidence="bic", **options)


def case(name):
    shutil.copytree(CASES / name, ".", dirs_exist_ok=True)


def do_as_told(message):
    """Follows a message's last sentence to the letter."""
    sidecar, text = re.search(r"sidecar (\S+\.json)[^:]*: (.*)$", message).groups()
    if Path(sidecar).exists():
        text = Path(sidecar).read_text().replace("{", "{" + text, 1)
    write(sidecar, text)


def in_one_cell(column, value):
    return CLEAN.assign(**{column: CLEAN[column].mask(CLEAN.index == 17, value)})


SLIPS = {
    "attr_size": in_one_cell("attr_size", -999),
    "category": in_one_cell("category", "AA"),
    "response": in_one_cell("response", " "),
    "phase": CLEAN.assign(phase=IS_LATE.map({False: "train", True: "transfer"})),
    "feedback": CLEAN.assign(feedback=CLEAN["category"] == CLEAN["response"]),
    "participant": pd.concat([TIMED, TIMED[IS_FIRST].assign(participant="copy")]),
}


@pytest.mark.parametrize("column", SLIPS)
def test_a_slip_stops_at_its_cell_until_it_is_confirmed_as_told(in_tmp, column):
    SLIPS[column].to_csv("t.csv", index=False)
    message = refusal(fit, "t.csv")
    assert re.match(rf"t\.csv, row \d+.*, column '{column}'", message)
    do_as_told(message)
    assert len(catmodel.predict("t.csv", "guess"))

    names = json.loads(re.search(r"confirmed=(\[.*\])", refusal(fit, SLIPS[column]))[1])
    table = catmodel.read_trials(SLIPS[column], confirmed=names)
    assert table.warnings == ()
    assert f"Confirmed as meant: {names[0]}." in table.notes
    assert len(catmodel.predict(table.with_frame(table.frame[:-1]), "guess"))


@pytest.mark.parametrize("column", ["attr_size", "category", "phase"])
def test_what_catmodel_wrote_down_is_no_confirmation(in_tmp, column):
    table = catmodel.read_trials(SLIPS[column])
    assert f"column '{column}'" in refusal(fit, table.with_frame(table.frame[:-1]))
    catmodel.write_trials(table, "once.csv")
    catmodel.write_trials(catmodel.read_trials("once.csv"), "t.csv")
    message = refusal(fit, "t.csv")
    assert f"column '{column}'" in message
    do_as_told(message)
    with undrawn():
        catmodel.save_results(fit("t.csv"), "results")
    assert len(catmodel.predict("results/trials.csv", "guess"))


@pytest.mark.parametrize("name", [f"{name}.csv" for name in ("sentinel", "typo", "nan", "swapped")])
def test_nothing_computes_from_a_table_with_a_slip(in_tmp, name):
    case("one-bad-cell")
    for function in (catmodel.likelihood, catmodel.predict, catmodel.simulate):
        assert f"{name}, row" in refusal(function, name, "guess")
    ran = command_in_process("fit", name, "--models", "guess", "--out", "r")
    assert ran.returncode != 0
    assert ran.stderr.count(f"{name}, row") == 1
    assert not Path("r").exists()


def test_a_range_that_outlives_its_corrected_cell_stops_in_memory_too():
    table = catmodel.read_trials(SLIPS["attr_size"])
    corrected = table.with_frame(table.frame.replace({"attr_size": {-999: 0.5}}))
    assert "reaches -999" in refusal(fit, corrected)


def test_confirming_five_slips_brings_up_the_sixth():
    frame = CLEAN.assign(**{f"attr_{n}": SLIPS["attr_size"]["attr_size"] for n in range(6)})
    table = catmodel.read_trials(frame, confirmed=[f"range of {n}" for n in range(5)])
    assert "column 'attr_5'" in refusal(fit, table)


@pytest.mark.parametrize("is_declared", [False, True])
def test_only_a_range_in_the_map_confirms_an_imported_code(in_tmp, is_declared):
    raw = SLIPS["attr_size"].assign(shown=CLEAN.index)
    raw.to_csv("raw.csv", index=False)
    raw[["shown", "attr_size"]].to_csv("stimuli.csv", index=False)
    columns = {name: name for name in ("participant", "trial", "category", "response")}
    size = {"lookup": "attr_size"} | ({"range": [-999, 1]} if is_declared else {})
    mapping = {
        "columns": columns | {"feedback": True},
        "stimuli": {"file": "stimuli.csv", "match": {"shown": "shown"}},
        "attributes": {"size": size},
    }
    table = catmodel.import_trials("raw.csv", mapping).trials
    catmodel.write_trials(table, "t.csv")
    for given in (table, "t.csv"):
        if is_declared:
            assert len(catmodel.predict(given, "guess"))
        else:
            assert "code for a missing value" in refusal(fit, given)


@pytest.mark.parametrize(
    "name", ["Test 2", "posttest", "generalisation", "PROBE", "no feedback", "block_noFB"]
)
@pytest.mark.parametrize("column", ["phase", "block", "Stage", "trial_type"])
def test_a_name_that_casts_doubt_asks_for_the_feedback(name, column):
    frame = CLEAN.assign(**{column: IS_LATE.map({False: "latest training", True: name})})
    [warning] = catmodel.read_trials(frame).warnings
    assert f"{name!r} sounds like trials without feedback" in warning
    assert catmodel.read_trials(frame.assign(feedback=~IS_LATE)).warnings == ()
    assert catmodel.read_trials(frame.assign(feedback=True)).warnings == ()
    unlabelled = frame.assign(category=frame["category"].mask(IS_LATE))
    assert catmodel.read_trials(unlabelled).warnings == ()


def test_correcting_a_written_feedback_column_settles_the_doubt(in_tmp):
    catmodel.write_trials(SLIPS["phase"], "t.csv")
    written = pd.read_csv("t.csv")
    written.assign(feedback=written["phase"] == "train").to_csv("t.csv", index=False)
    assert catmodel.read_trials("t.csv").warnings == ()


def test_a_missing_day_and_days_in_ids_stop():
    is_last = CLEAN["participant"] == SECOND
    days = pd.concat([CLEAN[~is_last].assign(day=1), CLEAN.assign(day=2)[IS_LATE]])
    assert "An earlier day is missing" in refusal(fit, days)
    named = CLEAN.replace({"participant": {FIRST: "004_day1", SECOND: "004_day2"}})
    assert "look like one person's days" in refusal(fit, named)


def test_limits_in_seconds_are_not_held_against_milliseconds():
    plan = {"exclude": [{"reason": "Too fast", "rt_below": 0.2}]}
    assert "milliseconds" in refusal(fit, CLEAN.assign(rt=700), plan=plan)


def test_times_of_0_stop_a_race_but_one_is_a_stray(in_tmp):
    case("zero-times")
    race = {"response": "race"}
    message = refusal(fit, "trials.csv", fixed=race)
    assert message.startswith("trials.csv, row 3 (and 27 more rows), column 'rt'")
    assert refusal(catmodel.likelihood, "trials.csv", "gcm-nw", fixed=race) == message
    assert catmodel.likelihood("trials.csv", "gcm-nw")() < 0
    frame = pd.read_csv("trials.csv", dtype={"participant": str})
    one = frame.assign(rt=frame["rt"].mask((frame["rt"] == 0) & (frame.index > 1)))
    assert catmodel.likelihood(one, "gcm-nw", fixed=race)() < 0
    do_as_told(message)
    assert catmodel.likelihood("trials.csv", "gcm-nw", fixed=race)() < 0


def test_a_code_in_a_covariate_stops_wherever_the_column_is(in_tmp):
    case("covariate-code")
    vary = {"vary": ["scale ~ center(age)"]}
    message = refusal(fit, "trials.csv", participants="people.csv", **vary)
    assert message.startswith("people.csv, row 12, column 'age': '-99' lies far")
    joined = pd.read_csv("trials.csv").merge(pd.read_csv("people.csv"))
    joined[::-1].to_csv("joined.csv", index=False)
    assert refusal(fit, "joined.csv", **vary).startswith("joined.csv, row 97 (and 47 more rows)")

    def used(**options):
        results = fit("trials.csv", participants="people.csv", **BY_AGE, **options)
        return set(results.trials.frame["age"])

    assert "20" in used(plan={"exclude": [{"reason": "No age", "participants": "11"}]})
    do_as_told(message)
    assert "-99" in used()


def test_an_effect_is_found_without_the_code_though_most_fits_lie_on_a_bound(in_tmp):
    case("covariate-code")
    plan = {"exclude": [{"reason": "No age", "participants": "11"}]}
    results = fit("trials.csv", participants="people.csv", vary=["scale ~ age"], plan=plan)
    assert (results.parameters.query("parameter == 'scale'")["note"] == "on a bound").mean() > 0.5
    of_effects, *_, of_exclusions = catmodel.compare(results).conclusion
    assert "may change the effects" in of_exclusions
    assert "scale falls with age" in of_effects


@pytest.mark.parametrize("word", ["-99", "Femal", "CONSENT_REVOKED"])
def test_a_stray_level_of_a_covariate_stops(word):
    trials = pd.read_csv(CASES / "covariate-exports" / "trials.csv")
    sexes = dict(zip(trials["participant"].unique(), [word, *["Female", "Male"] * 4], strict=False))
    trials["sex"] = trials["participant"].map(sexes)
    assert f"column 'sex': {word!r}" in refusal(fit, trials, vary=["scale ~ sex"])


def test_tables_of_people_are_read_as_bids_qualtrics_and_prolific_write_them(in_tmp, caplog):
    case("covariate-exports")
    trials = pd.read_csv("trials.csv")
    unprefixed = trials.assign(participant=trials["participant"].str.removeprefix("sub-"))
    for table, people in [
        (trials, "participants.tsv"),
        (unprefixed, "participants.tsv"),
        (trials, "survey.csv"),
    ]:
        frame = fit(table, participants=people, **BY_AGE).trials.frame
        assert (
            list(frame.groupby("participant")["age"].first()) == "21 24 29 23 32 30 30 32".split()
        )
    [warning] = [text for text in caplog.messages if "survey.csv" in text]
    assert "survey.csv, row 4, column 'participant'" in warning
    write("panel.csv", Path("panel.csv").read_text().replace("participant", "Participant id"))
    message = refusal(fit, trials, participants="panel.csv", vary=["scale ~ Sex"])
    assert "Sex is missing for 1 participant: sub-03" in message
