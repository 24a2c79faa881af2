"""The arguments that decide which rows and columns are used, settled against the data's names."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.sample.roster import Sources, is_name
from gareg.sample.schemes import KFold, Rolling, Scheme
from gareg.sample.timeline import is_dated


@dataclass(frozen=True)
class Request:
    """What a call asks of the data.

    Attributes
    ----------
    scheme : Scheme or None
        None leaves it to what is known of time.
    roles : Roles or None
        The terms that `effect` treats apart.
    linear : bool
        Whether the response is fitted by least squares, so that an offset can be taken off it.
    binary, counts : bool
        Whether the response may be two labels; whether a group of zeros has no finite effect.
    no_effects : str
        The family's name, if it cannot absorb fixed effects.
    """

    formula: str
    namespace: Any
    sources: Sources
    absorb: tuple[Hashable, ...] = ()
    scheme: Scheme | None = None
    missing: str = "drop"
    roles: fm.Roles | None = None
    linear: bool = True
    binary: bool = False
    counts: bool = False
    no_effects: str = ""


@dataclass(frozen=True)
class Settled:
    """A request with its formula read, and with every default filled in."""

    request: Request
    formula: fm.Formula
    sources: Sources
    scheme: Scheme

    @property
    def names(self) -> list[Hashable]:
        """Every column, or level of the index, that is read."""
        return list(dict.fromkeys([*self.formula.variables, *self.sources.names]))


def settle(request: Request, columns: Sequence[Any], index: pd.Index) -> Settled:
    """Read the request against these columns and this index."""
    levels = [name for name in index.names if name is not None]
    piped = fm.split_absorbed(request.formula)[1]
    entries = request.absorb if piped is None else (*request.absorb, piped)
    sets = [each for entry in entries for each in fm.absorbed_sets(entry, [*columns, *levels])]
    if sets and request.no_effects:
        raise GaregError(
            f"absorb does not go with the {request.no_effects} family: effects estimated on few "
            "rows each would bias the slopes. It goes with 'gaussian' and 'poisson'. For large "
            "groups, write C(group) in the formula."
        )
    distinct = {frozenset(each): each for each in sets}
    sources = replace(request.sources, absorb=tuple(distinct.values()))
    if request.scheme is not None:
        sources = request.scheme.with_sources(sources)
    if may_be_dated(sources, index) and index.is_unique and not index.hasnans:
        sources = replace(sources, dated_index=True)
    formula = fm.parse(
        request.formula,
        columns,
        exclude=sources.names,
        namespace=request.namespace,
        index=levels,
        roles=request.roles,
        labelled_response=request.binary,
        absorbed=sources.absorb,
    )
    scheme, sources = settle_scheme(request.scheme, sources, formula)
    # The formula has taken what it needs of the caller's variables, which cannot go to a worker.
    return Settled(replace(request, namespace=None), formula, sources, scheme)


def settle_scheme(
    scheme: Scheme | None, sources: Sources, formula: fm.Formula | None
) -> tuple[Scheme, Sources]:
    """The default is rolling origins for a series or a lead. Folds keep a panel's units whole."""
    if scheme is None:
        series = sources.panel is None and sources.cluster is None
        scheme = (
            Rolling(step=None)
            if sources.timed and (series or (formula and formula.horizon))
            else KFold()
        )
    scheme = scheme.for_formula(formula, sources)
    if sources.cluster is None and not scheme.ordered:
        sources = replace(sources, cluster=sources.panel)
    return scheme, sources


def may_be_dated(sources: Sources, index: pd.Index) -> bool:
    """Whether this index, if it has no duplicates, tells the time."""
    given = sources.time, sources.panel, sources.cluster
    unclaimed = all(source is None for source in given) and not sources.absorb
    return unclaimed and is_dated(index)


def label(role: str, argument: Any) -> Any:
    """What the summary calls an argument: its column's name, or its role."""
    if argument is None:
        return None
    return np.array(argument).item() if is_name(argument) else role


def check_names(**arguments: Any) -> None:
    """Refuse values where only a column's name will do."""
    for role, argument in arguments.items():
        if argument is not None and not is_name(argument):
            raise GaregError(
                f"{role} takes the name of one column or index level, not {argument!r:.60}."
            )
