"""A formula's encoding as plain data, able to build its columns for any rows."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.formula.columns import Columns, Factor, Product
from gareg.formula.evaluation import CompleteRows, Evaluator
from gareg.formula.frames import ColumnRun, unknown_term
from gareg.formula.lags import DIRECTIONS, Lags
from gareg.formula.matrix import SPARSE_CELLS, DesignMatrix
from gareg.formula.role_columns import ColumnRoles
from gareg.formula.saving import Specification, from_json, to_json
from gareg.formula.shifts import Reach, Shift, reach, table_of
from gareg.formula.structure import is_power
from gareg.formula.syntax import Parser, Term, identity, term_name
from gareg.formula.tree import Expression, origin, spelt
from gareg.formula.values import Coded, check_text, numeric, quote
from gareg.support.arrays import Ints, Mask
from gareg.support.text import counted
from gareg.support.threads import lazy


@dataclass(frozen=True, eq=False)
class Encoding(Reach):
    """What a formula learned from its data: columns, levels, knots and constants.

    Attributes
    ----------
    formula, response
        The formula as typed, and the name of its response.
    intercept
        Whether the model has one. It is never among the columns.
    columns
        The names of the columns, in patsy's spelling and order.
    terms
        The positions of each term's columns.
    variables
        The labels of the data's columns that are in use.
    offsets
        The names of the offsets. They are not among the columns.
    event
        The label of a two-label response that counts as 1, or None.
    roles
        The part that each column plays, if the formula was parsed with roles.

    Examples
    --------
    >>> from gareg.formula import learn, parse
    >>> frame = pd.DataFrame({"y": [1, 2, 4], "x": [0, 1, 2], "g": ["a", "b", "a"]})
    >>> design, _ = learn(parse("y ~ x * g", frame.columns, namespace={}), frame)
    >>> design.columns
    ('g[T.b]', 'x', 'x:g[T.b]')
    >>> design.encode(frame.iloc[[1]], response=False).dense(slice(None))
    array([[1., 1., 1.]])
    """

    formula: str
    response: str
    intercept: bool
    columns: tuple[str, ...] = field(repr=False)
    terms: dict[str, range] = field(repr=False)
    variables: tuple[Any, ...] = field(repr=False)
    offsets: tuple[str, ...]
    event: str | None
    roles: ColumnRoles | None = field(repr=False)
    _recipe: Specification = field(repr=False)
    _layout: Columns = field(repr=False)
    # The plain columns that blocks multiply, and the other columns that predictors read.
    _multiplied: tuple[str, ...] = field(repr=False)
    _required: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(
        cls, recipe: Specification, layout: Columns, roles: ColumnRoles | None = None
    ) -> "Encoding":
        """The encoding of a recipe that is laid out."""
        parts = dict.fromkeys(part[0] for block in layout.blocks for part in block.parts)
        multiplied = tuple(key for key in parts if key not in recipe.factors)
        expressions = [factor.expression for factor in recipe.factors.values()]
        inside = [name for expression in expressions for name in expression.tree.required()]
        return cls(
            recipe.text,
            recipe.response.name,
            recipe.intercept,
            layout.columns,
            layout.terms,
            recipe.variables,
            tuple(expression.name for expression in expressions if expression.offset),
            str(recipe.outcomes[1]) if recipe.outcomes else None,
            roles,
            recipe,
            layout,
            multiplied,
            tuple(dict.fromkeys([*layout.plain, *multiplied, *inside])),
            **reach(recipe.response, expressions, recipe.terms, recipe.names),
        )

    @property
    def predictors(self) -> dict[Any, tuple[Any, ...] | None]:
        """The columns that the terms read, by label.

        One that enters only as a factor has its levels, the reference first, and any other None.
        """
        recipe = self._recipe
        read, numbers, levels = set[str](), set[str](), dict[str, tuple[Any, ...]]()
        for key in dict.fromkeys(key for term in recipe.terms for key in term):
            factor = recipe.factor(key)
            tree = factor.expression.tree
            names = {origin(name)[0] for name in tree.columns()}
            read |= names
            if not factor.levels:
                numbers |= names
            elif tree.kind == "column":
                (name,), at = names, factor.codings[0].omitted or 0
                found = *levels.get(name, ()), factor.levels[at], *factor.levels
                levels[name] = tuple(dict.fromkeys(found))
        # Text and flags have nothing between their levels, whatever else reads them.
        coded = {
            name for name in numbers & levels.keys() if {*map(type, levels[name])} <= {int, float}
        }
        labels = (label for label in self.variables if str(label) in read)
        return {label: None if str(label) in coded else levels.get(str(label)) for label in labels}

    @property
    def plain(self) -> Ints:
        """The columns that are a numeric column of the data, as it stands."""
        return self._layout.places

    @property
    def dummies(self) -> Ints:
        """The columns that hold only the 0 and 1 of factors' levels."""
        return _places(
            block
            for block in self._layout.blocks
            if all(coding and coding.matrix is None for _, coding, _ in block.parts)
        )

    @property
    def powers(self) -> Ints:
        """The columns of terms that have a square or a higher power."""
        raised = {key for key, f in self._recipe.factors.items() if is_power(f.expression.tree)}
        return _places(block for block in self._layout.blocks if not raised.isdisjoint(block.term))

    @property
    def sparse_columns(self) -> Ints:
        """The columns of terms with so many levels that they are kept sparse."""
        return _places(block for block in self._layout.blocks if block.cells >= SPARSE_CELLS)

    @property
    def learns(self) -> bool:
        """Whether any transform took constants from the data."""
        return bool(self._recipe.states)

    @property
    def least_lag(self) -> int:
        """How many periods back the latest predictor lies."""
        read = (name for term in self._recipe.terms for key in term for name in self._read_by(key))
        offsets = (name for key in self._offset_keys for name in self._read_by(key))
        return max(min((-origin(name)[1] for name in chain(read, offsets)), default=0), 0)

    @lazy
    def readers(self) -> dict[str, list[int]]:
        """For each column of the data, the columns of the design that read it."""
        found: dict[str, list[int]] = defaultdict(list)
        for term, columns in self._spans():
            for name in {origin(name)[0] for key in term for name in self._read_by(key)}:
                found[name].extend(columns)
        return found

    @property
    def read_by_offsets(self) -> set[str]:
        return {origin(name)[0] for key in self._offset_keys for name in self._read_by(key)}

    def reading(self, names: set[str]) -> list[int]:
        """The columns that read any of these, with the response as one after the last."""
        of_response = {origin(name)[0] for name in self._recipe.response.tree.columns()}
        columns = [place for name in names for place in self.readers.get(name, ())]
        return [*columns, len(self.columns)] if of_response & names else columns

    @property
    def _offset_keys(self) -> list[str]:
        return [key for key, factor in self._recipe.factors.items() if factor.expression.offset]

    def _spans(self) -> list[tuple[Term, range]]:
        """Each term, with its columns."""
        recipe = self._recipe
        return [(term, self.terms[term_name(term, recipe.names)]) for term in recipe.terms]

    def _read_by(self, key: str) -> Sequence[str]:
        factors = self._recipe.factors
        return factors[key].expression.tree.columns() if key in factors else [key]

    def find(self, text: str) -> Ints:
        """The positions in `columns` of a term as it would be typed, or of one column."""
        if not isinstance(text, str):
            raise GaregError(f"A term is named by a string, as in 'C(g)', not by {text!r:.60}.")
        if text in self.terms:
            return np.array(self.terms[text], dtype=np.intp)
        if text in self.columns:
            return np.array([self.columns.index(text)])
        spans = {identity(term): columns for term, columns in self._spans()}
        try:
            wanted = self._parser().read(text).terms
        except GaregError:
            wanted = {}
        if wanted and wanted.keys() <= spans.keys():
            return np.array([place for key in wanted for place in spans[key]], dtype=np.intp)
        raise unknown_term(text, self.terms)

    def _parser(self) -> Parser:
        recipe, columns = self._recipe, list(map(str, self.variables))
        factors = recipe.response_factor, *recipe.factors.values()
        own = {name for factor in factors for name in factor.expression.constants}
        used = {key for term in recipe.terms for key in term}
        lags = Lags(DIRECTIONS.keys() - own, {})
        lags.dot, lags.admits, lags.periods = columns, lambda f: f.key in used, {**recipe.periods}
        return Parser(set(columns), lags)

    def text_columns(self) -> set[str]:
        """The columns in which text is meant as text, even if it looks like numbers."""
        text: set[str] = set()
        for factor in self._recipe.response_factor, *self._recipe.factors.values():
            tree = factor.expression.tree
            if tree.takes_text() or (tree.kind == "column" and str in map(type, factor.levels)):
                text.update(tree.columns())
        return text

    def encode(
        self,
        frame: pd.DataFrame,
        *,
        response: bool = True,
        rows: Mask | None = None,
        shift: Shift | None = None,
    ) -> DesignMatrix:
        """Evaluate the design on the complete rows of a frame, among those that `rows` allows.

        `shift` is as for `learn`.
        """
        required = self._required
        if response:
            required = tuple(dict.fromkeys([*self._recipe.response.tree.required(), *required]))
        found = CompleteRows(table_of(frame, self, shift), required, rows)
        return self.encode_rows(found, response, extrapolation=True)

    def encode_rows(
        self, rows: CompleteRows, response: bool, extrapolation: bool, probe: bool = False
    ) -> DesignMatrix:
        """Evaluate the design on rows already known to be complete."""
        layout, recipe = self._layout, self._recipe
        y, sparse = np.empty(0) if response else None, self.sparse_columns
        runs, others = rows.table.runs(layout.plain, layout.places)
        values = {key: _no_rows(factor) for key, factor in recipe.factors.items() if not rows.n}
        values |= {key: np.empty((1, 0)) for key in self._multiplied if not rows.n}
        if rows.n:
            evaluator = Evaluator(rows.column, rows.n, recipe.states, probe, extrapolation)
            runs += [
                ColumnRun(_numbers(rows, layout.plain[i]), int(layout.places[i])) for i in others
            ]
            for key in self._multiplied:
                column = _numbers(rows, key)
                values[key] = column if rows.index is None else column[:, rows.index]
            for key, factor in recipe.factors.items():
                values[key] = _evaluate(factor, rows, evaluator)
            _check_products(layout, values, recipe.names)
            if response and recipe.outcomes:
                y = _evaluate(recipe.response_factor, rows, evaluator).astype(float)
            elif response:
                y = response_values(recipe.response, rows, evaluator)
        offsets = [values[key][0] for key in self._offset_keys]
        offset, p = np.sum(offsets, axis=0) if offsets else None, len(self.columns)
        counts = rows.n, rows.offered - rows.lost - rows.n
        return DesignMatrix(
            rows.complete, *counts, y, offset, sparse, p, rows.index, runs, layout.blocks, values
        )

    def to_json(self) -> dict[str, Any]:
        """The design as data for ``json.dump``."""
        assert self.roles is None, "the codings of roles are not saved"
        return to_json(self._recipe) | {"columns": list(self.columns)}

    @classmethod
    def from_json(
        cls, state: Any, functions: Mapping[str, Callable[..., Any]] = MappingProxyType({})
    ) -> "Encoding":
        """Restore a design without running code from `state`.

        The user's own functions must be given in `functions`, by the name the formula uses.
        """
        try:
            recipe = from_json(state, functions)
            design = cls.of(recipe, recipe.arrange(0))
            if list(design.columns) != state["columns"]:
                raise ValueError("its columns do not match its terms")
        except GaregError:
            raise
        except Exception as error:
            raise GaregError(
                f"The saved formula is damaged ({error!r:.200}). Fit and save the model again."
            ) from error
        return design


def _places(blocks: Iterable[Product]) -> Ints:
    return np.array([j for block in blocks for j in range(block.start, block.stop)], np.intp)


def response_values(response: Expression, rows: CompleteRows, evaluator: Evaluator) -> Any:
    """The response in the complete rows, as a new array of floats."""
    what = f"The response {response.name!r}"
    value = rows.factor(response, evaluator, as_labels=response.categorical)
    if isinstance(value, Coded) and (response.categorical or str in map(type, value.levels)):
        if not response.categorical:
            check_text(value.levels, value.order, what)
        raise GaregError(
            f"{what} must be numeric, but holds the labels {quote(value.levels, 10)}. For a 0/1 "
            f"response, write I({response.tree.text:.60} == label) with the label that counts as 1."
        )
    y = numeric(value, what)
    if y.ndim > 1:
        raise GaregError(f"{what} has {y.shape[1]} columns. Fit one response at a time.")
    return y.copy()


def _numbers(rows: CompleteRows, name: str) -> Any:
    """A column that was numeric at fit, as a (1, rows) array over the whole frame."""
    value = rows.table.read(name)
    if isinstance(value, Coded):
        # Odd cells do not matter in rows that are left out.
        value = replace(value, codes=np.where(rows.complete, value.codes, -1))[:]
    return numeric(value, f"Column {spelt(name)!r}, which was numeric in the fit,")[None]


def _check_products(layout: Columns, values: Mapping[str, Any], names: Mapping[str, str]) -> None:
    """Refuse interactions whose finite factors could multiply to infinity."""
    largest = cache(lambda key: float(np.abs(values[key]).max()))
    for block in layout.blocks:
        keys = [key for key, coding, _ in block.parts if coding is None]
        if len(keys) > 1 and math.prod(max(largest(key), 1.0) for key in keys) == math.inf:
            raise GaregError(
                f"The term {term_name(block.term, names)!r:.80} multiplies numbers too large for "
                "double precision. Express its columns in larger units."
            )


def _no_rows(factor: Factor) -> Any:
    return np.empty(0, np.intp) if factor.levels else np.empty((factor.width, 0))


def _evaluate(factor: Factor, rows: CompleteRows, evaluator: Evaluator) -> Any:
    """A factor's codes, or its values as a (columns, rows) array."""
    name = factor.expression.name
    value = rows.factor(factor.expression, evaluator, as_labels=bool(factor.levels))
    if not factor.levels:
        values = np.atleast_2d(numeric(value, f"The term {name!r}").T)
        if len(values) != factor.width:
            raise GaregError(
                f"The term {name!r} has {len(values)} columns here but had {factor.width} in the "
                "fit. Its function must give the same columns for any rows."
            )
        return np.ascontiguousarray(values)
    codes = value.among(factor.levels)
    if codes.min() < 0:
        raise GaregError(
            f"{name!r} has unseen levels in {counted((codes < 0).sum(), 'rows')}: "
            f"{quote(value[codes < 0].levels)}. Its levels are {quote(factor.levels)}. Leave those "
            "rows out, or recode them to a known level."
        )
    return codes
