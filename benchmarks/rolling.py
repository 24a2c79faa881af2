"""Rolling origins beside glmnet refitted at each: python benchmarks/rolling.py"""

import numpy as np
import pandas as pd
import peers
from measure import heading, row, seconds
from scipy.signal import lfilter

import gareg


def indicators(months, columns, seed=0):
    """Persistent series that share eight factors, and a target that loads on three of them."""
    rng = np.random.default_rng(seed)
    common = lfilter([0.6], [1.0, -0.8], rng.normal(size=(months, 8)), axis=0)
    own = lfilter([1.0], [1.0, -0.5], rng.normal(size=(months, columns)), axis=0)
    x = common @ rng.normal(size=(8, columns)) / 2 + own
    y = common[:, :3].sum(axis=1) + x[:, :5].sum(axis=1) / 4 + rng.normal(size=months)
    index = pd.period_range("1960-01", periods=months, freq="M")
    return pd.DataFrame(x, index).add_prefix("x").assign(y=y)


def compare(months, columns):
    data, first = indicators(months, columns), months // 2

    def fit():
        return gareg.fit("y ~ .", data, cv=gareg.Rolling(min_train=first, step=1))

    time, results = seconds(fit, 8.0)
    x, y, _ = peers.matrix(results, data)
    peer = peers.run(["glmnet-rolling"], x, y, [first])["glmnet-rolling"]["seconds"]
    row(f"{months} × {columns}", months - first, time, peer, f"**{peer / time:.1f}×**")


if __name__ == "__main__":
    heading("Months × columns", "Origins", "gareg", "glmnet", "Ratio")
    compare(720, 500)
    compare(480, 120)
