"""Results that other software or the literature has published."""

import json
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from datasets import published, real_designs
from numpy.testing import assert_allclose
from oracle import matrices, standardized

import gareg

GLMNET = json.loads((Path(__file__).parent / "reference" / "glmnet.json").read_text())["fits"]
PROSTATE = "lpsa ~ . - train"


@pytest.mark.parametrize("case", GLMNET)
def test_paths_curves_and_choices_match_glmnet(case):
    expected, (formula, data) = GLMNET[case], real_designs()[case.split()[0]]
    rows = np.arange(len(data))
    weights = rows % 3 + 0.5 if "weighted" in case else None
    scale = standardized(*matrices(formula, data), weights)[2]
    options = {"lam": 2 * np.array(expected["lambda"]) / scale[-1], "weights": weights}
    results = gareg.fit(formula, data, cv=rows % 7, **options)
    units = np.append(1.0, scale[:-1]) / scale[-1]
    assert_allclose(results.coef_path * units, expected["coef"] * units, rtol=0, atol=1e-6)
    assert_allclose(results.path["ege"], expected["cvm"], rtol=1e-6)
    assert_allclose(results.path["ege_se"], expected["cvsd"], rtol=1e-6)
    assert results.glmnet_lam == pytest.approx(expected["lambda_min"])
    cautious = gareg.fit(formula, data, cv=rows % 7, select="1se", **options)
    assert cautious.glmnet_lam == pytest.approx(expected["lambda_1se"])


def test_longley_has_nine_of_nists_digits():
    nist = [-3482258.63459582, 15.0618722713733, -0.0358191792925910, -2.02022980381683]
    nist += [-1.03322686717359, -0.0511041056535807, 1829.15146461355]
    results = gareg.fit("TOTEMP ~ .", sm.datasets.longley.load_pandas().data, lam=0)
    assert_allclose(results.params, nist, rtol=1e-9)
    assert_allclose(results.baseline.params, nist, rtol=1e-9)


def stata_prostate():
    """Stata reads numbers in single precision, which shows in the seventh digit."""
    return published("prostate").astype("float32").astype(float)


def test_prostate_matches_lassopack():
    data = stata_prostate()
    unit = len(data) * data.lpsa.std(ddof=0)
    expected = [-0.0014767, 0.5000819, 0.5144276, -0.0036627, 0.0468469, 0.5695171, 0, 0, 0.0017981]
    assert_allclose(gareg.fit(PROSTATE, data, lam=10 / unit).params, expected, atol=1e-7, rtol=0)
    assert gareg.fit(PROSTATE, data).path.index[0] * unit == pytest.approx(163.62492, abs=1e-5)


def test_prostate_cross_validation_matches_lassopack():
    data = stata_prostate()[:96]
    lams = 2 * np.array([150, 15, 1.5]) / 192 / data.lpsa.std(ddof=0)
    results = gareg.fit(PROSTATE, data, lam=lams, cv=np.arange(96) // 32)
    assert_allclose(results.path["ege"], [2.3865184, 1.4635023, 1.485229], atol=1e-6, rtol=0)


def test_prostate_test_error_matches_the_textbook():
    data = published("prostate")
    holdout = gareg.Holdout(test=data[~data.train])
    results = gareg.fit(PROSTATE, data[data.train], "ols", cv=holdout)
    assert (results.nobs, round(results.ege, 3)) == (67, 0.521)
    assert results.evaluate(data[~data.train]).loc["ege", "penalized"] == pytest.approx(results.ege)


@pytest.mark.parametrize(
    ("robust", "expected"),
    [
        (False, [0.9533782, 0.4400059, 0.2385063, 0.3024128]),
        (True, [1.0823460, 0.4518205, 0.2047086, 0.1995573]),
    ],
)
def test_prostate_plugin_matches_lassopack(robust, expected):
    results = gareg.fit(PROSTATE, stata_prostate(), select=gareg.Plugin(robust=robust))
    assert results.selected == ["lcavol", "lweight", "svi"]
    assert_allclose(results.params[["Intercept", *results.selected]], expected, atol=5e-8, rtol=0)


def test_diabetes_columns_enter_in_the_published_order():
    results = gareg.fit("y ~ .", published("diabetes"), lam=np.geomspace(1.2, 1e-4, 600))
    active = results.coef_path.to_numpy()[:, 1:] != 0
    steps, columns = np.nonzero(np.diff(active, axis=0))
    assert len(set(steps)) == len(steps)
    assert list(columns + 1) == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1, 7, 7]


AS_HDM = {"select": "plugin", "vcov": "stata"}


def test_growth_matches_hdm():
    data, formula = published("growth"), "Outcome ~ . - intercept"
    results = gareg.effect(formula, data, "gdpsh465", **AS_HDM)
    assert results.params.item() == pytest.approx(-0.05000585, abs=5e-9)
    assert results.bse.item() == pytest.approx(0.01579138, abs=5e-9)
    results = gareg.effect(formula, data, "gdpsh465", method="partialling_out", **AS_HDM)
    assert results.params.item() == pytest.approx(-0.04981147, abs=5e-9)


def test_colonial_origins_matches_hdm():
    formula = "GDP ~ (Latitude + Latitude2 + Africa + Asia + Namer + Samer)**2"
    results = gareg.effect(formula, published("ajr"), "Exprop", instruments="logMort", **AS_HDM)
    assert results.params.item() == pytest.approx(0.8450266, abs=5e-8)
