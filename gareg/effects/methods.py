"""Each method selects controls and ends on one moment condition."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gareg.effects.regressions import Equation, Regressions
from gareg.errors import GaregError
from gareg.support.arrays import Floats, Ints
from gareg.tuning.plugin import Selection


@dataclass(frozen=True)
class Roles:
    """The design's columns, by the part they play. `names` ends with the response."""

    names: tuple[str, ...]
    treatments: Ints
    instruments: Ints
    controls: Ints

    @property
    def response(self) -> int:
        return len(self.names) - 1


@dataclass(frozen=True)
class Plan:
    """The equation to solve, the controls chosen for each column, and the instruments in use."""

    method: str
    equation: Equation
    chosen: dict[int, Ints]
    instruments: Ints = field(default_factory=lambda: np.zeros(0, np.intp))

    @property
    def union(self) -> Ints:
        return _union(list(self.chosen.values()))


def _union(sets: list[Ints]) -> Ints:
    return np.unique(np.concatenate(sets))


def _left(selections: list[Selection]) -> Floats:
    return np.array([selection.residual for selection in selections])


def _partial_out(data: Regressions, roles: Roles) -> tuple[Floats, dict[int, Ints]]:
    """Post-lasso residuals of the response, the treatments and the instruments, in that order."""
    columns = [roles.response, *roles.treatments.tolist(), *roles.instruments.tolist()]
    found = data.post_lasso((data.variables(columns), roles.controls))
    return _left(found), {j: each.selected for j, each in zip(columns, found, strict=True)}


def double_selection(data: Regressions, roles: Roles) -> Plan:
    """Least squares on the treatments and every control chosen for them or for the response."""
    chosen = _partial_out(data, roles)[1]
    left = data.residuals(data.variables(list(chosen)), _union(list(chosen.values())))
    return Plan("double selection", Equation(left[0], left[1:], left[1:]), chosen)


def partialling_out(data: Regressions, roles: Roles) -> Plan:
    """The response's post-lasso residual on the treatments'."""
    left, chosen = _partial_out(data, roles)
    return Plan("partialling out", Equation(left[0], left[1:], left[1:]), chosen)


def instrumental(data: Regressions, roles: Roles) -> Plan:
    """Instrumental variables on residuals; with spare instruments, the lasso picks among them."""
    count = len(roles.treatments)
    if len(roles.instruments) == count:
        left, chosen = _partial_out(data, roles)
        equation = Equation(left[0], left[1 : 1 + count], left[1 + count :])
        return Plan("IV, partialling out", equation, chosen, roles.instruments)
    treatments = data.variables(roles.treatments)
    outcome, *first = data.post_lasso(
        (data.variables([roles.response]), roles.controls),
        (treatments, np.union1d(roles.controls, roles.instruments)),
    )
    picked = [np.intersect1d(each.selected, roles.instruments) for each in first]
    if min(map(len, picked)) == 0 or len(_union(picked)) < count:
        weakest = roles.names[roles.treatments[np.argmin([len(each) for each in picked])]]
        raise GaregError(
            f"The lasso chose {len(_union(picked))} of the {len(roles.instruments)} instruments, "
            f"too few to identify the effect of {weakest!r}: they are weak. Find stronger ones, "
            "or pass exactly one instrument per treatment and read its first-stage F."
        )
    predicted = treatments - _left(first)
    second = data.post_lasso((predicted, roles.controls))
    instruments = _left(second)
    chosen = {roles.response: outcome.selected}
    for j, stage, again in zip(roles.treatments.tolist(), first, second, strict=True):
        chosen[j] = np.intersect1d(_union([stage.selected, again.selected]), roles.controls)
    equation = Equation(outcome.residual, treatments - (predicted - instruments), instruments)
    return Plan("IV, lasso instruments", equation, chosen, _union(picked))


METHODS: dict[str, Callable[[Regressions, Roles], Plan]] = {
    "double_selection": double_selection,
    "partialling_out": partialling_out,
}
