"""The penalized path and the baseline on one training set."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from gareg.penalties.base import Path, Penalty
from gareg.sample.layouts import Blocks
from gareg.sample.moments import Forms, Training
from gareg.sample.problem import Problem, Scaling, standardize
from gareg.support.arrays import Floats, Ints


@dataclass(frozen=True)
class TrainedPath:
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
    rounding : ndarray
        How precisely each column is known.
    own : mapping
        Training sets that have their own version of the penalty, as under the plug-in rule.
    """

    y_scale: float
    intercept: bool
    keep: Ints
    rounding: Floats
    penalty: Penalty
    baseline: Penalty
    lams: Floats = field(default_factory=lambda: np.zeros(1))
    own: Mapping[Blocks, Penalty] = field(default_factory=dict)

    def standardize(self, train: Training) -> tuple[Problem, Scaling]:
        return standardize(train, self.y_scale, self.intercept, self.keep, self.rounding)

    @property
    def ends_at_baseline(self) -> bool:
        """Whether the last grid point is the baseline itself."""
        at_zero = self.penalty.parameter == "lambda" and self.lams[-1] == 0.0
        return bool(at_zero or self.penalty == self.baseline)

    @property
    def baseline_rows(self) -> slice:
        """The entries of a `TrainedPath` that hold the baseline."""
        return slice(-2 if self.ends_at_baseline else -1, None)

    def solve(self, blocks: Blocks, problem: Problem, scaling: Scaling) -> TrainedPath:
        return self.join(problem, scaling, self.penalized(blocks, problem), self.plain(problem))

    def penalized(self, blocks: Blocks, problem: Problem) -> list[Path]:
        """The path up to the baseline, unless the baseline is all of it."""
        lams = self.lams[:-1] if self.ends_at_baseline else self.lams
        return [self.own.get(blocks, self.penalty).path(problem, lams)] if len(lams) else []

    def plain(self, problem: Problem) -> Path:
        return self.baseline.path(problem, np.zeros(1))

    def join(
        self, problem: Problem, scaling: Scaling, penalized: list[Path], baseline: Path
    ) -> TrainedPath:
        pieces = (
            [*penalized, baseline, baseline] if self.ends_at_baseline else [*penalized, baseline]
        )
        path = Path.join(pieces)
        return TrainedPath(
            scaling,
            scaling.residuals(path.columns, path.coefs),
            path.df + len(scaling.kept),
            np.concatenate([piece.training_errors(problem) for piece in pieces]),
            path.converged,
        )
