"""Forward stagewise regression."""

from collections.abc import Callable

import numpy as np

from gareg.arrays import Floats, Ints
from gareg.solvers.compiled import kernel

STEP = 0.001
_MAGNITUDE = (1 << 63) - 1
_TIE = 1 << 16  # Gradients that differ by under 1e-11 of their size count as tied.
_SPAN = 128
_BATCH = 32


@kernel
def _walk(
    rows: Floats, slots: Ints, g: Floats, bits: Ints, counts: Ints, peaks: Ints, most: int
) -> int:
    """Step until done (return -1), or until a column's Gram row is missing (return it).

    `bits` is `g` viewed as integers, whose maximum, unlike a float's, compiles to SIMD.
    """
    active = 0
    for j in range(len(g)):
        active += counts[j] != 0
    row, step = rows[0], 0.0
    while active < most:
        peak = 0
        for span in range(len(peaks)):
            here = slice(span * _SPAN, (span + 1) * _SPAN)
            values, source, pattern = g[here], row[here], bits[here]
            if step != 0.0:
                for j in range(len(values)):
                    values[j] -= step * source[j]
            best = 0
            for j in range(len(pattern)):
                best = max(best, pattern[j] & _MAGNITUDE)
            peaks[span] = best
            peak = max(peak, best)
        j = 0
        while peaks[j // _SPAN] < peak - _TIE:
            j += _SPAN
        while bits[j] & _MAGNITUDE < peak - _TIE:
            j += 1
        if slots[j] < 0:
            return j
        row = rows[slots[j]]
        if abs(g[j]) <= 0.5 * STEP * row[j] * (1.0 + 1e-9) or row[j] == 0.0:
            break
        sign = 1 if g[j] > 0.0 else -1
        step = sign * STEP
        active += (counts[j] == 0) - (counts[j] == -sign)
        counts[j] += sign
    return -1


def stagewise(
    c: Floats, gram: Floats | None, gram_rows: Callable[[Ints], Floats], most: int
) -> Floats:
    """Move the coefficient most correlated with the residual by `STEP`, again and again.

    Stops at `most` nonzero coefficients, or when the step would not lower the error. Without
    `gram`, its rows are fetched in batches as they come to be needed.
    """
    p = len(c)
    g, counts, peaks = c.copy(), np.zeros(p, np.int64), np.empty(-(-p // _SPAN), np.int64)
    if p == 0:
        return g
    if gram is not None:
        rows, slots = gram, np.arange(p)
    else:
        rows, slots = np.empty((min(p, 3 * most + _BATCH), p)), np.full(p, -1)
    used = 0
    while (needed := _walk(rows, slots, g, g.view(np.int64), counts, peaks, most)) >= 0:
        urgency = np.where(slots < 0, np.abs(g), -1.0)
        urgency[needed] = np.inf
        size = min(_BATCH, p - used)
        batch = np.argpartition(urgency, -size)[-size:]
        if used + size > len(rows):
            rows = np.concatenate([rows, np.empty_like(rows)])
        rows[used : used + size] = gram_rows(batch)
        slots[batch] = np.arange(used, used + size)
        used += size
    return counts.astype(float) * STEP
