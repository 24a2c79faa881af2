"""A sample in memory: the formula's rows and every key under one mask."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.sample.base import Chunk, Part, R, Sample
from gareg.sample.count_effects import Groups, informative
from gareg.sample.fixed_effects import Dummies
from gareg.sample.layouts import Layout
from gareg.sample.precision import rounded, single_dtypes
from gareg.sample.request import Request, Settled, settle
from gareg.sample.roster import FrameKeys, Grouping, is_name
from gareg.sample.schemes import Scheme
from gareg.sample.timeline import Timeline
from gareg.support.arrays import Floats, Mask
from gareg.support.threads import each


@dataclass(frozen=True, eq=False)
class MemorySample(Sample):
    """A sample whose rows are at hand. `frame` is the data, with the rows that are not in use."""

    rows: Part
    frame: pd.DataFrame
    timeline: Timeline | None

    @property
    def part(self) -> Part:
        return self.rows

    def scan(
        self,
        layout: Layout,
        step: Callable[[Chunk], R],
        add: Callable[[R, R], R],
        cells: int = 0,
    ) -> R:
        spans = self.rows.spans(self.width, cells)
        if len(spans) == 1:  # Then the step itself may use the threads.
            return step(self.rows.chunk(spans[0], layout))
        return reduce(add, each(lambda span: step(self.rows.chunk(span, layout)), spans))

    @property
    def notes(self) -> list[str]:
        return [note] if self.timeline and (note := self.timeline.calendar.note) else []

    @property
    def targets(self) -> pd.Index | None:
        """For each period, the time that its response belongs to."""
        periods, lead = self.roster.periods, self.design.horizon
        if periods is None or self.timeline is None or not lead:
            return periods
        return pd.Index(
            [self.timeline.calendar.later(time, lead) for time in periods], name=periods.name
        )

    @property
    def time_step(self) -> int:
        return self.timeline.calendar.size if self.timeline else 0

    def target_name(self, period: Any) -> str:
        lead = self.design.horizon
        return super().target_name(
            self.timeline.calendar.later(period, lead) if self.timeline and lead else period
        )

    def reweighted(self, weights: Floats, y: Floats | None = None) -> Sample:
        keys, matrix = replace(self.roster.keys, weights=weights), self.rows.matrix
        rows = replace(
            self.rows, keys=keys, matrix=matrix if y is None else matrix.with_response(y)
        )
        other = replace(self, roster=replace(self.roster, keys=keys), rows=rows)
        vars(other)["rounding"] = self.rounding
        return other

    def single_precision(self) -> set[str]:
        if self.roster.absorbed:  # Effects span columns so often that all are checked.
            return rounded(self.frame)
        single = single_dtypes(self.frame)
        return rounded(self.frame.iloc[:, single]) if single else set()

    def lay_out(self, scheme: Scheme, seed: int) -> list[Layout]:
        layouts = super().lay_out(scheme.with_response(self.rows.matrix.y), seed)
        return [layout.tabulated(self.n, self.roster.keys) for layout in layouts]


def in_memory(data: Any, request: Request) -> MemorySample:
    """Line everything up, drop incomplete rows and learn the design."""
    index = data.index if isinstance(data, pd.DataFrame) else fm.as_frame(data, []).index
    settled = settle(request, fm.column_names(data), index)
    named = [*settled.names, *filter(is_name, [settled.sources.by])]
    # A shallow copy, so that later edits to the user's frame leave the fit alone.
    frame = both = fm.as_frame(data, named).copy(deep=False)
    if (test := settled.scheme.test_frame) is not None:
        both = _stack(frame, fm.as_frame(test, named), settled)
    keys, timeline = FrameKeys.read(both, settled.sources), _timeline(frame, settled)
    allowed = keys.allowed(request.missing)
    dropped = {"missing": 0, "zero weight": 0, "by lags": 0}
    if keys.weights is not None:
        dropped["zero weight"] = int(np.count_nonzero(keys.weights[: len(frame)] == 0.0))
    design, matrix = _InformativeRows(settled, frame, keys, timeline, dropped).learn(
        allowed[: len(frame)]
    )
    index = frame.index if matrix.n == len(frame) else frame.index[matrix.complete]
    dropped["missing"] = len(frame) - len(index) - sum(dropped.values())
    if both is not frame:
        allowed[: len(frame)] = matrix.complete
        later = _timeline(both, settled)
        matrix = design.encode(both, rows=allowed, shift=later.shift if later else None)
    roster = keys.roster(matrix.complete, index, dropped)
    part = Part(matrix, roster.keys, request.linear)
    return MemorySample(settled, design, roster, part, frame, timeline)


def _timeline(frame: pd.DataFrame, settled: Settled) -> Timeline | None:
    lagged = settled.formula.shifted and settled.sources.timed
    return Timeline.of(frame, settled.sources) if lagged else None


@dataclass(frozen=True)
class _InformativeRows:
    """Learns the design on the rows that can inform it, and counts the others in `dropped`."""

    settled: Settled
    frame: pd.DataFrame
    keys: FrameKeys
    timeline: Timeline | None
    dropped: dict[str, int]

    def learn(self, rows: Mask) -> tuple[fm.Encoding, fm.DesignMatrix]:
        formula, request = self.settled.formula, self.settled.request
        options: dict[str, Any] = {
            "missing": request.missing,
            "shift": self.timeline and self.timeline.shift,
        }
        gaps = {name: int(lost[: len(rows)].sum()) for name, lost in self.keys.gaps().items()}
        offered, early = rows, None
        if self.keys.absorbed or self.settled.scheme.ordered:
            complete = fm.complete_rows(formula, self.frame, rows=rows, **options)
            rows = _without_singletons(complete, self.keys.absorbed)
            self._count("singleton", complete, rows)
            # Incomplete rows are still offered, so that their gaps are reported.
            offered, early = rows | (offered & ~complete), self._early(rows)
        design, matrix = fm.learn(
            formula, self.frame, rows=offered, states_from=early, other_gaps=gaps, **options
        )
        self.dropped["by lags"] += matrix.unreached
        # Under rolling origins, which groups have only zeros would depend on later outcomes.
        if request.counts and self.keys.absorbed and not self.settled.scheme.ordered:
            rows = self._unseparated(matrix)
            if self._count("all-zero group", matrix.complete, rows):
                return self.learn(rows)
        return design, matrix

    def _count(self, reason: str, before: Mask, after: Mask) -> int:
        lost = int(np.count_nonzero(before) - np.count_nonzero(after))
        self.dropped[reason] = self.dropped.get(reason, 0) + lost
        return lost

    def _early(self, rows: Mask) -> Mask | None:
        """The rows from which transforms may learn."""
        if not self.settled.scheme.ordered:
            return None
        periods = self.keys.groupings["time"]
        used = np.unique(periods.codes[rows])
        return periods.codes < used[self.settled.scheme.early(periods.levels[used])]

    def _unseparated(self, matrix: fm.DesignMatrix) -> Mask:
        """The complete rows, less the zeros that infinite effects would fit exactly."""
        if not matrix.y.any():
            raise GaregError("The response is 0 in every row, so there is nothing to explain.")
        sets, rows = self.keys.absorbed, matrix.complete.copy()
        codes = [each.codes[: len(rows)][rows] for each in sets]
        dummies = Dummies(codes, [each.size for each in sets], np.ones(matrix.n))
        rows[matrix.complete] = informative(dummies, np.abs(matrix.y), Groups(dummies))
        return rows


def _stack(frame: pd.DataFrame, test: pd.DataFrame, settled: Settled) -> pd.DataFrame:
    """The columns in use, for the data and then the test frame."""
    for role in "weights", "cluster":
        source = getattr(settled.sources, role)
        if source is not None and not is_name(source):
            raise GaregError(f"With a test frame, {role} must name a column of both frames.")
    parts = []
    for source, role in (frame, "data"), (test, "test frame"):
        known = set(source.columns) if source.columns.is_unique else set()
        others = {n: fm.column(source, n, role).array for n in settled.names if n not in known}
        own = source[[name for name in settled.names if name in known]]
        parts.append(pd.concat([own, pd.DataFrame(others, own.index)], axis=1) if others else own)
    if len(test) < 2:
        raise GaregError(f"The test frame has {len(test)} rows. Give it at least 2.")
    return pd.concat(parts, ignore_index=not settled.sources.dated_index)


def _without_singletons(rows: Mask, absorbed: tuple[Grouping, ...]) -> Mask:
    """Drop rows alone in a group, until none is left: their effect fits them exactly."""
    rows, changed = rows.copy(), True
    while changed:
        changed = False
        for grouping in absorbed:
            codes = grouping.codes[: len(rows)]
            alone = np.bincount(codes[rows], minlength=grouping.size) == 1
            if alone.any():
                rows &= ~alone[codes]
                changed = True
            if not rows.any():
                raise GaregError(
                    f"Every row is alone in its group of {grouping.name!r}, so the fixed effects "
                    "leave nothing to explain. Absorb a coarser column."
                )
    return rows
