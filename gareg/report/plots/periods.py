"""The periods of an event study, read from the names of its effects."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gareg.report.names import factors
from gareg.support.arrays import Floats

_PERIOD = r"(-?\d+(?:\.\d+)?|\d{4}(?:Q\d|-\d\d[^\]]*))"
_STATED = re.compile(r"Treatment\((?:reference=)?(?:[\w.]+\()?['\"]?([^'\")]+)")
_SHIFT = re.compile(r"(lag|lead)\((.+?)(?:, (\d+))?\)")


@dataclass(frozen=True)
class Periods:
    """Where each effect and any reference period lie on an axis, and the text at each place."""

    name: str
    places: Floats
    reference: float | None
    ticks: dict[float, str]
    prefix: str = ""


def event_periods(names: Sequence[str], notes: Sequence[str]) -> Periods | None:
    """Three or more effects that differ in a number or date alone, or in their lead or lag."""
    return (_by_level(names, notes) or _by_shift(names)) if len(names) > 2 else None


def _by_level(names: Sequence[str], notes: Sequence[str]) -> Periods | None:
    for first in re.finditer(rf"\[(T\.)?{_PERIOD}\]", names[0]):
        like = re.escape(names[0][: first.start(2)]) + _PERIOD + re.escape(names[0][first.end(2) :])
        levels = [found[1] for name in names if (found := re.fullmatch(like, name))]
        if len(levels) == len(names):
            factor = factors(names[0][: first.start()])[-1]
            spanned = re.search(f"Effects are relative to {like}, which", " ".join(notes))
            stated = spanned or (first[1] and _STATED.search(factor))
            name = re.sub(r"^(?:C|factor)\(([^,]+).*\)$", r"\1", factor)
            return _placed(name, levels, stated[1] if stated else "", omits_one=bool(first[1]))
    return None


def _placed(name: str, levels: list[str], stated: str, omits_one: bool) -> Periods | None:
    """Numbers lie at their values, and dates in a row."""
    texts = [text.removesuffix(" 00:00:00") for text in (*levels, stated)]
    values = pd.to_numeric(pd.Series(texts), errors="coerce").to_numpy(float)
    if np.isnan(values[:-1]).any():
        dates = sorted({text for text in texts if len(text) == len(texts[0])})
        values = np.array([dates.index(text) if text in dates else np.nan for text in texts], float)
    places, reference = values[:-1], values[-1]
    ticks, steps = dict(zip(places.tolist(), texts, strict=False)), np.diff(np.sort(places))
    if np.isnan(places).any():
        return None
    # A number in Treatment() may also be a position among levels that are text.
    if reference not in ticks and abs(reference - places.mean()) <= 2.0 * np.ptp(places):
        return Periods(name, places, reference, ticks | {reference: texts[-1]})
    if omits_one and not stated and np.allclose(steps, steps[0]):  # The first level, unnamed.
        reference = places.min() - steps[0]
        return Periods(name, places, reference, ticks | {reference: "ref."})
    return Periods(name, places, None, ticks)


def _by_shift(names: Sequence[str]) -> Periods | None:
    """A lead is an effect before the event. The first, if it alone is missing, is the reference."""
    variables, places = set(), []
    for name in names:
        kind, variable, count = (
            found.groups("1") if (found := _SHIFT.fullmatch(name)) else ("", name, "0")
        )
        variables.add(variable)
        places.append(float(-int(count) if kind == "lead" else int(count)))
    if len(variables) > 1:
        return None
    reference = -1.0 if set(range(int(min(places)), 1)) - set(places) == {-1} else None
    ticks = {at: f"{at:g}" for at in (*places, reference) if at is not None}
    return Periods(variables.pop(), np.array(places), reference, ticks, "Periods since ")
