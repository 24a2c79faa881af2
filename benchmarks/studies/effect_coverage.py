"""Coverage of `effect`'s 95% intervals after selection, beside the conventional method."""

from functools import partial

import effect_designs as designs
import numpy as np
from effect_designs import CONVENTIONAL
from study_tools import main, trials

RUNS = 1000


def share(values):
    """The mean of the runs that have a value, and their number if some have none."""
    if not values.count():
        return "none"
    return f"{values.mean():.3f}" + f" of {values.count()}" * int(values.isna().any())


def side_by_side(design, runs, seed=0, **options):
    """A table's cells: how often the default and the conventional intervals cover."""

    def trial(rng):
        case = design(rng)
        usual = case.score(**options, **CONVENTIONAL)
        return case.score(**options) | {f"usual {key}": value for key, value in usual.items()}

    found = trials(trial, runs, seed)
    return {
        "default": share(found["covers"]),
        "conventional": share(found["usual covers"]),
        "width ratio": f"{(found['width'] / found['usual width']).median():.2f}",
    }


def selection(scaled):
    for version in "independent", "clustered", "instrumented":
        for name in designs.CONFOUNDERS:
            design = partial(designs.confounded, name=name, version=version)
            yield {"rows": version, "n × p, β": name, **side_by_side(design, scaled(RUNS))}
    cells = side_by_side(designs.cancelling, scaled(RUNS))
    yield {"rows": "independent", "n × p, β": "300 × 60, cancelling", **cells}


def few_treated(scaled):
    equal = [(50, 5, False), (50, 3, False), (50, 2, False)]
    weighted = [(50, 25, True), (50, 10, True), (50, 5, True)]
    for count, treated, weights in [*equal, *weighted, (500, 250, False)]:
        design = partial(designs.states, count=count, treated=treated, weighted=weights)
        yield {
            "states": count,
            "treated": treated,
            "weights": "lognormal" if weights else "none",
            **side_by_side(design, scaled(RUNS)),
        }


def pre_trend_scores(treated, runs, **options):
    """Whether a 5% test rejects four true pre-trends of 0; NaN where it gives no statistic."""

    def trial(rng):
        results = designs.states(rng, 50, treated, events=True).estimate(**options)
        pvalue = float(results.wald_test("t0 = 0, t1 = 0, t2 = 0, t3 = 0").pvalue)
        return {"rejects": np.nan if np.isnan(pvalue) else float(pvalue < 0.05)}

    return trials(trial, runs, 0)["rejects"]


def pre_trends(scaled):
    for treated in 5, 10, 25:
        yield {
            "treated": treated,
            "default": share(pre_trend_scores(treated, scaled(RUNS))),
            "conventional": share(pre_trend_scores(treated, scaled(RUNS), **CONVENTIONAL)),
        }


def weak_instruments(scaled):
    for count, concentration in (100, 100), (100, 250), (5, 50), (5, 200), (1, 4), (1, 10):
        design = partial(designs.weak_instruments, count=count, concentration=concentration)
        cells = side_by_side(design, scaled(RUNS))
        yield {"instruments": count, "concentration": concentration, **cells}


def time_series(scaled):
    for periods, horizon in (200, 1), (200, 12), (500, 12):
        design = partial(designs.overlapping, periods=periods, horizon=horizon)
        yield {"periods": periods, "horizon": horizon, **side_by_side(design, scaled(RUNS))}


def families(scaled):
    for family in "logit", "poisson":
        for count, size, rows in (5, 0.5, 1), (10, 0.15, 1), (10, 0.15, 5):
            design = partial(
                designs.generalized, family=family, count=count, size=size, cluster_size=rows
            )
            yield {
                "family": family,
                "β": f"{count} of {size}",
                "rows per cluster": rows,
                **side_by_side(design, scaled(RUNS)),
            }


def two_way(scaled):
    for rows, columns in (25, 25), (100, 10):
        design = partial(designs.two_way, rows=rows, columns=columns)
        yield {"clusters": f"{rows} × {columns}", **side_by_side(design, scaled(RUNS))}


if __name__ == "__main__":
    main(
        __doc__,
        selection,
        few_treated,
        pre_trends,
        weak_instruments,
        time_series,
        families,
        two_way,
    )
