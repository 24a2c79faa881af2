"""How kernels compile, and how little a first fit has to."""

import gc
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.errors import TypingError

import gareg
from gareg.solvers.cholesky import Cholesky, dot
from gareg.solvers.compiled import kernel, lean_kernel
from gareg.solvers.shuffle import Permutation


@lean_kernel
def ends(x, scale=1.0):
    if len(x) == 0:
        raise ValueError("no values")
    return len(x), scale * x[-1]


@kernel
def padded(x):
    found = ends(x, scale=2.0)
    return np.ones(found[0] + 1) * found[1]


def test_python_and_kernels_call_a_kernel_alike():
    x = np.array([1.0, 3.0])
    assert [ends(x), ends(x, 2.0), ends(x, scale=2.0)] == [(2, 3.0), (2, 6.0), (2, 6.0)]
    assert padded(x).tolist() == [6.0] * 3
    with pytest.raises(ValueError, match="no values"):
        padded(x[:0])


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(dot)) is dot


@pytest.mark.parametrize("collecting", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(collecting):
    gc.enable() if collecting else gc.disable()
    try:
        with pytest.raises(TypingError):
            lean_kernel(lambda x: x.missing)(1)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


FIRST_FIT = """
import numpy as np, gareg
from numba.core.event import install_recorder
rng = np.random.default_rng(0)
with install_recorder("numba:compile") as compiles:
    gareg.fit("y ~ .", {name: rng.normal(size=100) for name in "abcy"})
print(*(e.data["dispatcher"].py_func.__qualname__ for _, e in compiles.buffer if e.is_start))
"""


def test_a_first_fit_compiles_each_kernel_once_and_allocates_in_none(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", FIRST_FIT]
    names = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout
    ours = [name for name in names.split() if "<locals>" not in name]
    assert "_settle" in ours
    assert len(ours) == len(set(ours))
    assert "allocate" not in names


@pytest.mark.parametrize("p", [0, 1, 5, 64, 65, 150])
@pytest.mark.parametrize("aliased", [False, True])
def test_lapack_and_the_kernel_leave_out_the_same_columns(p, aliased):
    rng = np.random.default_rng(p)
    x, y = rng.normal(size=(400, p)), rng.normal(size=(400, 3))
    kept = list(range(p))
    if aliased and p > 3:
        x[:, kept.pop(3)] = x[:, 0] - x[:, 1] + 1e-7 * rng.normal(size=400)
    expected = np.zeros((3, p))
    expected[:, kept] = (np.linalg.pinv(x[:, kept]) @ y).T
    factor, right = Cholesky(x.T @ x / 400), y.T @ x / 400
    assert factor.columns.tolist() == kept
    np.testing.assert_allclose(factor.solve(right), expected, atol=1e-12)
    np.testing.assert_allclose(factor.solve(right[0]), expected[0], atol=1e-12)


@pytest.mark.parametrize("n", [1, 10, 442, 32_761, 32_762, 70_000])
def test_the_shuffle_is_a_feistel_network_that_walks_back_into_range(n):
    side = max(int(np.ceil(np.sqrt(n))), 4)
    tables = (np.random.PCG64([3, 1]).random_raw((8, side)) % side).tolist()

    def place(value):
        left, right = divmod(value, side)
        for table in tables:
            left, right = right, (left + table[right]) % side
        return left * side + right if left * side + right < n else place(left * side + right)

    assert Permutation(n, 3, 1)(np.arange(n)).tolist() == [place(value) for value in range(n)]


def test_private_numba_names_stay_in_one_folder():
    package = Path(gareg.__file__).parent
    private = re.compile(r"numba\.(?!extending|njit|types)\w|\b_nrt\b")
    users = {
        path.parent for path in package.rglob("*.py") if private.search(path.read_text("utf-8"))
    }
    assert users == {package / "support" / "jit"}
