"""Cross-fitting keeps each row out of its own prediction, and names what it cannot estimate."""

import numpy as np
import pytest
from datasets import linear
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV

import gareg
from gareg.effects.folding import Folding
from gareg.effects.learners import Penalized
from gareg.effects.outside_learners import Outside

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 + x5"


@pytest.fixture(scope="module")
def data():
    frame, rng = linear(300, 6), np.random.default_rng(0)
    z = rng.random(300) < expit(0.3 * (frame.x0 - frame.x0.mean()))
    d = 1.0 * (z + 0.6 * rng.normal(size=300) > 0.5)
    rows = np.arange(300)
    return frame.assign(z=1.0 * z, d=d, y=frame.y + d, unit=rows // 5, shop=rows % 12)


@pytest.fixture
def watch(monkeypatch):
    """A function that runs `effect`, and returns its folds and every nuisance's predictions."""
    seen = []

    def spy(original):
        def predict(self, sample, folding, nuisances):
            found = original(self, sample, folding, nuisances)
            seen.append((folding, np.array([each.values for each in nuisances]) - found.residuals))
            return found

        return predict

    for kind in Penalized, Outside:
        monkeypatch.setattr(kind, "predict", spy(kind.predict))

    def run(data, **options):
        gareg.effect(FORMULA, data, "d", method="crossfit", **options)
        return seen[-1]

    return run


@pytest.mark.parametrize("learner", [None, "l1", "ridge", (RidgeCV(), LogisticRegression())])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": "unit", "estimand": "late", "instruments": "z"},
        {"cluster": ["unit", "shop"], "cv": 3},
    ],
    ids=["rows", "clusters", "two-way"],
)
def test_no_row_or_cluster_helps_to_fit_or_tune_its_own_prediction(data, watch, learner, options):
    """Outcomes change in row 0 and in all rows that share a cluster with it."""
    ways = np.atleast_1d(options.get("cluster", []))
    related = (data[ways] == data[ways].iloc[0]).any(axis=1) | (data.index == 0)
    changed = data.copy()
    changed.loc[related, "y"] += 30 * data.x5
    changed.loc[related, ["d", "z"]] = 1 - data[["d", "z"]]
    before, after = (watch(frame, learner=learner, **options)[1] for frame in (data, changed))
    assert_allclose(after[:, 0], before[:, 0], atol=1e-5)
    assert (np.abs(after - before).max(axis=1) > 1e-3).all()


def test_no_cluster_is_in_two_folds_inner_or_outer(data, watch):
    folding, _ = watch(data, cluster="unit", estimand="ate", cv=2)
    assert isinstance(folding, Folding)
    folds = data.assign(outer=folding.outer[folding.blocks], inner=folding.inner[folding.blocks])
    assert (folds.groupby("unit")[["outer", "inner"]].nunique() == 1).all(axis=None)
    assert folds.inner.nunique() == 8


@pytest.mark.parametrize("options", [{"estimand": "ate"}, {"absorb": "shop", "cluster": "unit"}])
def test_outside_learners_agree_with_ours_and_stay_unfitted(data, options):
    options = options | {"weights": 1 + data.shop}
    pair = LinearRegression(), LogisticRegression(C=1e12, tol=1e-10, max_iter=1000)
    ours, theirs = (
        gareg.effect(FORMULA, data, "d", learner=learner, vcov="stata", **options)
        for learner in ("ols", pair)
    )
    assert_allclose([theirs.params, theirs.bse], [ours.params, ours.bse], rtol=1e-4)
    assert not any(hasattr(each, "coef_") for each in pair)


def test_default_errors_of_a_weighted_clustered_ate(data, watch):
    options = {"estimand": "ate", "cluster": "unit", "weights": 1 + data.shop}
    m, untreated, treated = watch(data, **options)[1]
    w, lever = options["weights"], data.d / m - (1 - data.d) / (1 - m)
    contrast = treated - untreated + lever * (data.y - np.where(data.d, treated, untreated))
    theta = np.average(contrast, weights=w)
    scores, shares, gammas = (
        np.bincount(data.unit, each)
        for each in (w * (contrast - theta), w * lever**2 / (w @ lever**2), (w * lever) ** 2)
    )
    se = np.sqrt(np.sum(scores**2 / (1 - shares))) / w.sum()
    results = gareg.effect(FORMULA, data, "d", **options)
    df = gammas.sum() ** 2 / (gammas @ gammas) - 1
    assert_allclose([results.params, results.bse, results.df], [[theta], [se], [df]])


def test_default_errors_of_a_partially_linear_effect(data, watch):
    options = {"learner": "ols", "cluster": "unit"}
    y, d = data[["y", "d"]].to_numpy().T - watch(data, **options)[1]
    scores = d * (y - d * (d @ y) / (d @ d))
    sums, shares = np.bincount(data.unit, scores), np.bincount(data.unit, d * d) / (d @ d)
    meat = np.sum(sums**2 / (1 - shares))
    factor = 1 + 3 * 6 / 240 * max(meat / (scores @ scores), 1)
    results = gareg.effect(FORMULA, data, "d", **options)
    assert results.bse.item() == pytest.approx(np.sqrt(meat * factor) / (d @ d))


@pytest.mark.parametrize(
    ("treatment", "options", "message"),
    [
        ("shop", {}, "binary treatment of 0 and 1, but 'shop' takes 12 values"),
        ("C(shop)", {}, "one binary treatment, not the 11"),
        ("d", {"estimand": "late"}, "takes one binary instrument"),
        ("d", {"estimand": "late", "instruments": "shop"}, "binary instrument of 0 and 1"),
        ("d", {"instruments": "z"}, 'use "late"'),
        ("three", {}, "arm three = 1 is too small: its 3 rows"),
        ("decided", {}, "no overlap"),
        ("decided", {"learner": (LinearRegression(), LogisticRegression())}, "no overlap"),
        ("rare", {"clip": 0.1}, "too little overlap.* has 15 rows"),
        ("d", {"by": "d"}, "'d' is constant in 2 of the 2 groups"),
        ("d", {"by": "x0"}, "constant in 300 of the 300 groups of 'x0'"),
        ("d", {"absorb": "shop"}, "propensity cannot absorb"),
        ("d", {"cv": gareg.Holdout(0.2)}, "cv must be folds"),
        ("d", {"learner": LogisticRegression()}, "regressor, classifier"),
        ("d", {"select": "plugin"}, "choose a learner"),
        ("d", {"method": "double_selection"}, "estimand is for"),
    ],
)
def test_errors_name_the_cause(data, treatment, options, message):
    rows = np.arange(300)
    data = data.assign(three=1 * (rows < 3), rare=1 * (rows < 15), decided=1 * (data.x1 > 0))
    with pytest.raises(gareg.GaregError, match=message):
        gareg.effect(FORMULA, data, treatment, **{"estimand": "ate"} | options)


def test_the_remedies_for_a_rare_treatment_work(data):
    data = data.assign(rare=1 * (data.index < 15))
    for options in {"estimand": "att", "clip": 0.1}, {"estimand": "ate", "clip": 0.005}:
        assert np.isfinite(gareg.effect(FORMULA, data, "rare", **options).bse.item())


def test_the_summary_shows_what_the_estimate_rests_on(data):
    results = gareg.effect(FORMULA, data, "d", instruments="z", estimand="late", clip=0.35)
    text = str(results.summary())
    for part in "R² held out", "y | z = 1", "d | z = 0", "Held-out propensity", "First-stage F":
        assert part in text
    assert f"{results.record.cross_fitting.clipped} of the 300 rows" in results.notes[0]
