"""Dask frames whose rows come in another order on each pass, or that are edited after the fit."""

from itertools import count

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gareg

FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(40))


def noise(seed=0, n=120):
    """Least squares fits 40 useless columns with an R² near 1/3, and held out scores below 0."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 40))).add_prefix("x")
    return data.assign(y=rng.normal(size=n), key=rng.integers(0, 12, n), w=rng.uniform(1, 2, n))


def restless(data, seed):
    """Three partitions, each of which is shuffled anew whenever it is read."""
    reads = count(1000 * seed)
    parts = [data[start::3] for start in range(3)]
    return dd.from_map(
        lambda part, _: part.sample(frac=1, random_state=next(reads)),
        parts,
        [seed] * 3,
        meta=data[:0],
    )


REORDERINGS = {
    "merge": lambda frame: frame.merge(frame[["key"]].drop_duplicates(split_out=2), on="key"),
    "set_index": lambda frame: frame.set_index("key"),
    "sort_values": lambda frame: frame.sort_values("key"),
    "shuffle": lambda frame: frame.shuffle("key"),
}


@pytest.mark.parametrize("step", REORDERINGS)
def test_reordered_frames_give_one_honest_error(step):
    data = noise()
    first, second = (
        gareg.fit(FORMULA, REORDERINGS[step](dd.from_pandas(data, npartitions=3)), "ols")
        for _ in range(2)
    )
    assert_allclose(first.params, gareg.fit(FORMULA, data, "ols").params)
    assert first.rsquared_oos < -0.3
    assert second.ege == pytest.approx(first.ege)


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {}),
        (1, {"select": "plugin", "cv": 3, "weights": "w"}),
        (2, {"cv": "validation", "penalty": "l2"}),
        (3, {"cluster": "key", "cv": 3}),
        (4, {"time": "key"}),
    ],
)
def test_a_fit_ignores_the_order_of_the_rows_on_each_pass(seed, options):
    data = noise(seed)
    first, second = (gareg.fit(FORMULA, restless(data, run), **options) for run in (1, 2))
    assert first.baseline.rsquared_oos < 0
    assert_allclose(second.params, first.params, atol=1e-10)
    assert_allclose(second.bounds(), first.bounds())


def test_so_do_a_logit_and_an_effect():
    data = noise().assign(y=lambda d: d.y + d.x0 > 0)
    first, second = (
        gareg.fit("y ~ x0 + x1", restless(data, run), family="logit", cv=3, lam=[0.1, 0.01])
        for run in (1, 2)
    )
    assert second.ege == pytest.approx(first.ege)
    lazy, eager = (gareg.effect(FORMULA, frame, "x0") for frame in (restless(data, 1), data))
    assert_allclose(lazy.conf_int(), eager.conf_int())


def test_rows_that_change_between_passes_are_refused():
    data, reads = noise(), count()
    frame = dd.from_map(lambda part: part.assign(y=part.y + next(reads)), [data], meta=data[:0])
    with pytest.raises(gareg.GaregError, match="different rows on two passes"):
        gareg.fit("y ~ x0", frame)


def test_editing_the_frame_changes_nothing_in_the_fit():
    data = noise()
    frame, eager = dd.from_pandas(data, npartitions=2), gareg.fit("y ~ x0 + x1", data, "ols")
    results = gareg.fit("y ~ x0 + x1", frame, "ols")
    frame["y"], frame["x0"] = 5 * frame.y, 0.0
    assert_array_equal(results.resid.compute().index, data.index)
    assert_allclose(results.resid.compute(), eager.resid)
    assert_allclose(results.fittedvalues.compute(), eager.fittedvalues)
