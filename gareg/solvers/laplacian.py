"""The normal equations of the fixed effects that are left once the largest set is eliminated.

For one remaining set they are a graph Laplacian. A small system is factored. A large one is
solved by conjugate gradients, preconditioned by the randomized Cholesky factor of Kyng and
Sachdeva, whose number of steps hardly grows however weakly the groups are linked.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from gareg.errors import GaregError
from gareg.solvers.compiled import kernel, lean_kernel
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import checkpoint, lazy

_TOLERANCE = 1e-13
_MOST_STEPS = 20_000
_PLAIN_STEPS = 12  # Well-linked groups converge before a factor could pay for itself.
_FACTORED = 400
_SINGULAR = 1e-11


class Laplacian:
    """``own − link'·diag(inverse)·link``, for sets of effects with these `sizes`."""

    def __init__(self, own: Any, link: Any, inverse: Floats, sizes: Sequence[int]) -> None:
        self._own, self._link, self._inverse, self._sizes = own, link, inverse, sizes
        totals = own.diagonal()
        self._scale = 1.0 / np.where(totals > 0.0, totals, np.inf)

    def solve(self, right: Floats, explained: Any) -> Floats:
        """A solution for each row of `right`. `explained` is what the largest set explains."""
        if len(self._scale) <= _FACTORED and not sparse.issparse(self._link):
            return right @ self._pseudo_inverse
        residual = np.ascontiguousarray(right.T)
        goal = _TOLERANCE**2 * (explained + self._scale @ np.square(residual))
        solution = np.zeros_like(residual)
        plain = 0 if "_factors" in vars(self) else _PLAIN_STEPS
        if not (
            self._iterate(solution, residual, goal, lambda r: r * self._scale[:, None], plain)
            or self._iterate(solution, residual, goal, self._precondition, _MOST_STEPS)
        ):
            raise GaregError(
                f"The fixed effects did not converge in {_MOST_STEPS:,} steps, because few rows "
                "link their groups. Absorb fewer sets of effects, or coarser ones."
            )
        return solution.T

    @lazy
    def _pseudo_inverse(self) -> Floats:
        root = np.sqrt(self._scale)
        matrix = self._own.toarray() - (self._link.T * self._inverse) @ self._link
        values, vectors = np.linalg.eigh(matrix * root * root[:, None])
        vectors = vectors[:, values > _SINGULAR] * root[:, None]
        return vectors / values[values > _SINGULAR] @ vectors.T

    @lazy
    def _reduced(self) -> Any:
        """The matrix itself, if it has no more entries than its parts."""
        link = sparse.csr_array(self._link)
        if np.square(np.diff(link.indptr), dtype=float).sum() > 8 * link.nnz + 2**16:
            return None
        return (self._own - link.T @ link.multiply(self._inverse[:, None])).tocsr()

    def _times(self, x: Floats) -> Floats:
        if self._reduced is not None:
            return self._reduced @ x
        return self._own @ x - self._link.T @ (self._link @ x * self._inverse[:, None])

    def _iterate(
        self, solution: Floats, residual: Floats, goal: Floats, precondition: Any, steps: int
    ) -> bool:
        """Conjugate gradients on every column at once, in place. Returns whether all converged."""
        direction, size = np.zeros_like(residual), np.full(len(goal), np.inf)
        going, largest = np.ones(len(goal), bool), np.zeros(len(goal))
        for _ in range(steps):
            checkpoint()
            going &= np.einsum("ij,ij,i->j", residual, residual, self._scale) > goal
            if not going.any():
                return True
            guess = precondition(residual)
            before, size = size, np.einsum("ij,ij->j", residual, guess)
            direction *= size / np.where(going, before, np.inf)
            direction += guess
            image = self._times(direction)
            curvature = np.einsum("ij,ij->j", direction, image)
            # With uneven weights, rounding leaves a residual above the goal that no step can move.
            largest = np.maximum(largest, size)
            going &= (curvature > 0.0) & (size > _TOLERANCE**2 * largest)
            step = size / np.where(going, curvature, np.inf)
            solution += step * direction
            residual -= step * image
        return False

    @lazy
    def _factors(self) -> list[tuple[Any, ...]]:
        """For each set, an approximate factor of its own block of the matrix."""
        link, edges = sparse.csr_array(self._link), np.cumsum([0, *self._sizes])
        blocks = (link[:, a:b] for a, b in pairwise(edges))
        return [
            _factor(
                block.indptr.astype(np.intp),
                block.indices.astype(np.intp),
                block.data,
                block.shape[1],
            )
            for block in blocks
        ]

    def _precondition(self, residual: Floats) -> Floats:
        guess = residual.copy()
        for part, factor in zip(
            np.split(guess, np.cumsum(self._sizes)), self._factors, strict=False
        ):
            _substitute(part, *factor)
        return guess


@lean_kernel
def _connect(
    graph: Ints, lengths: Floats, heads: Ints, count: int, a: int, b: int, weight: float
) -> int:
    """Add an edge, as two entries in the linked lists of its ends; return the count of entries."""
    graph[count, 0], graph[count, 1], heads[a, 0] = b, heads[a, 0], count
    graph[count + 1, 0], graph[count + 1, 1], heads[b, 0] = a, heads[b, 0], count + 1
    lengths[count // 2] = weight
    heads[a, 1] += 1
    heads[b, 1] += 1
    return count + 2


@kernel
def _thin(
    graph: Ints, lengths: Floats, heads: Ints, count: int, near: Ints, weights: Floats
) -> int:
    """Replace a removed node's star by a random tree that equals its clique on average."""
    order = np.argsort(weights)
    running = np.cumsum(weights[order])
    total = running[-1]
    for i in range(len(order) - 1):
        # A low-discrepancy sequence stands in for random draws, and is the same on every call.
        share = (count * 0.3819660112501051) % 1.0
        j = np.searchsorted(running, running[i] + share * (total - running[i]))
        a, b = near[order[i]], near[order[min(max(j, i + 1), len(order) - 1)]]
        weight = weights[order[i]] * (total - running[i]) / total
        count = _connect(graph, lengths, heads, count, a, b, weight)
    return count


@kernel
def _factor(starts: Ints, groups: Ints, shared: Floats, size: int) -> tuple[Any, ...]:
    """Eliminate the largest set's groups, whose links are given, and then the `size` others."""
    lengths = np.empty(2 * len(groups) + 4 * size)
    graph = np.empty((2 * len(lengths), 2), np.intp)
    heads, count = np.zeros((size, 2), np.intp), np.intp(0)  # The first entry, and the degree.
    heads[:, 0] = -1
    for row in range(len(starts) - 1):
        if starts[row + 1] - starts[row] > 1:
            span = slice(starts[row], starts[row + 1])
            count = _thin(graph, lengths, heads, count, groups[span], shared[span])
    order, ends, pivots = np.empty(size, np.intp), np.zeros(size + 1, np.intp), np.zeros(size)
    near, weights = np.empty(len(graph), np.intp), np.empty(len(graph))
    place, done, limit = np.full(size, -1), 0, 2  # A node's entry in `near`; -2 once it is gone.
    while done < size:  # Low degrees first, in rounds, which keeps the factor sparse.
        for node in range(size):
            if place[node] == -2 or heads[node, 1] > limit:
                continue
            if count + 2 * heads[node, 1] > len(graph):
                graph, lengths = np.concatenate((graph, graph)), np.concatenate((lengths, lengths))
                near, weights = np.concatenate((near, near)), np.concatenate((weights, weights))
            first = stop = ends[done]
            entry, place[node] = heads[node, 0], -2
            while entry >= 0:
                other = graph[entry, 0]
                if place[other] != -2:
                    if place[other] < first:
                        place[other], near[stop], weights[stop] = stop, other, 0.0
                        stop += 1
                    weights[place[other]] += lengths[entry // 2]
                    heads[other, 1] -= 1
                entry = graph[entry, 1]
            if stop > first:
                count = _thin(graph, lengths, heads, count, near[first:stop], weights[first:stop])
                pivots[node] = 1.0 / weights[first:stop].sum()
            order[done], ends[done + 1] = node, stop
            done += 1
        limit += 1 + limit // 4
    return order, ends, near[: ends[-1]].copy(), weights[: ends[-1]].copy(), pivots


@lean_kernel
def _substitute(
    x: Floats, order: Ints, ends: Ints, near: Ints, weights: Floats, pivots: Floats
) -> None:
    """Solve with the factor for every column of `x`, in place."""
    width = x.shape[1]
    for at in range(len(order)):
        row = x[order[at]]
        for j in range(width):
            row[j] *= pivots[order[at]]
        for entry in range(ends[at], ends[at + 1]):
            other = x[near[entry]]
            for j in range(width):
                other[j] += weights[entry] * row[j]
    for at in range(len(order) - 1, -1, -1):
        row = x[order[at]]
        for entry in range(ends[at], ends[at + 1]):
            other, share = x[near[entry]], weights[entry] * pivots[order[at]]
            for j in range(width):
                row[j] += share * other[j]
