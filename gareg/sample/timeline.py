"""Time as whole steps, so that a lag finds the right row or none."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.sample.roster import Grouping, Sources, periods_of
from gareg.support.arrays import Ints
from gareg.support.text import counted
from gareg.support.threads import lazy

_LONGEST_CLOSURE = 7  # Days. Markets close for less; a longer break in trading days is a gap.
_DAY = 86_400_000_000  # Microseconds. The next two are odd, so that no step in days equals one.
_MONTH, _TRADING_DAY = 30 * _DAY + 1, _DAY + 1
_FRACTIONS = 12**2 * 10**9  # Times with decimals count in these parts of 1.
_TRADING_NOTE = (
    "The dates skip weekends, so lags count the dates in the data, as trading days. A break of "
    "over a week is a gap."
)


@dataclass(frozen=True)
class Calendar:
    """Distinct times as whole `steps` of some `size`, and a way to name a later time."""

    steps: Ints
    after: Callable[[Any, int], Any]
    note: str = ""
    size: int = 1

    def later(self, time: Any, steps: int) -> Any:
        return self.after(time, steps * self.size)


def calendar_of(periods: pd.Index, size: int = 0) -> Calendar:
    """The step is `size`, or else the longest that divides every distance between the times."""
    fine = _in_units(periods, size)
    found = int(np.gcd.reduce(np.diff(fine.steps), initial=size)) or 1
    if size and found != size:
        raise GaregError(
            f"The times ({_first_few(periods)}) are not spaced as those of the fit, so their lags "
            "would mean something else. Give rows at the fit's frequency."
        )
    steps = (fine.steps - fine.steps[0]) // found
    # Codes such as 200112, 200201 jump again and again; a series with one long break does not.
    jumps = np.diff(steps) > 1
    if not size and 2 * len(steps) <= steps[-1] and (jumps.sum() > 2 or jumps.all()):
        raise _irregular(periods)
    return replace(fine, steps=steps, size=found)


def _in_units(periods: pd.Index, size: int) -> Calendar:
    """The times as whole numbers of their finest unit."""
    if isinstance(periods, pd.CategoricalIndex):
        return Calendar(periods.codes.astype(np.int64), partial(_category, [*periods.categories]))
    if isinstance(periods, pd.PeriodIndex):
        return Calendar(periods.asi8, lambda t, k: pd.Period(ordinal=t.ordinal + k, freq=t.freq))
    if isinstance(periods, pd.DatetimeIndex):
        return _dates(periods, size)
    if isinstance(periods, pd.TimedeltaIndex):
        return Calendar(periods.as_unit("ns").asi8, lambda t, k: t + pd.Timedelta(k))
    if np.any(np.asarray(periods, float) % 1) or size >= _FRACTIONS // 400:
        return _fractions(periods, size)
    return Calendar(np.asarray(periods, np.int64), operator.add)


def _category(order: list[Any], time: Any, k: int) -> Any:
    place = order.index(time) + k
    return order[place] if place < len(order) else f"{time} + {k}"


def _fractions(periods: pd.Index, size: int) -> Calendar:
    """Fractions of a year are often rounded, so each distance is counted on its own."""
    distances = np.diff(np.asarray(periods, float))
    step = size / _FRACTIONS or np.mean(distances[distances < 1.5 * distances.min()])
    if step < 1.0 and abs(1.0 / step - round(1.0 / step)) < 0.3:
        step = 1.0 / round(1.0 / step)
    counts = np.rint(distances / step)
    if np.any(np.abs(distances / step - counts) > 0.2):
        raise _irregular(periods)
    units = np.append(0, counts).cumsum().astype(np.int64) * round(step * _FRACTIONS)
    return Calendar(units, lambda t, k: t + k / _FRACTIONS)


def _dates(dates: pd.DatetimeIndex, size: int) -> Calendar:
    """Dates count in months, days or trading days. Each has its own unit, so `size` tells which."""
    local = dates.tz_localize(None)
    months = np.asarray(local.year * 12 + local.month, np.int64)
    days = local.to_numpy("datetime64[D]")
    apart = np.diff(days).astype(np.int64)
    if size:
        monthly, trading, daily = size % _MONTH == 0, size == _TRADING_DAY, size % _DAY == 0
    else:
        daily, in_weeks = all(apart > 0), all((apart % 7 == 0) & (apart <= 28))
        monthly = all(apart >= 24) and all(np.diff(months) > 0) and not in_weeks
        trading = daily and any(apart == 1) and any(apart > 2) and all(np.is_busday(days))
    if monthly:
        if not all(np.diff(months) > 0):
            raise _irregular(dates)
        end = pd.offsets.MonthEnd(0) if all(local.is_month_end) else pd.Timedelta(0)
        return Calendar(months * _MONTH, lambda t, k: t + pd.DateOffset(months=k // _MONTH) + end)
    if trading:
        steps = np.where(apart > _LONGEST_CLOSURE, np.busday_count(days[:-1], days[1:]), 1)
        units = np.append(0, steps).cumsum() * _TRADING_DAY
        return Calendar(units, lambda t, k: t + pd.offsets.BDay(k // _TRADING_DAY), _TRADING_NOTE)
    if daily:
        units = days.astype(np.int64) * _DAY
        return Calendar(units, lambda t, k: t + pd.DateOffset(days=k // _DAY))
    return Calendar(dates.as_unit("us").asi8, lambda t, k: t + pd.Timedelta(microseconds=k))


def _irregular(periods: pd.Index) -> GaregError:
    return GaregError(
        f"The times ({_first_few(periods)}) have no regular spacing, so a lag has no one meaning. "
        "Convert them to periods, as with pd.to_datetime(t).dt.to_period('M'), or number them with "
        "t.rank(method='dense') to make each follow the one before."
    )


@dataclass(frozen=True, eq=False)
class Timeline:
    """The period and the unit of every row of a frame. A fit's `size` of step may be given."""

    periods: Grouping
    units: Grouping | None
    size: int = 0

    @staticmethod
    def of(frame: pd.DataFrame, sources: Sources, size: int = 0) -> Timeline:
        units = None if sources.panel is None else Grouping.of(frame, sources.panel, "panel")
        return Timeline(periods_of(sources.times(frame)), units, size)

    @lazy
    def calendar(self) -> Calendar:
        return calendar_of(self.periods.levels, self.size)

    def shift(self, k: int) -> Ints:
        """For each row, the position of its unit's row k periods later, or -1."""
        rows, cells, steps = self._cells
        wanted = steps[self.periods.codes[rows]] + k
        period = np.minimum(steps.searchsorted(wanted), len(steps) - 1)
        found = cells.get_indexer(cells.to_numpy() - self.periods.codes[rows] + period)
        positions = np.full(len(self.periods.codes), -1)
        positions[rows] = np.where((found >= 0) & (steps[period] == wanted), rows[found], -1)
        return positions

    @lazy
    def _cells(self) -> tuple[Ints, pd.Index, Ints]:
        periods = self.periods.codes
        units = np.zeros_like(periods) if self.units is None else self.units.codes
        rows = np.flatnonzero((periods >= 0) & (units >= 0))
        cells = pd.Index(units[rows].astype(np.int64) * self.periods.size + periods[rows])
        if not cells.is_unique:
            raise self._duplicates(rows[cells.duplicated()])
        return rows, cells, self.calendar.steps

    def _duplicates(self, rows: Ints) -> GaregError:
        where = f"{self.periods.name!r} = {self.periods.levels[self.periods.codes[rows[0]]]}"
        remedy = "Name the column of units as panel=, or keep"
        if self.units is not None:
            where += f" for {self.units.name!r} = {self.units.levels[self.units.codes[rows[0]]]}"
            remedy = "Keep"
        return GaregError(
            f"There are duplicates of a period in {counted(len(rows), 'rows')}, such as {where}, "
            f"so a lag or lead has no one row to take. {remedy} one row for each period."
        )


def is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)


def _first_few(periods: pd.Index) -> str:
    return ", ".join(map(time_name, periods[:4])) + (", …" if len(periods) > 4 else "")


def time_name(time: Any) -> str:
    """A time as a reader would write it."""
    return f"{time:.10g}" if isinstance(time, float) else str(time).removesuffix(" 00:00:00")
