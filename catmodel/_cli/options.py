"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from catmodel._errors import InputError

# Spelt out, since finding them would load the designs and models for --help.
BUILT_IN = "five-concepts, five-four, gabor, one-relevant, overlap, reversal or shj"

MODELS = (
    "gcm-nw, gcm-sw, gcm-mw, gcm, alcove, sustain, prototype, rule, knn, guess or FILE.py:CLASS"
)

Model = Annotated[str, Option(help=f"{MODELS}.", show_default=False)]
Set = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="Fix a parameter, such as scale=5, or a setting, such as r=1. Repeats.",
    ),
]
OutFile = Annotated[Path, Option(metavar="FILE", help="The CSV file to write.", show_default=False)]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier output of the same name.")]
Models = Annotated[
    list[str] | None,
    Option(metavar="M1,M2", help=f"By default gcm-nw,gcm-sw,gcm-mw. Any of {MODELS}."),
]
Free = Annotated[list[str] | None, Option(metavar="NAME", help="Also fit this parameter. Repeats.")]
Plan = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML file of model variants and exclusions.")
]
NoReport = Annotated[bool, Option("--no-report", help="Write the tables only.")]
Jobs = Annotated[int | None, Option(help="How many processes. By default one per core.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler, as in tcp://HOST:8786.")
]
Encoding = Annotated[
    str | None, Option(help="The tables' text encoding, such as cp1250, where the guess is wrong.")
]


def parse_set(assignments: list[str] | None, option: str = "--set") -> dict[str, str]:
    fixed: dict[str, str] = {}
    for assignment in assignments or []:
        name, equals, value = (part.strip() for part in assignment.rpartition("="))
        if not (name and equals and value):
            raise InputError(
                f"{option} {assignment}: Write a name and a value, as in {option} scale=5."
            )
        if fixed.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} two values. Keep one.")
    return fixed
