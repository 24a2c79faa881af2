"""Each lane's quadratic model of its loss, on its own few columns, and the penalized minimum."""

from __future__ import annotations

import numpy as np

from gareg.estimation.likelihood.objective import Expansion, Objective
from gareg.penalties.warm import WarmStart
from gareg.support.arrays import Floats, Ints

_DAMPING = 1e-13  # Keeps a Hessian invertible where fitted probabilities reach 0 or 1.


class Model:
    """``θ'Hθ/2 − target'θ`` for each lane, where θ is standardized on the lane's own rows.

    θ covers the lane's penalized `members` and then the `free` columns, which are partialled out
    before the penalty sees the problem. `scales` turn a lane's θ into the slabs' coefficients.
    """

    def __init__(
        self, objective: Objective, solver: WarmStart, scales: Floats, members: Ints, free: Ints
    ) -> None:
        self.solver, self.members, self.size = solver, members, members.shape[1]
        self.places = np.hstack([members, np.broadcast_to(free, (len(members), len(free)))])
        self._rows, self._width = np.arange(len(members))[:, None], scales.shape[1]
        self._scales, self._at = self.gather(scales), self.places
        self.objective, columns = objective, np.flatnonzero(np.bincount(self.places.ravel()))
        self.narrowed = objective.narrows and 0 < len(columns) < 0.6 * self._width
        if self.narrowed:
            self.objective, self._width = objective.on_columns(columns), len(columns)
            self._at = columns.searchsorted(self.places)
        count, size = self.places.shape
        self.hessians, self._grams = (
            np.empty((count, size, size)),
            np.empty((count, self.size, self.size)),
        )
        self._inverse, self._loadings = (
            np.empty((count, len(free), len(free))),
            np.empty((count, len(free), self.size)),
        )
        self.whole_pulls = np.zeros((count, self._width))
        """The last pulls on the slabs' columns, which are all of them unless `narrowed`."""

    def gather(self, values: Floats) -> Floats:
        """Each lane's entries of some values on all columns."""
        return values[self._rows, self.places]

    def spread(self, theta: Floats, width: int) -> Floats:
        """Each lane's θ on all `width` columns."""
        values = np.zeros((len(theta), width))
        values[self._rows, self.places] = theta
        return values

    def _coefs(self, lanes: Ints, theta: Floats) -> Floats:
        coefs = np.zeros((len(lanes), self._width))
        coefs[self._rows[: len(lanes)], self._at[lanes]] = (theta * self._scales)[lanes]
        return coefs

    def expand(
        self, lanes: Ints, theta: Floats, *, values: bool = False, hessians: bool = False
    ) -> Expansion:
        """The loss of these lanes about θ. `theta` covers all lanes, the result only these."""
        at, scales = self._at[lanes], self._scales[lanes]
        found = self.objective.expand(
            lanes, self._coefs(lanes, theta), values=values, members=at if hessians else None
        )
        self.whole_pulls[lanes] = found.pulls
        return Expansion(
            found.values, found.pulls[self._rows[: len(lanes)], at] * scales, found.hessians
        )

    def shared_hessians(self, leads: Ints, theta: Floats) -> Floats:
        return self.objective.shared_hessians(
            leads, self._coefs(self._rows[:, 0], theta), self._at[0]
        )

    def restart(self, lanes: Ints, hessians: Floats, theta: Floats) -> None:
        """Take on new Hessians for these lanes, which are overwritten, and start them from θ."""
        size, scales = self.size, self._scales[lanes]
        hessians *= scales[:, :, None]
        hessians *= scales[:, None, :]
        diagonal = np.einsum("ijj->ij", hessians)
        diagonal += _DAMPING * diagonal.max(axis=1, initial=1e-3, keepdims=True)
        self.hessians[lanes] = hessians
        self._inverse[lanes] = inverse = np.linalg.inv(hessians[:, size:, size:])
        self._loadings[lanes] = loadings = inverse @ hessians[:, size:, :size]
        for lane, hessian, own in zip(lanes.tolist(), hessians, loadings, strict=True):
            np.subtract(hessian[:size, :size], hessian[:size, size:] @ own, out=self._grams[lane])
        self.solver.restart(lanes, self._grams, self.members, theta[:, :size])

    def traces(self, lanes: Ints, theta: Floats, lams: Floats) -> Floats:
        """The trace of ridge's hat matrix for these lanes, with the Hessians at θ."""
        self.restart(lanes, self.expand(lanes, theta, hessians=True).hessians, theta)
        values = np.maximum(np.linalg.eigvalsh(self._grams[lanes]), 0.0)
        return (values / (values + lams[lanes, None])).sum(axis=1)

    def targets(self, theta: Floats, pulls: Floats) -> Floats:
        """The linear term of the model that has these pulls at θ."""
        return (self.hessians @ theta[:, :, None])[:, :, 0] + pulls

    def solve(self, lanes: Ints, targets: Floats, lams: Floats) -> tuple[Floats, Floats]:
        """The minimum for these lanes, and the model's pulls there. Other lanes keep their last."""
        size, free = self.size, targets[:, None, self.size :]
        self.solver.solve(lanes, targets[:, :size] - (free @ self._loadings)[:, 0], lams)
        theta, pulls = np.empty(targets.shape), np.zeros(targets.shape)
        theta[:, :size], pulls[:, :size] = self.solver.coefs, self.solver.pulls
        theta[:, size:] = (free @ self._inverse)[:, 0] - (self._loadings @ theta[:, :size, None])[
            :, :, 0
        ]
        return theta, pulls
