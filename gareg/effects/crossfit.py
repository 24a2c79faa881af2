"""Effects by cross-fitting, after Chernozhukov et al. (2018)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gareg.effects.covariances import Covariance
from gareg.effects.estimands import Estimand, Observed, Terms
from gareg.effects.folding import Folding, foldings
from gareg.effects.instruments import WEAK
from gareg.effects.learners import Learner, Nuisance
from gareg.effects.record import Findings
from gareg.effects.regressions import Regressions
from gareg.effects.roles import Cast
from gareg.effects.scores import Parameters, RowScores, Scored, Variance
from gareg.errors import GaregError
from gareg.estimation import aliasing
from gareg.estimation.keys import rows_key
from gareg.results.effect_records import CrossFitting, Estimate, Identification, NullScores
from gareg.sample.base import Sample
from gareg.sample.fixed_effects import Dummies
from gareg.sample.schemes import Scheme
from gareg.support.arrays import Floats, Mask

_FEWEST_IN_AN_ARM = 4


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
    variance: Variance
    null: Variance | None

    @property
    def effects(self) -> Floats:
        return self.sums[:, 0] / self.sums[:, 1]


def cross_fit(data: Regressions, cast: Cast, plan: CrossFit, covariance: Covariance) -> Findings:
    sample, estimand = data.store.sample, plan.estimand
    observed = _observed(sample, cast)
    estimand.check(observed)
    cast.check_varies(
        data,
        cast.instruments,
        cast.controls[:0] if (every := cast.every_control(data)) is None else every,
    )
    splitter, nuisances = estimand.splitter(cast), estimand.nuisances(observed)
    if splitter is not None and sample.roster.absorbed:
        raise GaregError(
            f"absorb does not go with the {estimand.name}, whose propensity cannot absorb effects. "
            "Write C(group) in the formula, or leave estimand out for the partially linear effect."
        )
    arms = None if splitter is None else observed.values[splitter].astype(np.intp)
    draws, layouts = [], foldings(sample, plan.scheme, plan.seed, arms)
    for folding in layouts:
        _check_sizes(sample, folding, None if splitter is None else cast.names[splitter])
        residuals = plan.learner.residuals(sample, folding, nuisances)
        if splitter is not None:
            _check_overlap(cast.names[splitter], observed.values[splitter], residuals[0], plan.clip)
        terms = _by_group(sample, estimand.terms(observed, np.nan_to_num(residuals), plan.clip))
        draws.append(_draw(sample, folding, terms, residuals, covariance, estimand.instrumented))
    estimate = _median(_names(sample, cast), draws)
    return Findings(
        method=f"cross-fitted {estimand.name}",
        estimate=estimate,
        rows_key=rows_key(data.store),
        notes=aliasing.column_notes(data.store, data.scaling, cast.keep),
        identification=_identification(cast, estimate, draws) if estimand.instrumented else None,
        cross_fitting=_diagnostics(sample, plan, layouts[0], nuisances, draws[0].residuals, arms),
        unscored=int(np.isnan(draws[0].residuals[0]).sum()),
    )


def _observed(sample: Sample, cast: Cast) -> Observed:
    assert sample.part is not None
    matrix = sample.part.matrix
    values = {
        j: matrix.dot(np.eye(1, cast.response, j)[0])
        for j in (*cast.treatments.tolist(), *cast.instruments.tolist())
    }
    return Observed(
        cast,
        values | {cast.response: matrix.y if matrix.offset is None else matrix.y - matrix.offset},
    )


def _check_sizes(sample: Sample, folding: Folding, splitter: str | None) -> None:
    counts = np.bincount(folding.blocks)
    for arm in (None,) if splitter is None else (0, 1):
        cells = [folding.cells(fold, arm) for fold in range(folding.count)]
        if (
            min(own.max() for own in cells) < 1
            or min(counts[own >= 0].sum() for own in cells) < _FEWEST_IN_AN_ARM
        ):
            rows = counts[folding.arms == arm].sum() if splitter else sample.n
            which = (
                f"The arm {splitter} = {arm} is too small: its"
                if splitter
                else "The sample is too small: its"
            )
            raise GaregError(
                f"{which} {rows:,} rows must leave each of the {folding.count} training sets at "
                "least "
                f"{_FEWEST_IN_AN_ARM}, in two or more of the other folds. Use double selection, by "
                "leaving out estimand, learner and method."
            )


def _check_overlap(name: str, arms: Floats, residuals: Floats, clip: float) -> None:
    untreated, treated = (arm - residuals[arms == arm] for arm in (0.0, 1.0))
    inside = [np.any((own > clip) & (own < 1.0 - clip)) for own in (untreated, treated)]
    clipped = np.mean(np.abs(residuals) <= max(clip, 0.01))
    if untreated.max() < treated.min() or (
        not all(inside) and clipped > 0.9 and np.ptp(arms - residuals) > 0.5
    ):
        raise GaregError(
            f"There is no overlap: the controls predict {name!r} perfectly, with held-out "
            f"propensities up to {untreated.max():.3g} in one arm and from {treated.min():.3g} in "
            "the other. No comparable rows exist. Drop the controls that decide it, or keep only "
            "rows where both arms occur."
        )


def _by_group(sample: Sample, terms: Terms) -> Terms:
    """One effect for each group of `by`, with the others' rows at 0."""
    if (by := sample.roster.by) is None:
        return terms
    member = by.codes == np.arange(by.size)[:, None]
    return Terms(*((part[:, None] * member).reshape(-1, sample.n) for part in vars(terms).values()))


def _names(sample: Sample, cast: Cast) -> tuple[str, ...]:
    names, by = cast.named(cast.treatments), sample.roster.by
    return (
        names
        if by is None
        else tuple(f"{name}:{by.name}[{level}]" for name in names for level in by.levels)
    )


def _draw(
    sample: Sample,
    folding: Folding,
    terms: Terms,
    residuals: Floats,
    covariance: Covariance,
    instrumented: bool,
) -> _Draw:
    roster = sample.roster
    weights = folding.weights(roster) * ~np.isnan(residuals).any(axis=0)
    sums, parameters = (
        np.column_stack([terms.b @ weights, terms.a @ weights]),
        Parameters(sample.n, len(terms.a)),
    )
    if not np.all(sums[:, 1]):
        raise GaregError(
            "Some group has no rows that identify its effect, such as no treated ones. Pool it "
            "with another."
        )

    def estimate(values: Floats, levers: Floats, bread: Floats) -> Variance:
        rows = RowScores(
            roster.keys, np.arange(sample.n), weights, values * weights[:, None, None], levers
        )
        gram = (levers * weights[:, None, None]).transpose(1, 2, 0) @ levers.transpose(1, 0, 2)
        return covariance.estimate(Scored(lambda step: step(rows), gram, bread), parameters)

    scores, null = terms.b - terms.a * (sums[:, :1] / sums[:, 1:]), None
    if instrumented:
        both = np.stack([terms.b.T, terms.a.T], axis=2)
        null = estimate(
            both, terms.levers.T[:, :, None], np.broadcast_to(np.eye(2), (len(sums), 2, 2))
        )
    return _Draw(
        residuals,
        sums,
        estimate(scores.T[:, None], terms.levers.T[:, None], np.diag(1.0 / sums[:, 1])[None]),
        null,
    )


def _median(names: tuple[str, ...], draws: list[_Draw]) -> Estimate:
    """The median over the draws, whose spread about it adds to the variance."""
    effects = np.median([draw.effects for draw in draws], axis=0)
    covs = np.array(
        [
            draw.variance.cov[0] + np.outer(draw.effects - effects, draw.effects - effects)
            for draw in draws
        ]
    )
    mean = covs.mean(axis=0)
    scale = np.sqrt(
        np.abs(np.median(np.einsum("rjj->rj", covs), axis=0) / (mean.diagonal() + 1e-300))
    )
    return Estimate(
        names,
        effects,
        mean * np.outer(scale, scale),
        np.median([draw.variance.df[0] for draw in draws], axis=0),
    )


def _identification(cast: Cast, estimate: Estimate, draws: list[_Draw]) -> Identification:
    nulls = [draw.null for draw in draws if draw.null is not None]
    strength = np.median([draw.sums[:, 1] for draw in draws], axis=0)
    sums = np.column_stack([estimate.coefs * strength, strength])
    spread = np.array([draw.sums - sums for draw in draws])
    covs = np.mean([null.cov for null in nulls], axis=0) + np.einsum(
        "rbi,rbj->bij", spread, spread
    ) / len(draws)
    df = np.median([null.df[:, 0] for null in nulls], axis=0)
    first_stage = strength**2 / np.maximum(covs[:, 1, 1], 1e-300)
    return Identification(
        instruments=cast.named(cast.instruments),
        offered=1,
        first_stage=tuple(first_stage.tolist()),
        weak=bool(first_stage.min() < WEAK),
        hansen=None,
        null_scores=tuple(
            NullScores(sums[j : j + 1], covs[j : j + 1], df[j : j + 1]) for j in range(len(sums))
        ),
    )


def _diagnostics(
    sample: Sample,
    plan: CrossFit,
    folding: Folding,
    nuisances: list[Nuisance],
    residuals: Floats,
    arms: np.ndarray | None,
) -> CrossFitting:
    rsquared, ranges, clipped = {}, {}, 0
    for nuisance, errors in zip(nuisances, residuals, strict=True):
        rows = ~np.isnan(errors) & (nuisance.arm is None or arms == nuisance.arm)
        rsquared[nuisance.name] = _rsquared(sample, nuisance.values, errors, rows)
    if arms is not None:
        propensities = arms - residuals[0]
        ranges = {
            f"{nuisances[0].name} = {arm}": tuple(
                np.quantile(propensities[arms == arm], [0, 1]).tolist()
            )
            for arm in (0, 1)
        }
        clipped = int(
            np.count_nonzero((propensities < plan.clip) | (propensities > 1.0 - plan.clip))
        )
    return CrossFitting(
        folding.description, plan.learner.description, rsquared, ranges, plan.clip, clipped
    )


def _rsquared(sample: Sample, values: Floats, errors: Floats, rows: Mask) -> float:
    """Within any fixed effects; NaN for a constant."""
    weights = sample.roster.weights * rows
    centred = (values - np.average(values, weights=weights))[None]
    if sample.roster.absorbed:
        Dummies.of(sample.roster).reweighted(weights).sweep(centred)
    total = float(weights @ np.square(centred[0]))
    return (
        1.0 - float(weights[rows] @ np.square(errors[rows])) / total
        if np.ptp(values[rows])
        else math.nan
    )
