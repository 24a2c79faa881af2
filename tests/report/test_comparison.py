import re

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import gareg


def prose(table):
    return " ".join(str(table).split())


def test_every_kind_of_fit(wage_fit, wages, wage_formula):
    effect = gareg.effect(wage_formula, wages, "educ")
    ols = smf.ols(wage_formula, wages).fit(cov_type="HC1")
    table = gareg.compare({"a": wage_fit, "b": wage_fit.baseline, "c": effect, "d": ols}, 0.9)
    frame = table.to_frame()
    for column, fit in zip("abcd", (wage_fit, wage_fit.baseline, effect, ols), strict=True):
        assert list(frame.loc[fit.params.index, column]) == list(fit.params)
    np.testing.assert_array_equal(
        frame.loc["educ (s.e.)"], [np.nan, np.nan, effect.bse["educ"], ols.bse["educ"]]
    )
    np.testing.assert_array_equal(
        frame.loc["gr2"], [wage_fit.gr2, wage_fit.baseline.gr2, np.nan, np.nan]
    )
    assert list(frame.loc["bound", ["a", "b"]]) == list(wage_fit.bounds(0.9).loc["heldout"])
    assert list(frame.loc["nobs"]) == [526] * 4
    assert frame.loc["rsquared", "d"] == pytest.approx(frame.loc["rsquared", "b"])
    assert frame.loc["lam"].dropna().to_dict() == {"a": wage_fit.lam}
    assert f"({ols.bse['educ']:.6f})" in str(table)
    assert "90% bound on eGE" in str(table)
    assert frame.attrs["notes"] == []
    assert not re.search(r"\b(nan|inf)\b|do not compare", prose(table))


def test_different_rows_and_folds_are_reported(wage_fit, wages, wage_formula):
    def said(other):
        return prose(gareg.compare({"a": wage_fit, "b": wage_fit.baseline, "c": other}))

    assert "different folds" in said(gareg.fit(wage_formula, wages, seed=1))
    assert "different folds" in said(gareg.fit(wage_formula, wages, cv=5).baseline)
    assert "different rows, so their errors do not compare: a, b | c." in said(
        gareg.fit(wage_formula, wages[1:])
    )
    for other in (
        gareg.fit("wage ~ educ", wages),
        gareg.fit(wage_formula, wages, weights="exper"),
        gareg.effect("lwage ~ exper", wages[1:], "educ"),
        smf.ols("wage ~ educ", wages).fit(),
    ):
        assert "different rows" in said(other)
    assert "different" not in said(gareg.fit("lwage ~ educ", wages, "ridge"))
    halves = [gareg.fit("lwage ~ educ", part) for part in (wages[:263], wages[263:])]
    assert "different rows" in gareg.compare(halves).to_frame().attrs["notes"][0]


def test_statsmodels_from_arrays_and_without_errors(wage_fit, wages):
    x = sm.add_constant(wages[["educ"]].to_numpy())
    logit, net = (
        sm.Logit(wages.female.to_numpy(), x).fit(disp=0),
        sm.OLS(wages.lwage, x).fit_regularized(),
    )
    frame = gareg.compare([wage_fit, logit, net], rename={"x1": "educ"}).to_frame()
    assert list(frame.loc[["Intercept", "educ"], "Logit"]) == list(logit.params)
    assert list(frame.loc[["Intercept", "educ"], "OLS"]) == list(net.params)


def test_stars_terms_and_headings(wage_fit, wages):
    ols = smf.ols("lwage ~ educ + nonwhite", wages).fit()
    assert ols.pvalues["educ"] < 0.01 < 0.1 < ols.pvalues["nonwhite"]
    table = gareg.compare(
        [wage_fit.baseline, ols], stars=True, terms=["nonwhite", "educ"], rename={"educ": "School"}
    )
    assert list(table.to_frame().columns) == ["(1) OLS", "(2) OLS"]
    assert list(table.to_frame().index[:3]) == ["nonwhite", "nonwhite (s.e.)", "School"]
    assert re.findall(r"\S+\d\*+", str(table)) == [f"{ols.params['educ']:.5f}***"]
    assert "*" not in str(gareg.compare([ols]))


def test_many_fits_and_many_rows(wide_fit, wage_fit):
    table = gareg.compare([wide_fit, wide_fit.baseline] * 6)
    assert max(map(len, str(table).splitlines())) <= 80
    assert "461 more not listed" in str(table)
    assert table.to_frame().index.str.fullmatch(r"x\d+").sum() == 500
    assert "nonwhite" not in str(gareg.compare([wage_fit]))
    assert "nonwhite" in str(gareg.compare([wage_fit], zeros=True))


def test_a_long_response_goes_to_a_note(wage_fit, wages):
    name = "the_log_of_hourly_earnings_" * 4
    other = smf.wls("wage ~ educ", wages, weights=wages.exper).fit()
    table = gareg.compare([wage_fit, other], rename={"lwage": name})
    assert max(map(len, str(table).splitlines())) <= 80
    assert name in "".join(str(table).split())
    assert "responses, so their errors do not compare" in prose(table)


def test_a_mixed_model_gives_its_fixed_effects(wages):
    mixed = smf.mixedlm("lwage ~ educ", wages, groups="exper").fit()
    rows = gareg.compare([mixed]).to_frame().index
    assert list(rows) == ["Intercept", "Intercept (s.e.)", "educ", "educ (s.e.)", "nobs"]


def test_cautions_carry_over(empty_fit):
    text = prose(gareg.compare([empty_fit, empty_fit.baseline]))
    assert "cannot rank models" in text
    assert text.count("only 25 rows") == 1


def test_bad_input(wage_fit, wages):
    for bad in [], wage_fit, "ab":
        with pytest.raises(gareg.GaregError, match="list or dict"):
            gareg.compare(bad)
    for bad in (
        3,
        smf.ols("lwage ~ educ", wages),
        smf.mnlogit("numdep.clip(0, 2) ~ educ", wages).fit(disp=0),
    ):
        with pytest.raises(gareg.GaregError, match="Cannot compare"):
            gareg.compare([wage_fit, bad])
    with pytest.raises(gareg.GaregError, match="No fit has a coefficient 'edu'"):
        gareg.compare([wage_fit], terms="edu")
