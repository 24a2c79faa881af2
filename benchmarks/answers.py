"""What follows a fit, beside peers, at two sizes: python benchmarks/answers.py [NAME ...]

The fit itself is timed only where it is the job. Growth is the time at ten times the rows over
that at the first size, so a job that is linear in the rows has at most about 10.
"""

import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
from measure import heading, row, seconds
from scipy import stats
from sklearn.linear_model import Lasso, LassoCV, Ridge
from sklearn.model_selection import KFold, cross_val_score
from statsmodels.tsa.ar_model import AutoReg

import gareg
from gareg.sklearn import Regressor

ROWS, COLUMNS = 10_000, 20
FOLDS = KFold(10, shuffle=True, random_state=0)


def sample(n):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(n, COLUMNS))).add_prefix("x")
    y = x.iloc[:, :5].sum(axis=1) + 3.0 * rng.normal(size=n)
    return x, y, x.assign(y=y)


def compare(n):
    fit = gareg.fit("y ~ .", sample(n)[2])
    return (
        lambda: gareg.compare([fit, fit.baseline], benchmark="OLS"),
        lambda: stats.ttest_rel(fit.resid_oos**2, fit.baseline.resid_oos**2),
    )


def assess(n):
    x, y, data = sample(n)
    return (
        lambda: gareg.assess(Ridge(), "y ~ .", data),
        lambda: cross_val_score(Ridge(), x, y, cv=FOLDS),
    )


def stability(n):
    x, y, data = sample(n)
    fit, x, y, rng = gareg.fit("y ~ .", data), x.to_numpy(), y.to_numpy(), np.random.default_rng(0)

    def peer():
        halves = (rng.permutation(n)[: n // 2] for _ in range(100))
        return np.mean([Lasso(fit.glmnet_lam).fit(x[h], y[h]).coef_ != 0 for h in halves], axis=0)

    return fit.stability, peer


def margins(n):
    x, y, data = sample(n)
    fit = gareg.fit("I(y > 0) ~ .", data, "none", family="logit", cv=2)
    return fit.margins, sm.Logit(y > 0, sm.add_constant(x)).fit(disp=0).get_margeff


def interactions(n):
    formula = "I(y > 0) ~ (x0 + x1 + x2 + x3)**2 + bs(x4, 5)"
    return gareg.fit(formula, sample(n)[2], "none", family="logit", cv=2).margins, None


def splits(n):
    x, _, data = sample(n)
    return gareg.fit("y ~ .", data).splits, lambda: list(FOLDS.split(x))


def estimator(n):
    x, y, _ = sample(n)
    return lambda: Regressor().fit(x, y), lambda: LassoCV(cv=FOLDS).fit(x, y)


def forecast(n):
    y = sample(n)[1].set_axis(pd.date_range("2000", periods=n, freq="h"))
    fit = gareg.fit("lead(y, 1) ~ lag(y, 0:11)", y.to_frame("y"))
    peer = AutoReg(y, 12).fit()
    return fit.forecast, lambda: peer.get_prediction(n, n).conf_int(0.1)


JOBS = {
    "compare": (compare, "`compare(benchmark=)`", "SciPy's `ttest_rel`, with no table"),
    "assess": (assess, "`assess(Ridge())`", "`cross_val_score`"),
    "stability": (stability, "`stability()`", "scikit-learn's `Lasso` on 100 halves"),
    "margins": (margins, "`margins()`, logit", "`get_margeff`, with standard errors"),
    "interactions": (interactions, "`margins()`, interactions and a spline", ""),
    "splits": (splits, "`splits()`", "`KFold.split`"),
    "sklearn": (estimator, "`sklearn.Regressor().fit`", "`LassoCV`"),
    "forecast": (forecast, "`forecast()`", "`AutoReg.get_prediction`"),
}


def milliseconds(call):
    if call is None:
        return ""
    call()
    return 1000.0 * seconds(call, budget=0.3)[0]


if __name__ == "__main__":
    sizes = [f"{who}, {n:,} rows, ms" for n in (ROWS, 10 * ROWS) for who in ("gareg", "Peer")]
    heading("Job", "Peer", *sizes, "Growth")
    for name in sys.argv[1:] or JOBS:
        calls, job, peer = JOBS[name]
        times = [milliseconds(call) for n in (ROWS, 10 * ROWS) for call in calls(n)]
        row(job, peer, *times, f"{times[2] / times[0]:.1f}×")
