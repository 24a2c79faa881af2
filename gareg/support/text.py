"""Numbers and names in sentences."""

from collections.abc import Iterable


def listing(names: Iterable[object], most: int | None = 3) -> str:
    """The first `most` names, and how many more there are."""
    every = list(names)
    shown = every[:most]
    more = f" and {len(every) - len(shown):,} more" if len(every) > len(shown) else ""
    return ", ".join(map(str, shown)) + more


def counted(number: float, plural: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,.10g} {plural.removesuffix('s') if number == 1 else plural}"
