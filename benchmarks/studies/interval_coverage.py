"""Coverage of 90% prediction intervals and forecast intervals."""

import numpy as np
import pandas as pd
from populations import real, simulated
from scipy.signal import lfilter
from study_tools import DRAWS, main, mean_se, trials

import gareg

LEVEL, SCORED_ROWS = 0.9, 4000
REAL = ("401ksubs", "card", "CPS1988", "diamonds", "ames")
COUNTS = ("randhie", "NMES1988", "crime1")
SIMULATED = (
    "Gaussian",
    "spread rising with the mean",
    "overdispersed Poisson",
    "Poisson, mean 0.3",
)
FIFTHS = [f"fifth {k}" for k in range(1, 6)]


def interval_scores(y, found):
    """The coverage overall and in each fifth of the predictions, and the mean width."""
    inside = ((found.lower <= y) & (y <= found.upper)).to_numpy()
    fifths = np.array_split(inside[np.argsort(found.predicted.to_numpy())], 5)
    return {
        "overall": inside.mean(),
        **{name: part.mean() for name, part in zip(FIFTHS, fifths, strict=True)},
        "width": (found.upper - found.lower).mean(),
    }


def scores(population, runs, n=1000):
    def trial(rng):
        results, fresh = population.fit(n, rng), population.sample(SCORED_ROWS, rng)
        return interval_scores(fresh.y, results.predict(fresh, interval=LEVEL))

    return trials(trial, runs, seed=n)


def forecast_scores(horizon, periods, runs):
    """An AR(0.8) series that a persistent regressor moves. Its future is drawn many times."""

    def trial(rng):
        past = np.broadcast_to(rng.standard_normal((2, 1, periods + 50)), (2, DRAWS, periods + 50))
        moves, shocks = np.concatenate([past, rng.standard_normal((2, DRAWS, horizon))], axis=2)
        x = lfilter([1.0], [1.0, -0.7], moves)
        y = lfilter([1.0], [1.0, -0.8], shocks + 0.3 * np.roll(x, 1, axis=1))
        known = slice(50, 50 + periods)
        data = pd.DataFrame({"y": y[0, known], "x": x[0, known], "t": np.arange(periods)})
        results = gareg.fit(f"lead(y, {horizon}) ~ lag(., 0:3)", data, time="t")
        _, lower, upper = results.forecast(interval=LEVEL).loc[periods - 1 + horizon]
        return np.mean((lower <= y[:, -1]) & (y[:, -1] <= upper))

    return trials(trial, runs, seed=horizon)[0]


def predictions(scaled):
    populations = {f"`{name}`": real(name) for name in REAL}
    populations |= {f"`{name}`, Poisson": real(name, "poisson") for name in COUNTS}
    for name, population in (populations | {name: simulated(name) for name in SIMULATED}).items():
        found = scores(population, scaled(100))
        fifths = {key: f"{found[key].mean():.3f}" for key in FIFTHS}
        yield {"population": name, "overall": mean_se(found["overall"]), **fifths}


def forecasts(scaled):
    for periods in 100, 200, 500:
        cells = {
            f"horizon {h}": mean_se(forecast_scores(h, periods, scaled(200))) for h in (1, 4, 12)
        }
        yield {"periods": periods, **cells}


if __name__ == "__main__":
    main(__doc__, predictions, forecasts)
