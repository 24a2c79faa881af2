"""A formula, read against the columns of a frame."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from patsy import EvalEnvironment

from gareg.errors import GaregError
from gareg.formula.absorbing import split_absorbed
from gareg.formula.expressions import resolve
from gareg.formula.frames import Headers
from gareg.formula.syntax import CODE, Parser, Term, check_string
from gareg.formula.tree import Expression


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula's terms, as keys of factors, before any row is read.

    Attributes
    ----------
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
    """

    text: str
    response: Expression
    response_key: str
    intercept: bool
    terms: tuple[Term, ...]
    expressions: Mapping[str, Expression]
    names: Mapping[str, str]
    typed: frozenset[str]
    variables: tuple[Any, ...]
    transformed: tuple[Any, ...]
    required: tuple[str, ...]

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
    extra: Iterable[str] = (),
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
    extra
        More terms for the right-hand side, added if absent. Their columns stay out of '.'.

    Examples
    --------
    >>> parse("log(y) ~ . - id", ["id", "y", "a", "b"], namespace={}).variables
    ('y', 'a', 'b')
    """
    extra = list(extra)
    for source in extra:
        check_string(source)
    headers = Headers(columns, index)
    parser = Parser(headers.position)

    def expression(key: str) -> Expression:
        if key.startswith(CODE):
            return resolve(parser.names[key], key[1:], headers.position, namespace)
        headers.locate([key])
        return Expression.of_column(key, parser.names.get(key, key))

    left, right = parser.sides(split_absorbed(text)[0])
    response_key = parser.response(left)
    response = expression(response_key)
    outcomes = response.tree.columns()
    added = [pair for source in extra for pair in parser.read(source).terms.items()]
    hidden = {*outcomes, *map(str, exclude)}
    hidden.update(
        name for _, term in added for key in term for name in expression(key).tree.columns()
    )
    parser.dot = [name for name in headers.names[: headers.width] if name not in hidden]
    predictors = parser.read(right)
    terms = predictors.terms
    for identity, term in added:
        terms.setdefault(identity, term)

    # Removed terms are checked too: a misspelt one would silently stay in the model.
    headers.locate(sorted(parser.typed.difference(headers.position)))
    expressions = {key: expression(key) for key in parser.names if key.startswith(CODE)}
    for key, factor in expressions.items():
        bare = factor.tree.what if factor.tree.kind == "column" else None
        if factor.categorical and key in terms and bare not in parser.typed:
            # Beside C(g), the g that '.' brings would only repeat it.
            terms.pop(bare, None)
    used = dict.fromkeys(chain.from_iterable(terms.values()))
    expressions = {key: factor for key, factor in expressions.items() if key in used}
    _check_predictors(response, used, expressions)

    for key in expressions:
        del used[key]
    trees = [response.tree, *(factor.tree for factor in expressions.values())]
    inside = dict.fromkeys(n for tree in trees if tree.kind != "column" for n in tree.columns())
    inside |= dict.fromkeys(tree.what for tree in trees[1:] if tree.kind == "column")
    required = dict.fromkeys(name for tree in trees for name in tree.required()) | used

    def labels(names: Iterable[str]) -> tuple[Any, ...]:
        return tuple(map(headers.labels.__getitem__, headers.locate(list(names))))

    return Formula(
        text,
        response,
        response_key,
        predictors.intercept is not False,
        tuple(terms.values()),
        expressions,
        parser.names,
        frozenset(parser.typed),
        labels(required | inside),
        labels(inside),
        tuple(required),
    )


def _check_predictors(
    response: Expression, used: Mapping[str, None], expressions: Mapping[str, Expression]
) -> None:
    outcomes = response.tree.columns()
    # Part of a response may be a predictor, as when growth is regressed on its starting level.
    repeats = [e.name for e in expressions.values() if set(outcomes) <= set(e.tree.columns())]
    if len(outcomes) == 1 and outcomes[0] in used:
        repeats += outcomes
    if repeats:
        raise GaregError(
            f"The response {response.name!r} is on both sides of the formula, in {repeats[0]!r}. "
            "Remove that term; for a lag, compute it as a column of the data first."
        )
    if "Intercept" in used:
        raise GaregError(
            "A column named 'Intercept' clashes with the model's own. Leave it out, since the "
            "intercept is added for you, or rename it with data.rename(columns=...)."
        )
