"""Each lane's quadratic model of its loss, on its own few columns, and the penalized minimum."""

from __future__ import annotations

import numpy as np

from gareg.estimation.likelihood.objective import Expansion, Objective
from gareg.penalties.warm import WarmStart
from gareg.solvers.newton import partial_out
from gareg.support.arrays import Floats, Ints, Mask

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
        count = len(members)
        self._grams = np.zeros((count, self.size, self.size))
        self._inverse = np.zeros((count, len(free), len(free)))
        self._loadings = np.zeros((count, len(free), self.size))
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

    def coefs(self, lanes: Ints, theta: Floats) -> Floats:
        """These lanes' θ as coefficients of the objective's columns."""
        coefs = np.zeros((len(lanes), self._width))
        coefs[self._rows[: len(lanes)], self._at[lanes]] = (theta * self._scales)[lanes]
        return coefs

    def expand(
        self, lanes: Ints, theta: Floats, *, values: bool = False, hessians: bool = False
    ) -> Expansion:
        """The loss of these lanes about θ. `theta` covers all lanes, the result only these."""
        at, scales = self._at[lanes], self._scales[lanes]
        found = self.objective.expand(
            lanes, self.coefs(lanes, theta), values=values, members=at if hessians else None
        )
        self.whole_pulls[lanes] = found.pulls
        return Expansion(
            found.values, found.pulls[self._rows[: len(lanes)], at] * scales, found.hessians
        )

    def pulls(self, lanes: Ints, theta: Floats, exact: Mask) -> Floats:
        """The pulls of these lanes, which are rough unless they are marked as `exact`."""
        if self.objective.rough is self.objective.slabs:
            return self.expand(lanes, theta).pulls
        if len(rough := lanes[~exact[lanes]]):
            self.whole_pulls[rough] = self.objective.rough_pulls(rough, self.coefs(rough, theta))
        if len(rough) < len(lanes):
            self.expand(lanes[exact[lanes]], theta)
        return self.whole_pulls[lanes[:, None], self._at[lanes]] * self._scales[lanes]

    def rough_hessians(self, leads: Ints | None, theta: Floats) -> Floats:
        """Every lane's Hessian: its own, or with the curvature of the lane that leads it."""
        every = self._rows[:, 0]
        if leads is None:
            return self.objective.rough_hessians(every, self.coefs(every, theta), self._at)
        return self.objective.shared_hessians(leads, self.coefs(every, theta), self._at[0])

    def restart(self, lanes: Ints, hessians: Floats, theta: Floats) -> None:
        """Take on new Hessians for these lanes, which are overwritten, and start them from θ."""
        size, scales = self.size, self._scales[lanes]
        diagonal = np.einsum("ijj->ij", hessians)
        largest = (diagonal * scales**2).max(axis=1, initial=1e-3, keepdims=True)
        diagonal *= 1.0 + 4.0 * np.finfo(hessians.dtype).eps
        damping = _DAMPING * largest[:, :, None]
        free = hessians[:, size:] * scales[:, size:, None] * scales[:, None, :]
        inverse = np.linalg.inv(free[:, :, size:] + damping * np.eye(free.shape[1]))
        cross = np.ascontiguousarray(free[:, :, :size])
        self._inverse[lanes], self._loadings[lanes] = inverse, inverse @ cross
        for i, lane in enumerate(lanes.tolist()):
            partial_out(hessians[i], scales[i], cross[i], self._loadings[lane], self._grams[lane])
        np.einsum("ijj->ij", self._grams)[lanes] += damping[:, 0]
        self.solver.restart(lanes, self._grams, self.members, theta[:, :size])

    def traces(self, lanes: Ints, theta: Floats, lams: Floats) -> Floats:
        """The trace of ridge's hat matrix for these lanes, with the Hessians at θ."""
        self.restart(lanes, self.expand(lanes, theta, hessians=True).hessians, theta)
        values = np.maximum(np.linalg.eigvalsh(self._grams[lanes]), 0.0)
        return (values / (values + lams[lanes, None])).sum(axis=1)

    def targets(self, theta: Floats, pulls: Floats) -> Floats:
        """What sets the model that has these pulls at θ, with the free columns partialled out.

        That is the members' linear term, and then the free coefficients if the members' were 0.
        """
        own, targets = theta[:, : self.size, None], self.shift(pulls)
        targets[:, : self.size] += (self._grams @ own)[:, :, 0]
        targets[:, self.size :] += theta[:, self.size :] + (self._loadings @ own)[:, :, 0]
        return targets

    def shift(self, pulls: Floats) -> Floats:
        """How the targets move if the pulls at θ move by these."""
        own, free = pulls[:, : self.size], pulls[:, None, self.size :]
        return np.hstack([own - (free @ self._loadings)[:, 0], (free @ self._inverse)[:, 0]])

    def solve(self, lanes: Ints, targets: Floats, lams: Floats) -> tuple[Floats, Floats]:
        """The minimum for these lanes, and the model's pulls there. Other lanes keep their last."""
        size = self.size
        self.solver.solve(lanes, targets[:, :size].copy(), lams)
        theta, pulls = targets.copy(), np.zeros(targets.shape)
        theta[:, :size], pulls[:, :size] = self.solver.coefs, self.solver.pulls
        theta[:, size:] -= (self._loadings @ theta[:, :size, None])[:, :, 0]
        return theta, pulls
