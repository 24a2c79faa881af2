"""Held-out curves from the errors of each block: over all blocks, and without each one."""

from dataclasses import dataclass

import numpy as np

from gareg.support.arrays import Floats
from gareg.support.threads import lazy

_RUN = 512


@dataclass(frozen=True)
class BlockErrors:
    """The mean loss of each held-out block (rows) at each grid point, and the blocks' weights."""

    errors: Floats
    weights: Floats

    @lazy
    def mean(self) -> Floats:
        return self.weights @ self.errors / self.weights.sum()

    @lazy
    def se(self) -> Floats:
        """The standard error of the mean, between blocks, as in glmnet."""
        squares = sum(self.weights[r] @ np.square(self.errors[r] - self.mean) for r in self.runs)
        return np.sqrt(squares / self.weights.sum() / max(np.count_nonzero(self.weights) - 1, 1))

    @property
    def runs(self) -> list[slice]:
        """The blocks in runs that fit the cache. Leave-one-out has one block for each row."""
        return [slice(first, first + _RUN) for first in range(0, len(self.weights), _RUN)]

    def others_mean(self, lag: int) -> Floats:
        """For each block, the mean over the other blocks, or those `lag` or more before it."""
        return self._average(self.errors, lag)

    def others_se(self, lag: int) -> Floats:
        deviations = self.errors - np.median(self.errors[:: len(self.errors) // 16 + 1], axis=0)
        spread = self._average(deviations**2, lag) - self._average(deviations, lag) ** 2
        count = _others(np.sign(self.weights), lag)[:, None]
        return np.sqrt(np.maximum(spread, 0.0) / np.maximum(count - 1.0, 1.0))

    def _average(self, values: Floats, lag: int) -> Floats:
        sums = _others(values * self.weights[:, None], lag)
        sums /= np.maximum(_others(self.weights, lag), 1e-300)[:, None]
        return sums


def _others(values: Floats, lag: int) -> Floats:
    # Running sums from each end: a total less one huge block would have no digits left.
    sums, step = np.zeros(values.shape), lag or 1
    np.cumsum(values[:-step], axis=0, out=sums[step:])
    if not lag:
        sums[:-1] += np.cumsum(values[:0:-1], axis=0)[::-1]
    return sums
