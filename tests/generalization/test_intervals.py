"""Prediction intervals. Their coverage on real data is in test_coverage.py."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from datasets import linear, panel
from numpy.testing import assert_allclose
from scipy import stats

import gareg
from gareg.generalization.intervals import interval_limits, learn_intervals


def counts(n, mean, slope):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": rng.poisson(mean * np.exp(slope * x))})


def test_limits_approach_the_true_quantiles():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(1, 5, 40_000), pd.DataFrame({"x": [1.5, 3.0, 4.5]})
    results = gareg.fit("y ~ x", {"x": x, "y": x * rng.gamma(4.0, size=len(x))})
    for level in 0.5, 0.9:
        expected = np.outer(new.x, stats.gamma(4.0).interval(level))
        assert_allclose(results.predict(new, interval=level)[["lower", "upper"]], expected, 0.06)


@pytest.mark.parametrize(("mean", "slope"), [(0.2, 0.0), (0.3, 0.5), (8.0, 1.0)])
def test_counts_get_whole_limits_that_cover_in_every_fifth(mean, slope):
    results = gareg.fit("y ~ x", counts(2000, mean, slope), family="poisson")
    new = pd.DataFrame({"x": stats.norm.ppf(np.linspace(0.001, 0.999, 500))})
    found, law = results.predict(new, interval=0.9), stats.poisson(mean * np.exp(slope * new.x))
    limits = found[["lower", "upper"]].to_numpy()
    assert np.array_equal(limits, np.abs(limits.round()))
    covered = law.cdf(found.upper) - law.cdf(found.lower - 1)
    assert covered.reshape(5, -1).mean(axis=1).min() >= 0.85


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("n", [15, 700])
def test_higher_levels_nest_the_lower(family, n):
    data = counts(n, 3.0, 0.5)
    results = gareg.fit("y ~ x", data, family=family, cv=5)
    found = np.array([results.predict(data, interval=p) for p in (0.1, 0.5, 0.9, 0.97, 0.999)])
    assert np.all(np.diff(found[:, :, 1], axis=0) <= 0)
    assert np.all(np.diff(found[:, :, 2], axis=0) >= 0)


def test_weights_set_the_population():
    data = linear(4000, 1).assign(w=np.tile([1.0, 1e-6], 2000))
    data["y"] += 20 * np.random.default_rng(1).normal(size=4000) * (data.w < 1)
    found = gareg.fit("y ~ x0", data, weights="w").predict(data, interval=0.9)
    assert (found.upper - found.lower).mean() == pytest.approx(2 * 1.645, rel=0.06)


@pytest.mark.parametrize("cluster", [None, "unit"])
def test_new_rows_of_known_groups_are_covered(cluster):
    data = panel(1000, 10).eval("y = y - 0.9 * (year - 2000)").eval("x0 = x0 - 0.3 * (year - 2000)")
    old, new = data[data.year < 2005], data[data.year >= 2005]
    new = new[new.unit.map(old.unit.value_counts()) > 1]
    results = gareg.fit("y ~ x0 + x1 + x2", old, absorb="unit", cluster=cluster)
    found = results.predict(new, interval=0.9)
    assert 0.885 <= new.y.between(found.lower, found.upper).mean() <= 0.93


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_intervals_survive_saving_and_work_on_dask(family, tmp_path):
    data = counts(600, 3.0, 0.5)
    results, lazy = gareg.fit("y ~ x", data, family=family), dd.from_pandas(data, 2)
    expected = results.predict(data, interval=0.8)
    results.save(tmp_path / "fit.json")
    assert gareg.load(tmp_path / "fit.json").predict(data, interval=0.8).equals(expected)
    found = gareg.fit("y ~ x", lazy, family=family).predict(lazy, interval=0.8)
    assert_allclose(found.compute(), expected, rtol=1e-5)


def test_a_version_1_file_needs_a_refit(wages):
    loaded = gareg.load(Path(__file__).parents[1] / "results" / "version_1" / "spline.json")
    with pytest.raises(gareg.GaregError, match="needs a refit"):
        loaded.predict(wages, interval=0.9)


def test_overlapping_errors_widen_the_limits_as_a_t_law_would():
    errors = stats.norm.ppf((np.arange(96) + 0.5) / 96)
    plain, overlapping = (
        interval_limits(learn_intervals(np.zeros(96), errors, None, -np.inf, h), np.zeros(1), 0.9)
        for h in (1, 12)
    )
    few = 1.5 * 96 / 12
    factor = stats.t.ppf(0.95, few) / stats.norm.ppf(0.95) * np.sqrt(1 + 1 / few)
    np.testing.assert_allclose(overlapping, np.array(plain) * factor, rtol=1e-9)
