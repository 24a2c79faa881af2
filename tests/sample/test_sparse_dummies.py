"""A factor with many levels stays sparse, and gives what its dummies give as plain columns."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gareg

LEVELS = 36


def spelt_out(seed, n=900):
    """Data with a factor g, its dummies g1, g2, ..., and their products with z, s0, s1, ..."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": rng.integers(0, LEVELS, n), "firm": rng.integers(0, 30, n)})
    data["x"], data["z"], noise = rng.normal(size=(3, n))
    data["year"], data["w"] = rng.integers(0, 8, n), rng.uniform(0.5, 3, n)
    data["x"] += data.g % 3
    data["y"] = data.x + 2 * (data.g % 5 == 0) + data.z * (data.g < 4) + data.firm / 9 + noise
    dummies = pd.get_dummies(data.g, dtype=float)
    slopes = dummies.mul(data.z, axis=0).add_prefix("s")
    columns = pd.concat([dummies.iloc[:, 1:].add_prefix("g"), slopes], axis=1)
    return pd.concat([data, columns], axis=1), " + ".join(columns)


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {"weights": "w", "cluster": "firm"}),
        (1, {"select": "plugin", "weights": "w", "keep": "x"}),
        (2, {"select": "plugin", "cluster": "firm", "absorb": "firm"}),
        (3, {"absorb": "firm + year", "weights": "w"}),
        (4, {"absorb": "g", "penalty": "l2"}),
        (5, {"absorb": "firm", "cv": gareg.Rolling("year")}),
        (6, {"absorb": "year", "cv": "validation", "penalty": "ols"}),
        (7, {"family": "poisson", "lam": [0.1, 0.01], "absorb": "firm"}),
    ],
)
def test_fits(seed, options):
    data, columns = spelt_out(seed)
    if "family" in options:
        data["y"] = np.round(np.exp(data.y / 4))
    sparse, plain = (
        gareg.fit(f"y ~ {right}", data, **{"cv": 3} | options)
        for right in ("C(g) + x + C(g):z", f"x + {columns}")
    )
    assert len(sparse.design.sparse_columns) == 2 * LEVELS - 1
    assert_allclose(sparse.fittedvalues, plain.fittedvalues, atol=1e-6)
    assert_allclose(sparse.resid_oos, plain.resid_oos, atol=1e-5)
    assert_allclose(sparse.bounds(), plain.bounds(), rtol=1e-5)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("options", [{"weights": "w"}, {"cluster": "firm"}], ids=str)
def test_effects(options, lazy):
    data, columns = spelt_out(8)
    frame = dd.from_pandas(data, npartitions=2) if lazy else data
    sparse = gareg.effect("y ~ C(g) + C(g):z", frame, "x", keep="C(g) + C(g):z", **options)
    plain = gareg.effect(f"y ~ {columns}", data, "x", keep=columns, **options)
    assert_allclose(sparse.conf_int(), plain.conf_int(), rtol=1e-8)
