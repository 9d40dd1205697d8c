"""Whether gcm-mw or gcm-sw has the higher maximum likelihood, under each of several settings."""

from typing import Any

import pandas as pd

import catmodel
from analysis.studies.public_data import load_all

SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "gamma free": {"free": ["gamma"]},
    "scale = 1": {"fixed": {"scale": 1}},
    "r = 1": {"fixed": {"r": 1}},
    "p = 1": {"fixed": {"p": 1}},
    "r = p = 1": {"fixed": {"r": 1, "p": 1}},
    "guess = response": {"fixed": {"guess": "response"}},
}


def mw_lead(name: str, trials: catmodel.TrialTable, **settings: Any) -> "pd.Series[float]":
    scores = catmodel.fit(trials, ["gcm-sw", "gcm-mw"], evidence="bic", **settings).scores
    # The conditions of region-attention are different tasks, so they are kept apart.
    scores["part"] = scores["condition"] if name == "region-attention" else name
    totals = scores.pivot_table("log_likelihood", "part", "model", aggfunc="sum")
    return totals["gcm-mw"] - totals["gcm-sw"]


def main() -> None:
    tables = load_all(__doc__)
    leads = {
        label: pd.concat(mw_lead(it, tables[it], **given) for it in ("aliens", "region-attention"))
        for label, given in SETTINGS.items()
    }
    print("Log-likelihood of MW minus SW", pd.DataFrame(leads).T.round(1).to_string(), sep="\n")


if __name__ == "__main__":
    main()
