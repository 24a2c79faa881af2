"""Least squares on several sets of group dummies, without building the dummies.

Values are held one column of the data to a row, and so are their sums and effects by group.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from gareg.sample.group_sums import renumber
from gareg.sample.roster import Roster
from gareg.solvers.groups import add_by_group, join_groups, subtract_by_group
from gareg.solvers.laplacian import Laplacian
from gareg.support.arrays import Floats, Ints, Mask, sums_by
from gareg.support.threads import lazy

_UNDETERMINED = 1e-6
_STRIP = 64


@dataclass(frozen=True, eq=False)
class Dummies:
    """The groups of some rows, in one or more sets, and the rows' weights, which may be 0."""

    codes: Sequence[Ints]
    sizes: Sequence[int]
    weights: Floats

    @staticmethod
    def of(roster: Roster) -> Dummies:
        sets = roster.absorbed
        return Dummies([each.codes for each in sets], [each.size for each in sets], roster.weights)

    def reweighted(self, weights: Floats) -> Dummies:
        return Dummies(self.codes, self.sizes, weights)

    def take(self, rows: Any) -> Dummies:
        return Dummies([codes[rows] for codes in self.codes], self.sizes, self.weights[rows])

    @lazy
    def totals(self) -> list[Floats]:
        """The weight of each group."""
        pairs = zip(self.codes, self.sizes, strict=True)
        return [sums_by(codes, self.weights, size) for codes, size in pairs]

    def sums(self, columns: Floats, into: list[Floats] | None = None) -> list[Floats]:
        """For each set, the weighted sums of `columns` by group, added to `into` if given."""
        sums = into or [np.zeros((len(columns), size)) for size in self.sizes]
        for codes, out in zip(self.codes, sums, strict=True):
            add_by_group(np.ascontiguousarray(columns), codes, self.weights, out)
        return sums

    def subtract(self, columns: Floats, effects: Sequence[Floats]) -> Floats:
        """Take the effects off `columns`, in place."""
        for codes, table in zip(self.codes, effects, strict=True):
            subtract_by_group(columns, codes, table)
        return columns

    def sweep(self, columns: Floats) -> list[Floats]:
        """Overwrite `columns` with their residuals, and return the effects."""
        effects = self.solve(self.sums(columns))
        self.subtract(columns, effects)
        return effects

    def solve(self, sums: list[Floats]) -> list[Floats]:
        """Overwrite `sums` with the effects that explain them. A group with no weight gets 0.

        The largest set is eliminated exactly, which leaves a small system for the others.
        """
        main = self._main
        rest = [part for i, part in enumerate(sums) if i != main]
        for first in range(0, len(sums[main]), _STRIP):  # No copy as large as `sums` is made.
            strip = slice(first, first + _STRIP)
            means = sums[main][strip]
            size = np.einsum("ij,ij,j->i", means, means, self._inverse) if rest else None
            means *= self._inverse
            if rest:
                right = np.hstack([part[strip] for part in rest]) - means @ self._link
                solution = self._system.solve(right, size)
                means -= (solution @ self._link.T) * self._inverse
                edges = np.cumsum([part.shape[1] for part in rest])
                for part, values in zip(rest, np.split(solution, edges, axis=1), strict=False):
                    part[strip] = values
        return sums

    @lazy
    def _main(self) -> int:
        return int(np.argmax(self.sizes))

    @lazy
    def _inverse(self) -> Floats:
        total = self.totals[self._main]
        return 1.0 / np.where(total > 0.0, total, np.inf)

    @property
    def _rest(self) -> list[int]:
        return [i for i in range(len(self.sizes)) if i != self._main]

    def _table(self, i: int, j: int, dense: bool) -> Any:
        """The weight that each group of set i shares with each of set j."""
        shape = self.sizes[i], self.sizes[j]
        if dense:
            cells = self.codes[i] * shape[1] + self.codes[j]
            return np.bincount(cells, self.weights, shape[0] * shape[1]).reshape(shape)
        table = sparse.csr_array((self.weights, (self.codes[i], self.codes[j])), shape)
        table.eliminate_zeros()
        return table

    @lazy
    def _link(self) -> Any:
        others = sum(self.sizes[j] for j in self._rest)
        dense = self.sizes[self._main] * others <= max(8 * len(self.weights), 2**14)
        tables = [self._table(self._main, j, dense) for j in self._rest]
        return np.hstack(tables) if dense else sparse.hstack(tables, format="csr")

    @lazy
    def _system(self) -> Laplacian:
        def table(i: int, j: int) -> Any:
            return sparse.diags_array(self.totals[i]) if i == j else self._table(i, j, False)

        own = sparse.block_array([[table(i, j) for j in self._rest] for i in self._rest])
        return Laplacian(
            own.tocsr(), self._link, self._inverse, [self.sizes[j] for j in self._rest]
        )

    def _components(self, i: int, j: int) -> list[Ints]:
        """Which connected set each group of two sets is in; rows link their two groups."""
        if self.sizes[i] < self.sizes[j]:  # Roots are the highest numbers: let those be the few.
            return self._components(j, i)[::-1]
        roots = np.arange(self.sizes[i] + self.sizes[j])
        join_groups(self.codes[i], self.codes[j], self.sizes[i], self.weights, roots)
        return np.split(roots, [self.sizes[i]])

    @lazy
    def _pairs(self) -> dict[tuple[int, int], list[Ints]]:
        return {pair: self._components(*pair) for pair in combinations(range(len(self.sizes)), 2)}

    @lazy
    def rank(self) -> int:
        """The number of free effects: exact for one or two sets, and at least that for more."""
        rank = 0
        for j, total in enumerate(self.totals):
            seen = total > 0.0
            redundant = [len(np.unique(self._pairs[i, j][1][seen])) for i in range(j)]
            rank += int(seen.sum()) - max(redundant, default=0)
        return rank

    @lazy
    def arbitrary(self) -> list[Floats]:
        """A random way to change the effects that changes the sum for none of these rows.

        It changes the sum for another row exactly when these rows do not determine that sum.
        """
        rng = np.random.default_rng(0)
        if len(self.sizes) == 2:
            first, second = self._pairs[0, 1]
            shifts = rng.normal(size=(2, sum(self.sizes)))
            return [shifts.take(first, axis=1), -shifts.take(second, axis=1)]
        drawn = [rng.normal(size=(2, size)) for size in self.sizes]
        if len(self.sizes) == 1:
            return [drawn[0] * (self.totals[0] == 0.0)]
        found = self.sweep(self.subtract(np.zeros((2, len(self.weights))), drawn))
        return [a + b for a, b in zip(drawn, found, strict=True)]

    def slack(self, arbitrary: Sequence[Floats]) -> Floats:
        """How these rows' sums of effects move with another set of rows' `arbitrary` change."""
        return self.subtract(np.zeros((len(arbitrary[0]), len(self.weights))), arbitrary)


def determined(slack: Floats) -> Mask:
    """The rows whose sum of effects an arbitrary change leaves alone."""
    return np.all(np.abs(slack) < _UNDETERMINED, axis=0)


def _swept(codes: list[Ints], weights: Floats, slack: Floats) -> Dummies:
    dummies = Dummies(codes, [int(each.max()) + 1 for each in codes], weights)
    dummies.sweep(slack)
    return dummies


def _subgroups(codes: Ints, slack: Floats) -> Ints:
    """Split the groups by slack, so that a few undetermined rows do not cost the others a score."""
    order, split = np.lexsort((slack, codes)), np.zeros(len(codes), np.intp)
    differs = (np.diff(codes[order]) != 0) | (np.diff(slack[order]) > _UNDETERMINED)
    split[order[1:]] = differs.cumsum()
    return split


class HeldGroups:
    """How the effects of some training rows carry over to other rows.

    With `own`, a group that the training rows lack gets an effect from its own rows, so that its
    error is the within-group error. A row alone in such a group is not scored, nor is one whose
    effects the training rows leave undetermined.

    Attributes
    ----------
    weights : ndarray
        The rows' weights, with 0 for those that are not scored.
    lacking : list
        For the rows that lack the same sets of effects: their groups in just those sets.
    """

    def __init__(
        self, arbitrary: Sequence[Floats], known: Sequence[Mask], held: Dummies, own: bool
    ) -> None:
        new = [~seen[codes] for seen, codes in zip(known, held.codes, strict=True)]
        pattern = sum(rows.astype(np.intp) << i for i, rows in enumerate(new))
        slack, scored = held.slack(arbitrary), np.ones(len(held.weights), bool)
        self.held, self.lacking = held, list[Dummies]()
        for kind in np.setdiff1d(pattern, [0]) if own else ():
            rows = pattern == kind
            # All other rows share one more group, with no weight and so no effect.
            codes = [
                renumber(np.where(rows, c + 1, 0))[1]
                for i, c in enumerate(held.codes)
                if kind >> i & 1
            ]
            dummies = _swept(codes, held.weights * rows, slack)
            if len(codes) == 1 and not determined(slack)[rows].all():
                codes = [_subgroups(codes[0], slack[0] * rows)]
                dummies = _swept(codes, dummies.weights, slack)
            for each in codes:
                scored &= ~rows | (np.bincount(each)[each] > 1)
            self.lacking.append(dummies)
        self.weights = held.weights * (scored & determined(slack))

    @staticmethod
    def of(train: Dummies, held: Dummies, own: bool) -> HeldGroups:
        return HeldGroups(train.arbitrary, [total > 0.0 for total in train.totals], held, own)

    def own_effects(self, parts: Iterable[tuple[slice, Floats]]) -> list[list[Floats]]:
        """The effects of the new groups on some columns, which come a span of rows at a time."""
        sums: list[Any] = [None] * len(self.lacking)
        for span, columns in parts if self.lacking else ():
            sums = [d.take(span).sums(columns, s) for d, s in zip(self.lacking, sums, strict=True)]
        return [dummies.solve(each) for dummies, each in zip(self.lacking, sums, strict=True)]

    def subtract(self, span: slice, columns: Floats, effects: list[list[Floats]]) -> Floats:
        """Take `own_effects` off a span of rows, in place."""
        for dummies, each in zip(self.lacking, effects, strict=True):
            dummies.take(span).subtract(columns, each)
        return columns
