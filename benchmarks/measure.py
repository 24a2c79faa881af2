"""Timing and table printing for the benchmarks."""

import statistics
import time
import tracemalloc


def seconds(call, budget=3.0):
    """The median time of warm calls, and the last result. A slow first call is the only one."""
    times = []
    while not times or (sum(times) < budget and len(times) < 300):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), result


def peak_megabytes(call):
    """The most memory that Python and NumPy hold at once for one call."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def heading(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    """One row of a Markdown table."""
    texts = (f"{c:,.0f}" if c >= 1000 else f"{c:.3g}" for c in cells if isinstance(c, float))
    print(
        "|",
        " | ".join(next(texts) if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )
