"""Follow the penalized optimum of several training sets down a grid, all in step.

At each λ the last solutions predict the next. Then each pass over the rows gives every lane's
exact gradient, and a quadratic model with an older Hessian turns it into a step: the chord method.
A lane that this does not settle takes full Newton steps, with a line search.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gareg.estimation.likelihood.model import Model
from gareg.estimation.likelihood.objective import Expansion, Objective
from gareg.penalties.warm import WarmStart
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import checkpoint

_EXTRAPOLATION = ((1.0,), (-1.0, 2.0), (1.0, -3.0, 3.0), (-1.0, 4.0, -6.0, 4.0))
_ALL_COLUMNS = 100  # Up to this many, a working set would cost more than it saves.
_LIKELY, _DUE = 0.72, 0.97  # A column's strength, over λ, at which it may and must be a member.
_CHORD_STEPS, _NEWTON_STEPS = 25, 200
_ROUNDING = 3e-15
_GAUGED = 4  # Grid points between two looks at the size of the loss.
_SMALL_LOSS = 0.03  # Under this, single precision no longer serves.


@dataclass(frozen=True)
class Lanes:
    """The training sets that advance together.

    Attributes
    ----------
    scales : ndarray
        One over each column's scale, the intercept's last; 0 for a column that must stay at 0.
    free : ndarray
        The unpenalized columns.
    exact : ndarray
        Which lanes must meet the optimality conditions. The others need only score right.
    leads : ndarray or None
        For each lane, the one whose curvature serves for its Hessian; None for its own.
    precision : float
        How close to the optimum the other lanes' coefficients must come.
    """

    scales: Floats
    free: Ints
    exact: Mask
    leads: Ints | None
    precision: float


class Follower:
    """`theta` holds each lane's last solution on all columns, standardized on its own rows."""

    def __init__(
        self, objective: Objective, solver: WarmStart, lanes: Lanes, theta: Floats
    ) -> None:
        self._objective, self._solver, self._lanes, self.theta = objective, solver, lanes, theta
        self._every: Ints = np.arange(len(theta))
        self._history = [(theta, self._whole_pulls(theta))]
        self._model: Model | None = None
        self._rates, self._waste, self._logs = np.ones(len(theta)), 0.0, [0.0]
        self._precision, self._moves = lanes.precision, 0
        self.converged = True
        self.last_steps = np.zeros(theta.shape)
        """The last Newton step of each lane, which stays long where there is no optimum."""

    @property
    def pulls(self) -> Floats:
        """Minus the gradient of half the loss, at or very near `theta`."""
        return self._history[-1][1]

    def values(self) -> Floats:
        """Each lane's standardized loss."""
        assert self._model is not None
        theta = self._model.gather(self.theta)
        return 2.0 * self._model.expand(self._every, theta, values=True).values

    def traces(self, lanes: Ints, lams: Floats) -> Floats:
        assert self._model is not None
        return self._model.traces(lanes, self._model.gather(self.theta), lams)

    def advance(self, lams: Floats, *, careful: bool = False) -> None:
        """Move every lane to the optimum for its λ; if `careful`, by Newton steps alone."""
        start = self._predicted(lams)
        if not careful and self._moves % _GAUGED == 0:
            self._gauge()
        self._moves += 1
        while True:
            checkpoint()
            if self._model is None or self._waste > self._cost or self._lacks_columns(lams):
                self._renew(lams, careful)
            assert self._model is not None
            model = self._model
            theta, near = self._solve(model, lams, start, careful)
            self.theta = model.spread(theta, self.theta.shape[1])
            self._remember(model, near)
            if not self._lacks_columns(lams):
                return
            start = self._history[-1]
            self._history = [start]

    def _gauge(self) -> None:
        """The smaller the loss, the closer a lane must come to its optimum to score right."""
        last, objective = self._every[-1:], self._objective  # That lane has the smallest λ.
        coefs = (self.theta * self._lanes.scales)[last]
        loss = 2.0 * float(objective.expand(last, coefs, values=True).values[0])
        self._precision = self._lanes.precision * min(math.sqrt(max(4.0 * loss, 1e-12)), 1.0)
        if loss < _SMALL_LOSS and objective.rough is not objective.slabs:
            objective.rough, self._model = objective.slabs, None

    def _solve(
        self, model: Model, lams: Floats, start: tuple[Floats, Floats], careful: bool
    ) -> tuple[Floats, Floats | None]:
        """The optimum on the model's columns; and a point near it whose pulls the model holds."""
        if careful:
            return self._newton(model, self._every, lams, model.gather(self.theta)), None
        theta, near, failed = self._chord(model, lams, *map(model.gather, start))
        if not len(failed):
            return theta, near
        theta[failed] = model.gather(self.theta)[failed]
        return self._newton(model, failed, lams, theta), None

    def _whole_pulls(self, theta: Floats) -> Floats:
        scales = self._lanes.scales
        return self._objective.rough_pulls(self._every, theta * scales) * scales

    def _remember(self, model: Model, near: Floats | None) -> None:
        """Keep a point at or near the solutions, with its exact pulls on all columns."""
        if model.narrowed or near is None:
            point = self.theta, self._whole_pulls(self.theta)
        else:
            point = model.spread(near, self.theta.shape[1]), model.whole_pulls * self._lanes.scales
        self._history = [*self._history[1 - len(_EXTRAPOLATION) :], point]

    def _predicted(self, lams: Floats) -> tuple[Floats, Floats]:
        """Where the last points lead, and the pulls there. It takes an evenly spaced grid."""
        self._logs = [*self._logs[-len(_EXTRAPOLATION) :], float(np.log(lams[0]))]
        steps = np.diff(self._logs)[::-1]
        even = int(np.cumprod(np.abs(steps - steps[0]) < 1e-6 * abs(steps[0])).sum())
        weights = _EXTRAPOLATION[max(min(even, len(self._history) - 1), 1) - 1]
        points = self._history[-len(weights) :]
        theta, pulls = (
            sum(w * point[i] for w, point in zip(weights, points, strict=True)) for i in (0, 1)
        )
        return theta, pulls  # type: ignore[return-value]

    def _scores(self, lams: Floats) -> Floats:
        """How near each penalized column is to entering; inf for one that is in."""
        scores = self._solver.strength(self.pulls[:, :-1]) / lams[:, None]
        scores[self.theta[:, :-1] != 0.0] = np.inf
        scores[:, self._lanes.free[self._lanes.free < scores.shape[1]]] = -1.0
        return scores

    def _lacks_columns(self, lams: Floats) -> bool:
        assert self._model is not None
        if self._model.size == self._penalized:
            return False
        scores = self._scores(lams)
        np.put_along_axis(scores, self._model.members, 0.0, 1)
        return bool(scores.max() >= _DUE)

    @property
    def _penalized(self) -> int:
        width = self.theta.shape[1] - 1
        return width - np.count_nonzero(self._lanes.free < width)

    @property
    def _cost(self) -> float:
        """How many passes new Hessians are worth."""
        assert self._model is not None
        size = self._model.size
        return 2.0 + (size / 12.0 if self._lanes.leads is None else size / 6.0 / len(self._every))

    def _renew(self, lams: Floats, careful: bool) -> None:
        """Choose the members anew, and unless Newton steps follow, take new Hessians."""
        lanes, scores, size = self._lanes, self._scores(lams), self._penalized
        if lanes.leads is not None:
            scores[:] = scores.max(axis=0)
        due = np.count_nonzero(scores >= _DUE - 0.05, axis=1).max()
        if (
            size > _ALL_COLUMNS
            and self._objective.slabs.sample.part is not None
            and due < 0.7 * size
        ):
            likely = np.count_nonzero(scores >= _LIKELY, axis=1).max()
            size = min(max(likely, due + 8), due + due // 4 + 32, size)
        size = min(size, np.count_nonzero(scores > 0.0, axis=1).max())
        members = (
            np.sort(np.argpartition(-scores, size - 1)[:, :size])
            if size
            else scores[:, :0].astype(np.intp)
        )
        self._model = model = Model(
            self._objective, self._solver, lanes.scales, members, lanes.free
        )
        self._waste, theta = 0.0, model.gather(self.theta)
        if not careful:
            model.restart(self._every, model.rough_hessians(lanes.leads, theta), theta)

    def _tolerances(self, lams: Floats, theta: Floats) -> Floats:
        """How far each lane's pulls may miss the optimality conditions."""
        return self._solver.slack * lams + _ROUNDING * (1.0 + np.abs(theta).sum(axis=1))

    def _chord(
        self, model: Model, lams: Floats, start: Floats, pulls: Floats
    ) -> tuple[Floats, Floats, Ints]:
        """The solutions, the last points with known pulls, and the lanes that did not settle."""
        targets, going = model.targets(start, pulls), self._every
        theta, expected = model.solve(going, targets, lams)
        allowed, near = self._tolerances(lams, theta), theta.copy()
        misses, sizes = np.zeros(theta.shape), np.full(len(theta), np.nan)
        moves, failed = np.zeros(theta.shape), np.zeros(len(theta), bool)
        for step in range(_CHORD_STEPS):
            near[going] = theta[going]
            miss = model.pulls(going, theta, self._lanes.exact) - expected[going]
            size = np.abs(miss).max(axis=1, initial=0.0)
            if step:
                self._rates[going] = np.maximum(size / sizes[going], self._rates[going] / 2.0)
                failed[going] = ~(
                    size < np.maximum(sizes[going] * (2.0 if step < 6 else 0.9), allowed[going])
                )
                self._waste += len(going) / len(theta) * (1.0 if step > 1 else 0.25)
            moves[going] = _secant(miss, misses[going], moves[going]) if step else miss
            misses[going], sizes[going] = miss, size + 1e-300
            targets[going] += model.shift(np.where(failed[:, None], 0.0, moves))[going]
            theta, expected = model.solve(going, targets, lams)
            left = np.minimum(2.0 * self._rates + 0.01, 1.0)
            moved = np.sqrt(np.abs(np.einsum("ij,ij->i", theta - near, misses)))
            settled = np.where(
                self._lanes.exact, left * sizes <= allowed, left * moved <= self._precision
            )
            going = going[~(settled | failed)[going]]
            if not len(going):
                break
        failed[going] = True
        return theta, near, failed.nonzero()[0]

    def _newton(self, model: Model, going: Ints, lams: Floats, theta: Floats) -> Floats:
        """Damped Newton steps on the lanes' own Hessians, which the model then keeps."""
        lanes, solved, steps = self._lanes, theta.copy(), np.zeros(theta.shape)
        pulls, found = np.zeros(theta.shape), model.expand(going, theta, values=True, hessians=True)
        for _ in range(_NEWTON_STEPS):
            checkpoint()
            model.restart(going, found.hessians, theta)
            pulls[going] = found.pulls
            new, expected = model.solve(going, model.targets(theta, pulls), lams)
            solved[going], steps[going] = new[going], (new - theta)[going]
            misses = (pulls - expected)[going]
            settled = (
                np.abs(misses).max(axis=1, initial=0.0) <= self._tolerances(lams, theta)[going]
            )
            short = np.linalg.norm(steps[going], axis=1) <= self._precision
            settled |= short & ~lanes.exact[going]
            if settled.all():
                break
            # The penalty is no higher along the step than its slope at the end allows.
            fall = np.einsum("ij,ij->i", steps[going], found.pulls - 0.9 * misses)[~settled]
            going, values = going[~settled], found.values[~settled]
            found = self._search(model, going, theta, steps, values, fall)
        else:
            self.converged = False
        self.last_steps = model.spread(steps, self.theta.shape[1])
        return solved

    def _search(
        self, model: Model, going: Ints, theta: Floats, steps: Floats, values: Floats, fall: Floats
    ) -> Expansion:
        """Move θ along the steps, halving those along which the loss falls by less than `fall`."""
        start, lengths, short = theta.copy(), np.ones(len(going)), np.arange(len(going))
        for attempt in range(60):
            lanes = going[short]
            theta[lanes] = start[lanes] + lengths[short, None] * steps[lanes]
            found = model.expand(lanes, theta, values=True, hessians=not attempt)
            ceiling = values[short] * (1.0 + 1e-13) + 1e-15 - lengths[short] * fall[short]
            short = short[~(found.values <= ceiling)]
            if not len(short):
                break
            lengths[short] /= 2.0
        return model.expand(going, theta, values=True, hessians=True) if attempt else found


def _secant(miss: Floats, before: Floats, moved: Floats) -> Floats:
    """The next move of the targets: Anderson's acceleration, with a memory of one step."""
    change = miss - before
    share = np.einsum("ij,ij->i", miss, change) / (np.einsum("ij,ij->i", change, change) + 1e-300)
    return miss - np.maximum(share, -3.0)[:, None] * (moved + change)
