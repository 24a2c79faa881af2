"""A sample in memory: the formula's rows, weights, clusters, groups and folds under one mask."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.sample.base import Chunk, Part, R, Request, Sample, check_weights, is_name
from gareg.sample.splits import GivenFolds, Holdout, Layout, Rolling, Units
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import each


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's code among the observed `levels` of one column."""

    name: Hashable
    codes: Ints
    levels: list[Any]

    def on(self, rows: Mask) -> Grouping:
        """The same for `rows`, none of which is a gap, without the levels that they lack."""
        codes = self.codes[rows]
        seen = np.bincount(codes, minlength=len(self.levels)) > 0
        if seen.all():
            return Grouping(self.name, codes, self.levels)
        levels = [self.levels[i] for i in np.flatnonzero(seen)]
        return Grouping(self.name, (np.cumsum(seen) - 1)[codes], levels)

    def nested_in(self, outer: Ints) -> bool:
        """Whether each group lies within one group of `outer`."""
        some = np.empty(len(self.levels), outer.dtype)
        some[self.codes] = outer
        return bool(np.array_equal(some[self.codes], outer))


@dataclass(frozen=True, eq=False)
class MemorySample(Sample):
    """A sample whose rows are at hand.

    Attributes
    ----------
    index : Index
        The labels of the rows from `data`; a test frame's rows follow them, unlabelled.
    given : Grouping or None
        Fold labels or periods.
    """

    part: Part
    index: pd.Index
    absorbed: tuple[Grouping, ...]
    given: Grouping | None

    def scan(
        self,
        layout: Layout,
        step: Callable[[Chunk], R],
        add: Callable[[R, R], R],
        cells: int = 0,
    ) -> R:
        spans = self.part.spans(self.width, cells)
        if len(spans) == 1:  # Then the step itself may use the threads.
            return step(self.part.chunk(spans[0], layout))
        return reduce(add, each(lambda span: step(self.part.chunk(span, layout)), spans))

    def cluster_blocks(self, layout: Layout) -> tuple[Ints, Ints]:
        clusters = self.part.clusters
        assert clusters is not None
        blocks = layout.label(np.arange(self.n), clusters)
        return np.divmod(pd.unique(clusters.astype(np.int64) * layout.size + blocks), layout.size)


def per_row(frame: pd.DataFrame, argument: Any, role: str) -> pd.Series:
    """A named column, or given values lined up with the frame's rows."""
    if is_name(argument):
        return fm.column(frame, argument, role)
    if isinstance(argument, pd.Series) and not argument.index.equals(frame.index):
        if argument.index.is_unique and frame.index.isin(argument.index).all():
            return argument.reindex(frame.index)
        if not isinstance(argument.index, pd.RangeIndex):
            raise GaregError(
                f"The index of the Series given as {role} does not match the data's. Pass "
                "`.to_numpy()` to use its values in order."
            )
    if np.shape(argument) != (len(frame),):
        raise GaregError(
            f"{role} needs one value for each of the {len(frame):,} rows, but its shape is "
            f"{np.shape(argument)}." + " Name one column, or pass its values." * (role != "cv")
        )
    return argument if isinstance(argument, pd.Series) else pd.Series(argument)


def read_weights(frame: pd.DataFrame, argument: Any) -> Floats | None:
    """The weights of all rows, NaN for a gap."""
    if argument is None:
        return None
    weights = fm.numbers(per_row(frame, argument, "weights"), "weights")
    check_weights(weights)
    return weights


def named_columns(request: Request) -> list[Hashable]:
    """The columns that arguments name, and that `.` therefore leaves out."""
    names = [a for a in (request.weights, request.cluster) if is_name(a)] + list(request.absorb)
    return names + ([request.scheme.time] if isinstance(request.scheme, Rolling) else [])


def parse_request(columns: Any, request: Request) -> fm.Formula:
    return fm.parse(
        request.formula,
        columns,
        exclude=named_columns(request),
        namespace=request.namespace,
        roles=request.roles,
    )


def in_memory(data: Any, request: Request) -> MemorySample:
    """Line everything up, drop incomplete rows and learn the design."""
    frame, scheme = fm.as_frame(data), request.scheme
    names, n_data = named_columns(request), len(frame)
    formula = parse_request(frame.columns, request)
    both, index = frame, frame.index
    if isinstance(scheme, Holdout) and scheme.test is not None:
        both = _stack(frame, fm.as_frame(scheme.test), [*formula.variables, *names], request)
    weights = read_weights(both, request.weights)
    cluster = None if request.cluster is None else _grouping(both, request.cluster, "cluster")
    absorbed = [_grouping(both, name, "absorb") for name in request.absorb]
    given = None
    if isinstance(scheme, GivenFolds):
        given = _grouping(both, scheme.labels, "cv")
    elif isinstance(scheme, Rolling):
        given = _periods(both, scheme.time)

    gaps = {g.name: g.codes < 0 for g in (cluster, given, *absorbed) if g is not None}
    if weights is not None:
        gaps["weights"] = np.isnan(weights)
    allowed = _without_gaps(gaps, len(both), request.missing)
    dropped = {"missing": 0, "zero weight": 0, "singleton": 0}
    if weights is not None:
        dropped["zero weight"] = int(np.sum(weights[:n_data] == 0.0))
        allowed &= weights != 0.0
        if not allowed.any():
            raise GaregError("No row has a positive weight. Check the weights.")
    early = None
    if absorbed or isinstance(scheme, Rolling):
        own = fm.complete_rows(formula, frame, missing=request.missing, rows=allowed[:n_data])
        allowed[:n_data] = _without_singletons(own, absorbed)
        dropped["singleton"] = int(own.sum() - allowed[:n_data].sum())
        if isinstance(scheme, Rolling) and given is not None:
            periods = np.unique(given.codes[allowed])
            early = given.codes < periods[scheme.first_window(len(periods))]
    design, encoded = fm.learn(
        formula, frame, missing=request.missing, rows=allowed[:n_data], states_from=early
    )
    index = index if encoded.n == n_data else index[encoded.complete]
    if both is not frame:
        allowed[:n_data] = encoded.complete
        encoded = design.encode(both, rows=allowed)
    used = encoded.complete
    dropped["missing"] = n_data - len(index) - sum(dropped.values())
    if weights is not None:
        weights = weights[used] / weights[used].max()
    units, clusters = Units(encoded.n), None
    if cluster is not None:
        cluster = cluster.on(used)
        units, clusters = Units(len(cluster.levels), str(cluster.name)), cluster.codes
    return MemorySample(
        design,
        encoded.n,
        {reason: count for reason, count in dropped.items() if count},
        units,
        Part(encoded, weights, clusters),
        index,
        tuple(grouping.on(used) for grouping in absorbed),
        None if given is None else given.on(used),
    )


def _grouping(frame: pd.DataFrame, argument: Any, role: str) -> Grouping:
    name = argument if is_name(argument) else role
    return Grouping(name, *fm.labels(per_row(frame, argument, role)))


def _periods(frame: pd.DataFrame, name: Hashable) -> Grouping:
    times = fm.column(frame, name, "time")
    if isinstance(times.dtype, pd.CategoricalDtype) and not times.cat.ordered:
        times = times.astype(object)
    periods = Grouping(name, *fm.labels(times))
    texts = [level for level in periods.levels if isinstance(level, str)]
    if texts and not isinstance(times.dtype, pd.CategoricalDtype):
        raise GaregError(
            f"The time column {name!r} holds text such as {texts[0]!r}, which has no order in "
            "time. Convert it with pd.to_datetime, pd.PeriodIndex or pd.to_numeric."
        )
    return periods


def _stack(
    frame: pd.DataFrame, test: pd.DataFrame, names: list[Hashable], request: Request
) -> pd.DataFrame:
    for role, argument in ("weights", request.weights), ("cluster", request.cluster):
        if argument is not None and not is_name(argument):
            raise GaregError(f"With a test frame, {role} must name a column of both frames.")
    names = list(dict.fromkeys(names))
    for source, role in (frame, "data"), (test, "test frame"):
        known = set(source.columns) if source.columns.is_unique else set()
        for name in names:
            if name not in known:
                fm.column(source, name, role)
    if len(test) < 2:
        raise GaregError(f"The test frame has {len(test)} rows. Give it at least 2.")
    return pd.concat([frame[names], test[names]], ignore_index=True)


def _without_gaps(gaps: dict[Hashable, Mask], n: int, missing: str) -> Mask:
    allowed = np.ones(n, bool)
    for rows in gaps.values():
        allowed &= ~rows
    if not allowed.all() and (missing == "raise" or not allowed.any()):
        counts = ", ".join(f"{name!r}: {rows.sum():,}" for name, rows in gaps.items() if rows.any())
        remedy = 'Fill them, or pass missing="drop"' if allowed.any() else "Fill them"
        raise GaregError(
            f"Missing values in {n - allowed.sum():,} of {n:,} rows ({counts}). {remedy}."
        )
    return allowed


def _without_singletons(rows: Mask, absorbed: list[Grouping]) -> Mask:
    """Drop rows alone in a group, until none is left: their effect fits them exactly."""
    rows, before = rows.copy(), -1
    while rows.sum() != before:
        before = rows.sum()
        for grouping in absorbed:
            codes = grouping.codes[: len(rows)]
            rows &= np.bincount(codes[rows], minlength=len(grouping.levels))[codes] > 1
            if not rows.any():
                raise GaregError(
                    f"Every row is alone in its group of {grouping.name!r}, so the fixed effects "
                    "leave nothing to explain. Absorb a coarser column."
                )
    return rows
