"""How the scores of the rows become the covariance of an estimate. One class for each way."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gareg.effects.scores import TINY, Parameters, RowScores, ScoreBatch, Uncertainty
from gareg.errors import GaregError
from gareg.generalization import serial
from gareg.sample.base import Sample
from gareg.sample.group_sums import GroupSums, adder, renumber
from gareg.sample.roster import Keys
from gareg.support.arrays import Floats, Ints
from gareg.support.checks import check_count, lookup
from gareg.support.text import counted
from gareg.tuning.loadings import Groups, by_cluster

_FEW_PERIODS = 30
_HALF_OVERLAP = 25


class Covariance(ABC):
    """A value of `vcov`, once it is `settled` against the sample."""

    conventional = True
    """Whether it is for replication: no leverage, and no switch under weak instruments."""

    def settled(self, sample: Sample) -> Covariance:
        return self

    @property
    @abstractmethod
    def description(self) -> str: ...

    @abstractmethod
    def meat(self, scored: ScoreBatch) -> Floats:
        """The covariance of the scores' total, for each equation, with no small-sample factor."""

    @abstractmethod
    def estimate(self, scored: ScoreBatch, parameters: Parameters) -> Uncertainty: ...

    def dependence(self, sample: Sample) -> tuple[Groups, int]:
        """The groups of rows that selection must treat as one, and how many there are."""
        return by_cluster, sample.roster.units.count

    def cross_fitted(self, folds: Ints) -> Covariance:
        """This covariance for the scores of rows that were held out in these folds."""
        return self


def _by_crossed(keys: Keys) -> Ints | None:
    return keys.crossed


def _by_both(keys: Keys) -> Ints | None:
    assert keys.clusters is not None
    assert keys.crossed is not None
    return keys.clusters.astype(np.int64) << 32 | keys.crossed


def _by_period(keys: Keys) -> Ints | None:
    return keys.periods


def _products(sums: Floats) -> Floats:
    """For each equation, the cross-products of the units' scores."""
    return sums.transpose(1, 2, 0) @ sums.transpose(1, 0, 2)


def _unit_sums(groups: Groups, rows: RowScores) -> Any:
    codes = groups(rows.keys)
    if codes is None:
        return _products(rows.values)
    return GroupSums.of(codes, rows.values.reshape(len(codes), -1))


@dataclass(frozen=True)
class Stata(Covariance):
    """The usual robust or clustered errors. `ways` are the sizes of the clusterings."""

    ways: tuple[int, ...] = ()

    def settled(self, sample: Sample) -> Covariance:
        return Stata(_ways(sample))

    @property
    def description(self) -> str:
        return ("robust", "clustered", "two-way clustered")[len(self.ways)]

    def cross_fitted(self, folds: Ints) -> Covariance:
        return _WithinFolds(folds, min(self.ways)) if len(self.ways) == 2 else self

    def meat(self, scored: ScoreBatch) -> Floats:
        def by(groups: Groups) -> Floats:
            total = scored.total(partial(_unit_sums, groups))
            return _products(scored.shaped(total.sums)) if isinstance(total, GroupSums) else total

        meat = by(by_cluster)
        return meat + by(_by_crossed) - by(_by_both) if len(self.ways) == 2 else meat

    def estimate(self, scored: ScoreBatch, parameters: Parameters) -> Uncertainty:
        n = parameters.n
        slopes = parameters.controls + parameters.treatments
        cov = scored.sandwich(self.meat(scored))
        if not self.ways:
            return Uncertainty.on(cov * n / (n - slopes - max(parameters.fixed - 1, 0)), math.inf)
        fewest = min(self.ways)
        factor = fewest / (fewest - 1) * (n - 1) / (n - slopes - parameters.crossing)
        return Uncertainty.on(cov * factor, fewest - 1)


@dataclass(frozen=True, eq=False)
class _WithinFolds(Covariance):
    """The two-way errors of Chiang, Kato, Ma and Sasaki (2022), as DoubleML has them."""

    folds: Ints
    fewest: int

    description = "two-way clustered"

    def meat(self, scored: ScoreBatch) -> Floats:
        size = int(self.folds.max()) + 1

        def by(groups: Any) -> GroupSums:
            in_folds = partial(_unit_sums, lambda keys: groups(keys) * size + self.folds)
            return scored.total(in_folds)

        ways = by(by_cluster), by(_by_crossed)
        clusters = np.minimum(*(np.bincount(way.codes % size, minlength=size) for way in ways))
        factors = np.sqrt(size * clusters / self.fewest)
        sums = np.vstack([way.sums * factors[way.codes % size, None] for way in ways])
        return _products(scored.shaped(sums))

    def estimate(self, scored: ScoreBatch, parameters: Parameters) -> Uncertainty:
        return Uncertainty.on(scored.sandwich(self.meat(scored)), math.inf)


def _ways(sample: Sample) -> tuple[int, ...]:
    roster = sample.roster
    return tuple(
        each.count for each in (roster.units, roster.crossed) if each and each.cluster is not None
    )


@dataclass(frozen=True)
class Leverage(Covariance):
    """Each unit's score is raised for its leverage, and the t law counts the effective units.

    The units are rows or clusters, or with `periods` those of time.
    """

    ways: tuple[int, ...] = ()
    periods: bool = False

    conventional = False

    def settled(self, sample: Sample) -> Covariance:
        roster, formula = sample.roster, sample.settled.formula
        if roster.periods is None or roster.clustered:
            return Leverage(_ways(sample))
        count = len(roster.periods)
        if count < _FEW_PERIODS and sample.n >= 2 * count:
            return Leverage((count,), periods=True)
        return Cosine(count, max(formula.horizon, formula.response_span, 1))

    @property
    def description(self) -> str:
        if self.periods:
            return "clustered by period"
        return f"{Stata(self.ways).description}, leverage"

    def dependence(self, sample: Sample) -> tuple[Groups, int]:
        return (_by_period, self.ways[0]) if self.periods else super().dependence(sample)

    def meat(self, scored: ScoreBatch) -> Floats:
        if not self.periods:
            return Stata(self.ways).meat(scored)
        return _products(scored.shaped(scored.total(partial(_unit_sums, _by_period)).sums))

    def estimate(self, scored: ScoreBatch, parameters: Parameters) -> Uncertainty:
        cov, df = self._one_way(scored, _by_period if self.periods else by_cluster)
        if len(self.ways) == 2:
            other, other_df = self._one_way(scored, _by_crossed)
            # With few clusters each one-way variance runs low, so less of their overlap comes off.
            share = min(self.ways) / (min(self.ways) + _HALF_OVERLAP)
            overlap = share * self._one_way(scored, _by_both)[0]
            cov, df = _two_way(cov, other, overlap), np.minimum(df, other_df)
        n = parameters.n
        fixed = parameters.crossing if self.ways else parameters.fixed
        return Uncertainty(cov * n / max(n - parameters.effective_controls - fixed, 1.0), df)

    @staticmethod
    def _one_way(scored: ScoreBatch, groups: Groups) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(scored.gram)
        roots = np.sqrt(np.maximum(values, 1e-15 * values.max(axis=1, keepdims=True) + TINY))
        whiten = vectors / roots[:, None, :]
        restore = (vectors * roots[:, None, :]).transpose(0, 2, 1)
        total = scored.total(partial(_leverage_sums, groups, whiten, scored.bread))
        if isinstance(total, GroupSums):
            total = _corrected_groups(total.sums, scored, whiten, restore)
        meat, first, second = total.parts
        return scored.sandwich(meat), first**2 / np.maximum(second, TINY) - 1.0


@dataclass(frozen=True)
class _Summed:
    """The corrected scores' cross-products, Σγ and Σγ²."""

    parts: tuple[Floats, ...]

    @staticmethod
    def of(scores: Floats, gammas: Floats) -> _Summed:
        return _Summed((_products(scores), gammas.sum(axis=0), np.square(gammas).sum(axis=0)))

    def __add__(self, other: _Summed) -> _Summed:
        return _Summed(tuple(a + b for a, b in zip(self.parts, other.parts, strict=True)))


def _each(rows: Floats, matrices: Floats) -> Floats:
    """Each equation's rows, times its own matrix."""
    return (rows.transpose(1, 0, 2) @ matrices).transpose(1, 0, 2)


def _leverage_sums(
    groups: Groups, whiten: Floats, bread: Floats, rows: RowScores
) -> _Summed | GroupSums:
    levers = _each(rows.levers, whiten)
    weights = rows.weights[:, None, None]
    codes = groups(rows.keys)
    # How much each row's error moves each estimate; a lever that all the scores share is itself.
    shared = rows.levers.shape[2] != bread.shape[2]
    influence = levers if shared else _each(rows.levers, bread.transpose(0, 2, 1))
    gammas = np.square(weights * influence) * np.reshape(rows.variances, (-1, 1, 1))
    if codes is None:
        room = np.maximum(1.0 - (weights * levers * levers).sum(axis=2, keepdims=True), 1e-8)
        return _Summed.of(rows.values / np.sqrt(room), gammas)
    distinct, place = renumber(codes)
    add = adder(place, len(distinct), np.ones(len(place)))
    shares = (levers * (weights * levers[:, :, j : j + 1]) for j in range(levers.shape[2]))
    parts = chain((rows.values, gammas), shares)
    return GroupSums(distinct, np.hstack([add @ part.reshape(len(place), -1) for part in parts]))


def _corrected_groups(sums: Floats, scored: ScoreBatch, whiten: Floats, restore: Floats) -> _Summed:
    """Multiply each group's scores by (I − H)^(−1/2), with H its share of the levers' products."""
    count = len(sums)
    equations, size, _ = whiten.shape
    width = scored.bread.shape[2]
    values, gammas, shares = np.split(sums, [equations * width, equations * (width + size)], axis=1)
    values, gammas = scored.shaped(values), gammas.reshape(count, equations, size)
    shares = shares.reshape(count, size, equations, size).transpose(0, 2, 1, 3)
    if size == 1:
        values = values / np.sqrt(np.maximum(1.0 - shares[..., 0], 1e-8))
    else:
        leverages, vectors = np.linalg.eigh(shares)
        along = np.einsum("gbij,gbi->gbj", vectors, _each(values, whiten))
        along /= np.sqrt(np.maximum(1.0 - leverages, 1e-8))
        values = _each(np.einsum("gbij,gbj->gbi", vectors, along), restore)
    return _Summed.of(values, gammas)


def _two_way(first: Floats, second: Floats, both: Floats) -> Floats:
    """The usual sum, but positive semidefinite, and with no variance below either one-way one."""
    cov = first + second - both
    least = np.maximum(*(np.einsum("bjj->bj", each) for each in (first, second)))
    scale = np.sqrt(least[:, :, None] * least[:, None, :]) + TINY
    values, vectors = np.linalg.eigh(cov / scale)
    cov = vectors * np.maximum(values, 0.0)[:, None, :] @ vectors.transpose(0, 2, 1) * scale
    diagonal = np.einsum("bjj->bj", cov)  # A view, which writes to `cov`.
    np.maximum(diagonal, least, out=diagonal)
    return cov


def _period_sums(span: range | None, rows: RowScores) -> GroupSums:
    periods = rows.positions if rows.keys.periods is None else rows.keys.periods
    return GroupSums.of(
        periods if span is None else serial.period_bins(periods, span),
        rows.values.reshape(len(periods), -1),
    )


def _stretches(periods: int, count: int, keys: Keys) -> Ints | None:
    assert keys.periods is not None
    return keys.periods * count // periods


@dataclass(frozen=True)
class Cosine(Covariance):
    """The equal-weighted cosine estimator, for `periods` whose errors overlap over `horizon`."""

    periods: int
    horizon: int

    conventional = False

    @property
    def terms(self) -> int:
        return serial.cosine_count(self.periods, self.horizon)

    @property
    def description(self) -> str:
        return f"serial, {self.terms:,} cosine terms"

    def dependence(self, sample: Sample) -> tuple[Groups, int]:
        count = min(2 * self.terms, self.periods)
        return partial(_stretches, self.periods, count), count

    def meat(self, scored: ScoreBatch) -> Floats:
        sums = scored.shaped(scored.total(partial(_period_sums, range(self.periods))).sums)
        return np.array(
            [serial.cosine_covariance(each, self.terms) for each in sums.transpose(1, 0, 2)]
        )

    def estimate(self, scored: ScoreBatch, parameters: Parameters) -> Uncertainty:
        n = parameters.n
        lost = parameters.effective_controls + parameters.treatments + parameters.fixed
        # Under overlapping errors, the constant and the effect each use up a whole horizon.
        lost += min(2 * (self.horizon - 1) * n / self.periods, n / 4)
        cov = scored.sandwich(self.meat(scored))
        return Uncertainty.on(cov * n / max(n - lost, 1.0), self.terms)


@dataclass(frozen=True)
class HAC(Covariance):
    """Newey and West's standard errors, as statsmodels' ``cov_type="HAC"`` gives them.

    Rows of one period are summed first, as Driscoll and Kraay do. Without a time, the rows are
    taken in their order.

    Parameters
    ----------
    lags : int
        The longest distance, in periods, at which errors may be correlated.

    Examples
    --------
    >>> HAC(12)
    HAC(lags=12)
    """

    lags: int

    def __post_init__(self) -> None:
        check_count("lags", self.lags, 0)

    def settled(self, sample: Sample) -> Covariance:
        if sample.settled.request.sources.cluster is not None:
            raise GaregError("HAC errors do not go with cluster. Leave out one of the two.")
        return self

    @property
    def description(self) -> str:
        return f"Newey–West, {counted(self.lags, 'lags')}"

    def meat(self, scored: ScoreBatch) -> Floats:
        sums = scored.shaped(scored.total(partial(_period_sums, None)).sums)
        meat = _products(sums)
        for lag in range(1, min(self.lags, len(sums) - 1) + 1):
            later = sums[lag:].transpose(1, 2, 0) @ sums[:-lag].transpose(1, 0, 2)
            meat += (1.0 - lag / (self.lags + 1)) * (later + later.transpose(0, 2, 1))
        return meat

    def estimate(self, scored: ScoreBatch, parameters: Parameters) -> Uncertainty:
        return Uncertainty.on(scored.sandwich(self.meat(scored)), math.inf)


COVARIANCES: dict[str, Covariance] = {"leverage": Leverage(), "stata": Stata()}


def resolve_covariance(vcov: object) -> Covariance:
    """The covariance that the `vcov` argument names."""
    if isinstance(vcov, Covariance):
        return vcov
    return lookup("vcov", "leverage" if vcov is None else vcov, COVARIANCES, "gareg.HAC(lags)")
