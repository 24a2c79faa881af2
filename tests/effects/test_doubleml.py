"""Cross-fitted effects against DoubleML with OLS and logit learners.

A row's fold is i mod 5, or (i // (r + 1)) mod 5 in repeat r; a cluster's is its rank mod the folds.
"""

import numpy as np
import pytest
from datasets import peer_cases, peer_data
from numpy.testing import assert_allclose

import gareg

ESTIMANDS = {"ATE": "ate", "ATT": "att", "LATE": "late"}


def cross_fit(case, data, **options):
    units = data[case.get("cluster", ["i"])[0]].rank(method="dense").astype(int) - 1
    folds = [units // (r + 1) % case.get("folds", 5) for r in range(case.get("repeats", 1))]
    return gareg.effect(
        case["formula"],
        data,
        case["treatment"],
        instruments=case.get("instrument"),
        estimand=ESTIMANDS.get(case.get("model")),
        cluster=case.get("cluster"),
        clip=case.get("clip", 0.01),
        learner="ols",
        vcov="stata",
        cv=folds,
        **options,
    )


@pytest.mark.parametrize("case", peer_cases("dml"))
def test_each_estimand(case):
    data = peer_data(case)
    results = cross_fit(case, data)
    # DoubleML weights each fold by its clusters, and gareg each row alike.
    allowed = 0.05 * case["se"] if "cluster" in case else 1e-6 * max(abs(case["estimate"]), 1)
    assert results.params.item() == pytest.approx(case["estimate"], abs=allowed)
    assert results.bse.item() == pytest.approx(case["se"], rel=0.05 if "cluster" in case else 0.01)
    assert results.record.cross_fitting.clipped == case.get("clipped", 0)
    if "robust_set" in case:
        assert_allclose(results.robust_set(), np.array(case["robust_set"], float), rtol=0.005)
    if "groups" in case:
        grouped = cross_fit(case, data.assign(group=data.eval(case["groups"])), by="group")
        assert_allclose(grouped.params, case["by_group"], atol=1e-6)
        assert_allclose(grouped.bse, case["by_group_se"], rtol=0.01)


@pytest.mark.parametrize("case", peer_cases("joint"))
def test_joint_bands(case):
    results = cross_fit(case, peer_data(case))
    assert_allclose(results.params, case["estimate"], atol=1e-6)
    assert_allclose(results.bse, case["se"], rtol=0.01)
    critical = (results.conf_int(joint=True)[1] - results.params) / results.bse
    assert_allclose(critical, case["critical_value"], atol=0.02)
