"""Penalized regression from a formula, with honest out-of-sample errors and bounds."""

from gareg import simulate
from gareg.api import fit
from gareg.assessment import Assessment, assess
from gareg.comparison import Comparison, compare
from gareg.effects.effect import effect
from gareg.effects.results import EffectResults
from gareg.errors import GaregError, GaregWarning
from gareg.generalization.tails import Bounded, Heavy
from gareg.loading import load
from gareg.optimal import OptimalK, optimal_k
from gareg.penalties.bridge import Bridge
from gareg.penalties.group import Group
from gareg.penalties.lasso import ConstrainedLasso, ElasticNet, Lasso
from gareg.results import Results
from gareg.runtime import show_progress
from gareg.splits import Holdout, KFold, Rolling
from gareg.tuning.plugin import Plugin

__all__ = [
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
    "OptimalK",
    "Plugin",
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
