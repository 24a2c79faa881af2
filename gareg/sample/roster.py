"""Everything about the rows but their design: weights, clusters, groups and periods, lined up."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.text import counted


def is_name(argument: object) -> bool:
    """Whether an argument names a column, rather than giving one value per row."""
    return isinstance(argument, str | int | np.integer)


@dataclass(frozen=True, eq=False)
class Sources:
    """Where each of a row's keys comes from: a column's name, or values.

    Attributes
    ----------
    crossed : name or None
        A second way of clustering.
    absorb : tuple
        For each set of fixed effects, the columns whose combinations are its groups.
    dated_index : bool
        Whether the index tells the time.
    """

    weights: Any = None
    cluster: Any = None
    crossed: Any = None
    absorb: tuple[tuple[Hashable, ...], ...] = ()
    folds: tuple[Any, ...] = ()
    time: Hashable | None = None
    panel: Hashable | None = None
    by: Hashable | None = None
    dated_index: bool = False

    @property
    def timed(self) -> bool:
        return self.time is not None or self.dated_index

    @property
    def names(self) -> list[Hashable]:
        """The columns that are named, and that `.` therefore leaves out."""
        single = self.weights, self.cluster, self.crossed, self.time, self.panel
        absorbed = [name for columns in self.absorb for name in columns]
        return list(dict.fromkeys([*filter(is_name, single), *absorbed]))

    def times(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's time."""
        if self.time is None:
            return frame.index.to_series()
        return fm.column(frame, self.time, "time")


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each row's code among the observed `levels` of a column; -1 for a gap."""

    name: Hashable
    codes: Ints
    levels: Any

    @staticmethod
    def of(frame: pd.DataFrame, argument: Any, role: str) -> Grouping:
        name = argument if is_name(argument) else role
        return Grouping(name, *fm.labels(per_row(frame, argument, role)))

    @staticmethod
    def crossing(parts: Sequence[Grouping]) -> Grouping:
        """The observed combinations of some groupings, as tuples."""
        if len(parts) == 1:
            return parts[0]
        known = np.flatnonzero(np.all([part.codes >= 0 for part in parts], axis=0))
        cells = np.zeros(len(known), np.intp)
        for part in parts:
            combined = cells * len(part.levels) + part.codes[known]
            _, first, cells = np.unique(combined, return_index=True, return_inverse=True)
        codes = np.full(len(parts[0].codes), -1)
        codes[known] = cells
        columns = [[part.levels[code] for code in part.codes[known[first]]] for part in parts]
        name = "^".join(str(part.name) for part in parts)
        return Grouping(name, codes, list(zip(*columns, strict=True)))

    @property
    def size(self) -> int:
        return len(self.levels)

    def on(self, rows: Any) -> Grouping:
        """The same for `rows`, none of which is a gap, without the levels that they lack."""
        codes = self.codes[rows]
        seen = np.bincount(codes, minlength=self.size) > 0
        if seen.all():
            return Grouping(self.name, codes, self.levels)
        levels = self.levels
        kept = levels[seen] if isinstance(levels, pd.Index) else list(compress(levels, seen))
        return Grouping(self.name, (np.cumsum(seen) - 1)[codes], kept)

    def nested_in(self, outer: Ints) -> bool:
        """Whether each group lies within one group of `outer`."""
        some = np.empty(self.size, outer.dtype)
        some[self.codes] = outer
        return bool(np.array_equal(some[self.codes], outer))


@dataclass(frozen=True)
class Keys:
    """One entry for each of some rows, or None where there is no such key."""

    weights: Floats | None = None
    clusters: Ints | None = None
    crossed: Ints | None = None
    periods: Ints | None = None

    def take(self, rows: Any) -> Keys:
        return Keys(*(None if values is None else values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Units:
    """What is independent: `count` rows, or the clusters of the column `cluster`."""

    count: int
    cluster: str | None = None

    def __str__(self) -> str:
        if self.cluster is None:
            return counted(self.count, "complete rows")
        return f"{counted(self.count, 'clusters')} in {self.cluster!r}"


@dataclass(frozen=True, eq=False)
class Roster:
    """The rows in use. Out of core it has the counts, and nothing with one entry per row.

    Attributes
    ----------
    n : int
        Rows in use, those of a separate test frame included.
    dropped : dict
        Rows left out, by reason.
    periods : Index or None
        The distinct times, in order.
    index : Index or None
        The labels of the rows from the data; a test frame's rows follow them, unlabelled.
    used : ndarray or None
        Which rows of the data, and of a test frame, are in use.
    """

    n: int
    units: Units
    dropped: dict[str, int]
    crossed: Units | None = None
    periods: pd.Index | None = None
    keys: Keys = field(default_factory=Keys)
    index: Any = None
    used: Any = None
    absorbed: tuple[Grouping, ...] = ()
    folds: tuple[Grouping, ...] = ()
    by: Grouping | None = None

    @property
    def clustered(self) -> bool:
        return self.units.cluster is not None

    @property
    def weights(self) -> Floats:
        return np.ones(self.n) if self.keys.weights is None else self.keys.weights


@dataclass(frozen=True, eq=False)
class FrameKeys:
    """The keys of all the rows of a frame, gaps included."""

    n: int
    weights: Floats | None
    groupings: dict[str, Grouping]
    absorbed: tuple[Grouping, ...]

    @staticmethod
    def read(frame: pd.DataFrame, sources: Sources) -> FrameKeys:
        given = {"cluster": sources.cluster, "crossed": sources.crossed}
        given |= {"panel": sources.panel, "by": sources.by}
        given |= {f"cv {i}" if i else "cv": labels for i, labels in enumerate(sources.folds)}
        groupings = {
            role: Grouping.of(frame, source, role.replace("crossed", "cluster"))
            for role, source in given.items()
            if source is not None
        }
        parts = [[Grouping.of(frame, name, "absorb") for name in names] for names in sources.absorb]
        labelled = [*groupings.values(), *(part for each in parts for part in each)]
        fm.warn_of_spellings({str(grouping.name): grouping.levels for grouping in labelled})
        if sources.timed:
            groupings["time"] = periods_of(sources.times(frame))
        weights = read_weights(frame, sources.weights)
        return FrameKeys(len(frame), weights, groupings, tuple(map(Grouping.crossing, parts)))

    def gaps(self) -> dict[str, Mask]:
        """The rows in which each key is missing, for the keys that have any."""
        found = {str(g.name): g.codes < 0 for g in (*self.groupings.values(), *self.absorbed)}
        if self.weights is not None:
            found["weights"] = np.isnan(self.weights)
        return {name: rows for name, rows in found.items() if rows.any()}

    def allowed(self, missing: str) -> Mask:
        """The rows that have every key, and a positive weight."""
        allowed, gaps = np.ones(self.n, bool), self.gaps()
        for rows in gaps.values():
            allowed &= ~rows
        if gaps and (missing == "raise" or not allowed.any()):
            counts = ", ".join(f"{name!r}: {rows.sum():,}" for name, rows in gaps.items())
            remedy = 'Fill them, or pass missing="drop"' if allowed.any() else "Fill them"
            raise GaregError(
                f"Missing values in {self.n - allowed.sum():,} of {self.n:,} rows ({counts}). "
                f"{remedy}."
            )
        if self.weights is not None:
            allowed &= self.weights != 0.0
            if not allowed.any():
                raise GaregError("No row has a positive weight. Check the weights.")
        return allowed

    def roster(self, used: Mask, index: pd.Index, dropped: dict[str, int]) -> Roster:
        """The roster of the rows `used`, of which the first have the labels `index`."""
        n = int(np.count_nonzero(used))
        rows = slice(None) if n == self.n else used
        kept = {role: grouping.on(rows) for role, grouping in self.groupings.items()}
        codes = {role: grouping.codes for role, grouping in kept.items()}
        units = {role: Units(grouping.size, str(grouping.name)) for role, grouping in kept.items()}
        keys = Keys(None, codes.get("cluster"), codes.get("crossed"), codes.get("time"))
        if self.weights is not None:
            keys = replace(keys, weights=self.weights[rows] / self.weights[rows].max())
        return Roster(
            n=n,
            units=units.get("cluster", Units(n)),
            dropped={reason: count for reason, count in dropped.items() if count},
            crossed=units.get("crossed"),
            periods=kept["time"].levels if "time" in kept else None,
            keys=keys,
            index=index,
            used=used,
            absorbed=tuple(grouping.on(rows) for grouping in self.absorbed),
            folds=tuple(each for role, each in kept.items() if role.startswith("cv")),
            by=kept.get("by"),
        )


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
    shape = getattr(argument, "shape", None) or np.array(argument, object).shape
    if tuple(shape) != (len(frame),):
        raise GaregError(
            f"{role} needs one value for each of the {len(frame):,} rows, but its shape is "
            f"{shape}." + ("" if role == "cv" else " Name one column, or pass its values.")
        )
    return argument if isinstance(argument, pd.Series) else pd.Series(argument)


def read_weights(frame: pd.DataFrame, argument: Any) -> Floats | None:
    """The weights of all rows, NaN for a gap."""
    if argument is None:
        return None
    weights = fm.numbers(per_row(frame, argument, "weights"), "weights")
    for bad, what in (weights < 0.0, "negative"), (np.isinf(weights), "infinite"):
        if bad.any():
            raise GaregError(
                f"{bad.sum():,} of the weights are {what} (the first is {weights[bad][0]:g}). "
                "Weights must be finite and at least 0: correct or drop those rows."
            )
    return weights


def periods_of(times: pd.Series) -> Grouping:
    """The distinct times, in order, as an Index."""
    name = "time" if times.name is None else times.name
    native = times.dtype.kind in "iufmM" or isinstance(times.dtype, pd.PeriodDtype)
    if native or (isinstance(times.dtype, pd.CategoricalDtype) and times.cat.ordered):
        codes, levels = pd.factorize(times, sort=True)
        return Grouping(name, codes, pd.Index(levels, name=times.name))
    codes, levels = fm.labels(times.astype(object))
    if texts := [level for level in levels if isinstance(level, str)]:
        raise GaregError(
            f"The time column {name!r} holds text such as {texts[0]!r}, which has no order in "
            "time. Convert it with pd.to_datetime, pd.PeriodIndex or pd.to_numeric."
        )
    return Grouping(name, codes, pd.Index(levels, name=times.name))
