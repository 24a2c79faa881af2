"""How well held-out probabilities tell events from non-events."""

from __future__ import annotations

import numpy as np

from gareg.results.records import Discrimination
from gareg.sample.group_sums import GroupSums
from gareg.support.arrays import Floats

_MOST_POINTS, _CALIBRATION_BINS = 1000, 10


def outcome_sums(probabilities: Floats, y: Floats, weights: Floats, exact: bool) -> GroupSums:
    """By probability: the sums of w, w·y, w·p and w·(y − p)², and the count of rows.

    Unless `exact`, probabilities whose log odds agree to three decimals share a group.
    """
    clipped = np.clip(probabilities, 1e-15, 1.0 - 1e-15)
    codes = np.rint((np.log(clipped / (1.0 - clipped)) + 40.0) * (1e10 if exact else 1e3))
    terms = [np.ones(len(y)), y, probabilities, np.square(y - probabilities)]
    return GroupSums.of(
        codes.astype(np.int64), np.column_stack([*(weights * t for t in terms), terms[0]])
    )


def discrimination(totals: GroupSums) -> Discrimination:
    """The area under the ROC curve, with ties counted as half; the Brier score; and two curves."""
    weight, events = totals.sums[::-1, :2].T
    true = np.append(0.0, events.cumsum()) / events.sum()
    false = np.append(0.0, (weight - events).cumsum()) / (weight - events).sum()
    shown = np.unique(
        (true + false).searchsorted(np.linspace(0.0, 2.0, _MOST_POINTS + 1)).clip(max=len(true) - 1)
    )
    rows = totals.sums[:, 4]
    count = min(_CALIBRATION_BINS, max(int(rows.sum()) // 30, 2))
    bins = GroupSums.of(
        ((rows.cumsum() - rows / 2.0) * count / rows.sum()).astype(np.intp), totals.sums
    ).sums
    return Discrimination(
        auc=float(np.diff(false) @ (true[1:] + true[:-1]) / 2.0),
        brier=float(totals.sums[:, 3].sum() / weight.sum()),
        roc=np.array([false[shown], true[shown]]),
        calibration=np.array([bins[:, 2] / bins[:, 0], bins[:, 1] / bins[:, 0], bins[:, 4]]),
    )
