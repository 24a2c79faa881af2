"""Small summaries of a column's values that merge across partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gareg.support.arrays import Floats, Ints

MAX_DISTINCT = 2**16
_CHUNK = 2**15


@dataclass(frozen=True, eq=False)
class Spread:
    """Count, mean and centred sum of squares, per column.

    The mean is kept as an offset from one of the values, so that a large level costs no digits.
    """

    n: int
    origin: Floats
    offset: Floats
    squares: Floats

    @classmethod
    def of(cls, x: Floats) -> "Spread":
        shifted = x - x[0]
        offset = shifted.mean(axis=0)
        return cls(len(x), x[0].copy(), offset, ((shifted - offset) ** 2).sum(axis=0))

    @classmethod
    def merge(cls, parts: Sequence["Spread"]) -> "Spread":
        n, origin = sum(part.n for part in parts), parts[0].origin
        counts = np.array([part.n for part in parts], float)
        offsets = np.array([part.origin - origin + part.offset for part in parts])
        offset = counts @ offsets / n
        within = np.sum([part.squares for part in parts], axis=0)
        return cls(n, origin, offset, within + counts @ (offsets - offset) ** 2)

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def variance(self, ddof: float) -> Floats:
        return self.squares / (self.n - ddof)


@dataclass(frozen=True, eq=False)
class Tally:
    """Sorted distinct values with their counts, and the exact extremes.

    A partition's tally is pooled: the fewest trailing bits are cleared that leave at most
    `MAX_DISTINCT` values. A part never needs more bits cleared than the whole, so the merged
    tally does not depend on the partitioning.
    """

    values: Floats
    counts: Ints
    low: float
    high: float
    cleared: int

    @classmethod
    def of(cls, x: Floats) -> "Tally":
        values = np.sort(x) + 0.0  # Pooling reads the bits, which differ for -0.0.
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        return cls(values[starts], np.diff(starts, append=len(x)), values[0], values[-1], 0)

    def pooled(self) -> "Tally":
        return self._coarsen(self.values, self.counts, self.low, self.high, self.cleared)

    @classmethod
    def merge(cls, parts: Sequence["Tally"]) -> "Tally":
        total = parts[0]
        for part in parts[1:]:
            values = np.concatenate([total.values, part.values])
            order = np.argsort(values, kind="stable")
            total = cls._coarsen(
                values[order],
                np.concatenate([total.counts, part.counts])[order],
                min(total.low, part.low),
                max(total.high, part.high),
                max(total.cleared, part.cleared),
            )
        return total

    @classmethod
    def _coarsen(cls, values: Floats, counts: Ints, low: float, high: float, least: int) -> "Tally":
        bits = values.view(np.int64)
        # Two neighbours stay distinct for as long as a bit in which they differ is kept.
        differences = (bits[1:] ^ bits[:-1]).view(np.uint64)
        if len(differences) >= MAX_DISTINCT:
            first_lost = np.partition(differences, -MAX_DISTINCT)[-MAX_DISTINCT]
            least = max(least, int(first_lost).bit_length())
        starts = np.flatnonzero(np.append(True, differences >> np.uint64(least)))
        kept = (bits[starts] >> least << least).view(np.float64)
        return cls(kept, np.add.reduceat(counts, starts), float(low), float(high), least)

    def quantiles(
        self, shares: Floats, low: float = -np.inf, high: float = np.inf, distinct: bool = False
    ) -> Floats:
        """Interpolated quantiles (R's type 7) of the rows, or the distinct values, in a range."""
        values, counts = np.clip(self.values, self.low, self.high), self.counts
        if distinct:
            # Once values are pooled, their rows stand in for them, short of heaps on one value.
            counts = np.minimum(counts, int(np.quantile(counts, 0.999)) if self.cleared else 1)
        inside = (low <= values) & (values <= high)
        if not inside.any():
            raise ValueError(f"no value lies between the bounds {low:g} and {high:g}")
        values, ends = values[inside], np.cumsum(counts[inside])
        rank = shares * (ends[-1] - 1)
        # A knot a rounding error away from an observed value would leave columns of noise.
        rank = np.where(np.isclose(rank, np.rint(rank), rtol=1e-14, atol=0), np.rint(rank), rank)
        below = values[np.searchsorted(ends, np.floor(rank), side="right")]
        above = values[np.searchsorted(ends, np.ceil(rank), side="right")]
        return below + (above - below) * (rank % 1)


@dataclass(frozen=True, eq=False)
class Quadrature:
    """A few weighted points, as offsets from `origin`, with the low moments of many."""

    origin: float
    points: Floats
    weights: Floats

    @classmethod
    def of(cls, x: Floats, degree: int) -> "Quadrature":
        """A rule for `x` that is exact for products of polynomials up to `degree`."""
        if len(x) > _CHUNK:
            return cls.merge([cls.of(x[i : i + _CHUNK], degree) for i in range(0, len(x), _CHUNK)])
        alpha, beta = cls(x[0], x - x[0], np.ones(len(x))).recurrence(degree)
        points, vectors = np.linalg.eigh(np.diag(alpha) + np.diag(beta, -1))
        return cls(x[0], points, len(x) * vectors[0] ** 2)

    @classmethod
    def merge(cls, parts: Sequence["Quadrature"]) -> "Quadrature":
        origin = parts[0].origin
        points = np.concatenate([part.origin - origin + part.points for part in parts])
        return cls(origin, points, np.concatenate([part.weights for part in parts]))

    def recurrence(self, degree: int) -> tuple[Floats, Floats]:
        """The three-term recurrence of the orthonormal polynomials, by Lanczos' method.

        It stops short of `degree` when the distinct points run out.
        """
        basis = [np.sqrt(self.weights / self.weights.sum())]
        alpha: list[float] = []
        beta: list[float] = []
        while True:
            step = self.points * basis[-1]
            alpha.append(float(step @ basis[-1]))
            if len(beta) == degree:
                break
            size = np.linalg.norm(step)
            for earlier in basis[-2:] + basis:
                step -= (step @ earlier) * earlier
            length = float(np.linalg.norm(step))
            if length <= 1e-11 * size:
                break
            beta.append(length)
            basis.append(step / length)
        return np.array(alpha), np.array(beta)
