"""What a reader of the summary must be told about how this fit came about."""

from collections.abc import Sequence

import numpy as np

from gareg.estimation.setup import Choices
from gareg.estimation.tuned import Tuned
from gareg.penalties.base import Penalty
from gareg.penalties.unpenalized import OLS
from gareg.sample.absorbed import SweptStore
from gareg.sample.problem import Scaling
from gareg.sample.splits import Origins
from gareg.sample.stores import Store

NOT_CONVERGED = (
    "The solver stopped short of the optimum at some grid points, so their coefficients are "
    "approximate. Drop nearly collinear columns, or pass a grid of larger values as lam."
)


def listing(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def rule_name(choices: Choices, penalty: Penalty) -> str:
    if penalty.parameter == "none":
        return "no tuning"
    fixed = choices.lams is not None and len(choices.lams) == 1
    return f"fixed {penalty.parameter}" if fixed else choices.rule.description


def constant_columns(store: Store, scaling: Scaling) -> list[str]:
    """A note on the columns that do not vary, if there are any."""
    design = store.sample.design
    names = [design.columns[j] for j in np.flatnonzero(scaling.inverse[:-1] == 0.0)]
    names += [term for term, columns in design.terms.items() if not columns and term != "Intercept"]
    why = "Spanned by the fixed effects" if isinstance(store, SweptStore) else "Constant or empty"
    return [f"{why}, so set to 0: {listing(names)}."] if names else []


def about_columns(store: Store, tuned: Tuned) -> list[str]:
    """Columns that could not be estimated, and the baseline that they led to."""
    names, scaling = store.sample.design.columns, tuned.solved.scaling
    notes, live = constant_columns(store, scaling), scaling.inverse[:-1] > 0.0
    if not isinstance(tuned.recipe.baseline, OLS):
        notes.append(
            f"With {len(names):,} columns, OLS does not exist on every training set. The baseline "
            "is forward stagewise regression (FSR)."
        )
        return notes
    live[tuned.problem.factor.columns] = live[scaling.kept] = False
    if live.any():
        aliased = listing([names[j] for j in np.flatnonzero(live)])
        notes.append(f"Aliased (spanned by other columns), so set to 0 in OLS: {aliased}.")
    return notes


def about_tuning(store: Store, choices: Choices, tuned: Tuned) -> list[str]:
    """The penalty's own remarks, and what the held-out errors mean under this design."""
    layout, recipe = store.layout, tuned.recipe
    notes = list(recipe.penalty.notes(tuned.problem, float(recipe.lams[tuned.chosen])))
    given = choices.lams is not None and len(choices.lams) > 2
    if given and tuned.chosen == tuned.points - 1 and not recipe.ends_at_baseline:
        notes.append("The choice is the weakest penalty of the given grid. Consider extending it.")
    if isinstance(layout, Origins) and layout.window < layout.size:
        notes.append(f"The reported model is fitted on the last {layout.window:,} periods.")
    if isinstance(store, SweptStore):
        notes.append("R² is the within R²: it leaves out what the fixed effects explain.")
        if store.swept_alone:
            notes.append(
                "Held-out groups that a training set lacks are scored by their within-group error."
            )
    return notes
