"""`compare`: fits of any kind, side by side."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from gareg.api.arguments import term_list
from gareg.errors import GaregError
from gareg.generalization.bounds import Terms, bounds, cautions
from gareg.generalization.paired import Scored, different_rows, paired_difference
from gareg.report import latex, side_by_side
from gareg.report.entries import Entry, Performance, entry_of
from gareg.report.formats import Formats
from gareg.report.names import Rename, distinct, joined, renamer, row_limit
from gareg.report.side_by_side import Lineup
from gareg.report.tables import Report, Sheet
from gareg.support.checks import lookup


class Comparison(Formats):
    """A table of fits that prints, displays in Jupyter and exports. See `compare`.

    Examples
    --------
    >>> import gareg, statsmodels.api as sm
    >>> data = sm.datasets.engel.load_pandas().data
    >>> table = gareg.compare([gareg.fit("foodexp ~ income", data)], decimals=2)
    >>> table.as_csv().splitlines()[0]
    'foodexp,Lasso'
    """

    def __init__(self, lineup: Lineup, report: Report) -> None:
        self._lineup, self._report = lineup, report

    @property
    def report(self) -> Report:
        return self._report

    def to_frame(self) -> pd.DataFrame:
        """One column per fit, unrounded and uncut, with NaN where a fit has no such number.

        The rows are the coefficients, each followed by ``"name (s.e.)"`` if any fit has one, then
        `nobs`, `gr2`, `ege`, `bound` and the other statistics; with a benchmark, `ege_diff`,
        `ege_diff_se` and `pvalue`. ``attrs["notes"]`` says if the fits used different rows,
        losses or folds.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> float(compare([gareg.fit("foodexp ~ income", data)]).to_frame().loc["nobs", "Lasso"])
        235.0
        """
        return side_by_side.frame(self._lineup)

    def as_latex(self, caption: str | None = None, label: str | None = None) -> str:
        r"""One booktabs tabular, in the largest type that fits the line.

        With a `caption` or a `label`, it stands in a table environment.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> results = gareg.fit("foodexp ~ income", sm.datasets.engel.load_pandas().data)
        >>> r"\caption{Food}\label{tab:food}" in compare([results]).as_latex("Food", "tab:food")
        True
        """
        return latex.for_paper(self._report, caption, label)


def compare(
    results: Sequence[Any] | Mapping[Any, Any],
    level: float = 0.95,
    *,
    benchmark: Hashable | None = None,
    digits: int = 4,
    decimals: int | None = None,
    zeros: bool = False,
    terms: str | Sequence[str] = (),
    rename: Rename = None,
    stars: bool = False,
    max_rows: int | None = 40,
    n_new: float | None = None,
) -> Comparison:
    """Fits side by side, with GR², eGE and the held-out bound beneath.

    A note says when the fits used different rows, losses or folds, whose errors do not compare.

    Parameters
    ----------
    results : list or dict
        Results of `fit`, their `baseline`, and results of `effect`, `assess` or statsmodels. A
        dict's keys head the columns.
    benchmark : str, optional
        The heading of a column. Each other eGE is tested against its eGE, by the paired losses of
        rows, clusters or periods. The fits must be in memory, and share rows, loss and folds;
        forecasts need only score the same rows.
    decimals : int, optional
        Print this many decimals, in place of `digits` significant digits.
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
    >>> tests = gareg.compare([lasso, lasso.baseline], benchmark="OLS").to_frame()
    >>> bool(tests.loc["pvalue", "Lasso"] > 0.05)
    True
    """
    if not isinstance(results, Mapping | list | tuple) or not results:
        raise GaregError(
            "compare needs a list or dict of at least one fit, such as [results, results.baseline]"
            f", not {results!r:.60}."
        )
    bound_terms, label, sheet = Terms.of(level), renamer(rename), Sheet(digits, decimals)
    fits = list(results.values() if isinstance(results, Mapping) else results)
    entries = [_renamed(_bounded(entry_of(fit), bound_terms, n_new), label) for fit in fits]
    given = list(map(str, results)) if isinstance(results, Mapping) else [e.method for e in entries]
    numbered = [f"({number}) " + head for number, head in enumerate(given, 1)]
    heads = given if len(set(given)) == len(given) else numbered
    labelled = dict(zip(heads, entries, strict=True))
    known = {name for entry in entries for name in entry.coefs}
    wanted = [term if term in known else label(term) for term in term_list("terms", terms)]
    names = side_by_side.choose_names(entries, zeros, wanted)
    lineup = Lineup(labelled, names, bound_terms.level, _cautions(labelled))
    if benchmark is not None:
        unique = {g: head for g, head in zip(given, heads, strict=True) if given.count(g) == 1}
        chosen = lookup("benchmark", str(benchmark), {head: head for head in heads} | unique)
        lineup = _tested(lineup, dict(zip(heads, fits, strict=True)), chosen)
    return Comparison(lineup, side_by_side.report(lineup, sheet, bool(stars), row_limit(max_rows)))


def _bounded(entry: Entry, terms: Terms, n_new: float | None) -> Entry:
    if (held := entry.held_out) is None:
        return entry
    bound = bounds(held.errors, held.sizes, terms, n_new)["heldout"].value
    return replace(
        entry, figures=entry.figures | {"bound": bound, "n_new": n_new or held.sizes.new}
    )


def _renamed(entry: Entry, label: Callable[[str], str]) -> Entry:
    labels = dict(zip(entry.coefs, distinct(entry.coefs, label), strict=True))
    changes: dict[str, Any] = {
        part: {labels[name]: value for name, value in getattr(entry, part).items()}
        for part in ("coefs", "claims", "bse", "pvalues")
    }
    for part in "weights", "cluster":
        if (columns := getattr(entry, part)) not in ("", "Yes"):
            changes[part] = joined(", ", map(label, columns.split(", ")))
    if entry.held_out:
        loss, within, groups = entry.held_out.loss.partition(" within ")
        named = ", ".join(map(label, groups.split(", "))) if within else ""
        changes["held_out"] = replace(entry.held_out, loss=loss + within + named)
    absorbed = tuple(joined(" × ", map(label, name.split("^"))) for name in entry.absorbed)
    return replace(entry, response=label(entry.response), absorbed=absorbed, **changes)


def _tested(lineup: Lineup, fits: Mapping[str, Any], benchmark: str) -> Lineup:
    """The lineup with a test against the benchmark for each fit that has held-out errors."""
    entries, theirs = dict(lineup.entries), lineup.entries[benchmark]
    if theirs.held_out is None:
        raise GaregError(
            f"The benchmark {benchmark!r} has no held-out errors. Choose a result of gareg.fit or "
            "gareg.assess, which also takes statsmodels results."
        )
    rows = _scored(benchmark, fits[benchmark])
    for head, entry in lineup.entries.items():
        if entry.held_out is None:
            continue
        own = _scored(head, fits[head])
        if cause := _mismatch(own, rows, entry.held_out, theirs.held_out):
            raise GaregError(f"Cannot test {head!r} against {benchmark!r}: {cause}.")
        found = paired_difference(own, rows)
        test = {"ege_diff": found.value, "ege_diff_se": found.se, "pvalue": found.pvalue}
        entries[head] = replace(entry, figures=entry.figures | test)
    return replace(lineup, entries=entries, benchmark=benchmark, unit=rows.unit)


def _scored(head: str, fit: Any) -> Scored:
    if fit._row_values is None:
        raise GaregError(
            f"A test needs each row's held-out loss, but {head!r} holds no rows: it was loaded "
            "from a file, or made from a Dask DataFrame. Fit it again in memory, or leave out "
            "benchmark."
        )
    return fit._scored


def _mismatch(rows: Scored, other: Scored, own: Performance, theirs: Performance) -> str:
    """Why two models' losses cannot be paired, and the remedy; or nothing if they can."""
    if cause := different_rows(rows, other):
        return cause
    if (own.loss, own.null) != (theirs.loss, theirs.null):
        return (
            f"their losses differ ({own.loss} and {theirs.loss}). Give each the same family and "
            "absorb, or score both by gareg.assess with one loss"
        )
    # Forecasts of the same periods compare, whichever earlier rows each was trained on.
    if own.folds_key != theirs.folds_key and not (rows.ordered and other.ordered):
        return "they used different folds. Give each the same cv and seed"
    return ""


def _cautions(entries: dict[str, Entry]) -> list[str]:
    """The cautions on the bounds. Those that differ only in their figures are given once."""
    found: dict[str, tuple[str, list[str]]] = {}
    for head, entry in entries.items():
        held = entry.held_out
        for caution in cautions(held.errors, held.sizes) if held else ():
            kind = "".join(filter(str.isalpha, caution))
            found.setdefault(kind, (caution, []))[1].append(head)
    return [
        f"{first}: {caution}" + f" Likewise {', '.join(others)}." * bool(others)
        for caution, (first, *others) in found.values()
    ]
