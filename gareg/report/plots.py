"""The plots of a fit. matplotlib is imported when the first one is drawn."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gareg.errors import GaregError
from gareg.generalization.bounds import Terms, bounds
from gareg.report.fit import shown_fits
from gareg.report.generalization import ERRORS, bound_labels, new_units
from gareg.report.markup import printable
from gareg.report.names import factors
from gareg.report.tables import Sheet, percent
from gareg.results.records import Record
from gareg.results.rows import RowValues
from gareg.support.arrays import Floats
from gareg.support.checks import lookup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
"""From Okabe and Ito's palette, which stays distinct under colour blindness."""

_GREY = "#8A8A8A"
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MARKERS: tuple[dict[str, Any], ...] = (
    {"color": COLOURS[0], "marker": "o", "linestyle": "none", "zorder": 3},
    {"color": COLOURS[1], "marker": "D", "linestyle": "none", "markerfacecolor": "none"},
)
_MOST_LINES, _MOST_COEFS, _MOST_POINTS = 1000, 20, 5000


def new_axes(ax: Axes | None = None) -> Axes:
    """`ax`, or the axes of a new figure."""
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7.0, 4.4), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    if not isinstance(ax, Axes):
        raise GaregError(f"ax must be one matplotlib Axes, or None, not {ax!r:.60}.")
    return ax


@dataclass(frozen=True)
class Subject:
    """What a plot draws from."""

    record: Record
    rows: RowValues | None
    fitted: Floats | None
    forecast: Callable[[], Any]
    terms: Terms
    label: Callable[[str], str]

    @property
    def response(self) -> str:
        return _shorten([self.label(self.record.about.response)], 30)[0]

    def names(self, positions: Sequence[int], room: int) -> list[str]:
        return _shorten([self.label(self.record.model.names[j]) for j in positions], room)


def plot(subject: Subject, kind: str, ax: Axes | None) -> Axes:
    """The options are those of `Results.plot`."""
    kinds = {"cv": _cv, "path": _path, "coef": _coef, "bounds": _bounds, "residuals": _residuals}
    return lookup("kind of plot", kind, kinds)(subject, ax)


def _cv(subject: Subject, ax: Axes | None) -> Axes:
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
    ax.set_ylabel(f"Mean {subject.record.family.loss_name} of {subject.response}", **_LITERAL)
    if ax.get_yscale() == "linear":  # A common factor would sit among the degrees of freedom.
        ax.yaxis.set_major_formatter("{x:.6g}")
    _grid_axis(ax, record)
    ax.legend(edgecolor="none", framealpha=0.9, fontsize="small")
    return ax


def _path(subject: Subject, ax: Axes | None) -> Axes:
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
        faint: dict[str, Any] = {"color": _GREY, "alpha": 0.6 if len(others) < 50 else 0.3}
        if len(x) == 1:
            handles += ax.plot(np.repeat(x, len(others)), paths[others, 0], ".", **faint)
        else:
            lines = [np.column_stack([x, paths[j]]) for j in others]
            handles.append(ax.add_collection(LineCollection(lines, linewidths=0.7, **faint)))
        rest = len(order) - len(named)
        labels.append(f"{len(others):,}{f' of {rest:,}' * (rest > len(others))} more")
    ax.axhline(0.0, color=_GREY, lw=0.6)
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
        text.set(text=label, **_LITERAL)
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
    return [ax.axvline(chosen, color=_GREY, ls=":", label=f"Chosen {symbol} = {chosen:.4g}")]


def _coef(subject: Subject, ax: Axes | None) -> Axes:
    ax, record, fits = new_axes(ax), subject.record, shown_fits(subject.record)
    first = record.slopes.start
    order = first + np.lexsort([-np.abs(fit.std_coefs[first:]) for fit in reversed(fits)])
    shown = order[:_MOST_COEFS]
    places = np.arange(len(shown), dtype=float)
    for fit, style in zip(fits, _MARKERS, strict=False):
        ax.plot(fit.std_coefs[shown], places, label=fit.name, markersize=5.5, **style)
    ax.axvline(0.0, color=_GREY, lw=0.8)
    ax.yaxis.grid(color=_GREY, alpha=0.2)
    _rows_axis(ax, places, subject.names(shown.tolist(), 44))
    cut = f" (largest {len(shown)} of {len(order):,})" * (len(shown) < len(order))
    ax.set_xlabel(f"Standardized coefficient{cut}")
    return ax


def _bounds(subject: Subject, ax: Axes | None) -> Axes:
    ax, sizes, fits = new_axes(ax), subject.record.sizes, shown_fits(subject.record)
    labels, sheet = bound_labels(sizes), Sheet(3)
    found = [bounds(fit, sizes, subject.terms) for fit in fits]
    table = np.array(
        [
            [f.ete, f.ege, *(b[key].value for key in labels)]
            for f, b in zip(fits, found, strict=True)
        ]
    )
    rows = np.append([0.0, 1.0], 2.4 + np.arange(len(labels)))  # With room for a heading.
    for i, (fit, values, style) in enumerate(zip(fits, table, _MARKERS, strict=False)):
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
    ax.axhline(1.5, color=_GREY, lw=0.8)
    heading = f"{percent(subject.terms.level)} upper bounds on eGE, {new_units(sizes, None)}"
    ax.text(0.02, 1.6, heading, transform=ax.get_yaxis_transform(), va="top", size="small")
    _rows_axis(ax, rows, [*ERRORS.values(), *labels.values()])
    ax.set_xlabel(f"Mean {subject.record.family.loss_name} of {subject.response}", **_LITERAL)
    return ax


def _rows_axis(ax: Axes, places: Floats, labels: list[str]) -> None:
    """One labelled row per item, from the top, under a legend of the fits."""
    ax.set_yticks(places, labels, fontsize="small", **_LITERAL)
    ax.set_ylim(places.max(initial=0.0) + 0.6, -0.6)
    ax.tick_params("y", length=0)
    _legend_above(ax)


def _legend_above(ax: Axes) -> None:
    ax.legend(
        loc="lower right", bbox_to_anchor=(1.0, 1.0), ncols=2, frameon=False, fontsize="small"
    )


def _residuals(subject: Subject, ax: Axes | None) -> Axes:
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
    ax.axhline(0.0, color=_GREY, lw=0.8)
    reach = 2.0 * math.sqrt(subject.record.model.ege)
    ax.axhline(reach, color=_GREY, ls="--", lw=1, label="± 2 × root held-out error")
    ax.axhline(-reach, color=_GREY, ls="--", lw=1)
    if len(x) >= 60:
        shares = np.linspace(0.0, 1.0, min(len(x) // 20, 20) + 1)[1:-1]
        bins = np.quantile(x[:: len(x) // 50_000 + 1], shares).searchsorted(x)
        counts = np.bincount(bins)
        means = [np.bincount(bins, v)[counts > 0] / counts[counts > 0] for v in (x, y)]
        ax.plot(*means, color=COLOURS[1], marker="o", markersize=3.5, label="Mean of each bin")
    ax.set_xlabel(f"Fitted {subject.response}", **_LITERAL)
    ax.set_ylabel("Residual")
    _legend_above(ax)
    return ax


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


def _shorten(names: list[str], room: int) -> list[str]:
    """Cut the middle out of each factor of a long name, and number any that then look alike."""

    def cut(name: str) -> str:
        parts = factors(name) if name.count(":") < 4 else [name]
        share = (room + 1) // len(parts) - 1
        head, tail = (share - 1) // 2, share // 2
        return ":".join(p if len(p) <= share else f"{p[:head]}…{p[-tail:]}" for p in parts)

    short = [name if len(name) <= room else cut(name) for name in map(printable, names)]
    uses = Counter(short)
    return [name if uses[name] == 1 else f"{name} #{i}" for i, name in enumerate(short, 1)]
