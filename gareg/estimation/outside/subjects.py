"""A statsmodels model or a scikit-learn estimator, with its rows, ready to be assessed."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.estimation.outside import scikit
from gareg.estimation.outside.estimators import Data, RefitError
from gareg.estimation.outside.fitter import SPANNED, Loss, Refit, Refittable
from gareg.estimation.outside.reading import Source
from gareg.estimation.outside.refits import Refitter
from gareg.families import Family, Quantile
from gareg.families.base import Response
from gareg.sample.base import Sample
from gareg.sample.roster import FrameKeys, Roster, Sources, is_name
from gareg.support.arrays import Floats, Mask
from gareg.support.checks import lookup

_LOSSES: dict[str, tuple[str, Loss]] = {
    "squared": ("squared error", lambda y, predicted: np.square(y - predicted)),
    "absolute": ("absolute error", lambda y, predicted: np.abs(y - predicted)),
}
_THREADED_CELLS = 50_000  # Smaller fits mostly hold the GIL.


@dataclass(frozen=True)
class Described:
    """A subject, and what the summary says of it.

    Attributes
    ----------
    family : Family or None
        The one whose loss is the model's own.
    rank : float
        The number of parameters; inf if they are uncounted.
    """

    subject: Refittable
    roster: Roster
    response: str
    model: str
    family: Family | None
    loss_name: str
    rank: float
    notes: list[str]


def _named_loss(loss: object, own: tuple[str, Loss]) -> tuple[str, Loss]:
    if loss is None:
        return own
    if callable(loss):
        return getattr(loss, "__name__", "given").replace("<lambda>", "given"), loss
    return lookup("loss", loss, _LOSSES, "a function of y and its prediction")


def of_statsmodels(source: Source, sources: Sources, loss: object) -> Described:
    estimator, roster = source.estimator, _roster(source, sources)
    loss_name, function = _named_loss(loss, (estimator.loss_name, estimator.loss))
    data = source.data[roster.used[source.complete]]
    data = replace(data, weights=data.weights / data.weights.mean())

    def constant(rows: Mask) -> Floats:
        try:
            return estimator.constant(data[rows], data.offset)
        except RefitError:
            raise GaregError(
                "The constant-only model did not converge. Check the offset."
            ) from None

    if not (np.ptp(data.y) or np.ptp(data.offset)):
        raise GaregError(
            f"A constant fits the {roster.n:,} model's rows exactly, so R² does not exist. Check "
            "the response."
        )
    refitter, final = Refitter.of(estimator, data, source.params).started()
    _check_optimum(source, data, final)

    def refit(train: Mask, wanted: Mask, where: str) -> Refit:
        return final if train.all() else refitter.fit(train, where)

    binary = estimator.limits == (0.0, 1.0)
    subject = Refittable(
        type(source.model).__name__,
        data.y,
        function,
        refit,
        constant,
        binary,
        data.x.size > _THREADED_CELLS,
    )
    notes = ([SPANNED] if final.rank < source.data.x.shape[1] else []) + _about(source, roster)
    response = ", ".join(np.atleast_1d(source.model.endog_names).astype(str))
    return Described(
        subject, roster, response, source.name, source.family, loss_name, final.rank, notes
    )


def _roster(source: Source, sources: Sources) -> Roster:
    """The model's rows of positive weight."""
    frame = pd.DataFrame(index=source.index)
    for role in "cluster", "time", "panel":
        if is_name(name := getattr(sources, role)):
            frame[name] = source.per_row(name, role)
    if sources.cluster is not None and not is_name(sources.cluster):
        sources = replace(sources, cluster=source.per_row(sources.cluster, "cluster"))
    folds = tuple(source.per_row(labels, "cv") for labels in sources.folds)
    keys = FrameKeys.read(frame, replace(sources, weights=source.data.weights, folds=folds))
    used, of_data = keys.allowed("raise"), source.complete
    roster = keys.roster(used, frame.index[used], {"zero weight": int(np.count_nonzero(~used))})
    of_data[of_data] = used  # Splits speak of positions in the data, as those of `fit` do.
    return replace(roster, used=of_data)


def _check_optimum(source: Source, data: Data, final: Refit) -> None:
    """Refuse results that the refits would not resemble."""
    if source.params is None:
        return
    estimator = source.estimator
    fits = estimator.predict(data.x @ source.params + data.offset), final.predicted
    # A mean outside its range has no deviance, but both fits can still be compared inside it.
    clipped = (np.clip(fit, *estimator.limits) for fit in fits)
    given, best = (data.weights @ estimator.loss(data.y, fit) for fit in clipped)
    if given > best * (1.0 + 1e-3) + 1e-20 * (data.weights @ np.square(data.y)):
        raise GaregError(
            f"These results are not at the optimum: their {estimator.loss_name} is "
            f"{given / len(data.y):.5g}, and a refit reaches {best / len(data.y):.5g}. Fit with "
            "more iterations or rescale the columns, or pass the model itself."
        )


def _about(source: Source, roster: Roster) -> list[str]:
    notes = []
    if np.ptp(source.data.weights) or np.any(getattr(source.model, "n_trials", 1) != 1):
        notes.append("Errors are means under the model's weights, times any binomial trials.")
    if np.any(getattr(source.model, "freq_weights", 1) != 1):
        notes.append("A row stays in one fold and counts as one unit, whatever its frequency.")
    if not roster.clustered and str(getattr(source.results, "cov_type", "")).startswith("cluster"):
        notes.append(
            "The model has clustered standard errors, but its rows were held out one by one, "
            "which may understate the error. Pass cluster to hold out whole clusters."
        )
    if source.results is None and source.family == Quantile(0.5):
        notes.append("The model came unfitted, so q is 0.5. Pass its results for another quantile.")
    return notes


def of_scikit(estimator: Any, sample: Sample, family: Family, loss: object, seed: int) -> Described:
    """The estimator sees the formula's columns, unscaled and without an intercept."""
    assert sample.part is not None
    matrix, names, weights = sample.part.matrix, sample.design.columns, sample.roster.keys.weights
    if sample.design.offsets or sample.roster.absorbed:
        raise GaregError(
            "A scikit-learn estimator takes no offset or fixed effects. Make them terms."
        )
    family.check(Response(sample.design.response, matrix.y.min(), matrix.y.max()))
    if scikit.is_classifier(estimator) and np.any(matrix.y * (1.0 - matrix.y)):
        raise GaregError(
            "A classifier needs a response of 0 and 1, or two labels, and "
            f"{sample.design.response!r} is not."
        )
    x: Any = matrix.dense(slice(None))[:, :-1]
    x = pd.DataFrame(x, columns=names, copy=False) if all(map(str.isidentifier, names)) else x

    def refit(train: Mask, wanted: Mask, where: str) -> Refit:
        fitted = scikit.fitted_clone(
            estimator, x[train], matrix.y[train], None if weights is None else weights[train], seed
        )
        predicted = np.zeros(sample.n)
        predicted[wanted] = scikit.predicted_means(fitted, x[wanted])
        return Refit(predicted, math.inf)

    def own_loss(y: Floats, predicted: Floats) -> Floats:
        return family.loss(y, family.link(_inside(predicted, family)))

    def constant(rows: Mask) -> Floats:
        y = matrix.y[rows]
        index = family.constant(y, sample.roster.weights[rows], np.zeros(len(y)))
        return np.full(sample.n, family.mean(index[:1]))

    loss_name, function = _named_loss(loss, (family.loss_name, own_loss))
    name = type(estimator[-1] if hasattr(estimator, "steps") else estimator).__name__
    subject = Refittable(name, matrix.y, function, refit, constant, family.binary, threaded=False)
    response = sample.design.response
    return Described(
        subject, sample.roster, response, name, family, loss_name, math.inf, sample.notes
    )


def _inside(predicted: Floats, family: Family) -> Floats:
    """Predictions kept off the ends of the mean's range, as in scikit-learn's log_loss."""
    (low, high), tiny = family.limits, np.finfo(float).eps
    if outside := np.count_nonzero((predicted < low - 1e-9) | (predicted > high + 1e-9)):
        raise GaregError(
            f"{outside:,} predictions lie outside [{low:g}, {high:g}], where the deviance does not "
            'exist. Use an estimator that stays in that range, or loss="squared".'
        )
    return np.clip(predicted, low + tiny, high - tiny)
