"""A factor's expression as a tree of plain steps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gareg.formula.functions import GAP_READERS


@dataclass(frozen=True, eq=False)
class Node:
    """One step of an expression; `varies` says whether its value differs by row.

    `kind` is "column", "constant", "list", "operator", "function", "method", "pick" (a column of
    a basis), "transform", or "own" (the user's function). `what` is the name, value or function.
    """

    kind: str
    what: Any
    text: str
    varies: bool = False
    args: tuple["Node", ...] = ()
    options: Mapping[str, "Node"] = field(default_factory=dict)

    def walk(self) -> Iterator["Node"]:
        """This node and all below it."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed([*node.args, *node.options.values()])

    def columns(self) -> list[str]:
        """The columns that it reads."""
        return list(dict.fromkeys(node.what for node in self.walk() if node.kind == "column"))

    def required(self) -> list[str]:
        """The columns in which a gap leaves the row without a value."""
        readers = [
            node.args[0]
            for node in self.walk()
            if node.kind in ("function", "method") and node.what in GAP_READERS and node.args
        ]
        handled = {name for node in readers for name in node.columns()}
        return [name for name in self.columns() if name not in handled]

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
        return cls(name, Node("column", label, label, varies=True))
