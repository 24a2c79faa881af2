"""The package's error and warning."""

import traceback
import warnings
from inspect import currentframe
from itertools import takewhile


class GaregError(ValueError):
    """Input that gareg cannot use. The message names the cause and a remedy.

    Examples
    --------
    >>> import gareg
    >>> try:
    ...     gareg.Quantile(1.5)
    ... except gareg.GaregError as error:
    ...     print("tau" in str(error))
    True
    """


class GaregWarning(UserWarning):
    """A result that stands, but that the user should look at.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", GaregWarning)  # Fits in this block stop at a warning.
    """


def warn(message: str) -> None:
    """Issue a `GaregWarning` that points at the user's line."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(currentframe())
    )
    depth = sum(1 for _ in takewhile(lambda name: name.partition(".")[0] == "gareg", modules))
    warnings.warn(message, GaregWarning, stacklevel=depth + 1)
