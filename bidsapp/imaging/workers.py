"""Worker processes for ANTs, one thread each."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from multiprocessing import forkserver
from multiprocessing.connection import wait
from multiprocessing.context import ForkServerContext, ForkServerProcess
from pathlib import Path
from types import ModuleType
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PRELOADED = "bidsapp.imaging.worker_imports"
_STARTING = threading.Lock()


class Workers:
    """A process pool that starts when first needed, and starts afresh after a worker has died."""

    def __init__(self, count: int, work_dir: Path | None = None) -> None:
        self._count = count
        self._work_dir = work_dir.resolve() if work_dir else None
        self._pool: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        """Begin the slow import of ANTs in the background, once for all workers."""
        forkserver.set_forkserver_preload([PRELOADED])
        forkserver.ensure_running()

    def submit(
        self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        with self._lock:
            if self._pool is not None:
                try:
                    return self._pool.submit(function, *args, **kwargs)
                except BrokenProcessPool:
                    self._pool.shutdown()
            self.warm_up()
            self._pool = ProcessPoolExecutor(self._count, _Context(), _start_worker, (self._work_dir,))
            return self._pool.submit(function, *args, **kwargs)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


class _Process(ForkServerProcess):
    def start(self) -> None:
        """A worker would run the caller's script again, unless that has a `__main__` guard. None needs that script."""
        with _STARTING:
            main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
            try:
                super().start()
            finally:
                sys.modules["__main__"] = main


class _Context(ForkServerContext):
    Process = _Process


def _start_worker(work_dir: Path | None) -> None:
    import_module(PRELOADED)  # done already, unless the caller's program had started the fork server for itself
    if work_dir:
        tempfile.tempdir = str(work_dir)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's to handle
    _end_with_parent()


def _end_with_parent() -> None:
    """A pool's workers would wait for ever after the main process is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            wait([parent.sentinel])
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
