"""Checks on the arguments that `fit` and `effect` share, made before any work."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from gareg.errors import GaregError
from gareg.families import Family
from gareg.penalties.base import Penalty
from gareg.sample.request import Request, check_names
from gareg.sample.roster import Sources, is_name
from gareg.support.arrays import Floats
from gareg.support.checks import check_number, lookup


def term_list(role: str, terms: Any) -> tuple[str, ...]:
    """One term or several, as a tuple."""
    if terms is None:
        return ()
    listed = (
        tuple(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else (terms,)
    )
    if not all(isinstance(term, str) for term in listed):
        raise GaregError(f'{role} takes terms as text, as in {role}=["educ", "C(region)"].')
    return tuple(dict.fromkeys(listed))


def absorbed_columns(absorb: Any) -> tuple[Hashable, ...]:
    """One column name or several, as a tuple."""
    if absorb is None:
        return ()
    names = absorb if isinstance(absorb, list | tuple) else [absorb]
    if not all(map(is_name, names)):
        raise GaregError('absorb takes column names, as in absorb=["state", "year"].')
    return tuple(dict.fromkeys(names))


def given_grid(lam: Any, penalty: Penalty) -> Floats | None:
    """The user's grid, strongest penalty first."""
    if lam is None:
        return None
    values = np.array(lam, object).ravel().tolist()
    if not values:
        raise GaregError("lam is empty. Give at least one value, or None for the default grid.")
    grid = np.unique([check_number("lam", value, 0, 1e100, ends="[]") for value in values])
    if penalty.parameter == "none" and grid.any():
        raise GaregError(f"{penalty.name} has no penalty for lam to set. Leave lam out.")
    return grid if penalty.parameter == "t" else grid[::-1].copy()


def sources(weights: Any, cluster: Any, time: Any, panel: Any, two_ways: bool = False) -> Sources:
    """Where the rows' keys come from. With `two_ways`, `cluster` may name two columns."""
    check_names(time=time, panel=panel)
    crossed = None
    # A longer list holds each row's label.
    short = isinstance(cluster, list | tuple) and 0 < len(cluster) <= 3
    if short and all(isinstance(name, str) for name in cluster):
        if len(cluster) > 1 + two_ways:
            most = "two columns" if two_ways else "one column here; gareg.effect takes two"
            raise GaregError(f"cluster takes at most {most}, not {list(cluster)}.")
        cluster, crossed = (*dict.fromkeys(cluster), None)[:2]
    return Sources(weights, cluster, crossed, time=time, panel=panel)


def request(
    formula: str, namespace: Any, family: Family, keys: Sources, absorb: Any, missing: object
) -> Request:
    return Request(
        formula=formula,
        namespace=namespace,
        sources=keys,
        absorb=absorbed_columns(absorb),
        missing=lookup("missing", missing, {"drop": "drop", "raise": "raise"}),
        linear=family.linear,
        binary=family.binary,
        counts=family.counts,
        no_effects="" if family.absorbs else family.key,
    )
