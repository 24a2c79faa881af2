"""The row-by-row part of an interior-point method for the sum of absolute residuals.

A lane's `state` has three rows. A residual is ``u − v``, with u and v positive, and its sign is
relaxed to d in (−1, 1). On the central path, ``u·(1 − d) = v·(1 + d) = mu``.
"""

import math

from gareg.solvers.compiled import lean_kernel
from gareg.support.arrays import Floats, Ints

_SHORT_OF_BOUNDARY = 0.995


@lean_kernel
def centre(lanes: Ints, residuals: Floats, mus: Floats, states: Floats) -> None:
    """Put each lane on the central path, at its residuals."""
    for row in range(len(lanes)):
        state, mu = states[lanes[row]], mus[lanes[row]]
        for i in range(state.shape[1]):
            r = residuals[row, i]
            larger = (mu + math.sqrt(mu * mu + r * r) + abs(r)) / 2.0
            smaller = mu * larger / (2.0 * larger - mu)
            state[0, i] = larger if r > 0.0 else smaller
            state[1, i] = smaller if r > 0.0 else larger
            state[2, i] = r / (larger + smaller) * (1.0 - 1e-15)


@lean_kernel
def linearize(lanes: Ints, residuals: Floats, mus: Floats, states: Floats, slopes: Floats) -> None:
    """Replace the residuals by the signs that Newton's method ties to them, with their slopes."""
    for row in range(len(lanes)):
        state, mu = states[lanes[row]], mus[lanes[row]]
        for i in range(state.shape[1]):
            d = state[2, i]
            inverse = 1.0 / (state[0, i] * (1.0 + d) + state[1, i] * (1.0 - d))
            slopes[row, i] = (1.0 - d) * (1.0 + d) * inverse
            residuals[row, i] = d + slopes[row, i] * residuals[row, i] - 2.0 * mu * d * inverse


@lean_kernel
def step_towards(
    lanes: Ints,
    residuals: Floats,
    signs: Floats,
    weights: Floats,
    mus: Floats,
    states: Floats,
    gaps: Floats,
) -> None:
    """Move as far towards these residuals and signs as the interior allows, and lower `mus`.

    `gaps` gets their duality gap, in which a sign outside [−1, 1] counts by its excess.
    """
    for row in range(len(lanes)):
        state, mu, weight = states[lanes[row]], mus[lanes[row]], weights[lanes[row]]
        primal, dual, gap = 0.0, 0.0, 0.0  # One over the longest steps.
        for i in range(len(weight)):
            if weight[i] > 0.0:
                r, sign, d = residuals[row, i], signs[row, i], state[2, i]
                rise, fall = (sign - d) / (1.0 - d), (d - sign) / (1.0 + d)
                up = 1.0 - rise - mu / ((1.0 - d) * state[0, i])
                down = 1.0 - fall - mu / ((1.0 + d) * state[1, i])
                primal, dual = max(primal, up, down), max(dual, rise, fall)
                gap += weight[i] * (abs(abs(r) - sign * r) + max(abs(sign) - 1.0, 0.0) * mu)
        length = _SHORT_OF_BOUNDARY / max(primal, dual, _SHORT_OF_BOUNDARY)
        products, total = 0.0, 0.0
        for i in range(len(weight)):
            if weight[i] > 0.0:
                u, v, d = state[0, i], state[1, i], state[2, i]
                change = signs[row, i] - d
                u += length * ((mu + u * change) / (1.0 - d) - u)
                v += length * ((mu - v * change) / (1.0 + d) - v)
                d += length * change
                state[0, i], state[1, i], state[2, i] = u, v, d
                products += weight[i] * (u * (1.0 - d) + v * (1.0 + d))
                total += 2.0 * weight[i]
        mus[lanes[row]] = products / total * max(0.8 * (1.0 - length) ** 2, 0.05)
        gaps[row] = gap if dual <= 2.0 else math.inf
