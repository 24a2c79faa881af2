"""Penalized regression from a formula, with honest out-of-sample errors and bounds."""

from importlib import import_module
from typing import TYPE_CHECKING

from gareg import simulate
from gareg.api.assess import assess
from gareg.api.compare import Comparison, compare
from gareg.api.effect import effect
from gareg.api.fit import fit
from gareg.api.load import load
from gareg.api.optimal_k import OptimalK, optimal_k
from gareg.effects.covariances import HAC
from gareg.errors import GaregError, GaregWarning
from gareg.families import Quantile
from gareg.generalization.tails import Bounded, Heavy
from gareg.penalties.bridge import Bridge
from gareg.penalties.folded import MCP, SCAD
from gareg.penalties.group import Group
from gareg.penalties.lasso import ConstrainedLasso, ElasticNet, Lasso
from gareg.report.markup import Latex
from gareg.results.assessment import Assessment
from gareg.results.effect import EffectResults
from gareg.results.fit import Results
from gareg.sample.schemes import Holdout, KFold, Rolling
from gareg.support.progress import show_progress
from gareg.tuning.plugin import Plugin

__all__ = [
    "HAC",
    "MCP",
    "SCAD",
    "Assessment",
    "Bounded",
    "Bridge",
    "Comparison",
    "ConstrainedLasso",
    "EffectResults",
    "ElasticNet",
    "GaregError",
    "GaregWarning",
    "Group",
    "Heavy",
    "Holdout",
    "KFold",
    "Lasso",
    "Latex",
    "OptimalK",
    "Plugin",
    "Quantile",
    "Results",
    "Rolling",
    "assess",
    "compare",
    "effect",
    "fit",
    "load",
    "optimal_k",
    "show_progress",
    "simulate",
]

if TYPE_CHECKING:
    from gareg import sklearn as sklearn
else:

    def __getattr__(name: str) -> object:
        if name == "sklearn":  # On first use, since scikit-learn is optional and slow to import.
            return import_module("gareg.sklearn")
        raise AttributeError(f"module 'gareg' has no attribute {name!r}")
