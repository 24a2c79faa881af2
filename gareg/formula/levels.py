"""The levels of a categorical factor, merged over partitions and checked for misread data."""

import graphlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from gareg.errors import GaregError, warn
from gareg.formula.tree import Expression
from gareg.formula.values import check_text, ordered, plain, quote, uniform


@dataclass(frozen=True, eq=False)
class Seen:
    """What one partition showed of a factor: a numeric `width`, or the parts of a `Coded`."""

    width: int = 0
    kind: str = "number"
    levels: Sequence[Any] = ()
    order: Sequence[Any] = ()


def _category_order(orders: list[Sequence[Any]]) -> list[Any]:
    """One order that agrees with the categories of every partition, if there is one."""
    distinct = [list(order) for order in dict.fromkeys(map(tuple, orders))]
    union = list(dict.fromkeys(chain.from_iterable(distinct)))
    if len(distinct) == 1:
        return union
    if all(order == ordered(order) for order in distinct):
        return ordered(union)
    graph: Any = graphlib.TopologicalSorter(dict.fromkeys(union, ()))
    for earlier, later in chain.from_iterable(map(pairwise, distinct)):
        graph.add(later, earlier)
    try:
        return list(graph.static_order())
    except graphlib.CycleError:
        return union


def merge_levels(expression: Expression, parts: Sequence[Seen], n: int, dotted: bool) -> list[Any]:
    """A factor's levels. `dotted` says that it came through '.', without the user naming it."""
    name, kinds = expression.name, {part.kind for part in parts}
    observed = set(chain.from_iterable(part.levels for part in parts))
    if expression.levels is not None:
        return _given_levels(expression)
    if kinds == {"flag"}:
        return [False, True]
    if kinds == {"flag", "text"}:  # Text, of which some partition holds only 'True' and 'False'.
        observed = set(map(str, observed))
    if kinds == {"category"}:
        levels = [level for level in _category_order([p.order for p in parts]) if level in observed]
    else:
        levels = ordered(observed)
    if not expression.categorical:
        spelt = name if name.isidentifier() or expression.tree.what != name else f"`{name}`"
        remedy = f" If its values are categories, write C({spelt})"
        remedy += f"; to leave it out, write '- {spelt}'." if dotted else "."
        column = list(dict.fromkeys(chain.from_iterable(part.order for part in parts)))
        # pandas reads a Stata number that has a few value labels as categories of both types.
        if "text" in kinds or {isinstance(level, str) for level in column} == {False, True}:
            check_text(levels, column, f"Column {name!r}", remedy)
        if any(part.width for part in parts):
            raise GaregError(f"{name!r} is numeric in some partitions only. Give it one dtype.")
        if dotted and (len(levels) == n > 2 or len(levels) > max(0.9 * n, 20)):
            raise GaregError(
                f"Column {name!r} has {len(levels):,} different labels in {n:,} rows, so it looks "
                f"like an ID, and '.' would give each a dummy.{remedy}"
            )
    return uniform(levels)


def _given_levels(expression: Expression) -> list[Any]:
    given = expression.levels
    try:
        levels = [plain(level) for level in given] if np.ndim(list(given)) == 1 else []
        if levels and None not in levels and len(set(levels)) == len(levels):
            return uniform(levels)
    except (TypeError, ValueError):
        pass
    raise GaregError(f"The levels of {expression.name!r} must be a list of distinct labels.")


def warn_of_spellings(levels: Mapping[Any, Sequence[Any]]) -> None:
    """Issue one warning for all levels that look like spellings of one label, by column."""
    found = []
    for name, labels in levels.items():
        groups: dict[str, list[Any]] = {}
        for label in labels if str in set(map(type, labels)) else ():
            folded = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
            whole = re.fullmatch(r"(-?\d+)\.0+", folded) if ".0" in folded else None
            groups.setdefault(whole[1] if whole else folded.rstrip(".\0"), []).append(label)
        found += [f"{quote(group)} in {name}" for group in groups.values() if len(group) > 1]
    if found:
        warn(
            "Some levels look like spellings of one label, but count as different: "
            f"{'; '.join(found[:5])}. To merge them, clean the column with "
            ".astype('string').str.normalize('NFKC').str.strip(' .').str.lower(), or convert "
            "numeric codes with pd.to_numeric."
        )
