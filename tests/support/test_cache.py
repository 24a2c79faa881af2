"""Machine code is kept outside the package, is never stale, and never stops a fit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import gareg
from gareg.solvers.compiled import kernel, lean_kernel
from gareg.support.jit import cache
from gareg.support.jit.pipeline import Kernel

PACKAGE = Path(gareg.__file__).parent
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's directories and limits")

# `_gradient` is in lasso.py, and calls `subtract` in cholesky.py.
SCRIPT = """
import numba, numpy as np
from numba.core.event import install_recorder
from gareg.solvers.lasso import _gradient
one, out = np.ones(1), np.empty(1)
with install_recorder("numba:compile") as compiles:
    _gradient(np.eye(1), 5 * one, np.zeros(1, int), 1, 2 * one, out, np.empty(1))
print(out[0], "compiled" if compiles.buffer else "loaded", repr(numba.config.CACHE_DIR))
"""


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def start(site, script=SCRIPT):
    """Run `script` on the copy of the package in `site`, with a home directory beside it."""
    unset = "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"
    env = {name: value for name, value in os.environ.items() if name not in unset}
    env["HOME"] = str(site.parent / "home")
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, cwd=site, env=env, stdout=subprocess.PIPE, text=True)


def output(process):
    text = process.communicate()[0]
    assert process.returncode == 0
    return text.strip()


@pytest.fixture
def site(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(PACKAGE, tmp_path / "site" / "gareg", ignore=ignore).parent


@linux
def test_code_is_shared_from_the_home_directory_until_any_kernel_changes(site):
    installed = files(site)
    together = [start(site) for _ in range(2)]
    assert [output(process).split()[0] for process in together] == ["3.0", "3.0"]
    assert output(start(site)) == "3.0 loaded ''"
    assert len(files(site.parent / "home" / ".cache" / "gareg")) == 1

    callee = site / "gareg" / "solvers" / "cholesky.py"
    source = callee.read_text("utf-8")
    callee.write_text(source.replace("y[i] -= scale * x[i]", "y[i] -= 2 * scale * x[i]"), "utf-8")
    assert output(start(site)) == "1.0 compiled ''"
    assert files(site) == installed


@linux
def test_a_fit_runs_without_a_home_directory(site):
    (site.parent / "home").write_text("A file, so that not even root can make a folder in it.")
    installed = files(site.parent)
    script = (
        "import gareg\n"
        "data = {'x': [0, 1, 2, 3], 'y': [1, 3, 5, 7]}\n"
        "print(gareg.fit('y ~ x', data, 'ols', cv=4).params.round(9).tolist())"
    )
    assert output(start(site, script)) == "[1.0, 2.0]"
    assert files(site.parent) == installed


def double(x):
    return 2 * x


def first_call(value=21):
    """What a new process would get from `double`, and whether it would find the code on disk."""
    compiled = Kernel(double, "source", False)
    return compiled(value), not compiled.body.signatures


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path / "gareg"


def test_each_signature_has_its_own_file_under_numba_cache_dir(folder):
    assert [first_call(21), first_call(0.25)] == [(42, False), (0.5, False)]
    assert [first_call(21), first_call(0.25)] == [(42, True), (0.5, True)]
    assert len(files(folder)) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:1000] + bytes([content[1000] ^ 1]) + content[1001:],
    ],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_file_is_replaced(folder, damage):
    first_call()
    (path,) = files(folder)
    path.write_bytes(damage(path.read_bytes()))
    assert [first_call(), first_call()] == [(42, False), (42, True)]


def test_a_full_disk_leaves_nothing_behind(folder, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, content):
        write(path, content[:100])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert first_call() == (42, False)
    assert folder.exists()
    assert files(folder) == set()


def test_another_numba_does_not_load_the_code(folder, monkeypatch):
    first_call()
    monkeypatch.setattr(cache, "_VERSIONS", ("another",))
    assert first_call() == (42, False)


def test_kernels_outside_the_solvers_are_not_kept(folder):
    assert lean_kernel(double)(4) == 8
    assert kernel(lambda n: np.ones(n).sum())(3) == 3.0
    assert not folder.exists()
