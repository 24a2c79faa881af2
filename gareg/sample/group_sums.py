"""Sums within clusters, periods or other groups."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gareg.support.arrays import Floats, Ints


def adder(codes: Ints, size: int, factors: Floats) -> Any:
    """The sparse matrix that sums ``factors·rows`` within each of `size` groups."""
    return sparse.csc_array((factors, codes, np.arange(len(codes) + 1)), (size, len(codes)))


def renumber(codes: Ints) -> tuple[Ints, Ints]:
    """The distinct codes, in order, and each row's place among them."""
    if codes.max(initial=0) > 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    present = np.bincount(codes) > 0
    return present.nonzero()[0], (present.cumsum() - 1)[codes]


@dataclass(frozen=True)
class GroupSums:
    """One row of sums for each of the groups `codes`. They merge across chunks of rows."""

    codes: Ints
    sums: Floats

    @staticmethod
    def of(codes: Ints, values: Floats) -> GroupSums:
        distinct, place = renumber(codes)
        return GroupSums(distinct, adder(place, len(distinct), np.ones(len(codes))) @ values)

    def __add__(self, other: GroupSums) -> GroupSums:
        codes = np.concatenate([self.codes, other.codes])
        return GroupSums.of(codes, np.concatenate([self.sums, other.sums]))
