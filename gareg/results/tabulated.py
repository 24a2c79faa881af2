"""maketables' plug-in protocol."""

import math
from typing import Any

import pandas as pd

from gareg.report.entries import Entry, entry_of
from gareg.support.threads import lazy

_INFERENCE = ("se", "t", "p", "ci95l", "ci95u", "ci90l", "ci90u")


class Tabulated:
    """Lets maketables put a result in its tables."""

    @lazy
    def _entry(self) -> Entry:
        return entry_of(self)

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        """The nonzero coefficients of a fit, which has no standard errors."""
        coefs = pd.Series(self._entry.coefs)
        shown = coefs[coefs != 0.0] if coefs.any() else coefs[:1]  # It cannot take an empty one.
        return pd.DataFrame({"b": shown} | dict.fromkeys(_INFERENCE, math.nan))

    @property
    def __maketables_depvar__(self) -> str:
        return self._entry.response

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self._entry.absorbed) or None

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", *_own_statistics(self._entry)]

    def __maketables_stat__(self, key: str) -> Any:
        entry = self._entry
        clustered = entry.covariance and entry.cluster not in ("", "Yes")
        known = entry.figures | _own_statistics(entry)
        shared: dict[str, Any] = {
            "N": int(entry.figures["nobs"]),
            "n_clusters": min(entry.clusters, default=None),
            "se_type": "by: " + entry.cluster.replace(", ", "+") if clustered else entry.covariance,
        }
        if entry.family == "gaussian":
            shared["r2_within" if entry.absorbed else "r2"] = entry.figures.get("rsquared")
        return (known | shared).get(key)


class TabulatedEffects:
    """Lets maketables put effects in its tables."""

    def to_list(self) -> list[Tabulated]:
        """These effects as one column, for maketables, which calls this itself.

        It takes anything else with `bse` for a statsmodels result, and would then lose the
        response and the fixed effects.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.statecrime.load_pandas().data
        >>> gareg.effect("murder ~ urban", data, "poverty").to_list()[0].__maketables_depvar__
        'murder'
        """
        return [_EffectColumn(self)]


class _EffectColumn(Tabulated):
    def __init__(self, effects: Any) -> None:
        self._effects, self._entry = effects, entry_of(effects)

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        effects, shown = self._effects, math.nan if self._entry.weak else 1.0
        columns = [effects.bse * shown, effects.tvalues * shown, effects.pvalues]
        columns += [ends[side] for ends in map(effects.conf_int, (0.05, 0.1)) for side in (0, 1)]
        return pd.DataFrame({"b": effects.params} | dict(zip(_INFERENCE, columns, strict=True)))


def _own_statistics(entry: Entry) -> dict[str, float]:
    """By their labels, which maketables would take from its first model alone.

    Each loss has a row to itself, since errors of different losses do not compare.
    """
    labels = {"first_stage": "fstat_1st"}
    if entry.held_out:
        labels["ege"] = f"Held-out {entry.held_out.loss}"
    return {label: entry.figures[key] for key, label in labels.items() if key in entry.figures}
