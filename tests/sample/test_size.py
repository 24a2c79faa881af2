"""Many levels beside fixed effects stay sparse, and what cannot fit is refused at once."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gareg


def levelled(n, levels):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, levels, n), "firm": rng.integers(0, 200, n)})
    data["x"] = rng.normal(size=n)
    return data.assign(y=data.x + data.g % 2 + rng.normal(size=n))


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_with_dummies_and_effects_grows_far_more_slowly_than_the_design():
    def peak(n):
        data = levelled(n, 200)
        return peak_bytes(lambda: gareg.fit("y ~ x + C(g) | firm", data, lam=0.01, cv=3))

    peak(2000)  # Kernels are compiled once.
    small, large = peak(30_000), peak(130_000)
    assert (large - small) / 100_000 < 8 * 200 / 4


def test_many_folds_of_many_levels_are_refused_before_they_are_built():
    data = levelled(400_000, 3000)

    def refused():
        with pytest.raises(gareg.GaregError, match=r"3,000 columns.*100 splits need.*fewer folds"):
            gareg.fit("y ~ x + C(g)", data, cv=100)

    assert peak_bytes(refused) < 2**27


def test_the_limit_counts_fixed_effects():
    data = levelled(600_000, 3000).assign(firm=lambda d: d.index // 2)
    with pytest.raises(gareg.GaregError, match="300,000 fixed effects and 10 splits need"):
        gareg.fit("y ~ x + C(g) | firm", data)
