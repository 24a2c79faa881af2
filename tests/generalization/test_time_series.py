"""Lags, rolling origins and forecasts, against hand-made merges and statsmodels."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from datasets import panel
from numpy.testing import assert_allclose

import gareg


@pytest.fixture(scope="module")
def macro():
    data = sm.datasets.macrodata.load_pandas().data[["infl", "unemp", "tbilrate"]]
    return data.set_axis(pd.period_range("1959Q1", periods=len(data), freq="Q"))


def series(index, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, len(index)))
    return pd.DataFrame({"x": x, "y": np.roll(x, 1) + noise}, index)


def prose(results):
    return " ".join(str(results.summary()).split())


@pytest.mark.parametrize(
    "calendar",
    [
        lambda k: k + 2000,
        lambda k: 2000 + k / 4,
        lambda k: pd.period_range("2000Q1", periods=99, freq="Q")[k],
        lambda k: pd.date_range("2000-01-31", periods=99, freq="ME")[k],
        lambda k: pd.date_range("2000-01-07", periods=99, freq="W-FRI")[k],
        lambda k: pd.date_range("2021-03-14", periods=99, freq="h", tz="US/Eastern")[k],
    ],
    ids=["years", "fractions", "quarters", "month ends", "weeks", "hours"],
)
def test_lags_equal_merges_on_a_gapped_panel(calendar):
    data = panel(12, 20).query("year != 2007").sample(frac=1, random_state=0)
    merged = data
    for k in -2, 1, 3:
        moved = data.assign(year=data.year + k)[["unit", "year", "y", "x0"]]
        merged = merged.merge(moved, on=["unit", "year"], suffixes=("", f"_{abs(k)}"))
    expected = smf.ols("y_2 ~ y_1 + y_3 + I(x0 - x0_1)", merged).fit()

    data = data.assign(t=calendar(data.year.to_numpy() - 2000))
    formula = "lead(y, 2) ~ lag(y, [1, 3]) + diff(x0)"
    results = gareg.fit(formula, data, "ols", time="t", panel="unit")
    assert_allclose(results.params, expected.params)
    assert results.dropped == {"by lags": len(data) - len(merged)}


@pytest.mark.parametrize(("horizon", "window", "step"), [(1, None, 1), (4, None, 3), (4, 60, 1)])
def test_forecasts_equal_statsmodels_refitted_at_each_origin(macro, horizon, window, step):
    cv = gareg.Rolling(window=window, start="2000Q1", step=step)
    results = gareg.fit(f"lead(infl, {horizon}) ~ lag(., 0:1)", macro, "ols", cv=cv)
    x = sm.add_constant(macro.join(macro.shift().add_suffix("_1")).dropna())
    y = x.infl.shift(-horizon)

    def made_at(origin):
        known = y[: origin - horizon].tail(window or len(y))
        return sm.OLS(known, x.loc[known.index]).fit(), known.mean()

    errors, of_the_mean = {}, {}
    for k, period in enumerate(y["2000Q1":].dropna().index):
        model, mean = made_at(period - k % step)
        errors[period] = y[period] - model.params @ x.loc[period]
        of_the_mean[period] = y[period] - mean
    errors, of_the_mean = pd.Series(errors), pd.Series(of_the_mean)
    pd.testing.assert_series_equal(results.resid_oos.dropna(), errors)
    historical = 1 - (errors @ errors) / (of_the_mean @ of_the_mean)
    assert results.rsquared_historical["penalized"] == pytest.approx(historical)

    new = results.forecast()
    assert list(new.index) == list(pd.period_range("2009Q4", periods=horizon, freq="Q"))
    assert_allclose(new.predicted, made_at(x.index[-1])[0].predict(x.tail(horizon)))


def test_the_rolling_summary(macro):
    results = gareg.fit("lead(infl, 4) ~ lag(., 0:3)", macro)
    text, errors = prose(results), results.resid_oos.dropna()
    assert f"Forecasts for: {errors.index[0] + 4} to 2009Q3 No. Forecasts: {len(errors)}" in text
    assert f"(RMSE) {np.sqrt(np.mean(errors**2)):.3f}" in text
    assert text.index("R² against the historical mean") < text.index("Training error")
    for words in "Time: the index", "Dropped, by lags: 7", "nobody knew at the time":
        assert words in text
    assert "missing" not in text


def test_a_dated_index_rolls_with_few_refits_unless_folds_are_asked_for():
    data = series(pd.date_range("2000", periods=900))
    results = gareg.fit("y ~ x", data)
    assert len(results.splits()) <= 100
    assert "rolling, horizon 1, step 5" in prose(results)
    assert "10-fold CV" in prose(gareg.fit("y ~ x", data, cv=10))


def test_correlated_residuals_get_a_note_when_time_is_not_known(macro):
    plain = macro.reset_index(drop=True)
    (note,) = gareg.fit("infl ~ .", plain).notes
    assert "time=" in note
    assert "cluster=" in note
    assert gareg.fit("infl ~ .", plain.sample(frac=1, random_state=0)).notes == []
    assert gareg.fit("infl ~ .", macro).notes == []


def test_trading_days_follow_each_other_but_a_long_closure_is_a_gap():
    data = series(pd.bdate_range("2020-01-06", periods=120).delete([10, *range(50, 60)]))
    results = gareg.fit("y ~ lag(x)", data, "ols")
    merged = data.assign(x=data.x.shift()).drop(data.index[49])
    assert_allclose(results.params, smf.ols("y ~ x", merged).fit().params)
    assert "trading days" in prose(results)
    assert (data.index[-1].day_name(), results.forecast().index[0].day_name()) == (
        "Friday",
        "Monday",
    )


@pytest.mark.parametrize(
    ("formula", "times", "cv", "message"),
    [
        ("y ~ lag(x)", [0, *range(59)], None, "duplicates of a period in 1 row.*panel="),
        ("y ~ lag(x)", pd.date_range("2000", periods=60, freq="SMS"), None, "no regular spacing"),
        ("y ~ lag(x)", [100 * (k // 12) + k % 12 for k in range(60)], None, "no regular spacing"),
        ("y ~ lead(x)", range(60), None, "would leak the future"),
        ("lead(y, 4) ~ x", range(60), gareg.Rolling(horizon=2), "not yet known"),
        ("y ~ lag(y, 1:4)", range(60), gareg.Rolling(horizon=4), "Start its lags at 4"),
        ("diff(y) ~ lag(diff(y))", range(60), gareg.Rolling(horizon=2), "Start its lags at 2"),
    ],
)
def test_refusals(formula, times, cv, message):
    with pytest.raises(gareg.GaregError, match=message):
        gareg.fit(formula, series(range(60)).assign(t=times), time="t", cv=cv)


def test_a_trend_is_carried_forward():
    data = series(range(60)).assign(t=np.arange(60) + 1950)
    results = gareg.fit("y ~ lag(x) + t", data, "ols", time="t")
    expected = results.params @ [1.0, data.x.iloc[-1], 2010]
    assert results.forecast().predicted.to_dict() == {2010: pytest.approx(expected)}


def test_a_panel_is_forecast_for_the_units_still_there():
    data = panel(6, 12).query("unit > 0 or year < 2005")
    options = {"cv": gareg.Rolling("year"), "panel": "unit", "absorb": "unit"}
    results = gareg.fit("y ~ lag(y) + lag(x0)", data, **options)
    assert list(results.forecast().index) == [(u, 2012) for u in data.unit[data.year == 2011]]
    assert "Periods forecast: 6" in prose(results)


def test_a_saved_fit_forecasts_from_the_latest_rows(macro, tmp_path):
    results = gareg.fit("lead(infl, 4) ~ lag(., 0:3)", macro)
    results.save(tmp_path / "fit.json")
    loaded = gareg.load(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(loaded.forecast(macro.tail(7)), results.forecast())
    assert prose(loaded) == prose(results)
    with pytest.raises(gareg.GaregError, match=r"forecast\(data\)"):
        loaded.forecast()


@pytest.mark.parametrize("cv", [None, 10, "validation", gareg.Rolling(None, 3, 200, step=20)])
def test_dask_gives_the_same_bounds_and_intervals(cv):
    data = series(range(600)).assign(t=np.arange(600), y=lambda d: np.exp(d.y / 2 + d.x))
    lazy = dd.from_pandas(data, 3)
    ours, theirs = (gareg.fit("y ~ x", rows, time="t", cv=cv) for rows in (data, lazy))
    assert_allclose(theirs.bounds(), ours.bounds(), rtol=1e-7)
    assert_allclose(theirs.distance(), ours.distance(), rtol=1e-5, atol=1e-12)
    assert_allclose(theirs.predict(lazy, interval=0.9).compute(), ours.predict(data, interval=0.9))
    future = data.assign(y=data.y.mask(data.t > 597))
    pd.testing.assert_frame_equal(theirs.forecast(future), ours.forecast(future))
