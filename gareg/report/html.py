"""A report as HTML. It takes its colours from the page, so it suits light and dark themes."""

from html import escape

from gareg.report import page
from gareg.report.markup import printable
from gareg.report.tables import Cell, Fact, Report, Table

# Selectors are doubled to outrank Jupyter's own rules for tables.
_STYLE = """<style>
.gareg{max-width:54em;line-height:1.35;overflow-x:auto;font-variant-numeric:tabular-nums}
& table{width:100%;margin:0;border:0;border-collapse:collapse;table-layout:auto;
color:inherit;font-size:inherit;border-top:1.5px solid}
& table:last-of-type{border-bottom:1.5px solid}
& caption{caption-side:top;padding:.4em;color:inherit;text-align:center;font-weight:600;
font-size:1.1em}
& tr,& tbody tr:nth-child(n){background:none;border:0}
& tbody tr:nth-child(n):hover{background:#8882}
& th,& td{padding:.15em .6em;border:0;max-width:none;text-align:right;vertical-align:top}
& td{white-space:nowrap}
& th{font-weight:400}
& thead{border:0}
& thead th+th{min-width:4em}
& thead th+th:nth-last-child(-n+2){min-width:5.5em}
& thead th{padding:.35em .6em;border-bottom:1px solid #888;font-weight:600;
vertical-align:bottom}
& th:first-child{width:100%;min-width:11.5em;text-align:left;overflow-wrap:anywhere}
& tbody tr:first-child>*{padding-top:.35em}
& tbody tr:last-child>*{padding-bottom:.5em}
& .ruled>*{padding-top:.35em;border-top:1px solid #888}
& .facts th{width:1%;min-width:0;text-align:left;white-space:nowrap}
& .facts td+th{padding-left:2.5em}
& td[colspan]{text-align:left;white-space:normal;overflow-wrap:anywhere}
& td span{display:inline-block;text-align:left}
& tfoot td,& p{font-size:.9em;opacity:.8}
& tfoot td{padding-bottom:.5em}
& p{margin:.35em .6em 0 2.4em;text-indent:-1.7em;text-align:left;overflow-wrap:anywhere}
</style>""".replace("&", ".gareg.gareg")


def render(report: Report) -> str:
    tables = [_table(table) for table in report.tables]
    if lines := page.fact_lines(report):
        rows = "\n".join(f"<tr>{''.join(_fact(f, len(line)) for f in line)}</tr>" for line in lines)
        tables.insert(0, f'<tbody class="facts">\n{rows}\n</tbody>')
    if report.title:
        tables[0] = f"<caption>{_text(report.title)}</caption>\n{tables[0]}"
    parts = [f"<table>\n{table}\n</table>" for table in tables]
    parts += [f"<p>[{number}] {_text(note)}</p>" for number, note in enumerate(report.notes, 1)]
    # MathJax, in each of its versions, must not read a pair of dollars in names as a formula.
    fragment = "\n".join(
        ['<div class="gareg tex2jax_ignore mathjax_ignore">', _STYLE, *parts, "</div>"]
    )
    return fragment.encode("ascii", "xmlcharrefreplace").decode()


def _text(text: str) -> str:
    return escape(printable(text))


def _fact(fact: Fact, in_line: int) -> str:
    label, cell = fact
    span = ' colspan="3"' if in_line == 1 else ""
    return f"<th>{_text(label and f'{label}:')}</th><td{span}>{_text(cell.text)}</td>"


def _inset(inset: int) -> str:
    return f' style="padding-right:calc(.6em + {inset}ch)"' if inset else ""


def _cell(cell: Cell, column: tuple[int, int]) -> str:
    longest, inset = column
    if not cell.decimal:
        return f"<td{_inset(inset)}>{_text(cell.text)}</td>"
    whole, tail = map(_text, page.at_point(cell))
    room = max(longest - 0.5, 0)  # The point is half as wide as a digit.
    return f'<td>{whole}<span style="width:{room}ch">{tail}</span></td>'


def _table(table: Table) -> str:
    tails, heads = page.tails(table, len), f"<th>{_text(table.title)}</th>"
    for name, (_, inset) in zip(table.columns, tails, strict=True):
        heads += f'<th scope="col"{_inset(inset)}>{_text(name)}</th>'
    lines = [f"<thead><tr>{heads}</tr></thead>", "<tbody>"]
    for row in table.rows:
        start = '<tr class="ruled">' if row.ruled else "<tr>"
        cells = "".join(map(_cell, row.cells, tails))
        lines.append(f'{start}<th scope="row">{_text(row.label)}</th>{cells}</tr>')
    lines.append("</tbody>")
    if table.footer:
        remarks = "<br>".join(_text(str(remark)) for remark in table.footer)
        lines.append(f'<tfoot><tr><td colspan="{len(tails) + 1}">{remarks}</td></tr></tfoot>')
    return "\n".join(lines)
