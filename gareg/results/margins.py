"""Average marginal effects: through interactions, splines and the link."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError, GaregWarning
from gareg.results.prediction import Predictor
from gareg.sample import is_dask
from gareg.sample.roster import read_weights
from gareg.support.arrays import Floats, Mask

_STEP = 1e-5


def margins(
    predictor: Predictor, data: Any, rows: Mask | None = None, weights: Floats | None = None
) -> pd.Series:
    """Means over the complete rows of `data`, or over `rows` with these `weights`."""
    if is_dask(data):
        raise GaregError("margins needs rows in memory. Pass a sample of them, with .compute().")
    design, about = predictor.design, predictor.record.about
    frame = fm.as_frame(data, predictor.names)
    if rows is None and about.by_name["weights"]:
        weights = read_weights(frame, about.weights)
    average = _Averager(predictor, frame, rows, weights)
    slopes = predictor.record.fits[predictor.which].coefs[predictor.record.slopes]
    found: dict[str, float] = {}
    plain, link = set(design.plain.tolist()), average.link_slope()
    for name, levels in design.predictors.items():
        columns, offset = design.readers[str(name)], str(name) in design.read_by_offsets
        unused = not (slopes[columns].any() or offset)
        if levels is not None:
            means = [0.0 if unused else average.at(name, level) for level in levels]
            found |= {
                f"{name}[T.{level}]": mean - means[0]
                for level, mean in zip(levels[1:], means[1:], strict=True)
            }
        elif unused or (plain.issuperset(columns) and not offset):
            found[str(name)] = slopes[columns].sum() * link
        else:
            found[str(name)] = average.derivative(name)
    return pd.Series(found, dtype=float)


class _Averager:
    """Weighted means of the prediction, with one variable changed."""

    def __init__(
        self, predictor: Predictor, frame: pd.DataFrame, rows: Mask | None, weights: Floats | None
    ) -> None:
        self._predictor, self._frame = predictor, frame
        applied = predictor.apply(frame, rows=rows)
        self._rows, self._index = applied.matrix.complete, applied.index(predictor.which)
        shares = applied.known * (1.0 if weights is None else np.nan_to_num(weights[self._rows]))
        if not shares.any():
            raise GaregError(f"None of the {len(frame):,} rows has a prediction. Fill their gaps.")
        self._shares = shares / shares.sum()

    def link_slope(self) -> float:
        """The mean derivative of the prediction in the index."""
        family = self._predictor.record.family
        if family.linear:
            return 1.0
        return float(
            self._shares @ (family.mean(self._index + _STEP) - family.mean(self._index - _STEP))
        ) / (2 * _STEP)

    def _predictions(self, name: Any, values: Any) -> Floats:
        frame = self._frame.copy(deep=False)
        frame[name] = values
        with warnings.catch_warnings():  # A step past a spline's boundary is no extrapolation.
            warnings.simplefilter("ignore", GaregWarning)
            applied = self._predictor.apply(frame, rows=self._rows)
        return self._predictor.record.family.mean(applied.index(self._predictor.which))

    def at(self, name: Any, level: Any) -> float:
        """The mean prediction with a factor at one level in every row."""
        return float(self._shares @ self._predictions(name, [level] * len(self._frame)))

    def derivative(self, name: Any) -> float:
        """The mean slope, taken on either side of each row, so a jump there does not count."""
        x = fm.numbers(fm.column(self._frame, name, "margins"), "margins")
        spread = np.nanstd(x) or 1.0
        step = _STEP * np.where(x == 0.0, spread, np.minimum(np.abs(x), spread))
        far_left, left, right, far_right = (
            self._predictions(name, x + k * step) for k in (-2, -1, 1, 2)
        )
        # With lags, a row's prediction moves with the steps of other rows.
        below, above = (np.array([left - far_left, far_right - right])) / step[self._rows]
        jumps = (
            np.abs(above - below)
            > 1e3 * np.abs([below, above]).min(axis=0) + 1e-6 * np.abs(below).mean()
        )
        gentler = np.where(np.abs(below) < np.abs(above), below, above)
        return float(self._shares @ np.where(jumps, gentler, (below + above) / 2.0))
