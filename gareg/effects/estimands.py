"""Each estimand names its nuisances, and turns their residuals into a score ``b − θ·a``."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gareg.effects.learners import Nuisance
from gareg.effects.roles import Cast
from gareg.errors import GaregError
from gareg.support.arrays import Floats, Ints
from gareg.support.text import listing


@dataclass(frozen=True)
class ScoreParts:
    """One row for each effect: the two parts of its score, and what multiplies the error in it."""

    a: Floats
    b: Floats
    levers: Floats


@dataclass(frozen=True)
class Observed:
    """The cast, with the values of its response, treatments and instruments."""

    cast: Cast
    values: dict[int, Floats]

    def nuisance(
        self, column: int, given: str = "", others: Ints | None = None, **options: Any
    ) -> Nuisance:
        cast = self.cast
        keep = cast.keep if others is None else np.union1d(cast.keep, others)
        return Nuisance(
            cast.names[column] + given, column, self.values[column], cast.controls, keep, **options
        )


class Estimand(ABC):
    """A value of `estimand`."""

    name: ClassVar[str]
    instrumented: ClassVar[bool] = False
    needs_both_arms: ClassVar[bool] = True
    """Whether every row needs comparable ones in the other arm, and not just the treated."""

    def splitter(self, cast: Cast) -> int | None:
        """The binary column whose arms are fitted apart, if there is one."""
        return None

    def check(self, columns: Observed) -> None:
        """Refuse columns that do not suit this estimand."""
        return

    @abstractmethod
    def nuisances(self, columns: Observed) -> list[Nuisance]: ...

    @abstractmethod
    def parts(self, columns: Observed, residuals: Floats, clip: float) -> ScoreParts:
        """`residuals` has one row for each of the `nuisances`."""


class PartiallyLinear(Estimand):
    """The coefficient of each treatment, with the other treatments among its controls."""

    name = "partially linear"

    def nuisances(self, columns: Observed) -> list[Nuisance]:
        cast, found = columns.cast, []
        for j in cast.treatments.tolist():
            others = np.setdiff1d(cast.treatments, [j])
            given = f", for {cast.names[j]}" if len(others) else ""
            found += [
                columns.nuisance(cast.response, given, others),
                columns.nuisance(j, "", others),
            ]
        return found

    def parts(self, columns: Observed, residuals: Floats, clip: float) -> ScoreParts:
        y, d = residuals[::2], residuals[1::2]
        return ScoreParts(d * d, d * y, d)


class PartiallyLinearIV(Estimand):
    """The coefficient of one treatment, with one instrument."""

    name = "partially linear IV"
    instrumented = True

    def check(self, columns: Observed) -> None:
        cast = columns.cast
        if len(cast.treatments) != 1 or len(cast.instruments) != 1:
            raise GaregError(
                f"Cross-fitting takes one treatment column and one instrument, not "
                f"{len(cast.treatments)} and {len(cast.instruments)}. Leave out method and learner."
            )

    def nuisances(self, columns: Observed) -> list[Nuisance]:
        cast = columns.cast
        return [
            columns.nuisance(int(j)) for j in (cast.response, *cast.treatments, *cast.instruments)
        ]

    def parts(self, columns: Observed, residuals: Floats, clip: float) -> ScoreParts:
        y, d, z = residuals[:, None]
        return ScoreParts(z * d, z * y, z)


class ATE(Estimand):
    """The average effect of a binary treatment. The propensity is the first nuisance."""

    name = "ATE"

    def splitter(self, cast: Cast) -> int:
        return int(cast.treatments[0])

    def check(self, columns: Observed) -> None:
        cast, wanted = columns.cast, int(self.instrumented)
        if len(cast.instruments) != wanted:
            need = (
                "one binary instrument"
                if wanted
                else 'no instrument; for the compliers, use "late"'
            )
            raise GaregError(f"The {self.name} takes {need}.")
        remedy = "Compare it, as in I(x > 0), or leave estimand out for the partially linear effect"
        if len(cast.treatments) > 1:
            raise GaregError(
                f"The {self.name} needs one binary treatment, not the {len(cast.treatments)} "
                f"columns {listing(cast.named(cast.treatments))}. {remedy}."
            )
        for j in (*cast.treatments, *cast.instruments):
            values = columns.values[j]
            role = "treatment" if j in cast.treatments else "instrument"
            if np.any(values * (1.0 - values)):
                raise GaregError(
                    f"The {self.name} needs a binary {role} of 0 and 1, but {cast.names[j]!r} "
                    f"takes {len(np.unique(values)):,} values from {values.min():g} to "
                    f"{values.max():g}. {remedy}."
                )

    def _by_arm(self, columns: Observed, column: int, probability: bool = False) -> list[Nuisance]:
        name = columns.cast.names[self.splitter(columns.cast)]
        return [
            columns.nuisance(column, f" | {name} = {arm}", arm=arm, probability=probability)
            for arm in (0, 1)
        ]

    def nuisances(self, columns: Observed) -> list[Nuisance]:
        propensity = columns.nuisance(self.splitter(columns.cast), probability=True)
        return [propensity, *self._by_arm(columns, columns.cast.response)]

    def _arms(self, columns: Observed, residuals: Floats, clip: float) -> tuple[Floats, Floats]:
        """Each row's arm, and its clipped propensity."""
        t = columns.values[self.splitter(columns.cast)]
        return t, np.clip(t - residuals[0], clip, 1.0 - clip)

    def parts(self, columns: Observed, residuals: Floats, clip: float) -> ScoreParts:
        t, m = self._arms(columns, residuals, clip)
        contrast = _augmented(t, m, *residuals[1:3])
        levers = t / m - (1.0 - t) / (1.0 - m)
        return ScoreParts(np.ones((1, len(t))), contrast[None], levers[None])


def _augmented(t: Floats, m: Floats, untreated: Floats, treated: Floats) -> Floats:
    """The doubly robust contrast, from a variable's residuals under each arm's regression."""
    return untreated - treated + t * treated / m - (1.0 - t) * untreated / (1.0 - m)


class ATT(ATE):
    """The average effect on the treated."""

    name = "ATT"
    needs_both_arms = False

    def nuisances(self, columns: Observed) -> list[Nuisance]:
        return super().nuisances(columns)[:2]

    def parts(self, columns: Observed, residuals: Floats, clip: float) -> ScoreParts:
        t, m = self._arms(columns, residuals, clip)
        levers = t - (1.0 - t) * m / (1.0 - m)
        return ScoreParts(t[None], (levers * residuals[1])[None], levers[None])


class LATE(ATE):
    """The average effect on those whom a binary instrument moves."""

    name = "LATE"
    instrumented = True

    def splitter(self, cast: Cast) -> int:
        return int(cast.instruments[0])

    def nuisances(self, columns: Observed) -> list[Nuisance]:
        take_up = self._by_arm(columns, int(columns.cast.treatments[0]), probability=True)
        return super().nuisances(columns) + take_up

    def parts(self, columns: Observed, residuals: Floats, clip: float) -> ScoreParts:
        take_up = _augmented(*self._arms(columns, residuals, clip), *residuals[3:])
        return replace(super().parts(columns, residuals, clip), a=take_up[None])


ESTIMANDS: dict[str, Estimand] = {"ate": ATE(), "att": ATT(), "late": LATE()}
