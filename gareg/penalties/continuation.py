"""Warm starts for solvers that need them, however coarse the grid that was asked for."""

import numpy as np

from gareg.penalties.base import Path
from gareg.support.arrays import Floats, Ints

_MOST_STEPS = 200


def refine(lams: Floats, top: float, step: float) -> tuple[Floats, Ints]:
    """A grid from `top` through `lams`, at most `step` apart in ln λ; and where `lams` are."""
    high = np.log(top)
    logs = np.append(high, np.clip(np.log(lams), high - _MOST_STEPS * step, high))
    ends = np.maximum(np.ceil(-np.diff(logs) / step), 1).astype(np.intp).cumsum()
    fine = np.exp(np.interp(np.arange(ends[-1]) + 1, np.append(0, ends), logs))
    fine[ends - 1] = lams
    return fine, ends - 1


def take(path: Path, places: Ints) -> Path:
    """The points of `path` at `places`."""
    part = Path.of(path.coefs[places])
    return Path(path.columns[part.columns], part.coefs, path.df[places], path.converged)
