"""A penalty's solver for one quadratic model of the loss after another.

Several training sets, the lanes, advance together. Each works on some `members` of the columns,
standardized, with the unpenalized ones partialled out, and minimizes ``b'Gb − 2·c'b + λ·P(b)``.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gareg.sample.problem import Problem
from gareg.solvers.lasso import STATE_ROWS
from gareg.solvers.warm import LEAST_WEIGHT, resume, resume_folded
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import each

_THREADED = 250  # Columns from which a solve is long enough to share between threads.
BARRED = 1e6
"""A weight that keeps a column at 0 at any λ of a grid, and is small enough to lose no digits."""


@dataclass(frozen=True)
class TrainingSets:
    """What a penalty may know of the lanes: its own version on each, and their plain problems."""

    p: int
    penalties: Sequence[Any]
    problem: Callable[[int], Problem]

    @property
    def ones(self) -> Floats:
        return np.ones((len(self.penalties), self.p))


class WarmStart(ABC):
    """Arrays have a row for each lane. `coefs` and `pulls` hold the last solutions, and c − G·b."""

    coefs: Floats
    pulls: Floats
    converged = True
    slack = 1e-7
    """How far the pulls may miss the optimality conditions, as a share of λ."""

    @abstractmethod
    def strength(self, pulls: Floats) -> Floats:
        """For every column at 0, the λ under which it moves, given c − G·b on all columns."""

    @abstractmethod
    def restart(self, lanes: Ints, grams: Floats, members: Ints, coefs: Floats) -> None:
        """Give these lanes new Gram matrices and starting points. The arrays cover all lanes."""

    @abstractmethod
    def solve(self, lanes: Ints, targets: Floats, lams: Floats) -> None:
        """Move these lanes to their optimum for the linear terms `targets`."""

    def move_to(self, points: Ints) -> bool:
        """Hear which point of the grid comes next for each lane. Return whether that matters."""
        return True

    def linearize(self, coefs: Floats, lams: Floats) -> Floats:
        """Replace a concave penalty by its tangent at `coefs`. Return the change in each lane."""
        return np.zeros(len(coefs))


class Weighted(WarmStart):
    """``Σ w_j·|b_j| + ridge·Σ b_j²``."""

    def __init__(self, weights: Floats, ridge: float = 0.0) -> None:
        self._all, self._ridge = np.maximum(weights, LEAST_WEIGHT), ridge
        self._members: Ints = np.empty((0, 0), np.intp)

    def strength(self, pulls: Floats) -> Floats:
        return 2.0 * np.abs(pulls) / self._all

    def restart(self, lanes: Ints, grams: Floats, members: Ints, coefs: Floats) -> None:
        count, size = members.shape
        if members.shape != self._members.shape:
            self._factors = np.empty((count, size, size))
            self._actives = np.empty((count, size), np.intp)
            self._sizes = np.zeros((count, 2))
            self._states = np.zeros((count, STATE_ROWS + 1, size))
            self.coefs, self.pulls = self._states[:, 0], self._states[:, 1]
        self._grams, self._members = grams, members
        self._weights = np.take_along_axis(self._all, members, 1)
        self._sizes[lanes, 1], self.coefs[lanes] = np.nan, coefs[lanes]

    def solve(self, lanes: Ints, targets: Floats, lams: Floats) -> None:
        state = self._factors, self._actives, self._sizes, self._states
        problem = self._grams, targets, self._weights, lams / 2.0, lams * self._ridge
        halves = (
            [lanes[::2].copy(), lanes[1::2].copy()] if targets.shape[1] > _THREADED else [lanes]
        )
        list(each(lambda some: resume(some, *problem, *state), halves))


class Supports(Weighted):
    """No penalty on each grid point's own columns, and 0 for the others. Its λ is 1."""

    slack = 1e-11

    def __init__(self, supports: Callable[[Ints], Mask]) -> None:
        super().__init__(np.zeros((0, 0)))
        self._supports = supports

    def move_to(self, points: Ints) -> bool:
        before, self._all = self._all, np.where(self._supports(points), LEAST_WEIGHT, BARRED)
        if self._members.size:
            self._weights = np.take_along_axis(self._all, self._members, 1)
        return not np.array_equal(before, self._all)

    def strength(self, pulls: Floats) -> Floats:
        return np.where(self._all < 1.0, np.inf, 0.0)


class Folded(Weighted):
    """A penalty whose slope falls linearly from λ at ``start·λ/2`` to 0 at ``stop·λ/2``."""

    def __init__(self, weights: Floats, start: float, stop: float) -> None:
        super().__init__(weights)
        self._ends = start, stop
        self._tangent: Floats | None = None

    def linearize(self, coefs: Floats, lams: Floats) -> Floats:
        (start, stop), before = self._ends, self._tangent
        slopes = (stop - 2.0 * np.abs(coefs) / lams[:, None]) / (stop - start)
        self._tangent = slopes.clip(LEAST_WEIGHT, 1.0)
        if before is None or before.shape != coefs.shape:
            return np.full(len(coefs), np.inf)
        return lams / 2.0 * np.abs((self._tangent - before) * coefs).sum(axis=1)

    def solve(self, lanes: Ints, targets: Floats, lams: Floats) -> None:
        if self._tangent is not None:
            self._weights = self._tangent
            super().solve(lanes, targets, lams)
            return
        size, state = targets.shape[1], (self._factors, self._actives, self._sizes, self._states)
        work = np.empty((2, size, size)), np.empty(size, np.intp)
        self.converged &= resume_folded(
            lanes, self._grams, targets, self._weights, lams / 2.0, *self._ends, *state, *work
        )


class Ray(WarmStart):
    """Multiples of one direction for each lane, from 0 to 1."""

    slack = 1e-9

    def __init__(self, directions: Floats) -> None:
        self._all = directions

    def strength(self, pulls: Floats) -> Floats:
        return np.where(self._all != 0.0, np.inf, 0.0)

    def restart(self, lanes: Ints, grams: Floats, members: Ints, coefs: Floats) -> None:
        self._directions = np.take_along_axis(self._all, members, 1)
        self._images = (grams @ self._directions[:, :, None])[:, :, 0]
        self.coefs, self.pulls = coefs.copy(), np.zeros(coefs.shape)

    def solve(self, lanes: Ints, targets: Floats, lams: Floats) -> None:
        along, bend = (np.einsum("ij,ij->i", v, self._directions) for v in (targets, self._images))
        multiple = np.clip(along / np.maximum(bend, 1e-300), 0.0, 1.0)[:, None]
        self.coefs, self.pulls = multiple * self._directions, targets - multiple * self._images
