"""Names stay text and numbers stay numbers, in each format."""

import csv
import io
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import gareg
from gareg.report import latex, page, text
from gareg.report.tables import Cell, Report, Row, Sheet, Table


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(params=["summary", "table", "comparison"])
def awkward(request, awkward_fit):
    if request.param == "comparison":
        return gareg.compare({"<u>=A1": awkward_fit, "=B1": awkward_fit.baseline})
    return awkward_fit.summary() if request.param == "summary" else awkward_fit.summary().tables[-1]


def test_html_shows_names_as_text(awkward, awkward_names):
    page = Page(awkward.as_html())
    assert not page.tags & {"b", "i", "u"}
    assert set(awkward_names) <= set(page.texts)


def test_csv_has_no_formulas(awkward):
    rows = list(csv.reader(io.StringIO(awkward.as_csv())))
    assert len(set(map(len, rows))) == 1
    assert {"'=1+1", "'@sum", "'-2+3", "a_b & 50%", "größe"} <= {row[0] for row in rows}
    risky = [cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))]
    assert np.isfinite([float(cell) for cell in risky]).all()


def test_latex_is_ascii_and_balanced(awkward):
    code = awkward.as_latex()
    assert code.isascii()
    for name in [
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} &",
        r"a\_b \& 50\% &",
        r"gr\"{o}\ss{}e &",
        r"\_cost \$a\textasciicircum{}\$ &",
        r"{}[x]\textasciitilde{}\{y\}\textbackslash{}\# &",
    ]:
        assert f"\n{name}" in code
    # The code that shrinks a wide table ends its lines with %.
    bare = re.sub(r"\\[^a-zA-Z]", "", code.replace(latex._SHRINK, "").partition("\n")[2])
    assert bare.count("{") == bare.count("}")
    assert bare.count("$") % 2 == 0
    assert not set(bare) & set("%#_~")


def test_latex_symbols():
    assert (
        latex.escape("R² λ×Ω≤ a--b 中") == r"R$^2$ $\lambda$$\times$$\Omega$$\leq$ a-{}-b [U+4E2D]"
    )


def test_latex_breaks_a_long_table_into_pages(wide_fit):
    code = wide_fit.summary(max_rows=None).as_latex()
    assert max(part.count("\\\\") for part in code.split("\\end{tabular*}")) < 50
    assert len(re.findall(r"^x\d+ &", code, re.MULTILINE)) == 500


def test_csv_numbers_are_exact(wage_fit):
    frame = pd.read_csv(io.StringIO(wage_fit.summary(digits=2).as_csv()), header=None, index_col=0)
    assert float(frame.loc["educ", 1]) == wage_fit.params["educ"]
    assert float(frame.loc["C(female)[T.1]", 1]) == wage_fit.params["C(female)[T.1]"] < 0
    assert frame.loc["No. Observations", 1] == "526"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (-0.0, "0"),
        (0.5, "0.5000"),
        (9.99996, "10.00"),
        (-0.00012344, "-0.0001234"),
        (1.2344e-5, "1.234e-05"),
        (12345.6, "12,346"),
        (999999.9, "1.000e+06"),
    ],
)
def test_significant_digits(value, shown):
    assert Sheet(4).number(value).text == shown


@pytest.mark.parametrize("digits", [1, 4, 17])
@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e9])
def test_text_is_narrow_and_keeps_its_digits(wages, wage_formula, unit, digits):
    fit = gareg.fit(wage_formula, wages.assign(lwage=wages.lwage * unit))
    shown = str(fit.summary(digits=digits))
    assert max(map(len, shown.splitlines())) <= 80
    for label, value in ("educ", fit.params["educ"]), (r"Held-out error \(eGE\)", fit.ege):
        printed = re.search(rf"^{label} +(\S+)", shown, re.MULTILINE)[1].replace(",", "")
        assert float(printed) == pytest.approx(value, rel=0.5 * 10.0 ** (1 - digits), abs=0)


def test_decimal_points_line_up(wage_fit):
    rows = str(wage_fit.summary().tables[-1]).splitlines()[3:-2]
    assert len({re.search(r" -?\d+\.", row).end() for row in rows}) == 1


def test_any_report_fits_the_page_and_loses_nothing():
    rng, letters = np.random.default_rng(0), list("abcdefgh_:[(, 收é")

    def word(most):
        return "".join(rng.choice(letters, rng.integers(1, most)))

    for _ in range(150):
        sheet, k = Sheet(int(rng.integers(1, 18))), rng.integers(1, 9)
        numbers = rng.normal(size=(3, k)) * 10.0 ** rng.integers(-12, 12, (3, k))
        rows = tuple(Row(word(130), tuple(map(sheet.number, line))) for line in numbers)
        worded = Row(word(20), tuple(Cell(word(21)) for _ in range(k)))
        table = Table(word(100), tuple(word(100) for _ in range(k)), (*rows, worded))
        facts = tuple((word(50), Cell(word(120))) for _ in range(3))
        shown = text.render(Report(word(100), facts[:2], facts[2:], (table,), (word(300),)))
        assert max(map(page.width, shown.splitlines())) <= 80
        for row in rows:
            assert all(cell.text in shown for cell in row.cells)
            assert "".join(row.label.split()) in "".join(shown.split())


def test_a_line_break_in_a_name_stays_on_its_line(wage_fit):
    summary = wage_fit.summary(rename={"educ": "a\n=b"})
    assert "\na\\n=b " in str(summary)
    assert "\na\\n=b," in summary.as_csv()
