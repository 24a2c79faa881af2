"""Unpenalized fits: on the free columns, on all columns where that exists, and else stagewise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.likelihood.follower import Lanes
from gareg.estimation.likelihood.routes import Route, Trail, follow, walk
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.penalties.unpenalized import FSR
from gareg.penalties.warm import Ray, Supports
from gareg.sample.layouts import Blocks, within
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.text import listing
from gareg.support.threads import each

_ONE_POINT = np.ones(1)
_LONGEST_MULTIPLE = 4.0  # Of the first Newton step. Under separation the best multiple is infinite.


def refit(sets: SetsToFit, which: Sequence[int], supports: Mask, starts: Floats) -> list[Trail]:
    """No penalty on each set's row of `supports`, and 0 on its other penalized columns."""
    route = Route(lambda lanes: Supports(lambda _: supports[lanes]), _ONE_POINT, cold=True)
    return follow(sets, which, route, starts)


def null_fits(sets: SetsToFit, subject: str = "The kept columns") -> list[Trail]:
    """Every set's fit on the free columns alone, which must exist."""
    count, starts = len(sets.blocks), np.array([sets.first_guess(blocks) for blocks in sets.blocks])
    starts[:, -1] *= sets.p in sets.free
    trails = refit(sets, range(count), np.zeros((count, sets.p), bool), starts)
    for index, trail in enumerate(trails) if len(sets.keep) else ():
        if names := separating(sets, index, trail):
            where = " in a training set" if index else ""
            raise GaregError(
                f"{subject} separate the response{where} ({names}): they predict some rows "
                "perfectly, so their coefficients are infinite. Take them out of keep, so that "
                "a penalty holds them, or pool their rare levels."
            )
    return trails


def separating(sets: SetsToFit, index: int, trail: Trail) -> str:
    """The columns along which a fit runs off to infinity, if it does."""
    step = np.abs(trail.last_step[:-1])
    # A step that moves even one row's index by a tenth, when no pull is left to make it.
    if (
        sets.family.linear
        or step.max(initial=0.0) ** 2 * sets.store.rows_in(sets.blocks[index]) < 0.01
    ):
        return ""
    return _largest(sets, step)


def _largest(sets: SetsToFit, sizes: Floats) -> str:
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0.01 * sizes.max())]
    return listing(sets.store.sample.design.columns[j] for j in order)


@dataclass(frozen=True)
class Baselines:
    """Each set's baseline, standardized. `reason` says why the reported one is stagewise."""

    theta: Floats
    stagewise: list[int]
    reason: str
    converged: bool


def baselines(sets: SetsToFit, nulls: list[Trail], starts: Floats, possible: bool) -> Baselines:
    """The unpenalized fit of each set that has one, if there are enough rows to be `possible`."""
    every, theta, converged = list(range(len(sets.blocks))), starts.copy(), True
    reasons = dict.fromkeys(every, f"With {sets.p:,} columns, some training set has too few rows")
    if possible:
        reasons = _perfectly_classified(sets, starts)
        supports = sets.scales[:, :-1] > 0.0
        # If the reported set separates, so do the splits', unless later periods alone make it.
        for some in every[:1], every[1:]:
            if 0 in reasons and not sets.store.layout.ordered:
                reasons = dict.fromkeys(every, reasons[0])
            some = [index for index in some if index not in reasons]
            for index, aliased in zip(
                some, each(sets.aliased, some, threads=sets.store.threaded), strict=True
            ):
                supports[index, aliased] = False
            for index, trail in zip(some, refit(sets, some, supports, starts), strict=True):
                theta[index] = trail.last
                if names := separating(sets, index, trail):
                    reasons[index] = _separated(names)
                converged &= trail.path.converged or index in reasons
    if reasons:
        theta[list(reasons)] = _stagewise(sets, list(reasons), nulls)
    return Baselines(theta, list(reasons), reasons.get(0, ""), converged)


def _separated(names: str) -> str:
    return f"There is separation: some rows are predicted perfectly, by {names}"


def _perfectly_classified(sets: SetsToFit, starts: Floats) -> dict[int, str]:
    """The reported set, if its starting point already puts every row on the right side."""
    if not sets.family.binary or sets.slabs.threaded:
        return {}
    coefs, final = starts[:1] * sets.scales[0], sets.blocks[0]
    wrong = sets.slabs.scan(
        lambda slab: np.count_nonzero(
            within(slab.chunk.blocks, final) & (slab.y != (slab.index(coefs)[0] > 0.0))
        )
    )
    return (
        {}
        if wrong or sets.store.sample.design.offsets
        else {0: _separated(_largest(sets, np.abs(starts[0, :-1])))}
    )


def _stagewise(sets: SetsToFit, which: list[int], nulls: list[Trail]) -> Floats:
    """FSR on the residuals of the free columns' fit, times the multiple with the least loss."""
    starts, directions = np.array([null.last for null in nulls]), np.zeros((len(nulls), sets.p))
    found = each(lambda i: _direction(sets, i, nulls[i]), which, threads=sets.store.threaded)
    for index, direction in zip(which, found, strict=True):
        directions[index] = direction * _LONGEST_MULTIPLE
    trails = follow(
        sets, which, Route(lambda lanes: Ray(directions[lanes]), _ONE_POINT, cold=True), starts
    )
    return np.array([trail.last for trail in trails])


def _direction(sets: SetsToFit, index: int, null: Trail) -> Floats:
    """FSR's slopes for the working residuals, in the units of the index."""
    problem, curvature = sets.plain(index)[0], sets.curvature(sets.blocks[index])
    c = np.where(problem.diagonal > 0.0, null.pulls[:-1], 0.0) / np.sqrt(curvature)
    rows = problem.rows
    if problem.gram is None and rows is not None:
        rows = rows.copy(order="F") if index == 0 else rows
        rows[:, -1] = _working_residuals(sets, index, null.last) / np.sqrt(curvature)
        c = rows[:, -1] @ rows[:, :-1]
    path, direction = FSR().path(replace(problem, c=c, rows=rows), _ONE_POINT), np.zeros(sets.p)
    direction[path.columns] = path.coefs[0] / np.sqrt(curvature)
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
    theta = np.array([sets.first_guess(each_set) for each_set in blocks])
    live: Ints = np.flatnonzero([not sets.is_degenerate(each_set) for each_set in blocks])
    if sets.store.sample.roster.absorbed:
        return 0.0 * theta[:, -1]
    if len(live) and (sets.store.sample.design.offsets or not sets.family.smooth):
        lanes = Lanes(np.ones(theta[live].shape), np.array([sets.p]), live >= 0, None, 0.0)
        route = Route(
            lambda _: Supports(lambda _: np.zeros((len(live), sets.p), bool)), _ONE_POINT, cold=True
        )
        objective = sets.objective([blocks[i] for i in live])
        theta[live] = walk(objective, lanes, route, live, theta[live], 0 * live[:, None], True)[
            1
        ].theta
    return theta[:, -1]
