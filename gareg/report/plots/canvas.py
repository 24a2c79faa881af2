"""What the plots share: their axes, colours and labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from gareg.errors import GaregError
from gareg.families import Quantile
from gareg.report.markup import printable
from gareg.report.names import factors, loss_name
from gareg.results.records import Record
from gareg.results.rows import RowValues
from gareg.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
"""From Okabe and Ito's palette, which stays distinct under colour blindness."""

GREY = "#8A8A8A"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MARKERS: tuple[dict[str, Any], ...] = (
    {"color": COLOURS[0], "marker": "o", "linestyle": "none", "zorder": 3},
    {"color": COLOURS[1], "marker": "D", "linestyle": "none", "markerfacecolor": "none"},
)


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
    """What a plot of a fit draws from. With no `level`, each plot takes its usual one."""

    record: Record
    rows: RowValues | None
    fitted: Floats | None
    forecast: Callable[..., pd.DataFrame]
    level: float | None
    label: Callable[[str], str]

    @property
    def response(self) -> str:
        return shorten([self.label(self.record.about.response)], 30)[0]

    @property
    def predicted(self) -> str:
        """What the fit predicts."""
        if isinstance(family := self.record.family, Quantile):
            return f"{family.tau:g} quantile of {self.response}"
        return "probability of " * family.binary + self.response

    @property
    def error(self) -> str:
        """The label of an axis of errors."""
        within = " within groups" * self.record.about.within
        return f"Mean {loss_name(self.record.family)} of {self.response}{within}"

    def names(self, positions: Sequence[int], room: int) -> list[str]:
        return shorten([self.label(self.record.model.names[j]) for j in positions], room)


def rows_axis(ax: Axes, places: Floats, labels: list[str]) -> None:
    """One labelled row per item, from the top."""
    ax.set_yticks(places, labels, fontsize="small", **LITERAL)
    ax.set_ylim(places.max(initial=0.0) + 0.6, -0.6)
    ax.tick_params("y", length=0)


def legend_above(ax: Axes) -> None:
    ax.legend(
        loc="lower right", bbox_to_anchor=(1.0, 1.0), ncols=4, frameon=False, fontsize="small"
    )


def shorten(names: list[str], room: int) -> list[str]:
    """Cut the middle out of each factor of a long name, and number any that then look alike."""

    def cut(name: str) -> str:
        parts = factors(name) if name.count(":") < 4 else [name]
        share = (room + 1) // len(parts) - 1
        head, tail = (share - 1) // 2, share // 2
        return ":".join(p if len(p) <= share else f"{p[:head]}…{p[-tail:]}" for p in parts)

    short = [name if len(name) <= room else cut(name) for name in map(printable, names)]
    uses = Counter(short)
    return [name if uses[name] == 1 else f"{name} #{i}" for i, name in enumerate(short, 1)]
