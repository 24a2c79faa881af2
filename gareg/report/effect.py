"""The summary of treatment effects."""

import math
from collections.abc import Callable

from gareg.report.fit import named, sample_facts
from gareg.report.names import Rename, distinct, renamer, row_limit
from gareg.report.tables import BLANK, Cell, Report, Row, Sheet, Table, cut
from gareg.results.records import EffectRecord
from gareg.support.arrays import Floats


def effect_report(
    record: EffectRecord,
    inference: Floats,
    level: float,
    digits: int,
    rename: Rename,
    max_rows: int | None,
) -> Report:
    """`inference` has a row per treatment: standard error, t, p-value and the interval's ends."""
    sheet, label, limit = Sheet(digits), renamer(rename), row_limit(max_rows)
    rows, right = sample_facts(
        record.nobs, record.dropped, record.weights, record.cluster, record.clusters
    )
    left = [
        ("Dep. Variable", Cell(label(record.response))),
        ("Method", Cell(record.method)),
        ("Covariance Type", Cell(error_type(record))),
        *rows,
        *named("Absorbed", [str(name) for name in record.absorb], label),
        *named("Always used", record.keep, label),
        *named("Instruments", record.instruments, label),
    ]
    right.append(("Selected controls", Cell(f"{len(record.selected):,} of {record.candidates:,}")))
    if record.offered > len(record.names):
        right.append(
            ("Selected instruments", Cell(f"{len(record.instruments):,} of {record.offered:,}"))
        )
    names = distinct(record.names, label)
    for name, f in zip(names, record.first_stage, strict=False):
        exact = "The instruments fit the treatment exactly, so the first-stage F is infinite."
        cell = sheet.absent(exact) if math.isinf(f) else sheet.number(f)
        right.append((f"First-stage F, {name}" if len(names) > 1 else "First-stage F", cell))

    law, tail = "z" if math.isinf(record.df) else "t", (1.0 - level) / 2.0
    columns = ("coef", "std err", law, f"P>|{law}|", f"[{tail:.6g}", f"{1.0 - tail:.6g}]")
    effects = tuple(
        Row(
            name,
            (
                *map(sheet.number, (coef, se)),
                sheet.fixed(t, 1),
                sheet.fixed(p, 1),
                *map(sheet.number, ends),
            ),
        )
        for name, coef, (se, t, p, *ends) in zip(
            names, record.coefs, inference.tolist(), strict=True
        )
    )
    tables = [Table("Treatment", columns, effects)]
    if record.selected:
        tables.append(_controls(record, label, limit))
    if law == "t":
        sheet.note(f"Tests and intervals use the t law with {record.df:,.0f} degrees of freedom.")
    notes = (*sheet.notes, *record.notes)
    return Report("Treatment Effect Results", tuple(left), tuple(right), tuple(tables), notes)


def error_type(record: EffectRecord) -> str:
    return "robust" if record.clusters is None else "clustered"


def _controls(record: EffectRecord, label: Callable[[str], str], limit: int | None) -> Table:
    """Which variable each control was chosen for."""
    shown, chosen = record.selected[:limit], [set(names) for names in record.chosen.values()]
    rows = tuple(
        Row(text, tuple(Cell("yes") if name in each else BLANK for each in chosen))
        for name, text in zip(shown, distinct(shown, label), strict=True)
    )
    footer = cut(len(record.selected) - len(shown), "chosen")
    return Table("Controls chosen for", tuple(map(label, record.chosen)), rows, footer)
