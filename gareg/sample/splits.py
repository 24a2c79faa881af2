"""Ways to hold rows out. Each labels rows with blocks and says which blocks train and test."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np

from gareg.errors import GaregError
from gareg.solvers.shuffle import Permutation
from gareg.support.arrays import Ints, Mask
from gareg.support.checks import check_count, check_number, lookup
from gareg.support.threads import lazy

Blocks = tuple[range, ...]
"""A set of blocks, as ascending runs."""

VALIDATION_BLOCKS = 10


def within(labels: Ints, blocks: Blocks) -> Mask:
    """Which of the block `labels` belong to `blocks`."""
    return np.any([(run.start <= labels) & (labels < run.stop) for run in blocks], axis=0)


@dataclass(frozen=True)
class KFold:
    """K-fold cross-validation on random folds.

    Parameters
    ----------
    k : int
        Number of folds.
    repeats : int
        Number of independent draws of the folds. Their curves are averaged.

    Examples
    --------
    >>> KFold(5, repeats=3)
    KFold(k=5, repeats=3)
    """

    k: int = 10
    repeats: int = 1

    def __post_init__(self) -> None:
        check_count("The number of folds", self.k, 2)
        check_count("repeats", self.repeats)


@dataclass(frozen=True, eq=False)
class Holdout:
    """Validation on one held-out set. The reported model is the training-set fit.

    Parameters
    ----------
    test_size : float or "auto"
        The share of rows (or clusters) to hold out; "auto" minimizes the VC-type bound.
    test : DataFrame, optional
        Held-out rows with the same columns as the data, all of which then trains.

    Examples
    --------
    >>> Holdout(0.25)
    Holdout(test_size=0.25)
    """

    test_size: float | Literal["auto"] = 0.2
    test: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.test_size, str) and self.test_size == "auto"):
            check_number('test_size, unless "auto",', self.test_size, 0, 1)
        if self.test is not None and self.test_size != 0.2:
            raise GaregError("Give Holdout either test_size or test, not both.")


@dataclass(frozen=True)
class Rolling:
    """Rolling-origin forecasts: each period is scored by a model of earlier periods only.

    A period is a distinct value of the `time` column. Rows may come in any order.

    Parameters
    ----------
    time : str
        A column of numbers, dates, periods or ordered categories.
    horizon : int
        Training rows end this many periods before the period scored.
    window : int, optional
        Train on at most this many periods. By default the window expands.
    min_train : int, optional
        Periods in the first training set: by default `window`, or else half of all periods.

    Examples
    --------
    >>> Rolling("quarter", horizon=4, window=80)
    Rolling(time='quarter', horizon=4, window=80, min_train=None)
    """

    time: Hashable
    horizon: int = 1
    window: int | None = None
    min_train: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.time, Hashable):
            raise GaregError('Rolling takes the name of the time column, as in Rolling("year").')
        check_count("horizon", self.horizon)
        for name, value in ("window", self.window), ("min_train", self.min_train):
            if value is not None:
                check_count(name, value)
        if self.window and self.min_train and self.min_train > self.window:
            raise GaregError(
                f"min_train={self.min_train} exceeds window={self.window}. Lower min_train."
            )

    def first_window(self, periods: int) -> int:
        """The number of periods in the first training set."""
        first = self.min_train or self.window or max(periods // 2, 1)
        if periods < first + self.horizon + 1:
            raise GaregError(
                f"Too few periods: {self.time!r} has {periods}, but training on {first} and "
                f"scoring two at horizon {self.horizon} takes {first + self.horizon + 1}. "
                "Lower min_train, window or horizon."
            )
        return first


@dataclass(frozen=True, eq=False)
class GivenFolds:
    """Fold labels, one per row."""

    labels: Any


Scheme = KFold | Holdout | Rolling | GivenFolds | Literal["loo", "auto"]


def resolve_cv(cv: object) -> Scheme:
    """The scheme that the `cv` argument names."""
    if isinstance(cv, KFold | Holdout | Rolling):
        return cv
    if isinstance(cv, int | float | np.number):
        return KFold(check_count("cv, as a number of folds,", cv, 2))
    if hasattr(cv, "__len__") and not isinstance(cv, str):
        return GivenFolds(cv)
    names: dict[str, Scheme] = {"loo": "loo", "auto": "auto", "validation": Holdout()}
    return lookup("cv", cv, names, "a number of folds, fold labels, KFold, Holdout or Rolling")


@dataclass(frozen=True)
class Split:
    """One training set and the blocks that score it."""

    train: Blocks
    test: range


@dataclass(frozen=True)
class Deal:
    """Deals `units` rows or clusters at random: `held` go round the blocks from `first` on."""

    units: int
    held: int
    first: int
    hands: int
    seed: int
    stream: int = 0
    table: Ints | None = field(default=None, repr=False, compare=False)

    def __call__(self, units: Ints) -> Ints:
        if self.table is not None:
            return self.table[units]
        rank = self._permutation(units)
        hand = rank - rank // self.hands * self.hands  # NumPy's % is several times slower.
        return (hand + self.first) * (rank < self.held)

    def tabulated(self) -> Deal:
        """The same deal, worked out once for all units."""
        return replace(self, table=self(np.arange(self.units)))

    @lazy
    def _permutation(self) -> Permutation:
        return Permutation(self.units, self.seed, self.stream)


@dataclass(frozen=True, eq=False)
class Layout(ABC):
    """Rows labelled with `size` blocks: at random, or by one given label per row."""

    size: int
    labels: Deal | Ints
    description: str

    kind: ClassVar[str]

    def label(self, positions: Ints, clusters: Ints | None) -> Ints:
        """The block of the rows at `positions`. It depends on nothing else about them."""
        if isinstance(self.labels, Deal):
            return self.labels(positions if clusters is None else clusters)
        return self.labels[positions]

    @property
    @abstractmethod
    def scored(self) -> range:
        """The blocks that are held out, each by exactly one split."""

    @property
    def count(self) -> int:
        """The number of splits."""
        return len(self.scored)

    @property
    def lag(self) -> int:
        """How far back a block must lie to help choose λ for another; 0 if order is no matter."""
        return 0

    @abstractmethod
    def split(self, index: int) -> Split: ...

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


class Folds(Layout):
    """Each block is held out in turn."""

    kind = "folds"

    @property
    def scored(self) -> range:
        return range(self.size)

    def split(self, index: int) -> Split:
        runs = range(index), range(index + 1, self.size)
        return Split(tuple(run for run in runs if run), range(index, index + 1))


class Validation(Layout):
    """Block 0 trains; the other blocks cut up the held-out set."""

    kind = "validation"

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
    def scaling(self) -> Blocks:
        # Given labels come from a separate test frame, whose rows are not part of the data.
        return (range(self.size),) if isinstance(self.labels, Deal) else self.final


@dataclass(frozen=True, eq=False)
class Origins(Layout):
    """Blocks are periods, in order."""

    first: int
    horizon: int
    window: int

    kind = "rolling"

    @property
    def scored(self) -> range:
        return range(self.first + self.horizon - 1, self.size)

    @property
    def lag(self) -> int:
        return self.horizon

    def split(self, index: int) -> Split:
        return Split(self._until(self.first + index), self.scored[index : index + 1])

    @property
    def final(self) -> Blocks:
        return self._until(self.size)

    @property
    def anchor(self) -> Blocks:
        return self._until(self.first)

    def _until(self, stop: int) -> Blocks:
        return (range(max(stop - self.window, 0), stop),)


@dataclass(frozen=True)
class Units:
    """What is dealt into blocks: `count` rows, or the clusters of the column `cluster`."""

    count: int
    cluster: str | None = None

    def __str__(self) -> str:
        if self.cluster is None:
            return f"{self.count:,} complete row{'s' * (self.count != 1)}"
        return f"{self.count:,} cluster{'s' * (self.count != 1)} in {self.cluster!r}"

    def folds(self, scheme: KFold, seed: int) -> list[Layout]:
        if scheme.k > self.count:
            other = "add rows" if self.cluster is None else "cluster on a finer column"
            remedy = f"Use cv={self.count}, or {other}" if self.count > 1 else other.capitalize()
            raise GaregError(f"Cannot form {scheme.k} folds from the {self}. {remedy}.")
        text = f"{scheme.k}-fold CV" + (f" × {scheme.repeats}" if scheme.repeats > 1 else "")
        return [
            Folds(scheme.k, Deal(self.count, self.count, 0, scheme.k, seed, repeat), text)
            for repeat in range(scheme.repeats)
        ]

    def holdout(self, share: float, seed: int) -> Layout:
        held = round(share * self.count)
        if held < 2 or self.count - held < 2:
            raise GaregError(
                f"test_size={share:g} holds out {held} of the {self}, but both sets need at "
                'least 2. Change test_size, or use cv="loo".'
            )
        hands = min(VALIDATION_BLOCKS, held)
        return Validation(hands + 1, Deal(self.count, held, 1, hands, seed), "validation")
