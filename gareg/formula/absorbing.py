"""Fixed effects as fixest and reghdfe spell them."""

import ast
from collections.abc import Iterable
from typing import Any

from gareg.errors import GaregError
from gareg.formula.frames import Headers
from gareg.formula.syntax import check_string
from gareg.formula.tokens import TOKEN, is_string, outermost, split, tokenize, typeset, unwrapped

_FACTORS = ("C", "factor", "as.factor")


def split_absorbed(text: str) -> tuple[str, str | None]:
    """A formula without its fixed effects, and those, if it has any.

    Examples
    --------
    >>> split_absorbed("y ~ x + I(a | b) | firm + year")
    ('y ~ x + I(a | b)', 'firm + year')
    """
    check_string(text)
    if "|" not in text:
        return text, None
    found = list(TOKEN.finditer(text))
    tokens = [match[0] for match in found]
    marks = [at for at, token in outermost(tokens) if token in ("~", "|")]
    if [tokens[at] for at in marks[:2]] != ["~", "|"]:
        return text, None
    tilde, bar = marks[:2]
    predictors, effects = split(tokens[tilde + 1 : bar], "+"), split(tokens[bar + 1 :], "+")
    # R's ivreg lists the instruments after the bar, and repeats the controls among them.
    repeated = any(term in predictors for term in effects if term not in (["0"], ["1"]))
    if marks[2:] or repeated or not all(effects):
        raise GaregError(
            "After one '|' come the fixed effects, which are not also predictors, as in "
            "'y ~ x | firm + year'. For instruments, write gareg.effect('y ~ x | firm', data, 'd', "
            "instruments='z'); for clusters, pass cluster=; for a logical or, write I(a | b)."
        )
    absorbed = text[found[bar].end() :].strip()
    return text[: found[bar].start()].rstrip(), None if absorbed in ("0", "1") else absorbed


def absorbed_sets(spec: Any, names: Iterable[Any]) -> list[tuple[Any, ...]]:
    """The sets of effects that one entry of `absorb` spells, each as the labels that it crosses.

    Examples
    --------
    >>> absorbed_sets("firm + ind^year", ["firm", "ind", "year"])
    [('firm',), ('ind', 'year')]
    """
    headers = Headers(dict.fromkeys(names))  # A level of the index may repeat a column.
    sets = [[str(spec)]]
    if isinstance(spec, str) and spec not in headers.position:
        sets = [_crossed(unwrapped(piece), spec) for piece in split(tokenize(spec), "+")]
    found = (dict.fromkeys(headers.locate(crossed, " for absorb")) for crossed in sets)
    distinct = {frozenset(places): places for places in found}
    return [tuple(headers.labels[at] for at in places) for places in distinct.values()]


def _crossed(tokens: list[str], spec: str) -> list[str]:
    pieces = [piece for piece in split(tokens, "^", ":", "#", "*") if piece]
    wrapped = {piece[0] in _FACTORS and len(piece) > 1 for piece in pieces}
    numeric = any(token.startswith("c.") for token in tokens) and "#" in tokens
    # In a formula, the bare name in C(firm):year is a number.
    if "[" in tokens or numeric or (len(wrapped) > 1 and "^" not in tokens):
        raise GaregError(
            f"gareg cannot absorb the varying slopes in {spec!r:.80}. Write them in the formula, "
            "as in C(firm):year, and list that term in keep. For an effect per cell, absorb "
            "'firm^year'."
        )
    return [_name(piece) for piece in pieces] or [spec]


def _name(tokens: list[str]) -> str:
    match tokens:
        case [function, "(", *inner, ")"] if function in _FACTORS:
            return _name(inner)
        case ["Q", "(", quoted, ")"] if is_string(quoted):
            return str(ast.literal_eval(quoted))
        case [name]:
            return name[1:-1] if name[0] == "`" else name.removeprefix("i.")
    raise GaregError(
        f"The data has no column {typeset(tokens)!r:.80} for absorb. Join sets of effects by '+' "
        "and cross columns by '^', as in 'firm + ind^year', with an unusual name in backticks."
    )
