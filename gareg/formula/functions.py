"""The operators, functions and methods that formulas may use row by row.

These tables are the whole of what a saved formula can run.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gareg.formula.values import Coded, cells_of, coded, gaps, numeric, read, uniform

MAX_TENSOR = 2000

OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
    "UAdd": operator.pos,
    "USub": operator.neg,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "And": np.logical_and,
    "BitAnd": np.logical_and,
    "Or": np.logical_or,
    "BitOr": np.logical_or,
    "Not": np.logical_not,
    "Invert": np.logical_not,
}
_COMPARISONS = ("Eq", "NotEq", "Lt", "LtE", "Gt", "GtE")


def as_series(value: Any) -> Any:
    """A value as pandas holds it, in memory of its own."""
    if isinstance(value, Coded):
        if value.kind == "category":
            return pd.Series(pd.Categorical.from_codes(value.among(value.order), value.order))
        return pd.Series(_objects(value), dtype=object)
    if isinstance(value, np.ndarray):
        return (pd.Series if value.ndim == 1 else pd.DataFrame)(value, copy=True)
    return value.copy()


def settle(result: Any, what: str) -> Any:
    """Any function's result in the forms of `values.read`, with flags as booleans."""
    if isinstance(result, Coded):
        value = result
    else:
        if isinstance(result, pd.Series | pd.Index):
            result = cells_of(pd.Series(result))
        elif not isinstance(result, pd.api.extensions.ExtensionArray):
            result = np.asarray(result)
            result = result[:, 0] if result.shape[1:] == (1,) else result
            if result.ndim != 1:
                return result if result.dtype == bool else result.astype(float, copy=False)
        if isinstance(result, np.ndarray) and result.dtype == bool:
            return result
        if result.dtype.kind in "US" and isinstance(result, np.ndarray):
            result = result.astype(object)
        value = exact(read(result, what), result)
    if isinstance(value, Coded) and value.kind == "flag" and not gaps(value).any():
        return value.spread(value.levels, False, bool)
    return value


def exact(value: Any, cells: Any) -> Any:
    """`value`, or the integers it was read from if a float cannot hold them."""
    if isinstance(value, np.ndarray) and cells.dtype.kind in "iuO":
        size = np.abs(value).max(initial=0)
        if 2**53 <= size < 2**63 and not (value % 1).any():
            return np.asarray(cells, dtype=np.int64)
    return value


def _objects(value: Any) -> Any:
    return value.spread(value.levels, None, object) if isinstance(value, Coded) else value


def _is_text(value: Any) -> bool:
    if isinstance(value, Coded):
        return any(not isinstance(level, int | float) for level in value.levels)
    return isinstance(value, str)


def _is_whole(value: Any) -> bool:
    """Whether a value is a Categorical of integers, without gaps."""
    return (
        isinstance(value, Coded) and set(map(type, value.levels)) == {int} and not gaps(value).any()
    )


def _aligned(values: list[Any]) -> list[Any]:
    """Let a column act on each column of a basis, and never on its rows."""
    if any(np.ndim(value) == 2 for value in values):
        return [value[:, None] if np.ndim(value) == 1 else value for value in values]
    return values


def operate(name: str, values: list[Any], names: list[str]) -> Any:
    """Apply an operator, in double precision."""
    apply = OPERATORS[name]
    if any(isinstance(v, pd.Series | pd.Timestamp | pd.Timedelta) for v in values):
        return apply(*map(_objects, values))
    if name in ("Eq", "NotEq", "Add") and all(map(_is_text, values)):
        return apply(*(np.asarray(_objects(value), dtype=object) for value in values))
    if any(isinstance(value, str) for value in values):
        raise TypeError("text goes only with text, by +, == or !=; for a range use .isin([...])")
    stored = [np.array(v.levels)[v.codes] if _is_whole(v) else v for v in values]
    whole = not any(isinstance(v, Coded) or np.asarray(v).dtype.kind != "i" for v in stored)
    if whole and (name in _COMPARISONS or (name in ("FloorDiv", "Mod") and np.all(values[1]))):
        # These cannot overflow, so IDs too large for a float keep every digit.
        return apply(*map(np.asarray, stored))
    floats = _aligned([numeric(v, what) for v, what in zip(values, names, strict=True)])
    if isinstance(apply, np.ufunc) and not all(np.isin(v, (0, 1)).all() for v in floats):
        raise TypeError("&, | and ~ take true/false values; bracket each side: (a > 0) & (b > 0)")
    return apply(*floats)


def _ufunc(function: np.ufunc, *values: Any) -> Any:
    # A further argument would be numpy's `out`, and write into the user's frame.
    if len(values) != function.nin:
        raise TypeError(f"{function.__name__} takes {function.nin} argument(s)")
    return function(*_aligned(list(values)))


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _where(condition: Any, yes: Any, no: Any) -> Any:
    if _is_text(yes) != _is_text(no):
        raise TypeError("one branch is text and the other is numeric")
    choices = [np.asarray(_objects(v), dtype=object if _is_text(v) else None) for v in (yes, no)]
    return np.where(*_aligned([numeric(condition, "The condition") != 0, *choices]))


def _tensor(*bases: Any) -> Any:
    columns = [np.atleast_2d(basis.T) for basis in bases]
    if np.prod([float(len(basis)) for basis in columns]) > MAX_TENSOR:
        raise ValueError(f"a tensor product may have {MAX_TENSOR:,} columns at most")
    product = columns[0]
    for basis in columns[1:]:
        product = (product[:, None] * basis).reshape(len(product) * len(basis), -1)
    return product.T


_UFUNCS = """abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt ceil cos
    cosh deg2rad divide equal exp exp2 expm1 fabs floor floor_divide fmax fmin greater
    greater_equal heaviside hypot isfinite isnan less less_equal log log10 log1p log2 logaddexp
    logical_and logical_not logical_or logical_xor maximum minimum mod multiply negative not_equal
    power rad2deg reciprocal rint sign sin sinh sqrt square subtract tan tanh trunc"""
_R_NAMES = {
    "acos": "arccos",
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "ceiling": "ceil",
    "ifelse": "where",
    "ln": "log",
    "pmax": "maximum",
    "pmin": "minimum",
}

# All but `where` take numbers. An argument that is the same for every row must be a scalar.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_ufunc, getattr(np, name)) for name in _UFUNCS.split()},
    "clip": lambda x, a_min=None, a_max=None: np.clip(x, a_min, a_max),
    "round": lambda x, decimals=0: np.round(x, int(decimals)),
    "nan_to_num": lambda x, *, nan=0.0: np.where(np.isnan(x), nan, x),
    "where": _where,
}
FUNCTIONS |= {f"np.{name}": function for name, function in FUNCTIONS.items()}
FUNCTIONS |= {name: FUNCTIONS[ours] for name, ours in _R_NAMES.items()}
FUNCTIONS |= {"log": _log, "te": _tensor}


def call(name: str, values: list[Any], names: list[str], options: dict[str, Any]) -> Any:
    """Apply one of `FUNCTIONS`."""
    function = FUNCTIONS[name]
    if function is not _where:
        values = [v if v is None else numeric(v, w) for v, w in zip(values, names, strict=True)]
    return function(*values, **options)


def _astype(series: pd.Series, dtype: Any) -> Any:
    if dtype in ("str", "string", "category"):
        value = coded(cells_of(series), "The column")
        levels = uniform(value.levels)
        if dtype == "category":
            return Coded(value.codes, levels, "category", levels)
        return value.spread([str(level) for level in levels], None, object)
    kind = np.dtype(str(dtype).lower()).kind
    if kind not in "biuf":
        raise TypeError("astype takes int, float, bool, str or 'category'")
    floats = series.astype(float).to_numpy()
    if kind == "b":
        return floats != 0
    return floats if kind == "f" else series if series.dtype.kind == "i" else np.trunc(floats)


def _isin(series: pd.Series, values: Any) -> Any:
    own = coded(cells_of(series), "The column")
    wanted = coded(np.fromiter(values, object), "The list")
    if own.levels and wanted.levels and _is_text(own) != _is_text(wanted):
        numeric(own, "The column")
        raise TypeError("the column holds numbers but the list holds text")
    return own.among(wanted.levels) >= 0 if own.kind != "date" else series.isin(values)


def _method(path: str, series: pd.Series, *args: Any, **options: Any) -> Any:
    return operator.attrgetter(path)(series)(*args, **options)


_PANDAS_METHODS = """abs between clip fillna isna isnull map mask notna notnull replace round where
    str.contains str.endswith str.len str.lower str.replace str.slice str.startswith str.strip
    str.title str.upper dt.day_name dt.month_name dt.to_period dt.total_seconds"""
_DATE_PARTS = "day day_of_week dayofweek dayofyear days hour minute month quarter weekday year"

# These take a pandas Series first.
METHODS: dict[str, Callable[..., Any]] = {
    **{name: partial(_method, name) for name in _PANDAS_METHODS.split()},
    **{f"dt.{part}": operator.attrgetter(f"dt.{part}") for part in _DATE_PARTS.split()},
    # Series.apply would also take the name of any other method.
    "apply": partial(_method, "map"),
    "astype": _astype,
    "isin": _isin,
    "cut": pd.cut,
    "digitize": np.digitize,
    "interp": np.interp,
}
METHOD_OPTIONS = frozenset(
    """bins case decimals inclusive include_lowest labels left lower na other regex right start
    stop upper value values""".split()  # noqa: SIM905
)
# Functions that are one of the methods under another name.
AS_METHODS = {
    "is_na": "isna",
    "np.digitize": "digitize",
    "np.interp": "interp",
    "np.isin": "isin",
    "pd.cut": "cut",
    "pd.isna": "isna",
    "pd.notna": "notna",
}
# A column under one of these may have gaps: the formula is dealing with them.
GAP_READERS = frozenset(
    prefix + name
    for name in ("fillna", "isfinite", "isna", "isnan", "isnull", "nan_to_num", "notna", "notnull")
    for prefix in ("", "np.")
)
