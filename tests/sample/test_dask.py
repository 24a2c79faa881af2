"""Dask DataFrames give pandas' results, however they are partitioned."""

import threading
import time
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from datasets import panel
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import gareg
from gareg.penalties import PENALTIES

FORMULA = "y ~ x0 + x1 + bs(x2, 4) + scale(x3):kind + kind"


@pytest.fixture(scope="module")
def data():
    frame = panel(120)
    frame["kind"] = np.where(frame.index > 850, "late", np.where(frame.index % 3, "b", "a"))
    frame.loc[[5, 300, 301], "x1"] = np.nan
    frame.loc[400, "kind"] = None
    frame.loc[[7, 500], "w"] = [0, np.nan]
    return frame.assign(firm="f" + frame.unit.astype(str))


def cut(frame, edges, read=lambda part: part):
    parts = [frame[a:b] for a, b in zip([0, *edges], [*edges, len(frame)], strict=True)]
    return dd.from_map(read, parts, meta=frame[:0])


def assert_same(first, second):
    assert list(first.params.index) == list(second.params.index)
    assert (first.nobs, first.dropped, first.notes) == (second.nobs, second.dropped, second.notes)
    assert_allclose(first.params, second.params, rtol=1e-8, atol=1e-10)
    assert_allclose(first.path, second.path, rtol=1e-8)
    assert_allclose(
        first.bounds(tail=gareg.Heavy(1.5)), second.bounds(tail=gareg.Heavy(1.5)), rtol=1e-8
    )
    assert_allclose(first.distance(), second.distance(), rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("edges", [[], [0, 300, 302, 302, 849], list(range(40, 860, 40))])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "cluster": "firm", "keep": "x0", "cv": 4},
        {"weights": "w", "cv": "validation", "seed": 3},
        {"cv": gareg.KFold(3, 2), "select": "bic"},
        {"select": "plugin", "cv": 3},
    ],
)
def test_any_partitioning_gives_the_pandas_result(data, edges, options):
    assert_same(
        gareg.fit(FORMULA, cut(data, edges), **options), gareg.fit(FORMULA, data, **options)
    )


@pytest.mark.parametrize(
    "penalty", [*PENALTIES, gareg.Bridge(1.5), gareg.ConstrainedLasso()], ids=str
)
def test_every_penalty(data, penalty):
    formula = "y ~ x0 + x2 + x3 + C(year)"
    assert_same(*(gareg.fit(formula, frame, penalty, cv=3) for frame in (cut(data, [500]), data)))


@pytest.mark.parametrize(
    ("family", "options"),
    [("logit", {"weights": "w", "cluster": "firm"}), ("poisson", {"keep": "x0"})],
)
def test_other_families(data, family, options):
    outcome = data.y > 3 if family == "logit" else np.round(np.exp(data.y / 6))
    frame, formula = data.assign(y=outcome), "y ~ x0 + x1 + kind + offset(x2 / 9)"
    lazy, eager = (
        gareg.fit(formula, each, family=family, cv=3, lam=[0.1, 0.01, 0.001], **options)
        for each in (cut(frame, [500]), frame)
    )
    assert_allclose(lazy.params, eager.params, rtol=1e-6)
    assert_allclose(lazy.bounds(), eager.bounds(), rtol=1e-5)


def test_decimals_flags_and_single_precision_are_read_as_in_pandas(data):
    frame = data.assign(
        price=[Decimal(f"{value:.2f}") for value in data.x2],
        flag=(data.x3 > 0).astype(object).mask(data.index % 9 == 0),
        single=(data.x0 + 900).astype(np.float32),
    )
    formula, lazy = "y ~ price + flag + x0 + single", dd.from_pandas(frame, npartitions=2)
    first, second = (gareg.fit(formula, each, "ols") for each in (lazy, frame))
    assert_same(first, second)
    assert first.params["single"] == 0


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": "firm", "weights": "w", "instruments": "x4"},
        {"cluster": ["firm", "year"]},
        {"time": "unit"},
    ],
)
def test_effects(data, options):
    lazy, eager = (
        gareg.effect(FORMULA, frame, "x0", **options) for frame in (cut(data, [9, 9, 500]), data)
    )
    assert_allclose(lazy.conf_int(), eager.conf_int(), rtol=1e-8)
    assert lazy.selected == eager.selected


def test_weights_have_no_scale(data):
    lazy = cut(data.assign(w=data.w * 1e200), [500])
    assert_same(*(gareg.fit("y ~ x0", frame, weights="w") for frame in (lazy, data)))


def test_a_dated_index_gives_rolling_origins(data):
    dated = data[:200].set_axis(pd.date_range("2000", periods=200, freq="MS"))
    lazy, eager = (gareg.fit("y ~ ns(x0, 3)", frame) for frame in (cut(dated, [70]), dated))
    assert_same(lazy, eager)
    assert_allclose(lazy.rsquared_historical, eager.rsquared_historical)


def test_predictions_are_lazy_and_passes_are_few(data):
    reads = []
    frame = cut(data.dropna(), [400], lambda part: reads.append(len(part)) or part)
    results = gareg.fit(FORMULA, frame)
    assert len(reads) == 3 * 2
    predictions, residuals = results.predict(frame), results.resid
    assert len(reads) == 3 * 2
    eager = gareg.fit(FORMULA, data.dropna())
    assert_allclose(predictions.compute(), eager.fittedvalues)
    assert_allclose(residuals.compute(), eager.resid, atol=1e-9)


def test_only_the_columns_in_use_are_read(data):
    asked = set()

    def read(part, columns=None):
        asked.update(part.columns if columns is None else columns)
        return part if columns is None else part[columns]

    gareg.fit("y ~ x0 + kind", cut(data, [400], read), weights="w")
    assert asked == {"y", "x0", "kind", "w"}


@pytest.mark.parametrize(
    "options",
    [
        {"absorb": "unit"},
        {"cv": "loo"},
        {"family": gareg.Quantile(0.5)},
        {"cv": [1, 2]},
        {"weights": [1]},
    ],
)
def test_refusals_come_before_any_pass(data, options):
    frame = cut(data, [], lambda part: pytest.fail("read the data"))
    with pytest.raises(gareg.GaregError, match="Out of core, gareg takes"):
        gareg.fit(FORMULA, frame, **options)


def test_gaps_are_counted_when_they_are_refused(data):
    with pytest.raises(gareg.GaregError, match="'x1': 3"):
        gareg.fit("y ~ x0 + x1 + x2", cut(data, [400]), missing="raise")


def test_a_cluster_of_processes_survives_the_loss_of_a_worker(data):
    def slowly(part):
        time.sleep(0.1)
        return part

    expected, frame = gareg.fit(FORMULA, data), cut(data, list(range(100, 860, 100)), slowly)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        dask.config.set(
            {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}
        ),
        LocalCluster(n_workers=2, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        assert_same(gareg.fit(FORMULA, frame), expected)
        stopped = threading.Event()

        def stop_one():
            while not any(client.processing().values()):
                time.sleep(0.01)
            client.sync(next(iter(cluster.workers.values())).kill)
            stopped.set()

        threading.Thread(target=stop_one, daemon=True).start()
        results = gareg.fit(FORMULA, frame)
        assert stopped.is_set()
        assert_same(results, expected)
