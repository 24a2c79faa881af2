"""`effect`: resolve the options, and run the method that they name."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gareg import formula as fm
from gareg.api import arguments
from gareg.effects.covariances import Covariance, resolve_covariance
from gareg.effects.crossfit import CrossFit, cross_fit
from gareg.effects.estimands import ESTIMANDS, Estimand, PartiallyLinear, PartiallyLinearIV
from gareg.effects.folding import not_folds
from gareg.effects.generalized import generalized
from gareg.effects.methods import METHODS, instrumental
from gareg.effects.outside_learners import resolve_learner
from gareg.effects.record import Findings, effect_record
from gareg.effects.regressions import Regressions
from gareg.effects.roles import Cast
from gareg.effects.selected import Procedure, after_selection
from gareg.errors import GaregError
from gareg.families import Family, resolve_family
from gareg.results.effect import EffectResults
from gareg.sample import is_dask, open_sample, refusal
from gareg.sample.base import Sample
from gareg.sample.request import check_names
from gareg.sample.schemes import KFold, Unsplit, resolve_cv
from gareg.support.checks import check_count, check_number, lookup
from gareg.support.threads import working
from gareg.tuning.plugin import Plugin


def effect(
    formula: str,
    data: Any,
    treatment: str | Sequence[str],
    *,
    method: str | None = None,
    family: str | Family = "gaussian",
    select: str | Plugin | None = None,
    instruments: str | Sequence[str] | None = None,
    estimand: str | None = None,
    learner: Any = None,
    cv: Any = None,
    by: Hashable | None = None,
    clip: float = 0.01,
    vcov: str | Covariance | None = None,
    keep: str | Sequence[str] = (),
    weights: Any = None,
    cluster: Any = None,
    absorb: Hashable | Sequence[Hashable] | None = None,
    time: Hashable | None = None,
    panel: Hashable | None = None,
    missing: str = "drop",
    seed: int = 0,
    eval_env: Any = 0,
) -> EffectResults:
    """Estimate treatment effects, with intervals that allow for the choice of controls.

    Parameters
    ----------
    formula : str
        The response and the candidate controls. It may name the treatments or not.
    data : DataFrame or dict
        As in `fit`.
    treatment : str or sequence of str
        The terms whose effects are wanted.
    method : {"double_selection", "partialling_out", "crossfit"}, optional
        By default "crossfit" with `estimand`, `learner` or `by`, and else "double_selection".
    family : {"gaussian", "logit", "poisson"}
        The last two go with double selection.
    select : "plugin" or Plugin, optional
        The plug-in lasso alone, as in hdm and Stata. By default, controls of moderate size are
        added to it.
    instruments : str or sequence of str, optional
        Terms that instrument the treatments. Given more columns than treatments, the lasso
        chooses among those that are not in `keep`.
    estimand : {"ate", "att", "late"}, optional
        An average effect of a binary treatment. By default, the partially linear coefficient.
    learner : penalty, scikit-learn regressor or (regressor, classifier), optional
        What predicts the nuisances of cross-fitting. It is never changed.
    cv : int, array or KFold, optional
        The folds of cross-fitting, as in `fit`; 5 by default.
    by : str, optional
        A column whose groups each get an effect.
    clip : float
        Propensities are kept this far from 0 and 1.
    vcov : "stata" or HAC, optional
        The conventional robust or clustered errors, or Newey and West's. The default allows for
        leverage, for few effective units, for serial correlation and for weak instruments.
    keep : str or sequence of str
        Controls of the formula, or instruments, that are always used.
    weights, cluster, absorb, time, panel, missing, seed, eval_env
        As in `fit`. `cluster` may name two columns.

    Returns
    -------
    EffectResults

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.statecrime.load_pandas().data
    >>> results = gareg.effect("murder ~ hs_grad + single + white + urban", data, "poverty")
    >>> results.conf_int().shape
    (1, 2)
    """
    roles = fm.Roles(
        treatments=arguments.term_list("treatment", treatment),
        instruments=arguments.term_list("instruments", instruments),
        keep=arguments.term_list("keep", keep),
        centred=select is None,
    )
    if not roles.treatments:
        raise GaregError('Name at least one treatment, as in treatment="educ".')
    check_names(by=by)
    crossing = {"estimand": estimand, "learner": learner, "by": by, "cv": cv}
    name = _method(method, [key for key, value in crossing.items() if value is not None], select)
    crossfit = None
    if name == "crossfit":
        crossfit = _crossfit(estimand, learner, cv, bool(roles.instruments), clip, seed)
    family = _family(family, name, bool(roles.instruments))
    options = _Options(name, family, _rule(select), resolve_covariance(vcov), crossfit)
    sources = replace(arguments.sources(weights, cluster, time, panel, two_ways=True), by=by)
    namespace = fm.caller_namespace(eval_env, 1)
    request = arguments.request(formula, namespace, family, sources, absorb, missing)
    request = replace(request, roles=roles, scheme=crossfit.scheme if crossfit else Unsplit())
    if is_dask(data) and (crossfit or not family.quadratic):
        raise refusal("cross-fitting" if crossfit else f"effect in the {family.key} family")
    with working("gareg.effect", limit=not crossfit or crossfit.learner.ours):
        return open_sample(data, request, options.run)


@dataclass(frozen=True)
class _Options:
    """The resolved options of one call."""

    method: str
    family: Family
    rule: Plugin | None
    covariance: Covariance
    crossfit: CrossFit | None

    def run(self, sample: Sample) -> EffectResults:
        cast, covariance = Cast.of(sample), self.covariance.settled(sample)
        data = Regressions.of(sample, cast.keep)
        cast = cast.identified(data)
        found = self._findings(data, cast, covariance)
        return EffectResults(effect_record(data, cast, self.family, covariance, found))

    def _findings(self, data: Regressions, cast: Cast, covariance: Covariance) -> Findings:
        if self.crossfit is not None:
            return cross_fit(data, cast, self.crossfit, covariance)
        procedure = Procedure(self.rule, covariance)
        if not self.family.quadratic:
            return generalized(data, cast, procedure, self.family)
        method = instrumental if len(cast.instruments) else METHODS[self.method]
        return after_selection(data, cast, procedure, method)


def _method(method: object, crossing: list[str], select: object) -> str:
    """The method's name. `crossing` names the options of cross-fitting that were given."""
    if method is None:
        method = "crossfit" if set(crossing) - {"cv"} else "double_selection"
    name = lookup("method", method, {key: key for key in (*METHODS, "crossfit")})
    if crossing and name != "crossfit":
        raise GaregError(
            f'{crossing[0]} is for method="crossfit", not {name!r}. Ask for that method, or leave '
            f"{crossing[0]} out."
        )
    if select is not None and name == "crossfit":
        raise GaregError("select is for the other methods. For cross-fitting, choose a learner.")
    return name


def _family(family: str | Family, method: str, instrumented: bool) -> Family:
    found = resolve_family(family)
    if found.quadratic or (found.ratio_name and method == "double_selection" and not instrumented):
        return found
    raise GaregError(
        f"effect does not take the {found.key} family with these options. It takes 'logit' and "
        "'poisson' with double selection and no instruments, and 'gaussian' with everything: for "
        'the average effect on a binary outcome, use estimand="ate" alone.'
    )


def _rule(select: object) -> Plugin | None:
    if select is None or isinstance(select, Plugin):
        return select
    return lookup("select", select, {"plugin": Plugin()}, "Plugin(...)")


def _crossfit(
    estimand: object, learner: object, cv: object, instrumented: bool, clip: object, seed: object
) -> CrossFit:
    target: Estimand = PartiallyLinearIV() if instrumented else PartiallyLinear()
    if estimand is not None:
        target = lookup("estimand", estimand, ESTIMANDS, "None for the partially linear effect")
    seed, scheme = check_count("seed", seed, 0), resolve_cv(cv) or KFold(5)
    if scheme.ordered or scheme.automatic or scheme.test_frame is not None:
        raise not_folds()
    clip = check_number("clip", clip, 0, 0.5)
    return CrossFit(target, resolve_learner(learner, seed), scheme, clip, seed)
