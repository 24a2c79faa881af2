"""The plug-in penalty for a likelihood: loadings from the scores, until the selection repeats."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gareg.estimation.likelihood.baseline import refit
from gareg.estimation.likelihood.routes import Trail, follow, penalized_route
from gareg.estimation.likelihood.scorer import absorbed_objective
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
    """Each set's penalty. The scores are summed within `groups`, of which there are `units`."""
    store, every = sets.store, range(len(sets.blocks))
    starts, supports = np.array([null.last for null in nulls]), np.zeros((len(every), sets.p), bool)
    candidates = np.delete(np.arange(sets.p), np.union1d(sets.keep, sets.unused).astype(np.intp))
    p = len(candidates)
    levels = [
        rule.level(store.rows_in(b), max(units or store.units_in(b), p), p) for b in sets.blocks
    ]
    for index, null in enumerate(nulls):
        supports[index, most_correlated(sets.plain(index)[0], null.pulls, candidates)] = True
    seen: set[tuple[int, bytes]] = set()
    lam, penalties, going = 2.0 * levels[0], [penalty] * len(every), list(every)
    for _ in range(MOST_ROUNDS):
        seen.update((index, supports[index].tobytes()) for index in going)
        fits = refit(sets, going, supports, starts)
        for index, loadings in zip(going, _loadings(sets, going, fits, groups), strict=True):
            if not (rule.robust or store.sample.roster.clustered):
                loadings = np.full(sets.p, np.sqrt(np.mean(np.square(loadings[loadings > 0.0]))))
            weights = np.maximum(loadings, 1e-8) * penalty.multipliers(sets.p)
            penalties[index] = penalty.with_weights(weights * levels[index] / levels[0])
        route = replace(penalized_route(sets, penalties, np.array([lam])), cold=True)
        supports[going] = [trail.last[:-1] != 0.0 for trail in follow(sets, going, route, starts)]
        supports[:, sets.keep] = False
        going = [index for index in going if (index, supports[index].tobytes()) not in seen]
        if not going:
            break
    return PluggedIn(lam, penalties, supports)


def _loadings(sets: SetsToFit, which: list[int], fits: list[Trail], groups: Groups) -> list[Floats]:
    """ψ for each of these sets, from its fit's scores in the index."""
    store, jobs = sets.store, []
    coefs = {index: fit.last * sets.scales[index] for index, fit in zip(which, fits, strict=True)}
    if store.sample.roster.absorbed:
        return [_swept_loadings(sets, index, own, groups) for index, own in coefs.items()]
    for index, own in coefs.items():
        columns = own[:-1].nonzero()[0]
        slopes = Forms(columns, own[None, columns], sets.shift)
        residuals = partial(_pulls, sets.family, slopes, own[-1])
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
    objective = absorbed_objective(sets, sets.blocks[index])
    rows, means = objective.rows, sets.family.mean(objective.full_index(coefs))
    weights = objective.lanes[0].dummies.weights * objective.shares.max()
    store, working = objective.swept_store(means * weights), np.empty(len(means))
    working[rows.positions] = rows.y / means - 1.0
    scaling = replace(sets.scalings[index], centre=np.zeros(sets.p + 1))
    job = score_job(store.layout.final, lambda chunk: working[chunk.positions], scaling, groups)
    (sums,) = store.totals([job])
    return sums.loadings(scaling, sets.store.rows_in(sets.blocks[index])) * sums.weight
