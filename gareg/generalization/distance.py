"""How far the penalized fit lies from the baseline: XHF's Propositions 3, 4 and Theorem 3."""

import math

import pandas as pd

from gareg.generalization.bounds import Terms, labelled
from gareg.results.records import Record


def distance_frame(record: Record, terms: Terms) -> pd.DataFrame:
    """The three distances. ``attrs["reasons"][row]`` says why a bound is infinite."""
    gaps, sizes, baseline = record.gaps, record.sizes, record.baseline
    if sizes.kind == "validation":
        vc = terms.theorem_1(baseline, sizes, sizes.split_test)
    else:
        vc = terms.theorem_2(baseline, sizes)
    unit = sizes.y_scale**2
    gap, endogeneity, rho = (
        abs(vc.population / unit - gaps.baseline_ege),
        gaps.endogeneity,
        gaps.split_rho,
    )
    if terms.as_published:  # The paper's ρ is of X_s'X_s, not divided by n_s.
        endogeneity, rho = gaps.printed_endogeneity, rho * gaps.split_rows
    else:
        gap += max(0.0, gaps.ege - gaps.baseline_ege)
    parts = [gap, endogeneity, vc.slack / unit]
    root = math.sqrt(sum(parts))
    if terms.as_published and sizes.kind == "validation":  # Equation 12 takes each root apart.
        root = sum(map(math.sqrt, parts))

    reasons = {}
    if vc.reason:
        reason = f"{baseline.name} has no VC-type bound, with {vc.reason}"
        reasons = {"predictions": reason, "coefficients_by_split": reason}
    elif rho == 0.0:
        rows, columns = gaps.split_rows, gaps.split_columns
        counts = f"{rows:,} held-out row{'s' * (rows != 1)} for {columns:,} columns"
        singular = counts if rows < columns else f"columns are collinear in one split's {counts}"
        reasons = {"coefficients_by_split": singular}
    by_split = math.inf if reasons else root / math.sqrt(rho)
    curved = math.sqrt(gaps.curvature / gaps.rho) if gaps.rho > 0.0 else math.inf
    reported = max(min(curved, gaps.norms), gaps.norm)  # Equal ones may differ by rounding.
    nan = math.nan
    frame = pd.DataFrame(
        [
            [gaps.norm, reported, nan, nan, nan, gaps.rho if gaps.rho < math.inf else nan],
            [gaps.predictions, sum(parts), *parts, nan],
            [math.sqrt(gaps.squares), by_split, nan, nan, nan, rho if rho < math.inf else nan],
        ],
        ["coefficients", "predictions", "coefficients_by_split"],
        ["observed", "bound", "gap", "endogeneity", "tail", "rho"],
    )
    frame.attrs["reasons"] = reasons
    return labelled(frame, terms)
