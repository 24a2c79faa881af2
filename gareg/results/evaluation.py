"""Both fits' errors on fresh rows, beside the bound that describes those errors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.estimation.likelihood.poisson_effects import OwnEffects
from gareg.generalization.bounds import Terms, held_out_bound
from gareg.results.prediction import (
    Applied,
    Predictor,
    known_group_inflation,
    within_set,
    within_share,
)
from gareg.results.records import Record
from gareg.sample import is_dask
from gareg.sample.fixed_effects import Dummies, HeldGroups
from gareg.sample.roster import Grouping, read_weights
from gareg.support.arrays import Floats


@dataclass(frozen=True)
class _Fresh:
    """The fresh rows' three indices, as in `Applied.index`; weight 0 leaves a row unscored.

    `inflation` is their error variance over that of the held-out errors, and `information` the
    rows that are left once each new group has paid one for its effect.
    """

    indices: Floats
    weights: Floats
    inflation: float
    information: float


def evaluate(predictor: Predictor, data: Any, level: float) -> pd.DataFrame:
    if is_dask(data):
        raise GaregError("evaluate needs rows in memory. Call .compute() on them, or use predict.")
    frame, record, terms = fm.as_frame(data, predictor.names), predictor.record, Terms.of(level)
    weights = _weights(frame, record)
    applied = predictor.apply(frame, response=True, rows=weights > 0.0)
    if not applied.matrix.n:
        raise GaregError(f"None of the {len(frame):,} fresh rows is complete. Fill their gaps.")
    fresh = _with_effects(frame, applied, weights[applied.matrix.complete])
    scored = fresh.weights > 0.0
    if not scored.any():
        raise GaregError(
            f"The training rows determine the fixed effects of none of the {applied.matrix.n:,} "
            "fresh rows. To score new groups by their within-group error, fit with cluster= on "
            "the absorbed column, and give each group two rows or more."
        )
    applied.warn_of_unknown(int(np.count_nonzero(~scored)))
    family, y = record.family, applied.matrix.y[scored]
    shares = fresh.weights[scored] / fresh.weights.sum()
    *indices, rest = fresh.indices[:, scored]
    null = float(family.loss(y, family.constant(y, shares, rest)) @ shares)
    units = _units(frame, record, applied.matrix.complete.nonzero()[0][scored], fresh.information)
    table = {}
    for name, fit, index in zip(("penalized", "baseline"), record.fits, indices, strict=True):
        ege = float(family.loss(y, index) @ shares)
        rsquared = 1.0 - ege / null if np.ptp(y) or np.ptp(rest) else np.nan
        bound = held_out_bound(fit.evidence, units, terms.level) * fresh.inflation
        table[name] = [ege, rsquared, fit.rsquared * rsquared, bound, len(y)]
    return pd.DataFrame(table, ["ege", "rsquared_oos", "gr2", "bound", "nobs"])


def _weights(frame: pd.DataFrame, record: Record) -> Floats:
    about = record.about
    if about.weights is not None and not about.by_name["weights"]:
        raise GaregError(
            "The weights were given as values, so the fresh rows have none. Fit with weights "
            "named as a column, and give the fresh rows that column."
        )
    weights = read_weights(frame, about.weights)
    return np.ones(len(frame)) if weights is None else weights


def _with_effects(frame: pd.DataFrame, applied: Applied, weights: Floats) -> _Fresh:
    """If the fit held out whole groups, new ones get their own effects here as they did there."""
    record, y = applied.record, applied.matrix.y
    indices = np.array([applied.index(which) for which in range(3)])
    if not record.about.within:
        return _Fresh(indices, weights * applied.known, 1.0, np.inf)
    groups = _held_groups(frame, applied, weights)
    if record.family.linear:
        every, errors, weights = slice(None), y - indices, groups.weights
        indices = y - groups.subtract(every, errors, groups.own_effects([(every, errors)]))
    else:
        own = OwnEffects(record.family, groups, y)
        indices, weights = np.array([own.added_to(index) for index in indices]), own.weights
    main = groups.held.take(weights > 0.0)
    codes = main.codes[within_set(record)]
    new = applied.groups[within_set(record)][weights > 0.0] < 0
    leverage = 1.0 / np.bincount(codes)[codes]
    known = np.broadcast_to(known_group_inflation(applied), len(y))[weights > 0.0]
    inflations = np.where(new, (1.0 - leverage) / within_share(record), known)
    inflation = float(main.weights @ inflations / (main.weights.sum() or 1.0))
    return _Fresh(indices, weights, inflation, len(codes) - leverage[new].sum())


def _held_groups(frame: pd.DataFrame, applied: Applied, weights: Floats) -> HeldGroups:
    """The fresh rows' groups, where new ones are numbered on from the known."""
    rng, codes, known, arbitrary = np.random.default_rng(0), [], [], []
    for effects, places in zip(applied.record.effects, applied.groups, strict=True):
        own = Grouping.crossing([Grouping.of(frame, name, "absorb") for name in effects.columns])
        count, changes = len(effects.levels), effects.arbitrary.T
        codes.append(np.where(places < 0, count + own.codes[applied.matrix.complete], places))
        known.append(np.arange(count + own.size) < count)
        arbitrary.append(np.hstack([changes, rng.normal(size=(len(changes), own.size))]))
    dummies = Dummies(codes, [len(each) for each in known], weights)
    return HeldGroups(arbitrary, known, dummies, own=True)


def _units(frame: pd.DataFrame, record: Record, rows: np.ndarray, information: float) -> float:
    """How many of the bound's new rows or clusters the fresh rows are worth."""
    about = record.about
    if not about.clusters:
        return len(rows)
    # A fresh cluster with fewer rows than the fit's has a noisier mean loss, so it counts for less.
    size = about.nobs / about.clusters
    worth = information / (size * within_share(record)) if about.within else len(rows) / size
    if not about.by_name["cluster"]:
        return max(worth, 1.0)
    return min(worth, len(np.unique(Grouping.of(frame, about.cluster, "cluster").codes[rows])))
