"""Where training and held-out sets come from: merged block moments, or rows kept whole."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gareg.sample.base import Chunk, R, Sample
from gareg.sample.fixed_effects import Dummies
from gareg.sample.layouts import Blocks, ClusterBlocks, Layout, Split, within
from gareg.sample.moments import Block, Moments, Rows, Training, Wide
from gareg.sample.roster import Keys
from gareg.sample.sparse_rows import ColumnSums
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each, lazy

_THREADED_WIDTH = 48
_MANY_SPLITS, _NODE_CELLS = 50, 2**23
_BLOCK_OVERHEAD = 2**15  # Visiting a block of a chunk takes as long as this many cells.


@dataclass(frozen=True)
class Job:
    """A sum over the rows of `train`: ``step(chunk, weights, sums)``, with weight 0 elsewhere."""

    train: Blocks
    step: Callable[[Chunk, Floats, ColumnSums], Any]


class Store(ABC):
    """A sample under one layout."""

    counts: Ints
    """Rows in each block."""
    in_one_chunk = False
    """Whether a pass sees all the rows at once."""

    def __init__(self, sample: Sample, layout: Layout) -> None:
        self.sample, self.layout = sample, layout

    @abstractmethod
    def sets(self, split: Split) -> tuple[Training, list[Block]]:
        """The training set, and each held-out block."""

    @abstractmethod
    def response(self, blocks: Blocks) -> Moments:
        """The moments of the response on `blocks`."""

    @abstractmethod
    def scan(
        self, step: Callable[[Chunk], R], add: Callable[[R, R], R], blocks: range | None = None
    ) -> R:
        """One pass over the rows, each as it stands when held out; at least over `blocks`."""

    @property
    def threaded(self) -> bool:
        """Whether training sets are worth a thread each. Small ones mostly hold the GIL."""
        return self.sample.width > _THREADED_WIDTH or self.sample.n > 20_000

    def train(self, blocks: Blocks) -> Training:
        return self.sets(Split(blocks, range(0)))[0]

    def held_out_response(self) -> Moments:
        return self.response((self.layout.scored,))

    def totals(self, jobs: Sequence[Job]) -> list[Any]:
        """Every job's sum, from one pass."""
        return self.scan(partial(run_jobs, jobs), add_each)

    @property
    def new_groups(self) -> float:
        """The share of the held-out rows that are scored within a group that training lacks."""
        return 0.0

    def dummies(self, blocks: Blocks) -> Dummies:
        """The absorbed groups of all rows, with weight 0 outside `blocks`."""
        raise NotImplementedError

    def effects_rank(self, blocks: Blocks) -> int:
        """The number of fixed effects estimated on `blocks`."""
        return 0

    def rows_in(self, blocks: Blocks) -> int:
        return sum(self.edges[run.stop] - self.edges[run.start] for run in blocks)

    def units_in(self, blocks: Blocks) -> int:
        """The number of independent units: rows, or clusters."""
        return (
            self._tally.units_in(blocks) if self.sample.roster.clustered else self.rows_in(blocks)
        )

    @lazy
    def edges(self) -> list[int]:
        """Where each block starts, among rows sorted by block."""
        return [0, *self.counts.cumsum().tolist()]

    @lazy
    def _tally(self) -> ClusterBlocks:
        roster, layout = self.sample.roster, self.layout
        if self.sample.part is not None:
            return ClusterBlocks.of(roster.keys, layout.label(np.arange(roster.n), roster.keys))
        if layout.ordered:
            return self.sample.scan(layout, _cluster_blocks, operator.add)
        keys = Keys(clusters=np.arange(roster.units.count))
        return ClusterBlocks.of(keys, layout.label(np.arange(roster.units.count), keys))


def _cluster_blocks(chunk: Chunk) -> ClusterBlocks:
    return ClusterBlocks.of(chunk.keys, chunk.blocks)


def run_jobs(jobs: Sequence[Job], chunk: Chunk) -> list[Any]:
    sums = ColumnSums(chunk.rows)

    def run(job: Job) -> Any:
        return job.step(chunk, chunk.weights * within(chunk.blocks, job.train), sums)

    return list(each(run, jobs, threads=len(chunk.blocks) > 20_000))


def add_each(first: list[Any], second: list[Any]) -> list[Any]:
    return list(map(operator.add, first, second))


class MomentStore(Store):
    """Each block's moments, from one pass. Memory does not grow with the rows."""

    def __init__(self, sample: Sample, layout: Layout) -> None:
        super().__init__(sample, layout)
        cells = layout.size * max(sample.width**2, _BLOCK_OVERHEAD)
        found = sample.scan(layout, _block_moments, _merge_blocks, cells)
        self._blocks = [found[block] for block in range(layout.size)]
        self.counts = np.array([block.count for block in self._blocks])

    def sets(self, split: Split) -> tuple[Training, list[Block]]:
        train = Moments.merge([self._blocks[block] for run in split.train for block in run])
        return train, [self._blocks[block] for block in split.test]

    def response(self, blocks: Blocks) -> Moments:
        return Moments.merge([self._blocks[block].response() for run in blocks for block in run])

    def scan(
        self, step: Callable[[Chunk], R], add: Callable[[R, R], R], blocks: range | None = None
    ) -> R:
        return self.sample.scan(self.layout, step, add)

    def totals(self, jobs: Sequence[Job]) -> list[Any]:
        roster = self.sample.roster
        cells = len(jobs) * roster.units.count * self.sample.width if roster.clustered else 0
        return self.sample.scan(self.layout, partial(run_jobs, jobs), add_each, cells)


def _block_moments(chunk: Chunk) -> dict[int, Moments]:
    def one(run: tuple[int, slice]) -> tuple[int, Moments]:
        return run[0], chunk.rows.take(run[1]).moments(scratch=True)

    return dict(each(one, chunk.runs(), threads=chunk.rows.width > 64))


def _merge_blocks(first: dict[int, Moments], second: dict[int, Moments]) -> dict[int, Moments]:
    both = {block: Moments.merge([first[block], second[block]]) for block in first.keys() & second}
    return first | second | both


class RowStore(Store):
    """The whole design, sorted by block: for few rows, wide data, or very many blocks."""

    in_one_chunk = True

    def __init__(self, sample: Sample, layout: Layout) -> None:
        super().__init__(sample, layout)
        assert sample.part is not None
        self.chunk = sample.part.chunk(slice(0, sample.n), layout, dense=True)
        assert isinstance(self.chunk.rows, Rows)
        self.rows = self.chunk.rows
        self.counts = np.bincount(self.chunk.blocks, minlength=layout.size)
        self._leaf = max(256, sample.width, 2**14 // sample.width)
        if layout.count > _MANY_SPLITS and sample.width > 256:  # Short runs, as memory allows.
            self._leaf = min(self._leaf, max(64, sample.n * sample.width**2 // _NODE_CELLS))
        self._nodes: dict[tuple[int, int], Moments] = {}
        self._responses: dict[Blocks, Moments] = {}

    def spans(self, blocks: Blocks) -> list[slice]:
        return [slice(self.edges[run.start], self.edges[run.stop]) for run in blocks]

    def sets(self, split: Split) -> tuple[Training, list[Block]]:
        spans, count = self.spans(split.train), self.rows_in(split.train)
        tests: list[Block] = [
            self.rows.take(slice(self.edges[block], self.edges[block + 1])) for block in split.test
        ]
        if count < self.sample.width:
            return Wide(self.rows, spans), tests
        if count <= 3 * self._leaf:
            return self._gather(spans).moments(scratch=True), tests
        return self._merged(spans), tests

    def response(self, blocks: Blocks) -> Moments:
        if blocks not in self._responses:
            parts = [self.rows.take(span).response() for span in self.spans(blocks)]
            self._responses[blocks] = Moments.merge(parts)
        return self._responses[blocks]

    def scan(
        self, step: Callable[[Chunk], R], add: Callable[[R, R], R], blocks: range | None = None
    ) -> R:
        return step(self.chunk)

    def _gather(self, spans: list[slice]) -> Rows:
        z, weights = self.rows.z, self.rows.weights
        out = np.empty((sum(span.stop - span.start for span in spans), z.shape[1]), order="F")
        np.concatenate([z[span] for span in spans], out=out)
        return Rows(out, None if weights is None else np.concatenate([weights[s] for s in spans]))

    def _merged(self, spans: list[slice]) -> Moments:
        """Moments from O(log n) remembered runs of rows, and the ragged ends."""
        parts, ends, leaf = [], [], self._leaf
        for span in spans:
            first, stop = -(-span.start // leaf), span.stop // leaf
            if first >= stop:
                ends.append(span)
                continue
            ends += [slice(span.start, first * leaf), slice(stop * leaf, span.stop)]
            while first < stop:
                size = 1 << ((stop - first).bit_length() - 1)
                size = min(size, first & -first or size)
                parts.append(self._node(first, size))
                first += size
        if (rest := self._gather(ends)).count:
            parts.append(rest.moments(scratch=True))
        return Moments.merge(parts)

    def _node(self, first: int, size: int) -> Moments:
        if (first, size) not in self._nodes:
            if size == 1:
                node = self.rows.take(slice(first * self._leaf, (first + 1) * self._leaf)).moments()
            else:
                half = size // 2
                node = Moments.merge([self._node(first, half), self._node(first + half, half)])
            self._nodes[first, size] = node
        return self._nodes[first, size]
