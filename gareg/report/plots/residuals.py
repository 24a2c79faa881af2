"""Residuals against fitted values."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.families import Quantile
from gareg.report.plots.canvas import (
    COLOURS,
    GREY,
    LITERAL,
    Subject,
    legend_above,
    new_axes,
)
from gareg.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_POINTS = 5000


def plot_residuals(subject: Subject, ax: Axes | None) -> Axes:
    if (rows := subject.rows) is None or (fitted := subject.fitted) is None:
        raise GaregError(
            "The residual plot needs the rows, which a fit from a file or a Dask DataFrame does "
            "not hold. Fit again in memory, or plot predict(data) against the response."
        )
    ax, known = new_axes(ax), ~np.isnan(fitted)
    x, y = fitted[known], (rows.held_out.y - fitted)[known]
    if len(x) <= _MOST_POINTS:
        size, alpha = (14, 0.6) if len(x) < 1000 else (6, 0.35)
        ax.scatter(x, y, size, COLOURS[0], alpha=alpha, linewidths=0)
    else:
        _density(ax, x, y)
    ax.axhline(0.0, color=GREY, lw=0.8)
    if (family := subject.record.family).quadratic:
        reach = 2.0 * math.sqrt(subject.record.model.ege)
        ax.axhline(reach, color=GREY, ls="--", lw=1, label="± 2 × root held-out error")
        ax.axhline(-reach, color=GREY, ls="--", lw=1)
    if len(x) >= 60:
        _trend(ax, x, y, family.tau if isinstance(family, Quantile) else None)
    ax.set_xlabel(f"Fitted {subject.predicted}", **LITERAL)
    ax.set_ylabel("Residual")
    if ax.get_legend_handles_labels()[0]:
        legend_above(ax)
    return ax


def _trend(ax: Axes, x: Floats, y: Floats, tau: float | None) -> None:
    """What a good fit brings to 0 in each bin: the residuals' mean, or their quantile `tau`."""
    shares = np.linspace(0.0, 1.0, min(len(x) // 20, 20) + 1)[1:-1]
    bins = np.quantile(x[:: len(x) // 50_000 + 1], shares).searchsorted(x)
    centres, errors = pd.Series(x).groupby(bins).mean(), pd.Series(y).groupby(bins)
    name, values = (
        ("Mean", errors.mean()) if tau is None else (f"{tau:g} quantile", errors.quantile(tau))
    )
    ax.plot(centres, values, "o-", color=COLOURS[1], markersize=3.5, label=f"{name} of each bin")


def _density(ax: Axes, x: Floats, y: Floats, cells: int = 100) -> None:
    """Count the rows in each cell of a grid, so that lone outliers stay in view."""
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    spans = [float(np.ptp(v)) or abs(float(v[0])) or 1.0 for v in (x, y)]
    column, row = (
        ((v - v.min()) / span * (cells - 1) + 0.5).astype(np.intp)
        for v, span in zip((x, y), spans, strict=True)
    )
    counts = np.bincount(row * cells + column, minlength=cells**2).reshape(cells, cells)
    steps = (np.arange(cells + 1) - 0.5) / (cells - 1)
    mesh = ax.pcolormesh(
        x.min() + spans[0] * steps,
        y.min() + spans[1] * steps,
        np.ma.masked_equal(counts, 0),
        norm=LogNorm(1, max(counts.max(), 10)),
        cmap=LinearSegmentedColormap.from_list("rows", ["#A9D3EE", COLOURS[0], "#00263C"]),
        rasterized=True,
    )
    ax.use_sticky_edges = False
    ax.figure.colorbar(mesh, ax=ax, label="Rows", format="{x:,.0f}", aspect=35, pad=0.02)
