"""What `gareg.assess` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gareg.generalization.bounds import Terms, bounds_frame
from gareg.generalization.tails import Tail
from gareg.results.records import Errors, Sizes


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """How well a statsmodels model holds up on rows that it was not fitted on.

    Errors are weighted means of the loss. Each R² compares with the constant-only model.

    Attributes
    ----------
    nobs : int
        Rows in use.
    folds : Series
        Each row's fold (first repeat) or period, from 0. Under validation, 0 is training.
    header : dict
        The model, the loss and the splits, as the summary names them.
    notes : tuple of str
        Remarks that the summary prints.

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.engel.load_pandas().data
    >>> results = sm.QuantReg.from_formula("foodexp ~ income", data).fit(q=0.9)
    >>> assessment = gareg.assess(results, cv=5)
    >>> assessment.header["Loss"], assessment.ete < assessment.ege
    ('check loss', True)
    """

    errors: Errors
    sizes: Sizes
    nobs: int
    folds: pd.Series
    header: dict[str, str]
    notes: tuple[str, ...]

    @property
    def ete(self) -> float:
        """Empirical training error: the mean loss on the training rows."""
        return self.errors.ete

    @property
    def ege(self) -> float:
        """Empirical generalization error: the mean loss on held-out rows."""
        return self.errors.ege

    @property
    def rsquared(self) -> float:
        """R² on the training rows."""
        return self.errors.rsquared

    @property
    def rsquared_oos(self) -> float:
        """R² on the held-out rows."""
        return self.errors.rsquared_oos

    @property
    def gr2(self) -> float:
        """Generalized R²: the product of `rsquared` and `rsquared_oos`."""
        return self.errors.gr2

    def bounds(
        self,
        level: float = 0.95,
        n_new: int | None = None,
        tail: str | Tail = "variance",
        as_published: bool = False,
    ) -> pd.DataFrame:
        """Upper bounds on the mean loss of new rows, in one column, `model`.

        The arguments and the rows are those of `Results.bounds`.
        """
        terms = Terms.of(level, tail, as_published)
        return bounds_frame({"model": self.errors}, self.sizes, terms, n_new)

    def summary(
        self,
        level: float = 0.95,
        *,
        n_new: int | None = None,
        tail: str | Tail = "variance",
        as_published: bool = False,
        digits: int = 4,
    ) -> Any:
        """The errors and bounds as a statsmodels Summary."""
        from gareg.report.assessment import assessment_summary

        return assessment_summary(
            self.errors,
            self.sizes,
            self.header,
            self.notes,
            level=level,
            n_new=n_new,
            tail=tail,
            as_published=as_published,
            digits=digits,
        )

    def _repr_html_(self) -> str:
        return self.summary().as_html()

    def __repr__(self) -> str:
        return (
            f"<gareg.Assessment: {self.header['Model']}, eTE {self.ete:.4g}, eGE {self.ege:.4g}, "
            f"GR² {self.gr2:.4g}>"
        )
