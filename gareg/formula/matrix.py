"""Evaluated factors, from which any rows of the design are built on demand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gareg.formula.columns import Coding, Product
from gareg.formula.frames import ColumnRun
from gareg.support.arrays import Floats, Ints, Mask

SPARSE_CELLS = 32
_DOT_ROWS = 16_384


def _gather(values: Any, rows: Any, out: Floats) -> None:
    """Copy some rows of (columns, rows) values."""
    if isinstance(rows, slice) or values.dtype != out.dtype or not values.flags.c_contiguous:
        out[...] = values[:, rows]
    else:
        # take would copy strided values whole, and buffers `out` in its default mode.
        values.take(rows, axis=1, out=out, mode="clip")


class _Chunk:
    """Builds blocks for some rows, fetching each factor once. Arrays are (columns, rows)."""

    def __init__(self, values: Mapping[str, Any], rows: Any) -> None:
        self.values, self.rows = values, rows
        self.fetched: dict[str, Any] = {}
        self.coded: dict[Coding, Floats] = {}

    def fetch(self, key: str) -> Any:
        if key not in self.fetched:
            values, rows = self.values[key], self.rows
            direct = isinstance(rows, slice) or not values.flags.c_contiguous
            self.fetched[key] = values[..., rows] if direct else values.take(rows, axis=-1)
        return self.fetched[key]

    def columns(self, key: str, coding: Coding | None) -> Floats:
        if coding is None:
            return self.fetch(key)
        if coding not in self.coded:
            if coding.matrix is not None:
                self.coded[coding] = coding.matrix.T.take(self.fetch(key), axis=1)
            else:
                levels = np.arange(len(coding.suffixes))
                if coding.omitted is not None:
                    levels[coding.omitted :] += 1
                self.coded[coding] = (levels[:, None] == self.fetch(key)).astype(float)
        return self.coded[coding]

    def product(self, parts: Sequence[Any], out: Floats | None = None) -> Floats:
        """All products of one column from each part, written to `out` if given."""
        total = self.columns(*parts[0][:2])
        for at, (key, coding, size) in enumerate(parts[1:], 2):
            shape = size, *total.shape
            target = out.reshape(shape) if out is not None and at == len(parts) else None
            total = np.multiply(self.columns(key, coding)[:, None], total, out=target)
            total = total.reshape(size * shape[1], shape[2])
        if out is not None and len(parts) == 1:
            out[...] = total
        return total

    def entries(self, block: Product) -> tuple[Ints, Floats]:
        """For a block with dummies, the columns in which each row can be nonzero, and its values.

        A row at an omitted level has zeros, in valid columns.
        """
        cell: Any = 0
        present: Any = True
        offsets, stride, others = np.zeros(1, np.intp), 1, []
        for part in block.parts:
            key, coding, size = part
            if coding is None or coding.matrix is not None:
                offsets = (np.arange(size)[:, None] * stride + offsets).ravel()
                others.append(part)
            else:
                codes = self.fetch(key)
                if coding.omitted is not None:
                    present = present & (codes != coding.omitted)
                    codes = codes - (codes >= max(coding.omitted, 1))
                cell = cell + codes * stride
            stride *= size
        columns = offsets[:, None] + cell
        values = (self.product(others) if others else np.ones(columns.shape)) * present
        return columns, values


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """A design on the complete rows of one frame. It may be used from several threads.

    Attributes
    ----------
    complete
        Which rows of the frame are used.
    n
        How many they are. The `rows` of the methods count among these.
    unreached
        How many other rows have no gap, but lack a period that a lag or lead needs.
    offset
        The sum of the offsets in those rows, or None. The methods leave it out.
    sparse_columns
        The positions of the columns that `mixed` returns as a sparse matrix.
    """

    complete: Mask
    n: int
    unreached: int
    _y: Floats | None
    offset: Floats | None
    sparse_columns: Ints
    _p: int
    _index: Ints | None
    _runs: Sequence[ColumnRun]
    _blocks: Sequence[Product]
    _values: Mapping[str, Any]

    @property
    def y(self) -> Floats:
        """The response in those rows, if it was encoded."""
        assert self._y is not None
        return self._y

    def with_response(self, y: Floats) -> "DesignMatrix":
        """The same columns, with another response and no offset."""
        return replace(self, _y=y, offset=None)

    def dense(self, rows: slice | Ints) -> Floats:
        """Some rows as a new Fortran-ordered array, with the response as its last column."""
        return self._fill(rows, self._blocks, np.empty(0, np.intp))

    def mixed(self, rows: slice | Ints) -> tuple[Floats, Any]:
        """As `dense` without `sparse_columns`, and a CSR array of those columns."""
        from scipy.sparse import csr_array

        narrow = [block for block in self._blocks if block.cells < SPARSE_CELLS]
        dense = self._fill(rows, narrow, self.sparse_columns)
        chunk, m = _Chunk(self._values, rows), len(dense)
        columns: list[Ints] = [np.empty((0, m), np.intp)]
        values: list[Floats] = [np.empty((0, m))]
        for block in self._blocks:
            if block.cells >= SPARSE_CELLS:
                within, entries = chunk.entries(block)
                columns.append(within + self.sparse_columns.searchsorted(block.start))
                values.append(entries)
        data = np.concatenate(values).T
        stored = data != 0
        ends = np.append(0, np.cumsum(stored.sum(axis=1))).astype(np.int32)
        indices = np.concatenate(columns).T[stored].astype(np.int32)
        return dense, csr_array((data[stored], indices, ends), (m, len(self.sparse_columns)))

    def dot(self, coefs: Floats) -> Floats:
        """The design times `coefs`, in all complete rows."""
        coefs = np.asarray(coefs, dtype=float)
        nonzero = np.append(0, np.cumsum(coefs != 0)).tolist()
        runs = [r for r in self._runs if nonzero[r.start + len(r.values)] > nonzero[r.start]]
        blocks = [block for block in self._blocks if nonzero[block.stop] > nonzero[block.start]]
        out = np.zeros(self.n)
        for start in range(0, self.n, _DOT_ROWS):
            rows = slice(start, start + _DOT_ROWS)
            total, chunk, source = out[rows], _Chunk(self._values, rows), self._in_frame(rows)
            for run in runs:
                weights = coefs[run.start : run.start + len(run.values)]
                used = weights.nonzero()[0]
                if isinstance(source, slice) and 4 * len(used) > len(weights):
                    total += weights @ run.values[:, source]
                else:
                    pick = used if isinstance(source, slice) else used[:, None]
                    total += weights[used] @ run.values[pick, source]
            for block in blocks:
                weights = coefs[block.start : block.stop]
                if block.cells > 4:
                    columns, values = chunk.entries(block)
                    total += (weights[columns] * values).sum(axis=0)
                else:
                    total += weights @ chunk.product(block.parts)
        return out

    def _in_frame(self, rows: Any) -> Any:
        return rows if self._index is None else self._index[rows]

    def _fill(self, rows: Any, blocks: Sequence[Product], skipped: Ints) -> Floats:
        m = len(range(self.n)[rows]) if isinstance(rows, slice) else len(rows)
        out = np.empty((self._p - len(skipped) + (self._y is not None), m))

        def place(start: int, width: int) -> Floats:
            start -= int(skipped.searchsorted(start)) if len(skipped) else 0
            return out[start : start + width]

        source = self._in_frame(rows)
        for run in self._runs:
            _gather(run.values, source, place(run.start, len(run.values)))
        chunk = _Chunk(self._values, rows)
        for block in blocks:
            target = place(block.start, block.stop - block.start)
            if block.cells < SPARSE_CELLS:
                chunk.product(block.parts, target)
            else:
                columns, values = chunk.entries(block)
                target.fill(0.0)
                target[columns, np.arange(m)] = values
        if self._y is not None:
            out[-1] = self._y[rows]
        return out.T
