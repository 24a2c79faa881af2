"""What terms and losses are called, and the cut of a long table."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

from gareg.errors import GaregError
from gareg.families import Family, Quantile
from gareg.support.checks import check_count

Rename = Mapping[str, str] | Callable[[str], str] | None


def renamer(rename: Rename) -> Callable[[str], str]:
    """The label of a name. A mapping also reaches the factors of dummies and interactions."""
    if rename is None:
        return str
    if isinstance(rename, Mapping):
        return lambda name: _mapped(name, rename)
    if callable(rename):
        return lambda name: str(rename(name))
    raise GaregError(
        f'rename must be a dict such as {{"educ": "Education"}}, or a function, not {rename!r:.60}.'
    )


def _mapped(name: str, labels: Mapping[str, str]) -> str:
    if name in labels:
        return str(labels[name])
    parts = []
    for part in factors(name):
        ends = [len(part), *(bracket.start() for bracket in re.finditer(r"\[", part))]
        end = next((end for end in ends if part[:end] in labels), None)
        parts.append(part if end is None else str(labels[part[:end]]) + part[end:])
    return joined(":", parts)


def joined(separator: str, labels: Iterable[str]) -> str:
    """As `str.join`, which would lose the code of a `Latex` label."""
    return reduce(lambda left, right: left + separator + right, labels)


def factors(name: str) -> list[str]:
    """The parts of an interaction's name: it is split at colons outside brackets."""
    parts, depth = [""], 0
    for c in name:
        depth += (c in "([") - (c in ")]")
        if c == ":" and not depth:
            parts.append("")
        else:
            parts[-1] += c
    return parts


def distinct(names: Iterable[str], label: Callable[[str], str]) -> list[str]:
    """The labels of one fit's names, which must still tell them apart."""
    names = list(names)
    labels = list(map(label, names))
    if len(set(labels)) < len(set(names)):
        ((twice, _),) = Counter(labels).most_common(1)
        raise GaregError(f"rename gives two terms the label {twice!r:.60}. Give each its own.")
    return labels


def loss_name(family: Family) -> str:
    """A name that two families share only if their errors compare, as a logit's and a probit's."""
    if isinstance(family, Quantile):
        return f"check loss at {family.tau:g}"
    kind = "binomial " if family.binary else "Poisson " if family.counts else ""
    return kind + family.loss_name


def row_limit(max_rows: object) -> int | None:
    return None if max_rows is None else check_count("max_rows", max_rows)
