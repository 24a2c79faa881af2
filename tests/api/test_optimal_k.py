"""`optimal_k` against its formulas, written out one K at a time."""

import math

import numpy as np
import pytest
from datasets import linear
from matplotlib.figure import Figure
from scipy.stats import chi2

import gareg
from gareg import GaregError, optimal_k


def by_hand(n, h, level, kind, variance=1.0):
    curve, alpha = {}, 1 - level
    for k in range(2, n + 1):
        train, m, delta = n - n / k, n / k, 0.8 * alpha
        eta = 1 / train if kind == "published" else alpha / 5
        epsilon = (h * math.log(train / h) + h - math.log(eta)) / train
        if h >= train or epsilon >= 1:
            continue
        factor = 1 / (1 - math.sqrt(epsilon))
        curve[k] = {
            "variance": factor * (1 + math.sqrt(2 * (1 - delta) / (delta * m))),
            "gaussian": factor * chi2.isf(delta, m) / m,
            "published": variance * factor + 4 * variance**2 / (math.sqrt(alpha) * m**2),
        }[kind]
    return curve


@pytest.mark.parametrize("kind", ["variance", "gaussian", "published"])
@pytest.mark.parametrize(("n", "h", "level"), [(250, 7, 0.95), (250, 150, 0.9), (40, 2.5, 0.99)])
def test_curve_and_minimum(n, h, level, kind):
    options = {"as_published": True, "noise_share": 0.3} if kind == "published" else {"tail": kind}
    found, expected = optimal_k(n, h, level=level, **options), by_hand(n, h, level, kind, 0.3)
    assert found.curve.to_dict() == pytest.approx(expected)
    assert found.k == min(expected, key=expected.get)
    assert found.bound == pytest.approx(min(expected.values()))


def test_a_bound_is_finite_and_above_the_training_error_or_refused():
    rng, refused = np.random.default_rng(0), 0
    for _ in range(200):
        n = round(10 ** rng.uniform(0.4, 7))
        h, published = max(n * 10 ** rng.uniform(-3, 1), 1), bool(rng.integers(2))
        try:
            curve = optimal_k(n, h, as_published=published).curve
        except GaregError:
            refused += 1
            continue
        assert curve.between(1, np.inf, inclusive="neither").all()
        assert (n - n / curve.index > h).all()
    assert 20 < refused < 180


def test_auto_uses_the_same_k():
    results = gareg.fit("y ~ .", linear(300, 60), "ols", cv="auto")
    assert results.folds.nunique() == optimal_k(300, 61).k


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((250, 240), {}, "No number of folds"),
        ((250, 5000), {"as_published": True}, "No number of folds"),
        ((1, 1), {}, "n must be"),
        ((100.5, 1), {}, "n must be"),
        ((100, math.nan), {}, "h must be"),
        ((100, 3), {"level": 95}, "level"),
        ((100, 3), {"tail": gareg.Heavy(1.5)}, "depends on the losses"),
        ((100, 3), {"tail": gareg.Bounded(2)}, "depends on the losses"),
        ((100, 3), {"noise_share": 0.5}, "as_published"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(GaregError, match=message):
        optimal_k(*arguments, **options)


def test_plot_marks_the_minimum_and_labels_the_printed_formula():
    found = optimal_k(250, 7, as_published=True)
    ax = found.plot(Figure().subplots())
    assert ax.lines[1].get_xydata().tolist() == [[found.k, found.bound]]
    assert all("as published" in text for text in (ax.get_ylabel(), repr(found), found.curve.name))
