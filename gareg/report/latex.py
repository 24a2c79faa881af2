"""A report as LaTeX that needs only the booktabs package, and is all ASCII."""

import re
import unicodedata

from gareg.report import page
from gareg.report.page import Panel, wrap
from gareg.report.tables import Cell, Fact, Report

_PAGE = 76  # Characters of small type on a line of the article class.
_COLUMN = 15
_LINES = 43  # A tabular cannot break across pages, so a longer one is continued in another.

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
_MATH = dict(zip(map(chr, range(ord("α"), ord("ω") + 1)), _GREEK.split(), strict=True))
_MATH |= {c.upper(): _MATH[c].removeprefix("var").title() for c in "γδθλξπσυφψω"}
_MATH |= {"ϖ": "varpi", "µ": "mu", "×": "times", "·": "cdot", "±": "pm", "≤": "leq", "≥": "geq"}
_MATH |= {"≠": "neq", "≈": "approx", "∞": "infty", "‖": "|", "→": "rightarrow"}
_WORDS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless"}
_WORDS |= {">": "textgreater", "|": "textbar", "`": "textasciigrave", "…": "dots", "§": "S"}
_WORDS |= {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l"}
_WORDS |= {"Ł": "L", "ı": "i", "£": "pounds", "€": "texteuro", "¥": "textyen", "°": "textdegree"}
_SYMBOLS = (
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"$\\{name}$" for c, name in _MATH.items()}
    | {c: f"\\{name}{{}}" for c, name in _WORDS.items()}
    | {c: f"$^{n}$" for n, c in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {c: f"$_{n}$" for n, c in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {'"': r"\texttt{\char34}", "−": "$-$", "–": "--", "—": "---", "‘": "`", "’": "'"}
    | {"“": "``", "”": "''"}
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)


def escape(text: str) -> str:
    """`text` as pdflatex will print it. A character that its fonts lack shows as [U+4E2D]."""
    text = unicodedata.normalize("NFC", page.printable(text)).replace("--", "-\0-")
    return "".join(map(_character, text)).replace("\0", "{}")


def _character(c: str) -> str:
    if c in _SYMBOLS or c.isascii():
        return _SYMBOLS.get(c, c)
    letter, *marks = list(unicodedata.normalize("NFD", c))
    if not (letter.isascii() and letter.isalpha() and set(marks) <= _ACCENTS.keys()):
        return f"[U+{ord(c):04X}]"
    for mark in marks:
        letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
    return letter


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
    out += [
        rf"{{\footnotesize\raggedright\hangindent=1.5em [{number}] {_prose(note)}\par}}"
        for number, note in enumerate(report.notes, 1)
    ]
    return "\n".join([*out, r"\endgroup", ""])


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
        for text in wrap(line[0][1].text, _PAGE - 22):
            body.append(_row(labels[0], rf"\multicolumn{{3}}{{l@{{}}}}{{{escape(text)}}}"))
            labels[0] = ""
    return "lllr", body


def _number(cell: Cell) -> str:
    text = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", cell.text.replace(",", "{,}"))
    return "$" + re.sub(r"(\*+)", r"{}^{\1}", text).replace("<", "{<}") + "$"


def _extent(tail: str) -> float:
    """About how many digits wide the end of a number is when typeset."""
    if power := re.search(r"e\+?(-?)0*(\d+)", tail):
        return _extent(tail.replace(power[0], "")) + 3.7 + 1.3 * len(power[1]) + 0.8 * len(power[2])
    return sum({".": 0.556, ")": 0.778, "*": 0.87}.get(c, 1.0) for c in tail)


def _padded(text: str, digits: float) -> str:
    return text + (rf"\hspace*{{{digits / 2:.2f}em}}" if text and digits > 0.02 else "")


def _cell(cell: Cell, column: tuple[float, float]) -> str:
    longest, inset = column
    if cell.decimal:
        return _padded(_number(cell), longest - _extent(page.at_point(cell)[1]))
    return _padded(escape(cell.text), inset)


def _block(block: Panel) -> list[tuple[str, list[str]]]:
    table, blank = block.table, [""] * len(block.widths)
    tails = page.tails(table, _extent)
    *above, last = (list(map(_cell, map(Cell, line), tails)) for line in block.heads)
    columns = "l" + "r" * len(blank)
    if len(blank) <= 2:  # Set at the right in equal widths, so that such tables line up.
        columns = r"lr@{\extracolsep{0pt}}" + columns[2:]
        last = [
            rf"\makebox[{n / 2}em][r]{{{text}}}" for n, text in zip(block.widths, last, strict=True)
        ]
    *title, title_end = map(escape, wrap(table.title, block.label_width))
    head = [r"\toprule", *(_row(line, *blank) for line in title)]
    head += [*(_row("", *line) for line in above), _row(title_end, *last), r"\midrule"]
    parts, body = [], list(head)
    for row in table.rows:
        if len(body) - len(head) >= _LINES and row.label:
            parts.append(body)
            body = list(head)
        first, *rest = map(escape, wrap(row.label, block.label_width, 2))
        *starts, end = first, *(rf"\quad {line}" for line in rest)
        body += [r"\midrule"] * (row.ruled and body != head) + [
            _row(line, *blank) for line in starts
        ]
        body.append(_row(end, *map(_cell, row.cells, tails)))
    body += [_across(len(blank) + 1, "l", f"({remark.text})") for remark in table.footer]
    return [(columns, part) for part in (*parts, body)]
