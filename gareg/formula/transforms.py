"""Functions of a whole column, which learn a state at fit and then work row by row.

Each summarizes partitions, learns a state of plain arrays from the summaries, and applies it.
The signature of `learn`, after the summaries, is the signature that formulas use.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from gareg.formula import splines
from gareg.formula.summaries import Quadrature, Spread, Tally
from gareg.support.arrays import Floats

State = dict[str, Any]
MAX_DF = 1000
MAX_DEGREE = 20


@dataclass(frozen=True)
class Transform:
    """The three steps of a transform, and the names of the arrays in its state."""

    summarize: Callable[..., Any]
    learn: Callable[..., State]
    apply: Callable[[State, Floats], Floats]
    fields: tuple[str, ...]


def _whole(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, Real) and float(value).is_integer() and low <= float(value) <= high:
        return int(float(value))
    raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value!r:.40}")


def _vector(x: Floats) -> Floats:
    if x.ndim > 1:
        raise ValueError(f"it takes one column, not {x.shape[1]}")
    return x


def _spread(x: Floats, *_args: Any, **_options: Any) -> Spread:
    return Spread.of(x)


def _tally(x: Floats, *_args: Any, **_options: Any) -> Tally:
    return Tally.of(_vector(x))


def _standardize(
    parts: Sequence[Spread], center: bool = True, rescale: bool = True, ddof: float = 0
) -> State:
    if center not in (True, False) or rescale not in (True, False):
        raise ValueError("center and rescale must be True or False")
    total = Spread.merge(parts)
    deviation = np.sqrt(total.variance(ddof)) if rescale else 1.0
    # A constant column stays constant, to be noted like any other.
    return {"shift": total.mean * center, "unit": np.where(deviation == 0, 1.0, deviation)}


def _center(parts: Sequence[Spread]) -> State:
    return _standardize(parts, rescale=False)


def _rescale(state: State, x: Floats) -> Floats:
    return (x - state["shift"]) / state["unit"]


def _quadrature(x: Floats, degree: int = 1, raw: bool = False) -> Quadrature:
    return Quadrature.of(_vector(x), _whole("degree", degree, 1, MAX_DEGREE) * (not raw))


def _poly(parts: Sequence[Quadrature], degree: int = 1, raw: bool = False) -> State:
    degree = int(degree)
    if raw:
        zeros = np.zeros(degree)
        return {"origin": 0.0, "first": 1.0, "alpha": zeros, "back": zeros, "beta": zeros + 1}
    total = Quadrature.merge(parts)
    alpha, beta = total.recurrence(degree)
    if len(beta) < degree:
        raise ValueError(f"degree {degree} needs {degree + 1} distinct values, not {len(alpha)}")
    return {
        "origin": total.origin,
        "first": total.weights.sum() ** -0.5,
        "alpha": alpha[:-1],
        "back": np.append(0.0, beta[:-1]),
        "beta": beta,
    }


def _polynomials(state: State, x: Floats) -> Floats:
    x = _vector(x) - state["origin"]
    out = np.empty((len(state["beta"]), len(x)))
    before, last = 0.0, state["first"]
    for k, row in enumerate(out):
        row[:] = ((x - state["alpha"][k]) * last - state["back"][k] * before) / state["beta"][k]
        before, last = last, row
    return out.T


def _knots(
    parts: Sequence[Tally], df: Any, spare: int, knots: Any, low: Any, high: Any, distinct: bool
) -> Floats:
    """All knots, boundary included, for a basis with `spare` more columns than inner knots."""
    tally = Tally.merge(parts)
    low = tally.low if low is None else float(low)
    high = tally.high if high is None else float(high)
    if not low < high:
        raise ValueError(f"a spline needs a range of values, but this is {low:g} to {high:g}")
    if df is None and knots is None:
        raise ValueError("give df or knots, as in df=5")
    count = None if df is None else _whole("df", df, max(spare, 1), MAX_DF) - spare
    if knots is None and count is not None:
        knots = tally.quantiles(np.arange(1, count + 1) / (count + 1), low, high, distinct)
    inner = np.sort(np.array(knots, dtype=float).ravel())
    _whole("the number of knots", len(inner), 0, MAX_DF)
    if count not in (None, len(inner)):
        raise ValueError(f"df={df} goes with {count} knots, not {len(inner)}; give only one")
    if not np.all((low <= inner) & (inner <= high)):
        raise ValueError(f"the knots must lie between the bounds {low:g} and {high:g}")
    return np.concatenate([[low], inner, [high]])


def _bs(
    parts: Sequence[Tally],
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> State:
    degree = _whole("degree", degree, 0, MAX_DEGREE)
    spare = degree + bool(include_intercept)
    df = spare if df is None and knots is None else df
    knots = _knots(parts, df, spare, knots, lower_bound, upper_bound, distinct=False)
    table = splines.b_splines(knots, degree)[:, 0 if include_intercept else 1 :]
    return {"breaks": np.unique(knots), "table": np.ascontiguousarray(table)}


def _ns(
    parts: Sequence[Tally],
    df: int | None = None,
    knots: Any = None,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> State:
    spare = 1 + bool(include_intercept)
    df = spare if df is None and knots is None else df
    knots = _knots(parts, df, spare, knots, lower_bound, upper_bound, distinct=False)
    if knots[0] == knots[1] or knots[-2] == knots[-1]:
        raise ValueError("a knot falls on the boundary; lower df, or give knots inside the range")
    return {"breaks": np.unique(knots), "table": splines.natural_splines(knots, include_intercept)}


def _cardinal(
    cyclic: bool,
    parts: Sequence[Tally],
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = None,
) -> State:
    spare = 2 - cyclic - (0 if constraints is None else len(np.atleast_2d(constraints)))
    knots = _knots(parts, df, spare, knots, lower_bound, upper_bound, distinct=True)
    if not np.all(np.diff(knots) > 0):
        raise ValueError("the knots must be distinct; lower df, or give other knots")
    return {"breaks": knots, "table": splines.cardinal_splines(knots, cyclic)}


def _spline(state: State, x: Floats) -> Floats:
    return splines.evaluate(state["breaks"], state["table"], _vector(x))


def _cyclic_spline(state: State, x: Floats) -> Floats:
    low, high = state["breaks"][[0, -1]]
    return _spline(state, np.where((x < low) | (x > high), low + (x - low) % (high - low), x))


def _constrain(parts: Sequence[Spread], constraints: Any) -> State:
    mean = np.atleast_2d(Spread.merge(parts).mean)
    if constraints is None:
        return {"directions": np.eye(mean.size)}
    centered = isinstance(constraints, str) and constraints == "center"
    matrix = mean if centered else np.atleast_2d(np.array(constraints, dtype=float))
    if matrix.shape[1:] != (mean.size,):
        raise ValueError(f"constraints must be 'center' or a matrix with {mean.size} columns")
    return {"directions": splines.null_space(matrix)}


def _project(state: State, x: Floats) -> Floats:
    return (state["directions"].T @ np.atleast_2d(x.T)).T


def _statistic(summarize: Callable[..., Any], learn: Callable[..., Any]) -> Transform:
    return Transform(summarize, learn, lambda state, _x: state["value"], ("value",))


def _moment(compute: Callable[[Spread], Any]) -> Transform:
    return _statistic(_spread, lambda parts: {"value": compute(Spread.merge(parts))})


def _variance(default: int, power: float) -> Transform:
    def learn(parts: Sequence[Spread], *, ddof: float = default) -> State:
        return {"value": Spread.merge(parts).variance(ddof) ** power}

    return _statistic(_spread, learn)


def _quantile(whole: float, parts: Sequence[Tally], q: Any) -> State:
    shares, tally = np.array(q, dtype=float) / whole, Tally.merge(parts)
    if not np.all((shares >= 0) & (shares <= 1)):
        raise ValueError(f"q must lie between 0 and {whole:g}")
    inner = tally.quantiles(shares)
    return {"value": np.where(shares == 0, tally.low, np.where(shares == 1, tally.high, inner))}


def _order_statistic(share: float) -> Transform:
    return _statistic(_tally, lambda parts: _quantile(1, parts, share))


# Statistics give one value for all rows. pandas and R divide a variance by n - 1, numpy by n.
STATISTICS = {
    "mean": _moment(lambda total: total.mean),
    "sum": _moment(lambda total: total.mean * total.n),
    "std": _variance(1, 0.5),
    "var": _variance(1, 1),
    "min": _order_statistic(0),
    "median": _order_statistic(0.5),
    "max": _order_statistic(1),
    "quantile": _statistic(_tally, partial(_quantile, 1)),
    "percentile": _statistic(_tally, partial(_quantile, 100)),
}
STATISTICS |= {f"np.{name}": statistic for name, statistic in STATISTICS.items()}
STATISTICS |= {"sd": STATISTICS["std"], "np.std": _variance(0, 0.5), "np.var": _variance(0, 1)}

_SCALED, _PIECES = ("shift", "unit"), ("breaks", "table")
# What the constraints= of cr, cc and te becomes. No formula can spell the name.
CONSTRAIN = "constraints="
TRANSFORMS = STATISTICS | {
    "center": Transform(_spread, _center, _rescale, _SCALED),
    "standardize": Transform(_spread, _standardize, _rescale, _SCALED),
    "scale": Transform(_spread, _standardize, _rescale, _SCALED),
    "poly": Transform(
        _quadrature, _poly, _polynomials, ("origin", "first", "alpha", "back", "beta")
    ),
    "bs": Transform(_tally, _bs, _spline, _PIECES),
    "ns": Transform(_tally, _ns, _spline, _PIECES),
    "cr": Transform(_tally, partial(_cardinal, False), _spline, _PIECES),
    "cc": Transform(_tally, partial(_cardinal, True), _cyclic_spline, _PIECES),
    CONSTRAIN: Transform(_spread, _constrain, _project, ("directions",)),
}
