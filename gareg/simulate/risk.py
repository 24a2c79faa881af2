"""Excess risk against the number of folds and of rows, the subject of Homrighausen and McDonald."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gareg.api.fit import fit
from gareg.errors import GaregError
from gareg.simulate import figures
from gareg.simulate.design import Design, resolve_design
from gareg.simulate.runner import replicate
from gareg.support.checks import check_count


@dataclass(frozen=True, eq=False, repr=False)
class RiskStudy:
    """Cross-validated fits at several n and K.

    Attributes
    ----------
    runs : DataFrame
        Rows by `n`, `K` and `run`; columns `excess_risk` and `distance`, which is ‖b − β‖₂.

    Examples
    --------
    >>> excess_risk(Design(p=10), n=[50], k=[2, 5], runs=3).runs.shape
    (6, 2)
    """

    design: Design
    runs: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """The means by `n` and `K`, and their standard errors."""
        cells = self.runs.groupby(["n", "K"])
        table = cells.mean().join(cells.sem().add_suffix("_se"))
        return table[["excess_risk", "excess_risk_se", "distance", "distance_se"]]

    def plot(self, ax: Any = None) -> Any:
        """Draw the mean excess risk against K, one line for each n, and return the Axes."""
        return figures.risk_lines(self.design, self.table(), ax)

    def __repr__(self) -> str:
        return repr(self.table())


def excess_risk(
    design: Design | None = None,
    n: int | Sequence[int] = (100, 200, 400),
    k: int | Sequence[int] = (2, 5, 10, 20),
    runs: int = 20,
    *,
    seed: int = 0,
    **options: Any,
) -> RiskStudy:
    """Measure how far a cross-validated fit's risk lies above that of the true coefficients.

    Within a run, every K sees the same rows, and a smaller sample is the start of a larger one.

    Parameters
    ----------
    design : Design, optional
        By default the first case of Xu, Hong and Fisher. Its own n is not used.
    n, k : int or sequence of int
        The numbers of rows and of folds.
    runs, seed : int
    **options
        Passed to `fit`, such as `penalty` and `select`.

    Returns
    -------
    RiskStudy

    Examples
    --------
    >>> table = excess_risk(Design(p=10), n=[40, 400], k=5, runs=5).table()
    >>> table["excess_risk"].is_monotonic_decreasing
    True
    """
    sizes, folds = _counts("n", n), _counts("k", k)
    if "cv" in options:
        raise GaregError("excess_risk sets cv itself. Give the numbers of folds as k.")
    population = replace(resolve_design(design), n=sizes[-1])
    truth = population.params

    def trial(rng: np.random.Generator) -> list[tuple[float, float]]:
        data = population.sample(seed=rng)
        fits = [
            fit("y ~ .", data[:rows], cv=cv, **options).params for rows in sizes for cv in folds
        ]
        return [(population.excess_risk(b), float(np.linalg.norm((b - truth)[1:]))) for b in fits]

    values = np.swapaxes(replicate(trial, runs, seed), 0, 1).reshape(-1, 2)
    index = pd.MultiIndex.from_product([sizes, folds, range(runs)], names=["n", "K", "run"])
    return RiskStudy(population, pd.DataFrame(values, index, ["excess_risk", "distance"]))


def _counts(name: str, values: object) -> list[int]:
    counts = sorted({check_count(name, value, 2) for value in np.array(values, object).ravel()})
    if not counts:
        raise GaregError(f"{name} is empty. Give at least one value.")
    return counts
