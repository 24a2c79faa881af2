"""Rules that turn a path and its scores into a choice. Ties go to the stronger penalty."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from gareg.families import Family
from gareg.generalization.best_split import DEFAULT
from gareg.generalization.bounds import ETA_SHARE, inflation
from gareg.support.arrays import Floats, Ints, average
from gareg.tuning.curves import InSample, Scores

_TIE = 1e-11


class Pluggable(Protocol):
    """A fitter that can give each of its training sets a penalty from theory."""

    def plugged_in(self, rule: Any) -> tuple[Self, Floats]: ...


F = TypeVar("F", bound=Pluggable)


def lowest(scores: Floats) -> Ints:
    """The first position of the minimum along the last axis; rounding breaks no tie."""
    return (scores <= scores.min(axis=-1, keepdims=True) * (1.0 + _TIE)).argmax(axis=-1)


def _levelled(ege: Floats, scores: Scores) -> Floats:
    """Curves on which all that is within the solver's noise of the minimum is a tie."""
    if not scores.blocks.precision:
        return ege
    return np.maximum(ege, ege.min(axis=-1, keepdims=True) * (1.0 + scores.blocks.precision))


@dataclass(frozen=True)
class HeldOut:
    """Held-out curves in standardized units: one, or one per row of a matrix."""

    lams: Floats
    ege: Floats
    se: Callable[[], Floats]
    n: int
    p: int


class Rule(ABC):
    """A value of `select`. Its `key` is that value, and `description` is for the summary."""

    key: str
    description: str

    reads_df: ClassVar[bool] = True
    """Whether it reads the degrees of freedom of the splits' fits."""

    def suits(self, family: Family) -> bool:
        return True

    def fix(self, fitter: F) -> tuple[F, Floats] | None:
        """The fitter and its one λ, for a rule that sets the penalty before any path is solved."""
        return None

    @abstractmethod
    def choose(self, repeats: Sequence[Scores]) -> int:
        """The grid point of the reported model."""

    @abstractmethod
    def choose_for_each(self, scores: Scores) -> Ints:
        """For each held-out block, the grid point chosen without its rows."""


class HeldOutRule(Rule):
    """A rule that reads the held-out curve."""

    reads_df = False

    @abstractmethod
    def pick(self, curve: HeldOut) -> Ints:
        """The chosen position along the last axis."""

    def choose(self, repeats: Sequence[Scores]) -> int:
        def se() -> Floats:
            return average([each.blocks.se for each in repeats])

        first, ege = repeats[0], average([each.blocks.mean for each in repeats])
        return int(self.pick(HeldOut(first.lams, _levelled(ege, first), se, first.n, first.p)))

    def choose_for_each(self, scores: Scores) -> Ints:
        blocks, known = scores.blocks, scores.layout.known
        ege, se = _levelled(blocks.others_mean(known), scores), partial(blocks.others_se, known)
        choices = self.pick(HeldOut(scores.lams, ege, se, scores.n, scores.p))
        if known is not None:  # Until some forecast has been scored, none can choose.
            early = np.flatnonzero(np.append(0.0, blocks.weights.cumsum())[known] == 0.0)
            owners = scores.layout.owners[early].tolist()
            choices[early] = [BIC.pick(scores.in_sample(split)) for split in owners]
        return choices


class Minimum(HeldOutRule):
    """The lowest held-out error."""

    key, description = "min", "minimum"

    def pick(self, curve: HeldOut) -> Ints:
        return lowest(curve.ege)

    def choose_for_each(self, scores: Scores) -> Ints:
        blocks = scores.blocks
        weights, errors = blocks.weights, blocks.errors
        totals, most = blocks.mean * weights.sum(), weights.max() * errors.max(axis=0)
        if scores.layout.ordered or blocks.precision or np.any(most > 0.5 * totals):
            return super().choose_for_each(scores)
        # No block outweighs the rest, so its loss can be taken off the total. Only points within
        # one block's loss of the minimum can win.
        near = np.flatnonzero(totals * (1.0 - 1e-9) - most <= totals.min())
        span = slice(near[0], near[-1] + 1)
        return span.start + np.concatenate(
            [lowest(totals[span] - weights[run, None] * errors[run, span]) for run in blocks.runs]
        )


class OneStandardError(HeldOutRule):
    """The strongest penalty within one standard error of the lowest error, as in glmnet."""

    key, description = "1se", "1 s.e. rule"

    def pick(self, curve: HeldOut) -> Ints:
        best = lowest(curve.ege)[..., None]
        return (curve.ege <= np.take_along_axis(curve.ege + curve.se(), best, -1)).argmax(axis=-1)


class Floor(HeldOutRule):
    """The lowest error over Homrighausen and McDonald's λ ≥ σ·sqrt(ln p·ln n/n)."""

    key, description = "floor", "minimum, floored"

    def suits(self, family: Family) -> bool:
        return family.quadratic

    def pick(self, curve: HeldOut) -> Ints:
        rate = math.log(max(curve.p, 1)) * math.log(curve.n) / curve.n
        floor = np.sqrt(curve.ege.min(axis=-1, keepdims=True) * rate)
        return lowest(np.where(curve.lams >= floor, curve.ege, np.inf))


class InSampleRule(Rule):
    """A rule that reads only the training rows, and is applied afresh in each training set."""

    @abstractmethod
    def pick(self, path: InSample) -> int: ...

    def choose(self, repeats: Sequence[Scores]) -> int:
        return self.pick(repeats[0].in_sample(None))

    def choose_for_each(self, scores: Scores) -> Ints:
        own = [self.pick(scores.in_sample(split)) for split in range(scores.layout.count)]
        return np.array(own)[scores.layout.owners]


@dataclass(frozen=True)
class Criterion(InSampleRule):
    """The lowest ``−2·(log-likelihood) + cost(n, p)·df``."""

    key: str
    description: str
    cost: Callable[[int, int], float]

    def pick(self, path: InSample) -> int:
        score = path.misfit * np.exp(self.cost(path.n, path.p) * path.df / path.n)
        free = path.n - path.fixed
        if path.p > 0.75 * free:  # The path nears saturation, where ln RSS runs to −∞.
            score[path.df > free / 2] = np.inf
        return int(lowest(score))


class LowestBound(InSampleRule):
    """Structural risk minimization: the lowest VC bound on the population error."""

    key, description = "bound", "lowest VC bound"

    def pick(self, path: InSample) -> int:
        factor = inflation(path.df + path.fixed, path.units, ETA_SHARE * (1.0 - DEFAULT.level))
        return int(lowest(np.maximum(path.ete, 1e-14) * factor))


def _extended(n: int, p: int) -> float:
    """ln n + 2·ξ·ln p, with Chen and Chen's least consistent ξ = 1 − ln n/(2·ln p), at least 0."""
    return max(math.log(n), 2.0 * math.log(max(p, 1)))


BIC = Criterion("bic", "BIC", lambda n, p: math.log(n))
RULES: tuple[Rule, ...] = (
    Minimum(),
    OneStandardError(),
    Criterion("aic", "AIC", lambda n, p: 2.0),
    BIC,
    Criterion("hqic", "HQIC", lambda n, p: 2.0 * math.log(math.log(max(n, 3)))),
    Criterion("ebic", "EBIC", _extended),
    LowestBound(),
    Floor(),
)
