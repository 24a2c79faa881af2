"""90% prediction intervals beside MAPIE's CV+: python benchmarks/intervals.py

Both tune a lasso by 10 folds on 1,000 rows, and then give intervals for 2,000 new ones. MAPIE gets
the λ that scikit-learn's LassoCV chooses, and refits at that λ alone.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from mapie.regression import CrossConformalRegressor
from measure import heading, row, seconds
from sklearn.linear_model import Lasso, LassoCV
from sklearn.preprocessing import StandardScaler

import gareg

sys.path.append(str(Path(__file__).parent / "studies"))

from interval_coverage import FIFTHS, LEVEL, interval_scores
from populations import real

NAMES, RUNS = ("401ksubs", "card", "CPS1988", "diamonds", "ames"), 10


def ours(old, new):
    return gareg.fit("y ~ .", old).predict(new, interval=LEVEL)


def mapie(old, new):
    scaler = StandardScaler().fit(old.drop(columns="y"))
    x, fresh = (scaler.transform(rows.drop(columns="y")) for rows in (old, new))
    lasso = Lasso(LassoCV(cv=10).fit(x, old.y).alpha_)
    model = CrossConformalRegressor(lasso, LEVEL, method="plus", cv=10, random_state=0)
    predicted, limits = model.fit_conformalize(x, old.y).predict_interval(fresh)
    return pd.DataFrame(np.c_[predicted, limits[:, :, 0]], columns=["predicted", "lower", "upper"])


def measured(method, samples):
    """The coverage overall and in the worst fifth, the mean width, and the time."""
    found = pd.DataFrame(interval_scores(new.y, method(old, new)) for old, new in samples).mean()
    elapsed, _ = seconds(lambda: method(*samples[0]), budget=1.0)
    return found["overall"], found[FIFTHS].min(), found["width"], elapsed


if __name__ == "__main__":
    heading(
        "data",
        "coverage",
        "MAPIE's",
        "worst fifth",
        "MAPIE's",
        "width over MAPIE's",
        "times as fast",
    )
    for name in NAMES:
        rng, population = np.random.default_rng(0), real(name)
        samples = [
            (population.sample(1000, rng), population.sample(2000, rng)) for _ in range(RUNS)
        ]
        own, theirs = measured(ours, samples), measured(mapie, samples)
        row(name, own[0], theirs[0], own[1], theirs[1], own[2] / theirs[2], theirs[3] / own[3])
