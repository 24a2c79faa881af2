"""From a scheme and a sample to the layouts of blocks."""

import numpy as np

from gareg.errors import GaregError
from gareg.sample.base import Sample
from gareg.sample.memory import MemorySample
from gareg.sample.splits import (
    VALIDATION_BLOCKS,
    Deal,
    Folds,
    GivenFolds,
    Holdout,
    KFold,
    Layout,
    Origins,
    Rolling,
    Scheme,
    Validation,
)
from gareg.support.arrays import Ints


def lay_out(sample: Sample, scheme: Scheme, seed: int) -> list[Layout]:
    """One layout for each repeat of the scheme."""
    units = sample.units
    if isinstance(scheme, KFold):
        return units.folds(scheme, seed)
    if isinstance(scheme, Holdout) and scheme.test is None:
        return [units.holdout(float(scheme.test_size), seed)]
    assert isinstance(sample, MemorySample)
    clusters, given = sample.part.clusters, sample.given
    if isinstance(scheme, Rolling):
        assert given is not None
        size = len(given.levels)
        text = f"rolling, horizon {scheme.horizon}"
        first, window = scheme.first_window(size), scheme.window or size
        return [Origins(size, given.codes, text, first, scheme.horizon, window)]
    layout: Layout
    if isinstance(scheme, GivenFolds):
        assert given is not None
        if len(given.levels) < 2:
            raise GaregError("The fold labels are all the same. Give at least two folds.")
        layout = Folds(len(given.levels), given.codes, f"{len(given.levels)} given folds")
    elif isinstance(scheme, Holdout):
        layout = _test_frame(sample, seed)
    else:
        units.folds(KFold(2), seed)
        labels = np.arange(sample.n) if clusters is None else clusters
        return [Folds(units.count, labels, "leave-one-out")]
    if clusters is not None and (pairs := len(sample.cluster_blocks(layout)[0])) > units.count:
        spanning = np.sum(np.bincount(sample.cluster_blocks(layout)[0], minlength=pairs) > 1)
        raise GaregError(
            f"{spanning:,} of the {units} have rows on both sides of a split, which would "
            "understate the error. Keep each cluster in one fold, or pass a number as cv."
        )
    return [layout]


def whole(sample: Sample) -> Layout:
    """All rows as one block."""
    return Folds(1, Deal(sample.units.count, 0, 0, 1, 0), "")


def _test_frame(sample: MemorySample, seed: int) -> Layout:
    trained, clusters = len(sample.index), sample.part.clusters
    units: Ints = np.arange(sample.n - trained)
    if clusters is not None:
        units = np.unique(clusters[trained:], return_inverse=True)[1]
    held = int(units.max(initial=-1)) + 1
    if held < 2:
        what = "complete rows" if clusters is None else "clusters"
        raise GaregError(f"The test frame has {held} {what}. Give it at least 2.")
    hands = min(VALIDATION_BLOCKS, held)
    labels = np.append(np.zeros(trained, np.intp), Deal(held, held, 1, hands, seed)(units))
    return Validation(hands + 1, labels, "test frame")
