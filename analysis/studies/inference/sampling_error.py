"""Is the evidence's `error` its spread over seeds, and does the seed change a verdict on people?"""

import numpy as np
import pandas as pd

import catmodel
from analysis.studies.public_data import load_all

N_SEEDS, N_PEOPLE = 4, 16
MODELS = ["gcm-nw", "gcm-mw", "rule", "gcm-ew"]


def main() -> None:
    table = load_all(__doc__)["aliens"]
    frame = table.frame[table.frame["problem"] == table.frame["problem"].iloc[0]]
    people = frame["participant"].isin(frame["participant"].unique()[:N_PEOPLE])
    tables = []
    for seed in range(N_SEEDS):
        results = catmodel.fit(table.with_frame(frame[people]), MODELS, seed=seed, jobs=1)
        tables.append(results.evidence)
        totals = results.evidence.groupby("model")["log_evidence"].sum().round(1).to_dict()
        print(seed, catmodel.compare(results).conclusion[0], totals, flush=True)
    for model, rows in pd.concat(tables).groupby("model"):
        spread = np.sqrt(rows.groupby("participant")["log_evidence"].var().mean())
        print(f"{model}: spread {spread:.3f}, error {np.sqrt((rows['error'] ** 2).mean()):.3f}")


if __name__ == "__main__":
    main()
