"""Records in one versioned JSON file, which is checked and brought up to date as it is read."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
from pathlib import Path
from typing import Any

from gareg.errors import GaregError
from gareg.results.codec import encode
from gareg.results.migrations import MIGRATIONS

FORMAT, VERSION = "gareg", 2
PathLike = str | os.PathLike[str]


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
    content: Any = file.get("content")
    if type(version) is not int or version < 1 or file.get("sha256") != checksum(content):
        raise damaged(path, "it has changed since it was saved")
    try:
        for older in range(version, VERSION):
            content = MIGRATIONS[older](content)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise damaged(path, f"{error!r:.120}") from error
    return content


def damaged(path: PathLike, why: str) -> GaregError:
    return GaregError(f"{str(path)!r} is damaged ({why}). Restore a copy, or fit and save again.")


def _resolved(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise GaregError(f"path must be a file name or a Path, not {path!r:.60}.")
    return Path(path).expanduser().resolve()
