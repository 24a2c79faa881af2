"""How long work runs: on a thread pool, with BLAS held to one thread, under a progress bar."""

import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar, cast

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_QUIET_SECONDS = 2.0
_TICK = 0.2
_MAX_THREADS = 8  # Each thread holds one training set's matrices.


@dataclass(eq=False)
class _Job:
    """The outermost running call and its steps, for the progress bar."""

    description: str = ""
    start: float = field(default_factory=time.time)
    total: int = 0
    done: int = 0
    finished: threading.Event = field(default_factory=threading.Event)
    drawing: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class _Process:
    """State shared by all calls in this process."""

    progress: bool = True
    jobs: list[_Job] = field(default_factory=list)
    watcher: threading.Thread | None = None
    running: int = 0
    blas_limit: AbstractContextManager[Any] = field(default_factory=nullcontext)
    lock: threading.Lock = field(default_factory=threading.Lock)


# glibc returns freed blocks to the system unless it has seen a larger one freed, and every fold
# would then fault its matrices in anew. This block is never touched, so it costs nothing.
np.empty(30_000_000, np.uint8)

_process = _Process()
_job: ContextVar[_Job | None] = ContextVar("job", default=None)
_in_step: ContextVar[bool] = ContextVar("in_step", default=False)
_controller = cache(ThreadpoolController)


class lazy(Generic[R]):
    """`functools.cached_property` without the lock that Python 3.11 shares between instances."""

    def __init__(self, compute: Callable[[Any], R]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type) -> R:
        if instance is None:
            return cast(R, self)
        return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))


def show_progress(on: bool = True) -> None:
    """Turn on or off the progress bar that appears when a call lasts over two seconds.

    Examples
    --------
    >>> import gareg
    >>> gareg.show_progress(False)
    >>> gareg.show_progress(True)
    """
    _process.progress = bool(on)


@contextmanager
def working(description: str) -> Iterator[None]:
    """Mark a public call. Calls made inside it share its bar and its BLAS limit."""
    if _job.get() is not None or _in_step.get():
        yield
        return
    job = _Job(description)
    token = _job.set(job)
    with _process.lock:
        _process.jobs.append(job)
        # A thread draws the bar, because compiling and single long steps never report back.
        if _process.progress and not (_process.watcher and _process.watcher.is_alive()):
            _process.watcher = threading.Thread(target=_watch, daemon=True)
            _process.watcher.start()
    try:
        with _serial_blas():
            yield
    finally:
        job.finished.set()
        _job.reset(token)
        with job.drawing, _process.lock:  # The bar is wiped before the caller prints.
            _process.jobs.remove(job)


def each(step: Callable[[T], R], items: Iterable[T], *, threads: bool = True) -> Iterator[R]:
    """Yield ``step(item)`` in order. Pass ``threads=False`` when steps mostly hold the GIL."""
    todo = list(items)
    if _in_step.get():
        yield from map(step, todo)
        return
    job = _job.get() or _Job()
    job.total += len(todo)

    def run(item: T) -> R:
        token = _in_step.set(True)
        try:
            return step(item)
        finally:
            _in_step.reset(token)
            job.done += 1

    workers = min(len(todo), os.cpu_count() or 1, _MAX_THREADS) if threads else 1
    if workers < 2:
        yield from map(run, todo)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        pending = deque(pool.submit(run, item) for item in todo)
        while pending:
            # Short waits, because Ctrl-C cannot break a wait on Windows, or once polars is loaded.
            if wait([pending[0]], timeout=_TICK).done:
                yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for the queue.


@contextmanager
def one_thread() -> Iterator[None]:
    """Run work that another scheduler has already spread over the cores."""
    token = _in_step.set(True)
    try:
        with _serial_blas():
            yield
    finally:
        _in_step.reset(token)


@contextmanager
def _serial_blas() -> Iterator[None]:
    # The limit is global, so overlapping calls share one, which the last to finish lifts.
    with _process.lock:
        if not _process.running:
            _process.blas_limit = _controller().limit(limits=1, user_api="blas")
            # threadpoolctl ignores other threads until the one that set a limit leaves a block.
            with _controller().limit():
                pass
        _process.running += 1
    try:
        yield
    finally:
        with _process.lock:
            _process.running -= 1
            if not _process.running:
                with _process.blas_limit:
                    pass


def _watch() -> None:
    """Draw the oldest job's bar once it is due; end when no job runs."""
    while True:
        time.sleep(_TICK)
        with _process.lock:
            if not (_process.jobs and _process.progress):
                _process.watcher = None
                return
            job = _process.jobs[0]
        with job.drawing:
            if time.time() - job.start > _QUIET_SECONDS and not job.finished.is_set():
                _draw(job)


def _draw(job: _Job) -> None:
    warnings.filterwarnings("ignore", "IProgress not found")  # tqdm's text bar serves as well.
    from tqdm.auto import tqdm

    layout = "{desc}: {n_fmt}/{total_fmt} steps |{bar}| {elapsed}"
    with tqdm(desc=job.description, total=job.total, leave=False, bar_format=layout) as bar:
        bar.start_t = job.start
        while not job.finished.is_set():
            bar.total, bar.n = job.total, job.done
            bar.refresh()
            job.finished.wait(_TICK)
