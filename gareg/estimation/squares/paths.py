"""Each split's least-squares path, its held-out errors, and its fits at the chosen points."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gareg.estimation.fitter import Paths, Reported, RowLosses, Scoring
from gareg.estimation.setting import variance_of
from gareg.estimation.squares.final import FinalSet
from gareg.estimation.squares.measures import Measures, measure, summarize
from gareg.estimation.squares.recipe import Recipe, TrainedPath
from gareg.sample.base import Chunk
from gareg.sample.moments import Block, Forms
from gareg.sample.stores import Store
from gareg.support.arrays import Floats, Ints
from gareg.support.threads import each
from gareg.tuning.curves import BlockErrors, InSample

_KEPT_CELLS = 50_000_000  # Past this many coefficients, paths are solved again, not kept.


@dataclass(frozen=True)
class SplitScores:
    """One split's scores, in standardized units. The baseline comes after the grid's points.

    Attributes
    ----------
    errors, weights : ndarray
        One row, and one weight, for each held-out block.
    historical : float
        The held-out rows' sum of squares about the training mean, if the splits follow time.
    """

    errors: Floats
    weights: Floats
    ete: Floats
    df: Floats
    historical: float
    converged: bool
    fit: tuple[TrainedPath, list[Block]] | None


def _fit_split(store: Store, recipe: Recipe, index: int) -> tuple[TrainedPath, list[Block]]:
    split = store.layout.split(index)
    train, tests = store.sets(split)
    return recipe.solve(split.train, *recipe.standardize(train)), tests


def score_split(store: Store, recipe: Recipe, index: int) -> SplitScores:
    layout, unit = store.layout, recipe.y_scale**2
    path, tests = _fit_split(store, recipe, index)
    historical = math.nan
    if layout.ordered:
        mean = (
            0.0
            if store.sample.roster.absorbed
            else store.response(layout.split(index).train).mean[0]
        )
        responses = [test.response() for test in tests]
        historical = sum(y.cross[0, 0] + y.weight * (y.mean[0] - mean) ** 2 for y in responses)
    small = layout.count * path.residuals.slopes.size <= _KEPT_CELLS
    return SplitScores(
        errors=np.array([test.mean_square(path.residuals) for test in tests]) / unit,
        weights=np.array([test.weight for test in tests]),
        ete=path.ete,
        df=path.df,
        historical=historical / unit,
        converged=path.converged,
        fit=(path, tests) if small else None,
    )


class SquaresPaths(Paths):
    """What least-squares paths share, however their splits were solved."""

    def __init__(self, final: FinalSet, recipe: Recipe) -> None:
        self.final, self.recipe, self.store, self.lams = final, recipe, final.store, recipe.lams

    def in_sample(self, split: int | None) -> InSample:
        assert split is None
        assert self.final.path is not None
        return self.final.in_sample(
            self.store.layout.final, self.final.path.ete, self.final.path.df
        )

    def end(self, ege: Floats) -> int | None:
        return self.final.end(ege)

    def coefs(self, point: int) -> Floats:
        assert self.final.path is not None
        form = self.final.path.residuals.take([point])
        return np.append(form.intercepts, -form.spread[0, :-1])

    def report(self, chosen: int, points: int) -> Reported:
        return self.final.report(chosen, points)

    def fits_of(self, index: int, scores: SplitScores) -> tuple[TrainedPath, list[Block]]:
        return scores.fit or _fit_split(self.store, self.recipe, index)


class SplitPaths(SquaresPaths):
    """Every split, solved on its own."""

    def __init__(self, final: FinalSet, recipe: Recipe, scores: Sequence[SplitScores]) -> None:
        super().__init__(final, recipe)
        self._scores, self._errors = scores, np.concatenate([split.errors for split in scores])
        self.blocks = BlockErrors(self._errors[:, :-1], np.concatenate([s.weights for s in scores]))
        self.converged = all(split.converged for split in scores)
        self.converged &= final.path is None or final.path.converged

    def in_sample(self, split: int | None) -> InSample:
        if split is None:
            return super().in_sample(None)
        scores = self._scores[split]
        return self.final.in_sample(self.store.layout.split(split).train, scores.ete, scores.df)

    def scoring(self, choices: Ints, chosen: int, reported: Reported) -> Scoring:
        store, layout, unit = self.store, self.store.layout, self.recipe.y_scale**2
        gap, measured = self.final.gap(reported), self._measure(choices, chosen)
        blocks = [block for _, scored in measured for block in scored]
        live = [
            found for (found, _), s in zip(measured, self._scores, strict=True) if s.weights.any()
        ]
        trained = None if layout.refits else self._pair(chosen)
        step = partial(_row_losses, layout.scored, [pair for _, pair in blocks], gap, trained)
        scoring = Scoring(
            scan=lambda tally, add: store.scan(partial(_compose, tally, step), add),
            null=variance_of(store.held_out_response(), "held-out"),
            historical=sum(s.historical for s in self._scores) / self.blocks.weights.sum() * unit,
            **summarize(live, unit),
        )
        if store.in_one_chunk:
            return scoring
        return replace(scoring, **self._guesses(choices, reported, blocks, gap))

    def _guesses(
        self, choices: Ints, reported: Reported, blocks: list[tuple[Block, Forms]], gap: Forms
    ) -> dict[str, Any]:
        """The mean losses from the blocks' moments, which spares a pass over the rows."""
        store, layout, unit = self.store, self.store.layout, self.recipe.y_scale**2
        errors = [self._errors[np.arange(len(choices)), choices] * unit, self._errors[:, -1] * unit]
        apart = [
            block.mean_square(replace(pair, slopes=pair.slopes[:1] - pair.slopes[1]))[0]
            for block, pair in blocks
        ]
        gaps = [block.mean_square(gap)[0] for block, _ in blocks]
        sums, weight = (
            np.array([*errors, apart, gaps]) @ self.blocks.weights,
            self.blocks.weights.sum(),
        )
        guesses = {"guess": np.append(sums / weight, weight / store.rows_in((layout.scored,)))}
        if not layout.refits:
            trained = store.response(layout.final).weight
            means = (reported.ete * trained + sums[:2]) / (trained + weight)
            guesses["guess_of_all"] = np.append(means, (trained + weight) / store.sample.n)
        return guesses

    def _pair(self, chosen: int) -> Forms:
        assert self.final.path is not None
        return self.final.path.residuals.take([chosen, -1])

    def _measure(
        self, choices: Ints, chosen: int
    ) -> list[tuple[Measures, list[tuple[Block, Forms]]]]:
        """For each split: its measures, and each held-out block with its two residuals."""
        layout, least = self.store.layout, [(-1, math.inf)]

        def one(index: int) -> tuple[Measures, list[tuple[Block, Forms]]]:
            scores, test = self._scores[index], layout.split(index).test
            own = choices[test.start - layout.scored.start : test.stop - layout.scored.start]
            path, tests = self.fits_of(index, scores)
            # Only earlier splits count, so that ties go the same way on any number of threads.
            known = min(rho for split, rho in least if split < index)
            point = int(own[0]) if layout.refits else chosen
            found = measure(path, tests, scores.errors, point, known)
            if found.rho.value < known:
                least.append((index, found.rho.value))
            pairs = [path.residuals.take([choice, -1]) for choice in own.tolist()]
            return found, list(zip(tests, pairs, strict=True))

        large = len(choices) * self.store.sample.width**2 > 2e6 and self.store.sample.n > 1000
        return list(each(one, range(layout.count), threads=large))


def _compose(
    tally: Callable[[RowLosses], Any], step: Callable[[Chunk], RowLosses], chunk: Chunk
) -> Any:
    return tally(step(chunk))


def _row_losses(
    scored: range, forms: list[Forms], gap: Forms, trained: Forms | None, chunk: Chunk
) -> RowLosses:
    """`forms` are each scored block's residuals, and `trained` those of any other block."""
    values, held_out = np.zeros((4, len(chunk.blocks))), np.zeros(len(chunk.blocks), bool)
    for block, rows in chunk.runs():
        held_out[rows] = block in scored
        pair = forms[block - scored.start] if block in scored else trained
        if pair is not None:
            values[:2, rows] = chunk.rows.take(rows).values(pair).T
    values[2], values[3] = values[0] - values[1], chunk.rows.values(gap)[:, 0]
    return RowLosses(
        chunk.positions,
        chunk.keys,
        chunk.weights,
        held_out,
        chunk.outcomes,
        values[:2],
        np.square(values),
    )
