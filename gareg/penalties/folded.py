"""SCAD and MCP: the lasso near 0, and no shrinkage at all for large coefficients."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gareg.penalties.base import Path, Penalty, Setting
from gareg.penalties.continuation import refine, take
from gareg.penalties.lasso import Lasso
from gareg.penalties.warm import Folded, TrainingSets, WarmStart
from gareg.penalties.working_set import solve_path
from gareg.sample.problem import Problem
from gareg.solvers.lasso import Solutions
from gareg.support.arrays import Floats, Ints
from gareg.support.checks import check_number

_STEP = 0.1  # The longest move in ln λ, so that the local optimum is that of a fine path.


@dataclass(frozen=True)
class FoldedConcave(Penalty):
    """Minimizes half the loss plus the textbook penalty at λ/2."""

    gamma: float | None = None

    every_family = True
    convex = False
    laborious = True
    usual: ClassVar[float]
    start: ClassVar[float]
    """Up to this multiple of λ/2, the penalty is the lasso's."""

    def __post_init__(self) -> None:
        if self.gamma is not None:
            check_number("gamma", self.gamma, 1.0 + self.start)

    @property
    def description(self) -> str:
        return f"{self.name}, γ = {self.gamma:.4g}"

    @property
    def glmnet_share(self) -> float:
        return 0.5

    def prepare(self, setting: Setting) -> FoldedConcave:
        # A flatter loss needs a flatter penalty, or the objective would be nowhere convex.
        return replace(self, gamma=self.gamma or self.usual / min(setting.curvature, 1.0))

    def grid(self, problem: Problem, decades: int) -> Floats:
        return Lasso().grid(problem, decades)

    def warm_start(self, sets: TrainingSets) -> WarmStart:
        return self._solver(sets.ones)

    def _solver(self, weights: Floats) -> Folded:
        assert self.gamma is not None
        return Folded(weights, self.start, float(self.gamma))

    def path(self, problem: Problem, lams: Floats) -> Path:
        fine, places = refine(lams, self.grid(problem, 0)[0], _STEP)
        lane = np.zeros(1, np.intp)

        def solve(columns: Ints, gram: Floats, points: slice, start: Floats) -> Solutions:
            solver, targets = self._solver(np.ones((1, problem.p))), problem.c[None, columns]
            solver.restart(lane, gram[None], columns[None], start[None])
            coefs = np.empty((len(fine[points]), len(columns)))
            for row, lam in zip(coefs, fine[points, None], strict=True):
                solver.solve(lane, targets, lam)
                row[:] = solver.coefs[0]
            return Solutions(coefs, fine[points] / 2.0, coefs, solver.converged)

        return take(solve_path(problem, len(fine), solve, np.ones(problem.p)), places)

    def notes(self, problem: Problem, lam: float) -> list[str]:
        note = f"{self.name} is not convex, so this fit is the local optimum that the path reaches."
        return [note] if lam > 0.0 else []


class SCAD(FoldedConcave):
    """The smoothly clipped absolute deviation of Fan and Li (2001).

    Parameters
    ----------
    gamma : float, optional
        Above 2. By default 3.7, divided by the curvature of the loss at the constant-only fit.

    Examples
    --------
    >>> SCAD(4.0)
    SCAD(gamma=4.0)
    """

    name, usual, start = "SCAD", 3.7, 1.0


class MCP(FoldedConcave):
    """The minimax concave penalty of Zhang (2010).

    Parameters
    ----------
    gamma : float, optional
        Above 1. By default 3, divided by the curvature of the loss at the constant-only fit.

    Examples
    --------
    >>> MCP(2.5)
    MCP(gamma=2.5)
    """

    name, usual, start = "MCP", 3.0, 0.0
