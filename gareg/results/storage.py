"""Records in one versioned JSON file. Reading it builds only the types that the records declare."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import json
import math
import os
import secrets
import types
import typing
from pathlib import Path
from typing import Any

import numpy as np

from gareg.errors import GaregError
from gareg.formula.saving import pack, unpack

FORMAT, VERSION = "gareg", 1
PathLike = str | os.PathLike[str]


def encode(value: Any, kind: Any) -> Any:
    """`value`, of the declared type `kind`, as strict JSON data."""
    origin, args = typing.get_origin(kind) or kind, typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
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
        return kind(**{name: decode(data[name], part) for name, part in _fields(kind).items()})
    if origin is types.UnionType:
        return None if data is None else decode(data, args[0])
    if origin is tuple:
        return tuple(decode(item, args[0]) for item in _checked(data, list))
    if origin is dict:
        return {key: decode(item, args[1]) for key, item in _checked(data, dict).items()}
    if kind in (float, int, str, bool):
        return float(data) if kind is float else _checked(data, kind)
    return unpack(data) if kind is Any else _decode_array(data)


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


def checksum(content: Any) -> str:
    """A digest of JSON data that does not depend on its spacing or on the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write(path: PathLike, kind: str, record: Any, design: Any = None) -> None:
    """Write a record, and any design's JSON, so that `path` never holds part of a file."""
    content = {"kind": kind, "design": design, "record": encode(record, type(record))}
    file = {"format": FORMAT, "version": VERSION, "sha256": checksum(content), "content": content}
    text = json.dumps(file, allow_nan=False, separators=(",", ":")) + "\n"
    target = _resolved(path)
    if target.exists() and not target.is_file():
        raise GaregError(f"Cannot save to {str(path)!r}: it is not a file. Give a file name.")
    partial = target.with_name(f".gareg-{secrets.token_hex(8)}.tmp")
    try:
        with partial.open("x", encoding="ascii") as out:
            try:
                if target.exists():
                    partial.chmod(target.stat().st_mode & 0o777)
                out.write(text)
                out.flush()
                os.fsync(out.fileno())
                out.close()
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise GaregError(
            f"Cannot save to {str(path)!r}: {error.strerror}. Choose a folder that exists, may be "
            "written to, and has room."
        ) from error


def read(path: PathLike) -> Any:
    """The content that `write` was given, still as JSON data, once it is known to be intact."""
    name = repr(str(path))
    try:
        raw = _resolved(path).read_bytes()
    except OSError as error:
        raise GaregError(f"Cannot load {name}: {error.strerror}. Check the path.") from error
    foreign = GaregError(
        f"{name} is not a saved gareg fit. Load a file written by results.save(path); a pickle "
        "is read by pickle.load."
    )
    try:
        file = json.loads(raw)
    except (ValueError, RecursionError) as error:
        opening = f'{{"format":"{FORMAT}"'.encode()
        if opening.startswith(b"".join(raw[:200].split())[: len(opening)]):
            raise damaged(path, f"it is cut off or garbled: {len(raw):,} bytes") from error
        raise foreign from error
    if not isinstance(file, dict) or file.get("format") != FORMAT:
        raise foreign
    version = file.get("version")
    if type(version) is int and version > VERSION:
        raise GaregError(
            f"{name} has format version {version}, which is newer than the version {VERSION} that "
            "this gareg reads. Upgrade gareg."
        )
    if version != VERSION or file.get("sha256") != checksum(file.get("content")):
        raise damaged(path, "it has changed since it was saved")
    return file.get("content")


def damaged(path: PathLike, why: str) -> GaregError:
    return GaregError(f"{str(path)!r} is damaged ({why}). Restore a copy, or fit and save again.")


def _resolved(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise GaregError(f"path must be a file name or a Path, not {path!r:.60}.")
    return Path(path).expanduser().resolve()
