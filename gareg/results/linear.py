"""What a fit and its baseline share: coefficients, predictions and marginal effects."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.estimation.fitter import Choices
from gareg.formula import Encoding
from gareg.generalization.intervals import HIGHEST_LEVEL, learn_intervals
from gareg.generalization.paired import Scored
from gareg.results.forecasting import forecast
from gareg.results.margins import margins
from gareg.results.measured import Measured
from gareg.results.prediction import Predictor
from gareg.results.records import Discrimination, Fit, Intervals, Record
from gareg.results.rows import HeldOutRows, RowValues
from gareg.results.tabulated import Tabulated
from gareg.sample.memory import MemorySample
from gareg.support.checks import check_number, lookup
from gareg.support.threads import lazy


@dataclass(frozen=True, eq=False)
class Origin:
    """What a fit in memory was made from, for the methods that go back to it. It is not pickled."""

    sample: MemorySample
    choices: Choices
    seed: int


@dataclass(frozen=True, eq=False)
class Fitted:
    """A fit's design and record, with whatever it still has of its rows.

    Attributes
    ----------
    fitted : ndarray or None
        The penalized fit's predictions for the rows in use.
    lazy_data : Dask DataFrame or None
        The columns in use, as they stood at the fit.
    """

    design: Encoding
    record: Record
    rows: RowValues | None = None
    fitted: Any = None
    origin: Origin | None = None
    lazy_data: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"origin": None}

    @lazy
    def completed(self) -> Record:
        """The record with its prediction intervals, which are learned when first needed."""
        if self.rows is None:
            return self.record
        return replace(self.record, intervals=intervals_of(self.record, self.rows.held_out))


def intervals_of(record: Record, rows: HeldOutRows) -> tuple[Intervals, ...]:
    family, timing, rows = record.family, record.about.timing, rows.sample()
    if family.binary:
        return ()
    horizon = timing.horizon if timing else 1
    return tuple(
        learn_intervals(rows.y - errors, errors, rows.weights, family.limits[0], horizon)
        for errors in rows.residuals
    )


class LinearIndex(Measured, Tabulated):
    """A model with a linear index."""

    _fitted: Fitted

    @property
    def design(self) -> Encoding:
        """The formula's columns, levels and knots."""
        return self._fitted.design

    @property
    def record(self) -> Record:
        """Everything that `save` writes, as plain data."""
        return self._fitted.completed

    @property
    def _record(self) -> Record:
        return self._fitted.record

    @property
    def _errors(self) -> Fit:
        return self._record.fits[self._which]

    @property
    def _row_values(self) -> RowValues | None:
        return self._fitted.rows

    @property
    def _events(self) -> Discrimination | None:
        return self._record.discrimination[self._which] if self._record.discrimination else None

    @property
    def _scored(self) -> Scored:
        shrunk = not self._which and self._record.curve.parameter != "none"
        fitted = self._fitted.fitted if shrunk else None
        return Scored.of(self._rows, self._which, fitted, self._record.about.within)

    @property
    def _predictor(self) -> Predictor:
        return Predictor(self.design, self._record, self._which)

    @property
    def name(self) -> str:
        """Such as "Lasso", "OLS" or "Logit"."""
        return self._errors.name

    @property
    def params(self) -> pd.Series:
        """Coefficients in the data's units."""
        return self._errors.params

    @property
    def std_params(self) -> pd.Series:
        """Coefficients per standard deviation of each column, and of y where that is their unit."""
        return self._errors.std_params

    @property
    def selected(self) -> list[str]:
        """The names of the nonzero slopes."""
        return [
            self.design.columns[j] for j in np.flatnonzero(self._errors.coefs[self._record.slopes])
        ]

    @property
    def df_model(self) -> float:
        """Degrees of freedom, without the intercept or fixed effects."""
        return self._errors.df_model

    @property
    def nobs(self) -> int:
        """Rows of the data in use."""
        return self._record.about.nobs

    @overload
    def predict(
        self, data: Any = None, *, which: Literal["mean", "linear"] = "mean"
    ) -> pd.Series: ...

    @overload
    def predict(self, data: Any = None, *, interval: float) -> pd.DataFrame: ...

    def predict(
        self, data: Any = None, *, which: str = "mean", interval: float | None = None
    ) -> Any:
        """One prediction per row of `data`, NaN where it has a gap; lazy for a Dask DataFrame.

        Parameters
        ----------
        data : DataFrame, optional
            By default the rows in use.
        which : {"mean", "linear"}
            The probability, count or quantile; or the index.
        interval : float, optional
            The chance that a new outcome lies between `lower` and `upper`. The result is then a
            frame of those and `predicted`.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> list(gareg.fit("foodexp ~ income", data).predict(data[:3], interval=0.9))
        ['predicted', 'lower', 'upper']
        """
        linear = lookup("which", which, {"mean": False, "linear": True})
        if linear and interval is not None:
            raise GaregError(
                'An interval is for a new outcome, so it does not go with which="linear".'
            )
        options: dict[str, Any] = {"linear": linear, "interval": self._interval(interval)}
        if data is not None or self._fitted.lazy_data is not None:
            return self._predictor.predict(
                self._fitted.lazy_data if data is None else data, **options
            )
        rows = self._rows
        if not (self._which or linear or interval):
            return rows.series(self._fitted.fitted)
        frame = self._origin("predict").sample.frame
        return self._predictor.predict(frame, **options)[rows.used[: len(frame)]]

    def forecast(self, data: Any = None, interval: float | None = 0.9) -> pd.DataFrame:
        """Predictions for the periods whose response is not yet known, indexed by those periods.

        `data` holds the latest rows; by default those of the fit. A binary response has no
        interval.

        Examples
        --------
        >>> import gareg, pandas as pd, statsmodels.api as sm
        >>> macro = sm.datasets.macrodata.load_pandas().data[["infl", "unemp"]]
        >>> macro.index = pd.period_range("1959Q1", periods=len(macro), freq="Q")
        >>> str(gareg.fit("lead(infl, 4) ~ lag(., 0:3)", macro).forecast().index[-1])
        '2010Q3'
        """
        data = self._origin("forecast").sample.frame if data is None else data
        return forecast(
            self._predictor, data, None if self._record.family.binary else self._interval(interval)
        )

    def margins(self, data: Any = None) -> pd.Series:
        """Each variable's average marginal effect, over `data` or the rows in use.

        A number has its mean derivative. A factor has, for each level, the mean change from the
        reference level.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.spector.load_pandas().data
        >>> results = gareg.fit("GRADE ~ GPA + TUCE + PSI", data, "none", family="logit")
        >>> results.margins().round(3).tolist()
        [0.363, 0.012, 0.305]
        """
        if data is not None:
            return margins(self._predictor, data)
        sample = self._origin("margins").sample
        used, weights = sample.roster.used[: len(sample.frame)], np.zeros(len(sample.frame))
        weights[used] = sample.roster.weights[: np.count_nonzero(used)]
        return margins(self._predictor, sample.frame, used, weights)

    def _origin(self, method: str) -> Origin:
        if self._fitted.origin is None:
            remedy = (
                "Fit it again in memory"
                if method == "stability"
                else f"Pass the data: {method}(data)"
            )
            raise GaregError(
                f"This fit holds no rows, which {method} needs: it was loaded from a file or a "
                f"pickle, or made from a Dask DataFrame. {remedy}."
            )
        return self._fitted.origin

    def _interval(self, level: float | None) -> tuple[Intervals, float] | None:
        if level is None:
            return None
        level = check_number("interval", level, 0, HIGHEST_LEVEL, ends="(]")
        if self._record.family.binary:
            raise GaregError(
                "A binary outcome has no useful interval. Use its predicted probability."
            )
        if not self.record.intervals:
            raise GaregError(
                "This fit was saved in format version 1, without its held-out errors, so it needs "
                "a refit for prediction intervals."
            )
        return self.record.intervals[self._which], level
