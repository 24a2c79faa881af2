"""Effects by cross-fitting, after Chernozhukov et al. (2018)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from gareg.effects.covariances import Covariance
from gareg.effects.estimands import Estimand, Observed, ScoreParts
from gareg.effects.folding import Folding, foldings
from gareg.effects.instruments import WEAK
from gareg.effects.learners import Learner, Nuisance
from gareg.effects.overlap import Arms, check_groups, check_sizes
from gareg.effects.record import Findings
from gareg.effects.regressions import Regressions
from gareg.effects.roles import Cast
from gareg.effects.scores import (
    TINY,
    Parameters,
    RowScores,
    ScoreBatch,
    Uncertainty,
    crossing_effects,
)
from gareg.errors import GaregError
from gareg.results.effect_records import CrossFitting, Estimate, Identification, NullScores
from gareg.sample.base import Sample
from gareg.sample.fixed_effects import Dummies
from gareg.sample.schemes import Scheme
from gareg.support.arrays import Floats, Mask

_SHARED_ERRORS = 3.0


@dataclass(frozen=True)
class CrossFit:
    """The resolved arguments of cross-fitting."""

    estimand: Estimand
    learner: Learner
    scheme: Scheme
    clip: float
    seed: int


@dataclass(frozen=True)
class _Draw:
    """One draw of the folds. `null` is the covariance of each effect's totals of b and of a."""

    residuals: Floats
    sums: Floats
    variance: Uncertainty
    null: Uncertainty | None
    design_effects: Floats

    @property
    def effects(self) -> Floats:
        return self.sums[:, 0] / self.sums[:, 1]

    def widened(self, columns_per_row: float) -> _Draw:
        """Allow for the errors of each fold being in the other folds' least-squares fits.

        That correlates the folds' scores, which a sum over rows or clusters does not see.
        """
        factors = 1.0 + _SHARED_ERRORS * columns_per_row * self.design_effects
        cov = self.variance.cov * np.sqrt(np.outer(factors, factors))
        null = self.null and replace(self.null, cov=self.null.cov * factors[:, None, None])
        return replace(self, variance=replace(self.variance, cov=cov), null=null)


def cross_fit(data: Regressions, cast: Cast, plan: CrossFit, covariance: Covariance) -> Findings:
    """Estimate the effects on each draw of the folds, and take the median."""
    sample, estimand = data.store.sample, plan.estimand
    observed = _observed(sample, cast)
    estimand.check(observed)
    cast.check_varies(data, cast.instruments, cast.spanning_controls(data))
    splitter, nuisances = estimand.splitter(cast), estimand.nuisances(observed)
    if splitter is not None and sample.roster.absorbed:
        raise GaregError(
            f"absorb does not go with the {estimand.name}, whose propensity cannot absorb effects. "
            "Write C(group) in the formula, or leave estimand out for the partially linear effect."
        )
    check_groups(sample, observed)
    arms = None if splitter is None else Arms(cast.names[splitter], observed.values[splitter] > 0.0)
    draws = []
    layouts = foldings(sample, plan.scheme, plan.seed, arms.treated if arms else None)
    notes: tuple[str, ...] = ()
    for folding in layouts:
        check_sizes(folding, arms)
        predicted = plan.learner.predict(sample, folding, nuisances)
        residuals = predicted.residuals
        if arms:
            notes = arms.overlap_notes(residuals[0], plan.clip, estimand.needs_both_arms)
        parts = _by_group(sample, estimand.parts(observed, np.nan_to_num(residuals), plan.clip))
        draw = _draw(data, folding, parts, residuals, covariance, estimand.instrumented)
        if splitter is None and not covariance.conventional:
            draw = draw.widened(predicted.unpenalized / folding.training_rows)
        draws.append(draw)
    estimate = _median(_names(sample, cast), draws)
    return Findings(
        method=f"cross-fitted {estimand.name}",
        estimate=estimate,
        identification=_identification(cast, estimate, draws) if estimand.instrumented else None,
        cross_fitting=_diagnostics(sample, plan, layouts[-1], nuisances, draws[-1].residuals, arms),
        unscored=int(np.isnan(draws[-1].residuals[0]).sum()),
        notes=notes,
    )


def _observed(sample: Sample, cast: Cast) -> Observed:
    assert sample.part is not None
    matrix = sample.part.matrix
    values = {cast.response: matrix.y if matrix.offset is None else matrix.y - matrix.offset}
    for j in (*cast.treatments.tolist(), *cast.instruments.tolist()):
        values[j] = matrix.dot(np.eye(1, cast.response, j)[0])
    return Observed(cast, values)


def _by_group(sample: Sample, parts: ScoreParts) -> ScoreParts:
    """One effect for each group of `by`, with the others' rows at 0."""
    if (by := sample.roster.by) is None:
        return parts
    member = by.codes == np.arange(by.size)[:, None]
    grouped = (part[:, None] * member for part in (parts.a, parts.b, parts.levers))
    return ScoreParts(*(part.reshape(-1, sample.n) for part in grouped))


def _names(sample: Sample, cast: Cast) -> tuple[str, ...]:
    names, by = cast.named(cast.treatments), sample.roster.by
    if by is None:
        return names
    return tuple(f"{name}:{by.name}[{level}]" for name in names for level in by.levels)


def _draw(
    data: Regressions,
    folding: Folding,
    parts: ScoreParts,
    residuals: Floats,
    covariance: Covariance,
    instrumented: bool,
) -> _Draw:
    sample, count = data.store.sample, len(parts.a)
    roster, crossing = sample.roster, crossing_effects(sample, data.fixed)
    absorbed = {"fixed": data.fixed, "crossing": crossing} if roster.absorbed else {}
    parameters = Parameters(sample.n, count, **absorbed)
    covariance = covariance.cross_fitted(folding.outer[folding.blocks])
    weights = folding.weights(roster) * ~np.isnan(residuals).any(axis=0)
    sums = np.column_stack([parts.b @ weights, parts.a @ weights])
    if not np.all(sums[:, 1]):
        raise GaregError(
            "The treatment does not move at all once the controls, and any instrument, are "
            "allowed for, so its effect is not identified. Check the rows in use."
        )

    def estimate(values: Floats, levers: Floats, bread: Floats) -> Uncertainty:
        each_row = weights[:, None, None]
        rows = RowScores(roster.keys, np.arange(sample.n), weights, values * each_row, levers)
        gram = (levers * each_row).transpose(1, 2, 0) @ levers.transpose(1, 0, 2)
        scored = ScoreBatch(lambda step: step(rows), gram, bread)
        return covariance.estimate(scored, parameters)

    null = None
    if instrumented:
        both = np.stack([parts.b.T, parts.a.T], axis=2)
        null = estimate(both, parts.levers.T[:, :, None], np.tile(np.eye(2), (count, 1, 1)))
    scores = parts.b - parts.a * (sums[:, :1] / sums[:, 1:])
    bread = np.diag(1.0 / sums[:, 1])
    variance = estimate(scores.T[:, None], parts.levers.T[:, None], bread[None])
    if_independent = np.square(scores) @ np.square(weights) / np.square(sums[:, 1])
    design_effects = np.maximum(variance.cov[0].diagonal() / (if_independent + TINY), 1.0)
    return _Draw(residuals, sums, variance, null, design_effects)


def _median(names: tuple[str, ...], draws: list[_Draw]) -> Estimate:
    """The median over the draws, whose spread about it adds to the variance."""
    effects = np.median([draw.effects for draw in draws], axis=0)
    gaps = np.array([draw.effects - effects for draw in draws])
    covs = np.array([draw.variance.cov[0] for draw in draws]) + gaps[:, :, None] * gaps[:, None]
    # Medians entry by entry need not make a covariance, so the correlations are the mean's.
    mean = covs.mean(axis=0)
    variances = np.median(np.einsum("rjj->rj", covs), axis=0)
    scale = np.sqrt(np.abs(variances / (mean.diagonal() + TINY)))
    df = np.median([draw.variance.df[0] for draw in draws], axis=0)
    return Estimate(names, effects, mean * np.outer(scale, scale), df)


def _identification(cast: Cast, estimate: Estimate, draws: list[_Draw]) -> Identification:
    nulls = [draw.null for draw in draws if draw.null is not None]
    strength = np.median([draw.sums[:, 1] for draw in draws], axis=0)
    sums = np.column_stack([estimate.coefs * strength, strength])
    gaps = np.array([draw.sums - sums for draw in draws])
    between = np.einsum("rbi,rbj->bij", gaps, gaps) / len(draws)
    covs = np.mean([null.cov for null in nulls], axis=0) + between
    df = np.median([null.df[:, 0] for null in nulls], axis=0)
    first_stage = strength**2 / np.maximum(covs[:, 1, 1], TINY)
    return Identification(
        instruments=cast.named(cast.instruments),
        offered=1,
        first_stage=tuple(first_stage.tolist()),
        weak=bool(first_stage.min() < WEAK),
        hansen=None,
        null_scores=tuple(map(NullScores, sums[:, None], covs[:, None], df[:, None])),
    )


def _diagnostics(
    sample: Sample,
    plan: CrossFit,
    folding: Folding,
    nuisances: list[Nuisance],
    residuals: Floats,
    arms: Arms | None,
) -> CrossFitting:
    rsquared = {}
    for nuisance, errors in zip(nuisances, residuals, strict=True):
        rows = ~np.isnan(errors) & folding.in_arm(nuisance.arm)[folding.blocks]
        rsquared[nuisance.name] = _rsquared(sample, nuisance.values, errors, rows)
    ranges = arms.ranges(residuals[0]) if arms else {}
    clipped = arms.clipped(residuals[0], plan.clip) if arms else 0
    learner = plan.learner.description
    return CrossFitting(folding.description, learner, rsquared, ranges, plan.clip, clipped)


def _rsquared(sample: Sample, values: Floats, errors: Floats, rows: Mask) -> float:
    """Within any fixed effects; NaN for a constant."""
    if not np.ptp(values[rows]):
        return math.nan
    weights = sample.roster.weights * rows
    centred = (values - np.average(values, weights=weights))[None]
    if sample.roster.absorbed:
        Dummies.of(sample.roster).reweighted(weights).sweep(centred)
    return 1.0 - float(weights[rows] @ np.square(errors[rows]) / (weights @ np.square(centred[0])))
