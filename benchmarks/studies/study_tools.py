"""What the studies share: fresh samples, means with standard errors, and printing."""

import argparse
import time

import numpy as np
import pandas as pd

from gareg.simulate import replicate

DRAWS = 200
"""Fresh samples for each fit. Its coverage is the share of them that the bound holds for."""


def fresh_errors(population, results, rng):
    """The mean squared error on each fresh sample, of the size that the bounds speak of."""
    residuals = population.residuals(results.params, (DRAWS, results.record.sizes.new), rng)
    return np.square(residuals).mean(axis=1)


def trials(trial, runs, seed):
    """One row per run."""
    return pd.DataFrame(replicate(trial, runs, seed, threads=False))


def mean_se(values):
    """The mean and its standard error, over the runs that have a value."""
    return f"{values.mean():.3f} ({values.sem():.3f})" if values.count() > 1 else "none"


def main(description, *tables):
    """Print each table in Markdown. A table yields rows, given a scaler of run counts."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the run counts")
    names = [table.__name__ for table in tables]
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="tables to print")
    options = parser.parse_args()
    for table in (table for table in tables if table.__name__ in options.only):
        for i, row in enumerate(table(lambda runs: max(round(runs * options.scale), 2))):
            lines = [row, ["---"] * len(row)] * (i == 0) + [row.values()]
            for cells in lines:
                print("| " + " | ".join(map(str, cells)) + " |", flush=True)
        print()
    print(f"{time.process_time():.0f} CPU seconds")
