"""One step for each older version of the file format, to the next. They work on the JSON data."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gareg.generalization.losses import evidence_of
from gareg.results.codec import decode, encode
from gareg.results.records import Evidence, Losses
from gareg.support.arrays import Floats

_PARTIAL_BOUND = (
    "This fit was saved in format version 1, so its held-out bound reads the held-out rows alone, "
    "without the training rows' tails or the dependence over time. Refit for the whole bound."
)


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    upgrade = _fit if content["kind"] == "fit" else _effect
    return content | {"record": upgrade(content["record"])}


def _fit(record: dict[str, Any]) -> dict[str, Any]:
    about, sizes, gaps = record["about"], record["sizes"], record["gaps"]
    partial = [] if sizes["kind"] == "folds" else [_PARTIAL_BOUND]
    within = (
        any("within-group error" in note for note in about["notes"])
        and about["cluster"] is not None
    )
    about = about | {"event": None, "offsets": [], "family": "gaussian", "family_options": {}}
    about |= {"timing": None, "within": within, "notes": [*about["notes"], *partial]}
    by_split = gaps | {name: gaps[f"split_{name}"] for name in ("rho", "rows", "columns")}
    return record | {
        "about": about,
        "model": _errors(record["model"]),
        "baseline": _errors(record["baseline"]),
        "sizes": sizes | {"loss_unit": float(sizes["y_scale"]) ** 2},
        "gaps": gaps | {"by_split": by_split, "evidence": [], "difference_se": None},
        "effects": [_effects(each, i, about["nobs"]) for i, each in enumerate(record["effects"])],
    }


def _errors(fit: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has one view of the losses: that of the held-out rows or clusters."""
    evidence = evidence_of(decode(fit["losses"], Losses))
    return fit | {
        "train_null": fit["train_variance"],
        "test_null": fit["test_variance"],
        "evidence": [encode(evidence, Evidence)],
    }


def _effects(effects: dict[str, Any], place: int, rows: int) -> dict[str, Any]:
    """Raising one connected set's first effects, and lowering its second, changes no fit."""
    components = decode(effects["components"], Floats).astype(float)
    arbitrary = components[:, None] * {0: 1.0, 1: -1.0}.get(place, 0.0)
    leverage = np.full(len(components), len(components) / rows)
    return effects | {
        "columns": [effects["name"]],
        "arbitrary": encode(arbitrary, Floats),
        "leverage": encode(leverage, Floats),
    }


def _effect(record: dict[str, Any]) -> dict[str, Any]:
    clustered, df = (
        record["clusters"] is not None,
        np.full(len(record["names"]), float(record["df"])),
    )
    weak = min(map(float, record["first_stage"]), default=math.inf) < 10.0
    identification: dict[str, Any] = record | {"weak": weak, "hansen": None, "null_scores": []}
    return record | {
        "event": None,
        "family": "gaussian",
        "covariance": "clustered" if clustered else "robust",
        "conventional": True,
        "estimate": record | {"df": encode(df, Floats)},
        "all_controls": None,
        "cluster": [record["cluster"]] if clustered else [],
        "clusters": [record["clusters"]] if clustered else [],
        "time": None,
        "identification": identification if record["instruments"] else None,
        "cross_fitting": None,
    }


MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {1: from_version_1}
