"""Records as strict JSON data. Decoding builds only the types that the records declare."""

from __future__ import annotations

import base64
import dataclasses
import math
import types
import typing
from functools import cache
from typing import Any

import numpy as np

from gareg.formula.saving import pack, unpack


def encode(value: Any, kind: Any) -> Any:
    """`value`, of the declared type `kind`, as strict JSON data."""
    origin, args = typing.get_origin(kind) or kind, typing.get_args(kind)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return {name: encode(getattr(value, name), part) for name, part in _fields(kind).items()}
    if origin is types.UnionType:
        return None if value is None else encode(value, args[0])
    if origin is tuple:
        return [encode(item, args[0]) for item in value]
    if origin is dict:
        return {key: encode(item, args[1]) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return _encode_array(value)
    if kind is float:
        return float(value) if math.isfinite(value) else str(float(value))
    return pack(value) if kind is Any else kind(value)


def decode(data: Any, kind: Any) -> Any:
    """The inverse of `encode`. Data of another shape raises."""
    origin, args = typing.get_origin(kind) or kind, typing.get_args(kind)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        # A field that the data lack takes its default, if it has one.
        fields = _fields(kind).items()
        return kind(**{name: decode(data[name], part) for name, part in fields if name in data})
    if origin is types.UnionType:
        return None if data is None else decode(data, args[0])
    if origin is tuple:
        return tuple(decode(item, args[0]) for item in _checked(data, list))
    if origin is dict:
        return {key: decode(item, args[1]) for key, item in _checked(data, dict).items()}
    if kind in (float, int, str, bool):
        return float(data) if kind is float else _checked(data, kind)
    return unpack(data) if kind is Any else _decode_array(data)


@cache
def _fields(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _checked(data: Any, kind: type) -> Any:
    if type(data) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {data!r:.40}")
    return data


_DTYPES = {"float": "<f8", "int": "<i8"}


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    """A vector stays readable. A matrix can be a whole path, for which text is slow and large."""
    name = "float" if array.dtype.kind == "f" else "int"
    if array.ndim == 1 and np.isfinite(array).all():
        return {"type": name, "values": array.tolist()}
    raw = base64.b64encode(array.astype(_DTYPES[name]).tobytes()).decode()
    return {"type": name, "shape": list(array.shape), "base64": raw}


def _decode_array(data: dict[str, Any]) -> np.ndarray:
    dtype = _DTYPES[data["type"]]
    if "values" in data:
        return np.array(_checked(data["values"], list), dtype)
    return np.frombuffer(base64.b64decode(data["base64"]), dtype).reshape(data["shape"]).copy()
