"""The fixed effects that go with the reported coefficients."""

import numpy as np

from gareg.results.records import Effects
from gareg.sample.memory import MemorySample
from gareg.sample.splits import Blocks
from gareg.solvers import fixed_effects
from gareg.support.arrays import Floats, Ints


def estimate_effects(
    sample: MemorySample, blocks: Ints, train: Blocks, coefs: Floats
) -> tuple[tuple[Effects, ...], list[Ints]]:
    """Effects for both rows of `coefs`, and each row's level among them (-1 if not trained on)."""
    if not sample.absorbed:
        return (), []
    encoded, (run,) = sample.part.encoded, train
    rows = (run.start <= blocks) & (blocks < run.stop)
    z = np.column_stack([*(encoded.y - encoded.dot(row) for row in coefs), encoded.y])[rows]
    weights = np.ones(len(z)) if sample.part.weights is None else sample.part.weights[rows]
    groupings = [grouping.on(rows) for grouping in sample.absorbed]
    codes, sizes = [g.codes for g in groupings], [len(g.levels) for g in groupings]
    mean = np.average(z, axis=0, weights=weights)
    values = fixed_effects.effects(codes, sizes, weights, z - mean, weights @ (z - mean) ** 2)
    values[0] += mean
    components: list[Ints] = [np.zeros(size, np.intp) for size in sizes]
    if len(codes) > 1:
        components[:2] = fixed_effects.components(codes[0], codes[1], (sizes[0], sizes[1]))
    effects = tuple(
        Effects(g.name, tuple(g.levels), own, parts)
        for g, own, parts in zip(groupings, values, components, strict=True)
    )
    groups = []
    for whole, trained in zip(sample.absorbed, codes, strict=True):
        place = np.full(len(whole.levels), -1)
        place[whole.codes[rows]] = trained
        groups.append(place[whole.codes])
    return effects, groups
