"""Least squares on several sets of group dummies, without building the dummies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gareg.errors import GaregError
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import checkpoint

_TOLERANCE = 1e-13
_MOST_STEPS = 20_000


def group_sums(codes: Ints, size: int, weights: Floats, z: Floats) -> Floats:
    """The weighted sum of the rows of `z` in each group."""
    return sparse.csc_array((weights, codes, np.arange(len(codes) + 1)), (size, len(codes))) @ z


def effects(
    codes: Sequence[Ints], sizes: Sequence[int], weights: Floats, z: Floats, squares: Floats
) -> list[Floats]:
    """Each set's effects on every column of `z`, whose weighted sums of squares are `squares`.

    A group with no weight gets 0. The largest set is eliminated exactly, and conjugate
    gradients solve for the others on their small tables of counts.
    """
    sums = [group_sums(c, size, weights, z) for c, size in zip(codes, sizes, strict=True)]
    totals = [np.bincount(c, weights, size) for c, size in zip(codes, sizes, strict=True)]
    inverse = [1.0 / np.where(total > 0.0, total, np.inf)[:, None] for total in totals]
    main = int(np.argmax(sizes))
    rest = [i for i in range(len(sizes)) if i != main]
    if not rest:
        return [sums[main] * inverse[main]]

    def table(i: int, j: int) -> Any:
        if i == j:
            return sparse.diags_array(totals[i])
        return sparse.csr_array((weights, (codes[i], codes[j])), (sizes[i], sizes[j]))

    link = sparse.hstack([table(main, j) for j in rest], format="csr")
    own = sparse.block_array([[table(i, j) for j in rest] for i in rest], format="csr")
    scaled = link.multiply(inverse[main]).tocsr()
    scale = np.concatenate([inverse[i] for i in rest])
    residual = np.concatenate([sums[i] for i in rest]) - scaled.T @ sums[main]
    reduced = own - link.T @ scaled if len(scale) ** 2 <= 4 * link.nnz else None
    solution, direction = np.zeros_like(residual), residual * scale
    size = np.einsum("ij,ij->j", residual, direction)
    for _ in range(_MOST_STEPS):
        checkpoint()
        going = size > _TOLERANCE**2 * squares
        if not going.any():
            break
        if reduced is not None:
            image = reduced @ direction
        else:
            image = own @ direction - link.T @ (scaled @ direction)
        curvature = np.einsum("ij,ij->j", direction, image)
        going &= curvature > 0.0
        step = size / np.where(going, curvature, np.inf)
        solution += step * direction
        residual -= step * image
        before, size = size, np.einsum("ij,ij->j", residual, residual * scale) * going
        direction = residual * scale + size / np.where(going, before, np.inf) * direction
    else:
        raise GaregError(
            f"The fixed effects did not converge in {_MOST_STEPS:,} steps, because few rows link "
            "their groups. Absorb fewer sets of effects, or coarser ones."
        )
    found = dict(zip(rest, np.split(solution, np.cumsum([sizes[i] for i in rest])), strict=False))
    found[main] = sums[main] * inverse[main] - scaled @ solution
    return [found[i] for i in range(len(sizes))]


def components(first: Ints, second: Ints, sizes: tuple[int, int]) -> tuple[Ints, Ints]:
    """Which connected set each group of two columns is in; rows link their two groups."""
    total = sum(sizes)
    links = sparse.csr_array(
        (np.ones(len(first), bool), (first, second + sizes[0])), (total, total)
    )
    labels = connected_components(links, directed=False)[1]
    return labels[: sizes[0]], labels[sizes[0] :]


def rank(codes: Sequence[Ints], sizes: Sequence[int]) -> int:
    """The number of free effects: exact for one or two sets, and at least that for more."""
    total = 0
    for j, second in enumerate(codes):
        seen = np.bincount(second, minlength=sizes[j]) > 0
        redundant = [
            len(np.unique(components(codes[i], second, (sizes[i], sizes[j]))[1][seen]))
            for i in range(j)
        ]
        total += int(seen.sum()) - max(redundant, default=0)
    return total
