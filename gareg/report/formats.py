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
        """Plain text, 78 columns wide.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> results = gareg.fit("foodexp ~ income", sm.datasets.engel.load_pandas().data)
        >>> len(results.summary().as_text().splitlines()[1])
        78
        """
        return text.render(self.report)

    def as_html(self) -> str:
        """An HTML fragment that takes the colours of its page.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> results = gareg.fit("foodexp ~ income", sm.datasets.engel.load_pandas().data)
        >>> "<table>" in results.summary().as_html()
        True
        """
        return html.render(self.report)

    def as_latex(self) -> str:
        """A LaTeX fragment that needs only the booktabs package."""
        return latex.render(self.report)

    def as_csv(self) -> str:
        """Comma-separated values, with the numbers unrounded.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> results = gareg.fit("foodexp ~ income", sm.datasets.engel.load_pandas().data)
        >>> str(results.ege) in results.summary().as_csv()
        True
        """
        return csv.render(self.report)

    def __str__(self) -> str:
        return self.as_text()

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def _repr_latex_(self) -> str:
        return self.as_latex()
