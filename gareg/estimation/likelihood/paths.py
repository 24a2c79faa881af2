"""A likelihood's paths on every training set, their errors, and the models that are reported."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gareg.errors import GaregError
from gareg.estimation import aliasing
from gareg.estimation.fitter import Paths, Reported, Scoring
from gareg.estimation.likelihood.baseline import Baselines, constants
from gareg.estimation.likelihood.scorer import scorer_for
from gareg.estimation.likelihood.sets import SetsToFit
from gareg.estimation.reporting import curve_of, gram_of, has_intercept
from gareg.estimation.setting import final_problem
from gareg.penalties.base import Path, Penalty
from gareg.penalties.continuation import take
from gareg.sample.problem import Problem
from gareg.support.arrays import Floats, Ints
from gareg.support.text import counted
from gareg.tuning.curves import BlockErrors, InSample

_BASELINE, _CONSTANT = -2, -1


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
        self._theta = {
            i: self._completed(i, path, intercepts[i]) for i, path in standardized.items()
        }
        self._raw = {
            i: replace(p, coefs=p.coefs * sets.scales[i, p.columns]) for i, p in self._theta.items()
        }
        trained = [(sets.blocks[i], self._raw[i]) for i in read]
        absorbed = bool(sets.store.sample.roster.absorbed)
        if not absorbed:
            trained.append(
                ((layout.scored,), Path(np.array([sets.p]), np.array([[held_out]]), np.zeros(1)))
            )
        self._errors, weights, etes = self._scorer.errors(self._raw, trained)
        self._ete = dict(zip(read, etes, strict=False))
        self._historical = float(weights @ self._errors[:, _CONSTANT] / (weights.sum() or 1.0))
        self._null = self._historical if absorbed else float(etes[-1][0])
        self.blocks = BlockErrors(self._errors[:, :_BASELINE] / sets.unit, weights)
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
        return replace(
            whole,
            df=np.where(np.isnan(whole.df), counts, whole.df + len(sets.scalings[index].kept)),
        )

    def _fixed(self, index: int) -> int:
        store = self._sets.store
        return store.effects_rank(self._sets.blocks[index]) or int(has_intercept(store.sample))

    def in_sample(self, split: int | None) -> InSample:
        sets, index = self._sets, 0 if split is None else int(self._sets.of_split[split])
        if index not in self._ete:
            (self._ete[index],) = self._scorer.training_errors(
                [(sets.blocks[index], self._raw[index])]
            )
        ete, blocks = self._ete[index][:_BASELINE] / sets.unit, sets.blocks[index]
        sizes = sets.store.rows_in(blocks), sets.store.units_in(blocks), sets.p
        return InSample(
            ete,
            sets.family.misfit(ete),
            self._theta[index].df[:_BASELINE],
            *sizes,
            self._fixed(index),
        )

    def _in_data_units(self, path: Path) -> Floats:
        """The intercept, and then the slopes on the path's columns but that of ones."""
        sets, slopes = self._sets, path.columns < self._sets.p
        intercepts = path.coefs @ np.where(slopes, -sets.shift[path.columns], 1.0)
        return np.column_stack([intercepts, path.coefs[:, slopes]]) * sets.index_scale + 0.0

    def coefs(self, point: int) -> Floats:
        raw, coefs = self._raw[0], np.zeros(self._sets.p + 1)
        coefs[np.append(0, raw.columns[raw.columns < self._sets.p] + 1)] = self._in_data_units(raw)[
            point
        ]
        return coefs

    def report(self, chosen: int, points: int) -> Reported:
        sets, theta, raw, both = self._sets, self._theta[0], self._raw[0], [chosen, _BASELINE]
        ete, columns = self._ete[0], raw.columns[raw.columns < sets.p]
        path, coefs = self._in_data_units(raw), np.array([self.coefs(point) for point in both])
        std_coefs = np.zeros(coefs.shape)
        std_coefs[:, columns + 1] = theta.coefs[both, : len(columns)]
        coefs[:, 0] *= has_intercept(sets.store.sample)
        baseline = "FSR" if self._baselines.reason else sets.family.name
        whole = final_problem(sets.store, 1.0, sets.keep[:0]) if len(sets.keep) else sets.final
        table = self.lams[:points], theta.df[:points], ete[:points]
        constant = ~coefs[:, 1:].any(axis=1) & bool(self._fixed(0))
        return Reported(
            names=(baseline if self._penalty.parameter == "none" else self._penalty.name, baseline),
            coefs=coefs,
            std_coefs=std_coefs,
            ete=np.where(constant, ete[_CONSTANT], ete[both]),
            df=theta.df[both],
            null=float(ete[_CONSTANT]),
            fixed=self._fixed(0),
            notes=(
                *self._notes(whole[0]),
                *self._penalty.notes(sets.final[0], float(self.lams[chosen])),
            ),
            curve=curve_of(
                sets.store.sample,
                self._penalty,
                table,
                chosen,
                columns,
                path[:points],
                sets.scales[0] * sets.index_scale,
            ),
            gram=gram_of(whole[0]),
            effects=self._scorer.effects(take(raw, np.array([chosen, _BASELINE, _CONSTANT]))),
            penalty=self._penalty,
            keep=sets.keep,
            glmnet_unit=None if self._plugged_in or not sets.family.smooth else sets.unit,
        )

    def _notes(self, whole: Problem) -> list[str]:
        sets, baselines = self._sets, self._baselines
        notes = aliasing.column_notes(sets.store, sets.final[1], sets.keep)
        if baselines.reason:
            notes.append(
                f"{baselines.reason}, so the unpenalized fit does not exist. The baseline is "
                "forward stagewise regression (FSR)."
            )
        elif baselines.stagewise:
            notes.append(
                "The unpenalized fit does not exist in "
                f"{counted(len(baselines.stagewise), 'training sets')}"
                ", because of separation. Forward stagewise regression stands in for it there."
            )
        notes += aliasing.checked_aliases(
            sets.store,
            whole,
            *sets.final,
            sets.keep,
            None if baselines.reason else sets.family.name,
        )
        if lacking := sum(map(sets.is_degenerate, sets.blocks)):
            notes.append(
                f"The response does not vary in {counted(lacking, 'training sets')}, where a "
                "smoothed rate is predicted."
            )
        return notes

    def scoring(self, choices: Ints, chosen: int, reported: Reported) -> Scoring:
        sets, layout, owner = self._sets, self._sets.store.layout, self._scorer.owner
        if not self._null > 1e-13 * sets.unit or sets.is_degenerate((layout.scored,)):
            raise GaregError(
                "The response is constant on the held-out rows, so R² does not exist there. Use "
                "K-fold cross-validation, or a split with more rows on that side."
            )
        points = dict(zip(owner, choices.tolist(), strict=True))
        pairs = {
            block: take(self._raw[owner[block]], np.array([points[block], _BASELINE]))
            for block in owner
        }
        final = take(self._raw[0], np.array([chosen, _BASELINE]))
        firsts = [split.test.start for split in layout.splits]
        trained = [(split.train, pairs[split.test.start]) for split in layout.splits]
        etes = self._scorer.training_errors(trained) if layout.refits else [reported.ete]
        changes = [
            np.diff(
                self._theta[owner[b]].coefs[[points[b] if layout.refits else chosen, _BASELINE]][
                    :, self._theta[owner[b]].columns < sets.p
                ],
                axis=0,
            )
            for b in firsts
        ]
        return Scoring(
            scan=self._scorer.scan(pairs, final),
            split_ete=np.mean(etes, axis=0),
            null=self._null,
            historical=self._historical if layout.ordered else math.nan,
            apart=math.nan,
            squares=float(np.mean([np.square(change).sum() for change in changes])),
        )
