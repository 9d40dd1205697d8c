"""The program's entry. Each command is a thin call to the Python function of like name."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated, Any

from typer import Exit, Option, Typer

from catmodel._cli import collecting, modelling, terminal
from catmodel._errors import InputError

_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
# As the help lists them.
_COMMANDS: dict[str, list[Any]] = {
    "Try it": [modelling.demo],
    "Run an experiment": [
        collecting.new,
        collecting.preview,
        collecting.run,
        collecting.serve,
        collecting.link,
        collecting.sessions,
    ],
    "Move data in and out": [collecting.import_files, collecting.datasets, collecting.export],
    "Fit models": [
        modelling.fit,
        modelling.report,
        modelling.merge,
        modelling.signals,
        modelling.predict,
        modelling.scale,
    ],
    "Study the models": [
        modelling.simulate,
        modelling.recover,
        modelling.power,
        modelling.phenomena,
        modelling.replicate,
    ],
}
for heading, commands in _COMMANDS.items():
    for command in commands:
        app.command(command.__name__.removesuffix("_files"), rich_help_panel=heading)(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a name must not crash an old console
    # A scheduler's SIGTERM then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The work is shared among processes. Each idle thread would spin for a while on being made.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Python would else spend half a second on collecting among the libraries' objects while it
    # imports them, and as much again at its exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app(prog_name="catmodel")
    except InputError as error:
        terminal.note(" ".join([f"Error: {error}", *getattr(error, "__notes__", ())]))
        sys.exit(2)
    except SystemExit as ending:  # as which an interrupt arrives, with notes on what is saved
        cause = ending.__context__
        while cause:
            for note in getattr(cause, "__notes__", ()):
                terminal.note(note)
            cause = cause.__context__
        raise


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        terminal.say(f"catmodel {version('catmodel')}")
        raise Exit


@app.callback()
def _catmodel(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Simulate, fit and compare models of human category learning. Start with: catmodel demo"""
