"""Poisson's loss with fixed effects, which are solved for at every value of the slopes."""

from __future__ import annotations

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.likelihood.objective import Expansion, Objective
from gareg.estimation.likelihood.slabs import Slabs
from gareg.families import Family
from gareg.sample.absorbed import AbsorbedStore
from gareg.sample.fixed_effects import Dummies, HeldGroups
from gareg.sample.layouts import whole
from gareg.sample.moments import Wide
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import checkpoint

_TOLERANCE = 1e-12
_MOST_STEPS = 500
_REUSES = 4


class PoissonEffects:
    """The effects at which each group's fitted total is its observed one, on some weighted rows.

    A group whose response is all 0 has no finite effect. Its rows get weight 0 in `dummies`.
    """

    def __init__(self, family: Family, dummies: Dummies, y: Floats) -> None:
        self._family, self._totals = family, [part[0] for part in dummies.sums(y[None])]
        positive = [
            total[codes] > 0.0 for total, codes in zip(self._totals, dummies.codes, strict=True)
        ]
        self.dummies = dummies.reweighted(dummies.weights * np.all(positive, axis=0))
        self.effects = [np.zeros((1, size)) for size in dummies.sizes]
        self._curved: Dummies | None = None

    def added_to(self, index: Floats) -> Floats:
        return -self.dummies.subtract(-index[None], self.effects)[0]

    def solve(self, index: Floats) -> Floats:
        """`index` plus the effects that go with it. The search starts from the last effects."""
        scale, last = self._totals[0].sum(), np.inf
        for _ in range(_MOST_STEPS):
            checkpoint()
            full = self.added_to(index)
            means = self._family.mean(full)
            fitted = [part[0] for part in self.dummies.sums(means[None])]
            miss = max(np.abs(a - b).sum() for a, b in zip(self._totals, fitted, strict=True))
            if miss <= _TOLERANCE * scale:
                return full
            if len(fitted) == 1 or miss > 0.05 * scale or miss > last:
                self._scale(means)
                self._curved = None
            else:
                if self._curved is None or miss > last / _REUSES:
                    self._curved = self.dummies.reweighted(self.dummies.weights * means)
                steps = self._curved.solve(
                    [(a - b)[None] for a, b in zip(self._totals, fitted, strict=True)]
                )
                longest = np.abs(self.dummies.slack(steps) * (self.dummies.weights > 0.0)).max()
                for effects, step in zip(self.effects, steps, strict=True):
                    effects += step / max(longest / 2.0, 1.0)
            last = miss
        raise GaregError(
            f"The fixed effects did not converge in {_MOST_STEPS} steps. Absorb fewer sets of "
            "effects, or coarser ones."
        )

    def _scale(self, means: Floats) -> None:
        """Match each set's totals in turn, which is exact for one set and safe for any."""
        weighted = means * self.dummies.weights
        for codes, total, effects in zip(
            self.dummies.codes, self._totals, self.effects, strict=True
        ):
            fitted = np.maximum(np.bincount(codes, weighted, len(total)), 1e-300)
            ratios = np.where(total > 0.0, total / fitted, 1.0)
            effects[0] += np.log(ratios)
            weighted *= ratios[codes]


class OwnEffects:
    """The effects of new groups, from their own rows. One whose response is all 0 is not scored."""

    def __init__(self, family: Family, groups: HeldGroups, y: Floats) -> None:
        self._parts = [PoissonEffects(family, dummies, y) for dummies in groups.lacking]
        self.weights = groups.weights.copy()
        for dummies, part in zip(groups.lacking, self._parts, strict=True):
            self.weights[dummies.weights > part.dummies.weights] = 0.0

    def added_to(self, index: Floats) -> Floats:
        for part in self._parts:
            index = part.solve(index)
        return index


class AbsorbedPoisson(Objective):
    """Values and pulls are those at the best effects, and Hessians have the effects swept out."""

    def __init__(self, slabs: Slabs, family: Family, shares: Floats) -> None:
        super().__init__(slabs, family, shares)
        roster, chunks = slabs.sample.roster, [slab.chunk for slab in slabs.kept]
        self.positions = np.concatenate([chunk.positions for chunk in chunks])
        self.blocks = np.concatenate([chunk.blocks for chunk in chunks])
        self.y = np.concatenate([slab.y for slab in slabs.kept])
        self.rows = Dummies.of(roster).take(self.positions)
        self.lanes = [
            PoissonEffects(
                family, self.rows.reweighted(self.rows.weights * own[self.blocks]), self.y
            )
            for own in shares
        ]

    @property
    def narrows(self) -> bool:
        return False

    def slopes_index(self, coefs: Floats, columns: Ints | None = None) -> Floats:
        """The index without the effects, at every row, for one lane's coefficients."""
        return np.concatenate(
            [slab.index(coefs[None], columns=columns)[0] for slab in self.slabs.kept]
        )

    def with_effects(self, index: Floats) -> Floats:
        full = np.empty(len(index))
        full[self.positions] = self.lanes[0].solve(index[self.positions])
        return full

    def row_pulls(self, coefs: Floats) -> Floats:
        pulls = self.family.pull(self.y, self.lanes[0].solve(self.slopes_index(coefs)))
        return pulls * (self.lanes[0].dummies.weights > 0.0)

    def expand(
        self, lanes: Ints, coefs: Floats, *, values: bool = False, members: Ints | None = None
    ) -> Expansion:
        found = []
        for i, lane in enumerate(lanes.tolist()):
            effects = self.lanes[lane]
            index, weights = effects.solve(self.slopes_index(coefs[i])), effects.dummies.weights
            pulls = np.split(
                self.family.pull(self.y, index) * weights,
                np.cumsum([len(s.y) for s in self.slabs.kept]),
            )
            found.append(
                (
                    self.family.loss(self.y, index) @ weights / 2.0 if values else 0.0,
                    sum(
                        slab.correlate(part[None])[0]
                        for slab, part in zip(self.slabs.kept, pulls, strict=False)
                    ),
                    0.0 if members is None else self._hessian(index, weights, members[i]),
                )
            )
        return Expansion(*map(np.array, zip(*found, strict=True)))

    def shared_hessians(self, leads: Ints, coefs: Floats, members: Ints) -> Floats:
        hessian = self.expand(leads[:1], coefs[leads[:1]], members=members[None]).hessians
        return np.repeat(hessian, len(leads), axis=0)

    def swept_store(self, index: Floats, weights: Floats) -> AbsorbedStore:
        """All rows, with the effects swept out under the working weights."""
        working = np.empty(len(index))
        working[self.positions] = self.family.curvature(self.y, index) * weights
        return AbsorbedStore(self.slabs.sample.reweighted(working), whole(1))

    def _hessian(self, index: Floats, weights: Floats, members: Ints) -> Floats:
        store = self.swept_store(index, weights)
        train = store.train(store.layout.final)
        if isinstance(train, Wide):
            return train.rows.on_columns(members).moments().cross
        return train.on_columns(members).cross
