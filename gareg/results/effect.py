"""What `gareg.effect` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from gareg.report import html
from gareg.report.effect import effect_report
from gareg.report.names import Rename
from gareg.report.tables import Report
from gareg.results import storage
from gareg.results.records import EffectRecord
from gareg.support.checks import check_number

if TYPE_CHECKING:
    from gareg.report.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class EffectResults:
    """Treatment effects with standard errors that allow for the selection of controls.

    Tests and intervals use the normal law, or with clusters the t law on one fewer degrees of
    freedom than there are clusters.

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.statecrime.load_pandas().data
    >>> results = gareg.effect("murder ~ hs_grad + single + urban", data, "poverty")
    >>> list(results.bse.index)
    ['poverty']
    """

    record: EffectRecord

    @property
    def params(self) -> pd.Series:
        """The effect of each treatment column."""
        return self._series(self.record.coefs)

    @property
    def bse(self) -> pd.Series:
        """Robust or clustered standard errors."""
        return self._series(np.sqrt(self.record.cov.diagonal()))

    @property
    def tvalues(self) -> pd.Series:
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values against no effect."""
        return self._series(2.0 * stdtr(self._df, -np.abs(self.tvalues.to_numpy())))

    @property
    def nobs(self) -> int:
        return self.record.nobs

    @property
    def selected(self) -> list[str]:
        """The controls chosen for any of the variables; those in `keep` are not listed."""
        return list(self.record.selected)

    @property
    def selected_for(self) -> dict[str, list[str]]:
        """The controls chosen for the response, and for each treatment or instrument."""
        return {name: list(controls) for name, controls in self.record.chosen.items()}

    @property
    def instruments(self) -> list[str]:
        """The instruments in use."""
        return list(self.record.instruments)

    @property
    def first_stage(self) -> pd.Series | None:
        """Each treatment's robust F statistic on the instruments in use."""
        return self._series(np.array(self.record.first_stage)) if self.instruments else None

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the effects."""
        names = list(self.record.names)
        return pd.DataFrame(self.record.cov, names, names, copy=True)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals at level 1 − `alpha`, in columns 0 and 1 as in statsmodels."""
        margin = -stdtrit(self._df, check_number("alpha", alpha, 0, 1) / 2.0) * self.bse
        return pd.DataFrame({0: self.params - margin, 1: self.params + margin})

    def summary(
        self,
        level: float = 0.95,
        *,
        digits: int = 4,
        rename: Rename = None,
        max_rows: int | None = 40,
    ) -> Summary:
        """The effects with their tests and intervals, and the chosen controls.

        The options are those of `Results.summary`; `max_rows` limits the list of controls.
        """
        from gareg.report.summary import Summary

        return Summary(self._report(level, digits, rename, max_rows))

    def save(self, path: storage.PathLike) -> None:
        """Write the results to one JSON file that `gareg.load` restores."""
        storage.write(path, "effect", self.record)

    def _report(self, level: float, digits: int, rename: Rename, max_rows: int | None) -> Report:
        interval = self.conf_int(1.0 - check_number("level", level, 0, 1))
        inference = np.column_stack([self.bse, self.tvalues, self.pvalues, interval])
        return effect_report(self.record, inference, level, digits, rename, max_rows)

    def _repr_html_(self) -> str:
        return html.render(self._report(0.95, 4, None, 40))

    def __repr__(self) -> str:
        effects = zip(self.record.names, self.params, self.bse, strict=True)
        listed = ", ".join(f"{name} {value:.4g} (s.e. {se:.4g})" for name, value, se in effects)
        return f"<gareg.EffectResults: {self.record.method}, {listed}>"

    @property
    def _df(self) -> float:
        return min(self.record.df, 1e15)  # SciPy's t law is the normal there, and NaN at inf.

    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, list(self.record.names), copy=True)
