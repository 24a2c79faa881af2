"""The plots of fits and effects. matplotlib is imported when the first one is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gareg.report.plots.canvas import COLOURS, Subject, new_axes
from gareg.report.plots.effects import plot_effects
from gareg.report.plots.estimates import plot_bounds, plot_coef
from gareg.report.plots.events import plot_calibration, plot_roc
from gareg.report.plots.forecast import plot_forecast
from gareg.report.plots.residuals import plot_residuals
from gareg.report.plots.tuning import plot_cv, plot_path
from gareg.support.checks import lookup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["COLOURS", "Subject", "new_axes", "plot", "plot_effects"]

_KINDS = {
    "cv": plot_cv,
    "path": plot_path,
    "coef": plot_coef,
    "bounds": plot_bounds,
    "residuals": plot_residuals,
    "calibration": plot_calibration,
    "roc": plot_roc,
    "forecast": plot_forecast,
}


def plot(subject: Subject, kind: str, ax: Axes | None) -> Axes:
    """The options are those of `Results.plot`."""
    return lookup("kind of plot", kind, _KINDS)(subject, ax)
