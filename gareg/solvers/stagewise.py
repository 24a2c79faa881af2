"""Forward stagewise regression."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gareg.solvers.cholesky import dot, subtract
from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import checkpoint

STEP = 0.001
_TIE = 1e-12  # Gradients this close count as tied, and the first column moves.
_SPAN = 256
_BATCH = 24


@lean_kernel
def _walk(
    rows: Any,
    slots: Ints,
    g: Any,
    bits: Any,
    x: Floats,
    residual: Floats,
    counts: Ints,
    most: int,
    errors: Any,
) -> int:
    """Step until done (return -1), or until a column's Gram row is missing (return it).

    `g` holds the gradient, then a spare cell, then the peak of each span of it. `bits` is the
    same memory as integers, whose maximum, unlike a float's, compiles to SIMD. `errors` holds how
    far `g` may be off, and how that grows. Given the columns `x`, the near-largest are worked
    out exactly.
    """
    p, active = len(counts), 0
    for j in range(p):
        active += counts[j] != 0
    g[p] = -0.0
    magnitude = ~bits[p]
    row = rows[0]
    while active < most:
        allow_interrupt(2 * p + 3 * len(residual))
        step, peak = g[p], 0.0
        for span in range(len(g) - p - 1):
            here = slice(span * _SPAN, min((span + 1) * _SPAN, p))
            values, source, pattern = g[here], row[here], bits[here]
            if step != 0.0:
                for j in range(len(values)):
                    values[j] -= step * source[j]
            top = bits[p] ^ bits[p]
            for j in range(len(pattern)):
                top = max(top, pattern[j] & magnitude)
            bits[p + 1 + span] = top
            peak = max(peak, g[p + 1 + span])
        floor = peak - 2.0 * errors[0] - _TIE
        best, pull = -1, 0.0
        for span in range(len(g) - p - 1):
            if g[p + 1 + span] >= floor:
                for j in range(span * _SPAN, min((span + 1) * _SPAN, p)):
                    if abs(g[j]) >= floor:
                        exact = dot(x[j], residual, len(residual)) if len(x) else g[j]
                        if abs(exact) > abs(pull) + _TIE:
                            best, pull = j, exact
        if best < 0:
            break
        if slots[best] < 0:
            return best
        row = rows[slots[best]]
        square = dot(x[best], x[best], len(residual)) if len(x) else row[best]
        if abs(pull) <= 0.5 * STEP * square + _TIE:
            break
        sign = 1 if pull > 0.0 else -1
        g[p] = sign * STEP
        active += (counts[best] == 0) - (counts[best] == -sign)
        counts[best] += sign
        if len(x):
            subtract(residual, sign * STEP, x[best], len(residual))
            errors[0] += errors[1] * peak + errors[2] * STEP
    return -1


def _run(c: Floats, rows: Any, slots: Ints, z: Floats, most: int, error: float) -> Any:
    """The walk as a function of the Gram rows at hand, its gradient, and its step counts."""
    g = np.zeros(len(c) + 1 + -(-len(c) // _SPAN), rows.dtype)
    g[: len(c)] = c
    counts, rounding = np.zeros(len(c), np.intp), float(np.finfo(rows.dtype).eps)
    errors = np.array([error, rounding, error])
    state = g, g.view(f"i{g.itemsize}"), z[:-1], z[-1].copy(), counts, most, errors
    return (lambda rows: _walk(rows, slots, *state)), g[: len(c)], counts


def stagewise(c: Floats, gram: Floats, most: int) -> Floats:
    """Move the coefficient most correlated with the residual by `STEP`, again and again.

    Stops at `most` nonzero coefficients, or when the step would not lower the error.
    """
    walk, _, counts = _run(c, gram, np.arange(len(c)), np.empty((1, 1)), most, 0.0)
    if len(c):
        walk(gram)
    return counts.astype(float) * STEP


def wide_stagewise(
    c: Floats, z: Floats, rough_rows: Callable[[Ints], Any], error: float, most: int
) -> Floats:
    """The same steps, from the columns `z` (one per row, the response last).

    Gram rows are fetched in batches as they come to be needed. They may be off by `error`, since
    they only narrow down the candidates for each step.
    """
    p, used = len(c), 0
    rows, slots = np.empty((min(p, 4 * most + _BATCH), p), np.float32), np.full(p, -1)
    walk, g, counts = _run(c, rows, slots, z, most, error)
    while (needed := walk(rows)) >= 0:
        checkpoint()
        urgency = np.where(slots < 0, np.abs(g), -1.0)
        urgency[needed] = np.inf
        size = min(_BATCH, p - used)
        batch = np.argpartition(urgency, -size)[-size:]
        if used + size > len(rows):
            rows = np.concatenate([rows, np.empty_like(rows)])
        rows[used : used + size] = rough_rows(batch)
        slots[batch] = np.arange(used, used + size)
        used += size
    return counts.astype(float) * STEP
