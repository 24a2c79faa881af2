"""Send training sets down a grid: which go together, from where, and on how many threads."""

from __future__ import annotations

import math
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
from gareg.penalties.continuation import take
from gareg.penalties.ridge import spectrum
from gareg.penalties.warm import TrainingSets, WarmStart, Weighted
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each

_MOST_LANES = 12
_HESSIAN_CELLS = 2**25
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
    careful : bool
        Whether every point needs damped Newton steps, as where no optimum may exist.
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
    careful: bool = False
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
    count = math.ceil(len(live) / _MOST_LANES)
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
    return Trail(Path.of(np.tile(theta, (points, 1))), theta, *np.zeros((2, len(theta))))


def lanes_of(sets: SetsToFit, which: Ints, leads: Ints | None = None) -> Lanes:
    ordered = sets.store.layout.ordered
    # Later periods share the passes of earlier ones, and must leave no trace in them.
    precision = 1e-11 if ordered else sets.precision
    return Lanes(sets.scales[which], sets.free, which == 0, leads, precision)


def _strands(sets: SetsToFit, route: Route, lanes: int) -> Ints:
    """The grid's places, cut into runs that advance in the same passes: one run to a row."""
    slabs, points, count = sets.slabs, len(route.lams), 1
    if sets.family.smooth and not (route.stepwise or route.floor):
        most = _STRANDS if slabs.sample.part is None else min(600 // slabs.width, _STRANDS // 2)
        count = max(min(most, points // 3, _HESSIAN_CELLS // (lanes * slabs.width**2)), 1)
    length = math.ceil(points / count)
    return np.minimum(np.arange(count * length), points - 1).reshape(count, length)


def _share_curvature(sets: SetsToFit) -> bool:
    """Whether the sets' fits are so alike, or passes so dear, that one's curvature serves all."""
    slabs = sets.slabs
    is_long = slabs.n >= 8 * slabs.width and slabs.n * slabs.width > 10_000
    return sets.family.smooth and (is_long or slabs.sample.part is None)


def _follow_group(
    sets: SetsToFit, route: Route, starts: Floats, rough: Slabs, group: Ints
) -> list[Trail]:
    """Each set of `group` has a lane in every strand, and the first set leads its strand."""
    size, strands = len(group), _strands(sets, route, len(group))
    which, leads = np.tile(group, len(strands)), None
    theta = starts[which]
    if size > 1 and _share_curvature(sets):
        leads = np.arange(len(which)) // size * size
        if route.cold or len(strands) > 1:
            coefs = _led_to(sets, rough, group[0], route, starts[group[0]], strands[:, :1])
            scales = sets.scales[which]
            theta = coefs.repeat(size, axis=0) / np.where(scales > 0.0, scales, np.inf)
        route = replace(route, cold=False)
    objective = sets.objective([sets.blocks[i] for i in which])
    objective.rough = rough
    lanes = lanes_of(sets, which, leads)
    paths, follower = walk(objective, lanes, route, which, theta, strands.repeat(size, axis=0))
    trails, points = [], np.arange(min(len(route.lams), len(strands) * len(paths[0].df)))
    for lane in range(size):
        path = replace(take(Path.join(paths[lane::size]), points), converged=follower.converged)
        last = lane - size
        trails.append(
            Trail(path, follower.theta[last], follower.pulls[last], follower.last_steps[last])
        )
    return trails


def _led_to(
    sets: SetsToFit, rough: Slabs, lead: int, route: Route, start: Floats, places: Ints
) -> Floats:
    """One set's rough solutions at some places of the grid, on the slabs' columns."""
    which = np.full(len(places), lead)
    objective = sets.objective([sets.blocks[lead]] * len(places), rough)
    lanes = replace(lanes_of(sets, which), exact=np.zeros(len(places), bool), precision=3e-2)
    route, theta = replace(route, cold=True, traced=()), np.tile(start, (len(places), 1))
    return walk(objective, lanes, route, which, theta, places)[1].theta * lanes.scales


def walk(
    objective: Objective, lanes: Lanes, route: Route, which: Ints, theta: Floats, places: Ints
) -> tuple[list[Path], Follower]:
    """Each lane's solutions at its row of grid `places`."""
    solver, smooth = route.solver(which), objective.family.smooth
    follower = (Follower if smooth else InteriorFollower)(objective, solver, lanes, theta)
    traced, null, rows, traces = np.flatnonzero(np.isin(which, route.traced)), None, [], []
    for step, at in enumerate(places.T):
        if solver.move_to(at) or not step:
            careful = route.careful or not smooth or (route.cold and not step)
            follower.advance(route.lams[at], careful=careful)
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
    theta, places = np.append(np.zeros(len(basis)), start[others]), np.arange(len(route.lams))
    (path,), follower = walk(objective, lanes, route, which, theta[None], places[None])
    rotated, coefs = np.zeros((len(path.df), width)), np.zeros((len(path.df), sets.p + 1))
    rotated[:, path.columns] = path.coefs
    coefs[:, :-1], coefs[:, others] = rotated[:, : len(basis)] @ basis, rotated[:, len(basis) :]
    return Trail(Path.of(coefs, path.df, follower.converged), coefs[-1], *np.zeros((2, len(start))))
