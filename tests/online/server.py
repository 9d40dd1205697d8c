"""`catmodel serve` on the loopback address, in a process that can be killed and started again."""

import multiprocessing
import os
import re
import runpy
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

# Each is forked from one process that has done the imports, which would take seconds.
_PROCESSES = multiprocessing.get_context("forkserver")
_IMPORTS = """catmodel._cli.app catmodel._experiment.browser.server uvicorn.protocols.http.auto
uvicorn.lifespan.on pytest""".split()
_PROCESSES.set_forkserver_preload([__name__, *_IMPORTS])


def _serve(arguments: list[str], log: Path, output: Connection, fsync: Any) -> None:
    os.fsync = fsync  # it waits for the disk only if whoever starts it does
    sys.stdout = os.fdopen(output.fileno(), "w", buffering=1)
    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    sys.argv = ["catmodel", "serve", *arguments]
    runpy.run_module("catmodel", run_name="__main__")


class Served:
    def __init__(self, design: str | Path, data: Path, cap: int | None = None) -> None:
        self.design, self.data, self.cap, self.port = str(design), data.absolute(), cap, 0
        self.log = self.data.with_suffix(".log")
        self.start()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/"

    @property
    def secret(self) -> str:
        """It is the path of the researcher's page."""
        return self.printed.partition(f"secret link: {self.url}")[2].strip()

    def start(self) -> None:
        """A cap of 0 closes the study."""
        arguments = [self.design, f"--data-dir={self.data}", f"--port={self.port}"]
        if self.cap is not None:
            arguments.append(f"--cap={self.cap}" if self.cap else "--closed")
        self._output, far_end = _PROCESSES.Pipe(duplex=False)
        with far_end:
            given = arguments, self.log, far_end, os.fsync
            self.process = _PROCESSES.Process(target=_serve, args=given, daemon=True)
            self.process.start()
        self.printed = ""
        while not (match := re.search(r"http://127.0.0.1:(\d+)/.*\n", self.printed)):
            if not (more := os.read(self._output.fileno(), 4096)):
                raise RuntimeError(self.log.read_text())
            self.printed += more.decode()
        self.port = int(match[1])

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self._output.close()

    def stop(self) -> None:
        """As Ctrl-C does."""
        assert self.process.pid
        os.kill(self.process.pid, signal.SIGINT)
        self.process.join()

    def restart(self) -> None:
        self.kill()
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
