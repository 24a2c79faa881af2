"""A report as statsmodels' `Summary`. Importing statsmodels is slow, so import this late."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from statsmodels.iolib import summary, table

from gareg.report.formats import Formats
from gareg.report.tables import Report

if TYPE_CHECKING:  # statsmodels has no types, so a subclass of its own would accept any name.

    class _Statsmodels:
        def add_extra_txt(self, etext: list[str]) -> None: ...

else:
    _Statsmodels = summary.Summary


class Summary(Formats, _Statsmodels):
    """Tables and notes that print as text, display in Jupyter, and export.

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas().data
    >>> gareg.fit("STACKLOSS ~ .", data, cv=5).summary().tables[1].data[0]
    ['Generalization', 'Lasso', 'OLS']
    """

    def __init__(self, report: Report) -> None:
        self._report = report
        self.extra_txt: str | None = None

    @property
    def report(self) -> Report:
        """The content as plain data. Lines given to `add_extra_txt` are its last notes."""
        extra = (self.extra_txt or "").splitlines()
        return replace(self._report, notes=(*self._report.notes, *extra))

    @cached_property
    def tables(self) -> list[table.SimpleTable]:
        """The facts at the top, then each table, to be printed or exported alone."""
        report = self._report
        facts = [[label, cell.text] for label, cell in (*report.left, *report.right)]
        parts = [SummaryTable(replace(report, tables=(), notes=()), facts)]
        for each in report.tables:
            rows = [[row.label, *(cell.text for cell in row.cells)] for row in each.rows]
            parts.append(SummaryTable(Report(tables=(each,)), [[each.title, *each.columns], *rows]))
        return parts


class SummaryTable(Formats, table.SimpleTable):
    """One table of a summary. statsmodels' own renderers would not escape its names."""

    def __init__(self, report: Report, data: list[list[str]]) -> None:
        table.SimpleTable.__init__(self, data, title=report.title)
        self._report = report

    @property
    def report(self) -> Report:
        return self._report

    def as_latex_tabular(self, center: bool = True) -> str:
        """statsmodels' name for `as_latex`. The table fills the line, so `center` is moot."""
        return self.as_latex()
