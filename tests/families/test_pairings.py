"""Families with each way of holding rows out and of storing them, against refits of each split."""

import tracemalloc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from datasets import panel
from likelihoods import MEANS, SMOOTH, in_family, losses, simulated
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import gareg

FORMULA = "y ~ x0 + x1 + x2 + x3 + offset(o)"
GRID = np.array([0.1, 0.03, 0.003])
CONVEX = ["l1", "l2", "elastic_net", "group", "adaptive", "post_l1"]
SCHEMES = {
    "folds": {"cv": 3},
    "clusters": {"cv": 3, "cluster": "unit"},
    "validation": {"cv": "validation"},
    "rolling": {"cv": gareg.Rolling("year", start=2005)},
}


def units(family):
    data = in_family(family, panel(30, 8, 4))
    return data.assign(o=np.cos(data.index) / 4)


def covering(first, second, third):
    """Few triples, among which every pair of values occurs."""
    return [
        (first[(i + j) % len(first)], b, c)
        for i, b in enumerate(second)
        for j, c in enumerate(third)
    ]


@pytest.mark.parametrize(("family", "penalty", "scheme"), covering(SMOOTH, CONVEX, SCHEMES))
def test_held_out_losses_equal_those_of_refits(family, penalty, scheme):
    data, options = units(family), {"family": family, "weights": "w", "keep": "x3"}
    results = gareg.fit(FORMULA, data, penalty, lam=GRID, **options, **SCHEMES[scheme])
    splits = results.splits()
    scaling = data.iloc[splits[0][0]] if scheme == "rolling" else data
    totals, baseline, weight = 0.0, 0.0, 0.0
    for train, test in ((data.iloc[a], data.iloc[b]) for a, b in splits):
        means = [np.average(rows.y, weights=rows.w) for rows in (scaling, train)]
        lams = GRID * (means[0] / means[1] if family == "poisson" else 1.0)
        refit = gareg.fit(FORMULA, train, penalty, lam=lams, cv=2, **options)
        x = test.assign(Intercept=1.0)[refit.params.index].to_numpy()
        coefs = np.vstack([refit.coef_path, refit.baseline.params])
        sums = losses(family, test.y, coefs @ x.T + test.o.to_numpy()) @ test.w.to_numpy()
        totals, baseline, weight = totals + sums[:-1], baseline + sums[-1], weight + test.w.sum()
        assert scheme != "clusters" or not set(train.unit) & set(test.unit)
    assert_allclose(results.path["ege"], totals / weight, rtol=1e-6)
    assert results.baseline.ege == pytest.approx(baseline / weight, rel=1e-6)


@pytest.mark.parametrize("penalty", ["l1", "l2", "mcp"])
def test_a_quantiles_held_out_losses_equal_those_of_refits(penalty):
    data, family = units("gaussian"), gareg.Quantile(0.8)
    options = {"family": family, "weights": "w", "keep": "x3"}
    results, total = gareg.fit(FORMULA, data, penalty, lam=GRID, cv=3, **options), 0.0
    for train, test in ((data.iloc[a], data.iloc[b]) for a, b in results.splits()):
        # The response's spread is that of all rows in the folds. It cancels for the lasso alone.
        ratio = np.sqrt(np.cov(train.y - train.o, aweights=train.w, ddof=0))
        ratio /= np.sqrt(np.cov(data.y - data.o, aweights=data.w, ddof=0))
        own = gareg.MCP(3 / ratio) if penalty == "mcp" else penalty
        lam = GRID[-1] * (ratio if penalty == "l2" else 1.0)
        refit = gareg.fit(FORMULA, train, own, lam=lam, cv=2, **options)
        total += losses(family, test.y, refit.predict(test)) @ test.w.to_numpy()
    assert results.path["ege"].iloc[-1] == pytest.approx(total / data.w.sum(), rel=1e-3)


@pytest.mark.parametrize("cv", [5, "loo"])
def test_loss_auc_and_brier_score_equal_scikit_learns(cv):
    data, lam = simulated("logit", 70, 4), 0.02
    x, weights = data.drop(columns="y").to_numpy(), np.arange(70) % 4 + 0.5
    results = gareg.fit("y ~ .", data, "ridge", family="logit", lam=lam, cv=cv, weights=weights)
    predicted = np.empty(70)
    for train, test in results.splits():
        w = weights[train]
        z = x / np.sqrt(np.cov(x[train].T, aweights=w, ddof=0).diagonal())
        model = LogisticRegression(C=1 / (lam * w.sum()), solver="newton-cholesky", tol=1e-10)
        predicted[test] = model.fit(z[train], data.y[train], w).predict_proba(z[test])[:, 1]
    deviance, auc, brier = (
        score(data.y, predicted, sample_weight=weights)
        for score in (log_loss, roc_auc_score, brier_score_loss)
    )
    assert_allclose(results.resid_oos, data.y - predicted, atol=1e-6)
    assert_allclose(
        [results.ege, results.auc_oos, results.brier_oos], [2 * deviance, auc, brier], rtol=1e-6
    )


@pytest.mark.parametrize("family", SMOOTH)
def test_no_fold_chooses_the_lambda_at_which_it_is_scored(family):
    data, folds = simulated(family, 120, 12), np.arange(120) % 4
    grid = np.geomspace(0.5, 0.005, 9)
    results = gareg.fit("y ~ .", data, family=family, cv=folds, lam=grid)
    x, index = np.column_stack([np.ones(120), data.drop(columns="y")]), np.empty((9, 120))
    for train, test in results.splits():
        lams = grid * (data.y.mean() / data.y[train].mean() if family == "poisson" else 1.0)
        refit = gareg.fit("y ~ .", data.iloc[train], family=family, lam=lams, cv=2)
        index[:, test] = refit.coef_path.to_numpy() @ x[test].T
    each_loss = losses(family, data.y, index)
    choices = [each_loss[:, folds != fold].sum(axis=1).argmin() for fold in folds]
    assert len(set(choices)) > 1
    assert results.ege == pytest.approx(each_loss[choices, range(120)].mean(), rel=1e-6)
    assert_allclose(
        results.resid_oos, data.y - MEANS[family](index[choices, range(120)]), atol=1e-5
    )


@pytest.mark.parametrize(
    ("family", "penalty"),
    [("logit", "l1"), ("probit", "l2"), ("poisson", "elastic_net"), ("poisson", "post_l1")],
)
def test_sparse_dummies_give_the_fit_of_dense_ones(family, penalty):
    data = simulated(family, 1500, 3).assign(g=np.arange(1500) % 70)
    dense = pd.get_dummies(data, columns=["g"], drop_first=True, dtype=float)
    options = {"family": family, "penalty": penalty, "lam": GRID, "cv": 3}
    sparse, plain = (
        gareg.fit("y ~ . - g + C(g)", data, **options),
        gareg.fit("y ~ .", dense, **options),
    )
    assert len(sparse.design.sparse_columns) == 69
    assert_allclose(sparse.fittedvalues, plain.fittedvalues, rtol=1e-6)
    assert_allclose(sparse.path["ege"], plain.path["ege"], rtol=1e-6)


def test_sparse_dummies_stay_sparse():
    rows, levels = 50_000, 150
    data = simulated("logit", rows, 2).assign(g=np.arange(rows) % levels)
    options = {"family": "logit", "lam": GRID[:2], "cv": 3}
    gareg.fit("y ~ x0 + x1 + C(g)", data[:5000], **options)
    tracemalloc.start()
    gareg.fit("y ~ x0 + x1 + C(g)", data, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * levels * 8 / 2


@pytest.mark.parametrize(
    ("family", "penalty", "select"),
    [
        ("logit", "l1", "min"),
        ("poisson", "l1", "1se"),
        ("probit", "adaptive", "bic"),
        ("logit", "group", "min"),
        ("poisson", "l2", "aic"),
        ("poisson", "post_l1", "plugin"),
        ("logit", "none", "min"),
    ],
)
def test_dask_gives_the_fit_in_memory_in_few_passes(family, penalty, select):
    data, reads = units(family), []
    frame = dd.from_pandas(data, 2).map_partitions(lambda part: reads.append(1) or part, meta=data)
    options = {"family": family, "select": select, "weights": "w", "cluster": "unit", "keep": "x3"}
    with dask.config.set(scheduler="synchronous"):
        lazy = gareg.fit(FORMULA, frame, penalty, cv=3, **options)
    passes = len(reads) / 2
    assert 2 < passes < (100 if penalty == "l1" else 150)
    eager = gareg.fit(FORMULA, data, penalty, cv=3, **options)
    assert_allclose(lazy.coef_path, eager.coef_path, atol=1e-6)
    assert_allclose(lazy.path["ege"], eager.path["ege"], rtol=1e-6)
    assert lazy.ege == pytest.approx(eager.ege, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": gareg.Quantile(0.5)}, "quantile family"),
        ({"family": "poisson", "absorb": "unit"}, "absorb"),
    ],
)
def test_what_dask_cannot_fit_is_refused_before_any_row_is_read(options, message):
    data = units("poisson")
    frame = dd.from_pandas(data, 2).map_partitions(lambda part: 1 / 0, meta=data)
    with pytest.raises(gareg.GaregError, match=message):
        gareg.fit(FORMULA, frame, **options)


@pytest.mark.parametrize("family", ["logit", "probit", gareg.Quantile(0.5)], ids=str)
def test_effects_are_refused_where_they_would_bias_the_slopes(family):
    with pytest.raises(gareg.GaregError, match="It goes with 'gaussian' and 'poisson'"):
        gareg.fit(FORMULA, units("logit"), family=family, absorb="unit")
