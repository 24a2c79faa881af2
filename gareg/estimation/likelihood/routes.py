"""Send training sets down a grid: which go together, from where, and on how many threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gareg.estimation.likelihood.check_loss import InteriorFollower
from gareg.estimation.likelihood.follower import Follower, Lanes
from gareg.estimation.likelihood.objective import Objective
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.estimation.likelihood.slabs import Slabs
from gareg.penalties.base import Path, Penalty
from gareg.penalties.ridge import spectrum
from gareg.penalties.warm import TrainingSets, WarmStart, Weighted
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each

_MOST_LANES = 12
_STRANDS = 12  # The grid is cut into at most this many runs, which advance in the same passes.


@dataclass(frozen=True)
class Route:
    """What some training sets are to do.

    Attributes
    ----------
    solver : callable
        Makes the penalty's solver for lanes that hold these sets.
    cold : bool
        Whether the first λ may lie far from the starting points.
    stepwise : bool
        Whether each point must start from the one before, as where optima are local.
    floor : float
        The path stops once less than this share of its first loss is left.
    traced : sequence of int
        The sets whose degrees of freedom are the trace of ridge's hat matrix.
    """

    solver: Callable[[Ints], WarmStart]
    lams: Floats
    cold: bool = False
    stepwise: bool = False
    floor: float = 0.0
    traced: Sequence[int] = ()


@dataclass(frozen=True)
class Trail:
    """One set's solutions, standardized, with the intercept as the last column."""

    path: Path
    last: Floats
    pulls: Floats
    last_step: Floats


def penalized_route(sets: SetsToFit, own: Sequence[Penalty], lams: Floats) -> Route:
    """Down `lams`, with each set's own version of one penalty."""

    def solver(lanes: Ints) -> WarmStart:
        known = TrainingSets(
            sets.p, [own[i] for i in lanes], lambda lane: sets.plain(lanes[lane])[0]
        )
        return own[0].warm_start(known)

    return Route(solver, lams)


def follow(sets: SetsToFit, which: Sequence[int], route: Route, starts: Floats) -> list[Trail]:
    """The trail of each set in `which`, from its row of `starts`."""
    slabs, live = sets.slabs, [i for i in which if not sets.is_degenerate(sets.blocks[i])]
    count = -(-len(live) // _MOST_LANES)
    if slabs.sample.part is None:
        count = min(count, 1)
    elif not slabs.threaded and slabs.n * slabs.width > 100_000:
        count = min(max(count, 2), len(live))
    groups = np.array_split(np.array(live, np.intp), count) if count else []
    rough = slabs.in_single() if len(route.lams) > 1 and sets.tolerates_rounding else slabs
    step = partial(_follow_group, sets, route, starts, rough)
    found = map(step, groups) if slabs.threaded else each(step, groups)
    trails = dict(zip(live, (trail for some in found for trail in some), strict=True))
    return [trails.get(i) or _standing(starts[i], len(route.lams)) for i in which]


def _standing(theta: Floats, points: int) -> Trail:
    return Trail(Path.of(np.tile(theta, (points, 1))), theta, 0.0 * theta, 0.0 * theta)


def lanes_of(sets: SetsToFit, which: Ints, leads: Ints | None = None) -> Lanes:
    ordered = sets.store.layout.ordered
    # Later periods share the passes of earlier ones, and must leave no trace in them.
    precision = 1e-11 if ordered else sets.precision
    return Lanes(sets.scales[which], sets.free, which == 0, leads, precision)


def _follow_group(
    sets: SetsToFit, route: Route, starts: Floats, rough: Slabs, group: Ints
) -> list[Trail]:
    slabs, points = sets.slabs, len(route.lams)
    strands = 1
    if sets.family.smooth and not (route.stepwise or route.floor):
        most = _STRANDS if slabs.sample.part is None else min(600 // slabs.width, _STRANDS // 2)
        strands = max(min(most, points // 3, 2**25 // (len(group) * slabs.width**2)), 1)
    length = -(-points // strands)
    places = np.minimum(np.arange(strands * length), points - 1).reshape(strands, length)
    which, first = np.tile(group, strands), np.arange(strands) * len(group)
    long_enough = slabs.n >= 8 * slabs.width and slabs.n * slabs.width > 10_000
    shared = sets.family.smooth and len(group) > 1 and (long_enough or slabs.sample.part is None)
    theta = starts[which]
    if shared and (route.cold or strands > 1):
        theta = _from_leads(sets, rough, which[first], route, theta[first], places[:, 0], which)
    lanes = lanes_of(sets, which, first.repeat(len(group)) if shared else None)
    objective = sets.objective([sets.blocks[i] for i in which])
    objective.rough = rough
    paths, follower = walk(
        objective, lanes, route, which, theta, places.repeat(len(group), axis=0), not shared
    )
    trails = []
    for lane in range(len(group)):
        path = Path.join(paths[lane :: len(group)])
        path = replace(
            path, coefs=path.coefs[:points], df=path.df[:points], converged=follower.converged
        )
        last = lane - len(group)
        trails.append(
            Trail(path, follower.theta[last], follower.pulls[last], follower.last_steps[last])
        )
    return trails


def _from_leads(
    sets: SetsToFit,
    rough: Slabs,
    leads: Ints,
    route: Route,
    theta: Floats,
    places: Ints,
    which: Ints,
) -> Floats:
    """Starting points for all lanes, from Newton steps on the first lane of each strand."""
    objective, lanes = sets.objective([sets.blocks[i] for i in leads], rough), lanes_of(sets, leads)
    lanes = replace(lanes, exact=lanes.exact & False, precision=3e-2)
    found = walk(
        objective, lanes, replace(route, cold=True, traced=()), leads, theta, places[:, None], True
    )[1]
    coefs, scales = (
        (found.theta * lanes.scales).repeat(len(which) // len(leads), axis=0),
        sets.scales[which],
    )
    return coefs / np.where(scales > 0.0, scales, np.inf)


def walk(
    objective: Objective,
    lanes: Lanes,
    route: Route,
    which: Ints,
    theta: Floats,
    places: Ints,
    alone: bool,
) -> tuple[list[Path], Follower]:
    """Each lane's solutions at its row of grid `places`. If `alone`, no lead has started them."""
    solver = route.solver(which)
    smooth, rows, traces = objective.family.smooth, [], []
    follower = (Follower if smooth else InteriorFollower)(objective, solver, lanes, theta)
    traced, null = np.flatnonzero(np.isin(which, route.traced)), None
    for step, at in enumerate(places.T):
        if solver.move_to(at) or not step:
            follower.advance(
                route.lams[at], careful=not smooth or (alone and route.cold and not step)
            )
        columns = np.flatnonzero(follower.theta.any(axis=0))
        rows.append((columns, follower.theta[:, columns]))
        traces.append(follower.traces(traced, route.lams[at]) if len(traced) else ())
        if route.floor and step % 2 == 0:
            values = follower.values()
            null = values if null is None else null
            if np.any(values < route.floor * null):
                break
    paths = _paths(rows, len(theta))
    for lane, df in zip(traced, np.transpose(traces), strict=True):
        paths[lane] = replace(paths[lane], df=df)
    return paths, follower


def _paths(rows: Sequence[tuple[Ints, Floats]], count: int) -> list[Path]:
    """Each lane's path, with degrees of freedom that are still to be counted."""
    columns = np.unique(np.concatenate([some for some, _ in rows]))
    coefs = np.zeros((count, len(rows), len(columns)))
    for point, (some, values) in enumerate(rows):
        coefs[:, point, columns.searchsorted(some)] = values
    paths = (Path.of(own, np.full(len(rows), np.nan)) for own in coefs)
    return [replace(path, columns=columns[path.columns]) for path in paths]


def follow_rotated(sets: SetsToFit, index: int, route: Route, start: Floats) -> Trail:
    """Ridge on more columns than rows, within the span of the rows, where its solutions lie."""
    x, free, scales = sets.plain(index)[0].rows, sets.free, sets.scales[index]
    assert x is not None
    values, vectors = spectrum(x[:, :-1] @ x[:, :-1].T)
    basis, others = vectors.T @ x[:, :-1] / np.sqrt(values)[:, None], np.union1d(free, [sets.p])
    kept = [
        replace(s, x=np.vstack([basis * scales[:-1] @ s.x[:-1], s.x[others]]))
        for s in sets.slabs.kept
    ]
    which, width = np.array([index]), len(basis) + len(others)
    lanes = replace(
        lanes_of(sets, which),
        scales=np.append(np.ones(len(basis)), scales[others])[None],
        free=len(basis) + others.searchsorted(free),
    )
    route = replace(route, solver=lambda _: Weighted(np.zeros((1, width - 1)), ridge=1.0))
    objective = sets.objective([sets.blocks[index]], sets.slabs.holding(kept))
    theta, places = (
        np.append(np.zeros(len(basis)), start[others])[None],
        np.arange(len(route.lams))[None],
    )
    (path,), follower = walk(objective, lanes, route, which, theta, places, True)
    rotated, coefs = np.zeros((len(path.df), width)), np.zeros((len(path.df), sets.p + 1))
    rotated[:, path.columns] = path.coefs
    coefs[:, :-1], coefs[:, others] = rotated[:, : len(basis)] @ basis, rotated[:, len(basis) :]
    return Trail(Path.of(coefs, path.df, follower.converged), coefs[-1], 0.0 * start, 0.0 * start)
