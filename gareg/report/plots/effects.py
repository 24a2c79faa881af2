"""Treatment effects with their intervals."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from gareg.report.markup import printable
from gareg.report.names import distinct
from gareg.report.plots.canvas import (
    COLOURS,
    GREY,
    LITERAL,
    legend_above,
    new_axes,
    rows_axis,
    shorten,
)
from gareg.report.plots.periods import Periods, event_periods
from gareg.results.effect_records import EffectRecord
from gareg.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


Sets = list[list[tuple[float, float]]]
_SCALES = {"logit": "the log odds of ", "probit": "the index of ", "poisson": "the log mean of "}


def plot_effects(
    record: EffectRecord, bands: dict[str, Sets], label: Callable[[str], str], ax: Axes | None
) -> Axes:
    """`bands` has each effect's confidence set under each label, the narrowest first."""
    names, coefs = distinct(record.estimate.names, label), record.estimate.coefs
    periods, ax = event_periods(record.estimate.names, record.notes), new_axes(ax)
    places = np.arange(len(names), dtype=float) if periods is None else periods.places
    turn = slice(None, None, 1 if periods else -1)  # Periods lie along x, and rows down y.

    def draw(at: Any, values: Any, style: str, **more: Any) -> None:
        ax.plot(*(at, values)[turn], style, color=COLOURS[0], **more)

    low, high = _span(coefs, bands)
    for (title, sets), width in zip(bands.items(), (2.2, 0.9), strict=False):
        parts = np.array(
            [(at, *part) for at, each in zip(places, sets, strict=True) for part in each]
        )
        at, *ends = parts.reshape(-1, 3).T
        # NaN parts the lines, and leaves out an effect that has no standard error.
        values = np.column_stack([*np.clip(ends, low, high), np.full(len(at), np.nan)])
        draw(at.repeat(3), values.ravel(), "-", lw=width, label=title, solid_capstyle="butt")
        for end, edge, arrow in zip(ends, (low, high), "v^" if periods else "<>", strict=True):
            if len(unbounded := at[np.isinf(end)]):
                draw(unbounded, np.full(len(unbounded), edge), arrow, clip_on=False)
    lacking = np.array([not each or math.isnan(each[0][0]) for each in next(iter(bands.values()))])
    draw(places[~lacking], coefs[~lacking], "o", label="_estimates")
    if lacking.any():
        draw(places[lacking], coefs[lacking], "x", label="No interval")
    (ax.axhline if periods else ax.axvline)(0.0, color=GREY, lw=0.8, zorder=1)
    (ax.set_ylim if periods else ax.set_xlim)(low, high)
    response = shorten([label(record.response)], 30)[0]
    title = f"Effect on {_SCALES.get(record.family, '')}{response}"
    (ax.set_ylabel if periods else ax.set_xlabel)(title, **LITERAL)
    if periods:
        _period_axis(ax, periods, label)
    else:
        rows_axis(ax, places, shorten(names, 44))
    legend_above(ax)
    return ax


def _span(coefs: Floats, bands: dict[str, Sets]) -> tuple[float, float]:
    """The ends of the axis, with room for any set that runs off it."""
    ends = [end for sets in bands.values() for each in sets for part in each for end in part]
    values = np.array([0.0, *coefs, *ends])
    finite, room = values[np.isfinite(values)], 0.3 if np.isinf(values).any() else 0.06
    margin = room * (np.ptp(finite) or 1.0)
    return finite.min() - margin, finite.max() + margin


def _period_axis(ax: Axes, periods: Periods, label: Callable[[str], str]) -> None:
    if periods.reference is not None:
        style: dict[str, Any] = {"color": COLOURS[0], "markerfacecolor": "white"}
        ax.plot(periods.reference, 0.0, "o", label="Reference period", **style)
    ticks = sorted(periods.ticks)
    ticks = ticks[:: sum(len(text) + 2 for text in periods.ticks.values()) // 75 + 1]
    ax.set_xticks(ticks, [periods.ticks[at] for at in ticks])
    ax.set_xlabel(printable(periods.prefix + label(periods.name)), **LITERAL)
