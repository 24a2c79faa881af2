"""A factor's expression as a tree of plain steps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gareg.formula.functions import GAP_READERS

# A column at another period is named by this mark, the periods ahead, the mark and its label.
SHIFT = "\1"
# The label of a column that has a value wherever there is a row.
ANY_ROW = "\2"


def origin(name: str) -> tuple[str, int]:
    """A column's label, and how many periods later it is read."""
    if not name.startswith(SHIFT):
        return name, 0
    _, periods, label = name.split(SHIFT, 2)
    return label, int(periods)


def shifted(name: str, periods: int) -> str:
    """The name of a column, some periods later."""
    label, ahead = origin(name)
    return f"{SHIFT}{ahead + periods}{SHIFT}{label}" if ahead + periods else label


def spelt(name: str) -> str:
    """A column's name, for a message."""
    label, ahead = origin(name)
    return f"{'lead' if ahead > 0 else 'lag'}({label}, {abs(ahead)})" if ahead else label


@dataclass(frozen=True, eq=False)
class Node:
    """One step of an expression; `varies` says whether its value differs by row.

    `kind` is "column", "constant", "list", "operator", "function", "method", "pick" (a column of
    a basis), "transform", or "own" (the user's function). `what` is the name, value or function.
    `periods` is how far the time operators around it have moved it.
    """

    kind: str
    what: Any
    text: str
    varies: bool = False
    args: tuple["Node", ...] = ()
    options: Mapping[str, "Node"] = field(default_factory=dict)
    periods: int = 0

    def moved(self, periods: int) -> "Node":
        """The same function of the columns some periods later, sharing any learned state."""
        if self.kind == "column":
            return replace(self, what=(name := shifted(self.what, periods)), text=spelt(name))
        args = tuple(arg.moved(periods) for arg in self.args)
        options = {key: option.moved(periods) for key, option in self.options.items()}
        return replace(self, args=args, options=options, periods=self.periods + periods)

    def walk(self) -> Iterator["Node"]:
        """This node and all below it."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed([*node.args, *node.options.values()])

    def columns(self) -> list[str]:
        """The columns that it reads."""
        if self.kind == "column":
            return [self.what]
        return list(dict.fromkeys(node.what for node in self.walk() if node.kind == "column"))

    def required(self) -> list[str]:
        """The columns in which a gap leaves the row without a value."""
        if self.kind == "column":
            return [self.what]
        readers = [
            node
            for node in self.walk()
            if node.kind in ("function", "method") and node.what in GAP_READERS and node.args
        ]
        handled = {name for node in readers for name in node.args[0].columns()}
        # lag(x.fillna(0)) fills a gap in the earlier row, but needs that row.
        rows = [shifted(ANY_ROW, node.periods) for node in readers if node.periods]
        return [name for name in self.columns() if name not in handled] + rows

    def takes_text(self) -> bool:
        """Whether some step may need its columns to be text."""
        return any(
            node.kind == "own"
            or (node.kind == "method" and node.what.startswith(("str.", "map", "apply")))
            or (node.kind == "constant" and "'" in repr(node.what))
            for node in self.walk()
        )

    def transforms(self) -> list["Node"]:
        """The steps that need a learned state."""
        return [node for node in self.walk() if node.kind == "transform"]


@dataclass(frozen=True, eq=False)
class Expression:
    """A factor's tree, the constants it captured, and what C() or offset() said about it."""

    name: str
    tree: Node
    constants: Mapping[str, Any] = field(default_factory=dict)
    categorical: bool = False
    contrast: Any = None
    levels: Any = None
    offset: bool = False

    @classmethod
    def of_column(cls, label: str, name: str) -> "Expression":
        return cls(name, Node("column", label, spelt(label), varies=True))
