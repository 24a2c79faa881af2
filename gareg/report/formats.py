"""The methods by which a report prints, displays and exports itself."""

from gareg.report import csv, html, latex, text
from gareg.report.tables import Report


class Formats:
    """Renders the `report` of a subclass."""

    @property
    def report(self) -> Report:
        """The content as plain data."""
        raise NotImplementedError

    def as_text(self) -> str:
        """Plain text, 78 columns wide."""
        return text.render(self.report)

    def as_html(self) -> str:
        """An HTML fragment that takes the colours of its page."""
        return html.render(self.report)

    def as_latex(self) -> str:
        """A LaTeX fragment that needs only the booktabs package."""
        return latex.render(self.report)

    def as_csv(self) -> str:
        """Comma-separated values, with the numbers unrounded."""
        return csv.render(self.report)

    def __str__(self) -> str:
        return self.as_text()

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _repr_latex_(self) -> str:
        return self.as_latex()
