"""Rows labelled with blocks, and which blocks train and test in each split."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from gareg.sample.roster import Keys
from gareg.solvers.shuffle import Permutation
from gareg.support.arrays import Ints, Mask
from gareg.support.threads import lazy

Blocks = tuple[range, ...]
"""A set of blocks, as ascending runs."""
Counter = Callable[[Blocks], int]


def within(labels: Ints, blocks: Blocks) -> Mask:
    """Which of the block `labels` belong to `blocks`."""
    return np.any([(run.start <= labels) & (labels < run.stop) for run in blocks], axis=0)


def without(blocks: Blocks, gone: range) -> Blocks:
    """`blocks`, less one run."""
    parts = [
        part
        for run in blocks
        for part in (
            range(run.start, min(run.stop, gone.start)),
            range(max(run.start, gone.stop), run.stop),
        )
    ]
    return tuple(part for part in parts if part)


@dataclass(frozen=True)
class Split:
    """One training set and the blocks that score it."""

    train: Blocks
    test: range


def splits_between(edges: Ints, spans: Ints) -> tuple[Split, ...]:
    """Splits of the blocks between `edges`, from the start and stop of each side of each."""
    runs = edges.searchsorted(spans).reshape(-1, 4).tolist()
    return tuple(Split((range(a, b),), range(c, d)) for a, b, c, d in runs)


@dataclass(frozen=True)
class Deal:
    """Deals `units` rows or clusters at random: `held` go round the blocks from `first` on."""

    units: int
    held: int
    first: int
    hands: int
    seed: int
    stream: int = 0

    def __call__(self, positions: Ints, keys: Keys) -> Ints:
        if self.hands == 1 and self.held == self.units:
            return np.full(len(positions), self.first)
        rank = self._permutation(positions if keys.clusters is None else keys.clusters)
        hand = rank - rank // self.hands * self.hands  # NumPy's % is several times slower.
        return (hand + self.first) * (rank < self.held)

    @lazy
    def _permutation(self) -> Permutation:
        return Permutation(self.units, self.seed, self.stream)


@dataclass(frozen=True, eq=False)
class ByRow:
    """One given block for each row."""

    blocks: Ints

    def __call__(self, positions: Ints, keys: Keys) -> Ints:
        return self.blocks[positions]


@dataclass(frozen=True, eq=False)
class ByPeriod:
    """Blocks of consecutive periods, which begin at `starts`."""

    starts: Ints

    def __call__(self, positions: Ints, keys: Keys) -> Ints:
        assert keys.periods is not None
        return self.starts.searchsorted(keys.periods, side="right") - 1


@dataclass(frozen=True, eq=False)
class Layout(ABC):
    """Rows labelled with `size` blocks. A row's label depends on its position and keys alone."""

    size: int
    label: Callable[[Ints, Keys], Ints]
    description: str

    kind: ClassVar[str]
    """What a saved fit calls this way of holding out."""
    ordered: ClassVar[bool] = False
    """Whether the blocks are periods, so that nothing may flow from a later one to an earlier."""
    refits: ClassVar[bool] = True
    """Whether the reported model is fitted anew, and is not that of a split."""

    @property
    @abstractmethod
    def scored(self) -> range:
        """The blocks that are held out, each by exactly one split."""

    @property
    def count(self) -> int:
        """The number of splits."""
        return len(self.scored)

    @abstractmethod
    def split(self, index: int) -> Split: ...

    @lazy
    def splits(self) -> list[Split]:
        return [self.split(index) for index in range(self.count)]

    @property
    def owners(self) -> Ints:
        """For each scored block, the split that holds it out."""
        return np.repeat(np.arange(self.count), [len(split.test) for split in self.splits])

    @property
    def known(self) -> Ints | None:
        """For each scored block, how many earlier ones may choose its λ; None for all others."""
        return None

    @property
    def periods(self) -> range | None:
        """The periods that are scored, if the blocks follow time."""
        return None

    @property
    def notes(self) -> list[str]:
        """What the summary must say of these splits."""
        return []

    @property
    def horizon(self) -> int:
        """How many periods after its training rows a forecast lies."""
        return 1

    @property
    def final(self) -> Blocks:
        """The training set of the reported model."""
        return (range(self.size),)

    @property
    def anchor(self) -> Blocks:
        """The rows that set the grid."""
        return self.final

    @property
    def scaling(self) -> Blocks:
        """The rows that set the unit of the response."""
        return self.anchor

    @property
    def data(self) -> Blocks:
        """The rows that come from the data, and not from a test frame."""
        return (range(self.size),)

    def smallest(self, counts: Ints, rows_in: Counter) -> Blocks:
        """The training set with the fewest rows, given those of each block."""
        return min((split.train for split in self.splits), key=rows_in)

    def nominal_sizes(self, counts: Ints, rows_in: Counter) -> tuple[int, int]:
        """All rows and held-out rows, as a penalty's formula counts them."""
        # From the first split, so that no later period changes the penalty.
        first = self.split(0)
        return rows_in((*first.train, first.test)), rows_in((first.test,))

    def mean_sizes(self, units: int, units_in: Counter) -> tuple[float, float]:
        """The mean number of units on each side of a split."""
        train = sum(units_in(split.train) for split in self.splits)
        test = sum(units_in((split.test,)) for split in self.splits)
        return train / self.count, test / self.count

    def shown(self, blocks: Ints, keys: Keys) -> Ints:
        """What `Results.folds` shows for rows in these blocks."""
        return blocks

    def tabulated(self, n: int, keys: Keys) -> Layout:
        """The same layout, with the labels worked out once for all `n` rows."""
        return replace(self, label=ByRow(self.label(np.arange(n), keys)))


class Folds(Layout):
    """Each block is held out in turn."""

    kind = "folds"

    @property
    def scored(self) -> range:
        return range(self.size)

    @property
    def owners(self) -> Ints:
        return np.arange(self.size)

    def split(self, index: int) -> Split:
        test = range(index, index + 1)
        return Split(without(self.final, test), test)

    def smallest(self, counts: Ints, rows_in: Counter) -> Blocks:
        return self.split(int(counts.argmax())).train

    def nominal_sizes(self, counts: Ints, rows_in: Counter) -> tuple[int, int]:
        return int(counts.sum()), int(counts.min())

    def mean_sizes(self, units: int, units_in: Counter) -> tuple[float, float]:
        return units - units / self.size, units / self.size


@dataclass(frozen=True, eq=False)
class Validation(Layout):
    """Block 0 trains; the other blocks cut up the held-out set, which may be a `separate` frame."""

    separate: bool = False

    kind = "validation"
    refits = False

    @property
    def scored(self) -> range:
        return range(1, self.size)

    @property
    def count(self) -> int:
        return 1

    def split(self, index: int) -> Split:
        return Split(self.final, self.scored)

    @property
    def final(self) -> Blocks:
        return (range(1),)

    @property
    def data(self) -> Blocks:
        return self.final if self.separate else (range(self.size),)

    @property
    def scaling(self) -> Blocks:
        return self.data


@dataclass(frozen=True, eq=False)
class Origins(Layout):
    """Blocks are runs of periods, in order, cut wherever a training or test set begins or ends."""

    refit: tuple[Split, ...] = field(repr=False)
    last: range
    forecast: range
    ahead: int
    window: int = 0

    kind = "rolling"
    ordered = True

    @staticmethod
    def of(periods: int, first: int, horizon: int, window: int, step: int) -> Origins:
        """Refit every `step` periods, first on the `first` periods."""

        def until(stop: int) -> tuple[int, int]:
            return max(stop - window, 0), stop

        forecast = range(first + horizon - 1, periods)
        spans = [(*until(t - horizon + 1), t, min(t + step, periods)) for t in forecast[::step]]
        edges = np.union1d(spans, [0, *until(periods)])
        return Origins(
            size=len(edges) - 1,
            label=ByPeriod(edges[:-1]),
            description=f"rolling, horizon {horizon}" + (f", step {step:,}" if step > 1 else ""),
            refit=splits_between(edges, np.array(spans)),
            last=range(*edges.searchsorted(until(periods)).tolist()),
            forecast=forecast,
            ahead=horizon,
            window=window if window < periods else 0,
        )

    @property
    def scored(self) -> range:
        return range(self.refit[0].test.start, self.size)

    @property
    def count(self) -> int:
        return len(self.refit)

    def split(self, index: int) -> Split:
        return self.refit[index]

    @property
    def periods(self) -> range:
        return self.forecast

    @property
    def horizon(self) -> int:
        return self.ahead

    @property
    def notes(self) -> list[str]:
        if not self.window:
            return []
        return [f"The reported model is fitted on the last {self.window:,} periods."]

    @property
    def known(self) -> Ints:
        ends = np.array([split.train[0].stop for split in self.refit])
        return np.maximum(ends - self.scored.start, 0)[self.owners]

    @property
    def final(self) -> Blocks:
        return (self.last,)

    @property
    def anchor(self) -> Blocks:
        return self.refit[0].train

    def shown(self, blocks: Ints, keys: Keys) -> Ints:
        return blocks if keys.periods is None else keys.periods


@dataclass(frozen=True)
class ClusterBlocks:
    """The distinct (cluster, block) pairs of some rows, each as one number."""

    pairs: Ints

    @staticmethod
    def of(keys: Keys, blocks: Ints) -> ClusterBlocks:
        assert keys.clusters is not None
        return ClusterBlocks(pd.unique(keys.clusters.astype(np.int64) << 32 | blocks))

    def __add__(self, other: ClusterBlocks) -> ClusterBlocks:
        return ClusterBlocks(np.union1d(self.pairs, other.pairs))

    def units_in(self, blocks: Blocks) -> int:
        """The number of clusters with rows in these blocks."""
        inside = within(self.pairs & (2**32 - 1), blocks)
        return int(np.count_nonzero(np.bincount(self.pairs[inside] >> 32)))


def whole(units: int) -> Layout:
    """All rows as one block."""
    return Folds(1, Deal(units, units, 0, 1, 0), "")
