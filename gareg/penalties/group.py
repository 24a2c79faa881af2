"""The group lasso."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from gareg.errors import GaregError
from gareg.penalties.base import Path, Penalty, Setting, log_grid
from gareg.penalties.continuation import refine, take
from gareg.penalties.lasso import weighted_path
from gareg.penalties.warm import TrainingSets, WarmStart, Weighted
from gareg.penalties.working_set import solve_path
from gareg.sample.problem import Problem
from gareg.solvers.cholesky import ALIASED
from gareg.solvers.group import group_path
from gareg.solvers.lasso import Solutions
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import lazy

_STEP = 0.3  # The longest move in ln λ from one warm start to the next.
_SMALLEST = 1e-11  # Relative to the largest λ. Below it, rounding would outweigh the penalty.


@dataclass(frozen=True)
class Group(Penalty):
    """The group lasso: ``(1/n)·‖y − Xb‖² + λ·Σ_g sqrt(rank_g)·‖X_g·b_g‖/sqrt(n)``.

    The columns of a group enter or leave together. The penalty depends only on what a group adds
    to the fitted values, so not on a factor's reference level or on a spline's basis. Terms in
    `keep` are partialled out of X first. An interaction's columns do change with the coding of
    its factors, unless its main effects are in `keep` or in its group.

    Parameters
    ----------
    groups : mapping or list, optional
        Terms or columns that belong together, as ``{"label": [names]}`` or as a list of lists.
        Every other term of the formula is a group of its own.

    Examples
    --------
    >>> Group({"career": ["exper", "tenure"]})
    Group(groups={'career': ('exper', 'tenure')})
    """

    groups: Mapping[Any, Sequence[str]] | Sequence[Sequence[str]] | None = None
    _labels: Ints | None = field(default=None, repr=False, compare=False, kw_only=True)

    name = "Group lasso"
    every_family = True

    def __post_init__(self) -> None:
        groups = self.groups
        if isinstance(groups, Mapping):
            named = {k: _names([v] if isinstance(v, str) else v) for k, v in groups.items()}
            object.__setattr__(self, "groups", named)
        elif groups is not None:
            object.__setattr__(self, "groups", tuple(map(_names, _items(groups))))

    def prepare(self, setting: Setting) -> Group:
        labels = np.arange(setting.p)
        for span in setting.terms.values():
            labels[span.start : span.stop] = span.start
        groups = self.groups or {}
        named = list(groups.items() if isinstance(groups, Mapping) else enumerate(groups, 1))
        for number, (label, names) in enumerate(named):
            for name in names:
                columns = setting.find(name)
                for other in labels[columns] - setting.p:
                    if 0 <= other < number:
                        raise GaregError(
                            f"{name!r} is in two groups, {named[other][0]!r} and {label!r}. "
                            "Groups cannot overlap: list it once, or merge the two."
                        )
                labels[columns] = setting.p + number
        return replace(self, _labels=np.unique(labels, return_inverse=True)[1])

    def grid(self, problem: Problem, decades: int) -> Floats:
        basis = _Basis.of(problem, self._labels)
        return log_grid(basis.largest(basis.rotate(problem.c[:, None]).ravel()), decades)

    def warm_start(self, sets: TrainingSets) -> WarmStart:
        if not sets.p:
            return Weighted(sets.ones)
        return _WarmGroups(
            [_Basis.of(sets.problem(i), self._labels) for i in range(len(sets.penalties))]
        )

    def path(self, problem: Problem, lams: Floats) -> Path:
        if self._labels is None or self._labels.max(initial=-1) == problem.p - 1:
            return weighted_path(problem, np.sqrt(_positive(problem.diagonal)), lams / 2.0)
        basis = _Basis.of(problem, self._labels)
        rotated = basis.problem(problem)
        top = max(basis.largest(rotated.c), _SMALLEST)
        fine, places = refine(np.maximum(lams, _SMALLEST * top), top, _STEP)

        def solve(columns: Ints, gram: Floats, points: slice, start: Floats) -> Solutions:
            c, labels = rotated.c[columns], basis.labels[columns]
            return group_path(gram, c, labels, basis.weights, start, fine[points] / 2.0)

        return basis.restore(take(solve_path(rotated, len(fine), solve, basis.strength), places))


def _items(value: object) -> tuple[Any, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise GaregError(
            f'groups needs lists of terms, as in groups=[["exper", "tenure"]], not {value!r:.60}.'
        )
    return tuple(value)


def _names(group: object) -> tuple[str, ...]:
    names = _items(group)
    if not names or not all(isinstance(name, str) for name in names):
        raise GaregError(f'A group must name terms, as in ["exper", "tenure"], not {group!r:.60}.')
    return names


def _positive(values: Floats) -> Floats:
    """A group without variation never enters, so any positive weight serves it."""
    return np.where(values > 0.0, values, 1.0)


@dataclass(frozen=True)
class _Basis:
    """New columns, orthonormal within each group and sorted by group. Spare ones are zero.

    Attributes
    ----------
    labels : ndarray
        Each new column's group.
    batches : list
        For the groups of each size: their old columns, new columns, and matrices from old to new.
    """

    labels: Ints
    starts: Ints
    ranks: Floats
    batches: list[tuple[Ints, Ints, Floats]]

    @staticmethod
    def of(problem: Problem, labels: Ints | None) -> _Basis:
        labels = np.arange(problem.p) if labels is None else labels
        order, sizes = labels.argsort(kind="stable"), np.bincount(labels)
        starts, ranks, batches = sizes.cumsum() - sizes, np.zeros(len(sizes)), []
        for size in np.unique(sizes):
            new = starts[sizes == size, None] + np.arange(size)
            old = order[new]
            if problem.gram is not None:
                blocks = problem.gram[old[:, :, None], old[:, None, :]]
            else:
                assert problem.rows is not None
                x = problem.rows.T[old]
                blocks = x @ x.swapaxes(1, 2)
            values, vectors = np.linalg.eigh(blocks)
            real = values > ALIASED * np.maximum(values[:, -1:], 1.0)
            vectors *= (real / np.sqrt(_positive(values)))[:, None, :]
            vectors[problem.diagonal[old] == 0.0] = 0.0
            ranks[sizes == size] = real.sum(axis=1)
            batches.append((old, new, vectors))
        return _Basis(labels[order], starts, ranks, batches)

    @property
    def weights(self) -> Floats:
        return np.sqrt(_positive(self.ranks))

    def rotate(self, matrix: Floats) -> Floats:
        """A matrix with one row per old column, on the new columns. Further rows are kept."""
        result = np.empty(matrix.shape)
        result[len(self.labels) :] = matrix[len(self.labels) :]
        for old, new, vectors in self.batches:
            result[new] = vectors.swapaxes(1, 2) @ matrix[old]
        return result

    @lazy
    def matrix(self) -> Any:
        """The map from coefficients on the new columns to those on the old, as a sparse matrix."""
        cells = [
            np.broadcast_arrays(v, old[:, :, None], new[:, None, :]) for old, new, v in self.batches
        ]
        values, old, new = (np.concatenate([part[i].ravel() for part in cells]) for i in range(3))
        return sparse.csr_array((values, (old, new)), (len(self.labels),) * 2)

    @lazy
    def old_labels(self) -> Ints:
        """Each old column's group."""
        labels = np.empty_like(self.labels)
        for old, new, _ in self.batches:
            labels[old] = self.labels[new]
        return labels

    def problem(self, problem: Problem) -> Problem:
        """The same loss on the new columns."""
        c = self.rotate(problem.c[:, None]).ravel()
        if problem.rows is None:
            assert problem.gram is not None
            gram = self.rotate(self.rotate(problem.gram).T)
            return Problem(problem.n, c, problem.yy, gram.diagonal(), gram)
        # Rotating a singular Gram matrix could leave it indefinite, so it is formed anew.
        z = self.rotate(problem.rows.T)
        x, small = z[:-1], problem.gram is not None
        diagonal = np.einsum("ij,ij->i", x, x)
        return Problem(problem.n, c, problem.yy, diagonal, x @ x.T if small else None, z.T)

    def strength(self, gradients: Floats) -> Floats:
        """For each new column, the least mu that keeps its group at zero."""
        norms = np.sqrt(np.add.reduceat(gradients * gradients, self.starts, axis=-1))
        return (norms / self.weights)[..., self.labels]

    def largest(self, c: Floats) -> float:
        """The least λ at which no group is selected."""
        return 2.0 * float(self.strength(c).max(initial=0.0))

    def restore(self, path: Path) -> Path:
        """A path on the new columns, on the old ones."""
        rotated, coefs = np.zeros((2, len(self.labels), len(path.df)))
        rotated[path.columns] = path.coefs.T
        for old, new, vectors in self.batches:
            coefs[old] = vectors @ rotated[new]
        df = self.ranks @ np.logical_or.reduceat(rotated != 0.0, self.starts)
        return Path.of(np.ascontiguousarray(coefs.T), df, path.converged)


class _WarmGroups(WarmStart):
    """Each lane works on the orthonormal columns of the groups that lie whole among its members."""

    def __init__(self, bases: list[_Basis]) -> None:
        self._bases = bases
        self._lanes: list[Any] = [None] * len(bases)

    def strength(self, pulls: Floats) -> Floats:
        pairs = zip(self._bases, pulls, strict=True)
        return 2.0 * np.array(
            [b.strength(pull @ b.matrix)[b.starts][b.old_labels] for b, pull in pairs]
        )

    def restart(self, lanes: Ints, grams: Floats, members: Ints, coefs: Floats) -> None:
        if len(lanes) == len(coefs):
            self.coefs, self.pulls = coefs.copy(), np.zeros(coefs.shape)
        self._grams = grams
        for lane in lanes.tolist():
            basis = self._bases[lane]
            present = np.bincount(basis.old_labels[members[lane]], minlength=len(basis.starts))
            new = np.flatnonzero((present == np.bincount(basis.labels))[basis.labels])
            rotation = basis.matrix[members[lane]][:, new].toarray()
            gram, lengths = rotation.T @ grams[lane] @ rotation, np.square(rotation).sum(axis=0)
            # The kernel's steps assume that no group's block exceeds the identity.
            top = (
                np.abs(gram * (basis.labels[new] == basis.labels[new, None]))
                .sum(axis=0)
                .max(initial=1e-300)
            )
            start = coefs[lane] @ rotation / _positive(lengths)
            self._lanes[lane] = [
                rotation,
                np.ascontiguousarray(gram / top),
                top,
                basis.labels[new],
                start,
            ]

    def solve(self, lanes: Ints, targets: Floats, lams: Floats) -> None:
        for lane in lanes.tolist():
            rotation, gram, top, labels, start = self._lanes[lane]
            c, mus = targets[lane] @ rotation / top, lams[lane : lane + 1] / (2.0 * top)
            start[:] = group_path(gram, c, labels, self._bases[lane].weights, start, mus).coefs[0]
            self.coefs[lane] = rotation @ start
            self.pulls[lane] = targets[lane] - self._grams[lane] @ self.coefs[lane]
