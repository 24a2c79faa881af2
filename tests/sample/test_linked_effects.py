"""Several sets of absorbed effects: what they identify, and what must not matter."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from datasets import panel
from numpy.testing import assert_allclose, assert_array_equal

import gareg

SETS = ["worker", "firm", "year"]


def movers(seed, workers=100, firms=30, years=4):
    """Workers who seldom change firms, so that few rows link the effects."""
    rng = np.random.default_rng(seed)
    firm = rng.integers(0, firms, (workers, years))
    for year in range(1, years):
        firm[:, year] = np.where(rng.random(workers) < 0.1, firm[:, year], firm[:, year - 1])
    worker, year = np.divmod(np.arange(workers * years), years)
    data = pd.DataFrame({"worker": worker, "firm": firm.ravel(), "year": year})
    data["x"], data["z"], noise = rng.normal(size=(3, len(data)))
    data["y"] = data.x + 0.3 * noise + constants(data, SETS, rng)
    data["w"] = rng.uniform(1, 3, len(data))
    return data[data.groupby("firm").y.transform("size") > 1]


def constants(data, sets, rng):
    return sum(rng.normal(size=data[name].max() + 1)[data[name]] for name in sets)


def rearranged(seed):
    """The data and sets as drawn, with constants added to the groups, and in another order."""
    data, rng, sets = movers(seed), np.random.default_rng(seed), SETS[: 2 + seed % 2]
    moved = data.assign(**{v: data[v] + 50 * constants(data, sets, rng) for v in ("x", "y", "z")})
    return (data, sets), (moved, sets), (data, sets[::-1])


def identified(train, new):
    """Whether each new row's dummies lie in the span of the training rows'."""
    dummies = pd.get_dummies(pd.concat([train, new])[SETS], columns=SETS).to_numpy(float)
    known, asked = dummies[: len(train)], dummies[len(train) :]
    values, vectors = np.linalg.eigh(known.T @ known)
    return np.abs(asked @ vectors[:, values < 1e-9]).max(axis=1) < 1e-8


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {}),
        (1, {"penalty": "l2", "cv": "validation"}),
        (2, {"cluster": "worker", "select": "1se", "cv": 5}),
        (3, {"cluster": "firm", "weights": "w", "cv": 3}),
        (4, {"select": "plugin", "weights": "w", "cv": 4}),
        (5, {"keep": "z", "cv": gareg.KFold(3, 2)}),
    ],
)
def test_a_fit_ignores_constants_in_the_groups_and_the_order_of_the_sets(seed, options):
    first, *others = (
        gareg.fit("y ~ x + z", data, absorb=sets, **options) for data, sets in rearranged(seed)
    )
    for other in others:
        assert_allclose(other.params, first.params, rtol=1e-6, atol=1e-9)
        assert_allclose(other.resid_oos, first.resid_oos, atol=1e-6)
        assert_allclose(other.bounds(), first.bounds(), rtol=1e-6)


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {}),
        (1, {"cluster": "firm", "weights": "w"}),
        (2, {"method": "crossfit"}),
        (3, {"vcov": "stata"}),
    ],
)
def test_an_effect_ignores_them_too(seed, options):
    first, *others = (
        gareg.effect("y ~ z", data, "x", absorb=sets, **options) for data, sets in rearranged(seed)
    )
    for other in others:
        assert_allclose(other.conf_int(), first.conf_int(), rtol=1e-6)


def test_held_out_rows_are_scored_only_if_identified_and_the_rest_are_counted():
    data = movers(0)
    results = gareg.fit("y ~ x", data, absorb=SETS, cv=5)
    # A group that lies within one fold is scored by its within-group error.
    spread = np.all([results.folds.groupby(data[s]).transform("nunique") > 1 for s in SETS], axis=0)
    for fold in range(5):
        held = (results.folds == fold).to_numpy()
        expected = identified(data[~held], data[held & spread])
        assert_array_equal(results.resid_oos[held & spread].notna(), expected)
    unscored = results.resid_oos.isna().sum()
    assert unscored > 10
    assert any(note.startswith(f"{unscored} held-out rows could not") for note in results.notes)


@pytest.mark.parametrize("sets", list(permutations(SETS)))
def test_only_identified_rows_are_predicted_in_any_order(sets):
    data = movers(1)
    new = data.assign(firm=np.random.default_rng(0).permutation(data.firm))
    expected = identified(data, new)
    assert 0.1 < expected.mean() < 0.9
    with pytest.warns(gareg.GaregWarning, match=f"^{np.sum(~expected)} rows have no estimated"):
        predictions = gareg.fit("y ~ x", data, absorb=sets, cv=3).predict(new)
    assert_array_equal(predictions.notna(), expected)


@pytest.mark.parametrize("absorb", ["year", ["unit", "year"], "region^year", "era"])
def test_rolling_origins_refuse_effects_that_belong_to_periods(absorb):
    data = panel().assign(region=lambda d: d.unit // 10, era=lambda d: d.year // 3)
    with pytest.raises(gareg.GaregError, match="outcomes of its own period"):
        gareg.fit("y ~ x0", data, absorb=absorb, cv=gareg.Rolling("year"))


def grouped(rng, effects, first=0, size=5):
    g = np.repeat(np.arange(len(effects)), size)
    x = rng.normal(size=len(g)) + effects[g]
    return pd.DataFrame({"g": g + first, "x": x, "y": x + 3 * effects[g] + rng.normal(size=len(g))})


def test_evaluate_scores_known_groups_by_their_effects_and_new_ones_within():
    rng = np.random.default_rng(0)
    effects = rng.normal(size=30)
    train, known, new = grouped(rng, effects), grouped(rng, effects), grouped(rng, effects, 100)
    results = gareg.fit("y ~ x", train, absorb="g", cluster="g")
    errors = new.y - results.params["x"] * new.x
    within = errors - errors.groupby(new.g).transform("mean")
    predicted = known.y - results.predict(known)
    for fresh, left in [(known, [predicted]), (new, [within]), ([known, new], [predicted, within])]:
        table = results.evaluate(pd.concat(fresh) if isinstance(fresh, list) else fresh)
        assert table.loc["ege", "penalized"] == pytest.approx(np.mean(np.square(left)))


def test_the_bound_beside_that_error_holds_for_known_and_for_new_groups():
    rng, runs = np.random.default_rng(1), 100
    ratios = np.empty((runs, 2))
    for run in range(runs):
        effects = rng.normal(size=40)
        results = gareg.fit("y ~ x", grouped(rng, effects), "ols", absorb="g", cluster="g", cv=4)
        for which, first in enumerate([0, 100]):
            column = results.evaluate(grouped(rng, effects, first), level=0.95)["penalized"]
            ratios[run, which] = column["ege"] / column["bound"]
    assert np.all(np.mean(ratios <= 1, axis=0) >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / runs))
    assert np.all(np.median(ratios, axis=0) > 0.5)  # It is not vacuous.


@pytest.mark.parametrize("absorb", ["region^year", "region:year", "i.region#i.year"])
def test_interacted_effects_are_those_of_the_cells(absorb):
    data = panel().assign(region=lambda d: d.unit // 10, cell=lambda d: d.unit // 10 + 9 * d.year)
    expected = gareg.fit("y ~ x0 + x1", data, absorb=["unit", "cell"], cv=3)
    indexed = data.set_index(["unit", "year"])
    for results in (
        gareg.fit("y ~ x0 + x1", data, absorb=f"unit + {absorb}", cv=3),
        gareg.fit(f"y ~ x0 + x1 | unit + {absorb}", indexed, cv=3),
    ):
        assert_allclose(results.resid_oos, expected.resid_oos, atol=1e-8)
        assert_allclose(results.predict(indexed), expected.fittedvalues)


@pytest.mark.parametrize("role", ["absorb", "cluster"])
def test_spellings_of_one_group_are_warned_of(role):
    data = panel().assign(g=lambda d: d.unit.astype(str).mask(d.index == 3, "3 "))
    with pytest.warns(gareg.GaregWarning, match="'3', '3 ' in g"):
        gareg.fit("y ~ x0", data, **{role: "g"})


@pytest.mark.parametrize("cluster", ["unit + year", "unit^year", "unit year"])
def test_a_cluster_of_two_columns_is_no_misspelling(cluster):
    with pytest.raises(gareg.GaregError, match=r"groupby\(\['unit', 'year'\]\).*two ways"):
        gareg.effect("y ~ x0", panel(), "x1", cluster=cluster)
