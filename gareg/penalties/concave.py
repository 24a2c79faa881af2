"""The grid and local search that the penalties ``Σ|b_j|^γ`` with 0 ≤ γ < 1 share."""

from collections.abc import Callable

import numpy as np

from gareg.penalties.base import POINTS_PER_DECADE, Path, log_grid
from gareg.penalties.continuation import refine
from gareg.sample.problem import Problem
from gareg.solvers.local_search import local_path
from gareg.solvers.tableau import empty
from gareg.support.arrays import Floats

# A column enters near λ = |b|^(2 − γ), so all distances in λ are the lasso's times 2 − γ.
_STEP = 0.12  # The longest move in ln λ from one warm start to the next.
_OVERSHOOT = 1e-2  # How far below the last λ the search goes before it walks back.


def _entry(c: Floats, variance: Floats, gamma: float) -> Floats:
    """The λ under which ``variance·x² − 2·c·x + λ·|x|^γ`` is least away from zero."""
    variance = np.where(variance > 0.0, variance, 1.0)
    x = 2.0 * (1.0 - gamma) / (2.0 - gamma) * np.abs(c) / variance
    return variance * x ** (2.0 - gamma) / (1.0 - gamma)


def _first_entry(problem: Problem, gamma: float) -> float:
    return max(float(_entry(problem.c, problem.diagonal, gamma).max(initial=0.0)), 1e-13)


def concave_grid(
    problem: Problem, gamma: float, decades: int, solve: Callable[[Problem, Floats], Path]
) -> Floats:
    """The default grid, which starts where `solve` selects nothing."""
    top = _first_entry(problem, gamma)
    if problem.gram is not None:  # Several columns together may enter before any one alone.
        path = solve(problem, np.array([top]))
        b, size = path.coefs[0], np.sum(np.abs(path.coefs) ** gamma)
        if size > 0.0:
            c, variance = b @ problem.c[path.columns], b @ problem.subgram(path.columns) @ b
            top = max(top, float(_entry(c, variance, gamma) / size))
            while solve(problem, np.array([top * 1.001])).df[0] > 0:
                top *= 1.2
    stretch = 2.0 - gamma
    return log_grid(top * 1.001 * (top > 1e-13), decades * stretch, POINTS_PER_DECADE / stretch)


def concave_path(problem: Problem, gamma: float, lams: Floats, most: int) -> Path:
    """Local optima with at most `most` nonzeros."""
    top, stretch, stops = _first_entry(problem, gamma), 2.0 - gamma, lams
    if problem.gram is None:
        assert problem.rows is not None
        data = problem.rows.T[:-1]
    else:
        data = problem.gram
        turn = max(min(lams[-1], top) * _OVERSHOOT**stretch, top * 1e-4**stretch)
        stops = np.append(lams, turn) if turn < lams[-1] else lams
    fine, places = refine(stops, top, _STEP * stretch)
    wide, places = problem.gram is None, places[: len(lams)]
    tableau = empty(data, wide, problem.c, problem.diagonal, most)
    coefs, settled = local_path(tableau, fine, gamma, back=not wide)
    return Path.of(coefs[places], converged=bool(settled[places].all()))
