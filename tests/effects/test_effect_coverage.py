"""Quick versions of the effect studies, on the first runs of the same seeds.

A check fails below 0.89, in 150 runs or more. That passes an interval that covers 0.95, and
fails one that covers 0.82, each with a chance of 0.99.
"""

import importlib
from pathlib import Path

import numpy as np
import pytest

from gareg.simulate import replicate

LEAST = 0.89


@pytest.fixture
def designs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks" / "studies")
    return importlib.import_module("effect_designs")


def coverage(design, runs=150, **options):
    found = replicate(lambda rng: design(rng).score(**options)["covers"], runs, threads=False)
    return np.mean(found)


@pytest.mark.parametrize("version", ["clustered", "instrumented"])
def test_moderate_confounders(designs, version):
    def design(rng):
        return designs.confounded(rng, "500 × 100, all 0.06", version)

    assert coverage(design) >= LEAST
    assert coverage(design, 10, **designs.CONVENTIONAL) < 0.5


def test_confounders_whose_slopes_cancel(designs):
    assert coverage(designs.cancelling) >= LEAST


def test_three_treated_states(designs):
    assert coverage(lambda rng: designs.states(rng, 50, 3)) >= LEAST


def test_selected_weak_instruments(designs):
    assert coverage(lambda rng: designs.weak_instruments(rng, 5, 50, n=300)) >= LEAST


def test_overlapping_errors(designs):
    assert coverage(lambda rng: designs.overlapping(rng, 500, 12)) >= LEAST


@pytest.mark.parametrize("family", ["logit", "poisson"])
def test_likelihoods_with_moderate_confounders(designs, family):
    assert coverage(lambda rng: designs.generalized(rng, family, 10, 0.15, 300, 20)) >= LEAST


def test_the_default_learner(designs):
    assert coverage(lambda rng: designs.crossed(rng, "ATT", 500, 5, p=10), cv=3) >= LEAST
