"""Absorbed effects beside one OLS fit of pyfixest's: python benchmarks/absorbed.py"""

import time

import numpy as np
import pandas as pd
import pyfixest
from measure import heading, row, seconds

import gareg


def regressors(rng, n, p, effects):
    x = rng.normal(size=(n, p)) + effects[:, None] * rng.normal(size=p) / 2
    y = x[:, :5].sum(axis=1) / 2 + effects + rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def two_way(n, p=30, years=20):
    """A tenth as many units as rows, seen in random years."""
    rng = np.random.default_rng(0)
    unit, year = rng.integers(n // 10, size=n), rng.integers(years, size=n)
    effects = rng.normal(size=n // 10)[unit] + rng.normal(size=years)[year]
    return regressors(rng, n, p, effects).assign(first=unit, second=year)


def weakly_linked(n, p=10):
    """Workers seen ten times, of whom a tenth move once, to a neighbouring firm."""
    rng, workers, firms = np.random.default_rng(0), n // 10, n // 200
    worker = np.arange(n) // 10
    moved = (rng.random(workers) < 0.1)[worker] & (np.arange(n) % 10 >= 5)
    firm = (rng.integers(firms, size=workers)[worker] + moved * (1 + worker % 3)) % firms
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm]
    return regressors(rng, n, p, effects).assign(first=worker, second=firm)


def best_of(count, call):
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(name, data, peer_runs):
    formula, sets = "y ~ " + " + ".join(data.filter(regex="^x")), ["first", "second"]
    gareg.fit(formula, data, absorb=sets)  # Compiles.
    ours = (
        seconds(lambda: gareg.effect(formula, data, "x0", absorb=sets))[0],
        seconds(lambda: gareg.fit(formula, data, absorb=sets))[0],
    )
    if not peer_runs:
        return row(name, f"{len(data):,}", *ours, "", "", "")
    peer = best_of(peer_runs, lambda: pyfixest.feols(f"{formula} | first + second", data))
    return row(name, f"{len(data):,}", *ours, peer, *(f"**{peer / each:.1f}×**" for each in ours))


if __name__ == "__main__":
    heading("Panel", "Rows", "effect", "fit", "feols", "Ratio, effect", "Ratio, fit")
    compare("Two-way", two_way(50_000), 5)
    compare("Two-way", two_way(500_000), 5)
    compare("Worker and firm", weakly_linked(50_000), 0)
    compare("Worker and firm", weakly_linked(500_000), 0)
