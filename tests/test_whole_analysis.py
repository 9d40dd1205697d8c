"""From another program's files to a report. environments.py runs this with other versions too."""

import numpy as np
import pandas as pd
import pytest

import catmodel
from catmodel.models import ALCOVE
from tests.helpers import LEARNER, command, write

MAP = """
[columns]
participant = "id"
trial = "n"
category = "truth"
response = "key"
feedback = true
[attributes]
"""


class Doubled(ALCOVE):
    """Learns twice from each trial's errors, which is ALCOVE at twice the rate, attention aside."""

    def learn(self, trial, category, response):
        super().learn(trial, category, response)
        super().learn(trial, category, response)


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    frame = catmodel.simulate("five-four", "gcm-nw", participants=3, fixed=LEARNER).frame
    frame = frame[frame["feedback"]]
    names = {"participant": "id", "trial": "n", "category": "truth", "response": "key"}
    attributes = [name.removeprefix("attr_") for name in frame.filter(like="attr_")]
    names |= {f"attr_{name}": name for name in attributes}
    frame[list(names)].rename(columns=names).to_excel(folder / "raw.xlsx", index=False)
    write(folder / "map.toml", MAP + "".join(f'{name} = "{name}"\n' for name in attributes))
    arguments = ["--map", folder / "map.toml", "--out", folder / "trials.csv"]
    done = command("import", folder / "raw.xlsx", *arguments)
    assert done.returncode == 0, done.stderr
    table = catmodel.read_trials(folder / "trials.csv")
    assert list(table.frame["response"]) == list(frame["response"])
    return table


def test_a_study_is_fitted_compared_and_saved_with_its_report(trials, tmp_path):
    results = catmodel.fit(trials, ["gcm-nw", "alcove"], jobs=1)
    assert (results.fits["log_likelihood"] > results.fits["n_responses"] * np.log(0.5)).all()
    assert set(catmodel.compare(results).ranking["model"]) == {"gcm-nw", "alcove"}

    catmodel.save_results(results, tmp_path / "results")
    page = (tmp_path / "results" / "report.html").read_text(encoding="utf-8")
    assert "Learning curves" in page
    saved = catmodel.load_results(tmp_path / "results")
    pd.testing.assert_frame_equal(saved.fits, results.fits, check_exact=True, check_dtype=False)


def test_a_compiled_subclass_can_call_its_parent(trials):
    one = trials.with_frame(trials.frame.query("participant == 'sim-001'"))
    fixed = {"attention_rate": 0}
    doubled = catmodel.fit(one, Doubled, fixed=fixed, jobs=1, evidence="bic")
    estimates = doubled.parameters.set_index("parameter")["estimate"]
    same = {name: estimates[name] for name in ("scale", "decision")}
    same["learning_rate"] = 2 * estimates["learning_rate"]
    expected = catmodel.likelihood(one, "alcove", fixed=fixed)(**same)
    assert doubled.fits["log_likelihood"].item() == pytest.approx(expected)
