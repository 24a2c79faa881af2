"""Read a statsmodels model, or its results, into plain arrays and an estimator."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.estimation.outside import estimators
from gareg.estimation.outside.estimators import Data, Estimator
from gareg.families import FAMILIES, Family, Quantile
from gareg.sample.roster import is_name
from gareg.support.arrays import Floats, Mask

_MODELS = "OLS, WLS, Logit, Probit, Poisson, GLM or QuantReg"
_PLAIN_RESULTS = ("Regression", "OLS", "Logit", "Probit", "Poisson", "GLM", "QuantReg")
_TOLERANCES = ("tol", "gtol", "xtol", "ftol", "pgtol", "factr", "avextol")
_OPTIONS = ("maxiter", "maxfun", "start_params", "ridge_factor", "min_method", *_TOLERANCES)


@dataclass(frozen=True)
class Source:
    """A model as `assess` needs it. `params` and `results` are None if it came unfitted.

    `family` is the one whose loss is the model's own, if there is one.
    """

    name: str
    estimator: Estimator
    family: Family | None
    data: Data
    params: Floats | None
    model: Any
    results: Any

    @property
    def complete(self) -> Mask:
        """Which rows of the data the model kept."""
        gaps = list(getattr(self.model.data, "missing_row_idx", []))
        return ~np.isin(np.arange(len(self.data.y) + len(gaps)), gaps)

    @property
    def index(self) -> pd.Index:
        """The labels of the model's rows."""
        labels = self.model.data.row_labels
        return pd.RangeIndex(len(self.data.y)) if labels is None else labels

    def per_row(self, argument: Any, role: str) -> Any:
        """A column of the model's data, or given values, less any rows that it dropped."""
        values = self._aligned(argument, role)
        if gaps := np.count_nonzero(pd.isna(np.asarray(values))):
            raise GaregError(
                f"{role} is missing in {gaps:,} of the model's {len(self.index):,} rows. Fill the "
                "gaps, or make the model without those rows."
            )
        return values

    def _aligned(self, argument: Any, role: str) -> Any:
        if is_name(argument):
            frame = getattr(self.model.data, "frame", self.model.data.orig_exog)
            if isinstance(frame, np.ndarray):
                raise GaregError(
                    f"A model made from arrays has no column {argument!r} to use as {role}. Make "
                    "it from a formula and a DataFrame."
                )
            argument = fm.column(fm.as_frame(frame), argument, role)
        if isinstance(argument, pd.Series):
            if self.model.data.row_labels is not None and argument.index.is_unique:
                if self.index.isin(argument.index).all():
                    return argument.reindex(self.index)
            elif len(argument) == len(self.index):
                return argument.set_axis(self.index)
        if not self.complete.all() and np.shape(argument) == self.complete.shape:
            return pd.Series(argument)[self.complete].set_axis(self.index)
        return argument


def family_name(model: Any) -> str:
    """What gareg calls the family of any statsmodels model."""
    family = getattr(model, "family", model)
    name = type(family).__name__.lower()
    if name == "binomial" and (link := type(family.link).__name__.lower()) in FAMILIES:
        return link
    return "gaussian" if name in ("ols", "wls", "gls", "mixedlm") else name


def read(given: Any) -> Source:
    """Check that `given` is a supported model or its plain results, and take it apart."""
    from statsmodels.base.model import Results

    results = getattr(given, "_results", given)
    model, results = (results.model, results) if isinstance(results, Results) else (given, None)
    name, estimator = _estimator(model, results)
    if results is not None:
        _check_plain(results)
    if model.endog is None:
        raise GaregError("These results have had their data removed. Fit the model again.")
    if model.exog is None or np.ndim(model.endog) != 1:
        raise GaregError(
            "assess needs a model with one response column and at least one regressor. Code a "
            "categorical response as 0 and 1."
        )
    y, x = np.asarray(model.endog, float), np.asarray(model.exog, float)
    weights, offset = np.ones(len(y)), np.zeros(len(y))
    factors = {"WLS": ["weights"], "GLM": ["freq_weights", "var_weights", "n_trials"]}
    for factor in factors.get(type(model).__name__, []):
        weights = weights * getattr(model, factor)
    for term in "offset", "exposure":  # statsmodels has already taken the exposure's log.
        if estimator.loss_name == "deviance" and getattr(model, term, None) is not None:
            offset = offset + np.asarray(getattr(model, term), float)
    for role, values in ("response", y), ("design", x), ("weights", weights), ("offset", offset):
        if not np.isfinite(values).all():
            raise GaregError(
                f"The model has missing or infinite values in its {role}. Drop those rows, or "
                'make it with missing="drop".'
            )
    params = None if results is None else np.asarray(results.params, float)
    q = getattr(estimator, "q", None)
    family = FAMILIES.get(family_name(model)) if q is None else Quantile(q)
    return Source(name, estimator, family, Data(y, x, weights, offset), params, model, results)


def _estimator(model: Any, results: Any) -> tuple[str, Estimator]:
    from statsmodels.discrete.discrete_model import Logit, Poisson, Probit
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import OLS, WLS
    from statsmodels.regression.quantile_regression import QuantReg

    kind = type(model)  # A subclass has its own objective, which a refit would silently drop.
    if kind in (OLS, WLS):
        return kind.__name__, estimators.LeastSquares()
    if kind is QuantReg:
        q = float(getattr(results, "q", 0.5))
        return f"QuantReg (q = {q:g})", estimators.QuantileRegression(q)
    if kind is GLM:
        family = copy.copy(model.family)
        if isinstance(family, families.Binomial):
            family.n = 1  # The trials go into the weights.
        name = f"GLM ({type(family).__name__}, {type(family.link).__name__} link)"
        options = estimators.glm_options(getattr(results, "method", "IRLS"))
    elif kind in (Logit, Probit, Poisson):
        link = families.links.Probit() if kind is Probit else families.links.Logit()
        name = kind.__name__
        family = families.Poisson() if kind is Poisson else families.Binomial(link)
        settings = getattr(results, "mle_settings", {})
        options = {key: settings[key] for key in _OPTIONS if settings.get(key) is not None}
        options["method"] = settings.get("optimizer", "newton")
    else:
        hint = " A gareg fit has its own ege and bounds()." * kind.__module__.startswith("gareg")
        raise GaregError(
            f"assess cannot refit a {kind.__name__}. Pass a statsmodels {_MODELS}, its results, "
            f"or an instance of a scikit-learn estimator.{hint}"
        )
    return name, estimators.Likelihood(kind, family, options)


def _check_plain(results: Any) -> None:
    plain = type(results).__name__.removesuffix("Results") in _PLAIN_RESULTS
    if not plain or hasattr(results, "regularized") or hasattr(results, "constraints"):
        raise GaregError(
            "These results are regularized or constrained, and assess cannot repeat that on a "
            "training set. Pass the results of .fit(), or use gareg.fit for a penalized fit."
        )
