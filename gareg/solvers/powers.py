"""Sums of powers, in one sweep over the values."""

import math

from gareg.solvers.compiled import kernel, lean_kernel
from gareg.support.arrays import Floats

STEPS = 16
"""|z|^ν is summed at ν = 1, 1 + 1/16, …, 2, which four square roots reach."""


@lean_kernel
def add_powers(z: Floats, sums: Floats, work: Floats) -> None:
    """Add to `sums` those of |z|^ν, then of z³ and z⁴. `work` has two rows, which stay cached."""
    power, root = work[0], work[1]
    for first in range(0, len(z), len(power)):
        part, total = z[first : first + len(power)], 0.0
        for i in range(len(part)):
            power[i] = abs(part[i])
            root[i] = math.sqrt(math.sqrt(math.sqrt(math.sqrt(power[i]))))
            total += power[i]
        sums[0] += total
        for step in range(1, len(sums)):
            factor, total = root if step <= STEPS else part, 0.0
            for i in range(len(part)):
                power[i] *= factor[i]
                total += power[i]
            sums[step] += total


@kernel
def squares_about(centre: Floats, columns: Floats, weights: Floats) -> Floats:
    """The weighted sum of squares of each row of `columns` about its centre."""
    out = centre.copy()
    for j in range(len(out)):
        x, c, total = columns[j], centre[j], 0.0
        for i in range(len(x)):
            total += weights[i] * (x[i] - c) ** 2
        out[j] = total
    return out
