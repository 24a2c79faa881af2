"""Deal a model's rows into blocks, by the same route as `fit`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg.arrays import Ints, Mask
from gareg.assessment.reading import Source
from gareg.errors import GaregError
from gareg.records import Sizes
from gareg.sample.base import Request, is_name
from gareg.sample.memory import MemorySample, in_memory
from gareg.splits import Blocks, GivenFolds, Holdout, Layout, Rolling, Scheme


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
        return np.any([(run.start <= self.blocks) & (self.blocks < run.stop) for run in runs], 0)

    def sizes(self, y_scale: float) -> Sizes:
        """The sizes of the splits, in rows or clusters."""
        layout, blocks = self.layout, self.blocks
        if self.clusters is not None:
            blocks = blocks[np.unique(self.clusters, return_index=True)[1]]
        edges = np.append(0, np.bincount(blocks, minlength=layout.size).cumsum()).tolist()

        def units(runs: Blocks) -> int:
            return sum(edges[run.stop] - edges[run.start] for run in runs)

        splits = [layout.split(i) for i in range(layout.count)]
        train = float(np.mean([units(split.train) for split in splits]))
        test = units((layout.scored,)) / layout.count
        new = max(round(test if layout.kind == "validation" else len(blocks) / 5), 1)
        unit = "rows" if self.clusters is None else "clusters"
        return Sizes(
            layout.kind, unit, units(layout.final), layout.count, train, test, new, y_scale
        )
