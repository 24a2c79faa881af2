"""How often each column is selected on random halves of the sample."""

from dataclasses import replace

import numpy as np

from gareg.estimation.fitter import Choices
from gareg.estimation.record import fitter_for
from gareg.estimation.search import search
from gareg.sample import open_store
from gareg.sample.base import Sample
from gareg.sample.layouts import Deal, Validation
from gareg.support.arrays import Floats, Mask
from gareg.support.threads import each

_THREADED_CELLS = 50_000


def selection_rates(sample: Sample, choices: Choices, lam: float, runs: int, seed: int) -> Floats:
    """Each run fits half of the rows or clusters at `lam`, or at its own plug-in penalty."""
    count, choices = sample.roster.units.count, replace(choices, lams=np.array([lam]))

    def selected(run: int) -> Mask:
        halves = Validation(3, Deal(count, count - count // 2, 1, 2, seed, run), "")
        store = open_store(sample, halves.tabulated(sample.n, sample.roster.keys))
        found = search([fitter_for(store, choices)], choices.rule, choices.lams)
        return found.paths[0].coefs(0)[1:] != 0.0

    threads = sample.n * sample.width > _THREADED_CELLS
    return np.mean(list(each(selected, range(runs), threads=threads)), axis=0)
