"""A fit's coefficients, errors and bounds beside its baseline's."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gareg.generalization.bounds import Terms, bounds
from gareg.report.fit import shown_fits
from gareg.report.generalization import ERRORS, bound_labels, new_units
from gareg.report.plots.canvas import (
    GREY,
    LITERAL,
    MARKERS,
    Subject,
    legend_above,
    new_axes,
    rows_axis,
)
from gareg.report.tables import Sheet, percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_COEFS = 20


def plot_coef(subject: Subject, ax: Axes | None) -> Axes:
    ax, record, fits = new_axes(ax), subject.record, shown_fits(subject.record)
    first = record.slopes.start
    order = first + np.lexsort([-np.abs(fit.std_coefs[first:]) for fit in reversed(fits)])
    shown = order[:_MOST_COEFS]
    places = np.arange(len(shown), dtype=float)
    for fit, style in zip(fits, MARKERS, strict=False):
        ax.plot(fit.std_coefs[shown], places, label=fit.name, markersize=5.5, **style)
    ax.axvline(0.0, color=GREY, lw=0.8)
    ax.yaxis.grid(color=GREY, alpha=0.2)
    rows_axis(ax, places, subject.names(shown.tolist(), 44))
    cut = f" (largest {len(shown)} of {len(order):,})" * (len(shown) < len(order))
    ax.set_xlabel(f"Standardized coefficient{cut}")
    legend_above(ax)
    return ax


def plot_bounds(subject: Subject, ax: Axes | None) -> Axes:
    terms = Terms.of(0.95 if subject.level is None else subject.level)
    ax, sizes, fits = new_axes(ax), subject.record.sizes, shown_fits(subject.record)
    labels, sheet = bound_labels(sizes), Sheet(3)
    found = [bounds(fit, sizes, terms) for fit in fits]
    table = np.array(
        [
            [f.ete, f.ege, *(b[key].value for key in labels)]
            for f, b in zip(fits, found, strict=True)
        ]
    )
    rows = np.append([0.0, 1.0], 2.4 + np.arange(len(labels)))  # With room for a heading.
    for i, (fit, values, style) in enumerate(zip(fits, table, MARKERS, strict=False)):
        places = rows + 0.36 * (i - (len(fits) - 1) / 2)
        exists = np.isfinite(values)
        ax.plot(values[exists], places[exists], label=fit.name, **style)
        for value, place in zip(values, places, strict=True):
            text, x, system = f"{fit.name}: no bound", 0.0, ax.get_yaxis_transform()
            if math.isfinite(value):
                text, x, system = sheet.number(value).text, value, ax.transData
            words: dict[str, Any] = {"va": "center", "fontsize": "small", "color": style["color"]}
            ax.annotate(text, (x, place), (7, 0), system, "offset points", **words)
    top = table[np.isfinite(table)].max()
    ax.margins(x=0.15)
    if table.min() > 0.0 and top > 30.0 * table[:, 1].min():
        ax.set_xscale("log")
    else:
        ax.set_xlim(0.0, 1.2 * top or 1.0)
    ax.axhline(1.5, color=GREY, lw=0.8)
    heading = f"{percent(terms.level)} upper bounds on eGE, {new_units(sizes, None)}"
    ax.text(0.02, 1.6, heading, transform=ax.get_yaxis_transform(), va="top", size="small")
    rows_axis(ax, rows, [*ERRORS.values(), *labels.values()])
    ax.set_xlabel(subject.error, **LITERAL)
    legend_above(ax)
    return ax
