"""Average marginal effects: through interactions, splines and the link."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError, GaregWarning, warn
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
    readers, variables = design.readers, design.predictors
    for name in sorted(variables, key=lambda name: min(readers[str(name)])):
        columns, offset = readers[str(name)], str(name) in design.read_by_offsets
        unused = not (slopes[columns].any() or offset)
        if levels := variables[name] or average.labels(name):
            means = [0.0 if unused else average.at(name, level) for level in levels]
            for level, mean in zip(levels[1:], means[1:], strict=True):
                found[f"{name}[T.{level}]"] = mean - means[0]
        elif unused or (plain.issuperset(columns) and not offset):
            found[str(name)] = slopes[columns].sum() * link
        else:
            found[str(name)] = _slope(average, name)
    return pd.Series(found, dtype=float)


def _slope(average: _Averager, name: Any) -> float:
    """The mean derivative. A number that only makes steps has none, unless it has two values."""
    x = average.numbers(name)
    try:
        if (slope := average.derivative(name, x)) is not None:
            return slope
        cause = "it enters only through steps, such as a comparison or a cut"
    except GaregError:
        cause = "a term is not defined beside some of its values, as sqrt(x) at 0 or C(x)"
    if len(values := np.unique(x[~np.isnan(x)])) == 2:
        return (average.at(name, values[1]) - average.at(name, values[0])) / np.ptp(values)
    warn(
        f"{name!r} has no marginal effect, since {cause}. Make that term a column of the data, or "
        "compare predictions at two of its values."
    )
    return math.nan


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
        rise = family.mean(self._index + _STEP) - family.mean(self._index - _STEP)
        return float(self._shares @ rise) / (2 * _STEP)

    def labels(self, name: Any) -> list[Any]:
        """The values of a variable that holds text or flags, as in ``I(sex == "f")``."""
        values = fm.column(self._frame, name, "margins")
        return [] if values.dtype.kind in "iuf" else list(fm.labels(values)[1])

    def numbers(self, name: Any) -> Floats:
        return fm.numbers(fm.column(self._frame, name, "margins"), "margins")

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

    def derivative(self, name: Any, x: Floats) -> float | None:
        """The mean slope, or None if nothing moves. A jump at a row's own value does not count."""
        spread = np.nanstd(x) or 1.0
        step = _STEP * np.where(x == 0.0, spread, np.minimum(np.abs(x), spread))
        if self._predictor.design.shifted:  # A row reads other periods, so all take one step.
            step[:] = np.nanmin(step) if np.nanmin(x) > 0.0 else _STEP * spread
        moved = [self._predictions(name, x + k * step) for k in (-2, -1, 1, 2)]
        below, above = np.diff(moved, axis=0)[::2] / step[self._rows]
        if not (below.any() or above.any()):
            return None
        gentler = np.where(np.abs(below) < np.abs(above), below, above)
        jumps = np.abs(above - below) > 1e3 * np.abs(gentler) + 1e-6 * np.abs(below).mean()
        return float(self._shares @ np.where(jumps, gentler, (below + above) / 2.0))
