"""What a tree computes, apart from how it is spelt."""

from collections.abc import Collection, Hashable

from gareg.formula.transforms import MAX_DEGREE
from gareg.formula.tree import Node

SCALINGS = ("center", "scale", "standardize")
AFFINE = ("Add", "Sub", "Mult", "Div", "UAdd", "USub", *SCALINGS)


def step(node: Node) -> str:
    """The name of a node's built-in operator or function; empty if it has none."""
    if node.kind == "function":
        return {"ln": "log"}.get(node.what, node.what.removeprefix("np."))
    return node.what if node.kind in ("operator", "transform", "method") else ""


def signature(node: Node) -> Hashable:
    """Equal for two trees only if their values are."""
    if node.kind == "column":
        return node.what
    if node.kind == "constant":
        return ("constant", node.what if isinstance(node.what, int | float | str) else node.text)
    options = frozenset((key, signature(option)) for key, option in node.options.items())
    learned_at = node.periods if node.kind == "transform" else 0
    return (step(node) or repr(node.what), learned_at, options, *map(signature, node.args))


def operands(node: Node) -> list[Node]:
    """The arguments that differ by row."""
    return [arg for arg in (*node.args, *node.options.values()) if arg.varies]


def stripped(node: Node, steps: Collection[str]) -> Node:
    """A tree without its outer `steps`, as long as each acts on one operand."""
    while step(node) in steps and len(inner := operands(node)) == 1:
        if step(node) == "Div" and inner[0] is not node.args[0] and "reciprocal" not in steps:
            break
        node = inner[0]
    return node


def atoms(node: Node) -> list[Node]:
    """What a tree multiplies, each as often as its power: x, x and z for x**2 * z / 100."""
    name, inner = step(node), operands(node)
    if name in ("Mult", "USub") or (name == "Div" and inner == [node.args[0]]):
        found = [atom for arg in inner for atom in atoms(arg)]
    elif name == "square" and inner:
        found = atoms(inner[0]) * 2
    elif name in ("Pow", "power") and len(node.args) == 2 and node.args[1].kind == "constant":
        power = node.args[1].what
        whole = isinstance(power, int | float) and power in range(1, MAX_DEGREE + 1)
        found = atoms(node.args[0]) * int(node.args[1].what) if whole else []
    else:
        found = []
    return found if 0 < len(found) <= MAX_DEGREE else [node]


def is_power(node: Node) -> bool:
    """Whether a tree multiplies something by itself."""
    found = list(map(signature, atoms(node)))
    return step(node) == "poly" or len(set(found)) < len(found)
