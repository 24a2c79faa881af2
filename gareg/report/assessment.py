"""The summary of one model's errors and bounds, whatever fitted it."""

from gareg.generalization.bounds import Terms
from gareg.report.generalization import bounds_table, errors_table
from gareg.report.tables import Cell, Report, Sheet
from gareg.results.records import AssessmentRecord


def assessment_report(
    record: AssessmentRecord, terms: Terms, n_new: float | None = None, digits: int = 4
) -> Report:
    """The generalization and bounds tables, under the header, which fills the left column first."""
    sheet, models, historical = Sheet(digits), [record.errors], record.rsquared_historical
    events = [record.discrimination] if record.discrimination else []
    errors = errors_table(
        models, sheet, record.loss, () if historical is None else (historical,), events
    )
    tables = errors, bounds_table(models, record.sizes, terms, n_new, sheet)
    facts = tuple((label, Cell(text)) for label, text in record.header.items())
    half = (len(facts) + 1) // 2
    title = "Generalization Assessment"
    return Report(title, facts[:half], facts[half:], tables, (*sheet.notes, *record.notes))
