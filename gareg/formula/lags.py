"""Time operators as they are typed: ranges of periods, sums of columns and '.'."""

import contextlib
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gareg.errors import GaregError
from gareg.formula.tokens import CODE, is_list, outermost, split, typeset, unwrapped
from gareg.formula.tree import origin, shifted

# Which way each operator moves the latest value that it reads.
DIRECTIONS = {"lag": -1, "lead": 1, "diff": 0}
MAX_PERIODS = 100_000
_DOTS = (".", "...")


class Spelling(NamedTuple):
    """A factor's key and name. If it came through '.', `latest` is the last value that it reads."""

    key: str
    name: str
    latest: str | None = None


class Lags:
    """Spells out one factor for each period.

    `dot` is what '.' stands for inside an operator, of which `admits` picks the factors. `periods`
    collects the values of those that were typed, which a namespace may be needed for, and `removed`
    what was subtracted from '.', so that it is checked for misspellings.
    """

    def __init__(self, operators: Collection[str], namespace: Mapping[str, Any]) -> None:
        self.operators, self.namespace = frozenset(operators), namespace
        self.used = False
        self.removed: list[Spelling] = []
        self.dot: list[str] | None = None
        self.admits: Callable[[Spelling], bool] = bool
        self.periods: dict[str, list[int]] = {}

    def factors(self, tokens: list[str], key: Callable[[list[str]], str]) -> list[Spelling]:
        """The factors that an expression stands for. `key` reads one with a single meaning."""
        self.used = True
        return [s for s in self._expand(tokens, key) if s.latest is None or self.admits(s)]

    def _expand(self, tokens: list[str], key: Callable[[list[str]], str]) -> list[Spelling]:
        if len(tokens) == 1 and tokens[0] in _DOTS:
            if self.dot is None:
                raise _error(tokens, "'.' stands for predictors only. Name the column.")
            return [Spelling(label, _typed(label), label) for label in self.dot]
        if not tokens:
            raise GaregError("A term is missing inside lag(), lead() or diff(). Name a column.")
        if self._call_end(tokens, 0) != len(tokens):
            return [Spelling(key(each), typeset(each)) for each in self._literal(tokens, 0)]
        operator, (argument, periods) = tokens[0], self._arguments(tokens)
        inner = self._operands(unwrapped(argument), key)
        if len(inner) * len(periods or ()) > 2 * MAX_PERIODS:
            raise _error(tokens, "It has too many terms. Use fewer periods or columns.")
        found = []
        for old in inner:
            for k in periods or [1]:
                ahead = DIRECTIONS[operator] * k
                if not k or (ahead and not old.key.startswith(CODE)):
                    new = shifted(old.key, ahead)
                else:
                    new = f"{CODE}{operator}({_code(old.key)}, {k})"
                name = f"{operator}({old.name}, {k})" if periods else f"{operator}({old.name})"
                found.append(Spelling(new, name, old.latest and shifted(old.latest, ahead)))
        return found

    def _operands(self, tokens: list[str], key: Callable[[list[str]], str]) -> list[Spelling]:
        """An operator's argument is arithmetic, unless it lists columns or has a '.'."""
        outer = [token for _, token in outermost(tokens)]
        if ":" in outer:
            raise _error(tokens, "Shift each factor of an interaction, as in lag(a):lag(b).")
        # A dot before anything else is an attribute's.
        before_ends = {a for a, b in pairwise([*tokens, ")"]) if b in (")", ",", "+", "-")}
        if not is_list(tokens) and before_ends.isdisjoint(_DOTS):
            return self._expand(tokens, key)
        found: dict[str, Spelling] = {}
        signs = ["+", *(token for token in outer if token in ("+", "-"))]
        for sign, piece in zip(signs, split(tokens, "+", "-"), strict=True):
            for spelling in self._expand(piece, key):
                found.setdefault(spelling.key, spelling)
                if sign == "-":
                    self.removed.append(spelling)
                    del found[spelling.key]
        return list(found.values())

    def _literal(self, tokens: list[str], start: int, ranged: bool = False) -> list[list[str]]:
        """An expression for each period of the operators inside it, written as one number."""
        for at in range(start, len(tokens)):
            if end := self._call_end(tokens, at):
                argument, periods = self._arguments(tokens[at:end])
                if ranged and periods[1:]:
                    raise _error(tokens, "Give only one of its operators several periods.")
                if periods:
                    head, tail = [*tokens[: at + 2], *argument, ","], tokens[end - 1 :]
                    ranged = ranged or len(periods) > 1
                    variants = ([*head, str(k), *tail] for k in periods)
                    return [each for v in variants for each in self._literal(v, at + 1, ranged)]
        return [tokens]

    def _call_end(self, tokens: list[str], at: int) -> int | None:
        """Where the call of an operator that starts here ends, if one does."""
        called = tokens[at + 1 : at + 2] == ["("] and tokens[at - 1 : at] != ["."]
        if not (called and tokens[at] in self.operators):
            return None
        return next((at + end + 1 for end, token in outermost(tokens[at:]) if token == ")"), None)

    def _arguments(self, call: list[str]) -> tuple[list[str], list[int]]:
        """A call's operand, and its periods if it gives any."""
        argument, *rest = split(call[2:-1], ",")
        if argument and not rest:
            return argument, []
        text, least = " ".join(call[len(argument) + 3 : -1]), int(call[0] == "diff")
        if text not in self.periods and len(rest) == 1:
            value = rest[0][2:] if text.startswith("k =") else rest[0]
            with contextlib.suppress(Exception):  # The error below says what periods can be.
                self.periods[text] = self._numbers(value)
        if not argument or min(self.periods.get(text) or [-1]) < least:
            raise _error(
                call,
                f"{call[0]}() takes a column and whole periods from {least} to {MAX_PERIODS:,}, as "
                "in lag(x, 2), lag(x, 1:4) or lag(x, [1, 12]). For later periods, use lead().",
            )
        return argument, self.periods[text]

    def _numbers(self, tokens: list[str]) -> list[int]:
        match tokens:
            case ["c", "(", *inner, ")"] | ["[", *inner, "]"] if "for" not in inner:
                return [k for piece in split(inner, ",") for k in self._numbers(piece)]
        roots = filter(self.namespace.__contains__, (token.partition(".")[0] for token in tokens))
        scope = {"np": np} | {name: self.namespace[name] for name in roots}
        ends = [eval(" ".join(piece), scope) for piece in split(tokens, ":")]
        (values,) = [range(ends[0], ends[1] + 1)] if len(ends) == 2 else ends
        values = [values] if isinstance(values, Real) else values
        if len(values) > MAX_PERIODS or not all(k == int(k) <= MAX_PERIODS for k in values):
            raise ValueError
        return list(map(int, values))


def _typed(label: str) -> str:
    return label if label.isidentifier() else f"`{label}`"


def _code(key: str) -> str:
    """A factor as Python."""
    if key.startswith(CODE):
        return key[1:]
    label, ahead = origin(key)
    return f"{'lead' if ahead > 0 else 'lag'}(Q({label!r}), {abs(ahead)})"


def _error(tokens: list[str], message: str) -> GaregError:
    return GaregError(f"Cannot read the formula near {typeset(tokens)!r:.100}. {message}")
