"""Any estimator that can be refitted on some rows, as a fitter with one grid point."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.fitter import Fitter, Paths, Reported, RowLosses, Scoring
from gareg.sample.layouts import Blocks, ClusterBlocks, Layout, within
from gareg.sample.roster import Roster
from gareg.support.arrays import Floats, Ints, Mask, sums_by
from gareg.support.threads import each, lazy
from gareg.tuning.curves import BlockErrors, InSample

Loss = Callable[[Floats, Floats], Any]


@dataclass(frozen=True)
class Refit:
    """One fit's predictions for the rows asked for, and its number of parameters."""

    predicted: Floats
    rank: float


@dataclass(frozen=True)
class Refittable:
    """An estimator and its rows.

    Attributes
    ----------
    refit : callable
        ``refit(train, wanted, where)`` fits the rows `train`, which `where` names in an error, and
        predicts at least the rows `wanted`.
    constant : callable
        ``constant(train)`` gives the constant-only model's predictions for all rows.
    """

    name: str
    y: Floats
    loss: Loss
    refit: Callable[[Mask, Mask, str], Refit]
    constant: Callable[[Mask], Floats]
    binary: bool
    threaded: bool

    def losses(self, rows: Mask, predicted: Floats) -> Floats:
        y = self.y[rows]
        values = np.asarray(self.loss(y, predicted[rows]), float)
        if values.shape != y.shape or not np.all((values >= 0.0) & (values < math.inf)):
            raise GaregError(
                "The loss must be one finite number of at least 0 for each row, but on "
                f"{len(y):,} rows it has shape {values.shape} and runs from {values.min():.4g} to "
                f'{values.max():.4g}. Check for extreme rows, or pass another, such as "squared".'
            )
        return values


class OutsideFitter(Fitter):
    """Refits a `Refittable` on each training set."""

    def __init__(self, subject: Refittable, roster: Roster, layout: Layout) -> None:
        self.subject, self.roster, self.layout = subject, roster, layout
        self.binary = subject.binary
        self.blocks, self.weights = layout.label(np.arange(roster.n), roster.keys), roster.weights
        self.unit = self.spread = self.null(
            layout.scaling, "first training" if layout.ordered else "model's"
        )
        self.shape = roster.n, 0

    @lazy
    def final(self) -> Refit:
        """The reported model, with its predictions for all rows."""
        rows = self.rows(self.layout.final)
        return self.subject.refit(rows, np.ones_like(rows), "the training rows")

    def rows(self, blocks: Blocks) -> Mask:
        return within(self.blocks, blocks)

    def mean(self, rows: Mask, predicted: Floats) -> float:
        return float(np.average(self.subject.losses(rows, predicted), weights=self.weights[rows]))

    def null(self, blocks: Blocks, side: str) -> float:
        """The error of the constant-only model, fitted and scored on these blocks."""
        rows = self.rows(blocks)
        predicted = self.subject.constant(rows)
        error = self.mean(rows, predicted)
        if error == 0.0 or not (np.ptp(self.subject.y[rows]) or np.ptp(predicted[rows])):
            raise GaregError(
                f"A constant fits the {np.count_nonzero(rows):,} {side} rows exactly, so R² does "
                "not exist there. Check the response, or use a split with more rows on that side."
            )
        return error

    def units_in(self, blocks: Blocks) -> int:
        if self.roster.clustered:
            return ClusterBlocks.of(self.roster.keys, self.blocks).units_in(blocks)
        return int(np.count_nonzero(self.rows(blocks)))

    def grid(self, decades: int) -> Floats:
        return np.zeros(1)

    def solve(self, lams: Floats, *, df: bool, final: bool, given: bool) -> Paths:
        return _Refits(self)


class _Refits(Paths):
    lams, converged = np.zeros(1), True

    def __init__(self, fitter: OutsideFitter) -> None:
        self._fitter, layout, n = fitter, fitter.layout, fitter.roster.n
        self._predicted, self._losses, self._historical = np.zeros(n), np.zeros(n), np.zeros(n)
        found = list(each(self._score, range(layout.count), threads=fitter.subject.threaded))
        self._etes, self._ranks = np.transpose(found)
        weights, sums = (
            sums_by(fitter.blocks, fitter.weights * v)[layout.scored.start :]
            for v in (1.0, self._losses)
        )
        self.blocks = BlockErrors((sums / weights / fitter.unit)[:, None], weights)

    def _score(self, index: int) -> tuple[float, float]:
        fitter, subject, layout = self._fitter, self._fitter.subject, self._fitter.layout
        split, where = layout.split(index), f"training set {index + 1:,} of {layout.count:,}"
        train, test = fitter.rows(split.train), fitter.rows((split.test,))
        refit = subject.refit(train, train | test, where) if layout.refits else fitter.final
        rows = test if layout.refits else train | test
        self._predicted[rows] = refit.predicted[rows]
        self._losses[rows] = subject.losses(rows, refit.predicted)
        if layout.ordered:
            self._historical[test] = subject.losses(test, subject.constant(train))
        return fitter.mean(train, refit.predicted), refit.rank

    def in_sample(self, split: int | None) -> InSample:
        return InSample(np.ones(1), np.ones(1), np.zeros(1), 1, 1, 0, 0)

    def report(self, chosen: int, points: int) -> Reported:
        fitter = self._fitter
        ete = fitter.mean(fitter.rows(fitter.layout.final), fitter.final.predicted)
        rank = fitter.final.rank
        return Reported(
            names=(fitter.subject.name,),
            coefs=np.empty((1, 0)),
            std_coefs=np.empty((1, 0)),
            ete=np.array([ete]),
            df=np.array([rank]),
            null=fitter.null(fitter.layout.final, "training"),
            fixed=0,
            notes=(SPANNED,) if self._ranks.min() < rank else (),
        )

    def scoring(self, choices: Ints, chosen: int, reported: Reported) -> Scoring:
        fitter, y, scored = self._fitter, self._fitter.subject.y, (self._fitter.layout.scored,)
        held_out, keys = fitter.rows(scored), fitter.roster.keys
        rows = RowLosses(
            np.arange(len(y)),
            keys,
            fitter.weights,
            held_out,
            y,
            (y - self._predicted)[None],
            self._losses[None],
        )
        historical = self._historical @ fitter.weights / fitter.weights[held_out].sum()
        return Scoring(
            scan=lambda tally, add: tally(rows),
            split_ete=np.array([self._etes.mean()]),
            null=fitter.null(scored, "held-out"),
            historical=float(historical) if fitter.layout.ordered else math.nan,
        )


SPANNED = "Columns that earlier ones span in a training set are set to 0 there."
