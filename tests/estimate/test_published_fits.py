"""Fits and curves that others have published or computed."""

import numpy as np
import pandas as pd
import pytest

import catmodel
from analysis.studies import rocks
from tests.helpers import EXPECTED, write

REFITS = {
    "size": (1.60, 0.103, 0.500),
    "angle": (3.20, 0.982, 0.428),
    "criss": (1.66, 0.813, 0.448),
    "diag": (2.43, 0.802, 0.489),
}
COORDINATES = '{"type": "numeric", "coordinates": true}'


def test_nosofskys_1989_counts_give_the_known_refits(shared_data, in_tmp):
    counts = pd.read_csv(shared_data / "nosofsky1989" / "nosofsky1989.csv")
    counts = counts.rename(
        columns={"condition": "participant", "angle": "attr_angle", "size": "attr_size"}
    )
    stored = counts.dropna(subset="true_cat").rename(columns={"true_cat": "category"})
    chosen = [
        counts.loc[counts.index.repeat(n)].assign(response=option)
        for option, n in enumerate([counts["N"] - counts["obs_cat"], counts["obs_cat"]])
    ]
    rows = pd.concat([stored, *chosen], ignore_index=True)
    rows.assign(trial=rows.groupby("participant").cumcount()).to_csv("t.csv", index=False)
    write("t.json", f'{{"attributes": {{"angle": {COORDINATES}, "size": {COORDINATES}}}}}')

    results = catmodel.fit("t.csv", "gcm", fixed={"background": 0}, evidence="bic")

    wanted = "parameter == 'scale' or attribute == 'angle' or option == '0'"
    estimates = results.parameters.query(wanted).pivot(
        index="participant", columns="parameter", values="estimate"
    )
    for condition, expected in REFITS.items():
        assert list(estimates.loc[condition, ["scale", "weights", "bias"]]) == pytest.approx(
            expected, abs=0.01
        )


@pytest.mark.parametrize(("coordinates", "expected"), [("mds", -6615), ("cnn", -7147)])
def test_the_rocks_give_the_known_fits(shared_data, tmp_path, coordinates, expected):
    results = catmodel.fit(
        rocks.trials_in(shared_data / "rocks"),
        "gcm",
        stimuli=rocks.write_coordinates(shared_data / "rocks", coordinates, tmp_path),
        fixed={"weights": "equal", "bias": "equal", "p": 1, "background": 0},
        plan={"exclude": [{"phases": ["training"], "reason": "Only the test is fitted."}]},
        by="all",
        evidence="bic",
    )
    assert results.fits["log_likelihood"].item() == pytest.approx(expected, abs=0.5)


def test_alcove_reaches_the_best_known_fits():
    trials = pd.read_csv(EXPECTED / "catlearn/inputs/shj4_trials.csv")
    trials = trials.rename(columns={f"x{at}": f"attr_x{at}" for at in (1, 2, 3)})
    responses = pd.read_csv(EXPECTED / "alcove_benchmark/responses.csv")
    rows = trials.merge(responses.melt("trial", var_name="participant", value_name="response"))
    best = pd.read_csv(EXPECTED / "alcove_benchmark/best_known.csv")["nll"]
    shortfall = -catmodel.fit(rows, "alcove", jobs=1, evidence="bic").fits["log_likelihood"] - best
    assert len(shortfall) == 20
    assert np.sum(shortfall < 0.1) >= 19
