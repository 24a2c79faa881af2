"""One reading of a column's cells, whatever dtype holds them.

Numbers become float64 with NaN for gaps, dates stay pandas Series, and all else becomes codes.
"""

import datetime
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.stata import StataMissingValue

from gareg.errors import GaregError
from gareg.support.arrays import Floats, Ints, Mask
from gareg.support.text import listing

_DATES = (datetime.date, datetime.time, datetime.timedelta, pd.Period)
_UNIT = r"(?:[$€£¥₹%]|[A-Z]{3}\s|\s[A-Za-z]{1,3}$)?"
_NUMBER_TEXT = re.compile(
    rf"['(<>]?[-+−–]?{_UNIT}\s?[-+−]?[.,]?\d[\d.,'’\s]*?(?:[eE][-+]?\d+)?\s?{_UNIT}[-)]?"
)
_DATE_TEXT = re.compile(
    r"(?:\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{1,2}[- ]?[A-Za-z]{3,9}[- ,]*\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d{1,2},? \d{4})(?:[ T]\d{1,2}:.*)?"
)
_BAND_TEXT = re.compile(r"[<>].*|\d+-")
_MOST_BANDS = 12
_GAP_TEXT = re.compile(r"\W+|\.[a-z]|#.*|n\.?/?a\.?n?|null|none|missing|-?inf", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Coded:
    """Cells as positions in `levels`, with -1 for a gap.

    `kind` is "flag", "number", "date", "text" or "category". `order` lists the levels of the
    whole column, or all the categories of a Categorical, whether in use or not.
    """

    codes: Ints
    levels: list[Any]
    kind: str
    order: Sequence[Any] = ()

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        """The same for some rows, keeping only the levels that occur in them."""
        codes = self.codes[rows]
        used = np.zeros(len(self.levels) + 1, bool)
        used[codes] = True
        kept = np.flatnonzero(used[:-1])
        if len(kept) == len(self.levels):
            return replace(self, codes=codes)
        renumbered = np.where(used, np.cumsum(used) - 1, -1)
        renumbered[-1] = -1
        return replace(self, codes=renumbered[codes], levels=[self.levels[i] for i in kept])

    def spread(self, per_level: Sequence[Any], gap: Any, dtype: Any) -> Any:
        """Each row's entry of `per_level`."""
        return np.fromiter([*per_level, gap], dtype, len(per_level) + 1)[self.codes]

    def among(self, levels: Sequence[Any]) -> Ints:
        """Codes in other levels: -1 for a gap, -2 for a value that is not among them."""
        position = dict(zip(levels, range(len(levels)), strict=True))
        return self.spread([position.get(level, -2) for level in self.levels], -1, np.intp)


def quote(items: Iterable[Any], most: int = 5) -> str:
    """The first few items, for a message."""
    return listing((f"{item!r:.60}" for item in items), most)


def plain(cell: Any) -> Any:
    """One Python value for all the ways to store a cell; None for a gap."""
    if type(cell) is int:
        return cell
    if isinstance(cell, str):
        return str(cell) if cell.strip() else None
    if isinstance(cell, datetime.date | np.datetime64):
        cell = pd.Timestamp(cell)
    elif isinstance(cell, datetime.timedelta | np.timedelta64):
        cell = pd.Timedelta(cell)
    elif isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, int):
        return cell
    if isinstance(cell, (float, Decimal, Real)):
        number = float(cell)
        if number != number:
            return None
        return int(cell) if number.is_integer() and cell == int(cell) else number  # type: ignore[arg-type]
    return None if cell is pd.NaT or cell is pd.NA or isinstance(cell, StataMissingValue) else cell


def ordered(levels: Iterable[Any]) -> list[Any]:
    """Levels in their natural order, with numbers first where types are mixed."""
    found = list(levels)
    try:
        return sorted(found)
    except TypeError:
        return sorted(found, key=lambda v: (0, v, "") if isinstance(v, Real) else (1, 0, str(v)))


def uniform(levels: list[Any]) -> list[Any]:
    """Numeric levels as all integers or all floats, so that 1 beside 1.5 reads 1.0."""
    if set(map(type, levels)) == {int, float}:
        return [float(level) if float(level) == level else level for level in levels]
    return levels


def _kind(levels: list[Any]) -> str:
    types = set(map(type, levels))
    if types == {bool}:
        return "flag"
    if types <= {bool, int, float}:
        return "number"
    return "date" if all(issubclass(t, _DATES) for t in types) else "text"


def coded(cells: Any, what: str) -> Coded:
    """Code an array by its distinct values, sorted or in the order of its categories."""
    if isinstance(cells, Coded):
        return cells
    if isinstance(cells, pd.Series):
        cells = cells_of(cells)
    if isinstance(cells, np.ndarray) and cells.dtype == bool:
        return Coded(cells.astype(np.intp), [False, True], "flag")
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu" and cells.itemsize <= 8:
        return _coded_numbers(cells)
    categorical = isinstance(cells, pd.Categorical)
    try:
        if categorical:
            codes, distinct = cells.codes, cells.categories
        else:
            codes, distinct = _factorize(cells)
        found = [
            plain(cell) for cell in (distinct if cells.dtype.kind in "mM" else distinct.tolist())
        ]
        levels = [level for level in dict.fromkeys(found) if level is not None]
    except (TypeError, ValueError, NotImplementedError) as error:
        raise GaregError(
            f"{what} has cells that are neither numbers nor labels ({error}). "
            "Keep one number or one label in each cell."
        ) from error
    levels = levels if categorical else ordered(levels)
    position = dict(zip(levels, range(len(levels)), strict=True))
    codes = np.array([*(position.get(level, -1) for level in found), -1], np.intp)[codes]
    if categorical:
        return Coded(codes, levels, "category", levels)[:]
    return Coded(codes, levels, _kind(levels), levels)


def _coded_numbers(cells: Any) -> Coded:
    """Numbers need no merging of spellings, which matters for IDs with many levels."""
    codes, distinct = pd.factorize(cells, sort=True)
    levels = distinct.tolist()
    if cells.dtype.kind == "f":
        levels = [int(level) if level.is_integer() else level for level in levels]
    return Coded(codes, levels, "number", levels)


def _factorize(cells: Any) -> tuple[Ints, Any]:
    try:
        return pd.factorize(cells)
    except TypeError:  # Stata's missing values cannot be hashed.
        return pd.factorize(np.fromiter(map(plain, cells), object, len(cells)))


def read(cells: Any, what: str) -> Any:
    """An array as floats, as a Series of dates, or as `Coded`."""
    kind = cells.dtype.kind
    if kind in "fiu":
        if isinstance(cells, np.ndarray):
            return cells.astype(float, copy=False)
        return cells.to_numpy(dtype=float, na_value=np.nan)
    if kind in "mM":
        return pd.Series(cells, copy=False)
    if kind == "c":
        raise GaregError(f"{what} holds complex numbers. Use its real part or its modulus.")
    value = coded(cells, what)
    if value.kind == "date":
        return pd.Series(pd.Series(value.levels).array.take(value.codes, allow_fill=True))
    return numeric(value, what) if value.kind == "number" else value


def gaps(value: Any) -> Mask:
    """Where a value from `read` is missing."""
    return value.codes < 0 if isinstance(value, Coded) else np.asarray(pd.isna(value))


def take(value: Any, rows: Any) -> Any:
    """Some rows of a value from `read`."""
    if isinstance(value, pd.Series):
        return value.iloc[rows].reset_index(drop=True)
    return value[rows]


def numeric(value: Any, what: str) -> Floats:
    """A value from `read` as floats, or an error that says why it is not numeric."""
    if isinstance(value, pd.Series):
        raise date_error(what)
    if not isinstance(value, Coded):
        return np.asarray(value, dtype=float)
    odd = [level for level in value.levels if not isinstance(level, int | float)]
    if odd:
        check_text(value.levels, value.order, what)
        raise GaregError(
            f"{what} must be numeric, but holds text such as {quote(odd)}. Convert it with "
            "pd.to_numeric, or compare it with one of its labels to get a 0/1 column."
        )
    floats = [level if abs(level) <= sys.float_info.max else np.inf for level in value.levels]
    if value.kind == "category" and np.inf in floats:
        raise GaregError(f"{what} has an infinite category. Leave its rows out of the data.")
    return value.spread(floats, np.nan, float)


def date_error(what: str) -> GaregError:
    """The error for dates where a number or a factor is needed."""
    return GaregError(
        f"{what} holds dates or durations, which have no one value as a number. Derive one, as in "
        "I(date.dt.year) or I(span.dt.days); use C(date) for a dummy per date; or leave it out."
    )


def check_text(levels: Sequence[Any], column: Sequence[Any], what: str, other: str = "") -> None:
    """Refuse text that is mostly numbers or dates, which pandas was not told how to read.

    The cells at fault are sought among the levels of the whole `column`, dropped rows included.
    """
    cells = [str(level).strip() for level in levels[:: 1 + len(levels) // 2000]]
    cells = [cell for cell in cells if not _GAP_TEXT.fullmatch(cell)]
    if not cells:
        return
    if 2 * sum(bool(_DATE_TEXT.fullmatch(cell[:60])) for cell in cells) > len(cells):
        raise GaregError(
            f"{what} holds dates as text, such as {quote(cells[:3])}. Convert it with "
            f"pd.to_datetime and derive a number, as in I(date.dt.year).{other}"
        )
    if 2 * _count_numbers(cells) >= len(cells):
        parsed = pd.to_numeric(pd.Series(list(map(str, column)), dtype=object), errors="coerce")
        odd = [level for level, bad in zip(column, parsed.isna(), strict=True) if bad]
        if any(isinstance(level, Real) for level in column):
            other = f" For value labels, use pd.read_stata(..., convert_categoricals=False).{other}"
        raise GaregError(
            f"{what} holds numbers as text, with cells such as {quote(odd or levels)}. Read it "
            "with pd.read_csv(..., na_values=, decimal=, thousands=) to suit the file, or strip "
            f"any signs and units and convert it with pd.to_numeric.{other}"
        )


def _count_numbers(cells: list[str]) -> int:
    """How many cells are numbers. '<38', '24-' and '1. Yes' count only among clearer ones."""
    found = [cell for cell in cells if _NUMBER_TEXT.fullmatch(cell[:60])]
    # A unit repeats from cell to cell, and the word of a numbered label does not.
    words = Counter(cell.split()[-1] for cell in found if cell[-1].isalpha() and " " in cell)
    clear = sum(not _BAND_TEXT.fullmatch(cell) and words[cell.split()[-1]] != 1 for cell in found)
    return len(found) if clear > 1 or len(found) > _MOST_BANDS else clear


def _describe(series: pd.Series, role: str) -> str:
    return role if series.name is None else f"Column {series.name!r} ({role})"


def cells_of(series: pd.Series) -> Any:
    """The array behind a Series, without a copy."""
    is_numpy = isinstance(series.dtype, np.dtype) and series.dtype.kind not in "mM"
    return series.to_numpy() if is_numpy else series.array


def numbers(series: pd.Series, role: str) -> Floats:
    """A column as float64, with NaN for gaps.

    Examples
    --------
    >>> numbers(pd.Series([1, None], dtype="Int8"), "weights")
    array([ 1., nan])
    """
    what = _describe(series, role)
    return numeric(read(cells_of(series), what), what)


def labels(series: pd.Series) -> tuple[Ints, list[Any]]:
    """A column as codes, -1 for a gap, and its observed levels in order.

    Examples
    --------
    >>> labels(pd.Series(["b", "", "a"]))
    (array([ 1, -1,  0]), ['a', 'b'])
    """
    value = coded(cells_of(series), _describe(series, "labels"))[:]
    return value.codes, uniform(value.levels)


def match(series: pd.Series, levels: Sequence[Any]) -> Ints:
    """A column's codes in given levels: -1 for a gap, -2 for an unseen value.

    Examples
    --------
    >>> match(pd.Series([2.0, None, 7.0]), [1, 2])
    array([ 1, -1, -2])
    """
    return coded(cells_of(series), _describe(series, "labels")).among(levels)
