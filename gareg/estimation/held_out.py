"""The held-out loop: choose λ for each block without its rows, and sum the losses by unit."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gareg.estimation.fitter import Fitter, Reported, RowLosses, Scoring
from gareg.estimation.kept_rows import Keeper, keeper
from gareg.estimation.search import Search
from gareg.generalization import serial
from gareg.generalization.discrimination import discrimination, outcome_sums
from gareg.generalization.losses import LossSums, evidence_of, pooled
from gareg.results.records import Discrimination, Errors, Evidence
from gareg.results.rows import HeldOutRows
from gareg.sample.group_sums import GroupSums
from gareg.support.arrays import Floats, Ints, average

_STRETCHES = 10
_KAPPA_IN_A_SPELL = 0.25  # From simulation.


@dataclass(frozen=True)
class _Totals:
    """What one pass gathers. Sums by group hold the weights, and then the weighted losses."""

    by_row: dict[str, LossSums]
    by_group: dict[str, GroupSums]
    events: list[GroupSums]
    unscored: int
    largest: float
    rows: list[HeldOutRows]
    chunks: int = 1

    def __add__(self, other: _Totals) -> _Totals:
        return _Totals(
            {view: sums + other.by_row[view] for view, sums in self.by_row.items()},
            {view: sums + other.by_group[view] for view, sums in self.by_group.items()},
            list(map(operator.add, self.events, other.events)),
            self.unscored + other.unscored,
            max(self.largest, other.largest),
            self.rows + other.rows,
            self.chunks + other.chunks,
        )


@dataclass(frozen=True)
class _Tally:
    """Sums a chunk's losses by held-out unit, by period, and with the training units as well.

    For the first `events` models it also sums the outcomes by their probability.
    """

    guesses: dict[str, Floats | None]
    periods: range | None
    keep: Keeper
    events: int
    exact: bool

    def __call__(self, rows: RowLosses) -> _Totals:
        weights, held = rows.weights * rows.held_out, rows.held_out
        views = {"units": (rows.losses, weights)}
        if "all" in self.guesses:
            views["all"] = rows.losses[: len(rows.residuals)], rows.weights
        by_row, by_group = {}, {}
        for view, (losses, own) in views.items():
            if rows.keys.clusters is None:
                by_row[view] = LossSums.of(losses * own, own, self.guesses[view])
            else:
                by_group[view] = _grouped(rows.keys.clusters, losses, own)
        if self.periods is not None:
            times = rows.positions if rows.keys.periods is None else rows.keys.periods
            by_group["time"] = _grouped(serial.period_bins(times, self.periods), *views["units"])
        events = [
            outcome_sums((rows.y - residuals)[held], rows.y[held], weights[held], self.exact)
            for residuals in rows.residuals[: self.events]
        ]
        unscored = int(np.count_nonzero(held) - np.count_nonzero(weights))
        largest = float((rows.losses[0] * weights).max())
        return _Totals(by_row, by_group, events, unscored, largest, self.keep(rows))


def _grouped(codes: Ints, losses: Floats, weights: Floats) -> GroupSums:
    return GroupSums.of(codes, np.vstack([weights, losses * weights]).T)


def _summed(groups: GroupSums) -> LossSums:
    return LossSums.of(np.ascontiguousarray(groups.sums[:, 1:].T), groups.sums[:, 0])


@dataclass(frozen=True)
class Outcome:
    """One layout's held-out losses, as each kind of unit sees them.

    Attributes
    ----------
    views : dict
        "units": held-out rows or clusters. "all": the training units too, under validation.
        "time" and "stretches": periods, and ten runs of them, under rolling origins.
    latest : list or None
        The mean of each loss in the last of the stretches.
    largest_share : float
        The share of the held-out error that the worst row makes.
    """

    scoring: Scoring
    views: dict[str, LossSums]
    latest: list[float] | None
    difference_se: float
    unscored: int
    largest_share: float
    discrimination: tuple[Discrimination, ...]
    rows: HeldOutRows


def hold_out(search: Search, chosen: int, reported: Reported) -> list[Outcome]:
    """The outcome of each repeat."""
    outcomes = []
    for fitter, paths, scores in zip(search.fitters, search.paths, search.scores, strict=True):
        scoring = paths.scoring(search.rule.choose_for_each(scores), chosen, reported)
        outcomes.append(_outcome(fitter, scoring, _totals(fitter, scoring)))
    return outcomes


def _totals(fitter: Fitter, scoring: Scoring) -> _Totals:
    """One pass, and a second if the first shows that the losses were centred on wrong guesses."""
    layout, roster, models = fitter.layout, fitter.roster, len(scoring.split_ete)
    guesses = {"units": scoring.guess} | ({} if layout.refits else {"all": scoring.guess_of_all})
    keep = keeper(roster, models, with_losses=not fitter.squares_residuals)
    events = models if fitter.binary else 0
    tally = _Tally(guesses, layout.periods, keep, events, exact=roster.index is not None)
    totals = scoring.scan(tally, operator.add)
    found = {view: part.means for view, part in totals.by_row.items()}
    on_own_means = totals.chunks == 1 and scoring.guess is None
    if not (on_own_means or all(_close(guesses[view], found[view], models) for view in found)):
        again = scoring.scan(replace(tally, guesses=guesses | found, events=0), operator.add)
        totals = replace(totals, by_row=again.by_row)
    return replace(totals, rows=[keep.gathered(totals.rows)])


def _outcome(fitter: Fitter, scoring: Scoring, totals: _Totals) -> Outcome:
    models = len(scoring.split_ete)
    views = totals.by_row | {view: _summed(sums) for view, sums in totals.by_group.items()}
    se, latest = views["units"].difference_se, None
    if by_period := totals.by_group.get("time"):
        sums = by_period.sums[by_period.sums[:, 0] > 0.0]
        stretches = GroupSums.of(np.arange(len(sums)) * _STRETCHES // len(sums), sums)
        views["stretches"] = _summed(stretches)
        latest = (stretches.sums[-1, 1:] / stretches.sums[-1, 0]).tolist()
        differences = sums[:, 1] - sums[:, min(2, models)]
        se = serial.mean_se(differences, sums[:, 0], fitter.layout.horizon)[0]
    share = totals.largest / (float(views["units"].totals[0]) or 1.0)
    found = tuple(map(discrimination, totals.events))
    return Outcome(scoring, views, latest, se, totals.unscored, share, found, totals.rows[0])


def rows_of(outcomes: Sequence[Outcome], y: Floats | None) -> HeldOutRows:
    """The first repeat's rows, with the mean losses of all. `y` is the response, in memory."""
    rows = outcomes[0].rows
    if y is None:
        return rows
    if len(outcomes) > 1:
        models = range(len(rows.residuals))
        losses = [np.array([each.rows.loss(model) for model in models]) for each in outcomes]
        rows = replace(rows, losses=average(losses))
    return replace(rows, y=y)


def _close(guess: Floats | None, means: Floats, models: int) -> bool:
    """Whether the losses were centred well enough. Differences of predictions matter less."""
    if guess is None:
        return False
    allowed = 1e-9 * means
    allowed[models:-1] = 1e-6 * means[models:-1] + 1e-14 * means[0]
    return bool(np.all(np.abs(guess - means) <= allowed))


def evidence(outcomes: Sequence[Outcome], column: int) -> tuple[Evidence, ...]:
    """What the bound on one of the losses reads. The held-out units come last."""
    views = {
        view: evidence_of(pooled([outcome.views[view].losses[column] for outcome in outcomes]))
        for view, sums in outcomes[0].views.items()
        if column < len(sums.losses)
    }
    own = views.pop("units")
    if "all" in views:
        # The training rows show tails that so few held-out rows miss, but they flatter the mean.
        every = replace(views["all"], mean=max(views["all"].mean, own.mean))
        return every, replace(own, guarded=False)
    if (latest := outcomes[0].latest) is not None:
        # A turbulent spell may go on. It has raised κ too, which must not count twice.
        kappa = min(views["stretches"].kappa, _KAPPA_IN_A_SPELL)
        views["latest"] = replace(views["stretches"], mean=latest[column], kappa=kappa, doubt=0.0)
    return *(replace(each, size=own.count / each.count) for each in views.values()), own


def errors_of(outcomes: Sequence[Outcome], reported: Reported, which: int) -> Errors:
    """The errors of the reported model (0) or of its baseline (1)."""
    return Errors(
        name=reported.names[which],
        ete=float(reported.ete[which]),
        split_ete=float(average([outcome.scoring.split_ete for outcome in outcomes])[which]),
        train_null=reported.null,
        test_null=math.fsum(outcome.scoring.null for outcome in outcomes) / len(outcomes),
        h=float(reported.df[which]) + reported.fixed,
        losses=pooled([outcome.views["units"].losses[which] for outcome in outcomes]),
        evidence=evidence(outcomes, which),
    )
