"""Public data sets: where each lives, whom to cite, and getting and checking its files."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import pandas as pd
import pooch
import requests

from catmodel._arguments import checked
from catmodel._data.importing.importing import import_trials
from catmodel._data.reading import declared_table
from catmodel._data.table import Sidecar, TrialTable, with_metadata
from catmodel._errors import InputError, unknown

_MAPS = Path(__file__).parent / "maps"
_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Dataset:
    name: str
    credit: str
    repository: str
    commit: str
    folder: str
    import_map: Path | None

    @property
    def url(self) -> str:
        return f"https://raw.githubusercontent.com/{self.repository}/{self.commit}/{self.folder}/"

    @property
    def citation(self) -> str:
        return f"{self.credit} Data from github.com/{self.repository} at {self.commit[:7]}."

    @property
    def checksums(self) -> dict[str, str]:
        """Give the SHA-256 of each file, by name."""
        lines = (Path(__file__).parent / "checksums" / f"{self.name}.txt").read_text().splitlines()
        return {name: digest for digest, name in map(str.split, lines)}


def _seitz(study: int) -> Dataset:
    return Dataset(
        f"seitz-{study}",
        'Seitz, Jarecki and Rieskamp, "Perceptual similarity mostly ignores within-category '
        f'feature distributions", study {study}. MIT licence.',
        "FlorianSeitz/perceptual-similarity-mostly-ignores-within-category-feature-distributions",
        "43f9f17c274d509baa1618db01460ce07c6087e6",
        "data/processed",
        _MAPS / "seitz.toml",
    )


DATASETS = {
    dataset.name: dataset
    for dataset in [
        Dataset(
            "aliens",
            "Tylén, Fusaroli, Østergaard, Smith and Arnoldi (2023), Cognitive Science 47(9), "
            "e13338. No licence is stated.",
            "fusaroli/AlienCategorization",
            "607dd9090b4e13764232d3da765107a3e79e0546",
            "data",
            _MAPS / "aliens.toml",
        ),
        Dataset(
            "region-attention",
            "Mingjia Hu, Region-specific attention. The repository names no paper and no licence.",
            "mingjiahu95/Region-specific-attention",
            "dfc20acffe83488f5767ef66c38e0951d15024d6",
            "data",
            _MAPS / "region-attention.toml",
        ),
        _seitz(1),
        _seitz(2),
        Dataset(
            "shj-1994",
            "Nosofsky, Gluck, Palmeri, McKinley and Glauthier (1994), Memory & Cognition 22, "
            "352–369, curated by Wills and colleagues. GPL, version 2 or later.",
            "ajwills72/sixproblems",
            "3b850a8d7989ef6805dcfaf62e15449a1dd4a3ea",
            "data",
            None,
        ),
    ]
}


@checked
def load_dataset(
    name: str,
    *,
    source: str | PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> TrialTable:
    """Get a public data set as a trial table.

    Args:
        name: "aliens", "region-attention", "seitz-1", "seitz-2" or "shj-1994".
        source: A folder that holds the original files, or the URL of a mirror. By default they are
            downloaded once, and cached.
        progress: A function that is called with the number of files done and the number in all.

    Returns:
        The trials. Their `citations` say whom to cite.
    """
    if name not in DATASETS:
        raise InputError(unknown("data set", name, DATASETS))
    dataset = DATASETS[name]
    location = dataset.url if source is None else str(source)
    get = _download if location.startswith(("http://", "https://")) else _find
    checksums = dataset.checksums
    files = []
    for file, checksum in checksums.items():
        files.append(get(dataset, location, file, checksum))
        if progress:
            progress(len(files), len(checksums))
    if dataset.import_map:
        table = import_trials(files, dataset.import_map).trials
    else:
        table = declared_table(_shj_rows(files[0]), name, Sidecar())
    inputs = ({"name": name, "origin": {"citation": dataset.citation}},)
    return replace(with_metadata(table, inputs=inputs), notes=())


def _find(dataset: Dataset, folder: str, file: str, checksum: str) -> Path:
    path = Path(folder, file)
    if not path.is_file():
        raise InputError(
            f"{folder} has no file {file}. --source needs the folder that holds the files of "
            f"{dataset.folder}/ in github.com/{dataset.repository}."
        )
    if pooch.file_hash(str(path)) != checksum:
        raise InputError(
            f"{path} is not the published file: its checksum differs. It may have been edited, or "
            f"saved with other line endings. Get it again from {dataset.url}{file}"
        )
    return path


def _download(dataset: Dataset, url: str, file: str, checksum: str) -> Path:
    cache = Path(os.environ.get("CATMODEL_CACHE") or pooch.os_cache("catmodel"))
    pooch.get_logger().setLevel(logging.WARNING)
    remedy = (
        f"Get the files of {dataset.folder}/ in github.com/{dataset.repository} another way, and "
        "name their folder with --source."
    )
    try:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        address, folder = f"{url.rstrip('/')}/{file}", cache / dataset.name
        return Path(pooch.retrieve(address, checksum, file, folder, downloader=downloader))
    except requests.HTTPError as error:
        if error.response is not None:
            error.response.close()
        raise InputError(f"{file} could not be downloaded: {error}. {remedy}") from error
    except requests.RequestException as error:
        raise InputError(
            f"{file} could not be downloaded: there is no network connection to {url}. {remedy}"
        ) from error
    except OSError as error:
        raise InputError(
            f"{cache} cannot be written. Set CATMODEL_CACHE to a folder that can."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download of {file} has the wrong checksum and was discarded. {remedy}"
        ) from error


def _shj_rows(file: Path) -> pd.DataFrame:
    """Read the 1994 trials, whose R data file no import map can."""
    import rdata

    # The table carries R classes that need no conversion; naming them keeps rdata from warning.
    plain = ["tbl_df", "tbl", "col_spec", "collector", "collector_integer", "collector_guess"]
    constructors = {
        **dict.fromkeys(plain, lambda columns, _attributes: columns),
        **dict.fromkeys(["data.frame", "tbl_df"], rdata.conversion.DEFAULT_CLASS_MAP["data.frame"]),
    }
    raw = rdata.read_rda(file, constructor_dict=constructors)["nosof94tld"]
    # Rows without a response are padding after the person reached criterion.
    raw = raw.dropna(subset="resp").astype(int)
    numeral = raw["type"].map(dict(enumerate(["I", "II", "III", "IV", "V", "VI"], start=1)))
    return pd.DataFrame(
        {
            "participant": raw["subj"] // 10,
            "condition": "type " + numeral,
            "problem": raw["type"],
            "block": raw["block"],
            "trial": (raw["block"] - 1) * 16 + raw["trial"],
            "stimulus": raw["logstim"],
            **{
                f"attr_d{at + 1}": (raw["logstim"] - 1) // 2 ** (2 - at) % 2 == 1 for at in range(3)
            },
            "category": raw["cat"],
            "response": raw["resp"],
            "problem_order": raw["prob"],
        }
    )
