"""From the text of a formula to its terms.

The grammar and the order of terms are patsy's. Its parser recurses once per term and expands a
power before anything can check the size, so the algebra is done here.
"""

import ast
import copy
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from typing import Any

from gareg.errors import GaregError
from gareg.formula.lags import Lags, Spelling
from gareg.formula.tokens import (
    CODE,
    END,
    is_list,
    is_number,
    is_string,
    outermost,
    python_code,
    tokenize,
    typeset,
    unwrapped,
)

MAX_COLUMNS = 200_000

Term = tuple[str, ...]
Terms = dict[Any, Term]

_OPERATORS = frozenset(["+", "-", "*", "/", ":", "**", "^", "~", ")", END])
_FOREIGN = {
    "|": "Fixed effects follow the whole formula, as in 'y ~ x | firm', or go in absorb=. For a "
    "logical or, write I(a | b).",
    "#": "For Stata's a#b write a:b, and for a##b write a*b, with C() around numeric codes.",
    "=": "Separate the response from the predictors with a tilde, as in 'y ~ x'.",
    ",": "Join terms with '+', as in 'y ~ a + b'.",
}


def check_string(source: Any) -> None:
    """Refuse a formula or term that is not text."""
    if not isinstance(source, str):
        raise GaregError(
            f"A formula or term is a string, as in 'y ~ x1 + x2', not a "
            f"{type(source).__name__}. The formula comes first, and the data second."
        )


def identity(term: Sequence[str]) -> Any:
    """What makes two terms the same: their factors, in any order."""
    return term[0] if len(term) == 1 else frozenset(term)


def term_name(term: Term, names: Mapping[str, str]) -> str:
    """A term as it was typed."""
    return ":".join([names.get(key, key) for key in term])


@dataclass
class Sum:
    """Terms by identity, and whether the intercept was added, removed or (None) not named."""

    terms: Terms
    intercept: bool | None = None


class Parser:
    """Reads formulas against one set of columns.

    `names` collects how each factor other than a bare label was typed, `typed` the labels that
    were typed as terms, and `dot` is what '.' stands for; `dotted` says that it was typed.
    """

    def __init__(self, columns: Collection[str], lags: Lags) -> None:
        self.columns, self.lags = columns, lags
        self.names: dict[str, str] = {}
        self.typed: set[str] = set()
        self.dot: Sequence[str] | None = None
        self.dotted = False
        self._tokens = [END]
        self._at = 0

    def copy(self) -> "Parser":
        """A parser that reads alike, but collects names of its own."""
        other = copy.copy(self)
        other.names, other.typed = dict(self.names), set()
        return other

    def sides(self, text: str) -> tuple[list[str], list[str]]:
        """The tokens before and after the tilde."""
        tokens = tokenize(text)
        for at, token in outermost(tokens):
            if token == "~" and at:
                return tokens[:at], tokens[at + 1 :]
        raise GaregError(
            f"The formula {text!r:.80} needs a response, a tilde and predictors, as in "
            "'y ~ x1 + x2'."
        )

    def response(self, tokens: list[str]) -> str:
        """The key of the left side, which is arithmetic as in R, unless it lists columns."""
        tokens = unwrapped(tokens)
        outer = {token for _, token in outermost(tokens)}
        self._tokens, self._at = tokens, 0
        other = is_list(tokens) or outer & {":", *_FOREIGN} or tokens in ([], ["."], ["..."])
        if other or len(keys := self._factors(tokens)) != 1:
            raise GaregError(
                f"The formula needs exactly one response, not {typeset(tokens)!r:.80}. Fit each "
                "response on its own, or put arithmetic inside I(), as in 'I(y1 + y2) ~ x'."
            )
        return keys[0]

    def read(self, source: str | list[str]) -> Sum:
        """The terms of one side of a formula."""
        if isinstance(source, str):
            if source in self.columns:
                self.typed.add(source)
                return Sum({source: (source,)})
            source = tokenize(source)
        self._tokens, self._at = [*source, END, END], 0
        try:
            result = self._sum()
        except RecursionError:
            raise self._error("The brackets are nested too deeply. Remove some.") from None
        if self._next() != END:
            raise self._error(f"Unexpected {self._next()!r}. A formula reads 'y ~ a + b:c'.")
        return result

    def _next(self) -> str:
        return self._tokens[self._at]

    def _accept(self, *operators: str) -> str:
        token = self._tokens[self._at]
        if token not in operators:
            return ""
        self._at += 1
        return token

    def _since(self, start: int) -> str:
        return "".join(self._tokens[start : self._at])

    def _error(self, message: str) -> GaregError:
        near = typeset(self._tokens[max(self._at - 8, 0) : self._at + 3])
        return GaregError(f"Cannot read the formula near {near.strip()!r:.100}. {message}")

    def _sum(self) -> Sum:
        total, tokens = Sum({}), self._tokens
        sign = "+"
        while sign:
            token = tokens[self._at]
            # Long formulas are sums of bare labels, which need none of the machinery below.
            if sign == "+" and tokens[self._at + 1] == "+" and self._is_label(token):
                total.terms.setdefault(token, (token,))
                self.typed.add(token)
                self._at += 2
                continue
            while unary := self._accept("+", "-"):
                if unary == "-" and self._next() not in ("0", "1"):
                    raise self._error("'-' removes a term named earlier. To negate, write I(-x).")
                sign = "+" if sign == unary else "-"
            part = self._product()
            if part.intercept or (part.intercept is False and not part.terms):
                total.intercept = part.intercept == (sign == "+")
            if sign == "-":
                for key in part.terms:
                    total.terms.pop(key, None)
            elif total.terms:
                _extend(total.terms, part.terms)
            else:
                total.terms = part.terms
                total.intercept = part.intercept if total.intercept is None else total.intercept
            self._check(len(total.terms), 0, total.terms)
            sign = self._accept("+", "-")
        return total

    def _is_label(self, token: str) -> bool:
        return token in self.columns and token.isidentifier()

    def _product(self) -> Sum:
        start, left = self._at, self._interaction()
        while operator := self._accept("*", "/"):
            right = self._interaction()
            if operator == "*":
                crossed = self._cross(left, right, start, len(left.terms) + len(right.terms))
                _extend(left.terms, right.terms)
            else:
                whole = tuple(dict.fromkeys(chain.from_iterable(left.terms.values())))
                crossed = self._cross(Sum({identity(whole): whole}, left.intercept), right, start)
            _extend(left.terms, crossed)
            left = Sum(left.terms)
        return left

    def _interaction(self) -> Sum:
        start, left = self._at, self._power()
        while self._accept(":"):
            left = Sum(self._cross(left, self._power(), start))
        return left

    def _power(self) -> Sum:
        start, base = self._at, self._atom()
        while self._accept("**", "^"):
            tokens = self._tokens[start : self._at - 1]
            exponent = self._accept("-") + self._next()
            self._at += self._next() != END
            single = len(base.terms) < 2 and not {".", "..."} & set(tokens)
            if single or base.intercept or not re.fullmatch("[1-9][0-9]{0,8}", exponent):
                raise self._error(
                    f"For a power write I({typeset(tokens)[:80]}**{exponent}). Outside I(), "
                    "a power crosses terms: (a + b + c)**2 has all their two-way interactions."
                )
            base = Sum(self._crossings(base, min(int(exponent), len(base.terms)), start))
        return base

    def _crossings(self, base: Sum, order: int, start: int) -> Terms:
        terms = dict(base.terms)
        if all(isinstance(key, str) for key in terms):
            # Orders beyond 20 pass the limit anyway, and their count is slow to find.
            count = sum(math.comb(len(terms), k) for k in range(1, min(order, 20) + 1))
            self._check(count, start, {0: tuple(terms)[:order]})
            for k in range(2, order + 1):
                terms.update((frozenset(term), term) for term in combinations(base.terms, k))
            return terms
        highest = base
        for _ in range(1, order):
            highest = Sum(self._cross(base, highest, start))
            if highest.terms.keys() <= terms.keys():
                break
            _extend(terms, highest.terms)
        return terms

    def _cross(self, left: Sum, right: Sum, start: int, beside: int = 0) -> Terms:
        """All products of two sums' terms, if they fit with `beside` other terms."""
        if left.intercept or right.intercept:
            raise self._error("The intercept cannot interact. For arithmetic, write I(1 / x).")
        firsts, seconds = left.terms.values(), right.terms.values()
        apart = set(chain.from_iterable(firsts)).isdisjoint(chain.from_iterable(seconds))
        pairs = len(firsts) * len(seconds)
        # With factors in common, pairs may coincide, and only far too many settle the matter.
        if pairs and (apart or pairs > 3 * MAX_COLUMNS):
            widest = max(firsts, key=len) + max(reversed(seconds), key=len)
            self._check(pairs + beside, start, {0: widest})
        terms: Terms = {}
        for a in firsts:
            for b in seconds:
                term = a + b if apart else tuple(dict.fromkeys(a + b))
                terms.setdefault(identity(term), term)
        self._check(len(terms), start, terms)
        return terms

    def _check(self, count: int, start: int, terms: Terms) -> None:
        if count > MAX_COLUMNS:
            widest = term_name(max(terms.values(), key=len), self.names)
            raise GaregError(
                f"The design is too large: {self._since(start)!r:.80} expands to {count:,} terms, "
                f"and the limit is {MAX_COLUMNS:,} columns. The widest term is {widest!r:.80}. "
                "Cross fewer columns, or lower the order of the interactions."
            )

    def _atom(self) -> Sum:
        if self._accept("("):
            inner = self._sum()
            if not self._accept(")"):
                raise self._error("A bracket is not closed. Add ')'.")
            return inner
        tokens = self._expression()
        if tokens in (["0"], ["1"]):
            return Sum({}, tokens == ["1"])
        if tokens in (["."], ["..."]):
            if self.dot is None:
                raise self._error("'.' stands for predictors only. Name the column.")
            self.dotted = True
            return Sum(dict(zip(self.dot, zip(self.dot), strict=True)))
        return Sum({key: (key,) for key in self._factors(tokens)})

    def _expression(self) -> list[str]:
        start, depth = self._at, 0
        while (token := self._next()) != END and (depth or token not in _OPERATORS):
            if token in _FOREIGN and (depth == 0 or token == "#"):
                raise self._error(_FOREIGN[token])
            depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            self._at += 1
        if depth:
            raise self._error("The brackets do not match. Close each one that opens.")
        if self._at == start:
            raise self._error("A term is missing. A formula reads 'y ~ a + b:c', or 'y ~ 1'.")
        return self._tokens[start : self._at]

    def _factors(self, tokens: list[str]) -> list[str]:
        """The keys that an expression stands for: one, unless it has a range of periods."""
        if len(tokens) == 1 or self.lags.operators.isdisjoint(tokens):
            key = self._key(tokens)
            plain = tokens in ([key], [f"`{key}`"])
            found = [Spelling(key, key if plain else typeset(tokens))]
        else:
            # lag(x, 0) is x, and does not rename it once it has been typed.
            found = self.lags.factors(tokens, self._key)
            found = [s._replace(name=s.key) if s.key in self.typed else s for s in found]
        for key, name, dotted in (*found, *self.lags.removed):
            if name != key:
                self.names.setdefault(key, name)
            if not (key.startswith(CODE) or dotted):
                self.typed.add(key)
        self.lags.removed.clear()
        return [spelling.key for spelling in found]

    def _key(self, tokens: list[str]) -> str:
        first = tokens[0]
        if len(tokens) == 1 and is_number(first):
            raise self._error(
                f"The number {first} is not a term. Put arithmetic in I(), as in I({first} * x), "
                f"and write a column of that name as `{first}`."
            )
        if len(tokens) == 1 and first[0] == "`" and len(first) > 1:
            return first[1:-1]
        if len(tokens) == 1 and first in self.columns:
            return first
        try:
            if len(tokens) == 4 and tokens[:2] == ["Q", "("] and is_string(tokens[2]):
                return str(ast.literal_eval(tokens[2]))
            return CODE + python_code(tokens, self.columns)
        except (SyntaxError, ValueError) as error:
            raise self._error(f"A quoted text is malformed ({error}).") from error


def _extend(terms: Terms, more: Terms) -> None:
    """Add terms, keeping the place and the factor order of those already there."""
    terms.update({key: term for key, term in more.items() if key not in terms})
