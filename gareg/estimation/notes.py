"""What a reader of the summary must be told about how the errors came about."""

import numpy as np

from gareg.estimation.fitter import Choices
from gareg.estimation.held_out import Outcome
from gareg.results.rows import HeldOutRows
from gareg.sample.base import Sample
from gareg.sample.layouts import Layout
from gareg.support.arrays import Floats
from gareg.support.text import counted

NOT_CONVERGED = (
    "The solver stopped short of the optimum at some grid points, so their coefficients are "
    "approximate. Drop nearly collinear columns, or pass a grid of larger values as lam."
)
ONE_ROW = "One row"
_ORDER_PAIRS = 10_000
_ORDER_MATTERS = 0.25


def rule_name(choices: Choices) -> str:
    parameter = choices.penalty.parameter
    if parameter == "none":
        return "no tuning"
    fixed = choices.lams is not None and len(choices.lams) == 1
    return f"fixed {parameter}" if fixed else choices.rule.description


def about_grid(choices: Choices, lams: Floats, chosen: int) -> list[str]:
    if choices.lams is not None and len(lams) > 2 and chosen == len(lams) - 1 and lams[-1] > 0.0:
        return ["The choice is the weakest penalty of the given grid. Consider extending it."]
    return []


def about_rows(
    sample: Sample, layout: Layout, outcome: Outcome, rows: HeldOutRows, within: bool
) -> list[str]:
    """What the held-out errors mean under this design, and what the rows show of them."""
    notes = [*layout.notes, *sample.notes]
    if sample.roster.absorbed:
        notes.append("R² is the within R²: it leaves out what the fixed effects explain.")
    if within:
        notes.append(
            "Held-out groups that a training set lacks are scored by their within-group error."
        )
    if unscored := outcome.unscored:
        notes.append(
            f"{counted(unscored, 'held-out rows')} could not be scored, because the training rows "
            "do not determine their fixed effects."
        )
    unrelated = not (sample.roster.clustered or layout.ordered)
    return notes + _one_row(outcome) + (_row_order(rows.sample(), sample) if unrelated else [])


def _one_row(outcome: Outcome) -> list[str]:
    share = outcome.largest_share
    if share <= 0.5 or outcome.rows.residuals.shape[1] < 20:
        return []
    return [
        f"{ONE_ROW} makes {share:.0%} of the held-out error. Check it for an extreme value, or "
        "transform the columns in which it has one."
    ]


def _row_order(rows: HeldOutRows, sample: Sample) -> list[str]:
    """A note if neighbouring rows' held-out residuals are plainly alike."""
    assert rows.positions is not None
    step = len(rows.positions) // _ORDER_PAIRS + 1
    first = np.flatnonzero(np.diff(rows.positions) == 1)[::step]
    if len(first) < 20:
        return []
    pairs = rows.residuals[0, [first, first + 1]]
    signs = np.sign(pairs - np.median(pairs[0]))
    # Signs, so that no outlier can make or hide it. For normal errors this is their correlation.
    agreement = float(signs[0] @ signs[1]) / len(first)
    correlation = np.sin(np.pi / 2.0 * agreement)
    if correlation < _ORDER_MATTERS or agreement * np.sqrt(len(first)) < 3.3:
        return []
    remedy = "leave cv out" if sample.settled.sources.timed else "pass time= for a series"
    return [
        f"The held-out residuals of neighbouring rows are correlated ({correlation:.2f}). If the "
        f"rows are in order of time or of group, random folds flatter the fit: {remedy}, or "
        "cluster= for groups."
    ]
