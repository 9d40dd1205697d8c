"""Turning results into report.html, with each figure and table also saved on its own."""

import base64
import gc
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from catmodel._io.csv_format import csv_bytes
from catmodel._report import style
from catmodel._report.citing import Citations, how_to_cite
from catmodel._report.exhibits import Chart, Section, Table
from catmodel._report.findings import cautions
from catmodel._report.methods import methods, model_descriptions, study_methods
from catmodel._report.sections import Report
from catmodel._report.sections.studies import study_section
from catmodel._results.folder import FIGURES, REPORT
from catmodel._results.manifest import Manifest
from catmodel._results.results import Results, Study
from catmodel._words import listing


def render_report(results: Results, studies: Sequence[Study], folder: Path) -> None:
    """Write the report and its figures into `folder`, which has neither yet."""
    report = Report(results, studies)
    at_chance = report.choices.people_at_chance if report.has_choices else []
    equal_weights = report.choices.weights.equal_shares() if report.has_choices else {}
    _write_page(
        folder,
        results.manifest,
        report.sections(),
        report.cite,
        heading="Model comparison",
        inputs=listing((source["name"] for source in results.manifest.inputs), most=3),
        all_simulated=report.is_all_simulated,
        conclusion=report.comparison.conclusion,
        data_warnings=report.comparison.warnings,
        warnings=cautions(report.jointly_named, at_chance, equal_weights),
        methods=methods(results, report.verdict, report.cite),
        notes=results.manifest.notes,
    )


def render_study(study: Study, folder: Path) -> None:
    section, cite = study_section(study, with_conclusion=False), Citations()
    _write_page(
        folder,
        study.manifest,
        [section],
        cite,
        heading=f"{section.title} study",
        inputs=study.manifest.source,
        all_simulated=True,
        conclusion=study.conclusion,
        data_warnings=(),
        warnings=None,
        methods=study_methods(study, cite),
        notes=(),
    )


def _write_page(
    folder: Path,
    manifest: Manifest,
    sections: Iterable[Section],
    cite: Citations,
    **content: object,
) -> None:
    simulated = listing(manifest.simulated)
    saved = save_sections(sections, folder, simulated)
    content |= {
        "opening": [it for section in saved if not section["title"] for it in section["exhibits"]],
        "sections": [section for section in saved if section["title"]],
        "models": model_descriptions(manifest),
        "citing": how_to_cite(manifest),
        "references": cite.references(),
    }
    write_html(folder, "report.html", simulated=simulated, **content)


def save_sections(
    sections: Iterable[Section], folder: Path, simulated: str
) -> list[dict[str, Any]]:
    """Save their exhibits' files, and return what a template needs of each section."""
    saved = []
    (folder / FIGURES).mkdir()
    with matplotlib.style.context(["default", style.settings()]), _quick_collections():
        for section in sections:
            source = section.simulated or simulated
            shown = [_save(exhibit, folder / FIGURES, source) for exhibit in section.exhibits]
            saved.append(vars(section) | {"exhibits": shown})
            if any("svg" in exhibit for exhibit in shown):
                gc.collect()  # a figure refers to itself, so its images would outlive it
    return saved


@contextmanager
def _quick_collections() -> Iterator[None]:
    """In the block, `gc.collect` passes over all that is older, such as the libraries."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def write_html(folder: Path, template: str, **content: object) -> None:
    (folder / REPORT).write_text(html_of(template, **content), encoding="utf-8")


def html_of(template: str, **content: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**content)


def marked_csv(table: pd.DataFrame, simulated: str) -> bytes:
    return csv_bytes(
        table.assign(simulated=table.get("simulated", simulated)) if simulated else table
    )


def _save(exhibit: Chart | Table, folder: Path, simulated: str) -> dict[str, Any]:
    """Save an exhibit's files, and return what the template needs of it."""
    if len(exhibit.table):
        (folder / f"{exhibit.name}.csv").write_bytes(marked_csv(exhibit.table, simulated))
    shown = {"name": exhibit.name, "title": exhibit.title, "caption": exhibit.caption}
    if isinstance(exhibit, Table):
        return shown | {"headings": exhibit.headings, "rows": exhibit.rows}
    # Matplotlib hides a full disk behind an error of its own, so it does not write the PDF.
    figure, svg, pdf = exhibit.figure, io.BytesIO(), io.BytesIO()
    if simulated:
        style.mark_as_simulated(figure)
    with warnings.catch_warnings():
        # The page's text is drawn by the browser, which has fonts for scripts that ours may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from .*font")
        _lay_out(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None})
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    (folder / f"{exhibit.name}.pdf").write_bytes(pdf.getvalue())
    return shown | {"svg": base64.b64encode(svg.getvalue()).decode()}


def _lay_out(figure: Figure) -> None:
    """Once and for all. Left to itself, matplotlib draws the figure an extra time for each file."""
    for axis in (axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)  # or every drawing measures the ticks to place it
    if engine := figure.get_layout_engine():
        FigureCanvasAgg(figure)  # so that every measurement uses one renderer
        engine.execute(figure)
        figure.set_layout_engine(None)  # "none" would still draw twice
