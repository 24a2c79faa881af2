"""Data that costs other solvers their digits, and arguments that must be refused."""

import numpy as np
import pandas as pd
import pytest
from datasets import linear
from numpy.testing import assert_allclose

import gareg


@pytest.mark.parametrize("shape", [(50, 4), (2000, 4), (30, 60)])
def test_an_extreme_held_out_value_leaves_its_fold_alone(shape):
    data = linear(*shape)
    folds = data.index % 5
    spiked = data.assign(x0=data.x0.mask(data.index == 0, 1e12))
    plain, odd = (gareg.fit("y ~ .", d, lam=0.05, cv=folds).resid_oos for d in (data, spiked))
    assert_allclose(odd[folds == 0][1:], plain[folds == 0][1:], atol=1e-10)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("shape", [(50, 4), (2000, 4), (30, 60)])
@pytest.mark.parametrize(("unit", "word"), [(1e200, "large"), (1e-160, "small"), (1e-200, "small")])
def test_columns_whose_squares_leave_double_precision_are_refused(shape, unit, word):
    data = linear(*shape)
    data["x2"] *= unit
    with pytest.raises(gareg.GaregError, match=f"'x2' are too {word}"):
        gareg.fit("y ~ .", data)
    with pytest.raises(gareg.GaregError, match=f"'x2' are too {word}"):
        gareg.effect("y ~ .", data, "x0")


@pytest.mark.parametrize("n", [40, 3000])
def test_columns_and_responses_constant_in_one_training_set(n):
    data = linear(n, 2).assign(rare=0.1 + (np.arange(n) == 3) * 0.7)
    results = gareg.fit("y ~ .", data, "ols")
    own = results.folds == results.folds[3]
    assert_allclose(results.resid_oos[own], gareg.fit("y ~ x0 + x1", data, "ols").resid_oos[own])
    assert np.isfinite(gareg.fit("rare ~ x0 + x1", data).ege)


def cubic_trend(start, keep):
    year = np.repeat(np.arange(start, 2021.0), 3)
    y = np.sin((year - start) / 20) + np.cos(np.arange(len(year)))
    formula = "y ~ year + I(year**2) + I(year**3)"
    return year, y, gareg.fit(formula, {"year": year, "y": y}, lam=0, keep=keep)


@pytest.mark.parametrize("keep", [(), "year"])
@pytest.mark.parametrize("start", [1900, 1950, 1990])
def test_powers_of_the_year_match_qr(start, keep):
    year, y, results = cubic_trend(start, keep)
    exact = np.polynomial.Polynomial.fit(year, y, 3)
    assert_allclose(results.params, exact.convert().coef, rtol=1e-7)
    assert results.ete == pytest.approx(np.mean((y - exact(year)) ** 2), rel=1e-8)


@pytest.mark.parametrize("keep", [(), "year"])
def test_a_power_too_close_to_the_others_is_refused_and_never_dropped(keep):
    with pytest.raises(gareg.GaregError, match=r"'I\(year \*\* 3\)' is not redundant.*Centre"):
        cubic_trend(2012, keep)


@pytest.mark.parametrize("n", [50, 2000])
@pytest.mark.parametrize("noise", [0, 1e-9])
def test_a_perfect_fit_keeps_its_tiny_errors(n, noise):
    results = gareg.fit("y ~ .", linear(n, 4, noise=noise))
    assert results.baseline.ete == pytest.approx(noise**2, rel=0.5, abs=1e-26)
    assert results.baseline.ege == pytest.approx(noise**2, rel=0.5, abs=1e-26)
    assert "nan" not in str(results.summary()).split()


def test_pure_noise_selects_nothing():
    data = linear(100, 10).assign(y=np.random.default_rng(5).normal(size=100))
    results = gareg.fit("y ~ .", data, select="1se")
    assert results.selected == []
    assert_allclose(results.predict(data), data.y.mean())
    assert "cannot rank models" in " ".join(str(results.summary()).split())


def test_sparse_dummies_give_the_dense_result():
    data = linear(9000, 2).assign(
        g=np.arange(9000) % 70, w=np.arange(9000) % 4 + 1, c=np.arange(9000) // 50
    )
    data["y"] += data.g % 5
    wide = pd.get_dummies(data, columns=["g"], drop_first=True, dtype=float)
    for options in (
        {"weights": "w"},
        {"select": "plugin", "keep": "x0"},
        {"select": "plugin", "cluster": "c"},
    ):
        dense = gareg.fit("y ~ " + " + ".join([*wide.columns[5:], "x0", "x1"]), wide, **options)
        sparse = gareg.fit("y ~ C(g) + x0 + x1", data, **options)
        assert_allclose(sparse.params, dense.params, atol=1e-9)
        assert_allclose(sparse.bounds(), dense.bounds())
        assert_allclose(sparse.distance(), dense.distance(), atol=1e-9)


def test_no_convergence_warns_once_and_stays_in_the_summary(monkeypatch):
    from gareg.penalties import lasso

    solver = lasso.lasso_path
    monkeypatch.setattr(lasso, "lasso_path", lambda *a: solver(*a)._replace(converged=False))
    with pytest.warns(gareg.GaregWarning, match="stopped short") as caught:
        results = gareg.fit("y ~ .", linear(50, 3))
    assert len(caught) == 1
    assert "stopped short" in str(results.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "one ~ x0"}, "'one' is constant over"),
        ({"formula": "I(unit * 2) ~ x0", "absorb": "unit"}, "constant within the absorbed groups"),
        ({"penalty": "l3"}, "Choose from 'l1'"),
        ({"select": "best"}, "Choose from 'min'"),
        ({"cv": "random"}, "Choose from 'loo'"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 0.2}, "whole number"),
        ({"cv": 1000}, "Cannot form 1000 folds from the 43 complete rows"),
        ({"cluster": "unit"}, "Cannot form 10 folds from the 6 clusters in 'unit'. Use cv=6"),
        ({"cluster": "unit", "cv": np.arange(43) % 2}, "both sides of a split"),
        ({"cv": np.zeros(43)}, "at least two folds"),
        ({"cv": [1, 2]}, "one value for each of the 43 rows"),
        ({"cv": gareg.Holdout(0.01)}, "holds out 0"),
        ({"cv": gareg.Rolling("year", min_train=8)}, "Too few periods"),
        ({"cv": gareg.Rolling("text")}, "pd.to_datetime"),
        ({"lam": -1}, "lam must be"),
        ({"lam": [0.1, np.nan]}, "lam must be"),
        ({"lam": "0.1"}, "lam must be"),
        ({"lam": []}, "lam is empty"),
        ({"lam": 0.1, "penalty": "ols"}, "no penalty"),
        ({"lam": 0.1, "select": "plugin"}, "sets lam itself"),
        ({"lam": 0, "formula": "y ~ C(unit) * C(year)"}, "OLS needs more than"),
        ({"weights": "x0"}, "weights are negative"),
        ({"weights": np.full(43, np.inf)}, "weights are infinite"),
        ({"weights": np.zeros(43)}, "No row has a positive weight"),
        ({"weights": "gappy", "missing": "raise"}, "Missing values in 1 of 43 rows"),
        ({"weights": pd.Series(np.ones(43), np.arange(43) + 0.5)}, "does not match"),
        ({"keep": "x3"}, "x3"),
        ({"absorb": "x3"}, "Every row is alone"),
        ({"absorb": np.arange(43)}, "column names"),
        ({"missing": "none"}, "Choose from 'drop'"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    data = linear(43, 4).assign(unit=np.arange(43) // 8, year=np.arange(43) % 8, w=2.0)
    data = data.assign(one=0.1, text=lambda d: d.year.astype(str), gappy=lambda d: d.w[1:])
    with pytest.raises(gareg.GaregError, match=message):
        gareg.fit(**{"formula": "y ~ x0 + x1", "data": data, **options})


def test_bad_questions_are_named():
    results = gareg.fit("y ~ .", linear(40, 2))
    for options in {"level": 95}, {"n_new": 0}, {"tail": "light"}, {"tail": gareg.Bounded(1e-3)}:
        with pytest.raises(gareg.GaregError):
            results.bounds(**options)
    with pytest.raises(AttributeError, match=r"gareg\.effect"):
        _ = results.pvalues


def test_results_are_independent_of_later_edits():
    data = linear(40, 2)
    before, results = data.copy(), gareg.fit("y ~ .", data)
    pd.testing.assert_frame_equal(data, before)
    params, resid = results.params, results.resid
    data.iloc[:] = params.iloc[:] = resid.iloc[:] = 0.0
    assert_allclose(results.resid, before.y - results.predict(before))
