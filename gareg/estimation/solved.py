"""The penalized path and the baseline on one training set."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from gareg.penalties.base import Path, Penalty
from gareg.sample.moments import Forms, Training
from gareg.sample.problem import Problem, Scaling, standardize
from gareg.sample.splits import Blocks
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, Ints
from gareg.tuning.rules import InSample


@dataclass(frozen=True)
class Solved:
    """One entry for each grid point, and a last one for the baseline. `ete` is standardized."""

    scaling: Scaling
    residuals: Forms
    df: Floats
    ete: Floats
    converged: bool


@dataclass(frozen=True)
class Recipe:
    """What is done alike on every training set.

    Attributes
    ----------
    own : mapping
        Training sets that have their own version of the penalty, as under the plug-in rule.
    """

    y_scale: float
    intercept: bool
    keep: Ints
    penalty: Penalty
    baseline: Penalty
    lams: Floats = field(default_factory=lambda: np.zeros(1))
    own: Mapping[Blocks, Penalty] = field(default_factory=dict)

    def standardize(self, train: Training) -> tuple[Problem, Scaling]:
        return standardize(train, self.y_scale, self.intercept, self.keep)

    @property
    def ends_at_baseline(self) -> bool:
        """Whether the last grid point is the baseline itself."""
        at_zero = self.penalty.parameter == "lambda" and self.lams[-1] == 0.0
        return bool(at_zero or self.penalty == self.baseline)

    def solve(self, blocks: Blocks, problem: Problem, scaling: Scaling) -> Solved:
        return self.join(problem, scaling, self.penalized(blocks, problem), self.plain(problem))

    def penalized(self, blocks: Blocks, problem: Problem) -> list[Path]:
        """The path up to the baseline, unless the baseline is all of it."""
        lams = self.lams[: len(self.lams) - self.ends_at_baseline]
        return [self.own.get(blocks, self.penalty).path(problem, lams)] if len(lams) else []

    def plain(self, problem: Problem) -> Path:
        return self.baseline.path(problem, np.zeros(1))

    def join(
        self, problem: Problem, scaling: Scaling, penalized: list[Path], baseline: Path
    ) -> Solved:
        pieces = penalized + [baseline] * (1 + self.ends_at_baseline)
        path = Path.join(pieces)
        return Solved(
            scaling,
            scaling.residuals(path.columns, path.coefs),
            path.df + len(scaling.kept),
            np.concatenate([piece.training_errors(problem) for piece in pieces]),
            path.converged,
        )

    def fixed(self, store: Store, blocks: Blocks) -> int:
        """Parameters that are not columns: the intercept, or the fixed effects."""
        return store.effects_rank(blocks) or int(self.intercept)

    def in_sample(self, store: Store, blocks: Blocks, solved: Solved) -> InSample:
        sizes = store.rows_in(blocks), store.units_in(blocks), store.sample.width - 1
        return InSample(solved.ete[:-1], solved.df[:-1], *sizes, self.fixed(store, blocks))
