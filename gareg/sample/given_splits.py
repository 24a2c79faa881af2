"""Splits that the user gives: a scikit-learn splitter, or a list of (train, test) positions."""

from __future__ import annotations

from typing import Any

import numpy as np

from gareg.errors import GaregError
from gareg.sample.layouts import ByRow, Origins, splits_between
from gareg.sample.roster import Roster
from gareg.support.arrays import Floats, Ints

Pairs = list[tuple[Ints, Ints]]


def read_splits(source: Any, roster: Roster, y: Floats | None) -> Pairs:
    """Each split's positions among the rows in use. No row may be tested twice."""
    try:
        pairs = _positions(source, roster, y)
    except (TypeError, ValueError, IndexError) as error:
        raise GaregError(
            f"cv does not split the {len(roster.used):,} rows ({error}). Give a list of (train, "
            "test) positions in the data, such as list(splitter.split(data, y))."
        ) from error
    if not pairs or not all(len(side) for pair in pairs for side in pair):
        raise GaregError("Each split of cv needs training rows and test rows.")
    if twice := np.count_nonzero(np.bincount(np.concatenate([test for _, test in pairs])) > 1):
        raise GaregError(
            f"The test sets of cv overlap in {twice:,} rows, which would count them more than "
            "once. For repeated folds use gareg.KFold(k, repeats)."
        )
    if any(np.isin(test, train).any() for train, test in pairs):
        raise GaregError("A split of cv trains on its own test rows. Keep the two apart.")
    return pairs


def _positions(source: Any, roster: Roster, y: Floats | None) -> Pairs:
    places = np.where(roster.used, roster.used.cumsum() - 1, -1)
    if hasattr(source, "test_fold"):  # PredefinedSplit has a label for each row of the data.
        source = source.split()
    elif hasattr(source, "split"):
        groups = roster.keys.clusters if "Group" in type(source).__name__ else None
        source, places = source.split(np.zeros((roster.n, 1)), y, groups), np.arange(roster.n)
    return [(np.setdiff1d(places[a], [-1]), np.setdiff1d(places[b], [-1])) for a, b in source]


def forward_windows(pairs: Pairs, n: int) -> Origins:
    """The layout of splits whose sides are each a run of rows, in some one order."""
    first, last, tested = np.full(n, len(pairs)), np.full(n, len(pairs)), np.full(n, -1)
    for index, (train, test) in enumerate(pairs):
        first[train], last[train], tested[test] = np.minimum(first[train], index), index, index
    place = np.argsort(np.lexsort([last, first, tested]))
    sides = [place[side] for pair in pairs for side in pair]
    spans = np.array([(side.min(), side.max() + 1) for side in sides])
    whole_runs = np.array_equal(spans[:, 1] - spans[:, 0], [len(side) for side in sides])
    if not whole_runs or np.any(spans[::2, 1] > spans[1::2, 0]):
        raise GaregError(
            "The splits of cv must be folds that each train on all other rows, one training "
            "and one test set that cover the rows, or windows that move forward in time."
        )
    edges = np.union1d(spans, [0, n])
    return Origins(
        size=len(edges) - 1,
        label=ByRow(edges.searchsorted(place, side="right") - 1),
        description=f"{len(pairs)} given windows",
        refit=splits_between(edges, spans),
        last=range(len(edges) - 1),
        forecast=range(n),
        ahead=1,
    )
