"""Separation, rare events, extreme values and responses in other codings."""

import numpy as np
import pandas as pd
import pytest
from likelihoods import SMOOTH, losses, simulated
from numpy.testing import assert_allclose

import gareg


def with_separating_dummy(family):
    data = simulated(family, 300, 3)
    return data.assign(z=1.0 * ((data.y == 0) & (data.index % 4 == 0)))


@pytest.mark.parametrize("penalty", ["l1", "l2", "group", "adaptive", "post_l1", "scad", "mcp"])
@pytest.mark.parametrize("family", SMOOTH)
def test_under_separation_penalized_fits_stay_finite(family, penalty):
    results = gareg.fit("y ~ .", with_separating_dummy(family), penalty, family=family, cv=3)
    notes = " ".join(results.notes)
    assert abs(results.coef_path).to_numpy().max() < 50
    assert results.rsquared_oos > 0.1
    assert results.baseline.name == "FSR"
    assert "predicted perfectly, by z, so the unpenalized fit does not exist" in notes
    assert ("where the search stopped" in notes) == (penalty in ("post_l1", "scad", "mcp"))


@pytest.mark.parametrize("family", SMOOTH)
def test_separation_is_an_error_where_no_penalty_holds_the_column(family):
    data = with_separating_dummy(family)
    with pytest.raises(gareg.GaregError, match=r"kept columns separate the response \(z\)"):
        gareg.fit("y ~ .", data, family=family, keep="z")
    for options in {"penalty": "none"}, {"lam": 0}:
        with pytest.raises(gareg.GaregError, match="predicted perfectly, by z"):
            gareg.fit("y ~ .", data, family=family, **options)


@pytest.mark.parametrize("penalty", ["l1", "mcp"])
@pytest.mark.parametrize("family", ["logit", "probit"])
def test_complete_separation_by_two_columns(family, penalty):
    data = simulated(family, 200, 2)
    data["y"] = data.x0 - data.x0.mean() > data.x1 - data.x1.mean()
    results = gareg.fit("y ~ .", data, penalty, family=family, cv=3)
    assert results.baseline.name == "FSR"
    assert any("separation" in note and "x0" in note and "x1" in note for note in results.notes)
    assert results.auc_oos > 0.9
    assert np.isfinite(results.path["ege"]).all()


def test_separation_in_one_training_set_leaves_the_reported_baseline():
    data = with_separating_dummy("logit")
    data.loc[data.z.idxmax(), "y"] = 1.0
    results = gareg.fit("y ~ .", data, family="logit", cv=4)
    assert results.baseline.name == "Logit"
    assert any("does not exist in 1 training set" in note for note in results.notes)


@pytest.mark.parametrize("family", ["logit", "poisson"])
def test_three_positives_keep_the_linear_folds_unless_one_fold_holds_them_all(family):
    data = simulated(family, 300, 3)
    linear = gareg.fit("y ~ .", data).folds.to_numpy()
    apart = [np.flatnonzero(linear == fold)[0] for fold in (0, 0, 1)] + np.array([0, 1, 0])
    spread = gareg.fit("y ~ .", data.assign(y=1.0 * data.index.isin(apart)), family=family)
    assert np.array_equal(spread.folds, linear)

    together = np.flatnonzero(linear == 2)[:3]
    dealt = gareg.fit("y ~ .", data.assign(y=1.0 * data.index.isin(together)), family=family)
    assert dealt.folds[together].nunique() == 3
    assert np.array_equal(np.bincount(dealt.folds), np.bincount(linear))
    assert "stratified" in str(dealt.summary())


def test_a_training_set_without_the_event_predicts_a_smoothed_rate():
    data, folds = simulated("logit", 300, 3), np.arange(300) % 3
    results = gareg.fit("y ~ .", data.assign(y=data.index == 0), family="logit", cv=folds)
    assert_allclose(((data.index == 0) - results.resid_oos)[folds == 0], 0.5 / 201)
    assert any("smoothed rate" in note for note in results.notes)


@pytest.mark.parametrize("family", SMOOTH)
def test_a_held_out_row_with_a_huge_index_has_a_finite_loss(family):
    data = simulated(family, 300, 3)
    data.loc[5, ["x0", "y"]] = 1e3, 0.0
    results = gareg.fit("y ~ .", data, family=family, cv=3)
    assert np.isfinite([results.ege, results.baseline.ege, *results.path["ege"]]).all()
    assert results.path["ete"].max() <= results.path["ete"].iloc[0] * (1 + 1e-12)
    assert any("index label 5" in note for note in results.notes)
    far = results.predict(data.assign(x0=data.x0 * 1e6))
    assert np.isfinite(far).all()
    assert (far >= 0).all()


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_a_confident_miss_is_not_clipped(family):
    data = simulated(family, 300, 3)
    results, wrong = gareg.fit("y ~ .", data, family=family, cv=3), data.assign(x0=-200 * data.x0)
    expected = losses(family, wrong.y, results.predict(wrong, which="linear")).mean()
    assert results.evaluate(wrong).loc["ege", "penalized"] == pytest.approx(expected)


@pytest.mark.parametrize("family", SMOOTH)
def test_the_grid_starts_from_the_empty_model(family):
    for seed in range(6):
        results = gareg.fit("y ~ .", simulated(family, 60, 5, seed), "post_l1", family=family, cv=2)
        assert results.path["df"].iloc[:2].astype(bool).tolist() == [False, True]


def test_booleans_labels_and_shares_work_and_the_summary_names_the_event():
    data = simulated("logit", 200, 3)
    plain = gareg.fit("y ~ .", data, family="binomial", cv=3)
    codings = {
        "True": data.y == 1,
        "yes": data.y.map({0: "no", 1: "yes"}),
        "home": pd.Categorical.from_codes(data.y.astype(int), ["work", "home"]),
    }
    for event, y in codings.items():
        results = gareg.fit("y ~ .", data.assign(y=y), family="logit", cv=3)
        assert_allclose(results.params, plain.params)
        assert f"Event: {event}" in " ".join(str(results.summary()).split())

    rows = data.assign(x0=data.x0.round(), x1=data.x1.round())
    cells = rows.groupby(["x0", "x1"]).y.agg(y="mean", trials="size").reset_index()
    grouped = gareg.fit("y ~ x0 + x1", cells, family="logit", weights="trials", lam=0.01)
    assert_allclose(grouped.params, gareg.fit("y ~ x0 + x1", rows, family="logit", lam=0.01).params)


@pytest.mark.parametrize(
    ("family", "formula", "message"),
    [
        ("logit", "I(y + 1) ~ x0", r"runs from 1 to 2\. Name the event"),
        ("probit", "I(2 * y - 1) ~ x0", "runs from -1 to 1"),
        ("logit", "y ~ x0 + offset(people)", "Take its log"),
        ("poisson", "I(y - 0.5) ~ x0", "cannot be negative"),
        ("poisson", "y ~ x0 + offset(people)", "seems not to be logged"),
        ("poisson", "y ~ x0 + offset(months)", "runs from 1 to 12, so it seems not to be logged"),
        ("poisson", "I(y * 1e35) ~ x0", "Change its units"),
        ("poisson", "I(y * 1e-35) ~ x0", "Change its units"),
    ],
)
def test_a_response_or_an_offset_out_of_range_is_an_error(family, formula, message):
    data = simulated("logit", 60, 1)
    data = data.assign(people=100.5 * (1 + data.index), months=1 + data.index % 12)
    with pytest.raises(gareg.GaregError, match=message):
        gareg.fit(formula, data, family=family)


@pytest.mark.parametrize("scale", [1e-15, 1e15])
def test_the_scale_of_counts_weights_or_exposures_changes_only_the_intercept(scale):
    data = simulated("poisson", 300, 4)
    data = data.assign(w=1.0 + data.index % 3, e=1.5 + np.cos(data.index))
    options = {"family": "poisson", "weights": "w", "cv": 3}
    plain, *others = (
        gareg.fit("y ~ x0 + x1 + x2 + x3 + offset(log(e))", frame, **options)
        for frame in (data, *(data.assign(**{name: data[name] * scale}) for name in "ywe"))
    )
    for results, factor in zip(others, (scale, 1.0, 1.0), strict=True):
        assert_allclose(results.coef_path.iloc[:, 1:], plain.coef_path.iloc[:, 1:], atol=1e-7)
        assert_allclose(results.path["ege"], plain.path["ege"] * factor, rtol=1e-6)


@pytest.mark.parametrize(("family", "rate"), [("logit", 0.5), ("probit", 0.1), ("poisson", 2.0)])
def test_the_plug_in_selects_a_signal_and_nothing_from_noise(family, rate):
    options, selections = {"family": family, "select": "plugin", "cv": 2}, 0
    for rng in map(np.random.default_rng, range(20)):
        overdispersed = rng.poisson(rate * rng.exponential(size=200))
        y = overdispersed if family == "poisson" else rng.random(200) < rate
        noise = pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("x").assign(y=y)
        selections += bool(gareg.fit("y ~ .", noise, **options).selected)
    assert selections <= 1
    assert "x0" in gareg.fit("y ~ .", simulated(family, 400, 40), **options).selected
