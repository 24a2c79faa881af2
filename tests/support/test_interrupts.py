"""Ctrl-C, or a failure, stops the work that is under way, even inside a kernel."""

import os
import signal
import threading
import time
from concurrent.futures import Future

import numpy as np
import pytest

from gareg.sample.fixed_effects import Dummies
from gareg.solvers.bridge import bridge_path
from gareg.solvers.cholesky import Cholesky
from gareg.solvers.compiled import allow_interrupt, lean_kernel
from gareg.solvers.group import group_path
from gareg.solvers.lasso import implicit_path, lasso_path
from gareg.solvers.local_search import local_path
from gareg.solvers.stagewise import stagewise, wide_stagewise
from gareg.solvers.subsets import best_subsets
from gareg.solvers.tableau import empty
from gareg.support import threads


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    monkeypatch.setattr(threads, "_GRACE", 0.0)


def ending_once_abandoned(work):
    """The name of what `work` raises, or None, in a worker whose call has been interrupted."""
    started, left, ending = threading.Event(), threading.Event(), Future()

    def step(item):
        if item == 0:
            started.wait(60)
            return
        started.set()
        left.wait(60)
        try:
            work()
        except BaseException as error:
            ending.set_result(type(error).__name__)
        else:
            ending.set_result(None)

    def call():
        with threads.working("test"):
            next(steps)
            raise KeyboardInterrupt

    steps = threads.each(step, range(2))  # Stays open, as when a traceback holds on to it.
    with pytest.raises(KeyboardInterrupt):
        call()
    left.set()
    return ending.result(300)


def test_checkpoints_pass_while_the_call_runs():
    with threads.working("test"):
        assert list(threads.each(lambda _: threads.checkpoint(), range(4))) == [None] * 4


def test_python_loops_stop():
    codes, z = [np.arange(3000) % 500, np.arange(3000) % 701], np.arange(3000.0)[None]
    one, rows = np.ones(1), np.ones((2, 1))
    for work in (
        threads.checkpoint,
        lambda: list(threads.each(abs, [1])),
        lambda: wide_stagewise(one, rows, lambda batch: one, 0.0, 1),
        lambda: lasso_path(np.eye(1), one, one, one, one, one, False),
        lambda: group_path(np.eye(1), one, np.arange(1), one, one, one),
        lambda: Dummies(codes, [500, 701], np.ones(3000)).sweep(z),
    ):
        assert ending_once_abandoned(work) == "_Abandoned"


def noise(p):
    z = np.random.default_rng(0).normal(size=(2 * p, p + 1))
    second = z.T @ z / len(z)
    return second[:p, :p].copy(), second[p, :p].copy()


MUS, ONES, ZEROS = np.geomspace(0.2, 1e-4, 300), np.ones(1000), np.zeros(1000)
SOLVERS = {
    "lasso": lambda g, c: lasso_path(g, c, ONES, ZEROS, MUS, 0 * MUS, False),
    "one lambda": lambda g, c: lasso_path(g, c, ONES, ZEROS, MUS[-1:], ZEROS[:1], False),
    "sqrt": lambda g, c: implicit_path(g, c, ONES, ZEROS, 1.0, MUS, np.inf * MUS),
    "group": lambda g, c: group_path(g, c, np.arange(1000), ONES, ZEROS, MUS),
    "bridge": lambda g, c: bridge_path(g, c, g.diagonal().copy(), False, 1.5, MUS, True),
    "l0": lambda g, c: local_path(empty(g, False, c, g.diagonal(), 1000), MUS**2, 0.0, True),
    "subsets": lambda g, c: best_subsets(g[:60, :60], c[:60], 1.0, MUS**2, 60),
    "stagewise": lambda g, c: stagewise(30 * c, g, 1001),
    "cholesky": lambda g, c: Cholesky(g),
}


@pytest.mark.parametrize("name", SOLVERS)
def test_a_long_solver_stops(name, monkeypatch):
    for module in "lasso", "group":  # So that only the kernels can stop it.
        monkeypatch.setattr(f"gareg.solvers.{module}.checkpoint", lambda: None)
    gram, c = noise(1000)
    assert ending_once_abandoned(lambda: SOLVERS[name](gram, c)) == "_Abandoned"


@lean_kernel
def count_up(counter, stop):
    while counter[0] < stop:
        allow_interrupt(1000)
        counter[0] += 1


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_reaches_a_kernel_in_the_main_thread():
    counter, stop = np.zeros(1, np.int64), 10**10

    def interrupt():
        while counter[0] == 0:
            time.sleep(0.01)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        count_up(counter, stop)
    assert 0 < counter[0] < stop
