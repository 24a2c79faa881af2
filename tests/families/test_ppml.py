"""Poisson with absorbed effects, against the same fit on dummies."""

import numpy as np
import pandas as pd
import pytest
from likelihoods import gravity, losses
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import gareg
from gareg.sample.count_effects import CountEffects, Groups, informative
from gareg.sample.fixed_effects import Dummies

SLOPES = "y ~ x0 + x1 + x2 + offset(o)"
THREE_WAY = ["exporter^year", "importer^year", "exporter^importer"]


def positive_flows():
    data = gravity(7, 4)
    return data.assign(y=data.y + 1.0, pair=data.exporter * 7 + data.importer)


@pytest.mark.parametrize(
    "absorb",
    [["exporter"], ["exporter", "importer"], ["exporter", "importer", "year"]],
    ids=" ".join,
)
def test_the_unpenalized_fit_and_its_held_out_rows_equal_those_on_dummies(absorb):
    data, options = positive_flows(), {"family": "poisson", "weights": "w", "cv": 4}
    absorbed = gareg.fit(SLOPES, data, "none", absorb=absorb, **options)
    dummies = gareg.fit(SLOPES + "".join(f" + C({a})" for a in absorb), data, "none", **options)
    assert_allclose(absorbed.params, dummies.params[absorbed.params.index], rtol=1e-8)
    assert_allclose(absorbed.predict(data), dummies.fittedvalues, rtol=1e-8)
    assert_allclose(data.y - absorbed.resid_oos, data.y - dummies.resid_oos, rtol=1e-5)
    assert_allclose([absorbed.ete, absorbed.ege], [dummies.ete, dummies.ege], rtol=1e-6)


def test_the_three_way_path_meets_the_optimality_conditions():
    data = positive_flows()
    groups = [data.groupby(each.split("^")).ngroup() for each in THREE_WAY]
    dummies = np.hstack([pd.get_dummies(codes, dtype=float) for codes in groups])
    x, w = data[["x0", "x1", "x2"]].to_numpy(), data.w.to_numpy() / data.w.sum()
    root = np.sqrt(w)[:, None]
    scale = np.linalg.norm(
        root * (x - dummies @ np.linalg.lstsq(root * dummies, root * x)[0]), axis=0
    )
    for lam in 0.03, 1e-4:
        results = gareg.fit(SLOPES, data, family="poisson", absorb=THREE_WAY, weights="w", lam=lam)
        residuals = w * (data.y - results.fittedvalues).to_numpy() / (w @ data.y)
        pulls, signs = 2 * residuals @ x / scale / lam, np.sign(results.params.to_numpy())
        assert abs(residuals @ dummies).max() < 1e-10
        assert np.where(signs != 0, abs(pulls - signs), abs(pulls) - 1).max() < 1e-6
        assert signs.any()


def test_a_new_group_is_scored_at_its_own_effect():
    data = positive_flows()
    results = gareg.fit(SLOPES, data, "none", family="poisson", absorb="pair", cluster="pair", cv=3)
    expected = np.empty(len(data))
    for train, test in results.splits():
        refit = gareg.fit(SLOPES, data.iloc[train], "none", family="poisson", absorb="pair", cv=2)
        rows = data.iloc[test]
        rows = rows.assign(mean=np.exp(rows[refit.params.index] @ refit.params + rows.o))
        totals = rows.groupby("pair")[["y", "mean"]].transform("sum")
        expected[test] = rows["mean"] * totals.y / totals["mean"]
    assert results.ege == pytest.approx(losses("poisson", data.y, np.log(expected)).mean(), 1e-6)


def test_all_zero_groups_leave_every_aligned_array_and_are_counted():
    data = gravity()
    trades = data.groupby(["exporter", "importer"]).y.transform("sum") > 0

    def fit(rows):
        given = {"weights": rows.w.to_numpy(), "cv": rows.year.to_numpy()}
        return gareg.fit(f"{SLOPES} | exporter^importer", rows, family="poisson", lam=0.01, **given)

    whole, by_hand = fit(data), fit(data[trades])
    assert whole.dropped["all-zero group"] == (~trades).sum() > 0
    assert "all-zero group" in str(whole.summary())
    assert whole.fittedvalues.index.equals(data.index[trades])
    assert_allclose([*whole.params, whole.ege], [*by_hand.params, by_hand.ege])


def test_a_column_that_separates_together_with_the_effects_is_named():
    data = positive_flows()
    data.loc[[3, 50, 90], "y"] = 0.0
    data["x2"] = data.exporter + (data.y == 0)
    with pytest.raises(gareg.GaregError, match="predicted perfectly, by x2"):
        gareg.fit(SLOPES, data, "none", family="poisson", absorb=["exporter", "year"], cv=3)


def test_a_column_that_varies_mostly_between_groups_loses_nothing():
    data, options = positive_flows(), {"family": "poisson", "absorb": ["pair", "year"], "cv": 3}
    plain = gareg.fit(SLOPES, data, lam=0.01, **options)
    moved = gareg.fit(SLOPES, data.assign(x0=data.x0 + 100.0 * data.pair), lam=0.01, **options)
    assert_allclose([*moved.params, moved.ege], [*plain.params, plain.ege], rtol=1e-6)
    assert_allclose(moved.fittedvalues, plain.fittedvalues, rtol=1e-6)


@pytest.mark.parametrize("sizes", [(12, 9), (8, 6, 5), (5, 4, 4, 3)], ids=str)
def test_the_zeros_that_are_dropped_are_those_that_a_linear_program_separates(sizes):
    jointly = 0
    for rng in map(np.random.default_rng, range(12)):
        codes, y = [rng.integers(size, size=30) for size in sizes], rng.poisson(0.6, 30) * 1.0
        dummies = Dummies(codes, sizes, np.ones(30))
        kept = informative(dummies, y, Groups(dummies))
        # Raise as many zeros' indices by 1 as can be, while those of the positive rows stay put.
        design = np.hstack([np.eye(size)[own] for size, own in zip(sizes, codes, strict=True)])
        zeros, free = np.eye(30)[:, y == 0], design.shape[1]
        matrix = np.hstack([-design, zeros])
        raised = linprog(
            np.append(np.zeros(free), -np.ones(zeros.shape[1])),
            *(matrix[y == 0], np.zeros(zeros.shape[1]), matrix[y > 0], np.zeros((y > 0).sum())),
            bounds=[(None, None)] * free + [(0, 1)] * zeros.shape[1],
        ).x[free:]
        assert np.array_equal(~kept, zeros @ raised > 0.5)
        jointly += np.any(~kept & np.all([np.bincount(c, y)[c] > 0 for c in codes], axis=0))
    assert jointly


def test_groups_linked_in_a_long_chain_converge():
    rng, rows = np.random.default_rng(0), np.arange(1200)
    dummies = Dummies([rows // 4, (rows + 2) // 8], [300, 151], rng.uniform(1, 2, 1200))
    y, index = rng.gamma(2.0, size=1200), rng.normal(size=1200)
    solver = CountEffects(dummies, y, Groups(dummies))
    means = np.exp(solver.solve(index).added_to(index))
    assert solver.weakly_linked
    for fitted, observed in zip(dummies.sums(means[None]), dummies.sums(y[None]), strict=True):
        assert_allclose(fitted, observed, rtol=1e-9)


@pytest.mark.parametrize("case", ["skewed", "sparse"])
def test_three_way_fits_converge_on_extreme_flows(case):
    data, rng = gravity(14, 5), np.random.default_rng(0)
    sizes = np.exp(3 * rng.normal(size=(2, 14)))
    skew = sizes[0, data.exporter] * sizes[1, data.importer]
    data["y"] *= skew if case == "skewed" else rng.random(len(data)) < 0.4
    results = gareg.fit("y ~ x0 + x1", data, "none", family="poisson", absorb=THREE_WAY, cv=3)
    used = data.loc[results.fittedvalues.index].assign(residual=results.resid)
    for each in THREE_WAY:
        assert abs(used.groupby(each.split("^")).residual.sum()).max() < 1e-9 * used.y.sum()
    assert abs(used.residual @ used[["x0", "x1"]]).max() < 1e-9 * used.y.sum()
