"""Training and held-out sets with fixed effects swept out."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from gareg.sample.base import Chunk, R, Sample
from gareg.sample.fixed_effects import Dummies, HeldGroups
from gareg.sample.group_sums import adder
from gareg.sample.layouts import Blocks, Layout, Split, within
from gareg.sample.moments import Block, Moments, Rows, Training, Wide
from gareg.sample.sparse_rows import SparseRows
from gareg.sample.stores import Job, Store, add_each, run_jobs
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import each, lazy

_VANISHED = 1e-14  # The share of a column's variation below which the effects span it.
_CANCELLING = 1e-5  # Below this share, a difference of cross-products keeps too few digits.
_SPARSE_VANISHED = 1e-11


@dataclass(frozen=True, eq=False)
class _Piece:
    """Some stored rows of one block, and their groups."""

    chunk: Chunk
    dummies: Dummies

    @property
    def block(self) -> int:
        return int(self.chunk.blocks[0])

    @property
    def dense(self) -> Floats:
        """The columns that are stored dense, one to a row."""
        rows = self.chunk.rows
        return (rows.dense if isinstance(rows, SparseRows) else rows).z.T

    def less(self, effects: Sequence[Floats] | None) -> Floats:
        """All columns, one to a row, less the effects."""
        rows = self.chunk.rows
        if isinstance(rows, SparseRows):
            columns, entries = np.zeros((rows.width, len(rows.y))), rows.dummies.tocoo()
            columns[rows.dense_columns] = self.dense
            columns[rows.sparse_columns[entries.col], entries.row] = entries.data
        else:
            columns = self.dense.copy()
        return columns if effects is None else self.dummies.subtract(columns, effects)

    def holding(self, columns: Floats, weights: Floats | None = None) -> Chunk:
        """The chunk, with these values."""
        weights = self.chunk.rows.weights if weights is None else weights
        return replace(self.chunk, rows=Rows(columns.T, weights))


@dataclass(frozen=True, eq=False)
class _Sweep:
    """Effects on one training set, the moments that they leave, and the columns that they span."""

    dummies: Dummies
    effects: list[Floats] | None
    moments: Moments | None
    vanished: Mask


class AbsorbedStore(Store):
    """Effects are estimated on each training set, and taken off its rows and its held-out rows.

    The dense columns are stored less the effects of one first sweep. That changes no result, since
    those lie in the span of the dummies. It leaves each training set only a small correction to its
    blocks' cross-products, in which few digits cancel.
    """

    def __init__(self, sample: Sample, layout: Layout) -> None:
        super().__init__(sample, layout)
        part, roster = sample.part, sample.roster
        assert part is not None
        self._blocks = part.blocks(slice(0, sample.n), layout)
        self.counts = np.bincount(self._blocks, minlength=layout.size)
        self._sparse, self._is_wide = part.matrix.sparse_columns, sample.n < 2 * sample.width
        self._dense = np.delete(np.arange(sample.width), self._sparse)
        self._all = Dummies.of(roster)
        order = np.argsort(self._blocks.astype(np.min_scalar_type(layout.size)), kind="stable")
        step = max(2**20 // sample.width, 4 * sample.width)
        cuts = np.union1d(self.edges, np.arange(0, sample.n, step))

        def piece(index: Ints) -> _Piece:
            return _Piece(part.rows_at(index, self._blocks[index]), self._all.take(index))

        self._pieces = list(each(piece, np.split(order, cuts[1:-1]), threads=sample.n > 20_000))
        self._first = layout.anchor if layout.ordered else (range(layout.size),)
        self._dummies: dict[Blocks, Dummies] = {}
        self._held_out: dict[Split, list[Chunk]] = {}
        self._floor = self._sweep_first()
        self._moments: list[Moments] = []
        if not self._is_wide and layout.size * sample.width <= 2 * sample.n:
            self._moments = list(each(self._block_moments, range(layout.size)))

    def _sweep_first(self) -> Floats:
        """Returns the mean square of each column under which only rounding is left of it."""
        pieces = self._within(self._first)
        # Any shift is absorbed. A median keeps the digits that an outlier's mean would cost.
        probe = np.hstack([p.dense[:, :: len(self._blocks) // 64 + 1] for p in pieces[:64]])
        shift, floor = np.median(probe, axis=1)[:, None], np.zeros(self.sample.width)
        dummies = self.dummies(self._first)
        weight = dummies.weights.sum()

        def sweep(strip: slice) -> Floats:
            sums, squares = None, np.zeros(len(shift[strip]))
            for piece in self._pieces:
                piece.dense[strip] -= shift[strip]
            for piece in pieces:
                sums = piece.dummies.sums(piece.dense[strip], sums)
                squares += np.square(piece.dense[strip]) @ piece.dummies.weights
            assert sums is not None
            effects = dummies.solve(sums)
            for piece in self._pieces:
                piece.dummies.subtract(piece.dense[strip], effects)
            return squares / weight

        half = -(-len(self._dense) // 2) if len(self._blocks) > 20_000 else len(self._dense)
        strips = [slice(i, i + half) for i in range(0, len(self._dense), half)]
        spread, rounding = np.concatenate(list(each(sweep, strips))), self.sample.rounding
        floor[self._dense] = _VANISHED * spread + rounding[self._dense] ** 2 * (
            spread + shift[:, 0] ** 2
        )
        return floor

    def dummies(self, blocks: Blocks) -> Dummies:
        """The groups of all rows, with weight 0 outside `blocks`."""
        if blocks in self._dummies:
            return self._dummies[blocks]
        dummies = self._all.reweighted(self._all.weights * within(self._blocks, blocks))
        kept = blocks in (self._first, self.layout.final)
        return self._dummies.setdefault(blocks, dummies) if kept else dummies

    @lazy
    def new_groups(self) -> float:
        if self.layout.ordered:
            return 0.0
        # Under validation every held-out block is on one side.
        sides = self._blocks if self.layout.refits else np.minimum(self._blocks, 1)
        new = np.zeros(len(sides), bool)
        for codes, size in zip(self._all.codes, self._all.sizes, strict=True):
            some = np.empty(size, sides.dtype)
            some[codes] = sides
            new |= (np.bincount(codes, some[codes] != sides, size) == 0.0)[codes]
        return float(new[within(self._blocks, (self.layout.scored,))].mean())

    def effects_rank(self, blocks: Blocks) -> int:
        return self.dummies(blocks).rank

    def sets(self, split: Split) -> tuple[Training, list[Block]]:
        sweep = self._sweep(split.train)
        train: Training
        if sweep.moments is None:
            rows = _stacked(self._training_rows(split.train, sweep))
            train = Wide(rows, [slice(0, rows.count)])
        else:
            train = sweep.moments
        held = self._hold_out(split, sweep) if split.test else []
        if self._is_wide or self.rows_in((split.test,)) <= self.sample.width:
            chunks = list(held)
            return train, [_stacked(c for c in chunks if c.blocks[0] == b) for b in split.test]
        found: dict[int, list[Moments]] = {block: [] for block in split.test}
        for chunk in held:
            own = found[int(chunk.blocks[0])]
            own[:] = [Moments.merge([*own, chunk.rows.moments()])]
        return train, [own[0] for own in found.values()]

    def response(self, blocks: Blocks) -> Moments:
        pieces = self._within(blocks)
        y = np.concatenate([piece.dense[-1] for piece in pieces])[None]
        dummies = self._all.take(np.concatenate([piece.chunk.positions for piece in pieces]))
        if blocks != self._first:
            dummies.sweep(y)
        y *= np.average(y[0] ** 2, weights=dummies.weights) > self._floor[-1]
        return Rows(y.T, dummies.weights).moments()

    def held_out_response(self) -> Moments:
        def of_response(chunk: Chunk) -> list[Moments]:
            return [Rows(chunk.rows.y[:, None], chunk.rows.weights).moments()]

        return Moments.merge(self.scan(of_response, operator.add, self.layout.scored))

    def scan(
        self, step: Callable[[Chunk], R], add: Callable[[R, R], R], blocks: range | None = None
    ) -> R:
        def run(split: Split) -> R:
            held = self._held_out.get(split) or self._hold_out(split, self._sweep(split.train))
            return reduce(add, map(step, held))

        total = reduce(add, each(run, self.layout.splits, threads=self.threaded))
        if blocks is None and not self.layout.refits:
            final = self.layout.final
            total = reduce(add, map(step, self._training_rows(final, self._sweep(final))), total)
        return total

    def totals(self, jobs: Sequence[Job]) -> list[Any]:
        def run(train: Blocks) -> dict[int, Any]:
            mine = {i: job for i, job in enumerate(jobs) if job.train == train}
            sweep = self._sweep(train)

            def sums(piece: _Piece) -> list[Any]:
                return run_jobs(list(mine.values()), self._swept(piece, sweep))

            total = reduce(add_each, each(sums, self._within(train), threads=self.threaded))
            return dict(zip(mine, total, strict=True))

        trains = dict.fromkeys(job.train for job in jobs)
        found = each(run, trains, threads=self.threaded) if len(trains) > 1 else map(run, trains)
        merged = {i: total for some in found for i, total in some.items()}
        return [merged[i] for i in range(len(jobs))]

    @property
    def threaded(self) -> bool:
        # Effects for many dummy columns are large, so only one training set's are held at a time.
        return super().threaded and sum(self._all.sizes) * self.sample.width < 2**23

    def _within(self, blocks: Blocks) -> list[_Piece]:
        return [piece for piece in self._pieces if any(piece.block in run for run in blocks)]

    def _block_moments(self, block: int) -> Moments:
        return Moments.merge(
            [p.chunk.rows.moments() for p in self._within((range(block, block + 1),))]
        )

    def _sweep(self, train: Blocks) -> _Sweep:
        dummies, pieces = self.dummies(train), self._within(train)
        weight, count = dummies.weights.sum(), self.rows_in(train)
        effects, moments = None, None
        if count >= self.sample.width:
            parts = [self._moments[b] for run in train for b in run] if self._moments else None
            moments = Moments.merge(parts or [_merged(p.chunk.rows.moments() for p in pieces)])
        floor = self._floor * weight
        if train != self._first or len(self._sparse):
            effects, explained = self._effects(train, dummies, moments is not None)
            if moments is not None:
                raw = moments.cross + np.outer(moments.mean, moments.mean * moments.weight)
                floor[self._sparse] = _SPARSE_VANISHED * raw.diagonal()[self._sparse]
                cross = raw - (explained + explained.T) / 2.0
                lost = (cross.diagonal() < _CANCELLING * raw.diagonal()) & (raw.diagonal() > floor)
                moments = Moments(count, weight, np.zeros(len(cross)), cross)
                if lost[self._dense].any():
                    chunks = (piece.holding(piece.less(effects)) for piece in pieces)
                    moments = _merged(chunk.rows.moments(scratch=True) for chunk in chunks)
        if moments is None:
            floor[self._sparse] = _VANISHED * weight / count
            left = sum(np.square(p.less(effects)) @ p.dummies.weights for p in pieces)
            return _Sweep(dummies, effects, None, left <= floor)
        live = moments.cross.diagonal() > floor
        moments = Moments(count, weight, moments.mean * live, moments.cross * live * live[:, None])
        return _Sweep(dummies, effects, moments, ~live)

    def _effects(
        self, train: Blocks, dummies: Dummies, with_cross: bool
    ) -> tuple[list[Floats], Any]:
        """The effects on every column, and the cross-products that they explain."""
        # The first sweep left sums of 0, so the few rows that differ from it tell these sums.
        dense = [np.zeros((len(self._dense), size)) for size in dummies.sizes]
        for piece in self._pieces:
            sign = any(piece.block in r for r in train) - any(piece.block in r for r in self._first)
            if sign:
                piece.dummies.reweighted(sign * piece.dummies.weights).sums(piece.dense, dense)
        spread = [self._sparse_sums(train, i) for i in range(len(dense))]
        effects = [self._joined(*pair) for pair in zip(dense, spread, strict=True)]
        dummies.solve(effects)
        explained = np.zeros((self.sample.width,) * 2) if with_cross else None
        for sums, others, table in zip(dense, spread, effects, strict=True) if with_cross else ():
            assert explained is not None
            explained[self._dense] += sums @ table.T
            for j, row in enumerate(table) if others is not None else ():
                explained[self._sparse, j] += others @ row
        return effects, explained

    def _sparse_sums(self, train: Blocks, which: int) -> Any:
        if not len(self._sparse):
            return None
        size = self._all.sizes[which]
        sums = (
            adder(p.dummies.codes[which], size, p.dummies.weights).tocsr() @ p.chunk.rows.dummies  # type: ignore[union-attr]
            for p in self._within(train)
        )
        return reduce(lambda a, b: a + b, sums).T.tocsr()

    def _joined(self, dense: Floats, spread: Any) -> Floats:
        sums = np.zeros((self.sample.width, dense.shape[1]))
        sums[self._dense] = dense
        if spread is not None:
            entries = spread.tocoo()
            sums[self._sparse[entries.row], entries.col] = entries.data
        return sums

    def _swept(self, piece: _Piece, sweep: _Sweep) -> Chunk:
        if sweep.effects is None and not sweep.vanished.any():
            return piece.chunk
        columns = piece.less(sweep.effects)
        columns[sweep.vanished] = 0.0
        return piece.holding(columns)

    def _training_rows(self, train: Blocks, sweep: _Sweep) -> Iterator[Chunk]:
        return (self._swept(piece, sweep) for piece in self._within(train))

    def _hold_out(self, split: Split, sweep: _Sweep) -> Iterable[Chunk]:
        """The held-out rows less their effects, with weight 0 where those are not determined."""
        pieces = self._within((split.test,))
        positions = np.concatenate([piece.chunk.positions for piece in pieces])
        held = HeldGroups.of(sweep.dummies, self._all.take(positions), own=not self.layout.ordered)
        edges = np.cumsum([0, *(len(piece.chunk.blocks) for piece in pieces)])
        spans = list(map(slice, edges, edges[1:]))
        effects = held.own_effects(zip(spans, (p.less(sweep.effects) for p in pieces), strict=True))
        chunks = (
            piece.holding(
                held.subtract(span, piece.less(sweep.effects), effects), held.weights[span]
            )
            for span, piece in zip(spans, pieces, strict=True)
        )
        # With many dummies the swept rows are dense and large, so they are made again when needed.
        return chunks if len(self._sparse) else self._held_out.setdefault(split, list(chunks))


def _merged(parts: Iterable[Moments]) -> Moments:
    return reduce(lambda a, b: Moments.merge([a, b]), parts)


def _stacked(chunks: Iterable[Chunk]) -> Rows:
    parts = list(chunks)
    z = np.concatenate([part.rows.z for part in parts])  # type: ignore[union-attr]
    return Rows(np.asfortranarray(z), np.concatenate([part.weights for part in parts]))
