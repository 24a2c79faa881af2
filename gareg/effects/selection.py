"""Choosing controls: the plug-in lasso, and the additions that catch moderate confounders."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gareg.effects.regressions import Regressions
from gareg.penalties.base import log_grid
from gareg.penalties.lasso import Lasso, lowest_gcv, weighted_path
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each
from gareg.tuning import plugin
from gareg.tuning.loadings import Groups

_UNDERSMOOTHING = 0.7
_MOST_SHARE = 1 / 3
_WIDE_COST = 1.5
"""With more candidates than rows, the lasso picks what fits the noise best, so that each column
uses up at least this many rows."""


def union(*sets: Ints) -> Ints:
    return np.unique(np.concatenate([np.zeros(0, np.intp), *sets]))


@dataclass(frozen=True)
class Selector:
    """Runs the lassos of one estimate.

    Attributes
    ----------
    adds : bool
        Whether to go beyond the plug-in lasso.
    groups, units
        Which rows depend on each other, and how many independent units that leaves.
    parents : mapping
        For each centred product, the lower-order columns that enter with it.
    costs : ndarray
        How many rows' worth of information each column uses up. It exceeds 1 for a column whose
        scores are correlated within the groups, and is learned along the way.
    """

    data: Regressions
    rule: plugin.Plugin
    adds: bool
    groups: Groups
    units: int
    parents: Mapping[int, tuple[int, ...]]
    costs: Floats = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "costs", np.ones(self.data.problem.p))

    def post_lasso(
        self, *tasks: tuple[Floats, Ints], forced: Ints | None = None
    ) -> list[plugin.Selection]:
        """The plug-in post-lasso of every variable of each task, on the task's candidates."""
        data, weights = self.data, np.ones(self.data.problem.p)
        weights[[] if forced is None else forced] = 1e-12
        targets = [
            plugin.Target(
                data.store.layout.final,
                data.problem,
                data.scaling,
                variable,
                candidates,
                self.units,
                self.groups,
            )
            for variables, candidates in tasks
            for variable in variables
        ]
        return plugin.select(data.store, self.rule, Lasso().with_weights(weights), targets)

    def with_parents(self, columns: Ints) -> Ints:
        return union(
            columns, *(np.array(self.parents.get(j, ()), np.intp) for j in columns.tolist())
        )

    def learn_costs(self, selections: list[plugin.Selection], candidates: Ints) -> None:
        """Compare the loadings that these selections ended on with those of independent rows."""
        if self.units < self.data.problem.n and selections:
            variances = np.maximum(self.data.problem.diagonal[candidates], 1e-12)
            ratios = (
                np.mean([np.square(each.weights[candidates]) for each in selections], axis=0)
                / variances
            )
            self.costs[candidates] = np.clip(ratios, 1.0, self.data.problem.n / self.units)

    def can_add(self, columns: Ints) -> bool:
        """Whether all of these may be added."""
        return self.adds and len(columns) <= _MOST_SHARE * self.data.free

    def additions(self, variables: Floats, candidates: Ints, chosen: Ints) -> list[Ints]:
        """For each variable, what a lightly penalized lasso picks, as far as the rows can bear it.

        Only exogenous variables may come here: for any other, the lasso would fit the error.
        """
        if not (self.adds and len(candidates)):
            return [candidates[:0] for _ in variables]
        rank = partial(self._ranked, candidates=candidates)
        ranked = list(each(rank, variables, threads=len(candidates) > 100))
        wide = len(candidates) >= self.data.free
        costs = np.maximum(self.costs, _WIDE_COST) if wide else np.ones(len(self.costs))
        taken = set(chosen.tolist())
        room = _MOST_SHARE * self.data.free - costs[chosen].sum()
        # Each variable's strongest goes first, and then each one's second.
        for _, column in sorted(
            (place, j) for own in ranked for place, j in enumerate(own.tolist())
        ):
            new = [j for j in (column, *self.parents.get(column, ())) if j not in taken]
            room -= costs[new].sum()
            if room < 0.0:
                break
            taken.update(new)
        return [np.sort(own[np.isin(own, list(taken))]) for own in ranked]

    def _ranked(self, variable: Floats, candidates: Ints) -> Ints:
        """The support at a fraction of the λ with the lowest generalized cross-validation error.

        Rows count as independent here. That selects more from dependent ones, as coverage needs.
        """
        problem, free = self.data.problem.explaining(variable), self.data.free
        weights = np.full(problem.p, plugin.EXCLUDED)
        weights[candidates] = np.sqrt(np.maximum(problem.diagonal[candidates], 1e-12))
        # The grid's ratio is the fraction's square root, so the answer lies two points further on.
        largest = float(np.max(np.abs(problem.c) / weights))
        mus = log_grid(largest, 3.0, -2.0 / np.log10(_UNDERSMOOTHING))
        # On wide data, the end of the path is dear and unused.
        for points in len(mus) // 2, len(mus):
            path = weighted_path(problem, weights, mus[:points])
            df = np.count_nonzero(path.coefs, axis=1).astype(float)
            if df[-3] > free / 2:
                break
        best = min(lowest_gcv(path.training_errors(problem), df, free) + 2, len(df) - 1)
        sizes = np.abs(path.coefs[best]) * weights[path.columns]
        return path.columns[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
