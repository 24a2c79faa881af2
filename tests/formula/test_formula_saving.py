"""A design as JSON and as a pickle."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from formula_kit import learned, random_formula, rebuilt, sample
from numpy.testing import assert_array_equal

from gareg import GaregError
from gareg.formula import Encoding

DATA = sample()


def saved(design):
    return json.loads(json.dumps(design.to_json(), allow_nan=False))


def check_round_trip(text, frame, namespace=None, functions=None):
    design, encoded = learned(text, frame, namespace)
    for restored in (
        Encoding.from_json(saved(design), functions or {}),
        pickle.loads(pickle.dumps(design)),
    ):
        assert (restored.columns, restored.terms) == (design.columns, design.terms)
        assert saved(restored) == saved(design)
        assert_array_equal(restored.encode(frame).dense(slice(None)), encoded.dense(slice(None)))


@pytest.mark.parametrize("seed", range(30))
def test_random_formulas_come_back(seed):
    check_round_trip(random_formula(np.random.default_rng(seed)), DATA)


@pytest.mark.parametrize(
    "right",
    [
        ".",
        "log(`net pay`) + I(gdp.pc^2) + Q(name) + poly(x, 3) + ns(z, knots=knots)",
        "I(x - x.mean()) + bs(z, knots=np.quantile(z, [0.3, 0.6])) + I(x * np.pi)",
        "pd.cut(z, [-np.inf, 2.5, np.inf]) + g.map(table) + g.map(series) + k.isin({1, 2})",
        "C(g, contrast) + C(k, levels=range(4, 0, -1)) + I(b.astype(int) + offset(3))",
    ],
)
def test_constants_are_saved_and_need_no_namespace(right):
    table = {"north": 1, "south": 2.5, "west": 4}
    namespace = {
        "name": "x",
        "knots": np.array([2.0, 3.0]),
        "table": table,
        "series": pd.Series(table),
        "contrast": [[1, 0], [0, 2], [1, 1]],
        "offset": lambda k: 2 * k,
    }
    frame = DATA.assign(**{"net pay": DATA.z, "gdp.pc": DATA.x}).rename(columns={"h": 3})
    check_round_trip(f"scale(y) ~ {right}", frame, namespace)


DAYS = pd.date_range("2020-01-01", periods=3, freq="200D")


@pytest.mark.parametrize(
    "levels",
    [
        [1, 2**60, 2**60 + 1],
        [0.1, 1.0, 2.5],
        ["1", "01", "é"],
        [1, "one", 2.5],
        [b"a", b"b", b"c"],
        [(1, "a"), (1, "b"), (2, "a")],
        DAYS,
        DAYS.date,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period("Q"),
        DAYS - DAYS[0],
        pd.interval_range(0, 3),
    ],
)
def test_levels_keep_their_types(levels):
    check_round_trip("y ~ C(v)", pd.DataFrame({"y": 1.0, "v": list(levels) * 20}))


def test_the_size_does_not_grow_with_the_rows():
    text = "y ~ bs(x, 5) * g + poly(z, 2) + I(x > x.median())"
    small, large = (len(pickle.dumps(learned(text, sample(n))[0])) for n in (100, 20_000))
    assert small == large


def test_arithmetic_on_the_left_comes_back():
    check_round_trip("(y - z) / unit - x ~ g", DATA, {"unit": 4})


def test_a_saved_formula_keeps_the_meaning_it_was_fitted_with():
    state = saved(learned("y ~ I((k > 2) == (1 & b))", DATA)[0])
    state["factors"][1]["name"] = "I((k > 2) == 1 & b)"
    state["columns"] = ["I((k > 2) == 1 & b)[T.True]"]
    assert_array_equal(rebuilt(Encoding.from_json(state), DATA)[:, 0], (DATA.k > 2) == DATA.b)


def test_keys_added_since_version_1_have_defaults():
    design, encoded = learned("y ~ x * g + log(z)", DATA)
    first = "formula", "intercept", "variables", "factors", "terms", "states", "columns"
    restored = Encoding.from_json({key: saved(design)[key] for key in first})
    assert (restored.event, restored.offsets) == (None, ())
    assert_array_equal(restored.encode(DATA).dense(slice(None)), encoded.dense(slice(None)))


def test_a_long_sum_inside_a_term():
    frame = pd.DataFrame(np.ones((3, 600))).add_prefix("x").assign(y=0.0)
    text = f"y ~ I({' + '.join(frame.columns[:-1])})"
    check_round_trip(text, frame)
    assert rebuilt(learned(text, frame)[0], frame).tolist() == [[600]] * 3


def halve(v):
    return v / 2


@pytest.mark.parametrize(("term", "name"), [("f(x)", "f"), ("log(z)", "log"), ("x.apply(f)", "f")])
def test_own_functions_must_be_passed_by_name(term, name):
    check_round_trip(f"y ~ {term}", DATA, {name: halve}, {name: halve})
    state = saved(learned(f"y ~ {term}", DATA, {name: halve})[0])
    with pytest.raises(GaregError, match=rf'gareg.load\(path, functions={{"{name}": f}}\)'):
        Encoding.from_json(state)


@pytest.mark.parametrize(
    "code",
    [
        "open(PATH, 'w')",
        "I(x + open(PATH, 'w').write('a'))",
        "__import__('pathlib').Path(PATH).touch()",
        "np.savetxt(PATH, x)",
        "x.to_csv(PATH)",
        "x.values.tofile(PATH)",
        "x.apply('to_csv', PATH)",
        "x.pipe(print)",
        "x.map(lambda v: open(PATH, 'w'))",
        "I([open(PATH, 'w') for v in x])",
        "x.__class__",
        "C(x, open(PATH, 'w'), 1, 2)",
        "np.exp(x, x)",
        "lag(x, len(open(PATH, 'w').name))",
    ],
)
@pytest.mark.parametrize("field", ["name", "code"])
def test_no_code_runs_from_a_file(code, field, tmp_path):
    frame, path = DATA.copy(), tmp_path / "written"
    state = saved(learned("y ~ exp(x)", frame)[0])
    state["factors"][1][field] = code.replace("PATH", repr(str(path)))
    state["columns"][0] = state["factors"][1]["name"]
    with pytest.raises(GaregError):
        Encoding.from_json(state).encode(frame)
    assert not path.exists()
    assert frame.equals(DATA)


def places(data):
    for key in data if isinstance(data, dict) else range(min(len(data), 2)):
        yield (key,)
        if isinstance(data[key], dict | list):
            yield from ((key, *rest) for rest in places(data[key]))


def test_damage_raises_nothing_but_gareg_errors():
    state = saved(learned("y ~ bs(x, 4) + g * z + C(k, Sum) + I(x - m)", DATA, {"m": 2})[0])
    tried = refused = 0
    for place in places(state):
        for junk in (None, "junk", -7, [], {}):
            damaged = target = copy.deepcopy(state)
            for key in place[:-1]:
                target = target[key]
            target[place[-1]] = junk
            tried += 1
            try:
                encoded = Encoding.from_json(damaged).encode(DATA)
            except GaregError:
                refused += 1
            else:
                assert np.isfinite(encoded.dense(slice(None))).all()
    assert refused > 0.8 * tried
    for junk in (None, [], {}, "text"):
        with pytest.raises(GaregError, match="damaged"):
            Encoding.from_json(junk)
