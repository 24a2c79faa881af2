"""BLAS runs on one thread during a call, as before after it, and with SciPy's integers."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import LibController, ThreadpoolController

from gareg.support import blas, threads


class Library(LibController):
    """A BLAS on four threads, whose limit is kept in `state`."""

    user_api, internal_api, prefix, filepath, version = "blas", "mock", "libmock", "libmock", "1"

    def __init__(self, state):
        self._state = state

    def info(self, **_):
        return {"user_api": "blas", "num_threads": self.num_threads}

    def get_num_threads(self):
        return getattr(self._state, "limit", 4)

    def set_num_threads(self, num_threads):
        self._state.limit = num_threads

    def get_version(self):
        return self.version


@pytest.fixture(params=["installed", "per process", "per thread"])
def limits(request, monkeypatch):
    """A function that gives the limits as the calling thread sees them."""
    controller = ThreadpoolController().select(user_api="blas")
    if request.param != "installed":
        state = threading.local() if request.param == "per thread" else SimpleNamespace()
        controller.lib_controllers = [Library(state)]
    if not controller.lib_controllers:
        pytest.skip("threadpoolctl does not control this BLAS")
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(blas, "_libraries", cache(blas._Libraries))
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    return lambda *_: {library.num_threads for library in controller.lib_controllers}


def test_the_limit_holds_in_workers(limits):
    before = limits()
    with threads.working("test"):
        assert [limits(), *threads.each(limits, range(4))] == [{1}] * 5
    assert limits() == before


def test_the_limit_outlasts_the_steps_of_a_failed_call(limits, monkeypatch):
    monkeypatch.setattr(threads, "_GRACE", 60.0)
    started, at_the_end = threading.Event(), []

    def step(item):
        if item == 0:
            started.wait(60)
            raise ValueError("failed")
        started.set()
        try:
            while True:
                threads.checkpoint()
                time.sleep(0.05)
        finally:
            at_the_end.append(limits())

    with pytest.raises(ValueError, match="failed"), threads.working("test"):
        list(threads.each(step, range(2)))
    assert at_the_end == [{1}]


@pytest.mark.parametrize("call", [lambda: threads.working("test"), threads.one_thread])
@pytest.mark.parametrize("first_out", [0, 1])
def test_overlapping_calls_keep_the_limit_and_restore_it(limits, call, first_out):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        callers, calls = [one, other], [ExitStack(), ExitStack()]

        def on(index, function, *arguments):
            return callers[index].submit(function, *arguments).result()

        before = [on(0, limits), on(1, limits), limits()]
        for index in 0, 1:
            on(index, calls[index].enter_context, call())
        during = [on(0, limits), on(1, limits)]
        on(first_out, calls[first_out].close)
        during.append(on(1 - first_out, limits))
        on(1 - first_out, calls[1 - first_out].close)
        assert during == [{1}] * 3
        assert [on(0, limits), on(1, limits), limits()] == before


WIDE_INTEGERS = """
import ctypes, sys
import numba.extending, numpy as np, scipy

library = ctypes.CDLL(sys.argv[1])
numba.extending.get_cython_function_address = lambda module, name: ctypes.cast(
    library[f"scipy_{name}_64_"], ctypes.c_void_p
).value
show_config = scipy.show_config
scipy.show_config = lambda mode: {"Build Dependencies": {"blas": {"cython blas ilp64": True}}}
from gareg.solvers import cholesky, compiled, lapack
scipy.show_config = show_config

x = np.random.default_rng(0).normal(size=(200, 90))
gram = np.zeros((90, 90))
lapack.add_products(gram, x, 200)
np.testing.assert_allclose(gram, np.tril(x.T @ x), atol=1e-10)
root = np.linalg.cholesky(x.T @ x)
np.testing.assert_allclose(cholesky.Cholesky(x.T @ x).lower, root, atol=1e-10)
assert not lapack.invert_root(-gram)
assert lapack.invert_root(gram)
np.testing.assert_allclose(gram, np.linalg.inv(root), atol=1e-10)
print(compiled.BLAS_INT.__name__)
"""


def test_kernels_follow_a_scipy_with_64_bit_integers():
    # NumPy's wheels carry such a BLAS, which stands in for SciPy's.
    found = list(Path(np.__file__).parent.parent.glob("numpy.libs/libscipy_openblas64_*.so"))
    if not found:
        pytest.skip("needs the BLAS of NumPy 2's Linux wheels")
    command = [sys.executable, "-c", WIDE_INTEGERS, found[0]]
    assert subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.strip() == b"int64"
