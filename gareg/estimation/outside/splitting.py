"""Deal a model's rows into blocks, by the same route as `fit`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.estimation.outside.reading import Source
from gareg.sample.base import Request, is_name
from gareg.sample.memory import MemorySample, in_memory
from gareg.sample.splits import Blocks, GivenFolds, Holdout, Layout, Rolling, Scheme, within
from gareg.support.arrays import Ints, Mask


def sample_of(source: Source, scheme: Scheme, cluster: Any) -> MemorySample:
    """The model's rows of positive weight, as a sample. Its response is a mere placeholder."""
    frame = pd.DataFrame({"_row_": np.arange(len(source.index), dtype=float)}, source.index)
    if isinstance(scheme, Holdout) and scheme.test is not None:
        raise GaregError(
            "assess cannot use a test frame. Make the model on all rows, and pass "
            "Holdout(test_size) or fold labels as cv."
        )
    if isinstance(scheme, GivenFolds):
        scheme = GivenFolds(source.per_row(scheme.labels, "cv"))
    elif isinstance(scheme, Rolling):
        frame[scheme.time] = source.per_row(scheme.time, "time")
    if is_name(cluster):
        frame[cluster] = source.per_row(cluster, "cluster")
    elif cluster is not None:
        cluster = source.per_row(cluster, "cluster")
    request = Request("_row_ ~ 1", {}, source.data.weights, cluster, (), scheme, "raise")
    return in_memory(frame, request)


@dataclass(frozen=True)
class Dealt:
    """A layout, with each row's block and cluster."""

    layout: Layout
    blocks: Ints
    clusters: Ints | None

    @staticmethod
    def of(sample: MemorySample, layout: Layout) -> Dealt:
        clusters = sample.part.clusters
        return Dealt(layout, layout.label(np.arange(sample.n), clusters), clusters)

    def rows(self, runs: Blocks) -> Mask:
        """Which rows lie in these blocks."""
        return within(self.blocks, runs)

    def units_in(self, runs: Blocks) -> int:
        """How many rows, or clusters, lie in these blocks."""
        rows = self.rows(runs)
        return int(rows.sum()) if self.clusters is None else len(np.unique(self.clusters[rows]))
