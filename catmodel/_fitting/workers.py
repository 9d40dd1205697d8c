"""Running many independent calls side by side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from catmodel._errors import InputError

# Called with the number of steps done and the number in all.
Progress = Callable[[int, int], None]
_T = TypeVar("_T")

# Below this, starting processes takes longer than the work.
_LEAST_EFFORT_FOR_PROCESSES = 20_000


class Workers:
    def __init__(self, jobs: int | None, progress: Progress | None) -> None:
        self._jobs, self._progress = jobs, progress
        self._done = self._total = 0

    def expect(self, n_calls: int) -> None:
        """Count calls that are still to be made towards the progress shown."""
        self._total += n_calls

    def map(
        self,
        function: Callable[..., _T],
        calls: Sequence[tuple[Any, ...]],
        *,
        effort: float,
        warm_up: Callable[[], None] | None = None,
    ) -> Iterator[_T]:
        """The results, in order. `effort` is in rows to fit with exact gradients.

        `warm_up` is run here before other processes start, so that they find its kernels cached.
        """
        self._total = max(self._total, self._done + len(calls))
        if self._progress and not self._done:
            self._progress(0, self._total)
        jobs = self._jobs or (joblib.cpu_count() if effort >= _LEAST_EFFORT_FOR_PROCESSES else 1)
        jobs = max(min(jobs, len(calls)), 1)
        if jobs > 1 and warm_up:
            warm_up()
        for result in joblib.Parallel(n_jobs=jobs, return_as="generator")(
            joblib.delayed(function)(*arguments) for arguments in calls
        ):
            self._done += 1
            if self._progress:
                self._progress(self._done, self._total)
            yield result


@contextmanager
def hire(
    jobs: int | None,
    cluster: str | None,
    checkpoint: str | PathLike[str] | None,
    progress: Progress | None,
    *,
    identity: Callable[[], object],
) -> Iterator[Workers]:
    """`identity` gives all that decides the results, so that only the same job is resumed."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, not {jobs}.")
    # The optimiser's matrices are tiny: threads would only spin, and could change the rounding.
    with threadpool_limits(1), joblib.parallel_config("loky", inner_max_num_threads=1):
        yield Workers(jobs, progress)
