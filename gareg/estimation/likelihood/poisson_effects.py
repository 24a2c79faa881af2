"""Poisson's loss with fixed effects, which are solved for at every value of the slopes."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from gareg.estimation.likelihood.objective import Expansion, Objective
from gareg.estimation.likelihood.slabs import Slabs
from gareg.families import Family
from gareg.sample.absorbed import AbsorbedStore
from gareg.sample.count_effects import CountEffects, Groups, SolvedEffects, informative
from gareg.sample.fixed_effects import Dummies, HeldGroups
from gareg.sample.layouts import whole
from gareg.sample.moments import Wide
from gareg.solvers.newton import LARGEST_INDEX, exponentials
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import each

_MOST_SETS = 25  # With more, each one's effects are found anew, or they would fill the memory.
_AT_ONCE = 12  # Lanes that share a pass over the columns.
_NEIGHBOURS = 4
_FEW, _MOST_SWEEPS = 100, 10  # The columns and the sweeps up to which `_swept_gram` pays.


class SetEffects:
    """One training set's effects. Each search starts from the solutions at the nearest slopes."""

    def __init__(self, rows: AbsorbedRows, weights: Floats) -> None:
        offered = rows.dummies.reweighted(weights)
        self.dummies = offered.reweighted(weights * informative(offered, rows.y, rows.groups))
        self.solver = CountEffects(self.dummies, rows.y, rows.groups)
        smaller = sum(offered.sizes) - max(offered.sizes)
        self._past: deque[tuple[Floats, Floats]] = deque(
            maxlen=int(np.clip(4 * len(weights) // (smaller + rows.width), _NEIGHBOURS, 400))
        )

    def solve(self, coefs: Floats, index: Floats) -> SolvedEffects:
        """`index` is that of the slopes `coefs`."""
        fitted = self.solver.solve(index, self._guess(coefs))
        if fitted.converged:
            self._past.append((coefs.copy(), np.log(fitted.factors[fitted.groups.rest])))
        return fitted

    def _guess(self, coefs: Floats) -> Floats | None:
        """The effects at the mix of the nearest known slopes that comes closest to `coefs`."""
        if not self._past:
            return None
        past = list(self._past)[::-1]
        gaps = np.array([known for known, _ in past]) - coefs
        distances = np.einsum("ij,ij->i", gaps, gaps)
        near = np.argsort(distances, kind="stable")[:_NEIGHBOURS]
        if distances[near[0]] == 0.0:
            return past[near[0]][1]
        shares = np.linalg.solve(
            gaps[near] @ gaps[near].T + np.diag(1e-4 * distances[near]), np.ones(len(near))
        )
        return shares / shares.sum() @ np.array([past[i][1] for i in near])


class AbsorbedRows:
    """What every objective on the same slabs shares: the rows' groups, and each set's effects."""

    def __init__(self, slabs: Slabs) -> None:
        chunks = [slab.chunk for slab in slabs.kept]
        self.positions = np.concatenate([chunk.positions for chunk in chunks])
        self.blocks = np.concatenate([chunk.blocks for chunk in chunks])
        self.y, self.width = np.concatenate([slab.y for slab in slabs.kept]), slabs.width
        self._log_y = np.log(np.where(self.y > 0.0, self.y, 1.0))
        self.dummies = Dummies.of(slabs.sample.roster).take(self.positions)
        self.groups = Groups(self.dummies)
        self._sets: dict[bytes, SetEffects] = {}
        self._remembers = slabs.layout.count < _MOST_SETS

    def deviances(self, index: Floats, rows: slice = slice(None)) -> Floats:
        """The family's loss at some rows, without taking their logarithms again."""
        gaps = np.minimum(index, LARGEST_INDEX) - self._log_y[rows]
        return 2.0 * np.maximum(exponentials(index) - self.y[rows] * (gaps + 1.0), 0.0)

    def effects_on(self, blocks: Mask) -> SetEffects:
        if (key := blocks.tobytes()) in self._sets:
            return self._sets[key]
        effects = SetEffects(self, self.dummies.weights * blocks[self.blocks])
        if self._remembers:
            self._sets[key] = effects
        return effects


_SHARED: WeakKeyDictionary[Slabs, AbsorbedRows] = WeakKeyDictionary()


class AbsorbedPoisson(Objective):
    """Values and pulls are those at the best effects, and Hessians have the effects swept out."""

    def __init__(self, slabs: Slabs, family: Family, shares: Floats) -> None:
        super().__init__(slabs, family, shares)
        self.rows = _SHARED.get(slabs) or _SHARED.setdefault(slabs, AbsorbedRows(slabs))
        distinct, self._sets = np.unique(shares > 0.0, return_inverse=True, axis=0)
        effects = list(each(self.rows.effects_on, distinct))
        self.lanes = [effects[i] for i in self._sets.ravel()]
        self._cuts = np.cumsum([len(slab.y) for slab in slabs.kept])[:-1]

    @property
    def narrows(self) -> bool:
        return False

    def slopes_index(self, coefs: Floats) -> Floats:
        """The index without the effects, at every row, for each row of `coefs`."""
        return np.hstack([slab.index(coefs) for slab in self.slabs.kept])

    def solved(self, coefs: Floats) -> Iterator[tuple[Floats, SolvedEffects]]:
        """For each row of `coefs`: the slopes' index, and the first lane's effects."""
        for first in range(0, len(coefs), _AT_ONCE):
            some = coefs[first : first + _AT_ONCE]
            for own, index in zip(some, self.slopes_index(some), strict=True):
                yield index, self.lanes[0].solve(own, index).checked()

    def full_index(self, coefs: Floats) -> Floats:
        ((index, fitted),) = self.solved(coefs[None])
        return fitted.added_to(index)

    def with_effects(self, index: Floats) -> Floats:
        rows, full = self.rows, np.empty(len(index))
        solver = CountEffects(self.lanes[0].dummies, rows.y, rows.groups)
        own = index[rows.positions]
        full[rows.positions] = solver.solve(own).checked().added_to(own)
        return full

    def row_pulls(self, coefs: Floats) -> Floats:
        pulls = self.family.pull(self.rows.y, self.full_index(coefs))
        return pulls * (self.lanes[0].dummies.weights > 0.0)

    def expand(
        self, lanes: Ints, coefs: Floats, *, values: bool = False, members: Ints | None = None
    ) -> Expansion:
        parts = [
            self._expand(lanes[at], coefs[at], values, None if members is None else members[at])
            for at in self._batches(lanes)
        ]
        return Expansion(*map(np.concatenate, zip(*parts, strict=True)))

    def _batches(self, lanes: Ints) -> Iterator[slice]:
        """Runs of lanes in which no set repeats, so that no two threads share its effects."""
        first, sets = 0, self._sets.ravel()[lanes]
        for at in range(len(lanes)):
            if at - first == _AT_ONCE or sets[at] in sets[first:at]:
                yield slice(first, at)
                first = at
        yield slice(first, None)

    def _expand(
        self, lanes: Ints, coefs: Floats, values: bool, members: Ints | None
    ) -> tuple[Floats, Floats, Floats]:
        shares, residuals = self.shares[lanes].max(axis=1), self.slopes_index(coefs)

        def expand_lane(i: int) -> tuple[float, Floats | float]:
            """This writes the lane's weighted residuals over its index."""
            effects, row = self.lanes[lanes[i]], residuals[i]
            fitted = effects.solve(coefs[i], row)
            means = fitted.weighted_means()
            weights = effects.dummies.weights
            value = self.rows.deviances(fitted.added_to(row)) @ weights / 2.0 if values else 0.0
            np.multiply(self.rows.y, weights, out=row)
            row -= means
            hessian = (
                0.0 if members is None else self._hessian(effects, means * shares[i], members[i])
            )
            return value * shares[i], hessian

        found, hessians = zip(*each(expand_lane, range(len(lanes))), strict=True)
        parts = zip(self.slabs.kept, np.split(residuals, self._cuts, axis=1), strict=True)
        pulls = sum(slab.correlate(part) for slab, part in parts)
        return np.array(found), pulls * shares[:, None], np.array(hessians)

    def shared_hessians(self, leads: Ints, coefs: Floats, members: Ints) -> Floats:
        distinct, which = np.unique(leads, return_inverse=True)
        everyone = np.tile(members, (len(distinct), 1))
        return self.expand(distinct, coefs[distinct], members=everyone).hessians[which]

    def swept_store(self, working_weights: Floats) -> AbsorbedStore:
        """All rows, with the effects swept out under these weights."""
        weights = np.empty(len(working_weights))
        weights[self.rows.positions] = working_weights
        return AbsorbedStore(self.slabs.sample.reweighted(weights), whole(1))

    def _hessian(self, effects: SetEffects, working_weights: Floats, members: Ints) -> Floats:
        if not len(members):
            return np.empty((0, 0))
        if self.slabs.narrows and len(members) <= _FEW and not effects.solver.weakly_linked:
            columns = np.hstack([slab.x[members] for slab in self.slabs.kept])
            gram = _swept_gram(columns, self.rows.dummies.reweighted(working_weights))
            if gram is not None:
                return gram
        store = self.swept_store(working_weights)
        train = store.train(store.layout.final)
        if isinstance(train, Wide):
            return train.rows.on_columns(members).moments().cross
        return train.on_columns(members).cross


def _swept_gram(columns: Floats, dummies: Dummies) -> Floats | None:
    """The cross-products less the effects, to the few digits that a step needs, if that is quick.

    Their error is the square of the columns', so a few sweeps of each set in turn mostly do.
    """
    pairs = zip(dummies.codes, dummies.sizes, strict=True)
    sets, last = [Dummies([codes], [size], dummies.weights) for codes, size in pairs], None
    for _ in range(_MOST_SWEEPS):
        for one_set in sets:
            one_set.sweep(columns)
        gram = columns * dummies.weights @ columns.T
        if len(sets) == 1 or (last is not None and np.linalg.eigvalsh(1.001 * gram - last)[0] > 0):
            return gram
        last = gram
    return None


class OwnEffects:
    """The effects of new groups, from their own rows. A row with no finite one is not scored."""

    def __init__(self, family: Family, held: HeldGroups, y: Floats) -> None:
        assert family.counts
        self.weights, self._parts = held.weights.copy(), []
        for dummies in held.lacking:
            groups = Groups(dummies)
            weights = dummies.weights * informative(dummies, y, groups)
            self.weights[dummies.weights > weights] = 0.0
            self._parts.append(CountEffects(dummies.reweighted(weights), y, groups))

    def added_to(self, index: Floats) -> Floats:
        for part in self._parts:
            index = part.solve(index).checked().added_to(index)
        return index
