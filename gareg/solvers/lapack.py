"""Dense routines on the lower triangle of a square C-ordered array, callable from kernels.

Fortran takes every argument by address, and sees that triangle as the upper one.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from gareg.arrays import Floats
from gareg.solvers.compiled import kernel

_UPPER, _PLAIN = ord("U"), ord("N")


def _link(library: str, name: str, arguments: int) -> Any:
    # By name, because numba cannot cache a kernel that holds a function pointer.
    add_symbol(f"gareg_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"gareg_{name}", types.void(*[types.uintp] * arguments))


_dpotrf = _link("lapack", "dpotrf", 5)
_dtrtri = _link("lapack", "dtrtri", 6)
_dsyrk = _link("blas", "dsyrk", 10)


@kernel
def invert_root(matrix: Floats) -> bool:
    """Overwrite `matrix` with the inverse of its Cholesky factor; return whether that exists."""
    args = np.empty(4, np.int32)
    args[0], args[1], args[2] = _UPPER, _PLAIN, len(matrix)
    at, data = args.ctypes.data, matrix.ctypes.data
    _dpotrf(at, at + 8, data, at + 8, at + 12)
    if args[3] == 0:
        _dtrtri(at, at + 4, at + 8, data, at + 8, at + 12)
    return args[3] == 0


@kernel
def add_products(matrix: Floats, rows: Floats, count: int) -> int:
    """``matrix += rows[:count]' rows[:count]``; return `count`."""
    args = np.empty(6, np.int32)
    args[0], args[1] = 0, 0x3FF00000  # The double 1.0.
    args[2], args[3], args[4], args[5] = _UPPER, _PLAIN, len(matrix), count
    one, x, out = args.ctypes.data, rows.ctypes.data, matrix.ctypes.data
    _dsyrk(one + 8, one + 12, one + 16, one + 20, one, x, one + 16, one, out, one + 16)
    return args[5]  # numba frees an array after its last use, which must follow the call.
