"""Unpenalized fits: on the free columns, on all columns where that exists, and else stagewise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.likelihood.follower import Lanes
from gareg.estimation.likelihood.routes import Route, Trail, follow, walk
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.estimation.likelihood.slabs import Slab
from gareg.penalties.unpenalized import FSR
from gareg.penalties.warm import Ray, Supports
from gareg.sample.layouts import Blocks, within
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.text import listing
from gareg.support.threads import each

_ONE_POINT = np.ones(1)
_LONGEST_MULTIPLE = 4.0  # Of the first Newton step. Under separation the best multiple is infinite.


def _unpenalized(supports: Mask) -> Route:
    return Route(lambda lanes: Supports(lambda _: supports[lanes]), _ONE_POINT, cold=True)


def refit(sets: SetsToFit, which: Sequence[int], supports: Mask, starts: Floats) -> list[Trail]:
    """No penalty on each set's row of `supports`, and 0 on its other penalized columns."""
    return follow(sets, which, _unpenalized(supports), starts)


def null_fits(sets: SetsToFit, subject: str = "The kept columns") -> list[Trail]:
    """Every set's fit on the free columns alone, which must exist."""
    count, starts = len(sets.blocks), np.array([sets.first_guess(blocks) for blocks in sets.blocks])
    starts[:, -1] *= sets.p in sets.free
    trails = refit(sets, range(count), np.zeros((count, sets.p), bool), starts)
    for index, trail in enumerate(trails):
        if names := separating(sets, index, trail):
            where = " in a training set" if index else ""
            raise GaregError(
                f"{subject} separate the response{where} ({names}): they predict some rows "
                "perfectly, so their coefficients are infinite. Take them out of keep, so that "
                "a penalty holds them, or pool their rare levels."
            )
    return trails


def separating(sets: SetsToFit, index: int, trail: Trail) -> str:
    """The names of the columns along which a fit runs off to infinity, if it does."""
    return names_of(sets, _runaways(sets, index, trail))


def names_of(sets: SetsToFit, columns: Sequence[int]) -> str:
    return listing(sets.store.sample.design.columns[j] for j in columns) if columns else ""


def _runaways(sets: SetsToFit, index: int, trail: Trail) -> list[int]:
    """No pull is left at the end of a fit, so a step that still moves a row's index has no end."""
    step = np.abs(trail.last_step[:-1])
    farthest_move = step.max(initial=0.0) * np.sqrt(sets.store.rows_in(sets.blocks[index]))
    return [] if sets.family.linear or farthest_move < 0.1 else _largest(step)


def _largest(sizes: Floats) -> list[int]:
    return np.argsort(-sizes, kind="stable")[: np.sum(sizes > 0.01 * sizes.max())].tolist()


@dataclass(frozen=True)
class Baselines:
    """Each set's baseline, standardized.

    Attributes
    ----------
    stagewise : list of int
        The sets that have no unpenalized fit.
    reason : str
        Why the reported model's has none, if so.
    separating : sequence of int
        The columns that separate its response.
    """

    theta: Floats
    stagewise: list[int]
    reason: str
    converged: bool
    separating: Sequence[int] = ()


def baselines(sets: SetsToFit, nulls: list[Trail], starts: Floats, possible: bool) -> Baselines:
    """The unpenalized fit of each set that has one, if there are enough rows to be `possible`."""
    every = list(range(len(sets.blocks)))
    if not possible:
        reason = f"With {sets.p:,} columns, some training set has too few rows"
        return Baselines(_stagewise(sets, every, nulls), every, reason, True)
    columns, fits = _perfect_classifiers(sets, starts[0]), dict[int, Trail]()
    if not columns:
        fits = _on_all_columns(sets, every[:1], starts)
        columns = _runaways(sets, 0, fits[0])
    # If the reported set separates, so do the splits', unless later periods alone make it.
    if not columns or sets.store.layout.ordered:
        fits |= _on_all_columns(sets, every[1:], starts)
    fits = {index: fit for index, fit in fits.items() if not _runaways(sets, index, fit)}
    lacking = [index for index in every if index not in fits]
    thetas = {index: fit.last for index, fit in fits.items()}
    thetas |= dict(zip(lacking, _stagewise(sets, lacking, nulls), strict=True))
    reason = f"There is separation: some rows are predicted perfectly, by {names_of(sets, columns)}"
    return Baselines(
        theta=np.array([thetas[index] for index in every]),
        stagewise=lacking,
        reason=reason if columns else "",
        converged=all(fit.path.converged for fit in fits.values()),
        separating=columns,
    )


def _on_all_columns(sets: SetsToFit, which: list[int], starts: Floats) -> dict[int, Trail]:
    supports = sets.scales[:, :-1] > 0.0
    aliases = each(sets.aliased, which, threads=sets.store.threaded)
    for index, aliased in zip(which, aliases, strict=True):
        supports[index, aliased] = False
    return dict(zip(which, refit(sets, which, supports, starts), strict=True))


def _perfect_classifiers(sets: SetsToFit, theta: Floats) -> list[int]:
    """The main columns of a reported set's fit, if it puts every row on the right side."""
    if not sets.family.binary or sets.slabs.threaded or sets.store.sample.design.offsets:
        return []

    def count_wrong(slab: Slab) -> int:
        wrong = slab.y != (slab.index(theta[None] * sets.scales[0])[0] > 0.0)
        return int(np.count_nonzero(wrong & within(slab.chunk.blocks, sets.blocks[0])))

    return [] if sets.slabs.scan(count_wrong) else _largest(np.abs(theta[:-1]))


def _stagewise(sets: SetsToFit, which: list[int], nulls: list[Trail]) -> Floats:
    """FSR on the residuals of the free columns' fit, times the multiple with the least loss."""
    starts, directions = np.array([null.last for null in nulls]), np.zeros((len(nulls), sets.p))
    found = each(lambda i: _direction(sets, i, nulls[i]), which, threads=sets.store.threaded)
    for index, direction in zip(which, found, strict=True):
        directions[index] = direction * _LONGEST_MULTIPLE
    route = Route(lambda lanes: Ray(directions[lanes]), _ONE_POINT, cold=True)
    return np.array([trail.last for trail in follow(sets, which, route, starts)])


def _direction(sets: SetsToFit, index: int, null: Trail) -> Floats:
    """FSR's slopes for the working residuals, in the units of the index."""
    problem, root = sets.plain(index)[0], np.sqrt(sets.curvature(sets.blocks[index]))
    c = np.where(problem.diagonal > 0.0, null.pulls[:-1], 0.0) / root
    rows = problem.rows
    if problem.gram is None and rows is not None:
        rows = rows.copy(order="F") if index == 0 else rows  # Only the reported set's is kept.
        rows[:, -1] = _working_residuals(sets, index, null.last) / root
        c = rows[:, -1] @ rows[:, :-1]
    path, direction = FSR().path(replace(problem, c=c, rows=rows), _ONE_POINT), np.zeros(sets.p)
    direction[path.columns] = path.coefs[0] / root
    return direction


def _working_residuals(sets: SetsToFit, index: int, theta: Floats) -> Floats:
    """Each training row's pull, in the order and with the weights of a wide problem's rows."""
    blocks, objective = sets.blocks[index], sets.objective([sets.blocks[index]])
    pulls = objective.row_pulls(theta * sets.scales[index]) * (sets.index_scale / sets.unit)
    chunks = [slab.chunk for slab in sets.slabs.kept]
    shares = np.concatenate([chunk.weights for chunk in chunks]) / sets.weight(blocks)
    return (pulls * np.sqrt(shares))[within(np.concatenate([c.blocks for c in chunks]), blocks)]


def constants(sets: SetsToFit, blocks: list[Blocks]) -> Floats:
    """The intercept of the constant-only model, with any offset, on each of some sets of blocks."""
    if sets.store.sample.roster.absorbed:
        return np.zeros(len(blocks))
    theta = np.array([sets.first_guess(each_set) for each_set in blocks])
    live: Ints = np.flatnonzero([not sets.is_degenerate(each_set) for each_set in blocks])
    is_exact = sets.family.smooth and not sets.store.sample.design.offsets
    if len(live) and not is_exact:
        every, starts = np.arange(len(live)), theta[live]
        lanes = Lanes(
            np.ones(starts.shape), np.array([sets.p]), np.ones(len(live), bool), None, 0.0
        )
        route = _unpenalized(np.zeros((len(live), sets.p), bool))
        objective, places = sets.objective([blocks[i] for i in live]), np.zeros((len(live), 1), int)
        _, follower = walk(objective, lanes, route, every, starts, places)
        theta[live] = follower.theta
    return theta[:, -1]
