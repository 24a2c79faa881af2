"""A fit applied to rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError, warn
from gareg.generalization.intervals import interval_limits
from gareg.results.records import Effects, Intervals, Record
from gareg.sample import is_dask
from gareg.sample.fixed_effects import determined
from gareg.sample.roster import Grouping, Sources
from gareg.sample.timeline import Timeline, is_dated
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import lazy

INTERVAL_COLUMNS = ["predicted", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class Applied:
    """A fit's design on the complete rows of a frame, and their groups; negative if unseen."""

    record: Record
    matrix: fm.DesignMatrix
    groups: list[Ints]

    def index(self, which: int) -> Floats:
        """That of the penalized fit (0), the baseline (1), or the effects and offset alone (2).

        An unseen group's effect counts as 0: see `known`.
        """
        index, slopes = np.zeros(self.matrix.n), self.record.slopes
        if which < 2:
            coefs = self.record.fits[which].coefs
            index = self.matrix.dot(coefs[slopes]) + coefs[: slopes.start].sum()
        for effects, codes in zip(self.record.effects, self.groups, strict=True):
            index += np.where(codes >= 0, effects.values[np.maximum(codes, 0), which], 0.0)
        return index if self.matrix.offset is None else index + self.matrix.offset

    @lazy
    def known(self) -> Mask:
        """The rows whose sum of fixed effects the training rows determine."""
        pairs = list(zip(self.record.effects, self.groups, strict=True))
        slack = sum(
            (effects.arbitrary[np.maximum(codes, 0)].T for effects, codes in pairs),
            np.zeros((1, self.matrix.n)),
        )
        return np.all([determined(slack), *(codes >= 0 for codes in self.groups)], axis=0)

    def predictions(self, which: int, linear: bool = False) -> Floats:
        index = self.index(which)
        values = index if linear else self.record.family.mean(index)
        return np.where(self.known, values, np.nan) if self.groups else values

    def spread(self, values: Floats) -> Floats:
        """`values` on all rows of the frame, NaN for an incomplete one."""
        if self.matrix.n == len(self.matrix.complete):
            return values
        every = np.full(len(self.matrix.complete), np.nan)
        every[self.matrix.complete] = values
        return every

    def warn_of_unknown(self, unknown: int) -> None:
        if unknown:
            names = " or ".join(repr(effects.name) for effects in self.record.effects)
            warn(
                f"{unknown:,} rows have no estimated fixed effect, so they have no prediction: "
                f"their group of {names} was not in the training rows, was dropped there, or was "
                "never linked to the row's other groups."
            )


@dataclass(frozen=True, eq=False)
class Predictor:
    """The penalized fit (`which` is 0) or its baseline (1), as a function of data."""

    design: fm.Encoding
    record: Record
    which: int = 0

    @property
    def sources(self) -> Sources:
        """Where new rows' times and groups are read from."""
        timing, absorb = self.record.about.timing, tuple(e.columns for e in self.record.effects)
        if timing is None:
            return Sources(absorb=absorb)
        return Sources(
            absorb=absorb, time=timing.time, panel=timing.panel, dated_index=timing.time is None
        )

    @property
    def names(self) -> list[Any]:
        about = self.record.about
        named = [getattr(about, role) for role, by_name in about.by_name.items() if by_name]
        return list(dict.fromkeys([*self.design.variables, *self.sources.names, *named]))

    def apply(
        self, frame: pd.DataFrame, response: bool = False, rows: Mask | None = None
    ) -> Applied:
        groups = [group_codes(frame, effects) for effects in self.record.effects]
        for codes in groups:
            rows = codes != -1 if rows is None else rows & (codes != -1)
        shift = self.timeline(frame).shift if self.design.shifted else None
        matrix = self.design.encode(frame, response=response, rows=rows, shift=shift)
        return Applied(self.record, matrix, [codes[matrix.complete] for codes in groups])

    def timeline(self, frame: pd.DataFrame) -> Timeline:
        """The periods of new rows, for a fit that knows the time."""
        if self.sources.dated_index and not is_dated(frame.index):
            raise GaregError(
                "The fit took its time from the index, so these rows need a DatetimeIndex or "
                "PeriodIndex too."
            )
        timing = self.record.about.timing
        return Timeline.of(frame, self.sources, timing.step if timing else 0)

    def predict(
        self,
        data: Any,
        *,
        linear: bool = False,
        residuals: bool = False,
        interval: tuple[Intervals, float] | None = None,
    ) -> Any:
        """One prediction, or residual, per row of `data`; lazy for a Dask DataFrame."""
        if is_dask(data):
            if self.design.shifted:
                raise GaregError("Lags need the rows in memory. Call .compute() on the data.")
            step = partial(
                self._on_partition, linear=linear, residuals=residuals, interval=interval
            )
            meta = (None, "f8") if interval is None else dict.fromkeys(INTERVAL_COLUMNS, "f8")
            return data[[name for name in self.names if name in data.columns]].map_partitions(
                step, meta=meta
            )
        frame = fm.as_frame(data, self.names)
        applied = self.apply(frame, response=residuals)
        values = applied.predictions(self.which, linear)
        if applied.groups:
            applied.warn_of_unknown(int(np.count_nonzero(~applied.known)))
        if interval is None:
            values = applied.matrix.y - values if residuals else values
            return pd.Series(applied.spread(values), frame.index, copy=False)
        limits = interval_limits(
            interval[0], values, interval[1], np.sqrt(known_group_inflation(applied))
        )
        columns = map(applied.spread, (values, *limits))
        return pd.DataFrame(dict(zip(INTERVAL_COLUMNS, columns, strict=True)), frame.index)

    def _on_partition(self, frame: pd.DataFrame, **options: Any) -> Any:
        return self.predict(fm.restore_objects(frame, self.design), **options)


def group_codes(frame: pd.DataFrame, effects: Effects) -> Ints:
    """Each row's place among the levels: -1 for a gap, -2 for a group that is not among them."""
    columns = [fm.column(frame, name, "absorb") for name in effects.columns]
    if len(columns) == 1:
        return fm.match(columns[0], effects.levels)
    own, codes = [], []
    for column, values in zip(columns, zip(*effects.levels, strict=True), strict=True):
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
        own.append([places[value] for value in values])
        codes.append(fm.match(column, list(places)))
    found = pd.MultiIndex.from_arrays(own).get_indexer(pd.MultiIndex.from_arrays(codes))
    return np.where(np.any(np.equal(codes, -1), axis=0), -1, np.where(found < 0, -2, found))


def within_set(record: Record) -> int:
    """The set of effects whose groups were held out whole."""
    names, sizes = zip(*((e.name, len(e.levels)) for e in record.effects), strict=True)
    return (
        names.index(record.about.cluster)
        if record.about.cluster in names
        else int(np.argmax(sizes))
    )


def within_share(record: Record) -> float:
    """The share of the error variance that is left within the groups: 1 − 1/T for T rows each."""
    return 1.0 - len(record.effects[within_set(record)].levels) / record.about.nobs


def known_group_inflation(applied: Applied) -> Floats | float:
    """A known group's error variance over that of the held-out errors.

    If those are within new groups, they lack the group's mean error; a prediction has that, and
    the error of the group's estimated effect too.
    """
    record = applied.record
    if not record.about.within:
        return 1.0
    which = within_set(record)
    return (
        1.0 + record.effects[which].leverage[np.maximum(applied.groups[which], 0)]
    ) / within_share(record)


def places_of(grouping: Grouping, effects: Effects) -> Ints:
    """`group_codes` for the rows of the fit itself."""
    if grouping.size == len(effects.levels):
        return grouping.codes
    places = dict(zip(effects.levels, range(len(effects.levels)), strict=True))
    return np.array([places.get(level, -2) for level in grouping.levels])[grouping.codes]
