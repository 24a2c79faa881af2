"""A sample in a Dask DataFrame. Each pass is one graph on the user's own scheduler."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.sample.base import Chunk, Part, R, Request, Sample, is_name
from gareg.sample.memory import named_columns, parse_request, read_weights
from gareg.sample.splits import Holdout, KFold, Layout, Units
from gareg.support.arrays import Ints
from gareg.support.threads import one_thread

_MOST_FOLDS = 100
_FAN_IN = 8


class _UnseenGaps(Exception):
    """A column that was taken to be complete has gaps."""


@dataclass(frozen=True)
class _Reader:
    """Turns one partition into a `Part`, on a worker."""

    design: fm.Encoding
    weights: Hashable | None
    cluster: Hashable | None
    clusters: list[Any]

    def encode(self, frame: pd.DataFrame) -> tuple[fm.DesignMatrix, Any]:
        weights, rows = read_weights(frame, self.weights), np.ones(len(frame), bool)
        if weights is not None:
            rows &= weights > 0.0
        if self.cluster is not None:
            rows &= fm.labels(frame[self.cluster])[0] >= 0
        encoded = self.design.encode(frame, rows=rows)
        return encoded, None if weights is None else weights[encoded.complete]

    def levels(self, frame: pd.DataFrame) -> list[Any]:
        """The clusters of the partition's complete rows."""
        return fm.labels(frame[self.cluster][self.encode(frame)[0].complete])[1]

    def visit(
        self,
        layout: Layout,
        step: Callable[[Chunk], R],
        add: Callable[[R, R], R],
        cells: int,
        frame: pd.DataFrame,
        first: int,
        count: int,
    ) -> R:
        with one_thread():
            encoded, weights = self.encode(frame)
            if encoded.n != count:
                raise _UnseenGaps
            clusters = None
            if self.cluster is not None:
                clusters = fm.match(frame[self.cluster], self.clusters)[encoded.complete]
            part = Part(encoded, weights, clusters, first)
            spans = part.spans(len(self.design.columns) + 1, cells)
            return reduce(add, (step(part.chunk(span, layout)) for span in spans))


@dataclass(frozen=True, eq=False)
class PartitionedSample(Sample):
    """Rows that stay in their partitions, of which `counts` holds the complete rows."""

    frame: Any
    counts: list[int]
    reader: _Reader

    def scan(
        self,
        layout: Layout,
        step: Callable[[Chunk], R],
        add: Callable[[R, R], R],
        cells: int = 0,
    ) -> R:
        visit = _once(partial(self.reader.visit, layout, step, add, cells))
        firsts = np.cumsum([0, *self.counts]).tolist()
        tasks = [
            dask.delayed(_call)(visit, partition, first, count)
            for partition, first, count in zip(
                self.frame.to_delayed(), firsts, self.counts, strict=False
            )
            if count
        ]
        while len(tasks) > 1:
            groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
            tasks = [dask.delayed(_combine)(add, *group) for group in groups]
        return tasks[0].compute()

    def cluster_blocks(self, layout: Layout) -> tuple[Ints, Ints]:
        clusters = np.arange(self.units.count)
        return clusters, layout.label(clusters, clusters)


def _once(function: Callable[..., Any]) -> Any:
    """A function as one node of the graph, so that what it holds is not sent with every task."""
    return dask.delayed(_Held(function), traverse=False)


class _Held:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def _call(held: _Held, *arguments: Any) -> Any:
    return held.function(*arguments)


def _combine(add: Callable[[R, R], R], *parts: R) -> R:
    with one_thread():
        return reduce(add, parts)


def _on_each(frame: Any, function: Callable[[pd.DataFrame], R]) -> list[R]:
    held = _once(function)
    return list(dask.compute(*(dask.delayed(_call)(held, part) for part in frame.to_delayed())))


def with_partitions(data: Any, request: Request, use: Callable[[Sample], R]) -> R:
    """Call `use` on the sample that `request` makes of a Dask DataFrame."""
    _check(data, request)
    formula, names = parse_request(data.columns, request), named_columns(request)
    for name in names:
        fm.column(data._meta, name, "weights" if name == request.weights else "cluster")
    frame = data[list(dict.fromkeys([*formula.variables, *names]))]
    # Folds need each partition's count of complete rows. Floats seldom have gaps, so first count
    # without reading them: the pass that follows reads them anyway, and shows if that was wrong.
    needed = {*formula.transformed, *names}
    plain = [name for name, dtype in frame.dtypes.items() if dtype == "f8" and name not in needed]
    if len(plain) > 1 and request.cluster is None:
        try:
            hopeful = _survey(frame, formula, request, plain[1:])
        except GaregError:  # Perhaps about a row that an unread gap would have dropped.
            pass
        else:
            try:
                return use(hopeful)
            except _UnseenGaps:
                pass
    try:
        return use(_survey(frame, formula, request, []))
    except _UnseenGaps:
        raise GaregError(
            "The Dask DataFrame gave different rows on two passes. Persist it, or write it to "
            "Parquet, before fitting."
        ) from None


def _survey(
    frame: Any, formula: fm.Formula, request: Request, unread: list[Any]
) -> PartitionedSample:
    """Learn the design and count the rows, without reading the columns `unread`."""
    read, tallies = frame[[name for name in frame.columns if name not in unread]], np.zeros(2, int)

    def scan(function: Callable[[pd.DataFrame], R]) -> list[R]:
        found = _on_each(read, partial(_tally, function, request.weights))
        tallies[:] = np.sum([each[1] for each in found], axis=0)
        return [each[0] for each in found]

    design, counts = fm.learn_parts(
        formula,
        scan,
        missing=request.missing,
        required=named_columns(request),
        assume_complete=unread,
    )
    n, (rows, unweighted) = sum(counts), tallies.tolist()
    reader, units = _Reader(design, request.weights, request.cluster, []), Units(n)
    if request.cluster is not None:
        levels = [level for found in _on_each(frame, reader.levels) for level in found]
        reader = replace(reader, clusters=fm.labels(pd.Series(levels, dtype=object))[1])
        units = Units(len(reader.clusters), str(request.cluster))
    dropped = {"missing": rows - unweighted - n, "zero weight": unweighted}
    dropped = {reason: count for reason, count in dropped.items() if count}
    return PartitionedSample(design, n, dropped, units, frame, list(counts), reader)


def _tally(
    function: Callable[[pd.DataFrame], R], name: Hashable | None, frame: pd.DataFrame
) -> tuple[R, tuple[int, int]]:
    """`function` of the rows whose weight is not 0, the number of rows, and of those at 0."""
    weights = read_weights(frame, name)
    kept = frame if weights is None or weights.all() else frame[weights != 0.0]
    return function(kept), (len(frame), len(frame) - len(kept))


def _check(data: Any, request: Request) -> None:
    scheme, refused = request.scheme, None
    if not hasattr(data, "columns"):
        raise GaregError(f"data must be a DataFrame, not a Dask {type(data).__name__}.")
    if request.absorb:
        refused = "absorb (write C(group) in the formula, and list it in keep)"
    elif any(a is not None and not is_name(a) for a in (request.weights, request.cluster)):
        refused = "weights or cluster given as values (name a column)"
    elif isinstance(scheme, KFold) and scheme.k > _MOST_FOLDS:
        refused = f"more than {_MOST_FOLDS} folds"
    elif not (
        scheme is None
        or isinstance(scheme, KFold)
        or (isinstance(scheme, Holdout) and scheme.test is None)
    ):
        refused = 'cv="loo", cv="auto", Rolling, fold labels or a test frame'
    if refused:
        raise GaregError(
            f"A Dask DataFrame cannot be fitted with {refused}. Out of core, gareg takes every "
            "penalty and rule, keep, weights and cluster by column name, K folds and validation "
            "by share. For the rest, call .compute() first."
        )
