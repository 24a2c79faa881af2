"""What is settled before any path is solved: the unit of y, the kept columns, the baseline."""

import math
from dataclasses import dataclass

import numpy as np

from gareg.errors import GaregError
from gareg.estimation.solved import Recipe
from gareg.formula import Encoding
from gareg.penalties.base import Penalty, Setting
from gareg.penalties.unpenalized import FSR, OLS
from gareg.sample.moments import Wide
from gareg.sample.problem import Problem, Scaling, is_constant, standardize
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, Ints
from gareg.tuning import plugin
from gareg.tuning.rules import Rule

_EXTREME = 1e140  # Squares of values under its inverse are near the end of double precision.


@dataclass(frozen=True)
class Choices:
    """The resolved arguments that decide the model. `lams` is None for the default grid."""

    penalty: Penalty
    rule: Rule | plugin.Plugin
    lams: Floats | None
    keep: tuple[str, ...]


def response_scale(store: Store) -> float:
    """The standard deviation of the response, which must vary."""
    y = store.response(store.layout.scaling)
    variance = y.cross[0] / y.weight
    if is_constant(variance, y.mean)[0]:
        where = " within the absorbed groups" if store.effects_rank(store.layout.scaling) else ""
        where += " in the first training window" if store.layout.kind == "rolling" else ""
        raise GaregError(
            f"The response {store.sample.design.response!r} is constant{where} over its "
            f"{y.count:,} rows, so there is nothing to explain. Check the column and the rows."
        )
    if not 1e-200 < variance[0] < 1e200:
        raise GaregError(f"The response's variance is {variance[0]:.3g}. Change its units.")
    return math.sqrt(variance[0])


def find_columns(design: Encoding, terms: tuple[str, ...]) -> Ints:
    """The sorted columns of these terms."""
    return np.unique(np.concatenate([[], *map(design.find, terms)])).astype(np.intp)


def final_problem(
    store: Store, y_scale: float, intercept: bool, keep: Ints
) -> tuple[Problem, Scaling]:
    """The reported model's problem, unless its columns make it meaningless."""
    train = store.train(store.layout.final)
    problem, scaling = standardize(train, y_scale, intercept, keep)
    level = np.abs(train.rows.z[0] if isinstance(train, Wide) else train.mean)[:-1]
    inverse = scaling.inverse[:-1]
    tiny = np.where(inverse == 0.0, (level > 0.0) & (level < 1.0 / _EXTREME), inverse > _EXTREME)
    if (bad := tiny | ~np.isfinite(problem.diagonal)).any():
        j = int(np.where(bad, 1.0 + level * (inverse == 0.0), 0.0).argmax())
        raise GaregError(
            f"The values of {store.sample.design.columns[j]!r} are too "
            f"{'small' if tiny[j] else 'large'} to square in double precision. Change its units, "
            "or take its logarithm."
        )
    _check_keep(store, keep, scaling)
    return problem, scaling


def _check_keep(store: Store, keep: Ints, scaling: Scaling) -> None:
    """Refuse unpenalized columns that the other unpenalized ones span."""
    if len(keep) == len(scaling.kept):
        return
    aliased = np.setdiff1d(keep[scaling.inverse[keep] > 0.0], scaling.kept)
    if len(aliased):
        raise GaregError(
            f"The terms in keep are collinear: {store.sample.design.columns[aliased[0]]!r} is "
            f"spanned by those before it ({len(aliased):,} of {len(keep):,} columns are). "
            "Drop a term from keep."
        )


def setting_of(store: Store) -> Setting:
    """What penalties are told about the fit."""
    layout, design, p = store.layout, store.sample.design, store.sample.width - 1
    if layout.kind == "folds":
        smallest = layout.split(int(store.counts.argmax())).train
        n, held_out = store.sample.n, int(store.counts.min())
    else:  # Sizes come from the first split, so that no later period changes the penalty.
        splits = [layout.split(i) for i in range(layout.count)]
        smallest = min((split.train for split in splits), key=store.rows_in)
        held_out = store.rows_in((splits[0].test,))
        n = store.rows_in(splits[0].train) + held_out
    has_ols = p + (store.effects_rank(smallest) or 1) < store.rows_in(smallest)
    return Setting(p, design.terms, design.find, has_ols, n, held_out)


def recipe_for(store: Store, choices: Choices) -> Recipe:
    """The recipe, still without its grid."""
    setting = setting_of(store)
    return Recipe(
        response_scale(store),
        store.sample.design.intercept,
        find_columns(store.sample.design, choices.keep),
        choices.penalty.prepare(setting),
        OLS() if setting.has_ols else FSR(),
    )
