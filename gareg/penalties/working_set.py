"""Sparse paths on data too wide for its Gram matrix."""

from collections.abc import Callable

import numpy as np

from gareg.arrays import Floats, Ints
from gareg.penalties.base import Path
from gareg.problem import Problem
from gareg.solvers.lasso import Solutions

Solve = Callable[[Ints, Floats, slice, Floats], Solutions]
"""``solve(columns, gram, points, start)``: solutions on `columns` for a stretch of the grid."""

_STRETCH = 16
_CANDIDATES = 300


def solve_path(
    problem: Problem,
    points: int,
    solve: Solve,
    strength: Callable[[Floats], Floats],
    separable: bool = False,
) -> Path:
    """Solve a few grid points at a time on the likeliest columns, and check all the others.

    ``strength(gradients)`` scores each column so that it belongs at zero exactly when its score
    is at most the solution's `mus`. Columns with equal scores enter the working set together.
    If each score is `separable`, rising with one gradient's size alone, a cheap bound stands in.
    """
    if problem.gram is not None:
        found = solve(np.arange(problem.p), problem.gram, slice(0, points), np.zeros(problem.p))
        return Path.of(found.reported, converged=found.converged)
    pieces, done, length = [], 0, _STRETCH
    gradient = problem.gradient_ceiling if separable else problem.gradient
    start, chosen = np.zeros(problem.p), np.zeros(problem.p, bool)
    scores = strength(problem.c[None])[0]
    while done < points:
        chosen |= start != 0.0
        outside = np.where(chosen, 0.0, scores)
        rank = min(_CANDIDATES, problem.p)
        chosen |= (outside >= np.partition(outside, -rank)[-rank]) & (outside > 0.0)
        columns = chosen.nonzero()[0]
        stretch = slice(done, min(done + length, points))
        found = solve(columns, problem.subgram(columns), stretch, start[columns])
        ratios = strength(gradient(columns, found.coefs)) / found.mus[:, None]
        failed = ratios.max(axis=1, where=~chosen, initial=0.0) > 1.0 + 1e-8
        good = int(failed.argmax()) if failed.any() else len(failed)
        length = max(good + 2, _STRETCH // 2) if failed.any() else length * 3 // 2
        scores = ratios[min(good, len(failed) - 1) :].max(axis=0)
        if good:  # Otherwise the working set only grows, which guarantees progress.
            piece = Path.of(found.reported[:good])
            pieces.append(Path(columns[piece.columns], piece.coefs, piece.df, found.converged))
            chosen = np.zeros(problem.p, bool)
            done += good
        start[columns] = found.coefs[min(good, len(failed) - 1)]
    return Path.join(pieces)
