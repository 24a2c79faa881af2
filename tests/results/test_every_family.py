"""What follows a fit works in every family."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

import gareg

CASES = {
    "gaussian": ("lwage", "gaussian", metrics.mean_squared_error),
    "logit": ("married", "logit", lambda y, p: 2 * metrics.log_loss(y, p)),
    "probit": ("married", "probit", lambda y, p: 2 * metrics.log_loss(y, p)),
    "poisson": ("numdep", "poisson", metrics.mean_poisson_deviance),
    "quantile": (
        "wage",
        gareg.Quantile(0.8),
        lambda y, q: metrics.mean_pinball_loss(y, q, alpha=0.8),
    ),
}


@pytest.mark.parametrize(("y", "family", "loss"), CASES.values(), ids=CASES)
def test_saving_comparing_evaluating_and_plotting(wages, tmp_path, y, family, loss):
    old, new = wages[::2], wages[1::2]
    fit = gareg.fit(f"{y} ~ educ + exper*C(female)", old, family=family, cv=3)
    fit.save(tmp_path / "fit.json")
    loaded = gareg.load(tmp_path / "fit.json")
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.predict(new).equals(fit.predict(new))
    expected = [loss(new[y], model.predict(new)) for model in (fit, fit.baseline)]
    np.testing.assert_allclose(loaded.evaluate(new).loc["ege"], expected)
    frame = gareg.compare({"a": fit, "b": loaded}).to_frame()
    assert frame["a"].equals(frame["b"])
    assert (frame.loc["ege", "b"], frame.attrs["notes"]) == (fit.ege, [])
    curves = ["roc", "calibration"] if y == "married" else []
    for kind in "cv", "path", "coef", "bounds", "residuals", *curves:
        ax = (fit if kind == "residuals" else loaded).plot(kind, Figure().subplots())
        assert ax.has_data()


def test_the_roc_curve_encloses_the_auc(wages):
    fit = gareg.fit("married ~ educ + exper", wages, family="logit")
    x, y = fit.plot("roc", Figure().subplots()).lines[0].get_data()
    expected = metrics.roc_auc_score(wages.married, wages.married - fit.resid_oos)
    assert metrics.auc(x, y) == pytest.approx(expected, abs=1e-3)


def test_different_losses_are_reported(wages):
    fits = [gareg.fit("married ~ exper", wages, family=name) for name in ("gaussian", "logit")]
    assert "different losses" in gareg.compare(fits).to_frame().attrs["notes"][0]
