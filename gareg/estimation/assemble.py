"""Gather a tuned fit into its record."""

from __future__ import annotations

import numpy as np

from gareg.errors import GaregError, warn
from gareg.estimation import notes
from gareg.estimation.absorbed import estimate_effects
from gareg.estimation.crossval import MEASURES
from gareg.estimation.keys import folds_key, rows_key
from gareg.estimation.reported import Reported, report
from gareg.estimation.setup import Choices
from gareg.estimation.tuned import Tuned
from gareg.generalization.losses import pooled
from gareg.generalization.sizes import sizes_of
from gareg.results.prediction import fitted_values
from gareg.results.records import About, Curve, Fit, Gaps, Record, RowValues
from gareg.sample.base import Request, is_name, label
from gareg.sample.memory import MemorySample
from gareg.sample.problem import is_constant
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, average


def assemble(
    stores: list[Store], request: Request, choices: Choices, tuned: Tuned, remarks: list[str]
) -> tuple[Record, RowValues | None]:
    """The record of the fit and, for data in memory, its per-row output."""
    store, recipe, chosen = stores[0], tuned.recipe, tuned.chosen
    sample, layout, design = store.sample, store.layout, store.sample.design
    unit = recipe.y_scale**2
    memory = sample if isinstance(sample, MemorySample) else None
    held_out = np.full(sample.n, np.nan) if memory else None
    reported = report(store, recipe, tuned.problem, tuned.solved, chosen)
    outcomes = [
        each.finish(tuned.points, chosen, None if i else held_out)
        for i, each in enumerate(tuned.rounds)
    ]
    measures = dict(zip(MEASURES, average([o.measures for o in outcomes]).tolist(), strict=True))
    rho = min((outcome.rho for outcome in outcomes), key=lambda rho: rho.value)
    intercept = design.intercept and not request.absorb
    curve = _curve(tuned, reported, intercept)

    train_variance, test_variances = _variances(stores)
    names = ("Intercept",) * intercept + design.columns
    pair, fixed = reported.pair, recipe.fixed(store, layout.final)
    coefs = np.column_stack([pair.intercepts, 0.0 - pair.spread[:, :-1]])
    std_coefs = np.column_stack([np.zeros(2), reported.standardized])
    model, baseline = (
        Fit(
            penalty.name,
            # Without slopes the two are one number, and R² must be 0, not rounding.
            train_variance
            if fixed and not coefs[i, 1:].any()
            else float(reported.solved.ete[point]) * unit,
            measures.pop(split_ete) * unit,
            train_variance,
            sum(test_variances) / len(test_variances),
            float(reported.solved.df[point]) + fixed,
            pooled([outcome.losses[i] for outcome in outcomes]),
            names,
            coefs[i, 1 - intercept :],
            std_coefs[i, 1 - intercept :],
            float(reported.solved.df[point]),
        )
        for i, (penalty, point, split_ete) in enumerate(
            [(recipe.penalty, chosen, "ete"), (recipe.baseline, -1, "baseline_ete")]
        )
    )

    remarks = [
        *remarks,
        *notes.about_columns(store, tuned),
        *notes.about_tuning(store, choices, tuned),
    ]
    if not (tuned.solved.converged and all(each.converged for each in tuned.rounds)):
        remarks.append(notes.NOT_CONVERGED)
        warn(notes.NOT_CONVERGED)
    lam, historical = float(curve.lams[chosen]), outcomes[0].historical
    roles = {"weights": request.weights, "cluster": request.cluster}
    labels = {role: label(role, argument) for role, argument in roles.items()}
    about = About(
        formula=design.formula,
        response=design.response,
        penalty=recipe.penalty.description,
        scheme=layout.description,
        rule=notes.rule_name(choices, recipe.penalty),
        nobs=store.rows_in(layout.scaling) if layout.kind == "validation" else sample.n,
        dropped=sample.dropped,
        weights=labels["weights"],
        cluster=labels["cluster"],
        by_name={role: is_name(argument) for role, argument in roles.items()},
        clusters=None if sample.units.cluster is None else sample.units.count,
        keep=tuple(design.columns[j] for j in recipe.keep),
        glmnet_lam=lam * recipe.y_scale / 2
        if recipe.penalty.glmnet_scale and not recipe.own
        else None,
        gr2_repeats=tuple(
            model.rsquared * (1.0 - outcome.losses[0].mean / variance)
            for outcome, variance in zip(outcomes, test_variances, strict=True)
        ),
        rsquared_historical=(
            (1.0 - model.ege / historical, 1.0 - baseline.ege / historical)
            if historical > 0
            else None
        ),
        rows_key=rows_key(store),
        folds_key=folds_key(stores),
        notes=tuple(remarks),
    )
    gaps = Gaps(
        **reported.gaps(),
        **measures,
        split_rho=rho.value,
        split_rows=rho.rows,
        split_columns=rho.columns,
    )
    sizes = sizes_of(layout, sample.units, store.units_in, recipe.y_scale)
    if memory is None or held_out is None:
        return Record(about, model, baseline, curve, sizes, gaps, ()), None
    blocks = layout.label(np.arange(sample.n), memory.part.clusters)
    effects, groups = estimate_effects(memory, blocks, layout.final, coefs[:, 1:])
    record = Record(about, model, baseline, curve, sizes, gaps, effects)
    encoded, own = memory.part.encoded, slice(len(memory.index))
    fitted = fitted_values(record, 0, encoded, groups)
    return record, RowValues(
        memory.index, encoded.y[own].copy(), fitted[own], held_out[own], blocks[own]
    )


def _variances(stores: list[Store]) -> tuple[float, list[float]]:
    """The response's variance on the training rows, and on each repeat's held-out rows."""
    sets = [stores[0].response(stores[0].layout.final), *(s.held_out_response() for s in stores)]
    for y, side in zip(sets, ("training", "held-out"), strict=False):
        if is_constant(y.cross[0] / y.weight, y.mean)[0]:
            raise GaregError(
                f"The response is constant on the {y.count:,} {side} rows, so R² does not exist "
                "there. Use K-fold cross-validation, or a split with more rows on that side."
            )
    train, *tests = (float(y.cross[0, 0] / y.weight) for y in sets)
    return train, tests


def _curve(tuned: Tuned, reported: Reported, intercept: bool) -> Curve:
    solved, points, unit = reported.solved, slice(tuned.points), tuned.recipe.y_scale**2
    forms = solved.residuals.take(points)
    columns, coefs = forms.columns[:-1], 0.0 - forms.slopes[:, :-1]
    inverse = solved.scaling.inverse[columns]
    scales: Floats = 1.0 / np.where(inverse > 0.0, inverse * tuned.recipe.y_scale, np.inf)
    if intercept:
        columns, scales = np.append(0, columns + 1), np.append(0.0, scales)
        coefs = np.column_stack([forms.intercepts, coefs])
    return Curve(
        tuned.recipe.penalty.parameter,
        tuned.recipe.lams[points],
        solved.df[points],
        solved.ete[points] * unit,
        tuned.ege * unit,
        tuned.se * unit,
        tuned.chosen,
        columns,
        coefs,
        scales,
    )
