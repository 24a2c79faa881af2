"""Machine code on disk, in the user's cache directory.

numba's own cache writes beside the source, overlooks a change to a callee in another file, fails
on a full disk or a damaged file, and numbers its files in a way that two processes can race for.
Here a file's name is a digest of all that its code depends on, so there is no index to share.
"""

import hashlib
import os
import pickle
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_CHECKSUM = hashlib.sha256().digest_size


def digest(*parts: object) -> str:
    """A short name for some values, by their `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def directory() -> Path:
    """Where the machine code is kept. It can be deleted at any time."""
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "gareg")
    return Path(user_cache_dir("gareg", appauthor=False))


class KernelCache(NullCache):
    """One kernel's files, behind the interface that numba's dispatcher expects."""

    def __init__(self, source: str, name: str) -> None:
        self._source, self._name = source, name

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = _read(self._path(signature, context))
        if content is None:
            return None
        # These start numba's runtime. In the other order, any later compiling is a tenth slower.
        context.typing_context.refresh()
        context.refresh()
        return CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # Those are addresses in this process.
            _write(self._path(signature, compiled.target_context), dumps(compiled._reduce()))

    def _path(self, signature: Any, context: Any) -> Path:
        settings = numba.config.OPT, numba.config.BOUNDSCHECK
        build = digest(self._source, _VERSIONS, settings, context.codegen().magic_tuple())
        return directory() / build / f"{self._name}-{digest(*map(str, signature))}"


def _read(path: Path) -> bytes | None:
    """What `_write` stored, or None. Damaged machine code would crash, so it is never returned."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM], stored[_CHECKSUM:]
    return content if hashlib.sha256(content).digest() == checksum else None


def _write(path: Path, content: bytes) -> None:
    """Store `content` whole or not at all. Failing only costs the next process some time."""
    draft = path.with_name(uuid.uuid4().hex)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        os.replace(draft, path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
