"""An effect does not depend on how the controls happen to be labelled, coded or centred."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gareg

OPTIONS = [
    {},
    {"method": "partialling_out", "weights": "w"},
    {"cluster": "firm", "absorb": "firm"},
    {"instruments": "z*h"},
    {"family": "poisson"},
    {"method": "crossfit", "cv": 3},
]


def confounded(seed, n=600):
    """One level of g, a product, a square and firms' trends confound the effect of d on y."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=["a", "b", "z", "w"])
    data["g"], data["h"], data["flag"] = (rng.integers(0, size, n) for size in (9, 4, 2))
    data["firm"], data["year"] = np.divmod(np.arange(n), n // 20)
    trend = rng.normal(size=20)[data.firm] * (data.year / 15 - 1) ** 2
    common = 1.5 * (data.g == 0) + 0.4 * data.a * data.b + 0.3 * data.b**2 * data.flag + trend
    data["d"] = common + data.z * (1 + (data.h == 0)) + rng.normal(size=n)
    data["y"] = rng.poisson(np.exp(1 + 0.1 * data.d + 0.2 * common))
    return data.assign(w=np.exp(data.w / 3)), rng


def assert_same(first, second):
    assert_allclose(second.params, first.params, rtol=1e-6)
    assert_allclose(second.bse, first.bse, rtol=1e-6)


@pytest.mark.parametrize("seed", range(2 * len(OPTIONS)))
def test_references_and_the_order_of_labels(seed):
    (data, rng), options = confounded(seed), OPTIONS[seed % len(OPTIONS)]

    def estimate(g, frame):
        frame = frame.astype({"h": "category", "flag": "category"})
        return gareg.effect(f"y ~ {g}*a + b*flag + h", frame, "d", **options)

    first = estimate("C(g)", data)
    assert "cv" in options or any("C(g)" in name for name in first.selected)
    labels = {name: rng.permutation(list("abcdefghi"))[data[name]] for name in ("g", "h")}
    assert_same(first, estimate("g", data.assign(**labels, flag=1 - data.flag)))
    assert_same(first, estimate(f"C(g, Treatment({rng.integers(1, 9)}))", data))
    assert_same(first, estimate("C(g, Sum)", data))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("seed", "right", "keep"),
    [
        (0, "(a + b + C(g) + flag)**2 + I(b**2)", ()),
        (1, "poly(b, 3, raw=True)*C(flag) + a*b + bs(year, 4) + C(g)", "a"),
        (2, "a*b + I(a**2) + year + I(year**2) + C(g)", "a*b + year + I(year**2)"),
        (3, "a*b + C(firm):year + C(firm):I(year**2) | firm", ()),
        (4, "a + a:year + b + I(b**2) | firm + year", ()),
    ],
)
def test_the_origin_of_any_control(seed, right, keep, options):
    data, rng = confounded(seed)
    moved = data.assign(**{v: data[v] + rng.integers(50, 2000) for v in ("a", "b", "year")})
    assert_same(
        *(
            gareg.effect(f"y ~ {right}", frame.astype({"h": "category"}), "d", keep=keep, **options)
            for frame in (data, moved)
        )
    )


def test_a_kept_interaction_defines_the_origin():
    data, _ = confounded(0)
    at_zero, at_two = (
        gareg.effect("y ~ d*a", data.assign(a=data.a - origin), "d", keep=".") for origin in (0, 2)
    )
    both = gareg.effect("y ~ a", data, "d + d:a", keep="a").params
    assert at_zero.params["d"] == pytest.approx(both["d"])
    assert at_two.params["d"] == pytest.approx(both["d"] + 2 * both["d:a"])
    assert "the effect of 'd' is the one at a = 0" in " ".join(at_zero.notes)
