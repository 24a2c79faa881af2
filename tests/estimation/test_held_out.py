"""Held-out errors, under every way of splitting, against refits by hand."""

import numpy as np
import pandas as pd
import pytest
from datasets import linear
from numpy.testing import assert_allclose
from oracle import held_out_residuals, honest_choices, refit

import gareg
from gareg.solvers.shuffle import Permutation

LAMS = [0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.003]


def arrays(data):
    return data.drop(columns="y").to_numpy(), data.y.to_numpy()


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "cv"), [(60, 8, 5), (900, 8, 5), (900, 4, 40), (30, 50, 5), (35, 4, "loo")]
)
def test_each_fold_is_scored_at_the_choice_of_the_others(penalty, weighted, n, p, cv):
    data = linear(n, p, noise=n**0.5 / 4)
    w = np.random.default_rng(1).uniform(0.2, 3, n) if weighted else None
    results = gareg.fit("y ~ .", data, penalty, lam=LAMS, cv=cv, weights=w)
    (x, y), folds = arrays(data), results.folds.to_numpy()
    residuals = held_out_residuals(penalty, x, y, folds, [*LAMS, 0], w)
    honest = residuals[np.arange(n), honest_choices(residuals[:, :-1], folds, w)]
    curve = np.average(residuals**2, axis=0, weights=w)
    assert_allclose(results.path["ege"], curve[:-1], rtol=1e-8)
    assert_allclose(results.resid_oos, honest, atol=1e-7)
    assert results.ege == pytest.approx(np.average(honest**2, weights=w))
    assert results.lam == LAMS[curve[:-1].argmin()]
    variance = np.cov(y, aweights=w, ddof=0)
    assert results.rsquared_oos == pytest.approx(1 - results.ege / variance)
    assert_allclose(results.params, np.append(*refit(penalty, x, y, results.lam, variance**0.5, w)))
    if p < n:
        assert results.baseline.ege == pytest.approx(curve[-1])


@pytest.mark.parametrize("n", [120, 1500])
def test_validation_reports_the_training_fit(n):
    data = linear(n, 6, noise=4)
    results = gareg.fit("y ~ .", data, lam=LAMS, cv=gareg.Holdout(0.25))
    (x, y), blocks = arrays(data), results.folds.to_numpy()
    test = blocks > 0
    assert (test.sum(), blocks.max(), results.nobs) == (n // 4, 10, n)
    fits = [refit("l1", x[~test], y[~test], lam, y.std()) for lam in LAMS]
    residuals = np.array([y[test] - a - x[test] @ b for a, b in fits]).T
    honest = residuals[np.arange(n // 4), honest_choices(residuals, blocks[test])]
    assert_allclose(results.params, np.append(*fits[np.mean(residuals**2, axis=0).argmin()]))
    assert results.rsquared_oos == pytest.approx(1 - np.mean(honest**2) / y[test].var())
    assert results.rsquared == pytest.approx(
        1 - np.mean(results.resid[~test] ** 2) / y[~test].var()
    )


def test_a_test_frame_changes_nothing_but_the_scores():
    train, test = linear(80, 4), linear(40, 4, seed=1)
    test.loc[3, "x0"] = np.nan
    formula = "y ~ bs(x0, 4) + x1 + x2"
    with pytest.warns(gareg.GaregWarning):
        results = gareg.fit(formula, train, lam=0.05, cv=gareg.Holdout(test=test))
    assert_allclose(results.params, gareg.fit(formula, train, lam=0.05).params)
    with pytest.warns(gareg.GaregWarning):
        assert results.ege == pytest.approx(np.nanmean((test.y - results.predict(test)) ** 2))
    assert (results.nobs, len(results.resid)) == (80, 80)


@pytest.mark.parametrize(("penalty", "rtol"), [("ols", 1e-9), ("l2", 2e-4)])
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - 1"])
def test_leave_one_out_formula_matches_refits(penalty, rtol, formula, monkeypatch):
    data = linear(1500, 4, noise=12).assign(rare=1.0 * (np.arange(1500) == 7))
    options = {"cv": "loo", "weights": np.arange(1500) % 3 + 1, "select": "1se"}
    quick = gareg.fit(formula, data, penalty, **options)
    monkeypatch.setattr("gareg.estimation.squares.fitter.has_shortcut", lambda *_: False)
    slow = gareg.fit(formula, data, penalty, **options)
    assert quick.lam == slow.lam
    assert_allclose(quick.path, slow.path, rtol=rtol)
    assert_allclose(quick.bounds(), slow.bounds(), rtol=rtol)
    assert_allclose(quick.distance(), slow.distance(), rtol=10 * rtol, atol=1e-12)
    assert quick.baseline.ege == pytest.approx(slow.baseline.ege, rel=1e-9)


def test_paths_too_large_to_keep_are_solved_again(monkeypatch):
    data = linear(50, 5)
    kept = gareg.fit("y ~ .", data)
    monkeypatch.setattr("gareg.estimation.squares.paths._KEPT_CELLS", 0)
    assert_allclose(gareg.fit("y ~ .", data).resid_oos, kept.resid_oos)


def test_repeats_average_the_curves_and_keep_the_count():
    data = linear(100, 5, noise=3)
    once, thrice = gareg.fit("y ~ .", data, cv=5), gareg.fit("y ~ .", data, cv=gareg.KFold(5, 3))
    assert thrice.gr2_repeats.nunique() == 3
    assert thrice.gr2_repeats.mean() == pytest.approx(thrice.gr2)
    assert thrice.gr2_repeats[0] / thrice.rsquared == pytest.approx(once.rsquared_oos)
    assert thrice.record.model.losses.count == 100


@pytest.mark.parametrize("rule", ["aic", "bic", "hqic", "ebic", "bound"])
def test_in_sample_rules_are_applied_inside_each_training_set(rule):
    data, lams = linear(120, 20, noise=2), np.geomspace(1, 1e-3, 25)
    results = gareg.fit("y ~ .", data, lam=lams, select=rule, cv=4)
    x, y = arrays(data)

    def chosen(rows):
        n, fits = rows.sum(), [refit("l1", x[rows], y[rows], lam, y.std()) for lam in lams]
        ete = np.array([np.mean((y - a - x @ b)[rows] ** 2) for a, b in fits])
        df = np.array([np.sum(abs(b) > 1e-12) for _, b in fits])
        if rule == "bound":
            epsilon = ((df + 1) * np.log(n / (df + 1)) + df + 1 - np.log(0.01)) / n
            return fits[np.argmin(ete / (1 - np.sqrt(epsilon)))]
        xi = max(1 - np.log(n) / (2 * np.log(20)), 0)
        cost = {"aic": 2, "bic": np.log(n), "hqic": 2 * np.log(np.log(n))}
        cost["ebic"] = np.log(n) + 2 * xi * np.log(20)
        return fits[np.argmin(n * np.log(ete) + cost[rule] * df)]

    assert_allclose(results.params, np.append(*chosen(np.ones(120, bool))), atol=1e-8)
    for fold in range(4):
        test = (results.folds == fold).to_numpy()
        a, b = chosen(~test)
        assert_allclose(results.resid_oos[test], (y - a - x @ b)[test], atol=1e-7)


def test_information_criteria_leave_out_saturated_fits():
    assert gareg.fit("y ~ .", linear(40, 200), select="aic").df_model <= 20


def test_floor_rule_takes_the_minimum_above_the_floor():
    data = linear(100, 30)
    results = gareg.fit("y ~ .", data, select="floor")
    curve = results.path["ege"]
    floor = np.sqrt(curve.min() / data.y.var(ddof=0) * np.log(30) * np.log(100) / 100)
    assert results.lam == curve[curve.index >= floor].idxmin() > curve.idxmin()


def test_default_grid():
    long, wide = gareg.fit("y ~ .", linear(100, 5)).path, gareg.fit("y ~ .", linear(60, 70)).path
    assert (long["df"].iloc[0], long["df"].iloc[1] > 0, long.index[-1]) == (0, True, 0)
    assert_allclose(np.diff(np.log10(long.index[:-1])), -1 / 25)
    assert long.index[-2] <= 1.0001e-4 * long.index[0]
    assert wide.index[-1] <= 1.0001e-4 * wide.index[0] or wide["df"].iloc[-1] == 59


def test_the_grid_goes_on_while_the_error_falls():
    results = gareg.fit("y ~ .", linear(80, 100, noise=1e-5))
    assert results.lam < 1e-4 * results.path.index[0]
    assert results.ege < 1e-9


def test_auto_schemes_minimize_the_bound():
    data = linear(400, 5)
    h = gareg.fit("y ~ .", data).df_model + 1
    k = gareg.optimal_k(400, h).k
    assert gareg.fit("y ~ .", data, cv="auto").folds.nunique() == k
    held = (gareg.fit("y ~ .", data, cv=gareg.Holdout("auto")).folds > 0).sum()
    assert 400 / (k + 1) <= held <= 400 / max(k - 1, 2)


@pytest.mark.parametrize("n", [1, 2, 7, 100, 1001])
def test_shuffle_is_a_permutation(n):
    assert sorted(Permutation(n, 3, 0)(np.arange(n))) == list(range(n))


def test_folds_are_balanced_seeded_and_mixed():
    data = linear(1003, 1)
    first, again, other = (gareg.fit("y ~ .", data, seed=seed).folds for seed in (0, 0, 1))
    assert first.equals(again)
    assert np.ptp(first.value_counts()) == 1
    assert (first == other).mean() == pytest.approx(0.1, abs=0.04)
    for lag in 1, 2, 10, 32:
        assert (first == first.shift(lag)).mean() == pytest.approx(0.1, abs=0.04)


def test_labels_and_weights_follow_their_rows():
    data, rows = linear(60, 3), np.arange(60)
    folds, weights = rows % 4, rows % 3 + 1.0
    gappy = data.assign(x0=data.x0.mask(rows == 5)).set_axis(rows // 2)
    expected = gareg.fit("y ~ .", data[rows != 5], cv=folds[rows != 5], weights=weights[rows != 5])
    results = gareg.fit("y ~ .", gappy, cv=folds, weights=pd.Series(weights, gappy.index))
    assert (results.ege, results.dropped) == (pytest.approx(expected.ege), {"missing": 1})
    backwards = gareg.fit(
        "y ~ .", data, cv=pd.Series(folds)[::-1], weights=pd.Series(weights)[::-1]
    )
    assert backwards.ege == gareg.fit("y ~ .", data, cv=folds, weights=weights).ege
