"""Formulas and names as users type them."""

import math
import sys

import numpy as np
import pandas as pd
import patsy
import pytest
from formula_kit import learned, matrix, names, sample
from numpy.testing import assert_allclose, assert_array_equal

import gareg
from gareg import GaregError
from gareg.formula import Roles, absorbed_sets, parse, split_absorbed

DATA = sample()


def wide(n, p):
    values = np.random.default_rng(0).normal(size=(n, p))
    return pd.DataFrame(values).add_prefix("x").assign(y=values[:, 0] + 0.1 * values[:, 1])


def test_a_typed_sum_of_ten_thousand_columns_fits():
    frame, limit = wide(30, 10_000), sys.getrecursionlimit()
    text = "y ~ 0 + " + " + ".join(frame.columns[:-1]) + " - x5 - x7 + x5 + 1"
    result = gareg.fit(text, frame, cv=3)
    kept = [name for name in frame.columns[:-1] if name not in ("x5", "x7")]
    assert list(result.params.index) == ["Intercept", *kept, "x5"]
    assert "x0" in result.selected
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ .", ["id", "a", "net income", "7"]),
        ("y ~ a + ...", ["a", "id", "net income", "7"]),
        ("log(y) ~ . - id", ["a", "net income", "7"]),
        ("I(y / a) ~ . - `7` - Q('net income')", ["id"]),
        ("y ~ (. - id - `7`)**2", ["a", "net income", "a:net income"]),
        ("y ~ C(id) + . - `7`", ["C(id)[T.2]", "a", "net income"]),
    ],
)
def test_dot_is_every_other_column(text, expected):
    frame = pd.DataFrame({"id": [1, 2, 1], "y": 2.0, "a": 3.0, "net income": 4.0, 7: 5.0})
    assert names(text, frame) == expected


def test_dot_squared_and_exclusions_and_extra_terms():
    assert names("y ~ .**2", DATA[["x", "z", "y"]]) == ["x", "z", "x:z"]
    roles = Roles(("log(z)",))
    formula = parse("y ~ .", DATA.columns, exclude=["g", "h", "b"], namespace={}, roles=roles)
    assert set(formula.variables) == {"y", "x", "z", "k"}
    assert formula.transformed == ("z",)
    assert len(parse("y ~ x:z", DATA.columns, namespace={}, roles=Roles(("z : x", "k"))).terms) == 2


def test_r_functions_need_no_import():
    found = matrix("y ~ log(z) + exp(x) + sqrt(z) + np.sin(x) + log(z, 2) + scale(x)", DATA)
    x, z = DATA.x, DATA.z
    scaled = (x - x.mean()) / x.std(ddof=0)
    expected = [np.log(z), np.exp(x), z**0.5, np.sin(x), np.log2(z), scaled, DATA.y]
    assert_allclose(found, np.transpose(expected), atol=1e-13)
    assert names("y ~ factor(k)", DATA) == [f"factor(k)[T.{k}]" for k in (2, 3, 4)]
    assert_array_equal(matrix("y ~ as.factor(k)", DATA), matrix("y ~ C(k)", DATA))
    assert_array_equal(matrix("y ~ ifelse(x > 0, z, 0)", DATA).iloc[:, 0], z.where(x > 0, 0))
    basis = matrix("y ~ poly(x, 3)", DATA).iloc[:, :3]
    assert_allclose(basis.T @ basis, np.eye(3), atol=1e-13)


def test_caret_is_a_power():
    assert names("y ~ (x + z)^2", DATA) == ["x", "z", "x:z"]
    assert_array_equal(matrix("y ~ I(k^2)", DATA).iloc[:, 0], DATA.k**2)
    assert_array_equal(matrix("y ~ I(1 + 2*k^2)", DATA).iloc[:, 0], 1 + 2 * DATA.k**2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x + x**2", r"I\(x\*\*2\)"),
        ("y ~ x^2", r"I\(x\*\*2\)"),
        ("y ~ log(z)^2", r"I\(log\(z\)\*\*2\)"),
        ("y ~ (x - 1)**2", r"I\(\(x - 1\)\*\*2\)"),
        ("y ~ z**0.5", r"I\(z\*\*0.5\)"),
        ("y ~ x | g | z ~ k", "instruments='z'"),
        ("y ~ x | z ~ k", "instruments='z'"),
        ("y ~ x + z | k + z", "instruments='z'"),
        ("y ~ x |", "'y ~ x . firm"),
        ("y ~ x + (1 | g)", "absorb="),
        ("y ~ i.g", r"C\(g\)"),
        ("y ~ ib3.k", r"C\(k, Treatment\(3\)\)"),
        ("y ~ relevel(factor(g), ref='west')", r"no relevel.*C\(g, Treatment"),
        ("y ~ interaction(g, k)", r"C\(a\):C\(b\)"),
        ("y ~ ordered(k)", r"C\(k, Poly\)"),
        ("y ~ log(as.numeric(h))", r"astype\(float\)"),
        ("y ~ I(k %in% c(1, 2))", "isin"),
        ("y ~ k %in% c(1, 2)", "isin"),
        ("y ~ I(!b)", r"I\(~"),
        ("y ~ I(b && x > 0)", r"\) & \("),
        ("y ~ I(k %% 2)", "a % b"),
        ("y ~ i(k, z, ref=1)", r"C\(f, Treatment\(2003\)\):x"),
        ("y ~ winsorize(x)", "no function 'winsorize'. Define"),
        ("(y + z) ~ x", "one response"),
        ("y:z ~ x", "one response"),
        ("y, z ~ x", "one response"),
        (". ~ x", "one response"),
        ("y ~ I(k == 1 & b)", r"\(k == 1\) & \(b\)"),
        ("y ~ ifelse(b | k == 1 & b, x, 0)", r"\(b\) \| \(k == 1\) & \(b\)"),
        ("y ~ I((b) & b == 1)", "bracket each side"),
        ("y ~ x#z", "a:b"),
        ("y ~ c.x##i.g", r"a\*b"),
        ("y x z", "'y ~ x1"),
        ("y = x + z", "tilde"),
        ("~ x", "response"),
        ("y + z ~ x", r"one response.*I\("),
        ("y ~ x ~ z", "Unexpected '~'"),
        ("y ~ x + y", "both sides"),
        ("log(z) ~ x:z", "both sides"),
        ("y ~ I(y**2)", "both sides"),
        ("y ~ x +", "term is missing"),
        ("y ~ (x + z", "not closed"),
        ("y ~ 2*x", r"I\(2 \* x\)"),
        ("y ~ 1/x", r"I\(1 / x\)"),
        ("y ~ -x", r"I\(-x\)"),
        ("y ~ x z", "backticks"),
        ("y ~ lgo(z)", "no function 'lgo'.*log"),
        ("y ~ I(x > 0 & k == 1)", r"\(a < x\) & \(x < b\)"),
        ("y ~ I(b & x > 1)", "bracket each side"),
        ("y ~ bs(x, 2)", "df must be a whole number from 3"),
        ("y ~ bs(x, z)", "'z' is a column"),
        ("y ~ poly(k, 4)", "needs 5 distinct values, not 4"),
        ("y ~ log(C(k))", "outermost"),
        ("y ~ C(g, Treatment('east'))", "reference level.*'north'"),
        ("y ~ C(g, levels=['north', 'west'])", "unseen levels.*'south'"),
        ("bs(z, 4) ~ x", "4 columns"),
        ("y ~ np.log(x, z)", "takes 1 argument"),
    ],
)
def test_mistakes_get_the_right_spelling(text, message):
    with pytest.raises(GaregError, match=message):
        gareg.fit(text, DATA)


@pytest.mark.parametrize(
    "left",
    ["y - z", "(y - z) / z", "y / z", "y * y", "100 * y", "-y", "y + 1", "y^2", "(y + k - z)"],
)
def test_the_left_side_is_arithmetic(left):
    expected = DATA.eval(left.replace("^", "**"))
    assert_allclose(
        gareg.fit(f"{left} ~ x", DATA, "ols").params, np.polyfit(DATA.x, expected, 1)[::-1]
    )


def test_brackets_settle_the_order_of_logic():
    found = matrix("y ~ I((k == 1) & b) + I((k == 1) == (b & (x > 0)))", DATA)
    one = DATA.k == 1
    assert_array_equal(found.iloc[:, :2].T, [one & DATA.b, one == (DATA.b & (DATA.x > 0))])


def test_an_idiom_is_known_beside_a_variable_of_its_name():
    with pytest.raises(GaregError, match=r"no i\(\)"):
        learned("y ~ i(k)", DATA, {"i": 3})
    assert names("y ~ ordered(k)", DATA, {"ordered": lambda v: v}) == ["ordered(k)"]


@pytest.mark.parametrize("contrast", ["Treatment(3)", "Treatment(-1)", "Sum(3)", "Sum(omit=0)"])
@pytest.mark.parametrize("dtype", [int, float, str, "category"])
def test_a_number_among_numbered_levels_is_never_a_position(contrast, dtype):
    frame = DATA.assign(v=pd.Series([1, 2, 4, 5, 6] * 24).astype(dtype))
    with pytest.raises(GaregError, match=r"reference level.*Choose from '?1"):
        learned(f"y ~ C(v, {contrast})", frame)
    text = f"C(g + h.astype(str), {contrast})"
    assert_array_equal(matrix(f"y ~ {text}", DATA).iloc[:, :-1], patsy.dmatrix(text, DATA)[:, 1:])


def test_part_of_a_response_may_be_a_predictor():
    assert names("I(y - x) ~ x", DATA) == ["x"]


def test_call_position_is_a_function_and_value_position_a_column():
    frame = DATA.assign(C=DATA.x, I=DATA.z, Q=DATA.x**2, log=DATA.z + 1, np=DATA.z + 2)
    C, log = 3, math.log  # noqa: F841
    text = "y ~ C + I + C(g) + I(Q * C) + log(log) + np.log(np) + Q('Q')"
    plain = "y ~ x + z + C(g) + I(x**3) + log(z + 1) + log(z + 2) + I(x**2)"
    assert_allclose(gareg.fit(text, frame, "ols").params, gareg.fit(plain, DATA, "ols").params)


def test_a_function_of_the_users_own_displaces_a_built_in():
    found = matrix("y ~ scale(x)", DATA, {"scale": lambda v: v / 100})
    assert_array_equal(found["scale(x)"], DATA.x / 100)


@pytest.mark.parametrize(
    "label", ["gdp.pc", "class", "größe", "x.1", "401k", "lambda", "in", "µ", "आय", "None"]
)
def test_labels_that_python_cannot_spell(label):
    found = matrix(f"y ~ {label} + log({label}) + {label}.clip(2)", DATA.assign(**{label: DATA.z}))
    assert list(found.columns[:2]) == [label, f"log({label})"]
    assert_array_equal(found.iloc[:, :3].T, [DATA.z, np.log(DATA.z), DATA.z.clip(2)])


@pytest.mark.parametrize("label", ["net income", "a~b + (c", "50% #1", "it's"])
def test_quoted_labels(label):
    frame = DATA.assign(**{label: DATA.z})
    for spelling in (f'Q("{label}")', f"`{label}`"):
        found = matrix(f"y ~ {spelling} + sqrt({spelling})", frame)
        assert_array_equal(found.iloc[:, :2].T, [DATA.z, np.sqrt(DATA.z)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ incom", "no column 'incom'.*'income'"),
        ("y ~ . - incom", "no column 'incom'.*'income'"),
        ("y ~ . - `incom`", "no column 'incom'.*'income'"),
        ("y ~ bs(incom, 4)", "no column 'incom'.*'income'"),
        ("y ~ I(income - incom.mean())", "no column 'incom'.*'income'"),
        ("y ~ . - id", "no column 'id'.*'ID'"),
        ("y ~ INCOME", "'income'"),
        ("y ~ age", r"'age '.*str.strip"),
        ("y ~ net_pay", "`net pay`"),
        ("Y ~ income", "no column 'Y'.*'y'"),
    ],
)
def test_a_misspelt_column_shows_the_nearest_header(text, message):
    frame = pd.DataFrame(np.eye(5), columns=["y", "income", "age ", "net pay", "ID"])
    with pytest.raises(GaregError, match=message):
        gareg.fit(text, frame)


@pytest.mark.parametrize(
    "term", ["w", "log(w)", "I(x * w)", "C(w)", "bs(w, 4)", "DATA.z", "DATA['z']", "I(x * abs(w))"]
)
def test_a_notebook_array_is_not_a_column(term):
    w = DATA.z.to_numpy()  # noqa: F841
    with pytest.raises(GaregError, match=r"outside the frame|one number"):
        gareg.fit(f"y ~ {term}", DATA)


def test_a_notebook_array_is_refused_in_a_function_and_at_predict():
    z = DATA.z.to_numpy()  # noqa: F841
    with pytest.raises(GaregError, match="row by row"):
        learned("y ~ add(x, w)", DATA, {"add": lambda a, b: a + b, "w": DATA.z.to_numpy()})
    result = gareg.fit("y ~ x + z", DATA)
    with pytest.raises(GaregError, match="no column 'z'"):
        result.predict(DATA.drop(columns="z"))


def test_notebook_scalars_knots_and_functions_work():
    cut, knots = 0.5, [2, 3]  # noqa: F841

    def hinge(v, at):
        assert isinstance(v, pd.Series)
        return (v - at).clip(lower=0)

    text = "y ~ hinge(x, cut) + bs(z, knots=knots) + I(x * math.pi)"
    y, x = patsy.dmatrices(text, DATA)
    assert_allclose(gareg.fit(text, DATA, "ols").params, np.linalg.lstsq(x, y, rcond=None)[0][:, 0])


def test_eval_env_reaches_other_frames():
    def wrapper(text, env):
        return gareg.fit(text, DATA, "ols", eval_env=env).params.iloc[1]

    unit = 10.0  # noqa: F841
    slope = wrapper("y ~ x", 0)
    assert wrapper("y ~ I(x / unit)", 1) == pytest.approx(10 * slope)
    assert wrapper("y ~ I(x / u)", patsy.EvalEnvironment([{"u": 2}])) == pytest.approx(2 * slope)
    for bad in ("globals", 10_000, -1):
        with pytest.raises(GaregError, match="eval_env"):
            wrapper("y ~ x", bad)


def test_ambiguous_labels():
    twice = pd.concat([DATA, DATA[["z"]]], axis=1)
    assert names("y ~ x", twice) == ["x"]
    for text in ("y ~ z", "y ~ log(z)", "y ~ ."):
        with pytest.raises(GaregError, match="more than one column named 'z'"):
            gareg.fit(text, twice)
    with pytest.raises(GaregError, match="named 'Intercept'"):
        gareg.fit("y ~ .", DATA.assign(Intercept=1.0))
    with pytest.raises(GaregError, match="both be named 'x:z'"):
        gareg.fit("y ~ . + x:z", DATA.assign(**{"x:z": 1.0}))


def test_the_smallest_models():
    x, y = DATA.x, DATA.y
    assert gareg.fit("y ~ 1", DATA).params.to_dict() == pytest.approx({"Intercept": y.mean()})
    assert_allclose(gareg.fit("y ~ x", DATA, lam=0).params, np.polyfit(x, y, 1)[::-1])
    for text in ("y ~ x - 1", "y ~ 0 + x", "y ~ x + -1"):
        slope = {"x": x @ y / (x @ x)}
        assert gareg.fit(text, DATA, lam=0).params.to_dict() == pytest.approx(slope)


def test_find_takes_terms_as_typed():
    design, _ = learned("y ~ C(g, Treatment('west')) * I(x**2) + Q('z')", DATA)
    assert design.find('I(x ^ 2):C( g,Treatment("west"))').tolist() == [3, 4]
    assert design.find("C(g, Treatment('west'))[T.south]").tolist() == [1]
    assert design.find("z").tolist() == design.find("`z`").tolist() == [5]
    with pytest.raises(GaregError, match=r"Did you mean 'I\(x \*\* 2\)'"):
        design.find("I(x**3)")


@pytest.mark.parametrize(
    ("text", "n", "message"),
    [
        ("y ~ .**3", 20, "20,833,750 terms.*200,000.*x0:x1:x2"),
        ("y ~ .*.*.", 20, "too large.*widest"),
        ("y ~ .**400", 20, "too large.*widest"),
        ("y ~ .**2", 9000, r"125,250 columns on 9,000 rows need 8.4 GiB.*widest.*x0:x1"),
        ("y ~ x0 + C(x1):C(x2)", 3000, r"too large.*'C\(x1\):C\(x2\)', with 8,994,001"),
        ("y ~ bs(x0, 900):bs(x1, 900)", 20, "810,000 columns"),
    ],
)
def test_an_oversized_design_is_refused(text, n, message):
    with pytest.raises(GaregError, match=message):
        gareg.fit(text, wide(n, 500))


def test_a_factor_with_too_many_levels_is_refused():
    with pytest.raises(GaregError, match=r"widest term is 'C\(x0\)', with 250,000"):
        gareg.fit("y ~ C(x0)", wide(250_000, 2))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ x|g^k + h", ("y ~ x", "g^k + h")),
        ("y ~ I(b | ~b) + `a|b` + I(g == '|')", ("y ~ I(b | ~b) + `a|b` + I(g == '|')", None)),
        ("y ~ 1 | `a|b`", ("y ~ 1", "`a|b`")),
        ("y ~ x | 0", ("y ~ x", None)),
    ],
)
def test_fixed_effects_are_split_off(text, expected):
    assert split_absorbed(text) == expected
    frame = DATA.assign(**{"a|b": DATA.z})
    assert names(text, frame) == names(expected[0], frame)


KEYS = ["firm", "ind", "year", "firm id", "a:b", "a", "b", 7, "year", None]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("firm + year + firm", [("firm",), ("year",)]),
        *((spec, [("ind", "year")]) for spec in ("ind^year", "ind:year", "ind#year")),
        *((spec, [("ind", "year")]) for spec in ("i.ind#i.year", "i.ind##year", "C(ind):C(year)")),
        ("C(firm) + `firm id`^Q('a:b')", [("firm",), ("firm id", "a:b")]),
        *((label, [(label,)]) for label in ("a:b", "firm id", 7)),
        ("7^year", [(7, "year")]),
    ],
)
def test_spellings_of_absorbed_effects(spec, expected):
    assert absorbed_sets(spec, KEYS) == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        *(
            (spec, r"C\(firm\):year.*keep")
            for spec in ("firm[year]", "ind + firm[[year]]", "i.firm#c.year", "C(firm):year")
        ),
        ("ind^yaer", "no column 'yaer' for absorb.*'year'"),
        ("firm year", r"Join sets of effects by '\+'"),
        ("firm - year", "Join sets"),
        ("firm +", "no column"),
        ("", "no column"),
        (8, "no column '8'"),
    ],
)
def test_what_cannot_be_absorbed(spec, message):
    with pytest.raises(GaregError, match=message):
        absorbed_sets(spec, KEYS)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("bs(x, 4) * h + offset(z)", {"x": None, "h": ("low", "high")}),
        ("C(k, Treatment(3)) + b:x", {"k": (3, 1, 2, 4), "b": (False, True), "x": None}),
        ("C(k) + k:z + I(x > 0)", {"k": None, "z": None, "x": None}),
        ("C(g, Sum) + I(z * (g == 'west'))", {"g": ("north", "south", "west"), "z": None}),
    ],
)
def test_predictors_have_levels_where_they_are_only_factors(right, expected):
    assert learned(f"y ~ {right}", DATA)[0].predictors == expected
