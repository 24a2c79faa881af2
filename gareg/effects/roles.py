"""The part that each column plays, and whether the data identify the effects."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gareg.effects.regressions import Regressions
from gareg.errors import GaregError
from gareg.sample.base import Sample
from gareg.support.arrays import Ints
from gareg.support.text import listing


@dataclass(frozen=True)
class Cast:
    """The design's columns, by the part they play. `names` ends with the response."""

    names: tuple[str, ...]
    treatments: Ints
    instruments: Ints
    kept_instruments: Ints
    controls: Ints
    keep: Ints
    notes: tuple[str, ...]

    @staticmethod
    def of(sample: Sample) -> Cast:
        design, asked = sample.design, sample.settled.request.roles
        roles, names = design.roles, (*design.columns, design.response)
        assert roles is not None
        assert asked is not None
        if not len(roles.treatments):
            raise GaregError(
                f"The treatment {asked.treatments[0]!r} has one level only. Check the rows."
            )
        return Cast(
            names,
            roles.treatments,
            roles.instruments,
            roles.kept_instruments,
            roles.candidates,
            roles.keep,
            roles.notes,
        )

    @property
    def response(self) -> int:
        return len(self.names) - 1

    def named(self, columns: Ints) -> tuple[str, ...]:
        return tuple(self.names[j] for j in columns)

    def every_control(self, data: Regressions) -> Ints | None:
        """All the candidates, if the rows can bear them."""
        fits = len(self.controls) + max(len(self.treatments), len(self.instruments)) < data.free
        return self.controls if fits and data.problem.gram is not None else None

    def spanning_controls(self, data: Regressions) -> Ints:
        """The candidates that a treatment or instrument must vary apart from."""
        every = self.every_control(data)
        return self.controls[:0] if every is None else every

    def identified(self, data: Regressions) -> Cast:
        """This cast less any reference levels that the rest span, unless it is not identified."""
        sample, cast = data.store.sample, self
        assert sample.design.roles is not None
        controls = self.spanning_controls(data)
        references = sample.design.roles.references
        if len(references):
            order = np.concatenate(
                [controls, np.setdiff1d(self.treatments, references), references]
            )
            spanned = np.setdiff1d(references, data.independent(order))
            if 0 < len(spanned) < len(self.treatments):
                names = listing(self.named(spanned))
                note = f"Effects are relative to {names}, which the other terms span."
                cast = replace(
                    self,
                    treatments=np.setdiff1d(self.treatments, spanned),
                    notes=(*self.notes, note),
                )
        cast._check_counts(sample)
        cast.check_varies(data, cast.treatments, controls)
        return cast

    def _check_counts(self, sample: Sample) -> None:
        count = len(self.treatments)
        roster = sample.roster
        asked = sample.settled.request.roles
        if asked and asked.instruments and len(self.instruments) < count:
            raise GaregError(
                f"{count} treatment columns need at least as many instrument columns, but there "
                f"are {len(self.instruments)}. Add instruments, or move exogenous terms to keep."
            )
        for units, too_few in (roster.units, count), (roster.crossed, 1):
            if units and units.cluster is not None and units.count <= too_few:
                raise GaregError(
                    f"Clustered errors for {count} treatment columns need more than the {units}. "
                    "Cluster on a finer column."
                )

    def check_varies(self, data: Regressions, columns: Ints, controls: Ints) -> None:
        """Refuse a treatment or instrument that has no variation of its own."""
        spanned = np.setdiff1d(columns, data.independent(np.concatenate([controls, columns])))
        if not len(spanned):
            return
        j = spanned[0]
        role = "treatment" if j in self.treatments else "instrument"
        remedy = "Drop those that reproduce it"
        if data.scaling.inverse[j] == 0.0 and data.store.sample.roster.absorbed:
            cause = "is spanned by the fixed effects"
            remedy = (
                "Absorb effects within which it varies; or, if it is one level of a factor, such "
                "as the never treated, recode that level as the reference"
            )
        elif data.scaling.inverse[j] == 0.0:
            cause, remedy = "is constant", "Check the rows in use"
        elif data.problem.diagonal[j] == 0.0:
            cause = "is spanned by the controls in keep"
        elif j not in data.independent(columns):
            cause, remedy = f"is spanned by the other {role}s", "Drop one of them"
        else:
            slopes = np.abs(data.residuals(data.variables([j]), controls)[0, controls])
            cause = f"is spanned by the controls, chiefly {self.names[controls[slopes.argmax()]]!r}"
        raise GaregError(
            f"The {role} {self.names[j]!r} {cause}, so the effect is not identified. {remedy}."
        )
