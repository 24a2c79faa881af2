"""Forecasts for the periods whose response is not yet known."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.results.prediction import Predictor
from gareg.results.records import Intervals
from gareg.sample import is_dask
from gareg.sample.roster import Sources
from gareg.sample.timeline import Timeline


def forecast(
    predictor: Predictor, data: Any, interval: tuple[Intervals, float] | None
) -> pd.DataFrame:
    """A frame like `predict`'s, indexed by the target period, and before that by any unit."""
    design, timing, sources = predictor.design, predictor.record.about.timing, predictor.sources
    if timing is None:
        raise GaregError("A forecast needs to know the time. Fit with time=, or on a dated index.")
    if is_dask(data):
        raise GaregError("forecast needs rows in memory. Pass the last ones, with .tail().")
    frame = _keyed(fm.as_frame(data, predictor.names), predictor)
    last = sources.times(frame).max()
    if design.shifted and design.least_lag:
        frame = _extended(frame, sources, predictor.timeline(frame), design.least_lag)
    timeline = predictor.timeline(frame)
    known = predictor.apply(frame, response=True).matrix.complete
    found = predictor.predict(frame, interval=interval)
    found = found if interval else found.to_frame("predicted")
    rows = np.flatnonzero(found["predicted"].notna().to_numpy() & _after_the_known(timeline, known))
    times = sources.times(frame).iloc[rows]
    targets = [
        timeline.calendar.later(time, design.horizon) if design.horizon else time for time in times
    ]
    if design.shifted:  # A unit that left long ago has no forecast.
        current = (
            np.array([target >= last for target in targets], bool) if sources.panel else slice(None)
        )
        rows, targets = rows[current], pd.Index(targets)[current]
    if not len(rows):
        raise GaregError(
            "No later period has all its predictors, so there is nothing to forecast. Use "
            "lead(y, h) as the response or lag() on every predictor, fill any gaps in the last "
            "rows, or add rows with the predictors' future values."
        )
    index = pd.Index(targets, name=times.name)
    if sources.panel is not None:
        index = pd.MultiIndex.from_arrays([frame[sources.panel].iloc[rows], index])
    return found.iloc[rows].set_axis(index).sort_index()


def _keyed(frame: pd.DataFrame, predictor: Predictor) -> pd.DataFrame:
    """The columns in use, with any that are levels of the index among them."""
    present = [
        name for name in predictor.names if name in frame.columns or name in frame.index.names
    ]
    columns = {name: fm.column(frame, name, "the forecast").array for name in present}
    return pd.DataFrame(columns, frame.index if predictor.sources.dated_index else None)


def _extended(
    frame: pd.DataFrame, sources: Sources, timeline: Timeline, periods: int
) -> pd.DataFrame:
    """The frame with empty rows for some more periods, whose lags may be known."""
    last = timeline.periods.levels[-1]
    latest = frame[(sources.times(frame) == last).to_numpy()]
    constant = [
        name
        for names in sources.absorb
        for name in names
        if frame.groupby(frame[sources.panel] if sources.panel else np.zeros(len(frame)))[name]
        .nunique()
        .max()
        <= 1
    ]
    kept = latest[
        list(dict.fromkeys([*constant, *([] if sources.panel is None else [sources.panel])]))
    ]
    parts = [frame]
    for k in range(1, periods + 1):
        times = pd.Index([timeline.calendar.later(last, k)] * len(kept), name=frame.index.name)
        parts.append(
            kept.set_axis(times)
            if sources.time is None
            else kept.assign(**{str(sources.time): times.array})
        )
    return pd.concat(parts, ignore_index=sources.time is not None)


def _after_the_known(timeline: Timeline, known: np.ndarray) -> np.ndarray:
    """The rows later than the last of their unit's that has a response."""
    periods = timeline.periods.codes
    units = np.zeros_like(periods) if timeline.units is None else timeline.units.codes
    latest = np.full(units.max() + 2, -1)
    np.maximum.at(latest, units[known], periods[known])
    return periods > latest[units]
