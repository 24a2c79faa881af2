"""The folds' shortcuts must not show in the held-out curve, whatever the data's scale."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

import gareg

FOLDS = np.arange(1200) % 3


def counts(level, slope):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(len(FOLDS), 6))).add_prefix("x")
    return frame.assign(y=rng.poisson(np.exp(level + slope * frame.x0)))


@pytest.mark.parametrize(("level", "slope"), [(0, 0.5), (3, 3), (14, 1)])
def test_the_curve_equals_exact_refits_when_little_is_left_to_explain(level, slope):
    data = counts(level, slope)
    fit = gareg.fit("y ~ .", data, family="poisson", cv=FOLDS)
    for lam in fit.path.index[[30, 70, -1]]:
        deviance = 0.0
        for fold in range(3):
            train, test = data[fold != FOLDS], data[fold == FOLDS]
            # λ is per unit of the mean count, which is that of all rows in the folds.
            own = lam * data.y.mean() / train.y.mean()
            mean = gareg.fit("y ~ .", train, family="poisson", lam=own, cv=2).predict(test)
            deviance += 2 * (xlogy(test.y, test.y / mean) - test.y + mean).sum()
        assert fit.path.ege[lam] == pytest.approx(deviance / len(data), rel=1e-6)


@pytest.mark.parametrize("scale", [1e-30, 1e20, 1e40])
def test_a_column_beyond_single_precision_changes_nothing(scale):
    data = counts(0, 0.5)
    plain, scaled = (
        gareg.fit("y ~ .", data.assign(x0=data.x0 * factor), family="poisson", cv=FOLDS)
        for factor in (1.0, scale)
    )
    np.testing.assert_allclose(scaled.path.ege, plain.path.ege, rtol=1e-6)
