"""Each case takes a generator, and returns a fit and what happens to it on new rows."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from populations import Population, load
from scipy.signal import lfilter
from study_tools import DRAWS

import gareg
from gareg.simulate import Design

PERIODS, NEW_PERIODS = 500, 50


class Run(NamedTuple):
    """A fit, and its mean losses on fresh samples of `n_new` rows or clusters."""

    results: gareg.Results
    errors: np.ndarray
    n_new: float


def resampled(population, rng, n=250, **options):
    results = population.fit(n, rng, **options)
    m = max(round(n / 5), 1)
    return Run(results, rng.choice(population.losses(results), (DRAWS, m)).mean(axis=1), m)


def designed(design, rng, **options):
    results, m = gareg.fit("y ~ .", design.sample(seed=rng), **options), round(design.n / 5)
    return Run(results, np.square(design.residuals(results.params, (DRAWS, m), rng)).mean(1), m)


def expected(design, rng):
    results = gareg.fit("y ~ .", design.sample(seed=rng))
    return Run(results, np.array([design.risk(results.params)]), np.inf)


@cache
def with_outlier(column):
    """10,000 Gaussian rows, of which one has the value 1,000 in this column."""
    data = Design(10_000, 3, beta=(1.0,)).sample()
    data.loc[0, column] = 1000.0
    return Population(data)


def clustered(share, unequal, rng):
    """50 clusters and 10 new ones, when `share` of all variance lies between clusters."""
    design = Design(p=10, sd=5.0)

    def groups(count):
        return np.repeat(np.arange(count), rng.integers(2, 15, count) if unequal else 8)

    def mix(draw, group):
        return share**0.5 * draw(group[-1] + 1)[group] + (1.0 - share) ** 0.5 * draw(len(group))

    group = groups(50)
    values = mix(lambda n: design.sample(n, rng).to_numpy(), group)
    data = pd.DataFrame(values, columns=[*design.params.index[1:], "y"])
    results, group = gareg.fit("y ~ .", data, cluster=group), groups(DRAWS * 10)
    intercept, slopes = results.params["Intercept"], results.params.drop("Intercept")
    fresh = mix(lambda n: design.residuals(slopes, n, rng), group) - intercept
    return Run(results, np.bincount(group // 10, fresh**2) / np.bincount(group // 10), 10)


def _forecast(x, y, horizon):
    """Each row of `x` and `y` is a path. They share the first periods, and then go their way."""
    data = pd.DataFrame({"x": x[0, :PERIODS], "y": y[0, :PERIODS], "t": np.arange(PERIODS)})
    results = gareg.fit("y ~ x", data, cv=gareg.Rolling("t", horizon=horizon, step=25))
    errors = (y - results.params["Intercept"] - results.params["x"] * x)[:, -NEW_PERIODS:]
    return Run(results, np.square(errors).mean(axis=1), NEW_PERIODS)


def _paths(rng, known, later):
    """Normal shocks, of which the first `known` are the same on every path."""
    past = np.broadcast_to(rng.standard_normal(known), (DRAWS, known))
    return np.hstack([past, rng.standard_normal((DRAWS, later))])


def overlapping(horizon, rng):
    """The response sums the next shocks, and the regressor is persistent."""
    shocks, moves = (_paths(rng, PERIODS + 50, horizon + NEW_PERIODS) for _ in range(2))
    x = lfilter([1.0], [1.0, -0.9], moves)[:, 50:]
    return _forecast(x, 0.3 * x + lfilter(np.ones(horizon), [1.0], shocks)[:, 50:], horizon)


def garch(alpha, beta, rng):
    shocks, variance = _paths(rng, PERIODS + 200, NEW_PERIODS), 1.0
    for shock in shocks.T:
        shock *= np.sqrt(variance)
        variance = 1.0 - alpha - beta + alpha * shock**2 + beta * variance
    return _forecast(shocks[:, 199:-1], shocks[:, 200:], 1)


@cache
def daily_returns():
    """Those of the S&P 500 from 1950 to 2018, in percent."""
    return 100 * np.diff(np.log(load("openintro", "sp500_1950_2018")["Adj.Close"].to_numpy()))


def stock_returns(rng):
    returns, length = daily_returns(), PERIODS + NEW_PERIODS + 1
    window = returns[None, rng.integers(len(returns) - length) :][:, :length]
    return _forecast(window[:, :-1], window[:, 1:], 1)
