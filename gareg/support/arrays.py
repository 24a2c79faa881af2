"""Names for the array types that the layers pass to each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def sums_by(codes: Ints, values: Floats, size: int = 0) -> Floats:
    """The sum of `values` for each code, of which there are at least `size`."""
    return np.asarray(np.bincount(codes, values, size), float)


def average(arrays: Sequence[Floats]) -> Floats:
    """The mean of some arrays of one shape. `np.mean` costs more than a small fit can spare."""
    return sum(arrays[1:], arrays[0]) / len(arrays)


# glibc returns freed blocks to the system unless it has seen a larger one freed, and every split
# would then fault its matrices in anew: 13% of a rolling fit on 500 columns. This block is never
# touched, so it takes no memory.
np.empty(30_000_000, np.uint8)
