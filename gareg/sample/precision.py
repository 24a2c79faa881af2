"""Which columns were rounded to single precision, as Stata stores numbers by default."""

import re

import numpy as np
import pandas as pd

PROBED_ROWS = 256
# The share of a value's size that may be rounding. It allows for seven printed digits.
ROUNDING = 4.0 * float(np.finfo(np.float32).eps)
_PRINTED_DIGITS = 9  # The most that a number in single precision has in a text file.


def single_dtypes(frame: pd.DataFrame) -> list[int]:
    """The positions of the columns that are stored in single precision."""
    kinds = frame.dtypes.tolist()
    single = {kind for kind in set(kinds) if re.search("(?i)float(16|32)", str(kind))}
    return [at for at, kind in enumerate(kinds) if kind in single] if single else []


def rounded(frame: pd.DataFrame) -> set[str]:
    """The columns whose values look rounded, whatever dtype or text has held them since."""
    floats = frame.iloc[:: len(frame) // PROBED_ROWS + 1].select_dtypes("floating")
    values = np.nan_to_num(floats.to_numpy(float, na_value=0.0), posinf=0.0, neginf=0.0)
    with np.errstate(all="ignore"):
        stored = np.all(values.astype(np.float32) == values, axis=0)
        exponents = np.floor(np.log10(np.abs(values), out=np.zeros_like(values), where=values != 0))
        digits = values * 10.0 ** (_PRINTED_DIGITS - 1 - exponents)
        printed = np.all(np.abs(digits - digits.round()) < 1e-4, axis=0)
        # Small whole numbers and quarters, such as years, fit as well, but exactly.
        fractions = np.any(values * 16.0 % 1.0 != 0.0, axis=0)
    large = np.any(np.abs(values) > 2**19, axis=0)
    return set(map(str, floats.columns[(stored & large) | ((stored | printed) & fractions)]))
