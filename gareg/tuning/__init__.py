"""Rules that choose λ, and the strings that stand for them."""

from gareg.errors import GaregError
from gareg.families import Family
from gareg.penalties import PENALTIES
from gareg.penalties.base import Penalty
from gareg.support.checks import lookup
from gareg.tuning.plugin import Plugin
from gareg.tuning.rules import RULES, Rule

CHOICES: dict[str, Rule] = {rule.key: rule for rule in (*RULES, Plugin())}


def resolve_rule(select: object, penalty: Penalty, family: Family) -> Rule:
    """The rule that the `select` argument names, if it suits the penalty and the family."""
    rule = select if isinstance(select, Rule) else lookup("select", select, CHOICES, "Plugin(...)")
    if rule.key in penalty.rules and rule.suits(family):
        return rule
    rules = ", ".join(repr(key) for key in penalty.rules if CHOICES[key].suits(family))
    if not rule.suits(family):
        raise GaregError(
            f"select={rule.key!r} does not go with the {family.key} family, which takes {rules}."
        )
    offered = {
        key: each for key, each in PENALTIES.items() if family.quadratic or each.every_family
    }
    penalties = ", ".join(repr(key) for key, each in offered.items() if rule.key in each.rules)
    name = "an unpenalized fit" if penalty.parameter == "none" else f"the penalty {penalty.name}"
    raise GaregError(
        f"select={rule.key!r} does not go with {name}, which takes {rules}. "
        f"It goes with {penalties}."
    )
