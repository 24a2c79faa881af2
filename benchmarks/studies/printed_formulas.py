"""Xu, Hong and Fisher's Table 3, and their bounds as printed beside the defaults."""

import numpy as np
from study_tools import fresh_errors, main, mean_se, trials

import gareg
from gareg.simulate import Design, table3


def table(scaled):
    for (sd, p, fit, source), values in table3(scaled(50)).iterrows():
        cells = {name: f"{value:.4f}" for name, value in values.items()}
        yield {"sd": sd, "p": p, "fit": fit, "source": source, **cells}


def scores(n, errors, runs):
    design = Design(n, 10, sd=5.0, errors=errors)

    def trial(rng):
        results = gareg.fit("y ~ .", design.sample(seed=rng), cv="validation")
        fresh, found = fresh_errors(design, results, rng), {}
        for label, printed in ("default", False), ("printed", True):
            bound = results.bounds(as_published=printed).loc["vc", "penalized"]
            distance = results.distance(as_published=printed).loc["coefficients_by_split"]
            found[f"Theorem 1, {label}"] = np.mean(fresh <= bound)
            found[f"Theorem 3, {label}"] = float(distance.observed <= distance.bound)
        return found

    return trials(trial, runs, seed=n).sort_index(axis=1)


def bounds(scaled):
    for errors in "gaussian", "t3":
        for n, runs in (250, 200), (5000, 200), (50_000, 60):
            found = scores(n, errors, scaled(runs))
            yield {"errors": errors, "n": n, "runs": len(found), **found.apply(mean_se)}


if __name__ == "__main__":
    main(__doc__, table, bounds)
