"""Responses of each family, and their losses and optimality conditions, written out directly."""

import numpy as np
import pandas as pd
from datasets import linear
from scipy import stats
from scipy.special import expit, xlogy

SMOOTH = ["logit", "probit", "poisson"]
MEANS = {"logit": expit, "probit": stats.norm.cdf, "poisson": np.exp}


def in_family(family, data, seed=0, strength=0.7):
    """`data`, with its linear response turned into the index of an event or a count."""
    rng, index = np.random.default_rng(seed), strength * (data.y - data.y.mean()) / data.y.std()
    if family == "poisson":
        return data.assign(y=1.0 * rng.poisson(np.exp(0.5 + index)))
    if family in SMOOTH:
        return data.assign(y=1.0 * (rng.random(len(data)) < expit(2 * index - 0.3)))
    return data


def simulated(family, n, p, seed=0):
    return in_family(family, linear(n, p, seed, noise=0.3), seed + 1)


def losses(family, y, index):
    """Each row's squared error, check loss or deviance."""
    y, index = np.asarray(y), np.asarray(index)
    if family == "gaussian":
        return (y - index) ** 2
    if family not in SMOOTH:
        return np.maximum(family.tau * (y - index), (family.tau - 1) * (y - index))
    if family == "poisson":
        return 2 * (xlogy(y, y) - y * index - y + np.exp(index))
    law = stats.logistic if family == "logit" else stats.norm
    perfect = xlogy(y, y) + xlogy(1 - y, 1 - y)
    return 2 * (perfect - y * law.logcdf(index) - (1 - y) * law.logsf(index))


def descent(family, y, index):
    """Minus the derivative of each row's loss in the index."""
    if family == "gaussian":
        return 2 * (y - index)
    if family != "probit":
        return 2 * (y - MEANS[family](index))
    density = stats.norm.logpdf(index)
    up, down = (np.exp(density - stats.norm.logcdf(side)) for side in (index, -index))
    return 2 * (y * up - (1 - y) * down)


def standardized_path(results, family, x, y, weights=None, offset=0.0):
    """Along the path, in units that leave λ none: the slopes, and minus the loss's gradient.

    The intercept's optimality condition is checked here.
    """
    x, y = np.asarray(x, float), np.asarray(y, float)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    w = w / w.sum()
    centred = x - w @ x
    scale = np.sqrt(w @ centred**2)
    spread = np.sqrt(w @ (y - offset - w @ (y - offset)) ** 2) if family == "gaussian" else 1.0
    unit = w @ y if family == "poisson" else spread
    coefs = results.coef_path.to_numpy()
    index = coefs[:, :1] + coefs[:, 1:] @ x.T + np.asarray(offset)
    pulls = descent(family, y, index) * w / unit
    assert np.all(abs(pulls.sum(axis=1)) <= 1e-6 * results.path.index + 1e-11)
    return coefs[:, 1:] * scale / spread, pulls @ centred / scale


def penalty_slopes(penalty, slopes, lams, gamma=None):
    """The slope of λ·P at each |b|, which at 0 is the most that the loss may pull."""
    size, lams = abs(slopes), np.asarray(lams)[:, None]
    if penalty == "mcp":
        return np.maximum(lams - 2 * size / gamma, 0)
    if penalty == "scad":
        return np.clip((gamma * lams - 2 * size) / (gamma - 1), 0, lams)
    share = {"l1": 1.0, "l2": 0.0, "elastic_net": 0.5}[penalty]
    return lams * (share + 2 * (1 - share) * size)


def violation(slopes, pulls, limits, lams):
    """The worst breach of the optimality conditions at any positive λ, as a share of that λ."""
    lams = np.asarray(lams)
    breach = np.where(slopes != 0, abs(pulls - limits * np.sign(slopes)), abs(pulls) - limits)
    return np.max(breach.max(axis=1)[lams > 0] / lams[lams > 0])


def gravity(countries=12, years=5, seed=0):
    """Flows with three-way effects and many zeros. Some pairs never trade."""
    rng = np.random.default_rng(seed)
    exporter, importer, year = np.indices((countries, countries, years)).reshape(3, -1)
    sides = rng.normal(size=(2, countries, years)) / 2 + rng.normal(size=(2, countries, 1))
    effects = sides[0, exporter, year] + sides[1, importer, year]
    effects += rng.normal(size=(countries, countries))[exporter, importer]
    x = rng.normal(size=(len(year), 3)) + 0.3 * effects[:, None]
    y = rng.poisson(np.exp(effects + x @ [0.4, -0.2, 0.0])) * rng.gamma(4.0, 25.0, len(year))
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, exporter=exporter, importer=importer)
    data = data.assign(year=year, w=rng.uniform(1, 3, len(y)), o=0.2 * rng.normal(size=len(y)))
    return data[exporter != importer].reset_index(drop=True)
