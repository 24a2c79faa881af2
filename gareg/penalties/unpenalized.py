"""The two baselines: least squares, and forward stagewise regression where it does not exist."""

from dataclasses import dataclass

import numpy as np

from gareg.errors import GaregError
from gareg.penalties.base import HELD_OUT_RULES, Path, Penalty, Setting
from gareg.sample.problem import Problem
from gareg.solvers.stagewise import stagewise, wide_stagewise
from gareg.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Unpenalized(Penalty):
    """A fit with nothing to tune: its path is one point."""

    rules = HELD_OUT_RULES
    parameter = "none"

    def grid(self, problem: Problem, decades: int) -> Floats:
        return np.zeros(1)


class OLS(Unpenalized):
    """Least squares. A column that earlier ones span gets 0."""

    name = "OLS"
    every_family = True

    @property
    def description(self) -> str:
        return "none (OLS)"

    def prepare(self, setting: Setting) -> Penalty:
        if not setting.has_ols:
            raise GaregError(
                f"An unpenalized fit such as OLS needs more than {setting.p + 1:,} rows in every "
                f"training set for these {setting.p:,} columns, and the smallest has too few. "
                'Use a penalty such as "l1", more folds, or fewer terms.'
            )
        return self

    def path(self, problem: Problem, lams: Floats) -> Path:
        columns = problem.factor.columns
        coefs = problem.factor.solve(problem.c)[columns]
        error = max(problem.yy - float(coefs @ problem.c[columns]), 0.0)
        return Path(columns, coefs[None], np.array([len(columns) * 1.0]), errors=np.array([error]))


class FSR(Unpenalized):
    """Forward stagewise regression, up to n/2 nonzero coefficients."""

    name = "FSR"

    @property
    def description(self) -> str:
        return "none (forward stagewise)"

    def path(self, problem: Problem, lams: Floats) -> Path:
        most = max(problem.n // 2, 1)
        if problem.gram is not None:
            return Path.of(stagewise(problem.c, problem.gram, most)[None])
        assert problem.rows is not None
        z = problem.rows.T

        def rough_rows(columns: Ints) -> Floats:
            return problem.rough_products(z[columns])

        return Path.of(wide_stagewise(problem.c, z, rough_rows, problem.roughness, most)[None])
