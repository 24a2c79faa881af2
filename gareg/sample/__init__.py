"""Aligned rows, and the training and held-out sets that a layout makes of them."""

from collections.abc import Callable
from typing import Any

from gareg.errors import GaregError
from gareg.sample.absorbed import AbsorbedStore
from gareg.sample.base import R, Sample
from gareg.sample.layouts import Layout
from gareg.sample.memory import in_memory
from gareg.sample.request import Request
from gareg.sample.stores import MomentStore, RowStore, Store

_FEW_ROWS = 600
_MANY_BLOCKS = 32
_MOST_BYTES = 8 * 2**30


def is_dask(data: object) -> bool:
    """Whether `data` is a Dask collection, judged without importing Dask."""
    return hasattr(type(data), "__dask_graph__")


def open_sample(data: Any, request: Request, use: Callable[[Sample], R]) -> R:
    """Call `use` on the sample that `request` makes of `data`."""
    if is_dask(data):
        from gareg.sample.out_of_core import with_partitions

        return with_partitions(data, request, use)
    return use(in_memory(data, request))


def open_store(sample: Sample, layout: Layout, *, absorb: bool = True) -> Store:
    """The cheapest store that serves this shape, unless it cannot fit in memory."""
    n, width, part = sample.n, sample.width, sample.part
    # Past ten folds, a block's cross-products count twice: merging holds a second set.
    as_moments, as_rows = width**2 * max(2 * layout.size - 8, 0), 4 * n * width
    few_rows = n <= max(_FEW_ROWS, 2 * width)
    if absorb and sample.roster.absorbed:
        assert part is not None
        groups = sum(grouping.size for grouping in sample.roster.absorbed)
        dense = width - len(part.matrix.sparse_columns)
        _check_size(sample, layout, 2 * (n * dense + groups * width) + min(as_moments, as_rows))
        return AbsorbedStore(sample, layout)
    if part is not None and (few_rows or layout.size > _MANY_BLOCKS):
        sparse = len(part.matrix.sparse_columns) and layout.size * width < n
        if few_rows or not (sparse or as_rows > 100 * as_moments):
            _check_size(sample, layout, 0 if few_rows else as_rows)
            return RowStore(sample, layout)
    _check_size(
        sample, layout, as_moments if part is not None else max(as_moments, layout.size * 2**17)
    )
    return MomentStore(sample, layout)


def _check_size(sample: Sample, layout: Layout, cells: int) -> None:
    if 8 * cells > _MOST_BYTES:
        groups = sum(grouping.size for grouping in sample.roster.absorbed)
        effects = f", {groups:,} fixed effects" if groups else ""
        raise GaregError(
            f"The fit is too large: {sample.width - 1:,} columns on {sample.n:,} rows{effects} and "
            f"{layout.count:,} splits need {8 * cells / 2**30:,.1f} GiB, and the limit is "
            f"{_MOST_BYTES // 2**30} GiB. Use fewer folds, a longer step or fewer columns, or pass "
            "a factor with many levels as absorb=."
        )


def refusal(what: str) -> GaregError:
    """The error for an option that needs the rows in memory."""
    return GaregError(
        f"A Dask DataFrame cannot be fitted with {what}. Out of core, gareg takes every penalty "
        "and rule, keep, weights, cluster and time by name, K folds, validation by share and "
        "rolling origins. For the rest, call .compute() first."
    )
