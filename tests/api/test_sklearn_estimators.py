"""`gareg.sklearn` under scikit-learn's own checks and tools."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import gareg
from gareg.sklearn import Classifier, Regressor

X = ["educ", "exper", "tenure"]


@pytest.mark.parametrize("estimator", [Regressor(), Classifier()], ids=repr)
def test_check_estimator_has_no_failure(estimator):
    outcomes = check_estimator(estimator, on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 50


def test_they_are_the_fits(wages):
    model = Regressor("elastic_net", select="1se", keep="tenure")
    model.fit(wages[X], wages.lwage, wages.wage)
    fit = gareg.fit(
        "lwage ~ educ + exper + tenure",
        wages,
        "elastic_net",
        select="1se",
        keep="tenure",
        weights="wage",
    )
    np.testing.assert_allclose(model.predict(wages[X]), fit.fittedvalues)
    model = Classifier(family="probit").fit(
        wages[X].to_numpy(), wages.married.map({0: "a", 1: "b"})
    )
    fit = gareg.fit("married ~ educ + exper + tenure", wages, family="probit")
    np.testing.assert_allclose(model.predict_proba(wages[X].to_numpy())[:, 1], fit.fittedvalues)
    index = model.decision_function(wages[X].to_numpy())
    np.testing.assert_allclose(index, fit.predict(which="linear"))


def test_a_pipeline_in_two_processes(wages):
    model = make_pipeline(PolynomialFeatures(2), Regressor("ridge"))
    scores = [cross_val_score(model, wages[X], wages.lwage, cv=2, n_jobs=n) for n in (1, 2)]
    np.testing.assert_allclose(*scores)
    assert scores[0].min() > 0.2


def test_a_grid_search_finds_the_held_out_curve(wages):
    lams, folds = [0.3, 0.03], KFold(2)
    search = GridSearchCV(Regressor(), {"lam": lams}, cv=folds, scoring="neg_mean_squared_error")
    errors = -search.fit(wages[X], wages.lwage).cv_results_["mean_test_score"]
    curve = Regressor(lam=lams, cv=folds).fit(wages[X], wages.lwage).results_.path["ege"]
    np.testing.assert_allclose(errors, curve, rtol=0.01)


def test_gareg_alone_does_not_import_scikit_learn():
    program = (
        "import sys, gareg; data = {'x': range(20), 'y': [0, 1] * 10};"
        "gareg.compare([gareg.fit('y ~ x', data)]);"
        "assert 'sklearn' not in sys.modules; gareg.sklearn.Regressor"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
