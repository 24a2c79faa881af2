"""The plug-in penalty for a likelihood: loadings from the scores, until the selection repeats."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gareg.estimation.likelihood.baseline import refit
from gareg.estimation.likelihood.poisson_effects import AbsorbedPoisson
from gareg.estimation.likelihood.routes import Trail, follow, penalized_route
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.families import Family
from gareg.penalties.lasso import Lasso
from gareg.sample.base import Chunk
from gareg.sample.moments import Forms
from gareg.support.arrays import Floats, Mask
from gareg.tuning.loadings import Groups, by_cluster, score_job
from gareg.tuning.plugin import MOST_ROUNDS, Plugin, most_correlated


@dataclass(frozen=True)
class PluggedIn:
    """Each set's own penalty at the one `lam`, and the columns that it selects."""

    lam: float
    penalties: Sequence[Lasso]
    supports: Mask


def select(
    sets: SetsToFit,
    nulls: list[Trail],
    rule: Plugin,
    penalty: Lasso,
    groups: Groups = by_cluster,
    units: int = 0,
) -> PluggedIn:
    store, every, starts = (
        sets.store,
        range(len(sets.blocks)),
        np.array([null.last for null in nulls]),
    )
    candidates = np.delete(np.arange(sets.p), np.union1d(sets.keep, sets.unused).astype(np.intp))
    levels = np.array(
        [
            rule.level(store.rows_in(b), units or store.units_in(b), len(candidates))
            for b in sets.blocks
        ]
    )
    lam, supports = 2.0 * levels[0], np.zeros((len(every), sets.p), bool)
    for index, null in enumerate(nulls):
        supports[index, most_correlated(sets.plain(index)[0], null.pulls, candidates)] = True
    seen: list[set[bytes]] = [set() for _ in every]
    penalties, going = [penalty] * len(every), list(every)
    for _ in range(MOST_ROUNDS):
        fits = refit(sets, going, supports, starts)
        for index, loadings in zip(going, _loadings(sets, going, fits, groups), strict=True):
            seen[index].add(supports[index].tobytes())
            if not (rule.robust or store.sample.roster.clustered):
                loadings = np.full(sets.p, np.sqrt(np.mean(np.square(loadings[loadings > 0.0]))))
            weights = (
                np.maximum(loadings, 1e-8) * penalty.multipliers(sets.p) * levels[index] / levels[0]
            )
            penalties[index] = penalty.with_weights(weights)
        route = replace(penalized_route(sets, penalties, np.array([lam])), cold=True)
        for index, trail in zip(going, follow(sets, going, route, starts), strict=True):
            supports[index] = trail.last[:-1] != 0.0
        supports[:, sets.keep] = False
        if not (
            going := [index for index in going if supports[index].tobytes() not in seen[index]]
        ):
            break
    return PluggedIn(lam, penalties, supports)


def _loadings(sets: SetsToFit, which: list[int], fits: list[Trail], groups: Groups) -> list[Floats]:
    """ψ for each of these sets, from its fit's scores in the index."""
    store, coefs = (
        sets.store,
        [fit.last * sets.scales[i] for i, fit in zip(which, fits, strict=True)],
    )
    if store.sample.roster.absorbed:
        return [_swept_loadings(sets, *pair, groups) for pair in zip(which, coefs, strict=True)]
    jobs = []
    for index, own in zip(which, coefs, strict=True):
        columns = own[:-1].nonzero()[0]
        residuals = partial(
            _pulls, sets.family, Forms(columns, own[None, columns], sets.shift), own[-1]
        )
        jobs.append(score_job(sets.blocks[index], residuals, sets.scalings[index], groups))
    return [
        sums.loadings(sets.scalings[index], store.rows_in(sets.blocks[index])) / sets.unit
        for index, sums in zip(which, store.totals(jobs), strict=True)
    ]


def _pulls(family: Family, form: Forms, intercept: float, chunk: Chunk) -> Floats:
    index = chunk.rows.values(form)[:, 0] + intercept
    return family.pull(chunk.rows.y, index if chunk.offset is None else index + chunk.offset)


def _swept_loadings(sets: SetsToFit, index: int, coefs: Floats, groups: Groups) -> Floats:
    """The same with the fixed effects swept from the columns under the working weights."""
    objective = sets.objective([sets.blocks[index]])
    assert isinstance(objective, AbsorbedPoisson)
    rows, means = objective.rows, sets.family.mean(objective.full_index(coefs))
    store = objective.swept_store(
        means * objective.lanes[0].dummies.weights * objective.shares.max()
    )
    working = np.empty(len(means))
    working[rows.positions] = rows.y / means - 1.0
    scaling = replace(sets.scalings[index], centre=np.zeros(sets.p + 1))
    job = score_job(store.layout.final, lambda chunk: working[chunk.positions], scaling, groups)
    (sums,) = store.totals([job])
    return sums.loadings(scaling, sets.store.rows_in(sets.blocks[index])) * sums.weight
