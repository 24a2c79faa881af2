"""Time operators, against pandas' merges on a shuffled panel with holes."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from formula_kit import learned, matrix, sample
from numpy.testing import assert_allclose, assert_array_equal

from gareg import GaregError, GaregWarning
from gareg.formula import Encoding, Roles, complete_rows, learn, learn_parts, parse


def panel(seed=0):
    frame = sample(150, seed).assign(firm=np.arange(150) // 30, t=np.arange(150) % 30)
    frame = frame.sample(135, random_state=seed, ignore_index=True)
    frame.loc[[5, 50], "x"] = frame.loc[9, "g"] = None
    return frame


DATA = panel()


def shift_of(frame):
    keys = pd.MultiIndex.from_frame(frame[["firm", "t"]])
    return lambda k: keys.get_indexer(pd.MultiIndex.from_arrays([frame.firm, frame.t + k]))


def with_merges(frame):
    """Beside each column x, its lags x1, x2, x3 and its leads x_1 to x_4."""
    wide = frame
    for k in -4, -3, -2, -1, 1, 2, 3:
        suffixes = "", str(k).replace("-", "_")
        wide = wide.merge(frame.assign(t=frame.t + k), "left", ["firm", "t"], suffixes=suffixes)
    return wide


def parsed(text, frame=DATA, namespace=None, **options):
    return parse(text, frame.columns, exclude=["firm", "t"], namespace=namespace or {}, **options)


def fitted(text, frame=DATA, namespace=None, **options):
    return learn(parsed(text, frame, namespace), frame, shift=shift_of(frame), **options)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("ours", "merged"),
    [
        ("y ~ lag(y) + lag(x, 0:2) + x + lag(x)", "y ~ y1 + x + x1 + x2"),
        (
            "y ~ lag(x, [1, 3]) + lag(z, range(1, p + 1)) + lag(k, k=p)",
            "y ~ x1 + x3 + z1 + z2 + k2",
        ),
        ("y ~ lag(x + log(z), c(1:p)) - lag(x, 1)", "y ~ x2 + log(z1) + log(z2)"),
        ("lead(y, 4) ~ y + lag(x - z) + lag(x * z)", "y_4 ~ y + I(x1 - z1) + I(x1 * z1)"),
        ("lead(y, 4) - y ~ diff(log(z), 2)", "y_4 - y ~ I(log(z) - log(z2))"),
        ("diff(y) ~ lag(y) + lag(diff(x), 1:2)", "y - y1 ~ y1 + I(x1 - x2) + I(x2 - x3)"),
        ("y ~ diff(diff(x)) + lag(lead(z, 3), 2)", "y ~ I(x - 2*x1 + x2) + z_1"),
        ("y ~ bs(lag(x), 4) + log(lag(z, 1:p))", "y ~ bs(x1, 4) + log(z1) + log(z2)"),
        ("y ~ lag(g) * lag(x) + lag(h) + lag(b, 2):z", "y ~ g1 * x1 + h1 + b2:z"),
        ("y ~ lag(C(k, Treatment(2))) + C(lead(k))", "y ~ C(k1, Treatment(2)) + C(k_1)"),
        ("y ~ I(g != lag(g)) + diff(b)", "y ~ I(g != g1) + I(b - b1)"),
        ("y ~ lag(x).fillna(0)", "y ~ x1.fillna(0)"),
        ("y ~ lag(x.fillna(0))", "y ~ I(x1.fillna(0) + 0 * z1)"),
        ("y ~ diff(scale(z))", "y ~ I((z - z1) / np.std(z))"),
        ("y ~ lag(center(z))", "y ~ center(z1)"),
    ],
)
def test_shifted_columns_are_those_of_a_merge(ours, merged, seed):
    frame = panel(seed)
    design, encoded = fitted(ours, frame, {"p": 2})
    expected = learned(merged, with_merges(frame))[1]
    assert_array_equal(encoded.complete, expected.complete)
    assert_allclose(encoded.dense(slice(None)), expected.dense(slice(None)), atol=1e-12)
    coefs = np.arange(len(design.columns)) + 1.0
    assert_allclose(encoded.dot(coefs), expected.dot(coefs), atol=1e-11)
    saved = Encoding.from_json(json.loads(json.dumps(design.to_json())))
    for other in saved, pickle.loads(pickle.dumps(design)):
        assert repr(other) == repr(design)
        again = other.encode(frame, shift=shift_of(frame))
        assert_array_equal(again.dense(slice(None)), encoded.dense(slice(None)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ lag(x, 0:2) + lag(diff(z), 2)", "lag(x, 0);lag(x, 1);lag(x, 2);lag(diff(z), 2)"),
        ("y ~ x + lag(x) + lag(x, 0:1)", "x;lag(x)"),
        ("y ~ lag(., 0:1)", "lag(y, 1);lag(x, 0);lag(x, 1);lag(z, 0);lag(z, 1)"),
        ("diff(y) ~ lag(. - x - z, 0:1) + diff(.)", "lag(y, 1);diff(x);diff(z)"),
        ("lead(y, 2) ~ lag(. - x, 0:1)", "lag(y, 0);lag(y, 1);lag(z, 0);lag(z, 1)"),
        ("lead(y, 2) ~ .", "x;z"),
        ("y ~ lag(.) + offset(lag(log(z))) + offset(lag(y))", "lag(y);lag(x)"),
    ],
)
def test_names_and_the_dot(text, expected):
    design, _ = fitted(text, DATA[["y", "x", "z", "firm", "t"]])
    assert design.columns == tuple(expected.split(";"))
    assert {"y"} < set(design.variables) <= {"y", "x", "z"}


def test_any_label_can_be_shifted_and_saved():
    frame = DATA[["y", "firm", "t"]].assign(**{"net pay": DATA.z, "class": DATA.k, "a`b": DATA.x})
    design, encoded = fitted("y ~ lag(diff(.), 1)", frame)
    restored = Encoding.from_json(design.to_json()).encode(frame, shift=shift_of(frame))
    assert_array_equal(restored.dense(slice(None)), encoded.dense(slice(None)))
    assert design.find("lag(diff(`net pay`))").tolist() == [1]


def test_large_ids_stay_distinct_when_shifted():
    frame = DATA.assign(id=DATA.k + 2**60)
    found = fitted("y ~ I(id == lag(id)) + C(lag(id))", frame)[1].dense(slice(None))
    assert_array_equal(found, matrix("y ~ I(k == k1) + C(k1)", with_merges(frame)))


def test_predictors_are_columns_at_any_period():
    assert fitted("diff(y) ~ lag(y) + lag(h, 0:1)")[0].predictors == {
        "y": None,
        "h": ("low", "high"),
    }


def test_find_takes_ranges():
    design, _ = fitted("y ~ lag(y, 1:p) + lag(x, 0:2) + lag(log(z), 1:2)", namespace={"p": 3})
    for text in "lag(y, 1:3)", "lag(y,1:p)", "lag(y) + lag(y, range(2, 4))":
        assert design.find(text).tolist() == [0, 1, 2]
    assert design.find("x + lag(log(z), 1:2)").tolist() == [3, 6, 7]
    assert design.find("lag(., 2)").tolist() == [1, 5]
    with pytest.raises(GaregError, match="no term"):
        design.find("lag(y, 1:4)")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ x + lag(z, 0)", (False, 0, 0, ())),
        ("y ~ lag(x) + lead(z) - lead(z)", (True, 0, 0, ())),
        ("lead(y, 4) ~ y", (True, 4, 0, ())),
        ("I(lead(y, 4) - y) ~ x:lead(z, 2)", (True, 4, 4, ("lead(z, 2)",))),
        ("diff(y, 3) ~ lag(lead(x)) + offset(lead(z))", (True, 0, 3, ("offset(lead(z))",))),
    ],
)
def test_how_far_a_formula_reaches(text, expected):
    design, _ = fitted(text)
    for source in parsed(text), design, Encoding.from_json(design.to_json()):
        assert (source.shifted, source.horizon, source.response_span, source.leads) == expected


def test_a_period_that_does_not_exist_is_no_gap():
    with warnings.catch_warnings(action="error"):
        assert 0 < fitted("y ~ lag(z, 20) + lag(h, 20)", missing="raise")[1].n < 60
    with pytest.raises(GaregError, match=r"2 of 135 rows have missing values \('x': 2\)"):
        fitted("y ~ x + lag(z)", missing="raise")
    with pytest.raises(GaregError, match=r"missing values \('x'"):
        fitted("y ~ lag(x)", missing="raise")
    with pytest.warns(GaregWarning, match="Missing values drop.*'z'"):
        fitted("y ~ lag(z)", DATA.assign(z=DATA.z.where(DATA.t > 20)))
    with pytest.raises(GaregError, match="periods that the lags and leads need"):
        fitted("y ~ lag(z, 30)")


def test_lags_come_from_excluded_rows_and_forecasts_need_no_response():
    rows, wide = (DATA.t % 2 == 0).to_numpy(), with_merges(DATA)
    design, encoded = fitted("lead(y, 2) ~ lag(z)", rows=rows)
    assert_array_equal(encoded.dense(slice(None)), matrix("y_2 ~ z1", wide[rows]))
    used = complete_rows(parsed(design.formula), DATA, rows=rows, shift=shift_of(DATA))
    assert_array_equal(used, encoded.complete)
    ahead = design.encode(DATA.drop(columns="y"), response=False, shift=shift_of(DATA))
    assert_array_equal(ahead.dense(slice(None))[:, 0], wide.z1.dropna())
    assert fitted("lead(y) ~ z")[0].encode(DATA, response=False).n == len(DATA)


def test_roles_and_labels_at_other_periods():
    frame = DATA[["y", "x", "z", "b", "firm", "t"]]
    roles = Roles(("diff(x)",), ("lag(z, 1:2)",), ("lag(y, 1:2)",), centred=True)
    formula = parsed("y ~ lag(. - b, 0:3) + lag(y):lag(z, 3)", frame, roles=roles)
    design, _ = learn(formula, frame, shift=shift_of(frame))
    names = np.array(design.columns)
    assert list(names[design.roles.instruments]) == ["lag(z, 1)", "lag(z, 2)"]
    assert list(names[design.roles.keep]) == ["lag(y, 1)", "lag(y, 2)"]
    assert list(names[design.roles.candidates[:4]]) == [
        "lag(y, 3)",
        "lag(x, 2)",
        "lag(x, 3)",
        "lag(z, 3)",
    ]
    assert [list(names[list(p)]) for p in design.roles.parents.values()] == [
        ["lag(y, 1)", "lag(z, 3)"]
    ]
    with pytest.raises(GaregError, match="functions of the treatment 'x'"):
        learn(parsed("y ~ diff(x)", roles=Roles(("x",))), DATA, shift=shift_of(DATA))
    design, encoded = learn(
        parsed("lead(h) ~ h", labelled_response=True), DATA, shift=shift_of(DATA)
    )
    assert_array_equal(encoded.y, with_merges(DATA).h_1.dropna() == design.event)


def test_without_periods_the_error_names_time():
    formula = parsed("y ~ lag(x).fillna(0)")
    design, _ = fitted("y ~ diff(z)")
    for call in (
        lambda: learn(formula, DATA),
        lambda: design.encode(DATA),
        lambda: learn_parts(formula, None),
    ):
        with pytest.raises(GaregError, match=r"time=.*compute\(\)"):
            call()


def test_random_nestings_raise_only_gareg_errors():
    rng, shift, worked = np.random.default_rng(0), shift_of(DATA), 0
    leaves = [*"xzkghb.", "1", "", "`x`", "'a'", "0:2", "[1, 2]"]
    shapes = ["lag({})", "lag({}, {})", "lead({}, 0:1)", "diff({})", "diff({}, {})", "{} + {}"]
    shapes += ["{} - {}", "{}:{}", "({})", "C({})", "I({})", "scale({})", "({}).fillna(0)", "{})"]

    def term(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice(leaves)
        return rng.choice(shapes).format(term(depth - 1), term(depth // 2))

    for _ in range(600):
        text = f"y ~ {term(3)}" if rng.random() < 0.8 else f"{term(2)} ~ z"
        try:
            design, encoded = learn(parsed(text), DATA, shift=shift)
        except GaregError:
            continue
        again = Encoding.from_json(design.to_json()).encode(DATA, shift=shift).dense(slice(None))
        assert np.isfinite(again).all(), text
        assert_array_equal(again, encoded.dense(slice(None)), text)
        worked += design.shifted
    assert worked > 30


def test_a_function_of_the_users_own_still_wins():
    own = {"lag": lambda v, k: v + k, "diff": np.diff, "edges": [0, 2, 5]}
    design, encoded = learned("y ~ lag(z, -1) + bs(z, knots=diff(edges))", DATA, own)
    assert_array_equal(encoded.dense(slice(None))[:, 0], DATA.z - 1)
    restored = Encoding.from_json(design.to_json(), own)
    assert (restored.shifted, restored.find("lag(z,-1)").tolist()) == (False, [0])
    assert matrix("y ~ lag + I(lag * 2)", DATA.assign(lag=1.0)).iloc[0, :2].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ lag(y, 0:2)", "both sides"),
        ("lead(y) ~ lead(y)", r"both sides.*'lead\(y, 1\)'"),
        ("lead(y, 2) ~ diff(lead(y, 2))", "both sides"),
        ("lead(y, 1:2) ~ x", "one response"),
        ("lead(.) ~ x", "predictors only"),
        *(
            (f"y ~ lag(x, {k})", "whole periods")
            for k in ("-1", "1.5", "z", "3:1", "1, 2", "1:10**12")
        ),
        ("y ~ diff(x, 0)", "from 1"),
        ("y ~ diff(x, differences=2)", "whole periods"),
        ("y ~ lag()", "takes a column"),
        ("y ~ lag(x:z)", r"lag\(a\):lag\(b\)"),
        ("y ~ I(lag(x, 1:2) * lag(z, 1:2))", "only one"),
        ("y ~ lag(xx)", "no column 'xx'"),
        ("y ~ lag(. - xx)", "no column 'xx'"),
        ("y ~ lag(`xx`)", "no column 'xx'"),
        ("y ~ diff(g)", "'g' must be numeric"),
        ("y ~ log(lag(g))", r"'lag\(g, 1\)' must be numeric"),
        ("y ~ " + "diff(" * 40 + "x" + ")" * 40, "too long"),
        ("y ~ L.x", r"Write lag\(x\)"),
        ("y ~ log(L2.z)", r"Write lag\(z, 2\)"),
        ("F.y ~ x", r"Write lead\(y\)"),
        ("y ~ D2.x", r"Write diff\(diff\(x\)\)"),
        ("y ~ LD.x", r"Write lag\(diff\(x\)\)"),
        ("y ~ S12.x", r"Write diff\(x, 12\)"),
        ("y ~ l(x, 1:2)", r"Write lag\(x, 1:4\)"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes(text, message):
    with pytest.raises(GaregError, match=message):
        fitted(text)
