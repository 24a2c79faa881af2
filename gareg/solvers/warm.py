"""The lasso's active-set method, resumed from its last solution with a new linear term.

Each lane is one training set, with its own Gram matrix, factor and state.
"""

import math

from gareg.solvers.cholesky import extend, solve
from gareg.solvers.compiled import lean_kernel
from gareg.solvers.lasso import STATE_ROWS, _gradient, _settle
from gareg.support.arrays import Floats, Ints

LEAST_WEIGHT = 1e-14
"""Stands in for no penalty: the method tells active columns by their signed weights."""
_TOLERANCE = 2e-9  # Of the optimality conditions, relative to mu.
_ROUNDING = 2e-15
_MOST_ROUNDS = 2000


@lean_kernel
def _sign(active: Ints, k: int, w: Floats, state: Floats) -> None:
    for i in range(k):
        j = active[i]
        state[2, j] = math.copysign(w[j], state[0, j])


@lean_kernel
def _retarget(
    gram: Floats, c: Floats, ridge: float, factor: Floats, active: Ints, size: Floats, state: Floats
) -> int:
    """Take on the linear term `c`. `size` holds k, and the ridge last factored or else NaN."""
    k = int(size[0])
    if size[1] != size[1]:
        k -= k  # A literal 0 would make numba compile the callees a second time.
        for j in range(len(c)):
            state[2, j] = 0.0
            if state[0, j] != 0.0:
                active[k] = j
                k += 1
        _gradient(gram, c, active, k, state[0], state[1], state[3])
    else:
        for j in range(len(c)):
            state[1, j] += c[j] - state[STATE_ROWS, j]
    if size[1] != ridge:
        k = extend(factor, active, k - k, k, gram, ridge, k, 0.0)
    for j in range(len(c)):
        state[STATE_ROWS, j] = c[j]
    size[1] = ridge
    return k


@lean_kernel
def resume(
    lanes: Ints,
    grams: Floats,
    targets: Floats,
    weights: Floats,
    mus: Floats,
    ridges: Floats,
    factors: Floats,
    actives: Ints,
    sizes: Floats,
    states: Floats,
) -> None:
    """Move each lane to the minimum of ``b'Gb/2 - c'b + mu·Σ w_j·|b_j| + ridge·b'b/2``."""
    for lane in lanes:
        gram, c, w, state = grams[lane], targets[lane], weights[lane], states[lane]
        factor, active = factors[lane], actives[lane]
        k = _retarget(gram, c, ridges[lane], factor, active, sizes[lane], state)
        _sign(active, k, w, state)
        sizes[lane, 0] = _settle(gram, c, w, mus[lane], ridges[lane], factor, active, k, state)[0]


@lean_kernel
def _slope(size: float, mu: float, start: float, stop: float) -> float:
    """A folded penalty's slope over mu: 1 up to ``start·mu``, and falling to 0 at ``stop·mu``."""
    return min(max((stop - size / mu) / (stop - start), LEAST_WEIGHT), 1.0)


@lean_kernel
def _bend(
    gram: Floats,
    mu: float,
    start: float,
    stop: float,
    active: Ints,
    k: int,
    state: Floats,
    work: Floats,
    order: Ints,
) -> None:
    """A Newton step with the penalty's own curvature, until a coefficient changes its piece."""
    b, g, step, bent, factor = state[0], state[1], state[5], work[0], work[1]
    for i in range(k):
        order[i] = i
        for other in range(k):
            bent[i, other] = gram[active[i], active[other]]
        bent[i, i] -= (start * mu < abs(b[active[i]]) < stop * mu) / (stop - start)
    # Columns that would leave the matrix indefinite are held still.
    size = extend(factor, order, k - k, k, bent, 0.0, k - k, 1e-9)
    for i in range(size):
        j = active[order[i]]
        step[i] = g[j] - math.copysign(mu * _slope(abs(b[j]), mu, start, stop), b[j])
    solve(factor, size, step)
    length = 1.0
    for i in range(size):
        now = abs(b[active[order[i]]])
        growth = step[i] if b[active[order[i]]] > 0.0 else -step[i]
        for edge in (0.0, start * mu, stop * mu):
            if (edge - now) * growth > 0.0:  # A hair short of 0, and a hair past the other edges.
                length = min(length, (edge - now) / growth * (1.0 + 1e-9 if edge else 1.0 - 1e-9))
    for i in range(size):
        b[active[order[i]]] += length * step[i]


@lean_kernel
def resume_folded(
    lanes: Ints,
    grams: Floats,
    targets: Floats,
    weights: Floats,
    mus: Floats,
    start: float,
    stop: float,
    factors: Floats,
    actives: Ints,
    sizes: Floats,
    states: Floats,
    work: Floats,
    order: Ints,
) -> bool:
    """Move each lane to a local minimum under SCAD or MCP. Return whether all got there.

    Each round solves the lasso whose weights are the penalty's slopes, which lowers the objective.
    Newton steps cut short the slow crawl of those rounds.
    """
    converged = True
    for lane in lanes:
        gram, c, w, state, mu = grams[lane], targets[lane], weights[lane], states[lane], mus[lane]
        factor, active, b = factors[lane], actives[lane], states[lane, 0]
        k = _retarget(gram, c, 0.0, factor, active, sizes[lane], state)
        for round_ in range(_MOST_ROUNDS):
            change, norm = 0.0, 1.0
            for j in range(len(c)):
                slope = _slope(abs(b[j]), mu, start, stop)
                change, norm, w[j] = max(change, abs(slope - w[j])), norm + abs(b[j]), slope
            if round_ > 0 and change * mu <= _TOLERANCE * mu + _ROUNDING * norm:
                break
            if round_ % 2 == 1:
                _bend(gram, mu, start, stop, active, k, state, work, order)
                _gradient(gram, c, active, k, b, state[1], state[3])
                for j in range(len(c)):
                    w[j] = _slope(abs(b[j]), mu, start, stop)
            _sign(active, k, w, state)
            k = _settle(gram, c, w, mu, 0.0, factor, active, k, state)[0]
        else:
            converged = False
        sizes[lane, 0] = k
    return converged
