"""The number of folds that minimizes the VC-type bound: Xu, Hong and Fisher's Corollary 1."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.generalization.best_split import bound_curve, candidates
from gareg.generalization.bounds import Terms
from gareg.generalization.tails import Gaussian, Tail, Variance
from gareg.support.checks import check_count, check_number


@dataclass(frozen=True, eq=False, repr=False)
class OptimalK:
    """The best number of folds, and the curve that it minimizes.

    Attributes
    ----------
    k : int
    curve : Series
        The bound at each K that has one: a multiple of the training error, or as published in
        units of the response's variance. Past K = 1,000 the values of K lie 0.2% apart.

    Examples
    --------
    >>> import gareg
    >>> best = gareg.optimal_k(1000, 10)
    >>> bool(best.curve.idxmin() == best.k)
    True
    """

    k: int
    curve: pd.Series
    n: int
    h: float
    level: float
    as_published: bool

    @property
    def bound(self) -> float:
        """The curve at `k`."""
        return float(self.curve.loc[self.k])

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve with its minimum, and return the matplotlib Axes.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> optimal_k(1000, 10).plot(Figure().subplots()).get_xlabel()
        'Number of folds, K'
        """
        from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

        from gareg.report.plots import COLOURS, new_axes

        ax = new_axes(ax)
        # The far ends can be many times the minimum, and would flatten the part that matters.
        shown = self.curve[self.curve <= 2.0 * self.bound]
        ax.plot(shown.index, shown, color=COLOURS[0])
        ax.plot(self.k, self.bound, "o", color=COLOURS[1], label=f"lowest at K = {self.k:,}")
        unit = "as published, over var(y)" if self.as_published else "over the training error"
        ax.set(xscale="log", xlabel="Number of folds, K", ylabel=f"Bound on eGE, {unit}")
        ax.set_title(f"{100 * self.level:g}% bound for n = {self.n:,} and h = {self.h:g}")
        wide = shown.index[-1] > 1000 * shown.index[0]
        ax.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
        ax.xaxis.set(
            major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter()
        )
        ax.legend(frameon=False)
        return ax

    def __repr__(self) -> str:
        label = ", as published" * self.as_published
        return f"<gareg.OptimalK: K = {self.k} for n = {self.n:,} and h = {self.h:g}{label}>"


def optimal_k(
    n: int,
    h: float,
    *,
    level: float = 0.95,
    tail: str | Tail = "variance",
    as_published: bool = False,
    noise_share: float | None = None,
) -> OptimalK:
    """Find the number of folds with the lowest VC-type bound on a fold's held-out error.

    Few folds leave small training sets, and many leave noisy held-out errors. The bound is
    ``(1 + ς/R̄)/(1 − sqrt ε)`` times the training error, with n − n/K training and n/K held-out
    rows, so the answer does not depend on the units of y.

    Parameters
    ----------
    n : int
        Rows, or clusters.
    h : float
        The number of parameters, with the intercept.
    level : float
        The confidence level.
    tail : {"variance", "gaussian"}
        Cantelli's inequality at the variance of Gaussian losses, or their exact law.
    as_published : bool
        Minimize Corollary 1 as printed, which assumes Gaussian errors.
    noise_share : float, optional
        The printed formula's var(u), as a share of var(y): one less R². By default 1.

    Returns
    -------
    OptimalK

    Examples
    --------
    >>> import gareg
    >>> gareg.optimal_k(1000, 10)
    <gareg.OptimalK: K = 3 for n = 1,000 and h = 10>
    """
    n, h = check_count("n", n, 2), check_number("h", h, 1, ends="[)")
    check_number("n", n, 2, 1e15, ends="[]")
    terms = Terms.of(level, tail, as_published)
    if not isinstance(terms.tail, Variance | Gaussian):
        raise GaregError(
            f"The bound under {terms.tail} depends on the losses, which n and h do not tell. Use "
            'tail="variance" or "gaussian".'
        )
    if noise_share is not None and not terms.as_published:
        raise GaregError("Only the printed formula has noise_share. Pass as_published=True too.")
    share = check_number("noise_share", 1 if noise_share is None else noise_share, 0, 1, ends="(]")
    ks = candidates(2, n)
    values = bound_curve(n, h, n / ks, terms, share)
    exists = np.isfinite(values)
    if not exists.any():
        raise GaregError(
            f"No number of folds has a bound: even {n - 1:,} training rows are too few for "
            f"h = {h:g}. Count only the nonzero coefficients in h, or use 10 folds and the "
            "held-out bound."
        )
    name = "bound, as published" if terms.as_published else "bound"
    curve = pd.Series(values[exists], pd.Index(ks[exists].astype(np.int64), name="K"), name=name)
    return OptimalK(int(curve.idxmin()), curve, n, h, terms.level, terms.as_published)
