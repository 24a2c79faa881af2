"""The default fit beside each peer's 10-fold lasso: python benchmarks/lasso.py [WORKLOAD ...]"""

import sys

import numpy as np
import peers
from measure import heading, peak_megabytes, row, seconds
from workloads import WORKLOADS

import gareg

PEERS = ["glmnet", "LassoLarsCV", "LassoCV", "adelie"]


def violation(x, y, coefs, alphas):
    """The worst breach of the optimality conditions along a path, as a share of λ."""
    if len(y) > x.shape[1]:
        pull = (y @ x - coefs @ (x.T @ x)) / len(y)
    else:
        pull = (y - coefs @ x.T) @ x / len(y)
    limit = np.asarray(alphas)[:, None]
    return float(
        (np.where(coefs != 0, abs(pull - limit * np.sign(coefs)), abs(pull) - limit) / limit).max()
    )


def compare(name):
    formula, data = WORKLOADS[name]()
    gareg.fit(formula, data).summary()
    time, results = seconds(lambda: gareg.fit(formula, data))
    x, y, scale = peers.matrix(results, data)
    found = peers.run(PEERS, x, y, results.folds)
    best = min(filter(None, found.values()), key=lambda each: each["seconds"])
    path = results.coef_path[results.path.index > 0]
    ours = violation(x, y, path.to_numpy()[:, 1:] * scale, path.index * y.std() / 2)
    theirs = violation(x, y, np.array([best["coefs"]]), [best["alpha"]]) if best["alpha"] else 0.0
    row(
        name,
        f"{x.shape[0]:,} × {x.shape[1]:,}",
        time,
        *(each["seconds"] if each else "slower" for each in found.values()),
        f"**{best['seconds'] / time:.1f}×**",
        f"{results.ege_tuning:.4g} / {best['error']:.4g}",
        f"{ours:.0e} / {theirs:.0e}",
        peak_megabytes(lambda: gareg.fit(formula, data)),
        seconds(lambda: str(results.summary()), 0.3)[0] * 1e3,
    )


if __name__ == "__main__":
    gareg.show_progress(False)
    labels = "Ratio", "CV error", "Violation", "Peak MB", "summary, ms"
    heading("Workload", "Rows × columns", "gareg", *PEERS, *labels)
    for workload in sys.argv[1:] or WORKLOADS:
        compare(workload)
