"""Every second person of Sanders and Nosofsky (2018), on whose rocks no model was developed."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

import catmodel
from analysis.studies.people import mean_and_interval

MODELS = "rule-exemplar,gcm-ew,gcm,alcove,gcm-nw,gcm-sw,gcm-mw,prototype,knn,rule"


def trials_in(source: Path) -> pd.DataFrame:
    rows = pd.read_csv(source / "igneous.csv")
    return rows[["participant", "phase", "feedback"]].assign(
        trial=rows.groupby("participant").cumcount() + 1,
        stimulus=_names(rows),
        category=rows["subtype"],
        response=rows["response"].replace(0, 10),
    )


def write_coordinates(source: Path, name: str, folder: Path) -> Path:
    """`name` is mds, for those from ratings, or cnn, for those from a neural network."""
    rows = pd.read_csv(source / f"{name}_120.csv")
    table = rows.filter(regex=r"^x\d").set_index(_names(rows).rename("stimulus"))
    table.to_csv(path := folder / f"{name}.csv")
    return path


def _names(rows: pd.DataFrame) -> "pd.Series[str]":
    return "rock-" + rows["subtype"].astype(str) + "-" + rows["token"].astype(str)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="holds igneous.csv and mds_120.csv")
    parser.add_argument("--models", default=MODELS)
    given = parser.parse_args()
    rows = trials_in(given.source)
    rows = rows[rows["participant"].isin(rows["participant"].unique()[1::2])]
    with tempfile.TemporaryDirectory() as folder:
        stimuli = write_coordinates(given.source, "mds", Path(folder))
        results = catmodel.fit(rows, given.models, stimuli=stimuli, jobs=1)
    evidence = results.evidence.pivot(index="participant", columns="model", values="log_evidence")
    yardstick = results.yardstick.set_index("participant")
    losses = -evidence.assign(yardstick=yardstick["log_likelihood"])
    losses = losses.div(yardstick["n_responses"], axis=0)
    leads = 100 * losses.sub(losses[best := losses.mean().drop("yardstick").idxmin()], axis=0)
    table = {"loss": losses.mean(), f"lead of {best}": leads.agg(mean_and_interval)}
    print(pd.DataFrame(table).sort_values("loss").round(3))


if __name__ == "__main__":
    main()
