"""Outcomes and forecasts against time."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.generalization.intervals import HIGHEST_LEVEL
from gareg.report.plots.canvas import (
    COLOURS,
    GREY,
    LITERAL,
    Subject,
    legend_above,
    new_axes,
)
from gareg.report.tables import percent
from gareg.support.checks import check_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_forecast(subject: Subject, ax: Axes | None) -> Axes:
    level = 0.9 if subject.level is None else subject.level
    level = check_number("level", level, 0, HIGHEST_LEVEL, ends="(]")
    past, several = _past(subject)
    new, ax = _new(subject, level, several), new_axes(ax)
    x, later = np.split(_time_axis(ax, past.index.append(new.index)), [len(past)])
    dots = subject.record.family.binary and not several
    ax.plot(x, past["outcome"], "|" if dots else "-", color=GREY, lw=1.2, label="Outcome")
    ax.plot(x, past["forecast"], color=COLOURS[0], lw=1.5, label="Held-out forecast")
    if len(new):
        style: dict[str, Any] = {"color": COLOURS[1], "markersize": 3.5}
        ax.plot(later, new["predicted"], "o", label="New forecast", zorder=3, **style)
    if "lower" in new:
        label = f"{percent(level)} interval"
        ax.vlines(later, new["lower"], new["upper"], COLOURS[1], alpha=0.45, label=label)
    # Each value lies at the period that it belongs to, so it is no longer a lead.
    outcome = re.sub(r"\blead\((.+?)(, \d+)?\)$", r"\1", subject.predicted)
    ax.set_ylabel(outcome + ", mean by period" * several, **LITERAL)
    legend_above(ax)
    return ax


def _past(subject: Subject) -> tuple[pd.DataFrame, bool]:
    """The mean outcome and forecast by target period, and whether any period has several rows."""
    rows, timing = subject.rows, subject.record.about.timing
    if not (timing and timing.forecasts):
        raise GaregError(
            "This fit's held-out predictions are not forecasts. Fit with time= and "
            "cv=gareg.Rolling()."
        )
    if rows is None or rows.targets is None:
        raise GaregError(
            "The forecast plot needs the rows, which a fit from a file or a Dask DataFrame does "
            "not hold. Fit again in memory, or plot forecast(data)."
        )
    y, periods = rows.held_out.y, rows.keys.periods
    table = pd.DataFrame({"outcome": y, "forecast": y - rows.held_out.residuals[0]})
    # Both means are over the same rows: those with a forecast, in a period that has any.
    scored = table["forecast"].notna()
    table["outcome"] = table["outcome"].where(scored == scored.groupby(periods).transform("any"))
    means = table.groupby(periods).mean()
    return means.set_axis(rows.targets[means.index]), len(means) < len(y)


def _new(subject: Subject, level: float, several: bool) -> pd.DataFrame:
    """The new forecasts by period. Those of several units have a mean, but it has no interval."""
    try:
        new = subject.forecast(interval=None if several else level)
    except GaregError:  # The predictors are not known ahead, or the fit was pickled.
        return pd.DataFrame()
    return new.groupby(level=-1, observed=True).mean()


def _time_axis(ax: Axes, times: pd.Index) -> Any:
    """Where each time lies. Times that are neither dates nor numbers are set in a row."""
    times = pd.Index(list(times))
    if isinstance(times, pd.PeriodIndex):
        return times.to_timestamp().to_numpy()
    if isinstance(times, pd.DatetimeIndex):
        return times.tz_localize(None).to_numpy()
    if times.dtype.kind in "iuf":
        ax.locator_params("x", integer=True)
        return times.to_numpy()
    places, step = np.arange(len(times)), len(times) // 7 + 1
    ax.set_xticks(places[::step], list(map(str, times[::step])), **LITERAL)
    return places
