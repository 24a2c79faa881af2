"""Poisson with absorbed effects beside pyfixest's fepois: python benchmarks/ppml.py [NAME ...]

fepois makes one unpenalized fit. On each training set gareg makes three: the lasso at one λ, the
unpenalized baseline and the effects alone. That is 3 fits with one split, and 33 with ten folds.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pyfixest
from measure import heading, row, seconds

import gareg

COLUMNS = [f"x{j}" for j in range(10)]


def with_counts(data, effects, rng):
    """Ten columns that share the effects, and overdispersed counts that three of them move."""
    x = rng.normal(size=(len(data), len(COLUMNS))) + 0.3 * effects[:, None]
    mean = np.exp(1.0 + effects + x[:, :3] @ [0.3, -0.2, 0.1])
    counts = rng.poisson(mean * rng.gamma(2.0, 0.5, len(data)))
    return data.join(pd.DataFrame(x, columns=COLUMNS)).assign(y=1.0 * counts)


def panel(units, periods=10):
    rng = np.random.default_rng(0)
    unit, year = np.divmod(np.arange(units * periods), periods)
    effects = rng.normal(size=units)[unit] + 0.2 * rng.normal(size=periods)[year]
    return with_counts(pd.DataFrame({"unit": unit, "year": year}), effects, rng), ["unit", "year"]


def gravity(countries, periods=10):
    """Flows with exporter-year, importer-year and pair effects."""
    rng = np.random.default_rng(0)
    exporter, importer, year = np.indices((countries, countries, periods)).reshape(3, -1)
    data = pd.DataFrame(
        {
            "exporter_year": exporter * periods + year,
            "importer_year": importer * periods + year,
            "pair": exporter * countries + importer,
        }
    )[exporter != importer].reset_index(drop=True)
    effects = sum(0.8 * rng.normal(size=codes.max() + 1)[codes] for _, codes in data.items())
    return with_counts(data, effects, rng), list(data)


WORKLOADS = {
    "panel": partial(panel, 2_000),
    "long panel": partial(panel, 30_000),
    "gravity": partial(gravity, 40),
    "large gravity": partial(gravity, 130),
}


def compare(name):
    data, absorb = WORKLOADS[name]()
    formula = f"y ~ {' + '.join(COLUMNS)} | {' + '.join(absorb)}"
    fit = partial(gareg.fit, formula, data, family="poisson", lam=0.01)
    theirs, peer = seconds(lambda: pyfixest.fepois(formula, data))
    one_split, _ = seconds(lambda: fit(cv="validation"))
    ten_folds, results = seconds(fit)
    gap = abs(results.baseline.params - peer.coef()).max()
    ratios = (f"{theirs / time:.2f}×" for time in (one_split, ten_folds))
    row(name, f"{len(data):,}", theirs, one_split, ten_folds, *ratios, f"{gap:.0e}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="pyfixest")
    for small, effects in panel(50), gravity(25):  # Both packages compile on their first call.
        warm_up = f"y ~ x0 | {' + '.join(effects)}"
        gareg.fit(warm_up, small, family="poisson", lam=0.01)
        pyfixest.fepois(warm_up, small)
    labels = "One split", "Ten folds", "Ratio, one split", "Ratio, ten folds", "Largest difference"
    heading("Workload", "Rows", "fepois", *labels)
    for workload in sys.argv[1:] or WORKLOADS:
        compare(workload)
