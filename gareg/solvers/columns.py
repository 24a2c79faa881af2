"""Passes over long columns that NumPy would make several times, through temporary arrays.

`columns` holds one column to a row. Each is contiguous, though they may be cut from longer ones,
and `ascontiguousarray` tells the compiler so without a copy.
"""

import numpy as np

from gareg.solvers.cholesky import dot
from gareg.solvers.compiled import kernel
from gareg.support.arrays import Floats, Ints


@kernel
def centre_in_place(columns: Floats, shares: Floats, means: Floats) -> None:
    """Take each column's weighted mean off it, and then what rounding has left of that."""
    for j in range(len(columns)):
        x = np.ascontiguousarray(columns[j])
        for _ in range(2):
            mean = dot(shares, x, len(x))
            means[j] += mean
            for i in range(len(x)):
                x[i] -= mean


@kernel
def combine(columns: Floats, which: Ints, centre: Floats, slopes: Floats, out: Floats) -> None:
    """``out += slopes @ (columns - centre)[which]``."""
    for place in range(len(which)):
        x, level = np.ascontiguousarray(columns[which[place]]), centre[which[place]]
        for form in range(len(out)):
            slope, total = slopes[form, place], out[form]
            if slope != 0.0:
                for i in range(len(x)):
                    total[i] += slope * (x[i] - level)
