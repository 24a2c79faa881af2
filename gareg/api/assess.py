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
from gareg.estimation.outside.reading import Source, read
from gareg.estimation.search import search
from gareg.families import Family, resolve_family
from gareg.formula import caller_namespace
from gareg.generalization.best_split import best_scheme
from gareg.generalization.sizes import sizes_of
from gareg.report.names import loss_name
from gareg.results.assessment import Assessment
from gareg.results.records import AssessmentRecord
from gareg.results.rows import RowValues
from gareg.sample import is_dask
from gareg.sample.layouts import Layout
from gareg.sample.memory import in_memory
from gareg.sample.request import Request, label, may_be_dated, settle_scheme
from gareg.sample.roster import Sources
from gareg.sample.schemes import Scheme, resolve_cv
from gareg.support.checks import check_count
from gareg.support.threads import working
from gareg.tuning.rules import Minimum


def assess(
    model: Any,
    formula: str | None = None,
    data: Any = None,
    *,
    family: str | Family | None = None,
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
        For a scikit-learn estimator, as in `fit`. It sees the formula's columns, unscaled.
    family : str or Quantile, optional
        Whose loss scores a scikit-learn estimator: "gaussian", or for a classifier "logit".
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
        source = read(model)
        if any(given is not None for given in (formula, data, family, weights)):
            raise GaregError(
                "A statsmodels model brings its own data. Leave out formula, data, family and "
                "weights, and name any other argument, as in cv=5."
            )
        with working("gareg.assess"), warnings.catch_warnings():
            # statsmodels warns of bad fits, which are errors here, and of covariances never used.
            warnings.simplefilter("ignore")
            return _of_statsmodels(source, scheme, sources, loss, seed)
    if formula is None or data is None or is_dask(data):
        raise GaregError(
            'A scikit-learn estimator needs a formula and data in memory: formula="y ~ .", '
            "data=frame."
        )
    usual = "logit" if scikit.is_classifier(model) else "gaussian"
    scoring = resolve_family(usual if family is None else family)
    namespace = caller_namespace(eval_env, 1)
    request = arguments.request(formula, namespace, scoring, sources, None, missing)
    with working("gareg.assess", limit=False):
        return _of_scikit(model, data, replace(request, scheme=scheme), scoring, loss, seed)


def _of_scikit(
    model: Any, data: Any, request: Request, family: Family, loss: object, seed: int
) -> Assessment:
    sample = in_memory(data, request)

    def lay_out(scheme: Scheme) -> list[Layout]:
        layouts = sample.lay_out(scheme, seed)
        return [stratified(sample, each, family) for each in layouts] if scheme.random else layouts

    described = subjects.of_scikit(model, sample, family, loss, seed)
    return _assess(described, sample.settled.scheme, sample.settled.sources, lay_out)


def _of_statsmodels(
    source: Source, scheme: Scheme | None, sources: Sources, loss: object, seed: int
) -> Assessment:
    if scheme is not None and scheme.test_frame is not None:
        raise GaregError(
            "assess cannot use a test frame. Make the model on all rows, and pass "
            "Holdout(test_size) or fold labels as cv."
        )
    sources, index = scheme.with_sources(sources) if scheme else sources, source.index
    dated = may_be_dated(sources, index) and index.is_unique and not index.hasnans
    scheme, sources = settle_scheme(scheme, replace(sources, dated_index=dated), None)
    described = subjects.of_statsmodels(source, sources, loss)
    sources = replace(sources, weights=source.data.weights if np.ptp(source.data.weights) else None)
    scheme = scheme.with_response(described.subject.y)
    return _assess(described, scheme, sources, lambda each: each.lay_out(described.roster, seed))


def _assess(
    described: subjects.Described,
    scheme: Scheme,
    sources: Sources,
    lay_out: Callable[[Scheme], list[Layout]],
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
        family=described.family.description if described.family else "",
        loss=described.loss_name,
        shared_loss=_shared_loss(described),
        weights=label("weights", sources.weights),
        cluster=label("cluster", sources.cluster),
        clusters=roster.units.count if roster.clustered else None,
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
    may_shrink = math.isinf(described.rank)
    return Assessment(record, rows, fitters[0].final.predicted if may_shrink else None)


def _shared_loss(described: subjects.Described) -> str:
    if described.loss_name in ("squared error", "absolute error"):
        return described.loss_name
    if described.family and described.loss_name in ("deviance", "check loss"):
        return loss_name(described.family)
    return ""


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
