"""The default verdict holds together with each option of `fit`, and with awkward models."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import catmodel
from tests.reports import Reported


def people(n_people):
    """Made up: two conditions, two blocks of six trials, and mostly right answers."""
    draw, trials = np.random.default_rng(0), np.arange(12)
    frames = []
    for person in range(n_people):
        size, tilt = draw.random((2, 12))
        says_b = draw.random(12) < expit(10 * (size - 0.5))
        columns = {
            "participant": f"p{person}",
            "condition": "xy"[person % 2],
            "block": 1 + trials // 6,
            "trial": 1 + trials,
            "attr_size": size,
            "attr_tilt": tilt,
            "category": np.where(size > 0.5, "B", "A"),
            "response": np.where(says_b, "B", "A"),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


class Turning(catmodel.Model):
    parameters = {"angle": catmodel.Parameter(0, -180, 180, scale="periodic")}
    learns_from_responses = many_peaks = False

    def predict(self, trial):
        of_b = 0.5 + 0.3 * np.cos(np.radians(self.angle))
        return [1 - of_b, of_b]


class Fragile(catmodel.Model):
    """It breaks down for some values on every run, and for all values on a short run."""

    parameters = {"lean": catmodel.Parameter(0.5, 0.01, 0.99)}
    learns_from_responses = False

    def start(self, task):
        self.is_short = len(task.stimuli) < 12

    def predict(self, trial):
        of_b = np.nan if self.is_short or self.lean > 0.99 - 1e-3 else self.lean
        return [1 - of_b, of_b]


SIX, TWENTY = people(6), people(20)
ILL = {"exclude": [{"reason": "ill", "participants": "p0"}, {"reason": "first", "trials": 1}]}
UNANSWERED = SIX.assign(
    response=SIX["response"].mask((SIX["participant"] == "p1") & (SIX["block"] == 2), "")
)
THREE_OPTIONS = SIX.assign(
    problem=SIX["condition"],
    category=SIX["category"].mask((SIX["condition"] == "y") & (SIX["trial"] == 3), "C"),
)
# The rows, the models, the options, and whether there is a population to show.
CASES = {
    "blocks": (UNANSWERED, "bound-1d,guess", {"by": "block"}, False),
    "last blocks": (UNANSWERED, "bound-1d,guess", {"by": "last-block"}, True),
    "blocks with a yardstick": (TWENTY, "guess", {"by": "block"}, False),
    "last blocks with a yardstick": (TWENTY, "guess", {"by": "last-block"}, True),
    "conditions with a yardstick": (TWENTY, "gcm,guess", {"by": "condition"}, False),
    "all": (SIX, "gcm-nw,bound-1d", {"by": "all", "per": {"scale": "participant"}}, False),
    "levels": (UNANSWERED, "gcm-nw,guess", {"per": {"scale": "block"}}, True),
    "exclusions": (SIX, "gcm-nw,guess", {"by": "participant", "plan": ILL, "priors": True}, True),
    "left out": (SIX, "guess", {"leave_out": ["condition"], "cross_validate": True}, True),
    "other options": (THREE_OPTIONS, "gcm-nw,guess", {}, True),
    "periodic": (SIX, [Turning], {}, False),
}


@pytest.mark.parametrize("case", CASES)
def test_each_scored_response_has_finite_evidence(case):
    rows, models, options, has_population = CASES[case]
    results = catmodel.fit(rows, models, jobs=1, **options)
    evidence = results.evidence.query("n_responses > 0")
    assert np.isfinite(evidence[["log_evidence", "error"]]).all(axis=None)
    assert evidence["error"].max() < 0.3
    counted, scored = (
        table.groupby(["participant", "model"])["n_responses"].sum()
        for table in (evidence, results.scores.query("n_responses > 0"))
    )
    pd.testing.assert_series_equal(counted, scored)
    assert bool(len(results.group_parameters)) == has_population
    assert bool(len(results.yardstick)) == (rows is TWENTY)
    assert "nan" not in str(catmodel.compare(results)).split()
    Reported(results)


def test_a_run_on_which_a_model_breaks_down_has_no_evidence_and_spoils_no_other():
    rows = people(7).query("participant != 'p1' or trial < 12")
    results = catmodel.fit(rows, [Fragile, "guess"], jobs=1)
    failed = results.evidence[results.evidence["log_evidence"].isna()]
    assert failed[["participant", "model"]].to_numpy().tolist() == [["p1", "Fragile"]]
    shrunken = results.shrunken_parameters.query("model == 'Fragile'")
    assert shrunken["estimate"].between(0.2, 0.8).all() and len(shrunken) == 6
    Reported(results)


class Rooted(catmodel.Model):
    """It raises an error for a part of its prior."""

    parameters = {"lean": catmodel.Parameter(0.5, 0.01, 2, prior=(0.4, 0.6))}
    learns_from_responses = False

    def predict(self, trial):
        of_b = 0.05 + 0.9 * math.sqrt(1 - self.lean)
        return [1 - of_b, of_b]


def test_a_model_that_raises_an_error_for_some_values_is_still_replayed():
    rows = people(2).assign(problem=lambda rows: rows["block"])
    evidence = catmodel.fit(rows, [Rooted], by="participant", jobs=1).evidence
    assert evidence["log_evidence"].between(-7, -2).all()


def test_models_that_are_the_same_have_one_effect():
    results = catmodel.fit(SIX, "gcm-sw,gcm-mw", vary="scale ~ condition", jobs=1)
    first, *rest = catmodel.compare(results).conclusion
    assert first.startswith("In gcm-sw = gcm-mw, scale") and "scale" not in " ".join(rest)
    rough = replace(
        results, shrunken_parameters=results.shrunken_parameters.assign(note="poorly sampled")
    )
    report = Reported(rough)
    assert set(report.tables["effects"]["model"]) == {"gcm-sw = gcm-mw"}
    assert "6 fits of gcm-sw = gcm-mw are rough" in report.html
