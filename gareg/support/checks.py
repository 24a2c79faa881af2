"""Checks on single arguments."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import TypeVar

from gareg.errors import GaregError

T = TypeVar("T")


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
