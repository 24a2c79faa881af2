"""Ridge regression."""

from dataclasses import dataclass

import numpy as np

from gareg.penalties.base import Path, Penalty, log_grid
from gareg.penalties.warm import TrainingSets, WarmStart, Weighted
from gareg.sample.problem import Problem
from gareg.support.arrays import Floats


@dataclass(frozen=True)
class Ridge(Penalty):
    """Ridge: ``(1/n)·‖y − Xb‖² + λ·Σb_j²``, from one eigendecomposition of the smaller side."""

    name = "Ridge"
    every_family = True
    dense = True

    @property
    def description(self) -> str:
        return "ridge (L2)"

    @property
    def glmnet_share(self) -> float:
        return 1.0

    def warm_start(self, sets: TrainingSets) -> WarmStart:
        return Weighted(np.zeros_like(sets.ones), ridge=1.0)

    def grid(self, problem: Problem, decades: int) -> Floats:
        # At the top, the trace of the hat matrix is under 0.01.
        top = 100.0 * max(float(problem.diagonal.sum()), 1.0)
        span = np.log10(top) + decades
        return log_grid(top, span, 100.0 / (np.log10(top) + 4))

    def path(self, problem: Problem, lams: Floats) -> Path:
        if problem.rows is not None:
            x = problem.rows[:, :-1]
            values, vectors = spectrum(x @ x.T)
            spread = values + lams[:, None]
            coefs = ((problem.rows[:, -1] @ vectors / spread) @ vectors.T) @ x
            return Path.of(coefs, (values / spread).sum(axis=1))
        live = problem.diagonal.nonzero()[0]
        values, vectors = spectrum(problem.subgram(live))
        spread = values + lams[:, None]
        coefs = (problem.c[live] @ vectors / spread) @ vectors.T
        return Path(live, coefs, (values / spread).sum(axis=1))


def spectrum(gram: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are not rounding, and their eigenvectors."""
    values, vectors = np.linalg.eigh(gram)
    first = values.searchsorted(1e-15 * values.max(initial=0.0), side="right")
    return values[first:], vectors[:, first:]
