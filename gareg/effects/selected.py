"""Effects after selecting controls on the whole sample."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gareg.effects.covariances import Covariance
from gareg.effects.instruments import Instrumented
from gareg.effects.methods import Plan, least_squares
from gareg.effects.record import Findings
from gareg.effects.regressions import Equation, Regressions
from gareg.effects.roles import Cast
from gareg.effects.scores import Parameters, crossing_effects
from gareg.effects.selection import Selector
from gareg.errors import GaregError
from gareg.estimation import aliasing
from gareg.estimation.setting import final_problem
from gareg.results.effect_records import Estimate
from gareg.support.arrays import Floats, Ints
from gareg.tuning.loadings import by_cluster
from gareg.tuning.plugin import Plugin

_WIDEST_GAP = 0.5
"""Lassos miss confounders whose slopes cancel. Least squares on every candidate does not, so the
estimate must stay within this many standard errors of it."""


@dataclass(frozen=True)
class Procedure:
    """How controls are chosen and errors computed. Without a `rule`, the plug-in is added to."""

    rule: Plugin | None
    covariance: Covariance

    def selector(self, data: Regressions) -> Selector:
        sample = data.store.sample
        assert sample.design.roles is not None
        parents = sample.design.roles.parents
        if self.rule is not None:
            return Selector(data, self.rule, False, by_cluster, sample.roster.units.count, parents)
        return Selector(data, Plugin(), True, *self.covariance.dependence(sample), parents)


def after_selection(
    data: Regressions, cast: Cast, procedure: Procedure, method: Callable[[Selector, Cast], Plan]
) -> Findings:
    selector = procedure.selector(data)
    try:
        plan = method(selector, cast)
    except np.linalg.LinAlgError:
        raise _unidentified() from None
    found = solved(selector, cast, plan, procedure.covariance)
    every = cast.every_control(data)
    if every is None or len(plan.instruments) or not len(every):
        return found
    parameters = _parameters(selector, cast, data.independent(every))
    equation = least_squares(data, cast, every)
    estimate = _estimate(data, cast, equation, procedure.covariance, parameters)
    gaps = np.abs(estimate.coefs - found.estimate.coefs)
    errors = np.sqrt(np.abs(estimate.cov.diagonal()))
    left_out = len(plan.controls) < len(every)
    if left_out and selector.can_add(every) and np.any(gaps > _WIDEST_GAP * errors):
        chosen = plan.chosen | dict.fromkeys(cast.treatments.tolist(), every)
        found = solved(selector, cast, Plan(plan.method, equation, chosen), procedure.covariance)
        note = "The controls that the lassos left out move the estimate, so all are used."
        found = replace(found, notes=(note,))
    return replace(found, all_controls=estimate)


def solved(selector: Selector, cast: Cast, plan: Plan, covariance: Covariance) -> Findings:
    """Check that the plan's equation has a solution, and find it with its covariance."""
    data, controls = selector.data, selector.data.independent(plan.controls)
    if len(controls) + max(len(cast.treatments), len(plan.instruments)) >= data.free:
        raise GaregError(
            f"The {data.problem.n:,} rows leave no degrees of freedom after the {len(controls):,} "
            "chosen controls and the terms that are always used. Drop terms from keep or absorb."
        )
    cast.check_varies(data, cast.treatments, controls)
    if len(cast.instruments):
        enough = len(plan.instruments) >= len(cast.treatments)
        cast.check_varies(data, plan.instruments if enough else cast.instruments, controls)
    _check_left_out(data, cast, controls, np.setdiff1d(plan.controls, controls))
    parameters, identification = _parameters(selector, cast, controls), None
    try:
        estimate = _estimate(data, cast, plan.equation, covariance, parameters)
        if len(plan.instruments):
            instrumented = Instrumented(selector, cast, plan, covariance, parameters)
            identification = instrumented.identification(_units(data, cast))
    except np.linalg.LinAlgError:
        raise _unidentified() from None
    return Findings(plan.method, estimate, plan.chosen, identification=identification)


def _unidentified() -> GaregError:
    return GaregError(
        "The instruments are exactly unrelated to some combination of the treatments, so the "
        "effects are not identified. Find an instrument for each treatment."
    )


def _check_left_out(data: Regressions, cast: Cast, used: Ints, spanned: Ints) -> None:
    """Controls are left out only if they really are redundant."""
    left = np.union1d(spanned, aliasing.redundant_kept(data.scaling, cast.keep))
    if len(left):
        whole = final_problem(data.store, 1.0, cast.keep[:0])[0] if len(cast.keep) else data.problem
        aliasing.check_redundant(
            data.store, whole, data.scaling, np.union1d(used, data.scaling.kept), left
        )


def _parameters(selector: Selector, cast: Cast, controls: Ints) -> Parameters:
    data, kept = selector.data, len(selector.data.scaling.kept)
    # Costs add up only while they are a modest share of the rows.
    cost = min(float(selector.costs[controls].sum()), max(data.free / 2, len(controls)))
    return Parameters(
        n=data.problem.n,
        treatments=len(cast.treatments),
        controls=len(controls) + kept,
        effective_controls=cost + kept,
        fixed=data.fixed,
        crossing=crossing_effects(data.store.sample, data.fixed),
    )


def _units(data: Regressions, cast: Cast) -> Floats:
    return data.scaling.inverse[cast.treatments] / data.scaling.inverse[-1]


def _estimate(
    data: Regressions,
    cast: Cast,
    equation: Equation,
    covariance: Covariance,
    parameters: Parameters,
) -> Estimate:
    variance = covariance.estimate(data.scored([equation]), parameters)
    units = _units(data, cast)
    return Estimate(
        cast.named(cast.treatments),
        data.estimate(equation) * units,
        variance.cov[0] * np.outer(units, units),
        variance.df[0],
    )
