"""Sparse paths on data too wide for its Gram matrix."""

import math
from collections.abc import Callable

import numpy as np

from gareg.penalties.base import Path
from gareg.sample.problem import Problem
from gareg.solvers.lasso import Solutions
from gareg.support.arrays import Floats, Ints

Solve = Callable[[Ints, Floats, slice, Floats], Solutions]
"""``solve(columns, gram, points, start)``: solutions on `columns` for a stretch of the grid."""

_STRETCH = 16


def solve_path(
    problem: Problem, points: int, solve: Solve, strength: Callable[[Floats], Floats] | Floats
) -> Path:
    """Solve a few grid points at a time on the likeliest columns, and check all the others.

    ``strength(gradients)`` scores each column so that it belongs at zero exactly when its score
    is at most the solution's `mus`. Columns with equal scores enter the working set together.
    Where the score is a gradient's size over a weight, pass the weights: a cheap bound then serves.
    """
    if problem.gram is not None:
        found = solve(np.arange(problem.p), problem.gram, slice(0, points), np.zeros(problem.p))
        return Path.of(found.reported, converged=found.converged)
    score, working = _scorer(problem, strength), _WorkingSet(problem)
    pieces, done, length = [], 0, _STRETCH
    start, chosen = np.zeros(problem.p), np.zeros(problem.p, bool)
    scores = strength(problem.c[None])[0] if callable(strength) else np.abs(problem.c) / strength
    # Columns come and go in proportion to n, and each failed stretch costs a check of all p.
    rank = min(max(problem.n // 2, 2 * math.isqrt(problem.p)), problem.p)
    while done < points:
        chosen |= start != 0.0
        outside = np.where(chosen, 0.0, scores)
        chosen |= (outside >= np.partition(outside, -rank)[-rank]) & (outside > 0.0)
        columns = chosen.nonzero()[0]
        stretch = slice(done, min(done + length, points))
        found = solve(columns, working.gram(columns), stretch, start[columns])
        every = score(columns, found.coefs)
        inside, every[:, columns] = every[:, columns], 0.0
        failed = every.max(axis=1) > found.mus * (1.0 + 1e-8)
        every[:, columns] = inside
        good = int(failed.argmax()) if failed.any() else len(failed)
        length = max(good + 2, _STRETCH // 2) if failed.any() else length * 3 // 2
        last = min(good, len(failed) - 1)
        scores = (every[last:] / found.mus[last:, None]).max(axis=0)
        if good:  # Otherwise the working set only grows, which guarantees progress.
            piece = Path.of(found.reported[:good])
            pieces.append(Path(columns[piece.columns], piece.coefs, piece.df, found.converged))
            chosen = np.zeros(problem.p, bool)
            done += good
        start[columns] = found.coefs[last]
    return Path.join(pieces)


def _scorer(
    problem: Problem, strength: Callable[[Floats], Floats] | Floats
) -> Callable[[Ints, Floats], Floats]:
    """Every column's score, or a bound on it, at each of some solutions."""
    if callable(strength):
        return lambda columns, coefs: strength(problem.gradient(columns, coefs))
    if np.all(strength == 1.0):
        return problem.gradient_ceiling
    return lambda columns, coefs: problem.gradient_ceiling(columns, coefs) / strength


class _WorkingSet:
    """The Gram matrices of one set of columns after another, reusing what the last one shares."""

    def __init__(self, problem: Problem) -> None:
        assert problem.rows is not None
        self._x, self._places, self._gram = problem.rows.T, np.full(problem.p, -1), np.zeros((1, 1))

    def gram(self, columns: Ints) -> Floats:
        x, old = self._x[columns], self._places[columns]
        new = (old < 0).nonzero()[0]
        self._gram = self._gram.take(old, 0).take(old, 1)
        self._gram[new] = rows = x[new] @ x.T
        self._gram[:, new] = rows.T
        self._places[:] = -1
        self._places[columns] = np.arange(len(columns))
        return self._gram
