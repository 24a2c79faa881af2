"""Folds for a response so rare that random ones would leave a training set without it."""

from dataclasses import replace

import numpy as np

from gareg.families import Family
from gareg.sample.base import Sample
from gareg.sample.layouts import ByRow, Layout
from gareg.support.arrays import Ints


def stratified(sample: Sample, layout: Layout, family: Family) -> Layout:
    """`layout`, unless one fold holds all of a class. Then that class is dealt round the folds."""
    plain_folds = layout.refits and layout.size == layout.count and not layout.ordered
    if sample.part is None or not plain_folds:
        return layout
    y, keys = sample.part.matrix.y, sample.roster.keys
    folds = layout.label(np.arange(sample.n), keys)
    units = np.arange(sample.n) if keys.clusters is None else keys.clusters
    for end in family.limits:
        rare, homes = np.unique(units[y != end]), np.unique(folds[y != end])
        if len(homes) == 1 and len(rare) > 1:
            dealt = ByRow(_dealt(folds, units, rare, int(homes[0]), layout.size))
            return replace(layout, label=dealt, description=f"{layout.description}, stratified")
    return layout


def _dealt(folds: Ints, units: Ints, rare: Ints, home: int, count: int) -> Ints:
    """The folds, once each `rare` unit has changed places with a unit of the next fold in turn."""
    moved, common = folds.copy(), ~np.isin(units, rare)
    for turn, unit in enumerate(rare):
        fold = (home + turn) % count
        if len(others := units[common & (moved == fold)]):
            moved[units == others[0]], moved[units == unit] = home, fold
    return moved
