"""The summary of treatment effects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc

from gareg.families import FAMILIES
from gareg.report.fit import family_facts, named, sample_facts
from gareg.report.names import Rename, distinct, renamer, row_limit
from gareg.report.tables import BLANK, Cell, Fact, Report, Row, Sheet, Table, count, cut
from gareg.results.effect_records import CrossFitting, EffectRecord, Identification
from gareg.support.arrays import Floats
from gareg.support.text import counted

Label = Callable[[str], str]


@dataclass(frozen=True)
class Inference:
    """Each effect's standard error, t ratio, p-value, and the set that holds it at `level`."""

    level: float
    bse: Floats
    ratios: Floats
    pvalues: Floats
    sets: Sequence[list[tuple[float, float]]]


def effect_report(
    record: EffectRecord, inference: Inference, digits: int, rename: Rename, max_rows: int | None
) -> Report:
    sheet, label, limit = Sheet(digits), renamer(rename), row_limit(max_rows)
    names = distinct(record.estimate.names, label)
    left, right = _facts(record, label)
    if record.identification:
        right += _instrument_facts(record.identification, names, sheet)
    tables = [_effects(record, inference, names, sheet)]
    if ratio := FAMILIES[record.family].ratio_name:
        tables.append(_ratios(ratio, record, inference, names, sheet))
    if record.all_controls:
        tables.append(_all_controls(record, names, sheet))
    if record.cross_fitting:
        tables += _nuisances(record.cross_fitting, label, sheet)
    if record.selected:
        tables.append(_controls(record, label, limit))
    notes = (*sheet.notes, *record.notes)
    return Report("Treatment Effect Results", tuple(left), tuple(right), tuple(tables), notes)


def _facts(record: EffectRecord, label: Label) -> tuple[list[Fact], list[Fact]]:
    clusters = ", ".join(map(str, record.cluster)) or None
    rows, right = sample_facts(
        record.nobs, record.dropped, record.weights, clusters, record.clusters
    )
    left = [
        ("Dep. Variable", Cell(label(record.response))),
        *family_facts(FAMILIES[record.family], record.event, label),
        ("Method", Cell(record.method)),
        ("Covariance Type", Cell(record.covariance)),
        *rows,
        *named("Time", [record.time] if record.time else [], label),
        *named("Absorbed", [str(name) for name in record.absorb], label),
        *named("Always used", record.keep, label),
        *named(
            "Instruments", record.identification.instruments if record.identification else (), label
        ),
    ]
    if (folds := record.cross_fitting) is None:
        return left, [
            *right,
            ("Selected controls", Cell(f"{len(record.selected):,} of {record.candidates:,}")),
        ]
    left[2:2] = [("Learner", Cell(folds.learner)), ("Cross-fitted by", Cell(folds.scheme))]
    right.append(("Candidate controls", count(record.candidates)))
    if folds.propensities:
        right.append((f"Rows clipped at {folds.clip:g}", count(folds.clipped)))
    return left, right


def _instrument_facts(found: Identification, names: list[str], sheet: Sheet) -> list[Fact]:
    facts, spare = [], len(found.instruments) - len(names)
    if found.offered > len(names):
        facts.append(
            ("Selected instruments", Cell(f"{len(found.instruments):,} of {found.offered:,}"))
        )
    for name, f in zip(names, found.first_stage, strict=True):
        exact = "The instruments fit the treatment exactly, so the first-stage F is infinite."
        cell = sheet.absent(exact) if math.isinf(f) else sheet.number(f)
        facts.append((f"First-stage F, {name}" if len(names) > 1 else "First-stage F", cell))
    if found.hansen is not None:
        facts.append((f"Hansen's J, {spare} df", sheet.number(found.hansen)))
        facts.append(("P>J", sheet.fixed(float(chdtrc(spare, found.hansen)), 1)))
    return facts


def _ends(level: float) -> tuple[str, str]:
    tail = (1.0 - level) / 2.0
    return f"[{tail:.6g}", f"{1.0 - tail:.6g}]"


def _effects(record: EffectRecord, inference: Inference, names: list[str], sheet: Sheet) -> Table:
    df, rows = record.estimate.df, []
    law = "z" if np.isinf(df).all() else "t"
    for j, name in enumerate(names):
        if math.isnan(inference.bse[j]):
            cells = [
                sheet.absent("This effect has no standard error, for the reason below."),
                *[BLANK] * 4,
            ]
        else:
            usual = [sheet.number(inference.bse[j]), sheet.fixed(inference.ratios[j], 1)]
            cells = [BLANK, BLANK] if record.robust_only else usual
            cells += [sheet.fixed(inference.pvalues[j], 1), *_hull(name, inference.sets[j], sheet)]
        rows.append(Row(name, (sheet.number(record.estimate.coefs[j]), *cells)))
    if record.identification and record.identification.weak:
        sheet.note(_weak(record.identification, record.robust_only))
    if law == "t" and not record.robust_only and len(known := df[df >= 1.0 - 1e-9]):
        low, high = (
            f"{value:,.{int(value < 100)}f}".removesuffix(".0")
            for value in (known.min(), known.max())
        )
        span = low if low == high else f"{low} to {high}"
        sheet.note(f"Tests and intervals use the t law with {span} degrees of freedom.")
    columns = (
        "coef",
        "std err",
        law,
        "P-value" if record.robust_only else f"P>|{law}|",
        *_ends(inference.level),
    )
    return Table("Treatment", columns, tuple(rows), whole_rows=True)


def _hull(name: str, parts: list[tuple[float, float]], sheet: Sheet) -> list[Cell]:
    if not parts:
        return [
            sheet.absent("The instruments disagree: between them they reject every value."),
            BLANK,
        ]
    if len(parts) > 1:
        gaps = (
            f"{sheet.number(a[1]).text} to {sheet.number(b[0]).text}" for a, b in pairwise(parts)
        )
        sheet.note(f"The set for {name} leaves out {' and '.join(gaps)}.")
    return [
        sheet.number(end) if math.isfinite(end) else Cell("∞" if end > 0 else "−∞")
        for end in (parts[0][0], parts[-1][1])
    ]


def _weak(found: Identification, robust_only: bool) -> str:
    least = min(found.first_stage)
    weak = "weak" if least < 10.0 else "weak for their number"
    opening = (
        f"The instruments are {weak} (first-stage F {least:.1f}), so the estimate may be biased"
    )
    if not robust_only:
        return f"{opening} and the interval too short."
    test = "sup-score" if found.offered > len(found.first_stage) else "Anderson–Rubin"
    return f"{opening}. The p-value and the interval come from the {test} test, which stays valid."


def _ratios(
    title: str, record: EffectRecord, inference: Inference, names: list[str], sheet: Sheet
) -> Table:
    rows = []
    for name, coef, parts in zip(names, record.estimate.coefs, inference.sets, strict=True):
        values = np.exp(np.minimum([coef, *parts[0]], 700.0))
        cells = (BLANK if math.isnan(value) else sheet.number(value) for value in values)
        rows.append(Row(name, tuple(cells)))
    return Table("Treatment", (title, *_ends(inference.level)), tuple(rows), whole_rows=True)


def _all_controls(record: EffectRecord, names: list[str], sheet: Sheet) -> Table:
    assert record.all_controls is not None
    values = zip(
        record.all_controls.coefs, np.sqrt(record.all_controls.cov.diagonal()), strict=True
    )
    rows = (
        Row(name, (sheet.number(coef), BLANK if math.isnan(se) else sheet.number(se)))
        for name, (coef, se) in zip(names, values, strict=True)
    )
    return Table(
        f"OLS on all {counted(record.candidates, 'candidates')}",
        ("coef", "std err"),
        tuple(rows),
        whole_rows=True,
    )


def _nuisances(found: CrossFitting, label: Label, sheet: Sheet) -> list[Table]:
    fits = (
        Row(label(name), (Cell("constant") if math.isnan(value) else sheet.fixed(value),))
        for name, value in found.rsquared.items()
    )
    ranges = tuple(
        Row(label(arm), tuple(map(sheet.fixed, ends))) for arm, ends in found.propensities.items()
    )
    tables = [Table("Nuisance", ("R² held out",), tuple(fits))]
    if ranges:
        tables.append(Table("Held-out propensity", ("lowest", "highest"), ranges))
    return tables


def _controls(record: EffectRecord, label: Label, limit: int | None) -> Table:
    """Which variable each control was chosen for. More than four share a column."""
    shown = record.selected[:limit]
    chosen = {label(k): set(names) for k, names in record.chosen.items()}
    if len(chosen) > 4:
        (response, own), *others = chosen.items()
        chosen = {
            response: own,
            f"any of {len(others)} others": set().union(*(each for _, each in others)),
        }
    rows = tuple(
        Row(text, tuple(Cell("yes") if name in each else BLANK for each in chosen.values()))
        for name, text in zip(shown, distinct(shown, label), strict=True)
    )
    footer = cut(len(record.selected) - len(shown), "chosen")
    return Table("Controls chosen for", tuple(chosen), rows, footer)
