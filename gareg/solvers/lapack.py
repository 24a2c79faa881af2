"""Dense routines on the lower triangle of a square C-ordered array, callable from kernels.

Fortran takes every argument by address, and sees that triangle as the upper one.
"""

from gareg.solvers.compiled import address, allow_interrupt, integer_at, lean_kernel, link
from gareg.support.arrays import Floats

_UPPER, _PLAIN, _TRANSPOSED, _LEFT, _RIGHT = b"UNTLR"
_PANEL = 16

_dpotrf = link("lapack", "dpotrf", 5)
_dtrtri = link("lapack", "dtrtri", 6)
_dtrmm = link("blas", "dtrmm", 11)
_dtrsm = link("blas", "dtrsm", 11)
_dsyrk = link("blas", "dsyrk", 10)


@lean_kernel
def invert_root(matrix: Floats) -> bool:
    """Overwrite `matrix` with the inverse of its Cholesky factor; return whether that exists."""
    m, whole = len(matrix), matrix.ctypes.data
    upper, plain, left, right = address(_UPPER), address(_PLAIN), address(_LEFT), address(_RIGHT)
    width, info, one, minus_one = address(m), address(0), address(1.0), address(-1.0)
    _dpotrf(upper, width, whole, width, info)
    if integer_at(info) != 0:
        return False
    for first in range(0, m, _PANEL):  # OpenBLAS's own panels are too wide.
        allow_interrupt(_PANEL * first * first)
        done, rows = address(first), address(min(_PANEL, m - first))
        panel, corner = whole + 8 * first * m, whole + 8 * first * (m + 1)
        _dtrtri(upper, plain, rows, corner, width, info)
        _dtrmm(left, upper, plain, plain, done, rows, one, whole, width, panel, width)
        _dtrmm(right, upper, plain, plain, done, rows, minus_one, corner, width, panel, width)
    return integer_at(info) == 0


@lean_kernel
def add_products(matrix: Floats, rows: Floats, count: int) -> int:
    """``matrix += rows[:count]' rows[:count]``; return `count`."""
    allow_interrupt(count * matrix.size)
    upper, plain, one = address(_UPPER), address(_PLAIN), address(1.0)
    width, depth = address(len(matrix)), address(count)
    _dsyrk(upper, plain, width, depth, one, rows.ctypes.data, width, one, matrix.ctypes.data, width)
    return count


@lean_kernel
def forward_rows(factor: Floats, k: int, rows: int) -> None:
    """Forward-substitute `rows` rows from row k on, in place, by the leading k × k triangle."""
    left, upper = address(_LEFT), address(_UPPER)
    transposed, plain = address(_TRANSPOSED), address(_PLAIN)
    size, count, one, width = address(k), address(rows), address(1.0), address(factor.shape[1])
    triangle, panel = factor.ctypes.data, factor[k].ctypes.data
    _dtrsm(left, upper, transposed, plain, size, count, one, triangle, width, panel, width)
