"""Fingerprints that tell whether two fits used the same rows and the same splits."""

import hashlib
from collections.abc import Sequence

import numpy as np

from gareg.sample.layouts import Layout
from gareg.sample.roster import Roster
from gareg.sample.stores import Store


def digest(*parts: object) -> str:
    """A short fingerprint of arrays and plain values."""
    hashed = hashlib.sha1(usedforsecurity=False)
    for part in parts:
        hashed.update(
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode()
        )
    return hashed.hexdigest()[:16]


def rows_key(store: Store) -> str:
    """Equal for fits that use the same values of the response, with the same weights."""
    if (part := store.sample.part) is not None:
        return digest(part.matrix.y, part.keys.weights)
    y = store.response((range(store.layout.size),))
    return "lazy:" + digest(y.count, f"{y.mean[0]:.9e} {y.cross[0, 0]:.9e}")


def folds_key(roster: Roster, layouts: Sequence[Layout]) -> str:
    """Equal for fits whose splits hold out the same positions. Only like prefixes compare."""
    parts: list[object] = []
    for layout in layouts:
        parts += [layout.size, layout.split(0), layout.final]
        if roster.index is None:
            parts += [layout.label, roster.units]
        else:
            blocks = layout.label(np.arange(roster.n), roster.keys)
            parts.append(blocks.astype(np.min_scalar_type(layout.size)))
    return ("lazy:" if roster.index is None else "rows:") + digest(*parts)
