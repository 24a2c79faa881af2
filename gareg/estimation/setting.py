"""What is settled before any path is solved: the response's spread, the kept columns, the sizes."""

from __future__ import annotations

import numpy as np

from gareg.errors import GaregError
from gareg.formula import Encoding
from gareg.penalties.base import Setting
from gareg.sample.moments import Moments
from gareg.sample.problem import Problem, Scaling, is_constant, standardize
from gareg.sample.stores import Store
from gareg.support.arrays import Ints

_EXTREME = 1e140  # Squares of values under its inverse are near the end of double precision.


def varying_response(store: Store) -> Moments:
    """The moments of the response on the rows that set its unit. It must vary."""
    y = store.response(store.layout.scaling)
    variance = y.cross[0] / y.weight
    if is_constant(variance, y.mean)[0]:
        where = " within the absorbed groups" if store.effects_rank(store.layout.scaling) else ""
        where += " in the first training window" if store.layout.ordered else ""
        raise GaregError(
            f"The response {store.sample.design.response!r} is constant{where} over its "
            f"{y.count:,} rows, so there is nothing to explain. Check the column and the rows."
        )
    if not 1e-200 < variance[0] < 1e200:
        raise GaregError(f"The response's variance is {variance[0]:.3g}. Change its units.")
    return y


def variance_of(y: Moments, side: str) -> float:
    """The response's variance on one side of the splits, which R² compares with."""
    if is_constant(y.cross[0] / y.weight, y.mean)[0]:
        raise GaregError(
            f"The response is constant on the {y.count:,} {side} rows, so R² does not exist "
            "there. Use K-fold cross-validation, or a split with more rows on that side."
        )
    return float(y.cross[0, 0] / y.weight)


def find_columns(design: Encoding, terms: tuple[str, ...]) -> Ints:
    """The sorted columns of these terms."""
    return np.unique(np.concatenate([[], *map(design.find, terms)])).astype(np.intp)


def final_problem(store: Store, y_scale: float, keep: Ints) -> tuple[Problem, Scaling]:
    """The reported model's problem, unless its columns make it meaningless."""
    train, design = store.train(store.layout.final), store.sample.design
    problem, scaling = standardize(train, y_scale, design.intercept, keep, store.sample.rounding)
    level = np.abs(train.typical)[:-1]
    inverse = scaling.inverse[:-1]
    tiny = np.where(inverse == 0.0, (level > 0.0) & (level < 1.0 / _EXTREME), inverse > _EXTREME)
    if (bad := tiny | ~np.isfinite(problem.diagonal)).any():
        j = int(np.where(bad, 1.0 + level * (inverse == 0.0), 0.0).argmax())
        raise GaregError(
            f"The values of {design.columns[j]!r} are too {'small' if tiny[j] else 'large'} to "
            "square in double precision. Change its units, or take its logarithm."
        )
    return problem, scaling


def setting_of(store: Store, curvature: float = 1.0) -> Setting:
    """What penalties are told about the fit."""
    layout, design, p = store.layout, store.sample.design, store.sample.width - 1
    smallest = layout.smallest(store.counts, store.rows_in)
    has_ols = p + (store.effects_rank(smallest) or 1) < store.rows_in(smallest)
    sizes = layout.nominal_sizes(store.counts, store.rows_in)
    return Setting(p, design.terms, design.find, has_ols, *sizes, curvature)
