"""Preparing a wide training set, a column at a time while it is in the cache."""

import math
from typing import Any

from gareg.solvers.cholesky import dot
from gareg.solvers.compiled import kernel, lean_kernel
from gareg.support.arrays import Floats, Ints

CONSTANT = 1e-14
"""A spread under this share of the mean is rounding."""


@kernel
def scale_columns(
    source: Floats,
    runs: Ints,
    shares: Floats,
    centred: bool,
    y_scale: float,
    out: Floats,
    stats: Floats,
) -> None:
    """Write each row of `source`, on the entries in `runs`, standardized and weighted, to `out`.

    The last row is the response. `stats` gets each one's centre, inverse scale, sum of squares
    and product with the response.
    """
    n, last = len(shares), len(out) - 1
    roots = shares.copy()
    for i in range(n):
        roots[i] = math.sqrt(shares[i])
    for back in range(len(out)):
        j = last - back
        x, first = out[j], 0
        for run in runs:
            part, target = source[j, run[0] : run[1]], x[first:]
            for i in range(len(part)):
                target[i] = part[i]
            first += len(part)
        centre = dot(shares, x, n) if centred else 0.0
        for i in range(n):
            x[i] -= centre
        rounding = dot(shares, x, n) if centred else 0.0
        for i in range(n):
            x[i] = (x[i] - rounding) * roots[i]
        variance = dot(x, x, n)
        scale = y_scale if j == last else math.sqrt(variance)
        inverse = 1.0 / scale if j == last or scale > CONSTANT * abs(centre) else 0.0
        for i in range(n):
            x[i] *= inverse
        stats[0, j], stats[1, j] = centre + rounding, inverse
        stats[2, j], stats[3, j] = variance * inverse * inverse, dot(x, out[last], n)


@lean_kernel
def fill_panels(columns: Floats, panels: Any) -> None:
    """Lay the rows of `columns` side by side in `panels`. The last one fills any spare places."""
    count, n, width = panels.shape
    last = len(columns) - 1
    for j in range(0, count * width, 4):
        a, b = columns[min(j, last)], columns[min(j + 1, last)]
        c, d = columns[min(j + 2, last)], columns[min(j + 3, last)]
        panel = panels[j // width, :, j % width :]
        for i in range(n):
            panel[i, 0], panel[i, 1], panel[i, 2], panel[i, 3] = a[i], b[i], c[i], d[i]
