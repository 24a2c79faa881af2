"""Dense routines on the lower triangle of a square C-ordered array, callable from kernels.

Fortran takes every argument by address, and sees that triangle as the upper one.
"""

import numpy as np

from gareg.solvers.compiled import kernel, link
from gareg.support.arrays import Floats

_UPPER, _PLAIN, _LEFT, _RIGHT = b"UNLR"
_PANEL = 16


_dpotrf = link("lapack", "dpotrf", 5)
_dtrtri = link("lapack", "dtrtri", 6)
_dtrmm = link("blas", "dtrmm", 11)
_dsyrk = link("blas", "dsyrk", 10)


@kernel
def invert_root(matrix: Floats) -> bool:
    """Overwrite `matrix` with the inverse of its Cholesky factor; return whether that exists."""
    m, args, numbers = len(matrix), np.empty(8, np.int32), np.empty(2)
    args[0], args[1], args[2], args[3], args[4] = _UPPER, _PLAIN, _LEFT, _RIGHT, m
    numbers[0], numbers[1] = 1.0, -1.0
    upper, one, whole = args.ctypes.data, numbers.ctypes.data, matrix.ctypes.data
    plain, left, right, width = upper + 4, upper + 8, upper + 12, upper + 16
    done, rows, info = upper + 20, upper + 24, upper + 28
    _dpotrf(upper, width, whole, width, info)
    for first in range(0, m if args[7] == 0 else 0, _PANEL):  # OpenBLAS's own panels are too wide.
        args[5], args[6] = first, min(_PANEL, m - first)
        panel, corner = whole + 8 * first * m, whole + 8 * first * (m + 1)
        _dtrtri(upper, plain, rows, corner, width, info)
        _dtrmm(left, upper, plain, plain, done, rows, one, whole, width, panel, width)
        _dtrmm(right, upper, plain, plain, done, rows, one + 8, corner, width, panel, width)
    return args[7] * numbers[0] == 0.0  # numba frees an array after its last use, so use both.


@kernel
def add_products(matrix: Floats, rows: Floats, count: int) -> int:
    """``matrix += rows[:count]' rows[:count]``; return `count`."""
    args, numbers = np.empty(4, np.int32), np.empty(1)
    args[0], args[1], args[2], args[3], numbers[0] = _UPPER, _PLAIN, len(matrix), count, 1.0
    upper, one, out = args.ctypes.data, numbers.ctypes.data, matrix.ctypes.data
    plain, width, depth = upper + 4, upper + 8, upper + 12
    _dsyrk(upper, plain, width, depth, one, rows.ctypes.data, width, one, out, width)
    return int(args[3] * numbers[0])  # Likewise.
