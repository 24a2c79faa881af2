"""Upper bounds on the error of new data. XHF is Xu, Hong and Fisher (arXiv 1609.03344)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtri

from gareg.generalization.tails import Printed, Tail, resolve_tail
from gareg.results.records import Errors, Losses, Sizes
from gareg.support.arrays import Floats
from gareg.support.checks import check_number

ETA_SHARE = 0.2
"""The share of 1 − level spent on the population bound; the slack gets the rest."""


@dataclass(frozen=True)
class Bound:
    """A bound of `population` + `slack`; infinite, with the `reason`, where there is none."""

    population: float
    slack: float = 0.0
    reason: str = ""

    @property
    def value(self) -> float:
        return self.population + self.slack


def held_out_bound(losses: Losses, m: float, level: float) -> float:
    """The ratio of two mean losses, matched to an F law on two moments."""
    n, m2, m3, m4 = losses.count, losses.m2, losses.m3, losses.m4
    kappa = 2.0
    if m2 > 0.0:
        # The relative standard error of m2; three of them guard against unseen tails.
        r = math.sqrt(max(m4 - m2**2 - 4.0 * m2 * m3 + 4.0 * m2**3, 0.0) / n) / m2
        kappa = max(2.0, m2 * n / max(n - 1, 1) * math.exp(min(3.0 * r, 50.0)))
    new, seen = min(max(2.0 * m / kappa, 1.0), 1e7), max(2.0, 2.0 * n / kappa)
    return losses.mean * float(fdtri(new, seen, level))


def inflation(h: Any, n: Any, eta: Any) -> Floats:
    """XHF's Lemma 1: the factor 1/(1 − sqrt ε) on the training error, or inf for no bound."""
    h = np.maximum(h, 1.0)
    # ε falls below 1 again for large h, so h ≥ n must be ruled out first.
    epsilon = np.where(h < n, (h * np.log(n / h) + h - np.log(eta)) / n, 1.0)
    with np.errstate(divide="ignore"):
        return 1.0 / (1.0 - np.sqrt(np.minimum(epsilon, 1.0)))


@dataclass(frozen=True)
class Terms:
    """The confidence level, the tail and the version of the formulas."""

    level: float
    tail: Tail
    as_published: bool

    @staticmethod
    def of(level: object, tail: object = "variance", as_published: bool = False) -> Terms:
        return Terms(check_number("level", level, 0, 1), resolve_tail(tail), bool(as_published))

    def theorem_1(self, errors: Errors, sizes: Sizes, m: float) -> Bound:
        """The VC-type bound on `m` new units, from the reported model's training error."""
        return self._bound(errors, errors.ete, sizes, sizes.train, m, 1)

    def theorem_2(self, errors: Errors, sizes: Sizes) -> Bound:
        """The VC-type bound on the cross-validation error, from the folds' training errors."""
        if sizes.kind == "validation":
            return Bound(math.inf, math.inf, "validation has no folds to average over")
        n, m = sizes.split_train, sizes.split_test
        return self._bound(errors, errors.split_ete, sizes, n, m, sizes.splits)

    def _bound(
        self, errors: Errors, ete: float, sizes: Sizes, n: float, m: float, splits: int
    ) -> Bound:
        alpha = 1.0 - self.level
        factor = float(
            inflation(errors.h, n, 1.0 / n if self.as_published else ETA_SHARE * alpha / splits)
        )
        if math.isinf(factor):
            h = f"{errors.h:,.1f}".removesuffix(".0")
            return Bound(factor, factor, f"{n:,.0f} training {sizes.unit} for {h} parameters")
        if self.as_published:
            paper = Printed(m, alpha, sizes.y_scale**2, splits > 1)
            return Bound(ete * factor, self.tail.printed(errors.losses, paper))
        delta = (1.0 - ETA_SHARE) * alpha
        return Bound(ete * factor, self.tail.slack(ete * factor, errors.losses, m, delta))


def bounds(errors: Errors, sizes: Sizes, terms: Terms, n_new: object = None) -> dict[str, Bound]:
    """The four bounds of one model."""
    m = sizes.new if n_new is None else check_number("n_new", n_new, 1, ends="[)")
    vc = terms.theorem_1(errors, sizes, m)
    return {
        "heldout": Bound(held_out_bound(errors.losses, m, terms.level)),
        "vc": vc,
        "vc_cv": terms.theorem_2(errors, sizes),
        "population": Bound(vc.population, reason=vc.reason),
    }


def bounds_frame(
    models: Mapping[str, Errors], sizes: Sizes, terms: Terms, n_new: object = None
) -> pd.DataFrame:
    """One column per model. ``attrs["reasons"][column][row]`` says why a bound is infinite."""
    found = {name: bounds(errors, sizes, terms, n_new) for name, errors in models.items()}
    frame = pd.DataFrame(
        {name: {row: bound.value for row, bound in rows.items()} for name, rows in found.items()}
    )
    frame.attrs["reasons"] = {
        name: {row: bound.reason for row, bound in rows.items() if bound.reason}
        for name, rows in found.items()
    }
    return labelled(frame, terms)


def labelled(frame: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    """Mark a table that uses the printed formulas, so that it shows wherever it is printed."""
    frame.attrs["as_published"] = terms.as_published
    frame.columns.name = "as published" if terms.as_published else None
    return frame


def cautions(errors: Errors, sizes: Sizes) -> list[str]:
    """When the held-out bound is known to cover less than it says."""
    losses, notes = errors.losses, []
    kappa = losses.m2 * losses.count / max(losses.count - 1, 1)
    if kappa > 6.0:
        notes.append(
            f"The held-out losses have heavy tails (squared coefficient of variation {kappa:.1f}, "
            "against 2 for Gaussian errors), so the held-out bound may cover less than stated."
        )
    if losses.count < 30:
        notes.append(
            f"The held-out bound rests on only {losses.count} {sizes.unit}, so it is rough."
        )
    if sizes.kind == "rolling":
        notes.append("The bounds assume independent errors, which a time series may not have.")
    return notes
