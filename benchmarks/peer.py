"""Time one Python peer on the files in a folder, in its own process: peer.py NAME FOLDER."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
from measure import seconds


def scikit_learn(name, x, y, folds, groups):
    from sklearn import linear_model

    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
    if name == "RidgeCV":
        model = linear_model.RidgeCV(np.geomspace(1e-1, 1e6, 10), cv=splits)
        return [lambda: (model.fit(x, y).alpha_, np.nan, model.coef_)]

    def run(jobs):
        model = getattr(linear_model, name)(cv=splits, n_jobs=jobs).fit(x, y)
        return model.alpha_, model.mse_path_.mean(axis=1).min(), model.coef_

    return [lambda: run(None), lambda: run(-1)]


def adelie(name, x, y, folds, groups):
    import adelie as ad

    # adelie cuts a seeded permutation into runs, so arrange the rows to give it the same folds.
    rows = np.empty(len(y), int)
    rows[np.random.RandomState(0).choice(len(y), len(y), replace=False)] = np.argsort(folds)
    x, glm = np.asfortranarray(x[rows]), ad.glm.gaussian(y[rows])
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


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, folder = sys.argv[1], Path(sys.argv[2])
    y, folds, groups = (np.fromfile(folder / part) for part in ("y", "folds", "groups"))
    x = np.fromfile(folder / "x").reshape(-1, len(y)).T
    calls = (adelie if "adelie" in name else scikit_learn)(name, x, y, folds, groups.astype(int))
    # One line for each number of threads, so that a time limit loses only the unfinished one.
    for call in calls:
        time, (alpha, error, coefs) = seconds(call)
        found = {
            "seconds": time,
            "alpha": float(alpha),
            "error": float(error),
            "coefs": coefs.tolist(),
        }
        print(json.dumps(found), flush=True)
