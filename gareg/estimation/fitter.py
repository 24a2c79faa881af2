"""What the held-out loop asks of a fitter, and what a fitter hands back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from gareg.families import Family
from gareg.penalties.base import Penalty
from gareg.results.records import Curve, Effects, SplitGaps
from gareg.sample.layouts import Blocks, Layout
from gareg.sample.roster import Keys, Roster
from gareg.support.arrays import Floats, Ints, Mask
from gareg.tuning.curves import BlockErrors, InSample
from gareg.tuning.rules import Rule

SKETCH_STRIDE = 3


@dataclass(frozen=True)
class Choices:
    """The resolved arguments that decide the model. `lams` is None for the default grid.

    A `sketch` is wanted for its predictions alone, so a coarser grid and no baseline will do.
    """

    family: Family
    penalty: Penalty
    rule: Rule
    lams: Floats | None = None
    keep: tuple[str, ...] = ()
    sketch: bool = False


@dataclass(frozen=True)
class RowLosses:
    """Some rows, each under the fits that hold it out, or else under the reported ones.

    Attributes
    ----------
    weights : ndarray
        0 for a row that cannot be scored.
    held_out : ndarray
        Which rows are held out.
    residuals : ndarray
        y less each model's prediction, one row for each model.
    losses : ndarray
        One row for each model. With a baseline, two more follow: the squared difference between
        the predictions of the split's two fits, and between those of the reported two.
    """

    positions: Ints
    keys: Keys
    weights: Floats
    held_out: Mask
    y: Floats
    residuals: Floats
    losses: Floats


@dataclass(frozen=True)
class Scoring:
    """Each split's fits at the points chosen for it. Errors are in the loss's units.

    Attributes
    ----------
    scan : callable
        ``scan(step, add)`` makes one pass, and combines `step` of every `RowLosses`.
    split_ete : ndarray
        Each model's training error, as a mean over the splits.
    null, historical : float
        The held-out error of the constant-only model: fitted on the held-out rows, and on each
        split's training rows. The second is NaN unless the splits follow time.
    guess, guess_of_all : ndarray or None
        The mean of each of `RowLosses.losses` and of the weights, if known without a pass: on
        the held-out rows, and for the models' own losses on all rows.
    apart, squares : float
        The `predictions` and `squares` of `Gaps`.
    """

    scan: Callable[[Callable[[RowLosses], Any], Callable[[Any, Any], Any]], Any]
    split_ete: Floats
    null: float
    historical: float
    guess: Floats | None = None
    guess_of_all: Floats | None = None
    apart: float = 0.0
    squares: float = 0.0
    by_split: SplitGaps | None = None


@dataclass(frozen=True)
class Reported:
    """The reported model and its baseline, in this order in each array.

    Attributes
    ----------
    coefs, std_coefs : ndarray
        The intercept, or 0, and then the slopes.
    null : float
        The training error of the constant-only model.
    fixed : int
        The intercept or the fixed effects, which `df` leaves out.
    gram : callable
        The standardized columns' Gram matrix and its least eigenvalue, on some columns.
    penalty, keep
        The penalty with its defaults filled in, and the unpenalized columns.
    glmnet_unit : float or None
        What puts the response's units back into λ, if λ is one that glmnet has.
    """

    names: tuple[str, ...]
    coefs: Floats
    std_coefs: Floats
    ete: Floats
    df: Floats
    null: float
    fixed: int
    notes: tuple[str, ...] = ()
    curve: Curve | None = None
    gram: Callable[[Ints], tuple[Floats, float] | None] | None = None
    effects: tuple[Effects, ...] = ()
    penalty: Penalty | None = None
    keep: Ints | None = None
    glmnet_unit: float | None = None


class Paths(ABC):
    """Every training set of one layout, solved along a grid and scored on its held-out blocks."""

    lams: Floats
    blocks: BlockErrors
    """In standardized units."""
    converged: bool

    @abstractmethod
    def in_sample(self, split: int | None) -> InSample:
        """The path on a split's training set, or with None on the reported model's."""

    @abstractmethod
    def report(self, chosen: int, points: int) -> Reported:
        """The reported models at grid point `chosen`, and their path's first `points`."""

    @abstractmethod
    def scoring(self, choices: Ints, chosen: int, reported: Reported) -> Scoring:
        """The fits that score each held-out block, at its point among `choices`."""

    def coefs(self, point: int) -> Floats:
        """The intercept and the slopes of the reported model's path at a grid point."""
        raise NotImplementedError

    def end(self, ege: Floats) -> int | None:
        """How many points are worth keeping, if the fit saturates before the grid ends."""
        return None


class Fitter(ABC):
    """Fits the training sets of one layout, and scores held-out rows."""

    roster: Roster
    layout: Layout
    unit: float
    """What standardizes a loss."""
    spread: float
    """What standardizes a squared difference of predictions."""
    shape: tuple[int, int]
    """The n and p of a rule's formula."""
    binary = False
    """Whether predictions are the probabilities of an event."""
    squares_residuals = False
    """Whether a row's loss is the square of its residual."""

    @abstractmethod
    def grid(self, decades: int) -> Floats:
        """The default grid, strongest penalty first."""

    @abstractmethod
    def solve(self, lams: Floats, *, df: bool, final: bool, given: bool) -> Paths:
        """Solve every split, and with `final` the reported model too.

        `df` says whether the splits' `in_sample` will be read. A `given` grid is never cut short.
        """

    @abstractmethod
    def units_in(self, blocks: Blocks) -> int:
        """How many rows, or clusters, lie in these blocks."""

    def plugged_in(self, rule: Any) -> tuple[Self, Floats]:
        """This fitter with each training set's own plug-in penalty, and the grid of its one λ."""
        raise NotImplementedError
