"""What determines a design, and its form in JSON."""

import datetime
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.formula.columns import Coding, Columns, Factor, arrange, dummies
from gareg.formula.expressions import resolve
from gareg.formula.syntax import MAX_COLUMNS, Term
from gareg.formula.tokens import CODE, python_code, tokenize
from gareg.formula.transforms import TRANSFORMS, State
from gareg.formula.tree import Expression, origin, shifted
from gareg.formula.values import plain


@dataclass(frozen=True, eq=False)
class Specification:
    """A formula's terms with all that was learned for them. The layout follows from these."""

    text: str
    response: Expression
    response_key: str
    intercept: bool
    terms: tuple[Term, ...]
    factors: Mapping[str, Factor]
    names: Mapping[str, str]
    variables: tuple[Any, ...]
    states: Mapping[str, State]
    # The labels of the response that count as 0 and as 1, if it has any.
    outcomes: tuple[Any, ...]
    periods: Mapping[str, list[int]]

    @property
    def response_factor(self) -> Factor:
        return Factor(self.response, 1, self.outcomes)

    def factor(self, key: str) -> Factor:
        """Any factor, a numeric column included."""
        return self.factors.get(key) or Factor(Expression.of_column(key, self.names.get(key, key)))

    def arrange(self, n: int) -> Columns:
        return arrange(self.terms, self.intercept, self.factors, self.names, n)


def pack(value: Any) -> Any:
    """A level or a constant as JSON: scalars as they are, all else as [tag, *parts]."""
    if isinstance(value, np.generic | datetime.date | datetime.timedelta):
        value = value.item() if isinstance(value, np.floating) else plain(value)
    match value:
        case float() if not math.isfinite(value):
            return ["float", str(value)]
        case None | bool() | int() | float() | str():
            return value
        case bytes():
            return ["bytes", value.hex()]
        case pd.Timestamp():
            return ["timestamp", value.isoformat()]
        case pd.Timedelta():
            return ["timedelta", value.value]
        case pd.Period():
            return ["period", str(value.start_time), value.freqstr]
        case pd.Interval():
            return ["interval", pack(value.left), pack(value.right), value.closed]
        case tuple():
            return ["tuple", *map(pack, value)]
        case np.ndarray():
            return ["array", *map(pack, value)]
        case pd.Series():
            return ["series", pack(list(value.index)), pack(list(value))]
        case list() | range() | set() | frozenset() | pd.Index():
            return ["list", *map(pack, value)]
        case dict() if type(value) is dict:
            return ["dict", *map(pack, value.items())]
    if callable(value):
        return ["function"]
    raise GaregError(
        f"Cannot save the formula's {type(value).__name__} {value!r:.60}. Use numbers, text, "
        "dates, or lists and dicts of those as levels and constants, or pickle the fit."
    )


_UNPACK: dict[str, Callable[..., Any]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "timestamp": pd.Timestamp,
    "timedelta": pd.Timedelta,
    "period": pd.Period,
    "interval": pd.Interval,
    "tuple": lambda *items: items,
    "array": lambda *items: np.array(items),
    "series": lambda index, values: pd.Series(values, index),
    "list": lambda *items: list(items),
    "dict": lambda *pairs: dict(pairs),
    # The function itself must come from the caller.
    "function": lambda: Ellipsis,
}


def unpack(data: Any) -> Any:
    if isinstance(data, list):
        return _UNPACK[data[0]](*map(unpack, data[1:]))
    return _checked(data, (bool, int, float, str, type(None)))


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"unexpected {value!r:.40}")
    return value


def _floats(data: Any) -> Any:
    array = np.array(data, dtype=float)
    if not np.isfinite(array).all():
        raise ValueError("a number is not finite")
    return array


def _spelling(key: str, name: str) -> dict[str, Any]:
    """A factor's name and what it computes, without what the other implies."""
    if key.startswith(CODE):
        return {"name": name} | ({} if key[1:] == name else {"code": key[1:]})
    label, ahead = origin(key)
    return (
        {"column": label}
        | ({"ahead": ahead} if ahead else {})
        | ({} if key == name else {"name": name})
    )


def to_json(recipe: Specification) -> dict[str, Any]:
    """A recipe as JSON. Terms refer to factors by position, and expressions are kept as typed."""
    keys = list(dict.fromkeys(chain([recipe.response_key], *recipe.terms, recipe.factors)))
    position = {key: at for at, key in enumerate(keys)}

    def describe(key: str) -> Any:
        factor = Factor(recipe.response) if key == keys[0] else recipe.factors.get(key)
        entry = _spelling(key, recipe.names.get(key, key))
        if factor is None:
            return entry
        entry["constants"] = {k: pack(v) for k, v in factor.expression.constants.items()}
        if not factor.levels:
            return entry | {"width": factor.width}
        entry["levels"] = [pack(level) for level in factor.levels]
        contrasts = [
            [list(c.suffixes), c.matrix.tolist()] for c in factor.codings if c.matrix is not None
        ]
        return entry | {"contrasts": contrasts, "reference": factor.codings[0].omitted}

    return {
        "formula": recipe.text,
        "intercept": recipe.intercept,
        "outcomes": [pack(label) for label in recipe.outcomes],
        "variables": [pack(label) for label in recipe.variables],
        "factors": [describe(key) for key in keys],
        "terms": [[position[key] for key in term] for term in recipe.terms],
        "states": {
            text: {name: array.tolist() for name, array in state.items()}
            for text, state in recipe.states.items()
        },
    }


def from_json(state: Any, functions: Mapping[str, Callable[..., Any]]) -> Specification:
    """The inverse of `to_json`. Anything unexpected in `state` raises."""
    variables = tuple(map(unpack, _checked(state["variables"], list)))
    columns = set(map(str, variables))
    keys, names, factors = [], {}, {}
    for entry in state["factors"]:
        if "column" in entry:
            label = _checked(entry["column"], str)
            key = shifted(label, _checked(entry.get("ahead", 0), int))
            name = _checked(entry.get("name", key), str)
            if label not in columns:
                raise ValueError(f"{label!r:.40} is not among its variables")
            expression = Expression.of_column(key, name)
        else:
            name = _checked(entry["name"], str)
            key = CODE + (entry.get("code") or python_code(tokenize(name), columns))
            saved = {text: unpack(value) for text, value in entry["constants"].items()}
            expression = resolve(name, key.removeprefix(CODE), columns, functions, saved)
        keys.append(key)
        if name != key:
            names[key] = name
        if "constants" in entry:
            factors[key] = _factor(expression, entry)
    states = {
        node.text: {
            field: _floats(state["states"][node.text][field])
            for field in TRANSFORMS[node.what].fields
        }
        for factor in factors.values()
        for node in factor.expression.tree.transforms()
    }
    outcomes = tuple(map(unpack, _checked(state.get("outcomes", []), list)))
    if outcomes and not len(outcomes) == len(set(outcomes)) == 2:
        raise ValueError("the response needs two labels")
    return Specification(
        _checked(state["formula"], str),
        factors.pop(keys[0]).expression,
        keys[0],
        _checked(state["intercept"], bool),
        tuple(tuple(keys[at] for at in term) for term in _checked(state["terms"], list)),
        factors,
        names,
        variables,
        states,
        outcomes,
        {},
    )


def _factor(expression: Expression, entry: Mapping[str, Any]) -> Factor:
    if "levels" not in entry:
        return Factor(expression, range(MAX_COLUMNS + 1).index(_checked(entry["width"], int)))
    levels = tuple(map(unpack, _checked(entry["levels"], list)))
    if len(set(levels)) != len(levels):
        raise ValueError("a level appears twice")
    if not entry["contrasts"]:
        return Factor(
            expression, 1, levels, dummies(levels, range(len(levels))[entry["reference"]])
        )
    reduced, full = (
        Coding(tuple(suffixes), matrix=_floats(matrix).reshape(len(levels), len(suffixes)))
        for suffixes, matrix in entry["contrasts"]
    )
    return Factor(expression, 1, levels, (reduced, full))
