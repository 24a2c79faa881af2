"""The rows as a likelihood reads them, again and again: a few thousand at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from gareg.sample.base import Chunk, Sample
from gareg.sample.layouts import Layout
from gareg.sample.sparse_rows import SparseRows
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each

R = TypeVar("R")

_SLAB_CELLS = 200_000  # Such a slab stays in the cache between its two products.
_KEPT_CELLS = 3_500_000  # A larger design is built anew in each pass, so that it is never copied.


@dataclass(frozen=True)
class Slab:
    """Some rows. The columns are the design's, shifted, and then a column of ones.

    Attributes
    ----------
    x : ndarray
        The dense columns, one to a row. They stand at `dense` among all columns, and the sparse
        matrix `dummies` at `sparse`; without one, `x` is all.
    y, offset : ndarray
        In the units of the index.
    """

    x: Floats
    y: Floats
    offset: Floats | None
    chunk: Chunk
    dummies: Any = None
    dense: Any = None
    sparse: Any = None

    @staticmethod
    def of(shift: Floats, y_scale: float, chunk: Chunk) -> Slab:
        """This takes over the chunk's memory."""
        rows, offset = chunk.rows, None if chunk.linear else chunk.offset
        if isinstance(rows, SparseRows):
            x, y = _shifted(rows.dense.z.T, shift[rows.dense_columns], y_scale)
            return Slab(x, y, offset, chunk, rows.dummies, rows.dense_columns, rows.sparse_columns)
        return Slab(*_shifted(rows.z.T, shift, y_scale), offset, chunk)

    @property
    def weights(self) -> Floats | None:
        return self.chunk.keys.weights

    def index(
        self, coefs: Floats, rows: slice = slice(None), columns: Ints | None = None
    ) -> Floats:
        """The index of each model at some rows. `coefs` has a row for each, on `columns` or all."""
        if self.dummies is None:
            every = columns is None or len(columns) == len(self.x)
            index = coefs @ self.x[slice(None) if every else columns, rows]
        else:
            if columns is not None:
                coefs, given = np.zeros((len(coefs), len(self.dense) + len(self.sparse))), coefs
                coefs[:, columns] = given
            dummies = self.dummies if rows == slice(None) else self.dummies[rows]
            index = coefs[:, self.dense] @ self.x[:, rows] + (dummies @ coefs[:, self.sparse].T).T
        if self.offset is not None:
            index += self.offset[rows]
        return index

    def correlate(self, values: Floats) -> Floats:
        """Each row of `values`, times the columns."""
        if self.dummies is None:
            return values @ self.x.T
        sums = np.empty((len(values), len(self.dense) + len(self.sparse)))
        sums[:, self.dense], sums[:, self.sparse] = values @ self.x.T, values @ self.dummies
        return sums

    def gram(self, weights: Floats, columns: Ints, rows: slice = slice(None)) -> Floats:
        """The weighted cross-products of some distinct columns, on some rows."""
        if self.dummies is None:
            scaled = self.x[columns, rows]
            scaled *= np.sqrt(weights)
            return scaled @ scaled.T
        x, dummies = self.x[:, rows], self.dummies[rows]
        weighted = dummies.multiply(weights[:, None]).tocsr().T
        between = weighted @ x.T
        whole = np.block(
            [[x * weights @ x.T, between.T], [between, (weighted @ dummies).toarray()]]
        )
        place = np.argsort(np.concatenate([self.dense, self.sparse]))[columns]
        return whole.take(place, 0).take(place, 1)


def _shifted(x: Floats, shift: Floats, y_scale: float) -> tuple[Floats, Floats]:
    """The columns, with ones in place of the response; and the response."""
    y, x[-1] = x[-1] / y_scale, 1.0
    if len(moved := shift.nonzero()[0]):
        x[moved] -= shift[moved, None]
    return x, y


class Slabs:
    """A sample under one layout, in slabs that are kept if they are small and else made anew."""

    def __init__(
        self, sample: Sample, layout: Layout, shift: Floats, y_scale: float, keep: bool = False
    ) -> None:
        self.sample, self.layout, self.n, self.width = sample, layout, sample.n, sample.width
        self.kept: list[Slab] = []
        self._slab = partial(Slab.of, shift, y_scale)
        if (part := sample.part) is None:
            return
        dense = sample.width - len(part.matrix.sparse_columns)
        size = max(_SLAB_CELLS // max(dense, 12), 4 * dense, 600)
        self._spans = [slice(i, min(i + size, sample.n)) for i in range(0, sample.n, size)]
        if keep or sample.n * dense <= _KEPT_CELLS or len(self._spans) == 1:
            blocks = part.blocks(slice(0, sample.n), layout)
            order = np.argsort(blocks, kind="stable")
            wide = sample.n < sample.width
            self.kept = [
                self._slab(part.rows_at(order[s], blocks[order[s]], dense=wide))
                for s in self._spans
            ]

    @property
    def long(self) -> bool:
        """Whether one pass is worth spreading over the threads."""
        return self.sample.part is None or self.n >= 50_000

    @property
    def narrows(self) -> bool:
        """Whether `on_columns` is at hand."""
        return bool(self.kept) and self.kept[0].dummies is None

    def on_columns(self, columns: Ints) -> Slabs:
        return self.holding([replace(slab, x=slab.x[columns]) for slab in self.kept])

    def holding(self, kept: list[Slab]) -> Slabs:
        """The same rows, with other columns."""
        other = object.__new__(Slabs)
        vars(other).update(vars(self), kept=kept, width=len(kept[0].x))
        return other

    def scan(
        self,
        step: Callable[[Slab], R],
        add: Callable[[R, R], R] = operator.add,
        *,
        by_block: bool = False,
    ) -> R:
        """One pass. The rows of a slab are sorted `by_block` at least if that is asked for."""
        if len(self.kept) == 1:
            return step(self.kept[0])
        part = self.sample.part
        if part is None or (by_block and not self.kept):
            return self.sample.scan(self.layout, partial(_on_chunk, self._slab, step), add)

        def run(places: Ints) -> R:
            def slab(span: slice) -> Slab:
                return self._slab(part.rows_at(span, part.blocks(span, self.layout)))

            slabs = (self.kept[i] if self.kept else slab(self._spans[i]) for i in places)
            return reduce(add, map(step, slabs))

        # A fixed number of shares, so that the sums do not depend on the number of threads.
        shares = np.array_split(
            np.arange(len(self._spans)), min(len(self._spans), 8 if self.long else 1)
        )
        return reduce(add, each(run, shares))


def _on_chunk(slab: Callable[[Chunk], Slab], step: Callable[[Slab], R], chunk: Chunk) -> R:
    return step(slab(chunk))
