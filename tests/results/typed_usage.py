"""What a user's type checker sees. mypy reads this file, and fails on an ignore that is unused."""

from typing import assert_type

import pandas as pd
from matplotlib.axes import Axes

import gareg
from gareg.report.summary import Summary


def known_types(data: pd.DataFrame) -> None:
    results = gareg.fit("y ~ .", data)
    assert_type(results, gareg.Results)
    assert_type(results.params, pd.Series)
    assert_type(results.baseline.ege, float)
    assert_type(results.selected, list[str])
    assert_type(results.summary(), Summary)
    assert_type(results.summary().as_latex(), str)
    assert_type(results.predict(data), pd.Series)
    assert_type(results.predict(data, interval=0.9), pd.DataFrame)
    assert_type(results.plot("cv"), Axes)
    assert_type(gareg.effect("y ~ .", data, "d").bse, pd.Series)
    assert_type(gareg.compare([results]).to_frame(), pd.DataFrame)
    assert_type(gareg.load("fit.json"), gareg.Results | gareg.EffectResults | gareg.Assessment)


def mistakes(results: gareg.Results, effects: gareg.EffectResults) -> list[object]:
    return [
        results.parmas,  # type: ignore[attr-defined]
        results.bse,  # type: ignore[attr-defined]
        results.baseline.parmas,  # type: ignore[attr-defined]
        results.summary().as_latx,  # type: ignore[attr-defined]
        results.summary(digits="4"),  # type: ignore[arg-type]
        effects.parmas,  # type: ignore[attr-defined]
        gareg.fti,  # type: ignore[attr-defined]
    ]
