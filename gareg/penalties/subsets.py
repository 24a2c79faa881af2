"""Best subset selection."""

from dataclasses import dataclass

import numpy as np

from gareg.penalties.base import Path, Penalty
from gareg.penalties.concave import concave_grid, concave_path
from gareg.sample.moments import submatrix
from gareg.sample.problem import Problem
from gareg.solvers.cholesky import Cholesky
from gareg.solvers.subsets import best_subsets
from gareg.support.arrays import Floats

EXACT_COLUMNS = 30


@dataclass(frozen=True)
class L0(Penalty):
    """Best subsets: ``(1/n)·‖y − Xb‖² + λ·(number of nonzero b_j)``.

    The minimum is exact with up to 30 penalized columns that vary. With more, no single
    addition, removal or swap of a column improves it. When there are at least as many columns as
    rows, at most n/2 are selected.

    Examples
    --------
    >>> L0().description
    'best subsets (L0)'
    """

    name = "Subsets"
    laborious = True

    @property
    def description(self) -> str:
        return "best subsets (L0)"

    def grid(self, problem: Problem, decades: int) -> Floats:
        return concave_grid(problem, 0.0, decades, self.path)

    def path(self, problem: Problem, lams: Floats) -> Path:
        live, most = problem.diagonal.nonzero()[0], _most(problem)
        if len(live) > EXACT_COLUMNS or most == 0:
            return concave_path(problem, 0.0, lams, most)
        gram, c = problem.subgram(live), problem.c[live]
        winners = best_subsets(gram, c, problem.yy, np.array(lams), most)
        subsets, which = np.unique(winners, return_inverse=True)
        coefs = np.zeros((len(subsets), problem.p))
        for row, bits in zip(coefs, subsets[:, None] >> np.arange(len(live)) & 1, strict=True):
            chosen = bits.nonzero()[0]
            row[live[chosen]] = Cholesky(submatrix(gram, chosen)).solve(c[chosen])
        return Path.of(coefs[which])

    def notes(self, problem: Problem, lam: float) -> list[str]:
        live, most, notes = np.count_nonzero(problem.diagonal), _most(problem), []
        if lam > 0.0 and live > EXACT_COLUMNS:
            notes.append(
                f"With {live:,} columns (over {EXACT_COLUMNS}) the subset may not be the best of "
                "all, but no single addition, removal or swap of a column improves it."
            )
        if lam > 0.0 and most < live:
            notes.append(f"Subsets were limited to {most:,} columns, half the number of rows.")
        return notes


def _most(problem: Problem) -> int:
    """The largest size tried. Among n or more columns, large subsets fit any response."""
    live = int(np.count_nonzero(problem.diagonal))
    return live if live < problem.n else problem.n // 2
