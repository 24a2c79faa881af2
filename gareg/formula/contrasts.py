"""patsy's choice of codings, read from the designs that it builds for one made-up row."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import patsy
from patsy.builtins import C

# One block of a term: its categorical factors, each with whether it is coded in full.
Choice = list[tuple[str, bool]]


def _designs(models: list[list[Any]], row: dict[str, Any]) -> Any:
    return patsy.design_matrix_builders(models, lambda: iter([row]), patsy.EvalEnvironment([]))


def contrast_matrices(contrast: Any, levels: Sequence[Any]) -> list[Any]:
    """The reduced and the full ``patsy.ContrastMatrix`` of a factor."""
    factor = patsy.LookupFactor("g")
    term = patsy.Term([factor])
    designs = _designs([[patsy.INTERCEPT, term], [term]], {"g": C(levels[:1], contrast, levels)})
    return [design.term_codings[term][0].contrast_matrices[factor] for design in designs]


def choose(terms: Sequence[Sequence[str]]) -> list[list[Choice]]:
    """The blocks of terms that have the same numeric factors, given their categorical ones."""
    keys = list(dict.fromkeys(chain.from_iterable(terms)))
    number = {key: at for at, key in enumerate(keys)}
    found = _choose(tuple(tuple(number[key] for key in term) for term in terms))
    return [[[(keys[at], full) for at, full in block] for block in blocks] for blocks in found]


@lru_cache(maxsize=64)
def _choose(shape: tuple[tuple[int, ...], ...]) -> list[list[list[tuple[int, bool]]]]:
    factors = {at: patsy.LookupFactor(str(at)) for at in set(chain.from_iterable(shape))}
    terms = [patsy.Term([factors[at] for at in term]) for term in shape]
    (design,) = _designs([terms], {str(at): C([0], levels=[0, 1]) for at in factors})
    return [
        [
            [(int(f.name()), c.matrix.shape[1] == 2) for f, c in block.contrast_matrices.items()]
            for block in design.term_codings[term]
        ]
        for term in terms
    ]
