"""The columns of a design for an effect: how each role is coded, and where its columns are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import patsy

from gareg.formula.centring import Centring, Means
from gareg.formula.columns import (
    Blocks,
    Coding,
    Columns,
    Factor,
    arrange,
    contrast_class,
    dummies,
    patsy_blocks,
    stated_level,
)
from gareg.formula.dependence import check_controls
from gareg.formula.frames import unknown_term
from gareg.formula.parsing import Formula
from gareg.formula.roles import CANDIDATE, INSTRUMENT, KEEP, TREATMENT, TermRoles, two_roles
from gareg.formula.saving import Specification
from gareg.formula.structure import signature
from gareg.formula.syntax import Term, identity, term_name
from gareg.support.arrays import Ints

# These code the same levels differently for each order of the labels. Poly's order is meant.
_ARBITRARY = (patsy.Treatment, patsy.Sum, patsy.Helmert, patsy.Diff)


@dataclass(frozen=True, eq=False)
class ColumnRoles:
    """Sorted positions of columns. Treatments, instruments, keep and candidates partition them.

    Attributes
    ----------
    references
        The treatments in which a fully coded factor is at its reference level.
    kept_instruments
        The instruments that `keep` names.
    margins
        The kept columns that nobody named, but that an interaction needs.
    parents
        For each centred column, the lower-order ones with which it spans the raw column, given
        the constant.
    """

    parents: dict[int, tuple[int, ...]]
    notes: tuple[str, ...]
    treatments: Ints
    instruments: Ints
    keep: Ints
    candidates: Ints
    references: Ints
    kept_instruments: Ints
    margins: Ints


def _dummies(factor: Factor) -> tuple[Coding, ...]:
    """A factor's reduced and full dummies, and the full ones under the reduced ones' names."""
    every = Coding(tuple(f"[T.{level}]" for level in factor.levels))
    return *dummies(factor.levels, factor.codings[0].omitted or 0), every


class RoleLayout:
    """Lays out a learned formula whose terms have roles."""

    def __init__(self, formula: Formula, named: TermRoles, recipe: Specification) -> None:
        self.named, self.recipe, self.absorbed = named, recipe, formula.absorbed
        self.roles = {term: named.terms.get(identity(term), CANDIDATE) for term in recipe.terms}
        self.categorical = {key for key, factor in recipe.factors.items() if factor.levels}
        given = {key: e for key, e in formula.expressions.items() if key in self.categorical}
        treated = {key for key, e in given.items() if contrast_class(e) is patsy.Treatment}
        self.stated = {key for key in treated if stated_level(given[key]) is not None}
        # A contrast also stays if one of its columns is named.
        self.fixed = {
            key
            for key, e in given.items()
            if not any(contrast_class(e) is kind for kind in _ARBITRARY)
            or (key not in treated and any(e.name in column for column, _ in named.columns))
        }
        self.dummies = {key: _dummies(recipe.factors[key]) for key in self.categorical}

    def build(self, means: Means, n: int) -> tuple[Specification, Columns, ColumnRoles]:
        """The recipe with any terms and factors added, its layout, and the columns' roles."""
        blocks = self._with_margins()
        recipe = replace(self.recipe, terms=tuple(self.roles))
        spare = self._count(INSTRUMENT, blocks) > self._count(TREATMENT, blocks)
        selected = (CANDIDATE, INSTRUMENT) if spare else (CANDIDATE,)
        for term, role in self.roles.items():
            fixed = identity(term) in self.named.kept or identity(term) in self.named.partial
            if term in blocks and role in selected and not fixed:
                blocks[term] = [self._offer(term, block) for block in blocks[term]]
        layout = arrange(recipe.terms, recipe.intercept, recipe.factors, recipe.names, n, blocks)
        found, kept = self._columns(layout)
        for term, role in self.roles.items():
            if role == CANDIDATE and kept.issuperset(layout.terms[term_name(term, recipe.names)]):
                self.roles[term] = KEEP
        notes = (*self.named.notes, *check_controls(recipe, self.roles))
        references = self._references(layout, found[TREATMENT])
        parents: dict[int, tuple[int, ...]] = {}
        if self.named.centred and layout.blocks:
            offered = found[INSTRUMENT] - kept if spare else set()
            recipe, layout, parents = Centring(
                recipe, layout, means, self.fixed, self.absorbed
            ).apply(found[CANDIDATE], found[KEEP], found[INSTRUMENT], offered)
        added = (term for term in self.roles if term not in self.recipe.terms)
        margins = {j for term in added for j in layout.terms[term_name(term, recipe.names)]}
        sets = *found.values(), references, kept & found[INSTRUMENT], margins
        positions = [np.array(sorted(columns), np.intp) for columns in sets]
        return recipe, layout, ColumnRoles(parents, notes, *positions)

    def _blocks(self) -> Blocks:
        recipe = self.recipe
        return patsy_blocks(list(self.roles), recipe.intercept, recipe.factors, recipe.names)

    def _with_margins(self) -> Blocks:
        """patsy's blocks, but with differences in differences reduced and their margins kept."""
        blocks, factors = self._blocks(), self.recipe.factors
        reduced = [
            term
            for term, role in self.roles.items()
            if role in (TREATMENT, INSTRUMENT) and len(term) > 1
            if (role == TREATMENT and not self.stated.isdisjoint(term))
            or (self.categorical.issuperset(term) and len(blocks[term]) > 1)
        ]
        if not reduced:
            return blocks
        # C(year) is a margin of C(year, Treatment(2003)):treat as much as that factor itself is.
        meaning = {
            key: (key in self.categorical, signature(self.recipe.factor(key).expression.tree))
            for key in {key for term in self.roles for key in term}
        }
        present = {frozenset(map(meaning.get, term)) for term in self.roles}
        for term in reduced:
            for margin in (m for size in range(1, len(term)) for m in combinations(term, size)):
                if (same := frozenset(map(meaning.get, margin))) not in present:
                    present.add(same)
                    self.roles[margin] = KEEP
        return self._blocks() | {
            term: [{key: factors[key].codings[0] for key in term if key in self.categorical}]
            for term in reduced
        }

    def _count(self, role: str, blocks: Blocks) -> int:
        """How many columns have a role, before any level is added."""
        return sum(named == role for _, named in self.named.columns) + sum(
            math.prod(
                len(block[key].suffixes) if key in block else self.recipe.factor(key).width
                for key in term
            )
            for term in self.roles
            if self.roles[term] == role and identity(term) not in self.named.partial
            for block in blocks.get(term, [{}])
        )

    def _offer(self, term: Term, block: Mapping[str, Coding]) -> dict[str, Coding]:
        """A block with a dummy for every level, so that no level is the harder to select."""
        alone = self.recipe.intercept and len(block) == 1 and self.categorical.issuperset(term)
        offered = dict(block)
        for key, coding in block.items():
            factor = self.recipe.factors[key]
            reduced, full, every = self.dummies[key]
            if key not in self.fixed and len(factor.levels) > 1:
                enough = reduced if alone and len(factor.levels) == 2 else every
                offered[key] = full if coding is factor.codings[1] else enough
        return offered

    def _columns(self, layout: Columns) -> tuple[dict[str, set[int]], set[int]]:
        """The columns of each role, and those that `keep` names."""
        names, named = self.recipe.names, self.named
        role, kept, spans = [CANDIDATE] * len(layout.columns), set[int](), {}
        for term, name in self.roles.items():
            spans[identity(term)] = span = layout.terms[term_name(term, names)]
            # A single column is a contrast with the reference only if the other levels stay.
            name = KEEP if identity(term) in named.partial else name
            role[span.start : span.stop] = [name] * len(span)
        for key, text in named.kept.items():
            if key not in spans:
                raise unknown_term(text, layout.terms)
            kept.update(spans[key])
        for column, name in named.columns:
            if column not in layout.columns:
                raise unknown_term(column, layout.columns)
            if name == KEEP:
                kept.add(layout.columns.index(column))
            else:
                role[layout.columns.index(column)] = name
        found = {name: set[int]() for name in (TREATMENT, INSTRUMENT, KEEP, CANDIDATE)}
        for j, name in enumerate(role):
            found[KEEP if name == CANDIDATE and j in kept else name].add(j)
        if twice := kept & found[TREATMENT]:
            raise two_roles(layout.columns[min(twice)])
        return found, kept

    def _references(self, layout: Columns, treatments: set[int]) -> set[int]:
        found: set[int] = set()
        for block in layout.blocks:
            stride = 1
            for key, coding, size in block.parts:
                if coding and coding.matrix is None and coding.omitted is None and size > 1:
                    at = self.recipe.factors[key].codings[0].omitted or 0
                    span = treatments.intersection(range(block.start, block.stop))
                    found.update(j for j in span if (j - block.start) // stride % size == at)
                stride *= size
        return found
