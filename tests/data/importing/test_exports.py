"""Real files from other tools, with the example maps. Counts are those given with the data."""

from pathlib import Path

import pandas as pd
import pytest

import catmodel
from tests.helpers import ROOT, command_in_process
from tests.reports import Reported

pytestmark = pytest.mark.usefixtures("in_tmp")
MAPS = ROOT / "experiments" / "maps"
COUNTS = {
    "pavlovia": {"P001": [288, 202], "P002": [288, 233], "P004": [288, 195], "P013": [288, 229]},
    "jspsych": {"J001": [432, 255], "J007": [432, 193]},
}


def counts(imported):
    return imported.participants.set_index("participant")[["trials", "correct"]].T.to_dict("list")


@pytest.fixture
def exports(shared_data):
    return shared_data / "exports"


def test_a_builder_time_out_is_missed_and_not_wrong(exports):
    done = command_in_process(
        "import", exports / "psychopy_builder", "--map", MAPS / "builder.toml", "--out", "t.csv"
    )
    assert "Read 4 rows from 1 file: kept 3 and dropped 1.\n  1 where stim is empty" in done.stdout
    assert "007 3 3 1 1 50% 0.30 s" in " ".join(done.stdout.split())
    assert list(catmodel.read_trials("t.csv").frame["response"]) == ["", "left", "left"]


def test_the_rock_studies_have_their_counts_and_fit(exports):
    rocks = exports / "rocksmds480.csv"
    for name, expected in COUNTS.items():
        imported = catmodel.import_trials(exports / name, MAPS / f"{name}.toml", stimuli=rocks)
        assert counts(imported) == expected
        assert imported.trials.warnings == ()
        frame = imported.trials.frame
        assert (frame["feedback"] == (frame["phase"] == "train")).all()
        assert 0.5 < frame["rt"].median() < 5
        catmodel.write_trials(imported.trials, f"{name}.csv")
    basalt = pd.read_csv(rocks).query("cat == 'Basalt' and token == 9").filter(like="D")
    first = catmodel.read_trials("pavlovia.csv").frame.filter(like="attr_").head(1)
    assert first.values.tolist() == basalt.values.tolist()

    results = catmodel.fit(".", jobs=1, evidence="bic")

    assert list(results.fits["status"]) == ["ok"] * 18
    assert results.predictions["option"].nunique() == 8
    assert results.predictions.filter(like="weight_").shape[1] == 8
    assert (
        "gcm-sw kept its weights equal"
        in Reported(catmodel.fit("pavlovia.csv", "gcm-sw", evidence="bic")).html
    )


def test_random_feedback_is_kept_apart_from_the_truth(shared_data):
    file = shared_data / "unlearning" / "trials.csv"
    imported = catmodel.import_trials(file, MAPS / "unlearning.toml")
    assert list(imported.participants["trials"]) == [899] * 12
    assert imported.participants["missed"].sum() == 179
    frame = imported.trials.frame
    assert frame["told_correct"].value_counts().to_dict() == {"true": 6690, "false": 3919, "": 179}
    assert frame["feedback"].equals(frame["response"] != "")
    answered = frame[frame["feedback"]]
    is_honest = (answered["told_correct"] == "true") == (
        answered["response"] == answered["category"]
    )
    honesty = is_honest.groupby(answered["phase"]).mean().to_dict()
    assert honesty == {"learning": 1, "random": pytest.approx(0.5, abs=0.03), "after": 1}


@pytest.mark.parametrize("name", [*COUNTS, "psychopy_builder"])
def test_a_draft_needs_only_feedback_and_attributes(exports, name):
    assert "Wrote map.toml, a draft" in command_in_process("import", exports / name).stdout
    refused = command_in_process("import", exports / name, "--map", "map.toml", "--out", "t.csv")
    assert (refused.returncode, "map.toml, columns.feedback" in refused.stderr) == (2, True)
    text = Path("map.toml").read_text("utf-8").replace("# feedback = true", "feedback = true")
    column = "token" if name in COUNTS else "stim"
    Path("map.toml").write_text(text.replace('# size = "size"', f'x = "{column}"'), "utf-8")
    assert counts(catmodel.import_trials(exports / name, "map.toml")) == COUNTS.get(
        name, {"007": [3, 1]}
    )
    assert "map.toml already exists" in command_in_process("import", exports / name).stderr
