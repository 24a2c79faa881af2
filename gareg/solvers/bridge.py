"""The convex bridge, ``b'Gb/2 - c'b + mu·Σ|b_j|^γ`` with γ > 1, by Newton's method.

Near zero the penalty's curvature is unbounded (γ < 2) or vanishes (γ > 2), so a plain Newton step
is poor there. Every step is therefore followed by one exact pass of coordinate descent. The
Hessian is inverted at each solution, for the degrees of freedom, and then preconditions the
conjugate gradients that find the next point's steps.

`data` is G and `target` is c; or, when `wide`, `data` is X' and `target` is y, and the matrix
that is inverted is n × n. In both cases the "residual" is ``target - data'b``.
"""

import math

import numpy as np

from gareg.solvers.cholesky import dot, subtract
from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.solvers.lapack import add_products, invert_root
from gareg.support.arrays import Floats

_TOLERANCE = 2e-7  # Of the optimality conditions, relative to mu and to the largest gradient.
_ROUNDING = 1e-15  # Error of a gradient entry per unit of ‖b‖₁.
_VANISHING = 1e-12  # A penalty with slopes this small stands in for all weaker ones.
_FLATTEST, _STIFFEST = 1e-13, 1e13  # Limits on the penalty's curvature.
_HISTORY = 4  # Solutions from which the next one is extrapolated.
_STRIP = 256
_REFRESH = 3  # Points that one inverse serves, where it is only a preconditioner.
_NEAR = 0.01  # Within this share of its optimum, one Newton step is enough for a coefficient.
_CONJUGATE_STEPS = 12  # More than these cost as much as a new inverse.


@lean_kernel
def _shrink(z: float, a: float, log_w: float, power: float, guess: float) -> tuple[float, float]:
    """The positive x with ``a·x + w·x^power = z``, and the second term."""
    # The logarithm of the left side is convex in u = ln x, so Newton's method cannot fail.
    x, u, slope, move = guess, math.inf, 0.0, math.inf
    if guess > 0.0:
        u = math.log(guess)
        slope = math.exp(log_w + power * u)
    for _ in range(100):
        total = a * x + slope
        if 1e-3 * z < total < 1e3 * z:
            gap = (z - total) / total
            if abs(gap) > _NEAR:
                gap = math.log(z / total)
            move = gap * total / (a * x + power * slope)
            if abs(move) * max(power, 1.0) < _NEAR:
                return x * math.exp(move), slope * math.exp(power * move)
        u += move
        if move > 1.0:
            u = min(u, math.log(z / a), (math.log(z) - log_w) / power)
        x, slope, move = math.exp(u), math.exp(log_w + power * u), math.inf
    return x, slope


@lean_kernel
def _relax(
    data: Floats,
    target: Floats,
    diagonal: Floats,
    wide: bool,
    log_w: float,
    gamma: float,
    b: Floats,
    slopes: Floats,
    residual: Floats,
) -> tuple[float, float]:
    """Optimize each coefficient in turn. Return the loss, less a constant, and the penalty."""
    m = len(target)
    allow_interrupt(3 * data.size)
    for i in range(m):
        residual[i] = target[i]
    for j in range(len(b)):
        subtract(residual, b[j], data[j], m)
    for j in range(len(b)):
        z = diagonal[j] * b[j] + (dot(data[j], residual, m) if wide else residual[j])
        sign, size, slope = math.copysign(1.0, z), 0.0, 0.0
        if z != 0.0 and diagonal[j] > 0.0:
            size, slope = _shrink(abs(z), diagonal[j], log_w, gamma - 1.0, sign * b[j])
        subtract(residual, sign * size - b[j], data[j], m)
        b[j], slopes[j] = sign * size, sign * slope
    loss = dot(residual, residual, m) if wide else -dot(b, target, m) - dot(b, residual, m)
    return 0.5 * loss, dot(b, slopes, len(b)) / gamma


@lean_kernel
def _curve(gamma: float, b: Floats, slopes: Floats, least: float, curvature: Floats) -> None:
    for j in range(len(b)):
        exact = (gamma - 1.0) * slopes[j] / b[j] if b[j] != 0.0 else (gamma < 2.0) * _STIFFEST
        curvature[j] = min(max(exact, least), _STIFFEST)


@lean_kernel
def _invert(
    data: Floats, wide: bool, gamma: float, state: Floats, root: Floats, strip: Floats
) -> float:
    """Invert the Hessian's Cholesky factor into `root`; return the trace of the hat matrix."""
    curvature = state[2]
    p, m, least = len(curvature), len(root), _FLATTEST
    while least < _STIFFEST:
        _curve(gamma, state[0], state[1], least, curvature)
        for i in range(m):
            for j in range(i + 1):
                root[i, j] = 0.0 if wide else data[i, j]
            root[i, i] += 1.0 if wide else curvature[i]
        count = 0
        for j in range(p if wide else 0):
            if curvature[j] < _STIFFEST:
                scale = 1.0 / math.sqrt(curvature[j])
                for i in range(m):
                    strip[count, i] = scale * data[j, i]
                count += 1
            if count == len(strip) or j == p - 1:
                count -= add_products(root, strip, count)
        if invert_root(root):
            break
        least *= 100.0
    trace = float(m)
    for i in range(m):
        row = root[i]
        for j in range(i + 1):
            trace -= row[j] * row[j] * (1.0 if wide else curvature[j])
    return max(trace, 0.0)


@lean_kernel
def _divide(
    data: Floats, wide: bool, curvature: Floats, root: Floats, step: Floats, work: Floats
) -> None:
    """Multiply `step` by the stored inverse; on wide data, through the Woodbury identity."""
    m, right, solved = len(root), work[0], work[1]
    for i in range(m):
        right[i], solved[i] = 0.0 if wide else -step[i], 0.0
    for j in range(len(step) if wide else 0):
        subtract(right, step[j] / curvature[j], data[j], m)
    for i in range(m):
        subtract(solved, dot(root[i], right, i + 1), root[i], i + 1)
    for j in range(len(step)):
        step[j] = (step[j] - dot(data[j], solved, m)) / curvature[j] if wide else solved[j]


@lean_kernel
def _newton(
    data: Floats, wide: bool, gamma: float, goal: float, state: Floats, root: Floats, work: Floats
) -> bool:
    """Find the Newton step by conjugate gradients; return whether the slack fell to `goal`."""
    stored, step, slack, curvature = state[2], state[3], state[4], state[5]
    scale, guess, direction, image, fitted = state[6], state[7], state[8], state[9], work[0]
    p, m, old = len(step), len(root), math.inf
    _curve(gamma, state[0], state[1], _FLATTEST, curvature)
    for j in range(p):
        # Where the penalty's curvature dominates, rescaling brings the stored inverse up to date.
        scale[j] = math.sqrt((1.0 + stored[j]) / (1.0 + curvature[j]))
        step[j] = 0.0
    for _ in range(_CONJUGATE_STEPS):
        allow_interrupt(4 * data.size)
        for j in range(p):
            guess[j] = scale[j] * slack[j]
        _divide(data, wide, stored, root, guess, work)
        new = 0.0
        for j in range(p):
            guess[j] *= scale[j]
            new += guess[j] * slack[j]
        for i in range(m):
            fitted[i] = 0.0
        for j in range(p):
            direction[j] = guess[j] + new / old * direction[j]
            subtract(fitted, -direction[j], data[j], m)
        for j in range(p):
            image[j] = dot(data[j], fitted, m) if wide else fitted[j]
            image[j] += curvature[j] * direction[j]
        bend, old = dot(direction, image, p), new
        if not (bend > 0.0 and new > 0.0):
            break
        subtract(step, -new / bend, direction, p)
        subtract(slack, new / bend, image, p)
        if dot(slack, slack, p) <= goal * goal:
            return True
    return False


@lean_kernel
def _shorten(b: Floats, step: Floats, length: float) -> float:
    """The next length to try: if possible one that ends where the penalty bends most, at zero."""
    crossing = 0.0
    for j in range(len(b)):
        if crossing < -b[j] / step[j] < 0.7 * length:
            crossing = -b[j] / step[j]
    return crossing if crossing > 0.1 * length else 0.4 * length


@lean_kernel
def _extrapolate(logs: Floats, coefs: Floats, point: int, step: Floats) -> None:
    """Write the move from the last solution to the polynomial through the last few."""
    for j in range(len(step)):
        step[j] = -coefs[point - 1, j] if point > 0 else 0.0
    first = max(point - _HISTORY, 0)
    for i in range(first, point):
        weight = 1.0
        for other in range(first, point):
            if other != i:
                weight *= (logs[point] - logs[other]) / (logs[i] - logs[other])
        if not abs(weight) < 100.0:  # The grid is too uneven.
            for j in range(len(step)):
                step[j] = 0.0
            return
        subtract(step, -weight, coefs[i], len(step))


@lean_kernel
def _path(
    data: Floats,
    target: Floats,
    diagonal: Floats,
    wide: bool,
    gamma: float,
    logs: Floats,
    every: int,
    state: Floats,
    root: Floats,
    work: Floats,
    coefs: Floats,
    df: Floats,
) -> tuple[int, bool]:
    b, slopes, step, slack = state[0], state[1], state[3], state[4]
    residual, strip = work[2], work[3:]
    p, m = len(b), len(target)
    converged, loss, penalty = True, math.inf, 0.0
    for point in range(len(logs)):
        base, log_w, stale = coefs[point], logs[point] + math.log(gamma), point == 0
        _extrapolate(logs, coefs, point, step)
        if point > 0:
            penalty *= math.exp(logs[point] - logs[point - 1])
        for _ in range(500):
            norm = 1.0
            for j in range(p):
                base[j] = b[j]
                norm += abs(b[j])
            length, ceiling = 1.0, loss + penalty + _ROUNDING * norm * norm
            for _ in range(40):
                for j in range(p):
                    b[j] = base[j] + length * step[j]
                loss, penalty = _relax(
                    data, target, diagonal, wide, log_w, gamma, b, slopes, residual
                )
                if loss + penalty <= ceiling:
                    break
                length = _shorten(base, step, length)
            worst, largest = 0.0, 0.0
            for j in range(p):
                slack[j] = (dot(data[j], residual, m) if wide else residual[j]) - slopes[j]
                worst, largest = max(worst, abs(slack[j])), max(largest, abs(slopes[j]))
            allowed = _TOLERANCE * min(largest, math.exp(logs[point])) + _ROUNDING * norm
            if worst <= allowed:
                break
            if stale:
                _invert(data, wide, gamma, state, root, strip)
            goal = max(allowed, worst * min(0.03, 3.0 * worst / largest))
            stale = not _newton(data, wide, gamma, goal, state, root, work)
        else:
            converged = False
        if point % every == 0:
            df[point] = _invert(data, wide, gamma, state, root, strip)
        for j in range(p):
            base[j] = b[j]
        if largest < _VANISHING * norm:
            return point + 1, converged
    return len(logs), converged


def bridge_path(
    data: Floats,
    target: Floats,
    diagonal: Floats,
    wide: bool,
    gamma: float,
    mus: Floats,
    all_df: bool,
) -> tuple[Floats, Floats, bool]:
    """The solution and the degrees of freedom at each mu, and whether all of them converged.

    Without `all_df` the Hessian is inverted less often, and the degrees of freedom have NaNs.
    """
    p, m = data.shape
    coefs, df = np.zeros((len(mus), p)), np.full(len(mus), np.nan)
    storage = np.zeros((10, p)), np.empty((m, m)), np.empty((3 + _STRIP * wide, m))
    grid = np.log(mus), 1 if all_df else _REFRESH
    done, converged = _path(data, target, diagonal, wide, gamma, *grid, *storage, coefs, df)
    coefs[done:], df[done:] = coefs[done - 1], df[done - 1]
    return coefs, df, converged
