"""What the paper's distance bounds need of each split. All of it is in standardized units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gareg.estimation.squares.recipe import TrainedPath
from gareg.results.records import SplitGaps
from gareg.sample.moments import Block, join_blocks
from gareg.sample.problem import least_eigenvalue
from gareg.support.arrays import Floats


class Rho(NamedTuple):
    """A held-out set's least eigenvalue, and the shape of that set."""

    value: float
    rows: int
    columns: int


@dataclass(frozen=True)
class Measures:
    """One split's two fits. For many splits at once, each array has a last axis of splits.

    Attributes
    ----------
    ete, ege, coefs : ndarray
        Those of the penalized fit, and then of the baseline.
    apart : float or ndarray
        The mean squared difference of their held-out predictions.
    moment : float or ndarray
        ‖X_s'e_s/n_s‖∞, for the baseline's held-out residuals.
    """

    ete: Floats
    ege: Floats
    apart: Any
    squares: Any
    sizes: Floats
    moment: Any
    rho: Rho

    @staticmethod
    def of(ete: Floats, ege: Floats, apart: Any, coefs: Floats, moment: Any, rho: Rho) -> Measures:
        squares = np.square(coefs[1] - coefs[0]).sum(axis=-1)
        return Measures(ete, ege, apart, squares, np.abs(coefs).sum(axis=-1), moment, rho)


def measure(
    path: TrainedPath, tests: Sequence[Block], errors: Floats, point: int, least_rho: float
) -> Measures:
    """One split at a grid point. Its ρ may be given as inf where it exceeds `least_rho`."""
    scaling, both, test = path.scaling, np.array([point, -1]), join_blocks(tests)
    weights, slopes = np.array([block.weight for block in tests]), path.residuals.take(both).spread
    coefs, change = scaling.standardized(slopes), np.array([slopes[0] - slopes[1], slopes[1]])
    products = test.correlate(change, scaling.centre) * scaling.inverse[-1]
    union, rho = np.flatnonzero(coefs.any(axis=0)), 0.0
    if least_rho == 0.0 or not weights.any():
        rho = math.inf
    elif len(union) <= test.count:
        scale = scaling.inverse[union]
        rho = least_eigenvalue(
            test.second(union, scaling.centre) * np.outer(scale, scale), least_rho
        )
    return Measures.of(
        ete=path.ete[both],
        ege=weights @ errors[:, both] / (weights.sum() or 1.0),
        apart=max(float(change[0] @ products[0]), 0.0) * scaling.inverse[-1],
        coefs=coefs,
        moment=np.abs(products[1] * scaling.inverse)[:-1].max(initial=0.0),
        rho=Rho(rho, test.count, len(union)),
    )


def summarize(splits: Sequence[Measures], unit: float) -> dict[str, Any]:
    """The means over the splits, as fields of `Scoring`."""

    def joined(name: str) -> Floats:
        parts = [getattr(split, name) for split in splits]
        return np.column_stack(parts) if name in ("ete", "ege", "sizes") else np.hstack(parts)

    moment, (size, baseline_size) = joined("moment"), joined("sizes")
    ege, baseline_ege = joined("ege").mean(axis=1).tolist()
    least = min((split.rho for split in splits), key=lambda rho: rho.value)
    by_split = SplitGaps(
        ege=ege,
        baseline_ege=baseline_ege,
        endogeneity=2.0 * float(moment @ (size + baseline_size)) / len(moment),
        printed_endogeneity=4.0 * float(moment @ baseline_size) / len(moment),
        rho=least.value,
        rows=least.rows,
        columns=least.columns,
    )
    return {
        "split_ete": joined("ete").mean(axis=1) * unit,
        "apart": float(joined("apart").mean()),
        "squares": float(joined("squares").mean()),
        "by_split": by_split,
    }
