"""One of the report's figures, drawn for a journal's page, and made legible at that width."""

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from catmodel._arguments import checked
from catmodel._engine.definition import ModelName
from catmodel._errors import InputError, unknown
from catmodel._io.saving import write_files
from catmodel._report import style
from catmodel._report.exhibits import Chart
from catmodel._report.rendering import marked_csv
from catmodel._report.saving import studies_of
from catmodel._report.sections import Report
from catmodel._report.sections.studies import study_section
from catmodel._results.folder import load_study, open_results
from catmodel._results.results import Power, Recovery, Results, Study
from catmodel._words import listing

_MM_PER_INCH, _DPI = 25.4, 600
_WIDTHS, _FONT_SIZES = (60, 500), (5, 24)
_SUFFIXES = (".pdf", ".svg", ".png", ".tif", ".tiff")
# Each change moves the panels, which may call for another.
_MOST_ROUNDS = 6
_LOWEST_PANEL = 0.65  # inches
_LABEL_GAP = 1.5  # points


@checked
def figure(
    results: Results | Recovery | Power | str | PathLike[str],
    name: str | None = None,
    path: str | PathLike[str] | None = None,
    *,
    width: float = 170,
    font: str = "DejaVu Sans",
    font_size: float = 8,
    models: ModelName | Sequence[ModelName] = (),
    overwrite: bool = False,
) -> Any:
    """Draw one of the report's figures at a journal's width and font, or list their names.

    Args:
        results: What `fit`, `recover` or `power` gave, or the folder in which it is saved.
        name: The figure's name in the report's folder `figures`, such as "learning-curves".
        path: A file to save it in, which ends in .pdf, .svg, .png or .tif. Its numbers are saved
            beside it, under the same name with .csv.
        width: In millimetres, from 60 to 500. One column is about 85, and two are about 170.
        font: The name of an installed font.
        font_size: That of the main text, in points, from 5 to 24.
        models: Your own exemplar models, as classes or FILE.py:CLASS, to run for the figures of
            summed similarity. None is run unless it is given here.
        overwrite: Whether to replace those two files.

    Returns:
        A matplotlib `Figure`, whose `savefig` keeps text editable. Without a name, the list of
        names.
    """
    settings = _settings(width, font, font_size)
    if path is not None and (name is None or Path(path).suffix.lower() not in _SUFFIXES):
        raise InputError(
            f"To save {path}, give a figure's name, and a path that ends in "
            f"{listing(_SUFFIXES, last='or')}."
        )
    own_models, names = [models] if isinstance(models, str | type) else models, []
    with matplotlib.style.context(["default", settings]):
        for chart, simulated in _charts(results, own_models, name or ""):
            if chart.name == name:
                _finish(chart.figure, width / _MM_PER_INCH, simulated, settings)
                if path is not None:
                    _save(chart, simulated, Path(path), overwrite)
                return chart.figure
            names.append(chart.name)
    if name is not None:
        raise InputError(f"These results: {unknown('figure', name, names)}")
    return names


def _settings(width: float, font: str, font_size: float) -> dict[Any, Any]:
    for name, value, (low, high), unit in [
        ("width", width, _WIDTHS, "millimetres"),
        ("font_size", font_size, _FONT_SIZES, "points"),
    ]:
        if not low <= value <= high:
            raise InputError(f"figure: `{name}` is in {unit}, from {low} to {high}, not {value:g}.")
    if font_size > (largest := width / 6):
        raise InputError(
            f"figure: Text of {font_size:g} points does not fit in {width:g} mm. Make `font_size` "
            f"at most {int(largest)}, or the figure wider."
        )
    installed = {name.lower(): name for name in font_manager.get_font_names()}
    if font.lower() not in installed:
        close = [installed[name] for name in get_close_matches(font.lower(), installed, 3, 0)]
        raise InputError(
            f"figure: matplotlib knows no font {font!r}. Choose one that it has, such as "
            f"{listing(close, last='or')}, or add the font's file with "
            "matplotlib.font_manager.fontManager.addfont(path)."
        )
    settings = style.settings(width / _MM_PER_INCH, installed[font.lower()], font_size)
    return settings | {"savefig.dpi": _DPI}


def _charts(
    results: Results | Study | str | PathLike[str], own_models: Sequence[ModelName], wanted: str
) -> Iterator[tuple[Chart, str]]:
    """Each with the models that simulated its data, starting at the `wanted` one's section."""
    studies: list[Study] = []
    if isinstance(results, str | PathLike):
        folder = Path(results)
        results = load_study(folder) or open_results(folder)
        studies = list(studies_of(results, folder)) if isinstance(results, Results) else []
    if isinstance(results, Results):
        sections = Report(results, studies, own_models).sections(wanted)
    else:
        sections = iter([study_section(results, with_conclusion=False)])
    for section in sections:
        simulated = section.simulated or listing(results.manifest.simulated)
        yield from ((it, simulated) for it in section.exhibits if isinstance(it, Chart))


def _finish(drawn: Figure, inches: float, simulated: str, settings: dict[Any, Any]) -> None:
    if simulated:
        drawn.supxlabel(drawn.get_supxlabel() + "\n")  # a line for the mark
        style.mark_as_simulated(drawn)
    _fit_to_width(drawn, inches)
    # How text is embedded is only decided on saving, which the caller may do much later.
    drawn.savefig = matplotlib.style.context(["default", settings])(drawn.savefig)  # type: ignore[method-assign]


def _save(chart: Chart, simulated: str, path: Path, overwrite: bool) -> None:
    undated = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}.get(path.suffix.lower())
    beside, numbers = path.with_suffix(".csv"), marked_csv(chart.table, simulated)
    # The user named only the figure, so a table of that name may be anything, even their data.
    is_new_figure = beside.is_file() and not path.exists()
    if is_new_figure and beside.read_bytes().splitlines()[:1] != numbers.splitlines()[:1]:
        raise InputError(
            f"{beside} already exists, and holds something else than this figure's numbers. Give "
            "the figure another name."
        )
    write_files(
        {path: lambda draft: chart.figure.savefig(draft, metadata=undated), beside: numbers},
        overwrite=overwrite,
    )


def _fit_to_width(figure: Figure, inches: float) -> None:
    """Wraps titles, turns or thins crowded tick labels, and adds the height that this takes."""
    figure.set_figwidth(inches)
    FigureCanvasAgg(figure)  # so that every measurement uses one renderer
    for _ in range(_MOST_ROUNDS):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "constrained_layout not applied")  # mended below
            figure.draw_without_rendering()
        panels = [panel for panel in figure.axes if panel.axison and panel.get_subplotspec()]
        changes = [_wrap_labels(figure), *map(_wrap_title, panels)]
        changes += [_part_labels(panel.xaxis) for panel in panels]
        changes += [_part_labels(panel.yaxis) for panel in panels]
        if not any(changes) and not _heighten(figure, panels):
            return


def _wrap_labels(figure: Figure) -> bool:
    width, height = 0.94 * figure.bbox.width, 0.94 * figure.bbox.height
    texts = [text for part in [figure, *figure.subfigs] for text in part.texts]
    return any([_wrap(text, height if text.get_rotation() else width) for text in texts])  # noqa: C419


def _wrap_title(panel: Axes) -> bool:
    """It may reach halfway to the middle of the next panel."""
    figure, box = panel.get_figure(root=True), panel.get_window_extent()
    assert figure
    middle = box.intervalx.mean()
    room = [2 * middle, 2 * (figure.bbox.width - middle)]
    for other in (other.get_window_extent() for other in figure.axes if other is not panel):
        if other.containsy(box.intervaly.mean()) and not other.containsx(middle):
            room.append(abs(other.intervalx.mean() - middle))
    return _wrap(panel.title, 0.96 * min(room))


def _wrap(text: Text, room: float) -> bool:
    box, words = text.get_window_extent(), text.get_text()
    if not words.strip() or (length := box.height if text.get_rotation() else box.width) <= room:
        return False
    letters = int(max(map(len, words.split("\n"))) * room / length)
    text.set_text("\n".join(style.wrapped(line, letters) for line in words.split("\n")))
    return True


def _part_labels(axis: Axis) -> bool:
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_majorticklocs(), axis.get_major_ticks(), strict=False)
    shown = {
        place: tick.label1
        for place, tick in ticks
        if low <= place <= high and tick.label1.get_visible() and tick.label1.get_text()
    }
    labels, is_x = list(shown.values()), axis is axis.axes.xaxis
    is_level = is_x and not any(map(Text.get_rotation, labels))
    gap = _LABEL_GAP / 72 * axis.axes.figure.dpi if is_level else 0
    boxes = [label.get_window_extent().padded(gap) for label in labels]
    if not any(first.fully_overlaps(second) for first, second in itertools.pairwise(boxes)):
        return False
    are_names = any(not _is_number(label.get_text(), place) for place, label in shown.items())
    if isinstance(locator := axis.get_major_locator(), MaxNLocator):
        locator.set_params(nbins=max(len(labels) - 2, 1))
    elif is_x and are_names and labels[0].get_rotation() != 90:
        axis.set_tick_params(labelrotation=90)
    else:
        sizes = [box.width if is_x else box.height for box in boxes]
        span = abs(boxes[-1].x0 - boxes[0].x0 if is_x else boxes[-1].y0 - boxes[0].y0)
        step = max(math.ceil(max(sizes) * (len(boxes) - 1) / max(span, 1)), 2)
        for at, label in enumerate(labels):
            label.set_visible(at % step == 0)
    return True


def _is_number(label: str, place: float) -> bool:
    try:
        return math.isclose(float(label.replace("−", "-")), place, rel_tol=1e-3, abs_tol=1e-9)
    except ValueError:
        return False


def _heighten(figure: Figure, panels: list[Axes]) -> bool:
    """A square panel that is narrow gains nothing from height."""
    boxes = [panel.get_position(original=True) for panel in panels]
    heights = [
        box.height * panel.figure.bbox.height / figure.dpi
        for panel, box in zip(panels, boxes, strict=True)
    ]
    # Layout gives up where the labels alone are higher than the figure.
    spill = (figure.get_tightbbox().height - figure.get_figheight()) if panels else 0
    n_rows = len({round(panel.get_window_extent().y1) for panel in panels})
    lacking = max(n_rows * (_LOWEST_PANEL - min(heights, default=_LOWEST_PANEL)), spill)
    if lacking > 0.05:
        figure.set_figheight(figure.get_figheight() + lacking + 0.1)
    return bool(lacking > 0.05)
