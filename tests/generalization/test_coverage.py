"""Quick versions of the studies in benchmarks/studies, on the first runs of the same seeds."""

import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import gareg
from gareg.simulate import Design

sys.path.append(str(Path(__file__).parents[2] / "benchmarks" / "studies"))

import bound_cases as cases
import bound_coverage
import consistency
import interval_coverage
import penalty_coverage
import printed_formulas
from populations import real, simulated


def reaches(values, target):
    """Allow for two standard errors of so few runs, but never for more than 0.02."""
    return values.mean() + min(2 * values.sem(), 0.02) >= target


def test_few_runs_do_not_excuse_a_low_coverage():
    assert not reaches(pd.Series([1.0] * 41 + [0.0] * 9), 0.92)


@pytest.mark.parametrize("name", ["401ksubs", "crime1", "ceosal2"])
def test_the_bound_covers_for_skewed_outcomes_under_validation(name):
    found = bound_coverage.scores(partial(cases.resampled, real(name), cv="validation"), 60)
    assert reaches(found["held-out"], 0.935)
    assert not reaches(found["0.1.0"], 0.935)


@pytest.mark.parametrize(
    ("case", "runs", "widest"),
    [
        (partial(cases.designed, Design(250, 10)), 40, 1.2),
        (partial(cases.designed, Design(250, 10, errors="t3")), 40, 2.0),
        (partial(cases.designed, Design(10, 1, beta=(1.0,))), 40, 2.5),
        (partial(cases.clustered, 0.2, False), 30, 1.2),
        (partial(cases.overlapping, 12), 30, 2.5),
        (partial(cases.garch, 0.1, 0.85), 30, 2.0),
    ],
    ids=["Gaussian", "t3", "ten rows", "clusters", "overlapping", "GARCH"],
)
def test_the_bound_covers_and_is_not_merely_huge(case, runs, widest):
    found = bound_coverage.scores(case, runs)
    assert reaches(found["held-out"], 0.95)
    assert bound_coverage.width(found) < widest


@pytest.mark.parametrize("name", bound_coverage.FAMILIES)
def test_the_bound_covers_in_every_family(name):
    found = bound_coverage.scores(partial(cases.resampled, simulated(name)), 10)
    assert reaches(found["held-out"], 0.94)


def test_the_bound_covers_for_every_penalty():
    for name, penalty in penalty_coverage.PENALTIES.items():
        runs = 3 if isinstance(penalty, gareg.Bridge) else 6
        assert reaches(penalty_coverage.scores(penalty, 250, 20, runs), 0.95), name


def test_the_bound_covers_for_an_assessed_logit():
    assert reaches(penalty_coverage.logit_scores(250, 15), 0.95)


def test_the_distance_on_new_rows_is_bounded_closely():
    found = bound_coverage.distance_scores(bound_coverage.sparse_design, 15)
    assert reaches(found["coverage"], 0.95)
    assert found["bound / realized"].median() < 2
    assert found["others hold"].all()


@pytest.mark.parametrize(
    ("name", "family"), [("401ksubs", "gaussian"), ("card", "gaussian"), ("randhie", "poisson")]
)
def test_prediction_intervals_cover_in_every_fifth(name, family):
    found = interval_coverage.scores(real(name, family), 8).mean()
    assert 0.885 <= found["overall"] <= 0.93
    assert found[interval_coverage.FIFTHS].min() >= 0.85


@pytest.mark.parametrize("horizon", [1, 4, 12])
def test_forecast_intervals_cover(horizon):
    assert 0.85 <= interval_coverage.forecast_scores(horizon, 200, 25).mean() <= 0.95


@pytest.mark.parametrize("shapes", [[(100, 50), (400, 50), (1600, 50)], [(50, 100), (150, 300)]])
def test_errors_fall_as_n_grows(shapes):
    means = pd.DataFrame([consistency.scores("lasso", *shape, 4).mean() for shape in shapes])
    assert (means.diff().dropna() < 0).all(axis=None)


def test_theorem_1_as_printed_covers_less_than_the_default():
    found = printed_formulas.scores(5000, "t3", 15)
    assert reaches(found["Theorem 1, default"], 0.95)
    assert not reaches(found["Theorem 1, printed"], 0.95)
