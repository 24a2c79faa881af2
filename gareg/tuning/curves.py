"""Held-out curves from the errors of each block: over all blocks, and without each one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gareg.sample.layouts import Layout
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import lazy

_RUN = 512


@dataclass(frozen=True)
class BlockErrors:
    """The mean loss of each held-out block (rows) at each grid point, and the blocks' weights.

    Errors that differ by less than the share `precision` may do so by the solver's noise alone.
    """

    errors: Floats
    weights: Floats
    precision: float = 0.0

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

    def others_mean(self, known: Ints | None) -> Floats:
        """For each block, the mean over the other blocks, or over the first `known` ones."""
        return self._average(self.errors, known)

    def others_se(self, known: Ints | None) -> Floats:
        deviations = self.errors - np.median(self.errors[:: len(self.errors) // 16 + 1], axis=0)
        spread = self._average(deviations**2, known) - self._average(deviations, known) ** 2
        count = _others(np.sign(self.weights), known)[:, None]
        return np.sqrt(np.maximum(spread, 0.0) / np.maximum(count - 1.0, 1.0))

    def _average(self, values: Floats, known: Ints | None) -> Floats:
        sums = _others(values * self.weights[:, None], known)
        sums /= np.maximum(_others(self.weights, known), 1e-300)[:, None]
        return sums


def _others(values: Floats, known: Ints | None) -> Floats:
    # Running sums from each end: a total less one huge block would have no digits left.
    sums = np.zeros(values.shape)
    np.cumsum(values[:-1], axis=0, out=sums[1:])
    if known is not None:
        return sums[known]
    sums[:-1] += np.cumsum(values[:0:-1], axis=0)[::-1]
    return sums


@dataclass(frozen=True)
class InSample:
    """One training set's path, in standardized units.

    Attributes
    ----------
    misfit : ndarray
        The exponential of −2·(log-likelihood)/n, up to a factor.
    fixed : int
        The intercept or the fixed effects, which `df` leaves out.
    """

    ete: Floats
    misfit: Floats
    df: Floats
    n: int
    units: int
    p: int
    fixed: int


@dataclass(frozen=True)
class Scores:
    """All that a rule may read of one layout's fits along the grid.

    Attributes
    ----------
    in_sample : callable
        The path on a split's training set, or with None on the reported model's.
    n, p : int
        For a rule's formula; n counts no rows later than those that set the grid.
    """

    lams: Floats
    blocks: BlockErrors
    in_sample: Callable[[int | None], InSample]
    layout: Layout
    n: int
    p: int
