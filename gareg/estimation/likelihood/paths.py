"""A likelihood's paths on every training set, their errors, and the models that are reported."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gareg.errors import GaregError
from gareg.estimation import aliasing
from gareg.estimation.fitter import Paths, Reported, Scoring
from gareg.estimation.likelihood.baseline import Baselines, constants, names_of
from gareg.estimation.likelihood.scorer import scorer_for
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.estimation.reporting import curve_of, gram_of, has_intercept
from gareg.estimation.setting import final_problem
from gareg.penalties.base import Path, Penalty
from gareg.penalties.continuation import take
from gareg.sample.problem import Problem
from gareg.support.arrays import Floats, Ints
from gareg.support.text import counted
from gareg.support.threads import lazy
from gareg.tuning.curves import BlockErrors, InSample

_BASELINE, _CONSTANT = -2, -1
_PRECISION = 1e-6  # Of a split's held-out error.


class LikelihoodPaths(Paths):
    """Each set's path is followed by its baseline, and then by its constant-only model."""

    def __init__(
        self,
        sets: SetsToFit,
        penalty: Penalty,
        lams: Floats,
        standardized: Mapping[int, Path],
        baselines: Baselines,
        read: list[int],
        plugged_in: bool,
    ) -> None:
        """`read` are the sets whose training errors are needed along the whole grid."""
        self._sets, self._penalty, self.lams, self._baselines = sets, penalty, lams, baselines
        self._plugged_in, self._scorer, layout = plugged_in, scorer_for(sets), sets.store.layout
        *intercepts, held_out = constants(sets, [*sets.blocks, (layout.scored,)])
        self._theta = {i: self._completed(i, standardized[i], intercepts[i]) for i in standardized}
        self._raw = {
            i: replace(path, coefs=path.coefs * sets.scales[i, path.columns])
            for i, path in self._theta.items()
        }
        trained = [(sets.blocks[i], self._raw[i]) for i in read]
        # With effects, the held-out rows have no constant-only model of their own.
        absorbed = bool(sets.store.sample.roster.absorbed)
        if not absorbed:
            constant = Path(np.array([sets.p]), np.array([[held_out]]), np.zeros(1))
            trained.append(((layout.scored,), constant))
        errors, weights, etes = self._scorer.errors(self._raw, trained)
        self._ete = dict(zip(read, etes, strict=False))
        self._historical = float(weights @ errors[:, _CONSTANT] / (weights.sum() or 1.0))
        self._null = self._historical if absorbed else float(etes[-1][0])
        # Noise must break no tie where later periods shape it, or where many λ give the same fit.
        ties = layout.ordered or penalty.refits or not penalty.convex
        self.blocks = BlockErrors(errors[:, :_BASELINE] / sets.unit, weights, _PRECISION * ties)
        self.converged = baselines.converged and all(p.converged for p in standardized.values())

    def _completed(self, index: int, path: Path, intercept: float) -> Path:
        """`path` to the grid's end, with the last two models and every degree of freedom."""
        sets, points = self._sets, len(self.lams)
        at_zero = points - min(len(path.df), points)
        more = np.tile(self._baselines.theta[index], (at_zero + 2, 1))
        more[-1] = np.append(np.zeros(sets.p), intercept)
        shortened = replace(path, coefs=path.coefs[:points], df=path.df[:points])
        whole = Path.join([shortened, Path.of(more, np.full(len(more), np.nan))])
        counts = np.count_nonzero(whole.coefs[:, whole.columns < sets.p], axis=1)
        kept = len(sets.scalings[index].kept)
        return replace(whole, df=np.where(np.isnan(whole.df), counts, whole.df + kept))

    def _fixed(self, index: int) -> int:
        store = self._sets.store
        return store.effects_rank(self._sets.blocks[index]) or int(has_intercept(store.sample))

    def in_sample(self, split: int | None) -> InSample:
        sets, index = self._sets, 0 if split is None else int(self._sets.of_split[split])
        blocks, df = sets.blocks[index], self._theta[index].df[:_BASELINE]
        if index not in self._ete:
            (self._ete[index],) = self._scorer.training_errors([(blocks, self._raw[index])])
        ete = self._ete[index][:_BASELINE] / sets.unit
        sizes = sets.store.rows_in(blocks), sets.store.units_in(blocks), sets.p
        return InSample(ete, sets.family.misfit(ete), df, *sizes, self._fixed(index))

    @lazy
    def _columns(self) -> Ints:
        """The design's columns that the reported path uses."""
        return self._raw[0].columns[self._raw[0].columns < self._sets.p]

    @lazy
    def _in_data_units(self) -> Floats:
        """The reported path: the intercept, and then the slopes on `_columns`."""
        sets, raw = self._sets, self._raw[0]
        intercepts = raw.coefs @ np.where(raw.columns < sets.p, -sets.shift[raw.columns], 1.0)
        coefs = np.column_stack([intercepts, raw.coefs[:, : len(self._columns)]])
        return coefs * sets.index_scale + 0.0  # The sum turns −0 into 0.

    def coefs(self, point: int) -> Floats:
        coefs = np.zeros(self._sets.p + 1)
        coefs[np.append(0, self._columns + 1)] = self._in_data_units[point]
        return coefs

    def report(self, chosen: int, points: int) -> Reported:
        sets, theta, ete, both = self._sets, self._theta[0], self._ete[0], [chosen, _BASELINE]
        sample, columns, penalty = sets.store.sample, self._columns, self._penalty
        coefs = np.array([self.coefs(point) for point in both])
        coefs[:, 0] *= has_intercept(sample)
        std_coefs = np.zeros(coefs.shape)
        std_coefs[:, columns + 1] = theta.coefs[both, : len(columns)]
        baseline = "FSR" if self._baselines.reason else sets.family.name
        whole, _ = final_problem(sets.store, 1.0, sets.keep[:0]) if len(sets.keep) else sets.final
        table = self.lams[:points], theta.df[:points], ete[:points]
        path, units = self._in_data_units[:points], sets.scales[0] * sets.index_scale
        constant = ~coefs[:, 1:].any(axis=1) & bool(self._fixed(0))
        return Reported(
            names=(baseline if penalty.parameter == "none" else penalty.name, baseline),
            coefs=coefs,
            std_coefs=std_coefs,
            ete=np.where(constant, ete[_CONSTANT], ete[both]),
            df=theta.df[both],
            null=float(ete[_CONSTANT]),
            fixed=self._fixed(0),
            notes=tuple(self._notes(whole, chosen)),
            curve=curve_of(sample, penalty, table, chosen, columns, path, units),
            gram=gram_of(whole),
            effects=self._scorer.effects(take(self._raw[0], np.array([*both, _CONSTANT]))),
            penalty=penalty,
            keep=sets.keep,
            glmnet_unit=None if self._plugged_in or not sets.family.smooth else sets.unit,
        )

    def _notes(self, whole: Problem, chosen: int) -> Iterator[str]:
        sets, baselines, penalty = self._sets, self._baselines, self._penalty
        yield from aliasing.column_notes(sets.store, sets.final[1], sets.keep)
        if baselines.reason:
            yield (
                f"{baselines.reason}, so the unpenalized fit does not exist. The baseline is "
                "forward stagewise regression (FSR)."
            )
        elif baselines.stagewise:
            yield (
                "The unpenalized fit does not exist in "
                f"{counted(len(baselines.stagewise), 'training sets')}"
                ", because of separation. Forward stagewise regression stands in for it there."
            )
        unheld = [j for j in baselines.separating if self.coefs(chosen)[j + 1]]
        if unheld and (penalty.refits or not penalty.convex):
            yield (
                f"{penalty.name} does not shrink large coefficients, so under separation those of "
                f"{names_of(sets, unheld)} may only mark where the search stopped. The lasso and "
                "ridge have a finite optimum."
            )
        name = None if baselines.reason else sets.family.name
        yield from aliasing.checked_aliases(sets.store, whole, *sets.final, sets.keep, name)
        if lacking := sum(map(sets.is_degenerate, sets.blocks)):
            yield (
                f"The response does not vary in {counted(lacking, 'training sets')}, where a "
                "smoothed rate is predicted."
            )
        yield from penalty.notes(sets.final[0], float(self.lams[chosen]))

    def scoring(self, choices: Ints, chosen: int, reported: Reported) -> Scoring:
        sets, layout, owner = self._sets, self._sets.store.layout, self._scorer.owner
        if not self._null > 1e-13 * sets.unit or sets.is_degenerate((layout.scored,)):
            raise GaregError(
                "The response is constant on the held-out rows, so R² does not exist there. Use "
                "K-fold cross-validation, or a split with more rows on that side."
            )
        points = dict(zip(owner, choices.tolist(), strict=True))
        pairs = {block: self._pair(owner[block], points[block]) for block in owner}
        if layout.refits:
            firsts = {split.test.start: split.train for split in layout.splits}
            etes = self._scorer.training_errors([(firsts[b], pairs[b]) for b in firsts])
            squares = [self._squared_gap(owner[block], points[block]) for block in firsts]
        else:
            etes, squares = [reported.ete], [self._squared_gap(0, chosen)]
        return Scoring(
            scan=self._scorer.scan(pairs, self._pair(0, chosen)),
            split_ete=np.mean(etes, axis=0),
            null=self._null,
            historical=self._historical if layout.ordered else math.nan,
            apart=math.nan,
            squares=float(np.mean(squares)),
        )

    def _pair(self, index: int, point: int) -> Path:
        """A set's fit at a grid point, and its baseline."""
        return take(self._raw[index], np.array([point, _BASELINE]))

    def _squared_gap(self, index: int, point: int) -> float:
        """The squared distance between that pair's standardized slopes."""
        path = self._theta[index]
        gaps = path.coefs[point] - path.coefs[_BASELINE]
        return float(np.square(gaps[path.columns < self._sets.p]).sum())
