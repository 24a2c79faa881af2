"""Open a Dask DataFrame as a sample whose rows are the same, in the same order, on every pass."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gareg import formula as fm
from gareg.errors import GaregError
from gareg.sample import refusal
from gareg.sample.base import R, Sample
from gareg.sample.partitioned import (
    PartitionedSample,
    Reader,
    RowsChanged,
    by_position,
    on_each,
    restored,
)
from gareg.sample.request import Request, Settled, may_be_dated, settle
from gareg.sample.roster import Roster, Units, is_name, read_weights
from gareg.sample.schemes import MOST_REFITS

_REORDERING = re.compile("Shuffle|Rearrange|Merge|Join|Sort|SetIndex|DropDuplicates|GroupBy")


def with_partitions(data: Any, request: Request, use: Callable[[Sample], R]) -> R:
    """Call `use` on the sample that `request` makes of a Dask DataFrame."""
    if not hasattr(data, "columns"):
        raise GaregError(f"data must be a DataFrame, not a Dask {type(data).__name__}.")
    _check_request(request)
    index = data._meta.index
    if may_be_dated(request.sources, index):  # Then it matters whether it has duplicates.
        timeless = request.scheme is not None and request.scheme.random
        index = pd.Index([], name=index.name) if timeless else data.index.compute()
    settled = settle(request, list(data.columns), index)
    _check_settled(settled)
    for name in settled.sources.names:
        fm.column(data._meta, name, "weights, cluster or time")
    frame = data[[name for name in settled.names if name in data.columns]]
    for sample in _attempts(frame, settled):
        with suppress(RowsChanged):
            return use(sample)
    raise GaregError(
        "The Dask DataFrame gave different rows on two passes. Persist it, or write it to "
        "Parquet, before fitting."
    )


def _attempts(frame: Any, settled: Settled) -> Iterator[PartitionedSample]:
    """Ways to read the frame, from the cheapest to the one that assumes the least."""
    reordered = any(_REORDERING.search(type(step).__name__) for step in frame.expr.walk())
    if not (reordered and by_position(settled)):
        if hopeful := _without_reading_floats(frame, settled):
            yield hopeful
        yield _survey(frame, settled, [])
    yield _survey(frame.map_partitions(_by_content, meta=frame._meta), settled, [])
    # Rows move between partitions too, so their values must decide where they go.
    dealt = frame.shuffle(on=list(frame.columns))
    yield _survey(dealt.map_partitions(_by_content, meta=frame._meta), settled, [])


def _by_content(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows in an order that their values decide. Equal rows may swap, which changes nothing."""
    return frame.iloc[np.argsort(pd.util.hash_pandas_object(frame, index=False).to_numpy())]


def _without_reading_floats(frame: Any, settled: Settled) -> PartitionedSample | None:
    """Count the rows as if plain floats had no gaps. The next pass shows if that was wrong."""
    needed = {*settled.formula.transformed, *settled.sources.names}
    plain = [name for name, dtype in frame.dtypes.items() if dtype == "f8" and name not in needed]
    if len(plain) < 2 or settled.sources.cluster is not None or settled.sources.timed:
        return None
    try:
        return _survey(frame, settled, plain[1:])
    except GaregError:  # Perhaps about a row that an unread gap would have dropped.
        return None


def _survey(
    frame: Any, settled: Settled, unread: list[Any], early: Any = None
) -> PartitionedSample:
    """Learn the design and count the rows, without reading the columns `unread`."""
    read = frame[[name for name in frame.columns if name not in unread]]
    tallies: list[_Counts] = []

    def scan(function: Callable[[pd.DataFrame], R]) -> list[R]:
        found = on_each(read, partial(_tally, function, settled))
        tallies[:] = [tally for _, tally in found]
        return [result for result, _ in found]

    design, counts = fm.learn_parts(
        settled.formula,
        scan,
        missing=settled.request.missing,
        required=settled.sources.names,
        assume_complete=unread,
        states_from=None if early is None else partial(_before, settled, early),
    )
    n, rows = sum(counts), sum(tally.rows for tally in tallies)
    unweighted = sum(tally.unweighted for tally in tallies)
    dropped = {"missing": rows - unweighted - n, "zero weight": unweighted}
    roster = Roster(n, Units(n), {reason: count for reason, count in dropped.items() if count})
    reader = Reader(settled, design, max(tally.largest_weight for tally in tallies))
    sample = PartitionedSample(settled, design, roster, frame, list(counts), reader).with_levels()
    if early is None and settled.scheme.ordered and design.learns:
        periods = sample.roster.periods
        assert periods is not None
        return _survey(frame, settled, unread, periods[settled.scheme.early(periods)])
    return sample


def _before(settled: Settled, time: Any, frame: pd.DataFrame) -> Any:
    return np.asarray((settled.sources.times(frame) < time).fillna(False), bool)


class _Counts(NamedTuple):
    rows: int
    unweighted: int
    largest_weight: float


def _tally(
    function: Callable[[pd.DataFrame], R], settled: Settled, frame: pd.DataFrame
) -> tuple[R, _Counts]:
    """`function` of the rows whose weight is not 0, and the counts of all."""
    frame = restored(frame, settled)
    weights = read_weights(frame, settled.sources.weights)
    kept = frame if weights is None or weights.all() else frame[weights != 0.0]
    largest = 1.0 if weights is None else float(np.nanmax(weights, initial=0.0))
    return function(kept), _Counts(len(frame), len(frame) - len(kept), largest)


def _check_request(request: Request) -> None:
    sources, scheme = request.sources, request.scheme
    if any(each is not None and not is_name(each) for each in (sources.weights, sources.cluster)):
        raise refusal("weights or cluster given as values (name a column)")
    if scheme is not None and (scheme.automatic or not scheme.out_of_core):
        many = f"more than {MOST_REFITS} folds"
        raise refusal(f'cv="loo", cv="auto", {many}, fold labels, a splitter or a test frame')


def _check_settled(settled: Settled) -> None:
    if settled.sources.absorb:
        raise refusal("absorb (write C(group) in the formula, and list it in keep)")
    if settled.formula.shifted:
        raise refusal("lag, lead or diff (make them columns first)")
