"""Every other public call, on a small and a large input: python benchmarks/calls.py"""

import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import hdmpy
import matplotlib.pyplot as plt
import numpy as np
import pyfixest
import statsmodels.formula.api as smf
from measure import heading, peak_megabytes, row, seconds
from statsmodels.iolib.summary2 import summary_col
from workloads import WORKLOADS, autoregressive

import gareg

START = "import statsmodels.datasets.longley as d; model = 'TOTEMP ~ GNP', d.load_pandas().data; "
OURS = START + "import gareg; print(gareg.fit(*model).summary())"
THEIRS = START + "import statsmodels.formula.api as m; print(m.ols(*model).fit().summary())"


def report(call, size, ours, peer="", theirs=None):
    ours()
    time = seconds(ours, 2.0)[0]
    other = seconds(theirs, 4.0)[0] if theirs else ""
    row(call, size, time, peer, other, f"{other / time:.1f}×" if theirs else "")


def summed(data):
    return " + ".join(name for name in data if name.startswith("x"))


def effects(n, p):
    data = autoregressive(n, p)[1]
    data["d"] = data.x0 + data.x1 + np.random.default_rng(1).normal(size=n)
    x, y, d = data.filter(regex="^x").to_numpy(), data[["y"]].to_numpy(), data.d.to_numpy()

    def hdm():
        return hdmpy.rlassoEffect(x, y, d, method="double selection")

    report("`effect`", f"{n:,} × {p}", lambda: gareg.effect("y ~ .", data, "d"), "hdmpy", hdm)


def absorbed(n, p, groups):
    rng, data = np.random.default_rng(1), autoregressive(n, p)[1]
    data["firm"], data["year"] = rng.integers(groups, size=n), rng.integers(20, size=n)
    data["y"] += rng.normal(size=groups)[data.firm] + 0.1 * data.year
    report(
        "`fit(absorb=...)`, 10-fold",
        f"{n:,} × {p}; {groups:,} and 20 effects",
        lambda: gareg.fit("y ~ .", data, absorb=["firm", "year"]),
        "pyfixest, one OLS",
        lambda: pyfixest.feols(f"y ~ {summed(data)} | firm + year", data),
    )


def assessed(n, p):
    data = autoregressive(n, p)[1]
    data["y"] = 1 * (data.y > 0)
    model, folds = smf.logit(f"y ~ {summed(data)}", data), np.arange(n) % 10

    def loop():
        for test in (folds == k for k in range(11)):
            fit = type(model)(model.endog[~test], model.exog[~test]).fit(disp=0)
            fit.predict(model.exog[test])

    report("`assess`, logit", f"{n:,} × {p}", lambda: gareg.assess(model), "11 refits", loop)


def predictions():
    _, data = WORKLOADS["wages"]()
    formula = "lwage ~ bs(experience, 5) + education * ethnicity + smsa + region + parttime"
    ours, theirs = gareg.fit(formula, data), smf.ols(formula, data).fit()
    for n in 1, 1_000_000:
        new = data.sample(n, replace=True, random_state=0, ignore_index=True)
        calls = (lambda fit=fit, new=new: fit.predict(new) for fit in (ours, theirs))
        report("`predict`", f"n = {n:,}", next(calls), "statsmodels", next(calls))


def outputs(name):
    formula, data = WORKLOADS[name]()
    fits = [gareg.fit(formula, data, penalty) for penalty in ("l1", "l2", "post_l1")]
    peer = ()
    if name == "tiny":
        models = [smf.ols(f"y ~ {summed(data)}", data).fit() for _ in fits]
        peer = "summary_col", lambda: str(summary_col(models))
    report("`compare`, 3 fits", name, lambda: str(gareg.compare(fits)), *peer)
    report("`evaluate`", name, lambda: fits[0].evaluate(data))

    def plots():
        for kind in "cv", "path", "coef", "bounds", "residuals":
            fits[0].plot(kind).figure.savefig(io.BytesIO(), format="png")
            plt.close()

    report("five plots, as PNG", name, plots)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit.json"
        report("`save`", name, lambda: fits[0].save(path))
        report("`load`", name, lambda: gareg.load(path))


def process(script, **variables):
    options = {"check": True, "capture_output": True, "env": os.environ | variables}
    subprocess.run([sys.executable, "-c", script], **options)


def start_up():
    size = "import, fit, summary"
    report("new process", size, lambda: process(OURS), "statsmodels", lambda: process(THEIRS))
    with tempfile.TemporaryDirectory() as cache:
        time = seconds(lambda: process(OURS, NUMBA_CACHE_DIR=cache), 1e-9)[0]
    row("first process after install", size, time, "", "", "")


def growth():
    heading("From", "To", "Seconds", "Seconds", "Ratio", "Peak MB", "Data MB")
    for shapes in [(50_000, 100), (500_000, 100)], [(500, 2_000), (500, 20_000)]:
        times = []
        for workload in (autoregressive(*shape) for shape in shapes):
            times.append(seconds(lambda w=workload: gareg.fit(*w), 6.0)[0])
        peak = peak_megabytes(lambda w=workload: gareg.fit(*w))
        sizes = (f"{n:,} × {p:,}" for n, p in shapes)
        row(*sizes, *times, f"{times[1] / times[0]:.1f}", peak, workload[1].size * 8e-6)
    x = np.asfortranarray(autoregressive(500_000, 100)[1])
    print(f"\nOne X'X on tall: {seconds(lambda: x.T @ x)[0]:.3g} s")


if __name__ == "__main__":
    plt.switch_backend("agg")
    gareg.show_progress(False)
    heading("Call", "Input", "gareg, s", "Peer", "Peer, s", "Ratio")
    effects(500, 20)
    effects(10_000, 200)
    absorbed(5_000, 10, 500)
    absorbed(1_000_000, 50, 50_000)
    assessed(500, 5)
    assessed(100_000, 20)
    predictions()
    for workload in "tiny", "tall", "wide":
        outputs(workload)
    report("`simulate.table3`", "4 × 50 runs", gareg.simulate.table3)
    report("`optimal_k`", "n = 1,000,000", lambda: gareg.optimal_k(1_000_000, 20))
    start_up()
    print()
    growth()
