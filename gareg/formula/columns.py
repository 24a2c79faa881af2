"""How terms become columns: codings of factors, patsy's order and names, and the size limits."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import patsy

from gareg.errors import GaregError
from gareg.formula.contrasts import choose, contrast_matrices
from gareg.formula.syntax import MAX_COLUMNS, Term, identity, term_name
from gareg.formula.tree import Expression
from gareg.formula.values import plain, quote
from gareg.support.arrays import Floats, Ints
from gareg.support.text import counted

MAX_BYTES = 8 * 2**30
MAX_CONTRAST_LEVELS = 1000
MAX_CROSSED_FACTORS = 10


@dataclass(frozen=True, eq=False)
class Coding:
    """A factor's columns: a contrast `matrix`, or else dummies for all levels but `omitted`."""

    suffixes: tuple[str, ...]
    omitted: int | None = None
    matrix: Floats | None = None


# For each term, the codings of the categorical factors in each of its blocks.
Blocks = dict[Term, list[dict[str, Coding]]]


@dataclass(frozen=True, eq=False)
class Factor:
    """An expression or a categorical column, with what was learned about it.

    A numeric factor has `width` columns. A categorical one has `levels`, and `codings` for when
    the model already spans its constant (reduced) and for when it does not (full).
    """

    expression: Expression
    width: int = 1
    levels: tuple[Any, ...] = ()
    codings: tuple[Coding, ...] = ()


@dataclass(frozen=True, eq=False)
class Product:
    """Columns that are all products of one column from each part; the first varies fastest.

    A part is a factor's key, its coding if it is categorical, and its number of columns.
    """

    start: int
    stop: int
    parts: tuple[tuple[str, Coding | None, int], ...]
    cells: int
    term: Term


@dataclass(frozen=True, eq=False)
class Columns:
    """All columns. Terms that are one numeric column of the data are `plain`, at `places`."""

    columns: tuple[str, ...]
    terms: dict[str, range]
    plain: tuple[str, ...]
    places: Ints
    blocks: tuple[Product, ...]


def dummies(levels: Sequence[Any], reference: int) -> tuple[Coding, Coding]:
    """Treatment codings. A lone level keeps a column, of zeros, so that it shows in results."""
    kept = [*levels[:reference], *levels[reference + 1 :]] or levels
    reduced = Coding(tuple(f"[T.{level}]" for level in kept), reference)
    return reduced, Coding(tuple(f"[{level}]" for level in levels))


def contrast_class(expression: Expression) -> Any:
    """patsy's class for a factor's contrast, or else what the user gave."""
    contrast = patsy.Treatment if expression.contrast is None else expression.contrast
    return contrast.func if isinstance(contrast, partial) else contrast


def stated_level(expression: Expression) -> Any:
    """The level that Treatment() or Sum() was told to leave out, if any."""
    given = expression.contrast.keywords if isinstance(expression.contrast, partial) else {}
    return plain(given.get("reference", given.get("omit")))


def _level_position(level: Any, levels: Sequence[Any], name: str) -> int:
    if np.ndim(level) == 0 and level in levels:
        return levels.index(level)
    # patsy goes on to read a number as a position, which among numbers is another level.
    numbered = any(str(other).strip().lstrip("-").replace(".", "").isdigit() for other in levels)
    if isinstance(level, int) and -len(levels) <= level < len(levels) and not numbered:
        return level % len(levels)
    raise GaregError(
        f"The reference level of {name!r} is in no complete row. Choose from {quote(levels)}."
    )


def codings(expression: Expression, levels: Sequence[Any]) -> tuple[Coding, ...]:
    """The reduced and the full coding of a categorical factor."""
    contrast, name = expression.contrast, expression.name
    stated = stated_level(expression)
    at = 0 if stated is None else _level_position(stated, levels, name)
    if contrast_class(expression) is patsy.Treatment or len(levels) == 1:
        return dummies(levels, at)
    try:
        if len(levels) > MAX_CONTRAST_LEVELS:
            raise ValueError(f"only dummies take more than {MAX_CONTRAST_LEVELS:,} levels")
        with np.errstate(all="ignore"):
            pair = contrast_matrices(contrast, list(levels))
        matrices = [np.array(coding.matrix, dtype=float) for coding in pair]
        if any(len(m) != len(levels) or not m.size or not np.isfinite(m).all() for m in matrices):
            raise ValueError("the contrast needs one row of finite numbers per level")
    except Exception as error:
        raise GaregError(
            f"Cannot code the {len(levels):,} levels of {name!r}: {error}. Use Treatment, Sum, "
            "Helmert, Diff or Poly, as in C(g, Treatment('a'))."
        ) from error
    return tuple(
        Coding(tuple(map(str, coding.column_suffixes)), matrix=matrix)
        for coding, matrix in zip(pair, matrices, strict=True)
    )


def check_size(p: int, n: int, widest: Callable[[], tuple[int, str]]) -> None:
    """Refuse a design of at least `p` columns if a fit could not hold it."""
    size = 8 * p * min(n, 12 * p)
    if p > MAX_COLUMNS or size > MAX_BYTES:
        width, name = widest()
        raise GaregError(
            f"The design is too large: {p:,} columns on {n:,} rows need {size / 2**30:,.1f} GiB, "
            f"and the limits are {MAX_COLUMNS:,} columns and {MAX_BYTES // 2**30} GiB. The widest "
            f"term is {name!r:.80}, with {counted(width, 'columns')}. Use fewer "
            "interactions or levels, or pass a factor with many levels as absorb=."
        )


def _buckets(terms: Sequence[Term], categorical: set[str]) -> dict[Any, list[Term]]:
    """Terms grouped by their numeric factors, which is the order patsy gives them."""
    buckets: dict[Any, list[Term]] = {frozenset(): []}
    for term in terms:
        numeric = term
        if categorical and not categorical.isdisjoint(term):
            numeric = tuple(key for key in term if key not in categorical)
        buckets.setdefault(identity(numeric), []).append(term)
    return buckets


def patsy_blocks(
    terms: Sequence[Term], intercept: bool, factors: Mapping[str, Factor], names: Mapping[str, str]
) -> Blocks:
    """The blocks in which patsy codes each term that has a categorical factor."""
    categorical = {key for key, factor in factors.items() if factor.levels}
    found: Blocks = {}
    for numeric, bucket in _buckets(terms, categorical).items() if categorical else ():
        bucket = [(), *bucket] if intercept and numeric == frozenset() else bucket
        crossed = [[key for key in term if key in categorical] for term in bucket]
        if (most := max(map(len, crossed), default=0)) > MAX_CROSSED_FACTORS:
            raise GaregError(
                f"The term {term_name(max(bucket, key=len), names)!r:.80} crosses {most} "
                f"categorical factors, and the limit is {MAX_CROSSED_FACTORS}. Combine them into "
                "one column first."
            )
        if most:
            for term, blocks in zip(bucket, choose(crossed), strict=True):
                found[term] = [{k: factors[k].codings[full] for k, full in b} for b in blocks]
    return found


def arrange(
    terms: Sequence[Term],
    intercept: bool,
    factors: Mapping[str, Factor],
    names: Mapping[str, str],
    n: int,
    coded: Blocks | None = None,
) -> Columns:
    """Lay out the columns of a design for `n` rows. Keys not in `factors` are numeric columns."""
    categorical = {key for key, factor in factors.items() if factor.levels}
    least = {k: len(f.codings[0].suffixes) if f.levels else f.width for k, f in factors.items()}

    def width(term: Term) -> int:
        return math.prod([least.get(key, 1) for key in term])

    def widest(known: tuple[int, str] = (0, "")) -> tuple[int, str]:
        term = max(terms, key=lambda term: (width(term), len(term)))
        return max(known, (width(term), term_name(term, names)))

    simple = not factors and sum(map(len, terms)) == len(terms)
    wide = {key for key, size in least.items() if size > 1}
    check_size(len(terms) + sum(width(t) - 1 for t in terms if not wide.isdisjoint(t)), n, widest)
    if simple:
        keys = tuple([term[0] for term in terms])
        shown = tuple(map(names.get, keys, keys)) if names else keys
        p = len(keys)
        spans = dict(zip(shown, map(range, range(p), range(1, p + 1)), strict=True))
        return _distinct(Columns(shown, spans, keys, np.arange(p), ()))

    columns: list[str] = []
    spans, places, blocks = {}, {}, []
    coded = coded or patsy_blocks(terms, intercept, factors, names)
    for numeric, bucket in _buckets(terms, categorical).items():
        if bucket == [(numeric,)] and numeric not in factors:
            places[numeric] = len(columns)
            columns.append(names.get(numeric, numeric))
            spans[columns[-1]] = range(len(columns) - 1, len(columns))
            continue
        for term in sorted(bucket, key=len):
            start, name = len(columns), term_name(term, names)
            for chosen in coded.get(term, [{}]):
                block = _block(term, chosen, factors, len(columns))
                check_size(block.stop, n, partial(widest, (block.stop - start, name)))
                blocks.append(block)
                columns += _column_names(block, names)
            spans[name] = range(start, len(columns))
    at = np.array(list(places.values()), dtype=np.intp)
    return _distinct(Columns(tuple(columns), spans, tuple(places), at, tuple(blocks)))


def _block(
    term: Term, chosen: Mapping[str, Coding], factors: Mapping[str, Factor], at: int
) -> Product:
    parts: list[tuple[str, Coding | None, int]] = []
    for key in term:
        if key in chosen:
            parts.append((key, chosen[key], len(chosen[key].suffixes)))
        elif key not in factors or not factors[key].levels:
            parts.append((key, None, factors[key].width if key in factors else 1))
    # `cells` counts the combinations of dummies, of which a row has at most one.
    cells = math.prod([size for _, coding, size in parts if coding and coding.matrix is None])
    return Product(at, at + math.prod([part[2] for part in parts]), tuple(parts), cells, term)


def _column_names(block: Product, names: Mapping[str, str]) -> list[str]:
    pieces = []
    for key, coding, size in reversed(block.parts):
        name = names.get(key, key)
        numbered = [f"[{i}]" for i in range(size)] if size > 1 and not coding else [""]
        pieces.append([name + suffix for suffix in (coding.suffixes if coding else numbered)])
    return [":".join(combination[::-1]) for combination in product(*pieces)]


def _distinct(layout: Columns) -> Columns:
    if len(set(layout.columns)) < len(layout.columns):
        ordered = sorted(layout.columns)
        twice = next(name for i, name in enumerate(ordered) if name == ordered[i - 1])
        raise GaregError(
            f"Two columns of the design would both be named {twice!r}. Rename the column of the "
            "data, or store the factor's levels in one type."
        )
    return layout
