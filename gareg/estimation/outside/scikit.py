"""Fitting a user's scikit-learn estimator. scikit-learn is imported only once one is at hand."""

from __future__ import annotations

from typing import Any

import numpy as np

from gareg.errors import GaregError
from gareg.support.arrays import Floats


def is_estimator(given: object) -> bool:
    return not isinstance(given, type) and all(
        hasattr(given, name) for name in ("get_params", "fit")
    )


def is_classifier(estimator: Any) -> bool:
    from sklearn import base

    return bool(base.is_classifier(estimator))


def fitted_clone(estimator: Any, x: Any, y: Floats, weights: Floats | None, seed: int) -> Any:
    """A fitted copy, whose unset random states are `seed`. The estimator is never changed."""
    from sklearn import base, pipeline

    copy = base.clone(estimator)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    copy.set_params(**dict.fromkeys(unseeded, seed))
    last, key = copy, "sample_weight"
    while isinstance(last, pipeline.Pipeline):
        name, last = last.steps[-1]
        key = key.replace("sample_weight", f"{name}__sample_weight")
    if is_classifier(copy) and not hasattr(copy, "predict_proba"):
        raise GaregError(
            f"{type(last).__name__} gives no probabilities. Use a classifier that has "
            "predict_proba."
        )
    try:
        return (
            copy.fit(x, y) if weights is None else copy.fit(x, y, **{key: weights / weights.mean()})
        )
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
        raise GaregError(
            f"{type(last).__name__} takes no weights. Use an estimator that has sample_weight."
        ) from error


def predicted_means(fitted: Any, x: Any) -> Floats:
    """The predictions of a regressor, or a classifier's probabilities of 1."""
    if not is_classifier(fitted):
        return np.asarray(fitted.predict(x), float).reshape(len(x))
    return np.asarray(fitted.predict_proba(x), float) @ (np.asarray(fitted.classes_) == 1)
