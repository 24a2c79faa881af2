"""The columns of an effect: who plays which part, and that arbitrary choices do not matter."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import patsy
import pytest
from formula_kit import sample
from numpy.testing import assert_allclose, assert_array_equal

from gareg import GaregError
from gareg.formula import Roles, learn, learn_parts, parse


def study(n=240):
    """`sample`, with a dose d, instruments u and v, a 0/1 `treat`, flags and years."""
    rng = np.random.default_rng(1)
    frame = sample(n).assign(d=rng.uniform(1, 3, n), u=rng.normal(size=n), v=rng.normal(size=n))
    frame = frame.assign(treat=rng.integers(0, 2, n), year=rng.integers(2001, 2005, n))
    return frame.assign(post=frame.year > 2002, arm=frame.treat == 1, w=rng.normal(3, 1, n))


DATA = study()


def parsed(right, treatments="d", instruments=(), keep=(), centred=False, frame=DATA):
    lists = [(t,) if isinstance(t, str) else tuple(t) for t in (treatments, instruments, keep)]
    return parse(f"y ~ {right}", frame.columns, namespace={}, roles=Roles(*lists, centred))


def built(*args, frame=DATA, **options):
    """The roles, and the design's columns under their names."""
    design, encoded = learn(parsed(*args, frame=frame, **options), frame)
    roles = design.roles
    parts = roles.treatments, roles.instruments, roles.keep, roles.candidates
    assert sorted(np.concatenate(parts)) == list(range(len(design.columns)))
    return roles, pd.DataFrame(encoded.dense(slice(None))[:, :-1], columns=design.columns)


def named(*args, **options):
    roles, x = built(*args, **options)
    fields = "treatments", "instruments", "keep", "candidates", "references", "kept_instruments"
    return {f: list(x.columns[getattr(roles, f)]) for f in fields if len(getattr(roles, f))}


def test_terms_may_be_in_the_formula_or_not():
    expected = {"treatments": ["d"], "instruments": ["u", "v"], "keep": ["x"], "candidates": ["z"]}
    assert named("x + z", "d", "u + v", "x") == expected
    assert named("d + u + x + z + v", "d", ["u", "v"], "x") == expected
    assert named(".", "d", "u + v", "x", frame=DATA[[*"yxzduv"]]) == expected
    found = named("x + z", "d", "u + v", ["x + z", "u"])
    assert (found["keep"], found["kept_instruments"]) == (["x", "z"], ["u"])


def test_controls_in_a_product_stay_controls():
    found = named("x + z", "d", "u*(x + z)")
    assert (found["instruments"], found["candidates"]) == (["u", "u:x", "u:z"], ["x", "z"])
    assert "not as instruments: 'x', 'z'" in built("x + z", "d", "u*(x + z)")[0].notes[0]
    assert named("x + z", "d", "u*(x + z) + z")["candidates"] == ["x"]
    assert named("z", "d", "u*x - x")["instruments"] == ["u", "u:x"]
    assert named("x + z", "d*x")["treatments"] == ["d", "d:x"]
    assert named("z", "d*x", "u*x") == {
        "treatments": ["d", "d:x"],
        "instruments": ["u", "u:x"],
        "keep": ["x"],
        "candidates": ["z"],
    }
    for right in "z", "z + treat + x", "z + treat*x":
        assert named(right, "treat*x")["treatments"] == ["treat", "x", "treat:x"]


def test_single_columns_can_be_named():
    assert named("x + g", "g[T.west]") == {
        "treatments": ["g[T.west]"],
        "keep": ["g[T.south]"],
        "candidates": ["x"],
    }
    assert named("g", keep="g[T.west]")["candidates"] == ["g[T.north]", "g[T.south]"]
    assert named("C(g, Sum)", keep="C(g, Sum)[S.south]")["candidates"] == ["C(g, Sum)[S.north]"]
    assert len(named("x", "g.str[1:3]")["treatments"]) == 2
    assert named("bs(x, 4)", keep="bs(x, 4)[1]")["keep"] == ["bs(x, 4)[1]"]
    frame = DATA[["y", "d", "x"]].assign(**{"net pay": DATA.z})
    assert named(".**2", keep="x:net pay", frame=frame)["keep"] == ["x:net pay"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("x", "d", "d"), "'d' is named in more than one"),
        (("x + d", "d", (), "d"), "'d' is named in more than one"),
        (("x", "g", (), "g[T.west]"), "more than one"),
        (("x", "d", (), "z"), "no term or column 'z'"),
        (("g", "d", (), "g[T.east]"), "no term or column"),
        (("u*x", "d", "u*x"), "No instrument is left"),
        (("x", "offset(d)"), "offset"),
        (("x", "d - z"), r"write I\(d - z\)"),
        (("x", "1"), "names no term"),
        (("x", "y"), "both sides"),
    ],
)
def test_muddled_roles_are_refused(arguments, message):
    with pytest.raises(GaregError, match=message):
        built(*arguments)


@pytest.mark.parametrize(
    ("treatment", "control", "where"),
    [
        ("d", "d:x", "x = 0"),
        ("d", "I(d * (x - 2))", "x - 2 = 0"),
        ("d", "d:g", "g = 'north'"),
        ("d", "I(d**2)", "d = 0"),
        ("d", "log(d)", "fixed values"),
        ("k", "C(k)", "fixed values"),
        ("C(k)", "k", "fixed values"),
        ("log(d)", "d", "fixed values"),
        ("I(100 * np.log(d / z))", "I(d / z):x", "x = 0"),
        ("treat:post", "treat:x:post", "x = 0"),
        ("I(treat * post)", "treat:post:x", "x = 0"),
        ("I(z >= 3)", "I(z >= 3):I(z - 3)", "z - 3 = 0"),
        ("I(z >= 3)", "I((z < 3) * z)", "z = 0"),
    ],
)
def test_a_function_of_the_treatment_must_be_kept(treatment, control, where):
    with pytest.raises(GaregError, match=r"of the treatment.*Remove.*list it.*keep"):
        built(f"x + {control}", treatment)
    with pytest.raises(GaregError, match="functions of the instrument"):
        built(f"x + {control}", "u", treatment)
    (note,) = built(f"x + {control}", treatment, keep=control)[0].notes
    assert f"is the one at {where}" in note
    assert not built(f"x + {control}", [treatment, control])[0].notes


@pytest.mark.parametrize(
    ("treatment", "right"),
    [
        ("treat:post", "(treat + x)**2 + post*x + treat:year"),
        ("I(treat * post)", "treat + post"),
        ("C(year):treat", "C(year)*x + treat*x"),
        ("I(z >= 3)", "poly(z, 2) + pmax(z - 3, 0) + z:x + I(z >= 4)"),
        ("treat:I(year >= 2003)", "C(year) + treat:year"),
        ("I(d**2)", "d"),
        ("I(d / z)", "d * z"),
        ("d.fillna(0)", "d.isna()"),
    ],
)
def test_parts_of_a_treatment_are_ordinary_controls(treatment, right):
    assert not built(right, treatment)[0].notes


def test_a_product_may_be_kept_whole():
    assert named("d*x + z", keep="d*x")["keep"] == ["x", "d:x"]


def test_a_note_names_the_parts_that_the_dot_skips():
    frame = DATA[["y", "x", "treat", "post", "u", "d"]]
    assert "leaves out 'treat', of" in built(". + post", "treat:post", frame=frame)[0].notes[0]
    assert "leaves out 'x', 'u', of" in built(".", "d", "u*x", frame=frame)[0].notes[0]
    assert not built(".", "log(d)", "u", frame=frame)[0].notes


def effects(*args):
    """Least squares on all the columns."""
    roles, x = built(*args)
    return np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), DATA.y, None)[0][roles.treatments]


@pytest.mark.parametrize("group", ["treat", "arm"])
@pytest.mark.parametrize("right", ["1", "C(year)", "{}", "C(year) + {}"])
def test_an_event_study_with_a_stated_reference(right, group):
    means = DATA.groupby(["year", "treat"]).y.mean().unstack()
    gap = means[1] - means[0]
    found = effects(right.format(group), f"C(year, Treatment(2003)):{group}")
    assert_allclose(found, (gap - gap[2003]).drop(2003))


def test_a_difference_in_differences_of_flags():
    means = DATA.groupby(["arm", "post"]).y.mean().to_numpy()
    assert_allclose(effects("1", "arm:post"), [means @ [1, -1, -1, 1]])
    product, margins = ["arm[T.True]:post[T.True]"], ["arm[T.True]", "post[T.True]"]
    assert named("1", "arm:post") == {"treatments": product, "keep": margins}
    assert named("arm + post", "arm:post") == {"treatments": product, "candidates": margins}
    assert named("1", "d", "arm:post") == {
        "treatments": ["d"],
        "instruments": product,
        "keep": margins,
    }


def test_other_treatments_have_patsys_coding_and_list_their_references():
    found = named("x", "C(year):treat")
    assert found["treatments"] == patsy.dmatrix("C(year):treat", DATA).design_info.column_names[1:]
    assert found["references"] == ["C(year)[2001]:treat"]
    assert named("x", "h:b:d")["references"] == [
        "h[low]:b[False]:d",
        "h[high]:b[False]:d",
        "h[low]:b[True]:d",
    ]
    assert "references" not in named("treat", "C(year):treat")


def test_every_level_is_offered_under_patsys_names():
    assert named("C(k) + b + b:x + x + C(g, Poly)")["candidates"] == [
        *(f"C(k)[T.{k}]" for k in (1, 2, 3, 4)),
        *["b[T.True]", "C(g, Poly).Linear", "C(g, Poly).Quadratic"],
        *["x", "b[T.False]:x", "b[T.True]:x"],
    ]
    assert named("0 + b")["candidates"] == ["b[False]", "b[True]"]
    assert len(named("x", "d", "g")["instruments"]) == 3
    assert len(named("x", "d", "g", "g")["instruments"]) == 2
    assert len(named("x", "d + z", "g")["instruments"]) == 2


def test_wide_dummies_stay_sparse():
    frame = DATA.assign(firm=np.arange(len(DATA)) % 40)
    design, encoded = learn(parsed("C(firm) * x", centred=True, frame=frame), frame)
    assert len(encoded.sparse_columns) == 80
    dense = encoded.dense(slice(None))
    assert_array_equal(encoded.mixed(slice(None))[1].toarray(), dense[:, encoded.sparse_columns])
    assert_allclose(encoded.dot(np.ones(len(design.columns))), dense[:, :-1].sum(axis=1))


def random_terms(rng, factors, share=0.8):
    chosen = rng.choice(factors, 3, replace=False)
    terms = [term for size in (1, 2, 3) for term in combinations(chosen, size)]
    return " + ".join(["1", *(":".join(term) for term in terms if rng.random() < share)])


def standardized(x):
    """Columns as a set, whatever their order, sign and origin."""
    x = np.asarray(x - x.mean()).T
    x = x * np.sign(x @ np.sin(np.arange(x.shape[1])))[:, None]
    return x[np.argsort(x @ np.cos(np.arange(x.shape[1])))]


@pytest.mark.parametrize("seed", range(25))
def test_no_reference_label_order_or_contrast_changes_the_offer(seed):
    rng = np.random.default_rng(seed)
    right = random_terms(rng, ["C(g{})", "h", "b", "x", "bs(z, 3)"])
    contrast = rng.choice([", Treatment('west')", ", Sum", ", Helmert", ", Diff"])
    other = DATA.assign(h=DATA.h.cat.reorder_categories(["high", "low"]), b=~DATA.b, k=-DATA.k)
    a, x = built(right.replace("{}", ""), "d", "C(k)*u", centred=True)
    b, z = built(right.replace("{}", contrast), "d", "C(k)*u", centred=True, frame=other)
    for role in "candidates", "instruments":
        ours, theirs = x.iloc[:, getattr(a, role)], z.iloc[:, getattr(b, role)]
        assert_allclose(standardized(ours), standardized(theirs), atol=1e-12)
    expected = patsy.dmatrix(right.replace("{}", ""), DATA, return_type="dataframe").iloc[:, 1:]
    assert_allclose(built(right.replace("{}", ""))[1][expected.columns], expected, atol=1e-12)


HIERARCHIES = [
    "(x + z + w + g)**3",
    "C(k)/x + b*z",
    "x + I(x**2 / 100) + I(x**3) + z + I(x*z) + I(x**2):z",
    "poly(x, 3, raw=True) * z",
    "bs(w, 4) * x + C(k, Poly) * z",
    "x + np.square(x - 3) + b + I(b * x) + scale(z) + x:scale(z)",
]


@pytest.mark.parametrize("right", HIERARCHIES)
def test_no_origin_changes_the_centred_columns(right):
    moved = DATA.assign(x=DATA.x + 50, z=DATA.z - 7, w=DATA.w + 2000, u=DATA.u + 9)
    instruments = "u*v + u:x" if right.startswith(("(x", "x", "poly")) else "u*v"
    a, x = built(right, "d", instruments, centred=True)
    b, z = built(right, "d", instruments, centred=True, frame=moved)
    assert a.parents == b.parents
    assert_allclose(x - x.mean(), z - z.mean(), atol=1e-8)


def outside(columns, basis):
    basis = np.column_stack([np.ones(len(basis)), basis])
    return np.abs(columns - basis @ np.linalg.lstsq(basis, columns, None)[0]).max()


@pytest.mark.parametrize("seed", range(60))
def test_a_centred_column_and_its_parents_span_the_raw_ones(seed):
    rng = np.random.default_rng(seed)
    pool = ["g", "C(k, Sum)", "b", "x", "z", "log(w)", "I(x**2)", "bs(w, 3)", "C(h, [[1], [3]])"]
    right = HIERARCHIES[seed] if seed < len(HIERARCHIES) else random_terms(rng, pool, 0.9)
    keep = [t for t in right.split(" + ")[1:] if seed >= len(HIERARCHIES) and rng.random() < 0.3]
    roles, x = built(right, "d", "u*v", keep, centred=True)
    raw = built(right, "d", "u*v", keep)[1]
    assert list(x.columns) == list(raw.columns)
    assert set(roles.parents) <= {*roles.candidates, *roles.keep, *roles.instruments}
    x, raw = x.to_numpy(), raw.to_numpy()
    for j in range(x.shape[1]):
        family = [j, *roles.parents.get(j, ())]
        assert outside(raw[:, family], x[:, family]) < 1e-9
        assert outside(x[:, family], raw[:, family]) < 1e-9
        assert j in roles.parents or np.array_equal(x[:, j], raw[:, j])


def test_what_is_centred():
    roles, x = built("g*x + x*z + z:w + I(w**2)", "d + d:x", keep="x:z", centred=True)
    parents = {x.columns[j]: list(x.columns[list(p)]) for j, p in roles.parents.items()}
    assert parents == {f"g[T.{g}]:x": [f"g[T.{g}]"] for g in ("north", "south", "west")}
    assert_allclose(x["g[T.west]:x"], (DATA.g == "west") * (DATA.x - DATA.x.mean()))
    assert not built("0 + x*z", centred=True)[0].parents
    assert not built("x", "d + d:x", "u*x", centred=True)[0].parents


@pytest.mark.parametrize("right", [*HIERARCHIES, "I(x > x.median()) * z"])
def test_partitions_give_the_same_columns_in_one_pass(right):
    passes = []

    def scan(task):
        passes.append(task)
        return [pickle.loads(pickle.dumps(task))(DATA[rows]) for rows in (slice(7), slice(7, None))]

    formula = parsed(right, centred=True)
    unread = set(formula.variables) - set(formula.transformed)
    design, _ = learn_parts(formula, scan)
    roles, x = built(right, centred=True)
    assert (len(passes), design.roles.parents) == (1, roles.parents)
    assert unread <= {"y", "d"}
    design = pickle.loads(pickle.dumps(design))
    assert_allclose(design.encode(DATA, response=False).dense(slice(None)), x, atol=1e-10)
