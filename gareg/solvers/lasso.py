"""Exact lasso solutions on a Gram matrix, by an active-set method.

Minimizes ``b'Gb/2 - c'b + mu·Σ w_j·|b_j| + ridge·b'b/2``. On a fixed set of signs that is a
linear system. Each step solves it, stops where a coefficient reaches zero, and then admits the
columns that break the optimality conditions. The objective falls at every step, and the method
ends only when the conditions hold, so ties and duplicate columns need no special care.
"""

import math
from typing import NamedTuple

import numpy as np

from gareg.solvers.cholesky import (
    backward,
    dot,
    extend,
    forward,
    remove,
    solve,
    subtract,
    subtract_four,
)
from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import checkpoint

STATE_ROWS = 12  # Coefficients, gradient, signed weights, and room to work in.
_TOLERANCE = 1e-9  # Of the optimality conditions, relative to mu.
_ROUNDING = 1e-15  # Error of a gradient entry per unit of ‖b‖₁.
_SOLVE_ERROR = 1e-14  # What a Cholesky solve leaves of the equations, per unit of ‖b‖₂.
_DEPENDENT = 1e-9
_SMALLEST_MU = 1e-9  # Relative to the largest; stands in for the limit mu → 0.


class Solutions(NamedTuple):
    """One row or entry per grid point."""

    coefs: Floats
    mus: Floats
    reported: Floats
    converged: bool


@lean_kernel
def _descend(
    factor: Floats, active: Ints, k: int, b: Floats, signs: Floats, work: Floats, slack: Floats
) -> int:
    """Solve ``slack = 0`` on the active set, dropping columns whose sign would flip."""
    halfway, step = work[2], slack
    for i in range(k):
        halfway[i] = slack[active[i]]
    forward(factor, k, halfway)
    while k > 0:
        for i in range(k):
            step[i] = halfway[i]
        backward(factor, k, step)
        length = 1.0
        for i in range(k):
            j = active[i]
            if signs[j] * (b[j] + step[i]) < 0.0:
                length = min(length, -b[j] / step[i])
        size = k
        for i in range(size):
            halfway[i] *= 1.0 - length
        for back in range(size):
            i = size - 1 - back
            j = active[i]
            if signs[j] * step[i] < 0.0 and -b[j] / step[i] <= length:
                b[j], signs[j] = 0.0, 0.0
                remove(factor, active, k, i, work)
                k -= 1
            else:
                b[j] += length * step[i]
        if length == 1.0:
            break
    return k


@lean_kernel
def _gradient(
    gram: Floats, c: Floats, active: Ints, k: int, b: Floats, g: Floats, work: Floats
) -> None:
    """``g = c - G·b``."""
    p = len(c)
    for j in range(p):
        g[j] = c[j]
    for i in range(k):
        work[i] = b[active[i]]
    for i in range(0, k - 3, 4):
        j0, j1, j2, j3 = active[i], active[i + 1], active[i + 2], active[i + 3]
        subtract_four(g, p, work[i:], gram[j0], gram[j1], gram[j2], gram[j3])
    for i in range(k - k % 4, k):
        subtract(g, work[i], gram[active[i]], p)


@lean_kernel
def _admit(
    gram: Floats,
    g: Floats,
    w: Floats,
    level: float,
    floor: float,
    ridge: float,
    factor: Floats,
    active: Ints,
    k: int,
    state: Floats,
) -> int:
    """Add columns with ``|g| > level·w + floor`` to the active set, at zero; return its size.

    The worst enters even if the active columns span it. Its tiny pivot then sends
    the next step along the null direction, until the column that it replaces reaches zero.
    """
    signs, excess = state[2], state[4]
    # Few at first: correlated columns violate together, though one of them is often enough.
    stop, full = k, min(len(g), k + 1 + min(k // 2, 63))
    for j in range(len(g)):
        over = abs(g[j]) - level * w[j] - floor
        if over > 0.0 and signs[j] == 0.0 and (stop < full or over > excess[stop - 1]):
            stop = min(stop + 1, full)
            i = stop - 1
            while i > k and excess[i - 1] < over:
                excess[i], active[i] = excess[i - 1], active[i - 1]
                i -= 1
            excess[i], active[i] = over, j
    grown = extend(factor, active, k, stop, gram, ridge, k + 1, _DEPENDENT)
    for i in range(k, grown):
        signs[active[i]] = w[active[i]] if g[active[i]] > 0.0 else -w[active[i]]
    return grown


@lean_kernel
def _settle(
    gram: Floats,
    c: Floats,
    w: Floats,
    mu: float,
    ridge: float,
    factor: Floats,
    active: Ints,
    k: int,
    state: Floats,
) -> tuple[int, bool]:
    """Move the state to the optimum for `mu`. Return the active size and whether it got there."""
    b, g, signs, slack, work = state[0], state[1], state[2], state[3], state[5:]
    p = len(c)
    for _ in range(100 + 20 * p):
        rounding = _ROUNDING
        for i in range(k):
            rounding += _ROUNDING * abs(b[active[i]])
        unsettled = False
        for i in range(k):
            j = active[i]
            slack[j] = g[j] - mu * signs[j] - ridge * b[j]
            unsettled |= abs(slack[j]) > _TOLERANCE * mu * w[j] + rounding
        if not unsettled:
            level, before = mu * (1.0 + 2.0 * _TOLERANCE), k
            k = _admit(gram, g, w, level, 2.0 * rounding, ridge, factor, active, k, state)
            if k == before:
                return k, True
            for i in range(k):
                slack[active[i]] = 0.0 if i < before else g[active[i]] - mu * signs[active[i]]
        allow_interrupt(k * p)
        k = _descend(factor, active, k, b, signs, work, slack)
        if 2 * k <= p or _SOLVE_ERROR * math.sqrt(dot(b, b, p)) > _TOLERANCE * mu:
            _gradient(gram, c, active, k, b, g, slack)
        else:  # The solve has settled the active columns, and the others are fewer.
            for j in range(p):
                g[j] = mu * signs[j] + ridge * b[j] if signs[j] else c[j] - dot(gram[j], b, p)
    return k, False


@lean_kernel
def _direction(factor: Floats, active: Ints, k: int, signs: Floats, out: Floats) -> float:
    """Write ``-db/dmu`` on the active set to `out`; return its product with the signs."""
    for i in range(k):
        out[i] = signs[active[i]]
    solve(factor, k, out)
    total = 0.0
    for i in range(k):
        total += out[i] * signs[active[i]]
    return total


@lean_kernel
def _path(
    gram: Floats,
    c: Floats,
    w: Floats,
    mus: Floats,
    ridges: Floats,
    factor: Floats,
    active: Ints,
    k: int,
    state: Floats,
    coefs: Floats,
    refits: Floats,
) -> bool:
    converged = True
    for point in range(len(mus)):
        mu, ridge = mus[point], ridges[point]
        if point == 0 or ridge != ridges[point - 1]:
            # A literal 0 would make numba compile `extend` a second time.
            k = extend(factor, active, np.intp(0), k, gram, ridge, k, 0.0)
        k, settled = _settle(gram, c, w, mu, ridge, factor, active, k, state)
        converged &= settled
        for i in range(k):
            coefs[point, active[i]] = state[0, active[i]]
        if len(refits) > 0:
            _direction(factor, active, k, state[2], state[3])
            for i in range(k):
                refits[point, active[i]] = state[0, active[i]] + mu * state[3, i]
    return converged


@lean_kernel
def _implicit_path(
    gram: Floats,
    c: Floats,
    w: Floats,
    yy: float,
    multiples: Floats,
    budgets: Floats,
    top: float,
    factor: Floats,
    active: Ints,
    k: int,
    state: Floats,
    coefs: Floats,
    mus: Floats,
) -> bool:
    b, g, signs = state[0], state[1], state[2]
    k = extend(factor, active, np.intp(0), k, gram, 0.0, k, 0.0)
    mu = top if k == 0 else max(abs(g[active[0]]) / w[active[0]], _SMALLEST_MU * top)
    converged = True
    for point in range(len(mus)):
        low, high = 0.0, top
        for _ in range(200):
            k, settled = _settle(gram, c, w, mu, 0.0, factor, active, k, state)
            # While the signs hold, ‖b‖₁ is linear in mu and the error is linear in mu².
            slope = _direction(factor, active, k, signs, state[3])
            at_zero = max(yy - dot(b, c, len(c)) - dot(b, g, len(c)) - mu * mu * slope, 0.0)
            squared = multiples[point] ** 2
            root = top
            if squared * slope < 1.0:
                root = math.sqrt(squared * at_zero / (1.0 - squared * slope))
            if budgets[point] < math.inf:
                unspent = budgets[point] - dot(b, signs, len(c))
                root = max(root, mu - unspent / slope if k > 0 else top * (unspent <= 0.0))
            root = min(max(root, _SMALLEST_MU * top), top)
            if abs(root - mu) <= _TOLERANCE * mu or high - low <= _TOLERANCE * mu:
                break
            if root < mu:
                high = mu
            else:
                low = mu
            mu = max(root, 0.5 * mu) if low < root < high else 0.5 * (low + high)
        else:
            settled = False
        converged &= settled
        mus[point] = mu
        for i in range(k):
            coefs[point, active[i]] = b[active[i]]
    return converged


def _begin(gram: Floats, c: Floats, w: Floats, start: Floats) -> tuple[Floats, Ints, int, Floats]:
    """The factor's storage, the active set, its size and the state, for a warm start."""
    checkpoint()  # On wide data, most of the time passes between these calls.
    p = len(c)
    active, state = np.empty(p, np.intp), np.zeros((STATE_ROWS, p))
    support = start.nonzero()[0]
    state[1] = c
    if len(support):
        # Large coefficients go first: they seldom leave, and leaving early costs the most.
        active[: len(support)] = support[np.argsort(-np.abs(start[support]), kind="stable")]
        state[0] = start
        state[1] -= gram @ start
        state[2, support] = np.sign(start[support]) * w[support]
    return np.empty((p, p)), active, len(support), state


def lasso_path(
    gram: Floats, c: Floats, w: Floats, start: Floats, mus: Floats, ridges: Floats, refit: bool
) -> Solutions:
    """Solve at each ``(mu, ridge)``. With `refit`, report least squares on each support."""
    coefs = np.zeros((len(mus), len(c)))
    refits = np.zeros((len(mus) if refit else 0, len(c)))
    converged = _path(gram, c, w, mus, ridges, *_begin(gram, c, w, start), coefs, refits)
    return Solutions(coefs, mus, refits if refit else coefs, converged)


def implicit_path(
    gram: Floats, c: Floats, w: Floats, start: Floats, yy: float, multiples: Floats, budgets: Floats
) -> Solutions:
    """Solve at the least mu with ``mu ≥ multiple·(root mean square error)`` and ``‖b‖₁ ≤ budget``.

    The first condition gives the square-root lasso, the second the constrained lasso.
    """
    coefs, mus = np.zeros((len(budgets), len(c))), np.empty(len(budgets))
    top = float(np.max(np.abs(c) / w, initial=1e-300))
    begun = _begin(gram, c, w, start)
    converged = _implicit_path(gram, c, w, yy, multiples, budgets, top, *begun, coefs, mus)
    return Solutions(coefs, mus, coefs, converged)
