"""Values with one entry for each row. They are kept in memory, and never saved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg.sample.layouts import Layout
from gareg.sample.roster import Keys
from gareg.support.arrays import Floats, Ints, Mask

_MOST_SAMPLED = 200_000
_RUN = 8  # Rows are sampled in runs, so that neighbours can still be compared.


def sampled(positions: Ints, n: int) -> Mask:
    """A bounded share of n rows, which is the same however they are partitioned."""
    # Multiples of the golden ratio spread evenly, and fall in step with no pattern in the rows.
    return (positions // _RUN * 0.6180339887498949) % 1.0 < _MOST_SAMPLED / n


@dataclass(frozen=True)
class HeldOutRows:
    """Rows in order: all of them, or those at `positions`. They are never saved.

    Attributes
    ----------
    residuals, losses : ndarray
        One row for each model, NaN where a row was not scored. Residuals are those of the first
        draw of the folds, and losses the means over all draws; None stands for squared residuals.
    """

    y: Floats
    weights: Floats | None
    residuals: Floats
    losses: Floats | None
    positions: Ints | None = None

    def loss(self, which: int) -> Floats:
        return np.square(self.residuals[which]) if self.losses is None else self.losses[which]

    def sample(self) -> HeldOutRows:
        """The scored rows among those that a fit out of core keeps."""
        if self.positions is not None:
            return self
        n = len(self.y)
        runs = np.flatnonzero(sampled(np.arange(0, n, _RUN), n))
        at = (runs[:, None] * _RUN + np.arange(_RUN)).ravel()
        at = at[at < n]
        at = at[~np.isnan(self.residuals[0, at])]
        return HeldOutRows(
            self.y[at],
            None if self.weights is None else self.weights[at],
            self.residuals[:, at],
            None,
            at,
        )


@dataclass(frozen=True)
class RowValues:
    """Per-row output of a fit in memory. It is never saved.

    Attributes
    ----------
    index : Index
        The labels of the rows from the data. A test frame's rows follow them in the arrays.
    used : ndarray
        Which rows of the data, and of a test frame, are in use.
    targets : Index or None
        For each period, the time that its response belongs to.
    """

    index: pd.Index
    used: Mask
    keys: Keys
    layout: Layout
    held_out: HeldOutRows
    targets: pd.Index | None = None

    @property
    def blocks(self) -> Ints:
        return self.layout.label(np.arange(len(self.held_out.y)), self.keys)

    def heaviest(self) -> str:
        """The row that adds the most to the held-out error."""
        losses, weights = self.held_out.loss(0), self.held_out.weights
        row = int(np.nanargmax(losses if weights is None else losses * weights))
        return f"index label {self.index[row]}" if row < len(self.index) else "in the test frame"

    def series(self, values: Any) -> pd.Series:
        return pd.Series(values[: len(self.index)], self.index, copy=True)
