"""Folds for a response so rare that random ones would leave a training set without it."""

from dataclasses import replace

import numpy as np

from gareg.families import Family
from gareg.sample.base import Sample
from gareg.sample.layouts import ByRow, Layout


def stratified(sample: Sample, layout: Layout, family: Family) -> Layout:
    """`layout`, unless one fold holds all of a class. Then that class is dealt round the folds."""
    if sample.part is None or not (layout.refits and layout.size == layout.count) or layout.ordered:
        return layout
    y, keys = sample.part.matrix.y, sample.roster.keys
    blocks = layout.label(np.arange(sample.n), keys)
    units = np.arange(sample.n) if keys.clusters is None else keys.clusters
    for end in family.limits:
        homes = blocks[y != end]
        if not len(homes) or np.ptp(homes) or len(rare := np.unique(units[y != end])) < 2:
            continue
        home, moved = homes[0], blocks.copy()
        for turn, unit in enumerate(rare):  # Each changes places with a unit of the next fold.
            fold = (home + turn) % layout.size
            others = units[(moved == fold) & ~np.isin(units, rare)]
            if len(others):
                moved[units == others[0]], moved[units == unit] = home, fold
        return replace(layout, label=ByRow(moved), description=f"{layout.description}, stratified")
    return layout
