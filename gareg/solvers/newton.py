"""The two loops of a Newton step that NumPy is slow at."""

import math
from typing import Any

import numpy as np

from gareg.solvers.compiled import lean_kernel
from gareg.support.arrays import Floats

LARGEST_INDEX = 75.0
"""Far beyond any fit, and with an exponential that single precision can hold."""
_TAYLOR = tuple(1.0 / math.factorial(k) for k in range(11, -1, -1))
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves a whole number in the last bits.
_LN2 = math.log(2.0)


def exponentials(values: Floats, sign: float = 1.0) -> Floats:
    """``exp(sign·values)``, with the exponent held within ±`LARGEST_INDEX`."""
    out = np.empty(values.shape, values.dtype)
    _exponentials(np.ascontiguousarray(values).reshape(-1), sign, out.reshape(-1))
    return out


@lean_kernel
def _exponentials(values: Any, sign: float, out: Any) -> None:
    # NumPy and numba call the C library for each value on most processors. This loop has no
    # call, so it is vectorized: five times as fast, and good to 14 digits.
    for i in range(len(values)):
        x = sign * values[i]
        x = LARGEST_INDEX if x > LARGEST_INDEX else (-LARGEST_INDEX if x < -LARGEST_INDEX else x)
        power = np.rint(x * (1.0 / _LN2))
        rest, total = x - power * _LN2, 0.0
        for coefficient in _TAYLOR:
            total = total * rest + coefficient
        bits = (np.float64(power + _ROUNDER).view(np.int64) + 1023) << 52
        out[i] = total * np.int64(bits).view(np.float64)


@lean_kernel
def partial_out(hessian: Any, scales: Floats, cross: Floats, loadings: Floats, out: Floats) -> None:
    """``out = scales·hessian·scales − cross'·loadings``, on the leading rows and columns."""
    size = len(out)
    for i in range(size):
        source, row = hessian[i], out[i]
        for j in range(size):
            row[j] = scales[i] * scales[j] * source[j]
        for k in range(len(cross)):
            for j in range(size):
                row[j] -= cross[k, i] * loadings[k, j]
