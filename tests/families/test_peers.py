"""Likelihoods, SCAD, MCP and quantiles against other packages' results. Folds are i mod 10."""

import numpy as np
import patsy
import pytest
from datasets import peer_cases, peer_data
from numpy.testing import assert_allclose

import gareg


def fit_at(case, data, penalty, lambdas, **options):
    """The fit on glmnet's grid `lambdas`, to which gareg's is proportional."""
    formula = case["formula"] + (f" + offset({case['offset']})" if "offset" in case else "")
    options |= {"family": case["family"], "weights": case.get("weights"), "cv": data.i % 10}
    share = gareg.fit(formula, data, penalty, lam=1.0, **options).glmnet_lam
    return gareg.fit(formula, data, penalty, lam=np.array(lambdas) / share, **options)


@pytest.mark.parametrize("case", peer_cases("glmnet"))
def test_glmnet(case):
    data, alpha = peer_data(case), case.get("alpha", 1)
    penalty = "l1" if alpha == 1 else gareg.ElasticNet(2 * alpha / (1 + alpha))
    assert_allclose(
        fit_at(case, data, penalty, case["lambdas"]).coef_path, case["coefs"], atol=1e-6
    )
    if "curve" in case:
        results = fit_at(case, data, penalty, case["grid"])
        assert_allclose(results.path["ege"], case["curve"], atol=1e-6)
        assert_allclose(results.path["ege_se"], case["curve_se"], atol=1e-6)
        assert results.glmnet_lam == pytest.approx(case["best"])
        cautious = fit_at(case, data, penalty, case["grid"], select="1se")
        assert cautious.glmnet_lam == pytest.approx(case["within_1se"])


@pytest.mark.parametrize("case", peer_cases("folded"))
def test_ncvreg_and_skglm(case):
    penalty = getattr(gareg, case["penalty"])(case["gamma"])
    results = fit_at(case, peer_data(case), penalty, case["lambdas"])
    assert_allclose(results.coef_path, case["coefs"], atol=1e-6)


@pytest.mark.parametrize("case", peer_cases("quantreg"))
def test_quantreg(case):
    """quantreg minimizes the mean check loss plus lambda·Σ|sd·b|."""
    data, family = peer_data(case), gareg.Quantile(case["tau"])
    results = gareg.fit(case["formula"], data, family=family, lam=case["lambda"])
    y, x = map(np.asarray, patsy.dmatrices(case["formula"], data))
    errors = y[:, 0] - x @ results.params
    check = np.mean(errors * (case["tau"] - (errors < 0)))
    assert results.ete == pytest.approx(check)
    objective = check + case["lambda"] * abs(results.params) @ x.std(axis=0)
    assert objective == pytest.approx(case["objective"], rel=1e-4)


@pytest.mark.parametrize("case", peer_cases("penppml"))
def test_penppml(case):
    """penppml's loadings come from the lasso's residuals, not the refit's, so it selects less."""
    data, options = (
        peer_data(case),
        {"absorb": case["absorb"], "cluster": "nr", "family": "poisson"},
    )
    chosen = gareg.fit(case["formula"], data, select="plugin", **options).selected
    assert set(case["refit"]) <= set(chosen)
    assert len(chosen) <= len(case["refit"]) + 1
    refit = gareg.fit("wage ~ " + " + ".join(case["refit"]), data, "none", **options)
    assert refit.params.to_dict() == pytest.approx(case["refit"], abs=1e-6)
