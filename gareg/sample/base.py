"""A sample: rows that can be visited in chunks, wherever they live."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from gareg.errors import GaregError
from gareg.formula import DesignMatrix, Encoding, Roles
from gareg.sample.moments import Rows
from gareg.sample.sparse_rows import MixedRows
from gareg.sample.splits import Layout, Scheme, Units
from gareg.support.arrays import Floats, Ints

R = TypeVar("R")

_CHUNK_CELLS = 1_200_000


@dataclass(frozen=True)
class Request:
    """The arguments that decide which rows and columns are used."""

    formula: str
    namespace: Any
    weights: Any = None
    cluster: Any = None
    absorb: tuple[Hashable, ...] = ()
    scheme: Scheme | None = None
    missing: str = "drop"
    roles: Roles | None = None


@dataclass(frozen=True)
class Chunk:
    """Some rows, sorted by block, with each one's block, cluster and position in the sample."""

    rows: Rows | MixedRows
    blocks: Ints
    clusters: Ints | None
    positions: Ints

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.blocks)) if self.rows.weights is None else self.rows.weights

    def runs(self) -> Iterator[tuple[int, slice]]:
        """Each block present, and its rows."""
        edges = [0, *(np.flatnonzero(self.blocks[1:] != self.blocks[:-1]) + 1), len(self.blocks)]
        return ((int(self.blocks[a]), slice(a, b)) for a, b in pairwise(edges))


@dataclass(frozen=True)
class Part:
    """Consecutive complete rows in memory, starting at position `first` of the sample."""

    encoded: DesignMatrix
    weights: Floats | None
    clusters: Ints | None
    first: int = 0

    def spans(self, width: int, cells: int) -> list[slice]:
        """Even chunks that fit the cache, unless a result of `cells` numbers would outweigh one."""
        n, dense = self.encoded.n, width - len(self.encoded.sparse_columns)
        size = max(_CHUNK_CELLS, cells) // dense
        count = -(-n // size)
        count += count % 2 if count > 1 else 0  # Two threads then finish together.
        return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]

    def order(self, span: slice, layout: Layout) -> tuple[Ints, Ints]:
        """The rows of `span` sorted by block, and their blocks."""
        index = np.arange(span.start, span.stop)
        blocks = layout.label(index + self.first, _pick(self.clusters, span))
        order = np.argsort(blocks.astype(np.min_scalar_type(layout.size)), kind="stable")
        return index[order], blocks[order]

    def chunk(self, span: slice, layout: Layout, *, dense: bool = False) -> Chunk:
        index, blocks = self.order(span, layout)
        weights, dummy = _pick(self.weights, index), self.encoded.sparse_columns
        rows: Rows | MixedRows
        if dense or not len(dummy):
            rows = Rows(self.encoded.dense(index), weights)
        else:
            z, dummies = self.encoded.mixed(index)
            others = np.delete(np.arange(z.shape[1] + len(dummy)), dummy)
            rows = MixedRows(Rows(z, weights), dummies, others, dummy)
        return Chunk(rows, blocks, _pick(self.clusters, index), index + self.first)


def _pick(values: Any, index: Any) -> Any:
    return None if values is None else values[index]


@dataclass(frozen=True, eq=False)
class Sample(ABC):
    """The complete rows of a data set, with their design.

    Attributes
    ----------
    n : int
        Rows in use, those of a separate test frame included.
    dropped : dict
        Rows left out, by reason.
    units : Units
        What is independent: rows, or clusters.
    """

    design: Encoding
    n: int
    dropped: dict[str, int]
    units: Units

    @property
    def width(self) -> int:
        """Design columns, and one for the response."""
        return len(self.design.columns) + 1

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

    @abstractmethod
    def cluster_blocks(self, layout: Layout) -> tuple[Ints, Ints]:
        """The distinct (cluster, block) pairs."""


def is_name(argument: object) -> bool:
    """Whether an argument names a column, rather than giving one value per row."""
    return isinstance(argument, str | int | np.integer)


def label(role: str, argument: Any) -> Any:
    """What the summary calls an argument: its column's name, or its role."""
    if argument is None:
        return None
    return np.array(argument).item() if is_name(argument) else role


def check_weights(weights: Floats) -> None:
    """Refuse weights that are negative or infinite. Gaps and zeros only drop their rows."""
    for bad, what in (weights < 0.0, "negative"), (np.isinf(weights), "infinite"):
        if bad.any():
            raise GaregError(
                f"{bad.sum():,} of the weights are {what} (the first is {weights[bad][0]:g}). "
                "Weights must be finite and at least 0: correct or drop those rows."
            )
