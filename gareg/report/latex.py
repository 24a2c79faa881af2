"""A report as LaTeX that needs only the booktabs package. Its escaped text is all ASCII."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from gareg.errors import GaregError
from gareg.report import page
from gareg.report.markup import Latex, escape
from gareg.report.page import Panel, wrap
from gareg.report.tables import Cell, Fact, Report

_PAGE = 76  # Characters of small type on a line of the article class.
_COLUMN = 15
_LINES = 43  # A tabular cannot break across pages, so a longer one is continued in another.
_PAPER_LINES = 56  # The same in the smaller type that a paper's table may take.
_WIDTHS = {".": 0.556, ",": 0.556, "(": 0.778, ")": 0.778, "*": 0.87, "-": 1.556}
_SIZES = {"small": 40, "footnotesize": 48, "scriptsize": math.inf}  # The lines that fit a page.
_FLOAT = r"\begin{table}[!htbp]\centering"
# Box 0 shrinks to the line, through graphicx if it is loaded, and otherwise as pdfTeX does it.
_SHRINK = r"""\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\box0}}%
\else\ifdefined\pdfsave\edef\by{\csname strip@pt\endcsname\dimexpr1pt*\linewidth/\wd0\relax}%
\sbox0{\vrule height\by\ht0 depth\by\dp0 width0pt\pdfsave\pdfsetmatrix{\by\space0 0 \by}%
\smash{\rlap{\copy0}}\pdfrestore\kern\linewidth}\fi\fi\fi"""


def render(report: Report) -> str:
    parts = [_facts(lines)] if (lines := page.fact_lines(report)) else []
    for table in report.tables:
        parts += [part for block in page.blocks(table, _PAGE, _COLUMN) for part in _block(block)]
    if report.title and lines:
        parts[0][1].insert(0, _across(4, "c", report.title, bold=True) + "[0.5ex]")
    parts[-1][1].append(r"\bottomrule")
    out = [r"% Needs \usepackage{booktabs}.", r"\begingroup\small\setlength{\tabcolsep}{3pt}"]
    out.append(r"\setlength{\parindent}{0pt}\setlength{\parskip}{0pt}\par")
    for columns, body in parts:
        end = "" if columns.endswith("}") else "@{}"
        out.append(rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{columns}{end}}}")
        out += [*body, r"\end{tabular*}\par\smallskip"]
    return "\n".join([*out, *_notes(report), r"\endgroup", ""])


def for_paper(report: Report, caption: str | None, label: str | None) -> str:
    """A report of one table, with all its columns in one tabular. A caption or label floats it."""
    heading = _heading(caption, label)
    (block,) = page.blocks(replace(report.tables[0], wide=True), 0)
    columns = map(_centred, zip(*(row.cells for row in block.table.rows), strict=True))
    heads = [list(map(escape, line)) for line in block.heads]
    parts = _parts(block, heads, zip(*columns, strict=True), _PAPER_LINES)
    out = [r"% Needs \usepackage{booktabs}."]
    for number, body in enumerate(parts, 1):
        notes = _notes(report) if number == len(parts) else []
        fitted = _fitted("l" + "c" * len(block.widths), body, notes)
        if heading:
            top = heading if number == 1 else [r"Table \thetable, continued\par"]
            fitted = [_FLOAT, *top, r"\smallskip", *fitted, r"\end{table}"]
        out += fitted
    return "\n".join([*out, ""])


def _heading(caption: str | None, label: str | None) -> list[str]:
    if label is not None and not re.fullmatch(r"[\w:./+ -]+", str(label), re.ASCII):
        raise GaregError(
            f'label is a key for \\ref, such as "tab:wages", not {label!r:.60}. Use letters, '
            "digits and : . / + - _."
        )
    if caption is None and label is None:
        return []
    key = "" if label is None else rf"\label{{{label}}}"
    return [rf"\caption{{{escape('' if caption is None else str(caption))}}}{key}"]


def _fitted(columns: str, body: list[str], notes: list[str]) -> list[str]:
    """A tabular in the largest type that fits the line, whose width only LaTeX knows."""
    first, *smaller = (size for size, most in _SIZES.items() if len(body) <= most)
    return [
        r"\par\begingroup\centering",
        rf"\def\garegtable{{\setlength{{\tabcolsep}}{{0.5em}}\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\sbox0{{\{first}\garegtable}}",
        *(rf"\ifdim\wd0>\linewidth\sbox0{{\{size}\garegtable}}\fi" for size in smaller),
        _SHRINK,
        r"\begin{minipage}{\wd0}\usebox0\par\smallskip",
        *notes,
        r"\end{minipage}\par\endgroup",
    ]


def _notes(report: Report) -> list[str]:
    return [
        rf"{{\footnotesize\raggedright\hangindent=1.5em [{number}] {_prose(note)}\par}}"
        for number, note in enumerate(report.notes, 1)
    ]


def _lines(text: str, room: int, indent: int = 0) -> list[str]:
    """`text` in escaped lines. Code cannot be cut, so it stays on one."""
    return [
        escape(line) for line in ([text] if isinstance(text, Latex) else wrap(text, room, indent))
    ]


def _prose(text: str) -> str:
    """Text that LaTeX breaks into lines, with places to do so inside long names."""
    return " ".join(r"\allowbreak{}".join(map(escape, wrap(word, 30))) for word in text.split(" "))


def _row(*cells: str) -> str:
    # After \\ or a rule, LaTeX would read [ or * as an option.
    guard = "{}" if cells[0].lstrip().startswith(("[", "*")) else ""
    return guard + " & ".join(cells) + r" \\"


def _across(columns: int, side: str, text: str, bold: bool = False) -> str:
    font = r"\bfseries" if bold else r"\footnotesize"
    return _row(rf"\multicolumn{{{columns}}}{{@{{}}{side}@{{}}}}{{{font} {escape(text)}}}")


def _facts(lines: list[tuple[Fact, ...]]) -> tuple[str, list[str]]:
    body = [r"\toprule"]
    for line in lines:
        labels = [escape(label and f"{label}:") for label, _ in line]
        if len(line) == 2:
            left, right = (_number(c) if c.value is not None else escape(c.text) for _, c in line)
            body.append(_row(labels[0], left, labels[1], right))
            continue
        for text in _lines(line[0][1].text, _PAGE - 22):
            body.append(_row(labels[0], rf"\multicolumn{{3}}{{l@{{}}}}{{{text}}}"))
            labels[0] = ""
    return "lllr", body


def _number(cell: Cell) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", cell.text.replace(",", "{,}"))
    return "$" + re.sub(r"(\*+)", r"{}^{\1}", text).replace("<", "{<}") + "$"


def _extent(tail: str) -> float:
    """About how many digits wide a part of a number is when typeset."""
    if power := re.search(r"e\+?(-?)0*(\d+)", tail):
        return _extent(tail.replace(power[0], "")) + 3.7 + 1.3 * len(power[1]) + 0.8 * len(power[2])
    return sum(_WIDTHS.get(c, 1.0) for c in tail)


def _space(digits: float) -> str:
    return rf"\hspace*{{{digits / 2:.2f}em}}" if digits > 0.02 else ""


def _padded(text: str, digits: float) -> str:
    return text and text + _space(digits)


def _cell(cell: Cell, column: tuple[float, float]) -> str:
    longest, inset = column
    if cell.decimal:
        return _padded(_number(cell), longest - _extent(page.at_point(cell)[1]))
    return _padded(escape(cell.text), inset)


def _block(block: Panel) -> list[tuple[str, list[str]]]:
    """The columns and the lines of each tabular that fills the line."""
    tails, columns = page.tails(block.table, _extent), "l" + "r" * len(block.widths)
    heads = [list(map(_cell, map(Cell, line), tails)) for line in block.heads]
    if len(tails) <= 2:  # Set at the right in equal widths, so that such tables line up.
        columns = r"lr@{\extracolsep{0pt}}" + columns[2:]
        heads[-1] = [
            rf"\makebox[{n / 2}em][r]{{{text}}}"
            for n, text in zip(block.widths, heads[-1], strict=True)
        ]
    cells = [list(map(_cell, row.cells, tails)) for row in block.table.rows]
    return [(columns, part) for part in _parts(block, heads, cells, _LINES)]


def _centred(cells: Sequence[Cell]) -> list[str]:
    """A centred column's cells, with each number padded on one side to line up its point."""
    sides = [tuple(map(_extent, page.at_point(c))) if c.decimal else (0.0, 0.0) for c in cells]
    offset = max(tail for _, tail in sides) - max(whole for whole, _ in sides)
    texts = []
    for cell, (whole, tail) in zip(cells, sides, strict=True):
        shift = offset - tail + whole
        number = _padded(_space(-shift) + _number(cell), shift)
        texts.append(number if cell.decimal else escape(cell.text))
    return texts


def _parts(
    block: Panel, heads: list[list[str]], cells: Iterable[Sequence[str]], most: int
) -> list[list[str]]:
    """The lines of a table, in parts of about `most`. A row without a label stays with its own."""
    table, blank = block.table, [""] * len(block.widths)
    *title, title_end = _lines(table.title, block.label_width)
    head = [r"\toprule", *(_row(line, *blank) for line in title)]
    head += [*(_row("", *line) for line in heads[:-1]), _row(title_end, *heads[-1]), r"\midrule"]
    parts, body = [], list(head)
    for row, texts in zip(table.rows, cells, strict=True):
        if len(body) - len(head) >= most and row.label:
            parts.append(body)
            body = list(head)
        first, *rest = _lines(row.label, block.label_width, 2)
        *starts, end = re.sub("^  ", r"\\quad ", first), *(rf"\quad {line}" for line in rest)
        if row.ruled and body != head:
            body.append(r"\midrule")
        body += [*(_row(line, *blank) for line in starts), _row(end, *texts)]
    body += [_across(len(blank) + 1, "l", f"({remark.text})") for remark in table.footer]
    return [*parts, body]
