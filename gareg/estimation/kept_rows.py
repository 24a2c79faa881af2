"""The per-row output of the held-out pass: every row in memory, a bounded share out of core."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gareg.estimation.fitter import RowLosses
from gareg.results.rows import HeldOutRows, sampled
from gareg.sample.roster import Roster


class Keeper:
    """Writes each scored row's residuals and losses to its place."""

    def __init__(self, roster: Roster, models: int, with_losses: bool) -> None:
        residuals = np.full((models, roster.n), np.nan)
        losses = residuals.copy() if with_losses else None
        self._rows = HeldOutRows(np.empty(0), roster.keys.weights, residuals, losses)

    def __call__(self, rows: RowLosses) -> list[HeldOutRows]:
        scored = rows.held_out & (rows.weights > 0.0)
        at = slice(None) if scored.all() else scored
        positions = rows.positions[at]
        for kept, found in (self._rows.residuals, rows.residuals), (self._rows.losses, rows.losses):
            for out, values in zip(() if kept is None else kept, found, strict=False):
                out[positions] = values[at]
        return []

    def gathered(self, pieces: list[HeldOutRows]) -> HeldOutRows:
        return self._rows


@dataclass(frozen=True)
class _Sampler(Keeper):
    """Sends some of a partition's rows back."""

    n: int

    def __call__(self, rows: RowLosses) -> list[HeldOutRows]:
        at = rows.held_out & sampled(rows.positions, self.n)
        return [
            HeldOutRows(
                rows.y[at], rows.weights[at], rows.residuals[:, at], None, rows.positions[at]
            )
        ]

    def gathered(self, pieces: list[HeldOutRows]) -> HeldOutRows:
        y, weights, residuals, positions = (
            np.concatenate([getattr(piece, name) for piece in pieces], axis=-1)
            for name in ("y", "weights", "residuals", "positions")
        )
        order = positions.argsort()
        return HeldOutRows(y[order], weights[order], residuals[:, order], None, positions[order])


def keeper(roster: Roster, models: int, with_losses: bool) -> Keeper:
    return _Sampler(roster.n) if roster.index is None else Keeper(roster, models, with_losses)
