"""Under rolling origins, no outcome changes a forecast that was made before it was known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import gareg

PERIODS = 44
FAMILIES = ["gaussian", "logit", "probit", "poisson", gareg.Quantile(0.3)]
PENALTIES = ["l1", "l2", "elastic_net", "group", "adaptive", "post_l1", "scad", "mcp", "none"]
SQUARES_ONLY = ["l0", "sqrt", "fsr", gareg.Bridge(1.5), gareg.ConstrainedLasso()]
RULES = ["min", "min", "1se", "aic", "bic", "ebic", "bound", "floor", "plugin"]
# Each formula with the lead of its response.
FORMULAS = {
    "y ~ x + z + C(season)": 0,
    "y ~ lag(y, 3:4) + lag(x, 0:1) + scale(z)": 0,
    "lead(y, 1) ~ lag(y + x + z, 0:1)": 1,
    "lead(y, 3) ~ scale(y) + diff(x) + ns(z, df=3)": 3,
}


def outcomes(family, index, rng):
    if family in ("logit", "probit"):
        return 1.0 * rng.binomial(1, expit(index))
    if family == "poisson":
        return 1.0 * rng.poisson(np.exp(0.5 * index + 0.5))
    return index + rng.normal(size=len(index))


def shuffled_panel(family, units, rng):
    data = pd.DataFrame(
        {"t": np.tile(range(PERIODS), units), "w": rng.uniform(1, 3, units * PERIODS)}
    )
    data[["x", "z"]] = rng.normal(size=(len(data), 2))
    data = data.assign(unit=data.index // PERIODS, season=data.t % 3)
    data["y"] = outcomes(family, data.x + 0.5 * data.x.shift(fill_value=0), rng)
    return data.sample(frac=0.97 if units > 1 else 1.0, random_state=rng)


def random_call(family, rng):
    def pick(options):
        return options[rng.integers(len(options))]

    formula, units = pick(list(FORMULAS)), pick([1, 5, 5])
    horizon, window = FORMULAS[formula] or pick([1, 3]), pick([None, 20])
    options = {
        "penalty": pick(PENALTIES + SQUARES_ONLY * (family == "gaussian")),
        "select": pick(RULES),
        "cv": gareg.Rolling("t", horizon, window, step=pick([1, 3, 5])),
        "weights": pick([None, "w"]),
        "family": family,
    }
    if units > 1:
        options |= {"panel": "unit", "cluster": pick([None, "unit"])}
        options["absorb"] = pick([None, "unit"]) if family in ("gaussian", "poisson") else None
    return formula, options, shuffled_panel(family, units, rng)


def forecasts(results, data, lead):
    """The held-out forecasts, by the row that they were made for."""
    cells = data.set_index(["unit", "t"]).y
    return cells.reindex(zip(data.unit, data.t + lead, strict=True)).to_numpy() - (
        results.resid_oos.reindex(data.index)
    )


def accepted_call(family, rng):
    """Not every penalty goes with every rule."""
    for _ in range(30):
        formula, options, data = random_call(family, rng)
        try:
            return formula, options, data, gareg.fit(formula, data, **options)
        except gareg.GaregError as error:
            if "select" not in str(error) and "penalty" not in str(error):
                raise
    raise AssertionError("Every call was refused.")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", FAMILIES, ids=str)
def test_an_outcome_changes_no_forecast_made_before_it(family, seed):
    rng = np.random.default_rng([seed, FAMILIES.index(family)])
    formula, options, data, results = accepted_call(family, rng)
    lead, horizon, first = FORMULAS[formula], options["cv"].horizon, rng.integers(31, PERIODS - 4)
    other = 1.0 - data.y if family in ("logit", "probit") else 5.0 * data.y + 7.0
    changed = data.assign(y=data.y.mask(data.t >= first, other))

    before = forecasts(results, data, lead)
    after = forecasts(gareg.fit(formula, changed, **options), changed, lead)
    early = data.t + lead < first + horizon
    assert before[early].count() >= 5
    assert_allclose(
        after[early], before[early], rtol=1e-4, atol=1e-4, err_msg=f"{formula} {options}"
    )


@pytest.mark.parametrize("family", ["gaussian", "poisson", FAMILIES[-1]], ids=str)
@pytest.mark.parametrize("formula", list(FORMULAS)[1:3])
def test_an_interval_rests_on_the_outcomes_known_at_its_origin(family, formula):
    """Later rows, with predictors but no outcome or with any outcome, leave it as it was."""
    data = shuffled_panel(family, 4, np.random.default_rng(1))
    lead, past = FORMULAS[formula], data.t < PERIODS - 3
    options = {"family": family, "panel": "unit", "cv": gareg.Rolling("t", lead or 3, step=5)}
    results = gareg.fit(formula, data[past], **options)
    unknown = data.assign(y=data.y.where(past))
    made = gareg.fit(formula, unknown, **options).forecast()

    for rows in data, data.assign(y=data.y.where(past, 99.0)):
        found = results.predict(rows, interval=0.9).set_index([rows.unit, rows.t + lead])
        due = made.index[made.index.get_level_values("t") < PERIODS - 3 + (lead or 3)]
        assert len(due) >= 3
        assert_allclose(found.loc[due], made.loc[due], rtol=1e-4, atol=1e-4)


def test_a_group_of_zeros_is_not_dropped_for_what_it_does_later():
    data = shuffled_panel("poisson", 6, np.random.default_rng(0))
    options = {"family": "poisson", "absorb": "unit", "cv": gareg.Rolling("t", step=5)}
    never, later = (
        gareg.fit("y ~ x + z", data.assign(y=data.y.mask(zero, 0.0)), **options).resid_oos
        for zero in (data.unit == 0, (data.unit == 0) & (data.t < 40))
    )
    early = data.index[(data.t < 40) & (data.unit > 0)]
    assert_allclose(never[early], later[early], atol=1e-4)
