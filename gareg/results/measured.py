"""The errors that a fit, its baseline and an assessment all show."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from gareg.errors import GaregError
from gareg.results.records import Discrimination, Errors
from gareg.results.rows import RowValues
from gareg.sample.layouts import within
from gareg.support.arrays import Ints


class Measured(ABC):
    """One model's errors on training rows and on held-out rows, in the loss's units."""

    @property
    @abstractmethod
    def _errors(self) -> Errors: ...

    @property
    @abstractmethod
    def _row_values(self) -> RowValues | None: ...

    @property
    @abstractmethod
    def _events(self) -> Discrimination | None: ...

    _which = 0

    @property
    def ete(self) -> float:
        """Empirical training error: the mean loss on the training rows."""
        return self._errors.ete

    @property
    def ege(self) -> float:
        """Empirical generalization error: the mean loss of rows with no part in their fit."""
        return self._errors.ege

    @property
    def rsquared(self) -> float:
        """R² on the training rows."""
        return self._errors.rsquared

    @property
    def rsquared_oos(self) -> float:
        """R² on the held-out rows."""
        return self._errors.rsquared_oos

    @property
    def gr2(self) -> float:
        """Generalized R²: the product of `rsquared` and `rsquared_oos`."""
        return self._errors.gr2

    @property
    def auc_oos(self) -> float | None:
        """For a binary response, the area under the ROC curve of the held-out probabilities."""
        return self._events.auc if self._events else None

    @property
    def brier_oos(self) -> float | None:
        """For a binary response, the mean squared error of the held-out probabilities."""
        return self._events.brier if self._events else None

    @property
    def resid_oos(self) -> pd.Series:
        """y less its held-out prediction (first repeat); NaN for rows never scored."""
        return self._rows.series(self._rows.held_out.residuals[self._which])

    @property
    def folds(self) -> pd.Series:
        """Each row's fold (first repeat) or period, from 0. Under validation, 0 is training."""
        rows = self._rows
        return rows.series(rows.layout.shown(rows.blocks, rows.keys))

    def splits(self) -> list[tuple[Ints, Ints]]:
        """The scored (train, test) positions in the data, as scikit-learn's `cv` takes them.

        With repeated folds these are the first repeat's. A test frame's rows follow the data's.

        Examples
        --------
        >>> import gareg, statsmodels.api as sm
        >>> data = sm.datasets.engel.load_pandas().data
        >>> [len(test) for _, test in gareg.fit("foodexp ~ income", data, cv=5).splits()]
        [47, 47, 47, 47, 47]
        """
        rows = self._rows
        positions, blocks = np.flatnonzero(rows.used), rows.blocks
        scored = ~np.isnan(rows.held_out.residuals[0])
        sides = ((within(blocks, s.train), within(blocks, (s.test,))) for s in rows.layout.splits)
        return [(positions[train], positions[test & scored]) for train, test in sides]

    @property
    def _rows(self) -> RowValues:
        if (rows := self._row_values) is None:
            raise GaregError(
                "This result holds no rows: it was loaded from a file, or made from a Dask "
                "DataFrame. Fit it again in memory, or call predict(data)."
            )
        return rows
