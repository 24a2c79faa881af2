"""Standardized problems for the tests that call a penalty directly."""

import numpy as np

from gareg.sample.moments import Rows, Wide
from gareg.sample.problem import standardize


def draw(n, p, seed=0, rho=0.5, signal=1.0, awkward=False):
    """Equally correlated columns; `awkward` adds a duplicate, a sum and a constant."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    if awkward:
        x[:, 1], x[:, 2], x[:, 5], x[:, -1] = x[:, 0], x[:, 3] - x[:, 4], 7.0, x[:, 3]
    return x, signal * x[:, :6] @ rng.normal(size=min(p, 6)) + rng.normal(size=n)


def problem_of(x, y, keep=()):
    rows = Rows(np.asfortranarray(np.column_stack([x, y]), dtype=float))
    train = Wide(rows, [slice(0, len(y))]) if x.shape[1] >= len(y) else rows.moments()
    return standardize(train, y.std() or 1.0, True, np.array(keep, np.intp))[0]


def standardized(x, y, keep=()):
    """The problem's columns and response from numpy alone, scaled so that the loss is ‖y − Xb‖²."""
    z = np.column_stack([x, y]).astype(float)
    z -= z.mean(axis=0)
    z /= np.where(z.any(axis=0), np.linalg.norm(z, axis=0), 1.0)
    if len(keep):
        z -= z[:, keep] @ np.linalg.lstsq(z[:, keep], z, rcond=None)[0]
        z[:, np.linalg.norm(z, axis=0) < 1e-10] = 0.0
    return z[:, :-1], z[:, -1]


def solutions(penalty, problem, lams):
    """The coefficients on all columns, and the degrees of freedom."""
    path = penalty.path(problem, np.array(lams, float))
    assert path.converged
    coefs = np.zeros((len(lams), problem.p))
    coefs[:, path.columns] = path.coefs
    assert not coefs[:, problem.diagonal == 0].any()
    return coefs, path.df
