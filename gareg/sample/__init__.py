"""Aligned rows, and the training and held-out sets that a layout makes of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gareg.sample.absorbed import SweptStore
from gareg.sample.base import R, Request, Sample
from gareg.sample.memory import MemorySample, in_memory
from gareg.sample.splits import Deal, Layout
from gareg.sample.stores import MomentStore, RowStore, Store

_FEW_ROWS = 600
_MANY_BLOCKS = 32


def is_dask(data: object) -> bool:
    """Whether `data` is a Dask collection, judged without importing Dask."""
    return hasattr(type(data), "__dask_graph__")


def open_sample(data: Any, request: Request, use: Callable[[Sample], R]) -> R:
    """Call `use` on the sample that `request` makes of `data`."""
    if is_dask(data):
        from gareg.sample.partitioned import with_partitions

        return with_partitions(data, request, use)
    return use(in_memory(data, request))


def open_store(sample: Sample, layout: Layout) -> Store:
    """The cheapest store that serves this shape."""
    if isinstance(sample, MemorySample):
        if isinstance(layout.labels, Deal):
            layout = replace(layout, labels=layout.labels.tabulated())
        if sample.absorbed:
            return SweptStore(sample, layout)
        dummies = len(sample.part.encoded.sparse_columns) and layout.size * sample.width < sample.n
        if sample.n <= max(_FEW_ROWS, 2 * sample.width) or (
            layout.size > _MANY_BLOCKS and not dummies
        ):
            return RowStore(sample, layout)
    return MomentStore(sample, layout)
