"""Fingerprints that tell whether two fits used the same rows and the same splits."""

import hashlib

import numpy as np

from gareg.sample.memory import MemorySample
from gareg.sample.splits import Deal
from gareg.sample.stores import Store


def digest(*parts: object) -> str:
    """A short fingerprint of arrays and plain values."""
    hashed = hashlib.sha1(usedforsecurity=False)
    for part in parts:
        hashed.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:16]


def rows_key(store: Store) -> str:
    """Equal for fits that use the same values of the response, with the same weights."""
    sample = store.sample
    if isinstance(sample, MemorySample):
        return digest(sample.part.encoded.y, sample.part.weights)
    y = store.response((range(store.layout.size),))
    return digest(y.count, f"{y.mean[0]:.9e} {y.cross[0, 0]:.9e}")


def folds_key(stores: list[Store]) -> str:
    """Equal for fits whose splits hold out the same positions."""
    parts: list[object] = []
    for store in stores:
        layout, sample = store.layout, store.sample
        parts += [layout.labels, layout.split(0), layout.final]
        if isinstance(layout.labels, Deal) and isinstance(sample, MemorySample):
            parts.append(sample.part.clusters)
    return digest(*parts)
