"""How well each model predicts the people of the public data sets, by the default `fit`.

Each fit is saved as a results folder, and one that is already there is not made again.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy import stats

import catmodel
from analysis.studies.halves import SET_ASIDE, half
from analysis.studies.public_data import OUTPUT, load_from
from catmodel._compare.completeness import completeness_of
from catmodel._compare.verdict import verdict_of

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "completeness.png"
PAPERS = ["gcm-nw", "gcm-sw", "gcm-mw"]
MODELS = ["gcm-ew", "alcove", "gcm", *PAPERS, "rule"]
DATA = ["aliens", "region-attention", "shj-1994"]
# It is fitted apart, so as not to split the followers of gcm-ew.
ONE_SET = {"model": "gcm-ew", "label": "gcm-ew, one set", "set": {"attention": "shared"}}
WITH_SEVERAL_CONCEPTS = ["aliens", "region-attention"]


def fitted(folder: Path, trials: catmodel.TrialTable, **options: Any) -> catmodel.Results:
    if not folder.exists():
        catmodel.save_results(catmodel.fit(trials, **options), folder, report=False)
    return catmodel.load_results(folder)


def completeness(results: catmodel.Results) -> pd.DataFrame:
    """Give a row to each model, also where two are the same."""
    measured = completeness_of(results, verdict_of(results))
    assert measured
    table = measured.table.assign(yardstick=measured.yardstick)
    return table.assign(model=table.index.str.split(" = ")).explode("model").set_index("model")


def by_person(name: str, *results: catmodel.Results) -> pd.DataFrame:
    """Give log evidence per 100 responses. The conditions of region-attention count apart."""
    rows = pd.concat(each.evidence for each in results)
    rows["data"] = rows["condition"] if name == "region-attention" else name
    sums = rows.groupby(["data", "participant", "model"])[["log_evidence", "n_responses"]].sum()
    return (100 * sums["log_evidence"] / sums["n_responses"]).unstack()


def mean_and_interval(leads: "pd.Series[float]") -> str:
    if leads.isna().any():
        return ""
    low, high = stats.ttest_1samp(leads, 0).confidence_interval()
    return f"{leads.mean():.1f} ({low:.1f} to {high:.1f})"


def print_leads(people: pd.DataFrame, pairs: list[tuple[str, str]]) -> None:
    """Every person counts once."""
    leads = pd.DataFrame(
        {f"{one} over {other}": people[one] - people[other] for one, other in pairs}
    )
    table = leads.groupby("data").agg(mean_and_interval)
    table.loc["all"] = leads.agg(mean_and_interval)
    print(f"\nLeads per 100 responses, for {len(people)} people", table.T.to_csv(sep="|"), sep="\n")


def draw(tables: dict[str, pd.DataFrame]) -> Figure:
    figure = Figure((8, 2.7), layout="constrained")
    [panels] = figure.subplots(1, len(tables), sharex=True, sharey=True, squeeze=False)
    for panel, (name, table) in zip(panels, tables.items(), strict=True):
        rows = table.loc[MODELS]
        colours = ["#D55E00" if model in PAPERS else "#0072B2" for model in MODELS]
        panel.hlines(MODELS, rows["low"], rows["high"], colours)
        panel.scatter(rows["share"], MODELS, 20, colours)
        panel.axvline(1, color="black", lw=0.8, ls="--")
        panel.set_title(name, size=10)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(xlim=(0, 1.1), xticks=[0, 0.5, 1], ylim=(len(MODELS) - 0.5, -0.5))
    panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("Share of the way from guessing to the yardstick (95% interval)", size=10)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=DATA)
    parser.add_argument("--source", type=Path, help="holds each data set's folder")
    parser.add_argument("--out", type=Path, default=OUTPUT / "people")
    arguments = parser.parse_args()
    tables = {
        name: it for name, it in load_from(arguments.source).items() if name in arguments.data
    }
    shares, evidence = {}, []
    for name, trials in tables.items():
        results, lesser = fitted(arguments.out / name, trials, models=MODELS), []
        if name in WITH_SEVERAL_CONCEPTS:
            lesser = [fitted(arguments.out / f"{name}-one-set", trials, plan={"models": [ONE_SET]})]
        shares[name] = completeness(results)
        evidence.append(by_person(name, results, *lesser))
        print(name, catmodel.compare(results), shares[name].round(3), results.forms, sep="\n")
    people = pd.concat(evidence)
    set_aside = [
        (name, person)
        for name, table in half(tables, SET_ASIDE).items()
        for person in table.frame["participant"].unique()
    ]
    print_leads(people.loc[set_aside], [("gcm-ew", it) for it in people.columns.drop("gcm-ew")])
    print_leads(people, [("gcm-mw", "gcm-sw"), ("gcm-mw", "gcm-nw"), ("gcm-sw", "gcm-nw")])
    if arguments.data == DATA:
        draw(shares).savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    main()
