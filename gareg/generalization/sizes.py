"""The sizes of a layout's splits, as the bounds need them."""

from collections.abc import Callable

from gareg.results.records import Sizes
from gareg.sample.splits import Blocks, Layout, Units


def sizes_of(
    layout: Layout, units: Units, units_in: Callable[[Blocks], int], y_scale: float
) -> Sizes:
    """Count in rows or clusters, of which ``units_in(blocks)`` lie in some blocks."""
    if layout.kind == "folds":
        test = units.count / layout.count
        train = units.count - test
    else:
        splits = [layout.split(i) for i in range(layout.count)]
        train = sum(units_in(split.train) for split in splits) / layout.count
        test = sum(units_in((split.test,)) for split in splits) / layout.count
    new = max(round(test if layout.kind == "validation" else units.count / 5), 1)
    unit = "rows" if units.cluster is None else "clusters"
    return Sizes(layout.kind, unit, units_in(layout.final), layout.count, train, test, new, y_scale)
