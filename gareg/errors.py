"""The package's error and warning, and the argument checks that raise them."""

import math
import traceback
import warnings
from collections.abc import Mapping
from inspect import currentframe
from itertools import takewhile
from numbers import Integral, Real
from typing import TypeVar

T = TypeVar("T")


class GaregError(ValueError):
    """Input that gareg cannot use. The message names the cause and a remedy."""


class GaregWarning(UserWarning):
    """A result that stands, but that the user should look at."""


def warn(message: str) -> None:
    """Issue a `GaregWarning` that points at the user's line."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(currentframe())
    )
    depth = sum(1 for _ in takewhile(lambda name: name.partition(".")[0] == "gareg", modules))
    warnings.warn(message, GaregWarning, stacklevel=depth + 1)


def lookup(name: str, value: object, table: Mapping[str, T], others: str = "") -> T:
    """Return ``table[value]``, or raise an error that lists the choices."""
    if isinstance(value, str) and value in table:
        return table[value]
    choices = ", ".join(map(repr, table)) + (f", or {others}" if others else "")
    raise GaregError(f"Unknown {name} {value!r:.60}. Choose from {choices}.")


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, ends: str = "()"
) -> float:
    """Return `value` as a float if it is finite and in the interval that `ends` brackets."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        above = number > low or (ends[0] == "[" and number == low)
        below = number < high or (ends[1] == "]" and number == high)
        if above and below and math.isfinite(number):
            return number
    raise GaregError(
        f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r:.60}."
    )


def check_count(name: str, value: object, low: int = 1) -> int:
    """Return `value` as an int if it is a whole number of at least `low`."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= low:
        return int(value)
    raise GaregError(f"{name} must be a whole number of at least {low}, not {value!r:.60}.")
