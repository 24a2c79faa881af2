"""Each method selects controls and ends on one moment condition."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gareg.effects.regressions import Equation, Regressions
from gareg.effects.roles import Cast
from gareg.effects.selection import Selector, union
from gareg.errors import GaregError
from gareg.support.arrays import Floats, Ints
from gareg.tuning.plugin import Selection, most_correlated


@dataclass(frozen=True)
class Plan:
    """The equation to solve, the controls chosen for each column, and the instruments in use."""

    method: str
    equation: Equation
    chosen: dict[int, Ints]
    instruments: Ints = field(default_factory=lambda: np.zeros(0, np.intp))

    @property
    def controls(self) -> Ints:
        return union(*self.chosen.values())


def _left(selections: list[Selection]) -> Floats:
    return np.array([selection.residual for selection in selections])


def choose(
    selector: Selector, cast: Cast, endogenous: list[int], exogenous: Ints
) -> tuple[dict[int, Ints], Ints]:
    """The controls for each of these columns, and those among them that were added."""
    columns, data = [*endogenous, *exogenous.tolist()], selector.data
    found = selector.post_lasso((data.variables(columns), cast.controls))
    selector.learn_costs(found[len(endogenous) :], cast.controls)
    chosen = {
        j: selector.with_parents(each.selected) for j, each in zip(columns, found, strict=True)
    }
    added = selector.additions(data.variables(exogenous), cast.controls, union(*chosen.values()))
    added = [selector.with_parents(more) for more in added]
    for j, more in zip(exogenous.tolist(), added, strict=True):
        chosen[j] = union(chosen[j], more)
    return chosen, union(*added)


def least_squares(data: Regressions, cast: Cast, controls: Ints) -> Equation:
    left = data.residuals(data.variables([cast.response, *cast.treatments]), controls)
    return Equation(left[0], left[1:], left[1:])


def two_stage(data: Regressions, cast: Cast, controls: Ints, instruments: Ints) -> Equation:
    """Two-stage least squares."""
    equation = least_squares(data, cast, controls)
    unexplained = data.residuals(data.variables(cast.treatments), union(controls, instruments))
    return Equation(equation.outcome, equation.regressors, equation.regressors - unexplained)


def double_selection(selector: Selector, cast: Cast) -> Plan:
    """Least squares on the treatments and every control chosen for them or for the response."""
    chosen = choose(selector, cast, [cast.response], cast.treatments)[0]
    return Plan(
        "double selection", least_squares(selector.data, cast, union(*chosen.values())), chosen
    )


def _each_on_its_own(data: Regressions, chosen: dict[int, Ints], shared: Ints) -> Floats:
    return np.vstack(
        [data.residuals(data.variables([j]), union(own, shared)) for j, own in chosen.items()]
    )


def partialling_out(selector: Selector, cast: Cast) -> Plan:
    """The response's post-lasso residual on the treatments'. Added controls serve them all."""
    chosen, added = choose(selector, cast, [cast.response], cast.treatments)
    left = _each_on_its_own(selector.data, chosen, added)
    return Plan("partialling out", Equation(left[0], left[1:], left[1:]), chosen)


def instrumental(selector: Selector, cast: Cast) -> Plan:
    """Instrumental variables. The lasso picks among spare instruments that are not kept."""
    data = selector.data
    count = len(cast.treatments)
    endogenous = [cast.response, *cast.treatments.tolist()]
    instruments, method = cast.instruments, "IV, double selection"
    if count < len(instruments) > len(cast.kept_instruments):
        first = selector.post_lasso(
            (data.variables(cast.treatments), union(cast.controls, instruments)),
            forced=cast.kept_instruments,
        )
        if not selector.adds:
            return _lasso_instruments(selector, cast, first)
        instruments = _picked(selector, cast, first)
        method = "IV, lasso instruments"
    chosen = choose(selector, cast, endogenous, instruments)[0]
    if not selector.adds and len(instruments) == count:
        left = _each_on_its_own(data, chosen, instruments[:0])
        equation = Equation(left[0], left[1 : 1 + count], left[1 + count :])
        return Plan("IV, partialling out", equation, chosen, instruments)
    # A centred product of instruments needs its lower-order controls.
    parents = np.intersect1d(selector.with_parents(instruments), cast.controls)
    for j in cast.treatments.tolist():
        chosen[j] = union(chosen[j], parents)
    controls = union(*chosen.values())
    if len(instruments) > count:
        instruments = np.intersect1d(
            data.independent(np.concatenate([controls, instruments])), instruments
        )
    return Plan(method, two_stage(data, cast, controls, instruments), chosen, instruments)


def _picked(selector: Selector, cast: Cast, first: list[Selection]) -> Ints:
    """The first stages' instruments. If they are too few, the most correlated ones stand in."""
    data = selector.data
    picked = union(cast.kept_instruments, *(each.selected for each in first))
    for stage in first:
        own = np.intersect1d(union(stage.selected, cast.kept_instruments), cast.instruments)
        if not len(own) or len(np.intersect1d(picked, cast.instruments)) < len(first):
            others = np.setdiff1d(cast.instruments, picked)
            products = data.products(stage.residual[None])[0]
            picked = union(picked, most_correlated(data.problem, products, others, 1))
    return np.intersect1d(selector.with_parents(picked), cast.instruments)


def _lasso_instruments(selector: Selector, cast: Cast, first: list[Selection]) -> Plan:
    """The recipe of Chernozhukov, Hansen and Spindler (2015), as hdm has it."""
    data = selector.data
    picked = [np.intersect1d(each.selected, cast.instruments) for each in first]
    if min(map(len, picked)) == 0 or len(union(*picked)) < len(first):
        weakest = cast.names[cast.treatments[np.argmin([len(each) for each in picked])]]
        raise GaregError(
            f"The lasso chose {len(union(*picked))} of the {len(cast.instruments)} instruments, "
            f"too few to identify the effect of {weakest!r}: they are weak. Leave select out, for "
            "an interval that is valid however weak they are."
        )
    treatments = data.variables(cast.treatments)
    predicted = treatments - _left(first)
    outcome, *second = selector.post_lasso(
        (np.vstack([data.variables([cast.response]), predicted]), cast.controls)
    )
    instruments, chosen = _left(second), {cast.response: outcome.selected}
    for j, stage, again in zip(cast.treatments.tolist(), first, second, strict=True):
        chosen[j] = np.intersect1d(union(stage.selected, again.selected), cast.controls)
    equation = Equation(outcome.residual, treatments - (predicted - instruments), instruments)
    return Plan("IV, lasso instruments", equation, chosen, union(*picked))


METHODS: dict[str, Callable[[Selector, Cast], Plan]] = {
    "double_selection": double_selection,
    "partialling_out": partialling_out,
}
