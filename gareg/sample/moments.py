"""A block of rows, held as the rows themselves or as their mergeable moments.

Both forms answer the same questions about linear models. The response is the last column.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gareg.solvers.columns import centre_in_place, combine
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import lazy


def _is_long(z: Floats) -> bool:
    """Whether these rows are stored by column, and repay compiling a kernel."""
    return z.ndim == 2 and len(z) >= 1000 and z.size >= 20_000 and z.strides[0] == z.itemsize


@dataclass(frozen=True)
class Forms:
    """Linear functions of a row z: ``(z - centre)[columns] @ slopes[i]``.

    A model's residual is such a function, with slope 1 on the response.
    """

    columns: Ints
    slopes: Floats
    centre: Floats

    def take(self, index: Any) -> Forms:
        """The functions at these positions."""
        return Forms(self.columns, self.slopes[index], self.centre)

    def at(self, z: Floats) -> Floats:
        """Each function at one row, or at each of many."""
        if len(self.slopes) <= 4 and _is_long(z):
            values = np.zeros((len(self.slopes), len(z)))
            combine(z.T, self.columns, self.centre, np.ascontiguousarray(self.slopes), values)
            return values.T
        if len(self.columns) == len(self.centre):
            return (z - self.centre) @ self.slopes.T
        return (z[..., self.columns] - self.centre[self.columns]) @ self.slopes.T

    @property
    def spread(self) -> Floats:
        """The slopes on all columns."""
        if len(self.columns) == len(self.centre):
            return self.slopes
        slopes = np.zeros((len(self.slopes), len(self.centre)))
        slopes[:, self.columns] = self.slopes
        return slopes

    @property
    def intercepts(self) -> Floats:
        """The intercepts of the models whose residuals these are."""
        return self.slopes @ self.centre[self.columns]


def submatrix(matrix: Floats, columns: Ints) -> Floats:
    """Rows and columns `columns` (sorted, distinct) of a square matrix; itself if that is all."""
    return matrix if len(columns) == len(matrix) else matrix.take(columns, 0).take(columns, 1)


@dataclass(frozen=True)
class Moments:
    """Count, total weight, means and centred cross-products of a block of rows."""

    count: int
    weight: float
    mean: Floats
    cross: Floats

    @staticmethod
    def merge(parts: Sequence[Moments]) -> Moments:
        """The moments of all the rows. Nothing is ever subtracted, so no digits cancel."""
        if len(parts) == 1:
            return parts[0]
        weights = np.array([part.weight for part in parts])
        # Means are taken relative to one of them, so that equal means stay exactly equal.
        between = Rows(np.array([part.mean for part in parts]), weights).moments(scratch=True)
        cross = between.cross
        for part in parts:
            cross += part.cross
        return Moments(sum(part.count for part in parts), between.weight, between.mean, cross)

    def moments(self) -> Moments:
        return self

    @property
    def typical(self) -> Floats:
        """A value for each column that is of its order of size."""
        return self.mean

    def on_columns(self, columns: Ints) -> Moments:
        """The moments of some columns, the last of which is then the response."""
        cross = self.cross.take(columns, 0).take(columns, 1)
        return Moments(self.count, self.weight, self.mean[columns], cross)

    def response(self) -> Moments:
        """The moments of the response alone."""
        return Moments(self.count, self.weight, self.mean[-1:], self.cross[-1:, -1:])

    def mean_square(self, forms: Forms) -> Floats:
        """The mean square of each function over the rows."""
        slopes = forms.slopes
        spread = np.einsum("ij,ij->i", slopes @ submatrix(self.cross, forms.columns), slopes)
        level = forms.at(self.mean)
        return np.maximum(spread, 0.0) / (self.weight or 1.0) + level * level

    def correlate(self, slopes: Floats, centre: Floats) -> Floats:
        """For each row of `slopes`, the mean of ``(z - centre)·((z - centre) @ slopes)``."""
        shift = self.mean - centre
        return slopes @ self.cross / (self.weight or 1.0) + (slopes @ shift)[:, None] * shift

    def second(self, columns: Ints, centre: Floats) -> Floats:
        """Mean cross-products of `columns` about `centre`, as a new array."""
        second = submatrix(self.cross, columns) / self.weight
        shift = (self.mean - centre)[columns]
        return second + np.outer(shift, shift)


@dataclass(frozen=True)
class Rows:
    """Rows of the design and response, with their weights (None if all are 1)."""

    z: Floats
    weights: Floats | None = None

    @property
    def count(self) -> int:
        return len(self.z)

    @property
    def width(self) -> int:
        return self.z.shape[1]

    @property
    def weight(self) -> float:
        return float(self.count if self.weights is None else self.weights.sum())

    @property
    def y(self) -> Floats:
        return self.z[:, -1]

    def reweighted(self, weights: Floats) -> Rows:
        return Rows(self.z, weights)

    @lazy
    def shares(self) -> Floats:
        """Weights that sum to 1, unless all are 0."""
        if self.weights is None:
            shares = np.empty(len(self.z))
            shares.fill(1.0 / len(self.z))
            return shares
        return self.weights / (self.weight or 1.0)

    def take(self, index: Any) -> Rows:
        return Rows(self.z[index], None if self.weights is None else self.weights[index])

    def centred(self, *, scratch: bool = False) -> tuple[Floats, Floats]:
        """The means, and the rows less the means. `scratch` lets `z` be overwritten."""
        shares = self.shares
        if _is_long(self.z):
            mean, z = np.zeros(self.width), self.z if scratch else self.z.copy(order="F")
            centre_in_place(z.T, shares, mean)
            return mean, z
        mean = shares @ self.z
        z = np.subtract(self.z, mean, out=self.z if scratch else None)
        rounding = shares @ z  # Removing it makes a constant column exactly zero.
        z -= rounding
        return mean + rounding, z

    def moments(self, *, scratch: bool = False) -> Moments:
        mean, z = self.centred(scratch=scratch)
        if self.weights is not None:
            z *= np.sqrt(self.weights)[:, None]
        # NumPy mirrors one triangle of z.T @ z, which on few rows takes most of the time.
        other = z.copy() if len(z) < 64 < z.shape[1] // 4 else z
        return Moments(self.count, self.weight, mean, z.T @ other)

    def on_columns(self, columns: Ints) -> Rows:
        return Rows(np.asfortranarray(self.z[:, columns]), self.weights)

    def response(self) -> Moments:
        return Rows(self.z[:, -1:], self.weights).moments()

    def values(self, forms: Forms) -> Floats:
        """Each function at each row, one function per column."""
        return forms.at(self.z)

    def mean_square(self, forms: Forms) -> Floats:
        values = forms.at(self.z)
        values *= values
        return self.shares @ values

    def correlate(self, slopes: Floats, centre: Floats) -> Floats:
        z = self.z - centre
        return (slopes @ z.T * self.shares) @ z

    def second(self, columns: Ints, centre: Floats) -> Floats:
        z = self.z[:, columns] - centre[columns]
        return z.T * self.shares @ z


@dataclass(frozen=True)
class Wide:
    """A training set with fewer rows than columns: some `spans` of Fortran-ordered rows."""

    rows: Rows
    spans: Sequence[slice]

    @property
    def typical(self) -> Floats:
        return self.rows.z[0]

    def on_columns(self, columns: Ints) -> Wide:
        return Wide(self.rows.on_columns(columns), self.spans)


Block = Moments | Rows
Training = Moments | Wide


def join_blocks(blocks: Sequence[Block]) -> Block:
    """The rows of several blocks of one kind, as one."""
    if len(blocks) == 1:
        return blocks[0]
    rows = [block for block in blocks if not isinstance(block, Moments)]
    if not rows:
        return Moments.merge([block.moments() for block in blocks])
    weights = [block.weights for block in rows if block.weights is not None]
    z = np.concatenate([block.z for block in rows])
    return replace(rows[0], z=z, weights=np.concatenate(weights) if weights else None)
