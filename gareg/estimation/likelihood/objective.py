"""Half the standardized loss of several training sets at once, with its derivatives.

Each lane is a training set. Coefficients are on the columns of the slabs, one lane to a row.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from gareg.estimation.likelihood.slabs import Slab, Slabs
from gareg.families import Family
from gareg.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Expansion:
    """Each lane's value, minus its gradient, and its Hessian on its own columns. They add."""

    values: Any = 0.0
    pulls: Any = 0.0
    hessians: Any = 0.0

    def __add__(self, other: Expansion) -> Expansion:
        return Expansion(
            self.values + other.values, self.pulls + other.pulls, self.hessians + other.hessians
        )


class Objective:
    """`shares` holds, for each lane and block, the factor on a row's weight in the lane's mean."""

    def __init__(self, slabs: Slabs, family: Family, shares: Floats) -> None:
        self.slabs, self.family, self.shares = slabs, family, shares
        self.rough = slabs
        """The same rows, perhaps in single precision."""

    @property
    def narrows(self) -> bool:
        """Whether `on_columns` is at hand."""
        return self.slabs.narrows

    def with_effects(self, index: Floats) -> Floats:
        """The index of all rows in the sample's order, plus the first lane's fixed effects."""
        return index

    def row_pulls(self, coefs: Floats) -> Floats:
        """The unweighted pull of every kept row, for the coefficients of the first lane."""
        return np.concatenate(
            [self.family.pull(s.y, s.index(coefs[None])[0]) for s in self.slabs.kept]
        )

    def on_columns(self, columns: Ints) -> Objective:
        """The same loss, as a function of fewer coefficients."""
        other = copy.copy(self)
        other.slabs = self.slabs.on_columns(columns)
        other.rough = other.slabs if self.rough is self.slabs else self.rough.on_columns(columns)
        return other

    def rough_pulls(self, lanes: Ints, coefs: Floats) -> Floats:
        """The pulls, to about seven digits of the largest that they could be."""
        if self.rough is self.slabs:
            return self.expand(lanes, coefs).pulls
        used = np.flatnonzero(coefs.any(axis=0))
        columns = used if 4 * len(used) < coefs.shape[1] else None
        shares: Any = self.shares[lanes].astype(np.float32)
        own = coefs if columns is None else coefs[:, columns]
        return self.rough.scan(partial(_pulls, self.family, shares, own, columns))

    def expand(
        self, lanes: Ints, coefs: Floats, *, values: bool = False, members: Ints | None = None
    ) -> Expansion:
        """The pulls; if asked, also the values, and each lane's Hessian on its `members`."""
        return self.slabs.scan(
            partial(_expand, self.family, self.shares[lanes], coefs, values, members)
        )

    def rough_hessians(self, lanes: Ints, coefs: Floats, members: Ints) -> Floats:
        """Each lane's Hessian on its `members`, as precisely as a step needs it."""
        if self.rough is self.slabs:
            return self.expand(lanes, coefs, members=members).hessians
        step = partial(_expand, self.family, self.shares[lanes], coefs, False, members)
        return self.rough.scan(step).hessians

    def shared_hessians(self, leads: Ints, coefs: Floats, members: Ints) -> Floats:
        """Every lane's Hessian on the same `members`, with the curvature of the lane that leads it.

        The blocks' Hessians are then the same for all that one lane leads, and are summed once.
        """
        _, first, cells = np.unique(self.shares > 0.0, True, True, axis=1)
        distinct, which = np.unique(leads, return_inverse=True)
        step = partial(_cell_grams, self.family, cells.ravel(), coefs[distinct], members)
        grams = self.rough.scan(step, add_by_key, by_block=True)
        stacked = np.stack(list(grams.values()), axis=1)
        shares = self.shares[:, first[list(grams)]].astype(stacked.dtype)
        parts = (np.tensordot(shares[which == i], own, 1) for i, own in enumerate(stacked))
        return np.concatenate(list(parts))  # Lanes with one lead stand together.


def add_by_key(first: dict[int, Floats], second: dict[int, Floats]) -> dict[int, Floats]:
    return first | second | {key: first[key] + second[key] for key in first.keys() & second}


def lane_weights(shares: Floats, slab: Slab) -> Floats:
    """Each lane's weight for each row, or one for all rows where that serves."""
    weights = shares.take(slab.blocks, axis=1)
    return weights if slab.weights is None else weights * slab.weights


def own_grams(slab: Slab, curvatures: Floats, members: Ints) -> Floats:
    grams = np.empty((*members.shape, members.shape[1]), slab.x.dtype)
    for out, weights, columns in zip(grams, curvatures, members, strict=True):
        out[:] = slab.gram(weights, columns)
    return grams


def _expand(
    family: Family, shares: Floats, coefs: Floats, values: bool, members: Ints | None, slab: Slab
) -> Expansion:
    index, weights = slab.index(coefs), lane_weights(shares, slab)
    value = (family.loss(slab.y, index) * weights).sum(axis=1) / 2.0 if values else 0.0
    hessians = (
        0.0
        if members is None
        else own_grams(slab, family.curvature(slab.y, index) * weights, members)
    )
    pulls = family.pull(slab.y, index)
    pulls *= weights
    return Expansion(value, slab.correlate(pulls), hessians)


def _pulls(
    family: Family, shares: Floats, coefs: Floats, columns: Ints | None, slab: Slab
) -> Floats:
    pulls = family.pull(slab.y, slab.index(coefs, columns=columns))
    pulls *= lane_weights(shares, slab)
    return slab.correlate(pulls)


def _cell_grams(
    family: Family, cells: Ints, coefs: Floats, members: Ints, slab: Slab
) -> dict[int, Floats]:
    curvatures = family.curvature(slab.y, slab.index(coefs)) * slab.chunk.weights
    own, grams = cells[slab.chunk.blocks], dict[int, Floats]()
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(own)) + 1), len(own)]):
        rows = slice(start, stop)
        found = np.array([slab.gram(weights[rows], members, rows) for weights in curvatures])
        grams = add_by_key(grams, {own[start]: found})
    return grams
