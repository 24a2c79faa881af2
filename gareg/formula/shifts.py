"""Columns at other periods, and how far a formula reaches."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.formula.columns import MAX_BYTES
from gareg.formula.frames import ColumnRun, FrameColumns
from gareg.formula.syntax import Term
from gareg.formula.tree import ANY_ROW, SHIFT, Expression, origin
from gareg.support.arrays import Ints, Mask

# For each row, the position of its unit's row that many periods later, or -1.
Shift = Callable[[int], Ints]


@dataclass(frozen=True, eq=False, kw_only=True)
class Reach:
    """The periods that a formula reads.

    Attributes
    ----------
    shifted
        Whether it reads any but the row's own.
    horizon, response_span
        The response's largest shift forward, and its largest shift less its smallest.
    own_lag
        The fewest periods by which a predictor lags the response's own columns; 0 if none does.
    leads
        The names of the factors and offsets that read a later period.
    """

    shifted: bool = False
    horizon: int = 0
    response_span: int = 0
    own_lag: int = 0
    leads: tuple[str, ...] = ()


def reach(
    response: Expression,
    factors: Iterable[Expression],
    terms: Iterable[Term],
    names: Mapping[str, str],
) -> dict[str, Any]:
    """The fields of a `Reach`."""
    if not names:  # Then every factor is a bare column.
        return {}
    read = {e.name: e.tree.columns() + e.tree.required() for e in (*factors, response)}
    if any(key.startswith(SHIFT) for key in names):
        read |= {names[key]: [key] for key in chain(*terms) if key.startswith(SHIFT)}
    ahead = {name: [origin(column)[1] for column in columns] for name, columns in read.items()}
    own = [origin(name) for name in response.tree.columns()]
    earliest, latest = min(k for _, k in own), max(k for _, k in own)
    outcomes = {label for label, k in own if k == latest}
    others = (origin(column) for name in read if name != response.name for column in read[name])
    lags = [latest - k for label, k in others if label in outcomes and k < latest]
    return {
        "shifted": any(map(any, ahead.values())),
        "horizon": max(latest, 0),
        "response_span": latest - earliest,
        "own_lag": min(lags, default=0),
        "leads": tuple(name for name in ahead if max(ahead[name]) > 0 and name != response.name),
    }


def no_periods() -> GaregError:
    """The error for time operators on rows without periods."""
    return GaregError(
        "lag(), lead() and diff() need each row's period. Pass time=, and panel= if there are "
        "several units. A dated index serves only without duplicates, cluster or absorb. For a "
        "Dask DataFrame, compute the shifted column first, or call .compute()."
    )


def table_of(frame: pd.DataFrame, reading: Reach, shift: Shift | None) -> FrameColumns:
    """A frame's columns, with those at other periods if they are needed."""
    return ShiftedColumns(frame, shift) if reading.shifted else FrameColumns(frame)


class ShiftedColumns(FrameColumns):
    """A frame's columns at any period."""

    def __init__(self, frame: pd.DataFrame, shift: Shift | None) -> None:
        super().__init__(frame)
        self._shift, self._sources = shift, {0: np.arange(self.n)}

    def _source(self, periods: int) -> Ints:
        if periods not in self._sources:
            if self._shift is None:
                raise no_periods()
            self._sources[periods] = np.asarray(self._shift(periods), np.intp)
        return self._sources[periods]

    def reachable(self, names: Sequence[str]) -> tuple[Sequence[str], Mask | bool]:
        origins = list(map(origin, names))
        exists = [self._source(periods) >= 0 for periods in {0, *(k for _, k in origins)}]
        real = [name for name, (label, _) in zip(names, origins, strict=True) if label != ANY_ROW]
        return real, np.all(exists, axis=0)

    def gaps(self, name: str) -> Mask:
        return super().gaps(name) & (self._source(origin(name)[1]) >= 0)

    def cells(self, name: str) -> Any:
        label, periods = origin(name)
        cells = super().cells(label)
        if not periods:
            return cells
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "iub":
            cells = pd.array(cells)  # NaN would make floats of large IDs.
        return pd.api.extensions.take(cells, self._source(periods), allow_fill=True)

    def runs(self, names: Sequence[str], places: Ints) -> tuple[list[ColumnRun], list[int]]:
        """As for any frame, but of a copy, which has 0 where a period does not exist."""
        origins = list(map(origin, names))
        if not any(periods for _, periods in origins):
            return super().runs(names, places)
        if 8 * self.n * len(names) > MAX_BYTES:
            raise GaregError(
                f"The design is too large: {len(names):,} columns with their lags, on {self.n:,} "
                f"rows, pass the limit of {MAX_BYTES // 2**30} GiB. Use fewer lags."
            )
        row = {label: at for at, label in enumerate(dict.fromkeys(label for label, _ in origins))}
        runs, others = super().runs(list(row), np.arange(len(row)))
        stacked = np.zeros((len(row), self.n + 1))
        for run in runs:
            stacked[run.start : run.start + len(run.values), :-1] = run.values
        rows, ahead = np.array([(row[label], periods) for label, periods in origins]).T
        numeric = ~np.isin(rows, others)
        rows, ahead, places = rows[numeric], ahead[numeric], places[numeric]
        values = np.empty((len(rows), self.n))
        for periods in np.unique(ahead).tolist():
            at = np.flatnonzero(ahead == periods)
            values[at] = stacked[rows[at]].take(self._source(periods), axis=1)
        edges = [*np.flatnonzero(np.diff(places, prepend=-2) != 1).tolist(), len(places)]
        runs = [ColumnRun(values[a:b], int(places[a])) for a, b in pairwise(edges)]
        return runs, np.flatnonzero(~numeric).tolist()
