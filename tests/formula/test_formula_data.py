"""Types, gaps, factors and prediction, on data as users bring it."""

import io
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from formula_kit import learned, matrix, names, rebuilt, sample
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

import gareg
from gareg import GaregError, GaregWarning
from gareg.formula import (
    as_frame,
    column,
    column_names,
    labels,
    learn,
    match,
    numbers,
    parse,
    warn_of_spellings,
)

DATA = sample()


def with_cell(frame, name, row, value):
    cells = frame[name].astype(object if isinstance(value, str) else frame[name].dtype).copy()
    cells.iloc[row] = value
    return frame.assign(**{name: cells})


def test_small_integers_from_stata_do_not_wrap():
    file = io.BytesIO()
    pd.DataFrame({"age": np.int8([25, 45, 60]), "y": 1.0}).to_stata(file, write_index=False)
    frame = pd.read_stata(io.BytesIO(file.getvalue()))
    assert frame.age.dtype == np.int8
    text = "y ~ I(age**2) + age:I(age) + square(age) + I(age.astype(int) * age) + log(age)"
    found = matrix(text, frame, {"square": lambda v: v * v})
    assert_array_equal(found.iloc[:, :4].T, [[625, 2025, 3600]] * 4)
    assert_array_equal(found["log(age)"], np.log([25.0, 45.0, 60.0]))


@pytest.mark.parametrize(
    "dtype", ["int64", "uint64", "Int64", "int64[pyarrow]", object, "category"]
)
def test_large_ids_stay_distinct(dtype):
    ids = [2**53, 2**53 + 1, 2**53 + 2]
    frame = pd.DataFrame({"id": pd.Series(ids, dtype=dtype), "y": 1.0})
    assert names("y ~ C(id)", frame) == [f"C(id)[T.{i}]" for i in ids[1:]]
    assert matrix(f"y ~ I(id == {ids[1]})", frame).iloc[:, 0].tolist() == [0, 1, 0]
    assert names("y ~ C(id % 10)", frame) == ["C(id % 10)[T.3]", "C(id % 10)[T.4]"]


def test_large_ids_beside_gaps_or_beyond_64_bits():
    frame = as_frame(pl.DataFrame({"id": [2**53, None, 2**53 + 1], "y": [1, 2, 3]}))
    assert names("y ~ C(id)", frame) == [f"C(id)[T.{2**53 + 1}]"]
    frame = pd.DataFrame({"id": [10**20, 10**20 + 1], "y": 1.0})
    assert names("y ~ C(id)", frame) == [f"C(id)[T.{10**20 + 1}]"]


def _cast(number, whole, text, flag):
    return lambda f: f.astype({"x": number, "y": number, "k": whole, "g": text, "b": flag})


def _decimals(frame):
    return frame.assign(**{c: [Decimal(v) for v in frame[c].astype(float)] for c in "xky"})


def _polars(frame):
    cells = frame.astype(object).where(frame.notna(), None).to_dict("list")
    return pl.DataFrame(cells).cast({"h": pl.Enum(["low", "high"])})


@pytest.mark.parametrize(
    "convert",
    [
        _cast("Float64", "Int8", "string", "boolean"),
        _cast("float64[pyarrow]", "int16[pyarrow]", "string[pyarrow]", "bool[pyarrow]"),
        _cast(object, object, object, object),
        _cast("Sparse[float]", "float32", "category", bool),
        _decimals,
        _polars,
        lambda frame: {name: frame[name].array for name in frame},
    ],
)
def test_the_same_values_give_the_same_fit(convert):
    frame = with_cell(with_cell(DATA, "x", 3, np.nan), "g", 5, None)
    text = "y ~ x * g + C(k) + k:b + I(k**4) + I(b + (g == 'west')) + h + bs(x, 4)"
    expected, found = gareg.fit(text, frame), gareg.fit(text, convert(frame))
    assert found.nobs == 118
    assert_series_equal(found.params, expected.params, rtol=1e-9)
    assert_allclose(expected.predict(convert(frame)), expected.predict(frame))


def test_only_the_named_polars_columns_are_converted(monkeypatch):
    table = pl.DataFrame({"y": [1.0, 2.0], "7": [3, 4], "unused": [[1], [2]]})
    monkeypatch.setattr(pl.Series, "to_list", None)
    assert column_names(table) == ["y", "7", "unused"]
    assert as_frame(table, [7, "y", "absent"]).to_dict("list") == {"y": [1, 2], "7": [3, 4]}
    assert len(as_frame(table, [])) == 2
    assert as_frame(DATA, ["x"]) is DATA
    assert column_names({"a": [1], 2: [3]}) == ["a", 2]


@pytest.mark.parametrize(
    ("dtype", "cells"),
    [
        (pl.UInt64, [2**64 - 1, None, 2**64 - 2, 2**64 - 1]),
        (pl.Int128, [2**100 + 1, None, 2**100, 2**100 + 1]),
        (pl.Int8, [1, None, 0, 1]),
        (pl.String, ["é", None, "z", "é"]),
        (pl.Categorical, ["é", None, "z", "é"]),
        (pl.Enum(["unused", "b", "a"]), ["a", None, "b", "a"]),
    ],
)
def test_polars_types_keep_their_labels(dtype, cells):
    table = pl.DataFrame([pl.Series("v", cells, dtype)])
    codes, levels = labels(as_frame(table).v)
    assert (codes.tolist(), levels) == ([1, -1, 0, 1], cells[2:])
    assert labels(as_frame(table[1:2]).v)[0].tolist() == [-1]


def test_polars_text_is_checked_as_text():
    with pytest.raises(GaregError, match="numbers as text"):
        learned("y ~ v", as_frame(pl.DataFrame({"y": [1, 2], "v": ["1.5", "2"]})))


def test_flags_add_as_numbers():
    found = matrix(
        "b ~ I(p + q) + I(p - q)", pd.DataFrame({"b": [True, False], "p": True, "q": True})
    )
    assert found.to_dict("list") == {"I(p + q)": [2, 2], "I(p - q)": [0, 0], "b": [1, 0]}
    assert_array_equal(learned("I(g == 'west') ~ x", DATA)[1].y, DATA.g == "west")


@pytest.mark.parametrize("odd", [".", "1,5", "1,200", "12%", "$3", "n/a", "1 200,50 €"])
@pytest.mark.parametrize(
    "text", ["y ~ v", "y ~ .", "y ~ log(v)", "y ~ I(v * 2)", "y ~ I(v == 2)", "v ~ y"]
)
def test_numbers_as_text_are_refused(odd, text):
    frame = pd.DataFrame({"y": range(12), "v": ["1.5", "2", odd] * 4})
    with pytest.raises(GaregError, match=r"'v'.*numbers as text.*read_csv.*to_numeric") as caught:
        gareg.fit(text, frame)
    assert repr(odd) in str(caught.value)
    assert len(names("y ~ C(v)", frame)) == 2


@pytest.mark.parametrize(
    "cells",
    [
        ["18-24", "25-34", "65+"],
        ["1st", "2nd", "3rd"],
        ["A1", "B2", "7"],
        ["-", "a", "b"],
        ["1. Yes", "2. No"],
        ["1 Low", "2 Mid", "3 Top"],
        ["<38", ">38"],
        ["<38", "38", ">38"],
        ["<10", "<20", ">20"],
        ["24-", "25+"],
    ],
)
def test_labels_with_digits_are_still_labels(cells):
    assert len(names("y ~ v", pd.DataFrame({"y": 1.0, "v": cells * 2}))) == len(cells) - 1


@pytest.mark.parametrize(
    "cells",
    [["<0.1", "<0.2", "<0.5", "1.5", "2"], ["5 kg", "6 kg"], [f"{i}-" for i in range(20)]],
)
def test_limits_units_and_trailing_signs_are_still_numbers(cells):
    with pytest.raises(GaregError, match="numbers as text"):
        learned("y ~ v", pd.DataFrame({"y": 1.0, "v": cells * 2}))


def through_stata(frame, value_labels=None, **options):
    file = io.BytesIO()
    frame.to_stata(file, write_index=False, value_labels=value_labels)
    return pd.read_stata(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("text", ["y ~ age", "y ~ .", "y ~ log(age)", "age ~ y"])
def test_a_number_with_a_few_value_labels_is_refused(text):
    frame = pd.DataFrame({"y": 1.0, "age": np.arange(60, 90).repeat(2)})
    read = through_stata(frame, {"age": {89: "89 or older"}})
    with pytest.raises(GaregError, match=r"'89 or older'.*convert_categoricals=False"):
        learned(text, read)
    with pytest.raises(GaregError, match="convert_categoricals=False"):
        learned("y ~ age", read[:-2])
    assert len(names("y ~ C(age)", read)) == 29


def test_a_code_with_mostly_labels_is_a_factor():
    read = through_stata(DATA[["y", "k"]], {"k": {1: "a", 2: "b", 3: "c"}})
    assert names("y ~ k", read) == ["k[T.b]", "k[T.c]", "k[T.4]"]


def test_statas_missing_values_are_gaps():
    frame = DATA[["y", "x", "k"]].mask(np.random.default_rng(0).random((120, 3)) < 0.1)
    read = through_stata(frame, convert_missing=True)
    assert read.x.dtype == object
    text = "y ~ x + C(k) + I(x**2)"
    assert_frame_equal(matrix(text, read), matrix(text, frame))
    assert_array_equal(numbers(read.x, "weights"), frame.x)
    assert_array_equal(labels(read.k)[0], frame.k.fillna(0) - 1)


DAYS = pd.Series(pd.date_range("2020-01-01", periods=len(DATA), freq="20D"))


@pytest.mark.parametrize("text", ["y ~ day", "y ~ .", "y ~ log(day)", "y ~ x:day", "day ~ x"])
@pytest.mark.parametrize(
    "day",
    [
        DAYS,
        DAYS.dt.date,
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.to_period("M"),
        DAYS - DAYS[0],
        DAYS.astype(str),
    ],
)
def test_dates_are_refused(text, day):
    with pytest.raises(GaregError, match=r"'day'.*dates.*dt.year"):
        gareg.fit(text, DATA.assign(day=day))


def test_numbers_derived_from_dates():
    frame = DATA.assign(day=DAYS.where(DAYS.index != 4))
    text = "y ~ I(day.dt.year) + I((day - pd.Timestamp('2020-01-01')).dt.days) + I(day > '2022')"
    kept = DAYS.drop(4)
    expected = [kept > "2022", kept.dt.year, kept.index * 20]
    assert_array_equal(matrix(text, frame).iloc[:, :3].T, expected)
    assert len(names("y ~ C(day)", frame)) == len(kept) - 1


def test_text_responses_and_ids_are_refused():
    with pytest.raises(GaregError, match=r"response 'g' must be numeric.*'north'"):
        gareg.fit("g ~ x", DATA)
    frame = DATA.assign(name=[f"firm{i}" for i in range(len(DATA))])
    with pytest.raises(GaregError, match=r"'name' has 120 different labels.*'- name'"):
        gareg.fit("y ~ .", frame)
    assert names("y ~ . - name", frame) == names("y ~ .", DATA)


@pytest.mark.parametrize("left", ["v", "C(v)"])
def test_a_text_response_is_refused_with_its_labels(left):
    with pytest.raises(GaregError, match=r"labels 'no', 'yes'\..*I\(v == label\)"):
        learned(f"{left} ~ x", DATA.assign(v=["yes", "no"] * 60))


def test_text_has_no_order_and_is_never_a_number():
    for term in ("I(h > 'low')", "I(k == '1')", "k.isin(['1'])", "g.isin([1])", "I(g * 2)"):
        with pytest.raises(GaregError, match="text"):
            learned(f"y ~ {term}", DATA)


def test_near_duplicate_levels_warn_once():
    frame = DATA.assign(g=["North", "north", "North ", "South"] * 30)
    with pytest.warns(GaregWarning, match="'North', 'North ', 'north'") as caught:
        gareg.fit("y ~ x * g", frame)
    assert len(caught) == 1


@pytest.mark.parametrize("twin", ["café.", "cafe\u0301", "ｃａｆé", "café\xa0"])
def test_spellings_that_look_alike_warn(twin):
    with pytest.warns(GaregWarning, match="spellings of one label"):
        learned("y ~ g", DATA.assign(g=["café", twin, "A+", "A-"] * 30))


@pytest.mark.parametrize("twins", [("3", "3 "), (3, "3"), ("3", "3.0")])
def test_spellings_of_a_code_warn(twins):
    with pytest.warns(GaregWarning, match=f"{twins[0]!r}, {twins[1]!r} in firm"):
        warn_of_spellings({"firm": [*twins, 4], "year": range(100_000)})
    with warnings.catch_warnings(action="error"):
        warn_of_spellings({"firm": ["3", "30", "3.01", "03", 4]})


def test_losing_most_rows_to_gaps_warns_once():
    row = np.arange(120)
    frame = DATA.assign(x=DATA.x.mask(row < 60), z=DATA.z.mask((row > 56) & (row < 62)))
    with pytest.warns(GaregWarning, match=r"62 of 120 rows \('x': 60, 'z': 5\)") as caught:
        learned("y ~ bs(center(x), 4) + z", frame)
    assert len(caught) == 1
    with pytest.warns(GaregWarning, match=r"70 of 120 rows \('x': 60, 'w': 10\)"):
        learned("y ~ x", frame, rows=row < 110, other_gaps={"w": 10, "firm": 0})
    with warnings.catch_warnings(action="error"):
        learned("y ~ x", frame)
        learned("y ~ x", frame, rows=row > 100)
        learned("y ~ k", frame, rows=row < 80, other_gaps={"w": 40, "firm": 40})


@pytest.mark.parametrize("text", ["y ~ v", "y ~ log(v)"])
def test_an_odd_cell_in_a_dropped_row_is_quoted(text):
    with pytest.raises(GaregError, match=r"such as '\(USD\)'\."):
        learned(text, pd.DataFrame({"y": [None, 1, 2], "v": ["(USD)", "1.5", "2"]}))


@pytest.mark.parametrize("gap", ["x", "z", "y"])
@pytest.mark.parametrize(
    "term", ["center(x)", "standardize(x)", "bs(x, 5)", "cr(x, 4)", "poly(x, 2)", "I(x > 1)"]
)
def test_a_gap_acts_as_a_deleted_row(term, gap):
    row = int(DATA.x.argmax())
    found = gareg.fit(f"y ~ {term} + z", with_cell(DATA, gap, row, np.nan), "ols")
    assert found.nobs == len(DATA) - 1
    assert_series_equal(found.params, gareg.fit(f"y ~ {term} + z", DATA.drop(row), "ols").params)


def test_what_counts_as_a_gap():
    frame = with_cell(with_cell(DATA, "g", 0, ""), "g", 1, "  ").reindex(range(123))
    frame = with_cell(with_cell(frame, "z", 9, np.nan), "x", 2, "")
    _, encoded = learned("y ~ x + g + b", frame)
    assert np.flatnonzero(~encoded.complete).tolist() == [0, 1, 2, 120, 121, 122]
    assert learned("y ~ . - z", with_cell(DATA, "z", 9, np.nan))[1].n == len(DATA)


def test_a_formula_may_fill_its_own_gaps():
    frame = pd.DataFrame({"y": 1.0, "x": [1, np.nan, 5], "g": ["a", "b", None]})
    found = matrix("y ~ x.isna() + g.fillna('z') + x.fillna(x.mean())", frame)
    assert found.iloc[:, :4].T.to_numpy().tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 1], [1, 3, 5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ log(v)", r"'log\(v\)'.*2 rows"),
        ("log(v) ~ x", r"'log\(v\)'.*2 rows"),
        ("y ~ bs(log(v), 4)", r"'log\(v\)'.*2 rows"),
        ("y ~ I(1 / v)", r"'I\(1 / v\)'.*1 row\b"),
        ("y ~ I(log(v) > 0)", r"'log\(v\)'.*1 row\b"),
        ("y ~ C(sqrt(v))", r"sqrt\(v\).*1 row\b"),
        ("y ~ w", r"'w' is infinite in 1 row\b"),
        ("w ~ x", r"'w' is infinite in 1 row\b"),
    ],
)
def test_undefined_values_are_errors(text, message):
    frame = DATA.assign(v=[0, -1, *DATA.z[2:]], w=[-np.inf, *DATA.z[1:]])
    with pytest.raises(GaregError, match=message):
        gareg.fit(text, frame)


def test_values_in_dropped_rows_do_not_matter():
    frame = with_cell(with_cell(with_cell(DATA, "y", 0, np.nan), "z", 0, 0.0), "x", 0, np.inf)
    assert_array_equal(matrix("y ~ x + log(z)", frame), matrix("y ~ x + log(z)", DATA[1:]))


def test_gaps_are_counted_per_column():
    frame = DATA.assign(x=DATA.x.where(DATA.index < 50), z=DATA.z.where(DATA.index >= 50))
    with pytest.raises(GaregError, match=r"None of the 120 rows.*'x': 70, 'z': 50"):
        gareg.fit("y ~ x + z", frame)
    with pytest.raises(GaregError, match=r"70 of 120 rows.*'x': 70\).*missing='drop'"):
        gareg.fit("y ~ x", frame, missing="raise")
    with pytest.raises(GaregError, match="no rows"):
        gareg.fit("y ~ x", DATA[:0])


def test_the_reference_is_an_observed_level():
    g = pd.Categorical(DATA.g, ["unused", "dropped", "west", "south", "north"])
    frame = with_cell(with_cell(DATA.assign(g=g), "y", 0, np.nan), "g", 0, None)
    frame.loc[0, "g"] = "dropped"
    assert names("y ~ g", frame) == ["g[T.south]", "g[T.north]"]


def test_an_empty_cell_or_a_lone_level_gets_a_zero():
    frame = DATA[(DATA.g != "west") | ~DATA.b].assign(one="only", constant=0.1)
    params = gareg.fit("y ~ g * b + one * x + scale(constant)", frame, "ols").params
    zeros = ["g[T.west]:b[T.True]", "one[T.only]", "one[T.only]:x", "scale(constant)"]
    assert sorted(params.index[params == 0]) == sorted(zeros)


@pytest.fixture(scope="module")
def fitted():
    return gareg.fit("y ~ bs(x, 5) * h + C(k) + g + poly(z, 2) + b + x", DATA, "l2")


def test_new_rows_in_any_arrangement(fitted):
    new = DATA.drop(columns="y").iloc[:, ::-1]
    new = new.assign(h=new.h.cat.reorder_categories(["high", "low"]), k=new.k * 1.0, b=new.b * 1)
    assert_allclose(fitted.predict(new), fitted.fittedvalues)
    assert_series_equal(
        fitted.predict(new.iloc[[7]]), fitted.fittedvalues.iloc[[7]], check_names=False
    )


def test_an_incomplete_new_row_is_nan(fitted):
    new = with_cell(DATA[:3], "z", 1, np.nan).set_axis(["a", "b", "a"])
    predicted = fitted.predict(new)
    assert list(predicted.index) == ["a", "b", "a"]
    assert_allclose(predicted, fitted.fittedvalues[:3] * [1, np.nan, 1])
    assert fitted.predict(DATA[:2].assign(x=None, g=None)).isna().all()
    assert fitted.predict(DATA[:0]).empty


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g": "east"}, r"'g' has unseen levels in 120 rows: 'east'.*'north'"),
        ({"k": "1"}, r"'C\(k\)' has unseen levels.*'1'"),
        ({"x": "1.5"}, "'x'.*text"),
        ({"z": "high"}, "'z' must be numeric"),
        ({"x": pd.Timestamp("2020")}, "'x'.*dates"),
    ],
)
def test_new_rows_that_do_not_fit_the_design(fitted, change, message):
    with pytest.raises(GaregError, match=message):
        fitted.predict(DATA.assign(**change))


def test_a_test_set_beyond_the_knots_warns_and_fits():
    test = DATA[:20].assign(x=DATA.x[:20] * 3)
    with pytest.warns(GaregWarning, match=r"bs\(x, 5\) is extrapolated"):
        result = gareg.fit("y ~ bs(x, 5)", DATA, cv=gareg.Holdout(test=test))
    assert np.isfinite(result.ege)


@pytest.mark.parametrize(
    "code",
    [
        "x - x.mean()",
        "(x - np.mean(x)) / np.std(x)",
        "x / x.std() + x.var(ddof=0)",
        "z / z.sum()",
        "(x - x.min()) / (max(x) - min(x))",
        "1.0 * (x > x.median())",
        "x.clip(x.quantile(0.1), np.percentile(x, 90))",
    ],
)
def test_statistics_are_fixed_at_fit(code):
    design, _ = learned(f"y ~ I({code})", DATA)
    expected = eval(code, {"np": np, "x": DATA.x, "z": DATA.z})
    assert_allclose(rebuilt(design, DATA[:2])[:, 0], expected[:2])


OWN = {
    "demean": lambda v: v - v.mean(),
    "within": lambda v, g: v - v.groupby(g).transform("mean"),
    "winsorize": lambda v: v.clip(*v.quantile([0.01, 0.99])),
    "lag": lambda v: v.shift(fill_value=0),
    "running": lambda v: v.cummax(),
    "codes": lambda v: pd.factorize(v)[0],
    "noise": lambda v: v + np.random.default_rng().normal(size=len(v)),
    "total": lambda v: v.sum(),
}


@pytest.mark.parametrize(
    "term",
    [
        "pd.qcut(x, 4)",
        "C(pd.qcut(x, 4, labels=False))",
        "pd.cut(x, 4)",
        "x.shift(1)",
        "x.rank()",
        "np.cumsum(x)",
        "x.groupby(g).transform('mean')",
        "I(x / len(x))",
        "within(x, g)",
        "codes(g)",
        "bs(demean(x), 4)",
        "I(demean(center(x)))",
        *(f"{name}(x)" for name in OWN if name not in ("within", "codes")),
    ],
)
def test_what_depends_on_other_rows_is_refused(term):
    with pytest.raises(GaregError, match=r"row by row.*column of the data first"):
        learned(f"y ~ {term}", DATA, OWN)


def test_row_wise_pandas_works():
    design, _ = learned("y ~ pd.cut(z, [0, 2, 9]) + C(g.str[:1] + k.astype(str))", DATA)
    assert design.columns[:2] == (
        "pd.cut(z, [0, 2, 9])[T.(2, 9]]",
        "C(g.str[:1]+k.astype(str))[T.n2]",
    )
    assert_array_equal(rebuilt(design, DATA[:9])[:, 0], DATA.z[:9] > 2)


def test_later_edits_change_nothing_and_the_frame_is_never_edited():
    frame, cuts, shift = DATA.copy(), [0, 2, 9], np.array(1.0)

    def vandal(v):
        v.iloc[:] = v * 2
        return v

    result = gareg.fit("y ~ x + vandal(z) + pd.cut(z, cuts) + I((x + shift)**2)", frame)
    assert_frame_equal(frame, DATA)
    fitted = result.predict(DATA)
    frame.loc[:, ["x", "y"]] = 0.0
    cuts[1], shift[...] = 4, 7.0
    assert_allclose(result.fittedvalues, fitted)
    assert_allclose(result.resid, DATA.y - fitted)
    assert_series_equal(result.predict(DATA), fitted)


def test_states_come_from_the_early_rows_and_levels_from_all():
    frame = DATA.sort_values("x").assign(g=["a"] * 60 + ["b", "c"] * 30)
    early = np.arange(120) < 60
    with warnings.catch_warnings(action="error"):
        design, encoded = learned("y ~ g + bs(x, 5) + center(z)", frame, states_from=early)
    assert design.columns[:2] == ("g[T.b]", "g[T.c]")
    assert_allclose(
        encoded.dense(slice(60))[:, 2:], matrix("y ~ bs(x, 5) + center(z)", frame[early])
    )
    allowed = learned("y ~ g + center(z)", frame, rows=~early)[1]
    assert_allclose(allowed.dense(slice(None)), matrix("y ~ g + center(z)", frame[~early]))


@pytest.mark.parametrize(
    "data",
    ["data.csv", np.eye(3), None, {"y": [1, 2], "x": [1]}, pl.LazyFrame({"y": [1]}), DATA.y],
)
def test_what_is_not_a_table_is_refused(data):
    with pytest.raises(GaregError, match=r"DataFrame or a dict|one value per row"):
        gareg.fit("y ~ x", data)


def test_single_columns():
    assert as_frame(DATA) is DATA
    with pytest.raises(GaregError, match=r"no column 'X' for weights.*'x'"):
        column(DATA, "X", "weights")
    with pytest.raises(GaregError, match=r"'g' \(weights\) must be numeric"):
        numbers(DATA.g, "weights")
    for dtype in (float, "Int8", object, "category", "int64[pyarrow]"):
        series = pd.Series([3, None, 1, 3] * 10, dtype=dtype)
        codes, levels = labels(series)
        assert (codes[:4].tolist(), repr(levels)) == ([1, -1, 0, 1], "[1, 3]")
        assert match(series, [3, 4])[:4].tolist() == [0, -1, -2, 0]
    assert labels(DAYS.dt.date)[1] == labels(DAYS)[1] == list(DAYS)


@pytest.mark.parametrize("levels", [["g"], ["z"], ["g", "k", "z", "h", "y", "day"]])
def test_index_levels_serve_as_columns(levels):
    flat = DATA.assign(day=DAYS, z=DATA.z.mask(DATA.index == 4))
    frame = flat.set_index(levels)
    text = "y ~ x * g + z + log(z):C(k) + h + I(day.dt.year)"
    formula = parse(text, frame.columns, namespace={}, index=frame.index.names)
    design, encoded = learn(formula, frame)
    assert set(levels) <= set(design.variables)
    assert_array_equal(encoded.dense(slice(None)), matrix(text, flat))
    assert_array_equal(rebuilt(design, frame), rebuilt(design, flat))
    assert_series_equal(column(frame, levels[0], "absorb"), flat[levels[0]].set_axis(frame.index))


def test_a_column_hides_a_level_and_the_dot_has_no_levels():
    frame = DATA[["y", "x"]].set_axis(pd.MultiIndex.from_frame(DATA[["z", "k"]], names=["x", "k"]))
    design, encoded = learn(parse("y ~ .", frame.columns, namespace={}, index=["x", "k"]), frame)
    assert design.columns == ("x",)
    assert_array_equal(encoded.dense(slice(None))[:, 0], DATA.x)
    assert_array_equal(column(frame, "x", "weights"), DATA.x)
