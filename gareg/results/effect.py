"""What `gareg.effect` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from gareg.effects import inference, weak_sets
from gareg.errors import GaregError
from gareg.formula import linear_constraints
from gareg.report import html, plots
from gareg.report.effect import Inference, effect_report
from gareg.report.names import Rename, renamer
from gareg.report.tables import Report, percent
from gareg.results import storage
from gareg.results.effect_records import EffectRecord, NullScores
from gareg.results.tabulated import TabulatedEffects
from gareg.support.arrays import Floats
from gareg.support.checks import check_number, lookup

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from statsmodels.stats.contrast import ContrastResults

    from gareg.report.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class EffectResults(TabulatedEffects):
    """Treatment effects with standard errors that allow for the selection of controls.

    Tests and intervals use a t law on `df` degrees of freedom. If the instruments are weak, they
    come from `robust_set` instead.

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.statecrime.load_pandas().data
    >>> results = gareg.effect("murder ~ hs_grad + single + urban", data, "poverty")
    >>> list(results.bse.index)
    ['poverty']
    """

    record: EffectRecord

    @property
    def params(self) -> pd.Series:
        """The effect of each treatment column."""
        return self._series(self.record.estimate.coefs)

    @property
    def bse(self) -> pd.Series:
        """Standard errors; NaN for an effect that rests on one row or cluster."""
        return self._series(np.sqrt(self.record.estimate.cov.diagonal()))

    @property
    def df(self) -> pd.Series:
        """The degrees of freedom of each effect's t law; inf for the normal law."""
        return self._series(self.record.estimate.df)

    @property
    def tvalues(self) -> pd.Series:
        """Each effect over its standard error."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values against no effect."""
        if self.record.robust_only:
            return self._supported([weak_sets.null_pvalue(each, 0.0) for each in self._null_scores])
        return self._series(inference.two_sided(self.tvalues.to_numpy(), self.record.estimate.df))

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.record.nobs

    @property
    def selected(self) -> list[str]:
        """The controls chosen for any of the variables; those in `keep` are not listed."""
        return list(self.record.selected)

    @property
    def selected_for(self) -> dict[str, list[str]]:
        """The controls chosen for the response, and for each treatment or instrument."""
        return {name: list(controls) for name, controls in self.record.chosen.items()}

    @property
    def notes(self) -> list[str]:
        """Remarks on how the estimate came about, which the summary prints."""
        return list(self.record.notes)

    @property
    def instruments(self) -> list[str]:
        """The instruments in use."""
        return list(self.record.identification.instruments) if self.record.identification else []

    @property
    def first_stage(self) -> pd.Series | None:
        """Each treatment's robust F statistic on the instruments in use, net of their selection."""
        found = self.record.identification
        return found and self._series(np.array(found.first_stage))

    @property
    def j_stat(self) -> pd.Series | None:
        """Hansen's J test that spare instruments agree: `stat`, `df` and `pvalue`."""
        if (found := self.record.identification) is None or found.hansen is None:
            return None
        spare = len(found.instruments) - len(found.first_stage)
        return pd.Series({"stat": found.hansen, "df": spare, "pvalue": chdtrc(spare, found.hansen)})

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the effects.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.statecrime.load_pandas().data
        >>> results = gareg.effect("murder ~ single + urban", data, ["poverty", "hs_grad"])
        >>> results.cov_params().shape
        (2, 2)
        """
        names = list(self.record.estimate.names)
        return pd.DataFrame(self.record.estimate.cov, names, names, copy=True)

    def conf_int(self, alpha: float = 0.05, *, joint: bool = False) -> pd.DataFrame:
        """Intervals at level 1 − `alpha`, in columns 0 and 1 as in statsmodels.

        With `joint`, they hold for all effects at once. Under weak instruments they span
        `robust_set`, and may be infinite.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.statecrime.load_pandas().data
        >>> results = gareg.effect("murder ~ single + urban", data, ["poverty", "hs_grad"])
        >>> bool((results.conf_int(joint=True)[1] > results.conf_int()[1]).all())
        True
        """
        sets = self._sets(check_number("alpha", alpha, 0, 1), joint)
        ends = [(parts[0][0], parts[-1][1]) if parts else (math.nan, math.nan) for parts in sets]
        return pd.DataFrame(ends, list(self.record.estimate.names))

    def robust_set(
        self, alpha: float = 0.05, treatment: str | None = None
    ) -> list[tuple[float, float]]:
        """The effects not rejected, however weak the instruments, as (low, high) parts.

        With several effects, name one as `treatment`.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.statecrime.load_pandas().data
        >>> len(gareg.effect("murder ~ urban", data, "poverty", instruments="hs_grad").robust_set())
        1
        """
        names = self.record.estimate.names
        scores = dict(zip(names, self._null_scores, strict=True))
        chosen = lookup(
            "treatment", names[0] if treatment is None and len(names) == 1 else treatment, scores
        )
        return weak_sets.accepted(chosen, check_number("alpha", alpha, 0, 1))

    def t_test(self, constraints: Any) -> ContrastResults:
        """Test each of some linear constraints, such as ``"a + b = 0"``, as statsmodels does.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.statecrime.load_pandas().data
        >>> results = gareg.effect("murder ~ single + urban", data, ["poverty", "hs_grad"])
        >>> results.t_test("poverty = hs_grad").effect.shape
        (1,)
        """
        from statsmodels.stats.contrast import ContrastResults

        effects, values, cov, df = self._contrasts(constraints)
        errors, df = np.sqrt(cov.diagonal()), np.minimum(df, inference.NORMAL)
        ratios = (effects - values) / errors
        if np.all(df == inference.NORMAL):
            return ContrastResults(effect=effects, statistic=ratios, sd=errors, distribution="norm")
        return ContrastResults(effect=effects, t=ratios, sd=errors, df_denom=df.squeeze()[()])

    def wald_test(self, constraints: Any = None) -> ContrastResults:
        """Test some linear constraints together; by default, that every effect is 0.

        The statistic is NaN if the effects rest on too few units for so many constraints.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.statecrime.load_pandas().data
        >>> results = gareg.effect("murder ~ single + urban", data, ["poverty", "hs_grad"])
        >>> int(results.wald_test("poverty = 0, hs_grad = 0").df_num)
        2
        """
        from statsmodels.stats.contrast import ContrastResults

        effects, values, cov, df = self._contrasts(
            np.eye(len(self.params)) if constraints is None else constraints
        )
        fewest = min(float(df.min()), inference.NORMAL)
        statistic, count, left = inference.wald(
            effects - values, cov, fewest, not self.record.conventional
        )
        if fewest == inference.NORMAL:
            return ContrastResults(
                chi2=statistic * count,
                df_denom=count,
                statistic=statistic * count,
                distribution="chi2",
                dist_args=(count,),
            )
        return ContrastResults(F=statistic, df_denom=left, df_num=count)

    def _contrasts(self, constraints: Any) -> tuple[Floats, Floats, Floats, Floats]:
        """Each constraint's estimate and stated value, their covariance, and degrees of freedom."""
        if self.record.robust_only:
            raise GaregError(
                "The instruments are weak, so t and Wald tests are not valid. Use robust_set(), "
                'conf_int() or pvalues; or vcov="stata" for the conventional tests.'
            )
        estimate = self.record.estimate
        matrix, values = linear_constraints(constraints, estimate.names)
        involved = matrix != 0.0
        lacking = np.where(involved @ np.isnan(estimate.cov.diagonal()), np.nan, 1.0)
        cov = matrix @ np.nan_to_num(estimate.cov) @ matrix.T * np.outer(lacking, lacking)
        return (
            matrix @ estimate.coefs,
            values,
            cov,
            np.where(involved, estimate.df, np.inf).min(axis=1),
        )

    def summary(
        self,
        level: float = 0.95,
        *,
        digits: int = 4,
        rename: Rename = None,
        max_rows: int | None = 40,
    ) -> Summary:
        """The effects with their tests and intervals, and the chosen controls.

        The options are those of `Results.summary`; `max_rows` limits the list of controls.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.statecrime.load_pandas().data
        >>> results = gareg.effect("murder ~ single + urban", data, ["poverty", "hs_grad"])
        >>> "double selection" in str(results.summary(level=0.9))
        True
        """
        from gareg.report.summary import Summary

        return Summary(self._report(level, digits, rename, max_rows))

    def plot(
        self,
        ax: Axes | None = None,
        *,
        level: float = 0.95,
        joint: bool = False,
        rename: Rename = None,
    ) -> Axes:
        """Draw the effects with their intervals, as an event study where they are periods.

        With `joint`, the band that holds for all effects at once is drawn too.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> from matplotlib.figure import Figure
        >>> data = sm.datasets.statecrime.load_pandas().data
        >>> gareg.effect("murder ~ urban", data, "poverty").plot(Figure().subplots()).get_xlabel()
        'Effect on murder'
        """
        alpha = 1.0 - check_number("level", level, 0, 1)
        bands = {f"{percent(level)} interval": self._sets(alpha, joint=False)}
        if joint:
            bands[f"{percent(level)} joint band"] = self._sets(alpha, joint=True)
        return plots.plot_effects(self.record, bands, renamer(rename), ax)

    def save(self, path: storage.PathLike) -> None:
        """Write the results to one JSON file that `gareg.load` restores."""
        storage.write(path, "effect", self.record)

    def _report(self, level: float, digits: int, rename: Rename, max_rows: int | None) -> Report:
        sets = self._sets(1.0 - check_number("level", level, 0, 1), joint=False)
        bse, ratios, pvalues = (each.to_numpy() for each in (self.bse, self.tvalues, self.pvalues))
        found = Inference(level, bse, ratios, pvalues, sets)
        return effect_report(self.record, found, digits, rename, max_rows)

    def _sets(self, alpha: float, joint: bool) -> list[list[tuple[float, float]]]:
        estimate, errors = self.record.estimate, self.bse.to_numpy()
        if self.record.robust_only:
            alpha /= len(errors) if joint else 1
            pairs = zip(self._null_scores, errors, strict=True)
            return [
                [(se, se)] if math.isnan(se) else weak_sets.accepted(each, alpha)
                for each, se in pairs
            ]
        if joint:
            margins = errors * inference.joint_critical_values(alpha, estimate.cov, estimate.df)
        else:
            margins = errors * inference.critical_values(alpha, estimate.df)
        return [
            [ends] for ends in zip(estimate.coefs - margins, estimate.coefs + margins, strict=True)
        ]

    @property
    def _null_scores(self) -> tuple[NullScores, ...]:
        if (found := self.record.identification) is None:
            raise GaregError("robust_set is for effects with instruments. Use conf_int().")
        if not found.null_scores:
            raise GaregError(
                "These results were saved in format version 1, so robust_set needs a refit."
            )
        return found.null_scores

    def _supported(self, values: list[float]) -> pd.Series:
        return self._series(np.array(values)).where(self.bse.notna())

    def _repr_html_(self) -> str:
        return html.render(self._report(0.95, 4, None, 40))

    def __repr__(self) -> str:
        effects = zip(self.record.estimate.names, self.params, self.bse, strict=True)
        listed = ", ".join(f"{name} {value:.4g} (s.e. {se:.4g})" for name, value, se in effects)
        return f"<gareg.EffectResults: {self.record.method}, {listed}>"

    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, list(self.record.estimate.names), copy=True)
