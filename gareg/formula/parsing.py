"""A formula, read against the columns of a frame."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from patsy import EvalEnvironment

from gareg.errors import GaregError
from gareg.formula.absorbing import split_absorbed
from gareg.formula.centring import to_average
from gareg.formula.dependence import essence
from gareg.formula.expressions import is_own, resolve
from gareg.formula.frames import Headers
from gareg.formula.lags import DIRECTIONS, Lags, Spelling
from gareg.formula.roles import INSTRUMENT, Listing, Roles, TermRoles, assign
from gareg.formula.shifts import Reach, reach
from gareg.formula.syntax import Parser, Term, Terms
from gareg.formula.tokens import CODE
from gareg.formula.tree import ANY_ROW, Expression, Node, origin, spelt
from gareg.formula.values import quote


@dataclass(frozen=True, eq=False)
class Formula(Reach):
    """A formula's terms, as keys of factors, before any row is read.

    Attributes
    ----------
    expressions
        The factors that are not bare columns, and the offsets, by key.
    variables
        The labels of the columns in use.
    transformed
        Those inside an expression, whose values learning may need.
    required
        The names of the columns in which a gap drops the row.
    names
        How factors were typed, where that differs from their key.
    typed
        The columns named as terms; any other came through '.'.
    averaged
        By factor, the parts whose means centring may need.
    periods
        The values of the time operators' periods, by how they were typed.
    absorbed
        For each set of fixed effects, the names of the columns that it crosses.
    """

    text: str
    response: Expression
    response_key: str
    labelled: bool
    intercept: bool
    terms: tuple[Term, ...]
    expressions: Mapping[str, Expression]
    names: Mapping[str, str]
    typed: frozenset[str]
    variables: tuple[Any, ...]
    transformed: tuple[Any, ...]
    required: tuple[str, ...]
    roles: TermRoles | None
    averaged: Mapping[str, list[Node]]
    periods: Mapping[str, list[int]]
    absorbed: tuple[tuple[str, ...], ...]

    def text_columns(self) -> set[str]:
        """The columns in which text is meant as text, even if it looks like numbers."""
        text, coded, other = set[str](), set[str](), set(chain.from_iterable(self.terms))
        for factor in self.response, *self.expressions.values():
            tree = factor.tree
            bare = factor.categorical and tree.kind == "column"
            (text if tree.takes_text() else coded if bare else other).update(tree.columns())
        return text | (coded - other)


def caller_namespace(eval_env: Any, depth: int) -> Mapping[str, Any]:
    """The variables that a formula can see.

    With ``depth=1``, ``eval_env=0`` is the caller of the function that calls this one.

    Examples
    --------
    >>> knots = [1, 2]
    >>> caller_namespace(0, 0)["knots"]
    [1, 2]
    """
    try:
        if isinstance(eval_env, int) and eval_env < 0:
            raise ValueError
        return ChainMap(EvalEnvironment.capture(eval_env, reference=depth + 1).namespace)
    except (TypeError, ValueError, AttributeError):
        raise GaregError(
            "eval_env must be a patsy.EvalEnvironment or a number of calls up the stack, "
            f"such as 0, not {eval_env!r:.60}."
        ) from None


def parse(
    text: str,
    columns: Iterable[Any],
    *,
    exclude: Iterable[Any] = (),
    namespace: Mapping[str, Any],
    index: Iterable[Any] = (),
    labelled_response: bool = False,
    roles: Roles | None = None,
    absorbed: Iterable[Iterable[Any]] = (),
) -> Formula:
    """Read a formula.

    Parameters
    ----------
    text
        The formula. Any fixed effects after a '|' are left to `split_absorbed`.
    columns
        The labels of the frame.
    exclude
        Labels that stay out of '.'.
    namespace
        Where to find the user's functions and constants.
    index
        The names of the index's levels. They may be named like columns, but stay out of '.'.
    labelled_response
        Whether the response may be two labels, of which the second counts as 1.
    roles
        The terms of an effect. Treatments and instruments are added if absent, and their columns
        stay out of '.'.
    absorbed
        The sets of fixed effects, as `absorbed_sets` gives them.

    Examples
    --------
    >>> parse("log(y) ~ . - id", ["id", "y", "a", "b"], namespace={}).variables
    ('y', 'a', 'b')
    """
    reader = _FormulaReader(Headers(columns, index), namespace)
    parser = reader.parser
    left, right = parser.sides(split_absorbed(text)[0])
    response_key = parser.response(left)
    response = reader.expression(response_key)
    entries = (roles.treatments, roles.instruments) if roles else ((), ())
    treatments, instruments = (Listing.read(parser, texts, {}) for texts in entries)
    added = list((treatments.terms | instruments.terms).values())
    reader.set_dot(right, response, exclude, added)
    predictors = parser.read(right)
    terms = predictors.terms
    named = assign(roles, parser, treatments, instruments, terms) if roles else None
    expressions, bare = reader.settle(terms)
    _check_predictors(response, bare, expressions)
    if named and parser.dotted:
        named.notes.extend(reader.left_out(terms, named.terms))

    averaged = reader.averaged(terms) if named and named.centred else {}
    trees = [response.tree, *(factor.tree for factor in expressions.values())]
    required = dict.fromkeys(name for tree in trees for name in tree.required()) | bare
    if response.tree.kind == "column" and not labelled_response:
        del trees[0]
    trees += chain.from_iterable(averaged.values())
    inside = dict.fromkeys(name for tree in trees for name in tree.columns())
    return Formula(
        text=text,
        response=response,
        response_key=response_key,
        labelled=labelled_response,
        intercept=predictors.intercept is not False,
        terms=tuple(terms.values()),
        expressions=expressions,
        names=parser.names,
        typed=frozenset(parser.typed),
        variables=reader.labels(required | inside),
        transformed=reader.labels(inside),
        required=tuple(required),
        roles=named,
        averaged=averaged,
        periods=parser.lags.periods,
        absorbed=tuple(tuple(map(str, crossed)) for crossed in absorbed),
        **reach(response, expressions.values(), terms.values(), parser.names),
    )


class _FormulaReader:
    """A parser, with the expressions that its keys stand for."""

    def __init__(self, headers: Headers, namespace: Mapping[str, Any]) -> None:
        self.headers, self.namespace = headers, namespace
        operators = [name for name in DIRECTIONS if not is_own(namespace.get(name))]
        self.parser = Parser(headers.position, Lags(operators, namespace))
        self.resolved: dict[str, Expression] = {}
        self.skipped: list[str] = []

    def expression(self, key: str) -> Expression:
        name = self.parser.names.get(key, key)
        if not key.startswith(CODE):
            self.headers.locate([origin(key)[0]])
            return Expression.of_column(key, name)
        if key not in self.resolved:
            self.resolved[key] = resolve(name, key[1:], self.headers.position, self.namespace)
        return self.resolved[key]

    def labels(self, names: Iterable[str]) -> tuple[Any, ...]:
        if self.parser.lags.used:
            names = dict.fromkeys(label for label, _ in map(origin, names) if label != ANY_ROW)
        return tuple(map(self.headers.labels.__getitem__, self.headers.locate(list(names))))

    def set_dot(
        self, right: list[str], response: Expression, exclude: Iterable[Any], added: list[Term]
    ) -> None:
        """Make '.' the columns that have no other part to play."""
        others = [self.expression(key) for term in added for key in term]
        if any(factor.offset for factor in others):
            raise GaregError("An offset has no effect to estimate. Put it in the formula alone.")
        taken = {name for factor in others for name in factor.tree.columns()}
        taken |= {origin(name)[0] for name in taken}
        outcomes = [origin(name) for name in response.tree.columns()]
        own, latest = {label for label, _ in outcomes}, max(ahead for _, ahead in outcomes)
        excluded = set(map(str, exclude)) | (self.in_offsets(right) - own)
        columns = [
            name for name in self.headers.names[: self.headers.width] if name not in excluded
        ]
        hidden = own | taken
        self.skipped = list(filter((taken - own).__contains__, columns)) if taken else []
        self.parser.dot = [name for name in columns if name not in hidden]

        def admits(factor: Spelling) -> bool:
            """Inside a time operator, '.' also has the other periods of the hidden columns."""
            label, ahead = origin(factor.latest or "")
            return factor.latest not in taken and (label not in own or ahead < latest)

        self.parser.lags.dot, self.parser.lags.admits = columns, admits

    def in_offsets(self, right: list[str]) -> set[str]:
        if "offset" not in right:
            return set()
        self.parser.dot = self.parser.lags.dot = []
        factors = map(self.expression, chain(*self.parser.read(right).terms.values()))
        return {origin(name)[0] for e in factors if e.offset for name in e.tree.columns()}

    def left_out(self, terms: Terms, roles: Mapping[Any, str]) -> list[str]:
        """A note on parts of treatments and instruments that '.' skipped and no term controls."""
        parts, covered = set[str](), set[str]()
        related = {*self.skipped, *self.resolved}
        for key, term in terms.items():
            trees = [self.expression(factor).tree for factor in term if factor in related]
            columns = {name for tree in trees for name in tree.columns()}
            if key in roles and (len(columns) > 1 or any(essence(t) != columns for t in trees)):
                parts |= columns
            elif roles.get(key) != INSTRUMENT:
                covered |= columns
        if not (names := [name for name in self.skipped if name in parts - covered]):
            return []
        return [
            f"'.' leaves out {quote(names)}, of which a treatment or instrument is made. To "
            "control for any of them, name it in the formula."
        ]

    def averaged(self, terms: Terms) -> dict[str, list[Node]]:
        """The parts of each numeric factor that a product may centre."""
        crossed = {key for term in terms.values() if len(term) > 1 for key in term}
        used = dict.fromkeys(chain(*terms.values()))
        factors = {k: self.expression(k) for k in used if k in crossed or k in self.resolved}
        numeric = {key: factor.tree for key, factor in factors.items() if not factor.categorical}
        return {key: to_average(tree, key in crossed) for key, tree in numeric.items()}

    def settle(self, terms: Terms) -> tuple[dict[str, Expression], dict[str, None]]:
        """The expressions and the bare columns in use. Offsets and repeats leave `terms`."""
        parser = self.parser
        # Removed terms are checked too: a misspelt one would silently stay in the model.
        self.labels(sorted(parser.typed.difference(self.headers.position)))
        expressions = {key: self.expression(key) for key in parser.names if key.startswith(CODE)}
        for key, factor in expressions.items():
            bare = factor.tree.what if factor.tree.kind == "column" else None
            if factor.categorical and key in terms and bare not in parser.typed:
                # Beside C(g), the g that '.' brings would only repeat it.
                terms.pop(bare, None)
        used = dict.fromkeys(chain.from_iterable(terms.values()))
        for key, factor in expressions.items():
            if factor.offset and (not terms.pop(key, ()) or any(key in t for t in terms.values())):
                raise GaregError(
                    f"{factor.name!r:.80} can only be added to the right side, as in 'y ~ x + "
                    "offset(log(pop))'. Put any sign or product inside it: offset(-a * b)."
                )
        expressions = {key: factor for key, factor in expressions.items() if key in used}
        for key in expressions:
            del used[key]
        return expressions, used


def _check_predictors(
    response: Expression, used: Mapping[str, None], expressions: Mapping[str, Expression]
) -> None:
    if response.offset:
        raise GaregError(f"{response.name!r:.80} belongs on the right side. Move it there.")
    outcomes = response.tree.columns()
    # Part of a response may be a predictor, as when growth is regressed on its starting level.
    repeats = [e.name for e in expressions.values() if set(outcomes) <= set(e.tree.columns())]
    if len(outcomes) == 1 and outcomes[0] in used:
        repeats.append(spelt(outcomes[0]))
    if repeats:
        raise GaregError(
            f"The response {response.name!r} is on both sides of the formula, in {repeats[0]!r}. "
            "Remove that term; for an earlier period, write lag(y)."
        )
    if "Intercept" in used:
        raise GaregError(
            "A column named 'Intercept' clashes with the model's own. Leave it out, since the "
            "intercept is added for you, or rename it with data.rename(columns=...)."
        )
