"""What a fit leaves behind: frozen, plain data whose size does not grow with the rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gareg.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Losses:
    """Held-out losses L of `count` independent units, through the moments of z = L/mean − 1.

    Attributes
    ----------
    absolute : ndarray
        The mean of ``|z|^ν`` at evenly spaced ν from 1 to 2.
    """

    mean: float
    count: int
    m2: float
    m3: float
    m4: float
    absolute: Floats


@dataclass(frozen=True)
class Errors:
    """How one model does on its training rows and on held-out rows, in the loss's units.

    Attributes
    ----------
    ete, split_ete : float
        Training error of the reported model, and its mean over the splits.
    train_variance, test_variance : float
        The errors that the two R² compare with.
    h : float
        Complexity: degrees of freedom, with the intercept and any fixed effects.
    """

    name: str
    ete: float
    split_ete: float
    train_variance: float
    test_variance: float
    h: float
    losses: Losses = field(repr=False)

    @property
    def ege(self) -> float:
        """Empirical generalization error: the mean held-out loss."""
        return self.losses.mean

    @property
    def rsquared(self) -> float:
        """R² on the training rows."""
        return 1.0 - self.ete / self.train_variance

    @property
    def rsquared_oos(self) -> float:
        """R² on the held-out rows."""
        return 1.0 - self.ege / self.test_variance

    @property
    def gr2(self) -> float:
        """Generalized R²: the product of the two."""
        return self.rsquared * self.rsquared_oos + 0.0  # Never -0.0.


@dataclass(frozen=True, repr=False)
class Fit(Errors):
    """A linear model and its errors. `coefs` follows `names`, with any intercept first."""

    names: tuple[str, ...]
    coefs: Floats
    std_coefs: Floats
    df_model: float

    @property
    def params(self) -> pd.Series:
        """Coefficients in the data's units."""
        return pd.Series(self.coefs, list(self.names), copy=True)

    @property
    def std_params(self) -> pd.Series:
        """Coefficients in standard deviations of y per standard deviation of each column."""
        return pd.Series(self.std_coefs, list(self.names), copy=True)

    def __repr__(self) -> str:
        return f"<{self.name} fit: eTE {self.ete:.4g}, eGE {self.ege:.4g}, GR² {self.gr2:.4g}>"


@dataclass(frozen=True)
class Sizes:
    """Sample sizes, counted in independent units.

    Attributes
    ----------
    kind : {"folds", "validation", "rolling"}
    unit : {"rows", "clusters"}
    train : int
        Units that the reported model was fitted on.
    split_train, split_test : float
        Mean units on each side of the `splits` splits.
    new : int
        The default number of new units that the bounds speak of.
    y_scale : float
        The unit of the standardized response.
    """

    kind: str
    unit: str
    train: int
    splits: int
    split_train: float
    split_test: float
    new: int
    y_scale: float


@dataclass(frozen=True)
class Curve:
    """The reported training set's path and the held-out curve, strongest penalty first.

    Attributes
    ----------
    parameter : {"lambda", "t", "none"}
    chosen : int
        The position of the reported model.
    coefs : ndarray
        One row per grid point, on the positions `columns` of ``Fit.names``; the others are 0.
    scales : ndarray
        What multiplies each of those columns into standardized units (0 for the intercept).
    """

    parameter: str
    lams: Floats
    df: Floats
    ete: Floats
    ege: Floats
    se: Floats
    chosen: int
    columns: Ints
    coefs: Floats
    scales: Floats


@dataclass(frozen=True)
class Gaps:
    """Standardized measures of Δ = b0 − b, baseline less penalized; the means are over splits.

    Attributes
    ----------
    norm, norms, curvature, rho : float
        For the reported models: ‖Δ‖₂, ‖b0‖₂ + ‖b‖₂, Δ'GΔ, and G's least eigenvalue on the
        union of their supports (inf if that is empty).
    predictions, squares : float
        Means of ‖X_sΔ‖²/n_s and of ‖Δ‖₂².
    ege, baseline_ege : float
        Mean held-out errors of the two models.
    endogeneity, printed_endogeneity : float
        Means of 2·‖X_s'e_s/n_s‖∞·(‖b0‖₁ + ‖b‖₁), and of the same with 2·‖b0‖₁.
    split_rho : float
        The least eigenvalue of X_s'X_s/n_s on the union of supports, over all splits.
    split_rows, split_columns : int
        Held-out rows and columns in the union, for the split that sets `split_rho`.
    """

    norm: float
    norms: float
    curvature: float
    rho: float
    predictions: float
    squares: float
    ege: float
    baseline_ege: float
    endogeneity: float
    printed_endogeneity: float
    split_rho: float
    split_rows: int
    split_columns: int


@dataclass(frozen=True)
class Effects:
    """Estimated fixed effects of one absorbed column.

    Attributes
    ----------
    values : ndarray
        One row per level: its effect in the penalized fit, in the baseline, and on y alone.
    components : ndarray
        For the first two columns, each level's connected set; effects compare only within one.
    """

    name: Any
    levels: tuple[Any, ...]
    values: Floats
    components: Ints


@dataclass(frozen=True)
class About:
    """How the fit was made.

    Attributes
    ----------
    penalty, scheme, rule : str
        Short descriptions, such as "lasso (L1)", "10-fold CV" and "minimum".
    dropped : dict
        Rows left out, by reason: "missing", "zero weight" or "singleton".
    weights, cluster : str, int or None
        The column's name; "weights" or "cluster", with `by_name` False, for given values.
    clusters : int or None
        The number of clusters.
    keep : tuple of str
        The unpenalized columns.
    glmnet_lam : float or None
        λ on glmnet's scale, where it has one.
    gr2_repeats : tuple of float
        GR² under each draw of the folds.
    rsquared_historical : tuple of float, or None
        Under `Rolling`, both fits' held-out R² against the mean of each training window.
    rows_key, folds_key : str
        Digests of the response's values and of the splits, which tell whether two fits compare.
    """

    formula: str
    response: str
    penalty: str
    scheme: str
    rule: str
    nobs: int
    dropped: dict[str, int]
    weights: Any
    cluster: Any
    by_name: dict[str, bool]
    clusters: int | None
    keep: tuple[str, ...]
    glmnet_lam: float | None
    gr2_repeats: tuple[float, ...]
    rsquared_historical: tuple[float, ...] | None
    rows_key: str
    folds_key: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Record:
    """Everything that the summary, the bounds and the plots of one fit need."""

    about: About
    model: Fit
    baseline: Fit
    curve: Curve
    sizes: Sizes
    gaps: Gaps
    effects: tuple[Effects, ...]

    @property
    def slopes(self) -> slice:
        """The positions in ``Fit.names`` that are not the intercept."""
        return slice(int(self.model.names[:1] == ("Intercept",)), None)


@dataclass(frozen=True)
class RowValues:
    """Per-row output of a fit in memory. It is never saved.

    Attributes
    ----------
    held_out : ndarray
        Each row's held-out residual; NaN for a row that was never held out.
    """

    index: pd.Index
    y: Floats
    fitted: Floats
    held_out: Floats
    blocks: Ints


@dataclass(frozen=True)
class EffectRecord:
    """Treatment effects, their covariance, and the controls behind them.

    Attributes
    ----------
    method : str
        Such as "double selection".
    df : float
        Degrees of freedom of the t law: clusters less one, or inf for the normal law.
    candidates : int
        Controls that selection could choose from; `keep` are those always used.
    chosen : dict
        For the response and each treatment or instrument, the controls chosen for it.
    instruments : tuple of str
        The instruments in use, out of `offered`.
    first_stage : tuple of float
        Each treatment's robust F statistic on those instruments.
    """

    formula: str
    response: str
    method: str
    names: tuple[str, ...]
    coefs: Floats
    cov: Floats
    df: float
    nobs: int
    dropped: dict[str, int]
    weights: Any
    cluster: Any
    clusters: int | None
    absorb: tuple[Any, ...]
    candidates: int
    keep: tuple[str, ...]
    selected: tuple[str, ...]
    chosen: dict[str, tuple[str, ...]]
    instruments: tuple[str, ...]
    offered: int
    first_stage: tuple[float, ...]
    rows_key: str
    notes: tuple[str, ...]
