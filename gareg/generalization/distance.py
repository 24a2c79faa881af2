"""How far the penalized fit lies from the baseline: XHF's Propositions 3, 4 and Theorem 3."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import pandas as pd

from gareg.generalization.bounds import Terms, held_out_bound, labelled, new_count
from gareg.results.records import Gaps, Record, SplitGaps
from gareg.support.text import counted

_LEAST_SQUARES_ONLY = "Xu, Hong and Fisher derive this bound for least squares alone"
_REFIT = "This fit was saved without the differences on held-out rows, so it needs a refit"


@dataclass(frozen=True)
class Distance:
    """One row of the table. `reason` says why the bound is infinite."""

    observed: float
    bound: float = math.inf
    gap: float = math.nan
    endogeneity: float = math.nan
    tail: float = math.nan
    rho: float = math.nan
    reason: str = ""


def distances(record: Record, terms: Terms, n_new: object = None) -> dict[str, Distance]:
    """The four distances, by name."""
    gaps = record.gaps
    predictions = Distance(gaps.predictions, reason=_LEAST_SQUARES_ONLY)
    by_split = replace(predictions, observed=math.sqrt(gaps.squares))
    if gaps.by_split is not None:
        predictions = _predictions(record, gaps.by_split, terms)
        by_split = _by_split(record, gaps.by_split, predictions, terms)
    new = Distance(gaps.predictions, reason=_REFIT)
    if gaps.evidence:
        bound = held_out_bound(gaps.evidence, new_count(record.sizes, n_new), terms.level)
        new = Distance(gaps.evidence[-1].mean, bound)
    return {
        "new_predictions": new,
        "coefficients": _coefficients(gaps),
        "predictions": predictions,
        "coefficients_by_split": by_split,
    }


def distance_frame(record: Record, terms: Terms, n_new: object = None) -> pd.DataFrame:
    """`distances` as a table. ``attrs["reasons"][row]`` says why a bound is infinite."""
    rows = distances(record, terms, n_new)
    frame = pd.DataFrame(map(vars, rows.values()), list(rows)).drop(columns="reason")
    frame.attrs["reasons"] = {name: row.reason for name, row in rows.items() if row.reason}
    return labelled(frame, terms)


def _finite(rho: float) -> float:
    return rho if rho < math.inf else math.nan


def _coefficients(gaps: Gaps) -> Distance:
    curved = math.sqrt(gaps.curvature / gaps.rho) if gaps.rho > 0.0 else math.inf
    bound = max(min(curved, gaps.norms), gaps.norm)  # Equal ones may differ by rounding.
    return Distance(gaps.norm, bound, rho=_finite(gaps.rho))


def _predictions(record: Record, gaps: SplitGaps, terms: Terms) -> Distance:
    sizes, baseline = record.sizes, record.baseline
    if sizes.averaged:
        vc = terms.theorem_2(baseline, sizes)
    else:
        vc = terms.theorem_1(baseline, sizes, sizes.split_test)
    gap, endogeneity = abs(vc.population / sizes.loss_unit - gaps.baseline_ege), gaps.endogeneity
    if terms.as_published:
        endogeneity = gaps.printed_endogeneity
    else:
        gap += max(0.0, gaps.ege - gaps.baseline_ege)
    parts = gap, endogeneity, vc.slack / sizes.loss_unit
    reason = vc.reason and f"{baseline.name} has no VC-type bound, with {vc.reason}"
    return Distance(record.gaps.predictions, sum(parts), *parts, reason=reason)


def _by_split(record: Record, gaps: SplitGaps, predictions: Distance, terms: Terms) -> Distance:
    rho, root = gaps.rho, math.sqrt(predictions.bound)
    if terms.as_published:
        rho *= gaps.rows  # The paper's ρ is of X_s'X_s, not divided by n_s.
        if not record.sizes.averaged:  # Equation 12 takes each root apart.
            root = sum(map(math.sqrt, (predictions.gap, predictions.endogeneity, predictions.tail)))
    reason = predictions.reason
    if rho == 0.0 and not reason:
        reason = f"{counted(gaps.rows, 'held-out rows')} for {gaps.columns:,} columns"
        if gaps.rows >= gaps.columns:
            reason = f"columns are collinear in one split's {reason}"
    bound = math.inf if reason else root / math.sqrt(rho)
    return Distance(math.sqrt(record.gaps.squares), bound, rho=_finite(rho), reason=reason)
