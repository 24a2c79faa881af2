"""The rows as a likelihood reads them, again and again: a few thousand at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from gareg.sample.base import Chunk, Sample
from gareg.sample.layouts import Layout
from gareg.sample.moments import Rows
from gareg.sample.sparse_rows import SparseRows
from gareg.solvers.newton import few_combinations, few_correlations
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each, lazy

R = TypeVar("R")

_FEW_MODELS = 12
_SLAB_CELLS = 200_000  # Such a slab stays in the cache between its two products.
# A design that is longer and larger than these is built anew in each pass, and never copied whole.
_LONG, _KEPT_CELLS = 50_000, 1_000_000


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

    def in_single(self) -> Slab:
        """A copy in single precision, which holds on to none of this one's memory."""
        x, y, offset, dummies = map(_single, (self.x, self.y, self.offset, self.dummies))
        chunk = replace(self.chunk, rows=Rows(y[:, None], self.weights))
        return replace(self, x=x, y=y, offset=offset, dummies=dummies, chunk=chunk)

    @property
    def weights(self) -> Floats | None:
        return self.chunk.keys.weights

    @lazy
    def blocks(self) -> Ints:
        """Each row's block, or just one entry if they all share it."""
        blocks = self.chunk.blocks
        return blocks if np.ptp(blocks) else blocks[:1]

    def index(
        self, coefs: Floats, rows: slice = slice(None), columns: Ints | None = None
    ) -> Floats:
        """The index of each model at some rows. `coefs` has a row for each, on `columns` or all."""
        coefs = coefs.astype(self.x.dtype, copy=False)
        if self.dummies is None and len(coefs) <= _FEW_MODELS and rows == slice(None):
            index = np.zeros((len(coefs), len(self.y)), self.x.dtype)
            used = np.arange(len(self.x)) if columns is None else columns
            few_combinations(np.ascontiguousarray(coefs), self.x, used, index)
        elif self.dummies is None:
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
        dense = np.empty((len(values), len(self.x)))
        few_correlations(values.astype(self.x.dtype, copy=False), self.x, dense)
        if self.dummies is None:
            return dense
        sums = np.empty((len(values), len(self.dense) + len(self.sparse)))
        sums[:, self.dense], sums[:, self.sparse] = dense, values @ self.dummies
        return sums

    def gram(self, weights: Floats, columns: Ints, rows: slice = slice(None)) -> Floats:
        """The weighted cross-products of some distinct columns, on some rows."""
        if self.dummies is None:
            every = np.array_equal(columns, np.arange(len(self.x)))
            scaled = self.x[:, rows].copy() if every else self.x[columns, rows]
            scaled *= np.sqrt(weights, dtype=scaled.dtype)
            return scaled @ scaled.T
        x, dummies = self.x[:, rows], self.dummies[rows]
        weighted = dummies.multiply(weights[:, None]).tocsr().T
        between = weighted @ x.T
        whole = np.block(
            [[x * weights @ x.T, between.T], [between, (weighted @ dummies).toarray()]]
        )
        place = np.argsort(np.concatenate([self.dense, self.sparse]))[columns]
        return whole.take(place, 0).take(place, 1)


def _single(values: Any) -> Any:
    return None if values is None else values.astype(np.float32)


def _shifted(x: Floats, shift: Floats, y_scale: float) -> tuple[Floats, Floats]:
    """The columns, with ones in place of the response; and the response."""
    y, x[-1] = x[-1] / y_scale, 1.0
    if len(moved := shift.nonzero()[0]):
        x[moved] -= shift[moved, None]
    return x, y


class Slabs:
    """A sample under one layout, in slabs that are kept if they are small and else made anew.

    If `whole`, one slab holds all the rows.
    """

    def __init__(
        self, sample: Sample, layout: Layout, shift: Floats, y_scale: float, whole: bool = False
    ) -> None:
        self.sample, self.layout, self.n, self.width = sample, layout, sample.n, sample.width
        self.kept: list[Slab] = []
        self._slab = partial(Slab.of, shift, y_scale)
        if (part := sample.part) is None:
            return
        dense = sample.width - len(part.matrix.sparse_columns)
        self._size = sample.n if whole else max(_SLAB_CELLS // max(dense, 12), 4 * dense, 600)
        if whole or sample.roster.absorbed or sample.n < _LONG or sample.n * dense <= _KEPT_CELLS:
            self.kept = list(self._sorted())

    def _spans(self, edges: Sequence[int]) -> list[slice]:
        """Even runs of rows, which are also cut at `edges`."""
        counts = [(a, b, -((a - b) // self._size)) for a, b in pairwise(edges)]
        cuts = [a + (b - a) * i // count for a, b, count in counts for i in range(count)]
        return list(map(slice, cuts, [*cuts[1:], self.n]))

    def _sorted(self) -> Iterator[Slab]:
        """All the rows, in the order of their blocks. Large blocks share no slab."""
        part = self.sample.part
        assert part is not None
        blocks = part.blocks(slice(0, self.n), self.layout)
        order, wide = np.argsort(blocks, kind="stable"), self.n < self.width
        large = self.n > max(self._size, 400 * self.layout.size)
        edges = [0, *np.bincount(blocks).cumsum().tolist()] if large else [0, self.n]
        for span in self._spans(edges):
            yield self._slab(part.rows_at(order[span], blocks[order[span]], dense=wide))

    def in_single(self) -> Slabs:
        """A copy in single precision, in which a pass takes a third of the time."""
        return self.holding([slab.in_single() for slab in self.kept or self._sorted()])

    @property
    def threaded(self) -> bool:
        """Whether one pass is worth spreading over the threads."""
        return self.sample.part is None or self.n > max(self._size, _LONG / 10, 8 * self.width)

    @property
    def narrows(self) -> bool:
        """Whether `on_columns` is at hand."""
        return bool(self.kept) and self.kept[0].dummies is None

    def on_columns(self, columns: Ints) -> Slabs:
        return self.holding([replace(slab, x=slab.x[columns]) for slab in self.kept])

    def holding(self, kept: list[Slab]) -> Slabs:
        """The same rows, with other columns."""
        other = object.__new__(Slabs)
        vars(other).update(vars(self), kept=kept)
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

        def made(span: slice) -> Slab:
            return self._slab(part.rows_at(span, part.blocks(span, self.layout)))

        def run(items: list[Any]) -> R:
            return reduce(add, map(step, items if self.kept else map(made, items)))

        # A fixed number of shares, so that the sums do not depend on the number of threads.
        items: list[Any] = self.kept or self._spans([0, self.n])
        count = min(len(items), 2 if self.n < _LONG else 8) if self.threaded else 1
        return reduce(add, each(run, [items[i::count] for i in range(count)]))


def _on_chunk(slab: Callable[[Chunk], Slab], step: Callable[[Slab], R], chunk: Chunk) -> R:
    return step(slab(chunk))
