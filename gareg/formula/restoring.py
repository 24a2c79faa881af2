"""Numbers and booleans that Dask turned into text, as it does every object column."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from gareg.formula.design import Encoding
from gareg.formula.parsing import Formula

# How Python prints a number that a float can hold, which a code such as '007' is not.
_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?"
_GAP = r"\s*|NaN|\.[a-z]?"


def restore_objects(
    partition: pd.DataFrame, source: Formula | Encoding, others: Iterable[Any] = ()
) -> pd.DataFrame:
    """A Dask partition with the numbers and booleans that `source` reads as such put back.

    `others` names further columns that must be numeric, such as the weights.
    """
    strings = [
        label for label, kind in partition.dtypes.items() if isinstance(kind, pd.StringDtype)
    ]
    wanted = {*source.variables, *others}.intersection(strings)
    if not wanted:
        return partition
    text = source.text_columns()
    partition = partition.copy(deep=False)
    for label in wanted:
        if str(label) not in text:
            partition[label] = _restored(partition[label])
    return partition


def _restored(cells: pd.Series) -> pd.Series:
    # A few cells show that most text is text.
    for some in cells.iloc[:100], cells:
        known = some.mask(some.str.fullmatch(_GAP, na=True))
        flags = (known.isin(["True", "False"]) | known.isna()).all()
        if not (flags or known.str.fullmatch(_NUMBER, na=True).all()):
            return cells
    if flags:
        return (known == "True").astype("boolean").mask(known.isna())
    return known.astype("Float64").astype(float)
