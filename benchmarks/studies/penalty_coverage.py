"""Coverage of the 95% bounds for each penalty, and for `assess` on a logit."""

from functools import partial

import bound_cases
import bound_coverage
import numpy as np
import statsmodels.api as sm
from scipy.special import expit
from study_tools import DRAWS, main, mean_se, trials

import gareg
from gareg.simulate import Design

NAMES = ("l1", "l2", "elastic_net", "l0", "group", "sqrt", "adaptive", "post_l1", "scad", "mcp")
PENALTIES = {
    **{f'"{name}"': name for name in (*NAMES, "fsr", "ols")},
    "Bridge(0.5)": gareg.Bridge(0.5),
    "Bridge(1.5)": gareg.Bridge(1.5),
    "ConstrainedLasso()": gareg.ConstrainedLasso(),
}
LOGIT = np.array([-0.5, 1.0, -1.0, 0.5, 0.0, 0.0])


def scores(penalty, n, p, runs):
    case = partial(bound_cases.designed, Design(n, p, sd=5.0), penalty=penalty)
    return bound_coverage.scores(case, runs)["held-out"]


def logit_scores(n, runs):
    def draw(rng, *size):
        x = rng.standard_normal((*size, len(LOGIT)))
        x[..., 0] = 1.0
        return rng.binomial(1, expit(x @ LOGIT)), x

    def trial(rng):
        results = sm.Logit(*draw(rng, n)).fit(disp=False)
        y, x = draw(rng, DRAWS, n // 5)
        deviance = 2.0 * np.logaddexp(0.0, (1 - 2 * y) * (x @ results.params))
        return np.mean(deviance.mean(axis=1) <= gareg.assess(results).bounds()["model"]["heldout"])

    return trials(trial, runs, seed=n)[0]


def penalties(scaled):
    for name, penalty in PENALTIES.items():
        tall = scores(penalty, 250, 20, scaled(100))
        wide = None if penalty == "ols" else scores(penalty, 60, 80, scaled(100))
        yield {
            "penalty": f"`{name}`",
            "n = 250, p = 20": mean_se(tall),
            "n = 60, p = 80": "no fit" if wide is None else mean_se(wide),
        }


def logit(scaled):
    for n in 250, 2000:
        yield {"n": n, "held-out": mean_se(logit_scores(n, scaled(200)))}


if __name__ == "__main__":
    main(__doc__, penalties, logit)
