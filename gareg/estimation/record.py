"""Fit a sample, and gather what the results need into a record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gareg.errors import warn
from gareg.estimation import notes
from gareg.estimation.fitter import Choices, Fitter, Reported
from gareg.estimation.held_out import Outcome, errors_of, evidence, hold_out, rows_of
from gareg.estimation.keys import folds_key, rows_key
from gareg.estimation.likelihood.fitter import LikelihoodFitter
from gareg.estimation.likelihood.strata import stratified
from gareg.estimation.reporting import has_intercept
from gareg.estimation.search import Search, search
from gareg.estimation.squares.fitter import SquaresFitter
from gareg.generalization.best_split import best_scheme, usual_folds
from gareg.generalization.sizes import sizes_of
from gareg.results.records import About, Fit, Gaps, Record, SplitGaps, Timing
from gareg.results.rows import HeldOutRows
from gareg.sample import open_store
from gareg.sample.base import Sample
from gareg.sample.layouts import Layout
from gareg.sample.request import label
from gareg.sample.roster import is_name
from gareg.sample.schemes import Scheme
from gareg.sample.stores import Store


def fitter_for(store: Store, choices: Choices) -> Fitter:
    return (SquaresFitter if choices.family.quadratic else LikelihoodFitter)(store, choices)


@dataclass(frozen=True)
class Tuned:
    """A search along the grid, its choice, and the models that it reports."""

    stores: list[Store]
    search: Search
    chosen: int
    reported: Reported

    @staticmethod
    def of(sample: Sample, scheme: Scheme, choices: Choices, seed: int) -> Tuned:
        layouts = sample.lay_out(scheme, seed)
        if scheme.random and not choices.family.linear:
            layouts = [stratified(sample, layout, choices.family) for layout in layouts]
        stores = [open_store(sample, layout) for layout in layouts]
        found = search([fitter_for(store, choices) for store in stores], choices.rule, choices.lams)
        chosen = choices.rule.choose(found.scores)
        return Tuned(stores, found, chosen, found.paths[0].report(chosen, found.points))

    @property
    def layout(self) -> Layout:
        return self.stores[0].layout


def fit_sample(sample: Sample, choices: Choices, seed: int) -> tuple[Record, HeldOutRows, Layout]:
    """The record of the fit, its held-out rows, and the first layout of its splits."""
    scheme, remarks = _definite_scheme(sample, choices, seed)
    tuned = Tuned.of(sample, scheme, choices, seed)
    outcomes, fitter = hold_out(tuned.search, tuned.chosen, tuned.reported), tuned.search.fitters[0]
    model, baseline = (_fit(sample, outcomes, tuned.reported, which) for which in (0, 1))
    rows = rows_of(outcomes, sample.part.matrix.y if sample.part else None)
    within = tuned.stores[0].new_groups
    remarks += [
        *tuned.reported.notes,
        *notes.about_grid(choices, tuned.search.scores[0].lams, tuned.chosen),
    ]
    remarks += notes.about_rows(sample, tuned.layout, outcomes[0], rows, within > 0.0)
    if not all(paths.converged for paths in tuned.search.paths):
        remarks.append(notes.NOT_CONVERGED)
        warn(notes.NOT_CONVERGED)
    assert tuned.reported.curve is not None
    record = Record(
        about=_about(sample, choices, tuned, outcomes, (model, baseline), remarks),
        model=model,
        baseline=baseline,
        curve=replace(
            tuned.reported.curve,
            ege=tuned.search.ege * fitter.unit,
            se=tuned.search.se * fitter.unit,
        ),
        sizes=sizes_of(tuned.layout, sample.roster.units, fitter.units_in, fitter.unit),
        gaps=_gaps(tuned.reported, outcomes, fitter.spread),
        effects=tuned.reported.effects,
        discrimination=outcomes[0].discrimination,
    )
    return record, rows, tuned.layout


def _definite_scheme(sample: Sample, choices: Choices, seed: int) -> tuple[Scheme, list[str]]:
    """Turn an "auto" scheme into a definite one, with h from a pilot fit."""
    scheme, n = sample.settled.scheme, sample.roster.units.count
    if not scheme.automatic:
        return scheme, []
    pilot = Tuned.of(sample, usual_folds(n), choices, seed).reported
    h = float(pilot.df[0]) + pilot.fixed
    return best_scheme(scheme, n, h, f"a pilot fit with {h:.4g} parameters")


def _fit(sample: Sample, outcomes: Sequence[Outcome], reported: Reported, which: int) -> Fit:
    first = 0 if has_intercept(sample) else 1
    return Fit(
        **vars(errors_of(outcomes, reported, which)),
        names=("Intercept", *sample.design.columns)[first:],
        coefs=reported.coefs[which, first:],
        std_coefs=reported.std_coefs[which, first:],
        df_model=float(reported.df[which]),
    )


def _gaps(reported: Reported, outcomes: Sequence[Outcome], spread: float) -> Gaps:
    coefs, scorings = reported.std_coefs[:, 1:], [outcome.scoring for outcome in outcomes]
    union = np.flatnonzero(coefs.any(axis=0))
    change, curvature, rho = (coefs[1] - coefs[0])[union], 0.0, 0.0
    assert reported.gram is not None
    if (found := reported.gram(union)) is not None:
        curvature, rho = max(float(change @ found[0] @ change), 0.0), found[1]
    of_splits, of_reported = (
        [replace(e, mean=e.mean / spread) for e in evidence(outcomes, c)] for c in (2, 3)
    )
    by_split = [scoring.by_split for scoring in scorings if scoring.by_split]
    apart = sum(scoring.apart for scoring in scorings) / len(scorings)
    return Gaps(
        norm=float(np.linalg.norm(change)),
        norms=float(np.linalg.norm(coefs, axis=1).sum()),
        curvature=curvature,
        rho=rho,
        predictions=apart if by_split else of_splits[-1].mean,
        squares=sum(scoring.squares for scoring in scorings) / len(scorings),
        by_split=_over_repeats(by_split) if by_split else None,
        evidence=(*of_splits, *of_reported),
        difference_se=sum(outcome.difference_se for outcome in outcomes) / len(outcomes),
    )


def _over_repeats(repeats: list[SplitGaps]) -> SplitGaps:
    """The means, and the least ρ."""
    names = "ege", "baseline_ege", "endogeneity", "printed_endogeneity"
    means: dict[str, Any] = {
        name: sum(getattr(each, name) for each in repeats) / len(repeats) for name in names
    }
    return replace(min(repeats, key=lambda each: each.rho), **means)


def _about(
    sample: Sample,
    choices: Choices,
    tuned: Tuned,
    outcomes: Sequence[Outcome],
    fits: tuple[Fit, Fit],
    remarks: list[str],
) -> About:
    design, sources, roster = sample.design, sample.settled.sources, sample.roster
    reported = tuned.reported
    assert reported.penalty is not None
    assert reported.keep is not None
    lams, historical = tuned.search.scores[0].lams, outcomes[0].scoring.historical
    share, unit = reported.penalty.glmnet_share, reported.glmnet_unit
    held_out_r2 = [1.0 - float(o.views["units"].means[0]) / o.scoring.null for o in outcomes]
    against_history = tuple(1.0 - fit.ege / historical for fit in fits) if historical > 0 else None
    return About(
        formula=design.formula,
        response=design.response,
        event=design.event,
        offsets=design.offsets,
        family=choices.family.key,
        family_options=dict(vars(choices.family)),
        penalty=reported.penalty.described(choices.family),
        scheme=tuned.layout.description,
        rule=notes.rule_name(choices),
        nobs=tuned.stores[0].rows_in(tuned.layout.data),
        dropped=roster.dropped,
        weights=label("weights", sources.weights),
        cluster=label("cluster", sources.cluster),
        by_name={"weights": is_name(sources.weights), "cluster": is_name(sources.cluster)},
        clusters=roster.units.count if roster.clustered else None,
        timing=_timing(sample, tuned.layout),
        keep=tuple(design.columns[j] for j in reported.keep),
        glmnet_lam=float(lams[tuned.chosen]) * share * unit if share and unit else None,
        gr2_repeats=tuple(fits[0].rsquared * each for each in held_out_r2),
        rsquared_historical=against_history,
        within=tuned.stores[0].new_groups > 0.5,
        rows_key=rows_key(tuned.stores[0]),
        folds_key=folds_key(roster, [store.layout for store in tuned.stores]),
        notes=tuple(remarks),
    )


def _timing(sample: Sample, layout: Layout) -> Timing | None:
    sources, periods, scored = sample.settled.sources, sample.roster.periods, layout.periods
    if periods is None:
        return None
    timing = Timing(
        label("time", sources.time), label("panel", sources.panel), layout.horizon, sample.time_step
    )
    if scored is None or not sample.settled.scheme.ordered:
        return timing
    first, last = (sample.target_name(periods[scored[end]]) for end in (0, -1))
    return replace(timing, forecasts=len(scored), first=first, last=last)
