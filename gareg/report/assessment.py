"""The summary of one model's errors and bounds, whatever fitted it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gareg.generalization.bounds import Terms
from gareg.generalization.tails import Tail
from gareg.report.generalization import bounds_table, errors_table
from gareg.report.tables import Cell, Report, Sheet
from gareg.results.records import Errors, Sizes

if TYPE_CHECKING:
    from gareg.report.summary import Summary


def assessment_summary(
    errors: Errors,
    sizes: Sizes,
    header: dict[str, str],
    notes: Sequence[str] = (),
    *,
    level: float = 0.95,
    n_new: int | None = None,
    tail: str | Tail = "variance",
    as_published: bool = False,
    digits: int = 4,
) -> Summary:
    """The generalization and bounds tables, under `header`, which fills the left column first."""
    from gareg.report.summary import Summary

    sheet, terms = Sheet(digits), Terms.of(level, tail, as_published)
    tables = errors_table([errors], sheet), bounds_table([errors], sizes, terms, n_new, sheet)
    facts = tuple((label.removesuffix(":"), Cell(text)) for label, text in header.items())
    half = (len(facts) + 1) // 2
    title = "Generalization Assessment"
    return Summary(Report(title, facts[:half], facts[half:], tables, (*sheet.notes, *notes)))
