"""Rules that turn a path and its scores into a choice. Ties go to the stronger penalty."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gareg.generalization.best_split import DEFAULT
from gareg.generalization.bounds import ETA_SHARE, inflation
from gareg.support.arrays import Floats, Ints
from gareg.tuning.curves import BlockErrors

_TIE = 1e-11


def lowest(scores: Floats) -> Ints:
    """The first position of the minimum along the last axis; rounding breaks no tie."""
    return (scores <= scores.min(axis=-1, keepdims=True) * (1.0 + _TIE)).argmax(axis=-1)


@dataclass(frozen=True)
class HeldOut:
    """Held-out curves in standardized units: one, or one per row of a matrix."""

    lams: Floats
    ege: Floats
    se: Callable[[], Floats]
    n: int
    p: int


@dataclass(frozen=True)
class InSample:
    """One training set's path. `fixed` counts the intercept or the fixed effects."""

    ete: Floats
    df: Floats
    n: int
    units: int
    p: int
    fixed: int


@dataclass(frozen=True)
class Rule:
    """A value of `select`, and how the summary names it."""

    key: str
    description: str


class HeldOutRule(Rule, ABC):
    """A rule that reads the held-out curve."""

    @abstractmethod
    def choose(self, curve: HeldOut) -> Ints:
        """The chosen position along the last axis."""

    def choose_for_each(
        self, blocks: BlockErrors, lams: Floats, n: int, p: int, lag: int = 0
    ) -> Ints:
        """For each block, the choice on the others, or on those `lag` or more before it."""
        return self.choose(
            HeldOut(lams, blocks.others_mean(lag), lambda: blocks.others_se(lag), n, p)
        )


class Minimum(HeldOutRule):
    def choose(self, curve: HeldOut) -> Ints:
        return lowest(curve.ege)

    def choose_for_each(
        self, blocks: BlockErrors, lams: Floats, n: int, p: int, lag: int = 0
    ) -> Ints:
        weights, errors = blocks.weights, blocks.errors
        totals, most = blocks.mean * weights.sum(), weights.max() * errors.max(axis=0)
        if lag or np.any(most > 0.5 * totals):
            return super().choose_for_each(blocks, lams, n, p, lag)
        # No block outweighs the rest, so its loss can be taken off the total. Only points within
        # one block's loss of the minimum can win.
        near = np.flatnonzero(totals * (1.0 - 1e-9) - most <= totals.min())
        span = slice(near[0], near[-1] + 1)
        return span.start + np.concatenate(
            [lowest(totals[span] - weights[run, None] * errors[run, span]) for run in blocks.runs]
        )


class OneStandardError(HeldOutRule):
    """The strongest penalty within one standard error of the lowest error, as in glmnet."""

    def choose(self, curve: HeldOut) -> Ints:
        best = lowest(curve.ege)[..., None]
        return (curve.ege <= np.take_along_axis(curve.ege + curve.se(), best, -1)).argmax(axis=-1)


class Floor(HeldOutRule):
    """The lowest error over Homrighausen and McDonald's λ ≥ σ·sqrt(ln p·ln n/n)."""

    def choose(self, curve: HeldOut) -> Ints:
        rate = math.log(max(curve.p, 1)) * math.log(curve.n) / curve.n
        floor = np.sqrt(curve.ege.min(axis=-1, keepdims=True) * rate)
        return lowest(np.where(curve.lams >= floor, curve.ege, np.inf))


class InSampleRule(Rule, ABC):
    """A rule that reads only the training rows."""

    @abstractmethod
    def choose(self, path: InSample) -> int: ...


@dataclass(frozen=True)
class Criterion(InSampleRule):
    """The lowest ``n·ln(RSS/n) + cost(n, p)·df``."""

    cost: Callable[[int, int], float]

    def choose(self, path: InSample) -> int:
        score = np.maximum(path.ete, 1e-14) * np.exp(self.cost(path.n, path.p) * path.df / path.n)
        free = path.n - path.fixed
        if path.p > 0.75 * free:  # The path nears saturation, where ln RSS runs to −∞.
            score[path.df > free / 2] = np.inf
        return int(lowest(score))


class LowestBound(InSampleRule):
    """Structural risk minimization: the lowest VC bound on the population error."""

    def choose(self, path: InSample) -> int:
        factor = inflation(path.df + path.fixed, path.units, ETA_SHARE * (1.0 - DEFAULT.level))
        return int(lowest(np.maximum(path.ete, 1e-14) * factor))


def _extended(n: int, p: int) -> float:
    """ln n + 2·ξ·ln p, with Chen and Chen's least consistent ξ = 1 − ln n/(2·ln p), at least 0."""
    return max(math.log(n), 2.0 * math.log(max(p, 1)))


BIC = Criterion("bic", "BIC", lambda n, p: math.log(n))
RULES: tuple[Rule, ...] = (
    Minimum("min", "minimum"),
    OneStandardError("1se", "1 s.e. rule"),
    Criterion("aic", "AIC", lambda n, p: 2.0),
    BIC,
    Criterion("hqic", "HQIC", lambda n, p: 2.0 * math.log(math.log(max(n, 3)))),
    Criterion("ebic", "EBIC", _extended),
    LowestBound("bound", "lowest VC bound"),
    Floor("floor", "minimum, floored"),
)
