"""`gareg.fit` as scikit-learn estimators. This module needs the extra ``gareg[sklearn]``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from gareg.api.fit import fit
from gareg.errors import GaregError
from gareg.families import Family, resolve_family
from gareg.penalties.base import Penalty
from gareg.support.arrays import Floats, Mask
from gareg.tuning.plugin import Plugin

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "gareg.sklearn needs scikit-learn 1.6 or later: pip install 'gareg[sklearn]'."
    ) from error

__all__ = ["Classifier", "Regressor"]

_CHECKS = {"accept_sparse": "csr", "dtype": np.float64}


def _unused(name: str, names: Sequence[str]) -> str:
    return _unused(name + "_", names) if name in names else name


def _used(weights: Any, n: int) -> Mask:
    """Which of n rows have a weight that is not zero."""
    used = np.ones(n, bool) if weights is None else np.asarray(weights) != 0
    if used.shape != (n,) or not used.any():
        raise GaregError(f"sample_weight needs one weight for each of {n:,} rows, not all zero.")
    return used


class _Estimator(BaseEstimator):
    def __init__(
        self,
        penalty: str | Penalty = "l1",
        *,
        family: str | Family = "gaussian",
        lam: float | Sequence[float] | None = None,
        select: str | Plugin = "min",
        cv: Any = None,
        keep: str | Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        self.penalty, self.family, self.lam, self.select = penalty, family, lam, select
        self.cv, self.keep, self.seed = cv, keep, seed

    def _fit(self, x: Any, y: Floats, weights: Any) -> Self:
        given = list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(x.shape[1])]))
        names = [_unused(name, given) if name == "Intercept" else name for name in given]
        # A new frame has no dated index, which would mean rolling origins.
        frame = pd.DataFrame(x.toarray() if sparse.issparse(x) else x, columns=names, copy=False)
        frame[response := _unused("y", names)] = y
        options = self.get_params(deep=False) | {"missing": "raise"}
        if self.cv is None:
            options["cv"] = int(np.clip(np.count_nonzero(_used(weights, len(y))), 2, 10))
        elif hasattr(self.cv, "get_n_splits"):  # Here a stratified splitter can see y.
            options["cv"] = list(self.cv.split(x, y))
        weights = None if weights is None else np.asarray(weights)  # By position, not by label.
        self.results_ = fit(f"{response} ~ .", frame, weights=weights, **options)
        self._family = resolve_family(self.family)
        params, self.lam_ = self.results_.params.to_numpy(copy=True), self.results_.lam
        self.intercept_, self.coef_ = params[0], params[1:]
        return self

    def _index(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.ravel(
            validate_data(self, X, reset=False, **_CHECKS) @ self.coef_.T + self.intercept_
        )

    def _mean(self, X: Any) -> Floats:
        index = self._index(X)
        return self._family.mean(index)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Regressor(RegressorMixin, _Estimator):
    """A penalized regression on numeric columns, with λ chosen on held-out rows.

    Parameters
    ----------
    penalty, family, lam, select, keep, seed
        As in `gareg.fit`. An array's columns are named x0, x1, and so on.
    cv : optional
        As in `gareg.fit`, but by default 10 random folds whatever the index.

    Attributes
    ----------
    coef_, intercept_, lam_
        The coefficients in the data's units, and the chosen λ.
    results_ : Results
        The whole fit, with its summary, bounds and plots.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas()
    >>> Regressor(lam=0.2).fit(data.exog, data.endog).results_.selected
    ['AIRFLOW', 'WATERTEMP']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, with any weights as in `gareg.fit`."""
        x, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **_CHECKS)
        return self._fit(x, y, sample_weight)

    def predict(self, X: Any) -> Floats:
        """Each row's mean, or its quantile."""
        return self._mean(X)


class Classifier(ClassifierMixin, _Estimator):
    """A penalized logit or probit for two classes. The event is the second of `classes_`.

    The parameters and attributes are those of `Regressor`, but `coef_` has one row.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> data = sm.datasets.spector.load_pandas()
    >>> Classifier("ridge").fit(data.exog, data.endog).predict_proba(data.exog).shape
    (32, 2)
    """

    def __init__(
        self,
        penalty: str | Penalty = "l1",
        *,
        family: str = "logit",
        lam: float | Sequence[float] | None = None,
        select: str | Plugin = "min",
        cv: Any = None,
        keep: str | Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        super().__init__(
            penalty, family=family, lam=lam, select=select, cv=cv, keep=keep, seed=seed
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit, with any weights as in `gareg.fit`."""
        if not resolve_family(self.family).binary:
            raise GaregError(f'A Classifier takes family "logit" or "probit", not {self.family!r}.')
        x, y = validate_data(self, X, y, ensure_min_samples=2, **_CHECKS)
        check_classification_targets(y)
        self.classes_, events = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise GaregError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes. "
                "Wrap this in scikit-learn's OneVsRestClassifier."
            )
        if not np.ptp(events[_used(sample_weight, len(y))]):
            raise GaregError("The rows in use hold only one class. Give rows of both.")
        self._fit(x, events.astype(float), sample_weight)
        self.intercept_, self.coef_ = np.atleast_1d(self.intercept_), self.coef_[None]
        return self

    def decision_function(self, X: Any) -> Floats:
        """The linear index, which is positive where the event is the likelier class."""
        return self._index(X)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, in the order of `classes_`."""
        event = self._mean(X)
        return np.column_stack([1.0 - event, event])

    def predict(self, X: Any) -> Any:
        """Each row's likelier class."""
        likelier = (self._index(X) > 0.0).astype(int)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
