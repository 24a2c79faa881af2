"""Several fits as one table."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import pandas as pd

from gareg.errors import GaregError
from gareg.report.generalization import ERRORS, SHARES, worse_than_mean
from gareg.report.tables import BLANK, Cell, Report, Row, Sheet, Table, count, cut, percent
from gareg.results.records import Errors, Sizes
from gareg.support.text import listing

_STARS = (0.1, 0.05, 0.01)


@dataclass(frozen=True)
class Entry:
    """One fit, whatever made it. Coefficients, errors and p-values are by name.

    Attributes
    ----------
    claims : dict
        How much each name deserves a row when the table is cut; those without one go first.
    figures : dict
        Those of the statistics beneath the coefficients that the fit has.
    rows_key, folds_key : str or None
        As in `About`; None where unknown.
    held_out : (Errors, Sizes) or None
        What the bound on new rows is made from.
    """

    method: str
    response: str
    coefs: dict[str, float]
    claims: dict[str, float]
    figures: dict[str, float]
    rows_key: str | None
    folds_key: str | None = None
    held_out: tuple[Errors, Sizes] | None = None
    bse: dict[str, float] = field(default_factory=dict)
    pvalues: dict[str, float] = field(default_factory=dict)
    covariance: str = ""


@dataclass(frozen=True)
class Lineup:
    """Labelled fits, the names that get a row, and the labels of the statistics."""

    entries: dict[str, Entry]
    names: list[str]
    level: float
    cautions: list[str]

    def statistics(self) -> dict[str, str]:
        """The key and label of each statistic that some fit has."""
        units = {e.held_out[1].unit for e in self.entries.values() if e.held_out}
        labels = {"nobs": "No. Observations", "selected": "Selected columns", "lam": "lambda"}
        labels |= {"t": "t (L1 bound)", "first_stage": "First-stage F", **SHARES, **ERRORS}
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
        index += [name, f"{name} (s.e.)"][: 1 + with_errors]
        rows.append([entry.coefs.get(name, math.nan) for entry in entries])
        rows += [[entry.bse.get(name, math.nan) for entry in entries]] * with_errors
    for key in lineup.statistics():
        index.append(key)
        rows.append([entry.figures.get(key, math.nan) for entry in entries])
    table = pd.DataFrame(rows, index, list(lineup.entries), dtype=float)
    table.attrs["notes"] = differences(lineup)
    return table


def report(lineup: Lineup, digits: int, stars: bool, limit: int | None) -> Report:
    sheet, entries = Sheet(digits), list(lineup.entries.values())
    marks = {"ege": " ".join(map(sheet.note, differences(lineup)))}
    if poor := [
        label for label, e in lineup.entries.items() if e.figures.get("rsquared_oos", 0) < 0
    ]:
        marks["rsquared_oos"] = sheet.note(worse_than_mean(poor))
    marks["bound"] = " ".join(map(sheet.note, lineup.cautions))

    ranked = sorted(lineup.names, key=lambda name: -max(e.claims.get(name, 0.0) for e in entries))
    kept, rows = set(ranked[:limit]), []
    for name, with_errors in lineup.lines([name for name in lineup.names if name in kept]):
        rows.append(Row(name, tuple(_coefficient(e, name, sheet, stars) for e in entries)))
        if with_errors:
            rows.append(Row("", tuple(_error(entry, name, sheet) for entry in entries)))

    below = []
    words = {"Dep. Variable": [e.response for e in entries], "Method": [e.method for e in entries]}
    for title, texts in words.items():
        if len(set(texts)) > 1 and not all(map(str.endswith, lineup.entries, texts)):
            below.append(Row(title, tuple(_words(text, title, sheet) for text in texts)))
    if any(entry.covariance for entry in entries):
        below.append(Row("Standard errors", tuple(Cell(entry.covariance) for entry in entries)))
        sheet.note(
            "Standard errors in parentheses."
            + " * p < 0.1, ** p < 0.05, *** p < 0.01." * stars
            + " Penalized fits and their baselines have none." * any(e.held_out for e in entries)
        )
    for key, label in lineup.statistics().items():
        cell = count if key in ("nobs", "selected", "n_new") else sheet.number
        cell = sheet.fixed if key in SHARES else cell
        cells = tuple(cell(e.figures[key]) if key in e.figures else BLANK for e in entries)
        below.append(Row(f"{label} {marks.get(key, '')}".rstrip(), cells))
    below[0] = Row(below[0].label, below[0].cells, ruled=bool(rows))

    footer = cut(len(lineup.names) - len(kept), "not listed")
    responses = {entry.response for entry in entries}
    title = responses.pop() if len(responses) == 1 else ""
    table = Table(title, tuple(lineup.entries), (*rows, *below), footer)
    return Report(tables=(table,), notes=tuple(sheet.notes))


def differences(lineup: Lineup) -> list[str]:
    """Why the errors of these fits do not compare, if they do not."""

    def split(key: Callable[[Entry], Hashable]) -> str:
        groups: dict[Hashable, list[str]] = {}
        for label, entry in lineup.entries.items():
            if (value := key(entry)) is not None:
                groups.setdefault(value, []).append(label)
        return " | ".join(map(", ".join, groups.values())) if len(groups) > 1 else ""

    if groups := split(lambda e: e.figures.get("nobs")):
        return [f"These fits used different rows, so their errors do not compare: {groups}."]
    unknown = any(entry.rows_key is None for entry in lineup.entries.values())
    if groups := split(lambda e: e.rows_key) or split(lambda e: e.response if unknown else None):
        return [
            "These fits used different rows, weights or responses, so their errors do not "
            f"compare: {groups}."
        ]
    if groups := split(lambda e: e.folds_key):
        return [
            f"These fits used different folds, so their held-out errors do not compare: {groups}. "
            "Give each the same cv, cluster and seed."
        ]
    return []


def _words(text: str, title: str, sheet: Sheet) -> Cell:
    """A cell cannot wrap, so a long name goes to a note."""
    return Cell(text if len(text) <= 20 else f"see {sheet.note(f'{title}: {text}')}")


def _coefficient(entry: Entry, name: str, sheet: Sheet, stars: bool) -> Cell:
    if name not in entry.coefs:
        return BLANK
    cell, p = sheet.number(entry.coefs[name]), entry.pvalues.get(name, 1.0)
    return Cell(cell.text + "*" * sum(stars and p < size for size in _STARS), cell.value)


def _error(entry: Entry, name: str, sheet: Sheet) -> Cell:
    if name not in entry.bse:
        return BLANK
    cell = sheet.number(entry.bse[name])
    return cell if cell.value is None else Cell(f"({cell.text})", cell.value)
