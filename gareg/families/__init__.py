"""The families, and the strings that stand for them."""

from gareg.families.base import Family
from gareg.families.binary import Logit, Probit
from gareg.families.linear import Quantile, SquaredError
from gareg.families.poisson import Poisson
from gareg.support.checks import lookup

FAMILIES: dict[str, Family] = {
    "gaussian": SquaredError(),
    "logit": Logit(),
    "binomial": Logit(),
    "probit": Probit(),
    "poisson": Poisson(),
    "quantile": Quantile(),
}


def resolve_family(family: object) -> Family:
    """The family that the `family` argument names."""
    if isinstance(family, Family):
        return family
    return lookup("family", family, FAMILIES, "gareg.Quantile(tau)")


def restore_family(key: str, options: dict[str, float]) -> Family:
    """The family that a record describes."""
    return type(FAMILIES[key])(**options)
