"""How strong the instruments are, whether they agree, and the sums that test any effect."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from gareg.effects.covariances import Covariance
from gareg.effects.methods import Plan
from gareg.effects.regressions import Equation, Regressions
from gareg.effects.roles import Cast
from gareg.effects.scores import Parameters
from gareg.effects.selection import Selector, union
from gareg.results.effect_records import Identification, NullScores
from gareg.support.arrays import Floats, Ints

WEAK = 10.0


def _least_strength(used: int, spare: bool) -> float:
    """The first-stage F below which the t test fails.

    Spare instruments bias the estimate, by up to (used − 1)/sqrt(used·F) standard errors, and
    more if they were selected. At this F that is under a third.
    """
    return WEAK * max(2.0, (used - 1) ** 2 / used) if spare else WEAK


@dataclass(frozen=True)
class Instrumented:
    """An estimate by instrumental variables, and what is needed to judge it."""

    selector: Selector
    cast: Cast
    plan: Plan
    covariance: Covariance
    parameters: Parameters

    @property
    def data(self) -> Regressions:
        return self.selector.data

    def identification(self, scale: Floats) -> Identification:
        """`scale` turns each standardized effect into the data's units."""
        used, count = len(self.plan.instruments), len(self.cast.treatments)
        data, controls = self.data, self.plan.controls
        instruments = data.residuals(data.variables(self.plan.instruments), controls)
        treatments = data.residuals(data.variables(self.cast.treatments), controls)
        strengths = [self._strength(treatments, instruments)]
        if count > 1:
            # Each must also be identified apart from the others, as in Sanderson and Windmeijer.
            apart = np.array([self._apart(j)[0][1] for j in range(count)])
            strengths.append(self._strength(apart, instruments) * used / (used - count + 1))
        return Identification(
            instruments=self.cast.named(self.plan.instruments),
            offered=len(self.cast.instruments),
            first_stage=tuple(strengths[0].tolist()),
            weak=bool(
                np.min(strengths) < _least_strength(used, len(self.cast.instruments) > count)
            ),
            hansen=self._hansen(instruments) if used > count else None,
            null_scores=self._null_scores(scale),
        )

    def _strength(self, variables: Floats, instruments: Floats) -> Floats:
        """Each variable's robust F on the instruments, less what picking the best gives."""
        used, offered = len(instruments), len(self.cast.instruments)
        equations = [Equation(variable, instruments, instruments) for variable in variables]
        parameters = replace(self.parameters, treatments=used)
        covs = self.covariance.estimate(self.data.scored(equations), parameters).cov
        walds = np.full(len(equations), math.inf)
        for j, (slopes, cov) in enumerate(
            zip(map(self.data.estimate, equations), covs, strict=True)
        ):
            if cov.any():
                walds[j] = slopes @ np.linalg.pinv(cov) @ slopes
        picked = used - len(self.cast.kept_instruments)
        if self.selector.adds and picked > 0:
            luck = 2.0 * picked * math.log((offered - used + picked) / picked)
            walds = np.maximum(np.sqrt(walds) - math.sqrt(luck), 0.0) ** 2
        return walds / used

    def _hansen(self, instruments: Floats) -> float:
        """The least value of the two-step GMM criterion."""
        data, equation = self.data, self.plan.equation
        error = equation.outcome - data.estimate(equation) @ equation.regressors
        scored = data.products_of(
            error[None, None], instruments[None], np.eye(len(instruments))[None]
        )
        weight = np.linalg.pinv(scored.sandwich(self.covariance.meat(scored))[0])
        products = data.products(instruments)
        moments, slopes = products @ error, products @ equation.regressors.T
        pull = slopes.T @ weight @ moments
        step = np.linalg.lstsq(slopes.T @ weight @ slopes, pull, None)[0]
        return max(float(moments @ weight @ moments - pull @ step), 0.0)

    def _apart(self, j: int, equation: Equation | None = None) -> tuple[Floats, Floats, Floats]:
        """The outcome and treatment j, less their IV fit on the other treatments; and those."""
        equation = equation or self.plan.equation
        others, levers = (
            np.delete(part, j, axis=0) for part in (equation.regressors, equation.instruments)
        )
        own = np.array([equation.outcome, equation.regressors[j]])
        return self._net_of(own, others, levers), others, levers

    def _net_of(self, variables: Floats, regressors: Floats, levers: Floats) -> Floats:
        """What a fit on `regressors`, with `levers` as their instruments, leaves of `variables`."""
        products = self.data.products(levers)
        slopes = np.linalg.solve(products @ regressors.T, products @ variables.T)
        return variables - slopes.T @ regressors

    def _null_scores(self, scale: Floats) -> tuple[NullScores, ...]:
        """For each treatment, the sums that test any value of its effect with each instrument."""
        data, equation, parameters = self.data, self.plan.equation, self.parameters
        levers = equation.instruments
        if len(self.cast.instruments) > len(scale):
            equation, levers, parameters = self._with_every_instrument()
        found = []
        for j, unit in enumerate(scale.tolist()):
            own, others, of_others = self._apart(j, equation)
            mine = levers if len(levers) > len(scale) else levers[j : j + 1]
            mine = self._net_of(mine, of_others, others)
            variances = np.einsum("ij,ij->i", data.products(mine), mine)
            mine = mine[variances > (1e-10 if len(mine) > 1 else 0.0)]
            bread = np.broadcast_to(np.diag([unit, 1.0]), (len(mine), 2, 2))
            scored = data.products_of(own[None], mine[:, None], bread)
            variance = self.covariance.estimate(scored, parameters)
            sums = data.products(mine) @ own.T * [unit, 1.0]
            found.append(NullScores(sums, variance.cov, variance.df[:, 0]))
        return tuple(found)

    def _with_every_instrument(self) -> tuple[Equation, Floats, Parameters]:
        """The equation, all the instruments, and the counts, given the controls that they need."""
        data, cast, controls = self.data, self.cast, self._controls_for_all()
        columns = [cast.response, *cast.treatments, *cast.instruments]
        left = data.residuals(data.variables(columns), controls)
        treatments, instruments = np.split(left[1:], [len(cast.treatments)])
        levers = data.residuals(self.plan.equation.instruments, controls)
        more, before = np.setdiff1d(controls, self.plan.controls), self.parameters
        parameters = replace(
            before,
            controls=before.controls + len(more),
            effective_controls=before.effective_controls + self.selector.costs[more].sum(),
        )
        return Equation(left[0], treatments, levers), instruments, parameters

    def _controls_for_all(self) -> Ints:
        """Those of the estimate, and those that the instruments not in use call for."""
        selector, chosen = replace(self.selector, adds=True), self.plan.controls
        selector.costs[:] = self.selector.costs
        others = self.data.variables(np.setdiff1d(self.cast.instruments, self.plan.instruments))
        added = selector.with_parents(
            union(*selector.additions(others, self.cast.controls, chosen))
        )
        return union(chosen, np.intersect1d(added, self.cast.controls))
