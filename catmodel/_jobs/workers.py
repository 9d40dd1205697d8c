"""Running many independent calls side by side, on this computer's cores or a Dask cluster."""

import asyncio
import logging
import math
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController, threadpool_limits

from catmodel._errors import InputError
from catmodel._jobs.checkpoint import Checkpoint, fingerprint, software
from catmodel._jobs.watching import signals_postponed, stop_if_asked

# It is called with the number of steps done and the number in all.
Progress = Callable[[int, int], None]
# The arguments of each call, by its number.
_Calls = dict[int, tuple[Any, ...]]
_T = TypeVar("_T")

# Starting processes takes about half as long, which shorter work does not repay.
_LEAST_SECONDS_FOR_PROCESSES = 4
_SECONDS_BETWEEN_COUNTS = 1
# Long enough to repay sending it, and short enough that a stopped job loses little.
_SECONDS_PER_BATCH = 0.5
# Where the number of calls is a guess, the share of it after which each call counts for less.
_COUNTED_IN_FULL = 0.7
_INSTALL = "Install the same catmodel and libraries on every worker, and start the workers again."
_log = logging.getLogger(__name__)
_one_batch_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Computing:
    """Where a job is computed, kept and watched. None of this changes its results."""

    jobs: int | None = None
    cluster: str | None = None
    checkpoint: str | PathLike[str] | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {self.jobs}.")
        if self.jobs is not None and self.cluster is not None:
            raise InputError(
                "A cluster runs on all its workers. Give --jobs or --cluster, not both."
            )

    @contextmanager
    def start(self, identity: Callable[[], object] = tuple) -> Iterator["Workers"]:
        """`identity` gives all that decides the results, so that only the same job is resumed."""
        with ExitStack() as cleanup:
            # The optimiser's matrices are tiny: threads would spin, and could change the rounding.
            cleanup.enter_context(threadpool_limits(1))
            workers = Workers(self, identity, cleanup)
            yield workers
            workers.finish()


class Workers:
    def __init__(
        self, computing: Computing, identity: Callable[[], object], cleanup: ExitStack
    ) -> None:
        self._computing, self._cleanup = computing, cleanup
        self._cluster, self._checkpoint, self._step = None, None, ""
        self._done = self._total = 0
        self._is_guessed = self._has_resumed = False
        if computing.cluster is not None:
            self._cluster = cleanup.enter_context(_connect(computing.cluster))
        if computing.checkpoint is not None:
            checkpoint = Checkpoint(Path(computing.checkpoint))
            self._checkpoint = cleanup.enter_context(closing(checkpoint))
            self._step = fingerprint((software(), identity()))

    def expect(self, n_calls: int, *, is_guessed: bool = False) -> None:
        """Count calls that are still to be made towards the progress shown."""
        self._total += n_calls
        self._is_guessed |= is_guessed

    def finish(self) -> None:
        if self._is_guessed and self._computing.progress:
            self._computing.progress(self._total, self._total)

    def map(
        self,
        function: Callable[..., _T],
        calls: Sequence[tuple[Any, ...]],
        *,
        effort: float,
        warm_up: Callable[[], None] | None = None,
    ) -> Iterator[_T]:
        """Gives the results in order. `effort` is a guess at the seconds that they take in all.

        `warm_up` is run here before other processes start, so that they find its kernels cached.
        A result must be of a kind that `checkpoint.pack` takes.
        """
        checkpoint, saved = self._checkpoint, set[int]()
        step = self._step = fingerprint((self._step, len(calls), checkpoint and function))
        if checkpoint and (saved := checkpoint.numbers(step)) and not self._has_resumed:
            self._has_resumed = True
            _log.info(f"Resuming: {len(saved):,} of {len(calls):,} are done in {checkpoint.path}.")
        if not self._is_guessed:
            self._total = max(self._total, self._done + len(calls))
        if saved or not self._done:
            self._advance(len(saved))
        to_do = {number: call for number, call in enumerate(calls) if number not in saved}
        if self._cluster:
            finished = self._cluster.run(function, to_do)
        else:
            is_long = effort * len(to_do) / max(len(calls), 1) >= _LEAST_SECONDS_FOR_PROCESSES
            jobs = self._computing.jobs or (joblib.cpu_count() if is_long else 1)
            finished = _run_here(function, to_do, min(jobs, len(to_do)), warm_up)
        self._cleanup.callback(finished.close)
        early, last = dict[int, _T](), max(to_do, default=None)
        for wanted in range(len(calls)):
            if checkpoint and wanted in saved:
                early[wanted] = checkpoint.load(step, wanted)
            while wanted not in early:
                number, early[number] = next(finished)
                stop_if_asked()
                if checkpoint:
                    checkpoint.save(step, number, early[number])
                self._advance(1)
            if wanted == last:
                next(finished, None)  # a pool that is left unfinished kills its processes
            yield early.pop(wanted)

    def _advance(self, n_calls: int) -> None:
        self._done += n_calls
        shown, left = self._done, self._total * (1 - _COUNTED_IN_FULL)
        if self._is_guessed and (beyond := shown - (self._total - left)) > 0:
            shown = int(self._total - left**2 / (left + beyond))  # which never gets there
        if self._computing.progress:
            self._computing.progress(shown, self._total)


def _run_here(
    function: Callable[..., _T], calls: _Calls, jobs: int, warm_up: Callable[[], None] | None
) -> Generator[tuple[int, _T]]:
    """Gives each call's number and result as it finishes."""
    if jobs <= 1:
        yield from (_numbered(function, *call) for call in calls.items())
        return
    if warm_up:
        warm_up()
    with joblib.parallel_config(
        "loky", inner_max_num_threads=1, initializer=_serve, initargs=(os.getpid(),)
    ):
        # Large arrays would else arrive read-only, for which numba compiles anew.
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", max_nbytes=None)
    try:
        with parallel, ExitStack() as stack:
            with signals_postponed():
                finished = parallel(
                    joblib.delayed(_numbered)(function, *call) for call in calls.items()
                )
                stack.callback(_cancel, finished)
            for result in finished:  # noqa: UP028  (`yield from` would close it noisily)
                yield result
    except BrokenProcessPool as error:
        raise InputError(
            "A worker process died, as when memory runs out, or when a model's file is "
            "changed or crashes Python. Try again with fewer --jobs; --jobs 1 shows the cause."
        ) from error


def _numbered(function: Callable[..., _T], number: int, call: tuple[Any, ...]) -> tuple[int, _T]:
    return number, function(*call)


def _cancel(unfinished: Generator[Any]) -> None:
    with suppress(CancelledError):
        unfinished.throw(CancelledError)  # closing it would make joblib warn


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive one that is killed."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _connect(address: str) -> Iterator["_Cluster"]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            '--cluster needs Dask. In catmodel\'s folder, run: pip install ".[cluster]"'
        ) from error
    remedy = "Give the address that the scheduler printed, as in tcp://HOST:8786."
    if not address.strip():
        raise InputError(f"{address!r} is not a cluster's address. {remedy}")
    try:
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs a loop
            thread.submit(asyncio.run, _check_that_it_answers(address.strip())).result()
        client = Client(address.strip(), set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Check that it is running. {remedy}"
        ) from error
    try:
        yield _Cluster(client, address)
    finally:
        client.close()


async def _check_that_it_answers(address: str) -> None:
    """Dask's client would wait for ever on a port that is open but silent."""
    import dask
    from distributed import Security, comm

    seconds = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    security = Security().get_connection_args("client")
    connection = await asyncio.wait_for(comm.connect(address, **security), seconds)
    await connection.close()


class _Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def run(self, function: Callable[..., _T], calls: _Calls) -> Generator[tuple[int, _T]]:
        """Gives each call's number and result as it finishes."""
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield from self._in_batches(function, deque(calls.items()))
        except KilledWorker as error:
            raise InputError(
                f"Several workers of {self._address} died on the same work, as when memory or "
                "time runs out. See their logs, and give them more."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise InputError(
                f"The scheduler at {self._address} stopped answering. Start it again."
            ) from error

    def _in_batches(
        self, function: Callable[..., _T], waiting: deque[tuple[int, tuple[Any, ...]]]
    ) -> Iterator[tuple[int, _T]]:
        """Only a few batches per worker are sent ahead, so the scheduler holds little data."""
        running: set[Any] = set()
        ended: SimpleQueue[Any] = SimpleQueue()
        n_threads, counted_at, batch_size = self._count_threads(), time.monotonic(), 1
        if not n_threads:
            _log.info(f"Waiting for workers to join {self._address}.")
        try:
            while waiting or running:
                if time.monotonic() - counted_at > _SECONDS_BETWEEN_COUNTS:  # workers join late
                    n_threads, counted_at = self._count_threads(), time.monotonic()
                n_ahead = 2 * max(n_threads, 2)
                while waiting and len(running) < n_ahead:
                    size = min(batch_size, math.ceil(len(waiting) / n_ahead))
                    future = self._submit(function, dict(waiting.popleft() for _ in range(size)))
                    running.add(future)
                    future.add_done_callback(ended.put)
                try:
                    future = ended.get(timeout=_SECONDS_BETWEEN_COUNTS)
                except Empty:
                    continue
                results, seconds = _result_of(future)
                running.remove(future)
                future.release()
                suitable = int(len(results) * _SECONDS_PER_BATCH / max(seconds, 1e-6))
                batch_size = max(1, min(suitable, 2 * batch_size))
                yield from results.items()
        finally:
            for future in running:
                future.release()

    def _submit(self, function: Callable[..., Any], calls: _Calls) -> Any:
        import cloudpickle

        # As bytes, the work needs no catmodel on the scheduler, and a worker's lack is an error.
        task = pickle.dumps(_RunWhenLoaded(cloudpickle.dumps((function, calls))))
        try:
            return self._client.submit(pickle.loads, task, pure=False)
        except Exception as error:  # Dask raises no narrower kind when its scheduler has gone
            raise CancelledError from error

    def _count_threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError) as error:  # the last, while it reconnects
            raise CancelledError from error


def _result_of(future: Any) -> tuple[dict[int, Any], float]:
    try:
        results, seconds = pickle.loads(future.result())
    except ImportError as error:
        raise InputError(f"A worker lacks what the job needs ({error}). {_INSTALL}") from error
    return results, seconds


class _RunWhenLoaded:
    def __init__(self, batch: bytes) -> None:
        self._batch = batch

    def __reduce__(self) -> tuple[Any, ...]:
        return _run_batch, (software(), self._batch)


def _run_batch(wanted: dict[str, str], batch: bytes) -> bytes:
    """Every batch is checked, since workers may join at any time."""
    for name, version in wanted.items():
        if (installed := software().get(name)) != version:
            raise InputError(
                f"A worker has {name} {installed}, but this computer has {version}. {_INSTALL}"
            )
    # Models hold Python's lock anyway, and a user's own need not be safe in threads.
    with _one_batch_at_a_time:
        try:
            function, calls = pickle.loads(batch)
        except InputError as error:
            raise InputError(f"{error} Workers must find the same file at that path.") from error
        with _thread_pools().limit(limits=1):
            start = time.perf_counter()
            results = {number: function(*arguments) for number, arguments in calls.items()}
            return pickle.dumps((results, time.perf_counter() - start))


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a thread pool of its own)

    return ThreadpoolController()
