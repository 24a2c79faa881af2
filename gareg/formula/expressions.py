"""From the code of one factor to a tree in which every name is settled.

A name is a function in call position and a column in value position. Whatever involves no column
is computed once and kept as a constant. Only the syntax and functions listed here and in
`functions` get into a tree, so a tree built from a saved file can run nothing else.
"""

import ast
import builtins
import copy
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy

from gareg.errors import GaregError
from gareg.formula.frames import nearest, unknown_column
from gareg.formula.functions import (
    AS_METHODS,
    FUNCTIONS,
    METHOD_OPTIONS,
    METHODS,
    OPERATORS,
)
from gareg.formula.idioms import advice
from gareg.formula.lags import DIRECTIONS
from gareg.formula.tokens import outermost, split, tokenize, typeset
from gareg.formula.transforms import CONSTRAIN, STATISTICS, TRANSFORMS
from gareg.formula.tree import Expression, Node

_FACTORS = ("C", "factor", "as_factor")
_BUILT_IN = frozenset(
    ["I", "Q", "offset", *_FACTORS, *DIRECTIONS, *FUNCTIONS, *TRANSFORMS, *AS_METHODS]
)
# These are the user's own code when they are given constants.
_OF_COLUMNS = frozenset([*STATISTICS, *DIRECTIONS, "offset"])
_MAX_STEPS = 10_000
_CONTRASTS = ("ContrastMatrix", "Diff", "Helmert", "Poly", "Sum", "Treatment")
_DEFAULTS: dict[str, Any] = {
    **{name: getattr(patsy, name) for name in _CONTRASTS},
    **{"np": np, "numpy": np, "pd": pd, "pandas": pd, "pi": np.pi, "TRUE": True, "FALSE": False},
    "c": lambda *values: list(values),
}
# A function imported from one of these does not displace the built-in of its name.
_LIBRARIES = ("builtins", "formulaic", "math", "numpy", "pandas", "patsy", "scipy", "sklearn")
_TYPES = (bool, int, float, str, np.int8, np.int32, np.int64, np.float32, np.float64)
ROW_WISE = (
    "A term must depend only on its own row, or it would change with the rows given to predict. "
    "Compute it as a column of the data first, or use center(), scale(), poly() or bs()."
)


def resolve(
    name: str,
    code: str,
    columns: Collection[str],
    namespace: Mapping[str, Any],
    saved: Mapping[str, Any] | None = None,
) -> Expression:
    """The expression that `code` spells.

    With `saved`, its constants, nothing is evaluated and `namespace` holds only functions.
    """
    try:
        return _Resolver(name, code, columns, namespace, saved).expression()
    except (GaregError, SyntaxError, RecursionError, MemoryError, UnicodeError) as error:
        if saved is None and (ours := advice(name, columns, namespace)):
            raise GaregError(f"Cannot use the term {name!r:.80}: {ours}") from None
        if isinstance(error, GaregError):
            raise
        close = nearest(name, columns)
        raise GaregError(
            f"Cannot read the term {name!r:.80}: {getattr(error, 'msg', 'it is too long')}. Join "
            f"terms with '+', and put an unusual name in backticks, as in `{close or 'net pay'}`."
        ) from None


def is_own(value: Any) -> bool:
    """Whether a value is a function that displaces the built-in of its name."""
    home = getattr(value, "__module__", None) or type(value).__module__
    return callable(value) and home.partition(".")[0] not in _LIBRARIES


def _dotted(node: ast.AST) -> str:
    """The spelling of a name or chain of attributes; empty for anything else."""
    if isinstance(node, ast.Attribute):
        return (root := _dotted(node.value)) and f"{root}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _canonical(name: str) -> str:
    root, dot, rest = name.partition(".")
    return (
        {"numpy": "np.", "pandas": "pd.", "patsy": ""}.get(root, root + dot) + rest if dot else name
    )


class _Resolver:
    def __init__(
        self,
        name: str,
        code: str,
        columns: Collection[str],
        namespace: Mapping[str, Any],
        saved: Mapping[str, Any] | None,
    ) -> None:
        self.name, self.source, self.columns = name, code.strip().encode(), columns
        self.namespace, self.saved = namespace, saved
        self.constants: dict[str, Any] = {}

    def expression(self) -> Expression:
        root = ast.parse(self.source.decode().replace("\0", "?"), mode="eval").body
        offset = False
        match root:
            case ast.Call(args=[inner], keywords=[]) if self.built_in(root) == "offset":
                root, offset = inner, True
        given: dict[str, Any] = {}
        categorical, ahead = False, 0
        while isinstance(root, ast.Call) and (name := self.built_in(root)) in (
            *_FACTORS,
            "lag",
            "lead",
        ):
            if name in DIRECTIONS:
                ahead += DIRECTIONS[name] * self.periods(root)
                root = root.args[0]
                continue
            slots = (
                ["data", "contrast", "levels"] if _dotted(root.func) == "C" else ["data", "levels"]
            )
            bound = dict(zip(slots, root.args, strict=False))
            bound |= {str(option.arg): option.value for option in root.keywords}
            count = len(root.args) + len(root.keywords)
            if "data" not in bound or len(bound) != count or bound.keys() - {*slots, "contrast"}:
                raise self.error("write C(column), C(column, Sum) or C(column, levels=[...]).")
            root, categorical = bound.pop("data"), True
            given = bound | given
        tree = self.node(root)
        if not tree.varies:
            if tree.columns():
                raise self.error("it has the same value in every row. Remove it.")
            raise self.not_a_column(next((n.id for n in self.values(root)), tree.text))
        tree = tree.moved(ahead) if ahead else tree
        chosen = {key: self.compute(value) for key, value in given.items() if self.saved is None}
        contrast = chosen.get("contrast")
        kind: Any = type(contrast)
        if kind.__module__ == "patsy.contrasts":
            # patsy's contrasts refuse to be pickled, but their arguments do not.
            contrast = partial(kind, **vars(contrast))
        return Expression(
            self.name, tree, self.constants, categorical, contrast, chosen.get("levels"), offset
        )

    def error(self, message: str) -> GaregError:
        return GaregError(f"Cannot use the term {self.name!r:.80}: {message}")

    def not_a_column(self, name: str) -> GaregError:
        error = unknown_column(name, self.columns)
        if name.partition(".")[0].partition("[")[0] not in self.namespace:
            return error
        return GaregError(
            f"{error} A variable outside the frame cannot serve as a column, since its rows "
            "could not be matched at predict: add it with data.assign()."
        )

    def text(self, node: ast.expr) -> str:
        return self.source[node.col_offset : node.end_col_offset].decode()

    def built_in(self, call: ast.Call) -> str:
        """The built-in function that a call names, unless the user has written their own."""
        typed = _dotted(call.func)
        name = _canonical(typed)
        if name not in _BUILT_IN:
            return ""
        if self.saved is not None:
            return "" if typed in self.saved else name
        return "" if name not in ("C", "I", "Q") and is_own(self.namespace.get(typed)) else name

    def values(self, node: ast.AST) -> Iterator[ast.Name]:
        """The names in value position."""
        if isinstance(node, ast.Name):
            yield node
        for child in ast.iter_child_nodes(node):
            called = isinstance(node, ast.Call) and child is node.func
            if not (called and (isinstance(child, ast.Name) or _dotted(child) in _BUILT_IN)):
                yield from self.values(child)

    def uses_columns(self, node: ast.AST) -> bool:
        return any(name.id in self.columns for name in self.values(node)) or any(
            isinstance(call, ast.Call) and _dotted(call.func) == "Q" for call in ast.walk(node)
        )

    def compute(self, node: ast.expr) -> Any:
        """Evaluate, at fit, the user's own code that involves no column."""
        names = {n.id: n.ctx for n in ast.walk(node) if isinstance(n, ast.Name)}
        scope = {name: _DEFAULTS[name] for name in names if name in _DEFAULTS}
        called = {_dotted(call.func) for call in ast.walk(node) if isinstance(call, ast.Call)}
        for name in names:
            if name in self.namespace:
                value = self.namespace[name]
                if callable(value) or name not in called | set(_CONTRASTS):
                    scope[name] = value
        if "c" in scope and "c" not in called and "c" not in self.namespace:
            del scope["c"]
        try:
            return eval(compile(ast.Expression(node), "<formula>", "eval"), scope)
        except NameError as error:
            unknown = [n.id for n in self.values(node) if n.id not in scope]
            unknown = [name for name in unknown if name not in vars(builtins)]
            if unknown and unknown[0] not in self.columns:
                name = _dotted(node) or unknown[0]
                raise unknown_column(name, self.columns) from None
            raise self.error(f"{error}, or is not a constant there.") from None
        except Exception as error:
            if isinstance(node, ast.Attribute):
                raise self.not_a_column(self.text(node)) from error
            raise self.error(f"{self.text(node)} failed ({error!r:.200}).") from error

    def function(self, name: str) -> Any:
        """The user's function of that name, from the call to ``load``."""
        if not callable(self.namespace.get(name)):
            raise GaregError(
                f"The term {self.name!r:.80} calls {name!r:.60}, which is not a built-in formula "
                "function, and no code is run from a file. If it is yours, pass it by name: "
                f'gareg.load(path, functions={{"{name:.60}": f}}).'
            )
        return self.namespace[name]

    def constant(self, node: ast.expr) -> Node:
        text = self.text(node)
        if self.saved is None:
            value = self.compute(node)
            if any(value is kind for kind in _TYPES):
                value = value.__name__
            elif isinstance(value, np.timedelta64 | np.datetime64):
                value = (pd.Timestamp if isinstance(value, np.datetime64) else pd.Timedelta)(value)
            elif not callable(value):
                try:
                    value = copy.deepcopy(value)
                except Exception:
                    raise self.not_a_column(text) from None
        elif self.saved.get(text, Ellipsis) is Ellipsis:
            value = self.function(text)
        else:
            value = self.saved[text]
        self.constants[text] = value
        return Node("constant", value, text)

    def make(self, kind: str, what: Any, node: ast.expr, /, *args: Node, **options: Node) -> Node:
        children = [*args, *options.values()]
        varies = any(child.varies for child in children)
        if varies and kind in ("operator", "function"):
            for child in children:
                value = child.what if child.kind == "constant" else None
                if child.kind == "list" or callable(value) or pd.api.types.is_list_like(value):
                    raise self.not_a_column(child.text)
        return Node(kind, what, self.text(node), varies, args, options)

    def check_brackets(self, test: ast.Compare) -> None:
        """Refuse a == 1 & b, which is (a == 1) & b in R and Stata but a == (1 & b) in Python."""
        tokens = tokenize(self.text(test))
        if joints := [token for _, token in outermost(tokens) if token in ("&", "|")]:
            sides = [f"({typeset(side)})" for side in split(tokens, "&", "|")]
            spelt = " ".join(map(" ".join, zip(sides, [*joints, ""], strict=True))).strip()
            raise self.error(
                f"Python applies {joints[0]} before a comparison, and R after it, so bracket each "
                f"side: {spelt:.200}. A range reads (a < x) & (x < b)."
            )

    def node(self, node: ast.expr) -> Node:
        # A saved formula keeps the meaning that it was fitted with.
        if isinstance(node, ast.Compare) and self.saved is None:
            self.check_brackets(node)
        match node:
            case ast.Name(id=name) if name in self.columns:
                return Node("column", name, name, varies=True)
            case ast.Constant(value=value):
                return Node("constant", value, self.text(node))
            case ast.List(elts=items) | ast.Tuple(elts=items) if self.uses_columns(node):
                return self.make("list", None, node, *map(self.node, items))
            case ast.BinOp(left, op, right) if type(op).__name__ in OPERATORS:
                # A long sum becomes one step, not a tree too deep to evaluate or pickle.
                links = [right]
                while isinstance(left, ast.BinOp) and type(left.op) is type(op):
                    links.append(left.right)
                    left = left.left
                chain = map(self.node, [left, *reversed(links)])
                return self.make("operator", type(op).__name__, node, *chain)
            case ast.Compare(left, [test], [right]) if type(test).__name__ in OPERATORS:
                operands = self.node(left), self.node(right)
                return self.make("operator", type(test).__name__, node, *operands)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return Node("constant", -number, self.text(node))
            case ast.UnaryOp(sign, operand):
                return self.make("operator", type(sign).__name__, node, self.node(operand))
            case ast.BoolOp(joint, items):
                return self.make("operator", type(joint).__name__, node, *map(self.node, items))
            case ast.Call() if (name := self.built_in(node)) and name not in _OF_COLUMNS:
                return self.call(name, node)
        return self.of_columns(node) if self.uses_columns(node) else self.constant(node)

    def of_columns(self, node: ast.expr) -> Node:
        """A call, attribute or subscript that involves a column."""
        match node:
            case ast.Call() if name := self.built_in(node):
                return self.call(name, node)
            case ast.Call(ast.Attribute(owner, name)) if self.uses_columns(owner):
                if isinstance(owner, ast.Attribute) and owner.attr in ("str", "dt"):
                    name, owner = f"{owner.attr}.{name}", owner.value
                args, options = self.arguments(node)
                return self.method(name, node, self.node(owner), *args, **options)
            case ast.Call(function) if _dotted(function):
                args, options = self.arguments(node)
                return self.make("own", self.own(function), node, *args, **options)
            case ast.Attribute(ast.Attribute(owner, "dt"), part):
                return self.method(f"dt.{part}", node, self.node(owner))
            case ast.Attribute(owner, "values"):
                return self.node(owner)
            case ast.Attribute() if _dotted(node):
                raise unknown_column(_dotted(node), self.columns)
            case ast.Subscript(ast.Attribute(owner, "str"), ast.Slice(start, stop, None)):
                ends = [self.node(e) if e else Node("constant", None, "") for e in (start, stop)]
                return self.method("str.slice", node, self.node(owner), *ends)
            case ast.Subscript(
                basis, ast.Tuple([ast.Slice(None, None, None), ast.Constant(int(k))])
            ):
                return self.make("pick", k, node, self.node(basis))
        raise self.error(
            f"{self.text(node)!r:.60} is not formula syntax. Write (a < x) & (x < b) for a range, "
            "x.isin([...]) for a set and np.where(test, a, b) for a choice, or compute the column "
            "in the data first."
        )

    def own(self, function: ast.expr) -> Any:
        name = _dotted(function)
        root = name.partition(".")[0]
        known = root in self.namespace or root in _DEFAULTS or root in vars(builtins)
        if self.saved is None and not known:
            # Among this many names, only a slip of one letter or in their order is a likely typo.
            jumbled = (other for other in sorted(_BUILT_IN) if sorted(other) == sorted(name))
            close = nearest(name, _BUILT_IN, cutoff=0.8) or next(jumbled, None)
            hint = f"Did you mean {close}()? If not, define" if close else "Define"
            raise self.error(f"there is no function {name!r}. {hint} or import it first.")
        value = self.function(name) if self.saved is not None else self.compute(function)
        if not callable(value):
            raise self.error(f"{name!r} is not a function. To multiply, write I(a * b).")
        self.constants[name] = value
        return value

    def arguments(self, call: ast.Call) -> tuple[list[Node], dict[str, Node]]:
        if any(option.arg is None for option in call.keywords):
            raise self.error("write each argument out, without **.")
        options = {str(option.arg): self.node(option.value) for option in call.keywords}
        return [self.node(arg) for arg in call.args], options

    def call(self, name: str, call: ast.Call) -> Node:
        args, options = self.arguments(call)
        if name in (*_FACTORS, "offset"):
            raise self.error(f"{name}() takes one column, and is the outermost function of a term.")
        if not args or (name in ("I", "Q") and (len(args) > 1 or options)):
            raise self.error(f"{name}() takes a column as its first argument.")
        if name == "I":
            return args[0]
        if name == "Q":
            label = str(args[0].what)
            if args[0].kind != "constant":
                raise self.error('Q() takes a name in quotes, as in Q("net income").')
            if label not in self.columns:
                raise unknown_column(label, self.columns)
            return Node("column", label, label, varies=True)
        if name in DIRECTIONS:
            return self.in_time(name, call, args[0])
        if name in AS_METHODS:
            return self.method(AS_METHODS[name], call, *args, **options)
        constraints = args[5] if name in ("cr", "cc") and args[5:] else options.get("constraints")
        if name in FUNCTIONS:
            options = {k: v for k, v in options.items() if (name, k) != ("te", "constraints")}
            node = self.make("function", name, call, *args, **options)
        else:
            node = self.transform(name, self.text(call), args, options)
        if constraints is None or name not in ("cr", "cc", "te"):
            return node
        return self.transform(CONSTRAIN, f"{node.text}, constrained", [node, constraints], {})

    def periods(self, call: ast.Call) -> int:
        """How far a time operator shifts. The parser has written that out as one number."""
        match call:
            case ast.Call(args=[_], keywords=[]):
                return 1
            case ast.Call(args=[_, ast.Constant(int(periods))], keywords=[]):
                return periods
        raise self.error("a time operator takes a column and a number, as in lag(x, 2).")

    def in_time(self, name: str, call: ast.Call, operand: Node) -> Node:
        if not operand.varies or operand.kind == "list":
            raise self.error(f"{name}() takes a column as its first argument.")
        if name != "diff":
            return operand.moved(DIRECTIONS[name] * self.periods(call))
        if sum(1 for _ in operand.walk()) > _MAX_STEPS:  # Each difference doubles the tree.
            raise RecursionError
        return self.make("operator", "Sub", call, operand, operand.moved(-self.periods(call)))

    def transform(self, name: str, text: str, args: list[Node], options: dict[str, Node]) -> Node:
        if not args[0].varies or args[0].kind == "list":
            raise self.not_a_column(args[0].text)
        for setting in [*args[1:], *options.values()]:
            if setting.varies:
                raise self.error(
                    f"{name}() takes one column, and its other arguments must be constants, but "
                    f"{setting.text!r} is a column. For a row's larger or smaller value, use "
                    "np.maximum or np.minimum."
                )
        return Node("transform", name, text, name not in STATISTICS, tuple(args), options)

    def method(self, name: str, node: ast.expr, /, *args: Node, **options: Node) -> Node:
        if name in STATISTICS:
            return self.transform(name, self.text(node), list(args), options)
        if name not in METHODS or options.keys() - METHOD_OPTIONS or not args[0].varies:
            raise self.error(f"{self.text(node)!r:.60} is not known to work row by row. {ROW_WISE}")
        return self.make("method", name, node, *args, **options)
