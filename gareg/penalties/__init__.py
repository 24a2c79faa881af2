"""The penalties, and the strings that stand for them."""

from gareg.penalties.base import Penalty
from gareg.penalties.group import Group
from gareg.penalties.lasso import AdaptiveLasso, ElasticNet, Lasso, PostLasso, SqrtLasso
from gareg.penalties.ridge import Ridge
from gareg.penalties.subsets import L0
from gareg.penalties.unpenalized import FSR, OLS
from gareg.support.checks import lookup

PENALTIES: dict[str, Penalty] = {
    "l1": Lasso(),
    "lasso": Lasso(),
    "l2": Ridge(),
    "ridge": Ridge(),
    "elastic_net": ElasticNet(),
    "l0": L0(),
    "group": Group(),
    "sqrt": SqrtLasso(),
    "adaptive": AdaptiveLasso(),
    "post_l1": PostLasso(),
    "ols": OLS(),
    "fsr": FSR(),
}


def resolve_penalty(penalty: object) -> Penalty:
    """The penalty that `fit`'s argument names."""
    if isinstance(penalty, Penalty):
        return penalty
    objects = "an object such as gareg.ElasticNet(0.9) or gareg.Bridge(1.5)"
    return lookup("penalty", penalty, PENALTIES, objects)
