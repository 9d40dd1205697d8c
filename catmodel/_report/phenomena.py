"""Asking which models show which phenomena, and the table and the page that say so."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from catmodel._arguments import checked
from catmodel._arrays import Floats
from catmodel._compare.phenomena import (
    CLASSICS,
    MARGIN,
    N_DRAWS,
    N_STANDARD_ERRORS,
    Phenomenon,
    Showing,
    load_phenomenon,
    showing_of,
)
from catmodel._engine import built_in_names
from catmodel._engine.definition import ModelName
from catmodel._engine.simulation import check_seed
from catmodel._engine.variant import columns_read_by
from catmodel._errors import InputError
from catmodel._estimate.manifest import versions
from catmodel._estimate.plan import make_plan
from catmodel._jobs.workers import Computing, Progress
from catmodel._report import style
from catmodel._report.exhibits import Chart, Section
from catmodel._report.rendering import save_sections, write_html
from catmodel._results.folder import check_destination, new_folder
from catmodel._words import count, grouped, is_number, listing, split_names

FORMAT, FORMAT_VERSION = "catmodel-phenomena", 1
_COLUMNS, _UNTESTED = ("shows", "share", "rmsd"), "-"
# A refusal's first sentence has the cause, and the rest is advice about a trial table.
_REMEDY = re.compile(r"(?<=\.) [A-Z].*")
# By phenomenon and then model, how it does, or why it cannot be tested.
_Outcomes = Mapping[Phenomenon, Mapping[str, Showing | str]]
_Name = str | PathLike[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Phenomena:
    """What `phenomena` found.

    Attributes:
        table: For each model and phenomenon, whether it `shows` it at its best fit, the `share` of
            its prior that does, and the best fit's `rmsd`. They are empty where it was not tested.
        means: Each published mean, beside each model's at its best fit.
        parameters: The free parameters' values at those fits.
        notes: Which models were not tested on which phenomena, and why.
    """

    table: pd.DataFrame = field(repr=False)
    means: pd.DataFrame = field(repr=False)
    parameters: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...]

    def __str__(self) -> str:
        cells = _by_model(self.table, "{shows:<3} {rmsd:.3f} {share:>4.0%}")
        rows = [["", *cells.columns], *cells.reset_index().to_numpy()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        legend = (
            "Each cell: whether the best fit shows it, its error, and how much of the prior does."
        )
        return "\n".join([*lines, legend, *self.notes])


def _by_model(table: pd.DataFrame, form: str) -> pd.DataFrame:
    """Give a row for each model and a column for each phenomenon, with cells in this form."""
    tested = table.dropna().assign(shows=lambda rows: np.where(rows["shows"], "yes", "no"))
    tested["cell"] = [form.format_map(row) for row in tested.to_dict("records")]
    cells = tested.pivot(index="model", columns="phenomenon", values="cell")
    every = {"index": table["model"].unique(), "columns": table["phenomenon"].unique()}
    return cells.reindex(**every).fillna(_UNTESTED)


@checked
def phenomena(
    models: ModelName | Sequence[ModelName] | None = None,
    folder: str | PathLike[str] | None = None,
    *,
    only: _Name | Sequence[_Name] | None = None,
    fixed: Mapping[str, Any] | None = None,
    free: Sequence[str] = (),
    seed: int = 0,
    jobs: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Phenomena:
    """Ask whether models can produce the classic results of category learning.

    Args:
        models: Built-in models' names, FILE.py:CLASS or subclasses of `Model`. By default every
            built-in one.
        folder: Where to write the tables and a page of figures. By default nothing is written.
        only: The phenomena to test, as built-in ones' names or your own TOML files. By default
            every built-in one.
        fixed: Parameters to fix and settings to choose, as in `{"scale": 5, "r": 1}`. A name
            applies to the models that have it.
        free: More parameters to fit, besides those that each model fits by default.
        seed: Decides the sequences and the draws from the priors.
        jobs: How many processes to use. By default one per core.
        overwrite: Whether to replace earlier results in that folder.
        progress: A function that is called with the number of steps done and the number in all.

    Returns:
        The table, with the fits behind it. Print it to read the table.
    """
    check_seed(seed)
    computing = Computing(jobs, progress=progress)
    plan, variants = make_plan(None, built_in_names() if models is None else models, fixed, free)
    if not variants[0].observation.is_default:
        raise InputError("The phenomena are of choices alone. Leave out the setting response.")
    if folder is not None:
        check_destination(Path(folder), overwrite=overwrite, kind=FORMAT)
    chosen = _load(only, seed, columns_read_by(variants))
    # Workers take different models at first, and so compile each only once.
    calls = [(variant, phenomenon, seed) for phenomenon in chosen for variant in variants]
    outcomes: dict[Phenomenon, dict[str, Showing | str]] = {each: {} for each in chosen}
    with computing.start() as workers:
        showings = workers.map(showing_of, calls, effort=2 * len(calls))
        for (variant, phenomenon, _), showing in zip(calls, showings, strict=True):
            outcomes[phenomenon][variant.label] = showing
    result = _gathered(outcomes)
    if folder is not None:
        manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "seed": seed}
        manifest |= {
            "models": plan.model_dump(mode="json", exclude_none=True)["models"],
            "notes": result.notes,
            "versions": versions(),
        }
        files = {
            "phenomena.csv": result.table,
            "means.csv": result.means,
            "parameters.csv": result.parameters,
        }
        with new_folder(Path(folder), manifest, files, overwrite=overwrite) as new:
            _write_page(new, result, outcomes, seed)
    return result


def _load(
    only: _Name | Sequence[_Name] | None, seed: int, columns: Sequence[str]
) -> list[Phenomenon]:
    names: list[_Name] = []
    for given in [only] if isinstance(only, str | PathLike) else only or CLASSICS:
        names += split_names(given) if isinstance(given, str) else [given]
    if not names:
        raise InputError("No phenomenon was named. Name one or more, as in --only six-types.")
    for name, alike in grouped(names, lambda name: Path(name).stem.casefold()).items():
        if len(alike) > 1:
            raise InputError(f"Two phenomena are called {name!r}. Name each once, or rename one.")
    return [load_phenomenon(name, seed, columns) for name in names]


def _gathered(outcomes: _Outcomes) -> Phenomena:
    rows, means, parameters = [], [], []
    refusals: dict[str, dict[str, str]] = {}
    for model in next(iter(outcomes.values())):
        for phenomenon, by_model in outcomes.items():
            which, showing = {"model": model, "phenomenon": phenomenon.name}, by_model[model]
            if isinstance(showing, str):
                rows.append(which)
                refusals.setdefault(model, {})[phenomenon.name] = showing
                continue
            rows.append(which | {name: getattr(showing, name) for name in _COLUMNS})
            means.append(phenomenon.means.table.assign(**which, predicted=showing.means))
            parameters += [(*which.values(), *pair) for pair in showing.estimates.items()]
    notes = tuple(_untested(model, reasons) for model, reasons in refusals.items())
    if not means:
        raise InputError(" ".join(notes))
    every_mean, last = pd.concat(means, ignore_index=True), ["measure", "observed", "predicted"]
    naming = list(dict.fromkeys(["model", "phenomenon", *every_mean.drop(columns=last)]))
    return Phenomena(
        table=pd.DataFrame(rows).astype({"shows": "boolean"}),
        means=every_mean[naming + last],
        parameters=pd.DataFrame(
            parameters, columns=["model", "phenomenon", "parameter", "estimate"]
        ),
        notes=notes,
    )


def _untested(model: str, reasons: Mapping[str, str]) -> str:
    first, *others = reasons
    text = f"{model} was not tested on {first}: {_REMEDY.sub('', reasons[first])}"
    return f"{text} Nor was it on {listing(others, last='or')}." if others else text


def _write_page(folder: Path, result: Phenomena, outcomes: _Outcomes, seed: int) -> None:
    [saved] = save_sections([Section("", _charts(outcomes))], folder, simulated="")
    write_html(
        folder,
        "phenomena.html",
        cells=_by_model(result.table, "{shows} · {rmsd:.3f} · {share:.0%}"),
        figures=saved["exhibits"],
        notes=result.notes,
        margin=MARGIN,
        n_draws=N_DRAWS,
        n_errors=N_STANDARD_ERRORS,
        seed=seed,
    )


def _charts(outcomes: _Outcomes) -> Iterator[Chart]:
    for number, (phenomenon, by_model) in enumerate(outcomes.items(), start=1):
        fits = {model: it for model, it in by_model.items() if isinstance(it, Showing)}
        if fits:
            name = phenomenon.name if phenomenon.name in CLASSICS else f"phenomenon-{number}"
            yield _chart(name, phenomenon, fits)


def _chart(name: str, phenomenon: Phenomenon, fits: Mapping[str, Showing]) -> Chart:
    """Each model has a panel, with the averages whose order is tested."""
    ordered = dict.fromkeys(term for steps in phenomenon.order for step in steps for term in step)
    terms = [term for term in ordered if term in phenomenon.averages]
    every = np.array([phenomenon.means.observed, *(fit.means for fit in fits.values())])
    people, *by_model = np.transpose([phenomenon.value(term, every) for term in terms])
    figure, panels = style.panel_grid(len(fits), 0.75 + 0.13 * len(terms), most_columns=5)
    n_columns = panels[0].get_gridspec().ncols  # type: ignore[union-attr]
    for at, (panel, model) in enumerate(zip(panels, fits, strict=True)):
        shows = fits[model].shows
        panel.sharex(panels[0])
        _draw(panel, phenomenon, terms, people, style.PEOPLES_CURVE)
        _draw(panel, phenomenon, terms, by_model[at], _look(shows=shows))
        for term in filter(is_number, ordered.keys() - terms):
            panel.axvline(float(term), color=style.FAINT, lw=0.8, ls=":")
        labels = [style.label(term, 24) if at % n_columns == 0 else "" for term in terms]
        panel.set_yticks(range(len(terms)), labels)
        panel.set(title=f"{style.label(model, 20)}: {'yes' if shows else 'no'}")
        panel.set(ylim=(len(terms) - 0.5, -0.5), xmargin=0.1)
    legend = [
        style.key("People", **style.PEOPLES_CURVE),
        style.key("A model that shows it", **_look(shows=True)),
        style.key("A model that does not", **_look(shows=False)),
    ]
    style.finish(figure, _measure(phenomenon.means.table), "", legend)
    caption = (
        f"{phenomenon.description} The test is {'; '.join(map(_text, phenomenon.order))}. Models "
        f"are at their best fit to all {count(every.shape[1], 'mean')}, averaged over "
        f"{count(phenomenon.n_sequences, 'sequence')} of each condition. {phenomenon.source}"
    )
    table = pd.concat(
        pd.DataFrame({"model": model, "average": terms, "observed": people, "predicted": averages})
        for model, averages in zip(fits, by_model, strict=True)
    )
    return Chart(name, phenomenon.name, caption, figure, table)


def _draw(
    panel: Axes, phenomenon: Phenomenon, terms: list[str], averages: Floats, look: style.Look
) -> None:
    """A line joins the averages of one order."""
    for steps in phenomenon.order:
        places = [terms.index(term) for term in itertools.chain(*steps) if term in terms]
        panel.plot(averages[places], places, **look)


def _look(*, shows: bool) -> style.Look:
    colour = style.colour(0 if shows else 1)
    return {"color": colour, "marker": "s", "ms": 4, "lw": 1.3, "mfc": colour if shows else "white"}


def _measure(means: pd.DataFrame) -> str:
    if "option" not in means:
        return f"Mean {means['measure'].iloc[0]}"
    options = means["option"].unique()
    return f"Share of responses that chose {options[0]}" if len(options) == 1 else "Share chosen"


def _text(steps: Sequence[Sequence[str]]) -> str:
    return " < ".join(map(", ".join, steps))
