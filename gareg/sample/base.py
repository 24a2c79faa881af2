"""A sample: rows that can be visited in chunks, wherever they live."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from gareg.formula import DesignMatrix, Encoding
from gareg.sample.layouts import Layout
from gareg.sample.moments import Rows
from gareg.sample.precision import ROUNDING
from gareg.sample.request import Settled
from gareg.sample.roster import Keys, Roster
from gareg.sample.schemes import Scheme
from gareg.sample.sparse_rows import SparseRows
from gareg.sample.timeline import time_name
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import lazy

R = TypeVar("R")

_CHUNK_CELLS = 1_200_000


@dataclass(frozen=True)
class Chunk:
    """Some rows, sorted by block, with each one's block, keys, position and any offset."""

    rows: Rows | SparseRows
    blocks: Ints
    keys: Keys
    positions: Ints
    offset: Floats | None = None
    linear: bool = True

    @property
    def outcomes(self) -> Floats:
        """The response as observed. If `linear`, that in `rows` is less the offset."""
        y = self.rows.y
        return y + self.offset if self.linear and self.offset is not None else y

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.blocks)) if self.rows.weights is None else self.rows.weights

    def runs(self) -> Iterator[tuple[int, slice]]:
        """Each block present, and its rows."""
        edges = [0, *(np.flatnonzero(self.blocks[1:] != self.blocks[:-1]) + 1), len(self.blocks)]
        return ((int(self.blocks[a]), slice(a, b)) for a, b in pairwise(edges))


@dataclass(frozen=True)
class Part:
    """Consecutive complete rows in memory, starting at position `first` of the sample.

    If `linear`, any offset is taken off the response.
    """

    matrix: DesignMatrix
    keys: Keys
    linear: bool
    first: int = 0

    def spans(self, width: int, cells: int = 0) -> list[slice]:
        """Even chunks that fit the cache, unless a result of `cells` numbers would outweigh one."""
        n, dense = self.matrix.n, width - len(self.matrix.sparse_columns)
        size = max(_CHUNK_CELLS, cells) // dense
        count = -(-n // size)
        count += count % 2 if count > 1 else 0  # Two threads then finish together.
        return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]

    def blocks(self, span: slice, layout: Layout) -> Ints:
        """The block of each row of `span`."""
        return layout.label(np.arange(span.start, span.stop) + self.first, self.keys.take(span))

    def chunk(self, span: slice, layout: Layout, *, dense: bool = False) -> Chunk:
        """The rows of `span`, sorted by block."""
        blocks = self.blocks(span, layout)
        if layout.size == 1:
            return self.rows_at(span, blocks, dense=dense)
        order = np.argsort(blocks.astype(np.min_scalar_type(layout.size)), kind="stable")
        return self.rows_at(order + span.start, blocks[order], dense=dense)

    def rows_at(self, index: slice | Ints, blocks: Ints, *, dense: bool = False) -> Chunk:
        """The rows at `index`, in that order. Wide dummies stay sparse unless `dense`."""
        keys, dummy = self.keys.take(index), self.matrix.sparse_columns
        offset = None if self.matrix.offset is None else self.matrix.offset[index]
        rows: Rows | SparseRows
        if dense or not len(dummy):
            z = self.matrix.dense(index)
            rows = Rows(z, keys.weights)
        else:
            z, dummies = self.matrix.mixed(index)
            others = np.delete(np.arange(z.shape[1] + len(dummy)), dummy)
            rows = SparseRows(Rows(z, keys.weights), dummies, others, dummy)
        if self.linear and offset is not None:
            z[:, -1] -= offset
        positions = np.arange(index.start, index.stop) if isinstance(index, slice) else index
        return Chunk(rows, blocks, keys, positions + self.first, offset, self.linear)


@dataclass(frozen=True, eq=False)
class Sample(ABC):
    """The complete rows of a data set, with their design."""

    settled: Settled
    design: Encoding
    roster: Roster

    @property
    def n(self) -> int:
        return self.roster.n

    @property
    def width(self) -> int:
        """Design columns, and one for the response."""
        return len(self.design.columns) + 1

    @property
    def part(self) -> Part | None:
        """All the rows, if they are in memory."""
        return None

    @abstractmethod
    def scan(
        self,
        layout: Layout,
        step: Callable[[Chunk], R],
        add: Callable[[R, R], R],
        cells: int = 0,
    ) -> R:
        """One pass over the rows: the results of `step` on every chunk, combined by `add`.

        `cells` says how many numbers each result may hold.
        """

    @property
    def notes(self) -> list[str]:
        """What the summary must say of how the rows were read."""
        return []

    @property
    def time_step(self) -> int:
        """The spacing that lags follow, if there are any."""
        return 0

    def target_name(self, period: Any) -> str:
        """The time that the response of a row in this period belongs to."""
        return time_name(period)

    def reweighted(self, weights: Floats, y: Floats | None = None) -> Sample:
        """The same rows in memory with other weights, which may be 0, and another response."""
        raise NotImplementedError

    @abstractmethod
    def single_precision(self) -> set[str]:
        """The variables whose values were rounded to single precision."""

    @lazy
    def rounding(self) -> Floats:
        """For each column and the response, the share of its size that single precision costs."""
        rounding = np.zeros(self.width)
        if single := self.single_precision():
            rounding[self.design.reading(single)] = ROUNDING
            # A power shares its variable's rounding, so what the variable leaves of it is real.
            rounding[self.design.powers] = 0.0
        return rounding

    def lay_out(self, scheme: Scheme, seed: int) -> list[Layout]:
        """One layout for each repeat of the scheme."""
        return scheme.lay_out(self.roster, seed)
