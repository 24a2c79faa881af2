"""Linear constraints on named coefficients, in the syntax that statsmodels takes from patsy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import patsy

from gareg.errors import GaregError
from gareg.support.arrays import Floats
from gareg.support.text import listing


def linear_constraints(constraints: Any, names: Sequence[str]) -> tuple[Floats, Floats]:
    """R and q of ``R·b = q``, from text such as "a + b = 0", a matrix, or a pair of the two."""
    try:
        found = patsy.DesignInfo(list(names)).linear_constraint(constraints)
    except (patsy.PatsyError, TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise GaregError(
            f"Cannot read the constraints {constraints!r:.80} ({cause}). Write them in the "
            f"effects' names, which are {listing(names, 6)}, as in 'a + b = 0'."
        ) from error
    return np.asarray(found.coefs, float), np.asarray(found.constants, float)[:, 0]
