"""`assess`: refit another package's model on each training set, and score the held-out rows."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from gareg.api import arguments
from gareg.errors import GaregError
from gareg.estimation.held_out import errors_of, hold_out, rows_of
from gareg.estimation.keys import digest, folds_key
from gareg.estimation.likelihood.strata import stratified
from gareg.estimation.outside import scikit, subjects
from gareg.estimation.outside.fitter import Loss, OutsideFitter
from gareg.estimation.outside.reading import read
from gareg.estimation.search import search
from gareg.families import FAMILIES
from gareg.formula import caller_namespace
from gareg.generalization.best_split import best_scheme
from gareg.generalization.sizes import sizes_of
from gareg.results.assessment import Assessment
from gareg.results.records import AssessmentRecord
from gareg.results.rows import RowValues
from gareg.sample import is_dask
from gareg.sample.layouts import Layout
from gareg.sample.memory import in_memory
from gareg.sample.request import settle_scheme
from gareg.sample.roster import Sources
from gareg.sample.schemes import Scheme, resolve_cv
from gareg.support.checks import check_count
from gareg.support.threads import working
from gareg.tuning.rules import Minimum


def assess(
    model: Any,
    *,
    formula: str | None = None,
    data: Any = None,
    cv: Any = None,
    loss: str | Loss | None = None,
    weights: Any = None,
    cluster: Any = None,
    time: Hashable | None = None,
    panel: Hashable | None = None,
    missing: str = "drop",
    seed: int = 0,
    eval_env: Any = 0,
) -> Assessment:
    """Measure how well a statsmodels model or a scikit-learn estimator holds up on new data.

    A statsmodels model is refitted on each training set with its own weights, offset, exposure,
    link, quantile and optimizer. Errors are weighted means of the loss, and binomial trials count
    as weights. A row stays in one fold, whatever its frequency weight.

    Parameters
    ----------
    model : statsmodels model or results, or scikit-learn estimator
        OLS, WLS, Logit, Probit, Poisson, GLM or QuantReg; or any regressor or binary classifier.
        It is never changed. A QuantReg that is not yet fitted stands for the median.
    formula, data, weights, missing, eval_env
        For a scikit-learn estimator, as in `fit`.
    cv, time, panel
        As in `fit`. A statsmodels model takes no test frame.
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
    scheme, seed = resolve_cv(cv), check_count("seed", seed, 0)
    sources = arguments.sources(weights, cluster, time, panel)
    if not scikit.is_estimator(model):
        if any(given is not None for given in (formula, data, weights)):
            raise GaregError(
                "A statsmodels model brings its own data. Leave out formula, data and weights."
            )
        with working("gareg.assess"), warnings.catch_warnings():
            # statsmodels warns of bad fits, which are errors here, and of covariances never used.
            warnings.simplefilter("ignore")
            return _of_statsmodels(model, scheme, sources, loss, seed)
    if formula is None or data is None or is_dask(data):
        raise GaregError(
            'A scikit-learn estimator needs a formula and data in memory: formula="y ~ .", '
            "data=frame."
        )
    family = FAMILIES["logit" if scikit.is_classifier(model) else "gaussian"]
    request = arguments.request(
        formula, caller_namespace(eval_env, 1), family, sources, None, missing
    )
    with working("gareg.assess", limit=False):
        sample = in_memory(data, replace(request, scheme=scheme))

        def lay_out(definite: Scheme) -> list[Layout]:
            layouts = sample.lay_out(definite, seed)
            return (
                [stratified(sample, each, family) for each in layouts]
                if definite.random
                else layouts
            )

        return _assess(
            subjects.of_scikit(model, sample, family, loss, seed), sample.settled.scheme, lay_out
        )


def _of_statsmodels(
    model: Any, scheme: Scheme | None, sources: Sources, loss: object, seed: int
) -> Assessment:
    source = read(model)
    if scheme is not None and scheme.test_frame is not None:
        raise GaregError(
            "assess cannot use a test frame. Make the model on all rows, and pass "
            "Holdout(test_size) or fold labels as cv."
        )
    scheme, sources = settle_scheme(
        scheme, scheme.with_sources(sources) if scheme else sources, None
    )
    described = subjects.of_statsmodels(source, sources, loss)
    return _assess(described, scheme, lambda definite: definite.lay_out(described.roster, seed))


def _assess(
    described: subjects.Described, scheme: Scheme, lay_out: Callable[[Scheme], list[Layout]]
) -> Assessment:
    subject, roster, notes = described.subject, described.roster, list[str]()
    if scheme.automatic:
        count = f"{described.rank:,.0f}" if math.isfinite(described.rank) else "uncounted"
        scheme, notes = best_scheme(
            scheme, roster.units.count, described.rank, f"{count} parameters"
        )
    layouts = lay_out(scheme)
    fitters = [OutsideFitter(subject, roster, layout) for layout in layouts]
    found = search(fitters, Minimum(), np.zeros(1))
    reported = found.paths[0].report(0, 1)
    outcomes = hold_out(found, 0, reported)
    errors, historical = errors_of(outcomes, reported, 0), outcomes[0].scoring.historical
    record = AssessmentRecord(
        errors=errors,
        sizes=sizes_of(layouts[0], roster.units, fitters[0].units_in, fitters[0].unit),
        nobs=len(roster.index),
        response=described.response,
        loss=described.loss_name,
        header=_header(described, errors.h, layouts[0]),
        rsquared_historical=1.0 - errors.ege / historical if historical > 0.0 else None,
        discrimination=next(iter(outcomes[0].discrimination), None),
        rows_key=digest(subject.y, roster.keys.weights if np.ptp(roster.weights) else None),
        folds_key=folds_key(roster, layouts),
        notes=tuple(dict.fromkeys([*notes, *reported.notes, *described.notes])),
    )
    rows = RowValues(
        roster.index, roster.used, roster.keys, layouts[0], rows_of(outcomes, subject.y)
    )
    return Assessment(record, rows)


def _header(described: subjects.Described, parameters: float, layout: Layout) -> dict[str, str]:
    roster = described.roster
    dropped = "".join(
        f" ({count:,} of {reason})"
        for reason, count in roster.dropped.items()
        if reason == "zero weight"
    )
    header = {
        "Dep. Variable": described.response,
        "No. Observations": f"{len(roster.index):,}{dropped}",
        "Model": described.model,
        "Parameters": f"{parameters:,.0f}" if math.isfinite(parameters) else "not counted",
        "Loss": described.loss_name,
        "Held out": layout.description,
    }
    return header | ({"Clusters": f"{roster.units.count:,}"} if roster.clustered else {})
