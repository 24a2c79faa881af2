"""Held-out rows of a group that the training rows lack."""

import numpy as np
import pandas as pd
import pytest

import gareg


def movers(workers=150, firms=45, years=4):
    rng = np.random.default_rng(0)
    firm = np.tile(rng.integers(firms, size=(workers, 1)), years)
    for year in range(1, years):
        moves = rng.random(workers) < 0.1
        firm[:, year] = np.where(moves, rng.integers(firms, size=workers), firm[:, year - 1])
    worker, year = np.divmod(np.arange(workers * years), years)
    frame = pd.DataFrame({"worker": worker, "firm": firm.ravel(), "year": year})
    frame["x"] = rng.normal(size=len(frame))
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[frame.firm] + year
    return frame.assign(y=frame.x + 3 * effects + 0.3 * rng.normal(size=len(frame)))


def test_a_few_undetermined_rows_do_not_cost_their_new_group_its_score():
    data, options = movers(), {"cluster": "year", "cv": 4}
    fit = gareg.fit("y ~ x", data, "ols", absorb=["worker", "firm", "year"], **options)
    assert fit.resid_oos.notna().mean() > 0.9
    assert fit.ege == pytest.approx(0.09 * 4 / 3, rel=0.25)
    shifted = data.assign(y=data.y + 100 * np.sin(data.firm))
    other = gareg.fit("y ~ x", shifted, "ols", absorb=["year", "firm", "worker"], **options)
    assert other.ege == pytest.approx(fit.ege, rel=1e-8)
