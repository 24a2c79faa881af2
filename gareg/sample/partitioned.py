"""A sample in a Dask DataFrame. Each pass is one graph on the user's own scheduler."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import dask
import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.sample.base import Chunk, Part, R, Sample
from gareg.sample.layouts import Layout
from gareg.sample.precision import rounded, single_dtypes
from gareg.sample.request import Settled
from gareg.sample.roster import Keys, Units, periods_of, read_weights
from gareg.support.threads import one_thread

_FAN_IN = 8
_SIGNED_ROWS = 1024


class RowsChanged(Exception):
    """A partition has other rows than were counted, or than an earlier pass saw."""


@dataclass(frozen=True, eq=False)
class Reader:
    """Turns one partition into a `Part`, on a worker. `levels` are by role, once known."""

    settled: Settled
    design: fm.Encoding
    largest_weight: float
    levels: dict[str, Any] = field(default_factory=dict)

    def labelled(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        """The columns of clusters and times."""
        sources = self.settled.sources
        names = {"cluster": sources.cluster, "crossed": sources.crossed}
        found = {
            r: fm.column(frame, name, "cluster") for r, name in names.items() if name is not None
        }
        return found | ({"time": sources.times(frame)} if sources.timed else {})

    def encode(self, frame: pd.DataFrame) -> tuple[fm.DesignMatrix, Any]:
        frame = restored(frame, self.settled)
        weights = read_weights(frame, self.settled.sources.weights)
        rows = np.ones(len(frame), bool) if weights is None else weights > 0.0
        for role, column in self.labelled(frame).items():
            rows &= column.notna().to_numpy() if role == "time" else fm.labels(column)[0] >= 0
        matrix = self.design.encode(frame, rows=rows)
        return matrix, None if weights is None else weights[matrix.complete] / self.largest_weight

    def distinct(self, frame: pd.DataFrame) -> dict[str, Any]:
        """The clusters and times of the partition's complete rows."""
        complete = self.encode(frame)[0].complete
        return {
            role: periods_of(column[complete]).levels
            if role == "time"
            else fm.labels(column[complete])[1]
            for role, column in self.labelled(frame).items()
        }

    def part(self, frame: pd.DataFrame, first: int) -> Part:
        matrix, weights = self.encode(frame)
        codes = {}
        for role, column in self.labelled(frame).items():
            levels, used = self.levels[role], column[matrix.complete]
            codes[role] = (
                levels.searchsorted(used.array) if role == "time" else fm.match(used, levels)
            )
        keys = Keys(weights, codes.get("cluster"), codes.get("crossed"), codes.get("time"))
        return Part(matrix, keys, self.settled.request.linear, first)


@dataclass(frozen=True)
class _Visit:
    """One pass's work on a partition. With `signed`, it also fingerprints the order of the rows."""

    reader: Reader
    layout: Layout
    step: Callable[[Chunk], Any]
    add: Callable[[Any, Any], Any]
    cells: int
    signed: bool

    def __call__(self, frame: pd.DataFrame, first: int, count: int) -> tuple[Any, dict[int, int]]:
        with one_thread():
            part = self.reader.part(frame, first)
            if part.matrix.n != count:
                raise RowsChanged
            spans = part.spans(len(self.reader.design.columns) + 1, self.cells)
            total = reduce(self.add, (self.step(part.chunk(span, self.layout)) for span in spans))
            return total, {first: _signature(frame)} if self.signed else {}


def _signature(frame: pd.DataFrame) -> int:
    probed = frame.iloc[:: len(frame) // _SIGNED_ROWS + 1]
    return hash(tuple(pd.util.hash_pandas_object(probed, index=False).tolist()))


@dataclass(frozen=True, eq=False)
class PartitionedSample(Sample):
    """Rows that stay in their partitions, of which `counts` holds the complete rows."""

    frame: Any
    counts: list[int]
    reader: Reader
    signatures: dict[int, int] = field(default_factory=dict)

    def scan(
        self,
        layout: Layout,
        step: Callable[[Chunk], R],
        add: Callable[[R, R], R],
        cells: int = 0,
    ) -> R:
        visit = _once(_Visit(self.reader, layout, step, add, cells, by_position(self.settled)))
        firsts = np.cumsum([0, *self.counts]).tolist()
        partitions = zip(self.frame.to_delayed(), firsts, self.counts, strict=False)
        tasks = [dask.delayed(_call)(visit, *each) for each in partitions if each[-1]]
        while len(tasks) > 1:
            groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
            tasks = [dask.delayed(_combine)(add, *group) for group in groups]
        total, signatures = tasks[0].compute()
        if any(self.signatures.setdefault(at, each) != each for at, each in signatures.items()):
            raise RowsChanged
        return total

    def single_precision(self) -> set[str]:
        single = single_dtypes(self.frame._meta)
        return set().union(*on_each(self.frame.iloc[:, single], rounded)) if single else set()

    def with_levels(self) -> PartitionedSample:
        """This sample with its clusters and periods, which take a pass to find."""
        roster, levels = self.roster, {}
        if not self.reader.labelled(self.frame._meta):
            return self
        found = on_each(self.frame, self.reader.distinct)
        for role in found[0]:
            if role == "time":
                times = found[0][role].append([each[role] for each in found[1:] if len(each[role])])
                levels[role] = periods_of(times.to_series()).levels
            else:
                labels = [label for each in found for label in each[role]]
                levels[role] = fm.labels(pd.Series(labels, dtype=object))[1]
        sources = self.settled.sources
        if "cluster" in levels:
            fm.warn_of_spellings({str(sources.cluster): levels["cluster"]})
            roster = replace(roster, units=Units(len(levels["cluster"]), str(sources.cluster)))
        if "crossed" in levels:
            roster = replace(roster, crossed=Units(len(levels["crossed"]), str(sources.crossed)))
        roster = replace(roster, periods=levels.get("time"))
        return replace(self, roster=roster, reader=replace(self.reader, levels=levels))


def restored(frame: pd.DataFrame, settled: Settled) -> pd.DataFrame:
    """A partition with the numbers and booleans that Dask turned into strings put back."""
    return fm.restore_objects(frame, settled.formula, [settled.sources.weights])


def by_position(settled: Settled) -> bool:
    """Whether a row's block depends on where it stands, and not on its keys alone."""
    return settled.scheme.random and settled.sources.cluster is None


def _once(function: Callable[..., Any]) -> Any:
    """A function as one node of the graph, so that what it holds is not sent with every task."""
    return dask.delayed(_Held(function), traverse=False)


class _Held:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def _call(held: _Held, *arguments: Any) -> Any:
    return held.function(*arguments)


def _combine(
    add: Callable[[R, R], R], *parts: tuple[R, dict[int, int]]
) -> tuple[R, dict[int, int]]:
    totals, signatures = zip(*parts, strict=True)
    with one_thread():
        return reduce(add, totals), {at: each for some in signatures for at, each in some.items()}


def on_each(frame: Any, function: Callable[[pd.DataFrame], R]) -> list[R]:
    """`function` of every partition, in order."""
    held = _once(function)
    return list(dask.compute(*(dask.delayed(_call)(held, part) for part in frame.to_delayed())))
