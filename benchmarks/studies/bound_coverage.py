"""Coverage of the lasso's 95% bounds, beside the formula of release 0.1.0."""

from functools import partial

import bound_cases as cases
import numpy as np
from populations import real, simulated, wide_card
from scipy import stats
from study_tools import DRAWS, main, mean_se, trials

from gareg.simulate import Design

RUNS = 1000
SKEWED = ("401ksubs", "randhie", "crime1", "ceosal2")
UNSEEN = ("CPS1988", "NMES1988", "CreditCard", "diamonds", "ames")
LAWS = ("t5", "heteroskedastic", "t3", "lognormal")
FAMILIES = ("balanced logit", "logit, 3% positives", "overdispersed Poisson", "0.1 quantile")
SCHEMES = {"10 folds": 10, "validation": "validation"}


def first_release_bound(losses, m):
    """An F quantile with κ = max(2, m₂·exp(3r)), on the held-out losses alone."""
    n, m2, m3, m4 = losses.count, losses.m2, losses.m3, losses.m4
    r = np.sqrt(max(m4 - m2**2 - 4 * m2 * m3 + 4 * m2**3, 0.0) / n) / m2
    kappa = max(2.0, m2 * n / (n - 1) * np.exp(min(3 * r, 50.0)))
    return losses.mean * stats.f.ppf(0.95, np.clip(2 * m / kappa, 1, 1e7), max(2, 2 * n / kappa))


def scores(case, runs):
    """For each run, each bound's coverage; and the bound and the fresh errors, over eGE."""

    def trial(rng):
        results, errors, n_new = case(rng)
        bounds = results.bounds(n_new=n_new)["penalized"]
        return {
            "held-out": np.mean(errors <= bounds["heldout"]),
            "0.1.0": np.mean(errors <= first_release_bound(results.record.model.losses, n_new)),
            "VC-type": np.mean(errors <= bounds["vc"]) if np.isfinite(bounds["vc"]) else np.nan,
            "bound": bounds["heldout"] / results.ege,
            "errors": errors / results.ege,
        }

    return trials(trial, runs, seed=0)


def width(found):
    """The median bound over an oracle's, which is the least multiple of eGE that covers 95%."""
    return found["bound"].median() / np.quantile(np.concatenate(found["errors"]), 0.95)


def cells(case, runs):
    found = scores(case, runs)
    return {
        "held-out": mean_se(found["held-out"]),
        "0.1.0": f"{found['0.1.0'].mean():.3f}",
        "width": f"{width(found):.2f}",
        "VC-type": f"{found['VC-type'].mean():.3f}" if found["VC-type"].count() else "none",
    }


def _by_scheme(named, runs):
    for scheme, cv in SCHEMES.items():
        for name, case in named.items():
            yield {"population": name, "held out by": scheme, **cells(partial(case, cv=cv), runs)}


def _by_case(named, runs):
    return ({"case": name, **cells(case, runs)} for name, case in named.items())


def skewed(scaled):
    named = {f"`{name}`": partial(cases.resampled, real(name)) for name in SKEWED}
    return _by_scheme(named, scaled(RUNS))


def unseen(scaled):
    named = {f"`{name}`": partial(cases.resampled, real(name)) for name in UNSEEN}
    return _by_scheme(named, scaled(RUNS))


def shapes(scaled):
    named = {
        "Gaussian": partial(cases.designed, Design(250, 10)),
        "Gaussian, n = 10, p = 1": partial(cases.designed, Design(10, 1, beta=(1.0,))),
        "Nearly constant losses": partial(cases.resampled, simulated("nearly constant losses")),
        "50 clusters of 8, correlation 0.2": partial(cases.clustered, 0.2, False),
        "t3, the expected error": partial(cases.expected, Design(250, 10, errors="t3")),
    }
    return _by_case(named, scaled(RUNS))


def laws(scaled):
    named = {law: partial(cases.designed, Design(250, 10, errors=law)) for law in LAWS}
    return _by_scheme(named, scaled(RUNS // 5))


def extremes(scaled):
    t3 = partial(Design, errors="t3")
    named = {
        "t3, n = 2,000": partial(cases.designed, t3(2000, 10)),
        "t3, p = 100, validation": partial(cases.designed, t3(250, 100), cv="validation"),
        "Gaussian, p = 500": partial(cases.designed, Design(250, 500)),
        "`card`, 20 variables and their products": partial(cases.resampled, wide_card()),
        "50 clusters of 2 to 14, correlation 0.9": partial(cases.clustered, 0.9, True),
    }
    for column in "y", "x1":
        population = cases.with_outlier(column)
        named[f"A rare outlier in {column}"] = partial(cases.resampled, population, n=10_000)
    return _by_case(named, scaled(RUNS // 10))


def series(scaled):
    named = {
        "Overlapping errors, horizon 12": partial(cases.overlapping, 12),
        "GARCH(1, 1), α = 0.1, β = 0.85": partial(cases.garch, 0.1, 0.85),
        "GARCH(1, 1), α = 0.1, β = 0.89": partial(cases.garch, 0.1, 0.89),
        "Daily S&P 500 returns": cases.stock_returns,
    }
    return _by_case(named, scaled(RUNS))


def families(scaled):
    named = {name: partial(cases.resampled, simulated(name)) for name in FAMILIES}
    return _by_case(named, scaled(RUNS))


def distance_scores(source, runs, **options):
    """`source(rng)` gives a fit, and the differences of its two models' fresh predictions."""

    def trial(rng):
        results, differences = source(rng, **options)
        distance = results.distance()
        realized = np.square(differences).mean(axis=1) / results.record.sizes.loss_unit
        bound, others = distance.bound["new_predictions"], distance.drop("new_predictions")
        return {
            "coverage": np.mean(realized <= bound),
            "bound / realized": bound / (realized.mean() or np.nan),
            "paper's / realized": others.bound["predictions"] / (realized.mean() or np.nan),
            "others hold": (others.observed <= others.bound).all(),
        }

    return trials(trial, runs, seed=0)


def sparse_design(rng, **options):
    design = Design(2000, 50)
    results = cases.designed(design, rng, **options).results
    change = results.params - results.baseline.params
    spread = np.sqrt(
        design.excess_risk(design.params + change.mask(change.index == "Intercept", 0))
    )
    return results, rng.normal(change["Intercept"], spread, (DRAWS, 400))


def real_design(population, rng, **options):
    results = population.fit(2000, rng, **options)
    differences = results.predict(population.data) - results.baseline.predict(population.data)
    return results, rng.choice(differences.to_numpy(), (DRAWS, 400))


def distances(scaled):
    for name, source, scheme, runs in [
        ("p = 50, six true columns", sparse_design, "10 folds", RUNS),
        ("p = 50, six true columns", sparse_design, "validation", RUNS // 5),
        ("`CPS1988`", partial(real_design, real("CPS1988")), "10 folds", RUNS // 5),
    ]:
        found = distance_scores(source, scaled(runs), cv=SCHEMES[scheme])
        yield {
            "population": name,
            "held out by": scheme,
            "runs": len(found),
            "coverage": mean_se(found["coverage"]),
            "bound / realized": f"{found['bound / realized'].median():.2f}",
            "paper's / realized": format(found["paper's / realized"].median(), ",.0f"),
            "other bounds hold": f"{found['others hold'].mean():.3f}",
        }


if __name__ == "__main__":
    main(__doc__, skewed, series, shapes, unseen, distances, families, laws, extremes)
