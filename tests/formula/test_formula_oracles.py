"""Agreement with patsy and R, and invariances, over seeded random formulas."""

import json
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest
from formula_kit import learned, matrix, random_formula, rebuilt, sample
from numpy.testing import assert_allclose, assert_array_equal

import gareg

R = json.loads((Path(__file__).parents[1] / "reference" / "splines.json").read_text())


@pytest.mark.parametrize("seed", range(150))
def test_names_and_values_are_patsys(seed):
    frame, text = sample(40, seed), random_formula(np.random.default_rng(seed))
    y, x = patsy.dmatrices(text, frame)
    design, encoded = learned(text, frame)
    info, skip = x.design_info, int(design.intercept)
    assert ["Intercept"] * skip + list(design.columns) == info.column_names
    spans = {name: slice(r.start + skip, r.stop + skip) for name, r in design.terms.items()}
    assert list(spans.items()) == list(info.term_name_slices.items())[skip:]
    assert_allclose(encoded.dense(slice(None)), np.c_[x[:, skip:], y], rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("term", R["terms"])
def test_bases_and_their_extrapolation_are_rs(term):
    with warnings.catch_warnings(action="ignore", category=gareg.GaregWarning):
        design, encoded = learned(f"y ~ {term}", pd.DataFrame({"x": R["x"], "y": 0.0}))
        new = rebuilt(design, pd.DataFrame({"x": R["new"]}))
    assert_allclose(encoded.dense(slice(None))[:, :-1], R["terms"][term]["fit"], atol=1e-11)
    assert_allclose(new, R["terms"][term]["new"], rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    "term", ["cr(x, 5)", "cc(x, 5)", "cr(x, 4, lower_bound=-1, upper_bound=1)"]
)
def test_cubic_splines_extend_as_patsys(term):
    frame, new = sample(), pd.DataFrame({"x": np.linspace(-9, 9, 37)})
    (expected,) = patsy.build_design_matrices(
        [patsy.dmatrix(f"0 + {term}", frame).design_info], new
    )
    assert_allclose(rebuilt(learned(f"y ~ {term}", frame)[0], new), expected, atol=1e-11)


def test_poly_is_orthonormal_on_many_skewed_rows():
    x = np.sort(np.random.default_rng(0).lognormal(size=100_000))
    basis = matrix("y ~ poly(x, 8)", pd.DataFrame({"x": x, "y": len(x) ** -0.5}))
    assert_allclose(basis.T @ basis, np.eye(9), atol=1e-8)


def test_splines_on_tied_knots_sum_to_one_with_exact_zeros():
    frame = pd.DataFrame({"x": [0.1] * 20 + [0.3, 0.7] + [0.9] * 20, "y": 0.0})
    basis = matrix("y ~ bs(x, 8, include_intercept=True)", frame).iloc[:, :-1].to_numpy()
    assert_allclose(basis.sum(axis=1), 1)
    assert np.count_nonzero(basis[[0, -1]]) == 2


@pytest.mark.parametrize("seed", range(25))
def test_predictions_on_any_subset_are_the_fitted_values(seed):
    rng = np.random.default_rng(seed)
    frame = sample(80, seed)
    frame.loc[3, "y"] = np.nan
    result = gareg.fit(random_formula(rng) + " + poly(x, 2) + ns(z, 3)", frame, "l2", lam=0.1)
    for size in (1, 2, 40):
        rows = rng.choice(frame.index.drop(3), size)
        assert_allclose(result.predict(frame.loc[rows]), result.fittedvalues[rows], atol=1e-10)


@pytest.mark.parametrize("seed", range(15))
def test_fits_ignore_the_order_of_rows_and_columns_and_the_dtypes(seed):
    rng = np.random.default_rng(seed)
    frame, text, folds = sample(150, seed), random_formula(rng) + " + x", np.arange(150) % 5
    expected = gareg.fit(text, frame, "l2", cv=folds)
    order = rng.permutation(150)
    other = frame.iloc[order, rng.permutation(7)].convert_dtypes()
    found = gareg.fit(text, other, "l2", cv=folds[order])
    assert list(found.params.index) == list(expected.params.index)
    assert_allclose(found.params, expected.params, rtol=1e-6, atol=1e-8)
    assert found.ege == pytest.approx(expected.ege)


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e9, 0), (1, 2**31)])
@pytest.mark.parametrize(
    "term", ["x", "scale(x)", "poly(x, 4)", "bs(x, 6)", "ns(x, 4)", "cr(x, 4)"]
)
def test_fits_ignore_units(term, unit, origin):
    # On a binary grid, so that the shift itself loses nothing.
    frame = sample().assign(x=lambda f: np.round(f.x * 2**12) / 2**12)
    expected = gareg.fit(f"y ~ {term} + g", frame, "l2")
    found = gareg.fit(f"y ~ {term} + g", frame.assign(x=frame.x * unit + origin), "l2")
    assert_allclose(found.fittedvalues, expected.fittedvalues, atol=1e-5)


@pytest.mark.parametrize(
    "right",
    [
        "C(w) + x + g",
        "0 + C(w):g + k",
        "bs(x, 4) * C(w, Treatment(7)) + z + k",
        "x:C(w):C(g, Sum) + g:h + C(w, Helmert)",
        "C(w) * one + g:C(k):h:b",
    ],
)
def test_every_route_to_the_columns_agrees(right):
    rng = np.random.default_rng(0)
    frame = sample(400).assign(w=rng.integers(0, 40, 400), one="a")
    frame.loc[[0, 17], "y"] = np.nan
    design, encoded = learned(f"y ~ {right}", frame)
    full, sparse = encoded.dense(slice(None)), encoded.sparse_columns
    if "one" not in right:
        assert_allclose(
            full[:, :-1],
            patsy.dmatrices(f"y ~ {right}", frame.dropna())[1][:, int(design.intercept) :],
            atol=1e-12,
        )
    assert len(sparse) >= 39
    choices = [slice(5, 90), slice(0, 0), rng.permutation(398)[:100], np.array([3, 3])]
    with ThreadPoolExecutor(2) as pool:
        for rows, dense in zip(choices, pool.map(encoded.dense, choices), strict=True):
            assert dense.flags.f_contiguous
            assert_array_equal(dense, full[rows])
            rest, dummies = encoded.mixed(rows)
            assert_array_equal(rest, np.delete(dense, sparse, axis=1))
            assert_array_equal(dummies.toarray(), dense[:, sparse])
    for share in (1, 0.05, 0):
        coefs = rng.normal(size=len(design.columns)) * (rng.random(len(design.columns)) < share)
        assert_allclose(encoded.dot(coefs), full[:, :-1] @ coefs, atol=1e-10)


@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize(
    "store",
    [
        lambda values: pd.DataFrame(values, copy=False),
        lambda values: pd.DataFrame(np.asfortranarray(values), copy=False),
        lambda values: pd.DataFrame(dict(enumerate(values.T)), copy=False),
        lambda values: pd.DataFrame(np.repeat(values, 2, axis=0)).iloc[::2],
        lambda values: pd.DataFrame(values[:, ::-1], columns=range(11, -1, -1))[list(range(12))],
        lambda values: pd.DataFrame(values).astype({2: "int16", 3: "float32", 7: "Float64"}),
    ],
)
def test_numeric_columns_in_any_storage(store, gap):
    rng = np.random.default_rng(0)
    values = rng.integers(-99, 99, (20_000, 12)).astype(float)
    values[5, 4] = np.nan if gap else 0
    _, encoded = learned("`11` ~ .", store(values))
    kept, rows = values[np.isfinite(values[:, 4])], rng.permutation(5000)
    assert_array_equal(encoded.dense(rows), kept[rows])
    for coefs in (rng.normal(size=11), np.eye(11)[9]):
        assert_allclose(encoded.dot(coefs), kept[:, :-1] @ coefs, atol=1e-10)


def test_neither_the_frame_nor_dummies_are_allocated():

    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=50_000) for j in range(100)}
    frame = pd.DataFrame(columns | {"w": rng.integers(0, 5000, 50_000)}, copy=False)
    tracemalloc.start()
    design, encoded = learned("x0 ~ . + C(w)", frame)
    encoded.dot(np.ones(len(design.columns)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * frame.memory_usage().sum()
