"""What every penalty and every rule must do."""

import pickle

import numpy as np
import pytest
from datasets import linear, panel
from numpy.testing import assert_allclose

import gareg
from gareg.penalties import PENALTIES, resolve_penalty
from gareg.tuning import CHOICES

EVERY = [*PENALTIES, gareg.Bridge(0.5), gareg.Bridge(1.5), gareg.ConstrainedLasso()]
pytestmark = pytest.mark.parametrize("penalty", EVERY, ids=str)


@pytest.mark.parametrize("shape", [(90, 8), (40, 60), (30, 900), (700, 1)])
def test_results_are_coherent(penalty, shape):
    data = linear(*shape)
    if penalty in ("ols", "none") and shape[1] > shape[0]:
        with pytest.raises(gareg.GaregError, match="OLS needs more than"):
            gareg.fit("y ~ .", data, penalty)
        return
    results = gareg.fit("y ~ .", data, penalty, cv=4)
    assert results.baseline.name == ("OLS" if shape[1] < shape[0] else "FSR")
    assert_allclose(results.coef_path.loc[results.lam], results.params)
    assert_allclose(results.predict(data), results.fittedvalues)
    assert results.ete == pytest.approx(np.mean(results.resid**2), abs=1e-12)
    assert results.ege == pytest.approx(np.mean(results.resid_oos**2))
    assert results.ege_tuning == pytest.approx(results.path["ege"].min(), rel=1e-10)
    assert results.ege_tuning <= results.ege * (1 + 1e-9)
    assert results.gr2 == pytest.approx(
        (1 - results.ete / data.y.var(ddof=0)) * results.rsquared_oos
    )
    assert results.bounds().loc["heldout", "penalized"] > results.ege
    distance = results.distance()
    assert (distance["observed"] <= distance["bound"]).all()
    text = str(results.summary())
    assert max(map(len, text.splitlines())) <= 80
    assert not {"nan", "inf"} & set(text.split())
    assert str(pickle.loads(pickle.dumps(results)).summary()) == text


def test_units_and_shifts_do_not_matter(penalty):
    data = linear(80, 6)
    first = gareg.fit("y ~ .", data, penalty)
    moved = data.assign(y=data.y * 1e9 + 100, x0=data.x0 * 1e-12, x1=data.x1 + 1.7e9)
    second = gareg.fit("y ~ .", moved, penalty)
    assert second.selected == first.selected
    assert_allclose([second.lam, second.gr2], [first.lam, first.gr2], rtol=1e-5)
    assert_allclose(second.bounds(), first.bounds() * 1e18, rtol=1e-5)
    assert_allclose(second.distance(), first.distance(), rtol=1e-4, atol=1e-9)


def test_integer_weights_equal_repeated_rows(penalty):
    data, rows = linear(60, 5), np.arange(60)
    data = data.assign(w=rows % 3 + 1)
    if isinstance(penalty, gareg.ConstrainedLasso):  # Its default limit depends on the row count.
        penalty = gareg.ConstrainedLasso(1.2)
    weighted = gareg.fit("y ~ .", data, penalty, weights="w", cv=rows % 5)
    repeated = gareg.fit(
        "y ~ . - w", data.loc[rows.repeat(data.w)], penalty, cv=rows.repeat(data.w) % 5
    )
    assert_allclose(weighted.params, repeated.params, rtol=1e-6, atol=1e-9)
    assert_allclose([weighted.ege, weighted.gr2], [repeated.ege, repeated.gr2], rtol=1e-6)


def test_absorbing_equals_fitting_on_demeaned_columns(penalty):
    data = panel().drop(columns="year")
    means = data.drop(columns="w").mul(data.w, axis=0).groupby(data.unit).transform("sum")
    within = (data - means.div(data.groupby("unit").w.transform("sum"), axis=0)).assign(
        unit=data.unit, w=data.w
    )
    options = {"keep": "x4", "weights": "w", "cluster": "unit"}
    absorbed = gareg.fit("y ~ .", data, penalty, absorb="unit", **options)
    plain = gareg.fit("y ~ .", within, penalty, **options)
    assert_allclose(absorbed.params, plain.params[1:], rtol=1e-6, atol=1e-9)
    assert_allclose([absorbed.ege, absorbed.gr2], [plain.ege, plain.gr2], rtol=1e-6)
    assert (absorbed.coef_path["x4"] != 0).all()


def test_every_rule_runs_or_is_refused_before_any_work(penalty):
    data = panel()
    for rule in CHOICES:
        if rule in resolve_penalty(penalty).rules:
            results = gareg.fit(
                "y ~ . - w - unit", data, penalty, select=rule, cv=gareg.Rolling("year")
            )
            assert 0 < results.gr2 < 1
        else:
            with pytest.raises(gareg.GaregError, match=r"does not go with.*which takes 'min'"):
                gareg.fit("y ~ .", None, penalty, select=rule)


def test_degenerate_designs_fit(penalty):
    data = linear(30, 3).assign(one=0.1, twin=lambda d: d.x0, rare=np.arange(30) == 4)
    assert gareg.fit("y ~ 1", data, penalty).params.item() == pytest.approx(data.y.mean())
    assert gareg.fit("y ~ one", data, penalty).selected == []
    assert gareg.fit("y ~ x0", data, penalty, keep="x0").selected == ["x0"]
    assert "Intercept" not in gareg.fit("y ~ x0 - 1", data, penalty).params
    results = gareg.fit("y ~ .", data, penalty, cv="loo")
    assert results.params["one"] == 0
    assert np.isfinite(results.ege)
