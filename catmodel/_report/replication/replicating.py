"""Running every simulation, judging its claims, and writing the page of figures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from catmodel._arguments import checked
from catmodel._errors import InputError
from catmodel._report import style
from catmodel._report.exhibits import Chart, Section
from catmodel._report.rendering import save_sections, write_html
from catmodel._report.replication import studies
from catmodel._report.replication.studies import STUDIES, Point, Replica
from catmodel._results.folder import CLAIMS, REPLICATION_FORMAT, check_destination, new_folder
from catmodel._statistics import t_margin

FORMAT_VERSION = 1
_SIMULATED_BY = "catmodel replicate"
HELD, DID_NOT_HOLD, UNCLEAR = "held", "did not hold", "unclear"
_FEWEST_RUNS, _MOST_RUNS = 10, 10_000
# Each with the share of the runs that it gets, which is less for the slow ones. A simulation's
# place here decides its instances, so a new one goes last.
_SIMULATIONS: list[tuple[Callable[[np.random.Generator], Iterator[Point]], float]] = [
    (studies.one_relevant, 1),
    (studies.five_concepts, 1),
    (studies.five_concepts_at_length, 0.1),
    (studies.effect_of_k, 0.25),
    (studies.irrelevant_attributes, 0.25),
    (studies.two_humps_each, 1),
]


@dataclass(frozen=True, eq=False, kw_only=True)
class Replication:
    """What `replicate` found.

    Attributes:
        claims: Each claim's effect and verdict.
        curves: The figures' points.
    """

    claims: pd.DataFrame = field(repr=False)
    curves: pd.DataFrame = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(
            f"{row.verdict.upper():<13}{row.claim} ({row.study}).\n"
            f"{'':<13}{row.effect:+.3f} (95% CI "
            f"{row.low:+.3f} to {row.high:+.3f}, {row.n_runs} runs): {row.measure}."
            for row in self.claims.to_records()
        )


@checked
def replicate(
    folder: str | PathLike[str] | None = None,
    *,
    runs: int = 200,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Replication:
    """Simulate the paper's figures and footnotes and the lecture's lessons, and test their claims.

    The paper is Aha and McNulty's (1989). A claim holds if its 95% interval lies above 0.

    Args:
        folder: Where to write a page of figures. By default nothing is written.
        runs: How many runs the paper's figures average. The slower studies take a share of them.
        seed: Decides the instances.
        overwrite: Whether to replace earlier results in that folder.
        progress: A function that is called with the number of steps done and the number in all.

    Returns:
        The claims and the curves. Print it to read the verdicts.
    """
    if not _FEWEST_RUNS <= runs <= _MOST_RUNS or seed < 0:
        raise InputError(f"runs is from {_FEWEST_RUNS} to {_MOST_RUNS:,}, and seed is 0 or more.")
    if folder is not None:
        check_destination(Path(folder), overwrite=overwrite, kind=REPLICATION_FORMAT)
    jobs = [
        (simulation, [seed, number, run])
        for number, (simulation, share) in enumerate(_SIMULATIONS)
        for run in range(max(round(share * runs), 3))
    ]
    rows = []
    for done, (simulation, stream) in enumerate(jobs, start=1):
        rows += [(stream[-1], *point) for point in simulation(np.random.default_rng(stream))]
        if progress:
            progress(done, len(jobs))
    points = pd.DataFrame(rows, columns=["run", *Point._fields])
    groups = points.groupby(["study", "line", "x"], sort=False)["value"]
    curves = _with_interval(groups.agg(["mean", "sem", "size"]), "mean").reset_index()
    claims = _claims(points)
    if folder is not None:
        settings = {"runs": runs, "seed": seed}
        write_folder(Path(folder), STUDIES, claims, curves, settings, overwrite=overwrite)
    return Replication(claims=claims, curves=curves)


def _claims(points: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for study in STUDIES:
        runs = points[points["study"] == study.name].pivot_table("value", "run", ["line", "x"])
        for claim in study.claims:
            words = {"study": study.name, "claim": claim.statement, "measure": claim.measure}
            rows.append({**words, **claim.effect(runs).agg(["mean", "sem", "size"])})
    claims = _with_interval(pd.DataFrame(rows), "effect")
    verdict = np.select([claims["low"] > 0, claims["high"] < 0], [HELD, DID_NOT_HOLD], UNCLEAR)
    return claims.assign(verdict=verdict)


def _with_interval(table: pd.DataFrame, name: str) -> pd.DataFrame:
    margin = t_margin(table["sem"], table["size"] - 1)
    ends = {"low": table["mean"] - margin, "high": table["mean"] + margin}
    return (
        table.assign(**ends, n_runs=table["size"].astype(int))
        .drop(columns=["sem", "size"])
        .rename(columns={"mean": name})
    )


def write_folder(
    folder: Path,
    replicas: Sequence[Replica],
    claims: pd.DataFrame,
    curves: pd.DataFrame,
    settings: Mapping[str, int],
    *,
    overwrite: bool,
) -> None:
    versions = {name: version(name) for name in ("catmodel", "numpy")}
    manifest = {"format": REPLICATION_FORMAT, "format_version": FORMAT_VERSION, **settings}
    manifest |= {"versions": versions}
    files = {CLAIMS: claims.assign(simulated=_SIMULATED_BY)}
    with new_folder(folder, manifest, files, overwrite=overwrite) as new:
        charts = (_chart(study, curves[curves["study"] == study.name]) for study in replicas)
        [saved] = save_sections([Section("", charts)], new, _SIMULATED_BY)
        content = {"figures": saved["exhibits"], "claims": claims.to_dict("records"), **settings}
        write_html(new, "replication.html", **content)


def _chart(study: Replica, curves: pd.DataFrame) -> Chart:
    figure, [panel] = style.panel_grid(1, 2.3)
    legend = []
    for at, (name, rows) in enumerate(curves.groupby("line", sort=False)):
        look: style.Look = {**style.line_style(at), "marker": style.marker(at), "markersize": 3.5}
        style.draw_band(panel, rows["x"], rows["low"], rows["high"], look["color"], 0.2)
        panel.plot(rows["x"], rows["mean"], **look)
        legend.append(style.key(str(name), **look))
    if study.is_logarithmic:
        panel.set_xscale("log")
        panel.set_xticks(curves["x"].unique(), list(map(str, curves["x"].unique())))
        panel.minorticks_off()
    panel.set_ylim(bottom=min(0.48 if study.y_label == "Accuracy" else 0, curves["low"].min()))
    style.finish(figure, study.x_label, study.y_label, legend)
    caption = (
        f"{study.caption} Means of {curves['n_runs'].iloc[0]} runs, with 95% confidence bands."
    )
    return Chart(study.name, study.title, caption, figure, curves)
