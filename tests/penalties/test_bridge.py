import numpy as np
import pytest
from datasets import linear
from problems import draw, problem_of, solutions, standardized
from scipy.optimize import minimize

import gareg
from gareg import Bridge, GaregError, Lasso
from gareg.penalties.ridge import Ridge

DESIGNS = {
    "plain": (draw(80, 12), ()),
    "correlated": (draw(225, 200, rho=0.9, signal=8), ()),
    "awkward": (draw(40, 15, awkward=True), [3, 6]),
    "wide": (draw(20, 60, awkward=True), [6]),
    "no gram": (draw(25, 900, awkward=True), ()),
    "one column": (draw(30, 1), ()),
}


def objective(b, x, y, lam, gamma):
    return np.sum((y - b @ x.T) ** 2, axis=-1) + lam * np.sum(np.abs(b) ** gamma, axis=-1)


def slack(b, x, y, lam, gamma):
    """The objective's gradient where b is not zero."""
    slope = gamma * np.sign(b) * np.where(b == 0, 1, np.abs(b)) ** (gamma - 1)
    return lam * slope - 2 * (y - b @ x.T) @ x


@pytest.mark.parametrize("gamma", [1.05, 1.5, 3, 10])
@pytest.mark.parametrize("design", DESIGNS)
def test_convex_fits_are_optimal_with_any_grid(design, gamma):
    data, keep = DESIGNS[design]
    problem, penalty = problem_of(*data, keep), Bridge(gamma)
    grid = penalty.grid(problem, 4)
    for lams in (grid, grid[-1:], grid[::33]):
        coefs, _ = solutions(penalty, problem, lams)
        gradient = slack(coefs, *standardized(*data, keep), lams[:, None], gamma)
        # Where λ is huge, the loss's own slope is the stricter yardstick.
        assert (np.abs(gradient).max(axis=1) < 1e-6 * np.minimum(lams, 1)).all()


@pytest.mark.parametrize("gamma", [1.3, 3, 10])
def test_agrees_with_a_general_optimizer(gamma):
    data, _ = DESIGNS["plain"]
    problem = problem_of(*data)
    lam = Bridge(gamma).grid(problem, 4)[55]
    arguments = (*standardized(*data), lam, gamma)
    found = minimize(objective, np.zeros(12), arguments, jac=slack, tol=1e-12)
    np.testing.assert_allclose(solutions(Bridge(gamma), problem, [lam])[0][0], found.x, atol=1e-6)


@pytest.mark.parametrize("gamma", [1.05, 1.5, 4])
@pytest.mark.parametrize("shape", [(14, 8), (10, 25)])
def test_df_is_the_response_of_the_fit_to_y(shape, gamma):
    x, y = draw(*shape, awkward=True)
    lam, scale = Bridge(gamma).grid(problem_of(x, y), 4)[45], y.std()

    def fitted(response):
        # λ is adjusted so that the unit of y stays the same.
        unit = response.std() / scale
        b, _ = solutions(Bridge(gamma), problem_of(x, response), [lam * unit ** (gamma - 2)])
        return standardized(x, y)[0] @ b[0] * response.std() * np.sqrt(len(y))

    trace = sum((fitted(y + e) - fitted(y - e)) @ e for e in 1e-3 * np.eye(len(y))) / 2e-6
    assert solutions(Bridge(gamma), problem_of(x, y), [lam])[1][0] == pytest.approx(trace, abs=2e-3)


@pytest.mark.parametrize(("gamma", "other"), [(1, Lasso()), (2, Ridge())])
@pytest.mark.parametrize("design", ["plain", "wide"])
def test_meets_the_lasso_and_ridge(design, gamma, other):
    problem, lams = problem_of(*DESIGNS[design][0]), [0.3, 0.02]
    x, _ = standardized(*DESIGNS[design][0])
    expected = solutions(other, problem, lams)[0]
    np.testing.assert_array_equal(solutions(Bridge(gamma), problem, lams)[0], expected)
    for near in (gamma - 1e-4, gamma + 1e-4):
        coefs, _ = solutions(Bridge(near), problem, lams)
        np.testing.assert_allclose(coefs @ x.T, expected @ x.T, atol=2e-4)


@pytest.mark.parametrize("gamma", [1.5, 3, 10])
def test_a_vanishing_penalty_gives_the_interpolant_of_least_norm(gamma):
    data, _ = DESIGNS["wide"]
    x, y = standardized(*data)
    b = solutions(Bridge(gamma), problem_of(*data), [1e-200])[0][0]
    np.testing.assert_allclose(x @ b, y, atol=1e-9)
    slope = np.sign(b) * np.abs(b / np.abs(b).max()) ** (gamma - 1)
    np.testing.assert_allclose(np.linalg.pinv(x, 1e-10) @ x @ slope, slope, atol=1e-2)


@pytest.mark.parametrize("gamma", [0.1, 0.5, 0.99, 1.05, 1.5, 3, 10, 50])
def test_the_grid_runs_from_nearly_zero_to_nearly_least_squares(gamma):
    x, y = standardized(*DESIGNS["plain"][0])
    problem, ols = problem_of(*DESIGNS["plain"][0]), np.linalg.lstsq(x, y, rcond=None)[0]
    grid, longer = (Bridge(gamma).grid(problem, decades) for decades in (4, 6))
    coefs, df = solutions(Bridge(gamma), problem, grid)
    assert np.linalg.norm(x @ coefs[0]) < 0.05
    assert df[0] < 0.5
    np.testing.assert_allclose(coefs[-1], ols, atol=2e-3)
    np.testing.assert_array_equal(longer[: len(grid)], grid)
    assert len(longer) > len(grid)


@pytest.mark.parametrize("gamma", [0.3, 0.9])
@pytest.mark.parametrize("design", DESIGNS)
def test_concave_fits_are_local_minima(design, gamma):
    data, keep = DESIGNS[design]
    problem, (x, y) = problem_of(*data, keep), standardized(*data, keep)
    lams = Bridge(gamma).grid(problem, 4)
    coefs, df = solutions(Bridge(gamma), problem, lams)
    assert df[0] == 0
    for b, lam in zip(coefs, lams, strict=True):
        on = b != 0
        assert np.abs(slack(b, x, y, lam, gamma)[on]).max(initial=0) < 1e-6 * lam
        curvature = lam * gamma * (gamma - 1) * np.abs(b[on]) ** (gamma - 2)
        assert (np.linalg.eigvalsh(2 * x[:, on].T @ x[:, on] + np.diag(curvature)) > 0).all()


def best_restart(x, y, lam, gamma, rng, restarts=200):
    """Coordinate descent with exact thresholding, from ridge fits on random subsets."""
    p, gram, c = x.shape[1], x.T @ x, x.T @ y
    on = rng.random((restarts, p)) < rng.random((restarts, 1))
    systems = gram * on[:, None] * on[:, :, None] + 1e-4 * np.eye(p)
    b = np.linalg.solve(systems, (c * on)[..., None])[..., 0]
    least = (lam * (1 - gamma)) ** (1 / (2 - gamma))
    threshold = least + lam * gamma / 2 * least ** (gamma - 1)
    for j in np.tile(np.arange(p), 60):
        z = c[j] - b @ gram[j] + b[:, j]
        size = pull = np.maximum(np.abs(z), threshold)
        for _ in range(6):
            size = pull - lam * gamma / 2 * size ** (gamma - 1)
        b[:, j] = np.sign(z) * size * (np.abs(z) > threshold)
    return objective(b, x, y, lam, gamma).min()


def test_concave_fits_are_no_worse_than_random_restarts():
    wins = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        data = draw(rng.choice([10, 25, 60]), rng.choice([8, 14]), seed, rng.choice([0, 0.5, 0.9]))
        gamma, point = rng.uniform(0.1, 0.9), rng.integers(60)
        problem, penalty, (x, y) = problem_of(*data), Bridge(gamma), standardized(*data)
        grid = penalty.grid(problem, 4)
        lam = grid[point]
        along = solutions(penalty, problem, grid)[0][point]
        alone = solutions(penalty, problem, [lam])[0][0]
        values = objective(np.array([along, alone]), x, y, lam, gamma)
        wins.append(values <= best_restart(x, y, lam, gamma, rng) + 1e-10)
    assert np.mean(wins, axis=0).min() >= 0.95


@pytest.mark.parametrize("gamma", [0.5, 1.5, 3])
@pytest.mark.parametrize("p", [0, 1, 4, 30])
def test_nothing_to_explain(p, gamma):
    problem = problem_of(draw(20, p)[0], np.ones(20))
    coefs, _ = solutions(Bridge(gamma), problem, Bridge(gamma).grid(problem, 4))
    assert not coefs.any()


def test_only_a_concave_fit_is_called_local():
    problem = problem_of(*draw(20, 3))
    assert "local optimum" in Bridge(0.5).notes(problem, 0.1)[0]
    assert Bridge(0.5).notes(problem, 0.0) == Bridge(1.5).notes(problem, 0.1) == []


@pytest.mark.parametrize("gamma", [0, -1, np.inf, np.nan, "2", None])
def test_bad_powers_are_refused(gamma):
    with pytest.raises(GaregError, match="gamma"):
        Bridge(gamma)


@pytest.mark.parametrize("shape", [(80, 12), (30, 50)])
def test_folds_that_skip_the_degrees_of_freedom_give_the_same_curve(shape):
    data = linear(*shape)
    skipping, counting = (
        gareg.fit("y ~ .", data, Bridge(1.5), select=rule).path for rule in ("min", "bic")
    )
    assert np.isfinite(skipping.to_numpy()).all()
    np.testing.assert_allclose(skipping, counting, rtol=1e-5)
