"""Upper bounds on the error of new data. XHF is Xu, Hong and Fisher (arXiv 1609.03344)."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtri

from gareg.generalization.tails import Printed, Tail, resolve_tail
from gareg.results.records import Errors, Evidence, Sizes
from gareg.support.arrays import Floats
from gareg.support.checks import check_number
from gareg.support.text import counted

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


def held_out_bound(evidence: Sequence[Evidence], m: float, level: float) -> float:
    """The bound on the mean loss of `m` new units: the largest from any view of the losses."""
    return max(_bound_from(view, m / view.size, level) for view in evidence)


def _bound_from(view: Evidence, m: float, level: float) -> float:
    if not view.guarded:
        return view.mean * _ratio(view.kappa, view.count, m, level)
    # Beyond a fifth of the units seen, the guard would grow while the mean of new losses settles.
    sizes = {m, min(m, max(view.count / 5, 1.0))}
    return view.mean * min(_ratio(_guarded(view, each), view.count, each, level) for each in sizes)


def _guarded(view: Evidence, m: float) -> float:
    """κ, raised for its own error and for the chance that new units hold a loss larger than any."""
    n = view.count
    unseen = math.sqrt(view.kappa / n / (1.0 + n / m))
    # Both terms are asymptotic. In a few units they overstate a large κ and miss a small one.
    # The constants come from simulation.
    exponent = max((2.0 * view.doubt + 9.0 * unseen) * n / (n + 6), 12.0 / n)
    return view.kappa * math.exp(min(exponent, 50.0))


def _ratio(kappa: float, n: int, m: float, level: float) -> float:
    """A quantile of the ratio of two mean losses, matched to an F law on two moments."""
    kappa = max(kappa, 1e-12)
    new, seen = min(max(2.0 * m / kappa, 1.0), 1e7), min(max(2.0 * n / kappa, 2.0), 1e9)
    return float(fdtri(new, seen, level))


def inflation(h: Any, n: Any, eta: Any) -> Floats:
    """XHF's Lemma 1: the factor 1/(1 − sqrt ε) on the training error, or inf for no bound."""
    h = np.clip(h, 1.0, 1e300)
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
        if not sizes.averaged:
            return Bound(math.inf, math.inf, "validation has no folds to average over")
        n, m = sizes.split_train, sizes.split_test
        return self._bound(errors, errors.split_ete, sizes, n, m, sizes.splits)

    def _bound(
        self, errors: Errors, ete: float, sizes: Sizes, n: float, m: float, splits: int
    ) -> Bound:
        alpha = 1.0 - self.level
        if math.isinf(errors.h):
            return Bound(math.inf, math.inf, "no count of its parameters")
        factor = float(
            inflation(errors.h, n, 1.0 / n if self.as_published else ETA_SHARE * alpha / splits)
        )
        if math.isinf(factor):
            h = counted(round(errors.h, 1), "parameters")
            return Bound(factor, factor, f"{n:,.0f} training {sizes.unit} for {h}")
        if self.as_published:
            paper = Printed(m, alpha, sizes.loss_unit, splits > 1)
            return Bound(ete * factor, self.tail.printed(errors.losses, paper))
        delta = (1.0 - ETA_SHARE) * alpha
        return Bound(ete * factor, self.tail.slack(ete * factor, errors.losses, m, delta))


def new_count(sizes: Sizes, n_new: object) -> float:
    """The number of new units that `n_new` names. Infinity stands for the expected error."""
    if n_new is None:
        return sizes.new
    return math.inf if n_new == math.inf else check_number("n_new", n_new, 1, ends="[)")


def bounds(errors: Errors, sizes: Sizes, terms: Terms, n_new: object = None) -> dict[str, Bound]:
    """The four bounds of one model."""
    m = new_count(sizes, n_new)
    vc = terms.theorem_1(errors, sizes, min(m, 1e18))
    return {
        "heldout": Bound(held_out_bound(errors.evidence, m, terms.level)),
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
    """Why the held-out bound is wide, where that may surprise."""
    losses, notes = errors.losses, []
    kappa = losses.m2 * losses.count / max(losses.count - 1, 1)
    if kappa > 6.0:
        notes.append(
            f"The held-out losses have heavy tails (squared coefficient of variation {kappa:.1f}, "
            "against 2 for Gaussian errors). The held-out bound is wider for it."
        )
    if losses.count < 30:
        notes.append(
            f"The held-out bound rests on only {losses.count} {sizes.unit}, and is wider for it."
        )
    return notes
