"""Slow, direct versions of the method, which share no code with the package."""

import numpy as np
import patsy
from sklearn.linear_model import lars_path


def matrices(formula, data):
    """The design without its intercept, and the response."""
    y, x = patsy.dmatrices(formula, data)
    return np.asarray(x)[:, 1:], np.asarray(y)[:, 0]


def standardized(x, y, w=None):
    """Centred, scaled and weighted so that plain sums of squares are weighted means."""
    w = np.ones(len(y)) if w is None else np.asarray(w, float)
    z = np.column_stack([x, y])
    z = (z - np.average(z, axis=0, weights=w)) * np.sqrt(w / w.sum())[:, None]
    scale = np.linalg.norm(z, axis=0)
    scale[np.ptp(np.column_stack([x, y]), axis=0) == 0] = np.inf
    return z[:, :-1] / scale[:-1], z[:, -1] / scale[-1], scale


def path_coefs(results, scale):
    """The whole path in standardized units."""
    slopes = results.coef_path.drop(columns="Intercept", errors="ignore").to_numpy()
    return slopes * np.where(np.isfinite(scale[:-1]), scale[:-1], 1.0) / scale[-1]


def l1_violation(pull, coefs, limit):
    """How far `pull` is from ``limit·sign(b)``, or from within ±limit where b is 0."""
    return np.where(coefs != 0, abs(pull - limit * np.sign(coefs)), abs(pull) - limit).max()


def refit(kind, x, y, lam, y_scale, w=None):
    """The intercept and slopes of one fit; `lam` is on the scale of `y_scale`."""
    z, target, scale = standardized(x, y, w)
    target = target * scale[-1] / y_scale if np.isfinite(scale[-1]) else target
    if lam == 0:
        b = np.linalg.lstsq(z, target, rcond=None)[0]
    elif kind == "l2":
        b = np.linalg.solve(z.T @ z + lam * np.eye(z.shape[1]), z.T @ target)
    else:
        root = np.sqrt(len(y)) * 1e4  # LARS stops within an absolute 1e-7 of its alpha.
        b = lars_path(z * len(y) ** 0.5, target * root, alpha_min=lam * 5e3, method="lasso")[1:]
        b = b[1][:, -1] / 1e4
    slopes = b * y_scale / scale[:-1]
    return np.average(y, weights=w) - np.average(x, axis=0, weights=w) @ slopes, slopes


def held_out_residuals(kind, x, y, folds, lams, w=None):
    """Each row's residual at each λ, from the fit without its fold."""
    y_scale = standardized(x, y, w)[2][-1]
    residuals = np.empty((len(y), len(lams)))
    for fold in np.unique(folds):
        test = folds == fold
        for i, lam in enumerate(lams):
            a, b = refit(kind, x[~test], y[~test], lam, y_scale, None if w is None else w[~test])
            residuals[test, i] = y[test] - a - x[test] @ b
    return residuals


def honest_choices(residuals, folds, w=None):
    """For each row, the grid point that the other folds prefer."""
    losses = residuals**2 * (1 if w is None else w[:, None])
    return np.array([losses[folds != fold].sum(axis=0).argmin() for fold in folds])
