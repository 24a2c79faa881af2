"""Threads, forks, interrupts, read-only installs and the progress bar."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from datasets import linear
from threadpoolctl import threadpool_info

import gareg
from gareg.support import threads as runtime

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def ege(seed):
    return gareg.fit("y ~ .", linear(800, 60, seed)).ege


def test_concurrent_fits_agree_and_restore_the_blas_limit():
    expected, before = [ege(seed) for seed in range(6)], threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ege, range(6))) == expected
    assert threadpool_info() == before


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_fit():
    expected = ege(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(ege, [0]).get(60) == expected


@posix
def test_an_interrupt_abandons_the_queue(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    started, finished, release = [], [], threading.Event()

    def step(item):
        started.append(item)
        if item == 0:
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(30)
        finished.append(item)

    with pytest.raises(KeyboardInterrupt), runtime.working("test"):
        list(runtime.each(step, range(100)))
    assert not finished
    release.set()
    assert len(started) <= 2
    assert ege(0) > 0


def test_kernels_compile_where_no_cache_can_be_written():
    script = (
        "from numba.core import caching\n"
        "def refuse(self): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
        "import gareg\n"
        "data = {'x': [0, 1, 2, 3], 'y': [1, 3, 5, 7]}\n"
        "print(gareg.fit('y ~ x', data, 'ols', cv=4).params.round(9).tolist())"
    )
    found = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert found.stdout.strip() == "[1.0, 2.0]"


def test_heavy_modules_wait_until_needed():
    heavy = {"matplotlib", "statsmodels", "dask", "scipy.stats"}
    script = f"import sys, gareg; print({heavy} & set(sys.modules))"
    found = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert found.stdout.strip() == "set()"


@pytest.mark.parametrize(
    ("quiet", "on", "shown"), [(0.01, True, True), (0.01, False, False), (60, True, False)]
)
def test_the_bar_shows_only_for_long_work(quiet, on, shown, monkeypatch, capsys):
    monkeypatch.setattr(runtime, "_QUIET_SECONDS", quiet)
    gareg.show_progress(on)
    try:
        with runtime.working("waiting"):
            list(runtime.each(time.sleep, [0.6, 0.6]))
    finally:
        gareg.show_progress(True)
    assert ("waiting" in capsys.readouterr().err) == shown
