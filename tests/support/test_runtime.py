"""Threads, forks and imports."""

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
    monkeypatch.setattr(runtime, "thread_count", lambda: 2)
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


@pytest.fixture
def two_threads(monkeypatch):
    monkeypatch.setattr(runtime, "thread_count", lambda: 2)


def test_results_come_in_order_whichever_step_ends_first(two_threads):
    last_done = threading.Event()

    def step(item):
        if item == 0:
            assert last_done.wait(60)
        if item == 9:
            last_done.set()
        return item * item

    assert list(runtime.each(step, range(10))) == [item * item for item in range(10)]


def test_the_first_failing_step_gives_the_error(two_threads):
    second_failed = threading.Event()

    def step(item):
        if item == 0:
            assert second_failed.wait(60)
        second_failed.set()
        raise TimeoutError(f"step {item}")

    with runtime.working("test"):
        with pytest.raises(TimeoutError, match="step 0"):
            list(runtime.each(step, range(10)))
        assert list(runtime.each(abs, [-1, -2, -3])) == [1, 2, 3]


def test_a_call_reuses_its_threads_and_then_ends_them(two_threads):
    used = set()
    with runtime.working("test"):
        for _ in range(50):
            used.update(runtime.each(lambda _: threading.current_thread(), range(4)))
    assert 1 <= len(used) <= 2
    assert threading.current_thread() not in used
    for thread in used:
        thread.join(60)
        assert not thread.is_alive()


def absolute_values():
    sys.exit(0 if list(runtime.each(abs, [-1, -2, -3])) == [1, 2, 3] else 1)


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_inside_a_call_gets_threads_of_its_own(two_threads):
    child = multiprocessing.get_context("fork").Process(target=absolute_values, daemon=True)
    with runtime.working("test"):
        list(runtime.each(time.sleep, [0.05, 0.05]))
        child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_one_allowed_core_means_no_threads():
    allowed = os.sched_getaffinity(0)
    assert runtime.thread_count() == min(len(allowed), 8)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert runtime.thread_count() == 1
        used = set(runtime.each(lambda _: threading.current_thread(), range(4)))
    finally:
        os.sched_setaffinity(0, allowed)
    assert used == {threading.current_thread()}


def test_heavy_modules_wait_until_needed():
    heavy = {"matplotlib", "statsmodels", "dask", "scipy.stats"}
    script = f"import sys, gareg; print({heavy} & set(sys.modules))"
    found = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert found.stdout.strip() == "set()"
