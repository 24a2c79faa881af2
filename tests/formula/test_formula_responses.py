"""Offsets, and responses with two labels."""

import json

import numpy as np
import pandas as pd
import pytest
from formula_kit import learned, matrix, names, sample
from numpy.testing import assert_allclose, assert_array_equal

from gareg import GaregError
from gareg.formula import Encoding, learn, learn_parts, parse

DATA = sample()


def restored(design):
    return Encoding.from_json(json.loads(json.dumps(design.to_json())))


def test_offsets_add_up_beside_the_design():
    frame = DATA.assign(z=DATA.z.mask(DATA.index == 3))
    design, encoded = learned("y ~ offset(log(z)) + x * g + offset(center(k))", frame)
    rest = frame.drop(3)
    expected = np.log(rest.z) + rest.k - rest.k.mean()
    assert design.offsets == restored(design).offsets == ("offset(log(z))", "offset(center(k))")
    assert_allclose(encoded.offset, expected)
    assert_array_equal(encoded.dense(slice(None)), plain := matrix("y ~ x * g", rest))
    assert_allclose(encoded.dot(np.ones(5)), plain.iloc[:, :5].sum(axis=1))
    assert_allclose(restored(design).encode(frame[:5], response=False).offset, expected[:4])
    assert design.encode(frame[:0]).offset.shape == (0,)
    with pytest.raises(GaregError, match="no column 'z'"):
        design.encode(frame.drop(columns="z"), response=False)
    assert learned("y ~ x", frame)[1].offset is None


def test_an_offsets_column_is_a_predictor_only_when_typed():
    frame = DATA[["y", "x", "z", "k"]]
    assert names("y ~ .**2 + offset(log(z))", frame) == ["x", "k", "x:k"]
    assert names("y ~ z + offset(z)", frame) == ["z"]
    assert names("y ~ offset(z)", frame) == []
    assert names("y ~ offset(z)", frame, {"offset": lambda v: v + 1}) == ["offset(z)"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x:offset(z)", "only be added"),
        ("y ~ (x + offset(z))**2", "only be added"),
        ("y ~ x - offset(z)", r"offset\(-a"),
        ("offset(y) ~ x", "right side"),
        ("y ~ log(offset(z))", "outermost"),
        ("y ~ offset(z, x)", "one column"),
        ("y ~ offset(g)", "one column of numbers"),
        ("y ~ offset(bs(z, 4))", "one column of numbers"),
        ("y ~ offset(y)", "both sides"),
        ("y ~ offset(log(k - 1))", "infinite or undefined"),
    ],
)
def test_misplaced_offsets(text, message):
    with pytest.raises(GaregError, match=message):
        learned(text, DATA)


FRAME = DATA.assign(v=np.where(DATA.b, "yes", "no"), code=DATA.b + 1).sort_values("v")


def labelled(left):
    return parse(f"{left} ~ x", FRAME.columns, namespace={}, labelled_response=True)


@pytest.mark.parametrize(
    ("left", "event", "expected"),
    [
        ("v", "yes", FRAME.b),
        ("h", "high", FRAME.h == "high"),
        ("C(code)", "2", FRAME.b),
        ("C(v, Treatment('yes'))", "no", ~FRAME.b),
        ("factor(v, levels=['yes', 'no'])", "no", ~FRAME.b),
        ("b", "True", FRAME.b),
        ("y > y.median()", "True", FRAME.y > FRAME.y.median()),
        ("code - 1", None, FRAME.b),
        ("code", None, FRAME.code),
    ],
)
def test_the_second_label_is_the_event(left, event, expected):
    whole, encoded = learn(labelled(left), FRAME)
    assert_array_equal(encoded.y, expected)
    parts, _ = learn_parts(labelled(left), lambda task: [task(FRAME[:9]), task(FRAME[9:])])
    for design in whole, parts, restored(whole):
        assert (design.event, design.columns) == (event, ("x",))
        assert_array_equal(design.encode(FRAME[-3:]).y, expected[-3:])


def test_other_labels_are_refused():
    with pytest.raises(GaregError, match=r"two labels, but has 3.*'north', 'south', 'west'"):
        learn(labelled("g"), FRAME)
    with pytest.raises(GaregError, match="two labels, but has 1"):
        learn(labelled("v"), FRAME[:9])
    design, _ = learn(labelled("v"), FRAME)
    with pytest.raises(GaregError, match="'v' has unseen levels in 120 rows: 'maybe'"):
        design.encode(FRAME.assign(v="maybe"))
    assert design.encode(FRAME.assign(v="maybe"), response=False).n == 120
    assert design.encode(FRAME.assign(v=pd.Categorical(FRAME.v, ["yes", "no"]))).y[-1] == 1
