"""Trials that are no classifications, beside any models fitted to them, and the tests after."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from catmodel._compare import describing
from catmodel._compare.describing import ASKED, EXPECTED, GROUP, models_in
from catmodel._compare.verdict import comparable
from catmodel._data.columns import KIND, RUN
from catmodel._data.rows import (
    INFERENCE,
    NEW,
    OBSERVATION,
    OLD,
    RATING,
    RECOGNITION,
    SCORABLE,
    is_classification,
    is_pooled,
)
from catmodel._data.runs import split_runs
from catmodel._data.table import TrialTable, standard_rows
from catmodel._data.values import read_number
from catmodel._engine import built_in_names
from catmodel._engine.definition import ModelName, find_model
from catmodel._engine.judgements import similarities_on
from catmodel._engine.variant import columns_read_by
from catmodel._errors import InputError, unknown
from catmodel._estimate.simulating import model_to_play
from catmodel._report import style
from catmodel._report.exhibits import (
    TEXT,
    Chart,
    Columns,
    Exhibits,
    Section,
    Table,
    interval,
    pages,
    texts,
)
from catmodel._report.sections import Report, section
from catmodel._report.sections.choices import (
    AGREEMENT,
    PREDICTIONS,
    draw_beside_models,
    has_predictions,
    legend_beside_models,
)
from catmodel._results.results import Results, changed

_SIZES: Columns = {"n_participants": ("Participants", ","), "n_responses": ("Responses", ",")}
_OVER_PEOPLE = (
    "Each participant counts once, and the 95% confidence interval is over participants (over "
    "responses, where there is only one or all agree)."
)
_BESIDE_MODELS = " Beside each mean is that of each fitted model, on the same trials."
# With more stimuli than this, names could not be read.
_MOST_NAMED = 60
_LONGEST_NAME, _INCHES_PER_LETTER = 28, 0.05
_MOST_BLOCKS_NAMED = 10
_PROPORTION = (0.0, 1.0)
_OLD_AND_NEW = {OLD: "old stimuli", NEW: "new stimuli", "": "neither"}
_FIGURES = "recognition-stimuli", "ratings-stimuli", "inference-blocks"
_Scales = Mapping[str, tuple[float, float]]
# By kind: its name, what is drawn, and the exemplars that are summed over.
_SIMILARITY_WORDING = {
    RECOGNITION: ("Recognition", "P(old)", "all that is stored"),
    RATING: ("Ratings", "Mean rating", "the trial's category, or else to the most similar"),
}


@section(80, "test-conditions", needs_choices=True)
def accuracy_at_test(report: Report) -> Iterator[Section]:
    """Where people learn without classifying, this is all that shows how much they learned."""
    choices, who = report.choices, report.who
    if is_classification(standard_rows(report.results.trials)).all() or choices.test_accuracy.empty:
        return
    table = choices.test_accuracy
    columns: Columns = {**_groups(table, ASKED), "n_participants": ("Participants", ",")}
    columns |= {"human": (who.capitalize(), ".2f"), **interval(".2f", "CI")}
    columns |= {**texts("model"), "predicted": ("Predicted", ".2f")}
    caption = (
        "The proportion correct on classifications without feedback, beside each model's "
        f"probability of the correct option on the same trials. {_OVER_PEOPLE}"
    )
    if has_predictions(table):
        columns |= texts("trials")
    charts = _condition_charts(table, caption, choices.models, who)
    numbers = Table("test-accuracy", "Accuracy on test trials", caption, table, columns)
    yield Section("Test accuracy", itertools.chain(charts, [numbers]))


def _condition_charts(table: pd.DataFrame, caption: str, models: list[str], who: str) -> Exhibits:
    if has_predictions(table):
        caption += f" {PREDICTIONS}"
    for page in pages(table, [key for key in ASKED if key != "condition"]):
        for panel, rows in page.grid(2.4, most_columns=3):
            people = draw_beside_models(panel, rows, models, spread=0.4)
            names = [style.label(name or "all", 16) for name in people["condition"]]
            turn = style.upright_if(len(names) * min(len(page.panels), 3) > 6)
            panel.set_xticks(range(len(names)), names, rotation=turn)
        legend = legend_beside_models(page.table, models, who)
        style.finish(page.figure, "Condition", "Proportion correct", legend)
        yield page.chart("test-conditions", "Accuracy by condition", caption)


@section(13, *_FIGURES)
def fitted_kinds(report: Report) -> Iterator[Section]:
    yield from _sections(report, are_fitted=True)


@section(210, *_FIGURES, needs_fits=False)
def other_kinds(report: Report) -> Iterator[Section]:
    yield from _sections(report, are_fitted=False)


def _sections(report: Report, *, are_fitted: bool) -> Iterator[Section]:
    results = report.results
    fitted = results.manifest.plan.scored_kinds if report.has_fits else ()
    if results.manifest.plan.is_of_means or (rows := describing.other_rows(results)).empty:
        return
    rows = rows[rows[KIND].isin(fitted) == are_fitted]
    pooled = is_pooled(standard_rows(results.trials))
    for kind, (title, exhibits_of) in _KINDS.items():
        if (of_kind := rows[rows[KIND] == kind]).empty:
            continue
        if are_fitted:
            of_kind = describing.with_expected(of_kind, results, report.fitted)
        if pooled:
            of_kind = of_kind.assign(participant="")
        table = _counts(of_kind, title.lower(), f"{title}: the trials")
        exhibits = itertools.chain(exhibits_of(of_kind, results.trials), [table])
        yield Section(title, map(_without_people, exhibits) if pooled else exhibits)
    if len(rest := rows[~rows[KIND].isin(list(_KINDS))]):
        yield Section("Other kinds of trial", [_counts(rest, "other", "Trials of other kinds")])


def _without_people(exhibit: Chart | Table) -> Chart | Table:
    """Pooled counts do not say how many took part."""
    if not isinstance(exhibit, Table):
        return exhibit
    of_people = "n_participants", "mean_trials"
    columns = {name: it for name, it in exhibit.columns.items() if name not in of_people}
    return replace(exhibit, columns=columns)


def _groups(table: pd.DataFrame, keys: list[str]) -> Columns:
    """Condition and phase wherever they are named, and the rest where they vary."""
    named = [key for key in ("condition", "phase") if table[key].ne("").any()]
    return texts(*(key for key in keys if key in named or table[key].nunique() > 1))


def _counts(rows: pd.DataFrame, name: str, title: str) -> Table:
    table = describing.counts(rows)
    columns: Columns = {
        **({} if table[KIND].isin(list(_KINDS)).all() else {KIND: ("Kind", TEXT)}),
        **_groups(table, ASKED),
        "n_participants": ("Participants", ","),
        "mean_trials": ("Trials each", ",.1f"),
        "n_stimuli": ("Stimuli", ","),
    }
    caption = "The models were fitted to these responses."
    if not models_in(rows):
        caption = "These trials are described, and not fitted."
        if (kind := rows[KIND].iloc[0]) in SCORABLE and table["n_responses"].any():
            caption += f" To fit them too, add {kind} to --kinds."
    if table["n_responses"].any():
        columns["n_responses"] = ("Responses", ",")
        columns |= {"accuracy": ("Correct", ".0%")} if table["accuracy"].notna().any() else {}
        columns |= {"median_rt": ("Median RT (s)", ".2f")} if table["median_rt"].any() else {}
        columns["commonest"] = ("Commonest responses", TEXT)
    elif (rows[KIND] == OBSERVATION).all():
        caption = "Examples, which ask for no response. The models learn from them."
    else:
        caption += " None has a response."
    return Table(f"{name}-trials", title, caption, table, columns)


def _recognition(rows: pd.DataFrame, trials: TrialTable) -> Exhibits:
    if len(table := describing.detection(rows)):
        yield Table(
            "recognition",
            "Hits, false alarms and sensitivity",
            "Means over participants. A hit is an old stimulus called old, and a false alarm a new "
            "one called old. Each person's d' is z(hits) − z(false alarms) with the log-linear "
            "correction, which adds 0.5 to both counts and 1 to both totals. The rates shown are "
            "not corrected, and missed responses are left out.",
            table,
            {
                **_groups(table, ASKED),
                "n_participants": ("Participants", ","),
                "hit_rate": ("Hits", ".1%"),
                "false_alarm_rate": ("False alarms", ".1%"),
                "d_prime": ("d'", ".2f"),
                **interval(".2f", "CI"),
            },
        )
    caption = f"How often each stimulus was called old. {_OVER_PEOPLE}"
    yield from _by_stimulus(RECOGNITION, describing.called_old(rows), caption, "P(old)", {})


def _ratings(rows: pd.DataFrame, trials: TrialTable) -> Exhibits:
    if (ratings := describing.numeric_ratings(rows)).empty:
        return
    caption = (
        "Each participant counts once. The 95% confidence interval is over participants, and "
        "takes two or more."
    )
    table = describing.mean_ratings(ratings)
    columns: Columns = {**_groups(table, GROUP), **texts("question"), **_SIZES}
    columns |= {"mean": ("Mean", ".2f"), **interval(".2f", "CI"), **_model_columns(table)}
    yield Table("ratings", "Mean ratings", caption, table, columns)
    scales = _scales_of(ratings, trials)
    y = "Mean rating" + (f" of {style.label(next(iter(scales)))}" if len(scales) == 1 else "")
    yield from _by_stimulus(RATING, describing.ratings_by_stimulus(ratings), caption, y, scales)


def _model_columns(table: pd.DataFrame) -> Columns:
    return {EXPECTED + model: (model, ".2f") for model in models_in(table)}


def _scales_of(ratings: pd.DataFrame, trials: TrialTable) -> _Scales:
    """The ends of each question's whole scale, even if people kept to a part of it."""
    scales, declared = {}, trials.metadata.options.items()
    for question, given in ratings.groupby("question")["rating"]:
        options = {name for scope, names in declared if scope[2] == question for name in names}
        points = pd.Series([given.min(), given.max(), *map(read_number, options)])
        scales[str(question)] = points.min(), points.max()
    return scales


def _inference(rows: pd.DataFrame, trials: TrialTable) -> Exhibits:
    if (features := describing.accuracy_by(rows, "question")).empty:
        return
    yield from _inference_charts(describing.accuracy_by(rows, "block"))
    columns: Columns = {**_groups(features, GROUP), "question": ("Feature", TEXT), **_SIZES}
    columns |= {"mean": ("Proportion correct", ".2f"), **interval(".2f", "CI")}
    columns |= _model_columns(features)
    yield Table("inference-features", "Inference, by feature", _OVER_PEOPLE, features, columns)


# By kind: the section's title, which also names its files, and what it shows beyond the counts.
_KINDS: dict[str, tuple[str, Callable[[pd.DataFrame, TrialTable], Exhibits]]] = {
    OBSERVATION: ("Observation", lambda rows, trials: iter(())),
    INFERENCE: ("Inference", _inference),
    RECOGNITION: ("Recognition", _recognition),
    RATING: ("Ratings", _ratings),
}


def _by_stimulus(kind: str, table: pd.DataFrame, about: str, y: str, scales: _Scales) -> Exhibits:
    """`scales` has the ends of each question's axis, where that is no proportion."""
    title, series = _KINDS[kind][0], _OLD_AND_NEW if kind == RECOGNITION else {}
    for page in pages(table, ASKED, most=6, lone="condition"):
        longest = max(len(rows) for _, rows in page.panels)
        columns = 3 if longest <= 10 else 2 if longest <= 24 else 1
        letters = min(page.table["stimulus"].str.len().max(), _LONGEST_NAME)
        height = 2.2 + _INCHES_PER_LETTER * letters if longest <= _MOST_NAMED else 2.2
        for panel, rows in page.grid(height, most_columns=columns):
            _draw_stimuli(panel, rows, series)
            _set_scale(panel, scales.get(rows["question"].iloc[0], _PROPORTION))
        style.finish(page.figure, "Stimulus", y, _legend(table, series))
        caption = about + (_BESIDE_MODELS if models_in(table) else "")
        if longest > _MOST_NAMED:
            caption += (
                f" Where there are over {_MOST_NAMED} stimuli, they are in order of their means, "
                "and only the CSV file names them."
            )
        yield page.chart(f"{title.lower()}-stimuli", f"{title}, stimulus by stimulus", caption)
    if models_in(table):
        yield Table(
            f"{title.lower()}-agreement",
            "Agreement per stimulus",
            "RMSD is the root mean squared gap between the means above and a model's marks, and "
            "the percentage is the share of the means' variance that the model explains.",
            describing.agreement_by_question(table),
            texts("question", "model") | AGREEMENT,
        )


def _draw_stimuli(panel: Axes, rows: pd.DataFrame, series: Mapping[str, str]) -> None:
    """`series` names the values of `category`, if those are to be told apart."""
    is_named = len(rows) <= _MOST_NAMED
    rows = rows if is_named else rows.sort_values("mean", kind="stable")
    numbers = {category: at for at, category in enumerate(series)}
    number = rows["category"].map(numbers).fillna(len(series)) if series else 0
    rows = rows.assign(number=number).sort_values("number", kind="stable")
    rows = rows.assign(place=np.arange(1, len(rows) + 1))
    size, is_dense = 4 if is_named else 2, len(rows) > style.MOST_VECTOR_POINTS
    for at, points in rows.groupby("number"):
        look = _look(int(str(at)), rows)
        x, ends = points["place"], (points["low"], points["high"])
        panel.vlines(x, *ends, color=look["color"], alpha=0.3, rasterized=is_dense)
        panel.plot(x, points["mean"], ms=size, rasterized=is_dense, **look)
    _draw_models(panel, rows, rows["place"].to_numpy(), size - 0.5)
    panel.set_xlim(0.3, len(rows) + 0.7)
    if is_named:
        style.tick_stimuli(panel, rows["place"], rows["stimulus"], _LONGEST_NAME)


def _look(at: int, table: pd.DataFrame) -> style.Look:
    """Give that of one series of people's means. Where there are models, the colours are theirs."""
    if not models_in(table):
        return style.point_style(at)
    fill = "white" if at else None
    return {"color": style.PEOPLE, "marker": "oos"[at % 3], "mfc": fill, "ls": ""}


def _draw_models(panel: Axes, rows: pd.DataFrame, x: np.ndarray, size: float) -> None:
    models, is_dense = models_in(rows), len(rows) > style.MOST_VECTOR_POINTS
    for at, model in enumerate(models):
        look: style.Look = {"color": style.colour(at), "ms": size, "mew": 0, "rasterized": is_dense}
        beside = x + 0.1 + 0.35 * (at + 0.5) / len(models)
        panel.plot(beside, rows[EXPECTED + model], style.marker(at), **look)


def _legend(table: pd.DataFrame, series: Mapping[str, str]) -> style.Legend:
    people = [
        style.key(name, ms=4, **_look(at, table))
        for at, (category, name) in enumerate(series.items())
        if (table["category"] == category).any()
    ]
    if (models := models_in(table)) and not people:
        people = [style.key("observed", ms=4, **_look(0, table))]
    return [*people, *style.marker_legend(models)]


def _inference_charts(table: pd.DataFrame) -> Iterator[Chart]:
    for page in pages(table, GROUP, lone="condition"):
        for panel, rows in page.grid(2.4, most_columns=3):
            positions = np.arange(len(rows))
            panel.vlines(positions, rows["low"], rows["high"], color=style.FAINT, lw=1)
            panel.plot(positions, rows["mean"], color=style.PEOPLE, marker="o", ms=3.5, lw=0.9)
            _draw_models(panel, rows, positions, 3.5)
            step = -(-len(rows) // _MOST_BLOCKS_NAMED)
            names = [style.label(name or "all", 8) for name in rows["block"]]
            panel.set_xticks(positions[::step], names[::step])
            panel.set_xlim(-0.6, len(rows) - 0.4)
            _set_scale(panel, _PROPORTION)
        style.finish(page.figure, "Block", "Proportion correct", _legend(table, {}))
        caption = f"How often the missing feature was inferred correctly. {_OVER_PEOPLE}"
        caption += _BESIDE_MODELS if models_in(table) else ""
        yield page.chart("inference-blocks", "Inference, block by block", caption)


def _set_scale(panel: Axes, ends: tuple[float, float]) -> None:
    margin = 0.04 * (ends[1] - ends[0] or 1)
    panel.set_ylim(ends[0] - margin, ends[1] + margin)


@section(220, "recognition-similarity", "ratings-similarity", needs_choices=True)
def summed_similarity(report: Report) -> Iterator[Section]:
    results = report.results
    if (rows := describing.other_rows(results)).empty:
        return
    fitted = pd.MultiIndex.from_frame(comparable(results.scores)[RUN])
    is_unfitted = rows[KIND].isin(_SIMILARITY_WORDING.keys() - results.manifest.plan.scored_kinds)
    rows = rows[is_unfitted & pd.MultiIndex.from_frame(rows[RUN]).isin(fitted)]
    if (rows := rows[rows["response"] != ""]).empty:
        return
    tables, faults = dict[str, pd.DataFrame](), dict[str, None]()
    for kind in _SIMILARITY_WORDING:
        if not (rows[KIND] == kind).any():
            continue
        parts = []
        for label, model in _models_to_run(report).items():
            try:
                sums = _sums(results, label, model, kind, rows).rename("summed_similarity")
                parts.append(rows.join(sums, how="inner").assign(model=report.fitted[label]))
            except InputError as error:
                if model in report.own_models:
                    raise
                faults[f"{label} is not drawn. {error}"] = None
        if parts and len(table := describing.by_similarity(pd.concat(parts, ignore_index=True))):
            tables[kind] = table
    text = (
        "A stimulus may seem old if it is like many stored exemplars, and typical if it is like "
        f"those of its category ({report.cite('Nosofsky, 1988')}). These judgements were not "
        "fitted. Sums grow with training, so each participant's are divided by their mean."
        if tables
        else ""
    )
    if tables or faults:
        charts = (
            chart for pair in tables.items() for chart in _similarity_charts(*pair, rows, results)
        )
        yield Section("Summed similarity", charts, text=[*filter(None, [text]), *faults])


def _models_to_run(report: Report) -> dict[str, ModelName]:
    """A results folder can name any file, so nothing that it names is ever loaded."""
    manifest, models = report.results.manifest, dict[str, ModelName]()
    given = {find_model(model).name: model for model in report.own_models}
    classes = {label: manifest.entries[label].model.rpartition(":")[2] for label in report.fitted}
    if strangers := given.keys() - classes.values():
        raise InputError(f"These results: {unknown('model', min(strangers), {*classes.values()})}")
    for label, name in classes.items():
        is_built_in = manifest.entries[label].model in built_in_names()
        if name in given or (is_built_in and find_model(name).sums_similarities):
            models[label] = given.get(name, name)
    return models


def _sums(
    results: Results, label: str, model: ModelName, kind: str, rows: pd.DataFrame
) -> "pd.Series[float]":
    """Give them by row of the trial table."""
    plan, scored = results.manifest["plan"], results.manifest.plan.scored_kinds
    entries = [entry | {"model": model} for entry in plan["models"] if entry["label"] == label]
    alone = changed(results, manifest={**results.manifest, "plan": {**plan, "models": entries}})
    variant, fits = model_to_play(alone, None, None)
    assert fits
    if not variant.model.sums_similarities:
        raise InputError(f"{label} has no method summed_similarities. Add one, or leave it out.")
    sums = pd.Series(np.nan, results.trials.frame.index)
    kinds = {*scored, kind}
    if (results.trials.frame[KIND] == RECOGNITION).any():  # a rating may be of confidence in it
        kinds.add(RECOGNITION)
    for run in split_runs(results.trials, columns_read_by([variant]), kinds):
        if np.isin(asked := run.table_row[run.is_of_kind(kind)], rows.index).any():
            sums.loc[list(asked)] = similarities_on(fits.of(run), run, kind)
    return sums.dropna()


def _similarity_charts(
    kind: str, table: pd.DataFrame, rows: pd.DataFrame, results: Results
) -> Iterator[Chart]:
    (name, y, summed), scales = _SIMILARITY_WORDING[kind], dict[str, tuple[float, float]]()
    if kind == RATING:
        scales |= _scales_of(describing.numeric_ratings(rows[rows[KIND] == kind]), results.trials)
    categories = _OLD_AND_NEW if kind == RECOGNITION else [""]
    looks = {name: style.point_style(at) for at, name in enumerate(categories)}
    for page in pages(table, [*ASKED, "model"], lone="model"):
        for panel, points in page.grid(2.6, most_columns=3, narrowest=1.5):
            for category, some in points.groupby("category"):
                look, x = looks.get(str(category), looks[""]), some["relative_similarity"]
                panel.vlines(x, some["low"], some["high"], color=look["color"], alpha=0.3)
                panel.plot(x, some["mean"], ms=4, **look)
            _set_scale(panel, scales.get(points["question"].iloc[0], _PROPORTION))
            panel.locator_params("x", nbins=5)
            pairs = points[["relative_similarity", "mean"]].to_numpy()
            if len(pairs) > 2 and np.ptp(pairs, axis=0).min() > 1e-9:
                r = f"{np.corrcoef(pairs.T)[0, 1]:.2f}".replace("-", "−")
                panel.set_title(f"{panel.get_title()}, r = {r}")
        shown = [it for it in looks if kind == RECOGNITION and (table["category"] == it).any()]
        legend = [style.key(_OLD_AND_NEW[name], ms=4, **looks[name]) for name in shown]
        style.finish(page.figure, "Relative summed similarity", y, legend)
        caption = (
            f"A point is a stimulus, or a bin of those that seldom repeat, at its similarity to "
            f"{summed}. Bars are 95% confidence intervals, and r is over the points."
        )
        title = f"{name} against summed similarity"
        yield page.chart(f"{name.lower()}-similarity", title, caption)
