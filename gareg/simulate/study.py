"""The paper's experiment: a penalized fit and its baseline on many samples of one design."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gareg.api.fit import fit
from gareg.results.fit import Results
from gareg.sample.schemes import Holdout
from gareg.simulate import figures
from gareg.simulate.design import Design, resolve_design
from gareg.simulate.runner import replicate
from gareg.support.arrays import Floats
from gareg.support.checks import lookup

FITS = ("penalized", "baseline")
MEASURES = (
    "ete",
    "ege",
    "rsquared",
    "rsquared_oos",
    "gr2",
    "ege_honest",
    "distance",
    "excess_risk",
)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The runs of one design. The columns of both frames start with "penalized" or "baseline".

    Attributes
    ----------
    names : dict
        What the two fits are called, such as "Lasso" and "OLS".
    runs : DataFrame
        One row per run. As in the paper, `ege`, `rsquared_oos` and `gr2` come from the rows that
        chose λ; `ege_honest` is `Results.ege`. `distance` is ‖b − β‖₂, and `excess_risk` is exact.
    estimates : DataFrame
        The slopes of each run.

    Examples
    --------
    >>> study = run(Design(n=60, p=10), runs=5)
    >>> study.runs["penalized"].shape, study.estimates["baseline"].shape
    ((5, 8), (5, 10))
    """

    design: Design
    names: dict[str, str]
    runs: pd.DataFrame
    estimates: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """The mean of each measure, and the `bias` ‖mean(b) − β‖₂, with a column for each fit."""
        truth = self.design.params.iloc[1:]
        bias = {which: np.linalg.norm(self.estimates[which].mean() - truth) for which in FITS}
        means = pd.DataFrame({which: self.runs[which].mean() for which in FITS})
        return pd.concat([pd.DataFrame(bias, ["bias"]), means])

    def plot(self, kind: str = "coef", ax: Any = None) -> Any:
        """Draw one of the paper's figures, and return the matplotlib Axes.

        Parameters
        ----------
        kind : {"coef", "gr2"}
            Boxplots of the nonzero coefficients' estimates and of each fit's four most biased
            others, or histograms of GR².
        ax : Axes, optional
        """
        draw = lookup("kind", kind, {"coef": figures.boxplots, "gr2": figures.histograms})
        frame = self.estimates if kind == "coef" else self.runs
        return draw(self.design, {self.names[which]: frame[which] for which in FITS}, ax)

    def __repr__(self) -> str:
        return f"{len(self.runs)} runs of {self.design}\n{self.table().rename(columns=self.names)}"


def run(
    design: Design | None = None, runs: int = 50, *, seed: int = 0, cv: Any = None, **options: Any
) -> Study:
    """Fit ``y ~ .`` on many samples of a design.

    Parameters
    ----------
    design : Design, optional
        By default the paper's first case.
    runs, seed : int
    cv : optional
        As in `fit`. By default λ is chosen on a separate test set of n rows, as in the paper.
    **options
        Passed to `fit`, such as `penalty` and `select`.

    Returns
    -------
    Study

    Examples
    --------
    >>> table = run(Design(n=60, p=40), runs=5).table()
    >>> bool(table.loc["ege", "penalized"] < table.loc["ege", "baseline"])
    True
    """
    population = resolve_design(design)

    def trial(rng: np.random.Generator) -> tuple[list[str], Floats, Floats]:
        data = population.sample(seed=rng)
        scheme = Holdout(test=population.sample(seed=rng)) if cv is None else cv
        return _measure(population, fit("y ~ .", data, cv=scheme, **options))

    names, measures, slopes = zip(*replicate(trial, runs, seed), strict=True)

    def frame(rows: Any, columns: Any) -> pd.DataFrame:
        both = pd.MultiIndex.from_product([FITS, columns])
        return pd.DataFrame(np.array(rows), columns=both).rename_axis("run")

    return Study(
        population,
        dict(zip(FITS, names[0], strict=True)),
        frame(measures, MEASURES),
        frame(slopes, population.params.index[1:]),
    )


def _measure(design: Design, results: Results) -> tuple[list[str], Floats, Floats]:
    fits, truth = results._record.fits, design.params.to_numpy()
    measures: list[Any] = []
    for model, ege in zip(fits, (results.ege_tuning, results.baseline.ege), strict=True):
        held_out = 1.0 - ege / model.test_null
        measures += [model.ete, ege, model.rsquared, held_out, model.rsquared * held_out, model.ege]
        measures += [np.linalg.norm((model.coefs - truth)[1:]), design.excess_risk(model.params)]
    slopes = np.concatenate([model.coefs[1:] for model in fits])
    return [model.name for model in fits], np.array(measures), slopes
