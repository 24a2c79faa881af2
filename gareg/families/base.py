"""What a family is: a loss of the response and a linear index, and the link to the mean."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gareg.support.arrays import Floats


@dataclass(frozen=True)
class Response:
    """What a family checks of the response: its name, its range, and that of any offset."""

    name: str
    low: float
    high: float
    offsets: tuple[float, float] = (0.0, 0.0)


class Family(ABC):
    """A loss. Arrays broadcast, so `index` may hold one row for each of several models."""

    key: ClassVar[str]
    """The value of `family`, and what a saved fit calls it."""
    name: ClassVar[str]
    """The heading of the unpenalized fit."""
    loss_name: ClassVar[str] = "deviance"
    ratio_name: ClassVar[str] = ""
    """What the exponential of a coefficient is called, if it has a name."""
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    """The range of the mean."""
    quadratic: ClassVar[bool] = False
    """Whether the loss is squared error, which block moments can fit."""
    smooth: ClassVar[bool] = True
    absorbs: ClassVar[bool] = False
    """Whether fixed effects can be estimated without biasing the slopes."""

    @property
    def description(self) -> str:
        return self.key

    @property
    def linear(self) -> bool:
        """Whether the index is in the units of the response."""
        return self.limits == (-np.inf, np.inf)

    @property
    def binary(self) -> bool:
        return self.limits == (0.0, 1.0)

    @property
    def counts(self) -> bool:
        return self.limits == (0.0, np.inf)

    def mean(self, index: Floats) -> Floats:
        """The inverse link."""
        return index

    def link(self, mean: Floats) -> Floats:
        return mean

    @abstractmethod
    def loss(self, y: Floats, index: Floats) -> Floats:
        """Each row's loss."""

    @abstractmethod
    def pull(self, y: Floats, index: Floats) -> Floats:
        """Minus half the loss's derivative in the index: for squared error, the residual."""

    @abstractmethod
    def curvature(self, y: Floats, index: Floats) -> Floats:
        """Half the loss's second derivative in the index."""

    def unit(self, mean: float, variance: float) -> float:
        """What the loss is divided by so that λ has no units, from the response's moments."""
        return 1.0

    def constant(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        """The index of the constant-only model on these rows."""
        low, high = self.limits
        mean = np.average(y, weights=weights, keepdims=True).clip(low + 1e-300, high - 1e-16)
        index = offset + self.link(mean) - np.average(offset, weights=weights)
        for _ in range(100 if np.ptp(offset) else 0):
            step = weights @ self.pull(y, index) / (weights @ self.curvature(y, index) + 1e-300)
            index += step if self.linear else np.clip(step, -1.0, 1.0)
            if self.linear or abs(step) < 1e-12:
                break
        return index

    def misfit(self, ete: Floats) -> Floats:
        """The exponential of −2·(log-likelihood)/n, up to a factor; here with a free scale."""
        return np.maximum(ete, 1e-14)

    def check(self, response: Response) -> None:
        """Refuse a response or an offset outside this family's range."""
        return
