"""The losses of given models on held-out rows and on training rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gareg.estimation.fitter import RowLosses
from gareg.estimation.likelihood.objective import add_by_key
from gareg.estimation.likelihood.poisson_effects import AbsorbedPoisson, OwnEffects, PoissonEffects
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.estimation.likelihood.slabs import Slab
from gareg.estimation.reporting import effects_of
from gareg.families import Family
from gareg.penalties.base import Path
from gareg.results.records import Effects
from gareg.sample.fixed_effects import HeldGroups
from gareg.sample.layouts import Blocks, within
from gareg.support.arrays import Floats, Ints, sums_by
from gareg.support.threads import each

_ROWS_AT_ONCE = 1024  # So that the losses of a whole path stay in the cache.


class Scorer:
    """A `Path` here holds models on the slabs' columns. Errors are in the loss's units."""

    def __init__(self, sets: SetsToFit) -> None:
        self.sets, self.layout, self.family = sets, sets.store.layout, sets.family
        owners = sets.of_split[self.layout.owners].tolist()
        self.owner = dict(zip(self.layout.scored, owners, strict=True))
        """The set whose fits score each held-out block."""

    def errors(
        self, paths: Mapping[int, Path], trained: Sequence[tuple[Blocks, Path]]
    ) -> tuple[Floats, Floats, list[Floats]]:
        """Each held-out block's errors and weight, and the errors of some paths on given blocks."""
        held = {block: paths[index] for block, index in self.owner.items()} if paths else {}
        step = partial(_loss_sums, self.family, held, trained)
        sums = self.sets.slabs.scan(step, add_by_key, by_block=True)
        weights = np.array([self.sets.weight((range(b, b + 1),)) for b in held])
        scale = self.sets.index_scale
        on_blocks = [
            sums[-1 - i] * scale / self.sets.weight(blocks) for i, (blocks, _) in enumerate(trained)
        ]
        return (
            np.array([sums[block] for block in held]).reshape(len(held), -1 if held else 0)
            * scale
            / weights[:, None],
            weights,
            on_blocks,
        )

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
    family: Family, held: Mapping[int, Path], trained: Sequence[tuple[Blocks, Path]], slab: Slab
) -> dict[int, Floats]:
    """By held-out block, and under -1, -2, ... for the entries of `trained`."""
    sums: dict[int, Floats] = {}
    weights = slab.chunk.weights

    def add(key: int, path: Path, start: int, stop: int) -> None:
        for first in range(start, stop, _ROWS_AT_ONCE):
            rows = slice(first, min(first + _ROWS_AT_ONCE, stop))
            losses = family.loss(slab.y[rows], slab.index(path.coefs, rows, path.columns))
            sums[key] = sums.get(key, 0.0) + losses @ weights[rows]

    for block, rows in slab.chunk.runs() if held else ():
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
            index[:, rows], held_out[rows] = (
                slab.index(pairs[block].coefs, rows, pairs[block].columns),
                True,
            )
    chunk, y = slab.chunk, slab.y * scale
    outcomes = y + chunk.offset if chunk.linear and chunk.offset is not None else y
    values = _values(family, y, index * scale, final * scale)
    return RowLosses(chunk.positions, chunk.keys, chunk.weights, held_out, outcomes, *values)


def _values(family: Family, y: Floats, index: Floats, final: Floats) -> tuple[Floats, Floats]:
    """The residuals and the losses of `RowLosses`."""
    means, reported = family.mean(index), family.mean(final)
    apart = np.square([means[0] - means[1], reported[0] - reported[1]])
    return y - means, np.vstack([family.loss(y, index), apart])


class AbsorbedScorer(Scorer):
    """Each model's effects come from its training rows, as `HeldGroups` carries them over."""

    def _lane(self, blocks: Blocks) -> _Lane:
        objective = self.sets.objective([blocks])
        assert isinstance(objective, AbsorbedPoisson)
        return _Lane(objective, self.layout.ordered)

    def errors(
        self, paths: Mapping[int, Path], trained: Sequence[tuple[Blocks, Path]]
    ) -> tuple[Floats, Floats, list[Floats]]:
        def held_out(index: int) -> Floats:
            split, path = self.layout.split(index), paths[int(self.sets.of_split[index])]
            lane = self._lane(split.train)
            rows, weights, indices = lane.held_out(split.test, path)
            blocks, y = lane.objective.blocks[rows] - split.test.start, lane.objective.y[rows]
            parts = weights, *(self.family.loss(y, each_index) * weights for each_index in indices)
            return np.array([sums_by(blocks, part, len(split.test)) for part in parts]).T

        def on_blocks(pair: tuple[Blocks, Path]) -> Floats:
            lane = self._lane(pair[0])
            weights, y = lane.effects.dummies.weights, lane.objective.y
            return (
                np.array([self.family.loss(y, index) @ weights for index in lane.indices(pair[1])])
                * self.sets.unit
            )

        sums = np.vstack(
            [np.empty((0, 1))] if not paths else list(each(held_out, range(self.layout.count)))
        )
        return (
            sums[:, 1:] / np.maximum(sums[:, :1], 1e-300),
            sums[:, 0],
            list(each(on_blocks, trained)),
        )

    def scan(self, pairs: Mapping[int, Path], reported: Path) -> Callable[[Any, Any], Any]:
        whole = self._lane(self.layout.final)
        objective, final = whole.objective, np.array(list(whole.indices(reported)))
        index, weights = (
            final.copy(),
            objective.rows.weights * (whole.effects.dummies.weights > 0.0),
        )
        known = weights > 0.0

        def fill(number: int) -> None:
            split = self.layout.split(number)
            path = Path.join(
                [*(pairs[block] for block in split.test), reported][
                    : None if not self.layout.refits else -1
                ]
            )
            rows, weights[rows_of(split.test)], found = self._lane(split.train).held_out(
                split.test, path
            )
            indices = np.array(list(found))
            own = 2 * (objective.blocks[rows] - split.test.start)
            index[:, rows] = indices[[own, own + 1], np.arange(len(rows))]
            final[:, rows] = np.where(known[rows], final[:, rows], indices[-2:])

        def rows_of(test: range) -> Ints:
            return np.flatnonzero(within(objective.blocks, (test,)))

        list(each(fill, range(self.layout.count)))
        keys, held_out = (
            self.sets.store.sample.roster.keys,
            within(objective.blocks, (self.layout.scored,)),
        )
        values = _values(self.family, objective.y, index, final)
        rows = RowLosses(
            objective.positions,
            keys.take(objective.positions),
            weights,
            held_out,
            objective.y,
            *values,
        )
        return lambda tally, add: tally(rows)

    def effects(self, models: Path) -> tuple[Effects, ...]:
        lane, values = self._lane(self.layout.final), []
        shifts = models.coefs @ self.sets.shift[models.columns]
        for shift, _ in zip(shifts, lane.indices(models), strict=True):
            first, *rest = (effects[0].copy() for effects in lane.effects.effects)
            values.append([first - shift, *rest])
        tables = [np.array(each_set) for each_set in zip(*values, strict=True)]
        return effects_of(self.sets.store.sample, lane.effects.dummies, tables)


@dataclass(frozen=True)
class _Lane:
    """One training set's fixed effects, for one model after another."""

    objective: AbsorbedPoisson
    ordered: bool

    @property
    def effects(self) -> PoissonEffects:
        return self.objective.lanes[0]

    def indices(self, path: Path) -> Any:
        """Each model's index at all rows."""
        for row in path.coefs:
            yield self.effects.solve(self.objective.slopes_index(row, path.columns))

    def held_out(self, test: range, path: Path) -> tuple[Ints, Floats, Any]:
        """The held-out rows, their weights, and each model's index there."""
        rows = np.flatnonzero(within(self.objective.blocks, (test,)))
        groups = HeldGroups.of(
            self.effects.dummies, self.objective.rows.take(rows), own=not self.ordered
        )
        own = OwnEffects(self.objective.family, groups, self.objective.y[rows])
        return rows, own.weights, (own.added_to(index[rows]) for index in self.indices(path))


def scorer_for(sets: SetsToFit) -> Scorer:
    return AbsorbedScorer(sets) if sets.store.sample.roster.absorbed else Scorer(sets)
