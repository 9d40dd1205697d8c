"""Designs, the trials that they schedule, and the steps of each trial.

Each part of a design checks itself. What it cannot run with is a fault, which is raised. What it
can run with, though probably not as meant, is a warning, which the preview prints.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from catmodel._data.columns import spelling_key
from catmodel._errors import InputError, unknown


class Fault(InputError):
    """What is wrong at one place in a design. Loading puts the file and condition in front."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f", {place}: {problem}")
        self.place, self.problem = place, problem


@contextmanager
def within(place: str) -> Iterator[None]:
    """Put this place before an error's own, so that a part need not know where it stands."""
    try:
        yield
    except Fault as fault:
        dot = "." if fault.place[:1] not in ("", ",") else ""
        raise Fault(f"{place}{dot}{fault.place}", fault.problem) from None
    except InputError as error:
        raise Fault(place, str(error)) from None


def check_known(place: str, kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise Fault(place, unknown(kind, name, known))


def check_distinct(place: str, names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if not name or spelling_key(name) in seen:
            raise Fault(place, f"The name {name!r} is empty or already taken. Choose another.")
        seen.add(spelling_key(name))
