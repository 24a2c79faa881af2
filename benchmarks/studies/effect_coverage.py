"""Coverage of `effect`'s 95% intervals under confounding, and of the bound on clustered data."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from study_tools import DRAWS, bound_cells, bound_scores, main, mean_se, trials

import gareg
from gareg.simulate import Design

EFFECT, ROWS, CONTROLS, CLUSTERS = 0.5, 400, 100, 50
SETTINGS = {
    "independent": (False, 0),
    "50 clusters": (True, 0),
    "1 instrument": (False, 1),
    "50 instruments": (False, 50),
}
_LAGS = np.arange(CONTROLS)
_ROOT = np.linalg.cholesky(0.5 ** np.abs(_LAGS - _LAGS[:, None]))


def confounded(rng, clustered, instruments):
    """Controls that move the treatment much and the response little, so one lasso misses them."""
    group = np.arange(ROWS) % CLUSTERS

    def normal(width):
        own = rng.standard_normal((ROWS, width))
        return (own + rng.standard_normal((CLUSTERS, width))[group]) / 2**0.5 if clustered else own

    x, (u, v) = normal(CONTROLS) @ _ROOT.T, normal(2).T
    index, z = x @ (1.0 / (_LAGS + 1) ** 2), normal(instruments) + 0.5 * x[:, :instruments]
    d = index + z @ (1.0 / np.arange(1, instruments + 1) ** 2) + v
    error = 0.8 * u + 0.6 * v if instruments else u * np.sqrt((1.0 + x[:, 0] ** 2) / 2.0)
    columns = [*(f"x{j}" for j in _LAGS), *(f"z{j}" for j in range(instruments)), "d", "y"]
    y = EFFECT * d + 0.3 * index + error
    frame = pd.DataFrame(np.column_stack([x, z, d, y]), columns=columns)
    return frame.assign(group=group) if clustered else frame


def lasso_then_ols(data, cluster, select):
    """The interval of OLS on the treatment and whatever one lasso keeps beside it."""
    kept = gareg.fit("y ~ .", data, keep="d", cluster=cluster, select=select, cv=5).selected
    x = data[["d", *(name for name in kept if name != "d")]].assign(one=1.0).to_numpy()
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": data.group}} if cluster else {}
    model = sm.OLS(data.y.to_numpy(), x)
    return model.fit(**errors or {"cov_type": "HC1"}, use_t=True).conf_int()[0]


def scores(setting, runs, rivals=("plugin", "min")):
    """For each run, whether each interval holds the true effect."""
    clustered, count = SETTINGS[setting]
    cluster, instruments = "group" if clustered else None, [f"z{j}" for j in range(count)]

    def trial(rng):
        data = confounded(rng, clustered, count)
        options = {"cluster": cluster, "instruments": instruments}
        intervals = {
            method: gareg.effect("y ~ .", data, "d", method=method, **options).conf_int().iloc[0]
            for method in ["partialling_out"] + ["double_selection"] * (not count)
        }
        for select in rivals:
            intervals[select] = lasso_then_ols(data.drop(columns=instruments), cluster, select)
        return {name: float(low <= EFFECT <= high) for name, (low, high) in intervals.items()}

    return trials(trial, runs, seed=count + clustered)


def cluster_scores(share, unequal, runs):
    """The held-out bound on 10 new clusters, when `share` of all variance is between clusters."""
    design = Design(p=20, sd=5.0)

    def groups(rng, count):
        sizes = rng.integers(2, 15, count) if unequal else np.full(count, 8)
        return np.repeat(np.arange(count), sizes)

    def mix(draw, group):
        return share**0.5 * draw(group[-1] + 1)[group] + (1.0 - share) ** 0.5 * draw(len(group))

    def trial(rng):
        group = groups(rng, CLUSTERS)
        values = mix(lambda n: design.sample(n, rng).to_numpy(), group)
        data = pd.DataFrame(values, columns=[*design.params.index[1:], "y"])
        results = gareg.fit("y ~ .", data, cluster=group)
        new, slopes = results.record.sizes.new, results.params.drop("Intercept")
        group = groups(rng, DRAWS * new)
        fresh = mix(lambda n: design.residuals(slopes, n, rng), group) - results.params["Intercept"]
        errors = np.bincount(group // new, fresh**2) / np.bincount(group // new)
        return bound_scores(results.bounds()["penalized"], errors)

    return trials(trial, runs, seed=0)


def intervals(scaled):
    titles = {
        "double_selection": "double selection",
        "partialling_out": "partialling out",
        "plugin": "plug-in lasso, then OLS",
        "min": "CV lasso, then OLS",
    }
    for setting, (_, count) in SETTINGS.items():
        found = scores(setting, scaled(1000), ("plugin",) if count else ("plugin", "min"))
        cells = {
            title: mean_se(found[key]) if key in found else "" for key, title in titles.items()
        }
        yield {"setting": setting, "runs": len(found), **cells}


def clusters(scaled):
    for share in 0.2, 0.5, 0.9:
        for unequal in False, True:
            yield {
                "variance between clusters": share,
                "rows per cluster": "2 to 14" if unequal else 8,
                **bound_cells(cluster_scores(share, unequal, scaled(200))),
            }


if __name__ == "__main__":
    main(__doc__, intervals, clusters)
