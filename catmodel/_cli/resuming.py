"""Where a long command saves as it goes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def checkpoint_for(out: Path) -> Iterator[Path]:
    """The file beside `out`, which is removed once the results are saved."""
    path = out.resolve().with_name(f"{out.resolve().name}.checkpoint")
    yield path
    path.unlink(missing_ok=True)
