"""`fit`: resolve the options, call the layers, and assemble the results."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from gareg.api import arguments
from gareg.errors import GaregError
from gareg.estimation.assemble import assemble
from gareg.estimation.setup import Choices
from gareg.estimation.tuned import tune
from gareg.formula import caller_namespace
from gareg.generalization.best_split import best_scheme, is_auto, usual_folds
from gareg.penalties import resolve_penalty
from gareg.penalties.base import Penalty
from gareg.results.fit import Results
from gareg.sample import is_dask, open_sample, open_store
from gareg.sample.base import Request, Sample
from gareg.sample.layouts import lay_out
from gareg.sample.splits import Scheme, resolve_cv
from gareg.sample.stores import Store
from gareg.support.checks import check_count
from gareg.support.threads import working
from gareg.tuning import resolve_rule
from gareg.tuning.plugin import Plugin


def fit(
    formula: str,
    data: Any,
    penalty: str | Penalty = "l1",
    *,
    lam: float | Sequence[float] | None = None,
    select: str | Plugin = "min",
    cv: Any = 10,
    keep: str | Sequence[str] = (),
    weights: Any = None,
    cluster: Any = None,
    absorb: Hashable | Sequence[Hashable] | None = None,
    missing: str = "drop",
    seed: int = 0,
    eval_env: Any = 0,
) -> Results:
    """Fit a penalized regression and measure how well it holds up on new data.

    Minimizes ``(1/n)·‖y − Xb‖² + λ·P(b)``, with X standardized inside each training set and y
    divided by its standard deviation. The intercept is never penalized.

    Parameters
    ----------
    formula : str
        patsy's syntax, plus ``.`` for every other column.
    data : DataFrame or dict
        A pandas, polars or Dask DataFrame, or a dict of columns. It is never changed.
    penalty : str or penalty object
        "l1" or "lasso", "l2" or "ridge", "elastic_net", "l0", "group", "sqrt", "adaptive",
        "post_l1", "ols" or "fsr"; or `Lasso`, `ElasticNet`, `Bridge`, `Group`, `ConstrainedLasso`.
    lam : float or sequence, optional
        A fixed λ, or the grid to choose from.
    select : str or Plugin
        How λ is chosen: "min", "1se", "aic", "bic", "hqic", "ebic", "bound", "floor", "plugin".
    cv : int, str, array or scheme object
        How rows are held out: a number of folds, "loo", "auto", "validation", one fold label
        per row, or `KFold`, `Holdout`, `Rolling`.
    keep : str or sequence of str
        Terms of the formula that are never penalized.
    weights, cluster : str or array, optional
        A column name, or one value per row. No cluster is split across folds.
    absorb : str or sequence of str, optional
        Columns whose fixed effects are swept out.
    missing : {"drop", "raise"}
        What to do about rows with a gap in a column in use.
    seed : int
        Sets the random folds.
    eval_env : int
        How many calls up the stack the formula's functions and constants are looked up.

    Returns
    -------
    Results

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.ccard.load_pandas().data
    >>> results = gareg.fit("log(AVGEXP) ~ AGE + log(INCOME) + C(OWNRENT)", data, cv="loo")
    >>> results.nobs, results.baseline.name
    (72, 'OLS')
    """
    resolved = resolve_penalty(penalty)
    rule, lams = resolve_rule(select, resolved), arguments.given_grid(lam, resolved)
    if lams is not None and isinstance(rule, Plugin):
        raise GaregError('select="plugin" sets lam itself. Leave out one of the two.')
    kept = arguments.term_list("keep", keep) + resolved.unpenalized
    choices, scheme = Choices(resolved, rule, lams, kept), resolve_cv(cv)
    seed = check_count("seed", seed, 0)
    request = Request(
        formula,
        caller_namespace(eval_env, 1),
        weights,
        cluster,
        arguments.absorbed_columns(absorb),
        scheme,
        arguments.missing_rule(missing),
    )

    def run(sample: Sample) -> Results:
        settled, remarks = _settle(sample, scheme, choices, seed)
        stores = _stores(sample, settled, seed)
        record, rows = assemble(stores, request, choices, tune(stores, choices), remarks)
        return Results(sample.design, record, rows, data if is_dask(data) else None)

    with working("gareg.fit"):
        return open_sample(data, request, run)


def _stores(sample: Sample, scheme: Scheme, seed: int) -> list[Store]:
    return [open_store(sample, layout) for layout in lay_out(sample, scheme, seed)]


def _settle(
    sample: Sample, scheme: Scheme, choices: Choices, seed: int
) -> tuple[Scheme, list[str]]:
    """Turn an "auto" scheme into a definite one, with h from a pilot fit."""
    if not is_auto(scheme):
        return scheme, []
    n = sample.units.count
    stores = _stores(sample, usual_folds(n), seed)
    pilot = tune(stores, choices)
    h = pilot.solved.df[pilot.chosen] + pilot.recipe.fixed(stores[0], stores[0].layout.final)
    return best_scheme(scheme, n, h, f"a pilot fit with {h:.4g} parameters")
