"""One nuisance's regression on one training set, from the block moments that all of them share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gareg.effects.folding import Folding, InnerFolds, runs_of
from gareg.sample.base import Chunk, R
from gareg.sample.layouts import Blocks, Split, within
from gareg.sample.moments import Block, Moments, Training, Wide, join_blocks
from gareg.sample.stores import Store
from gareg.support.arrays import Ints

Sets = Callable[[Split], tuple[Training, list[Block]]]


class NuisanceStore(Store):
    """Column `target` is the response, columns `unused` are 0, and `cells` are the blocks."""

    def __init__(self, shared: Store, sets: Sets, cells: Ints, target: int, unused: Ints) -> None:
        """`sets` gives those of the shared store, and may remember them."""
        assert isinstance(shared.layout, Folding)
        super().__init__(shared.sample, InnerFolds.of(shared.layout, cells))
        self._shared, self._sets, self._cells, self._unused = shared, sets, cells, unused
        self._columns = np.append(np.arange(shared.sample.width - 1), target)
        self.counts = np.bincount(cells % self.layout.size, shared.counts, self.layout.size).astype(
            np.intp
        )

    def _shared_blocks(self, blocks: Blocks) -> Blocks:
        return runs_of(within(self._cells, blocks))

    def sets(self, split: Split) -> tuple[Training, list[Block]]:
        train = self._shared_blocks(split.train)
        runs = self._shared_blocks((split.test,)) or (range(0),)
        found = [self._sets(Split(train, run)) for run in runs]
        tests = [block for _, blocks in found for block in blocks]
        return self._retargeted(found[0][0]), [
            self._retargeted(join_blocks(tests))
        ] if tests else []

    def _retargeted(self, block: Any) -> Any:
        if isinstance(block, Wide):
            return replace(block, rows=self._retargeted(block.rows))
        block = block.on_columns(self._columns)
        if isinstance(block, Moments):
            block.mean[self._unused] = block.cross[self._unused] = block.cross[:, self._unused] = (
                0.0
            )
        else:
            block.z[:, self._unused] = 0.0
        return block

    def response(self, blocks: Blocks) -> Moments:
        train = self.train(blocks)
        if isinstance(train, Wide):
            return Moments.merge([train.rows.take(span).response() for span in train.spans])
        return train.response()

    def effects_rank(self, blocks: Blocks) -> int:
        return self._shared.effects_rank(self._shared_blocks(blocks))

    def units_in(self, blocks: Blocks) -> int:
        return self._shared.units_in(self._shared_blocks(blocks))

    def scan(
        self, step: Callable[[Chunk], R], add: Callable[[R, R], R], blocks: range | None = None
    ) -> R:
        raise NotImplementedError("Nuisances are tuned on moments alone.")
