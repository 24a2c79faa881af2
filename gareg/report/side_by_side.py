"""Several fits as one table."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from gareg.errors import GaregError
from gareg.report.entries import Entry
from gareg.report.generalization import ERRORS, SHARES, worse_than_mean
from gareg.report.names import joined
from gareg.report.page import WIDEST_WORD
from gareg.report.tables import BLANK, Cell, Report, Row, Sheet, Table, count, cut, percent
from gareg.support.text import listing

_STARS = (0.1, 0.05, 0.01)
_TEST = ("ege_diff", "ege_diff_se", "pvalue")
_HISTORICAL = (
    "Against the mean of each forecast's own training rows. The other held-out R², and so GR², "
    "uses the mean of the forecast periods, which nobody knew at the time."
)
_WEAK = "The instruments are weak, so the p-value comes from a test that needs no standard error."


@dataclass(frozen=True)
class Lineup:
    """Labelled fits, the names that get a row, and any benchmark with the unit of its test."""

    entries: dict[str, Entry]
    names: list[str]
    level: float
    cautions: list[str]
    benchmark: str | None = None
    unit: str = ""

    def statistics(self) -> dict[str, str]:
        """The key and label of each statistic that some fit has."""
        units = {e.held_out.sizes.unit for e in self.entries.values() if e.held_out}
        labels = {"nobs": "No. Observations", "selected": "Selected columns", "lam": "lambda"}
        labels |= {"t": "t (L1 bound)", "first_stage": "First-stage F", **SHARES}
        labels |= {"rsquared_historical": "R², historical mean", "auc_oos": "AUC held out"}
        labels |= {"brier_oos": "Brier score held out", **ERRORS}
        if self.benchmark is not None:
            less = "eGE less that of " + self.benchmark
            labels |= zip(_TEST, (less, "  its standard error", "  its p-value"), strict=True)
        labels["bound"] = f"{percent(self.level)} bound on eGE"
        labels["n_new"] = f"New {' or '.join(sorted(units))} in the bound"
        present = {key for entry in self.entries.values() for key in entry.figures}
        return {key: label for key, label in labels.items() if key in present}

    def lines(self, names: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """Each name and, after it, whether a row of standard errors follows."""
        return ((name, any(name in e.bse for e in self.entries.values())) for name in names)


def choose_names(entries: Sequence[Entry], zeros: bool, terms: Sequence[str]) -> list[str]:
    """The names asked for, or those that any fit uses, in order of appearance."""
    every = dict.fromkeys(name for entry in entries for name in entry.coefs)
    if unknown := [term for term in terms if term not in every]:
        raise GaregError(
            f"No fit has a coefficient {unknown[0]!r:.60}. Choose terms from {listing(every, 8)}."
        )
    used = {name for e in entries for name, value in e.coefs.items() if value or name in e.bse}
    return list(terms) or [name for name in every if zeros or name in used]


def frame(lineup: Lineup) -> pd.DataFrame:
    """Every row, unrounded; NaN where a fit has no such number."""
    entries, index, rows = lineup.entries.values(), [], []
    for name, with_errors in lineup.lines(lineup.names):
        index.append(name)
        rows.append([entry.coefs.get(name, math.nan) for entry in entries])
        if with_errors:
            index.append(f"{name} (s.e.)")
            rows.append([entry.bse.get(name, math.nan) for entry in entries])
    for key in lineup.statistics():
        index.append(key)
        rows.append([entry.figures.get(key, math.nan) for entry in entries])
    table = pd.DataFrame(rows, index, list(lineup.entries), dtype=float)
    table.attrs["notes"] = differences(lineup)
    return table


def report(lineup: Lineup, sheet: Sheet, stars: bool, limit: int | None) -> Report:
    entries = list(lineup.entries.values())
    if any(entry.covariance for entry in entries):
        sheet.note(_about_errors(entries, stars))
    ranked = sorted(lineup.names, key=lambda name: -max(e.claims.get(name, 0.0) for e in entries))
    kept, rows = set(ranked[:limit]), []
    for name, with_errors in lineup.lines([name for name in lineup.names if name in kept]):
        rows.append(Row(name, tuple(_coefficient(e, name, sheet, stars) for e in entries)))
        if with_errors:
            rows.append(Row("", tuple(_error(entry, name, sheet) for entry in entries)))
    for part in _specifications(lineup, sheet), _statistics(lineup, sheet):
        rows += [replace(row, ruled=bool(rows) and not i) for i, row in enumerate(part)]
    footer = cut(len(lineup.names) - len(kept), "not listed")
    title = entries[0].response if len({entry.response for entry in entries}) == 1 else ""
    treatments = any(math.inf in entry.claims.values() for entry in entries)
    table = Table(title, tuple(lineup.entries), tuple(rows), footer, wide=treatments)
    return Report(tables=(table,), notes=tuple(sheet.notes))


def _about_errors(entries: Sequence[Entry], stars: bool) -> str:
    text = "Standard errors in parentheses."
    if stars:
        text += " * p < 0.1, ** p < 0.05, *** p < 0.01."
    if any(entry.held_out and entry.coefs for entry in entries):
        text += " Penalized fits and their baselines have none."
    return text


def _specifications(lineup: Lineup, sheet: Sheet) -> list[Row]:
    """The rows of words: those in which the fits differ, and those that some fit has."""
    entries = lineup.entries.values()
    varying = {
        "Dep. Variable": [e.response for e in entries],
        "Method": [e.method for e in entries],
    }
    if {entry.family for entry in entries} - {"", "gaussian"}:
        varying["Family"] = [entry.family for entry in entries]
    words = {
        title: texts
        for title, texts in varying.items()
        if len(set(texts)) > 1 and not all(map(str.endswith, lineup.entries, texts))
    }
    for name in dict.fromkeys(name for entry in entries for name in entry.absorbed):
        words[name + " fixed effects"] = ["Yes" * (name in entry.absorbed) for entry in entries]
    words["Weights"] = [entry.weights for entry in entries]
    if {entry.covariance for entry in entries} - {"", "clustered"}:
        words["Standard errors"] = [entry.covariance for entry in entries]
    words["Clustered by"] = [entry.cluster for entry in entries]
    words["No. Clusters"] = [" and ".join(f"{n:,}" for n in entry.clusters) for entry in entries]
    losses = [entry.held_out.loss if entry.held_out else "" for entry in entries]
    if len(set(losses) - {""}) > 1:
        words["Loss"] = losses
    return [
        Row(title, tuple(_words(text, title, sheet) for text in texts))
        for title, texts in words.items()
        if any(texts)
    ]


def _statistics(lineup: Lineup, sheet: Sheet) -> list[Row]:
    entries, remarks = lineup.entries, {"ege": differences(lineup), "bound": lineup.cautions}
    if poor := [head for head, e in entries.items() if e.figures.get("rsquared_oos", 0) < 0]:
        remarks["rsquared_oos"] = [worse_than_mean(poor)]
    if any(entry.absorbed and entry.held_out for entry in entries.values()):
        remarks["rsquared"] = ["With fixed effects, each R² leaves out what they explain."]
    losses = {entry.held_out.loss for entry in entries.values() if entry.held_out}
    if len(losses) == 1 and losses != {"squared error"}:
        remarks["ete"] = [f"The errors are means of the loss: {losses.pop()}."]
    remarks["rsquared_historical"] = [_HISTORICAL]
    remarks["pvalue"] = [f"Two-sided test of equal errors, from losses paired by {lineup.unit}."]
    rows = []
    for key, label in lineup.statistics().items():
        marks = [sheet.note(remark) for remark in remarks.get(key, [])]
        cells = (
            BLANK
            if key not in entry.figures or (head == lineup.benchmark and key in _TEST)
            else _statistic(key, entry.figures[key], sheet)
            for head, entry in entries.items()
        )
        rows.append(Row(joined(" ", [label, *marks]), tuple(cells)))
    return rows


def _statistic(key: str, value: float, sheet: Sheet) -> Cell:
    if key in ("nobs", "selected", "n_new"):
        return count(value)
    if key == "pvalue":
        same = "The held-out losses are the benchmark's, so there is nothing to test."
        return sheet.absent(same) if math.isnan(value) else Sheet(3).fixed(value)
    rounded_away = sheet.decimals is not None and not round(value, sheet.decimals)
    if rounded_away and key in ("lam", "t", *_TEST):
        return Sheet(1).number(value)  # A 0 would stand for no penalty, or for equal errors.
    unitless = key in SHARES or key in ("auc_oos", "rsquared_historical")
    return sheet.fixed(value) if unitless else sheet.number(value)


def differences(lineup: Lineup) -> list[str]:
    """Why the errors of these fits do not compare, if they do not."""
    if lineup.benchmark is not None:  # The tests have made sure that they do.
        return []
    entries = lineup.entries
    held = {head: entry.held_out for head, entry in entries.items() if entry.held_out}
    if groups := _groups({head: entry.figures["nobs"] for head, entry in entries.items()}):
        return [f"These fits used different rows, so their errors do not compare: {groups}."]
    if groups := _by_digest(
        {head: entry.rows_key for head, entry in entries.items()},
        {head: (entry.response, bool(entry.weights)) for head, entry in entries.items()},
    ):
        return [
            "These fits used different rows, weights or responses, so their errors do not "
            f"compare: {groups}."
        ]
    if groups := _groups({head: (each.loss, each.null) for head, each in held.items()}):
        return [
            f"These fits used different losses, so their errors and R² do not compare: {groups}."
        ]
    if groups := _by_digest(
        {head: each.folds_key for head, each in held.items()},
        {head: (each.scheme, entries[head].clusters) for head, each in held.items()},
    ):
        return [
            f"These fits used different folds, so their held-out errors do not compare: {groups}. "
            "Give each the same cv, cluster and seed."
        ]
    return []


def _groups(values: Mapping[str, Hashable]) -> str:
    """The headings in groups of equal value, or nothing if all are equal."""
    groups: dict[Hashable, list[str]] = {}
    for head, value in values.items():
        groups.setdefault(value, []).append(head)
    return " | ".join(map(", ".join, groups.values())) if len(groups) > 1 else ""


def _by_digest(keys: Mapping[str, str | None], descriptions: Mapping[str, Hashable]) -> str:
    """Only digests with the same prefix compare. Other fits go by their descriptions."""
    kinds: dict[str, dict[str, str]] = {}
    for head, key in keys.items():
        if key is not None:
            kinds.setdefault(key.rpartition(":")[0], {})[head] = key
    alike = len(kinds) == 1 and None not in keys.values()
    return max(map(_groups, [*kinds.values(), {} if alike else descriptions]), key=len)


def _words(text: str, title: str, sheet: Sheet) -> Cell:
    """A long name goes to a note."""
    short = len(text) <= WIDEST_WORD
    return Cell(text if short else f"see {sheet.note(f'{title}: {text}')}")


def _coefficient(entry: Entry, name: str, sheet: Sheet, stars: bool) -> Cell:
    if name not in entry.coefs:
        return BLANK
    cell, p = sheet.number(entry.coefs[name]), entry.pvalues.get(name, 1.0)
    return Cell(cell.text + "*" * sum(stars and p < size for size in _STARS), cell.value)


def _error(entry: Entry, name: str, sheet: Sheet) -> Cell:
    if name not in entry.bse:
        return BLANK
    if math.isnan(entry.bse[name]):
        return sheet.absent("This estimate has no standard error, and so no p-value.")
    cell = sheet.absent(_WEAK) if entry.weak else sheet.number(entry.bse[name])
    return cell if cell.value is None else Cell(f"({cell.text})", cell.value)
