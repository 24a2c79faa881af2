"""What `gareg.fit` returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from gareg.estimation.notes import ONE_ROW
from gareg.estimation.stability import selection_rates
from gareg.generalization.bounds import Terms, bounds_frame
from gareg.generalization.distance import distance_frame
from gareg.generalization.tails import Tail
from gareg.report import html, plots
from gareg.report.fit import fit_report
from gareg.report.names import Rename, renamer
from gareg.results import storage
from gareg.results.evaluation import evaluate
from gareg.results.linear import Fitted, LinearIndex
from gareg.results.records import Record
from gareg.support.checks import check_count
from gareg.support.threads import working

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gareg.report.summary import Summary

_INFERENCE = ("bse", "pvalues", "tvalues", "conf_int", "cov_params")


@dataclass(frozen=True, eq=False, repr=False)
class Baseline(LinearIndex):
    """The unpenalized fit, or forward stagewise regression where that does not exist."""

    _fitted: Fitted

    _which = 1

    @property
    def h(self) -> float:
        """Degrees of freedom, with the intercept or fixed effects."""
        return self._errors.h

    def __repr__(self) -> str:
        return repr(self._errors)


@dataclass(frozen=True, eq=False, repr=False)
class Results(LinearIndex):
    """A penalized fit, its unpenalized baseline, and how well both generalize.

    Errors are in the units of the loss. There are no standard errors, because ordinary ones are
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

    _fitted: Fitted

    @property
    def lam(self) -> float:
        """The chosen λ; t for the constrained lasso, and 0 without a penalty."""
        return float(self._record.curve.lams[self._record.curve.chosen])

    @property
    def glmnet_lam(self) -> float | None:
        """λ as glmnet's or ncvreg's ``lambda``, where they have this fit."""
        return self._record.about.glmnet_lam

    @property
    def dropped(self) -> dict[str, int]:
        """Rows left out, by reason: "missing", "zero weight", "singleton" or "all-zero group"."""
        return dict(self._record.about.dropped)

    @property
    def ege_tuning(self) -> float:
        """The held-out curve at the chosen λ. It flatters the fit, since those rows chose λ."""
        return float(self._record.curve.ege[self._record.curve.chosen])

    @property
    def gr2_repeats(self) -> pd.Series:
        """GR² under each draw of the folds."""
        return pd.Series(self._record.about.gr2_repeats, name="gr2").rename_axis("repeat")

    @property
    def rsquared_historical(self) -> pd.Series | None:
        """Under `Rolling`, both fits' held-out R² against each training window's mean."""
        values = self._record.about.rsquared_historical
        return None if values is None else pd.Series(values, ["penalized", "baseline"])

    @property
    def baseline(self) -> Baseline:
        """The unpenalized fit, with its own `params`, errors, `predict` and `resid_oos`."""
        return Baseline(self._fitted)

    @property
    def notes(self) -> list[str]:
        """Remarks on how the fit came about, which the summary prints."""
        return list(self._shown.about.notes)

    @property
    def path(self) -> pd.DataFrame:
        """`df`, `ete`, `ege` and `ege_se` at each λ, strongest penalty first."""
        curve = self._record.curve
        table = {"df": curve.df, "ete": curve.ete, "ege": curve.ege, "ege_se": curve.se}
        return pd.DataFrame(table, self._grid)

    @property
    def coef_path(self) -> pd.DataFrame:
        """The coefficients at each λ, as in `params`."""
        curve, names = self._record.curve, list(self._record.model.names)
        coefs = np.zeros((len(curve.lams), len(names)))
        coefs[:, curve.columns] = curve.coefs
        return pd.DataFrame(coefs, self._grid, names)

    @property
    def fittedvalues(self) -> pd.Series:
        """Predictions for the rows in use. With Dask: lazy, and NaN for the other rows."""
        return self.predict()

    @property
    def resid(self) -> pd.Series:
        """The response less `fittedvalues`."""
        if self._fitted.lazy_data is not None:
            return self._predictor.predict(self._fitted.lazy_data, residuals=True)
        return self._rows.series(self._rows.held_out.y - self._fitted.fitted)

    def bounds(
        self,
        level: float = 0.95,
        n_new: float | None = None,
        tail: str | Tail = "variance",
        as_published: bool = False,
    ) -> pd.DataFrame:
        """Upper bounds on the mean loss of new rows.

        Parameters
        ----------
        level : float
            The confidence level.
        n_new : int, optional
            New rows (clusters, with `cluster`): by default a fifth of the data, or under
            validation the held-out size. ``math.inf`` bounds the expected error.
        tail : "variance", "gaussian", Bounded or Heavy
            What the VC-type rows assume of the losses.
        as_published : bool
            Use Xu, Hong and Fisher's formulas as printed in the VC-type rows.

        Returns
        -------
        DataFrame
            Rows `heldout`, `vc`, `vc_cv` and `population`; columns `penalized` and `baseline`.
            It holds inf where there is no bound, and ``attrs["reasons"]`` says why.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> results = gareg.fit("foodexp ~ income", data)
        >>> bool(results.bounds(0.9, n_new=50).loc["heldout", "penalized"] > results.ege)
        True
        """
        record = self._record
        models = {"penalized": record.model, "baseline": record.baseline}
        return bounds_frame(models, record.sizes, Terms.of(level, tail, as_published), n_new)

    def distance(
        self, level: float = 0.95, as_published: bool = False, n_new: float | None = None
    ) -> pd.DataFrame:
        """Standardized distances from the baseline to the penalized fit, and their bounds.

        Returns
        -------
        DataFrame
            Rows `new_predictions` (on `n_new` new rows), `coefficients`, `predictions` and
            `coefficients_by_split`; columns `observed`, `bound`, the third row's terms `gap`,
            `endogeneity` and `tail`, and the eigenvalue `rho`.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> gareg.fit("foodexp ~ income", data).distance().index[0]
        'new_predictions'
        """
        return distance_frame(self._record, Terms.of(level, as_published=as_published), n_new)

    def evaluate(self, data: Any, level: float = 0.95) -> pd.DataFrame:
        """Both fits on fresh rows: `ege`, `rsquared_oos`, `gr2`, their `bound`, and `nobs`.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> gareg.fit("foodexp ~ income", data[:200]).evaluate(data[200:]).loc["nobs"].tolist()
        [35.0, 35.0]
        """
        return evaluate(self._predictor, data, level)

    def stability(self, runs: int = 100) -> pd.Series:
        """How often each column is selected, at `lam`, on random halves of the rows or clusters.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> gareg.fit("foodexp ~ income", data).stability(20).to_dict()
        {'income': 1.0}
        """
        origin, runs = self._origin("stability"), check_count("runs", runs)
        with working("gareg.stability"):
            rates = selection_rates(origin.sample, origin.choices, self.lam, runs, origin.seed)
        return pd.Series(rates, list(self.design.columns), name="selected")

    def summary(
        self,
        level: float = 0.95,
        *,
        digits: int = 4,
        zeros: bool = False,
        sort: str | bool = "formula",
        rename: Rename = None,
        max_rows: int | None = 40,
        n_new: float | None = None,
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
        return Summary(fit_report(self._shown, terms, n_new, digits, zeros, sort, rename, max_rows))

    def plot(
        self,
        kind: str = "cv",
        ax: Axes | None = None,
        *,
        level: float | None = None,
        rename: Rename = None,
    ) -> Axes:
        """Draw one plot on `ax`, or on a new figure, and return its Axes.

        Parameters
        ----------
        kind : {"cv", "path", "coef", "bounds", "residuals", "calibration", "roc", "forecast"}
            Errors against λ; standardized coefficients against λ; the largest of them beside the
            baseline's; the errors and their bounds; residuals against fitted values. For a binary
            response, the held-out probabilities' calibration and ROC curve. Under rolling origins,
            the outcomes and forecasts against time.
        ax : matplotlib Axes, optional
        level : float, optional
            That of the bounds, by default 0.95, or of the forecast's interval, by default 0.9.
        rename
            As in `summary`.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> from matplotlib.figure import Figure
        >>> data = sm.datasets.stackloss.load_pandas().data
        >>> gareg.fit("STACKLOSS ~ .", data, cv=5).plot("cv", Figure().subplots()).get_xlabel()
        'Penalty λ'
        """
        subject = plots.Subject(
            self._record,
            self._fitted.rows,
            self._fitted.fitted,
            self.forecast,
            level,
            renamer(rename),
        )
        return plots.plot(subject, kind, ax)

    def save(self, path: storage.PathLike) -> None:
        """Write the fit, without any data rows, to one JSON file that `gareg.load` restores.

        See `gareg.load` for an example.
        """
        storage.write(path, "fit", self.record, self.design.to_json())

    def _repr_html_(self) -> str:
        return html.render(fit_report(self._shown, Terms.of(0.95)))

    def __repr__(self) -> str:
        return (
            f"<gareg.Results: {self._record.about.penalty}, {len(self.selected)} of "
            f"{len(self.design.columns)} selected, eGE {self.ege:.4g}, GR² {self.gr2:.4g}>"
        )

    if not TYPE_CHECKING:  # A type checker would otherwise accept any misspelt name.

        def __getattr__(self, name: str) -> NoReturn:
            if name in _INFERENCE:
                raise AttributeError(
                    f"A penalized fit has no {name}: ordinary inference is invalid after "
                    "selection. Use gareg.effect(formula, data, treatment) for standard errors."
                )
            raise AttributeError(f"'Results' object has no attribute {name!r}", name=name, obj=self)

    @property
    def _grid(self) -> pd.Index:
        curve = self._record.curve
        return pd.Index(curve.lams, name="t" if curve.parameter == "t" else "lambda", copy=True)

    @property
    def _shown(self) -> Record:
        """The record, with the label of any row that a note speaks of. No label is ever saved."""
        about, rows = self._record.about, self._fitted.rows
        if rows is None or not any(note.startswith(ONE_ROW) for note in about.notes):
            return self._record
        notes = tuple(
            note.replace(ONE_ROW, f"{ONE_ROW} ({rows.heaviest()})", 1) for note in about.notes
        )
        return replace(self._record, about=replace(about, notes=notes))
