"""How long work runs: on a thread pool, with BLAS held to one thread, until it is interrupted."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar, cast

from gareg.support.blas import limit_worker, serial_blas
from gareg.support.progress import Progress, show_progress, shown

__all__ = ["checkpoint", "each", "lazy", "one_thread", "show_progress", "thread_count", "working"]

T = TypeVar("T")
R = TypeVar("R")

_TICK = 0.2
_GRACE = 1.0  # Seconds that an interrupted call waits for its steps to reach a checkpoint.
_MAX_THREADS = 8  # Each thread holds one training set's matrices.


class lazy(Generic[R]):
    """`functools.cached_property` without the lock that Python 3.11 shares between instances."""

    def __init__(self, compute: Callable[[Any], R]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type) -> R:
        if instance is None:
            return cast(R, self)
        return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))


class _Job:
    """The outermost running call. Its threads end with it, so none is idle when a process forks."""

    def __init__(self, description: str = "") -> None:
        self.progress, self.process, self.closed = Progress(description), os.getpid(), False
        self._pool: ThreadPoolExecutor | None = None
        self._started: list[Future[None]] = []

    @lazy
    def threads(self) -> int:
        return thread_count()

    def start(self, work: Callable[[], None]) -> None:
        self._pool = self._pool or ThreadPoolExecutor(self.threads, "gareg", limit_worker)
        self._started = [future for future in self._started if not future.done()]
        self._started.append(self._pool.submit(work))

    def close(self) -> None:
        self.closed = True
        if self._pool:
            self._pool.shutdown(wait=False)
            # Steps that outlive the BLAS limit fight over the cores, and take seconds to stop.
            wait(self._started, _GRACE)


@dataclass
class _Batch:
    """The steps of one `each` that run on the pool."""

    job: _Job
    closed: bool = False


class _Abandoned(BaseException):
    """Ends a step whose result nobody awaits. Like Ctrl-C, it passes ``except Exception``."""


_job: ContextVar[_Job | None] = ContextVar("job", default=None)
_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)
_in_step: ContextVar[bool] = ContextVar("in_step", default=False)


def thread_count() -> int:
    """The most steps that run at once: one for each core that this process may use, up to 8."""
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):  # Not on macOS or Windows.
        cores = min(cores, len(os.sched_getaffinity(0)))
    return min(cores, _MAX_THREADS)


def checkpoint() -> None:
    """Raise in a worker whose call was interrupted or has failed. Call it in long loops."""
    batch = _batch.get()
    if batch is not None and (batch.closed or batch.job.closed):
        raise _Abandoned


@contextmanager
def working(description: str, limit: bool = True) -> Iterator[None]:
    """Mark a public call. Calls made inside it share its bar, its threads and its BLAS limit.

    There is no `limit` around another package's estimator, which keeps its own threads.
    """
    if _running() is not None or _in_step.get():
        yield
        return
    job = _Job(description)
    token = _job.set(job)
    try:
        with shown(job.progress), serial_blas() if limit else nullcontext(), closing(job):
            yield
    finally:
        _job.reset(token)


def each(step: Callable[[T], R], items: Iterable[T], *, threads: bool = True) -> Iterator[R]:
    """Yield ``step(item)`` in order. Pass ``threads=False`` when steps mostly hold the GIL."""
    todo = list(items)
    if _in_step.get():
        for item in todo:
            checkpoint()
            yield step(item)
    elif (job := _running()) is not None:
        yield from _run(job, step, todo, threads)
    else:
        with closing(_Job()) as job:
            yield from _run(job, step, todo, threads)


@contextmanager
def one_thread() -> Iterator[None]:
    """Run work that another scheduler has already spread over the cores."""
    token = _in_step.set(True)
    try:
        with serial_blas():
            yield
    finally:
        _in_step.reset(token)


def _running() -> _Job | None:
    # A forked child inherits the job without its threads, and a copied context may outlive it.
    job = _job.get()
    return job if job and job.process == os.getpid() and not job.closed else None


def _run(job: _Job, step: Callable[[T], R], todo: list[T], threads: bool) -> Iterator[R]:
    def run(item: T) -> R:
        token = _in_step.set(True)
        try:
            return step(item)
        finally:
            _in_step.reset(token)
            job.progress.done += 1

    job.progress.total += len(todo)
    if threads and len(todo) > 1 and job.threads > 1:
        return _on_the_pool(job, run, todo)
    return map(run, todo)


def _on_the_pool(job: _Job, run: Callable[[T], R], todo: list[T]) -> Iterator[R]:
    batch, waiting = _Batch(job), deque(enumerate(todo))
    outcomes: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()

    def work() -> None:
        _batch.set(batch)
        while True:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                checkpoint()
                outcomes.put((index, run(item), None))
            except BaseException as error:
                outcomes.put((index, None, error))
                return

    try:
        for _ in range(min(len(todo), job.threads)):
            job.start(work)
        arrived: dict[int, list[Any]] = {}
        for index in range(len(todo)):
            while index not in arrived:
                # Short waits: Ctrl-C cannot break a wait on Windows, or once polars is loaded.
                try:
                    number, *outcome = outcomes.get(timeout=_TICK)
                except Empty:
                    continue
                arrived[number] = outcome
            result, error = arrived.pop(index)
            if error is not None:
                raise error
            yield result
    finally:
        batch.closed = True
