"""Holding BLAS to one thread, since the work is already spread over the cores.

OpenBLAS usually has one limit for the process. MKL, and OpenBLAS on OpenMP, have one per thread.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import LibController, ThreadpoolController

_Limits = dict[LibController, int]


@dataclass
class _SharedLimit:
    """The process's limit, which overlapping calls share and the last to finish lifts."""

    holders: int = 0
    before: _Limits = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


_shared = _SharedLimit()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, as seen from this thread."""
    with _shared.lock:
        libraries = _libraries()
        if not _shared.holders:
            _shared.before = libraries.swap(libraries.per_process)
        before = libraries.swap(libraries.per_thread)
        _shared.holders += 1
    try:
        yield
    finally:
        with _shared.lock:
            _shared.holders -= 1
            libraries.swap(before if _shared.holders else before | _shared.before)


def limit_worker() -> None:
    """For the rest of this thread's life, set the limits that `serial_blas` cannot from outside."""
    with _shared.lock:
        libraries = _libraries()
    libraries.swap(libraries.per_thread)


class _Libraries:
    """The loaded libraries, by the reach of their limit, each with a limit of one."""

    def __init__(self) -> None:
        blas = ThreadpoolController().select(user_api="blas")
        # Found by trying, because it depends on the library's build and threadpoolctl's version.
        with blas.limit(limits=1), ThreadPoolExecutor(1) as other:
            views = zip(blas.info(), other.submit(blas.info).result(), strict=True)
        self.per_process: _Limits = {}
        self.per_thread: _Limits = {}
        for library, (here, there) in zip(blas.lib_controllers, views, strict=True):
            (self.per_process if here == there else self.per_thread)[library] = 1
        self._none = blas.select(user_api=[])

    def swap(self, limits: _Limits) -> _Limits:
        """Set `limits`; return those that they replace."""
        before = {library: library.num_threads for library in limits}
        # threadpoolctl ignores other threads until the one that set a limit leaves a block.
        with self._none.limit():
            for library, count in limits.items():
                library.set_num_threads(count)
        return before


_libraries = cache(_Libraries)
