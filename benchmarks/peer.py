"""Time one Python peer in its own process: peer.py NAME FOLDER FAMILY."""

import json
import signal
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from measure import seconds


def splits_of(folds):
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def glum(name, x, y, folds, groups, family):
    from glum import GeneralizedLinearRegressorCV

    ratio = 1e-4 if len(x) > x.shape[1] else 0.01  # As in glmnet.
    options = {"family": family, "l1_ratio": 1, "min_alpha_ratio": ratio, "cv": splits_of(folds)}

    def run(jobs):
        model = GeneralizedLinearRegressorCV(n_jobs=jobs, **options).fit(x, y)
        return model.alpha_, np.nan, model.coef_

    return [lambda: run(None), lambda: run(2)]


def skglm(name, x, y, folds, groups, family):
    """skglm's own search keeps no warm starts, so each fold's path is followed here."""
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    datafit = datafits.Logistic() if family == "binomial" else datafits.Poisson()
    target = 2 * y - 1 if family == "binomial" else y
    top = abs((y - y.mean()) @ x).max() / len(y)
    alphas = np.geomspace(top, top * (1e-4 if len(x) > x.shape[1] else 0.01), 100)

    def path(rows, points):
        solver, own = solvers.ProxNewton(warm_start=True), np.asfortranarray(x[rows])
        model = GeneralizedLinearEstimator(datafit, penalties.L1(top), solver)
        for model.penalty.alpha in alphas[:points]:
            model.fit(own, target[rows])
        return model

    def run():
        models = [path(train, 100) for train, _ in [*splits_of(folds), (slice(None), None)]]
        return alphas[-1], np.nan, np.ravel(models[-1].coef_)

    path(slice(None), 3)  # Compiles.
    return [run]


def scikit_learn(name, x, y, folds, groups, family):
    from sklearn import linear_model

    splits = splits_of(folds)
    if name == "RidgeCV":
        model = linear_model.RidgeCV(np.geomspace(1e-1, 1e6, 10), cv=splits)
        return [lambda: (model.fit(x, y).alpha_, np.nan, model.coef_)]

    def run(jobs):
        model = getattr(linear_model, name)(cv=splits, n_jobs=jobs).fit(x, y)
        return model.alpha_, model.mse_path_.mean(axis=1).min(), model.coef_

    return [lambda: run(None), lambda: run(-1)]


def adelie(name, x, y, folds, groups, family):
    import adelie as ad

    # adelie cuts a seeded permutation into runs, so arrange the rows to give it the same folds.
    rows = np.empty(len(y), int)
    rows[np.random.RandomState(0).choice(len(y), len(y), replace=False)] = np.argsort(folds)
    x, glm = np.asfortranarray(x[rows]), getattr(ad.glm, family)(y[rows])
    options = {
        "progress_bar": False,
        "min_ratio": 0.01,
        "groups": groups if name == "adelie-group" else None,
    }

    def run(threads):
        cv = ad.cv_grpnet(x, glm, n_folds=10, seed=0, n_threads=threads, **options)
        state = cv.fit(x, glm, n_threads=threads, **options)
        error = 2 * cv.avg_losses.min() + np.mean(y**2)
        return state.lmdas[-1], error, state.betas[-1].toarray()[0]

    return [lambda: run(1), lambda: run(2)]


def within(limit, call):
    """The call's result. If it takes over `limit` seconds, the alarm ends this process."""
    signal.setitimer(signal.ITIMER_REAL, limit)
    result = call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return result


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, folder = sys.argv[1], Path(sys.argv[2])
    y, folds, groups = (np.fromfile(folder / part) for part in ("y", "folds", "groups"))
    x = np.fromfile(folder / "x").reshape(-1, len(y)).T
    peer = {"adelie": adelie, "glum": glum, "skglm": skglm}.get(name.split("-")[0], scikit_learn)
    calls = peer(name, x, y, folds, groups.astype(int), sys.argv[3])
    # One line for each number of threads, so that a time limit loses only the unfinished one.
    for call in calls:
        time, (alpha, error, coefs) = seconds(partial(within, float(sys.argv[4]), call), 1.5)
        found = {
            "seconds": time,
            "alpha": float(alpha),
            "error": float(error),
            "coefs": coefs.tolist(),
        }
        print(json.dumps(found), flush=True)
