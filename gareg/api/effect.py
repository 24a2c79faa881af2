"""`effect`: check the roles of the terms, run a method, and scale its variance."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from gareg import formula as fm
from gareg.api import arguments
from gareg.effects.methods import METHODS, Plan, Roles, instrumental
from gareg.effects.regressions import Equation, Regressions
from gareg.errors import GaregError
from gareg.estimation.keys import rows_key
from gareg.estimation.notes import constant_columns
from gareg.estimation.setup import final_problem, response_scale
from gareg.formula import caller_namespace
from gareg.results.effect import EffectResults
from gareg.results.records import EffectRecord
from gareg.sample import open_sample, open_store
from gareg.sample.base import Request, Sample, label
from gareg.sample.layouts import whole
from gareg.sample.memory import MemorySample
from gareg.solvers import fixed_effects
from gareg.support.arrays import Ints
from gareg.support.checks import lookup
from gareg.support.threads import working

_WEAK = 10.0
_FEW_CLUSTERS = 30


def effect(
    formula: str,
    data: Any,
    treatment: str | Sequence[str],
    *,
    method: str = "double_selection",
    instruments: str | Sequence[str] | None = None,
    keep: str | Sequence[str] = (),
    weights: Any = None,
    cluster: Any = None,
    absorb: Hashable | Sequence[Hashable] | None = None,
    missing: str = "drop",
    eval_env: Any = 0,
) -> EffectResults:
    """Estimate treatment effects, with controls chosen by the plug-in lasso.

    Controls are chosen for the response and for each treatment, so that leaving out a weak one
    does not bias the effect, and the usual intervals hold.

    Parameters
    ----------
    formula : str
        The response and the candidate controls. It may name the treatments or not.
    data : DataFrame or dict
        As in `fit`.
    treatment : str or sequence of str
        The terms whose effects are wanted.
    method : {"double_selection", "partialling_out"}
        With `instruments`, the controls are always partialled out.
    instruments : str or sequence of str, optional
        Terms that instrument the treatments. Given more columns than treatments, the lasso
        chooses among them.
    keep : str or sequence of str
        Controls of the formula that are always used.
    weights, cluster, absorb, missing, eval_env
        As in `fit`. Errors are robust to heteroskedasticity, or clustered.

    Returns
    -------
    EffectResults

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.statecrime.load_pandas().data
    >>> results = gareg.effect("murder ~ hs_grad + single + white + urban", data, "poverty")
    >>> results.conf_int().shape
    (1, 2)
    """
    plan = lookup("method", method, METHODS)
    terms = {
        "treatment": arguments.term_list("treatment", treatment),
        "instruments": arguments.term_list("instruments", instruments),
        "keep": arguments.term_list("keep", keep),
    }
    if not terms["treatment"]:
        raise GaregError('Name at least one treatment, as in treatment="educ".')
    request = Request(
        formula,
        caller_namespace(eval_env, 1),
        weights,
        cluster,
        arguments.absorbed_columns(absorb),
        missing=arguments.missing_rule(missing),
        roles=fm.Roles(terms["treatment"], terms["instruments"], terms["keep"]),
    )
    plan = instrumental if terms["instruments"] else plan
    with working("gareg.effect"):
        return EffectResults(
            open_sample(data, request, lambda s: _estimate(s, request, terms, plan))
        )


def _estimate(
    sample: Sample,
    request: Request,
    terms: dict[str, tuple[str, ...]],
    method: Callable[[Regressions, Roles], Plan],
) -> EffectRecord:
    design, units = sample.design, sample.units
    roles, keep = _roles(sample, terms)
    count = len(roles.treatments)
    if units.cluster is not None and units.count <= count:
        raise GaregError(
            f"Clustered errors for {count} treatment columns need more than the {units}. "
            "Cluster on a finer column."
        )
    store = open_store(sample, whole(sample))
    train = store.layout.final
    problem, scaling = final_problem(store, response_scale(store), design.intercept, keep)
    data = Regressions(store, problem, scaling)
    fixed = store.effects_rank(train) or design.intercept
    free = sample.n - fixed - len(scaling.kept)
    everything = (
        roles.controls
        if len(roles.controls) + count < free and problem.gram is not None
        else keep[:0]
    )
    _check_varies(data, roles, roles.treatments, everything, request)
    plan = method(data, roles)
    union = data.independent(plan.union)
    if len(union) + max(count, len(plan.instruments)) >= free:
        raise GaregError(
            f"The {sample.n:,} rows leave no degrees of freedom after the {len(union):,} chosen "
            "controls and the terms that are always used. Drop terms from keep or absorb."
        )
    _check_varies(data, roles, roles.treatments, union, request)
    _check_varies(data, roles, plan.instruments, union, request)

    equations = [plan.equation]
    if len(plan.instruments):
        instruments = data.residuals(data.variables(plan.instruments), union)
        treatments = data.residuals(data.variables(roles.treatments), union)
        equations += [Equation(d, instruments, instruments) for d in treatments]
    (theta, cov), *first = (
        (coefs, cov * _small_sample(sample, len(union) + len(scaling.kept) + len(coefs), fixed))
        for coefs, cov in data.solve(equations)
    )
    first_stage = tuple(
        float(b @ np.linalg.pinv(v) @ b) / len(b) if v.any() else math.inf for b, v in first
    )
    scale = scaling.inverse[roles.treatments] / scaling.inverse[-1]

    notes = constant_columns(store, scaling)
    if min(first_stage, default=_WEAK) < _WEAK:
        notes.append(
            f"The instruments are weak (first-stage F {min(first_stage):.1f}, under {_WEAK:g}), so "
            "the estimate may be biased and the interval too short."
        )
    if units.cluster is not None and units.count < _FEW_CLUSTERS:
        notes.append(f"With only {units.count} clusters, the standard errors may be too small.")

    def named(columns: Ints) -> tuple[str, ...]:
        return tuple(roles.names[j] for j in columns)

    return EffectRecord(
        formula=request.formula,
        response=design.response,
        method=plan.method,
        names=named(roles.treatments),
        coefs=theta * scale,
        cov=cov * np.outer(scale, scale),
        df=math.inf if units.cluster is None else units.count - 1.0,
        nobs=sample.n,
        dropped=sample.dropped,
        weights=label("weights", request.weights),
        cluster=label("cluster", request.cluster),
        clusters=None if units.cluster is None else units.count,
        absorb=request.absorb,
        candidates=len(roles.controls),
        keep=named(keep),
        selected=named(plan.union),
        chosen={roles.names[j]: named(columns) for j, columns in plan.chosen.items()},
        instruments=named(plan.instruments),
        offered=len(roles.instruments),
        first_stage=first_stage,
        rows_key=rows_key(store),
        notes=tuple(notes),
    )


def _roles(sample: Sample, terms: dict[str, tuple[str, ...]]) -> tuple[Roles, Ints]:
    design = sample.design
    assert design.roles is not None
    treatments, instruments = design.roles.treatments, design.roles.instruments
    if not len(treatments):
        raise GaregError(
            f"The treatment {terms['treatment'][0]!r} has one level only. Check the rows."
        )
    if terms["instruments"] and len(instruments) < len(treatments):
        raise GaregError(
            f"{len(treatments)} treatment columns need at least as many instrument columns, but "
            f"there are {len(instruments)}. Add instruments, or move exogenous terms to keep."
        )
    controls, keep = design.roles.candidates, design.roles.keep
    return Roles((*design.columns, design.response), treatments, instruments, controls), keep


def _check_varies(
    data: Regressions, roles: Roles, columns: Ints, controls: Ints, request: Request
) -> None:
    """Refuse a treatment or instrument that has no variation of its own."""
    spanned = np.setdiff1d(columns, data.independent(np.concatenate([controls, columns])))
    if not len(spanned):
        return
    j, role = spanned[0], "treatment" if columns is roles.treatments else "instrument"
    if data.scaling.inverse[j] == 0.0 and request.absorb:
        cause, remedy = "is spanned by the fixed effects", "Absorb effects within which it varies"
    elif data.scaling.inverse[j] == 0.0:
        cause, remedy = "is constant", "Check the rows in use"
    elif data.problem.diagonal[j] == 0.0:
        cause, remedy = "is spanned by the controls in keep", "Drop those that reproduce it"
    elif j not in data.independent(columns):
        cause, remedy = f"is spanned by the other {role}s", "Drop one of them"
    else:
        slopes = np.abs(data.residuals(data.variables([j]), controls)[0, controls])
        cause = f"is spanned by the controls, chiefly {roles.names[controls[slopes.argmax()]]!r}"
        remedy = "Drop those that reproduce it"
    raise GaregError(
        f"The {role} {roles.names[j]!r} {cause}, so the effect is not identified. {remedy}."
    )


def _small_sample(sample: Sample, slopes: int, fixed: int) -> float:
    """The factor on the sandwich, for this many slopes and fixed effects (or an intercept)."""
    n, clusters = sample.n, sample.units.count
    if sample.units.cluster is None:
        return n / (n - slopes - max(fixed - 1, 0))
    if isinstance(sample, MemorySample) and sample.absorbed and sample.part.clusters is not None:
        # Effects nested in the clusters cost no degrees of freedom, as in reghdfe and fixest.
        crossing = [g for g in sample.absorbed if not g.nested_in(sample.part.clusters)]
        fixed = (
            fixed_effects.rank([g.codes for g in crossing], [len(g.levels) for g in crossing]) or 1
        )
    return clusters / (clusters - 1) * (n - 1) / (n - slopes - fixed)
