"""Spline bases as tables of local polynomials.

A table has shape (powers, columns, pieces). With K distinct knots there are K + 1 pieces: the
left tail, expanded at the first knot, and one that starts at each knot. Every basis and its
extrapolation is then evaluated by the same few lines, with exact zeros at the knots.
"""

import numpy as np

from gareg.support.arrays import Floats

_CHUNK = 4096


def _origins(breaks: Floats) -> Floats:
    return np.concatenate([breaks[:1], breaks])


def evaluate(breaks: Floats, table: Floats, x: Floats) -> Floats:
    """The basis at `x`, one row per value."""
    out = np.empty((table.shape[1], len(x)))
    origins = _origins(breaks)
    for start in range(0, len(x), _CHUNK):
        chunk = x[start : start + _CHUNK]
        piece = breaks.searchsorted(chunk, side="right")
        offset = chunk - origins[piece]
        total = table[-1].take(piece, axis=1)
        for coefficients in table[-2::-1]:
            total *= offset
            total += coefficients.take(piece, axis=1)
        out[:, start : start + _CHUNK] = total
    return out.T


def b_splines(knots: Floats, degree: int) -> Floats:
    """The table of all B-splines on sorted `knots`, whose first and last are the boundary.

    This is the Cox-de Boor recurrence on polynomials. The tails continue the end pieces, as in R.
    """
    breaks = np.unique(knots)
    padded = np.pad(knots, degree, mode="edge")
    origins = _origins(breaks)
    pieces = np.arange(len(origins))
    span = padded.searchsorted(breaks[np.clip(pieces - 1, 0, len(breaks) - 2)], side="right") - 1
    local = np.zeros((1, degree + 1, len(pieces)))
    local[0, 0] = 1.0
    for order in range(1, degree + 1):
        lower, local = local, np.zeros((order + 1, degree + 1, len(pieces)))
        for r, spline in enumerate(lower):
            left, right = padded[span + r + 1 - order], padded[span + r + 1]
            scaled = spline / (right - left)
            times_offset = np.roll(scaled, 1, axis=0)
            local[r] += (right - origins) * scaled - times_offset
            local[r + 1] += (origins - left) * scaled + times_offset
    table = np.zeros((degree + 1, len(knots) + degree - 1, len(pieces)))
    for r, spline in enumerate(local):
        table[:, span - degree + r, pieces] = spline
    return table


def null_space(constraints: Floats) -> Floats:
    """The directions that meet the constraints, by the Householder QR that R and patsy use."""
    # Adding 0 clears the sign of -0.0, which would flip a reflection.
    return np.linalg.qr(constraints.T + 0.0, mode="complete")[0][:, len(constraints) :]


def natural_splines(knots: Floats, intercept: bool) -> Floats:
    """The table of R's ``ns``: cubic B-splines with no curvature at or beyond the boundary."""
    table = b_splines(knots, 3)[:, 0 if intercept else 1 :]
    table = null_space(table[2][:, [0, -1]].T).T @ table
    table[2:, :, [0, -1]] = 0.0
    return table


def cardinal_splines(knots: Floats, cyclic: bool) -> Floats:
    """The table of the natural or periodic cubic splines that are 1 at one knot, 0 at the rest."""
    width = np.diff(knots)
    size = len(knots) - cyclic
    identity = np.eye(size)
    left, right = identity[: len(width)], np.roll(identity, -1, axis=0)[: len(width)]
    slope = (right - left) / width[:, None]
    # A continuous first derivative ties the second derivatives at the knots to the values.
    ties = (left.T * width) @ (2 * left + right) + (right.T * width) @ (left + 2 * right)
    jumps = 6 * (left - right).T @ slope
    free = slice(None) if cyclic else slice(1, -1)
    bend = np.zeros((size, size))
    bend[free] = np.linalg.solve(ties[free, free], jumps[free])
    start, end, h = left @ bend, right @ bend, width[:, None]
    inner = np.array([left, slope - h * (2 * start + end) / 6, start / 2, (end - start) / (6 * h)])
    tails = np.zeros((4, 2, size))
    tails[:2, 0] = inner[:2, 0]
    tails[:2, 1] = right[-1], slope[-1] + width[-1] * (start[-1] + 2 * end[-1]) / 6
    table = np.concatenate([tails[:, :1], inner, tails[:, 1:]], axis=1)
    return np.ascontiguousarray(table.transpose(0, 2, 1))
