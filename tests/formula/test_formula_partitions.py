"""Learning from partitions gives the design that the whole frame gives."""

import pickle
from decimal import Decimal
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
from formula_kit import learned, random_formula, rebuilt, sample
from numpy.testing import assert_allclose, assert_array_equal

from gareg import GaregError, GaregWarning
from gareg.formula import learn, learn_parts, parse, restore_objects
from gareg.formula.summaries import MAX_DISTINCT, Tally


class Scan:
    """Runs tasks as another process would, and counts the passes."""

    def __init__(self, parts):
        self.parts, self.passes = parts, 0

    def __call__(self, task):
        self.passes += 1
        task = pickle.loads(pickle.dumps(task))
        return [pickle.loads(pickle.dumps(task(part))) for part in self.parts]


def cut(frame, edges):
    return [frame.iloc[a:b] for a, b in pairwise([0, *edges, len(frame)])]


def from_parts(text, parts, **options):
    scan = Scan(parts)
    return *learn_parts(parse(text, parts[0].columns, namespace={}), scan, **options), scan.passes


@pytest.mark.parametrize("seed", range(40))
def test_any_partitioning_gives_the_same_design(seed):
    rng = np.random.default_rng(seed)
    frame = sample(90, seed).sort_values("g")
    frame.loc[rng.choice(90, 6), "x"] = np.nan
    frame["t"] = 1.7e9 + frame.z
    text = random_formula(rng) + " + poly(t, 5) + poly(k, 3) + ns(x, 3) + C(z > z.median())"
    parts = cut(frame, sorted([0, 1, 1, 3, *rng.integers(0, 90, 4)]))
    parts = [part.assign(h=part.h.cat.remove_unused_categories()) for part in parts]
    design, counts, _ = from_parts(text, parts)
    whole, encoded = learned(text, frame)
    assert design.columns == whole.columns
    assert counts == [part.x.count() for part in parts]
    assert_allclose(design.encode(frame).dense(slice(None)), encoded.dense(slice(None)), atol=1e-10)


@pytest.mark.parametrize(
    ("right", "passes"),
    [
        (".", 1),
        ("bs(x, 5) * g + poly(z, 2) + C(k) + I(x > x.mean())", 1),
        ("bs(center(x), 5)", 2),
        ("cr(x, 4, constraints='center')", 2),
        ("C(round(scale(x)))", 2),
    ],
)
def test_passes_over_the_data(right, passes):
    assert from_parts(f"y ~ {right}", cut(sample(), [50]))[2] == passes


def test_categories_that_differ_by_partition():
    def part(*levels):
        return pd.DataFrame({"y": 1.0, "g": pd.Categorical(levels * 2, levels)})

    assert from_parts("y ~ g", [part("b", "c"), part("a", "c")])[0].columns == ("g[T.b]", "g[T.c]")
    design = from_parts("y ~ g", [part("mid", "high"), part("low", "mid")])[0]
    assert design.columns == ("g[T.mid]", "g[T.high]")


@pytest.mark.parametrize(
    "text",
    [
        "y ~ x * b + g + C(code) + answer",
        "b ~ log(abs(x)) + C(k) + k:y + I(code == '10')",
        "y ~ I(b + 1) + x.fillna(0) + C(code.str[:1])",
    ],
)
def test_dasks_strings_become_what_pandas_held(text):
    frame = sample(60).assign(code=["2", "10", "007"] * 20)
    frame["answer"] = ["True", "False"] * 25 + ["unsure"] * 10
    frame = frame.assign(**{name: list(map(Decimal, map(str, frame[name]))) for name in "xky"})
    frame = frame.astype({"b": object})
    frame.loc[3, "b"] = frame.loc[40, "x"] = None
    parts = [part.compute() for part in dd.from_pandas(frame, 3).to_delayed()]
    formula = parse(text, frame.columns, namespace={})
    design, _ = learn_parts(formula, Scan([restore_objects(part, formula) for part in parts]))
    whole, encoded = learned(text, frame)
    assert design.to_json() == whole.to_json()
    found = [design.encode(restore_objects(part, design)).dense(slice(None)) for part in parts]
    assert_array_equal(np.concatenate(found), encoded.dense(slice(None)))
    assert isinstance(parts[0].x.dtype, pd.StringDtype)


def test_required_and_assumed_columns():
    frame = sample().assign(w=[np.nan] * 10 + [1.0] * 110)
    formula = parse("y ~ x * g + center(z)", frame.columns, namespace={})
    scan = Scan(cut(frame.drop(columns=["x", "y"]), [60]))
    design, counts = learn_parts(formula, scan, required=["w"], assume_complete=["x", "y"])
    assert counts == [50, 60]
    assert_allclose(rebuilt(design, frame), rebuilt(learned(formula.text, frame[10:])[0], frame))


def test_faults_are_found_across_partitions():
    numbers = pd.DataFrame({"y": 1.0, "v": [1.0, np.nan, 2.0]})
    with pytest.raises(GaregError, match="'v': 2"):
        from_parts("y ~ v", [numbers, numbers], missing="raise")
    with pytest.warns(GaregWarning, match=r"4 of 6 rows \('v': 4\)"):
        from_parts("y ~ v", [numbers, numbers.assign(v=np.nan)])
    with pytest.raises(GaregError, match="numeric in some partitions only"):
        from_parts("y ~ v", [numbers, numbers.assign(v="a")])


@pytest.mark.parametrize("draw", ["normal", "heaped", "heavy", "shifted"])
def test_approximate_knots_are_close_and_ignore_the_partitioning(draw):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300_000)
    x = {"normal": x, "heaped": np.maximum(x, 0), "heavy": np.exp(4 * x), "shifted": x + 1e9}[draw]
    shares, whole = np.linspace(0.05, 0.95, 19), Tally.of(x).pooled()
    assert MAX_DISTINCT / 4 < len(whole.values) <= MAX_DISTINCT
    for parts in (np.array_split(x, 7), np.split(np.sort(x), [1, 200_000])):
        merged = Tally.merge([Tally.of(part).pooled() for part in parts])
        assert_array_equal(merged.values, whole.values)
        assert_array_equal(merged.counts, whole.counts)
    knots = whole.quantiles(shares)
    assert np.all(np.quantile(x, shares - 1e-3) <= knots)
    assert np.all(knots <= np.quantile(x, shares + 1e-3))
    assert np.all(np.diff(whole.quantiles(shares, distinct=True)) > 0)


def test_knots_are_exact_up_to_the_limit():
    x = np.tile(np.random.default_rng(0).normal(size=MAX_DISTINCT), 2)
    shares = np.array([0.1, 1 / 3, 0.5])
    assert_allclose(Tally.of(x).pooled().quantiles(shares), np.quantile(x, shares), rtol=1e-13)


def test_knots_in_memory_are_exact_beyond_the_limit():
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(3 * MAX_DISTINCT, 2)), columns=["x", "y"]
    )
    encoded = learn(parse("y ~ bs(x, 6)", frame.columns, namespace={}), frame)[1]
    assert_allclose(encoded.dense(slice(None))[:, :-1], patsy.bs(frame.x, 6), atol=1e-12)
