"""The sizes of a layout's splits, as the bounds need them."""

from gareg.results.records import Sizes
from gareg.sample.layouts import Counter, Layout
from gareg.sample.roster import Units


def sizes_of(layout: Layout, units: Units, units_in: Counter, loss_unit: float) -> Sizes:
    """Count in rows or clusters, of which ``units_in(blocks)`` lie in some blocks."""
    train, test = layout.mean_sizes(units.count, units_in)
    return Sizes(
        kind=layout.kind,
        unit="rows" if units.cluster is None else "clusters",
        train=units_in(layout.final),
        splits=layout.count,
        split_train=train,
        split_test=test,
        new=max(round(units.count / 5 if layout.refits else test), 1),
        loss_unit=loss_unit,
    )
