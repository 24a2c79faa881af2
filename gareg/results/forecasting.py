"""Forecasts for the periods whose response is not yet known."""

from __future__ import annotations

from itertools import chain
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
from gareg.support.arrays import Mask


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
    if design.shifted:
        # A trend is read at lag 0, and yet its later values are known.
        periods = max(design.least_lag, timing.horizon - design.horizon)
        frame = _extended(frame, sources, predictor.timeline(frame), periods)
    timeline = predictor.timeline(frame)
    found = predictor.predict(frame, interval=interval)
    found = found if interval else found.to_frame("predicted")
    known = predictor.apply(frame, response=True).matrix.complete
    rows = _still_to_come(timeline, known) & found["predicted"].notna().to_numpy()
    if not rows.any():
        raise GaregError(
            "No later period has all its predictors, so there is nothing to forecast. Use "
            "lead(y, h) as the response or lag() on every predictor, fill any gaps in the last "
            "rows, or add rows with the predictors' future values."
        )
    index = pd.Index(sources.times(frame)[rows])
    if lead := design.horizon:
        index = pd.Index([timeline.calendar.later(time, lead) for time in index], name=index.name)
    if sources.panel is not None:
        index = pd.MultiIndex.from_arrays([frame[sources.panel][rows], index])
    return found[rows].set_axis(index).sort_index()


def _keyed(frame: pd.DataFrame, predictor: Predictor) -> pd.DataFrame:
    """The columns in use, with any that are levels of the index among them."""
    present = {*frame.columns, *frame.index.names}
    names = [name for name in predictor.names if name in present]
    columns = {name: fm.column(frame, name, "the forecast").array for name in names}
    return pd.DataFrame(columns, frame.index if predictor.sources.dated_index else None)


def _extended(
    frame: pd.DataFrame, sources: Sources, timeline: Timeline, periods: int
) -> pd.DataFrame:
    """The frame with rows for some more periods, which hold each unit and its lasting groups."""
    last, panel = timeline.periods.levels[-1], [] if sources.panel is None else [sources.panel]
    units = frame.groupby(panel or np.zeros(len(frame)), observed=True)
    groups = {*chain(*sources.absorb)} - {*panel}
    lasting = panel + [name for name in groups if units[name].nunique().max() <= 1]
    latest, parts = frame.loc[(sources.times(frame) == last).to_numpy(), lasting], [frame]
    for k in range(1, periods + 1):
        times = pd.Index([timeline.calendar.later(last, k)] * len(latest), name=frame.index.name)
        if sources.time is None:
            parts.append(latest.set_axis(times))
        else:
            parts.append(latest.assign(**{str(sources.time): times.array}))
    return pd.concat(parts, ignore_index=sources.time is not None)


def _still_to_come(timeline: Timeline, known: Mask) -> Mask:
    """The rows after their unit's last with a response. A unit that left earlier has none."""
    periods = timeline.periods.codes
    units = np.zeros_like(periods) if timeline.units is None else timeline.units.codes
    latest = np.full(units.max() + 2, -1)
    np.maximum.at(latest, units[known], periods[known])
    return (periods > latest[units]) & (periods >= latest.max())
