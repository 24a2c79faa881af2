"""A report as plain text."""

from collections.abc import Sequence

from gareg.report import page
from gareg.report.markup import printable
from gareg.report.page import Panel, width, wrap
from gareg.report.tables import Fact, Report

PAGE = 78
_COLUMN = 13


def render(report: Report) -> str:
    parts = [[line for facts in page.fact_lines(report) for line in _facts(facts)]]
    panels = [panel for table in report.tables for panel in page.blocks(table, PAGE, _COLUMN)]
    parts += map(_block, panels)
    rule = "=" * max([PAGE, *(panel.label_width + sum(panel.widths) for panel in panels)])
    lines = [" " * ((PAGE - width(line)) // 2) + line for line in wrap(report.title, PAGE) if line]
    for part in filter(None, parts):
        lines += [rule, *part]
    lines.append(rule)
    for number, note in enumerate(report.notes, 1):
        lines += _hanging(f"[{number}] ", note)
    return "\n".join(line.rstrip() for line in lines)


def _hanging(lead: str, text: str) -> list[str]:
    first, *rest = wrap(text, PAGE - width(lead))
    return [lead + first, *(" " * width(lead) + line for line in rest)]


def _apart(left: str, right: str, room: int) -> str:
    return left + " " * (room - width(left) - width(right)) + right


def _facts(facts: tuple[Fact, ...]) -> list[str]:
    pairs = [(printable(label and f"{label}:"), printable(cell.text)) for label, cell in facts]
    if len(pairs) == 2:
        return [_apart(_apart(*pairs[0], page.LEFT), _apart(*pairs[1], page.RIGHT), PAGE)]
    ((label, text),) = pairs
    if width(label) > PAGE // 2:
        return wrap(f"{label} {text}", PAGE)
    return _hanging(f"{label} ".ljust(16), text)


def _block(block: Panel) -> list[str]:
    table, texts = block.table, page.aligned(block.table)
    rule, insets = "-" * (block.label_width + sum(block.widths)), []
    for j, (_, inset) in enumerate(page.tails(table, len)):
        words = [
            *block.heads,
            *(t for t, r in zip(texts, table.rows, strict=True) if not r.cells[j].decimal),
        ]
        insets.append(
            " " * min(inset, block.widths[j] - page.GAP - max(width(w[j]) for w in words))
        )

    def line(label: str, cells: Sequence[str] = ()) -> str:
        flush = (_apart("", *pair) for pair in zip(cells, block.widths, strict=False))
        return _apart(label, "", block.label_width) + "".join(flush)

    title = wrap(table.title, block.label_width)
    heads = [list(map(str.__add__, head, insets)) for head in block.heads]
    blank: list[str] = []
    labels, extra = [""] * (len(heads) - len(title)) + title, [blank] * (len(title) - len(heads))
    lines = [*map(line, labels, extra + heads), rule]
    for row, padded in zip(table.rows, texts, strict=True):
        first, *rest = wrap(row.label, block.label_width, 2)
        *above, last = first, *(f"  {more}" for more in rest)
        cells = [
            t if c.decimal else t + i for t, c, i in zip(padded, row.cells, insets, strict=True)
        ]
        if row.ruled and lines[-1] != rule:
            lines.append(rule)
        lines += [*above, line(last, cells)]
    return lines + [text for remark in table.footer for text in wrap(str(remark), PAGE)]
