"""The folds of cross-fitting, cut into the blocks that inner folds and arms need."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.sample.base import Sample
from gareg.sample.group_sums import renumber
from gareg.sample.layouts import Blocks, ByRow, Deal, Folds, Layout, Split
from gareg.sample.roster import Keys, Roster
from gareg.sample.schemes import Scheme
from gareg.support.arrays import Floats, Ints, Mask

_FEWEST_INNER, _MOST_INNER = 4, 10


def runs_of(blocks: Mask) -> Blocks:
    """The runs of consecutive blocks that are marked."""
    padded = np.concatenate([[False], blocks, [False]])
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    return tuple(map(range, edges[::2], edges[1::2]))


@dataclass(frozen=True, eq=False)
class Folding(Layout):
    """Each block has one outer fold, one inner fold and one arm.

    Attributes
    ----------
    trains : ndarray
        For each outer fold, which blocks train for it.
    """

    outer: Ints = field(repr=False)
    inner: Ints = field(repr=False)
    arms: Ints = field(repr=False)
    trains: Mask = field(repr=False)

    kind = "folds"

    @property
    def scored(self) -> range:
        return range(self.size)

    @property
    def count(self) -> int:
        return len(self.trains)

    def split(self, index: int) -> Split:
        return Split(runs_of(self.trains[index]), runs_of(self.outer == index)[0])

    @property
    def blocks(self) -> Ints:
        """Each row's block."""
        assert isinstance(self.label, ByRow)
        return self.label.blocks

    @property
    def training_rows(self) -> float:
        """The mean number of rows in a training set."""
        return float(np.mean(self.trains @ np.bincount(self.blocks)))

    def weights(self, roster: Roster) -> Floats:
        """The rows' weights. Under two-way clusters, each fold's pairs of clusters weigh alike
        in all, as in Chiang, Kato, Ma and Sasaki (2022)."""
        folds, weights = self.outer[self.blocks], roster.weights
        for codes in (roster.keys.clusters, roster.keys.crossed) if roster.crossed else ():
            weights = weights / pd.Series(codes).groupby(folds).transform("nunique").to_numpy()
        return weights

    def in_arm(self, arm: int | None) -> Mask:
        """Which blocks are in this arm; all for None."""
        return (self.arms == arm) | (arm is None)

    def cells(self, fold: int, arm: int | None) -> Ints:
        """For each block, its inner fold in the training set of `fold`; -1 if it is not in it."""
        inside = self.trains[fold] & self.in_arm(arm)
        cells = np.full(self.size, -1)
        cells[inside] = renumber(self.inner[inside])[1] % _MOST_INNER
        return cells


def foldings(sample: Sample, scheme: Scheme, seed: int, arms: Mask | None) -> list[Folding]:
    """One for each repeat. Under two-way clusters, a fold shares neither with its training set."""
    found, roster = [], sample.roster
    for repeat, layout in enumerate(sample.lay_out(scheme, seed)):
        first, text = _first_way(roster, layout, scheme.random)
        count = int(first.max()) + 1
        second, others = _second_way(roster, count, scheme.random, seed, repeat)
        parts, units = -(-_FEWEST_INNER // (count - 1)), roster.units.count
        deal = Deal(units, units, 0, parts, seed, 2**21 + repeat)
        inner = first * parts + deal(np.arange(roster.n), roster.keys)
        size = count * parts
        cells = ((first * others + second) * size + inner) * 2 + (0 if arms is None else arms)
        keys, blocks = renumber(cells)
        folds, own = np.unique(keys // (2 * size), return_inverse=True)
        trains = folds[own] // others != folds[:, None] // others
        if others > 1:
            trains &= folds[own] % others != folds[:, None] % others
            text += ", each way"
        found.append(
            Folding(len(keys), ByRow(blocks), text, own, keys // 2 % size, keys % 2, trains)
        )
    return found


def _first_way(roster: Roster, layout: Layout, random: bool) -> tuple[Ints, str]:
    """Each row's fold, and what the folds are called."""
    if not isinstance(layout, Folds):
        raise not_folds()
    if roster.keys.periods is None or roster.clustered or not random:
        return layout.label(np.arange(roster.n), roster.keys), layout.description
    # Neighbours in a series would predict each other, so folds are runs of periods.
    periods = int(roster.keys.periods.max()) + 1
    count = min(layout.size, periods)
    return roster.keys.periods * count // periods, f"{count} runs of periods"


def _second_way(
    roster: Roster, count: int, random: bool, seed: int, repeat: int
) -> tuple[Ints, int]:
    """Each row's fold by any second clustering, and how many such folds there are."""
    if roster.crossed is None or roster.keys.crossed is None:
        return np.zeros(roster.n, np.intp), 1
    size, codes = roster.crossed.count, roster.keys.crossed
    count = min(count, size)
    deal = Deal(size, size, 0, count, seed, 2**20 + repeat)
    return (deal(codes, Keys()) if random else codes % count), count


def not_folds() -> GaregError:
    return GaregError(
        "Cross-fitting holds every row out once, so cv must be folds: a number, labels or KFold."
    )


class InnerFolds(Folds):
    """The inner folds of one training set. The last block holds all other rows, unused."""

    @property
    def scored(self) -> range:
        return range(self.size - 1)

    @property
    def final(self) -> Blocks:
        return (self.scored,)

    @property
    def owners(self) -> Ints:
        return np.arange(self.size - 1)

    def smallest(self, counts: Ints, rows_in: object) -> Blocks:
        return self.split(int(counts[:-1].argmax())).train

    def nominal_sizes(self, counts: Ints, rows_in: object) -> tuple[int, int]:
        return int(counts[:-1].sum()), int(counts[:-1].min())

    @staticmethod
    def of(folding: Folding, cells: Ints) -> InnerFolds:
        size = int(cells.max()) + 2
        return InnerFolds(size, lambda rows, _: cells[folding.blocks[rows]] % size, "")
