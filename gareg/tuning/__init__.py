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
    if rule.key not in penalty.rules:
        suited = [name for name, other in PENALTIES.items() if rule.key in other.rules]
        raise GaregError(
            f"select={rule.key!r} does not go with the penalty {penalty.name}, which takes "
            f"{', '.join(map(repr, penalty.rules))}. It goes with {', '.join(map(repr, suited))}."
        )
    if not rule.suits(family):
        suited = [key for key in penalty.rules if CHOICES[key].suits(family)]
        raise GaregError(
            f"select={rule.key!r} does not go with the {family.key} family, which takes "
            f"{', '.join(map(repr, suited))}."
        )
    return rule
