"""`compare`: fits of any kind, side by side."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gareg.api.arguments import term_list
from gareg.errors import GaregError
from gareg.estimation.keys import digest
from gareg.generalization.bounds import Terms, bounds, cautions
from gareg.report import side_by_side
from gareg.report.formats import Formats
from gareg.report.generalization import ERRORS, SHARES
from gareg.report.names import Rename, distinct, renamer, row_limit
from gareg.report.side_by_side import Entry, Lineup
from gareg.report.tables import Report
from gareg.results.effect import EffectResults
from gareg.results.fit import Baseline, Results
from gareg.results.records import Fit, Record


class Comparison(Formats):
    """A table of fits that prints, displays in Jupyter and exports. See `compare`."""

    def __init__(self, lineup: Lineup, report: Report) -> None:
        self._lineup, self._report = lineup, report

    @property
    def report(self) -> Report:
        return self._report

    def to_frame(self) -> pd.DataFrame:
        """One column per fit, unrounded and uncut, with NaN where a fit has no such number.

        The rows are the coefficients, each followed by ``"name (s.e.)"`` if any fit has one, then
        `nobs`, `gr2`, `ege`, `bound` and the other statistics. ``attrs["notes"]`` says if the
        fits used different rows or folds.
        """
        return side_by_side.frame(self._lineup)


def compare(
    results: Sequence[Any] | Mapping[Any, Any],
    level: float = 0.95,
    *,
    digits: int = 4,
    zeros: bool = False,
    terms: str | Sequence[str] = (),
    rename: Rename = None,
    stars: bool = False,
    max_rows: int | None = 40,
    n_new: int | None = None,
) -> Comparison:
    """Fits side by side, with GR², eGE and the held-out bound beneath.

    A note says when the fits used different rows or folds, since their errors then do not compare.

    Parameters
    ----------
    results : list or dict
        Results of `fit`, their `baseline`, and results of `effect` or of statsmodels. A dict's
        keys head the columns.
    level, digits, zeros, rename, max_rows, n_new
        As in `Results.summary`. Terms that `rename` gives one label share a row.
    terms : str or sequence of str, optional
        The only coefficients to list, in this order.
    stars : bool
        Mark p-values under 0.1, 0.05 and 0.01, for the fits that have them.

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.stackloss.load_pandas().data
    >>> lasso = gareg.fit("STACKLOSS ~ .", data, lam=0.2, cv=5)
    >>> gareg.compare([lasso, lasso.baseline]).to_frame().loc["selected"].to_dict()
    {'Lasso': 2.0, 'OLS': 3.0}
    """
    if not isinstance(results, Mapping | list | tuple) or not results:
        raise GaregError(
            "compare needs a list or dict of at least one fit, such as [results, results.baseline]"
            f", not {results!r:.60}."
        )
    bound_terms, label = Terms.of(level), renamer(rename)
    fits = results.values() if isinstance(results, Mapping) else results
    entries = [_renamed(_entry(fit, bound_terms, n_new), label) for fit in fits]
    heads = list(map(str, results)) if isinstance(results, Mapping) else [e.method for e in entries]
    if len(set(heads)) < len(heads):
        heads = [f"({number}) {head}" for number, head in enumerate(heads, 1)]
    labelled = dict(zip(heads, entries, strict=True))
    known = {name for entry in entries for name in entry.coefs}
    wanted = [term if term in known else label(term) for term in term_list("terms", terms)]
    names = side_by_side.choose_names(entries, zeros, wanted)
    lineup = Lineup(labelled, names, bound_terms.level, _cautions(labelled))
    return Comparison(lineup, side_by_side.report(lineup, digits, bool(stars), row_limit(max_rows)))


def _entry(fit: Any, terms: Terms, n_new: int | None) -> Entry:
    if isinstance(fit, Results):
        return _linear(fit.record, fit.record.model, terms, n_new)
    if isinstance(fit, Baseline):
        return _linear(fit.record, fit.record.baseline, terms, n_new)
    if isinstance(fit, EffectResults):
        return _effect(fit)
    if hasattr(getattr(fit, "model", None), "exog_names") and np.ndim(fit.params) == 1:
        return _statsmodels(fit)
    raise GaregError(
        f"Cannot compare a {type(fit).__name__}. Pass results of gareg.fit, their baseline, "
        "results of gareg.effect, or fitted statsmodels results with one equation."
    )


def _by_name(names: Iterable[str], values: Any) -> dict[str, float]:
    return dict(zip(names, np.asarray(values, float).tolist(), strict=True))


def _linear(record: Record, fit: Fit, terms: Terms, n_new: int | None) -> Entry:
    about, curve = record.about, record.curve
    figures = {key: getattr(fit, key) for key in ERRORS | SHARES}
    figures["nobs"], figures["selected"] = about.nobs, np.count_nonzero(fit.coefs[record.slopes])
    figures["bound"] = bounds(fit, record.sizes, terms, n_new)["heldout"].value
    figures["n_new"] = n_new or record.sizes.new
    # An unpenalized fit's columns are the first to be cut, however large they are.
    claims = np.tanh(np.abs(fit.std_coefs))
    if fit is record.model and curve.parameter != "none":
        figures["t" if curve.parameter == "t" else "lam"] = curve.lams[curve.chosen]
        claims += fit.coefs != 0.0
    spared = dict.fromkeys((*fit.names[: record.slopes.start], *about.keep), 3.0)
    return Entry(
        fit.name,
        about.response,
        _by_name(fit.names, fit.coefs),
        _by_name(fit.names, claims) | spared,
        figures,
        about.rows_key,
        about.folds_key,
        (fit, record.sizes),
    )


def _effect(fit: EffectResults) -> Entry:
    record, names = fit.record, fit.record.estimate.names
    figures: dict[str, float] = {"nobs": record.nobs, "selected": len(record.selected)}
    if record.identification:
        figures["first_stage"] = min(record.identification.first_stage)
    return Entry(
        "Lasso IV" if record.identification else record.method.capitalize(),
        record.response,
        _by_name(names, record.estimate.coefs),
        dict.fromkeys(names, math.inf),
        figures,
        record.rows_key,
        bse=_by_name(names, fit.bse),
        pvalues=_by_name(names, fit.pvalues),
        covariance=record.covariance.partition(",")[0],
    )


def _statsmodels(fit: Any) -> Entry:
    model = fit.model
    own = fit.params.index if isinstance(fit.params, pd.Series) else model.data.param_names
    names = [
        "Intercept" if name == "const" and "Intercept" not in own else str(name) for name in own
    ]
    # A mixed model's `params` go on to variances, in other units than those of its summary.
    names = names[: len(getattr(fit, "fe_params", names))]
    coefs, bse, pvalues = (
        _by_name(names, np.asarray(getattr(fit, part))[: len(names)]) if hasattr(fit, part) else {}
        for part in ("params", "bse", "pvalues")
    )
    figures = {"nobs": getattr(fit, "nobs", len(model.endog))}
    if math.isfinite(rsquared := getattr(fit, "rsquared", math.nan)):
        figures["rsquared"] = rsquared
    # gareg rescales its weights, so those of a weighted model cannot be matched to a key.
    weighted = any(
        np.ptp(getattr(model, w, 1.0)) for w in ("weights", "var_weights", "freq_weights")
    )
    return Entry(
        type(model).__name__,
        str(model.endog_names),
        coefs,
        {},
        figures,
        None if weighted else digest(np.asarray(model.endog, float), None),
        bse=bse,
        pvalues=pvalues,
        covariance=getattr(fit, "cov_type", "nonrobust") if bse else "",
    )


def _renamed(entry: Entry, label: Callable[[str], str]) -> Entry:
    labels = dict(zip(entry.coefs, distinct(entry.coefs, label), strict=True))
    changes: dict[str, Any] = {
        part: {labels[name]: value for name, value in getattr(entry, part).items()}
        for part in ("coefs", "claims", "bse", "pvalues")
    }
    return replace(entry, response=label(entry.response), **changes)


def _cautions(entries: dict[str, Entry]) -> list[str]:
    """The cautions on the bounds. Those that differ only in their figures are given once."""
    found: dict[str, tuple[str, list[str]]] = {}
    for head, entry in entries.items():
        for caution in cautions(*entry.held_out) if entry.held_out else ():
            kind = "".join(filter(str.isalpha, caution))
            found.setdefault(kind, (caution, []))[1].append(head)
    return [
        f"{first}: {caution}" + f" Likewise {', '.join(others)}." * bool(others)
        for caution, (first, *others) in found.values()
    ]
