"""`splits`, splitters as `cv`, `stability` and the baseline's predictions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from datasets import panel
from sklearn import model_selection as ms
from sklearn.linear_model import LinearRegression

import gareg

FORMULA, X = "y ~ x0 + x1 + x2", ["x0", "x1", "x2"]
SCHEMES = {
    "folds": {"cv": 4},
    "clusters": {"cv": 4, "cluster": "unit"},
    "validation": {"cv": "validation"},
    "rolling": {"cv": gareg.Rolling("year", horizon=2, window=3)},
}


@pytest.fixture(scope="module")
def data():
    frame = panel().sample(frac=1.0, random_state=0)
    return frame.assign(x1=frame.x1.mask(np.arange(len(frame)) % 17 == 3))


def held_out_error(data, splits):
    errors = []
    for train, test in splits:
        fitted = LinearRegression().fit(data[X].iloc[train], data.y.iloc[train])
        errors.append(data.y.iloc[test] - fitted.predict(data[X].iloc[test]))
    return np.mean(np.concatenate(errors) ** 2)


@pytest.mark.parametrize("options", SCHEMES.values(), ids=SCHEMES)
def test_splits_are_positions_in_the_data_with_its_gaps(data, options):
    fit = gareg.fit(FORMULA, data, **options)
    assert held_out_error(data, fit.splits()) == pytest.approx(fit.baseline.ege)
    assert gareg.fit(FORMULA, data, "none", cv=fit.splits()).ege == pytest.approx(fit.baseline.ege)
    model = smf.ols(FORMULA, data)
    assert gareg.assess(model, cv=fit.splits()).ege == pytest.approx(fit.baseline.ege)
    np.testing.assert_equal(gareg.assess(model, **options).splits(), fit.splits())


def test_rolling_splits_never_see_the_future(data):
    for train, test in gareg.fit(FORMULA, data, **SCHEMES["rolling"]).splits():
        assert data.year.iloc[train].max() == data.year.iloc[test].min() - 2


@pytest.mark.parametrize(
    "splitter", [ms.KFold(4, shuffle=True, random_state=1), ms.TimeSeriesSplit(3), ms.GroupKFold(3)]
)
def test_a_splitter_as_cv(data, splitter):
    data = data.dropna()
    cluster = "unit" if isinstance(splitter, ms.GroupKFold) else None
    splits = splitter.split(data, groups=data[cluster] if cluster else None)
    fit = gareg.fit(FORMULA, data, cv=splitter, cluster=cluster)
    assert fit.baseline.ege == pytest.approx(held_out_error(data, splits))


def test_a_stratified_splitter_sees_the_response(data):
    data, splitter = data.dropna().assign(y=lambda d: 1 * (d.y > 4)), ms.StratifiedKFold(3)
    expected = list(splitter.split(data, data.y))
    np.testing.assert_equal(
        gareg.fit(FORMULA, data, family="logit", cv=splitter).splits(), expected
    )
    np.testing.assert_equal(gareg.assess(smf.logit(FORMULA, data), cv=splitter).splits(), expected)


def test_overlapping_test_sets_are_refused(data):
    with pytest.raises(gareg.GaregError, match="overlap"):
        gareg.fit(FORMULA, data, cv=ms.ShuffleSplit(5, random_state=0))


def test_stability_refits_on_a_new_half_each_time(simulate):
    data = simulate(120, 14, 0.25)
    for seed in range(3):
        first = gareg.fit("y ~ .", data, lam=0.25, seed=seed).stability(1)
        half = gareg.fit("y ~ .", data, lam=0.25, seed=seed, cv=gareg.Holdout(0.5))
        assert list(first.index[first == 1.0]) == half.selected
    rates = gareg.fit("y ~ .", data, lam=0.25).stability()
    assert rates.between(0.02, 0.98).all()
    assert rates[:8].mean() > rates[8:].mean() + 0.2


def test_stability_halves_the_clusters(simulate):
    """Copies of a row within its cluster add nothing."""
    data = simulate(60, 12, 0.3).assign(g=range(60))
    once, often = (
        gareg.fit("y ~ .", d, lam=0.3, cluster="g") for d in (data, pd.concat([data] * 5))
    )
    pd.testing.assert_series_equal(once.stability(30), often.stability(30))


@pytest.mark.parametrize("family", ["logit", "probit", "poisson", gareg.Quantile(0.5)])
def test_stability_in_each_family(simulate, family):
    data = simulate(300, 1, 2.0).assign(noise=np.random.default_rng(1).normal(size=300))
    y = {"poisson": "exp(y / 3)", "logit": "I(y > 0)", "probit": "I(y > 0)"}.get(family, "y")
    fit = gareg.fit(f"{y} ~ x0 + noise", data, family=family, select="1se", cv=5)
    rates = fit.stability(10)
    assert rates["x0"] == 1.0
    assert rates["noise"] <= 0.5


def test_the_baseline_predicts_as_least_squares(data):
    baseline, peer = gareg.fit(FORMULA, data).baseline, smf.ols(FORMULA, data).fit()
    np.testing.assert_allclose(baseline.predict(), peer.fittedvalues)
    np.testing.assert_allclose(baseline.predict(data[:20]), peer.predict(data[:20]))
    assert np.mean(baseline.resid_oos**2) == pytest.approx(baseline.ege)
