"""Fitting a report to a page: what the formats share."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TypeVar

from gareg.report.markup import Latex, printable
from gareg.report.tables import Cell, Fact, Report, Row, Table

T = TypeVar("T", int, float)
GAP = 2
LEFT, RIGHT = 41, 34
"""The room for a fact in each of the two columns."""

_LEAST_LABEL, _NARROWEST_LABEL = 24, 9
_NARROW, _WIDEST_HEAD, WIDEST_WORD = 11, 16, 32
_WHOLE_PART = re.compile(r"[(<]?-?[\d,]*")
# Where a line may end, best first: between factors, words, parts of a word, and characters.
_BREAKS = tuple(map(re.compile, ["(?<=:)(?! )", "(?<= )(?<!− )(?![ −])", r"(?<=[_(,])|(?=\[)", ""]))


def width(text: str) -> int:
    """The columns that `text` takes in a terminal, where East Asian characters take two."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def wrap(text: str, room: int, indent: int = 0) -> list[str]:
    """Break `text` into lines that lose nothing. A name is given an `indent`, and prose none."""
    text = printable(text)
    if width(text) <= room:
        return [text]
    lines = [""]
    for piece in _pieces(text, room - indent, 0 if indent else 1):
        if width(lines[-1] + piece.rstrip()) > room - indent * (len(lines) > 1):
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def _pieces(text: str, room: int, depth: int) -> Iterator[str]:
    for piece in _BREAKS[depth].split(text):
        if width(piece.rstrip()) > room and depth + 1 < len(_BREAKS):
            yield from _pieces(piece, room, depth + 1)
        else:
            yield piece


def at_point(cell: Cell) -> tuple[str, str]:
    """A number's text before and after the place that lines up in its column."""
    whole = _WHOLE_PART.match(cell.text)
    end = whole.end() if whole else 0
    return cell.text[:end], cell.text[end:]


def tails(table: Table, measure: Callable[[str], T]) -> list[tuple[T, T]]:
    """For each column, the longest text after a decimal place, and the inset of its heading.

    The heading ends where the column's typical number does.
    """
    found = []
    for j in range(len(table.columns)):
        ends = [at_point(row.cells[j])[1] for row in table.rows if row.cells[j].decimal]
        lengths = sorted(map(measure, ends or [""]))
        found.append((lengths[-1], lengths[-1] - lengths[len(lengths) // 2]))
    return found


def aligned(table: Table) -> list[list[str]]:
    """Each row's texts, padded so that numbers set flush right line up at their points."""
    longest = [n for n, _ in tails(table, len)]
    return [
        [
            printable(cell.text) + " " * (n - len(at_point(cell)[1]) if cell.decimal else 0)
            for cell, n in zip(row.cells, longest, strict=True)
        ]
        for row in table.rows
    ]


@dataclass(frozen=True)
class Panel:
    """Those columns of a table that fit side by side. Each width includes the gap before it."""

    table: Table
    heads: list[list[str]]
    widths: list[int]
    label_width: int


def blocks(table: Table, page: int, usual: int = 0) -> list[Panel]:
    """Cut a table into blocks `page` wide, whose columns are `usual` wide if there is room."""
    table = replace(table, rows=tuple(line for row in table.rows for line in _folded(row)))
    texts, heads, widths = aligned(table), [], []
    for j, name in enumerate(table.columns):
        cells = max((width(row[j]) for row in texts), default=0)
        heads.append(_stacked(name, cells))
        widths.append(max(cells, *map(width, heads[-1])) + GAP)
    labels = max(width(printable(text)) for text in (table.title, *(r.label for r in table.rows)))
    if table.wide:
        page = max(page, sum(widths) + min(labels, WIDEST_WORD))
    starts = [0]
    for j in range(1, 1 if table.whole_rows else len(widths)):
        if sum(widths[starts[-1] : j + 1]) > page - min(labels, _LEAST_LABEL):
            starts.append(j)
    found = []
    for start, stop in zip(starts, [*starts[1:], len(widths)], strict=True):
        own = widths[start:stop]
        for least in range(usual, 0, -1):
            if sum(roomy := [max(n, least) for n in own]) + labels <= page:
                own = roomy
                break
        parts = (replace(row, cells=row.cells[start:stop]) for row in table.rows)
        rows = tuple(row for row in parts if row.ruled or any(cell.text for cell in row.cells))
        footer = table.footer if stop == len(widths) else ()
        part = Table(table.title, table.columns[start:stop], rows, footer)
        found.append(
            Panel(
                part,
                _level(heads[start:stop]),
                own,
                max(page - sum(own), min(labels, _NARROWEST_LABEL)),
            )
        )
    return found


def _stacked(text: str, room: int = 0) -> list[str]:
    """The lines of some words in a column. It widens for a word, and less so for a term."""
    if isinstance(text, Latex):
        return [printable(text)]
    term = min(max(map(width, printable(text).split(" "))), _WIDEST_HEAD)
    word = min(max(map(width, re.split(r"[\W_]", text))), WIDEST_WORD)
    return wrap(text, max(room, term, word, _NARROW))


def _folded(row: Row) -> list[Row]:
    """A row whose cells of words continue on further rows, so that its columns stay narrow."""
    columns = [
        [cell] if cell.value is not None else list(map(Cell, _stacked(cell.text)))
        for cell in row.cells
    ]
    first, *more = zip_longest(*columns, fillvalue=Cell())
    return [replace(row, cells=first), *(Row("", cells) for cells in more)]


def _level(heads: Sequence[list[str]]) -> list[list[str]]:
    """The lines of a heading, from columns of unequal depth that stand on the same rule."""
    depth = max(map(len, heads))
    return [list(line) for line in zip(*([""] * (depth - len(h)) + h for h in heads), strict=True)]


def fact_lines(report: Report) -> list[tuple[Fact, ...]]:
    """The facts in pairs, left and right. One that is too long for that has a line to itself."""

    def fits(fact: Fact, room: int) -> bool:
        return width(printable(fact[0] + fact[1].text)) + 2 <= room

    right = [fact for fact in report.right if fits(fact, RIGHT)]
    lines: list[tuple[Fact, ...]] = []
    for fact in report.left:
        lines.append((fact, right.pop(0) if right else NO_FACT) if fits(fact, LEFT) else (fact,))
    lines += [(NO_FACT, fact) for fact in right]
    return lines + [(fact,) for fact in report.right if not fits(fact, RIGHT)]


NO_FACT: Fact = ("", Cell())
