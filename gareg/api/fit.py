"""`fit`: resolve the options, call the layers, and assemble the results."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from gareg.api import arguments
from gareg.errors import GaregError
from gareg.estimation.fitter import Choices
from gareg.estimation.record import fit_sample
from gareg.families import Family, resolve_family
from gareg.formula import caller_namespace
from gareg.penalties import resolve_penalty
from gareg.penalties.base import Penalty
from gareg.results.fit import Results
from gareg.results.linear import Fitted, Origin, intervals_of
from gareg.results.prediction import Applied, places_of
from gareg.results.rows import RowValues
from gareg.sample import is_dask, open_sample, refusal
from gareg.sample.base import Sample
from gareg.sample.memory import MemorySample
from gareg.sample.schemes import resolve_cv
from gareg.support.checks import check_count
from gareg.support.threads import working
from gareg.tuning import resolve_rule
from gareg.tuning.plugin import Plugin


def fit(
    formula: str,
    data: Any,
    penalty: str | Penalty = "l1",
    *,
    family: str | Family = "gaussian",
    lam: float | Sequence[float] | None = None,
    select: str | Plugin = "min",
    cv: Any = None,
    keep: str | Sequence[str] = (),
    weights: Any = None,
    cluster: Any = None,
    absorb: Hashable | Sequence[Hashable] | None = None,
    time: Hashable | None = None,
    panel: Hashable | None = None,
    missing: str = "drop",
    seed: int = 0,
    eval_env: Any = 0,
) -> Results:
    """Fit a penalized regression and measure how well it holds up on new data.

    Minimizes the mean loss plus ``λ·P(b)``, with X standardized inside each training set and y
    scaled so that λ has no units. The intercept is never penalized.

    Parameters
    ----------
    formula : str
        patsy's syntax, plus ``.`` for every other column, offset(), lag(), lead() and diff().
    data : DataFrame or dict
        A pandas, polars or Dask DataFrame, or a dict of columns. It is never changed.
    penalty : str or penalty object
        "l1" or "lasso", "l2" or "ridge", "elastic_net", "l0", "group", "sqrt", "adaptive",
        "post_l1", "scad", "mcp", "none" or "ols", "fsr"; or `Lasso`, `ElasticNet`, `Bridge`,
        `Group`, `ConstrainedLasso`, `SCAD`, `MCP`.
    family : str or Quantile
        The loss: "gaussian", "logit" or "binomial", "probit", "poisson", or `Quantile`.
    lam : float or sequence, optional
        A fixed λ, or the grid to choose from.
    select : str or Plugin
        How λ is chosen: "min", "1se", "aic", "bic", "hqic", "ebic", "bound", "floor", "plugin".
    cv : int, str, array or scheme object, optional
        How rows are held out: a number of folds, "loo", "auto", "validation", one fold label
        per row, a scikit-learn splitter, or `KFold`, `Holdout`, `Rolling`. By default rolling
        origins for a series whose time is known, and otherwise 10 folds.
    keep : str or sequence of str
        Terms of the formula that are never penalized.
    weights, cluster : str or array, optional
        A column name, or one value per row. No cluster is split across folds.
    absorb : str or sequence of str, optional
        Columns whose fixed effects are swept out, such as "firm" or "industry^year".
    time, panel : str, optional
        Columns or index levels: each row's period, and its unit. A dated index is the default time.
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
    choices = _choices(resolve_family(family), penalty, select, lam, keep)
    seed = check_count("seed", seed, 0)
    if is_dask(data) and not choices.family.smooth:
        raise refusal("the quantile family")
    request = arguments.request(
        formula,
        caller_namespace(eval_env, 1),
        choices.family,
        arguments.sources(weights, cluster, time, panel),
        absorb,
        missing,
    )
    with working("gareg.fit"):
        return open_sample(
            data,
            replace(request, scheme=resolve_cv(cv)),
            lambda sample: _results(sample, choices, seed, data),
        )


def _choices(family: Family, penalty: object, select: object, lam: Any, keep: Any) -> Choices:
    resolved = resolve_penalty(penalty, family)
    rule, lams = resolve_rule(select, resolved, family), arguments.given_grid(lam, resolved)
    if lams is not None and rule.key == "plugin":
        raise GaregError('select="plugin" sets lam itself. Leave out one of the two.')
    return Choices(
        family, resolved, rule, lams, arguments.term_list("keep", keep) + resolved.unpenalized
    )


def _results(sample: Sample, choices: Choices, seed: int, data: Any) -> Results:
    (record, held_out, layout), roster = fit_sample(sample, choices, seed), sample.roster
    if not isinstance(sample, MemorySample):
        record = replace(record, intervals=intervals_of(record, held_out))
        columns = [name for name in sample.settled.names if name in data.columns]
        return Results(Fitted(sample.design, record, lazy_data=data[columns]))
    rows = RowValues(roster.index, roster.used, roster.keys, layout, held_out, sample.targets)
    groups = list(map(places_of, roster.absorbed, record.effects))
    fitted = Applied(record, sample.part.matrix, groups).predictions(0)
    return Results(Fitted(sample.design, record, rows, fitted, Origin(sample, choices, seed)))
