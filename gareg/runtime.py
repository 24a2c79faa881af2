"""How long work runs: on a thread pool, with BLAS held to one thread, under a progress bar."""

import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar, cast

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_QUIET_SECONDS = 2.0
_MAX_THREADS = 8  # Each thread holds one training set's matrices.


@dataclass
class _Job:
    """Steps of the outermost running call, for the progress bar."""

    total: int = 0
    done: int = 0
    finished: threading.Event = field(default_factory=threading.Event)


@dataclass
class _Process:
    """State shared by all calls in this process."""

    progress: bool = True
    running: int = 0
    blas_limit: ExitStack = field(default_factory=ExitStack)
    lock: threading.Lock = field(default_factory=threading.Lock)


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
    job = _Job()
    token = _job.set(job)
    # A thread draws the bar, because compiling and single long steps never report back.
    watcher = threading.Thread(target=_draw, args=(job, description), daemon=True)
    watcher.start()
    try:
        with _serial_blas():
            yield
    finally:
        job.finished.set()
        _job.reset(token)
        watcher.join()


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
            if wait([pending[0]], timeout=0.2).done:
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
            _process.blas_limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _process.running += 1
    try:
        yield
    finally:
        with _process.lock:
            _process.running -= 1
            if not _process.running:
                _process.blas_limit.close()


def _draw(job: _Job, description: str) -> None:
    start = time.time()
    if job.finished.wait(_QUIET_SECONDS) or not _process.progress:
        return
    warnings.filterwarnings("ignore", "IProgress not found")  # tqdm's text bar serves as well.
    from tqdm.auto import tqdm

    layout = "{desc}: {n_fmt}/{total_fmt} steps |{bar}| {elapsed}"
    with tqdm(desc=description, total=job.total, leave=False, bar_format=layout) as bar:
        bar.start_t = start
        while not job.finished.is_set():
            bar.total, bar.n = job.total, job.done
            bar.refresh()
            job.finished.wait(0.25)
