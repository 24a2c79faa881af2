"""Coverage of cross-fitted effects, by learner. The DoubleML columns need that package."""

import warnings
from dataclasses import replace
from functools import partial

import effect_designs as designs
import numpy as np
from effect_coverage import share
from study_tools import main, trials

RUNS, PEER_RUNS = 500, 100
ESTIMANDS = ["partially linear", "partially linear IV", "ATE", "ATT", "LATE"]


def scores(design, runs, **options):
    return trials(lambda rng: design(rng).score(**options), runs, 0)


def cell(found):
    return f"{share(found['covers'])} ({found['width'].median():.2f})"


def estimands(scaled):
    settings = {"n = 500": (500, 1), "n = 2,000": (2000, 1), "100 clusters of 5": (500, 5)}
    for estimand in ESTIMANDS:
        cells = {}
        for title, (n, size) in settings.items():
            design = partial(designs.crossed, estimand=estimand, n=n, cluster_size=size)
            cells[title] = cell(scores(design, scaled(RUNS)))
        yield {"estimand": estimand, **cells}


def by_groups(rng):
    """The ATE in four groups that are dealt at random, so that all four are the same."""
    case = designs.crossed(rng, "ATE", 1000)
    data = case.data.assign(group=np.arange(1000) % 4)
    return replace(case, data=data, formula="y ~ . - group", options=case.options | {"by": "group"})


HARD = {
    "partially linear, 100 controls, clusters": (
        partial(designs.crossed, estimand="partially linear", n=500, cluster_size=5, p=100),
        {},
    ),
    "partially linear IV, weak": (
        partial(designs.crossed, estimand="partially linear IV", n=500, strength=0.1),
        {},
    ),
    "LATE, weak": (partial(designs.crossed, estimand="LATE", n=500, strength=0.15), {}),
    "four group ATEs, joint band": (by_groups, {"joint": True}),
}


def hard_cases(scaled):
    for title, (design, options) in HARD.items():
        yield {"design": title, "default": cell(scores(design, scaled(RUNS), **options))}


def double_ml(case, learner="lasso"):
    """DoubleML's interval, from five folds and OLS, or lassos tuned on five inner folds."""
    import doubleml
    from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegressionCV

    controls = list(case.data.filter(regex="^x"))
    data = doubleml.DoubleMLData(
        case.data, "y", "d", controls, cluster_cols=case.options.get("cluster")
    )
    regressor = LassoCV(alphas=30) if learner == "lasso" else LinearRegression()
    np.random.seed(0)  # noqa: NPY002  DoubleML draws its folds from NumPy's global state.
    if case.options.get("estimand") == "ate":
        options = {"solver": "liblinear", "scoring": "neg_log_loss", "Cs": np.geomspace(0.02, 2, 5)}
        model = doubleml.DoubleMLIRM(data, regressor, LogisticRegressionCV(penalty="l1", **options))
    else:
        model = doubleml.DoubleMLPLR(data, regressor, regressor)
    with warnings.catch_warnings(action="ignore"):
        low, high = model.fit().confint().iloc[0]
    return {"covers": float(low <= case.truth <= high), "width": high - low}


def peer_scores(design, runs, learner):
    return trials(lambda rng: double_ml(design(rng), learner), runs, 0)


def learners(scaled):
    for estimand in "partially linear", "ATE":
        design = partial(designs.crossed, estimand=estimand, n=500)
        yield {
            "estimand": estimand,
            "default": cell(scores(design, scaled(RUNS))),
            'learner="l1"': cell(scores(design, scaled(RUNS), learner="l1")),
            "DoubleML": cell(peer_scores(design, scaled(PEER_RUNS), "lasso")),
        }


def two_way(scaled):
    design = partial(designs.two_way, rows=25, columns=25)
    yield {
        "default vcov": cell(scores(design, scaled(RUNS), learner="ols")),
        "DoubleML": cell(peer_scores(design, scaled(PEER_RUNS), "ols")),
    }


if __name__ == "__main__":
    main(__doc__, estimands, hard_cases, learners, two_way)
