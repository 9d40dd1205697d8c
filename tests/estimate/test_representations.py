"""Coordinates from tables of stimuli, at the time of fitting."""

import numpy as np
import pandas as pd
import pytest

import catmodel
from tests.helpers import command_in_process, declared, refusal, write

RANDOM = np.random.default_rng(0)
NAMES = pd.Index([f"rock{at}" for at in range(12)], name="stimulus")
TRUE = pd.DataFrame(RANDOM.normal(0, 1.5, (12, 3)).round(2), NAMES, ["x1", "x2", "x3"])
COARSE = (TRUE[["x2"]] / 2).round() + 0.0  # in which several stimuli are one
SHOWN = RANDOM.choice(NAMES, 240)
TRIALS = pd.DataFrame({"participant": np.repeat(["a", "b"], 120), "stimulus": SHOWN}).assign(
    trial=np.tile(range(120), 2), category=np.where(TRUE["x1"][SHOWN] > 0, "A", "B")
)
MODELS, QUICKLY = "gcm,alcove", {"evidence": "bic", "jobs": 1}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stimuli")
    TRUE.assign(category=1, ID=range(12), picture=NAMES + ".png").to_csv(folder / "true.csv")
    COARSE.to_csv(folder / "coarse.csv", index_label="")
    return [folder / "true.csv", folder / "coarse.csv"]


@pytest.fixture(scope="module")
def trials(files):
    """Simulated responses, in a table without attributes."""
    fixed = {"scale": 3, "background": 0.05}
    frame = catmodel.simulate(TRIALS, "gcm", stimuli=files[0], fixed=fixed).frame
    return frame.drop(columns=frame.filter(like="attr_").columns)


@pytest.fixture(scope="module")
def results(trials, files):
    return catmodel.fit(trials, MODELS, stimuli=files, **QUICKLY)


@pytest.mark.parametrize(("name", "coordinates"), [("true", TRUE), ("coarse", COARSE)])
def test_each_is_fitted_as_a_table_with_those_coordinates_is(trials, results, name, coordinates):
    table = declared(
        trials.join(coordinates.add_prefix("attr_"), on="stimulus"),
        attributes={column: {"type": "numeric", "coordinates": True} for column in coordinates},
    )
    alone = catmodel.fit(table, MODELS, **QUICKLY)
    fits = results.fits[results.fits["model"].str.endswith(f"@{name}")]
    np.testing.assert_allclose(fits["bic"], alone.fits["bic"])
    predictions = results.predictions[results.predictions["model"].str.endswith(f"@{name}")]
    np.testing.assert_allclose(
        predictions.filter(like="weight_").dropna(axis=1), alone.predictions.filter(like="weight_")
    )


def test_the_command_names_the_true_representation(trials, files, in_tmp):
    trials.to_csv("trials.csv", index=False)
    options = "--models", "gcm", "--jobs", 1, "--stimuli", files[0], "--stimuli", files[1]
    done = command_in_process("fit", "trials.csv", *options, "--set", "p=2")
    assert "gcm@true predicts best" in done.stdout, done.stderr
    assert "true.csv and coarse.csv" in (in_tmp / "results/report.html").read_text(encoding="utf-8")


def test_saved_results_can_be_played_again(trials, files, results, in_tmp):
    catmodel.save_results(results, "results", report=False)
    label = "alcove@coarse"
    fitted = results.predictions.query("model == @label").reset_index(drop=True)
    for table, stimuli in [(trials, files), ("results/trials.csv", None)]:
        again = catmodel.predict(table, label, fitted="results", stimuli=stimuli)
        pd.testing.assert_frame_equal(again, fitted, check_dtype=False)
    signals = catmodel.signals("results", label)
    assert (
        signals["raw_attention_coarse:x2"].notna().all() and "raw_attention_true:x1" not in signals
    )
    assert "--stimuli" in refusal(catmodel.simulate, "shj", label, fitted="results")
    recovery = catmodel.recover("results", ["gcm@true", "gcm@coarse"], learners=10, jobs=1)
    best = recovery.scores.query("true_model == 'gcm@true'").groupby("model")["bic"].sum().idxmin()
    assert best == "gcm@true"


def test_merging_and_a_plan_that_chooses(trials, files, results):
    plan = {"models": [{"model": "prototype", "stimuli": "true"}]}
    merged = catmodel.merge_results(
        [results, catmodel.fit(trials, plan=plan, stimuli=files, **QUICKLY)]
    )
    assert list(merged.manifest.models)[-2:] == ["alcove@coarse", "prototype"]
    other = catmodel.fit(trials, "gcm-nw", stimuli=files[0], **QUICKLY)
    assert "different --stimuli" in refusal(catmodel.merge_results, [results, other])
    assert "true.csv" in refusal(catmodel.simulate, "shj", other)


@pytest.mark.parametrize(
    ("rock", "message"),
    [
        ("other,1", "'rock0' is not in"),
        ("rock0,", "empty"),
        ("rock0,1.5cm", "no number"),
        ("rock0,-999", "missing value"),
        ("rock0,1\nrock0,2", "listed again"),
    ],
)
def test_a_faulty_file_is_refused(trials, tmp_path, rock, message):
    others = TRUE[["x2", "x1"]].iloc[1:].to_csv(lineterminator="\n")
    path = write(tmp_path / "faulty.csv", f"{others}{rock.replace(',', ',0,')}\n")
    assert message in refusal(catmodel.fit, trials, stimuli=path)


def test_a_file_with_a_title_and_decimal_commas(files, tmp_path):
    path = write(tmp_path / "saved.csv", "Rocks\n\n" + TRUE.to_csv(sep=";", decimal=","))
    predictions = (catmodel.predict(TRIALS, "gcm", stimuli=each) for each in (path, files[0]))
    pd.testing.assert_frame_equal(*predictions)


@pytest.mark.parametrize(("r", "p"), [(1, 1), (2, 1), (1, 2), (2, 2)])
def test_alcoves_attention_descends_the_error_in_any_metric(files, r, p):
    """The equations are written out again, with the gradient from small differences."""
    trials, fixed = TRIALS.head(30), {"r": r, "p": p, "scale": 0.5, "attention_rate": 0.2}
    nodes = TRUE.loc[trials["stimulus"].unique()].to_numpy()
    alpha, links, expected = np.full(3, 1 / 3), np.zeros((2, len(nodes))), []

    def activity(x, alpha):
        return np.exp(-0.5 * (np.abs(nodes - x) ** r @ alpha) ** (p / r))

    for x, is_b in zip(
        TRUE.loc[trials["stimulus"]].to_numpy(), trials["category"] == "B", strict=True
    ):
        outputs = links @ (active := activity(x, alpha))
        expected.append(1 / (1 + np.exp(3 * (outputs[0] - outputs[1]))))
        is_target = np.arange(2) == is_b
        errors = np.where(is_target, np.maximum(1 - outputs, 0), np.minimum(-1 - outputs, 0))
        slopes = [(activity(x, alpha + step) - active) / 1e-8 for step in np.eye(3) * 1e-8]
        alpha = np.maximum(alpha + 0.2 * np.array(slopes) @ (errors @ links), 0)
        links += 0.1 * np.outer(errors, active)
    predictions = catmodel.predict(trials, "alcove", stimuli=files[0], fixed=fixed)
    np.testing.assert_allclose(predictions.query("option == 'B'")["probability"], expected, 1e-5)
