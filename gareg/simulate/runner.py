"""Repeat a random experiment."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from gareg.support.checks import check_count
from gareg.support.threads import each, working

R = TypeVar("R")


def replicate(
    trial: Callable[[np.random.Generator], R], runs: int, seed: int = 0, *, threads: bool = True
) -> list[R]:
    """Call `trial` once for each run, under a progress bar.

    Each run has its own generator, so its result depends on neither the number of threads nor
    the number of runs.

    Parameters
    ----------
    trial : callable
        Takes a numpy Generator.
    runs, seed : int
    threads : bool
        Spread the runs over the cores. Turn it off for small fits, which mostly hold the GIL.

    Examples
    --------
    >>> five = replicate(lambda rng: rng.random(), 5)
    >>> five[:2] == replicate(lambda rng: rng.random(), 2, threads=False)
    True
    """
    streams = np.random.SeedSequence(check_count("seed", seed, 0)).spawn(check_count("runs", runs))
    with working("gareg.simulate"):
        return list(each(trial, map(np.random.default_rng, streams), threads=threads))
