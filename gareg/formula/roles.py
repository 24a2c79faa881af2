"""The parts that terms play in the estimate of an effect, as the user names them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from gareg.errors import GaregError
from gareg.formula.syntax import Parser, Terms, check_string, term_name
from gareg.formula.tokens import outermost, split, tokenize, typeset, unwrapped
from gareg.formula.values import quote

CANDIDATE, KEEP, TREATMENT, INSTRUMENT = "candidate", "keep", "treatment", "instrument"
# What a column's name has beyond its term's: '[T.b]' in 'g[T.b]:x'.
_SUFFIX = re.compile(r"(?<=[\w)`])(?<!\.str)\[(?!:).*?\](?=:|$)")


@dataclass(frozen=True)
class Roles:
    """Texts of terms or of single columns. `centred` asks for products of centred factors."""

    treatments: tuple[str, ...] = ()
    instruments: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    centred: bool = False


@dataclass(frozen=True, eq=False)
class Listing:
    """The terms that one argument names, by identity.

    `whole` are named on their own, `products` come from expanding one each, and `columns` maps
    the names of single columns to their terms.
    """

    terms: Terms = field(default_factory=dict)
    whole: set[Any] = field(default_factory=set)
    products: list[Terms] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, parser: Parser, entries: Iterable[str], known: dict[str, Terms]) -> "Listing":
        """`known` has the terms of names that need not be valid syntax."""
        listing = cls()
        for entry in entries:
            check_string(entry)
            stem = entry if entry in parser.columns else _SUFFIX.sub("", entry)
            terms = known.get(stem) or parser.read(stem).terms
            if not terms:
                raise GaregError(f"{entry!r:.80} names no term. Name a column, as in 'educ'.")
            listing.terms.update(terms)
            if stem != entry:
                listing.columns[entry] = next(iter(terms))
            elif stem in known or stem in parser.columns:
                listing.whole.update(terms)
            else:
                listing._sort(parser, unwrapped(tokenize(entry)), terms)
        return listing

    def _sort(self, parser: Parser, tokens: list[str], terms: Terms) -> None:
        """Tell the `terms` of one entry that stand on their own from those of its products."""
        signs = ["+", *(token for _, token in outermost(tokens) if token in ("+", "-"))]
        added: set[Any] = set()
        for sign, piece in zip(signs, split(tokens, "+", "-"), strict=True):
            found = parser.read(piece).terms if piece else {}
            if sign == "-" and added.isdisjoint(found):
                raise GaregError(
                    f"In {typeset(tokens)!r:.80}, '-' removes no term. For a difference, write "
                    f"I({typeset(tokens):.80})."
                )
            added.update(found)
            found = {key: term for key, term in found.items() if key in terms}
            if len(found) > 1 and max(map(len, found.values())) > 1:
                self.products.append(found)
            else:
                self.whole.update(found)

    def expanded(self) -> set[Any]:
        """The terms that only came from products."""
        return {key for terms in self.products for key in terms} - self.whole


@dataclass(frozen=True, eq=False)
class TermRoles:
    """The role of each term that is no candidate, by identity, and of each column named singly.

    `partial` are the terms of those columns, unless they are also named whole. `kept` has the
    names of the terms in `keep`, instruments included.
    """

    terms: dict[Any, str]
    columns: list[tuple[str, str]]
    partial: set[Any]
    kept: dict[Any, str]
    centred: bool
    notes: list[str]


def assign(
    roles: Roles, parser: Parser, treatments: Listing, instruments: Listing, terms: Terms
) -> TermRoles:
    """Settle each term's role, and add to the formula's `terms` those that it lacks."""
    # As in R's 'y ~ d*x | z*x', a term that both products bring is its own instrument.
    shared = treatments.expanded() & instruments.expanded()
    for product in treatments.products:
        # If the formula has all the main effects, it does not mark any of them as a control.
        if all(key in terms for key, term in product.items() if len(term) == 1):
            treatments.whole.update(product.keys() - shared)
    role = dict.fromkeys(shared - terms.keys(), KEEP)
    notes = []
    for name, listing in (TREATMENT, treatments), (INSTRUMENT, instruments):
        controls = shared | (listing.expanded() & terms.keys())
        shown = quote(term_name(t, parser.names) for k, t in listing.terms.items() if k in controls)
        if controls and controls >= listing.terms.keys():
            raise GaregError(
                f"No {name} is left, since {shown} count as controls. Leave the {name}s out of "
                "the formula, or name each on its own, as in ['z', 'z:x']."
            )
        if controls:
            notes.append(f"Used as controls, not as {name}s: {shown}.")
        for key, term in listing.terms.items():
            if key not in controls and role.setdefault(key, name) != name:
                raise two_roles(term_name(term, parser.names))
    for key, term in (treatments.terms | instruments.terms).items():
        terms.setdefault(key, term)

    known = {term_name(t, parser.names): {k: t} for k, t in terms.items()} if roles.keep else {}
    known["."] = {key: term for key, term in terms.items() if role.get(key, KEEP) == KEEP}
    reader = parser.copy()  # What keep mentions is not thereby part of the formula.
    entries = [entry for entry in roles.keep if entry != "." or known["."]]
    keep = Listing.read(reader, entries, known)
    # keep='d*x' means the controls in that product.
    named = keep.whole | {key for key in keep.expanded() if role.get(key) != TREATMENT}
    listings = {TREATMENT: treatments, INSTRUMENT: instruments, KEEP: keep}
    partial = {
        key
        for listing in (treatments, instruments)
        for key in set(listing.columns.values()) - listing.whole - listing.expanded()
    }
    return TermRoles(
        role,
        [(column, name) for name, listing in listings.items() for column in listing.columns],
        partial,
        {key: term_name(term, reader.names) for key, term in keep.terms.items() if key in named},
        roles.centred,
        notes,
    )


def two_roles(name: str) -> GaregError:
    """The error for a term or column with two roles."""
    return GaregError(
        f"{name!r} is named in more than one of treatment, instruments and keep. Give it one role."
    )
