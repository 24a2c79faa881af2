"""Bounds and distances against their formulas, worked from the rows."""

from pathlib import Path

import numpy as np
import pytest
from datasets import linear, panel
from numpy.testing import assert_allclose
from oracle import held_out_residuals, honest_choices, refit
from scipy import stats

import gareg
from gareg.generalization.bounds import Terms, held_out_bound
from gareg.generalization.losses import LossSums, absolute_moment, evidence_of
from gareg.results.records import Errors, Evidence, Losses, Sizes


def matched_f(z, m, level=0.95):
    m2, m3, m4, n = *(np.mean(z**k) for k in (2, 3, 4)), len(z)
    r = np.sqrt((m4 - m2**2 - 4 * m2 * m3 + 4 * m2**3) / n) / m2
    kappa = m2 * n / (n - 1)

    def at(m):
        unseen = np.sqrt(kappa * m / (n * (n + m)))
        return f_ratio(kappa * np.exp(max((2 * r + 9 * unseen) * n / (n + 6), 12 / n)), n, m, level)

    return min(at(m), at(min(m, n / 5)))


def f_ratio(kappa, n, m, level=0.95):
    return stats.f.ppf(level, max(2 * m / kappa, 1), max(2, 2 * n / kappa))


def summarize(losses):
    return LossSums.of(losses, np.ones(len(losses[0]))).losses


def population(ete, n, h, eta):
    return ete / (1 - np.sqrt((h * np.log(n / h) + h - np.log(eta)) / n))


def test_check_values():
    (losses,) = summarize(np.arange(1.0, 21)[None] ** 2)
    expected = 143.5 * matched_f(np.arange(1.0, 21) ** 2 / 143.5 - 1, 10)
    assert held_out_bound([evidence_of(losses)], 10, 0.95) == pytest.approx(expected)
    errors = Errors("", 1, 1, 1, 1, 6, Losses(1, 50, 2, 0, 0, np.empty(0)), ())
    sizes = Sizes("validation", "rows", 200, 1, 200, 50, 50, 1)
    assert Terms.of(0.95).theorem_1(errors, sizes, 50).value == pytest.approx(3.2874526, abs=1e-7)


@pytest.mark.parametrize("nu", [1.001, 1.23, 1.5, 1.97, 2])
def test_absolute_moments_are_recovered_without_the_rows(nu):
    values = np.random.default_rng(0).standard_t(1.5, 50_000) ** 2
    expected = np.mean(abs(values / values.mean() - 1) ** nu)
    assert absolute_moment(summarize(values[None])[0], nu) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("n", [200, 2000])
def test_every_tail(n):
    results, m = gareg.fit("y ~ .", linear(n, 4)), 37
    z = results.resid_oos**2 / results.ege - 1
    top = population(results.ete, n, results.df_model + 1, 0.02)
    slacks = {
        "variance": top * np.sqrt(max(2, np.mean(z**2)) * 0.92 / (0.08 * m)),
        "gaussian": top * (stats.chi2.ppf(0.92, m) / m - 1),
        gareg.Bounded(30): 30 * np.sqrt(np.log(1 / 0.08) / (2 * m)),
        gareg.Heavy(1.3): top
        * (np.mean(abs(z) ** 1.3) * 2 / 0.08) ** (1 / 1.3)
        / m ** (1 - 1 / 1.3),
    }
    for tail, slack in slacks.items():
        found = results.bounds(0.9, m, tail)["penalized"][["heldout", "vc", "population"]]
        assert_allclose(found, [results.ege * matched_f(z, m, 0.9), top + slack, top])
    assert results.bounds().equals(results.bounds(n_new=n // 5))


def test_clusters_are_the_units():
    data = panel(50)
    results = gareg.fit("y ~ x0 + x1", data, cluster="unit", weights="w")
    sums = data.assign(loss=data.w * results.resid_oos**2).groupby("unit")[["w", "loss"]].sum()
    z = (sums.loss / results.ege - sums.w) / sums.w.mean()
    bounds = results.bounds()["penalized"]
    assert bounds["heldout"] == pytest.approx(results.ege * matched_f(z, 10))
    assert bounds["population"] == pytest.approx(
        population(results.ete, 50, results.df_model + 1, 0.01)
    )


def test_no_bound_when_parameters_outnumber_rows():
    bounds = gareg.fit("y ~ .", linear(60, 50)).bounds()
    assert np.isinf(bounds["baseline"][1:]).all()
    assert bounds.attrs["reasons"]["baseline"]["vc"] == "60 training rows for 51 parameters"


@pytest.mark.parametrize("n", [200, 1000])
def test_distances_and_the_cross_validated_bound(n):
    data, lams = linear(n, 5, noise=3), [0.3, 0.1, 0.05, 0.02]
    results = gareg.fit("y ~ .", data, lam=lams, cv=5)
    x, y, folds = data.drop(columns="y").to_numpy(), data.y.to_numpy(), results.folds.to_numpy()
    choices, rows = honest_choices(held_out_residuals("l1", x, y, folds, lams), folds), []
    for fold in range(5):
        test = folds == fold
        train = x[~test], y[~test]
        fits = [refit("l1", *train, lam, y.std())[1] for lam in (0, lams[choices[test][0]])]
        b0, b = (fit * train[0].std(axis=0) / y.std() for fit in fits)
        z, target = (
            (x - train[0].mean(axis=0)) / train[0].std(axis=0),
            (y - train[1].mean()) / y.std(),
        )
        e0, e = target - z @ b0, target - z @ b
        moment = abs(z[test].T @ e0[test]).max() / test.sum()
        errors = [np.mean(r[part] ** 2) for part in (~test, test) for r in (e0, e)]
        rows.append([
            *errors, np.mean((e0 - e)[test] ** 2), np.sum((b0 - b) ** 2),
            2 * moment * (abs(b0).sum() + abs(b).sum()), 4 * moment * abs(b0).sum(),
            np.linalg.eigvalsh(z[test].T @ z[test] / test.sum())[0],
        ])  # fmt: skip
    ete0, ete, ege0, ege, predictions, squares, endogeneity, printed, _ = np.mean(rows, axis=0)
    rho, m, m2 = np.min(rows, axis=0)[-1], n / 5, results.record.baseline.losses.m2
    top = population(ete0, 0.8 * n, 6, 0.002)
    terms = [abs(top - ege0) + max(0, ege - ege0), endogeneity, top * np.sqrt(max(2, m2) * 24 / m)]
    distance = results.distance()
    assert_allclose(distance.loc["predictions"][:5], [predictions, sum(terms), *terms])
    by_split = distance.loc["coefficients_by_split", ["observed", "bound", "rho"]]
    assert_allclose(by_split, [np.sqrt(squares), np.sqrt(sum(terms) / rho), rho])
    assert results.bounds().loc["vc_cv", "baseline"] == pytest.approx((top + terms[2]) * y.var())
    assert results.record.model.split_ete == pytest.approx(ete * y.var())

    change, gram = (results.baseline.std_params - results.std_params)[1:], np.corrcoef(x.T)
    expected = np.linalg.norm(change), np.sqrt(change @ gram @ change / np.linalg.eigvalsh(gram)[0])
    assert_allclose(distance.loc["coefficients"][:2], expected)

    top = population(ete0, 0.8 * n, 6, 1 / (0.8 * n))
    terms = [abs(top - ege0), printed, m2 * ege0**2 / (m**2 * 0.05)]
    paper = results.distance(as_published=True)
    assert_allclose(paper.loc["predictions"][1:5], [sum(terms), *terms])
    assert paper.loc["coefficients_by_split", "bound"] == pytest.approx(
        np.sqrt(sum(terms) / (rho * m))
    )
    assert "as published" in str(paper)


def test_published_bounds_are_computed_on_standardized_data():
    data = linear(500, 3)
    results = gareg.fit("y ~ .", data, "ols", cv="validation")
    unit, top = data.y.var(ddof=0), population(results.ete, 400, 4, 1 / 400)
    slack = 2 * (results.ege / unit) ** 2 / (100 * np.sqrt(0.05)) * unit
    found = results.bounds(tail="gaussian", as_published=True).loc["vc", "penalized"]
    assert found == pytest.approx(top + slack)
    assert (gareg.fit("y ~ .", linear(250, 200)).bounds(as_published=True) > 0).all(axis=None)


def test_evaluate_scores_fresh_rows():
    data = linear(300, 4).assign(w=np.arange(300) % 4 + 1)
    fresh, results = data[200:], gareg.fit("y ~ .", data[:200], weights="w")
    table = results.evaluate(fresh)["penalized"]
    ege = np.average((fresh.y - results.predict(fresh)) ** 2, weights=fresh.w)
    rsquared = 1 - ege / np.cov(fresh.y, aweights=fresh.w, ddof=0)
    bound = results.bounds(n_new=100).loc["heldout", "penalized"]
    assert_allclose(table, [ege, rsquared, rsquared * results.rsquared, bound, 100])


@pytest.mark.parametrize("seed", range(4))
def test_validation_reads_the_training_rows_too(seed):
    data = linear(250, 3, seed).assign(y=lambda d: np.exp(d.y / 3))
    results = gareg.fit("y ~ .", data, cv="validation")
    every, held_out = (data.y - results.predict(data)) ** 2, results.resid_oos.dropna() ** 2
    every.update(held_out)
    kappa = held_out.var() / results.ege**2
    of_every = max(every.mean(), results.ege) * matched_f(every / every.mean() - 1, 50)
    expected = max(of_every, results.ege * f_ratio(kappa, 50, 50))
    assert results.bounds().loc["heldout", "penalized"] == pytest.approx(expected)


@pytest.mark.parametrize("lately", [0.5, 2.0])
def test_rolling_origins_read_ten_stretches_and_the_latest(lately):
    data = linear(400, 1).assign(t=range(400), y=lambda d: d.y * np.where(d.index < 380, 1, lately))
    results = gareg.fit("y ~ x0", data, time="t")
    losses = results.resid_oos.dropna().to_numpy() ** 2
    stretches = losses.reshape(10, 20).mean(axis=1)
    kappa = min(stretches.var(ddof=1) / results.ege**2, 0.25) * np.exp(12 / 10)
    expected = max(
        results.ege * matched_f(losses / results.ege - 1, 30),
        results.ege * matched_f(stretches / results.ege - 1, 30 / 20),
        stretches[-1] * f_ratio(kappa, 10, 30 / 20),
    )
    assert results.bounds(n_new=30).loc["heldout", "penalized"] == pytest.approx(expected)


def test_the_distance_on_new_rows_is_the_larger_of_two_bounds():
    data = linear(300, 8, noise=3)
    results = gareg.fit("y ~ .", data)
    of_folds = (results.resid_oos - results.baseline.resid_oos) ** 2
    reported = (results.predict(data) - results.baseline.predict(data)) ** 2
    bound = max(
        each.mean() * matched_f(each / each.mean() - 1, 60) for each in (of_folds, reported)
    )
    found = results.distance().iloc[0]
    assert found.name == "new_predictions"
    assert_allclose(found[:2] * data.y.var(ddof=0), [reported.mean(), bound], rtol=1e-5)


def test_a_version_1_fit_gets_the_bound_of_its_held_out_losses():
    loaded = gareg.load(Path(__file__).parents[1] / "results" / "version_1" / "spline.json")
    expected = held_out_bound([evidence_of(loaded.record.model.losses)], 40, 0.95)
    assert loaded.bounds(n_new=40).loc["heldout", "penalized"] == expected
    assert "refit" in loaded.distance().attrs["reasons"]["new_predictions"]


def test_beyond_a_fifth_of_the_units_the_bound_stops_growing():
    # With tails this heavy, the guard grows faster than the mean of new losses settles.
    heavy = [Evidence(mean=1.0, count=250, kappa=20.0, doubt=0.2)]
    at_a_fifth = held_out_bound(heavy, 50, 0.95)
    assert held_out_bound(heavy, 40, 0.95) != pytest.approx(at_a_fifth)
    for m in 60, 125:
        assert held_out_bound(heavy, m, 0.95) == pytest.approx(at_a_fifth)
    assert held_out_bound(heavy, 1e6, 0.95) <= at_a_fifth
