"""What predicts the nuisances of cross-fitting, each from the rows outside its fold."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from gareg.effects.folding import Folding, InnerFolds
from gareg.effects.nuisance_store import NuisanceStore
from gareg.errors import GaregError
from gareg.estimation.fitter import Choices
from gareg.estimation.likelihood.baseline import refit
from gareg.estimation.likelihood.fitter import LikelihoodFitter
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.estimation.search import search
from gareg.estimation.setting import final_problem
from gareg.estimation.squares.fitter import SquaresFitter
from gareg.families import FAMILIES
from gareg.penalties import resolve_penalty
from gareg.penalties.base import Penalty
from gareg.penalties.lasso import Lasso
from gareg.penalties.unpenalized import OLS
from gareg.sample import open_store
from gareg.sample.base import Chunk, Sample
from gareg.sample.moments import Forms
from gareg.sample.problem import standardize
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.threads import each
from gareg.tuning.rules import Minimum

_LINEAR, _LOGIT = FAMILIES["gaussian"], FAMILIES["logit"]


@dataclass(frozen=True, eq=False)
class Nuisance:
    """The mean of one column of ``[X, y]``, given the `controls` and the unpenalized `keep`.

    Attributes
    ----------
    values : ndarray
        The column, in every row.
    arm : int or None
        The arm whose rows it is fitted on; None for all.
    """

    name: str
    column: int
    values: Floats
    controls: Ints
    keep: Ints
    arm: int | None = None
    probability: bool = False

    def unused(self, width: int, controls: Ints | None = None) -> Ints:
        used = np.union1d(self.controls if controls is None else controls, self.keep)
        return np.setdiff1d(np.arange(width - 1), used)


@dataclass(frozen=True)
class Predicted:
    """What a learner leaves.

    Attributes
    ----------
    residuals : ndarray
        Each nuisance's column less its held-out prediction; NaN for undetermined effects.
    unpenalized : float
        The mean number of columns that a training set fitted without penalty.
    """

    residuals: Floats
    unpenalized: float = 0.0


class Learner(ABC):
    """A value of `learner`."""

    ours = True
    """Whether it runs on gareg's threads."""

    @property
    @abstractmethod
    def description(self) -> str: ...

    @abstractmethod
    def predict(self, sample: Sample, folding: Folding, nuisances: Sequence[Nuisance]) -> Predicted:
        """Fit every nuisance on every training set."""


@dataclass(frozen=True)
class Penalized(Learner):
    """One of gareg's penalties, tuned on inner folds.

    Without a penalty, a lasso selects for each nuisance, and all are refitted without penalty on
    every column that any selects. No shrinkage is then left in them.
    """

    penalty: Penalty | None

    @property
    def description(self) -> str:
        if self.penalty is None:
            return "lassos, then refit"
        return "OLS" if self.penalty == OLS() else f"{self.penalty.name.lower()}, inner CV"

    def predict(self, sample: Sample, folding: Folding, nuisances: Sequence[Nuisance]) -> Predicted:
        store = open_store(sample, folding)
        fit_fold = partial(self._fit_fold, store, nuisances)
        folds = list(each(fit_fold, range(folding.count), threads=store.threaded))
        found = _linear_residuals(store, nuisances, [coefs for coefs, _ in folds])
        supports = np.array([support for _, support in folds])
        for row, nuisance in zip(found, nuisances, strict=True):
            if nuisance.probability:
                row[:] = nuisance.values - self._probabilities(sample, folding, nuisance, supports)
        selected = supports[:, nuisances[0].controls].sum(axis=1).mean()
        refitted = selected if self.penalty in (None, OLS()) else 0.0
        return Predicted(found, refitted + len(nuisances[0].keep))

    def _fit_fold(
        self, store: Store, nuisances: Sequence[Nuisance], fold: int
    ) -> tuple[Floats, Mask]:
        """Each linear nuisance's coefficients, and the columns that unpenalized fits use."""
        folding, width, sets = store.layout, store.sample.width, cache(store.sets)
        assert isinstance(folding, Folding)

        def fit(nuisance: Nuisance, penalty: Penalty, controls: Ints | None = None) -> Floats:
            cells = folding.cells(fold, nuisance.arm)
            own = nuisance.values[(cells >= 0)[folding.blocks]]
            if not np.ptp(own):
                return np.append(own[0], np.zeros(width - 1))
            unused = nuisance.unused(width, controls)
            view = NuisanceStore(store, sets, cells, nuisance.column, unused)
            if penalty == OLS():
                return _unpenalized(view, nuisance)
            return _tuned(SquaresFitter(view, _choices(store.sample, nuisance, penalty)))

        support = np.ones(width - 1, bool)
        if self.penalty is None:
            slopes = [fit(nuisance, Lasso())[1:] for nuisance in nuisances]
            support = _pooled_support(slopes, store, folding, fold, nuisances)
        penalty, coefs = self.penalty or OLS(), np.zeros((len(nuisances), width))
        for row, nuisance in zip(coefs, nuisances, strict=True):
            if not nuisance.probability:
                row[:] = fit(nuisance, penalty, nuisance.controls[support[nuisance.controls]])
        return coefs, support

    def _probabilities(
        self, sample: Sample, folding: Folding, nuisance: Nuisance, supports: Mask
    ) -> Floats:
        in_arm = folding.in_arm(nuisance.arm)[folding.blocks]
        if not np.ptp(nuisance.values[in_arm]):
            return np.full(sample.n, nuisance.values[in_arm][0])
        own = sample.reweighted(sample.roster.weights * in_arm, nuisance.values)
        if self.penalty in (None, OLS()):
            coefs = _logits(own, folding, nuisance, supports)
        else:
            tune = partial(self._tuned_logit, own, folding, nuisance)
            coefs = list(each(tune, range(folding.count), threads=sample.n < 50_000))
        assert sample.part is not None
        index, outer = np.empty(sample.n), folding.outer[folding.blocks]
        for fold, row in enumerate(coefs):
            index[outer == fold] = sample.part.matrix.dot(row[1:])[outer == fold] + row[0]
        return _LOGIT.mean(index)

    def _tuned_logit(
        self, sample: Sample, folding: Folding, nuisance: Nuisance, fold: int
    ) -> Floats:
        inner = InnerFolds.of(folding, folding.cells(fold, nuisance.arm))
        store = open_store(sample, inner.tabulated(sample.n, sample.roster.keys))
        choices = _choices(sample, nuisance, resolve_penalty(self.penalty, _LOGIT))
        unused = nuisance.unused(sample.width)
        return _tuned(LikelihoodFitter(store, replace(choices, family=_LOGIT), unused))


def _choices(sample: Sample, nuisance: Nuisance, penalty: Penalty) -> Choices:
    keep = tuple(sample.design.columns[j] for j in nuisance.keep)
    return Choices(_LINEAR, penalty, Minimum(), None, keep + penalty.unpenalized, sketch=True)


def _tuned(fitter: SquaresFitter | LikelihoodFitter) -> Floats:
    """The coefficients at the least error on the inner folds."""
    found = search([fitter], Minimum(), None)
    return found.paths[0].coefs(Minimum().choose(found.scores))


def _unpenalized(store: Store, nuisance: Nuisance) -> Floats:
    problem, scaling = final_problem(store, 1.0, nuisance.keep)
    fixed = store.effects_rank(store.layout.final) or 1
    if len(problem.factor.columns) + len(scaling.kept) + fixed >= problem.n:
        raise GaregError(
            f"A training set for {nuisance.name} has {problem.n:,} rows, too few for least squares "
            f"on {np.count_nonzero(problem.diagonal):,} columns. Leave learner out, or use fewer "
            "terms."
        )
    path = OLS().path(problem, np.zeros(1))
    form = scaling.residuals(path.columns, path.coefs)
    return np.append(form.intercepts, -form.spread[0, :-1])


def _pooled_support(
    slopes: list[Floats], store: Store, folding: Folding, fold: int, nuisances: Sequence[Nuisance]
) -> Mask:
    """What any lasso selects, largest first, up to a third of the smallest training set."""
    train = folding.split(fold).train
    rows = min(store.counts[folding.cells(fold, each.arm) >= 0].sum() for each in nuisances)
    room = (rows - store.effects_rank(train) - len(nuisances[0].keep)) // 3
    _, scaling = standardize(store.train(train), 1.0, True, np.zeros(0, np.intp))
    inverse = scaling.inverse[:-1]
    sizes = np.abs(slopes) / np.where(inverse > 0.0, inverse, np.inf)
    places = (-sizes).argsort(axis=1, kind="stable").argsort(axis=1)
    ranks = np.where(sizes > 0.0, places, math.inf).min(axis=0)
    support = np.zeros(len(ranks), bool)
    support[np.argsort(ranks, kind="stable")[: max(room, 1)]] = True
    return support & (ranks < math.inf)


def _linear_residuals(store: Store, nuisances: Sequence[Nuisance], coefs: list[Floats]) -> Floats:
    folding = store.layout
    width = store.sample.width
    found = np.empty((len(nuisances), store.sample.n))
    assert isinstance(folding, Folding)
    targets = np.array([np.eye(1, width, each.column)[0] for each in nuisances])
    forms = [
        Forms(np.arange(width), targets - np.pad(own[:, 1:], ((0, 0), (0, 1))), np.zeros(width))
        for own in coefs
    ]

    def step(chunk: Chunk) -> int:
        for block, rows in chunk.runs():
            fold = folding.outer[block]
            values = chunk.rows.take(rows).values(forms[fold]) - coefs[fold][:, 0]
            found[:, chunk.positions[rows]] = np.where(chunk.weights[rows] > 0.0, values.T, np.nan)
        return 0

    store.scan(step, max)
    return found


def _logits(sample: Sample, folding: Folding, nuisance: Nuisance, supports: Mask) -> list[Floats]:
    """Each outer training set's unpenalized logit on its own support."""
    sets = SetsToFit(
        open_store(sample, folding), _LOGIT, nuisance.keep, nuisance.unused(sample.width)
    )
    which = sets.of_split.tolist()
    allowed = np.zeros((len(sets.blocks), sets.p), bool)
    allowed[which] = supports & (sets.scales[which, :-1] > 0.0)
    starts = np.array([sets.first_guess(blocks) for blocks in sets.blocks])
    trails = refit(sets, which, allowed, starts)
    coefs = [trail.last * sets.scales[index] for index, trail in zip(which, trails, strict=True)]
    return [np.append(own[-1] - sets.shift @ own, own[:-1]) for own in coefs]
