"""The paper's design, the runner, and Table 3."""

import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import ks_2samp

from gareg import GaregError, simulate
from gareg.simulate import Design

SMALL = Design(n=60, p=12)

# Standard errors of a 50-run mean of bias, eTE, eGE and GR².
STANDARD_ERRORS = {
    (1, 200, "Lasso"): (0.034, 0.013, 0.015, 1.7e-5),
    (1, 500, "Lasso"): (0.023, 0.014, 0.016, 1.8e-5),
    (5, 200, "Lasso"): (0.15, 0.31, 0.37, 4.0e-4),
    (5, 500, "Lasso"): (0.10, 0.36, 0.40, 4.2e-4),
    (1, 200, "OLS"): (0.053, 0.0057, 0.15, 1.0e-4),
    (5, 200, "OLS"): (0.28, 0.14, 4.0, 2.6e-3),
}


def test_table_3_reproduces():
    table = simulate.table3()[["bias", "ete", "ege", "gr2"]]
    for (sd, p, name), errors in STANDARD_ERRORS.items():
        measured, expected = table.loc[sd, p, name].to_numpy().copy()
        if name == "OLS":
            expected[1] = (250 - 201) / 250 * sd**2  # The exact mean.
        tolerance = 5 * np.array(errors) * math.sqrt(2) + 5e-5
        assert np.all(np.abs(measured - expected) <= tolerance), (sd, p, name, measured)
    measured = table.xs("measured", level="source")
    for sd in 1, 5:
        assert measured.ege[sd, 500, "Lasso"] < measured.ege[sd, 500, "FSR"]


def test_the_design_has_its_moments():
    design = Design(n=200_000, p=3, sd=2, correlation=0.6, beta=[1, -2])
    data = design.sample()
    x = data.drop(columns="y")
    assert x.cov().to_numpy() == pytest.approx(0.6 + 0.4 * np.eye(3), abs=0.01)
    assert (data.y - x @ [1, -2, 0]).std() == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize("errors", ["gaussian", "t5", "t3", "heteroskedastic", "lognormal"])
def test_risk_and_residuals_match_whole_rows(errors):
    design = Design(n=200_000, p=4, correlation=0.5, beta=[1, 2], errors=errors)
    params = pd.Series({"x4": 0.4, "Intercept": 0.3, "x1": 2.0, "x2": 1.5})
    data = design.sample().assign(Intercept=1.0)
    direct = data.y - data[params.index] @ params
    assert np.mean(direct**2) == pytest.approx(design.risk(params), rel=0.03)
    assert ks_2samp(direct, design.residuals(params, 200_000, seed=1)).pvalue > 0.001


def test_a_run_depends_only_on_its_seed_and_number(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    threaded = simulate.run(SMALL, 6, seed=2)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    serial = simulate.run(SMALL, 4, seed=2)
    assert serial.runs.equals(threaded.runs[:4])
    assert serial.estimates.equals(threaded.estimates[:4])
    assert not serial.runs.equals(simulate.run(SMALL, 4, seed=3).runs)


def test_measures_equal_least_squares_by_hand():
    study = simulate.run(SMALL, 1, penalty="ridge")
    ((train, test),) = simulate.replicate(lambda r: [SMALL.sample(seed=r) for _ in range(2)], 1)
    x, x_test = (np.column_stack([np.ones(60), d.drop(columns="y")]) for d in (train, test))
    b = np.linalg.lstsq(x, train.y, rcond=None)[0]
    ete, ege = np.mean((train.y - x @ b) ** 2), np.mean((test.y - x_test @ b) ** 2)
    gr2 = (1 - ete / train.y.var(ddof=0)) * (1 - ege / test.y.var(ddof=0))
    distance = np.linalg.norm((b - SMALL.params)[1:])
    found = study.table().loc[["ete", "ege", "gr2", "distance", "bias"], "baseline"]
    assert found.tolist() == pytest.approx([ete, ege, gr2, distance, distance])
    assert study.names == {"penalized": "Ridge", "baseline": "OLS"}


def test_excess_risk_rows_are_the_fits_that_they_name():
    study = simulate.excess_risk(SMALL, n=[200, 30], k=[2, 5], runs=3, penalty="ols")
    samples = simulate.replicate(lambda rng: SMALL.sample(200, rng), 3)
    for (n, _, run), row in study.runs.iterrows():
        data = samples[run][:n]
        b = np.linalg.lstsq(np.column_stack([np.ones(n), data.iloc[:, :-1]]), data.y, rcond=None)[0]
        assert row.excess_risk == pytest.approx(SMALL.excess_risk(pd.Series(b, SMALL.params.index)))
    ax = study.plot(Figure().subplots())
    assert ax.lines[0].get_ydata().tolist() == study.table().excess_risk[30].tolist()


@pytest.mark.parametrize("design", [SMALL, Design(n=40, p=6), Design(n=40, p=3, beta=[])])
def test_figures_show_every_run(design):
    study = simulate.run(design, 5, cv=4)
    boxes, bars = (study.plot(kind, Figure().subplots()) for kind in ("coef", "gr2"))
    assert len(boxes.patches) == 2 * min(design.p, 10)
    assert sum(bar.get_height() for bar in bars.patches) == 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Design(p=3), "beta has 6 values"),
        (lambda: Design(correlation=1), "correlation"),
        (lambda: Design(beta=["a"]), "beta"),
        (lambda: Design(errors="cauchy"), "Choose from"),
        (lambda: SMALL.risk(pd.Series({"age": 1.0})), "names"),
        (lambda: simulate.run(50), "Design"),
        (lambda: simulate.run(SMALL, 0), "runs"),
        (lambda: simulate.run(SMALL, 2, penalty="l7"), "Unknown penalty"),
        (lambda: simulate.run(SMALL, 1).plot("pie"), "Choose from"),
        (lambda: simulate.excess_risk(SMALL, k=[]), "empty"),
        (lambda: simulate.excess_risk(SMALL, cv=5), "as k"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(GaregError, match=message):
        call()
