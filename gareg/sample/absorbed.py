"""Training and held-out sets with fixed effects swept out."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from gareg.sample.base import Chunk, R
from gareg.sample.memory import MemorySample
from gareg.sample.moments import Block, Moments, Rows, Training, Wide
from gareg.sample.splits import Blocks, Layout, Split
from gareg.sample.stores import Job, Store, run_jobs
from gareg.solvers import fixed_effects
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import each

_VANISHED = 1e-14  # The share of a column's variation below which the effects span it.


@dataclass(frozen=True)
class _Sweep:
    """Effects estimated on one training set, and the columns that they leave nothing of."""

    effects: list[Floats]
    vanished: Mask


class SweptStore(Store):
    """Rows kept whole. Effects are estimated on each training set and taken off all its rows.

    A held-out group that the training set lacks is swept by its own rows, so that its error is
    the within-group error. A row that is alone in such a group is not scored.
    """

    def __init__(self, sample: MemorySample, layout: Layout) -> None:
        super().__init__(sample, layout)
        part, self._step = sample.part, max(2**18 // sample.width, 4 * sample.width)
        index, blocks = part.order(slice(0, sample.n), layout)
        self.counts = np.bincount(blocks, minlength=layout.size)
        place = np.empty_like(index)
        place[index] = np.arange(sample.n)
        self._z = np.empty((sample.n, sample.width))
        # Any shift is absorbed. A median keeps the digits that an outlier's mean would cost.
        shift = np.median(part.encoded.dense(np.arange(0, sample.n, sample.n // 64 + 1)), axis=0)

        def fill(span: slice) -> None:
            self._z[place[span]] = part.encoded.dense(span) - shift

        list(each(fill, self._cut(0, sample.n)))
        self._weights = np.ones(sample.n) if part.weights is None else part.weights[index]
        self._codes = [grouping.codes[index] for grouping in sample.absorbed]
        self._sizes = [len(grouping.levels) for grouping in sample.absorbed]
        self._clusters = None if part.clusters is None else part.clusters[index]
        self._blocks, self._index = blocks, index
        self._held = Rows(np.zeros(self._z.shape), np.zeros(sample.n))
        self._responses: dict[Blocks, Moments] = {}
        self.swept_alone = False
        """Whether any held-out group was swept by its own rows."""

    def sets(self, split: Split) -> tuple[Training, list[Block]]:
        sweep = self._sweep(split.train)
        parts = (self._rows(span, sweep) for span in self._spans(split.train))
        train: Training
        if self.rows_in(split.train) < self.sample.width:
            z = np.asfortranarray(np.concatenate([part.z for part in parts]))
            weights = np.concatenate([self._weights[span] for span in self._spans(split.train)])
            train = Wide(Rows(z, weights), [slice(0, len(z))])
        else:
            moments = (part.moments(scratch=True) for part in parts)
            train = reduce(lambda a, b: Moments.merge([a, b]), moments)
        if split.test:
            self._hold_out(split, sweep)
        edges = self.edges
        return train, [self._held.take(slice(edges[b], edges[b + 1])) for b in split.test]

    def response(self, blocks: Blocks) -> Moments:
        if blocks not in self._responses:
            weights = self._on(blocks)
            y = self._within(self._codes, self._sizes, weights, self._z[:, -1:].copy())
            raw = weights @ self._z[:, -1] ** 2
            y *= weights @ y[:, 0] ** 2 > _VANISHED * raw
            self._responses[blocks] = Rows(y[weights > 0.0], weights[weights > 0.0]).moments()
        return self._responses[blocks]

    def held_out_response(self) -> Moments:
        return self._held.response()

    def scan(self, step: Callable[[Chunk], R], add: Callable[[R, R], R]) -> R:
        spans = self._spans((self.layout.scored,))
        return reduce(add, each(lambda s: step(self._chunk(self._held.take(s), s)), spans))

    def totals(self, jobs: Sequence[Job]) -> list[Any]:
        def run(train: Blocks) -> dict[int, Any]:
            mine = {i: job for i, job in enumerate(jobs) if job.train == train}
            sweep = self._sweep(train)
            chunks = (self._chunk(self._rows(span, sweep), span) for span in self._spans(train))
            sums = (run_jobs(list(mine.values()), chunk) for chunk in chunks)
            total = reduce(lambda a, b: list(map(operator.add, a, b)), sums)
            return dict(zip(mine, total, strict=True))

        found = reduce(operator.or_, each(run, dict.fromkeys(job.train for job in jobs)))
        return [found[i] for i in range(len(jobs))]

    def effects_rank(self, blocks: Blocks) -> int:
        inside = self._on(blocks) > 0.0
        return fixed_effects.rank([codes[inside] for codes in self._codes], self._sizes)

    def _cut(self, start: int, stop: int) -> list[slice]:
        return [slice(i, min(i + self._step, stop)) for i in range(start, stop, self._step)]

    def _spans(self, blocks: Blocks) -> Iterator[slice]:
        for run in blocks:
            yield from self._cut(self.edges[run.start], self.edges[run.stop])

    def _on(self, blocks: Blocks) -> Floats:
        """The weights, with 0 outside `blocks`."""
        weights = np.zeros(len(self._z))
        for span in self._spans(blocks):
            weights[span] = self._weights[span]
        return weights

    def _chunk(self, rows: Rows, span: slice) -> Chunk:
        clusters = None if self._clusters is None else self._clusters[span]
        return Chunk(rows, self._blocks[span], clusters, self._index[span])

    def _sweep(self, train: Blocks) -> _Sweep:
        spans = list(self._spans(train))
        raw = np.sum([self._weights[s] @ np.square(self._z[s]) for s in spans], axis=0)
        effects = fixed_effects.effects(self._codes, self._sizes, self._on(train), self._z, raw)
        # A column that varies shows it in the first rows, so the search seldom goes far.
        sweep, left = _Sweep(effects, np.zeros(len(raw), bool)), np.zeros(len(raw))
        for span in spans:
            left += self._weights[span] @ np.square(self._rows(span, sweep).z)
            if np.all(left > _VANISHED * raw):
                break
        return _Sweep(effects, left <= _VANISHED * raw)

    def _rows(self, span: slice, sweep: _Sweep) -> Rows:
        z = self._z[span] - sweep.effects[0].take(self._codes[0][span], axis=0)
        for codes, effects in zip(self._codes[1:], sweep.effects[1:], strict=True):
            z -= effects.take(codes[span], axis=0)
        z[:, sweep.vanished] = 0.0
        return Rows(z, self._weights[span])

    def _hold_out(self, split: Split, sweep: _Sweep) -> None:
        span = slice(self.edges[split.test.start], self.edges[split.test.stop])
        z = self._rows(span, _Sweep(sweep.effects, np.zeros_like(sweep.vanished))).z
        weights, trained = self._weights[span].copy(), self._on(split.train) > 0.0
        new = [
            np.where(np.bincount(codes[trained], minlength=size)[codes[span]] == 0, codes[span], -1)
            for codes, size in zip(self._codes, self._sizes, strict=True)
        ]
        # Rows that lack the same sets of effects are swept together, by just those sets.
        pattern = sum((codes >= 0) << i for i, codes in enumerate(new))
        for kind in np.setdiff1d(pattern, [0]):
            rows = np.flatnonzero(pattern == kind)
            lacking = [np.unique(c[rows], return_inverse=True)[1] for c in new if c[rows[0]] >= 0]
            sizes = [int(codes.max()) + 1 for codes in lacking]
            z[rows] = self._within(lacking, sizes, weights[rows], z[rows])
            for codes in lacking:
                weights[rows] *= np.bincount(codes)[codes] > 1
            self.swept_alone = True
        assert self._held.weights is not None
        self._held.z[span], self._held.weights[span] = z, weights

    @staticmethod
    def _within(codes: Sequence[Ints], sizes: list[int], weights: Floats, z: Floats) -> Floats:
        found = fixed_effects.effects(codes, sizes, weights, z, weights @ np.square(z))
        for group, effects in zip(codes, found, strict=True):
            z -= effects[group]
        return z
