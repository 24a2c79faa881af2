"""What a fit leaves behind: frozen, plain data whose size does not grow with the rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gareg.families import Family, restore_family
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
class Evidence:
    """One view of some losses, as `count` independent units, from which a bound follows.

    Attributes
    ----------
    kappa, doubt : float
        The units' squared coefficient of variation, and its relative standard error.
    size : float
        How many of the bound's new rows or clusters make one such unit.
    guarded : bool
        Whether the bound allows for tails that these losses have not shown.
    """

    mean: float
    count: int
    kappa: float
    doubt: float
    size: float = 1.0
    guarded: bool = True


@dataclass(frozen=True)
class Errors:
    """How one model does on its training rows and on held-out rows, in the loss's units.

    Attributes
    ----------
    ete, split_ete : float
        Training error of the reported model, and its mean over the splits.
    train_null, test_null : float
        The errors of the constant-only model, which the two R² compare with.
    h : float
        Complexity: degrees of freedom, with the intercept and any fixed effects.
    evidence : tuple of Evidence
        The held-out bound is the largest of the bounds from these.
    """

    name: str
    ete: float
    split_ete: float
    train_null: float
    test_null: float
    h: float
    losses: Losses = field(repr=False)
    evidence: tuple[Evidence, ...] = field(repr=False)

    @property
    def ege(self) -> float:
        """Empirical generalization error: the mean held-out loss."""
        return self.losses.mean

    @property
    def rsquared(self) -> float:
        """R² on the training rows."""
        return 1.0 - self.ete / self.train_null

    @property
    def rsquared_oos(self) -> float:
        """R² on the held-out rows."""
        return 1.0 - self.ege / self.test_null

    @property
    def gr2(self) -> float:
        """Generalized R²: the product of the two."""
        return self.rsquared * self.rsquared_oos or 0.0  # Never -0.0.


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
    loss_unit : float
        What standardizes a loss: for squared error, the variance of the response.
    """

    kind: str
    unit: str
    train: int
    splits: int
    split_train: float
    split_test: float
    new: int
    loss_unit: float

    @property
    def averaged(self) -> str:
        """What the mean error over the splits is called; empty if there is only the one split."""
        return {"folds": "CV", "rolling": "rolling"}.get(self.kind, "")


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
class SplitGaps:
    """What the paper's bounds for least squares need: standardized means over the splits.

    Attributes
    ----------
    ege, baseline_ege : float
        Held-out errors of the two models.
    endogeneity, printed_endogeneity : float
        2·‖X_s'e_s/n_s‖∞·(‖b0‖₁ + ‖b‖₁), and the same with 2·‖b0‖₁.
    rho : float
        The least eigenvalue of X_s'X_s/n_s on the union of supports, over all splits.
    rows, columns : int
        Held-out rows and columns in the union, for the split that sets `rho`.
    """

    ege: float
    baseline_ege: float
    endogeneity: float
    printed_endogeneity: float
    rho: float
    rows: int
    columns: int


@dataclass(frozen=True)
class Gaps:
    """Standardized measures of Δ = b0 − b, baseline less penalized.

    Attributes
    ----------
    norm, norms, curvature, rho : float
        For the reported models: ‖Δ‖₂, ‖b0‖₂ + ‖b‖₂, Δ'GΔ, and G's least eigenvalue on the
        union of their supports (inf if that is empty).
    predictions, squares : float
        Means over the splits of the held-out predictions' squared difference, and of ‖Δ‖₂².
    evidence : tuple of Evidence
        Squared differences of predictions on held-out rows: of the splits' fits, which come
        first, and of the reported ones.
    difference_se : float or None
        The standard error of the difference between the two eGE, in the loss's units.
    """

    norm: float
    norms: float
    curvature: float
    rho: float
    predictions: float
    squares: float
    by_split: SplitGaps | None
    evidence: tuple[Evidence, ...]
    difference_se: float | None


@dataclass(frozen=True)
class Effects:
    """One set of estimated fixed effects. Arrays have one row for each level.

    Attributes
    ----------
    columns : tuple
        The columns whose combinations are the levels.
    values : ndarray
        The effect in the penalized fit, in the baseline, and in the constant-only model.
    arbitrary : ndarray
        Changes to the effects of all sets that change no training row's fit. A row's sum of
        effects is determined only if they leave it alone.
    leverage : ndarray
        The share of a row's error variance that the effect's estimate has: 1/T for T equal rows.
    """

    name: Any
    columns: tuple[Any, ...]
    levels: tuple[Any, ...]
    values: Floats
    arbitrary: Floats
    leverage: Floats


@dataclass(frozen=True)
class Timing:
    """What the fit knows of time.

    Attributes
    ----------
    time, panel : name or None
        With `time` None, the index tells the time.
    step : int
        The spacing that lags follow, in the time's own units; 0 if there are none.
    forecasts : int
        Periods scored under rolling origins, from `first` to `last`; otherwise 0.
    """

    time: Any
    panel: Any
    horizon: int
    step: int
    forecasts: int = 0
    first: str = ""
    last: str = ""


@dataclass(frozen=True)
class Intervals:
    """Quantiles of the held-out errors within bins of the held-out prediction.

    Attributes
    ----------
    centres : ndarray
        Each bin's typical prediction.
    lower, upper : ndarray
        One row for each bin: the errors between which the shares `levels` of new ones fall.
        If `least` is 0, they are errors as shares of the prediction.
    least, whole
        The lowest possible outcome, and whether outcomes are whole numbers.
    """

    centres: Floats
    levels: Floats
    lower: Floats
    upper: Floats
    least: float
    whole: bool


@dataclass(frozen=True)
class Discrimination:
    """How held-out probabilities match a binary response.

    Attributes
    ----------
    roc : ndarray
        Two rows: the false and the true positive rate, at up to 1,001 thresholds.
    calibration : ndarray
        Three rows: each bin's mean probability, its share of events, and its number of rows.
    """

    auc: float
    brier: float
    roc: Floats
    calibration: Floats


@dataclass(frozen=True)
class About:
    """How the fit was made.

    Attributes
    ----------
    family, family_options
        What `restore_family` takes.
    penalty, scheme, rule : str
        Short descriptions, such as "lasso (L1)", "10-fold CV" and "minimum".
    dropped : dict
        Rows left out, by reason.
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
    within : bool
        Whether the held-out errors are those within new groups, about the groups' own effects.
    rows_key, folds_key : str
        Digests of the response's values and of the splits, which tell whether two fits compare.
    """

    formula: str
    response: str
    event: str | None
    offsets: tuple[str, ...]
    family: str
    family_options: dict[str, float]
    penalty: str
    scheme: str
    rule: str
    nobs: int
    dropped: dict[str, int]
    weights: Any
    cluster: Any
    by_name: dict[str, bool]
    clusters: int | None
    timing: Timing | None
    keep: tuple[str, ...]
    glmnet_lam: float | None
    gr2_repeats: tuple[float, ...]
    rsquared_historical: tuple[float, ...] | None
    within: bool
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
    intervals: tuple[Intervals, ...] = ()
    discrimination: tuple[Discrimination, ...] = ()

    @property
    def fits(self) -> tuple[Fit, Fit]:
        return self.model, self.baseline

    @property
    def family(self) -> Family:
        return restore_family(self.about.family, self.about.family_options)

    @property
    def slopes(self) -> slice:
        """The positions in ``Fit.names`` that are not the intercept."""
        return slice(int(self.model.names[:1] == ("Intercept",)), None)


@dataclass(frozen=True)
class AssessmentRecord:
    """An outside estimator's errors.

    Attributes
    ----------
    loss, shared_loss : str
        What the summary calls the loss; and its name among other results, or nothing if no name
        defines it.
    header : dict
        The facts at the top of the summary.
    weights, cluster
        As in `About`.
    """

    errors: Errors
    sizes: Sizes
    nobs: int
    response: str
    family: str
    loss: str
    shared_loss: str
    weights: Any
    cluster: Any
    clusters: int | None
    header: dict[str, str]
    rsquared_historical: float | None
    discrimination: Discrimination | None
    rows_key: str
    folds_key: str
    notes: tuple[str, ...]
