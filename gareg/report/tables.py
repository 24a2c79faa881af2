"""A report as plain data, before it takes any format."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gareg.errors import GaregError
from gareg.support.checks import check_count


@dataclass(frozen=True)
class Cell:
    """What a cell shows and, if that is a number, its unrounded value."""

    text: str = ""
    value: float | None = None

    @property
    def decimal(self) -> bool:
        """Whether it lines up at its decimal point. Words and counts line up with the heading."""
        return isinstance(self.value, float)


BLANK = Cell()
Fact = tuple[str, Cell]


@dataclass(frozen=True)
class Row:
    """A label and one cell per column. A `ruled` row opens a new part of its table."""

    label: str
    cells: tuple[Cell, ...]
    ruled: bool = False


@dataclass(frozen=True)
class Remark:
    """A line under a table. Its `hint` names an option, so a table meant for print omits it."""

    text: str
    hint: str = ""

    def __str__(self) -> str:
        return f"({self.text}: {self.hint})" if self.hint else f"({self.text})"


def cut(number: int, what: str) -> tuple[Remark, ...]:
    """The remark on rows that `max_rows` left out, if there are any."""
    return (Remark(f"{number:,} more {what}", "max_rows=None shows all"),) if number else ()


@dataclass(frozen=True)
class Table:
    """Rows under a heading. The `title` stands above the labels.

    With `whole_rows`, the labels make way so that no row is split across two panels. For a `wide`
    table the page itself widens instead.
    """

    title: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    footer: tuple[Remark, ...] = ()
    whole_rows: bool = False
    wide: bool = False


@dataclass(frozen=True)
class Report:
    """A title, two columns of facts, tables, and notes that cells refer to by number."""

    title: str = ""
    left: tuple[Fact, ...] = ()
    right: tuple[Fact, ...] = ()
    tables: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()


def count(value: float) -> Cell:
    """A whole number."""
    return Cell("∞") if value == math.inf else Cell(f"{value:,.0f}", int(value))


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


@dataclass(frozen=True)
class Sheet:
    """Makes the cells of one report, and collects the notes that they call for."""

    digits: int
    decimals: int | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if check_count("digits", self.digits) > 17:
            raise GaregError(f"digits must be at most 17, which is exact, not {self.digits}.")
        if self.decimals is not None and check_count("decimals", self.decimals, 0) > 17:
            raise GaregError(f"decimals must be at most 17, not {self.decimals}.")

    def note(self, text: str) -> str:
        """Add a note once, and return the mark that refers to it."""
        if text not in self.notes:
            self.notes.append(text)
        return f"[{self.notes.index(text) + 1}]"

    def absent(self, reason: str) -> Cell:
        return Cell(f"none {self.note(reason)}")

    def number(self, value: float) -> Cell:
        """`decimals`, or else `digits` significant digits, for which the units do not matter."""
        value = float(value)
        if not math.isfinite(value):
            return self.absent("This value is undefined, or too large to represent.")
        if value == 0.0:
            return Cell("0", 0.0)
        if self.decimals is not None:
            return Cell(f"{value:z,.{self.decimals}f}", value)
        scientific = f"{value:.{self.digits - 1}e}"
        power = int(scientific.partition("e")[2])  # After rounding: 9.99996 has that of 10.
        if -4 <= power < 6:
            return Cell(f"{value:,.{max(self.digits - 1 - power, 0)}f}", value)
        return Cell(scientific, value)

    def fixed(self, value: float, fewer: int = 0) -> Cell:
        """`digits` decimals, or `fewer` than that, for a number without units such as R²."""
        if not abs(value) < 1000.0:
            return self.number(value)
        places = max(self.digits - fewer, 1) if self.decimals is None else max(self.decimals, 2)
        return Cell(f"{value:z.{places}f}", float(value))
