"""Local search for ``b'Gb - 2·c'b + λ·Σ|b_j|^γ`` with 0 ≤ γ < 1, where γ = 0 counts the nonzeros.

A move adds a column, drops one, or swaps two, and refits the others. Moves are scored with the
penalty of those others linearized, which is exact for γ = 0, and are kept only if the true
objective falls.
"""

import math

import numpy as np

from gareg.solvers.cholesky import dot, subtract
from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.solvers.tableau import (
    COEFS,
    DIAGONAL,
    GRADIENT,
    SLACK,
    SLOPES,
    SPANNED,
    STEP,
    TARGET,
    UNEXPLAINED,
    Tableau,
    add,
    drop,
    load,
    store,
)
from gareg.support.arrays import Floats, Mask

_ROUGH, _FINE = 1e-2, 1e-10  # Of the optimality conditions, relative to the penalty's slope.
_ROUNDING = 1e-15  # Error of a gradient entry per unit of ‖b‖₁.
_RESTART_WORK = 3600  # Restarts per visit, times p².
_GAIN = 1e-14  # A smaller fall of the objective is rounding.


@lean_kernel
def _settle(t: Tableau, k: int, lam: float, gamma: float, share: float) -> tuple[int, float, bool]:
    """Descend on the selected columns. Return k, the objective, and whether it is stationary."""
    table, rows, v = t.table, t.rows, t.vectors
    b, c, slack, slopes, step = v[COEFS], v[TARGET], v[SLACK], v[SLOPES], v[STEP]
    solved = False
    for _ in range(2000):
        allow_interrupt(2 * k * k)
        norm = 1.0
        for i in range(k):
            norm += abs(b[i])
        # The objective includes its own rounding error, or collinear columns could win by it.
        value, settled = _ROUNDING * norm * norm, True
        for i in range(k):
            # After a full step, the gradient equals the slope that the step assumed.
            g = slopes[i] if solved else c[i] - dot(rows[i], b, k)
            cost = lam * math.exp(gamma * math.log(abs(b[i]))) if gamma > 0.0 else lam
            slopes[i] = 0.5 * gamma * cost / b[i] if b[i] != 0.0 else 0.0
            slack[i] = g - slopes[i]
            value += cost - b[i] * (c[i] + g)
            settled &= abs(slack[i]) <= share * abs(slopes[i]) + _ROUNDING * norm
        if settled:
            if not solved:
                return k, value, True
            solved = False
            continue
        # The tangent lies above a concave penalty, so this step descends while the signs hold.
        length, leaving = 1.0, -1
        for i in range(k):
            step[i] = dot(table[i], slack, k)
            if gamma > 0.0 and b[i] * (b[i] + length * step[i]) <= 0.0:
                length, leaving = -b[i] / step[i] if b[i] != 0.0 else 0.0, i
        subtract(b, -length, step, k)
        solved = leaving < 0
        if leaving >= 0:
            k = drop(t, k, leaving)
    return k, math.inf, False


@lean_kernel
def _entry(g: float, a: float, lam: float, gamma: float) -> tuple[float, float]:
    """The value and place of the nonzero local minimum of ``a·x² - 2·g·x + λ·|x|^γ``."""
    x = abs(g) / a
    for _ in range(4 if gamma > 0.0 else 0):
        x = (abs(g) - 0.5 * lam * gamma * x ** (gamma - 1.0)) / a
        if not x > 0.0:
            return math.inf, 0.0
    return x * (a * x - 2.0 * abs(g)) + lam * x**gamma, math.copysign(x, g)


@lean_kernel
def _best_move(
    t: Tableau, k: int, lam: float, gamma: float, barred: Mask
) -> tuple[int, int, float]:
    """The place that leaves and the column that enters, each -1 for none, and the new value."""
    table, order, v = t.table, t.order, t.vectors
    b, g, unexplained, least = v[COEFS], v[GRADIENT, k:], v[UNEXPLAINED, k:], v[STEP, k:]
    rest = len(g)
    allow_interrupt(8 * k * rest)
    for j in range(rest):
        g[j] = v[TARGET, k + j]
        least[j] = math.inf if barred[order[k + j]] else SPANNED * v[DIAGONAL, k + j]
    for i in range(k):
        subtract(g, b[i], t.rows[i, k:], rest)
    best, leaving, entering, value = -_GAIN, -1, -1, 0.0
    for j in range(rest if k < len(table) else 0):
        if unexplained[j] > least[j] and g[j] * g[j] > (gamma == 0.0) * lam * unexplained[j]:
            change, x = _entry(g[j], unexplained[j], lam, gamma)
            if change < best:
                best, entering, value = change, order[k + j], x
    for swaps in range(2):  # Swaps cost the most to score, so they wait until nothing else helps.
        for i in range(k):
            pivot = 1.0 / table[i, i]
            cost = b[i] * b[i] * pivot - lam * (1.0 - gamma) * abs(b[i]) ** gamma
            if cost < best and not barred[order[i]]:
                best, leaving, entering = cost, i, -1
            gain, partner, loadings, shift = cost, -1, table[i, k:], b[i] * pivot
            for j in range(rest * swaps):
                slope, a = g[j] + loadings[j] * shift, unexplained[j] + loadings[j] ** 2 * pivot
                if slope * slope > gain * a and a > least[j]:
                    gain, partner = slope * slope / a, j
            if partner >= 0 and not barred[order[i]]:
                a = unexplained[partner] + loadings[partner] ** 2 * pivot
                change, x = _entry(g[partner] + loadings[partner] * shift, a, lam, gamma)
                if cost + change < best:
                    best, leaving, entering, value = cost + change, i, order[k + partner], x
        if best < -_GAIN:
            break
    return leaving, entering, value


@lean_kernel
def _search(
    t: Tableau, k: int, lam: float, gamma: float, barred: Mask, saved: Floats
) -> tuple[int, float]:
    """Make moves until none helps. Return k and the objective; leave the solution in `saved`."""
    order, p = t.order, len(saved)
    k, value, _ = _settle(t, k, lam, gamma, _ROUGH)
    store(t, saved)
    while True:
        leaving, entering, x = _best_move(t, k, lam, gamma, barred)
        if leaving < 0 and entering < 0:
            return k, value
        moved = entering if entering >= 0 else order[leaving]
        if leaving >= 0:
            k = drop(t, k, leaving)
        for place in range(k, p):
            if order[place] == entering:
                k = add(t, k, place, x)
                break
        k, new, _ = _settle(t, k, lam, gamma, _ROUGH)
        if new < value - 0.5 * _GAIN:
            value = new
            store(t, saved)
            for j in range(p):
                barred[j] = False
        else:
            k = load(t, k, saved)
            barred[moved] = True


@lean_kernel
def _walk(
    t: Tableau,
    lams: Floats,
    gamma: float,
    starts: Floats,
    barred: Mask,
    saved: Floats,
    coefs: Floats,
    values: Floats,
    settled: Mask,
) -> None:
    k = np.intp(0)
    for visit in range(len(starts)):
        point = min(visit, 2 * len(lams) - 2 - visit)
        lam = lams[point]
        for attempt in range(1 + starts.shape[1]):
            if attempt > 0:  # From least squares on the columns given.
                k, _, _ = _settle(t, load(t, k, starts[visit, attempt - 1]), lam, 0.0, _ROUGH)
            for j in range(len(barred)):
                barred[j] = False
            k, value = _search(t, k, lam, gamma, barred, saved)
            if value < values[point] - _GAIN:
                k, values[point], settled[point] = _settle(t, k, lam, gamma, _FINE)
                store(t, coefs[point])
        k = load(t, k, coefs[point])


def local_path(t: Tableau, lams: Floats, gamma: float, back: bool) -> tuple[Floats, Mask]:
    """A local optimum at each λ, and whether it converged.

    The search walks down `lams`. With `back` it then walks up again and keeps the better of the
    two, which finds columns that help only together. With few columns, where that is cheap, it
    also starts afresh from random subsets, which are the same on every call.
    """
    points, p = len(lams), len(t.order)
    coefs, values, settled = np.zeros((points, p)), np.full(points, np.inf), np.zeros(points, bool)
    shape = 2 * points - 1 if back else points, min(_RESTART_WORK // max(p * p, 1), p // 3)
    rng = np.random.default_rng(0)
    starts = 1.0 * (rng.random((*shape, p)) * p < rng.random((*shape, 1)) * len(t.table))
    _walk(t, lams, gamma, starts, np.zeros(p, bool), np.empty(p), coefs, values, settled)
    return coefs, settled
