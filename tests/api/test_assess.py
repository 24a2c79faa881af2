"""`assess` against refits by hand, against `fit`, and on models that it must refuse."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import linprog
from scipy.special import expit

import gareg
from gareg import GaregError, Holdout, KFold, Rolling, assess

N = 240
FOLDS = np.arange(N) % 4
families, links = sm.families, sm.families.links


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N, 2)), columns=["a", "b"], index=rng.permutation(N) + 7)
    index = 0.3 + 0.8 * frame.a - 0.5 * frame.b
    trials, years = rng.integers(1, 9, N), rng.uniform(0.5, 4, N)
    wins = rng.binomial(trials, expit(index))
    return frame.assign(
        g=rng.choice(list("uvw"), N),
        y=index + rng.normal(size=N),
        won=rng.binomial(1, expit(index)),
        events=rng.poisson(years * np.exp(index)),
        cost=rng.gamma(3, np.exp(index) / 3),
        wins=wins,
        losses=trials - wins,
        years=years,
        shift=rng.normal(0, 0.3, N),
        w=rng.uniform(0.2, 3, N),
        f=rng.integers(1, 5, N),
        period=rng.integers(0, 12, N),
        firm=rng.integers(0, 30, N),
    )


def glm(response, family, **columns):
    def make(d, terms="a + b + g"):
        given = {name: d[column] for name, column in columns.items()}
        return smf.glm(f"{response} ~ {terms}", d, family=copy(family), **given)

    return make


def copy(family):
    return pickle.loads(pickle.dumps(family))


def discrete(model, response, **columns):
    return lambda d, terms="a + b + g": model(
        f"{response} ~ {terms}", d, **{name: d[column] for name, column in columns.items()}
    )


def glm_deviance(model, params):
    mean = model.predict(params)
    return model.family.deviance(model.endog, mean, model.var_weights, model.freq_weights)


def glm_weight(model):
    return (model.var_weights * model.freq_weights * model.n_trials).sum()


def binary(model, params):
    return -2 * model.loglike(params)


def poisson(model, params):
    return families.Poisson().deviance(model.endog, model.predict(params))


def squares(model, params):
    return np.sum(model.weights * (model.endog - model.exog @ params) ** 2)


def check(model, params):
    e = model.endog - model.exog @ params
    return np.maximum(0.8 * e, -0.2 * e).sum()


def count(model):
    return len(model.endog)


GLM = glm_deviance, glm_weight, {}
QUIET = {"disp": False}
# How to make the model on some rows, its total loss, its total weight, and its fit options.
MODELS = {
    "ols": (discrete(smf.ols, "y"), squares, count, {}),
    "wls": (discrete(smf.wls, "y", weights="w"), squares, lambda m: m.weights.sum(), {}),
    "logit": (discrete(smf.logit, "won"), binary, count, QUIET),
    "logit offset": (discrete(smf.logit, "won", offset="shift"), binary, count, QUIET),
    "probit offset": (discrete(smf.probit, "won", offset="shift"), binary, count, QUIET),
    "bfgs": (
        discrete(smf.logit, "won"),
        binary,
        count,
        {**QUIET, "method": "bfgs", "gtol": 1e-8, "maxiter": 200, "cov_type": "HC1"},
    ),
    "poisson": (
        discrete(smf.poisson, "events", exposure="years", offset="shift"),
        poisson,
        count,
        QUIET,
    ),
    "glm poisson": (glm("events", families.Poisson(), exposure="years", freq_weights="f"), *GLM),
    "gamma": (glm("cost", families.Gamma(links.Log()), var_weights="w", offset="shift"), *GLM),
    "trials": (glm("wins + losses", families.Binomial(links.CLogLog()), freq_weights="f"), *GLM),
    "negative binomial": (glm("events", families.NegativeBinomial(alpha=0.4)), *GLM),
    "tweedie": (glm("events", families.Tweedie(var_power=1.5)), *GLM),
    "glm newton": (glm("won", families.Binomial()), glm_deviance, glm_weight, {"method": "newton"}),
    "quantile": (discrete(smf.quantreg, "y"), check, count, {"q": 0.8, "max_iter": 5000}),
}


@pytest.mark.parametrize("name", MODELS)
def test_errors_equal_refits_by_hand(data, name):
    make, total, weight, options = MODELS[name]
    model, null = make(data), make(data, "1")
    results = model.fit(**options)
    held_out = sum(
        total(make(data[k == FOLDS]), make(data[k != FOLDS]).fit(**options).params.to_numpy())
        for k in range(4)
    )
    ete, ege = total(model, results.params.to_numpy()) / weight(model), held_out / weight(model)
    constant = total(null, null.fit(**options).params.to_numpy()) / weight(model)
    found = assess(results, cv=FOLDS)
    gr2 = (1 - ete / constant) * (1 - ege / constant)
    assert [found.ete, found.ege, found.gr2] == pytest.approx([ete, ege, gr2], rel=1e-5)
    assert found.record.errors.h == 5
    if name != "quantile":
        assert assess(make(data), cv=FOLDS).ege == pytest.approx(ege, rel=1e-5)


SCHEMES = [10, "loo", "auto", "validation", Holdout("auto"), KFold(4, repeats=3), FOLDS]


def assert_same(found, fitted):
    for name in "ete", "ege", "rsquared", "rsquared_oos", "gr2", "nobs":
        assert getattr(found, name) == pytest.approx(getattr(fitted, name), rel=1e-9), name
    for options in {}, {"as_published": True}, {"n_new": 7, "tail": gareg.Heavy(1.5)}:
        expected = fitted.bounds(**options)["penalized"].to_numpy()
        assert found.bounds(**options)["model"].to_numpy() == pytest.approx(expected, rel=1e-8)
    assert found.folds.to_dict() == fitted.folds.to_dict()


@pytest.mark.parametrize("cv", [*SCHEMES, Rolling("period", horizon=2, window=5)], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares_equals_fit(data, cv, weighted):
    data = data.assign(w=data.w.where(data.a < 1.5, 0.0))
    formula, weights = "y ~ a + b + g", "w" if weighted else None
    model = smf.wls(formula, data, weights=data.w) if weighted else smf.ols(formula, data)
    fitted = gareg.fit(formula, data, "ols", cv=cv, weights=weights, seed=3)
    assert_same(assess(model, cv=cv, seed=3), fitted)


@pytest.mark.parametrize("cv", [5, "loo", "validation"])
def test_clusters_equal_fit(data, cv):
    fitted = gareg.fit("y ~ a + b", data, "ols", cv=cv, cluster="firm")
    assert_same(assess(smf.ols("y ~ a + b", data), cv=cv, cluster="firm"), fitted)
    arrays = sm.OLS(data.y.to_numpy(), sm.add_constant(data[["a", "b"]].to_numpy()))
    assert assess(arrays, cv=cv, cluster=data.firm.to_numpy()).ege == pytest.approx(fitted.ege)


def test_aliased_columns_are_set_to_zero_as_in_fit(data):
    data = data.assign(rare=np.arange(N) == 5, twice=2 * data.a)
    formula = "y ~ rare + a + twice + b"
    found = assess(smf.ols(formula, data))
    assert_same(found, gareg.fit(formula, data, "ols"))
    assert "set to 0" in found.notes[0]
    logit = assess(smf.logit("won ~ a + twice + b", data))
    assert logit.ege == pytest.approx(assess(smf.logit("won ~ a + b", data)).ege)


def test_ill_conditioned_columns_are_kept(data):
    data = data.assign(year=2000.0 + data.period)
    raw = assess(smf.ols("y ~ year + I(year**2) + I(year**3)", data))
    centred = assess(smf.ols("y ~ period + I(period**2) + I(period**3)", data))
    assert (raw.record.errors.h, raw.ege) == (4, pytest.approx(centred.ege, rel=1e-6))


def test_quantile_refits_do_not_depend_on_units(data):
    scaled = assess(smf.quantreg("I(y * 1e-7) ~ I(a * 1e9)", data), cv=4)
    assert scaled.ege == pytest.approx(
        assess(smf.quantreg("y ~ a", data), cv=4).ege * 1e-7, rel=1e-6, abs=0
    )


def test_labels_follow_the_rows_that_the_model_dropped(data):
    gappy = data.assign(a=data.a.mask(data.b > 1))
    kept = gappy.a.notna().to_numpy()
    expected = assess(smf.ols("y ~ a", gappy[kept]), cv=FOLDS[kept]).ege
    shuffled = pd.Series(FOLDS, data.index).sort_index()
    for labels in FOLDS, list(FOLDS), FOLDS[kept], shuffled:
        assert assess(smf.ols("y ~ a", gappy), cv=labels).ege == pytest.approx(expected)
    arrays = sm.OLS(gappy.y.to_numpy(), sm.add_constant(gappy.a.to_numpy()), missing="drop")
    for labels in FOLDS, pd.Series(FOLDS), shuffled[data.index]:
        assert assess(arrays, cv=labels).ege == pytest.approx(expected)
    twins = gappy.set_axis(np.arange(N) // 2).assign(fold=FOLDS)
    assert assess(smf.ols("y ~ a", twins), cv=twins.fold).ege == pytest.approx(expected)
    fitted = gareg.fit("y ~ a", twins, "ols", cluster="firm")
    assert assess(smf.ols("y ~ a", twins), cluster="firm").ege == pytest.approx(fitted.ege)


def test_other_losses(data):
    model = smf.logit("won ~ a + b", data)
    gaps = pd.concat(
        data.won[k == FOLDS]
        - smf.logit("won ~ a + b", data[k != FOLDS]).fit(**QUIET).predict(data[k == FOLDS])
        for k in range(4)
    )
    brier = assess(model, cv=FOLDS, loss="squared")
    assert brier.rsquared_oos == pytest.approx(1 - np.mean(gaps**2) / data.won.var(ddof=0))
    assert assess(model, cv=FOLDS, loss="absolute").ege == pytest.approx(gaps.abs().mean())
    misses = assess(model, cv=FOLDS, loss=lambda y, p: y != (p > 0.5))
    assert misses.ege == pytest.approx(np.mean(gaps.abs() > 0.5))
    assert misses.bounds(tail=gareg.Bounded(1)).loc["vc", "model"] > misses.ege


def separable(x, y):
    """Albert and Anderson's definition, as a linear programme."""
    signed = x * (2 * y - 1)[:, None]
    return linprog(-signed.sum(0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-7


@pytest.mark.parametrize("link", [links.Logit, links.Probit, links.CLogLog])
def test_separation_is_found_exactly_when_it_exists(link):
    rng, folds, seen = np.random.default_rng(1), np.arange(36) % 3, []
    for _ in range(30):
        x = np.column_stack([np.ones(36), rng.normal(size=36), np.arange(36) < 9])
        y = rng.binomial(1, expit(x @ [0, 1.5, 1]))
        seen.append(any(separable(x[folds != k], y[folds != k]) for k in range(3)))
        model = sm.GLM(y, x, families.Binomial(link()))
        if seen[-1]:
            with pytest.raises(GaregError, match="perfectly"):
                assess(model, cv=folds)
        else:
            assert np.isfinite(assess(model, cv=folds).ege)
    assert 5 < sum(seen) < 25


@pytest.mark.parametrize("method", ["newton", "bfgs", "lbfgs"])
@pytest.mark.parametrize(("model", "response"), [(smf.logit, "won"), (smf.poisson, "events")])
def test_a_fold_that_separates_is_named(data, model, response, method):
    data = data.assign(rare=np.arange(N) < 4)
    data.loc[data.index[:4], response] = [0, 0, 1, 0]
    results = model(f"{response} ~ a + rare", data).fit(method=method, maxiter=300, **QUIET)
    with pytest.raises(GaregError, match=r"training set 3 of 4 .*perfectly"):
        assess(results, cv=FOLDS)


REFUSED = {
    "GLSAR": lambda d: smf.glsar("y ~ a", d),
    "GLS": lambda d: smf.gls("y ~ a", d).fit(),
    "RLM": lambda d: smf.rlm("y ~ a", d).fit(),
    "GEE": lambda d: smf.gee("y ~ a", "firm", d),
    "MNLogit": lambda d: smf.mnlogit("f ~ a", d),
    "NegativeBinomial": lambda d: smf.negativebinomial("events ~ a", d),
    "DataFrame": lambda d: d,
    "its own ege": lambda d: gareg.fit("y ~ a", d),
    "regularized": lambda d: smf.ols("y ~ a", d).fit_regularized(alpha=0.1),
    "regularized or": lambda d: smf.ols("y ~ a + b", d).fit_regularized(alpha=0.1, refit=True),
    "are regularized": lambda d: smf.logit("won ~ a", d).fit_regularized(alpha=1, **QUIET),
    "constrained": lambda d: smf.glm("y ~ a + b", d).fit_constrained("a = 0.8"),
    "or constrained": lambda d: smf.logit("won ~ a + b", d).fit_constrained("a = 0.8"),
    "did not converge": lambda d: smf.logit("won ~ a", d).fit(maxiter=1, **QUIET),
    "not at the optimum": lambda d: smf.quantreg("y ~ a", d).fit(q=0.9, max_iter=1),
    "one response": lambda d: sm.OLS(d[["y", "b"]], d.a),
    "missing or infinite": lambda d: sm.OLS(d.y.mask(d.a > 1), d[["b"]]),
    "constant fits": lambda d: sm.OLS(d.y * 0 + 0.1, d[["b"]]),
    "rows for": lambda d: smf.ols("y ~ (a + b + w + f)**2", d[:12]),
    "egative": lambda d: smf.wls("y ~ a", d, weights=d.b),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused_models(data, message):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = REFUSED[message](data)
    with pytest.raises(GaregError, match=message):
        assess(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": 500}, "Cannot form 500 folds"),
        ({"cv": [0, 1]}, "one value for each"),
        ({"cv": np.where(FOLDS, FOLDS, np.nan)}, "missing in 60"),
        ({"cv": Holdout(test={})}, "test frame"),
        ({"cv": Rolling("quarter")}, "quarter"),
        ({"cv": FOLDS, "cluster": "firm"}, "both sides"),
        ({"loss": "hinge"}, "Choose from"),
        ({"loss": lambda y, p: y - p}, "at least 0"),
        ({"loss": lambda y, p: 1.0}, "for each row"),
        ({"seed": -1}, "seed"),
    ],
)
def test_refused_options(data, options, message):
    with pytest.raises(GaregError, match=message):
        assess(smf.ols("y ~ a", data), **options)


def test_results_without_data_are_refused(data):
    results = smf.logit("won ~ a", data).fit(**QUIET)
    results.remove_data()
    with pytest.raises(GaregError, match="data removed"):
        assess(results)


def test_a_mean_outside_its_range_has_no_deviance(data):
    data = data.assign(a=np.where(np.arange(N) == 0, 60.0, data.a.clip(-1, 1)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = smf.glm("cost ~ a", data, family=families.Gamma())
    with pytest.raises(GaregError, match="outside"):
        assess(model, cv=FOLDS)


def test_the_model_is_left_as_it_was(data):
    model = MODELS["trials"][0](data)
    results = model.fit()
    before = results.params.copy(), model.family.n.copy(), model.mu.copy()
    assess(results)
    for was, now in zip(before, (results.params, model.family.n, model.mu), strict=True):
        assert np.array_equal(was, now)


def test_threads_change_nothing(data, monkeypatch):
    model = smf.logit("won ~ a + b + g", pd.concat([data] * 50))
    threaded = assess(model, cv=3)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    assert assess(model, cv=3).bounds().equals(threaded.bounds())


def test_summary_and_pickle(data):
    model = smf.ols("y ~ a", data)
    found = assess(model.fit(cov_type="cluster", cov_kwds={"groups": data.firm}))
    text = pickle.loads(pickle.dumps(found)).summary().as_text()
    assert all(part in text for part in (f"{found.ege:.4g}", "OLS", "squared error", "clustered"))
    assert max(map(len, text.splitlines())) <= 80
    assert "q is 0.5" in assess(smf.quantreg("y ~ a", data), cv=2).notes[0]
