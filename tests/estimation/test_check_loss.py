"""The quantile lasso against the linear program that defines it."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import gareg


@pytest.mark.parametrize(("n", "p", "ties"), [(150, 6, False), (150, 6, True), (40, 70, False)])
@pytest.mark.parametrize("tau", [0.1, 0.5])
def test_the_objective_is_the_linear_programs(n, p, ties, tau):
    rng = np.random.default_rng(n + p)
    x, weights = rng.normal(size=(n, p)), rng.uniform(0.5, 2.0, n)
    y = x[:, :3].sum(axis=1) + rng.standard_t(3, n)
    x, y = (x.round(), y.round()) if ties else (x, y)
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    lams = [0.2, 0.05, 0.01]
    fit = gareg.fit("y ~ .", data, family=gareg.Quantile(tau), lam=lams, weights=weights, cv=3)
    shares = weights / weights.sum()
    scales = np.sqrt(shares @ (x - shares @ x) ** 2)
    moments = x.T * shares / scales[:, None]
    for lam, (intercept, *slopes) in zip(lams, fit.coef_path.to_numpy(), strict=True):
        residuals = y - intercept - x @ slopes
        ours = shares @ (residuals * (tau - (residuals < 0))) + lam * np.abs(slopes) @ scales
        limits = np.vstack([moments, -moments]), np.full(2 * p, lam)
        dual = linprog(-y * shares, *limits, shares[None], [0.0], bounds=(tau - 1, tau))
        assert ours == pytest.approx(-dual.fun, rel=1e-6)
