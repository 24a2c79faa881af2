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
        instruments = self.data.residuals(
            self.data.variables(self.plan.instruments), self.plan.controls
        )
        treatments = self.data.residuals(
            self.data.variables(self.cast.treatments), self.plan.controls
        )
        strengths = [self._strength(treatments, instruments)]
        if (
            count > 1
        ):  # Each must also be identified apart from the others, as in Sanderson and Windmeijer.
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
        slopes = map(self.data.estimate, equations)
        walds = np.array(
            [
                b @ np.linalg.pinv(v) @ b if v.any() else math.inf
                for b, v in zip(slopes, covs, strict=True)
            ]
        )
        if self.selector.adds:
            picked = used - len(self.cast.kept_instruments)
            luck = (
                2.0 * picked * math.log((offered - used + picked) / picked) if picked > 0 else 0.0
            )
            walds = np.maximum(np.sqrt(walds) - math.sqrt(luck), 0.0) ** 2
        return walds / used

    def _hansen(self, instruments: Floats) -> float:
        """The least value of the two-step GMM criterion."""
        data, equation = self.data, self.plan.equation
        error = equation.outcome - data.estimate(equation) @ equation.regressors
        scored = data.products_of(
            error[None, None], instruments[None], np.eye(len(instruments))[None]
        )
        weight, products = (
            np.linalg.pinv(scored.sandwich(self.covariance.meat(scored))[0]),
            data.products(instruments),
        )
        moments, slopes = products @ error, products @ equation.regressors.T
        pull = slopes.T @ weight @ moments
        return max(
            float(
                moments @ weight @ moments
                - pull @ np.linalg.lstsq(slopes.T @ weight @ slopes, pull, None)[0]
            ),
            0.0,
        )

    def _apart(self, j: int, equation: Equation | None = None) -> tuple[Floats, Floats, Floats]:
        """The outcome and treatment j, less their IV fit on the other treatments; and those."""
        equation = equation or self.plan.equation
        others, levers = (
            np.delete(part, j, axis=0) for part in (equation.regressors, equation.instruments)
        )
        own = np.array([equation.outcome, equation.regressors[j]])
        products = self.data.products(levers)
        return (
            own - np.linalg.solve(products @ others.T, products @ own.T).T @ others,
            others,
            levers,
        )

    def _null_scores(self, scale: Floats) -> tuple[NullScores, ...]:
        """For each treatment, the sums that test any value of its effect with each instrument."""
        data, cast, equation = self.data, self.cast, self.plan.equation
        levers, parameters = equation.instruments, self.parameters
        if len(cast.instruments) > len(cast.treatments):
            controls = self._controls_for_all()
            left = data.residuals(
                data.variables([cast.response, *cast.treatments, *cast.instruments]), controls
            )
            equation = Equation(
                left[0], left[1 : 1 + len(levers)], data.residuals(levers, controls)
            )
            levers, more = left[1 + len(levers) :], np.setdiff1d(controls, self.plan.controls)
            parameters = replace(
                parameters,
                controls=parameters.controls + len(more),
                effective_controls=parameters.effective_controls + self.selector.costs[more].sum(),
            )
        found = []
        for j, unit in enumerate(scale.tolist()):
            own, others, of_others = self._apart(j, equation)
            mine = levers if len(levers) > len(scale) else levers[j : j + 1]
            products = data.products(others)
            mine = mine - np.linalg.solve(products @ of_others.T, products @ mine.T).T @ of_others
            mine = mine[
                np.einsum("ij,ij->i", data.products(mine), mine) > (1e-10 if len(mine) > 1 else 0.0)
            ]
            bread = np.broadcast_to(np.diag([unit, 1.0]), (len(mine), 2, 2))
            variance = self.covariance.estimate(
                data.products_of(own[None], mine[:, None], bread), parameters
            )
            found.append(
                NullScores(
                    data.products(mine) @ own.T * [unit, 1.0], variance.cov, variance.df[:, 0]
                )
            )
        return tuple(found)

    def _controls_for_all(self) -> Ints:
        """Those of the estimate, and those that the instruments not in use call for."""
        selector, chosen = replace(self.selector, adds=True), self.plan.controls
        selector.costs[:] = self.selector.costs
        others = self.data.variables(np.setdiff1d(self.cast.instruments, self.plan.instruments))
        added = selector.with_parents(
            union(*selector.additions(others, self.cast.controls, chosen))
        )
        return union(chosen, np.intersect1d(added, self.cast.controls))
