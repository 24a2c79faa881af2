"""What a penalty is: something that turns a standardized problem into a path of solutions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gareg.families import Family
from gareg.penalties.warm import TrainingSets, WarmStart
from gareg.sample.problem import Problem
from gareg.support.arrays import Floats, Ints

POINTS_PER_DECADE = 25
HELD_OUT_RULES = ("min", "1se")
COMMON_RULES = (*HELD_OUT_RULES, "aic", "bic", "hqic", "ebic", "bound")


@dataclass(frozen=True)
class Setting:
    """What a penalty may know about the fit, beyond each training set's problem.

    Attributes
    ----------
    terms : mapping
        Each term's design columns.
    find : callable
        The design columns of a term or column, as a user would type it.
    has_ols : bool
        Whether least squares exists on every training set.
    n, held_out : int
        Rows in use, and rows in the smallest held-out set.
    curvature : float
        That of half the standardized loss at the constant-only fit: 1 for squared error.
    """

    p: int
    terms: Mapping[str, range]
    find: Callable[[str], Ints]
    has_ols: bool
    n: int
    held_out: int
    curvature: float = 1.0


@dataclass(frozen=True)
class Path:
    """Solutions along a grid: one row of `coefs` per point, on the sorted `columns`.

    `errors` are the training errors, where a solver knows them at no cost.
    """

    columns: Ints
    coefs: Floats
    df: Floats
    converged: bool = True
    errors: Floats | None = None

    def training_errors(self, problem: Problem) -> Floats:
        return problem.error(self.columns, self.coefs) if self.errors is None else self.errors

    @staticmethod
    def of(coefs: Floats, df: Floats | None = None, converged: bool = True) -> Path:
        """A path from rows over all columns; `df` defaults to the count of nonzeros."""
        nonzero = coefs != 0.0
        columns = nonzero.any(axis=0).nonzero()[0]
        if len(columns) < coefs.shape[1]:
            coefs = coefs[:, columns]
        df = nonzero.sum(axis=1, dtype=float) if df is None else df
        return Path(columns, coefs, df, converged)

    @staticmethod
    def join(paths: list[Path]) -> Path:
        """The points of several paths, one after another."""
        columns = max((path.columns for path in paths), key=len)
        if len(columns) <= max(path.columns[-1] if len(path.columns) else -1 for path in paths):
            columns = np.bincount(np.concatenate([path.columns for path in paths])).nonzero()[0]
        coefs, first = np.zeros((sum(len(path.df) for path in paths), len(columns))), 0
        for path in paths:
            whole = len(path.columns) == len(columns)
            place = slice(None) if whole else columns.searchsorted(path.columns)
            coefs[first : first + len(path.df), place] = path.coefs
            first += len(path.df)
        df = np.concatenate([path.df for path in paths])
        return Path(columns, coefs, df, all(path.converged for path in paths))


class Penalty(ABC):
    """Minimizes ``(1/n)·‖y − Xb‖² + λ·P(b)`` on standardized data, for each λ of a grid."""

    name: ClassVar[str]
    """A short column heading, such as "Lasso"."""
    rules: ClassVar[tuple[str, ...]] = COMMON_RULES
    """The values of `select` that make sense for this penalty."""
    parameter: ClassVar[str] = "lambda"
    """What the grid holds. Only a grid of "lambda" runs downward, to least squares at 0."""
    every_family: ClassVar[bool] = False
    """Whether it has a `warm_start`, and so serves any loss."""
    refits: ClassVar[bool] = False
    """Whether it only selects, and reports the unpenalized fit on what it selects."""
    piloted: ClassVar[bool] = False
    """Whether it needs a first fit on each training set: see `piloted_by`."""
    convex: ClassVar[bool] = True
    """Whether the solution is the same from any starting point."""
    dense: ClassVar[bool] = False
    """Whether it leaves no coefficient at 0."""
    laborious: ClassVar[bool] = False
    """Whether a path is worth a thread however few the columns."""

    @property
    def description(self) -> str:
        """The penalty and its options in at most 26 characters, for the summary."""
        return self.name.lower()

    def described(self, family: Family) -> str:
        """The `description`, which may speak of least squares, for any family."""
        if family.quadratic:
            return self.description
        return self.description.replace("none (OLS)", "none").replace("OLS", "unpenalized")

    @property
    def glmnet_share(self) -> float | None:
        """glmnet's lambda for λ = 1 and a response without units; None if it has no such fit."""
        return None

    @property
    def unpenalized(self) -> tuple[str, ...]:
        """Terms that this penalty's options leave unpenalized."""
        return ()

    def prepare(self, setting: Setting) -> Penalty:
        """This penalty with its options resolved against the design. Called once per fit."""
        return self

    def without_df(self) -> Penalty:
        """This penalty for fits whose degrees of freedom are not read, and so may be NaN."""
        return self

    @abstractmethod
    def grid(self, problem: Problem, decades: int) -> Floats:
        """The default grid, strongest penalty first. `decades` is 4, or more to go further."""

    @abstractmethod
    def path(self, problem: Problem, lams: Floats) -> Path:
        """The solutions at `lams`, which are positive and descend. Must be thread-safe."""

    def warm_start(self, sets: TrainingSets) -> WarmStart:
        """A solver for one quadratic model of the loss after another, on several training sets."""
        raise NotImplementedError

    def piloted_by(self, pilot: Floats) -> Penalty:
        """This penalty on one training set, given the standardized coefficients of a first fit."""
        return self

    def notes(self, problem: Problem, lam: float) -> list[str]:
        """Sentences that the summary should print about the reported fit."""
        return []


def log_grid(top: float, decades: float, per_decade: float = POINTS_PER_DECADE) -> Floats:
    """Values from `top` down by `decades`; from 1 if no column is related to the response."""
    steps = np.arange(round(decades * per_decade) + 1) / per_decade
    return (top if top > 1e-13 else 1.0) * 10.0**-steps
