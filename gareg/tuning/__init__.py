"""Rules that choose λ, and the strings that stand for them."""

from gareg.errors import GaregError
from gareg.penalties import PENALTIES
from gareg.penalties.base import Penalty
from gareg.support.checks import lookup
from gareg.tuning.plugin import Plugin
from gareg.tuning.rules import RULES, Rule

CHOICES: dict[str, Rule | Plugin] = {**{rule.key: rule for rule in RULES}, "plugin": Plugin()}


def resolve_rule(select: object, penalty: Penalty) -> Rule | Plugin:
    """The rule that the `select` argument names, if it suits the penalty."""
    rule = (
        select if isinstance(select, Plugin) else lookup("select", select, CHOICES, "Plugin(...)")
    )
    if rule.key not in penalty.rules:
        suited = [name for name, other in PENALTIES.items() if rule.key in other.rules]
        raise GaregError(
            f"select={rule.key!r} does not go with the penalty {penalty.name}, which takes "
            f"{', '.join(map(repr, penalty.rules))}. It goes with {', '.join(map(repr, suited))}."
        )
    return rule
