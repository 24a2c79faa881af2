"""Gather an estimate of effects into its record."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from gareg.effects.covariances import Covariance
from gareg.effects.regressions import Regressions
from gareg.effects.roles import Cast
from gareg.effects.selection import union
from gareg.estimation.aliasing import column_notes
from gareg.estimation.keys import rows_key
from gareg.families import Family
from gareg.results.effect_records import CrossFitting, EffectRecord, Estimate, Identification
from gareg.sample.request import label
from gareg.support.arrays import Ints
from gareg.support.text import listing

_FEW_CLUSTERS = 30


@dataclass(frozen=True)
class Findings:
    """What a method found."""

    method: str
    estimate: Estimate
    chosen: dict[int, Ints] = field(default_factory=dict)
    all_controls: Estimate | None = None
    identification: Identification | None = None
    cross_fitting: CrossFitting | None = None
    unscored: int = 0
    notes: tuple[str, ...] = ()


def effect_record(
    data: Regressions, cast: Cast, family: Family, covariance: Covariance, found: Findings
) -> EffectRecord:
    sample = data.store.sample
    design, roster, sources = sample.design, sample.roster, sample.settled.sources
    ways = [
        (name, units)
        for name, units in ((sources.cluster, roster.units), (sources.crossed, roster.crossed))
        if units and name is not None
    ]
    estimate, lacking = _without_unsupported(found.estimate)
    keep, on_columns = _kept(data, cast)
    notes = [*cast.notes, *on_columns, *found.notes, *sample.notes, *lacking]
    fewest = min((units.count for _, units in ways), default=_FEW_CLUSTERS)
    if covariance.conventional and fewest < _FEW_CLUSTERS:
        notes.append(
            f"With only {fewest} clusters, conventional standard errors may be too small. The "
            "default vcov allows for that."
        )
    time = "the index" if sources.time is None else str(sources.time)
    return EffectRecord(
        formula=design.formula,
        response=design.response,
        event=design.event,
        family=family.key,
        method=found.method,
        covariance=covariance.description,
        conventional=covariance.conventional,
        estimate=estimate,
        all_controls=found.all_controls and _without_unsupported(found.all_controls)[0],
        nobs=sample.n - found.unscored,
        dropped=roster.dropped | ({"undetermined": found.unscored} if found.unscored else {}),
        weights=label("weights", sources.weights),
        cluster=tuple(label("cluster", name) for name, _ in ways),
        clusters=tuple(units.count for _, units in ways),
        time=time if sources.timed else None,
        absorb=tuple(grouping.name for grouping in roster.absorbed),
        candidates=len(cast.controls),
        keep=cast.named(keep),
        selected=cast.named(union(*found.chosen.values())),
        chosen={cast.names[j]: cast.named(columns) for j, columns in found.chosen.items()},
        identification=found.identification,
        cross_fitting=found.cross_fitting,
        rows_key=rows_key(data.store),
        notes=tuple(notes),
    )


def _kept(data: Regressions, cast: Cast) -> tuple[Ints, list[str]]:
    """The kept controls, and the notes on columns. Both pass over margins that are absorbed."""
    roles, inverse = data.store.sample.design.roles, data.scaling.inverse.copy()
    assert roles is not None
    absorbed = roles.margins[inverse[roles.margins] == 0.0]
    keep = np.setdiff1d(cast.keep, absorbed)
    inverse[absorbed] = 1.0
    return keep, column_notes(data.store, replace(data.scaling, inverse=inverse), keep)


def _without_unsupported(estimate: Estimate) -> tuple[Estimate, list[str]]:
    """No standard error for an effect that rests on one unit, or whose variance is negative."""
    alone, negative = estimate.df < 1.0 - 1e-9, estimate.cov.diagonal() < 0.0
    reasons = {
        "rests on a single row or cluster, whose error cannot be told from the effect": alone,
        "has a negative two-way variance, which the default vcov avoids": negative,
    }
    notes = [
        f"No standard error for {listing(np.array(estimate.names)[rows])}: the estimate {reason}."
        for reason, rows in reasons.items()
        if rows.any()
    ]
    gone = np.where(alone | negative, np.nan, 1.0)
    return replace(estimate, cov=estimate.cov * np.outer(gone, gone)), notes
