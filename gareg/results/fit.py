"""What `gareg.fit` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.formula import Encoding
from gareg.generalization.bounds import Terms, bounds_frame
from gareg.generalization.distance import distance_frame
from gareg.generalization.tails import Tail
from gareg.report import html, plots
from gareg.report.fit import fit_report
from gareg.report.names import Rename
from gareg.results import prediction, storage
from gareg.results.records import Fit, Record, RowValues

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gareg.report.summary import Summary

_INFERENCE = ("bse", "pvalues", "tvalues", "conf_int", "cov_params")


@dataclass(frozen=True, eq=False, repr=False)
class Baseline(Fit):
    """The unpenalized fit, with the `record` that it belongs to, so that `compare` can take it."""

    record: Record


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A penalized fit, its unpenalized baseline, and how well both generalize.

    Errors are in the units of y squared. There are no standard errors, because ordinary ones are
    invalid after selection: see `gareg.effect`.

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas().data
    >>> results = gareg.fit("STACKLOSS ~ .", data, lam=0.2, cv=5)
    >>> results.selected
    ['AIRFLOW', 'WATERTEMP']
    >>> results.bounds().shape
    (4, 2)
    """

    design: Encoding
    record: Record
    rows: RowValues | None = None
    lazy_data: Any = None

    @property
    def params(self) -> pd.Series:
        """Coefficients in the data's units."""
        return self.record.model.params

    @property
    def std_params(self) -> pd.Series:
        """Coefficients in standard deviations of y per standard deviation of each column."""
        return self.record.model.std_params

    @property
    def lam(self) -> float:
        """The chosen λ; t for the constrained lasso, and 0 without a penalty."""
        return float(self.record.curve.lams[self.record.curve.chosen])

    @property
    def glmnet_lam(self) -> float | None:
        """The lasso's λ as glmnet's ``lambda`` or scikit-learn's ``alpha``."""
        return self.record.about.glmnet_lam

    @property
    def selected(self) -> list[str]:
        """The names of the nonzero slopes."""
        slopes = self.record.model.coefs[self.record.slopes]
        return [self.design.columns[j] for j in np.flatnonzero(slopes)]

    @property
    def nobs(self) -> int:
        """Rows of the data in use."""
        return self.record.about.nobs

    @property
    def dropped(self) -> dict[str, int]:
        """Rows left out, by reason: "missing", "zero weight" or "singleton"."""
        return dict(self.record.about.dropped)

    @property
    def df_model(self) -> float:
        """Degrees of freedom, without the intercept or fixed effects."""
        return self.record.model.df_model

    @property
    def ete(self) -> float:
        """Empirical training error: the mean squared residual on the training rows."""
        return self.record.model.ete

    @property
    def ege(self) -> float:
        """Empirical generalization error: each fold scored at a λ chosen without it."""
        return self.record.model.ege

    @property
    def ege_tuning(self) -> float:
        """The held-out curve at the chosen λ. It flatters the fit, since those rows chose λ."""
        return float(self.record.curve.ege[self.record.curve.chosen])

    @property
    def rsquared(self) -> float:
        """R² on the training rows."""
        return self.record.model.rsquared

    @property
    def rsquared_oos(self) -> float:
        """R² on the held-out rows."""
        return self.record.model.rsquared_oos

    @property
    def gr2(self) -> float:
        """Generalized R²: the product of `rsquared` and `rsquared_oos`."""
        return self.record.model.gr2

    @property
    def gr2_repeats(self) -> pd.Series:
        """GR² under each draw of the folds."""
        return pd.Series(self.record.about.gr2_repeats, name="gr2").rename_axis("repeat")

    @property
    def rsquared_historical(self) -> pd.Series | None:
        """Under `Rolling`, both fits' held-out R² against each training window's mean."""
        values = self.record.about.rsquared_historical
        return None if values is None else pd.Series(values, ["penalized", "baseline"])

    @property
    def baseline(self) -> Baseline:
        """The unpenalized fit, OLS or FSR, with `name`, `params` and the same errors and R²."""
        return Baseline(**vars(self.record.baseline), record=self.record)

    @property
    def notes(self) -> list[str]:
        """Remarks on how the fit came about, which the summary prints."""
        return list(self.record.about.notes)

    @property
    def path(self) -> pd.DataFrame:
        """`df`, `ete`, `ege` and `ege_se` at each λ, strongest penalty first."""
        curve = self.record.curve
        table = {"df": curve.df, "ete": curve.ete, "ege": curve.ege, "ege_se": curve.se}
        return pd.DataFrame(table, self._grid)

    @property
    def coef_path(self) -> pd.DataFrame:
        """The coefficients at each λ, as in `params`."""
        curve, names = self.record.curve, list(self.record.model.names)
        coefs = np.zeros((len(curve.lams), len(names)))
        coefs[:, curve.columns] = curve.coefs
        return pd.DataFrame(coefs, self._grid, names)

    @property
    def fittedvalues(self) -> pd.Series:
        """Predictions for the rows in use. With Dask: lazy, and NaN for the other rows."""
        if self.lazy_data is not None:
            return self.predict(self.lazy_data)
        return self._series(self._rows.fitted)

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        if self.lazy_data is not None:
            return prediction.predict(self.design, self.record, self.lazy_data, residuals=True)
        return self._series(self._rows.y - self._rows.fitted)

    @property
    def resid_oos(self) -> pd.Series:
        """The held-out residuals behind `ege` (first repeat); NaN for rows never held out."""
        return self._series(self._rows.held_out)

    @property
    def folds(self) -> pd.Series:
        """Each row's fold (first repeat) or period, from 0. Under validation, 0 is training."""
        return self._series(self._rows.blocks)

    def bounds(
        self,
        level: float = 0.95,
        n_new: int | None = None,
        tail: str | Tail = "variance",
        as_published: bool = False,
    ) -> pd.DataFrame:
        """Upper bounds on the mean squared error of new rows.

        Parameters
        ----------
        level : float
            The confidence level.
        n_new : int, optional
            New rows (clusters, with `cluster`): by default a fifth of the data, or under
            validation the held-out size.
        tail : "variance", "gaussian", Bounded or Heavy
            What the VC-type rows assume of the losses.
        as_published : bool
            Use Xu, Hong and Fisher's formulas as printed in the VC-type rows.

        Returns
        -------
        DataFrame
            Rows `heldout`, `vc`, `vc_cv` and `population`; columns `penalized` and `baseline`.
            It holds inf where there is no bound, and ``attrs["reasons"]`` says why.
        """
        record = self.record
        models = {"penalized": record.model, "baseline": record.baseline}
        return bounds_frame(models, record.sizes, Terms.of(level, tail, as_published), n_new)

    def distance(self, level: float = 0.95, as_published: bool = False) -> pd.DataFrame:
        """Standardized distances from the baseline to the penalized fit, and their bounds.

        Returns
        -------
        DataFrame
            Rows `coefficients`, `predictions` and `coefficients_by_split`; columns `observed`,
            `bound`, its terms `gap`, `endogeneity` and `tail`, and the eigenvalue `rho`.
        """
        return distance_frame(self.record, Terms.of(level, as_published=as_published))

    def predict(self, data: Any = None) -> pd.Series:
        """One prediction per row of `data`, NaN where it has a gap; lazy for a Dask DataFrame."""
        if data is None:
            return self.fittedvalues
        return prediction.predict(self.design, self.record, data)

    def evaluate(self, data: Any, level: float = 0.95) -> pd.DataFrame:
        """Both fits on fresh rows: `ege`, `rsquared_oos`, `gr2`, their `bound`, and `nobs`."""
        return prediction.evaluate(self.design, self.record, data, level)

    def summary(
        self,
        level: float = 0.95,
        *,
        digits: int = 4,
        zeros: bool = False,
        sort: str | bool = "formula",
        rename: Rename = None,
        max_rows: int | None = 40,
        n_new: int | None = None,
        tail: str | Tail = "variance",
        as_published: bool = False,
    ) -> Summary:
        """Errors, bounds, distances and coefficients, as text, HTML, LaTeX or CSV.

        Parameters
        ----------
        level, n_new, tail, as_published
            As in `bounds`.
        digits : int
            Significant digits; for R², decimals.
        zeros : bool
            Also list the coefficients that are zero.
        sort : {"formula", "size", "name"}
            The order of the coefficients. "size", or True, is by standardized size.
        rename : dict or function, optional
            Labels for names. A dict's keys may be columns of the design or their factors.
        max_rows : int or None
            The most coefficients to list, the largest being kept. None lists all.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.stackloss.load_pandas().data
        >>> results = gareg.fit("STACKLOSS ~ .", data, lam=0.2, cv=5)
        >>> "Air flow" in results.summary(rename={"AIRFLOW": "Air flow"}).as_latex()
        True
        """
        from gareg.report.summary import Summary

        terms = Terms.of(level, tail, as_published)
        return Summary(fit_report(self.record, terms, n_new, digits, zeros, sort, rename, max_rows))

    def plot(
        self,
        kind: str = "cv",
        ax: Axes | None = None,
        *,
        level: float = 0.95,
        rename: Rename = None,
    ) -> Axes:
        """Draw one plot on `ax`, or on a new figure, and return its Axes.

        Parameters
        ----------
        kind : {"cv", "path", "coef", "bounds", "residuals"}
            Errors against λ; standardized coefficients against λ; the largest of them beside the
            baseline's; the errors and their bounds; residuals against fitted values.
        ax : matplotlib Axes, optional
        level, rename
            As in `summary`.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> from matplotlib.figure import Figure
        >>> data = sm.datasets.stackloss.load_pandas().data
        >>> gareg.fit("STACKLOSS ~ .", data, cv=5).plot("cv", Figure().subplots()).get_xlabel()
        'Penalty λ'
        """
        return plots.plot(self.record, self.rows, kind, ax, level, rename)

    def save(self, path: storage.PathLike) -> None:
        """Write the fit, without any data rows, to one JSON file that `gareg.load` restores."""
        storage.write(path, "fit", self.record, self.design.to_json())

    def _repr_html_(self) -> str:
        return html.render(fit_report(self.record, Terms.of(0.95)))

    def __repr__(self) -> str:
        return (
            f"<gareg.Results: {self.record.about.penalty}, {len(self.selected)} of "
            f"{len(self.design.columns)} selected, eGE {self.ege:.4g}, GR² {self.gr2:.4g}>"
        )

    def __getattr__(self, name: str) -> NoReturn:
        if name in _INFERENCE:
            raise AttributeError(
                f"A penalized fit has no {name}: ordinary inference is invalid after selection. "
                "Use gareg.effect(formula, data, treatment) for valid standard errors."
            )
        raise AttributeError(f"'Results' object has no attribute {name!r}", name=name, obj=self)

    @property
    def _grid(self) -> pd.Index:
        curve = self.record.curve
        return pd.Index(curve.lams, name="t" if curve.parameter == "t" else "lambda", copy=True)

    @property
    def _rows(self) -> RowValues:
        if self.rows is None:
            raise GaregError(
                "This fit holds no rows: it was loaded from a file, or made from a Dask "
                "DataFrame. Call predict(data) instead."
            )
        return self.rows

    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self._rows.index, copy=True)
