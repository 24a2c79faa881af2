"""The plug-in penalty of Belloni, Chen, Chernozhukov and Hansen: λ from theory, not from folds."""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from gareg.penalties.lasso import Lasso, SqrtLasso
from gareg.sample.base import Chunk
from gareg.sample.moments import Forms
from gareg.sample.problem import Problem, Scaling
from gareg.sample.sparse_rows import ClusterSums, Sums
from gareg.sample.splits import Blocks
from gareg.sample.stores import Job, Store
from gareg.solvers.cholesky import Cholesky
from gareg.support.arrays import Floats, Ints
from gareg.support.checks import check_number

_MOST_PASSES = 15
_EXCLUDED = 1e100


@dataclass(frozen=True)
class Plugin:
    """Choose λ by ``λ0 = 2c·sqrt(n)·Φ⁻¹(1 − γ/2p)``, with a loading for each column.

    Parameters
    ----------
    robust : bool
        Loadings that allow for heteroskedasticity. With `cluster` they are always clustered.
    c : float
        The margin by which the penalty exceeds the noise.
    gamma : float, optional
        The chance that it does not; by default 0.1/ln n, with n the rows or clusters.

    Examples
    --------
    >>> Plugin(robust=False)
    Plugin(robust=False, c=1.1, gamma=None)
    """

    robust: bool = True
    c: float = 1.1
    gamma: float | None = None

    key = "plugin"
    description = "plug-in"

    def __post_init__(self) -> None:
        check_number("c", self.c, 0)
        if self.gamma is not None:
            check_number("gamma", self.gamma, 0, 1)


@dataclass(frozen=True)
class Target:
    """A regression of ``[X, y] @ response`` on the columns `candidates`, within `train`."""

    train: Blocks
    problem: Problem
    scaling: Scaling
    response: Floats
    candidates: Ints


@dataclass(frozen=True)
class Selection:
    """The penalty that the recipe ends on, and least squares on what it selects.

    Attributes
    ----------
    residual : ndarray
        The post-lasso residual, as slopes on ``[X, y]``.
    """

    lam: float
    weights: Floats
    selected: Ints
    residual: Floats


def select(
    store: Store, rule: Plugin, penalty: Lasso, targets: Sequence[Target]
) -> list[Selection]:
    """Run the recipe for all targets in step, so that each round reads the rows once."""
    runs = dict(enumerate(_recipe(store, rule, penalty, target) for target in targets))
    answers: dict[int, Any] = dict.fromkeys(runs)
    found = {}
    while answers:
        jobs = {}
        for i, answer in answers.items():
            try:
                jobs[i] = runs[i].send(answer)
            except StopIteration as stop:
                found[i] = stop.value
        answers = dict(zip(jobs, store.totals(list(jobs.values())) if jobs else [], strict=True))
    return [found[i] for i in runs]


def _recipe(
    store: Store, rule: Plugin, penalty: Lasso, target: Target
) -> Generator[Job, Any, Selection]:
    problem, candidates = target.problem.explaining(target.response), target.candidates
    n, clustered = problem.n, store.sample.units.cluster is not None
    gamma = rule.gamma or 0.1 / math.log(max(store.units_in(target.train), 2))
    level = -rule.c * float(ndtri(gamma / (2 * max(len(candidates), 1)))) / math.sqrt(n)
    spread = math.sqrt(problem.yy) or 1.0

    def refit(columns: Ints) -> tuple[Floats, float]:
        coefs = Cholesky(problem.subgram(columns)).solve(problem.c[columns])
        residual = target.response.copy()
        residual[columns] -= coefs
        return residual, max(math.sqrt(problem.error(columns, coefs[None])[0]), 1e-7 * spread)

    correlation = np.abs(problem.c[candidates]) / np.sqrt(problem.diagonal[candidates] + 1e-300)
    first = candidates[np.argsort(-correlation, kind="stable")[: max(min(5, n - 2), 0)]]
    residual, sd = refit(np.sort(first))
    for round_ in range(_MOST_PASSES):
        loadings = np.sqrt(problem.diagonal)
        if rule.robust or clustered:
            form = target.scaling.combinations(residual[None])
            step = partial(_cluster_scores if clustered else _row_scores, form, target.scaling)
            sums = yield Job(target.train, step)
            loadings = _loadings(sums, target.scaling, n) / sd
        weights = np.full(problem.p, _EXCLUDED)
        weights[candidates] = (np.maximum(loadings, 1e-8) * penalty.weights(problem))[candidates]
        lam = level if isinstance(penalty, SqrtLasso) else 2.0 * level * sd
        path = penalty.weighted(problem, np.array([lam if round_ else lam / 2.0]), weights)
        before, (residual, sd) = sd, refit(path.columns)
        if abs(sd - before) < 1e-5 * spread and round_:
            break
    return Selection(lam, weights, path.columns, residual)


@dataclass(frozen=True)
class _Scores:
    """Sums of the scores w·e·(z − centre), and the weight of their rows."""

    weight: float
    sums: Any

    def __add__(self, other: _Scores) -> _Scores:
        return _Scores(self.weight + other.weight, self.sums + other.sums)


def _row_scores(form: Forms, scaling: Scaling, chunk: Chunk, w: Floats, sums: Sums) -> _Scores:
    """Row 0: the squared scores. Then their products with each unpenalized column's."""
    squares = np.square(w * chunk.rows.values(form)[:, 0])
    own, kept = sums.square(squares, scaling.centre)[None], scaling.kept
    if len(kept):
        columns = chunk.rows.values(Forms(kept, np.eye(len(kept)), scaling.centre))
        own = np.concatenate([own, sums.linear(columns.T * squares, scaling.centre)])
    return _Scores(w.sum(), own)


def _cluster_scores(form: Forms, scaling: Scaling, chunk: Chunk, w: Floats, sums: Sums) -> _Scores:
    assert chunk.clusters is not None
    codes, adder = ClusterSums.adder(chunk.clusters, w * chunk.rows.values(form)[:, 0])
    return _Scores(w.sum(), ClusterSums(codes, sums.linear(adder, scaling.centre)))


def _loadings(scores: _Scores, scaling: Scaling, n: int) -> Floats:
    """ψ for standardized columns with the unpenalized ones partialled out."""
    inverse, kept, partial_out = scaling.inverse, scaling.kept, scaling.loadings
    if isinstance(scores.sums, ClusterSums):
        sums = scores.sums.sums * inverse
        squares = np.square(sums - sums[:, kept] @ partial_out.T).sum(axis=0)
    else:
        products = scores.sums[1:] * inverse * inverse[kept, None]
        correction = (partial_out @ products[:, kept] - 2.0 * products.T) * partial_out
        squares = np.maximum(scores.sums[0] * inverse**2 + correction.sum(axis=1), 0.0)
    return np.sqrt(squares[:-1] * n) * inverse[-1] / scores.weight
