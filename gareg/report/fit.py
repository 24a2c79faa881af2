"""The summary of a penalized fit."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gareg.families import Family
from gareg.generalization.bounds import Terms
from gareg.report.generalization import bounds_table, distance_table, errors_table
from gareg.report.names import Rename, distinct, renamer, row_limit
from gareg.report.tables import (
    BLANK,
    Cell,
    Fact,
    Remark,
    Report,
    Row,
    Sheet,
    Table,
    count,
    cut,
)
from gareg.results.records import Fit, Record, Timing
from gareg.support.checks import lookup
from gareg.support.text import listing

_SORTS = {"formula": "formula", "size": "size", "name": "name"}


def shown_fits(record: Record) -> tuple[Fit, ...]:
    """The fit and its baseline, or the fit alone if it is its own baseline."""
    same = record.model.name == record.baseline.name
    return (record.model,) if same else (record.model, record.baseline)


def fit_report(
    record: Record,
    terms: Terms,
    n_new: float | None = None,
    digits: int = 4,
    zeros: bool = False,
    sort: str | bool = "formula",
    rename: Rename = None,
    max_rows: int | None = 40,
) -> Report:
    """The options are those of `Results.summary`."""
    sheet, label, fits = Sheet(digits), renamer(rename), shown_fits(record)
    if isinstance(sort, bool):
        sort = "size" if sort else "formula"
    order, limit = lookup("sort", sort, _SORTS), row_limit(max_rows)
    left, right = _facts(record, sheet, label)
    tables = [
        errors_table(
            fits,
            sheet,
            record.family.loss_name,
            record.about.rsquared_historical or (),
            record.discrimination,
            _difference(record, sheet),
            _repeats(record, len(fits), sheet),
        ),
        bounds_table(fits, record.sizes, terms, n_new, sheet),
        *([distance_table(record, terms, n_new, sheet)] if len(fits) > 1 else []),
        _coefficients(record, sheet, zeros, order, label, limit),
    ]
    title = "Penalized " * (record.curve.parameter != "none") + "Regression Results"
    return Report(title, left, right, tuple(tables), (*sheet.notes, *record.about.notes))


def sample_facts(
    nobs: int, dropped: Mapping[str, int], weights: Any, cluster: Any, clusters: Sequence[int]
) -> tuple[list[Fact], list[Fact]]:
    """What the left and right columns say of the rows in use."""
    given = {"Weights": weights, "Clustered by": cluster}
    left = [(title, Cell(str(name))) for title, name in given.items() if name is not None]
    right = [("No. Observations", count(nobs))]
    right += [(f"Dropped, {reason}", count(n)) for reason, n in dropped.items() if n]
    if len(clusters) > 1:
        return left, [*right, ("No. Clusters", Cell(" and ".join(f"{n:,}" for n in clusters)))]
    return left, right + [("No. Clusters", count(n)) for n in clusters]


def named(title: str, names: Sequence[str], label: Callable[[str], str]) -> list[Fact]:
    """A fact that lists some names, or no fact if there are none."""
    return [(title, Cell(listing(map(label, names), 8)))] if names else []


def _facts(
    record: Record, sheet: Sheet, label: Callable[[str], str]
) -> tuple[tuple[Fact, ...], tuple[Fact, ...]]:
    about, curve = record.about, record.curve
    tuned = curve.parameter != "none"
    clusters = [about.clusters] if about.clusters else []
    rows, right = sample_facts(about.nobs, about.dropped, about.weights, about.cluster, clusters)
    absorbed = [f"{label(str(e.name))} ({len(e.levels):,})" for e in record.effects]
    left = [
        ("Dep. Variable", Cell(label(about.response))),
        *family_facts(record.family, about.event, label),
        ("Penalty", Cell(about.penalty)),
        ("Held out by", Cell(about.scheme)),
        *([("Tuning", Cell(about.rule))] if tuned else []),
        *rows,
        *_time_facts(about.timing, label),
        *named("Offset", about.offsets, label),
        *named("Absorbed", absorbed, str),
        *named("Unpenalized" if tuned else "Kept", about.keep, label),
    ]
    slopes = record.model.coefs[record.slopes]
    right.append(("Selected columns", Cell(f"{np.count_nonzero(slopes):,} of {len(slopes):,}")))
    if tuned:
        right.append((curve.parameter, sheet.number(curve.lams[curve.chosen])))
    if about.glmnet_lam is not None:
        right.append(("lambda in glmnet", sheet.number(about.glmnet_lam)))
    if about.timing and about.timing.forecasts:
        title = "No. Forecasts" if about.timing.panel is None else "Periods forecast"
        right.append((title, count(about.timing.forecasts)))
    return tuple(left), tuple(right)


def family_facts(family: Family, event: str | None, label: Callable[[str], str]) -> list[Fact]:
    facts = [] if family.quadratic else [("Family", Cell(family.description))]
    return facts + ([("Event", Cell(event or "1"))] if family.binary else [])


def _time_facts(timing: Timing | None, label: Callable[[str], str]) -> list[Fact]:
    if timing is None:
        return []
    facts = {"Time": "the index" if timing.time is None else label(str(timing.time))}
    if timing.panel is not None:
        facts["Panel"] = label(str(timing.panel))
    if timing.forecasts:
        facts["Forecasts for"] = f"{timing.first} to {timing.last}"
    return [(title, Cell(text)) for title, text in facts.items()]


def _difference(record: Record, sheet: Sheet) -> list[Row]:
    """The paired difference of the two eGE."""
    if len(shown_fits(record)) < 2 or (se := record.gaps.difference_se) is None:
        return []
    difference = sheet.number(record.model.ege - record.baseline.ege)
    return [
        Row(f"eGE less {record.baseline.name}'s", (difference, BLANK)),
        Row("  its standard error", (sheet.number(se), BLANK)),
    ]


def _repeats(record: Record, columns: int, sheet: Sheet) -> list[Row]:
    repeats = record.about.gr2_repeats
    ends = {"lowest": min(repeats), "highest": max(repeats)} if len(repeats) > 1 else {}
    return [
        Row(f"GR², {word} of {len(repeats)} repeats", (sheet.fixed(value), BLANK)[:columns])
        for word, value in ends.items()
    ]


def _coefficients(
    record: Record,
    sheet: Sheet,
    zeros: bool,
    order: str,
    label: Callable[[str], str],
    limit: int | None,
) -> Table:
    fits, model, first = shown_fits(record), record.model, record.slopes.start
    wanted = np.flatnonzero(
        (model.coefs != 0.0) | bool(zeros) | (np.arange(len(model.coefs)) < first)
    )
    # A cut spares the intercept and the unpenalized columns; the baseline ranks the zeros.
    size = np.abs(model.std_coefs)
    spared, kept = np.arange(len(size)) < first, set(record.about.keep)
    if kept:
        spared |= [name in kept for name in model.names]
    keys = -np.abs(record.baseline.std_coefs), -size, ~spared
    shown = np.sort(wanted[np.lexsort([key[wanted] for key in keys])[:limit]]).tolist()
    labels = dict(zip(shown, distinct((model.names[j] for j in shown), label), strict=True))
    if order != "formula":
        shown.sort(key=lambda j: (j >= first, -size[j] if order == "size" else labels[j].lower()))

    rows = []
    for j in shown:
        values = [fit.coefs[j] for fit in fits]
        values += [values[0] - other for other in values[1:]]
        standardized = sheet.number(model.std_coefs[j]) if j >= first else BLANK
        rows.append(Row(labels[j], (*map(sheet.number, values), standardized)))
    footer = cut(len(wanted) - len(shown), "with smaller std. coef")
    if hidden := len(model.coefs) - len(wanted):
        are, them = ("coefficient is", "it") if hidden == 1 else ("coefficients are", "them")
        footer += (Remark(f"{hidden:,} {are} zero", f"zeros=True shows {them}"),)
    columns = (*(fit.name for fit in fits), *["difference"] * (len(fits) - 1), "std. coef")
    return Table("Coefficients", columns, tuple(rows), footer)
