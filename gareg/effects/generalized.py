"""Double selection for logit and Poisson, after Belloni, Chernozhukov and Wei (2016)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gareg.effects.methods import Plan, choose, least_squares
from gareg.effects.record import Findings
from gareg.effects.regressions import Regressions
from gareg.effects.roles import Cast
from gareg.effects.selected import Procedure, solved
from gareg.effects.selection import union
from gareg.errors import GaregError
from gareg.estimation.likelihood import plug_in
from gareg.estimation.likelihood.baseline import null_fits, refit, separating
from gareg.estimation.likelihood.routes import Trail
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.families import Family
from gareg.penalties.lasso import Lasso
from gareg.support.arrays import Ints


def generalized(data: Regressions, cast: Cast, procedure: Procedure, family: Family) -> Findings:
    """Select for y with the treatments free, then for them under that fit's weights, and refit."""
    selector, free = procedure.selector(data), union(cast.keep, cast.treatments)
    unused = np.setdiff1d(np.arange(cast.response), union(free, cast.controls))
    sets = SetsToFit(data.store, family, free, unused)
    nulls = null_fits(sets, "The treatments and kept controls")
    chosen = plug_in.select(sets, nulls, selector.rule, Lasso(), selector.groups, selector.units)
    support = np.intersect1d(chosen.supports[0].nonzero()[0], cast.controls)
    for_response = selector.with_parents(support)
    first = _fit(data, sets, cast, nulls[0], for_response)
    weighted = procedure.selector(_working(sets, cast, first))
    for_each = {cast.response: for_response} | choose(weighted, cast, [], cast.treatments)[0]
    controls = union(*for_each.values())
    final = procedure.selector(_working(sets, cast, _fit(data, sets, cast, nulls[0], controls)))
    final.costs[:] = weighted.costs
    plan = Plan("double selection", least_squares(final.data, cast, controls), for_each)
    return solved(final, cast, plan, procedure.covariance)


def _fit(data: Regressions, sets: SetsToFit, cast: Cast, null: Trail, controls: Ints) -> Trail:
    """The unpenalized fit. Controls may separate some rows, which then drop out; treatments not."""
    support = np.zeros((1, sets.p), bool)
    support[0, data.independent(controls)] = True
    (trail,) = refit(sets, [0], support, null.last[None])
    on_treatments = replace(
        trail, last_step=trail.last_step * np.isin(np.arange(sets.p + 1), cast.treatments)
    )
    if separating(sets, 0, on_treatments) or not trail.path.converged:
        raise GaregError(
            "The treatments and the chosen controls separate the response "
            f"({separating(sets, 0, trail) or 'all together'}): "
            "they predict it perfectly, so the effect is infinite. Use fewer controls, or a "
            'linear model with family="gaussian".'
        )
    return trail


def _working(sets: SetsToFit, cast: Cast, fit: Trail) -> Regressions:
    """The weighted regression whose solution, scores and Hessian are those of the fit."""
    sample, family, coefs = sets.store.sample, sets.family, fit.last * sets.scales[0]
    objective = sets.objective(sets.blocks[:1])
    assert sample.part is not None
    matrix = sample.part.matrix
    slopes = matrix.dot(coefs[:-1]) - sets.shift @ coefs + coefs[-1]
    index = objective.with_effects(slopes if matrix.offset is None else slopes + matrix.offset)
    curvature = np.maximum(family.curvature(matrix.y, index), 1e-12 * sets.unit)
    weights = sample.roster.weights * curvature
    working = slopes + family.pull(matrix.y, index) / curvature
    data = Regressions.of(sample.reweighted(weights / weights.max(), working), cast.keep)
    # The model puts the variances at 1/curvature; strong overdispersion would make them equal.
    return replace(data, variances=np.sqrt(curvature.max() / curvature))
