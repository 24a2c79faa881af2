"""How held-out probabilities match a binary response."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gareg.errors import GaregError
from gareg.report.fit import shown_fits
from gareg.report.plots.canvas import (
    GREY,
    LITERAL,
    MARKERS,
    Subject,
    new_axes,
)
from gareg.results.records import Discrimination

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _events(subject: Subject) -> list[tuple[str, Discrimination, dict[str, Any]]]:
    """The name, the figures and the style of the fit and of its baseline."""
    record = subject.record
    if not record.discrimination:
        raise GaregError(
            f"This plot is for a binary response, but the family is {record.family.description}. "
            'Fit with family="logit" or "probit", or use plot("residuals").'
        )
    names = (fit.name for fit in shown_fits(record))
    return list(zip(names, record.discrimination, MARKERS, strict=False))


def plot_calibration(subject: Subject, ax: Axes | None) -> Axes:
    events, ax = _events(subject), new_axes(ax)
    for name, found, style in events:
        label = f"{name}, Brier score {found.brier:#.3g}"
        joined: dict[str, Any] = style | {"linestyle": "-", "linewidth": 1}
        ax.plot(*found.calibration[:2], label=label, **joined)
    # A rare event would otherwise huddle in a corner.
    top = min(1.1 * max(found.calibration[:2].max() for _, found, _ in events), 1.0)
    ax.plot([0.0, top], [0.0, top], ":", color=GREY, label="Perfect calibration")
    ax.set_xlabel(f"Held-out {subject.predicted}, by bin", **LITERAL)
    ax.set_ylabel("Share of events")
    ax.legend(loc="upper left", frameon=False, fontsize="small")
    return ax


def plot_roc(subject: Subject, ax: Axes | None) -> Axes:
    events, ax = _events(subject), new_axes(ax)
    for (name, found, style), dashes in zip(events, ("-", "--"), strict=False):
        ax.plot(*found.roc, dashes, color=style["color"], label=f"{name}, AUC {found.auc:.3f}")
    ax.plot([0.0, 1.0], [0.0, 1.0], ":", color=GREY, label="Chance")
    ax.set(xlabel="False positive rate, held out", ylabel="True positive rate, held out")
    ax.legend(loc="lower right", frameon=False, fontsize="small")
    return ax
