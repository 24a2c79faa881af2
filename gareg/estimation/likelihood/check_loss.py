"""Quantile regression, by an interior-point method whose every step is a penalized quadratic."""

from __future__ import annotations

from typing import Any

import numpy as np

from gareg.estimation.likelihood.follower import Follower
from gareg.estimation.likelihood.model import Model
from gareg.estimation.likelihood.objective import Expansion, Objective, lane_weights, own_grams
from gareg.estimation.likelihood.slabs import Slabs
from gareg.solvers import interior
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import checkpoint

_FIRST_BARRIER = 0.02  # As a share of the mean absolute residual.
_EXACT_GAP, _SCORING_GAP = 1e-8, 1e-6  # Duality gaps, as shares of the loss.
_NEGLIGIBLE = 1e-6  # With ties in the response, a coefficient that is 0 only tends to it.
_STEPS, _LINEARIZATIONS = 40, 50


class CheckLoss(Objective):
    """Its pulls and Hessians come from the method's relaxed signs of the residuals."""

    def __init__(self, slabs: Slabs, family: Any, shares: Floats) -> None:
        super().__init__(slabs, family, shares)
        self._tilt, self._weights = 2.0 * family.tau - 1.0, np.empty((len(shares), slabs.n))
        self._weights[:] = lane_weights(shares, slabs.kept[0]) / 4.0
        self._states, self._mus = np.zeros((len(shares), 3, slabs.n)), np.ones(len(shares))
        self._signs = np.zeros(self._weights.shape)

    def _residuals(self, coefs: Floats) -> Floats:
        slab = self.slabs.kept[0]
        return slab.y - slab.index(coefs)

    def _linearized(self, lanes: Ints, residuals: Floats) -> tuple[Floats, Floats]:
        signs, slopes = residuals.copy(), np.empty(residuals.shape)
        interior.linearize(lanes, signs, self._mus, self._states, slopes)
        return signs, slopes

    def expand(
        self, lanes: Ints, coefs: Floats, *, values: bool = False, members: Ints | None = None
    ) -> Expansion:
        slab, weights, residuals = self.slabs.kept[0], self._weights[lanes], self._residuals(coefs)
        if members is not None:
            signs, slopes = self._linearized(lanes, residuals)
            hessians = own_grams(slab, slopes * weights, members)
            return Expansion(0.0, slab.correlate((signs + self._tilt) * weights), hessians)
        value = ((np.abs(residuals) + self._tilt * residuals) * weights).sum(axis=1)
        return Expansion(value, slab.correlate((self._signs[lanes] + self._tilt) * weights))

    def restart(self, lanes: Ints, coefs: Floats) -> Floats:
        """Centre the method on these fits. Return the size of their losses."""
        residuals, weights = self._residuals(coefs), self._weights[lanes]
        sizes = (np.abs(residuals) * weights).sum(axis=1) + 1e-4
        self._mus[lanes] = _FIRST_BARRIER * sizes / weights.sum(axis=1)
        interior.centre(lanes, residuals, self._mus, self._states)
        return sizes

    def step(self, lanes: Ints, coefs: Floats) -> Floats:
        """Move towards the optimum of the last expansion. Return its duality gap."""
        residuals, gaps = self._residuals(coefs), np.empty(len(lanes))
        self._signs[lanes] = signs = self._linearized(lanes, residuals)[0]
        interior.step_towards(lanes, residuals, signs, self._weights, self._mus, self._states, gaps)
        return gaps


class InteriorFollower(Follower):
    """A penalty that is not convex is replaced by its tangent, until that stops changing."""

    @property
    def _gaps(self) -> Floats:
        return np.where(self._lanes.exact, _EXACT_GAP, _SCORING_GAP)

    def _solve(
        self, model: Model, lams: Floats, start: tuple[Floats, Floats], careful: bool
    ) -> tuple[Floats, None]:
        theta, going = model.gather(self.theta), self._every
        self._solver.linearize(theta[:, : model.size], lams)
        for _ in range(_LINEARIZATIONS):
            self._descend(model, going, lams, theta)
            changes = self._solver.linearize(theta[:, : model.size], lams)
            going = np.flatnonzero(changes > 100.0 * self._gaps)
            if not len(going):
                break
        self.converged &= not len(going)
        return theta, None

    def _descend(self, model: Model, going: Ints, lams: Floats, theta: Floats) -> None:
        """Move these lanes of θ to their optimum."""
        loss, pulls = model.objective, np.zeros(theta.shape)
        assert isinstance(loss, CheckLoss)
        allowed = self._gaps
        for step in range(5 * _STEPS):
            checkpoint()
            if step % _STEPS == 0:  # A lane that takes this long has strayed from the path.
                sizes = loss.restart(going, model.coefs(going, theta))
                allowed[going] = self._gaps[going] * sizes
            found = model.expand(going, theta, hessians=True)
            model.restart(going, found.hessians, theta)
            pulls[going] = found.pulls
            theta[going] = model.solve(going, model.targets(theta, pulls), lams)[0][going]
            going = going[loss.step(going, model.coefs(going, theta)) > allowed[going]]
            if not len(going):
                break
        self.converged &= not len(going)
        slopes = theta[:, : model.size]
        slopes[np.abs(slopes) < _NEGLIGIBLE] = 0.0
