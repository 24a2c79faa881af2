"""`assess`: refit a statsmodels model on each training set, and score the held-out rows."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.estimation.outside.estimators import Data, Estimator, LeastSquares, Quantile, RefitError
from gareg.estimation.outside.reading import Source, read
from gareg.estimation.outside.refits import Refit, Refitter
from gareg.estimation.outside.splitting import Dealt, sample_of
from gareg.generalization.best_split import best_scheme, is_auto
from gareg.generalization.losses import pooled, summarize
from gareg.generalization.sizes import sizes_of
from gareg.results.assessment import Assessment
from gareg.results.records import Errors, Losses
from gareg.sample.layouts import lay_out
from gareg.sample.splits import Rolling, Scheme, resolve_cv
from gareg.support.arrays import Floats, Mask
from gareg.support.checks import check_count, lookup
from gareg.support.threads import each, working

Loss = Callable[[Floats, Floats], Any]

_LOSSES: dict[str, tuple[str, Loss]] = {
    "squared": (LeastSquares.loss_name, LeastSquares().loss),
    "absolute": ("absolute error", lambda y, predicted: np.abs(y - predicted)),
}
_THREADED_CELLS = 50_000  # Smaller fits mostly hold the GIL.


def assess(
    model: Any, *, cv: Any = 10, loss: str | Loss | None = None, cluster: Any = None, seed: int = 0
) -> Assessment:
    """Measure how well a statsmodels model holds up on new data.

    The model is refitted on each training set with its own weights, offset, exposure, link,
    quantile and optimizer. Errors are weighted means of the loss, and binomial trials count as
    weights. A row stays in one fold, whatever its frequency weight.

    Parameters
    ----------
    model : statsmodels model or results
        OLS, WLS, Logit, Probit, Poisson, GLM or QuantReg. It is never changed. A QuantReg that is
        not yet fitted stands for the median.
    cv : int, str, array or scheme object
        As in `fit`, except for a test frame.
    loss : {"squared", "absolute"} or callable, optional
        By default the model's own: squared error, deviance or check loss. A function
        ``loss(y, predicted)`` must return one loss of at least 0 for each row.
    cluster : str or array, optional
        A column of the model's data, or one value per row. No cluster is split across folds.
    seed : int
        Sets the random folds, which are those of `fit` for the same rows.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.anes96.load_pandas().data
    >>> results = sm.Logit.from_formula("vote ~ PID + selfLR + age", data).fit(disp=False)
    >>> assessment = gareg.assess(results)
    >>> bool(abs(assessment.rsquared - results.prsquared) < 1e-6)
    True
    >>> bool(assessment.ete < assessment.ege < assessment.bounds().loc["heldout", "model"])
    True
    """
    source, scheme, seed = read(model), resolve_cv(cv), check_count("seed", seed, 0)
    if isinstance(scheme, Rolling) and cluster is not None:
        raise GaregError("assess cannot combine Rolling with cluster. Leave out one of the two.")
    name, function = _resolve_loss(loss, source.estimator)
    with working("gareg.assess"), warnings.catch_warnings():
        # statsmodels warns of bad fits, which are errors here, and of covariances never used.
        warnings.simplefilter("ignore")
        return _assess(source, scheme, name, function, cluster, seed)


def _resolve_loss(loss: object, estimator: Estimator) -> tuple[str, Loss]:
    if loss is None:
        return estimator.loss_name, estimator.loss
    if callable(loss):
        return getattr(loss, "__name__", "given").replace("<lambda>", "given"), loss
    return lookup("loss", loss, _LOSSES, "a function of y and its prediction")


@dataclass(frozen=True)
class _Scorer:
    """A loss on the rows of one model."""

    estimator: Estimator
    data: Data
    loss: Loss

    def losses(self, rows: Mask, predicted: Floats) -> Floats:
        y = self.data.y[rows]
        values = np.asarray(self.loss(y, predicted), float)
        if values.shape != y.shape or not np.all((values >= 0.0) & (values < math.inf)):
            raise GaregError(
                "The loss must be one finite number of at least 0 for each row, but on "
                f"{len(y):,} rows it has shape {values.shape} and runs from {values.min():.4g} to "
                f'{values.max():.4g}. Check for extreme rows, or pass another, such as "squared".'
            )
        return values

    def mean(self, rows: Mask, predicted: Floats) -> float:
        return float(np.average(self.losses(rows, predicted), weights=self.data.weights[rows]))

    def constant(self, rows: Mask, side: str) -> float:
        """The error of the constant-only model, fitted and scored on `rows`."""
        data = self.data[rows]
        try:
            error = self.mean(rows, self.estimator.constant(data))
        except RefitError:
            raise GaregError(
                f"The constant-only model did not converge on the {side} rows. Check the offset."
            ) from None
        if error == 0.0 or not (np.ptp(data.y) or np.ptp(data.offset)):
            raise GaregError(
                f"A constant fits the {len(data.y):,} {side} rows exactly, so R² does not exist "
                "there. Check the response, or use a split with more rows on that side."
            )
        return error


def _assess(
    source: Source, scheme: Scheme, loss_name: str, loss: Loss, cluster: Any, seed: int
) -> Assessment:
    sample, estimator = sample_of(source, scheme, cluster), source.estimator
    data = source.data[source.data.weights > 0.0]
    data = replace(data, weights=data.weights / data.weights.mean())
    scorer, everything = _Scorer(estimator, data, loss), np.ones(sample.n, bool)
    overall = scorer.constant(everything, "model's")
    refitter, final = Refitter.of(estimator, data, source.params).started()
    _check_optimum(source, data, final)
    rank, notes = final.rank, list[str]()
    if is_auto(scheme):
        scheme, notes = best_scheme(scheme, sample.units.count, rank, f"{rank:,} parameters")

    deals = [Dealt.of(sample, layout) for layout in lay_out(sample, scheme, seed)]
    rounds = [_score(refitter, scorer, dealt) for dealt in deals]
    first, layout = deals[0], deals[0].layout
    train, train_variance, test_variance = first.rows(layout.final), overall, overall
    if layout.kind != "folds":
        final = refitter.fit(train, "the training rows")
        train_variance = scorer.constant(train, "training")
        test_variance = scorer.constant(first.rows((layout.scored,)), "held-out")
    errors = Errors(
        type(source.model).__name__,
        scorer.mean(train, final.predicted[train]),
        float(np.mean([ete for _, ete, _ in rounds])),
        train_variance,
        test_variance,
        float(final.rank),
        pooled([losses for losses, _, _ in rounds]),
    )
    if layout.kind == "rolling":
        overall = scorer.constant(first.rows(layout.scaling), "first training")
    if rank < source.data.x.shape[1] or min(least for _, _, least in rounds) < rank:
        notes.append("Columns that earlier ones span in a training set are set to 0 there.")
    dropped = f" ({sum(sample.dropped.values()):,} of zero weight)" if sample.dropped else ""
    header = {
        "Dep. Variable": ", ".join(np.atleast_1d(source.model.endog_names).astype(str)),
        "No. Observations": f"{sample.n:,}{dropped}",
        "Model": source.name,
        "Parameters": f"{final.rank:,}",
        "Loss": loss_name,
        "Held out": layout.description,
    }
    if cluster is not None:
        header["Clusters"] = f"{sample.units.count:,}"
    folds = pd.Series(first.blocks, sample.index, name="fold", copy=True)
    remarks = (*notes, *_about(source, cluster))
    sizes = sizes_of(layout, sample.units, first.units_in, math.sqrt(overall))
    return Assessment(errors, sizes, sample.n, folds, header, remarks)


def _score(refitter: Refitter, scorer: _Scorer, dealt: Dealt) -> tuple[Losses, float, int]:
    """One layout's held-out losses, its mean training error, and the least rank of its fits."""
    layout, data = dealt.layout, scorer.data
    losses = np.zeros(len(data.y))

    def step(index: int) -> tuple[float, int]:
        split = layout.split(index)
        train, test = dealt.rows(split.train), dealt.rows((split.test,))
        refit = refitter.fit(train, f"training set {index + 1:,} of {layout.count:,}")
        losses[test] = scorer.losses(test, refit.predicted[test])
        return scorer.mean(train, refit.predicted[train]), refit.rank

    threads = data.x.size > _THREADED_CELLS
    etes, ranks = zip(*each(step, range(layout.count), threads=threads), strict=True)
    weights = data.weights * dealt.rows((layout.scored,))
    sums = np.array([weights, weights * losses])
    if dealt.clusters is not None:
        sums = np.array([np.bincount(dealt.clusters, values) for values in sums])
    return summarize(sums[1:], sums[0])[0], float(np.mean(etes)), min(ranks)


def _check_optimum(source: Source, data: Data, final: Refit) -> None:
    """Refuse results that the refits would not resemble."""
    if source.params is None:
        return
    estimator = source.estimator
    fits = estimator.predict(data.x @ source.params + data.offset), final.predicted
    # A mean outside its range has no deviance, but both fits can still be compared inside it.
    limits = getattr(estimator, "limits", (-math.inf, math.inf))
    given, best = (data.weights @ estimator.loss(data.y, np.clip(fit, *limits)) for fit in fits)
    if given > best * (1.0 + 1e-3) + 1e-20 * (data.weights @ np.square(data.y)):
        raise GaregError(
            f"These results are not at the optimum: their {estimator.loss_name} is "
            f"{given / len(data.y):.5g}, and a refit reaches {best / len(data.y):.5g}. Fit with "
            "more iterations or rescale the columns, or pass the model itself."
        )


def _about(source: Source, cluster: Any) -> list[str]:
    notes = []
    if np.ptp(source.data.weights) or np.any(getattr(source.model, "n_trials", 1) != 1):
        notes.append("Errors are means under the model's weights, times any binomial trials.")
    if np.any(getattr(source.model, "freq_weights", 1) != 1):
        notes.append("A row stays in one fold and counts as one unit, whatever its frequency.")
    if cluster is None and str(getattr(source.results, "cov_type", "")).startswith("cluster"):
        notes.append(
            "The model has clustered standard errors, but its rows were held out one by one, "
            "which may understate the error. Pass cluster to hold out whole clusters."
        )
    if source.results is None and isinstance(source.estimator, Quantile):
        notes.append("The model came unfitted, so q is 0.5. Pass its results for another quantile.")
    return notes
