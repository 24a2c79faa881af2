"""Quick versions of the studies in benchmarks/studies, on the first runs of the same seeds.

With so few runs, a target counts as missed when it lies over two standard errors away.
"""

import importlib
from pathlib import Path

import pandas as pd
import pytest

import gareg


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks" / "studies")
    return importlib.import_module


def reaches(values, target):
    return values.mean() + 2 * values.sem() >= target


@pytest.mark.parametrize("name", ["gaussian", "t5", "heteroskedastic", "card"])
def test_error_and_distance_bounds_cover(study, name):
    module = study("bound_coverage")
    shapes = [(250, 10, 20), (250, 200, 4), (250, 500, 1), (2000, 50, 10)]
    found = pd.concat([module.scores(name, *shape) for shape in shapes])
    assert reaches(found["held-out"], 0.93)
    assert found["bound / error"].median() < 2  # A bound that is merely huge would cover too.
    for distance in module.DISTANCES:
        assert found[distance].mean() >= 0.95


def test_the_bound_covers_for_every_penalty(study):
    module = study("penalty_coverage")
    for name, penalty in module.PENALTIES.items():
        runs = 3 if isinstance(penalty, gareg.Bridge) else 8
        assert reaches(module.scores(penalty, 250, 20, runs)["held-out"], 0.93), name


def test_the_bound_covers_for_a_logit(study):
    assert reaches(study("penalty_coverage").logit_scores(250, 25)["held-out"], 0.93)


def test_the_bound_covers_with_50_clusters(study):
    assert reaches(study("effect_coverage").cluster_scores(0.9, True, 25)["held-out"], 0.92)


@pytest.mark.parametrize("shapes", [[(100, 50), (400, 50), (1600, 50)], [(50, 100), (150, 300)]])
def test_errors_fall_as_n_grows(study, shapes):
    means = pd.DataFrame([study("consistency").scores("lasso", *s, 4).mean() for s in shapes])
    assert (means.diff().dropna() < 0).all(axis=None)


@pytest.mark.parametrize(
    "setting", ["independent", "50 clusters", "1 instrument", "50 instruments"]
)
def test_effect_intervals_cover_where_one_lasso_fails(study, setting):
    module = study("effect_coverage")
    for _, covered in module.scores(setting, 50, ()).items():
        assert reaches(covered, 0.92)
    assert module.scores(setting, 12, ("plugin",))["plugin"].mean() < 0.75


def test_theorem_1_as_printed_covers_less_than_the_default(study):
    found = study("printed_formulas").scores(5000, "t3", 15)
    assert reaches(found["Theorem 1, default"], 0.95)
    assert not reaches(found["Theorem 1, printed"], 0.95)
