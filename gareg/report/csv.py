"""A report as CSV, with its numbers unrounded."""

import csv
import io

from gareg.report.markup import printable
from gareg.report.tables import Cell, Report


def render(report: Report) -> str:
    facts = [[label, _value(cell)] for label, cell in (*report.left, *report.right)]
    parts: list[list[list[str | float]]] = [[[report.title], *facts] if report.title else facts]
    for table in report.tables:
        parts.append([[table.title, *table.columns]])
        parts[-1] += [[row.label, *map(_value, row.cells)] for row in table.rows]
        parts[-1] += [[str(remark)] for remark in table.footer]
    parts.append([[f"[{number}] {note}"] for number, note in enumerate(report.notes, 1)])
    lines = [line for part in parts if part for line in ([], *part)][1:]
    # Readers such as pandas want every line as long as the first.
    length, out = max(map(len, lines)), io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [*map(_inert, line), *[""] * (length - len(line))] for line in lines
    )
    return out.getvalue()


def _value(cell: Cell) -> str | float:
    return cell.text if cell.value is None else cell.value


def _inert(value: str | float) -> str | float:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
