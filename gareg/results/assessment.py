"""What `gareg.assess` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from gareg.generalization.bounds import Terms, bounds_frame
from gareg.generalization.paired import Scored
from gareg.generalization.tails import Tail
from gareg.report import html
from gareg.report.assessment import assessment_report
from gareg.results import storage
from gareg.results.measured import Measured
from gareg.results.records import AssessmentRecord, Discrimination, Errors
from gareg.results.rows import RowValues
from gareg.support.arrays import Floats

if TYPE_CHECKING:
    from gareg.report.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Measured):
    """How well another package's model holds up on rows that it was not fitted on.

    Errors are weighted means of the loss. Each R² compares with the constant-only model.

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.engel.load_pandas().data
    >>> results = sm.QuantReg.from_formula("foodexp ~ income", data).fit(q=0.9)
    >>> assessment = gareg.assess(results, cv=5)
    >>> assessment.header["Loss"], assessment.ete < assessment.ege
    ('check loss', True)
    """

    record: AssessmentRecord
    _kept: RowValues | None = None
    _fitted: Floats | None = None

    @property
    def _errors(self) -> Errors:
        return self.record.errors

    @property
    def _row_values(self) -> RowValues | None:
        return self._kept

    @property
    def _events(self) -> Discrimination | None:
        return self.record.discrimination

    @property
    def _scored(self) -> Scored:
        return Scored.of(self._rows, 0, self._fitted)

    @property
    def nobs(self) -> int:
        """Rows in use."""
        return self.record.nobs

    @property
    def header(self) -> dict[str, str]:
        """The model, the loss and the splits, as the summary names them."""
        return dict(self.record.header)

    @property
    def notes(self) -> tuple[str, ...]:
        """Remarks that the summary prints."""
        return self.record.notes

    def bounds(
        self,
        level: float = 0.95,
        n_new: float | None = None,
        tail: str | Tail = "variance",
        as_published: bool = False,
    ) -> pd.DataFrame:
        """Upper bounds on the mean loss of new rows, in one column, `model`.

        The arguments and the rows are those of `Results.bounds`.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> gareg.assess(sm.OLS.from_formula("foodexp ~ income", data)).bounds().shape
        (4, 1)
        """
        terms = Terms.of(level, tail, as_published)
        return bounds_frame({"model": self._errors}, self.record.sizes, terms, n_new)

    def summary(
        self,
        level: float = 0.95,
        *,
        n_new: float | None = None,
        tail: str | Tail = "variance",
        as_published: bool = False,
        digits: int = 4,
    ) -> Summary:
        """The errors and bounds as a statsmodels Summary, with the options of `Results.summary`.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> gareg.assess(sm.OLS.from_formula("foodexp ~ income", data)).summary().tables[1].data[0]
        ['Generalization', 'OLS']
        """
        from gareg.report.summary import Summary

        return Summary(
            assessment_report(self.record, Terms.of(level, tail, as_published), n_new, digits)
        )

    def save(self, path: storage.PathLike) -> None:
        """Write the assessment, without any rows, to one JSON file that `gareg.load` restores.

        See `gareg.load` for an example.
        """
        storage.write(path, "assessment", self.record)

    def _repr_html_(self) -> str:
        return html.render(assessment_report(self.record, Terms.of(0.95)))

    def __repr__(self) -> str:
        return (
            f"<gareg.Assessment: {self.header['Model']}, eTE {self.ete:.4g}, eGE {self.ege:.4g}, "
            f"GR² {self.gr2:.4g}>"
        )
