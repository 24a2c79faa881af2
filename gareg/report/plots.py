"""The plots of a fit. matplotlib is imported when the first one is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
"""From Okabe and Ito's palette, which stays distinct under colour blindness."""


def new_axes(ax: Axes | None = None) -> Axes:
    """`ax`, or the axes of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7.0, 4.4), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    return ax
