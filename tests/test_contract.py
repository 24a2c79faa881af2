"""What every family, penalty and rule must do, in every pairing."""

import pickle

import numpy as np
import pytest
from datasets import linear, panel
from likelihoods import (
    MEANS,
    SMOOTH,
    in_family,
    losses,
    penalty_slopes,
    simulated,
    standardized_path,
    violation,
)
from numpy.testing import assert_allclose

import gareg
from gareg.penalties import PENALTIES, resolve_penalty
from gareg.tuning import CHOICES

QUANTILE = gareg.Quantile(0.3)
FAMILIES = ["gaussian", *SMOOTH, QUANTILE]
EVERY = [*PENALTIES, gareg.Bridge(0.5), gareg.Bridge(1.5), gareg.ConstrainedLasso()]
GENERAL = ["l1", "l2", "elastic_net", "group", "adaptive", "post_l1", "scad", "mcp", "none"]
SYNONYMS = ["lasso", "ridge", "ols"]
PAIRS = [("gaussian", each) for each in EVERY] + [(f, p) for f in FAMILIES[1:] for p in GENERAL]
BASELINES = dict(zip(FAMILIES, ["OLS", "Logit", "Probit", "Poisson", "QuantReg"], strict=True))
every_pair = pytest.mark.parametrize(("family", "penalty"), PAIRS, ids=str)


def short(family, penalty, lams=(0.2, 0.05, 0.01)):
    """The options for a pair. A quantile's whole grid would take most of these tests' time."""
    grid = {"lam": lams} if family == QUANTILE and penalty != "none" else {}
    return {"family": family, "penalty": penalty} | grid


def shapes_of(family):
    return [(90, 8), (40, 60), *([(30, 900), (700, 1)] if family == "gaussian" else [])]


@pytest.mark.parametrize(
    ("family", "penalty", "shape"), [(*p, s) for p in PAIRS for s in shapes_of(p[0])], ids=str
)
def test_results_are_coherent(family, penalty, shape):
    data, options = in_family(family, linear(*shape)), short(family, penalty)
    if penalty in ("ols", "none") and shape[1] > shape[0]:
        with pytest.raises(gareg.GaregError, match="OLS needs more than"):
            gareg.fit("y ~ .", data, **options)
        return
    results = gareg.fit("y ~ .", data, cv=4, **options)
    index = results.predict(data, which="linear")
    null = gareg.fit("y ~ 1", data, "none", family=family, cv=2).ete
    assert results.baseline.name == (BASELINES[family] if shape[1] < shape[0] else "FSR")
    assert_allclose(results.coef_path.loc[results.lam], results.params)
    assert_allclose(results.predict(data), results.fittedvalues)
    assert_allclose(MEANS.get(family, np.array)(index), results.fittedvalues)
    assert results.ete == pytest.approx(losses(family, data.y, index).mean(), abs=1e-12)
    assert results.path["ete"].max() <= null * (1 + 1e-6)
    if family not in SMOOTH:
        assert results.ege == pytest.approx(losses(family, results.resid_oos, 0).mean())
    tie = 1e-10 if family == "gaussian" else 1e-6
    assert results.ege_tuning == pytest.approx(results.path["ege"].min(), rel=tie)
    assert results.ege_tuning <= results.ege * (1 + 10 * tie)
    assert results.gr2 == pytest.approx((1 - results.ete / null) * results.rsquared_oos)
    assert results.bounds().loc["heldout", "penalized"] > results.ege
    distance = results.distance()
    distance = distance if family == "gaussian" else distance.dropna()
    assert (distance["observed"] <= distance["bound"]).all()
    text = str(results.summary())
    assert max(map(len, text.splitlines())) <= 80
    assert not {"nan", "inf"} & set(text.split())
    assert str(pickle.loads(pickle.dumps(results)).summary()) == text


@pytest.mark.parametrize("shape", [(200, 8), (60, 90)], ids=str)
@pytest.mark.parametrize("penalty", ["l1", "l2", "elastic_net", "scad", "mcp"])
@pytest.mark.parametrize("family", ["gaussian", *SMOOTH])
def test_the_path_meets_the_optimality_conditions(family, penalty, shape):
    data, rng = simulated(family, *shape), np.random.default_rng(3)
    x, weights, offset = data.drop(columns="y"), rng.uniform(1, 3, len(data)), rng.random(len(data))
    chosen = {"scad": gareg.SCAD(12), "mcp": gareg.MCP(12)}.get(penalty, penalty)
    results = gareg.fit(
        "y ~ . + offset(o)", data.assign(o=offset), chosen, family=family, weights=weights, cv=3
    )
    lams = results.path.index.to_numpy()
    slopes, pulls = standardized_path(results, family, x, data.y, weights, offset)
    assert violation(slopes, pulls, penalty_slopes(penalty, slopes, lams, 12), lams) < 1e-6


@pytest.mark.parametrize("family", SMOOTH)
def test_adaptive_post_lasso_and_group_paths_meet_theirs(family):
    data = simulated(family, 200, 6)
    x, fit = data.drop(columns="y"), lambda p: gareg.fit("y ~ .", data, p, family=family, cv=3)

    def path_of(penalty):
        results = fit(penalty)
        return *standardized_path(results, family, x, data.y), results.path.index.to_numpy()

    slopes, pulls, lams = path_of("adaptive")
    limits = lams[:, None] / abs(path_of("none")[0])
    assert violation(slopes[:60], pulls[:60], limits[:60], lams[:60]) < 1e-6
    assert violation(slopes, pulls, limits, np.ones(len(lams))) < 1e-7

    slopes, pulls, lams = path_of("post_l1")
    assert np.array_equal(slopes[1:] != 0, path_of("l1")[0][1:] != 0)
    assert abs(pulls[slopes != 0]).max() < 1e-9

    slopes, pulls, lams = path_of(gareg.Group([["x0", "x1", "x2"], ["x3", "x4", "x5"]]))
    for group in slice(3), slice(3, 6):
        root = np.linalg.cholesky(x.corr().to_numpy()[group, group])
        sizes, forces = slopes[:, group] @ root, np.linalg.solve(root, pulls[:, group].T).T
        norms, forces = np.linalg.norm(sizes, axis=1), forces / lams[:, None] / np.sqrt(3)
        assert np.linalg.norm(forces, axis=1).max() < 1 + 1e-6
        assert_allclose(forces[norms > 0], sizes[norms > 0] / norms[norms > 0, None], atol=1e-6)


@every_pair
def test_units_and_shifts_do_not_matter(family, penalty):
    data, options = in_family(family, linear(80, 6)), short(family, penalty) | {"cv": 4}
    if family in SMOOTH and penalty in ("elastic_net", "adaptive"):
        # Their curves are flat to the folds' precision here, so a fine grid's choice may move.
        options["lam"] = 0.3, 0.1, 0.01, 0.001
    factor = 1.0 if family in ("logit", "probit") else 1e9
    y = data.y * factor + (0 if family in SMOOTH else 100)
    first = gareg.fit("y ~ .", data, **options)
    moved = data.assign(y=y, x0=data.x0 * 1e-12, x1=data.x1 + 1.7e9)
    second = gareg.fit("y ~ .", moved, **options)
    assert second.selected == first.selected
    assert_allclose([second.lam, second.gr2], [first.lam, first.gr2], rtol=1e-5)
    power = 2 if family == "gaussian" else 1
    assert_allclose(second.bounds(), first.bounds() * factor**power, rtol=1e-5)
    assert_allclose(second.distance(), first.distance(), rtol=1e-4, atol=1e-9)


@every_pair
def test_integer_weights_equal_repeated_rows(family, penalty):
    data, rows = in_family(family, linear(60, 5)), np.arange(60)
    data = data.assign(w=rows % 3 + 1)
    if isinstance(penalty, gareg.ConstrainedLasso):  # Its default limit depends on the row count.
        penalty = gareg.ConstrainedLasso(1.2)
    options, copies = short(family, penalty), rows.repeat(data.w)
    weighted = gareg.fit("y ~ .", data, weights="w", cv=rows % 5, **options)
    repeated = gareg.fit("y ~ . - w", data.loc[copies], cv=copies % 5, **options)
    close = 1e-6 if family == "gaussian" else 1e-5
    assert_allclose(weighted.path.index, repeated.path.index, rtol=1e-6)
    assert_allclose(weighted.params, repeated.params, rtol=close, atol=close / 1000)
    assert_allclose([weighted.ege, weighted.gr2], [repeated.ege, repeated.gr2], rtol=close)


@pytest.mark.parametrize("penalty", EVERY, ids=str)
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


@every_pair
def test_every_rule_runs_or_is_refused_before_any_work(family, penalty):
    data, options = in_family(family, panel(), strength=1.5), {"family": family, "penalty": penalty}
    if family != "gaussian" and penalty != "none":
        options["lam"] = 0.1, 0.01
    cv = gareg.Rolling("year", start=None if family == "gaussian" else 2006)
    refused = {"floor"} if family != "gaussian" else set()
    refused |= {"plugin"} if family == QUANTILE else set()
    for rule in CHOICES:
        if rule in resolve_penalty(penalty).rules and rule not in refused:
            own = options | ({"lam": None} if rule == "plugin" else {})
            results = gareg.fit("y ~ . - w - unit", data, select=rule, cv=cv, **own)
            assert 0 < results.rsquared < 1
            assert results.rsquared_historical.iloc[0] > 0
            assert family != "gaussian" or 0 < results.gr2 < 1
        else:
            with pytest.raises(gareg.GaregError, match=r"does not go with.*which takes 'min'"):
                gareg.fit("y ~ .", None, select=rule, **options)


@pytest.mark.parametrize("family", FAMILIES[1:], ids=str)
def test_the_other_penalties_are_refused_before_any_work(family):
    for penalty in EVERY:
        if penalty not in GENERAL + SYNONYMS:
            with pytest.raises(gareg.GaregError, match="least squares alone") as refusal:
                gareg.fit("y ~ .", None, penalty, family=family)
            assert all(repr(each) in str(refusal.value) for each in GENERAL)


@every_pair
def test_degenerate_designs_fit(family, penalty):
    data = in_family(family, linear(30, 3))
    data = data.assign(one=0.1, twin=data.x0, rare=np.arange(30) == 4)
    options = short(family, penalty) | ({} if family == "gaussian" else {"cv": 3})
    constant = data.y.quantile(0.3, "lower") if family == QUANTILE else data.y.mean()
    fitted = gareg.fit("y ~ 1", data, **options).fittedvalues
    if family == QUANTILE:  # Any value between two of the rows is a quantile.
        assert losses(family, data.y, fitted).sum() == pytest.approx(
            losses(family, data.y, constant).sum()
        )
    else:
        assert_allclose(fitted, constant)
    assert gareg.fit("y ~ one", data, **options).selected == []
    assert gareg.fit("y ~ x0", data, keep="x0", **options).selected == ["x0"]
    assert "Intercept" not in gareg.fit("y ~ x0 - 1", data, **options).params
    if penalty == "none" and family in ("logit", "probit"):  # A dummy of one row separates.
        data = data.drop(columns="rare")
    cv = "loo" if family == "gaussian" or penalty == "l1" else 3
    results = gareg.fit("y ~ .", data, **options | {"cv": cv})
    assert results.params["one"] == 0
    assert np.isfinite(results.ege)
