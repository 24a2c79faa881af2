"""Ways to hold rows out. Each turns the rows in use into layouts of blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.sample.given_splits import forward_windows, read_splits
from gareg.sample.layouts import ByRow, Deal, Folds, Layout, Origins, Validation, whole
from gareg.sample.roster import Grouping, Keys, Roster, Sources
from gareg.support.arrays import Floats, Ints
from gareg.support.checks import check_count, check_number, lookup
from gareg.support.text import counted

_VALIDATION_BLOCKS = 10
MOST_REFITS = 100


class Scheme(ABC):
    """A value of `cv`."""

    ordered: ClassVar[bool] = False
    """Whether it follows time."""
    random: ClassVar[bool] = False
    """Whether rows or clusters are dealt into blocks at random."""

    @abstractmethod
    def lay_out(self, roster: Roster, seed: int) -> list[Layout]:
        """One layout for each repeat."""

    @property
    def out_of_core(self) -> bool:
        """Whether it can label rows that stay in their partitions, with few enough blocks."""
        return False

    @property
    def automatic(self) -> bool:
        """Whether the number of folds, or the share, is still to be chosen."""
        return False

    @property
    def test_frame(self) -> Any:
        """Held-out rows that are not in the data."""
        return None

    def with_sources(self, sources: Sources) -> Sources:
        """`sources`, with any key that this scheme brings."""
        return sources

    def with_response(self, y: Floats) -> Scheme:
        """This scheme, for rows in memory with the response `y`."""
        return self

    def for_formula(self, formula: fm.Formula | None, sources: Sources) -> Scheme:
        """This scheme with the defaults that the formula and the time settle."""
        return self

    def early(self, periods: pd.Index) -> int | None:
        """How many of the first periods transforms may learn from; None for all rows."""
        return None


@dataclass(frozen=True)
class KFold(Scheme):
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

    random = True

    def __post_init__(self) -> None:
        check_count("The number of folds", self.k, 2)
        check_count("repeats", self.repeats)

    @property
    def out_of_core(self) -> bool:
        return self.k <= MOST_REFITS

    def lay_out(self, roster: Roster, seed: int) -> list[Layout]:
        count = roster.units.count
        if self.k > count:
            other = "cluster on a finer column" if roster.clustered else "add rows"
            remedy = f"Use cv={count}, or {other}" if count > 1 else other.capitalize()
            raise GaregError(f"Cannot form {self.k} folds from the {roster.units}. {remedy}.")
        text = f"{self.k}-fold CV" + (f" × {self.repeats}" if self.repeats > 1 else "")
        return [
            Folds(self.k, Deal(count, count, 0, self.k, seed, repeat), text)
            for repeat in range(self.repeats)
        ]


class AutoFolds(KFold):
    """As many folds as minimize the VC-type bound."""

    @property
    def out_of_core(self) -> bool:
        return False

    @property
    def automatic(self) -> bool:
        return True


class LeaveOneOut(Scheme):
    """Each row, or each cluster, is a fold."""

    def lay_out(self, roster: Roster, seed: int) -> list[Layout]:
        KFold(2).lay_out(roster, seed)
        clusters = roster.keys.clusters
        labels = np.arange(roster.n) if clusters is None else clusters
        return [Folds(roster.units.count, ByRow(labels), "leave-one-out")]


class Unsplit(Scheme):
    """Nothing is held out."""

    @property
    def out_of_core(self) -> bool:
        return True

    def lay_out(self, roster: Roster, seed: int) -> list[Layout]:
        return [whole(roster.units.count)]


@dataclass(frozen=True, eq=False)
class Holdout(Scheme):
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

    random = True

    def __post_init__(self) -> None:
        if not self.automatic:
            check_number('test_size, unless "auto",', self.test_size, 0, 1)
        if self.test is not None and self.test_size != 0.2:
            raise GaregError("Give Holdout either test_size or test, not both.")

    @property
    def out_of_core(self) -> bool:
        return self.test is None

    @property
    def automatic(self) -> bool:
        return isinstance(self.test_size, str) and self.test_size == "auto"

    @property
    def test_frame(self) -> Any:
        return self.test

    def lay_out(self, roster: Roster, seed: int) -> list[Layout]:
        if self.test is not None:
            return [_validation(roster, np.arange(roster.n) >= len(roster.index), seed, True)]
        share, count = float(self.test_size), roster.units.count
        held = round(share * count)
        if held < 2 or count - held < 2:
            raise GaregError(
                f"test_size={share:g} holds out {held} of the {roster.units}, but both sets need "
                'at least 2. Change test_size, or use cv="loo".'
            )
        hands = min(_VALIDATION_BLOCKS, held)
        return [Validation(hands + 1, Deal(count, held, 1, hands, seed), "validation")]


def _validation(roster: Roster, held_out: Any, seed: int, separate: bool) -> Layout:
    """Cut given held-out rows into blocks."""
    clusters = roster.keys.clusters
    units: Ints = np.arange(np.count_nonzero(held_out))
    if clusters is not None:
        units = np.unique(clusters[held_out], return_inverse=True)[1]
    held, name = int(units.max(initial=-1)) + 1, "test frame" if separate else "test set"
    if held < 2:
        what = "complete rows" if clusters is None else "clusters"
        raise GaregError(f"The {name} has {held} {what}. Give it at least 2.")
    hands, labels = min(_VALIDATION_BLOCKS, held), np.zeros(roster.n, np.intp)
    labels[held_out] = Deal(held, held, 1, hands, seed)(units, Keys())
    _check_clusters(roster, labels)
    return Validation(hands + 1, ByRow(labels), name, separate)


def _check_clusters(roster: Roster, blocks: Ints) -> None:
    if (clusters := roster.keys.clusters) is None:
        return
    some = np.empty(roster.units.count, blocks.dtype)
    some[clusters] = blocks
    if spanning := len(np.unique(clusters[some[clusters] != blocks])):
        raise GaregError(
            f"{spanning:,} of the {roster.units} have rows on both sides of a split, which would "
            "understate the error. Keep each cluster in one fold, or pass a number as cv."
        )


@dataclass(frozen=True, eq=False)
class GivenFolds(Scheme):
    """Fold labels, one per row, for each repeat."""

    labels: tuple[Any, ...]

    def with_sources(self, sources: Sources) -> Sources:
        return replace(sources, folds=self.labels)

    def lay_out(self, roster: Roster, seed: int) -> list[Layout]:
        return [_given_folds(roster, folds.codes) for folds in roster.folds]


def _given_folds(roster: Roster, labels: Ints) -> Layout:
    size = int(labels.max()) + 1
    if size < 2:
        raise GaregError("The fold labels are all the same. Give at least two folds.")
    _check_clusters(roster, labels)
    return Folds(size, ByRow(labels), f"{size} given folds")


@dataclass(frozen=True, eq=False)
class GivenSplits(Scheme):
    """A scikit-learn splitter, or a list of (train, test) positions in the data."""

    source: Any
    y: Floats | None = None

    def with_response(self, y: Floats) -> Scheme:
        return replace(self, y=y)

    def lay_out(self, roster: Roster, seed: int) -> list[Layout]:
        pairs = read_splits(self.source, roster, self.y)
        labels = np.full(roster.n, -1)
        for fold, (_, test) in enumerate(pairs):
            labels[test] = fold
        if all(len(train) + len(test) == roster.n for train, test in pairs):
            if len(pairs) == 1:
                return [_validation(roster, labels == 0, seed, False)]
            if labels.min() == 0:
                return [_given_folds(roster, labels)]
        return [forward_windows(pairs, roster.n)]


@dataclass(frozen=True)
class Rolling(Scheme):
    """Rolling-origin forecasts: each period is scored by a model of earlier periods only.

    A period is a distinct time among the rows in use. Rows may come in any order.

    Parameters
    ----------
    time : str, optional
        A column of numbers, dates, periods or ordered categories; by default the call's `time`.
    horizon : int, optional
        Training rows end this many periods before the period scored: by default the lead of the
        response, or else 1.
    window : int, optional
        Train on at most this many periods. By default the window expands.
    min_train : int, optional
        Periods in the first training set: by default `window`, or else half of all periods.
    start : optional
        The first period scored, in place of `min_train`.
    step : int or None
        Periods between refits. None keeps the refits to 100.

    Examples
    --------
    >>> Rolling("quarter", horizon=4, window=80).step
    1
    """

    time: Hashable | None = None
    horizon: int | None = None
    window: int | None = None
    min_train: int | None = None
    start: Any = None
    step: int | None = 1

    ordered = True

    def __post_init__(self) -> None:
        if not isinstance(self.time, Hashable):
            raise GaregError('Rolling takes the name of the time column, as in Rolling("year").')
        for name in "horizon", "window", "min_train", "step":
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        if self.window and self.min_train and self.min_train > self.window:
            raise GaregError(
                f"min_train={self.min_train} exceeds window={self.window}. Lower min_train."
            )
        if self.min_train and self.start is not None:
            raise GaregError("Give Rolling either min_train or start, not both.")

    @property
    def out_of_core(self) -> bool:
        return True

    def with_sources(self, sources: Sources) -> Sources:
        if self.time is None:
            return sources
        if sources.time not in (None, self.time):
            raise GaregError(
                f"time is {sources.time!r}, but Rolling names {self.time!r}. Give it once."
            )
        return replace(sources, time=self.time)

    def for_formula(self, formula: fm.Formula | None, sources: Sources) -> Scheme:
        if not sources.timed:
            raise GaregError('Rolling needs the time of each row. Name its column: time="year".')
        if formula is None:
            return replace(self, horizon=self.horizon or 1)
        horizon = self.horizon or max(formula.horizon, 1)
        _check_leaks(formula, horizon)
        return replace(self, horizon=horizon)

    def early(self, periods: pd.Index) -> int:
        horizon = self.horizon or 1
        first = self.min_train or self.window or max(len(periods) // 2, 1)
        if self.start is not None:
            first = self._before_start(periods) - horizon + 1
        if first < 1 or len(periods) < first + horizon + 1:
            raise GaregError(
                f"Too few periods: {periods.name or 'the time'!r} has {len(periods)}, but training "
                f"on {max(first, 1)} and scoring two at horizon {horizon} takes "
                f"{max(first, 1) + horizon + 1}. Lower min_train, window or horizon, or move start."
            )
        return first

    def _before_start(self, periods: pd.Index) -> int:
        try:
            if isinstance(self.start, str):
                return int(periods.slice_indexer(self.start).start)
            return int(periods.searchsorted(self.start))
        except (TypeError, ValueError, KeyError) as error:
            raise GaregError(
                f"start={self.start!r} is not a time like those of the data, which run from "
                f"{periods[0]} to {periods[-1]}. Give one of those, or a date as text."
            ) from error

    def lay_out(self, roster: Roster, seed: int) -> list[Layout]:
        assert roster.periods is not None
        _check_effects(roster)
        periods, first, horizon = len(roster.periods), self.early(roster.periods), self.horizon or 1
        step = self.step or -(-(periods - first - horizon + 1) // MOST_REFITS)
        return [Origins.of(periods, first, horizon, self.window or periods, step)]


def _check_leaks(formula: fm.Formula, horizon: int) -> None:
    """Refuse values that are not yet known when a forecast is made."""
    if formula.leads:
        raise GaregError(
            f"{formula.leads[0]!r} is a lead, which is not known when the forecast is made, "
            "so it would leak the future. Remove it, or use gareg.effect."
        )
    if horizon < formula.horizon:
        raise GaregError(
            f"The response lies {formula.horizon} periods ahead, so with horizon={horizon} the "
            "training rows would hold outcomes that are not yet known. Leave horizon out."
        )
    if 0 < formula.own_lag < horizon:
        raise GaregError(
            f"A predictor holds the outcome of {counted(formula.own_lag, 'periods')} earlier, "
            f"which is not yet known at horizon={horizon}. Start its lags at {horizon}, or write "
            f"lead(y, {horizon}) as the response and leave horizon out."
        )


def _check_effects(roster: Roster) -> None:
    """Refuse effects of time, which only the period's own outcomes could tell."""
    for effects in roster.absorbed:
        assert roster.keys.periods is not None
        periods = Grouping("time", roster.keys.periods, roster.periods)
        if effects.nested_in(periods.codes) or periods.nested_in(effects.codes):
            raise GaregError(
                f"The effects of {effects.name!r} belong to periods, so a rolling forecast would "
                "need the outcomes of its own period. Leave them out of absorb, write a trend or "
                "C(season) in the formula and keep it, or hold out units with cv=10."
            )


def resolve_cv(cv: object) -> Scheme | None:
    """The scheme that the `cv` argument names."""
    if cv is None or isinstance(cv, Scheme):
        return cv
    if isinstance(cv, int | float | np.number):
        return KFold(check_count("cv, as a number of folds,", cv, 2))
    if hasattr(cv, "get_n_splits"):
        return GivenSplits(cv)
    if isinstance(cv, Iterable) and not isinstance(cv, str):
        return _listed(list(cv) if isinstance(cv, Iterator) else cv)
    names = {"loo": LeaveOneOut(), "auto": AutoFolds(), "validation": Holdout()}
    others = "a number of folds, fold labels, a splitter, KFold, Holdout or Rolling"
    return lookup("cv", cv, names, others)


def _listed(cv: Any) -> Scheme:
    """Fold labels, several columns of them, or pairs of positions."""
    if len(getattr(cv, "shape", ())) == 2:
        return GivenFolds(tuple(column for _, column in pd.DataFrame(cv).items()))
    if not (isinstance(cv, list | tuple) and cv and is_list_like(cv[0]) and len(cv[0])):
        return GivenFolds((cv,))
    return GivenSplits(cv) if is_list_like(next(iter(cv[0]))) else GivenFolds(tuple(cv))
