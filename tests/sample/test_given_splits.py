"""Splitters that read the response, or hold a label for each row of the data."""

import numpy as np
from datasets import linear
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

import gareg


def test_a_stratified_splitter_sees_the_response():
    data = linear(100, 2).assign(y=np.arange(100) < 20)
    results = gareg.fit("y ~ .", data, "none", family="logit", cv=StratifiedKFold(5))
    assert data.y.groupby(results.folds).sum().tolist() == [4] * 5


def test_predefined_labels_follow_their_rows_past_a_gap():
    data, labels = linear(60, 2), np.arange(60) % 3
    data.loc[7, "x0"] = np.nan
    assert gareg.fit("y ~ .", data, cv=PredefinedSplit(labels)).folds.tolist() == [
        *np.delete(labels, 7)
    ]
