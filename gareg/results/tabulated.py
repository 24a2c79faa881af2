"""maketables' plug-in protocol."""


class Tabulated:
    """Lets maketables put a result in its tables."""
