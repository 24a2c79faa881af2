"""Simulated data with a known effect. Each design takes a random generator and returns a `Case`."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import gareg

EFFECT = 0.5
CONVENTIONAL = {"select": "plugin", "vcov": "stata"}


@dataclass
class Case:
    """One data set, the arguments of `effect` for it, and the true effects."""

    data: pd.DataFrame
    options: dict = field(default_factory=dict)
    truth: object = EFFECT
    formula: str = "y ~ ."
    treatment: object = "d"

    def estimate(self, **more):
        return gareg.effect(self.formula, self.data, self.treatment, **self.options | more)

    def score(self, joint=False, **more):
        """Whether the 95% intervals hold the truth, and the first one's width.

        Both are NaN if the call is refused, or gives no standard error.
        """
        try:
            results = self.estimate(**more)
        except gareg.GaregError:
            results = None
        if results is None or results.bse.isna().any():
            return {"covers": np.nan, "width": np.nan}
        low, high = results.conf_int(joint=joint).to_numpy().T
        covers = np.all((low <= self.truth) & (self.truth <= high))
        return {"covers": float(covers), "width": high[0] - low[0]}


def frame(x, **columns):
    names = [*(f"x{j}" for j in range(x.shape[1])), *columns]
    return pd.DataFrame(np.column_stack([x, *columns.values()]), columns=names)


def normal(rng, n, width, cluster_size=1, share=0.5):
    """Standard normal columns, with `share` of the variance common to each run of rows."""
    own = rng.standard_normal((n, width))
    if cluster_size == 1:
        return own
    common = rng.standard_normal((n // cluster_size, width)).repeat(cluster_size, axis=0)
    return np.sqrt(1.0 - share) * own + np.sqrt(share) * common


def autoregress(shocks, rho, axis=0):
    """A stationary AR(1) with unit variance, from standard normal shocks."""
    scaled = np.moveaxis(shocks, axis, 0) * np.sqrt(1.0 - rho**2)
    scaled[0] = np.moveaxis(shocks, axis, 0)[0]
    return np.moveaxis(lfilter([1.0], [1.0, -rho], scaled, axis=0), 0, axis)


def first(count, size, p):
    return size * (np.arange(p) < count)


CONFOUNDERS = {
    "100 × 200, 1/j², AR(0.5)": (100, 1.0 / np.arange(1, 201) ** 2, 0.5),
    "200 × 100, five of 1": (200, first(5, 1.0, 100), 0.0),
    "500 × 50, ten of 0.15": (500, first(10, 0.15, 50), 0.0),
    "2,000 × 100, twenty of 0.07": (2000, first(20, 0.07, 100), 0.0),
    "200 × 400, five of 0.25": (200, first(5, 0.25, 400), 0.0),
    "400 × 300, 0.6/j": (400, 0.6 / np.arange(1, 301), 0.0),
    "500 × 100, all 0.06": (500, first(100, 0.06, 100), 0.0),
}


def confounded(rng, name, version="independent", cluster_size=5):
    """d = Xβ + v and y = 0.5·d + Xβ + u; or "clustered", or "instrumented" by z = Xβ + e."""
    n, beta, rho = CONFOUNDERS[name]
    size = cluster_size if version == "clustered" else 1
    x = autoregress(normal(rng, n, len(beta), size), rho, axis=1)
    index, (u, v, e) = x @ beta, normal(rng, n, 3, size).T
    if version == "instrumented":
        z = index + e
        d = z + v
        y = EFFECT * d + index + 0.8 * u + 0.6 * v
        return Case(frame(x, z=z, d=d, y=y), {"instruments": "z"})
    data = frame(x, d=index + v, y=EFFECT * (index + v) + index + u)
    return Case(data, {"cluster": np.arange(n) // size} if size > 1 else {})


def cancelling(rng):
    """A binary treatment, 60 AR(0.8) controls with alternating slopes, and t(3) errors."""
    x = autoregress(normal(rng, 300, 60), 0.8, axis=1)
    index = x @ (0.4 * (-0.9) ** np.arange(60))
    d = index + rng.logistic(size=300) / 2.0 > 0.5
    errors = rng.standard_t(3, 300) * np.exp(0.3 * x[:, 0])
    return Case(frame(x, d=d, y=EFFECT * d + 2.0 * index + errors))


def states(rng, count, treated, weighted=False, events=False):
    """Ten years of states with AR(0.5) errors; the first `treated` are so from the sixth year."""
    state, year = np.divmod(np.arange(count * 10), 10)
    errors = autoregress(rng.standard_normal((count, 10)), 0.5, axis=1).ravel()
    x, ever = rng.standard_normal((count * 10, 3)), state < treated
    d = 1.0 * ever * (year >= 5)
    y = EFFECT * d + x[:, 0] + rng.standard_normal(count)[state] + 0.1 * year + errors
    data = frame(x, d=d, y=y).assign(state=state, year=year)
    options = {"absorb": ["state", "year"], "cluster": "state"}
    if weighted:
        options["weights"] = rng.lognormal(size=count)[state]
    if not events:
        return Case(data, options, formula="y ~ x0 + x1 + x2")
    years = [0, 1, 2, 3, 5, 6, 7, 8, 9]
    dummies = {f"t{t}": 1.0 * ever * (year == t) for t in years}
    truth = EFFECT * (np.array(years) >= 5)
    return Case(data.assign(**dummies), options, truth, "y ~ x0 + x1 + x2", list(dummies))


def weak_instruments(rng, count, concentration, n=1000):
    """Equally weak instruments, ten controls, and errors with correlation 0.8."""
    x, z, (u, v) = normal(rng, n, 10), normal(rng, n, count), normal(rng, n, 2).T
    d = z.sum(axis=1) * np.sqrt(concentration / n / count) + x[:, 0] + v
    instruments = {f"z{j}": z[:, j] for j in range(count)}
    data = frame(x, **instruments, d=d, y=EFFECT * d + x[:, 0] + 0.6 * u + 0.8 * v)
    return Case(data, {"instruments": list(instruments)})


def overlapping(rng, periods, horizon, controls=10):
    """An AR(0.9) treatment and controls; each error sums `horizon` consecutive shocks."""
    series = autoregress(normal(rng, periods, controls + 1), 0.9)
    x, d = series[:, 1:], series[:, 0] + 0.5 * series[:, 1]
    errors = np.convolve(rng.standard_normal(periods + horizon - 1), np.ones(horizon), "valid")
    ahead = EFFECT * d + 0.5 * x[:, 0] + errors / np.sqrt(horizon)
    data = frame(x, d=d).reindex(range(periods + horizon))
    data = data.assign(y=np.append(np.full(horizon, np.nan), ahead), t=data.index)
    terms = " + ".join(data.columns[:controls])
    return Case(data, {"time": "t"}, formula=f"lead(y, {horizon}) ~ {terms}")


def generalized(rng, family, count, size, n=500, p=40, cluster_size=1):
    """A logit, or a count with gamma overdispersion, with `count` confounders of one `size`."""
    x = normal(rng, n, p, cluster_size)
    index = x @ first(count, size, p)
    d = index + normal(rng, n, 1, cluster_size)[:, 0]
    if family == "logit":
        y = rng.random(n) < expit(EFFECT * d + index)
    else:
        frailty = rng.gamma(2.0, 0.5, n // cluster_size).repeat(cluster_size)
        y = rng.poisson(np.exp(0.5 * (EFFECT * d + index)) * frailty)
    options = {"cluster": np.arange(n) // cluster_size} if cluster_size > 1 else {}
    truth = EFFECT if family == "logit" else EFFECT / 2
    return Case(frame(x, d=d, y=y), {"family": family, **options}, truth)


def crossed(rng, estimand, n, cluster_size=1, strength=1.0, p=20):
    """For cross-fitting: AR(0.5) controls with slopes 0.5/j, and effects that vary with the first.

    `strength` scales how far the instrument moves the treatment.
    """
    x = autoregress(normal(rng, n, p, cluster_size), 0.5, axis=1)
    index, (u, v, e) = x @ (0.5 / np.arange(1, p + 1)), normal(rng, n, 3, cluster_size).T
    options = {"cluster": np.arange(n) // cluster_size} if cluster_size > 1 else {}
    if estimand in ("partially linear", "partially linear IV"):
        iv = estimand.endswith("IV")
        d = index + v + iv * strength * (index + e)
        y = EFFECT * d + index + (0.6 * u + 0.8 * v if iv else u)
        more = {"z": index + e} if iv else {}
        options |= {"method": "crossfit", "instruments": list(more)}
        return Case(frame(x, **more, d=d, y=y), options)
    arm, options["estimand"] = rng.random(n) < expit(0.8 * index), estimand.lower()
    if estimand == "LATE":
        d = v + 1.5 * strength * (arm - 0.5) > 0.0
        y = (EFFECT + 0.5 * x[:, 0]) * d + index + 0.6 * u + 0.8 * v
        return Case(frame(x, z=arm, d=d, y=y), options | {"instruments": "z"})
    y = (EFFECT + 0.5 * x[:, 0]) * arm + index + u
    truth = EFFECT + (0.5 * _first_among_treated(p) if estimand == "ATT" else 0.0)
    return Case(frame(x, d=arm, y=y), options, truth)


def _first_among_treated(p):
    """The mean of the first control where `crossed` treats, by Stein's lemma and quadrature."""
    lags, slopes = np.arange(p), 0.4 / np.arange(1, p + 1)
    pulls = 0.5 ** np.abs(lags - lags[:, None]) @ slopes
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    chance = expit(np.sqrt(slopes @ pulls) * nodes)
    return 2.0 * pulls[0] * np.average(chance * (1.0 - chance), weights=weights)


def two_way(rng, rows, columns, p=10):
    """Each variable has a quarter of its variance by row of a table, and a quarter by column."""
    i, j = np.divmod(np.arange(rows * columns), columns)
    values = normal(rng, rows * columns, p + 2) * np.sqrt(0.5)
    values += 0.5 * (normal(rng, rows, p + 2)[i] + normal(rng, columns, p + 2)[j])
    x, (u, v) = values[:, 2:], values[:, :2].T
    index = x @ (0.5 / np.arange(1, p + 1))
    data = frame(x, d=index + v, y=EFFECT * (index + v) + index + u).assign(i=i, j=j)
    return Case(data, {"cluster": ["i", "j"]}, formula="y ~ . - i - j")
