"""A column is set to 0 if it is redundant at its own precision, and never otherwise."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from datasets import panel
from numpy.testing import assert_allclose
from statsmodels.genmod.families import Poisson

import gareg

STORAGE = {
    "float32": lambda data: data,
    "nullable": lambda data: data.astype({"v": "Float32"}),
    "widened": lambda data: data.astype({"v": float}),
    "printed": lambda data: pd.read_csv(io.StringIO(data.to_csv())),
    "seven digits": lambda data: data.assign(v=[float(f"{v:.7g}") for v in data.v]),
}


def sized(own=0.0):
    """`v` is the log of a firm's size times common growth, with `own` variation besides."""
    data, rng = panel(), np.random.default_rng(0)
    size = rng.uniform(3e4, 9e4, 40)[data.unit] * 1.04 ** (data.year - 2000)
    return data.assign(v=(np.log(size) + own * data.x1).astype(np.float32))


@pytest.mark.parametrize("storage", STORAGE)
def test_rounding_to_single_precision_identifies_nothing(storage):
    data, dummies = STORAGE[storage](sized()), "C(unit) + C(year)"
    for treatment, instruments in ("v", None), ("x1", "v"):
        with pytest.raises(gareg.GaregError, match="'v' is spanned by the fixed effects"):
            gareg.effect("y ~ x0 | unit + year", data, treatment, instruments=instruments)
    results = gareg.fit("y ~ x0 + v | unit + year", data, "ols")
    assert results.params["v"] == 0
    assert "Spanned by the fixed effects, so set to 0: v." in results.notes
    if storage in ("float32", "nullable"):
        with pytest.raises(gareg.GaregError, match="'v' is spanned by the controls"):
            gareg.effect(f"y ~ {dummies}", data, "v", keep=dummies)


@pytest.mark.parametrize("storage", STORAGE)
def test_a_little_real_variation_is_used(storage):
    data = STORAGE[storage](sized(own=1e-4))
    expected = smf.ols("y ~ v + C(unit) + C(year)", data.astype({"v": float})).fit().params["v"]
    found = gareg.effect("y ~ 1 | unit + year", data, "v").params["v"]
    assert found == pytest.approx(expected, rel=1e-6)


def trending(years, degree, per_year, dtype):
    """Firms with polynomial trends in x and y, and the slope of y on x given those trends."""
    rng, firms = np.random.default_rng(years), 12
    firm, step = np.divmod(np.arange(firms * years), years)
    year = (1990 + step / per_year).astype(dtype)
    t = (year - year.mean(dtype=float)) / year.std(dtype=float)
    bend = rng.normal(size=firms)[firm] * t**degree
    x = bend + rng.normal(size=len(t))
    y = x + bend + rng.normal(size=len(t))
    data = pd.DataFrame({"firm": firm, "year": year, "x": x, "y": y})
    trends = np.hstack([np.eye(firms)[firm] * t[:, None] ** k for k in range(degree + 1)])
    return data, np.linalg.lstsq(np.column_stack([x, trends]), y)[0][0]


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    ("years", "degree", "per_year"), [(6, 2, 1), (8, 2, 4), (25, 2, 1), (25, 3, 1), (30, 2, 12)]
)
def test_trends_in_calendar_years_are_right_or_refused(years, degree, per_year, dtype):
    data, expected = trending(years, degree, per_year, dtype)
    trends = " + ".join(f"C(firm):I(year**{k})" for k in range(1, degree + 1))
    for formula in f"y ~ x + C(firm) + {trends}", f"y ~ x + {trends} | firm":
        kept = gareg.effect(formula, data, "x", keep=".")
        assert kept.params["x"] == pytest.approx(expected, rel=1e-8)
        try:
            results = gareg.fit(formula, data, "ols", cv=3)
        except gareg.GaregError as error:
            if "center(year)" not in str(error):
                raise
            results = gareg.fit(formula.replace("year", "center(year)"), data, "ols", cv=3)
        assert results.params["x"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    ("kept", "redundant", "absorb"),
    [
        ("C(year) + I(year > 2003)", "I(year > 2003)[T.True]", None),
        ("C(unit):year", "C(unit)[7]:year", ["unit", "year"]),
    ],
)
def test_redundant_kept_columns_get_zero_and_a_note(kept, redundant, absorb, family):
    data = panel(8, 12).assign(y=lambda d: np.round(np.exp(2 + np.sin(d.y))))
    results = gareg.fit(f"y ~ x0 + {kept}", data, lam=0, family=family, keep=kept, absorb=absorb)
    assert results.params[redundant] == 0
    assert f"Kept, but spanned by other kept columns, so set to 0: {redundant}." in results.notes
    others = "".join(f" + I((unit == {unit}) * (year - 2005))" for unit in range(7))
    formula = "y ~ x0 + C(year)" + (f" + C(unit){others}" if absorb else "")
    model = (
        smf.ols(formula, data) if family == "gaussian" else smf.glm(formula, data, family=Poisson())
    )
    assert_allclose(results.fittedvalues, model.fit().fittedvalues, rtol=1e-5)
