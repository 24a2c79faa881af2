"""scikit-learn's estimators in `assess`: the folds and losses of `fit`, and of scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from datasets import panel
from sklearn import linear_model as lm
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import log_loss, mean_pinball_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import gareg
from gareg import GaregError, assess

X = ["x0", "x1", "x2"]
FORMULA = "y ~ x0 + x1 + x2"


@pytest.fixture(scope="module")
def data():
    frame = panel(periods=10)
    noisy = frame.y / frame.y.std() + np.random.default_rng(0).normal(size=len(frame))
    return frame.assign(event=np.where(noisy > 0.5, "yes", "no"), count=np.exp(noisy / 2).round())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA + " + C(year)", {}),
        (FORMULA, {"cluster": "unit", "weights": "w", "seed": 3}),
        (FORMULA, {"cv": gareg.KFold(3, repeats=2)}),
        (FORMULA, {"cv": "validation"}),
        (FORMULA, {"cv": gareg.Rolling("year", horizon=2, window=4)}),
        ("lead(y, 2) ~ lag(x0, 0:1)", {"time": "year", "panel": "unit"}),
    ],
)
def test_least_squares_is_the_baseline_on_the_very_same_folds(data, formula, options):
    model = make_pipeline(StandardScaler(), lm.LinearRegression())
    found, fit = assess(model, formula, data, **options), gareg.fit(formula, data, **options)
    np.testing.assert_equal(found.splits(), fit.splits())
    np.testing.assert_allclose(found.resid_oos, fit.baseline.resid_oos, atol=1e-8)
    frame = gareg.compare({"a": found, "b": fit.baseline}).to_frame()
    rows = ["ete", "ege", "gr2", "bound"]
    np.testing.assert_allclose(frame.loc[rows, "a"], frame.loc[rows, "b"])
    assert frame.attrs["notes"] == []


def test_a_dated_index_means_rolling_origins_as_in_fit(data):
    series = data[:60].set_axis(pd.period_range("2000-01", periods=60, freq="M"))
    expected = gareg.fit(FORMULA, series).baseline.ege
    assert assess(lm.LinearRegression(), FORMULA, series).ege == pytest.approx(expected)
    assert assess(smf.ols(FORMULA, series)).ege == pytest.approx(expected)


def test_a_forest_is_seeded_and_left_alone(data):
    forest = RandomForestRegressor(5)
    found = assess(forest, formula=FORMULA, data=data, cv=3, cluster="unit")
    assert forest.random_state is None
    assert not hasattr(forest, "estimators_")
    peer = cross_val_predict(forest.set_params(random_state=0), data[X], data.y, cv=found.splits())
    np.testing.assert_allclose(found.resid_oos, data.y - peer)


def test_a_classifier_is_scored_by_its_deviance(data):
    model = lm.LogisticRegression()
    found, y = assess(model, "event ~ x0 + x1 + x2", data, cv=4), data.event == "yes"
    peer = cross_val_predict(model, data[X], y, cv=found.splits(), method="predict_proba")[:, 1]
    assert found.ege == pytest.approx(2 * log_loss(y, peer))
    assert found.auc_oos == pytest.approx(roc_auc_score(y, peer))
    probit = gareg.fit("event ~ x0", data, family="probit", cv=4)
    frame = gareg.compare({"a": found, "b": probit}, benchmark="b").to_frame()
    assert frame.loc["ege_diff", "a"] == pytest.approx(found.ege - probit.ege, rel=1e-5)


def test_family_sets_the_loss(data):
    model, formula = lm.PoissonRegressor(alpha=0, tol=1e-9), "count ~ x0 + x1"
    found = assess(model, formula, data, family="poisson", cv=3)
    fit = gareg.fit(formula, data, "none", family="poisson", cv=3)
    assert [found.ege, found.gr2] == pytest.approx([fit.ege, fit.gr2], rel=1e-5)
    model = lm.QuantileRegressor(quantile=0.8, alpha=0)
    found = assess(model, FORMULA, data, family=gareg.Quantile(0.8), cv=3)
    peer = cross_val_predict(model, data[X], data.y, cv=found.splits())
    assert found.ege == pytest.approx(mean_pinball_loss(data.y, peer, alpha=0.8))
    fit = gareg.fit(FORMULA, data, "none", family=gareg.Quantile(0.8), cv=3)
    assert found.rsquared == pytest.approx(fit.rsquared, rel=1e-3)
    assert gareg.compare([found, fit]).to_frame().attrs["notes"] == []


def test_an_assessment_is_saved(data, tmp_path):
    found = assess(lm.Ridge(), FORMULA, data, cluster="unit", weights="w", loss="absolute")
    found.save(tmp_path / "ridge.json")
    loaded = gareg.load(tmp_path / "ridge.json")
    assert str(loaded.summary()) == str(found.summary())
    assert str(gareg.compare([loaded])) == str(gareg.compare([found]))
    assert {"Weights w", "Clustered by unit"} <= {
        " ".join(line.split()) for line in str(gareg.compare([loaded])).splitlines()
    }
    with pytest.raises(GaregError, match="holds no rows"):
        loaded.splits()


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (lm.Ridge(), {"formula": None}, "needs a formula"),
        (lm.Ridge, {}, "an instance of"),
        (KNeighborsRegressor(), {"weights": "w"}, "takes no weights"),
        (LinearSVC(), {"formula": "event ~ x0"}, "no probabilities"),
        (lm.LogisticRegression(), {}, "response of 0 and 1"),
        (lm.Ridge(), {"formula": "event ~ x0", "family": "logit"}, "lie outside"),
        (lm.Ridge(), {"formula": "y ~ x0 + offset(x1)"}, "no offset"),
    ],
)
def test_refusals(data, model, options, cause):
    with pytest.raises(GaregError, match=cause):
        assess(model, **{"formula": FORMULA, "data": data} | options)
