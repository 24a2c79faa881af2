"""What a table of several fits needs of each, whatever made it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.estimation.keys import digest
from gareg.estimation.outside.reading import family_name
from gareg.report.generalization import ERRORS, SHARES
from gareg.report.names import loss_name
from gareg.results.effect_records import EffectRecord
from gareg.results.records import AssessmentRecord, Discrimination, Errors, Record, Sizes


@dataclass(frozen=True)
class Performance:
    """A model's errors, and what they can be compared with.

    Attributes
    ----------
    null : str
        For a loss that its name does not define, the constant's error, which tells it from others.
    """

    errors: Errors
    sizes: Sizes
    scheme: str
    folds_key: str
    loss: str
    null: str = ""


@dataclass(frozen=True)
class Entry:
    """One fit. Coefficients, errors and p-values are by name.

    Attributes
    ----------
    figures : dict
        Those of the statistics beneath the coefficients that the fit has.
    rows_key : str or None
        As in `About`; None where unknown.
    claims : dict
        How much each name deserves a row when the table is cut; those without one go first.
    weights, cluster : str
        The names of their columns, "Yes" if those are not known, and empty if there are none.
    weak : bool
        Whether the instruments are weak, so that the p-values do not follow from `bse`.
    """

    method: str
    response: str
    family: str
    figures: dict[str, float]
    rows_key: str | None
    coefs: dict[str, float] = field(default_factory=dict)
    claims: dict[str, float] = field(default_factory=dict)
    bse: dict[str, float] = field(default_factory=dict)
    pvalues: dict[str, float] = field(default_factory=dict)
    covariance: str = ""
    weak: bool = False
    held_out: Performance | None = None
    absorbed: tuple[str, ...] = ()
    weights: str = ""
    cluster: str = ""
    clusters: tuple[int, ...] = ()


def entry_of(fit: Any) -> Entry:
    match record := getattr(fit, "record", None):
        case Record():
            return _linear(record, fit._which)
        case EffectRecord():
            return _effect(record, fit.bse, fit.pvalues)
        case AssessmentRecord():
            return _assessment(record)
    if hasattr(getattr(fit, "model", None), "exog_names") and np.ndim(fit.params) == 1:
        return _statsmodels(fit)
    raise GaregError(
        f"Cannot compare a {type(fit).__name__}. Pass results of gareg.fit, their baseline, "
        "results of gareg.effect or gareg.assess, or fitted statsmodels results with one equation."
    )


def _by_name(names: Iterable[str], values: Any) -> dict[str, float]:
    return dict(zip(names, np.asarray(values, float).tolist(), strict=True))


def _columns(role: str, names: Sequence[Any]) -> str:
    """Values that were passed in place of a column's name go by the name of their role."""
    return ", ".join("Yes" if name == role else str(name) for name in names if name is not None)


def _errors(
    errors: Errors, events: Discrimination | None, historical: float | None
) -> dict[str, float]:
    figures = {key: getattr(errors, key) for key in ERRORS | SHARES}
    figures |= {"auc_oos": events.auc, "brier_oos": events.brier} if events else {}
    return figures | ({} if historical is None else {"rsquared_historical": historical})


def _linear(record: Record, which: int) -> Entry:
    about, curve, fit = record.about, record.curve, record.fits[which]
    events = record.discrimination[which] if record.discrimination else None
    historical = about.rsquared_historical[which] if about.rsquared_historical else None
    figures = _errors(fit, events, historical)
    figures |= {"nobs": about.nobs, "selected": int(np.count_nonzero(fit.coefs[record.slopes]))}
    # An unpenalized fit's columns are the first to be cut, however large they are.
    claims = np.tanh(np.abs(fit.std_coefs))
    if not which and curve.parameter != "none":
        figures["t" if curve.parameter == "t" else "lam"] = curve.lams[curve.chosen]
        claims += fit.coefs != 0.0
    spared = dict.fromkeys((*fit.names[: record.slopes.start], *about.keep), 3.0)
    return Entry(
        fit.name,
        about.response,
        record.family.description,
        figures,
        about.rows_key,
        _by_name(fit.names, fit.coefs),
        _by_name(fit.names, claims) | spared,
        held_out=Performance(fit, record.sizes, about.scheme, about.folds_key, _loss(record)),
        absorbed=tuple(str(effects.name) for effects in record.effects),
        weights=_columns("weights", [about.weights]),
        cluster=_columns("cluster", [about.cluster]),
        clusters=(about.clusters,) if about.clusters else (),
    )


def _loss(record: Record) -> str:
    """A group that is held out whole is scored about its own effect, which is an easier task."""
    if not record.about.within:
        return loss_name(record.family)
    # Effects with fewer levels than there are clusters are not nested in them.
    finest = max(len(effects.levels) for effects in record.effects)
    least = min(record.about.clusters or finest, finest)
    groups = sorted(str(effects.name) for effects in record.effects if len(effects.levels) >= least)
    return f"{loss_name(record.family)} within {', '.join(groups)}"


def _effect(record: EffectRecord, bse: pd.Series, pvalues: pd.Series) -> Entry:
    names, figures = record.estimate.names, {"nobs": float(record.nobs)}
    if not record.cross_fitting:
        figures["selected"] = len(record.selected)
    if record.identification:
        figures["first_stage"] = min(record.identification.first_stage)
    method = record.method[0].upper() + record.method[1:]
    return Entry(
        "Lasso IV" if record.identification and not record.cross_fitting else method,
        record.response,
        record.family,
        figures,
        record.rows_key,
        _by_name(names, record.estimate.coefs),
        dict.fromkeys(names, math.inf),
        _by_name(names, bse),
        _by_name(names, pvalues),
        record.covariance.partition(",")[0],
        record.robust_only,
        absorbed=tuple(map(str, record.absorb)),
        weights=_columns("weights", [record.weights]),
        cluster=_columns("cluster", record.cluster),
        clusters=record.clusters,
    )


def _assessment(record: AssessmentRecord) -> Entry:
    errors, loss = record.errors, record.shared_loss or record.loss
    null = "" if record.shared_loss else f"{errors.test_null:.8g}"
    figures = _errors(errors, record.discrimination, record.rsquared_historical)
    return Entry(
        errors.name,
        record.response,
        record.family,
        figures | {"nobs": record.nobs},
        record.rows_key,
        held_out=Performance(
            errors, record.sizes, record.header["Held out"], record.folds_key, loss, null
        ),
        weights=_columns("weights", [record.weights]),
        cluster=_columns("cluster", [record.cluster]),
        clusters=(record.clusters,) if record.clusters else (),
    )


def _statsmodels(fit: Any) -> Entry:
    model = fit.model
    if model.endog is None:
        raise GaregError(
            "These statsmodels results have lost their rows and weights to remove_data(). Compare "
            "them before that call, or fit them again."
        )
    own = fit.params.index if isinstance(fit.params, pd.Series) else model.data.param_names
    names = [
        "Intercept" if name == "const" and "Intercept" not in own else str(name) for name in own
    ]
    # A mixed model's `params` go on to variances, in other units than those of its summary.
    names = names[: len(getattr(fit, "fe_params", names))]
    coefs, bse, pvalues = (
        _by_name(names, np.asarray(getattr(fit, part))[: len(names)]) if hasattr(fit, part) else {}
        for part in ("params", "bse", "pvalues")
    )
    figures = {"nobs": getattr(fit, "nobs", len(model.endog))}
    if math.isfinite(rsquared := getattr(fit, "rsquared", math.nan)):
        figures["rsquared"] = rsquared
    # gareg rescales its weights, so those of a weighted model cannot be matched to a key.
    weights = (getattr(model, name, None) for name in ("weights", "var_weights", "freq_weights"))
    weighted = any(np.ptp(values) for values in weights if values is not None)
    kind = getattr(fit, "cov_type", "nonrobust") if bse else ""
    covariance = "clustered" if kind == "cluster" else kind
    clustered = kind == "cluster" or hasattr(model, "cov_struct")
    groups = getattr(model, "num_group", getattr(fit, "n_groups", [])) if clustered else []
    return Entry(
        type(model).__name__,
        str(model.endog_names),
        family_name(model),
        figures,
        None if weighted else digest(np.asarray(model.endog, float), None),
        coefs,
        {},
        bse,
        pvalues,
        covariance,
        weights="Yes" * weighted,
        cluster="Yes" * clustered,
        clusters=tuple(np.ravel(groups).tolist()),
    )
