"""The group lasso on a Gram matrix, by an active-set Newton method.

Minimizes ``b'Gb/2 - c'b + mu·Σ w_g·‖b_g‖``, where group g holds the columns ``starts[g]`` to
``starts[g + 1]`` and is orthonormal. The objective is smooth on the nonzero groups, so Newton's
method applies there. A group leaves when a step carries it through zero, and enters when it
breaks the optimality conditions. The factored Hessian is reused for as long as it works well.
"""

import math

import numpy as np

from gareg.solvers.cholesky import dot, extend, remove, solve, subtract
from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.solvers.lasso import Solutions
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import checkpoint

_TOLERANCE = 1e-8  # Of the optimality conditions, relative to mu.
_ROUNDING = 2e-15  # Error of a gradient entry per unit of ‖b‖₁.
_DAMPING = 1e-12  # Collinear groups make the Hessian singular.


@lean_kernel
def _inner(x: Floats, y: Floats, starts: Ints, group: int) -> float:
    total = 0.0
    for j in range(starts[group], starts[group + 1]):
        total += x[j] * y[j]
    return total


@lean_kernel
def _curve(
    hessian: Floats, gram: Floats, b: Floats, starts: Ints, group: int, weight: float
) -> None:
    """Write a nonzero group's diagonal block of the Hessian."""
    square = _inner(b, b, starts, group)
    scale = weight / math.sqrt(square)
    for i in range(starts[group], starts[group + 1]):
        for j in range(starts[group], starts[group + 1]):
            hessian[i, j] = gram[i, j] + scale * (((i == j) * square - b[i] * b[j]) / square)


@lean_kernel
def _admit(
    gram: Floats,
    starts: Ints,
    weights: Floats,
    margin: float,
    hessian: Floats,
    active: Ints,
    k: int,
    b: Floats,
    g: Floats,
) -> int:
    """Give the worst violators their best values, in turn; queue them and return the new size."""
    for _ in range(1 + k // 16):
        worst, excess = -1, margin
        for group in range(len(weights)):
            over = math.sqrt(_inner(g, g, starts, group)) - weights[group] * (1.0 + _TOLERANCE)
            if over > excess and _inner(b, b, starts, group) == 0.0:
                worst, excess = group, over
        if worst < 0:
            break
        share = excess / math.sqrt(_inner(g, g, starts, worst))
        for j in range(starts[worst], starts[worst + 1]):
            b[j], active[k] = share * g[j], j
            k += 1
        for j in range(starts[worst], starts[worst + 1]):
            subtract(g, b[j], gram[j], len(g))
        _curve(hessian, gram, b, starts, worst, weights[worst])
    return k


@lean_kernel
def _length(starts: Ints, weights: Floats, state: Floats) -> tuple[float, int]:
    """How far to go along the step, and the group that leaves there, or -1."""
    b, g, step, pull, rest = state[0], state[1], state[3], state[4], state[5]
    length, leaving = 1.0, -1
    for group in range(len(weights)):
        square, along = _inner(b, b, starts, group), _inner(b, step, starts, group)
        if square + length * along < 0.0:
            length, leaving = -square / along, group
    slope, bend = dot(g, step, len(g)), -dot(pull, step, len(g))
    for _ in range(60):
        change = length * (0.5 * length * bend - slope)
        for j in range(len(b)):
            rest[j] = b[j] + length * step[j]
        for group in range(len(weights)):
            old = math.sqrt(_inner(b, b, starts, group))
            if old > 0.0:  # A difference of squares, so that a tiny change keeps its digits.
                growth = _inner(b, step, starts, group) + _inner(rest, step, starts, group)
                new = math.sqrt(_inner(rest, rest, starts, group))
                change += weights[group] * length * growth / (old + new)
        if leaving >= 0:
            # The step passes beside zero, not through it, so leaving has a cost of its own.
            square = _inner(rest, rest, starts, leaving)
            cost = _inner(g, rest, starts, leaving) + length * _inner(pull, rest, starts, leaving)
            cost += 0.5 * square - weights[leaving] * math.sqrt(square)
            if change + cost <= 0.0 or starts[leaving + 1] - starts[leaving] == 1:
                return length, leaving
        if change <= 0.0:
            break
        length, leaving = 0.5 * length, -1
    return length, -1


@lean_kernel
def _slacks(
    starts: Ints, weights: Floats, noise: float, b: Floats, g: Floats, slack: Floats
) -> tuple[float, bool]:
    """How far the active groups miss the conditions: the worst miss, and whether all are small."""
    worst, settled = 0.0, True
    for group in range(len(weights)):
        norm = math.sqrt(_inner(b, b, starts, group))
        if norm > 0.0:
            for j in range(starts[group], starts[group + 1]):
                slack[j] = g[j] - weights[group] * b[j] / norm
                worst = max(worst, abs(slack[j]))
                settled &= abs(slack[j]) <= _TOLERANCE * weights[group] + noise
    return worst, settled


@lean_kernel
def _factor(
    factor: Floats, active: Ints, factored: int, k: int, hessian: Floats, damping: float
) -> float:
    """Extend the factor to size k. Return the damping that this took, or one above 1 for none."""
    while factored < k and damping <= 1.0:
        extend(factor, active, factored, k, hessian, damping, k, 0.0)
        first, factored = factored, k
        for i in range(first, k):
            if not factor[i, i] ** 2 > 0.5 * damping:  # Rounding outweighs the damping.
                factored = 0
        if factored == 0:
            damping *= 100.0
    return damping


@lean_kernel
def _settle(
    gram: Floats,
    starts: Ints,
    weights: Floats,
    hessian: Floats,
    factor: Floats,
    active: Ints,
    k: int,
    factored: int,
    state: Floats,
) -> tuple[int, int, bool]:
    """Move the state to the optimum. Return the active and factored sizes, and the success."""
    b, g, slack, step, pull, work = state[0], state[1], state[2], state[3], state[4], state[5:]
    p, last, damping = len(b), math.inf, _DAMPING
    for _ in range(300 + 20 * p):
        allow_interrupt(k * p)
        noise = _ROUNDING
        for i in range(k):
            noise += _ROUNDING * abs(b[active[i]])
        worst, settled = _slacks(starts, weights, noise, b, g, slack)
        grown = _admit(gram, starts, weights, 2.0 * worst + noise, hessian, active, k, b, g)
        if grown > k:
            k, last = grown, math.inf
            continue
        if settled:
            return k, factored, True
        # The larger the factor, the more slow steps it is worth before it is renewed.
        if factored == 0 or worst > last * (0.1 + 0.6 * k / (k + 600.0)):
            factored = 0
            for group in range(len(weights)):
                if _inner(b, b, starts, group) > 0.0:
                    _curve(hessian, gram, b, starts, group, weights[group])
        damping = _factor(factor, active, factored, k, hessian, damping)
        if damping > 1.0:
            return k, 0, False
        factored = k
        for i in range(k):
            work[0, i] = slack[active[i]]
        solve(factor, k, work[0])
        for j in range(p):
            step[j], pull[j] = 0.0, 0.0
        for i in range(k):
            step[active[i]] = work[0, i]
            subtract(pull, work[0, i], gram[active[i]], p)
        length, leaving = _length(starts, weights, state)
        subtract(b, -length, step, p)
        subtract(g, -length, pull, p)
        last = worst if leaving < 0 else math.inf
        if leaving >= 0:
            for i in range(k - 1, -1, -1):
                j = active[i]
                if starts[leaving] <= j < starts[leaving + 1]:
                    subtract(g, -b[j], gram[j], p)
                    b[j] = 0.0
                    remove(factor, active, k, i, work)
                    k -= 1
            factored = k
    return k, factored, False


@lean_kernel
def _path(
    gram: Floats,
    c: Floats,
    starts: Ints,
    weights: Floats,
    hessian: Floats,
    factor: Floats,
    active: Ints,
    k: int,
    state: Floats,
    coefs: Floats,
) -> bool:
    b, g = state[0], state[1]
    converged, factored = True, np.intp(0)
    for point in range(len(coefs)):
        for j in range(len(c)):
            g[j] = c[j]
        for i in range(k):
            subtract(g, b[active[i]], gram[active[i]], len(c))
        k, factored, settled = _settle(
            gram, starts, weights[point], hessian, factor, active, k, factored, state
        )
        converged &= settled
        for j in range(len(c)):
            coefs[point, j] = b[j]
    return converged


def group_path(
    gram: Floats, c: Floats, labels: Ints, w: Floats, start: Floats, mus: Floats
) -> Solutions:
    """Solve at each mu. `labels`, which ascend, give each column's group: an index into `w`."""
    checkpoint()  # On wide data, most of the time passes between these calls.
    p = len(c)
    present, firsts = np.unique(labels, return_index=True)
    support = np.isin(labels, labels[start != 0.0]).nonzero()[0]
    active, state, coefs = np.empty(p, np.intp), np.zeros((12, p)), np.empty((len(mus), p))
    active[: len(support)], state[0] = support, start
    starts, weights = np.append(firsts, p), np.outer(mus, w[present])
    converged = _path(
        gram, c, starts, weights, gram.copy(), np.empty((p, p)), active, len(support), state, coefs
    )
    return Solutions(coefs, mus, coefs, converged)
