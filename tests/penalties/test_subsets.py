import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from problems import draw, problem_of, solutions, standardized

from gareg.penalties.subsets import L0

LEAPS = json.loads((Path(__file__).parents[1] / "reference" / "leaps.json").read_text())["cases"]


def residuals(x, columns, targets):
    part = x[:, list(columns)]
    return targets - part @ np.linalg.lstsq(part, targets, rcond=1e-10)[0]


def objective(coefs, x, y, lams):
    return np.sum((y - coefs @ x.T) ** 2, axis=-1) + lams * np.count_nonzero(coefs, axis=-1)


@pytest.mark.parametrize("seed", range(18))
def test_equals_brute_force(seed):
    n, keep = [8, 14, 60][seed % 3], [6] if seed % 4 == 0 else []
    data = draw(n, 10, seed, rho=0.9 * (seed % 2), signal=seed % 5, awkward=seed > 8)
    problem, (x, y) = problem_of(*data, keep), standardized(*data, keep)
    sizes = np.arange(1 + (n // 2 if x.any(axis=0).sum() >= n else 10))
    rss = [min(np.sum(residuals(x, s, y) ** 2) for s in combinations(range(10), k)) for k in sizes]
    grid = L0().grid(problem, 4)
    for lams in (grid, grid[20:21]):
        coefs, df = solutions(L0(), problem, lams)
        best = (rss + np.outer(lams, sizes)).min(axis=1)
        np.testing.assert_allclose(objective(coefs, x, y, lams), best, rtol=0, atol=1e-12)
        np.testing.assert_array_equal(df, np.count_nonzero(coefs, axis=1))


@pytest.mark.parametrize("name", LEAPS)
def test_equals_leaps_at_30_columns(name):
    case = LEAPS[name]
    x, y = np.array(case["x"]), np.array(case["y"])
    problem, lams = problem_of(x, y), np.geomspace(1, 1e-10, 600)
    errors = np.append(1, np.array(case["rss"]) / len(y) / y.var())
    sizes = (errors + np.outer(lams, np.arange(31))).argmin(axis=1)
    coefs, _ = solutions(L0(), problem, lams)
    assert len(set(sizes)) > 12
    for b, size in zip(coefs, sizes, strict=True):
        assert list(b.nonzero()[0]) == [[], *case["subsets"]][size]
    assert L0().notes(problem, 0.01) == []


@pytest.mark.parametrize(
    ("n", "p", "rho", "awkward"),
    [(60, 31, 0.9, False), (90, 70, 0.5, True), (30, 100, 0.9, True), (24, 900, 0, True)],
)
def test_no_single_move_improves_a_larger_problem(n, p, rho, awkward):
    data = draw(n, p, rho=rho, awkward=awkward)
    problem, (x, y) = problem_of(*data), standardized(*data)
    grid = L0().grid(problem, 4)
    lams = [*grid[::9], grid[30]]
    coefs = [*solutions(L0(), problem, grid)[0][::9], *solutions(L0(), problem, grid[30:31])[0]]
    most = n // 2 if p > n else p
    assert not coefs[0].any()
    for b, lam in zip(coefs, lams, strict=True):
        chosen, floor = set(b.nonzero()[0]), objective(b, x, y, lam) - 1e-12
        assert len(chosen) <= most
        for kept in [chosen, *(chosen - {j} for j in chosen)]:
            rest, e = residuals(x, kept, x), residuals(x, kept, y)
            squares = np.sum(rest**2, axis=0)
            gain = np.max((e @ rest) ** 2 / np.where(squares > 1e-10, squares, np.inf))
            assert e @ e + lam * len(kept) >= floor
            assert len(kept) == most or e @ e - gain + lam * (len(kept) + 1) >= floor
    notes = " ".join(L0().notes(problem, lams[-1]))
    assert "swap" in notes
    assert (f"limited to {n // 2} columns" in notes) == (p > n)


@pytest.mark.parametrize("p", [10, 80])
def test_columns_that_help_only_together_are_found(p):
    x, noise = draw(200, p, rho=0, signal=0)
    x[:, 1] = x[:, 0] + 0.1 * x[:, 1]
    problem = problem_of(x, 10 * (x[:, 1] - x[:, 0]) + 0.3 * noise)
    assert list(solutions(L0(), problem, [0.3])[0][0].nonzero()[0]) == [0, 1]
    df = solutions(L0(), problem, L0().grid(problem, 4))[1]
    assert list(df[:2]) == [0, 2]


@pytest.mark.parametrize("p", [0, 1, 4, 40])
def test_nothing_to_explain(p):
    problem = problem_of(draw(20, p)[0], np.ones(20))
    assert not solutions(L0(), problem, L0().grid(problem, 4))[0].any()


@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-7])
def test_many_nearly_equal_columns(gap):
    x, y = draw(200, 44, rho=0)
    x[:, 1::2] = x[:, ::2] + gap * x[:, 1::2]
    problem = problem_of(x, y)
    lams = L0().grid(problem, 4)
    values = objective(solutions(L0(), problem, lams)[0], *standardized(x, y), lams)
    halved = solutions(L0(), problem_of(x[:, ::2], y), lams)[0]
    assert (values <= objective(halved, *standardized(x[:, ::2], y), lams) + 10 * gap).all()
