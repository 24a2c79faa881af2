"""The losses of given models on held-out rows and on training rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from gareg.estimation.fitter import RowLosses
from gareg.estimation.likelihood.objective import add_by_key
from gareg.estimation.likelihood.poisson_effects import AbsorbedPoisson, OwnEffects
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.estimation.likelihood.slabs import Slab
from gareg.estimation.reporting import effects_of
from gareg.families import Family
from gareg.penalties.base import Path
from gareg.results.records import Effects
from gareg.sample.fixed_effects import HeldGroups
from gareg.sample.layouts import Blocks, Split, within
from gareg.support.arrays import Floats, sums_by
from gareg.support.threads import each

_ROWS_AT_ONCE = 1024  # So that the losses of a whole path stay in the cache.

Trained = Sequence[tuple[Blocks, Path]]
"""Some paths, each with the blocks on which it is to be scored."""


class Scorer:
    """A `Path` here holds models on the slabs' columns. Errors are in the loss's units."""

    def __init__(self, sets: SetsToFit) -> None:
        self.sets, self.layout, self.family = sets, sets.store.layout, sets.family
        owners = sets.of_split[self.layout.owners].tolist()
        self.owner = dict(zip(self.layout.scored, owners, strict=True))
        """The set whose fits score each held-out block."""

    def errors(
        self, paths: Mapping[int, Path], trained: Trained
    ) -> tuple[Floats, Floats, list[Floats]]:
        """Each held-out block's errors and weight, and from the same pass those of `trained`."""
        sets = self.sets
        held = {block: paths[index] for block, index in self.owner.items()} if paths else {}
        step = partial(_loss_sums, self.family, held, trained)
        sums = sets.slabs.scan(step, add_by_key, by_block=True)

        def mean(key: int, blocks: Blocks) -> Floats:
            return sums[key] * sets.index_scale / sets.weight(blocks)

        alone = {block: (range(block, block + 1),) for block in held}
        return (
            np.array([mean(block, blocks) for block, blocks in alone.items()]),
            np.array([sets.weight(blocks) for blocks in alone.values()]),
            [mean(-1 - i, blocks) for i, (blocks, _) in enumerate(trained)],
        )

    def training_errors(self, trained: Trained) -> list[Floats]:
        return self.errors({}, trained)[2]

    def scan(self, pairs: Mapping[int, Path], reported: Path) -> Callable[[Any, Any], Any]:
        """A pass over the rows, given each held-out block's two models."""
        step = partial(_slab_losses, self.family, self.sets.index_scale, pairs, reported)
        return lambda tally, add: self.sets.slabs.scan(
            partial(_compose, tally, step), add, by_block=True
        )

    def effects(self, models: Path) -> tuple[Effects, ...]:
        """The fixed effects that go with the reported two models and the constant-only one."""
        return ()


def _loss_sums(
    family: Family, held: Mapping[int, Path], trained: Trained, slab: Slab
) -> dict[int, Floats]:
    """By held-out block, and under -1, -2, ... for the entries of `trained`."""
    sums: dict[int, Floats] = {}
    weights = slab.chunk.weights

    def add(key: int, path: Path, start: int, stop: int) -> None:
        for first in range(start, stop, _ROWS_AT_ONCE):
            rows = slice(first, min(first + _ROWS_AT_ONCE, stop))
            losses = family.loss(slab.y[rows], slab.index(path.coefs, rows, path.columns))
            sums[key] = sums.get(key, 0.0) + losses @ weights[rows]

    for block, rows in slab.chunk.runs():
        if block in held:
            add(block, held[block], rows.start, rows.stop)
    for i, (blocks, path) in enumerate(trained):
        for run in blocks:
            add(-1 - i, path, *slab.chunk.blocks.searchsorted([run.start, run.stop]))
    return sums


def _compose(
    tally: Callable[[RowLosses], Any], step: Callable[[Slab], RowLosses], slab: Slab
) -> Any:
    return tally(step(slab))


def _slab_losses(
    family: Family, scale: float, pairs: Mapping[int, Path], reported: Path, slab: Slab
) -> RowLosses:
    final = slab.index(reported.coefs, columns=reported.columns)
    index, held_out = final.copy(), np.zeros(len(slab.y), bool)
    for block, rows in slab.chunk.runs():
        if block in pairs:
            index[:, rows] = slab.index(pairs[block].coefs, rows, pairs[block].columns)
            held_out[rows] = True
    chunk, y = slab.chunk, slab.y * scale
    outcomes = y + chunk.offset if chunk.linear and chunk.offset is not None else y
    values = _values(family, y, index * scale, final * scale)
    return RowLosses(chunk.positions, chunk.keys, chunk.weights, held_out, outcomes, *values)


def _values(family: Family, y: Floats, index: Floats, final: Floats) -> tuple[Floats, Floats]:
    """The residuals and the losses of `RowLosses`."""
    means, reported = family.mean(index), family.mean(final)
    apart = np.square([means[0] - means[1], reported[0] - reported[1]])
    return y - means, np.vstack([family.loss(y, index), apart])


def absorbed_objective(sets: SetsToFit, blocks: Blocks) -> AbsorbedPoisson:
    """The loss on some blocks of a sample that has fixed effects."""
    return cast(AbsorbedPoisson, sets.objective([blocks]))


class AbsorbedScorer(Scorer):
    """Each model's effects come from its training rows, as `HeldGroups` carries them over."""

    def __init__(self, sets: SetsToFit) -> None:
        super().__init__(sets)
        self._final = absorbed_objective(self.sets, self.layout.final)
        self._rows = self._final.rows

    def _coefs(self, path: Path) -> Floats:
        coefs = np.zeros((len(path.coefs), self._rows.width))
        coefs[:, path.columns] = path.coefs
        return coefs

    def _held_out(self, split: Split, path: Path) -> tuple[slice, Floats, Iterator[Floats]]:
        """The split's held-out rows, their weights, and each model's index there."""
        objective = absorbed_objective(self.sets, split.train)
        rows = slice(*self._rows.blocks.searchsorted([split.test.start, split.test.stop]))
        groups = HeldGroups.of(
            objective.lanes[0].dummies, self._rows.dummies.take(rows), own=not self.layout.ordered
        )
        own = OwnEffects(self.family, groups, self._rows.y[rows])
        solved = objective.solved(self._coefs(path))
        indices = (fitted.added_to(index[rows], rows) for index, fitted in solved)
        return rows, own.weights, map(own.added_to, indices)

    def errors(
        self, paths: Mapping[int, Path], trained: Trained
    ) -> tuple[Floats, Floats, list[Floats]]:
        def sums_of(split: Split) -> Floats:
            """For each held-out block: its weight, and then each model's weighted loss."""
            rows, weights, indices = self._held_out(split, paths[self.owner[split.test.start]])
            blocks, size = self._rows.blocks[rows] - split.test.start, len(split.test)
            losses = (self._rows.deviances(index, rows) for index in indices)
            by_model = [sums_by(blocks, loss * weights, size) for loss in losses]
            return np.column_stack([sums_by(blocks, weights, size), *by_model])

        sums = np.vstack(list(each(sums_of, self.layout.splits)))
        weights = sums[:, 0]
        errors = sums[:, 1:] / np.maximum(weights, 1e-300)[:, None]
        return errors, weights, self.training_errors(trained)

    def training_errors(self, trained: Trained) -> list[Floats]:
        def on_blocks(pair: tuple[Blocks, Path]) -> Floats:
            objective = absorbed_objective(self.sets, pair[0])
            weights = objective.lanes[0].dummies.weights / self.sets.weight(pair[0])
            solved = objective.solved(self._coefs(pair[1]))
            return np.array(
                [self._rows.deviances(f.added_to(index)) @ weights for index, f in solved]
            )

        distinct = len({blocks for blocks, _ in trained}) == len(trained)
        return list(each(on_blocks, trained, threads=distinct))

    def scan(self, pairs: Mapping[int, Path], reported: Path) -> Callable[[Any, Any], Any]:
        data, solved = self._rows, self._final.solved(self._coefs(reported))
        final = np.array([fitted.added_to(index) for index, fitted in solved])
        index, weights = final.copy(), self._final.lanes[0].dummies.weights.copy()

        def fill(split: Split) -> None:
            models = [pairs[block] for block in split.test]
            if not self.layout.refits:  # The reported models have not seen these rows either.
                models.append(reported)
            rows, scored, found = self._held_out(split, Path.join(models))
            indices, first = np.array(list(found)), 2 * (data.blocks[rows] - split.test.start)
            index[:, rows] = np.take_along_axis(indices, np.array([first, first + 1]), 0)
            final[:, rows] = np.where(weights[rows] > 0.0, final[:, rows], indices[-2:])
            weights[rows] = scored

        list(each(fill, self.layout.splits))
        keys = self.sets.store.sample.roster.keys.take(data.positions)
        held_out = within(data.blocks, (self.layout.scored,))
        values = _values(self.family, data.y, index, final)
        losses = RowLosses(data.positions, keys, weights, held_out, data.y, *values)
        return lambda tally, add: tally(losses)

    def effects(self, models: Path) -> tuple[Effects, ...]:
        coefs = self._coefs(models)
        effects = np.array([fitted.effects for _, fitted in self._final.solved(coefs)])
        tables = self._rows.groups.tables(effects)
        tables[0] -= (coefs @ self.sets.shift)[:, None]
        return effects_of(self.sets.store.sample, self._final.lanes[0].dummies, tables)


def scorer_for(sets: SetsToFit) -> Scorer:
    return AbsorbedScorer(sets) if sets.store.sample.roster.absorbed else Scorer(sets)
