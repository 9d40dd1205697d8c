"""How well each model predicts the people of the public data sets, by the default `fit`.

Each model's evidence on each data set is saved, and what is already there is not made again. The
tables have every model that has been scored so far.
"""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy import stats

import catmodel
from analysis.studies.halves import DEVELOPMENT, SET_ASIDE, half
from analysis.studies.public_data import FOLDERS, OUTPUT, load_from
from catmodel._engine import built_in_names

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "completeness.png"
BEST, BASE, YARDSTICK, GUESSING = "rule-exemplar", "gcm-ew", "yardstick", "guessing"
PAPERS = ["gcm-nw", "gcm-sw", "gcm-mw"]
RIVALS = "atrium covis gcm alcove rational exit diva sustain".split()
# The decision bounds are left out of the picture, since none suits every data set.
PICTURED = [BEST, BASE, *RIVALS, *PAPERS, "knn", "prototype", "rule"]
HALVES = {"set-aside": SET_ASIDE, "development": DEVELOPMENT}
PERSON = ["data", "participant"]


def of_people(name: str, trials: catmodel.TrialTable, people: str) -> catmodel.TrialTable:
    if people not in HALVES:
        return trials
    parts = half({name: trials}, HALVES[people]).values()
    chosen = pd.concat(part.frame["participant"] for part in parts)
    return trials.with_frame(trials.frame[trials.frame["participant"].isin(chosen)])


def score(path: Path, trials: catmodel.TrialTable, label: str, jobs: int | None) -> None:
    if path.exists():
        return
    try:
        results = catmodel.fit(trials, label, jobs=jobs)
    except catmodel.InputError as error:  # a decision bound suits only some tasks
        print(error)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    results.evidence.to_csv(path, index=False)


def yardstick(path: Path, trials: catmodel.TrialTable) -> pd.DataFrame:
    """It learns from both halves, since the models that were developed on one have seen both."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        catmodel.fit(trials, "guess", jobs=1).yardstick.to_csv(path, index=False)
    return pd.read_csv(path, dtype={"participant": str})


def by_person(name: str, folder: Path, of_yardstick: pd.DataFrame) -> pd.DataFrame:
    """Give each model's log evidence, and the number of responses."""
    scores = {path.stem: pd.read_csv(path, dtype={"participant": str}) for path in folder.iterdir()}
    people = pd.DataFrame(
        {label: rows.groupby("participant")["log_evidence"].sum() for label, rows in scores.items()}
    )
    rows = next(iter(scores.values())).groupby("participant")
    people[YARDSTICK] = of_yardstick.groupby("participant")["log_likelihood"].sum()
    people[GUESSING] = rows["chance_log_likelihood"].sum()
    people["n_responses"] = rows["n_responses"].sum()
    # The conditions of region-attention differ in what their concepts need.
    people["part"] = rows["condition"].first() if name == "region-attention" else name
    return people.assign(data=name).reset_index().set_index([*PERSON, "part"])


def share(people: pd.DataFrame, model: str, start: str) -> tuple[float, float]:
    """Give the model's share of the way from `start` to the yardstick, and its 95% margin."""
    gain, gap = people[model] - people[start], people[YARDSTICK] - people[start]
    value = gain.sum() / gap.sum()
    error = stats.sem(gain - value * gap) / gap.mean()
    return value, error * stats.t.ppf(0.975, len(people) - 1)


def mean_and_interval(leads: "pd.Series[float]") -> str:
    if leads.isna().any():
        return ""
    low, high = stats.ttest_1samp(leads, 0).confidence_interval()
    return f"{leads.mean():.1f} ({low:.1f} to {high:.1f})"


def print_leads(people: pd.DataFrame, pairs: list[tuple[str, str]], by: str) -> None:
    """They are per 100 responses, and every person counts once."""
    leads = pd.DataFrame(
        {
            f"{one} over {other}": 100 * (people[one] - people[other]) / people["n_responses"]
            for one, other in pairs
            if {one, other} <= set(people)
        }
    )
    if not leads.empty:
        table = leads.groupby(by).agg(mean_and_interval)
        table.loc["all"] = leads.agg(mean_and_interval)
        print(f"\nLeads, for {len(people)} people", table.T.to_csv(sep="|"), sep="\n")


def print_tables(people: pd.DataFrame) -> None:
    sums = people.groupby("data").sum(min_count=1)
    losses = -sums.drop(columns="n_responses").div(sums["n_responses"], axis=0).T
    losses = losses.loc[losses.mean(axis=1, skipna=False).sort_values().index]
    print("Loss per response", losses.round(4).to_csv(sep="|"), sep="\n")
    if {BEST, BASE} <= set(people):
        for name, rows in people.groupby("data"):
            closed, margin = share(rows, BEST, BASE)
            print(f"{name}, {len(rows)} people: {closed:.0%} ± {margin:.0%} of the gap is closed")
    print_leads(people, [(BEST, other) for other in losses.index if other != BEST], "data")
    of_the_paper = [("gcm-mw", "gcm-sw"), ("gcm-mw", "gcm-nw"), ("gcm-sw", "gcm-nw")]
    print_leads(people, of_the_paper, "part")


def draw(people: pd.DataFrame) -> Figure:
    figure, by_data = Figure((9, 4.2), layout="constrained"), people.groupby("data")
    [panels] = figure.subplots(1, len(by_data), sharex=True, sharey=True, squeeze=False)
    colours = ["#D55E00" if model in PAPERS else "#0072B2" for model in PICTURED]
    for panel, (name, rows) in zip(panels, by_data, strict=True):
        for model, colour in zip(PICTURED, colours, strict=True):
            value, margin = share(rows, model, GUESSING)
            panel.errorbar(value, model, xerr=margin, fmt="o", color=colour, markersize=4)
        panel.axvline(1, color="black", lw=0.8, ls="--")
        panel.grid(axis="y", color="0.92")
        panel.set_title(str(name), size=10)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(xlim=(0, 1.15), xticks=[0, 0.5, 1], ylim=(len(PICTURED) - 0.5, -0.5))
    panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("Share of the way from guessing to the yardstick (95% interval)", size=10)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=list(FOLDERS))
    parser.add_argument("--models", default=",".join(built_in_names()))
    parser.add_argument("--people", choices=[*HALVES, "all"], default="set-aside")
    parser.add_argument("--source", type=Path, help="holds each data set's folder")
    parser.add_argument("--out", type=Path, default=OUTPUT / "people")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--picture", action="store_true", help="redraw the one in the manual")
    arguments = parser.parse_args()
    tables, parts = load_from(arguments.source), []
    for name in arguments.data:
        folder = arguments.out / arguments.people / name
        trials = of_people(name, tables[name], arguments.people)
        for label in arguments.models.split(","):
            score(folder / f"{label}.csv", trials, label, arguments.jobs)
        of_yardstick = yardstick(arguments.out / YARDSTICK / f"{name}.csv", tables[name])
        parts.append(by_person(name, folder, of_yardstick))
    people = pd.concat(parts)
    print_tables(people)
    if arguments.picture:
        draw(people).savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    main()
