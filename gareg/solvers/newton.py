"""The loops of a Newton step that NumPy is slow at."""

import math
from typing import Any

import numpy as np

from gareg.solvers.compiled import lean_kernel
from gareg.support.arrays import Floats, Ints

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


@lean_kernel
def few_combinations(coefs: Any, x: Any, used: Ints, out: Any) -> None:
    """``out += coefs @ x[used]``, for so few rows of `coefs` that BLAS would mostly rearrange x."""
    whole = len(used) - len(used) % 4
    for at in range(0, whole, 4):
        a, b, c, d = x[used[at]], x[used[at + 1]], x[used[at + 2]], x[used[at + 3]]
        for lane in range(len(out)):
            own, total = coefs[lane], out[lane]
            sa, sb, sc, sd = own[at], own[at + 1], own[at + 2], own[at + 3]
            if sa != 0.0 or sb != 0.0 or sc != 0.0 or sd != 0.0:
                for i in range(len(total)):
                    total[i] += sa * a[i] + sb * b[i] + sc * c[i] + sd * d[i]
    for at in range(whole, len(used)):
        for lane in range(len(out)):
            a, total, sa = x[used[at]], out[lane], coefs[lane, at]
            for i in range(len(total)):
                total[i] += sa * a[i]


@lean_kernel
def few_correlations(values: Any, x: Any, out: Floats) -> None:
    """``out = values @ x.T``, likewise. Spare places in a block of 2 × 4 repeat the last."""
    last, last_lane, zero = len(x) - 1, len(values) - 1, x.dtype.type(0.0)
    for j0 in range(0, len(x), 4):
        j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
        a, b, c, d = x[j0], x[j1], x[j2], x[j3]
        for lane in range(0, len(values), 2):
            other = min(lane + 1, last_lane)
            u, v = values[lane], values[other]
            ua = ub = uc = ud = va = vb = vc = vd = zero
            for i in range(len(u)):
                ua, ub = ua + u[i] * a[i], ub + u[i] * b[i]
                uc, ud = uc + u[i] * c[i], ud + u[i] * d[i]
                va, vb = va + v[i] * a[i], vb + v[i] * b[i]
                vc, vd = vc + v[i] * c[i], vd + v[i] * d[i]
            out[lane, j0], out[lane, j1], out[lane, j2], out[lane, j3] = ua, ub, uc, ud
            out[other, j0], out[other, j1], out[other, j2], out[other, j3] = va, vb, vc, vd
