"""Errors and coefficients along the grid of penalties."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gareg.report.fit import shown_fits
from gareg.report.plots.canvas import (
    COLOURS,
    GREY,
    LITERAL,
    Subject,
    new_axes,
)
from gareg.results.records import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_LINES = 1000


def plot_cv(subject: Subject, ax: Axes | None) -> Axes:
    ax, record, curve = new_axes(ax), subject.record, subject.record.curve
    x, dots = curve.lams, "o" if len(curve.lams) < 15 else ""
    if dots:
        ax.errorbar(x, curve.ege, curve.se, fmt="none", color=COLOURS[0], capsize=3)
    else:
        ax.fill_between(x, curve.ege - curve.se, curve.ege + curve.se, fc=COLOURS[0], alpha=0.18)
    ax.plot(x, curve.ege, color=COLOURS[0], marker=dots, label="Held-out error ± 1 s.e.")
    ax.plot(x, curve.ete, "--", color=COLOURS[2], marker=dots and "s", label="Training error")
    for baseline in shown_fits(record)[1:]:
        ax.axhline(
            baseline.ege, color=COLOURS[1], ls="-.", lw=1, label=f"{baseline.name}, held out"
        )
    top = max(np.max(curve.ege), record.baseline.ege)
    if 0.0 < 20.0 * (least := float(np.min(curve.ege))) < top:
        # The training error may fall to zero, which would squeeze the curve that matters.
        ax.set(yscale="log", ylim=(max(np.min(curve.ete), least / 10.0) / 1.3, top * 1.5))
    ax.set_ylabel(subject.error, **LITERAL)
    if ax.get_yscale() == "linear":  # A common factor would sit among the degrees of freedom.
        ax.yaxis.set_major_formatter("{x:.6g}")
    _grid_axis(ax, record)
    ax.legend(edgecolor="none", framealpha=0.9, fontsize="small")
    return ax


def plot_path(subject: Subject, ax: Axes | None) -> Axes:
    from matplotlib.collections import LineCollection

    ax, curve = new_axes(ax), subject.record.curve
    x, paths = curve.lams, (curve.coefs * curve.scales).T
    reach = np.abs(paths).max(axis=1, initial=0.0)
    order = np.lexsort([-reach, -np.abs(paths[:, curve.chosen])])[: np.count_nonzero(reach)]
    named, others = order[: len(COLOURS)], order[len(COLOURS) : len(COLOURS) + _MOST_LINES]
    dots = "o" if len(x) < 15 else ""
    handles: list[Any] = [
        ax.plot(x, paths[j], color=colour, marker=dots, lw=1.8, zorder=3)[0]
        for j, colour in zip(named, COLOURS, strict=False)
    ]
    labels = subject.names(curve.columns[named].tolist(), 30)
    if len(others):
        faint: dict[str, Any] = {"color": GREY, "alpha": 0.6 if len(others) < 50 else 0.3}
        if len(x) == 1:
            handles += ax.plot(np.repeat(x, len(others)), paths[others, 0], ".", **faint)
        else:
            lines = [np.column_stack([x, paths[j]]) for j in others]
            handles.append(ax.add_collection(LineCollection(lines, linewidths=0.7, **faint)))
        rest = len(order) - len(named)
        labels.append(f"{len(others):,}{f' of {rest:,}' * (rest > len(others))} more")
    ax.axhline(0.0, color=GREY, lw=0.6)
    ax.autoscale_view()
    penalized = paths[:, (x > 0.0) | (np.arange(len(x)) == curve.chosen)]
    if 0.0 < 3.0 * np.abs(penalized).max(initial=0.0) < reach.max(initial=0.0):
        # With collinear columns, least squares at λ = 0 would flatten the rest of the path.
        low, high = min(penalized.min(), 0.0), max(penalized.max(), 0.0)
        ax.set_ylim(low - 0.2 * (high - low), high + 0.2 * (high - low))
    ax.set_ylabel("Standardized coefficient")
    for line in _grid_axis(ax, subject.record):
        handles.append(line)
        labels.append(line.get_label())
    # matplotlib drops a label that starts with an underscore, so the texts are set afterwards.
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.0, 1.0), "frameon": False}
    legend = ax.legend(handles, ["name"] * len(handles), fontsize="small", **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
    return ax


def _grid_axis(ax: Axes, record: Record) -> list[Any]:
    """Lay the grid along x, with its degrees of freedom above. Returns the line at the choice."""
    curve, x = record.curve, record.curve.lams
    if curve.parameter == "none":
        ax.set_xticks(x, [f"{record.model.name}, without a penalty"])
        return []
    positive, ticks = x[x > 0.0], x
    if len(positive) and positive.max() > 30.0 * positive.min():
        low, high = math.log10(positive.min()), math.log10(positive.max())
        powers = np.arange(math.ceil(low), math.floor(high) + 1.0)
        ticks = 10.0 ** powers[:: math.ceil(len(powers) / 7)]
        if len(positive) == len(x):
            ax.set_xscale("log")
        else:  # A short linear stretch takes the axis down to 0.
            ax.set_xscale("symlog", linthresh=positive.min(), linscale=(high - low) / 12.0)
            ticks = np.append(0.0, ticks)
            ax.set_xlim(-0.3 * positive.min(), 10.0 ** (high + (high - low) / 40.0))
        ax.tick_params("x", which="minor", bottom=False, labelbottom=False)
    if ticks is not x or len(x) == 1:
        ax.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
    symbol = "t" if curve.parameter == "t" else "λ"
    ax.set_xlabel("Bound t on the L1 norm" if symbol == "t" else "Penalty λ")
    along = ax.xaxis.get_transform().transform(x)
    marks = np.unique([np.abs(along - at).argmin() for at in np.linspace(along[0], along[-1], 7)])
    # Plain text, because a secondary axis does not follow the symlog scale.
    above: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "bottom"}
    for at, df in zip(x[marks], curve.df[marks], strict=True):
        text = f"{df:,.1f}".removesuffix(".0")
        ax.annotate(text, (at, 1.0), (0, 2), ax.get_xaxis_transform(), **above)
    ax.annotate("Degrees of freedom", (0.5, 1.0), (0, 17), "axes fraction", **above)
    chosen = x[curve.chosen]
    return [ax.axvline(chosen, color=GREY, ls=":", label=f"Chosen {symbol} = {chosen:.4g}")]
