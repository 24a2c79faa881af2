"""A fit applied to rows: predictions, and errors on fresh data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError, warn
from gareg.generalization.bounds import Terms, held_out_bound
from gareg.results.records import Record
from gareg.sample import is_dask
from gareg.sample.memory import read_weights
from gareg.sample.moments import Rows
from gareg.support.arrays import Floats, Ints, Mask


def fitted_values(
    record: Record, which: int, encoded: fm.DesignMatrix, groups: Sequence[Ints]
) -> Floats:
    """Predictions of the penalized fit (0) or the baseline (1); NaN where an effect is unknown."""
    coefs, slopes = (record.model, record.baseline)[which].coefs, record.slopes
    values = encoded.dot(coefs[slopes]) + coefs[: slopes.start].sum()
    return values + _effects(record, which, groups) if groups else values


def _effects(record: Record, which: int, groups: Sequence[Ints]) -> Floats:
    pairs = list(zip(record.effects, groups, strict=True))
    known = np.all([codes >= 0 for codes in groups], axis=0)
    groups = [codes * known for codes in groups]
    if len(pairs) > 1:
        first, second = record.effects[:2]
        known &= first.components[groups[0]] == second.components[groups[1]]
    total = sum(e.values[codes, which] for e, codes in zip(record.effects, groups, strict=True))
    return np.where(known, total, np.nan)


def _encode(
    design: fm.Encoding,
    record: Record,
    frame: pd.DataFrame,
    response: bool,
    rows: Mask | None = None,
) -> tuple[fm.DesignMatrix, list[Ints]]:
    groups = [fm.match(fm.column(frame, e.name, "absorb"), list(e.levels)) for e in record.effects]
    for codes in groups:
        rows = codes != -1 if rows is None else rows & (codes != -1)
    encoded = design.encode(frame, response=response, rows=rows)
    groups = [codes[encoded.complete] for codes in groups]
    if groups and (unknown := np.isnan(_effects(record, 0, groups)).sum()):
        names = " or ".join(repr(effects.name) for effects in record.effects)
        warn(
            f"{unknown:,} rows have no estimated fixed effect, so they have no prediction: their "
            f"group of {names} was not in the training rows, was a singleton there, or was never "
            "linked to the row's other group."
        )
    return encoded, groups


def predict(design: fm.Encoding, record: Record, data: Any, residuals: bool = False) -> Any:
    """One prediction, or residual, per row of `data`; lazy for a Dask DataFrame."""
    if is_dask(data):
        names = [*design.variables, *(effects.name for effects in record.effects)]
        present = [name for name in dict.fromkeys(names) if name in data.columns]
        step = partial(predict, design, record, residuals=residuals)
        return data[present].map_partitions(step, meta=(None, "f8"))
    frame = fm.as_frame(data)
    encoded, groups = _encode(design, record, frame, residuals)
    values = fitted_values(record, 0, encoded, groups)
    if residuals:
        values = encoded.y - values
    if encoded.n < len(frame):
        values, known = np.full(len(frame), np.nan), values
        values[encoded.complete] = known
    return pd.Series(values, frame.index, copy=False)


def evaluate(design: fm.Encoding, record: Record, data: Any, level: float) -> pd.DataFrame:
    """Both fits' errors on fresh rows, beside the held-out bound for that many."""
    if is_dask(data):
        raise GaregError("evaluate needs rows in memory. Call .compute() on them, or use predict.")
    frame, about, terms = fm.as_frame(data), record.about, Terms.of(level)
    if about.weights is not None and not about.by_name["weights"]:
        raise GaregError(
            "The weights were given as values, so the fresh rows have none. Fit with weights "
            "named as a column, and give the fresh rows that column."
        )
    weights = read_weights(frame, about.weights)
    encoded, groups = _encode(design, record, frame, True, None if weights is None else weights > 0)
    columns = [encoded.y - fitted_values(record, which, encoded, groups) for which in (0, 1)]
    z = np.column_stack([*columns, encoded.y - (_effects(record, 2, groups) if groups else 0.0)])
    used = encoded.complete.nonzero()[0][~np.isnan(z[:, 0])]
    if not len(used):
        raise GaregError(f"None of the {len(frame):,} fresh rows is complete. Fill their gaps.")
    rows = Rows(z[~np.isnan(z[:, 0])], None if weights is None else weights[used])
    y = rows.response()
    variance = y.cross[0, 0] / y.weight or np.nan
    units: float = len(used)
    if about.by_name["cluster"]:
        units = len(np.unique(fm.labels(fm.column(frame, about.cluster, "cluster"))[0][used]))
    elif about.clusters:
        units = max(units * about.clusters / about.nobs, 1.0)
    table = {}
    for name, fit, ege in zip(
        ("penalized", "baseline"),
        (record.model, record.baseline),
        rows.shares @ rows.z**2,
        strict=False,
    ):
        rsquared = 1.0 - ege / variance
        bound = held_out_bound(fit.losses, units, terms.level)
        table[name] = [ege, rsquared, fit.rsquared * rsquared, bound, len(used)]
    return pd.DataFrame(table, ["ege", "rsquared_oos", "gr2", "bound", "nobs"])
