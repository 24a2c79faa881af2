"""Controls that are functions of a treatment or an instrument, and so change what is estimated."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from gareg.errors import GaregError
from gareg.formula.columns import Factor
from gareg.formula.roles import CANDIDATE, INSTRUMENT, KEEP, TREATMENT
from gareg.formula.saving import Specification
from gareg.formula.structure import AFFINE, atoms, operands, signature, step, stripped
from gareg.formula.syntax import Term, term_name
from gareg.formula.tree import Node
from gareg.formula.values import quote

# Steps whose argument can be recovered from their value, so that d is a function of log(d).
_REVERSIBLE = (
    *AFFINE,
    *("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "cbrt", "arcsinh", "asinh"),
    *("reciprocal", "Not", "Invert", "astype", "poly", "bs", "ns", "cr"),
)
_OPPOSITE = {"Lt": "GtE", "LtE": "Gt", "NotEq": "Eq"}


def _meaning(node: Node) -> Hashable:
    """A tree's signature, which a comparison shares with its opposite."""
    found: Any = signature(node)
    return (_OPPOSITE[found[0]], *found[1:]) if step(node) in _OPPOSITE else found


def essence(node: Node) -> set[Hashable]:
    """What a control must all contain to be a function of this tree."""
    node = stripped(node, _REVERSIBLE)
    parts = operands(node) if step(node) == "Mult" else [node]
    return {_meaning(node)} if parts == [node] else set().union(*map(essence, parts))


def _contents(node: Node) -> set[Hashable]:
    return {_meaning(part) for part in node.walk() if part.varies}


def check_controls(recipe: Specification, roles: Mapping[Term, str]) -> list[str]:
    """Refuse candidates that are functions of a treatment or instrument; note the kept ones."""
    factor = recipe.factor
    contents: dict[str, set[Hashable]] = {key: {key} for term in roles for key in term}
    contents |= {key: _contents(f.expression.tree) for key, f in recipe.factors.items()}
    wholes = {
        term: set().union(*(essence(factor(key).expression.tree) for key in term))
        for term, role in roles.items()
        if role in (TREATMENT, INSTRUMENT)
    }
    watched = set().union(*wholes.values())
    related = {key for key, held in contents.items() if not watched.isdisjoint(held)}
    controls = {
        term: set().union(*map(contents.__getitem__, term))
        for term in roles
        if term not in wholes and not related.isdisjoint(term)
    }
    notes = []
    for whole, parts in wholes.items():
        found = [term for term, held in controls.items() if parts <= held]
        name, role = term_name(whole, recipe.names), roles[whole]
        shown = {
            kind: quote(term_name(term, recipe.names) for term in found if roles[term] == kind)
            for kind in (CANDIDATE, KEEP)
        }
        if shown[CANDIDATE]:
            raise GaregError(
                f"Some candidate controls are functions of the {role} {name!r}, so selecting them "
                f"would change what is estimated: {shown[CANDIDATE]}. Remove each from the "
                f"formula, list it among the {role}s, or name it in keep."
            )
        if found:
            points = (p for term in found for key in term for p in _origins(factor(key), parts))
            where = ", ".join(dict.fromkeys(points)) or "fixed values of those terms"
            notes.append(f"With {shown[KEEP]} kept, the effect of {name!r} is the one at {where}.")
    return notes


def _origins(factor: Factor, parts: set[Hashable]) -> Iterator[str]:
    """Where a factor makes its product with the treatment, whose essence is `parts`, vanish."""
    name, tree = factor.expression.name, factor.expression.tree
    if not factor.levels:
        found = atoms(tree)
        for atom in found:
            if parts.isdisjoint(_contents(atom)) or found.count(atom) > 1:
                yield f"{atom.text} = 0"
    elif parts.isdisjoint(_contents(tree)):
        at = factor.codings[0].omitted
        yield f"the zero of {name}" if at is None else f"{name} = {factor.levels[at]!r}"
