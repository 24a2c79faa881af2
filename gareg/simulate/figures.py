"""The figures of the studies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gareg.report.plots import COLOURS, new_axes
from gareg.simulate.design import Design

_SIGNALS, _NOISES = 12, 4


def boxplots(design: Design, estimates: Mapping[str, pd.DataFrame], ax: Any) -> Any:
    """Each fit's estimates of the first nonzero slopes, and of its most biased zero slopes."""
    ax, truth = new_axes(ax), design.params.iloc[1:]
    signals, zeros = truth.index[truth != 0.0][:_SIGNALS], truth.index[truth == 0.0]
    places = np.arange(len(signals) + min(len(zeros), _NOISES))
    handles = []
    for i, (name, frame) in enumerate(estimates.items()):
        worst = frame[zeros].mean().abs().nlargest(_NOISES).index
        drawn = ax.boxplot(
            frame[[*signals, *worst]].to_numpy(),
            positions=places + 0.38 * (i - (len(estimates) - 1) / 2),
            widths=0.32,
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": (COLOURS[i], 0.35), "edgecolor": COLOURS[i], "label": name},
            flierprops={"marker": ".", "markersize": 3, "markeredgecolor": COLOURS[i]},
            **{part: {"color": COLOURS[i]} for part in ("medianprops", "whiskerprops", "capprops")},
        )
        handles.append(drawn["boxes"][0])
    values = np.append(truth[signals], np.zeros(len(places) - len(signals)))
    handles.append(ax.hlines(values, places - 0.45, places + 0.45, "0.35", ":", label="true value"))
    ax.set_xticks(places, [*signals, *(f"#{i + 1}" for i in range(len(places) - len(signals)))])
    others = " (#: each fit's most biased zero coefficients)" if len(zeros) else ""
    ax.set(xlabel=f"Coefficient{others}", ylabel="Estimate", title=_title(design))
    ax.legend(handles=handles, frameon=False)
    return ax


def histograms(design: Design, runs: Mapping[str, pd.DataFrame], ax: Any) -> Any:
    """Each fit's GR², on common bins."""
    ax = new_axes(ax)
    bins = np.histogram_bin_edges([frame["gr2"] for frame in runs.values()], 40)
    for colour, (name, frame) in zip(COLOURS, runs.items(), strict=False):
        ax.hist(frame["gr2"], bins, color=colour, alpha=0.65, label=name)
    ax.set(xlabel="GR²", ylabel="Runs", title=_title(design))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=6)
    ax.locator_params(axis="y", integer=True)
    ax.legend(frameon=False)
    return ax


def risk_lines(design: Design, table: pd.DataFrame, ax: Any) -> Any:
    """The mean excess risk against K, with bars of two standard errors."""
    ax = new_axes(ax)
    for i, (n, rows) in enumerate(table.reset_index().groupby("n")):
        style = {"color": COLOURS[i % len(COLOURS)], "marker": "o", "capsize": 3}
        ax.errorbar(rows.K, rows.excess_risk, 2 * rows.excess_risk_se, label=f"n = {n:,}", **style)
    ax.set(xscale="log", xlabel="Number of folds, K", ylabel="Excess risk, ± 2 standard errors")
    folds = table.index.unique("K")
    ax.set_xticks(folds, map(str, folds))
    ax.minorticks_off()
    ax.set_ylim(bottom=0.0)
    ax.set_title(f"p = {design.p:,}, sd(u) = {design.sd:g}")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1.0, 1.0))
    return ax


def _title(design: Design) -> str:
    return f"n = {design.n:,}, p = {design.p:,}, sd(u) = {design.sd:g}"
