"""`scale`: from judgements to coordinates, and the files that hold them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from threadpoolctl import threadpool_limits

from catmodel._arguments import checked
from catmodel._data.columns import ATTRIBUTE_PREFIX
from catmodel._data.sources import Tables
from catmodel._errors import InputError
from catmodel._io.saving import write_files
from catmodel._report.rendering import marked_csv
from catmodel._scaling import solving
from catmodel._scaling.judgements import Judged, features_of, gather, judgements_in
from catmodel._scaling.page import page_of, pictures_of
from catmodel._words import count, listing

_MOST_DIMENSIONS = 20
# The other direction must leave at most this share of the error to be suspected.
_IF_REVERSED = 0.8
_LEAST_EXPLAINED, _LEAST_CORRELATION = 0.05, 0.7


@dataclass(frozen=True, eq=False, kw_only=True)
class Scaling:
    """What `scale` found. Print it to read the summary.

    Attributes:
        coordinates: A row for each `stimulus`, with a column for each axis.
        held_out: For each number of `dimensions`, the share of held-out judgements that is
            `explained`, and the `se` of its gap to the best.
        correlations: By rated feature, its correlation with its axis.
        summary: Sentences on the judgements, the dimensions and the axes.
        warnings: What deserves a second look.
    """

    coordinates: pd.DataFrame = field(repr=False)
    held_out: pd.DataFrame = field(repr=False)
    correlations: dict[str, float]
    summary: tuple[str, ...]
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join(self.summary)


@checked
def scale(
    tables: Tables,
    path: str | PathLike[str] | None = None,
    *,
    dimensions: int | None = None,
    features: str | PathLike[str] | Sequence[str] | pd.DataFrame | None = None,
    only: str | None = None,
    high: Literal["similar", "different"] | None = None,
    pictures: str | PathLike[str] | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Scaling:
    """Find coordinates for stimuli from judgements of their similarity.

    Args:
        tables: Sessions, lists of rated pairs or similarity matrices, as files or DataFrames.
        path: The CSV file to write, with a page of the same name. By default nothing is written.
        dimensions: How many. By default the fewest that predict held-out judgements within a
            standard error of the best.
        features: What to turn the axes to: a table with a column for each rated feature, or the
            names of scales on which the sessions had the stimuli rated.
        only: The phases or the question to scale, with commas between, if there are several.
        high: What a high rating means. By default "similar", unless the ratings speak against it.
        pictures: The design, or a folder of images, from which the page draws the stimuli. By
            default the sessions' design, if it is found.
        encoding: The files' text encoding, such as "cp1250", where the guess is wrong.
        overwrite: Whether to replace files of those names.
        progress: A function that is called with the number of steps done and the number in all.

    Returns:
        The coordinates, and how well each number of dimensions predicts.
    """
    if path and Path(path).suffix.lower() != ".csv":
        raise InputError(f"{path}: Coordinates are written as CSV. End the file's name in .csv.")
    gathered = gather(tables, encoding)
    with threadpool_limits(1):  # the matrices are too small to share out
        judged = judgements_in(gathered, only)
    names, sources = judged.stimuli, list(map(Path, dict.fromkeys(gathered.cells.source)))
    if path and Path(path).resolve() in map(Path.resolve, sources):
        raise InputError(f"{path} holds the judgements. Give the coordinates another name.")
    rated = pd.DataFrame(index=names)
    if features is not None:
        rated = features_of(names, features, gathered, encoding)
    n_features, most = rated.shape[1], min(len(names) - 2, _MOST_DIMENSIONS)
    if dimensions is not None and not 1 <= dimensions <= most:
        raise InputError(f"--dimensions: For {len(names)} stimuli, give from 1 to {most}.")
    if n_features > (dimensions or most):
        raise InputError(
            f"--features: Each of {listing(rated.columns)} needs an axis, and there can be only "
            f"{dimensions or most}. Keep fewer features, or allow more dimensions."
        )
    images = pictures_of(names, pictures, sources) if path else {}

    with threadpool_limits(1):
        judgements, errors = _facing_right(judged, high), []
        for each in solving.held_out_errors(judgements, dimensions or n_features, most):
            errors.append(each)
            if progress:
                progress(len(errors), len(errors) + 1)
        held_out = solving.by_dimensions(np.array(errors), judgements.counts)
        is_enough = held_out["explained"] + held_out["se"] >= held_out["explained"].max()
        enough = int(is_enough.argmax()) + 1
        n_axes = dimensions or max(enough, n_features)
        points = solving.solved(judgements, n_axes, thoroughly=True)
    points = solving.rotated(points, rated.to_numpy(float)).round(6)

    axes = [str(name).removeprefix(ATTRIBUTE_PREFIX) for name in rated.columns]
    correlations = {
        name: float(np.corrcoef(points[:, at], rated.iloc[:, at])[0, 1])
        for at, name in enumerate(axes)
    }
    unnamed = (f"x{at}" for at in range(n_features + 1, 2 * n_axes + 1) if f"x{at}" not in axes)
    axes = [*axes, *unnamed][:n_axes]
    # The prefix keeps `fit --stimuli` from taking a feature's name for another kind of column.
    prefix = ATTRIBUTE_PREFIX if n_features else ""
    coordinates = pd.DataFrame(points, columns=axes).add_prefix(prefix)
    coordinates.insert(0, "stimulus", names)
    simulated = listing(sorted(set(judged.rows["simulated"]) - {""}))
    explained = float(held_out["explained"][n_axes - 1])
    summary = tuple(_summary(judged, simulated, n_axes, enough, explained, correlations))
    summary += tuple(gathered.notes)
    warnings = (*gathered.warnings, *_warnings(judged, n_axes, explained, correlations))
    if path:
        places = pd.DataFrame(points, names, axes)
        page = page_of(places, held_out, images, simulated, summary=summary, warnings=warnings)
        files = {Path(path): marked_csv(coordinates, simulated)}
        write_files(files | {Path(path).with_suffix(".html"): page.encode()}, overwrite=overwrite)
    return Scaling(
        coordinates=coordinates,
        held_out=held_out,
        correlations=correlations,
        summary=summary,
        warnings=warnings,
    )


def _facing_right(judged: Judged, high: str | None) -> solving.Judgements:
    """Distances that are taken for similarities fit no space well, which gives them away."""
    given = judged.judgements
    if not isinstance(given, solving.Ratings):
        return given
    reverse = replace(given, outcomes=-given.outcomes)
    if high:
        return given if high == "similar" else reverse
    as_given, if_reversed = (
        each.loss(pdist(solving.sketched(each)))[0] for each in (given, reverse)
    )
    if judged.has_low_diagonal or if_reversed < _IF_REVERSED * as_given:
        raise InputError(
            "These numbers look like distances, in which high means different. If they are, pass "
            "--high different. If high does mean similar, pass --high similar."
        )
    return given


def _summary(
    judged: Judged,
    simulated: str,
    n_axes: int,
    enough: int,
    explained: float,
    correlations: dict[str, float],
) -> Iterator[str]:
    times, unit, measure = judged.judgements.times_judged, "choice", "uncertainty of held-out"
    if isinstance(judged.judgements, solving.Ratings):
        unit, measure = "rating", "variance in held-out pairs'"
    if simulated:
        yield f"The data are simulated: responses came from {simulated}, not from people."
    yield (
        f"{count(len(judged.rows), unit)} cover {np.count_nonzero(times):,} of the "
        f"{len(times):,} pairs of {len(judged.stimuli)} stimuli."
    )
    yield (
        f"With {count(n_axes, 'dimension')}, the scaling explains {max(explained, 0):.0%} of the "
        f"{measure} {unit}s. No number predicts clearly better than {enough}."
    )
    if correlations:
        matches = (f"{name} (r = {r:.2f})" for name, r in correlations.items())
        yield f"The axes are turned to {listing(matches, most=_MOST_DIMENSIONS)}."
    elif n_axes > 1:
        yield "The axes are arbitrary. For models that weight them, turn them with --features."


def _warnings(
    judged: Judged, n_axes: int, explained: float, correlations: dict[str, float]
) -> Iterator[str]:
    if explained < _LEAST_EXPLAINED:
        yield (
            "The scaling hardly predicts held-out judgements, so these coordinates mean little. "
            "Collect more judgements before you fit models with them."
        )
    n_partners = np.count_nonzero(squareform(judged.judgements.times_judged), axis=1)
    if loose := list(np.array(judged.stimuli)[n_partners <= n_axes]):
        yield f"Too few pairs were judged to fix the place of {listing(loose)}."
    if weak := [name for name, r in correlations.items() if r < _LEAST_CORRELATION]:
        yield (
            f"No axis follows {listing(weak)} closely, so a weight on the axis of that name says "
            "little about the feature."
        )
