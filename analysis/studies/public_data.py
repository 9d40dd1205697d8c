"""What the comparisons on public data have in common."""

import argparse
from pathlib import Path

import catmodel

OUTPUT = Path(__file__).parents[1] / "output"
# By data set, its folder in one that holds the original files of them all.
FOLDERS = {
    "aliens": "aliens",
    "region-attention": "region_attention",
    "seitz-1": "seitz",
    "seitz-2": "seitz",
    "shj-1994": "shj_nosofsky1994",
}


def load_all(description: str | None) -> dict[str, catmodel.TrialTable]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--source", type=Path, help=f"holds {', '.join(sorted(set(FOLDERS.values())))}"
    )
    return load_from(parser.parse_args().source)


def load_from(source: Path | None) -> dict[str, catmodel.TrialTable]:
    return {
        name: catmodel.load_dataset(name, source=source and source / folder)
        for name, folder in FOLDERS.items()
    }
