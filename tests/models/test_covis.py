"""COVIS, against learners who make every random draw, and on the tasks that it was made for."""

import numpy as np
import pandas as pd
import pytest

import catmodel
from analysis.studies.two_systems import particle_filter, response_chances

# Under these, the systems compete from the start.
RIVALRY = {"first_trust": 0.4, "noise": 0.15, "scale": 8, "lapse": 0.2}
# With these too, histories differ only in their rule, so that merging them loses nothing.
EXACT = dict.fromkeys(["trust_gain", "trust_loss", "salience_gain", "salience_loss"], 0)


@pytest.mark.parametrize(
    ("n_options", "has_verdicts", "fixed"),
    [(2, False, {}), (3, True, {}), (3, False, EXACT | {"selection": 0.5, "perseveration": 0.3})],
)
def test_its_sum_over_rules_agrees_with_a_particle_filter(n_options, has_verdicts, fixed):
    x = np.vstack([[0, 0], [1, 1], np.random.default_rng(0).random((28, 2))])
    rows = pd.DataFrame(x, columns=["attr_x", "attr_y"]).assign(participant="p", trial=range(30))
    rows["category"] = pd.qcut(x.sum(axis=1), n_options, labels=False)
    rows["response"] = np.where(rows["trial"] % 4, rows["category"], rows["trial"] % n_options)
    if has_verdicts:
        rows["told_correct"] = rows["response"] == rows["category"]
    sampled = particle_filter(rows, RIVALRY | fixed, 30_000)
    # Four standard errors of the filter.
    np.testing.assert_allclose(response_chances(rows, RIVALRY | fixed), sampled, atol=0.012)


@pytest.mark.usefixtures("brief_checks")
def test_it_hands_information_integration_over_to_the_procedural_system_and_keeps_rules():
    trials = catmodel.simulate("gabor", "covis", participants=12)
    declared = catmodel.models.COVIS.parameters.items()
    defaults = {name: parameter.default for name, parameter in declared if parameter.fitted}
    results = catmodel.fit(trials, "covis", fixed=defaults, evidence="bic", jobs=1)
    rows = catmodel.signals(results).merge(trials.frame, on=["participant", "trial"])
    first, last = rows[rows["trial"] <= 20], rows[rows["trial"] > 320]
    assert first["explicit_control"].mean() > 0.9
    control = last.groupby("condition")["explicit_control"].mean()
    assert control["information-integration"] < 0.5 < control["rule-based"]
    assert (last["response"] == last["category"]).mean() > 0.85
