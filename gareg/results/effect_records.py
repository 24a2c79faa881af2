"""What an estimate of effects leaves behind, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gareg.support.arrays import Floats


@dataclass(frozen=True)
class NullScores:
    """For one treatment and each instrument, the score ``b − θ·a`` of any value θ of the effect.

    Attributes
    ----------
    sums, cov : ndarray
        For each instrument: the totals of b and of a, and their 2 × 2 covariance.
    """

    sums: Floats
    cov: Floats
    df: Floats


@dataclass(frozen=True)
class Identification:
    """What the instruments do.

    Attributes
    ----------
    instruments : tuple of str
        Those in use, out of `offered`.
    first_stage : tuple of float
        Each treatment's robust F statistic on them.
    weak : bool
        Whether they are too weak for the usual t test.
    hansen : float or None
        Hansen's J, if there are spare instruments.
    """

    instruments: tuple[str, ...]
    offered: int
    first_stage: tuple[float, ...]
    weak: bool
    hansen: float | None
    null_scores: tuple[NullScores, ...]


@dataclass(frozen=True)
class CrossFitting:
    """What a cross-fitted estimate rests on, in the last draw of the folds.

    Attributes
    ----------
    rsquared : dict
        Each nuisance's held-out R², on its own arm.
    propensities : dict
        For each arm, the least and the greatest held-out propensity, before clipping.
    """

    scheme: str
    learner: str
    rsquared: dict[str, float]
    propensities: dict[str, tuple[float, ...]]
    clip: float
    clipped: int


@dataclass(frozen=True)
class Estimate:
    """Effects, their covariance, and the degrees of freedom of each one's t law (inf if normal)."""

    names: tuple[str, ...]
    coefs: Floats
    cov: Floats
    df: Floats


@dataclass(frozen=True)
class EffectRecord:
    """Treatment effects, and how they came about.

    Attributes
    ----------
    method, covariance : str
        Such as "double selection" and "clustered".
    conventional : bool
        Whether tests are the usual ones, without the allowances for few units or weak instruments.
    all_controls : Estimate or None
        Least squares on every candidate, where that exists.
    candidates : int
        Controls that selection could choose from; `keep` are those always used.
    chosen : dict
        For the response and each treatment or instrument, the controls chosen for it.
    cluster, clusters : tuple
        The name of each way of clustering, and its number of clusters.
    """

    formula: str
    response: str
    event: str | None
    family: str
    method: str
    covariance: str
    conventional: bool
    estimate: Estimate
    all_controls: Estimate | None
    nobs: int
    dropped: dict[str, int]
    weights: Any
    cluster: tuple[Any, ...]
    clusters: tuple[int, ...]
    time: str | None
    absorb: tuple[Any, ...]
    candidates: int
    keep: tuple[str, ...]
    selected: tuple[str, ...]
    chosen: dict[str, tuple[str, ...]]
    identification: Identification | None
    cross_fitting: CrossFitting | None
    rows_key: str
    notes: tuple[str, ...]

    @property
    def robust_only(self) -> bool:
        """Whether tests and intervals are those that hold under weak instruments."""
        return bool(self.identification and self.identification.weak and not self.conventional)
