"""Finding columns in a frame, singly or in bulk, without copying them."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.formula.tree import spelt
from gareg.formula.values import cells_of, gaps, quote, read
from gareg.support.arrays import Ints, Mask


def _is_polars(data: Any) -> bool:
    return type(data).__module__.startswith("polars") and hasattr(data, "get_columns")


def column_names(data: Any) -> list[Any]:
    """The labels of a table's columns, without converting any."""
    return list(data.columns) if _is_polars(data) else as_frame(data).columns.tolist()


def as_frame(data: Any, names: Iterable[Any] | None = None) -> pd.DataFrame:
    """A pandas frame as it is, or one made from a polars frame or a dict of columns.

    Given `names`, the other columns of a polars frame are left out.

    Examples
    --------
    >>> as_frame({"y": [1, 2], "x": [3, 4]}).shape
    (2, 2)
    """
    if isinstance(data, pd.DataFrame):
        if data.columns.nlevels > 1:
            raise GaregError(
                f"The data has {data.columns.nlevels} rows of headers. Give each column one "
                "name, as with data.set_axis(data.columns.map('_'.join), axis=1)."
            )
        return data
    if _is_polars(data):
        wanted = set(map(str, data.columns if names is None else names))
        columns = {s.name: _from_polars(s) for s in data.get_columns() if s.name in wanted}
        return pd.DataFrame(columns, pd.RangeIndex(data.height), copy=False)
    if not isinstance(data, Mapping):
        raise GaregError(
            f"data must be a DataFrame or a dict of columns, not a {type(data).__name__}. Read a "
            "file with pandas first (pd.read_csv, pd.read_stata), wrap an array in "
            "pd.DataFrame(array, columns=...), or collect() a lazy polars frame."
        )
    try:
        return pd.DataFrame(dict(data), copy=False)
    except (TypeError, ValueError) as error:
        raise GaregError(
            f"The dict does not make a table: {error}. Give each column one value per row."
        ) from error


def _from_polars(series: Any) -> Any:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical):
        series = series.cast(pl.Enum(series.drop_nulls().unique().cast(pl.String).sort()))
    if series.dtype == pl.Enum:
        codes = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        levels = series.dtype.categories.to_list()
        if dtype == pl.String:  # Text is checked for misread numbers, and categories are not.
            return pd.Series(np.array([*levels, None], object)[codes], dtype=object, copy=False)
        return pd.Categorical.from_codes(codes, levels)
    if dtype.is_nested() or str(dtype).endswith("Int128"):  # numpy has no form for these.
        return pd.Series(series.to_list(), dtype=object)
    if dtype.is_integer() and series.null_count():  # Floats would round large IDs.
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if getattr(series.dtype, "time_zone", None):
        instants = pd.Series(series.to_numpy()).dt.tz_localize("UTC")
        return instants.dt.tz_convert(series.dtype.time_zone)
    return series.to_numpy()


def nearest(name: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    """The choice that `name` most likely misspells."""
    folded = {choice.strip().casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.strip().casefold()[:200], folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def unknown_column(name: str, headers: Collection[str], context: str = "") -> GaregError:
    """The error for a column that the data lacks."""
    close = nearest(name, headers)
    joined = [h for h in headers if name in h and any(mark in h for mark in ",;\t|")]
    listed = re.split(r"[\s+^:#,]+", name.strip("~ "))
    computed = re.search("[(/*]", name) and any(w in headers for w in re.split(r"\W+", name))
    if joined and len(headers) <= 2:
        hint = f"Its header reads {joined[0]!r:.80}: pass the right sep= to pd.read_csv."
    elif context and len(listed) > 1 and all(each in headers for each in listed):
        hint = (
            f"For the combinations of those columns, add data.groupby({listed}).ngroup() as a "
            f"column. To cluster an effect in two ways, pass the list {listed}."
        )
    elif context and computed:
        hint = "It takes a name, so add that expression as a column, with data.assign()."
    elif close is None:
        hint = f"Its columns are {quote(headers, 8) or 'none'}."
        if len(headers) == 1 or any(header.startswith("Unnamed: ") for header in headers):
            hint += " If these are not the headers, pass skiprows= or sep= to pd.read_csv."
    elif close != close.strip():
        hint = f"The nearest header is {close!r}: use data.rename(columns=str.strip)."
    else:
        spelling = "" if close.isidentifier() else f" In a formula, write `{close}`."
        hint = f"Did you mean {close!r}?{spelling}"
    return GaregError(f"The data has no column {name!r:.80}{context}. {hint}")


def unknown_term(text: str, terms: Collection[str]) -> GaregError:
    """The error for a term that the model lacks."""
    close = nearest(text, terms)
    hint = f"Did you mean {close!r}?" if close else f"Its terms are {quote(terms, 8)}."
    return GaregError(f"The model has no term or column {text!r:.80}. {hint}")


class Headers:
    """The positions of a frame's columns, by label as text.

    After the first `width` come the named levels of the `index` that no column hides.
    """

    def __init__(self, labels: Iterable[Any], index: Iterable[Any] = ()) -> None:
        self.labels = labels.tolist() if isinstance(labels, pd.Index) else list(labels)
        self.names = list(map(str, self.labels))
        self.width = len(self.names)
        levels = [name for name in index if name is not None and str(name) not in self.names]
        self.labels += levels
        self.names += map(str, levels)
        self.position = dict(zip(self.names, range(len(self.names)), strict=True))
        self._repeated: set[str] = set()
        if len(self.position) < len(self.names):
            self._repeated = {name for name, count in Counter(self.names).items() if count > 1}

    def locate(self, names: Sequence[str], context: str = "") -> list[int]:
        """The positions of columns that must each appear exactly once."""
        if self._repeated and (twice := [name for name in names if name in self._repeated]):
            raise GaregError(
                f"The data has more than one column named {quote(twice)}. Rename them, or "
                "keep the first with data.loc[:, ~data.columns.duplicated()]."
            )
        try:
            return list(map(self.position.__getitem__, names))
        except KeyError as error:
            raise unknown_column(error.args[0], self.position, context) from None


def column(frame: pd.DataFrame, name: Any, role: str) -> pd.Series:
    """The column or index level called `name`; `role` says in errors what it was wanted for.

    Examples
    --------
    >>> column(pd.DataFrame({"w": [1, 2]}), "w", "weights").tolist()
    [1, 2]
    """
    headers = Headers(frame.columns, frame.index.names)
    (at,) = headers.locate([str(name)], f" for {role}")
    return frame.iloc[:, at] if at < headers.width else _level(frame.index, headers.labels[at])


def _level(index: pd.Index, label: Any) -> pd.Series:
    return index.get_level_values(label).to_series(index)


@dataclass(frozen=True, eq=False)
class ColumnRun:
    """Neighbouring numeric columns as one (columns, rows) view, and where the first belongs."""

    values: Any
    start: int


class FrameColumns:
    """A frame's columns as arrays.

    Only this class reads pandas' private blocks. For 10,000 columns that takes 4 ms, against
    130 ms for a Series each. The other public route, ``to_numpy``, copies a frame of mixed blocks.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.n = len(frame)
        self.headers, self._index = Headers(frame.columns, frame.index.names), frame.index
        self._blocks = [block.values for block in frame._mgr.blocks]
        self._block, self._row = frame._mgr.blknos, frame._mgr.blklocs
        for _ in self.headers.labels[self.headers.width :]:  # A level is built when first read.
            self._block = np.append(self._block, len(self._blocks))
            self._row = np.append(self._row, 0)
            self._blocks.append(None)
        self._numeric = np.array(
            [isinstance(block, np.ndarray) and block.dtype.kind in "fiu" for block in self._blocks],
            dtype=bool,
        )
        self._read: dict[str, Any] = {}

    def cells(self, name: str) -> Any:
        """A column as it is stored."""
        (at,) = self.headers.locate([name])
        if self._blocks[self._block[at]] is None:
            self._blocks[self._block[at]] = cells_of(_level(self._index, self.headers.labels[at]))
        block = self._blocks[self._block[at]]
        return block if block.ndim == 1 else block[self._row[at]]

    def read(self, name: str) -> Any:
        """A column as `values.read` gives it."""
        if name not in self._read:
            self._read[name] = read(self.cells(name), f"Column {spelt(name)!r}")
        return self._read[name]

    def gaps(self, name: str) -> Mask:
        """Where a column's cell is missing."""
        return gaps(self.read(name))

    def reachable(self, names: Sequence[str]) -> tuple[Sequence[str], Mask | bool]:
        """The columns among some required names, and the rows for which their periods exist."""
        return names, True

    def runs(self, names: Sequence[str], places: Ints) -> tuple[list[ColumnRun], list[int]]:
        """Views of the columns held as numpy numbers, and the indices of the other names.

        A run ends wherever storage or `places`, the columns' destinations, stop being adjacent.
        """
        if not names:
            return [], []
        at = np.array(self.headers.locate(names))
        block, row = self._block[at], self._row[at]
        numeric: Mask = self._numeric[block]
        first = np.ones(len(at) + 1, bool)
        first[1:-1] = (
            (block[1:] != block[:-1]) | (row[1:] != row[:-1] + 1) | (places[1:] != places[:-1] + 1)
        )
        edges = first.nonzero()[0].tolist()
        runs = [
            ColumnRun(self._blocks[block[a]][row[a] : row[a] + b - a], int(places[a]))
            for a, b in pairwise(edges)
            if numeric[a]
        ]
        return runs, (~numeric).nonzero()[0].tolist()
