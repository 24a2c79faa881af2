"""Products of centred factors, and the lower-order columns that make up for the centring.

A column is a cell, which is one column of each factor that has several, times a monomial.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import chain, combinations, product
from typing import Any

from gareg.formula.columns import Coding, Columns, Factor, Product
from gareg.formula.saving import Specification
from gareg.formula.structure import AFFINE, SCALINGS, atoms, signature, step, stripped
from gareg.formula.tokens import CODE
from gareg.formula.tree import Node

_CENTRED = CODE + "centred "
# Each atom's mean, by signature. That of a true/false value is None, and it is not centred.
Means = Mapping[Hashable, float | None]
# A cell is a set of (factor, level), with no level for a basis. A monomial is sorted atoms.
_Column = tuple[frozenset[tuple[Hashable, str | None]], tuple[int, ...]]


def _is_raw_poly(tree: Node) -> bool:
    raw = tree.options.get("raw", tree.args[2] if tree.args[2:] else None)
    return step(tree) == "poly" and raw is not None and raw.kind == "constant" and bool(raw.what)


def _centres(tree: Node) -> list[Node]:
    return [tree.args[0]] if _is_raw_poly(tree) else atoms(tree)


def to_average(tree: Node, crossed: bool) -> list[Node]:
    """The atoms of a factor whose means may be needed. `crossed` says it is in an interaction."""
    found = _centres(tree)
    if not (crossed or len(found) > 1 or _is_raw_poly(tree)):
        return []
    return [atom for atom in found if not _has_mean_zero(atom)]


def _has_mean_zero(atom: Node) -> bool:
    return step(atom) in SCALINGS and len(atom.args) == 1 and "center" not in atom.options


class Centring:
    """The columns of a layout by what they are made of.

    `contrasts` are the keys of factors whose columns need not span their dummies. `absorbed` has
    the columns that each set of fixed effects crosses.
    """

    def __init__(
        self,
        recipe: Specification,
        layout: Columns,
        means: Means,
        contrasts: set[str],
        absorbed: Iterable[tuple[str, ...]],
    ) -> None:
        self.recipe, self.layout, self.means, self.contrasts = recipe, layout, means, contrasts
        self.factors = dict(recipe.factors)
        self.parents: dict[int, set[int]] = {}
        self.numbers: dict[Hashable, int] = {}
        self.pieces: dict[tuple[str, Coding | None], list[_Column]] = {}
        self.made_of: dict[int, _Column] = {}
        for key, place in zip(layout.plain, layout.places.tolist(), strict=True):
            (self.made_of[place],) = self._pieces(key, None)
        for block in layout.blocks:
            parts = [self._pieces(key, coding) for key, coding, _ in reversed(block.parts)]
            for j, pieces in enumerate(product(*parts), block.start):
                cells, monomials = zip(*pieces, strict=True)
                self.made_of[j] = frozenset(chain(*cells)), tuple(sorted(chain(*monomials)))
        self.position = {column: j for j, column in self.made_of.items()}
        self.groups: dict[Any, list[int]] = {(frozenset(), ()): []} if recipe.intercept else {}
        for j, (cell, monomial) in self.made_of.items():
            self.groups.setdefault((frozenset(dict(cell)), monomial), []).append(j)
        # For each set of effects, the factors and atoms that are constant within its groups.
        self.absorbed = [
            {*(("C", name) for name in names), *map(self.numbers.get, names)} for names in absorbed
        ]

    def _pieces(self, key: str, coding: Coding | None) -> list[_Column]:
        if (key, coding) not in self.pieces:
            self.pieces[key, coding] = self._describe(key, self.recipe.factor(key), coding)
        return self.pieces[key, coding]

    def _describe(self, key: str, factor: Factor, coding: Coding | None) -> list[_Column]:
        tree = factor.expression.tree
        if coding is not None:
            name = key if key in self.contrasts else ("C", signature(tree))
            levels = [repr(v) for at, v in enumerate(factor.levels) if at != coding.omitted]
            labels = levels if levels and coding.matrix is None else coding.suffixes
            return [(frozenset([(name, label)]), ()) for label in labels]
        if _is_raw_poly(tree):
            x = self._number(tree.args[0])
            return [(frozenset(), (x,) * (k + 1)) for k in range(factor.width)]
        if factor.width > 1:
            return [(frozenset([((signature(tree), k), None)]), ()) for k in range(factor.width)]
        flags = [atom for atom in atoms(tree) if self.means.get(signature(atom), 0) is None]
        cell = frozenset((("C", signature(atom)), "True") for atom in flags)
        return [(cell, tuple(self._number(atom) for atom in atoms(tree) if atom not in flags))]

    def _number(self, atom: Node) -> int:
        return self.numbers.setdefault(signature(stripped(atom, AFFINE)), len(self.numbers))

    def _spanning(self, cell: Any, monomial: tuple[int, ...]) -> list[int] | None:
        """Columns that span one: itself, or else all of its term and of the term's margins."""
        if any(constant.issuperset([*dict(cell), *monomial]) for constant in self.absorbed):
            return []
        if (cell, monomial) in self.position:
            return [self.position[cell, monomial]]
        factors = [name for name, level in cell if level is not None]
        margins = chain.from_iterable(combinations(factors, k) for k in range(len(factors) + 1))
        groups = [(frozenset(dict(cell)).difference(gone), monomial) for gone in margins]
        if all(group in self.groups for group in groups):
            return [j for group in groups for j in self.groups[group]]
        return None

    def _below(self, j: int) -> set[int] | None:
        """The columns that span a column's cell times each other divisor of its monomial."""
        cell, monomial = self.made_of[j]
        powers = [
            [(atom,) * k for k in range(monomial.count(atom) + 1)]
            for atom in dict.fromkeys(monomial)
        ]
        found: set[int] = set()
        for divisor in product(*powers):
            lower = sum(divisor, ())
            if (columns := [] if lower == monomial else self._spanning(cell, lower)) is None:
                return None
            found.update(columns)
        return found

    def _centred(self, key: str) -> Factor | None:
        """A numeric factor with its atoms centred, if their means are known."""
        factor = self.recipe.factor(key)
        tree = factor.expression.tree
        means = {}
        for atom in _centres(tree):
            if not _has_mean_zero(atom) and signature(atom) not in self.means:
                return None
            means[atom] = self.means.get(signature(atom))

        def centre(node: Node) -> Node:
            if node not in means:
                return replace(node, args=tuple(map(centre, node.args))) if node.varies else node
            mean = Node("constant", means[node], "its mean")
            return Node("operator", "Sub", node.text, True, (node, mean)) if mean.what else node

        return replace(factor, expression=replace(factor.expression, tree=centre(tree)))

    def _centre(self, block: Product, offered: set[int], allowed: set[int]) -> Product:
        span = range(block.start, block.stop)
        cell, monomial = self.made_of[span[-1]]
        if not (monomial and len(cell) + len(monomial) > 1 and offered.issuperset(span)):
            return block
        below = {j: found for j in span if (found := self._below(j)) is not None}
        if len(below) < len(span) or not all(map(allowed.issuperset, below.values())):
            return block
        parts = []
        for key, coding, size in block.parts:
            if self._pieces(key, coding)[0][1]:
                if (factor := self.factors.get(_CENTRED + key) or self._centred(key)) is None:
                    return block
                key = _CENTRED + key
                self.factors[key] = factor
            parts.append((key, coding, size))
        self.parents |= below
        return replace(block, parts=tuple(parts))

    def apply(
        self, candidates: set[int], keep: set[int], instruments: set[int], spare: set[int]
    ) -> tuple[Specification, Columns, dict[int, tuple[int, ...]]]:
        """Centre what can be of the controls and the `spare` instruments, and list parents."""
        controls, exogenous = candidates | keep, candidates | keep | instruments
        blocks = [self._centre(block, candidates, controls) for block in self.layout.blocks]
        blocks = [self._centre(block, spare, exogenous) for block in blocks]
        # Kept powers of calendar years would be too collinear for cross-products.
        blocks = [self._centre(block, keep, keep) for block in blocks]
        # A parent that is centred itself needs its own.
        for j in sorted(self.parents, key=lambda j: len(self.made_of[j][1])):
            self.parents[j].update(*[self.parents.get(i, ()) for i in self.parents[j]])
        return (
            replace(self.recipe, factors=self.factors),
            replace(self.layout, blocks=tuple(blocks)),
            {j: tuple(sorted(found)) for j, found in self.parents.items()},
        )
