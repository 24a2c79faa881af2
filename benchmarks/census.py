"""Many dummies, and data larger than memory: python benchmarks/census.py FOLDER (Linux only).

Writes about 12 GB of Parquet under FOLDER, and deletes it at the end.
"""

import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from measure import heading, row, seconds

import gareg

ROWS_PER_FILE = 250_000
CAP = 3 * 10**9


def alone(function, *arguments):
    """Run in a new process, and add its peak resident megabytes to what it returns."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(with_peak, function, *arguments).result()


def with_peak(function, *arguments):
    gareg.show_progress(False)
    found = function(*arguments)
    status = Path("/proc/self/status").read_text()
    return *found, float(status.split("VmHWM:")[1].split()[0]) / 1e3


def frame(n, p, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(p, n))
    return pd.DataFrame(x.T).add_prefix("x").assign(y=x[:5].sum(axis=0) + rng.normal(size=n))


def many_levels():
    rng, data = np.random.default_rng(1), frame(1_000_000, 10, 0)
    data["g"] = rng.integers(800, size=len(data))
    return data.assign(y=data.y + rng.normal(size=800)[data.g] * (data.g % 4 == 0))


def fit_dummies():
    data = many_levels()
    time, results = seconds(lambda: gareg.fit("y ~ C(g) + .", data), 6.0)
    return time, results.ege_tuning, results.folds


def dummies():
    import peers

    (time, error, folds, peak), data = alone(fit_dummies), many_levels()
    x = data.filter(regex="^x").to_numpy()
    peer = peers.run(["glmnet-sparse"], x, data.y, folds, data.g)["glmnet-sparse"]
    heading("gareg, s", "Process MB", "glmnet, sparse, s", "Ratio", "CV error")
    ratio, errors = f"**{peer['seconds'] / time:.1f}×**", f"{error:.5f} / {peer['error']:.5f}"
    row(time, peak, peer["seconds"], ratio, errors)


def read(files):
    import dask.dataframe as dd

    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    gareg.fit("y ~ .", dd.read_parquet(files[:1]))
    data = dd.read_parquet(files)
    one_pass = seconds(lambda: data.sum().compute(), 1e-9)[0]
    time, results = seconds(lambda: gareg.fit("y ~ .", data), 1e-9)
    return results.nobs, one_pass, time


def out_of_core(parent):
    heading("Rows", "One pass, s", "gareg, s", "× one pass", "Process MB")
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        files = [f"{folder}/{i:03}.parquet" for i in range(30_000_000 // ROWS_PER_FILE)]
        for seed, file in enumerate(files):
            frame(ROWS_PER_FILE, 49, seed).to_parquet(file, use_dictionary=False)
        for count in len(files) // 10, len(files):
            n, one_pass, time, peak = alone(read, files[:count])
            row(f"{n:,}", one_pass, time, f"{time / one_pass:.1f}", peak)


if __name__ == "__main__":
    dummies()
    print()
    out_of_core(sys.argv[1])
