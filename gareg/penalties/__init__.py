"""The penalties, and the strings that stand for them."""

from gareg.errors import GaregError
from gareg.families import Family, SquaredError
from gareg.penalties.base import Penalty
from gareg.penalties.folded import MCP, SCAD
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
    "scad": SCAD(),
    "mcp": MCP(),
    "ols": OLS(),
    "none": OLS(),
    "fsr": FSR(),
}


def resolve_penalty(penalty: object, family: Family = SquaredError()) -> Penalty:  # noqa: B008
    """The penalty that `fit`'s argument names, if it suits the family."""
    objects = "an object such as gareg.ElasticNet(0.9) or gareg.Bridge(1.5)"
    found = (
        penalty if isinstance(penalty, Penalty) else lookup("penalty", penalty, PENALTIES, objects)
    )
    if not (family.quadratic or found.every_family):
        suited = ", ".join(
            repr(key) for key, each in PENALTIES.items() if each.every_family and key != "ols"
        )
        raise GaregError(
            f"The penalty {found.name} is for least squares alone. The {family.key} family takes "
            f"{suited}."
        )
    return found
