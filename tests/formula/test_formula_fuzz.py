"""Random strings and frames give a finite design or a GaregError."""

import warnings
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from formula_kit import FACTORS, learned, sample
from numpy.testing import assert_allclose

from gareg import GaregError

pytestmark = pytest.mark.filterwarnings(
    "ignore::gareg.GaregWarning", "ignore::SyntaxWarning", "ignore::FutureWarning"
)

PIECES = [
    *"xzkghby01.~+-*/:^()[]{},'\"`|#=<>&%@!;\\ \n\0é",
    *["lag(", "diff(", "lead(x,", "offset(", "1:2"],
    *["**", "...", "2", "1e999", "9**9**9", "I(", "C(", "Q(", "bs(", "np.", "log(", "lambda", "if"],
]
LEAVES = [*"xzkghb" * 3, "0", "2", "-1", "0.5", "1e300", "'north'", "None", "[1, 2]", "True", "np"]
SHAPES = [
    *(f"({{}} {op} {{}})" for op in ("+", "-", "*", "/", "**", "//", "%", "==", "<", "&", "or")),
    *(
        f"{f}({{}})"
        for f in ("I", "C", "Q", "log", "scale", "center", "mean", "te", "~", "np.isnan")
    ),
    *(f"{f}({{}}, {{}})" for f in ("C", "bs", "ns", "cr", "cc", "poly", "te", "round", "pd.cut")),
    *(f"({{}}).{m}" for m in ("dt.year", "str.len()", "astype(str)", "median()", "isna()", "T")),
    *(f"({{}}).{m}({{}})" for m in ("isin", "fillna", "map", "quantile", "clip", "astype")),
    "np.where({}, {}, {})",
    "offset({})",
    "bs({}, knots={})",
    "C({}, levels={})",
    "C({}, Treatment({}))",
    "cr({}, 3, constraints={})",
    "[{}, {}]",
    "({})[:, 0]",
]
CELLS = [
    [0.5, 1.5, 2.5, np.nan],
    [1, 2, 3],
    [1e308, -1e308, 1e-320, 0.0],
    [np.inf, 1.0],
    [2**63 - 1, 2**53 + 1],
    [10**400, 1],
    [True, False, None],
    ["north", "south", "", None],
    ["1", "2", "."],
    [1, "a", 2.5, None, pd.NaT],
    [None],
    [[1], [2, 3], {}],
    [(1, 2), (3, "a")],
    [1j, 2],
    [b"a", b"\xff"],
    [Decimal("1.5"), Decimal("NaN"), Decimal(2)],
    [pd.Timestamp("2020"), pd.Timestamp("2021"), pd.NaT],
    [pd.Timestamp("2020"), pd.Timestamp("2021", tz="UTC"), pd.Timedelta(1)],
    [pd.Period("2020Q1"), pd.Period("2020Q2")],
    [pd.Interval(0, 1), pd.Interval(1, 2)],
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return pick(rng, LEAVES)
    shape = pick(rng, SHAPES)
    return shape.format(*(expression(rng, depth - 1 - (i > 0 and depth > 1)) for i in range(3)))


def odd_frame(rng):
    n = pick(rng, [0, 1, 2, 12, 40, 40])
    frame = sample(n)
    for name in rng.choice(frame.columns, 3):
        cells = pick(rng, CELLS)
        series = pd.Series([pick(rng, cells) for _ in range(n)], dtype=object)
        with suppress(TypeError, OverflowError), warnings.catch_warnings(action="ignore"):
            series = pick(rng, [series.copy, series.infer_objects, series.convert_dtypes])()
            series = series.astype("category") if rng.random() < 0.15 else series
        frame[name] = series
    return frame


def succeeds(text, frame, other):
    """Whether the formula fits; if so, its rows are finite and do not depend on each other."""
    try:
        design, encoded = learned(text, frame)
    except GaregError:
        return False
    whole = encoded.dense(slice(None))
    assert whole.shape == (encoded.n, len(design.columns) + 1), text
    assert np.isfinite(whole).all(), text
    last = design.encode(frame[encoded.complete].iloc[-1:]).dense(slice(None))
    assert_allclose(last, whole[-1:], rtol=1e-9, atol=1e-12 * np.abs(whole).max(), err_msg=text)
    with suppress(GaregError):
        assert np.isfinite(design.encode(other).dense(slice(None))).all(), text
    return True


def strings(rng, frame):
    text = "".join(pick(rng, PIECES) for _ in range(rng.integers(0, 9)))
    return succeeds(pick(rng, ["y ~ ", "y ~ x", "y ~ I(", ""]) + text, frame, frame)


def expressions(rng, frame):
    term = f"I({expression(rng, 3)})" if rng.random() < 0.5 else expression(rng, 2)
    return succeeds(pick(rng, ["y ~ {}", "y ~ {}", "{} ~ 1"]).format(term), frame, frame)


def frames(rng, frame):
    term = pick(rng, [".", "x:z", pick(rng, FACTORS), pick(rng, FACTORS), expression(rng, 1)])
    first, second = odd_frame(rng), odd_frame(rng)
    return succeeds(f"y ~ {term}", pick(rng, [first, first, frame]), second)


@pytest.mark.parametrize(("case", "runs"), [(strings, 3000), (expressions, 2000), (frames, 600)])
def test_only_gareg_errors(case, runs):
    rng, frame = np.random.default_rng(0), sample(40)
    assert 0.02 * runs < sum(case(rng, frame) for _ in range(runs)) < runs


@pytest.mark.parametrize(
    "right",
    [
        "(" * 5000 + "x" + ")" * 5000,
        "I(" + " + ".join(["x - z"] * 5000) + ")",
        "log(" * 500 + "x" + ")" * 500,
        "I(x * 9**9**9**9)",
        "I('a' * 10**12 == g)",
        "bs(x, 10**9)",
        "poly(x, 10**9)",
        "(x + z)**" + "9" * 5000,
        ":".join(f"I(x > {i})" for i in range(40)),
        "*".join(f"I(x + {i})" for i in range(40)),
    ],
    ids=lambda text: text[:16],
)
def test_extreme_formulas_are_refused(right):
    with pytest.raises(GaregError):
        learned(f"y ~ {right}", sample(40))
