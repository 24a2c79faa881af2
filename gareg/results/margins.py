"""Average marginal effects: through interactions, splines and the link."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError, GaregWarning, warn
from gareg.results.prediction import Predictor
from gareg.sample import is_dask
from gareg.sample.roster import read_weights
from gareg.support.arrays import Floats, Mask
from gareg.support.threads import lazy

_STEP = 1e-5


def margins(
    predictor: Predictor, data: Any, rows: Mask | None = None, weights: Floats | None = None
) -> pd.Series:
    """Means over the complete rows of `data`, or over `rows` with these `weights`."""
    if is_dask(data):
        raise GaregError("margins needs rows in memory. Pass a sample of them, with .compute().")
    design, record = predictor.design, predictor.record
    frame = fm.as_frame(data, predictor.names)
    if rows is None and record.about.by_name["weights"]:
        weights = read_weights(frame, record.about.weights)
    base = _Base.of(predictor, frame, rows, weights)
    slopes = record.fits[predictor.which].coefs[record.slopes]
    plain, readers, offsets = set(design.plain.tolist()), design.readers, design.read_by_offsets
    found: dict[str, float] = {}
    for name, levels in sorted(design.predictors.items(), key=lambda p: min(readers[str(p[0])])):
        columns, own = readers[str(name)], np.zeros(len(slopes))
        own[columns] = slopes[columns]
        variable = _Variable(base, name, own)
        if levels := levels or variable.labels:
            first = variable.at(levels[0])
            found |= {f"{name}[T.{level}]": variable.at(level) - first for level in levels[1:]}
        elif str(name) not in offsets and (plain.issuperset(columns) or not own.any()):
            found[str(name)] = own.sum() * base.link_slope
        else:
            found[str(name)] = variable.slope()
    return pd.Series(found, dtype=float)


@dataclass(frozen=True, eq=False)
class _Base:
    """The rows as they are: their design, their index, and their shares in a mean."""

    predictor: Predictor
    frame: pd.DataFrame
    matrix: fm.DesignMatrix
    index: Floats
    shares: Floats

    @staticmethod
    def of(
        predictor: Predictor, frame: pd.DataFrame, rows: Mask | None, weights: Floats | None
    ) -> _Base:
        applied = predictor.apply(frame, rows=rows)
        matrix = applied.matrix
        shares = applied.known * (
            1.0 if weights is None else np.nan_to_num(weights[matrix.complete])
        )
        if not shares.any():
            raise GaregError(f"None of the {len(frame):,} rows has a prediction. Fill their gaps.")
        return _Base(
            predictor, frame, matrix, applied.index(predictor.which), shares / shares.sum()
        )

    @lazy
    def link_slope(self) -> float:
        """The mean derivative of the prediction in the index."""
        family = self.predictor.record.family
        if family.linear:
            return 1.0
        rise = family.mean(self.index + _STEP) - family.mean(self.index - _STEP)
        return float(self.shares @ rise) / (2 * _STEP)


@dataclass(frozen=True, eq=False)
class _Variable:
    """Predictions with one variable changed. `slopes` is 0 for the columns that do not read it."""

    base: _Base
    name: Any
    slopes: Floats

    @property
    def values(self) -> pd.Series:
        return fm.column(self.base.frame, self.name, "margins")

    @property
    def labels(self) -> tuple[Any, ...]:
        """Its values if they are text or flags, as in ``I(sex == "f")``."""
        return () if self.values.dtype.kind in "iuf" else tuple(fm.labels(self.values)[1])

    def at(self, level: Any) -> float:
        """The mean prediction with the variable at one level in every row."""
        codes = np.zeros(len(self.base.frame), np.int8)
        # Text is far quicker to read as a category than cell by cell.
        text = isinstance(level, str)
        values = pd.Categorical.from_codes(codes, [level]) if text else pd.Index([level])[codes]
        return float(self.base.shares @ self._predictions(values))

    def slope(self) -> float:
        """The mean derivative. A number that makes only steps has one if it has two values."""
        x = fm.numbers(self.values, "margins")
        try:
            if (slope := self._derivative(x)) is not None:
                return slope
            cause = "it enters only through steps, such as a comparison or a cut"
        except GaregError:
            cause = "a term is not defined beside some of its values, as sqrt(x) at 0 or C(x)"
        if len(ends := np.unique(x[~np.isnan(x)])) == 2:
            return (self.at(ends[1]) - self.at(ends[0])) / np.ptp(ends)
        warn(
            f"{self.name!r} has no marginal effect, since {cause}. Make that term a column of the "
            "data, or compare predictions at two of its values."
        )
        return math.nan

    def _derivative(self, x: Floats) -> float | None:
        """None if nothing moves. Slopes are taken on either side, so a jump does not count."""
        spread = np.nanstd(x) or 1.0
        step = _STEP * np.where(x == 0.0, spread, np.minimum(np.abs(x), spread))
        if self.base.predictor.design.shifted:  # A row reads other periods, so all take one step.
            step[:] = np.nanmin(step) if np.nanmin(x) > 0.0 else _STEP * spread
        moved = [self._predictions(x + k * step) for k in (-2, -1, 1, 2)]
        below, above = np.diff(moved, axis=0)[::2] / step[self.base.matrix.complete]
        if not (below.any() or above.any()):
            return None
        gentler = np.where(np.abs(below) < np.abs(above), below, above)
        jumps = np.abs(above - below) > 1e3 * np.abs(gentler) + 1e-6 * np.abs(below).mean()
        return float(self.base.shares @ np.where(jumps, gentler, (below + above) / 2.0))

    def _predictions(self, values: Any) -> Floats:
        predictor, frame = self.base.predictor, self.base.frame.copy(deep=False)
        frame[self.name] = values
        with warnings.catch_warnings():  # A step past a spline's boundary is no extrapolation.
            warnings.simplefilter("ignore", GaregWarning)
            matrix = predictor.apply(frame, rows=self.base.matrix.complete).matrix
        return predictor.record.family.mean(self._rest + self._part(matrix))

    @lazy
    def _rest(self) -> Floats:
        return self.base.index - self._part(self.base.matrix)

    def _part(self, matrix: fm.DesignMatrix) -> Floats:
        return matrix.dot(self.slopes) + (0.0 if matrix.offset is None else matrix.offset)
