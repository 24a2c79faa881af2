"""Poisson fits with absorbed effects beside pyfixest's fepois: python benchmarks/ppml.py [NAME ...]

fepois makes one unpenalized fit. gareg also refits on every training set, to measure held-out
errors, so each of its times covers several fits.
"""

from functools import partial

import numpy as np
import pandas as pd
import pyfixest
from measure import row, seconds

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
    fit = partial(gareg.fit, formula, data, family="poisson")
    theirs, peer = seconds(lambda: pyfixest.fepois(formula, data), budget=2.0)
    one_split, plain = seconds(lambda: fit("none", cv="validation"), budget=2.0)
    ten_folds, _ = seconds(lambda: fit(lam=0.01), budget=2.0)
    gap = abs(fit("none", cv=2).params - peer.coef()).max()
    row(name, f"{len(data):,}", theirs, one_split, ten_folds, f"{gap:.0e}")
