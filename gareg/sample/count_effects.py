"""Fixed effects in the log of a mean: those at which each group's fitted total is its observed one.

Proportional fitting with Anderson's acceleration finds them in a few sweeps over the rows. Where
few rows link the groups it would crawl, and damped Newton steps take over.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from gareg.errors import GaregError
from gareg.sample.fixed_effects import Dummies, determined
from gareg.solvers.newton import exponentials
from gareg.solvers.proportional import match_totals, multiply_by_group
from gareg.support.arrays import Floats, Mask
from gareg.support.threads import checkpoint

# Of the root mean square of the groups' relative misses. A slope's gradient magnifies them by its
# column's spread between groups over that within them, so even the folds need this much.
_TOLERANCE = 1e-12
_MOST_SWEEPS, _MOST_NEWTON_STEPS = 120, 200
_MEMORY = 8  # How many sweeps the acceleration looks back on.
_LONGEST_STEP = 2.0
_DAMPING = 1e-2  # Of each group's curvature, times the miss.
_LARGEST_LOG = 60.0  # Within the range of `exponentials`.
_VANISHING = 1e-5


class Groups:
    """The groups of several sets under one numbering, in which the largest set comes first."""

    def __init__(self, dummies: Dummies) -> None:
        self._order = np.argsort(-np.array(dummies.sizes), kind="stable")
        self.edges = np.cumsum([0, *(dummies.sizes[s] for s in self._order)])
        codes = [dummies.codes[s] + edge for s, edge in zip(self._order, self.edges, strict=False)]
        self.codes = np.array(codes, np.uint32)
        self.rest = slice(self.edges[1], None)
        """The groups of the other sets, whose effects imply those of the largest."""

    def joined(self, tables: list[Floats]) -> Floats:
        return np.concatenate([tables[s].ravel() for s in self._order])

    def tables(self, values: Floats) -> list[Floats]:
        """Some rows of values by set, as `Dummies` takes them."""
        parts = np.split(np.atleast_2d(values), self.edges[1:-1], axis=1)
        return [parts[place] for place in np.argsort(self._order)]


@dataclass(frozen=True)
class SolvedEffects:
    """Every group's effect, and what the rows' fitted means are made of."""

    groups: Groups
    values: Floats
    factors: Floats
    shifts: Floats
    converged: bool = True

    def checked(self) -> SolvedEffects:
        """For effects that are reported. A wild trial step of the slopes needs no exact ones."""
        if not self.converged:
            raise GaregError(
                f"The fixed effects did not converge in {_MOST_NEWTON_STEPS} steps. Absorb fewer "
                "sets of effects, or coarser ones."
            )
        return self

    @property
    def effects(self) -> Floats:
        return np.log(self.factors) + self.shifts

    def added_to(self, index: Floats, rows: slice = slice(None)) -> Floats:
        """`index` holds the given rows."""
        return index + self.effects.take(self.groups.codes[:, rows]).sum(axis=0)

    def weighted_means(self) -> Floats:
        means = self.values.copy()
        multiply_by_group(means, self.groups.codes, self.factors)
        return means


class CountEffects:
    """The effects on some weighted rows, for one index after another.

    Every row must have a finite effect: see `informative`.
    """

    def __init__(self, dummies: Dummies, y: Floats, groups: Groups) -> None:
        self.dummies, self._groups = dummies, groups
        self._totals = groups.joined(dummies.sums(y[None]))
        rest = self._totals[groups.rest]
        self._importance = np.sqrt(rest / (rest.sum() or 1.0))
        self._curved: Dummies | None = None
        self.weakly_linked = False
        """Whether the last search needed Newton's method."""

    def solve(
        self, index: Floats, start: Floats | None = None, tolerance: float = _TOLERANCE
    ) -> SolvedEffects:
        """The effects that go with `index`. `start` guesses those of the smaller sets."""
        groups, shifts = self._groups, np.zeros(1)
        if max(index.max(), -index.min()) > _LARGEST_LOG:  # Take off what the effects can cancel.
            index, start = index.copy(), None
            shifts = -groups.joined(self.dummies.sweep(index[None]))
        values = exponentials(index)
        values *= self.dummies.weights
        fitted = SolvedEffects(groups, values, np.ones(len(self._totals)), shifts)
        if start is None or np.abs(start).max(initial=0.0) > _LARGEST_LOG:
            start = np.zeros(len(self._importance))
        self.weakly_linked = not self._accelerate(fitted, start, tolerance)
        if not self.weakly_linked:
            return fitted
        return replace(fitted, converged=self._newton(fitted, tolerance))

    def _sweep(self, fitted: SolvedEffects, logs: Floats) -> tuple[Floats, Floats]:
        """Where one sweep takes the smaller sets' effects, and the move, weighted by importance."""
        groups, factors = self._groups, fitted.factors
        checkpoint()
        factors[groups.rest] = np.exp(logs)
        scratch = np.empty(len(factors))
        match_totals(fitted.values, groups.codes, groups.edges, self._totals, factors, scratch)
        swept = np.log(factors[groups.rest])
        return swept, (swept - logs) * self._importance

    def _accelerate(self, fitted: SolvedEffects, logs: Floats, tolerance: float) -> bool:
        """Sweep from the mix of the last sweeps that should move least. Return whether it ends."""
        past: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        for _ in range(_MOST_SWEEPS):
            logs, move = self._sweep(fitted, logs)
            if move @ move <= tolerance**2:
                return True
            past.append((logs, move))
            if len(past) > 1:
                steps, changes = np.diff(past, axis=0).swapaxes(0, 1)
                gram = changes @ changes.T
                gram.flat[:: len(gram) + 1] *= 1.0 + 1e-8
                gram.flat[:: len(gram) + 1] += 1e-300
                jump = np.linalg.solve(gram, changes @ move) @ steps
                logs = logs - jump / max(np.abs(jump).max() / _LONGEST_STEP, 1.0)
        return False

    def _newton(self, fitted: SolvedEffects, tolerance: float) -> bool:
        """Sweeps and Newton steps in turn. A Hessian is kept for as long as it makes progress."""
        groups, last = self._groups, np.inf
        logs = np.log(fitted.factors[groups.rest])
        for _ in range(_MOST_NEWTON_STEPS):
            logs, move = self._sweep(fitted, logs)
            miss = float(np.linalg.norm(move))
            if miss <= tolerance or last / 2.0 < miss <= 100.0 * tolerance:  # Or it is rounding.
                return True
            current = self.dummies.reweighted(fitted.weighted_means())
            if self._curved is None or miss > last / 4.0:
                self._curved = _damped(current, groups.tables(self._totals * _DAMPING * miss))
            steps = _step(self._curved, groups.tables(self._totals - groups.joined(current.totals)))
            logs += self._safe_share(steps, current.weights) * groups.joined(steps)[groups.rest]
            last = miss
        return False

    def _safe_share(self, steps: list[Floats], means: Floats) -> float:
        """How much of a step to take. A row that is a small part of its groups may rise further."""
        rows = means > 0.0
        smallest = self._totals.take(self._groups.codes[:, rows]).min(axis=0)
        room = _LONGEST_STEP + np.maximum(np.log(smallest / means[rows]), 0.0) / 2.0
        return 1.0 / max((-self.dummies.slack(steps)[0, rows] / room).max(), 1.0)


def _damped(dummies: Dummies, ridges: list[Floats]) -> Dummies:
    """Levenberg's damping, as one more row for each group. In the other sets it has a spare group.

    Without it, rows whose means vanish would leave the Hessian too ill-conditioned to solve. A
    heavy row pins the spare groups, and a last row, in groups of its own, is there for `_step`.
    """
    sizes, codes = dummies.sizes, []
    for s, own in enumerate(dummies.codes):
        added = [np.arange(n) if t == s else np.full(n, sizes[s]) for t, n in enumerate(sizes)]
        codes.append(np.concatenate([own, *added, [sizes[s], sizes[s] + 1]]))
    weights = [dummies.weights, *(ridge[0] for ridge in ridges), [dummies.weights.sum(), 1.0]]
    return Dummies(codes, [size + 2 for size in sizes], np.concatenate(weights))


def _step(damped: Dummies, misses: list[Floats]) -> list[Floats]:
    """The change of the effects that makes up for each group's miss, to about five digits."""
    # The solver seeks 13 digits of all that it explains, which uneven weights may not allow. So
    # the last row, which it fits exactly, is given 8 digits more than the others hold.
    pairs = zip(misses, damped.totals, strict=True)
    size = np.sqrt(sum(np.sum(miss**2 / np.maximum(t[:-2], 1e-300)) for miss, t in pairs))
    # Every set's sum must be the same, so the spare groups take up what rounding leaves.
    right = [np.append(miss, [-miss.sum(), 1e8 * size])[None] for miss in misses]
    return [table[:, :-2] - table[:, -2:-1] for table in damped.solve(right)]


def informative(dummies: Dummies, y: Floats, groups: Groups) -> Mask:
    """The rows with some weight, less the zeros whose mean the effects can drive to 0.

    Those are the groups whose response is all 0, and zeros that several sets separate together.
    """
    positive, rows = np.sign(y), dummies.weights > 0.0
    for codes, counts in zip(dummies.codes, dummies.sums(positive[None]), strict=True):
        rows &= counts[0, codes] > 0.0
    if len(dummies.sizes) == 1 or positive[rows].all():
        return rows
    # Separation depends only on where the zeros are, so a fit to that pattern shows it. Rare
    # events have small means too, but the positive rows determine theirs.
    pattern = CountEffects(dummies.reweighted(rows.astype(float)), positive, groups)
    means = pattern.solve(np.zeros(len(y)), tolerance=1e-10).checked().weighted_means()
    suspects = np.flatnonzero(rows & (means < _VANISHING) & (y == 0.0))
    if len(suspects):
        arbitrary = dummies.reweighted(positive * rows).arbitrary
        rows[suspects] = determined(dummies.take(suspects).slack(arbitrary))
    return rows
